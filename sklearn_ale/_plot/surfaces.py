"""The panel of a pair in colours, with the first feature on x."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._ale.effect import Effect
from .._base.numbers import counted
from .._base.stats import Array
from .axis import FeatureAxis, is_discrete, panel_size, points_in, ratio_ticks
from .series import Series, quantity
from .sheet import EVERYTHING, STRIP, Axis, Ink, Panel, Range, Scale, Style

_N_COLOR_STEPS = 12  # at most, on each side of zero
# If the largest effect is over 3 times that of 99% of the rows, the colour bar ends
# early, in arrows. Otherwise a few rows would leave all the rest white.
_OUTLIER, _MOST_ROWS = 3, 0.99
# The colours span at least this many times the rounding, or it would show as a pattern.
_ROUNDING_FLOOR = 10
# Beside an axis with cells, each interval is coloured in this many steps.
_STEPS_AN_INTERVAL = 4
# An integer feature of a smaller range gets a cell for each value, whatever its grid.
_MAX_WHOLE_NUMBERS = 25
_MESH_KEYWORDS = {"cmap", "norm", "vmin", "vmax", "alpha"}  # of those for contours


class Surface:
    """One output of one pair, with its main effects if they were added."""

    def __init__(self, effect: Effect, series: Series) -> None:
        self.effect, self.series, self.options = effect, series, series.options
        self.numbers = series.in_units(replace(effect, std_error=None))
        self.values = self.convert(effect.values)
        self.neutral = float(self.convert(np.zeros(len(effect.values))))  # at no effect

    def convert(self, values: Array) -> Array:
        """Return the drawn output of ``values`` (n_outputs, ...), in ``units``."""
        return self.numbers.convert(values)[self.series.output.index]

    def change(self, values: Array) -> Array:
        """Return the drawn output less no effect, on the scale of even colours."""
        if self.options.units == "response":
            return self.convert(values) - self.neutral
        return values[self.series.output.index]

    def missing_parts(self) -> Iterator[tuple[str, Array, Array]]:
        """Yield what is missing ("x", "y" or "xy"), its effect and its weights."""
        if (counts := self.effect.counts_with_missing) is not None:
            for sides, part, along in (
                ("x", self.effect.first_missing, counts[-1, :-1]),
                ("y", self.effect.second_missing, counts[:-1, -1]),
                ("xy", self.effect.both_missing, counts[-1, -1:]),
            ):
                if part is not None:
                    yield sides, part, along


class _Cells(NamedTuple):
    """The drawn cells along one axis, and how they relate to the effect's grid."""

    edges: Array  # of shape (n_cells + 1,)
    weights: Array  # (n_cells, n_grid): interpolates at their centres; NaN if unknown
    sources: Array  # (n_cells,): each one's place in ``counts``; -1 for none


# The coloured part of a strip for missing values, beyond a gap, in shares of the panel.
_IN_STRIP = _Cells(np.array([1 - 0.85 * STRIP, 1]), np.ones((1, 1)), np.zeros(1, int))


def _cells(edges: Array, centres: Array, points: Array) -> _Cells:
    """Return cells on the grid ``points``, given the coordinates of their centres."""
    steps = np.arange(len(points))
    at = np.interp(centres, points, steps)
    weights = np.maximum(0, 1 - np.abs(at[:, None] - steps))
    return _Cells(edges, weights, np.maximum(0, np.ceil(at).astype(int) - 1))


class _Side:
    """One feature of a pair, laid out: its ``axis``, grid ``points`` and ``cells``.

    There is a cell for each level, value or interval. Intervals make it ``is_smooth``,
    and ``fine`` then cuts each into several, for a smooth run of colour.
    """

    def __init__(
        self, surface: Surface, peers: list[Surface], feature: FeatureAxis, i: int
    ) -> None:
        effect, effects = surface.effect, [peer.effect for peer in peers]
        has_strip = (effect.first_missing, effect.second_missing)[i] is not None
        has_strip &= feature.found.limits is None  # contour lines have no strips
        self.feature, self.points = feature, feature.place(effect.grid_values[i])
        values = _own_values(effect, i, self.points)
        grids = [feature.place(one.grid_values[i]) for one in effects]
        if feature.meaning.period and values is not None:  # no cell closes the cycle
            grids = [values, *(grid[:-1] for grid in grids)]
        window = feature.effects_window(effects, i, surface.options.percentiles)
        shown = points_in(grids, window)
        scale, (low, high) = feature.choose_scale(shown), shown[[0, -1]]
        self.is_smooth = values is None
        if values is None:
            self.cells, self.fine = self._cut(1), self._cut(_STEPS_AN_INTERVAL)
        elif feature.levels is not None:
            self.cells = self.fine = self._levels()
        else:
            edges = _edges_between(values, scale)
            self.cells = self.fine = _cells(edges, values, self.points)
            low = min(low, edges[edges < low].max(initial=edges[0]))
            high = max(high, edges[edges > high].min(initial=edges[-1]))
        self.axis = feature.lay_out(shown, window, has_strip, scale, (low, high))

    def _cut(self, n_parts: int) -> _Cells:
        """Return the cells of each interval, cut into so many equal parts."""
        steps = np.arange(len(self.points))
        cuts = np.arange(n_parts * steps[-1] + 1) / n_parts
        edges = np.interp(cuts, steps, self.points)
        return _cells(edges, (edges[:-1] + edges[1:]) / 2, self.points)

    def _levels(self) -> _Cells:
        """Return a cell for each name along the axis, some of which it may lack."""
        places = np.arange(len(self.feature.names))
        is_own = places[:, None] == self.points
        sources = np.where(is_own.any(axis=1), is_own.argmax(axis=1), -1)
        weights = np.where(sources[:, None] < 0, np.nan, is_own)
        return _Cells(np.append(places, len(places)) - 0.5, weights, sources)


def _own_values(effect: Effect, axis: int, points: Array) -> Array | None:
    """Return the coordinates of a feature's values, if each is to get a cell.

    They are the grid points if every row lies on one, or else every whole number in the
    range of an integer feature, if that is short. Otherwise return ``None``. A cycle's
    last point is left out. ``points`` are the coordinates of the grid of ``axis``.
    """
    is_whole = effect.grid_values[axis].dtype.kind in "iub"
    # A cycle's last point is its first again, which has its cell already.
    closes = bool(effect._axes[axis].period)
    if is_discrete(effect, axis):
        return points[: len(points) - closes]
    if is_whole and np.ptp(points) < _MAX_WHOLE_NUMBERS:
        return np.arange(points[0], points[-1] + 1 - closes)
    return None


def _edges_between(values: Array, scale: Scale) -> Array:
    """Return the edges of values' cells: half way on the page, whatever the scale."""
    if len(values) == 1:
        return values + np.array([-0.5, 0.5]) * max(1.0, 1e-3 * abs(values[0]))
    at = np.pad(scale.forward(values), 1, "reflect", reflect_type="odd")
    return scale.inverse((at[1:] + at[:-1]) / 2)


def add_surface(
    panel: Panel, surface: Surface, peers: list[Surface], features: list[FeatureAxis]
) -> None:
    """Fill a panel with a pair: in colours, or as contour lines over an earlier one.

    ``peers`` are this pair's surfaces in all panels, which get one view and one scale.
    """
    effect, series = surface.effect, surface.series
    if not effect.n_samples:
        panel.x, panel.y = (Axis(feature.label, ticks={}) for feature in features)
        panel.text("no row has both features", (0.5, 0.5), shares="xy", ha="center")
        return
    peers = [peer for peer in peers if peer.effect.n_samples]
    features[0].found, features[1].found = panel.found.x, panel.found.y
    x, y = (_Side(surface, peers, features[i], i) for i in range(2))
    panel.x, panel.y, panel.size = x.axis, y.axis, panel_size(x.axis, y.axis)
    has_area = not any(effect.is_categorical) and min(surface.values.shape) > 1
    if panel.found.is_filled and has_area:
        data = x.points, y.points, surface.values.T
        lines = panel.add("contour", *data, levels=6, linewidths=1, look=series.look)
        lines.keep("contours_")
        panel.add("plot", [], [], ls="-", lw=1, look=series.look, series=series.label)
        return
    panel.refuse_second_fill()
    largest, usual = np.max([_sizes(peer, x, y) for peer in peers], axis=0)
    is_capped = 0 < _OUTLIER * usual < largest
    levels = _levels(surface, _OUTLIER / 2 * usual if is_capped else largest)
    _add_colors(panel, surface, x, y, levels, is_capped)
    _add_covers(panel, surface, x.cells, y.cells)
    x.feature.add_guides(panel, "x", effect.deciles[0])
    y.feature.add_guides(panel, "y", effect.deciles[1])
    _add_strips(panel, surface, x.fine, y.fine)


def _sizes(surface: Surface, x: _Side, y: _Side) -> Range:
    """Return the largest absolute ``change`` in view, and its 99th percentile by rows.

    Neither is smaller than rounding could make it. Masked cells do not count. The
    strips count in the first, and in the second if they hold over 1% of the rows.
    """
    effect, series = surface.effect, surface.series
    floor = _ROUNDING_FLOOR * series.rounding(effect, surface.neutral)
    shown = (effect.counts > 0) | (not series.options.mask_empty)
    changes = surface.change(effect.values)
    for i, side in enumerate((x, y)):  # each in turn is the first axis of both arrays
        points = side.feature.place(effect.grid_values[i])
        if len(shown) < len(points):  # an interval shows the values at both its ends
            padded = np.pad(shown, ((1, 1), (0, 0)))
            shown = padded[1:] | padded[:-1]
        if side.axis.window != EVERYTHING:  # a point beyond it counts as its edge
            inside = np.clip(points, *side.axis.window)
            changes = _cells(inside, inside, points).weights @ changes
        shown, changes = shown.T & np.isfinite(points), changes.T
    sizes = np.maximum(floor, np.abs(changes)[shown])
    if not (weights := effect.grid_shares[shown]).any():
        return floor, floor
    usual = np.quantile(sizes, _MOST_ROWS, weights=weights, method="inverted_cdf")
    usual = usual if usual > floor else sizes.max()
    in_strips = 0.0
    for _, part, counts in surface.missing_parts():
        along = np.abs(np.atleast_1d(surface.change(part)))
        along = np.maximum(along[1:], along[:-1]) if len(along) > len(counts) else along
        in_strips = max(in_strips, along.max(where=counts > 0, initial=0))
    are_many = effect.missing_count > (1 - _MOST_ROWS) * effect.counts.sum()
    return max(sizes.max(), in_strips), max(usual, in_strips * are_many)


def _levels(surface: Surface, largest: float) -> Array:
    """Return round levels that cover a ``change`` of ±``largest``, in the plot's units.

    No effect lies between the middle two.
    """
    least = (largest or 1.0) / _N_COLOR_STEPS
    steps = 10 ** np.floor(np.log10(least)) * np.array([1, 2, 2.5, 5, 10])
    step = steps[steps >= least][0]
    n = max(1, int(np.ceil((largest or 1.0) / step - 0.5)))
    levels = (np.arange(-n - 1, n + 1) + 0.5) * step
    is_ratio = surface.options.units == "ratio"
    return np.exp(levels) if is_ratio else surface.neutral + levels


def _add_colors(
    panel: Panel, surface: Surface, x: _Side, y: _Side, levels: Array, is_capped: bool
) -> None:
    """Add filled contours, or else a mesh of cells, whose colours span the ``levels``.

    With ``is_capped``, some values lie beyond those.
    """
    series, values = surface.series, surface.values
    given, bar = series.options.contour_kw or {}, Axis(_colorbar_label(series))
    style: Style = {"cmap": "diverging", "vmin": levels[0], "vmax": levels[-1]}
    # Colours beyond what the response can be stay unused, so no effect keeps its own.
    levels = np.unique(np.clip(levels, *_possible_range(series)))
    if x.is_smooth and y.is_smooth:
        is_capped |= not x.axis.window == y.axis.window == EVERYTHING
        if not is_capped and "levels" not in given:  # only masked cells reach beyond
            slack = 1e-9 * np.ptp(levels)
            values = np.clip(values, levels[0] + slack, levels[-1] - slack)
        method, data = "contourf", (x.points, y.points, values.T)
        style["levels"] = levels
    else:
        heights = x.fine.weights @ values @ y.fine.weights.T
        method, data = "pcolormesh", (x.fine.edges, y.fine.edges, heights.T)
        given = {name: given[name] for name in _MESH_KEYWORDS & given.keys()}
    if "colors" in given:
        del style["cmap"]
    if given.keys() & {"colors", "norm", "levels"}:
        del style["vmin"], style["vmax"]
    elif not given.keys() & {"vmin", "vmax"}:
        bar.limits = levels[0], levels[-1]
        if series.options.units == "ratio":
            style["norm"], bar.ticks = "log", ratio_ticks(*bar.limits)
    style["extend"] = "both" if is_capped else "neither"
    panel.add(method, *data, attribute="contours_", colorbar=bar, **style | given)


def _possible_range(series: Series) -> Range:
    """Return the least and the most that the drawn values can be."""
    scale = series.member.effects._response_scale
    if series.options.units != "response" or not (scale.is_probability or scale.link):
        return EVERYTHING
    return 0, 1 if scale.is_probability or scale.link == "logit" else np.inf


def _colorbar_label(series: Series) -> str:
    """Return what a pair's colours measure, such as "Interaction: log-odds"."""
    words = quantity(series.member.effects, [series.output], series.scale)
    is_joint = series.options.add_main_effects
    if series.options.units == "response":
        return f"Mean {words}" if is_joint else f"Mean and interaction: {words}"
    return f"{'Joint effect' if is_joint else 'Interaction'}: {words}"


def _cover(panel: Panel, cells: Array, x: _Cells, y: _Cells, **style: Any) -> None:
    """Add a box on each of the marked ``cells`` (n_x, n_y), if there are any.

    By default they say that there are no rows: by grey, or by a hatch in a style of
    greys, where any grey is also a value.
    """
    usual: Style = {"facecolor": Ink.PAPER if panel.is_grey else Ink.MASK}
    usual |= {"edgecolor": Ink.FULL, "hatch": "xxx" * panel.is_grey, "zorder": 1.5}
    usual |= {"meaning": "no rows", "antialiased": False}  # or seams would show
    if cells.any():
        i, j = np.nonzero(cells)
        panel.boxes(x.edges[[i, i + 1]], y.edges[[j, j + 1]], **usual | style)


def _add_covers(panel: Panel, surface: Surface, x: _Cells, y: _Cells) -> None:
    """Add grey on cells without rows, and dots where refits cannot tell a sign."""
    effect, series, options = surface.effect, surface.series, surface.options
    empty = np.pad(effect.counts == 0, (0, 1))[np.ix_(x.sources, y.sources)]
    empty &= options.mask_empty
    _cover(panel, empty, x, y, attribute="masks_")
    if effect.refit_values is None or options.confidence_level is None:
        return
    band = effect.confidence_band(options.confidence_level, options.simultaneous)
    low, high = (x.weights @ end[series.output.index] @ y.weights.T for end in band)
    whole = ", whole surface" * options.simultaneous
    over = f"{options.level}{whole}, over {counted(len(effect.refit_values), 'refit')}"
    dots: Style = {"facecolor": "none", "hatch": "...", "attribute": "hatches_"}
    dots["edgecolor"] = Ink.FULL if panel.is_grey else Ink.MUTED
    dots["meaning"] = f"cannot be told from no effect ({over})"
    is_known = np.outer(x.sources >= 0, y.sources >= 0)
    _cover(panel, is_known & ~((low > 0) | (high < 0) | empty), x, y, **dots)


def _add_strips(panel: Panel, surface: Surface, x: _Cells, y: _Cells) -> None:
    """Add the cells of the rows that lack a feature, in the surface's colours.

    The strip at the right is for those that lack the first, and runs along the second.
    That on top is the other way round, and their corner is for those that lack both.
    """
    for sides, part, counts in surface.missing_parts():
        across, up = _IN_STRIP if "x" in sides else x, _IN_STRIP if "y" in sides else y
        along, shape = (up, (1, -1)) if sides == "x" else (across, (-1, 1))
        values = (along.weights @ np.atleast_1d(surface.convert(part))).reshape(shape)
        data = across.edges, up.edges, values.T
        place = {"zorder": 2.35, "shares": sides}
        panel.add("pcolormesh", *data, cmap="surface", **place).keep("missing_marks_")
        empty = np.append(counts, 0)[along.sources].reshape(shape) == 0
        if surface.options.mask_empty:
            _cover(panel, empty, across, up, **place)
