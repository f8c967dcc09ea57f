"""What changes between two fitted models."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._comparing.model_call import (
    bind_both,
    check_threshold,
    compute_both,
    compute_comparison,
    pair_models,
    read_targets,
)
from ._data.containers import take_rows
from ._data.dataset import read_dataset
from ._data.halves import read_groups
from ._data.terms import resolve_terms
from ._docs import document
from ._effects.call import ALECall
from ._effects.plan import read_planner
from ._effects.view_choice import with_auto_views, with_related_views
from ._model.declared import with_declared_levels
from ._model.estimators import check_fitted
from ._params import (
    ALEMethod,
    ALEParams,
    Bins,
    Columns,
    CommonParams,
    CustomValues,
    Link,
    RandomState,
    ResponseMethod,
    Target,
    Terms,
    Views,
    Window,
)
from ._results.coarser import without_needless_levels
from ._results.model_comparison import ModelComparison


@document
def compare_models(
    old: Any,
    new: Any,
    X: Any,
    y: Any = None,
    *,
    features: Terms = None,
    threshold: float | None = None,
    groups: ArrayLike | None = None,
    n_bins: Bins = "auto",
    window: Window = "auto",
    custom_values: CustomValues = None,
    method: ALEMethod = "auto",
    max_samples_per_bin: int | None = None,
    sample_weight: ArrayLike | None = None,
    feature_names: Sequence[str] | None = None,
    categorical_features: Columns = None,
    views: Views = "auto",
    target: Target = None,
    response_method: ResponseMethod = "auto",
    link: Link = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    random_state: RandomState = 0,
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
    params = ALEParams(
        n_bins=n_bins,
        window=window,
        custom_values=custom_values,
        method=method,
        max_samples_per_bin=max_samples_per_bin,
    )
    common = CommonParams(
        sample_weight=sample_weight,
        feature_names=feature_names,
        categorical_features=categorical_features,
        views=views,
        target=target,
        response_method=response_method,
        link=link,
        n_jobs=n_jobs,
        verbose=verbose,
        random_state=random_state,
    )
    check_fitted(old)
    check_fitted(new)
    # One table, one fit of the views and one seed put both models on the same grids.
    data = with_declared_levels([old, new], read_dataset(X, common))
    models = bind_both(old, new, data, common)
    if y is not None and np.shape(y)[:1] != (data.n_rows,):
        raise ValueError(
            f"y has shape {np.shape(y)}, but X has {data.n_rows} rows. Its length must "
            "match. The fourth argument is the targets; name any features=."
        )
    units = None if groups is None else read_groups(groups, data.n_rows)
    models = with_auto_views(models, common, params, features)
    terms = resolve_terms(features, models[0].data, max_size=2)
    models = with_related_views(models, params)
    planner = read_planner(models[0].data, params, models[0].seed, terms)
    pair = pair_models(*models)
    check_threshold(pair, threshold)
    if y is not None:
        read_targets(pair, take_rows(y, pair.rows))  # so that it fails before the work
    call = ALECall(pair.new, terms, planner, all_features=features is None)
    effects = compute_both(pair, call)
    return without_needless_levels(
        compute_comparison(pair, *effects, y=y, threshold=threshold, units=units)
    )
