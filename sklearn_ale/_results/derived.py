"""What follows from several effects: their sum, their mean, their disagreement."""

from collections.abc import Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

import numpy as np

from .._core.stats import Array, accumulate, mean, ratio
from .._data.column import Column, match_levels, object_array, read_array, read_codes
from .effect import Effect, effect_at


def merge_levels(orders: Sequence[Array]) -> Array:
    """Return all levels in an order that suits every given one, else the first."""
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
    if not categorical:
        return read_array(points)
    codes = match_levels(points, points)  # a level may repeat
    first, codes = np.unique(codes, return_inverse=True)
    return read_codes(codes, points[first], ordered=True)


def mean_effect(folds: list[Effect], deciles: dict[str, Array]) -> Effect:
    """Average the folds' effects on a grid that spans them all.

    A fold counts only where it has rows: at its own levels, and within its range.
    """
    missing = [fold.missing_effect for fold in folds if fold.missing_effect is not None]
    n_missing = sum(fold.n_missing for fold in folds)
    known = [fold for fold in folds if fold.n_samples]
    if not known:
        return replace(folds[0], n_missing=n_missing)
    first = known[0]
    grids = tuple(_common_grid(known, axis) for axis in range(len(first.features)))
    values, covered = map(
        np.array, zip(*(_on_grids(f, grids) for f in known), strict=True)
    )
    average = ratio((values * covered).sum(axis=0), covered.sum(axis=0))
    if first.is_categorical == (False,):
        average = _join_slopes(values, covered, average)
    cells = np.sum([_counts_on(fold, grids) for fold in known], axis=0)
    pooled = _pooled_counts(known, grids)
    return replace(
        first,
        grid_values=grids,
        deciles=tuple(deciles.get(name, np.zeros(0)) for name in first.features),
        values=average,
        counts=cells * ratio(pooled.sum(), cells.sum()),
        grid_shares=pooled / pooled.sum(),
        n_samples=sum(fold.n_samples for fold in known),
        n_missing=n_missing,
        missing_count=sum(fold.missing_count for fold in folds),
        importance=np.mean([fold.importance for fold in folds], axis=0),
        missing_effect=np.mean(missing, axis=0) if missing else None,
        std_error=None,
        comparisons={},
        uncentred={},
        ice=None,
        refit_values=None,
        _observed_error=None,
    )


def disagreement(effects: Sequence[Effect]) -> float:
    """Return the spread between effects of one term, where all of them have rows."""
    known = [effect for effect in effects if effect.n_samples]
    kinds = {(e.is_categorical, *map(_axis_kind, e.grid_values)) for e in known}
    if len(known) < 2 or len(kinds) > 1:
        return np.nan
    grids = tuple(_common_grid(known, axis) for axis in range(len(known[0].features)))
    values, covered = zip(*(_on_grids(e, grids) for e in known), strict=True)
    counts = (_pooled_counts(known, grids) * np.all(covered, axis=0)).ravel()
    if not counts.any():
        return np.nan
    curves = np.reshape(values, (len(known), -1, len(counts)))
    curves -= mean(curves, counts)[..., None]
    return float(np.sqrt(mean(curves.var(axis=0), counts).sum()))


def _axis_kind(grid: Array) -> str:
    return grid.dtype.kind if grid.dtype.kind in "mM" else ""


def _pooled_counts(effects: Sequence[Effect], grids: tuple[Array, ...]) -> Array:
    """Add up the effects' ``grid_counts`` on grids that hold all of their points."""
    counts = np.zeros(tuple(map(len, grids)))
    for effect in effects:
        places = [
            match_levels(own, grid) if categorical else np.searchsorted(grid, own)
            for grid, own, categorical in zip(
                grids, effect.grid_values, effect.is_categorical, strict=True
            )
        ]
        counts[np.ix_(*places)] += effect.grid_counts
    return counts


def _on_grids(fold: Effect, grids: tuple[Array, ...]) -> tuple[Array, Array]:
    """Interpolate a fold on finer grids, and tell which points it covers."""
    shape = tuple(map(len, grids))
    columns, covered = [], np.ones(np.prod(shape), dtype=bool)
    for axis, index in enumerate(np.indices(shape).reshape(len(shape), -1)):
        grid, own, categorical = (
            grids[axis],
            fold.grid_values[axis],
            fold.is_categorical[axis],
        )
        columns.append(as_column(grid, categorical).take(index))
        inside = (
            match_levels(grid, own) >= 0
            if categorical
            else (own[0] <= grid) & (grid <= own[-1])
        )
        covered &= inside[index]
    return effect_at(fold, columns).reshape(-1, *shape), covered.reshape(1, *shape)


def _join_slopes(values: Array, covered: Array, average: Array) -> Array:
    """Accumulate the folds' mean steps, so that no fold's end makes a jump or a bend.

    Where all folds have rows, this is their plain mean.
    """
    spans = covered[..., 1:] & covered[..., :-1]
    curve = accumulate(ratio((np.diff(values) * spans).sum(axis=0), spans.sum(axis=0)))
    n_folds = covered.sum(axis=0)[0]
    return curve + (average - curve)[:, n_folds == n_folds.max()].mean(
        axis=1, keepdims=True
    )


def _common_grid(folds: list[Effect], axis: int) -> Array:
    grids = [fold.grid_values[axis] for fold in folds]
    return (
        merge_levels(grids)
        if folds[0].is_categorical[axis]
        else np.unique(np.concatenate(grids))
    )


def _counts_on(fold: Effect, grids: tuple[Array, ...]) -> Array:
    """Share each cell's weight evenly among the cells of a finer grid within it."""
    index = []
    for grid, own, categorical in zip(
        grids, fold.grid_values, fold.is_categorical, strict=True
    ):
        if categorical:
            index.append(match_levels(grid, own))
        elif len(grid) == 1:
            index.append(np.array([0]))
        else:
            cell = np.searchsorted(own, grid[1:]) - 1
            index.append(np.where(cell < len(own) - 1, cell, -1))
    cells = np.arange(np.prod(np.add(fold.counts.shape, 1)))
    parents = cells.reshape(np.add(fold.counts.shape, 1))[np.ix_(*index)]
    n_parts = np.bincount(parents.ravel(), minlength=len(cells))
    return ratio(np.pad(fold.counts, (0, 1)).ravel(), n_parts)[parents]
