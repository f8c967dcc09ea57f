"""The questions that a call may ask of a model's trees, answered by one engine."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from .._core.stats import Array, Weights, mean
from .._libraries.parsed import Unreadable, guarded
from .._model.moved_rows import EdgePredictions, Moves
from . import averages
from .edges import RankedMoves, main_edges, pair_edges
from .engine import Engine, EngineName, Features, row_blocks
from .model import TreeModel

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
        return averages.at_points(self.model, self.engine, feature, pool, weights)

    def row_dependence(self, sets: Sequence[Features]) -> list[Array]:
        """Return each set's partial dependence at the rows' own values.

        Each is outputs × rows, and not centred. A set that no tree reads gets the mean
        response, in a read-only array.
        """
        baseline = self.model.baseline
        level = mean(baseline, self.model.data.weights)[:, None]
        constant = np.broadcast_to(level, baseline.shape)
        return self._by_set(averages.at_rows, sets, constant)

    def both_dependences(self, sets: Sequence[Features]) -> list[Array]:
        """Return the partial dependence on each set, and on all features outside it.

        Each item is 2 × outputs × rows, at the rows' own values and not centred. A set
        that no tree reads gets the mean response, and then the baseline.
        """
        baseline = self.model.baseline
        level = mean(baseline, self.model.data.weights)[:, None]
        if_unused = np.stack(np.broadcast_arrays(level, baseline))
        return self._by_set(averages.with_complements, sets, if_unused)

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
