"""What keeps a reader from taking a figure wrongly."""

import inspect
import re

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression

from sklearn_ale import (
    ALEDisplay,
    HStatisticsDisplay,
    PDExplainabilityDisplay,
    find_regions,
    h_statistics,
)
from sklearn_ale import accumulated_local_effects as ale

from .checks import (
    assert_nothing_overlaps,
    caption_of,
    legend_labels,
    texts,
    x_labels,
)

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.uniform(size=(200, 4)), columns=list("abcd"))
show = ALEDisplay.from_estimator


def linear(*slopes):
    return lambda X: X.to_numpy() @ slopes


@pytest.fixture(scope="module")
def one_strong():
    return ALEDisplay(ale(linear(3, 0, 100, 6), X, n_bins=4))


@pytest.mark.slow
def test_the_strongest_comes_first_unless_the_caller_gave_an_order(one_strong):
    assert x_labels(one_strong.plot()) == list("cdab")
    assert x_labels(one_strong.plot(order="given")) == list("abcd")
    assert x_labels(one_strong.plot(features=["b", "c"])) == list("bc")
    assert x_labels(one_strong.plot(ax=plt.subplots(4)[1])) == list("abcd")
    assert x_labels(show(linear(1, 0, 100, 2), X, ["a", "c"])) == list("ac")
    scores = PDExplainabilityDisplay.from_estimator(
        linear(3, 0, 9, 6), X[:30], kind="dependence"
    )
    assert x_labels(scores) == list(scores.explainabilities.summary()["term"])
    assert x_labels(scores)[:2] == ["c", "d"]


@pytest.mark.parametrize("features", [None, list("abcd")])
@pytest.mark.slow
def test_an_overlay_follows_the_panels_that_it_is_drawn_on(one_strong, features):
    over = show(linear(4, 3, 2, 1), X, features, ax=one_strong.plot().axes_)
    slopes = [np.polyfit(*line.get_data(), 1)[0] for line in over.lines_.flat[:4]]
    assert_allclose(slopes, [2, 1, 4, 3])
    assert one_strong.lines_[0, 0].get_linestyle() != over.lines_[0, 0].get_linestyle()


def test_weak_curves_are_magnified_and_say_by_how_much(one_strong):
    display = one_strong.plot()
    strong, weak, weaker, flat = display.axes_.flat[:4]
    assert (weak.get_ylim(), strong.get_ylim()) == (weaker.get_ylim(), flat.get_ylim())
    assert np.ptp(display.lines_[0, 2].get_ydata()) > 0.2 * np.ptp(weak.get_ylim())
    notes = [[text.get_text() for text in ax.texts] for ax in display.axes_.flat[:4]]
    assert notes == [[], ["y axis magnified 10×"], ["y axis magnified 10×"], []]
    assert [len(ax.patches) for ax in display.axes_.flat[:4]] == [0, 1, 1, 0]
    assert "Tinted panels magnify" in caption_of(display)
    assert_nothing_overlaps(display)


@pytest.mark.slow
def test_nothing_is_magnified_on_a_scale_that_is_shared_or_that_suits_all(one_strong):
    tied = plt.subplots(4, sharey=True)[1]
    for display in (
        ALEDisplay(one_strong.effects).plot(share_y=True),
        ALEDisplay(one_strong.effects).plot(ax=tied),
        show(linear(100, 99, 0, 98), X, ax=one_strong.plot().axes_),
    ):
        assert len({ax.get_ylim() for ax in display.axes_.flat if ax}) == 1
        assert not any("magnif" in text for text in texts(display))


@pytest.mark.parametrize("change", ["limits", "scale", "overlay"])
def test_a_row_of_panels_repeats_its_y_ticks_only_where_they_differ(change):
    display = show(linear(9, 8, 7, 0.5), X, n_cols=4)
    axes = display.axes_[0]

    def are_labelled():
        display.figure_.canvas.draw()
        return [bool(ax.get_yticklabels()[0].get_text()) for ax in axes]

    assert are_labelled() == [True, False, False, True]
    if change == "limits":
        axes[1].set_ylim(-50, 50)
    elif change == "scale":
        axes[1].set_yscale("symlog")
    else:
        show(linear(0, 90, 0, 0), X, "b", ax=axes[1])
    assert all(are_labelled())


def test_models_differ_by_line_as_well_as_by_colour(one_strong):
    models = dict.fromkeys(["old", "new", "next"], one_strong.effects)
    display = ALEDisplay(models).plot(features=["a"])
    for lines in display.lines_[0, 0], display.legend_.legend_handles[:3]:
        assert len({line.get_linestyle() for line in lines}) == 3
        assert len({line.get_color() for line in lines}) == 3


def test_the_quantile_scale_is_explained_only_while_it_is_used():
    table = X.assign(a=np.exp(10 * X["a"]))
    display = show(lambda X: np.log(X["a"]), table, "a")
    assert "a straight line looks bent" in caption_of(display)
    assert "quantile" not in caption_of(display.plot(x_scale="linear"))


@pytest.mark.slow
def test_regions_name_their_class_and_the_features_that_have_none():
    labels = np.array(["low", "mid", "top"])[np.digitize(X["a"] + X["b"], [0.7, 1.3])]
    model = LogisticRegression().fit(X[["a", "b"]], labels)

    class Classifier:
        classes_ = model.classes_

        def predict_proba(self, X):
            return model.predict_proba(X[["a", "b"]])

    display = ALEDisplay(find_regions(Classifier(), X, ["a", "c", "d"], max_depth=1))
    assert x_labels(display.plot(target="mid", labels={"d": "Dose"})) == ["a"]
    assert display.axes_[0, 0].get_ylabel().endswith(" of mid")
    assert "No regions were found for c or Dose" in caption_of(display)
    names = legend_labels(display, display.plot().axes_[0, 0].get_legend())
    assert [name.rpartition(", ")[2] for name in names] == ["low", "mid", "top"] * 2


def test_probabilities_below_zero_are_cut_off():
    class Classifier:
        classes_ = np.array([0, 1])

        def predict_proba(self, X):
            p = np.where(X["a"] > X["b"] + 0.01, 0.01, 0.99)
            return np.column_stack([1 - p, p])

    display = show(Classifier(), X.assign(b=X["a"]), "a", views=None)
    assert display.lines_[0, 0].get_ydata().min() == 0
    assert "cut off at 0 and 1" in caption_of(display)


def test_sampled_h_statistics_have_intervals():
    result = h_statistics(lambda X: X["a"] * X["b"], X, max_evaluations=1600)
    ax = HStatisticsDisplay(result).plot(kind="pairs").axes_[0, 0]
    pair = result.pairs["a", "b"]
    ends = ax.collections[0].get_segments()[0][:, 0]
    assert_allclose(ends, pair.strength + pair.strength_std * np.r_[-1.96, 1.96], 1e-3)


@pytest.mark.parametrize("method", [ALEDisplay.from_estimator, ALEDisplay.plot])
def test_every_parameter_stands_under_a_heading(method):
    overview = inspect.getdoc(method).partition("Parameters\n")[0]
    named = set(re.findall(r"``(\w+)``", overview))
    assert named == set(inspect.signature(method).parameters) - {"self"}
