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
from typing import NamedTuple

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


# What the path to each node demands of one feature.
#
# A node's *condition* concerns the feature that its parent splits on. A value meets it
# if it goes to this node's side of the parent, and also meets the condition of the
# *previous* node: the nearest one above with a condition on the same feature. On the
# path ``a > 0``, ``b <= 5``, ``a <= 3``, the last node's condition is ``0 < a <= 3``.
# So a leaf is a box, with one condition for each feature on its path: that of the
# lowest node.
#
# The features on a path are numbered as they first occur, and each number is a *slot*.


NO_FEATURE = -1  # of a root, and of a split that sends all of the table one way
_CELLS = 2**22  # of conditions × points, tested at once

Chains = list[tuple[Array, Array]]  # as `in_generations` returns them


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


class Conditions:
    """The conditions of all nodes of an ensemble. ``owners`` has each column's feature.

    The attributes are arrays with an item for each node: its ``parents``, the
    ``features`` of its condition, whether it ``is_right`` of its parent, its
    ``previous`` node, and its ``places`` among the nodes of its feature. They hold -1
    where there is none.
    """

    def __init__(self, ensemble: RankedEnsemble, owners: Array) -> None:
        self.ensemble, self.owners = ensemble, owners
        splits, n_nodes = np.flatnonzero(~ensemble.is_leaf), len(ensemble.left)
        children = np.stack([ensemble.left[splits], ensemble.right[splits]])
        self.parents, self.features, self.previous = np.full((3, n_nodes), -1, np.int32)
        self.parents[children] = splits
        self.features[children] = owners[ensemble.column[splits]]
        self.previous[children] = self._find_previous(children[0])
        self.is_right = np.ones(n_nodes, dtype=bool)
        self.is_right[children[0]] = False
        self._nodes = group(np.arange(n_nodes), self.features)
        self._columns = group(np.arange(len(owners)), owners)
        self.places = np.full(n_nodes + 1, -1)  # the spare item is the place of -1
        for nodes in self._nodes.values():
            self.places[nodes] = np.arange(len(nodes))

    def _find_previous(self, nodes: Array) -> Array:
        """Return the nearest node above each with a condition on its feature, or -1."""
        found, seeking = np.full(len(nodes), -1), np.arange(len(nodes))
        features, above = self.features.take(nodes), self.parents.take(nodes)
        while len(seeking):
            parents = self.parents.take(above)
            has_parent, matches = parents >= 0, self.features.take(above) == features
            hits = np.flatnonzero(has_parent & matches)
            found[seeking.take(hits)] = above.take(hits)
            rest = np.flatnonzero(has_parent & ~matches)
            seeking, above, features = seeking[rest], parents[rest], features[rest]
        return found

    @cached_property
    def slots(self) -> tuple[Array, Array]:
        """Each node's slot, and its *width*: the number of slots on its path."""
        slots, widths = np.zeros((2, len(self.parents)), dtype=np.int32)
        for splits in self.ensemble.generations:
            left, right = self.ensemble.left[splits], self.ensemble.right[splits]
            previous, width = self.previous[left], widths[splits]
            slots[left] = slots[right] = np.where(previous < 0, width, slots[previous])
            widths[left] = widths[right] = width + (previous < 0)
        return slots, widths

    def paths(self, leaves: Array) -> Array:
        """Return the node of each leaf's condition in each slot: slots × leaves.

        Slots that a leaf does not fill hold node 0, a root, whose condition every row
        meets.
        """
        (slots, widths), levels = self.slots, [leaves]
        while (above := np.maximum(self.parents[levels[-1]], 0)).any():
            levels.append(above)
        paths = np.zeros((widths[leaves].max(initial=1), len(leaves)), dtype=np.int32)
        for nodes in reversed(levels):  # a later condition includes the earlier ones
            paths[slots[nodes], np.arange(len(leaves))] = nodes
        return paths

    def columns(self, feature: int) -> Array:
        """Return the indices of the trees' columns that are made from a feature.

        The array is empty if no tree reads the feature.
        """
        return self._columns.get(feature, np.zeros(0, dtype=np.intp))

    def intervals(self, feature: int, pool: Array) -> Intervals:
        """Return the runs of a pool's points that meet each condition on a feature.

        ``pool`` is the feature's columns × points, as ranks. It need not be sorted: a
        run is ``start <= point < stop`` in the pool as given, so a condition may have
        none or many. ``Intervals.which`` has each run's place in ``Intervals.nodes``,
        the children of the splits on the feature. The trees must read the feature.
        """
        nodes, columns = self._nodes[feature], self.columns(feature)
        chains = in_generations(self.places[self.previous[nodes]])
        is_numeric = len(columns) == 1 and columns[0] not in self.ensemble.level_tables
        if is_numeric and (pool[0, 1:] >= pool[0, :-1]).all():
            which, start, stop = self._search(nodes, chains, pool[0])
        else:
            which, start, stop = self._scan(nodes, chains, columns, pool)
        return Intervals(nodes, which, start, stop, pool.shape[1])

    def _search(self, nodes: Array, chains: Chains, ranks: Array) -> tuple[Array, ...]:
        """Return ``which``, ``start`` and ``stop`` for one numeric column.

        ``ranks`` are the pool's points, and are sorted. So a condition holds on one
        range of them, and perhaps on the missing values before them, and no point needs
        testing.
        """
        parents, is_right = self.parents[nodes], self.is_right[nodes]
        shift, below = self.ensemble.shift[parents], np.cumsum(np.bincount(ranks))
        cut = below.take(self.ensemble.cut[parents] - shift, mode="clip")
        n_missing, takes_missing = below[0], (shift < 0) == is_right
        start = np.where(is_right, cut, n_missing)
        stop = np.where(is_right, len(ranks), cut)
        for later, earlier in chains:
            start[later] = np.maximum(start[later], start[earlier])
            stop[later] = np.minimum(stop[later], stop[earlier])
            takes_missing[later] &= takes_missing[earlier]
        start = np.column_stack([np.zeros_like(start), start])
        stop = np.column_stack([n_missing * takes_missing, stop])
        kept = np.flatnonzero(start < stop)
        return kept // 2, start.take(kept), stop.take(kept)

    def _scan(self, nodes: Array, chains: Chains, columns: Array, pool: Array) -> Array:
        """Return ``which``, ``start`` and ``stop`` for any pool of ``columns``.

        Every condition is tested at every point, and each run of points that meet it
        becomes a range, or several if the points are taken in parts.
        """
        parents, found = self.parents[nodes], []
        own = np.searchsorted(columns, self.ensemble.column[parents])
        for part in row_blocks(pool.shape[1], 1 + _CELLS // len(nodes)):
            meets = self.ensemble.goes_left(parents[:, None], pool[own, part])
            meets ^= self.is_right[nodes, None]
            for later, earlier in chains:
                meets[later] &= meets[earlier]
            which, ends = np.diff(meets, prepend=False, append=False).nonzero()
            found.append([which[::2], part.start + ends[::2], part.start + ends[1::2]])
        intervals = np.concatenate(found, axis=1)
        return intervals[:, np.argsort(intervals[0], kind="stable")]


def in_generations(previous: Array) -> Chains:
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
