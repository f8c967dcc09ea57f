"""Leaves as boxes: one condition for each feature on the path.

A node's *condition* is what its path demands of the feature that its parent splits
on: the parent's side, and the condition of the previous node on that feature.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from .._core.stats import Array
from .bitsets import SplitBitsets
from .ranked import Ensemble


class Boxes:
    """The leaves of a run of trees, few enough for their sets to stay in cache.

    Nodes are numbered within the run. Node 0 is a root, whose condition every row
    meets, and pads the paths.
    """

    def __init__(self, ensemble: Ensemble, owners: Array, starts: Array) -> None:
        first, size = int(starts[0]), int(starts[-1] - starts[0])
        self.parents = np.full(size, -1)
        self.is_right = np.ones(size, dtype=bool)
        self.owners = np.full(size, -1)
        leaves, conditions, previous = self._descend(ensemble, owners, starts)
        self.generations = _generations(previous)
        lengths = np.count_nonzero(conditions, axis=1)
        order = np.argsort(lengths, kind="stable")
        lengths, conditions = lengths[order], conditions[order]
        self.values = ensemble.values[first + leaves[order]]
        paths = np.zeros((len(order), lengths[-1]), dtype=np.int32)
        paths[np.arange(lengths[-1]) < lengths[:, None]] = conditions[conditions > 0]
        self.paths = paths.T.copy()  # conditions × leaves, the shorter paths first
        ends = np.searchsorted(lengths, np.arange(lengths[-1] + 2))
        self.runs = [
            (k, slice(a, b)) for k, (a, b) in enumerate(pairwise(ends)) if k and b > a
        ]

    def _descend(
        self, ensemble: Ensemble, owners: Array, starts: Array
    ) -> tuple[Array, Array, Array]:
        """Walk down all trees at once, keeping each path's latest node a feature."""
        first = starts[0]
        features, slots = np.unique(owners, return_inverse=True)
        nodes = starts[:-1]
        latest = np.zeros((len(nodes), len(features)), dtype=np.int32)
        previous = np.zeros(len(self.parents), dtype=np.intp)
        leaves, conditions = [], []
        while len(nodes):
            done = ensemble.is_leaf[nodes]
            leaves.append(nodes[done] - first)
            conditions.append(latest[done])
            splits = nodes[~done]
            latest = np.tile(latest[~done], (2, 1))
            nodes = np.concatenate([ensemble.left[splits], ensemble.right[splits]])
            children, parents = nodes - first, np.tile(splits, 2)
            columns = ensemble.column[parents]
            self.parents[children], self.owners[children] = parents, owners[columns]
            self.is_right[children[: len(splits)]] = False
            cell = (np.arange(len(nodes)), slots[columns])
            previous[children], latest[cell] = latest[cell], children
        return np.concatenate(leaves), np.concatenate(conditions), previous

    def conditions(self, sides: SplitBitsets) -> Array:
        """Return the rows that meet each node's condition: nodes × words."""
        sets = sides.of(self.parents, self.is_right)
        for nodes, previous in self.generations:
            sets[nodes] &= sets.take(previous, axis=0)
        return sets

    def all_but_one(
        self, conditions: Array
    ) -> Iterator[tuple[tuple[slice, slice], Array, Array]]:
        """For each run of paths, yield the rows that meet all conditions but each.

        Also yields the run's place in ``paths``, and the rows that meet them all.
        """
        for length, run in self.runs:
            own = conditions.take(self.paths[:length, run], axis=0)
            others = np.empty_like(own)
            others[0] = conditions[0]
            for k in range(1, length):
                np.bitwise_and(others[k - 1], own[k - 1], out=others[k])
            tail = own[-1]
            for k in range(length - 2, -1, -1):
                others[k] &= tail
                tail &= own[k]
            yield (slice(length), run), others, tail

    def ranges(self, ensemble: Ensemble) -> tuple[Array, Array, Array]:
        """Return numeric conditions as ranks ``low <= rank < high``, and missing."""
        if not len(ensemble.positions):
            return self.owners, self.owners, self.is_right
        parents, right = self.parents, self.is_right
        edge, top = (
            ensemble.cut[parents] + 1,
            ensemble.missing_rank[ensemble.column[parents]],
        )
        low, high = np.where(right, edge, 0), np.where(right, top, edge)
        takes_missing = ensemble.missing_left[parents] != right
        for nodes, previous in self.generations:
            low[nodes] = np.maximum(low[nodes], low[previous])
            high[nodes] = np.minimum(high[nodes], high[previous])
            takes_missing[nodes] &= takes_missing[previous]
        return low, np.maximum(high, low), takes_missing


def _generations(previous: Array) -> list[tuple[Array, Array]]:
    """Group nodes so that each one's previous node lies in an earlier group."""
    groups, waiting = [], previous > 0
    while len(nodes := np.flatnonzero(waiting)):
        ready = nodes[~waiting[previous[nodes]]]
        groups.append((ready, previous[ready]))
        waiting[ready] = False
    return groups


def intersect(conditions: Array, paths: Array) -> Array:
    """Return the rows that meet every condition of each path."""
    sets = conditions.take(paths[0], axis=0)
    for nodes in paths[1:]:
        sets &= conditions.take(nodes, axis=0)
    return sets


def compact(paths: Array) -> Array:
    """Move the padding to the end of each path, and cut what all of them have."""
    length = max(1, np.count_nonzero(paths, axis=0).max(initial=0))
    if not len(paths):
        return np.zeros((1, paths.shape[1]), dtype=paths.dtype)
    return np.sort(paths, axis=0)[::-1][:length]
