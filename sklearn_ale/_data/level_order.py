"""Levels that have an order of their own, though their dtype declares none."""

import datetime as dt
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import partial
from itertools import pairwise
from math import inf
from numbers import Real
from typing import Any

import numpy as np

from .._core.stats import Array
from .column import MAX_LEVELS, Column

_ORDERED_TYPES = ("Interval", "Period")  # of pandas
_MAX_PLACEHOLDERS = 3  # words such as "?" and "n/a"; with more, the column is text
_NUMBER = re.compile(
    r"(?P<bound>[<>≤≥]?)=?\s*(?P<sign>[-+]?)[$€£]?"
    r"(?P<digits>(\d{1,3}(,\d{3})+|\d+)(\.\d*)?|\.\d+)(?P<power>[eE][-+]\d{1,3})?"
    r"\s*%?(?P<more>\+?)"
)
_RANGE = re.compile(r"[\[(]?\s*(.+?)\s*(?:[-–—]|to|,)\s*(.+?)\s*[\])]?")  # noqa: RUF001
_BELOW = re.compile(
    r"(?:under|below|less than|up to)\s*(.+)|(.+?)\s*(?:or|and) (?:less|under)"
)
_ABOVE = re.compile(
    r"(?:over|above|more than)\s*(.+)|(.+?)\s*(?:or|and) (?:more|over|older|above)"
)
# In English whatever the locale, so that a result does not depend on the machine.
_CALENDARS = (
    "monday tuesday wednesday thursday friday saturday sunday".split(),  # noqa: SIM905
    "january february march april may june july august september october november "  # noqa: SIM905
    "december".split(),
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


def in_own_order(column: Column, *, read_text: bool) -> Column:
    """Return the column with its levels in their own order, if they have one.

    Times of day and intervals have one. With ``read_text``, so do numbers and dates
    that are written as text.
    """
    levels = column.levels
    if levels is None or column.ordered or levels.dtype != object or len(levels) < 2:
        return column
    if all(map(_has_order, levels)):
        return replace(column, ordered=True, order_is_inferred=True)
    if not read_text or len(levels) > MAX_LEVELS:
        return column
    if (order := _text_order([str(level).strip() for level in levels])) is None:
        return column
    return replace(
        column,
        values=np.argsort(order)[column.values],
        levels=levels[order],
        ordered=True,
        order_is_inferred=True,
    )


def named_order(levels: Array) -> list[int] | None:
    """Return the order of levels that name weekdays, months or ranges; else ``None``.

    It is a list of positions in ``levels``, with any placeholder such as "?" last.
    """
    if len(levels) > MAX_LEVELS or not all(isinstance(v, str) for v in levels):
        return None
    texts = [level.strip() for level in levels]
    if places := _calendar_places(texts):
        return places + [i for i in range(len(texts)) if i not in places]
    return _range_order(texts)


def ranked_levels(column: Column) -> list[int] | None:
    """Return the positions of the levels from the lowest; ``None`` if they are nominal.

    In an order that is read from text, a placeholder such as "?" has no place.
    """
    assert column.levels is not None
    levels = column.levels
    is_sorted = column.ordered or all(isinstance(v, Real | Decimal) for v in levels)
    if is_sorted and not column.order_is_inferred:
        return list(range(len(levels)))
    if (order := range(len(levels)) if is_sorted else named_order(levels)) is None:
        return None
    texts = [str(level).strip() for level in levels]
    places = _calendar_places(texts) or _split_placeholders(texts)[0]
    return [i for i in order if i in places]


def _has_order(level: Any) -> bool:
    return isinstance(level, dt.time) or type(level).__name__ in _ORDERED_TYPES


def _calendar_places(texts: list[str]) -> list[int] | None:
    """Return the positions of weekdays or months, whole or cut short, in order."""
    words = [text.lower().removesuffix(".") for text in texts]
    for names in _CALENDARS:
        places = {
            i: place
            for i, word in enumerate(words)
            for place, name in enumerate(names)
            if len(word) >= 3 and name.startswith(word)
        }
        placeholders = [i for i in range(len(words)) if i not in places]
        if len(places) > 1 + len(placeholders) and len(placeholders) <= 1:
            return sorted(places, key=places.__getitem__)
    return None


def _range_order(texts: list[str]) -> list[int] | None:
    """Return the order of ranges such as "25-29"; ``None`` for other texts."""
    places, placeholders = _split_placeholders(texts)
    try:
        ranges = {i: _as_range(texts[i].lower()) for i in places}
    except ValueError:
        return None
    order = sorted(ranges, key=ranges.__getitem__)
    if any(ranges[a][1] > ranges[b][0] for a, b in pairwise(order)):
        return None  # codes such as "1-5" and "2-3"
    # Plain numbers are for `in_own_order`, which knows if the caller called them codes.
    has_range = any(low < high for low, high in ranges.values())
    return order + placeholders if has_range else None


def _as_range(text: str) -> tuple[float, float]:
    """Return the two ends of a range, of a bound such as "65+", or of one number."""
    text = re.sub(r"(?<=[\d+]) ?(years?|yrs?|months?|days?|hours?)( old)?", "", text)
    if found := _BELOW.fullmatch(text):
        text = f"<{found[1] or found[2]}"
    elif found := _ABOVE.fullmatch(text):
        text = f">{found[1] or found[2]}"
    text = re.sub(r"(?<=\d)k\b", "e+3", text)
    if _NUMBER.fullmatch(text):
        number, side = _as_number(text)
        return -inf if side < 0 else float(number), inf if side > 0 else float(number)
    # Without the commas between thousands, a comma can only part the two ends.
    if found := _RANGE.fullmatch(re.sub(r"(?<=\d),(?=\d{3}\b)", "", text)):
        low, high = (
            float(end if "inf" in end else _as_number(end)[0]) for end in found.groups()
        )
        if low <= high:
            return low, high
    raise ValueError(text)


def _split_placeholders(texts: list[str]) -> tuple[list[int], list[int]]:
    """Return the positions of the texts with a digit, and of the few with none.

    Both are empty if too many have none.
    """
    has_digit = [any(map(str.isdigit, text)) for text in texts]
    placeholders = [i for i, found in enumerate(has_digit) if not found]
    places = [i for i, found in enumerate(has_digit) if found]
    if len(placeholders) > min(_MAX_PLACEHOLDERS, len(places) - 1):
        return [], []
    return places, placeholders


def _text_order(texts: list[str]) -> list[int] | None:
    """Return the positions that sort texts as numbers or dates, placeholders last.

    It is ``None`` if they are neither, or have more than one such order.
    """
    places, placeholders = _split_placeholders(texts)
    if not places:
        return None
    values = [texts[i] for i in places]
    dates = [dt.datetime.fromisoformat, *(partial(_as_date, f) for f in _FORMATS)]
    kinds: list[list[Any]] = [[_as_number], dates]
    for parsers in kinds:
        # 01/02/2024 may be read in two ways, which need not give one order.
        orders = {order for parse in parsers if (order := _sort(values, parse))}
        if len(orders) == 1:
            return [places[i] for i in orders.pop()] + placeholders
    return None


def _sort(texts: Sequence[str], parse: Callable[[str], Any]) -> tuple[int, ...]:
    """Return the positions that sort the parsed texts; () if any fails or all tie."""
    try:
        keys = [parse(text) for text in texts]
        order = tuple(sorted(range(len(keys)), key=keys.__getitem__))
    except (ValueError, TypeError):  # times with a zone and without cannot be compared
        return ()
    return order if keys[order[0]] != keys[order[-1]] else ()


def _as_number(text: str) -> tuple[Decimal, int]:
    """Return a text's number, and -1, 0 or 1 for "<5", "5" and "5+", to sort by."""
    if (match := _NUMBER.fullmatch(text)) is None:
        raise ValueError(text)
    digits = match["sign"] + match["digits"].replace(",", "") + (match["power"] or "")
    side = {"<": -1, "≤": -1, ">": 1, "≥": 1}.get(match["bound"], len(match["more"]))
    return Decimal(digits), side


def _as_date(form: str, text: str) -> dt.datetime:
    return dt.datetime.strptime(text, form)
