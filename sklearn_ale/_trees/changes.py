"""Each row's changes of margin when a feature moves, from bitsets.

Only the leaves with a condition on that feature can be entered or left, and only by the
rows that meet all their other conditions.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._base.stats import Array
from .bitsets import SplitBitsets, add_to_sparse_members, unpack
from .boxes import Boxes, Leaves, intersect
from .engine import CURVE_BYTES, Reduce, Result, Window, in_threads, row_blocks
from .node_conditions import Conditions
from .ranked import RankedEnsemble

# One pass of the bitsets: each block of rows against each group of trees.


_GROUP_BYTES = 2**22  # the conditions of one group of trees
_TABLE_BYTES = 2**25  # the sides of all splits


class Sweep:
    """Cuts the trees into groups and the rows into blocks, to keep bitsets in cache.

    Each group is a ``Boxes``, and ``block`` is the number of rows in a block.
    """

    def __init__(self, conditions: Conditions, n_rows: int, n_threads: int) -> None:
        self.ensemble, self.n_threads = conditions.ensemble, n_threads
        self.block = _block_size(self.ensemble, n_rows)
        batch = self.ensemble.starts[:-1] * self.block // (8 * _GROUP_BYTES)
        differs = (np.diff(batch) > 0) | (np.diff(self.ensemble.outputs) > 0)
        ends = [0, *(np.flatnonzero(differs) + 1), len(batch)]
        self.groups = [Boxes(conditions, slice(a, b)) for a, b in pairwise(ends)]

    def map(
        self, function: Callable[[slice], Result], n_rows: int, block: int | None = None
    ) -> Iterable[Result]:
        """Yield ``function(rows)`` for each block's slice of rows, in order.

        A block has ``block`` rows, by default the sweep's own number. The calls may run
        on several threads at once.
        """
        blocks = row_blocks(n_rows, block or self.block)
        return in_threads(function, blocks, self.n_threads)

    def conditions(self, ranks: Array) -> Iterator[Array]:
        """Yield, by group of trees, the rows that meet each node's condition.

        Each item is bitsets: the group's nodes × words. ``ranks`` are those of one
        block: columns × rows.
        """
        splits = SplitBitsets(self.ensemble, ranks)
        return (boxes.conditions(splits) for boxes in self.groups)


def _block_size(ensemble: RankedEnsemble, n_rows: int) -> int:
    """Return the number of rows in a block: a multiple of 64.

    It is the largest power of two from 256 to 8192 whose bitsets fit in
    ``_TABLE_BYTES`` (256 if none does), but at most ``n_rows`` rounded up to a multiple
    of 64.
    """
    largest = int(np.diff(ensemble.starts).max())
    n_subsets = sum(len(table) for table in ensemble.level_tables.values())
    for block in (8192, 4096, 2048, 1024, 512, 256):
        n_sets = 2 * (np.minimum(ensemble.missing_rank, block).sum() + n_subsets)
        if max(n_sets, 2 * largest) * block // 8 <= _TABLE_BYTES:
            break
    return min(block, -(-n_rows // 64) * 64)


_OWN = -1  # in place of an edge: where a row stands


def window_changes(
    sweep: Sweep, conditions: Conditions, ranks: Array, windows: Mapping[int, Window]
) -> dict[int, Array]:
    """Return, by feature, what the rows' margins gain: margins × edges × rows.

    The edges of a feature's window are the consecutive values to which each row is
    moved, in that feature alone. The gain is 0 at an edge that the row does not have. A
    condition reads only one feature. So one table of ranks, with every feature moved to
    the same edge at once, tells which rows meet each condition there, for all features.
    """
    shape = sweep.ensemble.n_margins, ranks.shape[1]
    found = {f: np.zeros((shape[0], w.n_edges, shape[1])) for f, w in windows.items()}
    bounding = [_bounding(boxes, windows) for boxes in sweep.groups]
    n_edges = max(window.n_edges for window in windows.values())

    def fill(rows: slice) -> None:
        tables = [_move(conditions, ranks, rows, windows, e) for e in range(n_edges)]
        tables.append(ranks[:, rows])
        steps = {
            feature: [
                (source, edge)
                for source, edge in _outwards(window.n_edges)
                if _differ(tables[source], tables[edge], conditions.columns(feature))
            ]
            for feature, window in windows.items()
        }
        for boxes, leaves_of, *met in zip(
            sweep.groups, bounding, *map(sweep.conditions, tables), strict=True
        ):
            for feature, leaves in leaves_of.items():
                others = intersect(met[_OWN], leaves.others)
                for source, edge in steps[feature]:
                    before = met[source].take(leaves.own[0], axis=0)
                    changed = met[edge].take(leaves.own[0], axis=0)
                    changed ^= before
                    changed &= others
                    target = found[feature][boxes.margins, edge, rows]
                    add_to_sparse_members(changed, leaves.values, target, minus=before)
        for feature, window in windows.items():
            changes = found[feature][:, :, rows]
            for source, edge in _outwards(window.n_edges):
                if source != _OWN:
                    changes[:, edge] += changes[:, source]
            points = window.first[rows] + np.arange(window.n_edges)[:, None]
            changes *= (window.start[rows] <= points) & (points < window.stop[rows])

    list(sweep.map(fill, ranks.shape[1]))
    return found


def _bounding(boxes: Boxes, features: Iterable[int]) -> dict[int, Leaves]:
    """Return, by feature, the leaves whose path has a split on it.

    A feature with no such leaf is left out.
    """
    return {f: leaves for f in features if (leaves := boxes.bounding((f,)))}


def _outwards(n_edges: int) -> list[tuple[int, int]]:
    """Return ``(source, edge)`` for each edge of a window, from the middle outwards.

    The edges go up from ``n_edges // 2``, and then down from the one below it. The
    source is the edge just done, or ``_OWN`` (-1, the row as it stands) for the first
    in each direction. Each edge's change is computed from its source's, since few rows
    change leaves in a short step.
    """
    middle = n_edges // 2
    upwards = [(_OWN if e == middle else e - 1, e) for e in range(middle, n_edges)]
    downwards = [(_OWN if e == middle - 1 else e + 1, e) for e in range(middle)]
    return upwards + downwards[::-1]


def _move(
    conditions: Conditions,
    ranks: Array,
    rows: slice,
    windows: Mapping[int, Window],
    edge: int,
) -> Array:
    """Return a copy of a block's ranks (columns × rows), moved to one edge.

    Every feature in ``windows`` takes, at once, the value at that edge of each row's
    window. A row without that edge goes to the nearest one that it has, and a row with
    none stays.
    """
    table = ranks[:, rows].copy()
    for feature, window in windows.items():
        start, stop = window.start[rows], window.stop[rows]
        points = np.clip(window.first[rows] + edge, start, stop - 1)
        moved, columns = (
            window.pool.take(points, 1, mode="clip"),
            conditions.columns(feature),
        )
        table[columns] = np.where(start < stop, moved, table[columns])
    return table


def _differ(first: Array, second: Array, columns: Array) -> bool:
    """Tell whether two tables of ranks differ in any of some columns."""
    return not np.array_equal(first[columns], second[columns])


class _Steps(NamedTuple):
    """Where along a pool some leaves' values begin and cease to apply."""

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
    """Yield ``(feature, reduce(feature, rows, changes))`` by block and feature.

    ``changes`` is margins × points × rows: what each row's margins gain at every point
    of the feature's pool. If a row meets a leaf's conditions on all other features, it
    reaches that leaf wherever this feature meets its condition too. So the leaf's value
    is added over that range of points, as a step up and a step down that a running sum
    fills in. The row's present leaf is subtracted throughout.
    """
    by_node = {f: conditions.intervals(f, pool).steps() for f, pool in pools.items()}
    steps = [
        {
            f: _steps(
                leaves, by_node[f][conditions.places[boxes.first + leaves.own[0]]]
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


def _steps(leaves: Leaves, by_leaf: sparse.csr_array) -> _Steps:
    """Return the leaves' steps along a pool, with their values as the heights.

    ``by_leaf`` is leaves × (points + 1): 1 where a leaf's condition on the moved
    feature begins to hold, and -1 where it ends. The result has the leaves, the points
    with any step, and a sparse (k × those points) × leaves of sign times value: a block
    of rows for each of a leaf's k values.
    """
    signs = by_leaf.T.tocsr()
    points = np.flatnonzero(np.diff(signs.indptr))
    parts = [signs[points].multiply(values) for values in leaves.values.T]
    return _Steps(leaves, points, sparse.vstack(parts, format="csr"))
