"""The order of levels: their own, though the dtype declares none, or by similarity."""

import datetime as dt
import re
from collections.abc import Iterable
from dataclasses import replace
from decimal import Decimal
from itertools import pairwise
from numbers import Real

import numpy as np
from scipy import sparse
from scipy.spatial.distance import pdist, squareform

from .._base.axis import Distribution, Profile, find_intervals
from .._base.stats import Array, Weights, pick, totals
from .column import MAX_LEVELS, Column, as_numbers

_ORDERED_TYPES = ("Interval", "Period")  # of pandas
_MAX_PLACEHOLDERS = 3  # words such as "?" and "n/a"; with more, the column is text
_NUMBER = re.compile(
    r"(?P<bound>[<>≤≥]?)=?\s*(?P<sign>[-+]?)[$€£]?"
    r"(?P<digits>(\d{1,3}(,\d{3})+|\d+)(\.\d*)?|\.\d+)(?P<power>[eE][-+]\d{1,3})?"
    r"\s*%?(?P<more>\+?)"
)
_SIDES = {"<": -1, "≤": -1, ">": 1, "≥": 1}
# In English whatever the locale, so that a result does not depend on the machine.
_CALENDARS = (
    "monday tuesday wednesday thursday friday saturday sunday".split(),  # noqa: SIM905
    "january february march april may june july august september october november "  # noqa: SIM905
    "december".split(),
)
_TIE = 1e-9
_SHARES = np.linspace(0, 1, 100)
_TABLE_CELLS = 2**16  # of levels × values, which are quick to compare however empty


def in_own_order(column: Column, *, read_numbers: bool) -> Column:
    """Return the column with its levels in their own order, if they have one.

    Times of day, intervals, weekdays and months have one. With ``read_numbers``, so do
    numbers that are written as text. The calendar goes round, so its levels do not
    count as ``ordered``: a rule may set any of them apart, and not just a range.
    """
    levels = column.levels
    if levels is None or column.ordered or levels.dtype != object or len(levels) < 2:
        return column
    if all(
        isinstance(v, dt.time) or type(v).__name__ in _ORDERED_TYPES for v in levels
    ):
        return replace(column, ordered=True, order_is_inferred=True)
    places = _number_places(levels) if read_numbers else []
    by_number = _placeholders_last(places, levels)
    is_numbers = by_number is not None
    if (order := by_number if is_numbers else named_order(levels)) is None:
        return column
    return replace(
        column,
        values=np.argsort(order)[column.values],
        levels=levels[order],
        ordered=is_numbers,
        order_is_inferred=True,
    )


def named_order(levels: Array) -> list[int] | None:
    """Return the positions that sort weekdays or months; ``None`` for other levels."""
    return _placeholders_last(_calendar_places(levels), levels)


def ranked_levels(column: Column) -> list[int] | None:
    """Return the positions of the levels from the lowest; ``None`` if they are nominal.

    In an order that is read from text, a placeholder such as "?" has no place.
    """
    assert column.levels is not None
    levels = column.levels
    if column.order_is_inferred and any(isinstance(v, str) for v in levels):
        return _calendar_places(levels) or _number_places(levels)
    is_sorted = column.ordered or all(isinstance(v, Real | Decimal) for v in levels)
    return list(range(len(levels))) if is_sorted else None


def _placeholders_last(places: list[int], levels: Array) -> list[int] | None:
    return [*places, *sorted({*range(len(levels))} - {*places})] if places else None


def _calendar_places(levels: Array) -> list[int]:
    """Return the positions of weekdays or months, whole or cut short, in order."""
    if len(levels) > MAX_LEVELS:
        return []
    words = [str(level).strip().lower().removesuffix(".") for level in levels]
    for names in _CALENDARS:
        places = {
            i: place
            for i, word in enumerate(words)
            for place, name in enumerate(names)
            if len(word) >= 3 and name.startswith(word)
        }
        n_others = len(words) - len(places)
        if len(places) > 1 + n_others and n_others <= 1:
            return sorted(places, key=places.__getitem__)
    return []


def _number_places(levels: Array) -> list[int]:
    """Return the positions of numbers in text, in order; none if it is other text.

    One "?" in a file makes text of a column of numbers, and the model was fitted on
    that, so the caller cannot convert it. "<5" comes before "5", and "5+" after.
    """
    if len(levels) > MAX_LEVELS:
        return []
    keys = {}
    for i, level in enumerate(levels):
        if found := _NUMBER.fullmatch(text := str(level).strip()):
            number = found["sign"] + found["digits"] + (found["power"] or "")
            side = _SIDES.get(found["bound"], len(found["more"]))
            keys[i] = Decimal(number.replace(",", "")), side
        elif any(map(str.isdigit, text)):
            return []
    has_few_others = len(levels) - len(keys) <= min(_MAX_PLACEHOLDERS, len(keys) - 1)
    is_numbers = has_few_others and len(set(keys.values())) > 1
    return sorted(keys, key=keys.__getitem__) if is_numbers else []


def read_profile(column: Column, weights: Weights) -> Profile:
    """Return a column's profile: each row's level, or how many percentiles it exceeds.

    Percentiles that tie count once. The last code is for missing values alone.
    """
    codes, observed = column.numbers(), column.observed
    size = 0 if column.levels is None else len(column.levels)
    if column.levels is None and len(known := as_numbers(column.known)):
        distribution = Distribution(known, pick(weights, observed))
        cuts = np.unique(distribution.quantiles(_SHARES))
        grid = np.concatenate([distribution.values[:1], cuts, distribution.values[-1:]])
        numbers = codes if observed is None else np.where(observed, codes, grid[0])
        codes, size = find_intervals(grid, numbers).astype(np.uint8), len(cuts)
    if observed is not None:
        codes = np.where(observed, codes, size).astype(np.intp)
    return Profile(codes, size + 1, column.levels is None)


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
    most_cells = max(_TABLE_CELLS, 4 * len(levels))  # beyond which most are empty
    for other in others:
        if not other.numeric and n_levels * other.size > most_cells:
            distance += _sparse_distance(levels, n_levels, other, shares)
            continue
        cells = levels * other.size + other.codes
        table = np.bincount(cells, shares, n_levels * other.size).reshape(n_levels, -1)
        if other.numeric:
            distance += pdist(table.cumsum(axis=1), "chebyshev")
        else:
            distance += pdist(table, "cityblock") / 2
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

    As ``|a - b| = a + b - 2 min(a, b)``, and shares sum to 1, two levels need only the
    values that both hold. A column of identifiers then costs no more than its rows.
    """
    table = sparse.csr_array((shares, (levels, other.codes)), (n_levels, other.size))
    table.sum_duplicates()  # which SciPy 1.13 does not do by itself
    by_value, distances = table.tocsc(), []
    starts, ends = by_value.indptr[:-1].copy(), by_value.indptr[1:]
    for level, (start, end) in enumerate(pairwise(table.indptr)):
        # The entries of the later levels, at the values that this one holds.
        starts[values := table.indices[start:end]] += 1
        counts = ends[values] - starts[values]
        held = np.repeat(starts[values] - np.cumsum(counts) + counts, counts)
        held += np.arange(len(held))
        lesser = np.minimum(by_value.data[held], table.data[start:end].repeat(counts))
        overlap = np.bincount(by_value.indices[held], lesser, n_levels)
        distances.append(1 - overlap[level + 1 :])
    return np.concatenate(distances)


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
