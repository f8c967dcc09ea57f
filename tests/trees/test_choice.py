"""The plan: what "auto" chooses, and that numba can only make a sampled score exact."""

import subprocess
import sys
from functools import cache
from itertools import product

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.tree import DecisionTreeRegressor

from sklearn_ale import accumulated_local_effects as ale
from sklearn_ale import pd_explainability
from sklearn_ale._run import planning
from sklearn_ale._run.planning import Need, make_plan
from sklearn_ale._trees.engine import compiled
from sklearn_ale._trees.model import TreeSizes
from tests.helpers import assert_same, both_functions

X = np.random.default_rng(0).normal(size=(4000, 6))
Y = X[:, 0] * X[:, 1] + np.sin(X).sum(axis=1)


@cache
def boosted():
    return HistGradientBoostingClassifier(max_iter=40).fit(X[:1500], Y[:1500] > 0)


def methods(results):
    return {result.method for result in results.values()}


def sizes(n_rows, n_trees, leaves_a_tree, **others):
    return TreeSizes(n_rows, 20, n_trees, n_trees * leaves_a_tree, 20, 20, **others)


def curves(n_rows, n_terms=20):
    return [
        Need(f"x{f}", (f,), lambda: 4 * n_rows, n_edges=(4,)) for f in range(n_terms)
    ]


def score(n_rows, *features, n_values=None):
    n_exact = (n_values or n_rows) * n_rows
    return Need(str(features), features, lambda: n_exact, 2_000_000, 2_000_000)


def ways(needs, trees, method="auto", has_numba=True):
    choices = make_plan(needs, trees, method, has_numba).choices
    return [choice.engine or choice.method for choice in choices]


@pytest.mark.parametrize(
    ("trees", "with_numba", "without"),
    [
        (sizes(100_000, 200, 31), "walk", "bitsets"),
        (sizes(2000, 200, 31), "bitsets", "bitsets"),  # not worth loading numba
        (sizes(20_000, 30, 12_000), "walk", "brute"),
        (sizes(200, 30, 12_000), "brute", "brute"),  # not worth ranking the trees
        (sizes(2000, 300, 64, predict_cost=0.04), "brute", "brute"),
    ],
)
def test_the_way_of_main_effects(trees, with_numba, without):
    needs = curves(trees.n_rows)
    assert set(ways(needs, trees)) == {with_numba}
    assert set(ways(needs, trees, has_numba=False)) == {without}
    assert set(ways(needs, trees, "brute")) == {"brute"}
    assert set(ways(needs, trees, "tree")) <= {"walk", "bitsets"}


def test_scores_without_trees_are_exact_within_the_budget():
    needs = [score(10_000, 0), score(10_000, 1, n_values=200)]
    assert ways(needs, "no trees") == ["sample", "brute"]
    assert ways(needs, "no trees", "brute") == ["brute", "brute"]
    assert ways(needs, "no trees", "sample") == ["sample", "sample"]


def test_neither_numba_nor_other_terms_make_an_exact_score_sampled():
    n_made_exact = 0
    for n_rows, n_trees, leaves, is_sum in product(
        (100, 5000, 40_000, 10**6), (2, 100, 2000), (8, 500, 25_000), (True, False)
    ):
        trees = sizes(n_rows, n_trees, leaves, is_sum=is_sum, n_thresholds=5000)
        needs = [score(n_rows, 0), score(n_rows, 1, n_values=2)]
        needs += [score(n_rows, 2, 3)] * is_sum
        sampled = {}
        for numba in (False, True):
            sampled[numba] = np.equal(ways(needs, trees, has_numba=numba), "sample")
            alone = [
                ways([need], trees, has_numba=numba) == ["sample"] for need in needs
            ]
            assert sampled[numba].tolist() == alone
        assert (sampled[True] <= sampled[False]).all()
        n_made_exact += (sampled[True] < sampled[False]).sum()
    assert n_made_exact


def test_passes_fit_in_memory_and_hold_no_term_twice():
    needs = [need._replace(pass_share=0.3) for need in curves(10**5, 5)]
    plan = make_plan([*needs, needs[4]], sizes(10**5, 200, 31), "tree", True)
    assert plan.passes == [[0, 1, 2], [3, 4], [5]]


def test_verbose_prints_the_plan(capsys):
    pd_explainability(boosted(), X[:300], [0, 1, (0, 1)], verbose=1)
    heading, single, pair, *_ = capsys.readouterr().err.split("\n")
    assert heading == "Explainability, by this plan:"
    assert single == "  tree (bitsets) for x0, x1: the work is small"
    assert pair.startswith("  brute for (x0, x1): its predict_proba with link=None is")


@both_functions
def test_verbose_without_standard_error(explain, monkeypatch, capsys):
    expected = explain(boosted(), X[:100], [0])
    monkeypatch.setattr(sys, "stderr", None)
    assert_same(expected, explain(boosted(), X[:100], [0], verbose=1))
    assert not capsys.readouterr().out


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


def test_a_sampled_score_is_the_same_alone_and_among_others(monkeypatch):
    monkeypatch.setattr(planning, "_WORTH_EXACT", 0)
    model = DecisionTreeRegressor(random_state=0).fit(X, Y)
    alone = pd_explainability(model, X, [0], max_evaluations=20_000)[0]
    among = pd_explainability(model, X, max_evaluations=20_000)[0]
    assert (alone.method, alone.n_draws) == ("sample", 5)
    assert (among.method, among.score) == ("sample", alone.score)
    assert pd_explainability(model, X, [0], method="tree")[0].method == "tree"


@both_functions
def test_a_numba_that_fails_to_import(explain, tmp_path, monkeypatch):
    expected = explain(boosted(), X, method="tree")
    (tmp_path / "numba.py").write_text("raise OSError('libllvmlite.so is missing')")
    monkeypatch.syspath_prepend(tmp_path)
    for name in ("numba", "sklearn_ale._trees.walk"):
        monkeypatch.delitem(sys.modules, name, raising=False)
    monkeypatch.delattr("sklearn_ale._trees.walk", raising=False)
    monkeypatch.setattr(planning, "_WORTH_LOADING", 0)
    with pytest.warns(UserWarning, match="numba .* libllvmlite") as caught:
        found = explain(boosted(), X)
    assert len(caught) == 1
    assert_same(expected, found)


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


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_damaged_cache_is_mended(suffix, tmp_path, monkeypatch):
    numba = pytest.importorskip("numba")
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    compiled(_twice, (numba.i8,))
    (path,) = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(b"")
    assert compiled(_twice, (numba.i8,))(4) == 8
    assert compiled(_twice, (numba.i8,)).stats.cache_hits


def _twice(x):
    return 2 * x


def test_compiling_where_no_cache_can_be_written():
    numba = pytest.importorskip("numba")
    namespace = {}  # numba finds no place for the cache of code without a file either
    exec("def twice(x): return 2 * x", namespace)
    assert compiled(namespace["twice"], (numba.i8,))(4) == 8
