"""A main effect on some of its rows, from the local effects that it already has."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._core import main_effect
from .._core.axis import Axis, interpolate
from .._core.grid import Distribution
from .._core.main_effect import LocalEffects
from .._core.stats import Array, mean, pick, variance
from .._model.predictor import Predictor
from .._results.effect import Effect
from .local import MovedTerm
from .term import TermEffect


def restrict(
    whole: Effect, moved: MovedTerm, predictor: Predictor, inside: Array
) -> TermEffect:
    """Return the effect on the rows that a mask marks, and its values at them.

    It keeps the part of the grid that they span. Across an interval that none of
    them reaches, it takes the step of all rows.
    """
    binned, data = moved.binned, predictor.data
    has_value = np.flatnonzero(binned.at_observed(inside[None])[0])
    axis, weights = binned.axes[0].take(has_value), pick(binned.weights, has_value)
    shares, rows = axis.spread(weights), np.flatnonzero(inside)
    kept = np.flatnonzero(shares)
    if axis.fraction is not None:
        kept = np.arange(kept[0], kept[-1] + 1)
    fields = _curve(whole, moved, predictor, inside, shares, kept)
    curve = fields.pop("curve")
    at_rows = np.zeros((len(curve), data.n_rows))
    at_rows += 0 if whole.missing_effect is None else fields["missing_effect"][:, None]
    observed = has_value if binned.observed is None else binned.observed[has_value]
    at_rows[:, observed] = interpolate(curve, [axis])
    at_rows, row_weights = at_rows[:, rows], pick(data.weights, rows)
    missing = np.setdiff1d(rows, observed, assume_unique=True)
    if not len(missing):
        fields |= {"missing_effect": None, "missing_std": None}
    deciles = whole.deciles[0]
    if len(deciles):
        numbers = data.column(binned.plan.term.features[0]).numbers(observed)
        deciles = Distribution(numbers, weights).deciles().astype(deciles.dtype)
    lost = len(missing) if data.sample_weight is None else data.sample_weight[missing]
    effect = replace(
        whole,
        **fields,
        values=curve[:, kept],
        grid_values=(whole.grid_values[0][kept],),
        deciles=(deciles,),
        counts=_counts(axis, axis.mass(weights), kept) * data.weight_unit,
        grid_shares=shares[kept] / shares.sum(),
        n_missing=len(missing),
        missing_count=float(np.sum(lost)),
        importance=np.sqrt(variance(at_rows, row_weights)),
        row_mean=mean(at_rows, row_weights),
    )
    return TermEffect(effect, at_rows)


def _curve(
    whole: Effect,
    moved: MovedTerm,
    predictor: Predictor,
    inside: Array,
    shares: Array,
    kept: Array,
) -> dict[str, Any]:
    """Return the ``curve`` on the whole grid, and the fields that go with it."""
    binned, predictions = moved.binned, moved.predictions
    assert predictions is not None
    used = np.flatnonzero(binned.at_used(inside[None])[0])
    axis, weights = binned.used_axes[0].take(used), pick(binned.used_weights, used)
    edges = predictions.edges.take(used, axis=-1)
    local = LocalEffects(axis, edges, weights)
    unreached = np.flatnonzero(local.mass[1:-1] == 0)
    local.means[:, unreached + 1] = np.diff(whole.values)[:, unreached]
    reaches = whole.reference is not None and not np.delete(binned.origin, kept).any()
    origin, nearest = binned.origin if reaches else shares, local.narrowed()
    rounding = binned.at_used(predictor.rounding)[:, used]
    rising, falling = nearest.shares_moving(rounding)
    # The steps between two kept levels add up, and are taken by different rows.
    spreads = np.add.reduceat(nearest.std()[:, : kept[-1]] ** 2, kept[:-1], axis=1)
    fields: dict[str, Any] = {
        "curve": local.curve(origin),
        "reference": whole.reference if reaches else None,
        "std_error": local.std_error(origin)[:, kept],
        "local_std": np.sqrt(spreads),
        "share_rising": rising,
        "share_falling": falling,
        "n_samples": len(used),
    }
    if predictions.when_missing is not None:
        fields["missing_effect"], fields["missing_std"] = main_effect.missing_effect(
            axis, edges, fields["curve"], predictions.when_missing[:, used], weights
        )
    return fields


def _counts(axis: Axis, mass: Array, kept: Array) -> Array:
    """Return the weight in each kept level or interval."""
    if axis.fraction is None:
        return mass[kept]
    # Rows on the first kept point stood at the top of the interval below it.
    counts = mass[kept[:-1]] if len(kept) > 1 else np.zeros(1)
    counts[0] += mass.sum() - counts.sum()
    return counts
