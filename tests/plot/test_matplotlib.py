"""Figures follow matplotlib's styles, keep what the caller set, and stay readable."""

import pickle
from itertools import pairwise

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.dates import DateFormatter
from matplotlib.figure import Figure
from matplotlib.text import Text
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_ale import ALEDisplay, PDExplainabilityDisplay, RowDisplay, explain_rows
from sklearn_ale import accumulated_local_effects as ale

from .checks import across, assert_nothing_overlaps, legend_labels, texts

rng = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "wide": np.geomspace(0.1, 10_000, 120),
        "u": rng.uniform(size=120),
        "die": rng.integers(1, 7, 120),
        "side": rng.choice(["left", "right"], 120),
    }
)
show = ALEDisplay.from_estimator


def model(X):
    return np.log(X["wide"].fillna(1)) * X["u"] + X["die"] * X["u"] * (
        X["side"] == "left"
    )


def dependence(*args, **options):
    return PDExplainabilityDisplay.from_estimator(*args, kind="dependence", **options)


@pytest.mark.parametrize("draw", [show, dependence])
@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize("term", ["wide", ("wide", "u")])
@pytest.mark.slow
def test_a_log_axis_is_an_ordinary_log_plot(draw, when, term):
    _, ax = plt.subplots()
    if when == "before":
        ax.set_xscale("log")
    display = draw(model, X, [term], ax=ax)
    if when == "after":
        ax.set_xscale("log")
    if when == "before":
        assert not any("quantile" in text for text in texts(display))
    assert np.ptp(across(ax, [0.1, 10_000])) > 0.9
    assert {1, 10, 100, 1000} <= set(ax.get_xticks())


def test_the_strip_for_missing_values_follows_a_later_scale():
    display = show(model, X.assign(wide=X["wide"].mask(X["die"] == 3)), "wide")
    ax = display.axes_[0, 0]
    mark = display.missing_marks_[0, 0]
    ax.set_xscale("log")
    display.figure_.canvas.draw()
    x = mark.get_transform().transform(mark.get_xydata())[0, 0]
    assert 0.87 < (x - ax.bbox.x0) / ax.bbox.width < 1


@pytest.mark.parametrize("draw", [show, dependence])
@pytest.mark.parametrize("term", ["u", ("u", "wide")])
def test_the_callers_labels_title_limits_and_legend_are_kept(draw, term):
    ax = Figure().subplots(2)[0]
    own = {
        "xlabel": "x",
        "ylabel": "y",
        "title": "mine",
        "xlim": (0, 2),
        "ylim": (1, 9),
    }
    ax.set(**own)
    legend = ax.legend(ax.plot([0, 1]), ["truth"])
    draw(model, X, [term], ax=ax, name="model")
    assert {name: getattr(ax, f"get_{name}")() for name in own} == own
    assert ax.get_legend() is legend


@pytest.mark.slow
def test_all_text_follows_the_font_size():
    def sizes():
        found = {}
        for display in (
            show(model, X, ["side", ("u", "die")], name="model"),
            show(model, X, kind="importance"),
            dependence(model, X, "side"),
        ):
            assert_nothing_overlaps(display)
            found |= {t.get_text(): t.get_size() for t in display.figure_.findobj(Text)}
        return found

    usual = sizes()
    with plt.rc_context({"font.size": 18}):
        large = sizes()
    shared = set(usual) & set(large) - {""}
    assert len(shared) > 20
    assert_allclose([large[text] / usual[text] for text in shared], 1.8)


@pytest.mark.slow
def test_the_grayscale_style_has_no_colour_and_tells_groups_apart():
    with plt.style.context("grayscale"):
        display = show(model, X, ["u", ("u", "wide")], by="side")
        display.figure_.canvas.draw()
    pixels = np.asarray(display.figure_.canvas.buffer_rgba())[..., :3]
    assert not np.ptp(pixels, axis=-1).any()
    assert len({line.get_linestyle() for line in display.lines_[0, 0]}) == 2


@pytest.mark.filterwarnings("ignore:Glyph")
def test_wide_characters_do_not_overlap():
    names = np.array(["北京市朝阳区", "上海市浦东区", "广州市天河区", "深圳市南山区"])
    assert_nothing_overlaps(show(model, X.assign(town=names[X["die"] % 4]), "town"))


@pytest.mark.filterwarnings("ignore:The figure layout has changed")
def test_tight_layout_leaves_room_for_the_legend():
    display = show(model, X, ["u", "die"], by="side")
    plt.tight_layout()
    assert_nothing_overlaps(display)


def test_the_layout_is_matplotlibs_and_follows_later_changes():
    places = []
    for is_ours in (True, False):
        display = show(model, X, ["u", "wide", "side", "die"], n_cols=2)
        if not is_ours:
            pads = display.figure_.get_layout_engine().get()
            display.figure_.set_layout_engine("constrained", **pads)
        display.figure_.canvas.draw()
        display.axes_[0, 1].set(xlabel="two\nlines", ylabel="mine", ylim=(0, 0.001))
        display.axes_[0, 0].tick_params(labelrotation=60, labelsize=14)
        assert_nothing_overlaps(display)
        places.append([ax.bbox.extents for ax in display.axes_.flat])
    assert_allclose(*places, atol=3)


@pytest.mark.parametrize("layout", [None, "constrained"])
def test_a_call_for_each_axes_gives_each_its_own_caption(layout):
    figure, axes = plt.subplots(1, 2, figsize=(9, 3), layout=layout)
    for ax, term in zip(axes, ["u", "wide"], strict=True):
        display = show(model, X, term, ax=ax)
    if layout is None:
        figure.tight_layout()
    first, second = (text for text in texts(display) if "variance" in text)
    assert f"{ale(model, X, 'u').r2:.0%}" in first
    assert f"{display.effects.r2:.0%}" in second


def test_a_legend_within_a_panel_covers_no_curve():
    _, (ax, other) = plt.subplots(1, 2)
    other.plot([0, 1])
    display = show(model, X, "u", by="side", ax=ax)
    display.figure_.canvas.draw()
    box = display.legend_.get_window_extent()
    for line in display.lines_[0, 0]:
        assert not box.count_contains(ax.transData.transform(line.get_xydata()))


def test_one_colour_is_not_given_two_names():
    _, axes = plt.subplots(1, 2)
    for ax, name in zip(axes, ["old", "new"], strict=True):
        display = show(model, X, "u", ax=ax, name=name)
    assert [legend_labels(display, ax.get_legend())[0] for ax in axes] == ["old", "new"]


@pytest.mark.slow
@pytest.mark.parametrize("draw", [show, dependence])
def test_of_many_outputs_the_strongest_are_drawn(draw):
    display = draw(lambda X: np.outer(model(X), np.arange(1, 101)), X[::2], ["u"])
    assert legend_labels(display)[:10] == [f"output {i}" for i in range(90, 100)]
    assert "90 of 100 are left out" in " ".join(display.caption_.get_text().split())
    assert_nothing_overlaps(display)


@pytest.mark.slow
def test_twenty_results_can_be_told_apart():
    effects = ale(model, X, "u")
    display = ALEDisplay({f"model {i}": effects for i in range(20)}).plot()
    looks = {(line.get_color(), line.get_linestyle()) for line in display.lines_[0, 0]}
    assert len(looks) == len(legend_labels(display)) == 20
    assert_nothing_overlaps(display)
    assert display.axes_[0, 0].bbox.height > 2 * display.figure_.dpi


def test_whole_numbers_of_a_pair_are_cells():
    display = show(model, X, [("die", "u")])
    edges = display.contours_[0, 0].get_coordinates()[0, :, 0]
    assert_allclose(edges, np.arange(7) + 0.5)
    assert display.axes_[0, 0].get_xlim() == (0.5, 6.5)


def test_a_small_group_is_counted_and_quiet():
    display = show(model, pd.concat([X] * 3), "wide", by=np.arange(360) % 36 == 0)
    assert legend_labels(display)[:2] == ["False (350 rows)", "True (10 rows)"]
    large, small = display.bands_[0, 0]
    assert small.get_alpha() < large.get_alpha() / 2


@pytest.mark.slow
def test_a_drawn_display_pickles_and_can_be_overlaid():
    display = pickle.loads(pickle.dumps(show(model, X, ["wide", "side"], name="one")))
    over = show(model, X, ["wide", "side"], name="two", ax=display.axes_)
    assert legend_labels(over)[:2] == ["one", "two"]
    assert_nothing_overlaps(over)


def pixels(display):
    display.figure_.canvas.draw()
    return np.array(display.figure_.canvas.buffer_rgba())


def test_colours_stay_when_a_figure_is_saved_outside_its_style():
    compared = {"y": model(X) + X["u"], "compare": ["pd", "marginal", "observed"]}
    effects = ale(model, X, ["u", "side"], **compared)
    with plt.style.context("grayscale"):
        display = ALEDisplay(effects).plot()
    assert not np.ptp(pixels(display)[..., :3], axis=2).any()


def test_in_greys_the_empty_cells_of_a_strip_are_hatched():
    table = X.assign(wide=X["wide"].mask((X["die"] == 3) & (X["side"] == "left")))
    with plt.style.context("grayscale"):
        display = show(model, table, [("wide", "side")], x_scale="linear")
    ax = display.axes_[0, 0]
    display.figure_.canvas.draw()

    def is_hatched(level):
        y = [text.get_text() for text in ax.get_yticklabels()].index(level)
        point = ax.get_yaxis_transform().transform((0.95, y))
        return any(
            path.contains_point(point, boxes.get_transform())
            for boxes in ax.collections
            if boxes.get_hatch()
            for path in boxes.get_paths()
        )

    assert is_hatched("right")
    assert not is_hatched("left")


@pytest.mark.parametrize(
    "change",
    [
        lambda left, right: right.tick_params(labelleft=True),
        lambda left, right: right.set_ylabel("mine"),
        lambda left, right: left.twinx(),
        lambda left, right: left.set_axis_off(),
    ],
)
def test_y_ticks_are_repeated_where_the_reader_needs_them(change):
    left, right = show(model, X, ["u", "die"], share_y=True).axes_.flat
    assert not any(text.get_text() for text in right.get_yticklabels())
    change(left, right)
    written = [float(t.get_text().replace("−", "-")) for t in right.get_yticklabels()]
    assert len(written) > 1
    assert_allclose(written, right.get_yticks())


@pytest.mark.parametrize("x_scale", ["quantile", "log"])
@pytest.mark.parametrize("width", [2.5, 3.5])
def test_uneven_ticks_do_not_touch(x_scale, width):
    table = X.assign(wide=1000 * X["wide"] - 100)
    display = show(lambda X: X["wide"] ** 2, table, "wide", x_scale=x_scale)
    display.figure_.set_figwidth(width)
    display.figure_.canvas.draw()
    boxes = [text.get_window_extent() for text in display.axes_[0, 0].get_xticklabels()]
    assert len(boxes) > 1
    assert all(one.x1 < other.x0 for one, other in pairwise(boxes))


def test_a_view_between_uneven_ticks_gets_ticks_of_its_own():
    ax = show(model, X, "wide", x_scale="quantile").axes_[0, 0]
    ax.set_xlim(2000, 3000)
    written = [float(text.get_text()) for text in ax.get_xticklabels()]
    assert len(written) > 2
    assert_array_equal(written, ax.get_xticks())


def test_the_callers_texts_get_the_room_that_matplotlib_gives_them():
    places = []
    for is_ours in (True, False):
        display = show(model, X, "u")
        if not is_ours:
            pads = display.figure_.get_layout_engine().get()
            display.figure_.set_layout_engine("constrained", **pads)
        ax = display.axes_[0, 0]
        ax.text(0.8, 0, "a remark that runs on beyond the panel")
        display.figure_.canvas.draw()
        places.append(ax.bbox.extents)
    assert_allclose(*places, atol=1)


def test_an_outlier_beyond_the_percentiles_takes_no_room():
    table = X[["u"]].assign(far=np.r_[np.linspace(0, 1, 119), 1000])
    view = {"percentiles": (0.01, 0.99)}

    def product(X):
        return X["far"] * (1 + X["u"] / 4)

    rows = RowDisplay(explain_rows(product, table, table))
    for display in (
        show(product, table, "far", confidence_level=None, **view),
        dependence(product, table, "far", **view),
        rows.plot_dependence("far", show_curve=True, **view),
    ):
        ax, (x, y) = display.axes_[0, 0], display.lines_[0, 0].get_data()
        assert np.ptp(across(ax, [0, 1])) > 0.9
        assert np.ptp(y[x <= 1]) > 0.25 * np.ptp(ax.get_ylim())
    plane = dependence(product, table, [("far", "u")], **view)
    assert plane.colorbars_[0, 0].ax.get_ylim()[1] < 2


def test_an_overlay_keeps_the_callers_format_of_dates():
    table = pd.DataFrame({"day": pd.date_range("2021", periods=120, freq="W")})
    ax = show(lambda X: X["day"].dt.year, table, views=None).axes_[0, 0]
    ax.xaxis.set_major_formatter(DateFormatter("in %Y"))
    show(lambda X: X["day"].dt.month, table, views=None, ax=ax)
    assert "in 2022" in [text.get_text() for text in ax.get_xticklabels()]
