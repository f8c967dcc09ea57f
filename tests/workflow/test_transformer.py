import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.ensemble import (
    HistGradientBoostingRegressor,
    IsolationForest,
    RandomForestRegressor,
)
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks, get_tags

from sklearn_ale import ALETransformer, accumulated_local_effects

from ..helpers import additive, assert_same, encoded, interacting, mixed_frame

X = mixed_frame(400, missing=0.1)
Y = interacting(X)
W = np.arange(400) % 3


@pytest.mark.filterwarnings("ignore:.*is constant")
@estimator_checks.parametrize_with_checks(
    [
        ALETransformer(Ridge()),
        ALETransformer(LogisticRegression(tol=1e-12, max_iter=1000)),
    ]
)
@pytest.mark.slow
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize(
    "check",
    [
        "check_dataframe_column_names_consistency",
        "check_get_feature_names_out_error",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_global_output_transform_pandas",
        "check_set_output_transform_polars",
        "check_global_set_output_transform_polars",
    ],
)
def test_feature_names_and_set_output_checks(check):
    getattr(estimator_checks, check)("ALETransformer", ALETransformer(Ridge()))


def test_a_black_box_becomes_an_additive_model():
    forest = encoded(RandomForestRegressor(20, random_state=0), X)
    model = make_pipeline(ALETransformer(forest), LinearRegression()).fit(
        X, additive(X)
    )
    new = mixed_frame(200, seed=1, missing=0.1)
    assert model.score(new, additive(new)) > 0.85
    assert not hasattr(forest[-1], "estimators_")
    assert_same(accumulated_local_effects(model[0].estimator_, X), model[0].effects_)


def test_a_frozen_model_is_not_refitted_and_columns_are_named():
    model = encoded(LogisticRegression(), X).fit(X, np.digitize(Y, [1, 5]))
    step = ALETransformer(FrozenEstimator(model), ["colour", ("a", 1)]).set_output(
        transform="pandas"
    )
    out = step.fit_transform(X[100:], sample_weight=W[100:])
    assert list(out) == ["colour_0", "colour_1", "colour_2", "a:b_0", "a:b_1", "a:b_2"]
    assert out.index[0] == 100
    expected = accumulated_local_effects(
        model, X[100:], step.features, sample_weight=W[100:]
    )
    assert_allclose(out, expected.transform(X[100:]))


def test_tags_follow_the_estimator():
    assert get_tags(
        ALETransformer(HistGradientBoostingRegressor())
    ).input_tags.allow_nan
    assert not get_tags(ALETransformer(Ridge())).input_tags.allow_nan
    assert not get_tags(ALETransformer(IsolationForest())).target_tags.required
    assert ALETransformer(IsolationForest(n_estimators=3)).fit_transform(
        X[["a"]]
    ).shape == (400, 1)


@pytest.mark.parametrize("inner_wants_them", [True, False])
def test_weights_are_routed(inner_wants_them):
    table = X[["a", "count"]]
    with config_context(enable_metadata_routing=True):
        step = ALETransformer(Ridge().set_fit_request(sample_weight=inner_wants_them))
        last = Ridge().set_fit_request(sample_weight=False)
        make_pipeline(step, last).fit(table, Y, sample_weight=W)
    inner = Ridge().fit(table, Y, sample_weight=W if inner_wants_them else None)
    assert_same(accumulated_local_effects(inner, table, sample_weight=W), step.effects_)


def test_weights_that_the_estimator_cannot_take_are_refused():
    with pytest.raises(ValueError, match="Enable metadata routing"):
        ALETransformer(encoded(Ridge(), X)).fit(X, Y, sample_weight=W)


@pytest.mark.parametrize("container", [np.asarray, lambda frame: frame])
def test_missing_values_that_the_model_refuses_are_refused(container):
    table = X[["a", "b"]]
    step = ALETransformer(Ridge()).fit(container(table.fillna(0)), Y)
    with pytest.raises(ValueError, match="NaN"):
        step.transform(container(table))


@pytest.mark.parametrize("aliased", ["inner", "own", "both"])
def test_aliased_weights_are_routed_through_a_pipeline(aliased):
    table = X[["a", "count"]]
    with config_context(enable_metadata_routing=True):
        inner = Ridge().set_fit_request(sample_weight=aliased != "own" and "w")
        step = ALETransformer(inner)
        step.set_fit_request(sample_weight=aliased != "inner" and "w")
        make_pipeline(step, Ridge()).fit(table, Y, w=W)
    model = Ridge().fit(table, Y, sample_weight=None if aliased == "own" else W)
    weights = None if aliased == "inner" else W
    expected = accumulated_local_effects(model, table, sample_weight=weights)
    assert_same(expected, step.effects_)


@pytest.mark.parametrize("library", ["lightgbm", "statsmodels.api"])
def test_a_frozen_model_need_not_be_an_estimator(library):
    module, table = pytest.importorskip(library), X[["a", "count"]]
    if library == "lightgbm":
        model = module.train({"verbose": -1}, module.Dataset(table, Y), 3)
    else:
        model = module.OLS(Y, table).fit()
    step = make_pipeline(ALETransformer(FrozenEstimator(model)), Ridge()).fit(table, Y)[
        0
    ]
    expected = accumulated_local_effects(model.predict, table)
    assert_allclose(step.transform(table), expected.transform(table), atol=1e-9)
