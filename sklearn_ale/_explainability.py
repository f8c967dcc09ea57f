"""How much of a model its partial dependence functions show."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

from numpy.typing import ArrayLike

from ._checks import check_count
from ._data.terms import resolve_columns
from ._dependence.pd_call import (
    PDCall,
    compute_explainability,
    prepare_pd,
    select_forward,
)
from ._docs import document
from ._effects.view_choice import read_viewed_inputs
from ._params import (
    Columns,
    CommonParams,
    Link,
    PDMethod,
    PDParams,
    RandomState,
    ResponseMethod,
    Target,
    Terms,
    Views,
)
from ._results.coarser import without_needless_levels
from ._results.explainabilities import Explainabilities


@document
def pd_explainability(
    estimator: Any,
    X: Any,
    features: Terms = None,
    *,
    method: PDMethod = "auto",
    max_evaluations: int = 2_000_000,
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
) -> Explainabilities:
    """Measure how much of a model the partial dependence on some features shows.

    The score is the R² of the partial dependence, at each row, against the model's
    own predictions. It is 1 for the set of all features, near 0 for a feature that
    shows nothing, and negative where the partial dependence misleads.

    Read more in the :ref:`User Guide <explainability>`.

    Parameters
    ----------
    {estimator}
    {X}
    {pd_features}
    {pd_method}
    {common_no_link}

    Returns
    -------
    explainabilities : Explainabilities
        Maps each term, as written in ``features``, to its :class:`Explainability`.

    See Also
    --------
    PDExplainabilityDisplay.from_estimator : Compute and plot the scores.
    pd_forward_selection : Grow the set that shows the most.

    References
    ----------
    G. Szepannek, "How much can we see? A note on quantifying explainability of
    machine learning models", 2019.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeRegressor
    >>> from sklearn_ale import pd_explainability
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 2, 3]
    >>> result = pd_explainability(DecisionTreeRegressor().fit(X, y), X, [0, (0, 1)])
    >>> result[0].score, result[0, 1].score, result[0].method
    (0.8, 1.0, 'tree')
    """
    params = PDParams(method=method, max_evaluations=max_evaluations)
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
        compute_explainability(prepare_pd(estimator, X, features, params, common))
    )


@document
def pd_forward_selection(
    estimator: Any,
    X: Any,
    *,
    candidates: Columns = None,
    max_features: int | None = None,
    min_score: float | None = None,
    method: PDMethod = "auto",
    max_evaluations: int = 2_000_000,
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
) -> Explainabilities:
    """Grow a set of features, adding at each step the one that shows the most.

    Read more in the :ref:`User Guide <explainability>`.

    Parameters
    ----------
    {estimator}
    {X}
    {candidates}
    max_features : int, default=None
        Stop at a set of this size. With neither limit, every candidate is added.
    min_score : float, default=None
        Stop at the first set that reaches this score, which is at most 1.
    {pd_method}
    {common_no_link}

    Returns
    -------
    explainabilities : Explainabilities
        Its keys are the growing tuples. Plot it with ``kind="path"``.

    See Also
    --------
    pd_explainability : Score given sets of features.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_ale import pd_forward_selection
    >>> X = np.random.default_rng(0).normal(size=(200, 3))
    >>> list(pd_forward_selection(lambda X: X @ [0.1, 2, 3], X, min_score=0.9))
    [(2,), (2, 1)]
    """
    check_count(max_features, "max_features", also=[None])
    if min_score is not None and not (isinstance(min_score, Real) and min_score <= 1):
        raise ValueError(
            f"min_score must be None or a number up to 1; got {min_score!r}."
        )
    params = PDParams(method=method, max_evaluations=max_evaluations)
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
    inputs = read_viewed_inputs(estimator, X, common, features=candidates)
    columns = resolve_columns(candidates, inputs.data, "candidates")
    call = PDCall(inputs, columns, params, all_features=candidates is None)
    return select_forward(call, max_features, min_score)
