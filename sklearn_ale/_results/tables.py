"""Tables as dicts of columns: joined from parts, printed, and made into frames.

Only the frames need pandas or polars.
"""

import datetime as dt
import re
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from html import escape
from numbers import Real
from typing import Any

import numpy as np

from .._base.stats import Array
from .._data.column import is_missing, object_array
from .._data.containers import as_texts, make_frame

Columns = Mapping[str, Array]  # a table: name -> (n_rows,)

_SHOWN_ROWS = 25


class Printed:
    """Prints as a title over a table, in a terminal and in a notebook."""

    identifiers: tuple[str, ...] = ()  # the columns in which most rows stand alone

    def __repr__(self) -> str:
        table = f"\n{as_text(self._shown(), _SHOWN_ROWS)}" if self else ""
        return self._heading() + table

    def _repr_html_(self) -> str:
        table = as_html(self._shown(), _SHOWN_ROWS) if self else ""
        return f"<p>{escape(self._heading())}</p>{table}"

    def _heading(self) -> str:
        names = ", ".join(map(repr, self.identifiers))
        note = f". Identifiers, with no effect computed: {names}"
        return self._title() + note * bool(names)

    @abstractmethod
    def _title(self) -> str:
        """Return the line above the table."""

    @abstractmethod
    def _shown(self) -> Columns:
        """Return the table to print."""


def format_cell(value: Any) -> str:
    """Return a value on one line: ``-`` if missing, and a float with few digits."""
    if is_missing(value):
        return "-"
    if isinstance(value, float | np.floating):
        return format(value, ",.0f" if 1e4 <= abs(float(value)) < 1e12 else ".4g")
    return " ".join(str(value).splitlines())


def as_text(columns: Columns, max_rows: int) -> str:
    """Return a table's first rows as aligned lines, under its column names."""
    texts = []
    for name, values in columns.items():
        cells = [name, *map(format_cell, values[:max_rows])]
        justify = str.rjust if values.dtype.kind in "iuf" else str.ljust
        width = max(map(len, cells))
        texts.append([justify(cell, width) for cell in cells])
    lines = ["  ".join(row).rstrip() for row in zip(*texts, strict=True)]
    return "\n".join(lines + _rest(columns, max_rows))


def as_html(columns: Columns, max_rows: int) -> str:
    """Return a table's first rows as an HTML table, with all text escaped."""

    def row(tag: str, cells: Sequence[Any]) -> str:
        return "".join(
            f'<{tag} style="text-align:{side}">{escape(format_cell(cell))}</{tag}>'
            for cell, side in zip(cells, sides, strict=True)
        )

    sides = ["right" if v.dtype.kind in "iuf" else "left" for v in columns.values()]
    rows = zip(*(values[:max_rows] for values in columns.values()), strict=True)
    body = "".join(f"<tr>{row('td', cells)}</tr>" for cells in rows)
    rest = "".join(f"<p>{line}</p>" for line in _rest(columns, max_rows))
    head = f"<tr>{row('th', list(columns))}</tr>"
    return f"<table><thead>{head}</thead><tbody>{body}</tbody></table>{rest}"


def _rest(columns: Columns, max_rows: int) -> list[str]:
    """Return a line that counts the rows beyond ``max_rows``, or none if all fit."""
    n_hidden = len(next(iter(columns.values()))) - max_rows
    return [f"... and {n_hidden} more rows: see summary()"] if n_hidden > 0 else []


def stack(
    parts: Sequence[Mapping[str, Any]], names: Sequence[str] = ()
) -> dict[str, Array]:
    """Return the parts' rows as one table: its columns ``names``, or all.

    A part maps names to arrays of one length, or to scalars, which are repeated. Where
    a part lacks a column, that is null.
    """
    names = names or list(dict.fromkeys(name for part in parts for name in part))
    lengths = [
        max((len(v) for v in part.values() if isinstance(v, np.ndarray)), default=1)
        for part in parts
    ]
    return {name: _join([part.get(name) for part in parts], lengths) for name in names}


def as_frame(table: Columns, library: str) -> Any:
    """Return a table as a frame of ``library``, with one type a column.

    Each ``grid_0``, ``grid_1``, … is spread over a column for each kind of point.
    """
    columns: dict[str, Array] = {}
    for name, values in table.items():
        if found := re.fullmatch(r"grid(_\d+)", name):
            by_kind = _points_by_kind(values)
            columns |= {kind + found[1]: points for kind, points in by_kind.items()}
        else:
            columns[name] = values
    return make_frame(columns, library)


def _points_by_kind(points: Array) -> dict[str, Array]:
    """Return grid points as columns that are null where a point is of another kind.

    ``"grid"`` holds the numbers. ``"level"`` (text), ``"time"`` and ``"duration"`` are
    there only if some point is one.
    """
    if points.dtype.kind in "iuf":
        return {"grid": points}
    columns = {"grid": np.full(len(points), np.nan)}
    if points.dtype.kind in "mM":
        return columns | {"time" if points.dtype.kind == "M" else "duration": points}
    kinds = np.array([_kind_of_point(point) for point in points])
    columns["grid"][kinds == "grid"] = points[kinds == "grid"]
    null = object_array([None])
    if "level" in kinds:
        columns["level"] = as_texts(np.where(kinds == "level", points, null))
    for kind, dtype in {"time": "M8[us]", "duration": "m8[us]"}.items():
        if kind in kinds:
            columns[kind] = np.where(kinds == kind, points, null).astype(dtype)
    return columns


def _kind_of_point(point: Any) -> str:
    """Return the key of a point's column in ``_points_by_kind``, or ``"missing"``."""
    if is_missing(point):
        return "missing"
    if isinstance(point, dt.timedelta):
        return "duration"
    if isinstance(point, dt.date) and getattr(point, "tzinfo", None) is None:
        return "time"
    if isinstance(point, int):  # a float would merge large ones, such as identifiers
        return "level" if isinstance(point, bool) or abs(point) > 2**53 else "grid"
    return "grid" if isinstance(point, Real) else "level"


def _join(pieces: list[Any], lengths: list[int]) -> Array:
    """Return one column from each part's array, scalar or ``None``, and its length.

    Numbers stay numbers, and times stay times. Any other mixture becomes objects.
    """
    arrays = [None if piece is None else _as_array(piece) for piece in pieces]
    kinds = {array.dtype.kind for array in arrays if array is not None}
    blank: Any = None
    if kinds <= set("iuf"):
        blank = np.nan
    elif kinds in ({"M"}, {"m"}):
        blank = np.array("NaT", dtype=next(a for a in arrays if a is not None).dtype)
    else:
        arrays = [None if array is None else _as_objects(array) for array in arrays]
    filled = [
        np.broadcast_to(blank if array is None else array, length)
        for array, length in zip(arrays, lengths, strict=True)
    ]
    return np.concatenate(filled) if filled else np.zeros(0)


def _as_array(piece: Any) -> Array:
    """Return an array as it is, and a scalar as an array of one item."""
    if isinstance(piece, np.ndarray):
        return piece
    is_number = isinstance(piece, int | float | np.number)
    return np.array([piece]) if is_number else object_array([piece])


def _as_objects(array: Array) -> Array:
    """Return an array of Python objects, with times as ``datetime`` objects."""
    if array.dtype.kind in "mM":  # nanoseconds would come out as integers
        array = array.astype(f"{array.dtype.kind}8[us]")
    return array.astype(object)
