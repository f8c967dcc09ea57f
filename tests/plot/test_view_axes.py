"""The axes of related columns, cycles and the parts of dates."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from sklearn_ale import (
    ALEDisplay,
    Cyclic,
    DateParts,
    HStatisticsDisplay,
    PDExplainabilityDisplay,
    Related,
    find_regions,
)

from .checks import count_bars, legend_labels, texts, tick_labels, x_labels

rng = np.random.default_rng(0)
miles = rng.uniform(100, 900, 336)
X = pd.DataFrame(
    {
        "miles": miles,
        "time": miles * rng.uniform(0.9, 1.1, 336),
        "month": np.arange(336) % 12 + 1,
        "when": pd.date_range("2024-01-01", periods=336, freq="h"),
    }
)
VIEWS = [Related("miles", ["time"]), Cyclic("month", 12), DateParts("when")]
RENAMED = {"labels": {"miles": "Miles", "time": "Time"}, "views": VIEWS}
LEAD, FOLLOWER = "Miles, with Time", "Time, less the usual for its Miles"
show = ALEDisplay.from_estimator


def model(X):
    by_time = X["when"].dt.hour * (X["when"].dt.day_of_week > 4)
    return X["time"] - X["miles"] + by_time + X["month"]


@pytest.mark.parametrize(("scale", "usual"), [("difference", 0), ("ratio", 1)])
def test_a_relative_axis_has_a_line_at_usual(scale, usual):
    views = [Related("miles", ["time"], scale=scale)]
    display = show(model, X, ["time", ("month", "time"), "miles"], views=views)
    curve, pair, lead = display.axes_[0]
    assert [usual, usual] in [list(line.get_xdata()) for line in curve.lines]
    assert [usual, usual] in [list(line.get_ydata()) for line in pair.lines]
    assert (len(lead.lines), texts(display).count("usual")) == (1, 2)


@pytest.mark.slow
def test_every_display_says_what_the_axes_are():
    terms = ["miles", "time"]
    effects = show(model, X, [*terms, ("miles", "time")], **RENAMED)
    assert x_labels(effects) == [LEAD, FOLLOWER, LEAD]
    scores = PDExplainabilityDisplay.from_estimator(
        model, X[:40], terms, kind="dependence", x_scale="linear", **RENAMED
    )
    assert x_labels(scores) == [LEAD, FOLLOWER]
    for display in (
        effects.plot(kind="importance", labels=RENAMED["labels"]),
        scores.plot(kind="bar", labels=RENAMED["labels"]),
        HStatisticsDisplay.from_estimator(model, X[:40], terms, **RENAMED),
    ):
        assert {LEAD, FOLLOWER} <= set(texts(display))


def test_cycles_close_and_are_named_as_they_are_spoken():
    terms = ["month", "when: weekday", "when: hour"]
    display = show(model, X, terms, views=VIEWS)
    month, weekday, hour = map(tick_labels, display.axes_[0])
    assert month == [*map(str, range(1, 13)), "1"]
    assert weekday == ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun", "Mon"]
    assert hour == ["0:00", "6:00", "12:00", "18:00", "24:00"]
    for line, period in zip(display.lines_[0], (12, 7, 24), strict=True):
        assert_allclose(np.diff(line.get_xydata()[[0, -1]], axis=0), [[period, 0]])
    centres, heights = count_bars(display.count_bars_[0, 1])
    assert_allclose(centres[heights > 0], np.arange(7), atol=1e-12)
    assert_allclose(heights[:7], heights[0])


def test_a_pair_shows_each_weekday_once():
    pair = ("when: hour", "when: weekday")
    display = show(model, X, [pair], views=VIEWS, add_main_effects=True)
    days = [text.get_text() for text in display.axes_[0, 0].get_yticklabels()]
    assert days == ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
    assert display.axes_[0, 0].get_ylim() == (-0.5, 6.5)
    assert legend_labels(display.plot(pair_kind="lines")) == days


def test_a_regions_curve_is_pale_on_the_part_of_a_cycle_that_it_lacks():
    hour = np.arange(960) % 24
    is_open = (hour >= 6) & (hour <= 18) & (rng.random(960) < 0.5)
    table = pd.DataFrame({"hour": hour, "open": is_open})
    regions = find_regions(
        lambda X: X["open"] * np.sin(X["hour"]),
        table,
        "hour",
        views=[Cyclic("hour", 24)],
    )
    (pale,) = filter(None, ALEDisplay(regions).plot().masks_.flat)
    assert {2, 22} <= set(pale.get_xdata())
    assert not set(range(7, 18)) & set(pale.get_xdata())
