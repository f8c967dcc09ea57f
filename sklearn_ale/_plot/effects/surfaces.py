"""The panel of a pair, in colours."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection, QuadMesh
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.contour import QuadContourSet
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, NullLocator

from ..._ale.effect import Effect
from ..._base.stats import Array
from ..common.feature_axis import FeatureAxis
from ..common.feature_panel import FeaturePanel
from ..common.panel import SIDES, Side
from ..common.panel_grid import Artists, PanelGrid, Section
from ..common.style import (
    DARK,
    Style,
    add_colorbar,
    diverging_colormap,
    ink,
    is_monochrome,
)
from ..common.ticks import PlainFormatter, RoundLocator
from .missing_strips import MissingStrips, largest_missing_effect
from .series import Series
from .shared_axis import view_window
from .surface_cells import cut_axis, own_values

_EMPTY_INK = 0.28
_UNCERTAIN_HATCH, _EMPTY_HATCH = "...", "xxx"
_N_COLOR_STEPS = 12  # at most, on each side of zero
# If the largest effect is over 3 times that of 99% of the rows, the colour bar ends
# early, in arrows. Otherwise a few rows would leave all the rest white.
_OUTLIER, _MOST_ROWS = 3, 0.99
# The colours span at least this many times the rounding, or it would show as a pattern.
_ROUNDING_FLOOR = 10


@dataclass
class Surface:
    """One output of one pair, with its main effects if they were added."""

    effect: Effect
    series: Series

    @property
    def values(self) -> Array:
        """The values to colour, in the plot's units: (n_grid_0, n_grid_1)."""
        return self.convert(self.effect.values)

    def convert(self, values: Array) -> Array:
        """Return the drawn output of ``values`` (n_outputs, ...), in ``units``."""
        series, effect = (
            self.series,
            replace(self.effect, values=values, std_error=None),
        )
        shown = series.member.in_units(effect, series.output, series.options)
        return shown.values[series.output.index]

    @property
    def neutral(self) -> float:
        """The drawn value where the effect is zero."""
        return float(self.convert(np.zeros(len(self.effect.values))))

    def size(self, values: Array) -> Array:
        """Return how far the drawn output of ``values`` is from no effect.

        That is in the response's units if those are drawn, and else on the effect's
        scale. Colours are evenly spaced in it.
        """
        if self.series.options.units == "response":
            return np.abs(self.convert(values) - self.neutral)
        return np.abs(values[self.series.output.index])


class SurfacePanel(FeaturePanel):
    """A pair's values in colours, with the first feature on x."""

    surfaces: Sequence[Surface] = ()  # the filled one, then any outlined over it
    _strips: MissingStrips | None = None

    def __init__(self, ax: Axes, key: Hashable, grid: PanelGrid) -> None:
        super().__init__(ax, key, grid)
        self.is_filled = False
        # The edges of the cells along each side that has them. They reach beyond the
        # grid.
        self._ends: dict[Side, Array] = {}

    def fill(
        self, surface: Surface, peers: list[Surface], features: list[FeatureAxis]
    ) -> Artists:
        """Draw a pair in colours, and return its artists.

        ``peers`` are the surfaces of this pair in all panels, this one included. They
        get one colour scale and one view. ``features`` are the axes for x and y. A pair
        without rows gets only a notice, and the dict of artists is empty.
        """
        ax, effect, options = self.ax, surface.effect, surface.series.options
        self.is_filled, self.surfaces = True, [surface]
        if not effect.n_samples:
            return self._draw_nothing(features)
        effects = [peer.effect for peer in peers]
        for axis, (side, feature) in enumerate(zip(SIDES, features, strict=True)):
            feature = self.take_axis(side, feature)
            grids = [feature.place(e.grid_values[axis]) for e in effects if e.n_samples]
            own = own_values(effect, axis, feature.place(effect.grid_values[axis]))
            if feature.meaning.period and own is not None:  # no cell closes the cycle
                grids = [own, *(grid[:-1] for grid in grids)]
            window = view_window(effects, axis, feature, options.percentiles)
            self.add_points(side, np.concatenate(grids), window)
        largest, usual = np.max([self._sizes_shown(peer) for peer in peers], axis=0)
        is_capped = 0 < _OUTLIER * usual < largest
        limit = _OUTLIER / 2 * usual if is_capped else largest
        colors = self._draw_colors(surface, limit, is_capped=is_capped)
        extend: Style = (
            {"extend": "both"} if is_capped and isinstance(colors, QuadMesh) else {}
        )
        colorbar = add_colorbar(ax, colors, _colorbar_label(surface.series), **extend)
        if options.units != "effect" and isinstance(colors.norm, BoundaryNorm):
            colorbar.locator, colorbar.formatter = RoundLocator(), PlainFormatter()
            colorbar.minorlocator = NullLocator()
        drawn: Artists = {
            "contours_": [colors],
            "colorbars_": [colorbar],
            "masks_": [self._draw_mask(effect) if options.mask_empty else None],
            "hatches_": [self._draw_uncertain(surface)],
            "deciles_vlines_": [self.draw_deciles("x", effect.deciles[0])],
            "deciles_hlines_": [self.draw_deciles("y", effect.deciles[1])],
        }
        if effect.counts_with_missing is not None:
            drawn["missing_marks_"] = [self._draw_strips(surface, colors)]
        self.fit()
        return drawn

    def arrange(self) -> None:
        """Place the strips for missing values, if the pair has any."""
        if self._strips is not None:
            self._strips.arrange()
            self.ax.autoscale(False)  # which would fit the axes to the surface alone

    def _draw_strips(
        self, surface: Surface, colors: QuadContourSet | QuadMesh
    ) -> PolyCollection:
        """Add the strips for missing values, and return their coloured cells.

        They take the colour scale of ``colors``, the surface as it was drawn.
        """
        effect = surface.effect
        self.has_missing = effect.first_missing is not None
        self.has_missing_y = effect.second_missing is not None
        look = _empty_look()
        empty = look["facecolor"] if surface.series.options.mask_empty else None
        self._strips = MissingStrips(self, effect, surface.convert, colors, empty)
        if self._strips.is_masked.any():
            self.grid.entries[Section.DATA, "no rows"] = Patch(**look)
        return self._strips.collection

    def _name_strip(self, side: Side) -> Artist:
        """Write "missing" along the strip, readable on any colour; return that text."""
        (middle,) = self.in_strip(0.57, side)
        x, y = (middle, 0.45) if side == "x" else (0.45, middle)
        return self.ax.text(
            x,
            y,
            "missing",
            transform=getattr(self.ax, f"get_{side}axis_transform")(),
            rotation=90 * (side == "x"),
            ha="center",
            va="center",
            fontsize="x-small",
            bbox={"facecolor": ink(0), "alpha": 0.75, "linewidth": 0, "pad": 1},
            in_layout=False,
        )

    def outline(self, surface: Surface) -> QuadContourSet:
        """Draw and return a pair's contour lines, over the panel's colours."""
        color, self.surfaces = surface.series.style["color"], [*self.surfaces, surface]
        lines = self.ax.contour(
            *self._points(surface.effect),
            surface.values.T,
            levels=6,
            colors=color,
            linewidths=1,
            zorder=1.2,
        )
        self.ax.clabel(lines, fontsize="x-small")
        return lines

    def padded_range(self, side: Side) -> tuple[float, float]:
        """Return the low and high end of a side's view, in scaled coordinates.

        This is ``shown_range``, widened to the outer edges of the cells in view.
        """
        low, high = self.shown_range(side)
        if side not in self._ends:
            return low, high
        edges = self.to_scale(side, self._ends[side])
        outer = (
            edges[edges < low].max(initial=edges[0]),
            edges[edges > high].min(initial=edges[-1]),
        )
        return min(low, outer[0]), max(high, outer[1])

    def _points(self, effect: Effect) -> list[Array]:
        """Return the data coordinates of the pair's grid, along x and along y."""
        return [
            self.feature_axes[side].place(grid)
            for side, grid in zip(SIDES, effect.grid_values, strict=True)
        ]

    def _draw_nothing(self, features: list[FeatureAxis]) -> Artists:
        """Write in the panel that its pair has no rows, and return an empty dict."""
        ax = self.ax
        ax.text(
            0.5, 0.5, "no row has both features", ha="center", transform=ax.transAxes
        )
        ax.set(xticks=[], yticks=[])
        for side, feature in zip(SIDES, features, strict=True):
            self.set_label(side, feature.label)
        return {}

    def _sizes_shown(self, surface: Surface) -> tuple[float, float]:
        """Return the largest absolute effect in view, and its 99th percentile.

        The percentile is over the rows. Both are as in ``Surface.size``, no smaller
        than rounding could make them. If the percentile is only rounding, the largest
        on the surface takes its place. Masked cells do not count. The strips for
        missing values count in the first, and in the second if they hold over 1% of the
        rows.
        """
        effect, series = surface.effect, surface.series
        floor = _ROUNDING_FLOOR * effect.rounding[series.output.index]
        if series.options.units == "response" and series.member.effects.link == "log":
            floor *= surface.neutral
        if not effect.n_samples:
            return floor, floor
        shown = (effect.counts > 0) | (not series.options.mask_empty)
        for axis, points in enumerate(self._points(effect)):
            if shown.shape[axis] < len(points):
                low, high = self.windows.get(SIDES[axis], (-np.inf, np.inf))
                in_view = (points[1:] > low) & (points[:-1] < high)
                shown = shown & np.expand_dims(in_view, 1 - axis)
                padded = np.insert(shown, [0, len(points) - 1], False, axis=axis)
                shown = np.delete(padded, 0, axis) | np.delete(padded, -1, axis)
        sizes = np.maximum(floor, surface.size(effect.values)[shown])
        if not (weights := effect.grid_shares[shown]).any():
            return floor, floor
        usual = np.quantile(sizes, _MOST_ROWS, weights=weights, method="inverted_cdf")
        usual = usual if usual > floor else sizes.max()
        in_strips = largest_missing_effect(effect, surface.size)
        are_many = effect.missing_count > (1 - _MOST_ROWS) * effect.counts.sum()
        return max(sizes.max(), in_strips), max(usual, in_strips * are_many)

    def _draw_colors(
        self, surface: Surface, largest: float, *, is_capped: bool
    ) -> QuadContourSet | QuadMesh:
        """Colour the surface on a scale from ``-largest`` to ``largest``; return it.

        Two continuous features get filled contours, and any others a mesh of cells.
        ``is_capped`` says that some values lie beyond the scale.
        """
        effect, options, values = surface.effect, surface.series.options, surface.values
        points, given = self._points(effect), dict(options.contour_kw or {})
        has_cells = [
            effect.is_categorical[axis] or own_values(effect, axis, at) is not None
            for axis, at in enumerate(points)
        ]
        levels, style = _color_scale(surface, largest, is_smooth=not any(has_cells))
        if not any(has_cells):
            if is_capped:
                style.setdefault("extend", "both")
            elif "levels" not in given:  # only masked cells reach beyond the levels
                slack = 1e-9 * np.ptp(levels)
                values = np.clip(values, levels[0] + slack, levels[-1] - slack)
            style.setdefault("levels", levels)
            return self.ax.contourf(*points, values.T, **style)
        x, y = (cut_axis(self, side, effect, finely=True) for side in SIDES)
        for side, cells, is_cut in zip(SIDES, (x, y), has_cells, strict=True):
            if is_cut:
                self._ends[side] = cells.edges
        heights = x.weights @ values @ y.weights.T
        return self.ax.pcolormesh(x.edges, y.edges, heights.T, **style)

    def _is_empty(self, effect: Effect) -> Array:
        """Return whether each drawn cell holds no rows: (n_cells_x, n_cells_y)."""
        x, y = (cut_axis(self, side, effect).sources for side in SIDES)
        return np.pad(effect.counts == 0, (0, 1))[np.ix_(x, y)]

    def _draw_mask(self, effect: Effect) -> QuadMesh | None:
        """Grey out the cells without rows, and return that mesh.

        Return ``None`` if every cell has rows.
        """
        if not (empty := self._is_empty(effect)).any():
            return None
        x, y = (cut_axis(self, side, effect).edges for side in SIDES)
        if "hatch" in (look := _empty_look()):
            self._hatch(effect, empty, _EMPTY_HATCH)
        self.grid.entries[Section.DATA, "no rows"] = Patch(**look)
        shade = ListedColormap([look["facecolor"]])
        mask = np.ma.masked_equal(empty.T, 0)
        return self.ax.pcolormesh(x, y, mask, cmap=shade, zorder=1.5)

    def _draw_uncertain(self, surface: Surface) -> PolyCollection | None:
        """Dot the cells at whose centre the refits' band holds zero; return the dots.

        Masked cells get none. Return ``None`` without refits or a ``confidence_level``,
        or if there is no such cell.
        """
        effect, series = surface.effect, surface.series
        level = series.options.confidence_level
        if effect.refit_values is None or level is None:
            return None
        x, y = (cut_axis(self, side, effect).weights for side in SIDES)
        band = effect.confidence_band(level, series.options.simultaneous)
        low, high = (x @ end[series.output.index] @ y.T for end in band)
        is_known = np.isfinite(x.sum(axis=1)[:, None] + y.sum(axis=1))
        uncertain = is_known & ~((low > 0) | (high < 0))
        if series.options.mask_empty:
            uncertain &= ~self._is_empty(effect)
        if not uncertain.any():
            return None
        whole = ", whole surface" * series.options.simultaneous
        label = (
            f"cannot be told from no effect ({100 * level:g}%{whole}, over "
            f"{len(effect.refit_values)} refits)"
        )
        self.grid.entries[Section.UNCERTAINTY, label] = Patch(
            facecolor="none", edgecolor=ink(DARK), hatch=_UNCERTAIN_HATCH, linewidth=0
        )
        return self._hatch(effect, uncertain, _UNCERTAIN_HATCH)

    def _hatch(self, effect: Effect, cells: Array, pattern: str) -> PolyCollection:
        """Draw and return hatching where ``cells`` (n_cells_x, n_cells_y) is true."""
        x, y = (cut_axis(self, side, effect).edges for side in SIDES)
        boxes = [
            [(x[i], y[j]), (x[i + 1], y[j]), (x[i + 1], y[j + 1]), (x[i], y[j + 1])]
            for i, j in np.argwhere(cells)
        ]
        hatched = PolyCollection(
            boxes,
            facecolors="none",
            # In greys, zero is a middle grey, on which only full ink shows.
            edgecolors=ink(1 if is_monochrome() else 0.7 * DARK),
            linewidths=0,
            hatch=pattern,
            zorder=1.6,
        )
        self.ax.add_collection(hatched, autolim=False)
        return hatched


def _empty_look() -> Style:
    """Return the patch keywords for cells without rows."""
    if is_monochrome():  # where any grey is also a value
        look = {"facecolor": ink(0), "edgecolor": ink(DARK), "hatch": _EMPTY_HATCH}
        return look | {"linewidth": 0}
    return {"facecolor": ink(_EMPTY_INK), "linewidth": 0}


def can_outline(effect: Effect) -> bool:
    """Tell whether a pair can be drawn as contour lines.

    Both features must be numeric, with at least two grid points each.
    """
    return not any(effect.is_categorical) and min(effect.values.shape[1:]) > 1


def _colorbar_label(series: Series) -> str:
    """Return what a pair's colours measure, such as "Interaction: log-odds"."""
    is_joint, quantity = series.options.add_main_effects, series.quantity_of_output
    if series.options.units == "response":
        return f"Mean {quantity}" if is_joint else f"Mean and interaction: {quantity}"
    return f"{'Joint effect' if is_joint else 'Interaction'}: {quantity}"


def _symmetric_levels(largest: float) -> Array:
    """Return round contour levels that cover ±``largest``, or ±1 if that is 0.

    They are evenly spaced and rise, and zero lies half way between the middle two.
    """
    locator = MaxNLocator(_N_COLOR_STEPS, steps=[1, 2, 2.5, 5, 10])
    step = np.diff(locator.tick_values(0, largest or 1.0))[0]
    n = max(1, int(np.ceil((largest or 1.0) / step - 0.5)))
    return (np.arange(-n - 1, n + 1) + 0.5) * step


def _converted_levels(surface: Surface, levels: Array) -> Array:
    """Return contour levels in the plot's units, in order, from levels around zero."""
    if surface.series.options.units == "ratio":
        return np.exp(levels)
    scale = surface.series.member.effects._response_scale
    low = 0 if scale.is_probability or scale.link is not None else -np.inf
    high = 1 if scale.is_probability or scale.link == "logit" else np.inf
    return np.clip(surface.neutral + levels, low, high)


def _color_scale(
    surface: Surface, largest: float, *, is_smooth: bool
) -> tuple[Array, Style]:
    """Return the contour levels in the plot's units, and the keywords of the colours.

    The keywords are for ``contourf`` if ``is_smooth``, and else for ``pcolormesh``. The
    caller's ``contour_kw`` override them. The levels cover ±``largest``, which is a
    ``Surface.size``.
    """
    options, cmap = surface.series.options, diverging_colormap()
    levels, given = _symmetric_levels(largest), dict(options.contour_kw or {})
    if not is_smooth:  # a mesh knows nothing of contours
        shared = ("cmap", "norm", "vmin", "vmax", "alpha")
        given = {key: value for key, value in given.items() if key in shared}
    style: Style = {"vmin": levels[0], "vmax": levels[-1]}
    if options.units != "effect":
        levels = _converted_levels(surface, levels)
        # Levels beyond a probability of 0 or 1 coincide. Their colours go with them, so
        # that no effect keeps its own.
        if 0 < len(kept := np.flatnonzero(np.diff(levels))) < len(levels) - 1:
            shades = np.linspace(kept[0], kept[-1], cmap.N) / (len(levels) - 2)
            cmap, levels = ListedColormap(cmap(shades)), np.unique(levels)
        is_own = not {"vmin", "vmax"} & set(given)
        style = {"norm": BoundaryNorm(levels, cmap.N)} if is_own else {}
    if {"norm", "levels"} & set(given):
        style = {}
    return levels, style | ({} if "colors" in given else {"cmap": cmap}) | given
