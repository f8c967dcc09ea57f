"""A feature along one side of a panel: numbers, dates, durations or levels."""

from collections.abc import Sequence
from datetime import UTC
from functools import partial
from typing import Any

import numpy as np

from .._ale.effect import Effect
from .._base.axis import PERCENTILES
from .._base.stats import Array
from .._data.column import find_zone, in_microseconds, match_levels
from .options import ColumnOptions, Percentiles
from .sheet import (
    DARK,
    FAINT,
    MEDIUM,
    PAPER,
    STRIP,
    Axis,
    FoundAxis,
    Mark,
    Range,
    Scale,
    Size,
    boxes,
    text_mark,
)
from .text import level_labels, names_width, visible, with_notes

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
_WELL_FILLED = 10  # rows, in such a level
MAX_SHOWN_LEVELS, _N_EXTREMES = 40, 10  # of more levels, these at each end are drawn
_INCHES_A_LEVEL, _LABEL_ROOM, _COLORBAR = 0.115, 0.8, 0.7
_PADDING = 0.04  # at each end of a curve, as a share of its length
_DECILE_LENGTH = 0.025  # as a share of the panel
# A range has a long tail if two thirds of its grid points lie in a tenth of it.
_MOST_POINTS, _A_CORNER, _FEW_POINTS = 2 / 3, 0.1, 4
# The ticks of an uneven axis, and the share of it by which each may move to be round.
_N_TICKS, _TICK_SLACK = 5, 0.07
_SCALE_NAMES = {"quantile": "quantile scale", "symlog": "log scale, linear near 0"}
LOG = Scale("log", np.log10, partial(np.power, 10.0))


class FeatureAxis:
    """Maps a feature's values to plot coordinates, and lays out their axis.

    Numbers are their own coordinates. Dates become days since 1970, as in matplotlib,
    and durations counts of a fitting ``unit``. Values too close together for floats are
    counted from an ``origin``. A level's coordinate is its position among the names.
    """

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
        self.selection: str | None = None  # which levels it has, in words, if not all
        self.found = FoundAxis()  # whose names keep their places
        self.origin = _find_origin(sample) if levels is None else None
        if self.kind == "M" and self.origin is not None:
            self.kind, self.zone, sample = "m", None, sample - self.origin
        self.unit = "seconds"
        if self.kind == "m" and levels is None:
            longest = np.nan_to_num(np.abs(sample / np.timedelta64(1, "s"))).max()
            fitting = (unit for unit, size in _SECONDS.items() if longest >= 2 * size)
            self.unit = next(fitting, "nanoseconds" if longest else "seconds")

    @property
    def names(self) -> list[str]:
        """The texts of the levels: an earlier display's, then those that it lacks."""
        own = [] if self.levels is None else level_labels(self.name, self.levels)
        return list(dict.fromkeys([*self.found.names, *own]))

    def place(self, values: Array) -> Array:
        """Return the float coordinate of each value; NaN if missing or unknown."""
        if self.levels is not None:
            places = {name: i for i, name in enumerate(self.names)}
            own = [places[name] for name in level_labels(self.name, self.levels)]
            return np.append(own, np.nan)[match_levels(values, self.levels)]
        if self.kind == "M":
            last = np.datetime64("9999-12-31")  # that matplotlib labels in any zone
            since = np.minimum(in_microseconds(values), last) - np.datetime64("1970")
            return np.asarray(since / np.timedelta64(1, "D"))
        if self.origin is not None:  # as Python's integers, which cannot overflow
            values = values if self.kind == "m" else values.astype(object)
            values = values - self.origin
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
        """Return a coordinate as "Tue", "14:30" or "1,250", by the feature's kind."""
        if self.meaning.kind == "weekday":
            return _WEEKDAYS[round(x) % 7]
        if self.meaning.kind == "hour":
            return "{}:{:02}".format(*divmod(round(60 * x), 60))
        return tick_text(float(f"{x:.{digits}g}") if x % 1 else x)

    def keep_extremes(self, means: Array, n_rows: Array) -> None:
        """Keep the levels of lowest and highest ``means``, and say so in ``selection``.

        Both arrays are (n_levels,). Only levels of ``_WELL_FILLED`` rows or more are
        candidates, if there are enough: the extremes of all would rest on single rows.
        """
        assert self.levels is not None
        n_rows = np.round(n_rows, 6)
        least = min(_WELL_FILLED, np.sort(n_rows)[-2 * _N_EXTREMES])
        filled = np.flatnonzero(n_rows >= (int(least) or least))
        ranked = filled[np.argsort(means[filled], kind="stable")]
        among = ""
        if len(filled) < len(means) and least >= 2:
            among = f"the {len(filled):,} with {int(least)} rows or more, of "
        self.selection = (
            f"the {_N_EXTREMES} lowest and {_N_EXTREMES} highest of "
            f"{among}{len(means):,} levels"
        )
        self.levels = self.levels[np.r_[ranked[:_N_EXTREMES], ranked[-_N_EXTREMES:]]]

    @property
    def units(self) -> str | None:
        """What the label adds in brackets, such as a duration's unit or a time zone."""
        if self.levels is not None:
            return self.selection
        if self.origin is not None and self.kind == "m":
            return f"{self.unit} after {self.origin}"
        if self.origin is not None:
            return f"less {self.origin:,}"
        if self.meaning.kind == "cycle":
            return f"a cycle of {self.meaning.period:.6g}"
        return self.unit if self.kind == "m" else str(self.zone or "")

    def choose_scale(self, points: Array, is_straight: bool = False) -> Scale:
        """Return the scale that ``x_scale`` asks for, given the grid points in view.

        "auto" keeps that of an Axes that is set up. Otherwise it is the quantile scale
        for a long tail, unless the plot ``is_straight``, and would only look bent.
        """
        if self.levels is not None or len(points) < 2:
            return Scale()
        if self.scale == "auto" and self.found.scale is not None:
            return self.found.scale
        span = int(np.ceil(_MOST_POINTS * (len(points) - 1)))
        has_tail = (points[span:] - points[:-span]).min() < _A_CORNER * np.ptp(points)
        has_tail &= len(points) > _FEW_POINTS and not self.meaning.period
        if self.scale == "quantile" or (
            self.scale == "auto" and has_tail and not is_straight
        ):
            return quantile_scale(points)
        if self.scale != "log" or self.kind == "M":  # dates have no zero
            return Scale()
        return LOG if points[0] > 0 else _symlog_scale(points)

    def lay_out(
        self,
        points: Array,
        scale: Scale,
        window: Range | None,
        has_strip: bool,
        ends: Range | None = None,
    ) -> Axis:
        """Return the axis that shows the sorted ``points`` of ``points_in``.

        It reaches to ``ends``, or else a little beyond the points, except where
        ``window`` cuts the plot. With ``has_strip``, it has room for missing values.
        """
        found, label = (
            self.found,
            with_notes(self.label, self.units, _SCALE_NAMES.get(scale.name)),
        )
        if found.limits is not None and bool(found.names) != (self.levels is not None):
            raise ValueError(
                f"Cannot overlay {self.name!r} as numbers and as levels on one Axes."
            )
        axis = Axis(label, None, scale, kind=self.kind, zone=self.zone)
        axis.has_strip = has_strip or found.has_strip
        with np.errstate(all="ignore"):  # the caller's log axis cannot show all
            at = scale.forward(points)
        points, at = points[at > -1e300], at[at > -1e300]
        if self.levels is not None:
            axis.names, low, high = self.names, -0.5, max(len(self.names), 1) - 0.5
        elif not len(points):
            axis.ticks, low, high = {}, -0.5, 0.5
        elif ends is not None:
            low, high = scale.forward(np.array(ends))
        else:
            pad = _PADDING * np.ptp(at) or max(abs(at[0]), 1) / 2
            start, end = window or (-np.inf, np.inf)
            low, high = (
                at[0] - pad * (points[0] > start),
                at[-1] + pad * (points[-1] < end),
            )
        if self.levels is None and len(points):
            axis.ticks = self._ticks(points, scale)
        if found.limits is not None:
            start, end = scale.forward(np.array(found.limits))
            low, high = (
                min(low, start),
                max(high, end - STRIP * (end - start) * found.has_strip),
            )
        if axis.has_strip:
            high, axis.tick_shares = (
                low + (high - low) / (1 - STRIP),
                (-np.inf, 1 - STRIP),
            )
        axis.limits = tuple(scale.inverse(np.array([low, high])))
        return axis

    def _ticks(self, points: Array, scale: Scale) -> dict[float, str] | None:
        """Return the ticks of a quantile scale or of a cycle, and else ``None``.

        A short cycle of integers has one at each step, and others at their quarters.
        """
        if scale.name == "quantile":
            ticks = round_ticks(scale, points[0], points[-1], self.kind in "iubM")
            if self.kind != "M":
                return {at: self._number_text(at) for at in ticks}
            # Whole days, unless those are too few.
            ticks = (
                ticks if len(ticks) > 2 else round_ticks(scale, points[0], points[-1])
            )
            return dict.fromkeys(ticks, "")
        period = self.meaning.period or 0
        is_short = period <= _SHORT_CYCLE and period % 1 == 0 and self.kind in "iu"
        if scale.name != "linear" or not period:
            return None
        step = 1 if is_short else period / 4
        first, last = np.ceil(points[0] / step - 0.1), np.floor(points[-1] / step + 0.1)
        at = step * np.arange(first, last + 1)
        if self.meaning.kind == "day":  # there is no day 0, and the 32nd is the 1st
            at = np.array([1, 8, 15, 22, 32])
        elif len(at) < 2 or not (is_short or period % 4 == 0):
            return None
        # The axis ends where it began, so its last values are named as the first.
        named = at - period * (at > max(period, points[0] + period - 1e-9))
        return dict(zip(at, map(self._number_text, named), strict=True))

    def guides(
        self, side: str, axis: Axis, deciles: Any = (), on_colors: bool = False
    ) -> list[Mark]:
        """Return what explains an axis: its strip, deciles, and line at "usual"."""
        marks, turn, other = [], (1 if side == "x" else -1), "yx"[side == "y"]
        rule = "axvline" if side == "x" else "axhline"
        if axis.has_strip and not self.found.has_strip:
            # It is opaque, since a plot runs on where `percentiles` cuts the view.
            style = {"color": PAPER if on_colors else FAINT, "lw": 0, "zorder": 2.3}
            box = boxes(1 - STRIP, 1, 0, 1)[..., ::turn]
            marks.append(
                Mark("boxes", (box,), style | {"gid": f"missing {side}"}, shares="xy")
            )
            name = text_mark("missing", (1, 1), (-1, -2), "xy", ha="right", va="top")
            if on_colors:
                at = (1 - 0.43 * STRIP, 0.45)[::turn]
                name = text_mark("missing", at, (0, 0), "xy", ha="center", va="center")
                back = {"facecolor": PAPER, "alpha": 0.75, "linewidth": 0, "pad": 1}
                name.style |= {"rotation": 90 * (side == "x"), "bbox": back}
            name.style["fontsize"] = "x-small"
            marks.append(name)
        if self.found.limits is not None:
            return marks
        if len(deciles):
            ends = np.array(
                [[(x, 0), (x, _DECILE_LENGTH)] for x in self.place(deciles)]
            )
            attribute = "deciles_vlines_" if side == "x" else "deciles_hlines_"
            marks.append(
                Mark(
                    "segments",
                    (ends[..., ::turn],),
                    {"color": DARK, "lw": 0.8},
                    attribute,
                    shares=other,
                )
            )
        if self.selection:  # a line stands for the levels that are left out
            marks.append(
                Mark(
                    rule, (_N_EXTREMES - 0.5,), {"color": MEDIUM, "lw": 0.8, "ls": "--"}
                )
            )
        if (usual := self.meaning.usual) is not None:  # just what its lead suggests
            marks.append(
                Mark(
                    rule, (usual,), {"color": DARK, "lw": 0.8, "ls": ":", "zorder": 1.7}
                )
            )
            place: Any = {"va": "top"} if side == "x" else {"ha": "right"}
            marks.append(
                text_mark(
                    "usual",
                    (usual, 1)[::turn],
                    (2, -2)[::turn],
                    other,
                    fontsize="x-small",
                    **place,
                )
            )
        return marks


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


def interpolate(values: Any, xp: Array, fp: Array) -> Array:
    """Return ``np.interp(values, xp, fp)``, continued beyond the ends.

    It goes on at the slope of the line from the first point to the last, so that an
    axis is padded as a linear one would be.
    """
    values = np.asarray(values, dtype=float)
    beyond = values - np.clip(values, xp[0], xp[-1])
    return np.interp(values, xp, fp) + beyond * np.ptp(fp) / np.ptp(xp)


def quantile_scale(knots: Array) -> Scale:
    """Return the scale that spaces sorted ``knots`` evenly, and is linear between."""
    even = np.linspace(0, 1, len(knots))
    forward, inverse = (
        partial(interpolate, xp=knots, fp=even),
        partial(interpolate, xp=even, fp=knots),
    )
    return Scale("quantile", forward, inverse, knots)


def _symlog_scale(points: Array) -> Scale:
    """Return matplotlib's "symlog" scale, linear below the smallest of ``points``."""
    bend = 10 ** np.floor(np.log10(np.abs(points[points != 0]).min()))

    def forward(x: Array) -> Array:
        size = np.abs(x) / bend
        return np.sign(x) * (np.minimum(size, 1) / 0.9 + np.log10(np.maximum(size, 1)))

    def inverse(at: Array) -> Array:
        return (
            bend * np.clip(0.9 * at, -1, 1) * 10 ** np.maximum(np.abs(at) - 1 / 0.9, 0)
        )

    return Scale("symlog", forward, inverse, np.array([bend]))


def round_ticks(
    scale: Scale, low: float, high: float, whole: bool = False
) -> list[float]:
    """Return the roundest numbers near even places of an uneven scale, in a range."""
    start, end = scale.forward(np.array([low, high]))
    ticks = set()
    for at in np.linspace(start, end, _N_TICKS):
        near = at + _TICK_SLACK * (end - start) * np.array([-1, 1])
        least, most = np.clip(scale.inverse(near), low, high)
        power = np.ceil(np.log10(max(abs(least), abs(most), 1e-300)))
        steps = np.outer(10 ** np.arange(power, power - 14, -1), [1, 0.5, 0.2]).ravel()
        steps = steps[steps % 1 == 0] if whole else steps
        rounded = np.ceil(least / steps) * steps
        ticks |= {float(f"{x:.14g}") + 0 for x in rounded[rounded <= most][:1]}
    return sorted(ticks)


def tick_text(x: float) -> str:
    """Return a number in full. From 10,000 on it has commas, so that no year has."""
    return f"{x + 0:{',' * bool(abs(x) >= 10_000)}.10g}".replace("-", "−")


def points_in(grids: Sequence[Array], window: Range | None) -> Array:
    """Return the distinct, sorted coordinates of grids, moved into the ``window``."""
    points = np.concatenate([[], *grids])
    return np.unique(np.clip(points[np.isfinite(points)], *window or (-np.inf, np.inf)))


def panel_size(x: Axis, y: Axis | None = None) -> Size:
    """Return the size that a panel needs for its levels, their names and its labels.

    With ``y``, the panel is a surface, and room is added for its colour bar.
    """

    def length(axis: Axis, least: float) -> float:
        n_levels = min(len(axis.names or ()), MAX_SHOWN_LEVELS)
        return max(least, _LABEL_ROOM + _INCHES_A_LEVEL * n_levels)

    size, names = Size(), x.names or []
    are_turned = (names_width(names, 0) + 0.1) * len(names) > size.width - _LABEL_ROOM
    below = 0.8 * names_width(names, 0) * are_turned + 0.17 * (len(x.label) // 42)
    size = size._replace(width=length(x, size.width), below=below)
    if y is None:
        return size
    beside = _COLORBAR + names_width(y.names or [], 0) + 0.17 * (len(y.label) // 28)
    return size._replace(height=length(y, size.height), beside=beside)


def summed_to(mass: Array, axis: int) -> Array:
    """Return a pair's array summed over its other axis, or a curve's as it is."""
    return mass if mass.ndim == 1 else mass.sum(axis=1 - axis)


def is_discrete(effect: Effect, axis: int) -> bool:
    """Tell whether every row of an effect lies exactly on a grid point of ``axis``.

    That holds for levels, and for a number with few values.
    """
    points, intervals = (
        summed_to(m, axis) for m in (effect.grid_counts, effect.counts)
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
    steps = all(
        len(effect._axes[axis].percentiles) or is_discrete(effect, axis)
        for effect in known
    )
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
    if len(percentiles := effect._axes[axis].percentiles):
        at = feature.place(percentiles)
        is_last = np.append(np.diff(at) > 0, True)  # of the shares that one value spans
        return at[is_last], PERCENTILES[is_last] * effect.counts.sum()
    at = feature.place(effect.grid_values[axis])
    at_points = summed_to(effect.grid_counts, axis)
    if is_discrete(effect, axis):
        return at, np.cumsum(at_points)
    intervals = summed_to(effect.counts, axis)
    # Of rows spread over the first interval, half count at its lower end.
    tied = max(0.0, 2 * at_points[0] - intervals[0])
    return at, np.concatenate([[tied], np.cumsum(intervals)])
