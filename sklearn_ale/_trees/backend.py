"""A model's trees as a back end: whether to use them, and by which engine."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from .._core.stats import Array, Weights, mean
from .._libraries.parsed import ParsedEnsemble, Unreadable, guarded
from .._model.backend import EdgePredictions, Moves
from .._model.predictor import Predictor
from . import costs, dependence
from .costs import Costs, Estimate
from .edges import RankedMoves, main_edges, pair_edges
from .engine import Engine, Features
from .model import TreeModel
from .reading import MarginResponse

# An exact score is worth twice the time of a sampled one, and a few seconds always:
# enough to compile the walk. So are a few predictions a row, as the baseline is one.
_EXACT_FACTOR, _EXACT_SECONDS, _FEW_PREDICTIONS = 2.0, costs.COMPILE_SECONDS + 2.0, 4
_TRIVIAL_SECONDS = 0.1  # below which a score may as well come from the trees
_UNUSED_CHECKED = 8  # of the terms that no tree reads, which may be thousands


@contextmanager
def unless_unreadable(*, required: bool) -> Iterator[None]:
    """Leave the block if the trees cannot be used: with an error, if they must be."""
    try:
        yield
    except Unreadable as reason:
        if required:
            raise ValueError(
                f"method='tree' does not apply to this model: {reason}. method='auto' "
                "falls back on predictions."
            ) from None


class TreeBackend:
    """It works in the caller's process, on threads.

    The trees are ranked and checked when first used. Unless they are ``required``,
    they stand aside from then on if any check fails.
    """

    def __init__(
        self,
        parsed: ParsedEnsemble,
        predictor: Predictor,
        *,
        required: bool,
        n_threads: int,
    ) -> None:
        self.parsed, self.predictor = parsed, predictor
        self.required, self.n_threads = required, n_threads
        self.is_sum = MarginResponse(parsed, predictor.response).is_sum
        self.costs = Costs(parsed, predictor.data, is_sum=self.is_sum)
        self._model: TreeModel | None = None
        self._has_failed = False

    def prefers_edges(
        self, terms: Sequence[Features], n_edges: float, n_points: float
    ) -> bool:
        """Tell whether the trees are quicker for some main effects, or some pairs.

        On average a row has ``n_edges`` on each axis of a term, and its partial
        dependence is wanted at ``n_points``.
        """
        if self.required or self._has_failed:
            return self.required
        estimate = self._edges_estimate(terms, n_edges)
        if n_points:
            estimate = estimate.plus(self.costs.curves(1, n_points).times(len(terms)))
        n_rows = self.costs.n_rows * len(terms) * (n_edges ** len(terms[0]) + n_points)
        by_model = self.costs.predictions(n_rows, len(terms) * (1 + bool(n_points)))
        estimate = self._with_setup(estimate)
        if by_model > max(estimate.now(), costs.TRIVIAL_SECONDS):
            return True
        costs.forgo_walk(by_model - estimate.walk)
        return False

    def edge_predictions(self, terms: Sequence[Moves]) -> list[EdgePredictions | None]:
        """The terms are all pairs, or main effects of different features."""
        answers: dict[int, EdgePredictions] = {}
        if not terms or self._has_failed:
            return [None] * len(terms)
        n_edges = np.mean([len(axis.offsets) for t in terms for axis in t.axes])
        estimate = self._edges_estimate([t.features for t in terms], float(n_edges))
        with self._checking():
            model, engine = self._start(estimate)
            ranked = {i: r for i, t in enumerate(terms) if (r := _ranked(model, t))}
            compute = main_edges if len(terms[0].features) == 1 else pair_edges
            found = compute(model, engine, list(ranked.values()))
            unchecked = dict(zip(ranked, found, strict=True))
            sets = {i: terms[i].features for i in ranked}
            if some := _worth_checking(model, sets):
                model.check.edges(
                    [terms[i] for i in some], [unchecked[i] for i in some]
                )
            answers = unchecked
        return [answers.get(i) for i in range(len(terms))]

    def grid_dependence(self, moves: Moves, weights: Weights) -> Array | None:
        if self._has_failed:
            return None
        with self._checking():
            model, engine = self._start(self.costs.curves(1, moves.axes[0].size))
            if (ranked := _ranked(model, moves)) is None:
                return None
            model.check_mixed_rows([moves.features], engine)
            if moves.rows is not None:
                own, weights = weights, np.zeros(self.costs.n_rows)
                weights[moves.rows] = 1.0 if own is None else own
            return dependence.at_points(
                model, engine, moves.features[0], ranked.pools[0], weights
            )
        return None

    def affords(self, features: Features, n_predictions: int) -> bool:
        """Tell whether a set's exact dependence is worth its cost.

        The other way is a sample of ``n_predictions`` rows. The choice changes values,
        so it rests on nothing but the model, the table and the set, as if that were
        the only term and nothing were compiled yet.
        """
        if len(features) > 1 and not self.is_sum:
            if self.required:
                self._refuse_sets()
            return False
        if self.required or self._has_failed:
            return self.required
        exact = (
            self.costs.setup().plus(self._dependence_estimate([features])).at_first()
        )
        n_predictions = max(n_predictions, _FEW_PREDICTIONS * self.costs.n_rows)
        sampled = self.costs.predictions(n_predictions, 1)
        return exact <= max(_EXACT_SECONDS, _EXACT_FACTOR * sampled)

    def prefers_dependence(self, sets: Sequence[Features], n_predictions: int) -> bool:
        """Tell whether the trees beat so many exact predictions, or cost nothing."""
        by_model = self.costs.predictions(n_predictions, len(sets))
        by_trees = self._with_setup(self._dependence_estimate(sets)).now()
        return self.required or by_trees <= max(by_model, _TRIVIAL_SECONDS)

    def serves(self, sets: Sequence[Features], n_predictions: int) -> list[bool]:
        """Tell which sets the trees can afford, and have passed the self-check for."""
        served = [self.affords(features, n_predictions) for features in sets]
        chosen = {i: features for i, features in enumerate(sets) if served[i]}
        if chosen:
            with self._checking():
                estimate = self._dependence_estimate(list(chosen.values()))
                model, engine = self._start(estimate)
                some = _worth_checking(model, chosen)
                model.check_mixed_rows([chosen[i] for i in some], engine)
        return [is_served and not self._has_failed for is_served in served]

    def row_dependence(self, sets: Sequence[Features]) -> list[Array]:
        """Return the partial dependence on sets that it serves, as outputs × rows."""
        baseline = self.predictor.baseline
        level = mean(baseline, self.predictor.data.weights)[:, None]
        constant = np.broadcast_to(level, baseline.shape)
        return self._by_set(dependence.at_rows, sets, constant)

    def complement_dependence(self, sets: Sequence[Features]) -> list[Array]:
        """Return that on all the other features."""
        baseline = self.predictor.baseline
        unchanged = np.broadcast_to(baseline, baseline.shape)  # which is read-only
        return self._by_set(dependence.on_complements, sets, unchanged)

    def _by_set(
        self,
        compute: Callable[[TreeModel, Engine, Sequence[Features]], list[Array]],
        sets: Sequence[Features],
        if_unused: Array,
    ) -> list[Array]:
        model = self._model
        assert model is not None and model.is_checked
        used = [tuple(filter(model.table.uses, features)) for features in sets]
        if not (needed := [features for features in used if features]):
            return [if_unused] * len(sets)
        _, engine = self._start(self._dependence_estimate(needed))
        found = iter(compute(model, engine, needed))
        return [next(found) if features else if_unused for features in used]

    def _edges_estimate(self, terms: Sequence[Features], n_edges: float) -> Estimate:
        if len(terms[0]) == 1:
            return self.costs.windows(len(terms), n_edges)
        total, left = Estimate(0, 0), list(terms)
        while left:  # as `pair_edges` groups them
            held, n_pairs = Counter(f for pair in left for f in pair).most_common(1)[0]
            left = [pair for pair in left if held not in pair]
            one_edge = self.costs.margins().plus(self.costs.windows(n_pairs, n_edges))
            total = total.plus(one_edge.times(n_edges))
        return total

    def _dependence_estimate(self, sets: Sequence[Features]) -> Estimate:
        total = self.costs.curves(len(sets))
        for size, count in Counter(map(len, sets)).items():
            if size > 1:
                total = total.plus(self.costs.joint(size).times(count))
        return total

    def _with_setup(self, estimate: Estimate) -> Estimate:
        return estimate if self._model else estimate.plus(self.costs.setup())

    def _start(self, estimate: Estimate) -> tuple[TreeModel, Engine]:
        """Choose the engine for some work, and rank the trees if that is still due."""
        prefers_walk = costs.prefers_walk(self._with_setup(estimate))
        if not prefers_walk:
            costs.forgo_walk(estimate.bitsets - estimate.walk)
        if self._model is None:
            self._model = TreeModel(self.parsed, self.predictor, self.n_threads)
        return self._model, self._model.engine("walk" if prefers_walk else "bitsets")

    @contextmanager
    def _checking(self) -> Iterator[None]:
        with unless_unreadable(required=self.required):
            try:
                yield
            except Unreadable:
                self._has_failed = True
                raise

    def _refuse_sets(self) -> None:
        response = self.predictor.response
        sums = [
            f"response_method={method!r} with link={link!r}"
            for (method, link), margin_map in self.parsed.responses.items()
            if margin_map.is_sum and (method, link) != (response.method, response.link)
        ]
        with unless_unreadable(required=True):
            raise Unreadable(
                f"its {response.method} with link={response.link!r} is not a sum over "
                "leaves, so its trees give the partial dependence of single features "
                "only" + (f"; for sets, ask for {' or '.join(sums)}" if sums else "")
            )


def _ranked(model: TreeModel, moves: Moves) -> RankedMoves | None:
    pools = [
        guarded(model.table.pool, feature, pool)
        for feature, pool in zip(moves.features, moves.pools, strict=True)
    ]
    return None if any(pool is None for pool in pools) else RankedMoves(moves, pools)


def _worth_checking(model: TreeModel, sets: dict[int, Features]) -> list[int]:
    """Return the keys of the sets that some tree reads, and of a few others."""
    is_used = {i: any(map(model.table.uses, s)) for i, s in sets.items()}
    unused = [i for i in sets if not is_used[i]]
    return [i for i in sets if is_used[i]] + unused[:_UNUSED_CHECKED]
