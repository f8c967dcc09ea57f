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
from .._base.numbers import percent
from .._compare.result import ModelComparison
from .._subgroups.segments import Segments
from .ale_display import ALEDisplay
from .bars import named_rows
from .draw import draw
from .options import BaseOptions
from .sheet import DARK, FULL, PAPER, Z_95, Axis, Look, Mark, Panel, Sheet, Size
from .style import POINTS_PER_INCH, font_points, wrap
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
            room = (caption.axes or caption.figure).bbox.width / caption.figure.dpi
            text, font = comparison.describe()[0], caption.get_fontsize()
            caption.set_text(wrap(text, 0.9 * room * POINTS_PER_INCH, font))
        return display

    wanted = options["features"] or list(effects)
    n_panels = len(wanted) if isinstance(wanted, list) else 1
    check_count(n_cols := options.get("n_cols", 3), "n_cols")
    width, zoom = (
        max(_MIN_WIDTH, Size().width * min(n_panels, n_cols)),
        font_points() / 10,
    )
    heights = [
        _AXIS_HEIGHT + _SEGMENT_HEIGHT * len(comparison.segments),
        _NOTES_HEIGHT + (Size().height + _TICKS_HEIGHT) * -(-n_panels // n_cols),
    ]
    subject = comparison.curves["new"]._subject
    label = f"Mean change in {subject}, new less old"
    if len(comparison.distances) > 1:
        label = f"Mean distance in {subject}, over all outputs"
    figure = plt.figure(
        figsize=(zoom * width, zoom * sum(heights)), layout="constrained"
    )
    try:
        spec = figure.add_gridspec(2, height_ratios=heights)
        upper, lower = (figure.add_subfigure(spec[i]) for i in range(2))
        display.plot(**{**options, "ax": lower.add_subplot()})
        ax = draw_segments(
            comparison.segments, upper.add_subplot(), options.get("labels"), label
        )
    except BaseException:
        plt.close(figure)
        raise
    vars(display).update(figure_=figure, segments_ax_=ax)
    return display


def draw_segments(segments: Segments, ax: Any, labels: Any, label: str) -> Any:
    """Draw the segments' bars on ``ax`` or in a new figure, and return their Axes.

    ``label`` says what the bars measure.
    """
    options = BaseOptions(ax=ax, labels=labels, legend=False, caption=False)
    if not isinstance(ax, Axes | None):
        raise TypeError(f"ax must be a matplotlib Axes; got {type(ax).__name__}.")
    width = _MIN_WIDTH
    if ax is not None:  # the room of its column, in inches at the default font size
        n_columns = spec.ncols if (spec := ax.get_gridspec()) else 1
        width = ax.figure.bbox.width / ax.figure.dpi / n_columns * 10 / font_points()
    panel = Panel(
        "segments", x=Axis(names=[]), y=Axis(names=[]), title=segments._title()
    )
    if segments:
        panel = _bars(segments, labels, label, width)
    return draw(lambda canvas: Sheet([panel]), options)["axes_"].item()


def _bars(segments: Segments, labels: Any, label: str, width: float) -> Panel:
    """Return a bar for each segment's mean, with a ring at the mean of the other rows.

    Each bar has a 95% interval, and is named by its rule and its share of the rows.
    ``width`` is the room for both, in inches.
    """
    y = np.arange(len(segments))
    means, errors, elsewhere = np.transpose(
        [(s.mean, s.std_error, s.mean_elsewhere) for s in segments]
    )
    ends = means - Z_95 * errors, means + Z_95 * errors
    marks = [
        Mark("barh", (y, means), {"height": 0.6, "alpha": 0.7}, look=Look(0)),
        Mark("hlines", (y, *ends), {"color": FULL}),
        Mark(
            "plot",
            (elsewhere, y),
            {"ls": "none", "marker": "o", "color": FULL, "mfc": PAPER},
        ),
        Mark("axvline", (0,), {"color": DARK, "lw": 0.8}),
    ]
    rules = [_in_lines(s.describe(labels), width) for s in segments]
    names = [
        f"{rule}\n({percent(s.share, int(s.share < 0.095))} of the rows)"
        for rule, s in zip(rules, segments, strict=True)
    ]
    n_lines = max(name.count("\n") + 1 for name in names)
    reach = np.hstack([0, means, *ends, elsewhere])
    low, high = np.nanmin(reach), np.nanmax(reach)
    x = Axis(label, (low - 0.05 * (high - low), high + 0.05 * (high - low)))
    title = "Bars: the segment, with a 95% interval. Rings: all other rows"
    return Panel(
        "segments",
        x=x,
        y=named_rows(distinct(names)),
        marks=marks,
        title=title,
        size=Size(width, _AXIS_HEIGHT + _LINE_HEIGHT * (n_lines + 1) * len(names)),
        grid="x",
    )


def _in_lines(rule: str, width: float) -> str:
    """Return a rule in the fewest lines that fit; at best, a condition on each."""
    fill = partial(textwrap.fill, width=max(12, int(_RULE_CHARACTERS * width)))
    by_condition = "\n".join(map(fill, re.split(r" (?=and \S+ )", rule)))
    return min(by_condition, fill(rule), key=lambda text: text.count("\n"))
