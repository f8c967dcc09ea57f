"""A model fitted with an offset is explained at an offset of zero."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline

from sklearn_ale import accumulated_local_effects as ale
from sklearn_ale._model.estimators import at_zero_offset

from .common import booster

_RNG = np.random.default_rng(0)
YOUNG = _RNG.integers(2, size=4000)
X = YOUNG[:, None].astype(float)
EXPOSURE = _RNG.uniform(0.1, 1, size=4000)
CLAIMS = _RNG.poisson(EXPOSURE * np.where(YOUNG, 0.2, 0.07))
OFFSET = np.log(EXPOSURE)
# The Poisson likelihood of each group is highest at its claims over its exposure.
FREQUENCY = np.bincount(YOUNG, CLAIMS) / np.bincount(YOUNG, EXPOSURE)
STEPS = {"n_estimators": 60, "learning_rate": 0.5}
pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")


def assert_frequencies(model, expected=FREQUENCY, **options):
    effects = ale(model, X, **options)
    assert_allclose(effects.mean_prediction + effects[0].values[0], expected, rtol=2e-3)


def poisson_xgboost(**settings):
    return booster("xgboost", objective="count:poisson", **STEPS | settings)


@pytest.mark.parametrize("method", ["tree", "brute"])
def test_xgboost(method):
    pytest.importorskip("xgboost", minversion="3.0")
    model = poisson_xgboost().fit(X, CLAIMS, base_margin=OFFSET)
    before = model.predict(X)
    assert before.max() < FREQUENCY[1] / 10
    for wrapped in (model, model.get_booster(), make_pipeline("passthrough", model)):
        with pytest.warns(UserWarning, match="offset of zero"):
            assert_frequencies(wrapped, method=method)
    assert (model.predict(X) == before).all()


def test_xgboost_that_starts_from_zero_needs_no_warning():
    assert_frequencies(poisson_xgboost(base_score=1).fit(X, CLAIMS, base_margin=OFFSET))
    model = poisson_xgboost().fit(X, CLAIMS, base_margin=OFFSET)
    model.get_booster().set_param("base_score", 1)
    assert_frequencies(model)


@pytest.mark.parametrize("objective", ["count:poisson", "reg:tweedie"])
@pytest.mark.parametrize("settings", [{}, {"subsample": 0.2}, {"base_score": 3}])
def test_xgboost_without_an_offset_is_left_alone(objective, settings):
    model = booster("xgboost", objective=objective, **settings)
    model.fit(X, CLAIMS / EXPOSURE, sample_weight=EXPOSURE)
    assert_frequencies(model, model.predict([[0], [1]]))


@pytest.mark.parametrize("objective", ["count:poisson", "reg:tweedie"])
def test_subsamples_of_large_claims_are_not_taken_for_an_offset(objective):
    amounts = CLAIMS[:1000] * np.random.default_rng(0).lognormal(7, 1.5, size=1000)
    for seed in range(20):
        model = booster(
            "xgboost", objective=objective, subsample=0.5, random_state=seed
        )
        assert at_zero_offset(model.fit(X[:1000], amounts)) is model


def test_lightgbm():
    model = booster("lightgbm", objective="poisson", **STEPS)
    assert_frequencies(model.fit(X, CLAIMS, init_score=OFFSET))


def test_catboost():
    model = booster("catboost", loss_function="Poisson", **STEPS)
    assert_frequencies(model.fit(X, CLAIMS, baseline=OFFSET))


@pytest.mark.slow
def test_glum():
    model = pytest.importorskip("glum").GeneralizedLinearRegressor(
        family="poisson", alpha=0, gradient_tol=1e-8
    )
    assert_frequencies(model.fit(X, CLAIMS, offset=OFFSET))


@pytest.mark.slow
@pytest.mark.parametrize("option", [{"offset": OFFSET}, {"exposure": EXPOSURE}])
def test_statsmodels(option):
    api = pytest.importorskip("statsmodels.formula.api")
    families = pytest.importorskip("statsmodels.api").families
    frame = pd.DataFrame({"young": YOUNG, "claims": CLAIMS})
    result = api.glm("claims ~ young", frame, family=families.Poisson(), **option).fit()
    effects = ale(result, frame[["young"]])
    assert_allclose(effects.mean_prediction + effects["young"].values[0], FREQUENCY)
