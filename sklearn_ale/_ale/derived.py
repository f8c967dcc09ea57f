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
from .._data.column import match_levels, object_array
from .effect import (
    Effect,
    EffectAxis,
    effect_at,
    kind_of,
    mesh,
    on_grid,
    without_comparisons,
)

# Attributes of an `Effect` whose mean is the mean effect's.
_AVERAGED = ["importance", "row_mean", "share_rising", "share_falling", "missing_std"]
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
    if len({_kind_of_axes(effect) for effect in known}) > 1:
        raise ValueError(
            f"The members' axes of {known[0].name!r} differ in their type or view, so "
            "they have no mean. Compute them with the same columns and views."
        )
    references = [effect.reference for effect in known]
    has_one_reference = all(_is_same(references[0], other) for other in references)
    if not has_one_reference:
        known = [_zero_at(effect, None) for effect in known]
    # The effects of no rows add nothing on the grid, but have one for a missing value.
    first, parts = known[0], known + [e for e in effects if not e.n_samples]
    axes = tuple(
        replace(axis, deciles=deciles.get(axis.meaning.name, np.zeros(0)))
        for axis in _common_axes(known)
    )
    values, covered = _on_axes(parts, axes)
    average = ratio((values * covered).sum(axis=0), covered.sum(axis=0))
    if first.is_categorical == (False,):
        _join_slopes(*(on_grid(array, axes) for array in (values, covered, average)))
    pooled = _pooled_counts(known, axes)
    with_missing = np.sum([_counts_on(effect, axes) for effect in known], axis=0)
    counts = with_missing[*[slice(-1)] * len(axes)]
    counts *= ratio(pooled.sum(), counts.sum())

    fields: dict[str, Any] = dict.fromkeys(_AVERAGED + _NOT_AVERAGED)
    for name in _AVERAGED:
        if found := [a for effect in parts if (a := getattr(effect, name)) is not None]:
            fields[name] = np.mean(found, axis=0)
    if any(effect.counts_with_missing is not None for effect in known):
        fields["counts_with_missing"] = with_missing
    result = replace(
        without_comparisons(first),
        **fields,
        _axes=axes,
        _values=average,
        counts=counts,
        grid_shares=pooled / pooled.sum(),
        n_samples=sum(effect.n_samples for effect in known),
        n_missing=n_missing,
        missing_count=sum(effect.missing_count for effect in effects),
        **pooled_rests(known),
    )
    if has_one_reference:
        return result
    stated = (reference for reference in references if reference is not None)
    return _zero_at(result, next(stated) if share_reference else None)


def pooled_rests(effects: Sequence[Effect]) -> dict[str, Any]:
    """Return the ``_rests`` and ``_joint_rests`` of the mean of some effects."""
    names = ("_rests", "_joint_rests")
    return {name: sum((getattr(e, name) for e in effects), ()) for name in names}


def _is_same(reference: Any, other: Any) -> bool:
    """Tell whether two references are one value or level, or are both ``None``."""
    return bool(match_levels(object_array([reference]), object_array([other]))[0] == 0)


def _zero_at(effect: Effect, reference: Any) -> Effect:
    """Return a main effect, shifted to be zero at a reference or else on average."""
    if reference is None:
        shift = effect.values @ effect.grid_shares
    else:
        point = effect._axes[0].as_column(object_array([reference]))
        shift = effect_at(effect, [point])[:, 0]
    return replace(
        effect,
        _values=effect._values - shift[:, None],
        row_mean=effect.row_mean - shift,
        reference=reference,
    )


def on_common_ground(
    effects: Sequence[Effect],
) -> tuple[tuple[EffectAxis, ...], Array, Array] | None:
    """Return one term's effects on the union of their grids; None if they share none.

    The three are the axes of that union, the effects' values on them (n_effects,
    n_outputs, *positions), and a mask of the positions at which all have rows,
    (1, *positions). Those include any for a missing value, as in ``_on_axes``.
    """
    kinds = set(map(_kind_of_axes, effects))
    if len(kinds) > 1 or not all(effect.n_samples for effect in effects):
        return None
    axes = _common_axes(effects)
    values, covered = _on_axes(effects, axes)
    is_shared = np.all(covered, axis=0)
    return (axes, values, is_shared) if on_grid(is_shared, axes).any() else None


def disagreement(effects: Sequence[Effect]) -> float:
    """Return the standard deviation between effects of one term, or NaN.

    It is taken where all of them have rows, with each centred there, and is pooled
    over the outputs. It is NaN unless two effects have such ground, on like axes.
    """
    known = [effect for effect in effects if effect.n_samples]
    if len(known) < 2 or (ground := on_common_ground(known)) is None:
        return np.nan
    axes = ground[0]
    values, is_shared = (on_grid(array, axes) for array in ground[1:])
    counts = (_pooled_counts(known, axes) * is_shared).ravel()
    if not counts.any():
        return np.nan
    curves = values.reshape(len(known), -1, len(counts))
    curves -= mean(curves, counts)[..., None]
    return float(np.sqrt(mean(curves.var(axis=0), counts).sum()))


def _kind_of_axes(effect: Effect) -> tuple[Any, ...]:
    """Return what two effects must share to be compared: axis types and views."""
    return effect.is_categorical, effect.meanings, *map(kind_of, effect.grid_values)


def _pooled_counts(effects: Sequence[Effect], axes: Sequence[EffectAxis]) -> Array:
    """Return the sum of the effects' ``grid_counts``, on axes that hold theirs."""
    counts = np.zeros([len(axis.points) for axis in axes])
    for effect in effects:
        places = []
        for axis, own in zip(axes, effect._axes, strict=True):
            if axis.is_categorical:
                places.append(match_levels(own.points, axis.points))
            else:
                points = _on_circle(own.points, axis.points[0], own.period)
                places.append(np.searchsorted(axis.points[:-1], points))
        np.add.at(counts, np.ix_(*places), effect.grid_counts)
    return counts


def _on_circle(points: Array, start: Any, period: float | None) -> Array:
    """Return points moved by whole periods into the one that begins at ``start``."""
    if period is None:
        return points
    return points - period * ((points - float(start)) // period)


def _on_axes(
    effects: Sequence[Effect], axes: Sequence[EffectAxis]
) -> tuple[Array, Array]:
    """Return effects on finer axes, and masks of the positions at which each has rows.

    They are (n_effects, n_outputs, *positions) and (n_effects, 1, *positions). An axis
    has a last position for a missing value if any effect has one.
    """
    # For each effect and axis, whether it has that position.
    extras = [np.subtract(e._values.shape[1:], e.values.shape[1:]) for e in effects]
    shape = np.max(extras, axis=0) + [len(axis.points) for axis in axes]
    columns, covered = mesh(axes, shape), np.ones((len(effects), 1, *shape), dtype=bool)
    for i, axis in enumerate(axes):
        for effect, extra, mask in zip(effects, extras, covered, strict=True):
            is_inside = np.append(_spans(effect, i, axis.points), extra[i] > 0)
            mask.swapaxes(1 + i, -1)[..., ~is_inside[: shape[i]]] = False
    values = [effect_at(effect, columns).reshape(-1, *shape) for effect in effects]
    return np.array(values), covered


def _spans(effect: Effect, axis: int, points: Array) -> Array:
    """Return a mask of the points that are among an axis's levels, or in its range."""
    own = effect._axes[axis]
    if own.period or not effect.n_samples:  # a circle has no ends
        return np.full(len(points), effect.n_samples > 0)
    if own.is_categorical:
        return match_levels(points, own.points) >= 0
    return (own.points[0] <= points) & (points <= own.points[-1])


def _join_slopes(values: Array, covered: Array, average: Array) -> None:
    """Make the curves' plain mean, ``average``, take their mean steps, in place.

    The first two are what ``_on_axes`` gives. The plain mean jumps wherever one curve
    ends. This does not, and equals that mean where all of them have rows.
    """
    spans = covered[..., 1:] & covered[..., :-1]
    curve = accumulate(ratio((np.diff(values) * spans).sum(axis=0), spans.sum(axis=0)))
    n_curves = covered.sum(axis=0)[0]
    gaps = (average - curve)[:, n_curves == n_curves.max()]
    average[:] = curve + gaps.mean(axis=1, keepdims=True)


def _common_axes(effects: Sequence[Effect]) -> tuple[EffectAxis, ...]:
    """Return axes with every point or level that any of the effects has, in order."""
    common = []
    for axes in zip(*(effect._axes for effect in effects), strict=True):
        grids = [axis.points for axis in axes]
        period = next(filter(None, (axis.period for axis in axes)), None)
        if axes[0].is_categorical:
            points = merge_levels(grids)
        elif period is None:
            points = np.unique(np.concatenate(grids))
        else:  # each circle closes at its own first point, and this at the lowest
            points = np.concatenate([grid[: max(len(grid) - 1, 1)] for grid in grids])
            points = np.unique(_on_circle(points, points.min(), period))
            points = np.append(points, points[0] + period)
        common.append(replace(axes[0], points=points, percentiles=np.zeros(0)))
    return tuple(common)


def _counts_on(effect: Effect, axes: Sequence[EffectAxis]) -> Array:
    """Return an effect's counts in the cells of finer axes, as ``counts_with_missing``.

    Each of its cells shares its weight evenly among the finer cells within it.
    """
    index = []  # for each axis: its own bin for each finer one, or -1
    for axis, own, n_bins in zip(axes, effect._axes, effect.counts.shape, strict=True):
        grid = axis.points
        if axis.is_categorical:
            bins = match_levels(grid, own.points)
        elif len(grid) == 1:
            bins = np.array([0])
        elif own.period:
            middles = _on_circle((grid[:-1] + grid[1:]) / 2, own.points[0], own.period)
            bins = np.searchsorted(own.points[1:-1], middles)
        else:
            bins = np.searchsorted(own.points, grid[1:]) - 1
            bins[bins == len(own.points) - 1] = -1
        index.append(np.append(bins, n_bins))
    if (counts := effect.counts_with_missing) is None:
        counts = np.pad(effect.counts, (0, 1))
    counts = np.pad(counts, (0, 1))  # for -1 to find
    parents = np.arange(counts.size).reshape(counts.shape)[np.ix_(*index)]
    n_parts = np.bincount(parents.ravel(), minlength=counts.size)
    return ratio(counts.ravel(), n_parts)[parents]
