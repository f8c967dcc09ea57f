"""New rows under some rows of ``X``, in one container like ``X``.

In one table, cells can be copied between the two by donor rows, whatever their dtype.
A column keeps the dtype that it has in ``X``, and new floats are rounded to it. Where
that would change a value by more, numbers widen and a categorical dtype gains levels.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals import dependencies
from scipy import sparse

from .._base.stats import Array
from .._data.column import Column, in_microseconds, is_missing, object_array, read_array
from .._data.containers import as_floats, as_table, is_frame, label_difference
from .._data.devices import is_device_array, on_host, stack_on_device, to_numpy
from .._data.frames import cast_like
from .._data.table import Table

_HOW = (
    "Pass a table with the columns of X, or positions in X. One row of an array is "
    "X[[i]], and of a frame X.iloc[[i]]."
)


def read_positions(rows: Any, table: Table, names: list[Any] | None) -> Array | None:
    """Return the positions in a table that ``rows`` names; ``None`` if it holds rows.

    Positions are an integer, a slice, or a list of integers or of flags. ``names``
    are those of the table's columns, if it has any.
    """
    n_rows = table.shape[0]
    if isinstance(rows, slice):
        rows = np.arange(n_rows)[rows]
    is_nested = isinstance(rows, list | tuple) and any(map(np.ndim, rows[:1]))
    is_table = is_nested or is_frame(rows) or len(getattr(rows, "shape", ())) > 1
    if is_table or _is_record(rows, names):
        return None
    positions = np.atleast_1d(to_numpy(rows))
    if positions.dtype.kind == "b" and len(positions) == n_rows:
        positions = np.flatnonzero(positions)
    if not len(positions):
        raise ValueError(f"rows names no row. {_HOW}")
    if positions.dtype.kind not in "iu":
        raise TypeError(
            f"rows is a {type(rows).__name__} of {len(positions)} value(s) that are "
            f"neither integers nor a flag for each of the {n_rows} rows of X. {_HOW}"
        )
    if len(bad := positions[(positions < -n_rows) | (positions >= n_rows)]):
        raise ValueError(
            f"Position {bad[0]} in rows is out of range: X has {n_rows} rows. An "
            f"integer is always a position, never an index label. {_HOW}"
        )
    return positions.astype(np.intp) % n_rows


def read_labels(rows: Any, table: Table, positions: Array | None) -> Array | None:
    """Return the pandas index labels of ``rows``, or ``None`` if they have none.

    If they are ``positions`` in a table, the labels are the table's.
    """
    if positions is not None:
        index = None if table.index is None else table.index[positions]
    elif dependencies.is_pandas_series(rows):
        return None if rows.name is None else object_array([rows.name])
    else:
        index = rows.index if dependencies.is_pandas_dataframe(rows) else None
    return None if index is None else index.to_numpy(copy=True)


def _is_record(rows: Any, names: list[Any] | None) -> bool:
    """Tell whether ``rows`` is one row by column: a dict, or ``frame.iloc[i]``."""
    if not dependencies.is_pandas_series(rows):
        return isinstance(rows, Mapping)
    labels = rows.index.tolist()
    if any(isinstance(label, str) for label in labels):
        return names is None or bool(set(labels) & set(names))
    return names is not None and set(labels) == set(names) and rows.dtype.kind != "b"


def stack_rows(table: Table, first: Array, rows: Any, names: list[Any] | None) -> Table:
    """Return a table of the rows ``first`` of a table, and then of new ``rows``.

    Their columns are matched with the table's ``names``, if both have names.
    """
    top = table.take(first, {})
    if _is_record(rows, names):
        cells = list(rows.values()) if isinstance(rows, Mapping) else rows.tolist()
        if all(map(np.ndim, cells)):
            raise TypeError("rows is a dict of columns. Make a frame of it first.")
        own = names or list(range(table.shape[1]))
        rows = [[cells[i] for i in _match_columns(own, list(rows.keys()))]]
    try:
        new = as_table(rows := on_host(rows))
    except (TypeError, ValueError) as error:
        raise type(error)(f"rows cannot be read as X would be: {error}") from None
    order = list(range(table.shape[1]))
    if names is not None and new.labels is not None:
        order = _match_columns(names, new.labels)
    elif new.shape[1] != len(order):
        raise ValueError(
            f"rows has {new.shape[1]} columns, but X has {len(order)}. {_HOW}"
        )
    if not table.is_sparse or not new.is_sparse:
        for position, other in enumerate(order):
            name = position if names is None else names[position]
            old, holds = table.read(position), _kind(new.read(other))
            if old.levels is None and holds and (held := _kind(old)) and held != holds:
                raise ValueError(
                    f"Column {name!r} holds {held} in X, but {holds} in rows. Convert "
                    "it to what it is in X."
                )
    if sparse.issparse(rows) and not table.is_sparse:
        rows = rows.toarray()
    if dependencies.is_pandas_dataframe(top):
        return as_table(_stack_pandas(top, rows, order))
    if is_frame(top):
        return as_table(_stack_frames(top, rows, order))
    if order != sorted(order):
        rows = _as_objects(rows)[:, order]
    if isinstance(top, list):
        return as_table(top + _as_objects(rows).tolist())
    if is_device_array(top):
        return as_table(stack_on_device(top, _as_array(rows, to_numpy(top).dtype)))
    if table.is_sparse:
        bottom = type(top)(rows if new.is_sparse else _as_array(rows, top.dtype))
        bottom = bottom.astype(_as_array(bottom.data[:, None], top.dtype).dtype)
        return as_table(sparse.vstack([top, bottom], format=top.format))
    return as_table(np.concatenate([top, _as_array(rows, top.dtype)]))


def _match_columns(own: list[Any], labels: list[Any]) -> list[int]:
    """Return where each of a table's ``own`` labels is among those of new rows."""
    if labels == own:
        return list(range(len(own)))
    places = {label: i for i, label in enumerate(labels)}
    if places.keys() != set(own) or not len(places) == len(labels) == len(own):
        raise ValueError(
            "The columns of rows differ from those of X: "
            f"{label_difference('rows', labels, own)}. Pass these columns: {own[:30]}"
            f"{' …' * (len(own) > 30)}. An array's columns are named by feature_names."
        )
    return [places[label] for label in own]


def _kind(column: Column) -> str | None:
    """Return what a column's values are, in words; ``None`` if all are missing."""
    if column.absence is not None and column.absence.all():
        return None
    if column.levels is not None and column.levels.dtype != bool:
        column = read_array(column.levels)  # a categorical dtype may hold numbers
    if column.levels is not None:
        return "numbers" if column.levels.dtype == bool else "text"
    dates = "dates with a time zone" if column.time_zone else "dates"
    return {"M": dates, "m": "durations"}.get(column.values.dtype.kind, "numbers")


def _as_objects(rows: Any) -> Array:
    """Return the cells of any dense table as Python objects: rows × columns."""
    if dependencies.is_pandas_dataframe(rows):
        return rows.astype(object).to_numpy()
    if is_frame(rows):
        columns = nw.from_native(rows, eager_only=True).iter_columns()
        return np.column_stack([object_array(column.to_list()) for column in columns])
    is_time = isinstance(rows, np.ndarray) and rows.dtype.kind in "mM"
    # Nanoseconds would come out as integers.
    return np.array(in_microseconds(rows) if is_time else rows, dtype=object)


def _as_array(rows: Any, dtype: np.dtype) -> Array:
    """Return rows as an array of ``dtype``, or of another if that changes a value."""
    if dtype.kind == "O":
        return _as_objects(rows)
    values = to_numpy(rows)
    if dtype.kind in "UST":
        return values.astype(dtype.kind)
    if values.dtype == object and dtype.kind in "biuf":
        values = as_floats(values, np.arange(values.shape[1])).T
    with np.errstate(all="ignore"):
        cast = values.astype(dtype)
    if dtype.kind == "f":
        return cast if np.isinf(cast).sum() == np.isinf(values).sum() else values
    is_same = values.dtype == object or np.array_equal(cast, values, equal_nan=True)
    return cast if is_same else values


def _are_same(cast: list[Any], given: list[Any]) -> bool:
    """Tell whether a cast has kept all cells, but for rounding them to floats."""
    return all(
        is_missing(a) and is_missing(b)
        if is_missing(a) or is_missing(b)
        else a == b or (isinstance(a, float) and np.isfinite(a))
        for a, b in zip(cast, given, strict=True)
    )


def _stack_pandas(top: Any, rows: Any, order: list[int]) -> Any:
    """Return a pandas frame of ``top`` and then ``rows``, numbered from 0.

    ``order`` has, for each column of ``top``, its position in ``rows``.
    """
    import pandas as pd

    if not dependencies.is_pandas_dataframe(rows):
        rows = pd.DataFrame(_as_objects(rows), dtype=object)
    columns = {}
    for position, other in enumerate(order):
        old, new = top.iloc[:, position], rows.iloc[:, other]
        if new.dtype != old.dtype and isinstance(old.dtype, pd.CategoricalDtype):
            # X's levels keep their codes, which a booster may go by.
            seen = pd.Index(new.dropna().astype(object).unique().tolist())
            if len(added := seen[~seen.isin(old.cat.categories)]):
                old = old.cat.add_categories(added)
            new = new.astype(object).astype(old.dtype)
        elif new.dtype != old.dtype:
            new = _pandas_like(new, old.dtype)
            if new.dtype != old.dtype and old.dtype == bool:
                old = old.astype(new.dtype)
        columns[position] = pd.concat([old, new], ignore_index=True)
    return pd.DataFrame(columns, copy=False).set_axis(top.columns, axis=1)


def _pandas_like(new: Any, dtype: Any) -> Any:
    """Return a series in ``dtype``, or else in the plainest one that holds it."""
    import pandas as pd

    new = new.astype(object)
    if dtype.kind in "iuf":
        new = pd.to_numeric(new.where(new.notna(), np.nan))
    with suppress(TypeError, ValueError, OverflowError), np.errstate(all="ignore"):
        cast = new.astype(dtype)
        if _are_same(cast.tolist(), new.tolist()):
            return cast
    return new.infer_objects()


def _stack_frames(top: Any, rows: Any, order: list[int]) -> Any:
    """Return a polars frame or pyarrow table of ``top`` and then ``rows``.

    ``order`` has, for each column of ``top``, its position in ``rows``.
    """
    frame = nw.from_native(top, eager_only=True)
    backend = frame.implementation
    if type(rows) is type(top):
        bottom = list(nw.from_native(rows, eager_only=True).iter_columns())
    else:
        cells = _as_objects(rows).T.tolist()
        bottom = [_new_series(column, backend) for column in cells]
    columns = []
    for old, other in zip(frame.iter_columns(), order, strict=True):
        both = _in_one_type(old, bottom[other].alias(old.name))
        columns.append(nw.concat([half.to_frame() for half in both]))
    return nw.concat(columns, how="horizontal").to_native()


def _new_series(cells: list[Any], backend: Any) -> Any:
    """Return cells as a series, with null for what is missing but not a float's NaN."""
    values = [None if is_missing(cell) else cell for cell in cells]
    if any(isinstance(value, float) for value in values):
        is_null = [is_missing(cell) and not isinstance(cell, float) for cell in cells]
        values = [None if n else float(c) for c, n in zip(cells, is_null, strict=True)]
    return nw.new_series("", values, backend=backend)


def _in_one_type(old: Any, new: Any) -> tuple[Any, Any]:
    """Return two series in the dtype of ``old``, or else in one that holds both."""
    own = "dtype" if old.implementation.is_polars() else "type"
    if getattr(old.to_native(), own) == getattr(new.to_native(), own):
        return old, new
    if new.dtype in (nw.Categorical, nw.Enum):
        new = _new_series(new.to_list(), old.implementation).alias(old.name)
    with suppress(Exception):  # each library has its own, for a value that does not fit
        if _are_same((cast := cast_like(new, old)).to_list(), new.to_list()):
            return old, cast
    wider = new.dtype  # which is right only for a column of nothing but nulls
    if old.dtype == nw.Enum:
        seen = new.drop_nulls().cast(nw.String).unique().sort().to_list()
        wider = nw.Enum(list(dict.fromkeys([*old.dtype.categories, *seen])))
    elif old.dtype.is_numeric():
        is_whole = old.dtype.is_integer() and new.dtype.is_integer()
        wider = nw.Int64 if is_whole else nw.Float64
    elif old.null_count() < len(old):
        raise ValueError(
            f"Column {old.name!r} is {old.dtype} in X, which cannot hold its values in "
            f"rows, of {new.dtype}. Give both the type that the model takes."
        )
    return old.cast(wider), new.cast(wider)
