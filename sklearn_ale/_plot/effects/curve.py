"""One curve, with its band, its comparisons and its marks."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import Collection, LineCollection, PolyCollection
from matplotlib.lines import Line2D
from matplotlib.transforms import Affine2D

from ..._ale.effect import Effect
from ..._ale.units import Band
from ..._base.stats import Array
from ..._data.column import object_array
from ..common.feature_axis import FeatureAxis
from ..common.style import DARK, MEDIUM, Style, faded, ink, styled
from .series import Series
from .shared_axis import is_discrete


class Comparison(NamedTuple):
    """The legend's name and the look of one kind of curve that ``compare`` asks for."""

    label: str
    dashes: str
    marker: str
    # Its colour beside a lone curve; None for dark grey. Beside several, it takes
    # theirs.
    color: str | None


COMPARISONS = {
    "pd": Comparison("partial dependence", "--", "s", "C3"),
    "marginal": Comparison("mean prediction (M plot)", ":", "^", "C2"),
    "observed": Comparison("observed mean", "-.", "x", None),
}
BAND_ALPHA, GAP_ALPHA, ICE_ALPHA = 0.2, 0.25, 0.25
GAP_COLOR = "C1"
# The strength of a slice's colour where it has no rows.
EMPTY_INK = 0.25
# A curve of at most this many points has markers, as has a discrete one of this many.
_FEW_POINTS, _FEW_VALUES = 3, 12
# A level's marker is hollow below this share of the commonest level's weight.
RARE = 0.02
# From this many levels on, markers are small.
_MANY_LEVELS = 25
# A group is drawn faintly below this share of the largest group's weight.
_MINOR_SIZE = 0.05
_VISIBLE = 0.005  # the share of a panel's height from which a band can be seen
# The observed means' intervals may widen the y range by this share at each end.
_OVERSHOOT = 0.5


class Curve:
    """One output of one effect: its numbers, and the artists that show them."""

    def __init__(
        self, effect: Effect, series: Series, *, has_band: bool = True
    ) -> None:
        self.effect, self.series, self.has_band = effect, series, has_band
        self.numbers = series.member.in_units(effect, series.output, series.options)
        # Whether it is the only curve, whose comparisons may have colours of their own.
        self.is_alone = False
        # At a level, each lane's marks get a place of their own, side by side.
        self.lane: Hashable = series
        self.empty: Array | None = None  # a slice's intervals or levels with no rows
        # The sideways shifts to that place, of the curve and of its comparisons.
        self.dodge, self.compared_dodge = Affine2D(), Affine2D()
        self.band: Collection | None = None
        self.missing_mark: Line2D | None = None
        self.missing_band: Line2D | None = None
        self.reference_mark: Line2D | None = None
        self.hollows: Line2D | None = None
        self.mask: Line2D | None = None
        self.ice: LineCollection | None = None
        self.gap: Collection | None = None
        self.observed_band: Collection | None = None
        self.compared: list[Line2D] = []

    @property
    def neutral(self) -> float:
        """The height of no effect: 0, a ratio of 1, or the mean response."""
        return float(self.numbers.neutral[self.series.output.index])

    @property
    def is_probability(self) -> bool:
        """Whether its heights are probabilities, as opposed to changes in them."""
        scale = self.series.member.effects._response_scale
        return scale.is_probability and self.series.options.units == "response"

    @property
    def rounding(self) -> float:
        """The largest difference in its heights that may be only rounding."""
        is_scaled = self.series.member.effects.link == "log" and self.neutral > 0
        return float(self.effect.rounding.max()) * (self.neutral if is_scaled else 1)

    @property
    def has_visible_band(self) -> bool:
        """Whether the band is wide enough to be seen, on the panel's y scale."""
        ax = self.line.axes
        if self.band is None or self.numbers.band is None or ax is None:
            return False
        scale = ax.yaxis.get_transform()
        low, high = (scale.transform(self._at(end)) for end in self.numbers.band)
        length = np.ptp(scale.transform(np.array(ax.get_ylim())))
        return bool((high - low > _VISIBLE * length).any())

    def draw(self, ax: Axes, feature: FeatureAxis) -> None:
        """Draw the line and all that goes with it; each artist becomes an attribute."""
        effect, numbers = self.effect, self.numbers
        x = feature.place(effect.grid_values[0]) if effect.n_samples else [np.nan]
        self.has_levels = feature.levels is not None
        # A line between levels says that they are drawn in an order of their own.
        self._is_joined = effect.is_ordered[0] and bool((np.diff(x) >= 0).all())
        self._is_joined &= feature.selection is None
        self._where = self._shifted(ax, self.dodge)
        style = styled(
            self._line_style(int(np.isfinite(x).sum())),
            self.series.options.line_kw,
            Line2D,
        )
        self._order = (
            np.arange(len(x))
            if style.get("linestyle") == "none"
            else np.argsort(x, kind="stable")
        )
        if effect.n_samples:  # of very many levels, the axis has only a few
            self._order = self._order[np.isfinite(x)[self._order]]
        self.x = np.asarray(x)[self._order]
        (self.line,) = ax.plot(self.x, self._at(numbers.values), **style, **self._where)
        if self.has_band and numbers.band is not None:
            alpha = BAND_ALPHA * (0.3 if self._is_minor else 1)
            color, pinch = self.line.get_color(), self._reference_at(feature)
            self.band = self._between(ax, numbers.band, color, alpha, pinch=pinch)
        if self.has_levels and self.series.options.show_counts and self.empty is None:
            self._hollow_rare_levels(ax)
        self._draw_comparisons(ax)
        if numbers.ice is not None and not self.series.member.is_fold:
            self._draw_ice(ax, numbers.ice)
        if numbers.missing_effect is not None:
            self._draw_missing(ax, numbers.missing_effect)
        at = self._reference_at(feature)
        if at is not None and not np.isnan(at) and not self.series.member.is_fold:
            style = reference_style() | self._where
            (self.reference_mark,) = ax.plot([at], [self.neutral], **style)
        if self.empty is not None and self.empty.any():
            self._draw_mask(ax, self.empty)

    def along_axis(self) -> list[Artist | None]:
        """Return the curve's artists, but for those in the strip for missing values.

        The list has ``None`` for each kind that was not drawn.
        """
        marks = [self.reference_mark, self.mask, self.ice, self.gap, self.observed_band]
        return [self.line, self.band, *self.compared, *marks]

    def heights(self, window: tuple[float, float] | None) -> Array:
        """Return, in one flat array, every y value that the panel must have room for.

        ``window`` limits them to that range of x.
        """
        numbers, i = self.numbers, self.series.output.index
        curves = [numbers.values, *numbers.comparisons.values()]
        if self.band is not None and numbers.band is not None and not self._is_minor:
            curves += numbers.band
        if self.ice is not None and numbers.ice is not None:
            curves += [numbers.ice.min(axis=0), numbers.ice.max(axis=0)]
        shown = [self._at(curve) for curve in curves]
        if self.observed_band is not None and numbers.observed_band is not None:
            low, high = np.nanmin(shown), np.nanmax(shown)
            reach = low - _OVERSHOOT * (high - low), high + _OVERSHOOT * (high - low)
            shown += [np.clip(self._at(end), *reach) for end in numbers.observed_band]
        if window is not None and self.effect.n_samples:
            inside = self.x[(window[0] <= self.x) & (self.x <= window[1])]
            x = np.append(inside, np.clip(window, self.x[0], self.x[-1]))
            shown = [np.interp(x, self.x, y) for y in shown]
        marks = [numbers.missing_effect, *(numbers.missing_band or ())]
        others = [mark[i] for mark in marks if mark is not None]
        return np.concatenate([*shown, others, [self.neutral]])

    @property
    def _is_minor(self) -> bool:
        """Whether the curve is of a group so small that it is drawn faintly."""
        return self.series.member.relative_size < _MINOR_SIZE

    def _shifted(self, ax: Axes, dodge: Affine2D) -> Style:
        """Return ``{"transform": ...}``, which moves marks sideways by ``dodge``.

        The dict is empty unless the feature has levels.
        """
        return {"transform": dodge + ax.transData} if self.has_levels else {}

    def _at(self, values: Array) -> Array:
        """Return the curve's row of ``values`` (n_outputs, n_grid), ordered as x.

        Levels that the axis leaves out are dropped.
        """
        return values[self.series.output.index][self._order]

    def _line_style(self, n_points: int) -> Style:
        """Return the line's keywords: markers for few points, no line if nominal."""
        style = self.series.style | {"label": self.series.label}
        marker = style.pop("marker", "o")
        if self._is_minor:
            style["linewidth"] = 0.6 * mpl.rcParams["lines.linewidth"]
        few = _FEW_VALUES if is_discrete(self.effect, 0) else _FEW_POINTS
        if self.has_levels or n_points <= few:
            size = 5 if self.has_levels and n_points < _MANY_LEVELS else 3.8
            style |= {"marker": marker, "markersize": size}
        return style if self._is_joined else style | {"linestyle": "none"}

    def _between(
        self,
        ax: Axes,
        band: Band,
        color: Any,
        alpha: float,
        width: float = 1.2,
        pinch: float | None = None,
    ) -> Collection:
        """Fill between the two curves of ``band``, and return that artist.

        At levels, it is a vertical bar for each, ``width`` points wide. ``pinch`` is
        the x of the reference, where the band has no width. It is ``None`` without a
        reference.
        """
        x, low, high = self.x, *map(self._at, band)
        if not self.has_levels:
            if pinch is not None:
                i = np.searchsorted(x, pinch)
                x = np.insert(x, i, pinch)
                low, high = (np.insert(end, i, self.neutral) for end in (low, high))
            if not np.isfinite(low + high).all():
                return ax.fill_between(x, low, high, color=color, alpha=alpha, lw=0)
            # Without gaps one polygon will do, and is much quicker to make.
            outline = np.column_stack([np.r_[x, x[::-1]], np.r_[low, high[::-1]]])
            area = PolyCollection([outline], color=color, alpha=alpha, linewidth=0)
            return ax.add_collection(area, autolim=False)
        # A thin bar needs more ink than an area.
        alpha = min(1, alpha * 6 / width)
        return ax.vlines(
            self.x, low, high, color=color, alpha=alpha, linewidth=width, **self._where
        )

    def _hollow_rare_levels(self, ax: Axes) -> None:
        """Draw a dot of background colour over the marker of each rare level."""
        weights = self.effect.grid_counts[self._order]
        is_rare = weights < RARE * weights.max(initial=0)
        if is_rare.any() and not self.series.member.is_fold:
            (self.hollows,) = ax.plot(
                *np.asarray(self.line.get_xydata())[is_rare].T,
                linestyle="none",
                marker=self.line.get_marker(),
                markersize=self.line.get_markersize() - 0.8,
                markeredgewidth=0,
                color=ink(0),
                zorder=self.line.get_zorder() + 0.1,
                **self._where,
            )

    def _draw_comparisons(self, ax: Axes) -> None:
        """Draw the curves of ``compare``, the observed one's interval, and its gap."""
        curves, color = self.numbers.comparisons, self.line.get_color()
        where = self._shifted(ax, self.compared_dodge)
        for name, values in curves.items():
            style = comparison_style(name, None if self.is_alone else color)
            style |= {} if self.has_levels else {"marker": "none"}
            style |= {} if self._is_joined else {"linestyle": "none"}
            self.compared += ax.plot(self.x, self._at(values), **style, **where)
        if self.series.member.is_fold:
            return
        if {"marginal", "observed"} <= set(curves) and self.effect.uncentred:
            ends = curves["marginal"], curves["observed"]
            shade = GAP_COLOR if self.is_alone else color
            self.gap = self._between(ax, ends, shade, GAP_ALPHA, width=5)
            self.gap.set(zorder=1, **where)
        if self.numbers.observed_band is not None:
            low, high = map(self._at, self.numbers.observed_band)
            self.observed_band = ax.vlines(
                self.x,
                low,
                high,
                color=ink(MEDIUM) if self.is_alone else color,
                linewidth=0.8,
                zorder=1.8,
                **where,
            )

    def _draw_ice(self, ax: Axes, ice: Array) -> None:
        """Draw the curves of single rows, from ``ice`` (n_rows, n_outputs, n_grid)."""
        self.ice = LineCollection(
            [
                np.column_stack([self.x, self._at(row)])[np.argsort(self.x)]
                for row in ice
            ],
            colors=ink(MEDIUM) if self.is_alone else self.line.get_color(),
            linewidths=0.6,
            alpha=ICE_ALPHA * (1.6 if self.is_alone else 1),
            zorder=0.9,
            **self._where,
        )
        ax.add_collection(self.ice)

    def _draw_missing(self, ax: Axes, heights: Array) -> None:
        """Draw the mark of a missing value, which the panel then moves to its strip.

        ``heights`` is the effect of a missing value: (n_outputs,). The mark gets an
        error bar if the curve has a band.
        """
        i, color = self.series.output.index, self.line.get_color()
        style: Style = {"color": color, "alpha": self.line.get_alpha()}
        marker = self.series.style.get("marker", "D")
        (self.missing_mark,) = ax.plot(
            np.resize(self.x, 1), [heights[i]], marker, markersize=5, **style
        )
        if self.has_band and self.numbers.missing_band is not None:
            ends = [end[i] for end in self.numbers.missing_band]
            (self.missing_band,) = ax.plot(
                np.resize(self.x, 2), ends, "-", linewidth=1.2, **style
            )

    def _reference_at(self, feature: FeatureAxis) -> float | None:
        """Return the x coordinate of the effect's ``reference``, or ``None``.

        It is ``None`` without a reference, and NaN if the axis has no place for it.
        """
        if (value := self.effect.reference) is None:
            return None
        values = object_array([value]) if self.has_levels else np.array([value])
        return float(feature.place(values)[0])

    def _draw_mask(self, ax: Axes, empty: Array) -> None:
        """Fade a slice in the intervals or levels that are ``empty`` of rows."""
        points = np.asarray(self.line.get_xydata())
        style: Style = {
            "color": faded(self.line.get_color(), EMPTY_INK),
            "linestyle": "-",
        }
        if self.has_levels:
            points = points[empty[self._order]]
            style |= {"linestyle": "none", "marker": self.line.get_marker()}
        else:
            gaps = np.full_like(points[1:], np.nan)
            points = np.stack([points[:-1], points[1:], gaps], 1)[empty].reshape(-1, 2)
        (self.mask,) = ax.plot(
            *points.T,
            linewidth=self.line.get_linewidth() + 0.4,
            markersize=self.line.get_markersize() + 0.4,
            **style,
            **self._where,
        )


def comparison_style(name: str, color: Any) -> Style:
    """Return the line keywords of a comparison, in ``color`` or else in its own.

    ``name`` is a key of ``COMPARISONS``, and ``color`` may be ``None``.
    """
    look = COMPARISONS[name]
    return {
        "color": color if color is not None else look.color or ink(DARK),
        "linestyle": look.dashes,
        "linewidth": 1.2,
        "marker": look.marker,
        "markersize": 5,
        "markerfacecolor": "none",
        "zorder": 1.9,
    }


def reference_style() -> Style:
    """Return the line keywords of the ring that marks a reference."""
    return {
        "linestyle": "none",
        "marker": "o",
        "markersize": 9,
        "markerfacecolor": "none",
        "markeredgecolor": ink(1),
        "markeredgewidth": 1.1,
        "zorder": 2.5,
    }
