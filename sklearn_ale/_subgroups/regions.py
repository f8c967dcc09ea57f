"""The groups of rows in which a feature acts differently.

Regions are the leaves of a tree, in which one feature acts differently. One half of the
rows chooses each split, and fits a curve on either side of it. The split is kept only
if those two curves fit the other half better than their parent's does, by more than
chance.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._ale.call import ALECall, assemble_effects, prepare_ale
from .._ale.coarser import without_needless_levels
from .._ale.effect import effect_on
from .._ale.effects import Effects
from .._ale.moved import MovedTerm, summarise_terms
from .._ale.plan import TermPlan
from .._ale.term import TermEffect, term_effect
from .._base import api
from .._base.axis import interpolate
from .._base.checks import check_count, check_share
from .._base.params import call_with
from .._base.stats import Array, accumulate, mean, pick, response_variance, weigh
from .._data.column import MAX_LEVELS
from .._data.row_sample import number_inputs, random_half
from .._data.terms import Term, features_of, resolve_columns
from .._model.predictor import EdgePredictions, Predictor
from .._pairs.function import less_effects, negligible
from .._pairs.screening import heterogeneity
from .._run.start import Job, Run, start_run
from .conditions import Conditions, add_condition, read_candidates, read_split
from .contrasts import Sample
from .region_result import Region, RegionalEffect, RegionalEffects, assemble, restrict
from .splits import Split, SplitFinder, Steps, first_best

_NO_GAIN = 1e-12  # a smaller gain counts as zero
# Squared deviations favour a spike in one interval over a slope across all of them,
# though the slope shows more of the model. So the best few columns compete by gain.
_RIVALS = 4
_LEVEL = 0.1  # two-sided, and only a gain counts: 5% of useless splits pass


@dataclass(frozen=True, kw_only=True)
class RegionParams:
    """The checked options that say when to stop splitting."""

    max_depth: int
    min_gain: float
    min_share: float

    def __post_init__(self) -> None:
        check_count(self.max_depth, "max_depth")
        check_share(self.min_gain, "min_gain", "response's variance", 1)
        check_share(self.min_share, "min_share", "rows", 0.5)


def compute_regions(
    call: ALECall, candidates: Sequence[Term] | None, params: RegionParams
) -> RegionalEffects:
    """Return the regions of each of the call's terms, which are distinct columns.

    ``candidates`` are the columns that a rule may name; ``None`` is all. The search
    reuses the predictions of the main effects, and makes none of its own.
    """
    call = call.on_counted_rows()
    data, wanted = call.inputs.data, {term.features: term for term in call.terms}
    # A gain is judged against all main effects, so that it is the same in any call.
    columns = [
        wanted.get((i,), Term(feature.key, (i,)))
        for i, feature in enumerate(data.schema.features)
        if not (data.n_infinite(i) or data.is_identifier(i))
    ]
    plans = [
        plan if plan.term.features in wanted else replace(plan, warnings=[])
        for plan in replace(call, terms=columns).plans()
    ]
    with start_run(call.inputs, columns, call.planner.params.method) as run:
        mains = summarise_terms(run, plans, partial(_main_effect, wanted), "ALE")
        effects = assemble_effects(run, columns, [computed for computed, _ in mains])
        residual = less_effects(run.predictor, columns, effects.values())
        search = _Search(run, residual, features_of(candidates or columns), params)
        jobs = [
            Job(partial(_grow, plan, predictions), [plan.term])
            for plan, (_, predictions) in zip(plans, mains, strict=True)
            if predictions is not None
        ]
        found = dict(run.stream(jobs, (search, effects), "Regions"))
        whole = partial(assemble, run.predictor, effects)
        terms = {term.key: found.get(term) or whole(term) for term in call.terms}
        run.warnings.extend(
            f"The rows where {rule} do not reach the reference of {regional.name!r}, "
            f"{effects[key].reference}, so their curve is centred on its mean instead."
            for key, regional in terms.items()
            for rule, own in regional.effects.items()
            if own[key].reference is None and effects[key].reference is not None
        )
    effects = replace(effects, _all_features=True)
    return RegionalEffects(_terms=terms, main_effects=effects, **run.result_fields())


def _main_effect(
    wanted: Collection[tuple[int, ...]], moved: MovedTerm
) -> tuple[TermEffect, EdgePredictions | None]:
    """Return a column's main effect, with its predictions if it is to be searched.

    It is if its features are in ``wanted`` and its local effects differ between rows.
    Otherwise no split could gain, and the predictions are dropped to save memory.
    """
    varies = False
    if moved.plan.term.features in wanted and moved.predictions is not None:
        varies = heterogeneity(moved.local_effects(), negligible(moved)) > 0
    return term_effect(moved), moved.predictions if varies else None


class _Curves:
    """One feature's local effects, from which any rows' curve is computed.

    The curves are to fit ``unexplained``, the response less all other main effects:
    outputs × rows. The ``steps`` are those that stay on the grid.
    """

    def __init__(self, moved: MovedTerm, unexplained: Array) -> None:
        local, baseline = moved.local_effects(), moved.predictor.baseline
        self.moved, self.unexplained = moved, unexplained
        (self.feature,), size = moved.plan.term.features, local.axis.size - 1
        rows = np.arange(moved.data.n_rows) if moved.used is None else moved.used
        rows, intervals = local.repeat(rows), local.intervals - 1
        steps = Steps(rows, intervals, size, local.steps, local.weights)
        self.steps = steps.take(np.flatnonzero((intervals >= 0) & (intervals < size)))
        self.to_missing = None  # the moved rows' change as the feature goes missing
        if moved.predictions and moved.predictions.when_missing is not None:
            self.to_missing = moved.predictions.when_missing - moved.at_used(baseline)

    def at_rows(self, means: Array, fitted_on: Array) -> Array:
        """Return the curve of the steps ``means`` at every row: outputs × rows.

        It starts at 0. Rows that lack the feature get the effect of a missing value.
        That is estimated from the rows that the mask ``fitted_on`` marks, or from all
        if none of those has the feature.
        """
        moved = self.moved
        known = interpolate(accumulate(means), moved.axes)
        if moved.observed is None:
            return known
        # A row whose coordinate is undefined under a view is neither observed nor
        # missing, and stands at the curve's mean.
        values = np.repeat(known.mean(axis=1, keepdims=True), len(fitted_on), axis=1)
        values[:, moved.observed] = known
        if self.to_missing is not None:
            levels = moved.at_used(values) + self.to_missing
            counts = fitted_on[moved.used]
            weights = weigh(counts if counts.any() else ~counts, moved.used_weights)
            missing = moved.data.column(self.feature).missing
            values[:, missing] = mean(levels, weights)[:, None]
        return values


class _Search:
    """What the searches of all features share, and how they choose and judge a split.

    ``residual`` is what all main effects leave of the response: outputs × rows. A rule
    may name the ``features``. ``units`` numbers the rows, and copies alike.
    """

    def __init__(
        self, run: Run, residual: Array, features: list[int], params: RegionParams
    ) -> None:
        data, baseline = run.predictor.data, run.predictor.baseline
        self.residual, self.params, self.weights = residual, params, data.weights
        self.spread = response_variance(baseline, data.weights).sum()
        usable = (f for f in features if data.n_levels(f) <= MAX_LEVELS)
        self.candidates, self.units = read_candidates(data, usable), number_inputs(data)
        self.held_out = random_half(data, run.inputs.seed, self.units)
        total = data.n_rows if data.weights is None else data.weights.sum()
        self.min_size = params.min_share * total

    def best_split(
        self, curves: _Curves, inside: Array, fallback: Array
    ) -> tuple[Split, float, Array] | None:
        """Return a region's best split, its gain, and the steps of the region's curve.

        It is None unless the gain on the held-out rows reaches ``min_gain`` and is
        significant, and each side has ``min_share`` of the whole table's weight.
        ``fallback`` has the steps of the parent's curve: outputs × intervals.
        """
        others = {f: c for f, c in self.candidates.items() if f != curves.feature}
        steps = curves.steps.within(inside & ~self.held_out)
        finder = SplitFinder(steps.deviations(), inside, self.weights, self.min_size)
        if not (splits := finder.best(others, _RIVALS)):
            return None
        means = steps.means(fallback)
        parent = curves.at_rows(means, inside & ~self.held_out)
        falls = [self._falls(curves, inside, split, means, parent) for split in splits]
        # A gain is the mean fall over a whole half, so a small region gains little.
        best = first_best(mean(np.array(falls), weigh(~self.held_out, self.weights)))
        gain = float(mean(falls[best], weigh(self.held_out, self.weights)))
        if gain < max(self.params.min_gain, _NO_GAIN):
            return None
        sample = Sample(falls[best], self.weights, self.units)
        _, p_value = sample.take(inside & self.held_out).against_zero()
        if not p_value <= _LEVEL:  # which is NaN for one unit
            return None
        # The gain is settled, so all rows may now help to place the threshold.
        deviations, split = curves.steps.within(inside).deviations(), splits[best]
        finder = SplitFinder(deviations, inside, self.weights, self.min_size)
        return finder.sharpen(split, others[split.feature], steps), gain, means

    def _falls(
        self, curves: _Curves, inside: Array, split: Split, means: Array, parent: Array
    ) -> Array:
        """Return how a split lowers each row's squared error: (n_rows,).

        The error is ``unexplained`` less the curve, of which each side gets its own. It
        is centred within each side and half, since a curve is only known up to a
        constant. A fall is a share of the response's variance. All are 0 if a side has
        no rows in one half, or the response is constant.

        ``means`` are the steps of the curve of the region ``inside``, and ``parent`` is
        that curve at every row.
        """
        found = np.zeros(len(inside))
        for side in (inside & split.first, inside & ~split.first):
            fit, judged = side & ~self.held_out, side & self.held_out
            if not (fit.any() and judged.any() and self.spread):
                return np.zeros(len(inside))
            child = curves.at_rows(curves.steps.within(fit).means(means), fit)
            for rows in map(np.flatnonzero, (fit, judged)):
                target, weights = curves.unexplained[:, rows], pick(self.weights, rows)
                errors = (target - curve[:, rows] for curve in (parent, child))
                before, after = (e - mean(e, weights)[:, None] for e in errors)
                found[rows] = (before**2 - after**2).sum(axis=0)
        return found / self.spread


def _grow(
    plan: TermPlan,
    predictions: EdgePredictions,
    predictor: Predictor,
    shared: tuple[_Search, Effects],
) -> tuple[Term, RegionalEffect]:
    """Return a feature's term and its regions."""
    data, (search, effects) = predictor.data, shared
    whole = effects[plan.term.key]
    moved = MovedTerm(plan, predictor, sample=predictions.method == "brute")
    moved.predictions = predictions
    unexplained = search.residual + effect_on(data, plan.term, whole)
    curves = _Curves(moved, unexplained)
    splits, gains, regions = [], [], []

    def divide(inside: Array, rule: Conditions, fallback: Array, depth: int) -> None:
        can_split = depth < search.params.max_depth
        if can_split and (best := search.best_split(curves, inside, fallback)):
            split, gain, means = best
            at, sides = read_split(split, inside, data)
            splits.append((data.name(split.feature), at))
            gains.append(gain)
            for is_first, condition in sides.items():
                side = inside & (split.first == is_first)
                divide(side, add_condition(rule, condition), means, depth + 1)
        elif rule:  # all rows keep the effect that they have
            effect = restrict(whole, moved, inside)
            regions.append(Region(rule, inside, effect))

    divide(np.ones(data.n_rows, dtype=bool), (), curves.steps.means(), 0)
    found = assemble(predictor, effects, plan.term, regions)
    return plan.term, replace(found, splits=splits, split_gains=gains)


@api.document
def find_regions(
    estimator: Any,
    X: Any,
    features: api.Columns = None,
    *,
    candidates: api.Columns = None,
    max_depth: int = 2,
    min_gain: float = 0.005,
    min_share: float = 0.05,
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
) -> RegionalEffects:
    """Find, for each feature, the few groups of rows in which it acts differently.

    A small tree on the other columns parts the rows whose local effects differ. A
    random half of the rows chooses each split, and it is kept only if its curves show
    more of the model on the other half. That takes the predictions of all columns'
    main effects, whatever ``features`` is, and no others.

    Read more in the :ref:`User Guide <regions>`.

    Parameters
    ----------
    {estimator}
    {X}
    features : list of {int, str}, default=None
        The columns to find regions for. An integer is a position and a string a
        name. A lone column stands for a list of one, and ``None`` for every column.
    candidates : list of {int, str}, default=None
        The columns that a rule may name. ``None`` means every column.
    max_depth : int, default=2
        The most splits above a region, so there are at most ``2 ** max_depth``.
    min_gain : float, default=0.005
        The share of the response's variance that a split must add to be kept.
    min_share : float, default=0.05
        The share of all rows, by weight, that each region must hold.
    {curve_grid}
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
    regions : RegionalEffects
        Maps each column, as written in ``features``, to its :class:`RegionalEffect`.

    See Also
    --------
    ALEDisplay : Draws the result, with a curve for each region.
    effects_by_group : Effects within groups that you choose.
    h_statistics : How much of the model is interaction, and whose.

    References
    ----------
    J. Herbinger and others (2024), "Decomposing global feature effects based on feature
    interactions", Journal of Machine Learning Research 25.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_ale import find_regions
    >>> X = np.random.default_rng(0).uniform(-1, 1, size=(2000, 3))
    >>> def model(X):
    ...     return np.where(X[:, 1] > 0.3, 2, -1) * X[:, 0] + X[:, 2]
    >>> regions = find_regions(model, X)
    >>> regions[0].rules
    ['x1 <= 0.3', 'x1 > 0.3']
    >>> round(regions[0].gain, 1), regions[2].gain
    (0.7, 0.0)
    """
    limits = call_with(RegionParams, locals())
    call, chosen = prepare_ale(estimator, locals(), columns="features"), None
    if candidates is not None:
        chosen = resolve_columns(candidates, call.inputs.data, "candidates")
    regions = compute_regions(call.with_related(of_all=True), chosen, limits)
    return without_needless_levels(regions)
