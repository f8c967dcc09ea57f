"""``suggest_views``, ``views="auto"``, and the warning that curves cancel."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor

from sklearn_ale import (
    Cyclic,
    DateParts,
    OneHot,
    Related,
    SinCos,
    accumulated_local_effects,
    pd_explainability,
    suggest_views,
)
from tests.helpers import Recorder

from .common import convert, numbers, trips


def late(X):
    return np.tanh(numbers(X, "time") - 2 * numbers(X, "distance"))


def test_the_scale_is_the_one_that_the_model_uses():
    X = trips()
    assert suggest_views(late, X) == [Related("distance", ["time"])]
    X["time"] = X["distance"] * np.random.default_rng(1).uniform(1.8, 2.2, len(X))
    found = suggest_views(lambda X: np.tanh(20 * (X["time"] / X["distance"] - 2)), X)
    assert found == [Related("distance", ["time"], scale="ratio")]
    X["time"] = X["distance"] ** 2
    found = suggest_views(lambda X: X["time"] - X["distance"], X)
    assert found == [Related("distance", ["time"], scale="exact")]


def test_the_lead_is_the_most_central_column():
    rng = np.random.default_rng(0)
    centre = rng.normal(size=500)
    noise = rng.normal(0, 0.3, (2, 500))
    X = np.column_stack([centre + noise[0], -centre, centre + noise[1]])
    X[::7, 0] = np.nan
    assert suggest_views(lambda X: X[:, 1], X) == [Related(1, [0, 2])]


def test_a_view_that_hides_more_than_it_shows_is_dropped():
    X = trips().assign(time=lambda X: X["time"] + 15 * X["load"])
    assert suggest_views(lambda X: X["distance"], X) == [Related("distance", ["time"])]
    assert suggest_views(lambda X: np.sin(X["time"] / 5), X) == []


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_every_kind_is_found(library):
    rng = np.random.default_rng(0)
    hours, jobs = (
        rng.integers(24, size=600),
        rng.choice(["none", "part_time", "z"], 600),
    )
    frame = pd.DataFrame(
        {
            "cos_hour": np.cos(hours * np.pi / 12).round(2),
            "sin_hour": np.sin(hours * np.pi / 12).round(2),
            "hour": rng.normal(size=600),
            "job_kind_none": jobs == "none",
            "job_kind_part_time": (jobs == "part_time").astype(int),
            "has_car": rng.random(600) < 0.5,
            "has_dog": rng.random(600) < 0.5,
            "when": pd.Timestamp("2024-01-01")
            + pd.to_timedelta(rng.permutation(600), "D"),
        }
    )
    assert suggest_views(lambda X: numbers(X, "hour"), convert(frame, library)) == [
        SinCos("hour (cycle)", "sin_hour", "cos_hour", period=24),
        OneHot("job_kind", ["job_kind_none", "job_kind_part_time"]),
        DateParts("when"),
    ]


def test_unrelated_columns_cost_no_prediction():
    model = Recorder(lambda X: X[:, 0])
    assert suggest_views(model, np.random.default_rng(0).normal(size=(100, 4))) == []
    assert model.n_rows == 0


def test_a_large_table_is_sampled_but_checked_whole():
    X = trips(12_000).assign(time=lambda X: X["distance"] * (2 + X["load"] / 20))
    X.loc[5, "time"] = 0
    model = Recorder(lambda X: X["time"] / X["distance"] > 2)
    assert suggest_views(model, X) == [Related("distance", ["time"])]
    assert pd.concat(model.batches)["load"].nunique() == 5000


def test_settled_views_and_named_columns_are_left_alone():
    X = trips().assign(hour=lambda X: X.index % 24)
    views = suggest_views(late, X, views=[Cyclic("hour", 24)])
    assert views == [Cyclic("hour", 24), Related("distance", ["time"])]
    effects = accumulated_local_effects(
        lambda X: X["time"], X, views="auto", reference={"time": 100}
    )
    assert effects.views == ()


def test_a_model_that_refuses_a_views_rows_is_explained_without_it():
    X = trips()

    def lookup(rows):
        if not rows["time"].isin(X["time"]).all():
            raise KeyError("unknown time")
        return rows["time"]

    with pytest.warns(UserWarning, match="was not suggested.*unknown time"):
        assert suggest_views(lookup, X) == []


def test_auto_mends_a_booster_and_other_terms_keep_the_trees():
    X = trips(3000).assign(time=lambda X: X["time"] + 3 * np.sin(X.index))
    model = HistGradientBoostingRegressor(max_iter=60).fit(
        X, X["time"] - 2 * X["distance"] + X["load"]
    )
    with pytest.warns(UserWarning) as caught:
        single = accumulated_local_effects(model, X)
    assert any("views=[Related('distance', ['time']" in str(w.message) for w in caught)
    trees = accumulated_local_effects(model, X, views="auto", method="tree")
    brute = accumulated_local_effects(model, X, views=trees.views, method="brute")
    assert trees.r2 > max(single.r2, 0.7)
    assert [effect.method for effect in trees.values()] == ["brute", "brute", "tree"]
    np.testing.assert_allclose(trees.transform(X), brute.transform(X), atol=1e-9)
    scores = pd_explainability(model, X, views="auto", max_evaluations=20_000)
    assert scores.views == trees.views and scores["time"].score > 0.5


def test_curves_that_cancel_are_warned_of_once_and_only_without_a_view():
    X = trips()

    def gap(X):
        return X["time"] - 2 * X["distance"]

    message = r"effect of '\w+' is 2\d\.\d times.*effect of '\w+'.*offsets it"
    with pytest.warns(UserWarning, match=message) as caught:
        accumulated_local_effects(gap, X)
    assert len(caught) == 1
    with pytest.warns(UserWarning, match="No requested feature offsets it"):
        accumulated_local_effects(gap, X, ["time", "load"])
    assert accumulated_local_effects(gap, X, views="auto").r2 > 0.99


def test_related_times_are_not_split_into_parts_that_cancel():
    rng, day = np.random.default_rng(0), pd.Timedelta(days=1)
    start = pd.Timestamp("2020-01-01") + pd.Series(rng.uniform(0, 300, 400)) * day
    X = pd.DataFrame({"start": start, "end": start + rng.uniform(0, 5, 400) * day})

    def duration(X):
        return (X["end"] - X["start"]) / day

    assert suggest_views(duration, X) == [Related("start", ["end"])]
    with pytest.warns(UserWarning, match=r"Pass views=\[Related\('start', \['end'\]"):
        accumulated_local_effects(duration, X, views=[*map(DateParts, X)])
