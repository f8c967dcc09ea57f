"""Refusing a model whose prediction for a row depends on more than that row's cells.

Every method moves rows and puts them in new batches, numbered from 0. So a prediction
that is random, or follows the other rows or the index, would pass for effects.
"""

from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.preprocessing import FunctionTransformer

from .._base.stats import Array, weighted_rows
from .._data.dataset import Dataset
from .._libraries import adapt
from . import output
from .members import all_parts
from .predictor import Predictor, computing

_REPEATED_ROWS = 64
_LABELLED_ROWS = 1000
# A share of the response's deviation. It holds under a thousandth of the variance, and
# may be the rounding of a model that computes in fewer digits than it answers in.
_HARMLESS = 0.02
_HALF_BITS = (8, 11)  # significant ones, of bfloat16 and float16
_REFUSAL = (
    "The model's predictions do not repeat: the same rows give other values in another "
    "order, batch or index. A prediction must depend on the cells of its row alone. If "
    "the model takes a lag or a batch's mean, or reads the index, make that a column "
    "of X beforehand, as X.assign(lag=X['a'].shift()) and X.reset_index() do. If it is "
    "random, switch that off, such as dropout."
)


def repeated_batches(response: Array) -> list[Array]:
    """Return two batches of rows: of low responses falling, and of high ones rising.

    Neither has the table's mean, range or order. The choice ignores positions.
    """
    rows = np.argsort(response)[:: -(-len(response) // _REPEATED_ROWS)]
    low, high = np.array_split(rows, 2)
    return [batch for batch in (low[::-1], high) if len(batch)]


def check_row_wise(predictor: Predictor) -> None:
    """Raise unless a few rows, in other batches, get their baseline again."""
    baseline = predictor.baseline
    batches = repeated_batches(baseline[np.ptp(baseline, axis=1).argmax()])
    with computing("a few predictions again, to see whether they repeat"):
        again = np.hstack([predictor.predict(rows, {}) for rows in batches])
    first, rounding = (
        baseline[:, np.hstack(batches)],
        predictor.response.rounding(again),
    )
    if not _agree(first, again, rounding):
        raise ValueError(_REFUSAL)


def check_ignores_index(model: Any, method: str, data: Dataset) -> None:
    """Raise if a model reads the labels of a frame's index.

    pandas' default labels are the rows' places, which ``check_row_wise`` changes.
    """
    index = data.source.index
    is_default = type(index).__name__ == "RangeIndex" and (index.start, index.step) == (
        0,
        1,
    )
    if (
        not is_default
        and may_see_index(model, data)
        and reads_index(model, method, data)
    ):
        raise ValueError(_REFUSAL)


def may_see_index(model: Any, data: Dataset) -> bool:
    """Tell whether the table has an index, and the model has code that may use it."""
    return data.source.index is not None and _has_own_code(model)


def reads_index(model: Any, method: str, data: Dataset) -> bool:
    """Tell whether some rows' predictions change, or fail, without their labels."""
    counted = weighted_rows(data.n_rows, data.weights)
    rows = counted[:: -len(counted) // _LABELLED_ROWS]  # backwards, so none is in place
    try:
        own = output.call(model, method, data.table.take_labelled(rows), len(rows))
    except Exception:  # it aligns on the index, or its error will come again
        return False
    try:
        fresh = output.call(model, method, data.table.take(rows, {}), len(rows))
    except Exception:  # of the caller's code, so of any kind
        return True
    first, again = (
        np.nan_to_num(raw.values, posinf=0, neginf=0) for raw in (own, fresh)
    )
    return not _agree(first, again, 2 * own.eps * np.abs(first))


def _agree(first: Array, again: Array, rounding: Array) -> bool:
    """Tell whether two sets of responses (outputs × rows) differ only by rounding."""
    mantissas = np.frexp(first)[0]
    for bits in _HALF_BITS:  # half floats that were widened still move in long steps
        if not (mantissas * 2**bits % 1).any():
            rounding = np.maximum(rounding, 2.0 ** (1 - bits) * np.abs(first))
    gap = np.maximum(np.abs(again - first) - rounding, 0)
    return bool((np.sqrt(np.mean(gap**2, 1)) <= _HARMLESS * first.std(axis=1)).all())


def _has_own_code(model: Any) -> bool:
    """Tell whether a model runs any code that is not a known library's."""
    for part in all_parts(model):
        if isinstance(part, FrozenEstimator):
            if _has_own_code(part.estimator):
                return True
        elif isinstance(part, FunctionTransformer):
            if not adapt(part).is_column_wise():
                return True
        elif not adapt(part).is_stock:
            return True
    return False
