"""The conditions that make up the rule of a region or a segment.

Each is about one feature. It can test the rows of any table, and write itself as text.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .._base.stats import Array, pick, totals
from .._data.column import Column, match_levels, read_array
from .._data.dataset import Dataset
from .._data.features import WEEKDAYS, Feature, Layout
from .._data.table import Table
from .searches import Node
from .splits import Candidate, Split, bin_levels, bin_numbers

_LISTED_LEVELS = 5  # more make a rule too long to read


@dataclass(frozen=True, eq=False, kw_only=True)
class Range:
    """The condition ``low < value <= high``, in which ``None`` is no bound."""

    feature: Feature
    low: Any = None
    high: Any = None
    takes_values: bool = True  # if not, it is "is missing"
    takes_missing: bool
    names_missing: bool  # some rows were missing, so the text says where they go
    is_zoned: bool = False

    def narrow(self, inner: "Range") -> "Range":
        """Return the condition that holds where both this and ``inner`` do."""
        lows = [c.low for c in (self, inner) if c.low is not None]
        highs = [c.high for c in (self, inner) if c.high is not None]
        return replace(
            inner,
            low=max(lows, default=None),
            high=min(highs, default=None),
            takes_values=self.takes_values and inner.takes_values,
            takes_missing=self.takes_missing and inner.takes_missing,
        )

    def as_written(self) -> "Range":
        """Return the condition less any missing values that its text does not name."""
        return replace(self, takes_missing=self.takes_missing and self.names_missing)

    def holds(self, column: Column) -> Array:
        """Return a mask of the column's rows that meet the condition: (n_rows,)."""
        result = np.full(len(column.values), self.takes_values)
        has_values = column.observed is None or column.observed.any()
        for bound, compare in ((self.low, np.greater), (self.high, np.less_equal)):
            if bound is not None and has_values:
                result &= compare(self._values(column, bound), bound)
        return _with_missing(result, column, self.takes_missing)

    def _values(self, column: Column, bound: Any) -> Array:
        """Return the column as numbers or times, (n_rows,); raise if unlike the bound.

        New rows may hold as levels what were numbers, as a pandas category does.
        """
        known = column if column.levels is None else read_array(column.levels)
        kinds = {known.values.dtype.kind, np.asarray(bound).dtype.kind}
        if known.levels is not None or not (len(kinds) == 1 or kinds <= set("iuf")):
            raise ValueError(
                f"Column {self.feature.name!r} cannot be compared with {bound}, as it "
                "could when the rule was found. Pass it as it was."
            )
        return known.values if column.levels is None else known.values[column.values]

    def text(self, name: str, *, alone: bool) -> str:
        """Return the condition in words, such as "age > 42 or missing".

        Unless it is ``alone`` in its rule, a text with an "or" is put in brackets.
        """
        if not self.takes_values:
            return f"{name} is missing"
        if self.low is None and self.high is None:
            return f"{name} is not missing"
        if self.high is None:
            text = f"{name} > {self._write(self.low)}"
        else:
            lower = "" if self.low is None else f"{self._write(self.low)} < "
            text = f"{lower}{name} <= {self._write(self.high)}"
        if not (self.takes_missing and self.names_missing):
            return text
        return f"{text} or missing" if alone else f"({text} or missing)"

    def _write(self, bound: Any) -> str:
        """Return a bound as text, with no needless digits."""
        if isinstance(bound, np.datetime64):
            text = np.datetime_as_string(bound, unit="auto").replace("T", " ")
            return text + " UTC" * self.is_zoned
        return str(bound).removesuffix(".0")


@dataclass(frozen=True, eq=False, kw_only=True)
class Levels:
    """The condition that a value is one of some levels."""

    feature: Feature
    levels: Array  # all that the rows had
    taken: Array  # a flag for each of them
    takes_unseen: bool
    takes_missing: bool
    names_missing: bool

    def narrow(self, inner: "Levels") -> "Levels":
        """Return the condition that holds where both this and ``inner`` do."""
        return replace(
            inner,
            taken=self.taken & inner.taken,
            takes_unseen=self.takes_unseen and inner.takes_unseen,
            takes_missing=self.takes_missing and inner.takes_missing,
        )

    def as_written(self) -> "Levels":
        """Return the condition less any cells that its text does not take in.

        A list takes in no new level, and missing values must be named.
        """
        return replace(
            self,
            takes_unseen=self._words()[1],
            takes_missing=self.takes_missing and self.names_missing,
        )

    def holds(self, column: Column) -> Array:
        """Return a mask of the column's rows that meet the condition: (n_rows,)."""
        if column.observed is not None and not column.observed.any():
            return np.full(len(column.values), self.takes_missing)
        column = column.as_categorical()
        assert column.levels is not None
        flags = np.append(self.taken, self.takes_unseen)
        result = flags[match_levels(column.levels, self.levels)][column.values]
        return _with_missing(result, column, self.takes_missing)

    def text(self, name: str, *, alone: bool) -> str:
        """Return the condition in words, such as "plan is gold or silver".

        Where that is shorter, it lists the levels left out: "plan is not basic".
        """
        words, are_left_out = self._words()
        if not are_left_out:
            return f"{name} is {_list_words(words, 'or')}"
        negation = "not" if len(words) == 1 else "neither"
        return f"{name} is {negation} {_list_words(words, 'nor')}"

    def _words(self) -> tuple[list[str], bool]:
        """Return the levels that the text lists, and whether they are left out."""
        if self.feature.meaning.kind == "weekday":
            words = [WEEKDAYS[day] for day in self.levels]
        else:
            words = _level_words(self.levels)
        words += ["missing"] * self.names_missing
        flags = [*self.taken, *[self.takes_missing] * self.names_missing]
        inside = [word for word, flag in zip(words, flags, strict=True) if flag]
        outside = [word for word, flag in zip(words, flags, strict=True) if not flag]
        is_shorter = len(inside) > 2 and len(outside) < len(inside)
        if self.takes_unseen and (is_shorter or not inside or outside == ["missing"]):
            return outside, True
        return inside, False


Condition = Range | Levels


def add_condition(
    conditions: Sequence[Condition], new: Condition
) -> tuple[Condition, ...]:
    """Return the conditions with one more, merged into any on the same feature."""
    by_feature: dict[Feature, Any] = {c.feature: c for c in conditions}
    old = by_feature.get(new.feature)
    by_feature[new.feature] = new if old is None else old.narrow(new)
    return tuple(by_feature.values())


def write_rule(conditions: Sequence[Condition], labels: Mapping[Any, str]) -> str:
    """Return conditions joined by "and", or "all rows" for none.

    ``labels`` maps columns, by name or position, to words to use for them.
    """
    alone = len(conditions) == 1
    texts = [c.text(_subject(c.feature, labels), alone=alone) for c in conditions]
    return " and ".join(texts) or "all rows"


def meet_rule(conditions: Sequence[Condition], layout: Layout, table: Table) -> Array:
    """Return a mask of the rows of a raw table that meet all of the conditions."""
    inside = np.ones(table.shape[0], dtype=bool)
    for condition in conditions:
        inside &= condition.holds(layout.read(condition.feature, table))
    return inside


def _subject(feature: Feature, labels: Mapping[Any, str]) -> str:
    """Return the words for a feature in a rule: its name, or what a view made of it."""
    meaning = feature.meaning
    is_of_several = feature.members or (meaning.period and len(feature.positions) > 1)
    if not is_of_several and feature.positions[0] in labels:
        labels = {meaning.column: labels[feature.positions[0]], **labels}
    if meaning.kind == "lead":  # its values are its own, whatever follows it
        return labels.get(meaning.column, meaning.column)
    return f"({meaning.label(labels)})" if meaning.others else meaning.label(labels)


def _with_missing(result: Array, column: Column, takes_missing: bool) -> Array:
    """Return a mask of rows, set to ``takes_missing`` where a value is lacking."""
    observed = column.observed
    return result if observed is None else np.where(observed, result, takes_missing)


def _level_words(levels: Array) -> list[str]:
    """Return the text of each level: plain, or for all in quotes if plain is ambiguous.

    It is ambiguous if two levels read the same, or one is empty or reads "missing".
    """
    if levels.dtype.kind == "M":
        return np.datetime_as_string(levels, unit="auto").tolist()
    words = [
        str(level).removesuffix(".0" * isinstance(level, float | np.floating))
        for level in levels
    ]
    if len({*words, "", "missing"}) == len(words) + 2:
        return words
    return list(map(repr, levels.tolist()))


def _list_words(words: list[str], conjunction: str) -> str:
    """Return words as a list such as "a, b or c", which counts the last of too many."""
    if len(words) > _LISTED_LEVELS:
        n_more = len(words) - _LISTED_LEVELS + 1
        words = [*words[: _LISTED_LEVELS - 1], f"one of {n_more} more"]
    if len(words) == 1:
        return words[0]
    return f"{', '.join(words[:-1])} {conjunction} {words[-1]}"


# From columns to the binned candidates of a search, and from its splits to conditions.
#
# The searches in ``_core/`` know only bins and masks. Regions and segments both come
# through here, so that their rules read alike.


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
