"""polars frames, pyarrow tables, and whatever else narwhals reads."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import narwhals.stable.v2 as nw

from .._core.stats import Array
from .column import Column, as_objects, match_levels, object_array, read_array
from .table import Edit, Table


class FrameTable(Table):
    def __init__(self, X: Any) -> None:
        self.X = nw.from_native(X, eager_only=True)
        self.shape, self.labels = self.X.shape, self.X.columns
        self.library = self.X.implementation.value
        stored = -(-int(self.X.estimated_size()) // self.shape[0])
        self.row_bytes = max(stored, 8 * self.shape[1])

    def read(self, position: int) -> Column:
        return _read(self.X[:, position])

    def take(self, rows: Array, edits: Mapping[int, Edit]) -> Any:
        changed = [edit.gather(self.X[:, i], _like) for i, edit in edits.items()]
        batch = self.X[rows]
        return (batch.with_columns(changed) if changed else batch).to_native()

    def pad(self, batch: Any) -> tuple[Any, int]:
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
    return _read(nw.from_native(series, series_only=True))


def _read(series: Any) -> Column:
    dtype = series.dtype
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
    if series.implementation.is_pyarrow() and nw.is_ordered_categorical(series):
        return _in_order(column, series.cat.get_categories().to_list())
    return column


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
    if series.implementation.is_pyarrow():
        items = series.to_native().cast("time64[us]", safe=False).to_pylist()
    else:
        items = series.to_list()
    exact = read_array(object_array(counts)).as_categorical()
    variant = exact.values if exact.absence is None else exact.values * exact.observed
    return replace(read_array(object_array(items)), variant=variant)


def _in_order(column: Column, order: list[Any]) -> Column:
    if column.levels is None or not len(column.levels):
        return column
    levels = object_array(order)
    codes = match_levels(column.levels, levels)[column.values]
    return replace(column, values=codes, levels=levels, ordered=True, declared=levels)


def _like(values: Array, series: Any) -> Any:
    """Put a grid in a column's dtype, unless it had to be widened to hold it."""
    backend = series.implementation
    if series.dtype.is_integer() or series.dtype.is_float():
        return nw.new_series(series.name, values, backend=backend)
    objects = as_objects(values, series.drop_nulls()[0]).tolist()
    grid = nw.new_series(series.name, objects, backend=backend)
    if series.dtype == nw.Decimal:
        # In the library's own terms: older versions of narwhals know no scale.
        native = series.to_native()
        dtype = native.dtype if backend.is_polars() else native.type
        if (
            max(-value.normalize().as_tuple().exponent for value in objects)
            > dtype.scale
        ):
            return grid
        return nw.from_native(grid.to_native().cast(dtype), series_only=True).alias(
            series.name
        )
    return grid.cast(series.dtype)
