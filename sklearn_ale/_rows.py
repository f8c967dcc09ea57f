"""Why a model gave single rows their predictions."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import ArrayLike

from ._docs import documenter
from ._effects.call import prepare_ale
from ._effects.row_parts import compute_rows
from ._params import (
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
)
from ._results.row_explanations import RowExplanations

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
    params = ALEParams(
        n_bins=n_bins,
        window=window,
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
    call = prepare_ale(estimator, X, None, params, common)
    return compute_rows(call, rows, n_permutations)
