"""A figure as plain records, before anything is drawn.

This sheet has one panel, with a line that the legend names and ``lines_`` holds::

    line = Mark("plot", ([0, 1], [2, 3]), {}, "lines_", (Section.SERIES, "a"), Look(0))
    Sheet([Panel("age", x=Axis("Age"), marks=[line])], ["The caption"])
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import tzinfo
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from .._base.stats import Array

Style = dict[str, Any]  # keywords for an artist
Range = tuple[float, float]
STRIP = 0.13  # the share of a panel, at its right or top, that is for missing values
Z_95 = 1.959963984540054  # standard errors in half a 95% interval


class Ink(float):
    """A grey, from the style's background (0) to the colour of its text (1)."""


class Shade(float):
    """A colour of the diverging map, from its negative end (0) to its positive (1)."""


PAPER, FAINT, LIGHT, MEDIUM, DARK, FULL = map(Ink, (0, 0.07, 0.2, 0.45, 0.8, 1))


class Look(NamedTuple):
    """The colour and dashes of the series at ``place`` in the style's cycle."""

    place: int
    is_dashed: bool = False  # to differ by dashes too
    dashes: int = 0  # which dashes, if they stand for something else than the colour
    shade: float | None = None  # a place in the style's colour map, for ordered series


class Section(IntEnum):
    """The parts of a legend, in their order."""

    SERIES = 0  # models, groups and outputs
    MARKS = 1  # what each kind of line or point means
    UNCERTAINTY = 2
    DATA = 3  # where the rows are
    PANEL = 4  # series that only one panel has, and names in a legend of its own


@dataclass
class Mark:
    """One artist: the call ``ax.method(*data, **style)``.

    ``method`` may also be "segments" or "boxes", for a collection of lines or of
    polygons. A colour may be an ``Ink`` or a ``Shade``. ``marker=True`` takes the
    look's own marker, and ``cmap`` is "diverging", "sequential", an ``Ink``, or
    "surface" for the colours of the panel's mark that has a ``colorbar``.
    """

    method: str
    data: tuple[Any, ...]
    style: Style = field(default_factory=dict)
    attribute: str = ""  # of the display, which will hold the artist
    entry: tuple[Section, str | None] | None = None  # in the legend, if it has a text
    look: Look | None = None
    given: Style | None = None  # the caller's keywords, which override the rest
    shares: str = ""  # "x", "y" or "xy": what is in shares of the panel, not in data
    shift: float = 0.0  # sideways, so that marks at one level stand apart
    colorbar: str | None = None  # its label
    color_ticks: dict[float, str] | None = None  # its texts, if it runs from 0 to 1
    steps: Array | None = None  # uneven bounds of the colours, around no effect


class Scale(NamedTuple):
    """Maps data to *scaled* coordinates, in which equal steps are equally long."""

    name: str = "linear"  # matplotlib's, "quantile", or "given" for the Axes' own
    forward: Callable[[Any], Array] = np.asarray
    inverse: Callable[[Any], Array] = np.asarray
    knots: Array | None = None  # of "quantile"; of "symlog", where it turns linear


@dataclass
class Axis:
    """One side of a panel. What the caller has set on the Axes takes precedence."""

    label: str = ""
    limits: Range | None = None  # None fits the marks
    scale: Scale = field(default_factory=Scale)
    names: list[str] | None = None  # of the positions 0, 1, ...
    ticks: dict[float, str] | None = None  # None leaves them to matplotlib
    kind: str = "f"  # of the values, as NumPy's: integers and dates get such ticks
    zone: tzinfo | None = None
    has_strip: bool = False
    is_downward: bool = False
    # Ticks are kept between these values, and between these shares of the axis.
    tick_range: Range = (-np.inf, np.inf)
    tick_shares: Range = (-np.inf, np.inf)


class Size(NamedTuple):
    """A panel's size in inches, at matplotlib's default font size.

    ``width`` and ``height`` include ordinary tick and axis labels. ``beside`` and
    ``below`` are added to them for what is larger: a colour bar, or long level names.
    """

    width: float = 3.9
    height: float = 2.9
    beside: float = 0.0
    below: float = 0.0


@dataclass
class Panel:
    """What one Axes shows. It may overlay one of the same ``term`` and ``kind``."""

    term: str
    kind: str = ""
    quantity: str = ""  # what it measures, such as "log-odds of yes"
    x: Axis = field(default_factory=Axis)
    y: Axis = field(default_factory=Axis)
    marks: list[Mark] = field(default_factory=list)
    title: str = ""
    size: Size = field(default_factory=Size)
    grid: str = ""  # "x", "y" or "both"
    legend_title: str | None = None
    tells_zoom: bool = False  # whether it is tinted if finer than the others that do
    squeeze: float = 1.0  # the share of their height that earlier bars keep


@dataclass
class Sheet:
    """The panels of a figure, and the sentences of its caption."""

    panels: list[Panel]
    caption: list[str] = field(default_factory=list)
    hints: list[str] = field(default_factory=list)  # left out where room is short
    legend_title: str | None = None
    colors: Sequence[str] | None = None  # of the series; None for the style's


class FoundAxis(NamedTuple):
    """What one side of the caller's Axes has already."""

    scale: Scale | None = None  # None if it is free to take any
    limits: Range | None = None  # of an earlier display
    names: tuple[str, ...] = ()
    has_strip: bool = False


class Found(NamedTuple):
    """What one of the caller's Axes has already. ``term`` is "" if no display's."""

    term: str = ""
    quantity: str = ""
    x: FoundAxis = FoundAxis()
    y: FoundAxis = FoundAxis()
    n_bars: int = 0  # series of them
    is_filled: bool = False  # with colours


class Canvas(NamedTuple):
    """All that a layout knows of where it will be drawn."""

    found: Sequence[Found] = ()  # empty unless there is an Axes for each panel
    n_axes: int | None = None  # None if the layout is free to choose
    n_series: int = 0  # whose looks are taken
    is_grey: bool = False  # whether the style has no colours

    def at(self, index: int) -> Found:
        """Return what the Axes of the panel at ``index`` has."""
        return self.found[index] if index < len(self.found) else Found()

    def order(
        self, terms: list[Hashable], strengths: Mapping[Hashable, Any] | None
    ) -> list[Hashable]:
        """Return the terms strongest first, or as given without ``strengths``.

        But an overlay on a display of the same terms takes that display's order.
        """
        earlier = [found.term for found in self.found]
        if set(earlier) == set(map(str, terms)):
            return sorted(terms, key=lambda term: earlier.index(str(term)))
        if strengths is None:
            return terms
        return sorted(terms, key=strengths.__getitem__, reverse=True)


def text_mark(
    text: str,
    at: Sequence[float],
    offset: Sequence[float],
    shares: str = "",
    **style: Any,
) -> Mark:
    """Return a small text, ``offset`` points away from the place ``at``."""
    style = {"fontsize": "small", "in_layout": False, "parse_math": False} | style
    style |= {"xytext": offset, "textcoords": "offset points"}
    return Mark("annotate", (text, tuple(at)), style, shares=shares)


def boxes(left: Any, right: Any, bottom: Any, top: Any) -> Array:
    """Return the corners (n_boxes, 4, 2) of rectangles, from their four sides."""
    x0, x1, y0, y1 = np.broadcast_arrays(*np.atleast_1d(left, right, bottom, top))
    return np.transpose([(x0, y0), (x0, y1), (x1, y1), (x1, y0)], (2, 0, 1))


def refuse_second_fill(found: Found) -> None:
    """Refuse to draw in colours on an Axes that has been coloured already."""
    if found.is_filled:
        raise ValueError(
            "A plot in colours cannot overlay another, which it would hide. Draw them "
            "side by side."
        )
