"""From the predictions at one term's moved rows to its ``Effect``.

``term_effect`` gathers the attributes. After it come those of a curve, its summaries
over the rows, and what is kept of the rows under a link.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._base.axis import counts, interpolate
from .._base.stats import (
    Array,
    mean,
    on_rows,
    pick,
    ratio,
    variance,
)
from .._model.predictor import Predictor
from .._trees.tree_backend import TreeBackend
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
from .moved import BinnedTerm, MovedTerm
from .pair_term import pair_fields
from .slices import choose_values, joint_effect, slice_pair


class TermEffect(NamedTuple):
    """An effect, and its value at each row: (n_outputs, n_rows), if that was kept."""

    effect: Effect
    at_rows: Array | None


def term_effect(
    moved: MovedTerm,
    predictor: Predictor,
    trees: TreeBackend | None,
    *,
    targets: Array | None = None,
    keep_rows: bool = False,
) -> TermEffect:
    """Return the main effect or the pair that a term's moved rows accumulate to.

    ``targets`` is ``y`` as (n_outputs, n_rows), for ``compare="observed"``.
    """
    binned, predictions = moved.binned, moved.predictions
    if binned.is_empty:
        fields = _zero_effect_fields(binned, len(predictor.baseline))
    elif len(binned.axes) == 2:
        assert predictions is not None
        fields = pair_fields(binned, predictions, predictor, trees)
    else:
        origin = binned.plan.origin
        if binned.data.is_thin(*binned.plan.term.features):
            fields = many_level_fields(binned, predictor)
        else:
            fields = curve_fields(moved, predictor, binned.origin)
        fields["reference"] = None if origin is None else origin.value[0]
        if binned.plan.params.compare:
            fields |= comparison_fields(moved, predictor, trees, targets)
    at_rows = values_at_rows(binned, fields["_values"])
    cap = binned.plan.params.max_samples_per_bin
    effect = Effect(
        **fields,
        **row_fields(binned, at_rows),
        _axes=tuple(grid.shown for grid in binned.plan.grids),
        counts=counts(binned.axes, binned.weights) * binned.data.weight_unit,
        grid_shares=ratio(binned.grid_weights, binned.grid_weights.sum()),
        n_samples=len(binned.used_axes[0].index),
        max_samples_per_bin=cap if binned.is_sampled else None,
        rounding=predictor.typical_rounding,
        method="brute" if predictions is None else predictions.method,
    )
    effect = replace(effect, _rests=rests_of(effect, at_rows, predictor))
    return TermEffect(effect, at_rows if keep_rows else None)


def curve_fields(
    moved: MovedTerm,
    predictor: Predictor,
    origin: Array,
    rows: Array | None = None,
    fallback: Array | None = None,
) -> Fields:
    """Return a main effect's curve and its spread, by their names in ``Effect``.

    The curve averages zero under the weights ``origin``, (n_grid,). ``rows`` are the
    positions, among the moved rows, of those to use; ``None`` is all. An interval that
    none of them reaches takes its step from the curve ``fallback``.
    """
    binned, predictions = moved.binned, moved.predictions
    assert predictions is not None
    axis, weights = binned.used_axes[0].take(rows), pick(binned.used_weights, rows)
    edges = on_rows(predictions.edges, rows)
    local = LocalEffects(axis, edges, weights)
    if fallback is not None:
        steps, unreached = local.means[:, 1:-1], local.mass[1:-1] == 0
        steps[:, unreached] = np.diff(fallback)[:, unreached]
        if axis.cyclic and unreached.any():  # close it without bending the rows' part
            widths = np.diff(binned.plan.grids[0].points) * unreached
            steps -= steps.sum(axis=1, keepdims=True) * widths / widths.sum()
    # Spreads are those of the intervals nearest each row, which no window smooths.
    curve, nearest = local.curve(origin), local.narrowed()
    rounding = on_rows(binned.at_used(predictor.rounding), rows)
    fields = {
        "_values": curve,
        "window": binned.plan.window,
        "local_std": nearest.std(),
    }
    fields["share_rising"], fields["share_falling"] = nearest.shares_moving(rounding)
    del nearest  # or its steps would be in memory beside the residuals
    fields["std_error"] = local.std_error(origin)
    if predictions.when_missing is not None:
        when_missing = on_rows(predictions.when_missing, rows)
        levels = missing_levels(axis, edges, curve, when_missing)
        fields["_values"] = np.column_stack([curve, mean(levels, weights)])
        fields["missing_std"] = np.sqrt(variance(levels, weights))
    return fields


def many_level_fields(binned: BinnedTerm, predictor: Predictor) -> Fields:
    """Return the curve of a feature of many levels, by the names in ``Effect``."""
    data, (grid,), (axis,) = binned.data, binned.plan.grids, binned.axes
    references = draw_references(binned.grid_weights, binned.plan.seed)
    donors = grid.pool(axis, binned.observed).sources[references]

    def contrasts(rows: Array) -> Array:
        """Return the rows' response less its mean at the references."""
        at_references = sum(
            predictor.mix([grid.feature], rows, np.full(len(rows), donor))
            for donor in donors
        )
        found = predictor.baseline[:, rows] - at_references / len(donors)
        # So that a column which the model never reads gets exactly zero.
        return np.where(np.abs(found) > predictor.rounding[:, rows], found, 0)

    used = np.arange(data.n_rows) if binned.used is None else binned.used
    levels = binned.used_axes[0].index
    means, variances = level_means(
        contrasts(used), levels, axis.size, binned.used_weights
    )
    origin = binned.origin / binned.origin.sum()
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


def _zero_effect_fields(binned: BinnedTerm, n_outputs: int) -> Fields:
    """Return the arrays of a term that no row has: zeros, on a grid of one point."""
    if len(binned.axes) == 2:
        return {"_values": np.zeros((n_outputs, 1, 1))}
    names = ("share_rising", "share_falling", "missing_std")
    return {name: np.zeros(n_outputs) for name in names} | {
        "_values": np.zeros((n_outputs, 2)),  # there, and for a missing value
        "std_error": np.zeros((n_outputs, 1)),
        "local_std": np.zeros((n_outputs, 0)),
        "comparisons": {
            name: np.zeros((n_outputs, 1))
            for name in binned.plan.params.compare
            if name != "ice"
        },
    }


def values_at_rows(binned: BinnedTerm, values: Array) -> Array:
    """Return an effect's ``_values`` at every row of the table: (n_outputs, n_rows)."""
    data, grids = binned.data, binned.plan.grids
    if binned.observed is None:  # whose places are known already
        return interpolate(values, binned.axes)
    columns = [data.column(grid.feature) for grid in grids]
    return values_at(values, [grid.shown for grid in grids], columns)


def row_fields(binned: BinnedTerm, at_rows: Array, rows: Array | None = None) -> Fields:
    """Return an effect's summaries over some rows, by their names in ``Effect``.

    ``row_mean`` and ``importance`` are its mean and standard deviation: (n_outputs,).
    ``n_missing`` and ``missing_count`` are the number and the weight of the rows that
    lack the term.

    ``rows`` are positions in the table, or ``None`` for all. ``at_rows`` is the effect
    at them: (n_outputs, n_rows).
    """
    data, weights = binned.data, pick(binned.data.weights, rows)
    lacks_term = np.full(data.n_rows, binned.observed is not None)
    if binned.observed is not None:
        lacks_term[binned.observed] = False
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
