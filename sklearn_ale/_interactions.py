"""The strongest interactions, without computing every pair."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import ArrayLike

from ._checks import check_count
from ._data.terms import resolve_columns
from ._docs import document
from ._effects.call import ALECall
from ._effects.interactions import strongest_pairs
from ._effects.plan import read_planner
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
    ResponseMethod,
    Target,
    Views,
    Window,
)
from ._results.ranked_pairs import RankedPairs


@document
def rank_interactions(
    estimator: Any,
    X: Any,
    *,
    candidates: Columns = None,
    max_pairs: int = 10,
    n_bins: Bins = "auto",
    window: Window = "auto",
    custom_values: CustomValues = None,
    centering: Centering = "exact",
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
) -> RankedPairs:
    """Find the pairs of features that interact most.

    Pairs are ranked by their ``r2_gain``: how much each raises the ``r2`` of the
    surrogate, over the candidates' main effects and the pairs before it. A pair that
    raises nothing is not ranked. The result names what it leaves out, and why.

    Not every pair is computed. A feature whose local effects do not vary interacts
    with nothing, and the way in which they vary points to its partners. That gives a
    shortlist of ``max(30, 3 * max_pairs)`` pairs.

    Read more in the :ref:`User Guide <interactions>`.

    Parameters
    ----------
    {estimator}
    {X}
    {candidates}
    max_pairs : int, default=10
        The most pairs to return.
    {n_bins}
    {window}
    {custom_grid}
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
    pairs : RankedPairs
        The pairs' :class:`Effects` in their order, with ``r2_gain`` and ``left_out``.
        It is empty for an additive model.

    See Also
    --------
    h_statistics : Measure how much of the model is interaction.
    find_regions : Describe an interaction by rules.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_ale import rank_interactions
    >>> X = np.random.default_rng(0).normal(size=(500, 6))
    >>> list(rank_interactions(lambda X: X[:, 0] ** 2 + X[:, 1] * X[:, 4], X))
    [(1, 4)]
    """
    check_count(max_pairs, "max_pairs")
    params = ALEParams(
        n_bins=n_bins,
        window=window,
        method=method,
        custom_values=custom_values,
        centering=centering,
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
    inputs = read_viewed_inputs(estimator, X, common, params, candidates)
    planner = read_planner(inputs.data, params, inputs.seed)
    columns = resolve_columns(candidates, inputs.data, "candidates")
    if len(columns) < 2:
        raise ValueError(
            "An interaction takes two features: give at least two candidates."
        )
    call = ALECall(inputs, columns, planner, all_features=candidates is None)
    return strongest_pairs(call.with_related(), max_pairs)
