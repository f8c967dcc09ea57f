"""How much of a model is interaction, for which features and which pairs."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal

from numpy.typing import ArrayLike

from ._dependence.h_call import compute_h_statistics, read_pairs
from ._dependence.pd_call import prepare_pd
from ._docs import documenter
from ._params import (
    ColumnKey,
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
from ._results.h_statistics import HStatistics

Pairs = (
    Literal["auto", "all"] | Iterable[Sequence[ColumnKey | Sequence[ColumnKey]]] | None
)

_MIN_EVALUATIONS = 4  # a sample of one row has no variance

H_PARAMETERS = {
    "h_options": """\
features : list of {int, str, tuple}, default=None
    The terms: columns, or tuples of columns that act as one. An integer is a
    position and a string a name. A lone column stands for a list of one, and
    ``None`` for every column. The overall ``h2`` always uses every column.
pairs : {"auto", "all"}, list of pairs of terms or None, default="auto"
    ``"auto"`` takes all pairs of the terms that interact where that is cheap, and
    otherwise those of the five terms with the largest ``h2``.
method : {"auto", "tree", "brute", "sample"}, default="auto"
    ``"tree"`` is exact on every row, from a tree model's structure. ``"brute"``
    is too, and takes up to ``n_samples ** 2`` predictions a column, term and
    pair. ``"sample"`` does the same on ``sqrt(max_evaluations)`` rows, drawn by
    weight and so as to take in rare ones, and gives standard errors. ``"auto"``
    takes the first of those that applies and stays within ``max_evaluations``.
max_evaluations : int, default=250_000
    The predictions that ``"auto"`` and ``"sample"`` may spend on each column,
    term and pair.""",
    "target": """\
target : label, str or int, default=None
    The one class or output to measure, by its name or position. ``None`` is the
    second of two classes, and else pools the outputs, so that those of large
    variance count most, and gives each one's figures in ``by_output``.""",
}


@documenter(H_PARAMETERS)
def h_statistics(
    estimator: Any,
    X: Any,
    features: Terms = None,
    *,
    pairs: Pairs = "auto",
    method: PDMethod = "auto",
    max_evaluations: int = 250_000,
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
) -> HStatistics:
    """Measure how much of a model is interaction, and each feature's total importance.

    These are Friedman and Popescu's H statistics: for the model as a whole, for each
    feature against all others, and for pairs. They rest on partial dependence, so
    they ask the model about rows that may not exist, and can exceed 1 where features
    are strongly correlated. Give such features as one tuple.

    Read more in the :ref:`User Guide <h_statistics>`.

    Parameters
    ----------
    {estimator}
    {X}
    {h_options}
    {sample_weight}
    {columns}
    {views}
    {target}
    {response_method}
    {link}
    {running}

    Returns
    -------
    statistics : HStatistics
        Maps each term, as written in ``features``, to its :class:`HTerm`. It also
        has the overall ``h2``, and the ``pairs``.

    See Also
    --------
    HStatisticsDisplay.from_estimator : Compute and plot the statistics.
    find_regions : Find the rows in which a feature acts differently.
    rank_interactions : The strongest pairs as ALE surfaces.

    References
    ----------
    J. H. Friedman and B. E. Popescu (2008), "Predictive learning via rule ensembles",
    Annals of Applied Statistics 2(3).

    Examples
    --------
    >>> from itertools import product
    >>> import numpy as np
    >>> from sklearn_ale import h_statistics
    >>> X = np.array(list(product([-1, 1], repeat=3)))
    >>> h_statistics(lambda X: 2 * X[:, 0] * X[:, 1] + X[:, 2], X)
    H statistics of the prediction (h2 = 0.800)
    term  total_importance  main_importance   h2
    x0                 0.8                0  0.8
    x1                 0.8                0  0.8
    x2                 0.2              0.2    0
    Interactions of pairs on the prediction
    term     strength  h2
    x0 × x1         2   1
    """
    params = PDParams(method=method, max_evaluations=max_evaluations)
    if max_evaluations < _MIN_EVALUATIONS:
        raise ValueError(
            f"max_evaluations must be at least {_MIN_EVALUATIONS}, for a sample of two "
            f"rows; got {max_evaluations}."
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
    call = prepare_pd(estimator, X, features, params, common)
    wanted = read_pairs(pairs, call.terms, call.inputs.data)
    return compute_h_statistics(call, wanted)
