"""The views of what goes round: ``Cyclic``, ``SinCos`` and ``DateParts``."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from .._base.stats import Array
from .._base.view_types import Cyclic, DateCycle, DateParts, SinCos
from .._data.column import UNDEFINED, Column, find_zone, in_microseconds
from .._data.features import AxisMeaning, Coordinate, DateTrend, Feature
from .._data.table import Edit
from .._data.view_fit import Part, ViewColumns, as_quantity, fit_view, patch, restore

CIRCLE_TOLERANCE = 0.02  # of the squares' sum; a sine of two decimals stays within it
# An angle is rounded to this many decimals of its turn. That merges the angles that
# differ by float32's rounding alone, and keeps apart the seconds of a day.
_TURN_DECIMALS = 6


@dataclass(frozen=True)
class Cycle(Coordinate):
    """A column's values, brought into the period that begins at ``start``."""

    name: str
    start: float
    period: float

    def read(self, columns: Sequence[Column]) -> Column:
        """Return each row's number, wrapped into one period from ``start``."""
        column = as_quantity(columns[0], "iuf", self.name)
        numbers = column.numbers()
        with np.errstate(invalid="ignore"):
            turns = np.nan_to_num((numbers - float(self.start)) // self.period)
        turns = np.where(column.has_value, turns, 0).astype(np.intp)
        # A wide dtype, so that a grid's closing point fits in it.
        is_whole = numbers.dtype.kind in "iu" and isinstance(self.period, int)
        numbers = numbers.astype(np.int64 if is_whole else float)
        if not turns.any():
            return replace(column, values=numbers)
        # 0 and 360 are one point, but cells that a model can tell apart.
        variant = np.unique(turns, return_inverse=True)[1]
        return Column(numbers - turns * self.period, column.absence, variant=variant)


@dataclass(frozen=True)
class Angle(Coordinate):
    """The angle of a sine and a cosine, from 0 up to ``period``."""

    name: str
    period: float

    def read(self, columns: Sequence[Column]) -> Column:
        """Return each row's angle, from 0 up to ``period``, from its sine and cosine.

        It is missing where either of them is.
        """
        sin, cos = (as_quantity(column, "iuf", self.name) for column in columns)
        known = sin.has_value & cos.has_value
        turns = np.arctan2(sin.values, cos.values, dtype=float) / (2 * np.pi)
        angles = np.where(known, turns, 0) * self.period
        # Hours come out as whole numbers, and not as 0.9999999.
        tolerance = self.period * 10.0**-_TURN_DECIMALS
        decimals = 1 + int(np.ceil(-np.log10(tolerance)))
        is_whole = np.abs(angles - np.rint(angles)) < min(tolerance, 0.01)
        angles = np.where(is_whole, np.rint(angles), angles) % self.period
        angles = angles.round(decimals) % self.period + 0.0
        # Cells that differ may have one angle, as the hours 0 and 24 do.
        keys = sin.fingerprints(0) + cos.fingerprints(1)
        cells, variant = np.unique(keys, return_inverse=True)
        has_variants = len(cells) > len(np.unique(angles[known])) + (not known.all())
        absence = None if known.all() else (~known).view(np.uint8)
        return Column(angles, absence, variant=variant if has_variants else None)


@fit_view.register
def fit_cyclic(view: Cyclic, named: ViewColumns) -> list[Feature]:
    """Return the view of one column whose values lie within one period."""
    period = view.period
    named.check_kinds("iuf", "numbers", "For times, use DateParts.")
    (feature,), (column,) = named.features, named.columns
    known = column.known
    low, high = (known.min().item(), known.max().item()) if len(known) else (0, 0)
    # In float32, the angles from -π to π span a little more than 2π.
    rounding = float(np.finfo(known.dtype).eps) if known.dtype.kind == "f" else 0
    if high - low > period + rounding * (abs(low) + abs(high)):
        raise named.error(
            f"{feature.name!r} has values outside one period: they run from {low:g} "
            f"to {high:g}. Give the true period, or take the column modulo {period}."
        )
    cycle = Cycle(feature.name, low, period)
    meaning = AxisMeaning("cycle", feature.name, period=period)
    return [replace(feature, coordinate=cycle, view_meaning=meaning)]


@restore.register
def restore_cyclic(view: Cyclic, parts: list[Part], rows: Array) -> dict[int, Edit]:
    """Return the edit of a cyclic column. Custom points take its dtype if they can."""
    ((feature, real, _, edit),) = parts
    assert edit is not None
    if edit.values is not None:
        narrow = edit.values.astype(real.values.dtype)
        if narrow.dtype.kind == "f" or (narrow == edit.values).all():
            edit = replace(edit, values=narrow)
    return {feature.positions[0]: edit}


@fit_view.register
def fit_sin_cos(view: SinCos, named: ViewColumns) -> list[Feature]:
    """Return the view of a sine and a cosine as one feature."""
    name, period = view.name, view.period
    named.check_kinds("iuf", "numbers", "Name a sine and a cosine.")
    sin, cos = named.columns
    squares = np.square(sin.values, dtype=float) + np.square(cos.values, dtype=float)
    is_off = np.abs(squares - 1) > CIRCLE_TOLERANCE
    if n_bad := np.count_nonzero(is_off & sin.has_value & cos.has_value):
        raise named.error(
            f"the squares of its columns do not sum to 1 in {n_bad} rows. Pass a sine "
            "and a cosine before any scaling."
        )
    meaning = AxisMeaning("cycle", name, period=period)
    sine, cosine = named.features
    feature = Feature(name, name, sine.positions + cosine.positions)
    return [replace(feature, coordinate=Angle(name, period), view_meaning=meaning)]


@restore.register
def restore_angle(view: SinCos, parts: list[Part], rows: Array) -> dict[int, Edit]:
    """Return the edits of a sine and a cosine: copies, or those of custom angles."""
    ((feature, real, _, edit),) = parts
    assert edit is not None
    if edit.values is None:
        return dict.fromkeys(feature.positions, edit)
    radians = 2 * np.pi * edit.values / view.period
    dtype = real.values.dtype if real.values.dtype.kind == "f" else float
    return {
        position: replace(edit, values=function(radians).astype(dtype))
        for position, function in zip(feature.positions, (np.sin, np.cos), strict=True)
    }


# The view ``DateParts``: a time as its trend and its cycles, on the local clock.


PartName = Literal[DateTrend, DateCycle]
_PERIODS: dict[PartName, int] = {"weekday": 7, "day": 31, "hour": 24}
_TRENDS: dict[PartName, PartName] = {"day": "month", "weekday": "week"}
_DAY, _HOUR = np.timedelta64(1, "D"), np.timedelta64(1, "h")
_A_MONDAY = np.datetime64("2001-01-01")
_DAY_SECONDS = 86_400
# Python's times span these seconds, with some days to spare at either end.
_SECONDS = np.array(["0001-01-05", "9999-12-25"], dtype="M8[s]").astype(np.int64)
_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)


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
        times = np.where(column.has_value, column.values, _A_MONDAY)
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


@fit_view.register
def fit_date_parts(view: DateParts, named: ViewColumns) -> list[Feature]:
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
    known = column.known
    # Moving a part shifts a date by up to a year or two, for which there must be room.
    is_fine = np.datetime_data(known.dtype)[0] == "ns"
    first, last = np.array(["1680", "2260"] if is_fine else ["0003", "9997"], "M8[us]")
    if ((in_microseconds(known) < first) | (in_microseconds(known) > last)).any():
        raise named.error(
            "some dates lie at the end of what their type can hold, and cannot be "
            "moved. Make such placeholders missing, or leave the view out."
        )
    trend: PartName = next((_TRENDS[p] for p in _TRENDS if p in view.parts), "date")
    split, features = split_times(known, zone), []
    varying = [p for p in (trend, *view.parts) if (split[p] != split[p][:1]).any()]
    for i, part in enumerate(varying or [trend]):
        meaning = AxisMeaning(part, whole.name, period=_PERIODS.get(part))
        key = whole.key if part == trend else meaning.name
        feature = Feature(meaning.name, key, whole.positions, view_meaning=meaning)
        coordinate = DatePart(whole.name, part, zone, takes_missing=i == 0)
        features.append(replace(feature, coordinate=coordinate))
    return features


@restore.register
def restore_time(view: DateParts, parts: list[Part], rows: Array) -> dict[int, Edit]:
    """Return the edit of a column of times for a batch in which some parts are moved.

    Each row starts from the time of the row that gives its first part, which also
    decides whether it is missing, and then takes the other parts on the local clock.
    So a row whose parts are all one row's gets that row's own cell.
    """
    first, real = parts[0], parts[0].real
    assert isinstance(first.feature.coordinate, DatePart)
    starts, zone = first.in_batch(rows)[0], first.feature.coordinate.time_zone
    starts = np.where(starts < 0, rows, starts)
    is_moved, wanted = np.zeros(len(rows), dtype=bool), dict[Any, Array]()
    for part in parts:
        column, at_start = part.in_batch(rows)[1], part.column.values[starts]
        values = np.where(column.has_value, column.values, at_start)
        wanted[part.feature.meaning.kind] = values
        is_moved |= values != at_start
    is_moved &= real.has_value[starts]
    local = to_local(real.values[starts[is_moved]], zone)
    own = split_times(local, None)
    new = own | {kind: values[is_moved] for kind, values in wanted.items()}

    # The clock is shifted, since an hour as a float could not hold its nanoseconds.
    unit: Any = np.datetime_data(real.values.dtype)[0]
    tick = np.timedelta64(1, unit)
    n_ticks = np.rint((new["hour"] - own["hour"]) * (_HOUR / tick)).astype(np.int64)
    clock = (local - own["date"]) + n_ticks * tick
    if "day" in view.parts:
        edited = {part.feature.meaning.kind for part in parts if part.edit is not None}
        # A month and a day leave no choice of weekday.
        holds_weekday = "weekday" in view.parts and edited - {"hour"} != {"month"}
        times = _nearest_times(new, holds_weekday, clock, zone)
    else:
        in_week = new["week"] + new["weekday"].astype(np.int64) * _DAY
        local = (in_week if "weekday" in view.parts else new["date"]) + clock
        times, exists = from_local(local, zone)
        # A clock change skips an hour. That weekday and hour exist a week earlier, and
        # of the parts it is the trend that changes a model most slowly.
        times[~exists] = from_local(local[~exists] - 7 * _DAY, zone)[0]
    times = times.astype(real.values.dtype)
    return {first.feature.positions[0]: patch(starts, is_moved, times)}


def _nearest_times(
    parts: dict[PartName, Array], holds_weekday: bool, clock: Array, zone: str | None
) -> Array:
    """Return times in UTC with the day of the month in ``parts``, at a time of day.

    All are (n_rows,). Each is in the month nearest to that in ``parts`` which has such
    a time: April has no 31st, and in only one month of seven is the 13th a Friday. Of
    two as near, the earlier is taken.
    """
    times, months = parts["month"] + clock, parts["month"].astype("M8[M]")
    days = (parts["day"].astype(np.int64) - 1) % _PERIODS["day"] * _DAY
    left, offset = np.arange(len(months)), 0
    while len(left):
        month = months[left] + np.timedelta64(offset, "M")
        dates = month + days[left]
        fits = dates.astype("M8[M]") == month
        if holds_weekday:
            fits &= _weekdays(dates) == parts["weekday"][left].astype(np.int64) % 7
        times[left[fits]], exists = from_local(dates[fits] + clock[left[fits]], zone)
        fits[fits] = exists
        left, offset = left[~fits], -offset - (offset >= 0)
    return times


def to_local(times: Array, zone: str | None) -> Array:
    """Return times in UTC as the clock shows them in a zone; ``None`` is no zone."""
    return times if zone is None else times + _offsets(times, zone)


def from_local(local: Array, zone: str | None) -> tuple[Array, Array]:
    """Return clock times in UTC, and the mask of those that the clock does show.

    Of a time that it shows twice, the earlier is taken.
    """
    if zone is None:
        return local, np.ones(len(local), dtype=bool)
    before, after = (local - _offsets(local + side, zone) for side in (-_DAY, _DAY))
    times = np.where(to_local(before, zone) == local, before, after)
    return times, to_local(times, zone) == local


def _offsets(times: Array, zone: str) -> Array:
    """Return how far the zone's clock is ahead of UTC at each time, as durations.

    Python gives one offset at a time, so it is asked for the two ends of each day,
    and for single times only on the days when those differ.
    """
    found = find_zone(zone) or dt.UTC

    def ask(seconds: Array) -> Array:
        distinct, places = np.unique(seconds, return_inverse=True)
        moments = (_EPOCH + dt.timedelta(seconds=s) for s in distinct.tolist())
        offsets = [moment.astimezone(found).utcoffset() for moment in moments]
        return np.array(offsets, dtype="m8[s]")[places]

    seconds = in_microseconds(times).astype("M8[s]").astype(np.int64).clip(*_SECONDS)
    midnights = seconds - seconds % _DAY_SECONDS
    offsets = ask(midnights)
    changing = offsets != ask(midnights + _DAY_SECONDS)
    offsets[changing] = ask(seconds[changing])
    return offsets
