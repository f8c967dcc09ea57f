"""The axis of a feature that several effects share: its levels' order and range."""

from collections.abc import Sequence
from numbers import Number

import numpy as np

from ..._ale.derived import merge_levels
from ..._ale.effect import Effect
from ..._base.quantiles import PERCENTILES
from ..._base.stats import Array, ratio
from ..._data.column import match_levels
from ..._data.level_order import named_order
from ..common.feature_axis import FeatureAxis
from ..common.figure_options import ColumnOptions, Percentiles
from ..common.shown_outputs import ShownOutput
from .ale_options import LevelOrder


def make_axis(
    effects: Sequence[Effect], axis: int, columns: ColumnOptions, order: Array | None
) -> FeatureAxis:
    """Return a ``FeatureAxis`` for the feature on ``axis`` (0 or 1) of all ``effects``.

    Its levels are all of theirs, merged with ``order`` if that is given, and else as
    computed. Effects without rows are ignored, unless all are so. The range and the
    deciles are those of the first.
    """
    known = [effect for effect in effects if effect.n_samples] or effects
    first, levels = known[0], None
    if first.is_categorical[axis]:
        orders = [effect.grid_values[axis] for effect in known]
        levels = merge_levels(orders if order is None else [order, *orders])
    name, grid = first.features[axis], first.grid_values[axis]
    feature = FeatureAxis(name, grid, levels, first.time_zones[axis], columns)
    feature.deciles = first.deciles[axis]
    return feature


def sort_levels(
    levels: Array,
    how: LevelOrder,
    *,
    is_ordered: bool,
    effects: Sequence[tuple[Effect, int, ShownOutput]],
) -> Array:
    """Return the levels in the order that ``level_order`` (``how``) asks for.

    ``is_ordered`` says that they have an order of their own, which only "effect"
    overrides. Otherwise "auto" puts names such as weekdays in their natural order,
    numbers and times by value, and any others by effect.

    To sort by effect, each of ``effects`` gives an ``Effect``, its axis that has these
    levels, and an output. Levels rise by their mean effect over all those rows, and
    keep their order if ``effects`` is empty.
    """
    are_codes = levels.dtype.kind in "biufmM" or all(
        isinstance(level, Number | np.bool_) for level in levels
    )
    if how == "computed" or (is_ordered and how != "effect"):
        return levels
    if how == "auto" and (order := named_order(levels)) is not None:
        return levels[order]  # weekdays, months or ranges, as text
    if how == "value" or (how == "auto" and are_codes):
        keys = levels if are_codes else np.array([str(level) for level in levels])
        return levels[np.argsort(keys, kind="stable")]
    return levels[np.argsort(level_means(levels, effects)[0], kind="stable")]


def level_means(
    levels: Array, effects: Sequence[tuple[Effect, int, ShownOutput]]
) -> tuple[Array, Array]:
    """Return each level's mean effect, and its number of rows: both (n_levels,).

    ``effects`` are as in ``sort_levels``. Rows are counted in units of the mean weight.
    """
    totals, weights = np.zeros((2, len(levels)))
    for effect, axis, output in effects:
        if effect.n_samples:
            places = match_levels(effect.grid_values[axis], levels)
            mass = effect.grid_counts
            totals[places] += _summed_to(output.change(effect.values) * mass, axis)
            weights[places] += _summed_to(mass, axis)
    n_rows = sum(effect.n_samples for effect, _, _ in effects)
    return ratio(totals, weights), ratio(weights * n_rows, np.array(weights.sum()))


def _summed_to(mass: Array, axis: int) -> Array:
    """Return one total for each place along ``axis`` (0 or 1) of ``mass``.

    A pair's array is summed over its other axis. A curve's is returned as it is.
    """
    return mass if mass.ndim == 1 else mass.sum(axis=1 - axis)


def is_discrete(effect: Effect, axis: int) -> bool:
    """Tell whether every row of an effect lies exactly on a grid point of ``axis``.

    That holds for levels, and for a number with few values.
    """
    points, intervals = (
        _summed_to(m, axis) for m in (effect.grid_counts, effect.counts)
    )
    if effect.meanings[axis].period and len(points) > 2:
        # On a cycle, an interval holds the rows at one of its two ends.
        ends = points[:-1], np.roll(points[:-1], -1)
        return any(np.allclose(intervals, end) for end in ends) and (
            _deciles_on_grid(effect, axis)
        )
    # An interval holds the rows at its upper end, and the first those at both.
    return len(points) == len(intervals) or bool(
        np.allclose(points[2:], intervals[1:], atol=1e-12 * points.sum())
        and (len(points) > 2 or effect.n_samples == 0 or _deciles_on_grid(effect, axis))
    )


def _deciles_on_grid(effect: Effect, axis: int) -> bool:
    """Tell whether every decile of the feature on ``axis`` is a grid point."""
    return bool(np.isin(effect.deciles[axis], effect.grid_values[axis]).all())


def view_window(
    effects: Sequence[Effect], axis: int, feature: FeatureAxis, shares: Percentiles
) -> tuple[float, float] | None:
    """Return the low and high coordinate between which ``shares`` of all the rows lie.

    ``shares`` is the ``percentiles`` option, and ``axis`` (0 or 1) is that of
    ``feature`` in the effects. Return ``None``, for the whole range, if ``shares`` is
    ``None`` or the feature has levels, no rows or only one value.
    """
    known = [effect for effect in effects if effect.n_samples]
    if shares is None or feature.levels is not None or not known:
        return None
    parts = [_weight_up_to(effect, axis, feature) for effect in known]
    points = np.unique(np.concatenate([at for at, _ in parts]))
    if len(points) < 2:
        return None
    steps = all(effect._percentiles or is_discrete(effect, axis) for effect in known)
    below = np.sum([np.interp(points, *part, left=0) for part in parts], axis=0)
    targets = np.multiply(shares, below[-1])
    after = np.searchsorted(below, targets * (1 - 1e-9)).clip(max=len(points) - 1)
    low, high = points[after] if steps else np.interp(targets, below, points)
    if low == high:  # all those rows have one value: show the step next to it
        start = min(after[0], len(points) - 2)
        low, high = points[start : start + 2]
    return float(low), float(high)


def _weight_up_to(
    effect: Effect, axis: int, feature: FeatureAxis
) -> tuple[Array, Array]:
    """Return sorted coordinates along ``axis``, and the rows' weight up to each.

    They are the effect's percentiles, or its grid points if it kept none.
    """
    if effect._percentiles:
        at = feature.place(effect._percentiles[axis])
        is_last = np.append(np.diff(at) > 0, True)  # of the shares that one value spans
        return at[is_last], PERCENTILES[is_last] * effect.counts.sum()
    at = feature.place(effect.grid_values[axis])
    at_points = _summed_to(effect.grid_counts, axis)
    if is_discrete(effect, axis):
        return at, np.cumsum(at_points)
    intervals = _summed_to(effect.counts, axis)
    # Of rows spread over the first interval, half count at its lower end.
    tied = max(0.0, 2 * at_points[0] - intervals[0])
    return at, np.concatenate([[tied], np.cumsum(intervals)])
