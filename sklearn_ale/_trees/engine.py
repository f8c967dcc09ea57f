"""Partial dependence from boxes, with no predictions."""

from collections.abc import Iterator, Sequence
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from .._core.stats import Array, Weights, scramble, sums
from .bitsets import SetWeigher, SplitBitsets, add_to_members
from .boxes import Boxes, compact, intersect
from .ranked import Ensemble

_RUN_BYTES = 2**22  # the conditions of one run of trees
_TABLE_BYTES = 2**25  # the sides of all splits


class _Joint(NamedTuple):
    """The leaves of one run that bound several features of a set."""

    own: Array  # their conditions on the set
    others: Array
    values: Array


class Engine:
    """Trees, the rows' ranks, and the feature that owns each of their columns."""

    def __init__(
        self,
        ensemble: Ensemble,
        ranks: Array,
        owners: Array,
        intercept: Array,
        weights: Weights,
    ) -> None:
        self.ensemble, self.ranks, self.owners = ensemble, ranks, owners
        self.intercept, self.weights = intercept, weights
        self.total_weight = ranks.shape[1] if weights is None else weights.sum()
        self.block = _block_size(ensemble, ranks.shape[1])
        starts = ensemble.starts
        _, firsts = np.unique(
            starts[:-1] * self.block // (8 * _RUN_BYTES), return_index=True
        )
        ends = [*firsts[1:], len(starts) - 1]
        self.runs = [
            Boxes(ensemble, owners, starts[a : b + 1])
            for a, b in zip(firsts, ends, strict=True)
        ]

    def blocks(self, n_rows: int) -> list[slice]:
        return [
            slice(i, min(i + self.block, n_rows)) for i in range(0, n_rows, self.block)
        ]

    def _sweep(self, ranks: Array) -> Iterator[tuple[slice, int, Array]]:
        """Yield each block of rows and run of trees, with the run's conditions."""
        for rows in self.blocks(ranks.shape[1]):
            sides = SplitBitsets(self.ensemble, ranks[:, rows])
            for i, boxes in enumerate(self.runs):
                yield rows, i, boxes.conditions(sides)

    def _weigher(self, rows: slice) -> SetWeigher:
        return SetWeigher(None if self.weights is None else self.weights[rows])

    def prepare(self) -> None:
        """Make the sweep over all rows that every partial dependence starts from."""
        _ = self.shares

    @cached_property
    def shares(self) -> list[tuple[Array, Array]]:
        """Per run: the share of rows in each leaf, and in all conditions but each."""
        mass = [
            (np.zeros(b.paths.shape[1]), np.zeros(b.paths.shape)) for b in self.runs
        ]
        for rows, i, conditions in self._sweep(self.ranks):
            weigh = self._weigher(rows)
            for place, others, inside in self.runs[i].all_but_one(conditions):
                mass[i][0][place[1]] += weigh(inside)
                mass[i][1][place] += weigh(others)
        for boxes, (inside, _) in zip(self.runs, mass, strict=True):
            inside[~boxes.paths.any(axis=0)] = self.total_weight  # trees of one leaf
        return [(a / self.total_weight, b / self.total_weight) for a, b in mass]

    @cached_property
    def _ranges(self) -> list[tuple[Array, Array, Array]]:
        return [boxes.ranges(self.ensemble) for boxes in self.runs]

    @cached_property
    def path_owners(self) -> list[Array]:
        return [boxes.owners[boxes.paths].astype(np.int32) for boxes in self.runs]

    def dependence(self, terms: Sequence[Sequence[int]]) -> list[Array]:
        """Return each set of features' partial dependence, as outputs × rows.

        A leaf that bounds none of a set's features adds a constant, one that bounds
        one adds to a function of that feature, and only the rest need new sweeps.
        """
        results, joint = [], []
        for features in terms:
            marked = [
                reduce(np.logical_or, (owners == f for f in features))
                for owners in self.path_owners
            ]
            n_bound = [marks.sum(axis=0, dtype=np.int16) for marks in marked]
            result = np.empty((len(self.intercept), self.ranks.shape[1]))
            result[:] = self._constant(n_bound)[:, None]
            for feature in features:
                result += self._single(feature, n_bound)
            results.append(result)
            if any((n > 1).any() for n in n_bound):
                joint.append(
                    (result, list(map(self._split_paths, self.runs, marked, n_bound)))
                )
        if joint:
            self._add_joint(joint)
        return results

    def _constant(self, n_bound: list[Array]) -> Array:
        constant = self.intercept.copy()
        for boxes, (inside, _), n in zip(self.runs, self.shares, n_bound, strict=True):
            constant += np.einsum("l,lo->o", inside * (n == 0), boxes.values)
        return constant

    def _single(self, feature: int, n_bound: list[Array]) -> Array:
        """Sum the leaves that bound this feature and no other of the set."""
        parts = []
        for i, boxes in enumerate(self.runs):
            found = np.flatnonzero((self.path_owners[i] == feature) & (n_bound[i] == 1))
            values = boxes.values.take(found % len(boxes.values), axis=0)
            parts.append(
                (
                    boxes.paths.take(found),
                    values * self.shares[i][1].take(found)[:, None],
                )
            )
        columns = np.flatnonzero(self.owners == feature)
        if not len(columns):
            return np.zeros((len(self.intercept), 1))
        if len(columns) == 1 and columns[0] not in self.ensemble.sides:
            return self._sum_ranges(parts, columns[0])
        return self._sum_conditions(parts, columns)

    def _sum_ranges(self, parts: list[tuple[Array, Array]], column: int) -> Array:
        """Each leaf adds to a range of ranks: a difference array, summed once."""
        low, high, takes_missing = (
            np.concatenate(
                [r[k][nodes] for r, (nodes, _) in zip(self._ranges, parts, strict=True)]
            )
            for k in range(3)
        )
        amounts = np.concatenate([values for _, values in parts]).T
        size = self.ensemble.missing_rank[column] + 1
        curve = np.cumsum(sums(low, size, amounts) - sums(high, size, amounts), axis=1)
        curve[:, -1] = amounts[:, takes_missing].sum(axis=1)
        return curve.take(self.ranks[column], axis=1)

    def _sum_conditions(
        self, parts: list[tuple[Array, Array]], columns: Array
    ) -> Array:
        """Evaluate the conditions on one row for each distinct value of a feature."""
        keys = np.zeros(self.ranks.shape[1], dtype=np.uint64)
        for column in columns:
            keys = scramble(keys + self.ranks[column] + np.uint64(1))
        _, distinct, inverse = np.unique(keys, return_index=True, return_inverse=True)
        result = np.zeros((len(self.intercept), len(distinct)))
        for rows, i, conditions in self._sweep(self.ranks[:, distinct]):
            nodes, values = parts[i]
            add_to_members(conditions.take(nodes, axis=0), values, result[:, rows])
        return result[:, inverse]

    @staticmethod
    def _split_paths(boxes: Boxes, marked: Array, n_bound: Array) -> _Joint:
        leaves = np.flatnonzero(n_bound > 1)
        paths, marked = boxes.paths[:, leaves], marked[:, leaves]
        return _Joint(
            compact(paths * marked), compact(paths * ~marked), boxes.values[leaves]
        )

    def _add_joint(self, joint: list[tuple[Array, list[_Joint]]]) -> None:
        masses = [[np.zeros(len(values)) for *_, values in parts] for _, parts in joint]
        for rows, i, conditions in self._sweep(self.ranks):
            weigh = self._weigher(rows)
            for (_, parts), mass in zip(joint, masses, strict=True):
                mass[i] += weigh(intersect(conditions, parts[i].others))
        for rows, i, conditions in self._sweep(self.ranks):
            for (result, parts), mass in zip(joint, masses, strict=True):
                own, _, values = parts[i]
                amounts = values * (mass[i] / self.total_weight)[:, None]
                add_to_members(intersect(conditions, own), amounts, result[:, rows])


def _block_size(ensemble: Ensemble, n_rows: int) -> int:
    """Return the rows a block: as many as keep the tables and conditions small."""
    largest = int(np.diff(ensemble.starts).max())
    n_subsets = sum(len(sides) for sides in ensemble.sides.values())
    for block in (8192, 4096, 2048, 1024, 512, 256):
        n_sets = 2 * (np.minimum(ensemble.missing_rank, block).sum() + n_subsets)
        if max(n_sets, 2 * largest) * block // 8 <= _TABLE_BYTES:
            break
    return min(block, -(-n_rows // 64) * 64)
