"""The points that a rule spares change no verdict, and its work grows with the rows."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, PolynomialFeatures

from sklearn_ale import compare_models
from sklearn_ale.testing import assert_monotonic, assert_no_effect, sweep_points


def table(n_rows=400, n_codes=40):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n_rows, 2)), columns=["a", "b"])
    return X.assign(code=np.arange(n_rows) % n_codes), rng


def on_codes(encoder, *steps):
    encode = make_column_transformer((encoder, ["code"]), remainder="passthrough")
    return make_pipeline(encode, *steps)


def n_failing(check, *arguments, **options):
    try:
        check(*arguments, **options)
    except AssertionError as error:
        return int(re.search(r"fail: (\d+)", str(error))[1])
    return 0


def assert_verdicts(model, X, respond, **options):
    """Compare both rules with every row at every code, under a telling tolerance."""
    curves = np.array([respond(X.assign(code=code)) for code in np.unique(X["code"])])
    breaches = [
        (assert_monotonic, {"code": 1}, np.maximum.accumulate(curves) - curves),
        (assert_monotonic, {"code": -1}, curves - np.minimum.accumulate(curves)),
        (assert_no_effect, ["code"], curves - curves.min(axis=0)),
    ]
    for check, rule, sizes in breaches:
        worst = sizes.max(axis=0)
        tolerance = 0.999 * np.median(worst)
        found = n_failing(check, model, X, rule, tolerance=tolerance, **options)
        assert found == np.count_nonzero(worst > tolerance + 1e-12) > 0


@pytest.fixture
def n_visits(monkeypatch):
    counts, predict = [], sweep_points.Points.predict

    def counting(self, predictor, rows, points):
        counts.append(len(rows))
        return predict(self, predictor, rows, points)

    monkeypatch.setattr(sweep_points.Points, "predict", counting)
    return counts


@pytest.mark.parametrize(("n_classes", "target"), [(2, 0), (2, 1), (3, 1)])
def test_a_linear_model_fails_for_the_same_rows(n_classes, target):
    X, rng = table()
    y = (X["a"] + X["code"] / 9 + rng.normal(size=len(X))).round() % n_classes
    model = on_codes(OneHotEncoder(), LogisticRegression()).fit(X, y.astype(int))
    assert_verdicts(
        model, X, lambda X: model.predict_proba(X)[:, target], target=target
    )


@pytest.mark.parametrize("dip", [1, 17, 38])
def test_one_dip_of_a_linear_model_is_found(dip, n_visits):
    X, _ = table()
    y = X["a"] + X["code"] - 1.5 * (X["code"] == dip)
    model = on_codes(OneHotEncoder(), Ridge(1e-6)).fit(X, y)
    with pytest.raises(AssertionError, match=f"(?s)falls by 0.5.*code = {dip}:"):
        assert_monotonic(model, X, {"code": 1})
    assert sum(n_visits) < 12 * len(X)


def test_steps_that_mix_columns_spare_nothing():
    X, _ = table()
    X.loc[0, "a"] = 0  # so that the first row shows no effect
    products = PolynomialFeatures(interaction_only=True)
    encoder = OneHotEncoder(sparse_output=False)
    names = on_codes(encoder, products).fit(X).get_feature_names_out().tolist()
    place = names.index("onehotencoder__code_17 remainder__a")
    only_product = make_column_transformer(("passthrough", [place]))
    model = on_codes(encoder, products, only_product, Ridge()).fit(X, X["a"])
    assert n_failing(assert_no_effect, model, X, "code") == len(X) - 1


@pytest.mark.parametrize("final", [Ridge(), KNeighborsRegressor()])
def test_an_identifier_that_is_dropped_is_not_tried_on_every_row(final, n_visits):
    X, _ = table(n_codes=400)
    X["code"] = X["code"].astype(str)
    assert_no_effect(on_codes("drop", final).fit(X, X["a"]), X, "code")
    assert sum(n_visits) < 12 * len(X)


def test_one_identifier_that_is_not_dropped_is_found():
    X, _ = table(n_rows=60, n_codes=60)
    X["code"] = X["code"].astype(str)
    encoder = OneHotEncoder(categories=[["17"]], handle_unknown="ignore")
    model = on_codes(encoder, KNeighborsRegressor(1)).fit(X, X["a"])
    assert n_failing(assert_no_effect, model, X, "code") > 0


@pytest.mark.parametrize(
    "encoder", [OrdinalEncoder(), OneHotEncoder(sparse_output=False)]
)
@pytest.mark.parametrize("is_boosted", [False, True])
def test_trees_fail_for_the_same_rows(encoder, is_boosted, monkeypatch):
    monkeypatch.setattr(sweep_points, "_PATHS", 500)
    X, rng = table()
    X["b"] = rng.integers(5, size=len(X))
    y = X["a"] * rng.normal(size=40)[X["code"]] + X["b"] % 2 * np.sin(X["code"])
    X.loc[::7, "a"] = np.nan
    final = RandomForestRegressor(3, random_state=0)
    if is_boosted:
        b = 41 if isinstance(encoder, OneHotEncoder) else 2
        final = HistGradientBoostingRegressor(
            max_iter=4, min_samples_leaf=3, categorical_features=[b]
        )
    model = on_codes(encoder, final).fit(X, y)
    assert_verdicts(model, X, model.predict)


@pytest.mark.parametrize(("n_classes", "target"), [(2, 0), (2, 1), (3, None), (3, 2)])
def test_linear_pipelines_compare_as_by_predictions(n_classes, target):
    X, rng = table(n_codes=6)
    y = (X["a"] + X["code"] + rng.normal(size=len(X))).round().astype(int) % n_classes
    old, new = (
        on_codes(OneHotEncoder(), LogisticRegression()).fit(X[::step], y[::step])
        for step in (1, 5)
    )
    found, expected = (
        compare_models(old, new, X, target=target, method=method).effects
        for method in ("auto", "brute")
    )
    for name in X:
        assert np.ptp(expected[name].values) > 1e-3
        np.testing.assert_allclose(
            found[name].values, expected[name].values, atol=1e-12
        )
