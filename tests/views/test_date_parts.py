"""A time's weekday, day of the month and hour get their true curves."""

import pickle

import numpy as np
import pandas as pd
import pytest

from sklearn_ale import ALEDisplay, DateParts, accumulated_local_effects, load_json

TRUTH = {
    "weekday": lambda weekday: 1.0 * (weekday % 7 >= 5),
    "day": lambda day: 2.0 * np.isin(day, (1, 15, 32)) + np.abs(day - 16.5) / 10,
    "hour": lambda hour: np.sin(2 * np.pi * hour / 24),
}
ALL = list(TRUTH)


def times(n_rows=2000, zone=None):
    hours = np.random.default_rng(0).integers(365 * 24, size=n_rows)
    start = pd.Timestamp("2023-01-01", tz=zone)
    return pd.DataFrame({"when": start + pd.to_timedelta(hours, "h")})


def model_of(parts):
    def model(X):
        cycles = {part: getattr(X["when"].dt, part).to_numpy() for part in parts}
        return sum(np.where(X["when"].isna(), 0, TRUTH[p](cycles[p])) for p in parts)

    return model


@pytest.mark.parametrize("zone", [None, "Europe/Paris"])
@pytest.mark.parametrize(
    ("parts", "trend"),
    [
        (["hour"], "date"),
        (["weekday"], "week"),
        (["day"], "month"),
        (["day", "hour"], "month"),
        (ALL, "month"),
    ],
)
def test_each_cycle_gets_its_true_curve(parts, trend, zone):
    views = [DateParts("when", parts=parts)]
    effects = accumulated_local_effects(model_of(parts), times(zone=zone), views=views)
    assert list(effects) == ["when", *(f"when: {part}" for part in parts)]
    assert effects["when"].label == f"when: {trend}"
    for part in parts:
        effect = effects[f"when: {part}"]
        points = effect.grid_values[0][:-1]
        assert np.ptp(effect.values[0, :-1] - TRUTH[part](points)) < 1e-9
    # A month cannot move while both the day and the weekday stay.
    assert effects.r2 > (0.995 if parts == ALL else 1 - 1e-9)


def test_the_day_moves_within_its_month_if_that_has_it():
    X = pd.DataFrame({"when": pd.date_range("2023-01-01", "2023-12-31")})
    effect = accumulated_local_effects(
        lambda X: X["when"].dt.month,
        X[X["when"].dt.day <= 28],
        views=[DateParts("when", parts="day")],
    )["when: day"]
    assert effect.label == "when: day of the month"
    assert np.abs(effect.values).max() < 1e-12


def test_missing_times_count_once():
    X = times(500)
    X.loc[:50, "when"] = pd.NaT
    views = [DateParts("when", parts=["day"])]
    effects = accumulated_local_effects(model_of(["day"]), X, views=views)
    assert effects.r2 == pytest.approx(1)


def test_parts_are_checked_shown_and_stored():
    view = DateParts("when", parts=("hour", "day"))
    assert repr(view) == "DateParts('when', parts=['day', 'hour'])"
    assert DateParts("when", parts=["hour", "weekday"]) == DateParts("when")
    for parts in ([], ["month"], None):
        with pytest.raises(ValueError, match="parts"):
            DateParts("when", parts=parts)
    X = times(300)
    effects = accumulated_local_effects(model_of(["day"]), X, views=[view])
    for stored in (pickle.loads(pickle.dumps(effects)), load_json(effects.to_json())):
        assert list(stored.views) == [view]
        np.testing.assert_allclose(stored.predict(X), effects.predict(X))


def test_the_axis_of_the_day_ends_where_it_began():
    views = [DateParts("when", parts="day")]
    display = ALEDisplay.from_estimator(
        model_of(["day"]), times(300), ["when: day"], views=views
    )
    labels = [label.get_text() for label in display.axes_.flat[0].get_xticklabels()]
    assert labels == ["1", "8", "15", "22", "1"]
