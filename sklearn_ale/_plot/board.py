"""The grid of panels, and what displays that overlay it have in common."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._core.stats import Array
from .text import PLAIN, wrap

PANEL_SIZE = (3.9, 2.9)
_STATE = "_sklearn_ale_panel"

Artists = dict[str, list[Any]]  # of one panel, by the display's attribute


@dataclass
class Panel:
    """An Axes, the term that it holds, and what overlays need to know of it."""

    ax: Any
    key: Hashable
    board: "Board"
    rulers: list[Any] = field(default_factory=list)
    series: list[Any] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    furniture: list[Any] = field(default_factory=list)  # redrawn on each overlay

    def sharing(self, side: str) -> list["Panel"]:
        """Return the panels whose x or y axis is tied to this one's, itself too."""
        tied = getattr(self.ax, f"get_shared_{side}_axes")().get_siblings(self.ax)
        return [getattr(ax, _STATE) for ax in tied if hasattr(ax, _STATE)]


class Board:
    """The panels of one figure or part of one, with their legend and caption."""

    def __init__(self, axes: Array, bounding_ax: Any, *, owns_figure: bool) -> None:
        self.axes, self.bounding_ax, self.owns_figure = axes, bounding_ax, owns_figure
        self.used = [ax for ax in axes.flat if ax is not None]
        self.figure = self.used[0].figure
        self.entries: dict[tuple[int, str], Any] = {}  # (section, label) -> handle
        self.statements: list[Any] = []
        self.series: list[Any] = []  # of every display that has drawn here
        self.panels: list[Panel] = []
        self.n_colors = 0
        self._title: str | None = None  # that the caption stands above
        self.legend: Any = None
        self.caption: Any = None

    def next_color(self) -> str:
        self.n_colors += 1
        return f"C{self.n_colors - 1}"

    def claim(self, keys: Sequence[Hashable]) -> "Board":
        """Mark each Axes with the term that it is to hold."""
        for ax, key in zip(self.used, keys, strict=True):
            if not hasattr(ax, _STATE):
                setattr(ax, _STATE, Panel(ax, key, self))
        self.panels = [getattr(ax, _STATE) for ax in self.used]
        return self

    def artists(
        self, names: Sequence[str], drawn: Sequence[Artists]
    ) -> dict[str, Array]:
        """Arrange artists like ``axes``, with one more axis if a panel has several."""
        return {name: self._arrange([a.get(name, []) for a in drawn]) for name in names}

    def _arrange(self, per_panel: Sequence[Sequence[Any]]) -> Array:
        depth = max([1, *map(len, per_panel)])
        table = np.full((self.axes.size, depth), None, dtype=object)
        places = [i for i, ax in enumerate(self.axes.flat) if ax is not None]
        for place, artists in zip(places, per_panel, strict=True):
            for k, artist in enumerate(artists):
                table[place, k] = artist
        return table.reshape(self.axes.shape + (depth,) * (depth > 1))

    def starts_row(self, ax: Any, among: Sequence[Any]) -> bool:
        """Tell whether no Axes of ``among`` stands just to the left."""
        i = next(i for i, other in enumerate(self.axes.flat) if other is ax)
        return (
            self.axes.ndim < 2
            or i % self.axes.shape[1] == 0
            or self.axes.flat[i - 1] not in among
        )

    def draw_legend(self, title: str | None = None) -> None:
        if self.legend is not None:
            self.legend.remove()
        if not self.entries:
            return
        keys = sorted(self.entries, key=lambda key: key[0])
        handles, labels = (
            [self.entries[k] for k in keys],
            [wrap(k[1], 40) for k in keys],
        )
        blank = ["label"] * len(keys)  # matplotlib would drop one that starts with _
        if self.owns_figure:
            n_cols = _legend_columns(labels, self._width())
            self.legend = self.figure.legend(
                handles,
                blank,
                loc="outside lower center",
                ncols=n_cols,
                frameon=False,
                fontsize=9,
            )
        else:
            self.legend = self.used[0].legend(handles, blank, fontsize=8)
        for text, label in zip(self.legend.get_texts(), labels, strict=True):
            text.set(text=label, **PLAIN)
        if title:
            self.legend.set_title(title, {"size": 9})
            self.legend.get_title().set(**PLAIN)

    def draw_caption(self, text: str) -> None:
        """Put a sentence above the figure or, if that is another's, the first panel."""
        is_free = self.caption is not None or not (
            self.owns_figure and self.figure.get_suptitle()
        )
        if self.owns_figure and is_free and self._title is None:
            text = wrap(text, int(self._width() * 12))
            self.caption = self.figure.suptitle(text, fontsize=10, **PLAIN)
            return
        ax = self.used[0]
        if self._title is None:
            self._title = ax.get_title()
        text = wrap(text, max(24, int(inches(ax)[0] * 15)))
        self.caption = ax.set_title(
            f"{text}\n{self._title}".strip(),
            fontsize=8,
            pad=13 if ax.texts else 6,
            **PLAIN,
        )

    def _width(self) -> float:
        return self.figure.bbox.width / self.figure.dpi


def inches(ax: Any) -> tuple[float, float]:
    return ax.bbox.width / ax.figure.dpi, ax.bbox.height / ax.figure.dpi


def _legend_columns(labels: list[str], width: float) -> int:
    sizes = [
        0.6 + 0.075 * max(map(len, label.splitlines() or [""])) for label in labels
    ]
    for n_cols in range(len(labels), 1, -1):
        if (
            sum(column.max() for column in np.array_split(np.array(sizes), n_cols))
            <= width
        ):
            return n_cols
    return 1


@contextmanager
def open_board(
    ax: Any, keys: Sequence[Hashable], n_cols: int, sizes: Sequence[tuple[float, float]]
) -> Iterator[Board]:
    """Yield a board with an Axes for each key; close a new figure on any error."""
    if ax is not None:
        yield _board_on(ax, keys, n_cols).claim(keys)
        return
    import matplotlib.pyplot as plt

    n_cols = min(n_cols, len(keys))
    rows = [sizes[i : i + n_cols] for i in range(0, len(keys), n_cols)]
    widths = [max(size[0] for size in sizes[i::n_cols]) for i in range(n_cols)]
    height = sum(max(size[1] for size in row) for row in rows) + 0.8
    figure = plt.figure(figsize=(max(5.2, sum(widths)), height))
    try:
        figure.set_layout_engine("constrained", w_pad=0.07)
        grid = figure.add_gridspec(len(rows), n_cols, width_ratios=widths)
        yield Board(_fill(figure, grid, len(keys)), None, owns_figure=True).claim(keys)
    except BaseException:
        plt.close(figure)
        raise


def _fill(figure: Any, grid: Any, n_panels: int) -> Array:
    axes = np.full(grid.get_geometry(), None, dtype=object)
    for i in range(n_panels):
        axes.flat[i] = figure.add_subplot(grid[i])
    return axes


def _board_on(ax: Any, keys: Sequence[Hashable], n_cols: int) -> Board:
    from matplotlib.axes import Axes

    if isinstance(ax, Axes):
        if (divided := getattr(ax, f"{_STATE}s", None)) is not None:
            return _board_on(divided, keys, n_cols)
        if len(keys) > 1 and not hasattr(ax, _STATE):
            return _subdivide(ax, len(keys), min(n_cols, len(keys)))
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
    panels = [getattr(item, _STATE, None) for item in used]
    for item, panel, key in zip(used, panels, keys, strict=True):
        if panel is not None and not item.has_data():  # cleared since
            delattr(item, _STATE)
        elif panel is not None and panel.key != key:
            raise ValueError(
                f"Cannot overlay {key} on an Axes that holds another term, "
                f"{panel.key}. Plot the same terms in the same order, or use new Axes."
            )
    first = getattr(used[0], _STATE, None)
    if first is not None and first.board.used == used:
        return first.board
    return Board(axes, None, owns_figure=_adopt_figure(used))


def _subdivide(ax: Any, n_panels: int, n_cols: int) -> Board:
    if ax.get_subplotspec() is None:
        raise ValueError(
            "ax is no subplot, so it cannot be divided. Pass an Axes a panel."
        )
    owns_figure = _adopt_figure([ax])
    spacing = {} if ax.figure.get_layout_engine() else {"wspace": 0.45, "hspace": 0.6}
    grid = ax.get_subplotspec().subgridspec(-(-n_panels // n_cols), n_cols, **spacing)
    ax.set_axis_off()
    ax.set_in_layout(False)
    axes = _fill(ax.figure, grid, n_panels)
    setattr(ax, f"{_STATE}s", axes)
    return Board(axes, ax, owns_figure=owns_figure)


def _adopt_figure(axes: list[Any]) -> bool:
    """Lay out a figure that holds only these Axes, unless its owner chose a way."""
    from matplotlib.figure import Figure
    from matplotlib.layout_engine import ConstrainedLayoutEngine

    figure = axes[0].figure
    if not isinstance(figure, Figure) or set(figure.axes) != set(axes):
        return False
    if figure.get_layout_engine() is None and all(ax.get_subplotspec() for ax in axes):
        figure.set_layout_engine("constrained")
    return isinstance(figure.get_layout_engine(), ConstrainedLayoutEngine)
