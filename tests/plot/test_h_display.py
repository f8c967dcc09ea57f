"""The bar charts of H statistics, read as their viewer would."""

import pickle

import matplotlib.pyplot as plt
import numpy as np
import pytest

from sklearn_ale import HStatisticsDisplay, h_statistics

from ..helpers import Recorder, additive, interacting, mixed_frame, two_outputs
from .checks import assert_nothing_overlaps, legend_labels, texts

TERMS = ["a", ("b", "count"), "colour", 5]


@pytest.fixture(scope="module")
def result():
    return h_statistics(interacting, mixed_frame(40), TERMS)


def read_bars(display, panel, series=0):
    """Return each bar's length by the name beside it, from the top."""
    ax, bars = display.axes_.flat[panel], display.bars_[0, panel, series]
    names = [label.get_text() for label in ax.get_yticklabels()]
    return {names[round(bar.get_center()[1])]: bar.get_width() for bar in bars}


def test_the_bars_are_the_statistics(result):
    display = HStatisticsDisplay(pickle.loads(pickle.dumps(result))).plot()
    for place, parts, field in [
        ((0, 0), result, "total_importance"),
        ((0, 1), result, "main_importance"),
        ((1, 0), result, "h2"),
        ((2, 0), result.pairs, "strength"),
    ]:
        expected = {part.name: getattr(part, field) for part in parts.values()}
        assert read_bars(display, *place) == pytest.approx(expected)
    assert f"{result.h2:.0%} of the variance" in display.caption_.get_text()
    assert len(legend_labels(display)) == 3
    assert_nothing_overlaps(display)


def test_the_strongest_are_shown_and_the_rest_counted(result):
    display = HStatisticsDisplay(result).plot(max_bars=2)
    strongest = [pair.name for pair in result.pairs.values()][:2]
    assert list(read_bars(display, 2)) == strongest
    assert "top 2 of 6" in display.axes_[0, 2].get_title()


def test_labels_are_plain_text_by_name_or_position(result):
    labels = {"b": "$b_$", 5: "Flag"}
    shown = texts(HStatisticsDisplay(result).plot(labels=labels))
    assert {"$b_$, count", "Flag", "a × ($b_$, count)"} <= set(shown)


def test_the_caption_states_a_sample_and_pooling():
    display = HStatisticsDisplay.from_estimator(
        two_outputs, mixed_frame(), "a", max_evaluations=400
    )
    caption = " ".join(display.caption_.get_text().split())
    assert "pooled over 2 outputs, on a sample of 20 of 120 rows" in caption


def test_a_target_is_measured_alone():
    display = HStatisticsDisplay.from_estimator(two_outputs, mixed_frame(20), target=1)
    alone = h_statistics(lambda X: np.asarray(two_outputs(X))[:, 1], mixed_frame(20))
    assert display.statistics.h2 == pytest.approx(alone.h2)
    assert "pooled" not in display.caption_.get_text()


def test_an_additive_model_has_no_panel_of_pairs():
    display = HStatisticsDisplay.from_estimator(additive, mixed_frame(30))
    assert display.axes_.shape == (1, 2)
    assert_nothing_overlaps(display)
    with pytest.raises(ValueError, match="no two terms interact"):
        display.plot(kind="pairs")
    assert len(plt.get_fignums()) == 1


def test_results_overlay_on_the_callers_axes(result):
    _, ax = plt.subplots()
    options = {"kind": "interaction", "ax": ax}
    HStatisticsDisplay(result).plot(name="old", **options)
    display = HStatisticsDisplay(result).plot(name="new", **options)
    assert legend_labels(display) == ["old, interaction", "new, interaction"]
    assert len({bar.get_facecolor() for bar in ax.patches}) == 2
    bare = HStatisticsDisplay(result).plot(
        kind=["pairs"], legend=False, caption=False, bar_kw={"color": "red"}
    )
    assert (bare.legend_, bare.caption_) == (None, None)
    assert bare.bars_[0, 0][0].get_facecolor() == (1, 0, 0, 1)


@pytest.mark.parametrize(
    "options", [{"kind": "bars"}, {"kind": []}, {"max_bars": 0}, {"labels": ["a"]}]
)
def test_bad_options_are_refused_before_any_prediction(options):
    model = Recorder(lambda X: X[:, 0])
    with pytest.raises((ValueError, TypeError), match=f"{next(iter(options))} must be"):
        HStatisticsDisplay.from_estimator(model, np.eye(3), **options)
    assert not model.batches
    assert not plt.get_fignums()


def test_only_h_statistics_are_drawn():
    with pytest.raises(TypeError, match="use from_estimator"):
        HStatisticsDisplay(additive).plot()
