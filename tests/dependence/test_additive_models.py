"""Models that add up, and views beside the trees, against exact predictions."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    OneHotEncoder,
    PolynomialFeatures,
    SplineTransformer,
    StandardScaler,
)

from sklearn_ale import (
    Related,
    accumulated_local_effects,
    h_statistics,
    model_report,
    pd_explainability,
)
from sklearn_ale._model import predictor

TERMS = ["a", "kind", ("b", "kind")]


def fit(final, n_classes=None, n_rows=150):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n_rows, 2)), columns=["a", "b"])
    X["kind"] = rng.choice(list("uvw"), n_rows)
    y = np.exp(np.sin(2 * X.a) + X.b / 2 + (X.kind == "u") + rng.normal(size=n_rows))
    if n_classes:
        y = pd.qcut(y, n_classes, labels=False)
    encode = make_column_transformer(
        (SplineTransformer(), ["a", "b"]), (OneHotEncoder(), ["kind"])
    )
    return make_pipeline(encode, final).fit(X, y), X, rng.integers(0, 4, n_rows)


@pytest.mark.parametrize("link", [None, "auto"])
@pytest.mark.parametrize(
    ("final", "n_classes", "target"),
    [
        (Ridge(), None, None),
        (PoissonRegressor(alpha=0.01), None, None),
        (LogisticRegression(), 2, 0),
        (LogisticRegression(), 3, None),
        (LogisticRegression(), 3, 2),
    ],
)
def test_components_give_the_dependence_of_predictions(final, n_classes, target, link):
    model, X, weights = fit(final, n_classes)
    options = {"sample_weight": weights, "link": link, "target": target}
    found = pd_explainability(model, X, TERMS, **options)
    exact = pd_explainability(model, X, TERMS, method="brute", **options)
    for term in TERMS:
        assert found[term].method == "additive"
        expected = exact[term].partial_dependence
        assert_allclose(found[term].partial_dependence, expected, atol=1e-9)


def test_a_linear_pipeline_has_no_interaction_on_its_own_scale_alone():
    model, X, weights = fit(LogisticRegression(), 2)
    found = h_statistics(model, X, pairs="all", sample_weight=weights)
    exact = h_statistics(model, X, method="brute", sample_weight=weights)
    assert (found.method, found.h2) == ("additive", 0)
    assert [pair.strength for pair in found.pairs.values()] == [0, 0, 0]
    for name in X:
        assert found[name].h2 == 0
        assert_allclose(found[name].total_importance, exact[name].total_importance)
    assert h_statistics(model, X, link=None).h2 > 1e-3


def test_a_step_that_mixes_columns_is_not_taken_to_add_up():
    X = np.random.default_rng(0).normal(size=(600, 2))
    model = make_pipeline(PolynomialFeatures(), Ridge()).fit(X, X.prod(axis=1))
    assert h_statistics(model, X, max_evaluations=10_000).h2 > 0.9


def test_a_function_that_adds_up_is_confirmed_at_few_predictions():
    X, n_rows = np.random.default_rng(0).normal(size=(3000, 3)), []

    def model(X):
        n_rows.append(len(X))
        return np.sin(X[:, 0]) + X[:, 1] ** 2

    found = pd_explainability(model, X)[0]
    assert found.method == "additive"
    assert sum(n_rows) < 7 * len(X)
    expected = np.sin(X[:, 0]) + np.mean(X[:, 1] ** 2)
    assert_allclose(found.partial_dependence[0], expected, atol=1e-12)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("are_flags", [False, True])
def test_an_interaction_that_no_given_row_shows_is_not_missed(seed, are_flags):
    X = np.random.default_rng(seed).random((3000, 4))
    X[:, :2] = X[:, :2].clip(max=0.99) * (not are_flags)
    X[:3, 0] = X[3:6, 1] = 1 + np.arange(3) * (not are_flags)

    def model(X):
        return X.sum(axis=1) + (X[:, 0] >= 1) * (X[:, 1] >= 1)

    options = {"max_evaluations": 20_000, "random_state": seed, "views": None}
    assert pd_explainability(model, X, 2, **options)[2].method == "sample"


@pytest.mark.parametrize("model", [GradientBoostingRegressor(n_estimators=20), Ridge()])
def test_terms_beside_a_view_stay_exact(model):
    X = np.random.default_rng(0).normal(size=(300, 4))
    X[:, 1] = X[:, 0] + X[:, 1] / 5
    model.fit(X, X[:, 0] + X[:, 2] * (1 + X[:, 3]) + X[:, 3])
    options = {"views": [Related(0, [1])], "pairs": [(2, 3), (0, 2)]}
    found = h_statistics(model, X, max_evaluations=10_000, **options)
    exact = h_statistics(model, X, method="brute", **options)
    assert found.method == "sample"
    assert found[0].total_importance_std > 0
    for term in (2, 3):
        assert found[term].total_importance_std == 0
        assert_allclose(found[term].total_importance, exact[term].total_importance)
        assert_allclose(found[term].h2, exact[term].h2, atol=1e-9)
    assert_allclose(found.pairs[2, 3].strength, exact.pairs[2, 3].strength, atol=1e-6)
    assert abs(found.h2 - exact.h2) <= 4 * found.h2_std + 1e-3


@pytest.mark.parametrize("scale", ["difference", "ratio"])
def test_a_pipeline_is_spared_the_rows_that_a_view_moves(scale, monkeypatch):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(20, 60, (400, 3)), columns=["a", "b", "c"])
    X["b"] += X["a"]
    X["kind"] = rng.choice(list("uvw"), len(X))
    encode = make_column_transformer(
        (OneHotEncoder(), ["kind"]), remainder=StandardScaler()
    )
    model = make_pipeline(encode, GradientBoostingRegressor(n_estimators=30))
    model.fit(X, X.a * X.c + X.b**2 * (X.kind == "u"))
    options = {"views": [Related("a", ["b"], scale=scale)], "pairs": [("b", "kind")]}
    exact = h_statistics(model, X, method="brute", **options)

    n_rows, call = [], predictor.call
    monkeypatch.setattr(predictor, "call", lambda *a: n_rows.append(a[3]) or call(*a))
    found = h_statistics(model, X, **options)
    assert sum(n_rows) < 5 * len(X)
    for name in X:
        assert_allclose(found[name].h2, exact[name].h2, atol=1e-9)
        assert_allclose(found[name].total_importance, exact[name].total_importance)
    assert_allclose(found.pairs["b", "kind"].h2, exact.pairs["b", "kind"].h2)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_report_reads_the_same_curves_off_the_components(n_classes):
    model, X, _ = fit(LogisticRegression(), n_classes)
    found = model_report({"m": model}, X).effects["m"]
    for name, effect in accumulated_local_effects(model, X, method="brute").items():
        # A report leaves out the ends of a grid, where few rows are.
        kept = np.isin(effect.grid_values[0], found[name].grid_values[0])
        assert_allclose(found[name].values, effect.values[:, kept], atol=1e-12)
