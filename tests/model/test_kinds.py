"""A model is taken for what it is."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from sklearn_ale import ALEDisplay, refit_effects
from sklearn_ale import accumulated_local_effects as ale

from ..libraries.common import booster

X = np.random.default_rng(0).normal(size=(80, 2))
Y = 2 * X[:, 0] + X[:, 1]


def slope(effect):
    return np.ptp(effect.values) / np.ptp(effect.grid_values)


class AutoML(BaseEstimator):
    """One class for every task, as AutoML libraries have."""

    def fit(self, X, y):
        self.model_ = LinearRegression().fit(X, y)
        return self

    def predict(self, X):
        return self.model_.predict(X)

    def predict_proba(self, X):
        raise RuntimeError("only for classification")


class ByAttribute(AutoML):
    _estimator_type = "regressor"


class ByLateMixin(AutoML, RegressorMixin):
    @property
    def classes_(self):
        raise RuntimeError("only for classification")


@pytest.mark.parametrize("kind", [ByAttribute, ByLateMixin])
def test_the_declared_type_wins(kind):
    search = GridSearchCV(kind(), {}, cv=2, scoring=lambda *_: 0)
    for model in (kind(), make_pipeline(kind()), search):
        assert_allclose(slope(ale(model.fit(X, Y), X)[0]), 2)
        assert_allclose(slope(refit_effects(model, X, Y, [0], n_refits=2)[0]), 2)


def test_an_explicit_method_wins_over_appearances():
    effects = ale(AutoML().fit(X, Y), X, response_method="predict", link="auto")
    assert_allclose(slope(effects[0]), 2)


ALPHAS = [0.1, 0.5, 0.9]
QUANTILES = {
    "xgboost": {"objective": "reg:quantileerror", "quantile_alpha": np.array(ALPHAS)},
    "catboost": {"loss_function": "MultiQuantile:alpha=0.1,0.5,0.9"},
}


@pytest.mark.parametrize("library", QUANTILES)
def test_quantiles_are_named_and_chosen_by_name(library):
    model = booster(library, **QUANTILES[library])
    wrapped = TransformedTargetRegressor(model).fit(X, Y)
    effects = ale(model.fit(X, Y), X, [0])
    assert effects.output_names == ale(wrapped, X, [0]).output_names == ALPHAS
    display = ALEDisplay.from_estimator(model, X, [0], target=0.9)
    (line,) = np.ravel(display.lines_)
    assert_allclose(line.get_ydata(), effects[0].values[2])
