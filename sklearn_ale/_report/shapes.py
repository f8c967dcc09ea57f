"""What can truthfully be said of a main effect's shape."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from .._core.stats import Array, variance
from .._results.effect import Effect

ShapeKind = Literal["rises", "falls", "peak", "dip", "uneven", "levels", "unclear"]

_TAIL_SHARE = 0.025  # of the rows at each end, too few to speak for a curve
RARE_LEVEL = 0.01  # a level with a smaller share of the rows is not quoted
_MAX_SETBACK = 0.2  # of its range, that a curve may lose and still have a direction
_N_ERRORS = 2  # standard errors by which both extremes must stand apart


class Shape(NamedTuple):
    """A claim about a curve, with the grid positions that it rests on."""

    kind: ShapeKind
    start: int
    end: int
    lowest: int
    highest: int
    is_steady: bool = False  # it never goes the other way
    omits_rare: bool = False  # a rare level lies beyond the lowest or the highest


def find_shape(effect: Effect, output: int) -> Shape:
    """Classify one output's curve over the part that most rows stand on."""
    values, is_categorical = effect.values[output], effect.is_categorical[0]
    if len(values) < 2:
        return Shape("unclear", 0, 0, 0, 0)
    shares = effect.grid_shares
    common = np.flatnonzero(shares >= RARE_LEVEL) if is_categorical else _bulk(shares)
    kept = common if _shows_most(values, shares, common) else np.arange(len(values))
    curve = values[kept]
    lowest, highest = int(kept[curve.argmin()]), int(kept[curve.argmax()])
    shape = Shape("unclear", int(kept[0]), int(kept[-1]), lowest, highest)
    noise = effect.rounding[output]
    if effect.std_error is not None:
        noise += _N_ERRORS * effect.std_error[output, [lowest, highest]].sum()
    if not np.ptp(curve) > noise:
        return shape
    if is_categorical:
        omits_rare = bool(np.ptp(curve) < np.ptp(values))
        return shape._replace(kind="levels", omits_rare=omits_rare)
    is_steady = min(_setback(curve), _setback(-curve)) <= effect.rounding[output]
    return shape._replace(kind=_direction(curve), is_steady=is_steady)


def sizes_on_common_rows(curves: Sequence[Effect]) -> Array:
    """Return the spread of curves on parts of one grid, at the points that all have.

    Their own importances would also differ by where each one's rows stand.
    """
    places = [{p: i for i, p in enumerate(c.grid_values[0].tolist())} for c in curves]
    shared = [point for point in places[0] if all(point in own for own in places)]
    if len(shared) < 2:
        return np.zeros(len(curves))
    parts = [
        (c, [own[p] for p in shared]) for c, own in zip(curves, places, strict=True)
    ]
    weights = np.sum([curve.grid_counts[at] for curve, at in parts], axis=0)
    return np.sqrt(
        [variance(curve.values[:, at], weights).sum() for curve, at in parts]
    )


def _bulk(shares: Array) -> Array:
    start, end = np.searchsorted(np.cumsum(shares), [_TAIL_SHARE, 1 - _TAIL_SHARE])
    return np.arange(start, min(end + 1, len(shares)))


def _shows_most(values: Array, shares: Array, kept: Array) -> bool:
    """Tell whether some grid points hold at least half of a curve's variance."""
    squares = shares * (values - values @ shares) ** 2
    return len(kept) > 1 and bool(squares[kept].sum() >= squares.sum() / 2)


def _setback(curve: Array) -> float:
    """Return the largest fall from any point to a later one."""
    return float((np.maximum.accumulate(curve) - curve).max())


def _direction(curve: Array) -> ShapeKind:
    def rises(part: Array) -> bool:
        return _setback(part) <= _MAX_SETBACK * np.ptp(curve)

    def peaks(part: Array) -> bool:
        return rises(part[: part.argmax() + 1]) and rises(-part[part.argmax() :])

    if rises(curve):
        return "rises"
    if rises(-curve):
        return "falls"
    if peaks(curve):
        return "peak"
    return "dip" if peaks(-curve) else "uneven"
