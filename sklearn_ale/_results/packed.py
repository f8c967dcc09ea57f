"""Arrays in which most rows hold one value, stored as that value and the rest."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core.stats import Array

_MIN_ROWS = 256  # a shorter array is hardly larger than its packing
_MAX_OTHERS = 1 / 4  # of the rows; with more, their positions eat the saving
_PROBED = 63  # rows, among which the usual value is looked for


@dataclass(frozen=True, eq=False)
class Packed:
    """An array of shape (n_rows,) or (n_outputs, n_rows), less its repeated value."""

    n_rows: int
    usual: Array  # the value of most rows: (1,) or (n_outputs, 1)
    rows: Array  # the positions of the rows that differ from it: (n_others,)
    others: Array  # their values: (n_others,) or (n_outputs, n_others)

    def unpack(self) -> Array:
        """Return the whole array, newly built."""
        values = np.repeat(self.usual, self.n_rows, axis=-1)
        values[..., self.rows] = self.others
        return values


def pack_repeats(values: Array) -> Array | Packed:
    """Return an array packed, if most of its rows hold one value; else as it is.

    Its last axis is over the rows. A value that fills most of a sample is also the
    sample's median, so only that one is tried.
    """
    n_rows = values.shape[-1]
    if n_rows < _MIN_ROWS or values.dtype.kind not in "biufmM" or values.itemsize > 8:
        return values
    # By their bits, so that NaN equals NaN, and -0.0 is kept.
    bits = values.view(f"u{values.itemsize}").reshape(-1, n_rows)
    probed = np.linspace(0, n_rows - 1, _PROBED).astype(np.intp)
    usual = probed[np.argsort(bits[0, probed])[_PROBED // 2]]
    differs = (bits != bits[:, usual, None]).any(axis=0)
    if np.count_nonzero(differs) > _MAX_OTHERS * n_rows:
        return values
    rows = np.flatnonzero(differs).astype(np.min_scalar_type(n_rows))
    return Packed(n_rows, values[..., [usual]], rows, values[..., rows])


class Unpacked:
    """A descriptor for a field that may store ``Packed`` arrays, and reads whole."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __get__(self, result: object, owner: type | None = None) -> Any:
        return _unpack(self if result is None else vars(result)[self.name])

    def __set__(self, result: object, value: Any) -> None:
        vars(result)[self.name] = value


def _unpack(value: Any) -> Any:
    """Return an array, or a tuple of arrays, with each ``Packed`` one made whole."""
    if isinstance(value, tuple):
        return tuple(map(_unpack, value))
    return value.unpack() if isinstance(value, Packed) else value
