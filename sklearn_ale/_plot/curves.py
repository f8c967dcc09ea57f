"""The panel of a main effect."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._core.stats import Array
from .._results.derived import merge_levels
from .._results.effects import Effect
from .board import Panel
from .outputs import View
from .ruler import Ruler, finish_x_axis
from .text import styled

COMPARISONS = {
    "pd": ("partial dependence", "--", "s", "C3"),
    "marginal": ("mean prediction (M plot)", ":", "^", "C2"),
    "observed": ("observed mean", "-.", "x", "0.35"),
}


@dataclass
class Curve:
    """One output of one effect, how to draw it, and then what was drawn."""

    effect: Effect
    view: View
    style: dict[str, Any]
    z: float | None  # the band's half width, in standard errors
    is_alone: bool = False
    lane: Hashable = field(default_factory=object)  # one lane's marks are not set apart
    x: Array = field(default_factory=lambda: np.zeros(0))
    dodge: Any = None
    line: Any = None
    band: Any = None
    missing_mark: Any = None
    compared: list[Any] = field(default_factory=list)


def make_ruler(effects: list[Effect], axis: int, order: Array | None = None) -> Ruler:
    """Return a ruler on which the same axis of all these effects fits."""
    known = [effect for effect in effects if effect.n_samples] or effects
    first, levels = known[0], None
    if first.is_categorical[axis]:
        orders = [effect.grid_values[axis] for effect in known]
        levels = merge_levels(orders if order is None else [order, *orders])
    return Ruler(
        first.features[axis], first.grid_values[axis], levels, first.time_zones[axis]
    )


def draw_curves(
    panel: Panel,
    curves: list[Curve],
    ruler: Ruler,
    deciles: Array,
    line_kw: dict[str, Any] | None,
) -> Any:
    """Add curves to a panel; return the decile marks, if it gets any."""
    ax, marks = panel.ax, None
    twins = [other for other in panel.sharing("x") if other.key == panel.key]
    if not panel.rulers:
        panel.rulers = next((other.rulers for other in twins if other.rulers), [ruler])
        ax.set_axisbelow(True)
        ax.grid(axis="y", color="0.92")
        marks = draw_deciles(ax, panel.rulers[0], deciles, "x")
    if (ruler.levels is None) != (panel.rulers[0].levels is None):
        raise ValueError(
            f"Cannot overlay {ruler.name!r} as numbers and as levels on one Axes."
        )
    if ruler.levels is not None:
        panel.rulers[0].add_levels(ruler.levels)
    for curve in curves:
        _draw_curve(ax, curve, panel.rulers[0], line_kw)
    panel.series += curves
    tied = [
        other
        for other in panel.sharing("x")
        if other.series and isinstance(other.series[0], Curve)
    ]
    for other in tied:
        _arrange(other, [curve for one in tied for curve in one.series])
    return marks


def draw_deciles(ax: Any, ruler: Ruler, deciles: Array, side: str) -> Any:
    from matplotlib.collections import LineCollection

    if not len(deciles):
        return None
    ends = [[(at, 0), (at, 0.035)] for at in ruler.place(deciles)]
    segments = np.array(ends)[:, :, :: 1 if side == "x" else -1]
    transform = getattr(ax, f"get_{side}axis_transform")()
    marks = LineCollection(
        list(segments), colors="0.2", linewidths=0.8, transform=transform
    )
    return ax.add_collection(marks, autolim=False)


def _draw_curve(
    ax: Any, curve: Curve, ruler: Ruler, line_kw: dict[str, Any] | None
) -> None:
    from matplotlib.lines import Line2D
    from matplotlib.transforms import Affine2D

    effect, view = curve.effect, curve.view
    x = ruler.place(effect.grid_values[0]) if effect.n_samples else np.array([np.nan])
    order = np.argsort(x)
    curve.x, y = x[order], view.change(effect.values)[order]
    has_levels, curve.dodge = ruler.levels is not None, Affine2D()
    where = {"transform": curve.dodge + ax.transData} if has_levels else {}
    style = dict(curve.style)
    if has_levels or len(x) <= 3:
        style |= {
            "marker": style.get("marker") or "o",
            "markersize": 5 if len(x) < 25 else 3,
        }
    else:
        style.pop("marker", None)
    if not effect.is_ordered[0]:
        style["linestyle"] = "none"
    (curve.line,) = ax.plot(curve.x, y, **styled(style, line_kw, Line2D), **where)
    color = curve.line.get_color()
    if curve.z is not None and effect.std_error is not None:
        half = curve.z * effect.std_error[view.index][order]
        if has_levels:
            curve.band = ax.vlines(
                curve.x, y - half, y + half, color=color, linewidth=1.2, **where
            )
        else:
            curve.band = ax.fill_between(
                curve.x, y - half, y + half, color=color, alpha=0.2, linewidth=0
            )
    for name, values in effect.comparisons.items():
        other = comparison_style(name, None if curve.is_alone else color)
        other |= {} if has_levels else {"marker": "none"}
        other |= {} if effect.is_ordered[0] else {"linestyle": "none"}
        curve.compared += ax.plot(curve.x, view.change(values)[order], **other, **where)
    if effect.missing_effect is not None:
        (curve.missing_mark,) = ax.plot(
            curve.x[-1:],
            [view.change(effect.missing_effect)],
            "D",
            color=color,
            markersize=5,
            alpha=curve.line.get_alpha(),
        )
    # Artists that can be dodged, or that have no x yet, do not set the limits.
    for heights in _heights(curve):
        ax.update_datalim(
            np.column_stack([np.zeros(len(heights)), heights]), updatex=False
        )


def _heights(curve: Curve) -> list[Array]:
    effect, view = curve.effect, curve.view
    y = view.change(effect.values)
    heights = [y, *(view.change(values) for values in effect.comparisons.values())]
    if curve.z is not None and effect.std_error is not None:
        heights += [
            y + side * curve.z * effect.std_error[view.index] for side in (-1, 1)
        ]
    if effect.missing_effect is not None:
        heights.append(np.atleast_1d(view.change(effect.missing_effect)))
    return heights


def comparison_style(name: str, color: Any) -> dict[str, Any]:
    _, dashes, marker, own_color = COMPARISONS[name]
    return {
        "color": own_color if color is None else color,
        "linestyle": dashes,
        "linewidth": 1.2,
        "marker": marker,
        "markersize": 5,
        "markerfacecolor": "none",
        "zorder": 1.9,
    }


def _arrange(panel: Panel, on_axis: list[Curve]) -> None:
    """Fit the x axis to all curves so far, and set their marks side by side."""
    x = np.concatenate([curve.x for curve in on_axis])
    x = x[np.isfinite(x)]
    has_missing = any(curve.missing_mark is not None for curve in on_axis)
    low, high = (x.min(), x.max()) if len(x) else (0.0, 0.0)
    centre = finish_x_axis(panel, low, high, has_missing=has_missing)
    if not len(x):
        panel.ax.set_xticks([])
    lanes = list(dict.fromkeys(curve.lane for curve in panel.series))
    strip, gap = 2 * (panel.ax.get_xlim()[1] - centre), min(0.18, 0.6 / len(lanes))
    for curve in panel.series:
        shift = gap * (lanes.index(curve.lane) - (len(lanes) - 1) / 2)
        curve.dodge.clear().translate(shift, 0)
        if curve.missing_mark is not None:
            curve.missing_mark.set_xdata([centre + shift * strip])


def fit_y(ax: Any, peers: list[Any]) -> None:
    """Give a panel a y scale that holds the curves of its peers, and of tied Axes."""
    tied = {
        other for peer in peers for other in peer.get_shared_y_axes().get_siblings(peer)
    }
    heights = np.concatenate([other.dataLim.intervaly for other in tied])
    heights = np.append(heights[np.isfinite(heights)], 0.0)
    width = np.ptp(heights) or 1.0
    # The lower margin leaves room for the decile marks.
    ax.set_ylim(heights.min() - 0.09 * width, heights.max() + 0.06 * width)
