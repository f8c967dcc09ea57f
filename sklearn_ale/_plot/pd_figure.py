"""Laying out explainability results: which panels each kind of plot has."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from .._core.stats import Array
from .._options import check_choice, check_count
from .._results.explainabilities import Explainabilities, Explainability
from . import pd_rows, pd_scores
from .bars import Bars, bars_size, draw_bars
from .board import PANEL_SIZE, Artists, Board, Panel, open_board
from .outputs import View, choose_views, quantity
from .pd_rows import Rows
from .ruler import panel_size, plane_size

_SIZES = {"dependence": (1, 2), "gap": (2,), "matrix": (1, 2)}


@dataclass(frozen=True)
class PDPlotOptions:
    ax: Any
    n_cols: int
    kind: str
    target: Any
    name: str | None
    subsample: int | None
    scatter_kw: dict[str, Any] | None
    line_kw: dict[str, Any] | None
    contour_kw: dict[str, Any] | None
    bar_kw: dict[str, Any] | None

    def __post_init__(self) -> None:
        check_choice(
            self.kind, "kind", ("match", "bar", "dependence", "gap", "matrix", "path")
        )
        check_count(self.n_cols, "n_cols")
        check_count(self.subsample, "subsample", also=[None])


def check_terms(kind: str, terms: Sequence[tuple[str, ...]]) -> None:
    """Refuse terms that this kind of plot cannot show."""
    sizes = _SIZES.get(kind)
    if sizes and (unfit := [term for term in terms if len(term) not in sizes]):
        wanted = "one feature or two" if 1 in sizes else "pairs of two features"
        raise ValueError(
            f"kind={kind!r} shows {wanted}, which {unfit[0]} is not. Leave it out, or "
            "use kind='match' or 'bar', which show any set."
        )
    if kind == "path" and not all(set(a) < set(b) for a, b in pairwise(terms)):
        raise ValueError(
            "kind='path' shows growing sets, each holding the one before. Plot the "
            "result of pd_forward_selection, or use kind='bar'."
        )


def draw(
    results: Explainabilities, options: PDPlotOptions
) -> tuple[Board, list[Artists]]:
    if not isinstance(results, Explainabilities):
        raise TypeError(
            "explainabilities must be the result of pd_explainability or "
            f"pd_forward_selection; got {type(results).__name__}."
        )
    check_terms(options.kind, [result.features for result in results.values()])
    views = choose_views(results, options.target)
    if options.kind in ("bar", "matrix", "path"):
        return _draw_scores(results, views, options)
    return _draw_rows(results, views, options)


def _draw_scores(
    results: Explainabilities, views: list[View], options: PDPlotOptions
) -> tuple[Board, list[Artists]]:
    from matplotlib.patches import Patch

    scores = [pd_scores.score_of(result, views) for result in results.values()]
    label = f"Explainability: R² against the {quantity(results, views)}"
    size = bars_size(len(scores), 1)
    if options.kind == "matrix":
        side = 2.2 + 0.42 * len({name for score in scores for name in score.features})
        size = (side + 1.5, side - 0.4)
    with open_board(options.ax, [options.kind], 1, [size]) as board:
        panel, color = board.panels[0], board.next_color()
        _check_free(panel, can_overlay=options.kind != "matrix")
        if options.kind == "matrix":
            drawn = pd_scores.draw_matrix(panel, scores, label)
        elif options.kind == "path":
            drawn = pd_scores.draw_path(
                panel, scores, label, {"color": color}, options.line_kw
            )
        else:
            bars = Bars({s.name: s.value for s in scores}, color, options.bar_kw)
            bars.errors = {s.name: pd_scores.Z_95 * s.error for s in scores}
            draw_bars(panel, [bars], label)
            drawn = {"bars_": [bars.container]}
        if options.name is not None:
            board.entries[0, str(options.name)] = Patch(color=color)
        board.draw_legend()
        if any(result.method == "sample" for result in results.values()):
            has_lines = options.kind != "matrix" and any(
                score.error for score in scores
            )
            board.draw_caption(
                "Estimated by sampling" + "; black lines are 95% intervals" * has_lines
            )
    return board, [drawn]


def _draw_rows(
    results: Explainabilities, views: list[View], options: PDPlotOptions
) -> tuple[Board, list[Artists]]:
    kind, (shown, n_counted) = options.kind, _choose_rows(results, options.subsample)
    specs = [
        (result, group)
        for result in results.values()
        for group in ([[v] for v in views] if _is_plane(result, kind) else [views])
    ]
    keys: list[Hashable] = [(kind, *result.features) for result, _ in specs]
    with open_board(
        options.ax, keys, options.n_cols, [_size(r, kind) for r, _ in specs]
    ) as board:
        _check_quantity(board, quantity(results, views))
        colors = {view: board.next_color() for view in views}
        drawn = []
        for panel, (result, group) in zip(board.panels, specs, strict=True):
            rows = Rows(
                results,
                result,
                group,
                shown,
                [colors[view] for view in group],
                options.name,
            )
            _check_free(panel, can_overlay=not _is_plane(result, kind))
            if kind == "match":
                drawn.append(
                    pd_rows.draw_match(panel, rows, options.scatter_kw, options.line_kw)
                )
            elif kind == "gap":
                drawn.append(pd_rows.draw_gap(panel, rows, options.scatter_kw))
            elif _is_plane(result, kind):
                drawn.append(
                    pd_rows.draw_surface(
                        panel, rows, options.scatter_kw, options.contour_kw
                    )
                )
            else:
                drawn.append(
                    pd_rows.draw_curve(panel, rows, options.scatter_kw, options.line_kw)
                )
        board.draw_legend()
        if len(shown) < n_counted:
            board.draw_caption(
                f"Points are {len(shown):,} random rows of {n_counted:,}; scores use "
                "them all"
            )
    return board, drawn


def _check_free(panel: Panel, *, can_overlay: bool) -> None:
    if not can_overlay and panel.ax.child_axes:  # it has its colour bar
        raise ValueError(
            "A plot in colours cannot overlay another, which it would hide. Use new "
            "Axes."
        )


def _check_quantity(board: Board, shown: str) -> None:
    """Refuse to overlay rows on another scale: unlike effects, they are not centred."""
    if board.series and shown != board.series[0]:
        raise ValueError(
            f"Cannot overlay the {shown} on the {board.series[0]}. Use the same "
            "response_method, link and target, or new Axes."
        )
    board.series.append(shown)


def _is_plane(result: Explainability, kind: str) -> bool:
    return kind != "match" and len(result.features) == 2


def _size(result: Explainability, kind: str) -> tuple[float, float]:
    if kind == "match":
        return PANEL_SIZE[0], PANEL_SIZE[1] + 0.7
    width, height = panel_size(result.features[0], result.levels[0])
    size = (width, height + 0.3)  # for the title
    return plane_size(size, result.levels[1]) if _is_plane(result, kind) else size


def _choose_rows(results: Explainabilities, limit: int | None) -> tuple[Array, int]:
    """Return the rows to draw, the same each time, and how many there were."""
    weights = results.sample_weight
    rows = (
        np.arange(results.predictions.shape[1])
        if weights is None
        else np.flatnonzero(weights)
    )
    if limit is None or len(rows) <= limit:
        return rows, len(rows)
    return np.sort(np.random.default_rng(0).choice(rows, limit, replace=False)), len(
        rows
    )
