"""Layouts, read as plain data."""

import inspect
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from sklearn_ale import ALEDisplay
from sklearn_ale import accumulated_local_effects as ale
from sklearn_ale._plot.ale_sheet import lay_out_effects
from sklearn_ale._plot.options import Options
from sklearn_ale._plot.sheet import Sheet

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.uniform(size=(400, 3)), columns=list("abc"))


def panels(effects, **options):
    _, *parameters = inspect.signature(ALEDisplay.plot).parameters.values()
    defaults = {parameter.name: parameter.default for parameter in parameters}
    sheet = Sheet()
    lay_out_effects(sheet, effects, Options(**defaults | options))
    return sheet.panels


def line(panel):
    return next(mark.data for mark in panel.marks if mark.attribute == "lines_")


@pytest.mark.slow
def test_no_layout_imports_matplotlib():
    program = "import sys, sklearn_ale; assert 'matplotlib' not in sys.modules"
    program += "; assert 'sklearn_ale._plot.ale_sheet' in sys.modules"
    subprocess.run([sys.executable, "-c", program], check=True)


def test_percentiles_fill_the_panel_despite_an_outlier():
    table = X.assign(a=np.append(X["a"][:399], 1000))
    (panel,) = panels(ale(lambda X: X["a"], table, "a"), percentiles=(0.01, 0.99))
    assert_allclose(panel.x.limits, (0, 1), atol=0.03)
    heights = np.interp(panel.x.limits, *line(panel))
    assert panel.y.limits[0] < heights[0] < heights[1] < panel.y.limits[1]
    assert np.ptp(heights) > 0.7 * np.ptp(panel.y.limits)


def test_weak_curves_are_magnified_ten_times_at_most_and_noise_not_at_all():
    strong, weak, noise = panels(ale(lambda X: X @ [100, 3, 0.5], X))
    assert np.ptp(strong.y.limits) == pytest.approx(10 * np.ptp(weak.y.limits))
    assert noise.y.limits == strong.y.limits


@pytest.mark.parametrize(("shape", "scale"), [(abs, "linear"), (np.log, "quantile")])
def test_a_straight_line_keeps_a_linear_axis(shape, scale):
    (panel,) = panels(ale(lambda X: shape(X["a"]), np.exp(10 * X), "a"))
    assert panel.x.scale.name == scale


def test_many_levels_show_their_strongest_in_a_panel_of_ordinary_width():
    table = pd.DataFrame({"shop": [f"s{i}" for i in range(331)] * 10})
    (panel,) = panels(ale(lambda X: X["shop"].str[1:].astype(int), table))
    assert panel.x.names == [f"s{i}" for i in [*range(10), *range(321, 331)]]
    assert panel.size.width < 4
