"""Accumulated local effects within groups of rows, and across folds."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from numpy.typing import ArrayLike

from ._docs import document
from ._effects.call import prepare_ale
from ._effects.groups import compute_by_fold, compute_by_group, read_folds
from ._params import (
    ALEMethod,
    ALEParams,
    Bins,
    Centering,
    ColumnKey,
    Columns,
    CommonParams,
    Comparison,
    CustomValues,
    Link,
    RandomState,
    Reference,
    ResponseMethod,
    Target,
    Terms,
    Views,
    Window,
)
from ._results.coarser import without_needless_levels
from ._results.collection import EffectsCollection


@document
def effects_by_group(
    estimator: Any,
    X: Any,
    features: Terms = None,
    *,
    by: ColumnKey | ArrayLike,
    n_bins: Bins = "auto",
    window: Window = "auto",
    custom_values: CustomValues = None,
    centering: Centering = "exact",
    reference: Reference = None,
    compare: Collection[Comparison] = (),
    y: Any = None,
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
) -> EffectsCollection:
    """Compute a model's effects within each group of rows.

    Each group has its own grid, and is centred on its own rows. Levels are in one
    order for all groups.

    Read more in the :ref:`User Guide <comparing>`.

    Parameters
    ----------
    {estimator}
    {X}
    {ale_features}
    {by}
    {curve_grid}
    {compare}
    {y}
    {ale_method}
    {max_samples_per_bin}
    {common}

    Returns
    -------
    collection : EffectsCollection
        Maps each group's label to its :class:`Effects`.

    See Also
    --------
    ALEDisplay.from_estimator : Compute and plot them, with ``by``.
    find_regions : Find the groups in which a feature acts differently.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_ale import effects_by_group
    >>> X = np.array([[-1.0, 1], [1, 1], [-1, 3], [1, 3]])
    >>> effects_by_group(lambda X: X[:, 0] * X[:, 1], X, by=1)
    Importance on the prediction, in 2 groups by x1
    term  1.0  3.0  disagreement
    x0      1    3             1
    """
    params = ALEParams(
        n_bins=n_bins,
        window=window,
        custom_values=custom_values,
        centering=centering,
        reference=reference,
        compare=compare,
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
    return without_needless_levels(
        compute_by_group(prepare_ale(estimator, X, features, params, common, y), by)
    )


@document
def effects_by_fold(
    cv_results: Mapping[str, Any],
    X: Any,
    y: Any = None,
    *,
    features: Terms = None,
    n_bins: Bins = "auto",
    window: Window = "auto",
    custom_values: CustomValues = None,
    centering: Centering = "exact",
    reference: Reference = None,
    compare: Collection[Comparison] = (),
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
) -> EffectsCollection:
    """Compute the effects of each fold's model, on its held-out rows.

    Read more in the :ref:`User Guide <comparing>`.

    Parameters
    ----------
    {folds}
    {y}
    {ale_features}
    {curve_grid}
    {compare}
    {ale_method}
    {max_samples_per_bin}
    {common}

    Returns
    -------
    collection : EffectsCollection
        Maps ``"fold 0"``, ``"fold 1"`` and so on to their :class:`Effects`.

    See Also
    --------
    ALEDisplay.from_cv_results : Compute and plot them.
    refit_effects : Bands that include refitting the model.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from sklearn.linear_model import Ridge
    >>> from sklearn.model_selection import cross_validate
    >>> from sklearn_ale import effects_by_fold
    >>> X, y = make_friedman1(random_state=0)
    >>> cv_results = cross_validate(
    ...     Ridge(), X, y, cv=2, return_estimator=True, return_indices=True
    ... )
    >>> effects_by_fold(cv_results, X).sizes
    {'fold 0': 50.0, 'fold 1': 50.0}
    """
    params = ALEParams(
        n_bins=n_bins,
        window=window,
        custom_values=custom_values,
        centering=centering,
        reference=reference,
        compare=compare,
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
    last = read_folds(cv_results)[0][-1]
    call = prepare_ale(last, X, features, params, common, y)
    return without_needless_levels(compute_by_fold(call, cv_results))
