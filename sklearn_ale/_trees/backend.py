"""The response at moved rows, and partial dependence, from a model's trees."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._core.stats import Array, Weights
from .._libraries.parsed import ParsedEnsemble, Unreadable
from .._model.backend import EdgePredictions, Moves
from .._model.predictor import Predictor
from .changes import RankMove, RankMoves, add_changes
from .table import TreeModel


class TreeBackend:
    """It holds no model, and may be sent to workers."""

    def __init__(
        self, steps: list[Any], parsed: ParsedEnsemble, predictor: Predictor
    ) -> None:
        response = predictor.response
        if response.link == "logit" and response.margin_factor is None:
            raise Unreadable("its log-odds cannot be had without clipping")
        self.data, self.baseline = predictor.data, predictor.baseline
        self.trees = TreeModel(steps, parsed, self.data, response, predictor.predict)

    def prepare_dependence(self) -> None:
        """Do here what every partial dependence needs, so that no worker repeats it."""
        self.trees.engine.prepare()

    def row_dependence(self, sets: Sequence[Sequence[int]]) -> list[Array]:
        """Return each set of features' partial dependence, as outputs × rows."""
        return self.trees.engine.dependence(sets)

    def grid_dependence(self, moves: Moves, weights: Weights) -> Array | None:
        return None

    def edge_predictions(self, terms: Sequence[Moves]) -> list[EdgePredictions | None]:
        rounds: list[RankMoves] = []
        responses = [self._add_moves(moves, rounds) for moves in terms]
        if rounds:
            add_changes(self.trees.engine, rounds)
        return [
            None if response is None else _split(response, moves)
            for response, moves in zip(responses, terms, strict=True)
        ]

    def _add_moves(self, moves: Moves, rounds: list[RankMoves]) -> Array | None:
        """Queue a main effect's moves; return the array that they will add to.

        There is none if its grid reaches a split that no row of the table does,
        since the trees then do not know which feature that split belongs to.
        """
        if len(moves.features) > 1:
            return None
        (feature,), (axis,), (pool,) = moves.features, moves.axes, moves.pools
        engine, n_rows = self.trees.engine, self.data.n_rows
        if (ranks := self.trees.feature_ranks(self.data, feature, pool)) is None:
            return None
        n_edges = len(axis.offsets) + (moves.missing_donor is not None)
        response, queued = np.repeat(self.baseline[:, None], n_edges, axis=1), []
        for edge, offset in enumerate(axis.offsets):
            if axis.fraction is not None or offset or axis.unlike is not None:
                index = np.zeros(n_rows, dtype=np.min_scalar_type(axis.size))
                rows = slice(None) if moves.rows is None else moves.rows
                index[rows] = np.clip(axis.index + offset, 0, axis.size - 1)
                queued.append(RankMove(ranks, index, response[:, edge]))
        if moves.missing_donor is not None:
            absent = engine.ranks[engine.owners == feature, moves.missing_donor, None]
            index = np.zeros(n_rows, dtype=np.uint8)
            queued.append(RankMove(absent, index, response[:, -1]))
        rounds += [{} for _ in range(len(queued) - len(rounds))]
        for round_, move in zip(rounds, queued, strict=False):
            round_[feature] = move
        return response


def _split(response: Array, moves: Moves) -> EdgePredictions:
    if moves.rows is not None:
        response = response[:, :, moves.rows]
    if moves.missing_donor is None:
        return EdgePredictions(response, None, "tree")
    return EdgePredictions(response[:, :-1], response[:, -1], "tree")
