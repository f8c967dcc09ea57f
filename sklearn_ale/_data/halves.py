"""Splitting the rows at random into halves, for a model to be refitted on one."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from .._core.stats import Array
from .column import Column
from .containers import read_vector

# A column whose values could only all be fitted on by moving more than this share
# of the held-out units holds numbers or identifiers, which a model must cope with.
_MAX_MOVED = 0.5


def value_codes(column: Column) -> Array:
    """Return a code from 0 for each row's value, missing being one value: (n_rows,)."""
    codes = column.as_categorical().values
    if column.absence is not None:
        codes = np.where(column.absence > 0, -1, codes)
    return np.unique(codes, return_inverse=True)[1]


def read_groups(groups: Any, n_rows: int) -> Array:
    """Return the number of each row's group, from 0: (n_rows,)."""
    column = read_vector(groups, "groups", n_rows)
    if column.absence is not None:
        raise ValueError(
            f"groups has {np.count_nonzero(column.absence)} missing values. Give every "
            "row a group: one of its own, if it is tied to no other row."
        )
    return value_codes(column)


@dataclass(frozen=True)
class Halves:
    """The way in which a table's rows are halved.

    Halves are made of *units*: single rows, or groups of rows that stay together. The
    draws go by the units' numbers alone, which must follow the rows' contents.
    """

    units: Array  # of each row, numbered from 0
    classes: Array | None  # of each row, likewise

    @property
    def n_units(self) -> int:
        return int(self.units.max()) + 1

    def draw(self, rng: np.random.Generator) -> Array:
        """Return a random mask of the rows to fit on: (n_rows,).

        It holds half of the units of each class, and at least one row of every class.
        """
        order = rng.permutation(self.n_units)
        if self.classes is not None:
            order = order[np.argsort(self._commonest_classes()[order], kind="stable")]
        is_fitted = np.zeros(self.n_units, dtype=bool)
        is_fitted[order[rng.integers(2) :: 2]] = True
        flags = is_fitted[self.units]
        return flags if self.classes is None else self._cover(flags, self.classes, rng)

    def with_every_level(
        self, flags: Array, columns: Iterable[Column], rng: np.random.Generator
    ) -> Array:
        """Return the mask ``flags``, widened to hold each column's rare values."""
        limit = _MAX_MOVED * len(np.unique(self.units[~flags]))
        for codes in map(value_codes, columns):
            if np.count_nonzero(np.bincount(codes, flags) == 0) <= limit:
                flags = self._cover(flags, codes, rng)
        return flags

    def _cover(self, flags: Array, codes: Array, rng: np.random.Generator) -> Array:
        """Return ``flags``, with a random unit added for each code that it lacks."""
        for code in np.flatnonzero(np.bincount(codes, flags) == 0):
            if not flags[rows := np.flatnonzero(codes == code)].any():
                flags = flags | (self.units == rng.choice(np.sort(self.units[rows])))
        return flags

    def _commonest_classes(self) -> Array:
        """Return the commonest class in each unit: (n_units,)."""
        assert self.classes is not None
        if self.n_units == len(self.units):
            return self.classes[np.argsort(self.units)]
        table = sparse.coo_array((np.ones(len(self.units)), (self.units, self.classes)))
        return np.ravel(table.tocsr().argmax(axis=1))
