"""Drawing a sheet on Axes, and reading what those Axes have already.

An overlay finds the earlier plot by matplotlib's own ``gid``: an Axes' background is
named for its term, and a series' artists for their place in the colour cycle.
"""

import json
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cbook import normalize_kwargs
from matplotlib.collections import Collection, LineCollection, PolyCollection
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from matplotlib.ticker import FixedLocator, MaxNLocator, NullLocator
from matplotlib.transforms import Affine2D, blended_transform_factory

from .._base.stats import Array
from .axis import MAX_SHOWN_LEVELS, quantile_scale, round_ticks
from .bars import BAR_SHARE
from .notes import Entries, add_entry, panel_legend, write_notes
from .options import BaseOptions
from .sheet import (
    FAINT,
    Axis,
    Canvas,
    Found,
    FoundAxis,
    Ink,
    Mark,
    Panel,
    Scale,
    Sheet,
    Size,
    Style,
)
from .style import (
    PLAIN,
    Colors,
    PlainFormatter,
    QuantileScale,
    Within,
    axes_points,
    diverging_colormap,
    faded,
    font_points,
    ink,
    is_monochrome,
    look_style,
    text_width,
    with_colors,
    wrap,
)

_TERM, _SERIES, _ZOOM, _DIVIDED = "term ", "series ", "zoom", "divided"  # as `gid`
_MIN_FIGURE_WIDTH, _NOTES_GAP, _AXIS_LABELS = 5.2, 0.3, 0.7  # inches
_COLORBAR_BOX = (1.03, 0, 0.05, 1)  # in shares of its panel
_NOTICEABLE = 2  # the least magnification that is marked
_TINT = "#e6b422"  # of a magnified panel: no mark or band has this colour
_ARTIST_TYPES: dict[str, Any] = {
    "plot": Line2D,
    "barh": Rectangle,
    "scatter": Collection,
}
_QUANTILE_NOTE = (
    "A quantile scale gives equal room to about equal numbers of rows, so a straight "
    "line looks bent on it"
)


def draw(
    lay_out: Callable[[Canvas], Sheet],
    options: BaseOptions,
    attributes: Sequence[str] = (),
) -> dict[str, Any]:
    """Draw the sheet that ``lay_out`` gives, and return a display's public attributes.

    Those are ``figure_``, ``axes_``, ``bounding_ax_``, ``legend_``, ``caption_``, and
    an array of the artists of each of ``attributes``.
    """
    given = _given_axes(options.ax)
    sheet = lay_out(read_canvas(given))
    axes, bounding = _open_axes(options.ax, given, sheet.panels, options.n_cols)
    used = [ax for ax in axes.flat if ax is not None]
    entries: Entries = {}
    try:
        drawn = [
            _draw_panel(ax, panel, sheet.colors, entries, options.legend)
            for ax, panel in zip(used, sheet.panels, strict=True)
        ]
        zoomed = [ax for ax, p in zip(used, sheet.panels, strict=True) if p.tells_zoom]
        remarks = {"Tinted panels magnify weak effects": _tell_zoom(zoomed)}
        remarks[_QUANTILE_NOTE] = any(
            "quantile" in (ax.get_xscale(), ax.get_yscale()) for ax in used
        )
        notes = write_notes(used, sheet, entries, remarks, options)
    except BaseException:
        if options.ax is None:
            import matplotlib.pyplot as plt

            plt.close(used[0].figure)
        raise
    return {
        "figure_": used[0].figure,
        "axes_": axes,
        "bounding_ax_": bounding,
        **notes,
    } | {
        name: _arrange(axes, [one.get(name, []) for one in drawn])
        for name in attributes
    }


def _given_axes(ax: Any) -> Array | None:
    """Return ``ax`` as an object array. One that was divided stands for its panels."""
    if ax is None:
        return None
    if isinstance(ax, Axes) and ax.patch.get_gid() == _DIVIDED:
        # Its panels are the subplots that lie within it.
        specs: Any = {other: other.get_subplotspec() for other in ax.figure.axes}
        room = specs.pop(ax).get_position(ax.figure).padded(1e-6)
        parts = [
            other
            for other, spec in specs.items()
            if spec and room.count_contains(spec.get_position(ax.figure).corners()) == 4
        ]
        axes = np.full(specs[parts[0]].get_gridspec().get_geometry(), None, object)
        axes.flat[: len(parts)] = parts
        return axes
    axes = np.array([[ax]] if isinstance(ax, Axes) else ax, dtype=object)
    if not all(isinstance(item, Axes | None) for item in axes.flat):
        raise TypeError("ax must be a matplotlib Axes, or an array of them.")
    return axes


def _tag(ax: Axes) -> list[str]:
    """Return the term, kind and quantity of the panel on an Axes, or empty texts."""
    gid = ax.patch.get_gid() or ""
    return list(json.loads(gid[len(_TERM) :])) if gid.startswith(_TERM) else [""] * 3


def _siblings(ax: Axes, side: str) -> list[Axes]:
    """Return the Axes that share this axis (``sharex``), with ``ax`` itself."""
    return list(getattr(ax, f"get_shared_{side}_axes")().get_siblings(ax))


def _names(ax: Axes, side: str) -> tuple[str, ...]:
    """Return the names that a display has put along an axis, if any."""
    axis = getattr(ax, f"{side}axis")
    locator = axis.get_major_locator()
    if not (
        isinstance(locator, FixedLocator)
        and any(_tag(o)[0] for o in _siblings(ax, side))
    ):
        return ()
    places = locator.locs  # type: ignore[attr-defined, unused-ignore]
    return tuple(axis.get_major_formatter()(i, i) for i in range(len(places)))


def read_canvas(axes: Array | None) -> Canvas:
    """Return what a layout must know of the caller's Axes, and of the style."""
    used = [] if axes is None else [ax for ax in axes.flat if ax is not None]
    found, n_series = [], 0
    for ax in used:
        gids = [artist.get_gid() or "" for artist in ax.get_children()]
        places = [int(gid[len(_SERIES) :]) for gid in gids if gid.startswith(_SERIES)]
        term, _, quantity = _tag(ax)
        n_series = max(n_series, max(places, default=0 if ax.lines or term else -1) + 1)
        sides = [_read_axis(ax, side, f"missing {side}" in gids) for side in "xy"]
        found.append(
            Found(
                term,
                quantity,
                sides[0],
                sides[1],
                len(ax.containers) * bool(term),
                bool(term and ax.child_axes),
            )
        )
    is_free = axes is None or (len(used) == 1 and not found[0].term)
    return Canvas(found, None if is_free else len(used), n_series, is_monochrome())


def _read_axis(ax: Axes, side: str, has_strip: bool) -> FoundAxis:
    """Return the scale, limits and names of one side of an Axes."""
    axis, is_ours = getattr(ax, f"{side}axis"), bool(_tag(ax)[0])
    transform, scale = axis.get_transform(), None
    is_set_up = ax.has_data() or is_ours or len(_siblings(ax, side)) > 1
    is_set_up |= not (
        getattr(ax, f"get_autoscale{side}_on")() and axis.isDefault_majloc
    )
    if axis.get_scale() == "log":  # matplotlib's maps what it cannot show to -1000
        scale = Scale(
            "given",
            lambda x: np.log10(np.where(x > 0, x, np.nan)),
            transform.inverted().transform,
        )
    elif is_set_up or axis.get_scale() != "linear":
        scale = Scale("given", transform.transform, transform.inverted().transform)
    limits = tuple(getattr(ax.dataLim, f"interval{side}")) if is_ours else None
    return FoundAxis(scale, limits, _names(ax, side), has_strip)


def _open_axes(
    ax: Any, given: Array | None, panels: list[Panel], n_cols: int
) -> tuple[Array, Axes | None]:
    """Return an Axes for each panel, and the one that was divided into them, if any."""
    n_cols = min(n_cols, len(panels))
    shape = -(-len(panels) // n_cols), n_cols
    if given is None:
        return _fill(
            *_new_figure([panel.size for panel in panels], shape), len(panels)
        ), None
    if isinstance(ax, Axes) and given.size == 1 < len(panels) and not _tag(ax)[0]:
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
        return _fill(ax.figure, place.subgridspec(*shape, **spacing), len(panels)), ax
    used = [item for item in given.flat if item is not None]
    if len(used) != len(panels):
        raise ValueError(
            f"Expected ax to have {len(panels)} Axes, one for each panel; "
            f"got {len(used)}."
        )
    for (term, kind, _), panel in zip(map(_tag, used), panels, strict=True):
        if term and term != panel.term:
            raise ValueError(
                f"Cannot overlay {panel.term} on an Axes that holds another term, "
                f"{term}. Plot the same terms in the same order, or use new Axes."
            )
        if term and kind != panel.kind:
            raise ValueError(
                f"Cannot overlay {panel.kind} on {kind}. Use the same options, or "
                "new Axes."
            )
    return given, ax if isinstance(ax, Axes) and given.size > 1 else None


def _new_figure(sizes: list[Size], shape: tuple[int, int]) -> tuple[Any, Any]:
    """Return a figure and its grid, whose rows and columns fit their largest panel."""
    import matplotlib.pyplot as plt

    table = np.zeros((*shape, len(Size._fields)))
    table.reshape(-1, len(Size._fields))[: len(sizes)] = sizes
    widths, _, beside, _ = table.max(axis=0).T
    _, heights, _, below = table.max(axis=1).T
    width = max(_MIN_FIGURE_WIDTH, widths.sum() + beside.sum())
    height, zoom = heights.sum() + below.sum() + _NOTES_GAP, font_points() / 10
    figure = plt.figure(figsize=(zoom * width, zoom * height))
    # Text is fitted to the panels before the layout runs, so start near its outcome.
    left = min(0.5, (_AXIS_LABELS + beside.sum() / 2) / width)
    bottom = min(0.5, (_AXIS_LABELS + below.sum()) / height)
    right = 0.99 - beside.sum() / 2 / width
    figure.subplotpars.update(
        left=left, right=right, bottom=bottom, top=0.97, wspace=0.2
    )
    figure.set_layout_engine("constrained", w_pad=0.09, h_pad=0.07)
    return figure, figure.add_gridspec(
        *shape, width_ratios=widths, height_ratios=heights
    )


def _fill(figure: Any, spec: Any, n_panels: int) -> Array:
    """Return new Axes in the first ``n_panels`` cells of a grid, and ``None`` after."""
    axes = np.full(spec.get_geometry(), None, dtype=object)
    for i in range(n_panels):
        axes.flat[i] = figure.add_subplot(spec[i])
        # Spines lie on the panel's edge, and measuring one sets up all its ticks again.
        for spine in axes.flat[i].spines.values():
            spine.set_in_layout(False)
    return axes


def _arrange(axes: Array, per_panel: list[list[Any]]) -> Array:
    """Return artists in the shape of ``axes``, with one more axis for several each."""
    per_panel = [
        artists if any(a is not None for a in artists) else [] for artists in per_panel
    ]
    depth = max([1, *map(len, per_panel)])
    table = np.full((axes.size, depth), None, dtype=object)
    places = [i for i, ax in enumerate(axes.flat) if ax is not None]
    for place, artists in zip(places, per_panel, strict=True):
        for k, artist in enumerate(artists):
            table[place, k] = artist
    return table.reshape(axes.shape + (depth,) * (depth > 1))


def _draw_panel(
    ax: Axes, panel: Panel, colors: Colors, entries: Entries, has_legend: bool
) -> dict[str, list[Any]]:
    """Draw a panel and add to the legend's ``entries``; return artists by attribute."""
    is_overlay, before = bool(_tag(ax)[0]), ax.dataLim.frozen()
    for side, axis in (("x", panel.x), ("y", panel.y)):
        if (names := _names(ax, side)) and tuple(axis.names or ())[
            : len(names)
        ] != names:
            raise ValueError(
                f"The Axes for {panel.term} shares its {side} axis with one whose "
                f"levels differ. Make them without share{side}."
            )
        _set_scale(ax, side, axis.scale)
    if is_overlay and panel.squeeze < 1:
        _squeeze_bars(ax, panel.squeeze)

    drawn: dict[str, list[Any]] = {}
    for mark in panel.marks:
        artist = _draw_mark(ax, mark, colors, drawn) if mark.method else None
        drawn.setdefault(mark.attribute, []).append(artist)
        if mark.entry is not None and mark.entry[1]:
            add_entry(entries, mark.entry[0], mark.entry[1], artist)

    for side, axis in (("x", panel.x), ("y", panel.y)):
        _fit_axis(ax, side, axis, getattr(before, f"interval{side}"))
    ax.autoscale_view()
    # An overlay adds its own lines to the title. The caller's title is kept.
    place = mpl.rcParams["axes.titlelocation"]
    if panel.title and (not (old := ax.get_title(place)) or ax.title.get_gid() == old):
        lines = f"{old}\n{wrap(panel.title, axes_points(ax)[0], 'small')}".splitlines()
        text = "\n".join(dict.fromkeys(filter(None, lines)))
        ax.set_title(text, fontsize="small", gid=text, **PLAIN)
    if panel.grid and not ax.yaxis.get_major_ticks(1)[0].gridline.get_visible():
        ax.set_axisbelow(True)
        ax.grid(axis=panel.grid, color=ink(FAINT))  # type: ignore[arg-type]
    panel_legend(ax, entries, panel.legend_title, has_legend)
    ax.patch.set_gid(_TERM + json.dumps([panel.term, panel.kind, panel.quantity]))
    return drawn


def _draw_mark(
    ax: Axes, mark: Mark, colors: Colors, drawn: dict[str, list[Any]]
) -> Any:
    """Draw one mark, and return its artist. Any colour bar goes into ``drawn``."""
    style, method = _keywords(mark, colors, drawn), mark.method
    if mark.shares or mark.shift:
        x, y = (ax.transAxes if side in mark.shares else ax.transData for side in "xy")
        place = blended_transform_factory(x, y) if x is not y else x
        style["xycoords" if method == "annotate" else "transform"] = (
            Affine2D().translate(mark.shift, 0) + place if mark.shift else place
        )
    if method == "annotate":  # a text is hidden where its place is out of view
        style.setdefault("annotation_clip", True)
    extend = style.pop("extend", None) if method == "pcolormesh" else None
    if method in ("segments", "boxes"):
        kind = LineCollection if method == "segments" else PolyCollection
        artist: Any = ax.add_collection(
            kind(list(mark.data[0]), **style), autolim=False
        )
    else:
        artist = getattr(ax, method)(*mark.data, **style)
    if method == "plot":
        (artist,) = artist
    elif method == "contour":
        ax.clabel(artist, fontsize="x-small")
    if method not in (
        "barh",
        "annotate",
    ):  # it is clipped, so no layout need measure it
        artist.set_in_layout(False)
    if mark.look is not None:
        for part in artist if method == "barh" else [artist]:
            part.set_gid(f"{_SERIES}{mark.look.place}")
    if mark.colorbar is not None:
        drawn["colorbars_"] = [_add_colorbar(ax, artist, mark, extend)]
    return artist


def _keywords(mark: Mark, colors: Colors, drawn: dict[str, list[Any]]) -> Style:
    """Return a mark's keywords: its look's, its style's, then the caller's."""
    look = look_style(mark.look, colors) if mark.look else {}
    marker, style = look.pop("marker", "o"), with_colors(mark.style)
    if mark.method != "plot":
        look = (
            {"colors" if mark.method == "contour" else "color": look["color"]}
            if look
            else {}
        )
    if style.get("marker") is True:
        style["marker"] = marker
    if strength := style.pop("pale", None):
        style["color"] = faded((look | style)["color"], strength)
    if isinstance(cmap := mark.style.get("cmap"), Ink):
        style["cmap"] = ListedColormap([style["cmap"]])
    elif cmap == "surface":
        surface = drawn["colorbars_"][0].mappable
        style |= {
            "cmap": surface.cmap,
            "norm": surface.norm,
            "alpha": surface.get_alpha(),
        }
    elif cmap == "sequential":
        style["cmap"] = "Greys" if is_monochrome() else "Blues"
    elif cmap == "diverging":
        style["cmap"] = diverging_colormap()
    if mark.steps is not None:
        # Steps beyond a probability of 0 or 1 coincide. Their colours go with them, so
        # that no effect keeps its own.
        kept, n_colors = np.flatnonzero(np.diff(mark.steps)), style["cmap"].N
        if len(kept):
            shades = np.linspace(kept[0], kept[-1], n_colors) / (len(mark.steps) - 2)
            style["cmap"] = ListedColormap(style["cmap"](shades))
            style["norm"] = BoundaryNorm(np.unique(mark.steps), n_colors)
    kind, given = _ARTIST_TYPES.get(mark.method, Artist), mark.given or {}
    if mark.method == "scatter" and {"c", "color", "facecolor", "facecolors"} & set(
        given
    ):
        look, style = (
            {},
            {
                k: v
                for k, v in style.items()
                if k not in ("color", "c", "cmap", "vmin", "vmax")
            },
        )
    return look | normalize_kwargs(style, kind) | normalize_kwargs(given, kind)


def _add_colorbar(ax: Axes, mappable: Any, mark: Mark, extend: str | None) -> Any:
    """Return a new colour bar at the right of ``ax``, with its label wrapped to fit."""
    options: Style = {"extend": extend} if extend else {}
    # An inset belongs to its panel, so the other panels of the column keep their width.
    colorbar = ax.figure.colorbar(
        mappable, cax=ax.inset_axes(_COLORBAR_BOX), ticks=MaxNLocator(6), **options
    )
    if (ticks := mark.color_ticks) and colorbar.solids is not None:
        colorbar.solids.set_alpha(1)
        colorbar.set_ticks(list(ticks), labels=list(ticks.values()), **PLAIN)
        colorbar.ax.set_ylim(0, 1)
    if isinstance(mappable.norm, BoundaryNorm):
        steps = np.asarray(mappable.norm.boundaries)
        colorbar.set_ticks(round_ticks(quantile_scale(steps), steps[0], steps[-1]))
        colorbar.formatter, colorbar.minorlocator = PlainFormatter(), NullLocator()
    height, label = axes_points(ax)[1], mark.colorbar or ""
    if text_width(label, "small") > height:  # break it where it makes sense
        label = label.replace(": ", ":\n", 1)
    colorbar.set_label(wrap(label, height, "small"), fontsize="small", **PLAIN)
    colorbar.ax.tick_params(labelsize="small")
    colorbar.ax.yaxis.get_offset_text().set(fontsize="small", ha="left")
    colorbar.ax.yaxis.OFFSETTEXTPAD = 7  # clear of the top tick's label
    return colorbar


def _set_scale(ax: Axes, side: str, scale: Scale) -> None:
    """Give an axis a scale, unless that is its own."""
    axis, set_scale = getattr(ax, f"{side}axis"), getattr(ax, f"set_{side}scale")
    if scale.knots is not None and scale.name == "quantile":
        set_scale(QuantileScale(axis, scale.knots))
    elif scale.knots is not None:
        set_scale("symlog", linthresh=scale.knots[0])
    elif scale.name not in ("given", "auto", axis.get_scale()):
        set_scale(scale.name)


def _fit_axis(ax: Axes, side: str, wanted: Axis, before: Array) -> None:
    """Set an axis's limits, ticks and label, where the caller has not.

    The limits are given to matplotlib as those of the data, together with those from
    ``before``. So it keeps the caller's own, and joins those of shared Axes.
    """
    axis, room = getattr(ax, f"{side}axis"), axes_points(ax)[side == "y"]
    if wanted.limits is not None:
        ends = min(wanted.limits[0], before[0]), max(wanted.limits[1], before[1])
        setattr(ax.dataLim, f"interval{side}", ends)
        getattr(ax, f"set_{side}margin")(0)
    if wanted.is_downward and getattr(ax, f"get_autoscale{side}_on")():
        axis.set_inverted(True)
    is_free = axis.isDefault_majloc or isinstance(axis.get_major_locator(), Within)
    is_settled = wanted.scale.name == "given" and not axis.isDefault_majloc
    if wanted.names is not None:
        _name_ticks(axis, wanted.names, room * min(1, wanted.tick_shares[1]))
    elif is_free:
        locator = getattr(axis.get_major_locator(), "locator", axis.get_major_locator())
        if not (
            is_settled and (isinstance(locator, FixedLocator) or wanted.kind == "M")
        ):
            locator = _number_ticks(axis, wanted, room) or locator
        axis.set_major_locator(Within(locator, wanted.tick_range, wanted.tick_shares))
    if not axis.get_label_text():
        size = axis.label.get_fontsize()
        fits = text_width(wanted.label, size) <= 1.1 * room
        axis.label.set(
            text=wanted.label if fits else wrap(wanted.label, room, size), **PLAIN
        )


def _number_ticks(axis: Any, wanted: Axis, room: float) -> Any:
    """Set the formatter of numbers or dates, and return any locator for them."""
    fixed = None if wanted.ticks is None else FixedLocator(list(wanted.ticks))
    if wanted.kind == "M":
        axis.axis_date(wanted.zone)
        dates = AutoDateLocator(wanted.zone, minticks=2, maxticks=6)
        axis.set_major_formatter(ConciseDateFormatter(dates, tz=wanted.zone))
        return fixed or dates
    if wanted.ticks is not None:
        axis.set_major_formatter(_Named(wanted.ticks))
        axis.set_minor_locator(NullLocator())
        return fixed
    if axis.get_scale() != "linear":
        return None
    largest = np.abs(wanted.limits or axis.get_data_interval()).max()
    # From 1e9 on, matplotlib writes the power once for the axis.
    if is_long := 10_000 <= largest < 1e9 and axis.isDefault_majfmt:
        axis.set_major_formatter(PlainFormatter())
    is_fine = np.ptp(wanted.limits or (0, largest)) < 0.02 * largest or largest < 0.01
    width = 2 if axis.axis_name == "y" else 6.5 if is_long or is_fine else 4
    n_steps = int(np.clip(room / (width * font_points()), 2, 7))
    return MaxNLocator(n_steps, steps=[1, 2, 2.5, 5, 10], integer=wanted.kind in "iub")


class _Named(PlainFormatter):
    """Writes the texts that a layout has given its ticks, and other numbers in full."""

    def __init__(self, texts: dict[float, str]) -> None:
        self.texts = texts

    def __call__(self, x: float, pos: int | None = None) -> str:
        return self.texts.get(x) or super().__call__(x)


def _name_ticks(axis: Any, names: list[str], room: float) -> None:
    """Name the positions of an axis of ``room`` points.

    Names that do not fit side by side are made smaller, and then turned. Of very many
    ordered levels, only some are named.
    """
    usual = 0.9 * font_points(mpl.rcParams["xtick.labelsize"])
    step = 1 if axis.get_inverted() else -(-len(names) // MAX_SHOWN_LEVELS) or 1
    pitch = room / max(1, len(names)) * step
    style: Style = {"fontsize": min(0.9 * pitch, usual), **PLAIN}
    if axis.axis_name == "x":
        widths = np.array([0, *(text_width(name, usual) for name in names[::step]), 0])
        needed = (widths[1:] + widths[:-1]).max() / 2 + 0.8 * usual
        style |= {"rotation": 0, "ha": "center", "va": "top", "rotation_mode": "anchor"}
        if 0.85 * needed > pitch:
            style |= {
                "rotation": 45 if pitch > 1.6 * usual else 90,
                "ha": "right",
                "va": "center",
            }
        elif needed > pitch:
            style["fontsize"] = 0.85 * usual
    axis.set_major_locator(
        FixedLocator(range(len(names)), nbins=-(-len(names) // step))
    )
    axis.set_major_formatter(_Named(dict(enumerate(names))))
    for label in axis.get_ticklabels():
        label.set(**style)


def _squeeze_bars(ax: Axes, share: float) -> None:
    """Move earlier bars, and the marks on them, to the top ``share`` of each row."""

    def moved(y: Any) -> Any:
        top = np.round(y) - BAR_SHARE / 2
        return top + share * (y - top)

    for bar in (bar for bars in ax.containers for bar in bars):
        bar.set(y=moved(bar.get_y()), height=share * bar.get_height())
    for line in ax.lines:
        line.set_ydata(moved(np.asarray(line.get_ydata())))
    artist: Any
    for artist in ax.texts:
        if hasattr(artist, "xy"):
            artist.xy = artist.xy[0], moved(artist.xy[1])
    for artist in ax.collections:
        if (
            isinstance(artist, LineCollection)
            and artist.get_transform() == ax.transData
        ):
            ends = [part for part in artist.get_segments() if len(part)]
            artist.set_segments([np.c_[part[:, 0], moved(part[:, 1])] for part in ends])


def _tell_zoom(axes: list[Axes]) -> bool:
    """Tint each Axes whose y scale is finer than the widest; tell whether any is.

    The limits are read back, since those of the caller or of shared Axes may hold.
    """
    lengths = [
        np.ptp(ax.yaxis.get_transform().transform(np.array(ax.get_ylim())))
        for ax in axes
    ]
    is_any = False
    for ax, length in zip(axes, lengths, strict=True):
        for earlier in [a for a in ax.get_children() if a.get_gid() == _ZOOM]:
            earlier.remove()
        if (
            factor := max(lengths) / length
        ) < _NOTICEABLE or not ax.get_autoscaley_on():
            continue
        color, alpha = (ink(1), 0.05) if is_monochrome() else (_TINT, 0.14)
        tint = Rectangle(
            (0, 0), 1, 1, color=color, alpha=alpha, lw=0, zorder=-1, gid=_ZOOM
        )
        ax.add_artist(tint).set_transform(ax.transAxes)
        text = f"y axis magnified {float(f'{factor:.2g}'):,.10g}×"
        look: Style = {"ha": "right", "va": "bottom", "size": "small", "weight": "bold"}
        ax.text(1, 1.01, text, transform=ax.transAxes, gid=_ZOOM, **look)
        is_any = True
    return is_any
