"""A feature along one side of a panel: numbers, dates, durations or levels."""

from collections import Counter
from datetime import UTC
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axis import Axis
from matplotlib.dates import ConciseDateFormatter, date2num
from matplotlib.ticker import FixedFormatter, FixedLocator

from ..._base.stats import Array
from ..._data.column import find_zone, in_microseconds, match_levels, object_array
from ..._data.features import AxisMeaning
from ..._data.level_order import MAX_LEVELS
from .figure_options import ColumnOptions
from .sizes import PANEL_SIZE, Size, font_scale
from .style import Style
from .text import (
    LINE_HEIGHT,
    PLAIN,
    POINTS_PER_INCH,
    font_points,
    shorten,
    text_width,
    visible,
    wrap,
)
from .ticks import (
    DateLocator,
    NumberLocator,
    PlainFormatter,
    RoundLocator,
    Within,
    group_digits,
)

_SECONDS = {
    "days": 86400,
    "hours": 3600,
    "minutes": 60,
    "seconds": 1,
    "milliseconds": 1e-3,
    "microseconds": 1e-6,
    "nanoseconds": 1e-9,
}
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_SHORT_CYCLE = 12  # up to this period, every whole number gets a tick
# matplotlib's floats cannot tell apart integers that are this large and this close,
# nor times within this span.
_HUGE_INTEGER, _CLOSE_TOGETHER, _BRIEF_SPAN = 10**14, 1e-9, np.timedelta64(10, "ms")
N_EXTREMES = 10  # levels drawn at each end, of very many
_WELL_FILLED = 10  # rows, in such a level
_LEVEL_CHARACTERS = 22
# Level names shrink to this share of the usual size if that saves turning them.
_SQUEEZED_FONT = 0.85
# They never shrink below this share: some levels then go unnamed.
_SMALLEST_FONT = 0.55
# The length of axis that one level asks for, and the widest panel, in inches.
_INCHES_A_LEVEL, _MAX_INCHES = 0.115, 13
_LABEL_ROOM = 0.8  # inches of a panel that the other axis's labels take
_COLORBAR = 0.7  # inches
# A feature has a long tail if two thirds of its grid points lie in a fifth of its
# range,
_MOST_POINTS, _A_CORNER = 2 / 3, 0.2
# or if the middle 80% of its rows lie in a quarter. Those of a normal feature take
# more.
_A_SLIVER = 0.25
# A grid of at most this many points never counts as having a tail.
_FEW_POINTS = 4
_N_DATE_TICKS = 5  # on a quantile scale


class FeatureAxis:
    """Maps a feature's values to plot coordinates, and chooses their ticks.

    Numbers are their own coordinates. Dates become matplotlib's day numbers, and
    durations counts of a fitting ``unit``. Values too close together for floats are
    counted from an ``origin``. A level's coordinate is its position in ``levels``,
    which is ``None`` for any other kind of feature.
    """

    meaning = AxisMeaning("column", "")
    origin: Any = None
    selection: str | None = None  # which levels it has, in words, if not all

    def __init__(
        self,
        name: str,
        sample: Array,
        levels: Array | None,
        time_zone: str | None,
        columns: ColumnOptions,
    ) -> None:
        """Take the feature's name, and a ``sample`` of values that spans its range.

        ``levels`` are in the order of drawing, or ``None`` for numbers and times.
        ``time_zone`` names that of dates. ``columns`` gives the label and the scale.
        """
        self.name, self.levels = name, levels
        self.zone = None if time_zone is None else find_zone(time_zone) or UTC
        self.label, self.meaning = visible(columns.label(name)), columns.meaning(name)
        self.scale, self.kind = columns.scale(name), sample.dtype.kind
        self.deciles: Array | None = None
        self.origin = _find_origin(sample) if levels is None else None
        if self.kind == "M" and self.origin is not None:
            self.kind, self.zone, sample = "m", None, sample - self.origin
        self.unit = "seconds"
        if self.kind == "m" and levels is None:
            longest = np.nan_to_num(np.abs(sample / np.timedelta64(1, "s"))).max()
            fitting = (unit for unit, size in _SECONDS.items() if longest >= 2 * size)
            self.unit = next(fitting, "nanoseconds" if longest else "seconds")

    def place(self, values: Array) -> Array:
        """Return the float coordinate of each value; NaN if missing or unknown."""
        if self.levels is not None:
            index = match_levels(values, self.levels)
            return np.where(index < 0, np.nan, index)
        if self.kind == "M":
            last = np.datetime64("9999-12-31")  # that matplotlib labels in any zone
            return np.asarray(date2num(np.minimum(in_microseconds(values), last)))
        if self.origin is not None:  # as Python's integers, which cannot overflow
            values = (
                values if self.kind == "m" else values.astype(object)
            ) - self.origin
        if self.kind == "m":
            return values / np.timedelta64(1, "s") / _SECONDS[self.unit]
        return values.astype(float)

    def words(self, values: Array) -> list[str]:
        """Return each value as a legend writes it: a number, date, weekday or level.

        Numbers get four digits, or ten if two would then look alike.
        """
        if self.levels is None and self.zone is not None:
            return list(np.datetime_as_string(values, "m", self.zone))  # type: ignore[call-overload, unused-ignore]
        if self.levels is not None or self.kind == "M":
            return level_labels(self.name, values)
        at = self.place(values)
        short = [self._number_text(x, 4) for x in at]
        return short if len(set(short)) == len(at) else [*map(self._number_text, at)]

    def _number_text(self, x: float, digits: int = 10) -> str:
        """Return a coordinate as "Tue", "14:30" or "1,250", by the feature's kind.

        A number that is not whole is rounded to ``digits`` significant digits.
        """
        if self.meaning.kind == "weekday":
            return _WEEKDAYS[round(x) % 7]
        if self.meaning.kind == "hour":
            return "{}:{:02}".format(*divmod(round(60 * x), 60))
        return PlainFormatter()(float(f"{x:.{digits}g}") if x % 1 else x)

    def add_levels(self, levels: Array) -> None:
        """Append those of ``levels`` that the axis lacks; none of its own moves."""
        assert self.levels is not None
        if len(new := levels[match_levels(levels, self.levels) < 0]):
            self.levels = object_array([*self.levels, *new])

    @property
    def has_too_many_levels(self) -> bool:
        """Whether the feature has levels, and more than ``MAX_LEVELS`` of them."""
        return self.levels is not None and len(self.levels) > MAX_LEVELS

    def keep_extremes(self, means: Array, n_rows: Array) -> None:
        """Keep the ``N_EXTREMES`` levels of lowest ``means``, and as many of highest.

        They are sorted by mean, and ``selection`` says so in words. Both arrays are
        (n_levels,). Only levels of ``_WELL_FILLED`` rows or more are candidates, if
        there are enough, since the extremes of all would rest on single rows.
        """
        assert self.levels is not None
        n_rows = np.round(n_rows, 6)
        # Where few levels are well filled, the bar is lowered until there are enough.
        least = min(_WELL_FILLED, np.sort(n_rows)[-2 * N_EXTREMES])
        filled = np.flatnonzero(n_rows >= (int(least) or least))
        ranked = filled[np.argsort(means[filled], kind="stable")]
        among = f"the {len(filled):,} with {int(least)} rows or more, of "
        self.selection = (
            f"the {N_EXTREMES} lowest and {N_EXTREMES} highest of "
            f"{among if least >= 2 else ''}{len(self.levels):,} levels"
        )
        self.levels = self.levels[np.r_[ranked[:N_EXTREMES], ranked[-N_EXTREMES:]]]

    def has_levels_of(self, other: "FeatureAxis") -> bool:
        """Tell whether both axes have the same levels in the same order, or none."""
        return np.array_equal(np.asarray(self.levels), np.asarray(other.levels))

    def has_long_tail(self, points: Array) -> bool:
        """Tell whether a linear axis would squeeze most rows into a small part of it.

        ``points`` are the sorted coordinates of a quantile grid. It is false for a
        cyclic feature, and for a grid of very few points.
        """
        if len(points) <= _FEW_POINTS or self.meaning.period:
            return False
        span = int(np.ceil(_MOST_POINTS * (len(points) - 1)))
        if (points[span:] - points[:-span]).min() < _A_CORNER * np.ptp(points):
            return True
        if self.deciles is None or not len(self.deciles):
            return False
        low, high = self.place(self.deciles[[0, -1]])
        n_inside = np.count_nonzero((low <= points) & (points <= high))
        return bool(n_inside > _FEW_POINTS and high - low < _A_SLIVER * np.ptp(points))

    @property
    def units(self) -> list[str]:
        """What the label adds in brackets, such as a duration's unit or a time zone."""
        if self.levels is not None:
            return [self.selection] if self.selection else []
        if self.origin is not None and self.kind == "m":
            return [f"{self.unit} after {self.origin}"]
        if self.origin is not None:
            return [f"less {self.origin:,}"]
        if self.meaning.kind == "cycle":
            return [f"a cycle of {self.meaning.period:.6g}"]
        return [self.unit] if self.kind == "m" else [str(self.zone)] * bool(self.zone)

    def set_number_ticks(self, axis: Axis, points: Array, upper: float) -> None:
        """Give a matplotlib axis the locator and formatter for numbers or dates.

        ``points`` are the sorted coordinates in view. No tick is put above ``upper``,
        where the strip for missing values begins.
        """
        scale, integer = axis.get_scale(), self.kind in "iub"
        if scale == "linear" and len(ticks := self._cycle_ticks(points)):
            # The axis ends where it began, so its last values are named as the first.
            period = self.meaning.period or 0
            named = ticks - period * (ticks > max(period, points[0] + period - 1e-9))
            axis.set_major_locator(FixedLocator(list(ticks)))
            axis.set_major_formatter(FixedFormatter([*map(self._number_text, named)]))
        elif self.kind == "M" and scale in ("linear", "quantile"):
            axis.axis_date(self.zone)
            locator = DateLocator(upper, self.zone)
            even = np.linspace(0, len(points) - 1, _N_DATE_TICKS).astype(int)
            axis.set_major_locator(
                locator if scale == "linear" else FixedLocator(list(points[even]))
            )
            axis.set_major_formatter(ConciseDateFormatter(locator, tz=self.zone))
        elif scale == "quantile":
            within = (points[0], points[-1])
            axis.set_major_locator(RoundLocator(integer=integer, within=within))
            axis.set_major_formatter(PlainFormatter())
        elif scale == "linear":
            axis.set_major_locator(NumberLocator(upper, integer=integer))
            group_digits(axis, points)
        # Any other scale has its own locator, which only needs to be kept out of the
        # strip.
        elif upper < np.inf:
            axis.set_major_locator(Within(axis.get_major_locator(), upper=upper))
            axis.set_minor_locator(Within(axis.get_minor_locator(), upper=upper))

    def _cycle_ticks(self, points: Array) -> Array:
        """Return ticks at each step of a short cycle, or at the quarters of a long one.

        They span the sorted coordinates ``points``. A short cycle is of integers, with
        a period up to ``_SHORT_CYCLE``; any other needs a period that 4 divides. The
        array is empty otherwise, or if it would hold only one tick.
        """
        if self.meaning.kind == "day":  # there is no day 0, and the 32nd is the 1st
            days = np.array([1, 8, 15, 22, 32])
            days = days[(points[0] <= days) & (days <= points[-1])]
            return days if len(days) > 1 else np.zeros(0)
        period = self.meaning.period or 0
        is_short = period <= _SHORT_CYCLE and period % 1 == 0 and self.kind in "iu"
        if not period or not (is_short or period % 4 == 0):
            return np.zeros(0)
        step = 1 if is_short else period / 4
        first, last = np.ceil(points[0] / step - 0.1), np.floor(points[-1] / step + 0.1)
        return step * np.arange(first, last + 1) if last > first else np.zeros(0)

    def set_level_ticks(self, axis: Axis, room: float) -> int:
        """Name the levels on an axis of ``room`` points; return the step between names.

        The step is 1 if every level is named. Names that do not fit side by side are
        made smaller, then turned, and only then thinned out.
        """
        assert self.levels is not None
        labels, usual = level_labels(self.name, self.levels), _level_font()
        step = max(1, int(np.ceil(_SMALLEST_FONT * usual * len(labels) / room)))
        pitch = room / max(1, len(labels)) * step
        style: Style = {"fontsize": min(0.9 * pitch, usual), **PLAIN}
        if axis is axis.axes.xaxis:
            style |= {"rotation": 0, "ha": "center", "va": "top"}
            style["rotation_mode"] = "anchor"
            if not _fit_flat(labels, room) and _fit_flat(labels, room / _SQUEEZED_FONT):
                style["fontsize"] = _SQUEEZED_FONT * usual
            elif not _fit_flat(labels, room):
                angle = 45 if pitch > 1.6 * usual else 90
                style |= {"rotation": angle, "ha": "right", "va": "center"}
        axis.set_ticks(range(0, len(labels), step), labels[::step], **style)
        return step


def _find_origin(sample: Array) -> Any:
    """Return a value to count from, if floats would run the values together.

    It is a round integer or a time just below them, and ``None`` for ordinary values.
    """
    if sample.dtype.kind == "M" and len(known := sample[~np.isnat(sample)]):
        span = np.ptp(in_microseconds(known))  # nanoseconds overflow in 292 years
        is_brief = known.min() < known.max() and span < _BRIEF_SPAN
        return known.min().astype("M8[ms]") if is_brief else None
    if sample.dtype.kind not in "iu":
        return None
    low, high = int(sample.min()), int(sample.max())
    if abs(low) < _HUGE_INTEGER or high - low > _CLOSE_TOGETHER * abs(low):
        return None
    return low - low % 10 ** len(str(high - low))


def level_labels(name: str, levels: Array) -> list[str]:
    """Return a short, distinct text for each level of the feature ``name``.

    If all start with ``name`` and "_", as one-hot columns do, they lose that.
    """
    uses = Counter(map(str, levels))
    labels = [  # the text "1" is quoted beside the number 1
        repr(str(level)) if isinstance(level, str) and uses[level] > 1 else str(level)
        for level in levels
    ]
    if levels.dtype.kind == "M":
        labels = np.datetime_as_string(levels, unit="auto").tolist()
    prefix = f"{name}_"
    if all(s.startswith(prefix) or s == "(other)" for s in labels):
        labels = [label.removeprefix(prefix) for label in labels]
    return shorten([visible(label) for label in labels], _LEVEL_CHARACTERS)


def _level_font() -> float:
    """Return the usual size of a level's name, in points."""
    return 0.9 * font_points(mpl.rcParams["xtick.labelsize"])


def _widest(labels: list[str]) -> float:
    """Return the width of the longest of these level names, in points."""
    return max((text_width(label, _level_font()) for label in labels), default=0.0)


def _fit_flat(labels: list[str], room: float) -> bool:
    """Tell whether level names fit side by side, unturned, in ``room`` points."""
    if len(labels) * _level_font() > room:
        return False
    widths = np.array([0, *(text_width(s, _level_font()) for s in labels), 0])
    needed = (widths[1:] + widths[:-1]).max() / 2 + 0.8 * _level_font()
    return bool(len(labels) * needed <= room)


def panel_size(x: FeatureAxis, y: FeatureAxis | None = None) -> Size:
    """Return the size that a panel needs for its features' levels and their names.

    With ``y``, the panel is a surface, and room is added for its colour bar.
    """
    size, inch = PANEL_SIZE, POINTS_PER_INCH * font_scale()
    labels = [] if x.levels is None else level_labels(x.name, x.levels)
    if not _fit_flat(labels, (size.width - _LABEL_ROOM) * inch):
        needed = _LABEL_ROOM + _INCHES_A_LEVEL * len(labels)
        width = float(np.clip(needed, size.width, _MAX_INCHES))
        size = size._replace(width=width, below=0.8 * _widest(labels) / inch)
    size = size._replace(below=size.below + _extra_lines(x, size.width))
    if y is None:
        return size
    labels = [] if y.levels is None else level_labels(y.name, y.levels)
    needed = _LABEL_ROOM + _INCHES_A_LEVEL * len(labels)
    height = float(np.clip(needed, size.height, _MAX_INCHES / 2))
    beside = _COLORBAR + _widest(labels) / inch + _extra_lines(y, height)
    return size._replace(height=height, beside=beside)


def _extra_lines(feature: FeatureAxis, length: float) -> float:
    """Return the inches that a feature's axis label takes beyond its first line.

    The label is wrapped to a panel of ``length`` inches.
    """
    inch = POINTS_PER_INCH * font_scale()
    text = " ".join([feature.label, *feature.units])
    n_breaks = wrap(text, (length - _LABEL_ROOM) * inch).count("\n")
    return n_breaks * LINE_HEIGHT * font_points() / inch
