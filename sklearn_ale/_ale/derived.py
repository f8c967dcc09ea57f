"""The mean of several effects of one term, and how much they disagree.

Their grids differ, so each is first interpolated on the union of all their points.
"""

from collections.abc import Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Any

import numpy as np

from .._base.stats import Array, accumulate, mean, ratio
from .._data.column import Column, match_levels, object_array, read_array, read_codes
from .effect import MISSING_PARTS, Effect, effect_at, without_comparisons

# Attributes of an `Effect` whose mean is the mean effect's.
_AVERAGED = ["importance", "row_mean", "share_rising", "share_falling"]
_AVERAGED += ["missing_effect", "missing_std"]
# Those that describe one member's rows or refits, and that the mean lacks.
_NOT_AVERAGED = ["std_error", "local_std", "importance_std", "p_value"]
_NOT_AVERAGED += ["refit_values", "refit_missing_effects"]


def merge_levels(orders: Sequence[Array]) -> Array:
    """Return the levels of all the orders, in one order that contradicts none of them.

    If there is no such order, they come as they first appear.
    """
    levels = orders[0]
    for order in orders[1:]:
        if len(new := order[match_levels(order, levels) < 0]):
            levels = object_array([*levels, *new])
    sorter = TopologicalSorter[int](dict.fromkeys(range(len(levels)), ()))
    for order in orders:
        for before, after in pairwise(match_levels(order, levels).tolist()):
            sorter.add(after, before)
    try:
        return levels[list(sorter.static_order())]
    except CycleError:
        return levels


def as_column(points: Array, categorical: bool) -> Column:
    """Return grid points as a column, at which ``effect_at`` can read an effect."""
    if not categorical:
        return read_array(points)
    codes = match_levels(points, points)  # a level may repeat
    first, codes = np.unique(codes, return_inverse=True)
    return read_codes(codes, points[first], ordered=True)


def mean_effect(
    effects: list[Effect], deciles: dict[str, Array], *, share_reference: bool = False
) -> Effect:
    """Return the mean of effects of one term, on a grid that spans them all.

    An effect counts only where it has rows: at its own levels, and within its range.
    Effects with different references are centred first. ``share_reference`` says that
    one reference was asked of them all; the mean then meets it, if any effect does.
    """
    n_missing = sum(effect.n_missing for effect in effects)
    known = [effect for effect in effects if effect.n_samples]
    if not known:
        return replace(effects[0], n_missing=n_missing)
    if len({_axes(effect) for effect in known}) > 1:
        raise ValueError(
            f"The members' axes of {known[0].name!r} differ in their type or view, so "
            "they have no mean. Compute them with the same columns and views."
        )
    references = [effect.reference for effect in known]
    has_one_reference = all(_is_same(references[0], other) for other in references)
    if not has_one_reference:
        known = [_zero_at(effect, None) for effect in known]
    first = known[0]
    grids = tuple(_common_grid(known, axis) for axis in range(len(first.features)))
    values, covered, average = _on_grids(known, grids)
    if first.is_categorical == (False,):
        average = _join_slopes(values, covered, average)
    cells = np.sum([_counts_on(effect, grids) for effect in known], axis=0)
    pooled = _pooled_counts(known, grids)
    parts = known + [effect for effect in effects if not effect.n_samples]

    fields: dict[str, Any] = dict.fromkeys(_AVERAGED + _NOT_AVERAGED)
    for name in _AVERAGED:
        if found := [a for effect in parts if (a := getattr(effect, name)) is not None]:
            fields[name] = np.mean(found, axis=0)
    result = replace(
        without_comparisons(first),
        **fields,
        grid_values=grids,
        deciles=tuple(deciles.get(name, np.zeros(0)) for name in first.features),
        _percentiles=(),
        values=average,
        counts=cells * ratio(pooled.sum(), cells.sum()),
        grid_shares=pooled / pooled.sum(),
        n_samples=sum(effect.n_samples for effect in known),
        n_missing=n_missing,
        missing_count=sum(effect.missing_count for effect in effects),
        **pooled_rests(known),
    )
    if any(effect.counts_with_missing is not None for effect in known):
        result = _with_mean_missing_parts(result, known)
    if has_one_reference:
        return result
    stated = (reference for reference in references if reference is not None)
    return _zero_at(result, next(stated) if share_reference else None)


def pooled_rests(effects: Sequence[Effect]) -> dict[str, Any]:
    """Return the ``_rests`` and ``_joint_rests`` of the mean of some effects."""
    return {
        name: tuple(part for effect in effects for part in getattr(effect, name))
        for name in ("_rests", "_joint_rests")
    }


def _with_mean_missing_parts(pair: Effect, members: Sequence[Effect]) -> Effect:
    """Return the members' mean ``pair``, with their mean where a feature is missing."""
    counts, parts = np.pad(pair.counts, (0, 1)), dict[str, Any]()
    for axis, name in enumerate(MISSING_PARTS[:2]):
        grid = (pair.grid_values[1 - axis],)
        curves = [c for m in members if (c := missing_curve(m, axis)) is not None]
        if curves:
            parts[name] = _on_grids(curves, grid)[2]
            in_bins = np.sum([_counts_on(curve, grid) for curve in curves], axis=0)
            np.moveaxis(counts, axis, 0)[-1, :-1] = in_bins
    if corners := [m.both_missing for m in members if m.both_missing is not None]:
        parts["both_missing"] = np.mean(corners, axis=0)
    tables = (member.counts_with_missing for member in members)
    counts[-1, -1] = sum(table[-1, -1] for table in tables if table is not None)
    return replace(pair, **parts, counts_with_missing=counts)


def missing_curve(pair: Effect, axis: int) -> Effect | None:
    """Return a pair where one feature is missing, as a curve along the other."""
    values, other = getattr(pair, MISSING_PARTS[axis]), slice(1 - axis, 2 - axis)
    if values is None or pair.counts_with_missing is None:
        return None
    return replace(
        pair,
        features=pair.features[other],
        _meanings=pair.meanings[other],
        grid_values=pair.grid_values[other],
        is_categorical=pair.is_categorical[other],
        time_zones=pair.time_zones[other],
        values=values,
        counts=pair.counts_with_missing.take(-1, axis=axis)[:-1],
        counts_with_missing=None,
    )


def _is_same(reference: Any, other: Any) -> bool:
    """Tell whether two references are one value or level, or are both ``None``."""
    return bool(match_levels(object_array([reference]), object_array([other]))[0] == 0)


def _zero_at(effect: Effect, reference: Any) -> Effect:
    """Return a main effect, shifted to be zero at a reference or else on average."""
    if reference is None:
        shift = effect.values @ effect.grid_shares
    else:
        point = as_column(object_array([reference]), effect.is_categorical[0])
        shift = effect_at(effect, [point])[:, 0]
    missing = effect.missing_effect
    return replace(
        effect,
        values=effect.values - shift[:, None],
        row_mean=effect.row_mean - shift,
        missing_effect=None if missing is None else missing - shift,
        reference=reference,
    )


def on_common_ground(
    effects: Sequence[Effect],
) -> tuple[tuple[Array, ...], list[Array], Array] | None:
    """Return one term's effects on the union of their grids; None if they share none.

    The three are those grids, each effect's values on them (n_outputs, *grid shape),
    and a mask of the points at which all have rows, (1, *grid shape).
    """
    if not all(e.n_samples for e in effects) or len(set(map(_axes, effects))) > 1:
        return None
    grids = tuple(_common_grid(effects, i) for i in range(len(effects[0].features)))
    values, covered, _ = _on_grids(effects, grids)
    is_shared = np.all(covered, axis=0)
    return (grids, list(values), is_shared) if is_shared.any() else None


def disagreement(effects: Sequence[Effect]) -> float:
    """Return the standard deviation between effects of one term, or NaN.

    It is taken where all of them have rows, with each centred there, and is pooled
    over the outputs. It is NaN unless two effects have such ground, on like axes.
    """
    known = [effect for effect in effects if effect.n_samples]
    if len(known) < 2 or (ground := on_common_ground(known)) is None:
        return np.nan
    grids, values, is_shared = ground
    counts = (_pooled_counts(known, grids) * is_shared).ravel()
    if not counts.any():
        return np.nan
    curves = np.reshape(values, (len(known), -1, len(counts)))
    curves -= mean(curves, counts)[..., None]
    return float(np.sqrt(mean(curves.var(axis=0), counts).sum()))


def _axes(effect: Effect) -> tuple[Any, ...]:
    """Return what two effects must share to be compared: axis types and views."""
    times = [g.dtype.kind if g.dtype.kind in "mM" else "" for g in effect.grid_values]
    return effect.is_categorical, effect.meanings, *times


def _pooled_counts(effects: Sequence[Effect], grids: tuple[Array, ...]) -> Array:
    """Return the sum of the effects' ``grid_counts``, on grids that hold theirs."""
    counts = np.zeros(tuple(map(len, grids)))
    for effect in effects:
        places = []
        for axis, (grid, own) in enumerate(zip(grids, effect.grid_values, strict=True)):
            if effect.is_categorical[axis]:
                places.append(match_levels(own, grid))
            else:
                points = _on_circle(own, grid[0], _period(effect, axis))
                places.append(np.searchsorted(grid[:-1], points))
        np.add.at(counts, np.ix_(*places), effect.grid_counts)
    return counts


def _period(effect: Effect, axis: int) -> float | None:
    """Return the period of an axis whose grid closes; ``None`` for any other."""
    return effect.meanings[axis].period if len(effect.grid_values[axis]) > 1 else None


def _on_circle(points: Array, start: Any, period: float | None) -> Array:
    """Return points moved by whole periods into the one that begins at ``start``."""
    if period is None:
        return points
    return points - period * ((points - float(start)) // period)


def _on_grids(
    effects: Sequence[Effect], grids: tuple[Array, ...]
) -> tuple[Array, Array, Array]:
    """Return effects on finer grids, masks of the points within each, and their mean.

    They are (n_effects, n_outputs, *grid), (n_effects, 1, *grid) and
    (n_outputs, *grid). An effect counts in the mean only within its own grid.
    """
    shape = tuple(map(len, grids))
    columns, covered = [], np.ones((len(effects), np.prod(shape)), dtype=bool)
    for axis, index in enumerate(np.indices(shape).reshape(len(shape), -1)):
        grid, categorical = grids[axis], effects[0].is_categorical[axis]
        columns.append(as_column(grid, categorical).take(index))
        for effect, inside in zip(effects, covered, strict=True):
            own = effect.grid_values[axis]
            if categorical:
                inside &= (match_levels(grid, own) >= 0)[index]
            elif _period(effect, axis) is None:  # a circle has no ends
                inside &= ((own[0] <= grid) & (grid <= own[-1]))[index]
    values = np.array([effect_at(e, columns).reshape(-1, *shape) for e in effects])
    covered = covered.reshape(-1, 1, *shape)
    return values, covered, ratio((values * covered).sum(axis=0), covered.sum(axis=0))


def _join_slopes(values: Array, covered: Array, average: Array) -> Array:
    """Return the curve whose steps are the curves' mean steps: (n_outputs, n_grid).

    The arguments are what ``_on_grids`` gives for some curves. Their
    plain mean, ``average``, jumps wherever one curve ends. This does not, and equals
    that mean where all of them have rows.
    """
    spans = covered[..., 1:] & covered[..., :-1]
    curve = accumulate(ratio((np.diff(values) * spans).sum(axis=0), spans.sum(axis=0)))
    n_curves = covered.sum(axis=0)[0]
    gaps = (average - curve)[:, n_curves == n_curves.max()]
    return curve + gaps.mean(axis=1, keepdims=True)


def _common_grid(effects: Sequence[Effect], axis: int) -> Array:
    """Return every point or level that any of the effects has on one axis, in order."""
    grids = [effect.grid_values[axis] for effect in effects]
    if effects[0].is_categorical[axis]:
        return merge_levels(grids)
    period = next(filter(None, (_period(effect, axis) for effect in effects)), None)
    if period is None:
        return np.unique(np.concatenate(grids))
    # Each circle closes at its own first point, and the common one at the lowest.
    points = np.concatenate([grid[: max(len(grid) - 1, 1)] for grid in grids])
    points = np.unique(_on_circle(points, points.min(), period))
    return np.append(points, points[0] + period)


def _counts_on(effect: Effect, grids: tuple[Array, ...]) -> Array:
    """Return an effect's ``counts`` in the cells of finer grids.

    Each of its cells shares its weight evenly among the finer cells within it.
    """
    index = []
    for axis, (grid, own) in enumerate(zip(grids, effect.grid_values, strict=True)):
        if effect.is_categorical[axis]:
            index.append(match_levels(grid, own))
        elif len(grid) == 1:
            index.append(np.array([0]))
        elif (period := _period(effect, axis)) is not None:
            middles = _on_circle((grid[:-1] + grid[1:]) / 2, own[0], period)
            index.append(np.searchsorted(own[1:-1], middles))
        else:
            cell = np.searchsorted(own, grid[1:]) - 1
            index.append(np.where(cell < len(own) - 1, cell, -1))
    cells = np.arange(np.prod(np.add(effect.counts.shape, 1)))
    parents = cells.reshape(np.add(effect.counts.shape, 1))[np.ix_(*index)]
    n_parts = np.bincount(parents.ravel(), minlength=len(cells))
    return ratio(np.pad(effect.counts, (0, 1)).ravel(), n_parts)[parents]
