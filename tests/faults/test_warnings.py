"""A warning is for what the caller should change. Here any other is an error."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

import sklearn_ale as sa
from sklearn_ale import accumulated_local_effects as ale

from ..every_function import CALLS, make_setting

X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)), columns=[*"abc"])
DULL = X.assign(one=1.0, none=np.nan)


def product(X):
    return X["a"] * (1 + X["b"])


@pytest.mark.parametrize("name", CALLS)
def test_no_function_warns_of_a_constant_column_that_nobody_named(name, recwarn):
    setting = make_setting()
    CALLS[name].run(replace(setting, X=setting.X.assign(flag=True)))
    # These calls list the column among their terms.
    is_named = name in (
        "accumulated_local_effects",
        "HStatisticsDisplay.from_estimator",
    )
    assert any("'flag' is constant" in str(w.message) for w in recwarn) == is_named


def test_the_result_names_constant_columns():
    effects = ale(product, DULL)
    assert "'one' and 'none' constant in X" in repr(effects)
    assert effects["one"].importance == effects["none"].importance == 0
    assert "constant" not in repr(ale(product, X.assign(ignored=[*"uv"] * 100)))


@pytest.mark.parametrize("function", [ale, sa.pd_explainability, sa.h_statistics])
@pytest.mark.parametrize("column", ["one", "none"])
def test_a_constant_column_that_was_asked_for_is_warned_of(function, column):
    with pytest.warns(UserWarning, match=f"'{column}'") as caught:
        function(product, DULL, ["a", column])
    assert caught[0].filename == __file__


def test_a_row_that_sets_a_record_is_marked_in_the_result():
    parts = sa.explain_rows(product, X, {"a": 9.0, "b": 0.0, "c": 0.0})
    assert parts.outside.tolist() == [[True, False, False]]
    assert "outside the range of X" in repr(parts)


@pytest.mark.parametrize("window", ["auto", None])
def test_large_curves_that_reproduce_the_model_are_named_in_the_result(window):
    close = X.assign(b=X["a"] + 0.1 * X["b"])

    def model(X):
        return X["a"] * (1 + 0.003 * X["c"]) - X["b"]

    effects = ale(model, close, views=None, window=window)
    assert effects.r2 > 0.99
    assert_allclose(np.ptp(effects["b"].values), np.ptp(close["b"]))
    for same in (effects, sa.load_json(effects.to_json())):
        assert "'a' and 'b' larger than the response" in repr(same)
    assert "larger" not in repr(ale(model, close))


def test_postcodes_as_text_are_levels_without_a_warning():
    codes = np.resize(["10115", "20095", "80331"], len(X))
    effect = ale(lambda X: X["zip"].astype(int), X.assign(zip=codes), "zip")["zip"]
    assert_allclose(np.diff(effect.values[0]), [9980, 60236])


@pytest.mark.parametrize("edges", [[0], [-50, 50]])
@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(),
        LinearDiscriminantAnalysis(),
        GaussianNB(),
        RandomForestClassifier(3, random_state=0),
    ],
)
def test_certain_probabilities_are_not_clipped_by_default(model, edges):
    y = np.digitize(100 * X["a"], edges)
    rows = 100 * X
    assert (model.fit(X, y).predict_proba(rows) == 1).any()
    assert np.isfinite(ale(model, rows, "a")["a"].values).all()
