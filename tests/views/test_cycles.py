"""``Cyclic``, ``SinCos`` and ``DateParts``."""

import datetime as dt
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_ale import (
    Cyclic,
    DateParts,
    SinCos,
    accumulated_local_effects,
    pd_explainability,
)

from .common import LIBRARIES, as_pandas, assert_curve, convert, keeping_schema, numbers


def daily(hours):
    return np.sin(2 * np.pi * hours / 24) + 0.5 * np.cos(6 * np.pi * hours / 24)


def hourly(n_rows=500, seed=0):
    rng = np.random.default_rng(seed)
    hours = rng.integers(24, size=n_rows)
    return pd.DataFrame({"hour": hours, "z": rng.normal(size=n_rows) + hours / 12})


def interacting(X):
    return daily(X["hour"]) * X["z"] + np.sin(X["hour"] * np.pi / 6) * X["z"] ** 2


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"n_bins": 5},
        {"window": 0},
        {"window": 50},
        {"custom_values": {"hour": range(0, 25, 3)}},
        {"custom_values": {"hour": [2.5, 8, 19]}},
    ],
)
def test_an_additive_cycle_is_exact_and_closes(options):
    effect = accumulated_local_effects(
        lambda X: daily(X["hour"]) + X["z"],
        hourly(),
        views=[Cyclic("hour", 24)],
        **options,
    )["hour"]
    assert effect.grid_values[0][-1] == effect.grid_values[0][0] + 24
    assert_curve(effect, daily)
    assert effect.grid_counts[-1] == 0 and effect.counts.sum() == 500


@pytest.mark.parametrize("window", [0, 1, 2])
def test_the_closed_curve_and_its_error_are_those_of_the_definition(window):
    X = hourly()
    steps = np.full((len(X), 24), np.nan)  # of each row, from hour j to the next
    for shift in range(-window - 1, window + 1):
        lower = (X["hour"] + shift) % 24
        rise = interacting(X.assign(hour=(lower + 1) % 24)) - interacting(
            X.assign(hour=lower)
        )
        steps[X.index, lower] = rise
    n = np.isfinite(steps).sum(axis=0)
    errors = np.nan_to_num(steps - np.nanmean(steps, axis=0)) / np.sqrt(n * (n - 1))
    covariance = errors.T @ errors
    variances = np.nanvar(steps, axis=0) / n
    closing = np.eye(24) - (variances / variances.sum())[:, None]
    sums = np.tri(25, 24, -1)
    linear = (sums - sums[X["hour"]].mean(axis=0)) @ closing
    effect = accumulated_local_effects(
        interacting, X, "hour", views=[Cyclic("hour", 24)], window=window
    )["hour"]
    assert_allclose(effect.values[0], linear @ np.nanmean(steps, axis=0), atol=1e-10)
    assert_allclose(effect.std_error[0] ** 2, np.diag(linear @ covariance @ linear.T))


def test_where_a_cycle_begins_changes_nothing():
    X, views = hourly(), [Cyclic("hour", 24)]
    turned = X.assign(hour=(X["hour"] + 7) % 24 - 7)
    first, second = (
        accumulated_local_effects(interacting, rows, "hour", views=views)
        for rows in (X, turned)
    )
    assert_allclose(first.transform(X), second.transform(X), atol=1e-10)
    late = X[:1].assign(hour=23.5)
    assert_allclose(first.transform(late)[0], first["hour"].values[0, -2:].mean())


def test_both_ends_of_a_period_are_one_point():
    X = pd.DataFrame({"wind": np.tile(np.arange(0, 361, 30), 5).astype("int16")})
    model = keeping_schema(lambda X: np.cos(np.radians(X["wind"].astype(float))), X)
    effects = accumulated_local_effects(model, X, views=[Cyclic("wind", 360)])
    assert_array_equal(effects["wind"].grid_values[0], np.arange(0, 361, 30))
    assert_allclose(effects.predict(X), model(X), atol=1e-12)


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize(("dtype", "atol"), [("float64", 1e-9), ("float32", 1e-5)])
def test_an_hours_sine_and_cosine_are_exact(library, dtype, atol):
    angles = (hourly()["hour"] + 1).mask(lambda h: h.index % 13 == 0) * np.pi / 12
    frame = pd.DataFrame({"s": np.sin(angles), "c": np.cos(angles)}).astype(dtype)
    X = convert(frame, library)

    def model(X):
        return np.nan_to_num(
            3 * numbers(X, "s") * numbers(X, "c") - numbers(X, "c"), nan=9
        )

    views = [SinCos("hour", "s", "c", period=24)]
    effects = accumulated_local_effects(keeping_schema(model, X), X, views=views)
    assert list(effects) == ["hour"] and effects["s"] is effects["c"]
    assert_array_equal(effects["hour"].grid_values[0], np.arange(25))
    assert_curve(
        effects["hour"],
        lambda h: 1.5 * np.sin(h * np.pi / 6) - np.cos(h * np.pi / 12),
        atol,
    )
    assert_allclose(effects.predict(X), model(X), atol=atol)


def times(zone, n_rows=1500):
    hours = np.random.default_rng(0).choice(366 * 24, n_rows, replace=False)
    return pd.Timestamp("2024-01-01", tz=zone) + pd.to_timedelta(hours, unit="h")


def local(X):
    return pd.DatetimeIndex(as_pandas(X)["when"])


@pytest.mark.parametrize(
    ("library", "zone"),
    [
        *((library, "America/New_York") for library in LIBRARIES),
        ("pandas", None),
        pytest.param(
            "pandas",
            "dateutil/Europe/Berlin",
            marks=pytest.mark.skipif(
                pd.__version__.startswith("2."),
                reason="pandas 2.2 itself fails to build times in this zone",
            ),
        ),
        ("pandas", dt.timezone(dt.timedelta(hours=5, minutes=30))),
        ("pyarrow", dt.timezone(dt.timedelta(hours=-3))),
    ],
)
def test_a_time_that_matters_only_by_its_hour_and_weekday_is_exact(library, zone):
    X = convert(pd.DataFrame({"when": times(zone)}), library)

    def model(X):
        return daily(local(X).hour.to_numpy()) + 3 * (local(X).dayofweek >= 5)

    effects = accumulated_local_effects(
        keeping_schema(model, X), X, views=[DateParts("when")]
    )
    assert list(effects) == ["when", "when: weekday", "when: hour"]
    assert_allclose(effects["when"].values, 0, atol=1e-12)
    assert np.is_busday(effects["when"].grid_values[0], weekmask="Mon").all()
    assert_curve(effects["when: weekday"], lambda day: 3 * (day % 7 >= 5))
    assert_curve(effects["when: hour"], daily)
    assert_allclose(effects.predict(X), model(X), atol=1e-12)


def test_an_hour_that_the_clock_skips_or_repeats():
    spring, autumn = (
        pd.date_range(start, periods=24 * 15, freq="h", tz="Europe/Berlin")
        for start in ("2024-03-24", "2024-10-20")
    )
    X = pd.DataFrame({"when": spring.append(autumn)})
    views = [DateParts("when")]
    effects = accumulated_local_effects(lambda X: local(X).hour == 2, X, views=views)
    assert_allclose(effects.predict(X), local(X).hour == 2, atol=1e-12)
    whole = pd_explainability(
        lambda X: local(X).hour, X[::5], [tuple(effects)], views=views
    )
    assert whole[tuple(effects)].score == pytest.approx(1)


def test_a_missing_time_counts_once_and_constant_parts_are_left_out():
    days = [dt.date(2024, 1, 1) + dt.timedelta(i) for i in range(140)]
    X = pd.DataFrame({"when": [*days, None, None]})

    def model(X):
        assert all(day is None or type(day) is dt.date for day in X["when"])
        return [20 if day is None else day.weekday() for day in X["when"]]

    effects = accumulated_local_effects(model, X, views=[DateParts("when")])
    assert list(effects) == ["when", "when: weekday"]
    assert_allclose(effects.predict(X), model(X), atol=1e-12)
    assert effects.r2 == pytest.approx(1)


@pytest.mark.parametrize(
    ("views", "options", "message"),
    [
        ([Cyclic("hour", 12)], {}, "outside one period: they run from 0 to 23"),
        ([Cyclic("when", 7)], {}, "use DateParts"),
        ([DateParts("hour")], {}, "'hour' does not hold dates"),
        ([SinCos("angle", "hour", "z")], {}, "do not sum to 1 in 495 rows"),
        ([SinCos("hour", "s", "c")], {}, "name of another column"),
        ([SinCos("a", "s", "c")], {"reference": {"s": 0}}, "Ask for 'a' instead"),
        ([DateParts("when")], {"custom_values": {"when": ["2024-05-01"]}}, "Mondays"),
    ],
)
def test_a_bad_view_is_refused(views, options, message):
    X = hourly().assign(
        when=times(None, 500), s=lambda X: np.sin(X["z"]), c=lambda X: np.cos(X["z"])
    )
    with pytest.raises(ValueError, match=message):
        accumulated_local_effects(interacting, X, views=views, **options)


def test_a_view_can_be_pasted_and_checks_itself():
    for view in (Cyclic("a", np.int8(24)), SinCos("a", 0, np.int64(1)), DateParts("a")):
        assert eval(repr(view)) == view and hash(view) == hash(eval(repr(view)))
    with pytest.raises(ValueError, match="period must be a positive number"):
        Cyclic("a", 0)


@pytest.mark.parametrize("reference", [23.5, 24, -3, 0])
def test_every_point_of_a_cycle_can_be_the_reference(reference):
    X = hourly().query("hour > 0")
    effects = accumulated_local_effects(
        interacting,
        X,
        "hour",
        views=[Cyclic("hour", 24)],
        reference={"hour": reference},
    )
    grid, values = effects["hour"].grid_values[0], effects["hour"].values[0]
    assert np.ptp(values) > 1
    assert abs(np.interp(reference, grid, values, period=24)) < 1e-12


def test_a_term_is_found_by_any_of_its_names():
    X = hourly()
    turns = X.pop("hour") * np.pi / 12
    when = pd.date_range("2024-01-01", periods=len(X), freq="D")
    X = X.assign(s=np.sin(turns), c=np.cos(turns), when=when)
    explain = partial(
        accumulated_local_effects,
        lambda X: X["s"] * X["z"],
        X,
        views=[SinCos("hour", "s", "c"), DateParts("when")],
    )
    effects = explain(["s", "c", ("c", "z"), "when: week"])
    assert list(effects) == ["s", ("c", "z"), "when: week"]
    assert effects["hour"] is effects["c"] is effects["s"]
    assert effects["hour", "z"] is effects["c", "z"]
    assert effects["when"].label == explain()["when: week"].label == "when: week"
    with pytest.raises(ValueError, match="those columns are both 'hour'"):
        explain([("s", "c")])


def test_times_are_read_by_their_own_clock():
    clock = pd.Series(pd.date_range("2024-06-01", periods=400, freq="7h"))
    winter = dt.timezone(dt.timedelta(hours=1), "CET")  # the zone CET has a summer
    naive, zoned = (
        pd.DataFrame({"t": times}) for times in (clock, clock.dt.tz_localize(winter))
    )
    for X in (naive, zoned):
        effects = accumulated_local_effects(
            lambda X: daily(X["t"].dt.hour), X, views=[DateParts("t")]
        )
        assert_curve(effects["t: hour"], daily)
        for new in (naive, zoned):
            assert_allclose(effects.predict(new), daily(clock.dt.hour), atol=1e-9)


def test_a_whole_turn_in_float32_is_one_period():
    X = np.linspace(-np.pi, np.pi, 25, dtype=np.float32)[:, None]
    effects = accumulated_local_effects(np.cos, X, views=[Cyclic(0, 2 * np.pi)])
    assert_curve(effects[0], np.cos, atol=1e-6)


def test_a_pair_of_few_rows_has_every_weekday():
    X = hourly(140).assign(when=pd.date_range("2024-01-01", periods=140))
    effects = accumulated_local_effects(
        lambda X: X["z"] * (X["when"].dt.day_of_week == 4),
        X,
        [("when: weekday", "z")],
        views=[DateParts("when")],
    )
    (pair,) = effects.values()
    (days, z), surface = pair.grid_values, pair.values[0]
    assert_array_equal(days, range(8))
    assert_allclose(np.diff(surface[4] - surface[3]), np.diff(z))
