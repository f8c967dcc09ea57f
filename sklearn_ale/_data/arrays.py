"""Tables that are numpy arrays, lists of rows, or scipy sparse matrices."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from .._core.stats import Array
from .column import Column, as_objects, is_missing, read_array
from .table import Edit, Table


def first_observed(values: Any) -> Any:
    return next((value for value in values if not is_missing(value)), None)


def _like(values: Array, column: Array) -> Array:
    """Return new values for a column: as Python objects if it holds objects."""
    return (
        as_objects(values, first_observed(column)) if column.dtype == object else values
    )


def _common_dtype(dtype: np.dtype, edits: Mapping[int, Edit]) -> np.dtype:
    """Return the dtype that holds both the table's values and all new ones."""
    pools = [edit.values for edit in edits.values() if edit.values is not None]
    return dtype if dtype.kind == "O" else np.result_type(dtype, *pools)


class ArrayTable(Table):
    """A numpy array, or a list of rows that is held as an array of objects."""

    def __init__(self, X: Array, *, as_list: bool = False) -> None:
        self.X, self.as_list = X, as_list
        self.shape = X.shape
        self.row_bytes = X.shape[1] * X.itemsize
        self.numbers = X if X.dtype.kind in "iuf" else None

    def read(self, position: int) -> Column:
        if self._is_finite:
            return Column(self.X[:, position], finite=True)
        return read_array(self.X[:, position])

    @cached_property
    def _is_finite(self) -> bool:
        """Whether the table is all finite floats, so that no column needs a check.

        One pass in memory order is quicker than a strided pass for each column.
        """
        with np.errstate(all="ignore"):
            return self.X.dtype.kind == "f" and bool(np.isfinite(self.X.sum()))

    def take(self, rows: Array, edits: Mapping[int, Edit]) -> Any:
        """Return the edited rows as a new array, or as lists if ``X`` was given so.

        Its dtype is wide enough for the edits' values.
        """
        batch = self._copy_rows(rows).astype(
            _common_dtype(self.X.dtype, edits), copy=False
        )
        for position, edit in edits.items():
            batch[:, position] = edit.gather(self.X[:, position], _like)
        return batch.tolist() if self.as_list else batch

    def _copy_rows(self, rows: Array) -> Array:
        """Return a copy of some rows: (n_rows, n_columns)."""
        # `take` is the fastest gather, but first copies a source of any other order.
        if self.X.flags.c_contiguous:
            return self.X.take(rows, axis=0, mode="clip")
        if self.X.flags.f_contiguous:
            return self.X.T.take(rows, axis=1, mode="clip").T
        return self.X[rows]


class SparseTable(Table):
    """A scipy sparse matrix. Batches keep its format, and its stored zeros."""

    is_sparse = True

    def __init__(self, X: Any) -> None:
        # Recombined rows lie on too many diagonals to be stored by them.
        self.format = "csr" if X.format == "dia" else X.format
        self.X = X.tocsr(copy=True)
        self.X.sum_duplicates()
        self.shape = X.shape
        # The fullest row, since a batch may repeat it; twice, for the editing.
        self.row_bytes = (
            2 * (X.dtype.itemsize + 8) * (int(np.diff(self.X.indptr).max()) + 2)
        )

    @cached_property
    def _by_column(self) -> Any:
        return self.X.tocsc()

    def _dense(self, position: int) -> tuple[Array, Array]:
        """Return a column's values, and the mask of its stored zeros: (n_rows,) each.

        A stored zero differs from an absent entry, which XGBoost takes for missing.
        """
        columns = self._by_column
        stored = slice(*columns.indptr[position : position + 2])
        values = np.zeros(self.shape[0], dtype=columns.dtype)
        values[columns.indices[stored]] = columns.data[stored]
        stored_zeros = np.zeros(self.shape[0], dtype=bool)
        stored_zeros[columns.indices[stored]] = columns.data[stored] == 0
        return values, stored_zeros

    def read(self, position: int) -> Column:
        values, stored_zeros = self._dense(position)
        variant = stored_zeros.view(np.uint8) if stored_zeros.any() else None
        return replace(read_array(values), variant=variant)

    def take(self, rows: Array, edits: Mapping[int, Edit]) -> Any:
        """Return the edited rows as a new sparse matrix, in the format of ``X``."""
        if not edits:
            return self.X[rows].asformat(self.format)
        old = self.X[rows].tocoo()
        kept = ~np.isin(old.col, list(edits))
        parts = [(old.data[kept], old.row[kept], old.col[kept])]
        for position, edit in edits.items():
            column, stored_zeros = self._dense(position)
            values = edit.gather(column, _like)
            is_copy = edit.values is None or edit.patched is not None
            keep = edit.copy_from(stored_zeros) if is_copy else edit.stores_zero
            stored = np.flatnonzero((values != 0) | keep).astype(old.row.dtype)
            parts.append((values[stored], stored, np.full_like(stored, position)))
        data, row, col = (np.concatenate(part) for part in zip(*parts, strict=True))
        return type(self.X)((data, (row, col)), shape=old.shape).asformat(self.format)
