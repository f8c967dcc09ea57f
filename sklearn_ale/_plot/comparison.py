"""The bars of ``Segments``: alone, or above the effects of a ``ModelComparison``."""

import re
import textwrap
from collections.abc import Mapping
from functools import partial
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from .._ale.effect import pooled_importance
from .._base.checks import check_count
from .._base.numbers import fine_percent
from .._compare.result import ModelComparison
from .._subgroups.segments import Segments
from .ale_display import ALEDisplay
from .draw import blank_sheet, draw
from .options import Options
from .sheet import Z_95, Axis, Ink, Look, Panel, Size
from .style import font_points, size_in_points, wrap
from .text import distinct

# In inches: a rule with its bar, the bars' axis and title, and a caption and legend.
_SEGMENT_HEIGHT, _AXIS_HEIGHT, _NOTES_HEIGHT = 0.5, 0.9, 0.6
_LINE_HEIGHT = 0.17  # of a rule's text
_TICKS_HEIGHT = 0.5  # more for each row of panels, whose levels' names may be slanted
_MIN_WIDTH = 7.8
_RULE_CHARACTERS = 5  # on a line, for each inch of the figure's width


def draw_comparison(
    comparison: ModelComparison, max_terms: int, options: Mapping[str, Any]
) -> ALEDisplay:
    """Draw a comparison with ``ALEDisplay.plot``'s options, and return that display.

    The display has the ``max_terms`` terms that changed most, unless ``options`` names
    ``features``. The segments' bars stand above it, in ``segments_ax_``. That is
    ``None`` if there are no segments, or if ``options`` has an ``ax``.
    """
    check_count(max_terms, "max_terms")
    effects, terms = comparison.effects, comparison._ranked_terms()[:max_terms]
    terms = [key for key in terms if pooled_importance(effects[key])] or terms
    display, options = ALEDisplay(effects), {"features": terms, **options}
    vars(display)["segments_ax_"] = None
    if options.get("ax") is not None or not comparison.segments:
        display.plot(**options)
        if comparison._is_constant and (caption := vars(display)["caption_"]):
            # Centred curves are flat whatever the shift, so only words can show it.
            room = 0.9 * size_in_points(caption.axes or caption.figure)[0]
            text, font = comparison.describe()[0], caption.get_fontsize()
            caption.set_text(wrap(text, room, font))
        return display

    wanted = options["features"] or list(effects)
    n_panels = len(wanted) if isinstance(wanted, list) else 1
    check_count(n_cols := options.get("n_cols", 3), "n_cols")
    width = max(_MIN_WIDTH, Size().width * min(n_panels, n_cols))
    heights = [
        _AXIS_HEIGHT + _SEGMENT_HEIGHT * len(comparison.segments),
        _NOTES_HEIGHT + (Size().height + _TICKS_HEIGHT) * -(-n_panels // n_cols),
    ]
    subject = comparison.curves["new"]._subject
    label = f"Mean change in {subject}, new less old"
    if len(comparison.distances) > 1:
        label = f"Mean distance in {subject}, over all outputs"
    size = np.array([width, sum(heights)]) * font_points() / 10
    figure = plt.figure(figsize=tuple(size), layout="constrained")
    try:
        spec = figure.add_gridspec(2, height_ratios=heights)
        upper, lower = (figure.add_subfigure(spec[i]).add_subplot() for i in range(2))
        display.plot(**{**options, "ax": lower})
        draw_segments(comparison.segments, upper, options.get("labels"), label)
    except BaseException:
        plt.close(figure)
        raise
    vars(display).update(figure_=figure, segments_ax_=upper)
    return display


def draw_segments(segments: Segments, ax: Any, labels: Any, label: str) -> Any:
    """Draw the segments' bars on ``ax`` or in a new figure, and return their Axes.

    ``label`` says what the bars measure.
    """
    options = Options(ax=ax, labels=labels)
    if not isinstance(ax, Axes | None):
        raise TypeError(f"ax must be a matplotlib Axes; got {type(ax).__name__}.")
    width = _MIN_WIDTH
    if ax is not None:  # the room of its column, in inches at the default font size
        n_columns = spec.ncols if (spec := ax.get_gridspec()) else 1
        width = size_in_points(ax.figure)[0] / 72 / n_columns * 10 / font_points()
    sheet = blank_sheet(ax)
    panel = sheet.add_panel("segments")
    panel.x.ticks, panel.y.ticks, panel.title = {}, {}, segments._title()
    if segments:
        _add_bars(panel, segments, labels, label, width)
    return draw(sheet, options)["axes_"].item()


def _add_bars(
    panel: Panel, segments: Segments, labels: Any, label: str, width: float
) -> None:
    """Add a bar for each segment's mean, with a ring at the mean of the other rows.

    Each bar has a 95% interval, and is named by its rule and its share of the rows.
    ``width`` is the room for both, in inches.
    """
    numbers = [(one.mean, one.std_error, one.mean_elsewhere) for one in segments]
    y, (means, errors, elsewhere) = range(len(segments)), np.transpose(numbers)
    ends = means - Z_95 * errors, means + Z_95 * errors
    panel.add("barh", y, means, height=0.6, alpha=0.7, look=Look(0))
    panel.add("hlines", y, *ends, color=Ink.FULL)
    panel.points(elsewhere, y, color=Ink.FULL, mfc=Ink.PAPER)
    panel.add("axvline", 0, color=Ink.DARK, lw=0.8)
    names = [
        f"{_in_lines(one.describe(labels), width)}\n"
        f"({fine_percent(one.share)} of the rows)"
        for one in segments
    ]
    n_lines = max(name.count("\n") + 1 for name in names)
    panel.x = Axis.around([0, means, *ends, elsewhere], label)
    panel.y, panel.grid = Axis.listing(distinct(names)), "x"
    panel.title = "Bars: the segment, with a 95% interval. Rings: all other rows"
    panel.size = Size(width, _AXIS_HEIGHT + _LINE_HEIGHT * (n_lines + 1) * len(names))


def _in_lines(rule: str, width: float) -> str:
    """Return a rule in the fewest lines that fit; at best, a condition on each."""
    fill = partial(textwrap.fill, width=max(12, int(_RULE_CHARACTERS * width)))
    by_condition = "\n".join(map(fill, re.split(r" (?=and \S+ )", rule)))
    return min(by_condition, fill(rule), key=lambda text: text.count("\n"))
