"""The panel of horizontal bars, with one number for each term."""

import textwrap
from dataclasses import dataclass, field

import numpy as np

from .sheet import (
    DARK,
    FULL,
    Axis,
    Found,
    Look,
    Mark,
    Panel,
    Range,
    Section,
    Size,
    Style,
    text_mark,
)
from .text import aligned, distinct, names_width, shorten, visible

_NAME_CHARACTERS, _PAIRED = 36, " × "  # the most on a line, and what joins a pair
BAR_SHARE = 0.8  # of the distance between two terms
# In inches: the tallest chart, and the height for a term whose name takes two lines.
_MAX_HEIGHT, _TWO_LINES = 14, 0.38
_VALUE_ROOM = 0.25  # beyond the longest bar, as a share of its length
_HATCHES = ("", "///", "...", "xxx", "\\\\\\")


@dataclass
class Bars:
    """One series of bars: a value for each term, keyed by the text beside it."""

    values: dict[str, float]
    look: Look
    label: str | None = None
    given: Style | None = None  # the caller's ``bar_kw``
    intervals: dict[str, Range] = field(default_factory=dict)
    interval_name: str | None = None  # in the legend
    points: dict[str, list[float]] = field(default_factory=dict)  # the folds' values


def bar_panel(
    term: str, series: list[Bars], label: str, found: Found, is_grey: bool
) -> Panel:
    """Return a bar for each term and series, under the x label ``label``.

    The term of the largest total is on top. But those that the Axes has already keep
    their places, and their bars make room.
    """
    totals: dict[str, float] = {}
    for bars in series:
        for name, value in bars.values.items():
            totals[name] = totals.get(name, 0) + np.nan_to_num(value)
    ranked = sorted(totals, key=totals.__getitem__, reverse=True)
    texts = dict(zip(ranked, _tick_labels(ranked), strict=True))
    names = list(dict.fromkeys([*found.y.names, *texts.values()]))
    n_lanes = found.n_bars + len(series)
    pitch = max(0.13 + 0.12 * n_lanes, _TWO_LINES * any("\n" in name for name in names))
    height, thickness = 1.2 + max(len(names), 3) * pitch, BAR_SHARE / n_lanes
    panel = Panel(
        term, "bars", y=named_rows(names), grid="x", squeeze=found.n_bars / n_lanes
    )
    panel.size = Size(6.5, min(height, _MAX_HEIGHT), names_width(names))
    extent = [0.0]
    for lane, bars in enumerate(series, found.n_bars):
        shown = [name for name in ranked if name in bars.values]
        x = [bars.values[name] for name in shown]
        y = np.array([names.index(texts[name]) for name in shown], float)
        y += (lane + 0.5) * thickness - BAR_SHARE / 2
        style: Style = {
            "height": thickness,
            "hatch": _HATCHES[lane % len(_HATCHES)] * is_grey,
        }
        if bars.points or bars.intervals:  # pale bars let those show through
            style["alpha"] = 0.6
        panel.marks.append(
            Mark(
                "barh",
                (y, x),
                style,
                "bars_",
                (Section.SERIES, bars.label),
                bars.look,
                bars.given,
            )
        )
        if bars.intervals:
            ends = np.transpose(
                [bars.intervals.get(name, (np.nan,) * 2) for name in shown]
            )
            panel.marks.append(
                Mark(
                    "hlines",
                    (y, *ends),
                    {"color": FULL},
                    "",
                    (Section.UNCERTAINTY, bars.interval_name),
                )
            )
        numbers = aligned(x, np.abs(np.nan_to_num(x)).max(initial=0))
        for name, at, number in zip(shown, y, numbers, strict=True):
            if points := bars.points.get(name, []):
                dots = {"ls": "none", "marker": "o", "ms": 3, "color": DARK}
                panel.marks.append(
                    Mark(
                        "plot",
                        (points, [at] * len(points)),
                        dots,
                        "",
                        (Section.MARKS, "each fold"),
                    )
                )
            reach = [0, bars.values[name], *bars.intervals.get(name, ()), *points]
            extent += reach
            if height < 1.2 * _MAX_HEIGHT:  # beyond which the numbers would overlap
                panel.marks.append(
                    text_mark(number, (np.nanmax(reach), at), (4, 0), va="center")
                )
    low, high = np.nanmin(extent), np.nanmax(extent)
    room = _VALUE_ROOM * (high - low or 1)
    panel.x = Axis(label, (low - room / 4 * (low < 0), high + room))
    panel.marks.append(
        Mark("segments", ([[(0, 0), (0, 1)]],), {"color": DARK, "lw": 0.8}, shares="y")
    )
    return panel


def named_rows(names: list[str], label: str = "") -> Axis:
    """Return a y axis that lists ``names`` from the top."""
    return Axis(label, (-0.6, len(names) - 0.4), names=names, is_downward=True)


def _tick_labels(names: list[str]) -> list[str]:
    """Return the terms' names, on two lines at most, and all different.

    Each feature of a long pair is shortened by itself, so that both stay readable.
    """
    parts = sorted({part for name in names for part in name.split(_PAIRED)})
    short = dict(zip(parts, shorten(parts, _NAME_CHARACTERS), strict=True))
    labels = []
    # A line rarely breaks at its very end, so two do not hold twice as much.
    for name, line in zip(
        names, shorten(names, int(1.7 * _NAME_CHARACTERS)), strict=True
    ):
        if len(line) <= _NAME_CHARACTERS:
            labels.append(visible(line))
        elif _PAIRED in name:
            labels.append(" ×\n".join(short[part] for part in name.split(_PAIRED)))
        else:
            first, *rest = textwrap.wrap(line, _NAME_CHARACTERS) or [line]
            labels.append(f"{first}\n{' '.join(rest)}")
    return distinct(labels)
