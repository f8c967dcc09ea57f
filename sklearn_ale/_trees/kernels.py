"""The compiled loops of the walk. Importing this module imports numba.

A block of rows goes down a tree together: each node holds a list of rows, which a
loop without branches divides between its children. That is several times quicker
than one row at a time, which mispredicts a branch at every other node.

Indices are unsigned where it matters, so that numba adds no test for negative ones.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from .._core.stats import Array

# The fields of a row of `nodes`. LEFT is negative at a leaf. MISSING is the rank of
# missing values if those go left. LEVELS is where a categorical split's part of
# `levels` starts, which tells for each rank whether it goes left. Else they are -1.
LEFT, RIGHT, COLUMN, CUT, MISSING, LEVELS = range(6)
# The fields of a row of `conditions`: the window of its feature, the hull of the points
# that meet it, and its part of `steps`.
WINDOW, START, STOP, FIRST_STEP, END_STEP = range(5)

_U: Any = np.uint64
_ROW_BITS = _U(32)  # a detour is one word: a row below these bits, a condition above
_ROW_MASK = _U(2**32 - 1)


def _compiled(function: Callable[..., Any]) -> Any:
    try:
        return numba.njit(nogil=True, cache=True)(function)
    except RuntimeError:  # no directory can be written, so compile in each process
        return numba.njit(nogil=True)(function)


@_compiled
def _route_rows(
    nodes: Array,
    levels: Array,
    root: int,
    ranks: Array,
    order: Array,
    spare: Array,
    spans: Array,
    leaves: Array,
    stack: Array,
) -> None:
    """Find each row's leaf, and sort ``order`` so that a node's rows are a span of it.

    ``spans`` is set for the root, and for both children of every node that has rows.
    """
    for i in range(len(order)):
        order[i] = i
    spans[0, 0], spans[0, 1] = 0, len(order)
    stack[0, 0], depth = root, 1
    while depth:
        depth -= 1
        node = stack[depth, 0]
        first, end = _U(spans[node - root, 0]), _U(spans[node - root, 1])
        left, right = nodes[node, LEFT], nodes[node, RIGHT]
        if left < 0:
            for i in range(first, end):
                leaves[order[i]] = node
            continue
        column, cut = _U(nodes[node, COLUMN]), nodes[node, CUT]
        missing, table = nodes[node, MISSING], nodes[node, LEVELS]
        middle, n_right = first, _U(0)
        for i in range(first, end):
            row = order[i]
            rank = ranks[column, row]
            if table < 0:
                goes_left = (rank <= cut) | (rank == missing)
            else:
                goes_left = levels[_U(table + rank)]
            order[middle], spare[n_right] = row, row
            middle += _U(goes_left)
            n_right += _U(not goes_left)
        for i in range(n_right):
            order[middle + i] = spare[i]
        spans[left - root, 0], spans[left - root, 1] = first, middle
        spans[right - root, 0], spans[right - root, 1] = middle, end
        stack[depth, 0] = right
        depth += n_right > 0
        stack[depth, 0] = left
        depth += middle > first


@_compiled
def walk(
    nodes: Array,
    levels: Array,
    values: Array,
    starts: Array,
    outputs: Array,
    ranks: Array,
    margins: Array,
    conditions: Array,
    steps: Array,
    heights: Array,
    windows: Array,
    weights: Array,
    changes: Array,
) -> None:
    """Add the trees' leaves to ``margins``, and the steps of ``changes`` to those.

    A *detour* is a row with one feature moved, on its way down a branch that the row
    itself does not take. It starts wherever the row's window reaches the other side
    of a split on that feature. It follows the row's own values, except at later
    splits on the same feature, where it takes each side that the window reaches.
    At a leaf, its last condition says which points got there.

    ``windows`` is 3 × windows × rows: the points ``start <= point < stop`` of each,
    and what turns a point into a slot of ``changes`` (margins × slots × rows). A
    condition adds its ``heights`` times the leaf's gain at its ``steps``, so the
    caller sums along the slots. If ``changes`` has room for one row only, it gets
    the sum over the rows. The last window is empty, for features that do not move.
    """
    n_rows, n_nodes = ranks.shape[1], np.max(starts[1:] - starts[:-1])
    order, spare = np.empty(n_rows, np.uint32), np.empty(n_rows + 1, np.uint32)
    leaves = np.empty(n_rows, np.uint32)
    spans = np.empty((n_nodes, 2), np.uint32)
    stack = np.empty((n_nodes + 1, 5), np.int64)
    detours = np.empty(8 * n_rows, np.uint64)
    stride = _U(changes.shape[2] > 1)
    for tree in range(len(outputs)):
        root, output = starts[tree], outputs[tree]
        _route_rows(nodes, levels, root, ranks, order, spare, spans, leaves, stack)
        for k in range(values.shape[1]):
            for row in range(n_rows):
                margins[_U(output + k), _U(row)] += values[leaves[_U(row)], _U(k)]
        if windows.shape[1] == 1 or nodes[root, LEFT] < 0:
            continue
        # An entry: a node, its parent, the parent's detours, and whether it has rows.
        for side in range(2):
            stack[side, 0], stack[side, 1] = nodes[root, side], root
            stack[side, 2], stack[side, 3], stack[side, 4] = 0, 0, 1
        depth = 2
        while depth:
            depth -= 1
            node, parent = stack[depth, 0], stack[depth, 1]
            first, end = _U(stack[depth, 2]), _U(stack[depth, 3])
            is_reached = stack[depth, 4] > 0
            if end + end - first + _U(n_rows) >= _U(len(detours)):
                grown = np.empty(3 * len(detours), np.uint64)
                for i in range(end):
                    grown[i] = detours[i]
                detours = grown
            is_right = node == nodes[parent, RIGHT]
            column, cut = _U(nodes[parent, COLUMN]), nodes[parent, CUT]
            missing, table = nodes[parent, MISSING], nodes[parent, LEVELS]
            window = _U(conditions[node, WINDOW])
            start, stop = conditions[node, START], conditions[node, STOP]
            tag, top = _U(node) << _ROW_BITS, end

            # The parent's detours that come this way.
            for i in range(first, end):
                detour = detours[i]
                row = detour & _ROW_MASK
                rank = ranks[column, row]
                if table < 0:
                    goes_left = (rank <= cut) | (rank == missing)
                else:
                    goes_left = levels[_U(table + rank)]
                is_moved = _U(conditions[detour >> _ROW_BITS, WINDOW]) == window
                reaches = (windows[0, window, row] < stop) & (
                    windows[1, window, row] > start
                )
                detours[top] = detour ^ ((detour ^ (row | tag)) * _U(is_moved))
                top += _U((is_moved & reaches) | (~is_moved & (goes_left != is_right)))

            # New detours, of the rows that go the other way.
            if is_reached and start < stop:
                other = nodes[parent, LEFT if is_right else RIGHT] - root
                for i in range(_U(spans[other, 0]), _U(spans[other, 1])):
                    row = _U(order[i])
                    detours[top] = row | tag
                    top += _U(
                        (windows[0, window, row] < stop)
                        & (windows[1, window, row] > start)
                    )

            has_rows = is_reached and spans[node - root, 1] > spans[node - root, 0]
            if nodes[node, LEFT] >= 0:
                if has_rows or top > end:
                    for side in range(2):
                        stack[depth, 0], stack[depth, 1] = nodes[node, side], node
                        stack[depth, 2], stack[depth, 3] = end, top
                        stack[depth, 4] = has_rows
                        depth += 1
                continue

            for k in range(values.shape[1]):
                value, margin = values[node, k], _U(output + k)
                for i in range(end, top):
                    row, last = detours[i] & _ROW_MASK, detours[i] >> _ROW_BITS
                    gain = (value - values[leaves[row], _U(k)]) * weights[row]
                    window = _U(conditions[last, WINDOW])
                    start, stop = windows[0, window, row], windows[1, window, row]
                    shift = windows[2, window, row]
                    for step in range(
                        _U(conditions[last, FIRST_STEP]), _U(conditions[last, END_STEP])
                    ):
                        slot = _U(min(max(steps[step], start), stop) + shift)
                        changes[margin, slot, row * stride] += heights[step] * gain
