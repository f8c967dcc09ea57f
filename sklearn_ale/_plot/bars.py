"""The panel of horizontal bars, with one number for each term."""

import textwrap
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from .._base.numbers import aligned
from .sheet import Axis, Ink, Look, Panel, Range, Size, strongest_first
from .text import distinct, names_width, shorten, visible

_NAME_CHARACTERS, _PAIRED = 36, " × "  # the most on a line, and what joins a pair
BAR_SHARE = 0.8  # of the distance between two terms
# In inches: the tallest chart, and the height for a term whose name takes two lines.
_MAX_HEIGHT, _TWO_LINES = 14, 0.38
_VALUE_ROOM = 0.25  # beyond the longest bar, as a share of its length
_HATCHES = ("", "///", "...", "xxx", "\\\\\\")


@dataclass
class Bars:
    """One series of bars: a value for each term, keyed by the text beside it."""

    look: Look
    label: str | None = None
    interval_name: str | None = None  # in the legend
    values: dict[str, float] = field(default_factory=dict)
    intervals: dict[str, Range] = field(default_factory=dict)
    points: dict[str, list[float]] = field(default_factory=dict)  # the folds' values

    def add(self, name: str, value: float, half: float, least: float = 0.0) -> None:
        """Add a bar, whose interval of ``half`` to each side ends at ``least``."""
        self.values[name] = value
        if half > 0:
            self.intervals[name] = max(least, value - half), value + half


def add_bars(panel: Panel, series: list[Bars], label: str) -> None:
    """Fill a panel with a bar for each term and series, over the x label ``label``.

    The term of the largest total is on top. But those that the Axes has already keep
    their places, and their bars make room.
    """
    totals, n_earlier = Counter[str](), panel.found.n_bars
    for bars in series:
        totals.update({name: np.nan_to_num(x) for name, x in bars.values.items()})
    texts = _tick_labels(strongest_first(totals))
    names = list(dict.fromkeys([*panel.found.y.names, *texts.values()]))
    n_lanes = n_earlier + len(series)
    pitch = max(0.13 + 0.12 * n_lanes, _TWO_LINES * any("\n" in name for name in names))
    height, thickness = 1.2 + max(len(names), 3) * pitch, BAR_SHARE / n_lanes
    panel.y, panel.grid, panel.squeeze = Axis.listing(names), "x", n_earlier / n_lanes
    panel.size = Size(6.5, min(height, _MAX_HEIGHT), names_width(names))
    extent = [0.0]
    for lane, bars in enumerate(series, n_earlier):
        shown = [name for name in texts if name in bars.values]
        x = [bars.values[name] for name in shown]
        y = np.array([names.index(texts[name]) for name in shown], float)
        y += (lane + 0.5) * thickness - BAR_SHARE / 2
        mark = panel.add("barh", y, x, thickness, look=bars.look, attribute="bars_")
        mark.series = bars.label if shown else None
        mark.style["hatch"] = _HATCHES[lane % len(_HATCHES)] * panel.is_grey
        if bars.points or bars.intervals:  # pale bars let those show through
            mark.style["alpha"] = 0.6
        if bars.intervals:
            ends = np.transpose([bars.intervals.get(n, (np.nan,) * 2) for n in shown])
            panel.add("hlines", y, *ends, color=Ink.FULL, meaning=bars.interval_name)
        numbers = aligned(x, np.abs(np.nan_to_num(x)).max(initial=0))
        for name, at, number in zip(shown, y, numbers, strict=True):
            if points := bars.points.get(name, []):
                line = [at] * len(points)
                panel.points(points, line, ms=3, color=Ink.DARK, meaning="each fold")
            reach = [0, bars.values[name], *bars.intervals.get(name, ()), *points]
            extent += reach
            if height < 1.2 * _MAX_HEIGHT:  # beyond which the numbers would overlap
                panel.text(number, (np.nanmax(reach), at), (4, 0), va="center")
    low, high = np.nanmin(extent), np.nanmax(extent)
    room = _VALUE_ROOM * (high - low or 1)
    panel.x = Axis(label, (low - room / 4 * (low < 0), high + room))
    panel.add("axvline", 0, color=Ink.DARK, lw=0.8)


def _tick_labels(names: list[str]) -> dict[str, str]:
    """Return a text for each term's name, on two lines at most, and all different.

    Each feature of a long pair is shortened by itself, so that both stay readable.
    """
    parts = sorted({part for name in names for part in name.split(_PAIRED)})
    short = dict(zip(parts, shorten(parts, _NAME_CHARACTERS), strict=True))
    # A line rarely breaks at its very end, so two do not hold twice as much.
    labels = shorten(names, int(1.7 * _NAME_CHARACTERS))
    for i, (name, line) in enumerate(zip(names, labels, strict=True)):
        if len(line) <= _NAME_CHARACTERS:
            labels[i] = visible(line)
        elif _PAIRED in name:
            labels[i] = " ×\n".join(short[part] for part in name.split(_PAIRED))
        else:
            first, *rest = textwrap.wrap(line, _NAME_CHARACTERS) or [line]
            labels[i] = f"{first}\n{' '.join(rest)}"
    return dict(zip(names, distinct(labels), strict=True))
