"""Effects with bands that include refitting the model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._ale.call import ResponseSpread, doubts, surrogate_fields
from .._ale.coarser import without_needless_levels
from .._ale.comparisons import refuse_dates
from .._ale.derived import pooled_rests
from .._ale.effect import Effect, effect_on, p_value, std_error, tested_points
from .._ale.effects import Effects
from .._ale.plan import TermPlan
from .._base import api
from .._base.checks import check_count, warn
from .._base.params import ALEParams, CommonParams, call_with
from .._base.stats import Array, mean, on_rows, variance
from .._data.containers import check_length, take_like, take_rows
from .._data.dataset import read_dataset
from .._data.devices import is_device_array
from .._data.terms import Term, distinct_terms
from .._model.fitting import check_refittable, make_learner
from .refitting import Outcome, Refit, Refitter

MIN_REFITS = 2  # for a spread
_AVERAGED = ("local_std", "share_rising", "share_falling", "missing_std", "_values")


@api.document
def refit_effects(
    estimator: Any,
    X: Any,
    y: Any,
    features: api.Terms = None,
    *,
    n_refits: int = 30,
    groups: ArrayLike | None = None,
    params: Mapping[str, Any] | None = None,
    n_bins: api.Bins = "auto",
    window: api.Window = "auto",
    custom_values: api.CustomValues = None,
    centering: api.Centering = "exact",
    reference: api.Reference = None,
    method: api.ALEMethod = "auto",
    max_samples_per_bin: int | None = None,
    sample_weight: ArrayLike | None = None,
    feature_names: Sequence[str] | None = None,
    categorical_features: api.Columns = None,
    views: api.Views = "auto",
    target: api.Target = None,
    response_method: api.ResponseMethod = "auto",
    link: api.Link = "auto",
    n_jobs: int | None = None,
    verbose: int = 0,
    random_state: api.RandomState = 0,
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
    check_refittable(estimator)
    data = read_dataset(X, common)
    refuse_dates(y, estimator)
    check_length(y, data.n_rows, "The third argument is y, and features come fourth.")
    weights = sample_weight if is_device_array(sample_weight) else data.sample_weight
    # A fit that does arithmetic on its targets could not on a list.
    take = take_rows if isinstance(y, list | tuple) else take_like
    targets = take(y, np.arange(data.n_rows))
    learner = make_learner(estimator, targets, params, weights, groups)
    refitter = Refitter(learner, data, groups, common)
    refitter.plan(features, ale_params, common)
    effects = _mean_effects(refitter, refitter.run(n_refits, n_jobs, verbose))
    return without_needless_levels(replace(effects, _all_features=features is None))


def _mean_effects(refitter: Refitter, outcomes: list[Outcome]) -> Effects:
    """Return the mean effects of the refits that worked, and raise their warnings."""
    (refits, errors), terms = _successes(outcomes), dict(refitter.terms)
    means = {p.term.key: _mean_effect(refitter, p, refits) for p in refitter.plans}
    # With each row's mirror image the means are zero, as they were in every refit.
    rows = np.dstack([sign * refit.condensed for sign in (1, -1) for refit in refits])
    at = dict(zip(means, rows.swapaxes(0, 1)[1:], strict=True))
    fields = surrogate_fields(means, terms, rows[:, 0], None, lambda k, i: at[k][i])
    fields["mean_prediction"] = np.mean([r.mean_prediction for r in refits], axis=0)
    deviation = float(np.mean([refit.spread.deviation for refit in refits]))
    spread = ResponseSpread(np.mean([r.spread.ranges for r in refits], 0), deviation)
    distinct = [means[key] for key in distinct_terms(terms)]
    messages = [message for refit in refits for message in refit.warnings]
    for message in dict.fromkeys([*messages, *doubts(distinct, fields["r2"], spread)]):
        warn(message)
    fields |= {"n_refits": len(refits), "refit_errors": errors}
    return replace(refits[0].effects, **fields, _response_std=deviation)


def _successes(outcomes: list[Outcome]) -> tuple[list[Refit], tuple[str, ...]]:
    """Return the refits that worked, and the others' errors as text.

    A refit with other outputs than most have counts as failed. If fewer than two are
    left, the first error is raised.
    """
    refits, errors = [], [error for error in outcomes if isinstance(error, Exception)]
    fitted = [refit for refit in outcomes if isinstance(refit, Refit)]
    names = [refit.effects.output_names for refit in fitted]
    usual = max(names, key=names.count, default=None)
    for refit, own in zip(fitted, names, strict=True):
        if own == usual:
            refits.append(refit)
        else:
            errors.append(ValueError(f"Its outputs are {own}, not {usual}."))
    count = f"{len(errors)} of {len(outcomes)} refits failed"
    if len(refits) < MIN_REFITS:
        errors[0].add_note(f"{count} in sklearn_ale.refit_effects; this was the first.")
        raise errors[0]
    if reasons := tuple(f"{type(error).__name__}: {error}" for error in errors):
        warn(
            f"{count}, and the effects rest on the other {len(refits)}, which may not "
            f"be typical. See refit_errors; the first is {reasons[0]}"
        )
    return refits, reasons


def _mean_effect(refitter: Refitter, plan: TermPlan, refits: list[Refit]) -> Effect:
    """Return one term's mean over the refits, with its standard errors and p-values."""
    effects = [refit.effects[plan.term.key] for refit in refits]
    first, data, n_units = effects[0], refitter.data, refitter.halves.n_units
    # Each attribute that the effects have, with the refits along a new first axis.
    stacks: dict[str, Any] = {
        name: np.array([getattr(effect, name) for effect in effects])
        for name in (*_AVERAGED, "values", "missing_effect", "importance", "rounding")
        if getattr(first, name) is not None
    }
    lone = _lone_levels(refitter, plan.term, first)
    if has_no_bands := plan.origin is not None and plan.origin.position[lone].any():
        lone[:] = True  # every point is a contrast to that level
        warn(
            f"Only one row or group has {first.reference!r}, the reference of "
            f"{first.name!r}, so its contrasts have no bands and no p-value. Choose a "
            "commoner level."
        )
    effect = replace(
        first,
        **{name: stacks[name].mean(axis=0) for name in _AVERAGED if name in stacks},
        **pooled_rests(effects),
        std_error=np.where(lone, np.nan, std_error(stacks["values"])),
        refit_values=stacks["values"],
        _n_units=n_units,
        refit_missing_effects=stacks.get("missing_effect"),
        importance_std=std_error(stacks["importance"]),
        n_samples=data.n_rows - first.n_missing,
        max_samples_per_bin=max(e.max_samples_per_bin or 0 for e in effects) or None,
        rounding=stacks["rounding"].max(axis=0),
    )
    at_rows = effect_on(data, plan.term, effect)
    p_values = [
        p_value(tested_points(effect, output), rounding * effect.counts.size, n_units)
        for output, rounding in enumerate(effect.rounding)
    ]
    return replace(
        effect,
        importance=np.sqrt(variance(at_rows, data.weights)),
        row_mean=mean(at_rows, data.weights),
        p_value=np.where(has_no_bands, np.nan, p_values),
    )


def _lone_levels(refitter: Refitter, term: Term, effect: Effect) -> Array:
    """Return a mask over the grid, of the nominal levels in only one row or group.

    Halving cannot show how such a level would vary, so it gets no standard error.
    """
    data, lone = refitter.data, np.zeros(effect.values.shape[1:], dtype=bool)
    for i, axis in enumerate(effect._axes):
        if not axis.is_ordered and (size := len(axis.points)) > 1:
            levels = axis.place(data.column(term.features[i]))[0].index
            cells = refitter.halves.units * size + levels
            distinct = np.unique(on_rows(cells, data.observed_rows(term.features)))
            np.moveaxis(lone, i, 0)[np.bincount(distinct % size) < 2] = True
    return lone
