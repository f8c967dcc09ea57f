"""Levels that have an order of their own, though their dtype declares none."""

import datetime as dt
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import partial
from itertools import pairwise
from math import inf
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial.distance import pdist, squareform

from .._base.quantiles import Distribution, Profile
from .._base.stats import Array, Weights, pick, totals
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


# An order for nominal levels, in which neighbours hold similar rows.


_TIE = 1e-9
_SHARES = np.linspace(0, 1, 100)
_TABLE_CELLS = 2**16  # of shares compared in one step, which then stay in the cache
# A value that under this share of the levels hold is cheaper to compare pair by pair.
_RARE = 1 / 8
_PAIRS = 2**20  # held at once


def numeric_profile(
    numbers: Array, observed: Array | None, weights: Weights
) -> Profile:
    """Return a numeric column's profile: how many percentiles each row exceeds.

    Percentiles that tie count once. ``observed`` is a mask of the rows that have a
    value, or ``None`` for all. A missing value exceeds every percentile, so the last
    code is for those alone.
    """
    known = numbers if observed is None else numbers[observed]
    if not len(known):
        return Profile(np.zeros(len(numbers), dtype=np.uint8), 1, True)
    cuts = np.unique(Distribution(known, pick(weights, observed)).quantiles(_SHARES))
    codes = np.searchsorted(cuts, numbers).astype(np.uint8)
    if observed is not None:
        codes[~observed] = len(cuts)
    return Profile(codes, len(cuts) + 1, True)


def order_levels(
    levels: Array, n_levels: int, others: Iterable[Profile], weights: Weights
) -> Array:
    """Return the levels ``0 … n_levels - 1``, ordered so that neighbours are alike.

    ``levels`` is each row's level. Two levels are far apart if the ``others``, the
    other columns, are distributed differently in their rows: a numeric column adds the
    Kolmogorov-Smirnov distance, and any other half the L1 distance of its shares. The
    order is that along the line which keeps those distances best. If nothing tells the
    levels apart, they stay in order.
    """
    mass = totals(levels, n_levels, weights)
    shares = (1.0 if weights is None else weights) / mass[levels]
    distance = np.zeros(n_levels * (n_levels - 1) // 2)
    tables: list[Array] = []  # of categorical columns, whose distances simply add up
    n_cells = 0
    for other in others:
        if not other.numeric and n_levels * other.size > _TABLE_CELLS:
            distance += _sparse_distance(levels, n_levels, other, shares)
            continue
        cells = np.bincount(
            levels * other.size + other.codes, shares, n_levels * other.size
        )
        table = cells.reshape(n_levels, -1)
        if other.numeric:
            distance += pdist(table.cumsum(axis=1), "chebyshev")
            continue
        tables.append(table)
        if (n_cells := n_cells + table.size) > _TABLE_CELLS:
            distance += pdist(np.hstack(tables), "cityblock") / 2
            tables, n_cells = [], 0
    if tables:
        distance += pdist(np.hstack(tables), "cityblock") / 2
    if distance.max() < _TIE:
        return np.arange(n_levels)
    return _sort_with_ties(_first_coordinate(squareform(distance)))


def _sparse_distance(
    levels: Array, n_levels: int, other: Profile, shares: Array
) -> Array:
    """Return the distance between each two levels by one column of many values.

    It is condensed, as from ``pdist``: half the L1 distance between the levels' shares
    of the values of ``other``. ``levels`` is each row's level, and ``shares`` the row's
    share of that level's weight.

    As ``|a - b| = a + b - 2 min(a, b)``, a rare value needs only the pairs of levels
    that both hold it. A column of identifiers then costs no more than its rows.
    """
    table = sparse.csc_array((shares, (levels, other.codes)), (n_levels, other.size))
    table.sum_duplicates()
    is_rare = np.diff(table.indptr) <= max(1, _RARE * n_levels)
    mass = table @ is_rare.astype(float)
    overlap = _overlap(table[:, np.flatnonzero(is_rare)].sorted_indices())
    distance = squareform(mass[:, None] + mass - 2 * overlap, checks=False)
    common, step = np.flatnonzero(~is_rare), max(64, _TABLE_CELLS // n_levels)
    for start in range(0, len(common), step):
        part = table[:, common[start : start + step]].toarray(order="C")
        distance += pdist(part, "cityblock")
    return distance / 2


def _overlap(table: sparse.csc_array) -> Array:
    """Return, for each two levels, the sum over values of the lesser of their shares.

    ``table`` is (n_levels, n_values). The result is (n_levels, n_levels), and is filled
    only above the diagonal.
    """
    n_levels, sizes = table.shape[0], np.diff(table.indptr)
    n_later = np.repeat(table.indptr[1:], sizes) - np.arange(table.nnz) - 1
    overlap, levels = np.zeros(n_levels**2), table.indices.astype(np.intp)
    ends = np.flatnonzero(np.diff(np.cumsum(n_later) // _PAIRS)) + 1
    for entries in np.split(np.arange(table.nnz), ends):
        counts = n_later[entries]
        first = np.repeat(entries, counts)
        second = np.repeat(entries + 1 - np.cumsum(counts) + counts, counts)
        second += np.arange(len(second))
        overlap += np.bincount(
            levels[first] * n_levels + levels[second],
            np.minimum(table.data[first], table.data[second]),
            len(overlap),
        )
    return overlap.reshape(n_levels, n_levels)


def _first_coordinate(distance: Array) -> Array:
    """Return each level's place on the line that best keeps a matrix of distances.

    It is (n_levels,): the first coordinate of classical multidimensional scaling, up to
    a factor. Its sign makes it rise with the levels' own order, where that decides.
    """
    inner = -(distance**2) / 2
    inner -= inner.mean(axis=0)
    inner -= inner.mean(axis=1, keepdims=True)
    eigenvalues, vectors = np.linalg.eigh(inner)
    leading = vectors[:, eigenvalues >= eigenvalues[-1] * (1 - _TIE)]
    # The sign is arbitrary, and so is the direction if eigenvalues tie. Take the
    # one nearest to the order by value or, failing that, to the earliest level.
    guides = np.column_stack([np.linspace(-1, 1, len(inner)), -np.eye(len(inner))])
    loadings = leading.T @ guides
    guide = np.argmax(np.linalg.norm(loadings, axis=0) > 1e-6)
    return leading @ loadings[:, guide]


def _sort_with_ties(coordinate: Array) -> Array:
    """Return the positions that sort a coordinate; near ties keep their order."""
    order = np.argsort(coordinate)
    is_gap = np.diff(coordinate[order]) > _TIE * np.ptp(coordinate)
    return order[np.lexsort([order, np.append(0, np.cumsum(is_gap))])]
