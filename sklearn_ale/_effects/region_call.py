"""A whole call for regions: all main effects, then each feature's search."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from .._checks import check_count, check_share
from .._core import scores, screening
from .._core.region_search import Curves, RegionSearch
from .._core.splits import Steps
from .._core.stats import Array, mean, pick
from .._data.column import MAX_LEVELS
from .._data.conditions import write_rule
from .._data.dataset import Dataset
from .._data.row_sample import number_inputs, random_half
from .._data.terms import Term
from .._model.moved_rows import EdgePredictions
from .._model.predictor import Predictor
from .._results.collection import EffectsCollection
from .._results.effect import effect_at
from .._results.effects import Effects
from .._results.regions import RegionalEffect, RegionalEffects
from .._run.jobs import Job
from .._run.start import Run, start_run
from .._trees.tree_backend import TreeBackend
from .binned import BinnedTerm
from .call import ALECall, assemble_effects
from .interactions import negligible
from .local import MovedTerm, summarise_terms
from .plan import TermPlan
from .restricted import restrict
from .rules import NamedSplit, Region, read_candidate, read_tree
from .term import TermEffect, term_effect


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


class _MainEffect(NamedTuple):
    """A column's main effect on all rows, and the predictions that it came from."""

    computed: TermEffect
    predictions: EdgePredictions | None  # kept only if there is something to search


class _Shared(NamedTuple):
    """What every feature's search needs. It is sent to each worker once."""

    search: RegionSearch
    candidates: list[int]  # the features of the search's candidates
    residual: Array  # of the surrogate of all main effects: outputs × rows


class _Found(NamedTuple):
    """One feature's splits, and its regions with the effect on each one's rows."""

    splits: list[NamedSplit]
    regions: list[tuple[Region, TermEffect]]


def all_columns(data: Dataset, terms: Sequence[Term]) -> list[Term]:
    """Return a term for each column that has a main effect.

    A gain is judged against all of them, so that it is the same in any call.
    """
    given = {term.features[0]: term for term in terms}
    return [
        given.get(i, Term(feature.key, (i,)))
        for i, feature in enumerate(data.schema.features)
        if not (data.n_infinite(i) or data.is_identifier(i))
    ]


def compute_regions(
    call: ALECall, candidates: Sequence[Term] | None, params: RegionParams
) -> RegionalEffects:
    """Return the regions of each of the call's terms, which are distinct columns.

    ``candidates`` are the columns that a rule may name; ``None`` is all. The search
    reuses the predictions of the main effects, and makes none of its own.
    """
    call = call.on_counted_rows()
    data, wanted = call.inputs.data, {term.features for term in call.terms}
    columns = all_columns(data, call.terms)
    plans = [
        plan if plan.term.features in wanted else replace(plan, warnings=[])
        for plan in replace(call, terms=columns).plans()
    ]
    with start_run(call.inputs, columns, call.planner.params.method) as run:
        run.warnings.extend(call.planner.warnings)
        mains = summarise_terms(run, plans, partial(_main_effect, wanted), "ALE")
        effects = assemble_effects(run, columns, [main.computed for main in mains])
        jobs = [
            Job(partial(_search, plan, main), [plan.term])
            for plan, main in zip(plans, mains, strict=True)
            if main.predictions is not None
        ]
        shared = _prepare_search(
            run, columns, effects, candidates, params, call.inputs.seed
        )
        found = dict(
            zip(
                (job.terms[0] for job in jobs),
                run.jobs.run(jobs, shared, "Regions"),
                strict=True,
            )
        )
        return RegionalEffects(
            _terms={
                term.key: _assemble(run, effects, term, found.get(term))
                for term in call.terms
            },
            main_effects=replace(effects, _all_features=True),
            **run.result_fields(),
        )


def _main_effect(
    wanted: Collection[tuple[int, ...]],
    moved: MovedTerm,
    predictor: Predictor,
    trees: TreeBackend | None,
) -> _MainEffect:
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
    computed = term_effect(moved, predictor, trees)
    return _MainEffect(computed, moved.predictions if varies else None)


def _prepare_search(
    run: Run,
    columns: Sequence[Term],
    effects: Effects,
    candidates: Sequence[Term] | None,
    params: RegionParams,
    seed: int,
) -> _Shared:
    """Return the binned candidates, the rows' halves and the surrogate's residual."""
    data, baseline = run.predictor.data, run.predictor.baseline
    residual = baseline - effects.mean_prediction[:, None]
    for term in columns:
        residual -= effect_at(effects[term.key], [data.column(term.features[0])])
    features = [term.features[0] for term in candidates or columns]
    features = [
        feature
        for feature in features
        if not (data.is_constant(feature) or data.is_identifier(feature))
        and data.n_levels(feature) <= MAX_LEVELS
    ]
    units = number_inputs(data)
    search = RegionSearch(
        candidates=[read_candidate(data, feature) for feature in features],
        weights=data.weights,
        units=units,
        held_out=random_half(data, seed, units),
        response_variance=float(scores.response_variance(baseline, data.weights).sum()),
        max_depth=params.max_depth,
        min_gain=params.min_gain,
        min_share=params.min_share,
    )
    return _Shared(search, features, residual)


def _search(
    plan: TermPlan, main: _MainEffect, predictor: Predictor, shared: _Shared
) -> _Found | None:
    """Return one feature's splits and regions; ``None`` if no split is kept."""
    data, (feature,), whole = predictor.data, plan.term.features, main.computed.effect
    assert main.predictions is not None
    binned = BinnedTerm(data, plan, sample=main.predictions.method == "brute")
    moved = MovedTerm(binned, main.predictions)
    root = shared.search.grow(
        _curves(moved, predictor.baseline),
        shared.residual + effect_at(whole, [data.column(feature)]),
        shared.candidates.index(feature) if feature in shared.candidates else None,
    )
    if root.split is None:
        return None
    parts = list(read_tree(root, data, shared.candidates))
    return _Found(
        [part for part in parts if isinstance(part, NamedSplit)],
        [
            (part, restrict(whole, moved, predictor, part.inside))
            for part in parts
            if isinstance(part, Region)
        ],
    )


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


def _assemble(
    run: Run, effects: Effects, term: Term, found: _Found | None
) -> RegionalEffect:
    """Return a feature's result. With nothing ``found``, its one region is all rows."""
    data, whole = run.predictor.data, effects[term.key]
    if found is None:
        at_rows = effect_at(whole, [data.column(term.features[0])])
        everything = Region(np.ones(data.n_rows, dtype=bool), ())
        found = _Found([], [(everything, TermEffect(whole, at_rows))])
    members = {}
    for region, computed in found.regions:
        rule = write_rule(region.conditions, {})
        members[rule] = _member(run, effects, term, region.inside, computed)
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
        splits=[(split.column, split.at) for split in found.splits],
        split_gains=[split.gain for split in found.splits],
        effects=collection,
        _layout=data.schema.layout,
        _conditions=[region.conditions for region, _ in found.regions],
    )


def _member(
    run: Run, effects: Effects, term: Term, inside: Array, computed: TermEffect
) -> Effects:
    """Return a region's curve as an ``Effects``, scored on the rows ``inside``."""
    effect, at_rows = computed
    assert at_rows is not None
    response = run.predictor.baseline[:, inside]
    weights = pick(run.predictor.data.weights, inside)
    r2, cumulative = scores.surrogate_r2(
        response,
        weights,
        effect.importance[None],
        lambda _, output: at_rows[output] - effect.row_mean[output],
    )
    return replace(
        effects,
        _terms={term.key: effect},
        _features={term.key: effects._features[term.key]},
        mean_prediction=mean(response, weights),
        r2=r2,
        cumulative_r2={term.key: cumulative[0]},
    )
