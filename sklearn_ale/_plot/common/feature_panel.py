"""A panel with a feature along one axis or both: scales, limits and missing values."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patches import Rectangle
from matplotlib.transforms import Bbox, TransformedBbox

from ..._base.stats import Array
from .feature_axis import N_EXTREMES, FeatureAxis
from .figure_notes import notes_of
from .panel import Panel, Side, panel_on
from .panel_grid import PanelGrid
from .style import DARK, FAINT, MEDIUM, Style, ink
from .text import axes_points
from .ticks import QUANTILE_SCALE_NOTE, QuantileScale

PADDING = 0.04  # at each end of a curve, as a share of its length
_STRIP = 0.15  # for missing values, as a share of the rest of the axis
_DECILE_LENGTH = 0.025  # as a share of the panel
_NO_POINTS = np.zeros(0)
_SCALE_NAMES = {"quantile": "quantile scale", "symlog": "log scale, linear near 0"}


class FeaturePanel(Panel):
    """A panel that keeps its features' axes fitted to all that is drawn on them.

    A plot calls ``take_axis`` and ``add_points`` for each side that has a feature,
    draws, and then calls ``fit``. Missing values stand in a shaded *strip* beyond the
    upper end of an axis.

    Two kinds of coordinates occur. Artists are in *data* coordinates, from
    ``FeatureAxis.place``. *Scaled* coordinates are those after the axis's scale (log or
    quantile), in which equal steps are equally long on the page.
    """

    # Only a surface has a strip along y.
    has_missing_y, strip_y = False, (np.nan, np.nan)

    def __init__(self, ax: Axes, key: Hashable, grid: PanelGrid) -> None:
        super().__init__(ax, key, grid)
        self.feature_axes: dict[Side, FeatureAxis] = {}
        self.points: dict[Side, Array] = {}  # sorted coordinates of all plots so far
        # The range in view, for each side that ``percentiles`` cuts.
        self.windows: dict[Side, tuple[float, float]] = {}
        self.has_missing = False
        self.strip = (np.nan, np.nan)  # its ends, in the scale's coordinates
        self.was_blank = not ax.has_data()
        self._scales: dict[Side, str] = {}
        self._locators: dict[Side, Any] = {}
        ax.figure.add_artist(_ScaleWatcher(self))

    def take_axis(self, side: Side, wanted: FeatureAxis) -> FeatureAxis:
        """Return the ``FeatureAxis`` by which to place values along ``side``.

        That is ``wanted``, unless an earlier plot of this term has set one here or on a
        shared axis. Then it is the earlier one, with any new levels appended. It raises
        if one has levels and the other numbers, or if a shared axis has other levels.
        """
        known = [self, *(p for p in self._tied_features(side) if p.key == self.key)]
        found = (p.feature_axes[side] for p in known if side in p.feature_axes)
        self.feature_axes[side] = axis = next(found, wanted)
        if (wanted.levels is None) != (axis.levels is None):
            raise ValueError(
                f"Cannot overlay {axis.name!r} as numbers and as levels on one Axes."
            )
        if wanted.levels is not None:
            axis.add_levels(wanted.levels)
        axis.scale = axis.scale if wanted.scale == "auto" else wanted.scale
        for other in self._tied_features(side):
            if not other.feature_axes[side].has_levels_of(axis):
                raise ValueError(
                    f"The Axes for {axis.name!r} shares its {side} axis with one for "
                    f"{other.feature_axes[side].name!r}, whose levels differ. Make "
                    f"them without share{side}."
                )
        return axis

    def add_points(
        self, side: Side, points: Array, window: tuple[float, float] | None = None
    ) -> None:
        """Record a plot's grid, in data coordinates, and choose the axis's scale.

        ``window`` is the range to show, or ``None`` for all of it.
        """
        is_first = side not in self.points
        points = np.concatenate([self.points.get(side, _NO_POINTS), points])
        self.points[side] = np.unique(points[np.isfinite(points)])
        if window is not None:
            low, high = self.windows.get(side, window)
            self.windows[side] = min(low, window[0]), max(high, window[1])
        if self.feature_axes[side].levels is None:
            self._set_scale(side, is_first=is_first)

    def fit(self) -> None:
        """Set the limits, ticks and labels here, and in panels that share an axis."""
        tied = {p: None for side in self.points for p in self._tied_features(side)}
        for panel in tied:
            panel.refit()

    def refit(self) -> None:
        """Set this panel's limits, ticks and labels, and place what depends on them."""
        self.clear_decorations()
        for side in self.points:
            self._fit_axis(side)
        if title := self._texts.get("unwrapped title"):
            self.set_title(title)
        self.arrange()

    @property
    def depends_on_size(self) -> bool:
        """Whether it has level names, or a wrapped label, that must fit its size."""
        return any(
            axis.levels is not None or "\n" in self._texts.get(side, "")
            for side, axis in self.feature_axes.items()
        )

    @property
    def remarks(self) -> list[str]:
        return [QUANTILE_SCALE_NOTE] * ("quantile" in self._scales.values())

    def arrange(self) -> None:
        """Place the artists whose position depends on the scale or on the limits."""

    def in_strip(self, shares: Any, side: Side = "x") -> Array:
        """Return the data coordinates of ``shares`` of the strip for missing values.

        A share runs from the strip's start (0) to its end (1). The result is an array,
        even for one share.
        """
        ends = self.strip if side == "x" else self.strip_y
        return self.from_scale(side, np.interp(np.atleast_1d(shares), (0, 1), ends))

    def keep_out_of_strip(self, artists: Iterable[Artist | None]) -> None:
        """Clip artists where ``percentiles`` ends the view, before the strip begins.

        Nothing is done unless the x axis is cut and has a strip for missing values.
        """
        if self.has_missing and "x" in self.windows:
            box = Bbox.from_extents(0, 0, 1 / (1 + _STRIP), 1)
            for artist in filter(None, artists):
                artist.set_clip_box(TransformedBbox(box, self.ax.transAxes))

    def to_scale(self, side: Side, values: Any) -> Array:
        """Convert data coordinates along ``side`` to scaled ones."""
        return self.axis(side).get_transform().transform(np.asarray(values, float))

    def from_scale(self, side: Side, places: Any) -> Array:
        """Convert scaled coordinates along ``side`` to data coordinates."""
        return self.axis(side).get_transform().inverted().transform(np.asarray(places))

    def shown_range(self, side: Side) -> tuple[float, float]:
        """Return the first and last grid point in view, in scaled coordinates.

        Both are 0 if there is no point to show.
        """
        points = self._valid_points(side)
        low, high = self.to_scale(side, points[[0, -1]]) if len(points) else (0.0, 0.0)
        return low, high

    def padded_range(self, side: Side) -> tuple[float, float]:
        """Return the low and high end of a side's view, in scaled coordinates.

        This is ``shown_range``, with a little room at each end where the data end.
        """
        low, high = self.shown_range(side)
        pad, points = PADDING * (high - low), self.points[side]
        start, end = self.windows.get(side, (-np.inf, np.inf))
        # Where the view cuts the plot, padding would show what was to be left out.
        return low - pad * all(points >= start), high + pad * all(points <= end)

    def draw_deciles(self, side: Side, deciles: Array) -> LineCollection | None:
        """Draw and return a short mark at each decile; ``None`` if there are none."""
        if not len(deciles):
            return None
        at = self.feature_axes[side].place(deciles)
        ends = np.array([[(x, 0), (x, _DECILE_LENGTH)] for x in at])
        marks = LineCollection(
            list(ends if side == "x" else ends[:, :, ::-1]),
            colors=ink(DARK),
            linewidths=0.8,
            transform=getattr(self.ax, f"get_{side}axis_transform")(),
        )
        self.ax.add_collection(marks, autolim=False)
        return marks

    def _tied_features(self, side: Side) -> list["FeaturePanel"]:
        """Return the panels, this one too, that have a feature on this same axis."""
        tied = (p for p in self.tied(side) if isinstance(p, FeaturePanel))
        return [panel for panel in tied if side in panel.feature_axes]

    def _shown_points(self, side: Side) -> Array:
        """Return the sorted grid points of all panels on this axis, cut to the view.

        They are distinct, and in data coordinates. A point beyond the range that
        ``percentiles`` shows is moved to its end.
        """
        parts = []
        for panel in self._tied_features(side):
            points, window = panel.points.get(side, _NO_POINTS), panel.windows.get(side)
            parts.append(points if window is None else np.clip(points, *window))
        return np.unique(np.concatenate(parts))

    def _valid_points(self, side: Side) -> Array:
        """Return ``_shown_points``, less those that a log axis cannot show."""
        points = self._shown_points(side)
        return points[points > 0] if self.axis(side).get_scale() == "log" else points

    def _set_scale(self, side: Side, *, is_first: bool) -> None:
        """Set the axis's scale to the one that ``x_scale`` asks for.

        "auto" takes the quantile scale for a long tail, but only for the first plot on
        an axis that the caller has not set up in any way.
        """
        axis, feature = self.axis(side), self.feature_axes[side]
        points, scale = self._shown_points(side), feature.scale
        if scale == "auto":
            shared = getattr(self.ax, f"get_shared_{side}_axes")().get_siblings(self.ax)
            is_free = is_first and self.was_blank and len(shared) == 1
            is_free &= getattr(self.ax, f"get_autoscale{side}_on")()
            is_free &= axis.get_scale() == "linear" and axis.isDefault_majloc
            if axis.get_scale() == "quantile" or (
                is_free and feature.has_long_tail(points)
            ):
                scale = "quantile"
        set_scale = getattr(self.ax, f"set_{side}scale")
        if scale == "auto" or len(points) < 2:
            return
        if scale == "quantile":
            tied = [p.points.get(side, _NO_POINTS) for p in self._tied_features(side)]
            set_scale(QuantileScale(axis, np.unique(np.concatenate(tied))))
        elif scale == "linear" or feature.kind == "M":  # dates have no zero
            set_scale("linear")
        elif points[0] > 0:
            set_scale("log")
        else:
            smallest = np.abs(points[points != 0]).min()
            set_scale("symlog", linthresh=10 ** np.floor(np.log10(smallest)))

    def _fit_axis(self, side: Side) -> None:
        """Set one axis's limits, ticks and label, and shade its strip if it has one."""
        feature, axis = self.feature_axes[side], self.axis(side)
        self._scales[side], points = axis.get_scale(), self._valid_points(side)
        has_strip = any(panel._has_strip(side) for panel in self._tied_features(side))
        start, end = self._extent(side)
        strip = _STRIP * (end - start) * has_strip
        limits = self.from_scale(side, [start, end + strip])
        # Left to autoscale, the axis follows a scale that the caller sets afterwards.
        is_plain = feature.levels is None and side not in self.windows
        self.set_limits(side, *limits, autoscale=is_plain)
        notes = feature.units
        if feature.levels is not None:
            room = axes_points(self.ax)[side == "y"] / (1 + _STRIP * has_strip)
            if (step := feature.set_level_ticks(axis, room)) > 1:
                notes.append(f"1 level in {step} is named")
        elif not len(points):
            axis.set_ticks([])
        elif axis.isDefault_majloc or axis.get_major_locator() is self._locators.get(
            side
        ):
            upper = self.from_scale(side, [end])[0] if has_strip else np.inf
            feature.set_number_ticks(axis, points, upper)
            self._locators[side] = axis.get_major_locator()
        self._label(side, notes)
        if has_strip:
            self._draw_strip(side, end, end + strip)
        if feature.selection:  # a line stands for the levels that are left out
            style: Style = {"color": ink(MEDIUM), "linewidth": 0.8, "linestyle": "--"}
            self.decorations.append(self.ax.axvline(N_EXTREMES - 0.5, **style))
        if (usual := feature.meaning.usual) is not None and len(points):
            self._draw_usual(side, usual)

    def _extent(self, side: Side) -> tuple[float, float]:
        """Return the ends of an axis without its strip, in scaled coordinates.

        The strip is the part for missing values. Levels get half a step at each end,
        and numbers ``padded_range``, which is widened if it is a single point.
        """
        if (levels := self.feature_axes[side].levels) is not None:
            return -0.5, max(len(levels), 1) - 0.5
        low, high = self.padded_range(side)
        pad = 0 if high > low else max(abs(high), 1) / 2
        return low - pad, high + pad

    def _label(self, side: Side, notes: list[str]) -> None:
        """Label an axis with its feature, then ``notes`` and its scale in brackets.

        Only the quantile and symmetric log scales are named. If the caller has labelled
        the axis, the caption names them instead.
        """
        name, scale = (
            self.feature_axes[side].label,
            _SCALE_NAMES.get(self._scales[side]),
        )
        notes = [*notes, scale] if scale else notes
        text = f"{name} ({', '.join(notes)})" if notes else name
        # The caller's own label does not name the scale, so the caption must.
        if not self.set_label(side, text) and scale:
            self.grid.caption[f"scale of {name}"] = f"{name} is on a {scale}"

    def _has_strip(self, side: Side) -> bool:
        """Tell whether this panel has missing values to show along ``side``."""
        return self.has_missing if side == "x" else self.has_missing_y

    def _draw_strip(self, side: Side, start: float, end: float) -> None:
        """Shade and name the strip for missing values, and keep its ends.

        ``start`` and ``end`` are in scaled coordinates.
        """
        setattr(self, "strip" if side == "x" else "strip_y", (start, end))
        low, high = self.in_strip([0, 1], side)
        box = ((low, 0), high - low, 1) if side == "x" else ((0, low), 1, high - low)
        shade = Rectangle(*box, color=ink(1), alpha=FAINT, linewidth=0, zorder=0)
        shade.set_transform(getattr(self.ax, f"get_{side}axis_transform")())
        self.decorations += [
            self.ax.add_artist(shade),  # which, unlike axvspan, moves no limit
            self._name_strip(side),
        ]

    def _name_strip(self, side: Side) -> Artist:
        """Write "missing" in the strip's top or right end, and return that text."""
        return self._write_along(side, "missing", self.in_strip(1, side)[0], "right")

    def _draw_usual(self, side: Side, at: float) -> None:
        """Draw a dotted line named "usual" at the coordinate ``at``, if it is in view.

        A view may show a column relative to another, its lead. At this value the column
        is just what its lead would suggest.
        """
        low, high = sorted(self.axis(side).get_view_interval())
        if low <= at <= high:
            draw = self.ax.axvline if side == "x" else self.ax.axhline
            line = draw(at, color=ink(DARK), linewidth=0.8, linestyle=":", zorder=1.7)
            self.decorations += [line, self._write_along(side, "usual", at, "left")]

    def _write_along(self, side: Side, text: str, at: float, align: str) -> Artist:
        """Write a small, unturned text by the data coordinate ``at``, and return it.

        On x it hangs from the panel's top, with its ``align`` edge ("left" or "right")
        at ``at``. On y it stands above ``at`` at the right, whatever ``align`` is.
        """
        place: Style = {"ha": align, "va": "top"}
        xy, offset = (at, 1.0), (2 if align == "left" else -1, -2)
        if side == "y":
            place, xy, offset = {"ha": "right", "va": "bottom"}, (1, at), (-2, 1)
        return self.ax.annotate(
            text,
            xy,
            offset,
            xycoords=getattr(self.ax, f"get_{side}axis_transform")(),
            textcoords="offset points",
            fontsize="x-small",
            in_layout=False,
            **place,
        )

    def has_new_scale(self) -> bool:
        """Tell whether the caller has changed a scale since the last ``fit``."""
        return any(self.axis(s).get_scale() != old for s, old in self._scales.items())


class _ScaleWatcher(Artist):
    """Fits a panel again before its Axes is drawn, if its scale was changed.

    matplotlib has no event for that.
    """

    zorder = -np.inf

    def __init__(self, panel: FeaturePanel) -> None:
        super().__init__()
        self.panel = panel
        self.set_in_layout(False)

    def draw(self, renderer: Any) -> None:
        if self.panel.has_new_scale() and panel_on(self.panel.ax) is self.panel:
            self.panel.fit()
            notes_of(self.panel.ax.figure).rewrite_caption()
