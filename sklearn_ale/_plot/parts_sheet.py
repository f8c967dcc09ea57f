"""The parts of many rows, a dot each: by feature, or along one feature's values."""

from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import rankdata

from .._ale.derived import merge_levels
from .._ale.effect import Effect
from .._base.numbers import aligned, counted
from .._base.stats import Array, ranks_in_runs
from .._data.column import match_levels, read_array
from .._rows.result import RowExplanations
from .axis import FeatureAxis, panel_size, round_ticks, uneven_scale
from .options import ColumnOptions, Options
from .row_sheet import NAME_CHARACTERS, pool_weakest, read_columns
from .series import Output, choose_outputs, left_out_outputs, quantity
from .sheet import EVERYTHING, STRIP, Axis, Ink, Look, Mark, Panel, Sheet, Size, Style
from .text import distinct, names_width, shorten, visible, with_notes

_WIDTH, _PITCH, _MAX_HEIGHT, _COLORBAR = 6.0, 0.42, 20, 0.8  # inches
# A swarm is piled up in columns about a dot wide. More dots in one hide each other.
_N_COLUMNS, _FULL_COLUMN = 150, 120
# In lines: a swarm's half height, the step between dots, and where missing ones lie.
_REACH, _DOT_STEP, _BELOW = 0.33, 0.06, 0.43
_TIED = 3  # rows to a distinct value, from which they are moved apart
_SEED = 7_294_001  # not 0, or the jitter would follow data that were drawn with that
_MANY_DOTS = 5000  # beyond which a PDF or SVG holds them as an image
# It has no pale stretch, which would hide the middle values, and neither end is the
# colour of a named level.
_VALUE_COLORS, _LEVEL_COLORS = "plasma", ("#00879b", "#4d8f00")
_LEVEL_GREYS, _OTHER_LEVELS = ("#000000", "#606060"), "#b0b0b0"
_N_NAMED = 6  # levels with a colour of their own
_MISSING: Style = {"color": Ink.DARK, "marker": "x", "lw": 0.6}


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


@dataclass
class _Shown:
    """What a figure shows, before it is cut into panels."""

    result: RowExplanations
    columns: ColumnOptions
    options: Options

    @property
    def dot_size(self) -> float:
        """The area of a dot in square points, which is less among many."""
        return float(np.clip(90 / len(self.result) ** 0.3, 3, 28))

    def values(self, feature: int, parts: Array) -> _Values | None:
        """Return a feature's values, or ``None`` if it has none, as a group has not.

        Levels with no order of their own rise by their mean of ``parts`` (n_rows,). Of
        very many, only the extremes get a place.
        """
        result, column = self.result, read_array(self.result.row_values[feature])
        if not (known := column.has_value).any():
            return None
        effect = result.effects[feature] if result.effects else None
        if effect is not None and effect.is_categorical[0]:
            column = column.as_categorical()
        name, zone = result.term_names[feature], result.time_zones[feature]
        if (levels := column.levels) is None:
            sample = column.values[known]
            if effect is not None and effect.n_samples:  # NaN turns integers to floats
                sample = effect.grid_values[0]
            axis = FeatureAxis(name, sample, None, zone, self.columns)
            at = np.where(known, axis.place(column.values), np.nan)
            return _Values(axis, at, True, effect)
        codes, is_ordered = column.values, False
        if effect is not None and effect.is_ordered[0]:
            own, levels = levels, merge_levels([effect.grid_values[0], levels])
            codes, is_ordered = match_levels(own, levels)[codes], True
        axis = FeatureAxis(name, levels, levels, zone, self.columns)
        at = axis.place_rows(np.where(known, codes, -1), parts, "auto", is_ordered)
        return _Values(axis, at, is_ordered and not axis.selection, effect)

    def required_values(self, feature: int, parts: Array) -> _Values:
        """Return a feature's ``values``, and refuse one that has none."""
        if (values := self.values(feature, parts)) is None:
            raise ValueError(
                f"{self.result.term_names[feature]!r} has no values to draw: it is a "
                "group, or is missing in every explained row. plot_summary shows its "
                "parts."
            )
        return values


def _add_dots(panel: Panel, x: Array, y: Array, **style: Any) -> Mark:
    """Add some rows, which ``scatters_`` will hold. ``c`` colours them by ranks."""
    usual: Style = {"lw": 0, "zorder": 2, "rasterized": len(x) > _MANY_DOTS}
    if "c" in style:  # short of the map's palest end
        usual |= {"vmin": 0, "vmax": 1.12}
        usual["cmap"] = "gray" if panel.is_grey else _VALUE_COLORS
    return panel.add("scatter", x, y, attribute="scatters_", **usual | style)


def _explain_ranks(panel: Panel, bar: Axis, options: Options) -> None:
    """Add a colour bar, if some dots are coloured by rank and a legend is wanted."""
    colored = [mark for mark in panel.marks if "cmap" in mark.style]
    if colored and options.legend and not options.colors_dots:
        colored[0].colorbar = bar
        panel.size.beside += _COLORBAR


def lay_out_summary(sheet: Sheet, result: RowExplanations, options: Options) -> None:
    """Fill a sheet with a swarm of parts for each feature, and a panel an output."""
    shown = _Shown(result, read_columns(sheet, result, options), options)
    sizes = np.abs(result.values).sum(axis=(1, 2))
    outputs = choose_outputs(result, options.target, sizes)
    are_thinned = [_add_swarms(sheet, shown, output) for output in outputs]
    sheet.caption += [
        f"The parts of {counted(len(result), 'row')}, a dot each",
        "Brackets give the mean absolute part",
        "Dots that others would hide are left out" * any(are_thinned),
        left_out_outputs(result, outputs),
    ]


def _add_swarms(sheet: Sheet, shown: _Shown, output: Output) -> bool:
    """Add the panel of one output's swarms; tell whether any dot was left out.

    The features of largest mean absolute part come first. Those that do not fit in
    ``max_features`` are summed in the last line.
    """
    result, words = shown.result, quantity(shown.result, [output])
    parts = output.change(result.values)
    lines, pooled = pool_weakest(np.abs(parts).mean(axis=0), shown.options.max_features)
    sums = [parts[:, features].sum(axis=1) for features in lines]
    panel = sheet.add_panel(f"the parts of the {words}", "summary")
    panel.x, panel.grid = Axis.around([0, *sums], f"Part of the {words}"), "y"
    panel.add("axvline", 0, color=Ink.MEDIUM, lw=0.8)
    for line, (features, x) in enumerate(zip(lines, sums, strict=True)):
        values = shown.values(features[0], x) if len(features) == 1 else None
        _add_swarm(panel, line, x, values, max(shown.dot_size, 7))

    names = [visible(shown.columns.label(result.term_names[f[0]])) for f in lines]
    names = shorten([*names[:-1], pooled or names[-1]], NAME_CHARACTERS)
    sizes = [float(np.abs(x).mean()) for x in sums]
    numbers = aligned(sizes, max(sizes))
    names = distinct([f"{a}  ({b})" for a, b in zip(names, numbers, strict=True)])
    height = min(_MAX_HEIGHT, 0.9 + _PITCH * max(len(lines), 4))
    panel.y, panel.size = Axis.listing(names), Size(_WIDTH, height, names_width(names))
    bar = Axis("The feature's value, by rank", (0, 1), ticks={0: "low", 1: "high"})
    _explain_ranks(panel, bar, shown.options)
    n_dots = sum(len(mark.data[0]) for mark in panel.marks if mark.method == "scatter")
    return n_dots < len(lines) * len(result)


def _add_swarm(
    panel: Panel, line: int, parts: Array, values: _Values | None, size: float
) -> None:
    """Add one line's dots.

    Missing values lie below the swarm, where they hide none of its colours.
    """
    low, high = panel.x.limits or (0, 1)
    shares = (parts - low) / (high - low)
    is_missing = np.zeros(len(parts), bool) if values is None else np.isnan(values.at)
    rows, offsets = _swarm(shares, np.flatnonzero(~is_missing))
    style: Style = {"color": Ink.MEDIUM}
    if values is not None and values.is_ordered:
        style = {"c": values.ranks[rows]}
    elif values is not None:
        style["color"] = _name_levels(panel, line, parts, values)[rows]
    _add_dots(panel, parts[rows], line + offsets, s=size, **style)
    if is_missing.any():
        rows, offsets = _swarm(shares, np.flatnonzero(is_missing))
        y = line + _BELOW + offsets / 6
        _add_dots(panel, parts[rows], y, s=size, meaning="value missing", **_MISSING)


def _name_levels(panel: Panel, line: int, parts: Array, values: _Values) -> Array:
    """Name the levels that lower and raise most in all; return the rows' colours."""
    colors, known = np.full(len(parts), _OTHER_LEVELS), np.isfinite(values.at)
    totals = np.bincount(values.at[known].astype(int), parts[known])
    back = {"facecolor": Ink.PAPER, "alpha": 0.8, "linewidth": 0, "pad": 0.5}
    for end, level in enumerate([totals.argmin(), totals.argmax()]):
        if (2 * end - 1) * totals[level] > 0:
            color = _LEVEL_GREYS[end] if panel.is_grey else _LEVEL_COLORS[end]
            colors[values.at == level] = color
            name = values.axis.names[level]
            text = panel.text(name, (end, line), (4 - 8 * end, 3), shares="x", c=color)
            text.style |= {"ha": ("left", "right")[end], "va": "bottom", "bbox": back}
    return colors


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
    turns = ranks_in_runs(counts)
    n_drawn = np.minimum(counts, _FULL_COLUMN)
    reach = np.minimum(_REACH * np.sqrt(counts / counts.max()), _DOT_STEP * n_drawn / 2)
    kept = np.flatnonzero(turns < _FULL_COLUMN)
    kept = np.random.default_rng(_SEED + 1).permutation(kept)
    own = columns[rows[kept]]
    return rows[kept], reach[own] * ((2 * turns[kept] + 1) / n_drawn[own] - 1)


def lay_out_dependence(sheet: Sheet, result: RowExplanations, options: Options) -> None:
    """Fill a sheet with one feature's parts against its values, a panel an output."""
    shown = _Shown(result, read_columns(sheet, result, options), options)
    feature = _find_feature(result, options.feature, "feature")
    sizes = np.abs(result.values[..., feature]).sum(axis=1)
    outputs = choose_outputs(result, options.target, sizes)
    for output in outputs:
        panel = sheet.add_panel(result.term_names[feature], "parts")
        _add_dependence(panel, shown, feature, output)
    sheet.caption.append(f"The parts of {counted(len(result), 'row')}, a dot each")
    sheet.caption.append(left_out_outputs(result, outputs))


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


def _add_dependence(panel: Panel, shown: _Shown, feature: int, output: Output) -> None:
    """Fill a panel with one output's dots and curve, and missing values in a strip."""
    parts, options = output.change(shown.result.values)[:, feature], shown.options
    axis, at, _, effect = shown.required_values(feature, parts)
    axis.found, is_missing = panel.found.x, np.isnan(at)
    grid = None if effect is None else axis.place(effect.grid_values[0])
    window = axis.window(at, None, options.percentiles)
    panel.x = axis.lay_out_rows(at, window, bool(is_missing.any()), grid)
    room = panel_size(panel.x)
    panel.size = Size(max(room.width, 5.4), 3.8, 0, room.below)
    panel.add("axhline", 0, color=Ink.MEDIUM, lw=0.6)
    axis.add_guides(panel, "x")

    rng = np.random.default_rng(_SEED)
    x = _spread(at, panel.x, rng.uniform(-0.3, 0.3, len(at)))
    order = rng.permutation(np.flatnonzero(~np.isinf(at)))  # so no colour lies on top
    other = _find_color(shown, feature, output)
    usual: Style = {"s": shown.dot_size, "alpha": 0.8 if len(at) < _MANY_DOTS else 0.6}
    for is_kind, style in _kinds(other, len(at), panel.is_grey):
        # The rarest colour lies on top, and rows that have none beneath all.
        depth = 1.2 if "color" in style else is_kind.mean()
        for in_strip in (False, True):
            if len(rows := order[(is_kind & (is_missing == in_strip))[order]]):
                dots = _add_dots(panel, x[rows], parts[rows], **usual | style)
                dots.shares = "x" * in_strip
                dots.style["zorder"] = 2.0 + 0.35 * in_strip - 0.04 * depth
                dots.style |= {"c": style["c"][rows]} if "c" in style else {}
    if other is not None and _is_ranked(other):
        _explain_ranks(panel, _rank_bar(other), options)

    heights = [parts[~(np.isinf(at) | panel.x.cuts_off(at))]]
    if window == EVERYTHING:  # rows beyond the view may have put zero far away
        heights.append(np.zeros(1))
    if effect is not None and grid is not None and options.show_curves:
        curve = _add_curve(panel, effect, grid, output)
        heights.append(curve[np.isfinite(grid) & ~panel.x.cuts_off(grid)])
    panel.y = Axis.around(heights, f"Part of the {quantity(shown.result, [output])}")


def _spread(at: Array, axis: Axis, noise: Array) -> Array:
    """Return the rows' x, moved apart by ``noise`` where they would be one line.

    That is at levels, at numbers that often repeat, and in the strip for missing
    values, where x is a share of the panel.
    """
    known, x = at[np.isfinite(at)], at
    points = axis.scale.forward(np.unique(known))
    if axis.names:
        x = at + noise
    elif axis.window == EVERYTHING and 1 < len(points) <= len(known) / _TIED:
        step = min(np.diff(points).min(), np.ptp(points) / 10)
        x = axis.scale.inverse(axis.scale.forward(at) + step * noise)
    return np.where(np.isnan(at), 1 - STRIP * (0.5 + noise), x)


def _add_curve(panel: Panel, effect: Effect, x: Array, output: Output) -> Array:
    """Add a main effect less its mean, and return its heights at its grid ``x``."""
    mean = output.change(effect.row_mean)
    line: Style = {"color": Ink.FULL, "lw": 1.5, "zorder": 2.2}
    point = line | {"ls": "none", "marker": "D", "ms": 5, "mec": Ink.PAPER, "mew": 0.7}
    heights = output.change(effect.values) - mean
    curve = panel.add("plot", x, heights, **point if panel.x.names else line)
    curve.keep("lines_", "its effect alone (ALE)")
    if panel.x.has_strip and effect.missing_effect is not None:
        y = output.change(effect.missing_effect) - mean
        panel.add("plot", 1 - STRIP / 2, y, shares="x", **point | {"zorder": 2.4})
    return heights


def _find_color(shown: _Shown, feature: int, output: Output) -> _Values | None:
    """Return the values of the feature that ``color_by`` stands for, if any."""
    result, other = shown.result, shown.options.color_by
    if other is None or shown.options.colors_dots:
        return None
    if other == "auto" and other not in result.term_names:
        scatter = output.change(result.with_others)[:, feature]
        other = _find_partner(shown, feature, scatter)
    else:
        other = _find_feature(result, other, "color_by")
    # In the first output's order, so that a level has one colour in all panels.
    return shown.required_values(other, result.values[0, :, other])


def _is_ranked(values: _Values) -> bool:
    """Tell whether a feature has enough numbers or times to be coloured by rank."""
    known = values.at[np.isfinite(values.at)]
    return values.axis.levels is None and len(np.unique(known)) > 2


def _kinds(
    other: _Values | None, n_rows: int, is_grey: bool
) -> list[tuple[Array, Style]]:
    """Return each kind of dots: the mask of its rows, and its keywords.

    The numbers of the ``other`` feature are coloured by rank. Its commonest levels get
    a colour each.
    """
    if other is None:
        grey = {"color": Ink.MEDIUM} if is_grey else {}
        return [(np.ones(n_rows, bool), {"look": Look(0), **grey})]
    at, label = other.at, other.axis.label
    missing = np.isnan(at), _MISSING | {"series": f"{label} missing"}
    if _is_ranked(other):
        return [missing, (np.isfinite(at), {"c": other.ranks})]
    places, counts = np.unique(at[np.isfinite(at)], return_counts=True)
    places = np.sort(places[np.argsort(-counts, kind="stable")[:_N_NAMED]])
    kinds = []
    for i, name in enumerate(other.axis.words(places)):
        style: Style = {"look": Look(i), "series": f"{label} = {name}"}
        kinds.append((at == places[i], style | {"marker": is_grey or None}))
    rest = ~np.isnan(at) & ~np.isin(at, places)
    return [*kinds, (rest, {"color": Ink.LIGHT, "series": f"{label}: other"}), missing]


def _rank_bar(values: _Values) -> Axis:
    """Return the colour bar of a feature's ranks, with a few round values on it."""
    known = np.isfinite(values.at)
    places, firsts = np.unique(values.at[known], return_index=True)
    scale = uneven_scale("rank", places, values.ranks[known][firsts])
    ticks = round_ticks(scale, places[0], places[-1], values.axis.kind in "iuM")
    texts = dict(zip(scale.forward(ticks), values.axis.words(ticks), strict=True))
    return Axis(with_notes(values.axis.label, values.axis.units), (0, 1), ticks=texts)


def _find_partner(shown: _Shown, feature: int, parts: Array) -> int:
    """Return the other feature that best explains the scatter of a feature's parts.

    The rows are binned by both features. The best leaves the least variance within
    those cells. ``parts`` (n_rows,) are less the curve.
    """

    def bins(values: _Values, n_bins: int) -> Array:
        if values.axis.levels is not None:
            return np.asarray(np.unique(values.at, return_inverse=True)[1])
        return np.nan_to_num(values.ranks * (n_bins - 0.5), nan=n_bins).astype(int)

    own, left = bins(shown.required_values(feature, parts), 8), {}
    for other in range(len(shown.result.term_names)):
        if other != feature and (values := shown.values(other, parts)) is not None:
            both = own + (own.max() + 1) * bins(values, 4)
            _, cells, n = np.unique(both, return_inverse=True, return_counts=True)
            errors = parts - (np.bincount(cells, parts) / n)[cells]
            n_free = len(parts) - len(n)
            left[other] = errors @ errors / n_free if n_free else np.inf
    return min(left, key=left.__getitem__, default=feature)
