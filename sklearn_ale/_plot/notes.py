"""What explains a sheet that has been drawn: its legend, its caption and any tints.

Legend and caption stand below and above a figure that holds nothing else, and otherwise
in and above the first panel. An overlay finds the earlier ones by their ``gid``, and
takes them in.
"""

from collections.abc import Sequence
from copy import copy
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine, TightLayoutEngine
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from matplotlib.transforms import Bbox

from .._base.numbers import number
from .options import Options
from .sheet import Ink, Mark, Panel, Sheet, Style
from .style import PLAIN, font_points, in_colors, size_in_points, text_width, wrap

# More series than this are counted, not named: below a figure, and within a panel.
_MAX_SERIES_BELOW, _MAX_SERIES_WITHIN = 24, 10
_LABEL_WIDTH = 30  # in font sizes
# A legend within a panel gets this much more room than it needs before the layout has
# run, and at most this share of the panel.
_LEGEND_SLACK, _MAX_LEGEND = 1.15, 0.45
_LEGEND, _CAPTION, _ZOOM = "legend", "caption", "zoom"  # as `gid`
_SERIES, _MEANING = "series", "meaning"  # the two parts of a legend
_NOTICEABLE = 2  # the least magnification that is marked
_TINT = "#e6b422"  # of a magnified panel: no mark or band has this colour
_ZOOM_NOTE = "Tinted panels magnify weak effects"
_QUANTILE_NOTE = (
    "A quantile scale gives equal room to about equal numbers of rows, so a straight "
    "line looks bent on it"
)


class Entries(dict[tuple[str, str], Any]):
    """The artists that a legend shows, by ``_SERIES`` or ``_MEANING`` and the text."""

    def add(self, mark: Mark, artist: Any) -> None:
        """Take the artist of a mark that the legend names.

        A line is preferred to markers. A kind of mark that has several colours is grey.
        """
        if not (text := mark.series or mark.meaning):
            return
        key = _SERIES if mark.series else _MEANING, text
        artist = artist[0] if mark.method == "barh" else artist
        earlier = self.setdefault(key, artist)
        if earlier.get_linestyle() == "None":
            self[key] = artist
        if not mark.series and earlier.get_gid() != artist.get_gid():
            self[key] = copy(self[key])
            self[key].set(color=in_colors(Ink.DARK), gid=None)


def panel_legend(ax: Axes, entries: Entries, title: str | None) -> None:
    """Name the series that only this panel has, in a legend along its top."""
    look: Style = {"loc": "upper left", "alignment": "left", "frameon": False}
    look |= {"borderaxespad": 0.1, "labelspacing": 0.25, "columnspacing": 1.0}
    _legend(ax, entries, title, **look).set_in_layout(False)


def write_notes(
    axes: dict[Axes, Panel], sheet: Sheet, entries: Entries, options: Options
) -> dict[str, Any]:
    """Write all that explains the panels, and return ``legend_`` and ``caption_``."""
    scales = {scale for ax in axes for scale in (ax.get_xscale(), ax.get_yscale())}
    is_zoomed = _tell_zoom([ax for ax in axes if axes[ax].tells_zoom], sheet.is_grey)
    remarks = {_ZOOM_NOTE: is_zoomed, _QUANTILE_NOTE: "quantile" in scales}
    first, legend, caption = next(iter(axes)), None, None
    is_alone = _take_layout(first.figure, list(axes))
    if options.legend:
        legend = _write_legend(axes, entries, sheet.legend_title, is_alone)
    if options.caption:
        sentences = sheet.caption + sheet.hints * is_alone
        caption = _write_caption(first, sentences, remarks, is_alone)
    if options.ax is None:  # a figure of our own grows by its notes
        figure: Any = first.figure
        more = sum(one.get_window_extent().height for one in (legend, caption) if one)
        figure.set_figheight((figure.bbox.height + more) / figure.dpi)
    return {"legend_": legend, "caption_": caption}


def _tell_zoom(axes: list[Axes], is_grey: bool) -> bool:
    """Tint each Axes whose y scale is finer than the widest; tell whether any is.

    The limits are read back, since those of the caller or of shared Axes may hold.
    """
    lengths, is_any = {}, False
    for ax in axes:
        lengths[ax] = np.ptp(ax.yaxis.get_transform().transform(ax.get_ylim()))
        for earlier in [a for a in ax.get_children() if a.get_gid() == _ZOOM]:
            earlier.remove()
    color, alpha = (in_colors(Ink.FULL), 0.05) if is_grey else (_TINT, 0.14)
    for ax, length in lengths.items():
        factor = max(lengths.values()) / length
        if factor >= _NOTICEABLE and ax.get_autoscaley_on():
            own: Style = {"transform": ax.transAxes, "gid": _ZOOM}
            tint = Rectangle((0, 0), 1, 1, color=color, alpha=alpha, lw=0, **own)
            ax.add_artist(tint).set_zorder(-1)
            own |= {"ha": "right", "va": "bottom", "size": "small", "weight": "bold"}
            ax.text(1, 1.01, f"y axis magnified {number(factor, 2)}×", **own)
            is_any = True
    return is_any


def _take_layout(figure: Any, axes: list[Axes]) -> bool:
    """Tell whether the notes may stand around the panels, and arrange for a layout.

    They may if the figure holds nothing but these panels, and its owner has not placed
    them by hand. Such a figure gets a constrained layout if it has no engine.
    """
    if any(ax.axison and ax not in axes for ax in figure.axes):
        return False
    if isinstance(figure, Figure) and figure.get_layout_engine() is None:
        usual = mpl.rcParams.find_all(r"^figure\.subplot\.")
        own = {name: getattr(figure.subplotpars, name.split(".")[-1]) for name in usual}
        if own == usual and all(ax.get_subplotspec() for ax in figure.axes):
            figure.set_layout_engine("constrained")
    engine = figure.get_layout_engine()
    return isinstance(engine, ConstrainedLayoutEngine | TightLayoutEngine)


def _earlier(ax: Axes, gid: str) -> list[Any]:
    """Return an earlier display's legend or caption, in a list of one or none."""
    children = *ax.figure.get_children(), *ax.get_children()
    return [artist for artist in children if artist.get_gid() == gid]


def _write_legend(
    axes: dict[Axes, Panel], entries: Entries, title: str | None, is_alone: bool
) -> Legend | None:
    """Write the legend of ``entries``, after those of any that it replaces."""
    first, panel = next(iter(axes.items()))
    shown, taken = Entries(), 0.0  # the share of the panel that an earlier one has
    for old in _earlier(first, _LEGEND):
        keys = [(text.get_gid(), text.get_label()) for text in old.get_texts()]
        shown.update(zip(keys, old.legend_handles, strict=True))
        title, taken = title or old.get_title().get_text(), _share(old, first)
        old.remove()
    for (section, text), artist in entries.items():
        while section == _SERIES and (section, text) in shown:
            text += " (overlaid)"
        shown.setdefault((section, text), artist)
    if not shown:
        return None
    if is_alone:
        below = {"loc": "outside lower center", "frameon": False}
        legend = _legend(first.figure, shown, title, **below)
        min(axes, key=lambda ax: ax.get_position().y0).add_artist(_LegendRoom(legend))
    elif panel.legend_title or panel.kind == "summary":  # whose top is taken
        legend = _legend(first, shown, title, loc="lower right")
    elif panel.grid == "y":  # curves make room for it, and keep their common scale
        legend = _legend(first, shown, title, loc="upper left")
        for ax in (ax for ax in axes if axes[ax].grid == "y"):
            _raise_top(ax, max(1, (1 - taken) / (1 - _share(legend, first))))
    else:
        legend = _legend(first, shown, title, loc="best")
    legend.set_gid(_LEGEND)
    return legend


def _share(legend: Legend, ax: Axes) -> float:
    """Return the share of an Axes' height to keep free for a legend within it."""
    share = _LEGEND_SLACK * legend.get_window_extent().height / ax.bbox.height
    return min(share, _MAX_LEGEND)


def _raise_top(ax: Axes, stretch: float) -> None:
    """Make a y axis ``stretch`` times as long, unless the caller has set its limits."""
    scale = ax.yaxis.get_transform()
    low, high = scale.transform(ax.dataLim.intervaly)
    ends = np.array([low, low + stretch * (high - low)])
    ax.dataLim.intervaly = tuple(scale.inverted().transform(ends))
    ax.autoscale_view()


def _legend(owner: Any, entries: Entries, title: str | None, **look: Any) -> Legend:
    """Return a new legend of a figure or an Axes: first the series, then the meanings.

    One without a frame has as many columns as fit. An Axes keeps any legend that it
    had. Of too many series, the last are counted.
    """
    is_within, width = isinstance(owner, Axes), 0.95 * size_in_points(owner)[0]
    size = mpl.rcParams["legend.fontsize"]
    size = font_points("small" if size == "medium" else size)
    keys = [key for key in entries if key[0] == _SERIES]
    limit = _MAX_SERIES_WITHIN if is_within else _MAX_SERIES_BELOW
    if len(keys) > limit:
        keys[limit - 1 :] = [(_SERIES, f"and {len(keys) - limit + 1} more")]
    keys += [key for key in entries if key[0] != _SERIES]
    handles = [entries.get(key, Line2D([], [], linestyle="none")) for key in keys]
    labels = [wrap(s, min(0.85 * width, _LABEL_WIDTH * size), size) for _, s in keys]
    look["ncols"] = _count_columns(labels, width, size) if "frameon" in look else 1
    earlier = owner.get_legend() if is_within else None
    # The labels are set afterwards, since matplotlib drops one that starts with "_".
    legend: Legend = owner.legend(handles, ["label"] * len(keys), fontsize=size, **look)
    if earlier is not None:  # it keeps the one slot, and the new one is a plain artist
        owner.legend_ = earlier
        owner.add_artist(legend)
    for text, key, label in zip(legend.get_texts(), keys, labels, strict=True):
        text.set(text=label, gid=key[0], label=key[1], **PLAIN)
    for handle in legend.legend_handles:
        if isinstance(handle, PathCollection):  # one dot among many is too faint
            handle.set(sizes=[20], alpha=1)
    if title:
        legend.set_title(wrap(title, width, size))
        legend.get_title().set(fontsize=size, **PLAIN)
    return legend


def _count_columns(labels: Sequence[str], width: float, size: float) -> int:
    """Return the most legend columns that fit ``width`` points: at least 1."""
    gaps = mpl.rcParams.find_all(r"^legend\.(handlelength|handletextpad|columnspacing)")
    widths = [text_width(label, size) + size * sum(gaps.values()) for label in labels]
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
        bottom = min(ax.bbox.y0, (ax.xaxis.get_tightbbox(renderer) or ax.bbox).y0)
        height = self.legend.get_window_extent(renderer).height
        return Bbox.from_extents(ax.bbox.x0, bottom - height, ax.bbox.x1, bottom)


def _write_caption(
    ax: Axes, sentences: list[str], remarks: dict[str, bool], is_alone: bool
) -> Any:
    """Write sentences as the figure's title, or else above ``ax``; return the text.

    Those of an earlier caption are taken in, unless the caller has rewritten it.
    ``remarks`` has sentences on the Axes as they are now, each with whether it holds.
    """
    for old in _earlier(ax, _CAPTION):
        # Its label keeps its sentences, and begins as its text does unless rewritten.
        if old.get_text()[:9] == old.get_label()[:9]:
            kept = [s for s in old.get_label().split("\0") if s not in remarks]
            sentences = [*kept[:1], *sentences[:1], *kept[1:], *sentences[1:]]
            old.set(text="", gid=None)
    sentences = [*sentences, *(remark for remark in remarks if remarks[remark])]
    if not (sentences := list(dict.fromkeys(filter(None, sentences)))):
        return None
    look: Style = {"gid": _CAPTION, "label": "\0".join(sentences), **PLAIN}
    if is_alone and not ax.figure.get_suptitle():
        text = _paragraph(sentences, 0.95 * size_in_points(ax.figure)[0], "medium")
        return ax.figure.suptitle(text, fontsize="medium", **look)
    text = _paragraph(sentences, size_in_points(ax)[0], "small")
    look |= {"xycoords": ("axes fraction", ax.title), "textcoords": "offset points"}
    look |= {"ha": "center", "va": "bottom", "fontsize": "small"}
    return ax.annotate(text, (0.5, 1), (0, 0.4 * font_points()), **look)


def _paragraph(sentences: Sequence[str], width: float, size: str) -> str:
    """Return the sentences as one text, in lines of at most ``width`` points.

    Lines break between sentences where they can. A lone sentence gets no full stop.
    """
    text = sentences[0] + "." * (len(sentences) > 1)
    for sentence in sentences[1:]:
        fits = text_width(f"{text.splitlines()[-1]} {sentence}.", size) <= width
        text += f" {sentence}." if fits else f"\n{sentence}."
    return wrap(text, width, size)
