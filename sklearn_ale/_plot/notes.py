"""The legend and the caption of a sheet that has been drawn.

They stand below and above a figure that holds nothing else, and otherwise in and above
the first panel. An overlay finds the earlier ones by their ``gid``, and takes them in.
"""

from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PathCollection, QuadMesh
from matplotlib.container import BarContainer
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine, TightLayoutEngine
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.text import Text
from matplotlib.transforms import Bbox

from .options import BaseOptions
from .sheet import DARK, Section, Sheet
from .style import (
    PLAIN,
    POINTS_PER_INCH,
    FontSize,
    axes_points,
    font_points,
    ink,
    text_width,
    wrap,
)

Entries = dict[tuple[Section, str], Any]  # a legend's handles, by section and label
# More series than this are counted, not named: below a figure, and within a panel.
_MAX_SERIES_BELOW, _MAX_SERIES_WITHIN = 24, 10
_LABEL_WIDTH = 30  # in font sizes
# A legend within a panel gets this much more room than it needs before the layout has
# run, and at most this share of the panel.
_LEGEND_SLACK, _MAX_LEGEND = 1.15, 0.45
_LEGEND, _CAPTION = "legend", "caption"  # as `gid`


def add_entry(entries: Entries, section: Section, label: str, artist: Any) -> None:
    """Add a handle that looks like an artist.

    A line is preferred to markers. A kind of mark that has several colours is grey.
    """
    handle, earlier = _handle(artist), entries.get((section, label))
    if (
        earlier is None
        or (earlier.get_linestyle() == "None" and type(handle) is Line2D)
        or getattr(handle, "get_hatch", bool)()
    ):
        entries[section, label] = handle
    is_series = section in (Section.SERIES, Section.PANEL)
    if earlier is not None and not is_series and earlier.get_gid() != handle.get_gid():
        entries[section, label].set_color(
            ink(0.25 if section == Section.DATA else DARK)
        )


def _handle(artist: Any) -> Any:
    """Return a line or a patch that stands for an artist in a legend."""
    artist = artist[0] if isinstance(artist, BarContainer) and len(artist) else artist
    handle: Any = Line2D([], []) if isinstance(artist, Line2D) else Patch()
    if isinstance(artist, Line2D | Patch):
        handle.update_from(artist)
        handle.set(clip_box=None, clip_path=None)
    elif isinstance(artist, QuadMesh):
        handle.set(color=artist.cmap(0), linewidth=0)
    elif isinstance(artist, LineCollection | ContourSet):
        handle = Line2D(
            [], [], color=tuple(np.asarray(artist.get_edgecolor())[0]), linewidth=1
        )
    elif isinstance(artist, PathCollection):
        handle = Line2D(
            [],
            [],
            color=tuple(np.asarray(artist.get_facecolor())[0, :3]),
            marker=artist.get_paths()[0],
            ms=4,
            ls="none",
        )
    elif not isinstance(artist, BarContainer):
        face, edge = (
            [*colors, "none"][0]
            for colors in (artist.get_facecolor(), artist.get_edgecolor())
        )
        handle.set_alpha(artist.get_alpha())
        handle.set(facecolor=face, edgecolor=edge, hatch=artist.get_hatch(), lw=0)
    handle.set_gid(getattr(artist, "get_gid", str)())
    return handle


def panel_legend(ax: Axes, entries: Entries, title: str | None, is_shown: bool) -> None:
    """Move the entries that only this panel has into a legend along its top."""
    own = {key: entries.pop(key) for key in list(entries) if key[0] == Section.PANEL}
    if own and is_shown:
        look = {"borderaxespad": 0.1, "labelspacing": 0.25, "columnspacing": 1.0}
        legend = _legend(
            ax, own, title, loc="upper left", alignment="left", frameon=False, **look
        )
        legend.set_in_layout(False)


def write_notes(
    axes: list[Axes],
    sheet: Sheet,
    entries: Entries,
    remarks: dict[str, bool],
    options: BaseOptions,
) -> dict[str, Any]:
    """Write the legend and the caption, and return ``legend_`` and ``caption_``.

    ``remarks`` has sentences on the Axes as they are now, each with whether it holds.
    """
    figure, first = axes[0].figure, axes[0]
    is_alone = _take_layout(figure, axes)
    width = 0.95 * figure.bbox.width * POINTS_PER_INCH / figure.dpi
    legend = caption = None
    if options.legend:
        title, earlier, taken = sheet.legend_title, {}, 0.0
        for old in _earlier(figure, first, _LEGEND):
            texts, title = old.get_texts(), title or old.get_title().get_text()
            keys = [(Section[text.get_gid()], text.get_label()) for text in texts]
            earlier = dict(zip(keys, old.legend_handles, strict=True))
            taken = _share(old, first)
            old.remove()
        for (section, label), handle in entries.items():
            while section == Section.SERIES and (section, label) in earlier:
                label += " (overlaid)"
            earlier.setdefault((section, label), handle)
        if earlier and is_alone:
            legend = _legend(
                figure, earlier, title, loc="outside lower center", frameon=False
            )
            lowest = min(axes, key=lambda ax: ax.get_position().y0)
            lowest.add_artist(_LegendRoom(legend))
        elif earlier:
            panel = sheet.panels[0]
            # The shortest lines of a ranking are its last.
            is_ranking = panel.legend_title or panel.kind == "summary"
            place = "lower right" if is_ranking else "best"
            legend = _legend(first, earlier, title, loc=place)
            if panel.grid == "y" and not is_ranking:  # curves make room for it
                legend.set_loc("upper left")
                stretch = (1 - taken) / (1 - _share(legend, first))
                for ax, other in zip(axes, sheet.panels, strict=True):
                    _raise_top(ax, stretch if other.grid == "y" else 1)
        if legend is not None:
            legend.set_gid(_LEGEND)
    if options.caption:
        sentences = [*sheet.caption, *sheet.hints * is_alone]
        for old in _earlier(figure, first, _CAPTION):
            kept = [s for s in old.get_label().split("\0") if s not in remarks]
            sentences = [*kept[:1], *sentences[:1], *kept[1:], *sentences[1:]]
            old.set(text="", gid=None)
        sentences += [sentence for sentence, holds in remarks.items() if holds]
        if sentences := list(dict.fromkeys(filter(None, sentences))):
            caption = _caption(first, sentences, width if is_alone else None)
    if options.ax is None:  # a figure of our own grows by its notes
        heights = [
            note.get_window_extent().height for note in (legend, caption) if note
        ]
        figure.figure.set_figheight((figure.bbox.height + sum(heights)) / figure.dpi)
    return {"legend_": legend, "caption_": caption}


def _share(legend: Legend, ax: Axes) -> float:
    """Return the share of an Axes' height to keep free for a legend within it."""
    share = _LEGEND_SLACK * legend.get_window_extent().height / ax.bbox.height
    return min(share, _MAX_LEGEND)


def _raise_top(ax: Axes, stretch: float) -> None:
    """Make a y axis ``stretch`` times as long, unless the caller has set its limits."""
    if stretch > 1:
        scale = ax.yaxis.get_transform()
        low, high = scale.transform(np.array(ax.dataLim.intervaly))
        ends = np.array([low, low + stretch * (high - low)])
        ax.dataLim.intervaly = tuple(scale.inverted().transform(ends))
        ax.autoscale_view()


def _take_layout(figure: Any, axes: list[Axes]) -> bool:
    """Tell whether the notes may stand around the panels, and arrange for a layout.

    They may if the figure holds nothing but these panels, and its owner has not placed
    them by hand. Such a figure gets a constrained layout if it has no engine.
    """
    if any(ax.axison and ax not in axes for ax in figure.axes):
        return False
    if (
        isinstance(figure, Figure)
        and figure.get_layout_engine() is None
        and _has_default_layout(figure)
    ):
        figure.set_layout_engine("constrained")
    return isinstance(
        figure.get_layout_engine(), ConstrainedLayoutEngine | TightLayoutEngine
    )


def _has_default_layout(figure: Figure) -> bool:
    """Tell whether all Axes are subplots, at the style's default distances."""
    return all(ax.get_subplotspec() for ax in figure.axes) and all(
        getattr(figure.subplotpars, name) == mpl.rcParams[f"figure.subplot.{name}"]  # type: ignore[index, unused-ignore]
        for name in ("left", "right", "bottom", "top", "wspace", "hspace")
    )


def _earlier(figure: Any, ax: Axes, gid: str) -> list[Any]:
    """Return an earlier display's legend or caption, unless the caller rewrote it."""
    found = [
        a for a in (*figure.get_children(), *ax.get_children()) if a.get_gid() == gid
    ]
    return [
        a
        for a in found
        if not isinstance(a, Text) or a.get_text()[:9] == str(a.get_label())[:9]
    ]


def _legend(owner: Any, entries: Entries, title: str | None, **look: Any) -> Legend:
    """Return a new legend of a figure or an Axes, in as many columns as fit.

    An Axes keeps any legend that it had. Of too many series, the last are counted.
    """
    is_within, size = isinstance(owner, Axes), _legend_font()
    width = 0.95 * owner.bbox.width * POINTS_PER_INCH / owner.figure.dpi
    keys = sorted(entries, key=lambda key: key[0])
    handles = [entries[key] for key in keys]
    limit = _MAX_SERIES_WITHIN if is_within else _MAX_SERIES_BELOW
    if (
        n_series := sum(key[0] in (Section.SERIES, Section.PANEL) for key in keys)
    ) > limit:
        keys[limit - 1 : n_series] = [(keys[0][0], f"and {n_series - limit + 1} more")]
        handles[limit - 1 : n_series] = [Line2D([], [], linestyle="none")]
    labels = [
        wrap(label, min(0.85 * width, _LABEL_WIDTH * font_points(size)), size)
        for _, label in keys
    ]
    n_cols = _count_columns(labels, width) if "frameon" in look else 1
    earlier = owner.get_legend() if is_within else None
    # The labels are set afterwards, since matplotlib drops one that starts with "_".
    legend: Legend = owner.legend(
        handles, ["label"] * len(keys), ncols=n_cols, fontsize=size, **look
    )
    if earlier is not None:  # it keeps the one slot, and the new one is a plain artist
        owner.legend_ = earlier
        owner.add_artist(legend)
    for text, (section, plain), label in zip(
        legend.get_texts(), keys, labels, strict=True
    ):
        text.set(text=label, label=plain, gid=section.name, **PLAIN)
    if title:
        legend.set_title(wrap(title, width, size))
        legend.get_title().set(fontsize=size, **PLAIN)
    return legend


def _legend_font() -> str | float:
    """Return the style's size for legends if it has its own, and else a small one."""
    size = mpl.rcParams["legend.fontsize"]
    return "small" if size == "medium" else size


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


def _caption(ax: Axes, sentences: list[str], width: float | None) -> Text:
    """Write sentences as the title of a figure of ``width``, or else above ``ax``."""
    look: Any = {"gid": _CAPTION, "label": "\0".join(sentences), **PLAIN}
    if width is not None and not ax.figure.get_suptitle():
        return ax.figure.suptitle(
            _paragraph(sentences, width, "medium"), fontsize="medium", **look
        )
    text = _paragraph(sentences, axes_points(ax)[0], "small")
    look |= {"xycoords": ("axes fraction", ax.title), "textcoords": "offset points"}
    look |= {"ha": "center", "va": "bottom", "fontsize": "small"}
    return ax.annotate(text, (0.5, 1), (0, 0.4 * font_points()), **look)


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
