"""Columns as candidates for a split, and a tree of splits as conditions on them."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._core.regions import Node
from .._core.splits import Candidate, Split, bin_levels, bin_numbers
from .._core.stats import Array, pick, totals
from .._data.conditions import (
    Condition,
    Levels,
    Range,
    add_condition,
)
from .._data.dataset import Dataset


class Region(NamedTuple):
    inside: Array  # a mask over all rows
    conditions: tuple[Condition, ...]


class NamedSplit(NamedTuple):
    column: str
    at: Any  # a threshold, a tuple of levels, or ``None`` for "is missing"
    gain: float


def read_candidate(data: Dataset, feature: int) -> Candidate:
    """Bin a column that is not constant."""
    column = data.column(feature)
    if column.levels is None:
        return bin_numbers(
            column.values, column.numbers(), column.observed, data.weights
        )
    present = np.unique(data.known_numbers(feature))
    codes = np.searchsorted(present, column.values)
    return bin_levels(codes, len(present), column.observed)


def read_tree(
    node: Node,
    data: Dataset,
    candidates: Sequence[int],
    conditions: tuple[Condition, ...] = (),
) -> Iterator[Region | NamedSplit]:
    """Yield each split, and then all that lies on either side of it."""
    if node.split is None:
        yield Region(node.inside, conditions)
        return
    feature = candidates[node.split.candidate]
    read = _read_threshold if data.column(feature).levels is None else _read_levels
    at, sides = read(node, node.split, data, feature)
    yield NamedSplit(data.name(feature), at, node.gain)
    for side, condition in sides:
        yield from read_tree(
            side, data, candidates, add_condition(conditions, condition)
        )


def _read_threshold(
    node: Node, split: Split, data: Dataset, feature: int
) -> tuple[Any, list[tuple[Node, Condition]]]:
    column, (lower, upper) = data.column(feature), node.sides
    shared: dict[str, Any] = {
        "feature": data.schema.features[feature],
        "names_missing": _has_missing(node, data, feature),
        "is_zoned": column.time_zone is not None,
    }
    if split.threshold is None:
        return None, [
            (upper, Range(takes_values=False, takes_missing=True, **shared)),
            (lower, Range(takes_missing=False, **shared)),
        ]
    at, missing_below = split.threshold, bool(split.first_bins[-1])
    return at, [
        (lower, Range(high=at, takes_missing=missing_below, **shared)),
        (upper, Range(low=at, takes_missing=not missing_below, **shared)),
    ]


def _read_levels(
    node: Node, split: Split, data: Dataset, feature: int
) -> tuple[Any, list[tuple[Node, Condition]]]:
    """List the side with fewer levels, or rows. The other takes all other levels."""
    column = data.column(feature)
    assert column.levels is not None
    present = np.unique(data.known_numbers(feature))
    known = True if column.observed is None else column.observed
    flags = [np.isin(present, column.values[s.inside & known]) for s in node.sides]
    rows = np.flatnonzero(node.inside)
    mass = totals(~split.first[rows], 2, pick(data.weights, rows))
    listed = min((0, 1), key=lambda side: (flags[side].sum(), mass[side]))
    names_missing = _has_missing(node, data, feature)
    missing_side = int(not split.first_bins[-1]) if names_missing else mass.argmax()
    levels = column.levels[present]
    sides: list[tuple[Node, Condition]] = [
        (
            node.sides[side],
            Levels(
                feature=data.schema.features[feature],
                levels=levels,
                taken=flags[listed] == (side == listed),
                takes_unseen=side != listed,
                takes_missing=bool(side == missing_side),
                names_missing=names_missing,
            ),
        )
        for side in (listed, 1 - listed)
    ]
    named = levels[flags[listed]]
    return tuple(named if named.dtype.kind in "mM" else named.tolist()) or None, sides


def _has_missing(node: Node, data: Dataset, feature: int) -> bool:
    observed = data.column(feature).observed
    return observed is not None and not observed[node.inside].all()
