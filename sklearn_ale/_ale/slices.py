"""A pair together with its main effects: the joint effect, and slices through it."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._base.stats import Array
from .._data.column import match_levels, object_array
from .derived import as_column
from .effect import MISSING_PARTS, Effect, effect_at, std_error, without_comparisons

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
    first, second = (
        _read(main, [grid], like=pair)
        for main, grid in zip(mains, pair.grid_values, strict=True)
    )
    total = _stacked(pair) + first[..., None] + second[:, :, None]
    no_first, no_second = (
        np.zeros(len(m.values)) if m.missing_effect is None else m.missing_effect
        for m in mains
    )
    added = [no_first[:, None] + second[0], first[0] + no_second[:, None]]
    added.append(no_first + no_second)
    parts = {
        name: part + more
        for name, more in zip(MISSING_PARTS, added, strict=True)
        if (part := getattr(pair, name)) is not None
    }
    joint = replace(pair, **parts, _rests=pair._joint_rests)
    return _with_values(joint, total, [pair, *mains])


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
        missing_effect=None,
        refit_missing_effects=None,
        reference=None,
        _rests=pair._joint_rests if add_second else (),
    )
    grid, slices = bare.grid_values[0], []
    for i in range(len(values)):
        fixed = values[np.full(len(grid), i)]
        total = _read(bare, [grid], like=pair)
        if pair.n_samples:
            total = total + _read(pair, [grid, fixed], like=pair)
            total = total + (_read(mains[1], [fixed], like=pair) if add_second else 0)
        effect = _with_values(bare, total, [pair, *mains])
        slices.append(Slice(effect, _is_empty(pair, grid, fixed[:1])))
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
    name, column = pair.features[axis], pair._columns[axis : axis + 1]
    found = (e for e in effects if e.features == (name,) and e._columns == column)
    if (main := next(found, None)) is None:
        raise ValueError(
            f"add_main_effects and pair_kind='lines' need the main effect of {name!r}, "
            "which was not computed. Add it to features, or pass the option to "
            "from_estimator."
        )
    return main


def _stacked(effect: Effect) -> Array:
    """Return the values, then each refit's: (1 + n_refits, n_outputs, *grid)."""
    if effect.refit_values is None:
        return effect.values[None]
    return np.concatenate([effect.values[None], effect.refit_values])


def _read(effect: Effect, points: Sequence[Array], *, like: Effect) -> Array:
    """Return an effect, then each refit's, at points: (1 + n_refits, n_outputs, n).

    ``points`` has ``n`` values for each of its axes. There are as many refits as the
    effect ``like`` has.
    """
    stacked = _stacked(effect)[: len(_stacked(like))]
    columns = list(map(as_column, points, effect.is_categorical))
    flat = replace(effect, values=np.concatenate(stacked), missing_effect=None)
    return effect_at(flat, columns).reshape(*stacked.shape[:2], -1)


def _with_values(effect: Effect, stacked: Array, parts: Sequence[Effect]) -> Effect:
    """Return a copy of an effect that holds the sum of ``parts``.

    ``stacked`` is that sum, laid out as ``_stacked`` does. The parts' errors are
    correlated, so only refits give the sum a standard error.
    """
    each = stacked[1:] if len(stacked) > 1 else None
    return replace(
        effect,
        values=stacked[0],
        row_mean=np.sum([part.row_mean for part in parts], axis=0),
        refit_values=each,
        std_error=None if each is None else std_error(each),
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
