"""A column as plain numpy arrays, whatever held it."""

import datetime as dt
from dataclasses import dataclass, replace
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np

from .._core.stats import Array, scramble


@dataclass(frozen=True)
class Column:
    """Numbers or dates in their own dtype, or codes into ``levels``.

    Levels are sorted by value unless ``ordered``. Zoned times are held in UTC.
    """

    values: Array  # arbitrary where missing
    absence: Array | None = None  # 0 where observed, else which marker (None, NaN, …)
    levels: Array | None = None
    ordered: bool = False
    time_zone: str | None = None
    finite: bool = False  # known to hold no infinite value
    variant: Array | None = None  # flags equal values that a model may tell apart
    declared: Array | None = None  # a categorical dtype's levels, in its own order

    @property
    def observed(self) -> Array | None:
        """The mask of rows that have a value, or ``None`` if all do."""
        return None if self.absence is None else self.absence == 0

    def numbers(self, rows: Array | None = None) -> Array:
        """Return the values, or codes, of some rows as 64-bit numbers."""
        return as_numbers(self.values if rows is None else self.values[rows])

    def take(self, rows: Array) -> "Column":
        absence = None if self.absence is None else self.absence[rows]
        return replace(self, values=self.values[rows], absence=absence)

    def labels(self) -> Array:
        """Return a copy of the values as the caller knows them."""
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
        """Hash each row's value, so that sums of hashes identify parts of rows."""
        keys = self.numbers().view(np.uint64)
        if self.absence is not None:
            marker = scramble(self.absence.astype(np.uint64))
            keys = np.where(self.absence > 0, marker, keys)
        if self.variant is not None:
            keys = np.where(self.variant, ~scramble(keys), keys)
        return scramble(
            scramble(keys) + scramble(np.array([salt + 1], dtype=np.uint64))
        )

    def as_categorical(self) -> "Column":
        if self.levels is not None:
            return self
        known = self.values if self.absence is None else self.values[self.absence == 0]
        levels = np.unique(known)
        codes = np.searchsorted(levels[:-1], self.values)
        return replace(self, values=codes, levels=levels)


def as_numbers(values: Array) -> Array:
    """Return contiguous float64, or 64-bit integers for integers and times."""
    if values.dtype.kind == "f":
        return np.ascontiguousarray(values, dtype=float)
    if values.dtype.kind in "mM":
        return np.ascontiguousarray(values).view(np.int64)
    wide = np.uint64 if values.dtype == np.uint64 else np.int64
    return np.ascontiguousarray(values, dtype=wide)


def read_array(values: Array, missing: Array | None = None) -> Column:
    """Read a 1-D array. ``missing`` marks rows that a container knows to be null."""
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
    return Column(values, absence)


def read_codes(codes: Array, levels: Array, *, ordered: bool) -> Column:
    """Read a categorical column whose missing values have the code -1."""
    absence = (codes < 0).view(np.uint8) if (codes < 0).any() else None
    codes, declared = np.maximum(codes, 0).astype(np.intp), levels
    if not ordered and len(levels):
        order = _order_by_value(levels.tolist())
        codes, levels = np.argsort(order)[codes], levels[order]
    return Column(codes, absence, levels, ordered, declared=declared)


def object_array(items: list[Any]) -> Array:
    """Return a 1-D array of objects, even if they are sequences."""
    return np.fromiter(items, dtype=object, count=len(items))


def is_missing(value: Any) -> bool:
    if value is None or type(value).__name__ == "NAType":
        return True
    return (value != value) is True or (value != value) is np.True_


def _read_objects(items: list[Any]) -> Column:
    try:
        numbering = {value: i for i, value in enumerate(dict.fromkeys(items))}
    except TypeError:  # lists or dicts, which only their text can identify
        return _read_objects([v if is_missing(v) else repr(v) for v in items])
    codes = np.fromiter(map(numbering.__getitem__, items), np.intp, len(items))
    distinct = object_array(list(numbering))
    gone = np.array([is_missing(value) for value in distinct], dtype=bool)
    known = _read_distinct(distinct[~gone])
    values = np.zeros(len(distinct), dtype=known.values.dtype)
    values[~gone] = known.values
    if not gone.any():
        return replace(known, values=values[codes])
    # Encoders tell None from NaN, so the markers must stay apart.
    markers = np.zeros(len(distinct), dtype=np.uint8)
    kinds = [type(value).__name__ for value in distinct[gone]]
    markers[gone] = 1 + np.unique(kinds, return_inverse=True)[1]
    return replace(known, values=values[codes], absence=markers[codes])


def _read_distinct(distinct: Array) -> Column:
    """Infer what observed, distinct objects are."""

    def all_are(*types: type) -> bool:
        return all(issubclass(kind, types) for kind in kinds)

    kinds = set(map(type, distinct))
    if not kinds:
        return Column(np.zeros(0))
    if all_are(bool, np.bool_):
        return read_array(distinct.astype(bool))
    if all_are(Integral) and max(map(abs, distinct)) < 2**63:
        return Column(distinct.astype(np.int64))
    if all_are(Real, Decimal):
        return Column(distinct.astype(float))
    if all_are(dt.date, np.datetime64) or all_are(dt.timedelta, np.timedelta64):
        zone = getattr(distinct[0], "tzinfo", None)
        times = np.array([_as_time(value) for value in distinct])
        return Column(times, time_zone=None if zone is None else str(zone))
    return read_codes(np.arange(len(distinct)), distinct, ordered=False)


def _as_time(value: Any) -> Any:
    if hasattr(value, "to_numpy"):  # pandas' scalars hold nanoseconds
        return value.to_numpy()
    if isinstance(value, dt.timedelta | np.timedelta64):
        return np.timedelta64(value)
    if getattr(value, "tzinfo", None) is not None:
        value = value.astimezone(dt.UTC).replace(tzinfo=None)
    return np.datetime64(value)


def _order_by_value(levels: list[Any]) -> list[int]:
    try:
        return sorted(range(len(levels)), key=levels.__getitem__)
    except TypeError:
        keys = [(type(level).__name__, str(level)) for level in levels]
        return sorted(range(len(levels)), key=keys.__getitem__)


def match_levels(levels: Array, known: Array) -> Array:
    """Return each level's position among ``known``, or -1."""
    position = {level: i for i, level in enumerate(_comparable(known))}
    return np.array([position.get(v, -1) for v in _comparable(levels)], dtype=np.intp)


def _comparable(levels: Array) -> list[Any]:
    if levels.dtype.kind in "mM":
        levels = levels.astype(f"{levels.dtype.kind}8[us]")
    times = dt.date | dt.timedelta | np.datetime64 | np.timedelta64
    return [_microseconds(v) if isinstance(v, times) else v for v in levels.tolist()]


def _microseconds(value: Any) -> Any:
    time = _as_time(value)
    return time.astype(f"{time.dtype.kind}8[us]").item()


def as_objects(values: Array, example: Any) -> Array:
    """Turn numbers or times into Python objects of the kind of ``example``."""
    if isinstance(example, Decimal):
        return object_array([Decimal(repr(value)) for value in values.tolist()])
    if values.dtype.kind not in "mM":
        return values.astype(object)
    if isinstance(example, dt.date) and not isinstance(example, dt.datetime):
        return values.astype("M8[D]").astype(object)
    times = values.astype(f"{values.dtype.kind}8[us]").astype(object)
    if (zone := getattr(example, "tzinfo", None)) is None:
        return times
    return object_array([t.replace(tzinfo=dt.UTC).astimezone(zone) for t in times])
