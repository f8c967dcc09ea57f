"""From one term's moved rows to its ``Effect``."""

from typing import Any, NamedTuple

import numpy as np

from .._core import main_effect
from .._core.axis import counts, interpolate
from .._core.pair import pair_surface, purify
from .._core.stats import Array, mean, ratio, variance
from .._model.backend import Backend
from .._model.predictor import Predictor
from .._results.effect import Effect
from .binned import BinnedTerm
from .comparisons import comparison_fields
from .local import MovedTerm

Fields = dict[str, Any]  # of an ``Effect``


class TermEffect(NamedTuple):
    effect: Effect
    at_rows: Array | None  # outputs × rows, if there is room to keep it


def term_effect(
    moved: MovedTerm,
    predictor: Predictor,
    trees: Backend | None,
    *,
    targets: Array | None = None,
    keep_rows: bool = False,
) -> TermEffect:
    """Accumulate a main effect or a pair. ``targets`` are outputs × rows."""
    binned, predictions = moved.binned, moved.predictions
    if predictions is None:
        fields = _no_rows(binned, len(predictor.baseline))
    elif len(binned.axes) == 2:
        fields = {"values": _surface(binned, predictions.edges)}
    else:
        fields = _curve(moved, predictor)
        fields |= comparison_fields(moved, predictor, trees, targets)
    at_rows = _at_rows(binned, fields["values"], fields.get("missing_effect"))
    effect = Effect(
        **fields,
        **_grid_fields(binned),
        **_row_fields(binned),
        importance=np.sqrt(variance(at_rows, binned.data.weights)),
        row_mean=mean(at_rows, binned.data.weights),
        rounding=predictor.typical_rounding,
        method="brute" if predictions is None else predictions.method,
    )
    return TermEffect(effect, at_rows if keep_rows else None)


def _surface(binned: BinnedTerm, edges: Array) -> Array:
    """Return a pair's values, as outputs × grid × grid."""
    accumulated = pair_surface(
        binned.used_axes, binned.centres(), edges, binned.used_weights
    )
    return purify(accumulated, binned.axes, binned.weights)


def _curve(moved: MovedTerm, predictor: Predictor) -> Fields:
    binned, predictions, local = moved.binned, moved.predictions, moved.local_effects()
    assert predictions is not None
    curve, nearest = local.curve(binned.origin), local.narrowed()
    rising, falling = nearest.shares_moving(binned.at_used(predictor.rounding))
    origin = binned.plan.origin
    fields = {
        "values": curve,
        "window": binned.plan.window,
        "reference": None if origin is None else origin.value[0],
        "std_error": local.std_error(binned.origin),
        "local_std": nearest.std(),
        "share_rising": rising,
        "share_falling": falling,
    }
    if predictions.when_missing is not None:
        fields["missing_effect"], fields["missing_std"] = main_effect.missing_effect(
            binned.used_axes[0],
            predictions.edges,
            curve,
            predictions.when_missing,
            binned.used_weights,
        )
    return fields


def _no_rows(binned: BinnedTerm, n_outputs: int) -> Fields:
    if len(binned.axes) == 2:
        return {"values": np.zeros((n_outputs, 1, 1))}
    names = ("share_rising", "share_falling", "missing_effect", "missing_std")
    return {name: np.zeros(n_outputs) for name in names} | {
        "values": np.zeros((n_outputs, 1)),
        "std_error": np.zeros((n_outputs, 1)),
        "local_std": np.zeros((n_outputs, 0)),
        "comparisons": {
            name: np.zeros((n_outputs, 1))
            for name in binned.plan.params.compare
            if name != "ice"
        },
    }


def _at_rows(binned: BinnedTerm, values: Array, missing_effect: Array | None) -> Array:
    """Interpolate an effect at every row of the table, as outputs × rows."""
    at_observed = interpolate(values, binned.axes)
    if binned.observed is None:
        return at_observed
    at_rows = np.zeros((len(values), binned.data.n_rows))
    if missing_effect is not None:
        missing = binned.data.column(binned.plan.term.features[0]).missing
        if missing is not None:
            at_rows[:, missing] = missing_effect[:, None]
    at_rows[:, binned.observed] = at_observed
    return at_rows


def _grid_fields(binned: BinnedTerm) -> Fields:
    data, grids = binned.data, binned.plan.grids
    columns = [data.column(grid.feature) for grid in grids]
    return {
        "features": tuple(data.name(grid.feature) for grid in grids),
        "_meanings": tuple(data.schema.features[g.feature].meaning for g in grids),
        "grid_values": tuple(grid.labels for grid in grids),
        "is_categorical": tuple(
            column.levels is not None and not binned.is_empty for column in columns
        ),
        "is_ordered": tuple(grid.ordered for grid in grids),
        "_has_given_order": binned.plan.given_orders,
        "time_zones": tuple(column.time_zone for column in columns),
        "deciles": tuple(grid.deciles for grid in grids),
    }


def _row_fields(binned: BinnedTerm) -> Fields:
    """Say which rows stand behind an effect, and which were left out."""
    data, n_missing, missing_count = binned.data, 0, 0.0
    if binned.observed is not None:
        missing_count = n_missing = data.n_rows - len(binned.observed)
        if data.sample_weight is not None:
            missing_count = np.delete(data.sample_weight, binned.observed).sum()
    cap = binned.plan.params.max_samples_per_bin
    return {
        "counts": counts(binned.axes, binned.weights) * data.weight_unit,
        "grid_shares": ratio(binned.grid_weights, binned.grid_weights.sum()),
        "n_samples": len(binned.used_axes[0].index),
        "n_missing": n_missing,
        "missing_count": float(missing_count),
        "max_samples_per_bin": cap if binned.is_sampled else None,
    }
