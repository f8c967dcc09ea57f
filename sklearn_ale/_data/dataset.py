"""A table with its features and weights: all that is known about the rows."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from .._base.params import CommonParams
from .._base.quantiles import Profile
from .._base.stats import Array, Weights, count_distinct, pick, scramble, totals
from .._base.view_types import View
from .column import MAX_LEVELS, UNDEFINED, Column, object_array
from .containers import as_table, is_frame
from .devices import on_host, to_numpy
from .level_order import numeric_profile
from .schema import Schema
from .table import Edit, Table
from .view_table import ViewTable

# Whether a column's levels have enough rows to be accumulated along.


_FEW_LEVELS = 20  # whose steps add up to little error, however small the table


def are_thin(column: Column, counts: Array) -> bool:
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


def identify_rows(counts: Array) -> bool:
    """Tell whether most rows are alone in their level, given each level's count."""
    return bool(2 * np.count_nonzero(counts == 1) > counts.sum())


# Keys that order rows by their contents, where position must not decide.


_MISSING = np.array(np.nan).view(np.uint64)
_EXACT_INTEGERS = 2**53  # up to which a float holds every integer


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
        hashes = scramble(_number_bits(stored.data))
        cells = [
            (stored.indices[start:end], hashes[start:end])
            for start, end in pairwise(stored.indptr)
        ]
    else:
        cells = [
            (slice(None), scramble(_value_bits(table.read(position))))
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


def _value_bits(column: Column) -> Array:
    """Return 64 bits for each cell: its number, or its rank among used levels."""
    values, observed = column.values, column.observed
    if column.levels is not None:
        known = values if observed is None else values[observed]
        is_used = np.bincount(known, minlength=len(column.levels) + 1) > 0
        values = (np.cumsum(is_used) - 1)[values]
    elif values.dtype.kind in "mM":
        values = column.numbers()
    bits = _number_bits(values)
    return bits if observed is None else np.where(observed, bits, _MISSING)


def _number_bits(values: Array) -> Array:
    """Return the bits of each number as a float, or as an integer if too large."""
    floats = values.astype(float) + 0.0  # which turns -0.0 into 0.0
    bits = floats.view(np.uint64)
    if values.dtype.kind in "iu":
        return np.where(abs(floats) < _EXACT_INTEGERS, bits, values.astype(np.uint64))
    return np.where(np.isnan(floats), _MISSING, bits)


_SPARSE_COLUMNS = 8  # held densely at once; all of them together may not fit
_SPARSE_PROFILE_BYTES = 2**27


class Dataset:
    """The rows of one call, by feature.

    ``source`` is the caller's table. ``table`` is the same, but also takes edits of
    the features that views make. Columns are read when first needed, and again in
    each worker process.
    """

    def __init__(self, table: Table, schema: Schema, sample_weight: Weights) -> None:
        self.source, self.schema, self.n_rows = table, schema, table.shape[0]
        self.table = table
        # Where `edits` files the edit of a viewed feature: after the real columns.
        self._slots: dict[int, int] = {}
        if views := [view for view in schema.fitted_views if view.restore]:
            self.table = ViewTable(table, views)
            self._slots = {
                i: self.table.slots[feature]
                for i, feature in enumerate(schema.features)
                if feature in self.table.slots
            }
        self.sample_weight, self.weights, self.weight_unit = sample_weight, None, 1.0
        if sample_weight is not None:
            # A power of two rounds nothing, and keeps squared weights in range.
            self.weight_unit = 2.0 ** (int(np.frexp(sample_weight.max())[1]) - 1)
            self.weights = sample_weight / self.weight_unit
        self._columns: dict[int, Column] = {}
        self._profiles: dict[int, Profile] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Dataset, (self.source, self.schema, self.sample_weight)

    def with_views(self, views: Sequence[View]) -> "Dataset":
        """Return the same rows under more views, which are fitted to them."""
        schema = self.schema.with_views(self.source, self.weights, views)
        return Dataset(self.source, schema, self.sample_weight)._judge_levels(self)

    def with_levels(self, positions: set[int]) -> "Dataset":
        """Return the same rows, with the numeric columns at ``positions`` as levels."""
        if not positions:
            return self
        schema = self.schema.with_levels(self.source, self.weights, positions)
        return Dataset(self.source, schema, self.sample_weight)._judge_levels(self)

    def _judge_levels(self, before: "Dataset | None" = None) -> "Dataset":
        """Return these rows, with the thin features and identifiers in their schema.

        The features of ``before`` have been judged already.
        """
        schema, table = self.schema, self.source
        judged = set(before.schema.features if before else ())
        all_numeric = table.is_sparse or table.is_on_device or table.numbers is not None
        for i, feature in enumerate(schema.features):
            if feature in judged or (all_numeric and not feature.categorical):
                continue
            try:
                column = self.column(i)
            except (TypeError, ValueError):  # which is raised again if it is needed
                continue
            if column.levels is not None:
                counts = np.bincount(self.known_numbers(i))
                if are_thin(column, counts[counts > 0]):
                    schema.thin |= {feature.key}
                    if identify_rows(counts):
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
        return feature in self._slots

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
        table = as_table(self.source.take_labelled(rows))
        return Dataset(table, self.schema, pick(self.sample_weight, rows))

    @cached_property
    def counted_rows(self) -> Array | None:
        """The positions of the rows of positive weight; ``None`` if that is all."""
        if self.weights is None or self.weights.all():
            return None
        return np.flatnonzero(self.weights)

    def observed_rows(self, features: Iterable[int]) -> Array | None:
        """Return the positions of the rows that have all the features, or ``None``.

        It is ``None`` if every row has them.
        """
        masks = [m for f in features if (m := self.column(f).observed) is not None]
        return np.flatnonzero(np.logical_and.reduce(masks)) if masks else None

    def known_numbers(self, feature: int) -> Array:
        """Return the observed values, or codes, of the rows of positive weight."""
        column, rows = self.column(feature), self.counted_rows
        observed = pick(column.observed, rows)
        values = column.values if rows is None else column.values[rows]
        return values if observed is None else values[observed]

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
        known = self.known_numbers(feature)
        n_counted = self.n_rows if self.counted_rows is None else len(self.counted_rows)
        if len(known) < n_counted or known.min() != known.max():
            return not len(known)
        variants = pick(self.column(feature).variants, self.counted_rows)
        return variants is None or bool(variants.min() == variants.max())

    def missing_donor(self, feature: int) -> int | None:
        """Return the position of a row from which to copy a feature's missing value.

        It holds the commonest marker (None, NaN, …). It is ``None`` if no row lacks the
        feature.
        """
        if (absence := self.column(feature).absence) is None:
            return None
        if self.column(feature).missing is None:
            return None
        usual = 1 + np.argmax(np.bincount(absence, self.weights)[1:UNDEFINED])
        rows = np.flatnonzero(absence == usual)
        if (variant := self.column(feature).variant) is None:
            return int(rows[0])
        return int(self._commonest(rows, np.zeros_like(rows), variant)[0])

    def usual_rows(
        self, feature: int, rows: Array | None, points: Array
    ) -> Array | None:
        """Return, for each grid point, the row from which to copy it: (n_points,).

        That is one of ``rows`` with the commonest cell of the point's value, or -1 if
        none has the value. The result is ``None`` if all cells of one value are the
        same, since any row will then do.
        """
        column = self.column(feature)
        if column.variant is None and not (points == 0).any():
            return None
        if (variants := column.variants) is None:
            return None
        numbers, order = column.numbers(rows), np.argsort(points)
        place = order[np.searchsorted(points[order[:-1]], numbers)]
        there = np.flatnonzero(points[place] == numbers)
        found = np.full(len(points), -1)
        found[np.unique(place[there])] = self._commonest(
            there if rows is None else rows[there], place[there], variants
        )
        return found

    def _commonest(self, rows: Array, groups: Array, variants: Array) -> Array:
        """Return one row for each group, with its heaviest variant: (n_groups,).

        ``groups`` has a number for each of ``rows``, and ``variants`` one for each row
        of the table. Of tied variants the lowest wins.
        """
        kinds = variants[rows].astype(np.intp)
        keys = groups * (kinds.max(initial=0) + 1) + kinds
        _, first, cells = np.unique(keys, return_index=True, return_inverse=True)
        mass = totals(cells, len(first), pick(self.weights, rows))
        # Rounded, or the order in which weights were added could settle a tie.
        best = first[np.lexsort([-mass.astype(np.float32), groups[first]])]
        return rows[best[np.unique(groups[best], return_index=True)[1]]]

    def edits(self, changes: Iterable[tuple[int, Edit]]) -> dict[int, Edit]:
        """Return the edits for ``table.take``, from pairs of a feature and its edit."""
        edits = {}
        for feature, edit in changes:
            if feature in self._slots:
                edits[self._slots[feature]] = edit
            else:
                edits |= dict.fromkeys(self.schema.features[feature].positions, edit)
        return edits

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
        return content_keys(self.source)

    @cached_property
    def copy_keys(self) -> Array:
        """A key for each row, from what a model may read but ``content_keys`` omit.

        That is the kind of each missing or look-alike cell.
        """
        marks: list[Array | None] = []
        if not self.source.is_sparse:
            for column in map(self.column, range(len(self.schema.features))):
                marks += [column.absence, column.variants]
        keys = np.zeros(self.n_rows, dtype=np.uint64)
        for mark in marks:
            if mark is not None:
                keys = scramble(keys + mark.astype(np.uint64))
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

    def other_profiles(self, feature: int, rows: Array | None) -> Iterator[Profile]:
        """Yield the profile of every other feature at some rows, to order levels by.

        Related columns count as themselves, so that the order does not depend on
        whether a call needed their view.
        """
        for other in range(len(self.schema.features)):
            if other == feature:
                continue
            if (whole := self._profiles.get(other)) is None:
                whole = self.profile(other, None)
                if (
                    not self.table.is_sparse
                    or len(self._profiles) * self.n_rows < _SPARSE_PROFILE_BYTES
                ):
                    self._profiles[other] = whole
            if rows is None:
                yield whole
            elif whole.numeric:  # its quantiles are those of these rows
                yield self.profile(other, rows)
            else:
                yield Profile(whole.codes[rows], whole.size, False)

    def profile(self, feature: int, rows: Array | None) -> Profile:
        """Return a feature at some rows as small codes, with one for missing."""
        column, own = self.column(feature), self.schema.features[feature]
        if own.meaning.usual is not None:  # a follower
            column = self.table.read(own.positions[0])
        numbers, observed = column.numbers(rows), pick(column.observed, rows)
        if column.levels is None:
            return numeric_profile(numbers, observed, pick(self.weights, rows))
        size = len(column.levels)
        codes = numbers if observed is None else np.where(observed, numbers, size)
        return Profile(codes, size + 1, False)


def read_dataset(X: Any, common: CommonParams) -> Dataset:
    """Return the rows under the caller's views. Those of ``"auto"`` come later."""
    table = as_table(X)
    weights = _read_weights(common.sample_weight, table.shape[0])
    schema = Schema(
        table,
        common.feature_names,
        common.categorical_features,
        common.given_views,
        weights,
    )
    return Dataset(table, schema, weights)._judge_levels()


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
