"""Colours, text and ticks, as matplotlib's present style has them."""

import warnings
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Colormap, to_hex, to_rgb, to_rgba, to_rgba_array
from matplotlib.font_manager import FontProperties
from matplotlib.scale import FuncScale
from matplotlib.textpath import text_to_path
from matplotlib.ticker import Formatter, Locator

from .._base.stats import Array
from .axis import interpolate, tick_text
from .sheet import Ink, Look, Range, Shade, Style

Colors = Sequence[str] | None  # of the series, in turn; None for the style's cycle
DASHES = ("-", "--", ":", "-.", (0, (5, 1, 1, 1, 1, 1)), (0, (8, 3)))
_N_SIMPLE_DASHES = 4  # enough where colours differ too
MARKERS = "osv^PX"
_LUMINANCE = (0.3, 0.59, 0.11)
# Without this, matplotlib reads a name with two dollar signs as a formula.
PLAIN: dict[str, Any] = {"parse_math": False}
POINTS_PER_INCH = 72
FontSize = str | float  # points, or a name such as "small", which follows the style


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


def look_style(look: Look, colors: Colors) -> Style:
    """Return a look's colour, and its ``linestyle`` and ``marker`` if it has any."""
    style = series_style(look.place, colors, dashed=look.is_dashed)
    if look.shade is not None:
        style["color"] = mpl.colormaps.get_cmap(mpl.rcParams["image.cmap"])(look.shade)
    return style | (dashes(look.dashes) if look.dashes else {})


def with_colors(value: Any) -> Any:
    """Return a value, with the style's colour for each ``Ink`` or ``Shade``."""
    if isinstance(value, dict):
        return {key: with_colors(item) for key, item in value.items()}
    if isinstance(value, list):
        return [with_colors(item) for item in value]
    if isinstance(value, Shade):
        return diverging_colormap()(float(value))
    return ink(value) if isinstance(value, Ink) else value


def font_points(size: FontSize = "medium") -> float:
    """Return a font size in points, under the present style."""
    return FontProperties(size=size).get_size_in_points()


def axes_points(ax: Axes) -> tuple[float, float]:
    """Return the width and height of an Axes, in points."""
    scale = POINTS_PER_INCH / ax.figure.dpi
    return ax.bbox.width * scale, ax.bbox.height * scale


def text_width(text: str, size: FontSize = "medium") -> float:
    """Return the width in points of a text's longest line, in the style's font."""
    font = FontProperties(size=size)
    return max((line_width(line, font) for line in text.splitlines()), default=0.0)


@lru_cache(maxsize=4096)
def line_width(line: str, font: FontProperties) -> float:
    """Return the width of one line of plain text, in points."""
    # A missing glyph is warned of again when the text is drawn.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        return text_to_path.get_text_width_height_descent(line, font, ismath=False)[0]


def wrap(text: str, width: float, size: FontSize = "medium") -> str:
    """Return the text with line breaks, so that no line is wider than ``width``.

    Lines break between words, and within a word that is itself too long.
    """
    lines: list[str] = []
    for paragraph in text.splitlines():
        line = ""
        for word in paragraph.split(" "):
            if line and text_width(f"{line} {word}", size) > width:
                lines.append(line)
                line = ""
            line = f"{line} {word}" if line else word
            while len(line) > 1 and (full := text_width(line, size)) > width:
                cut = max(1, int(len(line) * width / full))
                lines.append(line[:cut])
                line = line[cut:]
        lines.append(line)
    return "\n".join(lines)


class QuantileScale(FuncScale):
    """The matplotlib scale of ``axis.quantile_scale``."""

    name = "quantile"

    def __init__(self, axis: Any, knots: Array) -> None:
        self.knots = knots
        super().__init__(axis, (self._forward, self._inverse))

    def _forward(self, values: Any) -> Array:
        return interpolate(values, self.knots, np.linspace(0, 1, len(self.knots)))

    def _inverse(self, places: Any) -> Array:
        return interpolate(places, np.linspace(0, 1, len(self.knots)), self.knots)


class PlainFormatter(Formatter):
    """Writes each number in full, with no offset or power shared by the axis."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return tick_text(x)


class Within(Locator):
    """Keeps a locator's ticks out of the parts of an axis that hold no values.

    It drops those outside ``lower`` to ``upper``, and those outside ``shares``, a range
    in which 0 and 1 are the ends of the axis.
    """

    lower = -np.inf

    def __init__(self, locator: Locator, values: Range, shares: Range) -> None:
        self.locator, (self.lower, self.upper), self.shares = locator, values, shares

    def __call__(self) -> Any:
        axis: Any = self.axis
        self.locator.set_axis(axis)
        ticks, transform = np.asarray(self.locator(), float), axis.get_transform()
        start, end = transform.transform(axis.get_view_interval())
        places = (transform.transform(ticks) - start) / (end - start)
        # A tick beyond the view is not drawn, yet costs as much as one that is.
        is_inside = places == np.clip(places, *np.clip(self.shares, -1e-9, 1 + 1e-9))
        return ticks[(self.lower <= ticks) & (ticks <= self.upper) & is_inside]

    def nonsingular(self, v0: float, v1: float) -> tuple[float, float]:
        return self.locator.nonsingular(v0, v1)
