"""The engine that needs only numpy. Its cost grows with rows × leaves.

``boxes`` explains the method by an example. A leaf *bounds* a feature if a split on its
path reads that feature. When a feature moves, only the leaves that bound it can be
entered or left, and only by the rows that meet all their other conditions.
"""

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from math import prod
from typing import Any

import numpy as np
from scipy import sparse

from .._base.stats import Array, Weights
from .boxes import (
    Boxes,
    Leaves,
    SplitBitsets,
    add_to_members,
    add_to_sparse_members,
    intersect,
    unpack,
    weigher,
)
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

_GROUP_BYTES = 2**22  # the conditions of one group of trees
_TABLE_BYTES = 2**25  # the sides of all splits
_OWN = -1  # in place of an edge: where a row stands
_CELLS_A_ROW = 8  # a table of more cells costs more than adding leaves to the rows


# For each group of trees, the weighted shares of rows in each leaf, (leaves,), and in
# all of its conditions but one, shaped as its ``paths``.
_Shares = list[tuple[Array, Array]]
_BySet = dict[
    int, dict[int, Leaves]
]  # by the position of a set, some leaves by their group


class BitsetEngine:
    """An ``Engine`` whose sets may have any number of features.

    To keep bitsets in cache, it cuts the trees into ``groups``, each a ``Boxes``, and
    the rows into blocks of ``block``.
    """

    def __init__(self, table: RankedTable, n_threads: int) -> None:
        self.table, self.conditions, self.n_threads = table, table.conditions, n_threads
        self.ensemble = ensemble = table.ensemble
        self.block = _block_size(ensemble, table.data.n_rows)
        batch = ensemble.starts[:-1] * self.block // (8 * _GROUP_BYTES)
        differs = (np.diff(batch) > 0) | (np.diff(ensemble.outputs) > 0)
        ends = [0, *(np.flatnonzero(differs) + 1), len(batch)]
        self.groups = [Boxes(self.conditions, slice(a, b)) for a, b in pairwise(ends)]
        self.reached = np.zeros_like(ensemble.is_leaf)
        self._at_rows: dict[int, tuple[Intervals, Array]] = {}

    def _map(self, function: Callable[[slice], Result], n: int) -> Iterable[Result]:
        """Yield ``function(rows)`` for each block of ``n`` rows, on threads."""
        return in_threads(function, row_blocks(n, self.block), self.n_threads)

    def met(self, ranks: Array) -> Iterator[Array]:
        """Yield, by group of trees, the rows that meet each node's condition.

        Each item is bitsets: the group's nodes × words. ``ranks`` are those of one
        block: columns × rows.
        """
        splits = SplitBitsets(self.ensemble, ranks)
        return (boxes.conditions(splits) for boxes in self.groups)

    def bounding(self, features: Features, at_least: int = 1) -> dict[int, Leaves]:
        """Return, by group, the leaves that bound ``at_least`` so many features."""
        found = (boxes.bounding(features, at_least) for boxes in self.groups)
        return {i: leaves for i, leaves in enumerate(found) if leaves}

    def margins(self, ranks: Array) -> Array:
        """Return the rows' margins, intercept included: margins × rows.

        The leaves that the rows fall in are marked in ``reached``.
        """
        margins = np.zeros((self.ensemble.n_margins, ranks.shape[1]))

        def fill(rows: slice) -> None:
            for boxes, met in zip(self.groups, self.met(ranks[:, rows]), strict=True):
                inside, own = intersect(met, boxes.paths), margins[boxes.margins, rows]
                self.reached[boxes.leaves[inside.any(axis=1)]] = True
                add_to_sparse_members(inside, boxes.values, own)

        list(self._map(fill, ranks.shape[1]))
        return margins + self.ensemble.intercept[:, None]

    def window_changes(self, ranks: Array, windows: Windows) -> WindowChanges:
        """Return what the margins gain at the edges of each feature's window, and None.

        A condition reads only one feature. So one table of ranks, with every feature
        moved to the same edge at once, tells which rows meet each condition there, for
        all features. The rows' own margins are not found on the way.
        """
        k, n_rows = self.ensemble.n_margins, ranks.shape[1]
        found = {f: np.zeros((k, w.n_edges, n_rows)) for f, w in windows.items()}
        bounding = {feature: self.bounding((feature,)) for feature in windows}
        n_edges = max(window.n_edges for window in windows.values())

        def fill(rows: slice) -> None:
            tables = np.repeat(ranks[None, :, rows], n_edges + 1, axis=0)  # _OWN last
            steps = {}
            for feature, window in windows.items():
                # A row without an edge goes to the nearest that it has, if it has any.
                start, stop = window.start[rows], window.stop[rows]
                points = window.first[rows] + np.arange(n_edges)[:, None]
                moved = window.pool.take(points.clip(start, stop - 1), 1, mode="clip")
                own = tables[:, columns := self.table.columns(feature)]
                np.copyto(
                    own[:_OWN], moved.swapaxes(0, 1), "unsafe", where=start < stop
                )
                tables[:, columns], order = own, _outwards(window.n_edges)
                steps[feature] = [(a, b) for a, b in order if (own[a] != own[b]).any()]
            for i, met in enumerate(zip(*map(self.met, tables), strict=True)):
                for feature, leaves in _in_group(bounding, i):
                    others = intersect(met[_OWN], leaves.others)
                    for source, edge in steps[feature]:
                        before = met[source].take(leaves.own[0], axis=0)
                        changed = met[edge].take(leaves.own[0], axis=0)
                        changed ^= before
                        changed &= others
                        target = found[feature][self.groups[i].margins, edge, rows]
                        add_to_sparse_members(changed, leaves.values, target, before)
            for feature, window in windows.items():
                changes = found[feature][:, :, rows]
                for source, edge in _outwards(window.n_edges):
                    if source != _OWN:
                        changes[:, edge] += changes[:, source]
                points = window.first[rows] + np.arange(window.n_edges)[:, None]
                changes *= (window.start[rows] <= points) & (points < window.stop[rows])

        list(self._map(fill, n_rows))
        return found, None

    def reduce_changes(
        self, ranks: Array, pools: Mapping[int, Array], reduce: Reduce[Result]
    ) -> Iterable[tuple[int, Result]]:
        """Yield ``(feature, reduce(feature, rows, changes))`` by block and feature.

        If a row meets a leaf's conditions on all other features, it reaches that leaf
        wherever this feature meets its condition too. So the leaf's value is added over
        that range of points, as a step up and a step down that a running sum fills in.
        The row's present leaf is subtracted throughout.
        """
        bounding, steps = {f: self.bounding((f,)) for f in pools}, {}
        for feature, pool in pools.items():
            by_node = self.conditions.intervals(feature, pool).steps()
            for i, leaves in bounding[feature].items():
                places = self.conditions.places[self.groups[i].first + leaves.own[0]]
                steps[feature, i] = _steps(leaves, by_node[places])
        shapes = {f: (self.ensemble.n_margins, pools[f].shape[1] + 1) for f in pools}

        def of_block(rows: slice) -> list[tuple[int, Result]]:
            n_rows = rows.stop - rows.start
            found = {f: np.zeros((*shape, n_rows)) for f, shape in shapes.items()}
            for i, met in enumerate(self.met(ranks[:, rows])):
                for feature, leaves in _in_group(bounding, i):
                    points, heights = steps[feature, i]
                    target = found[feature][self.groups[i].margins]
                    others = intersect(met, leaves.others)
                    gains = heights @ unpack(others, n_rows)
                    target[:, points] += gains.reshape(len(target), len(points), n_rows)
                    others &= met.take(leaves.own[0], axis=0)
                    add_to_sparse_members(others, -leaves.values, target[:, 0])
            return [(f, reduce(f, rows, found[f][:, :-1].cumsum(1))) for f in found]

        fitting = CURVE_BYTES // (8 * sum(map(prod, shapes.values()))) // 64 * 64
        blocks = row_blocks(ranks.shape[1], min(self.block, max(64, fitting)))
        for part in in_threads(of_block, blocks, self.n_threads):
            yield from part

    def mean_changes(self, pools: Pools, weights: Weights) -> Pools:
        """Return, by feature, the rows' weighted mean gain in margin.

        Each is margins × points, as that feature alone takes each value in its pool.
        """
        is_usual, found = weights is self.table.data.weights, {}
        shares = self._shares if is_usual else self._count_shares(weights)
        for f, pool in pools.items():
            level, at = self._curves({f: self.conditions.intervals(f, pool)}, shares)
            found[f] = at[f] - level
        return found

    def dependence(self, sets: Sequence[Features]) -> list[Array]:
        """Return each set's partial dependence less the mean margin.

        Each is margins × rows. A leaf adds its value, times the share of rows that meet
        its conditions outside the set, to each row that meets its conditions on the
        set. A leaf that bounds none of the set's features adds the same to all rows,
        and drops out. One that bounds a single feature adds to a curve of that feature.
        Only those that bound several need new passes over the rows.
        """
        results = []
        for features in sets:
            at_rows = {f: self._intervals_at_rows(f) for f in features}
            intervals = {f: found[0] for f, found in at_rows.items()}
            level, curves = self._curves(intervals, self._shares)
            parts = (curves[f].take(at_rows[f][1], axis=1) for f in features)
            results.append(sum(parts, -level))
        joint = {j: own for j, s in enumerate(sets) if (own := self.bounding(s, 2))}
        shares = self._leaf_shares(joint, on_set=False)
        for j in list(joint):
            # A pair's distinct values may be few enough to tabulate.
            n_cells = prod(self._intervals_at_rows(f)[0].n_points for f in sets[j])
            if len(sets[j]) == 2 and n_cells <= _CELLS_A_ROW * self.table.data.n_rows:
                results[j] += self._pair_table(sets[j], joint.pop(j), shares[j])
        self._add_leaves(joint, shares, results, on_set=True)
        return results

    def complements(self, sets: Sequence[Features]) -> list[Array]:
        """Return each row's mean change as a set takes the values of all rows.

        There is an array of margins × rows for each set: the partial dependence on all
        other features, less the row's own margin. Means use the table's weights.
        """
        shape = self.ensemble.n_margins, self.table.data.n_rows
        results = [np.zeros(shape) for _ in sets]
        bound = dict(enumerate(map(self.bounding, sets)))
        shares = self._leaf_shares(bound, on_set=True)
        self._add_leaves(bound, shares, results, on_set=False)
        return results

    def _intervals_at_rows(self, feature: int) -> tuple[Intervals, Array]:
        """Return which of a feature's values meet each condition, and each row's value.

        The values are those in the table that the trees can tell apart, and the second
        item is an index into them, of shape (rows,). Both are kept for later calls.
        """
        if feature not in self._at_rows:
            pool, index = self.table.distinct(feature)
            self._at_rows[feature] = self.conditions.intervals(feature, pool), index
        return self._at_rows[feature]

    @functools.cached_property
    def _shares(self) -> _Shares:
        """The ``_Shares`` of each group of trees, under the table's own weights."""
        return self._count_shares(self.table.data.weights)

    def _count_shares(self, weights: Weights) -> _Shares:
        """Return, for each group of trees, the weighted shares of rows in its leaves.

        Each item has the share that meets all of a leaf's conditions, (leaves,), and
        the shares that meet all but each one, conditions × leaves. It takes a pass over
        all rows.
        """
        ranks, shapes = self.table.ranks, [boxes.paths.shape for boxes in self.groups]

        def of_block(rows: slice) -> list[Array]:
            # Each group's last row is for all of the conditions.
            found = [np.zeros((n + 1, n_leaves)) for n, n_leaves in shapes]
            weigh = weigher(weights, rows)
            for i, met in enumerate(self.met(ranks[:, rows])):
                for place, others, inside in self.groups[i].all_but_one(met):
                    found[i][place] = weigh(others)
                    found[i][-1, place[1]] = weigh(inside)
            return found

        blocks = self._map(of_block, ranks.shape[1])
        masses = functools.reduce(lambda a, b: list(map(np.add, a, b)), blocks)
        total = ranks.shape[1] if weights is None else weights.sum()
        return [(mass[-1] / total, mass[:-1] / total) for mass in masses]

    def _curves(self, at: dict[int, Intervals], shares: _Shares) -> tuple[Array, Any]:
        """Return the simple parts of the partial dependence on the features of ``at``.

        The first is what the leaves that bound any of them add to the mean margin:
        margins × 1. The second has a curve for each feature, margins × points, from the
        leaves that bound it and no other of the set. Each adds its value, times the
        share of rows that meet its other conditions, at the points that meet this one.
        """
        level = np.zeros((self.ensemble.n_margins, 1))
        amounts = {f: np.zeros((len(level), len(own.nodes))) for f, own in at.items()}
        for boxes, (inside, all_but_one) in zip(self.groups, shares, strict=True):
            if boxes.used_features.isdisjoint(at):
                continue
            counts = boxes.marks(tuple(at)).sum(axis=0, dtype=np.int16)
            bound = inside * (counts > 0)
            level[boxes.margins, 0] += np.einsum("l,lk->k", bound, boxes.values)
            for feature, amount in amounts.items():
                found = np.flatnonzero((boxes.path_features == feature) & (counts == 1))
                places = self.conditions.places[boxes.first + boxes.paths.take(found)]
                values = boxes.values.take(found % len(counts), axis=0).T
                gains = values * all_but_one.take(found)
                for target, gain in zip(amount[boxes.margins], gains, strict=True):
                    np.add.at(target, places, gain)
        return level, {f: own.curve(amounts[f]) for f, own in at.items()}

    def _pair_table(
        self, features: Features, groups: dict[int, Leaves], shares: dict[int, Array]
    ) -> Array:
        """Return a part of a pair's partial dependence at the rows: margins × rows.

        It is the part from leaves whose path reads both features. ``groups`` has those
        leaves for each group of trees, and ``shares`` the share of rows that meet their
        other conditions. Each leaf adds its value times its share over rectangles in
        the table of the pair's distinct values. Their corners are marked, running sums
        along both axes fill them in, and each row reads off its own cell.
        """
        (first, rows), (second, columns) = map(self._intervals_at_rows, features)
        cells, gains = [], []
        for i, share in shares.items():
            boxes, leaves = self.groups[i], groups[i]
            is_in_order = boxes.features[leaves.own[0]] == features[0]
            nodes = np.where(is_in_order, leaves.own, leaves.own[::-1])
            cells.append(self.conditions.places[boxes.first + nodes])
            gains.append(np.zeros((self.ensemble.n_margins, len(share))))
            gains[-1][boxes.margins] = leaves.values.T * share
        shape, places = (len(first.nodes), len(second.nodes)), tuple(np.hstack(cells))
        down, across = first.steps().T, second.steps()
        at_rows = rows.astype(np.intp) * across.shape[1] + columns
        corners = (
            (down @ sparse.csr_array((gain, places), shape) @ across).toarray()
            for gain in np.hstack(gains)
        )
        return np.stack([c.cumsum(0).cumsum(1).take(at_rows) for c in corners])

    def _add_leaves(
        self, sets: _BySet, shares: Any, results: list[Array], *, on_set: bool
    ) -> None:
        """Add leaves' values, times their ``shares``, to ``results``, in place.

        Each result is margins × rows. With ``on_set``, a leaf is added to the rows that
        meet its conditions on the set, which gives partial dependence. Otherwise it is
        added to the rows that meet its other conditions, and taken away in full from
        the rows that are in it now. That gives each row's mean change as the set takes
        other values.
        """

        def fill(rows: slice) -> None:
            for i, met in enumerate(self.met(self.table.ranks[:, rows])):
                for j, (own, others, values) in _in_group(sets, i):
                    target = results[j][self.groups[i].margins, rows]
                    members = intersect(met, own if on_set else others)
                    add_to_members(members, values * shares[j][i][:, None], target)
                    if not on_set:
                        members &= intersect(met, own)
                        add_to_sparse_members(members, -values, target)

        list(self._map(fill, self.table.data.n_rows if sets else 0))

    def _leaf_shares(self, sets: _BySet, *, on_set: bool) -> dict[int, Any]:
        """Return, for each set, a dict from group of trees to its leaves' shares.

        ``sets`` has some leaves for each set and group. Each array is (leaves,): the
        weighted share of rows that meet the leaf's conditions on the set or, without
        ``on_set``, all its other conditions.
        """
        ranks, weights = self.table.ranks, self.table.data.weights
        total = ranks.shape[1] if weights is None else weights.sum()

        def of_block(rows: slice) -> dict[tuple[int, int], Array]:
            weigh = weigher(weights, rows)
            return {
                (i, j): weigh(intersect(met, leaves.own if on_set else leaves.others))
                for i, met in enumerate(self.met(ranks[:, rows]))
                for j, leaves in _in_group(sets, i)
            }

        shares: dict[int, Any] = {j: {} for j in sets}
        for block in self._map(of_block, ranks.shape[1] if sets else 0):
            for (i, j), mass in block.items():
                shares[j][i] = shares[j].get(i, 0.0) + mass / total
        return shares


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


def _in_group(sets: dict[Any, dict[int, Leaves]], i: int) -> list[tuple[Any, Leaves]]:
    """Return each set's key and its leaves in one group of trees, if it has any."""
    return [(key, groups[i]) for key, groups in sets.items() if i in groups]


def _steps(leaves: Leaves, by_leaf: sparse.csr_array) -> tuple[Array, Any]:
    """Return the points of a pool at which some leaves step, and the steps' heights.

    ``by_leaf`` is leaves × (points + 1): 1 where a leaf's condition on the moved
    feature begins to hold, and -1 where it ends. The heights are a sparse (k × those
    points) × leaves of sign times value: a block of rows for each of a leaf's k values.
    """
    signs = by_leaf.T.tocsr()
    points = np.flatnonzero(np.diff(signs.indptr))
    parts = [signs[points].multiply(values) for values in leaves.values.T]
    return points, sparse.vstack(parts, format="csr")
