"""Changes and partial dependence from bitsets, at a cost of rows × leaves."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._core.stats import Array, Weights
from . import changes
from .bitsets import SetWeigher, add_to_members, add_to_sparse_members
from .boxes import Leaves, intersect
from .conditions import Intervals
from .engine import Features, Reduce, Result, Window, WindowChanges
from .sweep import Sweep
from .table import RankedTable


class _Shares(NamedTuple):
    """Shares of the rows, for one group of trees."""

    inside: Array  # in each leaf
    all_but_one: Array  # in all conditions of a leaf but one, like its ``paths``


_BySet = list[list[Leaves | None]]  # for each set, the leaves of each group


class BitsetEngine:
    """An ``Engine`` for sets of any size. ``boxes`` explains the method."""

    def __init__(self, table: RankedTable, n_threads: int) -> None:
        self.table, self.ensemble = table, table.ensemble
        self.sweep = Sweep(table.conditions, table.data.n_rows, n_threads)
        self._at_rows: dict[int, tuple[Intervals, Array]] = {}

    def margins(self, ranks: Array) -> Array:
        margins = np.repeat(self.ensemble.intercept[:, None], ranks.shape[1], axis=1)

        def fill(rows: slice) -> None:
            met = self.sweep.conditions(ranks[:, rows])
            for boxes, conditions in zip(self.sweep.groups, met, strict=True):
                inside = intersect(conditions, boxes.paths)
                add_to_sparse_members(
                    inside, boxes.values, margins[boxes.margins, rows]
                )

        list(self.sweep.map(fill, ranks.shape[1]))
        return margins

    def window_changes(
        self, ranks: Array, windows: Mapping[int, Window]
    ) -> WindowChanges:
        found = changes.window_changes(
            self.sweep, self.table.conditions, ranks, windows
        )
        return WindowChanges(found, None)

    def reduce_changes(
        self, ranks: Array, pools: Mapping[int, Array], reduce: Reduce[Result]
    ) -> Iterable[tuple[int, Result]]:
        conditions = self.table.conditions
        return changes.reduce_changes(self.sweep, conditions, ranks, pools, reduce)

    def mean_change(self, feature: int, pool: Array, weights: Weights) -> Array:
        is_usual = weights is self.table.data.weights
        shares = self._shares if is_usual else self._count_shares(weights)
        n_bound = self._n_bound((feature,))
        intervals = self.table.conditions.intervals(feature, pool)
        curve = self._curve(feature, intervals, n_bound, shares)
        return curve - self._mean_of_bound(n_bound, shares)[:, None]

    def dependence(self, sets: Sequence[Features]) -> list[Array]:
        """A leaf that bounds none of a set's features changes nothing, one that bounds
        one adds to a curve of that feature, and only the rest need new sweeps."""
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
        if any(map(any, joint)):
            self._add_leaves(joint, results, on_set=True)
        return results

    def complements(self, sets: Sequence[Features]) -> list[Array]:
        shape = self.ensemble.n_margins, self.table.data.n_rows
        results = [np.zeros(shape) for _ in sets]
        bound = [[boxes.bounding(s) for boxes in self.sweep.groups] for s in sets]
        self._add_leaves(bound, results, on_set=False)
        return results

    def _intervals_at_rows(self, feature: int) -> tuple[Intervals, Array]:
        if feature not in self._at_rows:
            pool, index = self.table.distinct(feature)
            self._at_rows[feature] = (
                self.table.conditions.intervals(feature, pool),
                index,
            )
        return self._at_rows[feature]

    @cached_property
    def _shares(self) -> list[_Shares]:
        return self._count_shares(self.table.data.weights)

    def _count_shares(self, weights: Weights) -> list[_Shares]:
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
        """Count each leaf's conditions on a set, in the groups that have any."""
        return {
            i: boxes.marks(features).sum(axis=0, dtype=np.int16)
            for i, boxes in enumerate(self.sweep.groups)
            if not boxes.used_features.isdisjoint(features)
        }

    def _mean_of_bound(self, n_bound: dict[int, Array], shares: list[_Shares]) -> Array:
        """Return what the leaves that bound a set add to the mean margin."""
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
        """Sum the leaves that bound this feature and no other of the set."""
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

    def _add_leaves(self, sets: _BySet, results: list[Array], *, on_set: bool) -> None:
        """Add leaves to the rows that meet their conditions on a set, or the others.

        A leaf counts with the share of the rows that meet the rest of its conditions.
        For a complement, the rows in the leaf also lose it.
        """
        ranks, shares = self.table.ranks, self._leaf_shares(sets, on_set=not on_set)

        def fill(rows: slice) -> None:
            for i, met in enumerate(self.sweep.conditions(ranks[:, rows])):
                for j, (result, groups) in enumerate(zip(results, sets, strict=True)):
                    if (leaves := groups[i]) is None:
                        continue
                    target = result[self.sweep.groups[i].margins, rows]
                    members = intersect(met, leaves.own if on_set else leaves.others)
                    add_to_members(
                        members, leaves.values * shares[i, j][:, None], target
                    )
                    if not on_set:
                        members &= intersect(met, leaves.own)
                        add_to_sparse_members(members, -leaves.values, target)

        list(self.sweep.map(fill, ranks.shape[1]))

    def _leaf_shares(
        self, sets: _BySet, *, on_set: bool
    ) -> dict[tuple[int, int], Array]:
        """By group and set, weigh each leaf's conditions on the set, or the others."""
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

        shares: dict[tuple[int, int], Array] = {}
        for block in self.sweep.map(of_block, ranks.shape[1]):
            for key, mass in block.items():
                shares[key] = shares.get(key, 0.0) + mass / total
        return shares
