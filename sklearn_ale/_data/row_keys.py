"""Keys that order rows by their contents, where position must not decide."""

from collections import Counter
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from .._core.stats import Array, scramble
from .column import Column, object_array
from .containers import as_table, is_frame
from .devices import to_numpy
from .table import Table

_MISSING = np.array(np.nan).view(np.uint64)
_EXACT_INTEGERS = 2**53  # up to which a float holds every integer


def content_keys(table: Table, positions: list[int] | None = None) -> Array:
    """Return a pseudo-random 64-bit key for each row, from some columns or all.

    Rows with equal values have equal keys. Unlike ``Dataset.fingerprints``, the keys
    ignore how the values are stored: the container, the width and kind of a number,
    unused categories, and the marker of a missing value. So a choice of rows that
    follows the keys is the same for the same data in any form, with its rows and its
    columns in any order.
    """
    cells: list[tuple[Any, Array]]  # for each column, some rows and their cells' hashes
    if table.is_sparse and positions is None:
        stored = sparse.csc_array(table.take(np.arange(table.shape[0]), {}))
        hashes = scramble(_number_bits(stored.data))
        cells = [
            (stored.indices[start:end], hashes[start:end])
            for start, end in pairwise(stored.indptr)
        ]
    else:
        cells = [
            (slice(None), scramble(_value_bits(table.read(position))))
            for position in sorted(set(positions or range(table.shape[1])))
        ]
    # A zero hashes to zero, so a sparse matrix's absent entries need no visit.
    sums, keys = np.zeros((2, table.shape[0]), dtype=np.uint64)
    for rows, hashes in cells:
        sums[rows] += hashes
    # Each column gets an odd factor, so that rows which swap two values differ. It
    # comes from the rows that its values stand in, and from its position only if
    # another column is alike in that.
    n_alike: Counter[int] = Counter()
    sums = scramble(sums)
    for rows, hashes in cells:
        distinct = np.sort((sums[rows] * hashes)[hashes != 0])
        mark = int(distinct[np.diff(distinct, prepend=np.uint64(0)) != 0].sum())
        n_alike[mark] += 1
        factor = scramble(np.array([mark ^ n_alike[mark]], dtype=np.uint64))
        keys[rows] += hashes * (factor | np.uint64(1))
    return scramble(keys + np.uint64(1))


def argument_keys(values: Any) -> Array:
    """Return the ``content_keys`` of what has an item for each row, such as ``y``."""
    if not (is_frame(values) or sparse.issparse(values)):
        is_list = isinstance(values, list | tuple)
        values = object_array(list(values)) if is_list else to_numpy(values)
        if values.dtype.names:  # such as the events and times of survival models
            values = np.array(values.tolist(), dtype=object)
        values = values.reshape(len(values), -1)
    return content_keys(as_table(values))


def _value_bits(column: Column) -> Array:
    """Return 64 bits for each cell: its number, or its rank among used levels."""
    values, observed = column.values, column.observed
    if column.levels is not None:
        known = values if observed is None else values[observed]
        is_used = np.bincount(known, minlength=len(column.levels) + 1) > 0
        values = (np.cumsum(is_used) - 1)[values]
    elif values.dtype.kind in "mM":
        values = column.numbers()
    bits = _number_bits(values)
    return bits if observed is None else np.where(observed, bits, _MISSING)


def _number_bits(values: Array) -> Array:
    """Return the bits of each number as a float, or as an integer if too large."""
    floats = values.astype(float) + 0.0  # which turns -0.0 into 0.0
    bits = floats.view(np.uint64)
    if values.dtype.kind in "iu":
        return np.where(abs(floats) < _EXACT_INTEGERS, bits, values.astype(np.uint64))
    return np.where(np.isnan(floats), _MISSING, bits)
