"""What every container must be able to do."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from .._core.stats import Array
from .column import Column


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
