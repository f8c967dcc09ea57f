"""The panel of curves: main effects, regions, or slices of a pair."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from .._ale.effect import Effect
from .._ale.units import EffectInUnits
from .._base.numbers import brief, counted
from .._base.stats import Array
from .._data.column import object_array
from .axis import FeatureAxis, is_discrete, panel_size, points_in, ratio_ticks
from .options import Options
from .series import MAX_OUTPUTS, Series
from .sheet import EVERYTHING, LINEAR, LOG, STRIP, Hue, Ink, Mark, Panel, Scale, Style

# The legend's name, dashes, marker, and colour beside a lone curve, of each `compare`.
_COMPARISONS = {
    "pd": ("partial dependence", "--", "s", Hue(3)),
    "marginal": ("mean prediction (M plot)", ":", "^", Hue(2)),
    "observed": ("observed mean", "-.", "x", Ink.DARK),
}
# Each curve has a place in these arrays of artists, so that they line up with `lines_`.
_ONE_A_CURVE = {"bands_", "missing_marks_", "reference_marks_", "masks_"}
# A curve of at most this many points has markers, as has a discrete one of this many.
_FEW_POINTS, _FEW_VALUES = 3, 12
# A level's marker is hollow below this share of the commonest level's weight.
RARE = 0.02
_VISIBLE = 0.005  # the share of a panel's height from which a band can be seen
# The observed means' intervals may widen the y range by this share at each end.
_OVERSHOOT = 0.5
# Marks at one level stand at most the first apart, and together take at most the
# second, as shares of the distance between two levels.
_WIDEST_DODGE, _DODGED_SHARE = 0.18, 0.6
_COUNTS_HEIGHT = 0.13  # of the tallest bar, as a share of the panel
_N_BINS = 30
_BAR_SHARE = 0.8  # of the distance to the next bar
# The narrowest and widest bar at a numeric value, as shares of the axis.
_WIDTHS = (0.008, 0.08)
# Shares of the panel's height that the curves leave free: above, and below.
_TOP_PADDING, _BOTTOM_PADDING = 0.05, 0.08
# Of a legend within a panel: a line's inches and characters, and the most lines.
_LEGEND_LINE, _LEGEND_CHARACTERS, _MAX_LINES = 0.2, 42, 14
# Curves under this share of the strongest get a finer scale, up to this much finer.
_READABLE, _MAX_ZOOM = 1 / 8, 10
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

    def grid(self, feature: FeatureAxis) -> Array:
        """Return the coordinates of its grid points, or none if it has no rows."""
        has_rows = self.effect.n_samples > 0
        return feature.place(self.effect.grid_values[0]) if has_rows else np.empty(0)

    def is_straight(self, feature: FeatureAxis) -> bool:
        """Tell whether it is a sloping line, on the scale on which it was computed."""
        if len(x := self.grid(feature)) < 3 or feature.levels is not None:
            return True
        # By slopes and not by heights, which a tail would dominate.
        slopes = np.diff(self.effect.values[self.series.output.index]) / np.diff(x)
        return bool(np.ptp(slopes) < _BENT * np.abs(slopes).max())


class CurvePanel:
    """Fills a panel with curves, all but for the y limits, which ``fit_heights`` sets.

    A panel that has a ``legend_title`` gets room to name its curves itself.
    """

    def __init__(
        self,
        panel: Panel,
        curves: list[Curve],
        feature: FeatureAxis,
        rows: Sequence[Effect],
        deciles: Array,
    ) -> None:
        """Lay out curves along ``feature``, over bars of where the rows are.

        ``rows`` are effects that together count each row behind the curves once.
        """
        options, found = curves[0].series.options, panel.found
        self.panel, self.curves, self.feature = panel, curves, feature
        feature.found = found.x
        self.n_bands = sum(not curve.series.member.is_fold for curve in curves)
        window = feature.effects_window(rows, 0, options.percentiles)
        points = points_in([curve.grid(feature) for curve in curves], window)
        # The mean of straight folds is level where none of them has rows.
        judged = [curve for curve in curves if curve.series.member.is_fold] or curves
        is_straight = all(curve.is_straight(feature) for curve in judged)
        scale = feature.choose_scale(points, is_straight)
        has_strip = any(curve.numbers.missing_effect is not None for curve in curves)
        panel.x, panel.grid = feature.lay_out(points, window, has_strip, scale), "y"
        is_log = options.units == "ratio" and found.y.scale is LINEAR
        panel.y.scale = LOG if is_log else found.y.scale

        parts = [_Tracer(self, curve).add_marks() for curve in curves]
        heights = panel.y.scale.forward(np.concatenate(parts))
        self.heights = heights[np.isfinite(heights)]  # all that must be in view, scaled
        feature.add_guides(panel, "x", deciles)
        if not found.term and len({curve.neutral for curve in curves}) == 1:
            y, add = curves[0].neutral, partial(panel.add, color=Ink.MEDIUM, lw=0.6)
            add("segments", [[(0, y), (1, y)]], zorder=0.85, shares="x")
            if has_strip:  # which hides what lies beneath it
                add("segments", [[(1 - STRIP, y), (1, y)]], zorder=2.35, shares="x")
        if not found.term and options.show_counts:
            _add_counts(panel, feature, rows, points)

        labels = [c.series.label or "" for c in curves] if panel.legend_title else []
        n_lines = sum(len(label) // _LEGEND_CHARACTERS + 1 for label in labels)
        legend = _LEGEND_LINE * min(n_lines + bool(labels), _MAX_LINES)
        panel.size = panel_size(panel.x)
        panel.size.height += legend
        self.headroom = legend / (panel.size.height - 0.6)  # as a share of its height

    @property
    def span(self) -> float:
        """The range of the heights, or of an earlier plot; 0 if only rounding."""
        earlier = self.panel.y.scale.forward(np.array(self.panel.found.y.limits or [1]))
        return max(_span([self]), float(np.ptp(earlier)) / 2)


class _Tracer:
    """Adds the marks of one curve to its panel."""

    def __init__(self, owner: CurvePanel, curve: Curve) -> None:
        self.panel, self.feature, self.curve = owner.panel, owner.feature, curve
        self.numbers, self.series = curve.numbers, curve.series
        self.options, self.member = curve.series.options, curve.series.member
        grid = curve.grid(self.feature)
        self.kept = np.flatnonzero(np.isfinite(grid))  # of many levels, only some
        self.x, self.has_levels = grid[self.kept], self.feature.levels is not None
        # A line between levels says that they are drawn in an order of their own.
        self.is_joined = curve.effect.is_ordered[0] and bool((np.diff(grid) >= 0).all())
        self.has_band = owner.n_bands <= MAX_OUTPUTS
        # What goes with a lone curve may have colours of its own.
        is_named = self.panel.found.term or self.member.label
        self.is_alone = len(owner.curves) == 1 and not is_named
        # At a level each look has a lane, so the folds' marks gather around their mean.
        look, lanes = self.series.look, [*{c.series.look: c for c in owner.curves}]
        self.gap = min(_WIDEST_DODGE, _DODGED_SHARE / len(lanes))
        self.shift = self.gap * (lanes.index(look) - (len(lanes) - 1) / 2)
        if self.panel.found.term:
            self.shift = min(self.gap * look.place, 0.4)

    def at(self, values: Array) -> Array:
        """Return the curve's row of ``values`` (n_outputs, n_grid), at ``x``."""
        return values[self.series.output.index][self.kept]

    def add(self, method: str, *data: Any, **style: Any) -> Mark:
        """Add a mark in the curve's colour and lane, unless ``style`` has others."""
        own: Style = {"look": self.series.look, "shift": self.shift * self.has_levels}
        given = self.options.line_kw or {}
        if (color := given.get("c", given.get("color"))) is not None:
            own["color"] = color
        return self.panel.add(method, *data, **own | style)

    def add_marks(self) -> Array:
        """Add the line and all that goes with it; return what must be in view."""
        first, line = len(self.panel.marks), self._add_line()
        self._add_comparisons()
        self._add_missing()
        if not self.member.is_fold:
            self._add_band(self._add_reference())
            self._add_sparse(line)
            self._add_single_rows()
        for attribute in _ONE_A_CURVE - {m.attribute for m in self.panel.marks[first:]}:
            self.panel.add("", attribute=attribute)
        return self._heights()

    def _add_line(self) -> Mark:
        """Add the curve itself, with markers at levels or at a few points."""
        numbers, label = self.numbers, self.series.label
        line = self.add("plot", self.x, self.at(numbers.values), label=label)
        is_compared = bool(numbers.comparisons) or numbers.ice is not None
        line.attribute = "lines_"
        line.series = label or ("ALE" if is_compared else None)
        n_few = _FEW_VALUES if is_discrete(self.curve.effect, 0) else _FEW_POINTS
        if self.has_levels or len(self.x) <= n_few:
            line.style["marker"] = True
            line.style["ms"] = 5 if self.has_levels and len(self.x) < 25 else 3.8
        if not self.is_joined:
            line.style["ls"] = "none"
        if self.member.is_fold or self.member.is_minor:
            line.style["lw"] = 0.9
        if self.member.is_fold:
            line.style["alpha"], line.series, line.meaning = 0.35, None, "each fold"
        return line

    def _add_reference(self) -> float | None:
        """Add a ring at the reference, and return its x, if there is one."""
        if (reference := self.curve.effect.reference) is None:
            return None
        as_array = object_array if self.has_levels else np.array
        x = self.feature.place(as_array([reference]))
        ring = {"marker": "o", "ms": 9, "ls": "none", "mfc": "none", "mec": Ink.FULL}
        mark = self.add("plot", x, [self.curve.neutral], zorder=2.2, **ring)
        mark.keep("reference_marks_", "reference")
        return float(x[0])

    def _add_band(self, reference: float | None) -> None:
        """Add the band, which has no height at ``reference``."""
        if not self.has_band or self.numbers.band is None:
            return
        alpha = 0.06 if self.member.is_minor else 0.2
        band = self._between(self.numbers.band, alpha, 1.2)
        if reference is not None and not self.has_levels:
            point = reference, self.curve.neutral, self.curve.neutral
            place = self.x.searchsorted(reference)
            band.data = tuple(np.insert(band.data, place, point, axis=1))
        over = "(over rows; the model is not refitted)"
        if (refits := self.curve.effect.refit_values) is not None:
            over = f"(over {counted(len(refits), 'refit')})"
        whole = " for the whole curve" * self.options.simultaneous
        band.keep("bands_", f"{self.options.level} band{whole} {over}")

    def _between(self, ends: Sequence[Array], alpha: float, width: float) -> Mark:
        """Add the area between two curves, or a bar ``width`` points wide a level."""
        data = self.x, *map(self.at, ends)
        if self.has_levels:  # a thin bar needs more ink than an area
            return self.add("vlines", *data, alpha=min(1, alpha * 6 / width), lw=width)
        return self.add("fill_between", *data, alpha=alpha, lw=0)

    def _add_comparisons(self) -> None:
        """Add the curves of ``compare``, the observed one's interval, and its gap."""

        def set_apart(mark: Mark, color: Any, meaning: str, attribute: str) -> None:
            mark.keep(attribute, meaning)
            mark.style |= {"color": color} if self.is_alone else {}
            mark.shift += self.gap / (1 if self.is_alone else 2) * self.has_levels

        curves = self.numbers.comparisons
        for name, values in curves.items():
            label, dashes, marker, color = _COMPARISONS[name]
            line = self.add("plot", self.x, self.at(values), lw=1.2, zorder=1.9)
            line.style["ls"] = dashes if self.is_joined else "none"
            if self.has_levels:
                line.style |= {"marker": marker, "ms": 5, "mfc": "none"}
            set_apart(line, color, label, "comparison_lines_")
        if self.member.is_fold:
            return
        if {"marginal", "observed"} <= set(curves) and self.curve.effect.uncentred:
            gap = self._between([curves["marginal"], curves["observed"]], 0.25, 5)
            set_apart(gap, Hue(1), "gap between observed and predicted", "gaps_")
        if (ends := self.numbers.observed_band) is not None:
            bars = self.add("vlines", self.x, *map(self.at, ends), lw=0.8, zorder=1.8)
            meaning = f"{self.options.level} interval of the observed mean"
            set_apart(bars, Ink.MEDIUM, meaning, "")

    def _add_missing(self) -> None:
        """Add the mark of a missing value in the strip, with its error bar."""
        if (effect := self.numbers.missing_effect) is None:
            return
        x, i = 1 - STRIP * (0.5 - self.shift), self.series.output.index
        add = partial(self.add, "plot", shares="x", shift=0, zorder=2.4)
        mark = add(x, effect[i], marker="D", ms=5, ls="", attribute="missing_marks_")
        mark.style["alpha"] = 0.35 if self.member.is_fold else None
        if self.has_band and (ends := self.numbers.missing_band) is not None:
            add([x, x], [end[i] for end in ends], ls="-", lw=1.2)

    def _add_sparse(self, line: Mark) -> None:
        """Fade the line where it has no rows, or else make its rare levels hollow."""
        points = np.column_stack(line.data)
        empty = self.curve.empty if self.options.mask_empty else None
        if empty is None and self.has_levels and self.options.show_counts:
            weights = self.curve.effect.grid_counts[self.kept]
            if len(rare := points[weights < RARE * weights.max(initial=0)]):
                holes = self.add("plot", *rare.T, marker=True, ls="none", zorder=2.1)
                holes.style |= {"ms": line.style["ms"] - 0.8, "mew": 0}
                holes.style["color"], holes.attribute = Ink.PAPER, "hollows"
        if empty is None or not empty.any():
            return
        style: Style = {"ls": "-", "lw": 2.1}
        if self.has_levels:
            points = points[empty[self.kept]]
            style |= {"ls": "none", "marker": True, "ms": 5.4}
        else:
            gaps = np.full_like(points[1:], np.nan)
            points = np.stack([points[:-1], points[1:], gaps], 1)[empty].reshape(-1, 2)
        self.add("plot", *points.T, pale=0.25, attribute="masks_", **style)
        style |= {"color": Ink.LIGHT, "meaning": "pale: no rows there"}
        self.panel.add("plot", [], [], **style)  # for the legend

    def _add_single_rows(self) -> None:
        """Add the faint curves of single rows."""
        if (ice := self.numbers.ice) is None:
            return
        rows = [np.c_[self.x, self.at(row)][np.argsort(self.x)] for row in ice]
        lines = self.add("segments", rows, lw=0.6, alpha=0.25, zorder=0.9)
        lines.style |= {"color": Ink.MEDIUM, "alpha": 0.4} if self.is_alone else {}
        lines.keep("ice_lines_", "single rows, drawn at random (ICE)")

    def _heights(self) -> Array:
        """Return, in one flat array, every y within the window that must be in view."""
        numbers, window = self.numbers, self.panel.x.window
        curves = [numbers.values, *numbers.comparisons.values()]
        if self.has_band and numbers.band is not None and not self.member.is_minor:
            curves += numbers.band
        if numbers.ice is not None and not self.member.is_fold:
            curves += [numbers.ice.min(axis=0), numbers.ice.max(axis=0)]
        shown = [self.at(curve) for curve in curves]
        if numbers.observed_band is not None and len(self.x):
            low, high = np.nanmin(shown), np.nanmax(shown)
            reach = low - _OVERSHOOT * (high - low), high + _OVERSHOOT * (high - low)
            shown += [np.clip(self.at(end), *reach) for end in numbers.observed_band]
        if window == EVERYTHING or not len(self.x):
            shown.append(np.array([self.curve.neutral]))
        else:  # rows beyond the view may have put the height of no effect far away
            shown = [np.interp(np.clip(self.x, *window), self.x, y) for y in shown]
        if numbers.missing_effect is not None:
            in_strip = numbers.missing_effect, *(numbers.missing_band or ())
            shown += [values[self.series.output.index] for values in in_strip]
        return np.hstack(shown)


def _span(panels: list[CurvePanel]) -> float:
    """Return the range of some panels' heights, or 0 if it is only rounding."""
    heights = np.concatenate([one.heights for one in panels])
    span = float(np.ptp(heights)) if len(heights) else 0.0
    curves = [curve for one in panels for curve in one.curves]
    is_real = all(span > c.series.rounding(c.effect, c.neutral) for c in curves)
    return span if is_real else 0.0


def fit_heights(panels: list[CurvePanel], options: Options) -> None:
    """Set the panels' y limits by ``share_y``: one scale for all, one each, or "auto".

    With "auto", curves too weak to be read beside the strongest share a finer scale,
    at most ``_MAX_ZOOM`` times finer. Those that could not be read even there stay on
    the common one, since they would only show noise.
    """
    if not options.share_y:
        for one in panels:
            _share_scale([one], options)
    elif panels:
        readable = _READABLE * max(one.span for one in panels)
        may_zoom = panels if options.share_y == "auto" else []
        weak = [one for one in may_zoom if readable / _MAX_ZOOM < one.span < readable]
        length = _share_scale([one for one in panels if one not in weak], options)
        if weak:
            _share_scale(weak, options, length / _MAX_ZOOM)


def _share_scale(panels: list[CurvePanel], options: Options, least: float = 0) -> float:
    """Give panels one y axis, and return its scaled length, which is ``least`` or more.

    The curves leave room for the bars of counts, and for any legend within a panel.
    """
    heights = np.concatenate([one.heights for one in panels])
    middle = (heights.min() + heights.max()) / 2 if len(heights) else 0
    counts = _COUNTS_HEIGHT * options.show_counts
    headroom = max(one.headroom for one in panels)
    has_strip = any(one.panel.x.has_strip for one in panels)
    below = _BOTTOM_PADDING + counts
    share = 1 - below - _TOP_PADDING - max(headroom, _TOP_PADDING * has_strip)
    length = max((_span(panels) or 1) / share, least)  # rounding must not fill a panel
    start = middle - (share / 2 + below) * length
    earlier = [end for one in panels for end in one.panel.found.y.limits or ()]
    for one in panels:
        y, one.panel.tells_zoom = one.panel.y, options.share_y == "auto"
        ends = [*y.scale.inverse(np.array([start, start + length])), *earlier]
        # A tick beside the bars or a legend would read as their height.
        y.limits, y.tick_shares = (min(ends), max(ends)), (counts, 1 - headroom)
        if y.scale is LOG:
            low, high = LOG.inverse(start + length * np.array(y.tick_shares))
            y.ticks = ratio_ticks(low, high)
        is_bounded = one.curves[0].series.member.effects._response_scale.is_probability
        if is_bounded and options.units == "response":
            y.tick_range = -1e-9, 1 + 1e-9  # ticks carry rounding errors
        for band in (m for m in one.panel.marks if m.attribute == "bands_" and m.data):
            if not (band.data[2] - band.data[1] > _VISIBLE * np.ptp(y.limits)).any():
                band.meaning = None
    return length


def _add_counts(
    panel: Panel, feature: FeatureAxis, rows: Sequence[Effect], in_view: Array
) -> None:
    """Add the grey bars of the rows' weight, with each level's number if all fit."""
    scale, known = panel.x.scale, [effect for effect in rows if effect.n_samples]
    centres, width, weights = np.empty(0), 0.0, np.empty(0)
    if known:
        centres, width, weights = _counts(known, feature, scale, in_view)
    missing = sum(effect.missing_count for effect in rows) * panel.x.has_strip
    unit = _COUNTS_HEIGHT / (max(weights.max(initial=0), missing) or 1)
    sides = scale.inverse(centres - width / 2), scale.inverse(centres + width / 2)
    bars = partial(panel.boxes, color=Ink.LIGHT)
    bars(sides, (0, unit * weights), zorder=0.8, shares="y", attribute="count_bars_")
    written: list[Any] = [(*bar, "y") for bar in zip(centres, weights, strict=True)]
    if missing:
        across = 1 - 0.65 * STRIP, 1 - 0.35 * STRIP
        bars(across, (0, unit * missing), zorder=2.32, shares="xy")
        written.append((1 - STRIP / 2, missing, "xy"))
    longest = max((len(brief(weight)) for _, weight, _ in written), default=0)
    if feature.levels is not None and (longest + 0.5) * len(written) <= _DIGITS_ACROSS:
        look = {"ha": "center", "va": "bottom", "fontsize": "x-small", "c": Ink.MUTED}
        for x, weight, shares in written:
            panel.text(brief(weight), (x, unit * weight), (0, 1), shares=shares, **look)


def _counts(
    rows: Sequence[Effect], feature: FeatureAxis, scale: Scale, in_view: Array
) -> tuple[Array, float, Array]:
    """Return the bars' centres and width in scaled coordinates, and their weights.

    There is a bar for each level, or for each grid point in view if the rows lie on
    those or one effect is on a quantile scale. Otherwise they are a histogram.
    """
    grids = [scale.forward(feature.place(effect.grid_values[0])) for effect in rows]
    weights = [_grid_weights(effect) for effect in rows]
    points, index = np.unique(np.concatenate(grids), return_inverse=True)
    totals, ends = np.bincount(index, np.concatenate(weights)), scale.forward(in_view)
    low, high = np.fmin.reduce(ends), ends[-1]
    shown = (low <= points) & (points <= high)
    if feature.levels is not None:
        width = min(_BAR_SHARE, 2 * _WIDTHS[1] * len(feature.levels))
        return points[shown], width, totals[shown]
    is_even = len(grids) == 1 and scale.name == "quantile"
    if is_even or all(is_discrete(effect, 0) for effect in rows):
        length = high - low or max(abs(high), 1)
        gap = _BAR_SHARE * np.diff(points[shown]).min(initial=length)
        return points[shown], np.clip(gap, *np.multiply(_WIDTHS, length)), totals[shown]
    edges, step = np.linspace(low, high, _N_BINS + 1, retstep=True)
    below = np.sum([*map(partial(_weight_below, edges), grids, weights)], axis=0)
    return edges[1:] - step / 2, 0.9 * step, np.diff(below)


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
