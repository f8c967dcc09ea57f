"""The waterfall of one row, and the dots of many."""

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
    return explain_rows(interacting, X, [3, 9], method="sample")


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


def dots(display, panel=0):
    """Return the collections of a panel's dots."""
    shape = display.axes_.size, -1
    return [c for c in display.scatters_.reshape(shape)[panel] if c is not None]


def places(display, panel=0):
    return np.concatenate([c.get_offsets().data for c in dots(display, panel)]).T


@pytest.fixture(scope="module")
def table():
    rng, n = np.random.default_rng(0), 120
    return pd.DataFrame(
        {
            "a": rng.normal(size=n),
            "gaps": np.where(rng.random(n) < 0.2, np.nan, rng.random(n)),
            "town": rng.choice(["north", "east", "south"], n),
            "z": rng.normal(size=n),
            "day": pd.date_range("2020-01-01", periods=n),
        }
    )


def priced(X):
    town = X["town"].map({"north": 2.0, "east": 0.0, "south": -2.0}).astype(float)
    return 5 * X["a"] + X["a"] * X["z"] + town + X["gaps"].fillna(-1)


@pytest.fixture(scope="module")
def many(table):
    return explain_rows(priced, table, slice(None), views=None)


def test_a_summary_has_every_part_on_its_feature_s_line(table, many):
    display = RowDisplay(many).plot_summary()
    ax, (x, y) = display.axes_[0, 0], places(display)
    sizes = np.abs(many.values[0]).mean(axis=0)
    for line, feature in enumerate(np.argsort(-sizes)):
        name = f"{table.columns[feature]}  ({sizes[feature]:.2f})"
        assert names(ax)[line] == name
        expected = np.sort(many.values[0, :, feature])
        assert_allclose(np.sort(x[np.round(y) == line]), expected)
    first = dots(display)[0]
    rows = [many.values[0, :, 0].tolist().index(p) for p in first.get_offsets()[:, 0]]
    assert_allclose(first.get_array(), (table["a"].rank()[rows] - 1) / (len(table) - 1))
    assert {t.get_text(): t.xy[0] for t in ax.texts} == {"south": 0, "north": 1}
    assert legend_labels(display) == ["value missing"]
    assert "left out" not in display.caption_.get_text()
    assert_nothing_overlaps(display)


def test_a_summary_pools_the_weakest_features(many):
    display = RowDisplay(many).plot_summary(max_features=2)
    assert names(display.axes_[0, 0])[1].startswith("4 other features")
    x, y = places(display)
    assert_allclose(np.sort(x[y > 0.5]), np.sort(many.values[0, :, 1:].sum(axis=1)))


def test_a_crowded_swarm_keeps_its_outliers_and_says_that_it_is_thinned():
    rows = np.r_[np.zeros(2000), 5.0, 9.0][:, None]
    display = RowDisplay.from_estimator(lambda X: X[:, 0], rows, slice(None))
    x, _ = places(display)
    assert len(x) < 200
    assert_allclose(np.sort(x)[-2:], np.array([5, 9]) - rows.mean())
    assert "left out" in display.caption_.get_text().replace("\n", " ")


def test_the_dots_of_a_model_that_adds_up_lie_on_the_curve(table):
    rows = table[["a", "z"]]
    parts = explain_rows(lambda X: 3 * X["a"] + X["z"], rows, slice(None))
    display = RowDisplay(parts).plot_dependence("a")
    for x, y in (places(display), display.lines_[0, 0].get_data()):
        assert_allclose(y, 3 * (x - rows["a"].mean()), atol=1e-8)
    assert_allclose(np.sort(places(display)[0]), np.sort(rows["a"]))


def test_levels_rise_by_their_parts(table):
    exact = explain_rows(priced, table, None, views=None, method="brute")
    display = RowDisplay(exact).plot_dependence("town")
    labels = [label.get_text() for label in display.axes_[0, 0].get_xticklabels()]
    assert labels == ["south", "east", "north"]
    x, y = places(display)
    assert np.ptp(y - 2 * np.round(x)) < 1e-8


@pytest.mark.parametrize("color_by", [None, "a"])
def test_missing_values_are_drawn_in_the_strip(table, many, color_by):
    display = RowDisplay(many).plot_dependence("gaps", color_by=color_by)
    ax, (known, missing) = display.axes_[0, 0], dots(display)
    assert len(known.get_offsets()) == table["gaps"].count()
    pixels = missing.get_offset_transform().transform(missing.get_offsets())
    shares = ax.transAxes.inverted().transform(pixels)[:, 0]
    assert len(shares) == table["gaps"].isna().sum()
    assert 0.87 < shares.min() < shares.max() - 0.03 < 0.97


def test_the_colour_is_that_of_the_feature_that_interacts(many):
    display = RowDisplay(many).plot_dependence("a", color_by="auto")
    assert display.colorbars_[0, 0].ax.get_ylabel() == "z"
    ticks = display.plot_dependence("a", color_by="day").colorbars_[0, 0].ax
    assert all(t.get_text().startswith("2020") for t in ticks.get_yticklabels())
    assert "town = east" in legend_labels(display.plot_dependence(0, color_by="town"))


@pytest.mark.parametrize("style", ["default", "grayscale", "dark_background"])
@pytest.mark.parametrize("rows", [[4], slice(None)])
def test_every_kind_of_column_is_drawn(style, rows):
    parts = explain_rows(two_outputs, X, rows, n_permutations=8)
    with plt.style.context(style):
        display = RowDisplay(parts).plot_summary()
        assert display.axes_.shape == (1, 2)
        for name, other in zip(X, np.roll(X.columns, 1), strict=True):
            display.plot_dependence(name, color_by=other, target=1)
            expected = parts.values[1, :, parts.term_names.index(name)]
            assert_allclose(np.sort(places(display)[1]), np.sort(expected))
            plt.close("all")


def test_a_waterfall_on_log_odds_names_two_probabilities():
    rows = X[["a", "b"]]
    model = LogisticRegression().fit(rows, X["a"] > np.roll(X["b"], 1))
    row = int(np.abs(model.predict_proba(rows)[:, 1] - 0.7).argmin())
    parts = explain_rows(model, rows, [row])
    base = 1 / (1 + np.exp(-model.decision_function(rows).mean()))
    own = model.predict_proba(rows)[row, 1]
    for target, ends in {True: (base, own), False: (1 - base, 1 - own)}.items():
        shown = names(RowDisplay(parts).plot(target=target).axes_[0, 0])
        assert shown[0] == f"average log-odds (probability {ends[0]:.0%})"
        assert shown[-1] == f"this row (probability {ends[1]:.0%})"


def test_several_rows_get_a_summary_unless_one_is_named():
    display = RowDisplay.from_estimator(interacting, X, [3, 9])
    assert display.bars_[0, 0] is None
    assert places(display).shape == (2, 12)
    assert (
        len(RowDisplay.from_estimator(interacting, X, [3, 9], row=1).bars_[0, 0]) == 6
    )


def test_an_unknown_feature_is_refused(many):
    with pytest.raises(ValueError, match=r"feature='twon' is none .*'town'"):
        RowDisplay(many).plot_dependence("twon")
    with pytest.raises(ValueError, match="color_by='b' is none"):
        RowDisplay(many).plot_dependence("a", color_by="b")
    assert not plt.get_fignums()


def test_a_group_has_a_line_and_a_bar_but_no_values(table):
    groups = {"both": ["a", "z"]}
    display = RowDisplay.from_estimator(priced, table, feature_groups=groups)
    assert len(display.explanations) == len(table)
    assert names(display.axes_[0, 0])[0].startswith("both  (")
    assert dots(display)[0].get_array() is None
    assert "both" in names(display.plot().axes_[0, 0])
    assert display.error_bars_[0, 0] is None  # the parts are exact
    with pytest.raises(ValueError, match="'both' has no values to draw"):
        display.plot_dependence("both")


def test_a_row_is_called_by_its_label(table):
    labelled = table.set_axis([f"loan {i}" for i in table.index])
    display = RowDisplay.from_estimator(priced, labelled, [7], method="sample")
    assert display.explanations.method == "sample"
    assert display.caption_.get_text().startswith("Row loan 7: ")


def test_a_summarys_legend_leaves_the_strongest_feature_in_sight():
    table = pd.DataFrame(
        np.random.default_rng(0).normal(size=(60, 3)), columns=[*"abc"]
    )
    table.loc[:9, "a"] = np.nan
    parts = explain_rows(lambda X: X.fillna(0) @ [9, 1, 0.1], table, None)
    _, (ax, _) = plt.subplots(1, 2)
    legend = RowDisplay(parts).plot_summary(ax=ax).legend_
    assert legend.get_window_extent().y1 < ax.bbox.y0 + ax.bbox.height / 3
