"""Time zones: between the UTC in which columns are held and the local clock."""

import datetime as dt
import re
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np

from .._core.stats import Array

_DAY_SECONDS = 86_400
# Python's times span these seconds, with some days to spare at either end.
_SECONDS = np.array(["0001-01-05", "9999-12-25"], dtype="M8[s]").astype(np.int64)
_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)


def name_zone(zone: dt.tzinfo) -> str:
    """Return a name for ``find_zone``. A fixed offset loses its own, such as "CET"."""
    is_fixed = isinstance(zone, dt.timezone)
    return str(dt.timezone(zone.utcoffset(None)) if is_fixed else zone)  # type: ignore[arg-type]


def find_zone(name: str) -> dt.tzinfo | None:
    """Return the zone that a frame's library writes as ``name``, or ``None``."""
    if found := re.fullmatch(r"(?:UTC)?([+-]\d\d:?\d\d(?::\d\d)?)", name):
        return dt.datetime.strptime(found[1], "%z").tzinfo
    if found := re.fullmatch(r"pytz\.FixedOffset\((-?\d+)\)", name):
        return dt.timezone(dt.timedelta(minutes=int(found[1])))
    if found := re.fullmatch(r"tzoffset\(.*, (-?\d+)\)|tzutc\(\)", name):  # dateutil's
        return dt.timezone(dt.timedelta(seconds=int(found[1] or 0)))
    try:
        return ZoneInfo(re.sub(r"tzfile\('(?:.*zoneinfo/)?(.*)'\)", r"\1", name))
    except (ZoneInfoNotFoundError, ValueError):
        return None


def in_microseconds(times: Array) -> Array:
    """Return times or durations in Python's unit, rounded down."""
    unit = f"{times.dtype.kind}8[us]"
    if np.datetime_data(times.dtype)[0] != "ns":
        return times.astype(unit)
    # NumPy's own cast overflows at the earliest nanoseconds.
    counts = times.astype(np.int64)
    return np.where(np.isnat(times), counts, counts // 1000).astype(unit)


def to_local(times: Array, zone: str | None) -> Array:
    """Return times in UTC as the clock shows them in a zone; ``None`` is no zone."""
    return times if zone is None else times + _offsets(times, zone)


def from_local(local: Array, zone: str | None) -> tuple[Array, Array]:
    """Return clock times in UTC, and the mask of those that the clock does show.

    Of a time that it shows twice, the earlier is taken.
    """
    if zone is None:
        return local, np.ones(len(local), dtype=bool)
    day = np.timedelta64(1, "D")
    before, after = (local - _offsets(local + side, zone) for side in (-day, day))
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
