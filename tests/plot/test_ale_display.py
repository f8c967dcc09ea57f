import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.dates import date2num
from numpy.testing import assert_allclose
from scipy.stats import norm
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import cross_validate

from sklearn_ale import ALEDisplay
from sklearn_ale import accumulated_local_effects as ale

from ..helpers import (
    additive,
    assert_same,
    encoded,
    interacting,
    mixed_frame,
    two_outputs,
)
from .checks import across, assert_nothing_overlaps, legend_labels, texts

X = mixed_frame(300, missing=0.1)
Y = interacting(X)
PAIRS = [
    ("a", "b"),
    ("colour", "a"),
    ("a", "size"),
    ("colour", "size"),
    ("flag", "count"),
    ("b", "count"),
]


def by_level(ax, line):
    labels = [text.get_text() for text in ax.get_xticklabels()]
    return {labels[int(x)]: y for x, y in line.get_xydata()}


def values_by_level(effect):
    return dict(zip(effect.grid_values[0], effect.values[0], strict=True))


@pytest.mark.slow
def test_the_constructor_stores_and_plot_draws():
    effects = ale(interacting, X, ["a", "colour", "size", "b"])
    display = ALEDisplay(effects)
    assert display.effects is effects
    assert not plt.get_fignums()
    assert display.plot(line_kw={"c": "red"}) is display
    assert display.axes_.shape == display.lines_.shape == (2, 3)
    assert display.axes_[1, 1] is None
    curve, nominal, ordered = display.lines_[0]
    assert_allclose(
        curve.get_xydata().T, [effects["a"].grid_values[0], effects["a"].values[0]]
    )
    assert (curve.get_color(), nominal.get_linestyle(), ordered.get_linestyle()) == (
        "red",
        "None",
        "-",
    )
    assert by_level(display.axes_[0, 1], nominal) == values_by_level(effects["colour"])
    marks = [segment[0, 0] for segment in display.deciles_vlines_[0, 0].get_segments()]
    assert_allclose(
        marks, np.quantile(X["a"], np.arange(1, 10) / 10, method="inverted_cdf")
    )
    assert len({ax.get_ylim() for ax in display.axes_.flat if ax}) == 1
    assert (
        len({ax.get_ylim() for ax in display.plot(share_y=False).axes_.flat if ax}) == 4
    )
    assert (
        f"{effects.r2:.0%} of the variance of the prediction"
        in display.caption_.get_text()
    )


@pytest.mark.parametrize("terms", [["a"], ["colour"], [PAIRS[0]], [*X, *PAIRS]])
@pytest.mark.slow
def test_nothing_overlaps(terms):
    assert_nothing_overlaps(ALEDisplay.from_estimator(interacting, X, terms))


@pytest.mark.slow
def test_many_long_levels_and_long_numbers_stay_readable():
    rng = np.random.default_rng(0)
    names = [f"{i} is a rather long name for a level" for i in range(40)]
    frame = pd.DataFrame(
        {"place": rng.choice(names, 900), "x": -93.6 - rng.random(900) / 10}
    )
    display = ALEDisplay.from_estimator(
        lambda X: X["x"] + 1e-3 * X["place"].str.len(), frame
    )
    assert_nothing_overlaps(display)
    assert (
        len({text.get_text() for text in display.axes_[0, 1].get_xticklabels()}) == 40
    )


def test_bands():
    display = ALEDisplay.from_estimator(
        interacting, X, ["a", "size"], confidence_level=0.8
    )
    a, size = display.effects.values()
    top = display.bands_[0, 0].get_paths()[0].vertices[:, 1].max()
    assert_allclose(top, (a.values + norm.ppf(0.9) * a.std_error).max())
    lengths = [np.ptp(segment[:, 1]) for segment in display.bands_[0, 1].get_segments()]
    assert_allclose(lengths, 2 * norm.ppf(0.9) * size.std_error[0])
    assert legend_labels(display) == ["80% band (over rows; the model is not refitted)"]
    assert display.plot(confidence_level=None).bands_.tolist() == [[None, None]]
    assert display.legend_ is None


def test_missing_values_are_drawn_beside_the_curve_or_else_counted():
    display = ALEDisplay.from_estimator(interacting, X, ["b", ("a", "b")])
    mark, ax = display.missing_marks_[0, 0], display.axes_[0, 0]
    ((x, y),) = mark.get_xydata()
    assert mark.get_transform().transform((x, y))[0] == pytest.approx(
        ax.bbox.x0 + x * ax.bbox.width
    )
    assert across(ax, [X["b"].max()])[0] < x < 1
    assert (
        ax.get_ylim()[0]
        < y
        == display.effects["b"].missing_effect[0]
        < ax.get_ylim()[1]
    )
    assert "missing" in texts(display)
    assert not display.axes_[0, 1].get_title()
    ax = ALEDisplay.from_estimator(interacting, X, [("a", "b")], window=None).axes_[
        0, 0
    ]
    assert ax.get_title().startswith(f"{X['b'].isna().sum()} rows")


@pytest.mark.parametrize("is_rounded", [False, True])
def test_a_pairs_strips_show_an_interaction_with_missingness(is_rounded):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.uniform(-1, 1, (600, 2)), columns=["a", "b"])
    table = table.mask(rng.random((600, 2)) < 0.3)
    table["b"] = table["b"].round() if is_rounded else table["b"]
    display = ALEDisplay.from_estimator(
        lambda X: 3 * X["a"].isna() * X["b"].fillna(0), table, [("a", "b")]
    )
    ax, pair = display.axes_[0, 0], display.effects["a", "b"]
    display.figure_.canvas.draw()
    pixels = np.asarray(display.figure_.canvas.buffer_rgba())[::-1] / 255
    right = ax.get_xlim()[1] - 0.02
    assert right > table["a"].max() + 0.1
    for b in (-0.9, 0.9):
        at = round(b) if is_rounded else b
        value = np.interp(at, pair.grid_values[1], pair.first_missing[0])
        column, row = ax.transData.transform((right, b)).astype(int)
        expected = display.contours_[0, 0].to_rgba(value)
        assert abs(value) > 1.5
        assert_allclose(pixels[row, column], expected, atol=0.12)
    assert texts(display).count("missing") == 2


def test_a_surface_has_the_first_feature_on_x_a_centred_scale_and_a_mask():
    frame = X.assign(b=10 * X["a"] + X["count"] + 50)
    display = ALEDisplay.from_estimator(interacting, frame, [("a", "b"), ("size", "a")])
    ax, (smooth, banded) = display.axes_[0, 0], display.contours_[0]
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("a", "b")
    assert_allclose(ax.get_xlim(), [frame["a"].min(), frame["a"].max()])
    assert smooth.norm.vmin == -smooth.norm.vmax
    assert display.colorbars_[0, 0].ax.get_ylabel() == "Interaction: prediction"
    empty = display.effects["a", "b"].counts == 0
    assert empty.any()
    corners = [path.vertices[0] for path in display.masks_[0, 0].get_paths()]
    a, b = display.effects["a", "b"].grid_values
    assert_allclose(corners, [(a[i], b[j]) for i, j in np.argwhere(empty)])
    values = display.effects["size", "a"].values[0]
    assert_allclose(banded.get_array()[0], values[:, 0] * 7 / 8 + values[:, 1] / 8)


def test_rounding_does_not_show_as_an_interaction():
    display = ALEDisplay.from_estimator(additive, X, [("a", "b")])
    assert (
        display.contours_[0, 0].norm.vmax
        > 100 * np.abs(display.effects["a", "b"].values).max()
    )


def test_add_main_effects_draws_the_joint_effect():
    term = ("size", "flag")
    display = ALEDisplay.from_estimator(additive, X, [term], add_main_effects=True)
    assert (display.axes_.size, list(display.effects)) == (1, [term, "size", "flag"])
    joint = display.contours_[0, 0].get_array()
    assert_allclose(joint - joint[0, 0], [[0, 1.2, 3], [-1, 0.2, 2]], atol=1e-12)
    with pytest.raises(ValueError, match="main effect of 'size'"):
        ALEDisplay(ale(additive, X, [term])).plot(add_main_effects=True)


def test_a_line_for_each_class_and_a_target():
    labels = np.array(["_low", "$mid$", "high"])[np.digitize(Y, [1, 5])]
    model = encoded(LogisticRegression(), X).fit(X, labels)
    display = ALEDisplay.from_estimator(model, X, ["a", ("a", "b")], n_cols=4)
    assert (display.axes_.shape, display.lines_.shape) == ((1, 4), (1, 4, 3))
    assert legend_labels(display)[:3] == ["$mid$", "_low", "high"]
    display.plot(target="_low", units="effect")
    assert_allclose(display.lines_[0, 0].get_ydata(), display.effects["a"].values[1])
    assert display.axes_[0, 0].get_ylabel() == "ALE: class score of _low"
    second = ALEDisplay.from_estimator(two_outputs, X, "a", target=1)
    assert_allclose(
        second.lines_[0, 0].get_ydata(), ale(two_outputs, X, "a")["a"].values[1]
    )


@pytest.mark.parametrize("link", [None, "logit", "log"])
def test_the_first_class_of_two_gets_its_own_effect(link):
    model = encoded(LogisticRegression(), X).fit(X, np.where(Y > 3, "yes", "no"))
    options = {"target": "no", "link": link, "units": "effect"}
    display = ALEDisplay.from_estimator(model, X, "a", **options)
    expected = ale(lambda X: model.predict_proba(X)[:, 0], X, "a", link=link)["a"]
    assert_allclose(display.lines_[0, 0].get_ydata(), expected.values[0], atol=1e-9)
    if link == "log":
        with pytest.raises(ValueError, match="again, with target='yes'"):
            display.plot(target="yes")


def test_dates_and_durations_get_ticks_of_their_kind():
    when = pd.date_range("2021-01-01", periods=300, tz="Asia/Tokyo")
    frame = pd.DataFrame({"when": when, "wait": pd.to_timedelta(np.arange(300), "min")})
    display = ALEDisplay.from_estimator(
        lambda X: X["when"].dt.month, frame, [0, 1, (0, 1)], views=None
    )
    assert_allclose(display.lines_[0, 0].get_xdata()[0], date2num(when[0]))
    assert {"when (Asia/Tokyo)", "wait (hours)", "Jul"} <= set(texts(display))
    assert_allclose(display.lines_[0, 1].get_xdata()[-1], 299 / 60)


@pytest.mark.parametrize("kind", ["effect", "importance"])
def test_names_are_shown_as_text(kind):
    name, level = "$\\bad{$ <b>\n_x", "$\\worse{$"
    frame = pd.DataFrame({name: [level, "_a"] * 5, "x": range(10)})
    display = ALEDisplay.from_estimator(
        lambda X: X["x"], frame, [0, (0, 1)], name=level, kind=kind
    )
    assert {name if kind == "effect" else name.replace("\n", " "), level} <= set(
        texts(display)
    )


@pytest.mark.filterwarnings("ignore:.*(is constant|No row has)")
@pytest.mark.parametrize("value", [7, "x", np.nan])
@pytest.mark.slow
def test_columns_with_nothing_in_them_still_get_a_panel(value):
    terms = ["dull", ("dull", "a"), ("colour", "dull")]
    display = ALEDisplay.from_estimator(
        interacting, X.assign(dull=value), terms, add_main_effects=True
    )
    assert texts(display).count("dull") == 3


def test_given_axes():
    effects = ale(interacting, X, ["a", "b"])
    _, (left, right) = plt.subplots(2)
    display = ALEDisplay(effects).plot(ax=left)
    assert (display.bounding_ax_, display.axes_.shape) == (left, (1, 2))
    assert display.axes_[0, 0].get_position().y0 >= right.get_position().y1
    _, axes = plt.subplots(2)
    assert ALEDisplay(effects).plot(ax=axes).axes_.tolist() == list(axes)
    with pytest.raises(ValueError, match="to have 2 Axes"):
        ALEDisplay(effects).plot(ax=axes[:1])
    over = ALEDisplay(effects).plot(ax=axes[::-1])  # each term finds its own Axes
    assert_allclose(over.lines_[0].get_ydata(), effects["b"].values[0])
    with pytest.raises(ValueError, match="holds another term"):
        ALEDisplay(effects).plot(features=["a"], ax=axes[1])
    assert (ALEDisplay(effects).plot(ax=left).axes_ == display.axes_).all()
    axes[0].clear()
    axes[1].clear()
    assert ALEDisplay(effects).plot(ax=axes[::-1]).axes_[0].get_xlabel() == "a"


@pytest.mark.parametrize("through_ax", [False, True])
def test_overlays_line_up_levels_and_share_one_legend(through_ax):
    orders = (["red", "blue", "green"], ["green", "amber", "red", "blue"])
    first, second = (
        ale(f, rows, ["colour", "a"], custom_values={"colour": order})
        for f, rows, order in zip(
            (additive, interacting), (X[X["colour"] != "amber"], X), orders, strict=True
        )
    )
    if through_ax:
        earlier = ALEDisplay(first).plot(name="one")
        display = ALEDisplay(second).plot(name="two", ax=earlier.axes_)
        lines = [earlier.lines_[0, 0], display.lines_[0, 0]]
    else:
        display = ALEDisplay({"one": first, "two": second}).plot()
        lines = display.lines_[0, 0]
    for line, effects in zip(lines, (first, second), strict=True):
        assert by_level(display.axes_[0, 0], line) == values_by_level(effects["colour"])
    assert lines[0].get_color() != lines[1].get_color()
    assert legend_labels(display)[:2] == ["one", "two"]
    assert "(one)" in display.caption_.get_text()
    assert_nothing_overlaps(display)


def test_overlaying_pairs():
    effects = ale(interacting, X, [("a", "b"), ("a", "size")])
    assert ALEDisplay({"one": effects, "two": effects}).plot(n_cols=4).axes_.shape == (
        1,
        4,
    )
    display = ALEDisplay(effects).plot()
    with pytest.raises(ValueError, match="side by side"):
        ALEDisplay(effects).plot(ax=display.axes_)
    over = ALEDisplay.from_estimator(
        interacting, X, [("a", "b")], ax=display.axes_[0, 0]
    )
    assert not over.contours_[0, 0].filled


def test_groups_have_their_own_grids_and_one_level_order():
    frame = X.set_axis(np.arange(300)[::-1])
    display = ALEDisplay.from_estimator(interacting, frame, by="flag")
    order = ale(interacting, X, "colour")["colour"].grid_values[0]
    assert list(display.effects) == [False, True]
    for value, effects in display.effects.items():
        rows = X[X["flag"] == value]
        assert_same(
            ale(interacting, rows, list(X)[:-1], custom_values={"colour": order}),
            effects,
            skip=("window",),
        )
    by_array = ALEDisplay.from_estimator(interacting, frame, "a", by=X["colour"])
    assert legend_labels(by_array)[:5] == [
        f"{level} ({n} rows)"
        for level, n in [
            *X["colour"].value_counts().sort_index().items(),
            ("missing value", X["colour"].isna().sum()),
        ]
    ]
    assert by_array.legend_.get_title().get_text() == "colour"
    assert by_array.effects["red"]["a"].n_samples == (X["colour"] == "red").sum()


def test_comparisons():
    display = ALEDisplay.from_estimator(
        interacting, X, "a", compare=("pd", "marginal", "observed"), y=-Y
    )
    drawn = [line.get_ydata() for line in display.comparison_lines_[0, 0]]
    pd_curve, marginal, observed = display.effects["a"].comparisons.values()
    assert_allclose(drawn[:2], [pd_curve[0], marginal[0]])
    assert_allclose(marginal, -observed)
    assert_allclose(drawn[2], observed[0] - 2 * Y.mean())  # with the gap
    assert legend_labels(display)[:4] == [
        "ALE",
        "partial dependence",
        "mean prediction (M plot)",
        "observed mean",
    ]


def test_importance_as_bars_and_as_an_order():
    display = ALEDisplay.from_estimator(interacting, X, kind="importance")
    summary = display.effects.summary()
    assert_allclose(
        [bar.get_width() for bar in display.bars_[0, 0]], summary["importance"]
    )
    assert [t.get_text() for t in display.axes_[0, 0].get_yticklabels()] == list(
        summary["term"]
    )
    assert_nothing_overlaps(display)
    assert [
        ax.get_xlabel() for ax in display.plot(order="importance").axes_.flat
    ] == list(summary["term"])


@pytest.mark.slow
def test_from_cv_results():
    model = encoded(RandomForestRegressor(5, random_state=0), X)
    cv = cross_validate(model, X, Y, cv=3, return_estimator=True, return_indices=True)
    display = ALEDisplay.from_cv_results(
        cv, X, features=["a", "colour", ("a", "colour"), ("a", "b")]
    )
    folds = list(display.effects.values())
    for fold, fitted, rows in zip(
        folds, cv["estimator"], cv["indices"]["test"], strict=True
    ):
        assert_allclose(fold["a"].values, ale(fitted, X.iloc[rows], "a")["a"].values)
    *lines, mean = display.lines_[0, 0]
    x, y = mean.get_data()
    common = np.all(
        [(f.get_xdata()[0] <= x) & (x <= f.get_xdata()[-1]) for f in lines], axis=0
    )
    assert_allclose(
        y[common], np.mean([np.interp(x[common], *f.get_data()) for f in lines], axis=0)
    )
    assert_allclose(
        display.lines_[0, 1, -1].get_ydata(),
        np.mean([f["colour"].values[0] for f in folds], axis=0),
    )
    assert legend_labels(display)[:2] == ["mean of the folds", "each fold"]
    assert_nothing_overlaps(display)
    ax = display.plot(kind="importance").axes_[0, 0]
    dots = {round(x, 9) for line in ax.lines for x in line.get_xdata()}
    assert {round(fold["a"].importance[0], 9) for fold in folds} <= dots
    with pytest.raises(ValueError, match="return_indices=True"):
        ALEDisplay.from_cv_results({"estimator": cv["estimator"]}, X)
    with pytest.raises(ValueError, match="X has 100 rows"):
        ALEDisplay.from_cv_results(cv, X[:100])


def test_the_mean_of_linear_folds_is_linear_even_where_few_reach():
    table = X[["a"]].sort_values("a")
    cv = cross_validate(
        Ridge(alpha=0),
        table,
        2 * table["a"],
        return_estimator=True,
        return_indices=True,
    )
    x, y = ALEDisplay.from_cv_results(cv, table).lines_[0, 0, -1].get_data()
    slopes = np.diff(y) / np.diff(x)
    assert_allclose(np.sort(slopes)[4:], 2)  # no fold has rows in the four gaps


def test_groups_show_the_deciles_of_all_rows_and_warn_by_name():
    display = ALEDisplay.from_estimator(interacting, X, "a", by=X["a"] > 0)
    marks = [segment[0, 0] for segment in display.deciles_vlines_[0, 0].get_segments()]
    assert_allclose(marks, ale(interacting, X, "a")["a"].deciles[0])
    with pytest.warns(UserWarning, match=r"In the group \w+: 'flag' is constant"):
        ALEDisplay.from_estimator(interacting, X, "flag", by="flag")


def test_axes_that_share_an_axis_keep_true_labels_and_limits():
    first, second = ale(interacting, X), ale(lambda X: X["count"] + 0.1 * X["a"], X)
    _, axes = plt.subplots(1, 2, sharey=True)
    for effects, ax in zip((first, second), axes, strict=True):
        ALEDisplay(effects).plot(kind="importance", ax=ax)
    names = [text.get_text() for text in axes[0].get_yticklabels()]
    assert_allclose(
        [bar.get_width() for bar in axes[0].patches],
        [first[n].importance[0] for n in names],
    )

    _, axes = plt.subplots(2, sharex=True, sharey=True)
    big = ALEDisplay.from_estimator(interacting, X, "colour", ax=axes[0])
    order = {"colour": ["red", "amber", "green", "blue"]}
    ALEDisplay.from_estimator(
        lambda X: X["a"], X, "colour", custom_values=order, ax=axes[1]
    )
    assert by_level(axes[1], big.lines_[0, 0]) == values_by_level(first["colour"])
    assert axes[0].get_ylim()[1] > first["colour"].values.max()
    with pytest.raises(ValueError, match="without sharex"):
        ALEDisplay.from_estimator(
            interacting, X, ["size", "colour"], ax=plt.subplots(2, sharex=True)[1]
        )


def test_every_overlaid_series_is_in_the_legend():
    model = encoded(LogisticRegression(), X).fit(X, np.where(Y > 3, "yes", "no"))

    def labels(term, first, second):
        options = {"features": [term], "confidence_level": None}
        axes = ALEDisplay.from_estimator(model, X, **options, **first).axes_
        return legend_labels(
            ALEDisplay.from_estimator(model, X, ax=axes, **options, **second)
        )

    assert labels("a", {"line_kw": {"label": "one"}}, {"name": "two"}) == ["one", "two"]
    assert labels("a", {}, {"target": "no"}) == ["probability of no"]  # unlike the axis
    assert len(labels("a", {"by": "flag"}, {"by": "flag"})) == 4
    assert labels(("a", "count"), {"name": "one"}, {"name": "two"})[0] == "two"


def test_the_mask_can_be_hidden():
    display = ALEDisplay.from_estimator(
        interacting, X, [("a", "b")], n_bins=30, mask_empty=False
    )
    assert (display.effects["a", "b"].counts == 0).any()
    assert display.masks_[0, 0] is None


def test_a_colour_bar_that_ends_in_arrows_has_no_ticks_beyond_its_ends():
    X = np.random.default_rng(0).random((400, 2))
    X[0] = 1000
    display = ALEDisplay.from_estimator(
        lambda X: np.sin(4 * X[:, 0]) * X[:, 1].clip(0, 1),
        X,
        [(0, 1)],
        percentiles=(0.01, 0.99),
    )
    colorbar = display.colorbars_[0, 0]
    assert colorbar.extend == "both"
    assert len(colorbar.get_ticks()) >= 3
    assert np.abs(colorbar.get_ticks()).max() <= colorbar.ax.get_ylim()[1]
