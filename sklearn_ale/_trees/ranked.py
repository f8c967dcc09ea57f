"""All trees in one set of arrays, with the values that they test reduced to ranks.

The trees' *columns* are those of the model's input that some split reads. A column's
*cut points* are its sorted thresholds or, if it is categorical, the codes that its
splits list. A missing value has the *rank* 0. A number's rank is one more than the
count of thresholds below it, and a code's one more than its place among the cut points;
the codes that no split lists come last. Ranks are small integers, and decide every
split as the values would.

Each split has a ``shift`` and a ``cut``. A number goes left if its rank plus the shift
is from 0 to the cut, so the shift is 0 if missing values go left and -1 if not. At a
categorical split the cut is -1, and ``levels`` at the rank plus the shift says whether
a row goes left.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from .._base.stats import Array
from .._libraries.parsed import Subset, Tree

LEFT, RIGHT, COLUMN, SHIFT, CUT = range(5)  # the fields of a row of `nodes`


class RankedEnsemble:
    """The nodes of all trees in shared arrays; tree ``t`` begins at ``starts[t]``.

    ``left`` (-1 at a leaf), ``right``, ``column``, ``shift``, ``cut`` and ``is_leaf``
    have an item for each node, and ``values`` is nodes × k. ``outputs`` has the first
    of the k margins that each tree adds to. ``generations`` lists the splits at each
    depth. ``splits``, ``cut_points`` and ``positions`` (in the model's input) have an
    item for each column. ``level_tables`` has each categorical column's part of
    ``levels``, as splits × ranks.
    """

    def __init__(self, trees: Sequence[Tree], intercept: Array) -> None:
        trees = sorted(trees, key=lambda tree: tree.output)
        sizes = [len(tree.left) for tree in trees]
        self.intercept, self.n_margins = intercept, len(intercept)
        self.starts, self.tree_size = np.cumsum([0, *sizes]), sum(sizes) // len(trees)
        self.outputs = np.array([tree.output for tree in trees])

        def join(name: str, dtype: type = np.intp) -> Array:
            return np.concatenate([getattr(t, name) for t in trees]).astype(dtype, "C")

        left, roots = join("left"), np.repeat(self.starts[:-1], sizes)
        self.is_leaf, self.values = left < 0, join("values", float)
        self.left = np.where(self.is_leaf, -1, left + roots)
        self.right = join("right") + roots
        self.generations, nodes = [], self.starts[:-1]
        is_cut_off = np.ones_like(self.is_leaf)  # as pruning leaves some
        while len(nodes):
            self.generations.append(splits := nodes[~self.is_leaf[nodes]])
            is_cut_off[nodes] = False
            nodes = np.append(self.left[splits], self.right[splits])
        self.is_leaf[is_cut_off], self.values[is_cut_off] = True, 0.0
        splits = np.flatnonzero(~self.is_leaf)
        by_position = group(splits, join("column")[splits])
        self.positions = np.array(list(by_position), dtype=np.intp)
        self.splits = list(by_position.values())
        subsets = {
            int(start) + node: subset
            for tree, start in zip(trees, self.starts, strict=False)
            for node, subset in tree.subsets.items()
        }
        self._rank_splits(join("threshold", float), join("missing_left"), subsets)

    def _rank_splits(
        self, thresholds: Array, missing_left: Array, subsets: dict[int, Subset]
    ) -> None:
        """Set ``column``, ``shift``, ``cut``, ``levels`` and ``cut_points``.

        The arguments are those of ``Tree``, for the nodes of all trees.
        """
        self.column, self.shift, self.cut = np.zeros((3, len(self.left)), np.int32)
        self.cut_points: list[Array] = []
        self.level_tables: dict[int, Array] = {}
        n_levels = 0
        for column, nodes in enumerate(self.splits):
            if int(nodes[0]) in subsets:
                listed = [subsets[node] for node in nodes.tolist()]
                points, table = _level_table(listed, missing_left[nodes])
                self.shift[nodes] = n_levels + np.arange(0, table.size, table.shape[1])
                self.cut[nodes] = -1
                self.level_tables[column], n_levels = table, n_levels + table.size
            else:
                points, place = np.unique(thresholds[nodes], return_inverse=True)
                self.shift[nodes] = missing_left[nodes] - 1
                self.cut[nodes] = place + missing_left[nodes]
            self.column[nodes] = column
            self.cut_points.append(points)
        self.levels = np.concatenate([*self.level_tables.values(), [False]], axis=None)

    @cached_property
    def nodes(self) -> Array:
        """The splits as compiled code takes them: nodes × the five fields above."""
        fields = self.left, self.right, self.column, self.shift, self.cut
        return np.stack(fields, axis=1, dtype=np.int32)

    def rank(self, encoded: Array) -> Array:
        """Return the ranks of values as the trees see them. Both are columns × rows.

        The type is the smallest unsigned integer that fits.
        """
        dtype = np.min_scalar_type(1 + max(map(len, self.cut_points), default=0))
        ranks = np.empty(encoded.shape, dtype=dtype)
        for column, points in enumerate(self.cut_points):
            values = encoded[column]
            if column in self.level_tables:  # other codes come last, as NaN does
                codes = np.trunc(values)
                values = np.where(np.isin(codes, points), codes, np.nan)
            ranks[column] = 1 + np.searchsorted(points, values)
        ranks[np.isnan(encoded)] = 0
        return ranks

    def goes_left(self, splits: Array, ranks: Array) -> Array:
        """Return whether splits send ranks left. The two are broadcast together."""
        places, cuts = ranks + self.shift[splits], self.cut[splits]
        left = (places >= 0) & (places <= cuts)
        if (is_coded := cuts < 0).any():
            left |= is_coded & self.levels.take(places, mode="clip")
        return left


def row_blocks(n_rows: int, size: int) -> list[slice]:
    """Return slices that cut the rows into blocks of ``size``, and a remainder."""
    return [slice(i, min(i + size, n_rows)) for i in range(0, n_rows, size)]


def group(items: Array, keys: Array) -> dict[int, Array]:
    """Return the items of each key that occurs, in their order. The keys ascend."""
    small = keys.astype(np.min_scalar_type(-1 - int(keys.max(initial=0))))
    order = np.argsort(small, kind="stable")  # which is quick for small types
    distinct, starts = np.unique(small[order], return_index=True)
    return dict(
        zip(distinct.tolist(), np.split(items[order], starts[1:]), strict=False)
    )


def _level_table(listed: list[Subset], missing_left: Array) -> tuple[Array, Array]:
    """Return a categorical column's cut points, and which ranks each split sends left.

    The second is splits × ranks. ``listed`` has each split's codes and whether they go
    left; all other codes go the other way.
    """
    codes, go_left = zip(*listed, strict=True)
    points, places = np.unique(np.concatenate(codes), return_inverse=True)
    table = np.zeros((len(listed), len(points) + 2), dtype=bool)
    table[np.repeat(np.arange(len(listed)), list(map(len, codes))), 1 + places] = True
    table = table == np.array(go_left)[:, None]
    table[:, 0] = missing_left
    return points, table
