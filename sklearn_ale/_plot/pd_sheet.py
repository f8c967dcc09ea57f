"""The layouts of explainability: the rows beside their dependence, and the scores."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal, NamedTuple, get_args

import numpy as np
from scipy.spatial import Delaunay

from .._base.checks import check_choice, check_count
from .._base.stats import Array, totals
from .._data.column import match_levels
from .._data.level_order import named_order
from .._dependence.explainability_result import Explainabilities, Explainability
from .axis import MAX_SHOWN_LEVELS, FeatureAxis, panel_size, points_in
from .bars import Bars, bar_panel, named_rows
from .options import ColumnOptions, FigureOptions, Keywords
from .series import (
    ShownOutput,
    choose_outputs,
    left_out_outputs,
    quantity,
    strongest_outputs,
    with_distinct_names,
)
from .sheet import (
    DARK,
    FULL,
    MEDIUM,
    STRIP,
    Z_95,
    Axis,
    Canvas,
    Found,
    FoundAxis,
    Look,
    Mark,
    Panel,
    Range,
    Scale,
    Section,
    Sheet,
    Size,
    Style,
    boxes,
    refuse_second_fill,
    text_mark,
)
from .text import capitalise, distinct, names_width, shorten, with_notes

Kind = Literal["match", "bar", "dependence", "gap", "matrix", "path"]
# The numbers of features that a term may have, for the kinds that are limited.
_SIZES = {"dependence": (1, 2), "gap": (2,), "matrix": (1, 2)}
# Rows have no grid, so this many quantiles choose the scale, as a main effect's grid
# does.
_N_QUANTILES = 41
_JITTER = 0.3  # to each side of a level
_NOISY_POINTS = 200  # beyond which a sampled curve is drawn as dots
_DARK_CELL = 0.6  # the share of the top score from which a cell's text is white
_MAX_MATRIX = 14  # inches
_MATRIX_CHARACTERS = 28  # of a feature's name
_MAX_VERTICES = 20_000  # more than a picture can resolve
_TITLE_HEIGHT = 0.4  # inches
_DOTS: Style = {"s": 10, "linewidth": 0}


@dataclass(frozen=True, kw_only=True)
class PDPlotOptions(FigureOptions):
    """The checked arguments of ``PDExplainabilityDisplay.plot``."""

    kind: Kind
    subsample: int | None
    scatter_kw: Keywords
    line_kw: Keywords
    contour_kw: Keywords
    bar_kw: Keywords

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice(self.kind, "kind", get_args(Kind))
        check_count(self.subsample, "subsample", also=[None])


def check_terms(kind: Kind, terms: Sequence[tuple[str, ...]]) -> None:
    """Refuse terms that this kind of plot cannot show."""
    sizes = _SIZES.get(kind)
    if sizes and (unfit := [term for term in terms if len(term) not in sizes]):
        wanted = "one feature or two" if 1 in sizes else "pairs of two features"
        raise ValueError(
            f"kind={kind!r} shows {wanted}, which {unfit[0]} is not. Leave it out, or "
            "use kind='match' or 'bar', which show any set."
        )
    if kind == "path" and not all(Counter(a) < Counter(b) for a, b in pairwise(terms)):
        raise ValueError(
            "kind='path' shows growing sets, each holding the one before. Plot the "
            "result of pd_forward_selection, or use kind='bar'."
        )


class Score(NamedTuple):
    """One term's explainability, and its standard error: 0 if exact or unknown."""

    features: tuple[str, ...]
    value: float
    error: float

    @property
    def interval(self) -> tuple[float, float]:
        """The ends of the score's 95% interval."""
        return self.value - Z_95 * self.error, self.value + Z_95 * self.error


def score_of(result: Explainability, outputs: list[ShownOutput]) -> Score:
    """Return the pooled score, or that of the one output that is shown.

    The score of one output among several has an ``error`` of 0, as it is unknown.
    """
    if len(outputs) == 1 < len(result.output_scores):
        return Score(result.features, result.output_scores[outputs[0].index], 0.0)
    return Score(result.features, result.score, result.std_error)


def pd_sheet(
    results: Explainabilities, options: PDPlotOptions, canvas: Canvas
) -> Sheet:
    """Lay out the plot of ``options.kind``."""
    if not isinstance(results, Explainabilities):
        raise TypeError(
            "explainabilities must be the result of pd_explainability or "
            f"pd_forward_selection; got {type(results).__name__}."
        )
    results = replace(results, _terms=with_distinct_names(results))
    check_terms(options.kind, [result.features for result in results.values()])
    columns, outputs = (
        ColumnOptions.of(options, results.items()),
        choose_outputs(results, options.target),
    )
    if options.kind in ("bar", "matrix", "path"):
        terms, left_out = _choose_terms(results, outputs, options, canvas.n_axes)
        scores = [score_of(term, outputs) for term in terms]
        label = f"Explainability: R² against the {quantity(results, outputs)}"
        lay_out = {"bar": _bars, "matrix": _matrix, "path": _path}[options.kind]
        has_lines = options.kind != "matrix" and any(score.error for score in scores)
        note = (
            "Estimated by sampling" + "; the lines across are 95% intervals" * has_lines
        )
        is_sampled = any(term.method == "sample" for term in terms)
        return Sheet(
            [lay_out(scores, label, columns, options, canvas)],
            [note * is_sampled, left_out],
        )

    outputs = strongest_outputs(outputs, results.predictions.var(axis=1))
    terms, left_out = _choose_terms(results, outputs, options, canvas.n_axes)
    shown, n_counted = _choose_rows(results, options.subsample)
    by_key: dict[Hashable, Explainability] = {}
    for i, term in enumerate(terms):
        key = (options.kind, *term.features)
        by_key[(*key, i) if key in by_key else key] = term  # a term may be listed twice
    strengths = {
        k: np.nan_to_num(score_of(t, outputs).value) for k, t in by_key.items()
    }
    is_ranked, panels = results._all_features and canvas.n_axes is None, list[Panel]()
    looks = {output: Look(canvas.n_series + i) for i, output in enumerate(outputs)}
    for name in canvas.order([*by_key], strengths if is_ranked else None):
        term = by_key[name]
        is_plane = options.kind != "match" and len(term.features) == 2
        for group in [{o: looks[o]} for o in outputs] if is_plane else [looks]:
            # Predictions are not centred as effects are, so two scales cannot share.
            panel = Panel(str(name), f"the {quantity(results, list(group))}")
            rows = _Rows(
                results, term, group, shown, columns, options, canvas.at(len(panels))
            )
            panel.title = rows.title()
            fill = (
                _plane
                if is_plane
                else _match
                if options.kind == "match"
                else _dependence
            )
            fill(panel, rows)
            panel.size = panel.size._replace(below=panel.size.below + _TITLE_HEIGHT)
            panels.append(panel)
    note = (
        f"Points are {len(shown):,} random rows of {n_counted:,}; scores use them all"
    )
    return Sheet(
        panels,
        [note * (len(shown) < n_counted), left_out, left_out_outputs(results, outputs)],
    )


def _choose_terms(
    results: Explainabilities,
    outputs: list[ShownOutput],
    options: PDPlotOptions,
    n_axes: int | None,
) -> tuple[list[Explainability], str]:
    """Return the terms to draw, in the results' order, and a sentence on the others.

    Those of the ``max_panels`` highest scores are kept; in a matrix, that many features
    with their pairs. All are kept, with "" for the sentence, for a path, or if the
    caller named the terms or gave an Axes for each.
    """
    terms, limit = list(results.values()), options.max_panels
    is_matrix = options.kind == "matrix"  # whose rows are the single features
    ranked = [term for term in terms if len(term.features) == 1] if is_matrix else terms
    are_wanted = not results._all_features or n_axes == len(terms)
    if limit is None or len(ranked) <= limit or are_wanted or options.kind == "path":
        return terms, ""
    strongest = sorted(ranked, key=lambda t: -np.nan_to_num(score_of(t, outputs).value))
    names = {name for term in strongest[:limit] for name in term.features}
    return [term for term in terms if names.issuperset(term.features)], (
        f"Only the highest scores are drawn: {len(ranked) - limit} of {len(ranked)} "
        "features are left out"
    )


def _choose_rows(results: Explainabilities, limit: int | None) -> tuple[Array, int]:
    """Return the sorted positions of the rows to draw, and the number to choose from.

    They are a random ``limit`` of the rows, or all for ``None``. Rows of zero weight
    are neither drawn nor counted. The draw is the same at every call.
    """
    weights, n_rows = results.sample_weight, results.predictions.shape[1]
    rows = np.arange(n_rows) if weights is None else np.flatnonzero(weights)
    if limit is None or len(rows) <= limit:
        return rows, len(rows)
    chosen = np.random.default_rng(0).choice(rows, limit, replace=False)
    return np.sort(chosen), len(rows)


def _bars(
    scores: list[Score],
    label: str,
    columns: ColumnOptions,
    options: PDPlotOptions,
    canvas: Canvas,
) -> Panel:
    """Return a bar for each score."""
    bars = Bars({}, Look(canvas.n_series), options.name, options.bar_kw)
    names = distinct([columns.term_label(score.features) for score in scores])
    for name, score in zip(names, scores, strict=True):
        bars.values[name] = score.value
        if score.error:
            bars.intervals[name] = score.interval
    return bar_panel("bar", [bars], label, canvas.at(0), canvas.is_grey)


def _matrix(
    scores: list[Score],
    label: str,
    columns: ColumnOptions,
    options: PDPlotOptions,
    canvas: Canvas,
) -> Panel:
    """Return the scores of pairs, with single features on the diagonal."""
    refuse_second_fill(canvas.at(0))
    features = list(dict.fromkeys(name for score in scores for name in score.features))
    matrix, at = np.full((len(features),) * 2, np.nan), np.arange(len(features))
    for score in scores:
        i, j = features.index(score.features[0]), features.index(score.features[-1])
        matrix[i, j] = matrix[j, i] = score.value
    top = max(np.nan_to_num(matrix).max(), 1e-3)
    # A fixed aspect would make the layout misjudge the room that the names need.
    style = {"cmap": "sequential", "vmin": 0, "vmax": top, "aspect": "auto"}
    frames = boxes(at - 0.5, at + 0.5, at - 0.5, at + 0.5)
    marks = [
        Mark("imshow", (matrix,), style, "images_", colorbar=label),
        Mark("boxes", (frames,), {"facecolor": "none", "edgecolor": FULL, "lw": 1.2}),
    ]
    side = 2.2 + 0.42 * len(features)
    for i, j in np.argwhere(np.isfinite(matrix) & (side <= _MAX_MATRIX)):
        color = "white" if matrix[i, j] > _DARK_CELL * top else "black"
        text = f"{round(matrix[i, j], 2) + 0:.2f}"
        marks.append(text_mark(text, (j, i), (0, 0), ha="center", va="center", c=color))
    names = distinct(shorten([*map(columns.label, features)], _MATRIX_CHARACTERS))
    x, side, room = (
        Axis("", (-0.5, len(names) - 0.5), names=names),
        min(side, _MAX_MATRIX),
        names_width(names),
    )
    title, size = (
        "Pairs, with single features on the diagonal",
        Size(side + 1.5, side + 0.5, room, room),
    )
    return Panel(
        "matrix",
        x=x,
        y=replace(x, is_downward=True),
        marks=marks,
        title=title,
        size=size,
    )


def _path(
    scores: list[Score],
    label: str,
    columns: ColumnOptions,
    options: PDPlotOptions,
    canvas: Canvas,
) -> Panel:
    """Return the scores of a growing set, with a step a line from the top.

    On an overlay, a step is named for what it adds in each path: "+ age | + hours".
    """
    found, steps = canvas.at(0), np.arange(len(scores))
    if found.y.names and not found.term:
        raise ValueError(
            "Two paths add different features. Make their Axes without sharey."
        )
    names = list(found.y.names)
    for i, name in enumerate(_added(scores, columns)):
        names[i : i + 1] = [" | ".join(dict.fromkeys([*names[i : i + 1], name]))]
    values = np.array([score.value for score in scores])
    entry, look = (Section.SERIES, options.name), Look(canvas.n_series)
    marks = [
        Mark(
            "plot",
            (values, steps),
            {"marker": True},
            "lines_",
            entry,
            look,
            options.line_kw,
        )
    ]
    if any(score.error for score in scores):
        ends = np.transpose([score.interval for score in scores])
        marks.append(Mark("hlines", (steps, *ends), {"color": FULL, "zorder": 3}))
    if not found.term:
        marks += [
            text_mark(f"{x:.3f}", (np.nan_to_num(x), y), (7, 2))
            for y, x in enumerate(values)
        ]
    x = Axis(label, (min(0, np.nan_to_num(values).min() - 0.03), 1.12))
    size = Size(6.5, min(1.2 + 0.25 * max(len(names), 5), 14), names_width(names))
    return Panel(
        "path",
        x=x,
        y=named_rows(names, "Features, as they are added"),
        marks=marks,
        size=size,
        grid="both",
    )


def _added(scores: list[Score], columns: ColumnOptions) -> list[str]:
    """Return a label for each step of a path: the features that it adds.

    All but the first start with a plus, as in ["income", "+ age"]. Long ones are
    shortened.
    """
    before = [(), *(score.features for score in scores)]
    added = [
        columns.term_label([name for name in score.features if name not in old])
        for old, score in zip(before, scores, strict=False)
    ]
    return ["+ " * (i > 0) + text for i, text in enumerate(shorten(added, 48))]


class _Placed(NamedTuple):
    """One feature of all rows: NaN if missing, and infinite for a level left out."""

    feature: FeatureAxis
    axis: Axis
    window: Range | None
    at: Array  # (n_rows,)
    spread: Array  # the same, with noise at levels, whose rows would hide each other


@dataclass
class _Rows:
    """What one panel shows: a term's ``result`` at the rows ``shown``."""

    results: Explainabilities
    result: Explainability
    looks: dict[ShownOutput, Look]
    shown: Array
    columns: ColumnOptions
    options: PDPlotOptions
    found: Found

    @property
    def quantity(self) -> str:
        """The words for the response, such as "log-odds of yes"."""
        return quantity(self.results, list(self.looks))

    def values(self, output: ShownOutput) -> tuple[Array, Array]:
        """Return the model's response and the partial dependence: both (n_rows,)."""
        return output.level(self.results.predictions), output.level(
            self.result.partial_dependence
        )

    def entry(self, output: ShownOutput) -> tuple[Section, str]:
        """Return an output's entry in the legend, which is empty if it is alone."""
        parts = [self.options.name, output.label * (len(self.looks) > 1)]
        return Section.SERIES, ", ".join(str(part) for part in parts if part)

    def title(self) -> str:
        """Return the term's name, over its score."""
        score = score_of(self.result, list(self.looks))
        text = f"{round(score.value, 3) + 0:.3f}" + f" ± {score.error:.3f}" * bool(
            score.error
        )
        is_sampled = self.result.method == "sample" and not score.error
        (term,) = shorten([self.columns.term_label(score.features)], 70)
        text = with_notes(text, "sampled" * is_sampled, self.options.name)
        return f"{term}\nexplainability {text}"

    def place(self, i: int) -> _Placed:
        """Lay out the term's feature ``i``, with the levels that occur."""
        result, weights = self.result, self.results.sample_weight
        values, levels = result.feature_values[i], result.levels[i]
        if levels is not None:
            levels = levels[np.setdiff1d(match_levels(values, levels), [-1])]
            # Text is in alphabetical order, unless its dtype has one of its own.
            if (order := named_order(levels)) and [*levels] == sorted(levels):
                levels = levels[order]
        feature = FeatureAxis(
            result.features[i], values, levels, result.time_zones[i], self.columns
        )
        is_missing = np.isnan(at := feature.place(values))
        if levels is not None and len(levels) > MAX_SHOWN_LEVELS:
            codes, heights = (
                at[~is_missing].astype(int),
                self.values(next(iter(self.looks)))[1],
            )
            n_rows = np.bincount(codes)
            feature.keep_extremes(
                np.bincount(codes, heights[~is_missing]) / n_rows, n_rows
            )
        feature.found = (self.found.x, self.found.y)[i]
        at = feature.place(values)
        at[np.isnan(at) & ~is_missing] = np.inf
        known, window = np.isfinite(at), None
        if len(points := np.unique(at[known])) > _N_QUANTILES:
            points = np.quantile(
                at[known], np.linspace(0, 1, _N_QUANTILES), method="inverted_cdf"
            )
        counted = known if weights is None else known & (weights > 0)
        if (shares := self.options.percentiles) and levels is None and counted.any():
            mass = None if weights is None else weights[counted]
            low, high = np.quantile(
                at[counted], shares, method="inverted_cdf", weights=mass
            )
            window = (low, high) if low < high else None
        points, has_strip = (
            points_in([points], window),
            len(result.features) == 1 and is_missing.any(),
        )
        axis = feature.lay_out(
            points, feature.choose_scale(points), window, bool(has_strip)
        )
        noise = np.random.default_rng(i).uniform(-_JITTER, _JITTER, len(at))
        return _Placed(feature, axis, window, at, at + noise * (levels is not None))


def _padded(values: Sequence[Array], found: FoundAxis) -> Axis:
    """Return an axis that reaches a little beyond some values, on the Axes' scale."""
    scale = found.scale or Scale()
    at = scale.forward(np.concatenate(values))
    low, high = np.nanmin(at), np.nanmax(at)
    pad = 0.05 * (high - low or abs(high) or 1)
    return Axis("", tuple(scale.inverse(np.array([low - pad, high + pad]))), scale)


def _match(panel: Panel, rows: _Rows) -> None:
    """Fill a panel with the partial dependence against the predictions."""
    options, every = rows.options, list[Array]()
    for output, look in rows.looks.items():
        every += (data := tuple(values[rows.shown] for values in rows.values(output)))
        style = _DOTS | {"alpha": 0.5, "marker": True}
        panel.marks.append(
            Mark(
                "scatter",
                data,
                style,
                "scatters_",
                rows.entry(output),
                look,
                options.scatter_kw,
            )
        )
    panel.x, panel.y = _padded(every, rows.found.x), _padded(every, rows.found.y)
    panel.x.label, panel.y.label = f"Model's {rows.quantity}", "Partial dependence"
    dashed = {"color": DARK, "lw": 1, "ls": "--"}
    entry = Section.MARKS, "perfect match"
    panel.marks.append(
        Mark(
            "plot",
            (panel.x.limits,) * 2,
            dashed,
            "lines_",
            entry,
            given=options.line_kw,
        )
    )
    panel.size = Size(below=_TITLE_HEIGHT)


def _dependence(panel: Panel, rows: _Rows) -> None:
    """Fill a panel with one feature's dependence, over the rows' predictions."""
    x, options, heights = rows.place(0), rows.options, []
    known, is_missing = np.isfinite(x.at), np.isnan(x.at)
    points, groups = np.unique(x.at[known], return_inverse=True)
    low, high = x.window or (-np.inf, np.inf)
    is_alone = len(rows.looks) == 1 and not rows.found.term
    inside, outside = rows.shown[known[rows.shown]], rows.shown[is_missing[rows.shown]]
    for output, look in rows.looks.items():
        predictions, dependence = rows.values(output)
        # Sampled values differ between rows that share a point; exact ones do not.
        curve = totals(groups, len(points), dependence[known]) / totals(
            groups, len(points), None
        )
        in_view = ~((x.at < low) | (x.at > high))
        heights += [
            predictions[rows.shown[in_view[rows.shown]]],
            curve[(low <= points) & (points <= high)],
        ]
        dots: Style = _DOTS | (
            {"color": MEDIUM, "alpha": 0.45} if is_alone else {"alpha": 0.2}
        )
        data, entry = (
            (x.spread[inside], predictions[inside]),
            (Section.DATA, "the rows' predictions"),
        )
        cloud = Mark(
            "scatter",
            data,
            dots,
            "scatters_",
            entry if len(inside) else None,
            look,
            options.scatter_kw,
        )
        style: Style = {"lw": 2}
        if x.feature.levels is not None or len(points) == 1:
            style |= {"ls": "none", "marker": True}
        elif rows.result.method == "sample" and len(points) > _NOISY_POINTS:
            style |= {"ls": "none", "marker": ".", "ms": 2}
        named = (
            rows.entry(output)
            if rows.entry(output)[1]
            else (Section.MARKS, "partial dependence")
        )
        panel.marks += [
            cloud,
            Mark(
                "plot", (points, curve), style, "lines_", named, look, options.line_kw
            ),
        ]
        if is_missing.any():
            across = 1 - STRIP * np.random.default_rng(1).uniform(
                0.25, 0.75, len(outside)
            )
            mean = [1 - STRIP / 2], [dependence[is_missing].mean()]
            panel.marks += [
                Mark(
                    "scatter",
                    (across, predictions[outside]),
                    dots | {"zorder": 2.35},
                    "",
                    None,
                    look,
                    options.scatter_kw,
                    "x",
                ),
                Mark(
                    "plot", mean, {"marker": "D", "zorder": 2.4}, look=look, shares="x"
                ),
            ]
    panel.marks += x.feature.guides("x", x.axis)
    panel.x, panel.y, panel.size = (
        x.axis,
        _padded(heights, rows.found.y),
        panel_size(x.axis),
    )
    panel.y.label = capitalise(rows.quantity)


def _plane(panel: Panel, rows: _Rows) -> None:
    """Fill a panel with two features' dependence, or its gap to the predictions.

    The dependence is filled contours. Where the rows span no area, as with levels, the
    rows are coloured instead.
    """
    refuse_second_fill(rows.found)
    (x, y), options, (output,) = map(rows.place, range(2)), rows.options, rows.looks
    predictions, dependence = rows.values(output)
    known = np.isfinite(x.at) & np.isfinite(y.at)
    if n_missing := np.count_nonzero(np.isnan(x.at) | np.isnan(y.at)):
        panel.title += f"\n{n_missing:,} rows with a missing value not drawn"
    shown, label = rows.shown[known[rows.shown]], f"Partial dependence: {rows.quantity}"
    dots = Mark(
        "scatter",
        (),
        _DOTS | {"s": 16},
        "scatters_",
        given=options.scatter_kw,
        colorbar=label,
    )
    if options.kind == "gap":
        gap = dependence - predictions
        floor = 1e-6 * predictions.std()  # rounding must stay white
        largest = max(np.abs(gap[rows.shown]).max(), floor) or 1.0
        shown = shown[np.argsort(np.abs(gap[shown]))]
        dots.style |= {
            "c": gap[shown],
            "cmap": "diverging",
            "vmin": -largest,
            "vmax": largest,
        }
        dots.style |= {"edgecolor": MEDIUM, "linewidth": 0.2}
        dots.colorbar = f"Partial dependence − {rows.quantity}"
    else:  # rows at one point differ in value only where the dependence was sampled
        points, groups = np.unique(
            np.c_[x.at, y.at][known], axis=0, return_inverse=True
        )
        means = np.bincount(groups.ravel(), dependence[known]) / np.bincount(
            groups.ravel()
        )
        is_numeric = x.feature.levels is None and y.feature.levels is None
        if is_numeric and (mesh := _triangulate(points, means)):
            panel.marks.append(
                Mark(
                    "tricontourf",
                    mesh,
                    {"levels": 12},
                    "contours_",
                    given=options.contour_kw,
                    colorbar=label,
                )
            )
            dots.style, dots.colorbar = (
                _DOTS | {"color": "white", "s": 3, "alpha": 0.6},
                None,
            )
        else:
            dots.style["c"] = means[groups.ravel()][np.cumsum(known)[shown] - 1]
    dots.data = x.spread[shown], y.spread[shown]
    panel.marks += [
        dots,
        *x.feature.guides("x", x.axis),
        *y.feature.guides("y", y.axis),
    ]
    panel.x, panel.y, panel.size = x.axis, y.axis, panel_size(x.axis, y.axis)


def _triangulate(points: Array, heights: Array) -> tuple[Array, ...]:
    """Return x, y, triangles and heights of a mesh, or nothing if it has no area."""
    if len(points) < 3 or not np.ptp(points, axis=0).all():
        return ()
    step = -(-len(points) // _MAX_VERTICES)
    points, heights = points[::step], heights[::step]
    unit = (points - points.min(axis=0)) / np.ptp(points, axis=0)
    if np.linalg.matrix_rank(unit - unit[0], tol=1e-6) < 2:
        return ()
    return points[:, 0], points[:, 1], Delaunay(unit).simplices, heights
