"""Accumulated local effects of any fitted model."""

from collections.abc import Collection, Sequence
from typing import Any

from numpy.typing import ArrayLike

from .._base.docs import document
from .._base.params import (
    ALEMethod,
    ALEParams,
    Bins,
    Centering,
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
    call_with,
)
from .call import compute_effects, prepare_ale
from .coarser import without_needless_levels
from .effects import Effects


@document
def accumulated_local_effects(
    estimator: Any,
    X: Any,
    features: Terms = None,
    *,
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
) -> Effects:
    """Compute what each feature, or pair of features, does to a model's response.

    Each row is moved only across a few intervals around its own value, and the
    changes are averaged and accumulated. The model is thus asked only about rows like
    those in ``X``, and the effects stay right when features are correlated. A main
    effect takes at most four predictions a row, and a numeric pair about seven.

    Read more in the :ref:`User Guide <why_ale>`.

    Parameters
    ----------
    {estimator}
    {X}
    {ale_features}
    {curve_grid}
    {compare}
    {y}
    {ale_method}
    {max_samples_per_bin}
    {common}

    Returns
    -------
    effects : Effects
        Maps each term, as written in ``features``, to its :class:`Effect`.

    See Also
    --------
    ALEDisplay.from_estimator : Compute and plot the effects.
    rank_interactions : Find the strongest pairs.

    References
    ----------
    D. W. Apley and J. Zhu, "Visualizing the effects of predictor variables in black
    box supervised learning models", 2020.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> from sklearn_ale import accumulated_local_effects
    >>> X, y = [[0, 1], [1, 0], [2, 4], [5, 3]], [1, 3, 10, 18]
    >>> effects = accumulated_local_effects(LinearRegression().fit(X, y), X)
    >>> effects[0].grid_values
    (array([0, 1, 2, 5]),)
    >>> effects[0].values.round(6) + 6
    array([[ 0.,  3.,  6., 15.]])
    >>> round(effects.r2, 6)
    1.0
    """
    params = call_with(ALEParams, locals())
    common = call_with(CommonParams, locals())
    return without_needless_levels(
        compute_effects(prepare_ale(estimator, X, features, params, common, y))
    )
