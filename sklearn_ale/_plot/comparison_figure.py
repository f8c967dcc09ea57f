"""The figure of a ``ModelComparison``: its segments, above its strongest effects."""

from collections.abc import Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from .._ale.effect import pooled_importance
from .._base.checks import check_count
from .._compare.result import ModelComparison
from .common.sizes import PANEL_SIZE, font_scale
from .common.style import DARK, ink, light_grid, series_style
from .common.text import PLAIN, POINTS_PER_INCH, percent, wrap
from .effects.ale_display import ALEDisplay

# In inches: a rule with its bar, the bars' axis and title, and a caption and legend.
_SEGMENT_HEIGHT, _AXIS_HEIGHT, _NOTES_HEIGHT = 0.5, 0.9, 0.6
_TICKS_HEIGHT = 0.5  # more for each row of panels, whose levels' names may be slanted
_MIN_WIDTH = 7.8
_RULE_WIDTH = 0.38  # of the figure's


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
            text, font = comparison._size_sentence(), caption.get_fontsize()
            caption.set_text(wrap(text, 0.9 * room * POINTS_PER_INCH, font))
        return display
    wanted = options["features"] or list(effects)
    n_panels = len(wanted) if isinstance(wanted, list) else 1
    check_count(n_cols := options.get("n_cols", 3), "n_cols")
    width = max(_MIN_WIDTH, PANEL_SIZE.width * min(n_panels, n_cols))
    heights = [
        _AXIS_HEIGHT + _SEGMENT_HEIGHT * len(comparison.segments),
        _NOTES_HEIGHT + (PANEL_SIZE.height + _TICKS_HEIGHT) * -(-n_panels // n_cols),
    ]
    size = font_scale() * width, font_scale() * sum(heights)
    figure = plt.figure(figsize=size, layout="constrained")
    try:
        spec = figure.add_gridspec(2, height_ratios=heights)
        upper, lower = (figure.add_subfigure(spec[i]) for i in range(2))
        display.plot(**{**options, "ax": lower.add_subplot()})
        _draw_segments(ax := upper.add_subplot(), comparison, options.get("labels"))
    except BaseException:
        plt.close(figure)
        raise
    if caption := vars(display)["caption_"]:  # which was squeezed over the first panel
        caption.set_visible(False)
        text = " ".join(caption.get_text().split())
        lines = wrap(text, 0.9 * size[0] * POINTS_PER_INCH, "small")
        caption = lower.suptitle(lines, fontsize="small", **PLAIN)
    vars(display).update(figure_=figure, segments_ax_=ax, caption_=caption)
    return display


def _draw_segments(ax: Axes, comparison: ModelComparison, labels: Any) -> None:
    """Draw a bar for each segment's mean, with a ring at the mean of the other rows.

    Each bar has a 95% interval, and is named by its rule and its share of the rows.
    ``labels`` maps a column to its text in those rules, or is ``None``.
    """
    segments, places = comparison.segments, np.arange(len(comparison.segments))
    ax.use_sticky_edges = False  # or a ring at zero would be cut in half
    ax.barh(
        places,
        [segment.mean for segment in segments],
        xerr=[1.96 * segment.std_error for segment in segments],
        height=0.6,
        color=series_style(0)["color"],
        ecolor=ink(1),
        alpha=0.7,
    )
    elsewhere = [segment.mean_elsewhere for segment in segments]
    ax.plot(elsewhere, places, "o", color=ink(1), markerfacecolor=ink(0))
    ax.axvline(0, color=ink(DARK), linewidth=0.8)
    room = _RULE_WIDTH * ax.figure.bbox.width / ax.figure.dpi * POINTS_PER_INCH
    texts = [
        f"{wrap(s.describe(labels), room, 'small')}\n{percent(s.share)} of the rows"
        for s in segments
    ]
    ax.set_yticks(places, texts, fontsize="small", **PLAIN)
    ax.set_ylim(len(segments) - 0.4, -0.6)
    subject = comparison.curves["new"]._subject
    label = f"Mean change in {subject}, new less old"
    if len(comparison.distances) > 1:
        label = f"Mean distance in {subject}, over all outputs"
    ax.set_xlabel(label, **PLAIN)
    ax.set_title(
        "Bars: the segment, with a 95% interval. Rings: all other rows",
        fontsize="small",
        loc="left",
    )
    light_grid(ax, "x")
