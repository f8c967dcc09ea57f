"""The quantile scale, and tick locators that measure their labels."""

from collections.abc import Iterator, Sequence
from datetime import tzinfo
from functools import lru_cache
from typing import Any

import numpy as np
from matplotlib.axis import Axis
from matplotlib.dates import AutoDateLocator
from matplotlib.scale import FuncScale
from matplotlib.ticker import Formatter, Locator, MaxNLocator, NullLocator

from ..._base.stats import Array
from .text import axes_points, text_width

_MAX_TICK_STEPS = 6
_STEPS = (1, 2, 2.5, 5, 10)  # between even ticks, times a power of ten
_MAX_DIGITS = 10
_N_PROBES = 101
# As shares of an uneven axis: ticks are added until no gap is wider than the first, and
# a tick of several digits stays at least the second away from the others.
_WIDEST_GAP, _FINE_GAP = 0.3, 0.13
# Numbers from here on are left to matplotlib, which writes "1e9" once for the axis.
_HUGE_NUMBER = 1e9
# Numbers from here on get commas. Years stay below it.
_LONG_NUMBER = 10_000
QUANTILE_SCALE_NOTE = (
    "A quantile scale gives equal room to about equal numbers of rows, so a straight "
    "line looks bent on it"
)


class QuantileScale(FuncScale):
    """A matplotlib scale that spaces the sorted ``knots`` evenly from 0 to 1.

    It is linear between them. With a quantile grid as knots, equal lengths of the axis
    hold about equally many rows.
    """

    name = "quantile"

    def __init__(self, axis: Axis, knots: Array) -> None:
        self.knots = knots
        super().__init__(axis, (self._forward, self._inverse))

    def _forward(self, values: Any) -> Array:
        return _interpolate(values, self.knots, np.linspace(0, 1, len(self.knots)))

    def _inverse(self, places: Any) -> Array:
        return _interpolate(places, np.linspace(0, 1, len(self.knots)), self.knots)

    def set_default_locators_and_formatters(self, axis: Axis) -> None:
        axis.set_major_locator(RoundLocator())
        axis.set_major_formatter(PlainFormatter())
        axis.set_minor_locator(NullLocator())


def _interpolate(values: Any, xp: Array, fp: Array) -> Array:
    """Return ``np.interp(values, xp, fp)``, continued beyond the ends.

    It goes on at the slope of the line from the first point to the last, so that an
    axis is padded as a linear one would be.
    """
    values = np.asarray(values, dtype=float)
    beyond = values - np.clip(values, xp[0], xp[-1])
    return np.interp(values, xp, fp) + beyond * np.ptp(fp) / np.ptp(xp)


class PlainFormatter(Formatter):
    """Writes each number in full, with no offset or power shared by the axis."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return self.format_ticks([x])[0]

    def format_ticks(self, values: list[float]) -> list[str]:
        group = "," * any(abs(x) >= _LONG_NUMBER for x in values)
        return [self.fix_minus(f"{x + 0:{group}.{_MAX_DIGITS}g}") for x in values]


def group_digits(axis: Axis, values: Array) -> None:
    """Write a linear axis's long numbers with commas, unless it has its own format.

    It does so if the largest of ``values`` in size is from 10,000 to under 1e9.
    """
    if axis.isDefault_majfmt and _LONG_NUMBER <= np.abs(values).max() < _HUGE_NUMBER:
        axis.set_major_formatter(PlainFormatter())


def _tick_font(axis: Any) -> float:
    """Return the size of an axis's tick labels, in points."""
    return float(axis.majorTicks[0].label1.get_fontsize())


def _length(axis: Any) -> float:
    """Return the length of an axis, in points."""
    return axes_points(axis.axes)[axis.axis_name == "y"]


class DateLocator(AutoDateLocator):
    """Chooses a few dates as ticks, none beyond the coordinate ``upper``."""

    def __init__(self, upper: float, zone: tzinfo | None) -> None:
        super().__init__(tz=zone, minticks=2, maxticks=_MAX_TICK_STEPS)
        self.upper = upper

    def __call__(self) -> Any:
        ticks = np.asarray(super().__call__())
        return ticks[ticks <= self.upper]


class _CachedLocator(Locator):
    """Chooses ticks anew only if its axis has changed: one drawing asks ten times."""

    # The view, length and font size for which the ticks were last chosen, and those.
    _last: tuple[tuple[float, ...], list[float]] = ((), [])

    def __call__(self) -> Any:
        axis: Any = self.axis
        state = (*axis.get_view_interval(), _length(axis), _tick_font(axis))
        if state != self._last[0]:
            self._last = state, self._choose(axis)
        return np.array(self._last[1])

    def _choose(self, axis: Any) -> list[float]:
        """Return the sorted ticks for the axis as it is now."""
        raise NotImplementedError


class NumberLocator(_CachedLocator, MaxNLocator):
    """Chooses evenly spaced ticks up to ``upper``: as many as have room for labels."""

    integer = False

    def __init__(self, upper: float = np.inf, *, integer: bool = False) -> None:
        super().__init__(steps=_STEPS, integer=integer)
        self.upper, self.integer = upper, integer

    def _choose(self, axis: Any) -> list[float]:
        """Return evenly spaced ticks in view: as many as have room for labels."""
        for n_steps in range(_MAX_TICK_STEPS, 1, -1):
            ticks = _even_ticks(*axis.get_view_interval(), n_steps, self.integer)
            if self._fit(ticks):
                break
        # A tick beyond the view is not drawn, yet costs as much as one that is.
        low, high = sorted(axis.get_view_interval())
        slack = 1e-10 * (high - low)
        return list(
            ticks[(low - slack <= ticks) & (ticks <= min(high + slack, self.upper))]
        )

    def _fit(self, ticks: Array) -> bool:
        """Tell whether the labels of these evenly spaced ticks have room."""
        axis: Any = self.axis
        if len(ticks) < 2:
            return True
        pitch = _length(axis) * (ticks[1] - ticks[0]) / np.ptp(axis.get_view_interval())
        size = _tick_font(axis)
        longest = max((f"{tick:.7g}" for tick in ticks), key=len)
        extent = text_width(longest, size) if axis.axis_name == "x" else size
        return bool(abs(pitch) >= extent + size)


@lru_cache(maxsize=256)
def _even_ticks(low: float, high: float, n_steps: int, integer: bool) -> Array:
    """Return round, evenly spaced ticks that cover a range in at most ``n_steps``.

    They are cached, since a layout asks again for each size that it tries. With
    ``integer`` they are whole, if the range holds two whole numbers.
    """
    locator = MaxNLocator(n_steps, steps=_STEPS, integer=integer)
    return np.asarray(locator.tick_values(low, high))


class RoundLocator(_CachedLocator):
    """Chooses ticks on an uneven axis: the roundest numbers whose labels fit.

    They are whole with ``integer``, and lie ``within`` two values if those are given.
    """

    def __init__(self, *, integer: bool = False, within: Sequence[float] = ()) -> None:
        self.integer, self.within = integer, within

    def _choose(self, axis: Any) -> list[float]:
        """Return the sorted ticks for the axis's present view and length.

        Candidates are tried from the roundest on. One is taken if its label is clear of
        those taken before, until no wide gap is left.
        """
        transform, size = axis.get_transform(), _tick_font(axis)
        view = np.sort(axis.get_view_interval())
        start, end = transform.transform(view)
        ends = np.clip(self.within, *view) if len(self.within) else view
        probes = transform.inverted().transform(np.linspace(start, end, _N_PROBES))
        end_places = list((transform.transform(ends) - start) / (end - start))
        taken: dict[float, tuple[float, float]] = {}  # tick -> its place and half width
        for is_fine, ticks in _round_numbers(probes):
            ticks = ticks[(ends[0] <= ticks) & (ticks <= ends[1])]
            ticks = ticks[ticks % 1 == 0] if self.integer else ticks
            places = (transform.transform(ticks) - start) / (end - start)
            for tick, at in zip(ticks, places, strict=True):
                text = f"{tick:,.{_MAX_DIGITS}g}"
                extent = size if axis.axis_name == "y" else text_width(text, size)
                half = (extent + size) / 2 / _length(axis)
                least = _FINE_GAP * is_fine
                if all(abs(at - p) >= max(least, half + h) for p, h in taken.values()):
                    taken[tick] = at, half
            gaps = np.diff(sorted([*end_places, *(at for at, _ in taken.values())]))
            gaps[[0, -1]] *= 1.5  # an end has a tick on one side only
            if len(taken) > 3 and gaps.max() < _WIDEST_GAP:
                break
        return sorted(taken)


def _round_numbers(probes: Array) -> Iterator[tuple[bool, Array]]:
    """Yield ``(is_fine, numbers)``: ever less round numbers near the ``probes``.

    First come 0 and 1, 2 and 5 times the powers of ten, then numbers of one digit, of
    two, and so on. ``is_fine`` is true from two digits on. ``probes`` are values spread
    along the axis, and ``numbers`` is an array.
    """
    probes = probes[probes != 0]
    powers = np.sign(probes) * 10 ** np.floor(np.log10(np.abs(probes)))
    decades = np.unique([*powers, *(10 * powers)])[::-1]
    yield False, np.concatenate([[0], decades, 5 * decades, 2 * decades])
    for digits in range(_MAX_DIGITS):
        for step in (5, 2, 1) if digits else (1,):
            unit = powers * step / 10**digits
            rounded = np.unique(np.round(probes / unit) * unit)
            yield digits > 0, np.array([float(f"{x:.12g}") for x in rounded])


class Within(_CachedLocator):
    """Keeps another locator's ticks out of the parts of an axis that hold no values.

    It drops those outside the values ``lower`` to ``upper``, and those outside
    ``shares``, a range in which 0 and 1 are the ends of the axis.
    """

    lower = -np.inf

    def __init__(
        self,
        locator: Locator,
        *,
        lower: float = -np.inf,
        upper: float = np.inf,
        shares: tuple[float, float] = (-np.inf, np.inf),
    ) -> None:
        self.locator: Locator = (
            locator.locator if isinstance(locator, Within) else locator
        )
        self.lower, self.upper, self.shares = lower, upper, shares

    def _choose(self, axis: Any) -> list[float]:
        """Return the other locator's ticks, without those outside the kept part."""
        self.locator.set_axis(axis)
        ticks, transform = np.asarray(self.locator(), float), axis.get_transform()
        start, end = transform.transform(axis.get_view_interval())
        places = (transform.transform(ticks) - start) / (end - start)
        is_inside = places == np.clip(places, *self.shares)
        return list(ticks[(self.lower <= ticks) & (ticks <= self.upper) & is_inside])

    def nonsingular(self, v0: float, v1: float) -> tuple[float, float]:
        return self.locator.nonsingular(v0, v1)
