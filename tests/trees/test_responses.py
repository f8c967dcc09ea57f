"""Responses that are no sum of leaves, pairs, and curves: equal to brute force."""

from functools import cache, partial

import numpy as np
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose
from sklearn import ensemble
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sklearn_ale import accumulated_local_effects as ale
from sklearn_ale import pd_explainability, rank_interactions
from sklearn_ale._base.params import CommonParams
from sklearn_ale._run.inputs import read_inputs
from sklearn_ale._run.start import start_run
from sklearn_ale._trees.tree_backend import TreeBackend
from tests.helpers import assert_same, encoded, interacting, mixed_frame

FRAME = mixed_frame(120, missing=0.1)
Y = interacting(FRAME)
NATIVE = FRAME.astype({"colour": "category"})
NUMBERS = np.nan_to_num(FRAME[["a", "b", "count", "flag"]].to_numpy(float))
WEIGHTS = np.arange(120) % 4 / 3
SMALL = {"max_iter": 5, "min_samples_leaf": 4}
TERMS = [0, 1, 2, 3, (0, 1), (3, 0), (2, 3), (0, 2)]

pytestmark = pytest.mark.filterwarnings(
    "ignore:Probabilities at 0 or 1", "ignore:The pair", "ignore:.*noise"
)


@cache
def case(name):
    """Return a fitted model, its table, and the options of the call."""
    classes, boosted = np.digitize(Y, [1, 4]), ensemble.HistGradientBoostingClassifier
    forest = ensemble.RandomForestClassifier(4, random_state=0)
    poisson = ensemble.HistGradientBoostingRegressor(loss="poisson", **SMALL)
    bent = make_pipeline(FunctionTransformer(np.sin), boosted(**SMALL))
    model, X, y, options = {
        "binary": (boosted(**SMALL), NATIVE, Y > 3, {}),
        "softmax": (boosted(**SMALL), NATIVE, classes, {"sample_weight": WEIGHTS}),
        "softmax, logit": (boosted(**SMALL), NUMBERS, classes, {"link": "logit"}),
        "exp": (poisson, NATIVE, np.abs(Y), {"sample_weight": WEIGHTS}),
        "votes, logit": (forest, NUMBERS, Y > 3, {"link": "logit"}),
        "one-hot": (encoded(boosted(**SMALL), FRAME), FRAME, Y > 3, {}),
        "not monotone": (bent, NUMBERS, Y > 3, {}),
        "sum": (encoded(forest, FRAME), FRAME, classes, {"sample_weight": WEIGHTS}),
    }[name]
    return model.fit(X, y), X, options


CALLS = {
    "ale": partial(ale, features=TERMS, compare="pd"),
    "explainability": partial(pd_explainability, features=[0, 1, 2, 3]),
    "pairs": partial(rank_interactions, candidates=[0, 1, 2, 3]),
    "window": partial(ale, features=[0, 1, 2, 3], window=3),
}


@cache
def result(call, name, method, engine=None):
    model, X, options = case(name)
    return CALLS[call](model, X, method=method, **options)


def assert_equals_brute(call, name, engine):
    fast = result(call, name, "tree", engine)
    assert {entry.method for entry in fast.values()} == {"tree"}
    assert_same(result(call, name, "brute"), fast, skip=("method",), atol=1e-9)


@pytest.mark.parametrize(
    "call", [pytest.param("ale", marks=pytest.mark.slow), "explainability"]
)
@pytest.mark.parametrize(
    "name",
    [
        "binary",
        "softmax",
        "softmax, logit",
        "exp",
        "votes, logit",
        "one-hot",
        "not monotone",
        "sum",
    ],
)
def test_any_response(engine, call, name):
    assert_equals_brute(call, name, engine)


@pytest.mark.parametrize("call", ["pairs", "window"])
def test_ranked_pairs_and_wide_windows(engine, call):
    assert_equals_brute(call, "binary", engine)


@pytest.mark.slow
@pytest.mark.parametrize("call", ["ale", "explainability"])
def test_small_blocks_on_threads(engine, call, monkeypatch):
    small = {
        "bitset_engine._block_size": lambda *_: 64,
        "bitset_engine._GROUP_BYTES": 200,
        "ranked._CELLS": 50,
        "tree_backend._LINK_ROWS": 50,
        "ranked_table._MAX_PROBED": 1,
    }
    if engine == "walk":
        small |= {"walk._MAX_BLOCK": 17, "walk._MIN_BLOCK": 17}
    for name, value in small.items():
        monkeypatch.setattr(f"sklearn_ale._trees.{name}", value)
    monkeypatch.setattr("sklearn_ale._ale.moved._PASS_BYTES", 20_000)
    for name in ("softmax", "sum"):
        model, X, options = case(name)
        with parallel_config(backend="threading"):
            fast = CALLS[call](model, X, method="tree", n_jobs=2, **options)
        assert_same(result(call, name, "brute"), fast, skip=("method",), atol=1e-9)


@pytest.mark.parametrize("name", ["softmax", "one-hot", "sum"])
def test_complements_equal_their_definition(engine, name):
    model, X, options = case(name)
    weights = options.get("sample_weight")
    inputs = read_inputs(model, X, CommonParams(**options))
    sets = [(0,), (2,), (3,), (4,)]
    with start_run(inputs, [], "tree") as run:
        trees = TreeBackend(run.trees, engine, required=True)
        assert trees.passes_check()
        found = [on_rest for _, on_rest in trees.both_dependences(sets)]
    n = len(X)
    for (feature,), values in zip(sets, found, strict=True):
        mixed = X.iloc[np.repeat(np.arange(n), n)].reset_index(drop=True)
        column = X.iloc[np.tile(np.arange(n), n), feature].reset_index(drop=True)
        mixed[column.name] = column
        response = model.predict_proba(mixed).reshape(n, n, -1)
        expected = np.average(response, axis=1, weights=weights).T
        assert_allclose(values, expected[-len(values) :], atol=1e-12)


@pytest.mark.parametrize("cells_a_row", [0, 10**6])
def test_pairs_of_a_sum_by_a_table_and_by_rows(cells_a_row, monkeypatch):
    monkeypatch.setattr("sklearn_ale._trees.bitset_engine._CELLS_A_ROW", cells_a_row)
    model, X, _ = case("softmax")
    options = {"response_method": "decision_function", "sample_weight": WEIGHTS[:50]}
    fast, slow = (
        pd_explainability(model, X[:50], TERMS[4:], method=method, **options)
        for method in ("tree", "brute")
    )
    assert_same(slow, fast, skip=("method",), atol=1e-9)


def test_sets_of_a_probability_are_left_to_predictions():
    model, X, _ = case("binary")
    found = pd_explainability(model, X, [0, (0, 1)])
    assert [entry.method for entry in found.values()] == ["tree", "brute"]
    with pytest.raises(ValueError, match=r"single features only.*link='logit'"):
        pd_explainability(model, X, [(0, 1)], method="tree")


def test_one_pair_in_both_orders(engine):
    model, X, _ = case("not monotone")
    fast, slow = (
        ale(model, X, [(3, 0), (0, 3), (3, 1)], method=method)
        for method in ("tree", "brute")
    )
    assert_same(slow, fast, skip=("method",), atol=1e-9)
