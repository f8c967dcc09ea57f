"""What a model knows of a table's columns: which it needs, and which are levels."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache, partial
from numbers import Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .._base.stats import Array, weighted_rows
from .._data.column import Column, is_missing
from .._data.containers import as_table, label_difference
from .._data.dataset import Dataset
from .._data.table import Table
from .._libraries import Adapter, adapt, split_pipeline, unwrap
from .estimators import all_parts, options_of
from .response import call

Rows = Callable[[], Any]  # returns the input of a part of a model, if it is needed
_TRIED_ROWS = 256  # enough for a column that is read in another's place to show


def check_columns(model: Any, method: str, table: Table, names: list[str]) -> None:
    """Refuse columns that differ from the fit's, unless the model copes with them.

    ``names`` are the columns' names, which for an array the model does not see.
    """
    steps, final = split_pipeline(model)
    first = adapt([*steps, final][0])
    by_position = first.ignores_names and not first.overrides_prediction
    fitted, labels = first.column_names(), table.labels
    n_fitted, name = first.n_columns(), type(final).__name__
    own = [] if fitted is None else list(map(str, fitted))
    if labels is None and own != names and sorted(own) == sorted(names):
        raise ValueError(
            f"feature_names has the columns that {name} was fitted on in another "
            f"order, but it reads an array by position. Order both as {own[:30]}."
        )
    if fitted is not None and labels and all(isinstance(n, str) for n in labels):
        # LightGBM stores names with underscores for spaces.
        seen, given = ([re.sub(r"\s", "_", n) for n in some] for some in (own, labels))
        if seen != given and (by_position or not _selects(model, method, table, own)):
            raise ValueError(
                f"The columns of X differ from those that {name} was fitted on: "
                f"{label_difference('X', given, seen)}. Expected these feature names, "
                f"in this order: {own[:30]}{' …' * (len(own) > 30)}."
            )
    elif (
        n_fitted
        and n_fitted != table.shape[1]
        and (by_position or _try(model, method, _some_rows(table)) is None)
    ):
        raise ValueError(
            f"X has {table.shape[1]} features, but {type(model).__name__} is expecting "
            f"{n_fitted} features as input. Pass the columns that it was fitted on."
        )


def _selects(model: Any, method: str, table: Table, fitted: list[str]) -> bool:
    """Tell whether a model finds its ``fitted`` columns by name in this table.

    It does if it predicts the same for the table as for just those columns, in order.
    """
    if (found := _try(model, method, _some_rows(table))) is None:
        return False
    if not set(fitted) <= set(table.labels or ()):
        # It ignores what is lacking, unless it takes another column in that place.
        return table.shape[1] < len(fitted)
    expected = _try(model, method, _select(partial(_some_rows, table), fitted))
    return expected is not None and np.allclose(
        found, expected, rtol=1e-6, atol=0, equal_nan=True
    )


def _some_rows(table: Table) -> Any:
    """Return a few hundred evenly spaced rows, in the caller's container."""
    n_rows = table.shape[0]
    return table.take(np.arange(0, n_rows, -(-n_rows // _TRIED_ROWS)), {})


def _try(model: Any, method: str, X: Any) -> Array | None:
    """Return the model's output for ``X`` (n_outputs, n_rows), or None if it fails."""
    try:
        return call(model, method, X, np.shape(X)[0]).values
    except Exception:  # every library has its own; the caller names the cause
        return None


# The columns that a model declares to be levels, though they hold numbers.
#
# An encoder or a booster says which of its own inputs are categorical. Those may have
# been selected, renamed, imputed or cast on the way, by any code. So the rows are sent
# that same way, and a column of ``X`` is categorical if its values are what arrives.


_OPTIONS = ("categorical_feature", "categorical_column", "cat_feature", "feature_types")


def with_declared_levels(models: Iterable[Any], data: Dataset) -> Dataset:
    """Return the rows, with each column as levels that any fitted model takes so."""
    table, counted = data.table, weighted_rows(data.n_rows, data.weights)
    everyone, found = cache(partial(table.take, counted, {})), set()
    read = cache(lambda position: table.read(position).take(counted))
    for part, rows in (one for model in models for one in _parts(model, everyone)):
        with _if_it_answers():
            for _, label, column in _arriving(rows, part.categorical_columns()):
                column = _text_as_numbers(column)
                same = [p for p in range(table.shape[1]) if _are_same(read(p), column)]
                named = [p for p in same if table.labels and table.labels[p] == label]
                found.update(named or same)
    return data.with_levels(found)


def _text_as_numbers(column: Column) -> Column:
    """Return a column of levels as numbers, if it was cast from those."""
    if column.levels is not None and len(column.levels):
        with suppress(TypeError, ValueError):
            return Column(column.levels.astype(float)[column.values], column.absence)
    return column


def _are_same(source: Column, arrived: Column) -> bool:
    """Tell whether a numeric column's known values are the numbers that arrived."""
    for column in (source, arrived):
        if column.levels is not None or column.values.dtype.kind in "mM":
            return False
    # An imputer fills missing values, and a cast to categories may lose unknown ones.
    known = source.has_value & arrived.has_value
    is_same = np.array_equal(source.values[known], arrived.values[known])
    return is_same and bool(known.any())


def declared_values(
    model: Any, data: Dataset, feature: int
) -> tuple[list[Any], list[Any]]:
    """Return what a model's parts know of a feature's own column.

    That is the numbers, such as -999, that they take as missing, and their levels.
    """
    everyone = cache(partial(data.table.take, np.arange(data.n_rows), {}))
    source = data.table.read(data.schema.features[feature].positions[0])
    own, known, markers, levels = source.labels(), source.has_value, [], []
    for part, rows in _parts(model, everyone):
        marker = getattr(part.model, "missing_values", None)
        is_marker = isinstance(marker, Real) and not is_missing(marker)
        with _if_it_answers():
            listed = part.known_levels(rows)
            positions = list(range(part.n_columns() or 0) if is_marker else listed)
            for position, _, column in _arriving(rows, positions):
                if np.array_equal(own[known], (arrived := column.labels())[known]):
                    markers += [marker] * is_marker
                    # What an imputer put in is reached by a missing value: no level.
                    filled = set(arrived[~known])
                    levels += [v for v in listed.get(position, ()) if v not in filled]
    return markers, [level for level in levels if not is_missing(level)]


def may_declare(estimator: Any, fit_params: Mapping[str, Any] | None) -> bool:
    """Tell whether an unfitted estimator may take numbers as levels, once fitted."""
    parts = all_parts(estimator)
    options = [fit_params or {}, *map(options_of, parts)]
    return any(adapt(p).is_encoder() or unwrap(p) is not p for p in parts) or any(
        any(option in name for option in _OPTIONS)
        and value is not None
        and not (isinstance(value, str) and value in ("auto", "from_dtype", "warn"))
        for some in options
        for name, value in some.items()
    )


def _if_it_answers() -> suppress:
    """Return a context that passes over a part which cannot say what it declares.

    It may never have been fitted, or be the caller's own and use an attribute's name
    for something else. Or its input cannot be made from the table alone, as in a chain
    of models. Any fault of the model or the table is reported by the first prediction.
    """
    return suppress(Exception)


def _parts(model: Any, rows: Rows) -> Iterator[tuple[Adapter, Rows]]:
    """Yield each part of a model, at any depth, with the way to its input."""
    adapter = adapt(unwrap(getattr(model, "__self__", model)))
    yield adapter, rows
    with _if_it_answers():
        for member, columns in adapter.members():
            yield from _parts(member, cache(partial(_select, rows, columns)))
    for step in adapter.steps() or ():
        if step not in (None, "passthrough"):
            if step is not adapter.model:  # an RFE is its own first step
                yield from _parts(step, rows)
            rows = cache(partial(lambda step, rows: step.transform(rows()), step, rows))


def _arriving(rows: Rows, columns: list[Any]) -> list[tuple[Any, Any, Column]]:
    """Return each of some columns of a part's input, with its label and its values."""
    if not columns:
        return []
    table = as_table(_select(rows, columns))
    labels = table.labels or [None] * len(columns)
    return [(column, labels[i], table.read(i)) for i, column in enumerate(columns)]


def _select(rows: Rows, columns: Any) -> Any:
    """Return some columns of ``rows()``, by their names or positions; all for None."""
    if columns is None:
        return rows()
    labels = as_table(X := rows()).labels or []
    positions = [labels.index(c) if isinstance(c, str) else int(c) for c in columns]
    if hasattr(X, "iloc"):
        return X.iloc[:, positions]
    if labels:
        return nw.from_native(X, eager_only=True)[:, positions].to_native()
    return (X.tocsr() if hasattr(X, "tocsr") else np.asarray(X))[:, positions]
