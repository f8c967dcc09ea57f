"""A pair together with its main effects: the joint effect, and slices through it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._base.stats import Array
from .._data.column import Column, match_levels, object_array
from .effect import (
    Effect,
    effect_at,
    mesh,
    on_grid,
    std_error,
    values_at,
    without_comparisons,
)

MAX_SLICES = 6
_SLICED_DECILES = [0, 2, 4, 6, 8]  # the 10th to the 90th percentile


class Slice(NamedTuple):
    """A pair at one value of its second feature, as a curve along its first."""

    effect: Effect
    is_empty: Array  # for each interval or level of the curve: its cell has no rows


def joint_effect(pair: Effect, effects: Collection[Effect]) -> Effect:
    """Return a pair plus both of its main effects, on the pair's grid.

    ``effects`` are the other terms of its result, among which those are found.
    """
    mains = [_main_effect(pair, axis, effects) for axis in range(2)]
    if not pair.n_samples:
        return pair
    first, second = mesh(pair._axes, pair._values.shape[1:])
    parts = {pair: [first, second], mains[0]: [first], mains[1]: [second]}
    return _sum_of(parts, like=replace(pair, _rests=pair._joint_rests))


def slice_pair(
    pair: Effect, effects: Collection[Effect], values: Array, *, add_second: bool
) -> list[Slice]:
    """Return a curve along a pair's first feature for each of its second's ``values``.

    Each is the first's main effect plus the pair at that value. ``add_second`` also
    adds the second's main effect there, which sets the curves apart.
    """
    mains = [_main_effect(pair, axis, effects) for axis in range(1 + add_second)]
    bare = replace(
        without_comparisons(mains[0]),
        _values=mains[0].values,
        refit_missing_effects=None,
        reference=None,
        _rests=pair._joint_rests if add_second else (),
    )
    (along,), slices = bare._axes, []
    first = along.as_column(along.points)
    for i in range(len(values)):
        second = pair._axes[1].as_column(values[np.full(len(along.points), i)])
        parts = {bare: [first], pair: [first, second]}
        if add_second and pair.n_samples:
            parts[mains[1]] = [second]
        is_empty = _is_empty(pair, along.points, values[[i]])
        slices.append(Slice(_sum_of(parts, like=bare), is_empty))
    return slices


def choose_values(pair: Effect, given: Sequence[Any] | None = None) -> Array:
    """Return the values of a pair's second feature at which to slice it.

    They are the ``given`` ones, checked; else the commonest levels, or round numbers
    near five of the deciles.
    """
    grid = pair.grid_values[1]
    if given is not None:
        return _check_values(pair, given)
    if len(grid) <= MAX_SLICES:
        return grid
    if pair.is_categorical[1]:
        commonest = np.argsort(-pair.counts.sum(axis=0), kind="stable")[:MAX_SLICES]
        return grid[np.sort(commonest)]
    deciles = pair.deciles[1]
    values = np.unique(deciles[_SLICED_DECILES] if len(deciles) else deciles)
    if len(values) < 3:  # most rows have one value
        values = grid[np.linspace(0, len(grid) - 2, len(_SLICED_DECILES)).astype(int)]
    if grid.dtype.kind not in "iuf":
        return values
    # Round values read better, as long as they stay apart and within the data.
    digits = 1 - int(np.floor(np.log10(np.diff(values).min())))
    return np.clip(np.round(values, digits), grid[0], grid[-1])


def _check_values(pair: Effect, given: Sequence[Any]) -> Array:
    """Return the caller's values as an array, if they lie on the pair's second axis."""
    grid, name = pair.grid_values[1], pair.features[1]
    values = object_array(list(given) if np.ndim(given) else [given])
    if pair.is_categorical[1]:
        is_known, allowed = match_levels(values, grid) >= 0, f"among {grid.tolist()}"
    else:
        allowed = f"from {grid[0]} to {grid[-1]}"
        try:
            values = values.astype(grid.dtype if grid.dtype.kind in "mM" else float)
            is_known = (grid[0] <= values) & (values <= grid[-1])
        except (TypeError, ValueError):
            is_known = np.zeros(1, dtype=bool)
    if not len(values) or not is_known.all():
        raise ValueError(
            f"slices for {name!r} must be values {allowed}; got {given!r}."
        )
    return values


def _main_effect(pair: Effect, axis: int, effects: Collection[Effect]) -> Effect:
    """Return the main effect, among ``effects``, of one of a pair's features."""
    name, position = pair.features[axis], pair._axes[axis].position
    found = (
        e for e in effects if (e.features, e._axes[0].position) == ((name,), position)
    )
    if (main := next(found, None)) is None:
        raise ValueError(
            f"add_main_effects and pair_kind='lines' need the main effect of {name!r}, "
            "which was not computed. Add it to features, or pass the option to "
            "from_estimator."
        )
    return main


def _sum_of(parts: Mapping[Effect, Sequence[Column]], *, like: Effect) -> Effect:
    """Return a copy of ``like`` that holds a sum of effects, each read at its columns.

    Those have a row for each position of ``like._values``. The parts' errors are
    correlated, so only refits give the sum a standard error.
    """
    shape, refits = like._values.shape, None
    total = np.sum([effect_at(part, at) for part, at in parts.items()], axis=0)
    each = [
        values_at(np.concatenate(part.refit_values), part._axes, at)
        for part, at in parts.items()
        if part.refit_values is not None
    ]
    if each:
        refits = on_grid(np.sum(each, axis=0).reshape(-1, *shape), like._axes)
    return replace(
        like,
        _values=total.reshape(shape),
        row_mean=np.sum([part.row_mean for part in parts], axis=0),
        refit_values=refits,
        std_error=None if refits is None else std_error(refits),
    )


def _is_empty(pair: Effect, grid: Array, value: Array) -> Array:
    """Return a flag for each interval or level of a slice's ``grid``: it has no rows.

    ``value`` is an array of the one value of the second feature that the slice is at.
    """
    ends = grid if pair.is_categorical[0] else grid[1:]
    if not pair.n_samples:
        return np.ones(len(ends), dtype=bool)
    rows, column = _cell(pair, 0, ends), _cell(pair, 1, value)
    return np.pad(pair.counts == 0, (0, 1), constant_values=True)[rows, column]


def _cell(pair: Effect, axis: int, points: Array) -> Array:
    """Return each point's interval or level on a pair's axis; -1 for a new level."""
    grid = pair.grid_values[axis]
    if pair.is_categorical[axis]:
        return match_levels(points, grid)
    return np.maximum(np.searchsorted(grid, points) - 1, 0)
