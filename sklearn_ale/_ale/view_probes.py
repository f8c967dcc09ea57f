"""Asking a model how it reads one column: as codes, or by the parts of a date."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from .._base.stats import (
    Array,
    mean,
    mean_square,
    response_variance,
    variance,
    weighted_rows,
)
from .._base.view_types import DateParts
from .._data.features import DATE_CYCLES
from .._data.table import Edit
from .._model.predictor import BatchCaller
from .._run.inputs import Inputs
from .view_search import MAX_SHARE, effects_at_rows

# Whole numbers that a model reads as codes, though it declares nothing.
#
# An embedding or a lookup gives neighbouring codes unrelated responses, so no grid
# short of all of them describes it. A few rows are walked along a run of the codes to
# see that.


_N_ROWS, _N_CODES = 8, 64
_MIN_CHANGING = 0.5  # of the steps. A tree's few jumps in a quantity are no codes.
_MIN_SHARE = 0.01  # of the response's variance, which rounding does not reach


def reads_codes(inputs: Inputs, feature: int) -> bool:
    """Tell whether the response at one value says little of that at the next.

    The mean squared step is twice the variance for unrelated codes, and a small part of
    it along a curve or a random walk.
    """
    # Trees split a number by its order, even if they learn each age by heart.
    if not inputs.known.trees.why_not(inputs.response_method):
        return False
    try:
        walks = _walk(inputs, feature)
    except Exception:  # of any kind: if it matters, the effect itself will raise it
        return False
    steps = np.diff(walks)
    roughness, along = np.square(steps).mean(axis=(1, 2)), walks.var(axis=2).mean(1)
    floor = np.maximum(along, _MIN_SHARE * walks.var(axis=(1, 2)))
    is_changing = steps.any(axis=1).mean(axis=1) > _MIN_CHANGING
    return bool((is_changing & (roughness > floor)).any())


def _walk(inputs: Inputs, feature: int) -> Array:
    """Return the response at a run of a feature's values: outputs × rows × values."""
    data = inputs.data
    rows = weighted_rows(data.n_rows, data.weights)
    if (observed := data.column(feature).observed) is not None:
        rows = rows[observed[rows]]
    donors = rows[np.unique(data.column(feature).numbers(rows), return_index=True)[1]]
    walkers = donors[np.linspace(0, len(donors) - 1, _N_ROWS).astype(int)]
    run = donors[max(len(donors) - _N_CODES, 0) // 2 :][:_N_CODES]
    edits = data.edits([(feature, Edit(np.tile(run, _N_ROWS)))])
    caller = BatchCaller(inputs.model, data)
    raw = caller(inputs.response_method, walkers.repeat(len(run)), edits)
    return raw.values.reshape(-1, _N_ROWS, len(run)).astype(float)


# Splitting off the parts of a date that a model responds to.
#
# Each row of a sample is given another row's date, and the model is asked. A true curve
# foretells those changes. One curve along all dates cannot, if the model reads the
# hour.


_PART_COST = 0.01  # the share of the squared changes that each part must foretell
_CLEAR = 3  # standard errors, by which it must do so
_NEGLIGIBLE = 1e-6  # of the response's variance


def date_parts_read(inputs: Inputs, feature: int) -> Sequence[Any]:
    """Return the parts of one date without which one model's curves would be untrue."""
    data = inputs.data
    order = np.argsort(data.content_keys)
    donors = np.roll(order, 1)[np.argsort(order)]
    predictor = inputs.predictor()
    spread = response_variance(predictor.baseline, data.weights).sum()
    try:
        swapped = predictor.mix([feature], np.arange(data.n_rows), donors)
    except Exception:  # of any kind: the model refuses, say, an end before its start
        return []
    changes = swapped - predictor.baseline
    total = mean_square(changes, data.weights).sum()
    if total <= _NEGLIGIBLE * spread:
        return []

    def errors(parts: Sequence[Any]) -> Array:
        """Return each row's squared miss, over the mean squared change: (n_rows,)."""
        curves = _sum_of_curves(inputs, feature, parts)
        # Curves that are too large cancel another date's, and need to be related to it.
        if curves is None or variance(curves, data.weights).sum() > MAX_SHARE * spread:
            return np.square(changes).sum(axis=0) / total  # as if there were no curve
        return np.square(changes - curves[:, donors] + curves).sum(axis=0) / total

    best: Sequence[Any] = ()
    least = errors(best)
    for size in range(1, len(DATE_CYCLES) + 1):
        for parts in combinations(DATE_CYCLES, size):
            cost = _PART_COST * (size - len(best))
            if mean(least, data.weights) <= max(cost, _PART_COST):
                return best
            gains = least - (found := errors(parts))
            noise = np.sqrt(variance(gains, data.weights) / data.n_rows)
            if mean(gains, data.weights) > cost + _CLEAR * noise:
                best, least = parts, found
    return best


def _sum_of_curves(inputs: Inputs, feature: int, parts: Sequence[Any]) -> Array | None:
    """Return the sum of a date's curves at the rows, outputs × rows, under some parts.

    It is ``None`` if the view does not fit, or the model refuses the dates it makes.
    """
    date = inputs.data.schema.features[feature]
    try:
        if parts:
            view = DateParts(date.key, parts=parts)
            inputs = inputs.with_data(inputs.data.with_views([view]))
        features = inputs.data.schema.features
        own = [i for i, f in enumerate(features) if f.positions == date.positions]
        return effects_at_rows(inputs, own)[1].sum(axis=0)
    except Exception:  # of any kind, as the model's own are
        return None
