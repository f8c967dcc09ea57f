"""A response is what it is called, and the model decides which tables it takes."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.ensemble import BaggingClassifier, VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from sklearn_ale import ALEDisplay, model_report, rank_interactions
from sklearn_ale import accumulated_local_effects as ale

from ..helpers import assert_same, both_functions
from .common import BINARY, CLASSES, X, Y, booster, fit_quietly

pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")
FRAME = pd.DataFrame(X, columns=list("abc"))


def resampled(model):
    pytest.importorskip("imblearn")
    from imblearn import pipeline, under_sampling

    return pipeline.make_pipeline(
        under_sampling.RandomUnderSampler(random_state=0), model
    )


@pytest.mark.parametrize("objective", ["binary:logitraw", "binary:hinge"])
def test_xgboosts_raw_score_is_no_probability(objective):
    final = booster("xgboost", "Classifier", objective=objective)
    model = make_pipeline(StandardScaler(), final).fit(X, BINARY)
    found = ale(model, X, link="auto")
    assert (found.response_method, found.link) == ("decision_function", None)
    assert found.output_names == [1]
    expected = ale(lambda X: model.predict(X, output_margin=True), X)
    assert_same(expected, found, skip=("method",), atol=1e-5)
    with pytest.raises(ValueError, match=r"no probabilities.*'decision_function'"):
        ale(model, X, response_method="predict_proba")


@pytest.mark.slow
def test_a_raw_score_is_ranked_and_reported():
    model = booster("xgboost", "Classifier", objective="binary:logitraw").fit(X, BINARY)
    expected = rank_interactions(lambda X: model.predict(X, output_margin=True), X)
    assert_same(expected, rank_interactions(model, X), skip=("method",), atol=1e-5)
    assert "probability of" not in model_report(model, X).to_html()


def test_raw_scores_behind_a_wrapper_are_refused():
    raw = booster("xgboost", "Classifier", objective="binary:logitraw")
    model = VotingClassifier([("raw", raw)], voting="soft").fit(X, BINARY)
    with pytest.raises(ValueError, match="which are no probabilities"):
        ale(model, X)


def test_lightgbms_own_objective_gives_raw_scores():
    def logistic(y, margin):
        return expit(margin) - y, expit(margin) * expit(-margin)

    model = booster("lightgbm", "Classifier", objective=logistic).fit(X, BINARY)
    found = ale(model, X)
    assert found.response_method == "decision_function"
    assert_same(ale(lambda X: model.predict(X, raw_score=True), X), found, ("method",))


@pytest.mark.parametrize("wrap", [resampled, lambda svc: BaggingClassifier(svc, 2)])
def test_one_against_one_inside_a_wrapper(wrap):
    model = fit_quietly(wrap(SVC(decision_function_shape="ovo")), X, CLASSES)
    found = ale(model, X, response_method="decision_function")
    assert found.output_names == ["0 vs 1", "0 vs 2", "1 vs 2"]


@pytest.mark.parametrize(
    ("library", "settings"),
    [
        ("lightgbm", {"objective": "multiclassova"}),
        ("catboost", {"loss_function": "MultiClassOneVsAll"}),
    ],
)
def test_one_against_all_keeps_its_classes(library, settings):
    model = booster(library, "Classifier", **settings).fit(X, CLASSES)
    found = ale(model, X, link=None)
    assert found.output_names == found.classes == [0, 1, 2]
    assert_same(ale(lambda X: model.predict_proba(X), X), found, skip=("method",))


@pytest.mark.parametrize("library", ["xgboost", "catboost"])
def test_two_labels_of_a_booster_are_not_two_classes(library):
    settings = {"loss_function": "MultiLogloss"} if library == "catboost" else {}
    model = booster(library, "Classifier", **settings).fit(
        X, (X[:, :2] > 1).astype(int)
    )
    for method in ("predict_proba", "decision_function"):
        found = ale(model, X, response_method=method)
        assert (found.output_names, found.classes) == (["output 0", "output 1"], None)


def test_log_odds_behind_a_sampler_are_not_clipped():
    model = fit_quietly(resampled(LogisticRegression()), X, BINARY)
    model[-1].coef_ *= 100
    assert (model.predict_proba(X) == 1).any()
    effect = ale(model, X, 1, link="logit", window=0)[1]
    assert_allclose(
        np.diff(effect.values[0]),
        model[-1].coef_[0, 1] * np.diff(effect.grid_values[0]),
    )


@both_functions
@pytest.mark.parametrize("shape", [len, lambda X: 1], ids=["by row", "by call"])
def test_random_predictions_are_refused(explain, shape):
    rng = np.random.default_rng(0)
    with pytest.raises(ValueError, match=r"do not repeat.*dropout"):
        explain(lambda X: X[:, 0] + 0.1 * rng.normal(size=shape(X)), X)
    explain(lambda X: X[:, 0] + 1e-7 * rng.normal(size=shape(X)), X)  # as rounding is


@pytest.mark.slow
def test_glum_counts_its_expanded_columns():
    glum = pytest.importorskip("glum")
    frame = FRAME.assign(
        c=pd.Categorical(np.array(list("uvwxyz"))[(2 * X[:, 2]).astype(int)])
    )
    model = fit_quietly(glum.GeneralizedLinearRegressor(alpha=0.1), frame, Y)
    assert model.n_features_in_ > 3
    assert_same(ale(model.predict, frame), ale(model, frame))


@both_functions
def test_columns_that_a_transformer_drops_may_come_and_go(explain):
    kept = make_column_transformer(("passthrough", ["a", "b"]))
    model = make_pipeline(kept, Ridge()).fit(FRAME, Y)
    table = FRAME.drop(columns="c")
    expected = explain(
        lambda X: X[["a", "b"]] @ model[-1].coef_ + model[-1].intercept_,
        table,
        method="brute",
    )
    assert_same(expected, explain(model, table, method="brute"))
    wider = ale(model, FRAME.assign(y=Y), ["a", "y"], window=0)
    assert wider["y"].importance == 0
    assert_allclose(np.diff(wider["a"].values), model[-1].coef_[0] / 2)
    with pytest.raises(ValueError, match=r"lacks \['a'\]"):
        explain(model, FRAME.drop(columns="a"))


class ByPosition:
    feature_names_in_ = ("a", "b", "c")

    def predict(self, X):
        return X.to_numpy()[:, :3] @ [1, 2, 3]


@pytest.mark.parametrize(
    "table", [FRAME[["b", "a", "c"]], FRAME.rename(columns={"a": "d"})]
)
def test_columns_that_a_model_would_misread_silently(table):
    with pytest.raises(ValueError, match="columns of X differ"):
        ale(ByPosition(), table)


@pytest.mark.slow
def test_a_frozen_statsmodels_result():
    result = pytest.importorskip("statsmodels.api").OLS(Y, X).fit()
    assert_same(ale(lambda X: X @ result.params, X), ale(FrozenEstimator(result), X))


def test_a_target_by_its_name():
    def survival(X):
        return pd.DataFrame({"S(1 y)": X[:, 0], "S(5 y)": 3 * X[:, 0]})

    display = ALEDisplay.from_estimator(survival, X, [0], target="S(5 y)")
    assert np.ptp(np.ravel(display.lines_)[0].get_ydata()) == pytest.approx(7.5)


def test_step_functions_are_refused_with_a_wrapper_that_works():
    class Survival:
        def predict_survival_function(self, X):
            return np.array(
                [lambda t, rate=rate: np.exp(-rate * t) for rate in X[:, 0]]
            )

    model, times = Survival(), np.array([1.0, 5.0])
    with pytest.raises(ValueError, match="a function for each row") as caught:
        ale(model.predict_survival_function, X)
    advice = str(caught.value).partition("such as: ")[2]
    wrapper = eval(advice, {"np": np, "model": model, "times": times})
    assert_same(ale(lambda X: np.exp(-X[:, :1] * times), X), ale(wrapper, X))
