"""Sets of rows as bits: 64 rows a word, a block of rows at a time."""

from functools import cached_property

import numpy as np

from .._core.stats import Array, Weights
from .ranked import RankedEnsemble

_BITS_OF_BYTE = ((np.arange(256)[:, None] >> np.arange(8)) & 1).astype(float)
_PEELED = 2**15  # words at a time, which then stay in cache
WORD = np.dtype("<u8")


def pack(flags: Array) -> Array:
    """Pack the last axis into words, padded with zeros."""
    packed = np.zeros(
        (*flags.shape[:-1], -(-flags.shape[-1] // 64) * 8), dtype=np.uint8
    )
    packed[..., : -(-flags.shape[-1] // 8)] = np.packbits(
        flags, axis=-1, bitorder="little"
    )
    return packed.view(WORD)


def unpack(sets: Array, n_rows: int) -> Array:
    """Return the sets as zeros and ones: sets × rows."""
    return np.unpackbits(sets.view(np.uint8), axis=-1, count=n_rows, bitorder="little")


class SplitBitsets:
    """For one block of rows, the set that each node's parent sends its way."""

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
        """Return the rows on the given side of each split; -1 is a root's parent."""
        entries = self._entry[parents] + is_right * (len(self._table) // 2)
        return self._table.take(entries, axis=0)

    def _numeric(
        self, ensemble: RankedEnsemble, column: int, ranks: Array
    ) -> tuple[Array, Array]:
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
    """Weighs sets of the rows of one block."""

    def __init__(self, weights: Weights, rows: slice) -> None:
        self.weights = None if weights is None else weights[rows]

    @cached_property
    def _byte_weights(self) -> Array:
        assert self.weights is not None
        padded = np.pad(self.weights, (0, -len(self.weights) % 64))
        return (padded.reshape(-1, 8) @ _BITS_OF_BYTE.T).ravel()

    def __call__(self, sets: Array) -> Array:
        if self.weights is None:
            return np.einsum("...w->...", np.bitwise_count(sets), dtype=np.uint16)
        flat = sets.reshape(-1, sets.shape[-1])
        which, keys = _filled_bytes(flat)
        mass = np.bincount(which, self._byte_weights.take(keys), minlength=len(flat))
        return mass.reshape(sets.shape[:-1])


def add_to_members(sets: Array, values: Array, target: Array) -> None:
    """Add each set's values (sets × outputs) to its rows of ``target``."""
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
    """Do the same for sets of few rows, by peeling the lowest bit off every word.

    The members that are in the sets ``minus`` too lose the values instead.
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
    """Return each non-zero byte's set, and its place and contents as one key."""
    octets = sets.view(np.uint8)
    found = np.flatnonzero(octets != 0)
    which = found // octets.shape[1]
    keys = found - which * octets.shape[1]
    keys <<= 8
    keys += octets.take(found)
    return which, keys
