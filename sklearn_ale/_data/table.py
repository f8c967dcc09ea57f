"""What every container must be able to do, and how arrays and sparse ones do it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._base.stats import Array
from .column import Column, as_objects, is_missing, read_array


def _put(cells: Any, mask: Array, values: Any) -> Any:
    cells[mask] = values
    return cells


@dataclass(frozen=True)
class Edit:
    """New contents for a column: the values at ``index`` in a pool.

    The pool is the column itself, or just its rows ``donors``. Copying from rows
    keeps any dtype intact; only a caller's own grid needs a pool of ``values``.

    A view makes a third kind, for one batch: cells are copied from the rows in
    ``index``, and then those in the mask ``patched`` are overwritten by ``values``,
    which has one item for each of them.
    """

    index: Array
    values: Array | None = None
    donors: Array | None = None
    stores_zero: bool = True  # a sparse matrix gets an entry for a 0 in ``values``
    patched: Array | None = None

    @property
    def sources(self) -> Array:
        """The row that each new cell is copied from, where there are no ``values``."""
        return self.index if self.donors is None else self.donors[self.index]

    def part(self, rows: slice) -> "Edit":
        return replace(self, index=self.index[rows])

    def gather(
        self,
        column: Any,
        convert: Callable[[Array, Any], Any],
        put: Callable[[Any, Array, Any], Any] = _put,
    ) -> Any:
        """Return the new contents, in the container of ``column``.

        ``convert(values, column)`` gives ``values`` the column's type, and
        ``put(cells, mask, values)`` returns the cells with the masked ones replaced.
        """
        if self.values is None:
            return self.copy_from(column)
        if self.patched is None:
            return convert(self.values, column)[self.index]
        return put(self.copy_from(column), self.patched, convert(self.values, column))

    def copy_from(self, column: Any) -> Any:
        return (column if self.donors is None else column[self.donors])[self.index]


class Table(ABC):
    """The caller's ``X``, which is only ever read."""

    shape: tuple[int, int]
    labels: list[Any] | None = None  # a frame's column labels
    library: str = "pandas"  # of the frames that results are to return
    row_bytes: int
    is_sparse: bool = False
    is_on_device: bool = False  # it is an array of another library than NumPy
    numbers: Array | None = None  # the whole table, if it is one array of numbers
    index: Any = None  # a pandas frame's row labels

    def take_labelled(self, rows: Array) -> Any:
        """Return some rows under their own index labels, which ``take`` drops."""
        taken = self.take(rows, {})
        if self.index is not None:
            taken.index = self.index.take(rows)
        return taken

    def wrap(self, numbers: Array) -> Any:
        """Put rows of ``numbers`` in a container like ``X``, without copying."""
        return numbers

    def pad(self, batch: Any) -> tuple[Any, int]:
        """Return a batch with any rows added that a model needs, and their number."""
        return batch, 0

    @abstractmethod
    def read(self, position: int) -> Column:
        """Return one column."""

    @abstractmethod
    def take(self, rows: Array, edits: Mapping[int, Edit]) -> Any:
        """Return edited rows in a new container like ``X``, sharing no memory."""


def first_observed(values: Any) -> Any:
    return next((value for value in values if not is_missing(value)), None)


def _like(values: Array, column: Array) -> Array:
    """Return new values for a column: as Python objects if it holds objects."""
    is_object = column.dtype == object
    return as_objects(values, first_observed(column)) if is_object else values


class ArrayTable(Table):
    """A numpy array, or a list of rows that is held as an array of objects."""

    def __init__(self, X: Array, *, as_list: bool = False) -> None:
        self.X, self.as_list = X, as_list
        self.shape = X.shape
        self.row_bytes = X.shape[1] * X.itemsize
        self.numbers = X if X.dtype.kind in "iuf" else None

    def read(self, position: int) -> Column:
        values = self.X[:, position]
        return Column(values, finite=True) if self._is_finite else read_array(values)

    @cached_property
    def _is_finite(self) -> bool:
        """Whether all cells are finite floats: one pass, in place of one a column."""
        with np.errstate(all="ignore"):
            return self.X.dtype.kind == "f" and bool(np.isfinite(self.X.sum()))

    def take(self, rows: Array, edits: Mapping[int, Edit]) -> Any:
        """Return the edited rows as a new array, or as lists if ``X`` was given so.

        Its dtype is wide enough for the edits' values.
        """
        pools = [edit.values for edit in edits.values() if edit.values is not None]
        batch = self._copy_rows(rows)
        if batch.dtype != object:
            batch = batch.astype(np.result_type(batch.dtype, *pools), copy=False)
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
        n_stored = int(np.diff(self.X.indptr).max()) + 2
        self.row_bytes = 2 * (X.dtype.itemsize + 8) * n_stored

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
