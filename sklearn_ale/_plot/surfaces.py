"""The panel of a pair in colours, with the first feature on x."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._ale.effect import Effect
from .._ale.units import EffectInUnits
from .._base.stats import Array
from .axis import FeatureAxis, is_discrete, panel_size, points_in, view_window
from .series import Series, quantity
from .sheet import (
    DARK,
    FULL,
    PAPER,
    STRIP,
    Axis,
    Found,
    Ink,
    Mark,
    Panel,
    Range,
    Section,
    Style,
    boxes,
    refuse_second_fill,
    text_mark,
)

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
_EMPTY, _NO_ROWS = Ink(0.28), (Section.DATA, "no rows")
_IN_STRIP = np.array([1 - 0.85 * STRIP, 1])  # its coloured part, beyond a gap


@dataclass
class Surface:
    """One output of one pair, with its main effects if they were added."""

    effect: Effect
    series: Series

    def convert(self, values: Array) -> Array:
        """Return the drawn output of ``values`` (n_outputs, ...), in ``units``."""
        return self._numbers.convert(values)[self.series.output.index]

    @cached_property
    def _numbers(self) -> EffectInUnits:
        return self.series.in_units(replace(self.effect, std_error=None))

    @property
    def neutral(self) -> float:
        """The drawn value where the effect is zero."""
        return float(self.convert(np.zeros(len(self.effect.values))))

    def change(self, values: Array) -> Array:
        """Return the drawn output less no effect, on the scale of even colours."""
        if self.series.options.units == "response":
            return self.convert(values) - self.neutral
        return values[self.series.output.index]


class Cells(NamedTuple):
    """The drawn cells along one axis, and how they relate to the effect's grid."""

    edges: Array  # of shape (n_cells + 1,)
    weights: Array  # (n_cells, n_grid): interpolates at their centres; NaN if unknown
    sources: Array  # (n_cells,): each one's place in ``counts``; -1 for none


class _Side(NamedTuple):
    """One feature of a pair, laid out."""

    axis: Axis
    window: Range | None
    points: Array  # of the grid
    is_smooth: bool  # if not, each level or value has a cell
    cells: Cells  # for each level, value or interval
    fine: Cells  # with each interval cut into several, for a smooth run of colour


def surface_panel(
    panel: Panel,
    surface: Surface,
    peers: list[Surface],
    features: list[FeatureAxis],
    found: Found,
    is_grey: bool,
) -> None:
    """Fill a panel with a pair: in colours, or as contour lines over an earlier one.

    ``peers`` are this pair's surfaces in all panels, which get one view and one scale.
    """
    effect, series, options = surface.effect, surface.series, surface.series.options
    if not effect.n_samples:
        panel.x, panel.y = (Axis(feature.label, ticks={}) for feature in features)
        panel.marks = [
            text_mark("no row has both features", (0.5, 0.5), (0, 0), "xy", ha="center")
        ]
        return
    peers = [peer for peer in peers if peer.effect.n_samples]
    features[0].found, features[1].found = found.x, found.y
    x, y = (_lay_out(surface, peers, features[i], i) for i in range(2))
    panel.x, panel.y, values = x.axis, y.axis, surface.convert(effect.values)
    panel.size = panel_size(x.axis, y.axis)
    if found.is_filled and not any(effect.is_categorical) and min(values.shape) > 1:
        style, entry = {"levels": 6, "linewidths": 1}, (Section.SERIES, series.label)
        panel.marks = [
            Mark(
                "contour",
                (x.points, y.points, values.T),
                style,
                "contours_",
                entry,
                series.look,
            )
        ]
        return
    refuse_second_fill(found)

    largest, usual = np.max(
        [_sizes(peer, features, (x.window, y.window)) for peer in peers], axis=0
    )
    is_capped = 0 < _OUTLIER * usual < largest
    levels = _levels(surface, _OUTLIER / 2 * usual if is_capped else largest)
    given = options.contour_kw or {}
    colors = Mark(
        "contourf",
        (),
        {"cmap": "diverging"},
        "contours_",
        colorbar=_colorbar_label(series),
    )
    if x.is_smooth and y.is_smooth:
        is_cut = is_capped or bool(x.window or y.window)
        if not is_cut and "levels" not in given:  # only masked cells reach beyond
            slack = 1e-9 * np.ptp(levels)
            values = np.clip(values, levels[0] + slack, levels[-1] - slack)
        colors.data, colors.given = (x.points, y.points, values.T), given
        colors.style |= {
            "levels": np.unique(levels),
            "extend": "both" if is_cut else "neither",
        }
    else:  # a mesh knows nothing of contours
        colors.method, heights = (
            "pcolormesh",
            x.fine.weights @ values @ y.fine.weights.T,
        )
        colors.data = x.fine.edges, y.fine.edges, heights.T
        colors.given = {
            k: v
            for k, v in given.items()
            if k in ("cmap", "norm", "vmin", "vmax", "alpha")
        }
        colors.style |= {"extend": "both"} if is_capped else {}
    if "colors" in (colors.given or {}):
        del colors.style["cmap"]
    elif not {"norm", "levels"} & set(colors.given or {}):
        if options.units == "effect" or {"vmin", "vmax"} & set(given):
            colors.style |= {"vmin": levels[0], "vmax": levels[-1]}
        else:
            colors.steps = levels
    panel.marks = [colors, *_covers(surface, x.cells, y.cells, is_grey)]
    for i, side in enumerate((x, y)):
        panel.marks += features[i].guides("xy"[i], side.axis, effect.deciles[i], True)
    panel.marks += _strips(surface, x.fine, y.fine)


def _lay_out(
    surface: Surface, peers: list[Surface], feature: FeatureAxis, i: int
) -> _Side:
    """Return the axis and the cells of the pair's feature ``i`` (0 or 1)."""
    effect, effects = surface.effect, [peer.effect for peer in peers]
    has_strip = (effect.first_missing, effect.second_missing)[i] is not None
    has_strip &= feature.found.limits is None  # contour lines have no strips
    grids, points = (
        [feature.place(e.grid_values[i]) for e in effects],
        feature.place(effect.grid_values[i]),
    )
    window = view_window(effects, i, feature, surface.series.options.percentiles)
    if feature.levels is not None:
        axis = feature.lay_out(points, feature.choose_scale(points), None, has_strip)
        sources, known = np.full(len(feature.names), -1), np.isfinite(points)
        sources[points[known].astype(int)] = np.flatnonzero(known)
        weights = (sources[:, None] == np.arange(len(points))).astype(float)
        weights[sources < 0] = np.nan
        cells = Cells(np.arange(len(sources) + 1) - 0.5, weights, sources)
        return _Side(axis, None, points, False, cells, cells)

    steps, own = np.arange(len(points)), own_values(effect, i, points)
    if feature.meaning.period and own is not None:  # no cell closes the cycle
        grids = [own, *(grid[:-1] for grid in grids)]
    shown = points_in(grids, window)
    scale, (low, high) = feature.choose_scale(shown), shown[[0, -1]]
    if own is None:
        cuts = [np.arange(n * steps[-1] + 1) / n for n in (1, _STEPS_AN_INTERVAL)]
        cells, fine = (
            _cells(np.interp(at, steps, points), (at[:-1] + at[1:]) / 2, steps)
            for at in cuts
        )
    else:  # edges lie half way between the values on the page, whatever the scale
        edges = (
            own + np.array([-0.5, 0.5]) * max(1.0, 1e-3 * abs(own[0]))
            if len(own) == 1
            else None
        )
        if edges is None:
            at = np.pad(scale.forward(own), 1, "reflect", reflect_type="odd")
            edges = scale.inverse((at[1:] + at[:-1]) / 2)
        cells = fine = _cells(edges, np.interp(own, points, steps), steps)
        low = min(low, edges[edges < low].max(initial=edges[0]))
        high = max(high, edges[edges > high].min(initial=edges[-1]))
    axis = feature.lay_out(shown, scale, window, has_strip, (low, high))
    return _Side(axis, window, points, own is None, cells, fine)


def _cells(edges: Array, centres: Array, steps: Array) -> Cells:
    """Return the cells whose ``centres`` are counted in the grid's ``steps``."""
    weights = np.maximum(0, 1 - np.abs(centres[:, None] - steps))
    return Cells(edges, weights, np.maximum(0, np.ceil(centres).astype(int) - 1))


def own_values(effect: Effect, axis: int, points: Array) -> Array | None:
    """Return the coordinates of a numeric feature's values, if each is to get a cell.

    They are the grid points if every row lies on one, or else every whole number in the
    range of an integer feature, if that is short. Otherwise return ``None``. A cycle's
    last point is left out. ``points`` are the coordinates of the grid of ``axis``.
    """
    is_whole = effect.grid_values[axis].dtype.kind in "iub"
    # A cycle's last point is its first again, which has its cell already.
    closes = bool(effect.meanings[axis].period) and len(points) > 1
    if is_discrete(effect, axis):
        return points[: len(points) - closes]
    if is_whole and np.ptp(points) < _MAX_WHOLE_NUMBERS:
        return np.arange(points[0], points[-1] + 1 - closes)
    return None


def _sizes(
    surface: Surface, features: list[FeatureAxis], windows: tuple[Range | None, ...]
) -> Range:
    """Return the largest absolute ``change`` in view, and its 99th percentile by rows.

    Neither is smaller than rounding could make it. Masked cells do not count. The
    strips count in the first, and in the second if they hold over 1% of the rows.
    """
    effect, series = surface.effect, surface.series
    floor = _ROUNDING_FLOOR * effect.rounding[series.output.index]
    if series.options.units == "response" and series.member.effects.link == "log":
        floor *= surface.neutral
    shown, changes = (
        (effect.counts > 0) | (not series.options.mask_empty),
        surface.change(effect.values),
    )
    for i, (feature, window) in enumerate(zip(features, windows, strict=True)):
        points = feature.place(effect.grid_values[i])
        if shown.shape[i] < len(
            points
        ):  # an interval shows the values at both its ends
            padded = np.insert(shown, [0, len(points) - 1], False, axis=i)
            shown = np.delete(padded, 0, i) | np.delete(padded, -1, i)
        shown = shown & np.expand_dims(np.isfinite(points), 1 - i)
        if window is not None:  # a point beyond the view counts as the view's edge
            steps = np.arange(len(points))
            at = np.interp(np.clip(points, *window), points, steps)
            changes = np.moveaxis(
                np.tensordot(_cells(at, at, steps).weights, changes, (1, i)), 0, i
            )
    sizes = np.maximum(floor, np.abs(changes)[shown])
    if not (weights := effect.grid_shares[shown]).any():
        return floor, floor
    usual = np.quantile(sizes, _MOST_ROWS, weights=weights, method="inverted_cdf")
    usual, in_strips = usual if usual > floor else sizes.max(), 0.0
    for _, part, counts in _missing_parts(effect):
        along = np.abs(np.atleast_1d(surface.change(part)))
        along = np.maximum(along[1:], along[:-1]) if len(along) > len(counts) else along
        in_strips = max(in_strips, along.max(where=counts > 0, initial=0))
    are_many = effect.missing_count > (1 - _MOST_ROWS) * effect.counts.sum()
    return max(sizes.max(), in_strips), max(usual, in_strips * are_many)


def _levels(surface: Surface, largest: float) -> Array:
    """Return round levels that cover a ``change`` of ±``largest``, in the plot's units.

    No effect lies between the middle two. Those beyond a probability's range coincide.
    """
    least, units = (largest or 1.0) / _N_COLOR_STEPS, surface.series.options.units
    steps = 10 ** np.floor(np.log10(least)) * np.array([1, 2, 2.5, 5, 10])
    step = steps[steps >= least][0]
    n = max(1, int(np.ceil((largest or 1.0) / step - 0.5)))
    levels = (np.arange(-n - 1, n + 1) + 0.5) * step
    if units != "response":
        return np.exp(levels) if units == "ratio" else levels
    scale = surface.series.member.effects._response_scale
    low = 0 if scale.is_probability or scale.link is not None else -np.inf
    high = 1 if scale.is_probability or scale.link == "logit" else np.inf
    return np.clip(surface.neutral + levels, low, high)


def _colorbar_label(series: Series) -> str:
    """Return what a pair's colours measure, such as "Interaction: log-odds"."""
    words = quantity(series.member.effects, [series.output], series.scale)
    is_joint = series.options.add_main_effects
    if series.options.units == "response":
        return f"Mean {words}" if is_joint else f"Mean and interaction: {words}"
    return f"{'Joint effect' if is_joint else 'Interaction'}: {words}"


def _covers(surface: Surface, x: Cells, y: Cells, is_grey: bool) -> Iterator[Mark]:
    """Yield grey on cells without rows, and dots where refits cannot tell a sign."""
    effect, series, options = surface.effect, surface.series, surface.series.options

    def hatched(
        cells: Array, pattern: str, attribute: str, entry: tuple[Section, str]
    ) -> Mark:
        i, j = np.nonzero(cells)
        style: Style = {"facecolor": "none", "hatch": pattern, "lw": 0, "zorder": 1.6}
        style["edgecolor"] = FULL if is_grey else Ink(0.7 * DARK)
        corners = boxes(x.edges[i], x.edges[i + 1], y.edges[j], y.edges[j + 1])
        return Mark("boxes", (corners,), style, attribute, entry)

    empty = np.pad(effect.counts == 0, (0, 1))[np.ix_(x.sources, y.sources)]
    empty &= options.mask_empty
    if empty.any():
        data = x.edges, y.edges, np.ma.masked_equal(empty.T, 0)
        yield Mark(
            "pcolormesh",
            data,
            {"cmap": PAPER if is_grey else _EMPTY, "zorder": 1.5},
            "masks_",
            _NO_ROWS,
        )
        if is_grey:  # where any grey is also a value
            yield hatched(empty, "xxx", "", _NO_ROWS)
    if effect.refit_values is None or (level := options.confidence_level) is None:
        return
    band = effect.confidence_band(level, options.simultaneous)
    low, high = (x.weights @ end[series.output.index] @ y.weights.T for end in band)
    is_known = np.outer(x.sources >= 0, y.sources >= 0)
    if (uncertain := is_known & ~((low > 0) | (high < 0) | empty)).any():
        whole = ", whole surface" * options.simultaneous
        label = (
            f"cannot be told from no effect ({100 * level:g}%{whole}, over "
            f"{len(effect.refit_values)} refits)"
        )
        yield hatched(uncertain, "...", "hatches_", (Section.UNCERTAINTY, label))


def _missing_parts(pair: Effect) -> Iterator[tuple[str, Array, Array]]:
    """Yield what is missing ("x", "y" or "xy"), its effect, and its rows' weights."""
    if (counts := pair.counts_with_missing) is not None:
        for sides, part, along in (
            ("x", pair.first_missing, counts[-1, :-1]),
            ("y", pair.second_missing, counts[:-1, -1]),
            ("xy", pair.both_missing, counts[-1, -1:]),
        ):
            if part is not None:
                yield sides, part, along


def _strips(surface: Surface, x: Cells, y: Cells) -> Iterator[Mark]:
    """Yield the cells of the rows that lack a feature, in the surface's colours.

    The strip at the right is for those that lack the first, and runs along the second.
    That on top is the other way round, and their corner is for those that lack both.
    """
    strip = Cells(_IN_STRIP, np.ones((1, 1)), np.zeros(1, int))
    for sides, part, counts in _missing_parts(surface.effect):
        along = {"x": y, "y": x, "xy": strip}[sides]
        edges = (
            (strip if "x" in sides else x).edges,
            (strip if "y" in sides else y).edges,
        )
        shape = (-1, 1) if sides == "x" else (1, -1)
        values = (along.weights @ np.atleast_1d(surface.convert(part))).reshape(shape)
        yield Mark(
            "pcolormesh",
            (*edges, values),
            {"cmap": "surface", "zorder": 2.35},
            "missing_marks_",
            shares=sides,
        )
        empty = np.append(counts, 0)[along.sources].reshape(shape) == 0
        if surface.series.options.mask_empty and empty.any():
            data = *edges, np.ma.masked_equal(empty, 0)
            yield Mark(
                "pcolormesh",
                data,
                {"cmap": _EMPTY, "zorder": 2.35},
                "",
                _NO_ROWS,
                shares=sides,
            )
