"""The series of an ALE figure: their colours and labels, and the legend."""

from dataclasses import dataclass
from typing import Any

from . import curves
from .ale_sources import ALEPlotOptions, Source
from .board import Board
from .outputs import View, quantity
from .text import styled

_DASHES = ("-", "--", ":", "-.", (0, (5, 1, 1, 1, 1, 1)), (0, (8, 3)))
_MARKERS = "osv^PX"
FOLD: dict[str, Any] = {"alpha": 0.35, "linewidth": 0.9}


@dataclass
class Series:
    """One output of one source, which looks the same in every panel."""

    source: Source
    view: View
    label: str | None
    style: dict[str, Any]
    line_kw: dict[str, Any] | None

    @property
    def quantity(self) -> str:
        return quantity(self.source.effects, self.source.views)


def add_series(
    board: Board, sources: list[Source], options: ALEPlotOptions
) -> list[Series]:
    """Colour the sources and dash their outputs, or colour a lone source's outputs."""
    is_one = len(sources) == 1 or sources[0].is_fold
    by_output = (is_one and not board.series) or options.kind == "importance"
    scales_differ = len({source.effects.scale for source in sources}) > 1
    taken = {series.label for series in board.series}
    added: list[Series] = []
    for source in sources:
        if not (is_one and added):  # folds share the colours of their mean
            styles = _styles(board, len(source.views), by_output=by_output)
        for view, style in zip(source.views, styles, strict=True):
            label = _label(source, view, with_scale=scales_differ)
            while label is not None and label in taken:
                label += " (overlaid)"
            added.append(
                Series(
                    source,
                    view,
                    label,
                    style | (FOLD if source.is_fold else {}),
                    options.line_kw,
                )
            )
    board.series += added
    return added


def _styles(board: Board, n_views: int, *, by_output: bool) -> list[dict[str, Any]]:
    if by_output:
        return [{"color": board.next_color()} for _ in range(n_views)]
    color = board.next_color()
    return [
        {"color": color, "linestyle": _DASHES[i % 6], "marker": _MARKERS[i % 6]}
        for i in range(n_views)
    ]


def _label(source: Source, view: View, *, with_scale: bool) -> str | None:
    name = f"{source.label} ({source.effects.scale})" if with_scale else source.label
    parts = [name, view.label if len(source.views) > 1 else None]
    return ", ".join(part for part in parts if part is not None) or None


def shown_quantity(board: Board) -> str:
    """Say what all the series so far measure."""
    for names in (
        {s.quantity for s in board.series},
        {s.source.effects.scale for s in board.series},
    ):
        if len(names) == 1:
            return names.pop()
    return "response (scales differ)"


def legend_label(board: Board, series: Series) -> str | None:
    """Name a series, and what it measures if the axis cannot say so."""
    if series.quantity == shown_quantity(board) or series.source.effects.scale in (
        series.label or ""
    ):
        return series.label
    return (
        series.quantity
        if series.label is None
        else f"{series.label} ({series.quantity})"
    )


def fill_legend(board: Board, level: float | None, *, is_overlay: bool) -> None:
    """List every series and every kind of mark that the board's curves have."""
    from matplotlib.lines import Line2D
    from matplotlib.patches import Patch

    drawn: list[curves.Curve] = [
        curve for panel in board.panels for curve in panel.series
    ]
    compared = dict.fromkeys(
        name for curve in drawn for name in curve.effect.comparisons
    )
    board.entries = {key: handle for key, handle in board.entries.items() if key[0]}
    for series in board.series if drawn or is_overlay else []:
        label = legend_label(board, series) or ("ALE" if compared else None)
        if series.source.is_fold:
            board.entries[1, "each fold"] = Line2D([], [], color="0.3", **FOLD)
        elif label is not None and not drawn and series is board.series[0]:
            board.entries[0, f"{label} (filled)"] = Patch(color="#e58368")
        elif label is not None:
            marker = {} if len(series.source.views) > 1 else {"marker": "none"}
            board.entries[0, label] = Line2D(
                [], [], **styled(series.style | marker, series.line_kw, Line2D)
            )
    for name in compared:
        style = curves.comparison_style(name, None if drawn[0].is_alone else "0.3")
        board.entries[1, curves.COMPARISONS[name][0]] = Line2D([], [], **style)
    if level is not None and any(curve.band is not None for curve in drawn):
        color = drawn[0].line.get_color() if board.n_colors == 1 else "0.3"
        label = f"{100 * level:g}% band (model held fixed)"
        board.entries[2, label] = Patch(color=color, alpha=0.2, linewidth=0)
