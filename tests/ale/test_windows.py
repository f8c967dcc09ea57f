"""The default curve: windows, tail points, and the warning of drift."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression

from sklearn_ale import (
    ALETransformer,
    effects_by_group,
    make_ale_scorer,
    rank_interactions,
)
from sklearn_ale import accumulated_local_effects as ale
from tests import literal
from tests.helpers import REFERENCE, Recorder, additive, interacting, mixed_frame

from .test_ale import reference_model

WINDOWS = [None, 0, 1, 2, 100]


def product(X):
    return X[:, 0] * X[:, 1]


@pytest.mark.parametrize("index", range(5))
def test_matches_the_reference_values(index):
    case = json.loads((REFERENCE / "window.json").read_text())[index]
    X, name = pd.read_csv(REFERENCE / "mixed.csv"), case["feature"]
    effect = ale(reference_model, X, name)[name]
    assert effect.window == case["window"]
    assert effect.grid_values[0].tolist() == case["grid_values"]
    assert_allclose(effect.values[0], case["values"], rtol=0, atol=1e-10)


@pytest.mark.parametrize("window", WINDOWS)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.slow
def test_every_window_matches_the_literal_implementation(window, weighted):
    X = mixed_frame(50, 3, missing=0.1)
    w = np.random.default_rng(0).integers(1, 9, len(X)) / 4
    w = w if weighted else np.ones(len(X))
    reference = {"a": 0.123, "colour": "red", "count": 2} if weighted else {}
    options = {"n_bins": 7, "window": window, "reference": reference}
    effects = ale(interacting, X, sample_weight=w if weighted else None, **options)
    for name, effect in effects.items():
        expected = literal.main_effect(
            interacting, X, w, name, 7, False, window, reference.get(name)
        )
        for field in expected.keys() - {"grid", "pd", "marginal", "at_rows"}:
            found = getattr(effect, field)[0]
            assert_allclose(found, expected[field], atol=1e-10, err_msg=name + field)


def test_a_discrete_column_is_not_biased_downwards():
    x = np.repeat(np.arange(5.0), 200)
    X = np.column_stack([x, x - 2 + np.tile([-1, 1], 500)])
    curve = ale(product, X, 0)[0].values[0]
    assert_allclose(curve - curve[0], [0, -1.5, -2, -1.5, 0], atol=1e-12)


@pytest.mark.parametrize("window", WINDOWS[1:])
@pytest.mark.parametrize("name", ["a", "b", "count"])
def test_negating_a_column_mirrors_its_curve(name, window):
    X = mixed_frame(301)
    effect = ale(interacting, X, name, window=window)[name]

    def negated(X):
        return X.assign(**{name: -X[name]})

    grid = {name: -effect.grid_values[0][::-1]}
    mirrored = ale(
        lambda X: interacting(negated(X)),
        negated(X),
        name,
        window=window,
        custom_values=grid,
    )[name]
    assert_allclose(mirrored.values[:, ::-1], effect.values, atol=1e-10)
    assert_allclose(mirrored.std_error[:, ::-1], effect.std_error, atol=1e-10)


@pytest.mark.parametrize("window", WINDOWS)
def test_an_additive_model_is_exact(window):
    X = mixed_frame(200, missing=0.1)
    effect = ale(additive, X, "b", window=window)["b"]
    assert np.ptp(effect.values[0] - effect.grid_values[0] ** 2) < 1e-12
    assert effect.std_error.max() < 1e-12


def test_the_widest_window_is_the_partial_dependence():
    effects = ale(interacting, mixed_frame(), window=10**9, compare="pd")
    for effect in effects.values():
        assert_allclose(effect.values, effect.comparisons["pd"], atol=1e-10)


def test_what_auto_chooses():
    X = mixed_frame(300).assign(many=lambda X: (np.arange(300) % 11).astype(str))

    def windows(**options):
        effects = ale(interacting, X, ["a", "many", "colour", ("a", "b")], **options)
        return [effect.window for effect in effects.values()]

    X["many"] = "level " + X["many"]
    assert windows() == [1, 1, 0, None]
    assert windows(n_bins=40) == windows(centering="midpoint") == windows()
    assert windows(n_bins=200) == [7, 1, 0, None]
    assert windows(custom_values={"a": [0, 1]}) == [0, 1, 0, None]
    assert windows(window=None) == [None] * 4
    assert windows(n_bins=5, window=2) == [2, 2, 2, None]
    groups = effects_by_group(interacting, X, "many", by="flag")
    assert [group["many"].window for group in groups.values()] == [1, 1]


@pytest.mark.parametrize("window", [0, 1, 3])
@pytest.mark.parametrize("name", ["a", "count", "colour"])
def test_cost_in_predictions_and_calls(name, window):
    X, model = mixed_frame(1000), Recorder(interacting)
    ale(model, X, name, window=window, views=None)
    assert model.n_rows <= (1 + 2 * window + 2) * len(X)
    assert len(model.batches) == 2


def test_tail_points_follow_a_long_tail():
    x = np.random.default_rng(0).lognormal(size=420)
    found = ale(lambda X: X[:, 0] ** 2, x[:, None])[0].grid_values[0]
    assert_array_equal(found, literal.numeric_grid(x, np.ones(420), 40, True, True))
    assert len(found) == 42
    X = np.random.default_rng(0).lognormal(size=(20_000, 1))
    assert ale(lambda X: X[:, 0] ** 2, X).r2 > 0.99
    assert ale(lambda X: X[:, 0] ** 2, X, n_bins=40, window=None).r2 < 0.9


@pytest.mark.parametrize("options", [{"n_bins": 40}, {"centering": "midpoint"}])
def test_an_option_that_names_no_rule_keeps_the_default_steps(options):
    rng = np.random.default_rng(0)
    X = rng.lognormal(size=(2000, 2)) * (rng.random((2000, 2)) < 0.6)
    found, default = ale(product, X, **options)[0], ale(product, X)[0]
    assert_array_equal(found.grid_values[0], default.grid_values[0])
    assert_allclose(np.diff(found.values), np.diff(default.values))


def test_a_few_bins_are_not_taken_for_long_tails():
    X = np.random.default_rng(0).normal(size=(2000, 1))
    assert [len(ale(np.ravel, X, n_bins=n)[0].counts) for n in (2, 4, 8)] == [2, 4, 8]


@pytest.mark.parametrize("seed", range(3))
def test_a_fine_grid_does_not_drift_on_a_forest(seed):
    rng = np.random.default_rng(seed)
    X = rng.random((1200, 2))
    y = X[:, 0] + rng.normal(0, 0.5, 1200)
    forest = RandomForestRegressor(5, random_state=0).fit(X, y)

    def error(**options):
        """Return how far the curve is from the partial dependence, its true value."""
        effect = ale(forest, X, [0], compare="pd", method="tree", **options)[0]
        return np.std(effect.values - effect.comparisons["pd"])

    with warnings.catch_warnings(action="ignore"):  # Apley's curve may be warned of
        assert error(n_bins=200, window=None) > 0.25
        assert error(n_bins=200, window=1) > 0.1
    assert max(error(), error(n_bins=200)) < 0.1
    with pytest.warns(UserWarning, match="1,199 intervals"):
        ale(forest, X, [0], n_bins=2000)


def test_a_spike_cancels_within_a_window_and_is_warned_of_without():
    """Rows of alternating kinds climb a ridge that only one kind has."""
    x = np.repeat(np.arange(20.0), 10)
    X = np.column_stack([x, x % 2])
    X[::10, 1] = 1 - X[::10, 1]

    def model(X):
        return X[:, 1] * (X[:, 0] % 2)

    with pytest.warns(UserWarning, match="'x0' spans 7.7 times the .*window='auto'"):
        ale(model, X, 0, window=None)
    assert np.ptp(ale(model, X, 0)[0].values) < 1


def test_an_additive_curve_that_exceeds_the_response_is_not_said_to_drift():
    X = np.random.default_rng(0).normal(size=(200, 2)) @ [[1, 1], [0, 0.01]]
    effect = ale(lambda X: X[:, 0] - X[:, 1], X, views=None)[0]
    assert np.ptp(effect.values) > 50 * np.ptp(X[:, 0] - X[:, 1])


def test_the_window_reaches_the_transformer_and_the_scorer():
    X = np.random.default_rng(0).normal(size=(100, 2))
    step = ALETransformer(LinearRegression(), window=2, reference={0: 0.5})
    effect = step.fit(X, X[:, 0]).effects_[0]
    assert (effect.window, effect.reference) == (2, 0.5)
    scores = [make_ale_scorer(window=w)(product, X) for w in (0, 3)]
    assert scores == [ale(product, X, window=w).r2 for w in (0, 3)]
    assert scores[0] != scores[1]


def test_the_shares_of_rows_are_tabulated_but_not_printed():
    effects = ale(interacting, mixed_frame())
    assert "share_" not in repr(effects) + effects._repr_html_()
    assert {"share_rising", "share_falling"} <= set(effects.summary())


@pytest.mark.parametrize("function", [ale, rank_interactions])
@pytest.mark.parametrize("window", [-1, 1.5, True, "wide", [1]])
def test_a_bad_window(function, window):
    with pytest.raises(ValueError, match="window must be an integer of at least 0"):
        function(interacting, mixed_frame(), window=window)


@pytest.mark.parametrize("n_bins", [10**7, 10**9, 10**400])
def test_more_bins_than_rows_cost_nothing(n_bins):
    X = np.random.default_rng(0).normal(size=(150, 2))
    effects = ale(np.vectorize(sum, signature="(n)->()"), X, [0, (0, 1)], n_bins=n_bins)
    for effect in effects.values():
        assert_array_equal(effect.grid_values[0], np.sort(X[:, 0]))
