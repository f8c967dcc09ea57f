"""Panels that show the rows: their predictions beside their partial dependence."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core.stats import Array, sums, totals
from .._data.column import match_levels
from .._results.explainabilities import Explainabilities, Explainability
from .board import Artists, Panel
from .outputs import View, quantity
from .pd_scores import score_of
from .ruler import Ruler, finish_x_axis
from .surfaces import DIVERGING, add_colorbar
from .text import PLAIN, shorten, styled, wrap

Style = dict[str, Any] | None
_MAX_VERTICES = 20_000


@dataclass
class Rows:
    """One term's rows, and which of them and of the outputs to draw."""

    results: Explainabilities
    result: Explainability
    views: list[View]
    shown: Array
    colors: list[str]
    name: str | None

    @property
    def quantity(self) -> str:
        return quantity(self.results, self.views)

    def predictions(self, view: View) -> Array:
        return view.level(self.results.predictions)

    def dependence(self, view: View) -> Array:
        return view.level(self.result.partial_dependence)

    def coordinates(self, panel: Panel) -> list[Array]:
        """Return the rows' places along each feature, NaN where it is missing."""
        places, result = [], self.result
        for axis, (values, levels) in enumerate(
            zip(result.feature_values, result.levels, strict=True)
        ):
            if levels is not None:
                levels = levels[
                    np.unique(np.append(match_levels(values, levels), -1))[1:]
                ]
            if axis == len(panel.rulers):
                panel.rulers.append(
                    Ruler(
                        result.features[axis], values, levels, result.time_zones[axis]
                    )
                )
            elif levels is not None:
                panel.rulers[axis].add_levels(levels)
            places.append(panel.rulers[axis].place(values))
        return places


def _title(panel: Panel, rows: Rows, note: str = "") -> None:
    score = score_of(rows.result, rows.views)
    text = f"{round(score.value, 3) + 0:.3f}" + (
        f" ± {score.error:.3f}" if score.error else ""
    )
    if rows.result.method == "sample" and not score.error:
        text += " (sampled)"
    panel.notes.append(text + (f" ({rows.name})" if rows.name else ""))
    name = wrap(shorten([score.name], 70)[0], 38)
    title = f"{name}\n" + wrap(f"explainability {', '.join(panel.notes)}", 44)
    panel.ax.set_title(title + (f"\n{note}" if note else ""), fontsize=9, **PLAIN)


def _scatter(ax: Any, x: Array, y: Array, style: dict[str, Any], given: Style) -> Any:
    from matplotlib.collections import PathCollection

    if {"c", "color", "facecolor", "facecolors"} & set(given or {}):
        style = {
            key: value
            for key, value in style.items()
            if key not in ("color", "c", "cmap", "vmin", "vmax")
        }
    return ax.scatter(
        x, y, **styled({"s": 10, "linewidth": 0} | style, given, PathCollection)
    )


def _add_series(panel: Panel, rows: Rows) -> None:
    from matplotlib.patches import Patch

    for view, color in zip(rows.views, rows.colors, strict=True):
        parts = [rows.name, view.label if len(rows.views) > 1 else None]
        if label := ", ".join(str(part) for part in parts if part is not None):
            panel.board.entries[0, label] = Patch(color=color)


def draw_match(panel: Panel, rows: Rows, scatter_kw: Style, line_kw: Style) -> Artists:
    from matplotlib.lines import Line2D

    from .locators import NumberLocator

    ax, scatters = panel.ax, []
    for view, color in zip(rows.views, rows.colors, strict=True):
        x, y = rows.predictions(view)[rows.shown], rows.dependence(view)[rows.shown]
        scatters.append(_scatter(ax, x, y, {"color": color, "alpha": 0.5}, scatter_kw))
        panel.series += [x.min(), x.max(), y.min(), y.max()]
    low, high = min(panel.series), max(panel.series)
    pad = 0.05 * (high - low or abs(high) or 1)
    style = styled({"color": "0.3", "linewidth": 1, "linestyle": "--"}, line_kw, Line2D)
    (diagonal,) = ax.plot([low - pad, high + pad], [low - pad, high + pad], **style)
    ax.set(xlim=(low - pad, high + pad), ylim=(low - pad, high + pad))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(NumberLocator())
    ax.set_xlabel(wrap(f"Model's {rows.quantity}"), **PLAIN)
    ax.set_ylabel("Partial dependence")
    _title(panel, rows)
    _add_series(panel, rows)
    panel.board.entries[1, "perfect match"] = Line2D([], [], **style)
    return {"scatters_": scatters, "lines_": [diagonal]}


def _jitter(x: Array, ruler: Ruler, seed: int) -> Array:
    """Spread the rows of a level, which would otherwise hide each other."""
    if ruler.levels is None:
        return x
    return x + np.random.default_rng(seed).uniform(-0.3, 0.3, len(x))


def draw_curve(panel: Panel, rows: Rows, scatter_kw: Style, line_kw: Style) -> Artists:
    from matplotlib.lines import Line2D

    ax, (x,), drawn = (
        panel.ax,
        rows.coordinates(panel),
        Artists(scatters_=[], lines_=[]),
    )
    known, ruler = np.isfinite(x), panel.rulers[0]
    points, groups = np.unique(x[known], return_inverse=True)
    panel.series += [*points[:1], *points[-1:]]
    low, high = min(panel.series, default=0.0), max(panel.series, default=0.0)
    strip = finish_x_axis(panel, low, high, has_missing=not known.all())
    wobble = np.random.default_rng(1).uniform(-0.5, 0.5, len(x)) * (
        ax.get_xlim()[1] - strip
    )
    at = np.where(known, _jitter(x, ruler, 0), strip + wobble)[rows.shown]
    is_alone = len(rows.views) == 1 and rows.colors == ["C0"]
    for view, color in zip(rows.views, rows.colors, strict=True):
        dots = {
            "color": "0.6" if is_alone else color,
            "alpha": 0.45 if is_alone else 0.2,
        }
        drawn["scatters_"].append(
            _scatter(ax, at, rows.predictions(view)[rows.shown], dots, scatter_kw)
        )
        dependence = rows.dependence(view)
        # Sampled values differ between rows that share a point; exact ones do not.
        curve = sums(groups, len(points), dependence[None, known])[0] / totals(
            groups, len(points), None
        )
        style: dict[str, Any] = {"color": color, "linewidth": 2}
        if ruler.levels is not None or len(points) == 1:
            style |= {"linestyle": "none", "marker": "o"}
        elif rows.result.method == "sample" and len(points) > 200:
            style |= {"linestyle": "none", "marker": ".", "markersize": 2}
        drawn["lines_"] += ax.plot(points, curve, **styled(style, line_kw, Line2D))
        if not known.all():
            ax.plot([strip], [dependence[~known].mean()], "D", color=color)
    ax.set_ylabel(wrap(rows.quantity[0].upper() + rows.quantity[1:], 28), **PLAIN)
    _title(panel, rows)
    _add_series(panel, rows)
    entries = panel.board.entries
    entries[1, "partial dependence"] = Line2D(
        [], [], color=drawn["lines_"][0].get_color() if is_alone else "0.2", linewidth=2
    )
    entries[2, "the rows' predictions"] = Line2D(
        [], [], color="0.6", marker=".", linestyle="none"
    )
    return drawn


def _plane(panel: Panel, rows: Rows) -> tuple[Array, Array, Array]:
    """Label a panel of two features; return the rows' places, and which have one."""
    x, y = rows.coordinates(panel)
    known = np.isfinite(x) & np.isfinite(y)
    n_missing = np.count_nonzero(~known)
    _title(
        panel,
        rows,
        f"{n_missing:,} rows with a missing value not drawn" if n_missing else "",
    )
    for ruler, side in zip(panel.rulers, "xy", strict=True):
        ruler.label(panel, side)
    return x, y, known


def _dots(
    panel: Panel,
    rows: Rows,
    plane: tuple[Array, Array, Array],
    values: Array,
    style: dict[str, Any],
    given: Style,
) -> Any:
    x, y, known = plane
    shown = rows.shown[known[rows.shown]]
    if style.get("cmap") == DIVERGING:  # the largest gaps on top
        shown = shown[np.argsort(np.abs(values[shown]))]
    at = [
        _jitter(p, ruler, seed)[shown]
        for seed, (p, ruler) in enumerate(zip((x, y), panel.rulers, strict=True))
    ]
    return _scatter(
        panel.ax, at[0], at[1], {"c": values[shown], "s": 16} | style, given
    )


def draw_gap(panel: Panel, rows: Rows, scatter_kw: Style) -> Artists:
    (view,), plane = rows.views, _plane(panel, rows)
    gap = rows.dependence(view) - rows.predictions(view)
    # A gap of mere rounding must stay white.
    largest = (
        max(np.abs(gap[rows.shown]).max(), 1e-6 * rows.predictions(view).std()) or 1.0
    )
    style = {
        "cmap": DIVERGING,
        "vmin": -largest,
        "vmax": largest,
        "edgecolor": "0.6",
        "linewidth": 0.2,
    }
    dots = _dots(panel, rows, plane, gap, style, scatter_kw)
    colorbar = add_colorbar(panel.ax, dots, f"Partial dependence − {rows.quantity}")
    return {"scatters_": [dots], "colorbars_": [colorbar]}


def draw_surface(
    panel: Panel, rows: Rows, scatter_kw: Style, contour_kw: Style
) -> Artists:
    """Fill the plane between the rows; with levels, or rows on a line, colour them."""
    (view,), plane = rows.views, _plane(panel, rows)
    (x, y, known), values = plane, rows.dependence(view)
    label = f"Partial dependence: {rows.quantity}"
    is_numeric = all(ruler.levels is None for ruler in panel.rulers)
    mesh = _triangulate(x[known], y[known], values[known]) if is_numeric else None
    if mesh is None:
        values = values.copy()
        if known.any():
            _, groups, heights = _average(x[known], y[known], values[known])
            values[known] = heights[groups]
        dots = _dots(panel, rows, plane, values, {"cmap": "viridis"}, scatter_kw)
        return {
            "scatters_": [dots],
            "colorbars_": [add_colorbar(panel.ax, dots, label)],
        }
    surface = panel.ax.tricontourf(*mesh, **({"levels": 12} | (contour_kw or {})))
    dots = _scatter(
        panel.ax,
        x[rows.shown],
        y[rows.shown],
        {"color": "white", "s": 3, "alpha": 0.6},
        scatter_kw,
    )
    return {
        "contours_": [surface],
        "scatters_": [dots],
        "colorbars_": [add_colorbar(panel.ax, surface, label)],
    }


def _average(x: Array, y: Array, values: Array) -> tuple[Array, Array, Array]:
    """Return the distinct points, each row's, and their mean: sampled values vary."""
    points, groups = np.unique(np.column_stack([x, y]), axis=0, return_inverse=True)
    groups = groups.ravel()
    return (
        points,
        groups,
        totals(groups, len(points), values) / totals(groups, len(points), None),
    )


def _triangulate(x: Array, y: Array, values: Array) -> tuple[Any, Array] | None:
    from matplotlib.tri import Triangulation

    points, _, heights = _average(x, y, values)
    if len(points) < 3 or not np.ptp(points, axis=0).all():
        return None
    step = -(-len(points) // _MAX_VERTICES)  # more than a picture can resolve
    points, heights = points[::step], heights[::step]
    unit = (points - points.min(axis=0)) / np.ptp(points, axis=0)
    if np.linalg.matrix_rank(unit - unit[0], tol=1e-6) < 2:
        return None
    return Triangulation(
        points[:, 0], points[:, 1], Triangulation(*unit.T).triangles
    ), heights
