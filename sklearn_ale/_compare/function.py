"""What changes between two fitted models."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from numpy.typing import ArrayLike

from .._ale.call import ALECall, compute_effects
from .._ale.coarser import without_needless_levels
from .._ale.plan import read_planner
from .._ale.view_choice import with_auto_views, with_related_views
from .._base import api
from .._base.checks import collect_warnings, draw_seed, warn
from .._base.params import ALEParams, CommonParams, call_with
from .._base.stats import weighted_rows
from .._data.containers import check_length, read_groups, take_rows
from .._data.dataset import read_dataset
from .._data.terms import resolve_terms
from .._libraries import split_pipeline
from .._model.columns import with_declared_levels
from .._model.estimators import check_fitted, resolve_link
from .._run.inputs import bind_model
from .pair import ModelPair
from .result import ModelComparison


@api.document
def compare_models(
    old: Any,
    new: Any,
    X: Any,
    y: Any = None,
    *,
    features: api.Terms = None,
    threshold: float | None = None,
    groups: ArrayLike | None = None,
    n_bins: api.Bins = "auto",
    window: api.Window = "auto",
    custom_values: api.CustomValues = None,
    method: api.ALEMethod = "auto",
    max_samples_per_bin: int | None = None,
    sample_weight: ArrayLike | None = None,
    feature_names: Sequence[str] | None = None,
    categorical_features: api.Columns = None,
    views: api.Views = "auto",
    target: api.Target = None,
    response_method: api.ResponseMethod = "auto",
    link: api.Link = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    random_state: api.RandomState = 0,
) -> ModelComparison:
    """Say how much a new model differs from an old one, through what, and for whom.

    It costs the effects of each model, and one search for segments.

    Read more in the :ref:`User Guide <champion>`.

    Parameters
    ----------
    old, new : estimator or callable
        Fitted estimators, pipelines or functions of ``X``, with the same outputs and
        classes. If one was fitted on other columns, pass a function that picks them.
    X : {array-like, dataframe, sparse matrix} of shape (n_samples, n_features)
        The rows to compare them on. For a fair loss, neither was fitted on these.
    y : array-like of shape (n_samples,) or (n_samples, n_outputs), default=None
        The targets, for the change in loss: the log loss of probabilities, the error
        rate of a decision function, and otherwise the mean squared error.
    features : list of {int, str, tuple}, default=None
        The terms whose effects are compared: columns, and pairs of columns. ``None``
        means every column. Segments may name any column, whatever this is.
    threshold : float, default=None
        The probability above which both models choose ``target``, the second of two
        classes, or a label. With ``None`` a classifier decides by its own ``predict``,
        and a function is cut at 0.5. Two functions count as probabilities if all their
        values lie from 0 to 1.
    groups : array-like of shape (n_samples,), default=None
        Labels of rows that are not independent, such as one customer's, for the
        segments and the standard error of the loss.
    {n_bins}
    {window}
    custom_values : dict, default=None
        Maps a column to its grid: sorted edges, which are extended to cover the
        data, or all its levels in order.
    {ale_method}
    {max_samples_per_bin}
    {common_no_link}

    Returns
    -------
    comparison : ModelComparison
        It prints as a few sentences, and plots.

    See Also
    --------
    find_segments : The rules under which any per-row number is unusual.
    EffectsCollection : Compare the curves of any number of results.
    testing.assert_effects_close : Fail a test if the effects have changed.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_ale import compare_models
    >>> X = np.random.default_rng(0).integers(0, 10, size=(2000, 3))
    >>> def old(X):
    ...     return X @ [1.0, 2.0, 3.0]
    >>> def new(X):
    ...     return old(X) + 4 * ((X[:, 0] > 6) & (X[:, 2] <= 4))
    >>> comparison = compare_models(old, new, X)
    >>> comparison.segments[0]
    Segment('x0 > 6 and x2 <= 4': 15.6% of the rows, mean 4 against 0)
    >>> comparison.effects[1].importance
    array([0.])
    """
    params = call_with(ALEParams, locals())
    common = call_with(CommonParams, locals())
    check_fitted(old)
    check_fitted(new)
    # One table, one fit of the views and one seed put both models on the same grids.
    data = with_declared_levels([old, new], read_dataset(X, common))
    seed, models = draw_seed(random_state), []
    for name, model in (("old", old), ("new", new)):
        try:
            models.append(bind_model(model, data, common))
        except ValueError as error:
            error.add_note(
                f"This is about the {name} model. If it takes other columns than X "
                "has, pass a function of X that picks them and calls it."
            )
            raise
    shared_link = resolve_link([old, new], link, models[0].response_method)
    models = [replace(inputs, link=shared_link, seed=seed) for inputs in models]
    check_length(y, data.n_rows, "The fourth argument is y; name any features=.")
    rows = weighted_rows(data.n_rows, data.weights)
    units = None if groups is None else read_groups(groups, data.n_rows)[rows]
    models = with_auto_views(models, common, params, features)
    terms = resolve_terms(features, models[0].data, max_size=2)
    models = [m.on_rows(data.counted_rows) for m in with_related_views(models, params)]
    planner = read_planner(models[0].data, params, seed, terms)
    pair = ModelPair(models, take_rows(y, rows), threshold, units)

    curves, notes = {}, {}
    for name, inputs in zip(("old", "new"), models, strict=True):
        # A linear model's components spare its pipeline the moved rows.
        if method == "auto" and split_pipeline(inputs.model)[0]:
            inputs.components(0)
        call = ALECall(inputs, terms, planner, all_features=features is None)
        with collect_warnings() as notes[name]:
            curves[name] = compute_effects(call)
    for message in dict.fromkeys(notes["old"] + notes["new"]):
        names = [name for name, own in notes.items() if message in own]
        warn(message if len(names) == 2 else f"In the {names[0]} model: {message}")
    return without_needless_levels(pair.compare(terms, **curves))
