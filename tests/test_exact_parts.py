"""Exact parts from trees, against the definition and against other packages."""

from itertools import combinations
from math import comb

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeRegressor

from sklearn_ale import explain_rows
from sklearn_ale._ale.call import prepare_ale
from sklearn_ale._data.dataset import Dataset
from sklearn_ale._rows.stacking import stack_rows
from sklearn_ale._run.start import start_run
from sklearn_ale._trees import parts
from sklearn_ale._trees.engine import NumbaLoader


@pytest.fixture(params=["numpy", "numba"])
def engine(request, monkeypatch):
    if request.param == "numba":
        pytest.importorskip("numba")
        assert NumbaLoader().load("twigs") is None
    monkeypatch.setattr(parts, "_SMALL_WORK", 0 if request.param == "numba" else np.inf)


def exact(model, X, rows, players=None, n_threads=1, **options):
    call = prepare_ale(model, {"X": X, **options})
    data = call.inputs.data
    players = players or [[j] for j in range(X.shape[1])]
    if np.ndim(rows) == 2:
        table = stack_rows(data.table, np.array([0]), rows, data.schema.labels)
        rows = Dataset(table, data.schema, None)
    with start_run(call.inputs, call.terms, "auto") as run:
        run.trees.n_threads = n_threads
        return parts.exact_parts(run.trees, rows, players, NumbaLoader())


def enumerated(predict, X, rows, players=None, weights=None):
    """Return outputs × rows × players, from every coalition and background row."""
    players = players or [[j] for j in range(X.shape[1])]
    n, worth = len(players), {}
    background = X.iloc[np.tile(np.arange(len(X)), len(rows))].reset_index(drop=True)
    own = rows.iloc[np.repeat(np.arange(len(rows)), len(X))].reset_index(drop=True)
    for size in range(n + 1):
        for some in combinations(range(n), size):
            mixed = background.assign(
                **{X.columns[j]: own.iloc[:, j] for p in some for j in players[p]}
            )
            found = predict(mixed).reshape(len(rows), len(X), -1)
            worth[frozenset(some)] = np.average(found, axis=1, weights=weights).T
    values = [
        sum(
            (worth[some | {p}] - worth[some]) / (n * comb(n - 1, len(some)))
            for some in worth
            if p not in some
        )
        for p in range(n)
    ]
    return np.stack(values, axis=2)


def table(n_rows, n_columns=4):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n_rows, n_columns))).add_prefix("x")
    return X, X.x0 * X.x1 + np.sin(X.sum(axis=1)) + rng.normal(size=n_rows)


def mixed_table(n_rows):
    X, y = table(n_rows)
    codes = np.random.default_rng(1).integers(5, size=n_rows)
    X["kind"] = pd.Categorical.from_codes(codes, list("abcde"))
    X.loc[X.x2 > 1, "x0"] = np.nan
    return X, y + 2 * (codes % 2) * X.x1


@pytest.mark.parametrize("players", [None, [[0, 4], [2], [3, 1]]])
def test_a_grown_forest_behind_an_encoder_with_weights(engine, players):
    X, y = mixed_table(150)
    encoder = make_column_transformer(
        (OneHotEncoder(), ["kind"]), remainder="passthrough", sparse_threshold=0
    )
    model = make_pipeline(encoder, RandomForestRegressor(3, random_state=0)).fit(X, y)
    weights = np.random.default_rng(2).exponential(size=len(X))
    expected = enumerated(model.predict, X, X[:9], players, weights)
    for rows in (np.arange(1), np.arange(9), np.arange(150), np.arange(300) % 150):
        found = exact(model, X, rows, players, sample_weight=weights)
        np.testing.assert_allclose(found[:, :9], expected[:, : len(rows)], atol=1e-12)


def test_classes_with_categories_and_missing_values(engine):
    X, y = mixed_table(300)
    y, rows = np.digitize(y, [-1, 1]), np.arange(6)
    model = HistGradientBoostingClassifier(max_iter=4, categorical_features=["kind"])
    expected = enumerated(model.fit(X, y).decision_function, X, X[:6])
    found = exact(model, X, rows, response_method="decision_function", link=None)
    np.testing.assert_allclose(found, expected, atol=1e-12)
    assert "not a sum" in exact(model, X, rows, link=None)

    X = X.drop(columns="kind")
    forest = RandomForestClassifier(2, random_state=0).fit(X, y)
    expected = enumerated(forest.predict_proba, X, X[:6])
    np.testing.assert_allclose(exact(forest, X, rows, link=None), expected, atol=1e-12)


def test_new_rows_may_differ_where_the_background_is_constant(engine):
    X, y = table(200)
    model = HistGradientBoostingRegressor(max_iter=5).fit(X, y)
    background, new = X[:50].assign(x1=0.5, x3=0.0), X[50:55].assign(x1=-1.0, x3=0.0)
    found = exact(model, background, new)
    expected = enumerated(model.predict, background, new)
    np.testing.assert_allclose(found, expected, atol=1e-12)
    assert found[..., 1].all() and not found[..., 3].any()


def test_a_tree_without_splits_gives_nothing(engine):
    X, _ = table(20)
    assert not exact(DecisionTreeRegressor().fit(X, np.ones(20)), X, np.arange(3)).any()


def test_long_work_is_declined_only_if_a_sample_is_far_quicker(monkeypatch):
    X, y = table(100)
    model = DecisionTreeRegressor().fit(X, y)
    assert explain_rows(model, X, 0, n_permutations=2).method == "tree"
    monkeypatch.setattr(parts, "_LONG_WORK", 0)
    assert explain_rows(model, X, 0, n_permutations=2).method != "tree"
    assert explain_rows(model, X, 0, n_permutations=2, method="tree").method == "tree"
    assert explain_rows(model, X, 0, n_permutations=10**6).method == "tree"


def test_long_paths(engine):
    # Each split sets one row apart, so a path has as many features as the table.
    X = np.eye(70)
    y = 1.5 ** np.arange(70) / 1.5**70
    for n, rows in ((55, np.arange(55)), (55, np.arange(2)), (70, np.arange(2))):
        model = DecisionTreeRegressor(random_state=0).fit(X[:n, :n], 1e6 * y[-n:])
        found = exact(model, X[:n, :n], rows, views=None)
        if model.get_depth() > 62:
            assert "over 62 features" in found
        else:
            centred = model.predict(X[:n, :n]) - model.predict(X[:n, :n]).mean()
            np.testing.assert_allclose(found[0].sum(axis=1), centred[rows], rtol=1e-9)


def test_the_engines_agree_on_many_features_whatever_the_threads(monkeypatch):
    pytest.importorskip("numba")
    X, y = table(400, 25)
    model = RandomForestRegressor(2, max_features=1, random_state=0).fit(X, y)
    monkeypatch.setattr(parts, "_SMALL_WORK", np.inf)
    expected = exact(model, X, np.arange(400))
    monkeypatch.setattr(parts, "_SMALL_WORK", 0)
    for n_rows in (100, 400):
        found = exact(model, X, np.arange(n_rows))
        np.testing.assert_allclose(found, expected[:, :n_rows], atol=1e-12)
    np.testing.assert_array_equal(exact(model, X, np.arange(400), n_threads=2), found)


@pytest.mark.slow
@pytest.mark.parametrize("peer", ["shap", "woodelf"])
@pytest.mark.parametrize("library", ["lightgbm", "xgboost", "sklearn"])
def test_other_packages_agree(engine, library, peer):
    package, module = pytest.importorskip(peer), pytest.importorskip(library)
    X, _ = table(100, 12)
    X = X.round(2).astype("f4").astype("f8")
    if library == "lightgbm":
        model = module.LGBMRegressor(n_estimators=5, min_child_samples=3, verbose=-1)
    elif library == "xgboost":
        model = module.XGBRegressor(n_estimators=5)
    else:
        model = RandomForestRegressor(3, max_depth=12, random_state=0)
    model.fit(*table(300, 12))
    kind = package.TreeExplainer if peer == "shap" else package.WoodelfExplainer
    expected = kind(model, X, feature_perturbation="interventional").shap_values(X)
    np.testing.assert_allclose(exact(model, X, np.arange(100))[0], expected, atol=1e-5)
