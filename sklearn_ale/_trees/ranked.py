"""All trees in one set of arrays, with the values that they test reduced to ranks."""

from collections.abc import Sequence

import numpy as np

from .._core.stats import Array
from .._libraries.parsed import Tree


class Ensemble:
    """All trees' nodes in one set of arrays, with values reduced to ranks.

    A column's *marks* are its sorted thresholds or, if it is categorical, the codes
    that splits list. A value's rank is the number of thresholds below it, or its
    code's place. One past the marks is for other codes, and two past for missing.
    """

    def __init__(self, trees: Sequence[Tree], weights: Array) -> None:
        sizes = [len(tree.left) for tree in trees]
        self.starts = np.cumsum([0, *sizes])
        shift = np.repeat(self.starts[:-1], sizes)

        def join(name: str) -> Array:
            return np.concatenate([getattr(tree, name) for tree in trees])

        left = join("left").astype(np.intp)
        self.is_leaf = left < 0
        self.left, self.right = left + shift, join("right").astype(np.intp) + shift
        self.values = np.concatenate(
            [t.values @ weights[t.output : t.output + t.values.shape[1]] for t in trees]
        )
        self.missing_left = join("missing_left").astype(bool)
        splits = np.flatnonzero(~self.is_leaf)
        self.column = np.zeros(len(left), dtype=np.intp)
        self.positions, self.column[splits] = np.unique(
            join("column")[splits], return_inverse=True
        )
        self.splits = _group(splits, self.column[splits], len(self.positions))
        subsets = {
            int(start) + node: subset
            for tree, start in zip(trees, self.starts, strict=False)
            for node, subset in tree.subsets.items()
        }
        self._rank_splits(join("threshold"), subsets)

    def _rank_splits(
        self, thresholds: Array, subsets: dict[int, tuple[Array, bool]]
    ) -> None:
        # For a numeric split, the highest rank that goes left; else its row of `sides`.
        self.cut = np.zeros(len(thresholds), dtype=np.intp)
        self.marks: list[Array] = []
        self.sides: dict[int, Array] = {}  # column -> splits × ranks: goes left
        for column, nodes in enumerate(self.splits):
            if int(nodes[0]) not in subsets:
                marks, self.cut[nodes] = np.unique(
                    thresholds[nodes], return_inverse=True
                )
            else:
                listed = [subsets[node] for node in nodes.tolist()]
                marks = np.unique(np.concatenate([codes for codes, _ in listed]))
                self.cut[nodes] = np.arange(len(nodes))
                self.sides[column] = _sides(listed, marks, self.missing_left[nodes])
            self.marks.append(marks)
        self.missing_rank = np.array(
            [len(marks) + 1 for marks in self.marks], dtype=np.intp
        )

    def rank(self, encoded: Array) -> Array:
        """Reduce encoded values (columns × rows) to ranks."""
        dtype = np.min_scalar_type(self.missing_rank.max(initial=0))
        ranks = np.empty(encoded.shape, dtype=dtype)
        for column, (values, marks) in enumerate(zip(encoded, self.marks, strict=True)):
            if column in self.sides:
                codes = np.trunc(values)
                rank = np.where(
                    np.isin(codes, marks), np.searchsorted(marks, codes), len(marks)
                )
            else:
                rank = np.searchsorted(marks, values)
            ranks[column] = np.where(np.isnan(values), len(marks) + 1, rank)
        return ranks

    def predict(self, ranks: Array) -> Array:
        """Walk a few rows down every tree, and sum their leaves: outputs × rows."""
        n_rows, roots = ranks.shape[1], self.starts[:-1]
        nodes = np.repeat(roots, n_rows)
        walking = np.flatnonzero(~self.is_leaf[nodes])
        while len(walking):
            at = nodes[walking]
            rank = ranks[self.column[at], walking % n_rows]
            nodes[walking] = np.where(
                self._goes_left(at, rank), self.left[at], self.right[at]
            )
            walking = walking[~self.is_leaf[nodes[walking]]]
        return self.values[nodes].reshape(len(roots), n_rows, -1).sum(axis=0).T

    def _goes_left(self, nodes: Array, rank: Array) -> Array:
        columns, cut = self.column[nodes], self.cut[nodes]
        left = np.where(
            rank == self.missing_rank[columns], self.missing_left[nodes], rank <= cut
        )
        for column, sides in self.sides.items():
            here = columns == column
            left[here] = sides[cut[here], rank[here]]
        return left


def _group(items: Array, groups: Array, n_groups: int) -> list[Array]:
    order = np.argsort(groups.astype(np.min_scalar_type(n_groups)), kind="stable")
    return np.split(items[order], np.cumsum(np.bincount(groups)))[:n_groups]


def _sides(
    listed: list[tuple[Array, bool]], marks: Array, missing_left: Array
) -> Array:
    sides = np.empty((len(listed), len(marks) + 2), dtype=bool)
    for row, (codes, go_left) in zip(sides, listed, strict=True):
        row[:] = not go_left
        row[np.searchsorted(marks, codes)] = go_left
    sides[:, -1] = missing_left
    return sides
