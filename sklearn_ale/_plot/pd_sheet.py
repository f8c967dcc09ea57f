"""The layouts of explainability: the rows beside their dependence, and the scores."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal, NamedTuple, get_args

import numpy as np
from scipy.spatial import Delaunay

from .._base.checks import check_choice
from .._base.numbers import counted, fixed
from .._base.stats import Array, weighted_rows
from .._data.column import match_levels
from .._data.level_order import named_order
from .._dependence.explainability_result import Explainabilities, Explainability
from .axis import FeatureAxis, panel_size
from .bars import Bars, add_bars
from .options import ColumnOptions, Options, keyed_features
from .series import (
    ShownOutput,
    choose_outputs,
    left_out_outputs,
    quantity,
    with_distinct_names,
)
from .sheet import (
    STRIP,
    Z_95,
    Axis,
    Ink,
    Look,
    Panel,
    Sheet,
    Size,
    Style,
    axis_around,
    named_rows,
)
from .text import capitalise, distinct, names_width, shorten, with_notes

Kind = Literal["match", "bar", "dependence", "gap", "matrix", "path"]
# The numbers of features that a term may have, for the kinds that are limited.
_SIZES = {"dependence": (1, 2), "gap": (2,), "matrix": (1, 2)}
_JITTER = 0.3  # to each side of a level
_NOISY_POINTS = 200  # beyond which a sampled curve is drawn as dots
_DARK_CELL = 0.6  # the share of the top score from which a cell's text is white
_MAX_MATRIX = 14  # inches
_MATRIX_CHARACTERS = 28  # of a feature's name
_MAX_VERTICES = 20_000  # more than a picture can resolve
_TITLE_HEIGHT = 0.4  # inches
_DOTS: Style = {"s": 10, "lw": 0, "attribute": "scatters_"}


def check_terms(kind: Kind, terms: Sequence[tuple[str, ...]]) -> None:
    """Refuse an unknown kind of plot, and terms that it cannot show."""
    check_choice(kind, "kind", get_args(Kind))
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


class _Score(NamedTuple):
    """One term's explainability, and its standard error: 0 if exact or unknown."""

    term: Explainability
    value: float
    error: float


@dataclass
class _Shown:
    """What a figure shows, before it is cut into panels."""

    results: Explainabilities
    outputs: list[ShownOutput]
    columns: ColumnOptions
    options: Options
    first_look: int

    @property
    def quantity(self) -> str:
        """The words for the response, such as "log-odds of yes"."""
        return quantity(self.results, self.outputs)

    def score(self, term: Explainability) -> _Score:
        """Return the pooled score, or that of the one output that is shown.

        The score of one output among several has an ``error`` of 0, as it is unknown.
        """
        if len(self.outputs) == 1 < len(term.output_scores):
            return _Score(term, term.output_scores[self.outputs[0].index], 0.0)
        return _Score(term, term.score, term.std_error)

    def strength(self, term: Explainability) -> float:
        """Return a term's score, or 0 if it has none."""
        return float(np.nan_to_num(self.score(term).value))


def lay_out_scores(sheet: Sheet, results: Explainabilities, options: Options) -> None:
    """Fill a sheet with the plot of ``options.kind``."""
    if not isinstance(results, Explainabilities):
        raise TypeError(
            "explainabilities must be the result of pd_explainability or "
            f"pd_forward_selection; got {type(results).__name__}."
        )
    results = replace(results, _terms=with_distinct_names(results))
    check_terms(options.kind, [result.features for result in results.values()])
    add_scores = {"bar": _add_bars, "matrix": _add_matrix, "path": _add_path}.get(
        options.kind
    )
    strengths = None if add_scores else results.predictions.var(axis=1)
    outputs = choose_outputs(results, options.target, strengths)
    columns = ColumnOptions(options, keyed_features(results))
    shown = _Shown(results, outputs, columns, options, sheet.n_series)
    terms = _choose_terms(sheet, shown)
    if add_scores is None:
        _add_rows(sheet, shown, terms)
        return
    scores = [shown.score(term) for term in terms]
    label = f"Explainability: R² against the {shown.quantity}"
    add_scores(sheet.add_panel(options.kind), shown, scores, label)
    if any(term.method == "sample" for term in terms):
        has_lines = options.kind != "matrix" and any(score.error for score in scores)
        lines = "; the lines across are 95% intervals" * has_lines
        sheet.caption.insert(0, f"Estimated by sampling{lines}")


def _choose_terms(sheet: Sheet, shown: _Shown) -> list[Explainability]:
    """Return the terms to draw in the results' order; tell the caption of the others.

    Those of the ``max_panels`` highest scores are kept; in a matrix, that many features
    with their pairs. All are kept for a path, or if the caller named the terms or gave
    an Axes for each.
    """
    terms, limit = list(shown.results.values()), shown.options.max_panels
    # The rows of a matrix are the single features.
    ranked = [
        t for t in terms if len(t.features) == 1 or shown.options.kind != "matrix"
    ]
    are_wanted = not shown.results._all_features or sheet.n_axes == len(terms)
    if (
        limit is None
        or len(ranked) <= limit
        or are_wanted
        or shown.options.kind == "path"
    ):
        return terms
    ranked.sort(key=shown.strength, reverse=True)
    names = {name for term in ranked[:limit] for name in term.features}
    count = f"{len(ranked) - limit:,} of {counted(len(ranked), 'feature')}"
    sheet.caption.append(f"Only the highest scores are drawn: {count} are left out")
    return [term for term in terms if names.issuperset(term.features)]


def _add_bars(panel: Panel, shown: _Shown, scores: list[_Score], label: str) -> None:
    """Add a bar for each score."""
    bars = Bars(Look(shown.first_look), shown.options.name)
    names = distinct(
        [shown.columns.term_label(score.term.features) for score in scores]
    )
    for name, score in zip(names, scores, strict=True):
        bars.add(name, score.value, Z_95 * score.error, least=-np.inf)
    add_bars(panel, [bars], label)


def _add_matrix(panel: Panel, shown: _Shown, scores: list[_Score], label: str) -> None:
    """Add the scores of pairs, with single features on the diagonal."""
    panel.refuse_second_fill()
    features = list(dict.fromkeys(f for score in scores for f in score.term.features))
    matrix = np.full((len(features),) * 2, np.nan)
    for term, value, _ in scores:
        i, j = features.index(term.features[0]), features.index(term.features[-1])
        matrix[i, j] = matrix[j, i] = value
    top = max(np.nan_to_num(matrix).max(), 1e-3)
    # A fixed aspect would make the layout misjudge the room that the names need.
    cells = panel.add(
        "imshow", matrix, cmap="sequential", vmin=0, vmax=top, aspect="auto"
    )
    cells.attribute, cells.colorbar = "images_", Axis(label)
    frames = np.add.outer([-0.5, 0.5], range(len(features)))
    panel.boxes(frames, frames, facecolor="none", edgecolor=Ink.FULL, lw=1.2)
    side = 2.2 + 0.42 * len(features)
    for i, j in np.argwhere(np.isfinite(matrix) & (side <= _MAX_MATRIX)):
        color = "white" if matrix[i, j] > _DARK_CELL * top else "black"
        panel.text(fixed(matrix[i, j], 2), (j, i), ha="center", va="center", c=color)
    names = distinct(shorten([*map(shown.columns.label, features)], _MATRIX_CHARACTERS))
    panel.x = Axis("", (-0.5, len(names) - 0.5), names=names)
    panel.y = replace(panel.x, is_downward=True)
    panel.title = "Pairs, with single features on the diagonal"
    side, room = min(side, _MAX_MATRIX), names_width(names)
    panel.size = Size(side + 1.5, side + 0.5, room, room)


def _add_path(panel: Panel, shown: _Shown, scores: list[_Score], label: str) -> None:
    """Add the scores of a growing set, with a step a line from the top.

    A step is named for the features that it adds, as in "+ age". On an overlay, it is
    named for what it adds in each path: "+ age | + hours".
    """
    names, steps = list(panel.found.y.names), np.arange(len(scores))
    if names and not panel.found.term:
        raise ValueError(
            "Two paths add different features. Make their Axes without sharey."
        )
    sets = pairwise([(), *(score.term.features for score in scores)])
    added = [[name for name in new if name not in old] for old, new in sets]
    for i, text in enumerate(shorten([*map(shown.columns.term_label, added)], 48)):
        texts = dict.fromkeys([*names[i : i + 1], "+ " * (i > 0) + text])
        names[i : i + 1] = [" | ".join(texts)]
    values, half = np.transpose([(one.value, Z_95 * one.error) for one in scores])
    line = panel.add("plot", values, steps, marker=True, attribute="lines_")
    line.look, line.series = Look(shown.first_look), shown.options.name
    if half.any():
        panel.add(
            "hlines", steps, values - half, values + half, color=Ink.FULL, zorder=3
        )
    for y, x in enumerate([] if panel.found.term else values):
        panel.text(fixed(x, 3), (np.nan_to_num(x), y), (7, 2))
    panel.x = Axis(label, (min(0, np.nan_to_num(values).min() - 0.03), 1.12))
    panel.y, panel.grid = named_rows(names, "Features, as they are added"), "both"
    panel.size = Size(6.5, min(1.2 + 0.25 * max(len(names), 5), 14), names_width(names))


def _add_rows(sheet: Sheet, shown: _Shown, terms: list[Explainability]) -> None:
    """Add a panel of rows for each term, and for each output of a plane."""
    results, kind = shown.results, shown.options.kind
    rows = weighted_rows(results.predictions.shape[1], results.sample_weight)
    if len(rows) > (limit := shown.options.subsample or len(rows)):
        sample = f"{counted(limit, 'random row')} of {len(rows):,}"
        sheet.caption.insert(0, f"Points are {sample}; scores use them all")
        rows = np.sort(np.random.default_rng(0).choice(rows, limit, replace=False))
    sheet.caption.append(left_out_outputs(results, shown.outputs))
    by_key: dict[Hashable, Explainability] = {}
    for i, term in enumerate(terms):
        key = (kind, *term.features)
        by_key[(*key, i) if key in by_key else key] = term  # a term may be listed twice
    strengths = {key: shown.strength(term) for key, term in by_key.items()}
    for key in sheet.order(strengths, results._all_features and sheet.n_axes is None):
        is_plane = kind != "match" and len(by_key[key].features) == 2
        fill = (
            _add_plane if is_plane else _add_match if kind == "match" else _add_curves
        )
        for outputs in (
            [[one] for one in shown.outputs] if is_plane else [shown.outputs]
        ):
            own = _Rows(
                **vars(shown) | {"outputs": outputs}, term=by_key[key], rows=rows
            )
            # Predictions are not centred as effects are, so two scales cannot share.
            panel = sheet.add_panel(str(key), f"the {own.quantity}")
            panel.title = own.title()
            fill(panel, own)
            panel.size.below += _TITLE_HEIGHT


class _Placed(NamedTuple):
    """One feature of all rows: NaN if missing, and infinite for a level left out."""

    feature: FeatureAxis
    axis: Axis
    at: Array  # (n_rows,)
    spread: Array  # the same, with noise at levels, whose rows would hide each other


@dataclass
class _Rows(_Shown):
    """What one panel shows: a ``term`` in its ``outputs``, with dots for some rows."""

    term: Explainability
    rows: Array

    def values(self, output: ShownOutput) -> tuple[Array, Array]:
        """Return the model's response and the partial dependence: both (n_rows,)."""
        dependence = output.level(self.term.partial_dependence)
        return output.level(self.results.predictions), dependence

    def label(self, output: ShownOutput) -> str:
        """Return an output's text in the legend, which is empty if it is alone."""
        parts = [self.options.name, output.label * (len(self.outputs) > 1)]
        return ", ".join(str(part) for part in parts if part)

    def title(self) -> str:
        """Return the term's name, over its score."""
        _, value, error = self.score(self.term)
        text = fixed(value, 3) + f" ± {fixed(error, 3)}" * bool(error)
        is_sampled = self.term.method == "sample" and not error
        (name,) = shorten([self.columns.term_label(self.term.features)], 70)
        text = with_notes(text, "sampled" * is_sampled, self.options.name)
        return f"{name}\nexplainability {text}"

    def place(self, i: int, found: Axis) -> _Placed:
        """Lay out the term's feature ``i`` on a side that has ``found`` already."""
        term, weights = self.term, self.results.sample_weight
        name, values, levels = term.features[i], term.feature_values[i], term.levels[i]
        # Text is in alphabetical order, unless its dtype has one of its own.
        if levels is not None and (order := named_order(levels)):
            levels = levels[order] if [*levels] == sorted(levels) else levels
        feature = FeatureAxis(name, values, levels, term.time_zones[i], self.columns)
        feature = feature.over(found)
        if levels is None:
            at = spread = feature.place(values)
        else:
            codes, heights = (
                match_levels(values, levels),
                self.values(self.outputs[0])[1],
            )
            at = feature.place_rows(codes, heights, "computed", is_ordered=False)
            spread = at + np.random.default_rng(i).uniform(-_JITTER, _JITTER, len(at))
        window = feature.window(at, weights, self.options.percentiles)
        has_strip = len(term.features) == 1 and bool(np.isnan(at).any())
        return _Placed(feature, feature.lay_out_rows(at, window, has_strip), at, spread)


def _add_match(panel: Panel, shown: _Rows) -> None:
    """Fill a panel with the partial dependence against the predictions."""
    every = list[Array]()
    for i, output in enumerate(shown.outputs, shown.first_look):
        data = [values[shown.rows] for values in shown.values(output)]
        dots = panel.add("scatter", *data, alpha=0.5, marker=True, **_DOTS)
        dots.look, dots.series = Look(i), shown.label(output)
        every += data
    panel.x = axis_around(f"Model's {shown.quantity}", every, panel.found.x.scale)
    panel.y = axis_around("Partial dependence", every, panel.found.y.scale)
    line = panel.add("plot", *[panel.x.limits] * 2, color=Ink.DARK, lw=1, ls="--")
    line.attribute, line.meaning = "lines_", "perfect match"
    panel.size.below = _TITLE_HEIGHT


def _add_curves(panel: Panel, shown: _Rows) -> None:
    """Fill a panel with one feature's dependence, over the rows' predictions."""
    x, rows, heights = shown.place(0, panel.found.x), shown.rows, []
    known, is_missing = np.isfinite(x.at), np.isnan(x.at)
    inside, outside = rows[known[rows]], rows[is_missing[rows]]
    across = 1 - STRIP * np.random.default_rng(1).uniform(0.25, 0.75, len(outside))
    is_alone = len(shown.outputs) == 1 and not panel.found.term
    faint = _DOTS | (
        {"color": Ink.MEDIUM, "alpha": 0.45} if is_alone else {"alpha": 0.2}
    )
    for i, output in enumerate(shown.outputs, shown.first_look):
        (predictions, dependence), look = shown.values(output), Look(i)
        points, curve, _ = _means_at(x.at[known], dependence[known])
        dots = panel.add(
            "scatter", x.spread[inside], predictions[inside], look=look, **faint
        )
        dots.meaning = "the rows' predictions" if len(inside) else None
        line = panel.add("plot", points, curve, lw=2, look=look, attribute="lines_")
        line.series, line.meaning = shown.label(output), "partial dependence"
        if x.feature.levels is not None or len(points) == 1:
            line.style |= {"ls": "none", "marker": True}
        elif shown.term.method == "sample" and len(points) > _NOISY_POINTS:
            line.style |= {"ls": "none", "marker": ".", "ms": 2}
        if is_missing.any():
            in_strip: Style = {
                "look": look,
                "shares": "x",
                "zorder": 2.35,
                "attribute": "",
            }
            panel.add("scatter", across, predictions[outside], **faint | in_strip)
            panel.points(1 - STRIP / 2, dependence[is_missing].mean(), "D", **in_strip)
        heights.append(predictions[rows[~x.axis.cuts_off(x.at[rows])]])
        heights.append(curve[~x.axis.cuts_off(points)])
    panel.x, panel.size = x.axis, panel_size(x.axis)
    panel.y = axis_around(capitalise(shown.quantity), heights, panel.found.y.scale)
    x.feature.add_guides(panel, "x")


def _means_at(at: Array, values: Array) -> tuple[Array, Array, Array]:
    """Return the rows' distinct places, the mean value at each, and each row's mean.

    Rows at one place differ in value only where the dependence was sampled.
    """
    points, groups, n_rows = np.unique(at, False, True, True, axis=0)
    means = np.bincount(groups.ravel(), values) / n_rows
    return points, means, means[groups.ravel()]


def _add_plane(panel: Panel, shown: _Rows) -> None:
    """Fill a panel with two features' dependence, or its gap to the predictions.

    The dependence is filled contours. Where the rows span no area, as with levels, the
    rows are coloured instead.
    """
    panel.refuse_second_fill()
    x, y = shown.place(0, panel.found.x), shown.place(1, panel.found.y)
    predictions, dependence = shown.values(shown.outputs[0])
    known = np.isfinite(x.at) & np.isfinite(y.at)
    if n_missing := int((np.isnan(x.at) | np.isnan(y.at)).sum()):
        panel.title += f"\n{counted(n_missing, 'row')} with a missing value not drawn"
    rows = shown.rows[known[shown.rows]]
    colorbar = Axis(f"Partial dependence: {shown.quantity}")
    dots: Style = {"s": 16, "colorbar": colorbar}
    if shown.options.kind == "gap":
        gap = dependence - predictions
        floor = 1e-6 * predictions.std()  # rounding must stay white
        largest = max(np.abs(gap[shown.rows]).max(), floor) or 1.0
        rows = rows[np.argsort(np.abs(gap[rows]))]
        dots |= {"c": gap[rows], "cmap": "diverging", "vmin": -largest, "vmax": largest}
        dots |= {"edgecolor": Ink.MEDIUM, "lw": 0.2}
        colorbar.label = f"Partial dependence − {shown.quantity}"
    else:
        points, means, of_rows = _means_at(np.c_[x.at, y.at][known], dependence[known])
        dots["c"] = of_rows[np.cumsum(known)[rows] - 1]
        is_numeric = x.feature.levels is None and y.feature.levels is None
        if is_numeric and (mesh := _triangulate(points, means)):
            style = {"levels": 12} | (shown.options.contour_kw or {})
            panel.add(
                "tricontourf", *mesh, attribute="contours_", colorbar=colorbar, **style
            )
            dots = {"color": "white", "s": 3, "alpha": 0.6}
    panel.add("scatter", x.spread[rows], y.spread[rows], **_DOTS | dots)
    panel.x, panel.y, panel.size = x.axis, y.axis, panel_size(x.axis, y.axis)
    x.feature.add_guides(panel, "x")
    y.feature.add_guides(panel, "y")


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
