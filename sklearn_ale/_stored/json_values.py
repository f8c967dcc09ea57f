"""The values that results hold, as JSON and back: arrays, times, levels of any type.

JSON has null, booleans, numbers, strings and lists. Anything else is written as
``{"type": name, "value": ...}``. Reading one calls only the constructor that this
file has for that name.
"""

import datetime as dt
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from importlib import import_module
from math import isfinite
from typing import Any
from uuid import UUID

import numpy as np
from narwhals.dependencies import get_pandas

from .._base.stats import Array
from .._data.column import find_zone, name_zone, object_array
from .._report.content import Change

Json = Any  # None, bool, int, float, str, or a list or dict of those


@dataclass(frozen=True, eq=False, repr=False)
class StoredMember:
    """Stands for a member of an ``Enum``, whose class loading must not import.

    It prints as that member and equals it, so that new rows still find their level.
    """

    enum: str
    name: str
    text: str
    representation: str

    def __eq__(self, other: object) -> bool:
        is_member = isinstance(other, Enum | StoredMember)
        return is_member and _write_member(other)[:2] == [self.enum, self.name]

    def __hash__(self) -> int:
        return hash(self.name)  # as Enum does

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return self.representation


class StoredText(str):
    """Stands for a member of an ``Enum`` of strings: equals its value, prints as it."""

    text: str

    def __new__(cls, value: str, text: str = "") -> "StoredText":
        member = super().__new__(cls, value)
        member.text = text
        return member

    def __str__(self) -> str:
        return self.text


def _write_member(member: Any) -> list[str]:
    """Return the fields of a ``StoredMember``, from one or from a real member."""
    is_stored = isinstance(member, StoredMember)
    enum = member.enum if is_stored else type(member).__name__
    return [enum, member.name, str(member), repr(member)]


def _write_time(time: Any) -> list[str | None]:
    """Return a time in ISO 8601, and its zone's name, which an offset does not tell."""
    zone = time.tzinfo and name_zone(time.tzinfo)
    return [time.isoformat(), zone if zone and find_zone(zone) else None]


def _in_zone(time: Any, zone: str | None) -> Any:
    """Return a time in a named zone, or as it is if this system knows no such zone."""
    found = None if zone is None else find_zone(zone)
    return time if found is None else time.astimezone(found)


def _pandas() -> Any:
    return import_module("pandas")


# For each type: its class, or the name of a class of pandas; a function that turns a
# value into a list of simpler ones; and one that builds it again from those. The first
# that fits a value writes it, so subclasses come before their bases.
_CODECS: dict[str, tuple[Any, Callable[[Any], list[Any]], Callable[..., Any]]] = {
    "float": (float, lambda v: [repr(float(v))], float),  # "nan" or "inf"
    "change": (Change, list, Change),
    "tuple": (tuple, list, lambda *items: items),
    "frozenset": (frozenset, lambda v: sorted(v, key=repr), lambda *v: frozenset(v)),
    "bytes": (bytes, lambda v: [v.hex()], bytes.fromhex),
    "complex": (complex, lambda v: [v.real, v.imag], complex),
    "decimal": (Decimal, lambda v: [str(v)], Decimal),
    "fraction": (Fraction, lambda v: [v.numerator, v.denominator], Fraction),
    "uuid": (UUID, lambda v: [str(v)], UUID),
    "text": (str, lambda v: [str.__str__(v), str(v)], StoredText),
    "enum": (Enum | StoredMember, _write_member, StoredMember),
    "pandas.NA": ("NA", lambda _: [], lambda: _pandas().NA),
    "pandas.NaT": ("NaT", lambda _: [], lambda: _pandas().NaT),
    "pandas.Timestamp": (
        "Timestamp",
        _write_time,
        lambda t, zone: _in_zone(_pandas().Timestamp(t), zone),
    ),
    "pandas.Timedelta": (
        "Timedelta",
        lambda v: [v.to_numpy()],
        lambda v: _pandas().Timedelta(v),
    ),
    "pandas.Interval": (
        "Interval",
        lambda v: [v.left, v.right, v.closed],
        lambda *parts: _pandas().Interval(*parts),
    ),
    "pandas.Period": (
        "Period",
        lambda v: [v.ordinal, v.freqstr],
        lambda ordinal, freq: _pandas().Period(ordinal=ordinal, freq=freq),
    ),
    "datetime": (
        dt.datetime,
        _write_time,
        lambda time, zone: _in_zone(dt.datetime.fromisoformat(time), zone),
    ),
    "date": (dt.date, lambda v: [v.isoformat()], dt.date.fromisoformat),
    "time": (dt.time, lambda v: [v.isoformat()], dt.time.fromisoformat),
    "timedelta": (
        dt.timedelta,
        lambda v: [v.days, v.seconds, v.microseconds],
        dt.timedelta,
    ),
}
VALUE_TYPES = {*_CODECS, "array", "scalar", "dict"}  # which `read_value` reads


def write_value(value: Any, write: Callable[[Any], Json]) -> Json:
    """Return a value as JSON. ``write`` does the same for the values inside it."""
    if isinstance(value, np.ndarray | np.generic):
        return _write_array(value, write)
    # An Enum that is also a string or a number is matched as one, and so stored as one.
    if isinstance(value, str) and str(value) == value:
        return str.__str__(value)
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int):
        return int(value)
    if isinstance(value, float) and isfinite(value):
        return float(value)
    if isinstance(value, list):
        return list(map(write, value))
    if isinstance(value, dict):  # as pairs: the keys have any type, and an order
        return {"type": "dict", "value": [list(map(write, p)) for p in value.items()]}
    for name, (kind, take_apart, _) in _CODECS.items():
        if _is_of_kind(value, kind):
            return {"type": name, "value": list(map(write, take_apart(value)))}
    raise TypeError(
        f"This result holds {value!r}, of the class {type(value).__name__}, which JSON "
        "cannot keep, since loading it would run that class's code. Turn such levels "
        "or labels into text before computing the result, or pickle it."
    )


def _is_of_kind(value: Any, kind: Any) -> bool:
    """Tell whether a value is of a class in ``_CODECS``, without importing pandas."""
    if not isinstance(kind, str):
        return isinstance(value, kind)
    if (pandas := get_pandas()) is None:  # not imported, so none of its values exist
        return False
    found = getattr(pandas, kind)
    return isinstance(value, found) if isinstance(found, type) else value is found


def read_value(item: dict[str, Json], read: Callable[[Json], Any]) -> Any:
    """Return the value that a JSON object holds. ``read`` reads those inside it."""
    name = item["type"]
    if name in ("array", "scalar"):
        array = _read_array(item, read)
        return array if name == "array" else array[()]
    if "dtype" in item:
        raise ValueError(f"an array has the type {name!r}")
    parts = list(map(read, item["value"]))
    return dict(parts) if name == "dict" else _CODECS[name][-1](*parts)


def _write_array(values: Array | np.generic, write: Callable[[Any], Json]) -> Json:
    """Return a NumPy array or scalar as its dtype, its shape and nested lists.

    Dates are ISO 8601, and durations are counts of their dtype's unit. What JSON has
    no number for is a string: "nan", "inf", "-inf", "NaT", or a long double's digits.
    """
    array = np.asarray(values)
    kind, dtype = array.dtype.kind, array.dtype.name
    if kind in "UT":
        cells, dtype = array, "str"
    elif kind in "biu" or (kind == "f" and array.itemsize <= 8):
        cells = array.astype(object)
        is_special = ~np.isfinite(array)
        cells[is_special] = array[is_special].astype(str)
    elif kind == "m":
        cells = array.astype(np.int64).astype(object)
        cells[np.isnat(array)] = "NaT"
    elif kind in "Mf":
        cells = array.astype(str)
    elif isinstance(values, np.generic):  # bytes, or a complex number
        return write(values.item())
    else:
        items = list(map(write, array.ravel().tolist()))
        cells, dtype = object_array(items).reshape(array.shape), "object"
    if isinstance(values, np.generic):
        return {"type": "scalar", "dtype": dtype, "value": cells.tolist()}
    shape = list(array.shape)
    return {"type": "array", "dtype": dtype, "shape": shape, "value": cells.tolist()}


def _read_array(item: dict[str, Json], read: Callable[[Json], Any]) -> Array:
    """Return what ``_write_array`` wrote; a scalar as an array of no dimensions."""
    shape, dtype = item.get("shape", []), np.dtype(item["dtype"])
    cells = [item["value"]]
    for length in shape:
        if any(len(row) != length for row in cells):
            raise ValueError(f"an array's values do not fill its shape, {shape}")
        cells = [cell for row in cells for cell in row]
    if dtype.kind == "O":
        return object_array(list(map(read, cells))).reshape(shape)
    if dtype.kind not in "biufmM" and item["dtype"] != "str":
        raise ValueError(f"an array has the dtype {dtype}")
    return object_array(cells).astype(dtype).reshape(shape)
