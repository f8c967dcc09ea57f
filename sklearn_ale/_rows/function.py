"""Why a model gave single rows their predictions."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._ale.call import ALECall, assemble_effects, prepare_ale
from .._ale.effect import Effect, effect_on
from .._ale.moved import summarise_terms
from .._ale.term import term_effect
from .._base.checks import check_count
from .._base.docs import documenter
from .._base.params import (
    ALEMethod,
    ALEParams,
    Bins,
    Columns,
    CommonParams,
    Link,
    RandomState,
    ResponseMethod,
    Target,
    Views,
    Window,
    call_with,
)
from .._base.stats import Array
from .._data.column import Column, match_levels
from .._data.dataset import Dataset
from .._data.table import Edit
from .._data.terms import Term
from .._model.predictor import BatchCaller, Predictor, even_slices
from .._run.start import Job, Run, start_run
from . import shapley
from .result import RowExplanations
from .stacking import read_labels, read_positions, stack_rows

# The steps of ``explain_rows``: the curves, and then the walks to each row.
#
# The walks need few rows of ``X``: those that they start at. The explained rows are
# stacked under these in one small table, beneath any views, which stay as they were
# fitted to ``X``. A walk's rows are then built as any others are, from donor rows.
#
# If the model reads a pandas index, that is one more feature, the last, with no curve.


# Outputs × rows × walks × features at once. About ten such arrays are held.
_MAX_STEPS = 2**19


class _Shared(NamedTuple):
    """What every job knows, beside the walks' starts, which are its table's rows."""

    walks: shapley.Walks
    curves: Array  # outputs × features × pairs: the main effects at the starts
    curve_variances: Array  # outputs × features
    base: Array  # (n_outputs,)


def compute_rows(call: ALECall, rows: Any, n_permutations: int) -> RowExplanations:
    """Return the parts of some rows, for a call whose terms are all the features."""
    check_count(n_permutations, "n_permutations")
    call = call.with_related()
    whole, call = call.inputs.data, call.on_counted_rows()
    data, n_pairs = call.inputs.data, -(-n_permutations // 2)
    n_features = len(data.schema.features)
    walks = shapley.draw_walks(
        data.content_order, data.weights, n_features, n_pairs, call.inputs.seed
    )
    if (positions := read_positions(rows, whole.source, data.schema.labels)) is None:
        table = stack_rows(data.source, walks.starts, rows, data.schema.labels)
        stack = Dataset(table, data.schema, None)
    else:  # which may be rows of no weight
        counted = whole.counted_rows
        first = walks.starts if counted is None else counted[walks.starts]
        stack = Dataset(whole.source, whole.schema, None).subset(
            np.append(first, positions)
        )
    described = _describe_rows(data, stack, n_pairs)

    plans = call.plans()
    with start_run(call.inputs, call.terms, call.planner.params.method) as run:
        computed = summarise_terms(run, plans, term_effect, "ALE")
        base = assemble_effects(run, call.terms, computed).mean_prediction
        # The caller asked for no curves, and what holds of them may not of the parts.
        run.warnings[:] = [f"Of the curves in from_curves: {w}" for w in run.warnings]
        curves, variances = _centred_curves(
            call.terms, [c.effect for c in computed], stack
        )
        shared = _Shared(walks, curves[:, :n_pairs].swapaxes(1, 2), variances, base)
        predictions, values, std_error = _run_walks(run, call, stack, shared)
    return RowExplanations(
        values=values,
        from_curves=curves[:, n_pairs:],
        std_error=std_error,
        base=base,
        predictions=predictions,
        positions=positions,
        n_permutations=2 * n_pairs,
        effects=tuple(
            map(
                {
                    t.features[0]: c.effect
                    for t, c in zip(call.terms, computed, strict=True)
                }.get,
                range(n_features),
            )
        ),
        _labels=read_labels(rows, whole.source, positions),
        **described,
        **run.result_fields(),
    )


def _describe_rows(data: Dataset, stack: Dataset, n_starts: int) -> dict[str, Any]:
    """Return the result's fields that name the features, and give the rows' values."""
    features, explained = data.schema.features, np.arange(n_starts, stack.n_rows)
    columns = [stack.column(f).take(explained) for f in range(len(features))]
    outside = [_is_outside(data, stack, f)[explained] for f in range(len(features))]
    return {
        "term_names": [feature.name for feature in features],
        "row_values": tuple(column.labels() for column in columns),
        "time_zones": tuple(column.time_zone for column in columns),
        "outside": np.stack(outside, axis=1),
        "_keys": tuple(feature.key for feature in features),
        "_meanings": tuple(feature.meaning for feature in features),
    }


def _is_outside(data: Dataset, stack: Dataset, feature: int) -> Array:
    """Return the mask of the rows of ``stack`` that lie outside the data in a feature.

    A view's coordinate is judged by its real columns, since the model reads those.
    """
    if data.schema.features[feature].coordinate is None:
        return _is_unlike(data.column(feature), stack.column(feature))
    outside = np.zeros(stack.n_rows, dtype=bool)
    for position in data.schema.owned_positions(feature):
        outside |= _is_unlike(data.source.read(position), stack.source.read(position))
    return outside


def _is_unlike(old: Column, new: Column) -> Array:
    """Return the mask of new rows whose value is unlike any that the data have.

    That is one beyond their range, a new level, or missing where none of theirs is.
    """
    known = old.values if old.observed is None else old.values[old.observed]
    if old.levels is not None:
        new = new.as_categorical()
        assert new.levels is not None
        places = match_levels(new.levels, old.levels[np.unique(known)])
        outside = np.append(places < 0, False)[new.values]
    elif not len(known):
        outside = np.ones(len(new.values), dtype=bool)
    elif new.levels is None:
        outside = (new.values < known.min()) | (new.values > known.max())
    else:
        outside = np.zeros(len(new.values), dtype=bool)
    if new.absence is None:
        return outside
    return np.where(new.absence > 0, old.absence is None, outside)


def _centred_curves(
    terms: list[Term], effects: list[Effect], data: Dataset
) -> tuple[Array, Array]:
    """Return the main effects at some rows, less their means, and their variances.

    They are outputs × rows × features, and outputs × features.
    """
    n_outputs, n_features = len(effects[0].values), len(data.schema.features)
    curves = np.zeros((n_outputs, data.n_rows, n_features))
    variances = np.zeros((n_outputs, n_features))
    for term, effect in zip(terms, effects, strict=True):
        (feature,), at_rows = term.features, effect_on(data, term, effect)
        curves[..., feature] = at_rows - effect.row_mean[:, None]
        variances[:, feature] = effect.importance**2
    return curves, variances


def _run_walks(
    run: Run, call: ALECall, stack: Dataset, shared: _Shared
) -> tuple[Array, Array, Array]:
    """Return the explained rows' predictions, parts and the parts' standard errors.

    The first is outputs × rows, and the others are outputs × rows × features. The
    explained rows are those of ``stack`` after the walks' starts.
    """
    starts, n_steps = shared.walks.starts, shared.walks.orders.size
    pairs, explained = np.arange(len(starts)), np.arange(len(starts), stack.n_rows)
    at_starts = run.predictor.baseline[:, starts]
    runner = run.on_other_rows(stack.subset(pairs), at_starts)
    shared = shared._replace(walks=shared.walks._replace(starts=pairs))

    # Each job has a table of its own, so that a worker is sent only the rows it needs.
    job_rows = max(len(starts), _rows_at_once(shared))
    n_jobs = max(-(-len(explained) // job_rows), runner.n_workers)
    parts = even_slices(len(explained), n_jobs)
    jobs = [
        Job(
            partial(_explain_some, stack.subset(np.append(pairs, explained[part]))),
            call.terms,
            n_steps * (part.stop - part.start),
        )
        for part in parts
    ]
    shape = (len(shared.base), len(explained), shared.walks.orders.shape[1])
    found = np.empty(shape[:2]), np.empty(shape), np.empty(shape)
    for arrays, part in zip(runner.stream(jobs, shared, "Rows"), parts, strict=True):
        for whole, array in zip(found, arrays, strict=True):
            whole[:, part] = array
    return found


def _rows_at_once(shared: _Shared) -> int:
    return max(1, _MAX_STEPS // (len(shared.base) * shared.walks.orders.size))


def _explain_some(
    data: Dataset, at_starts: Predictor, shared: _Shared
) -> tuple[Array, Array, Array]:
    """Return some rows' predictions (outputs × rows), parts and standard errors.

    ``data`` holds the walks' starts, and then those rows.
    """
    caller, response = BatchCaller(at_starts.caller.model, data), at_starts.response
    caller.on_batch = at_starts.caller.on_batch
    starts = shared.walks.starts
    explained, keys = np.arange(len(starts), data.n_rows), _cell_keys(data)
    moving = np.flatnonzero((keys != keys[0]).any(axis=0)).tolist()

    def predict(starts: Array, donors: Array) -> Array:
        edits = data.edits((feature, Edit(donors[feature])) for feature in moving)
        return response(caller(response.called_method, starts, edits))

    predictions = response(caller(response.called_method, explained, {}))
    found = []
    for part in even_slices(
        len(explained), -(-len(explained) // _rows_at_once(shared))
    ):
        rows, own = explained[part], predictions[:, part]
        differs = keys[rows, None] != keys[starts]
        steps = shapley.mean_steps(
            predict, shared.walks, rows, differs, (at_starts.baseline, own)
        )
        totals = own - shared.base[:, None]
        found.append(
            shapley.estimate_parts(steps, shared.curves, shared.curve_variances, totals)
        )
    values, std_error = np.concatenate(found, axis=2)
    return predictions, values, std_error


def _cell_keys(data: Dataset) -> Array:
    """Return keys that are equal only where two rows' cells are: rows × features.

    A view, which may rebuild equal values into other cells, has another key in every
    row.
    """
    n_features = len(data.schema.features)
    keys = np.arange(data.n_rows, dtype=np.uint64)[:, None].repeat(n_features, axis=1)
    for i, feature in enumerate(data.schema.features):
        if not data.is_viewed(i):
            cells = (data.source.read(p).fingerprints(p) for p in feature.positions)
            keys[:, i] = sum(cells)
    return keys


ROW_PARAMETERS = {
    "row_options": """\
X : {array-like, dataframe, sparse matrix} of shape (n_samples, n_features)
    The background: the rows that each row is compared with. It is never changed.
rows : table like ``X``, or int, slice, or array-like of int or bool
    The rows to explain: new ones, or positions in ``X``. A frame's columns are
    matched by name. One new row may also be a dict, or ``frame.iloc[i]``.
n_permutations : int, default=256
    The walks from a background row to each row, rounded up to an even number.
    Each takes under one prediction a feature. Four times as many halve the error.
n_bins : int or "auto", default="auto"
    For the curves, as in :func:`accumulated_local_effects`.
window : int, "auto" or None, default="auto"
    Likewise.
method : {"auto", "brute", "tree"}, default="auto"
    Likewise. The walks always call the model.
max_samples_per_bin : int, default=None
    Likewise. It saves time on a large ``X``, and does not bias the parts."""
}


@documenter(ROW_PARAMETERS)
def explain_rows(
    estimator: Any,
    X: Any,
    rows: Any,
    *,
    n_permutations: int = 256,
    n_bins: Bins = "auto",
    window: Window = "auto",
    method: ALEMethod = "auto",
    max_samples_per_bin: int | None = None,
    sample_weight: ArrayLike | None = None,
    feature_names: Sequence[str] | None = None,
    categorical_features: Columns = None,
    views: Views = "auto",
    target: Target = None,
    response_method: ResponseMethod = "auto",
    link: Link = "auto",
    n_jobs: int | None = None,
    verbose: int = 0,
    random_state: RandomState = 0,
) -> RowExplanations:
    """Split each row's prediction into a part for each feature.

    The parts are interventional Shapley values against the rows of ``X``. They sum to
    the model's own prediction less its mean over ``X``: for a classifier, in
    probability. They are estimated by sampling, so each has a standard error. A row's
    parts do not depend on the other rows asked for.

    They describe the model. They are not causes, nor advice on what to change.

    Read more in the :ref:`User Guide <one_row>`.

    Parameters
    ----------
    {estimator}
    {row_options}
    {common}

    Returns
    -------
    explanations : RowExplanations
        The parts of each row, with :meth:`~RowExplanations.reasons`.

    See Also
    --------
    RowDisplay.from_estimator : Compute the parts, and draw a row's waterfall.
    accumulated_local_effects : What each feature does over all rows.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> from sklearn_ale import explain_rows
    >>> X, y = [[0, 1], [1, 0], [2, 4], [5, 3]], [1, 3, 10, 18]
    >>> explanations = explain_rows(LinearRegression().fit(X, y), X, [[4, 1]])
    >>> explanations.base.round(6), explanations.predictions.round(6)
    (array([8.]), array([[13.]]))
    >>> explanations.values.round(6)
    array([[[ 6., -1.]]])
    """
    params = call_with(ALEParams, locals())
    common = call_with(CommonParams, locals())
    call = prepare_ale(estimator, X, None, params, common)
    return compute_rows(call, rows, n_permutations)
