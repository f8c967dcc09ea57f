"""Tables that are frames.

polars and pyarrow are read through narwhals. pandas is not, since narwhals refuses
repeated labels and cannot promise a copy that a model may write into.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import count
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .._base.stats import Array
from .column import (
    Column,
    as_objects,
    is_missing,
    name_zone,
    object_array,
    read_array,
    read_codes,
)
from .table import ArrayTable, Edit, Table, first_observed

# Arrow types that lose nulls, digits or the order of levels on their way to numpy.
_ARROW_ONLY = ("list", "large_list", "fixed_size_l", "struct", "map", "time64", "dict")
_UNTAKEN = ("string_view", "binary_view", "run_end_encoded")  # pyarrow takes no rows
_WIDE_INTEGERS = (nw.Int128, nw.UInt128)  # which numpy lacks


class FrameTable(Table):
    """A polars frame or a pyarrow table, read and edited through narwhals."""

    def __init__(self, X: Any) -> None:
        self.X = nw.from_native(X, eager_only=True)
        if self.X.implementation.is_pyarrow():
            _refuse_untaken(self.X.columns, X.schema.types)
        self.shape, self.labels = self.X.shape, self.X.columns
        self.library = self.X.implementation.value
        stored = -(-int(self.X.estimated_size()) // self.shape[0])
        self.row_bytes = max(stored, 8 * self.shape[1])

    def read(self, position: int) -> Column:
        return _read(self.X[:, position])

    def take(self, rows: Array, edits: Mapping[int, Edit]) -> Any:
        """Return the edited rows as a new frame of ``X``'s library."""
        changed = [edit.gather(self.X[:, i], _like, _put) for i, edit in edits.items()]
        batch = self.X[rows]
        return (batch.with_columns(changed) if changed else batch).to_native()

    def pad(self, batch: Any) -> tuple[Any, int]:
        """Return a batch with some of the table's rows appended, and their number.

        A row is added for each polars Categorical that is all null in the batch.
        """
        # A polars Categorical of nothing but nulls has no categories, which XGBoost
        # refuses. One of the table's own rows gives it one.
        frame = nw.from_native(batch, eager_only=True)
        spare = [
            self.X.filter(~nw.col(name).is_null()).head(1)
            for name, dtype in frame.schema.items()
            if dtype == nw.Categorical and frame[name].null_count() == len(frame)
        ]
        if not spare or self.library != "polars" or frame.schema != self.X.schema:
            return batch, 0
        return nw.concat([frame, *spare]).to_native(), sum(map(len, spare))


def _refuse_untaken(labels: Iterable[Any], dtypes: Iterable[Any]) -> None:
    for label, dtype in zip(labels, dtypes, strict=True):
        if any(kind in str(dtype) for kind in _UNTAKEN):
            raise TypeError(
                f"pyarrow cannot take rows from column {label!r}, of type {dtype}. "
                "Cast it to a plain type, such as large_string."
            )


def read_series(series: Any) -> Column:
    """Return a series of pandas, polars or pyarrow as a column."""
    if nw.dependencies.is_pandas_series(series):
        return _read_pandas(_array_of(series))
    return _read(nw.from_native(series, series_only=True))


def _read(series: Any) -> Column:
    """Return a narwhals series as a column."""
    dtype = series.dtype
    is_number = dtype.is_integer() or dtype.is_float() or dtype == nw.Boolean
    if is_number and dtype not in _WIDE_INTEGERS:
        if not series.null_count():
            return read_array(series.to_numpy())
        filled = series.fill_null(False if dtype == nw.Boolean else 0)
        return read_array(filled.to_numpy(), series.is_null().to_numpy())
    if dtype in (nw.Datetime, nw.Date, nw.Duration):
        zone = getattr(dtype, "time_zone", None)
        return replace(read_array(series.to_numpy()), time_zone=zone)
    cells = series.to_list()
    if dtype not in (nw.Categorical, nw.Enum):
        return read_array(object_array(cells))
    levels, is_ordered = cells, dtype == nw.Enum
    if is_ordered:
        levels = list(dtype.categories)
    elif series.implementation.is_pyarrow():  # which may declare unused levels too
        levels = series.cat.get_categories().to_list()
        is_ordered = nw.is_ordered_categorical(series)
    levels = [level for level in dict.fromkeys(levels) if not is_missing(level)]
    places = dict(zip(levels if is_ordered else sorted(levels), count()))
    codes = np.array([places.get(cell, -1) for cell in cells])
    return read_codes(codes, object_array(places), ordered=is_ordered)


def cast_like(values: Any, series: Any, *, safe: bool = True) -> Any:
    """Return a narwhals series under the name, and in the dtype, of another.

    That is done in the library's own terms: narwhals lacks some types, such as Arrow's
    date64. Unless it is ``safe``, pyarrow may drop digits.
    """
    native, own = values.to_native(), series.to_native()
    is_polars = series.implementation.is_polars()
    cast = native.cast(own.dtype) if is_polars else native.cast(own.type, safe=safe)
    return nw.from_native(cast, series_only=True).alias(series.name)


def _like(values: Array, series: Any) -> Any:
    """Return new values as a series of a column's dtype, or wider if they need it."""
    dtype, backend = series.dtype, series.implementation
    cells: Any = values  # as objects, times would lose their nanoseconds
    is_number = dtype.is_integer() or dtype.is_float()
    if not is_number and dtype not in (nw.Datetime, nw.Duration):
        cells = as_objects(values, series.drop_nulls()[0]).tolist()
    grid = nw.new_series(series.name, cells, backend=backend)
    if dtype == nw.Decimal:
        native = series.to_native()
        scale = (native.dtype if backend.is_polars() else native.type).scale
        fits = all(-cell.normalize().as_tuple().exponent <= scale for cell in cells)
    else:
        fits = not is_number or (dtype in _WIDE_INTEGERS and values.dtype.kind in "iu")
    return cast_like(grid, series) if fits else grid


def _put(cells: Any, mask: Array, values: Any) -> Any:
    """Return a series with its masked cells replaced by ``values``, in its dtype."""
    # Each cell takes the new value of its rank among the masked, or any if unmasked.
    # A decimal may have more digits than the column holds.
    spread = cast_like(values, cells, safe=False)[(mask.cumsum() - 1).clip(0)]
    return spread.zip_with(nw.new_series("", mask, backend=cells.implementation), cells)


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
        if any(hasattr(dtype, "pyarrow_dtype") for dtype in dtypes):
            _refuse_untaken(self.labels, X.dtypes)
        widths = (max(8, -(-array.nbytes // len(X))) for array in self.arrays)
        self.row_bytes = self.block.row_bytes if self.block else sum(widths)

    def wrap(self, numbers: Array) -> Any:
        import pandas as pd

        return pd.DataFrame(numbers, columns=self.header, copy=False)

    def read(self, position: int) -> Column:
        if self.block:
            return self.block.read(position)
        return _read_pandas(self.arrays[position])

    def take(self, rows: Array, edits: Mapping[int, Edit]) -> Any:
        """Return the edited rows as a new frame, numbered from 0."""
        import pandas as pd

        pools = [edit.values for edit in edits.values() if edit.values is not None]
        if self.block and all(pool.dtype == self.block.X.dtype for pool in pools):
            return self.wrap(self.block.take(rows, edits))
        columns = {}
        for position in range(self.shape[1]):
            array = self.block.X[:, position] if self.block else self.arrays[position]
            if position in edits:
                taken = edits[position].gather(array, _like_pandas, _put_pandas)
            else:
                taken = array.take(rows)
            if _is_numpy(taken.dtype, "O"):  # or pandas would infer another dtype
                taken = pd.Series(taken, dtype=object, copy=False)
            columns[position] = taken
        frame = pd.DataFrame(columns, copy=False)
        frame.columns = self.header
        return frame


def _is_numpy(dtype: Any, kinds: str) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in kinds


def _array_of(series: Any) -> Any:
    return series.to_numpy() if isinstance(series.dtype, np.dtype) else series.array


def _read_pandas(array: Any) -> Column:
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
        return read_series(array.__arrow_array__())
    return read_array(array.to_numpy(dtype=object, na_value=None))


def _like_pandas(values: Array, array: Any) -> Any:
    """Return new values as an array of a column's dtype, or wider if they need it."""
    import pandas as pd

    dtype = array.dtype
    if _is_numpy(dtype, "biufmM") or (dtype.kind in "iu" and values.dtype.kind == "f"):
        return values
    if isinstance(dtype, pd.DatetimeTZDtype):
        return pd.array(values).tz_localize("UTC").astype(dtype)
    objects = as_objects(values, first_observed(array))
    if str(dtype).startswith("decimal"):  # Arrow's, which refuses further digits
        objects = object_array([round(v, dtype.pyarrow_dtype.scale) for v in objects])
    return objects if isinstance(dtype, np.dtype) else pd.array(objects, dtype=dtype)


def _put_pandas(cells: Any, mask: Array, values: Any) -> Any:
    """Return an array with its masked cells replaced by ``values``, in its dtype."""
    import pandas as pd

    if isinstance(cells.dtype, pd.SparseDtype):  # which cannot be written into
        dense = _put_pandas(np.array(cells), mask, np.asarray(values))
        return pd.arrays.SparseArray(dense, kind=cells.kind, dtype=cells.dtype)
    cells[mask] = values
    return cells
