import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, cross_validate, validation_curve

from sklearn_ale import (
    accumulated_local_effects,
    make_ale_scorer,
    make_pd_scorer,
    pd_explainability,
)

from ..helpers import encoded, interacting, mixed_frame

X = mixed_frame(300, missing=0.1)
Y = interacting(X) > 3
W = 1 + np.arange(300) % 3
MODEL = encoded(HistGradientBoostingClassifier(max_iter=15), X)
DEPTH = "histgradientboostingclassifier__max_depth"
KEEP = {"cv": 2, "return_estimator": True, "return_indices": True}


@pytest.mark.slow
def test_beside_accuracy_with_workers_and_after_pickling():
    scoring = {
        "accuracy": "accuracy",
        "ale": make_ale_scorer(link="logit"),
        "pd": make_pd_scorer(("a", "colour")),
    }
    cv = cross_validate(
        MODEL, X, Y, scoring=pickle.loads(pickle.dumps(scoring)), n_jobs=2, **KEEP
    )
    for i, (model, rows) in enumerate(
        zip(cv["estimator"], cv["indices"]["test"], strict=True)
    ):
        assert_allclose(
            cv["test_ale"][i],
            accumulated_local_effects(model, X.iloc[rows], link="logit").r2,
        )
        assert_allclose(
            cv["test_pd"][i],
            pd_explainability(model, X.iloc[rows], [("a", "colour")])[
                "a", "colour"
            ].score,
        )


def test_a_search_and_a_validation_curve_find_stumps_most_explainable():
    scorer = make_ale_scorer(link="logit", n_bins=200)
    search = GridSearchCV(MODEL, {DEPTH: [4, 1]}, scoring=scorer, cv=2).fit(X, Y)
    assert search.best_params_ == {DEPTH: 1}
    _, scores = validation_curve(
        MODEL, X, Y, param_name=DEPTH, param_range=[4, 1], scoring=scorer, cv=2
    )
    assert_allclose(scores.mean(axis=1), search.cv_results_["mean_test_score"])
    assert_allclose(scores[1], 1)


@pytest.mark.parametrize("in_dict", [False, True])
def test_routed_weights(in_dict):
    table, scorer = X[["a", "count"]], make_pd_scorer("a")
    with pytest.raises(RuntimeError, match="needs metadata routing"):
        scorer.set_score_request(sample_weight=True)
    with config_context(enable_metadata_routing=True):
        model = Ridge().set_fit_request(sample_weight=False)
        options = {
            "scoring": {"score": scorer} if in_dict else scorer,
            "params": {"sample_weight": W},
        }
        with pytest.raises(UnsetMetadataPassedError):
            cross_validate(model, table, Y, **options)
        scorer.set_score_request(sample_weight=True)
        cv = cross_validate(model, table, Y, **options, **KEEP)
    rows = cv["indices"]["test"][0]
    expected = pd_explainability(
        cv["estimator"][0], table.iloc[rows], "a", sample_weight=W[rows]
    )
    assert_allclose(cv["test_score"][0], expected["a"].score)


def test_a_weighted_search_without_routing():
    scoring = {"r2": "r2", "ale": make_ale_scorer()}
    search = GridSearchCV(Ridge(), {}, scoring=scoring, refit=False).fit(
        X[["a"]], Y, sample_weight=W
    )
    assert_allclose(search.cv_results_["mean_test_ale"], 1)


def test_mistakes_are_caught_when_the_scorer_is_made():
    with pytest.raises(TypeError, match=r"\['bins'\].*'n_bins'"):
        make_ale_scorer(bins=3)
    with pytest.raises(ValueError, match="bare tuple"):
        make_ale_scorer(("a", "b"))
    with pytest.raises(ValueError, match="n_bins must be"):
        make_ale_scorer(n_bins=0)
    with pytest.raises(ValueError, match="link must be"):
        make_pd_scorer("a", link="odds")
    with pytest.raises(TypeError, match="tuple of columns"):
        make_pd_scorer(["a", "b"])
    assert repr(make_pd_scorer("a", link="log")) == "make_pd_scorer('a', link='log')"


def test_window_and_reference_pass_through():
    rows = np.random.default_rng(0).normal(size=(200, 2))

    def model(X):
        return np.sin(3 * X[:, 0]) * (1 + X[:, 1])

    scores = set()
    for window in (None, 3):
        scores.add(
            score := make_ale_scorer(window=window, reference={0: 0.5})(model, rows)
        )
        assert_allclose(score, accumulated_local_effects(model, rows, window=window).r2)
    assert len(scores) == 2
    with pytest.raises(ValueError, match="window"):
        make_ale_scorer(window=-1)
