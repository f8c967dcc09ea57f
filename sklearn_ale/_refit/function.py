"""Effects with bands that include refitting the model."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._ale import effect as spread_of
from .._ale.call import ResponseSpread, distinct_terms, doubts, surrogate_fields
from .._ale.coarser import without_needless_levels
from .._ale.derived import pooled_rests
from .._ale.effect import Effect, effect_on, tested_points
from .._ale.effects import Effects
from .._ale.moved import BinnedTerm
from .._ale.plan import TermPlan
from .._base.checks import check_count, warn
from .._base.docs import document
from .._base.params import (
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
    call_with,
)
from .._base.stats import Array, mean, variance
from .refitting import Refit, RefitCall, prepare_refits, run_refits

MIN_REFITS = 2  # for a spread
_AVERAGED = ("local_std", "share_rising", "share_falling", "missing_std", "_values")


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
    ale_params = call_with(ALEParams, locals())
    common = call_with(CommonParams, locals())
    call = prepare_refits(estimator, X, y, features, groups, params, ale_params, common)
    outcomes = run_refits(call, n_refits, n_jobs, verbose)
    return without_needless_levels(combine_refits(call, outcomes))


def combine_refits(call: RefitCall, outcomes: Sequence[Refit | Exception]) -> Effects:
    """Return the mean effects of the refits that worked, and raise their warnings."""
    refits, errors = _successes(outcomes)
    terms = {
        plan.term.key: _mean_effect(
            call, plan, [r.effects[plan.term.key] for r in refits]
        )
        for plan in call.plans
    }
    counted = [call.terms[i].key for i in distinct_terms(call.terms).values()]
    # With each row's mirror image the means are zero, as they were in every refit.
    rows = np.concatenate([refit.condensed for refit in refits], axis=2)
    rows = np.concatenate([rows, -rows], axis=2)
    fields = surrogate_fields(
        terms,
        dict(call.terms),
        rows[:, 0],
        None,
        lambda key, output: rows[output, 1 + counted.index(key)],
    )
    fields["mean_prediction"] = np.mean([r.mean_prediction for r in refits], axis=0)
    spread = ResponseSpread(
        np.mean([refit.spread.ranges for refit in refits], axis=0),
        float(np.mean([refit.spread.deviation for refit in refits])),
    )
    messages = [message for refit in refits for message in refit.warnings]
    messages += doubts([terms[key] for key in counted], fields["r2"], spread)
    for message in dict.fromkeys(messages):
        warn(message)
    return replace(
        refits[0].effects,
        **fields,
        _all_features=call.all_features,
        _response_std=spread.deviation,
        n_refits=len(refits),
        refit_errors=errors,
    )


def _successes(
    outcomes: Sequence[Refit | Exception],
) -> tuple[list[Refit], tuple[str, ...]]:
    """Return the refits that worked, and the others' errors as text.

    A refit with other outputs than most have counts as failed. If fewer than two are
    left, the first error is raised.
    """
    refits = [outcome for outcome in outcomes if isinstance(outcome, Refit)]
    errors = [outcome for outcome in outcomes if isinstance(outcome, Exception)]
    if refits:
        outputs = Counter(tuple(r.effects.output_names) for r in refits)
        usual = list(outputs.most_common(1)[0][0])
        errors += [
            ValueError(f"Its outputs are {r.effects.output_names}, not {usual}.")
            for r in refits
            if r.effects.output_names != usual
        ]
        refits = [refit for refit in refits if refit.effects.output_names == usual]
    count = f"{len(errors)} of {len(outcomes)} refits failed"
    if len(refits) < MIN_REFITS:
        errors[0].add_note(f"{count} in sklearn_ale.refit_effects; this was the first.")
        raise errors[0]
    reasons = tuple(f"{type(error).__name__}: {error}" for error in errors)
    if reasons:
        warn(
            f"{count}, and the effects rest on the other {len(refits)}, which may not "
            f"be typical. See refit_errors; the first is {reasons[0]}"
        )
    return refits, reasons


def _mean_effect(call: RefitCall, plan: TermPlan, refits: list[Effect]) -> Effect:
    """Return one term's mean over the refits, with its standard errors and p-values."""
    first, data = refits[0], call.data

    def stacked(name: str) -> Array | None:
        """Return a field of all refits along a new first axis; None if it is unset."""
        found = [getattr(refit, name) for refit in refits]
        return None if found[0] is None else np.array(found)

    values, missing = np.array([r.values for r in refits]), stacked("missing_effect")
    std_error = spread_of.std_error(values)
    lone = _lone_levels(call, plan, first)
    if has_no_bands := plan.origin is not None and plan.origin.position[lone].any():
        lone[:] = True  # every point is a contrast to that level
        warn(
            f"Only one row or group has {first.reference!r}, the reference of "
            f"{first.name!r}, so its contrasts have no bands and no p-value. Choose a "
            "commoner level."
        )
    std_error[:, lone] = np.nan
    averages: dict[str, Any] = {
        n: a.mean(axis=0) for n in _AVERAGED if (a := stacked(n)) is not None
    }
    effect = replace(
        first,
        **averages,
        **pooled_rests(refits),
        std_error=std_error,
        refit_values=values,
        _n_units=call.halves.n_units,
        refit_missing_effects=missing,
        importance_std=spread_of.std_error(np.array([r.importance for r in refits])),
        n_samples=data.n_rows - first.n_missing,
        max_samples_per_bin=max(r.max_samples_per_bin or 0 for r in refits) or None,
        rounding=np.max([refit.rounding for refit in refits], axis=0),
    )
    at_rows = effect_on(data, plan.term, effect)
    p_values = [
        spread_of.p_value(
            tested_points(effect, output),
            rounding * effect.counts.size,
            call.halves.n_units,
        )
        for output, rounding in enumerate(effect.rounding)
    ]
    return replace(
        effect,
        importance=np.sqrt(variance(at_rows, data.weights)),
        row_mean=mean(at_rows, data.weights),
        p_value=np.where(has_no_bands, np.nan, p_values),
    )


def _lone_levels(call: RefitCall, plan: TermPlan, effect: Effect) -> Array:
    """Return a mask over the grid, of the nominal levels in only one row or group.

    Halving cannot show how such a level would vary, so it gets no standard error.
    """
    lone = np.zeros(effect.values.shape[1:], dtype=bool)
    if all(effect.is_ordered):
        return lone
    binned = BinnedTerm(call.data, plan, sample=False)
    units = binned.at_observed(call.halves.units[None])[0]
    for i, axis in enumerate(binned.axes):
        if not effect.is_ordered[i] and axis.size > 1:
            some_unit = np.zeros(axis.size, dtype=units.dtype)
            some_unit[axis.index] = units
            has_more = np.bincount(axis.index, units != some_unit[axis.index]) > 0
            np.moveaxis(lone, i, 0)[~has_more] = True
    return lone
