"""The guide's recipes, run as they are printed and checked against their models."""

import re
import textwrap
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

GUIDE = Path(__file__).parents[1] / "doc" / "guide"
pytestmark = pytest.mark.slow


def run(name, *libraries, page="recipes"):
    for library in libraries:
        pytest.importorskip(library)
    pattern = rf":name: recipe-{name}\n\n((?:   .*\n|\n)+)"
    (block,) = re.findall(pattern, (GUIDE / f"{page}.rst").read_text(encoding="utf-8"))
    namespace = {}
    exec(textwrap.dedent(block), namespace)
    return SimpleNamespace(**namespace)


def claim_rate(motor):
    return motor["Claims"].sum() / motor["Holders"].sum()


def test_exposure():
    page = run("exposure", "rdatasets")
    ages = page.table[page.table["term"] == "Age"].set_index("level_0")["values"]
    young, old = (claim_rate(page.motor[page.X["Age"] == a]) for a in ("<25", ">35"))
    assert_allclose(ages[">35"], 1)
    assert_allclose(ages["<25"], young / old, rtol=0.1)


def test_offset():
    page = run("offset", "rdatasets", "lightgbm")
    assert_allclose(page.rate, claim_rate(page.motor), rtol=0.03)


def test_statsmodels():
    page = run("statsmodels", "rdatasets", "statsmodels")
    assert len(page.table) == 8
    for row in page.table.to_dict("records"):
        coefficient = page.result.params.get(f"{row['term']}[T.{row['level_0']}]", 0)
        assert_allclose(row["values"], np.exp(coefficient))


def test_survival():
    page = run("survival", "rdatasets", "sksurv")
    for effect, slope in zip(page.risk.values(), page.model.coef_, strict=True):
        assert_allclose(np.diff(effect.values[0]), slope * np.diff(*effect.grid_values))
    treated, control = (
        np.mean(
            [
                curve([730, 1826])
                for curve in page.model.predict_survival_function(rows)
            ],
            0,
        )
        for rows in (page.X.assign(hormon=1), page.X.assign(hormon=0))
    )
    effects = page.display.effects
    assert effects.output_names == ["2 years", "5 years"]
    assert_allclose(np.diff(effects["hormon"].values)[:, 0], treated - control)


def test_torch():
    pytest.importorskip("torch").manual_seed(0)
    page = run("torch", page="networks")
    X, network = page.X.cpu(), page.with_softmax.cpu().eval()
    assert page.scores.scale == "score"
    for column, effect in enumerate(page.probabilities.values()):
        grid, means = effect.grid_values[0], []
        for end in (ends := grid[np.searchsorted(grid, [-1, 1])]):
            moved = X.clone()
            moved[:, column] = float(end)
            means.append(network(moved)[:, 1].mean().item())
        change = np.diff(np.interp(ends, grid, effect.values[1]))
        assert_allclose(change, np.diff(means), atol=0.005)  # independent columns
