"""The conditions that make up the rule of a region or a segment.

Each is about one feature. It can test the rows of any table, and write itself as text.
The searches know only bins and masks. Regions and segments both get their candidates
here, and bring their splits back, so that their rules read alike.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from .._base.axis import Distribution
from .._base.numbers import distinct_values, exact_value, listed
from .._base.stats import Array, pick, totals
from .._data.column import Column, match_levels, object_array, read_array
from .._data.dataset import Dataset
from .._data.features import WEEKDAYS, Feature, Layout
from .._data.table import Table
from .splits import MAX_BINS, Candidate, Split

_LISTED_LEVELS = 8  # more make a rule too long to read
_EXAMPLES = 3  # that stand for a longer list
# What follows a feature's name in a dummy's: "job_cook", "job: cook", "job[T.cook]".
_DUMMY_LEVEL = r"\[T\.(.+)\]|(?:_+|[=:|. -] ?|(?=[A-Z]))(.+)"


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

    def takes(self, column: Column) -> Array:
        """Return a mask of the column's values that meet the condition: (n_rows,).

        New rows may hold as levels what were numbers, as a pandas category does.
        """
        known = column if column.levels is None else read_array(column.levels)
        result = np.full(len(known.values), self.takes_values)
        for bound, compare in ((self.low, np.greater), (self.high, np.less_equal)):
            if bound is None:
                continue
            kinds = {known.values.dtype.kind, np.asarray(bound).dtype.kind}
            if known.levels is not None or not (len(kinds) == 1 or kinds <= set("iuf")):
                raise ValueError(
                    f"Column {self.feature.name!r} cannot be compared with {bound}, as "
                    "it could when the rule was found. Pass it as it was."
                )
            result &= compare(known.values, bound)
        return result if column.levels is None else result[column.values]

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
            return exact_value(bound).replace("T", " ") + " UTC" * self.is_zoned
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

    def takes(self, column: Column) -> Array:
        """Return a mask of the column's values that meet the condition: (n_rows,)."""
        column = column.as_categorical()
        assert column.levels is not None
        flags = np.append(self.taken, self.takes_unseen)
        return flags[match_levels(column.levels, self.levels)][column.values]

    def text(self, name: str, *, alone: bool) -> str:
        """Return the condition in words, such as "plan is gold or silver".

        Where that is shorter, it lists the levels left out: "plan is not basic".
        """
        words, are_left_out = self._words()
        if len(words) > _LISTED_LEVELS:
            shown = words[:_EXAMPLES] + ["missing"] * (words[-1] == "missing")
            which = f"{len(words):,} values ({', '.join(shown)} and others)"
            return f"{name} is {'none' if are_left_out else 'one'} of {which}"
        if are_left_out and len(words) == 2:
            return f"{name} is neither {listed(words, 'nor')}"
        return f"{name} is {'not ' * are_left_out}{listed(words, 'or')}"

    def _words(self) -> tuple[list[str], bool]:
        """Return the levels that the text lists, and whether they are left out."""
        if self.feature.meaning.kind == "weekday":
            words = [WEEKDAYS[day] for day in self.levels]
        elif self.feature.members:
            words = _level_words(_without_prefix(self.levels, self.feature))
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

    def _drop_needless_levels(self) -> None:
        """Forget the levels that go where a new one does, if the text stays."""
        named = self.taken != self.takes_unseen
        short = replace(self, levels=self.levels[named], taken=self.taken[named])
        if named.any() and short._words() == self._words():
            vars(self).update(vars(short))


Condition = Range | Levels
Conditions = tuple[Condition, ...]  # of one rule, each on another feature


def add_condition(conditions: Conditions, new: Condition) -> Conditions:
    """Return the conditions with one more, merged into any on the same feature."""
    by_feature: dict[Feature, Any] = {c.feature: c for c in conditions}
    old = by_feature.get(new.feature)
    by_feature[new.feature] = new if old is None else old.narrow(new)
    return tuple(by_feature.values())


def as_written(condition: Condition) -> Condition:
    """Return a condition less any cells that its text does not take in.

    A list takes in no new level, and missing values must be named.
    """
    if isinstance(condition, Levels):
        condition = replace(condition, takes_unseen=condition._words()[1])
    takes_missing = condition.takes_missing and condition.names_missing
    return replace(condition, takes_missing=takes_missing)


def write_rule(conditions: Conditions, labels: Mapping[Any, str]) -> str:
    """Return conditions joined by "and", or "all rows" for none.

    ``labels`` maps columns, by name or position, to words to use for them.
    """
    alone = len(conditions) == 1
    texts = [c.text(_subject(c.feature, labels), alone=alone) for c in conditions]
    return " and ".join(texts) or "all rows"


def meet_rule(conditions: Conditions, layout: Layout, table: Table) -> Array:
    """Return a mask of the rows of a raw table that meet all of the conditions."""
    inside = np.ones(table.shape[0], dtype=bool)
    for condition in conditions:
        column = layout.read(condition.feature, table)
        observed = column.has_value
        is_taken = observed.any() and condition.takes(column)
        inside &= np.where(observed, is_taken, condition.takes_missing)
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


def _without_prefix(levels: Array, group: Feature) -> Array:
    """Return the levels of dummies less their group's name, if all begin with it."""
    pattern, short = f"{re.escape(group.name)}(?:{_DUMMY_LEVEL})", {}
    for member in group.members:
        if not (found := re.fullmatch(pattern, member)):
            return levels
        short[member] = found[1] or found[2]
    if len(set(short.values())) < len(short):
        return levels
    return object_array([short.get(level, level) for level in levels])


def _level_words(levels: Array) -> list[str]:
    """Return the text of each level: plain, or for all in quotes if plain is ambiguous.

    It is ambiguous if two levels read the same, or one is empty or reads "missing".
    """
    if levels.dtype.kind == "M":
        return distinct_values(levels)
    words = [
        str(level).removesuffix(".0" * isinstance(level, float | np.floating))
        for level in levels
    ]
    if len({*words, "", "missing"}) == len(words) + 2:
        return words
    return list(map(repr, levels.tolist()))


def read_candidates(data: Dataset, features: Iterable[int]) -> dict[int, Candidate]:
    """Return, in bins, each of the features that is no constant and no identifier.

    Numbers get at most ``MAX_BINS`` bins of quantiles, and levels one each.
    """
    candidates = {}
    for feature in features:
        if data.is_constant(feature) or data.is_identifier(feature):
            continue
        column = _split_column(data, feature)
        observed, values = column.observed, None
        if column.levels is None:
            known = Distribution(column.numbers(observed), pick(data.weights, observed))
            grid = known.grid(MAX_BINS - 1, past_ties=True)
            codes, values = np.searchsorted(grid, column.numbers()), column.values
        else:
            grid = np.unique(column.numbers(observed))
            codes = np.searchsorted(grid, column.values)
        if observed is not None:
            codes = np.where(observed, codes, len(grid))
        codes = codes.astype(np.min_scalar_type(len(grid)))
        candidates[feature] = Candidate(codes, len(grid), values)
    return candidates


def read_split(
    split: Split, inside: Array, data: Dataset
) -> tuple[Any, Mapping[bool, Condition]]:
    """Return where a split lies, and conditions that part the rows ``inside`` alike.

    It lies at a threshold, a tuple of levels, or ``None`` for "is missing". A condition
    is under whether it is the first side, and they are in the order in which to list
    them. Of levels, the side with fewer, or else with fewer rows, lists its own, and
    the other takes all the rest.
    """
    column, missing_first = _split_column(data, split.feature), split.first_bins[-1]
    has_missing = column.absence is not None and bool(column.absence[inside].any())
    feature = data.schema.features[split.feature]
    shared: dict[str, Any] = {"feature": feature, "names_missing": has_missing}
    if column.levels is None:
        side = partial(Range, is_zoned=column.time_zone is not None, **shared)
        if (at := split.threshold) is None:
            is_missing = side(takes_values=False, takes_missing=True)
            return None, {False: is_missing, True: side(takes_missing=False)}
        lower = side(high=at, takes_missing=bool(missing_first))
        return at, {True: lower, False: side(low=at, takes_missing=not missing_first)}

    mass = totals(split.first[inside], 2, pick(data.weights, inside))
    if not has_missing:  # a new row that is missing goes with the larger side
        missing_first = mass[1] >= mass[0]
    present = np.unique(column.numbers(column.observed))
    known = inside & column.has_value
    flags = {
        is_first: np.isin(present, column.values[known & (split.first == is_first)])
        for is_first in (True, False)
    }
    short = min(flags, key=lambda first: (flags[first].sum(), mass[int(first)]))
    sides = {
        is_first: Levels(
            levels=column.levels[present],
            taken=flags[short] == (is_first == short),
            takes_unseen=is_first != short,
            takes_missing=bool(is_first == missing_first),
            **shared,
        )
        for is_first in (short, not short)
    }
    named = column.levels[present[flags[short]]]
    return tuple(named if named.dtype.kind in "mM" else named.tolist()) or None, sides


def _split_column(data: Dataset, feature: int) -> Column:
    """Return a feature as it is split: a weekday as levels, which have names."""
    is_weekday = data.schema.features[feature].meaning.kind == "weekday"
    return data.column(feature).as_categorical() if is_weekday else data.column(feature)
