"""The steps of an explainability call: choose each term's method, run, score."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from ._core import dependence, scores
from ._core.dependence import Dependence, count_distinct
from ._core.stats import Array
from ._data.dataset import Dataset
from ._data.table import Edit
from ._data.terms import Term, describe, features_of, resolve_terms
from ._model.trees.reading import TreeModel
from ._options import Given, check_choice, check_count, draw_seed
from ._results.explainabilities import Explainabilities, Explainability
from ._run.predictor import Predictor
from ._run.problem import Job, Problem, open_problem
from ._run.request import Request, read_inputs

_SETS_A_SWEEP = 32  # share the sweeps of the trees


@dataclass
class Call:
    """Checked inputs of an explainability call."""

    request: Request
    data: Dataset
    terms: list[Term]
    method: str
    max_evaluations: int
    seed: int

    @contextmanager
    def open(self) -> Iterator["Scorer"]:
        with open_problem(self.request, self.data, self.terms, self.method) as problem:
            yield Scorer(problem, self)

    def run(self) -> Explainabilities:
        with self.open() as scorer:
            return scorer.assemble(self.terms, scorer.score(self.terms))


def check_options(given: Given) -> None:
    """Check the options that do not depend on the table."""
    check_choice(given["method"], "method", ("auto", "tree", "brute", "sample"))
    check_count(given["max_evaluations"], "max_evaluations")


def prepare(
    estimator: Any, X: Any, features: Any, given: Given, argument: str = "features"
) -> Call:
    """Check everything that can be checked without predicting."""
    method, budget = given["method"], given["max_evaluations"]
    check_options(given)
    data, request = read_inputs(estimator, X, given)
    terms = resolve_terms(
        features, data, None if argument == "features" else 1, argument
    )
    return Call(request, data, terms, method, budget, draw_seed(given["random_state"]))


class Scorer:
    """Scores any terms of one started problem."""

    def __init__(self, problem: Problem, call: Call) -> None:
        self.problem, self.call, self.data = problem, call, problem.data
        self.spread = scores.response_variance(problem.baseline, self.data.weights)
        self.counted = dependence.weighted_rows(self.data.n_rows, self.data.weights)
        self.n_draws = max(4, call.max_evaluations // len(self.counted))
        self._values: dict[int, Array] = {}  # shared by the terms that hold a feature
        if not self.spread.all():
            which = (
                "The response" if not self.spread.any() else "An output of the model"
            )
            problem.notes.append(f"{which} is constant on X, so its score is NaN.")
        for feature in features_of(call.terms):
            if self.data.is_constant(feature):
                problem.notes.append(
                    f"{self.data.name(feature)!r} is constant or wholly missing, so "
                    "it shows nothing."
                )

    def score(
        self, terms: Sequence[Term], label: str = "Explainability"
    ) -> list[Explainability]:
        if self.problem.trees is not None:
            found, methods = self._from_trees(terms, label), ["tree"] * len(terms)
        else:
            jobs = [self._job(term) for term in terms]
            found = self.problem.run(_by_predictions, jobs, label)
            methods = [
                "brute" if job.arguments[1] is None else "sample" for job in jobs
            ]
        return [self._wrap(*entry) for entry in zip(terms, found, methods, strict=True)]

    def assemble(
        self, terms: Sequence[Term], results: Sequence[Explainability]
    ) -> Explainabilities:
        return Explainabilities(
            _terms={
                term.key: result for term, result in zip(terms, results, strict=True)
            },
            predictions=self.problem.baseline,
            sample_weight=self.data.sample_weight,
            **self.problem.result_fields(),
        )

    def _from_trees(self, terms: Sequence[Term], label: str) -> list[Dependence]:
        assert self.problem.trees is not None
        self.problem.trees.engine.prepare()  # here, so that no worker repeats it
        groups = [
            terms[i : i + _SETS_A_SWEEP] for i in range(0, len(terms), _SETS_A_SWEEP)
        ]
        jobs = [
            Job(describe(self.data, group), len(group), (group,)) for group in groups
        ]
        results = self.problem.run(_by_trees, jobs, label, self.problem.trees)
        return [Dependence(values) for result in results for values in result]

    def _job(self, term: Term) -> Job:
        label, method = describe(self.data, [term]), self.call.method
        if method != "sample":
            keys = self.data.fingerprints(term.features)
            rest = (self.data.row_fingerprints - keys)[self.counted]
            cost = count_distinct(keys) * count_distinct(rest)
            if method == "brute" or cost <= self.call.max_evaluations:
                return Job(label, cost, (term, None, 0))
        return Job(
            label, self.n_draws * self.data.n_rows, (term, self.n_draws, self.call.seed)
        )

    def _wrap(self, term: Term, found: Dependence, method: str) -> Explainability:
        data = self.data
        score, output_scores, std_error = scores.explainability(
            found, self.problem.baseline, self.spread, data.weights
        )
        columns = [data.column(feature) for feature in term.features]
        for feature, column in zip(term.features, columns, strict=True):
            if feature not in self._values:
                self._values[feature] = column.labels()
        return Explainability(
            features=tuple(map(data.name, term.features)),
            feature_values=tuple(self._values[feature] for feature in term.features),
            levels=tuple(
                None if c.levels is None else c.levels.copy() for c in columns
            ),
            time_zones=tuple(column.time_zone for column in columns),
            score=score,
            output_scores=output_scores,
            std_error=std_error,
            partial_dependence=found.values,
            method=method,
            n_draws=self.n_draws if method == "sample" else None,
        )


def _by_trees(
    predictor: Predictor, trees: TreeModel, terms: Sequence[Term]
) -> list[Array]:
    return trees.engine.dependence([term.features for term in terms])


def _by_predictions(
    predictor: Predictor, term: Term, n_draws: int | None, seed: int
) -> Dependence:
    data = predictor.data

    def mix(rows: Array, donors: Array) -> Array:
        return predictor.predict(
            rows, data.edits((f, Edit(donors)) for f in term.features)
        )

    if n_draws is not None:
        return dependence.sampled_dependence(
            mix, predictor.baseline, data.weights, n_draws, seed
        )
    keys = data.fingerprints(term.features)
    return dependence.exact_dependence(
        mix, keys, data.row_fingerprints - keys, data.weights
    )
