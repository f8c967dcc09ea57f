"""A figure as plain records, before anything is drawn.

This gives a sheet one panel, with a line that the legend names and ``lines_`` holds::

    panel = sheet.add_panel("age")
    panel.x = Axis("Age")
    panel.add("plot", [0, 1], [2, 3], look=Look(0), series="a", attribute="lines_")
    sheet.caption.append("The caption")
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import tzinfo
from enum import Enum
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from .._base.stats import Array

Style = dict[str, Any]  # keywords for an artist
Range = tuple[float, float]
EVERYTHING: Range = (-np.inf, np.inf)
STRIP = 0.13  # the share of a panel, at its right or top, that is for missing values
Z_95 = 1.959963984540054  # standard errors in half a 95% interval


class Ink(Enum):
    """A grey, from the style's background (0) to the colour of its text (1)."""

    PAPER = 0.0
    FAINT = 0.07
    LIGHT = 0.2
    MASK = 0.28
    MEDIUM = 0.45
    MUTED = 0.6
    DARK = 0.8
    FULL = 1.0


class Shade(float):
    """A colour of the diverging map, from its negative end (0) to its positive (1)."""


class Hue(int):
    """The colour at this place in the style's cycle."""


class Look(NamedTuple):
    """The colour and dashes of the series at ``place`` in the style's cycle."""

    place: int
    is_dashed: bool = False  # to differ by dashes too
    dashes: int = 0  # which dashes, if they stand for something else than the colour
    shade: float | None = None  # a place in the style's colour map, for ordered series


class Scale(NamedTuple):
    """Maps data to *scaled* coordinates, in which equal steps are equally long.

    ``name`` is "linear", "log", "given" for one that the Axes has already, or that of
    an uneven scale, such as "quantile".
    """

    name: str = "linear"
    forward: Callable[[Any], Array] = np.asarray
    inverse: Callable[[Any], Array] = np.asarray


def _log(values: Any) -> Array:
    """Return the logarithms, with NaN for what a log axis cannot show."""
    return np.log10(np.where(np.greater(values, 0), values, np.nan))


LINEAR, LOG = Scale(), Scale("log", _log, partial(np.power, 10.0))


@dataclass
class Axis:
    """One side of a panel. What the caller has set on the Axes takes precedence."""

    label: str = ""
    limits: Range | None = None  # None fits the marks
    scale: Scale = LINEAR
    names: Sequence[str] = ()  # of the positions 0, 1, ...
    has_strip: bool = False
    ticks: dict[float, str] | None = None  # None leaves them to matplotlib
    kind: str = "f"  # of the values, as NumPy's: integers and dates get such ticks
    zone: tzinfo | None = None
    is_downward: bool = False
    window: Range = EVERYTHING  # to which `percentiles` cuts the view
    # Ticks are kept between these values, and between these shares of the axis.
    tick_range: Range = EVERYTHING
    tick_shares: Range = EVERYTHING

    def cuts_off(self, at: Array) -> Array:
        """Return the mask of coordinates that lie beyond the ``window``."""
        return (at < self.window[0]) | (at > self.window[1])

    @classmethod
    def around(cls, values: Sequence[Any], label: str, scale: Scale = LINEAR) -> Self:
        """Return an axis that reaches a little beyond some numbers or arrays."""
        at = scale.forward(np.hstack(values))
        low, high = np.nanmin(at), np.nanmax(at)
        pad = 0.05 * (high - low or abs(high) or 1)
        return cls(label, tuple(scale.inverse([low - pad, high + pad])), scale)

    @classmethod
    def listing(cls, names: Sequence[str], label: str = "") -> Self:
        """Return a y axis that lists ``names`` from the top."""
        return cls(label, (-0.6, len(names) - 0.4), names=names, is_downward=True)


@dataclass
class Mark:
    """One artist: the call ``ax.method(*data, **style)``.

    ``method`` may also be "segments" or "boxes", for a collection of lines or of
    polygons, or "" to put ``None`` in the ``attribute``. In ``style``:

    - a colour may be an ``Ink``, ``Shade`` or ``Hue``, which ``pale`` fades;
    - ``marker=True`` takes the look's own marker;
    - ``cmap`` may be "diverging", or "surface" for the colours of the panel's mark that
      has a ``colorbar``;
    - ``norm`` may be "log".

    Dots, bars and the marks of ``lines_`` also get the caller's keywords for them.
    """

    method: str
    data: tuple[Any, ...]
    style: Style
    look: Look | None = None
    attribute: str = ""  # of the display, which will hold the artist
    series: str | None = None  # in the legend: the model, group or output that it shows
    meaning: str | None = None  # in the legend, after those: what such marks stand for
    shares: str = ""  # "x", "y" or "xy": what is in shares of the panel, not in data
    shift: float = 0.0  # sideways, so that marks at one level stand apart
    colorbar: Axis | None = None  # with a label, and maybe limits and ticks

    def keep(self, attribute: str, meaning: str | None = None) -> None:
        """Say which ``attribute`` holds the artist, and what the legend calls it."""
        self.attribute, self.meaning = attribute, meaning


@dataclass
class Size:
    """A panel's size in inches, at matplotlib's default font size.

    ``width`` and ``height`` include ordinary tick and axis labels. ``beside`` and
    ``below`` are added to them for what is larger: a colour bar, or long level names.
    """

    width: float = 3.9
    height: float = 2.9
    beside: float = 0.0
    below: float = 0.0


@dataclass
class Found:
    """What one of the caller's Axes has already. ``term`` is "" if no display's.

    Its sides have ``limits`` only from an earlier display, and a "given" scale unless
    they are free to take any.
    """

    term: str = ""
    kind: str = ""
    x: Axis = field(default_factory=Axis)
    y: Axis = field(default_factory=Axis)
    n_bars: int = 0  # series of them
    is_filled: bool = False  # with colours


@dataclass
class Panel:
    """What one Axes shows. It may overlay one of the same ``term`` and ``kind``."""

    term: str
    kind: str
    found: Found
    is_grey: bool  # whether the style has no colours
    x: Axis = field(default_factory=Axis)
    y: Axis = field(default_factory=Axis)
    marks: list[Mark] = field(default_factory=list)
    title: str = ""
    size: Size = field(default_factory=Size)
    grid: str = ""  # "x", "y" or "both"
    legend_title: str | None = None  # with one, it names its series itself
    tells_zoom: bool = False  # whether it is tinted if finer than the others that do
    repeats_y: bool = False  # whether the panel at its left has the same y axis
    squeeze: float = 1.0  # the share of their height that earlier bars keep

    def add(self, method: str, *data: Any, **style: Any) -> Mark:
        """Add a mark, and return it. Keywords named as a mark's fields set those."""
        own = {name: style.pop(name) for name in Mark.__annotations__ if name in style}
        self.marks.append(Mark(method, data, style, **own))
        return self.marks[-1]

    def points(self, x: Any, y: Any, marker: Any = True, **style: Any) -> Mark:
        """Add markers that no line joins."""
        return self.add("plot", x, y, marker=marker, ls="none", **style)

    def boxes(self, x: Any, y: Any, **style: Any) -> Mark:
        """Add rectangles: ``x`` has their left and right sides, and ``y`` likewise."""
        x0, x1, y0, y1 = np.broadcast_arrays(*np.atleast_1d(*x, *y))
        corners = np.transpose([(x0, y0), (x0, y1), (x1, y1), (x1, y0)], (2, 0, 1))
        return self.add("boxes", corners, **{"lw": 0} | style)

    def text(self, text: str, at: Any, offset: Any = (0, 0), **style: Any) -> Mark:
        """Add a small text, ``offset`` points away from the place ``at``."""
        usual = {"fontsize": "small", "in_layout": False, "parse_math": False}
        usual |= {"textcoords": "offset points", "annotation_clip": True}
        return self.add("annotate", text, tuple(at), offset, **usual | style)

    def refuse_second_fill(self) -> None:
        """Refuse to draw in colours on an Axes that has been coloured already."""
        if self.found.is_filled:
            raise ValueError(
                "A plot in colours cannot overlay another, which it would hide. Draw "
                "them side by side."
            )


@dataclass
class Sheet:
    """The panels of a figure, and the sentences of its caption.

    A blank one has all that a layout knows of where it will be drawn.
    """

    found: Sequence[Found] = ()  # for each of the caller's Axes
    n_axes: int | None = None  # None if the layout is free to choose
    n_series: int = 0  # whose looks are taken
    is_grey: bool = False
    panels: list[Panel] = field(default_factory=list)
    caption: list[str] = field(default_factory=list)  # may hold empty sentences
    hints: list[str] = field(default_factory=list)  # left out where room is short
    legend_title: str | None = None
    quantity: str = ""  # what its effects measure, such as "log-odds of yes"

    def add_panel(self, term: str, kind: str = "") -> Panel:
        """Add an empty panel, and return it. Refuse one that its Axes cannot take."""
        place = len(self.panels)
        found = self.found[place] if place < len(self.found) else Found()
        if found.term and found.term != term:
            raise ValueError(
                f"Cannot overlay {term} on an Axes that holds another term, "
                f"{found.term}. Plot the same terms in the same order, or use new Axes."
            )
        if found.term and found.kind != kind:
            raise ValueError(
                f"Cannot overlay {kind} on {found.kind}. Use the same options, or "
                "new Axes."
            )
        self.panels.append(Panel(term, kind, found, self.is_grey))
        return self.panels[-1]

    def order(self, strengths: Mapping[Hashable, Any], is_ranked: bool) -> list[Any]:
        """Return the terms of ``strengths``, strongest first if ``is_ranked``.

        But an overlay on a display of the same terms takes that display's order.
        """
        earlier = [found.term for found in self.found]
        if set(earlier) == set(map(str, strengths)):
            return sorted(strengths, key=lambda term: earlier.index(str(term)))
        return strongest_first(strengths) if is_ranked else list(strengths)


def strongest_first(strengths: Mapping[Any, Any]) -> list[Any]:
    """Return the keys by falling value. Equal ones keep their order."""
    return sorted(strengths, key=strengths.__getitem__, reverse=True)
