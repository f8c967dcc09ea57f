"""Partial dependence from trees.

A sum of leaves can be averaged leaf by leaf. Any other response must be computed for
each row at each value first, which is affordable for one feature at a time.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._core.links import invert_link
from .._core.stats import Array, Weights, mean, totals
from .engine import Engine, Features
from .model import TreeModel


def at_points(
    model: TreeModel, engine: Engine, feature: int, pool: Array, weights: Weights
) -> Array:
    """Return one feature's partial dependence at a pool's points: outputs × points.

    ``pool`` holds the values to try: the feature's columns × points, as ranks. It has
    no columns if no tree reads the feature, and the curve is then flat. The curve is
    not centred. Under a link the first axis is twice as long: the means of the response
    after the link, and then the means before it. ``weights`` has an item for each row
    of the table, or is None.
    """
    link = model.response.invertible_link

    def on_scales(values: Array) -> Array:
        return np.concatenate([values, invert_link(values, link)]) if link else values

    def gains(changes: Array, rows: slice) -> Array:
        before = model.baseline[:, None, rows]
        return on_scales(before + model.gains(changes, rows)) - on_scales(before)

    level = mean(on_scales(model.baseline), weights)[:, None]
    if not len(pool):
        return np.repeat(level, pool.shape[1], axis=1)
    if model.is_sum and not link:
        return level + engine.mean_change(feature, pool, weights)
    return level + _mean_gains(model, engine, {feature: pool}, weights, gains)[feature]


def at_rows(model: TreeModel, engine: Engine, sets: Sequence[Features]) -> list[Array]:
    """Return each set's partial dependence at the rows: outputs × rows each.

    It is taken at every row's own values, with the table's weights, and is not centred.
    Unless the response is a sum of leaves, each set must be one feature.
    """
    weights = model.table.data.weights
    level = mean(model.baseline, weights)[:, None]
    if model.is_sum:
        found = list(map(model.from_sums, engine.dependence(sets)))
        for values in found:
            values += level
        return found
    distinct = {feature: model.table.distinct(feature) for (feature,) in sets}
    pools = {feature: values.pool for feature, values in distinct.items()}
    gains = _mean_gains(model, engine, pools, weights, model.gains)
    return [(level + gains[f]).take(distinct[f].codes, axis=1) for (f,) in sets]


def with_complements(
    model: TreeModel, engine: Engine, sets: Sequence[Features]
) -> list[Array]:
    """Return the partial dependence on each set, and on all features outside it.

    Each item is 2 × outputs × rows, not centred. The first is at each row's own values
    of the set. The second, at a row, is its mean response as the set takes the values
    of all rows in turn. Means use the table's weights. Unless the response is a sum of
    leaves, each set must be one feature.
    """
    if model.is_sum:
        rest = map(model.from_sums, engine.complements(sets))
        both = zip(at_rows(model, engine, sets), rest, strict=True)
        return [np.stack([own, model.baseline + changes]) for own, changes in both]
    weights, n_rows = model.table.data.weights, model.table.data.n_rows
    shares = np.full(n_rows, 1 / n_rows) if weights is None else weights / weights.sum()
    distinct = {feature: model.table.distinct(feature) for (feature,) in sets}
    pools = {feature: values.pool for feature, values in distinct.items()}
    mass = {f: totals(distinct[f].codes, pools[f].shape[1], shares) for f in pools}
    on_rest = {feature: model.baseline.copy() for feature in pools}

    def add_means(feature: int, rows: slice, changes: Array) -> Array:
        gains = model.gains(changes, rows)
        on_rest[feature][:, rows] += np.einsum("opr,p->or", gains, mass[feature])
        return np.einsum("opr,r->op", gains, shares[rows])

    on_set = dict.fromkeys(pools, mean(model.baseline, weights)[:, None])
    for feature, part in engine.reduce_changes(model.table.ranks, pools, add_means):
        on_set[feature] = on_set[feature] + part
    return [np.stack([on_set[f][:, distinct[f].codes], on_rest[f]]) for (f,) in sets]


def _mean_gains(
    model: TreeModel,
    engine: Engine,
    pools: dict[int, Array],
    weights: Weights,
    gains: Callable[[Array, slice], Array],
) -> dict[int, Array]:
    """Return, by feature, the response's mean rise at each point: outputs × points.

    Every row is moved to every value in the feature's pool, and the mean is by
    ``weights``. ``gains(changes, rows)`` takes the changes of a block's margins
    (margins × points × rows) to the rises of its response (outputs × points × rows), as
    ``TreeModel.gains`` does.
    """
    ranks, n_rows = model.table.ranks, model.table.data.n_rows
    shares = np.full(n_rows, 1 / n_rows) if weights is None else weights / weights.sum()

    def weigh(feature: int, rows: slice, changes: Array) -> Array:
        return np.einsum("opr,r->op", gains(changes, rows), shares[rows])

    found: dict[int, Any] = dict.fromkeys(pools, 0.0)
    for feature, part in engine.reduce_changes(ranks, pools, weigh):
        found[feature] += part
    return found
