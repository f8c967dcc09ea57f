"""The engine that needs numba. Its cost grows with rows × trees × depth².

The compiled ``walk`` explains the method. It marks each change as a step up and a step
down in a row of *slots*. Each moved feature has a run of them: one for each of its
points, and one more for the last step down. Running sums along the slots then give the
changes. Importing this module imports numba.

A block of rows goes down a tree together: each node holds a list of rows, which a
loop without branches divides between its children. That is several times quicker than
one row at a time, which mispredicts a branch at every other node.

Indices are unsigned where it matters, so that numba adds no test for negative ones.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import pairwise, starmap
from typing import Any, Literal

import numba
import numpy as np

from .._base.checks import warn
from .._base.stats import Array, Weights, totals
from .engine import (
    CURVE_BYTES,
    Features,
    Pools,
    Reduce,
    Result,
    WindowChanges,
    Windows,
    in_threads,
    row_blocks,
)
from .node_conditions import Intervals
from .ranked import RankedEnsemble
from .ranked_table import RankedTable

# The fields of a row of `nodes`; LEFT is negative at a leaf. Here a missing value has
# the rank -1, so one comparison settles a numeric split: a row goes left if its rank
# plus SHIFT, read as unsigned, is at most CUT. At a categorical split it goes left if
# `levels` is true at its rank plus SHIFT, and CUT is negative.
LEFT, RIGHT, COLUMN, SHIFT, CUT = range(5)
# The fields of a row of `conditions`: the window of its feature (negative for none),
# the hull of the points that meet it, and its rows of `intervals`.
WINDOW, START, STOP, FIRST_INTERVAL, END_INTERVAL = range(5)

_U: Any = np.uint64
_U32: Any = np.uint32


# A block must have more rows than a tree has nodes, or visiting the nodes is most of
# the work. With more, the rows' ranks and changes leave the cache.
_MIN_BLOCK, _MAX_BLOCK = 1000, 30000
_CACHED_BYTES, _BLOCK_BYTES = 2**20, 2**25  # of ranks, windows and changes
_FEWEST_ROWS, _ROWS_A_VISIT = 16, 128
_LARGE_TREE = 2000  # nodes
_DETOURS_A_ROW = 128  # on all the nodes of one path; only what is used takes memory
_Detours = tuple[Array, Array, Array]  # conditions, intervals and heights
_damaged: list[str] = []  # the functions whose cache this import could not read


class WalkEngine:
    """An ``Engine`` whose sets must each be one feature."""

    def __init__(self, table: RankedTable, n_threads: int) -> None:
        self.table, self.n_threads = table, n_threads
        self.ensemble = ensemble = table.ensemble
        self._tree_size = len(ensemble.left) // len(ensemble.outputs)
        # Far down a large tree a few rows meet many columns, so keep each row together.
        self._order: Literal["C", "F"] = "F" if self._tree_size > _LARGE_TREE else "C"
        self._room, self.intervals = _DETOURS_A_ROW, table.conditions.intervals
        self.reached = np.zeros_like(ensemble.is_leaf)
        starts, outputs = ensemble.starts.astype("i8"), ensemble.outputs.astype("i8")
        trees = *_lay_out(ensemble), ensemble.values, starts, outputs
        self.walk = partial(walk, *trees, self.reached)

    def margins(self, ranks: Array) -> Array:
        """Return the rows' raw scores, intercept included: margins × rows.

        The leaves that the rows fall in are marked in ``reached``.
        """
        no_detours = np.zeros((0, 5), np.int32), np.zeros((0, 2), np.int32), np.zeros(0)

        def of_block(rows: slice) -> Array:
            return self._walk(ranks[:, rows], no_detours, 0)[0]

        return np.hstack(list(self._map(of_block, ranks.shape[1])))

    def window_changes(self, ranks: Array, windows: Windows) -> WindowChanges:
        """Return what each row's margins gain at the edges of each feature's window.

        The first item maps each feature to margins × edges × rows, with 0 past the end
        of a row's window. The second is the rows' own margins, since the
        walk finds those anyway.
        """
        intervals = [self.intervals(f, window.pool) for f, window in windows.items()]
        detours = self._detours(intervals, np.zeros(len(windows), dtype=int))
        slots = _slots(window.n_edges for window in windows.values())
        k, n_rows = self.ensemble.n_margins, ranks.shape[1]
        found = {f: np.empty((k, w.n_edges, n_rows)) for f, w in windows.items()}

        def fill(rows: slice) -> Array:
            shape = 3, len(windows), rows.stop - rows.start
            bounds = np.empty(shape, dtype=np.int32, order=self._order)
            for i, window in enumerate(windows.values()):
                bounds[0, i], bounds[1, i] = window.start[rows], window.stop[rows]
                bounds[2, i] = slots[i] - window.first[rows]
            margins, steps = self._walk(ranks[:, rows], detours, slots[-1], bounds)
            sum_steps(steps, slots)
            for i, changes in enumerate(found.values()):
                # Past a window the steps cancel, but only up to rounding.
                first, end = slots[i], slots[i + 1] - 1
                is_inside = np.arange(first, end)[:, None] < bounds[1, i] + bounds[2, i]
                np.multiply(steps[:, first:end], is_inside, out=changes[:, :, rows])
            return margins

        row_bytes = 12 * len(windows) + 8 * k * slots[-1]
        return found, np.hstack(list(self._map(fill, n_rows, row_bytes)))

    def reduce_changes(
        self, ranks: Array, pools: Mapping[int, Array], reduce: Reduce[Result]
    ) -> Iterable[tuple[int, Result]]:
        """Yield ``(feature, reduce(feature, rows, changes))`` by block and feature.

        ``rows`` is the slice of one block. ``changes`` (margins × points × rows) is
        what their margins gain when that feature alone takes each value in its pool.
        """
        slots = _slots(pool.shape[1] for pool in pools.values())
        detours = self._detours(starmap(self.intervals, pools.items()), slots)

        def of_block(rows: slice) -> list[tuple[int, Result]]:
            _, steps = self._walk(ranks[:, rows], detours, slots[-1])
            sum_steps(steps, slots)
            runs = zip(pools, pairwise(slots), strict=True)
            return [(f, reduce(f, rows, steps[:, a : b - 1])) for f, (a, b) in runs]

        row_bytes = 8 * int(slots[-1]) * self.ensemble.n_margins
        # With many classes few rows fit in cache, but visiting every node for so few
        # costs more than leaving it.
        worth_a_visit = min(_ROWS_A_VISIT, 2 * _BLOCK_BYTES // row_bytes)
        size = max(CURVE_BYTES // row_bytes, worth_a_visit)
        blocks = row_blocks(ranks.shape[1], min(max(size, _FEWEST_ROWS), _MIN_BLOCK))
        for found in in_threads(of_block, blocks, self.n_threads):
            yield from found

    def dependence(self, sets: Sequence[Features]) -> list[Array]:
        """Return each set's partial dependence less the mean margin.

        Each is margins × rows, at every row's own value. A set must be one feature.
        """
        distinct = {feature: self.table.distinct(feature) for (feature,) in sets}
        pools = {feature: values.pool for feature, values in distinct.items()}
        curves = self.mean_changes(pools, self.table.data.weights)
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
        slots = _slots([1] * len(features))
        detours, n_slots = self._detours(intervals, slots, shares), slots[-1]
        changes = np.empty((len(features), self.ensemble.n_margins, ranks.shape[1]))

        def fill(rows: slice) -> None:
            _, steps = self._walk(ranks[:, rows], detours, n_slots)
            changes[:, :, rows] = steps[:, ::2].swapaxes(0, 1)

        list(self._map(fill, ranks.shape[1], 8 * self.ensemble.n_margins * n_slots))
        return [changes[features.index(feature)] for (feature,) in sets]

    def mean_changes(self, pools: Pools, weights: Weights) -> Pools:
        """Return, by feature, the rows' weighted mean gain in margin.

        Each is margins × points, as that feature alone takes each value in its pool.
        """
        slots = _slots(pool.shape[1] for pool in pools.values())
        detours = self._detours(starmap(self.intervals, pools.items()), slots)
        ranks, shares = self.table.ranks, self.table.shares(weights)

        def of_block(rows: slice) -> Array:
            return self._walk(ranks[:, rows], detours, slots[-1], None, shares[rows])[1]

        # The blocks do not follow the threads, or the sums would round otherwise.
        steps: Any = sum(self._map(of_block, ranks.shape[1], n_parts=2))
        runs = zip(pools, pairwise(slots), strict=True)
        return {f: steps[:, a : b - 1, 0].cumsum(axis=1) for f, (a, b) in runs}

    def _detours(
        self, intervals: Iterable[Intervals], slots: Array, shares: Sequence[Array] = ()
    ) -> _Detours:
        """Return the moved features' conditions and intervals, laid out for the kernel.

        ``conditions`` is all nodes × 5: the position of the node's feature among the
        moved ones (or -1), the first and the end of the points that meet its condition,
        and its range of rows in ``intervals``. Those are intervals × 2, a start and a
        stop, and each has one of the ``heights``: the factor of a leaf's value there.

        The argument ``intervals`` has an item for each feature, and each
        feature's intervals are shifted by its item of ``slots``. The heights are 1, or
        else the ``shares``: for each feature, one for each condition.
        """
        conditions = np.zeros((len(self.ensemble.left), 5), dtype=np.int32)
        conditions[:, WINDOW] = -1
        bounds, heights, n_before = [], [], 0
        for window, (nodes, which, start, stop, _) in enumerate(intervals):
            counts = np.bincount(which, minlength=len(nodes))
            ends, is_met = np.cumsum(counts), counts > 0
            fields = np.empty((5, len(nodes)), dtype=np.int32)
            fields[WINDOW] = window
            fields[START] = np.append(start, 0)[ends - counts] * is_met
            fields[STOP] = np.append(0, stop)[ends] * is_met
            fields[FIRST_INTERVAL] = n_before + ends - counts
            fields[END_INTERVAL] = n_before + ends
            conditions[nodes] = fields.T
            bounds.append(slots[window] + np.column_stack([start, stop]))
            heights.append(shares[window][which] if shares else np.ones(len(which)))
            n_before += len(which)
        return conditions, np.concatenate(bounds, dtype="i4"), np.concatenate(heights)

    def _walk(
        self,
        ranks: Array,
        detours: _Detours,
        n_slots: int,
        windows: Array | None = None,
        shares: Array | None = None,
    ) -> tuple[Array, Array]:
        """Return a block's margins, intercept included, and its steps.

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
                return margins + self.ensemble.intercept[:, None], steps
            self._room *= 4

    def _map(
        self, function: Any, n_rows: int, row_bytes: int = 0, n_parts: int = 0
    ) -> Iterable[Any]:
        """Yield ``function(rows)`` for even blocks of rows that stay in cache.

        ``row_bytes`` is what a row stores beside its ranks and margins, so more make
        smaller blocks. If the rows are many, the number of blocks is raised to a
        multiple of ``n_parts``, by default the threads, so that they finish together.
        """
        row_bytes += 4 * len(self.ensemble.positions) + 8 * self.ensemble.n_margins
        n_parts = n_parts or self.n_threads
        size = max(self._tree_size, _MIN_BLOCK, _CACHED_BYTES // row_bytes)
        size = min(size, _MAX_BLOCK)
        size = max(min(size, _BLOCK_BYTES // row_bytes), _FEWEST_ROWS)
        n_blocks = -(-n_rows // size)
        if n_rows >= n_parts * _MIN_BLOCK:
            n_blocks += -n_blocks % n_parts
        blocks = row_blocks(n_rows, -(-n_rows // n_blocks))
        return in_threads(function, blocks, self.n_threads)


def _lay_out(ensemble: RankedEnsemble) -> tuple[Array, Array]:
    """Return the trees as the kernels take them: ``nodes`` (nodes × 5) and ``levels``.

    A node's fields are its left child (-1 at a leaf), right child, column, shift and
    cut, as the head of this file explains. ``levels`` is flat, and says for each
    categorical split and rank whether it goes left, with the missing value first. It is
    empty if there is no such split.
    """
    nodes = np.empty((len(ensemble.left), 5), dtype=np.int32)
    nodes[:, LEFT] = np.where(ensemble.is_leaf, -1, ensemble.left)
    nodes[:, RIGHT], nodes[:, COLUMN] = ensemble.right, ensemble.column
    nodes[:, SHIFT] = ensemble.missing_left
    nodes[:, CUT] = ensemble.cut + ensemble.missing_left
    levels, size = [np.zeros(0, dtype=bool)], 0
    for column, table in ensemble.level_tables.items():
        splits = ensemble.splits[column]
        nodes[splits, SHIFT] = size + 1 + np.arange(0, table.size, table.shape[1])
        nodes[splits, CUT] = -1
        levels.append(np.roll(table, 1, axis=1).ravel())  # missing values come first
        size += table.size
    return nodes, np.concatenate(levels)


def _slots(sizes: Iterable[int]) -> Array:
    """Return where runs of slots of these sizes begin, and where the last one ends.

    One spare slot follows each run, for the last step down: sizes 2 and 3 give 0, 3, 7.
    """
    return np.cumsum([0, *(size + 1 for size in sizes)], dtype=np.int64)


def _compiled(*types: str) -> Callable[[Callable[..., Any]], Any]:
    """Return a decorator that compiles a function at once, for these argument types.

    ``types`` are parts of one numba signature. The code is cached on disk where that is
    possible. A damaged cache is rebuilt, with one warning.
    """
    jit = partial(numba.njit, f"({', '.join(types)})", nogil=True)

    def compile_(function: Callable[..., Any], is_retry: bool = False) -> Any:
        try:
            if is_retry:
                numba.njit(cache=True)(function).recompile()  # which empties its cache
            return jit(cache=True)(function)
        except Exception as error:  # unpickling a damaged file can raise anything
            if is_retry or isinstance(error, RuntimeError | OSError):
                return jit()(function)  # the cache cannot be written anywhere
            compiled = compile_(function, is_retry=True)
            _damaged.append(function.__name__)
            if len(_damaged) == 1:
                warn(
                    f"numba's cache was damaged ({error!r}), so the code in it is "
                    "compiled again, which takes a few seconds. No result is affected."
                )
            return compiled

    return compile_


@_compiled("i4[:, ::1], b1[::1], i8, i4[:, :], u4[::1], u4[:, ::1], u4[::1], b1[::1]")
def _route_rows(
    nodes: Array,
    levels: Array,
    root: int,
    ranks: Array,
    order: Array,
    spans: Array,
    leaves: Array,
    reached: Array,
) -> None:
    """Send a block of rows down one tree, and fill the last four arrays in place.

    ``leaves`` gets each row's leaf, and ``reached`` marks those leaves. ``order`` gets
    the rows, sorted so that each node's rows are together. ``spans`` (the tree's nodes
    × 2) gets where they begin and end in it: for the root, and both children of every
    node with rows.
    """
    spare, stack = np.empty(len(order) + 1, np.uint32), np.empty(len(spans), np.int64)
    for i in range(len(order)):
        order[i] = i
    spans[0, 0], spans[0, 1] = 0, len(order)
    stack[0], depth = root, 1
    while depth:
        depth -= 1
        node = _U(stack[depth])
        first, end = _U(spans[node - _U(root), 0]), _U(spans[node - _U(root), 1])
        left, right = nodes[node, LEFT], nodes[node, RIGHT]
        if left < 0:
            reached[node] = True
            for i in range(first, end):
                leaves[order[i]] = node
            continue
        column = _U(nodes[node, COLUMN])
        shift, cut = nodes[node, SHIFT], nodes[node, CUT]
        middle = first
        if cut >= 0:
            for i in range(first, end):
                row = order[i]
                order[middle], spare[i - middle] = row, row
                middle += _U(_U32(ranks[column, row] + shift) <= _U32(cut))
        else:
            for i in range(first, end):
                row = order[i]
                order[middle], spare[i - middle] = row, row
                middle += _U(levels[_U(ranks[column, row] + shift)])
        for i in range(end - middle):
            order[middle + i] = spare[i]
        spans[_U(left - root), 0], spans[_U(left - root), 1] = first, middle
        spans[_U(right - root), 0], spans[_U(right - root), 1] = middle, end
        stack[depth] = right
        depth += end > middle
        stack[depth] = left
        depth += middle > first


@_compiled(
    "i4[:, ::1], b1[::1], f8[:, ::1], i8[::1], i8[::1], b1[::1]",  # the trees
    "i4[:, :], f8[:, ::1]",  # the rows
    "i4[:, ::1], i4[:, ::1], f8[::1]",  # the conditions
    "i4[:, :, :], f8[::1], f8[:, :, ::1], i8",
)
def walk(
    nodes: Array,
    levels: Array,
    values: Array,
    starts: Array,
    outputs: Array,
    reached: Array,
    ranks: Array,
    margins: Array,
    conditions: Array,
    intervals: Array,
    heights: Array,
    windows: Array,
    shares: Array,
    steps: Array,
    room: int,
) -> bool:
    """Add the trees' leaves to ``margins``, and the rows' changes to ``steps``.

    A *detour* is a row with one feature moved, on its way down a branch that the row
    itself does not take. It starts wherever the row's window reaches the other side
    of a split on that feature. It follows the row's own values, except at later
    splits on the same feature, where it takes each side that the window reaches.
    At a leaf, the feature's last condition says which points got there.

    Over each of that condition's ``intervals`` the row gains ``heights`` times the
    leaf less its own: a step up and a step down in ``steps`` (margins × slots × rows),
    which the caller sums along the slots. Given ``shares``, their mean goes to row 0.

    ``windows`` is 3 × windows × rows: the points ``start <= point < stop`` of each,
    and what turns a point into a slot. If it is empty, all rows go to all points,
    and the intervals count in slots.

    Return ``False``, with the work half done, if a path has more detours than ``room``.
    """
    n_rows, n_nodes = ranks.shape[1], 1
    for tree in range(len(outputs)):
        n_nodes = max(n_nodes, starts[tree + 1] - starts[tree])
    order, leaves = np.empty(n_rows, np.uint32), np.empty(n_rows, np.uint32)
    spans, own = np.empty((n_nodes, 2), np.uint32), np.empty((values.shape[1], n_rows))
    # The detours at the nodes of one path follow one another in `rows`. Those at a node
    # are in segments, one for each moved feature: a condition, and a span of `rows`.
    rows, segments = np.empty(room, np.uint32), np.empty((room, 3), np.uint32)
    # A node, its parent, the parent's segments and the end of its detours, and
    # whether the parent has rows of its own.
    stack = np.empty((n_nodes + 1, 6), np.uint32)
    for tree in range(len(outputs)):
        root, output = starts[tree], outputs[tree]
        _route_rows(nodes, levels, root, ranks, order, spans, leaves, reached)
        for k in range(_U(values.shape[1])):
            for row in range(_U(n_rows)):
                own[k, row] = values[leaves[row], k]
                margins[_U(output) + k, row] += own[k, row]
        if not len(intervals) or nodes[root, LEFT] < 0:
            continue
        for side in range(2):
            stack[side, 0], stack[side, 1], stack[side, 5] = nodes[root, side], root, 1
            stack[side, 2], stack[side, 3], stack[side, 4] = 0, 0, 0
        depth = _U(2)
        while depth:
            depth -= _U(1)
            node, parent = stack[depth, 0], stack[depth, 1]
            first_segment, end_segment = _U(stack[depth, 2]), _U(stack[depth, 3])
            top, is_reached = _U(stack[depth, 4]), stack[depth, 5] > 0
            if top + top + _U(n_rows) >= _U(room):
                return False
            is_right = node == nodes[parent, RIGHT]
            column = _U(nodes[parent, COLUMN])
            shift, cut = nodes[parent, SHIFT], nodes[parent, CUT]
            window, n_segments = conditions[node, WINDOW], end_segment

            # Detours of other features follow the rows' own values.
            moved_first, moved_end = _U(0), _U(0)
            for segment in range(first_segment, end_segment):
                last = segments[segment, 0]
                first, end = _U(segments[segment, 1]), _U(segments[segment, 2])
                if conditions[last, WINDOW] == window:
                    moved_first, moved_end = first, end
                    continue
                begin = top
                if cut >= 0:
                    for i in range(first, end):
                        rows[top] = row = rows[i]
                        goes_left = _U32(ranks[column, row] + shift) <= _U32(cut)
                        top += _U(goes_left != is_right)
                else:
                    for i in range(first, end):
                        rows[top] = row = rows[i]
                        top += _U(levels[_U(ranks[column, row] + shift)] != is_right)
                segments[n_segments, 0] = last
                segments[n_segments, 1], segments[n_segments, 2] = begin, top
                n_segments += _U(top > begin)

            # Those of this feature, and the rows that go the other way, follow their
            # windows.
            start, stop = conditions[node, START], conditions[node, STOP]
            if start < stop:
                begin, w = top, _U(window)
                for i in range(moved_first, moved_end):
                    rows[top] = rows[i]
                    top += _U(1)
                if is_reached:
                    other = _U(nodes[parent, LEFT if is_right else RIGHT] - root)
                    for i in range(_U(spans[other, 0]), _U(spans[other, 1])):
                        rows[top] = order[i]
                        top += _U(1)
                if windows.shape[2]:
                    end, top = top, begin
                    for i in range(begin, end):
                        rows[top] = row = rows[i]
                        begun, ended = windows[0, w, row], windows[1, w, row]
                        top += _U((begun < stop) & (ended > start))
                segments[n_segments, 0] = node
                segments[n_segments, 1], segments[n_segments, 2] = begin, top
                n_segments += _U(top > begin)

            if nodes[node, LEFT] >= 0:
                span = _U(node - root)
                has_rows = is_reached and spans[span, 1] > spans[span, 0]
                if has_rows or n_segments > end_segment:
                    for side in range(2):
                        stack[depth, 0], stack[depth, 1] = nodes[node, side], node
                        stack[depth, 2], stack[depth, 3] = end_segment, n_segments
                        stack[depth, 4], stack[depth, 5] = top, has_rows
                        depth += _U(1)
                continue

            for segment in range(end_segment, n_segments):
                last = segments[segment, 0]
                first, end = _U(segments[segment, 1]), _U(segments[segment, 2])
                w = _U(conditions[last, WINDOW])
                first_interval = _U(conditions[last, FIRST_INTERVAL])
                for j in range(first_interval, _U(conditions[last, END_INTERVAL])):
                    low, high = intervals[j, 0], intervals[j, 1]
                    for k in range(_U(values.shape[1])):
                        value, m = values[node, k], _U(output) + k
                        if len(shares):
                            gain = 0.0
                            for i in range(first, end):
                                gain += (value - own[k, rows[i]]) * shares[rows[i]]
                            steps[m, _U(low), 0] += gain
                            steps[m, _U(high), 0] -= gain
                        elif windows.shape[2]:
                            for i in range(first, end):
                                row = rows[i]
                                gain, slot = value - own[k, row], windows[2, w, row]
                                start, stop = windows[0, w, row], windows[1, w, row]
                                up = _U(min(max(low, start), stop) + slot)
                                down = _U(min(max(high, start), stop) + slot)
                                steps[m, up, row] += gain
                                steps[m, down, row] -= gain
                        else:
                            height = heights[j]
                            for i in range(first, end):
                                row = rows[i]
                                gain = (value - own[k, row]) * height
                                steps[m, _U(low), row] += gain
                                steps[m, _U(high), row] -= gain
    return True


@_compiled("f8[:, :, ::1], i8[::1]")
def sum_steps(steps: Array, firsts: Array) -> None:
    """Replace ``steps`` (margins × slots × rows) by running sums along the slots.

    The sums start afresh at each of ``firsts``, whose last item is where they end.
    """
    for margin in range(len(steps)):
        for i in range(len(firsts) - 1):
            for slot in range(firsts[i] + 1, firsts[i + 1]):
                for row in range(steps.shape[2]):
                    steps[margin, slot, row] += steps[margin, slot - 1, row]
