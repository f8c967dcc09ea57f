"""The engine that needs numba. Its cost grows with rows × trees × depth².

``_walk`` explains the method. It marks each change as a step up and a step down in a
row of *cells*. Each moved feature has a run of them: one for each of its points, and
one more for the last step down. Running sums along the cells then give the changes.

A block of rows goes down a tree together: each node holds a list of rows, which a
loop without branches divides between its children. That is several times quicker than
one row at a time, which mispredicts a branch at every other node.

Indices are unsigned where it matters, so that numba adds no test for negative ones.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numba import b1, f8, i4, i8
from numba.extending import register_jitable

from .._base.stats import Array, Weights, accumulate
from .engine import (
    ByFeature,
    BySet,
    Engine,
    Features,
    Summarise,
    Windows,
    compiled,
    in_threads,
)
from .ranked import COLUMN, CUT, LEFT, RIGHT, SHIFT, Intervals, row_blocks

MOVED, FIRST, END = range(3)  # the fields of a row of `conditions`

_U: Any = np.uint64
_U32: Any = np.uint32

# A block must have more rows than a tree has nodes, or visiting the nodes is most of
# the work. With more, the rows' ranks and changes leave the cache.
_MIN_BLOCK, _MAX_BLOCK = 1000, 30000
_CACHED_BYTES, _BLOCK_BYTES = 2**20, 2**25  # of ranks, windows and changes
_FEWEST_ROWS = 16
_LARGE_TREE = 2000  # nodes
_NONE = np.zeros(0)


class WalkEngine(Engine):
    """The engine whose sets must each be one feature."""

    def margins(self, ranks: Array) -> Array:
        return self.window_changes(ranks, {})[1]

    def window_changes(self, ranks: Array, windows: Windows) -> tuple[ByFeature, Array]:
        sizes = [window.n_edges for window in windows.values()]
        walk = self._walker(self._at({f: w.pool for f, w in windows.items()}), sizes)
        k, n_rows = self.ensemble.n_margins, ranks.shape[1]
        found = {f: np.empty((k, w.n_edges, n_rows)) for f, w in windows.items()}

        def fill(rows: slice) -> Array:
            bounds = [[w.first[rows], w.stop[rows]] for w in windows.values()]
            margins, changes = walk(ranks[:, rows], bounds)
            for f, window in windows.items():
                # Past a window the steps cancel, but only up to rounding.
                np.multiply(changes[f], window.holds(rows), out=found[f][:, :, rows])
            return margins

        blocks = self._blocks(n_rows, sum(sizes) + 2 * len(sizes), self.n_threads)
        return found, np.hstack(list(in_threads(fill, blocks, self.n_threads)))

    def sum_changes(self, pools: ByFeature, summarise: Summarise) -> ByFeature:
        walk, ranks = self._walker(self._at(pools)), self.table.ranks

        def of_block(rows: slice) -> ByFeature:
            _, changes = walk(ranks[:, rows])
            return {f: summarise(f, rows, changes[f]) for f in pools}

        n_cells = sum(pool.shape[1] + 1 for pool in pools.values())
        return self.sum_blocks(of_block, self._blocks(ranks.shape[1], n_cells))

    def mean_changes(self, pools: ByFeature, weights: Weights) -> ByFeature:
        walk, shares = self._walker(self._at(pools)), self.table.shares(weights)

        def of_block(rows: slice) -> ByFeature:
            _, changes = walk(self.table.ranks[:, rows], shares=shares[rows])
            return {f: changes[f][:, :, 0] for f in pools}

        return self.sum_blocks(of_block, self._blocks(len(shares), 0))

    def complements(self, sets: Sequence[Features]) -> BySet:
        """Return each row's mean change as a feature takes the values of all rows.

        All values are taken for one point, which each condition meets in part: by the
        weighted share of the rows that meet it.
        """
        ranks, shares = self.table.ranks, self.table.shares(self.table.data.weights)
        moved, heights = {}, np.zeros(len(self.ensemble.left))
        for (feature,) in sets:
            pool, codes = self.table.distinct(feature)
            nodes, which, start, stop, _ = self.conditions.intervals(feature, pool)
            below = accumulate(np.bincount(codes, shares))
            np.add.at(heights, nodes[which], below[stop] - below[start])
            met = np.flatnonzero(heights[nodes])
            moved[feature] = Intervals(nodes, met, 0 * met, np.ones_like(met), 1)
        walk = self._walker(moved, heights=heights)
        blocks = self._blocks(len(shares), 2 * len(sets), self.n_threads)
        found = list(in_threads(lambda r: walk(ranks[:, r])[1], blocks, self.n_threads))
        return {(f,): np.hstack([part[f][:, 0] for part in found]) for f in moved}

    def _at(self, pools: ByFeature) -> dict[int, Intervals]:
        """Return, by feature, which points of its pool meet each of its conditions."""
        return {f: self.conditions.intervals(f, pool) for f, pool in pools.items()}

    def _walker(
        self, moved: dict[int, Intervals], sizes: Any = None, heights: Array = _NONE
    ) -> Callable[..., tuple[Array, ByFeature]]:
        """Return a function that takes a block of rows down the trees.

        It has the ``ranks``, ``windows`` and ``shares`` of ``_walk``. It returns the
        rows' margins, and their changes as each ``moved`` feature takes each of its
        points: margins × points × rows. With windows, ``sizes`` has their edges.
        """
        ensemble, sizes = self.ensemble, sizes or [i.n_points for i in moved.values()]
        cells = np.cumsum([0, *(size + 1 for size in sizes)])
        conditions = np.full((len(ensemble.left), 3), -1, dtype=np.int32)
        runs, n_before = [np.zeros((0, 2), dtype=np.int32)], 0
        for i, (nodes, which, start, stop, _) in enumerate(moved.values()):
            counts = np.bincount(which, minlength=len(nodes))
            ends, n_before = n_before + np.cumsum(counts), n_before + len(which)
            conditions[nodes] = np.c_[np.full(len(nodes), i), ends - counts, ends]
            runs.append(np.column_stack([start, stop]))
        arrays = ensemble.nodes, ensemble.levels, ensemble.values
        trees = *arrays, ensemble.starts, ensemble.outputs, len(ensemble.generations)
        detours = conditions, np.concatenate(runs, dtype=np.int32), heights, cells
        # Far down a large tree a few rows meet many columns, so keep each row together.
        order: Any = "F" if ensemble.tree_size > _LARGE_TREE else "C"

        def walk(ranks: Array, windows: Any = (), shares: Array = _NONE) -> Any:
            k, n_rows = ensemble.n_margins, ranks.shape[1]
            bounds = np.reshape(windows, (-1, 2, n_rows))
            rows = [np.asarray(own, np.int32, order) for own in (ranks, bounds)]
            margins = np.zeros((k, n_rows))
            steps = np.zeros((k, cells[-1], 1 if len(shares) else n_rows))
            _kernel(*trees, *detours, *rows, shares, self.reached, margins, steps)
            changes = (steps[:, first : end - 1] for first, end in pairwise(cells))
            margins += ensemble.intercept[:, None]
            return margins, dict(zip(moved, changes, strict=True))

        return walk

    def _blocks(self, n_rows: int, n_cells: int, n_parts: int = 2) -> list[slice]:
        """Return even blocks of rows that stay in cache, with ``n_cells`` for each row.

        If the rows are many, the number of blocks is raised to a multiple of
        ``n_parts``, so that so many threads finish together. For a sum it must not
        follow the threads, which would change the rounding.
        """
        ensemble = self.ensemble
        row_bytes = 4 * len(ensemble.positions) + 8 * ensemble.n_margins * (1 + n_cells)
        size = max(ensemble.tree_size, _MIN_BLOCK, _CACHED_BYTES // row_bytes)
        size = max(min(size, _MAX_BLOCK, _BLOCK_BYTES // row_bytes), _FEWEST_ROWS)
        n_blocks = -(-n_rows // size)
        if n_rows >= n_parts * _MIN_BLOCK:
            n_blocks += -n_blocks % n_parts
        return row_blocks(n_rows, -(-n_rows // n_blocks))


@register_jitable
def _route_rows(
    nodes: Array, levels: Array, root: int, ranks: Array, spans: Array, reached: Array
) -> tuple[Array, Array]:
    """Return a block's rows, sorted so that each node's are together, and their leaves.

    ``spans`` (nodes × 2) gets where a node's rows begin and end: for the root, and both
    children of every node with rows. ``reached`` marks the leaves.
    """
    order, spare, leaves = np.empty((3, ranks.shape[1]), np.uint32)
    for i in range(len(order)):
        order[i] = i
    stack = [(_U(root), _U(0), _U(len(order)))]
    while stack:
        node, first, end = stack.pop()
        spans[node, 0], spans[node, 1] = first, end
        if first == end:
            continue
        if nodes[node, LEFT] < 0:
            reached[node] = True
            for i in range(first, end):
                leaves[order[i]] = node
            continue
        column, middle = _U(nodes[node, COLUMN]), first
        shift, cut = nodes[node, SHIFT], nodes[node, CUT]
        if cut >= 0:
            for i in range(first, end):
                order[middle] = spare[i - middle] = row = order[i]
                middle += _U(_U32(ranks[column, row] + shift) <= _U32(cut))
        else:
            for i in range(first, end):
                order[middle] = spare[i - middle] = row = order[i]
                middle += _U(levels[_U(ranks[column, row] + shift)])
        for i in range(end - middle):
            order[middle + i] = spare[i]
        stack.append((_U(nodes[node, RIGHT]), middle, end))
        stack.append((_U(nodes[node, LEFT]), first, middle))
    return order, leaves


def _walk(
    nodes: Array,
    levels: Array,
    values: Array,
    starts: Array,
    outputs: Array,
    depth: int,
    conditions: Array,
    intervals: Array,
    heights: Array,
    cells: Array,
    ranks: Array,
    windows: Array,
    shares: Array,
    reached: Array,
    margins: Array,
    steps: Array,
) -> None:
    """Add the trees' leaves to ``margins``, and fill ``steps`` with the rows' changes.

    A *detour* is a row with one feature moved, on its way down a branch that the row
    itself does not take. It starts wherever the row's window reaches the other side
    of a split on that feature. It follows the row's own values, except at later
    splits on the same feature, where it takes each side that the window reaches.
    At a leaf, the feature's last condition says which points got there.

    No path has more nodes than ``depth``, its root included.

    ``conditions`` is nodes × 3: the position of the node's feature among the moved ones
    (or -1), and the range of ``intervals`` that meet its condition. Over each of those
    (a start and a stop) the row gains the leaf less its own, times the node's
    ``heights`` if there are any. That is a step up and a step down in ``steps``
    (margins × cells × rows), in which the features' runs begin at ``cells``.

    ``windows`` is features × 2 × rows: the ``first`` and ``stop`` of each. If it is
    empty, all rows go to all points. Given the rows' ``shares``, their mean goes to row
    0 of ``steps``.
    """
    n_rows, spans = ranks.shape[1], np.empty((len(nodes), 2), np.uint32)
    own = np.empty((values.shape[1], n_rows))
    # The detours at the nodes of one path follow one another in `rows`. Those at a node
    # are in segments, one for each moved feature: a condition, and a span of `rows`.
    # No row is at a node twice, and only what is used takes memory.
    rows = np.empty(depth * n_rows, np.uint32)
    segments = np.empty((depth * min(depth, n_rows), 3), np.uint32)
    for tree in range(len(outputs)):
        root, output = starts[tree], _U(outputs[tree])
        order, leaves = _route_rows(nodes, levels, root, ranks, spans, reached)
        for k in range(_U(len(own))):
            for row in range(_U(n_rows)):
                own[k, row] = values[leaves[row], k]
                margins[output + k, row] += own[k, row]
        if not len(intervals) or nodes[root, LEFT] < 0:
            continue
        # A split and a side of it; the split's segments, and the end of their detours;
        # and whether it has rows of its own.
        stack = [(_U(root), side, _U(0), _U(0), _U(0), True) for side in (LEFT, RIGHT)]
        while stack:
            parent, side, first_segment, end_segment, top, is_reached = stack.pop()
            node, column = _U(nodes[parent, side]), _U(nodes[parent, COLUMN])
            shift, cut = nodes[parent, SHIFT], nodes[parent, CUT]
            moved, n_segments = conditions[node, MOVED], end_segment

            # Detours of other features follow the rows' own values.
            moved_first, moved_end = _U(0), _U(0)
            for segment in range(first_segment, end_segment):
                last = segments[segment, 0]
                first, end = _U(segments[segment, 1]), _U(segments[segment, 2])
                if conditions[last, MOVED] == moved:
                    moved_first, moved_end = first, end
                    continue
                begin = top
                for i in range(first, end):
                    rows[top] = row = rows[i]
                    place = _U32(ranks[column, row] + shift)
                    goes_left = place <= _U32(cut) if cut >= 0 else levels[place]
                    top += _U(goes_left == (side == LEFT))
                segments[n_segments, 0] = last
                segments[n_segments, 1], segments[n_segments, 2] = begin, top
                n_segments += _U(top > begin)

            # Those of this feature, and the rows that go the other way, follow their
            # windows.
            if conditions[node, FIRST] < conditions[node, END]:
                begin, w = top, _U(moved)
                for i in range(moved_first, moved_end):
                    rows[top] = rows[i]
                    top += _U(1)
                if is_reached:
                    other = _U(nodes[parent, 1 - side])
                    for i in range(_U(spans[other, 0]), _U(spans[other, 1])):
                        rows[top] = order[i]
                        top += _U(1)
                if len(windows):
                    low = intervals[conditions[node, FIRST], 0]
                    high = intervals[conditions[node, END] - 1, 1]
                    end, top = top, begin
                    for i in range(begin, end):
                        rows[top] = row = rows[i]
                        start, stop = windows[w, 0, row], windows[w, 1, row]
                        top += _U((start < high) & (stop > low))
                segments[n_segments, 0] = node
                segments[n_segments, 1], segments[n_segments, 2] = begin, top
                n_segments += _U(top > begin)

            if nodes[node, LEFT] >= 0:
                has_rows = is_reached and spans[node, 1] > spans[node, 0]
                if has_rows or n_segments > end_segment:
                    stack.append((node, LEFT, end_segment, n_segments, top, has_rows))
                    stack.append((node, RIGHT, end_segment, n_segments, top, has_rows))
                continue

            for segment in range(end_segment, n_segments):
                last = segments[segment, 0]
                first, end = _U(segments[segment, 1]), _U(segments[segment, 2])
                w = _U(conditions[last, MOVED])
                height = heights[last] if len(heights) else 1.0
                for j in range(_U(conditions[last, FIRST]), _U(conditions[last, END])):
                    low, high, cell = intervals[j, 0], intervals[j, 1], cells[w]
                    for k in range(_U(len(own))):
                        value, m = values[node, k], output + k
                        for i in range(first, end):
                            row, up, down = rows[i], low, high
                            gain = (value - own[k, row]) * height
                            if len(windows):
                                start, stop = windows[w, 0, row], windows[w, 1, row]
                                up = min(max(low, start), stop) - start
                                down = min(max(high, start), stop) - start
                            elif len(shares):
                                gain, row = gain * shares[row], _U32(0)
                            steps[m, _U(cell + up), row] += gain
                            steps[m, _U(cell + down), row] -= gain
    for m in range(len(steps)):
        for run in range(len(cells) - 1):
            for cell in range(cells[run] + 1, cells[run + 1]):
                for row in range(steps.shape[2]):
                    steps[m, cell, row] += steps[m, cell - 1, row]


_TREES = i4[:, ::1], b1[::1], f8[:, ::1], i8[::1], i8[::1], i8
_DETOURS = i4[:, ::1], i4[:, ::1], f8[::1], i8[::1]
_ROWS, _RESULTS = (i4[:, :], i4[:, :, :], f8[::1]), (b1[::1], f8[:, ::1], f8[:, :, ::1])
_kernel = compiled(_walk, _TREES + _DETOURS + _ROWS + _RESULTS)
