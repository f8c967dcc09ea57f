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
    """An array of [outputs ×] rows."""

    n_rows: int
    usual: Array  # [outputs ×] 1
    rows: Array  # that differ from it
    others: Array  # [outputs ×] those rows

    def unpack(self) -> Array:
        values = np.repeat(self.usual, self.n_rows, axis=-1)
        values[..., self.rows] = self.others
        return values


def pack_repeats(values: Array) -> Array | Packed:
    """Pack an array of [outputs ×] rows if that makes it much smaller."""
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
    """A dataclass field that may hold packed arrays, and reads as plain ones."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __get__(self, result: object, owner: type | None = None) -> Any:
        return _unpack(self if result is None else vars(result)[self.name])

    def __set__(self, result: object, value: Any) -> None:
        vars(result)[self.name] = value


def _unpack(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_unpack, value))
    return value.unpack() if isinstance(value, Packed) else value
