"""pandas frames.

They bypass narwhals, which refuses repeated labels and cannot promise a copy that
a model may write into.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from .._base.stats import Array
from . import frames
from .column import Column, as_objects, name_zone, object_array, read_array, read_codes
from .frames import from_plain, to_plain
from .table import ArrayTable, Edit, Table, first_observed

# Arrow types that lose nulls, digits or the order of levels on their way to numpy.
_ARROW_ONLY = ("list", "large_list", "fixed_size_l", "struct", "map", "time64", "dict")


class PandasTable(Table):
    """A pandas frame, held as one block of numbers or as an array for each column."""

    def __init__(self, X: Any) -> None:
        self.header, self.shape, self.labels = X.columns, X.shape, X.columns.tolist()
        self.index, dtypes = X.index, set(X.dtypes)
        # One block of numbers is gathered, and read by the model, in one step.
        is_block = len(dtypes) == 1 and _is_numpy(next(iter(dtypes)), "iuf")
        self.block = ArrayTable(X.to_numpy()) if is_block else None
        self.numbers = self.block.X if self.block else None
        self.arrays = [] if is_block else [_array_of(column) for _, column in X.items()]
        self.arrow_types = {  # of the columns held in another type
            i: dtype.pyarrow_dtype
            for i, dtype in enumerate(() if is_block else X.dtypes)
            if hasattr(dtype, "pyarrow_dtype") and dtype != self.arrays[i].dtype
        }
        widths = (max(8, -(-array.nbytes // len(X))) for array in self.arrays)
        self.row_bytes = self.block.row_bytes if self.block else sum(widths)

    def wrap(self, numbers: Array) -> Any:
        import pandas as pd

        return pd.DataFrame(numbers, columns=self.header, copy=False)

    def read(self, position: int) -> Column:
        return self.block.read(position) if self.block else _read(self.arrays[position])

    def take(self, rows: Array, edits: Mapping[int, Edit]) -> Any:
        """Return the edited rows as a new frame, numbered from 0."""
        import pandas as pd

        pools = [edit.values for edit in edits.values() if edit.values is not None]
        if self.block and all(pool.dtype == self.block.X.dtype for pool in pools):
            return self.wrap(self.block.take(rows, edits))
        columns = {}
        for position in range(self.shape[1]):
            array = self._array(position)
            taken = (
                edits[position].gather(array, _like, _put)
                if position in edits
                else array.take(rows)
            )
            if (kind := self.arrow_types.get(position)) is not None:
                taken = type(taken)(from_plain(taken.__arrow_array__(), kind))
            elif _is_numpy(taken.dtype, "O"):  # or pandas would infer another dtype
                taken = pd.Series(taken, dtype=object, copy=False)
            columns[position] = taken
        frame = pd.DataFrame(columns, copy=False)
        frame.columns = self.header
        return frame

    def _array(self, position: int) -> Any:
        return self.block.X[:, position] if self.block else self.arrays[position]


def read_series(series: Any) -> Column:
    return _read(_array_of(series))


def _is_numpy(dtype: Any, kinds: str) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in kinds


def _array_of(series: Any) -> Any:
    if hasattr(series.dtype, "pyarrow_dtype"):
        return type(series.array)(to_plain(series.array.__arrow_array__()))
    return series.to_numpy() if isinstance(series.dtype, np.dtype) else series.array


def _read(array: Any) -> Column:
    """Return a numpy or pandas array as a column."""
    import pandas as pd

    dtype = array.dtype
    if isinstance(dtype, np.dtype | pd.SparseDtype):
        return read_array(np.asarray(array))
    if isinstance(dtype, pd.CategoricalDtype):
        levels = dtype.categories.to_numpy()
        return read_codes(array.codes, levels, ordered=bool(dtype.ordered))
    if isinstance(dtype, pd.DatetimeTZDtype):
        times = read_array(array.tz_convert(None).to_numpy())
        return replace(times, time_zone=name_zone(dtype.tz))
    if isinstance(dtype, pd.StringDtype | pd.PeriodDtype):
        codes, levels = array.factorize()
        column = read_codes(codes, np.asarray(levels, dtype=object), ordered=False)
        return replace(column, ordered=isinstance(dtype, pd.PeriodDtype), declared=None)
    if dtype.kind in "biuf":
        missing = np.asarray(array.isna())
        blank = dtype.numpy_dtype.type(0).item()
        return read_array(array.to_numpy(dtype.numpy_dtype, na_value=blank), missing)
    if isinstance(dtype, pd.ArrowDtype) and str(dtype).startswith(_ARROW_ONLY):
        return frames.read_series(array.__arrow_array__())
    return read_array(array.to_numpy(dtype=object, na_value=None))


def _like(values: Array, array: Any) -> Any:
    """Return new values as an array of a column's dtype, or wider if they need it."""
    import pandas as pd

    dtype = array.dtype
    if dtype.kind in "iu" and values.dtype.kind == "f":
        return values
    if _is_numpy(dtype, "biufmM"):
        return values
    if isinstance(dtype, pd.DatetimeTZDtype):
        return pd.array(values).tz_localize("UTC").astype(dtype)
    objects = as_objects(values, first_observed(array))
    if str(dtype).startswith("decimal"):  # Arrow's, which refuses further digits
        objects = object_array([round(v, dtype.pyarrow_dtype.scale) for v in objects])
    return objects if isinstance(dtype, np.dtype) else pd.array(objects, dtype=dtype)


def _put(cells: Any, mask: Array, values: Any) -> Any:
    """Return an array with its masked cells replaced by ``values``, in its dtype."""
    import pandas as pd

    if isinstance(cells.dtype, pd.SparseDtype):  # which cannot be written into
        dense = _put(np.array(cells), mask, np.asarray(values))
        return pd.arrays.SparseArray(dense, kind=cells.kind, dtype=cells.dtype)
    cells[mask] = values
    return cells
