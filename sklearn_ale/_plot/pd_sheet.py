"""The layouts of explainability: the rows beside their dependence, and the scores."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Literal, get_args

import numpy as np
from scipy.spatial import Delaunay

from .._base.checks import check_choice
from .._base.numbers import capitalise, counted, fixed
from .._base.stats import Array, weighted_rows
from .._data.column import match_levels
from .._data.level_order import named_order
from .._dependence.explainability_result import Explainabilities, Explainability
from .._results.base import set_label
from .axis import FeatureAxis, panel_size
from .bars import Bars, add_bars
from .options import ColumnOptions, Options, keyed_features
from .series import (
    Output,
    choose_outputs,
    left_out_outputs,
    quantity,
    with_distinct_names,
)
from .sheet import STRIP, Z_95, Axis, Ink, Look, Panel, Sheet, Size, Style
from .text import distinct, names_width, shorten, with_notes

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
_DOTS: Style = {"s": 10, "lw": 0}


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


@dataclass
class _Shown:
    """What a figure or one of its panels shows: some ``terms`` in some ``outputs``."""

    results: Explainabilities
    terms: list[Explainability]
    outputs: list[Output]
    columns: ColumnOptions
    options: Options
    first_look: int

    @property
    def quantity(self) -> str:
        """The words for the response, such as "log-odds of yes"."""
        return quantity(self.results, self.outputs)

    def score(self, term: Explainability) -> tuple[float, float]:
        """Return the pooled score or that of the one output shown, and its error.

        The standard error is 0 if the score is exact, or of one output among several.
        """
        if len(self.outputs) == 1 < len(term.output_scores):
            return term.output_scores[self.outputs[0].index], 0.0
        return term.score, term.std_error

    def strength(self, term: Explainability) -> float:
        """Return a term's score, or 0 if it has none."""
        return float(np.nan_to_num(self.score(term)[0]))

    def values(self, output: Output) -> tuple[Array, Array]:
        """Return the response and the first term's dependence: both (n_rows,)."""
        dependence = output.level(self.terms[0].partial_dependence)
        return output.level(self.results.predictions), dependence

    def label(self, output: Output) -> str:
        """Return an output's text in the legend, which is empty if it is alone."""
        parts = [self.options.name, output.label * (len(self.outputs) > 1)]
        return ", ".join(str(part) for part in parts if part)


def lay_out_scores(sheet: Sheet, results: Explainabilities, options: Options) -> None:
    """Fill a sheet with the plot of ``options.kind``."""
    if not isinstance(results, Explainabilities):
        raise TypeError(
            "explainabilities must be the result of pd_explainability or "
            f"pd_forward_selection; got {type(results).__name__}."
        )
    results = replace(results, _terms=with_distinct_names(results))
    kind, terms = options.kind, list(results.values())
    check_terms(kind, [term.features for term in terms])
    add_scores = {"bar": _add_bars, "matrix": _add_matrix, "path": _add_path}.get(kind)
    strengths = None if add_scores else results.predictions.var(axis=1)
    outputs = choose_outputs(results, options.target, strengths)
    columns = ColumnOptions(options, keyed_features(results))
    shown = _Shown(results, terms, outputs, columns, options, sheet.n_series)
    # All are drawn of a path, or if the caller named them or gave an Axes for each.
    if kind != "path" and results._all_features and sheet.n_axes != len(terms):
        _keep_strongest(sheet, shown)
    if add_scores is None:
        _add_rows(sheet, shown)
        return
    label = f"Explainability: R² against the {shown.quantity}"
    add_scores(sheet.add_panel(kind), shown, label)
    if any(term.method == "sample" for term in shown.terms):
        has_lines = kind != "matrix" and any(shown.score(t)[1] for t in shown.terms)
        lines = "; the lines across are 95% intervals" * has_lines
        sheet.caption.insert(0, f"Estimated by sampling{lines}")


def _keep_strongest(sheet: Sheet, shown: _Shown) -> None:
    """Keep the terms of the ``max_panels`` highest scores, and tell the caption.

    A matrix keeps that many single features, with their pairs.
    """
    is_matrix, limit = shown.options.kind == "matrix", shown.options.max_panels
    ranked = [term for term in shown.terms if len(term.features) == 1 or not is_matrix]
    if limit is not None and len(ranked) > limit:
        ranked.sort(key=shown.strength, reverse=True)
        names = {name for term in ranked[:limit] for name in term.features}
        shown.terms = [term for term in shown.terms if names.issuperset(term.features)]
        count = f"{len(ranked) - limit:,} of {counted(len(ranked), 'feature')}"
        sheet.caption.append(f"Only the highest scores are drawn: {count} are left out")


def _add_bars(panel: Panel, shown: _Shown, label: str) -> None:
    """Add a bar for each score."""
    bars = Bars(Look(shown.first_look), shown.options.name)
    names = distinct([term._label(shown.columns.labels) for term in shown.terms])
    for name, (value, error) in zip(names, map(shown.score, shown.terms), strict=True):
        bars.add(name, value, Z_95 * error, least=-np.inf)
    add_bars(panel, [bars], label)


def _add_matrix(panel: Panel, shown: _Shown, label: str) -> None:
    """Add the scores of pairs, with single features on the diagonal."""
    panel.refuse_second_fill()
    features = list(dict.fromkeys(f for term in shown.terms for f in term.features))
    matrix = np.full((len(features),) * 2, np.nan)
    for term in shown.terms:
        i, j = features.index(term.features[0]), features.index(term.features[-1])
        matrix[i, j] = matrix[j, i] = shown.score(term)[0]
    top = max(np.nan_to_num(matrix).max(), 1e-3)
    # A fixed aspect would make the layout misjudge the room that the names need.
    style = {"cmap": "Greys" if panel.is_grey else "Blues", "vmin": 0, "vmax": top}
    cells = panel.add("imshow", matrix, aspect="auto", **style)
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


def _add_path(panel: Panel, shown: _Shown, label: str) -> None:
    """Add the scores of a growing set, with a step a line from the top.

    A step is named for the features that it adds, as in "+ age". On an overlay, it is
    named for what it adds in each path: "+ age | + hours".
    """
    names, steps = list(panel.found.y.names), np.arange(len(shown.terms))
    sets = pairwise([(), *(term.meanings for term in shown.terms)])
    added = [[meaning for meaning in new if meaning not in old] for old, new in sets]
    labels = [set_label(meanings, shown.columns.labels) for meanings in added]
    for i, text in enumerate(shorten(labels, 48)):
        texts = dict.fromkeys([*names[i : i + 1], "+ " * (i > 0) + text])
        names[i : i + 1] = [" | ".join(texts)]
    values, errors = np.transpose([shown.score(term) for term in shown.terms])
    line = panel.add("plot", values, steps, marker=True, attribute="lines_")
    line.look, line.series = Look(shown.first_look), shown.options.name
    if errors.any():
        ends = values - Z_95 * errors, values + Z_95 * errors
        panel.add("hlines", steps, *ends, color=Ink.FULL, zorder=3)
    for y, x in enumerate([] if panel.found.term else values):
        panel.text(fixed(x, 3), (np.nan_to_num(x), y), (7, 2))
    panel.x = Axis(label, (min(0, np.nan_to_num(values).min() - 0.03), 1.12))
    panel.y, panel.grid = Axis.listing(names, "Features, as they are added"), "both"
    panel.size = Size(6.5, min(1.2 + 0.25 * max(len(names), 5), 14), names_width(names))


def _add_rows(sheet: Sheet, shown: _Shown) -> None:
    """Add a panel of rows for each term, and for each output of a plane."""
    results, kind = shown.results, shown.options.kind
    rows = weighted_rows(results.predictions.shape[1], results.sample_weight)
    if len(rows) > (limit := shown.options.subsample or len(rows)):
        sample = f"{counted(limit, 'random row')} of {len(rows):,}"
        sheet.caption.insert(0, f"Points are {sample}; scores use them all")
        rows = np.sort(np.random.default_rng(0).choice(rows, limit, replace=False))
    sheet.caption.append(left_out_outputs(results, shown.outputs))
    by_key: dict[Hashable, Explainability] = {}
    for i, term in enumerate(shown.terms):
        key = (kind, *term.features)
        by_key[(*key, i) if key in by_key else key] = term  # a term may be listed twice
    strengths = {key: shown.strength(term) for key, term in by_key.items()}
    for key in sheet.order(strengths, results._all_features and sheet.n_axes is None):
        term, add = by_key[key], _add_match if kind == "match" else _add_curves
        groups = [shown.outputs]
        if kind != "match" and len(term.features) == 2:
            groups, add = [[output] for output in shown.outputs], _add_plane
        for outputs in groups:
            own = replace(shown, terms=[term], outputs=outputs)
            # Predictions are not centred as effects are, so two scales cannot share.
            panel = sheet.add_panel(str(key), f"the {own.quantity}")
            panel.title = _title(own, term)
            add(panel, own, rows)
            panel.size.below += _TITLE_HEIGHT


def _title(shown: _Shown, term: Explainability) -> str:
    """Return a term's name, over its score."""
    value, error = shown.score(term)
    text = fixed(value, 3) + f" ± {fixed(error, 3)}" * bool(error)
    is_sampled = term.method == "sample" and not error
    (name,) = shorten([term._label(shown.columns.labels)], 70)
    text = with_notes(text, "sampled" * is_sampled, shown.options.name)
    return f"{name}\nexplainability {text}"


class _Placed:
    """Feature ``i`` of a panel's term, on a side that has ``found`` already.

    ``at`` (n_rows,) has all rows' coordinates along its ``axis``: NaN if missing, and
    infinite for a level left out. ``spread`` is the same with noise at levels, whose
    rows would hide each other.
    """

    def __init__(self, shown: _Shown, i: int, found: Axis) -> None:
        (term,), weights = shown.terms, shown.results.sample_weight
        name, values, levels = term.features[i], term.feature_values[i], term.levels[i]
        # Text is in alphabetical order, unless its dtype has one of its own.
        if levels is not None and (order := named_order(levels)):
            levels = levels[order] if [*levels] == sorted(levels) else levels
        feature = FeatureAxis(name, values, levels, term.time_zones[i], shown.columns)
        self.feature, feature.found = feature, found
        if levels is None:
            at, noise = feature.place(values), np.zeros(1)
        else:
            codes = match_levels(values, levels)
            _, heights = shown.values(shown.outputs[0])
            at = feature.place_rows(codes, heights, "computed", is_ordered=False)
            noise = np.random.default_rng(i).uniform(-_JITTER, _JITTER, len(at))
        self.at, self.spread = at, at + noise
        window = feature.window(at, weights, shown.options.percentiles)
        has_strip = len(term.features) == 1 and bool(np.isnan(at).any())
        self.axis = feature.lay_out_rows(at, window, has_strip)


def _add_match(panel: Panel, shown: _Shown, rows: Array) -> None:
    """Fill a panel with the partial dependence against the predictions."""
    every = list[Array]()
    for i, output in enumerate(shown.outputs, shown.first_look):
        data = [values[rows] for values in shown.values(output)]
        style = _DOTS | {"alpha": 0.5, "marker": True, "series": shown.label(output)}
        panel.add("scatter", *data, look=Look(i), **style).keep("scatters_")
        every += data
    panel.x = Axis.around(every, f"Model's {shown.quantity}", panel.found.x.scale)
    panel.y = Axis.around(every, "Partial dependence", panel.found.y.scale)
    line = panel.add("plot", *[panel.x.limits] * 2, color=Ink.DARK, lw=1, ls="--")
    line.keep("lines_", "perfect match")
    panel.size.below = _TITLE_HEIGHT


def _add_curves(panel: Panel, shown: _Shown, rows: Array) -> None:
    """Fill a panel with one feature's dependence, over the rows' predictions."""
    x, heights = _Placed(shown, 0, panel.found.x), []
    known, is_missing = np.isfinite(x.at), np.isnan(x.at)
    inside, outside = rows[known[rows]], rows[is_missing[rows]]
    across = 1 - STRIP * np.random.default_rng(1).uniform(0.25, 0.75, len(outside))
    is_alone = len(shown.outputs) == 1 and not panel.found.term
    faint = {"color": Ink.MEDIUM, "alpha": 0.45} if is_alone else {"alpha": 0.2}
    for i, output in enumerate(shown.outputs, shown.first_look):
        (predictions, dependence), look = shown.values(output), Look(i)
        points, curve, _ = _means_at(x.at[known], dependence[known])
        add_dots = partial(panel.add, "scatter", look=look, **_DOTS | faint)
        dots = add_dots(x.spread[inside], predictions[inside])
        dots.keep("scatters_", "the rows' predictions" if len(inside) else None)
        line = panel.add("plot", points, curve, lw=2, look=look, attribute="lines_")
        line.series, line.meaning = shown.label(output), "partial dependence"
        if x.feature.levels is not None or len(points) == 1:
            line.style |= {"ls": "none", "marker": True}
        elif shown.terms[0].method == "sample" and len(points) > _NOISY_POINTS:
            line.style |= {"ls": "none", "marker": ".", "ms": 2}
        if is_missing.any():
            add_dots(across, predictions[outside], shares="x", zorder=2.35)
            mean = dependence[is_missing].mean()
            panel.points(1 - STRIP / 2, mean, "D", look=look, shares="x", zorder=2.4)
        heights.append(predictions[rows[~x.axis.cuts_off(x.at[rows])]])
        heights.append(curve[~x.axis.cuts_off(points)])
    panel.x, panel.size = x.axis, panel_size(x.axis)
    panel.y = Axis.around(heights, capitalise(shown.quantity), panel.found.y.scale)
    x.feature.add_guides(panel, "x")


def _means_at(at: Array, values: Array) -> tuple[Array, Array, Array]:
    """Return the rows' distinct places, the mean value at each, and each row's mean.

    Rows at one place differ in value only where the dependence was sampled.
    """
    points, groups, n_rows = np.unique(
        at, return_inverse=True, return_counts=True, axis=0
    )
    means = np.bincount(groups.ravel(), values) / n_rows
    return points, means, means[groups.ravel()]


def _add_plane(panel: Panel, shown: _Shown, rows: Array) -> None:
    """Fill a panel with two features' dependence, or its gap to the predictions.

    The dependence is filled contours. Where the rows span no area, as with levels, the
    rows are coloured instead.
    """
    panel.refuse_second_fill()
    x, y = _Placed(shown, 0, panel.found.x), _Placed(shown, 1, panel.found.y)
    predictions, dependence = shown.values(shown.outputs[0])
    known = np.isfinite(x.at) & np.isfinite(y.at)
    # Rows beyond the view must not set the range of the colours.
    known &= ~(x.axis.cuts_off(x.at) | y.axis.cuts_off(y.at))
    if n_missing := int((np.isnan(x.at) | np.isnan(y.at)).sum()):
        panel.title += f"\n{counted(n_missing, 'row')} with a missing value not drawn"
    drawn = rows[known[rows]]
    bar = Axis(f"Partial dependence: {shown.quantity}")
    dots: Style = {"s": 16, "colorbar": bar}
    if shown.options.kind == "gap":
        gap = dependence - predictions
        floor = 1e-6 * predictions.std()  # rounding must stay white
        largest = np.abs(gap[drawn]).max(initial=floor) or 1.0
        drawn = drawn[np.argsort(np.abs(gap[drawn]))]
        dots |= {"cmap": "diverging", "vmin": -largest, "vmax": largest}
        dots |= {"c": gap[drawn], "edgecolor": Ink.MEDIUM, "lw": 0.2}
        bar.label = f"Partial dependence − {shown.quantity}"
    else:
        points, means, of_rows = _means_at(np.c_[x.at, y.at][known], dependence[known])
        dots["c"] = of_rows[np.cumsum(known)[drawn] - 1]
        is_numeric = x.feature.levels is None and y.feature.levels is None
        if is_numeric and (mesh := _triangulate(points, means)):
            style = {"levels": 12} | (shown.options.contour_kw or {})
            panel.add("tricontourf", *mesh, colorbar=bar, **style).keep("contours_")
            dots = {"color": "white", "s": 3, "alpha": 0.6}
    data = x.spread[drawn], y.spread[drawn]
    panel.add("scatter", *data, **_DOTS | dots).keep("scatters_")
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
