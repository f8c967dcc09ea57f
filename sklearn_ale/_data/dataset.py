"""A table with its features and weights: all that is known about the rows.

A ``Schema`` says which features the columns make under the caller's views, and what
they are called. A ``Dataset`` reads them. ``read_dataset`` makes both from a call.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from difflib import get_close_matches
from functools import cached_property
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np
from narwhals.dependencies import is_pandas_index
from scipy import sparse

from .._base.axis import Profile
from .._base.params import CommonParams
from .._base.stats import Array, Weights, count_distinct, pick, scramble
from .._base.view_types import OneHot, Related, View, columns_of
from .column import MAX_LEVELS, UNDEFINED, Column, number_bits, object_array
from .containers import as_table, is_frame
from .devices import on_host, to_numpy
from .features import DATE_TRENDS, Feature, Layout
from .level_order import order_levels, read_profile
from .table import Edit, Table
from .view_fit import Part, ViewColumns, fit_view, restore

_FEW_LEVELS = 20  # whose steps add up to little error, however small the table
_SPARSE_COLUMNS = 8  # held densely at once; all of them together may not fit
_PROFILE_CELLS = 2**27  # that are remembered


class Schema:
    """The features of a table, and how the caller may refer to them.

    ``features`` are in the order of their columns, and ``fitted`` has those that each
    view makes. ``thin`` and ``identifiers`` hold keys of the features that have been
    ``judged``. That is done on the whole table, so that its parts follow one rule.
    """

    judged: frozenset[Feature] = frozenset()
    thin: frozenset[int | str] = frozenset()
    identifiers: frozenset[int | str] = frozenset()

    def __init__(self, table: Table, common: CommonParams) -> None:
        given = _given_names(table, common.feature_names)
        self.labels, self.n_columns = table.labels or given, table.shape[1]
        self.layout = Layout(self.labels, self.n_columns)
        self.names = [str(n) for n in given or map("x{}".format, range(self.n_columns))]
        labels = self.labels or []
        # The integers that are one column's position, and another's label.
        self._ambiguous = {
            int(label)
            for label in labels
            if isinstance(label, Integral)
            and 0 <= int(label) < self.n_columns
            and str(labels[int(label)]) != str(label)
        }
        self._positions: dict[str, list[int]] = {}
        for position, name in enumerate(self.names):
            self._positions.setdefault(name, []).append(position)
        self._new_names: dict[str, int] = {}  # of features that are no column
        declared = self._read_declared(common)
        self._columns = [
            Feature(name, self._key(given, i), (i,), i in declared)
            for i, name in enumerate(self.names)
        ]
        self.fitted: dict[View, list[Feature]] = {}
        self._list_features()

    @property
    def views(self) -> tuple[View, ...]:
        return tuple(self.fitted)

    def with_views(self, views: Sequence[View], data: "Dataset") -> "Schema":
        """Return a schema with more views, which are fitted to ``data``."""
        schema, taken = copy(self), set(self.taken)
        schema.fitted = dict(self.fitted)
        for view in views:
            columns = [self._columns[p] for p in self._positions_in(view)]
            lead = schema._exact_lead(view, columns[0])
            for column in columns[1:] if lead else columns:
                if column.positions[0] in taken:
                    raise ValueError(
                        f"{view!r} repeats a column, {column.name!r}. A column can be "
                        "in only one view, and only once."
                    )
                taken.update(column.positions)
            schema.fitted[view] = _fit(view, [lead or columns[0], *columns[1:]], data)
        if views:
            schema._list_features()
        return schema

    def with_levels(self, positions: set[int]) -> "Schema":
        """Return a schema in which more columns are categorical, and without views.

        Those that a view takes as quantities, such as a cyclic hour, stay as they are.
        """
        for view in self.views:
            if not _is_exact(view):
                positions = positions.difference(self._positions_in(view))
        schema = copy(self)
        schema._columns = [
            replace(column, categorical=True) if position in positions else column
            for position, column in enumerate(self._columns)
        ]
        schema.fitted = {}
        schema._list_features()
        return schema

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
        owners = [(c.key, self._owners[p]) for p, c in enumerate(self._columns)]
        owners += self._new_names.items()
        keys = ((name, self.features[feature].key) for name, feature in owners)
        return tuple((name, key) for name, key in keys if name != key)

    def owned_positions(self, feature: int) -> list[int]:
        """Return the real columns that belong to a feature, and so to no other."""
        positions = self.features[feature].positions
        return [p for p in positions if self._owners[p] == feature]

    def _list_features(self) -> None:
        """List the views' features beside those of the other columns, and index them.

        ``taken`` are the positions of the columns in views. ``restored`` has the view
        of each feature that is not moved by copying its columns from another row.
        """
        # A later view's lead takes the place of the exact lead that it is made from.
        made = {
            (feature.key, feature.positions[0]): (feature, view)
            for view, features in self.fitted.items()
            for feature in features
        }
        view_of = dict(made.values())
        self.taken = {position for f in view_of for position in f.positions}
        plain = [f for i, f in enumerate(self._columns) if i not in self.taken]
        self.features = sorted([*plain, *view_of], key=_first_column)
        self.restored = {
            i: view_of[feature]
            for i, feature in enumerate(self.features)
            if feature.view_meaning and not _is_exact(view_of[feature])
        }
        # A column belongs to the first feature that is its own, as a follower is;
        # failing that, to the first that reads it.
        backwards = list(enumerate(self.features))[::-1]
        self._owners = {p: i for i, feature in backwards for p in feature.positions}
        self._owners |= {feature.positions[0]: i for i, feature in backwards}
        self._new_names = {}
        for i, feature in enumerate(self.features):
            own = self._columns[feature.positions[0]]
            if feature.members or feature.key != own.key:
                self._add_name(feature, i)
            label = feature.meaning.label()
            if feature.meaning.kind in DATE_TRENDS and label not in self._positions:
                self._new_names.setdefault(label, i)

    def _exact_lead(self, view: View, column: Feature) -> Feature | None:
        """Return the exact lead in a column, if ``view`` adds followers to it."""
        earlier = [v for v, f in self.fitted.items() if f[0].key == column.key]
        if isinstance(view, Related) and not _is_exact(view) and len(earlier) == 1:
            return self.fitted[earlier[0]][0] if _is_exact(earlier[0]) else None
        return None

    def _positions_in(self, view: View) -> list[int]:
        return [self._position(column, repr(view)) for column in columns_of(view)]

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

    def _read_declared(self, common: CommonParams) -> set[int]:
        """Return the positions of the columns in ``categorical_features``."""
        if (declared := self.from_labels(common.categorical_features)) is None:
            return set()
        items = [declared] if isinstance(declared, str | Integral) else list(declared)
        if items and all(isinstance(item, bool | np.bool_) for item in items):
            if len(items) != self.n_columns:
                raise ValueError(
                    f"categorical_features is a mask of length {len(items)}, but X has "
                    f"{self.n_columns} columns. Give one flag for each column."
                )
            return {i for i, flag in enumerate(items) if flag}
        groups = {view.name for view in common.given_views if isinstance(view, OneHot)}
        columns = [item for item in items if item not in groups]
        return {self._position(item, "categorical_features") for item in columns}


def _is_exact(view: View) -> bool:
    return isinstance(view, Related) and view.scale == "exact"


def _fit(view: View, features: list[Feature], data: "Dataset") -> list[Feature]:
    """Return the features that a view makes of those that it names."""
    positions, rows = tuple(f.positions[0] for f in features), data.counted_rows
    if isinstance(view, OneHot):
        names = tuple(feature.name for feature in features)
        return [Feature(view.name, view.name, positions, True, names)]
    columns = [data.table.read(position).take(rows) for position in positions]
    named = ViewColumns(view, features, columns, pick(data.weights, rows))
    return fit_view(view, named)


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


class Dataset:
    """The rows of one call, by feature.

    Columns are read when first needed, and again in each worker process.
    """

    def __init__(self, table: Table, schema: Schema, sample_weight: Weights) -> None:
        self.table, self.schema, self.n_rows = table, schema, table.shape[0]
        self.sample_weight, self.weights, self.weight_unit = sample_weight, None, 1.0
        if sample_weight is not None:
            # A power of two rounds nothing, and keeps squared weights in range.
            self.weight_unit = 2.0 ** (int(np.frexp(sample_weight.max())[1]) - 1)
            self.weights = sample_weight / self.weight_unit
        self._columns: dict[int, Column] = {}
        self._parts: dict[Feature, tuple[Column, Column]] = {}
        self._profiles: dict[int, Profile] = {}
        self._orders: dict[tuple[int, int], Array] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Dataset, (self.table, self.schema, self.sample_weight)

    def with_views(self, views: Sequence[View]) -> "Dataset":
        """Return the same rows under more views, which are fitted to them."""
        schema = self.schema.with_views(views, self)
        return Dataset(self.table, schema, self.sample_weight)._judge_levels()

    def with_levels(self, positions: set[int]) -> "Dataset":
        """Return the same rows, with the numeric columns at ``positions`` as levels."""
        if not positions:
            return self
        schema, views = self.schema.with_levels(positions), self.schema.views
        return Dataset(self.table, schema, self.sample_weight).with_views(views)

    def _judge_levels(self) -> "Dataset":
        """Return these rows, with any new thin features and identifiers on record."""
        schema, table = self.schema, self.table
        all_numeric = table.is_sparse or table.is_on_device or table.numbers is not None
        features = {
            feature: i
            for i, feature in enumerate(schema.features)
            if (feature.categorical or not all_numeric) and feature not in schema.judged
        }
        schema.judged = schema.judged.union(features)
        for feature, i in features.items():
            try:
                column = self.column(i)
            except (TypeError, ValueError):  # which is raised again if it is needed
                continue
            if column.levels is not None:
                counts = np.bincount(self.known_numbers(i))
                if _are_thin(column, counts[counts > 0]):
                    schema.thin |= {feature.key}
                    if 2 * np.count_nonzero(counts == 1) > counts.sum():
                        schema.identifiers |= {feature.key}
        return self

    def is_thin(self, feature: int) -> bool:
        """Tell whether a feature's levels are too many to accumulate along."""
        return self.schema.features[feature].key in self.schema.thin

    def is_identifier(self, feature: int) -> bool:
        """Tell whether most rows stand alone in a column, so that it is no feature."""
        return self.schema.features[feature].key in self.schema.identifiers

    @property
    def identifiers(self) -> tuple[str, ...]:
        """The names of the columns that are left out as identifiers."""
        keys = self.schema.identifiers
        return tuple(f.name for f in self.schema.features if f.key in keys)

    def is_viewed(self, feature: int) -> bool:
        """Tell whether a feature is a view's coordinate, which trees cannot move."""
        return feature in self.schema.restored

    def name(self, feature: int) -> str:
        return self.schema.features[feature].name

    def label(self, feature: int) -> str:
        """Return a feature's name or, under a view, what its values are."""
        return self.schema.features[feature].meaning.label()

    def period(self, feature: int) -> float | None:
        """Return the period of a cyclic feature; ``None`` for any other."""
        return self.schema.features[feature].meaning.period

    def column(self, feature: int) -> Column:
        """Return a feature at all rows, in its view's coordinates if it has one."""
        if (column := self._columns.get(feature)) is None:
            column = self.schema.features[feature].read(self.table, self.weights)
            if self.table.is_sparse and len(self._columns) >= _SPARSE_COLUMNS:
                self._columns = {}
            self._columns[feature] = column
        return column

    def subset(self, rows: Array) -> "Dataset":
        table = as_table(self.table.take_labelled(rows))
        return Dataset(table, self.schema, pick(self.sample_weight, rows))

    @cached_property
    def counted_rows(self) -> Array | None:
        """The positions of the rows of positive weight; ``None`` if that is all."""
        if self.weights is None or self.weights.all():
            return None
        return np.flatnonzero(self.weights)

    @property
    def row_weights(self) -> Array:
        """The ``weights``, or ones if there are none: (n_rows,)."""
        return np.ones(self.n_rows) if self.weights is None else self.weights

    def observed_rows(self, features: Iterable[int]) -> Array | None:
        """Return the positions of the rows that have all the features, or ``None``.

        It is ``None`` if every row has them.
        """
        masks = [m for f in features if (m := self.column(f).observed) is not None]
        return np.flatnonzero(np.logical_and.reduce(masks)) if masks else None

    def known_numbers(self, feature: int) -> Array:
        """Return the observed values, or codes, of the rows of positive weight."""
        return self.column(feature).take(self.counted_rows).known

    def n_levels(self, feature: int) -> int:
        """Return the number of levels that rows have; 0 for a numeric feature."""
        if self.column(feature).levels is None:
            return 0
        return int(np.count_nonzero(np.bincount(self.known_numbers(feature))))

    def n_infinite(self, feature: int) -> int:
        column = self.column(feature)
        if column.finite or column.values.dtype.kind != "f":
            return 0
        return int(np.count_nonzero(np.isinf(self.known_numbers(feature))))

    def is_constant(self, feature: int) -> bool:
        """Tell whether all counted rows hold one value, or all lack it."""
        column = self.column(feature).take(self.counted_rows)
        known, variants = column.known, column.variant
        if len(known) < len(column.values) or known.min() != known.max():
            return not len(known)
        return variants is None or bool(variants.min() == variants.max())

    def missing_donor(self, feature: int) -> int | None:
        """Return the position of a row from which to copy a feature's missing value.

        It holds the commonest marker (None, NaN, …). It is ``None`` if no row lacks the
        feature.
        """
        column = self.column(feature)
        if column.absence is None or column.missing is None:
            return None
        usual = 1 + np.argmax(np.bincount(column.absence, self.weights)[1:UNDEFINED])
        return self._usual_row(column, np.flatnonzero(column.absence == usual))

    def usual_rows(
        self, feature: int, rows: Array | None, points: Array
    ) -> Array | None:
        """Return, for each grid point, the row from which to copy it: (n_points,).

        That is one of ``rows`` with the commonest cell of the point's value, or -1 if
        none has the value. The result is ``None`` if all cells of one value are the
        same, since any row will then do.
        """
        column = self.column(feature)
        if column.variant is None:
            return None
        numbers = column.numbers(rows)
        order = np.argsort(numbers, kind="stable")
        starts = np.searchsorted(numbers[order], points)
        ends = np.searchsorted(numbers[order], points, side="right")
        order = order if rows is None else rows[order]
        spans = zip(starts, ends, strict=True)
        return np.array([self._usual_row(column, order[a:b]) for a, b in spans])

    def _usual_row(self, column: Column, rows: Array) -> int:
        """Return one of ``rows`` with the heaviest variant, or -1 if there are none."""
        if column.variant is None or len(rows) < 2:
            return int(rows[0]) if len(rows) else -1
        mass = np.bincount(column.variant[rows], pick(self.weights, rows))
        # Rounded, or the order in which weights were added could settle a tie.
        usual = np.argmax(mass.astype(np.float32))
        return int(rows[np.argmax(column.variant[rows] == usual)])

    def edits(self, changes: Iterable[tuple[int, Edit]]) -> dict[int, Edit]:
        """Return the edits for a ``Predictor``, from pairs of a feature and its edit.

        They are filed by the positions of real columns or, if a view must restore
        those, under ``~feature``, which is negative.
        """
        edits: dict[int, Edit] = {}
        for feature, edit in changes:
            own = self.schema.features[feature].positions
            edits |= dict.fromkeys([~feature] if self.is_viewed(feature) else own, edit)
        return edits

    def real_edits(self, rows: Array, edits: Mapping[int, Edit]) -> dict[int, Edit]:
        """Return a batch's ``edits``, with those of views as the real columns'."""
        schema, real = self.schema, {p: edit for p, edit in edits.items() if p >= 0}
        moved = {schema.features[~key]: edit for key, edit in edits.items() if key < 0}
        for view in {schema.restored[~key] for key in edits if key < 0}:
            parts = [self._part(f, moved.get(f)) for f in schema.fitted[view]]
            real |= restore(view, parts, rows)
        return real

    def _part(self, feature: Feature, edit: Edit | None) -> Part:
        if feature not in self._parts:
            real = self.table.read(feature.positions[0])
            self._parts[feature] = real, feature.read(self.table)
        return Part(feature, *self._parts[feature], edit)

    def column_edits(self, changes: Iterable[tuple[int, Edit]]) -> dict[int, Edit]:
        """Return edits of the real columns that each feature owns, by position.

        Unlike with ``edits``, a lead does not carry its followers along.
        """
        owned = self.schema.owned_positions
        return {position: edit for f, edit in changes for position in owned(f)}

    def fingerprints(self, features: Iterable[int]) -> Array:
        """Return a key for each row, equal where the features' cells are: (n_rows,).

        Keys have 64 bits: two of a million different rows share one with a chance below
        one in ten million.
        """
        keys = np.zeros(self.n_rows, dtype=np.uint64)
        for feature in features:
            keys += self.column(feature).fingerprints(feature)
        return keys

    @cached_property
    def row_fingerprints(self) -> Array:
        """A key for each whole row."""
        return self.fingerprints(range(len(self.schema.features)))

    @cached_property
    def content_keys(self) -> Array:
        """A key for each whole row, by which to choose among rows: (n_rows,)."""
        return content_keys(self.table)

    @cached_property
    def copy_keys(self) -> Array:
        """A key for each row, from what a model may read but ``content_keys`` omit.

        That is the ``marks`` of its cells.
        """
        keys = np.zeros(self.n_rows, dtype=np.uint64)
        for feature in range(0 if self.table.is_sparse else len(self.schema.features)):
            for mark in self.column(feature).marks:
                keys = scramble(keys + mark)
        return keys

    @cached_property
    def content_order(self) -> Array:
        """The rows' positions in an order that follows their contents: (n_rows,)."""
        return self.order_by_content()

    def order_by_content(self, beside: Iterable[Array] = ()) -> Array:
        """Return the rows' positions, sorted by their ``content_keys``: (n_rows,).

        Copies of a row are sorted by all else that could tell them apart: their
        weights, the keys or numbers in ``beside`` (each (n_rows,)), and their
        ``copy_keys``. Rows that tie in all of that are interchangeable.
        """
        if count_distinct(self.content_keys) == self.n_rows:
            return np.argsort(self.content_keys)
        keys = [self.content_keys, self.weights, *beside, self.copy_keys]
        return np.lexsort([key for key in reversed(keys) if key is not None])

    def similar_order(self, feature: int, rows: Array | None) -> Array:
        """Return the ``order_levels`` of the levels that some rows have.

        It is remembered, since each analysis and each pair asks again.
        """
        key = feature, hash(rows if rows is None else rows.tobytes())
        if key not in self._orders:
            codes = self.column(feature).numbers(rows)
            places = np.cumsum(np.bincount(codes) > 0) - 1
            others = (f for f in range(len(self.schema.features)) if f != feature)
            profiles = (self.profile(other, rows) for other in others)
            n_levels, weights = int(places[-1]) + 1, pick(self.weights, rows)
            self._orders[key] = order_levels(places[codes], n_levels, profiles, weights)
        return self._orders[key]

    def profile(self, feature: int, rows: Array | None) -> Profile:
        """Return a feature at some rows as small codes, with one for missing.

        A follower counts as its own column, so that an order of levels does not depend
        on whether a call needed the view.
        """
        if rows is None and feature in self._profiles:
            return self._profiles[feature]
        column, own = self.column(feature), self.schema.features[feature]
        if own.meaning.usual is not None:
            column = self.table.read(own.positions[0])
        profile = read_profile(column.take(rows), pick(self.weights, rows))
        if rows is None and len(self._profiles) * self.n_rows < _PROFILE_CELLS:
            self._profiles[feature] = profile
        return profile


def read_dataset(X: Any, common: CommonParams) -> Dataset:
    """Return the rows under the caller's views. Those of ``"auto"`` come later."""
    table = as_table(X)
    weights = _read_weights(common.sample_weight, table.shape[0])
    return Dataset(table, Schema(table, common), weights).with_views(common.given_views)


def _read_weights(sample_weight: Any, n_rows: int) -> Weights:
    """Return ``sample_weight`` as checked floats, (n_rows,), or ``None``."""
    if sample_weight is None:
        return None
    try:
        weights = np.array(on_host(sample_weight), dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"sample_weight must hold finite numbers: {error}") from None
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(
            f"sample_weight has the wrong length: its shape is {weights.shape}, but X "
            f"has {n_rows} rows. Pass one weight for each row."
        )
    if n_bad := np.count_nonzero(~np.isfinite(weights)):
        raise ValueError(
            f"sample_weight holds {n_bad} values that are not finite (NaN or "
            "infinity). Give a row the weight 0 to leave it out."
        )
    if n_bad := np.count_nonzero(weights < 0):
        raise ValueError(f"sample_weight holds {n_bad} negative values. Use 0 or more.")
    if not weights.any():
        raise ValueError("sample_weight is all zero. Give some row a positive weight.")
    return weights


def content_keys(table: Table, positions: list[int] | None = None) -> Array:
    """Return a pseudo-random 64-bit key for each row, from some columns or all.

    Rows with equal values have equal keys. Unlike ``Dataset.fingerprints``, the keys
    ignore how the values are stored: the container, the width and kind of a number,
    unused categories, and the marker of a missing value. So a choice of rows that
    follows the keys is the same for the same data in any form, with its rows and its
    columns in any order.
    """
    cells: list[tuple[Any, Array]]  # for each column, some rows and their cells' hashes
    if table.is_sparse and positions is None:
        stored = sparse.csc_array(table.take(np.arange(table.shape[0]), {}))
        hashes = scramble(number_bits(stored.data))
        cells = [
            (stored.indices[start:end], hashes[start:end])
            for start, end in pairwise(stored.indptr)
        ]
    else:
        cells = [
            (slice(None), scramble(table.read(position).bits()))
            for position in sorted(set(positions or range(table.shape[1])))
        ]
    # A zero hashes to zero, so a sparse matrix's absent entries need no visit.
    sums, keys = np.zeros((2, table.shape[0]), dtype=np.uint64)
    for rows, hashes in cells:
        sums[rows] += hashes
    # Each column gets an odd factor, so that rows which swap two values differ. It
    # comes from the rows that its values stand in, and from its position only if
    # another column is alike in that.
    n_alike: Counter[int] = Counter()
    sums = scramble(sums)
    for rows, hashes in cells:
        distinct = np.sort((sums[rows] * hashes)[hashes != 0])
        mark = int(distinct[np.diff(distinct, prepend=np.uint64(0)) != 0].sum())
        n_alike[mark] += 1
        factor = scramble(np.array([mark ^ n_alike[mark]], dtype=np.uint64))
        keys[rows] += hashes * (factor | np.uint64(1))
    return scramble(keys + np.uint64(1))


def argument_keys(values: Any) -> Array:
    """Return the ``content_keys`` of what has an item for each row, such as ``y``."""
    if not (is_frame(values) or sparse.issparse(values)):
        is_list = isinstance(values, list | tuple)
        values = object_array(list(values)) if is_list else to_numpy(values)
        if values.dtype.names:  # such as the events and times of survival models
            values = np.array(values.tolist(), dtype=object)
        values = values.reshape(len(values), -1)
    return content_keys(as_table(values))


def _are_thin(column: Column, counts: Array) -> bool:
    """Tell whether levels outnumber the rows of a typical one, given their counts.

    Each step has the error of a mean over a level's rows, and a curve adds up one step
    for each level. So it would then drift by more than one row's own noise. Levels with
    an order are exempt, as numbers are, unless that is just the order of their digits.
    Beyond ``MAX_LEVELS``, no order is sought.
    """
    assert column.levels is not None
    if len(counts) > MAX_LEVELS:
        return True
    if len(counts) <= max(_FEW_LEVELS, np.median(counts) if len(counts) else 0):
        return False
    are_digits = all(isinstance(v, str) and v.isdigit() for v in column.levels)
    return not column.ordered or (column.order_is_inferred and are_digits)
