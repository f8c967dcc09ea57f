"""Features: the columns of a table, or one-hot groups of them, by name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from numbers import Integral
from typing import Any

import numpy as np

from .column import Column, object_array, read_codes
from .level_order import in_own_order
from .table import Table

NO_LEVEL_SET = "(other)"


@dataclass(frozen=True)
class Feature:
    name: str
    key: int | str  # how a result names it when the caller did not
    positions: tuple[int, ...]
    categorical: bool = False  # declared so, whatever the dtype
    members: tuple[str, ...] = ()  # a one-hot group's column names

    def read(self, table: Table) -> Column:
        if self.members:
            return self._read_group(table)
        column = table.read(self.positions[0])
        if self.categorical:
            return in_own_order(column.as_categorical(), read_text=False)
        return in_own_order(column, read_text=column.declared is None)

    def _read_group(self, table: Table) -> Column:
        codes = np.full(table.shape[0], len(self.members))
        missing = np.zeros(table.shape[0], dtype=bool)
        variant = np.zeros(table.shape[0], dtype=np.uint64)
        for level, position in enumerate(self.positions):
            column = table.read(position)
            flags = self._read_flags(column, self.members[level])
            if column.absence is not None or column.variants is not None:
                variant += column.fingerprints(level)
            if n_double := np.count_nonzero((flags == 1) & (codes < len(self.members))):
                raise ValueError(
                    f"The columns of one_hot_groups[{self.name!r}] are not one-hot: "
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

    def _read_flags(self, column: Column, member: str) -> Any:
        labels = column.labels()
        known = labels if column.observed is None else labels[column.observed]
        if known.dtype.kind in "mM" or not ((known == 0) | (known == 1)).all():
            raise ValueError(
                f"Column {member!r} of one_hot_groups[{self.name!r}] holds values "
                "other than 0 and 1. Pass the one-hot columns before any scaling."
            )
        return labels.astype(float)


@dataclass(frozen=True)
class Layout:
    """The columns that a result was computed on, to find them in new rows."""

    labels: list[Any] | None
    n_columns: int

    def read(self, feature: Feature, table: Table) -> Column:
        positions = tuple(self._find(position, table) for position in feature.positions)
        return replace(feature, positions=positions).read(table)

    def _find(self, position: int, table: Table) -> int:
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


class Schema:
    """The features of a table, and how the caller may refer to them."""

    def __init__(
        self,
        table: Table,
        feature_names: Any = None,
        categorical_features: Any = None,
        one_hot_groups: Mapping[str, Sequence[Any]] | None = None,
    ) -> None:
        self.layout = Layout(table.labels, table.shape[1])
        self.labels, self.n_columns = table.labels, table.shape[1]
        self._groups: dict[str, Feature] = {}
        given = _given_names(table, feature_names)
        self.names = (
            [f"x{i}" for i in range(self.n_columns)]
            if given is None
            else [str(name) for name in given]
        )
        self._positions: dict[str, list[int]] = {}
        for position, name in enumerate(self.names):
            self._positions.setdefault(name, []).append(position)
        groups = self._read_groups(one_hot_groups)
        self._groups = {group.name: group for group in groups}
        declared = self._read_declared(categorical_features)
        grouped = {position for group in groups for position in group.positions}
        plain = [
            Feature(name, self._key(given, i), (i,), i in declared)
            for i, name in enumerate(self.names)
            if i not in grouped
        ]
        self.features = sorted(plain + groups, key=lambda f: min(f.positions))
        self._owners = {p: i for i, f in enumerate(self.features) for p in f.positions}

    def find(self, column: Any, argument: str = "features") -> int:
        """Return the index of the feature that a name or position refers to."""
        if isinstance(column, str) and column in self._groups:
            return self._owners[self._groups[column].positions[0]]
        index = self._owners[self._position(column, argument)]
        if (feature := self.features[index]).members:
            raise ValueError(
                f"{column!r} in {argument} is a column of the one-hot group "
                f"{feature.name!r}. Ask for {feature.name!r} instead."
            )
        return index

    def _key(self, given: list[Any] | None, position: int) -> int | str:
        name = self.names[position]
        is_text = given is not None and isinstance(given[position], str)
        return name if is_text and len(self._positions[name]) == 1 else position

    def _position(self, column: Any, argument: str) -> int:
        if isinstance(column, str):
            return self._position_of_name(str(column), argument)
        if isinstance(column, bool | np.bool_) or not isinstance(column, Integral):
            raise TypeError(
                f"{column!r} in {argument} is not a column. Give its name as a string, "
                "or its position as an integer."
            )
        if not 0 <= int(column) < self.n_columns:
            raise ValueError(
                f"Position {column} in {argument} is out of range: X has "
                f"{self.n_columns} columns, from 0 ({self.names[0]!r}) to "
                f"{self.n_columns - 1} ({self.names[-1]!r}). An integer is always a "
                "position, never a label."
            )
        return int(column)

    def _position_of_name(self, name: str, argument: str) -> int:
        positions = self._positions.get(name, [])
        if len(positions) > 1:
            raise ValueError(
                f"The name {name!r} in {argument} is used by the columns at positions "
                f"{positions}. Give a position instead, or rename the duplicates."
            )
        if not positions:
            known = [*self._positions, *self._groups]
            nearest = ", ".join(map(repr, get_close_matches(name, known, 3, cutoff=0)))
            hint = "" if self.labels else " Name an array's columns with feature_names."
            raise ValueError(
                f"Unknown column {name!r} in {argument}. The nearest names are "
                f"{nearest}.{hint}"
            )
        return positions[0]

    def _read_declared(self, declared: Any) -> set[int]:
        if declared is None:
            return set()
        items = [declared] if isinstance(declared, str | Integral) else list(declared)
        if items and all(isinstance(item, bool | np.bool_) for item in items):
            if len(items) != self.n_columns:
                raise ValueError(
                    f"categorical_features is a mask of length {len(items)}, but X has "
                    f"{self.n_columns} columns. Give one flag for each column."
                )
            return {i for i, flag in enumerate(items) if flag}
        columns = [item for item in items if item not in self._groups]
        return {self._position(item, "categorical_features") for item in columns}

    def _read_groups(self, groups: Mapping[str, Sequence[Any]] | None) -> list[Feature]:
        if groups is None:
            return []
        if not isinstance(groups, Mapping):
            raise TypeError("one_hot_groups must be a dict of {name: [columns]}.")
        result, taken = [], set[int]()
        for name, columns in groups.items():
            argument = f"one_hot_groups[{name!r}]"
            if (
                not isinstance(name, str)
                or isinstance(columns, str)
                or not len(columns)
            ):
                raise ValueError(f"{argument} must map a string to a list of columns.")
            positions = tuple(self._position(column, argument) for column in columns)
            if len(set(positions) - taken) < len(positions):
                raise ValueError(f"{argument} repeats a column. List each column once.")
            if set(self._positions.get(name, ())) - set(positions):
                raise ValueError(
                    f"{argument} has the name of another column. Rename it."
                )
            taken.update(positions)
            members = tuple(self.names[position] for position in positions)
            result.append(Feature(name, name, positions, True, members))
        return result


def _given_names(table: Table, feature_names: Any) -> list[Any] | None:
    if feature_names is None:
        return table.labels
    if isinstance(feature_names, str) or len(feature_names) != table.shape[1]:
        raise ValueError(
            f"feature_names must list one name for each of the {table.shape[1]} "
            f"columns of X; got {feature_names!r}."
        )
    return list(feature_names)
