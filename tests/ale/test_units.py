"""Each number in a table is what its column's name and its units say."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import HistGradientBoostingClassifier

import sklearn_ale as sa
from sklearn_ale import ALEDisplay, EffectsCollection
from sklearn_ale import accumulated_local_effects as ale
from sklearn_ale._ale.slices import joint_effect

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(300, 2)), columns=["a", "b"])


class Logistic(ClassifierMixin, BaseEstimator):
    classes_ = np.array([0, 1])

    def __init__(self, slope=2):
        self.slope = slope

    def fit(self, X, y):
        return self

    def __sklearn_is_fitted__(self):
        return True

    def predict_proba(self, X):
        p = expit(self.slope * X["a"].fillna(0) + X["b"])
        return np.column_stack([1 - p, p])


def assert_own_predictions(frame, X):
    moved = X.iloc[frame["row"]].assign(a=frame["grid_0"].to_numpy())
    assert_allclose(frame["ice"], Logistic().predict_proba(moved)[:, 1], atol=1e-12)


@pytest.mark.parametrize("link", [None, "logit", "log"])
@pytest.mark.parametrize("reference", [None, {"a": 0.5}])
def test_single_rows_are_their_own_predictions(link, reference):
    holed = X.assign(a=X["a"].mask(X.index % 7 == 0))
    weights = X.index % 3
    options = {"link": link, "reference": reference, "sample_weight": weights}
    effects = ale(Logistic(), holed, ["a"], compare="ice", **options)
    frame = effects.to_frame(units="response", ice=True)
    assert_own_predictions(frame, holed)
    rows = effects["a"].ice_rows
    assert frame["row"].unique().tolist() == rows.tolist()
    assert len(rows) == 50
    assert weights[rows].all()
    assert_allclose(effects.to_frame(ice=True)["ice"], effects["a"].ice.ravel())
    assert "ice" not in effects.to_frame()


def test_a_groups_single_rows_are_named_by_their_positions_in_x():
    groups = sa.effects_by_group(
        Logistic(), X, ["a"], by=X["b"] > 0, compare="ice", link="logit"
    )
    frame = groups.to_frame(units="response", ice=True)
    assert_own_predictions(frame, X)
    assert frame["member"].tolist() == (X["b"] > 0)[frame["row"]].tolist()


def test_single_rows_are_drawn_as_their_own_predictions_of_either_class():
    effects = ale(Logistic(), X, ["a"], compare="ice", link="logit")
    grid, rows = effects["a"].grid_values[0], effects["a"].ice_rows
    expected = expit(2 * grid + X["b"].to_numpy()[rows, None])
    for target, curves in {1: expected, 0: 1 - expected}.items():
        display = ALEDisplay(effects).plot(units="response", target=target)
        (lines,) = [
            c for c in display.axes_[0, 0].collections if len(c.get_paths()) == 50
        ]
        assert_allclose([path.vertices[:, 1] for path in lines.get_paths()], curves)


def test_single_rows_cannot_be_tabulated_unless_they_were_computed():
    with pytest.raises(ValueError, match="compare='ice'"):
        ale(Logistic(), X).to_frame(ice=True)


@pytest.mark.parametrize("link", [None, "logit", "log"])
@pytest.mark.parametrize("reference", [None, {"a": 0}, {"a": 1}])
def test_the_partial_dependence_is_the_mean_probability(link, reference):
    table = pd.DataFrame({"a": [0, 0, 1, 1], "b": [-4, 2, -4, 2]})
    effects = ale(
        Logistic(), table, ["a"], compare="pd", link=link, reference=reference
    )
    frame = effects.to_frame(units="response")
    assert_allclose(frame["pd"], [0.449, 0.551], atol=5e-4)


@pytest.mark.parametrize("link", [None, "logit"])
@pytest.mark.parametrize("method", ["brute", "tree"])
def test_the_partial_dependence_of_trees_is_the_mean_probability(method, link):
    model = HistGradientBoostingClassifier(max_iter=10).fit(X, X["a"] > X["b"] ** 2)
    effects = ale(model, X, ["a"], n_bins=4, compare="pd", link=link, method=method)
    grid = effects["a"].grid_values[0]
    expected = [model.predict_proba(X.assign(a=a))[:, 1].mean() for a in grid]
    assert_allclose(effects["a"].uncentred["pd"][0], expected)


@pytest.mark.filterwarnings("ignore:.*(times the range|offset|cancel)")
def test_probabilities_outside_their_range_are_cut_off():
    model, opposed = Logistic(), X.assign(b=0.3 * X["b"] - X["a"])
    effects = ale(model, opposed, ["a"], link=None, views=None)
    frame = effects.to_frame(units="response")
    uncut = effects.mean_prediction + effects["a"].values[0]
    assert uncut.min() < 0
    assert_allclose(frame["values"], uncut.clip(0, 1))
    assert (frame["low"].min(), frame["high"].max()) == (0, 1)
    assert effects.to_frame()["values"].min() < 0  # as an effect should be
    values = ale(model, opposed, ["a"], link="logit").to_frame(units="response")[
        "values"
    ]
    assert 0 < values.min() < values.max() < 1


def line(X):
    return 3 * X["a"].fillna(1) + X["b"]


@pytest.mark.parametrize("other", [{"a": 1.0}, None])
def test_the_mean_over_different_references_is_centred(other):
    holed = X.assign(a=X["a"].mask(X.index % 7 == 0))
    members = {
        i: ale(line, holed, "a", reference=r) for i, r in enumerate([{"a": 0.0}, other])
    }
    mean, centred = EffectsCollection(members).mean()["a"], ale(line, holed, "a")["a"]
    assert mean.reference is None
    for name in ("values", "missing_effect", "row_mean"):
        assert_allclose(getattr(mean, name), getattr(centred, name), atol=1e-12)


@pytest.mark.filterwarnings("ignore:.*do not reach")
@pytest.mark.parametrize("by", [X["b"] > 0, X["a"] > -1])
def test_the_mean_of_groups_meets_their_reference(by):
    groups = sa.effects_by_group(line, X, "a", by=by, reference={"a": 0.25})
    mean = groups.mean()["a"]
    assert mean.reference == 0.25
    assert np.interp(0.25, mean.grid_values[0], mean.values[0]) == pytest.approx(0)


def test_the_mean_keeps_no_statistic_of_its_first_member_alone():
    members = {"up": ale(line, X, "a"), "down": ale(lambda X: -line(X), X[:99], "a")}
    mean = EffectsCollection(members).mean()["a"]
    assert (mean.share_rising[0], mean.share_falling[0]) == (0.5, 0.5)
    assert mean.local_std is None


def test_curves_under_different_views_are_not_compared():
    views = [sa.Related("b", ["a"])]
    both = EffectsCollection({1: ale(line, X, "a"), 2: ale(line, X, "a", views=views)})
    assert both.summary()["disagreement"].isna().all()
    with pytest.raises(ValueError, match="same columns and views"):
        both.mean()


def test_the_printed_form_names_apleys_rule():
    assert "Apley" not in repr(ale(line, X)) + repr(ale(line, X)["a"])
    effects = ale(line, X, window=None)
    assert "r2 = 1.000, by Apley's rule, with no window" in repr(effects)
    assert "by Apley's rule" in repr(effects["a"])
    assert "Apley" not in repr(ale(line, X, custom_values={"b": [-1, 0, 1]}))


MIXED = pd.DataFrame(
    {
        "a": np.arange(40) % 5 / 2,
        "level": list("xy") * 20,
        "flag": np.arange(40) % 3 == 0,
        "when": pd.date_range("2020", periods=40, tz="Asia/Tokyo"),
        "wait": pd.to_timedelta(np.arange(40) % 4, unit="h"),
    }
)


def product(X):
    return np.asarray(X["a"]) * (np.asarray(X["level"]) == "x")


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.table])
def test_a_frame_has_each_point_in_the_column_of_its_kind(convert):
    effects = ale(product, convert(MIXED), [*MIXED, ("level", "a")], views=None)
    frame = pa.table(effects.to_frame()).to_pandas()
    points = frame[["grid_0", "level_0", "time_0", "duration_0"]]
    assert (points.notna().sum(axis=1) == 1).all()
    by_term = dict(list(frame.groupby("term")))
    assert by_term["a"]["grid_0"].tolist() == [0, 0.5, 1, 1.5, 2]
    assert by_term["flag"]["level_0"].tolist() == ["False", "True"]
    assert by_term["when"]["time_0"].min() == dt.datetime(2019, 12, 31, 15)
    assert by_term["wait"]["duration_0"].max() == dt.timedelta(hours=3)
    assert by_term["level × a"]["grid_1"].max() == 2
    assert_allclose(frame["values"], np.asarray(effects.to_frame()["values"]))


@pytest.mark.parametrize("shift", [0, -24])
def test_cycles_that_begin_at_different_hours_are_averaged_round_the_circle(shift):
    def model(X):
        return np.abs(X["hour"] % 24 - 12)  # straight between 0, 12 and 24

    hours = {1: [0, 5, 12, 12, 20], 2: [3, 12, 23, 24]}
    tables = [
        pd.DataFrame({"hour": hours[1]}),
        pd.DataFrame({"hour": hours[2]}) + shift,
    ]
    members = [ale(model, table, views=[sa.Cyclic("hour", 24)]) for table in tables]
    both = EffectsCollection(dict(enumerate(members)))
    mean = both.mean()["hour"]
    (grid,) = mean.grid_values
    assert grid[-1] - grid[0] == 24
    assert sorted(grid[:-1] % 24) == [0, 3, 5, 12, 20, 23]
    level = np.mean([model(table).mean() for table in tables])
    assert_allclose(mean.values[0], np.abs(grid % 24 - 12) - level, atol=1e-12)
    counts = dict(zip(grid[:-1] % 24, mean.grid_counts, strict=False))
    assert counts == pytest.approx({0: 2, 3: 1, 5: 1, 12: 3, 20: 1, 23: 1})
    assert both.summary()["disagreement"][0] == pytest.approx(0)


def test_a_pair_gets_its_own_main_effects_where_names_repeat():
    table = pd.DataFrame(RNG.integers(0, 3, (60, 3)), columns=["a", "a", "b"])
    effects = ale(lambda X: X.to_numpy() @ [100, 1, 2], table, [0, 1, 2, (1, 2)])
    joint = joint_effect(effects[1, 2], effects.values()).values[0]
    assert_allclose(joint - joint[0, 0], np.add.outer([0, 1, 2], [0, 2, 4]), atol=1e-9)


def test_a_region_on_half_a_cycle_closes_outside_its_rows():
    hours = np.r_[np.arange(480) % 24, 6 + np.arange(480) % 13]
    table = pd.DataFrame({"hour": hours, "day": np.arange(960) >= 480})

    def model(X):
        return np.sin(X["hour"] * np.pi / 12) * (1 + 2 * X["day"])

    regions = sa.find_regions(model, table, ["hour"], views=[sa.Cyclic("hour", 24)])
    _, by_day = regions["hour"].effects.values()
    (curve,) = by_day["hour"].values
    assert curve[0] == curve[24]
    expected = 3 * np.sin(np.arange(6, 19) * np.pi / 12)
    assert_allclose(curve[6:19] - curve[12], expected, atol=1e-9)
