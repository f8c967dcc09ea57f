"""Levels come in their own order where they have one, and else by similarity."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from sklearn_ale import accumulated_local_effects as ale
from sklearn_ale import pd_explainability
from tests import literal

NUMBERS = ["-3", "2", "9.5", "10", "1,200", "?"]
TEXTS = [
    NUMBERS,
    ["<5", "5", "10", "10+", "n/a"],
    ["$9", "$10", "$100"],
    [2, 9.5, "10", "?"],
]
TIMES = [dt.time(hour) for hour in (1, 9, 10, 17, 23)]
RANGES = list(pd.interval_range(0, 25, freq=5))


def frame_of(levels, make=pd.DataFrame):
    """Return rows whose similarity scrambles the levels, and an additive model."""
    rng = np.random.default_rng(0)
    codes = np.arange(60) % len(levels)
    other = (codes % 2) * 3 + rng.normal(size=60)
    X = make({"x": [levels[code] for code in codes], "other": other})
    return X, lambda X: [levels.index(cell) ** 2 for cell in X["x"].to_list()]


def assert_in_order(effect, levels):
    assert effect.grid_values[0].tolist() == levels
    assert effect.is_ordered == (True,)
    assert_allclose(effect.values[0] - effect.values[0, 0], np.arange(len(levels)) ** 2)


@pytest.mark.parametrize("levels", TEXTS)
def test_numbers_as_text_are_ordered(levels):
    X, model = frame_of(levels)
    assert_in_order(ale(model, X, "x")["x"], levels)
    assert pd_explainability(model, X, "x")["x"].levels[0].tolist() == levels


@pytest.mark.parametrize(
    ("levels", "make"),
    [
        (TIMES, pd.DataFrame),
        (TIMES, pl.DataFrame),
        (RANGES, pd.DataFrame),
        (RANGES, lambda columns: pd.DataFrame(columns).astype({"x": "category"})),
    ],
)
def test_times_of_day_and_intervals_are_ordered(levels, make):
    X, model = frame_of(levels, make)
    assert_in_order(ale(model, X, "x")["x"], levels)


def test_what_the_caller_says_of_text_is_followed():
    X, model = frame_of(NUMBERS)
    words = ale(lambda X: X["other"], X.assign(x="z" + X["x"]), "x")["x"]
    similar = [word[1:] for word in words.grid_values[0]]
    assert similar != NUMBERS
    for frame, options, order in [
        (X, {"custom_values": {"x": NUMBERS[::-1]}}, NUMBERS[::-1]),
        (X, {"categorical_features": ["x"]}, similar),
        (X.astype({"x": "category"}), {}, similar),
    ]:
        effect = ale(model, frame, "x", **options)["x"]
        assert (effect.grid_values[0].tolist(), effect.is_ordered) == (order, (False,))


@pytest.mark.parametrize(
    "levels",
    [
        ["A1", "A2", "B1"],
        ["1", "a", "b"],
        ["1", "2", "4x"],
        ["01/02/2024", "02/01/2024", "03/01/2024"],
        ["18-24", "25-29", "30-99"],
    ],
)
def test_other_text_stays_nominal(levels):
    X, model = frame_of(levels)
    assert ale(model, X, "x")["x"].is_ordered == (False,)


@pytest.mark.parametrize("cells", [16, 2**16])
def test_similarity_beside_identifiers_and_missing_values(cells, monkeypatch):
    monkeypatch.setattr("sklearn_ale._data.level_order._TABLE_CELLS", cells)
    rng = np.random.default_rng(0)
    codes, weights = rng.integers(40, size=400), rng.integers(1, 4, 400)
    X = pd.DataFrame({"x": [f"level {code:02}" for code in codes]})
    for name, n_values in {"few": 3, "some": 8, "many": 60, "most": 300}.items():
        values = (codes * n_values // 80 + rng.geometric(2 / n_values, 400)) % n_values
        X[name] = [f"value {value}" for value in values]
    X.loc[::7, "x"] = None
    known = X["x"].notna().to_numpy()
    effect = ale(lambda X: np.zeros(len(X)), X, "x", sample_weight=weights)["x"]
    expected = literal.level_order(X[known], weights[known], "x")
    assert effect.grid_values[0].tolist() == expected


def test_the_advice_for_a_3d_array_works():
    X = np.random.default_rng(0).normal(size=(30, 4, 2))

    def predict(X):
        return X[:, 3, 0]

    with pytest.raises(ValueError, match=r"predict\(rows.reshape\(-1, 4, 2\)\)"):
        ale(predict, X)
    effects = ale(lambda rows: predict(rows.reshape(-1, 4, 2)), np.reshape(X, (30, -1)))
    assert_allclose(effects[6].importance, X[:, 3, 0].std())


@pytest.mark.parametrize(
    "levels",
    [
        ["Mon", "Tues", "Wed", "Thur", "Fri", "Sat", "Sun"],
        ["thursday", "friday", "saturday", "sunday"],
        ["Jan", "Feb", "Mar", "Apr", "Sept.", "Dec", "unknown"],
    ],
)
def test_weekdays_and_months_as_text_are_in_their_own_order(levels):
    X, model = frame_of(levels)
    for rows in (X, X.astype({"x": "category"})):
        effect = ale(model, rows, "x")["x"]
        assert effect.grid_values[0].tolist() == levels and effect.is_ordered == (True,)
        assert_allclose(np.diff(effect.values[0]), np.diff(np.arange(len(levels)) ** 2))
    for options in ({"n_bins": 10}, {"window": 1}, {"window": None}):
        assert ale(model, X, "x", **options)["x"].grid_values[0].tolist() == levels
