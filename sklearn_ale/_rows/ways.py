"""The ways to the parts of rows: by trees, by components, and by predictions."""

from collections.abc import Callable, Mapping
from functools import partial
from math import inf
from typing import NamedTuple

import numpy as np

from .._ale.effect import Effect
from .._base.stats import Array, mean, scramble
from .._data.dataset import Dataset
from .._data.row_sample import prominence
from .._data.table import Edit
from .._model.predictor import Predictor, computing
from .._run.components import Components
from .._run.start import Job, Run
from .._trees.parts import exact_parts
from . import shapley
from .request import Request

Solve = Callable[[shapley.Game], tuple[Array, Array]]

# Outputs × rows × steps or coalitions at once. About ten such arrays are held.
_MAX_STEPS = 2**19
FEW_PREDICTIONS = 2**18  # for all rows together: an enumeration that is small anyway
_MAX_ENUMERATED = 20  # groups, of which there are a million coalitions


class Parts(NamedTuple):
    """What one way has found, by the names of the result's fields."""

    method: str
    predictions: Array  # outputs × rows
    values: Array  # outputs × rows × groups
    std_error: Array  # likewise


def by_trees(run: Run, request: Request) -> Parts | str:
    """Return the exact parts from the model's trees, or why they cannot give them."""
    if isinstance(run.trees, str):
        return run.trees
    if not request.has_own_columns():
        return (
            "a view makes several features of one column, which trees cannot move "
            "singly; put those in one of feature_groups"
        )
    rows = request.stack if request.known is None else request.known
    players = [group.features for group in request.groups]
    n_sampled = request.n_rows * 2 * request.n_pairs * len(players)
    limit = n_sampled if request.method == "auto" else inf
    values = exact_parts(run.trees, rows, players, run.inputs.numba, limit)
    if isinstance(values, str):
        return values
    # New rows may reach leaves that no check has, as may a level that X lacks.
    parts = _checked(run, "tree", _predictions(run, request), values)
    return parts or "the parts from its trees do not add up to its predictions"


def by_components(run: Run, request: Request, components: Components) -> Parts | None:
    """Return the exact parts of a model that adds up: its components, less their means.

    It is None if they do not add up to the predictions, as at new values they may not.
    """
    inputs, predictions = run.inputs, _predictions(run, request)
    outputs = slice(None) if inputs.output is None else [inputs.output]
    responses = np.hstack([run.predictor.baseline[:, :1], predictions])
    new = Components(run.on_other_rows(request.stack, responses).predictor)
    values = np.empty((*predictions.shape, len(request.groups)))
    with computing("the parts of rows"):
        for i, group in enumerate(request.groups):
            at_X = components.of(group.features)[outputs]
            at_X -= mean(at_X, inputs.data.weights)[:, None]
            if request.known is not None:
                values[..., i] = at_X.take(request.known, axis=1)
            else:  # the stack's first row is that of X
                own = new.of(group.features)
                values[..., i] = own[:, 1:] - own[:, :1] + at_X[:, :1]
    return _checked(run, "additive", predictions, values)


def _predictions(run: Run, request: Request) -> Array:
    """Return the response at the explained rows: outputs × rows."""
    if request.known is not None:
        return run.predictor.baseline.take(request.known, axis=1)
    on_stack = run.on_other_rows(request.stack, run.predictor.baseline[:, :1])
    with computing("the predictions for rows"):
        return on_stack.predictor.predict(1 + np.arange(request.n_rows), {})


def _checked(run: Run, method: str, predictions: Array, values: Array) -> Parts | None:
    """Return exact parts, if they sum to the predictions less the mean response."""
    response, baseline = run.predictor.response, run.predictor.baseline
    base = mean(baseline, run.inputs.data.weights)[:, None]
    rounding = response.rounding(np.hstack([baseline, predictions]))
    slack = np.sqrt(1 + values.shape[2]) * rounding[:, baseline.shape[1] :]
    slack += response.cancellation * baseline.std(axis=1, keepdims=True)
    if (np.abs(base + values.sum(axis=2) - predictions) <= slack).all():
        return Parts(method, predictions, values, np.zeros(values.shape))
    return None


def by_predictions(run: Run, request: Request, effects: Mapping[int, Effect]) -> Parts:
    """Return the parts by enumeration if that is asked for or cheap, else by walks."""
    data, baseline, n_groups = request.data, run.predictor.baseline, len(request.groups)
    if request.method == "brute" and n_groups > _MAX_ENUMERATED:
        raise ValueError(
            f"method='brute' would try all 2**{n_groups} sets of features, and takes "
            f"at most {_MAX_ENUMERATED} features. Join some in feature_groups, or pass "
            "method='auto'."
        )
    keys = scramble(data.content_keys) + data.copy_keys + data.row_fingerprints
    _, distinct, copies = np.unique(keys, return_index=True, return_inverse=True)
    by_walks = 2 * request.n_pairs * (n_groups - 1)  # predictions for each row
    budget = max(by_walks, FEW_PREDICTIONS // request.n_rows)
    is_cheap = (2**n_groups - 2) * len(distinct) <= budget
    if request.method == "brute" or (request.method == "auto" and is_cheap):
        weights = np.bincount(copies, data.weights)
        solve = partial(shapley.enumerate_parts, weights / weights.sum())
        return _solve(run, request, "brute", solve, distinct)
    walks = shapley.draw_walks(
        data.content_order,
        data.weights,
        prominence(data, baseline),
        request.curves(effects, data),
        request.n_pairs,
        run.inputs.seed,
    )
    solve = partial(shapley.estimate_parts, walks, mean(baseline, data.weights))
    return _solve(run, request, "sample", solve, walks.starts)


def _solve(
    run: Run, request: Request, method: str, solve: Solve, starts: Array
) -> Parts:
    """Return the parts against the background rows ``starts``, a few rows a job."""
    stack, groups = request.under(starts), [group.features for group in request.groups]
    predictions, keys = _predictions(run, request), _cell_keys(stack, groups)
    responses = np.hstack([run.predictor.baseline[:, starts], predictions])
    runner = run.on_other_rows(stack, responses)
    # For each explained row: its steps or coalitions, and the predictions for those.
    n_steps = cost = 2 * len(starts) * len(groups)
    if method == "brute":
        n_steps, cost = 2 ** len(groups), 2 ** len(groups) * len(starts)
    n_jobs = max(-(-predictions.size * n_steps // _MAX_STEPS), runner.n_workers)
    blocks = np.array_split(np.arange(request.n_rows), min(n_jobs, request.n_rows))
    terms, first = request.call.terms, len(starts)
    jobs = [Job(partial(_solve_some, first + b), terms, cost * len(b)) for b in blocks]
    varying = np.flatnonzero((keys != keys[0]).any(axis=0))
    shared = solve, keys, {f: i for i in varying for f in groups[i]}
    found = np.empty((2, *predictions.shape, len(groups)))
    for arrays, rows in zip(runner.stream(jobs, shared, "Rows"), blocks, strict=True):
        found[:, :, rows] = arrays
    return Parts(method, predictions, *found)


def _solve_some(
    rows: Array, predictor: Predictor, shared: tuple[Solve, Array, dict[int, int]]
) -> tuple[Array, Array]:
    """Return some rows' parts and standard errors.

    With the cells' keys comes the group of each feature that varies in the table.
    """
    solve, keys, group_of = shared

    def predict(starts: Array, donors: Array) -> Array:
        edits = ((f, Edit(donors[group])) for f, group in group_of.items())
        return predictor.predict(starts, predictor.data.edits(edits))

    return solve(shapley.Game(predict, predictor.baseline, keys, rows))


def _cell_keys(data: Dataset, groups: list[tuple[int, ...]]) -> Array:
    """Return keys that are equal only where two rows' cells are: rows × groups.

    A view, which may rebuild equal values into other cells, has another key in every
    row.
    """
    keys = np.arange(data.n_rows, dtype=np.uint64)[:, None].repeat(len(groups), axis=1)
    for i, group in enumerate(groups):
        if not any(map(data.is_viewed, group)):
            positions = (p for f in group for p in data.schema.features[f].positions)
            keys[:, i] = sum(data.table.read(p).fingerprints(p) for p in positions)
    return keys
