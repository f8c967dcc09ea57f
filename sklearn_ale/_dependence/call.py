"""A whole explainability call: given terms, a growing set, or all pairs."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np

from .._data.terms import Term, distinct_columns, resolve_terms
from .._effects.view_choice import read_viewed_inputs
from .._params import CommonParams, PDParams, Terms
from .._results.explainabilities import Explainabilities, Explainability
from .._run.inputs import Inputs
from .._run.start import start_run
from .scoring import TermScorer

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
    """Check everything that can be checked without predicting."""
    inputs = read_viewed_inputs(estimator, X, common)
    terms = resolve_terms(features, inputs.data, max_size=None)
    return PDCall(inputs, terms, params, all_features=features is None)


@contextmanager
def _start_scoring(call: PDCall) -> Iterator[TermScorer]:
    with start_run(call.inputs, call.terms, call.params.method) as run:
        scorer = TermScorer(run, call.params, call.inputs.seed)
        scorer.warn_of_constants(call.terms)
        yield scorer


def compute_explainability(call: PDCall) -> Explainabilities:
    with _start_scoring(call) as scorer:
        results = scorer.assemble(call.terms, scorer.score(call.terms))
    return replace(results, _all_features=call.all_features)


def select_forward(
    call: PDCall, max_features: int | None = None, min_score: float | None = None
) -> Explainabilities:
    """Grow a set from the call's terms, which are single columns."""
    left = distinct_columns(call.terms)
    keys: tuple[Any, ...] = ()
    features: tuple[int, ...] = ()
    path: dict[Term, Explainability] = {}
    with _start_scoring(call) as scorer:
        while left and len(path) != max_features:
            grown = [Term((*keys, term.key), features + term.features) for term in left]
            results = scorer.score(grown, f"Step {len(path) + 1}")
            scores = np.array([result.score for result in results])
            best = int(np.argmax(scores >= scores.max() - _TIE))
            path[grown[best]] = results[best]
            keys, features = (*keys, left.pop(best).key), grown[best].features
            if np.isnan(scores[best]) or (
                min_score is not None and scores[best] >= min_score - _TIE
            ):
                break
        return scorer.assemble(list(path), list(path.values()))


def with_matrix_terms(call: PDCall) -> PDCall:
    """Add the single features of pairs and, if there are no pairs, all of them."""
    terms = {frozenset(term.features): term for term in call.terms}
    if all(len(features) == 1 for features in terms):
        for a, b in combinations([term.single() for term in terms.values()], 2):
            terms[frozenset(a.features + b.features)] = a.paired(b)
    for term in call.terms:
        keys = term.key if isinstance(term.key, tuple) else (term.key,)
        for key, feature in zip(keys, term.features, strict=True):
            terms.setdefault(frozenset([feature]), Term(key, (feature,)))
    return replace(call, terms=list(terms.values()))
