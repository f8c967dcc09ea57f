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

from ..helpers import both_functions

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
def test_a_reader_of_labels_is_refused(explain, name, weights):
    table, size = READERS[name]
    with pytest.raises(ValueError, match=r"reads the index.*reset_index"):
        explain(lambda X: X["flag"] * size(X) + X["a"], table, sample_weight=weights)


@pytest.mark.parametrize("name", ["years", "positions"])
def test_groups_folds_and_refits_refuse_it(name):
    table, size = READERS[name]
    y = pd.Series(X["flag"].to_numpy() * SIZE, table.index)
    scaling = FunctionTransformer(lambda X: X.assign(flag=X["flag"] * size(X)))
    model = make_pipeline(scaling, LinearRegression()).fit(table, y)
    keep = {"return_estimator": True, "return_indices": True}
    for call in (
        lambda: effects_by_group(model, table, ["flag"], by=SIZE),
        lambda: effects_by_fold(cross_validate(model, table, y, cv=2, **keep), table),
        lambda: refit_effects(model, table, y, n_refits=3),
        lambda: ALETransformer(model, ["flag"]).fit(table, y),
    ):
        with pytest.raises(ValueError, match="reads the index"):
            call()


def test_a_fit_may_look_its_targets_up_by_label():
    class Lookup(LinearRegression):
        def fit(self, X, y):
            return super().fit(X, targets.loc[X.index])

    targets = 2.0 * X["flag"]
    assert_allclose(step(refit_effects(Lookup(), X, targets, n_refits=2)), 2)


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


def test_a_refit_is_right_or_refused_if_it_aligns_on_the_index():
    learner = HistGradientBoostingRegressor(max_iter=20, learning_rate=1)
    longer, misplaced, joined = (
        make_pipeline(FunctionTransformer(align), learner) for align in ALIGNERS
    )
    y = 2.0 * X["flag"]
    assert_allclose(step(refit_effects(joined, X, y, ["flag"], n_refits=2)), 2)
    with pytest.raises(ValueError, match="aligns on the index"):
        refit_effects(misplaced, X, y, ["flag"], n_refits=2)
    with pytest.raises(ValueError, match="inconsistent numbers"):  # as cross_validate
        refit_effects(longer, X, y, ["flag"], n_refits=2)


@both_functions
@pytest.mark.parametrize("terms", [["flag"], ["a"]])
def test_a_reader_of_the_default_index_is_refused(explain, terms):
    with pytest.raises(ValueError, match=r"reads the index.*reset_index"):
        explain(lambda X: X["a"] * SIZE[X.index], X, terms)
