"""Parts of a model that cannot say which levels they know stop no call."""

import numpy as np
import pytest
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from sklearn_ale import accumulated_local_effects
from sklearn_ale.testing import assert_monotonic

X = np.random.default_rng(0).integers(5, size=(60, 2)).astype(float)
y = 2 * X[:, 0] - X[:, 1]


class KeepsCategories(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.categories_ = {"second": sorted(set(X[:, 1]))}
        return self

    def transform(self, X):
        return X


def test_a_callers_own_categories_are_not_taken_for_an_encoders():
    model = make_pipeline(KeepsCategories(), LinearRegression()).fit(X, y)
    assert_monotonic(model, X, {0: "increasing"})
    with pytest.raises(AssertionError, match="not increasing"):
        assert_monotonic(model, X, {1: "increasing"})


def test_a_part_without_columns_was_never_fitted_and_hides_no_other():
    unused = make_column_transformer((OneHotEncoder(), [0]))
    step = make_column_transformer(
        (unused, []), (OneHotEncoder(), [1]), remainder="passthrough"
    )
    model = make_pipeline(step, LinearRegression()).fit(X, y)
    effects = accumulated_local_effects(model, X)
    np.testing.assert_allclose(np.diff(effects[0].values), 2)
    assert effects[1].is_categorical == (True,)


def test_the_method_of_an_unfitted_pipeline_says_that_it_is():
    step = make_column_transformer((OneHotEncoder(), [1]))
    with pytest.raises(NotFittedError):
        accumulated_local_effects(make_pipeline(step, LinearRegression()).predict, X)
