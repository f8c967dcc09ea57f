"""Sending edited rows to the model, a batch at a time."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn import config_context, get_config
from sklearn.base import MetaEstimatorMixin

from .._base.stats import Array
from .._data.devices import is_out_of_memory
from .._data.table import Edit, Table
from .output import RawOutput, join

# Larger batches are no faster: they leave the cache, and the allocator maps fresh
# pages for each. Pipelines also multiply a batch's size when they encode it.
_BATCH_MIB = 16
# A GPU idles on fewer rows than this, however wide they are.
_DEVICE_ROWS = 2**16


def batch_rows(table: Table) -> int:
    """Return the most rows that a batch of this table may have."""
    wanted = _BATCH_MIB * 2**20
    if table.is_on_device:
        wanted = max(wanted, _DEVICE_ROWS * table.row_bytes)
    limit = min(wanted, get_config()["working_memory"] * 2**20)
    return max(1, int(limit // table.row_bytes))


@contextmanager
def advising_on_memory() -> Iterator[None]:
    """Add to an error for lack of memory how to make the batches smaller."""
    try:
        yield
    except Exception as error:
        if not is_out_of_memory(error):
            raise
        setting = get_config()["working_memory"]
        advice = (
            "Memory ran out. Batches are bounded by scikit-learn's working_memory, "
            f"which is {setting:g} MiB. Lower it, as in `with sklearn.config_context("
            f"working_memory={min(setting, _BATCH_MIB) / 4:g})`, or lower n_jobs."
        )
        # It keeps its class, by which callers catch it.
        if error.args == (str(error),):
            error.args = (f"{error}\n{advice}",)
        else:
            error.add_note(advice)
        raise


def even_slices(n_rows: int, n_parts: int) -> list[slice]:
    """Return up to ``n_parts`` slices that cover the rows, of nearly equal lengths."""
    n_parts = max(1, min(n_parts, n_rows))
    return [
        slice(i * n_rows // n_parts, (i + 1) * n_rows // n_parts)
        for i in range(n_parts)
    ]


def cut(edits: Mapping[int, Edit], part: slice) -> dict[int, Edit]:
    """Return the edits for one slice of the edited rows."""
    return {position: edit.part(part) for position, edit in edits.items()}


def batches(
    table: Table, rows: Array, edits: Mapping[int, Edit]
) -> Iterator[tuple[Any, int]]:
    """Yield the edited rows as tables of even size, each with its length."""
    for part in even_slices(len(rows), -(-len(rows) // batch_rows(table))):
        yield table.take(rows[part], cut(edits, part)), part.stop - part.start


# Editing one working copy in place, for models that cost less than a copy does.


_READERS = ("sklearn.linear_model.", "sklearn.neural_network.", "sklearn.tree.")
_MIN_ROWS = 10_000
# A sweep predicts every row, so it pays only where nearly all of them are wanted.
_MIN_SHARE = 0.9


class Scratch:
    """A copy of a table of numbers, in batches, whose edits are undone after use.

    Only a model that neither writes into its input nor keeps it may see this, and
    only an exact class of scikit-learn's is known not to.
    """

    def __init__(self, table: Table) -> None:
        self.table, n_rows = table, table.shape[0]
        self.parts = even_slices(n_rows, -(-n_rows // batch_rows(table)))
        self.blocks: dict[int, Array] = {}

    @staticmethod
    def suits(model: Any, table: Table) -> bool:
        """Tell whether the model may safely see a working copy, and would gain."""
        return (
            table.numbers is not None
            and table.shape[0] >= _MIN_ROWS
            and type(model).__module__.startswith(_READERS)
            and not isinstance(model, MetaEstimatorMixin)
            and not any(map(callable, vars(model).values()))
        )

    def predict(
        self,
        call: Callable[[Any, int], RawOutput],
        rows: Array,
        edits: Mapping[int, Edit],
    ) -> RawOutput | None:
        """Return the output for edited rows, or None unless they are made of sweeps.

        A *sweep* is a run of ascending rows that holds nearly all of the table.
        ``call(batch, n_rows)`` calls the model.
        """
        n_rows = self.table.shape[0]
        starts = 1 + np.flatnonzero(rows[1:] <= rows[:-1])
        if len(rows) < _MIN_SHARE * n_rows * (len(starts) + 1) or any(
            e.values is not None for e in edits.values()
        ):
            return None
        sweeps = (slice(a, b) for a, b in pairwise([0, *starts, len(rows)]))
        return join(
            [raw for s in sweeps for raw in self._sweep(call, rows[s], cut(edits, s))]
        )

    def _sweep(
        self,
        call: Callable[[Any, int], RawOutput],
        rows: Array,
        edits: Mapping[int, Edit],
    ) -> list[RawOutput]:
        """Return the output for the edited rows of one sweep, a batch at a time."""
        numbers, results = self.table.numbers, []
        assert numbers is not None
        for part in self.parts:
            if part.start not in self.blocks:
                self.blocks[part.start] = numbers[part].copy(order="F")
            block = self.blocks[part.start]
            within = slice(*np.searchsorted(rows, [part.start, part.stop]))
            is_whole = within.stop - within.start == len(block)
            wanted: Any = slice(None) if is_whole else rows[within] - part.start
            saved = {position: block[:, position].copy() for position in edits}
            try:
                for position, edit in cut(edits, within).items():
                    block[:, position][wanted] = edit.copy_from(numbers[:, position])
                # Edits only move values that the baseline has had checked.
                with config_context(assume_finite=True if edits else None):
                    raw = call(self.table.wrap(block), len(block))
            finally:
                for position, column in saved.items():
                    block[:, position] = column
            results.append(
                raw
                if is_whole
                else replace(raw, values=raw.values.take(wanted, axis=1))
            )
        return results
