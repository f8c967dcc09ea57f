"""What the path to each node demands of one feature.

A node's *condition* concerns the feature that its parent splits on. A value meets it if
it goes to this node's side of the parent, and also meets the condition of the
*previous* node: the nearest one above with a condition on the same feature. On the path
``a > 0``, ``b <= 5``, ``a <= 3``, the last node's condition is ``0 < a <= 3``. So a
leaf is a box, with one condition for each feature on its path: that of the lowest node.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._base.stats import Array, sums
from .ranked import RankedEnsemble, group

NO_FEATURE = -1  # of a root, and of a split that sends all of the table one way
_CELLS = 2**23  # of conditions × points, tested at once


class Intervals(NamedTuple):
    """Which points of a pool meet each of one feature's conditions.

    Each interval is the points ``start <= point < stop``. A condition may have none or
    several, and they are stored in the order of their conditions.
    """

    nodes: Array  # the feature's conditions
    which: Array  # for each interval, its condition's place in ``nodes``
    start: Array
    stop: Array
    n_points: int

    def curve(self, amounts: Array) -> Array:
        """Return each point's sum of the amounts of conditions it meets: k × points.

        ``amounts`` is k × conditions.
        """
        amounts, size = amounts.take(self.which, axis=1), self.n_points + 1
        steps = sums(self.start, size, amounts) - sums(self.stop, size, amounts)
        return np.cumsum(steps[:, :-1], axis=1)

    def steps(self) -> sparse.csr_array:
        """Return where each condition holds, as a sparse conditions × (points + 1).

        It is 1 where an interval starts and -1 where it stops, so running sums along a
        row give 1 at the points that meet the condition.
        """
        signs = np.repeat([1.0, -1.0], len(self.which))
        cells = np.tile(self.which, 2), np.append(self.start, self.stop)
        return sparse.csr_array((signs, cells), (len(self.nodes), self.n_points + 1))

    def shares(self, point_shares: Array) -> Array:
        """Return, for each condition, the total share of the points that meet it.

        ``point_shares`` is (points,), and the result (conditions,).
        """
        below = np.append(0, np.cumsum(point_shares))
        inside = below[self.stop] - below[self.start]
        return np.bincount(self.which, inside, minlength=len(self.nodes))


class Conditions:
    """The conditions of all nodes of an ensemble. ``owners`` has each column's feature.

    The attributes are arrays with an item for each node: its ``parents``, the
    ``features`` of its condition, whether it ``is_right`` of its parent, and its
    ``previous`` node. They hold -1 where there is none.
    """

    def __init__(self, ensemble: RankedEnsemble, owners: Array) -> None:
        self.ensemble, self.owners = ensemble, owners
        splits, n_nodes = np.flatnonzero(~ensemble.is_leaf), len(ensemble.left)
        children = np.stack([ensemble.left[splits], ensemble.right[splits]])
        self.parents = np.full(n_nodes, -1, dtype=np.int32)
        self.features = np.full(n_nodes, NO_FEATURE, dtype=np.int32)
        self.is_right = np.ones(n_nodes, dtype=bool)
        self.is_right[children[0]] = False
        features = owners[ensemble.column[splits]].astype(np.int32)
        self.parents[children], self.features[children] = splits, features
        self.previous = np.full(n_nodes, -1, dtype=np.int32)
        self.gaps = np.zeros(n_nodes, dtype=np.int32)  # levels up to the previous node
        self.previous[children], self.gaps[children] = self._climb(splits, features)
        owned = np.flatnonzero(self.features != NO_FEATURE)
        self._nodes = group(owned, self.features[owned], owners.max(initial=-1) + 1)
        owned = np.flatnonzero(owners != NO_FEATURE)
        self._columns = group(owned, owners[owned], len(self._nodes))
        self.places = np.full(n_nodes + 1, -1)  # of each node, among its feature's
        for nodes in self._nodes:
            self.places[nodes] = np.arange(len(nodes))

    def _climb(self, splits: Array, features: Array) -> tuple[Array, Array]:
        """Return, for each split, the lowest node of its path on the same feature.

        ``features`` has the feature that each split reads. A node is *on* the feature
        that its parent reads, and the path includes the split's own node. Two arrays of
        shape (splits,) come back: that node, or -1; and how many levels it is above the
        split's children, or 0.
        """
        found, gaps = np.full(len(splits), -1), np.zeros(len(splits), dtype=np.int32)
        seeking, nodes, gap = np.arange(len(splits)), splits, 1
        while len(seeking):
            parents = self.parents.take(nodes)
            has_parent, matches = parents >= 0, self.features.take(nodes) == features
            hits = np.flatnonzero(matches & has_parent)
            done = seeking.take(hits)
            found[done], gaps[done] = nodes.take(hits), gap
            rest = np.flatnonzero(has_parent & ~matches)
            seeking, nodes = seeking.take(rest), parents.take(rest)
            features, gap = features.take(rest), gap + 1
        return found, gaps

    def columns(self, feature: int) -> Array:
        """Return the indices of the trees' columns that are made from a feature.

        The array is empty if no tree reads the feature.
        """
        if feature < len(self._nodes):
            return self._columns[feature]
        return np.zeros(0, dtype=np.intp)

    def intervals(self, feature: int, pool: Array) -> Intervals:
        """Return the runs of a pool's points that meet each condition on a feature.

        ``pool`` is the feature's columns × points, as ranks. It need not be sorted: a
        run is ``start <= point < stop`` in the pool as given, so a condition may have
        none or many. ``Intervals.which`` has each run's place in ``Intervals.nodes``,
        the children of the splits on the feature. The trees must read the feature.
        """
        nodes, columns = self._nodes[feature], self.columns(feature)
        is_numeric = len(columns) == 1 and columns[0] not in self.ensemble.level_tables
        if is_numeric and (pool[0, 1:] >= pool[0, :-1]).all():
            which, start, stop = self._search(nodes, columns[0], pool[0])
        else:
            which, start, stop = self._scan(nodes, columns, pool)
        return Intervals(nodes, which, start, stop, pool.shape[1])

    def _search(self, nodes: Array, column: int, ranks: Array) -> tuple[Array, ...]:
        """Return the ranges of points that meet the conditions on one numeric column.

        The three arrays have an item for each range: its condition's position in
        ``nodes``, its start and its stop, as in ``Intervals``.

        ``ranks`` are the pool's points, and are sorted. So a condition holds on one
        range of them, and perhaps on the missing values at their end, and no point
        needs testing.
        """
        ensemble, parents = self.ensemble, self.parents[nodes]
        is_right = self.is_right[nodes]
        below = np.cumsum(np.bincount(ranks, minlength=ensemble.missing_rank[column]))
        cut = below[ensemble.cut[parents]]
        n_known = below[ensemble.missing_rank[column] - 1]
        start, stop = cut * is_right, np.where(is_right, n_known, cut)
        takes_missing = ensemble.missing_left[parents] != is_right
        for later, earlier in self._chains(nodes):
            start[later] = np.maximum(start[later], start[earlier])
            stop[later] = np.minimum(stop[later], stop[earlier])
            takes_missing[later] &= takes_missing[earlier]
        if n_known == len(ranks):
            kept = np.flatnonzero(start < stop)
            return kept, start[kept], stop[kept]
        start = np.column_stack([start, np.where(takes_missing, n_known, len(ranks))])
        stop = np.column_stack([stop, np.full(len(nodes), len(ranks))])
        kept = np.flatnonzero(start < stop)
        return kept // 2, start.take(kept), stop.take(kept)

    def _scan(self, nodes: Array, columns: Array, pool: Array) -> tuple[Array, ...]:
        """Return the ranges of points that meet the conditions, for any pool.

        The three arrays have an item for each range: its condition's position in
        ``nodes`` (ascending), its start and its stop. ``pool`` is ``columns`` × points,
        as ranks. Every condition is tested at every point, and each run of points that
        meet it becomes a range, or several if the points are taken in parts.
        """
        parents, chains = self.parents[nodes], self._chains(nodes)
        own = np.searchsorted(columns, self.ensemble.column[parents])
        by_column = group(np.arange(len(nodes)), own, len(columns))
        step, found = max(1, _CELLS // len(nodes)), []
        for first in range(0, pool.shape[1], step):
            points = pool[:, first : first + step]
            meets = np.empty((len(nodes), points.shape[1]), dtype=bool)
            for column, places, ranks in zip(columns, by_column, points, strict=True):
                meets[places] = self.ensemble.goes_left(column, parents[places], ranks)
            meets ^= self.is_right[nodes, None]
            for later, earlier in chains:
                meets[later] &= meets[earlier]
            which, ends = np.diff(meets, prepend=False, append=False).nonzero()
            found.append([which[::2], first + ends[::2], first + ends[1::2]])
        intervals = np.concatenate(found, axis=1)
        return tuple(intervals[:, np.argsort(intervals[0], kind="stable")])

    def _chains(self, nodes: Array) -> list[tuple[Array, Array]]:
        """Return pairs of arrays ``(later, earlier)``: positions in ``nodes``.

        ``nodes`` are all those with a condition on one feature. Each earlier node is
        the nearest of them above the later one. The pairs run from the top down, as in
        ``in_generations``.
        """
        return in_generations(self.places[self.previous[nodes]])


def in_generations(previous: Array) -> list[tuple[Array, Array]]:
    """Return pairs of arrays ``(nodes, their previous nodes)``, from the top down.

    ``previous`` has each node's previous node, or -1; those with -1 are left out. A
    node's previous node is never in its own pair or a later one. So a loop over the
    pairs carries a condition down each chain, a whole generation at a time.
    """
    groups, waiting = [], previous >= 0
    nodes = np.flatnonzero(waiting)
    while len(nodes):
        is_held = waiting[previous[nodes]]
        ready, nodes = nodes[~is_held], nodes[is_held]
        groups.append((ready, previous[ready]))
        waiting[ready] = False
    return groups
