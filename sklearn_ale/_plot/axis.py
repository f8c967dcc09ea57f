"""A feature along one side of a panel: numbers, dates, durations or levels."""

from collections.abc import Sequence
from datetime import UTC
from functools import partial
from numbers import Number
from typing import Any

import numpy as np

from .._ale.effect import Effect
from .._base.axis import PERCENTILES
from .._base.numbers import clock, counted, distinct_values, number, rounded
from .._base.stats import Array, pick, ratio
from .._data.column import find_zone, in_microseconds, match_levels
from .._data.features import WEEKDAYS
from .._data.level_order import named_order
from .options import ColumnOptions, LevelOrder, Percentiles
from .sheet import EVERYTHING, LINEAR, LOG, STRIP, Axis, Ink, Panel, Range, Scale, Size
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
_SHORT_CYCLE = 12  # up to this period, every whole number gets a tick
# matplotlib's floats cannot tell apart integers that are this large and this close,
# nor times within this span.
_HUGE_INTEGER, _CLOSE_TOGETHER, _BRIEF_SPAN = 10**14, 1e-9, np.timedelta64(10, "ms")
# The most levels that are all drawn: with no order of their own, and with one.
MAX_SHOWN_LEVELS, _MAX_ORDERED = 40, 120
_N_EXTREMES = 10  # of more levels, these at each end are drawn
_WELL_FILLED = 10  # rows, in such a level
_INCHES_A_LEVEL, _LABEL_ROOM, _COLORBAR = 0.115, 0.8, 0.7
_PADDING = 0.04  # at each end of a curve, as a share of its length
_DECILE_LENGTH = 0.025  # as a share of the panel
# A range has a long tail if two thirds of its grid points lie in a tenth of it.
_MOST_POINTS, _A_CORNER, _FEW_POINTS = 2 / 3, 0.1, 4
# Rows have no grid, so this many quantiles choose their scale, as a curve's grid does.
_N_QUANTILES = 41
# The ticks of an uneven axis, and the share of it by which each may move to be round.
_N_TICKS, _TICK_SLACK = 5, 0.07
# The uneven scales, as an axis's label names them.
_UNEVEN = {"quantile": "quantile scale", "signed log": "log scale, linear near 0"}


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
        self.scale, self.kind = columns.scales.get(name, "auto"), sample.dtype.kind
        self.selection: str | None = None  # which levels it has, in words, if not all
        self.found = Axis()  # what the Axes has already, whose names keep their places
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

    @property
    def units(self) -> str | None:
        """What the label adds in brackets, such as a duration's unit or a time zone."""
        if self.levels is not None:
            return None
        if self.origin is not None and self.kind == "m":
            return f"{self.unit} after {self.origin}"
        if self.origin is not None:
            return f"less {self.origin:,}"
        if self.meaning.kind == "cycle":
            return f"a cycle of {number(self.meaning.period or 0, 6)}"
        return self.unit if self.kind == "m" else str(self.zone or "")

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

    def words(self, at: Array, digits: int = 4) -> list[str]:
        """Return each coordinate in words: a level, a date, a weekday or a number.

        Numbers get so many ``digits``, or ten if two would then look alike.
        """
        if self.levels is not None:
            return np.array(self.names)[at.astype(int)].tolist()
        if self.kind == "M":
            times = np.round(at * 86_400_000).astype("M8[ms]")
            if self.zone is None:
                return distinct_values(times)
            # Not by NumPy, whose older versions take only the zones of pytz.
            in_utc = np.maximum(times, np.datetime64("0001-01-02")).tolist()
            local = (time.replace(tzinfo=UTC).astimezone(self.zone) for time in in_utc)
            return [time.isoformat(timespec="minutes") for time in local]
        if self.meaning.kind == "weekday":
            return [WEEKDAYS[round(x) % 7][:3] for x in at]
        if self.meaning.kind == "hour":
            return [clock(x) for x in at]
        short = [number(x, digits, minus="−") for x in at]
        return short if len(set(short)) == len(set(at)) else [*map(tick_text, at)]

    def arrange_levels(
        self, how: LevelOrder, is_ordered: bool, means: Array, n_rows: Array
    ) -> None:
        """Put the levels in the order that ``level_order`` (``how``) asks for.

        ``is_ordered`` says that they have an order of their own, which only "effect"
        overrides. Otherwise "auto" puts names such as weekdays in their natural order,
        numbers and times by value, and any others by their ``means``. Of very many
        levels, only the extremes are kept. Both arrays are (n_levels,).
        """
        assert self.levels is not None
        levels, keys = self.levels, means
        if len(levels) > (_MAX_ORDERED if is_ordered else MAX_SHOWN_LEVELS):
            self.levels = levels[self._extremes(means, np.round(n_rows, 6))]
        elif how == "effect" or not (is_ordered or how == "computed"):
            are_codes = levels.dtype.kind in "biufmM"
            are_codes |= all(isinstance(level, Number | np.bool_) for level in levels)
            if how == "auto" and (order := named_order(levels)) is not None:
                keys = np.argsort(order)  # weekdays, months or ranges, as text
            elif how == "value" or (how == "auto" and are_codes):
                keys = levels if are_codes else np.array([*map(str, levels)])
            self.levels = levels[np.argsort(keys, kind="stable")]

    def _extremes(self, means: Array, n_rows: Array) -> Array:
        """Return the positions of the lowest and highest ``means``; set ``selection``.

        Only levels of ``_WELL_FILLED`` rows or more are candidates, if there are
        enough: the extremes of all would rest on single rows.
        """
        least = min(_WELL_FILLED, np.sort(n_rows)[-2 * _N_EXTREMES])
        filled = np.flatnonzero(n_rows >= (int(least) or least))
        ranked = filled[np.argsort(means[filled], kind="stable")]
        among = counted(len(means), "level")
        if len(filled) < len(means) and least >= 2:
            among = f"the {len(filled):,} with {int(least)} rows or more, of {among}"
        ends = f"the {_N_EXTREMES} lowest and {_N_EXTREMES} highest"
        self.selection = f"{ends} of {among}"
        return np.r_[ranked[:_N_EXTREMES], ranked[-_N_EXTREMES:]]

    def place_rows(
        self, codes: Array, heights: Array, how: LevelOrder, is_ordered: bool
    ) -> Array:
        """Arrange the levels by some rows' ``heights``, and return the rows' places.

        ``codes`` (n_rows,) are their positions in ``levels``, or -1 for a missing
        value, whose place is NaN. That of a level left out is infinite. Levels without
        an order of their own are kept only if some row has them.
        """
        assert self.levels is not None
        levels, size = self.levels, len(self.levels) + 1
        n_rows = np.bincount(codes + 1, minlength=size)[1:]
        means = ratio(np.bincount(codes + 1, heights, size)[1:], n_rows)
        kept = (n_rows > 0) | is_ordered
        self.levels = levels[kept]
        self.arrange_levels(how, is_ordered, means[kept], n_rows[kept])
        return np.append(np.nan_to_num(self.place(levels), nan=np.inf), np.nan)[codes]

    def choose_scale(self, points: Array, is_straight: bool = False) -> Scale:
        """Return the scale that ``x_scale`` asks for, given the grid points in view.

        "auto" keeps that of an Axes that is set up. Otherwise it is the quantile scale
        for a long tail, unless the plot ``is_straight``, and would only look bent.
        """
        if self.levels is not None or len(points) < 2:
            return LINEAR
        if self.scale == "auto" and self.found.scale is not LINEAR:
            return self.found.scale
        span = int(np.ceil(_MOST_POINTS * (len(points) - 1)))
        has_tail = (points[span:] - points[:-span]).min() < _A_CORNER * np.ptp(points)
        may_bend = not (self.meaning.period or is_straight)
        has_tail &= may_bend and len(points) > _FEW_POINTS
        if self.scale == "quantile" or (self.scale == "auto" and has_tail):
            return uneven_scale("quantile", points)
        if self.scale != "log" or self.kind == "M":  # dates have no zero
            return LINEAR
        if points[0] > 0:
            return LOG
        bend = np.abs(points[points != 0]).min() / 2
        low, high = np.arcsinh(points[[0, -1]] / bend)
        return uneven_scale("signed log", bend * np.sinh(np.linspace(low, high, 1000)))

    def lay_out(
        self,
        points: Array,
        window: Range,
        has_strip: bool,
        scale: Scale,
        ends: Range | None = None,
    ) -> Axis:
        """Return the axis that shows the sorted ``points`` of ``points_in``.

        It reaches to ``ends``, or else a little beyond the points, except where
        ``window`` cuts the plot. With ``has_strip``, it has room for missing values.
        """
        found, notes = self.found, (self.selection, self.units, _UNEVEN.get(scale.name))
        if found.limits is not None and bool(found.names) != (self.levels is not None):
            raise ValueError(
                f"Cannot overlay {self.name!r} as numbers and as levels on one Axes."
            )
        axis = Axis(with_notes(self.label, *notes), scale=scale, window=window)
        axis.has_strip = has_strip or found.has_strip
        points = points[np.isfinite(scale.forward(points))]  # as on a given log axis
        if self.levels is not None or not len(points):
            axis.names, axis.ticks = self.names, {}
            low, high = -0.5, max(len(axis.names), 1) - 0.5
        else:
            axis.kind, axis.zone = self.kind, self.zone
            axis.ticks = self._ticks(points, scale)
            low, high = scale.forward(np.array(ends or points[[0, -1]]))
            if ends is None:
                pad = _PADDING * (high - low) or max(abs(low), 1) / 2
                low -= pad * (points[0] > window[0])
                high += pad * (points[-1] < window[1])
        if found.limits is not None:
            start, end = scale.forward(np.array(found.limits))
            end -= STRIP * (end - start) * found.has_strip
            low, high = min(low, start), max(high, end)
        if axis.has_strip:
            high, axis.tick_shares = low + (high - low) / (1 - STRIP), (0, 1 - STRIP)
        axis.limits = tuple(scale.inverse(np.array([low, high])))
        return axis

    def lay_out_rows(
        self, at: Array, window: Range, has_strip: bool, grid: Array | None = None
    ) -> Axis:
        """Return the axis that shows rows at the coordinates ``at``.

        Its scale follows their quantiles, or else the points of a curve's ``grid``.
        """
        points = np.unique(known := at[np.isfinite(at)])
        if grid is not None:
            points = np.append(grid, points[[0, -1]])
        elif len(points) > _N_QUANTILES:
            shares = np.linspace(0, 1, _N_QUANTILES)
            points = np.quantile(known, shares, method="inverted_cdf")
        points = points_in([points], window)
        return self.lay_out(points, window, has_strip, self.choose_scale(points))

    def window(self, at: Array, weights: Array | None, shares: Percentiles) -> Range:
        """Return the coordinates between which ``shares`` of some rows' weight lie.

        That is ``EVERYTHING`` without ``shares``, for levels, and for a single value.
        """
        if shares is None or self.levels is not None:
            return EVERYTHING
        known = np.isfinite(at)
        points, index = np.unique(at[known], return_inverse=True)
        if len(points) < 2:
            return EVERYTHING
        below = np.bincount(index, pick(weights, known)).cumsum()
        first, last = below.searchsorted(np.multiply(shares, below[-1] * (1 - 1e-9)))
        first = min(first, len(points) - 2)  # one value is shown with the next
        return points[first], points[max(last, first + 1)]

    def effects_window(
        self, effects: Sequence[Effect], axis: int, shares: Percentiles
    ) -> Range:
        """Return the ``window`` of all rows of some effects, along their ``axis``.

        The rows stand at an effect's percentiles, or its grid points if it kept none.
        """
        at, weights = list[float](), list[float]()
        for effect in (effect for effect in effects if shares and effect.n_samples):
            if len(percentiles := effect._axes[axis].percentiles):
                at.extend(self.place(percentiles))
                weights.extend(np.diff(PERCENTILES, prepend=0) * effect.counts.sum())
            else:
                at.extend(self.place(effect.grid_values[axis]))
                weights.extend(summed_to(effect.grid_counts, axis))
        return self.window(np.array(at), np.array(weights), shares)

    def _ticks(self, points: Array, scale: Scale) -> dict[float, str] | None:
        """Return the ticks of an uneven scale or of a cycle, and else ``None``.

        A short cycle of integers has one at each step, and others at their quarters.
        """
        low, high, period = points[0], points[-1], self.meaning.period
        if scale.name in _UNEVEN:
            at = round_ticks(scale, low, high, self.kind in "iubM")
            if self.kind == "M" and len(at) < 3:  # whole days are too few
                at = round_ticks(scale, low, high)
            return dict(zip(at, self.words(at, 10), strict=True))
        if not period or scale is LOG:
            return None
        is_short = period <= _SHORT_CYCLE and period % 1 == 0 and self.kind in "iu"
        step = 1 if is_short else period / 4
        at = step * np.arange(np.ceil(low / step - 0.1), np.floor(high / step + 1.1))
        if self.meaning.kind == "day":  # there is no day 0, and the 32nd is the 1st
            at = np.array([1, 8, 15, 22, 32])
        elif len(at) < 2 or not (is_short or period % 4 == 0):
            return None
        # The axis ends where it began, so its last values are named as the first.
        named = at - period * (at > max(period, low + period - 1e-9))
        return dict(zip(at, self.words(named, 10), strict=True))

    def add_guides(self, panel: Panel, side: str, deciles: Any = ()) -> None:
        """Add what explains a panel's axis: its strip, deciles, and line at "usual"."""
        is_x = side == "x"
        # Places are written as for the x axis, and `[::turn]` swaps them for y.
        turn, across, rule = (1, "y", "axvline") if is_x else (-1, "x", "axhline")
        if getattr(panel, side).has_strip and not self.found.has_strip:
            _add_strip(panel, side)
        if self.found.limits is not None:
            return
        if len(deciles):
            at = self.place(deciles)
            ends = [[(x, 0)[::turn], (x, _DECILE_LENGTH)[::turn]] for x in at]
            mark = panel.add("segments", ends, color=Ink.DARK, lw=0.8, shares=across)
            mark.keep("deciles_vlines_" if is_x else "deciles_hlines_")
        if self.selection:  # a line stands for the levels that are left out
            panel.add(rule, _N_EXTREMES - 0.5, color=Ink.MEDIUM, lw=0.8, ls="--")
        if (usual := self.meaning.usual) is not None:  # just what its lead suggests
            panel.add(rule, usual, color=Ink.DARK, lw=0.8, ls=":", zorder=1.7)
            style = {"va": "top"} if is_x else {"ha": "right"}
            style |= {"shares": across, "fontsize": "x-small"}
            panel.text("usual", (usual, 1)[::turn], (2, -2)[::turn], **style)


def _add_strip(panel: Panel, side: str) -> None:
    """Add the strip for missing values at the end of a side, with its name.

    It is opaque, since a plot runs on where ``percentiles`` cuts the view.
    """
    turn = 1 if side == "x" else -1  # which swaps x and y for a strip on top
    on_colors = any(mark.colorbar for mark in panel.marks)
    strip = panel.boxes(*[(1 - STRIP, 1), (0, 1)][::turn], shares="xy", zorder=2.3)
    strip.style["color"] = Ink.PAPER if on_colors else Ink.FAINT
    strip.style["gid"] = f"missing {side}"
    name = partial(panel.text, "missing", shares="xy", fontsize="x-small")
    if on_colors:
        back = {"facecolor": Ink.PAPER, "alpha": 0.75, "linewidth": 0, "pad": 1}
        at = (1 - 0.43 * STRIP, 0.45)[::turn]
        name(at, ha="center", va="center", rotation=90 * (side == "x"), bbox=back)
    else:
        name((1, 1), (-1, -2), ha="right", va="top")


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


def interpolate(xp: Array, fp: Array, values: Any) -> Array:
    """Return ``np.interp(values, xp, fp)``, continued beyond the ends.

    It goes on at the slope of the line from the first point to the last, so that an
    axis is padded as a linear one would be.
    """
    values = np.asarray(values, dtype=float)
    beyond = values - np.clip(values, xp[0], xp[-1])
    return np.interp(values, xp, fp) + beyond * np.ptp(fp) / np.ptp(xp)


def uneven_scale(name: str, knots: Array, places: Array | None = None) -> Scale:
    """Return the scale that is linear between sorted ``knots``.

    It puts them at their ``places``, or else evenly from 0 to 1.
    """
    at = np.linspace(0, 1, len(knots)) if places is None else places
    return Scale(name, partial(interpolate, knots, at), partial(interpolate, at, knots))


def round_ticks(scale: Scale, low: float, high: float, whole: bool = False) -> Array:
    """Return the roundest numbers near even places of an uneven scale, in a range."""
    start, end = scale.forward(np.array([low, high]))
    ticks = []
    for at in np.linspace(start, end, _N_TICKS):
        near = at + _TICK_SLACK * (end - start) * np.array([-1, 1])
        least, most = np.clip(scale.inverse(near), low, high)
        power = np.ceil(np.log10(max(abs(least), abs(most), 1e-300)))
        steps = np.outer(10 ** np.arange(power, power - 14, -1), [1, 0.5, 0.2]).ravel()
        steps = steps[steps % 1 == 0] if whole else steps
        candidates = np.ceil(least / steps) * steps
        ticks += [rounded(x, 14) + 0 for x in candidates[candidates <= most][:1]]
    return np.unique(ticks)


def ratio_ticks(low: float, high: float) -> dict[float, str]:
    """Return round ticks between two ratios, for a log axis, with their texts."""
    return {at: tick_text(at) for at in round_ticks(LOG, low, high)}


def tick_text(x: float) -> str:
    """Return a number in full."""
    return number(x, 10, minus="−")


def points_in(grids: Sequence[Array], window: Range) -> Array:
    """Return the distinct, sorted coordinates of grids, moved into the ``window``."""
    points = np.concatenate([[], *grids])
    return np.unique(np.clip(points[np.isfinite(points)], *window))


def panel_size(x: Axis, y: Axis | None = None) -> Size:
    """Return the size that a panel needs for its levels, their names and its labels.

    With ``y``, the panel is a surface, and room is added for its colour bar.
    """

    def length(axis: Axis) -> float:
        return _LABEL_ROOM + _INCHES_A_LEVEL * min(len(axis.names), MAX_SHOWN_LEVELS)

    size, longest = Size(), names_width(x.names, 0)
    are_turned = (longest + 0.1) * len(x.names) > size.width - _LABEL_ROOM
    size.below = 0.8 * longest * are_turned + 0.17 * (len(x.label) // 42)
    size.width = max(size.width, length(x))
    if y is not None:
        size.beside = _COLORBAR + names_width(y.names, 0) + 0.17 * (len(y.label) // 28)
        size.height = max(size.height, length(y))
    return size


def summed_to(mass: Array, axis: int) -> Array:
    """Return a pair's array summed over its other axis, or a curve's as it is."""
    return mass if mass.ndim == 1 else mass.sum(axis=1 - axis)


def is_discrete(effect: Effect, axis: int) -> bool:
    """Tell whether every row of an effect lies exactly on a grid point of ``axis``.

    That holds for levels, and for a number with few values.
    """
    points, spans = summed_to(effect.grid_counts, axis), summed_to(effect.counts, axis)
    if len(points) == len(spans) or not effect.n_samples:
        return True
    on_grid = set(effect.deciles[axis]) <= set(effect.grid_values[axis])
    if effect.meanings[axis].period and len(points) > 2:
        # On a cycle, an interval holds the rows at one of its two ends.
        ends = points[:-1], np.roll(points[:-1], -1)
        return on_grid and any(np.allclose(spans, end) for end in ends)
    # An interval holds the rows at its upper end, and the first those at both.
    agrees = np.allclose(points[2:], spans[1:], atol=1e-12 * points.sum())
    return bool(agrees and (len(points) > 2 or on_grid))
