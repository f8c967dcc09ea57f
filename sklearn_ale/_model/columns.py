"""Whether a table has the columns that a model needs."""

import re
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .._base.stats import Array
from .._data.table import Table
from .._libraries import adapt, split_pipeline
from . import output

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
        return output.call(model, method, X, np.shape(X)[0]).values
    except Exception:  # every library has its own; the caller names the cause
        return None


def _difference(seen: list[str], given: list[str]) -> str:
    """Return a phrase on how the ``given`` names differ from those of the fit."""
    parts = {"X lacks": set(seen) - set(given), "X adds": set(given) - set(seen)}
    found = [f"{verb} {sorted(names)[:10]}" for verb, names in parts.items() if names]
    return " and ".join(found) or "their order differs"
