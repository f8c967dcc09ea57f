"""Small tables as text or HTML, and long ones as columns, without pandas."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

import numpy as np

from .._core.stats import Array
from .._data.column import is_missing, object_array

Columns = Mapping[str, Array]

_SHOWN_ROWS = 25


class Printed:
    """Prints as a title over a table, in a terminal and in a notebook."""

    def __repr__(self) -> str:
        table = f"\n{as_text(self._shown(), _SHOWN_ROWS)}" if self else ""
        return self._title() + table

    def _repr_html_(self) -> str:
        table = as_html(self._shown(), _SHOWN_ROWS) if self else ""
        return f"<p>{escape(self._title())}</p>{table}"

    @abstractmethod
    def _title(self) -> str: ...

    @abstractmethod
    def _shown(self) -> Columns: ...


def format_cell(value: Any, spec: str = ".4g") -> str:
    if is_missing(value):
        return "-"
    if isinstance(value, float | np.floating):
        return (
            f"{value:,.0f}" if 1e4 <= abs(float(value)) < 1e12 else format(value, spec)
        )
    return " ".join(str(value).splitlines())


def as_text(columns: Columns, max_rows: int) -> str:
    texts = []
    for name, values in columns.items():
        cells = [name, *map(format_cell, values[:max_rows])]
        justify = str.rjust if values.dtype.kind in "iuf" else str.ljust
        width = max(map(len, cells))
        texts.append([justify(cell, width) for cell in cells])
    lines = ["  ".join(row).rstrip() for row in zip(*texts, strict=True)]
    return "\n".join(lines + _rest(columns, max_rows))


def as_html(columns: Columns, max_rows: int, spec: str = ".4g") -> str:
    def row(tag: str, cells: Sequence[Any]) -> str:
        texts = [escape(format_cell(cell, spec)) for cell in cells]
        parts = (
            f'<{tag} style="text-align:{side}">{text}</{tag}>'
            for text, side in zip(texts, sides, strict=True)
        )
        return f"<tr>{''.join(parts)}</tr>"

    sides = ["right" if v.dtype.kind in "iuf" else "left" for v in columns.values()]
    rows = zip(*(values[:max_rows] for values in columns.values()), strict=True)
    body = "".join(row("td", cells) for cells in rows)
    rest = "".join(f"<p>{line}</p>" for line in _rest(columns, max_rows))
    head = row("th", list(columns))
    return f"<table><thead>{head}</thead><tbody>{body}</tbody></table>{rest}"


def _rest(columns: Columns, max_rows: int) -> list[str]:
    n_hidden = len(next(iter(columns.values()))) - max_rows
    return [f"... and {n_hidden} more rows: see summary()"] if n_hidden > 0 else []


def stack(parts: Sequence[Mapping[str, Any]], names: Sequence[str]) -> dict[str, Array]:
    """Join parts into one table. Scalars repeat, and a column a part lacks is null."""
    lengths = [
        max((len(v) for v in part.values() if isinstance(v, np.ndarray)), default=1)
        for part in parts
    ]
    return {name: _join([part.get(name) for part in parts], lengths) for name in names}


def stack_all(parts: Sequence[Mapping[str, Any]]) -> dict[str, Array]:
    """Do the same with every column that any part has."""
    return stack(parts, list(dict.fromkeys(name for part in parts for name in part)))


def _join(pieces: list[Any], lengths: list[int]) -> Array:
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
    if isinstance(piece, np.ndarray):
        return piece
    return (
        np.array([piece])
        if isinstance(piece, int | float | np.number)
        else object_array([piece])
    )


def _as_objects(array: Array) -> Array:
    if array.dtype.kind in "mM":  # nanoseconds would come out as integers
        array = array.astype(f"{array.dtype.kind}8[us]")
    return array.astype(object)
