"""polars frames, pyarrow tables, and whatever else narwhals reads."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import narwhals.stable.v2 as nw

from .._base.stats import Array
from .column import Column, as_objects, match_levels, object_array, read_array
from .table import Edit, Table

# Arrow types from which pyarrow cannot take rows, such as ``string_view``.
#
# A table holds such a column in a plain type, and puts each batch back in the caller's.


def to_plain(column: Any) -> Any:
    """Return a chunked array in a type whose rows can be taken; itself, if it is."""
    import pyarrow as pa
    import pyarrow.compute as pc

    if pa.types.is_run_end_encoded(column.type):
        column = pc.run_end_decode(column)
    plain = _plain_type(column.type)
    return column if plain == column.type else column.cast(plain)


def from_plain(column: Any, kind: Any) -> Any:
    """Undo ``to_plain``: return the chunked array in the Arrow type ``kind``."""
    import pyarrow as pa
    import pyarrow.compute as pc

    if pa.types.is_run_end_encoded(kind):
        return pc.run_end_encode(column, run_end_type=kind.run_end_type)
    return column.cast(kind)


def _plain_type(kind: Any) -> Any:
    """Return an Arrow type with its string and binary views made large plain types.

    Those inside structs and lists are replaced too.
    """
    import pyarrow as pa

    def plain(field: Any) -> Any:
        return field.with_type(_plain_type(field.type))

    if pa.types.is_struct(kind):
        return pa.struct(map(plain, kind))
    if pa.types.is_list(kind):
        return pa.list_(plain(kind.value_field))
    if pa.types.is_large_list(kind):
        return pa.large_list(plain(kind.value_field))
    if pa.types.is_fixed_size_list(kind):
        return pa.list_(plain(kind.value_field), kind.list_size)
    views = {"string_view": pa.large_string(), "binary_view": pa.large_binary()}
    return views.get(str(kind), kind)


_WIDE_INTEGERS = (nw.Int128, nw.UInt128)  # which numpy lacks


class FrameTable(Table):
    """A polars frame or a pyarrow table, read and edited through narwhals."""

    def __init__(self, X: Any) -> None:
        self.X = nw.from_native(X, eager_only=True)
        self.arrow_types: dict[int, Any] = {}  # of the columns held in another type
        if self.X.implementation.is_pyarrow():
            table = self.X.to_native()
            for i, column in enumerate(table.columns):
                if (plain := to_plain(column)) is not column:
                    self.arrow_types[i] = column.type
                    table = table.set_column(i, table.column_names[i], plain)
            self.X = nw.from_native(table, eager_only=True)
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
        batch = (batch.with_columns(changed) if changed else batch).to_native()
        for i, kind in self.arrow_types.items():
            column = from_plain(batch.column(i), kind)
            batch = batch.set_column(i, batch.column_names[i], column)
        return batch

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


def read_series(series: Any) -> Column:
    wrapped = nw.from_native(series, series_only=True)
    if wrapped.implementation.is_pyarrow():
        wrapped = nw.from_native(to_plain(series), series_only=True)
    return _read(wrapped)


def _read(series: Any) -> Column:
    """Return a narwhals series as a column."""
    dtype = series.dtype
    if dtype in _WIDE_INTEGERS:
        return read_array(object_array(series.to_list()))
    if dtype.is_integer() or dtype.is_float() or dtype == nw.Boolean:
        if not series.null_count():
            return read_array(series.to_numpy())
        filled = series.fill_null(False if dtype == nw.Boolean else 0)
        return read_array(filled.to_numpy(), series.is_null().to_numpy())
    if dtype in (nw.Datetime, nw.Date, nw.Duration):
        zone = getattr(dtype, "time_zone", None)
        return replace(read_array(series.to_numpy()), time_zone=zone)
    if (counts := _as_nanoseconds(series)) is not None:
        return _read_fine_times(series, counts)
    column = read_array(object_array(series.to_list()))
    if dtype not in (nw.Categorical, nw.Enum):
        return column
    column = column.as_categorical()
    column = replace(column, declared=column.levels)
    if dtype == nw.Enum:
        return _in_order(column, list(dtype.categories))
    if not series.implementation.is_pyarrow():
        return column
    levels = series.cat.get_categories().to_list()
    if nw.is_ordered_categorical(series):
        return _in_order(column, levels)
    levels = sorted(set(levels) - {None})  # those that no row has are declared too
    return replace(_in_order(column, levels), ordered=column.ordered)


def _as_nanoseconds(series: Any) -> list[Any] | None:
    """Return the cells as integers, if they hold times too fine for Python's."""
    native = series.to_native()
    if series.implementation.is_polars():
        name = str(native.dtype)
        is_fine = "Time" in name or "'ns'" in name
        return native.to_physical().to_list() if is_fine else None
    if series.implementation.is_pyarrow() and str(native.type) == "time64[ns]":
        return native.cast("int64").to_pylist()
    return None


def _read_fine_times(series: Any, counts: list[Any]) -> Column:
    """Return the ``Column`` of times of day, or of containers of times.

    ``counts`` are their nanoseconds. Python's times end at microseconds, so a cell with
    more digits is named by text.
    """
    native = series.to_native()
    if series.implementation.is_pyarrow():
        items = native.cast("time64[us]", safe=False).to_pylist()
    else:
        items = series.to_list()
    if series.dtype != nw.Time:
        coarse = type(native)(items, dtype=native.dtype).to_physical().to_list()
        labels = [
            item if count == rounded else f"{count} ns"
            for item, count, rounded in zip(items, counts, coarse, strict=True)
        ]
        return read_array(object_array(labels))
    if not any(count % 1000 for count in counts if count):
        return read_array(object_array(items))
    column = read_array(object_array(counts)).as_categorical()
    assert column.levels is not None
    time_of = dict(zip(counts, items, strict=True))
    labels = [
        f"{time_of[n].isoformat('microseconds')}{n % 1000:03}"
        if n % 1000
        else time_of[n]
        for n in column.levels.tolist()
    ]
    return replace(column, levels=object_array(labels), ordered=True)


def _in_order(column: Column, order: list[Any]) -> Column:
    """Return a column of levels, recoded into the order that its dtype declares."""
    if column.levels is None or not len(column.levels):
        return column
    levels = object_array(order)
    codes = match_levels(column.levels, levels)[column.values]
    return replace(column, values=codes, levels=levels, ordered=True, declared=levels)


def _like(values: Array, series: Any) -> Any:
    """Return new values as a series of a column's dtype, or wider if they need it."""
    backend = series.implementation
    if series.dtype.is_integer() or series.dtype.is_float():
        grid = nw.new_series(series.name, values, backend=backend)
        is_wide = series.dtype in _WIDE_INTEGERS and values.dtype.kind in "iu"
        return grid.cast(series.dtype) if is_wide else grid
    cells: Any = values
    if series.dtype not in (nw.Datetime, nw.Duration):  # objects would lose nanoseconds
        cells = as_objects(values, series.drop_nulls()[0]).tolist()
    grid = nw.new_series(series.name, cells, backend=backend)
    # In the library's own terms: narwhals lacks some types, such as Arrow's date64.
    native = series.to_native()
    dtype = native.dtype if backend.is_polars() else native.type
    if series.dtype == nw.Decimal and dtype.scale < max(
        -cell.normalize().as_tuple().exponent for cell in cells
    ):
        return grid
    cast = grid.to_native().cast(dtype)
    return nw.from_native(cast, series_only=True).alias(series.name)


def _put(cells: Any, mask: Array, values: Any) -> Any:
    """Return a series with its masked cells replaced by ``values``, in its dtype."""
    native = cells.to_native()
    if cells.implementation.is_polars():
        values = values.to_native().cast(native.dtype)
    else:  # a decimal may have more digits than the column holds
        values = values.to_native().cast(native.type, safe=False)
    # Each cell takes the new value of its rank among the masked, or any if unmasked.
    spread = nw.from_native(values, series_only=True)[(mask.cumsum() - 1).clip(0)]
    is_new = nw.new_series("", mask, backend=cells.implementation)
    return spread.zip_with(is_new, cells).alias(cells.name)
