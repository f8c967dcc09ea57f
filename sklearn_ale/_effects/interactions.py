"""Ranking pairs: screen the main effects, then compute the pairs that promise most."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from .._core import screening
from .._core.stats import Array, pick, variance
from .._data.terms import Term
from .._model.backend import Backend
from .._model.predictor import Predictor
from .._results.effect import Effect, effect_at, pooled_importance
from .._results.effects import Effects
from .._run.start import Run, start_run
from .binned import BinnedTerm
from .call import ALECall, assemble_effects
from .doubts import ResponseSpread, is_doubtful_pair
from .local import MovedTerm, summarise_terms
from .term import TermEffect, term_effect

_MIN_SHORTLIST = 30
_SHORTLIST_A_PAIR = 3  # candidates computed for each pair that is asked for
_CANCELLATION = 1e3  # how much larger than a response the terms inside it may be


class _Screened(NamedTuple):
    spread: float  # of a feature's local effects
    strengths: Array  # how far they move with each candidate
    effect: Effect


class _Measured(NamedTuple):
    term: Term
    computed: TermEffect
    noise: float  # the part of the pair's variance that is owed to chance


def strongest_pairs(call: ALECall, max_pairs: int) -> Effects:
    """Rank the pairs among the call's terms, which are distinct single columns."""
    call = call.on_counted_rows()
    with start_run(call.inputs, call.terms, call.planner.params.method) as run:
        run.warnings.extend(call.planner.warnings)
        limit = max(_MIN_SHORTLIST, _SHORTLIST_A_PAIR * max_pairs)
        screened = _screen_features(run, call)
        plans = replace(call, terms=_shortlist(call.terms, screened, limit)).plans()
        # The screening has already warned of each feature.
        plans = [replace(plan, warnings=[]) for plan in plans]
        found = [m for m in summarise_terms(run, plans, _measure, "Pairs") if m]
        order = screening.drop_noisy(
            np.array([pooled_importance(m.computed.effect) for m in found]),
            _noise(run, call.terms, screened, found),
            max_pairs,
        )
        chosen = [found[i] for i in order]
        terms, computed = [m.term for m in chosen], [m.computed for m in chosen]
        return assemble_effects(run, terms, computed)


def _screen_features(run: Run, call: ALECall) -> list[_Screened]:
    data, terms = call.inputs.data, call.terms
    # `n_bins` is meant for the pairs, and is usually too coarse for a main effect.
    planner = replace(call.planner, params=replace(call.planner.params, n_bins="auto"))
    profiles = (data.profile(term.features[0], None) for term in terms)
    strata = np.stack([screening.coarsen(p, data.weights) for p in profiles])
    plans = replace(call, planner=planner).plans()
    return summarise_terms(run, plans, partial(_screen, strata=strata), "Screening")


def _shortlist(terms: list[Term], found: list[_Screened], limit: int) -> list[Term]:
    spreads = np.array([screened.spread for screened in found])
    strengths = np.array([screened.strengths for screened in found])
    return [
        terms[i].paired(terms[j])
        for i, j in screening.shortlist(spreads, strengths, limit)
    ]


def _noise(
    run: Run, features: list[Term], screened: list[_Screened], pairs: list[_Measured]
) -> Array:
    """Return the noise in each pair's variance.

    Halving the rows finds little of it where nearly every cell is empty. So a
    doubtful pair counts as signal only as far as it brings the surrogate of the main
    effects closer to the response.
    """
    data, baseline = run.predictor.data, run.predictor.baseline
    spread = ResponseSpread.of(run.predictor)
    noise = np.array([pair.noise for pair in pairs])
    effects = [pair.computed.effect for pair in pairs]
    if not (
        doubtful := [i for i, e in enumerate(effects) if is_doubtful_pair(e, spread)]
    ):
        return noise

    def at_rows(effect: Effect, term: Term) -> Array:
        return effect_at(effect, [data.column(feature) for feature in term.features])

    residual = baseline - sum(map(at_rows, (s.effect for s in screened), features))
    before = variance(residual, data.weights).sum()
    for i in doubtful:
        after = variance(residual - at_rows(effects[i], pairs[i].term), data.weights)
        unexplained = pooled_importance(effects[i]) ** 2 - (before - after.sum())
        noise[i] = max(noise[i], unexplained / screening.NOISE_MARGIN)
    return noise


def negligible(binned: BinnedTerm, predictor: Predictor) -> Array:
    """Bound rounding generously, for terms that cancel inside a float32 model."""
    spread = predictor.baseline.std(axis=1, keepdims=True)
    cancelled = _CANCELLATION * predictor.response.eps * spread
    return binned.at_used(predictor.rounding) + cancelled


def _screen(
    moved: MovedTerm, predictor: Predictor, trees: Backend | None, *, strata: Array
) -> _Screened:
    """Return how much a feature's local effects vary, and with which others."""
    spread, strengths = 0.0, np.zeros(len(strata))
    if moved.predictions is not None:
        local, binned = moved.local_effects(), moved.binned
        if spread := screening.heterogeneity(local, negligible(binned, predictor)):
            strengths = screening.partner_strengths(local, binned.at_used(strata))
    return _Screened(spread, strengths, term_effect(moved, predictor, trees).effect)


def _measure(
    moved: MovedTerm, predictor: Predictor, trees: Backend | None
) -> _Measured | None:
    """Return a pair and the noise in its variance; ``None`` if it is zero."""
    if moved.predictions is None:
        return None
    binned, edges, data = moved.binned, moved.predictions.edges, predictor.data
    if screening.is_rounding(edges, negligible(binned, predictor), binned.used_axes):
        return None
    # Halving by the rows' contents makes the result independent of their order.
    keys = pick(data.row_fingerprints, binned.used)
    assert keys is not None
    noise = screening.noise_variance(
        binned.used_axes, binned.centres(), edges, binned.used_weights, keys
    )
    computed = term_effect(moved, predictor, trees)
    total = data.n_rows if data.sample_weight is None else data.sample_weight.sum()
    observed_share = 1 - computed.effect.missing_count / total
    return _Measured(binned.plan.term, computed, noise * observed_share)
