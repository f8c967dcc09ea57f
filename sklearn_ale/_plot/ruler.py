"""A feature along one side of a panel: numbers, dates, durations or levels."""

from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np

from .._core.stats import Array
from .._data.column import match_levels, object_array
from .board import PANEL_SIZE, Panel, inches
from .text import PLAIN, shorten, wrap

_SECONDS = {
    "days": 86400,
    "hours": 3600,
    "minutes": 60,
    "seconds": 1,
    "milliseconds": 1e-3,
}
_LABEL_WIDTH = 22


class Ruler:
    """Maps a feature's values to plot coordinates, and labels the axis."""

    def __init__(
        self, name: str, sample: Array, levels: Array | None, time_zone: str | None
    ) -> None:
        self.name, self.kind, self.zone = name, sample.dtype.kind, _find_zone(time_zone)
        self.levels = levels
        self.unit = "seconds"
        if self.kind == "m" and levels is None:
            longest = np.nan_to_num(np.abs(sample / np.timedelta64(1, "s"))).max()
            fitting = (unit for unit, size in _SECONDS.items() if longest >= 2 * size)
            self.unit = next(fitting, "milliseconds")

    def place(self, values: Array) -> Array:
        """Return coordinates, with NaN for a missing value."""
        from matplotlib.dates import date2num

        if self.levels is not None:
            index = match_levels(values, self.levels)
            return np.where(index < 0, np.nan, index)
        if self.kind == "M":
            return np.asarray(date2num(values), dtype=float)
        if self.kind == "m":
            return values / np.timedelta64(1, "s") / _SECONDS[self.unit]
        return values.astype(float)

    def add_levels(self, levels: Array) -> None:
        assert self.levels is not None
        if len(new := levels[match_levels(levels, self.levels) < 0]):
            self.levels = object_array([*self.levels, *new])

    def label(self, panel: Panel, side: str, upper: float = np.inf) -> None:
        """Name the axis and set its ticks, none of them above ``upper``."""
        self._check_tied(panel, side)
        ax = panel.ax
        axis, suffix = getattr(ax, f"{side}axis"), ""
        if self.levels is not None:
            share = 0.86 if upper < np.inf else 1.0  # the strip takes the rest
            step = _level_ticks(ax, side, level_labels(self.name, self.levels), share)
            suffix = f" (1 level in {step} is named)" * (step > 1)
        elif self.kind == "M":
            _date_ticks(axis, self.zone, upper)
            suffix = f" ({self.zone})" if self.zone else ""
        else:
            from .locators import NumberLocator

            axis.set_major_locator(NumberLocator(upper, integer=self.kind in "iu"))
            suffix = f" ({self.unit})" if self.kind == "m" else ""
        axis.set_label_text(wrap(self.name + suffix), **PLAIN)

    def _check_tied(self, panel: Panel, side: str) -> None:
        """Refuse an axis whose ticks would label another panel's levels wrongly."""
        for other in panel.sharing(side):
            for ruler in other.rulers[side == "y" :][:1]:
                if not np.array_equal(
                    np.asarray(ruler.levels), np.asarray(self.levels)
                ):
                    raise ValueError(
                        f"The Axes for {self.name!r} shares its {side} axis with one "
                        f"for {ruler.name!r}, whose levels differ. Make them without "
                        f"share{side}."
                    )


def _find_zone(name: str | None) -> ZoneInfo | None:
    try:
        return None if name is None else ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError):  # a fixed offset; the label says UTC
        return ZoneInfo("UTC")


def _date_ticks(axis: Any, zone: ZoneInfo | None, upper: float) -> None:
    from matplotlib.dates import ConciseDateFormatter

    from .locators import DateLocator

    axis.axis_date(zone)
    axis.set_major_locator(locator := DateLocator(upper, zone))
    axis.set_major_formatter(ConciseDateFormatter(locator, tz=zone))


def level_labels(name: str, levels: Array) -> list[str]:
    """Return tick labels, less the prefix that one-hot columns share."""
    labels = [str(level) for level in levels]
    if levels.dtype.kind == "M":
        labels = np.datetime_as_string(levels, unit="auto").tolist()
    prefix = f"{name}_"
    if all(s.startswith(prefix) or s == "(other)" for s in labels):
        labels = [label.removeprefix(prefix) for label in labels]
    return shorten(labels, _LABEL_WIDTH)


def _fit_flat(labels: list[str], room: float) -> bool:
    return (len(labels) + 0.5) * (max(map(len, labels)) + 1) * 5.6 <= room


def panel_size(name: str, levels: Array | None) -> tuple[float, float]:
    """Return the inches that a panel needs for these levels along its x axis."""
    width, height = PANEL_SIZE
    if levels is None or not len(levels):
        return width, height
    labels = level_labels(name, levels)
    if _fit_flat(labels, 200):
        return width, height
    return float(np.clip(1 + 0.11 * len(labels), width, 13)), height + 0.06 * max(
        map(len, labels)
    )


def plane_size(
    size: tuple[float, float], y_levels: Array | None
) -> tuple[float, float]:
    """Add the room for a colour bar, and for levels along the y axis."""
    if y_levels is None:
        return size[0] + 0.5, size[1]
    return size[0] + 1.2, size[1] + float(np.clip(0.11 * len(y_levels) - 2, 0, 5))


def _level_ticks(ax: Any, side: str, labels: list[str], share: float) -> int:
    """Name as many levels as can be read, and return the step between those."""
    room = 72 * inches(ax)[side == "y"] * share
    step = int(np.ceil(5 * len(labels) / room))  # under five points, skip labels
    pitch = room / len(labels) * step
    style: dict[str, Any] = {"fontsize": float(np.clip(pitch * 0.9, 4.5, 9)), **PLAIN}
    if side == "x" and not _fit_flat(labels, room):
        angle = 45 if pitch > 22 else 90
        style |= {
            "rotation": angle,
            "ha": "right",
            "va": "center",
            "rotation_mode": "anchor",
        }
    getattr(ax, f"set_{side}ticks")(
        range(0, len(labels), step), labels[::step], **style
    )
    return step


def finish_x_axis(panel: Panel, low: float, high: float, *, has_missing: bool) -> float:
    """Set the x limits and ticks; return where missing values are drawn."""
    ax, (ruler, *_) = panel.ax, panel.rulers
    for artist in panel.furniture:
        artist.remove()
    panel.furniture.clear()
    width = high - low or max(abs(high), 1.0)
    pad = 0.04 * width if high > low else width / 2
    if ruler.levels is not None:
        low, high, pad = 0, len(ruler.levels) - 1, 0.5
    edge, strip = high + pad, 0.16 * (high - low + 2 * pad)
    ruler.label(panel, "x", edge if has_missing else np.inf)
    ax.set_xlim(low - pad, edge + strip * has_missing)
    if has_missing:
        place = {"xycoords": ("data", "axes fraction"), "textcoords": "offset points"}
        panel.furniture += [
            ax.axvspan(edge, edge + strip, color="0.94", linewidth=0, zorder=0),
            ax.annotate(
                "missing",
                (edge + strip, 1),
                (0, 2),
                ha="right",
                va="bottom",
                fontsize=8,
                **place,
            ),
        ]
    return edge + strip / 2
