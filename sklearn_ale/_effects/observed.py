"""The observed targets, as values that the response estimates."""

from datetime import date, timedelta
from typing import Any

import numpy as np

from .._core.stats import Array
from .._data.column import match_levels, object_array, read_array
from .._data.devices import to_numpy
from .._model.estimators import estimator_type
from .._model.response import Response

_TIMES = (date, timedelta, np.datetime64, np.timedelta64)


def check_targets(y: Any, n_rows: int, method: str) -> None:
    """Raise unless ``y`` has a target for each row, on the scale of ``method``."""
    if y is None:
        raise ValueError("compare='observed' needs the targets. Pass them as y.")
    if np.shape(y)[:1] != (n_rows,) or np.ndim(y) > 2:
        raise ValueError(
            f"y has shape {np.shape(y)}, but X has {n_rows} rows. Its length must "
            "match."
        )
    if method not in ("predict", "predict_proba"):
        raise ValueError(
            f"compare='observed' needs a response on the scale of y, which {method} is "
            "not. Use predict or predict_proba, or leave 'observed' out."
        )


def refuse_dates(y: Any, model: Any = None) -> None:
    """Raise if ``y`` holds dates or durations, but for a classifier's labels."""
    cells = to_numpy(y).ravel()
    if model is not None and estimator_type(model) == "classifier":
        return
    if cells.dtype.kind in "mM" or (
        cells.dtype == object and any(isinstance(cell, _TIMES) for cell in cells)
    ):
        raise ValueError(
            "y holds dates or durations, but predictions are numbers, of an unknown "
            "unit. Pass y as numbers in the model's unit, such as (y - start).dt.days."
        )


def as_outputs(y: Array, response: Response) -> Array:
    """Return what the response estimates at each row: (n_outputs, n_rows).

    That is ``y`` itself or, for a classifier, 1 where a row has an output's class.
    """
    outputs, y = response.outputs, y.reshape(len(y), -1)
    if outputs.classes is not None and y.shape[1] == 1:
        column = read_array(y[:, 0]).as_categorical()
        assert column.levels is not None
        found = match_levels(column.levels, object_array(outputs.classes))
        if column.absence is not None or (found < 0).any():
            raise ValueError(
                f"y must hold only the model's classes, {outputs.classes}."
            )
        shown = [[outputs.classes.index(name)] for name in outputs.names]
        return (found[column.values] == shown).astype(float)
    refuse_dates(y)
    if outputs.chosen is not None and y.shape[1] == outputs.chosen[1]:
        y = y[:, [outputs.chosen[0]]]
    columns = [read_array(column) for column in y.T]
    if len(columns) != len(outputs.names) or not all(
        c.absence is None
        and np.isfinite(c.values).all()
        and (c.levels is None or c.levels.dtype == bool)
        for c in columns
    ):
        raise ValueError(
            f"y must hold a finite number for each row and each of the model's "
            f"{len(outputs.names)} output(s)."
        )
    return np.array([column.values for column in columns], dtype=float)
