"""The questions that a call may ask of a model's trees, answered by one engine."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from .._base.stats import Array, Weights, invert_link, mean, totals
from .._libraries.parsed import Unreadable, guarded
from .._model.predictor import EdgePredictions, Moves
from .edges import RankedMoves, main_edges, pair_edges
from .engine import Engine, EngineName, Features, row_blocks
from .model import TreeModel

# Partial dependence from trees.
#
# A sum of leaves can be averaged leaf by leaf. Any other response must be computed for
# each row at each value first, which is affordable for one feature at a time.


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


_RANKS_A_BLOCK = 2**23  # of the rows that `at_points` copies at a time


def refusal(reason: object) -> ValueError:
    """Return the error for ``method="tree"``, where the trees cannot be used."""
    return ValueError(
        f"method='tree' does not apply to this model: {reason}. method='auto' falls "
        "back on predictions."
    )


class TreeBackend:
    """Reads the response off the trees, by one engine, in the caller's process.

    ``passes_check`` and ``edge_predictions`` rank and check the trees if that is still
    due, and one of them must succeed before any other method is called. If a check
    fails and the trees are ``required``, that is a ``ValueError``. Otherwise those two
    methods decline from then on.
    """

    def __init__(self, model: TreeModel, engine: EngineName, *, required: bool) -> None:
        self.model, self.engine_name, self.required = model, engine, required

    @property
    def engine(self) -> Engine:
        return self.model.ranked.engine(self.engine_name, self.model.n_threads)

    def passes_check(self) -> bool:
        """Tell whether the trees agree with the model, on real and recombined rows.

        The check runs once, and a failure is remembered. If the trees are ``required``,
        a new failure raises ``ValueError`` instead.
        """
        if self.model.shared.failure is None:
            with self._checking():
                self.model.check_rows(self.engine)
        return self.model.shared.failure is None

    def edge_predictions(self, terms: Sequence[Moves]) -> list[EdgePredictions | None]:
        """Return the response at each term's edges, or None where it must be predicted.

        An item's ``edges`` is outputs × edges × rows, with a second axis of edges for a
        pair. The terms are all pairs, or main effects of different features. An item is
        None if its grid cannot be ranked, and all are once a check has failed; a new
        failure of ``required`` trees raises ``ValueError``. Some of the moved rows are
        also predicted, as a check of the whole way here.
        """
        model, answers = self.model, dict[int, EdgePredictions]()
        if terms and model.shared.failure is None:
            with self._checking():
                ranked = {i: r for i, t in enumerate(terms) if (r := self._ranked(t))}
                compute = main_edges if len(terms[0].features) == 1 else pair_edges
                found = compute(model, self.engine, list(ranked.values()))
                model.check.edges([terms[i] for i in ranked], found)
                answers.update(zip(ranked, found, strict=True))
        return [answers.get(i) for i in range(len(terms))]

    def at_points(
        self, moves: Moves, rows: Array, points: Sequence[Array]
    ) -> Array | None:
        """Return the response of rows at grid points of their own: outputs × rows.

        ``rows`` are places in ``moves.rows``, and may repeat. ``points`` has, for each
        feature, each row's position on that feature's grid. Return None if a grid
        cannot be ranked, so that the rows must be predicted.
        """
        if (ranked := self._ranked(moves)) is None:
            return None
        model, table = self.model, self.model.table
        rows = rows if moves.rows is None else moves.rows[rows]
        response = model.baseline.take(rows, axis=1)
        for part in row_blocks(len(rows), 1 + _RANKS_A_BLOCK // (1 + len(table.ranks))):
            before = table.ranks.take(rows[part], axis=1)
            after = before.copy()
            for f, pool, index in zip(
                moves.features, ranked.pools, points, strict=True
            ):
                after[table.columns(f)] = pool.take(index[part], axis=1)
            # A row that crosses no split keeps its baseline, to the last digit.
            if len(moved := np.flatnonzero((after != before).any(axis=0))):
                own = rows[part][moved]
                changes = self.engine.margins(after.take(moved, axis=1))
                changes -= model.margins.take(own, axis=1)
                response[:, part.start + moved] += model.gains(changes[:, None], own)[
                    :, 0
                ]
        return response

    def grid_dependence(self, moves: Moves, weights: Weights) -> Array | None:
        """Return one feature's partial dependence on its grid: outputs × grid points.

        It is the mean response over ``moves.rows``, not centred, and ``weights`` go
        with those rows. Under a link, the means before the link follow as further
        outputs. Return None if the grid cannot be ranked, so that it must be predicted.
        """
        if (ranked := self._ranked(moves)) is None:
            return None
        if moves.rows is not None:
            own, weights = weights, np.zeros(self.model.data.n_rows)
            weights[moves.rows] = 1.0 if own is None else own
        (feature,), (pool,) = moves.features, ranked.pools
        return at_points(self.model, self.engine, feature, pool, weights)

    def row_dependence(self, sets: Sequence[Features]) -> list[Array]:
        """Return each set's partial dependence at the rows' own values.

        Each is outputs × rows, and not centred. A set that no tree reads gets the mean
        response, in a read-only array.
        """
        baseline = self.model.baseline
        level = mean(baseline, self.model.data.weights)[:, None]
        constant = np.broadcast_to(level, baseline.shape)
        return self._by_set(at_rows, sets, constant)

    def both_dependences(self, sets: Sequence[Features]) -> list[Array]:
        """Return the partial dependence on each set, and on all features outside it.

        Each item is 2 × outputs × rows, at the rows' own values and not centred. A set
        that no tree reads gets the mean response, and then the baseline.
        """
        baseline = self.model.baseline
        level = mean(baseline, self.model.data.weights)[:, None]
        if_unused = np.stack(np.broadcast_arrays(level, baseline))
        return self._by_set(with_complements, sets, if_unused)

    def _by_set(
        self,
        compute: Callable[[TreeModel, Engine, Sequence[Features]], list[Array]],
        sets: Sequence[Features],
        if_unused: Array,
    ) -> list[Array]:
        """Return ``compute``'s array for each set, in order, from one call.

        Features that no tree reads are first dropped from the sets. A set with none
        left gets ``if_unused`` itself.
        """
        assert self.model.is_checked
        used = [tuple(filter(self.model.table.uses, features)) for features in sets]
        if not (needed := [features for features in used if features]):
            return [if_unused] * len(sets)
        found = iter(compute(self.model, self.engine, needed))
        return [next(found) if features else if_unused for features in used]

    def _ranked(self, moves: Moves) -> RankedMoves | None:
        """Return the moves with their grids as ranks, or None if a grid has none.

        That is when one of its values changes a column that is not known to be its
        feature's. A pipeline that fails on a grid raises ``Unreadable``.
        """
        pools = [
            guarded(self.model.table.pool, feature, pool)
            for feature, pool in zip(moves.features, moves.pools, strict=True)
        ]
        return (
            None if any(pool is None for pool in pools) else RankedMoves(moves, pools)
        )

    @contextmanager
    def _checking(self) -> Iterator[None]:
        """Catch ``Unreadable`` from the block, and store it as the trees' failure.

        If the trees are ``required``, a ``ValueError`` is then raised in its place.
        """
        try:
            yield
        except Unreadable as reason:
            self.model.shared.failure = str(reason)
            if self.required:
                raise refusal(reason) from None
