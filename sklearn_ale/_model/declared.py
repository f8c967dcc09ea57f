"""The columns that a model declares to be levels, though they hold numbers.

An encoder or a booster says which of its own inputs are categorical. Those may have
been selected, renamed, imputed or cast on the way, by any code. So the rows are sent
that same way, and a column of ``X`` is categorical if its values are what arrives.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache, partial
from numbers import Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .._base.stats import weighted_rows
from .._data.column import Column, is_missing
from .._data.containers import as_table
from .._data.dataset import Dataset
from .._libraries import Adapter, adapt, unwrap
from .members import all_parts

_OPTIONS = ("categorical_feature", "categorical_column", "cat_feature", "feature_types")


def with_declared_levels(models: Iterable[Any], data: Dataset) -> Dataset:
    """Return the rows, with each column as levels that any fitted model takes so."""
    found = {position for model in models for position in _declared(model, data)}
    return data.with_levels(found)


def _declared(model: Any, data: Dataset) -> set[int]:
    """Return the positions of the numeric columns that a model takes as levels."""
    table, counted = data.source, weighted_rows(data.n_rows, data.weights)
    rows = cache(lambda: table.take(counted, {}))
    read, found = cache(lambda position: table.read(position).take(counted)), set()
    # Rows that a transformer refuses are reported when the model is asked to predict.
    with suppress(Exception):
        for *_, label, column in _inputs(
            model, rows, lambda a: a.categorical_columns()
        ):
            if column.levels is not None:  # numbers may have been cast to text
                with suppress(TypeError, ValueError):
                    numbers = column.levels.astype(float)[column.values]
                    column = Column(numbers, column.absence)
            if column.levels is not None:
                continue
            same = [p for p in range(table.shape[1]) if _arrives(read(p), column)]
            named = [p for p in same if table.labels and table.labels[p] == label]
            found.update(named or same)
    return found


def declared_values(
    model: Any, data: Dataset, feature: int
) -> tuple[list[Any], list[Any]]:
    """Return what a model's imputers and encoders know of a feature's own column.

    That is the numbers, such as -999, that they take as missing, and their levels.
    """
    rows = cache(lambda: data.source.take(np.arange(data.n_rows), {}))
    source = data.source.read(data.schema.features[feature].positions[0])
    sentinels, levels = [], []
    with suppress(Exception):
        for part, position, _, column in _inputs(model, rows, _knowing_columns):
            known = slice(None) if source.observed is None else source.observed
            if np.array_equal(source.labels()[known], column.labels()[known]):
                if hasattr(part, "categories_"):
                    levels += part.categories_[position].tolist()
                else:
                    sentinels.append(part.missing_values)
    return sentinels, [level for level in levels if not is_missing(level)]


def _knowing_columns(adapter: Adapter) -> list[Any]:
    """Return the columns of a part that lists levels, or takes a number for missing."""
    marker = getattr(adapter.model, "missing_values", None)
    knows = hasattr(adapter.model, "categories_") or (
        isinstance(marker, Real) and not is_missing(marker)
    )
    return list(range(adapter.n_columns() or 0)) if knows else []


def may_declare(estimator: Any, fit_params: Mapping[str, Any] | None) -> bool:
    """Tell whether an unfitted estimator may take numbers as levels, once fitted."""
    options = [*(fit_params or {}).items()]
    for part in all_parts(estimator):
        if adapt(part).is_encoder() or unwrap(part) is not part:
            return True
        if hasattr(part, "get_params"):
            options += part.get_params(deep=False).items()
    return any(
        any(option in name for option in _OPTIONS)
        and value is not None
        and not (isinstance(value, str) and value in ("auto", "from_dtype", "warn"))
        for name, value in options
    )


def _inputs(
    model: Any, rows: Callable[[], Any], ask: Callable[[Adapter], list[Any]]
) -> Iterator[tuple[Any, int, Any, Column]]:
    """Yield each input that ``ask`` lists: its part, position, label and values.

    ``rows`` returns the model's input. It is called only where a part declares some.
    """
    adapter = adapt(unwrap(getattr(model, "__self__", model)))
    for step in adapter.steps() or ():
        if step in (None, "passthrough"):
            continue
        if step is not adapter.model:  # an RFE is its own first step
            yield from _inputs(step, rows, ask)
        rows = cache(partial(lambda step, rows: step.transform(rows()), step, rows))
    for member, columns in adapter.members():
        yield from _inputs(member, cache(partial(_select, rows, columns)), ask)
    if columns := ask(adapter):
        table = as_table(_select(rows, columns))
        for position in range(table.shape[1]):
            label = table.labels and table.labels[position]
            yield adapter.model, position, label, table.read(position)


def _select(rows: Callable[[], Any], columns: Any) -> Any:
    """Return some columns of ``rows()``, by their names or positions; all for None."""
    X = rows()
    if columns is None:
        return X
    table = as_table(X)
    labels = table.labels or []
    positions = [labels.index(c) if isinstance(c, str) else int(c) for c in columns]
    if hasattr(X, "iloc"):
        return X.iloc[:, positions]
    if labels:
        return nw.from_native(X, eager_only=True)[:, positions].to_native()
    return (X.tocsr() if table.is_sparse else np.asarray(X))[:, positions]


def _arrives(source: Column, arrived: Column) -> bool:
    """Tell whether a numeric column's known values are those that arrived."""
    if source.levels is not None or source.values.dtype.kind in "mM":
        return False
    if arrived.values.dtype.kind in "mM":
        return False
    # An imputer fills missing values, and a cast to categories may lose unknown ones.
    known = np.ones(len(source.values), dtype=bool)
    for column in (source, arrived):
        known &= True if column.observed is None else column.observed
    is_same = np.array_equal(source.values[known], arrived.values[known])
    return is_same and bool(known.any())
