"""``views="auto"``, which is the default, and ``suggest_views``."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression

from sklearn_ale import (
    ALETransformer,
    Cyclic,
    DateParts,
    OneHot,
    Related,
    SinCos,
    accumulated_local_effects,
    find_segments,
    pd_explainability,
    suggest_views,
)
from sklearn_ale.testing import assert_monotonic, assert_no_effect
from tests.helpers import Recorder
from tests.views.common import assert_curve, convert, numbers, trips


def gap(X):
    return numbers(X, "time") - 2 * numbers(X, "distance")


def late(X):
    return np.tanh(gap(X))


def joined(views):
    """Return each view's columns, whichever of them leads, and its scale."""
    return [({view.lead, *view.followers}, view.scale) for view in views]


def correlated(correlation, n_rows=2000, n_columns=2):
    covariance = np.full((n_columns, n_columns), correlation)
    np.fill_diagonal(covariance, 1)
    rng = np.random.default_rng(0)
    return rng.multivariate_normal(np.zeros(n_columns), covariance, n_rows)


def test_curves_that_cancel_are_joined_on_the_scale_that_the_model_uses():
    X = trips()
    assert joined(suggest_views(late, X)) == [({"distance", "time"}, "difference")]
    X["time"] = X["distance"] * np.random.default_rng(1).uniform(1.8, 2.2, len(X))
    found = suggest_views(lambda X: np.tanh(20 * (X["time"] / X["distance"] - 2)), X)
    assert joined(found) == [({"distance", "time"}, "ratio")]


def test_true_curves_of_correlated_columns_stay_single():
    X = correlated(0.8)
    effects = accumulated_local_effects(LinearRegression().fit(X, X @ [2, -1]), X)
    assert effects.views == ()
    assert_curve(effects[0], lambda a: 2 * a)
    assert suggest_views(lambda X: X[:, 0] + X[:, 1] ** 2, correlated(0.99)) == []


def test_columns_that_cancel_at_a_low_correlation_are_joined():
    X = correlated(0.7)
    effects = accumulated_local_effects(lambda X: np.tanh(2 * X @ [1, -1]), X)
    assert joined(effects.views) == [({0, 1}, "difference")]
    assert effects.r2 > 0.85


def test_only_the_columns_that_cancel_are_joined():
    X = correlated(0.95, n_columns=5)
    found = suggest_views(lambda X: X[:, 1] - X[:, 3] + X[:, 0] / 20, X)
    assert joined(found) == [({1, 3}, "difference")]


def test_a_follower_that_falls_and_rises_is_joined():
    a, noise = np.random.default_rng(0).uniform(-2, 2, (2, 2000))
    X = np.column_stack([a, a**2 + noise / 3])
    effects = accumulated_local_effects(lambda X: X[:, 1] - X[:, 0] ** 2, X, [1])
    assert effects.views == (Related(0, [1]),)


@pytest.mark.parametrize("term", ["distance", "time", "load", "kind"])
def test_a_term_is_the_same_whichever_others_are_asked_for(term):
    X = trips(3000).assign(
        kind=lambda X: (X["time"] // 40).astype(int).map("k{}".format)
    )
    X["kind"] = X["kind"].mask(X["load"] > 0.5, "k2")

    def model(X):
        return late(X) * (1 + 0.1 * (X["kind"] == "k1")) + X["load"] / 9

    alone = accumulated_local_effects(model, X, [term])[term]
    among = accumulated_local_effects(model, X)[term]
    assert alone.label == among.label
    assert_allclose(alone.values, among.values)


def test_an_exact_lead_can_lead_a_related_column_too():
    X = trips().assign(square=lambda X: X["distance"] ** 2)

    def model(rows):
        assert_allclose(rows["square"], rows["distance"] ** 2)
        return gap(rows) + rows["square"] / 1e4

    effects = accumulated_local_effects(model, X)
    assert effects.views == (
        Related("distance", ["square"], scale="exact"),
        Related("distance", ["time"]),
    )
    assert effects["distance"].label == "distance, with square, time"
    assert_allclose(effects.predict(X), model(X), atol=0.5)


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_every_kind_is_found(library):
    rng = np.random.default_rng(0)
    hours = rng.integers(24, size=600)
    jobs = rng.choice(["none", "part_time", "z"], 600)
    days = rng.permutation(600)
    frame = pd.DataFrame(
        {
            "cos_hour": np.cos(hours * np.pi / 12).round(2),
            "sin_hour": np.sin(hours * np.pi / 12).round(2),
            "hour": rng.normal(size=600),
            "job_kind_none": jobs == "none",
            "job_kind_part_time": (jobs == "part_time").astype(int),
            "has_car": rng.random(600) < 0.5,
            "has_dog": rng.random(600) < 0.5,
            "when": pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D"),
        }
    )

    def model(X):
        return np.is_busday(np.asarray(X["when"], dtype="M8[D]"))

    assert set(suggest_views(model, convert(frame, library))) == {
        SinCos("hour (cycle)", "sin_hour", "cos_hour", period=24),
        OneHot("job_kind", ["job_kind_none", "job_kind_part_time"]),
        DateParts("when", parts=["weekday"]),
    }


@pytest.mark.parametrize(
    "parts", [[], ["hour"], ["weekday"], ["day"], ["weekday", "hour"], ["day", "hour"]]
)
def test_a_date_is_split_into_the_parts_that_the_model_reads(parts):
    hours = np.random.default_rng(0).integers(24 * 730, size=1500)
    X = pd.DataFrame({"when": pd.Timestamp("2023-01-01") + pd.to_timedelta(hours, "h")})
    shapes = {
        "hour": lambda hour: np.sin(hour * np.pi / 12),
        "weekday": lambda weekday: 1.0 * (weekday > 4),
        "day": lambda day: 1.0 * (day < 6),
    }

    def model(X):
        trend = (X["when"] - pd.Timestamp("2023-01-01")) / pd.Timedelta(days=730)
        return trend + sum(shapes[p](getattr(X["when"].dt, p)) for p in parts)

    effects = accumulated_local_effects(model, X)
    assert effects.views == ((DateParts("when", parts=parts),) if parts else ())
    assert effects.r2 > 0.98
    for part in parts:
        effect = effects[f"when: {part}"]
        gaps = effect.values[0, :-1] - shapes[part](effect.grid_values[0][:-1])
        assert np.ptp(gaps) < 0.1


def test_related_times_are_not_split_into_parts_that_cancel():
    rng, day = np.random.default_rng(0), pd.Timedelta(days=1)
    start = pd.Timestamp("2020-01-01") + pd.Series(rng.uniform(0, 300, 400)) * day
    X = pd.DataFrame({"start": start, "end": start + rng.uniform(0, 5, 400) * day})

    def duration(X):
        return (X["end"] - X["start"]) / day + (X["start"].dt.hour > 12)

    assert joined(suggest_views(duration, X)) == [({"start", "end"}, "difference")]


def test_where_no_view_is_needed_the_model_is_asked_no_more():
    model = Recorder(lambda X: X[:, 0])
    assert suggest_views(model, correlated(0, n_columns=4)) == []
    assert model.n_rows == 0
    single, auto = (Recorder(lambda X: X.sum(axis=1)) for _ in range(2))
    accumulated_local_effects(single, correlated(0.9, n_columns=4), views=None)
    accumulated_local_effects(auto, correlated(0.9, n_columns=4))
    assert auto.n_rows == single.n_rows


def test_a_large_table_is_sampled_but_checked_whole():
    X = trips(12_000).assign(time=lambda X: X["distance"] * (2 + X["load"] / 20))
    X.loc[5, "time"] = 0  # so there is no ratio
    model = Recorder(lambda X: np.tanh(20 * (X["time"] / X["distance"] - 2)))
    assert joined(suggest_views(model, X)) == [({"distance", "time"}, "difference")]
    assert max(map(len, model.batches)) < len(X)


def test_a_list_is_used_as_it_stands_and_may_hold_auto():
    X, cycle = trips().assign(hour=lambda X: X.index % 24), Cyclic("hour", 24)
    assert suggest_views(late, X, views=[cycle]) == [cycle, *suggest_views(late, X)]
    both = accumulated_local_effects(late, X, views=[cycle, "auto"])
    assert both.views == (cycle, *suggest_views(late, X))
    assert accumulated_local_effects(gap, X, views=[cycle]).views == (cycle,)


@pytest.mark.parametrize(
    ("lead", "follower"), [("time", "distance"), ("distance", "time")]
)
def test_a_column_with_a_reference_keeps_its_values(lead, follower):
    effects = accumulated_local_effects(gap, trips(), reference={lead: 50})
    assert effects.views == (Related(lead, [follower]),)


def test_a_model_that_refuses_a_views_rows_is_explained_without_it():
    X = trips()

    def lookup(rows):
        if not all(rows[name].isin(X[name]).all() for name in X):
            raise KeyError("unknown value")
        return gap(rows)

    assert suggest_views(lookup, X) == []


def test_the_default_mends_a_booster_and_other_terms_keep_the_trees():
    X = trips(3000).assign(time=lambda X: X["time"] + 3 * np.sin(X.index))
    model = HistGradientBoostingRegressor(max_iter=60).fit(X, gap(X) + X["load"])
    single = accumulated_local_effects(model, X, views=None)
    trees = accumulated_local_effects(model, X, method="tree")
    brute = accumulated_local_effects(model, X, views=trees.views, method="brute")
    assert trees.r2 > max(single.r2, 0.7)
    assert [effect.method for effect in trees.values()] == ["brute", "brute", "tree"]
    assert_allclose(trees.transform(X), brute.transform(X), atol=1e-9)
    scores = pd_explainability(model, X, max_evaluations=20_000)
    assert scores.views == trees.views
    assert scores[trees.views[0].followers[0]].score > 0.5


def test_the_transformer_and_segments_take_dummies_as_one():
    jobs = np.random.default_rng(0).choice(list("abc"), 600)
    X = pd.get_dummies(pd.DataFrame({"job": jobs}))
    y = 3.0 * (jobs == "b")
    step = ALETransformer(LinearRegression()).fit(X, y)
    assert step.get_feature_names_out().tolist() == ["job"]
    assert_allclose(step.transform(X)[:, 0], y - y.mean(), atol=1e-9)
    assert find_segments(X, y).views == (OneHot("job", list(X)),)


def test_rules_move_exact_followers_and_no_related_columns():
    X = trips().assign(square=lambda X: X["distance"] ** 2)
    with pytest.raises(AssertionError, match="not increasing in 'distance"):
        assert_monotonic(
            lambda X: X["distance"] - X["square"] / 100, X, {"distance": 1}
        )
    assert_monotonic(gap, X, {"distance": -1, "time": 1})
    with pytest.raises(AssertionError, match="not increasing in 'time'"):
        assert_monotonic(
            lambda X: -gap(X), X, {"time": 1}, views=Related("time", "distance")
        )
    assert_no_effect(lambda X: X["time"], X, "distance")
    X["square"] = (X["distance"] - 50) ** 2
    with pytest.raises(ValueError, match="'square' cannot move without 'distance'"):
        assert_monotonic(gap, X, {"square": 1})
