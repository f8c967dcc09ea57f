"""The strongest interactions, without computing every pair."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._core import screening
from ._core.main_effect import LocalEffects
from ._core.stats import Array, pick
from ._data.terms import Term, distinct_columns, features_of
from ._docs import document
from ._effects.call import Call, assemble, prepare, term_job
from ._effects.placement import Placement
from ._effects.plan import Plan, plan_term
from ._effects.term import Computed, Shared, pair_effect
from ._options import check_count
from ._results.effects import Effects, pooled_importance
from ._run.predictor import Predictor
from ._run.problem import Problem, open_problem

_MIN_SHORTLIST = 30


@document
def rank_interactions(
    estimator: Any,
    X: Any,
    *,
    candidates: Any = None,
    max_pairs: int = 10,
    n_bins: int | str = "auto",
    custom_values: Mapping[Any, Any] | None = None,
    centering: str = "exact",
    max_samples_per_bin: int | None = None,
    sample_weight: ArrayLike | None = None,
    feature_names: Sequence[str] | None = None,
    categorical_features: Any = None,
    one_hot_groups: Mapping[str, Sequence[Any]] | None = None,
    response_method: str = "auto",
    link: str | None = "auto",
    n_jobs: int | None = None,
    verbose: int = 0,
    random_state: Any = 0,
) -> Effects:
    """Find the pairs of features that interact most.

    The main effects come first: a feature whose local effects do not vary interacts
    with nothing, and the way in which they vary points to its partners. Only the
    ``max(30, 3 * max_pairs)`` most promising pairs are computed. Of those, a pair is
    dropped if it is zero, or if it would outrank another by noise alone.

    Read more in the :ref:`User Guide <interactions>`.

    Parameters
    ----------
    {estimator}
    {X}
    {candidates}
    max_pairs : int, default=10
        The most pairs to return.
    {grid}
    {max_samples_per_bin}
    {sample_weight}
    {columns}
    {response_method}
    {auto_link}
    {running}

    Returns
    -------
    effects : Effects
        The pairs, by falling importance. It is empty for an additive model.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_ale import rank_interactions
    >>> X = np.random.default_rng(0).normal(size=(500, 6))
    >>> list(rank_interactions(lambda X: X[:, 0] ** 2 + X[:, 1] * X[:, 4], X))
    [(1, 4)]
    """
    check_count(max_pairs, "max_pairs")
    call = prepare(estimator, X, candidates, locals(), "candidates")
    if len(features_of(call.terms)) < 2:
        raise ValueError(
            "An interaction takes two features: give at least two candidates."
        )
    call = call.on_rows(call.data.counted_rows)
    with open_problem(call.request, call.data, call.terms, "brute") as problem:
        shared = Shared(call.options, keep_rows=False)
        pairs = _shortlist(problem, call, max(_MIN_SHORTLIST, 3 * max_pairs))
        plans = [plan_term(call.data, pair, call.options) for pair in pairs]
        jobs = [term_job(call.data, [plan]) for plan in plans]
        measured = zip(pairs, problem.run(_measure, jobs, "Pairs", shared), strict=True)
        found = [(pair, got[0], got[1]) for pair, got in measured if got is not None]
        importances = np.array(
            [pooled_importance(computed.effect) for _, computed, _ in found]
        )
        chosen = screening.drop_noisy(
            importances, np.array([f[2] for f in found]), max_pairs
        )
        return assemble(
            problem, [found[i][0] for i in chosen], [found[i][1] for i in chosen]
        )


def _shortlist(problem: Problem, call: Call, limit: int) -> list[Term]:
    data, terms = call.data, distinct_columns(call.terms)
    shared = Shared(replace(call.options, n_bins="auto"), keep_rows=False)
    plans = [plan_term(data, term, shared.options) for term in terms]
    problem.notes += [
        *call.options.notes,
        *(note for plan in plans for note in plan.notes),
    ]
    strata = np.stack(
        [
            screening.coarsen(data.profile(t.features[0], None), data.weights)
            for t in terms
        ]
    )
    jobs = [term_job(data, [plan]) for plan in plans]
    spreads, strengths = zip(
        *problem.run(_screen, jobs, "Screening", shared, strata), strict=True
    )
    return [
        Term((terms[i].key, terms[j].key), terms[i].features + terms[j].features)
        for i, j in screening.shortlist(np.array(spreads), np.array(strengths), limit)
    ]


def _negligible(placement: Placement) -> Array:
    """Bound rounding generously, for terms that cancel inside a float32 model."""
    predictor = placement.predictor
    cancelled = (
        1e3 * predictor.response.eps * predictor.baseline.std(axis=1, keepdims=True)
    )
    return placement.at_used(predictor.rounding) + cancelled


def _screen(
    predictor: Predictor, shared: Shared, strata: Array, plans: list[Plan]
) -> tuple[float, Array]:
    """Return how much a feature's local effects vary, and with which others."""
    placement = Placement(predictor, plans[0], shared.options)
    if not placement.is_empty:
        local = LocalEffects(
            placement.used_axes[0], placement.slots(), placement.used_weights
        )
        if spread := screening.heterogeneity(local, _negligible(placement)):
            return spread, screening.partner_strengths(local, placement.at_used(strata))
    return 0.0, np.zeros(len(strata))


def _measure(
    predictor: Predictor, shared: Shared, plans: list[Plan]
) -> tuple[Computed, float] | None:
    """Return a pair and the noise in its variance; ``None`` if it is zero."""
    placement, data = Placement(predictor, plans[0], shared.options), predictor.data
    if placement.is_empty:
        return None
    slots, axes = placement.slots(), placement.used_axes
    if screening.is_rounding(slots, _negligible(placement), axes):
        return None
    # Halving by the rows' contents makes the result independent of their order.
    keys = pick(data.row_fingerprints, placement.used)
    assert keys is not None
    noise = screening.noise_variance(
        axes, placement.centres(), slots, placement.used_weights, keys
    )
    computed = pair_effect(placement, shared, slots)
    total = data.n_rows if data.sample_weight is None else data.sample_weight.sum()
    return computed, noise * (1 - computed.effect.missing_count / total)
