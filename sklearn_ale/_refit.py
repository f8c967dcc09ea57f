"""Effects with bands that include refitting the model."""

from collections.abc import Mapping, Sequence
from typing import Any

from numpy.typing import ArrayLike

from ._checks import check_count
from ._docs import document
from ._effects.refit_mean import MIN_REFITS, combine_refits
from ._effects.refitting import prepare_refits, run_refits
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
    Terms,
    Views,
    Window,
)
from ._results.coarser import without_needless_levels
from ._results.effects import Effects


@document
def refit_effects(
    estimator: Any,
    X: Any,
    y: Any,
    features: Terms = None,
    *,
    n_refits: int = 30,
    groups: ArrayLike | None = None,
    params: Mapping[str, Any] | None = None,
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
) -> Effects:
    """Compute a learner's effects, with bands and p-values that include refitting it.

    Each refit fits a clone on a random half of the rows, and computes its effects on
    the other half. Their mean is the result, and their spread its standard error.
    The bands cover what this learner finds on data like these, not its bias, and
    are no evidence of a cause.

    Read more in the :ref:`User Guide <uncertainty>`.

    Parameters
    ----------
    estimator : estimator
        Any that can be cloned, fitted or not: pipelines and searches too. It is
        never changed, and no refit is kept. Each refit draws every seed in it that is
        ``None``. Nothing frozen in it may predict, or have learnt from targets.
    X : {array-like, dataframe, sparse matrix} of shape (n_samples, n_features)
        The rows to fit on, and to explain on.
    y : array-like of shape (n_samples,) or (n_samples, n_outputs)
        The targets. A classifier's halves are stratified by them.
    {ale_features}
    n_refits : int, default=30
        The number of refits, at least 2.
    groups : array-like of shape (n_samples,), default=None
        A label for each row, such as its site, patient or block of time. Rows with
        one label stay in one half. Without it, a row and its copies do.
        An inner splitter such as ``GroupKFold`` gets them too.
    params : dict, default=None
        Arguments to the estimator's ``fit``. Those with a value for each row are
        halved with the rows.
    {curve_grid}
    {ale_method}
    {max_samples_per_bin}
    sample_weight : array-like of shape (n_samples,), default=None
        Weights for every mean and quantile, and for each model or scorer in
        ``estimator`` that is no earlier step of a pipeline. With metadata routing,
        they go to whatever requests them. See :ref:`refit_arguments`.
    {columns}
    {views}
    {target}
    {response_method}
    {link}
    n_jobs : int, default=None
        The number of joblib workers that refit. It changes no value.
    verbose : int, default=0
        If positive, show progress and the time left.
    random_state : int, RandomState, Generator or None, default=0
        Draws the halves.

    Returns
    -------
    effects : Effects
        Each :class:`Effect` also has ``refit_values``, ``importance_std`` and
        ``p_value``. ``r2`` and ``mean_prediction`` are those of the refits on their
        held-out rows. Refits that fail are warned of, and listed in ``refit_errors``.

    See Also
    --------
    accumulated_local_effects : The effects of one fitted model.
    Effect.confidence_band : Pointwise and whole-curve bands.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.linear_model import LinearRegression
    >>> from sklearn_ale import refit_effects
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(200, 2))
    >>> effects = refit_effects(LinearRegression(), X, X[:, 0] + rng.normal(size=200))
    >>> [bool(effect.p_value[0] < 0.01) for effect in effects.values()]
    [True, False]
    """
    check_count(n_refits, "n_refits", least=MIN_REFITS)
    ale_params = ALEParams(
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
    call = prepare_refits(estimator, X, y, features, groups, params, ale_params, common)
    return without_needless_levels(
        combine_refits(call, run_refits(call, n_refits, n_jobs, verbose))
    )
