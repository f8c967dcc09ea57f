"""A bar chart of one number for each term."""

import textwrap
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.container import BarContainer
from matplotlib.patches import Patch, Rectangle
from matplotlib.text import Text

from ..._base.stats import Array
from .panel import Panel
from .panel_grid import PanelGrid
from .sizes import Size, names_width
from .style import DARK, Style, ink, is_monochrome, light_grid, styled
from .text import (
    LINE_HEIGHT,
    PLAIN,
    axes_points,
    font_points,
    shorten,
    text_width,
    visible,
)

Z_95 = 1.959963984540054  # standard errors in half a 95% interval
# The most characters on a line of a tick label: of a term, or of one feature of a pair.
_NAME_CHARACTERS, _PAIRED_CHARACTERS = 36, 50
_PAIRED = " × "
# The points between a bar's end and its written value.
_VALUE_GAP = 4
# The room beyond the longest bar is at least this share of the x range.
_LEAST_PADDING = 0.1
_BAR_SHARE = 0.8  # of the distance between two terms
# In inches: the tallest chart, and the height for a term whose name takes two lines.
_MAX_HEIGHT, _TWO_LINES = 14, 0.38
_HATCHES = ("", "///", "...", "xxx", "\\\\\\")


@dataclass
class Bars:
    """One series of bars: a value for each term, keyed by the text beside it."""

    values: dict[str, float]
    color: str
    # The caller's ``bar_kw``.
    style: Style | None = None
    intervals: dict[str, tuple[float, float]] = field(default_factory=dict)
    points: dict[str, list[float]] = field(default_factory=dict)  # the folds' values
    container: BarContainer | None = None

    def handle(self) -> Patch:
        """Return a legend's handle that looks like the bars, once they are drawn."""
        assert self.container is not None
        handle = Patch(color=self.color)
        for bar in self.container[:1]:
            handle.update_from(bar)
        return handle


def bars_size(n_terms: int, n_series: int, names: Iterable[str] = ()) -> Size:
    """Return the size of a chart with ``n_series`` bars for each of ``n_terms``.

    It is wider for long ``names`` of the terms, and taller if any needs two lines.
    """
    pitch, longest = 0.13 + 0.12 * n_series, max(map(len, names), default=0)
    pitch = max(pitch, _TWO_LINES) if longest > _NAME_CHARACTERS else pitch
    height = min(_MAX_HEIGHT, 1.2 + max(n_terms, 3) * pitch)
    return Size(6.5, height, beside=names_width(min(longest, _PAIRED_CHARACTERS)))


class BarPanel(Panel):
    """Horizontal bars, with the strongest term on top."""

    def __init__(self, ax: Axes, key: Hashable, grid: PanelGrid) -> None:
        super().__init__(ax, key, grid)
        self.series: list[Bars] = []

    def add(self, series: list[Bars], label: str) -> None:
        """Add series under the x label ``label``, and draw all that the panel holds.

        The terms are sorted by their total over all series, so an overlay redraws the
        earlier bars too.
        """
        self.series += series
        self.set_label("x", label)
        # Axes that share their ticks must share the order of their bars.
        tied = [other for other in self.tied_alike("y") if other.key == self.key]
        totals: dict[str, float] = {}
        for bars in (bars for other in tied for bars in other.series):
            for name, value in bars.values.items():
                totals[name] = totals.get(name, 0) + np.nan_to_num(value)
        for other in tied:
            other._redraw(sorted(totals, key=totals.__getitem__, reverse=True))

    def _redraw(self, names: list[str]) -> None:
        """Draw every series anew, in the order of ``names`` from the top."""
        ax, height = self.ax, _BAR_SHARE / len(self.series)
        self.clear_decorations()
        self.decorations.append(ax.axvline(0, color=ink(DARK), linewidth=0.8))
        pitch = axes_points(ax)[1] / len(names)
        has_room = height * pitch > 0.7 * font_points("small")
        place = {name: i for i, name in enumerate(names)}
        for i, bars in enumerate(self.series):
            shown = [name for name in names if name in bars.values]
            y = np.array([place[name] for name in shown]) + (i + 0.5) * height
            y -= _BAR_SHARE / 2
            x = np.array([bars.values[name] for name in shown])
            style: Style = {"color": bars.color, "height": height}
            # Pale bars let the dots and the intervals show through.
            if bars.points or bars.intervals:
                style["alpha"] = 0.6
            if is_monochrome():
                style["hatch"] = _HATCHES[i % len(_HATCHES)]
            bars.container = ax.barh(y, x, **styled(style, bars.style, Rectangle))
            self.decorations += [bars.container, *_draw_spread(ax, bars, shown, y)]
            if has_room:
                self.decorations += _write_values(ax, bars, shown, y)
        size = min(font_points("small") * 1.08, pitch)
        labels = _tick_labels(names, has_two_lines=pitch > 2 * LINE_HEIGHT * size)
        ax.set_yticks(range(len(names)), labels, fontsize=size, **PLAIN)
        self.set_limits("y", len(names) - 0.4, -0.6)
        self._leave_room_for_values(max(text_width(s, size) for s in labels))
        light_grid(ax, "x")

    def _leave_room_for_values(self, names_width: float) -> None:
        """Widen the x range, so that the value written beyond the longest bar fits.

        ``names_width`` is that of the longest tick label, in points.
        """
        texts = [item for item in self.decorations if isinstance(item, Text)]
        widths = [text_width(text.get_text(), "small") for text in texts]
        needed = max(widths, default=0) + 2 * _VALUE_GAP
        # The layout has not run yet, and will take the names' width from the Axes.
        width = max(axes_points(self.ax)[0] - names_width, 3 * needed)
        # Zero is otherwise the axis's very end, and negative bars' values lie past it.
        lengths = (value for bars in self.series for value in bars.values.values())
        self.ax.use_sticky_edges = any(length > 0 for length in lengths)
        self.ax.margins(x=max(_LEAST_PADDING, needed / (width - needed)))


def _tick_labels(names: list[str], *, has_two_lines: bool) -> list[str]:
    """Return the terms' names, wrapped or shortened to fit beside their bars.

    Each feature of a long pair is shortened by itself, so that both stay readable.
    With ``has_two_lines``, a long name may take two.
    """
    parts = [name.split(_PAIRED) for name in names]
    paired = sorted({part for pair in parts if len(pair) > 1 for part in pair})
    width = _PAIRED_CHARACTERS // (1 if has_two_lines else 2)
    short = dict(zip(paired, shorten(paired, width), strict=True))
    # A line rarely breaks at its very end, so two do not hold twice as much.
    single = ["" if _is_long_pair(name) else name for name in names]
    labels = shorten(single, int(_NAME_CHARACTERS * (1.7 if has_two_lines else 1)))
    for i, pair in enumerate(parts):
        if _is_long_pair(names[i]):
            joint = _PAIRED.rstrip() + "\n" if has_two_lines else _PAIRED
            labels[i] = joint.join(short[part] for part in pair)
        elif len(labels[i]) > _NAME_CHARACTERS + 1:
            lines = textwrap.wrap(labels[i], _NAME_CHARACTERS)
            # Words of awkward lengths would take a third line.
            halves = [labels[i][:_NAME_CHARACTERS], labels[i][_NAME_CHARACTERS:]]
            labels[i] = "\n".join(lines if len(lines) == 2 else halves)
    return [visible(label) for label in labels]


def _is_long_pair(name: str) -> bool:
    """Tell whether a term's name is a pair's, "a × b", too long for one line."""
    return _PAIRED in name and len(name) > _NAME_CHARACTERS


def _draw_spread(ax: Axes, bars: Bars, names: list[str], y: Array) -> list[Artist]:
    """Draw a series' intervals and its folds' dots, and return those artists.

    ``y`` has the height of the bar of each of ``names``.
    """
    artists: list[Artist] = []
    if bars.intervals:
        ends = np.array([bars.intervals.get(name, (np.nan, np.nan)) for name in names])
        artists.append(ax.hlines(y, ends[:, 0], ends[:, 1], color=ink(1)))
    for name, at in zip(names, y, strict=True):
        if points := bars.points.get(name):
            heights = [at] * len(points)
            artists += ax.plot(points, heights, "o", color=ink(DARK), markersize=3)
    return artists


def _write_values(ax: Axes, bars: Bars, names: list[str], y: Array) -> list[Artist]:
    """Write each value just beyond its bar, and return those texts.

    ``y`` has the height of the bar of each of ``names``. A text stands to the right of
    zero, the bar, its interval and its dots. All get the number of decimals that gives
    the largest three digits, or two digits each if that is over six decimals.
    """
    values = [bars.values[name] for name in names]
    largest = np.abs(np.nan_to_num(values)).max(initial=0) or 1.0
    digits = max(0, 2 - int(np.floor(np.log10(largest))))
    artists: list[Artist] = []
    for name, value, at in zip(names, values, y, strict=True):
        reach = [0, value, *bars.intervals.get(name, ()), *bars.points.get(name, ())]
        text = f"{round(value, digits) + 0:,.{digits}f}"
        artists.append(
            ax.annotate(
                text if digits < 7 else f"{value:.2g}",
                (np.nanmax(reach), at),
                (_VALUE_GAP, 0),
                textcoords="offset points",
                va="center",
                fontsize="small",
            )
        )
    return artists
