"""Editing one working copy in place, for models that cost less than a copy does."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import MetaEstimatorMixin

from .._core.stats import Array
from .._data.table import Edit, Table
from .batches import batch_rows, cut, even_slices
from .output import RawOutput, join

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
