"""A refit is the fit that the caller would make."""

import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cluster import KMeans
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import (
    AdaBoostRegressor,
    BaggingRegressor,
    RandomForestRegressor,
    StackingRegressor,
    VotingRegressor,
)
from sklearn.feature_selection import RFE, RFECV, SelectFromModel
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import (
    LassoCV,
    LassoLarsCV,
    LogisticRegression,
    Ridge,
    RidgeCV,
)
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, ShuffleSplit
from sklearn.multioutput import MultiOutputClassifier
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler, TargetEncoder

from sklearn_ale import ALETransformer, refit_effects
from sklearn_ale._model.fitting import make_learner
from tests.helpers import assert_same
from tests.libraries.common import booster

RNG = np.random.default_rng(0)
X = RNG.normal(size=(240, 2))
# The slope of x0 is 2 in the third of the rows that weighs, and -2 in the rest.
WEIGHS = np.arange(240) % 3 == 0
Y, W = X[:, 0] * np.where(WEIGHS, 2, -2), np.where(WEIGHS, 1, 1e-9)
SITES = np.arange(240) // 10
ALPHAS = [1e9, 1e-9]  # unweighted scores prefer the flat line
RIDGE = Ridge(1e-9)


def slope(estimator, y=Y, **options):
    options = {"n_refits": 2, "n_bins": 1, "sample_weight": W} | options
    effect = refit_effects(estimator, X, y, [0], **options)[0]
    return np.diff(effect.values[0])[0] / np.diff(effect.grid_values[0])[0]


def scaled(model=RIDGE):
    return Pipeline([("scale", StandardScaler()), ("model", clone(model))])


def search(model=None, **options):
    name = "alpha" if model is not None else "model__alpha"
    return GridSearchCV(model or scaled(), {name: ALPHAS}, **{"cv": 2} | options)


def weighted_loss(model, X, y, sample_weight=None):
    return -np.average((model.predict(X) - y) ** 2, weights=sample_weight)


WEIGHTED = {
    "search": search(RIDGE),
    "search of a pipeline": search(),
    "named scoring": search(scoring="neg_mean_absolute_error"),
    "own scoring": search(scoring=weighted_loss),
    "several scores": search(scoring=["r2", "explained_variance"], refit="r2"),
    "search in a pipeline": scaled(search(RIDGE)),
    "search of models": GridSearchCV(scaled(), {"model": list(map(Ridge, ALPHAS))}),
    "search of a vote": GridSearchCV(
        VotingRegressor([("a", scaled())]), {"a__model__alpha": ALPHAS}, cv=2
    ),
    "vote": VotingRegressor([("a", scaled()), ("b", RIDGE)]),
    "stack": StackingRegressor([("a", scaled())], RIDGE, cv=2),
    "transformed target": TransformedTargetRegressor(search()),
    "elimination": RFE(RIDGE, n_features_to_select=1),
    "groups": search(cv=GroupKFold(2)),
    "groups in a pipeline": scaled(search(RIDGE, cv=GroupKFold(2))),
    "groups of a step": make_pipeline(RFECV(RIDGE, cv=GroupKFold(2)), RIDGE),
    "search of a bag": GridSearchCV(scaled(BaggingRegressor(RIDGE, 2)), {}, cv=2),
    "groups of a lasso": LassoCV(cv=GroupKFold(2), eps=1e-7),
    "groups of a ridge": RidgeCV([1e-9], cv=GroupKFold(2), scoring="r2"),
}


@pytest.mark.parametrize("name", WEIGHTED)
def test_weights_and_groups_reach_all_that_predicts_or_scores(name):
    before = pickle.dumps(WEIGHTED[name])
    assert_allclose(slope(WEIGHTED[name], groups=SITES), 2, rtol=0.02)
    assert pickle.dumps(WEIGHTED[name]) == before
    assert not sklearn.get_config()["enable_metadata_routing"]


def test_a_calibrated_pipeline_is_weighted():
    model = CalibratedClassifierCV(scaled(LogisticRegression()), cv=2)
    assert slope(model, Y > 0) > 0.1
    assert slope(model, Y > 0, params={"sample_weight": None}) != slope(model, Y > 0)


@pytest.mark.filterwarnings("ignore:.*(eval_set|valid feature names)")
def test_other_weights_in_params_do_not_stand_in_for_them():
    assert_allclose(slope(scaled(), params={"scale__sample_weight": W}), 2)
    assert_allclose(slope(search(), params={"scale__sample_weight": W}), 2)
    assert_allclose(slope(scaled(), params={"model__sample_weight": ~WEIGHS}), -2)
    params = {"eval_sample_weight": [W], "eval_set": [(X, Y)]}
    assert slope(booster("lightgbm", n_estimators=30), params=params) > 0.5


def test_the_callers_routing_decides():
    with config_context(enable_metadata_routing=True):
        aliased = Ridge(1e-9).set_fit_request(sample_weight="w")
        assert_allclose(slope(aliased, params={"w": ~WEIGHS}), -2)
        assert_allclose(slope(make_pipeline(aliased), params={"w": ~WEIGHS}), -2)
        lasso = LassoCV(cv=GroupKFold(2), eps=1e-7)
        assert_allclose(slope(lasso, groups=SITES), 2, rtol=0.02)
        with pytest.raises(ValueError, match="Nothing in this Pipeline requests"):
            slope(make_pipeline(Ridge().set_fit_request(sample_weight=False)))


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (search(scoring=lambda model, X, y: 0), "scoring .* takes no sample_weight"),
        (VotingRegressor([("a", KNeighborsRegressor())]), "KNeighborsRegressor.fit"),
        (CalibratedClassifierCV(KNeighborsClassifier()), "KNeighborsClassifier.fit"),
        (GridSearchCV(search(RIDGE), {}), "scoring .* takes no sample_weight"),
        (GridSearchCV(scaled(AdaBoostRegressor()), {}), "need metadata routing"),
        (
            GridSearchCV(
                Pipeline([("model", "passthrough")]), {"model": [RIDGE]}, scoring="r2"
            ),
            "last step is left empty",
        ),
        (LassoLarsCV(), "does not take sample_weight"),
        (StackingRegressor([("a", RIDGE)], cv=GroupKFold(2)), "cannot hand them"),
        (LassoCV(cv=list(KFold(2).split(X))), "lists rows of the whole table"),
    ],
)
def test_what_would_be_lost_is_refused(estimator, message):
    with pytest.raises(ValueError, match=message):
        slope(estimator, groups=SITES)


def test_missing_groups_and_sizes_of_queries_are_refused():
    with pytest.raises(ValueError, match="GroupKFold in this model needs"):
        slope(search(RIDGE, cv=GroupKFold(2)))
    with pytest.raises(ValueError, match="sizes of queries"):
        slope(booster("lightgbm", "Ranker"), params={"group": [10] * 24})


def test_models_without_weights_of_their_own():
    neighbours = KNeighborsRegressor(1)
    assert np.isfinite(slope(neighbours, params={"sample_weight": None}))
    assert np.isfinite(slope(AdaBoostRegressor(neighbours, n_estimators=2)))


def test_the_transformer_weighs_a_pipeline_inside_a_wrapper():
    step = ALETransformer(VotingRegressor([("a", scaled())])).fit(X, Y, sample_weight=W)
    assert_allclose(step.estimator_.predict([[1, 0]]), 2, rtol=1e-5)


def test_the_transformer_weighs_the_calibration_of_a_frozen_model():
    model = CalibratedClassifierCV(FrozenEstimator(LogisticRegression().fit(X, Y > 0)))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that only the calibration is weighted
        step = ALETransformer(model).fit(X, Y > 0, sample_weight=W)
        expected = clone(model).fit(X, Y > 0, sample_weight=W)
    assert_allclose(step.estimator_.predict_proba(X), expected.predict_proba(X))


FITTED = Ridge().fit(X, Y)
FROZEN = FrozenEstimator(FITTED)


@pytest.mark.parametrize(
    "estimator",
    [
        CalibratedClassifierCV(FrozenEstimator(LogisticRegression().fit(X, Y > 0))),
        VotingRegressor([("a", RIDGE), ("b", FROZEN)]),
        StackingRegressor([("a", FITTED)], cv="prefit"),
        TransformedTargetRegressor(make_pipeline(FROZEN)),
        GridSearchCV(scaled(), {"model": [RIDGE, FROZEN]}),
        make_pipeline(SelectFromModel(FROZEN), RIDGE),
        make_pipeline(ALETransformer(FROZEN), RIDGE),
        make_pipeline(FunctionTransformer(FITTED.predict), RIDGE),
    ],
)
def test_a_frozen_predictor_is_refused_wherever_it_lies(estimator):
    with pytest.raises(TypeError, match="same in every refit"):
        refit_effects(estimator, X, Y > 0)


def test_frozen_steps_are_kept_unless_they_learnt_from_y():
    for step in (StandardScaler(), KMeans(2, n_init=1)):
        assert np.isfinite(slope(make_pipeline(FrozenEstimator(step.fit(X)), RIDGE)))
    encoder = FrozenEstimator(TargetEncoder().fit(X, Y))
    with pytest.raises(TypeError, match="TargetEncoder in this model would be"):
        slope(make_pipeline(encoder, RIDGE))


def fitted(estimator, seed, n_threads=None):
    return make_learner(estimator, Y, None, None).fit(X, seed, n_threads)


def test_splitters_and_candidates_are_seeded_and_capped():
    forests = {"model": [RandomForestRegressor(2, n_jobs=-1)]}
    model = GridSearchCV(scaled(), forests, cv=ShuffleSplit(2))
    first, again, other = (fitted(model, seed, 1) for seed in (0, 0, 1))
    assert_array_equal(first.predict(X), again.predict(X))
    assert first.cv.random_state == again.cv.random_state != other.cv.random_state
    assert first.best_estimator_[-1].n_jobs == 1
    assert model.cv.random_state is forests["model"][0].random_state is None
    lasso = LassoCV(cv=ShuffleSplit(2))
    assert_same(*(refit_effects(lasso, X, Y, n_refits=2) for _ in range(2)))


def test_catboost_is_seeded_capped_and_cloned():
    model = booster("catboost", thread_count=-1, monotone_constraints=[1, 0])
    first, other = (fitted(make_pipeline(model), seed, 1)[-1] for seed in (0, 1))
    assert first.random_seed_ != other.random_seed_
    assert first.get_params()["thread_count"] == 1
    assert fitted(booster("catboost", random_state=7), 0).random_seed_ == 7

    frame = pd.DataFrame({"x": X[:, 0], "kind": np.where(WEIGHS, "u", "v")})
    model = booster("catboost", cat_features=["kind"])
    tuned = GridSearchCV(model, {"depth": [2]}, cv=2)
    for estimator in (model, tuned):
        effects = refit_effects(estimator, frame, WEIGHS * 1.0, n_refits=2)
        assert effects["kind"].importance > 0.1
    step = pickle.loads(pickle.dumps(ALETransformer(model).fit(frame, Y)))
    assert type(step.estimator_.get_params()["cat_features"]) is list


@pytest.mark.slow
def test_workers_fit_as_one_process_does():
    catboost = booster("catboost", monotone_constraints=[1, 0])
    for model in (search(cv=GroupKFold(2)), catboost):
        options = {"n_refits": 2, "sample_weight": W, "groups": SITES}
        assert_same(*(refit_effects(model, X, Y, n_jobs=n, **options) for n in (1, 2)))


class Recorder(RegressorMixin, BaseEstimator):
    seen = None

    def fit(self, X, y, extra=None):
        Recorder.seen, self.slope_ = (X, y, extra), 1
        return self

    def predict(self, X):
        return np.asarray(X)[:, 0]


@pytest.mark.parametrize(
    "contain", [pd.Series, pd.DataFrame, pl.Series, list, sparse.csr_matrix]
)
def test_targets_and_params_keep_their_containers(contain):
    y = contain(X[:, :1] if contain is sparse.csr_matrix else X[:, 0])
    refit_effects(Recorder(), X, y, n_refits=2, params={"extra": y})
    half, *given = Recorder.seen
    for values in given:
        # A list of targets arrives as an array, on which a fit can do arithmetic.
        is_listed_y = contain is list and values is given[0]
        assert type(values) is (np.ndarray if is_listed_y else type(y))
        dense = values.toarray() if sparse.issparse(values) else values
        assert_array_equal(np.ravel(dense), half[:, 0])


def test_a_multilabel_frame_of_nullable_integers():
    model, y = MultiOutputClassifier(LogisticRegression()), (X > 0).astype(int)
    assert_same(
        refit_effects(model, X, y, n_refits=2),
        refit_effects(model, X, pd.DataFrame(y, dtype="Int64"), n_refits=2),
    )
