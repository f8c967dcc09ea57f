"""The panel of curves: main effects, regions, or slices of a pair."""

from collections.abc import Hashable, Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.legend import Legend
from matplotlib.patches import Rectangle
from matplotlib.ticker import Locator, NullLocator

from ..._ale.effect import Effect
from ..._base.stats import Array
from ..common.feature_axis import FeatureAxis
from ..common.feature_panel import PADDING, FeaturePanel
from ..common.figure_notes import draw_panel_legend
from ..common.panel_grid import Artists, PanelGrid
from ..common.style import MEDIUM, ink, is_monochrome, light_grid
from ..common.ticks import (
    NumberLocator,
    PlainFormatter,
    RoundLocator,
    Within,
    group_digits,
)
from .ale_options import ALEPlotOptions
from .count_bars import COUNTS_HEIGHT, CountBars
from .curve import Curve
from .legend import series_handle
from .shared_axis import view_window

# Shares of the panel's height that the curves leave free: above, below, and at most for
# a legend.
_TOP_PADDING, _BOTTOM_PADDING, _MAX_LEGEND = 0.05, 0.08, 0.45
# A legend gets this much more room than it needs now: the layout may shrink the panel.
_LEGEND_SLACK = 1.15
# Marks at one level stand at most the first apart, and together take at most the
# second, as shares of the distance between two levels.
_WIDEST_DODGE, _DODGED_SHARE = 0.18, 0.6
_PROBABILITIES = {"lower": -1e-9, "upper": 1 + 1e-9}  # ticks carry rounding errors
_TINT = "#e6b422"  # of a magnified panel: no mark or band has this colour


class CurvePanel(FeaturePanel):
    """Curves along one feature, over bars that show where the rows are."""

    _magnified: Sequence[Artist] = ()  # the tint and the note of a magnified panel

    def __init__(self, ax: Axes, key: Hashable, grid: PanelGrid) -> None:
        super().__init__(ax, key, grid)
        self.curves: list[Curve] = []
        self.count_bars: CountBars | None = None
        self.headroom = 0.0  # the share of its height that a legend takes
        self._has_own_legend = False
        self._deciles: LineCollection | None = None
        self._peers: Sequence[CurvePanel] = [self]  # on one y scale
        # The locators that were set here. Any other is the caller's, and is kept.
        self._y_ticks: list[Locator] = [RoundLocator()]
        # The y range of what the caller drew before, which must stay in view.
        self._callers_heights = np.array(ax.dataLim.intervaly)

    def add(
        self,
        curves: list[Curve],
        feature: FeatureAxis,
        rows: Sequence[Effect],
        deciles: Array,
        options: ALEPlotOptions,
    ) -> Artists:
        """Draw the curves, and return their artists.

        The first call also draws the ``deciles``, and the count bars of ``rows``:
        effects that together count each row behind the curves once.
        """
        feature, drawn = self.take_axis("x", feature), Artists()
        if self.curves and self.curves[0].series.options.units != options.units:
            raise ValueError(
                f"Cannot overlay units={options.units!r} on units="
                f"{self.curves[0].series.options.units!r}. Use the same, or new Axes."
            )
        window = view_window(rows, 0, feature, options.percentiles)
        grids = [
            feature.place(c.effect.grid_values[0]) for c in curves if c.effect.n_samples
        ]
        self.add_points("x", np.concatenate([[], *grids]), window)
        if not self.curves:
            self._draw_background(curves, options)
            self._deciles = self.draw_deciles("x", deciles)
            drawn["deciles_vlines_"] = [self._deciles]
            if options.show_counts:
                self.count_bars = CountBars(self, rows)
                drawn["count_bars_"] = [self.count_bars.collection]
        for curve in curves:
            curve.draw(self.ax, feature)
        self.curves += curves
        # These are clipped to the panel, so a layout need not measure them.
        bars = self.count_bars.collection if self.count_bars else None
        marks = [artist for curve in curves for artist in curve.along_axis()]
        for artist in filter(None, [self._deciles, bars, *marks]):
            artist.set_in_layout(False)
        self.has_missing |= any(curve.missing_mark is not None for curve in curves)
        self.fit()
        return drawn | {
            "lines_": [curve.line for curve in curves],
            "bands_": [curve.band for curve in curves],
            "missing_marks_": [curve.missing_mark for curve in curves],
            "reference_marks_": [curve.reference_mark for curve in curves],
            "ice_lines_": [curve.ice for curve in curves if curve.ice],
            "gaps_": [curve.gap for curve in curves if curve.gap],
            "masks_": [curve.mask for curve in curves if curve.empty is not None],
            "comparison_lines_": [line for curve in curves for line in curve.compared],
        }

    def add_legend(self, title: str | None) -> None:
        """Name the curves in a legend of the panel's own: other panels have others."""
        named = {
            c.series.label: series_handle(c) for c in self.curves if c.series.label
        }
        self.headroom = self._share_of(draw_panel_legend(self.ax, named, title))
        self._has_own_legend = True

    def make_room_for(self, legend: Legend | None) -> None:
        """Keep the curves clear of the figure's legend, which stands in this panel.

        It goes to the upper left, and the y limits leave room for it; ``None`` frees
        that room again. If the panel has a legend of its own, the figure's only goes to
        the lower right.
        """
        if self._has_own_legend:
            if legend is not None:
                legend.set_loc("lower right")
        elif legend is not None or self.headroom:
            if legend is not None:
                legend.set_loc("upper left")
            self.headroom = 0 if legend is None else self._share_of(legend)
            for panel in self._peers:
                panel.fit_y(self._peers)

    def _share_of(self, legend: Legend) -> float:
        """Return the share of the panel's height to keep free for a legend."""
        share = legend.get_window_extent().height / self.ax.bbox.height
        return min(_LEGEND_SLACK * share, _MAX_LEGEND)

    def _draw_background(self, curves: list[Curve], options: ALEPlotOptions) -> None:
        """Draw the grid and the line of no effect, and put ratios on a log axis."""
        ax, neutrals = self.ax, {curve.neutral for curve in curves}
        light_grid(ax, "y")
        if len(neutrals) == 1:  # the height of no effect
            y = neutrals.pop()
            line = LineCollection(
                [[(0, y), (1, y)]],
                colors=ink(MEDIUM),
                linewidths=0.6,
                zorder=0.85,
                in_layout=False,
                transform=ax.get_yaxis_transform(),
            )
            ax.add_collection(line, autolim=False)
        is_free = (
            self.was_blank and ax.get_autoscaley_on() and ax.yaxis.isDefault_majloc
        )
        if options.units == "ratio" and is_free:
            ax.set_yscale("log")  # on which halving is as far as doubling
            ax.yaxis.set_major_locator(self._y_ticks[0])
            ax.yaxis.set_major_formatter(PlainFormatter())
            ax.yaxis.set_minor_locator(NullLocator())

    def arrange(self) -> None:
        """Set the curves' marks side by side at each level, and in the strip."""
        lanes = list(dict.fromkeys(curve.lane for curve in self.curves))
        gap = min(_WIDEST_DODGE, _DODGED_SHARE / max(1, len(lanes)))
        for curve in self.curves:
            shift = gap * (lanes.index(curve.lane) - (len(lanes) - 1) / 2)
            apart = gap / 2 * bool(curve.compared)
            curve.dodge.clear().translate(shift - apart * curve.is_alone, 0)
            curve.compared_dodge.clear().translate(shift + apart, 0)
            for mark in filter(None, (curve.missing_mark, curve.missing_band)):
                n_points = np.size(mark.get_ydata())
                mark.set_xdata(self.in_strip([0.5 + shift] * n_points))
            self.keep_out_of_strip(curve.along_axis())
        self.keep_out_of_strip([self._deciles])
        if self.count_bars is not None:
            self.count_bars.arrange()
        if self.has_missing and self.feature_axes["x"].levels is None:
            # So that the strip stays in view if matplotlib fits the limits anew.
            start, end = self.shown_range("x")[0], self.strip[1]
            x = self.from_scale("x", [end - PADDING / (1 + PADDING) * (end - start)])
            self.ax.update_datalim([(x[0], 1)], updatey=False)
        self.ax.set_xmargin(PADDING)

    def fit_y(self, peers: Sequence["CurvePanel"]) -> None:
        """Set this panel's y limits and ticks to hold the curves of all ``peers``.

        ``peers`` are the panels on one scale, this one included; those that share a y
        axis with them count too. Room is left for count bars and a legend.
        """
        self._peers = peers
        tied = {other for peer in peers for other in peer.tied_alike("y")}
        heights = np.concatenate([panel._heights() for panel in tied])
        if not len(heights):
            return
        low, high = self.to_scale("y", [heights.min(), heights.max()])
        if high - low <= max(panel._rounding for panel in tied):
            low, high = low - 0.5, high + 0.5  # mere rounding must not fill the panel
        has_counts = any(panel.count_bars for panel in tied)
        below = _BOTTOM_PADDING + COUNTS_HEIGHT * has_counts
        above = _TOP_PADDING + max(
            max(panel.headroom, _TOP_PADDING * panel.has_missing) for panel in tied
        )
        length = (high - low) / (1 - below - above)
        limits = self.from_scale("y", [low - below * length, high + above * length])
        self.set_limits("y", *limits)
        axis = self.ax.yaxis
        if axis.get_scale() == "linear":
            group_digits(axis, heights)
        if axis.isDefault_majloc or axis.get_major_locator() in self._y_ticks:
            # A tick beside the bars or a legend would read as their height.
            shares = COUNTS_HEIGHT * has_counts, 1 - max(p.headroom for p in tied)
            is_default = axis.isDefault_majloc and axis.get_scale() == "linear"
            ticks = NumberLocator() if is_default else axis.get_major_locator()
            is_bounded = all(curve.is_probability for curve in self.curves)
            ends = _PROBABILITIES if is_bounded else {}
            self._y_ticks.append(Within(ticks, shares=shares, **ends))
            axis.set_major_locator(self._y_ticks[-1])

    def y_span(self) -> float:
        """Return the curves' range in scaled coordinates; 0 if it is only rounding."""
        heights = self.to_scale("y", self._heights())
        span = float(np.ptp(heights)) if len(heights) else 0.0
        return span if span > self._rounding else 0.0

    @property
    def sets_y_limits(self) -> bool:
        """Whether the y limits are the panel's own, and not the caller's."""
        return self._limits.get("y") == self.ax.get_ylim()

    def mark_magnified(self, factor: float | None) -> None:
        """Tint the panel and say how much it magnifies; ``None`` takes that away."""
        for artist in self._magnified:
            artist.remove()
        self._magnified = []
        if factor is None:
            return
        tint = Rectangle((0, 0), 1, 1, transform=self.ax.transAxes, zorder=-1)
        tint.set(color=ink(1) if is_monochrome() else _TINT, linewidth=0)
        tint.set_alpha(0.05 if is_monochrome() else 0.14)
        note = self.ax.annotate(
            f"y axis magnified {float(f'{factor:.2g}'):,.10g}×",
            (1, 1),
            (0, 2),
            xycoords="axes fraction",
            textcoords="offset points",
            ha="right",
            va="bottom",
            fontsize="small",
            fontweight="bold",
        )
        self._magnified = [self.ax.add_artist(tint), note]

    @property
    def _rounding(self) -> float:
        """The largest difference in the curves that may be only rounding."""
        return max(curve.rounding for curve in self.curves)

    def _heights(self) -> Array:
        """Return, in one flat array, the y values in view that the axis can show.

        They are in data coordinates: each curve's ``heights``, and the range of what
        the caller drew before. All are finite, and positive on a log axis.
        """
        window = self.windows.get("x")
        parts = [curve.heights(window) for curve in self.curves]
        heights = np.concatenate([*parts, self._callers_heights])
        is_log = self.ax.get_yscale() == "log"
        return heights[np.isfinite(heights) & ((heights > 0) | (not is_log))]
