"""Why a model gave single rows their predictions."""

from collections.abc import Sequence
from dataclasses import replace
from math import inf
from typing import Any, get_args

import numpy as np
from numpy.typing import ArrayLike

from .._ale.call import ALECall, prepare_ale
from .._ale.coarser import without_needless_levels
from .._ale.effect import Effect
from .._ale.moved import summarise_terms
from .._ale.term import term_effect
from .._base import api
from .._base.checks import check_choice, check_count
from .._base.stats import mean
from .._data.row_sample import sample_rows
from .._run.start import Run, start_run
from .._trees.tree_backend import refusal
from .request import FeatureGroups, Request, RowMethod
from .result import RowExplanations
from .ways import FEW_PREDICTIONS, Parts, by_components, by_predictions, by_trees

_CURVE_ROWS = 5000  # with more, the curves take longer than the parts from trees


@api.document
def explain_rows(
    estimator: Any,
    X: Any,
    rows: Any = None,
    *,
    method: RowMethod = "auto",
    feature_groups: FeatureGroups = None,
    n_permutations: int = 256,
    n_bins: api.Bins = "auto",
    window: api.Window = "auto",
    max_samples_per_bin: int | None = None,
    sample_weight: ArrayLike | None = None,
    feature_names: Sequence[str] | None = None,
    categorical_features: api.Columns = None,
    views: api.Views = "auto",
    target: api.Target = None,
    response_method: api.ResponseMethod = "auto",
    link: api.Link = "auto",
    n_jobs: int | None = None,
    verbose: int = 0,
    random_state: api.RandomState = 0,
) -> RowExplanations:
    """Split each row's prediction into a part for each feature.

    The parts are interventional Shapley values against the rows of ``X``. They sum to
    the model's own prediction less its mean over ``X``, on the scale of its link. They
    are exact for trees, for models that add up, and in small cases. Otherwise they are
    sampled, and each has a standard error.

    They describe the model. They are not causes, nor advice on what to change.

    Read more in the :ref:`User Guide <one_row>`.

    Parameters
    ----------
    {estimator}
    X : {array-like, dataframe, sparse matrix} of shape (n_samples, n_features)
        The background: the rows that each row is compared with. It is never changed.
    rows : table like ``X``, or int, slice, or array-like of int or bool, default=None
        The rows to explain: new ones, or positions in ``X``. ``None`` is all of ``X``.
        A frame's columns are matched by name. One new row may also be a dict, or
        ``frame.iloc[i]``.
    method : {"auto", "tree", "brute", "sample"}, default="auto"
        ``"tree"`` reads the exact parts off the model's trees. ``"brute"`` finds them
        by predicting every set of features with every distinct row of ``X``.
        ``"sample"`` estimates them. ``"auto"`` takes the trees, else the components of
        a model that adds up, else ``"brute"`` where that is cheap, else a sample.
    feature_groups : dict of {str: list of str or int}, default=None
        Columns that move together and get one part, by its name, such as
        ``{"income": ["salary", "bonus"]}``. Any other feature has its own.
    n_permutations : int, default=256
        For a sample, the walks from a background row to each row, rounded up to an even
        number. Each takes under one prediction a feature. Four times as many halve the
        error.
    n_bins : int or "auto", default="auto"
        For the curves, as in :func:`accumulated_local_effects`.
    window : int, "auto" or None, default="auto"
        Likewise.
    max_samples_per_bin : int, default=None
        Likewise. It saves time on a large ``X``, and does not bias the parts.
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
    check_choice(method, "method", get_args(RowMethod))
    check_count(n_permutations, "n_permutations")
    curve_method = "brute" if method == "brute" else "auto"
    call = prepare_ale(estimator, locals() | {"method": curve_method})
    asked = rows, feature_groups, method, n_permutations

    # Trees move one column at a time, so they are tried before related ones are joined.
    if method in ("auto", "tree"):
        reason = call.inputs.known.trees.why_not(call.inputs.response_method)
        found = reason or _from_trees(Request(call, *asked))
        if isinstance(found, RowExplanations):
            return found
        if method == "tree":
            raise refusal(found)
    return _without_trees(Request(call.with_related(), *asked))


def _from_trees(request: Request) -> RowExplanations | str:
    """Return the result by the model's trees, or why they cannot give it."""
    call, data = request.call, request.data
    with start_run(call.inputs, call.terms, "auto") as run:
        if isinstance(parts := by_trees(run, request), str):
            return parts
        if data.n_rows <= _CURVE_ROWS:
            return _assemble(run, request, parts, _main_effects(run, call))
        baseline, seed = run.predictor.baseline, call.inputs.seed
        rows, weights, _ = sample_rows(data, baseline, _CURVE_ROWS, seed)
        call = replace(call, inputs=call.inputs.on_rows(rows, weights))
        with start_run(call.inputs, call.terms, "auto") as smaller:
            return _assemble(run, request, parts, _main_effects(smaller, call))


def _without_trees(request: Request) -> RowExplanations:
    """Return the result by components if the model adds up, and else by predictions."""
    call, params, components = request.call, request.call.planner.params, None
    if request.method == "auto" and request.has_own_columns():
        # Showing that the model adds up costs less than the curves, which then use it.
        limit = inf if params.max_samples_per_bin is None else FEW_PREDICTIONS
        components = call.inputs.components(limit)
    with start_run(call.inputs, call.terms, params.method) as run:
        effects, parts = _main_effects(run, call), None
        if components is not None and components.link == call.inputs.link:
            parts = by_components(run, request, components)
        parts = parts or by_predictions(run, request, effects)
        return _assemble(run, request, parts, effects)


def _main_effects(run: Run, call: ALECall) -> dict[int, Effect]:
    """Return the main effect of each feature that has one, by the feature's index."""
    n_before = len(run.warnings)
    computed = summarise_terms(run, call.plans(), term_effect, "ALE")
    # The caller asked for no curves, and what holds of them may not of the parts.
    new = run.warnings[n_before:]
    run.warnings[n_before:] = [f"Of the curves in from_curves: {text}" for text in new]
    return {t.features[0]: c.effect for t, c in zip(call.terms, computed, strict=True)}


def _assemble(
    run: Run, request: Request, parts: Parts, effects: dict[int, Effect]
) -> RowExplanations:
    """Return the result. A group of several features has no values and no effect."""
    features, names, keys, meanings = zip(*request.groups, strict=True)
    rows, curves = 1 + np.arange(request.n_rows), request.curves(effects, request.stack)
    columns = [
        request.stack.column(f[0]).take(rows) if len(f) == 1 else None for f in features
    ]
    result = RowExplanations(
        **parts._asdict(),
        from_curves=np.moveaxis(np.stack(list(curves)), 0, 2)[:, 1:],
        base=mean(run.predictor.baseline, request.data.weights),
        term_names=list(names),
        row_values=tuple(
            np.full(len(rows), None) if c is None else c.labels() for c in columns
        ),
        time_zones=tuple(None if c is None else c.time_zone for c in columns),
        outside=np.column_stack([request.outside(group) for group in request.groups]),
        positions=request.positions,
        n_permutations=2 * request.n_pairs if parts.method == "sample" else 0,
        effects=tuple(effects.get(f[0]) if len(f) == 1 else None for f in features),
        _labels=request.labels,
        _keys=keys,
        _meanings=meanings,
        **run.result_fields(),
    )
    return without_needless_levels(result, of_all_terms=True)
