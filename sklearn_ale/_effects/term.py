"""Computing one term: the jobs that the workers run."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._core import main_effect
from .._core.axis import counts, interpolate
from .._core.pair import pair_surface, purify
from .._core.stats import Array, mean, variance
from .._model.trees.reading import TreeModel
from .._results.effects import Effect
from .._run.predictor import Predictor
from .observed import link_means
from .placement import Placement, slots_from_trees
from .plan import Options, Plan


class Computed(NamedTuple):
    effect: Effect
    at_rows: Array | None  # outputs × rows, if there is room to keep it


class Shared(NamedTuple):
    """What all the terms of a call have in common."""

    options: Options
    keep_rows: bool
    targets: Array | None = None
    trees: TreeModel | None = None


def by_predictions(
    predictor: Predictor, shared: Shared, plans: Sequence[Plan]
) -> list[Computed]:
    return [
        _predict_term(Placement(predictor, plan, shared.options), shared)
        for plan in plans
    ]


def by_trees(
    predictor: Predictor, shared: Shared, plans: Sequence[Plan]
) -> list[Computed]:
    assert shared.trees is not None
    placements = [
        Placement(predictor, plan, shared.options, sample=False) for plan in plans
    ]
    return [
        _predict_term(placement, shared)
        if found is None
        else _main_effect(placement, shared, *found, "tree")
        for placement, found in zip(
            placements, slots_from_trees(shared.trees, placements), strict=True
        )
    ]


def compute(
    predictor: Predictor, shared: Shared, plans: Sequence[Plan]
) -> list[Computed]:
    """Compute one pair, or some main effects."""
    reads_trees = shared.trees is not None and len(plans[0].grids) == 1
    return (by_trees if reads_trees else by_predictions)(predictor, shared, plans)


def _predict_term(placement: Placement, shared: Shared) -> Computed:
    if placement.is_empty:
        return _no_rows(placement, shared)
    if len(placement.axes) == 2:
        return pair_effect(placement, shared, placement.slots())
    return _main_effect(
        placement, shared, placement.slots(), placement.when_missing(), "brute"
    )


def pair_effect(placement: Placement, shared: Shared, slots: Array) -> Computed:
    surface = pair_surface(
        placement.used_axes, placement.centres(), slots, placement.used_weights
    )
    return _finish(
        placement, shared, purify(surface, placement.axes, placement.weights), "brute"
    )


def _main_effect(
    placement: Placement,
    shared: Shared,
    slots: Array,
    when_missing: Array | None,
    method: str,
) -> Computed:
    axis, weights = placement.used_axes[0], placement.used_weights
    local = main_effect.LocalEffects(axis, slots, weights)
    shares = placement.axes[0].spread(placement.weights)
    curve = local.curve(shares)
    fields: dict[str, Any] = {
        "std_error": local.std_error(shares),
        "local_std": local.std(),
    }
    rounding = placement.at_used(placement.predictor.rounding)
    fields["share_rising"], fields["share_falling"] = local.shares_moving(rounding)
    if when_missing is not None:
        fields["missing_effect"], fields["missing_std"] = main_effect.missing_effect(
            axis, slots, curve, when_missing, weights
        )
    fields["comparisons"] = {
        name: main_effect.centre(_comparison(name, placement, shared), shares)
        for name in shared.options.compare
    }
    return _finish(placement, shared, curve, method, **fields)


def _comparison(name: str, placement: Placement, shared: Shared) -> Array:
    if name == "pd":
        return main_effect.grid_dependence(
            placement.predict, placement.used_axes[0], placement.used_weights
        )
    values = placement.predictor.baseline if name == "marginal" else shared.targets
    assert values is not None
    means = main_effect.conditional_mean(
        placement.axes[0], placement.at_observed(values), placement.weights
    )
    return (
        means
        if name == "marginal"
        else link_means(means, placement.predictor.response.link)
    )


def _no_rows(placement: Placement, shared: Shared) -> Computed:
    n_outputs, n_axes = len(placement.predictor.baseline), len(placement.axes)
    values, fields = np.zeros((n_outputs, *[1] * n_axes)), dict[str, Any]()
    if n_axes == 1:
        names = ("share_rising", "share_falling", "missing_effect", "missing_std")
        fields = {name: np.zeros(n_outputs) for name in names}
        fields |= {"std_error": values.copy(), "local_std": np.zeros((n_outputs, 0))}
        fields["comparisons"] = {name: values.copy() for name in shared.options.compare}
    return _finish(placement, shared, values, "brute", **fields)


def _finish(
    placement: Placement, shared: Shared, values: Array, method: str, **fields: Any
) -> Computed:
    data, grids = placement.data, placement.plan.grids
    at_rows, n_missing, missing_weight = interpolate(values, placement.axes), 0, 0.0
    if placement.observed is not None:
        missing = np.ones(data.n_rows, dtype=bool)
        missing[placement.observed] = False
        n_missing = int(missing.sum())
        missing_weight = (
            n_missing
            if data.sample_weight is None
            else data.sample_weight[missing].sum()
        )
        everywhere = np.zeros((len(values), data.n_rows))
        everywhere += np.reshape(fields.get("missing_effect", 0), (-1, 1))
        everywhere[:, placement.observed] = at_rows
        at_rows = everywhere
    columns = [data.column(grid.feature) for grid in grids]
    effect = Effect(
        features=tuple(data.name(grid.feature) for grid in grids),
        grid_values=tuple(grid.labels for grid in grids),
        is_categorical=tuple(
            c.levels is not None and not placement.is_empty for c in columns
        ),
        is_ordered=tuple(grid.ordered for grid in grids),
        time_zones=tuple(column.time_zone for column in columns),
        deciles=tuple(grid.deciles for grid in grids),
        values=values,
        counts=counts(placement.axes, placement.weights) * data.weight_unit,
        n_samples=len(placement.used_axes[0].index),
        n_missing=n_missing,
        missing_count=float(missing_weight),
        max_samples_per_bin=shared.options.max_samples_per_bin
        if placement.is_sampled
        else None,
        importance=np.sqrt(variance(at_rows, data.weights)),
        row_mean=mean(at_rows, data.weights),
        rounding=placement.predictor.typical_rounding,
        method=method,
        **fields,
    )
    return Computed(effect, at_rows if shared.keep_rows else None)
