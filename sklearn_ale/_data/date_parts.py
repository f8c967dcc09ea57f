"""The view ``DateParts``: a time as its week, weekday and hour, on the local clock."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from .._core.stats import Array
from .column import UNDEFINED, Column
from .features import AxisMeaning, Coordinate
from .table import Edit
from .view_table import FittedView, Part, ViewColumns, as_quantity, has_value, patch
from .zones import find_zone, from_local, to_local

PartName = Literal["week", "weekday", "hour"]
_PERIODS: dict[PartName, int | None] = {"week": None, "weekday": 7, "hour": 24}
_DAY, _HOUR = np.timedelta64(1, "D"), np.timedelta64(1, "h")
_A_MONDAY = np.datetime64("2001-01-01")


@dataclass(frozen=True)
class DatePart(Coordinate):
    """One part of a time: its week's Monday, its weekday from 0, or its hour."""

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
    """Return the three parts of times in UTC, by the zone's clock: (n_rows,) each."""
    local = to_local(times, zone)
    days = local.astype("M8[D]")
    weekdays = (days - _A_MONDAY).astype(np.int64) % 7
    hours = (local - days) / _HOUR
    return {"week": days - weekdays * _DAY, "weekday": weekdays, "hour": hours}


def fit_date_parts(named: ViewColumns) -> FittedView:
    """Return the view of a column of times, with a feature for each varying part."""
    named.check_kinds("M", "dates", "Convert it to dates before fitting the model.")
    (whole,), (column,) = named.features, named.columns
    zone = column.time_zone
    if zone is not None and find_zone(zone) is None:
        raise named.error(
            f"the time zone {zone} is unknown. Convert the column to a zone with a "
            "name such as 'Europe/Paris'."
        )
    split = split_times(column.values[has_value(column)], zone)
    varying = [part for part, values in split.items() if (values != values[:1]).any()]
    varying = varying or ["week"]
    features = []
    for i, part in enumerate(varying):
        meaning = AxisMeaning(part, whole.name, period=_PERIODS[part])
        features.append(
            replace(
                whole,
                name=meaning.name,
                key=whole.key if part == "week" else meaning.name,
                coordinate=DatePart(whole.name, part, zone, takes_missing=i == 0),
                view_meaning=meaning,
            )
        )
    return FittedView(named.positions, tuple(features), restore_date_parts)


def restore_date_parts(parts: Sequence[Part], rows: Array) -> dict[int, Edit]:
    """Return the edit of a column of times for a batch in which some parts are moved.

    Each row starts from the time of the row that gives its first part, which also
    decides whether it is missing, and is shifted on the local clock by the changes in
    the parts. So a row whose parts are all one row's gets that row's own cell.
    """
    first, real = parts[0], parts[0].real
    starts = first.sources(rows)
    starts = np.where(starts < 0, rows, starts)
    unit: Any = np.datetime_data(real.values.dtype)[0]
    tick = np.timedelta64(1, unit)
    shifts = np.zeros(len(rows), dtype=f"m8[{unit}]")
    for part in parts:
        values, known = part.values(rows)
        change = values - part.column.values[starts]
        if (kind := part.feature.meaning.kind) != "week":
            length = (_HOUR if kind == "hour" else _DAY) / tick
            change = np.rint(change * length).astype(np.int64) * tick
        shifts[known] += change[known].astype(shifts.dtype)
    is_moved = has_value(real)[starts] & (shifts != np.timedelta64(0, unit))
    assert isinstance(first.feature.coordinate, DatePart)
    zone = first.feature.coordinate.time_zone
    local = to_local(real.values[starts[is_moved]], zone) + shifts[is_moved]
    times, exists = from_local(local, zone)
    # A clock change skips an hour. That weekday and hour exist a week earlier, and of
    # the three parts it is the week that changes a model most slowly.
    times[~exists] = from_local(local[~exists] - 7 * _DAY, zone)[0]
    return {first.feature.positions[0]: patch(starts, is_moved, times)}
