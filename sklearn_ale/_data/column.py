"""A column as plain numpy arrays, whatever held it."""

import datetime as dt
import re
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from numbers import Integral, Real
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np

from .._base.stats import Array, pick, scramble
from . import cells
from .cells import is_missing as is_missing
from .cells import object_array as object_array

# Time zones: between the UTC in which columns are held and the local clock.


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


MAX_LEVELS = 1000
# A marker in `Column.absence`: a coordinate has no value because another feature is
# missing, as a follower's where its lead is. That other feature has the row's effect.
UNDEFINED = 255
# Numbers are levels if float64 would merge more than this share of them.
_MAX_MERGED = 0.1


@dataclass(frozen=True)
class Column:
    """One column's rows, as numbers or times in their own dtype, or as codes.

    Codes are positions in ``levels``, which are sorted by value unless ``ordered``.
    Times with a zone are held in UTC. ``values``, ``absence`` and ``variant`` are
    (n_rows,).
    """

    values: Array  # arbitrary where missing
    absence: Array | None = None  # 0 where observed, else which marker (None, NaN, …)
    levels: Array | None = None
    ordered: bool = False
    time_zone: str | None = None
    finite: bool = False  # known to hold no infinite value
    variant: Array | None = None  # integers that tell apart cells of one value
    declared: Array | None = None  # a categorical dtype's levels, in its own order
    exact: "Column | None" = None  # the same as levels, if ``values`` are rounded
    order_is_inferred: bool = False  # from the levels, as the dtype declares none

    @cached_property
    def variants(self) -> Array | None:
        """Integers that differ where cells of one value do: (n_rows,), or ``None``.

        They are ``variant``, but also tell -0.0 from 0.0.
        """
        if self.values.dtype.kind != "f":
            return self.variant
        if not (is_negative := np.signbit(self.values) & (self.values == 0)).any():
            return self.variant
        return is_negative + 2 * (0 if self.variant is None else self.variant)

    contents: Array | None = None  # a cell of each level, where text has to name it

    @property
    def observed(self) -> Array | None:
        """The mask of rows that have a value, or ``None`` if all do."""
        return None if self.absence is None else self.absence == 0

    @property
    def missing(self) -> Array | None:
        """The mask of rows that get a missing value's effect; ``None`` if none do."""
        if self.absence is None:
            return None
        missing = (self.absence > 0) & (self.absence != UNDEFINED)
        return missing if missing.any() else None

    def numbers(self, rows: Array | None = None) -> Array:
        """Return the values, or codes, of some rows as 64-bit numbers."""
        return as_numbers(self.values if rows is None else self.values[rows])

    def take(self, rows: Array) -> "Column":
        """Return the column of some rows, with all of its levels."""
        return replace(
            self,
            values=self.values[rows],
            absence=pick(self.absence, rows),
            variant=pick(self.variant, rows),
            exact=None if self.exact is None else self.exact.take(rows),
        )

    def labels(self) -> Array:
        """Return each row's value or level, or NaN, NaT or None if it is missing."""
        values = self.values if self.levels is None else self.levels
        if self.levels is not None:
            values = (
                values[self.values] if len(values) else np.full(len(self.values), None)
            )
        if self.absence is None:
            return values.copy()
        if self.levels is not None:
            values, marker = values.astype(object), None
        elif values.dtype.kind in "mM":
            values, marker = values.copy(), "NaT"
        else:
            values, marker = values.astype(np.result_type(values, np.float32)), "nan"
        values[self.absence > 0] = marker
        return values

    def fingerprints(self, salt: int) -> Array:
        """Return a 64-bit hash of each row's cell: (n_rows,).

        Columns get different ``salt``, so that the sum of several columns' hashes
        identifies that part of a row.
        """
        keys = self.numbers().view(np.uint64)
        if self.absence is not None:
            marker = scramble(self.absence.astype(np.uint64))
            keys = np.where(self.absence > 0, marker, keys)
        if self.variant is not None:
            varied = scramble(keys) - self.variant.astype(np.uint64)
            keys = np.where(self.variant, varied, keys)
        return scramble(
            scramble(keys) + scramble(np.array([salt + 1], dtype=np.uint64))
        )

    def as_categorical(self) -> "Column":
        """Return the column as codes, with its distinct values as the levels."""
        if self.levels is not None:
            return self
        if self.exact is not None:
            return self.exact
        known = self.values if self.absence is None else self.values[self.absence == 0]
        levels = np.unique(known)
        codes = np.searchsorted(levels[:-1], self.values)
        return replace(self, values=codes, levels=levels, variant=self.variants)


def as_numbers(values: Array) -> Array:
    """Return contiguous float64, or 64-bit integers for integers and times."""
    if values.dtype.kind == "f":
        return np.ascontiguousarray(values, dtype=float)
    if values.dtype.kind in "mM":
        return np.ascontiguousarray(values).view(np.int64)
    wide = np.uint64 if values.dtype == np.uint64 else np.int64
    return np.ascontiguousarray(values, dtype=wide)


def read_array(values: Array, missing: Array | None = None) -> Column:
    """Return a 1-D array as a column. ``missing`` masks rows known to be null."""
    kind = values.dtype.kind
    if kind in "OUST":
        return _read_objects(values.tolist())
    if kind not in "biufmM":
        raise TypeError(
            f"A column of dtype {values.dtype} is not supported. Convert it to real "
            "numbers, dates or text. (Complex data not supported.)"
        )
    absence = None if missing is None or not missing.any() else missing.astype(np.uint8)
    if kind in "fmM" and (undefined := np.isnan(values)).any():
        marked = 2 * undefined.view(np.uint8)
        absence = marked if absence is None else np.where(absence, absence, marked)
    if kind == "b":
        return Column(values.astype(np.intp), absence, np.array([False, True]), True)
    if values.itemsize > 8:  # a long double, which is computed with as float64
        with np.errstate(all="ignore"):
            rest = np.nan_to_num(values - values.astype(float))
        return Column(values, absence, variant=np.unique(rest, return_inverse=True)[1])
    return Column(values, absence)


def read_codes(codes: Array, levels: Array, *, ordered: bool) -> Column:
    """Return a column of levels, from codes in which -1 means missing.

    Unless they are ``ordered``, the levels are sorted by value, so that no result
    depends on the order in which a dtype lists them.
    """
    absence = (codes < 0).view(np.uint8) if (codes < 0).any() else None
    codes, declared = np.maximum(codes, 0).astype(np.intp), levels
    if not ordered and len(levels):
        order = _order_by_value(levels.tolist())
        codes, levels = np.argsort(order)[codes], levels[order]
    return Column(codes, absence, levels, ordered, declared=declared)


def _read_objects(items: list[Any]) -> Column:
    """Return Python objects as a column, whose kind is inferred from distinct cells."""
    distinct, codes = cells.distinct_cells(items)
    gone = np.array([is_missing(value) for value in distinct], dtype=bool)
    known = _read_distinct(distinct[~gone])
    if not gone.any():
        return known.take(codes)
    # Encoders tell None from NaN, so the markers must stay apart.
    markers = np.zeros(len(distinct), dtype=np.uint8)
    kinds = [type(value).__name__ for value in distinct[gone]]
    markers[gone] = 1 + np.unique(kinds, return_inverse=True)[1]
    if gone.all():
        return Column(np.zeros(len(codes)), markers[codes])
    column = known.take(np.maximum(np.cumsum(~gone) - 1, 0)[codes])
    return _with_absence(column, markers[codes])


def _with_absence(column: Column, absence: Array) -> Column:
    """Return the column with the given markers of missing values, one for each row."""
    variant, exact = column.variant, column.exact
    return replace(
        column,
        absence=absence,
        variant=None if variant is None else np.where(absence, 0, variant),
        exact=None if exact is None else _with_absence(exact, absence),
    )


def _read_distinct(distinct: Array) -> Column:
    """Return distinct cells as a column of flags, times, numbers or levels."""

    def all_are(*types: type) -> bool:
        return all(issubclass(kind, types) for kind in kinds)

    kinds = set(map(type, distinct))
    if not kinds:
        return Column(np.zeros(0))
    if all_are(bool, np.bool_):
        column = read_array(distinct.astype(bool))
    elif all_are(dt.date, np.datetime64) or all_are(dt.timedelta, np.timedelta64):
        zones = {
            name_zone(zone) for v in distinct if (zone := getattr(v, "tzinfo", None))
        }
        zone = "(several)" if len(zones) > 1 else next(iter(zones), None)
        column = Column(_in_one_unit(list(map(_as_time, distinct))), time_zone=zone)
    elif all_are(Real, Decimal):
        column = _read_numbers(distinct, kinds)
    else:
        column = _read_levels(distinct, kinds)
    return _with_variants(column, distinct)


def _with_variants(column: Column, distinct: Array) -> Column:
    """Return the column of distinct cells, with those of one value told apart."""
    return replace(column, variant=cells.rank_variants(distinct, column.values))


def _read_numbers(distinct: Array, kinds: set[type]) -> Column:
    """Return distinct Python numbers as a column of int64 or float64, or of levels.

    They become ordered levels if float64 would merge over a tenth of them, as it may
    with long decimals. If it only rounds some, the column keeps the exact ones beside
    it.
    """
    is_whole = all(issubclass(kind, Integral) for kind in kinds)
    if is_whole and min(distinct) >= -(2**63) and max(distinct) < 2**63:
        values = distinct.astype(np.int64)
    elif is_whole and max(map(abs, distinct)) >= 2**1023:  # beyond any float
        return replace(_read_levels(distinct, kinds), ordered=True)
    else:
        values = distinct.astype(float)
    if kinds <= {float, np.float64} or (kinds == {int} and values.dtype.kind == "i"):
        return Column(values)
    numbers = [v.item() if isinstance(v, np.generic) else v for v in distinct]
    keys = [(number, isinstance(number, bool)) for number in numbers]
    levels, codes = cells.factorize(numbers, keys)
    n_merged = len(levels) - len(np.unique(values))
    if not n_merged and not any(map(_is_rounded, numbers, values.tolist())):
        return Column(values)
    exact = _with_variants(_undeclared(codes, levels), distinct)
    if n_merged > _MAX_MERGED * len(levels):
        return replace(exact, ordered=True)
    return Column(values, exact=exact)


def _is_rounded(number: Any, value: float) -> bool:
    """Tell whether a number has digits that its 64-bit ``value`` does not show."""
    return bool(number != value and number != Decimal(repr(value)))


def _read_levels(distinct: Array, kinds: set[type]) -> Column:
    """Return distinct cells as a column of nominal levels; lists are named by text."""
    if kinds == {str}:
        return _undeclared(np.arange(len(distinct)), distinct)
    items = distinct.tolist()
    if not all(hashable := list(map(cells.is_hashable, items))):
        items = cells.with_text_labels(items, hashable)
    levels, codes = cells.factorize(items, list(map(cells.level_key, items)))
    if all(hashable):
        return _undeclared(codes, levels)
    order = np.argsort(object_array(list(map(cells.sort_text, levels))), kind="stable")
    contents = distinct[np.unique(codes, return_index=True)[1][order]]
    return Column(np.argsort(order)[codes], levels=levels[order], contents=contents)


def _undeclared(codes: Array, levels: Array) -> Column:
    """Return a column of nominal levels that no categorical dtype declared."""
    return replace(read_codes(codes, levels, ordered=False), declared=None)


def _as_time(value: Any) -> Any:
    """Return a date, time or duration as numpy's scalar, in UTC if it has a zone."""
    if hasattr(value, "to_numpy"):  # pandas' scalars hold nanoseconds
        return value.to_numpy()
    if isinstance(value, dt.timedelta | np.timedelta64):
        return np.timedelta64(value)
    if getattr(value, "tzinfo", None) is not None:  # in NumPy, which goes past 9999
        return np.datetime64(value.replace(tzinfo=None)) - _as_time(value.utcoffset())
    return np.datetime64(value)


def _in_one_unit(times: list[Any]) -> Array:
    """Return NumPy's times in the finest of their units that can hold them all."""
    coarse = [time for time in times if np.datetime_data(time.dtype)[0] != "ns"]
    if 0 < len(coarse) < len(times):
        counts = in_microseconds(np.array(coarse)).astype(np.int64)
        if np.abs(counts).max() >= 2**63 // 1000:  # nanoseconds would wrap round
            return np.concatenate([in_microseconds(np.array([t])) for t in times])
    return np.array(times)


def _order_by_value(levels: list[Any]) -> list[int]:
    """Return the positions that sort levels by value, or mixed types by text."""
    order = list(range(len(levels)))
    if len(kinds := set(map(type, levels))) == 1 and kinds <= {str, int, float}:
        return sorted(order, key=levels.__getitem__)
    # By text first, which settles the order of equal levels, such as 1 and True.
    texts = [(type(level).__name__, cells.sort_text(level)) for level in levels]
    order.sort(key=texts.__getitem__)
    try:
        return sorted(order, key=levels.__getitem__)
    except TypeError:
        return order


def match_levels(levels: Array, known: Array) -> Array:
    """Return each level's position in ``known``, or -1 if absent: (n_levels,).

    Where ``known`` holds several equal ones, such as 1 and True, a level gets the one
    that prints as it does.
    """
    wanted, keys = _comparable(levels), _comparable(known)
    position = {key: i for i, key in enumerate(keys)}
    found = [position.get(key, -1) for key in wanted]
    if len(position) < len(keys):
        same = {cells.level_key(key): i for i, key in enumerate(keys)}
        found = list(map(same.get, map(cells.level_key, wanted), found))
    return np.array(found, dtype=np.intp)


def _comparable(levels: Array) -> list[Any]:
    """Return levels as Python objects, in which all kinds of time compare alike."""
    if levels.dtype.kind in "mM":
        return _comparable_times(levels)
    times = dt.date | dt.timedelta | np.datetime64 | np.timedelta64
    return [
        _comparable_times(np.array([_as_time(v)]))[0]
        if isinstance(v, times)
        else cells.with_one_nan(v)
        for v in levels.tolist()
    ]


def _comparable_times(times: Array) -> list[Any]:
    """Return Python's times, each with any nanoseconds that it cannot hold."""
    is_fine = np.datetime_data(times.dtype)[0] == "ns"
    coarse = in_microseconds(times)
    rests = (times.astype(np.int64) % 1000 * (is_fine & ~np.isnat(times))).tolist()
    return [(t, n) if n else t for t, n in zip(coarse.tolist(), rests, strict=True)]


def as_objects(values: Array, example: Any) -> Array:
    """Return numbers or times as Python objects of the type and zone of ``example``."""
    if isinstance(example, Decimal):
        return object_array([Decimal(repr(value)) for value in values.tolist()])
    if values.dtype.kind not in "mM":
        return values.astype(object)
    if isinstance(example, dt.date) and not isinstance(example, dt.datetime):
        return values.astype("M8[D]").astype(object)
    if hasattr(example, "to_numpy"):  # pandas' scalars hold nanoseconds
        times = object_array(list(map(type(example), values)))
    else:
        times = values.astype(f"{values.dtype.kind}8[us]").astype(object)
    if (zone := getattr(example, "tzinfo", None)) is None:
        return times
    return object_array([t.replace(tzinfo=dt.UTC).astimezone(zone) for t in times])
