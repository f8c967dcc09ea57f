"""The view ``DateParts``: a time as its trend and its cycles, on the local clock."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from .._base.stats import Array
from .._data.column import (
    UNDEFINED,
    Column,
    find_zone,
    from_local,
    in_microseconds,
    to_local,
)
from .._data.features import AxisMeaning, Coordinate
from .._data.table import Edit
from .._data.view_table import (
    FittedView,
    Part,
    ViewColumns,
    as_quantity,
    has_value,
    patch,
)

PartName = Literal["month", "week", "date", "weekday", "day", "hour"]
_PERIODS: dict[PartName, int] = {"weekday": 7, "day": 31, "hour": 24}
_DAY, _HOUR = np.timedelta64(1, "D"), np.timedelta64(1, "h")
_A_MONDAY = np.datetime64("2001-01-01")


@dataclass(frozen=True)
class DatePart(Coordinate):
    """One part of a time: a cycle, or the first day of its month, week or date.

    Weekdays count from 0 for Monday, and days of the month from 1.
    """

    name: str
    part: PartName
    time_zone: str | None
    takes_missing: bool  # one part has the effect of a missing time, so it counts once

    def read(self, columns: Sequence[Column]) -> Column:
        """Return this part, such as the month or the hour, of each row's time."""
        column = as_quantity(columns[0], "M", self.name)
        times = np.where(has_value(column), column.values, _A_MONDAY)
        # New rows with no zone, or the first to have one, are read by their own clock.
        zone = column.time_zone and (self.time_zone or column.time_zone)
        values = split_times(times, zone)[self.part]
        absence = column.absence
        if absence is not None and not self.takes_missing:
            absence = (UNDEFINED * (absence > 0)).astype(np.uint8)
        return Column(values, absence)


def split_times(times: Array, zone: str | None) -> dict[PartName, Array]:
    """Return every part of times in UTC, by the zone's clock: (n_rows,) each."""
    local = to_local(times, zone)
    dates = local.astype("M8[D]")
    months, weekdays = dates.astype("M8[M]").astype("M8[D]"), _weekdays(dates)
    return {
        "month": months,
        "week": dates - weekdays * _DAY,
        "date": dates,
        "weekday": weekdays,
        "day": (dates - months).astype(np.int64) + 1,
        "hour": (local - dates) / _HOUR,
    }


def _weekdays(dates: Array) -> Array:
    return (dates - _A_MONDAY).astype(np.int64) % 7


def fit_date_parts(named: ViewColumns, parts: Sequence[PartName]) -> FittedView:
    """Return the view of a column of times, with a feature for each varying part.

    The first is the trend: what is left of a time once ``parts`` are split off.
    """
    named.check_kinds("M", "dates", "Convert it to dates before fitting the model.")
    (whole,), (column,) = named.features, named.columns
    zone = column.time_zone
    if zone is not None and find_zone(zone) is None:
        raise named.error(
            f"the time zone {zone} is unknown. Convert the column to one zone, with a "
            "name such as 'Europe/Paris'."
        )
    known = column.values[has_value(column)]
    # Moving a part shifts a date by up to a year or two, for which there must be room.
    is_fine = np.datetime_data(known.dtype)[0] == "ns"
    first, last = np.array(["1680", "2260"] if is_fine else ["0003", "9997"], "M8[us]")
    if ((in_microseconds(known) < first) | (in_microseconds(known) > last)).any():
        raise named.error(
            "some dates lie at the end of what their type can hold, and cannot be "
            "moved. Make such placeholders missing, or leave the view out."
        )
    trend: PartName = (
        "month" if "day" in parts else "week" if "weekday" in parts else "date"
    )
    split = split_times(known, zone)
    varying = [p for p in (trend, *parts) if (split[p] != split[p][:1]).any()]
    features = []
    for i, part in enumerate(varying or [trend]):
        meaning = AxisMeaning(part, whole.name, period=_PERIODS.get(part))
        features.append(
            replace(
                whole,
                name=meaning.name,
                key=whole.key if part == trend else meaning.name,
                coordinate=DatePart(whole.name, part, zone, takes_missing=i == 0),
                view_meaning=meaning,
            )
        )
    restore = partial(restore_date_parts, split_off=tuple(parts))
    return FittedView(named.positions, tuple(features), restore)


def restore_date_parts(
    parts: Sequence[Part], rows: Array, split_off: Sequence[str] = ("weekday", "hour")
) -> dict[int, Edit]:
    """Return the edit of a column of times for a batch in which some parts are moved.

    Each row starts from the time of the row that gives its first part, which also
    decides whether it is missing, and is shifted on the local clock by the changes in
    the parts. So a row whose parts are all one row's gets that row's own cell.
    """
    first, real = parts[0], parts[0].real
    assert isinstance(first.feature.coordinate, DatePart)
    zone = first.feature.coordinate.time_zone
    starts = first.sources(rows)
    starts = np.where(starts < 0, rows, starts)
    is_moved, changes = np.zeros(len(rows), dtype=bool), {}
    for part in parts:
        values, known = part.values(rows)
        change = np.where(known, values, own := part.column.values[starts]) - own
        changes[part.feature.meaning.kind] = change.astype(float)  # days, or hours
        is_moved |= change.astype(bool)
    is_moved &= has_value(real)[starts]
    local = to_local(real.values[starts[is_moved]], zone)
    dates = local.astype("M8[D]")

    def change_in(*kinds: str) -> Array:
        return sum((changes[k] for k in kinds if k in changes), np.zeros(len(rows)))

    unit: Any = np.datetime_data(real.values.dtype)[0]
    tick = np.timedelta64(1, unit)
    n_ticks = np.rint(change_in("hour")[is_moved] * (_HOUR / tick)).astype(np.int64)
    clock = (local - dates) + n_ticks * tick

    def days_in(*kinds: str) -> Array:
        return change_in(*kinds)[is_moved].astype(np.int64)

    if "day" in split_off:
        own_months = dates.astype("M8[M]")
        months = (own_months + days_in("month") * _DAY).astype("M8[M]")
        days = (dates - own_months) // _DAY + 1 + days_in("day")
        edited = {part.feature.meaning.kind for part in parts if part.edit is not None}
        # A month and a day leave no choice of weekday.
        holds_weekday = "weekday" in split_off and edited - {"hour"} != {"month"}
        weekdays = (
            _weekdays(dates + days_in("weekday") * _DAY) if holds_weekday else None
        )
        times = _nearest_times(months, days, weekdays, clock, zone)
    else:
        local = dates + days_in("week", "date", "weekday") * _DAY + clock
        times, exists = from_local(local, zone)
        # A clock change skips an hour. That weekday and hour exist a week earlier, and
        # of the parts it is the trend that changes a model most slowly.
        times[~exists] = from_local(local[~exists] - 7 * _DAY, zone)[0]
    times = times.astype(real.values.dtype)
    return {first.feature.positions[0]: patch(starts, is_moved, times)}


def _nearest_times(
    months: Array, days: Array, weekdays: Array | None, clock: Array, zone: str | None
) -> Array:
    """Return times in UTC on given days of the month, weekdays and times of day.

    All are (n_rows,). Each is in the month nearest to that in ``months`` which has such
    a time: April has no 31st, and in only one month of seven is the 13th a Friday. Of
    two as near, the earlier is taken.
    """
    times = months.astype("M8[D]") + clock
    left, offset = np.arange(len(months)), 0
    while len(left):
        month = months[left] + np.timedelta64(offset, "M")
        dates = month.astype("M8[D]") + (days[left] - 1) % _PERIODS["day"] * _DAY
        fits = dates.astype("M8[M]") == month
        if weekdays is not None:
            fits &= _weekdays(dates) == weekdays[left]
        times[left[fits]], exists = from_local(dates[fits] + clock[left[fits]], zone)
        fits[fits] = exists
        left, offset = left[~fits], -offset - (offset >= 0)
    return times
