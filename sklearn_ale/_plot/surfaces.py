"""The panel of a pair."""

from typing import Any

import numpy as np

from .._core.stats import Array
from .._results.effects import Effect
from .board import Panel
from .curves import draw_deciles
from .outputs import View
from .ruler import Ruler
from .text import PLAIN, wrap

DIVERGING = "RdBu_r"
EMPTY = "0.72"
_STRIPS = 4  # the colour steps along an interval, where a surface is drawn in bands


def symmetric_levels(largest: float) -> Array:
    """Return contour levels around zero, with zero in the middle of a band."""
    from matplotlib.ticker import MaxNLocator

    ticks = MaxNLocator(12, steps=[1, 2, 2.5, 5, 10]).tick_values(0, largest or 1.0)
    step = ticks[1] - ticks[0]
    n = max(1, int(np.ceil((largest or 1.0) / step - 0.5)))
    return (np.arange(-n - 1, n + 1) + 0.5) * step


def largest_shown(effect: Effect, view: View) -> float:
    """Return the largest absolute value at a corner of a cell that has rows."""
    shown = effect.counts > 0
    for axis, size in enumerate(effect.values.shape[1:]):
        if shown.shape[axis] < size:
            padded = np.insert(shown, [0, size - 1], False, axis=axis)
            shown = np.delete(padded, 0, axis) | np.delete(padded, -1, axis)
    # The floor keeps an additive model's rounding from showing as a pattern.
    floor = 10 * effect.rounding[view.index]
    return float(np.abs(view.change(effect.values)[shown]).max(initial=floor))


def is_smooth(effect: Effect) -> bool:
    return not any(effect.is_categorical) and min(effect.values.shape[1:]) > 1


def draw_surface(
    panel: Panel,
    effect: Effect,
    values: Array,
    largest: float,
    label: str,
    contour_kw: dict[str, Any] | None,
) -> dict[str, Any]:
    """Draw a pair's values, with the first feature on x, and grey out empty cells."""
    from matplotlib.colors import ListedColormap
    from matplotlib.patches import Patch

    ax, rulers = panel.ax, panel.rulers
    if not effect.n_samples:
        ax.text(
            0.5, 0.5, "no row has both features", ha="center", transform=ax.transAxes
        )
        ax.set(xticks=[], yticks=[])
        ax.set_xlabel(wrap(effect.features[0]), **PLAIN)
        ax.set_ylabel(wrap(effect.features[1]), **PLAIN)
        return {}
    points = [
        ruler.place(grid)
        for ruler, grid in zip(rulers, effect.grid_values, strict=True)
    ]
    levels = symmetric_levels(largest)
    style = {"cmap": DIVERGING, "vmin": levels[0], "vmax": levels[-1]}
    given = dict(contour_kw or {})
    for own, replaces in {
        "colors": ["cmap"],
        "norm": ["vmin", "vmax"],
        "levels": ["vmin", "vmax"],
    }.items():
        if own in given and (is_smooth(effect) or own == "norm"):
            style = {key: value for key, value in style.items() if key not in replaces}
    (x, by_x), (y, by_y) = (_strips(p, r) for p, r in zip(points, rulers, strict=True))
    if is_smooth(effect):
        # Only masked cells reach beyond the levels.
        inside = (
            values
            if "levels" in given
            else np.clip(values, *(levels[[0, -1]] * (1 - 1e-9)))
        )
        surface = ax.contourf(*points, inside.T, **({"levels": levels} | style | given))
    else:
        shared = {
            key: given[key]
            for key in ("cmap", "norm", "vmin", "vmax", "alpha")
            if key in given
        }
        surface = ax.pcolormesh(x, y, (by_x @ values @ by_y.T).T, **(style | shared))
    mask = None
    if (effect.counts == 0).any():
        panel.board.entries[3, "no rows"] = Patch(color=EMPTY)
        (x, cell_x), (y, cell_y) = (
            _cells(p, r) for p, r in zip(points, rulers, strict=True)
        )
        empty = np.pad(effect.counts == 0, (0, 1))[np.ix_(cell_x, cell_y)]
        mask = ax.pcolormesh(
            x,
            y,
            np.ma.masked_equal(empty.T, 0),
            cmap=ListedColormap([EMPTY]),
            zorder=1.5,
        )
    colorbar = add_colorbar(ax, surface, label)
    marks = []
    for ruler, deciles, side in zip(rulers, effect.deciles, "xy", strict=True):
        ruler.label(panel, side)
        marks.append(draw_deciles(ax, ruler, deciles, side))
    return {
        "contours_": [surface],
        "masks_": [mask],
        "colorbars_": [colorbar],
        "deciles_vlines_": marks[:1],
        "deciles_hlines_": marks[1:],
    }


def draw_outline(panel: Panel, effect: Effect, values: Array, color: str) -> Any:
    """Draw a pair as contour lines, over the surface that the panel already has."""
    points = [
        r.place(grid) for r, grid in zip(panel.rulers, effect.grid_values, strict=True)
    ]
    lines = panel.ax.contour(
        *points, values.T, levels=6, colors=color, linewidths=1, zorder=1.2
    )
    panel.ax.clabel(lines, fontsize=7)
    return lines


def add_colorbar(ax: Any, mappable: Any, label: str) -> Any:
    from matplotlib.ticker import MaxNLocator

    # An inset belongs to its panel, so the other panels of the column keep their width.
    colorbar = ax.figure.colorbar(
        mappable, cax=ax.inset_axes((1.03, 0, 0.05, 1)), ticks=MaxNLocator(6)
    )
    if "\n" in wrap(label):  # break it where it makes sense
        label = label.replace(": ", ":\n", 1)
    colorbar.set_label(wrap(label), fontsize=9, **PLAIN)
    colorbar.ax.tick_params(labelsize=8)
    colorbar.ax.yaxis.get_offset_text().set(fontsize=8, ha="left")
    colorbar.ax.yaxis.OFFSETTEXTPAD = 7  # clear of the top tick's label
    return colorbar


def _cells(points: Array, ruler: Ruler) -> tuple[Array, Array]:
    """Return the edges of an axis's cells, and each one's place in ``counts``."""
    if ruler.levels is not None:
        index = np.full(len(ruler.levels), -1)
        index[points.astype(int)] = np.arange(len(points))
        return np.arange(len(index) + 1) - 0.5, index
    if len(points) == 1:
        return points[0] + np.array([-0.5, 0.5]) * max(
            1.0, 1e-3 * abs(points[0])
        ), np.array([0])
    return points, np.arange(len(points) - 1)


def _strips(points: Array, ruler: Ruler) -> tuple[Array, Array]:
    """Return the edges of strips, and the matrix that interpolates at their centres."""
    edges, index = _cells(points, ruler)
    if ruler.levels is not None or len(points) == 1:
        return edges, np.vstack([np.eye(len(points)), np.full(len(points), np.nan)])[
            index
        ]
    steps = np.arange(_STRIPS * len(index) + 1) / _STRIPS
    centres = (steps[:-1] + steps[1:]) / 2
    weights = np.maximum(0, 1 - np.abs(centres[:, None] - np.arange(len(points))))
    return np.interp(steps, np.arange(len(points)), points), weights
