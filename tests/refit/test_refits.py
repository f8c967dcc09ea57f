"""Bands that include refitting. benchmarks/refits.py runs the long simulations."""

import pickle

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn import config_context
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler

from sklearn_ale import accumulated_local_effects as ale
from sklearn_ale import refit_effects
from tests.helpers import assert_same, encoded, interacting, mixed_frame

RNG = np.random.default_rng(0)
X = RNG.normal(size=(120, 3))
Y = X[:, 0] + X[:, 0] * X[:, 1] + 0.5 * RNG.normal(size=120)


class Spy(RegressorMixin, BaseEstimator):
    """Least squares that reports what each clone is fitted on."""

    def __init__(self, report=None):
        self.report = report

    def __sklearn_clone__(self):
        return Spy(self.report)

    def fit(self, X, y, sample_weight=None, extra=None):
        self.report(X, y, sample_weight, extra)
        self.model_ = make_pipeline(PolynomialFeatures(), LinearRegression()).fit(X, y)
        return self

    def predict(self, X):
        return self.model_.predict(X)


def spied(**options):
    fits = []
    spy = Spy(lambda *arguments: fits.append(arguments))
    effects = refit_effects(spy, X, Y, n_refits=6, **options)
    return effects, fits, [np.isin(X[:, 0], fit[0][:, 0]) for fit in fits]


def test_it_follows_the_definition():
    effects, _, halves = spied(features=[0], n_bins=40, window=None)
    effect, curves, means = effects[0], [], []
    grid = ale(Ridge().fit(X, Y), X, 0, n_bins=40, window=None)[0].grid_values[0]
    intervals = np.maximum(np.searchsorted(grid, X[:, 0]) - 1, 0)
    for half in halves:
        model, steps = Spy(lambda *_: None).fit(X[half], Y[half]), []
        for k in range(40):
            inside = intervals == k
            rows = X[inside & ~half if (inside & ~half).any() else inside]
            low, high = (
                np.c_[np.full(len(rows), z), rows[:, 1:]] for z in grid[k : k + 2]
            )
            steps.append(np.mean(model.predict(high) - model.predict(low)))
        curve = np.append(0, np.cumsum(steps))
        curves.append(curve - np.interp(X[:, 0], grid, curve).mean())
        means.append(model.predict(X[~half]).mean())
    assert [half.sum() for half in halves] == [60] * 6
    assert_allclose(effect.refit_values[:, 0], curves, atol=1e-10)
    assert_allclose(effect.values[0], np.mean(curves, axis=0), atol=1e-10)
    error = np.std(curves, axis=0, ddof=1) * np.sqrt(7 / 6)
    assert_allclose(effect.std_error[0], error)
    assert_allclose(
        effect.confidence_band(0.9)[1] - effect.values, [stats.t(5).ppf(0.95) * error]
    )
    sizes = [np.interp(X[:, 0], grid, curve).std() for curve in curves]
    assert_allclose(effect.importance_std, np.std(sizes, ddof=1) * np.sqrt(7 / 6))
    assert_allclose(effects.mean_prediction, np.mean(means))
    assert effects.n_refits == 6


def test_a_line_has_the_t_tests_p_value_and_band():
    effects = refit_effects(LinearRegression(), X, Y, n_refits=10)
    assert_allclose(effects.r2, 1)
    assert_allclose(max(effects.cumulative_r2.values()), 1)
    for effect in effects.values():
        t = abs(effect.values[0, 0]) / effect.std_error[0, 0]
        assert_allclose(effect.p_value, 2 * stats.t(9).sf(t), atol=0.015)
        assert_allclose(
            effect.confidence_band(simultaneous=True)[1] - effect.values,
            effect.confidence_band()[1] - effect.values,
            rtol=0.04,
        )


@pytest.mark.slow
@pytest.mark.parametrize("clustered", [False, True])
def test_whole_bands_cover_a_known_line(clustered):
    rng, covered = np.random.default_rng(1), []
    sites = np.arange(160) // 4
    for _ in range(40):
        X = rng.normal(size=(160, 4)) + clustered * 2 * rng.normal(size=(40, 4))[sites]
        y = (
            X.sum(axis=1)
            + rng.normal(size=160)
            + clustered * 2 * rng.normal(size=40)[sites]
        )
        effects = refit_effects(
            LinearRegression(),
            X,
            y,
            n_refits=10,
            n_bins=2,
            groups=sites if clustered else None,
        )
        for x, effect in zip(X.T, effects.values(), strict=True):
            low, high = effect.confidence_band(simultaneous=True)
            truth = effect.grid_values[0] - x.mean()
            covered.append(((low <= truth) & (truth <= high)).all())
    assert 0.9 <= np.mean(covered) <= 0.99


def test_groups_stay_together_and_weights_and_params_follow_their_rows():
    groups, weights = np.arange(120) % 12, 1.0 + np.arange(120)
    _, fits, halves = spied(
        groups=groups.astype(str), sample_weight=weights, params={"extra": list(-Y)}
    )
    for (seen, y, w, extra), half in zip(fits, halves, strict=True):
        assert sorted(np.bincount(groups, half)) == [0] * 6 + [10] * 6
        rows = (seen[:, :1] == X[:, 0]).argmax(axis=1)
        assert_array_equal([y, w, extra], [Y[rows], weights[rows], -Y[rows]])


def test_weights_reach_a_search_of_a_pipeline_with_or_without_routing():
    """Only the rows of positive x1 weigh, and there the slope of x0 is 2."""
    y, w = X[:, 0] * np.where(X[:, 1] > 0, 2, -2), np.where(X[:, 1] > 0, 1, 1e-9)

    def slope(estimator):
        effect = refit_effects(estimator, X, y, 0, n_refits=2, sample_weight=w)[0]
        return np.ptp(effect.values) / np.ptp(effect.grid_values)

    pipeline = make_pipeline(StandardScaler(), Ridge())
    search = GridSearchCV(pipeline, {"ridge__alpha": [1e-9]}, cv=2)
    assert_allclose(slope(search), 2, rtol=1e-5)
    with config_context(enable_metadata_routing=True):
        pipeline[0].set_fit_request(sample_weight=False)
        pipeline[1].set_params(alpha=1e-9).set_fit_request(sample_weight=True)
        assert_allclose(slope(pipeline), 2, rtol=1e-5)


def test_pairs_missing_values_and_a_reference():
    frame = mixed_frame(300, missing=0.1)
    forest = encoded(RandomForestRegressor(5, max_depth=5), frame)
    terms, y = ["b", "colour", ("a", "b")], interacting(frame)
    options = {"n_refits": 4, "reference": {"colour": "red"}}
    effects = refit_effects(forest, frame, y, terms, **options)
    pair, colour = effects["a", "b"], effects["colour"]
    assert pair.refit_values.shape == (4, *pair.values.shape)
    assert (
        pair.confidence_band(simultaneous=True)[0] < pair.confidence_band()[0]
    ).all()
    assert_allclose(
        effects["b"].missing_effect, effects["b"].refit_missing_effects.mean(0)
    )
    assert_array_equal(colour.std_error[0] < 1e-12, colour.grid_values[0] == "red")
    assert {"importance_std", "p_value"} <= set(effects.summary())
    assert "the mean of 4 refits" in repr(effects)
    assert b"Forest" not in pickle.dumps(effects)
    assert not hasattr(forest[-1], "estimators_")
    with parallel_config(backend="threading"):
        assert_same(
            effects, refit_effects(forest, frame, y, terms, n_jobs=2, **options)
        )


@pytest.mark.slow
def test_processes_give_the_same_values_and_progress_is_shown(capsys):
    forest = RandomForestRegressor(3, n_jobs=-1)
    found = refit_effects(forest, X, Y, n_refits=3, n_jobs=2, verbose=1)
    assert "100%" in capsys.readouterr().err
    assert_same(refit_effects(forest, X, Y, n_refits=3), found)


def test_rare_levels_and_classes_do_not_fail():
    frame = pd.DataFrame({"x": X[:, 0], "kind": ["rare", *["u", "v"] * 59, "u"]})
    y = np.where(Y > 0, "high", "low").astype(object)
    y[5] = "unique"
    encoder = make_column_transformer(
        (OneHotEncoder(), ["kind"]), remainder="passthrough"
    )
    with pytest.warns(UserWarning, match="fails on levels that it was not fitted on"):
        effects = refit_effects(
            make_pipeline(encoder, LogisticRegression()), frame, y, n_refits=6
        )
    assert (effects.n_refits, effects.output_names) == (6, ["high", "low", "unique"])
    kind = effects["kind"]
    assert_array_equal(np.isnan(kind.std_error[0]), kind.grid_values[0] == "rare")
    assert np.isfinite(kind.p_value).all()


def test_failures_are_counted_and_reported():
    calls = []

    def every_third(*_):
        calls.append(1)
        if len(calls) % 3 == 0:
            raise FloatingPointError("diverged")

    with pytest.warns(UserWarning, match="2 of 6 refits failed.*diverged"):
        effects = refit_effects(Spy(every_third), X, Y, n_refits=6)
    assert effects.n_refits == len(effects[0].refit_values) == 4
    assert effects.refit_errors == ("FloatingPointError: diverged",) * 2
    assert "2 more failed" in repr(effects)
    with pytest.raises(ZeroDivisionError) as caught:
        refit_effects(Spy(lambda *_: 1 / 0), X, Y, n_refits=3)
    assert "3 of 3 refits failed" in caught.value.__notes__[-1]


def test_an_unused_feature_has_a_p_value_of_one():
    first_only = make_column_transformer(("passthrough", [0]))
    effects = refit_effects(make_pipeline(first_only, Ridge()), X, Y, n_refits=3)
    assert effects[2].p_value == 1


@pytest.mark.parametrize(
    ("estimator", "options", "message"),
    [
        (lambda X: X[:, 0], {}, "function has no fit method"),
        (FrozenEstimator(Ridge().fit(X, Y)), {}, "frozen estimator ignores fit"),
        (Ridge(), {"groups": np.arange(120) % 3}, "too few groups.*3.*at least 4"),
        (Ridge(), {"groups": [1, 2]}, "groups has shape"),
        (Ridge(), {"groups": [None, *range(119)]}, "groups has 1 missing"),
        (Ridge(), {"n_refits": 1}, "n_refits must be an integer of at least 2"),
        (Ridge(), {"params": [1]}, "params must be a dict"),
        (Ridge(), {"y": [0, 1]}, "features come fourth"),
        (KNeighborsRegressor(), {"sample_weight": 2.0}, "does not take sample_weight"),
    ],
)
def test_bad_input(estimator, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        refit_effects(estimator, X, **({"y": Y} | options))


def test_a_model_held_fixed_has_no_whole_band():
    effects = ale(Ridge().fit(X, Y), X, [0, (0, 1)])
    assert effects.n_refits is effects[0].p_value is None
    with pytest.raises(ValueError, match=r"simultaneous band needs refits"):
        effects[0].confidence_band(simultaneous=True)
    with pytest.raises(ValueError, match="band for a pair needs refits"):
        effects[0, 1].confidence_band()


def test_a_reference_that_one_group_has_gives_no_bands():
    sites = np.arange(120) % 12
    frame = pd.DataFrame(
        {"kind": np.where(sites == 0, "rare", np.where(sites % 2, "u", "v"))}
    )
    with pytest.warns(UserWarning, match="Only one row or group has 'rare'"):
        effect = refit_effects(
            encoded(Ridge(), frame),
            frame,
            Y,
            groups=sites,
            n_refits=4,
            reference={"kind": "rare"},
        )["kind"]
    assert np.isnan([*effect.std_error[0], *effect.p_value]).all()
    assert np.isnan(effect.confidence_band(simultaneous=True)).all()


def test_r2_is_that_of_each_refit_on_its_held_out_rows():
    weights = 1.0 + np.arange(120) % 4
    effects, _, halves = spied(features=[0, 1], sample_weight=weights)
    errors, spreads = [], []
    for i, half in enumerate(halves):
        response = Spy(lambda *_: None).fit(X[half], Y[half]).predict(X[~half])
        curves = [
            np.interp(X[~half, f], e.grid_values[0], e.refit_values[i, 0])
            for f, e in effects.items()
        ]
        for found, values in ((errors, response - sum(curves)), (spreads, response)):
            found.append(np.cov(values, aweights=weights[~half], ddof=0))
    assert_allclose(effects.r2, 1 - np.sum(errors) / np.sum(spreads))
