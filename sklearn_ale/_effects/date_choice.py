"""Splitting off the parts of a date that a model responds to.

Each row of a sample is given another row's date, and the model is asked. A true curve
foretells those changes. One curve along all dates cannot, if the model reads the hour.
"""

from collections.abc import Collection, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from .._core.scores import response_variance
from .._core.stats import Array, mean, mean_square, variance
from .._data.dataset import Dataset
from .._model.predictor import BatchCaller
from .._run.inputs import Inputs
from .._view_types import DateParts
from .related_choice import MAX_SHARE
from .view_trials import effects_at_rows, on_sample

_PARTS: tuple[Any, ...] = ("weekday", "day", "hour")
_PART_COST = 0.01  # the share of the squared changes that each part must foretell
_CLEAR = 3  # standard errors, by which it must do so
_NEGLIGIBLE = 1e-6  # of the response's variance


def choose_date_parts(
    models: Sequence[Inputs], fixed: Collection[int]
) -> list[DateParts]:
    """Return a view for each date of which some model reads a part.

    The features in ``fixed`` stay whole.
    """
    data = models[0].data
    dates = [f for f in free_dates(data) if f not in fixed]
    if not dates:
        return []
    sample, views = on_sample(models), []
    for feature in dates:
        read = {part for inputs in sample for part in _parts_read(inputs, feature)}
        if parts := [part for part in _PARTS if part in read]:
            views.append(DateParts(data.schema.features[feature].key, parts=parts))
    return views


def free_dates(data: Dataset) -> list[int]:
    """Return the features that are dates or times, and in no view."""
    if data.table.is_sparse or data.source.numbers is not None:
        return []  # which spares reading every column
    return [
        i
        for i, feature in enumerate(data.schema.features)
        if feature.view_meaning is None and data.column(i).values.dtype.kind == "M"
    ]


def _parts_read(inputs: Inputs, feature: int) -> Sequence[Any]:
    """Return the parts of one date without which one model's curves would be untrue."""
    data = inputs.data
    order = np.argsort(data.content_keys)
    donors = np.roll(order, 1)[np.argsort(order)]
    predictor = inputs.predictor(BatchCaller(inputs.model, data))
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
    for size in range(1, len(_PARTS) + 1):
        for parts in combinations(_PARTS, size):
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
