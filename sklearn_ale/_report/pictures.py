"""The pictures of a model report: one small plot each, so that the page can reflow.

They follow the caller's matplotlib style, and change none of its settings, which all
threads share.
"""

import base64
import io
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from .._ale.effect import Effect
from .._ale.effects import Effects, are_read_as_response
from .._plot.ale_display import ALEDisplay
from .words import output_name, scale_name

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_INCHES, _FONT_POINTS = (3.8, 2.7), 9  # a phone's width, at which such text is readable
_MAX_UPRIGHT = 30  # characters in all levels' names, beyond which they are turned
_CHARACTER_INCHES, _MAX_CHARACTERS = 0.05, 22  # the room that turned names then take
_DPI = 150  # sharp on paper and on dense screens
_CSS_DPI = 100
_DASHES = {"-": (1, 0), "--": (3.7, 1.6), ":": (1, 1.65), "-.": (6.4, 1.6, 1, 1.6)}
# Okabe and Ito's colours, which the colour-blind tell apart. Regions start elsewhere in
# the list, so as not to be taken for the first models.
_COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222")


class Picture(NamedTuple):
    """A PNG as a data URL, and its size on the page in CSS pixels."""

    source: str
    width: int
    height: int


class Style(NamedTuple):
    """How a series is drawn, for the page's own legends."""

    color: str
    dashes: str  # as SVG's stroke-dasharray


def styles(n: int, *, for_regions: bool = False) -> list[Style]:
    """Return the looks of ``n`` models or regions, as a display draws them."""
    from .._plot.style import series_style

    colors = _COLORS[::-1] if for_regions else _COLORS
    found = []
    for index in range(n):
        style = series_style(index, colors, dashed=not for_regions)
        line = style.get("linestyle", "-")
        lengths = _DASHES[line] if isinstance(line, str) else line[1]
        found.append(Style(style["color"], " ".join(f"{2 * x:g}" for x in lengths)))
    return found


def curves(
    members: Mapping[Any, Effects],
    term: Any,
    output: int,
    styles: Sequence[Style],
    labels: Mapping[Any, str],
) -> Picture:
    """Return a picture of several results' curves for one term and output."""
    first = next(iter(members.values()))
    ax = _new_axes(_room_for_levels(first[term]))
    name = output_name(first, output)
    if name and len(name) > _MAX_CHARACTERS:
        name = name[:_MAX_CHARACTERS] + "…"
    of = f"of {name}" if name else ""
    as_response = are_read_as_response(members.values())
    what = f"Change in {scale_name(first)}"
    if as_response:
        what = f"Mean {replace(first, link=None).scale}"
    ax.set_ylabel(f"{what}\n{of}".strip(), parse_math=False)
    display = ALEDisplay(members)
    display._extras = {"colors": [s.color for s in styles], "is_one_of_many": True}
    display.plot(
        features=[term],
        ax=ax,
        target=first.output_names[output],
        units="response" if as_response else "effect",
        labels=labels,
        legend=False,
        caption=False,
    )
    if as_response and first._response_scale.is_probability:
        ax.yaxis.set_major_formatter(_as_percent)
    return _as_picture(ax)


def surface(
    pairs: Effects, term: Any, output: int, labels: Mapping[Any, str]
) -> Picture:
    """Return a picture of one output of a pair, as a map."""
    longest = max(len(meaning.label(labels)) for meaning in pairs[term].meanings)
    ax = _new_axes(max(_room_for_levels(pairs[term]), 0.6 * (longest > _MAX_UPRIGHT)))
    ALEDisplay(pairs).plot(
        features=[term],
        ax=ax,
        target=pairs.output_names[output],
        units="ratio" if pairs.link in ("log", "logit") else "effect",
        labels=labels,
        legend=False,
        caption=False,
    )
    return _as_picture(ax)


def _room_for_levels(effect: Effect) -> float:
    """Return the inches of height by which long names would squeeze a plot."""
    lengths = [
        len(str(level))
        for levels, is_categorical in zip(
            effect.grid_values, effect.is_categorical, strict=True
        )
        if is_categorical
        for level in levels
    ]
    if sum(lengths) <= _MAX_UPRIGHT:
        return 0.0
    return _CHARACTER_INCHES * min(max(lengths), _MAX_CHARACTERS)


def _as_percent(probability: float, position: float) -> str:
    """Return the tick label of a probability, with the digits that the tick has."""
    return (
        f"{round(100 * float(probability), 9) + 0:.9g}%"  # ticks carry rounding errors
    )


def _new_axes(extra_height: float) -> "Axes":
    """Return axes in a figure that is scaled to the size of the style's text."""
    import matplotlib as mpl
    from matplotlib.figure import Figure

    zoom = mpl.rcParams["font.size"] / _FONT_POINTS
    size = (zoom * _INCHES[0], zoom * (_INCHES[1] + extra_height))
    ax = Figure(figsize=size, dpi=_DPI / zoom, layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _as_picture(ax: "Axes") -> Picture:
    """Return the figure of an Axes as a PNG in a data URL, with its size."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    figure, buffer = cast("Figure", ax.figure), io.BytesIO()
    # savefig would draw it twice.
    FigureCanvasAgg(figure).print_png(buffer, metadata={"Software": None})
    width, height = (pixels * _CSS_DPI / _DPI for pixels in figure.bbox.size)
    encoded = base64.b64encode(buffer.getvalue()).decode()
    return Picture(f"data:image/png;base64,{encoded}", round(width), round(height))
