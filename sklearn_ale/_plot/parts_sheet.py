"""The parts of many rows, a dot each: by feature, or along one feature's values."""

from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import rankdata

from .._ale.effect import Effect
from .._base.checks import check_count
from .._base.numbers import counted
from .._base.stats import Array
from .._data.column import match_levels, read_array
from .._rows.result import RowExplanations
from .ale_sheet import sort_levels
from .axis import MAX_SHOWN_LEVELS, FeatureAxis, panel_size, points_in, round_ticks
from .bars import named_rows
from .options import BaseOptions, ColumnOptions, FigureOptions, Keywords
from .row_sheet import check_drawable, padded
from .series import (
    ShownOutput,
    choose_outputs,
    left_out_outputs,
    quantity,
    strongest_outputs,
)
from .sheet import (
    DARK,
    FULL,
    LIGHT,
    MEDIUM,
    PAPER,
    STRIP,
    Axis,
    Canvas,
    Look,
    Mark,
    Panel,
    Range,
    Scale,
    Section,
    Sheet,
    Size,
    Style,
    text_mark,
)
from .text import (
    aligned,
    capitalise,
    distinct,
    names_width,
    shorten,
    visible,
    with_notes,
)

_NAME_CHARACTERS = 40
_WIDTH, _PITCH, _MAX_HEIGHT, _COLORBAR = 6.0, 0.42, 20, 0.8  # inches
# A swarm is piled up in columns about a dot wide. More dots in one hide each other.
_N_COLUMNS, _FULL_COLUMN = 150, 120
# In lines: a swarm's half height, the step between dots, and where missing ones lie.
_REACH, _DOT_STEP, _BELOW = 0.33, 0.06, 0.43
_N_QUANTILES = 41
_TIED = 3  # rows to a distinct value, from which they are moved apart
_SEED = 7_294_001  # not 0, or the jitter would follow data that were drawn with that
_MANY_DOTS = 5000  # beyond which a PDF or SVG holds them as an image
# It has no pale stretch, which would hide the middle values, and neither end is the
# colour of a named level.
_VALUE_COLORS, _LEVEL_COLORS = "plasma", ("#00879b", "#4d8f00")
_LEVEL_GREYS, _OTHER_LEVELS = ("#000000", "#606060"), "#b0b0b0"
_N_NAMED = 6  # levels with a colour of their own
_MISSING: Style = {"color": DARK, "marker": "x", "lw": 0.6}


@dataclass(frozen=True, kw_only=True)
class SummaryOptions(BaseOptions):
    """The checked arguments of ``RowDisplay.plot_summary``."""

    target: Any
    max_features: int | None
    scatter_kw: Keywords

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count(self.max_features, "max_features", also=[None])


@dataclass(frozen=True, kw_only=True)
class DependenceOptions(FigureOptions):
    """The checked arguments of ``RowDisplay.plot_dependence``."""

    feature: Any
    color_by: Any
    show_curve: bool
    scatter_kw: Keywords
    line_kw: Keywords


class _Values(NamedTuple):
    """One feature's values in the explained rows."""

    axis: FeatureAxis
    at: Array  # each row's coordinate: NaN if missing, and infinite if it has no place
    is_ordered: bool
    effect: Effect | None

    @property
    def ranks(self) -> Array:
        """Each row's rank, from 0 for the lowest value to 1 for the highest; or NaN."""
        ranks = np.asarray(rankdata(self.at, nan_policy="omit"))
        low, high = np.fmin.reduce(ranks), np.fmax.reduce(ranks)
        return (ranks - low) / (high - low) if high > low else 0 * ranks + 0.5


def _read_values(
    result: RowExplanations, feature: int, parts: Array, columns: ColumnOptions
) -> _Values | None:
    """Return a feature's values, or ``None`` if it has none, as a group has not.

    Levels with no order of their own rise by their mean of ``parts`` (n_rows,). Of very
    many, only the extremes get a place.
    """
    column = read_array(result.row_values[feature])
    if not (known := column.has_value).any():
        return None
    effect = result.effects[feature] if result.effects else None
    if effect is not None and effect.is_categorical[0]:
        column = column.as_categorical()
    name, zone = result.term_names[feature], result.time_zones[feature]
    if column.levels is None:
        sample = column.values[known]
        if effect is not None and effect.n_samples:  # with NaN, integers became floats
            sample = effect.grid_values[0]
        axis = FeatureAxis(name, sample, None, zone, columns)
        return _Values(
            axis, np.where(known, axis.place(column.values), np.nan), True, effect
        )
    used, codes = np.unique(column.values[known], return_inverse=True)
    levels, n_rows = column.levels[used], np.bincount(codes)
    means = np.bincount(codes, parts[known]) / n_rows
    axis = FeatureAxis(name, levels, levels, zone, columns)
    is_ordered = effect is not None and effect.is_ordered[0]
    if effect is not None and is_ordered:
        grid = effect.grid_values[0]
        unseen = levels[match_levels(levels, grid) < 0]
        axis.levels = np.array([*grid, *unseen], object) if len(unseen) else grid
    elif len(levels) > MAX_SHOWN_LEVELS:
        axis.keep_extremes(means, n_rows)
    else:
        rising = levels[np.argsort(means, kind="stable")]
        axis.levels = sort_levels(rising, "auto", is_ordered=False, effects=[])
    at = np.full(len(result), np.nan)
    at[known] = np.nan_to_num(axis.place(levels), nan=np.inf)[codes]
    return _Values(axis, at, is_ordered, effect)


def _column_options(result: RowExplanations, options: BaseOptions) -> ColumnOptions:
    """Return the labels and scales of the result's features."""
    terms = zip(result._keys, zip(result.term_names, strict=True), strict=True)
    return ColumnOptions(options, list(terms), result._meanings)


def _dots(x: Array, y: Array, style: Style, given: Keywords, **more: Any) -> Mark:
    """Return the mark of some rows, which ``scatters_`` will hold."""
    style = {"lw": 0, "zorder": 2, "rasterized": len(x) > _MANY_DOTS} | style
    return Mark("scatter", (x, y), style, "scatters_", given=given, **more)


def _by_rank(ranks: Array, is_grey: bool) -> Style:
    """Return the style that colours dots by ranks, short of the map's palest end."""
    return {"c": ranks, "vmin": 0, "vmax": 1.12} | {
        "cmap": "gray" if is_grey else _VALUE_COLORS
    }


def _dot_size(n_rows: int) -> float:
    """Return the area of a dot in square points, which is less among many."""
    return float(np.clip(90 / n_rows**0.3, 3, 28))


def summary_sheet(
    result: RowExplanations, options: SummaryOptions, canvas: Canvas
) -> Sheet:
    """Lay out a swarm of parts for each feature, in a panel for each output."""
    check_drawable(result, canvas)
    outputs = strongest_outputs(
        choose_outputs(result, options.target), np.abs(result.values).sum(axis=(1, 2))
    )
    drawn = [_summary_panel(result, o, options, canvas.is_grey) for o in outputs]
    panels, are_thinned = zip(*drawn, strict=True)
    caption = [
        f"The parts of {counted(len(result), 'row')}, a dot each",
        "Brackets give the mean absolute part",
        "Dots that others would hide are left out" * any(are_thinned),
        left_out_outputs(result, outputs),
    ]
    return Sheet(list(panels), caption)


def _summary_panel(
    result: RowExplanations, output: ShownOutput, options: SummaryOptions, is_grey: bool
) -> tuple[Panel, bool]:
    """Return one output's swarms, and whether any dot was left out as hidden.

    The features of largest mean absolute part come first. Those that do not fit in
    ``max_features`` are summed in the last line.
    """
    columns, parts = _column_options(result, options), output.change(result.values)
    order = np.argsort(-np.abs(parts).mean(axis=0), kind="stable")
    n_lines = min(options.max_features or len(order), len(order))
    shown = order if n_lines == len(order) else order[: n_lines - 1]
    names = [visible(columns.label(result.term_names[f])) for f in shown]
    lines = [
        (parts[:, f], _read_values(result, f, parts[:, f], columns)) for f in shown
    ]
    if len(pooled := order[len(shown) :]):
        names.append(f"{len(pooled):,} {'other ' * (n_lines > 1)}features")
        lines.append((parts[:, pooled].sum(axis=1), None))
    limits = padded([0, *(end for x, _ in lines for end in (x.min(), x.max()))])

    marks = [Mark("axvline", (0,), {"color": MEDIUM, "lw": 0.8})]
    for line, (x, values) in enumerate(lines):
        marks += _swarm_marks(x, values, line, limits, options.scatter_kw, is_grey)
    colored = [mark for mark in marks if "c" in mark.style]
    if colored and options.legend and not _sets_color(options.scatter_kw):
        colored[0].colorbar = "The feature's value, by rank"
        colored[0].color_ticks = {0: "low", 1: "high"}
    n_dots = sum(len(mark.data[0]) for mark in marks if mark.method == "scatter")

    sizes = [float(np.abs(x).mean()) for x, _ in lines]
    names = [
        f"{name}  ({number})"
        for name, number in zip(
            shorten(names, _NAME_CHARACTERS), aligned(sizes, max(sizes)), strict=True
        )
    ]
    names, words = distinct(names), quantity(result, [output])
    panel = Panel(f"the parts of the {words}", "summary", marks=marks, grid="y")
    panel.x, panel.y = Axis(f"Part of the {words}", limits), named_rows(names)
    height = min(_MAX_HEIGHT, 0.9 + _PITCH * max(n_lines, 4))
    panel.size = Size(_WIDTH, height, _COLORBAR + names_width(names))
    return panel, n_dots < n_lines * len(result)


def _swarm_marks(
    parts: Array,
    values: _Values | None,
    line: int,
    limits: Range,
    given: Keywords,
    is_grey: bool,
) -> list[Mark]:
    """Return one line's dots, and the names of its levels that tell most.

    Missing values lie below the swarm, where they hide none of its colours.
    """
    shares = (parts - limits[0]) / np.ptp(limits)
    size, marks = {"s": max(_dot_size(len(parts)), 7)}, []
    is_missing = np.zeros(len(parts), bool) if values is None else np.isnan(values.at)
    if is_missing.any():
        rows, offsets = _swarm(shares, np.flatnonzero(is_missing))
        dots = parts[rows], line + _BELOW + offsets / 6, size | _MISSING
        marks.append(_dots(*dots, given, entry=(Section.MARKS, "value missing")))
    rows, offsets = _swarm(shares, np.flatnonzero(~is_missing))
    x, y = parts[rows], line + offsets
    if values is None:
        return [_dots(x, y, size | {"color": MEDIUM}, given)]
    if values.is_ordered:
        return [
            _dots(x, y, size | _by_rank(values.ranks[rows], is_grey), given),
            *marks,
        ]
    colors = np.full(len(rows), _OTHER_LEVELS)
    for end, level in _telling_levels(values, parts).items():
        color = _LEVEL_GREYS[end] if is_grey else _LEVEL_COLORS[end]
        colors[values.at[rows] == level] = color
        place: Style = {"color": color, "ha": ("left", "right")[end], "va": "bottom"}
        place["bbox"] = {"facecolor": PAPER, "alpha": 0.8, "linewidth": 0, "pad": 0.5}
        name = values.axis.names[level]
        marks.append(text_mark(name, (end, line), (4 - 8 * end, 3), "x", **place))
    return [_dots(x, y, size | {"color": colors}, given), *marks]


def _sets_color(keywords: Keywords) -> bool:
    """Tell whether the caller's keywords give the dots a colour of their own."""
    return bool({"c", "color", "facecolor", "facecolors"} & set(keywords or ()))


def _swarm(shares: Array, rows: Array) -> tuple[Array, Array]:
    """Return those of ``rows`` to draw, shuffled, and their offsets from the line.

    ``shares`` (n_rows,) are all rows' places along it, from 0 to 1. A column's rows
    are spread evenly, as far as the root of their number, so that a few stay visible
    beside a great many. A full column keeps a random choice of its rows.
    """
    columns = (shares * _N_COLUMNS).astype(np.int16)
    rows = np.random.default_rng(_SEED).permutation(rows)
    rows = rows[np.argsort(columns[rows], kind="stable")]
    counts = np.bincount(columns[rows])
    turns = np.arange(len(rows)) - (counts.cumsum() - counts)[columns[rows]]
    n_drawn = np.minimum(counts, _FULL_COLUMN)
    reach = np.minimum(_REACH * np.sqrt(counts / counts.max()), _DOT_STEP * n_drawn / 2)
    kept = np.flatnonzero(turns < _FULL_COLUMN)
    kept = np.random.default_rng(_SEED + 1).permutation(kept)
    own = columns[rows[kept]]
    return rows[kept], reach[own] * ((2 * turns[kept] + 1) / n_drawn[own] - 1)


def _telling_levels(values: _Values, parts: Array) -> dict[int, int]:
    """Return the places of the levels that lower (0) and raise (1) most in all.

    An end at which no level does so is left out.
    """
    known = np.isfinite(values.at)
    totals = np.bincount(values.at[known].astype(int), parts[known])
    ends = {0: int(totals.argmin()), 1: int(totals.argmax())}
    return {end: at for end, at in ends.items() if (2 * end - 1) * totals[at] > 0}


def dependence_sheet(
    result: RowExplanations, options: DependenceOptions, canvas: Canvas
) -> Sheet:
    """Lay out one feature's parts against its values, in a panel for each output."""
    check_drawable(result, canvas)
    feature = _find_feature(result, options.feature, "feature")
    outputs = strongest_outputs(
        choose_outputs(result, options.target),
        np.abs(result.values[..., feature]).sum(axis=1),
    )
    panels = [
        _dependence_panel(result, feature, output, options, canvas, i)
        for i, output in enumerate(outputs)
    ]
    caption = f"The parts of {counted(len(result), 'row')}, a dot each"
    return Sheet(panels, [caption, left_out_outputs(result, outputs)])


def _find_feature(result: RowExplanations, wanted: Any, argument: str) -> int:
    """Return the position of the feature that a key, name or label stands for."""
    owner = dict(result._absorbed).get(wanted) if np.isscalar(wanted) else None
    for names in (result._keys, result.term_names, result.term_labels):
        for name in (wanted, owner):
            if name is not None and name in names:
                return [*names].index(name)
    if isinstance(wanted, int | np.integer) and 0 <= wanted < len(result.term_names):
        return int(wanted)
    nearest = get_close_matches(str(wanted), result.term_names, cutoff=0)
    raise ValueError(
        f"{argument}={wanted!r} is none of the features. The nearest names are "
        f"{nearest}."
    )


def _require_values(
    result: RowExplanations, feature: int, parts: Array, columns: ColumnOptions
) -> _Values:
    """Return a feature's values, and refuse one that has none."""
    if (values := _read_values(result, feature, parts, columns)) is None:
        raise ValueError(
            f"{result.term_names[feature]!r} has no values to draw: it is a group, or "
            "is missing in every explained row. plot_summary shows its parts."
        )
    return values


def _dependence_panel(
    result: RowExplanations,
    feature: int,
    output: ShownOutput,
    options: DependenceOptions,
    canvas: Canvas,
    index: int,
) -> Panel:
    """Return one output's dots and curve, with missing values in a strip."""
    columns = _column_options(result, options)
    parts = output.change(result.values)[:, feature]
    values = _require_values(result, feature, parts, columns)
    axis, at, effect = values.axis, values.at, values.effect
    axis.found, is_missing = canvas.at(index).x, np.isnan(at)
    known, window = at[np.isfinite(at)], None
    points = distinct_values = np.unique(known)
    if effect is not None:  # whose grid has the points of the ALE plot's own axis
        points = np.append(axis.place(effect.grid_values[0]), points[[0, -1]])
    elif len(points) > _N_QUANTILES:
        shares = np.linspace(0, 1, _N_QUANTILES)
        points = np.quantile(known, shares, method="inverted_cdf")
    if options.percentiles and axis.levels is None:
        low, high = np.quantile(known, options.percentiles, method="inverted_cdf")
        window = (low, high) if low < high else None
    points = points_in([points], window)
    scale = axis.choose_scale(points)
    x_axis = axis.lay_out(points, scale, window, bool(is_missing.any()))

    # Rows of one value are moved apart, or they would be one line.
    rng = np.random.default_rng(_SEED)
    noise, x = rng.uniform(-0.3, 0.3, len(at)), at
    if axis.levels is not None:
        x = at + noise
    elif window is None and 1 < len(distinct_values) <= len(known) / _TIED:
        scaled = scale.forward(distinct_values)
        step = min(np.diff(scaled).min(), np.ptp(scaled) / 10)
        x = scale.inverse(scale.forward(at) + step * noise)
    x = np.where(is_missing, 1 - STRIP * (0.5 + noise), x)

    marks = [Mark("axhline", (0,), {"color": MEDIUM, "lw": 0.6})]
    marks += axis.guides("x", x_axis)
    kinds, color_bar = _colors(result, feature, output, options, canvas.is_grey)
    size = {"s": _dot_size(len(at)), "alpha": 0.8 if len(at) < _MANY_DOTS else 0.6}
    order = rng.permutation(np.flatnonzero(~np.isinf(at)))  # so no colour lies on top
    for is_kind, style, look, text in kinds:
        for in_strip in (False, True):
            if len(rows := order[(is_kind & (is_missing == in_strip))[order]]):
                # The rarest colour lies on top, and rows that have none beneath all.
                depth = is_kind.mean() if look or "c" in style else 1.2
                layer = 2.0 + 0.35 * in_strip - 0.04 * depth
                own = size | style | {"zorder": layer}
                own |= {"c": style["c"][rows]} if "c" in style else {}
                mark = _dots(x[rows], parts[rows], own, options.scatter_kw, look=look)
                mark.shares, mark.entry = "x" * in_strip, (Section.SERIES, text)
                if "c" in style and color_bar and options.legend:
                    (mark.colorbar, mark.color_ticks), color_bar = color_bar, None
                marks.append(mark)
    low, high = window or (-np.inf, np.inf)
    heights = [0, *parts[is_missing | (np.isfinite(at) & (at >= low) & (at <= high))]]
    if effect is not None and options.show_curve:
        curve = _curve(effect, axis, output, x_axis.has_strip, options.line_kw)
        marks += curve
        grid, levels = curve[0].data
        heights += [*levels[(grid >= points[0]) & (grid <= points[-1])]]

    words, room = quantity(result, [output]), panel_size(x_axis)
    panel = Panel(axis.name, "parts", words, x_axis, marks=marks)
    panel.y = Axis(capitalise(f"part of the {words}"), padded(heights))
    beside = _COLORBAR * any(mark.colorbar is not None for mark in marks)
    panel.size = Size(max(room.width, 5.4), 3.8, beside, room.below)
    return panel


def _curve(
    effect: Effect,
    axis: FeatureAxis,
    output: ShownOutput,
    has_strip: bool,
    given: Keywords,
) -> list[Mark]:
    """Return the marks of a main effect less its mean, first that along the axis."""
    mean, grid = output.change(effect.row_mean), axis.place(effect.grid_values[0])
    line: Style = {"color": FULL, "lw": 1.5, "zorder": 2.2}
    point = line | {"ls": "none", "marker": "D", "ms": 5, "mec": PAPER, "mew": 0.7}
    heights, style = output.change(effect.values) - mean, line
    if axis.levels is not None:
        style = point
    entry = Section.MARKS, "its effect alone (ALE)"
    marks = [Mark("plot", (grid, heights), style, "lines_", entry, given=given)]
    if has_strip and effect.missing_effect is not None:
        place = [1 - STRIP / 2], [output.change(effect.missing_effect) - mean]
        marks.append(Mark("plot", place, point | {"zorder": 2.4}, shares="x"))
    return marks


class _Kind(NamedTuple):
    """Some rows that look alike, and their text in the legend."""

    rows: Array  # a mask
    style: Style
    look: Look | None = None
    text: str | None = None


def _colors(
    result: RowExplanations,
    feature: int,
    output: ShownOutput,
    options: DependenceOptions,
    is_grey: bool,
) -> tuple[list[_Kind], tuple[str, dict[float, str]] | None]:
    """Return the kinds of dots, and any colour bar's label and ticks.

    Numbers are coloured by rank. The commonest levels get a colour each.
    """
    columns, other = _column_options(result, options), options.color_by
    if other is None or _sets_color(options.scatter_kw):
        style: Style = {"color": MEDIUM} if is_grey else {}
        return [_Kind(np.ones(len(result), bool), style, Look(0))], None
    if other == "auto" and other not in result.term_names:
        scatter = output.change(result.with_others)[:, feature]
        other = _find_partner(result, feature, scatter, columns)
    else:
        other = _find_feature(result, other, "color_by")
    # In the first output's order, so that a level has one colour in all panels.
    values = _require_values(result, other, result.values[0, :, other], columns)
    axis, at, known = values.axis, values.at, np.isfinite(values.at)
    kinds = [_Kind(np.isnan(at), _MISSING, text=f"{axis.label} missing")]
    places, firsts, counts = np.unique(at[known], True, return_counts=True)
    if axis.levels is None and len(places) > 2:
        ranks = values.ranks
        kinds.append(_Kind(known, _by_rank(ranks, is_grey)))
        own = ranks[known][firsts]
        scale = Scale(
            "", lambda x: np.interp(x, places, own), lambda r: np.interp(r, own, places)
        )
        ticks = np.array(round_ticks(scale, places[0], places[-1], axis.kind in "iuM"))
        texts = _words(axis, ticks)
        label = with_notes(axis.label, axis.units)
        return kinds, (label, dict(zip(scale.forward(ticks), texts, strict=True)))
    names = _words(axis, places)
    named = np.sort(np.argsort(-counts, kind="stable")[:_N_NAMED])
    rest = ~np.isnan(at) & ~np.isin(at, places[named])
    kinds.insert(0, _Kind(rest, {"color": LIGHT}, text=f"{axis.label}: other"))
    style = {"marker": True} if is_grey else {}
    own_kinds = [
        _Kind(at == places[k], style, Look(look), f"{axis.label} = {names[k]}")
        for look, k in enumerate(named)
    ]
    return own_kinds + kinds, None


def _words(axis: FeatureAxis, places: Array) -> list[str]:
    """Return the text of each coordinate: a level, a date or a number."""
    if axis.levels is not None:
        return np.array(axis.names)[places.astype(int)].tolist()
    if axis.kind == "M":
        return axis.words((places * 86400).astype("M8[s]"))
    return [axis._number_text(at, 4) for at in places]


def _find_partner(
    result: RowExplanations, feature: int, parts: Array, columns: ColumnOptions
) -> int:
    """Return the other feature that best explains the scatter of a feature's parts.

    The rows are binned by both features. The best leaves the least variance within
    those cells. ``parts`` (n_rows,) are less the curve.
    """

    def bins(position: int, n_bins: int) -> Array | None:
        if (values := _read_values(result, position, parts, columns)) is None:
            return None
        if values.axis.levels is not None:
            return np.asarray(np.unique(values.at, return_inverse=True)[1])
        return np.nan_to_num(values.ranks * (n_bins - 0.5), nan=n_bins).astype(int)

    own, left = bins(feature, 8), {}
    assert own is not None
    for other in range(len(result.term_names)):
        if other != feature and (theirs := bins(other, 4)) is not None:
            _, cells, n = np.unique(own + (own.max() + 1) * theirs, False, True, True)
            errors = parts - (np.bincount(cells, parts) / n)[cells]
            n_free = len(parts) - len(n)
            left[other] = errors @ errors / n_free if n_free else np.inf
    return min(left, key=left.__getitem__, default=feature)
