"""Effects made from other effects: the joint effect, and the mean over folds."""

from dataclasses import replace

import numpy as np

from .._core.stats import Array, ratio
from .._data.column import Column, match_levels, read_array, read_codes
from .._results.effects import Effect, Effects, effect_at
from .ruler import merge_levels


def _as_column(points: Array, *, categorical: bool) -> Column:
    if categorical:
        return read_codes(np.arange(len(points)), points, ordered=True)
    return read_array(points)


def joint_effect(pair: Effect, effects: Effects) -> Effect:
    """Add both main effects to a pair, on the pair's grid."""
    values = pair.values.copy()
    for axis, name in enumerate(pair.features):
        main = next((e for e in effects.values() if e.features == (name,)), None)
        if main is None:
            raise ValueError(
                f"add_main_effects needs the main effect of {name!r}, which was not "
                "computed. Add it to features, or pass add_main_effects=True to "
                "from_estimator."
            )
        if pair.n_samples:
            column = _as_column(
                pair.grid_values[axis], categorical=pair.is_categorical[axis]
            )
            values += np.expand_dims(effect_at(main, [column]), 2 - axis)
    return replace(pair, values=values)


def mean_effect(folds: list[Effect]) -> Effect:
    """Average the folds' effects, each interpolated on a grid that spans them all.

    A level counts only in the folds that have it.
    """
    missing = [fold.missing_effect for fold in folds if fold.missing_effect is not None]
    n_missing = sum(fold.n_missing for fold in folds)
    known = [fold for fold in folds if fold.n_samples]
    if not known:
        return replace(folds[0], n_missing=n_missing)
    first, n_axes = known[0], len(folds[0].features)
    grids = tuple(_common_grid(known, axis) for axis in range(n_axes))
    mesh = [
        m.ravel()
        for m in np.meshgrid(*(np.arange(len(g)) for g in grids), indexing="ij")
    ]
    columns = [
        _as_column(grid, categorical=categorical).take(index)
        for grid, index, categorical in zip(
            grids, mesh, first.is_categorical, strict=True
        )
    ]
    total, n_folds = np.zeros(1), np.zeros(1)
    for fold in known:
        has = np.ones(len(mesh[0]), dtype=bool)
        for axis in np.flatnonzero(first.is_categorical):
            has &= (match_levels(grids[axis], fold.grid_values[axis]) >= 0)[mesh[axis]]
        total, n_folds = total + effect_at(fold, columns), n_folds + has
    return replace(
        first,
        grid_values=grids,
        deciles=tuple(
            _middle([f.deciles[axis] for f in known]) for axis in range(n_axes)
        ),
        values=ratio(total, n_folds).reshape(-1, *map(len, grids)),
        counts=np.sum([_counts_on(fold, grids) for fold in known], axis=0),
        n_samples=sum(fold.n_samples for fold in known),
        n_missing=n_missing,
        importance=np.mean([fold.importance for fold in folds], axis=0),
        missing_effect=np.mean(missing, axis=0) if missing else None,
        std_error=None,
        comparisons={},
    )


def _common_grid(folds: list[Effect], axis: int) -> Array:
    grids = [fold.grid_values[axis] for fold in folds]
    return (
        merge_levels(grids)
        if folds[0].is_categorical[axis]
        else np.unique(np.concatenate(grids))
    )


def _middle(deciles: list[Array]) -> Array:
    return np.sort(deciles, axis=0)[len(deciles) // 2]


def _counts_on(fold: Effect, grids: tuple[Array, ...]) -> Array:
    """Flag the cells of a finer grid that lie in a cell where the fold has rows."""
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
    return np.pad(fold.counts > 0, (0, 1))[np.ix_(*index)].astype(float)
