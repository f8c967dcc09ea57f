"""Telling when a finished effect cannot be true of the model, and saying why."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from .._core.grid import MAX_WINDOW
from .._core.stats import Array, variance
from .._model.predictor import Predictor
from .._results.effect import Effect, pooled_importance
from .related_choice import share_limit

_MAX_IMPORTANCE = 1.25  # of a main effect, in standard deviations of the response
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


def doubt(effect: Effect, spread: ResponseSpread) -> str | None:
    """Return the warning that an effect deserves, if any."""
    if len(effect.features) == 1:
        return _drift(effect, spread)
    return _pair_noise(effect, spread) if is_doubtful_pair(effect, spread) else None


def cancelling_warnings(
    effects: Sequence[Effect], r2: float, spread: ResponseSpread
) -> list[str]:
    """Return a warning that names the main effects which outgrow the response, if any.

    Curves that are exact, or reproduce the model, get one only where no view would
    have left them so large.
    """
    sizes = {}
    for effect in effects:
        size = pooled_importance(effect) / (spread.deviation or np.inf)
        limit = float(share_limit(r2 if _interacts(effect).any() else 1))
        if len(effect.features) == 1 and size > max(_MAX_IMPORTANCE, limit**0.5):
            sizes[effect.name] = size
    if not sizes:
        return []
    names = sorted(sizes, key=sizes.__getitem__, reverse=True)
    listed = ", ".join(map(repr, names[:5])) + ", …" * (len(names) > 5)
    return [
        f"The effect of {listed} is up to {sizes[names[0]]:.1f} times the standard "
        "deviation of the model's response, so other columns offset it. Read their "
        "curves together, or join the columns that move together in a view. "
        "views='auto' does so where two at a time will do; else derive less closely "
        "related columns for the model."
    ]


def _interacts(effect: Effect) -> Array:
    """Tell, for each output, whether a curve's local effects differ between rows."""
    if effect.local_std is None:
        return np.ones(len(effect.values), dtype=bool)
    spans = np.ptp(effect.values, axis=1)
    noise = _NEGLIGIBLE * spans + effect.rounding * effect.local_std.shape[1]
    return effect.local_std.sum(axis=1) > noise


def _drift(effect: Effect, spread: ResponseSpread) -> str | None:
    """Return a warning if the curve spans more than the response does, else None.

    A grid that is too fine for the widest automatic window gets one too.
    """
    if effect.local_std is None:  # many levels, which take no steps
        return None
    spans = np.ptp(effect.values, axis=1)
    # An additive model's curve is exact however far it goes, so it gets no warning.
    drifts = (
        _interacts(effect) & (spans > _MAX_SPAN * spread.ranges) & (spread.ranges > 0)
    )
    if not drifts.any():
        n_intervals = effect.local_std.shape[1]
        is_too_fine = effect.window == MAX_WINDOW and n_intervals > _MAX_INTERVALS
        if not (is_too_fine and _interacts(effect).any()):
            return None
        return (
            f"The curve of {effect.name!r} has {n_intervals:,} intervals, so that "
            "neighbouring steps share few rows, and a tree model's spikes add up. Keep "
            f"to {_MAX_INTERVALS:,} bins, or pass a wider window."
        )
    factor = (spans[drifts] / spread.ranges[drifts]).max()
    wider = 1 if effect.window is None else 2 * effect.window + 1
    return (
        f"The curve of {effect.name!r} spans {factor:.1f} "
        "times the range of the model's response, so do not read its height. Each of "
        "its steps comes from different rows, and where those differ, as at a spike "
        "of a tree model or between correlated features, the steps add up to a change "
        f"that no row shows. Pass a wider window, such as window={wider}, or fewer "
        "bins, and compare='pd' to check the result."
    )


def is_doubtful_pair(effect: Effect, spread: ResponseSpread) -> bool:
    """Return whether a pair that is not zero is too large or too sparse to trust."""
    importance = pooled_importance(effect)
    rounding = np.linalg.norm(effect.rounding) * effect.counts.size
    if importance <= rounding + _NEGLIGIBLE * spread.deviation:
        return False
    # Under Apley's rule empty cells borrow, which between levels means nothing.
    borrows = effect.nearest_rows is None and not all(effect.is_ordered)
    is_sparse = borrows and _empty_share(effect) > _MAX_EMPTY
    return is_sparse or importance > spread.deviation


def _empty_share(effect: Effect) -> float:
    return float(np.mean(effect.counts == 0))


def _pair_noise(effect: Effect, spread: ResponseSpread) -> str:
    """Return the warning for a doubtful pair."""
    return (
        f"The pair {effect.features} may be mostly noise: "
        f"{_empty_share(effect):.0%} of its cells are empty, and its importance is "
        f"{pooled_importance(effect):.3g} where the response's standard deviation is "
        f"{spread.deviation:.3g}. The errors of cells with few rows or none "
        "add up. Group rare levels or lower n_bins, use more rows, or measure "
        "the pair with h_statistics."
    )
