"""``Related``: against closed forms and a literal reading of its definition."""

import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from sklearn_ale import Related, accumulated_local_effects, pd_explainability
from tests.helpers import Recorder, assert_same

from .common import (
    LIBRARIES,
    as_pandas,
    assert_curve,
    convert,
    keeping_schema,
    numbers,
    trips,
)

VIEW = Related("distance", ["time"])


def curved(X):
    distance, time, load = (numbers(X, n) for n in ("distance", "time", "load"))
    distance, time = np.nan_to_num(distance, nan=30), np.nan_to_num(time, nan=90)
    return np.sin(distance / 20) + np.sqrt(time) * (2 + load)


def literal_usual(t, x):
    n_bins = min(max(len(t) // 100, 3), 20)
    cuts = np.quantile(t, np.arange(1, n_bins) / n_bins, method="inverted_cdf")
    bins = (t[:, None] > cuts).sum(axis=1)
    ts, xs = (
        np.array([np.median(c[bins == i]) for i in range(n_bins)]) for c in (t, x)
    )

    def usual(at):
        below = xs[0] + (at - ts[0]) * (xs[1] - xs[0]) / (ts[1] - ts[0])
        above = xs[-1] + (at - ts[-1]) * (xs[-1] - xs[-2]) / (ts[-1] - ts[-2])
        return np.select(
            [at < ts[0], at > ts[-1]], [below, above], np.interp(at, ts, xs)
        )

    for _ in range(4):
        xs = xs + [np.median((x - usual(t))[bins == i]) for i in range(n_bins)]
    return usual


@pytest.mark.parametrize("scale", ["difference", "ratio"])
def test_a_view_is_the_model_in_other_coordinates(scale):
    X = trips(400)
    there, back = (np.log, np.exp) if scale == "ratio" else (np.array, np.array)
    line = literal_usual(there(X["distance"].to_numpy()), there(X["time"].to_numpy()))
    relative = X.assign(time=back(there(X["time"]) - line(there(X["distance"]))))

    def in_coordinates(Z):
        time = back(there(Z["time"]) + line(there(Z["distance"])))
        return curved(Z.assign(time=np.clip(time, X["time"].min(), X["time"].max())))

    terms = ["distance", "time", "load", ("time", "load"), ("distance", "time")]
    views = [Related("distance", "time", scale=scale)]
    found = accumulated_local_effects(curved, X, terms, views=views, n_bins=6)
    expected = accumulated_local_effects(in_coordinates, relative, terms, n_bins=6)
    assert_same(found, expected, skip=("share_rising", "share_falling"))
    assert_allclose(found.predict(X), expected.predict(relative))
    sets = ["distance", "time", ("distance", "load")]
    scores = pd_explainability(curved, X, sets, views=views)
    for term, literal in pd_explainability(in_coordinates, relative, sets).items():
        assert scores[term].score == pytest.approx(literal.score)


def test_x_with_its_square_is_exact():
    x = np.random.default_rng(0).normal(size=300)
    X = pd.DataFrame({"square": x**2, "x": x, "sign": np.where(x > 0, "+", "-")})

    def model(X):
        return X["x"] - 3 * X["square"] + (X["sign"] == "+")

    views = [Related("x", ["square", "sign"], scale="exact")]
    effects = accumulated_local_effects(model, X, views=views)
    assert list(effects) == ["x"]
    assert effects["x"].label == "x, with square, sign"
    assert effects["square"] is effects["x"] and "sign" in effects
    assert_curve(effects["x"], lambda x: x - 3 * x**2 + (x > 0))
    assert pd_explainability(model, X, views=views)["square"].score == pytest.approx(1)


def test_labels_and_keys():
    effects = accumulated_local_effects(
        curved, trips(), ["distance", "time", ("time", "load")], views=[VIEW]
    )
    labels = [effect.label for effect in effects.values()]
    assert labels == [
        "distance, with time",
        "time, less the usual for its distance",
        "(time, less the usual for its distance) × load",
    ]
    assert set(effects.summary()["term"]) == set(labels)
    assert effects.views == (VIEW,)


@pytest.mark.parametrize("library", LIBRARIES)
def test_every_container_gives_the_same_and_keeps_its_dtypes(library):
    frame = trips(300)
    frame["time"] = frame["time"].round().astype("int16")
    frame["distance"] = frame["distance"].astype("float32").mask(frame.index % 11 == 0)
    X = convert(frame, library)
    found = accumulated_local_effects(keeping_schema(curved, X), X, views=[VIEW])
    assert_same(found, accumulated_local_effects(curved, frame, views=[VIEW]))
    assert_allclose(found.predict(X), found.predict(frame))


@pytest.mark.parametrize("kind", [np.array, np.ndarray.tolist, sparse.csr_array])
def test_arrays_give_the_same(kind):
    frame = trips(200)

    def model(X):
        rows = X.toarray() if sparse.issparse(X) else np.array(X)
        return curved(pd.DataFrame(rows, columns=frame.columns))

    found = accumulated_local_effects(
        model,
        kind(frame.to_numpy()),
        feature_names=list(frame),
        views=[Related(0, [1])],
    )
    assert_same(found, accumulated_local_effects(curved, frame, views=[VIEW]))


@pytest.mark.parametrize("library", ["pandas", "arrow-backed", "polars", "pyarrow"])
def test_decimals_stay_decimals(library):
    frame = trips(200).round(2)
    X = convert(
        frame.assign(time=[Decimal(f"{t:.2f}") for t in frame["time"]]), library
    )
    found = accumulated_local_effects(keeping_schema(curved, X), X, views=[VIEW])
    expected = accumulated_local_effects(curved, frame, views=[VIEW])
    assert_allclose(found["time"].values, expected["time"].values, atol=1e-2)


def test_followers_stay_whole_and_within_their_range():
    X = trips().assign(time=lambda X: X["time"].round())
    model = Recorder(curved)
    accumulated_local_effects(model, X, views=[VIEW])
    times = pd.concat(model.batches)["time"]
    assert times.between(X["time"].min(), X["time"].max()).all()
    assert_array_equal(times, times.round())
    assert_array_equal(model.batches[0], X)


def test_a_whole_follower_that_keeps_close_is_not_lost_to_rounding():
    rng = np.random.default_rng(0)
    age = rng.uniform(20, 30, 3000)
    X = pd.DataFrame(
        {"age": age, "years": np.rint(age - 18 + rng.uniform(-1, 1, 3000))}
    )
    effects = accumulated_local_effects(
        lambda X: X["years"], X, views=[Related("age", "years")]
    )
    assert_allclose(np.diff(effects["years"].values), 1, atol=0.06)
    assert np.ptp(effects["age"].values) == pytest.approx(10, abs=1)
    assert effects.r2 > 0.99


def test_missing_leads_and_followers():
    X = trips(900)
    X.loc[::9, "distance"], X.loc[::10, "time"] = np.nan, np.nan
    model = Recorder(lambda X: 100 * X["time"].isna() + 7 * X["distance"].isna())
    # The load is not moved, and so tells which row each batch's row was.
    effects = accumulated_local_effects(model, X, ["distance", "time"], views=[VIEW])
    assert_allclose(effects["time"].missing_effect, 100)
    assert_allclose(effects["distance"].missing_effect, 7)
    assert_allclose(effects.predict(X), model.function(X), atol=1e-9)
    assert effects.r2 == pytest.approx(1)
    moved = pd.concat(model.batches).merge(X, on="load", suffixes=("", "_own"))
    kept = moved[moved["distance"].isna() & moved["time"].notna()]
    assert_array_equal(kept["time"], kept["time_own"])


def test_all_features_together_show_the_whole_model():
    X = trips(80)
    X.loc[::9, "distance"], X.loc[::10, "time"] = np.nan, np.nan
    scores = pd_explainability(curved, X, [tuple(X)], views=[VIEW])
    assert scores[tuple(X)].score == pytest.approx(1, abs=1e-12)


def test_weights_act_as_repeated_rows_and_order_does_not_count():
    X, rng = trips(120), np.random.default_rng(1)
    weights = rng.integers(0, 3, len(X))
    X.loc[np.argmin(weights), "time"] = -1  # of no weight, so no bar to a ratio
    views = [Related("distance", "time", scale="ratio")]
    repeated = X.loc[X.index.repeat(weights)].sample(frac=1, random_state=0)
    found = accumulated_local_effects(curved, X, views=views, sample_weight=weights)
    expected = accumulated_local_effects(curved, repeated, views=views)
    for name in X:
        assert_allclose(found[name].values, expected[name].values, atol=1e-9)


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_start_and_end_times(library):
    rng = np.random.default_rng(0)
    seconds = pd.to_timedelta(rng.integers(0, 300 * 86_400, 500), unit="s")
    start = pd.Timestamp("2024-01-01", tz="Europe/Berlin") + seconds
    end = start + pd.to_timedelta(rng.integers(600, 7200, 500), unit="s")
    X = convert(pd.DataFrame({"start": start, "end": end}), library)

    def minutes(X):
        return (as_pandas(X)["end"] - as_pandas(X)["start"]).dt.total_seconds() / 60

    views = [Related("start", "end")]
    effects = accumulated_local_effects(keeping_schema(minutes, X), X, views=views)
    assert effects["end"].grid_values[0].dtype.kind == "m"
    assert effects["end"].importance[0] > 0.5 * minutes(X).std()
    assert effects["start"].importance[0] < 0.25 * minutes(X).std()
    assert effects.r2 > 0.9


def test_a_stored_result_reads_new_raw_rows():
    X, new = trips(), trips(50, seed=1)
    effects = accumulated_local_effects(lambda X: X["time"], X, views=[VIEW])
    loaded = pickle.loads(pickle.dumps(effects))
    assert_allclose(
        loaded.predict(new[["load", "time", "distance"]]), new["time"], atol=2
    )


@pytest.mark.parametrize(
    ("views", "message"),
    [
        (
            [Related("distance", "tiem")],
            "Unknown column 'tiem'.*nearest names are 'time'",
        ),
        ([VIEW, Related("load", "time")], "repeats a column, 'time'"),
        ([Related("time", "time")], "repeats a column"),
        ([Related("time", "load", scale="ratio")], r"\d+ of 'load' are not positive"),
        ([Related("kind", "load", scale="exact")], "'load' differs within one value"),
        ([Related("kind", "load")], "'kind' does not hold numbers.*scale='exact'"),
        ("all", "views must be None, 'auto'"),
    ],
)
def test_a_bad_view_is_refused(views, message):
    X = trips(30).assign(kind=["a", "b"] * 15)
    with pytest.raises(ValueError, match=message):
        accumulated_local_effects(curved, X, views=views)


@pytest.mark.parametrize("kind", [pd.SparseDtype(float), pd.SparseDtype(int, 0)])
def test_sparse_pandas_columns_give_the_same(kind):
    dense = trips(200).round()
    X = dense.astype(kind)
    found = accumulated_local_effects(keeping_schema(curved, X), X, views=[VIEW])
    expected = accumulated_local_effects(curved, dense, views=[VIEW])
    assert_allclose(found.transform(X), expected.transform(dense), atol=1e-12)


@pytest.mark.parametrize("library", ["polars", "pyarrow", "arrow-backed", "objects"])
@pytest.mark.parametrize("unit", ["ns", "D"])
def test_times_of_the_finest_and_the_coarsest_unit(library, unit):
    pa = pytest.importorskip("pyarrow")
    tick, rng = pd.Timedelta(1, unit), np.random.default_rng(0)
    start = pd.Timestamp("2020-01-01") + pd.Series(rng.integers(900, size=200)) * tick
    X = pd.DataFrame({"start": start, "end": start + rng.integers(9, size=200) * tick})
    if unit == "ns":
        X = X.apply(lambda times: times.dt.tz_localize("Asia/Tokyo"))
    else:
        X = X.apply(lambda times: times.dt.date)
    X = X.astype(object) if library == "objects" else convert(X, library)
    if (library, unit) == ("pyarrow", "D"):
        X = X.cast(pa.schema({"start": pa.date64(), "end": pa.date64()}))

    def duration(X):
        start, end = (
            pd.to_datetime(as_pandas(X)[c].tolist()) for c in ("start", "end")
        )
        return (end - start) / tick

    effects = accumulated_local_effects(
        keeping_schema(duration, X), X, ["end"], views=[Related("start", ["end"])]
    )
    step = np.timedelta64(1, unit)
    assert_curve(effects["end"], lambda grid: grid / step, atol=0.1)
    assert len(effects.to_frame()) == len(effects["end"].grid_values[0]) > 5


@pytest.mark.parametrize("origin", [2**60, 2**63 - 500])
def test_large_unsigned_integers_keep_their_digits(origin):
    small = trips(200)[["distance", "time"]].to_numpy().astype(np.uint64) * 10

    def explain(origin):
        X = small + np.uint64(origin)
        effects = accumulated_local_effects(
            lambda X: np.sqrt(X - np.uint64(origin)).prod(axis=1),
            X,
            views=[Related(0, [1])],
        )
        return effects.transform(X)

    assert_allclose(explain(origin), explain(0), atol=1e-9)


def test_a_follower_that_is_always_usual_is_not_called_constant():
    X = pd.DataFrame({"a": range(50), "b": range(1, 51)})
    effects = accumulated_local_effects(
        lambda X: X["b"], X, views=[Related("a", ["b"])]
    )
    assert "'b, less the usual for its a' constant in X" in repr(effects)


def test_new_rows_may_hold_a_view_s_numbers_as_categories_or_lack_them_all():
    X = trips()
    effects = accumulated_local_effects(curved, X, views=[VIEW])
    assert_allclose(effects.predict(X.astype({"time": "category"})), effects.predict(X))
    lacking = [effects.predict(X.assign(time=gap)) for gap in (None, np.nan)]
    assert_allclose(*lacking)
    with pytest.raises(ValueError, match="'time' held numbers"):
        effects.predict(X.assign(time="late"))
