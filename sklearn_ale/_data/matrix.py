"""A model's input as the matrix of floats that the model makes of it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from .._base.stats import Array
from .column import match_levels
from .containers import as_table


def as_floats(
    X: Any,
    positions: Array,
    categories: Mapping[int, Array] | None = None,
    absent: float = 0.0,
) -> Array:
    """Return the columns at ``positions`` as floats: (n_positions, n_rows).

    A missing value is NaN. A column in ``categories`` becomes codes into those, and NaN
    for other levels. ``absent`` stands where a sparse matrix stores nothing.
    """
    if sparse.issparse(X):
        stored = sparse.csr_array(X)[:, positions].tocoo()
        values = np.full(stored.shape[::-1], absent)
        values[stored.col, stored.row] = stored.data
        return values
    table = as_table(X)
    values = np.empty((len(positions), table.shape[0]))
    for target, position in zip(values, positions.tolist(), strict=True):
        column = table.read(position)
        if categories and position in categories:
            column = column.as_categorical()
            assert column.levels is not None
            codes = np.append(match_levels(column.levels, categories[position]), -1)
            target[:] = np.where(codes < 0, np.nan, codes)[column.values]
        else:
            target[:] = column.values if column.levels is None else column.labels()
        if column.absence is not None:
            target[column.absence > 0] = np.nan
    return values


def declared_categories(X: Any) -> dict[int, Array]:
    """Return the levels of each column with a categorical dtype, by its position."""
    table = as_table(X)
    if table.labels is None:
        return {}
    columns = (table.read(position) for position in range(table.shape[1]))
    return {i: c.declared for i, c in enumerate(columns) if c.declared is not None}
