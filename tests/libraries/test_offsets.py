"""A model fitted with an offset is explained at an offset of zero."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.compose import TransformedTargetRegressor
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline

from sklearn_ale import ALETransformer, effects_by_fold, refit_effects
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


def at_both_levels(effects, term=0):
    undo = {"log": np.exp, "logit": expit, None: np.asarray}[effects.link]
    return undo(effects.mean_prediction + effects[term].values[0])


def assert_frequencies(model, expected=FREQUENCY, **options):
    assert_allclose(at_both_levels(ale(model, X, **options)), expected, rtol=2e-3)


def answer(model, word):
    model.get_booster().set_attr(fitted_with_base_margin=word)
    return model


def assert_asks(model):
    with pytest.raises(ValueError, match=r"set_attr\(fitted_with_base_margin='yes'\)"):
        ale(model, X)


def poisson_xgboost(**settings):
    return booster("xgboost", objective="count:poisson", **STEPS | settings)


@pytest.mark.parametrize("method", ["tree", "brute"])
def test_xgboost(method):
    pytest.importorskip("xgboost", minversion="3.0")
    model = poisson_xgboost().fit(X, CLAIMS, base_margin=OFFSET)
    before = model.predict(X)
    assert before.max() < FREQUENCY[1] / 10
    forms = (model, model.get_booster(), make_pipeline("passthrough", model))
    for wrapped in forms:
        assert_asks(wrapped)
    assert_frequencies(answer(model, "no"), model.predict([[0], [1]]))
    answer(model, "yes")
    for wrapped in forms:
        assert_frequencies(wrapped, method=method)
    assert (model.predict(X) == before).all()


def test_xgboost_that_starts_from_zero_needs_no_record():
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
def test_subsamples_of_large_claims_are_seldom_asked_about(objective):
    amounts = CLAIMS[:1000] * np.random.default_rng(0).lognormal(7, 1.5, size=1000)
    n_asked = 0
    for seed in range(20):
        model = booster(
            "xgboost", objective=objective, subsample=0.5, random_state=seed
        )
        model.fit(X[:1000], amounts)
        try:
            assert at_zero_offset(model) is model
        except ValueError:
            n_asked += 1
    assert n_asked <= 4  # the draws differ between versions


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
    assert_allclose(at_both_levels(effects, "young"), FREQUENCY)


@pytest.mark.parametrize(
    "settings",
    [
        {"max_delta_step": 2, "n_estimators": 150},
        {"max_delta_step": 2, "n_estimators": 150, "subsample": 0.999999},
        {"max_delta_step": 0.1, "n_estimators": 150},
        {"tree_method": "exact"},
    ],
)
def test_an_offset_is_found_whatever_the_steps(settings):
    pytest.importorskip("xgboost", minversion="3.0")
    model = poisson_xgboost(**settings).fit(X, CLAIMS, base_margin=OFFSET)
    assert_asks(model)
    assert_frequencies(answer(model, "yes"))


def test_an_offset_is_found_where_the_frequency_is_near_one():
    pytest.importorskip("xgboost", minversion="3.0")
    model = poisson_xgboost().fit(X, CLAIMS, base_margin=OFFSET - np.log(6))
    assert_asks(model)
    assert_frequencies(answer(model, "yes"), 6 * FREQUENCY)


def test_an_offset_is_found_inside_a_transformed_target():
    pytest.importorskip("xgboost", minversion="3.0")
    model = TransformedTargetRegressor(poisson_xgboost())
    assert_asks(model.fit(X, CLAIMS, base_margin=OFFSET))
    answer(model.regressor_, "yes")
    assert_frequencies(model)


@pytest.mark.filterwarnings("ignore:.*manually specified the `updater`")
@pytest.mark.parametrize("weights", [None, EXPOSURE])
def test_no_offset_is_invented(weights):
    xgboost = pytest.importorskip("xgboost")
    options, y = {"objective": "count:poisson", "nthread": 1}, CLAIMS + 3.0
    table = xgboost.DMatrix(X, y, weight=weights)
    custom = xgboost.train(
        options, table, 5, obj=lambda m, _: (np.exp(m) - y, np.exp(m))
    )
    refreshed = xgboost.train(
        options | {"process_type": "update", "updater": "refresh"},
        xgboost.DMatrix(X, 3 * y, weight=weights),
        5,
        xgb_model=xgboost.train(options, table, 5),
    )
    sampled = xgboost.train(options | {"subsample": 0.05}, table, 5)
    for model in (custom, xgboost.Booster(model_file=custom.save_raw()), sampled):
        assert at_zero_offset(model) is model
    refreshed.set_attr(fitted_with_base_margin="no")  # its root does take a step
    assert at_zero_offset(refreshed) is refreshed


@pytest.mark.parametrize("wrap", [lambda model: model, make_pipeline])
def test_refits_and_the_transformer_know_their_offset(wrap):
    """Nothing in these trees shows it, and there is no warning."""
    model = wrap(poisson_xgboost(base_score=3))
    params = {"xgbregressor__" * (wrap is make_pipeline) + "base_margin": OFFSET}
    effects = refit_effects(model, X, CLAIMS, params=params, n_refits=4)
    assert_allclose(at_both_levels(effects), FREQUENCY, rtol=0.15)
    assert effects.scale == "log prediction at zero offset"
    assert "at zero offset" in repr(effects)
    assert refit_effects(model, X, CLAIMS, n_refits=2).scale == "log prediction"
    step = ALETransformer(model).fit(X, CLAIMS, **params)
    assert_allclose(at_both_levels(step.effects_), FREQUENCY, rtol=2e-3)


@pytest.mark.parametrize(
    ("task", "method"), [("Regressor", "predict"), ("Classifier", "predict_proba")]
)
def test_a_known_offset_is_zero_under_any_link(task, method):
    step = ALETransformer(booster("xgboost", task))
    step.fit(X, CLAIMS > 0, base_margin=OFFSET)
    own = getattr(step.estimator_, method)([[0], [1]], base_margin=np.zeros(2))
    assert_allclose(at_both_levels(step.effects_), own.reshape(2, -1)[:, -1], rtol=1e-5)


def test_every_fold_is_taken_at_zero_offset():
    pytest.importorskip("xgboost", minversion="3.0")
    keep = {"return_estimator": True, "return_indices": True}
    params = {"base_margin": OFFSET}
    cv = cross_validate(poisson_xgboost(), X, CLAIMS, cv=3, params=params, **keep)
    answer(cv["estimator"][2], "yes")
    with pytest.raises(ValueError, match="may have been fitted with base_margin"):
        effects_by_fold(cv, X)
    for model in cv["estimator"]:
        answer(model, "yes")
    folds = effects_by_fold(cv, X)
    for effects in folds.values():
        assert_allclose(at_both_levels(effects), FREQUENCY, rtol=0.25)
