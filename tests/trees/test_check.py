"""The self-check: wrong trees are refused, however few rows show it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeRegressor

from sklearn_ale import accumulated_local_effects as ale
from sklearn_ale import pd_explainability
from sklearn_ale._trees import model as tree_model

from ..helpers import both_functions


def misread(monkeypatch, leaf, error):
    """Let the reader get one leaf of a single tree wrong."""
    read_model = tree_model.read_model

    def read(*arguments):
        parsed = read_model(*arguments)
        (tree,) = parsed.trees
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
        explain(model, X, [term], method="tree")


def _mix(X):
    return X + X[:, ::-1] / 2


@both_functions
def test_a_step_that_is_wrongly_taken_to_keep_columns_apart(explain, monkeypatch):
    monkeypatch.setattr("sklearn_ale._trees.reading.check_column_wise", lambda _: None)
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
