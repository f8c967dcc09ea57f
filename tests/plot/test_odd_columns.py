"""Valid columns that matplotlib or a reader could not take as they are."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.dates import date2num
from numpy.testing import assert_allclose

from sklearn_ale import (
    ALEDisplay,
    HStatisticsDisplay,
    PDExplainabilityDisplay,
    find_regions,
)
from tests.ale.test_many_levels import WORTH, additive, shops

from .checks import (
    across,
    assert_nothing_overlaps,
    count_bars,
    legend_labels,
    tick_labels,
    x_labels,
)

rng = np.random.default_rng(0)
STEPS, U = np.arange(120) % 40, rng.normal(size=120)
show, show_scores = ALEDisplay.from_estimator, PDExplainabilityDisplay.from_estimator


def with_levels(*levels):
    return pd.DataFrame({"c": [levels[i % len(levels)] for i in STEPS], "u": U})


@pytest.mark.parametrize(
    ("first", "step", "note"),
    [
        (np.int64(2**60 + 24), 1, "less 1,152,921,504,606,847,000"),
        (np.uint64(10**19), np.uint64(1), "less 10,000,000,000,000,000,000"),
        (
            np.datetime64("2024", "ns"),
            np.timedelta64(1, "ns"),
            "nanoseconds after 2024",
        ),
    ],
)
@pytest.mark.slow
def test_values_too_close_for_floats_are_counted_from_an_origin(first, step, note):
    table = pd.DataFrame({"c": [first + step * int(i) for i in STEPS], "u": U})

    def model(X):
        return (X["c"].to_numpy() - first).astype(float) * (1 + X["u"] - U.mean())

    display = show(model, table, ["c", ("c", "u")])
    assert_allclose(display.lines_[0, 0].get_xdata(), np.arange(40))
    assert all(note in label for label in x_labels(display))
    assert_nothing_overlaps(display)
    scores = show_scores(model, table[:40], "c", kind="dependence")
    assert_allclose(scores.lines_[0, 0].get_xdata(), np.arange(40))


@pytest.mark.parametrize(
    ("levels", "expected"),
    [
        (
            ["", " ", "  ", "a ", "a"],
            ["(empty)", "(1 space)", "(2 spaces)", "'a '", "a"],
        ),
        ([(1, 2), (1, 3)], ["(1, 2)", "(1, 3)"]),
        ([True, "True", "x"], ["True", "'True'", "x"]),
    ],
)
def test_odd_levels_are_seen_and_told_apart(levels, expected):
    table = with_levels(*levels)

    def model(X):
        return X["c"].map(levels.index).astype(float) + X["u"]

    display = show(model, table, ["c", ("u", "c")], pair_kind="lines")
    assert tick_labels(display.axes_[0, 0]) == expected
    assert legend_labels(display, display.axes_[0, 1].get_legend()) == expected
    scores = show_scores(model, table[:30], "c", kind="dependence")
    assert set(tick_labels(scores.axes_[0, 0])) == set(expected)


def test_dates_keep_their_percentiles_and_their_strip():
    days = pd.Series(pd.date_range("2021", periods=120)).mask(STEPS == 0)
    table = pd.DataFrame({"c": days, "u": U})

    def model(X):
        return X["c"].dt.day_of_year.fillna(0) * X["u"]

    options = {"percentiles": (0.25, 0.75), "views": None}
    low, high = date2num(days.quantile([0.25, 0.75]))
    for display in (
        show(model, table, "c", **options),
        show_scores(model, table, "c", kind="dependence", **options),
    ):
        assert_allclose(across(display.axes_[0, 0], [low, high]), [0, 0.87], atol=0.03)


def test_dates_on_a_quantile_scale_are_named_in_full():
    days = pd.Timestamp("2021") + pd.to_timedelta(np.geomspace(1, 900, 120), "D")
    table = pd.DataFrame({"c": days})
    display = show(lambda X: X["c"].dt.year, table, x_scale="quantile", views=None)
    ax = display.axes_[0, 0]
    shown = pd.to_datetime(tick_labels(ax), format="%b %d\n%Y")
    assert len(shown) > 3
    assert_allclose(date2num(shown), ax.get_xticks(), rtol=0)


def test_weekdays_as_text_are_in_their_own_order():
    days = ["Mon", "Tue", "Wed", "Thu", "Fri"]
    table = with_levels(*days)

    def model(X):
        return X["u"] + (X["c"] == "Tue")

    for display in (
        show(model, table, "c"),
        show(model, table, [("c", "u")], n_bins=4),
        show_scores(model, table[:30], "c", kind="dependence"),
    ):
        assert tick_labels(display.axes_[0, 0]) == days


def test_a_group_without_a_visible_name_gets_one():
    display = show(lambda X: X["u"], with_levels("", " "), "u", by="c")
    assert legend_labels(display) == ["(empty) (60 rows)", "(1 space) (60 rows)"]


def test_columns_of_one_name_are_not_mixed_up():
    cells = np.indices((3, 3)).reshape(2, -1).T.repeat(40, axis=0)
    table = pd.DataFrame(cells, columns=["x", "x"])
    names = ["x (column 0)", "x (column 1)"]

    def summed(X):
        return X.iloc[:, 0] + 10 * X.iloc[:, 1]

    joint = show(summed, table, [(0, 1)], add_main_effects=True, labels={1: "y"})
    heights = joint.contours_[0, 0].get_array()
    assert_allclose(heights - heights[0, 0], np.add.outer([0, 10, 20], [0, 1, 2]))
    assert [*x_labels(joint), joint.axes_[0, 0].get_ylabel()] == [names[0], "y"]
    matrix = show_scores(summed, table, kind="matrix").images_[0, 0].get_array()
    assert_allclose(matrix, [[1 / 101, 1], [1, 100 / 101]])
    path = show_scores(summed, table, kind="path").axes_[0, 0].get_yticklabels()
    assert [text.get_text() for text in path] == [names[1], f"+ {names[0]}"]
    regions = find_regions(lambda X: X.iloc[:, 0] * (X.iloc[:, 1] > 1), table)
    assert sorted(x_labels(ALEDisplay(regions).plot())) == names


@pytest.mark.slow
@pytest.mark.parametrize(("length", "word"), [(65, "long words "), (125, "unbroken_")])
def test_long_names_are_wrapped_or_shortened_and_stay_distinct(length, word):
    text = (word * 20)[: length // 2]
    names = [f"{text}{letter}{text}" for letter in "XYZ"]
    table = pd.DataFrame(rng.normal(size=(60, 3)), columns=names)

    def model(X):
        return X.prod(axis=1) + X.iloc[:, 0] * X.iloc[:, 1]

    effects = show(model, table, [0, (0, 1), (1, 2), 2])
    assert_nothing_overlaps(effects)
    assert_nothing_overlaps(show_scores(model, table, [0, (0, 1)], kind="dependence"))
    for display in (
        effects.plot(kind="importance"),
        HStatisticsDisplay.from_estimator(model, table),
        *(show_scores(model, table, kind=k) for k in ("bar", "matrix", "path")),
    ):
        assert_nothing_overlaps(display)
        shown = [text.get_text() for text in display.axes_.flat[-1].get_yticklabels()]
        assert len(set(shown)) == len(shown)
        assert display.axes_.flat[-1].bbox.width > 1.5 * display.figure_.dpi


@pytest.mark.slow
def test_of_very_many_levels_the_well_filled_extremes_are_drawn():
    table = shops()
    display = show(additive, table, "shop")
    rows = table["shop"].value_counts()
    filled = WORTH[rows.index[rows >= 10]].sort_values()
    expected = [*filled.index[:10], *filled.index[-10:]]
    assert tick_labels(display.axes_[0, 0]) == expected
    x, y = display.lines_[0, 0].get_data()
    assert_allclose(np.diff(y[np.argsort(x)]), 3 * np.diff(WORTH[expected]))
    heights = count_bars(display.count_bars_[0, 0])[1]
    assert_allclose(heights / heights.sum(), rows[expected] / rows[expected].sum())
    assert x_labels(display) == [
        f"shop (the 10 lowest and 10 highest of the {len(filled)} with 10 rows or "
        "more, of 3,000 levels)"
    ]
    assert_nothing_overlaps(display)
    scores = show_scores(additive, table, "shop", kind="dependence", max_evaluations=1)
    assert len(tick_labels(scores.axes_[0, 0])) == len(scores.lines_[0, 0].get_xdata())
    assert x_labels(scores) == x_labels(display)
