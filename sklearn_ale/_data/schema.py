"""Which features a table has under the caller's views, and their names."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from difflib import get_close_matches
from numbers import Integral
from typing import Any

import numpy as np
from narwhals.dependencies import is_pandas_index

from .._base.stats import Weights
from .._base.view_types import (
    Cyclic,
    DateParts,
    OneHot,
    Related,
    SinCos,
    View,
    columns_of,
)
from .._views.date_parts import fit_date_parts
from .._views.periodic import fit_cyclic, fit_sin_cos
from .._views.related import ExactLead, fit_related
from .features import DATE_TRENDS, Feature, Layout
from .table import Table
from .view_table import FittedView, ViewColumns


class Schema:
    """The features of a table, and how the caller may refer to them.

    ``features`` are in the order of their columns. ``views`` are the caller's, and
    ``fitted_views`` the same as fitted to the table. ``thin`` and ``identifiers`` hold
    keys of features, as judged on the whole table, so that its parts follow one rule.
    """

    thin: frozenset[int | str] = frozenset()
    identifiers: frozenset[int | str] = frozenset()

    def __init__(
        self,
        table: Table,
        feature_names: Any = None,
        categorical_features: Any = None,
        views: Sequence[View] = (),
        weights: Weights = None,
    ) -> None:
        given = _given_names(table, feature_names)
        self.labels, self.n_columns = table.labels or given, table.shape[1]
        self.layout = Layout(self.labels, self.n_columns)
        labels = self.labels or []
        # The integers that are one column's position, and another's label.
        self._ambiguous = {
            int(label)
            for label in labels
            if isinstance(label, Integral)
            and 0 <= int(label) < self.n_columns
            and str(labels[int(label)]) != str(label)
        }
        self.names = (
            [f"x{i}" for i in range(self.n_columns)]
            if given is None
            else [str(name) for name in given]
        )
        self._positions: dict[str, list[int]] = {}
        for position, name in enumerate(self.names):
            self._positions.setdefault(name, []).append(position)
        self._new_names: dict[str, int] = {}  # of features that are no column
        one_hot_names = {v.name for v in views if isinstance(v, OneHot)}
        declared = self._read_declared(categorical_features, one_hot_names)
        self._columns = [
            Feature(name, self._key(given, i), (i,), i in declared)
            for i, name in enumerate(self.names)
        ]
        self._set_views(table, weights, views)

    def with_views(
        self, table: Table, weights: Weights, views: Sequence[View]
    ) -> "Schema":
        """Return a schema with more views. Those that it has are not fitted again."""
        schema = copy(self)
        schema._set_views(table, weights, views, self)
        return schema

    def with_levels(
        self, table: Table, weights: Weights, positions: set[int]
    ) -> "Schema":
        """Return a schema in which more columns are categorical.

        Those that a view takes as quantities, such as a cyclic hour, stay as they are.
        """
        for view in self.views:
            if getattr(view, "scale", None) != "exact":
                positions -= {self._position(c, repr(view)) for c in columns_of(view)}
        schema = copy(self)
        schema._columns = [
            replace(column, categorical=True) if position in positions else column
            for position, column in enumerate(self._columns)
        ]
        schema._set_views(table, weights, self.views)
        return schema

    def without_views(self, table: Table, views: Sequence[View]) -> "Schema":
        """Return a schema that lacks some of the views, and keeps the others' fit."""
        kept = [i for i, view in enumerate(self.views) if view not in views]
        schema = copy(self)
        schema.views = tuple(self.views[i] for i in kept)
        schema.fitted_views = tuple(self.fitted_views[i] for i in kept)
        return schema.with_views(table, None, [])

    def find(self, column: Any, argument: str = "features") -> int:
        """Return the index of the feature that a name or position refers to.

        A column that a view absorbs finds the feature that stands for it, unless the
        argument gives values of that column, which are not the feature's.
        """
        if isinstance(column, str) and column in self._new_names:
            return self._new_names[column]
        position = self._position(column, argument)
        feature = self.features[self._owners[position]]
        is_absorbed = feature.key != self._columns[position].key
        if is_absorbed and argument in ("custom_values", "reference"):
            kind = "one-hot group" if feature.members else "feature"
            raise ValueError(
                f"{column!r} in {argument} is a column of the {kind} "
                f"{feature.name!r}. Ask for {feature.name!r} instead."
            )
        return self._owners[position]

    def from_labels(self, columns: Any) -> Any:
        """Return a pandas ``Index`` of labels as names; anything else as it is.

        Labels that are just the columns' positions stay integers.
        """
        if not is_pandas_index(columns) or self.labels is None:
            return columns
        names = dict(zip(self.labels, self.names, strict=True))
        if self.labels == list(range(self.n_columns)):
            return list(columns)
        return [names.get(c, c if isinstance(c, tuple) else str(c)) for c in columns]

    def absorbed(self) -> tuple[tuple[int | str, int | str], ...]:
        """Return each name that is no term's key, with the key of its feature.

        Those are the columns that a view absorbs, and the label of a time's trend.
        """
        keys = (
            (column.key, self.features[self._owners[position]].key)
            for position, column in enumerate(self._columns)
        )
        labels = ((name, self.features[i].key) for name, i in self._new_names.items())
        return tuple((name, key) for name, key in (*keys, *labels) if name != key)

    def owned_positions(self, feature: int) -> list[int]:
        """Return the real columns that belong to a feature, and so to no other."""
        positions = self.features[feature].positions
        return [p for p in positions if self._owners[p] == feature]

    def _set_views(
        self,
        table: Table,
        weights: Weights,
        views: Sequence[View],
        kept: "Schema | None" = None,
    ) -> None:
        """Fit views, and list their features beside those of the other columns."""
        self.views: tuple[View, ...] = kept.views if kept else ()
        self.fitted_views: tuple[FittedView, ...] = kept.fitted_views if kept else ()
        taken = {p for fitted in self.fitted_views for p in fitted.positions}
        for view in views:
            positions = [self._position(c, repr(view)) for c in columns_of(view)]
            columns = [self._columns[position] for position in positions]
            if (lead := self._exact_lead(view, positions[0])) is not None:
                columns[0], positions = lead, positions[1:]
            for position in positions:
                if position in taken:
                    raise ValueError(
                        f"{view!r} repeats a column, {self.names[position]!r}. A "
                        "column can be in only one view, and only once."
                    )
                taken.add(position)
            fitted = _fit(view, ViewColumns(view, columns, table, weights))
            self.views += (view,)
            self.fitted_views += (fitted,)
        # A later view's lead takes the place of the exact lead that it is made from.
        made = {
            (feature.key, feature.positions[0]): feature
            for fitted in self.fitted_views
            for feature in fitted.features
        }
        plain = [f for i, f in enumerate(self._columns) if i not in taken]
        self.features = sorted([*plain, *made.values()], key=_first_column)
        # A column belongs to the first feature that is its own, as a follower is;
        # failing that, to the first that reads it.
        self._owners: dict[int, int] = {}
        for n_read in (1, None):
            for i, feature in enumerate(self.features):
                for position in feature.positions[:n_read]:
                    self._owners.setdefault(position, i)
        self._new_names = {}
        for i, feature in enumerate(self.features):
            if (
                feature.members
                or feature.key != self._columns[feature.positions[0]].key
            ):
                self._add_name(feature, i)
            label = feature.meaning.label()
            if feature.meaning.kind in DATE_TRENDS and label not in self._positions:
                self._new_names.setdefault(label, i)

    def _exact_lead(self, view: View, position: int) -> Feature | None:
        """Return the exact lead at ``position``, if ``view`` adds followers to it."""
        if not isinstance(view, Related) or view.scale == "exact":
            return None
        holding = [fit for fit in self.fitted_views if position in fit.positions]
        if len(holding) != 1 or holding[0].positions[0] != position:
            return None
        lead = holding[0].features[0]
        return lead if isinstance(lead.coordinate, ExactLead) else None

    def _add_name(self, feature: Feature, index: int) -> None:
        others = set(self._positions.get(feature.name, ())) - set(feature.positions)
        if others or feature.name in self._new_names:
            raise ValueError(
                f"The view's feature {feature.name!r} has the name of another column "
                "or view. Rename one of them."
            )
        self._new_names[feature.name] = index

    def _key(self, given: list[Any] | None, position: int) -> int | str:
        """Return a column's name if it is unique and text, else its position.

        Where some positions are ambiguous, a name that is no text serves too.
        """
        name = self.names[position]
        is_text = given is not None and isinstance(given[position], str)
        is_unique = len(self._positions[name]) == 1
        return name if is_unique and (is_text or self._ambiguous) else position

    def _position(self, column: Any, argument: str) -> int:
        """Return the position of a column that is given by name or position, or raise.

        ``argument`` names the caller's argument, for the error.
        """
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
                "position, never a label. Give a label as text."
            )
        if column in self._ambiguous:
            raise ValueError(
                f"{column} in {argument} is the position of the column "
                f"{self.names[int(column)]!r}, but the label of another. Give the "
                f"name of the one that you mean as text; X has {self.names[:30]}."
            )
        return int(column)

    def _position_of_name(self, name: str, argument: str) -> int:
        """Return the position of the one column of that name, or raise."""
        positions = self._positions.get(name, [])
        if len(positions) > 1:
            raise ValueError(
                f"The name {name!r} in {argument} is used by the columns at positions "
                f"{positions}. Give a position instead, or rename the duplicates."
            )
        if not positions:
            known = [*self._positions, *self._new_names]
            nearest = ", ".join(map(repr, get_close_matches(name, known, 3, cutoff=0)))
            hint = "" if self.labels else " Name an array's columns with feature_names."
            raise ValueError(
                f"Unknown column {name!r} in {argument}. The nearest names are "
                f"{nearest}.{hint}"
            )
        return positions[0]

    def _read_declared(self, declared: Any, one_hot_names: set[str]) -> set[int]:
        """Return the positions of the columns in ``categorical_features``."""
        if declared is None:
            return set()
        declared = self.from_labels(declared)
        items = [declared] if isinstance(declared, str | Integral) else list(declared)
        if items and all(isinstance(item, bool | np.bool_) for item in items):
            if len(items) != self.n_columns:
                raise ValueError(
                    f"categorical_features is a mask of length {len(items)}, but X has "
                    f"{self.n_columns} columns. Give one flag for each column."
                )
            return {i for i, flag in enumerate(items) if flag}
        columns = [item for item in items if item not in one_hot_names]
        return {self._position(item, "categorical_features") for item in columns}


def _fit(view: View, columns: ViewColumns) -> FittedView:
    """Return the features that a view makes of its columns, fitted to their values."""
    if isinstance(view, Related):
        return fit_related(columns, view.scale)
    if isinstance(view, Cyclic):
        return fit_cyclic(columns, view.period)
    if isinstance(view, SinCos):
        return fit_sin_cos(columns, view.name, view.period)
    if isinstance(view, DateParts):
        return fit_date_parts(columns, view.parts)
    names = tuple(feature.name for feature in columns.features)
    group = Feature(view.name, view.name, columns.positions, True, names)
    return FittedView(columns.positions, (group,))


def _first_column(feature: Feature) -> int:
    return min(feature.positions) if feature.members else feature.positions[0]


def _given_names(table: Table, feature_names: Any) -> list[Any] | None:
    """Return the checked ``feature_names``, else the table's labels, else None."""
    if feature_names is None:
        return table.labels
    if isinstance(feature_names, str) or len(feature_names) != table.shape[1]:
        raise ValueError(
            f"feature_names must list one name for each of the {table.shape[1]} "
            f"columns of X; got {feature_names!r}."
        )
    return [str(name) if isinstance(name, np.str_) else name for name in feature_names]
