"""What each page of the gallery claims, checked on the page's own results."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from .helpers import shared_file

DOC = Path(__file__).parents[1] / "doc"
pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore:More than 20 figures"),
]


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run_page(name):
        (path,) = DOC.glob(f"examples/plot_{name}_*.py")
        return SimpleNamespace(**runpy.run_path(str(path)))

    return run_page


def assert_main_effects_are_true(effects):
    truth = [
        lambda x: 4 * x,
        lambda x: 3.87 * x**2,
        lambda x: 2.97 * expit(10 * x - 5),
        np.zeros_like,
    ]
    for effect, g in zip(effects.values(), truth, strict=True):
        assert np.std(effect.values[0] - g(effect.grid_values[0])) < 0.08


def test_quick_start(run, tmp_path, capsys):
    effects = run(0).display.effects
    assert (tmp_path / "effects.png").stat().st_size > 10_000
    assert "cumulative_r2" in capsys.readouterr().out
    for name in ("bmi", "s5"):
        assert effects[name].values[0, -1] > 0 > effects[name].values[0, 0]
        assert effects[name].importance > 3 * effects["bmi", "bp"].importance


def test_additive(run):
    page = run(1)
    assert_main_effects_are_true(page.mains.effects)
    assert all(effect.importance < 0.06 for effect in page.pairs.effects.values())


def test_interaction(run):
    page = run(2)
    assert_main_effects_are_true(page.mains.effects)
    saddle, nothing = page.pairs.effects.values()
    u, v = saddle.grid_values
    assert np.std(saddle.values[0] - 13.86 * np.outer(u - 0.5, v - 0.5)) < 0.12
    assert nothing.importance < 0.06
    for line, slope in zip(page.slices.lines_[0, 0], (-4.16, 4.16), strict=True):
        x2, values = line.get_data()
        assert np.std(values - 3.87 * x2**2 - slope * x2) < 0.08


def test_income(run, monkeypatch):
    monkeypatch.setenv("SKLEARN_ALE_ADULT", str(shared_file("data/adult.csv.gz")))
    page = run(3)
    effects = page.mains.effects

    def at(name, *points):
        return np.interp(points, effects[name].grid_values[0], effects[name].values[0])

    assert (len(page.X), len(effects)) == (30_162, 12)
    assert 45 <= 20 + np.argmax(at("age", *range(20, 76))) <= 60
    assert (np.diff(at("education_num", 4, 9, 13, 16)) > 0).all()
    rise, rest = np.diff(at("hours_per_week", 30, 50, 70))
    assert abs(rest) < rise / 4
    assert_allclose([page.change[25], page.change[75]], [0.3, -0.5], atol=0.2)
    assert page.pair.masks_[0, 0] is not None


def test_where_partial_dependence_breaks(run):
    errors = run(4).errors
    assert np.mean(errors["ale"]) < 0.06
    assert np.mean(errors["pd"]) > 2 * np.mean(errors["ale"])
    assert np.min(errors["marginal"]) > 0.2


def test_two_linear_features(run):
    scores = [result.score for result in run(5).results.values()]
    assert_allclose(scores[:2], [25 / 34, 9 / 34], atol=0.06)
    assert_allclose(scores[2], 1, rtol=1e-12)


def test_boston(run):
    page = run(6)
    assert_allclose(page.table["ours"], page.table["published"], atol=0.03)
    assert_allclose(page.best["lstat", "rm"].score, 0.764, atol=0.03)
    assert list(page.path)[:2] == [("lstat",), ("lstat", "rm")]


def test_messy_frame(run):
    page = run(7)
    income = page.display.effects["Income"]
    assert len(page.display.effects) == 13
    assert income.values[0, -1] > 0 > income.values[0, 0]
    assert income.missing_effect < -0.5
    assert income.share_falling > 0.05
    folds = [
        np.interp(income.grid_values[0], *fold.grid_values, fold.values[0])
        for fold in (member["Income"] for member in page.refitted.effects.values())
    ]
    assert np.std(folds, axis=0, ddof=1).mean() > 3 * income.std_error.mean()


def test_choosing_a_model(run):
    page = run(8)
    assert page.search.best_params_["boost__max_depth"] <= 3
    assert page.x[0] > page.x[-1]
    assert page.report.effects["chosen"].r2 > max(
        0.95, page.report.effects["depth 8"].r2
    )
    assert not page.report.errors


def test_large_table(run):
    scores = {term: r.score for term, r in run(9).matrix.explainabilities.items()}
    extra = {
        t: score - scores[t[0]] - scores[t[1]]
        for t, score in scores.items()
        if isinstance(t, tuple)
    }
    assert extra.pop((0, 1)) > 0.05
    assert max(map(abs, extra.values())) < 0.01


def test_claim_frequency(run):
    page = run("claim")
    assert page.explained["boosting"] > page.explained["GLM"] > 0
    assert page.both.summary()["term"][0] == "age"
    coinsurance = page.both["GLM"]["coinsurance"].values[0]
    assert_allclose(coinsurance, [0, *page.glm[-1].coef_[1:5]], atol=1e-10)
    ages = page.checks["GLM"].to_frame(units="response")
    assert ages["marginal"][0] < ages["observed_low"][0]
    assert ages["marginal"][3] > ages["observed_high"][3]
    assert page.regions["age"].splits[0][0] == "sex"
    bases = page.table.query("term == 'age' and grid_0 == 30 or level_0 == 'male'")
    assert_allclose(bases["values"].to_numpy(), np.ones(2))


def test_clustered_study(run):
    page = run("clustered")
    low, high = page.fixed["control"].confidence_band()
    assert ((low > 0) | (high < 0)).any()
    low, high = page.effects["control"].confidence_band()
    assert ((low < 0) & (high > 0)).all()
    assert page.low < page.change < page.high < 0
    assert page.effects["HEIGHT"].p_value < 0.05 < 0.5 < page.effects["control"].p_value
    assert 0.01 < page.effects["YEAR"].p_value < 0.15


def test_forecast(run):
    page = run("forecast")
    assert page.single["lag_1"].importance > 1.25 * page.model.predict(page.X).std()
    level, trend, hour = (page.effects[name] for name in ("lag_2", "lag_1", "hour"))
    slope = np.polyfit(level.grid_values[0], level.values[0], 1)[0]
    assert 0.8 < slope < 1.1 and trend.values[0, -1] > 10 > -10 > trend.values[0, 0]
    assert min(hour.values[0, [7, 19]]) > 1 > -1 > max(hour.values[0, [1, 13]])
