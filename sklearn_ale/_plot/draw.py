"""Reading what the caller's Axes have already, and drawing a sheet on them.

An overlay finds the earlier plot by matplotlib's own ``gid``: an Axes' background is
named for its term, and a series' artists for their place in the colour cycle.
"""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import astuple
from functools import partial
from itertools import pairwise
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cbook import normalize_kwargs
from matplotlib.collections import LineCollection, PathCollection, PolyCollection
from matplotlib.colors import LogNorm
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Affine2D, Bbox, blended_transform_factory

from .._base.stats import Array
from . import notes, ticks
from . import style as styles
from .bars import BAR_SHARE
from .options import Options
from .sheet import LINEAR, LOG, Axis, Found, Ink, Mark, Panel, Scale, Sheet, Style
from .style import PLAIN, in_colors, is_monochrome, size_in_points, wrap

Artists = dict[str, list[Any]]  # those of one panel, by the display's attribute
_TERM, _SERIES, _DIVIDED = "term ", "series ", "divided"  # as `gid`
_MIN_FIGURE_WIDTH, _NOTES_GAP, _AXIS_LABELS = 5.2, 0.3, 0.7  # inches
_COLORBAR_BOX = (1.03, 0, 0.05, 1)  # in shares of its panel
_COLLECTIONS = {"segments": LineCollection, "boxes": PolyCollection}
_ARTIST_TYPES = {"plot": Line2D, "barh": Rectangle, "scatter": PathCollection}


def blank_sheet(ax: Any) -> Sheet:
    """Return a sheet that knows the style, and what the caller's ``ax`` holds."""
    sheet = Sheet(is_grey=is_monochrome())
    if ax is None:
        return sheet
    axes = [one for one in _given_axes(ax).flat if one is not None]
    sheet.found = [_read_axes(one) for one in axes]
    sheet.quantity = next((tag[2] for tag in map(_tag, axes) if tag), "")
    if len(axes) != 1 or sheet.found[0].term:
        sheet.n_axes = len(axes)
    gids = [artist.get_gid() or "" for one in axes for artist in one.get_children()]
    taken = [int(gid.removeprefix(_SERIES)) for gid in gids if gid.startswith(_SERIES)]
    if taken or any(one.lines or _tag(one) for one in axes):
        sheet.n_series = max(taken, default=0) + 1
    return sheet


def _given_axes(ax: Any) -> Array:
    """Return ``ax`` as an object array. One that was divided stands for its panels."""
    if isinstance(ax, Axes) and ax.patch.get_gid() == _DIVIDED:
        # Its panels are the subplots that lie within it.
        specs: Any = {other: other.get_subplotspec() for other in ax.figure.axes}
        room = specs.pop(ax).get_position(ax.figure).padded(1e-6)
        parts = [
            other
            for other, spec in specs.items()
            if spec and room.count_contains(spec.get_position(ax.figure).corners()) == 4
        ]
        return _in_grid(parts, specs[parts[0]].get_gridspec())
    axes = np.array([[ax]] if isinstance(ax, Axes) else ax, dtype=object)
    if not all(isinstance(item, Axes | None) for item in axes.flat):
        raise TypeError("ax must be a matplotlib Axes, or an array of them.")
    return axes


def _in_grid(axes: list[Axes], grid: Any) -> Array:
    """Return Axes as an array in the shape of their grid, with ``None`` after them."""
    table = np.full(grid.get_geometry(), None, dtype=object)
    table.flat[: len(axes)] = axes
    return table


def _tag(ax: Axes) -> list[str]:
    """Return the term, kind and quantity of the panel on an Axes, or nothing."""
    gid = ax.patch.get_gid() or ""
    return list(json.loads(gid[len(_TERM) :])) if gid.startswith(_TERM) else []


def _read_axes(ax: Axes) -> Found:
    """Return what an Axes has already."""
    x, y = _read_side(ax, "x"), _read_side(ax, "y")
    if not (tag := _tag(ax)):
        return Found(x=x, y=y)
    return Found(tag[0], tag[1], x, y, len(ax.containers), bool(ax.child_axes))


def _read_side(ax: Axes, side: str) -> Axis:
    """Return the scale of one side of an Axes, and a display's limits and names."""
    axis, found = getattr(ax, f"{side}axis"), Axis()
    sharing = getattr(ax, f"get_shared_{side}_axes")().get_siblings(ax)
    is_free = getattr(ax, f"get_autoscale{side}_on")() and axis.isDefault_majloc
    is_free &= len(sharing) == 1 and not (ax.has_data() or _tag(ax))
    if axis.get_scale() == LOG.name:  # matplotlib's maps what it cannot show to -1000
        found.scale = LOG._replace(name="given")
    elif axis.get_scale() != LINEAR.name or not is_free:
        scale = axis.get_transform()
        found.scale = Scale("given", scale.transform, scale.inverted().transform)
    if any(map(_tag, sharing)):
        found.names = ticks.read_names(axis)
    if _tag(ax):
        found.limits = tuple(getattr(ax.dataLim, f"interval{side}"))
        found.has_strip = any(c.get_gid() == f"missing {side}" for c in ax.collections)
    return found


def draw(sheet: Sheet, options: Options, attributes: Sequence[str] = ()) -> Style:
    """Draw a sheet, and return a display's public attributes.

    Those are ``figure_``, ``axes_``, ``bounding_ax_``, ``legend_``, ``caption_``, and
    an array of the artists of each of ``attributes``.
    """
    table = _open_axes(sheet, options)
    axes = dict(zip(filter(None, table.flat), sheet.panels, strict=True))
    figure = next(iter(axes)).figure
    entries, drawn = notes.Entries(), {}
    try:
        for ax, panel in axes.items():
            drawn[ax] = _draw_panel(ax, panel, options, entries)
            tag = json.dumps([panel.term, panel.kind, sheet.quantity])
            ax.patch.set_gid(_TERM + tag)
        for left, ax in pairwise(axes):
            if axes[ax].repeats_y and ax.yaxis.isDefault_majfmt:
                ax.yaxis.set_major_formatter(ticks.Unrepeated(ax, left))
        public = notes.write_notes(axes, sheet, entries, options)
    except BaseException:
        if options.ax is None:
            import matplotlib.pyplot as plt

            plt.close(figure)
        raise
    bounding = options.ax if isinstance(options.ax, Axes) and table.size > 1 else None
    public |= {"figure_": figure, "axes_": table, "bounding_ax_": bounding}
    return public | {name: _arrange(table, drawn, name) for name in attributes}


def _open_axes(sheet: Sheet, options: Options) -> Array:
    """Return an array with an Axes for each panel, and maybe ``None`` after them."""
    n_panels, n_cols = len(sheet.panels), min(options.n_cols, len(sheet.panels))
    shape = -(-n_panels // n_cols), n_cols
    if options.ax is None:
        grid = _new_grid(sheet.panels, shape)
    elif len(sheet.found) == n_panels:
        return _given_axes(options.ax)
    elif isinstance(options.ax, Axes) and sheet.n_axes is None:
        grid = _divide(options.ax, shape)
    else:
        raise ValueError(
            f"Expected ax to have {n_panels} Axes, one for each panel; "
            f"got {len(sheet.found)}."
        )
    axes = [grid.figure.add_subplot(grid[i]) for i in range(n_panels)]
    # These end at the panel's edge, and measuring a spine sets up all its ticks again.
    for artist in (one for ax in axes for one in (ax.patch, *ax.spines.values())):
        artist.set_in_layout(False)
    return _in_grid(axes, grid)


def _new_grid(panels: list[Panel], shape: tuple[int, int]) -> Any:
    """Return the grid of a new figure, whose rows and columns fit their panels."""
    import matplotlib.pyplot as plt

    sizes = np.zeros((*shape, 4))
    sizes.reshape(-1, 4)[: len(panels)] = [astuple(panel.size) for panel in panels]
    widths, _, beside, _ = sizes.max(axis=0).T
    _, heights, _, below = sizes.max(axis=1).T
    width = max(_MIN_FIGURE_WIDTH, widths.sum() + beside.sum())
    height, zoom = heights.sum() + below.sum() + _NOTES_GAP, styles.font_points() / 10
    figure = plt.figure(figsize=(zoom * width, zoom * height))
    # Text is fitted to the panels before the layout runs, so start near its outcome.
    left = min(0.5, (_AXIS_LABELS + beside.sum() / 2) / width)
    bottom = min(0.5, (_AXIS_LABELS + below.sum()) / height)
    right = 0.99 - beside.sum() / 2 / width
    figure.subplotpars.update(left, bottom, right, top=0.97, wspace=0.2)
    figure.set_layout_engine(_Layout(w_pad=0.09, h_pad=0.07))
    return figure.add_gridspec(*shape, width_ratios=widths, height_ratios=heights)


class _Layout(ConstrainedLayoutEngine):
    """A constrained layout that measures the texts around a plain panel only once.

    matplotlib measures them in each of two rounds, which takes a third of a figure's
    time. But a plain panel needs the same room at any size.
    """

    def execute(self, fig: Any) -> Any:
        def outer_box(ax: Axes, room: Array, *args: Any, **options: Any) -> Bbox:
            ax.apply_aspect()
            return Bbox.from_extents(*ax.bbox.extents + room)

        try:
            for ax in filter(_is_plain, fig.axes):
                box = ax.get_tightbbox(for_layout_only=True).extents
                ax.get_tightbbox = partial(outer_box, ax, box - ax.bbox.extents)
            return super().execute(fig)
        finally:
            for ax in fig.axes:
                vars(ax).pop("get_tightbbox", None)


def _is_plain(ax: Any) -> bool:
    """Tell whether an Axes has numbers along x, and no inset, text or legend to fit."""
    extras = *ax.child_axes, *ax.texts, *filter(None, [ax.get_legend()])
    has_numbers = isinstance(ax.xaxis.get_major_locator(), ticks.Within)
    has_extras = any(artist.get_in_layout() for artist in extras)
    return bool(ax.get_visible()) and has_numbers and not has_extras


def _divide(ax: Axes, shape: tuple[int, int]) -> Any:
    """Hide an Axes, and return a grid that takes its place."""
    if (place := ax.get_subplotspec()) is None:
        raise ValueError(
            "ax is no subplot, so it cannot be divided. Pass an Axes a panel."
        )
    # A layout engine makes room for the labels itself. Without one, wide gaps must.
    is_laid_out = ax.figure.get_layout_engine() or ax.figure.axes == [ax]
    spacing: Style = {} if is_laid_out else {"wspace": 0.45, "hspace": 0.6}
    ax.set_axis_off()
    ax.set_in_layout(False)
    ax.patch.set_gid(_DIVIDED)
    return place.subgridspec(*shape, **spacing)


def _arrange(axes: Array, drawn: dict[Axes, Artists], attribute: str) -> Array:
    """Return artists in the shape of ``axes``, with one more axis for several each."""
    each = [drawn[ax][attribute] if ax else [] for ax in axes.flat]
    each = [artists if any(a is not None for a in artists) else [] for artists in each]
    depth = max(1, *map(len, each))
    table = np.full((axes.size, depth), None, dtype=object)
    for row, artists in zip(table, each, strict=True):
        row[: len(artists)] = np.fromiter(artists, object)  # a BarContainer is a tuple
    return table.reshape(axes.shape + (depth,) * (depth > 1))


def _draw_panel(
    ax: Axes, panel: Panel, options: Options, entries: notes.Entries
) -> Artists:
    """Draw a panel, add to the legend's ``entries``, and return the panel's artists."""
    sides, before = {"x": panel.x, "y": panel.y}, ax.dataLim.frozen()
    for side, axis in sides.items():
        names = _read_side(ax, side).names  # which an earlier panel may just have set
        if [*axis.names[: len(names)]] != [*names]:
            raise ValueError(
                f"The Axes for {panel.term} shares its {side} axis with one whose "
                f"levels differ. Make them without share{side}."
            )
        ticks.set_scale(ax, side, axis)
    if panel.found.n_bars:
        _squeeze_bars(ax, panel.squeeze)

    drawn: Artists = defaultdict(list)
    own = notes.Entries()
    for mark in panel.marks:
        artist = _draw_mark(ax, mark, options, drawn) if mark.method else None
        drawn[mark.attribute].append(artist)
        (own if panel.legend_title and mark.series else entries).add(mark, artist)
    if own and options.legend:
        notes.panel_legend(ax, own, panel.legend_title)

    for side, axis in sides.items():
        ticks.fit_axis(ax, side, axis, getattr(before, f"interval{side}"))
    ax.autoscale_view()
    # An overlay adds its own lines to the title. The caller's title is kept.
    old = ax.get_title(mpl.rcParams["axes.titlelocation"])
    if panel.title and old in ("", ax.title.get_gid()):
        lines = f"{old}\n{wrap(panel.title, size_in_points(ax)[0], 'small')}"
        text = "\n".join(dict.fromkeys(filter(None, lines.splitlines())))
        ax.set_title(text, fontsize="small", gid=text, **PLAIN)
    if panel.grid and not ax.yaxis.get_major_ticks(1)[0].gridline.get_visible():
        ax.set_axisbelow(True)
        ax.grid(axis=panel.grid, color=in_colors(Ink.FAINT))  # type: ignore[arg-type]
    return drawn


def _draw_mark(ax: Axes, mark: Mark, options: Options, drawn: Artists) -> Any:
    """Draw one mark, and return its artist. Any colour bar goes into ``drawn``."""
    style, method = _keywords(mark, options, drawn), mark.method
    if mark.shares or mark.shift:
        x, y = (ax.transAxes if side in mark.shares else ax.transData for side in "xy")
        place = blended_transform_factory(x, y) if x is not y else x
        place = Affine2D().translate(mark.shift, 0) + place if mark.shift else place
        style["xycoords" if method == "annotate" else "transform"] = place
    extend = style.pop("extend", None) if method == "pcolormesh" else None
    artist: Any
    if method in _COLLECTIONS:
        artist = _COLLECTIONS[method](list(mark.data[0]), **style)
        ax.add_collection(artist, autolim=False)
    else:
        artist = getattr(ax, method)(*mark.data, **style)
    artist = artist[0] if method == "plot" else artist
    if method == "contour":
        ax.clabel(artist, fontsize="x-small")
    for part in artist if method == "barh" else [artist]:
        if method != "annotate":  # it is clipped, so no layout need measure it
            part.set_in_layout(False)
        if mark.look is not None:
            part.set_gid(f"{_SERIES}{mark.look.place}")
    if mark.colorbar is not None:
        drawn["colorbars_"] = [_add_colorbar(ax, artist, mark.colorbar, extend)]
    return artist


def _keywords(mark: Mark, options: Options, drawn: Artists) -> Style:
    """Return a mark's keywords: its look's, its style's, then the caller's."""
    look = styles.look_style(mark.look, options.colors) if mark.look else {}
    marker, style = look.pop("marker", "o"), in_colors(mark.style)
    if look and mark.method != "plot":  # only a line takes the dashes
        look = {"colors" if mark.method == "contour" else "color": look["color"]}
    if style.get("marker") is True:
        style["marker"] = marker
    if strength := style.pop("pale", None):
        style["color"] = styles.faded((look | style)["color"], strength)
    if style.get("norm") == "log":  # contours need the object, with its range
        style["norm"] = LogNorm(style.pop("vmin"), style.pop("vmax"))
    if (cmap := style.get("cmap")) == "surface":
        mesh = drawn["colorbars_"][0].mappable
        style |= {"cmap": mesh.cmap, "norm": mesh.norm, "alpha": mesh.get_alpha()}
    elif cmap == "diverging":
        style["cmap"] = styles.diverging_colormap()
    if (kind := _ARTIST_TYPES.get(mark.method)) is None:
        return look | style
    style = look | normalize_kwargs(style, kind)
    if kind is PathCollection and options.colors_dots:
        for name in ("color", "c", "cmap", "vmin", "vmax"):
            style.pop(name, None)
    line_kw = options.line_kw if mark.attribute == "lines_" else None
    given = {"plot": line_kw, "barh": options.bar_kw, "scatter": options.scatter_kw}
    return style | normalize_kwargs(given[mark.method] or {}, kind)


def _add_colorbar(ax: Axes, mappable: Any, wanted: Axis, extend: str | None) -> Any:
    """Return a new colour bar at the right of ``ax``, with its label wrapped to fit."""
    # An inset belongs to its panel, so the other panels of the column keep their width.
    options: Style = {"cax": ax.inset_axes(_COLORBAR_BOX), "ticks": MaxNLocator(6)}
    options |= {"extend": extend} if extend else {}
    colorbar = ax.figure.colorbar(mappable, **options)
    if colorbar.boundaries is not None:  # ticks beyond its steps would land on its ends
        low, high = colorbar.ax.get_ylim()
        colorbar.set_ticks([at for at in colorbar.get_ticks() if low <= at <= high])
    if wanted.ticks:
        colorbar.set_ticks([*wanted.ticks], labels=[*wanted.ticks.values()], **PLAIN)
        colorbar.minorticks_off()
    if wanted.limits:
        colorbar.ax.set_ylim(wanted.limits)
    if isinstance(mappable, PathCollection) and colorbar.solids is not None:
        colorbar.solids.set_alpha(1)  # dots are translucent, but their colours are not
    height, label = size_in_points(ax)[1], wanted.label
    if styles.text_width(label, "small") > height:  # break it where it makes sense
        label = label.replace(": ", ":\n", 1)
    colorbar.set_label(wrap(label, height, "small"), fontsize="small", **PLAIN)
    colorbar.ax.tick_params(labelsize="small")
    colorbar.ax.yaxis.get_offset_text().set(fontsize="small", ha="left")
    colorbar.ax.yaxis.OFFSETTEXTPAD = 7  # clear of the top tick's label
    return colorbar


def _squeeze_bars(ax: Any, share: float) -> None:
    """Move earlier bars, and the marks on them, to the top ``share`` of each row."""

    def moved(y: Any) -> Any:
        top = np.round(y) - BAR_SHARE / 2
        return top + share * (y - top)

    for bar in (bar for bars in ax.containers for bar in bars):
        bar.set(y=moved(bar.get_y()), height=share * bar.get_height())
    for line in (line for line in ax.lines if line.get_transform() == ax.transData):
        line.set_ydata(moved(np.asarray(line.get_ydata())))
    for text in (text for text in ax.texts if hasattr(text, "xy")):
        text.xy = text.xy[0], moved(text.xy[1])
    for lines in (one for one in ax.collections if isinstance(one, LineCollection)):
        ends = [part for part in lines.get_segments() if len(part)]
        lines.set_segments([np.c_[part[:, 0], moved(part[:, 1])] for part in ends])
