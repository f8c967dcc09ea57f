"""The groups of rows in which a feature acts differently."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._ale.call import ALECall, assemble_effects, surrogate_fields
from .._ale.coarser import without_needless_levels
from .._ale.collection import EffectsCollection
from .._ale.effect import Effect, effect_on
from .._ale.effects import Effects
from .._ale.moved import BinnedTerm, MovedTerm, summarise_terms
from .._ale.plan import TermPlan, read_planner, with_quantiles
from .._ale.term import (
    TermEffect,
    curve_fields,
    rests_of,
    row_fields,
    term_effect,
    values_at_rows,
)
from .._ale.view_choice import read_viewed_inputs
from .._base.axis import Axis, Distribution
from .._base.checks import check_count, check_share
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
    Views,
    Window,
    call_with,
)
from .._base.stats import Array, pick, response_variance
from .._data.column import MAX_LEVELS
from .._data.row_sample import number_inputs, random_half
from .._data.terms import Term, features_of, resolve_columns
from .._model.predictor import EdgePredictions, Predictor
from .._pairs import screening
from .._pairs.function import negligible
from .._run.start import Job, Run, start_run
from .._trees.tree_backend import TreeBackend
from .conditions import add_condition, read_candidates, read_split, write_rule
from .region_result import RegionalEffect, RegionalEffects
from .searches import Curves, Node, RegionSearch
from .splits import Steps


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


class _Found(NamedTuple):
    """One feature's splits, each before all that is below it, and its regions."""

    splits: list[tuple[str, Any]]  # as in ``RegionalEffect``, like their gains
    gains: list[float]
    # Each region's conditions, the mask of its rows, and the effect on them.
    regions: list[tuple[tuple[Any, ...], Array, TermEffect]]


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
        run.warnings.extend(call.planner.warnings)
        mains = summarise_terms(run, plans, partial(_main_effect, wanted), "ALE")
        effects = assemble_effects(run, columns, [computed for computed, _ in mains])
        data, baseline = run.predictor.data, run.predictor.baseline
        residual = baseline - effects.mean_prediction[:, None]
        for term in columns:
            residual -= effect_on(data, term, effects[term.key])
        features, units = features_of(candidates or columns), number_inputs(data)
        features = [f for f in features if data.n_levels(f) <= MAX_LEVELS]
        search = RegionSearch(
            candidates=read_candidates(data, features),
            weights=data.weights,
            units=units,
            held_out=random_half(data, call.inputs.seed, units),
            response_variance=float(response_variance(baseline, data.weights).sum()),
            **vars(params),
        )
        jobs = {
            plan.term: Job(partial(_search, plan, whole, predictions), [plan.term])
            for plan, ((whole, _), predictions) in zip(plans, mains, strict=True)
            if predictions is not None
        }
        results = run.stream(list(jobs.values()), (search, residual), "Regions")
        found = dict(zip(jobs, results, strict=True))
        terms = {t.key: _assemble(run, effects, t, found.get(t)) for t in call.terms}
        return RegionalEffects(
            _terms=terms,
            main_effects=replace(effects, _all_features=True),
            **run.result_fields(),
        )


def _main_effect(
    wanted: Collection[tuple[int, ...]],
    moved: MovedTerm,
    predictor: Predictor,
    trees: TreeBackend | None,
) -> tuple[TermEffect, EdgePredictions | None]:
    """Return a column's main effect, with its predictions if it is to be searched.

    It is if its features are in ``wanted`` and its local effects differ between rows.
    Otherwise no split could gain, and the predictions are dropped to save memory.
    """
    varies = (
        moved.binned.plan.term.features in wanted
        and moved.predictions is not None
        and screening.heterogeneity(
            moved.local_effects(), negligible(moved.binned, predictor)
        )
    )
    return term_effect(moved, predictor, trees), moved.predictions if varies else None


def _search(
    plan: TermPlan,
    whole: Effect,
    predictions: EdgePredictions,
    predictor: Predictor,
    shared: tuple[RegionSearch, Array],
) -> _Found | None:
    """Return one feature's splits and regions; ``None`` if no split is kept.

    ``whole`` is its effect on all rows, from ``predictions``. With the search comes the
    residual of the surrogate of all main effects: outputs × rows.
    """
    data, (feature,), (search, residual) = predictor.data, plan.term.features, shared
    binned = BinnedTerm(data, plan, sample=predictions.method == "brute")
    moved = MovedTerm(binned, predictions)
    unexplained = residual + effect_on(data, plan.term, whole)
    root = search.grow(_curves(moved, predictor.baseline), unexplained, feature)
    if root.split is None:
        return None
    found = _Found([], [], [])
    unread: list[tuple[Node, tuple[Any, ...]]] = [(root, ())]
    while unread:
        (inside, split, gain, parts), rule = unread.pop()
        if split is None:
            computed = restrict(whole, moved, predictor, inside)
            found.regions.append((rule, inside, computed))
            continue
        at, sides = read_split(split, inside, data)
        found.splits.append((data.name(split.feature), at))
        found.gains.append(gain)
        for is_first, condition in reversed(list(sides.items())):
            unread.append((parts[not is_first], add_condition(rule, condition)))
    return found


def _curves(moved: MovedTerm, baseline: Array) -> Curves:
    """Return a feature's local effects as the search takes them, from its moved rows.

    The steps that a window takes beyond either end of the grid are left out.
    """
    binned, local, predictions = moved.binned, moved.local_effects(), moved.predictions
    assert predictions is not None
    rows = np.arange(binned.data.n_rows) if binned.used is None else binned.used
    axis, to_missing = binned.axes[0], None
    on_grid = np.flatnonzero((local.intervals > 0) & (local.intervals < axis.size))
    steps = Steps(
        local.repeat(rows).take(on_grid),
        local.intervals.take(on_grid) - 1,
        axis.size - 1,
        local.steps.take(on_grid, axis=1),
        pick(local.weights, on_grid),
    )
    if predictions.when_missing is not None:
        changes = predictions.when_missing - binned.at_used(baseline)
        to_missing = Steps(rows, np.zeros_like(rows), 1, changes, binned.used_weights)
    missing = binned.data.column(binned.plan.term.features[0]).missing
    return Curves(axis, binned.observed, steps, missing, to_missing)


def restrict(
    whole: Effect, moved: MovedTerm, predictor: Predictor, inside: Array
) -> TermEffect:
    """Return the effect on the rows of the mask ``inside``, and its values at them.

    ``whole`` is the effect on all rows. The result keeps the part of its grid that the
    rows span, and takes its step across any interval that none of them reaches.
    """
    binned, data = moved.binned, predictor.data
    observed = np.flatnonzero(binned.at_observed(inside[None])[0])
    axis, weights = binned.axes[0].take(observed), pick(binned.weights, observed)
    grid_weights = axis.spread(weights)
    kept = _spanned_points(axis, grid_weights)

    # Rows that do not reach the reference are centred on their own mean.
    has_reference = (
        whole.reference is not None and not np.delete(binned.origin, kept).any()
    )
    origin = binned.origin if has_reference else grid_weights
    used = np.flatnonzero(binned.at_used(inside[None])[0])
    fields = curve_fields(moved, predictor, origin, used, fallback=whole.values)
    rows = np.flatnonzero(inside)
    at_rows = values_at_rows(binned, fields["_values"])[:, rows]
    fields |= row_fields(binned, at_rows, rows)
    has_missing = fields["n_missing"] > 0 and "missing_std" in fields
    if not has_missing:
        fields["missing_std"] = None

    # Cut the arrays to the kept points. The steps between two kept levels add up, and
    # different rows take them, so their variances add too.
    variances = fields["local_std"][:, : kept[-1]] ** 2
    fields |= {
        "_values": fields["_values"][:, [*kept, -1] if has_missing else kept],
        "std_error": fields["std_error"][:, kept],
        "local_std": np.sqrt(np.add.reduceat(variances, kept[:-1], axis=1)),
    }
    shown = replace(whole._axes[0], points=whole.grid_values[0][kept])
    if not shown.is_categorical:
        column = data.column(binned.plan.term.features[0])
        numbers = column.numbers(binned.observed)[observed]
        shown = with_quantiles(shown, Distribution(numbers, weights), column)
    effect = replace(
        whole,
        **fields,
        reference=whole.reference if has_reference else None,
        _axes=(shown,),
        counts=_counts(axis, axis.mass(weights), kept) * data.weight_unit,
        grid_shares=grid_weights[kept] / grid_weights.sum(),
        n_samples=len(used),
    )
    effect = replace(effect, _rests=rests_of(effect, at_rows, predictor, rows))
    return TermEffect(effect, at_rows)


def _spanned_points(axis: Axis, grid_weights: Array) -> Array:
    """Return the positions on the grid of the rows' levels, or of their whole range."""
    if axis.cyclic:  # a part of a circle would not close
        return np.arange(axis.size)
    filled = np.flatnonzero(grid_weights)
    return filled if axis.fraction is None else np.arange(filled[0], filled[-1] + 1)


def _counts(axis: Axis, mass: Array, kept: Array) -> Array:
    """Return the weight in each level or interval of the ``kept`` points.

    ``mass`` is the weight in each level or interval of the whole grid.
    """
    if axis.fraction is None:
        return mass[kept]
    # Rows on the first kept point stood at the top of the interval below it.
    counts = mass[kept[:-1]] if len(kept) > 1 else np.zeros(1)
    counts[0] += mass.sum() - counts.sum()
    return counts


def _assemble(
    run: Run, effects: Effects, term: Term, found: _Found | None
) -> RegionalEffect:
    """Return a feature's result. With nothing ``found``, its one region is all rows."""
    data, whole = run.predictor.data, effects[term.key]
    if found is None:
        at_rows = effect_on(data, term, whole)
        everything = np.ones(data.n_rows, dtype=bool)
        found = _Found([], [], [((), everything, TermEffect(whole, at_rows))])
    members = {}
    for conditions, inside, computed in found.regions:
        rule = write_rule(conditions, {})
        members[rule] = _member(run, effects, term, inside, computed)
        if whole.reference is not None and computed.effect.reference is None:
            run.warnings.append(
                f"The rows where {rule} do not reach the reference of {whole.name!r}, "
                f"{whole.reference}, so their curve is centred on its mean instead."
            )
    collection = EffectsCollection(members, kind="regions")
    if whole.is_categorical[0]:
        collection.level_orders = {whole.name: whole.grid_values[0]}
    elif whole.n_samples:
        collection.deciles = {whole.name: whole.deciles[0]}
    return RegionalEffect(
        name=whole.name,
        splits=found.splits,
        split_gains=found.gains,
        effects=collection,
        _layout=data.schema.layout,
        _conditions=[conditions for conditions, *_ in found.regions],
    )


def _member(
    run: Run, effects: Effects, term: Term, inside: Array, computed: TermEffect
) -> Effects:
    """Return a region's curve as an ``Effects``, scored on the rows ``inside``."""
    effect, at_rows = computed
    assert at_rows is not None
    response = run.predictor.baseline[:, inside]
    weights = pick(run.predictor.data.weights, inside)
    features = {term.key: effects._features[term.key]}
    fields = surrogate_fields(
        {term.key: effect},
        features,
        response,
        weights,
        lambda _, output: at_rows[output] - effect.row_mean[output],
    )
    return replace(effects, _features=features, **fields)


@document
def find_regions(
    estimator: Any,
    X: Any,
    features: Columns = None,
    *,
    candidates: Columns = None,
    max_depth: int = 2,
    min_gain: float = 0.005,
    min_share: float = 0.05,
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
    params = call_with(ALEParams, locals())
    common = call_with(CommonParams, locals())
    inputs = read_viewed_inputs(estimator, X, common, params, features)
    terms = resolve_columns(features, inputs.data, "features")
    chosen = None
    if candidates is not None:
        chosen = resolve_columns(candidates, inputs.data, "candidates")
    planner = read_planner(inputs.data, params, inputs.seed, terms)
    call = ALECall(inputs, terms, planner, all_features=features is None)
    return without_needless_levels(
        compute_regions(call.with_related(of_all=True), chosen, limits)
    )
