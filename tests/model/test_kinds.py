"""A model is taken for what it is."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sklearn_ale import ALEDisplay, refit_effects
from sklearn_ale import accumulated_local_effects as ale

from ..helpers import both_functions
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


class Labels:
    classes_ = np.arange(3)

    def predict(self, X):
        return np.digitize(X[:, 0], [-1, 1])


@both_functions
def test_averaged_labels_are_warned_of(explain):
    classifier = LogisticRegression().fit(X, Labels().predict(X))
    for model in (Labels(), classifier.predict):
        with pytest.warns(UserWarning, match=r"returns the labels \[0, 1, 2\]"):
            explain(model, X, [0])
    explain(LogisticRegression().fit(X, Y > 0).predict, X, [0])  # the share of True


@pytest.mark.filterwarnings("ignore:The (curve|effect) of")
@pytest.mark.parametrize("n_rows", [3, 40, 64, 80])
@pytest.mark.parametrize(
    "step",
    [
        lambda X: X + np.vstack([0 * X[:1], X[:-1]]),
        lambda X: X - X.mean(axis=0),
    ],
)
def test_dependence_on_other_rows_is_warned_of_at_any_size(n_rows, step):
    model = make_pipeline(FunctionTransformer(step), LinearRegression()).fit(X, Y)
    with pytest.warns(UserWarning, match="other rows"):
        ale(model, X[:n_rows])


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
