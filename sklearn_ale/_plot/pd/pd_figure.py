"""Laying out explainability results: which panels each kind of plot has."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
from matplotlib.patches import Patch

from ..._base.stats import Array
from ..._dependence.explainability_result import Explainabilities, Explainability
from ..common.bars import BarPanel, Bars, bars_size
from ..common.feature_axis import panel_size
from ..common.figure_options import ColumnOptions
from ..common.panel_grid import Artists, PanelGrid, Section
from ..common.same_names import with_distinct_names
from ..common.shown_outputs import (
    ShownOutput,
    choose_outputs,
    left_out_outputs,
    quantity,
    strongest_outputs,
)
from ..common.sizes import PANEL_SIZE, Size
from ..common.style import Style
from ..common.subplots import count_axes, open_grid, order_panels
from ..common.text import distinct
from .pd_options import PDPlotOptions, check_terms
from .planes import PlanePanel
from .scatter_panels import DependencePanel, MatchPanel, Rows
from .score_panels import MatrixPanel, PathPanel, matrix_size, score_of

_TITLE_HEIGHT = 0.4  # inches


def draw_explainabilities(
    results: Explainabilities, options: PDPlotOptions
) -> tuple[PanelGrid, list[Artists]]:
    """Draw the plot of ``options.kind``; return the grid, and each panel's artists."""
    if not isinstance(results, Explainabilities):
        raise TypeError(
            "explainabilities must be the result of pd_explainability or "
            f"pd_forward_selection; got {type(results).__name__}."
        )
    results = replace(results, _terms=with_distinct_names(results))
    check_terms(options.kind, [result.features for result in results.values()])
    columns = ColumnOptions.of(options, results.items())
    outputs = choose_outputs(results, options.target)
    if options.kind in ("bar", "matrix", "path"):
        return _draw_scores(results, outputs, columns, options)
    outputs = strongest_outputs(outputs, results.predictions.var(axis=1))
    return _draw_rows(results, outputs, columns, options)


def _choose_terms(
    results: Explainabilities, outputs: list[ShownOutput], options: PDPlotOptions
) -> tuple[list[Explainability], str]:
    """Return the terms to draw, in the results' order, and a sentence on the others.

    Those of the ``max_panels`` highest scores are kept; in a matrix, that many features
    with their pairs. All are kept, with "" for the sentence, for a path, or if the
    caller named the terms or gave an Axes for each.
    """
    terms, limit = list(results.values()), options.max_panels
    is_matrix = options.kind == "matrix"  # whose rows are the single features
    ranked = [term for term in terms if len(term.features) == 1] if is_matrix else terms
    are_wanted = not results._all_features or count_axes(options.ax) == len(terms)
    if limit is None or len(ranked) <= limit or are_wanted or options.kind == "path":
        return terms, ""
    strongest = sorted(ranked, key=lambda t: -np.nan_to_num(score_of(t, outputs).value))
    names = {name for term in strongest[:limit] for name in term.features}
    return [term for term in terms if names.issuperset(term.features)], (
        f"Only the highest scores are drawn: {len(ranked) - limit} of {len(ranked)} "
        "features are left out"
    )


def _draw_scores(
    results: Explainabilities,
    outputs: list[ShownOutput],
    columns: ColumnOptions,
    options: PDPlotOptions,
) -> tuple[PanelGrid, list[Artists]]:
    """Draw all scores in one panel, as bars, a matrix or a path.

    Return the grid, and a list of that panel's artists.
    """
    terms, left_out = _choose_terms(results, outputs, options)
    scores = [score_of(term, outputs) for term in terms]
    label = f"Explainability: R² against the {quantity(results, outputs)}"
    is_matrix = options.kind == "matrix"
    names = distinct([columns.term_label(score.features) for score in scores])
    size = (
        matrix_size(scores, columns) if is_matrix else bars_size(len(scores), 1, names)
    )
    with open_grid(options.ax, [options.kind], [size], **options.notes) as grid:
        style = grid.next_style()
        handle = Patch(color=style["color"])
        if is_matrix:
            drawn = MatrixPanel.at(grid, 0).fill(scores, label, columns)
        elif options.kind == "path":
            panel = PathPanel.at(grid, 0)
            drawn = panel.add(scores, label, columns, style, options.line_kw)
        else:
            bars = Bars({}, style["color"], options.bar_kw)
            for name, score in zip(names, scores, strict=True):
                bars.values[name] = score.value
                if score.error:
                    bars.intervals[name] = score.interval
            BarPanel.at(grid, 0).add([bars], label)
            drawn, handle = {"bars_": [bars.container]}, bars.handle()
        if options.name is not None:
            grid.entries[Section.SERIES, str(options.name)] = handle
        if any(term.method == "sample" for term in terms):
            has_lines = not is_matrix and any(score.error for score in scores)
            lines = "; the lines across are 95% intervals" * has_lines
            grid.caption["sampling"] = f"Estimated by sampling{lines}"
        grid.caption["terms"] = left_out
    return grid, [drawn]


def _draw_rows(
    results: Explainabilities,
    outputs: list[ShownOutput],
    columns: ColumnOptions,
    options: PDPlotOptions,
) -> tuple[PanelGrid, list[Artists]]:
    """Draw the rows as points, in a panel for each term.

    Return the grid, and each panel's artists. A plane has a panel for each output.
    """
    terms, left_out = _choose_terms(results, outputs, options)
    shown, n_counted = _choose_rows(results, options.subsample)
    by_key: dict[Hashable, Explainability] = {}
    for i, term in enumerate(terms):
        key = (options.kind, *term.features)
        by_key[(*key, i) if key in by_key else key] = term  # a term may be listed twice
    scores = {k: np.nan_to_num(score_of(t, outputs).value) for k, t in by_key.items()}
    is_unordered = results._all_features and count_axes(options.ax) is None
    keys, panels = [], []
    for name in order_panels(options.ax, [*by_key], scores if is_unordered else None):
        term = by_key[name]
        for group in [[o] for o in outputs] if _is_plane(term, options) else [outputs]:
            keys.append(name)
            panels.append(Rows(results, term, group, shown, columns, options))
    with open_grid(
        options.ax, keys, list(map(_size, panels)), options.n_cols, **options.notes
    ) as grid:
        _check_quantity(grid, quantity(results, outputs))
        styles = {output: grid.next_style() for output in outputs}
        drawn = [_draw_panel(grid, i, rows, styles) for i, rows in enumerate(panels)]
        if len(shown) < n_counted:
            grid.caption["rows"] = (
                f"Points are {len(shown):,} random rows of {n_counted:,}; scores use "
                "them all"
            )
        grid.caption["terms"] = left_out
        grid.caption["outputs"] = left_out_outputs(results, outputs)
    return grid, drawn


def _draw_panel(
    grid: PanelGrid, index: int, rows: Rows, styles: dict[ShownOutput, Style]
) -> Artists:
    """Draw one term's rows in the grid's panel ``index``, and return the artists."""
    if rows.options.kind == "match":
        return MatchPanel.at(grid, index).add(rows, styles)
    if not _is_plane(rows.result, rows.options):
        return DependencePanel.at(grid, index).add(rows, styles)
    plane = PlanePanel.at(grid, index)
    return plane.fill_gap(rows) if rows.options.kind == "gap" else plane.fill(rows)


def _check_quantity(grid: PanelGrid, shown: str) -> None:
    """Record what a grid shows, and refuse an overlay that shows something else.

    Predictions are not centred as effects are, so two scales cannot share an axis.
    """
    if grid.history and shown != grid.history[0]:
        raise ValueError(
            f"Cannot overlay the {shown} on the {grid.history[0]}. Use the same "
            "response_method, link and target, or new Axes."
        )
    grid.history.append(shown)


def _is_plane(result: Explainability, options: PDPlotOptions) -> bool:
    """Tell whether a term is drawn in colours, with a feature on each axis."""
    return options.kind != "match" and len(result.features) == 2


def _size(rows: Rows) -> Size:
    """Return the size of one term's panel, with room for its title."""
    if rows.options.kind == "match":
        return PANEL_SIZE._replace(below=2 * _TITLE_HEIGHT)
    size = panel_size(*rows.feature_axes)
    return size._replace(below=size.below + _TITLE_HEIGHT)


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
