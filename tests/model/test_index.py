"""Models that read a frame's index, and models that align on it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sklearn_ale import ALETransformer, effects_by_fold, effects_by_group, refit_effects
from sklearn_ale import accumulated_local_effects as ale

from ..helpers import assert_same, both_functions

RNG = np.random.default_rng(0)
X = pd.DataFrame({"a": RNG.normal(size=200), "flag": np.arange(200) % 2})
SIZE = RNG.integers(1, 4, 200)
WEIGHTS = np.arange(200) % 3
DATES = pd.to_datetime([f"{2000 + size}-01-01" for size in SIZE])
READERS = {
    "years": (X.set_axis(2000 + SIZE), lambda X: X.index.to_numpy() - 2000),
    "dates": (X.set_axis(DATES), lambda X: X.index.year.to_numpy() - 2000),
    "levels": (
        X.set_axis(pd.MultiIndex.from_arrays([SIZE, SIZE], names=["size", "other"])),
        lambda X: X.index.get_level_values("size").to_numpy(),
    ),
    "positions": (X.set_axis(np.arange(200)), lambda X: SIZE[X.index]),
}


def step(effects):
    return np.ptp(effects["flag"].values)


@both_functions
@pytest.mark.parametrize("name", READERS)
@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_moved_rows_keep_their_labels(explain, name, weights):
    table, size = READERS[name]
    options = {"features": ["flag", "a"], "sample_weight": weights}
    found = explain(lambda X: X["flag"] * size(X) + X["a"], table, **options)
    expected = explain(
        lambda X: X["flag"] * X["size"] + X["a"], X.assign(size=SIZE), **options
    )
    assert_same(expected, found)


@pytest.mark.parametrize("name", ["years", "positions"])
def test_groups_folds_and_refits_keep_them(name):
    table, size = READERS[name]
    y = pd.Series(X["flag"].to_numpy() * SIZE, table.index)
    scaling = FunctionTransformer(lambda X: X.assign(flag=X["flag"] * size(X)))
    model = make_pipeline(scaling, LinearRegression())
    groups = effects_by_group(model.fit(table, y), table, ["flag"], by=SIZE)
    assert_allclose([step(effects) for effects in groups.values()], [1, 2, 3])
    keep = {"return_estimator": True, "return_indices": True}
    folds = effects_by_fold(cross_validate(model, table, y, cv=2, **keep), table)
    assert_allclose(list(map(step, folds.values())), SIZE.reshape(2, -1).mean(axis=1))
    refits = refit_effects(model, table, y, n_refits=3, sample_weight=WEIGHTS)
    assert_allclose(step(refits), np.average(SIZE, weights=WEIGHTS), rtol=0.1)
    assert_allclose(refits["a"].values, 0, atol=1e-9)


ALIGNERS = [
    lambda X: pd.concat([X[["a"]], pd.DataFrame({"b": np.array(X["flag"])})], axis=1),
    lambda X: X[["a"]].assign(b=pd.Series(np.array(X["flag"]))),
    lambda X: X[["a"]].join(X["flag"].rename("b")),
]


@pytest.mark.parametrize("align", ALIGNERS)
def test_code_that_aligns_on_the_index_gets_rows_numbered_from_zero(align):
    learner = HistGradientBoostingRegressor(max_iter=20, learning_rate=1)  # takes NaN
    model, y = make_pipeline(FunctionTransformer(align), learner), 2.0 * X["flag"]
    assert_allclose(step(ale(model.fit(X, y), X, ["flag"])), 2)
    assert_allclose(step(refit_effects(model, X, y, ["flag"], n_refits=2)), 2)


@both_functions
@pytest.mark.parametrize("terms", [["flag"], ["a"]])
def test_a_reader_of_the_default_index_is_refused(explain, terms):
    with pytest.raises(ValueError, match=r"reads the index.*set_axis"):
        explain(lambda X: X["a"] * SIZE[X.index], X, terms)


def test_the_transformer_tries_missing_values_under_their_own_labels():
    table, size = READERS["dates"]
    scaling = FunctionTransformer(lambda X: X.fillna(0).mul(size(X), axis=0))
    step = ALETransformer(make_pipeline(scaling, LinearRegression()), ["flag"])
    step.fit(table, X["flag"] * SIZE)
    assert_allclose(np.ptp(step.transform(table.assign(a=np.nan))), SIZE.mean())


def test_a_reader_that_fails_on_repeated_labels_is_warned_of():
    def model(X):
        return X.join(X["a"].rename("b"))["flag"] * (X.index.to_numpy() // 1000)

    with pytest.warns(UserWarning, match="may read the index"):
        ale(model, X.set_axis(np.arange(2000, 2200)), ["flag"])
