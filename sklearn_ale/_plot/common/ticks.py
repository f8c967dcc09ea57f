"""The quantile scale, and tick locators that measure their labels."""

from collections.abc import Iterator, Sequence
from datetime import tzinfo
from typing import Any

import numpy as np
from matplotlib.axis import Axis
from matplotlib.dates import AutoDateLocator
from matplotlib.scale import FuncScale
from matplotlib.ticker import Formatter, Locator, MaxNLocator, NullLocator

from ..._core.stats import Array
from .text import axes_points, text_width

_MAX_TICK_STEPS = 6
_MAX_DIGITS = 10
_WIDEST_GAP = 0.3  # of an uneven axis without a tick, before less round ones are tried
_LONG_NUMBER = 10_000  # from which digits are grouped; years stay below it


class QuantileScale(FuncScale):
    """Spaces the ``knots`` evenly, and is linear between them."""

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
    """Interpolate, and go on at the mean slope: margins are those of a linear axis."""
    values = np.asarray(values, dtype=float)
    beyond = values - np.clip(values, xp[0], xp[-1])
    return np.interp(values, xp, fp) + beyond * np.ptp(fp) / np.ptp(xp)


class PlainFormatter(Formatter):
    """Writes each number in full, with no offset or power shared by the axis."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        group = "," * bool(abs(x) >= _LONG_NUMBER)
        return self.fix_minus(f"{x + 0:{group}.{_MAX_DIGITS}g}")


def _tick_font(axis: Any) -> float:
    return float(axis.majorTicks[0].label1.get_fontsize())


def _length(axis: Any) -> float:
    return axes_points(axis.axes)[axis.axis_name == "y"]


class DateLocator(AutoDateLocator):
    """Takes a few dates, up to ``upper``."""

    def __init__(self, upper: float, zone: tzinfo | None) -> None:
        super().__init__(tz=zone, minticks=2, maxticks=_MAX_TICK_STEPS)
        self.upper = upper

    def __call__(self) -> Any:
        ticks = np.asarray(super().__call__())
        return ticks[ticks <= self.upper]


class NumberLocator(MaxNLocator):
    """Takes as many even ticks, up to ``upper``, as fit when they are drawn."""

    def __init__(self, upper: float = np.inf, *, integer: bool = False) -> None:
        super().__init__(steps=[1, 2, 2.5, 5, 10], integer=integer)
        self.upper = upper

    def __call__(self) -> Any:
        for n_steps in range(_MAX_TICK_STEPS, 1, -1):
            self.set_params(nbins=n_steps)
            ticks = np.asarray(super().__call__())
            if self._fit(ticks):
                break
        return ticks[ticks <= self.upper]

    def _fit(self, ticks: Array) -> bool:
        axis: Any = self.axis
        if axis.axis_name != "x" or len(ticks) < 2:
            return True
        pitch = _length(axis) * (ticks[1] - ticks[0]) / np.ptp(axis.get_view_interval())
        size = _tick_font(axis)
        return bool(pitch >= max(text_width(f"{t:.7g}", size) for t in ticks) + size)


class RoundLocator(Locator):
    """Puts ticks on an uneven axis: the roundest numbers whose labels fit."""

    def __init__(self, *, integer: bool = False, within: Sequence[float] = ()) -> None:
        self.integer, self.within = integer, within

    def __call__(self) -> Any:
        axis: Any = self.axis
        transform, size = axis.get_transform(), _tick_font(axis)
        view = np.sort(axis.get_view_interval())
        start, end = transform.transform(view)
        low, high = np.clip(self.within, *view) if len(self.within) else view
        probes = transform.inverted().transform(np.linspace(start, end, 101))

        def place(value: float) -> float:
            return float(transform.transform([value])[0] - start) / (end - start)

        taken: dict[float, tuple[float, float]] = {}  # tick -> its place and half width
        for candidates in _round_numbers(probes):
            for tick in candidates[(low <= candidates) & (candidates <= high)]:
                if self.integer and tick % 1:
                    continue
                extent = size if axis.axis_name == "y" else 0.0
                extent = extent or text_width(PlainFormatter()(tick), size)
                at, half = place(tick), (extent + 1.2 * size) / 2 / _length(axis)
                if all(abs(at - p) >= half + h for p, h in taken.values()):
                    taken[tick] = at, half
            places = sorted([place(low), place(high), *(p for p, _ in taken.values())])
            if len(taken) > 2 and np.diff(places).max() < _WIDEST_GAP:
                break
        return np.sort(list(taken))


def _round_numbers(probes: Array) -> Iterator[Array]:
    """Yield numbers near the probes, in ever less round sets."""
    probes = probes[probes != 0]
    powers = np.sign(probes) * 10 ** np.floor(np.log10(np.abs(probes)))
    powers = np.unique([*powers, *(10 * powers)])[::-1]
    yield np.concatenate([[0], powers, 5 * powers, 2 * powers])
    for digits in range(1, _MAX_DIGITS):
        rounded = np.unique([float(f"{probe:.{digits}g}") for probe in probes])
        last_digits = [
            f"{value:.{digits - 1}e}".partition("e")[0][-1] for value in rounded
        ]
        yield rounded[np.argsort(np.not_equal(last_digits, "5"), kind="stable")]


class Within(Locator):
    """Keeps another locator's ticks out of the parts of an axis that hold no values."""

    def __init__(
        self, locator: Locator, low: float = -np.inf, high: float = np.inf
    ) -> None:
        self.locator: Locator = (
            locator.locator if isinstance(locator, Within) else locator
        )
        self.low, self.high = low, high

    def __call__(self) -> Any:
        self.locator.set_axis(self.axis)
        ticks = np.asarray(self.locator())
        return ticks[(self.low <= ticks) & (ticks <= self.high)]

    def nonsingular(self, v0: float, v1: float) -> tuple[float, float]:
        return self.locator.nonsingular(v0, v1)
