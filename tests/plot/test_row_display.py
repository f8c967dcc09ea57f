"""The waterfall of one row."""

import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression

from sklearn_ale import DateParts, Related, RowDisplay, explain_rows

from ..helpers import interacting, mixed_frame, two_outputs
from .checks import assert_nothing_overlaps, legend_labels, texts

X = mixed_frame()


@pytest.fixture(scope="module")
def parts():
    return explain_rows(interacting, X, [3, 9])


def names(ax):
    return [label.get_text().replace("\n", " ") for label in ax.get_yticklabels()]


def spans(bars):
    return np.array([(bar.get_x(), bar.get_x() + bar.get_width()) for bar in bars]).T


def test_the_bars_lead_from_the_base_to_the_prediction(parts):
    display = RowDisplay(parts).plot(row=1)
    order = np.argsort(-np.abs(parts.values[0, 1]))
    starts, ends = spans(display.bars_[0, 0])
    assert_allclose([*starts, parts.predictions[0, 1]], [parts.base[0], *ends])
    assert_allclose(ends - starts, parts.values[0, 1, order], atol=1e-12)
    errors = np.array(display.error_bars_[0, 0].get_segments())[..., 0]
    assert_allclose(errors[:, 1] - ends, 1.96 * parts.std_error[0, 1, order], atol=1e-4)
    shown = names(display.axes_[0, 0])
    assert [name.split(" = ")[0] for name in shown[1:-1]] == list(X.columns[order])
    assert f"colour = {X['colour'][9]}" in shown
    assert display.caption_.get_text().startswith("Row 9 of X: the prediction is")
    assert "sampling error (95%)" in legend_labels(display)
    assert_nothing_overlaps(display)


def test_small_parts_are_pooled(parts):
    display = RowDisplay(parts).plot(max_bars=3, confidence_level=None, legend=False)
    assert names(display.axes_[0, 0])[3] == "4 other features"
    assert_allclose(spans(display.bars_[0, 0])[1, -1], parts.predictions[0, 0])
    assert display.error_bars_[0, 0] is display.legend_ is None


@pytest.mark.parametrize("link", [None, "log"])
def test_the_first_of_two_classes(link):
    rows = X[["a", "b"]]
    model = LogisticRegression().fit(
        rows, np.where(X["a"] > np.roll(X["b"], 1), "yes", "no")
    )
    display = RowDisplay.from_estimator(model, rows, [5], target="no", link=link)
    expected = model.predict_proba(rows)[:, 0]
    expected = np.log(expected) if link else expected
    starts, ends = spans(display.bars_[0, 0])
    assert_allclose([starts[0], ends[-1]], [expected.mean(), expected[5]])
    assert display.axes_[0, 0].get_xlabel().endswith("robability of no")


def test_a_panel_for_each_output():
    display = RowDisplay.from_estimator(two_outputs, X, 0, n_permutations=8)
    ends = [spans(bars)[1, -1] for bars in display.bars_[0]]
    assert_allclose(ends, two_outputs(X)[0])
    assert_nothing_overlaps(display)
    assert display.plot(target=1).axes_.shape == (1, 1)


def test_rows_side_by_side_but_never_overlaid(parts):
    _, axes = plt.subplots(1, 2, figsize=(11, 4), layout="constrained")
    axes[0].set_xlabel("mine")
    RowDisplay(parts).plot(0, ax=axes[0], name="Ann", bar_kw={"facecolor": "k"})
    display = RowDisplay(parts).plot(1, ax=axes[1], name="Bo", labels={"a": "Age"})
    assert axes[0].get_xlabel() == "mine"
    assert axes[0].patches[0].get_facecolor() == (0, 0, 0, 1)
    assert any(name.startswith("Age = ") for name in names(axes[1]))
    assert {"Ann:", "Bo:"} <= {text.split()[0] for text in texts(display)}
    with pytest.raises(ValueError, match="cannot be overlaid"):
        RowDisplay(parts).plot(1, ax=axes[0])


def test_values_are_written_as_they_are_read():
    rng = np.random.default_rng(0)
    hours = pd.to_timedelta(rng.integers(24 * 90, size=300), unit="h")
    planned = np.linspace(0, 100, 300)
    table = pd.DataFrame(
        {
            "when": pd.Timestamp("2021-01-04", tz="Asia/Tokyo") + hours,
            "planned": planned,
            "actual": planned + 5 * (np.arange(300) % 7 == 0),
            "$cost$": rng.normal(size=300),
        }
    )
    when = pd.Timestamp("2021-02-03 14:30", tz="Asia/Tokyo")
    row = {"when": when, "planned": 50.0, "actual": 20.0, "$cost$": None}
    views = [DateParts("when"), Related("planned", ["actual"])]
    display = RowDisplay.from_estimator(lambda X: X["planned"], table, row, views=views)
    shown = set(names(display.axes_[0, 0]))
    assert shown > {
        "when: week = 2021-02-01",
        "when: weekday = Wednesday",
        "when: hour = 14:30",
        "planned = 50, with actual",
        "$cost$ = missing *",
    }
    assert any(name.startswith("actual = usual − 30") for name in shown)
    assert any("* This value is unlike any" in text for text in texts(display))


@pytest.mark.parametrize("style", ["grayscale", "dark_background"])
def test_long_names_in_other_styles(style):
    table = pd.DataFrame(np.eye(12), columns=[f"{'name ' * 25}{i}" for i in range(12)])
    with plt.style.context(style):
        display = RowDisplay.from_estimator(
            lambda X: X @ np.arange(12), table, 4, views=None
        )
        assert len(set(names(display.axes_[0, 0]))) == 12
        assert_nothing_overlaps(display)


def test_a_drawn_display_pickles(parts):
    copy = pickle.loads(pickle.dumps(RowDisplay(parts).plot()))
    assert len(copy.plot(1).bars_[0, 0]) == 6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"row": 2}, "row=2 is out of range: 2 row"),
        ({"row": "a"}, "row must be an integer"),
        ({"max_bars": 0}, "max_bars must be"),
        ({"confidence_level": 95}, "confidence_level must"),
        ({"target": 3}, "Unknown target"),
    ],
)
def test_bad_options_leave_no_figure(parts, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        RowDisplay(parts).plot(**options)
    assert not plt.get_fignums()


def test_only_explanations_are_drawn():
    with pytest.raises(TypeError, match="use from_estimator"):
        RowDisplay(interacting).plot()
