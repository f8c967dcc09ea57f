"""Changes from a compiled walk down the trees, at a cost of rows × trees × depth²."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .._core.stats import Array, Weights, totals
from . import kernels
from .conditions import Intervals
from .engine import (
    CURVE_BYTES,
    Features,
    Reduce,
    Result,
    Window,
    in_threads,
    row_blocks,
)
from .table import RankedTable

# A block must have more rows than a tree has nodes, or visiting the nodes is most of
# the work. With more, the rows' ranks and changes leave the cache.
_MIN_BLOCK, _MAX_BLOCK = 1024, 32768
_BLOCK_BYTES = 2**25  # of ranks, windows and changes
_FEWEST_ROWS = 16
_VECTOR_ROWS = 256  # from so many, adding whole rows beats numpy's cumsum


class _Plan(NamedTuple):
    """The conditions of the moved features, as ``kernels.walk`` takes them."""

    conditions: Array
    steps: Array
    heights: Array


class WalkEngine:
    """An ``Engine`` for sets of one feature."""

    def __init__(self, table: RankedTable, n_threads: int) -> None:
        self.table, self.n_threads = table, n_threads
        self.ensemble = ensemble = table.ensemble
        splits = ~ensemble.is_leaf
        nodes = np.full((len(splits), 6), -1, dtype=np.int32)
        nodes[:, kernels.LEFT] = np.where(splits, ensemble.left, -1)
        nodes[:, kernels.RIGHT], nodes[:, kernels.CUT] = ensemble.right, ensemble.cut
        nodes[:, kernels.COLUMN] = ensemble.column
        leftwards = np.flatnonzero(ensemble.missing_left & splits)
        nodes[leftwards, kernels.MISSING] = ensemble.missing_rank[
            ensemble.column[leftwards]
        ]
        levels, size = [np.zeros(0, dtype=bool)], 0
        for column, goes_left in ensemble.level_tables.items():
            offsets = size + np.arange(0, goes_left.size, goes_left.shape[1])
            nodes[ensemble.splits[column], kernels.LEVELS] = offsets
            levels.append(goes_left.ravel())
            size += goes_left.size
        self.walk = partial(
            kernels.walk,
            nodes,
            np.concatenate(levels),
            ensemble.values,
            ensemble.starts,
            ensemble.outputs,
        )

    def margins(self, ranks: Array) -> Array:
        no_plan = _Plan(np.zeros((0, 5), np.int32), np.zeros(0, np.int32), np.zeros(0))

        def of_block(rows: slice) -> Array:
            return self._walk(ranks[:, rows], no_plan, [], 0)[0]

        blocks = self._blocks(ranks.shape[1], 0, 0, self.n_threads)
        parts = list(in_threads(of_block, blocks, self.n_threads))
        return np.concatenate(parts, axis=1) + self.ensemble.intercept[:, None]

    def window_changes(
        self, ranks: Array, windows: Mapping[int, Window]
    ) -> dict[int, Array]:
        plan = self._plan(self._intervals({f: w.pool for f, w in windows.items()}))
        slots = np.cumsum([0, *(window.n_edges + 1 for window in windows.values())])
        found = {
            feature: np.empty((self.ensemble.n_margins, w.n_edges, ranks.shape[1]))
            for feature, w in windows.items()
        }

        def fill(rows: slice) -> None:
            bounds = [
                (w.start[rows], w.stop[rows], slot - w.first[rows])
                for w, slot in zip(windows.values(), slots, strict=False)
            ]
            _, steps = self._walk(ranks[:, rows], plan, bounds, slots[-1])
            for changes, slot, (_, stop, shift) in zip(
                found.values(), slots, bounds, strict=False
            ):
                own = _accumulate(steps[:, slot : slot + changes.shape[1]])
                # Past a window the steps cancel, but only up to rounding.
                is_inside = np.arange(slot, slot + own.shape[1])[:, None] < stop + shift
                np.multiply(own, is_inside, out=changes[:, :, rows])

        blocks = self._blocks(ranks.shape[1], len(windows), slots[-1], self.n_threads)
        list(in_threads(fill, blocks, self.n_threads))
        return found

    def reduce_changes(
        self, ranks: Array, pools: Mapping[int, Array], reduce: Reduce[Result]
    ) -> Iterable[tuple[int, Result]]:
        plan = self._plan(self._intervals(pools))
        bounds, n_slots = _whole_pools([pool.shape[1] for pool in pools.values()])

        def of_block(rows: slice) -> list[tuple[int, Result]]:
            _, steps = self._walk(ranks[:, rows], plan, bounds, n_slots)
            return [
                (f, reduce(f, rows, _accumulate(steps[:, slot : slot + size])))
                for f, (_, size, slot) in zip(pools, bounds, strict=True)
            ]

        size = CURVE_BYTES // (8 * n_slots * self.ensemble.n_margins)
        blocks = row_blocks(ranks.shape[1], min(max(size, _FEWEST_ROWS), _MIN_BLOCK))
        for found in in_threads(of_block, blocks, self.n_threads):
            yield from found

    def mean_change(self, feature: int, pool: Array, weights: Weights) -> Array:
        return self._mean_changes({feature: pool}, weights)[0]

    def dependence(self, sets: Sequence[Features]) -> list[Array]:
        distinct = {feature: self.table.distinct(feature) for (feature,) in sets}
        pools = {feature: values.pool for feature, values in distinct.items()}
        means = self._mean_changes(pools, self.table.data.weights)
        curves = dict(zip(pools, means, strict=True))
        return [curves[f].take(distinct[f].codes, axis=1) for (f,) in sets]

    def complements(self, sets: Sequence[Features]) -> list[Array]:
        """A detour counts with the share of the rows that meet its condition."""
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
        plan = self._plan(intervals, shares)
        bounds, n_slots = _whole_pools([1] * len(features))
        changes = np.empty((len(features), self.ensemble.n_margins, ranks.shape[1]))

        def fill(rows: slice) -> None:
            _, steps = self._walk(ranks[:, rows], plan, bounds, n_slots)
            changes[:, :, rows] = steps[:, ::2].swapaxes(0, 1)

        blocks = self._blocks(ranks.shape[1], len(features), n_slots, self.n_threads)
        list(in_threads(fill, blocks, self.n_threads))
        return [changes[features.index(feature)] for (feature,) in sets]

    def _mean_changes(
        self, pools: Mapping[int, Array], weights: Weights
    ) -> list[Array]:
        ranks, plan = self.table.ranks, self._plan(self._intervals(pools))
        bounds, n_slots = _whole_pools([pool.shape[1] for pool in pools.values()])
        weights = np.ones(ranks.shape[1]) if weights is None else weights
        shares = weights / weights.sum()

        def of_block(rows: slice) -> Array:
            return self._walk(ranks[:, rows], plan, bounds, n_slots, shares[rows])[1]

        # The blocks do not follow the threads, or the sums would round otherwise.
        blocks = self._blocks(ranks.shape[1], len(pools), 0, 2)
        steps = np.zeros((self.ensemble.n_margins, n_slots))
        for part in in_threads(of_block, blocks, self.n_threads):
            steps += part[:, :, 0]
        return [steps[:, slot : slot + size].cumsum(axis=1) for _, size, slot in bounds]

    def _intervals(self, pools: Mapping[int, Array]) -> list[Intervals]:
        return [self.table.conditions.intervals(f, pool) for f, pool in pools.items()]

    def _plan(
        self, intervals: Sequence[Intervals], shares: Sequence[Array] | None = None
    ) -> _Plan:
        """An interval is a step up and a step down, by its condition's share or 1."""
        conditions = np.zeros((len(self.ensemble.left), 5), dtype=np.int32)
        conditions[:, kernels.WINDOW] = len(intervals)
        steps, heights, n_steps = [], [], 0
        for window, (nodes, which, start, stop, _) in enumerate(intervals):
            counts = np.bincount(which, minlength=len(nodes))
            ends, is_met = np.cumsum(counts), counts > 0
            fields = np.zeros((len(nodes), 5), dtype=np.int32)
            fields[:, kernels.WINDOW] = window
            fields[is_met, kernels.START] = start[(ends - counts)[is_met]]
            fields[is_met, kernels.STOP] = stop[ends[is_met] - 1]
            fields[:, kernels.FIRST_STEP] = n_steps + 2 * (ends - counts)
            fields[:, kernels.END_STEP] = n_steps + 2 * ends
            conditions[nodes] = fields
            height = np.ones(len(which)) if shares is None else shares[window][which]
            steps.append(np.column_stack([start, stop]).ravel())
            heights.append(np.column_stack([height, -height]).ravel())
            n_steps += 2 * len(which)
        return _Plan(
            conditions, np.concatenate(steps, dtype=np.int32), np.concatenate(heights)
        )

    def _walk(
        self,
        ranks: Array,
        plan: _Plan,
        bounds: Sequence[tuple[Array | int, ...]],
        n_slots: int,
        shares: Array | None = None,
    ) -> tuple[Array, Array]:
        """Return a block's sums of leaves, and its steps: their mean, given shares."""
        n_rows, n_margins = ranks.shape[1], self.ensemble.n_margins
        windows = np.zeros((3, len(bounds) + 1, n_rows), dtype=np.int32)
        for window, fields in enumerate(bounds):
            windows[0, window], windows[1, window], windows[2, window] = fields
        margins = np.zeros((n_margins, n_rows))
        steps = np.zeros((n_margins, n_slots, n_rows if shares is None else 1))
        weights = np.ones(n_rows) if shares is None else shares
        ranks = ranks.astype(np.int32, order="C")
        self.walk(ranks, margins, *plan, windows, weights, steps)
        return margins, steps

    def _blocks(
        self, n_rows: int, n_windows: int, n_slots: int, n_parts: int
    ) -> list[slice]:
        """Cut the rows evenly, into a multiple of ``n_parts`` blocks, if many."""
        ensemble = self.ensemble
        row_bytes = 4 * (len(ensemble.positions) + 3 * n_windows)
        row_bytes += 8 * ensemble.n_margins * (n_slots + 1)
        size = len(ensemble.left) // len(ensemble.outputs)
        size = min(max(size, _MIN_BLOCK), _MAX_BLOCK, _BLOCK_BYTES // row_bytes)
        size = max(size, _FEWEST_ROWS)
        n_blocks = -(-n_rows // size)
        if n_rows >= n_parts * _MIN_BLOCK:
            n_blocks += -n_blocks % n_parts
        return row_blocks(n_rows, -(-n_rows // n_blocks))


def _whole_pools(sizes: Sequence[int]) -> tuple[list[tuple[int, int, int]], int]:
    """Return the bounds of windows that hold all points, and the number of slots."""
    slots = np.cumsum([0, *(size + 1 for size in sizes)]).tolist()
    return [(0, *pair) for pair in zip(sizes, slots, strict=False)], slots[-1]


def _accumulate(steps: Array) -> Array:
    """Sum steps (margins × points × rows) along the points, in place."""
    if steps.shape[2] < _VECTOR_ROWS:
        return np.cumsum(steps, axis=1, out=steps)
    for below, own in pairwise(steps.swapaxes(0, 1)):
        own += below
    return steps
