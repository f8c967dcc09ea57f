"""Partial dependence from trees.

A sum of leaves can be averaged leaf by leaf. Any other response must be computed for
each row at each value first, which is affordable for one feature at a time.
"""

from collections.abc import Sequence

import numpy as np

from .._core.stats import Array, Weights, mean, totals
from .engine import Engine, Features
from .model import TreeModel


def at_points(
    model: TreeModel, engine: Engine, feature: int, pool: Array, weights: Weights
) -> Array:
    """Return the partial dependence at the points of a pool: outputs × points."""
    level = mean(model.baseline, weights)[:, None]
    if not len(pool):
        return np.repeat(level, pool.shape[1], axis=1)
    if model.is_sum:
        return level + engine.mean_change(feature, pool, weights)
    return level + _mean_gains(model, engine, {feature: pool}, weights)[feature]


def at_rows(model: TreeModel, engine: Engine, sets: Sequence[Features]) -> list[Array]:
    """Return each set's partial dependence, as outputs × rows."""
    weights = model.table.data.weights
    level = mean(model.baseline, weights)[:, None]
    if model.is_sum:
        found = engine.dependence(sets)
        for values in found:
            values += level
        return found
    distinct = {feature: model.table.distinct(feature) for (feature,) in sets}
    pools = {feature: values.pool for feature, values in distinct.items()}
    gains = _mean_gains(model, engine, pools, weights)
    return [(level + gains[f]).take(distinct[f].codes, axis=1) for (f,) in sets]


def on_complements(
    model: TreeModel, engine: Engine, sets: Sequence[Features]
) -> list[Array]:
    """Return the partial dependence on all features but each set, as outputs × rows."""
    if model.is_sum:
        return [model.baseline + changes for changes in engine.complements(sets)]
    pools, shares, found = {}, {}, {}
    for (feature,) in sets:
        pools[feature], index = model.table.distinct(feature)
        mass = totals(index, pools[feature].shape[1], model.table.data.weights)
        shares[feature], found[feature] = mass / mass.sum(), model.baseline.copy()

    def add_mean(feature: int, rows: slice, changes: Array) -> None:
        gains = model.gains(changes, rows)
        found[feature][:, rows] += np.einsum("opr,p->or", gains, shares[feature])

    list(engine.reduce_changes(model.table.ranks, pools, add_mean))
    return [found[feature] for (feature,) in sets]


def _mean_gains(
    model: TreeModel, engine: Engine, pools: dict[int, Array], weights: Weights
) -> dict[int, Array]:
    ranks, n_rows = model.table.ranks, model.table.data.n_rows
    shares = np.full(n_rows, 1 / n_rows) if weights is None else weights / weights.sum()

    def weigh(feature: int, rows: slice, changes: Array) -> Array:
        return np.einsum("opr,r->op", model.gains(changes, rows), shares[rows])

    n_outputs = len(model.baseline)
    found = {f: np.zeros((n_outputs, pool.shape[1])) for f, pool in pools.items()}
    for feature, part in engine.reduce_changes(ranks, pools, weigh):
        found[feature] += part
    return found
