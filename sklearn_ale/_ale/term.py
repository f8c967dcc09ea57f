"""From the predictions at one term's moved rows to its ``Effect``.

``term_effect`` gathers the attributes. After it come those of a curve, its summaries
over the rows, and what is kept of the rows under a link.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._base.axis import counts, interpolate
from .._base.stats import Array, mean, on_rows, pick, ratio, variance
from .._model.predictor import Predictor
from .comparisons import comparison_fields
from .effect import Effect, Fields, values_at
from .main_effect import (
    LocalEffects,
    centre,
    draw_references,
    level_means,
    missing_levels,
)
from .mean_response import Rests, summarise_rests
from .moved import MovedTerm
from .pair_term import pair_fields
from .slices import choose_values, joint_effect, slice_pair


class TermEffect(NamedTuple):
    """An effect, and its value at each row: (n_outputs, n_rows), if that was kept."""

    effect: Effect
    at_rows: Array | None


def term_effect(
    moved: MovedTerm, *, targets: Array | None = None, keep_rows: bool = False
) -> TermEffect:
    """Return the main effect or the pair that a term's moved rows accumulate to.

    ``targets`` is ``y`` as (n_outputs, n_rows), for ``compare="observed"``.
    """
    predictor = moved.predictor
    if moved.is_empty:
        fields = _zero_effect_fields(moved, len(predictor.baseline))
    elif len(moved.axes) == 2:
        fields = pair_fields(moved)
    else:
        if moved.data.is_thin(*moved.plan.term.features):
            fields = _many_level_fields(moved)
        else:
            fields = curve_fields(moved, moved.origin)
        if moved.plan.origin is not None:
            fields["reference"] = moved.plan.origin.value[0]
        if moved.plan.params.compare:
            fields |= comparison_fields(moved, targets)
    at_rows = values_at_rows(moved, fields["_values"])
    cap = moved.plan.params.max_samples_per_bin
    effect = Effect(
        **fields,
        **row_fields(moved, at_rows),
        _axes=tuple(grid.shown for grid in moved.plan.grids),
        counts=counts(moved.axes, moved.weights) * moved.data.weight_unit,
        grid_shares=ratio(moved.grid_weights, moved.grid_weights.sum()),
        n_samples=len(moved.used_axes[0].index),
        max_samples_per_bin=cap if moved.is_sampled else None,
        rounding=predictor.typical_rounding,
        method="brute" if moved.trees is None else "tree",
    )
    effect = replace(effect, _rests=rests_of(effect, at_rows, predictor))
    return TermEffect(effect, at_rows if keep_rows else None)


def curve_fields(
    moved: MovedTerm,
    origin: Array,
    rows: Array | None = None,
    fallback: Array | None = None,
) -> Fields:
    """Return a main effect's curve and its spread, by their names in ``Effect``.

    The curve averages zero under the weights ``origin``, (n_grid,). ``rows`` are the
    positions, among the moved rows, of those to use; ``None`` is all. An interval that
    none of them reaches takes its step from the curve ``fallback``.
    """
    predictions = moved.predictions
    assert predictions is not None
    axis, weights = moved.used_axes[0].take(rows), pick(moved.used_weights, rows)
    edges = on_rows(predictions.edges, rows)
    local = LocalEffects(axis, edges, weights)
    if fallback is not None:
        steps, unreached = local.means[:, 1:-1], local.mass[1:-1] == 0
        steps[:, unreached] = np.diff(fallback)[:, unreached]
        if axis.cyclic and unreached.any():  # close it without bending the rows' part
            widths = np.diff(moved.plan.grids[0].points) * unreached
            steps -= steps.sum(axis=1, keepdims=True) * widths / widths.sum()
    # Spreads are those of the intervals nearest each row, which no window smooths.
    curve, nearest = local.curve(origin), local.narrowed()
    rounding = on_rows(moved.at_used(moved.predictor.rounding), rows)
    fields = {"_values": curve, "window": moved.plan.window, "local_std": nearest.std()}
    fields["share_rising"], fields["share_falling"] = nearest.shares_moving(rounding)
    del nearest  # or its steps would be in memory beside the residuals
    fields["std_error"] = local.std_error(origin)
    if predictions.when_missing is not None:
        when_missing = on_rows(predictions.when_missing, rows)
        levels = missing_levels(axis, edges, curve, when_missing)
        fields["_values"] = np.column_stack([curve, mean(levels, weights)])
        fields["missing_std"] = np.sqrt(variance(levels, weights))
    return fields


def _many_level_fields(moved: MovedTerm) -> Fields:
    """Return the curve of a feature of many levels, by the names in ``Effect``."""
    predictor, data = moved.predictor, moved.data
    (grid,), (axis,) = moved.plan.grids, moved.axes
    references = draw_references(moved.grid_weights, moved.plan.seed)
    moves = moved.moves._replace(rows=None)

    def at_level(rows: Array, level: int) -> Array:
        return moved.at_points(moves, rows, [np.full(len(rows), level)])

    def contrasts(rows: Array) -> Array:
        """Return the rows' response less its mean at the references."""
        at_references = sum(at_level(rows, level) for level in references)
        found = predictor.baseline[:, rows] - at_references / len(references)
        # So that a column which the model never reads gets exactly zero.
        return np.where(np.abs(found) > predictor.rounding[:, rows], found, 0)

    used = np.arange(data.n_rows) if moved.used is None else moved.used
    levels = moved.used_axes[0].index
    means, variances = level_means(
        contrasts(used), levels, axis.size, moved.used_weights
    )
    origin = moved.origin / moved.origin.sum()
    # Each mean is also a part of the level that is subtracted from it.
    variances = variances * (1 - 2 * origin) + (variances @ origin**2)[:, None]
    fields = {
        "_values": centre(means, origin),
        "std_error": np.sqrt(variances.clip(0)),
        "reference_levels": grid.shown.points[references],
        "n_lone_rows": int(np.count_nonzero(axis.mass(None) == 1)),
    }
    if (missing := data.column(grid.feature).missing) is not None:
        rows = np.flatnonzero(missing)
        found, weights = contrasts(rows), pick(data.weights, rows)
        when_missing = mean(found, weights) - means @ origin
        fields["_values"] = np.column_stack([fields["_values"], when_missing])
        fields["missing_std"] = np.sqrt(variance(found, weights))
    return fields


def _zero_effect_fields(moved: MovedTerm, n_outputs: int) -> Fields:
    """Return the arrays of a term that no row has: zeros, on a grid of one point."""
    if len(moved.axes) == 2:
        return {"_values": np.zeros((n_outputs, 1, 1))}
    compared = [name for name in moved.plan.params.compare if name != "ice"]
    names = ("share_rising", "share_falling", "missing_std")
    return {name: np.zeros(n_outputs) for name in names} | {
        "_values": np.zeros((n_outputs, 2)),  # there, and for a missing value
        "std_error": np.zeros((n_outputs, 1)),
        "local_std": np.zeros((n_outputs, 0)),
        "comparisons": {name: np.zeros((n_outputs, 1)) for name in compared},
    }


def values_at_rows(moved: MovedTerm, values: Array) -> Array:
    """Return an effect's ``_values`` at every row of the table: (n_outputs, n_rows)."""
    data, grids = moved.data, moved.plan.grids
    if moved.observed is None:  # whose places are known already
        return interpolate(values, moved.axes)
    columns = [data.column(grid.feature) for grid in grids]
    return values_at(values, [grid.shown for grid in grids], columns)


def row_fields(moved: MovedTerm, at_rows: Array, rows: Array | None = None) -> Fields:
    """Return an effect's summaries over some rows, by their names in ``Effect``.

    ``row_mean`` and ``importance`` are its mean and standard deviation: (n_outputs,).
    ``n_missing`` and ``missing_count`` are the number and the weight of the rows that
    lack the term.

    ``rows`` are positions in the table, or ``None`` for all. ``at_rows`` is the effect
    at them: (n_outputs, n_rows).
    """
    data, weights = moved.data, pick(moved.data.weights, rows)
    lacks_term = np.full(data.n_rows, moved.observed is not None)
    if moved.observed is not None:
        lacks_term[moved.observed] = False
    lacks_term = on_rows(lacks_term, rows)
    given_weights = pick(data.sample_weight, rows)
    left_out = lacks_term if given_weights is None else given_weights[lacks_term]
    return {
        "importance": np.sqrt(variance(at_rows, weights)),
        "row_mean": mean(at_rows, weights),
        "n_missing": int(np.count_nonzero(lacks_term)),
        "missing_count": float(left_out.sum()),
    }


def rests_of(
    effect: Effect,
    at_rows: Array,
    predictor: Predictor,
    rows: Array | None = None,
    lines: Sequence[Array] = (),
) -> tuple[Rests, ...]:
    """Return an effect's ``_rests``: one summary, or none if there is no link to undo.

    ``rows`` are positions in the table, or ``None`` for all. ``at_rows`` is the effect
    at them: (n_outputs, n_rows). ``lines`` are more values of it that may be drawn.
    """
    link, baseline = predictor.response.link, on_rows(predictor.baseline, rows)
    # One class's score does not give its probability.
    if link is None or (link == "softmax" and len(baseline) == 1):
        return ()
    parts = [effect._values, *lines, np.zeros(len(baseline))]  # zero is any reference
    points = np.hstack([part.reshape(len(part), -1) for part in parts])
    level, weights = effect.row_mean[:, None], pick(predictor.data.weights, rows)
    return (summarise_rests(baseline, at_rows - level, weights, link, points - level),)


def with_joint_rests(
    pair: Effect,
    parts: Mapping[Hashable, Effect],
    row_effect: Callable[[Hashable, int], Array],
    predictor: Predictor,
) -> Effect:
    """Return a pair with its ``_joint_rests``, if both main effects were computed.

    ``parts`` holds the pair and any of those, and ``row_effect(key, output)`` is one's
    effect at the rows, less its mean.
    """
    if len(parts) < 3:
        return pair
    joint = joint_effect(pair, parts.values())
    slices = slice_pair(pair, parts.values(), choose_values(pair), add_second=True)
    at_rows = [
        sum(row_effect(key, output) for key in parts) + level
        for output, level in enumerate(joint.row_mean)
    ]
    lines = [one.effect.values for one in slices]
    rests = rests_of(joint, np.array(at_rows), predictor, lines=lines)
    return replace(pair, _joint_rests=rests)
