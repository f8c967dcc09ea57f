"""One term's rows on its grids, and the model's response as they are moved."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._core.axis import Axis
from .._core.moves import predict_slots, sample_bins
from .._core.pair import interval_centres
from .._core.stats import Array, pick
from .._data.table import Edit
from .._model.trees.changes import Move, Moves, add_changes
from .._model.trees.reading import TreeModel
from .._run.predictor import Predictor
from .plan import Options, Plan


class Placement:
    """The *observed* rows have the term's features; the *used* ones get moved."""

    def __init__(
        self, predictor: Predictor, plan: Plan, options: Options, *, sample: bool = True
    ) -> None:
        self.predictor, self.plan, self.data = predictor, plan, predictor.data
        self.observed = self.data.observed_rows(plan.term.features)
        self.weights = pick(self.data.weights, self.observed)
        self.is_empty = self.observed is not None and not len(self.observed)
        self.axes = [self._axis(i, options) for i in range(len(plan.grids))]
        drawn, self.used_weights = None, self.weights
        if sample and options.max_samples_per_bin and not self.is_empty:
            drawn, self.used_weights = sample_bins(
                self.axes, self.weights, options.max_samples_per_bin, options.seed
            )
        self.is_sampled = drawn is not None
        self.used = drawn if self.observed is None else pick(self.observed, drawn)
        self.used_axes = [axis.take(drawn) for axis in self.axes]
        self.pools = (
            []
            if self.is_empty
            else [
                grid.pool(axis, self.observed)
                for grid, axis in zip(plan.grids, self.axes, strict=True)
            ]
        )

    def _axis(self, i: int, options: Options) -> Axis:
        if self.is_empty:
            return Axis(1, np.zeros(0, dtype=np.intp))
        grid = self.plan.grids[i]
        return grid.axis(
            self.data.column(grid.feature), self.observed, midpoint=options.midpoint
        )

    def at_used(self, values: Array) -> Array:
        return values if self.used is None else values[:, self.used]

    def at_observed(self, values: Array) -> Array:
        return values if self.observed is None else values[:, self.observed]

    def centres(self) -> list[Array]:
        return [
            interval_centres(grid.points, categorical=axis.fraction is None)
            for grid, axis in zip(self.plan.grids, self.axes, strict=True)
        ]

    def predict(self, rows: Array, points: Sequence[Array]) -> Array:
        """Return the response of some used rows, moved to the given grid points."""
        edits = [
            replace(pool, index=index)
            for pool, index in zip(self.pools, points, strict=True)
        ]
        return self._predict(rows, edits)

    def slots(self) -> Array:
        return predict_slots(
            self.predict, self.used_axes, self.at_used(self.predictor.baseline)
        )

    def when_missing(self) -> Array | None:
        """Return the used rows' response without the feature, if any row lacks it."""
        donor = self.data.missing_donor(self.plan.term.features[0])
        if donor is None:
            return None
        n_rows = len(self.used_axes[0].index)
        return self._predict(np.arange(n_rows), [Edit(np.full(n_rows, donor))])

    def _predict(self, rows: Array, edits: list[Edit]) -> Array:
        changes = self.data.edits(zip(self.plan.term.features, edits, strict=True))
        return self.predictor.predict(
            rows if self.used is None else self.used[rows], changes
        )


def slots_from_trees(
    trees: TreeModel, placements: Sequence[Placement]
) -> list[tuple[Array, Array | None] | None]:
    """Return what ``slots`` and ``when_missing`` would, for several main effects.

    A term gets ``None`` if its grid reaches a split that no row of the table does,
    since the trees then do not know which feature that split belongs to.
    """
    moves: list[Moves] = [{} for _ in range(3)]  # down, up, missing
    responses = [_add_moves(trees, placement, moves) for placement in placements]
    add_changes(trees.engine, [move for move in moves if move])
    results: list[tuple[Array, Array | None] | None] = []
    for placement, response in zip(placements, responses, strict=True):
        if response is None:
            results.append(None)
        elif placement.observed is None:
            results.append((response, None))
        else:
            response = response[:, :, placement.observed]
            results.append((response[:, :-1], response[:, -1]))
    return results


def _add_moves(
    trees: TreeModel,
    placement: Placement,
    moves: list[Moves],
) -> Array | None:
    if placement.is_empty:
        return None
    data, (axis,), (pool,) = placement.data, placement.axes, placement.pools
    (feature,), baseline = placement.plan.term.features, placement.predictor.baseline
    ranks = trees.feature_ranks(data, feature, pool)
    if ranks is None:
        return None
    donor = data.missing_donor(feature)
    n_slots = len(axis.offsets) + (donor is not None)
    response = np.repeat(baseline[:, None], n_slots, axis=1)
    for slot, offset in enumerate(axis.offsets):
        if axis.fraction is not None or offset:
            index = np.zeros(data.n_rows, dtype=np.min_scalar_type(axis.size))
            rows = slice(None) if placement.observed is None else placement.observed
            index[rows] = np.clip(axis.index + offset, 0, axis.size - 1)
            moves[slot > 0][feature] = Move(ranks, index, response[:, slot])
    if donor is not None:
        absent = trees.engine.ranks[trees.engine.owners == feature, donor, None]
        moves[2][feature] = Move(
            absent,
            np.zeros(data.n_rows, dtype=np.uint8),
            response[:, -1],
        )
    return response
