"""The grid of panels that a display draws in."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.gridspec import GridSpecBase

from ..._core.stats import Array
from ..old_paths import OLD_PANEL_ATTRIBUTE
from .notes import FigureNotes, Section, notes_of
from .panel import PANEL_ATTRIBUTE, Panel, panel_on
from .style import Style, series_style
from .text import font_points

Artists = dict[str, list[Any]]  # of one panel, by the display's attribute
_P = TypeVar("_P", bound=Panel)


class Size(NamedTuple):
    """A panel's inches at the default font size, and more for its long labels."""

    width: float
    height: float
    beside: float = 0.0
    below: float = 0.0


PANEL_SIZE = Size(3.9, 2.9)
_DEFAULT_FONT_SIZE = 10
_MIN_FIGURE_WIDTH = 5.2  # inches, for the caption and the legend
_AXIS_LABELS = 0.7  # inches, of a y axis
_NOTES_GAP = 0.3  # inches, around those two
_SUBDIVISION_ATTRIBUTE = "_sklearn_ale_axes"  # of an Axes that was divided


class PanelGrid:
    """The panels of a figure or of a part of one, which later displays may overlay.

    A display adds to ``entries`` and ``caption`` as it draws, and then calls
    ``finish``.
    """

    def __init__(self, axes: Array, bounding_ax: Axes | None = None) -> None:
        self.axes, self.bounding_ax = axes, bounding_ax
        self.used: list[Axes] = [ax for ax in axes.flat if ax is not None]
        self.figure: Figure | SubFigure = self.used[0].figure
        self.keys: Sequence[Hashable] = ()
        self.entries: dict[tuple[Section, str], Artist] = {}
        self.legend_title: str | None = None
        self.caption: dict[str, str] = {}  # sentences, by their subject
        self.hints: dict[str, str] = {}  # more of them, for where there is room
        self.shows_legend = self.shows_caption = True
        self.n_styles = 0
        self.history: list[object] = []  # what displays leave for those that overlay
        self.notes: FigureNotes = notes_of(self.figure)

    def panel(self, index: int, kind: type[_P]) -> _P:
        """Return a panel: a new one, or the one that an earlier display drew in."""
        ax = self.used[index]
        if (panel := panel_on(ax)) is None:
            panel = kind(ax, self.keys[index], self)
            setattr(ax, PANEL_ATTRIBUTE, panel)
        if not isinstance(panel, kind):
            raise ValueError(
                f"Cannot overlay {panel.key} on another kind of plot of it. Use the "
                "same options, or new Axes."
            )
        return panel

    def panels(self, kind: type[_P]) -> list[_P]:
        return [p for ax in self.used if isinstance(p := panel_on(ax), kind)]

    def next_style(self) -> Style:
        """Return the colour of a new series, and its dashes if it needs any."""
        self.n_styles += 1
        return series_style(self.n_styles - 1)

    def next_color(self) -> str:
        return str(self.next_style()["color"])

    def starts_row(self, ax: Axes, among: Sequence[Axes]) -> bool:
        """Tell whether no Axes of ``among`` stands just to the left."""
        i = next(i for i, other in enumerate(self.axes.flat) if other is ax)
        return (
            self.axes.ndim < 2
            or i % self.axes.shape[1] == 0
            or self.axes.flat[i - 1] not in among
        )

    def finish(self, *, legend: bool = True, caption: bool = True) -> None:
        """Draw the legend and the caption, which all grids of a figure share."""
        self.shows_legend, self.shows_caption = legend, caption
        self.notes.draw(self)

    def attributes(
        self, names: Sequence[str], drawn: Sequence[Artists]
    ) -> dict[str, Any]:
        """Return a display's fitted attributes, with those artists of each panel."""
        return {
            "figure_": self.figure,
            "axes_": self.axes,
            "bounding_ax_": self.bounding_ax,
            "legend_": self.notes.legend_of(self) if self.shows_legend else None,
            "caption_": self.notes.caption if self.shows_caption else None,
        } | {name: self._arrange([a.get(name, []) for a in drawn]) for name in names}

    def _arrange(self, per_panel: Sequence[Sequence[Any]]) -> Array:
        """Arrange artists like ``axes``, with one more axis if a panel has several."""
        depth = max([1, *map(len, per_panel)])
        table = np.full((self.axes.size, depth), None, dtype=object)
        places = [i for i, ax in enumerate(self.axes.flat) if ax is not None]
        for place, artists in zip(places, per_panel, strict=True):
            for k, artist in enumerate(artists):
                table[place, k] = artist
        return table.reshape(self.axes.shape + (depth,) * (depth > 1))


def font_scale() -> float:
    """Return by how much a new figure grows, so that the style's text fits as well."""
    return font_points() / _DEFAULT_FONT_SIZE


def count_axes(ax: Any) -> int | None:
    """Return the number of panels that ``ax`` prescribes, if it is an array."""
    if isinstance(ax, Axes):
        ax = getattr(ax, _SUBDIVISION_ATTRIBUTE, None)
    if ax is None:
        return None
    return sum(item is not None for item in np.array(ax, dtype=object).flat)


@contextmanager
def open_grid(
    ax: Any,
    keys: Sequence[Hashable],
    sizes: Sequence[tuple[float, ...]],
    n_cols: int = 1,
) -> Iterator[PanelGrid]:
    """Yield a grid with an Axes for each key; close a new figure on any error."""
    n_cols = min(n_cols, len(keys))
    if ax is not None:
        grid = _grid_on(ax, keys, n_cols)
        grid.keys = keys
        yield grid
        return
    import matplotlib.pyplot as plt

    table = np.zeros((-(-len(keys) // n_cols) * n_cols, len(Size._fields)))
    table[: len(keys)] = [Size(*size) for size in sizes]
    widths, _, beside, _ = table.reshape(-1, n_cols, table.shape[1]).max(axis=0).T
    _, heights, _, below = table.reshape(-1, n_cols, table.shape[1]).max(axis=1).T
    width = max(_MIN_FIGURE_WIDTH, widths.sum() + beside.sum())
    height = heights.sum() + below.sum() + _NOTES_GAP
    figure = plt.figure(figsize=(font_scale() * width, font_scale() * height))
    # Until the layout runs, text is fitted to these margins.
    left = min(0.5, (_AXIS_LABELS + beside.sum() / 2) / width)
    figure.subplotpars.update(left=left, right=0.99, wspace=0.2)
    try:
        figure.set_layout_engine("constrained", w_pad=0.09, h_pad=0.07)
        spec = figure.add_gridspec(
            len(heights), n_cols, width_ratios=widths, height_ratios=heights
        )
        grid = PanelGrid(_fill(figure, spec, len(keys)))
        grid.keys, grid.notes.may_resize = keys, True
        yield grid
    except BaseException:
        plt.close(figure)
        raise


def _fill(figure: Figure | SubFigure, spec: GridSpecBase, n_panels: int) -> Array:
    axes = np.full(spec.get_geometry(), None, dtype=object)
    for i in range(n_panels):
        axes.flat[i] = figure.add_subplot(spec[i])
    return axes


def _grid_on(ax: Any, keys: Sequence[Hashable], n_cols: int) -> PanelGrid:
    if isinstance(ax, Axes):
        if (divided := getattr(ax, _SUBDIVISION_ATTRIBUTE, None)) is not None:
            return _grid_on(divided, keys, n_cols)
        if len(keys) > 1 and panel_on(ax) is None:
            return _subdivide(ax, len(keys), n_cols)
        ax = [[ax]]
    axes = np.array(ax, dtype=object)
    used = [item for item in axes.flat if item is not None]
    if not all(isinstance(item, Axes) for item in used):
        raise TypeError("ax must be a matplotlib Axes, or an array of them.")
    if len(used) != len(keys):
        raise ValueError(
            f"Expected ax to have {len(keys)} Axes, one for each panel; got "
            f"{len(used)}."
        )
    for item, key in zip(used, keys, strict=True):
        _check_free(item, key)
    first = panel_on(used[0])
    return first.grid if first and first.grid.used == used else PanelGrid(axes)


def _check_free(ax: Axes, key: Hashable) -> None:
    if hasattr(ax, OLD_PANEL_ATTRIBUTE) and ax.has_data():
        raise ValueError(
            "These Axes were drawn by sklearn_ale 0.1. Call plot() on their display to "
            "draw it again, and overlay that."
        )
    if (panel := panel_on(ax)) is not None and panel.key != key:
        raise ValueError(
            f"Cannot overlay {key} on an Axes that holds another term, {panel.key}. "
            "Plot the same terms in the same order, or use new Axes."
        )


def _subdivide(ax: Axes, n_panels: int, n_cols: int) -> PanelGrid:
    if (place := ax.get_subplotspec()) is None:
        raise ValueError(
            "ax is no subplot, so it cannot be divided. Pass an Axes a panel."
        )
    # A constrained layout reads these as gaps beyond the labels, so it needs none.
    is_laid_out = ax.figure.get_layout_engine() or ax.figure.axes == [ax]
    spacing: Style = {} if is_laid_out else {"wspace": 0.45, "hspace": 0.6}
    spec = place.subgridspec(-(-n_panels // n_cols), n_cols, **spacing)
    ax.set_axis_off()
    ax.set_in_layout(False)
    axes = _fill(ax.figure, spec, n_panels)
    setattr(ax, _SUBDIVISION_ATTRIBUTE, axes)
    return PanelGrid(axes, ax)
