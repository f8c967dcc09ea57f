"""All trees in one set of arrays, with the values that they test reduced to ranks."""

from collections.abc import Sequence

import numpy as np

from .._base.stats import Array
from .._libraries.parsed import Tree


class RankedEnsemble:
    """The nodes of all trees in shared arrays; tree ``t`` begins at ``starts[t]``.

    The trees' *columns* are those of the model's input that some split reads. A
    column's *cut points* are its sorted thresholds or, if it is categorical, the codes
    that its splits list. A number's *rank* is the count of thresholds below it, and a
    code's is its place among the cut points. With ``k`` cut points, codes that no split
    lists have rank ``k``, and missing values ``k + 1``. Ranks are small integers, and
    decide every split as the values would.

    ``left``, ``right``, ``column``, ``cut`` and ``is_leaf`` have an item for each node,
    and ``values`` is nodes × k. ``outputs`` has the first of the k margins that each
    tree adds to. ``splits`` lists the nodes that split on each column.
    """

    def __init__(self, trees: Sequence[Tree], intercept: Array) -> None:
        trees = sorted(trees, key=lambda tree: tree.output)
        sizes = [len(tree.left) for tree in trees]
        self.intercept, self.starts = intercept, np.cumsum([0, *sizes])
        self.outputs = np.array([tree.output for tree in trees], dtype=np.intp)
        shift = np.repeat(self.starts[:-1], sizes)

        def join(name: str) -> Array:
            return np.concatenate([getattr(tree, name) for tree in trees])

        left = join("left").astype(np.intp)
        self.is_leaf = left < 0
        self.left, self.right = left + shift, join("right").astype(np.intp) + shift
        self.values = np.ascontiguousarray(join("values"), dtype=float)
        self._drop_unreachable()
        self.missing_left = join("missing_left").astype(bool)
        splits = np.flatnonzero(~self.is_leaf)
        positions = join("column")[splits].astype(np.intp)
        is_used = np.bincount(positions) > 0
        self.positions = np.flatnonzero(is_used)  # of the columns, in the input
        self.column = np.zeros(len(left), dtype=np.intp)
        self.column[splits] = (np.cumsum(is_used) - 1)[positions]
        self.splits = group(splits, self.column[splits], len(self.positions))
        subsets = {
            int(start) + node: subset
            for tree, start in zip(trees, self.starts, strict=False)
            for node, subset in tree.subsets.items()
        }
        self._rank_splits(join("threshold"), subsets)

    @property
    def n_margins(self) -> int:
        return len(self.intercept)

    def _drop_unreachable(self) -> None:
        """Turn the nodes that pruning has cut off into leaves of value 0."""
        while True:
            is_reached, splits = np.zeros_like(self.is_leaf), ~self.is_leaf
            for nodes in (self.starts[:-1], self.left[splits], self.right[splits]):
                is_reached[nodes] = True
            self.values[~is_reached] = 0
            if (is_reached | self.is_leaf).all():
                return
            self.is_leaf |= ~is_reached

    def _rank_splits(
        self, thresholds: Array, subsets: dict[int, tuple[Array, bool]]
    ) -> None:
        """Set ``cut_points``, ``cut``, ``level_tables`` and ``missing_rank``.

        A column's cut points are its sorted thresholds, or the codes that its splits
        list. A numeric split's ``cut`` is the highest rank that goes left. A
        categorical split's is its row in its column's level table, which says whether
        each rank goes left. ``thresholds`` has an item for each node. ``subsets`` has,
        by node, each categorical split's codes and whether they go left.
        """
        self.cut = np.zeros(len(thresholds), dtype=np.intp)
        self.cut_points: list[Array] = []
        self.level_tables: dict[int, Array] = {}
        for column, nodes in enumerate(self.splits):
            if int(nodes[0]) not in subsets:
                points, cut = np.unique(thresholds[nodes], return_inverse=True)
            else:
                listed = [subsets[node] for node in nodes.tolist()]
                points = np.unique(np.concatenate([codes for codes, _ in listed]))
                cut, missing_left = np.arange(len(nodes)), self.missing_left[nodes]
                self.level_tables[column] = _level_table(listed, points, missing_left)
            self.cut[nodes] = cut
            self.cut_points.append(points)
        self.missing_rank = np.array([len(p) + 1 for p in self.cut_points], np.intp)

    def rank(self, encoded: Array) -> Array:
        """Return the ranks of values as the trees see them. Both are columns × rows.

        A number's rank is the count of its column's thresholds below it, and a category
        code's is its place among the codes that splits list. With ``k`` of those, any
        other code has rank ``k``, and NaN ``k + 1``. The type is the smallest unsigned
        integer that fits.
        """
        dtype = np.min_scalar_type(self.missing_rank.max(initial=0))
        ranks = np.empty(encoded.shape, dtype=dtype)
        for column, points in enumerate(self.cut_points):
            if column in self.level_tables:
                codes = np.trunc(encoded[column])
                place = np.searchsorted(points, codes)
                is_listed = np.append(points, np.nan)[place] == codes
                ranks[column] = np.where(is_listed, place, len(points))
            else:
                ranks[column] = np.searchsorted(points, encoded[column])
        if (is_missing := np.isnan(encoded)).any():
            np.copyto(ranks, self.missing_rank.astype(dtype)[:, None], where=is_missing)
        return ranks

    def goes_left(self, column: int, splits: Array, ranks: Array) -> Array:
        """Return whether splits on one column send ranks left: splits × ranks."""
        if column in self.level_tables:
            return self.level_tables[column][self.cut[splits]].take(ranks, axis=1)
        left = ranks <= self.cut[splits, None]
        left[:, ranks == self.missing_rank[column]] = self.missing_left[splits, None]
        return left


def group(items: Array, groups: Array, n_groups: int) -> list[Array]:
    """Return a list of ``n_groups`` arrays: each group's items, in their order.

    ``groups`` has each item's group, counted from 0. A group may be empty.
    """
    order = np.argsort(groups.astype(np.min_scalar_type(n_groups)), kind="stable")
    ends = np.cumsum(np.bincount(groups, minlength=n_groups))
    return np.split(items[order], ends)[:n_groups]


def _level_table(
    listed: list[tuple[Array, bool]], points: Array, missing_left: Array
) -> Array:
    """Return whether one column's categorical splits send ranks left: splits × ranks.

    ``listed`` has each split's codes and whether they go left; all other codes go the
    other way. The ranks are one for each of ``points``, the sorted codes of all splits,
    then one for unlisted codes, and one for missing values, which follow
    ``missing_left``.
    """
    go_left = np.array([side for _, side in listed], dtype=bool)
    table = np.repeat(~go_left[:, None], len(points) + 2, axis=1)
    splits = np.repeat(np.arange(len(listed)), [len(codes) for codes, _ in listed])
    places = np.searchsorted(points, np.concatenate([codes for codes, _ in listed]))
    table[splits, places] = go_left[splits]
    table[:, -1] = missing_left
    return table
