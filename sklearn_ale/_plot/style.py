"""Colours and the room that text takes, as matplotlib's present style has them."""

import textwrap
import warnings
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.colors import Colormap, to_hex, to_rgb, to_rgba, to_rgba_array
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from .sheet import Hue, Ink, Look, Shade, Style

Colors = Sequence[str] | None  # of the series, in turn; None for the style's cycle
DASHES = ("-", "--", ":", "-.", (0, (5, 1, 1, 1, 1, 1)), (0, (8, 3)))
_N_SIMPLE_DASHES = 4  # enough where colours differ too
_MARKERS = "osv^PX"
_LUMINANCE = (0.3, 0.59, 0.11)
# Without this, matplotlib reads a name with two dollar signs as a formula.
PLAIN: dict[str, Any] = {"parse_math": False}
FontSize = str | float  # points, or a name such as "small", which follows the style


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
    colors = colors or _cycle()
    laps, place = divmod(index, len(colors))
    turn = (laps + place) % _N_SIMPLE_DASHES if dashed else laps
    return {"color": colors[place]} | _dashes(index if is_monochrome() else turn)


def _dashes(index: int) -> Style:
    """Return the ``linestyle`` and ``marker`` of a series, or nothing for the first."""
    turn = index % len(DASHES)
    return {"linestyle": DASHES[turn], "marker": _MARKERS[turn]} if index else {}


def look_style(look: Look, colors: Colors) -> Style:
    """Return a look's colour, and its ``linestyle`` and ``marker`` if it has any."""
    style = series_style(look.place, colors, dashed=look.is_dashed)
    if look.shade is not None:
        style["color"] = mpl.colormaps.get_cmap(mpl.rcParams["image.cmap"])(look.shade)
    return style | _dashes(look.dashes)


def diverging_colormap() -> Colormap:
    """Return the colour map for values around zero: blue to red, by default.

    The style's own is kept if it is lightest or darkest in its middle, or if the style
    has only greys.
    """
    own = mpl.colormaps.get_cmap(mpl.rcParams["image.cmap"])
    low, middle, high = own(np.array([0, 0.5, 1]))[:, :3] @ _LUMINANCE
    diverges = (middle - low) * (middle - high) > 0
    return own if diverges or is_monochrome() else mpl.colormaps["RdBu_r"]


def in_colors(value: Any) -> Any:
    """Return a value, with the style's colour for an ``Ink``, ``Shade`` or ``Hue``."""
    if isinstance(value, dict):
        return {key: in_colors(item) for key, item in value.items()}
    if isinstance(value, list):
        return [in_colors(item) for item in value]
    if isinstance(value, Ink):
        return faded(mpl.rcParams["text.color"], value.value)
    if isinstance(value, Hue):  # "C1" would follow the style at the time of saving
        return series_style(value)["color"]
    return diverging_colormap()(float(value)) if isinstance(value, Shade) else value


def font_points(size: FontSize = "medium") -> float:
    """Return a font size in points, under the present style."""
    return FontProperties(size=size).get_size_in_points()


def size_in_points(artist: Any) -> tuple[float, float]:
    """Return the width and height of an Axes or a figure, in points."""
    return tuple(artist.bbox.size * 72 / artist.figure.dpi)


def text_width(text: str, size: FontSize = "medium") -> float:
    """Return the width in points of a text's longest line, in the style's font."""
    font = FontProperties(size=size)
    return max((_line_width(line, font) for line in text.splitlines()), default=0.0)


@lru_cache(maxsize=4096)
def _line_width(line: str, font: FontProperties) -> float:
    """Return the width of one line of plain text, in points."""
    # A missing glyph is warned of again when the text is drawn.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        return text_to_path.get_text_width_height_descent(line, font, ismath=False)[0]


def wrap(text: str, width: float, size: FontSize = "medium") -> str:
    """Return the text with line breaks, so that no line is wider than ``width``.

    Lines break between words, and within a word that is itself too long.
    """
    lines = text.splitlines()
    for i, line in enumerate(lines):
        n_characters = len(line)
        while n_characters > 1 and (widest := text_width(lines[i], size)) > width:
            n_characters = max(1, int(n_characters * width / widest))
            lines[i] = textwrap.fill(line, n_characters, break_on_hyphens=False)
    return "\n".join(lines)
