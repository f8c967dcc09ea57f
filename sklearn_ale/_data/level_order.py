"""Levels that have an order of their own, though their dtype declares none."""

import datetime as dt
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import partial
from typing import Any

import numpy as np

from .column import MAX_LEVELS, Column

_ORDERED_TYPES = ("Interval", "Period")  # of pandas
_MAX_PLACEHOLDERS = 3  # words such as "?" and "n/a"; with more, the column is text
_NUMBER = re.compile(
    r"(?P<bound>[<>≤≥]?)=?\s*(?P<sign>[-+]?)[$€£]?"
    r"(?P<digits>(\d{1,3}(,\d{3})+|\d+)(\.\d*)?|\.\d+)(?P<power>[eE][-+]\d{1,3})?"
    r"\s*%?(?P<more>\+?)"
)
_DAYS = (
    *("%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%d-%m-%Y", "%m-%d-%Y"),
    *("%Y/%m/%d", "%d.%m.%Y", "%d %b %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y"),
)
_CLOCKS = ("%H:%M", "%H:%M:%S", "%I:%M %p")
_FORMATS = (
    *_DAYS,
    *_CLOCKS,
    *("%Y-%m", "%b-%Y", "%b %Y", "%B %Y"),
    *(f"{day} {clock}" for day in _DAYS for clock in _CLOCKS),
)
_REMEDIES = {
    "numbers": "pd.to_numeric(column, errors='coerce')",
    "dates or times": "pd.to_datetime(column, format=..., errors='coerce')",
}


def in_own_order(column: Column, *, read_text: bool) -> Column:
    """Order times of day and intervals and, if asked, numbers and dates as text."""
    levels = column.levels
    if levels is None or column.ordered or levels.dtype != object or len(levels) < 2:
        return column
    if all(map(_has_order, levels)):
        return replace(column, ordered=True, order_is_inferred=True)
    if not read_text:
        return column
    # More levels than that are refused as a feature, and need only the hint.
    looks_like, order = _read_text([str(v).strip() for v in levels[:MAX_LEVELS]])
    if order is None or len(levels) > MAX_LEVELS:
        return replace(column, looks_like=looks_like)
    return replace(
        column,
        values=np.argsort(order)[column.values],
        levels=levels[order],
        ordered=True,
        order_is_inferred=True,
        looks_like=looks_like,
    )


def text_hint(column: Column, name: str) -> str | None:
    """Say how to get a curve from a column of text that holds numbers or dates."""
    if column.looks_like is None:
        return None
    order = " in their own order" if column.ordered else ""
    return (
        f"{name!r} is text that looks like {column.looks_like}, and is treated as "
        f"levels{order}. For a curve, convert it before fitting, as by "
        f"{_REMEDIES[column.looks_like]}. If these are codes, name it in "
        "categorical_features."
    )


def _has_order(level: Any) -> bool:
    return isinstance(level, dt.time) or type(level).__name__ in _ORDERED_TYPES


def _read_text(texts: list[str]) -> tuple[str | None, list[int] | None]:
    """Return what the texts look like and, unless it is in doubt, their order."""
    has_digit = [any(map(str.isdigit, text)) for text in texts]
    placeholders = [i for i, found in enumerate(has_digit) if not found]
    places = [i for i, found in enumerate(has_digit) if found]
    if len(placeholders) > min(_MAX_PLACEHOLDERS, len(places) - 1):
        return None, None
    values = [texts[i] for i in places]
    dates = [dt.datetime.fromisoformat, *(partial(_as_date, f) for f in _FORMATS)]
    kinds: dict[str, list[Any]] = {"numbers": [_as_number], "dates or times": dates}
    for kind, parsers in kinds.items():
        # 01/02/2024 may be read in two ways, which need not give one order.
        orders = {order for parse in parsers if (order := _sort(values, parse))}
        if len(orders) == 1:
            return kind, [places[i] for i in orders.pop()] + placeholders
        if orders:
            return kind, None
    return None, None


def _sort(texts: Sequence[str], parse: Callable[[str], Any]) -> tuple[int, ...]:
    """Return the order of the parsed texts; nothing if any fails, or all are equal."""
    try:
        keys = [parse(text) for text in texts]
        order = tuple(sorted(range(len(keys)), key=keys.__getitem__))
    except (ValueError, TypeError):  # times with a zone and without cannot be compared
        return ()
    return order if keys[order[0]] != keys[order[-1]] else ()


def _as_number(text: str) -> tuple[Decimal, int]:
    """Return a number, and the side of it on which a bound such as "<5" lies."""
    if (match := _NUMBER.fullmatch(text)) is None:
        raise ValueError(text)
    digits = match["sign"] + match["digits"].replace(",", "") + (match["power"] or "")
    side = {"<": -1, "≤": -1, ">": 1, "≥": 1}.get(match["bound"], len(match["more"]))
    return Decimal(digits), side


def _as_date(form: str, text: str) -> dt.datetime:
    return dt.datetime.strptime(text, form)
