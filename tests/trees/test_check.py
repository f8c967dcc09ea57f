"""The self-check: wrong trees are refused, however few rows show it."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import RandomForestRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeRegressor

from sklearn_ale import accumulated_local_effects as ale
from sklearn_ale import pd_explainability
from sklearn_ale._trees import model as tree_model
from tests.helpers import both_functions


def misread(monkeypatch, leaf, error):
    """Let the reader get one leaf of the first tree wrong."""
    read_model = tree_model.read_model

    def read(*arguments):
        parsed = read_model(*arguments)
        tree = parsed.trees[0]
        tree.values = tree.values.copy()
        tree.values[leaf] += error
        return parsed

    monkeypatch.setattr(tree_model, "read_model", read)


@both_functions
def test_a_reader_broken_on_one_row_of_ten_thousand(engine, explain, monkeypatch):
    X = np.random.default_rng(0).integers(9, size=(10_000, 3)).astype(float)
    X[:, 2], X[6543, 2] = 2 * (X[:, 2] > 4), 1
    y = X[:, 0] + X[:, 2] * 100
    model = DecisionTreeRegressor(random_state=0).fit(X, y)
    leaves = model.apply(X)
    assert np.count_nonzero(leaves == leaves[6543]) == 1
    assert explain(model, X, 1, method="tree")[1].method == "tree"
    misread(monkeypatch, leaves[6543], 1e-6)
    with pytest.raises(ValueError, match="predictions of the rows by up to 1e-06"):
        explain(model, X, 1, method="tree")
    assert explain(model, X, 1)[1].method == "brute"


@pytest.mark.parametrize(
    ("explain", "term"), [(ale, 0), (ale, (0, 1)), (pd_explainability, 0)]
)
def test_a_leaf_that_only_moved_rows_reach(engine, explain, term, monkeypatch):
    corners = np.array([[0.0, 0], [1, 1], [0, 1], [1, 0]])
    model = DecisionTreeRegressor(random_state=0).fit(corners, [0, 5, 1, 2])
    misread(monkeypatch, model.apply(corners)[2], 0.5)
    X = np.tile(corners[:2], (100, 1))
    with pytest.raises(ValueError, match="predictions of recombined rows"):
        explain(model, X, [term], method="tree", views=None)


@pytest.mark.parametrize("n_trees", [1, 10])
def test_errors_planted_in_leaves_that_few_moved_rows_reach(
    engine, n_trees, monkeypatch
):
    rng = np.random.default_rng(0)
    fitted, X = (rng.normal(size=(n, 3)) + rng.normal(size=(n, 1)) for n in (600, 300))
    model = RandomForestRegressor(n_trees, random_state=0).fit(
        fitted, fitted.prod(axis=1)
    )
    moved = X.copy()
    moved[:, 0] = rng.permutation(X[:, 0])
    leaves = np.setdiff1d(model.apply(moved)[:, 0], model.apply(X)[:, 0])
    for leaf in rng.choice(leaves, 8, replace=False):
        with monkeypatch.context() as patched:
            misread(patched, leaf, 1e-4)
            with pytest.raises(ValueError, match="predictions of recombined rows"):
                ale(model, X, [0], method="tree")


def test_made_up_rows_need_no_logarithm(engine):
    """The model is 0 only where the last two features differ, as in no real row."""
    corners = np.array(list(product([0.0, 1.0], repeat=3)))
    y = np.where(corners[:, 1] == corners[:, 2], 1 + corners[:, 0], 0)
    model, X = DecisionTreeRegressor().fit(corners, y), corners[y > 0]
    effect = ale(model, X, [0], link="log", method="tree")[0]
    assert_allclose(np.diff(effect.values), np.log(2))


def test_a_negative_category_that_truncates_to_zero(engine):
    xgboost = pytest.importorskip("xgboost")
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(6, size=300), rng.normal(size=300)])
    model = xgboost.XGBRegressor(
        n_estimators=5, feature_types=["c", "q"], enable_categorical=True, n_jobs=1
    ).fit(X, (X[:, 0] == 0) * (X[:, 1] > 0) * 5)
    X[np.argmin(X[:, 1]), 0] = -0.5  # in a row where the level does not matter
    by_tree, by_brute = (
        pd_explainability(model, X, method=method) for method in ("tree", "brute")
    )
    for f in (0, 1):
        assert_allclose(
            by_tree[f].partial_dependence, by_brute[f].partial_dependence, atol=1e-5
        )


def _mix(X):
    return X + X[:, ::-1] / 2


@both_functions
def test_a_step_that_is_wrongly_taken_to_keep_columns_apart(explain, monkeypatch):
    monkeypatch.setattr("sklearn_ale._trees.model.check_column_wise", lambda _: None)
    X = np.random.default_rng(0).normal(size=(200, 2))
    model = make_pipeline(FunctionTransformer(_mix), DecisionTreeRegressor(max_depth=5))
    with pytest.raises(ValueError, match="differ from its predictions"):
        explain(model.fit(X, X.prod(axis=1)), X, method="tree")


@pytest.mark.parametrize(
    ("level", "method"), [(0, "tree"), (1e5, "brute"), (1e6, "brute")]
)
def test_the_model_wins_where_its_rounding_is_material(level, method):
    xgboost = pytest.importorskip("xgboost")
    X = np.random.default_rng(0).integers(5, size=(500, 2)).astype(float)
    y = level + X @ [0.5, 0.2]
    model = xgboost.XGBRegressor(n_estimators=30, n_jobs=1).fit(X, y)
    response = model.predict(X).astype(float)
    at = [model.predict(np.c_[np.full(500, v), X[:, 1]]) for v in range(5)]
    dependence = np.mean(at, axis=1, dtype=float)[X[:, 0].astype(int)]
    expected = 1 - np.mean((response - dependence) ** 2) / response.var()
    found = pd_explainability(model, X, 0)[0]
    assert found.method == method
    assert_allclose(found.score, expected, atol=1e-5)
    if level:
        with pytest.raises(ValueError, match="not small beside their spread"):
            ale(model, X, method="tree")
