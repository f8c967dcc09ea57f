"""Many columns at a few rows, or one at all rows, for the search for structure."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from .._core.stats import Array
from .column import Column
from .dataset import Dataset

# The most that each kind of structure may be found by chance, in a table whose columns
# are independent of each other.
MAX_CHANCE = 1e-3
FEW_ROWS = 64
_GOLDEN_RATIO = (5**0.5 - 1) / 2


class CellReader:
    """Reads plain features as floats, at some ``rows`` alone, or at all of them.

    A level is its code, and a missing value is NaN. Which rows are "a few" depends on
    their order, so they serve only to rule out what all rows would rule out too.
    """

    def __init__(self, data: Dataset, rows: Array | None) -> None:
        self.data, self._counted = data, rows
        self.n_rows = data.n_rows if self._counted is None else len(self._counted)
        self._positions = np.array([f.positions[0] for f in data.schema.features])
        self._is_numbers = data.source.numbers is not None or data.source.is_sparse

    def spread_rows(self, size: int) -> Array:
        """Return about ``size`` rows, of which neighbours lie far apart."""
        if self.n_rows <= size:
            return np.argsort(np.arange(self.n_rows) * _GOLDEN_RATIO % 1)
        return (np.arange(size) * _GOLDEN_RATIO % 1 * self.n_rows).astype(np.intp)

    def at(self, features: Sequence[int] | Array, rows: Array) -> Array:
        """Return some features at some rows: (n_features, n_rows)."""
        positions = self._positions[features]
        if self.data.source.is_sparse:
            return self.stored[:, positions][rows].toarray().T.astype(float)
        rows = rows if self._counted is None else self._counted[rows]
        if (numbers := self.data.source.numbers) is not None:
            return numbers[rows].T[positions].astype(float)
        cells = [_as_floats(self.data.column(f), rows) for f in features]
        return np.array(cells).reshape(len(positions), len(rows))

    def whole(self, feature: int) -> Array:
        """Return one feature at all rows: (n_rows,)."""
        rows = slice(None) if self._counted is None else self._counted
        if (numbers := self.data.source.numbers) is not None:
            return numbers[rows, self._positions[feature]].astype(float)
        return _as_floats(self.data.column(feature), rows)

    def nonzero(self, feature: int) -> tuple[Array, Array]:
        """Return the rows in which a feature is not 0, and its values there."""
        if self.data.source.is_sparse:
            position = self._positions[feature]
            cells = slice(*self.stored.indptr[position : position + 2])
            return self.stored.indices[cells], self.stored.data[cells]
        values = self.whole(feature)
        rows = np.flatnonzero(values != 0)
        return rows, values[rows]

    def has_levels(self, feature: int) -> bool:
        """Tell whether a feature is categorical, by its dtype or as declared."""
        if self._is_numbers:
            return self.data.schema.features[feature].categorical
        return self.data.column(feature).levels is not None

    def n_stored(self, features: Sequence[int] | Array) -> Array:
        """Return how many cells of each of a sparse table's features are not 0."""
        return np.diff(self.stored.indptr)[self._positions[features]]

    @cached_property
    def stored(self) -> Any:
        """A sparse table by columns, without its stored zeros."""
        rows = np.arange(self.n_rows) if self._counted is None else self._counted
        stored = sparse.csc_array(self.data.source.take(rows, {}))
        stored.eliminate_zeros()
        return stored


def _as_floats(column: Column, rows: Array | slice) -> Array:
    """Return a column's numbers or codes at some rows. Levels that are numbers stay."""
    values = column.values[rows]
    if column.levels is not None and column.levels.dtype.kind in "biuf":
        values = column.levels[values] if len(column.levels) else values
    floats = values.astype(float)
    if column.absence is not None:
        floats[column.absence[rows] > 0] = np.nan
    return floats
