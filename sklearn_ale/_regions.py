"""The groups of rows in which a feature acts differently."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import ArrayLike

from ._data.terms import resolve_columns
from ._docs import document
from ._effects.call import ALECall
from ._effects.plan import read_planner
from ._effects.region_call import RegionParams, compute_regions
from ._effects.view_choice import read_viewed_inputs
from ._params import (
    ALEMethod,
    ALEParams,
    Bins,
    Centering,
    Columns,
    CommonParams,
    CustomValues,
    Link,
    RandomState,
    Reference,
    ResponseMethod,
    Target,
    Views,
    Window,
)
from ._results.coarser import without_needless_levels
from ._results.regions import RegionalEffects


@document
def find_regions(
    estimator: Any,
    X: Any,
    features: Columns = None,
    *,
    candidates: Columns = None,
    max_depth: int = 2,
    min_gain: float = 0.005,
    min_share: float = 0.05,
    n_bins: Bins = "auto",
    window: Window = "auto",
    custom_values: CustomValues = None,
    centering: Centering = "exact",
    reference: Reference = None,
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
) -> RegionalEffects:
    """Find, for each feature, the few groups of rows in which it acts differently.

    A small tree on the other columns parts the rows whose local effects differ. A
    random half of the rows chooses each split, and it is kept only if its curves show
    more of the model on the other half. That takes the predictions of all columns'
    main effects, whatever ``features`` is, and no others.

    Read more in the :ref:`User Guide <regions>`.

    Parameters
    ----------
    {estimator}
    {X}
    features : list of {int, str}, default=None
        The columns to find regions for. An integer is a position and a string a
        name. A lone column stands for a list of one, and ``None`` for every column.
    candidates : list of {int, str}, default=None
        The columns that a rule may name. ``None`` means every column.
    max_depth : int, default=2
        The most splits above a region, so there are at most ``2 ** max_depth``.
    min_gain : float, default=0.005
        The share of the response's variance that a split must add to be kept.
    min_share : float, default=0.05
        The share of all rows, by weight, that each region must hold.
    {curve_grid}
    {ale_method}
    {max_samples_per_bin}
    {sample_weight}
    {columns}
    {views}
    {target}
    {response_method}
    {link}
    {running}

    Returns
    -------
    regions : RegionalEffects
        Maps each column, as written in ``features``, to its :class:`RegionalEffect`.

    See Also
    --------
    ALEDisplay : Draws the result, with a curve for each region.
    effects_by_group : Effects within groups that you choose.
    h_statistics : How much of the model is interaction, and whose.

    References
    ----------
    J. Herbinger and others (2024), "Decomposing global feature effects based on feature
    interactions", Journal of Machine Learning Research 25.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_ale import find_regions
    >>> X = np.random.default_rng(0).uniform(-1, 1, size=(2000, 3))
    >>> def model(X):
    ...     return np.where(X[:, 1] > 0.3, 2, -1) * X[:, 0] + X[:, 2]
    >>> regions = find_regions(model, X)
    >>> regions[0].rules
    ['x1 <= 0.3', 'x1 > 0.3']
    >>> round(regions[0].gain, 1), regions[2].gain
    (0.7, 0.0)
    """
    limits = RegionParams(max_depth=max_depth, min_gain=min_gain, min_share=min_share)
    params = ALEParams(
        n_bins=n_bins,
        window=window,
        custom_values=custom_values,
        centering=centering,
        reference=reference,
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
    inputs = read_viewed_inputs(estimator, X, common, params, features)
    terms = resolve_columns(features, inputs.data, "features")
    chosen = None
    if candidates is not None:
        chosen = resolve_columns(candidates, inputs.data, "candidates")
    planner = read_planner(inputs.data, params, inputs.seed, terms)
    call = ALECall(inputs, terms, planner, all_features=features is None)
    return without_needless_levels(
        compute_regions(call.with_related(of_all=True), chosen, limits)
    )
