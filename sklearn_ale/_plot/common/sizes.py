"""The size that a panel asks of a new figure."""

from typing import NamedTuple

from .text import font_points

_DEFAULT_FONT_SIZE = 10  # points
_CHARACTER_WIDTH, _USUAL_CHARACTERS = 0.07, 12  # inches; in a tick label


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


def names_width(n_characters: int) -> float:
    """Return the inches that tick labels this long need beyond a panel's usual room."""
    return _CHARACTER_WIDTH * max(0, n_characters - _USUAL_CHARACTERS)
