"""Laying out one or several ALE results: the panels, and what is in each."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import ndtri

from .._results.collection import EffectsCollection
from .._results.effects import Effect
from . import curves, surfaces
from .ale_series import Series, add_series, fill_legend, legend_label, shown_quantity
from .ale_sources import ALEPlotOptions, Source, as_collection, read_sources
from .bars import Bars, bars_size, draw_bars
from .board import Artists, Board, Panel, open_board
from .caption import caption, state
from .curves import Curve, make_ruler
from .outputs import View, quantity
from .ruler import panel_size, plane_size
from .text import PLAIN, wrap


@dataclass
class _Spec:
    """One panel: a main effect of all sources, or one output of one source's pair."""

    term: Hashable
    sources: list[Source]
    view: View | None = None

    @property
    def effect(self) -> Effect:
        return self.sources[0].terms[self.term]

    def holds(self, series: Series) -> bool:
        return series.source in self.sources and self.view in (None, series.view)


def draw(effects: Any, options: ALEPlotOptions) -> tuple[Board, list[Artists]]:
    collection = as_collection(effects)
    sources, is_bars = (
        read_sources(collection, options),
        options.kind == "importance",
    )
    specs = [] if is_bars else _specs(sources, options.order)
    keys: list[Hashable] = (
        ["importance"] if is_bars else [s.effect.features for s in specs]
    )
    sizes = [_bars_size(sources)] if is_bars else [_size(spec.effect) for spec in specs]
    with open_board(options.ax, keys, options.n_cols, sizes) as board:
        _check_overlay(board.panels, specs)
        series = add_series(board, sources, options)
        if is_bars:
            drawn = [_draw_importance(board, series, options)]
        else:
            drawn = _draw_effects(board, specs, series, collection, options)
        board.statements += map(
            state, sources[:-1] if collection.kind == "folds" else sources
        )
        board.draw_legend(collection.name)
        board.draw_caption(caption(board.statements))
    return board, drawn


def _specs(sources: list[Source], order: str) -> list[_Spec]:
    terms = dict.fromkeys(term for source in sources for term in source.terms)
    holders = [_Spec(term, [s for s in sources if term in s.terms]) for term in terms]
    if order == "importance":
        holders.sort(key=_strength, reverse=True)
    specs = []
    for spec in holders:
        if len(spec.effect.features) == 1:
            specs.append(spec)
        else:
            shown = [source for source in spec.sources if not source.is_fold]
            specs += [_Spec(spec.term, [s], view) for s in shown for view in s.views]
    return specs


def _strength(spec: _Spec) -> float:
    shown = (
        s.terms[spec.term].importance[[v.index for v in s.views]] for s in spec.sources
    )
    return float(np.mean([np.linalg.norm(importances) for importances in shown]))


def _size(effect: Effect) -> tuple[float, float]:
    axes = zip(effect.grid_values, effect.is_categorical, strict=True)
    levels = [grid if categorical else None for grid, categorical in axes]
    size = panel_size(effect.features[0], levels[0])
    return size if len(levels) == 1 else plane_size(size, levels[1])


def _check_overlay(panels: list[Panel], specs: list[_Spec]) -> None:
    for panel, spec in zip(panels, specs, strict=False):
        if spec.view and panel.rulers and not surfaces.is_smooth(spec.effect):
            raise ValueError(
                f"The pair {spec.effect.features} has levels, and two such surfaces "
                "cannot share an Axes. Pass ALEDisplay a dict of results to draw "
                "them side by side."
            )


def _draw_effects(
    board: Board,
    specs: list[_Spec],
    series: list[Series],
    collection: EffectsCollection,
    options: ALEPlotOptions,
) -> list[Artists]:
    drawn, mains = [], []
    for panel, spec in zip(board.panels, specs, strict=True):
        held = [one for one in series if spec.holds(one)]
        if spec.view is None:
            drawn.append(_draw_main(panel, spec, held, collection, options))
            mains.append(panel.ax)
        else:
            peers = [other for other in specs if other.term == spec.term]
            drawn.append(_draw_pair(panel, spec, held[0], peers, options))
    for ax in mains:
        curves.fit_y(ax, mains if options.share_y else [ax])
        if board.starts_row(ax, mains):
            ax.set_ylabel(wrap(f"ALE: {shown_quantity(board)}", 28), **PLAIN)
    fill_legend(board, options.confidence_level, is_overlay=bool(board.statements))
    return drawn


def _draw_main(
    panel: Panel,
    spec: _Spec,
    series: list[Series],
    collection: EffectsCollection,
    options: ALEPlotOptions,
) -> Artists:
    level, name = options.confidence_level, spec.effect.features[0]
    z = (
        None
        if level is None or collection.kind == "folds"
        else float(ndtri(0.5 + level / 2))
    )
    drawn = [
        Curve(s.source.terms[spec.term], s.view, s.style | {"label": s.label}, z)
        for s in series
    ]
    for curve in (
        drawn if collection.kind == "folds" else []
    ):  # they gather around their mean
        curve.lane = (len(panel.series), curve.view.index)
    drawn[0].is_alone = len(panel.board.series) == 1 and series[0].label is None
    ruler = make_ruler(
        [curve.effect for curve in drawn], 0, collection.level_orders.get(name)
    )
    deciles = collection.deciles.get(name, spec.effect.deciles[0])
    marks = curves.draw_curves(panel, drawn, ruler, deciles, options.line_kw)
    return {
        "lines_": [curve.line for curve in drawn],
        "bands_": [curve.band for curve in drawn],
        "missing_marks_": [curve.missing_mark for curve in drawn],
        "comparison_lines_": [line for curve in drawn for line in curve.compared],
        "deciles_vlines_": [marks],
    }


def _draw_pair(
    panel: Panel,
    spec: _Spec,
    series: Series,
    peers: list[_Spec],
    options: ALEPlotOptions,
) -> Artists:
    effect, values = spec.effect, series.view.change(spec.effect.values)
    if panel.rulers:
        return {
            "contours_": [
                surfaces.draw_outline(panel, effect, values, series.style["color"])
            ]
        }
    if not options.mask_empty:
        effect = replace(effect, counts=np.ones_like(effect.counts))
    # The panels of one pair share their colours and their levels, to be compared.
    panel.rulers = [
        make_ruler([peer.effect for peer in peers], axis) for axis in range(2)
    ]
    largest = max(
        surfaces.largest_shown(effect if p is spec else p.effect, p.view)
        for p in peers
        if p.view
    )
    what = "Joint effect" if options.add_main_effects else "Interaction"
    label = f"{what}: {quantity(series.source.effects, [series.view])}"
    drawn = surfaces.draw_surface(
        panel, effect, values, largest, label, options.contour_kw
    )
    lines = [series.label] if len(panel.board.series) > 1 else []
    if effect.n_missing:
        lines.append(f"{effect.n_missing:,} rows with a missing value left out")
    panel.ax.set_title(wrap("\n".join(filter(None, lines)), 44), fontsize=8, **PLAIN)
    return drawn


def _bars_size(sources: list[Source]) -> tuple[float, float]:
    shown = [source for source in sources if not source.is_fold]
    n_terms = len({term for source in shown for term in source.terms})
    return bars_size(n_terms, sum(len(source.views) for source in shown))


def _draw_importance(
    board: Board, series: list[Series], options: ALEPlotOptions
) -> Artists:
    from matplotlib.lines import Line2D
    from matplotlib.patches import Patch

    folds = [one for one in series if one.source.is_fold]
    drawn = [_bars(one, folds, options) for one in series if not one.source.is_fold]
    for one in board.series:
        if one.source.is_fold:
            board.entries[1, "each fold"] = Line2D(
                [], [], color="0.15", marker=".", linestyle="none"
            )
        elif (label := legend_label(board, one)) is not None:
            board.entries[0, label] = Patch(
                color=one.style["color"], alpha=0.55 if folds else 1
            )
    label = f"Importance: standard deviation of the ALE\n({shown_quantity(board)})"
    draw_bars(board.panels[0], drawn, label)
    return {"bars_": [bars.container for bars in drawn]}


def _bars(series: Series, folds: list[Series], options: ALEPlotOptions) -> Bars:
    bars, output = Bars({}, series.style["color"], options.bar_kw), series.view.index
    for term, effect in series.source.terms.items():
        name = effect.name + f" [{len(bars.values)}]" * (effect.name in bars.values)
        bars.values[name] = effect.importance[output]
        if folds:
            own = (fold.source for fold in folds if fold.view == series.view)
            bars.points[name] = [
                source.terms[term].importance[output] for source in own
            ]
    return bars
