"""The engine that needs only numpy. Its cost grows with rows × leaves.

``boxes`` explains the method by an example. A leaf *bounds* a feature if a split on its
path reads that feature. When a feature moves, only the leaves that bound it can be
entered or left, and only by the rows that meet all their other conditions.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise, starmap
from math import prod
from typing import Any

import numpy as np
from scipy import sparse

from .._base.stats import Array, Weights
from .boxes import (
    MAX_BLOCK,
    Boxes,
    Leaves,
    add_to_members,
    intersect,
    split_sides,
    unpack,
    weigher,
)
from .engine import ByFeature, BySet, Engine, Features, Summarise, Windows, in_threads
from .ranked import RankedEnsemble, row_blocks
from .ranked_table import RankedTable

_GROUP_BYTES = 2**22  # the conditions of one group of trees
_TABLE_BYTES = 2**25  # the sides of all splits
_CURVE_BYTES = 2**23  # the changes of one block of rows at every point
_OWN = -1  # in place of an edge: where a row stands
_CELLS_A_ROW = 8  # a table of more cells costs more than adding leaves to the rows

_Bound = dict[Boxes, list[Leaves]]  # for each group of trees, the leaves of each set
_Signs = dict[int, sparse.csr_array]  # by feature, as `_signs` returns them


class BitsetEngine(Engine):
    """The engine whose sets may have any number of features.

    To keep bitsets in cache, it cuts the trees into ``groups``, each a ``Boxes``, and
    the rows into blocks of ``block``.
    """

    def __init__(self, table: RankedTable, n_threads: int) -> None:
        super().__init__(table, n_threads)
        self.block = _block_size(self.ensemble, table.data.n_rows)
        batch = self.ensemble.starts[:-1] * self.block // (8 * _GROUP_BYTES)
        differs = (np.diff(batch) > 0) | (np.diff(self.ensemble.outputs) > 0)
        ends = [0, *(np.flatnonzero(differs) + 1), len(batch)]
        self.groups = [Boxes(self.conditions, slice(a, b)) for a, b in pairwise(ends)]

    def _fill(self, function: Callable[[slice], None], n_rows: int) -> None:
        """Call ``function(rows)`` for each block of so many rows, on threads."""
        list(in_threads(function, row_blocks(n_rows, self.block), self.n_threads))

    def _met(self, *ranks: Array) -> Iterator[tuple[Any, ...]]:
        """Yield each group of trees, with the rows that meet each node's condition.

        Those are bitsets, nodes × words, for each of ``ranks``, which are of one block.
        """
        sides = [split_sides(self.ensemble, own) for own in ranks]
        return ((boxes, *starmap(boxes.conditions, sides)) for boxes in self.groups)

    def _bounding(self, sets: Iterable[Features], at_least: int = 1) -> _Bound:
        """Return the leaves that bound ``at_least`` so many features of each set."""
        return {boxes: boxes.bounding(sets, at_least) for boxes in self.groups}

    def _visit(self, bound: _Bound, rows: slice) -> Iterator[tuple[Leaves, Array]]:
        """Yield each ``Leaves``, with the rows of a block that meet each condition."""
        for boxes, met in self._met(self.table.ranks[:, rows]):
            yield from ((leaves, met) for leaves in bound[boxes])

    def _signs(self, feature: int, pool: Array) -> sparse.csr_array:
        """Return where a feature's conditions hold: conditions × (points + 1).

        It is 1 where an interval starts and -1 where it stops, so running sums along a
        row give 1 at the points that meet the condition.
        """
        nodes, which, start, stop, n_points = self.conditions.intervals(feature, pool)
        signs, points = np.repeat([1.0, -1.0], len(which)), np.append(start, stop)
        shape = len(nodes), n_points + 1
        return sparse.csr_array((signs, (np.tile(which, 2), points)), shape)

    def margins(self, ranks: Array) -> Array:
        margins = np.zeros((self.ensemble.n_margins, ranks.shape[1]))

        def fill(rows: slice) -> None:
            for boxes, met in self._met(ranks[:, rows]):
                inside, own = intersect(met, boxes.paths), margins[boxes.margins, rows]
                self.reached[boxes.leaves[inside.any(axis=1)]] = True
                add_to_members(inside, boxes.values, own)

        self._fill(fill, ranks.shape[1])
        return margins + self.ensemble.intercept[:, None]

    def window_changes(self, ranks: Array, windows: Windows) -> tuple[ByFeature, None]:
        """Return what the margins gain at the edges of each feature's window, and None.

        A condition reads only one feature. So one table of ranks, with every feature
        moved to the same edge at once, tells which rows meet each condition there, for
        all features.
        """
        k, n_rows = self.ensemble.n_margins, ranks.shape[1]
        found = {f: np.zeros((k, w.n_edges, n_rows)) for f, w in windows.items()}
        bound = self._bounding([(feature,) for feature in windows])
        n_edges = max(window.n_edges for window in windows.values())

        def fill(rows: slice) -> None:
            tables = np.repeat(ranks[None, :, rows], n_edges + 1, axis=0)  # _OWN last
            steps = {}
            for feature, (pool, n_own, first, stop) in windows.items():
                # A row without an edge goes to the nearest that it has, if it has any.
                points = np.minimum(first[rows] + np.c_[:n_edges], stop[rows] - 1)
                moved = pool.take(points, axis=1, mode="clip").swapaxes(0, 1)
                own = tables[:, columns := self.table.columns(feature)]
                np.copyto(own[:_OWN], moved, where=first[rows] < stop[rows])
                tables[:, columns], order = own, _outwards(n_own)
                steps[feature] = [(a, b) for a, b in order if (own[a] != own[b]).any()]
            for boxes, *met in self._met(*tables):
                for leaves in bound[boxes]:
                    (feature,), (nodes,) = leaves.features, leaves.own
                    others = intersect(met[_OWN], leaves.others)
                    for source, edge in steps[feature]:
                        before = met[source].take(nodes, axis=0)
                        changed = (met[edge].take(nodes, axis=0) ^ before) & others
                        target = found[feature][boxes.margins, edge, rows]
                        add_to_members(changed, leaves.values, target, before)
            for feature, window in windows.items():
                changes = found[feature][:, :, rows]
                for source, edge in _outwards(window.n_edges):
                    if source != _OWN:
                        changes[:, edge] += changes[:, source]
                changes *= window.holds(rows)

        self._fill(fill, n_rows)
        return found, None

    def sum_changes(self, pools: ByFeature, summarise: Summarise) -> ByFeature:
        """Return the sum of ``summarise(feature, rows, changes)`` over blocks of rows.

        If a row meets a leaf's conditions on all other features, it reaches that leaf
        wherever this feature meets its condition too. So the leaf's value is added over
        that range of points, as a step up and a step down that a running sum fills in.
        The row's present leaf is subtracted throughout.
        """
        bound = self._bounding([(feature,) for feature in pools])
        signs = {f: self._signs(f, pools[f]) for f in pools}
        steps = {own: _steps(own, signs) for group in bound.values() for own in group}
        shapes = {f: (self.ensemble.n_margins, signs[f].shape[1]) for f in pools}

        def of_block(rows: slice) -> ByFeature:
            n_rows = rows.stop - rows.start
            found = {f: np.zeros((*shape, n_rows)) for f, shape in shapes.items()}
            for leaves, met in self._visit(bound, rows):
                points, heights = steps[leaves]
                target = found[leaves.features[0]][leaves.boxes.margins]
                others = intersect(met, leaves.others)
                gains = heights @ unpack(others, n_rows)
                target[:, points] += gains.reshape(len(target), len(points), n_rows)
                others &= intersect(met, leaves.own)
                add_to_members(others, -leaves.values, target[:, 0])
            return {f: summarise(f, rows, found[f][:, :-1].cumsum(1)) for f in pools}

        fitting = _CURVE_BYTES // (8 * sum(map(prod, shapes.values()))) // 64 * 64
        size = min(self.block, max(64, fitting))
        return self.sum_blocks(of_block, row_blocks(self.table.data.n_rows, size))

    def mean_changes(self, pools: ByFeature, weights: Weights) -> ByFeature:
        is_usual, found = weights is self.table.data.weights, {}
        shares = self._shares if is_usual else self._count_shares(weights)
        for f, pool in pools.items():
            level, at = self._curves({f: self._signs(f, pool)}, shares)
            found[f] = at[f] - level
        return found

    def dependence(self, sets: Sequence[Features]) -> BySet:
        """Return each set's partial dependence less the mean margin: margins × rows.

        A leaf adds its value, times the share of rows that meet its conditions outside
        the set, to each row that meets its conditions on the set. A leaf that bounds
        none of the set's features adds the same to all rows, and drops out. One that
        bounds a single feature adds to a curve of that feature. Only those that bound
        several need new passes over the rows.
        """
        results, signs, codes = {}, {}, {}
        for feature in set().union(*sets):
            pool, codes[feature] = self.table.distinct(feature)
            signs[feature] = self._signs(feature, pool)
        for features in sets:
            level, at = self._curves({f: signs[f] for f in features}, self._shares)
            results[features] = sum((at[f].take(codes[f], axis=1) for f in at), -level)
        bound = self._bounding(sets, at_least=2)
        shares = self._leaf_shares(bound, on_set=False)
        # A pair's distinct values may be few enough to tabulate.
        pairs: dict[Features, dict[Leaves, Array]] = {}
        for leaves in list(shares):
            sizes = [signs[feature].shape[1] - 1 for feature in leaves.features]
            if len(sizes) == 2 and prod(sizes) <= _CELLS_A_ROW * self.table.data.n_rows:
                pairs.setdefault(leaves.features, {})[leaves] = shares.pop(leaves)
                bound[leaves.boxes].remove(leaves)
        for (a, b), own in pairs.items():
            table = self._pair_table(own, signs[a], signs[b])
            cells = codes[a].astype(np.intp) * table.shape[2] + codes[b]
            results[a, b] += table.reshape(len(table), -1).take(cells, axis=1)

        def fill(rows: slice) -> None:
            for leaves, met in self._visit(bound, rows):
                members = unpack(intersect(met, leaves.own), rows.stop - rows.start)
                gains = np.einsum(
                    "kl,lr->kr", leaves.values.T * shares[leaves], members
                )
                results[leaves.features][leaves.boxes.margins, rows] += gains

        self._fill(fill, self.table.data.n_rows if shares else 0)
        return results

    def complements(self, sets: Sequence[Features]) -> BySet:
        """Return each row's mean change as a set takes the values of all rows.

        A leaf adds its value, times the share of rows that meet its conditions on the
        set, to each row that meets its others. The rows that are in it lose its value.
        """
        shape = self.ensemble.n_margins, self.table.data.n_rows
        results, bound = {own: np.zeros(shape) for own in sets}, self._bounding(sets)
        shares = self._leaf_shares(bound, on_set=True)

        def fill(rows: slice) -> None:
            for leaves, met in self._visit(bound, rows):
                target = results[leaves.features][leaves.boxes.margins, rows]
                members = intersect(met, leaves.others)
                add_to_members(members, leaves.values * shares[leaves][:, None], target)
                members &= intersect(met, leaves.own)
                add_to_members(members, -leaves.values, target)

        self._fill(fill, self.table.data.n_rows)
        return results

    @cached_property
    def _shares(self) -> dict[Boxes, Array]:
        """What ``_count_shares`` gives under the table's own weights."""
        return self._count_shares(self.table.data.weights)

    def _count_shares(self, weights: Weights) -> dict[Boxes, Array]:
        """Return, for each group of trees, the weighted shares of rows in its leaves.

        Each is (conditions + 1) × leaves: the shares that meet all of a leaf's
        conditions but each one, and in the last row the share that meets them all.
        """

        def of_block(rows: slice) -> dict[Boxes, Array]:
            weigh, found = weigher(weights, self.table.data.n_rows, rows), {}
            for boxes, met in self._met(self.table.ranks[:, rows]):
                found[boxes] = own = np.zeros((len(boxes.paths) + 1, len(boxes.leaves)))
                for leaves, others, inside in boxes.all_but_one(met):
                    own[: len(others), leaves] = weigh(others)
                    own[-1, leaves] = weigh(inside)
            return found

        return self.sum_blocks(of_block, row_blocks(self.table.data.n_rows, self.block))

    def _curves(self, at: _Signs, shares: dict[Boxes, Array]) -> tuple[Array, Any]:
        """Return the simple parts of the partial dependence on the features of ``at``.

        The first is what the leaves that bound any of them add to the mean margin:
        margins × 1. The second has a curve for each feature, margins × points, from the
        leaves that bound it and no other of the set. Each adds its value, times the
        share of rows that meet its other conditions, at the points that meet this one.
        """
        level = np.zeros((self.ensemble.n_margins, 1))
        amounts = {f: np.zeros((len(level), own.shape[0])) for f, own in at.items()}
        for boxes, share in shares.items():
            if boxes.used_features.isdisjoint(at):
                continue
            counts = boxes.marks(tuple(at)).sum(axis=0, dtype=np.int16)
            bound = share[-1] * (counts > 0)
            level[boxes.margins, 0] += np.einsum("l,lk->k", bound, boxes.values)
            for feature, amount in amounts.items():
                found = np.flatnonzero((boxes.path_features == feature) & (counts == 1))
                places = boxes.places[boxes.paths.take(found)]
                gains = boxes.values[found % len(counts)].T * share.take(found)
                for target, gain in zip(amount[boxes.margins], gains, strict=True):
                    np.add.at(target, places, gain)
        return level, {f: (amounts[f] @ at[f]).cumsum(axis=1)[:, :-1] for f in at}

    def _pair_table(self, shares: dict[Leaves, Array], down: Any, across: Any) -> Array:
        """Return what some leaves add to a pair's partial dependence, at each cell.

        That is margins × (values + 1) × (values + 1), of the features whose ``_signs``
        are ``down`` and ``across``. The leaves bound both, and have the ``shares`` of
        rows that meet their other conditions. Each adds its value times its share over
        rectangles. Their corners are marked, and running sums fill them in.
        """
        cells, gains = [], []
        for leaves, share in shares.items():
            boxes, nodes = leaves.boxes, leaves.own
            is_in_order = boxes.features[nodes[0]] == leaves.features[0]
            cells.append(boxes.places[np.where(is_in_order, nodes, nodes[::-1])])
            gains.append(np.zeros((self.ensemble.n_margins, len(share))))
            gains[-1][boxes.margins] = leaves.values.T * share
        shape, places = (down.shape[0], across.shape[0]), tuple(np.hstack(cells))
        by_node = (sparse.csr_array((gain, places), shape) for gain in np.hstack(gains))
        corners = np.stack([(down.T @ own @ across).toarray() for own in by_node])
        return corners.cumsum(axis=1).cumsum(axis=2)

    def _leaf_shares(self, bound: _Bound, *, on_set: bool) -> dict[Leaves, Array]:
        """Return the weighted share of rows that meet some of each leaf's conditions.

        They are its conditions on the set or, without ``on_set``, all the others.
        """
        weights, n_rows = self.table.data.weights, self.table.data.n_rows

        def of_block(rows: slice) -> dict[Leaves, Array]:
            weigh = weigher(weights, n_rows, rows)
            return {
                leaves: weigh(intersect(met, leaves.own if on_set else leaves.others))
                for leaves, met in self._visit(bound, rows)
            }

        blocks = row_blocks(n_rows if any(bound.values()) else 0, self.block)
        return self.sum_blocks(of_block, blocks)


def _block_size(ensemble: RankedEnsemble, n_rows: int) -> int:
    """Return the number of rows in a block: a multiple of 64.

    It is the largest power of two from 256 to 8192 whose bitsets fit in
    ``_TABLE_BYTES`` (256 if none does), but at most ``n_rows`` rounded up to a multiple
    of 64.
    """
    largest, n_subsets = np.diff(ensemble.starts).max(), np.sum(ensemble.cut < 0)
    n_ranks = [len(points) + 1 for points in ensemble.cut_points]
    for block in (MAX_BLOCK >> halvings for halvings in range(6)):
        n_sets = 2 * max(np.minimum(n_ranks, block).sum() + n_subsets, largest)
        if n_sets * block // 8 <= _TABLE_BYTES:
            break
    return min(block, -(-n_rows // 64) * 64)


def _outwards(n_edges: int) -> list[tuple[int, int]]:
    """Return ``(source, edge)`` for each edge of a window, from the middle outwards.

    The edges go up from ``n_edges // 2``, and then down from the one below it. The
    source is the edge just done, or ``_OWN`` (the row as it stands) for the first in
    each direction. Each edge's change is computed from its source's, since few rows
    change leaves in a short step.
    """
    upwards, downwards = range(n_edges // 2, n_edges), reversed(range(n_edges // 2))
    return [*pairwise([_OWN, *upwards]), *pairwise([_OWN, *downwards])]


def _steps(leaves: Leaves, signs: _Signs) -> tuple[Array, Any]:
    """Return the points of a pool at which some leaves step, and the steps' heights.

    The leaves bound one feature, whose ``signs`` are on that pool. The heights are a
    sparse (k × those points) × leaves of sign times value: a block of rows for each of
    a leaf's k values.
    """
    own = signs[leaves.features[0]][leaves.boxes.places[leaves.own[0]]].T.tocsr()
    points = np.flatnonzero(np.diff(own.indptr))
    stepping = own[points]
    parts = [stepping.multiply(values) for values in leaves.values.T]
    return points, sparse.vstack(parts, format="csr")
