"""The options that make a figure fit to show."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from sklearn_ale import ALEDisplay, PDExplainabilityDisplay, effects_by_group
from sklearn_ale import accumulated_local_effects as ale

from .checks import across, count_bars, legend_labels, texts, tick_labels

rng = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "tail": rng.lognormal(0, 2, 600),
        "even": rng.uniform(0, 1, 600),
        "town": rng.choice(list("bcad"), 600, p=[0.7, 0.2, 0.09, 0.01]),
        "code": rng.choice([2, 3, 1, 4], 600),
        "size": pd.Categorical.from_codes(rng.integers(0, 3, 600), list("SML"), True),
    }
)
TOWNS = {"a": 2.0, "b": 0.0, "c": 3.0, "d": 1.0}
show = ALEDisplay.from_estimator


def model(X):
    levels = X["town"].map(TOWNS) + (X["code"] - 2.2) ** 2 - X["size"].cat.codes
    return np.log(X["tail"]) + X["even"] + levels.astype(float)


def test_a_long_tail_gets_a_quantile_scale_that_is_named_and_moves_no_data():
    display = show(model, X, ["tail", "even", ("even", "tail")])
    (tail, even, pair), grid = display.axes_[0], display.effects["tail"].grid_values[0]
    assert_allclose(display.lines_[0, 0].get_xdata(), grid)
    assert_allclose(np.diff(across(tail, grid)), 1 / 1.08 / (len(grid) - 1))
    assert tail.get_xlabel() == pair.get_ylabel() == "tail (quantile scale)"
    assert (even.get_xscale(), pair.get_xscale()) == ("linear", "linear")
    assert [float(s.replace(",", "")) for s in tick_labels(tail)] == [
        *tail.get_xticks()
    ]
    assert np.diff(across(tail, [grid[0], *tail.get_xticks(), grid[-1]])).max() < 0.4


@pytest.mark.parametrize("display", [ALEDisplay, PDExplainabilityDisplay])
def test_scales_labels_and_percentiles_by_column(display):
    kind = {} if display is ALEDisplay else {"kind": "dependence"}
    tail, even = display.from_estimator(
        model,
        X[:150],
        ["tail", 1],
        x_scale={"tail": "log", 1: "quantile"},
        labels={"tail": "Income ($)", 1: "Share"},
        percentiles=(0.1, 0.9),
        **kind,
    ).axes_[0]
    assert (tail.get_xscale(), tail.get_xlabel()) == ("log", "Income ($)")
    assert even.get_xlabel() == "Share (quantile scale)"
    assert X["tail"][:150].between(*tail.get_xlim()).mean() == pytest.approx(0.8, 0.02)


def test_a_log_scale_loses_no_zero():
    display = show(
        lambda X: X["tail"], X.assign(tail=X["tail"].round()), "tail", x_scale="log"
    )
    places = across(display.axes_[0, 0], [0, 10, 100])
    assert (np.diff([0, *places, 1]) > 0.02).all()


def test_percentiles_change_the_view_with_its_heights_and_no_value():
    display = show(lambda X: X["tail"], X, "tail", percentiles=(0, 0.9))
    ax, effect = display.axes_[0, 0], display.effects["tail"]
    assert_allclose(display.lines_[0, 0].get_ydata(), effect.values[0])
    top = X["tail"].quantile(0.9)
    assert ax.get_xlim()[1] == pytest.approx(top, rel=0.1)
    assert np.ptp(ax.get_ylim()) < 2 * max(top, -effect.values.min())


@pytest.mark.parametrize("options", [{}, {"n_bins": 4}, {"by": np.arange(400) % 2}])
def test_percentiles_end_at_the_rows_own_despite_an_outlier(options):
    table = X[:400].assign(even=np.append(X["even"][:399], 1000))
    ends = np.quantile(table["even"], (0.01, 0.99), method="inverted_cdf")
    curve, surface = show(
        lambda X: X["even"] + X["code"],
        table,
        ["even", ("code", "even")],
        percentiles=(0.01, 0.99),
        **options,
    ).axes_[0, :2]
    tolerance = 0.01 if "by" in options else 1e-12  # groups' percentiles are pooled
    assert_allclose([curve.get_xlim(), surface.get_ylim()], [ends] * 2, atol=tolerance)


def test_a_cut_curve_does_not_run_into_the_strip_for_missing_values():
    table = X.assign(even=X["even"].mask(X["code"] == 1))
    display = show(lambda X: X["even"].fillna(0), table, "even", percentiles=(0, 0.5))
    ax, line = display.axes_[0, 0], display.lines_[0, 0]
    (strip,) = (c for c in ax.collections if c.get_gid() == "missing x")
    assert strip.get_facecolor()[0, 3] == 1
    assert strip.zorder > line.zorder
    start = strip.get_transform().transform(strip.get_paths()[0].vertices).min(axis=0)
    end = ax.transData.inverted().transform(start)[0]
    assert end == pytest.approx(table["even"].median(), abs=0.01)


def test_bars_show_the_weight_of_the_rows():
    weights = np.where(X["code"] == 1, 3.0, 0.5)
    display = show(model, X, ["code", "even"], sample_weight=weights)
    centres, heights = count_bars(display.count_bars_[0, 0])
    expected = pd.Series(weights).groupby(X["code"]).sum()
    assert_allclose(centres, expected.index)
    assert_allclose(heights / heights.sum(), expected / expected.sum())
    centres, heights = count_bars(display.count_bars_[0, 1])
    lower = heights[centres < 0.5].sum() / heights.sum()
    assert lower == pytest.approx(
        np.average(X["even"] < 0.5, weights=weights), abs=0.02
    )
    assert "weight of rows" in display.caption_.get_text()
    assert display.plot(show_counts=False).count_bars_.tolist() == [[None, None]]


def test_bars_say_whose_rows_they_count_where_results_differ():
    old, new = ale(model, X[:100], "code"), ale(model, X, "code")
    caption = ALEDisplay({"old": old, "new": new}).plot().caption_.get_text()
    assert "number of rows of old" in caption


def test_a_rare_level_is_counted_and_hollow():
    display = show(model, X, "town")
    assert {str(n) for n in X["town"].value_counts()} <= set(texts(display))
    ax = display.axes_[0, 0]
    (hollow,) = (line for line in ax.lines if line is not display.lines_[0, 0])
    assert [tick_labels(ax)[int(x)] for x in hollow.get_xdata()] == ["d"]


@pytest.mark.parametrize(
    ("order", "expected"),
    [
        ("auto", ["bdac", "1234", "SML"]),
        ("effect", ["bdac", "2314", "LMS"]),
        ("value", ["abcd", "1234", "SML"]),
        ("computed", None),
    ],
)
def test_level_order(order, expected):
    names = ["town", "code", "size"]
    display = show(model, X, names, categorical_features=["code"], level_order=order)
    computed = ["".join(map(str, display.effects[n].grid_values[0])) for n in names]
    for ax, line, name, levels, wanted in zip(
        display.axes_[0],
        display.lines_[0],
        names,
        computed,
        expected or computed,
        strict=True,
    ):
        assert "".join(tick_labels(ax)) == wanted
        drawn = {wanted[int(x)]: y for x, y in line.get_xydata()}
        assert drawn == dict(zip(levels, display.effects[name].values[0], strict=True))


def test_levels_in_custom_values_keep_that_order():
    display = show(model, X, "town", custom_values={"town": list("dcba")})
    assert tick_labels(display.axes_[0, 0]) == list("dcba")


def test_ratios_against_a_visible_reference():
    display = show(
        lambda X: np.exp(model(X)),
        X,
        ["town", "even"],
        link="log",
        units="ratio",
        reference={"town": "d", "even": 0.3},
    )
    levels = display.effects["town"].grid_values[0]
    assert_allclose(
        display.lines_[0, 0].get_ydata(), np.exp([TOWNS[v] - 1 for v in levels])
    )
    x, y = display.lines_[0, 1].get_data()
    assert_allclose(y, np.exp(x - 0.3))
    assert [m.get_xydata().tolist() for m in display.reference_marks_[0]] == [
        [[1, 1]],
        [[0.3, 1]],
    ]
    assert legend_labels(display) == ["reference"]  # an exact curve has no band to name


def test_a_joint_effect_in_the_responses_units_is_the_model():
    def chance(X):
        return expit(0.3 * X["code"] - X["size"].cat.codes)

    display = show(
        chance,
        X,
        [("code", "size")],
        link="logit",
        units="response",
        add_main_effects=True,
        reference={"code": 2},
    )
    cells = display.contours_[0, 0].get_array()
    assert_allclose(cells, expit(0.3 * np.arange(1, 5) - np.arange(3)[:, None]))


@pytest.mark.parametrize(("units", "link"), [("effect", "log"), ("response", None)])
def test_a_model_that_predicts_half_looks_wrong(units, link):
    y = 1 + X["even"]
    options = {"compare": ("marginal", "observed"), "units": units, "link": link}
    display = show(lambda X: (1 + X["even"]) / 2, X, "even", y=y, **options)
    expected, actual = (line.get_ydata() for line in display.comparison_lines_[0, 0])
    assert_allclose(actual, expected + np.log(2) if link else 2 * expected)
    shade = display.gaps_[0, 0].get_paths()[0].vertices[:, 1]
    assert_allclose([shade.min(), shade.max()], [expected.min(), actual.max()])
    assert display.axes_[0, 0].get_ylim()[1] > actual.max()


def test_single_rows_are_drawn_behind_the_mean():
    display = show(lambda X: X["even"] * X["code"], X, "even", compare="ice")
    rows = np.array(display.ice_lines_[0, 0].get_segments())
    slopes = np.diff(rows[..., 1]) / np.diff(rows[..., 0])
    assert set(slopes.round(6).flat) == {1, 2, 3, 4}
    assert display.ice_lines_[0, 0].zorder < display.lines_[0, 0].zorder


def test_slices_of_a_product_have_its_slopes():
    table = pd.DataFrame(np.indices((6, 11)).reshape(2, -1).T / 10, columns=["u", "v"])
    product = lambda X: X["u"] * X["v"] + X["v"]  # noqa: E731
    options = {"pair_kind": "lines", "n_bins": 66}
    display = show(product, table, [("u", "v")], slices=[0.25, 0.8], **options)
    assert display.axes_.size == 1
    slopes = [np.polyfit(*line.get_data(), 1)[0] for line in display.lines_[0, 0]]
    assert_allclose(np.diff(slopes), 0.55)
    assert_allclose(slopes, [0.25, 0.8], atol=0.03)
    assert legend_labels(display) == ["0.25", "0.8"]
    assert display.plot(pair_kind="lines").lines_.shape == (1, 1, 5)
    with pytest.raises(ValueError, match=r"from 0\.0 to 1\.0"):
        display.plot(pair_kind="lines", slices={"v": [2]})
    with pytest.raises(ValueError, match="main effect of 'u'"):
        ALEDisplay(ale(product, table, [("u", "v")])).plot(pair_kind="lines")


def test_a_slice_is_pale_where_it_has_no_rows():
    table = X.assign(side=np.where(X["even"] > 0.5, "right", "left"))
    display = show(
        lambda X: X["even"], table, [("even", "side")], pair_kind="lines", views=None
    )
    sides = legend_labels(display, display.axes_[0, 0].get_legend())
    pale = dict(zip(sides, display.masks_[0, 0], strict=True))
    assert np.nanmin(pale["left"].get_xdata()) > 0.45
    assert np.nanmax(pale["right"].get_xdata()) < 0.55


@pytest.mark.slow
def test_the_strongest_terms_are_drawn_unless_they_were_named():
    table = rng.normal(size=(40, 30))
    weighted = lambda X: X @ 2.0 ** np.arange(30)  # noqa: E731
    display = show(weighted, table, n_bins=2, max_panels=2)
    assert [ax.get_xlabel() for ax in display.axes_.flat] == ["x29", "x28"]
    assert "28 of 30 terms are left out" in display.caption_.get_text()
    assert len(display.plot(kind="importance").bars_[0, 0]) == 24
    assert display.plot(features=[1, "x0", 5], max_panels=2).axes_.size == 3
    assert "All 30 terms" in display.caption_.get_text()
    assert show(weighted, table, [0, 1, 2], max_panels=2).axes_.size == 3
    bars = PDExplainabilityDisplay.from_estimator(
        weighted, table, kind="bar", max_panels=2
    )
    assert [t.get_text() for t in bars.axes_[0, 0].get_yticklabels()] == ["x29", "x28"]
    assert "28 of 30" in bars.caption_.get_text()


def test_no_legend_and_no_caption():
    display = show(model, X, "even", name="mine", legend=False, caption=False)
    assert (display.legend_, display.caption_) == (None, None)
    assert not any("mine" in text or "variance" in text for text in texts(display))


def test_a_target_by_its_name():
    def outputs(X):
        return pd.DataFrame({"up": X["even"], "down": -X["even"]})

    display = show(outputs, X, "even", target="down")
    assert_allclose(np.polyfit(*display.lines_[0, 0].get_data(), 1)[0], -1)
    assert display.axes_[0, 0].get_ylabel().endswith("of down")
    display = show(outputs, X, "even")
    assert display.plot(target="up").axes_[0, 0].get_ylabel().endswith("of up")


def test_binned_groups_say_so_and_count_all_rows_once():
    groups = effects_by_group(model, X, "code", by="even")
    display = ALEDisplay(groups).plot()
    assert groups.note.rstrip(".") in " ".join(display.caption_.get_text().split())
    heights, counts = (
        count_bars(display.count_bars_[0, 0])[1],
        np.bincount(X["code"])[1:],
    )
    assert_allclose(heights / heights.sum(), counts / len(X))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"x_scale": "logit"}, "x_scale must be one of"),
        ({"x_scale": {"even": "root"}}, "x_scale must be one of"),
        ({"percentiles": (1, 99)}, "shares from 0 to 1"),
        ({"level_order": "size"}, "level_order must be one of"),
        ({"units": "ratio"}, "link='log'"),
        ({"pair_kind": "bars"}, "pair_kind must be one of"),
        ({"slices": [1]}, "pair_kind='lines'"),
        ({"simultaneous": True}, "refit_effects"),
        ({"max_panels": 0}, "max_panels must be"),
    ],
)
def test_bad_options_are_refused_before_any_prediction(options, message):
    with pytest.raises(ValueError, match=message):
        show(lambda X: pytest.fail("predicted"), X, "even", **options)
    assert not plt.get_fignums()


def test_unknown_columns_are_named():
    display = ALEDisplay(ale(model, X, "even"))
    with pytest.raises(ValueError, match=r"'evn'.*\['even'\]"):
        display.plot(x_scale={"evn": "log"})
    with pytest.raises(ValueError, match=r"\['tail'\].*\['even'\]"):
        display.plot(features=["tail"])
