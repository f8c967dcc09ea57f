"""From columns to the binned candidates of a search, and from its splits to conditions.

The searches in ``_core/`` know only bins and masks. Regions and segments both come
through here, so that their rules read alike.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._core.region_search import Node
from .._core.splits import Candidate, Split, bin_levels, bin_numbers
from .._core.stats import Array, pick, totals
from .._data.column import Column
from .._data.conditions import Condition, Levels, Range, add_condition
from .._data.dataset import Dataset


class Region(NamedTuple):
    """A leaf of a tree of splits: its rows, and the conditions that they meet."""

    inside: Array  # a mask over all rows
    conditions: tuple[Condition, ...]


class NamedSplit(NamedTuple):
    """A split in the caller's terms, as ``RegionalEffect.splits`` shows it."""

    column: str
    at: Any  # a threshold, a tuple of levels, or ``None`` for "is missing"
    gain: float


class SplitConditions(NamedTuple):
    """The two sides of a split as conditions."""

    at: Any  # as in ``NamedSplit``
    # By whether it is the split's first side, in the order in which to list them.
    sides: dict[bool, Condition]


def read_candidate(data: Dataset, feature: int) -> Candidate:
    """Return a feature that is not constant in bins: of quantiles, or one a level."""
    column = _split_column(data, feature)
    if column.levels is None:
        return bin_numbers(
            column.values, column.numbers(), column.observed, data.weights
        )
    present = _present_codes(column)
    codes = np.searchsorted(present, column.values)
    return bin_levels(codes, len(present), column.observed)


def read_tree(
    node: Node,
    data: Dataset,
    candidates: Sequence[int],
    conditions: tuple[Condition, ...] = (),
) -> Iterator[Region | NamedSplit]:
    """Yield the splits and regions of a tree, each split before all that is below it.

    ``candidates`` holds the feature of each of the search's candidates, and
    ``conditions`` are those that lead to ``node``.
    """
    if node.split is None:
        yield Region(node.inside, conditions)
        return
    feature = candidates[node.split.candidate]
    at, sides = read_split(node.split, node.inside, data, feature)
    yield NamedSplit(data.name(feature), at, node.gain)
    for is_first, condition in sides.items():
        side = node.sides[not is_first]
        yield from read_tree(
            side, data, candidates, add_condition(conditions, condition)
        )


def read_split(
    split: Split, inside: Array, data: Dataset, feature: int
) -> SplitConditions:
    """Return conditions that part the rows marked by ``inside`` as a split does."""
    column = _split_column(data, feature)
    has_missing = column.absence is not None and bool(column.absence[inside].any())
    shared = {"feature": data.schema.features[feature], "names_missing": has_missing}
    if column.levels is None:
        return _read_threshold(split, is_zoned=column.time_zone is not None, **shared)
    rows = np.flatnonzero(inside)
    mass = totals(split.first[rows], 2, pick(data.weights, rows))
    return _read_levels(split, column, inside, mass, **shared)


def _read_threshold(split: Split, **shared: Any) -> SplitConditions:
    """Return the two sides of a split of numbers, with ``shared`` as their fields."""
    if split.threshold is None:
        is_missing = Range(takes_values=False, takes_missing=True, **shared)
        return SplitConditions(
            None, {False: is_missing, True: Range(takes_missing=False, **shared)}
        )
    at, missing_below = split.threshold, bool(split.first_bins[-1])
    lower = Range(high=at, takes_missing=missing_below, **shared)
    upper = Range(low=at, takes_missing=not missing_below, **shared)
    return SplitConditions(at, {True: lower, False: upper})


def _read_levels(
    split: Split, column: Column, inside: Array, mass: Array, **shared: Any
) -> SplitConditions:
    """Return the two sides of a split of levels, with ``shared`` as their fields.

    ``mass`` is the weight of the second side and of the first. The side with fewer
    levels, or else fewer rows, lists its levels, and the other takes all the rest.
    """
    assert column.levels is not None
    present = _present_codes(column)
    known = inside if column.observed is None else inside & column.observed
    flags = {
        is_first: np.isin(present, column.values[known & (split.first == is_first)])
        for is_first in (True, False)
    }
    listed = min(flags, key=lambda side: (flags[side].sum(), mass[int(side)]))
    # Where no row is missing, a new row that is goes with the larger side.
    missing_side = (
        split.first_bins[-1] if shared["names_missing"] else mass[1] >= mass[0]
    )
    levels = column.levels[present]
    sides: dict[bool, Condition] = {
        side: Levels(
            levels=levels,
            taken=flags[listed] == (side == listed),
            takes_unseen=side != listed,
            takes_missing=bool(side == missing_side),
            **shared,
        )
        for side in (listed, not listed)
    }
    named = levels[flags[listed]]
    at = tuple(named if named.dtype.kind in "mM" else named.tolist())
    return SplitConditions(at or None, sides)


def _split_column(data: Dataset, feature: int) -> Column:
    """Return a feature as it is split: a weekday as levels, which have names."""
    is_weekday = data.schema.features[feature].meaning.kind == "weekday"
    return data.column(feature).as_categorical() if is_weekday else data.column(feature)


def _present_codes(column: Column) -> Array:
    """Return the sorted codes of the levels that some row has."""
    known = column.observed
    return np.unique(column.values if known is None else column.values[known])
