"""Whether the rows of a pandas frame reach the model under their own index labels.

A function may read the index, as in ``X.index.year`` or ``exposure.loc[X.index]``, and
then a moved row needs its own label. But a batch repeats rows, and code that aligns on
the index, as in ``pd.concat([X, pd.DataFrame(encoded)], axis=1)``, works only if the
rows are numbered from 0. Nothing declares which a model does, so both are tried.
"""

from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.preprocessing import FunctionTransformer

from .._checks import warn
from .._core.dependence import weighted_rows
from .._core.stats import Array
from .._data.dataset import Dataset
from .._libraries import adapt
from . import output
from .members import all_parts

_TRIED_ROWS = 1000


def with_index(data: Dataset, keep: bool) -> Dataset:
    """Return the same rows, which keep their index labels when taken, or do not."""
    source = data.source.with_index(keep)
    is_same = source is data.source
    return data if is_same else Dataset(source, data.schema, data.sample_weight)


def with_suitable_index(model: Any, method: str, data: Dataset) -> Dataset:
    """Return the same rows, with the index that a fitted model is to see.

    A frame that is numbered from 0 costs no trial. Its labels are places, so a model
    that reads them fails the check for noise, which leads to ``refuse_lost_labels``.
    """
    index = data.source.index
    if not may_see_index(model, data) or (
        type(index).__name__ == "RangeIndex" and (index.start, index.step) == (0, 1)
    ):
        return with_index(data, False)
    return with_index(data, bool(wants_own_labels(model, method, data)))


def refuse_lost_labels(model: Any, method: str, data: Dataset) -> None:
    """Raise if a model reads index labels that its rows have not been given."""
    is_at_risk = may_see_index(model, data) and not data.source.keeps_index
    if is_at_risk and wants_own_labels(model, method, data):
        raise ValueError(
            "The model reads the index of X, but under pandas' default index, moved "
            "rows are numbered afresh. For each to keep its label, pass "
            "X.set_axis(X.index.to_numpy()), or move what the model looks up into a "
            "column."
        )


def may_see_index(model: Any, data: Dataset) -> bool:
    """Tell whether the table has an index, and the model has code that may use it."""
    return data.source.index is not None and _has_own_code(model)


def wants_own_labels(model: Any, method: str, data: Dataset) -> bool | None:
    """Tell whether a model needs its rows' own labels, or needs them numbered from 0.

    The answer is None if it makes no difference, or the model is too random to tell.
    """
    counted = weighted_rows(data.n_rows, data.weights)
    # Backwards and with a repeat, so that no label is also the row's place.
    places = np.arange(len(counted) - 1, -1, -len(counted) // _TRIED_ROWS)
    places = np.append(places, places[0])
    own, fresh = (
        _try(model, method, with_index(data, keep), counted[places])
        for keep in (True, False)
    )
    if _agree(own, fresh):
        return None
    # They differ, so the right one is that which predicts X as the caller would.
    whole = _try(model, method, with_index(data, True), counted)
    if whole is None:
        return None if own is fresh is None else fresh is None
    if _agree(own, whole[:, places]) or _agree(fresh, whole[:, places]):
        return _agree(own, whole[:, places])
    if own is None and fresh is not None:
        warn(
            "The model fails on rows whose index labels repeat, so moved rows are "
            "numbered from 0. But then it predicts other values than for X, so it may "
            "read the index, and its effects may be wrong. Move what it reads into a "
            "column, as reset_index does, and read it there."
        )
    if fresh is None:
        return None if own is None else True
    again = _try(model, method, with_index(data, False), counted[places])
    return False if own is None or _agree(fresh, again) else None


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


def _try(model: Any, method: str, data: Dataset, rows: Array) -> Array | None:
    """Return the model's output for some rows (outputs × rows); None if it fails."""
    try:
        return output.call(model, method, data.table.take(rows, {}), len(rows)).values
    except Exception:  # of the caller's code, so of any kind
        return None


def _agree(first: Array | None, second: Array | None) -> bool:
    if first is None or second is None or first.shape != second.shape:
        return False
    # The rounding of float32, which may differ from one batch to another.
    slack = 1e-6 * np.abs(second[np.isfinite(second)]).max(initial=0)
    return bool(np.allclose(first, second, rtol=0, atol=slack, equal_nan=True))
