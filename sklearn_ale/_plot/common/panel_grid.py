"""The Axes of one display, and what is collected while it draws in them."""

from collections.abc import Hashable, Sequence
from enum import IntEnum
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.legend import Legend
from matplotlib.text import Text

from ..._base.stats import Array
from .style import Colors, Style, series_style

# One panel's artists, by the display attribute that will hold them, such as "lines_".
Artists = dict[str, list[Any]]


class Section(IntEnum):
    """The parts of a legend, in their order."""

    SERIES = 0  # models, groups and outputs
    MARKS = 1  # what each kind of line or point means
    UNCERTAINTY = 2
    DATA = 3  # where the rows are


Entries = dict[tuple[Section, str], Artist]  # a legend's handles, by section and label


class PanelGrid:
    """The Axes that a display draws in, one for each of its ``keys``.

    While it draws, a display adds legend entries to ``entries`` and sentences to
    ``caption``; ``subplots.open_grid`` then writes them on the figure. A display that
    overlays this one gets the same grid, and adds to them.
    """

    def __init__(self, axes: Array, bounding_ax: Axes | None = None) -> None:
        self.axes, self.bounding_ax = axes, bounding_ax
        self.used: list[Axes] = [ax for ax in axes.flat if ax is not None]
        self.figure: Figure | SubFigure = self.used[0].figure
        self.keys: Sequence[Hashable] = ()  # what each Axes shows, such as a term
        self.entries: Entries = {}
        self.legend_title: str | None = None
        # Sentences by their subject, so that an overlay replaces and never repeats one.
        self.caption: dict[str, str] = {}
        self.hints: dict[str, str] = {}  # left out where the caption has little room
        self.shows_legend = self.shows_caption = True
        self.legend_artist: Legend | None = None
        self.caption_artist: Text | None = None
        self.n_styles = 0
        self.history: list[object] = []  # what displays leave for those that overlay

    def next_style(self, colors: Colors = None, *, dashed: bool = False) -> Style:
        """Count one more series in this grid, and return its ``series_style``."""
        self.n_styles += 1
        return series_style(self.n_styles - 1, colors, dashed=dashed)

    def left_of(self, ax: Axes) -> Axes | None:
        """Return the grid's Axes just to the left of ``ax``, or ``None``.

        It is always ``None`` if ``axes`` has one dimension.
        """
        i = next(i for i, other in enumerate(self.axes.flat) if other is ax)
        starts_row = self.axes.ndim < 2 or i % self.axes.shape[1] == 0
        return None if starts_row else self.axes.flat[i - 1]

    def attributes(
        self, names: Sequence[str], drawn: Sequence[Artists]
    ) -> dict[str, Any]:
        """Return a display's public attributes, such as ``figure_``, by name.

        ``drawn`` has the artists of each used Axes. Each of ``names`` becomes an
        object array of them.
        """
        return {
            "figure_": self.figure,
            "axes_": self.axes,
            "bounding_ax_": self.bounding_ax,
            "legend_": self.legend_artist if self.shows_legend else None,
            "caption_": self.caption_artist if self.shows_caption else None,
        } | {name: self._arrange([a.get(name, []) for a in drawn]) for name in names}

    def _arrange(self, per_panel: Sequence[Sequence[Any]]) -> Array:
        """Return the artists in an object array of the shape of ``axes``.

        It has one more axis if any panel has several, and ``None`` in empty places.
        ``per_panel`` has a list of artists for each used Axes.
        """
        depth = max([1, *map(len, per_panel)])
        table = np.full((self.axes.size, depth), None, dtype=object)
        places = [i for i, ax in enumerate(self.axes.flat) if ax is not None]
        for place, artists in zip(places, per_panel, strict=True):
            for k, artist in enumerate(artists):
                table[place, k] = artist
        return table.reshape(self.axes.shape + (depth,) * (depth > 1))
