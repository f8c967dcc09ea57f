"""Each term's partial dependence at the rows: from trees, exactly, or sampled."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain, compress
from typing import Literal, NamedTuple

from .._core import dependence
from .._core.dependence import Dependence, count_distinct
from .._data.dataset import Dataset
from .._data.terms import Term
from .._model.predictor import Predictor
from .._params import PDParams
from .._run.start import Run
from .._trees.backend import TreeBackend

_SETS_A_PASS = 32  # share a pass through the trees
_MIN_DRAWS = 4  # with fewer, a row's draws say too little of their own variance


class TermDependence(NamedTuple):
    dependence: Dependence
    method: Literal["tree", "brute", "sample"]
    n_draws: int | None = None


def row_dependence(
    run: Run, terms: Sequence[Term], params: PDParams, seed: int, label: str
) -> list[TermDependence]:
    """Compute each term by the method that ``params`` names, or else that suits it."""
    data = run.predictor.data
    job_of = cache(partial(_prediction_job, data, params=params, seed=seed))
    found: dict[Term, TermDependence] = {}
    if run.trees is not None:
        chosen = _terms_for_trees(run.trees, terms, _n_draws(data, params), job_of)
        passes = [
            _TreeJob(chosen[i : i + _SETS_A_PASS])
            for i in range(0, len(chosen), _SETS_A_PASS)
        ]
        parts = run.tree_jobs.run(passes, run.trees, label) if passes else []
        found.update(zip(chosen, chain.from_iterable(parts), strict=True))
    if rest := [term for term in terms if term not in found]:
        jobs = list(map(job_of, rest))
        found.update(zip(rest, run.jobs.run(jobs, None, label), strict=True))
    return [found[term] for term in terms]


def _terms_for_trees(
    trees: TreeBackend,
    terms: Sequence[Term],
    n_draws: int,
    job_of: Callable[[Term], "_PredictionJob"],
) -> list[Term]:
    """Return the terms that the trees afford, unless exact predictions are quicker."""
    n_rows = trees.predictor.data.n_rows
    terms = [term for term in terms if trees.affords(term.features, n_draws * n_rows)]
    sets = [term.features for term in terms]
    # Counting a term's distinct rows is itself work, so first try a likely bound.
    if terms and not trees.prefers_dependence(sets, len(terms) * n_rows):
        jobs = list(map(job_of, terms))
        is_exact = all(job.n_draws is None for job in jobs)
        cost = sum(job.cost for job in jobs)
        if is_exact and not trees.prefers_dependence(sets, cost):
            return []
    return list(compress(terms, trees.serves(sets, n_draws * n_rows)))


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
        mix = partial(predictor.mix, features)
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


def _n_draws(data: Dataset, params: PDParams) -> int:
    n_counted = data.n_rows if data.counted_rows is None else len(data.counted_rows)
    return max(_MIN_DRAWS, params.max_evaluations // n_counted)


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
    n_draws = _n_draws(data, params)
    return _PredictionJob((term,), n_draws * data.n_rows, n_draws, seed)
