"""Colours and sizes that follow matplotlib's style."""

from collections.abc import Sequence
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
Colors = Sequence[str] | None  # of the series, in turn; None for the style's cycle

DASHES = ("-", "--", ":", "-.", (0, (5, 1, 1, 1, 1, 1)), (0, (8, 3)))
_N_SIMPLE_DASHES = 4  # enough where colours differ too
MARKERS = "osv^PX"
# Strengths of ink, from the background (0) to the colour of text (1).
FAINT, LIGHT, MEDIUM, DARK = 0.07, 0.2, 0.45, 0.8
_LUMINANCE = (0.3, 0.59, 0.11)
_COLORBAR_BOX = (1.03, 0, 0.05, 1)  # in shares of its panel


def ink(strength: float) -> str:
    """Return a grey, from the style's background (``strength`` 0) to its text (1)."""
    return faded(mpl.rcParams["text.color"], strength)


def faded(color: Any, strength: float) -> str:
    """Return a solid colour, from the background (``strength`` 0) to ``color`` (1)."""
    paper = to_rgba(mpl.rcParams["axes.facecolor"])
    start = np.array(paper[:3] if paper[3] else (1.0, 1.0, 1.0))
    return to_hex(tuple(start + strength * (to_rgb(color) - start)))


def _cycle() -> list[Any]:
    """Return the colours of the style's property cycle."""
    return list(mpl.rcParams["axes.prop_cycle"].by_key().get("color", ["k"]))


def is_monochrome() -> bool:
    """Tell whether all colours of the style's cycle are greys."""
    return not np.ptp(to_rgba_array(_cycle())[:, :3], axis=1).any()


def series_style(index: int, colors: Colors = None, *, dashed: bool = False) -> Style:
    """Return the keywords of the series at ``index``: its colour, and maybe dashes.

    The first series is always solid. The others get a ``linestyle`` and a ``marker``
    of their own with ``dashed``, in a style of greys, or once the colours run out.
    """
    colors = colors or [f"C{i}" for i in range(len(_cycle()))]
    laps, place = divmod(index, len(colors))
    turn = (laps + place) % _N_SIMPLE_DASHES if dashed else laps
    turn = index if is_monochrome() else turn
    return {"color": colors[place]} | (dashes(turn) if turn else {})


def dashes(index: int) -> Style:
    """Return the ``linestyle`` and ``marker`` keywords of the series at ``index``."""
    return {
        "linestyle": DASHES[index % len(DASHES)],
        "marker": MARKERS[index % len(MARKERS)],
    }


def diverging_colormap() -> Colormap:
    """Return the colour map for values around zero: blue to red, by default.

    The style's own is kept if it is lightest or darkest in its middle, or if the style
    has only greys.
    """
    own = mpl.colormaps.get_cmap(mpl.rcParams["image.cmap"])
    low, middle, high = own(np.array([0, 0.5, 1]))[:, :3] @ _LUMINANCE
    diverges = (middle - low) * (middle - high) > 0
    return own if diverges or is_monochrome() else mpl.colormaps["RdBu_r"]


def sequential_colormap() -> Colormap:
    """Return the colour map for scores from zero up: white to blue, or to black."""
    return mpl.colormaps["Greys" if is_monochrome() else "Blues"]


def styled(defaults: Style, given: Style | None, artist: type[Artist]) -> Style:
    """Return ``defaults`` overridden by the caller's keywords ``given``.

    The ``artist`` class tells which are aliases of one another, as "c" is of "color".
    """
    return normalize_kwargs(defaults, artist) | normalize_kwargs(given or {}, artist)


def light_grid(ax: Axes, side: Literal["x", "y", "both"]) -> None:
    """Add faint grid lines, unless the style or the caller has drawn some."""
    # Asking for all the grid lines would make a tick for each, which is slow.
    if not ax.yaxis.get_major_ticks(1)[0].gridline.get_visible():
        ax.set_axisbelow(True)
        ax.grid(axis=side, color=ink(FAINT))


def add_colorbar(
    ax: Axes, mappable: ScalarMappable, label: str, **options: Any
) -> Colorbar:
    """Return a new colour bar at the right of ``ax``, with its label wrapped to fit.

    ``options`` go to ``Figure.colorbar``.
    """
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
