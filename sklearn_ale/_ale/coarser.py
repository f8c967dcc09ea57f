"""Results that keep no more of a table than they need.

A finished result is changed in place, once, before its caller gets it.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
from scipy.sparse import block_diag, csr_array

from .._base.stats import Array, ratio
from .._data.column import object_array
from .collection import EffectsCollection
from .effect import UNUSED, Effect, EffectAxis
from .effects import Effects

_T = TypeVar("_T")

_ON_GRID = ("_values", "std_error", "refit_values")


class Regrid(NamedTuple):
    """A coarser axis. Each matrix is new × old, of points or of bins."""

    axis: EffectAxis
    reading: csr_array  # gives the values at the new points
    point_sums: csr_array
    bin_sums: csr_array


def parts_of(result: Any, kind: type[_T]) -> list[_T]:
    """Return each object of a class that a result holds, however deep, once."""
    seen: set[int] = set()

    def walk(value: Any) -> Iterator[Any]:
        if id(value) in seen:
            return
        seen.add(id(value))
        yield value
        held = value if isinstance(value, list | tuple) else ()
        if isinstance(value, dict):
            held = list(value.values())
        elif type(value).__module__.startswith("sklearn_ale."):
            held = [*held, *getattr(value, "__dict__", {}).values()]
        for part in held:
            yield from walk(part)

    return [part for part in walk(result) if isinstance(part, kind)]


def sums(groups: Array, size: int, weights: Any = 1.0) -> csr_array:
    """Return the matrix that adds up entries by group: (size, len(groups))."""
    places = groups, np.arange(len(groups))
    return csr_array((weights * np.ones(len(groups)), places), (size, len(groups)))


def pooling(effect: Effect, axis: int, groups: Array, levels: Array) -> Regrid:
    """Return the axis of ``levels``, each the mean of the old levels of its group."""
    shares = np.moveaxis(effect.grid_shares, axis, 0).reshape(len(groups), -1).sum(1)
    adding = sums(groups, len(levels))
    weights = ratio(shares, (adding @ shares)[groups], 1.0)
    pooled = replace(effect._axes[axis], points=levels)
    return Regrid(pooled, sums(groups, len(levels), weights), adding, adding)


def regrid(effect: Effect, axis: int, new: Regrid) -> None:
    """Put an effect on a coarser axis. Its importance stays that of all rows."""
    fields, n_axes = vars(effect), len(effect.features)

    def apply(matrix: Any, name: str) -> None:
        if fields[name] is not None:
            old = np.moveaxis(fields[name], axis - n_axes, 0)
            if len(old) > matrix.shape[1]:  # the position for a missing value stays
                matrix = block_diag([matrix, [[1]]], format="csr")
            product = (matrix @ old.reshape(len(old), -1)).reshape(-1, *old.shape[1:])
            fields[name] = np.moveaxis(product, 0, axis - n_axes)

    for name in _ON_GRID:
        apply(new.reading, name)
    apply(new.point_sums, "grid_shares")
    apply(new.bin_sums, "counts")
    apply(new.bin_sums, "counts_with_missing")
    if effect.local_std is not None:  # known only of a step that is an old one
        at = new.reading.argmax(axis=1).ravel()
        is_old = np.diff(new.reading.indptr) == 1
        steps = np.where((np.diff(at) == 1) & is_old[1:] & is_old[:-1], at[:-1], -1)
        padded = np.pad(effect.local_std, [(0, 0), (0, 1)], constant_values=np.nan)
        fields["local_std"] = padded[:, steps]
    axes = list(effect._axes)
    axes[axis] = new.axis
    fields["_axes"] = tuple(axes)


def _is_flat(effect: Effect) -> bool:
    """Tell whether no prediction moved, and nothing else was asked for by level."""
    names = (*_ON_GRID, "local_std", "missing_std")
    arrays = [array for name in names if (array := getattr(effect, name)) is not None]
    return (
        len(effect.features) == 1
        and not (effect.comparisons or effect.ice is not None)
        and effect.reference is None
        and not any((np.abs(array) > effect.rounding.min()).any() for array in arrays)
    )


def without_needless_levels(result: _T, *, of_all_terms: bool = False) -> _T:
    """Return a result less the levels that none of its effects and rules needs.

    A column that the caller named keeps its levels, unless ``of_all_terms``. Parts
    that are no effects drop their own, in a method ``_drop_needless_levels``.
    """
    parts, unused = parts_of(result, object), set[str]()
    effects = [part for part in parts if isinstance(part, Effect)]
    if of_all_terms or any(isinstance(p, Effects) and p._all_features for p in parts):
        unused = {
            e.name for e in effects if e.is_categorical == (True,) and len(e.counts) > 1
        } - {name for e in effects if not _is_flat(e) for name in e.features}
    level = object_array([UNUSED])
    for effect in effects:
        if effect.name in unused and effect.is_categorical[0]:
            regrid(effect, 0, pooling(effect, 0, 0 * effect.counts.astype(int), level))
            vars(effect).update(reference_levels=None, n_lone_rows=None)
    for part in parts:
        if isinstance(part, EffectsCollection):
            part.level_orders |= dict.fromkeys(unused & {*part.level_orders}, level)
        if hasattr(part, "_drop_needless_levels"):
            part._drop_needless_levels()
    return result
