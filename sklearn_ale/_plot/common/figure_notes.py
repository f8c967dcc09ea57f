"""A figure's notes: its one legend and one caption, however many calls fill it."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.font_manager import FontProperties
from matplotlib.layout_engine import ConstrainedLayoutEngine, TightLayoutEngine
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.transforms import Bbox

from .panel import PANEL_ATTRIBUTE, Panel, panel_on
from .panel_grid import Entries, PanelGrid, Section
from .text import (
    PLAIN,
    POINTS_PER_INCH,
    FontSize,
    axes_points,
    font_points,
    text_width,
    wrap,
)

# More series than this are counted, not named: below a figure, and within a panel.
_MAX_SERIES_BELOW, _MAX_SERIES_WITHIN = 24, 10
_LABEL_WIDTH = 30  # in font sizes
_NOTES_ATTRIBUTE = "_sklearn_ale_notes"  # of a figure


def notes_of(figure: Figure | SubFigure) -> "FigureNotes":
    """Return the ``FigureNotes`` kept on a figure.

    New ones are made and kept if it has none, or has been cleared since.
    """
    notes = getattr(figure, _NOTES_ATTRIBUTE, None)
    # If none of their Axes is left, the figure has been cleared since.
    if notes is None or set(notes.axes()).isdisjoint(figure.axes):
        notes = FigureNotes(figure)
        setattr(figure, _NOTES_ATTRIBUTE, notes)
    return notes


class FigureNotes:
    """Draws the legend and caption of all the grids in one figure.

    They stand below and above a figure that holds nothing else, and otherwise in and
    above the first panel.
    """

    _is_caption_above = True  # over the figure, where it has room for hints

    def __init__(self, figure: Figure | SubFigure) -> None:
        self.figure = figure
        self.grids: list[PanelGrid] = []
        self.may_resize = False  # the figure was made here
        self.legend: Legend | None = None
        self.caption: Text | None = None
        self._own_legends: dict[PanelGrid, Legend] = {}
        self._artists: list[Artist] = []
        self._is_tightened = False
        self._added_height = 0.0

    def axes(self) -> list[Axes]:
        """Return every Axes of the figure's grids, with those that were divided."""
        return [ax for g in self.grids for ax in (*g.used, g.bounding_ax) if ax]

    def grids_with(self, latest: PanelGrid) -> list[PanelGrid]:
        """Return the grids that the figure still shows, with this one last."""
        return [*(g for g in self.grids if g is not latest and _is_live(g)), latest]

    def draw(self, latest: PanelGrid) -> None:
        """Draw all grids' legend and caption anew, now that ``latest`` is filled."""
        self.grids = self.grids_with(latest)
        self._clear()
        owns_figure = self._take_layout()
        self._draw_legends(below=owns_figure)
        self._draw_caption(above_figure=owns_figure)
        if owns_figure:
            self._make_room()
        for grid in self.grids:
            if panel := panel_on(grid.used[0]):
                panel.make_room_for(self._own_legends.get(grid))
        latest.legend_artist = self._own_legends.get(latest, self.legend)
        latest.caption_artist = self.caption

    def _clear(self) -> None:
        """Remove the legends and the caption that the last ``draw`` made."""
        for artist in self._artists:
            # An artist whose Axes was cleared is gone already, and cannot be removed.
            if artist in (artist.axes or self.figure).get_children():
                artist.remove()
        if self.caption and self.caption.get_text() == self.caption.get_label():
            self.caption.set_text("")  # the suptitle, unless the caller took it
        self.legend = self.caption = None
        self._own_legends, self._artists = {}, []

    def _take_layout(self) -> bool:
        """Tell whether the notes may stand around the panels, and arrange for a layout.

        They may if the figure holds nothing but these panels, and its owner has not
        placed them by hand. Such a figure gets a constrained layout if it has no engine
        and one grid.
        """
        figure = self.figure
        if not isinstance(figure, Figure) or set(figure.axes) - set(self.axes()):
            return False
        engine = figure.get_layout_engine()
        if engine is None and _has_default_layout(figure):
            if len(self.grids) == 1:
                figure.set_layout_engine("constrained")
                return True
            # Whoever fills a figure call by call may well go on to adjust it, which
            # a lasting engine would refuse.
            self._is_tightened = True
        engines = ConstrainedLayoutEngine | TightLayoutEngine
        return isinstance(engine, engines) or self._is_tightened or self.may_resize

    def _draw_legends(self, *, below: bool) -> None:
        """Draw one legend for the figure, ``below`` the panels or in the first.

        Where the grids hold different series, each also gets a legend of its own.
        """
        grids = [grid for grid in self.grids if grid.shows_legend]
        if not grids:
            return
        series = [(grid.legend_title, *_series_keys(grid)) for grid in grids]
        # One colour may mean different things in different grids.
        are_alike = len(set(series)) == 1
        shared: Entries = {}
        for grid in grids:
            shared |= {k: h for k, h in grid.entries.items() if are_alike or k[0]}
        title = grids[0].legend_title if are_alike else None
        if below and shared:
            self.legend, shared = self._legend_below(shared, title), {}
        for i, grid in enumerate(grids):
            is_new = not are_alike and series[i] not in series[:i]
            own = {key: grid.entries[key] for key in _series_keys(grid) if is_new}
            if entries := own | (shared if i == 0 else {}):
                legend = _legend_within(grid.used[0], entries, grid.legend_title)
                self._artists.append(legend)
                self._own_legends[grid] = legend
                self.legend = self.legend or legend

    def _usable_width(self) -> float:
        """Return the width in points that the legend and the caption may take."""
        return 0.95 * self.figure.bbox.width * POINTS_PER_INCH / self.figure.dpi

    def _legend_below(self, entries: Entries, title: str | None) -> Legend:
        """Return a new legend under the panels, in as many columns as fit."""
        width = self._usable_width()
        handles, labels = _listed(entries, _MAX_SERIES_BELOW, width)
        legend = self.figure.legend(
            handles,
            ["label"] * len(labels),
            loc="outside lower center",
            ncols=_count_columns(labels, width),
            frameon=False,
            fontsize=_legend_font(),
        )
        self._artists.append(legend)
        return _name(legend, labels, title)

    def _draw_caption(self, *, above_figure: bool) -> None:
        """Write the caption as the figure's title, or above the first panel.

        It is the title only with ``above_figure``, and if the figure has none yet.
        Nothing is written if there are no sentences.
        """
        self._is_caption_above = above_figure
        if not (parts := self._sentences()):
            return
        if above_figure and not self.figure.get_suptitle():
            text = _paragraph(parts, self._usable_width(), "medium")
            self.caption = self.figure.suptitle(text, fontsize="medium", **PLAIN)
            self.caption.set_label(text)
            return
        ax = next(grid for grid in self.grids if grid.shows_caption).used[0]
        self.caption = ax.annotate(
            _paragraph(parts, axes_points(ax)[0], "small"),
            (0.5, 1),
            (0, 0.4 * font_points()),
            xycoords=("axes fraction", ax.title),
            textcoords="offset points",
            ha="center",
            va="bottom",
            fontsize="small",
            **PLAIN,
        )
        self._artists.append(self.caption)

    def _sentences(self) -> list[str]:
        """Return the caption's sentences, each once.

        They come from the grids that show a caption: first their own, then their hints
        if the notes stand around the panels, then their panels' remarks.
        """
        grids = [grid for grid in self.grids if grid.shows_caption]
        sentences = {key: s for grid in grids for key, s in grid.caption.items()}
        if self._is_caption_above:
            sentences |= {key: s for grid in grids for key, s in grid.hints.items()}
        remarks = [s for grid in grids for p in Panel.all_in(grid) for s in p.remarks]
        return list(dict.fromkeys(filter(None, [*sentences.values(), *remarks])))

    def rewrite_caption(self) -> None:
        """Bring the caption's text up to date, after a panel's scale has changed."""
        if (caption := self.caption) is None:
            return
        ax: Any = caption.axes
        if ax is not None or caption.get_text() == caption.get_label():  # still ours
            width = self._usable_width() if ax is None else axes_points(ax)[0]
            text = _paragraph(self._sentences() or [""], width, caption.get_fontsize())
            caption.set(text=text, label=text)

    def _make_room(self) -> None:
        """Grow a figure of our own by the height of its notes, and lay it out.

        Panels whose tick labels were chosen for a guessed size are then fitted again.
        """
        figure = self.figure
        assert isinstance(figure, Figure)
        if self.legend in figure.legends:
            ax = min(self.axes(), key=lambda ax: (not ax.axison, ax.get_position().y0))
            self._artists.append(ax.add_artist(_LegendRoom(self.legend)))
        if self.may_resize:
            notes = [note for note in (self.legend, self.caption) if note is not None]
            height = sum(note.get_window_extent().height for note in notes) / figure.dpi
            figure.set_figheight(figure.get_figheight() + height - self._added_height)
            self._added_height = height
        engines = ConstrainedLayoutEngine | TightLayoutEngine
        if not isinstance(figure.get_layout_engine(), engines):
            figure.tight_layout()
        panels = [p for ax in self.axes() if (p := panel_on(ax)) and p.depends_on_size]
        if panels and (engine := figure.get_layout_engine()):
            # Drawing runs the layout again, and would repeat any warning.
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", UserWarning)
                engine.execute(figure)
            for panel in panels:
                panel.refit()


def draw_panel_legend(
    ax: Axes, series: Mapping[str, Artist], title: str | None
) -> Legend:
    """Return a new legend along a panel's top, for series that no other panel has.

    ``series`` maps each label to its handle.
    """
    entries = {(Section.SERIES, label): handle for label, handle in series.items()}
    width = axes_points(ax)[0]
    title = title and wrap(title, 0.95 * width, _legend_font())
    place = {"loc": "upper left", "alignment": "left", "frameon": False}
    tight = {"borderaxespad": 0.1, "labelspacing": 0.25, "columnspacing": 1.0}
    legend = _legend_within(ax, entries, title, may_spread=True, **place, **tight)
    legend.set_in_layout(False)
    return legend


def _legend_within(
    ax: Axes, entries: Entries, title: str | None, may_spread: bool = False, **look: Any
) -> Legend:
    """Return a new legend inside an Axes, which keeps any legend that it had.

    With ``may_spread`` it takes several columns. ``look`` goes to ``Axes.legend``.
    """
    width = axes_points(ax)[0]
    handles, labels = _listed(entries, _MAX_SERIES_WITHIN, 0.85 * width)
    earlier = ax.get_legend()
    legend = ax.legend(
        handles,
        ["label"] * len(labels),
        ncols=_count_columns(labels, width) if may_spread else 1,
        fontsize=_legend_font(),
        **look,
    )
    # An Axes has one slot for a legend. The earlier one keeps it, and the new one
    # becomes an ordinary artist.
    if earlier is not None:
        ax.legend_ = earlier
        ax.add_artist(legend)
    return _name(legend, labels, title)


def _name(legend: Legend, labels: list[str], title: str | None) -> Legend:
    """Give a legend its labels and title as plain text, and return it.

    They are set after it is made, since matplotlib drops a label that starts with
    ``_``.
    """
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, **PLAIN)
    if title:
        legend.set_title(title, FontProperties(size=_legend_font()))
        legend.get_title().set(**PLAIN)
    return legend


class _LegendRoom(Artist):
    """Makes a tight layout, which overlooks a figure's legend, leave room for it."""

    def __init__(self, legend: Legend) -> None:
        super().__init__()
        self.legend = legend
        self.set_clip_on(False)

    def get_tightbbox(self, renderer: Any = None) -> Bbox | None:
        """Return a box of the legend's height under the Axes, for a tight layout.

        It is in pixels, and ``None`` under any other layout.
        """
        ax: Any = self.axes
        if not isinstance(ax.figure.get_layout_engine(), TightLayoutEngine):
            return None
        boxes = [ax.bbox, ax.xaxis.get_tightbbox(renderer)]
        bottom = min(box.y0 for box in boxes if box is not None)
        height = self.legend.get_window_extent(renderer).height
        return Bbox.from_extents(ax.bbox.x0, bottom - height, ax.bbox.x1, bottom)


def _paragraph(sentences: Sequence[str], width: float, size: FontSize) -> str:
    """Return the sentences as one text, in lines of at most ``width`` points.

    Lines break between sentences where they can. A lone sentence gets no full stop.
    """
    lines = [sentences[0]]
    for sentence in sentences[1:]:
        lines[-1] += "."
        if text_width(f"{lines[-1]} {sentence}.", size) <= width:
            lines[-1] += f" {sentence}"
        else:
            lines.append(sentence)
    return wrap("\n".join(lines) + "." * (len(sentences) > 1), width, size)


def _is_live(grid: PanelGrid) -> bool:
    """Tell whether a grid's first Axes still shows what was drawn in that grid."""
    # A display may draw on the grid's Axes without a panel.
    if not hasattr(grid.used[0], PANEL_ATTRIBUTE):
        return grid.used[0].has_data()
    panel = panel_on(grid.used[0])
    return panel is not None and panel.grid is grid


def _has_default_layout(figure: Figure) -> bool:
    """Tell whether all Axes are subplots, at the style's default distances."""
    return all(ax.get_subplotspec() for ax in figure.axes) and all(
        getattr(figure.subplotpars, name) == mpl.rcParams[f"figure.subplot.{name}"]  # type: ignore[index, unused-ignore]
        for name in ("left", "right", "bottom", "top", "wspace", "hspace")
    )


def _series_keys(grid: PanelGrid) -> list[tuple[Section, str]]:
    """Return the ``(section, label)`` of each legend entry that names a series."""
    return [key for key in grid.entries if key[0] == Section.SERIES]


def _legend_font() -> str | float:
    """Return the style's size for legends if it has its own, and else a small one."""
    size = mpl.rcParams["legend.fontsize"]
    return "small" if size == "medium" else size


def _listed(
    entries: Entries, max_series: int, width: float
) -> tuple[list[Artist], list[str]]:
    """Return a legend's handles and their labels, in the order of the sections.

    Labels are wrapped to ``width`` points, or less. Series take at most ``max_series``
    entries: if there are more, the last reads "and 5 more".
    """
    listed = [(entries[key], key[1]) for key in sorted(entries, key=lambda k: k[0])]
    n_series = sum(key[0] == Section.SERIES for key in entries)
    if n_series > max_series:
        rest = f"and {n_series - max_series + 1} more"
        listed[max_series - 1 : n_series] = [(Line2D([], [], linestyle="none"), rest)]
    width = min(width, _LABEL_WIDTH * font_points(_legend_font()))
    labels = [wrap(label, width, _legend_font()) for _, label in listed]
    return [handle for handle, _ in listed], labels


def _count_columns(labels: Sequence[str], width: float) -> int:
    """Return the most legend columns that fit ``width`` points: at least 1."""
    rc, size = mpl.rcParams, _legend_font()
    gaps = rc["legend.handlelength"] + rc["legend.handletextpad"]
    gaps += rc["legend.columnspacing"]
    widths = np.array([text_width(s, size) for s in labels]) + gaps * font_points(size)
    for n_cols in range(len(labels), 1, -1):
        if sum(column.max() for column in np.array_split(widths, n_cols)) <= width:
            return n_cols
    return 1
