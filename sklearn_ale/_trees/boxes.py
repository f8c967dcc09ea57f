"""Leaves as boxes, and the rows in them as bitsets.

Take a tree of three leaves, and four rows. A bitset has a bit for each row::

    a <= 0 ? -- yes: leaf 1                    rows:  a   -1   1   1  -1
             \\- no:  b <= 5 ? -- yes: leaf 2          b    3   3   9   9
                              \\- no:  leaf 3

    leaf   condition on a   condition on b   rows in the leaf
    1      a <= 0:  1001    none:    1111    1001
    2      a > 0:   0110    b <= 5:  1100    0100
    3      a > 0:   0110    b > 5:   0011    0010

Give every row the value a = 1. It meets the conditions on a of leaves 2 and 3, and
a row lands in one of those if it meets all of the leaf's *other* conditions: 1100 and
0011, two rows of four each. So the partial dependence at a = 1 is half of leaf 2 plus
half of leaf 3. Those shares do not depend on the value, so they are counted once,
64 rows to a word, and serve every value of a.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .._base.stats import Array
from .bitsets import SplitBitsets
from .node_conditions import Conditions, in_generations


class Leaves(NamedTuple):
    """Some leaves of one ``Boxes``, with their conditions divided by a feature set.

    Conditions are node numbers, padded with 0.
    """

    own: Array  # their conditions on the set: conditions × leaves
    others: Array
    values: Array  # leaves × k


class Boxes:
    """The leaves of a group of trees, few enough for their bitsets to stay in cache.

    The trees all add to the same slice of ``margins``. Nodes are numbered from 0, which
    is the ensemble's node ``first``. ``paths`` (conditions × leaves) lists each leaf's
    conditions, one for each feature that it bounds. It is padded with node 0: a root,
    whose condition every row meets. ``values`` is leaves × k. ``by_length`` pairs each
    number of conditions with the slice of the leaves that have so many.
    """

    def __init__(self, conditions: Conditions, trees: slice) -> None:
        ensemble = conditions.ensemble
        self.first = int(ensemble.starts[trees.start])
        nodes = slice(self.first, int(ensemble.starts[trees.stop]))
        output = int(ensemble.outputs[trees.start])
        self.margins = slice(output, output + ensemble.values.shape[1])
        self.parents, self.features = (
            conditions.parents[nodes],
            conditions.features[nodes],
        )
        self.is_right = conditions.is_right[nodes]
        self.generations = in_generations(conditions.previous[nodes] - self.first)
        leaves = np.flatnonzero(ensemble.is_leaf[nodes])
        paths = self._last_conditions(leaves, conditions.gaps[nodes])
        lengths = np.count_nonzero(paths, axis=0)
        order = np.argsort(lengths, kind="stable")
        self.leaves = self.first + leaves[order]  # as the ensemble numbers them
        self.values = ensemble.values[self.leaves]
        self.paths = compact(paths[:, order])  # conditions × leaves, the shorter first
        ends = np.searchsorted(lengths[order], np.arange(lengths.max() + 2))
        self.by_length = [
            (k, slice(a, b)) for k, (a, b) in enumerate(pairwise(ends)) if k and b > a
        ]

    def _last_conditions(self, leaves: Array, gaps: Array) -> Array:
        """Return the nodes on each leaf's path, from the leaf upwards: levels × leaves.

        The root is left out, and short paths are padded with 0. A node is also replaced
        by 0 if a node below it has a condition on the same feature, since that
        condition includes its own. ``gaps`` has, for each node, the number of levels up
        to the previous node on its feature, or 0 if there is none.
        """
        parents = np.maximum(self.parents - self.first, 0)
        is_root = self.parents < 0
        levels = [np.where(is_root[leaves], 0, leaves).astype(np.int32)]
        parents[is_root[parents]] = 0
        while (above := parents[levels[-1]]).any():
            levels.append(above)
        paths = np.stack(levels)
        level, leaf = gaps[paths].nonzero()
        paths[level + gaps[paths[level, leaf]], leaf] = 0
        return paths

    @cached_property
    def path_features(self) -> Array:
        """The feature of each condition in ``paths``: conditions × leaves."""
        return self.features[self.paths]

    @cached_property
    def used_features(self) -> set[int]:
        """The features that these trees split on, and ``NO_FEATURE`` for the roots."""
        return set(np.unique(self.features).tolist())

    def marks(self, features: tuple[int, ...]) -> Array:
        """Return a mask, shaped as ``paths``, of the conditions on some features."""
        marks = np.zeros(self.paths.shape, dtype=bool)
        for feature in self.used_features.intersection(features):
            marks |= self.path_features == feature
        return marks

    def bounding(self, features: tuple[int, ...], at_least: int = 1) -> Leaves | None:
        """Return the leaves with conditions on ``at_least`` so many of ``features``.

        The ``Leaves`` has their conditions on those features and on all others (node
        numbers padded with 0, conditions × leaves each), and their values (leaves × k).
        Return None if there is no such leaf.
        """
        if len(self.used_features.intersection(features)) < at_least:
            return None
        marks = self.marks(features)
        leaves = np.flatnonzero(marks.sum(axis=0, dtype=np.int16) >= at_least)
        if not len(leaves):
            return None
        paths, marks = self.paths[:, leaves], marks[:, leaves]
        return Leaves(
            compact(paths * marks), compact(paths * ~marks), self.values[leaves]
        )

    def conditions(self, splits: SplitBitsets) -> Array:
        """Return bitsets of the rows that meet each node's condition: nodes × words.

        The rows are those of the block of ``splits``. A node's condition is its side of
        its parent's split, and of every split above on the same feature. All rows meet
        a root's.
        """
        sets = splits.of(self.parents, self.is_right)
        for nodes, previous in self.generations:
            sets[nodes] &= sets.take(previous, axis=0)
        return sets

    def all_but_one(
        self, conditions: Array
    ) -> Iterator[tuple[tuple[slice, slice], Array, Array]]:
        """Yield the rows that meet all of a leaf's conditions but one, for each one.

        ``conditions`` has each node's bitset: nodes × words. Leaves with the same
        number of conditions come together, as a triple: their index into ``paths``, a
        pair of slices; the bitsets that leave out each condition in turn, as conditions
        × leaves × words; and the rows that meet all the conditions, as leaves × words.
        A leaf with no condition is skipped.
        """
        for length, leaves in self.by_length:
            own = conditions.take(self.paths[:length, leaves], axis=0)
            others = np.empty_like(own)
            others[0] = conditions[0]
            for k in range(1, length):
                np.bitwise_and(others[k - 1], own[k - 1], out=others[k])
            tail = own[-1]
            for k in range(length - 2, -1, -1):
                others[k] &= tail
                tail &= own[k]
            yield (slice(length), leaves), others, tail


def intersect(conditions: Array, paths: Array) -> Array:
    """Return bitsets of the rows that meet all conditions of each path: paths × words.

    ``conditions`` has each node's bitset: nodes × words. ``paths`` holds node numbers:
    conditions × paths.
    """
    sets = conditions.take(paths[0], axis=0)
    for nodes in paths[1:]:
        sets &= conditions.take(nodes, axis=0)
    return sets


def compact(paths: Array) -> Array:
    """Return paths (conditions × leaves) with each leaf's nodes in falling order.

    So the zeros that pad them come last. Rows of only zeros are dropped, but one row
    always stays.
    """
    length = max(1, np.count_nonzero(paths, axis=0).max(initial=0))
    return np.ascontiguousarray(np.sort(paths, axis=0)[::-1][:length])
