"""A bar chart of one number for each term."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .board import Panel
from .text import PLAIN, shorten, styled, wrap


@dataclass
class Bars:
    """One series of bars, keyed by the terms' names."""

    values: dict[str, float]
    color: str
    style: dict[str, Any] | None = None
    errors: dict[str, float] = field(default_factory=dict)
    points: dict[str, list[float]] = field(default_factory=dict)  # the folds' values
    container: Any = None


def bars_size(n_terms: int, n_series: int) -> tuple[float, float]:
    return 6.5, 1.0 + max(n_terms, 3) * (0.13 + 0.12 * n_series)


def draw_bars(panel: Panel, series: list[Bars], label: str) -> None:
    """Add series to a panel, and draw all that it holds, the strongest term on top."""
    panel.series += series
    panel.ax.set_xlabel(wrap(label, 70), **PLAIN)
    # Axes that share their ticks must share the order of their bars.
    tied = [other for other in panel.sharing("y") if other.key == panel.key]
    totals: dict[str, float] = {}
    for bars in (bars for other in tied for bars in other.series):
        for name, value in bars.values.items():
            totals[name] = totals.get(name, 0) + np.nan_to_num(value)
    for other in tied:
        _redraw(other, sorted(totals, key=totals.__getitem__, reverse=True))


def _redraw(panel: Panel, names: list[str]) -> None:
    from matplotlib.patches import Rectangle

    ax = panel.ax
    for artist in panel.furniture:
        artist.remove()
    panel.furniture = [ax.axvline(0, color="0.2", linewidth=0.8)]
    height = 0.8 / len(panel.series)
    for i, bars in enumerate(panel.series):
        shown = [name for name in names if name in bars.values]
        y = np.array([names.index(name) for name in shown]) - 0.4 + (i + 0.5) * height
        x = np.array([bars.values[name] for name in shown])
        style = styled(
            {
                "color": bars.color,
                "height": height,
                "alpha": 0.55 if bars.points else 1,
            },
            bars.style,
            Rectangle,
        )
        bars.container = ax.barh(y, x, **style)
        panel.furniture += [bars.container, *_annotate(ax, bars, shown, x, y)]
    ax.set_yticks(range(len(names)), shorten(names, 40), fontsize=9, **PLAIN)
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.margins(x=0.14)
    ax.set_axisbelow(True)
    ax.grid(axis="x", color="0.92")


def _annotate(ax: Any, bars: Bars, names: list[str], x: Any, y: Any) -> list[Any]:
    """Add the error bars or the folds' dots, and each value beyond them."""
    errors = np.array([bars.errors.get(name, 0.0) for name in names])
    artists = (
        [ax.hlines(y, x - errors, x + errors, color="0.1")] if errors.any() else []
    )
    largest = np.abs(np.nan_to_num(x)).max(initial=0) or 1.0
    digits = max(0, 2 - int(np.floor(np.log10(largest))))
    for name, value, error, at in zip(names, x, errors, y, strict=True):
        if points := bars.points.get(name, []):
            artists += ax.plot(
                points, [at] * len(points), "o", color="0.15", markersize=3
            )
        end = max(0, np.nan_to_num(value + error), *points)
        text = (
            f"{round(value, digits) + 0:,.{digits}f}" if digits < 7 else f"{value:.2g}"
        )
        artists.append(
            ax.annotate(
                text,
                (end, at),
                (4, 0),
                textcoords="offset points",
                va="center",
                fontsize=8,
            )
        )
    return artists
