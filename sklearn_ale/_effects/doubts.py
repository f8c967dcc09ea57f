"""Telling when the caller's ``window`` or ``n_bins`` has spoilt an effect.

Nothing here speaks of the defaults. A default curve that outgrows the response is
offset by other columns, which a wider window does not mend, and the result says so.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from .._core.grid import MAX_WINDOW, automatic_window
from .._core.stats import Array, variance
from .._model.predictor import Predictor
from .._results.effect import Effect, pooled_importance
from .related_choice import TRUE_R2

_MAX_SPAN = 1.2  # of a curve, in ranges of the response
_MAX_INTERVALS = 1000  # beyond which the widest automatic window lets trees drift
_MAX_EMPTY = 1 / 3  # of the cells of a pair with a nominal axis
# Below this share of a curve's span, the spread of its local effects is taken for
# rounding: a float32 model whose terms cancel is additive to no more digits.
_NEGLIGIBLE = 1e-4


class ResponseSpread(NamedTuple):
    """How far the response varies over the rows, for an effect to be judged by."""

    ranges: Array  # of each output, over the rows
    deviation: float  # pooled over the outputs

    @classmethod
    def of(cls, predictor: Predictor) -> Self:
        baseline = predictor.baseline
        deviation = np.sqrt(variance(baseline, predictor.data.weights).sum())
        return cls(np.ptp(baseline, axis=1), float(deviation))


def doubts(
    effects: Sequence[Effect], r2: float, spread: ResponseSpread
) -> Iterator[str]:
    """Yield the effects' warnings: none if they reproduce the model."""
    if r2 >= TRUE_R2:
        return
    for effect in effects:
        check = _drift if len(effect.features) == 1 else _pair_noise
        if message := check(effect, spread):
            yield message


def _drift(effect: Effect, spread: ResponseSpread) -> str | None:
    """Return a warning if a curve's window is too narrow for its grid, else None."""
    if effect.local_std is None:  # many levels, which take no steps
        return None
    spans, n_intervals = np.ptp(effect.values, axis=1), effect.local_std.shape[1]
    # An additive model's curve is exact however far it goes, so it gets no warning.
    noise = _NEGLIGIBLE * spans + effect.rounding * n_intervals
    interacts = effect.local_std.sum(axis=1) > noise
    if effect.window == MAX_WINDOW and n_intervals > _MAX_INTERVALS and interacts.any():
        return (
            f"The curve of {effect.name!r} has {n_intervals:,} intervals, so that "
            "neighbouring steps share few rows, and a tree model's spikes add up. Keep "
            f"to {_MAX_INTERVALS:,} bins, or pass a wider window."
        )
    least = 0 if effect.is_categorical[0] else automatic_window(n_intervals + 1)
    drifts = interacts & (spans > _MAX_SPAN * spread.ranges) & (spread.ranges > 0)
    if not drifts.any() or (effect.window is not None and effect.window >= least):
        return None
    factor = (spans[drifts] / spread.ranges[drifts]).max()
    return (
        f"The curve of {effect.name!r} spans {factor:.1f} times the range of the "
        f"model's response. With window={effect.window} each step comes from different "
        "rows, and the steps can add up to a change that no row shows. Pass "
        "window='auto'."
    )


def _pair_noise(effect: Effect, spread: ResponseSpread) -> str | None:
    """Return a warning if a pair by Apley's rule is too large or too sparse."""
    importance = pooled_importance(effect)
    rounding = np.linalg.norm(effect.rounding) * effect.counts.size
    is_zero = importance <= rounding + _NEGLIGIBLE * spread.deviation
    empty = np.mean(effect.counts == 0)
    # Empty cells borrow from their neighbours, which between levels means nothing.
    is_sparse = empty > _MAX_EMPTY and not all(effect.is_ordered)
    is_noisy = is_sparse or importance > spread.deviation
    if effect.nearest_rows is not None or is_zero or not is_noisy:
        return None
    return (
        f"The pair {effect.features} may be mostly noise: {empty:.0%} of its cells are "
        f"empty, and its importance is {importance:.3g} where the response's standard "
        f"deviation is {spread.deviation:.3g}. With window=None the errors of cells "
        "with few rows add up. Pass window='auto'."
    )
