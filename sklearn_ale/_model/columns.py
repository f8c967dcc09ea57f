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
from .._data.containers import as_table
from .._data.dataset import Dataset
from .._data.table import Table
from .._libraries import Adapter, adapt, split_pipeline, unwrap
from .estimators import all_parts
from .response import call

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
        if seen != given and (
            by_position or not _selects_by_name(model, method, table, own)
        ):
            raise ValueError(
                f"The columns of X differ from those that {name} was fitted on: "
                f"{_difference(seen, given)}. Expected these feature names, in this "
                f"order: {own[:30]}{' …' * (len(own) > 30)}."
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


def _selects_by_name(model: Any, method: str, table: Table, fitted: list[str]) -> bool:
    """Tell whether a model finds its ``fitted`` columns by name in this table.

    It does if it predicts the same for the table as for just those columns, in order.
    """
    if (found := _try(model, method, _some_rows(table))) is None:
        return False
    if not set(fitted) <= set(table.labels or ()):
        # It ignores what is lacking, unless it takes another column in that place.
        return table.shape[1] < len(fitted)
    as_fitted = nw.from_native(_some_rows(table), eager_only=True).select(fitted)
    expected = _try(model, method, as_fitted.to_native())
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


def _difference(seen: list[str], given: list[str]) -> str:
    """Return a phrase on how the ``given`` names differ from those of the fit."""
    parts = {"X lacks": set(seen) - set(given), "X adds": set(given) - set(seen)}
    found = [f"{verb} {sorted(names)[:10]}" for verb, names in parts.items() if names]
    return " and ".join(found) or "their order differs"


# The columns that a model declares to be levels, though they hold numbers.
#
# An encoder or a booster says which of its own inputs are categorical. Those may have
# been selected, renamed, imputed or cast on the way, by any code. So the rows are sent
# that same way, and a column of ``X`` is categorical if its values are what arrives.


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
        for _, label, column in _inputs(
            model, rows, lambda part, _: dict.fromkeys(part.categorical_columns())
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
    """Return what a model's parts know of a feature's own column.

    That is the numbers, such as -999, that they take as missing, and their levels.
    """
    rows = cache(lambda: data.source.take(np.arange(data.n_rows), {}))
    source = data.source.read(data.schema.features[feature].positions[0])
    sentinels, levels = [], []
    with suppress(Exception):
        for (markers, own), _, column in _inputs(model, rows, _known_values):
            known = slice(None) if source.observed is None else source.observed
            if np.array_equal(source.labels()[known], column.labels()[known]):
                sentinels += markers
                # What an imputer put in is reached by a missing value, and is no level.
                filled = (
                    set()
                    if source.observed is None
                    else {*column.labels()[~source.observed]}
                )
                levels += [level for level in own if level not in filled]
    return sentinels, [level for level in levels if not is_missing(level)]


def _known_values(adapter: Adapter, rows: Callable[[], Any]) -> dict[int, Any]:
    """Return a part's markers of missing values and its levels, by column."""
    marker = getattr(adapter.model, "missing_values", None)
    if isinstance(marker, Real) and not is_missing(marker):
        return dict.fromkeys(range(adapter.n_columns() or 0), ([marker], []))
    return {i: ([], list(own)) for i, own in adapter.known_levels(rows).items()}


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
    model: Any, rows: Callable[[], Any], ask: Callable[..., Mapping[Any, Any]]
) -> Iterator[tuple[Any, Any, Column]]:
    """Yield each input of a part that ``ask`` tells of: the answer, label and values.

    ``ask`` takes a part's adapter and its ``rows``, and answers by column.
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
    if answers := ask(adapter, rows):
        table = as_table(_select(rows, list(answers)))
        for position, answer in enumerate(answers.values()):
            label = table.labels and table.labels[position]
            yield answer, label, table.read(position)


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
        known &= column.has_value
    is_same = np.array_equal(source.values[known], arrived.values[known])
    return is_same and bool(known.any())
