"""The compiled loops of the walk. Importing this module imports numba.

A block of rows goes down a tree together: each node holds a list of rows, which a
loop without branches divides between its children. That is several times quicker
than one row at a time, which mispredicts a branch at every other node.

Indices are unsigned where it matters, so that numba adds no test for negative ones.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba
import numpy as np

from .._base.checks import warn
from .._base.stats import Array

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


_damaged: list[str] = []  # the functions whose cache this import could not read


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
        column, shift, cut = (
            _U(nodes[node, COLUMN]),
            nodes[node, SHIFT],
            nodes[node, CUT],
        )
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
                        top += _U(
                            (windows[0, w, row] < stop) & (windows[1, w, row] > start)
                        )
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
                for j in range(
                    _U(conditions[last, FIRST_INTERVAL]),
                    _U(conditions[last, END_INTERVAL]),
                ):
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
                                steps[
                                    m, _U(min(max(low, start), stop) + slot), row
                                ] += gain
                                steps[
                                    m, _U(min(max(high, start), stop) + slot), row
                                ] -= gain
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
