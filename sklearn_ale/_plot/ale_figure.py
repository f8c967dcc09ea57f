"""Laying out one or several ALE results: which panels, series and legend."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import ndtri

from .._results.effects import Effect, pooled_importance
from . import curves, surfaces
from .ale_sources import Origin, PlotOptions, Source, read_sources
from .bars import Bars, bars_size, draw_bars
from .board import Artists, Board, Panel, open_board
from .caption import caption, one_of, state
from .curves import Curve, make_ruler
from .outputs import View, quantity
from .ruler import panel_size, plane_size
from .text import PLAIN, styled, wrap

_DASHES = ("-", "--", ":", "-.", (0, (5, 1, 1, 1, 1, 1)), (0, (8, 3)))
_MARKERS = "osv^PX"
_FOLD: dict[str, Any] = {"alpha": 0.35, "linewidth": 0.9}


@dataclass
class _Spec:
    """One panel: a main effect of all sources, or one output of one source's pair."""

    term: Hashable
    effects: list[tuple[Source, Effect]]
    view: View | None = None

    @property
    def key(self) -> tuple[str, ...]:
        return self.effects[0][1].features


class ALEFigure:
    """One drawing of a display."""

    def __init__(self, effects: Any, origin: Origin, options: PlotOptions) -> None:
        self.origin, self.options = origin, options
        self.sources = read_sources(effects, origin, options)

    def draw(self) -> tuple[Board, list[Artists]]:
        is_bars = self.options.kind == "importance"
        specs = [] if is_bars else self._specs()
        keys: list[Hashable] = (
            ["importance"] if is_bars else [spec.key for spec in specs]
        )
        sizes = [self._bars_size()] if is_bars else [_size(spec) for spec in specs]
        with open_board(self.options.ax, keys, self.options.n_cols, sizes) as board:
            _check_overlay(board.panels, specs)
            self._assign_styles(board)
            board.quantities |= {quantity(s.effects, s.views) for s in self.sources}
            drawn = (
                [self._draw_importance(board)]
                if is_bars
                else self._draw_effects(board, specs)
            )
            results = self.sources[:-1] if self.origin.are_folds else self.sources
            board.statements += map(state, results)
            board.draw_legend(self.origin.group_name)
            board.draw_caption(caption(board.statements))
        return board, drawn

    def _specs(self) -> list[_Spec]:
        terms = list(
            dict.fromkeys(term for source in self.sources for term in source.terms)
        )
        holders = {
            t: [(s, s.terms[t]) for s in self.sources if t in s.terms] for t in terms
        }
        if self.options.order == "importance":
            terms.sort(
                key=lambda t: -np.mean([self._strength(s, e) for s, e in holders[t]])
            )
        specs = []
        for term in terms:
            if len(holders[term][0][1].features) == 1:
                specs.append(_Spec(term, holders[term]))
                continue
            shown = [
                (source, effect)
                for source, effect in holders[term]
                if not source.is_fold
            ]
            specs += [_Spec(term, [(s, e)], view) for s, e in shown for view in s.views]
        return specs

    def _strength(self, source: Source, effect: Effect) -> float:
        if self.options.target is None:
            return pooled_importance(effect)
        return effect.importance[source.views[0].index]

    def _assign_styles(self, board: Board) -> None:
        """Colour the results and dash the outputs, or colour one result's outputs."""
        by_output = (
            len(self.sources) == 1 or self.origin.are_folds
        ) and not board.statements
        colors = (
            [board.next_color() for _ in self.sources[0].views] if by_output else []
        )
        for source in self.sources:
            if by_output:
                source.styles = [{"color": color} for color in colors]
            else:
                color = (
                    board.next_color()
                    if source is self.sources[0] or not self.origin.are_folds
                    else self.sources[0].styles[0]["color"]
                )
                source.styles = [
                    {
                        "color": color,
                        "linestyle": _DASHES[i % 6],
                        "marker": _MARKERS[i % 6],
                    }
                    for i in range(len(source.views))
                ]
            if source.is_fold:
                source.styles = [style | _FOLD for style in source.styles]

    def _series_label(self, source: Source, view: View) -> str | None:
        parts = [source.label, view.label if len(source.views) > 1 else None]
        if len({s.effects.scale for s in self.sources}) > 1:
            parts[0] = f"{source.label} ({source.effects.scale})"
        return ", ".join(part for part in parts if part is not None) or None

    def _draw_effects(self, board: Board, specs: list[_Spec]) -> list[Artists]:
        panels = board.panels
        drawn = [
            self._draw_main(panel, spec)
            if spec.view is None
            else self._draw_pair(panel, spec, specs)
            for panel, spec in zip(panels, specs, strict=True)
        ]
        mains = [
            panel.ax
            for panel, spec in zip(panels, specs, strict=True)
            if spec.view is None
        ]
        for group in (
            [mains] if self.options.share_y and mains else [[ax] for ax in mains]
        ):
            curves.fit_y(group)
        for ax in mains:
            if board.starts_row(ax, mains):
                ax.set_ylabel(wrap(f"ALE: {one_of(board.quantities)}", 28), **PLAIN)
        self._fill_legend(
            board, has_masks=any(a.get("masks_", [None])[0] for a in drawn)
        )
        return drawn

    def _draw_main(self, panel: Panel, spec: _Spec) -> Artists:
        level = None if self.origin.are_folds else self.options.confidence_level
        z = None if level is None else float(ndtri(0.5 + level / 2))
        drawn = [
            Curve(effect, view, style | {"label": self._series_label(source, view)}, z)
            for source, effect in spec.effects
            for view, style in zip(source.views, source.styles, strict=True)
        ]
        if self.origin.are_folds:  # the folds gather around their mean
            for curve in drawn:
                curve.lane = (len(panel.series), curve.view.index)
        drawn[0].is_alone = len(drawn) == 1 and not panel.series
        ruler = make_ruler(
            [e for _, e in spec.effects], 0, self.origin.level_orders.get(spec.key[0])
        )
        deciles = curves.draw_curves(panel, drawn, ruler, self.options.line_kw)
        return {
            "lines_": [curve.line for curve in drawn],
            "bands_": [curve.band for curve in drawn],
            "missing_marks_": [curve.missing_mark for curve in drawn],
            "comparison_lines_": [line for curve in drawn for line in curve.compared],
            "deciles_vlines_": [deciles],
        }

    def _draw_pair(self, panel: Panel, spec: _Spec, specs: list[_Spec]) -> Artists:
        (source, effect), view = spec.effects[0], spec.view
        assert view is not None
        values = view.change(effect.values)
        if not self.options.mask_empty:
            effect = replace(effect, counts=np.ones_like(effect.counts))
        if panel.rulers:
            return {
                "contours_": [
                    surfaces.draw_outline(
                        panel, effect, values, source.styles[0]["color"]
                    )
                ]
            }
        # The panels of one pair share their colours and their levels, to be compared.
        peers = [other for other in specs if other.term == spec.term]
        effects = [other.effects[0][1] for other in peers]
        panel.rulers = [make_ruler(effects, axis) for axis in range(2)]
        largest = max(
            surfaces.largest_shown(p.effects[0][1], p.view) for p in peers if p.view
        )
        what = "Joint effect" if self.options.add_main_effects else "Interaction"
        label = f"{what}: {quantity(source.effects, [view])}"
        drawn = surfaces.draw_surface(
            panel, effect, values, largest, label, self.options.contour_kw
        )
        lines = (
            [self._series_label(source, view)]
            if len(peers) > 1 or self.origin.are_folds
            else []
        )
        if effect.n_missing:
            lines.append(f"{effect.n_missing:,} rows with a missing value left out")
        panel.ax.set_title(
            wrap("\n".join(filter(None, lines)), 44), fontsize=8, **PLAIN
        )
        return drawn

    def _fill_legend(self, board: Board, *, has_masks: bool) -> None:
        from matplotlib.lines import Line2D
        from matplotlib.patches import Patch

        drawn: list[Curve] = [curve for panel in board.panels for curve in panel.series]
        compared = dict.fromkeys(
            name for curve in drawn for name in curve.effect.comparisons
        )
        is_overlay = len(board.statements) > 0
        for source in self.sources if drawn or is_overlay else []:
            for view, style in zip(source.views, source.styles, strict=True):
                label = self._series_label(source, view) or (
                    "ALE" if compared else None
                )
                if source.is_fold:
                    board.entries[1, "each fold"] = Line2D([], [], color="0.3", **_FOLD)
                elif label is not None:
                    plain = (
                        style if len(source.views) > 1 else style | {"marker": "none"}
                    )
                    board.entries[0, label] = Line2D(
                        [], [], **styled(plain, self.options.line_kw, Line2D)
                    )
        for name in compared:
            style = curves.comparison_style(name, None if drawn[0].is_alone else "0.3")
            board.entries[1, curves.COMPARISONS[name][0]] = Line2D([], [], **style)
        level = self.options.confidence_level
        if level is not None and any(curve.band is not None for curve in drawn):
            color = drawn[0].line.get_color() if board.n_colors == 1 else "0.3"
            label = f"{100 * level:g}% band (model held fixed)"
            board.entries[2, label] = Patch(color=color, alpha=0.2, linewidth=0)
        if has_masks:
            board.entries[3, "no rows"] = Patch(color=surfaces.EMPTY)

    def _bars_size(self) -> tuple[float, float]:
        shown = [source for source in self.sources if not source.is_fold]
        n_terms = len({term for source in shown for term in source.terms})
        return bars_size(n_terms, sum(len(source.views) for source in shown))

    def _draw_importance(self, board: Board) -> Artists:
        from matplotlib.lines import Line2D
        from matplotlib.patches import Patch

        folds = [source for source in self.sources if source.is_fold]
        series: list[Bars] = []
        for source in (source for source in self.sources if not source.is_fold):
            for view, style in zip(source.views, source.styles, strict=True):
                is_taken = any(bars.color == style["color"] for bars in series)
                bars = Bars(
                    {},
                    board.next_color() if is_taken else style["color"],
                    self.options.bar_kw,
                )
                for term, effect in source.terms.items():
                    name = (
                        effect.name
                        if effect.name not in bars.values
                        else f"{effect.name} [{len(bars.values)}]"
                    )
                    bars.values[name] = effect.importance[view.index]
                    if folds:
                        bars.points[name] = [
                            f.terms[term].importance[view.index] for f in folds
                        ]
                series.append(bars)
                if (label := self._series_label(source, view)) is not None:
                    board.entries[0, label] = Patch(
                        color=bars.color, alpha=0.55 if folds else 1
                    )
        if folds:
            board.entries[1, "each fold"] = Line2D(
                [], [], color="0.15", marker="o", markersize=3, linestyle="none"
            )
        label = (
            f"Importance: standard deviation of the ALE\n({one_of(board.quantities)})"
        )
        draw_bars(board.panels[0], series, label)
        return {"bars_": [bars.container for bars in series]}


def _size(spec: _Spec) -> tuple[float, float]:
    effect = spec.effects[0][1]
    levels = [
        g if is_so else None
        for g, is_so in zip(effect.grid_values, effect.is_categorical, strict=True)
    ]
    size = panel_size(effect.features[0], levels[0])
    return size if len(levels) == 1 else plane_size(size, levels[1])


def _check_overlay(panels: list[Panel], specs: list[_Spec]) -> None:
    for panel, spec in zip(panels, specs, strict=False):
        if (
            spec.view is not None
            and panel.rulers
            and not surfaces.is_smooth(spec.effects[0][1])
        ):
            raise ValueError(
                f"The pair {spec.key} has levels, and two such surfaces cannot share "
                "an Axes. Pass ALEDisplay a dict of results to draw them side by "
                "side."
            )
