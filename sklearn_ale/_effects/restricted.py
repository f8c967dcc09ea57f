"""A main effect on a region's rows, from the predictions already made for all rows."""

from dataclasses import replace

import numpy as np

from .._core.axis import Axis
from .._core.grid import PERCENTILES, Distribution
from .._core.stats import Array, pick
from .._model.predictor import Predictor
from .._results.effect import Effect
from .local import MovedTerm
from .rests import rests_of
from .term import TermEffect, curve_fields, row_fields, values_at_rows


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
    at_rows = values_at_rows(binned, fields)[:, rows]
    fields |= row_fields(binned, at_rows, rows)
    if not fields["n_missing"]:
        fields |= {"missing_effect": None, "missing_std": None}

    # Cut the arrays to the kept points. The steps between two kept levels add up, and
    # different rows take them, so their variances add too.
    variances = fields["local_std"][:, : kept[-1]] ** 2
    fields |= {
        "values": fields["values"][:, kept],
        "std_error": fields["std_error"][:, kept],
        "local_std": np.sqrt(np.add.reduceat(variances, kept[:-1], axis=1)),
    }
    deciles = percentiles = whole.deciles[0]
    if len(deciles):
        column = data.column(binned.plan.term.features[0])
        numbers = column.numbers(binned.observed)[observed]
        distribution = Distribution(numbers, weights)
        deciles = distribution.deciles().astype(deciles.dtype)
        percentiles = distribution.quantiles(PERCENTILES).astype(deciles.dtype)
    effect = replace(
        whole,
        **fields,
        reference=whole.reference if has_reference else None,
        grid_values=(whole.grid_values[0][kept],),
        deciles=(deciles,),
        _percentiles=(percentiles,),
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
