"""The engine that needs only numpy. Its cost grows with rows × leaves.

``boxes`` explains the method by an example. A leaf *bounds* a feature if a split on its
path reads that feature. The trees are taken in *groups*, as ``sweep`` cuts them.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from math import prod
from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._base.stats import Array, Weights
from . import changes
from .bitsets import SetWeigher, add_to_members, add_to_sparse_members
from .boxes import Leaves, intersect
from .changes import Sweep
from .engine import Features, Reduce, Result, Window, WindowChanges
from .node_conditions import Intervals
from .ranked_table import RankedTable

_CELLS_A_ROW = 8  # a table of more cells costs more than adding leaves to the rows


class _Shares(NamedTuple):
    """For one group of trees, the weighted shares of rows in each leaf's conditions."""

    inside: Array  # in each leaf
    all_but_one: Array  # in all conditions of a leaf but one, like its ``paths``


_BySet = list[list[Leaves | None]]  # for each set, the leaves of each group


class BitsetEngine:
    """An ``Engine`` whose sets may have any number of features."""

    def __init__(self, table: RankedTable, n_threads: int) -> None:
        self.table, self.ensemble = table, table.ensemble
        self.sweep = Sweep(table.conditions, table.data.n_rows, n_threads)
        self.reached = np.zeros_like(self.ensemble.is_leaf)
        self._at_rows: dict[int, tuple[Intervals, Array]] = {}

    def margins(self, ranks: Array) -> Array:
        """Return the rows' margins, intercept included: margins × rows.

        The leaves that the rows fall in are marked in ``reached``.
        """
        margins = np.zeros((self.ensemble.n_margins, ranks.shape[1]))

        def fill(rows: slice) -> None:
            met = self.sweep.conditions(ranks[:, rows])
            for boxes, conditions in zip(self.sweep.groups, met, strict=True):
                inside = intersect(conditions, boxes.paths)
                self.reached[boxes.leaves[inside.any(axis=1)]] = True
                add_to_sparse_members(
                    inside, boxes.values, margins[boxes.margins, rows]
                )

        list(self.sweep.map(fill, ranks.shape[1]))
        return margins + self.ensemble.intercept[:, None]

    def window_changes(
        self, ranks: Array, windows: Mapping[int, Window]
    ) -> WindowChanges:
        """Return what each row's margins gain at the edges of each feature's window.

        ``by_feature`` maps each feature to margins × edges × rows, with 0 outside a
        row's window. ``margins`` is None, since this engine does not compute the rows'
        own on the way.
        """
        found = changes.window_changes(
            self.sweep, self.table.conditions, ranks, windows
        )
        return WindowChanges(found, None)

    def reduce_changes(
        self, ranks: Array, pools: Mapping[int, Array], reduce: Reduce[Result]
    ) -> Iterable[tuple[int, Result]]:
        """Yield ``(feature, reduce(feature, rows, changes))`` by block and feature.

        ``rows`` is the slice of one block. ``changes`` (margins × points × rows) is
        what their margins gain when that feature alone takes each value in its pool.
        """
        conditions = self.table.conditions
        return changes.reduce_changes(self.sweep, conditions, ranks, pools, reduce)

    def mean_change(self, feature: int, pool: Array, weights: Weights) -> Array:
        """Return the rows' weighted mean gain in margin: margins × points.

        The feature takes each value in ``pool``: its columns × points, as ranks.
        """
        is_usual = weights is self.table.data.weights
        shares = self._shares if is_usual else self._count_shares(weights)
        n_bound = self._n_bound((feature,))
        intervals = self.table.conditions.intervals(feature, pool)
        curve = self._curve(feature, intervals, n_bound, shares)
        return curve - self._mean_of_bound(n_bound, shares)[:, None]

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
            n_bound = self._n_bound(features)
            result = -self._mean_of_bound(n_bound, self._shares)[:, None]
            for feature in features:
                intervals, index = self._intervals_at_rows(feature)
                curve = self._curve(feature, intervals, n_bound, self._shares)
                result = result + curve.take(index, axis=1)
            results.append(result)
        joint = [[boxes.bounding(s, 2) for boxes in self.sweep.groups] for s in sets]
        if not any(map(any, joint)):
            return results
        shares = self._leaf_shares(joint, on_set=False)
        for j, features in enumerate(sets):
            if any(joint[j]) and self._has_small_table(features):
                results[j] += self._pair_table(features, joint[j], shares[j])
                joint[j] = [None] * len(joint[j])
        if any(map(any, joint)):
            self._add_leaves(joint, shares, results, on_set=True)
        return results

    def complements(self, sets: Sequence[Features]) -> list[Array]:
        """Return each row's mean change as a set takes the values of all rows.

        There is an array of margins × rows for each set: the partial dependence on all
        other features, less the row's own margin. Means use the table's weights.
        """
        shape = self.ensemble.n_margins, self.table.data.n_rows
        results = [np.zeros(shape) for _ in sets]
        bound = [[boxes.bounding(s) for boxes in self.sweep.groups] for s in sets]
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
            self._at_rows[feature] = (
                self.table.conditions.intervals(feature, pool),
                index,
            )
        return self._at_rows[feature]

    @cached_property
    def _shares(self) -> list[_Shares]:
        """The ``_Shares`` of each group of trees, under the table's own weights."""
        return self._count_shares(self.table.data.weights)

    def _count_shares(self, weights: Weights) -> list[_Shares]:
        """Return, for each group of trees, the weighted shares of rows in its leaves.

        Each item has the share that meets all of a leaf's conditions, (leaves,), and
        the shares that meet all but each one, conditions × leaves. It takes a pass over
        all rows.
        """
        ranks, groups = self.table.ranks, self.sweep.groups

        def empty() -> list[_Shares]:
            shapes = (boxes.paths.shape for boxes in groups)
            return [_Shares(np.zeros(shape[1]), np.zeros(shape)) for shape in shapes]

        def of_block(rows: slice) -> list[_Shares]:
            weigh, found = SetWeigher(weights, rows), empty()
            met = self.sweep.conditions(ranks[:, rows])
            for boxes, mass, conditions in zip(groups, found, met, strict=True):
                for place, others, inside in boxes.all_but_one(conditions):
                    mass.inside[place[1]] = weigh(inside)
                    mass.all_but_one[place] = weigh(others)
            return found

        shares, total = empty(), ranks.shape[1] if weights is None else weights.sum()
        for block in self.sweep.map(of_block, ranks.shape[1]):
            for (inside, all_but_one), mass in zip(shares, block, strict=True):
                inside += mass.inside
                all_but_one += mass.all_but_one
        return [_Shares(inside / total, others / total) for inside, others in shares]

    def _n_bound(self, features: Features) -> dict[int, Array]:
        """Return, by group of trees, how many of the features each leaf's path reads.

        The keys are positions in ``sweep.groups``, and each array is (leaves,). Groups
        that read none of the features are left out.
        """
        return {
            i: boxes.marks(features).sum(axis=0, dtype=np.int16)
            for i, boxes in enumerate(self.sweep.groups)
            if not boxes.used_features.isdisjoint(features)
        }

    def _mean_of_bound(self, n_bound: dict[int, Array], shares: list[_Shares]) -> Array:
        """Return what the leaves that bound a set add to the mean margin: (margins,).

        It is the sum of value times share of rows, over the leaves whose path reads any
        feature of the set. ``n_bound`` is what ``_n_bound`` returned for the set.
        """
        mean = np.zeros(self.ensemble.n_margins)
        for i, counts in n_bound.items():
            boxes, inside = self.sweep.groups[i], shares[i].inside * (counts > 0)
            mean[boxes.margins] += np.einsum("l,lk->k", inside, boxes.values)
        return mean

    def _curve(
        self,
        feature: int,
        intervals: Intervals,
        n_bound: dict[int, Array],
        shares: list[_Shares],
    ) -> Array:
        """Return one feature's part of a set's partial dependence: margins × points.

        It comes from the leaves whose path reads this feature and no other of the set,
        for which ``n_bound`` is what ``_n_bound`` returned. Each adds its value, times
        the share of rows that meet its other conditions, at the points of ``intervals``
        that meet its condition on this feature.
        """
        amounts = np.zeros((self.ensemble.n_margins, len(intervals.nodes)))
        for i, counts in n_bound.items():
            boxes = self.sweep.groups[i]
            found = np.flatnonzero((boxes.path_features == feature) & (counts == 1))
            places = self.table.conditions.places[boxes.first + boxes.paths.take(found)]
            values = boxes.values.take(found % len(counts), axis=0).T
            gains = values * shares[i].all_but_one.take(found)
            for target, gain in zip(amounts[boxes.margins], gains, strict=True):
                np.add.at(target, places, gain)
        return intervals.curve(amounts)

    def _has_small_table(self, features: Features) -> bool:
        """Tell whether a set is a pair with few enough combinations to tabulate.

        The product of its features' numbers of values, as the trees tell them apart,
        must be at most ``_CELLS_A_ROW`` times the number of rows.
        """
        n_cells = prod(self._intervals_at_rows(f)[0].n_points for f in features)
        return len(features) == 2 and n_cells <= _CELLS_A_ROW * self.table.data.n_rows

    def _pair_table(
        self, features: Features, groups: list[Leaves | None], shares: dict[int, Array]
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
            boxes, leaves = self.sweep.groups[i], groups[i]
            assert leaves is not None
            is_in_order = boxes.features[leaves.own[0]] == features[0]
            nodes = np.where(is_in_order, leaves.own, leaves.own[::-1])
            cells.append(self.table.conditions.places[boxes.first + nodes])
            gains.append(np.zeros((self.ensemble.n_margins, len(share))))
            gains[-1][boxes.margins] = leaves.values.T * share
        shape, places = (len(first.nodes), len(second.nodes)), tuple(np.hstack(cells))
        down, across = first.steps().T, second.steps()
        at_rows = rows.astype(np.intp) * across.shape[1] + columns
        corners = (
            (down @ sparse.csr_array((gain, places), shape) @ across).toarray()
            for gain in np.hstack(gains)
        )
        return np.stack(
            [c.cumsum(axis=0).cumsum(axis=1).take(at_rows) for c in corners]
        )

    def _add_leaves(
        self,
        sets: _BySet,
        shares: list[dict[int, Array]],
        results: list[Array],
        *,
        on_set: bool,
    ) -> None:
        """Add leaves' values, times their ``shares``, to ``results``, in place.

        Each result is margins × rows. With ``on_set``, a leaf is added to the rows that
        meet its conditions on the set, which gives partial dependence. Otherwise it is
        added to the rows that meet its other conditions, and taken away in full from
        the rows that are in it now. That gives each row's mean change as the set takes
        other values.
        """
        ranks = self.table.ranks

        def fill(rows: slice) -> None:
            for i, met in enumerate(self.sweep.conditions(ranks[:, rows])):
                for j, (result, groups) in enumerate(zip(results, sets, strict=True)):
                    if (leaves := groups[i]) is None:
                        continue
                    target = result[self.sweep.groups[i].margins, rows]
                    members = intersect(met, leaves.own if on_set else leaves.others)
                    add_to_members(
                        members, leaves.values * shares[j][i][:, None], target
                    )
                    if not on_set:
                        members &= intersect(met, leaves.own)
                        add_to_sparse_members(members, -leaves.values, target)

        list(self.sweep.map(fill, ranks.shape[1]))

    def _leaf_shares(self, sets: _BySet, *, on_set: bool) -> list[dict[int, Array]]:
        """Return, for each set, a dict from group of trees to its leaves' shares.

        ``sets`` has some leaves, or None, for each set and group; a group with None is
        left out. Each array is (leaves,): the weighted share of rows that meet the
        leaf's conditions on the set or, without ``on_set``, all its other conditions.
        """
        ranks, weights = self.table.ranks, self.table.data.weights
        total = ranks.shape[1] if weights is None else weights.sum()

        def of_block(rows: slice) -> dict[tuple[int, int], Array]:
            weigh = SetWeigher(weights, rows)
            return {
                (i, j): weigh(intersect(met, leaves.own if on_set else leaves.others))
                for i, met in enumerate(self.sweep.conditions(ranks[:, rows]))
                for j, groups in enumerate(sets)
                if (leaves := groups[i])
            }

        shares: list[dict[int, Array]] = [{} for _ in sets]
        for block in self.sweep.map(of_block, ranks.shape[1]):
            for (i, j), mass in block.items():
                shares[j][i] = shares[j].get(i, 0.0) + mass / total
        return shares
