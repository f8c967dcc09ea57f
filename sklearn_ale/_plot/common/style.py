"""Colours and sizes that follow matplotlib's style."""

from typing import Any, Literal

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cbook import normalize_kwargs
from matplotlib.cm import ScalarMappable
from matplotlib.colorbar import Colorbar
from matplotlib.colors import Colormap, to_hex, to_rgb, to_rgba, to_rgba_array
from matplotlib.ticker import MaxNLocator

from .text import PLAIN, axes_points, text_width, wrap

Style = dict[str, Any]  # keywords for an artist

DASHES = ("-", "--", ":", "-.", (0, (5, 1, 1, 1, 1, 1)), (0, (8, 3)))
MARKERS = "osv^PX"
# Strengths of ink, from the background (0) to the colour of text (1).
FAINT, LIGHT, MEDIUM, DARK = 0.07, 0.2, 0.45, 0.8
_LUMINANCE = (0.3, 0.59, 0.11)
_COLORBAR_BOX = (1.03, 0, 0.05, 1)  # in shares of its panel


def ink(strength: float) -> str:
    """Return a grey between the style's background and its text."""
    return faded(mpl.rcParams["text.color"], strength)


def faded(color: Any, strength: float) -> str:
    """Return an opaque colour between the style's background and this one."""
    paper = to_rgba(mpl.rcParams["axes.facecolor"])
    start = np.array(paper[:3] if paper[3] else (1.0, 1.0, 1.0))
    return to_hex(tuple(start + strength * (to_rgb(color) - start)))


def _cycle() -> list[Any]:
    return list(mpl.rcParams["axes.prop_cycle"].by_key().get("color", ["k"]))


def is_monochrome() -> bool:
    return not np.ptp(to_rgba_array(_cycle())[:, :3], axis=1).any()


def series_style(index: int) -> Style:
    """Return a series' colour, and dashes where colours cannot tell it from others."""
    colors = _cycle()
    turn = index if is_monochrome() else index // len(colors)
    return {"color": f"C{index % len(colors)}"} | (dashed(turn) if turn else {})


def dashed(index: int) -> Style:
    return {
        "linestyle": DASHES[index % len(DASHES)],
        "marker": MARKERS[index % len(MARKERS)],
    }


def diverging_colormap() -> Colormap:
    """Return the style's colour map if it can show a sign, or has no colours."""
    own = mpl.colormaps.get_cmap(mpl.rcParams["image.cmap"])
    low, middle, high = own(np.array([0, 0.5, 1]))[:, :3] @ _LUMINANCE
    diverges = (middle - low) * (middle - high) > 0
    return own if diverges or is_monochrome() else mpl.colormaps["RdBu_r"]


def sequential_colormap() -> Colormap:
    """Return a colour map from white to the first colour of the default style."""
    return mpl.colormaps["Greys" if is_monochrome() else "Blues"]


def styled(defaults: Style, given: Style | None, artist: type[Artist]) -> Style:
    """Let the caller's keywords win, under any of matplotlib's aliases."""
    return normalize_kwargs(defaults, artist) | normalize_kwargs(given or {}, artist)


def light_grid(ax: Axes, side: Literal["x", "y", "both"]) -> None:
    """Add faint grid lines, unless the style or the caller has drawn some."""
    if not any(line.get_visible() for line in ax.get_ygridlines()[:1]):
        ax.set_axisbelow(True)
        ax.grid(axis=side, color=ink(FAINT))


def add_colorbar(
    ax: Axes, mappable: ScalarMappable, label: str, **options: Any
) -> Colorbar:
    # An inset belongs to its panel, so the other panels of the column keep their width.
    colorbar = ax.figure.colorbar(
        mappable, cax=ax.inset_axes(_COLORBAR_BOX), ticks=MaxNLocator(6), **options
    )
    height = axes_points(ax)[1]
    if text_width(label, "small") > height:  # break it where it makes sense
        label = label.replace(": ", ":\n", 1)
    colorbar.set_label(wrap(label, height, "small"), fontsize="small", **PLAIN)
    colorbar.ax.tick_params(labelsize="small")
    colorbar.ax.yaxis.get_offset_text().set(fontsize="small", ha="left")
    colorbar.ax.yaxis.OFFSETTEXTPAD = 7  # clear of the top tick's label
    return colorbar
