"""A whole ALE call: check its inputs, compute its terms, and add them up."""

from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from .._base import api
from .._base.axis import MAX_WINDOW, automatic_window
from .._base.checks import collect_warnings, warn
from .._base.params import ALEParams, CommonParams, call_with
from .._base.stats import (
    Array,
    Weights,
    mean,
    mean_square,
    r2,
    response_variance,
    variance,
)
from .._data.containers import check_length, take_rows
from .._data.terms import Term, distinct_terms, resolve_columns, resolve_terms
from .._model.predictor import Predictor
from .._run.inputs import Inputs
from .._run.start import Run, start_run
from .coarser import without_needless_levels
from .comparisons import as_outputs, check_targets
from .effect import Effect, effect_on, pooled_importance
from .effects import Effects
from .moved import summarise_terms
from .plan import Planner, TermPlan, read_planner
from .term import TermEffect, term_effect, with_joint_rests
from .view_choice import read_viewed_inputs, with_related_views
from .view_search import TRUE_R2, share_limit

_KEPT_BYTES = 2**26  # of effects at the rows, beyond which they are interpolated again
# The need for a view is judged on a sample, whose shares differ a little from these.
_SAMPLE_MARGIN = 0.92


@api.document
def accumulated_local_effects(
    estimator: Any,
    X: Any,
    features: api.Terms = None,
    *,
    n_bins: api.Bins = "auto",
    window: api.Window = "auto",
    custom_values: api.CustomValues = None,
    centering: api.Centering = "exact",
    reference: api.Reference = None,
    compare: Collection[api.Comparison] = (),
    y: Any = None,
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
    return without_needless_levels(compute_effects(prepare_ale(estimator, locals())))


@dataclass(frozen=True)
class ALECall:
    """Checked inputs, from which effects can be computed on all rows or some."""

    inputs: Inputs
    terms: list[Term]
    planner: Planner
    y: Array | None = None
    all_features: bool = False  # the caller named no terms
    auxiliary: tuple[Hashable, ...] = ()  # the keys of terms that only complete pairs

    def on_rows(self, rows: Array | None, **changes: Any) -> "ALECall":
        """Return the call on some rows, and with any ``changes`` to its inputs."""
        y = self.y if rows is None else take_rows(self.y, rows)
        return replace(self, inputs=replace(self.inputs.on_rows(rows), **changes), y=y)

    def on_counted_rows(self) -> "ALECall":
        """Return the call without its rows of zero weight, which no model then sees."""
        return self.on_rows(self.inputs.data.counted_rows)

    def with_related(self, *, of_all: bool = False) -> "ALECall":
        """Return the call with the related views that its terms, or all, need."""
        params, terms = self.planner.params, None if of_all else self.terms
        (inputs,) = with_related_views([self.inputs], params, terms)
        if inputs.data is self.inputs.data:
            return replace(self, inputs=inputs)
        planner = read_planner(inputs.data, params, inputs.seed, self.terms)
        return replace(self, inputs=inputs, planner=planner)

    def plans(self) -> list[TermPlan]:
        """Return each term's grids, window and reference, on the call's rows."""
        data, is_named = self.inputs.data, not self.all_features
        return [self.planner.plan(data, term, is_named=is_named) for term in self.terms]


def prepare_ale(
    estimator: Any, arguments: Mapping[str, Any], *, columns: str | None = None
) -> ALECall:
    """Return the call, checked as far as that can be done before its baseline.

    ``arguments`` are a public function's: ``X``, its options, and any ``features`` and
    ``y``. The last is kept only if ``compare`` asks for the observed means. A function
    of single columns gives, as ``columns``, the name of its argument that lists them.
    """
    params, common = call_with(ALEParams, arguments), call_with(CommonParams, arguments)
    X, features, y = map(arguments.get, ("X", columns or "features", "y"))
    inputs = read_viewed_inputs(estimator, X, common, params, features)
    if columns is None:
        terms = resolve_terms(features, inputs.data, max_size=2)
    else:
        terms = resolve_columns(features, inputs.data, columns)
    planner = read_planner(inputs.data, params, inputs.seed, terms)
    call = ALECall(inputs, terms, planner, all_features=features is None)
    check_length(y, inputs.data.n_rows, "To choose terms, pass them as features=.")
    if "observed" in params.compare:
        check_targets(y, inputs.data.n_rows, inputs.response_method)
        call = replace(call, y=take_rows(y, np.arange(inputs.data.n_rows)))
    return call


def with_main_effects(call: ALECall) -> ALECall:
    """Return the call with a term for each feature of its pairs.

    Those that the caller did not ask for are listed in ``auxiliary``.
    """
    have = {term.features for term in call.terms}
    extra = {
        feature: Term(key, (feature,))
        for term in call.terms
        if isinstance(term.key, tuple)
        for key, feature in zip(term.key, term.features, strict=True)
        if (feature,) not in have
    }
    keys = tuple(term.key for term in extra.values())
    return replace(call, terms=[*call.terms, *extra.values()], auxiliary=keys)


def compute_effects(call: ALECall) -> Effects:
    """Return the effects of the call's terms, and raise their warnings.

    A call of all curves computes them first, since they show whether any need a view.
    """
    n_curves = len({term.features for term in call.terms if len(term.features) == 1})
    n_curves += len(call.inputs.data.identifiers)
    if not call.inputs.may_relate or n_curves < len(call.inputs.data.schema.features):
        return _compute(call.with_related())
    with collect_warnings() as messages:
        effects = _compute(call)
    if _may_cancel(effects):
        related = call.with_related()
        if related.inputs.data is not call.inputs.data:
            return _compute(related)
    for message in messages:
        warn(message)
    return effects


def _may_cancel(effects: Effects) -> bool:
    """Tell whether an effect is about large enough, beside the response, for a view."""
    if not effects._response_std or np.isnan(effects.r2):  # the response is constant
        return False
    share = (max(map(pooled_importance, effects.values())) / effects._response_std) ** 2
    return bool(share > _SAMPLE_MARGIN * share_limit(effects.r2))


def _compute(call: ALECall) -> Effects:
    """Return the effects under the call's views as they stand."""
    call = call.on_counted_rows()
    plans = call.plans()  # first, so that a grid that is too large costs nothing
    with start_run(call.inputs, call.terms, call.planner.params.method) as run:
        targets = None if call.y is None else as_outputs(call.y, run.predictor.response)
        # The surrogate's R² needs each term's effect at the rows.
        has_room = len(plans) * run.predictor.baseline.nbytes <= _KEPT_BYTES
        summarise = partial(term_effect, targets=targets, keep_rows=has_room)
        computed = summarise_terms(run, plans, summarise, "ALE")
        for i, (effect, at_rows) in enumerate(computed):
            if effect.ice_rows is not None:  # a job knows only the rows that it got
                effect = replace(effect, ice_rows=call.inputs.in_X(effect.ice_rows))
                computed[i] = TermEffect(effect, at_rows)
        effects = assemble_effects(run, call.terms, computed)
        if call.planner.params.compare and all(len(p.grids) == 2 for p in plans):
            run.warnings.append(
                "compare was ignored: it applies to main effects, and every term is a "
                "pair. Add the single features."
            )
    return replace(effects, _all_features=call.all_features, _auxiliary=call.auxiliary)


def surrogate_fields(
    terms: Mapping[Hashable, Effect],
    features: Mapping[Hashable, Collection[Hashable]],
    response: Array,
    weights: Weights,
    row_effect: Callable[[Hashable, int], Array],
) -> dict[str, Any]:
    """Return the attributes of ``Effects`` that hold its terms and score their sum.

    That sum is the *surrogate* of the ``response``, (n_outputs, n_rows), and counts
    only the ``distinct_terms`` of ``features``.
    ``row_effect(key, output)`` is a term's effect at the rows, less its mean. ``r2`` is
    pooled over the outputs, and ``cumulative_r2`` adds each output's terms strongest
    first. Either is NaN for a constant response.
    """
    keys = distinct_terms(features)
    level, spread = mean(response, weights), response_variance(response, weights)
    residuals = response - level[:, None]
    errors = {frozenset(features[key]): np.empty(len(response)) for key in keys}
    for output, residual in enumerate(residuals):
        for key in sorted(keys, key=lambda key: -terms[key].importance[output]):
            residual -= row_effect(key, output)
            errors[frozenset(features[key])][output] = mean_square(residual, weights)
    return {
        "_terms": dict(terms),
        "mean_prediction": level,
        "r2": float(r2(mean_square(residuals, weights).sum(), spread.sum())),
        "cumulative_r2": {k: r2(errors[frozenset(features[k])], spread) for k in terms},
    }


def assemble_effects(
    run: Run, terms: Sequence[Term], computed: Sequence[TermEffect]
) -> Effects:
    """Return the ``Effects`` of computed terms, and add their doubts to the run."""
    predictor, data = run.predictor, run.predictor.data
    by_key = {t.key: (t, *found) for t, found in zip(terms, computed, strict=True)}
    effects = {key: effect for key, (_, effect, _) in by_key.items()}

    def row_effect(key: Hashable, output: int) -> Array:
        term, effect, at_rows = by_key[key]
        if at_rows is not None:
            return at_rows[output] - effect.row_mean[output]
        own = slice(output, output + 1)
        return effect_on(data, term, effect, own)[0] - effect.row_mean[output]

    indices = dict(terms)
    distinct = {key: effects[key] for key in distinct_terms(indices)}
    for key, features in terms:
        if len(features) == 2 and effects[key]._rests:
            parts = {k: e for k, e in distinct.items() if {*indices[k]} <= {*features}}
            effects[key] = with_joint_rests(effects[key], parts, row_effect, predictor)
    named = {key: tuple(data.schema.features[f] for f in own) for key, own in terms}
    spread = ResponseSpread.of(predictor)
    fields = surrogate_fields(
        effects, indices, predictor.baseline, data.weights, row_effect
    )
    run.warnings.extend(doubts([*distinct.values()], fields["r2"], spread))
    return Effects(
        _layout=data.schema.layout,
        _features=named,
        _response_std=spread.deviation,
        **fields,
        **run.result_fields(),
    )


# Telling when the caller's ``window`` or ``n_bins`` has spoilt an effect.
#
# Nothing here speaks of the defaults. A default curve that outgrows the response is
# offset by other columns, which a wider window does not mend, and the result says so.


_MAX_SPAN = 1.2  # of a curve, in ranges of the response
_MAX_INTERVALS = 1000  # beyond which the widest automatic window lets trees drift
_MAX_EMPTY = 1 / 3  # of the cells of a pair with a nominal axis
# Below this share of a curve's span, the spread of its local effects is taken for
# rounding: a float32 model whose terms cancel is additive to no more digits.
_NEGLIGIBLE = 1e-4


class ResponseSpread(NamedTuple):
    """How far the response varies over the rows, for an effect to be judged by."""

    ranges: Array  # of each output, over the rows
    deviation: float  # pooled over the outputs

    @classmethod
    def of(cls, predictor: Predictor) -> Self:
        baseline = predictor.baseline
        deviation = np.sqrt(variance(baseline, predictor.data.weights).sum())
        return cls(np.ptp(baseline, axis=1), float(deviation))


def doubts(effects: list[Effect], fit: float, spread: ResponseSpread) -> Iterator[str]:
    """Yield the effects' warnings: none if their R², ``fit``, shows them true."""
    if fit >= TRUE_R2:
        return
    for effect in effects:
        check = _drift if len(effect.features) == 1 else _pair_noise
        if message := check(effect, spread):
            yield message


def _drift(effect: Effect, spread: ResponseSpread) -> str | None:
    """Return a warning if a curve's window is too narrow for its grid, else None."""
    if effect.local_std is None:  # many levels, which take no steps
        return None
    spans, n_intervals = np.ptp(effect.values, axis=1), effect.local_std.shape[1]
    # An additive model's curve is exact however far it goes, so it gets no warning.
    noise = _NEGLIGIBLE * spans + effect.rounding * n_intervals
    interacts = effect.local_std.sum(axis=1) > noise
    if effect.window == MAX_WINDOW and n_intervals > _MAX_INTERVALS and interacts.any():
        return (
            f"The curve of {effect.name!r} has {n_intervals:,} intervals, so that "
            "neighbouring steps share few rows, and a tree model's spikes add up. Keep "
            f"to {_MAX_INTERVALS:,} bins, or pass a wider window."
        )
    least = 0 if effect.is_categorical[0] else automatic_window(n_intervals + 1)
    drifts = interacts & (spans > _MAX_SPAN * spread.ranges) & (spread.ranges > 0)
    if not drifts.any() or (effect.window is not None and effect.window >= least):
        return None
    factor = (spans[drifts] / spread.ranges[drifts]).max()
    return (
        f"The curve of {effect.name!r} spans {factor:.1f} times the range of the "
        f"model's response. With window={effect.window} each step comes from different "
        "rows, and the steps can add up to a change that no row shows. Pass "
        "window='auto'."
    )


def _pair_noise(effect: Effect, spread: ResponseSpread) -> str | None:
    """Return a warning if a pair by Apley's rule is too large or too sparse."""
    importance = pooled_importance(effect)
    rounding = np.linalg.norm(effect.rounding) * effect.counts.size
    is_zero = importance <= rounding + _NEGLIGIBLE * spread.deviation
    empty = np.mean(effect.counts == 0)
    # Empty cells borrow from their neighbours, which between levels means nothing.
    is_sparse = empty > _MAX_EMPTY and not all(effect.is_ordered)
    is_noisy = is_sparse or importance > spread.deviation
    if effect.nearest_rows is not None or is_zero or not is_noisy:
        return None
    return (
        f"The pair {effect.features} may be mostly noise: {empty:.0%} of its cells are "
        f"empty, and its importance is {importance:.3g} where the response's standard "
        f"deviation is {spread.deviation:.3g}. With window=None the errors of cells "
        "with few rows add up. Pass window='auto'."
    )
