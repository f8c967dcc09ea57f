"""One model and table serve several analyses, with the results of separate calls."""

from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import HistGradientBoostingClassifier

from sklearn_ale import accumulated_local_effects as ale
from sklearn_ale import pd_explainability
from sklearn_ale._ale.call import ALECall, compute_effects
from sklearn_ale._ale.plan import read_planner
from sklearn_ale._base.params import ALEParams, CommonParams, PDParams
from sklearn_ale._data.terms import resolve_terms
from sklearn_ale._dependence.call import PDCall
from sklearn_ale._dependence.explainability import compute_explainability
from sklearn_ale._model import predictor as output
from sklearn_ale._run.inputs import read_inputs
from sklearn_ale._trees import model as tree_model
from tests.helpers import assert_same

X = np.random.default_rng(0).normal(size=(400, 3))
Y = X[:, 0] * X[:, 1] + X[:, 2]


def fit(y):
    return HistGradientBoostingClassifier(max_iter=8).fit(X, y)


def effects(inputs):
    terms = resolve_terms(None, inputs.data, 2)
    planner = read_planner(inputs.data, ALEParams(method="tree"), inputs.seed)
    return compute_effects(ALECall(inputs, terms, planner, all_features=True))


def scores(inputs):
    terms = resolve_terms(None, inputs.data, None)
    return compute_explainability(PDCall(inputs, terms, PDParams(), all_features=True))


def spy(owner, name):
    return patch.object(owner, name, wraps=getattr(owner, name))


def test_other_links_and_rows_cost_no_second_baseline_or_reading(engine):
    model, rows, weights = fit(Y > 0), np.arange(0, 400, 2), 1 + np.arange(200.0) % 3
    inputs = read_inputs(model, X, CommonParams())
    with (
        spy(tree_model, "read_model") as read,
        spy(tree_model, "RankedTable") as ranked,
        spy(output, "call") as calls,
    ):
        plain, odds = scores(inputs), scores(replace(inputs, link="logit"))
        sample = scores(inputs.on_rows(rows, weights))
    assert (read.call_count, ranked.call_count) == (1, 1)
    # The probabilities, the probes, and the margin.
    assert calls.call_count == 3
    assert_same(pd_explainability(model, X), plain)
    assert_same(pd_explainability(model, X, link="logit"), odds)
    assert_same(pd_explainability(model, X[rows], sample_weight=weights), sample)


def test_nothing_is_kept_for_another_model():
    inputs, other = read_inputs(fit(Y > 0), X, CommonParams(link="auto")), fit(Y > 1)
    effects(inputs)
    assert_same(ale(other, X, method="tree"), effects(replace(inputs, model=other)))


@pytest.mark.parametrize("link", [None, "logit"])
def test_the_first_of_two_classes_is_the_mirror_of_the_second(engine, link):
    inputs = read_inputs(fit(Y > 0), X, CommonParams(link=link))
    second, first = effects(inputs), effects(replace(inputs, positive_class=0))
    assert_allclose(first[0].values, -second[0].values, atol=1e-9)


@pytest.mark.parametrize(
    "options",
    [{"link": None}, {"link": "auto"}, {"response_method": "decision_function"}],
)
def test_one_output_alone(engine, options):
    model = fit(np.digitize(Y, [-1, 1]))
    inputs = read_inputs(model, X, CommonParams(**options))
    expected = ale(model, X, method="brute", **options)[0].values
    assert_allclose(
        effects(replace(inputs, output=1))[0].values, expected[[1]], atol=1e-12
    )
