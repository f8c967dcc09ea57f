"""Each term's partial dependence at the rows: from trees, exactly, or sampled."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from .._core import dependence
from .._core.dependence import Dependence, count_distinct
from .._core.stats import Array
from .._data.dataset import Dataset
from .._data.table import Edit
from .._data.terms import Term
from .._model.predictor import Predictor
from .._params import PDParams
from .._run.start import Run
from .._trees.backend import TreeBackend

_SETS_A_SWEEP = 32  # share the sweeps of the trees
_MIN_DRAWS = 4  # with fewer, a row's draws say too little of their own variance


class TermDependence(NamedTuple):
    dependence: Dependence
    method: Literal["tree", "brute", "sample"]
    n_draws: int | None = None


def row_dependence(
    run: Run, terms: Sequence[Term], params: PDParams, seed: int, label: str
) -> list[TermDependence]:
    """Compute each term by the first method that ``params`` allows for it."""
    if run.trees is None:
        jobs = [_prediction_job(run.predictor.data, t, params, seed) for t in terms]
        return run.jobs.run(jobs, None, label)
    run.trees.prepare_dependence()
    sweeps = [
        _TreeJob(terms[i : i + _SETS_A_SWEEP])
        for i in range(0, len(terms), _SETS_A_SWEEP)
    ]
    return [found for part in run.jobs.run(sweeps, run.trees, label) for found in part]


@dataclass(frozen=True)
class _TreeJob:
    terms: Sequence[Term]

    @property
    def cost(self) -> int:
        return len(self.terms)

    def run(self, predictor: Predictor, shared: TreeBackend) -> list[TermDependence]:
        found = shared.row_dependence([term.features for term in self.terms])
        return [TermDependence(Dependence(values), "tree") for values in found]


@dataclass(frozen=True)
class _PredictionJob:
    terms: tuple[Term]
    cost: int
    n_draws: int | None = None  # ``None`` for the exact value
    seed: int = 0

    def run(self, predictor: Predictor, shared: None) -> TermDependence:
        data, features = predictor.data, self.terms[0].features

        def mix(rows: Array, donors: Array) -> Array:
            edits = data.edits((feature, Edit(donors)) for feature in features)
            return predictor.predict(rows, edits)

        if self.n_draws is not None:
            sampled = dependence.sampled_dependence(
                mix, predictor.baseline, data.weights, self.n_draws, self.seed
            )
            return TermDependence(sampled, "sample", self.n_draws)
        # Hashing the rows again keeps arrays of the table's length out of the job.
        keys = data.fingerprints(features)
        rest = data.row_fingerprints - keys
        exact = dependence.exact_dependence(
            mix, keys, rest, data.weights, len(predictor.baseline)
        )
        return TermDependence(exact, "brute")


def _prediction_job(
    data: Dataset, term: Term, params: PDParams, seed: int
) -> _PredictionJob:
    counted = dependence.weighted_rows(data.n_rows, data.weights)
    if params.method != "sample":
        keys = data.fingerprints(term.features)
        rest = (data.row_fingerprints - keys)[counted]
        cost = count_distinct(keys) * count_distinct(rest)
        if params.method == "brute" or cost <= params.max_evaluations:
            return _PredictionJob((term,), cost)
    n_draws = max(_MIN_DRAWS, params.max_evaluations // len(counted))
    return _PredictionJob((term,), n_draws * data.n_rows, n_draws, seed)
