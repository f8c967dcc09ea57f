"""A column as plain numpy arrays, whatever held it.

Python objects that are equal are one value, as they are to pandas and to encoders.
"""

import datetime as dt
import pickle
import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from decimal import Decimal
from hashlib import blake2b
from numbers import Integral, Real
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np

from .._base.stats import Array, pick, scramble

MAX_LEVELS = 1000
# A marker in `Column.absence`: a coordinate has no value because another feature is
# missing, as a follower's where its lead is. That other feature has the row's effect.
UNDEFINED = 255
_MISSING = np.array(np.nan).view(np.uint64)
_EXACT_INTEGERS = 2**53  # up to which a float holds every integer
_PLAIN = frozenset({str, bytes, type(None), bool, int, float, complex, Decimal})
TIMES = (dt.date, dt.timedelta, np.datetime64, np.timedelta64)
_ADDRESS = " at 0x"  # how text names an object that is equal only to itself
_LONGEST_LABEL = 200  # characters; a longer one is cut, and ends in a digest
_SHOWN = 24  # characters of a label that is cut, and items of an array


@dataclass(frozen=True)
class Column:
    """One column's rows, as numbers or times in their own dtype, or as codes.

    Codes are positions in ``levels``, which are sorted by value unless ``ordered``.
    Times with a zone are held in UTC. ``values``, ``absence`` and ``variant`` are
    (n_rows,).

    ``variant`` tells apart the rows of one value that ordinary models treat unalike: a
    sparse matrix's stored zero and absent entry, which XGBoost takes for missing, or
    the hours 0 and 24 of a cycle. To refuse them would shut out the models that do not.
    """

    values: Array  # arbitrary where missing
    absence: Array | None = None  # 0 where observed, else which marker (None, NaN, …)
    levels: Array | None = None
    ordered: bool = False
    time_zone: str | None = None
    finite: bool = False  # known to hold no infinite value
    variant: Array | None = None  # integers that tell apart cells of one value
    declared: Array | None = None  # a categorical dtype's levels, in its own order
    order_is_inferred: bool = False  # from the levels, as the dtype declares none
    contents: Array | None = None  # a cell of each level, where text has to name it

    @property
    def has_value(self) -> Array:
        """The mask of rows that are not missing: (n_rows,)."""
        observed = self.observed
        return np.ones(len(self.values), bool) if observed is None else observed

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

    @property
    def known(self) -> Array:
        """The values, or codes, of the rows that have one."""
        return self.values if self.absence is None else self.values[self.absence == 0]

    def numbers(self, rows: Array | None = None) -> Array:
        """Return the values, or codes, of some rows as 64-bit numbers."""
        return as_numbers(self.values if rows is None else self.values[rows])

    def take(self, rows: Array | None) -> "Column":
        """Return the column of some rows, with all of its levels; all for ``None``."""
        if rows is None:
            return self
        absence, variant = pick(self.absence, rows), pick(self.variant, rows)
        return replace(self, values=self.values[rows], absence=absence, variant=variant)

    def labels(self) -> Array:
        """Return each row's value or level, or NaN, NaT or None if it is missing."""
        values, levels = self.values, self.levels
        if self.absence is None:
            return values.copy() if levels is None else levels[values]
        if levels is not None:
            with_none = np.append(levels.astype(object), np.array(None))
            return with_none[np.where(self.absence, -1, values)]
        is_time = values.dtype.kind in "mM"
        values = values.astype(values.dtype if is_time else np.result_type(values, "f"))
        values[self.absence > 0] = "NaT" if is_time else "nan"
        return values

    def bits(self) -> Array:
        """Return 64 bits for each row's value, however it is stored: (n_rows,).

        They are those of its number, or of its rank among the levels that rows have.
        """
        values = self.numbers()
        if self.levels is not None:
            is_used = np.bincount(self.known, minlength=len(self.levels) + 1) > 0
            values = (np.cumsum(is_used) - 1)[values]
        bits = number_bits(values)
        return bits if self.absence is None else np.where(self.absence, _MISSING, bits)

    @property
    def marks(self) -> list[Array]:
        """What else a model may read in the cells than their ``bits``."""
        marks = (self.absence, self.variant)
        return [mark.astype(np.uint64) for mark in marks if mark is not None]

    def fingerprints(self, salt: int) -> Array:
        """Return a hash of each row's ``bits`` and ``marks``: (n_rows,).

        Columns get different ``salt``, so that the sum of several columns' hashes
        identifies that part of a row.
        """
        keys = self.bits()
        for mark in (*self.marks, scramble(np.array([salt + 1], dtype=np.uint64))):
            keys = scramble(keys) + mark
        return scramble(keys)

    def as_categorical(self) -> "Column":
        """Return the column as codes, with its distinct values as the levels."""
        if self.levels is not None:
            return self
        levels = np.unique(self.known)
        codes = np.searchsorted(levels[:-1], self.values)
        return replace(self, values=codes, levels=levels)

    def as_quantities(self) -> "Column":
        """Return levels that are numbers or times as those; any other as it is."""
        held = self if self.levels is None else read_array(self.levels)
        if held is self or held.levels is not None or not len(held.values):
            return self
        return replace(held.take(self.values), absence=self.absence)


def number_bits(values: Array) -> Array:
    """Return the bits of each number as a float, or as an integer if too large."""
    floats = values.astype(float) + 0.0  # which turns -0.0 into 0.0
    bits = floats.view(np.uint64)
    if values.dtype.kind in "iu":
        return np.where(abs(floats) < _EXACT_INTEGERS, bits, values.astype(np.uint64))
    return np.where(np.isnan(floats), _MISSING, bits)


def object_array(items: Collection[Any]) -> Array:
    """Return a 1-D array of objects, even if they are sequences."""
    return np.fromiter(items, dtype=object, count=len(items))


def is_missing(value: Any) -> bool:
    """Return whether a cell is None, NaN, NaT or pandas' NA."""
    if value is None or type(value).__name__ == "NAType":
        return True
    if type(value).__hash__ is None:  # a container, which compares item by item
        return False
    return (value != value) is True or (value != value) is np.True_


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
    kinds = set(map(type, items))
    if not kinds <= _PLAIN and not _is_hashable(tuple(items)):
        column = _read_objects(_with_text_labels(items))
        rows = np.flatnonzero(column.has_value)
        firsts = rows[np.unique(column.values[rows], return_index=True)[1]]
        return replace(column, contents=object_array(items)[firsts])
    # Or the order of the rows would decide which type stands for 1, 1.0 and True.
    is_mixed = len(kinds - {str, type(None)}) > 1
    distinct, codes = _factorize(items, by_type=is_mixed)
    gone = np.array([is_missing(value) for value in distinct], dtype=bool)
    # scikit-learn's encoders give None and NaN a column each, so they must stay apart.
    markers = np.zeros(len(distinct), dtype=np.uint8)
    names = [type(value).__name__ for value in distinct[gone]]
    markers[gone] = 1 + np.unique(names, return_inverse=True)[1]
    places = np.maximum(np.cumsum(~gone) - 1, 0)
    column = _read_distinct(distinct[~gone]).take(places[codes])
    return replace(column, absence=markers[codes] if gone.any() else None)


def _factorize(items: list[Any], *, by_type: bool = False) -> tuple[Array, Array]:
    """Return the distinct items, (n_distinct,), and each one's place among those."""
    keys = list(zip(map(type, items), items, strict=True)) if by_type else items
    chosen = dict(zip(keys, items, strict=True))
    numbering = {key: i for i, key in enumerate(chosen)}
    codes = np.fromiter(map(numbering.__getitem__, keys), np.intp, len(keys))
    return object_array(chosen.values()), codes


def _read_distinct(distinct: Array) -> Column:
    """Return distinct cells as a column of flags, times, numbers or levels."""

    def all_are(*types: type) -> bool:
        return all(issubclass(kind, types) for kind in kinds)

    kinds = set(map(type, distinct))
    if not kinds:  # all rows are missing, and need some value to stand there
        return Column(np.zeros(1))
    if all_are(bool, np.bool_):
        return read_array(distinct.astype(bool))
    if all_are(dt.date, np.datetime64) or all_are(dt.timedelta, np.timedelta64):
        zones = {name_zone(z) for v in distinct if (z := getattr(v, "tzinfo", None))}
        zone = "(several)" if len(zones) > 1 else next(iter(zones), None)
        return Column(_in_one_unit(list(map(_as_time, distinct))), time_zone=zone)
    if not all_are(Real, Decimal):
        return _read_levels(distinct, ordered=False)
    # Long codes come as integers or as decimals, and float64 would merge them.
    is_whole = all_are(Integral) or (
        all_are(Decimal)
        and max(map(abs, distinct)) >= _EXACT_INTEGERS
        and all(v.is_finite() and v == int(v) for v in distinct)
    )
    try:
        return Column(distinct.astype(np.int64 if is_whole else float))
    except OverflowError:
        return _read_levels(distinct, ordered=True)


def _read_levels(distinct: Array, *, ordered: bool) -> Column:
    """Return distinct cells as a column of levels, which are sorted by value."""
    order = _order_by_value(distinct.tolist())
    levels, codes = distinct[order], np.arange(len(order))
    if set(map(type, levels)) != {str}:  # equal cells of several types are one level
        levels, codes = _factorize(list(map(_with_one_nan, levels)))
    return Column(codes[np.argsort(order)], levels=levels, ordered=ordered)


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
    # An address differs in a worker, so it must not count.
    texts = [(type(v).__name__, str(v).partition(_ADDRESS)[0]) for v in levels]
    order.sort(key=texts.__getitem__)
    try:
        return sorted(order, key=levels.__getitem__)
    except TypeError:
        return order


def match_levels(levels: Array, known: Array) -> Array:
    """Return each level's position in ``known``, or -1 if absent: (n_levels,)."""
    position = {key: i for i, key in enumerate(_comparable(known))}
    return np.array([position.get(k, -1) for k in _comparable(levels)], dtype=np.intp)


def _comparable(levels: Array) -> list[Any]:
    """Return levels as Python objects, in which all kinds of time compare alike."""
    if levels.dtype.kind in "mM":
        return _comparable_times(levels)
    return [_comparable_level(level) for level in levels.tolist()]


def _comparable_level(level: Any) -> Any:
    if isinstance(level, TIMES):
        return _comparable_times(np.array([_as_time(level)]))[0]
    return _with_one_nan(level)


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


def _with_one_nan(cell: Any) -> Any:
    """Return a cell whose tuples all hold the same NaN, which makes them equal."""
    if type(cell) is tuple:
        return tuple(map(_with_one_nan, cell))
    return np.nan if isinstance(cell, (float, np.floating)) and cell != cell else cell


def _with_text_labels(items: list[Any]) -> list[Any]:
    """Return the items, with each unhashable one (a list, say) named by its contents.

    ``repr`` will not do: it rounds and abbreviates arrays, such as embeddings.
    """
    taken = {item for item in items if isinstance(item, str)}

    def label(cell: Any) -> str:
        text = _spell(cell)
        if len(text) > _LONGEST_LABEL or " #" in text:
            text = f"{text.partition(' #')[0][:_SHOWN]}… #{_digest(text.encode())}"
        return text + " " * (text in taken)

    return [item if _is_hashable(item) else label(item) for item in items]


def _is_hashable(cell: Any) -> bool:
    try:
        hash(cell)
    except TypeError:
        return False
    return True


def _spell(cell: Any) -> str:
    """Return text that two cells share only if they have the same contents."""
    kind = type(cell)
    is_flat = kind in (list, tuple) and _PLAIN.issuperset(map(type, cell))
    if is_flat or kind in _PLAIN or isinstance(cell, dt.date | dt.time | dt.timedelta):
        return repr(cell)
    if kind in (list, tuple):
        items = ", ".join(map(_spell, cell))
        return f"[{items}]" if kind is list else f"({items}{',' * (len(cell) == 1)})"
    if kind is dict:
        return f"{{{', '.join(f'{_spell(k)}: {_spell(v)}' for k, v in cell.items())}}}"
    if kind is set and cell:
        return f"{{{', '.join(sorted(map(_spell, cell)))}}}"
    if kind is np.ndarray and cell.dtype.hasobject:
        return f"array({_spell(cell.tolist())}, dtype=object)"
    if kind is np.ndarray:
        head = ", ".join(map(repr, cell.flat[:_SHOWN].tolist()))
        contents = f"{cell.dtype} {cell.shape}".encode() + cell.tobytes()
        return f"array([{head}{', …' * (cell.size > _SHOWN)}]) #{_digest(contents)}"
    return f"<{kind.__name__} #{_digest(pickle.dumps(cell, protocol=4))}>"


def _digest(contents: bytes) -> str:
    return blake2b(contents, digest_size=8).hexdigest()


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
