"""Each row's changes, from bitsets: only leaves that bound a feature can differ."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._core.stats import Array
from .bitsets import add_to_sparse_members, unpack
from .boxes import Boxes, Leaves, intersect
from .conditions import Conditions, Intervals
from .engine import CURVE_BYTES, Reduce, Result, Window
from .sweep import Sweep


def window_changes(
    sweep: Sweep, conditions: Conditions, ranks: Array, windows: Mapping[int, Window]
) -> dict[int, Array]:
    """A condition reads one feature, so one table of ranks moves all to an edge."""
    shape = sweep.ensemble.n_margins, ranks.shape[1]
    found = {f: np.zeros((shape[0], w.n_edges, shape[1])) for f, w in windows.items()}
    bounding = [_bounding(boxes, windows) for boxes in sweep.groups]
    n_edges = max(window.n_edges for window in windows.values())

    def fill(rows: slice) -> None:
        tables, moved = [ranks[:, rows]], []
        for edge in range(n_edges):
            table, features = _move(conditions, ranks, rows, windows, edge)
            tables.append(table)
            moved.append(features)
        for boxes, leaves_of, before, *after in zip(
            sweep.groups, bounding, *map(sweep.conditions, tables), strict=True
        ):
            for feature, leaves in leaves_of.items():
                outcomes = [
                    (after[edge], found[feature][boxes.margins, edge, rows])
                    for edge in range(n_edges)
                    if feature in moved[edge]
                ]
                _add_differences(leaves, before, outcomes)

    list(sweep.map(fill, ranks.shape[1]))
    return found


def _bounding(boxes: Boxes, features: Iterable[int]) -> dict[int, Leaves]:
    return {f: leaves for f in features if (leaves := boxes.bounding((f,)))}


def _move(
    conditions: Conditions,
    ranks: Array,
    rows: slice,
    windows: Mapping[int, Window],
    edge: int,
) -> tuple[Array, set[int]]:
    """Return a block's ranks at one edge, and the features whose ranks differ."""
    table, features = ranks[:, rows].copy(), set()
    for feature, window in windows.items():
        points, columns = window.first[rows] + edge, conditions.columns(feature)
        is_needed = (window.start[rows] <= points) & (points < window.stop[rows])
        own = table[columns]
        moved = np.where(is_needed, window.pool.take(points, axis=1, mode="clip"), own)
        if (moved != own).any():
            table[columns] = moved
            features.add(feature)
    return table, features


def _add_differences(
    leaves: Leaves, before: Array, outcomes: list[tuple[Array, Array]]
) -> None:
    """Add each leaf's values to the rows that join it, and take them from leavers."""
    others, was = intersect(before, leaves.others), before.take(leaves.own[0], axis=0)
    for after, target in outcomes:
        changed = after.take(leaves.own[0], axis=0)
        changed ^= was
        changed &= others
        left = changed & was
        changed ^= left
        add_to_sparse_members(changed, leaves.values, target)
        add_to_sparse_members(left, -leaves.values, target)


class _Steps(NamedTuple):
    """Where some leaves begin and end to count, along a pool."""

    leaves: Leaves
    points: Array  # those with a step
    matrix: sparse.csr_array  # (k × those points) × leaves: the steps' heights


def reduce_changes(
    sweep: Sweep,
    conditions: Conditions,
    ranks: Array,
    pools: Mapping[int, Array],
    reduce: Reduce[Result],
) -> Iterable[tuple[int, Result]]:
    """A row in a leaf's other conditions gains it over the intervals of its own."""
    intervals = {f: conditions.intervals(f, pool) for f, pool in pools.items()}
    steps = [
        {
            f: _steps(
                leaves, conditions.places[boxes.first + leaves.own[0]], intervals[f]
            )
            for f, leaves in _bounding(boxes, pools).items()
        }
        for boxes in sweep.groups
    ]
    n_margins = sweep.ensemble.n_margins

    def of_block(rows: slice) -> list[tuple[int, Result]]:
        n_rows = rows.stop - rows.start
        found = {
            f: np.zeros((n_margins, p.shape[1] + 1, n_rows)) for f, p in pools.items()
        }
        for boxes, steps_of, met in zip(
            sweep.groups, steps, sweep.conditions(ranks[:, rows]), strict=True
        ):
            for feature, (leaves, points, matrix) in steps_of.items():
                target, others = (
                    found[feature][boxes.margins],
                    intersect(met, leaves.others),
                )
                gains = matrix @ unpack(others, n_rows)
                target[:, points] += gains.reshape(len(target), len(points), n_rows)
                others &= met.take(leaves.own[0], axis=0)
                add_to_sparse_members(others, -leaves.values, target[:, 0])
        return [
            (feature, reduce(feature, rows, np.cumsum(own[:, :-1], axis=1)))
            for feature, own in found.items()
        ]

    n_slots = n_margins * sum(pool.shape[1] + 1 for pool in pools.values())
    block = min(sweep.block, max(64, CURVE_BYTES // (8 * n_slots) // 64 * 64))
    for part in sweep.map(of_block, ranks.shape[1], block):
        yield from part


def _steps(leaves: Leaves, places: Array, intervals: Intervals) -> _Steps:
    """``places`` are those of the leaves' own conditions, in ``intervals.nodes``."""
    _, which, start, stop, n_points = intervals
    by_node = sparse.csr_array(
        (
            np.repeat([1.0, -1.0], len(which)),
            (np.tile(which, 2), np.append(start, stop)),
        ),
        shape=(len(intervals.nodes), n_points + 1),
    )
    signs = by_node[places].T.tocsr()
    points = np.flatnonzero(np.diff(signs.indptr))
    parts = [signs[points].multiply(values) for values in leaves.values.T]
    return _Steps(leaves, points, sparse.vstack(parts, format="csr"))
