"""The rows of one table, as a model's trees see them."""

from collections.abc import Mapping
from copy import copy
from typing import Any

import numpy as np

from .._base.stats import Array, Weights, scramble
from .._data.dataset import Dataset
from .._data.table import Edit
from .._libraries.parsed import ParsedEnsemble, Unreadable, guarded
from .._model.predictor import batches
from .ranked import NO_FEATURE, Conditions, RankedEnsemble, row_blocks

_MAX_RANKS = 2**30  # cells, unless the table itself has more bytes
_MAX_PROBED = 2**18  # features × partners in one search for owners


class RankedTable:
    """The rows' ``ranks`` (columns × rows), and the trees' ``conditions`` by feature.

    ``parsed`` has the pipeline's steps, and encodes their output as the numbers that
    the trees test. ``ensemble`` is its trees, ranked, and may be passed if known.
    """

    def __init__(
        self, data: Dataset, parsed: ParsedEnsemble, ensemble: Any = None
    ) -> None:
        self.data, self.parsed = data, parsed
        self.ensemble = ensemble or RankedEnsemble(parsed.trees, parsed.intercept)
        self.margins: Any = None  # margins × rows, once they are computed
        self.is_probed = False  # whether they have passed the check on recombined rows
        n_cells = len(self.ensemble.positions) * data.n_rows
        if n_cells > max(_MAX_RANKS, data.n_rows * data.table.row_bytes):
            raise Unreadable(
                "the columns that it splits on are too many to hold as a dense table"
            )
        self.ranks = self.rank(np.arange(data.n_rows), {})
        self.conditions = Conditions(self.ensemble, self._find_owners())
        self.columns = self.conditions.columns

    def on_rows(self, rows: Array, data: Dataset) -> "RankedTable":
        """Return a shallow copy for ``data``, which holds these rows of this table.

        The ranks and margins are cut to those rows, and nothing is computed again.
        """
        table = copy(self)
        table.data, table.ranks = data, self.ranks.take(rows, axis=1)
        if self.margins is not None:
            table.margins = self.margins.take(rows, axis=1)
        return table

    def shares(self, weights: Weights) -> Array:
        """Return each row's share of the total weight: (n_rows,)."""
        weights = np.ones(self.data.n_rows) if weights is None else weights
        return weights / weights.sum()

    def uses(self, feature: int) -> bool:
        """Tell whether some split reads a column that is made from this feature.

        A column that was constant when the table was ranked counts for no feature.
        """
        return len(self.columns(feature)) > 0

    def pool(self, feature: int, edit: Edit) -> Array | None:
        """Return the ranks of the values in an edit: the feature's columns × points.

        There is a point for each item of the edit, and no column if no tree reads the
        feature. Return None if a new value changes a column that is not known to be the
        feature's, as when that column is constant in the table, or if the pipeline
        refuses one.
        """
        columns = self.columns(feature)
        if edit.values is None:
            return self.ranks[np.ix_(columns, edit.sources)]
        rows = np.zeros(len(edit.index), dtype=np.intp)
        try:
            ranks = guarded(self.rank, rows, self.data.column_edits([(feature, edit)]))
        except Unreadable:  # the model itself may yet take them, or say why not
            return None
        is_changed = (ranks != self.ranks[:, :1]).any(axis=1)
        return None if np.delete(is_changed, columns).any() else ranks[columns]

    def distinct(self, feature: int) -> tuple[Array, Array]:
        """Return a feature's distinct ranks, and each row's position among them.

        The first is a sorted pool: the feature's columns × distinct values. The second
        is (n_rows,). The trees must read the feature.
        """
        ranks = self.ranks[self.columns(feature)]
        if len(ranks) == 1:
            occurs = np.bincount(ranks[0]) > 0
            places = (np.cumsum(occurs) - 1).astype(ranks.dtype)
            pool = np.flatnonzero(occurs).astype(ranks.dtype)
            return pool[None], places.take(ranks[0])
        keys = np.zeros(ranks.shape[1], dtype=np.uint64)
        for column in ranks:
            keys = scramble(keys + column + np.uint64(1))
        _, rows, index = np.unique(keys, return_index=True, return_inverse=True)
        order = np.lexsort(ranks[:, rows])  # so that conditions have few intervals
        places = np.argsort(order).astype(np.min_scalar_type(len(rows)))
        return ranks[:, rows[order]], places.take(index)

    def rank(self, rows: Array, edits: Mapping[int, Edit]) -> Array:
        """Return the ranks of edited rows, after the pipeline: columns × rows.

        ``rows`` are positions in the table, and may repeat. ``edits`` has new contents
        for them by column of the table, and may be empty. The result's columns are
        those that the trees read.
        """
        parts = []
        for batch, n_rows in batches(self.data.table, rows, edits):
            for step in self.parsed.steps:
                batch = step.transform(batch)
            encoded = self.parsed.encode(batch, self.ensemble.positions)
            parts.append(self.ensemble.rank(encoded[:, :n_rows]))
        return np.concatenate(parts, axis=1)

    def _find_owners(self) -> Array:
        """Return the index of the feature that each column is made from: (columns,).

        It is ``NO_FEATURE`` for a column that is constant in the table. The pipeline is
        asked, not read. Take a *partner* row that differs from row 0 in the column.
        Copy to row 0 the partner's values of those features whose index has a certain
        bit set: the column changes exactly if its owner is among them. So each trial
        row gives one bit of the owner's index. One partner serves all the columns in
        which it differs.
        """
        partners = np.array([np.argmax(r != r[0]) for r in self.ranks], dtype=np.intp)
        owners = np.where(partners > 0, 0, NO_FEATURE)
        n_features = len(self.data.schema.features)
        bits = np.arange((n_features - 1).bit_length())
        distinct = np.unique(partners[partners > 0]) if len(bits) else partners[:0]
        has_bit = np.arange(n_features)[:, None, None] >> bits & 1
        for part in row_blocks(len(distinct), 1 + _MAX_PROBED // n_features):
            # features × (partners × bits): the row that each value comes from
            donors = (distinct[part, None] * has_bit).reshape(n_features, -1)
            edits = self.data.column_edits(enumerate(map(Edit, donors)))
            probed = self.rank(np.zeros(donors.shape[1], dtype=np.intp), edits)
            columns = np.flatnonzero(np.isin(partners, distinct[part]))
            places = np.searchsorted(distinct[part], partners[columns])
            probes = places[:, None] * len(bits) + bits
            is_changed = probed[columns[:, None], probes] != self.ranks[columns, :1]
            owners[columns] = (is_changed << bits).sum(axis=1)
        return np.where(owners < n_features, owners, NO_FEATURE)
