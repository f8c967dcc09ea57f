"""Sets of rows as bits, so that one operation handles 64 rows.

A *bitset* is an array of 64-bit words for one block of rows: row ``i`` is a member if
bit ``i % 64`` of word ``i // 64`` is set. Many of them are stored as sets × words.
"""

from functools import cached_property

import numpy as np

from .._base.stats import Array, Weights
from .ranked import RankedEnsemble

_BITS_OF_BYTE = ((np.arange(256)[:, None] >> np.arange(8)) & 1).astype(float)
_PEELED = 2**15  # words at a time, which then stay in cache
WORD = np.dtype("<u8")


def pack(flags: Array) -> Array:
    """Return boolean flags (… × rows) as bitsets (… × words), padded with zeros."""
    packed = np.zeros(
        (*flags.shape[:-1], -(-flags.shape[-1] // 64) * 8), dtype=np.uint8
    )
    packed[..., : -(-flags.shape[-1] // 8)] = np.packbits(
        flags, axis=-1, bitorder="little"
    )
    return packed.view(WORD)


def unpack(sets: Array, n_rows: int) -> Array:
    """Return bitsets (sets × words) as zeros and ones: sets × rows."""
    return np.unpackbits(sets.view(np.uint8), axis=-1, count=n_rows, bitorder="little")


class SplitBitsets:
    """For one block of rows, the bitset of the rows on each side of every split.

    Each split is taken alone, whatever lies above it in its tree. ``ranks`` are the
    block's: columns × rows. Splits that divide the block alike share one bitset.
    """

    def __init__(self, ensemble: RankedEnsemble, ranks: Array) -> None:
        n_rows = ranks.shape[1]
        self.everyone = pack(np.ones(n_rows, dtype=bool))
        rows = np.arange(n_rows)
        self._word, self._bit = rows >> 6, np.uint64(1) << (rows & 63).astype(np.uint64)
        # Entry 0 is the empty set, so that a root, taken as a right side, holds all.
        tables, size = [np.zeros((1, len(self.everyone)), dtype=WORD)], 1
        self._entry = np.zeros(len(ensemble.left) + 1, dtype=np.intp)
        for column, nodes in enumerate(ensemble.splits):
            if column in ensemble.level_tables:
                table = pack(ensemble.level_tables[column].take(ranks[column], axis=1))
                entry = ensemble.cut[nodes]
            else:
                table, entry = self._numeric(ensemble, column, ranks[column])
            self._entry[nodes] = size + entry
            tables.append(table)
            size += len(table)
        self._table = np.empty((2 * size, len(self.everyone)), dtype=WORD)
        np.concatenate(tables, out=self._table[:size])
        np.bitwise_xor(self._table[:size], self.everyone, out=self._table[size:])

    def of(self, parents: Array, is_right: Array) -> Array:
        """Return bitsets of the rows on one side of some splits: splits × words.

        ``parents`` are the splits' nodes, and ``is_right`` says which side. The parent
        of a root is -1, and its right side holds every row.
        """
        entries = self._entry[parents] + is_right * (len(self._table) // 2)
        return self._table.take(entries, axis=0)

    def _numeric(
        self, ensemble: RankedEnsemble, column: int, ranks: Array
    ) -> tuple[Array, Array]:
        """Return the bitsets that can go left on a numeric column, and each split's.

        The first is sets × words. The second has an index into it for each split on the
        column. ``ranks`` is the block's in that column: (rows,). Set ``k`` holds the
        rows of the ``k`` lowest ranks that occur, so the sets are a running sum. If
        values are missing, a second copy of them follows with those rows added, for the
        splits that send them left.
        """
        nodes, missing = ensemble.splits[column], int(ensemble.missing_rank[column])
        # One set for each rank that occurs, however many thresholds there are.
        occurs = np.zeros(missing + 1, dtype=bool)
        occurs[ranks] = True
        entry_of_rank = np.cumsum(occurs)
        n_words = len(self.everyone)
        table = np.zeros((entry_of_rank[-1] + 1, n_words), dtype=WORD)
        np.add.at(table.ravel(), entry_of_rank[ranks] * n_words + self._word, self._bit)
        absent = table[-1].copy()
        np.cumsum(table, axis=0, out=table)
        entry = entry_of_rank[ensemble.cut[nodes]]
        if not occurs[missing]:
            return table, entry
        entry += len(table) * ensemble.missing_left[nodes]
        return np.concatenate([table, table | absent]), entry


class SetWeigher:
    """Gives the total weight of each bitset's members, for one block of ``rows``."""

    def __init__(self, weights: Weights, rows: slice) -> None:
        self.weights = None if weights is None else weights[rows]

    @cached_property
    def _byte_weights(self) -> Array:
        """The weight of each value of each byte of a bitset: bytes × 256, flattened."""
        assert self.weights is not None
        padded = np.pad(self.weights, (0, -len(self.weights) % 64))
        return (padded.reshape(-1, 8) @ _BITS_OF_BYTE.T).ravel()

    def __call__(self, sets: Array) -> Array:
        """Return the total weight of each bitset's members: … × words gives ….

        Without weights it is their count, as ``uint16``.
        """
        if self.weights is None:
            return np.einsum("...w->...", np.bitwise_count(sets), dtype=np.uint16)
        flat = sets.reshape(-1, sets.shape[-1])
        which, keys = _filled_bytes(flat)
        mass = np.bincount(which, self._byte_weights.take(keys), minlength=len(flat))
        return mass.reshape(sets.shape[:-1])


def add_to_members(sets: Array, values: Array, target: Array) -> None:
    """Add each bitset's values to its members, in place.

    ``values`` is sets × k, and ``target`` k × rows. The values are first summed for
    each distinct byte at each place, and then spread over that byte's eight rows. That
    suits sets with many members.
    """
    which, keys = _filled_bytes(sets)
    if not len(which):
        return
    size = sets.shape[1] * 8 * 256
    for row, amounts in zip(target, values.T, strict=True):
        by_byte = np.bincount(keys, amounts.take(which), minlength=size)
        row += (by_byte.reshape(-1, 256) @ _BITS_OF_BYTE).ravel()[: len(row)]


def add_to_sparse_members(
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


def _filled_bytes(sets: Array) -> tuple[Array, Array]:
    """Return two arrays, with an item for each non-zero byte of some bitsets.

    The first is the index of the byte's set. The second is a key: 256 times the byte's
    place in its set, plus its value.
    """
    octets = sets.view(np.uint8)
    found = np.flatnonzero(octets != 0)
    which = found // octets.shape[1]
    keys = found - which * octets.shape[1]
    keys <<= 8
    keys += octets.take(found)
    return which, keys
