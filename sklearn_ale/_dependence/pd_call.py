"""A whole explainability call: given terms, a growing set, or all pairs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np

from .._core import scores
from .._core.stats import Array
from .._data.terms import Term, distinct_columns, features_of, resolve_terms
from .._effects.view_choice import read_viewed_inputs, with_related_views
from .._params import CommonParams, PDParams, Terms
from .._results.explainabilities import Explainabilities, Explainability
from .._results.packed import Packed, pack_repeats
from .._run.inputs import Inputs
from .._run.start import Run, start_run
from .methods import TermDependence, row_dependence

_TIE = 1e-12  # rounding must not settle a tie, or the methods would disagree


@dataclass(frozen=True)
class PDCall:
    """Checked inputs of an explainability call."""

    inputs: Inputs
    terms: list[Term]
    params: PDParams
    all_features: bool = False  # the caller named no terms


def prepare_pd(
    estimator: Any, X: Any, features: Terms, params: PDParams, common: CommonParams
) -> PDCall:
    """Return the call, checked as far as that can be done without predicting."""
    inputs = read_viewed_inputs(estimator, X, common, features=features)
    terms = resolve_terms(features, inputs.data, max_size=None)
    return PDCall(inputs, terms, params, all_features=features is None)


def compute_explainability(call: PDCall) -> Explainabilities:
    """Return the score and the partial dependence of each of the call's terms."""
    with _start_scoring(call) as scorer:
        results = scorer.score(call.terms, "Explainability")
        return scorer.assemble(dict(zip(call.terms, results, strict=True)))


def select_forward(
    call: PDCall, max_features: int | None = None, min_score: float | None = None
) -> Explainabilities:
    """Return the scores of a growing set, one for each step, from single-column terms.

    Each step adds the column that raises the score most, and the first of tied ones.
    The steps end at ``max_features``, at ``min_score``, or when no column is left.
    """
    left = distinct_columns(call.terms)
    keys: tuple[Any, ...] = ()
    features: tuple[int, ...] = ()
    path: dict[Term, Explainability] = {}
    with _start_scoring(call) as scorer:
        while left and len(path) != max_features:
            grown = [Term((*keys, term.key), features + term.features) for term in left]
            results = scorer.score(grown, f"Step {len(path) + 1}")
            values = np.array([result.score for result in results])
            best = int(np.argmax(values >= values.max() - _TIE))
            path[grown[best]] = results[best]
            keys, features = (*keys, left.pop(best).key), grown[best].features
            is_enough = min_score is not None and values[best] >= min_score - _TIE
            if is_enough or np.isnan(values[best]):
                break
        return replace(scorer.assemble(path), _all_features=False)


def with_matrix_terms(call: PDCall) -> PDCall:
    """Return the call with the terms that a matrix of scores needs.

    Those are the single features of its sets and, if it has no sets, all pairs.
    """
    terms = {frozenset(term.features): term for term in call.terms}
    if all(len(features) == 1 for features in terms):
        for a, b in combinations([term.single() for term in terms.values()], 2):
            terms[frozenset(a.features + b.features)] = a.paired(b)
    for term in call.terms:
        keys = term.key if isinstance(term.key, tuple) else (term.key,)
        for key, feature in zip(keys, term.features, strict=True):
            terms.setdefault(frozenset([feature]), Term(key, (feature,)))
    return replace(call, terms=list(terms.values()))


@contextmanager
def _start_scoring(call: PDCall) -> Iterator["_Scorer"]:
    """Yield a scorer, within a run on the rows of positive weight."""
    (inputs,) = with_related_views([call.inputs], call.params, call.terms)
    inputs = inputs.on_rows(inputs.data.counted_rows)
    with start_run(inputs, call.terms, call.params.method) as run:
        yield _Scorer(run, call)


class _Scorer:
    """Scores any terms in one run. Making it notes the warnings of constant inputs."""

    def __init__(self, run: Run, call: PDCall) -> None:
        self.run, self.call = run, call
        self.data, self.baseline = run.predictor.data, run.predictor.baseline
        self.spread = scores.response_variance(self.baseline, self.data.weights)
        self._values: dict[int, Array | Packed] = {}  # shared by a feature's terms
        if not self.spread.all():
            which = "An output of the model" if self.spread.any() else "The response"
            run.warnings.append(f"{which} is constant on X, so its score is NaN.")
        run.warnings.extend(
            f"{self.data.label(feature)!r} is constant or wholly missing, so it shows "
            "nothing."
            for feature in features_of(call.terms)
            if not call.all_features and self.data.is_constant(feature)
        )

    def score(self, terms: Sequence[Term], label: str) -> list[Explainability]:
        """Return each term's score and partial dependence, in order."""
        computed = row_dependence(self.run, terms, self.call.params, label)
        # Each is packed as it comes, since all of them together may not fit densely.
        found = {i: self._wrap(terms[i], dependence) for i, dependence in computed}
        return [found[i] for i in range(len(terms))]

    def assemble(self, results: dict[Term, Explainability]) -> Explainabilities:
        """Return the call's result, which holds these terms."""
        return Explainabilities(
            _terms={term.key: result for term, result in results.items()},
            _all_features=self.call.all_features,
            predictions=self.baseline,
            sample_weight=self.data.sample_weight,
            rows=self.call.inputs.data.counted_rows,
            **self.run.result_fields(),
        )

    def _wrap(self, term: Term, found: TermDependence) -> Explainability:
        """Return a term's result: its score, dependence and features' values."""
        data = self.data
        score, output_scores, std_error = scores.explainability(
            found.dependence, self.baseline, self.spread, data.weights
        )
        columns = [data.column(feature) for feature in term.features]
        for feature, column in zip(term.features, columns, strict=True):
            if feature not in self._values:
                self._values[feature] = pack_repeats(column.labels())
        return Explainability(
            features=tuple(map(data.name, term.features)),
            feature_values=tuple(self._values[feature] for feature in term.features),  # type: ignore[misc]
            levels=tuple(
                None if c.levels is None else c.levels[np.unique(data.known_numbers(f))]
                for f, c in zip(term.features, columns, strict=True)
            ),
            time_zones=tuple(column.time_zone for column in columns),
            score=score,
            output_scores=output_scores,
            std_error=std_error,
            partial_dependence=pack_repeats(found.dependence.values),  # type: ignore[arg-type]
            method=found.method,
            n_draws=found.n_draws,
            _meanings=tuple(data.schema.features[f].meaning for f in term.features),
        )
