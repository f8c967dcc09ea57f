"""Telling the caller's containers apart, reading them, and building result frames."""

from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals import dependencies
from scipy import sparse

from .._base.stats import Array
from .column import Column, is_missing, match_levels, object_array, read_array
from .devices import DeviceTable, is_device_array, take_on_device, to_numpy
from .frames import FrameTable, PandasTable, read_series
from .table import ArrayTable, SparseTable, Table


def is_frame(X: Any) -> bool:
    return dependencies.is_into_dataframe(X)


def as_table(X: Any) -> Table:
    """Return the ``Table`` for ``X``'s kind of container. ``X`` is not changed."""
    if dependencies.is_polars_lazyframe(X):
        raise TypeError("X is a lazy frame. Pass X.collect().")
    if type(X).__name__ == "RecordBatch":
        raise TypeError("X is a RecordBatch. Pass pyarrow.Table.from_batches([X]).")
    if isinstance(X, np.ndarray) and np.ma.is_masked(X):
        raise TypeError("X is a masked array. Pass X.filled(np.nan).")
    is_list = isinstance(X, list | tuple)
    if is_list:
        X = np.array(X, dtype=object)
    elif not (is_frame(X) or sparse.issparse(X) or is_device_array(X)):
        X = np.asarray(X)
    _check_shape(tuple(X.shape))
    if is_device_array(X):
        return DeviceTable(X)
    if dependencies.is_pandas_dataframe(X):
        return PandasTable(X)
    if is_frame(X):
        return FrameTable(X)
    return SparseTable(X) if sparse.issparse(X) else ArrayTable(X, as_list=is_list)


def _check_shape(shape: tuple[int, ...]) -> None:
    if shape[:1] == (0,):
        raise ValueError(f"X has no rows (shape {shape}). At least one is expected.")
    if len(shape) != 2:
        remedy = (
            "Flatten each row, and pass a function that restores it: lambda rows: "
            f"model.predict(rows.reshape{(-1, *shape[1:])}) as the model, and "
            "np.reshape(X, (len(X), -1)) as X."
            if len(shape) > 2
            else "Reshape your data: for a single feature pass X.reshape(-1, 1) or a "
            "frame of one column, and give every row the same length."
        )
        raise ValueError(
            f"Expected a 2-D X of rows × columns, got a {len(shape)}-D one of shape "
            f"{shape}. {remedy}"
        )
    if shape[1] == 0:
        raise ValueError(f"X has no columns (shape {shape}). At least one is expected.")


def label_difference(name: str, labels: list[Any], expected: list[Any]) -> str:
    """Return a phrase on how the columns of the table ``name`` differ from others."""
    parts = {"lacks": {*expected} - {*labels}, "adds": {*labels} - {*expected}}
    found = [f"{verb} {sorted(s, key=str)[:10]}" for verb, s in parts.items() if s]
    return f"{name} {' and '.join(found)}" if found else "their order differs"


def undefined_rows(table: Table) -> Array:
    """Return the position of each column's first missing or infinite number."""
    rows = set()
    for column in map(table.read, range(table.shape[1])):
        if column.levels is None:
            undefined = np.isinf(column.values) | ~column.has_value
            rows.update(np.flatnonzero(undefined)[:1].tolist())
    return np.array(sorted(rows), dtype=np.intp)


def read_vector(values: Any, name: str, n_rows: int) -> Column:
    """Return an argument with one value for each row, such as ``by``, as a column."""
    # numpy would convert a series to learn its shape, which some dtypes do not survive.
    is_series = dependencies.is_into_series(values)
    shape = (len(values),) if is_series else np.shape(values)
    if shape != (n_rows,):
        raise ValueError(
            f"{name} has shape {shape}, but X has {n_rows} rows. Its length must "
            "match: pass one value for each row."
        )
    if is_series:
        return read_series(values)
    if type(values).__name__ == "Categorical":
        return read_series(dependencies.get_pandas().Series(values))
    is_list = isinstance(values, list | tuple)
    return read_array(object_array(values) if is_list else to_numpy(values))


def check_length(y: Any, n_rows: int, advice: str = "") -> None:
    """Raise unless ``y`` is None or has an item a row, with any further ``advice``."""
    if y is not None and n_items(y) != n_rows:
        fault = f"y has length {n_items(y) or 1}, but X has {n_rows} rows"
        raise ValueError(f"{fault}. Its length must match. {advice}".rstrip())


def n_items(value: Any) -> int | None:
    """Return the length of an array, frame, matrix or list; None for anything else."""
    if shape := getattr(value, "shape", None):
        return int(shape[0])
    is_sized = hasattr(value, "__len__") and not hasattr(value, "shape")
    return len(value) if is_sized and not isinstance(value, str | dict | set) else None


def take_rows(values: Any, rows: Array) -> Any:
    """Return some rows of ``y`` or of weights as an array; ``None`` for ``None``."""
    if values is None:
        return None
    return (values.toarray() if sparse.issparse(values) else to_numpy(values))[rows]


def take_like(values: Any, rows: Array) -> Any:
    """Return the rows at some positions, in the kind of container that holds them.

    That is what a ``fit`` expects. A pandas object keeps its index labels, a sparse
    matrix stays sparse, and a device array stays on its device.
    """
    if is_device_array(values):
        return take_on_device(values, rows)
    if hasattr(values, "iloc"):
        return values.iloc[rows]
    if is_frame(values) or dependencies.is_into_series(values):
        return nw.from_native(values, allow_series=True)[rows].to_native()
    if sparse.issparse(values):
        return values.tocsr()[rows]
    if isinstance(values, list | tuple):
        return [values[row] for row in rows]
    return values[rows] if hasattr(values, "categories") else take_rows(values, rows)


def column_labels(response: Any) -> list[Any] | None:
    """Return the column labels of a model's response, if that is a frame."""
    is_plain = isinstance(response, np.ndarray)  # the usual case, and quicker to tell
    return as_table(response).labels if not is_plain and is_frame(response) else None


def make_frame(columns: Mapping[str, Array], library: str) -> Any:
    """Return a frame of the given library, with one type a column."""
    if find_spec(library) is None:
        raise ImportError(
            f"This table needs {library}. Install it, or print the result, which needs "
            "nothing more."
        )
    cells = {name: _one_type(values) for name, values in columns.items()}
    return nw.from_dict(cells, backend=library).to_native()  # type: ignore[arg-type]


def _one_type(values: Array) -> Any:
    """Return a column's cells in one plain type: as text, unless they have one."""
    if values.dtype.kind == "m" and np.can_cast(values.dtype, "m8[s]"):
        return values.astype("m8[ms]")  # polars has no coarser unit, such as days
    if values.dtype != object:
        return values
    kinds = set(map(type, values))
    if str in kinds and kinds <= {str, int, float, bool, type(None)}:
        # The same as below, several times as fast.
        texts = np.fromiter(map(str, values), object, len(values))
        texts[(values != values) | (values == np.array(None))] = None
        return texts.tolist()
    items = [None if is_missing(value) else value for value in values]
    items = [v.item() if isinstance(v, np.number | np.bool_) else v for v in items]
    kinds = {type(item) for item in items if item is not None}
    if kinds == {int, float} and all(abs(v) <= 2**53 for v in items if type(v) is int):
        return np.array(items, dtype=float)
    # No library has a column of larger integers.
    fit = kinds == {int} and all(abs(v) < 2**63 for v in items if v is not None)
    return items if fit or kinds in ({bool}, {float}) else list(as_texts(values))


def as_texts(values: Array) -> Array:
    """Return an array of objects: each value as text, or ``None`` if it is missing."""
    return np.array([None if is_missing(v) else str(v) for v in values], dtype=object)


def value_codes(column: Column) -> Array:
    """Return a code from 0 for each row's value, missing being one value: (n_rows,)."""
    codes = np.where(column.has_value, column.as_categorical().values, -1)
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
    columns = map(table.read, range(len(table.labels or ())))
    return {i: c.declared for i, c in enumerate(columns) if c.declared is not None}
