"""The strongest interactions, without computing every pair."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from html import escape
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._ale.call import ALECall, assemble_effects, prepare_ale
from .._ale.effect import Effect, effect_on, pooled_importance
from .._ale.effects import Effects
from .._ale.main_effect import missing_levels
from .._ale.moved import MovedTerm, summarise_terms
from .._ale.term import TermEffect, term_effect
from .._base import api
from .._base.checks import check_count
from .._base.numbers import counted
from .._base.stats import Array, r2, response_variance, variance
from .._data.column import MAX_LEVELS
from .._data.dataset import Dataset
from .._data.terms import Term
from .._model.predictor import Predictor
from .._results.tables import stack
from .._run.start import Run, start_run
from . import screening

_SHOWN_DOUBTFUL = 5
_MIN_SHORTLIST = 30
_SHORTLIST_A_PAIR = 3  # candidates computed for each pair that is asked for
_KEPT_BYTES = 2**28  # of pairs at the rows, which each greedy step reads again
_LARGE_SHARE = 0.01  # of the variance: a pair of no gain that large is doubtful


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RankedPairs(Effects):
    """The pairs that add most to the main effects, in the order of their choice.

    It is an :class:`Effects` that holds pairs only. So its own ``r2`` and ``predict``
    are those of the pairs without any main effect, and say little: read ``r2_gain``.

    Attributes
    ----------
    r2_gain : dict of term to float
        How much each pair raises the surrogate's ``r2`` on the rows of ``X``, over the
        candidates' main effects and the pairs before it. It is pooled over the outputs.
    main_effects_r2 : float
        The ``r2`` of the candidates' main effects alone.
    left_out : dict of term to str
        Each pair that is not ranked, with the reason. A pair is in neither if one of
        its features has the same effect on every row, and so interacts with nothing.
    doubtful : tuple of terms
        The pairs in ``left_out`` that may matter all the same: those that cannot be
        computed, and those whose surface is large but does not fit the rows.

    See Also
    --------
    rank_interactions : The function that returns it.

    Examples
    --------
    >>> from itertools import product
    >>> from sklearn_ale import rank_interactions
    >>> X = list(product([-1, 1], repeat=2))
    >>> pairs = rank_interactions(lambda X: [a * b + a for a, b in X], X)
    >>> pairs.main_effects_r2, pairs.r2_gain
    (0.5, {(0, 1): 0.5})
    """

    r2_gain: dict[Hashable, float]
    main_effects_r2: float
    left_out: dict[Hashable, str]
    doubtful: tuple[Hashable, ...]

    def __repr__(self) -> str:
        return "\n".join([super().__repr__(), *self._left_out_lines()])

    def _repr_html_(self) -> str:
        lines = (f"<p>{escape(line)}</p>" for line in self._left_out_lines())
        return super()._repr_html_() + "".join(lines)

    def _left_out_lines(self) -> list[str]:
        """Return a line for each of the first doubtful pairs, and one for the rest."""
        shown = self.doubtful[:_SHOWN_DOUBTFUL]
        lines = [f"Left out {pair!r}: {self.left_out[pair]}." for pair in shown]
        if n_more := len(self.left_out) - len(shown):
            more = counted(n_more, "more pair" if shown else "pair")
            lines.append(f"Left out {more}: see left_out.")
        return lines

    def _title(self) -> str:
        """Return the printed title, with the R² without and with the pairs."""
        facts = f"r2 = {self.main_effects_r2:.3f} by the main effects"
        if not self:
            return f"No pair adds to the main effects on the {self._subject} ({facts})"
        total = self.main_effects_r2 + sum(self.r2_gain.values())
        facts = ", ".join([facts, f"{total:.3f} with these pairs", *self._facts()])
        return f"Pairs that add most on the {self._subject} ({facts})"

    def _shown(self) -> dict[str, Array]:
        """Return the printed table: each pair's gain in R², and its importance."""
        gains = self.r2_gain
        rows = [
            {"term": e.label, "r2_gain": gains[t], "importance": pooled_importance(e)}
            for t, e in self.items()
        ]
        return stack(rows, ["term", "r2_gain", "importance"])

    def _summary(self) -> dict[str, Array]:
        """Return the usual table in the pairs' order, with ``r2_gain`` last."""
        rows = [
            self._summary_row(term, output) | {"r2_gain": gain}
            for term, gain in self.r2_gain.items()
            for output in range(len(self.output_names))
        ]
        return stack(rows, [*self._summary_names(), "r2_gain"])


class _LeftOut(NamedTuple):
    reason: str
    is_doubtful: bool = False  # the pair may matter, though it is not ranked


def strongest_pairs(
    call: ALECall, max_pairs: int, *, min_shortlist: int = _MIN_SHORTLIST
) -> RankedPairs:
    """Return the pairs that add most to the surrogate of the main effects.

    The call's terms are the candidates, which are distinct single features. At least
    ``min_shortlist`` of their pairs are computed, the most promising first.
    """
    call = call.on_counted_rows()
    data, terms, weights = call.inputs.data, call.terms, call.inputs.data.weights
    with start_run(call.inputs, terms, call.planner.params.method) as run:
        mains, variations = zip(*_screen_features(run, call), strict=True)
        positions = screening.promising_pairs(np.array(variations))
        promising = [terms[i].paired(terms[j]) for i, j in positions]
        shortlist = promising[: max(min_shortlist, _SHORTLIST_A_PAIR * max_pairs)]
        # The screening has already warned of each feature.
        plans = replace(call, terms=shortlist).plans()
        plans = [replace(plan, warnings=[]) for plan in plans]
        found = summarise_terms(run, plans, _pair_or_reason, "Pairs")
        outcomes = dict(zip(shortlist, found, strict=True))
        pairs = {term: e for term, e in outcomes.items() if isinstance(e, Effect)}

        residual = less_effects(run.predictor, terms, mains)
        spread = response_variance(run.predictor.baseline, weights).sum()
        has_room = len(pairs) * residual.nbytes <= _KEPT_BYTES
        keep = lru_cache(maxsize=1 if has_room else 0)
        at_rows = {t: keep(partial(effect_on, data, t, e)) for t, e in pairs.items()}
        # With a constant response, a pair can only act on rows that do not exist.
        limit = max_pairs if spread else 0
        chosen, falls = screening.choose_greedily(residual, at_rows, limit, weights)
        computed = [TermEffect(pairs.pop(term), None) for term in chosen]
        effects = assemble_effects(run, chosen, computed)

    left_out = {
        term: _why_not_chosen(pairs[term], falls[term], spread)
        for term in sorted(pairs, key=lambda term: (-falls[term], term.features))
    }
    left_out |= _pairs_of_many_levels(data, terms, mains, variations)
    left_out |= {t: why for t, why in outcomes.items() if isinstance(why, _LeftOut)}
    passed = _LeftOut("the main effects point to other pairs, so it was not computed")
    left_out |= dict.fromkeys(promising[len(shortlist) :], passed)
    return RankedPairs(
        **vars(effects),
        r2_gain={term.key: float(falls[term] / spread) for term in chosen},
        main_effects_r2=float(r2(variance(residual, weights).sum(), spread)),
        left_out={term.key: why.reason for term, why in left_out.items()},
        doubtful=tuple(term.key for term, why in left_out.items() if why.is_doubtful),
    )


def _screen_features(run: Run, call: ALECall) -> list[tuple[Effect, Array]]:
    """Return each candidate's main effect, and how that varies with the others."""
    data, terms = call.inputs.data, call.terms
    # `n_bins` is meant for the pairs, and is usually too coarse for a main effect.
    planner = replace(call.planner, params=replace(call.planner.params, n_bins="auto"))
    profiles = (data.profile(term.features[0], None) for term in terms)
    strata = np.stack([screening.coarsen(p, data.weights) for p in profiles])
    # Thin levels make no curve by steps, but how their steps vary still shows a pair.
    plans = [
        replace(plan, has_many_levels=data.n_levels(*plan.term.features) > MAX_LEVELS)
        for plan in replace(call, planner=planner).plans()
    ]
    return summarise_terms(run, plans, partial(_screen, strata), "Screening")


def _screen(strata: Array, moved: MovedTerm) -> tuple[Effect, Array]:
    """Return one feature's main effect, and its variation by each of ``strata``."""
    effect = term_effect(moved).effect
    if (predictions := moved.predictions) is None:
        return effect, np.zeros(1 + len(strata))
    rounding, strata = negligible(moved), moved.at_used(strata)
    variation = screening.local_variation(moved.local_effects(), rounding, strata)
    if predictions.when_missing is not None:
        axis, edges = moved.used_axes[0], predictions.edges
        levels = missing_levels(axis, edges, effect.values, predictions.when_missing)
        to_missing = screening.as_one_step(levels, moved.used_weights)
        variation += screening.local_variation(to_missing, rounding, strata)
    return effect, variation


def less_effects(
    predictor: Predictor, terms: Iterable[Term], effects: Iterable[Effect]
) -> Array:
    """Return the response less some terms' effects: outputs × rows."""
    at_rows = map(partial(effect_on, predictor.data), terms, effects)
    return predictor.baseline - sum(at_rows)


def negligible(moved: MovedTerm) -> Array:
    """Return the size below which a local effect may be rounding: outputs × used rows.

    It is generous, to allow for large terms that cancel inside a float32 model.
    """
    spread = moved.predictor.baseline.std(axis=1, keepdims=True)
    cancelled = moved.predictor.response.cancellation * spread
    return moved.at_used(moved.predictor.rounding) + cancelled


def _pair_or_reason(moved: MovedTerm) -> Effect | _LeftOut:
    """Return a pair's effect or, if it has none, why."""
    if moved.predictions is None:
        return _LeftOut("no row has a value for both features", is_doubtful=True)
    effect = term_effect(moved).effect
    # Neither accumulating nor purifying changes the cells' second differences.
    cells = np.diff(np.diff(effect._values, axis=1), axis=2)
    bound = 2 * negligible(moved).max(axis=1)
    if (np.abs(cells) <= bound[:, None, None]).all():
        return _LeftOut("the two features do not interact")
    return effect


def _why_not_chosen(effect: Effect, fall: float, spread: float) -> _LeftOut:
    """Return why a computed pair is not ranked.

    ``fall`` is what it would take off the residual's variance, of ``spread`` in all.
    """
    if not spread:
        return _LeftOut("the response is the same for all rows")
    if (gain := fall / spread) > 0:
        return _LeftOut(f"max_pairs was reached; it would raise r2 by {gain:.2g} more")
    if pooled_importance(effect) ** 2 / spread < _LARGE_SHARE:
        return _LeftOut("it is weak, and does not raise r2")
    return _LeftOut(
        f"adding its surface would lower r2 by {abs(gain):.2g}, so the two features "
        "act together in a way that one surface does not show",
        is_doubtful=True,
    )


def _pairs_of_many_levels(
    data: Dataset, terms: Sequence[Term], effects: Sequence[Effect], variations: Any
) -> dict[Term, _LeftOut]:
    """Return the pairs that have a feature of too many levels for a pair.

    ``effects`` and ``variations`` are what the screening found of each of ``terms``.
    """
    reasons, may_interact = {}, {}
    for term, effect, variation in zip(terms, effects, variations, strict=True):
        may_interact[term] = bool(variation[0])
        if (n_levels := data.n_levels(term.features[0])) > MAX_LEVELS:
            may_interact[term] = bool(effect.importance.any())
            reasons[term] = (
                f"{effect.name!r} has {n_levels:,} levels, and a pair can take at most "
                f"{MAX_LEVELS:,}"
            )
    return {
        a.paired(b): _LeftOut(reason, may_interact[a] and may_interact[b])
        for a, b in combinations(terms if reasons else (), 2)
        if (reason := reasons.get(a) or reasons.get(b))
    }


@api.document
def rank_interactions(
    estimator: Any,
    X: Any,
    *,
    candidates: api.Columns = None,
    max_pairs: int = 10,
    n_bins: api.Bins = "auto",
    window: api.Window = "auto",
    custom_values: api.CustomValues = None,
    centering: api.Centering = "exact",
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
    call = prepare_ale(estimator, locals(), columns="candidates")
    if len(call.terms) < 2:
        raise ValueError(
            "An interaction takes two features: give at least two candidates."
        )
    return strongest_pairs(call.with_related(), max_pairs)
