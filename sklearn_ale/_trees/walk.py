"""The engine that needs numba. Its cost grows with rows × trees × depth².

This file prepares arrays for ``kernels.walk``, which explains the method, and reads its
results. The kernel marks each change as a step up and a step down in a row of *slots*.
Each moved feature has a run of them: one for each of its points, and one more for the
last step down. Running sums along the slots then give the changes.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from .._base.stats import Array, Weights, totals
from . import kernels
from .engine import (
    CURVE_BYTES,
    Features,
    Reduce,
    Result,
    Window,
    WindowChanges,
    in_threads,
    row_blocks,
)
from .node_conditions import Intervals
from .ranked import RankedEnsemble
from .ranked_table import RankedTable

# A block must have more rows than a tree has nodes, or visiting the nodes is most of
# the work. With more, the rows' ranks and changes leave the cache.
_MIN_BLOCK, _MAX_BLOCK = 1000, 30000
_CACHED_BYTES, _BLOCK_BYTES = 2**20, 2**25  # of ranks, windows and changes
_FEWEST_ROWS, _ROWS_A_VISIT = 16, 128
_LARGE_TREE = 2000  # nodes
_DETOURS_A_ROW = 128  # on all the nodes of one path; only what is used takes memory


class _Detours(NamedTuple):
    """The conditions on the moved features, as ``kernels.walk`` takes them."""

    conditions: Array
    intervals: Array
    heights: Array


_NO_DETOURS = _Detours(
    np.zeros((0, 5), np.int32), np.zeros((0, 2), np.int32), np.zeros(0)
)


class WalkEngine:
    """An ``Engine`` whose sets must each be one feature."""

    def __init__(self, table: RankedTable, n_threads: int) -> None:
        self.table, self.n_threads = table, n_threads
        self.ensemble = ensemble = table.ensemble
        self._tree_size = len(ensemble.left) // len(ensemble.outputs)
        # Far down a large tree a few rows meet many columns, so keep each row together.
        self._order: Literal["C", "F"] = "F" if self._tree_size > _LARGE_TREE else "C"
        self._room = _DETOURS_A_ROW
        self.reached = np.zeros_like(ensemble.is_leaf)
        self.walk = partial(
            kernels.walk,
            *_lay_out(ensemble),
            ensemble.values,
            ensemble.starts.astype(np.int64),
            ensemble.outputs.astype(np.int64),
            self.reached,
        )

    def margins(self, ranks: Array) -> Array:
        """Return the rows' raw scores, intercept included: margins × rows.

        The leaves that the rows fall in are marked in ``reached``.
        """

        def of_block(rows: slice) -> Array:
            return self._walk(ranks[:, rows], _NO_DETOURS, 0)[0]

        blocks = self._blocks(ranks.shape[1], 0, 0, self.n_threads)
        return self._join(in_threads(of_block, blocks, self.n_threads))

    def _join(self, sums: Iterable[Array]) -> Array:
        """Return the margins (margins × rows): the blocks' ``sums`` plus the intercept.

        Each block's sums of leaves are margins × its rows, and are put side by side.
        """
        return np.hstack(list(sums)) + self.ensemble.intercept[:, None]

    def window_changes(
        self, ranks: Array, windows: Mapping[int, Window]
    ) -> WindowChanges:
        """Return what each row's margins gain at the edges of each feature's window.

        ``by_feature`` maps each feature to margins × edges × rows, with 0 past the end
        of a row's window. ``margins`` are the rows' own (margins × rows), since the
        walk finds those anyway.
        """
        detours = self._detours(
            self._intervals({f: w.pool for f, w in windows.items()})
        )
        slots = np.cumsum([0, *(window.n_edges + 1 for window in windows.values())])
        found = {
            feature: np.empty((self.ensemble.n_margins, w.n_edges, ranks.shape[1]))
            for feature, w in windows.items()
        }

        def fill(rows: slice) -> Array:
            shape = 3, len(windows), rows.stop - rows.start
            bounds = np.empty(shape, dtype=np.int32, order=self._order)
            for i, window in enumerate(windows.values()):
                bounds[0, i], bounds[1, i] = window.start[rows], window.stop[rows]
                bounds[2, i] = slots[i] - window.first[rows]
            sums, steps = self._walk(ranks[:, rows], detours, slots[-1], windows=bounds)
            kernels.sum_steps(steps, slots)
            for changes, slot, end in zip(
                found.values(), slots, bounds[1] + bounds[2], strict=False
            ):
                own = steps[:, slot : slot + changes.shape[1]]
                # Past a window the steps cancel, but only up to rounding.
                is_inside = np.arange(slot, slot + own.shape[1])[:, None] < end
                np.multiply(own, is_inside, out=changes[:, :, rows])
            return sums

        blocks = self._blocks(ranks.shape[1], len(windows), slots[-1], self.n_threads)
        return WindowChanges(
            found, self._join(in_threads(fill, blocks, self.n_threads))
        )

    def reduce_changes(
        self, ranks: Array, pools: Mapping[int, Array], reduce: Reduce[Result]
    ) -> Iterable[tuple[int, Result]]:
        """Yield ``(feature, reduce(feature, rows, changes))`` by block and feature.

        ``rows`` is the slice of one block. ``changes`` (margins × points × rows) is
        what their margins gain when that feature alone takes each value in its pool.
        """
        slots, n_slots = _slots([pool.shape[1] for pool in pools.values()])
        detours = self._detours(self._intervals(pools), slots)
        firsts = np.array([*(own.start for own in slots), n_slots], dtype=np.int64)

        def of_block(rows: slice) -> list[tuple[int, Result]]:
            _, steps = self._walk(ranks[:, rows], detours, n_slots)
            kernels.sum_steps(steps, firsts)
            return [
                (feature, reduce(feature, rows, steps[:, own]))
                for feature, own in zip(pools, slots, strict=True)
            ]

        row_bytes = 8 * n_slots * self.ensemble.n_margins
        # With many classes few rows fit in cache, but visiting every node for so few
        # costs more than leaving it.
        worth_a_visit = min(_ROWS_A_VISIT, 2 * _BLOCK_BYTES // row_bytes)
        size = max(CURVE_BYTES // row_bytes, worth_a_visit)
        blocks = row_blocks(ranks.shape[1], min(max(size, _FEWEST_ROWS), _MIN_BLOCK))
        for found in in_threads(of_block, blocks, self.n_threads):
            yield from found

    def mean_change(self, feature: int, pool: Array, weights: Weights) -> Array:
        """Return the rows' weighted mean gain in margin: margins × points.

        The feature takes each value in ``pool``: its columns × points, as ranks.
        """
        return self._mean_changes({feature: pool}, weights)[0]

    def dependence(self, sets: Sequence[Features]) -> list[Array]:
        """Return each set's partial dependence less the mean margin.

        Each is margins × rows, at every row's own value. A set must be one feature.
        """
        distinct = {feature: self.table.distinct(feature) for (feature,) in sets}
        pools = {feature: values.pool for feature, values in distinct.items()}
        means = self._mean_changes(pools, self.table.data.weights)
        curves = dict(zip(pools, means, strict=True))
        return [curves[f].take(distinct[f].codes, axis=1) for (f,) in sets]

    def complements(self, sets: Sequence[Features]) -> list[Array]:
        """Return each row's mean change as a feature takes the values of all rows.

        There is an array of margins × rows for each set, which must be one feature. A
        leaf that the row could reach counts with the weighted share of all rows whose
        value meets that leaf's condition on the feature.
        """
        ranks, weights = self.table.ranks, self.table.data.weights
        features = list(dict.fromkeys(feature for (feature,) in sets))
        intervals, shares = [], []
        for feature in features:
            pool, index = self.table.distinct(feature)
            found = self.table.conditions.intervals(feature, pool)
            mass = totals(index, pool.shape[1], weights)
            shares.append(found.shares(mass / mass.sum()))
            # All points are taken for one, which each condition meets in part.
            which = np.flatnonzero(shares[-1])
            start = np.zeros_like(which)
            intervals.append(Intervals(found.nodes, which, start, start + 1, 1))
        slots, n_slots = _slots([1] * len(features))
        detours = self._detours(intervals, slots, shares)
        changes = np.empty((len(features), self.ensemble.n_margins, ranks.shape[1]))

        def fill(rows: slice) -> None:
            _, steps = self._walk(ranks[:, rows], detours, n_slots)
            changes[:, :, rows] = steps[:, ::2].swapaxes(0, 1)

        blocks = self._blocks(ranks.shape[1], 0, n_slots, self.n_threads)
        list(in_threads(fill, blocks, self.n_threads))
        return [changes[features.index(feature)] for (feature,) in sets]

    def _mean_changes(
        self, pools: Mapping[int, Array], weights: Weights
    ) -> list[Array]:
        """Return, for each feature in order, the rows' weighted mean gain in margin.

        Each is margins × points, as that feature alone takes each value in its pool.
        """
        slots, n_slots = _slots([pool.shape[1] for pool in pools.values()])
        ranks, detours = self.table.ranks, self._detours(self._intervals(pools), slots)
        weights = np.ones(ranks.shape[1]) if weights is None else weights
        shares = weights / weights.sum()

        def of_block(rows: slice) -> Array:
            return self._walk(ranks[:, rows], detours, n_slots, shares=shares[rows])[1]

        # The blocks do not follow the threads, or the sums would round otherwise.
        blocks = self._blocks(ranks.shape[1], 0, 0, 2)
        steps = np.zeros((self.ensemble.n_margins, n_slots))
        for part in in_threads(of_block, blocks, self.n_threads):
            steps += part[:, :, 0]
        return [steps[:, own].cumsum(axis=1) for own in slots]

    def _intervals(self, pools: Mapping[int, Array]) -> list[Intervals]:
        """Return, for each feature's pool, the points that meet each condition."""
        return [self.table.conditions.intervals(f, pool) for f, pool in pools.items()]

    def _detours(
        self,
        intervals: Sequence[Intervals],
        slots: Sequence[slice] | None = None,
        shares: Sequence[Array] | None = None,
    ) -> _Detours:
        """Return the moved features' conditions and intervals, laid out for the kernel.

        ``conditions`` is all nodes × 5: the position of the node's feature among the
        moved ones (or -1), the first and the end of the points that meet its condition,
        and its range of rows in ``intervals``. Those are intervals × 2, a start and a
        stop, and each has one of the ``heights``: the factor of a leaf's value there.

        The argument ``intervals`` has an item for each feature. Given ``slots``, each
        feature's intervals are shifted by the start of its slice. The heights are 1, or
        else the ``shares``: for each feature, one for each condition.
        """
        conditions = np.zeros((len(self.ensemble.left), 5), dtype=np.int32)
        conditions[:, kernels.WINDOW] = -1
        bounds, heights, n_before = [], [], 0
        for window, (nodes, which, start, stop, _) in enumerate(intervals):
            counts = np.bincount(which, minlength=len(nodes))
            ends, is_met = np.cumsum(counts), counts > 0
            fields = np.empty((5, len(nodes)), dtype=np.int32)
            fields[kernels.WINDOW] = window
            fields[kernels.START] = np.append(start, 0)[ends - counts] * is_met
            fields[kernels.STOP] = np.append(0, stop)[ends] * is_met
            fields[kernels.FIRST_INTERVAL] = n_before + ends - counts
            fields[kernels.END_INTERVAL] = n_before + ends
            conditions[nodes] = fields.T
            first = 0 if slots is None else slots[window].start
            bounds.append(np.column_stack([first + start, first + stop]))
            heights.append(
                np.ones(len(which)) if shares is None else shares[window][which]
            )
            n_before += len(which)
        return _Detours(
            conditions, np.concatenate(bounds, dtype=np.int32), np.concatenate(heights)
        )

    def _walk(
        self,
        ranks: Array,
        detours: _Detours,
        n_slots: int,
        *,
        windows: Array | None = None,
        shares: Array | None = None,
    ) -> tuple[Array, Array]:
        """Return a block's sums of leaves, without the intercept, and its steps.

        They are margins × rows, and margins × slots × rows. A slot stands for a value
        of a moved feature, and running sums of the steps along a feature's slots give
        what the margins gain at each. Every row goes to every value, unless ``windows``
        (3 × features × rows) gives its start, its stop and its shift from points to
        slots. Given the rows' ``shares``, the steps are their weighted sum: margins ×
        slots × 1. If the kernel runs out of room, it is run again with more.
        """
        n_rows, n_margins = ranks.shape[1], self.ensemble.n_margins
        ranks = ranks.astype(np.int32, order=self._order)
        ranks[ranks == self.ensemble.missing_rank.astype(np.int32)[:, None]] = -1
        windows = np.zeros((3, 0, 0), dtype=np.int32) if windows is None else windows
        shares = np.zeros(0) if shares is None else shares
        while True:
            margins, room = np.zeros((n_margins, n_rows)), self._room * n_rows
            steps = np.zeros((n_margins, n_slots, 1 if len(shares) else n_rows))
            if self.walk(ranks, margins, *detours, windows, shares, steps, room):
                return margins, steps
            self._room *= 4

    def _blocks(
        self, n_rows: int, n_windows: int, n_slots: int, n_parts: int
    ) -> list[slice]:
        """Return slices that cut the rows into even blocks that stay in cache.

        ``n_windows`` and ``n_slots`` count what is stored for each row, so more of them
        make smaller blocks. If the rows are many, the number of blocks is raised to a
        multiple of ``n_parts``, so that threads finish together.
        """
        ensemble = self.ensemble
        row_bytes = 4 * (len(ensemble.positions) + 3 * n_windows)
        row_bytes += 8 * ensemble.n_margins * (n_slots + 1)
        size = max(self._tree_size, _MIN_BLOCK, _CACHED_BYTES // row_bytes)
        size = min(size, _MAX_BLOCK)
        size = max(min(size, _BLOCK_BYTES // row_bytes), _FEWEST_ROWS)
        n_blocks = -(-n_rows // size)
        if n_rows >= n_parts * _MIN_BLOCK:
            n_blocks += -n_blocks % n_parts
        return row_blocks(n_rows, -(-n_rows // n_blocks))


def _lay_out(ensemble: RankedEnsemble) -> tuple[Array, Array]:
    """Return the trees as the kernels take them: ``nodes`` (nodes × 5) and ``levels``.

    A node's fields are its left child (-1 at a leaf), right child, column, shift and
    cut, as ``kernels`` explains. ``levels`` is flat, and says for each categorical
    split and rank whether it goes left, with the missing value first. It is empty if
    there is no such split.
    """
    nodes = np.empty((len(ensemble.left), 5), dtype=np.int32)
    nodes[:, kernels.LEFT] = np.where(ensemble.is_leaf, -1, ensemble.left)
    nodes[:, kernels.RIGHT], nodes[:, kernels.COLUMN] = ensemble.right, ensemble.column
    nodes[:, kernels.SHIFT] = ensemble.missing_left
    nodes[:, kernels.CUT] = ensemble.cut + ensemble.missing_left
    levels, size = [np.zeros(0, dtype=bool)], 0
    for column, table in ensemble.level_tables.items():
        splits = ensemble.splits[column]
        nodes[splits, kernels.SHIFT] = (
            size + 1 + np.arange(0, table.size, table.shape[1])
        )
        nodes[splits, kernels.CUT] = -1
        levels.append(np.roll(table, 1, axis=1).ravel())  # missing values come first
        size += table.size
    return nodes, np.concatenate(levels)


def _slots(sizes: Sequence[int]) -> tuple[list[slice], int]:
    """Return consecutive slices of these sizes, and the length that holds them all.

    One spare slot follows each slice, for the last step down, and counts in the length:
    sizes 2 and 3 give ``[slice(0, 2), slice(3, 6)], 7``.
    """
    ends = np.cumsum([0, *(size + 1 for size in sizes)]).tolist()
    return [slice(first, end - 1) for first, end in pairwise(ends)], ends[-1]
