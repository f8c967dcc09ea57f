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

A *bitset* is an array of 64-bit words for one block of rows: row ``i`` is a member if
bit ``i % 64`` of word ``i // 64`` is set. Many of them are stored as sets × words.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from .._base.stats import Array, Weights
from .ranked import Conditions, RankedEnsemble, in_generations

_BITS_OF_BYTE = ((np.arange(256)[:, None] >> np.arange(8)) & 1).astype(float)
_PEELED = 2**15  # words at a time, which then stay in cache
WORD, MAX_BLOCK = np.dtype("<u8"), 8192  # rows
_WORD_OF_ROW = np.arange(MAX_BLOCK) // 64
_BIT_OF_ROW = np.uint64(1) << np.arange(MAX_BLOCK, dtype=WORD) % 64


@dataclass(eq=False)
class Leaves:
    """Some leaves of one ``Boxes``, with their conditions divided by a feature set.

    Conditions are node numbers, padded with 0: conditions × leaves.
    """

    boxes: "Boxes"
    features: tuple[int, ...]
    own: Array  # their conditions on the set
    others: Array
    values: Array  # leaves × k


class Boxes:
    """The leaves of a group of trees, few enough for their bitsets to stay in cache.

    The trees all add to the same slice of ``margins``. Their ``nodes``, a slice of the
    ensemble's, are numbered from 0, and ``features`` and ``places`` are those of
    ``Conditions``. ``paths`` (conditions × leaves) lists each leaf's conditions, one
    for each feature that it bounds. It is padded with node 0: a root, whose condition
    every row meets. ``values`` is leaves × k. ``by_width`` pairs each number of
    conditions with the slice of the leaves that have so many.
    """

    def __init__(self, conditions: Conditions, trees: slice) -> None:
        ensemble, (_, widths) = conditions.ensemble, conditions.slots
        roots, output = ensemble.starts[trees], ensemble.outputs[trees.start]
        self.nodes = nodes = slice(roots[0], ensemble.starts[trees.stop])
        self.margins = slice(output, output + ensemble.values.shape[1])
        self.features = conditions.features[nodes]
        self.places = conditions.places[nodes]
        self.chains = in_generations(conditions.previous[nodes] - roots[0])
        leaves = roots[0] + np.flatnonzero(ensemble.is_leaf[nodes])  # in the ensemble
        self.leaves = leaves[np.argsort(widths[leaves], kind="stable")]
        self.values = ensemble.values[self.leaves]
        self.paths = np.maximum(conditions.paths(self.leaves) - int(roots[0]), 0)
        self.path_features = self.features[self.paths]
        self.used_features = set(np.unique(self.features).tolist())
        ends = np.cumsum(np.bincount(widths[leaves]))
        spans = enumerate(pairwise(ends), start=1)
        self.by_width = [(width, slice(a, b)) for width, (a, b) in spans if b > a]

    def marks(self, features: tuple[int, ...]) -> Array:
        """Return a mask, shaped as ``paths``, of the conditions on some features."""
        marks = np.zeros(self.paths.shape, dtype=bool)
        for feature in self.used_features.intersection(features):
            marks |= self.path_features == feature
        return marks

    def bounding(self, sets: Iterable[tuple[int, ...]], at_least: int) -> list[Leaves]:
        """Return, for each set, the leaves that bound ``at_least`` so many features.

        A set that has no such leaf is left out.
        """
        found = []
        for features in sets:
            if len(self.used_features.intersection(features)) < at_least:
                continue
            marks = self.marks(features)
            if len(some := np.flatnonzero(marks.sum(0, dtype=np.int16) >= at_least)):
                paths, marks = self.paths[:, some], marks[:, some]
                own, others = compact(paths * marks), compact(paths * ~marks)
                found.append(Leaves(self, features, own, others, self.values[some]))
        return found

    def conditions(self, sides: Array, entries: Array) -> Array:
        """Return bitsets of the rows that meet each node's condition: nodes × words.

        The arguments are ``split_sides`` of a block. A node's condition is its side of
        its parent's split, and of every split above on the same feature.
        """
        sets = sides.take(entries[self.nodes], axis=0)
        for nodes, previous in self.chains:
            sets[nodes] &= sets.take(previous, axis=0)
        return sets

    def all_but_one(self, conditions: Array) -> Iterator[tuple[slice, Array, Array]]:
        """Yield the rows that meet all of a leaf's conditions but one, for each one.

        ``conditions`` has each node's bitset: nodes × words. Leaves with the same
        number of conditions come together, as a triple: their slice; the bitsets that
        leave out each condition in turn, as conditions × leaves × words; and the rows
        that meet all the conditions, as leaves × words.
        A leaf with no condition is skipped.
        """
        for width, leaves in self.by_width:
            own = conditions.take(self.paths[:width, leaves], axis=0)
            others = np.empty_like(own)
            others[0] = conditions[0]
            for k in range(1, width):
                np.bitwise_and(others[k - 1], own[k - 1], out=others[k])
            tail = own[-1]
            for k in range(width - 2, -1, -1):
                others[k] &= tail
                tail &= own[k]
            yield leaves, others, tail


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


def split_sides(ensemble: RankedEnsemble, ranks: Array) -> tuple[Array, Array]:
    """Return bitsets of a block's rows on the sides of all splits, and each node's.

    The first is sets × words, and the second has an index into it for each node: that
    of its side of its parent's split, whatever lies above. A root has all rows. Splits
    that divide the block alike share their bitsets. ``ranks`` are columns × rows.
    """
    everyone = pack(np.ones(ranks.shape[1], dtype=bool))
    tables, size, entries = [everyone[None]], 1, np.zeros_like(ensemble.left)
    for column, nodes in enumerate(ensemble.splits):
        if column in ensemble.level_tables:
            left = pack(ensemble.level_tables[column].take(ranks[column], axis=1))
            entry = np.arange(len(nodes))
        else:
            left, entry = _numeric_sides(ensemble, nodes, ranks[column])
        entries[ensemble.left[nodes]] = size + entry
        entries[ensemble.right[nodes]] = size + len(left) + entry
        tables += [left, left ^ everyone]
        size += 2 * len(left)
    return np.concatenate(tables), entries


def _numeric_sides(ensemble: RankedEnsemble, splits: Array, ranks: Array) -> Any:
    """Return the bitsets that can go left on a numeric column, and each split's index.

    ``ranks`` is the block's in that column: (rows,). Set ``k`` holds the rows of the
    ``k`` lowest ranks that occur, so the sets are a running sum. If values are missing,
    a second copy of them follows without those rows, for splits that send them right.
    """
    n_rows, n_words, shift = len(ranks), -(-len(ranks) // 64), ensemble.shift[splits]
    # One set for each rank that occurs, however many thresholds there are.
    entry_of_rank = np.cumsum(np.bincount(ranks) > 0)
    table = np.zeros((entry_of_rank[-1] + 1, n_words), dtype=WORD)
    words = entry_of_rank[ranks] * n_words + _WORD_OF_ROW[:n_rows]
    np.add.at(table.ravel(), words, _BIT_OF_ROW[:n_rows])
    np.cumsum(table, axis=0, out=table)
    entry = entry_of_rank.take(ensemble.cut[splits] - shift, mode="clip")
    if not entry_of_rank[0]:
        return table, entry
    return np.concatenate([table, table ^ table[1]]), entry + len(table) * (shift < 0)


def pack(flags: Array) -> Array:
    """Return boolean flags (… × rows) as bitsets (… × words), padded with zeros."""
    octets = np.packbits(flags, axis=-1, bitorder="little")
    packed = np.zeros((*flags.shape[:-1], -(-flags.shape[-1] // 64) * 8), np.uint8)
    packed[..., : octets.shape[-1]] = octets
    return packed.view(WORD)


def unpack(sets: Array, n_rows: int) -> Array:
    """Return bitsets (sets × words) as zeros and ones: sets × rows."""
    return np.unpackbits(sets.view(np.uint8), axis=-1, count=n_rows, bitorder="little")


def weigher(weights: Weights, n_rows: int, rows: slice) -> Callable[[Array], Array]:
    """Return a function for the share of each bitset's members in a table's weight.

    The bitsets are of one block of ``rows``, and … × words gives ….
    """
    if weights is None:
        count = partial(np.einsum, "...w->...", dtype=np.uint16)  # quicker than `sum`
        return lambda sets: count(np.bitwise_count(sets)) / n_rows
    padded = np.pad(weights[rows], (0, -len(weights[rows]) % 64)) / weights.sum()
    by_byte = padded.reshape(-1, 8) @ _BITS_OF_BYTE.T  # each byte × each of its values

    def weigh(sets: Array) -> Array:
        octets = sets.view(np.uint8)
        filled = np.flatnonzero(octets != 0)
        which = filled // len(by_byte)
        mass = by_byte.take(
            ((filled - which * len(by_byte)) << 8) + octets.take(filled)
        )
        return np.bincount(which, mass, sets[..., 0].size).reshape(sets.shape[:-1])

    return weigh


def add_to_members(
    sets: Array, values: Array, target: Array, minus: Array | None = None
) -> None:
    """Add each bitset's values to its members, in place.

    ``values`` is sets × k, and ``target`` k × rows. This takes the members one by one,
    which suits sets with few. A member that is also in the matching set of ``minus``
    (sets × words) has the values subtracted instead.
    """
    words = (sets != 0).ravel().nonzero()[0]
    for first in range(0, len(words), _PEELED):
        some = words[first : first + _PEELED]
        bits, which = sets.take(some), some // sets.shape[1]
        first_rows = (some - which * sets.shape[1]) << 6
        amounts = values.T.take(which, axis=1)
        if minus is not None:
            losing = bits & minus.take(some)
            bits ^= losing
            _peel(losing, first_rows, -amounts, target)
        _peel(bits, first_rows, amounts, target)


def _peel(bits: Array, first_rows: Array, amounts: Array, target: Array) -> None:
    """Add ``amounts`` (k × words) to ``target`` (k × rows) at every set bit, in place.

    ``bits`` are single words, and may be overwritten. ``first_rows`` has the row of
    each word's bit 0. Each round takes the lowest set bit off every word that still has
    one.
    """
    while len(left := (bits != 0).nonzero()[0]):
        if len(left) < len(bits):
            bits, first_rows = bits.take(left), first_rows.take(left)
            amounts = amounts.take(left, axis=1)
        below = bits - np.uint64(1)
        bits &= below
        below ^= bits
        rows = first_rows + np.bitwise_count(below)
        for row, amount in zip(target, amounts, strict=True):
            np.add.at(row, rows, amount)
