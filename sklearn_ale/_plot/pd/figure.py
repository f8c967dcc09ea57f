"""Laying out explainability results: which panels each kind of plot has."""

from collections.abc import Hashable

import numpy as np
from matplotlib.patches import Patch

from ..._core.stats import Array
from ..._results.explainabilities import Explainabilities, Explainability
from ..common.bars import BarPanel, Bars, bars_size
from ..common.feature_axis import panel_size
from ..common.grid import PANEL_SIZE, Artists, PanelGrid, Size, count_axes, open_grid
from ..common.notes import Section
from ..common.options import ColumnOptions
from ..common.outputs import (
    ShownOutput,
    choose_outputs,
    left_out_outputs,
    quantity,
    strongest_outputs,
)
from ..common.style import Style
from .options import PDPlotOptions, check_terms
from .planes import PlanePanel
from .rows import DependencePanel, MatchPanel, Rows
from .scores import MatrixPanel, PathPanel, matrix_size, score_of

_TITLE_HEIGHT = 0.4  # inches


def draw_explainabilities(
    results: Explainabilities, options: PDPlotOptions
) -> tuple[PanelGrid, list[Artists]]:
    if not isinstance(results, Explainabilities):
        raise TypeError(
            "explainabilities must be the result of pd_explainability or "
            f"pd_forward_selection; got {type(results).__name__}."
        )
    check_terms(options.kind, [result.features for result in results.values()])
    columns = ColumnOptions(options, [(t, r.features) for t, r in results.items()])
    outputs = choose_outputs(results, options.target)
    if options.kind in ("bar", "matrix", "path"):
        return _draw_scores(results, outputs, columns, options)
    outputs = strongest_outputs(outputs, results.predictions.var(axis=1))
    return _draw_rows(results, outputs, columns, options)


def _choose_terms(
    results: Explainabilities, outputs: list[ShownOutput], options: PDPlotOptions
) -> tuple[list[Explainability], str]:
    """Return the terms to draw, and the caption's sentence on the others."""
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
    terms, left_out = _choose_terms(results, outputs, options)
    scores = [score_of(term, outputs) for term in terms]
    label = f"Explainability: R² against the {quantity(results, outputs)}"
    is_matrix = options.kind == "matrix"
    size = matrix_size(scores) if is_matrix else bars_size(len(scores), 1)
    with open_grid(options.ax, [options.kind], [size]) as grid:
        style = grid.next_style()
        handle = Patch(color=style["color"])
        if is_matrix:
            drawn = grid.panel(0, MatrixPanel).fill(scores, label, columns)
        elif options.kind == "path":
            panel = grid.panel(0, PathPanel)
            drawn = panel.add(scores, label, columns, style, options.line_kw)
        else:
            bars = Bars({}, style["color"], options.bar_kw)
            for score in scores:
                name = columns.term_label(score.features, ", ")
                name += f" [{len(bars.values)}]" * (name in bars.values)
                bars.values[name] = score.value
                if score.error:
                    bars.intervals[name] = score.interval
            grid.panel(0, BarPanel).add([bars], label)
            drawn, handle = {"bars_": [bars.container]}, bars.handle()
        if options.name is not None:
            grid.entries[Section.SERIES, str(options.name)] = handle
        if any(term.method == "sample" for term in terms):
            has_lines = not is_matrix and any(score.error for score in scores)
            lines = "; the lines across are 95% intervals" * has_lines
            grid.caption["sampling"] = f"Estimated by sampling{lines}"
        grid.caption["terms"] = left_out
        grid.finish(legend=options.legend, caption=options.caption)
    return grid, [drawn]


def _draw_rows(
    results: Explainabilities,
    outputs: list[ShownOutput],
    columns: ColumnOptions,
    options: PDPlotOptions,
) -> tuple[PanelGrid, list[Artists]]:
    terms, left_out = _choose_terms(results, outputs, options)
    shown, n_counted = _choose_rows(results, options.subsample)
    panels = [
        Rows(results, term, group, shown, columns, options)
        for term in terms
        for group in ([[o] for o in outputs] if _is_plane(term, options) else [outputs])
    ]
    keys: list[Hashable] = [(options.kind, *rows.result.features) for rows in panels]
    with open_grid(options.ax, keys, list(map(_size, panels)), options.n_cols) as grid:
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
        grid.finish(legend=options.legend, caption=options.caption)
    return grid, drawn


def _draw_panel(
    grid: PanelGrid, index: int, rows: Rows, styles: dict[ShownOutput, Style]
) -> Artists:
    if rows.options.kind == "match":
        return grid.panel(index, MatchPanel).add(rows, styles)
    if not _is_plane(rows.result, rows.options):
        return grid.panel(index, DependencePanel).add(rows, styles)
    plane = grid.panel(index, PlanePanel)
    return plane.fill_gap(rows) if rows.options.kind == "gap" else plane.fill(rows)


def _check_quantity(grid: PanelGrid, shown: str) -> None:
    """Refuse to overlay rows on another scale: unlike effects, they are not centred."""
    if grid.history and shown != grid.history[0]:
        raise ValueError(
            f"Cannot overlay the {shown} on the {grid.history[0]}. Use the same "
            "response_method, link and target, or new Axes."
        )
    grid.history.append(shown)


def _is_plane(result: Explainability, options: PDPlotOptions) -> bool:
    return options.kind != "match" and len(result.features) == 2


def _size(rows: Rows) -> Size:
    if rows.options.kind == "match":
        return PANEL_SIZE._replace(below=2 * _TITLE_HEIGHT)
    size = panel_size(*rows.feature_axes)
    return size._replace(below=size.below + _TITLE_HEIGHT)


def _choose_rows(results: Explainabilities, limit: int | None) -> tuple[Array, int]:
    """Return the rows to draw, the same each time, and how many there were."""
    weights, n_rows = results.sample_weight, results.predictions.shape[1]
    rows = np.arange(n_rows) if weights is None else np.flatnonzero(weights)
    if limit is None or len(rows) <= limit:
        return rows, len(rows)
    chosen = np.random.default_rng(0).choice(rows, limit, replace=False)
    return np.sort(chosen), len(rows)
