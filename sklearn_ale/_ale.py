"""Accumulated local effects of any fitted model."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from numpy.typing import ArrayLike

from ._docs import document
from ._effects.call import prepare
from ._results.effects import Effects


@document
def accumulated_local_effects(
    estimator: Any,
    X: Any,
    features: Any = None,
    *,
    n_bins: int | str = "auto",
    custom_values: Mapping[Any, Any] | None = None,
    centering: str = "exact",
    compare: Collection[str] = (),
    y: Any = None,
    method: str = "brute",
    max_samples_per_bin: int | None = None,
    sample_weight: ArrayLike | None = None,
    feature_names: Sequence[str] | None = None,
    categorical_features: Any = None,
    one_hot_groups: Mapping[str, Sequence[Any]] | None = None,
    response_method: str = "auto",
    link: str | None = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    random_state: Any = 0,
) -> Effects:
    """Compute what each feature, or pair of features, does to a model's response.

    Each row is moved only across its own interval of a feature, and the changes are
    averaged and accumulated. The model is thus asked only about rows like those in
    ``X``, and the effects stay right when features are correlated. A main effect
    takes at most two predictions a row, and a numeric pair four.

    Read more in the :ref:`User Guide <why_ale>`.

    Parameters
    ----------
    {estimator}
    {X}
    {ale_features}
    {grid}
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
    box supervised learning models".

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
    return prepare(estimator, X, features, locals()).run()
