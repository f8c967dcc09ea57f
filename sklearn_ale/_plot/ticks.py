"""Giving one side of an Axes the scale, limits, ticks and label of an ``Axis``."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

import matplotlib as mpl
import numpy as np
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.scale import FuncScale

from .._base.stats import Array
from .axis import MAX_SHOWN_LEVELS, tick_text
from .sheet import Axis, Range, Style
from .style import PLAIN, font_points, size_in_points, text_width, wrap

# matplotlib takes it for true, yet it differs from a caller's `labelleft=True`.
_UNLESS_REPEATED = "unless repeated"


class PlainFormatter(ticker.Formatter):
    """Writes the texts that a layout has given its ticks, and other numbers in full."""

    texts: Mapping[float, str] = {}

    def __init__(self, texts: Mapping[float, str]) -> None:
        self.texts = texts

    def __call__(self, x: float, pos: int | None = None) -> str:
        return self.texts.get(x) or tick_text(x)


class Unrepeated(ticker.ScalarFormatter):
    """Writes no y ticks for as long as they can be read from the Axes at the ``left``.

    Setting their texts would cost an eighth of a figure's time.
    """

    def __init__(self, ax: Axes, left: Axes) -> None:
        super().__init__()
        self.left = left
        if ax.yaxis.get_tick_params().get("labelleft"):
            ax.tick_params(labelleft=_UNLESS_REPEATED)

    def format_ticks(self, values: Any) -> list[str]:
        own, left = cast(Any, self.axis).axes, self.left
        repeats = (
            own.yaxis.get_tick_params().get("labelleft") == _UNLESS_REPEATED
            and not own.get_ylabel()
            and left.figure is own.figure
            and left.get_visible()
            and left.axison
            and left.get_shared_x_axes().get_siblings(left) == [left]  # no twin between
            and left.get_ylim() == own.get_ylim()
            and all(isinstance(ax.yaxis.major.locator, Within) for ax in (own, left))
        )
        return [""] * len(values) if repeats else super().format_ticks(values)


class Within(ticker.Locator):
    """Keeps a locator's ticks out of the parts of an axis that hold no values.

    It drops those outside ``values``, and those outside ``shares``, a range in which 0
    and 1 are the ends of the axis. Fixed ticks also give way where they do not fit.
    """

    lower = -np.inf
    _view: Any = None  # that `_ticks` were found for, since a layout asks many times

    def __init__(self, locator: ticker.Locator, values: Range, shares: Range) -> None:
        self.locator, self.shares = locator, shares
        self.lower, self.upper = values

    def __call__(self) -> Any:
        axis: Any = self.axis
        is_fixed = isinstance(self.locator, ticker.FixedLocator)
        if (view := tuple(axis.get_view_interval())) != self._view:
            self.locator.set_axis(axis)
            ticks = self._inside(wanted := self.locator())
            if is_fixed and len(ticks) < 2 <= len(wanted):  # zoomed in between them
                ticks = self._inside(ticker.MaxNLocator(4).tick_values(*sorted(view)))
            self._view, self._ticks = view, ticks
        if is_fixed and axis.axis_name == "x":
            return _set_apart(axis, self._ticks)
        return self._ticks.copy()

    def _inside(self, ticks: Any) -> Array:
        """Return the ticks that lie in view, and within ``values`` and ``shares``."""
        ticks = np.asarray(ticks, float)
        places = _places(self.axis, ticks)
        # A tick beyond the view is not drawn, yet costs as much as one that is.
        low, high = np.clip(self.shares, -1e-9, 1 + 1e-9)
        kept = (low <= places) & (places <= high)
        return np.asarray(ticks[kept & (self.lower <= ticks) & (ticks <= self.upper)])

    def nonsingular(self, v0: float, v1: float) -> tuple[float, float]:
        return self.locator.nonsingular(v0, v1)


def _places(axis: Any, ticks: Array) -> Array:
    """Return where ticks lie along an axis, from 0 at its start to 1 at its end."""
    transform = axis.get_transform()
    start, end = transform.transform(axis.get_view_interval())
    return np.asarray((transform.transform(ticks) - start) / (end - start))


def _set_apart(axis: Any, ticks: Array) -> Array:
    """Return the ticks of an x axis, less the inner ones whose texts would touch."""
    label = axis.majorTicks[0].label1
    if len(ticks) < 3 or label.get_rotation():
        return ticks.copy()
    size = label.get_fontsize()
    at = _places(axis, ticks) * size_in_points(axis.axes)[0]
    reach = [text_width(axis.major.formatter(x), size) / 2 + size / 6 for x in ticks]
    kept, last = [0], len(ticks) - 1
    for i in range(1, last):
        if all(abs(at[i] - at[j]) > reach[i] + reach[j] for j in (kept[-1], last)):
            kept.append(i)
    return ticks[[*kept, last]]


def set_scale(ax: Axes, side: str, wanted: Axis) -> None:
    """Give an axis its scale, unless that is its own, and any units of dates.

    This comes before the limits, which matplotlib forgets when the units change.
    """
    axis, scale = getattr(ax, f"{side}axis"), wanted.scale
    if scale.name not in ("linear", "log", "given"):
        uneven = FuncScale(axis, (scale.forward, scale.inverse))
        uneven.name = scale.name
        getattr(ax, f"set_{side}scale")(uneven)
    elif scale.name not in ("given", axis.get_scale()):
        getattr(ax, f"set_{side}scale")(scale.name)
    if wanted.kind == "M":
        axis.axis_date(wanted.zone)


def fit_axis(ax: Axes, side: str, wanted: Axis, before: Range) -> None:
    """Set an axis's limits, ticks and label, where the caller has not.

    The limits are given to matplotlib as those of the data, together with those from
    ``before``. So it keeps the caller's own, and joins those of shared Axes.
    """
    axis, room = getattr(ax, f"{side}axis"), size_in_points(ax)[side == "y"]
    if wanted.limits is not None:
        ends = min(wanted.limits[0], before[0]), max(wanted.limits[1], before[1])
        setattr(ax.dataLim, f"interval{side}", ends)
        getattr(ax, f"set_{side}margin")(0)
    if wanted.is_downward and getattr(ax, f"get_autoscale{side}_on")():
        axis.set_inverted(True)
    if wanted.names:
        _name_ticks(axis, wanted.names, room * min(1, wanted.tick_shares[1]))
    elif axis.isDefault_majloc or isinstance(axis.get_major_locator(), Within):
        locator = _number_ticks(axis, wanted, room)
        axis.set_major_locator(Within(locator, wanted.tick_range, wanted.tick_shares))
    if not axis.get_label_text():
        label, size = wanted.label, axis.label.get_fontsize()
        fits = text_width(label, size) <= 1.1 * room
        axis.label.set(text=label if fits else wrap(label, room, size), **PLAIN)


def _number_ticks(axis: Any, wanted: Axis, room: float) -> Any:
    """Set the formatter of numbers or dates, and return the locator for them."""
    has_dates = wanted.kind == "M" and not axis.isDefault_majloc  # of an earlier plot
    if wanted.ticks is None and (has_dates or axis.get_scale() != "linear"):
        own = axis.get_major_locator()
        return own.locator if isinstance(own, Within) else own
    if wanted.ticks is not None:
        axis.set_major_formatter(PlainFormatter(wanted.ticks))
        if wanted.kind == "M":  # uneven dates share no month that could stand once
            form = "%X\n%b %d" if any(at % 1 for at in wanted.ticks) else "%b %d\n%Y"
            axis.set_major_formatter(dates.DateFormatter(form, wanted.zone))
        axis.set_minor_locator(ticker.NullLocator())
        return ticker.FixedLocator(list(wanted.ticks))
    if wanted.kind == "M":
        locator = dates.AutoDateLocator(wanted.zone, minticks=2, maxticks=6)
        axis.set_major_formatter(dates.ConciseDateFormatter(locator, tz=wanted.zone))
        return locator
    limits = wanted.limits or axis.get_data_interval()
    largest = np.abs(limits).max()
    # From 1e9 on, matplotlib writes the power once for the axis.
    if is_long := 10_000 <= largest < 1e9 and axis.isDefault_majfmt:
        axis.set_major_formatter(PlainFormatter({}))
    is_fine = np.ptp(limits) < 0.02 * largest or largest < 0.01
    pitch = 2 if axis.axis_name == "y" else 6.5 if is_long or is_fine else 4
    n_steps = int(np.clip(room / (pitch * font_points()), 2, 7))
    steps, is_whole = [1, 2, 2.5, 5, 10], wanted.kind in "iub"
    return ticker.MaxNLocator(n_steps, steps=steps, integer=is_whole)


def _name_ticks(axis: Any, names: Sequence[str], room: float) -> None:
    """Name the positions of an axis of ``room`` points.

    Names that do not fit side by side are made smaller, and then turned. Of very many
    ordered levels, only some are named.
    """
    usual = 0.9 * font_points(mpl.rcParams["xtick.labelsize"])
    step = 1 if axis.get_inverted() else -(-len(names) // MAX_SHOWN_LEVELS)
    pitch = room / len(names) * step
    style: Style = {"fontsize": min(0.9 * pitch, usual), **PLAIN}
    if axis.axis_name == "x":
        widths = np.array([0, *(text_width(name, usual) for name in names[::step]), 0])
        needed = (widths[1:] + widths[:-1]).max() / 2 + 0.8 * usual
        style |= {"rotation": 0, "ha": "center", "va": "top", "rotation_mode": "anchor"}
        if 0.85 * needed > pitch:
            angle = 45 if pitch > 1.6 * usual else 90
            style |= {"rotation": angle, "ha": "right", "va": "center"}
        elif needed > pitch:
            style["fontsize"] = 0.85 * usual
    axis.set_major_locator(ticker.FixedLocator(range(len(names)), len(names[::step])))
    axis.set_major_formatter(PlainFormatter(dict(enumerate(names))))
    for label in axis.get_ticklabels():
        label.set(**style)


def read_names(axis: Any) -> list[str]:
    """Return the texts of an axis whose ticks are fixed at 0, 1, ..., or else none."""
    places = list(getattr(axis.get_major_locator(), "locs", ()))
    if places != list(range(len(places))):
        return []
    return [axis.get_major_formatter()(i, i) for i in range(len(places))]
