"""The panel of curves: main effects, regions, or slices of a pair."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from .._ale.effect import Effect
from .._ale.units import EffectInUnits
from .._base.stats import Array
from .._data.column import object_array
from .axis import (
    LOG,
    FeatureAxis,
    is_discrete,
    panel_size,
    points_in,
    round_ticks,
    tick_text,
    view_window,
)
from .options import ShareY
from .series import MAX_OUTPUTS, Series
from .sheet import (
    DARK,
    FULL,
    LIGHT,
    MEDIUM,
    PAPER,
    STRIP,
    Found,
    Ink,
    Mark,
    Panel,
    Range,
    Scale,
    Section,
    Style,
    boxes,
    text_mark,
)

# The legend's name, dashes, marker, and colour beside a lone curve, of each `compare`.
_COMPARISONS = {
    "pd": ("partial dependence", "--", "s", "C3"),
    "marginal": ("mean prediction (M plot)", ":", "^", "C2"),
    "observed": ("observed mean", "-.", "x", DARK),
}
# A curve of at most this many points has markers, as has a discrete one of this many.
_FEW_POINTS, _FEW_VALUES = 3, 12
# A level's marker is hollow below this share of the commonest level's weight.
RARE = 0.02
# A group is drawn faintly below this share of the largest group's weight.
_MINOR_SIZE = 0.05
_VISIBLE = 0.005  # the share of a panel's height from which a band can be seen
# The observed means' intervals may widen the y range by this share at each end.
_OVERSHOOT = 0.5
# Marks at one level stand at most the first apart, and together take at most the
# second, as shares of the distance between two levels.
_WIDEST_DODGE, _DODGED_SHARE = 0.18, 0.6
COUNTS_HEIGHT = 0.13  # of the tallest bar, as a share of the panel
_N_BINS = 30
_BAR_SHARE = 0.8  # of the distance to the next bar
# The narrowest and widest bar at a numeric value, as shares of the axis.
_WIDTHS = (0.008, 0.08)
# Shares of the panel's height that the curves leave free: above, and below.
_TOP_PADDING, _BOTTOM_PADDING = 0.05, 0.08
# Of a legend within a panel: a line's inches and characters, and the most lines.
_LEGEND_LINE, _LEGEND_CHARACTERS, _MAX_LINES = 0.2, 42, 14
# Curves under this share of the strongest get a finer scale, up to this much finer.
_READABLE, MAX_ZOOM = 1 / 8, 10
_BENT = 0.02  # a curve is straight if its slopes differ by under this share
_DIGITS_ACROSS = 52  # that fit over the bars of a panel


@dataclass(eq=False)
class Curve:
    """One output of one effect."""

    effect: Effect
    series: Series
    empty: Array | None = None  # its intervals or levels with no rows, to be pale

    @cached_property
    def numbers(self) -> EffectInUnits:
        """The effect's arrays in the plot's units, for all outputs."""
        return self.series.in_units(self.effect)

    @property
    def neutral(self) -> float:
        """The height of no effect: 0, a ratio of 1, or the mean response."""
        return float(self.numbers.neutral[self.series.output.index])

    @property
    def rounding(self) -> float:
        """The largest difference in its heights that may be only rounding."""
        is_scaled = self.series.member.effects.link == "log" and self.neutral > 0
        return float(self.effect.rounding.max()) * (self.neutral if is_scaled else 1)


@dataclass(eq=False)
class CurvePanel:
    """A panel whose y axis ``fit_heights`` has yet to set, with what that takes."""

    panel: Panel
    curves: list[Curve]
    heights: Array  # all that are in view, in scaled coordinates
    found: Found
    headroom: float  # the share of its height that its own legend takes

    @property
    def span(self) -> float:
        """The range of the heights, or of an earlier plot; 0 if only rounding."""
        span = float(np.ptp(self.heights)) if len(self.heights) else 0.0
        span *= span > max(curve.rounding for curve in self.curves)
        earlier = self.panel.y.scale.forward(np.array(self.found.y.limits or [1]))
        return max(span, float(np.ptp(earlier)) / 2)


def curve_panel(
    panel: Panel,
    curves: list[Curve],
    feature: FeatureAxis,
    rows: Sequence[Effect],
    deciles: Array,
    found: Found,
) -> CurvePanel:
    """Fill a panel with curves along ``feature``, over bars of where the rows are.

    ``rows`` are effects that together count each row behind the curves once. A panel
    that has a ``legend_title`` names its curves itself.
    """
    options, feature.found = curves[0].series.options, found.x
    window = view_window(rows, 0, feature, options.percentiles)
    grids = [
        feature.place(c.effect.grid_values[0])
        if c.effect.n_samples
        else np.array([np.nan])
        for c in curves
    ]
    points = points_in(grids, window)
    # The mean of straight folds is level where none of them has rows.
    judged = [c for c in curves if c.series.member.is_fold] or curves
    scale = feature.choose_scale(points, all(map(_is_straight, judged, grids)))
    has_strip = any(curve.numbers.missing_effect is not None for curve in curves)
    panel.x, panel.grid = feature.lay_out(points, scale, window, has_strip), "y"
    panel.y.scale = found.y.scale or (LOG if options.units == "ratio" else Scale())

    # Folds are not set apart at a level: their marks gather around their mean's.
    lanes = list(dict.fromkeys(curve.series.look for curve in curves))
    n_bands = sum(not curve.series.member.is_fold for curve in curves)
    is_alone = len(curves) == 1 and not (found.term or curves[0].series.member.label)
    gap, parts = min(_WIDEST_DODGE, _DODGED_SHARE / len(lanes)), []
    for curve, x in zip(curves, grids, strict=True):
        look = curve.series.look
        lane = lanes.index(look) - (len(lanes) - 1) / 2
        shift = min(gap * look.place, 0.4) if found.term else gap * lane
        tracer = _Tracer(
            curve, x, feature, shift, gap, is_alone, n_bands <= MAX_OUTPUTS
        )
        for mark in tracer.marks():
            if panel.legend_title and mark.entry and mark.entry[0] == Section.SERIES:
                mark.entry = Section.PANEL, mark.entry[1]
            panel.marks.append(mark)
        parts.append(tracer.heights(window))

    panel.marks += feature.guides("x", panel.x, deciles)
    if not found.term and len(neutrals := {curve.neutral for curve in curves}) == 1:
        y, style = neutrals.pop(), {"color": MEDIUM, "lw": 0.6}
        for start, zorder in [(0, 0.85), (1 - STRIP, 2.35)][: 1 + has_strip]:
            panel.marks.append(
                Mark(
                    "segments",
                    ([[(start, y), (1, y)]],),
                    style | {"zorder": zorder},
                    shares="x",
                )
            )
    if not found.term and options.show_counts:
        panel.marks += _count_marks(rows, feature, panel, points)

    labels = [c.series.label or "" for c in curves] if panel.legend_title else []
    n_lines = sum(len(label) // _LEGEND_CHARACTERS + 1 for label in labels)
    extra, size = (
        _LEGEND_LINE * min(n_lines + bool(labels), _MAX_LINES),
        panel_size(panel.x),
    )
    panel.size = size._replace(height=size.height + extra)
    with np.errstate(all="ignore"):  # a log axis cannot show all
        heights = panel.y.scale.forward(np.concatenate(parts))
    headroom = extra / (panel.size.height - 0.6)
    return CurvePanel(panel, curves, heights[np.abs(heights) < 1e300], found, headroom)


def _is_straight(curve: Curve, x: Array) -> bool:
    """Tell whether a curve is a sloping line, on the scale on which it was computed."""
    y = curve.effect.values[curve.series.output.index]
    if len(x) < 3 or curve.effect.is_categorical[0]:
        return True
    # By slopes and not by heights, which a tail would dominate.
    slopes = np.diff(y) / np.diff(x)
    return bool(np.ptp(slopes) < _BENT * np.abs(slopes).max())


@dataclass
class _Tracer:
    """Turns one curve into marks, at the coordinates ``grid`` of its grid points."""

    curve: Curve
    grid: Array
    feature: FeatureAxis
    shift: float  # of its marks at a level, and in the strip
    gap: float  # to the next curve's
    is_alone: bool  # whether its comparisons may have colours of their own
    has_band: bool

    def __post_init__(self) -> None:
        effect, grid, series = self.curve.effect, self.grid, self.curve.series
        self.has_levels = self.feature.levels is not None
        # A line between levels says that they are drawn in an order of their own.
        self.is_joined = effect.is_ordered[0] and bool((np.diff(grid) >= 0).all())
        self.is_joined &= self.feature.selection is None
        self.kept = np.flatnonzero(np.isfinite(grid) | (not effect.n_samples))
        self.x, self.is_minor = (
            grid[self.kept],
            series.member.relative_size < _MINOR_SIZE,
        )
        given = series.options.line_kw or {}
        color = given.get("c", given.get("color"))
        self.color = {} if color is None else {"color": color}

    def at(self, values: Array) -> Array:
        """Return the curve's row of ``values`` (n_outputs, n_grid), at ``x``."""
        return values[self.curve.series.output.index][self.kept]

    def mark(
        self, method: str, data: tuple[Any, ...], style: Style, *rest: Any
    ) -> Mark:
        """Return a mark in the curve's colour and lane, unless ``style`` has others."""
        look, shift = self.curve.series.look, self.shift * self.has_levels
        mark = Mark(method, data, self.color | style, *rest)
        return replace(mark, look=look, shift=shift)

    def marks(self) -> Iterator[Mark]:
        """Yield the line, and all that goes with it."""
        effect, series, numbers = (
            self.curve.effect,
            self.curve.series,
            self.curve.numbers,
        )
        is_fold, y = series.member.is_fold, self.at(numbers.values)
        style: Style = {"label": series.label} | (
            {} if self.is_joined else {"ls": "none"}
        )
        if self.has_levels or len(y) <= (
            _FEW_VALUES if is_discrete(effect, 0) else _FEW_POINTS
        ):
            style |= {
                "marker": True,
                "ms": 5 if self.has_levels and len(y) < 25 else 3.8,
            }
        is_compared = bool(numbers.comparisons) or numbers.ice is not None
        entry = Section.SERIES, series.label or ("ALE" if is_compared else None)
        if is_fold or self.is_minor:
            style["lw"] = 0.9
        if is_fold:
            style["alpha"], entry = 0.35, (Section.MARKS, "each fold")
        line = self.mark("plot", (self.x, y), style, "lines_", entry)
        yield replace(line, given=series.options.line_kw)
        yield from self._comparisons()
        yield from self._missing()
        if is_fold:
            yield from (
                Mark("", (), {}, name) for name in ("bands_", "reference_marks_")
            )
            return

        pinch = None
        if effect.reference is not None:
            values = (
                object_array([effect.reference])
                if self.has_levels
                else np.array([effect.reference])
            )
            pinch = self.feature.place(values)[0]
            ring = {
                "ls": "none",
                "marker": "o",
                "ms": 9,
                "mfc": "none",
                "mec": FULL,
                "zorder": 2.2,
            }
            yield self.mark(
                "plot",
                ([pinch], [self.curve.neutral]),
                ring,
                "reference_marks_",
                (Section.MARKS, "reference"),
            )
        if self.has_band and numbers.band is not None:
            band = self._between(
                numbers.band, 0.06 if self.is_minor else 0.2, 1.2, pinch
            )
            yield replace(
                band, attribute="bands_", entry=(Section.UNCERTAINTY, self._band_name())
            )
        else:
            yield Mark("", (), {}, "bands_")
        if self.curve.empty is not None:
            yield self._pale(self.curve.empty, y)
        elif self.has_levels and series.options.show_counts:
            weights = effect.grid_counts[self.kept]
            if (rare := weights < RARE * weights.max(initial=0)).any():
                dots = {"ls": "none", "ms": style["ms"] - 0.8, "mew": 0, "color": PAPER}
                yield self.mark(
                    "plot",
                    (self.x[rare], y[rare]),
                    dots | {"marker": True, "zorder": 2.1},
                    "hollows",
                )
        if numbers.ice is not None:
            order = np.argsort(self.x)
            rows = [
                np.column_stack([self.x, self.at(row)])[order] for row in numbers.ice
            ]
            style = {"lw": 0.6, "alpha": 0.25, "zorder": 0.9}
            style |= {"color": MEDIUM, "alpha": 0.4} if self.is_alone else {}
            yield self.mark(
                "segments",
                (rows,),
                style,
                "ice_lines_",
                (Section.MARKS, "single rows, drawn at random (ICE)"),
            )

    def _band_name(self) -> str:
        """Return the legend's words for the band, which say what it varies over."""
        options, refits = self.curve.series.options, self.curve.effect.refit_values
        name = f"{100 * (options.confidence_level or 0):g}% band"
        if refits is None:
            return f"{name} (over rows; the model is not refitted)"
        whole = " for the whole curve" * options.simultaneous
        return f"{name}{whole} (over {len(refits)} refits)"

    def _between(
        self,
        band: Sequence[Array],
        alpha: float,
        width: float,
        pinch: float | None = None,
    ) -> Mark:
        """Return the area between two curves, or a bar ``width`` points wide a level.

        ``pinch`` is the x of the reference, where the area has no height.
        """
        x, low, high = self.x, *map(self.at, band)
        if self.has_levels:  # a thin bar needs more ink than an area
            return self.mark(
                "vlines",
                (x, low, high),
                {"alpha": min(1, alpha * 6 / width), "lw": width},
            )
        if pinch is not None:
            insert = partial(np.insert, obj=np.searchsorted(x, pinch))
            x = insert(x, values=pinch)
            low, high = (insert(end, values=self.curve.neutral) for end in (low, high))
        return self.mark("fill_between", (x, low, high), {"alpha": alpha, "lw": 0})

    def _comparisons(self) -> Iterator[Mark]:
        """Yield the curves of ``compare``, the observed one's interval, and its gap."""
        numbers, series = self.curve.numbers, self.curve.series
        curves, marks = numbers.comparisons, []
        for name, values in curves.items():
            label, dashes, marker, color = _COMPARISONS[name]
            style = {
                "ls": dashes if self.is_joined else "none",
                "lw": 1.2,
                "zorder": 1.9,
            }
            style |= (
                {"marker": marker, "ms": 5, "mfc": "none"} if self.has_levels else {}
            )
            marks.append(
                (
                    self.mark(
                        "plot",
                        (self.x, self.at(values)),
                        style,
                        "comparison_lines_",
                        (Section.MARKS, label),
                    ),
                    color,
                )
            )
        has_both = {"marginal", "observed"} <= set(
            curves
        ) and self.curve.effect.uncentred
        if has_both and not series.member.is_fold:
            gap = self._between([curves["marginal"], curves["observed"]], 0.25, 5)
            entry = Section.MARKS, "gap between observed and predicted"
            marks.append((replace(gap, attribute="gaps_", entry=entry), "C1"))
        if numbers.observed_band is not None and not series.member.is_fold:
            level = 100 * (series.options.confidence_level or 0)
            entry = Section.UNCERTAINTY, f"{level:g}% interval of the observed mean"
            data = self.x, *map(self.at, numbers.observed_band)
            marks.append(
                (
                    self.mark("vlines", data, {"lw": 0.8, "zorder": 1.8}, "", entry),
                    MEDIUM,
                )
            )
        for mark, color in marks:
            mark.style |= {"color": color} if self.is_alone else {}
            mark.shift += self.gap / (1 if self.is_alone else 2) * self.has_levels
            yield mark

    def _missing(self) -> Iterator[Mark]:
        """Yield the mark of a missing value in the strip, with its error bar."""
        numbers, series = self.curve.numbers, self.curve.series
        if numbers.missing_effect is None:
            yield Mark("", (), {}, "missing_marks_")
            return
        x, i = 1 - STRIP * (0.5 - self.shift), series.output.index
        style = self.color | {
            "zorder": 2.4,
            "alpha": 0.35 if series.member.is_fold else None,
        }
        mark = partial(Mark, "plot", look=series.look, shares="x")
        yield mark(
            ([x], [numbers.missing_effect[i]]),
            style | {"marker": "D", "ms": 5, "ls": "none"},
            "missing_marks_",
        )
        if self.has_band and numbers.missing_band is not None:
            yield mark(
                ([x, x], [end[i] for end in numbers.missing_band]),
                style | {"ls": "-", "lw": 1.2},
            )

    def _pale(self, empty: Array, y: Array) -> Mark:
        """Return what fades the line in the intervals or levels that have no rows."""
        if not empty.any():
            return Mark("", (), {}, "masks_")
        points, style = (
            np.column_stack([self.x, y]),
            {"ls": "-", "lw": 2.1, "pale": 0.25},
        )
        if self.has_levels:
            points = points[empty[self.kept]]
            style |= {"ls": "none", "marker": True, "ms": 5.4}
        else:
            gaps = np.full_like(points[1:], np.nan)
            points = np.stack([points[:-1], points[1:], gaps], 1)[empty].reshape(-1, 2)
        return self.mark(
            "plot",
            tuple(points.T),
            style,
            "masks_",
            (Section.DATA, "pale: no rows there"),
        )

    def heights(self, window: Range | None) -> Array:
        """Return, in one flat array, every y within ``window`` that must be in view."""
        numbers, series = self.curve.numbers, self.curve.series
        curves = [numbers.values, *numbers.comparisons.values()]
        if self.has_band and numbers.band is not None and not self.is_minor:
            curves += numbers.band
        if numbers.ice is not None and not series.member.is_fold:
            curves += [numbers.ice.min(axis=0), numbers.ice.max(axis=0)]
        shown = [self.at(curve) for curve in curves]
        if numbers.observed_band is not None and len(self.x):
            low, high = np.nanmin(shown), np.nanmax(shown)
            reach = low - _OVERSHOOT * (high - low), high + _OVERSHOOT * (high - low)
            shown += [np.clip(self.at(end), *reach) for end in numbers.observed_band]
        if window is None or not self.curve.effect.n_samples:
            shown.append(np.array([self.curve.neutral]))
        else:  # rows beyond the view may have put the height of no effect far away
            shown = [np.interp(np.clip(self.x, *window), self.x, y) for y in shown]
        marks = [numbers.missing_effect, *(numbers.missing_band or ())]
        return np.concatenate(
            [*shown, [mark[series.output.index] for mark in marks if mark is not None]]
        )


def fit_heights(panels: list[CurvePanel], share_y: ShareY) -> None:
    """Set the panels' y limits: one scale for all, one each, or by "auto".

    With "auto", curves too weak to be read beside the strongest share a finer scale,
    at most ``MAX_ZOOM`` times finer. Those that could not be read even there stay on
    the common one, since they would only show noise.
    """
    largest = max((one.span for one in panels), default=0)
    weak = [
        one
        for one in panels
        if share_y == "auto"
        and _READABLE / MAX_ZOOM * largest < one.span < _READABLE * largest
    ]
    tiers, length = [[one for one in panels if one not in weak], weak], 0.0
    for tier in filter(None, tiers if share_y else [[one] for one in panels]):
        heights = np.concatenate([one.heights for one in tier])
        low, high = (heights.min(), heights.max()) if len(heights) else (0, 0)
        span = high - low
        if span <= max(curve.rounding for one in tier for curve in one.curves):
            span = 1  # mere rounding must not fill the panel
        counts = COUNTS_HEIGHT * tier[0].curves[0].series.options.show_counts
        headroom = max(one.headroom for one in tier)
        has_strip = any(one.panel.x.has_strip for one in tier)
        above = _TOP_PADDING + max(headroom, _TOP_PADDING * has_strip)
        share = 1 - _BOTTOM_PADDING - counts - above
        length = max(span / share, length / MAX_ZOOM * (tier is weak))
        start = (low + high - share * length) / 2 - (_BOTTOM_PADDING + counts) * length
        earlier = [end for one in tier for end in one.found.y.limits or ()]
        for one in tier:
            y, series = one.panel.y, one.curves[0].series
            ends = [*y.scale.inverse(np.array([start, start + length])), *earlier]
            # A tick beside the bars or a legend would read as their height.
            y.limits, y.tick_shares = (min(ends), max(ends)), (counts, 1 - headroom)
            if y.scale is LOG:
                shown = LOG.inverse(start + length * np.array(y.tick_shares))
                y.ticks = {at: tick_text(at) for at in round_ticks(LOG, *shown)}
            is_bounded = series.member.effects._response_scale.is_probability
            if is_bounded and series.options.units == "response":
                y.tick_range = -1e-9, 1 + 1e-9  # ticks carry rounding errors
            one.panel.tells_zoom = share_y == "auto"
            for mark in one.panel.marks:
                if mark.attribute == "bands_" and mark.data:
                    widths = np.subtract(*mark.data[:0:-1])
                    is_seen = (widths > _VISIBLE * np.ptp(y.limits)).any()
                    mark.entry = mark.entry if is_seen else None


def _count_marks(
    rows: Sequence[Effect], feature: FeatureAxis, panel: Panel, points: Array
) -> list[Mark]:
    """Return the grey bars of the rows' weight, with each level's number if all fit."""
    scale, known = panel.x.scale, [effect for effect in rows if effect.n_samples]
    centres, widths, weights = (
        _counts(known, feature, scale, points) if known else np.zeros((3, 0))
    )
    missing = sum(effect.missing_count for effect in rows) * panel.x.has_strip
    unit = COUNTS_HEIGHT / (max(weights.max(initial=0), missing) or 1)
    left, right = (scale.inverse(centres + side * widths / 2) for side in (-1, 1))
    style = {"color": LIGHT, "lw": 0, "zorder": 0.8}
    marks = [
        Mark(
            "boxes",
            (boxes(left, right, 0, unit * weights),),
            style,
            "count_bars_",
            shares="y",
        )
    ]
    written = [(x, weight, "y") for x, weight in zip(centres, weights, strict=True)]
    if missing:
        box = boxes(1 - 0.65 * STRIP, 1 - 0.35 * STRIP, 0, unit * missing)
        marks.append(Mark("boxes", (box,), style | {"zorder": 2.32}, shares="xy"))
        written.append((1 - STRIP / 2, missing, "xy"))
    longest = max((len(_brief(weight)) for _, weight, _ in written), default=0)
    if feature.levels is not None and (longest + 0.5) * len(written) <= _DIGITS_ACROSS:
        look = {
            "ha": "center",
            "va": "bottom",
            "fontsize": "x-small",
            "color": Ink(0.6),
        }
        marks += [
            text_mark(_brief(weight), (x, unit * weight), (0, 1), shares, **look)
            for x, weight, shares in written
        ]
    return marks


def _counts(
    rows: Sequence[Effect], feature: FeatureAxis, scale: Scale, in_view: Array
) -> tuple[Array, Array, Array]:
    """Return the bars' centres and widths in scaled coordinates, and their weights.

    There is a bar for each level, or for each grid point in view if the rows lie on
    those or one effect is on a quantile scale. Otherwise they are a histogram.
    """
    with np.errstate(all="ignore"):
        grids = [scale.forward(feature.place(e.grid_values[0])) for e in rows]
    weights = [_grid_weights(effect) for effect in rows]
    points, index = np.unique(np.concatenate(grids), return_inverse=True)
    totals = np.bincount(index, np.concatenate(weights))
    if feature.levels is not None:
        width = min(_BAR_SHARE, 2 * _WIDTHS[1] * len(feature.levels))
        shown = np.isfinite(points)
        return points[shown], np.full(shown.sum(), width), totals[shown]
    ends = scale.forward(in_view)
    low, high = ends[ends > -1e300].min(initial=ends[-1]), ends[-1]
    is_even = len(grids) == 1 and scale.name == "quantile"
    if is_even or all(is_discrete(effect, 0) for effect in rows):
        length, shown = (
            high - low or max(abs(high), 1),
            (low <= points) & (points <= high),
        )
        gap = _BAR_SHARE * np.diff(points[shown]).min(initial=length)
        width = np.clip(gap, *np.multiply(_WIDTHS, length))
        return points[shown], np.full(shown.sum(), width), totals[shown]
    edges = np.linspace(low, high, _N_BINS + 1)
    below = np.sum([*map(partial(_weight_below, edges), grids, weights)], axis=0)
    return (edges[1:] + edges[:-1]) / 2, 0.9 * np.diff(edges), np.diff(below)


def _grid_weights(effect: Effect) -> Array:
    """Return the rows' weight at each grid point of a curve: (n_grid,).

    On a continuous cycle, the last point is the first again. So half the weight of the
    last interval is moved from the first point to the last.
    """
    weights = effect.grid_counts
    if effect.meanings[0].period and not is_discrete(effect, 0):
        closing = min(effect.counts[-1] / 2, weights[0])
        weights[[0, -1]] += -closing, closing
    return weights


def _weight_below(edges: Array, points: Array, weights: Array) -> Array:
    """Return the total weight below each of ``edges``: (n_edges,).

    Each grid point's weight is spread evenly, half way to its neighbours.
    """
    borders = np.concatenate([points[:1], (points[1:] + points[:-1]) / 2, points[-1:]])
    below = np.interp(edges, borders, np.concatenate([[0], np.cumsum(weights)]))
    return np.where(edges <= points[0], 0, below)


def _brief(weight: float) -> str:
    """Return a weight in at most four characters, such as "87", "1.2k" or "35M"."""
    for size, letter in ((1e9, "G"), (1e6, "M"), (1e3, "k"), (1, "")):
        if (scaled := weight / size) >= 0.9995:
            return (f"{scaled:.0f}" if scaled >= 9.95 else f"{scaled:.2g}") + letter
    return f"{weight:.1g}"
