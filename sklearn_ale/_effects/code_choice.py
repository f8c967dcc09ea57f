"""Whole numbers that a model reads as codes, though it declares nothing.

An embedding or a lookup gives neighbouring codes unrelated responses, so no grid short
of all of them describes it. A few rows are walked along a run of the codes to see that.
"""

from collections.abc import Collection, Sequence

import numpy as np

from .._core.dependence import weighted_rows
from .._core.grid import MAIN_EFFECT_BINS
from .._core.stats import Array
from .._data.dataset import Dataset
from .._data.table import Edit
from .._model.predictor import BatchCaller
from .._run.inputs import Inputs

_N_ROWS, _N_CODES = 8, 64
_MIN_CHANGING = 0.5  # of the steps. A tree's few jumps in a quantity are no codes.
_MIN_SHARE = 0.01  # of the response's variance, which rounding does not reach


def possible_codes(data: Dataset) -> list[int]:
    """Return the features of whole numbers that the default grid would skip some of."""
    if data.source.is_sparse:
        return []  # which spares reading every column
    found = []
    for i, feature in enumerate(data.schema.features):
        column = data.column(i)
        is_number = column.levels is None and column.values.dtype.kind in "iuf"
        if is_number and feature.meaning.kind in ("column", "lead"):
            known = data.known_numbers(i)
            parts = (known[:_N_CODES], known)  # the first settles most columns
            if all((np.floor(part) == part).all() for part in parts):
                found += [i] * (len(np.unique(known)) > MAIN_EFFECT_BINS + 1)
    return found


def choose_codes(models: Sequence[Inputs], fixed: Collection[int]) -> set[int]:
    """Return the positions of the columns, none ``fixed``, that any model takes so."""
    data = models[0].data
    return {
        data.schema.features[feature].positions[0]
        for feature in possible_codes(data)
        if feature not in fixed and any(_is_rough(m, feature) for m in models)
    }


def _is_rough(inputs: Inputs, feature: int) -> bool:
    """Tell whether the response at one value says little of that at the next.

    The mean squared step is twice the variance for unrelated codes, and a small part of
    it along a curve or a random walk.
    """
    try:
        walks = _walk(inputs, feature)
    except Exception:  # of any kind: if it matters, the effect itself will raise it
        return False
    steps = np.diff(walks)
    roughness, along = np.square(steps).mean(axis=(1, 2)), walks.var(axis=2).mean(1)
    floor = np.maximum(along, _MIN_SHARE * walks.var(axis=(1, 2)))
    is_changing = steps.any(axis=1).mean(axis=1) > _MIN_CHANGING
    if not (is_changing & (roughness > floor)).any():
        return False
    # Trees split a number by its order, even if they learn each age by heart.
    return bool(inputs.known.trees.why_not(inputs.response_method))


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
