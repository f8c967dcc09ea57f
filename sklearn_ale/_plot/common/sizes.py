"""The size that a panel asks of a new figure."""

from typing import NamedTuple

from .text import font_points

_DEFAULT_FONT_SIZE = 10  # points


class Size(NamedTuple):
    """A panel's size in inches, at matplotlib's default font size.

    ``width`` and ``height`` include ordinary tick and axis labels. ``beside`` and
    ``below`` are added to them for what is larger: a colour bar, or long level names.
    """

    width: float
    height: float
    beside: float = 0.0
    below: float = 0.0


PANEL_SIZE = Size(3.9, 2.9)


def font_scale() -> float:
    """Return the style's font size over the default one: a new figure grows by it."""
    return font_points() / _DEFAULT_FONT_SIZE
