"""A whole ALE call: check its inputs, compute its terms, and add them up."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from .._checks import collect_warnings, warn
from .._core.scores import response_variance, surrogate_r2
from .._core.stats import Array, mean
from .._data.containers import take_rows
from .._data.dataset import Dataset
from .._data.terms import Term, resolve_terms
from .._model.fitting import n_items
from .._params import ALEParams, CommonParams, Terms
from .._results.effect import Effect, effect_at, pooled_importance
from .._results.effects import Effects
from .._run.inputs import Inputs
from .._run.start import Run, start_run
from .comparisons import comparison_warnings
from .doubts import ResponseSpread, doubts
from .local import summarise_terms
from .observed import as_outputs, check_targets
from .plan import Planner, TermPlan, read_planner
from .related_choice import share_limit
from .rests import with_joint_rests
from .term import TermEffect, term_effect
from .view_choice import read_viewed_inputs, with_related_views

_KEPT_BYTES = 2**26  # of effects at the rows, beyond which they are interpolated again
# The need for a view is judged on a sample, whose shares differ a little from these.
_SAMPLE_MARGIN = 0.92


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
    estimator: Any,
    X: Any,
    features: Terms,
    params: ALEParams,
    common: CommonParams,
    y: Any = None,
) -> ALECall:
    """Return the call, checked as far as that can be done before its baseline.

    ``y`` is kept only if ``compare`` asks for the observed means.
    """
    inputs = read_viewed_inputs(estimator, X, common, params, features)
    terms = resolve_terms(features, inputs.data, max_size=2)
    planner = read_planner(inputs.data, params, inputs.seed, terms)
    call = ALECall(inputs, terms, planner, all_features=features is None)
    if y is not None and n_items(y) != inputs.data.n_rows:
        raise ValueError(
            f"y has length {n_items(y) or 1}, but X has {inputs.data.n_rows} rows. Its "
            "length must match. To choose terms, pass them as features=."
        )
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
        return _compute(call.with_related())[0]
    with collect_warnings() as messages:
        effects, share = _compute(call)
    if share > _SAMPLE_MARGIN * share_limit(effects.r2):
        related = call.with_related()
        if related.inputs.data is not call.inputs.data:
            return _compute(related)[0]
    for message in messages:
        warn(message)
    return effects


def _compute(call: ALECall) -> tuple[Effects, float]:
    """Return the effects, and the largest variance of one over that of the response."""
    call = call.on_counted_rows()
    plans = call.plans()  # first, so that a grid that is too large costs nothing
    with start_run(call.inputs, call.terms, call.planner.params.method) as run:
        run.warnings.extend(call.planner.warnings)
        targets = None if call.y is None else as_outputs(call.y, run.predictor.response)
        summarise = partial(
            term_effect, targets=targets, keep_rows=_has_room(run, len(plans))
        )
        computed = summarise_terms(run, plans, summarise, "ALE")
        for i, (effect, at_rows) in enumerate(computed):
            if effect.ice_rows is not None:  # a job knows only the rows that it got
                effect = replace(effect, ice_rows=call.inputs.in_X(effect.ice_rows))
                computed[i] = TermEffect(effect, at_rows)
        effects = assemble_effects(run, call.terms, computed)
        run.warnings.extend(comparison_warnings(effects, call.planner.params.compare))
    spread = response_variance(run.predictor.baseline, call.inputs.data.weights).sum()
    share = max(map(pooled_importance, effects.values())) ** 2 / (spread or np.inf)
    effects = replace(
        effects, _all_features=call.all_features, _auxiliary=call.auxiliary
    )
    return effects, float(share)


def _has_room(run: Run, n_terms: int) -> bool:
    """Tell whether every term's effect at the rows (outputs × rows) may be kept.

    The surrogate's R² needs them. If they do not fit, they are interpolated again.
    """
    data = run.predictor.data
    # Trees hold a copy of the table already; predictions leave room for one.
    spare = 0 if run.has_trees else data.n_rows * data.table.row_bytes
    return n_terms * run.predictor.baseline.nbytes <= max(_KEPT_BYTES, spare)


def distinct_terms(terms: Sequence[Term]) -> dict[frozenset[int], int]:
    """Return, for each distinct set of features, a position in ``terms`` that has it.

    The pairs ``(a, b)`` and ``(b, a)`` are one set, and count once in a sum of effects.
    """
    return {frozenset(term.features): i for i, term in enumerate(terms)}


def centred_at_rows(data: Dataset, term: Term, effect: Effect, output: int) -> Array:
    """Return one output's effect at the rows, less its mean: (n_rows,)."""
    columns = [data.column(feature) for feature in term.features]
    values = effect_at(effect, columns, slice(output, output + 1))[0]
    return values - effect.row_mean[output]


def assemble_effects(
    run: Run, terms: Sequence[Term], computed: Sequence[TermEffect]
) -> Effects:
    """Return the ``Effects`` of computed terms, with the R² of their sum.

    That sum is the *surrogate*. Warnings of doubtful effects are added to the run.
    """
    data, baseline = run.predictor.data, run.predictor.baseline
    distinct = distinct_terms(terms)
    entries = [(terms[i], computed[i]) for i in distinct.values()]

    def row_effect(entry: int, output: int) -> Array:
        term, (effect, at_rows) = entries[entry]
        if at_rows is not None:
            return at_rows[output] - effect.row_mean[output]
        return centred_at_rows(data, term, effect, output)

    importances = np.reshape(
        [c.effect.importance for _, c in entries], (-1, len(baseline))
    )
    r2, cumulative = surrogate_r2(baseline, data.weights, importances, row_effect)
    spread = ResponseSpread.of(run.predictor)
    effects = [(term, c.effect) for term, c in entries]
    run.warnings.extend(doubts([effect for _, effect in effects], r2, spread))
    cumulative_of = dict(zip(distinct, cumulative, strict=True))
    return Effects(
        _terms={
            t.key: with_joint_rests(t, c.effect, effects, row_effect, run.predictor)
            for t, c in zip(terms, computed, strict=True)
        },
        _layout=data.schema.layout,
        _features={
            t.key: tuple(data.schema.features[f] for f in t.features) for t in terms
        },
        mean_prediction=mean(baseline, data.weights),
        r2=r2,
        _response_std=spread.deviation,
        cumulative_r2={
            term.key: cumulative_of[frozenset(term.features)] for term in terms
        },
        **run.result_fields(),
    )
