"""What can truthfully be said of a main effect's curve, given its noise."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import ndtri

from .._ale.effect import Effect
from .._base.stats import Array, Weights, totals
from .._data.column import as_numbers
from .claims import Change

ShapeKind = Literal["rises", "falls", "peak", "dip", "uneven", "extremes", "unclear"]

TAIL_SHARE = 0.02  # of the rows at each end, too few to speak for a curve
RARE_LEVEL = 0.01  # a level with a smaller share of the rows is quoted with a caution
_MAX_SETBACK = 0.2  # of its range, that a curve may lose and still have a direction
_MOST, _SHORT = 0.8, 0.3  # a steep stretch has so much of the change, in so little room
_BAND_MISSES = 0.05  # the chance that the band for a whole curve fails to cover it


class Shape(NamedTuple):
    """A curve's course, and the grid positions that its sentence quotes, in order."""

    kind: ShapeKind
    positions: tuple[int, ...] = ()


@dataclass(frozen=True)
class Curve:
    """One output of a main effect, and the part of its grid that speaks for it.

    ``common`` holds the grid positions that many rows stand on: a numeric axis without
    its tails, or the well-filled levels. ``beyond`` is the share of the rows below
    its first position and above its last.
    """

    effect: Effect
    output: int
    common: Array
    beyond: tuple[float, float] = (0.0, 0.0)

    @property
    def values(self) -> Array:
        return self.effect.values[self.output]

    @cached_property
    def errors(self) -> Array:
        """The standard error at each grid point; infinite where it is not known."""
        assert self.effect.std_error is not None
        return np.nan_to_num(self.effect.std_error[self.output], nan=np.inf)

    @cached_property
    def band(self) -> Array:
        """The half width of a band that covers all grid points at once (Bonferroni).

        A sentence picks its points by looking at the curve, so a band for single
        points would let noise pass for a peak.
        """
        factor = ndtri(1 - _BAND_MISSES / 2 / len(self.values))
        return factor * self.errors + self.effect.rounding[self.output] / 2

    def is_clear(self, a: int, b: int) -> bool:
        """Tell whether every curve in the band differs so between two positions."""
        return bool(abs(self.values[b] - self.values[a]) > self.band[a] + self.band[b])

    def change(self, a: int, b: int, rule: str | None = None) -> Change:
        """Return the claim that the curve makes between two grid positions."""
        grid = self.effect.grid_values[0]
        # The errors' sum bounds that of the difference, however the two covary.
        uncertainty = 2 * (self.errors[a] + self.errors[b])
        size = self.values[b] - self.values[a]
        return Change(grid[a], grid[b], float(size), float(uncertainty), rule)

    def extremes(self, positions: Array) -> tuple[int, int]:
        """Return the lowest and highest of some positions, allowing for their noise."""
        known = np.where(np.isfinite(self.band), self.band, np.ptp(self.values))
        values, band = self.values[positions], known[positions]
        low, high = positions[values.argmin()], positions[values.argmax()]
        if not self.is_clear(low, high):  # a noisy point may hide a clear difference
            low = positions[(values + band).argmin()]
            high = positions[(values - band).argmax()]
        return int(low), int(high)


def read_curve(effect: Effect, output: int, rows: Array, weights: Weights) -> Curve:
    """Return a curve with its common part. ``rows`` is the feature's value by row."""
    grid = effect.grid_values[0]
    if effect.meanings[0].period is not None:  # whose last point repeats the first
        return Curve(effect, output, np.arange(len(grid) - 1))
    if effect.is_categorical[0] or len(grid) < 3:
        return Curve(effect, output, well_filled(effect.grid_shares))
    is_known = ~np.isnan(rows)
    rows, weights = rows[is_known], None if weights is None else weights[is_known]

    def share_up_to(side: Literal["left", "right"]) -> Array:
        mass = totals(np.searchsorted(grid, rows, side), len(grid) + 1, weights)
        return np.cumsum(mass)[:-1] / mass.sum()

    at_or_below, below = share_up_to("left"), share_up_to("right")
    common = np.flatnonzero((at_or_below >= TAIL_SHARE) & (1 - below >= TAIL_SHARE))
    if not len(common):  # a grid so coarse that it has points only in the tails
        return Curve(effect, output, np.arange(len(grid)))
    beyond = float(below[common[0]]), float(1 - at_or_below[common[-1]])
    return Curve(effect, output, common, beyond)


def well_filled(shares: Array) -> Array:
    """Return the positions of the levels that are not rare.

    Where most rows are in rare levels, these are the fullest that hold half the rows.
    """
    falling = np.sort(shares)[::-1]
    median = falling[np.searchsorted(np.cumsum(falling)[:-1], 0.5)]
    return np.flatnonzero(shares >= min(RARE_LEVEL, median))


def find_shape(curve: Curve, *, has_direction: bool) -> Shape:
    """Return the kind of a curve's shape, and the grid positions to quote for it.

    Only the curve's common part counts, and only those moves that are clear.

    Levels and cycles have no direction, so only their extremes are told.
    """
    common = curve.common
    if len(common) < 2:
        return Shape("unclear")
    low, high = curve.extremes(common)
    if not curve.is_clear(low, high):
        return Shape("unclear")
    if has_direction:
        start, end, values = int(common[0]), int(common[-1]), curve.values[common]
        kind = _course(values)
        turn = int(common[values.argmax() if kind == "peak" else values.argmin()])
        if kind in ("peak", "dip"):
            if curve.is_clear(start, turn) and curve.is_clear(turn, end):
                return Shape(kind, (start, turn, end))
        elif kind == "uneven":
            if all(_clear_setback(curve, sign) for sign in (1, -1)):
                return Shape(kind, (low, high))
        elif curve.is_clear(start, end):
            return Shape(kind, (start, end))
    return Shape("extremes", (low, high))


def steep_part(curve: Curve) -> tuple[int, int] | None:
    """Return the two grid positions around most of a curve's net change, or None.

    It is None unless the stretch between them is short, and its change is clear.
    """
    common, grid = curve.common, curve.effect.grid_values[0]
    values, points = curve.values[common], as_numbers(grid[common]).astype(object)
    places = (points - points[0]).astype(float)  # Python's integers cannot overflow
    # Both are starts × ends, as shares of the whole common part.
    gains = (values - values[:, None]) / (values[-1] - values[0])
    widths = (places - places[:, None]) / places[-1]
    widths[(widths <= 0) | (gains < _MOST)] = np.inf
    a, b = (int(common[i]) for i in np.unravel_index(widths.argmin(), widths.shape))
    return (a, b) if widths.min() <= _SHORT and curve.is_clear(a, b) else None


def never_turns(curve: Curve) -> bool:
    """Tell whether the common part of a curve only rises, or only falls."""
    values = curve.values[curve.common]
    return min(_setback(values), _setback(-values)) <= max(
        curve.effect.rounding[curve.output], 0.02 * np.ptp(values)
    )


def _setback(values: Array) -> float:
    """Return the largest fall from any point to a later one."""
    return float((np.maximum.accumulate(values) - values).max())


def _clear_setback(curve: Curve, sign: int) -> bool:
    """Tell whether every curve in the band falls somewhere; with -1, rises."""
    values, band = sign * curve.values[curve.common], curve.band[curve.common]
    return bool((np.maximum.accumulate(values - band) > values + band).any())


def _course(values: Array) -> ShapeKind:
    """Return the simplest course that the values follow, small setbacks aside."""

    def rises(part: Array) -> bool:
        return _setback(part) <= _MAX_SETBACK * np.ptp(values)

    def peaks(part: Array) -> bool:
        return rises(part[: part.argmax() + 1]) and rises(-part[part.argmax() :])

    if rises(values):
        return "rises"
    if rises(-values):
        return "falls"
    if peaks(values):
        return "peak"
    return "dip" if peaks(-values) else "uneven"
