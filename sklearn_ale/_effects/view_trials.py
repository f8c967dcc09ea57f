"""Trying views on some models: their main effects at one sample of the rows.

A term's effect does not depend on the other terms. So each view's effects are computed
once, and any choice of views is scored by adding up arrays.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._checks import collect_warnings
from .._core.axis import interpolate
from .._core.scores import response_variance
from .._core.stats import Array, mean, ratio
from .._data.dataset import Dataset
from .._data.row_sample import sample_rows
from .._data.terms import Term
from .._model.predictor import Predictor
from .._params import ALEParams
from .._run.inputs import Inputs
from .._run.start import start_run
from .._trees.tree_backend import TreeBackend
from .local import MovedTerm, summarise_terms
from .plan import read_planner
from .term import term_effect

_MAX_ROWS, _MIN_ROWS, _MAX_CELLS = 2500, 500, 500_000  # of the sample


def on_sample(models: Sequence[Inputs]) -> list[Inputs]:
    """Return the inputs of some models, which share a table, on one sample of it."""
    data = models[0].data
    # Each term copies whole rows, so the work grows with the square of the columns.
    size = int(np.clip(_MAX_CELLS // data.table.shape[1], _MIN_ROWS, _MAX_ROWS))
    rows, weights = data.counted_rows, None
    if data.n_rows > size:
        no_response = np.zeros((1, data.n_rows))
        rows, weights, _ = sample_rows(data, no_response, size, models[0].seed)
    return [replace(inputs.on_rows(rows, weights), verbose=0) for inputs in models]


def effects_at_rows(inputs: Inputs, features: Sequence[int]) -> tuple[Array, Array]:
    """Return the response, outputs × rows, and default main effects at the rows.

    The effects are features × outputs × rows.
    """
    data = inputs.data
    terms = [Term(feature, (feature,)) for feature in features]
    planner = read_planner(data, ALEParams(), inputs.seed, terms)
    plans = [planner.plan(data, term) for term in terms]
    # The call that uses the views will give its own warnings.
    with collect_warnings(), start_run(inputs, terms, "auto") as run:
        found = summarise_terms(run, plans, _at_rows, "")
    baseline = run.predictor.baseline
    return baseline, np.reshape(found, (len(features), *baseline.shape))


def standardise(values: Array, baseline: Array, data: Dataset) -> Array:
    """Return (…, n_outputs, n_rows) values as vectors of (…, n_outputs * n_rows).

    They are centred and scaled, so that a vector's squared length is its variance as a
    share of that of the response ``baseline``. All are zero if that is constant.
    """
    weights = np.ones(data.n_rows) if data.weights is None else data.weights
    total = weights.sum() * response_variance(baseline, data.weights).sum()
    centred = values - mean(values, data.weights)[..., None]
    scaled = centred * np.sqrt(ratio(weights, total))
    return scaled.reshape(*values.shape[:-2], baseline.size)


def _at_rows(
    moved: MovedTerm, predictor: Predictor, trees: TreeBackend | None
) -> Array:
    """Return a main effect at the rows, (n_outputs, n_rows), sparing its errors."""
    binned = moved.binned
    if moved.predictions is not None and binned.observed is None:
        return interpolate(moved.local_effects().curve(binned.origin), binned.axes)
    at_rows = term_effect(moved, predictor, trees, keep_rows=True).at_rows
    assert at_rows is not None
    return at_rows
