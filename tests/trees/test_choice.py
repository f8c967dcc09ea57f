"""What "auto" chooses, and that its choice changes no value."""

import subprocess
import sys
from functools import cache

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier

from sklearn_ale import accumulated_local_effects as ale

from ..helpers import assert_same

X = np.random.default_rng(0).normal(size=(4000, 6))
Y = X[:, 0] * X[:, 1] + np.sin(X).sum(axis=1)


@cache
def boosted():
    return HistGradientBoostingClassifier(max_iter=40).fit(X[:1500], Y[:1500] > 0)


def methods(results):
    return {result.method for result in results.values()}


def test_trees_for_much_work_and_predictions_for_little(monkeypatch):
    assert methods(ale(boosted(), X)) == {"tree"}
    monkeypatch.setattr("sklearn_ale._trees.model.RankedTable", None)  # not even set up
    assert methods(ale(boosted(), X[:50])) == {"brute"}


def test_a_sample_of_each_bin_is_drawn_whatever_the_trees_cost():
    options = {"features": [0, 1], "max_samples_per_bin": 90}
    expected = ale(boosted(), X, method="brute", **options)
    assert expected[0].n_samples < len(X)
    assert_same(expected, ale(boosted(), X, **options))
    assert ale(boosted(), X, method="tree", **options)[0].n_samples == len(X)


@pytest.mark.slow
def test_small_work_does_not_import_numba():
    program = """
import sys, numpy as np, sklearn_ale
from sklearn.tree import DecisionTreeRegressor
X = np.random.default_rng(0).normal(size=(200, 3))
model = DecisionTreeRegressor().fit(X, X.sum(axis=1))
assert sklearn_ale.pd_explainability(model, X)[0].method == "tree"
sklearn_ale.accumulated_local_effects(model, X, method="tree")
assert "numba" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_compiling_where_no_cache_can_be_written():
    pytest.importorskip("numba")
    from sklearn_ale._trees import kernels

    namespace = {}  # numba finds no place for the cache of code without a file either
    exec("def twice(x): return 2 * x", namespace)
    assert kernels._compiled("i8,")(namespace["twice"])(4) == 8
