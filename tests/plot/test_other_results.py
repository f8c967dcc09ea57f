"""Figures of refits, regions, groups and folds."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import t
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from sklearn_ale import ALEDisplay, find_regions, refit_effects

from .checks import assert_nothing_overlaps, legend_labels

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.uniform(-1, 1, (400, 3)), columns=list("abc"))
Y = X["a"] + X["a"] * X["b"] + rng.normal(0, 0.5, 400)
LEARNER = make_pipeline(PolynomialFeatures(2), LinearRegression())


@pytest.fixture(scope="module")
def refits():
    terms = ["a", "b", ("a", "b"), ("a", "c")]
    return refit_effects(LEARNER, X, Y, terms, n_refits=8, n_bins=4)


@pytest.mark.parametrize("simultaneous", [False, True])
def test_the_band_of_refits_is_named_once(refits, simultaneous):
    display = ALEDisplay(refits).plot(features=["a", "b"], simultaneous=simultaneous)
    low, high = refits["a"].confidence_band(simultaneous=simultaneous)
    heights = display.bands_[0, 0].get_paths()[0].vertices[:, 1]
    assert_allclose(np.unique(heights), np.unique([low, high]))
    (label,) = legend_labels(display)
    assert "8 refits" in label
    assert ("whole curve" in label) == simultaneous


def test_cells_that_cannot_be_told_from_zero_are_marked(refits):
    display = ALEDisplay(refits).plot(features=[("a", "b"), ("a", "c")])
    real, noise = display.hatches_[0]
    assert real is None
    assert len(noise.get_paths()) == refits["a", "c"].counts.size
    assert "cannot be told" in legend_labels(display)[0]
    display.plot(features=[("a", "c")], confidence_level=None)
    assert display.hatches_[0, 0] is None


def test_importances_and_slices_have_the_refits_spread(refits):
    ax = ALEDisplay(refits).plot(kind="importance").axes_[0, 0]
    half = t.ppf(0.975, 7) * refits["a"].importance_std[0]
    ends = ax.collections[0].get_segments()[0][:, 0]
    assert_allclose(ends, refits["a"].importance[0] + [-half, half])

    pair = refits["a", "b"]
    top = pair.grid_values[1][-1]
    display = ALEDisplay(refits).plot(
        features=[("a", "b")], pair_kind="lines", slices=[top]
    )
    each = refits["a"].refit_values[:, 0] + pair.refit_values[:, 0, :, -1]
    half = t.ppf(0.975, 7) * each.std(axis=0, ddof=1) * np.sqrt(1 + 1 / 8)
    heights = display.bands_[0, 0].get_paths()[0].vertices[:, 1]
    assert_allclose(heights.max(), (each.mean(axis=0) + half).max())


def test_each_region_has_its_curve_rule_and_size():
    table = X.assign(c=np.where(X["c"] > 0.5, "gold", "basic"))
    regions = find_regions(
        lambda X: X["a"] * (X["c"] == "gold") + X["b"], table, ["a", "b"]
    )
    display = ALEDisplay(regions).plot(features=["a", "b"], labels={"c": "plan"})
    split, whole = (ax.get_legend() for ax in display.axes_[0])
    n_gold = (table["c"] == "gold").sum()
    slopes = {
        label: np.polyfit(*line.get_data(), 1)[0].round(9)
        for label, line in zip(
            legend_labels(display, split), display.lines_[0, 0], strict=True
        )
    }
    assert slopes == {
        f"plan is gold ({n_gold / 400:.0%}, {n_gold} rows)": 1,
        f"plan is basic ({1 - n_gold / 400:.0%}, {400 - n_gold} rows)": 0,
    }
    assert whole.get_title().get_text() == "No regions"
    assert_nothing_overlaps(display)
    for line in display.lines_[0, 0]:
        assert line.get_window_extent().y1 < split.get_window_extent().y0


@pytest.mark.parametrize("kind", ["groups", "folds"])
def test_a_displays_effects_draw_the_same_figure(kind):
    cv = cross_validate(LEARNER, X, Y, cv=2, return_estimator=True, return_indices=True)
    if kind == "folds":
        first = ALEDisplay.from_cv_results(cv, X, features=["a"])
    else:
        first = ALEDisplay.from_estimator(cv["estimator"][0], X, "a", by="b")
    pictures = []
    for display in (first, ALEDisplay(first.effects).plot()):
        display.figure_.canvas.draw()
        pictures.append(np.array(display.figure_.canvas.buffer_rgba()))
    assert np.array_equal(*pictures)
