"""Turn a display's ``ax`` argument into a grid: a new figure, or the caller's Axes."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.gridspec import GridSpecBase

from ..._base.stats import Array
from .figure_notes import notes_of
from .panel import panel_on
from .panel_axes import PanelAxes
from .panel_grid import PanelGrid
from .sizes import Size, font_scale
from .style import Style

_MIN_FIGURE_WIDTH = 5.2  # inches, for the caption and the legend
_NOTES_GAP = 0.3  # inches, around those two
_AXIS_LABELS = 0.7  # inches, of a y axis
_SUBDIVISION_ATTRIBUTE = "_sklearn_ale_axes"  # of an Axes that was divided


def count_axes(ax: Any) -> int | None:
    """Return the number of Axes in an array ``ax``, or in one that was divided.

    It is ``None`` where the display is free to choose: for no ``ax``, or a fresh one.
    """
    if isinstance(ax, Axes):
        ax = getattr(ax, _SUBDIVISION_ATTRIBUTE, None)
    if ax is None:
        return None
    return sum(item is not None for item in np.array(ax, dtype=object).flat)


def order_panels(
    ax: Any, keys: list[Hashable], strengths: Mapping[Hashable, Any] | None
) -> list[Hashable]:
    """Return the panels' keys in the order in which to draw them.

    That is strongest first, or as given if ``strengths`` is ``None``. But an overlay on
    a display of the same terms takes that display's order. ``strengths`` maps each key
    to a number, such as its importance.
    """
    axes = getattr(ax, _SUBDIVISION_ATTRIBUTE, ax)
    used = [
        item for item in np.array(axes, dtype=object).flat if isinstance(item, Axes)
    ]
    panel = panel_on(used[0]) if used else None
    if panel and panel.grid.used == used and set(panel.grid.keys) == set(keys):
        return list(dict.fromkeys(panel.grid.keys))
    if strengths is None:
        return keys
    return sorted(keys, key=strengths.__getitem__, reverse=True)


@contextmanager
def open_grid(
    ax: Any,
    keys: Sequence[Hashable],
    sizes: Sequence[Size],
    n_cols: int = 1,
    *,
    legend: bool = True,
    caption: bool = True,
) -> Iterator[PanelGrid]:
    """Yield a grid with an Axes for each key, then draw its legend and caption.

    A key names what a panel shows, so that only like is overlaid on like. ``sizes``,
    one for each key, matter only where ``ax`` is ``None`` and a figure is made here.
    That figure is closed if the block raises. ``legend`` and ``caption`` say whether
    this grid's are drawn. On the very Axes of an earlier display, the grid is that
    display's.
    """
    n_cols = min(n_cols, len(keys))
    grid = _new_grid(sizes, n_cols) if ax is None else _grid_on(ax, keys, n_cols)
    grid.keys = keys
    try:
        yield grid
        grid.shows_legend, grid.shows_caption = legend, caption
        notes = notes_of(grid.figure)
        notes.may_resize |= ax is None
        notes.draw(grid)
    except BaseException:
        if ax is None:
            import matplotlib.pyplot as plt

            plt.close(grid.figure.figure)
        raise


def _new_grid(sizes: Sequence[Size], n_cols: int) -> PanelGrid:
    """Return a grid on a new figure, whose rows and columns fit their largest panel."""
    import matplotlib.pyplot as plt

    table = np.zeros((-(-len(sizes) // n_cols) * n_cols, len(Size._fields)))
    table[: len(sizes)] = sizes
    widths, _, beside, _ = table.reshape(-1, n_cols, table.shape[1]).max(axis=0).T
    _, heights, _, below = table.reshape(-1, n_cols, table.shape[1]).max(axis=1).T
    width = max(_MIN_FIGURE_WIDTH, widths.sum() + beside.sum())
    height = heights.sum() + below.sum() + _NOTES_GAP
    figure = plt.figure(figsize=(font_scale() * width, font_scale() * height))
    # Text is wrapped to the panels before the layout runs, so start near its outcome.
    left = min(0.5, (_AXIS_LABELS + beside.sum() / 2) / width)
    figure.subplotpars.update(left=left, right=0.99, wspace=0.2)
    figure.set_layout_engine("constrained", w_pad=0.09, h_pad=0.07)
    spec = figure.add_gridspec(
        len(heights), n_cols, width_ratios=widths, height_ratios=heights
    )
    return PanelGrid(_fill(figure, spec, len(sizes)))


def _fill(figure: Figure | SubFigure, spec: GridSpecBase, n_panels: int) -> Array:
    """Return new Axes in the first ``n_panels`` cells of ``spec``, as rows × columns.

    The other cells hold ``None``.
    """
    axes = np.full(spec.get_geometry(), None, dtype=object)
    for i in range(n_panels):
        axes.flat[i] = figure.add_subplot(spec[i], axes_class=PanelAxes)
    return axes


def _grid_on(ax: Any, keys: Sequence[Hashable], n_cols: int) -> PanelGrid:
    """Return a grid on the caller's Axes: the one that they have, or a new one.

    One fresh Axes is divided if there are several ``keys``, into at most ``n_cols``
    columns. Otherwise it raises unless there is an Axes for each key, which is free or
    holds that key.
    """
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
    earlier = [panel.grid for item in used if (panel := panel_on(item))]
    if earlier and earlier[0].used == used:
        return earlier[0]
    grid = PanelGrid(axes)
    # An overlay on some of a display's Axes must not repeat that display's colours.
    grid.n_styles = max((other.n_styles for other in earlier), default=0)
    return grid


def _check_free(ax: Axes, key: Hashable) -> None:
    """Refuse an Axes that holds another term than ``key``."""
    if (panel := panel_on(ax)) is not None and panel.key != key:
        raise ValueError(
            f"Cannot overlay {key} on an Axes that holds another term, {panel.key}. "
            "Plot the same terms in the same order, or use new Axes."
        )


def _subdivide(ax: Axes, n_panels: int, n_cols: int) -> PanelGrid:
    """Return a grid of new Axes in the place of ``ax``, which is made invisible."""
    if (place := ax.get_subplotspec()) is None:
        raise ValueError(
            "ax is no subplot, so it cannot be divided. Pass an Axes a panel."
        )
    # A layout engine makes room for the labels itself. Without one, wide gaps must.
    is_laid_out = ax.figure.get_layout_engine() or ax.figure.axes == [ax]
    spacing: Style = {} if is_laid_out else {"wspace": 0.45, "hspace": 0.6}
    spec = place.subgridspec(-(-n_panels // n_cols), n_cols, **spacing)
    ax.set_axis_off()
    ax.set_in_layout(False)
    axes = _fill(ax.figure, spec, n_panels)
    setattr(ax, _SUBDIVISION_ATTRIBUTE, axes)
    return PanelGrid(axes, ax)
