"""Features: what a model is explained by, and how each is read from a table.

Without views a feature is one column. A view makes features of other kinds: one-hot
columns as one feature, or a *coordinate* that is computed from the real columns.
Results keep their features, and so can read new rows in the same way.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

import numpy as np

from .._base.stats import Array, Weights
from .._base.view_types import DateCycle
from .column import Column, object_array, read_codes
from .level_order import in_own_order
from .table import Table

NO_LEVEL_SET = "(other)"
WEEKDAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split()  # noqa: SIM905
_NAMED_FOLLOWERS = 4  # more would make an axis label too long

DateTrend = Literal["month", "week", "date"]
AxisKind = Literal[
    "column", "lead", "difference", "ratio", "cycle", DateTrend, DateCycle
]
DATE_TRENDS, DATE_CYCLES = get_args(DateTrend), get_args(DateCycle)


@dataclass(frozen=True)
class AxisMeaning:
    """What the values of a feature are, for a label and an axis to say.

    ``column`` names the column that they come from, or the view that stands for
    several. ``others`` are a lead's followers, or a follower's lead.
    """

    kind: AxisKind
    column: str
    others: tuple[str, ...] = ()
    period: float | None = None  # of a cycle, also one of a date

    @property
    def name(self) -> str:
        """The feature's name: its column's, unless it is a cycle of a date."""
        is_part = self.kind in DATE_CYCLES
        return f"{self.column}: {self.kind}" if is_part else self.column

    @property
    def usual(self) -> float | None:
        """The value at which a follower is usual for its lead; else ``None``."""
        return {"difference": 0.0, "ratio": 1.0}.get(self.kind)

    def label(self, labels: Mapping[Any, str] | None = None) -> str:
        """Return the axis in words, with any ``labels`` in place of columns' names."""
        labels = labels or {}
        column, *others = (labels.get(n, n) for n in (self.column, *self.others))
        if self.kind == "lead":
            if (n_more := len(others) - (_NAMED_FOLLOWERS - 1)) > 1:
                return f"{column}, with {', '.join(others[:-n_more])} and {n_more} more"
            return f"{column}, with {', '.join(others)}"
        if self.usual is not None:
            how = "less" if self.kind == "difference" else "over"
            return f"{column}, {how} the usual for its {others[0]}"
        if self.kind in DATE_TRENDS + DATE_CYCLES:
            part = "day of the month" if self.kind == "day" else self.kind
            return labels.get(f"{self.column}: {self.kind}", f"{column}: {part}")
        return column


class WithAxes:
    """Gives the result of one term the words for its features."""

    features: tuple[str, ...]
    _meanings: tuple[AxisMeaning, ...] = ()  # empty where each feature is a column

    @property
    def meanings(self) -> tuple[AxisMeaning, ...]:
        """What the values of each feature are."""
        return self._meanings or tuple(AxisMeaning("column", f) for f in self.features)

    @property
    def label(self) -> str:
        """The term in words that say what its axes are."""
        return self._label({})

    def _label(self, labels: Mapping[Any, str]) -> str:
        """Return ``label``, with any ``labels`` in place of the columns' names."""
        texts = [meaning.label(labels) for meaning in self.meanings]
        if len(texts) > 1:  # a label with a comma would run into the next
            pairs = zip(texts, self.meanings, strict=True)
            texts = [f"({text})" if meaning.others else text for text, meaning in pairs]
        return " × ".join(texts)


class Coordinate:
    """A fitted rule that computes a feature from some real columns."""

    def read(self, columns: Sequence[Column]) -> Column:
        """Return the feature at every row of the columns in ``Feature.positions``."""
        raise NotImplementedError


@dataclass(frozen=True)
class Feature:
    """One thing that a term can be about."""

    name: str
    key: int | str  # how a result names it when the caller did not
    positions: tuple[int, ...]  # of the real columns that it is read from
    categorical: bool = False  # declared so, whatever the dtype
    members: tuple[str, ...] = ()  # a one-hot group's column names
    coordinate: Coordinate | None = None
    view_meaning: AxisMeaning | None = None  # if a view made it, and not of one-hots

    @property
    def meaning(self) -> AxisMeaning:
        return self.view_meaning or AxisMeaning("column", self.name)

    def read(self, table: Table, weights: Weights = None) -> Column:
        """Return the feature at every row of a table with the same columns.

        Rows whose ``weights`` are 0 need not be one-hot.
        """
        if self.members:
            column = self._read_group(table, True if weights is None else weights > 0)
        else:
            columns = [table.read(position) for position in self.positions]
            column = self.coordinate.read(columns) if self.coordinate else columns[0]
        if self.categorical:
            column = column.as_categorical()
        if column.levels is None:
            return column
        are_codes = self.categorical or column.declared is not None
        return in_own_order(column, read_numbers=not are_codes)

    def _read_group(self, table: Table, is_counted: Array | bool) -> Column:
        """Return one-hot columns as one column, whose levels are their names."""
        codes = np.full(table.shape[0], len(self.members))
        missing, variant = np.zeros(len(codes), bool), np.zeros(len(codes), np.uint64)
        for level, position in enumerate(self.positions):
            column = table.read(position)
            labels = column.labels()
            known = labels[column.has_value & is_counted]
            if known.dtype.kind in "mM" or not ((known == 0) | (known == 1)).all():
                raise ValueError(
                    f"Column {self.members[level]!r} of the one-hot group "
                    f"{self.name!r} holds values other than 0 and 1. Pass the one-hot "
                    "columns before any scaling."
                )
            flags = labels.astype(float)
            if column.marks:
                variant += column.fingerprints(level)
            is_double = (flags == 1) & (codes < len(self.members))
            if n_double := np.count_nonzero(is_double & is_counted):
                raise ValueError(
                    f"The columns of the group {self.name!r} are not one-hot: "
                    f"{n_double} rows set {self.members[level]!r} and another. List "
                    "only the columns that encode one feature."
                )
            codes[flags == 1] = level
            missing |= np.isnan(flags)
        levels = object_array([*self.members, NO_LEVEL_SET])
        group = read_codes(np.where(missing, -1, codes), levels, ordered=False)
        if not variant.any():
            return group
        # Rows of one level may differ in which zeros they store, or flags they lack.
        variant += codes.astype(np.uint64)
        return replace(group, variant=np.unique(variant, return_inverse=True)[1])


@dataclass(frozen=True)
class Layout:
    """The columns that a result was computed on, to find them in new rows."""

    labels: list[Any] | None
    n_columns: int

    def read(self, feature: Feature, table: Table) -> Column:
        """Return a feature at new rows, whose columns may be in another order."""
        positions = tuple(self._find(position, table) for position in feature.positions)
        return replace(feature, positions=positions).read(table)

    def _find(self, position: int, table: Table) -> int:
        """Return where a column of the first table is in a new one."""
        if self.labels is None or table.labels is None or table.labels == self.labels:
            if table.shape[1] != self.n_columns:
                raise ValueError(
                    f"X has {table.shape[1]} columns, but the effects were computed on "
                    f"{self.n_columns}. Pass the same columns."
                )
            return position
        label = self.labels[position]
        if table.labels.count(label) != 1 or self.labels.count(label) != 1:
            raise ValueError(
                f"X must have exactly one column {label!r}, as the effects were "
                f"computed on the columns {self.labels[:30]}."
            )
        return table.labels.index(label)
