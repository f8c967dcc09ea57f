"""Drawing a planned ALE figure, panel by panel."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from ..._ale.slices import joint_effect
from ..._ale.units import has_mean_response
from ..common.bars import bars_size
from ..common.figure_notes import notes_of
from ..common.panel import panel_on
from ..common.panel_axes import PanelAxes
from ..common.panel_grid import Artists, PanelGrid
from ..common.shown_outputs import MAX_OUTPUTS
from ..common.subplots import open_grid
from ..common.text import capitalise
from .ale_options import ALEPlotOptions
from .caption import describe_shares, share_of, shares_of
from .curve import RARE, Curve
from .curve_panel import CurvePanel
from .figure_plan import FigurePlan, PanelPlan, plan_figure
from .importance import bar_names, draw_importance
from .legend import fill_legend
from .series import Series, make_series, series_of, shown_quantity
from .slice_curves import slice_curves
from .surfaces import Surface, SurfacePanel, can_outline
from .y_scales import fit_y_scales


def draw_effects(
    effects: object, options: ALEPlotOptions
) -> tuple[PanelGrid, list[Artists]]:
    """Draw what an ``ALEDisplay`` holds; return the grid, and each panel's artists."""
    plan = plan_figure(effects, options)
    options = plan.options
    keys: list[Hashable] = [panel.term for panel in plan.panels]
    sizes = [panel.size(options) for panel in plan.panels]
    if options.kind == "importance":
        n_series = sum(len(m.outputs) for m in plan.members if not m.is_fold)
        names = bar_names(plan.members, plan.terms, plan.columns)
        keys, sizes = ["importance"], [bars_size(len(names), n_series, names.values())]
    with open_grid(options.ax, keys, sizes, options.n_cols, **options.notes) as grid:
        _check_overlay(grid, plan)
        are_models = plan.collection.kind in ("results", "folds")
        series = make_series(plan.members, options, grid, are_models=are_models)
        grid.history += series
        if options.kind == "importance":
            drawn = [draw_importance(grid, series, names)]
        else:
            drawn = _draw_panels(grid, plan, series)
        _write_caption(grid, plan)
        grid.legend_title = plan.collection.name and plan.columns.label(
            plan.collection.name
        )
    return grid, drawn


def _check_overlay(grid: PanelGrid, plan: FigurePlan) -> None:
    """Refuse, before anything is drawn, a surface that would hide an earlier one.

    That is a pair that cannot be drawn as contour lines, on an Axes with a surface.
    """
    for ax, panel in zip(grid.used, plan.panels, strict=False):
        if isinstance(panel_on(ax), SurfacePanel) and not can_outline(panel.effect):
            raise ValueError(
                f"The pair {panel.effect.features} has levels, and two such surfaces "
                "cannot share an Axes. Pass ALEDisplay a dict of results to draw "
                "them side by side."
            )


def _draw_panels(
    grid: PanelGrid, plan: FigurePlan, series: list[Series]
) -> list[Artists]:
    """Draw every panel of the plan and fill the legend; return each panel's artists."""
    options, drawn = plan.options, []
    for i, panel in enumerate(plan.panels):
        if panel.output is None:
            drawn.append(_draw_main(CurvePanel.at(grid, i), panel, series, plan))
        elif options.pair_kind == "lines":
            drawn.append(_draw_slices(CurvePanel.at(grid, i), panel, series, plan))
        else:
            drawn.append(_draw_pair(SurfacePanel.at(grid, i), panel, series, plan))
    with_curves = CurvePanel.all_in(grid)
    label = shown_quantity(series_of(grid))
    label = capitalise(label) if options.units == "response" else f"ALE: {label}"
    grid.caption["magnified"] = fit_y_scales(with_curves, options.share_y)
    for one in with_curves:
        left = grid.left_of(one.ax)
        if not any(other.ax is left for other in with_curves):
            one.set_label("y", label)
        elif isinstance(one.ax, PanelAxes):
            one.ax.left_neighbour = left
    curves = [curve for one in with_curves for curve in one.curves]
    fill_legend(grid, curves, is_overlay=bool(shares_of(grid)) and not curves)
    _explain_counts(grid, plan)
    if options.units == "response":
        _explain_response(grid, curves)
    return drawn


def _explain_response(grid: PanelGrid, curves: list[Curve]) -> None:
    """Add to the caption what curves of the response are, and if any is cut off."""
    for curve in curves:
        effects = curve.series.member.effects
        scale = effects._response_scale
        if not has_mean_response([curve.effect], scale):
            grid.hints["response"] = f"Heights are of a row at the mean {effects.scale}"
        elif scale.link is not None:
            grid.hints["response"] = "Heights are means over the rows"
        is_bounded = scale.link in ("logit", "softmax")
        shown = curve.numbers.values[curve.series.output.index]
        if scale.is_probability and not is_bounded and np.isin(shown, [0, 1]).any():
            grid.caption["range"] = "Probabilities are cut off at 0 and 1"


def _explain_counts(grid: PanelGrid, plan: FigurePlan) -> None:
    """Add to the caption what the grey bars and the hollow points mean."""
    panels = CurvePanel.all_in(grid)
    if bars := [panel.count_bars for panel in panels if panel.count_bars]:
        what = "number" if all(one.are_rows for one in bars) else "weight"
        members = [one.member for one in series_of(grid)]
        grid.hints["counts"] = f"Grey bars show the {what} of rows"
        sizes = {member.effects.total_weight for member in members}
        if plan.collection.kind == "results" and not np.allclose([*sizes], max(sizes)):
            grid.hints["counts"] += f" of {members[0].label or 'the first result'}"
    if any(curve.hollows for panel in panels for curve in panel.curves):
        grid.hints["rare"] = (
            f"Hollow points are rare levels (under {RARE:.0%} of the commonest)"
        )


def _draw_main(
    panel: CurvePanel, wanted: PanelPlan, series: list[Series], plan: FigurePlan
) -> Artists:
    """Draw a main effect, as a curve for each member and output; return the artists.

    ``wanted`` is the panel's plan, and ``series`` are all of this call's. Regions get a
    curve each, and a legend within the panel.
    """
    options, term = plan.options, wanted.term
    are_regions = wanted.regions is not None
    held = [one for one in series if one.member in wanted.members]
    held = make_series(wanted.members, options) if are_regions else held
    has_bands = sum(not one.member.is_fold for one in held) <= MAX_OUTPUTS
    if not has_bands and options.confidence_level is not None:
        plan.notes["bands"] = f"The bands of {len(held)} curves are left out"
    curves = [Curve(one.member.terms[term], one, has_band=has_bands) for one in held]
    # Folds are not set apart at a level: their marks gather around their mean's.
    if plan.collection.kind == "folds":
        for curve in curves:
            curve.lane = (len(panel.curves), curve.series.output)
    if are_regions and options.mask_empty and wanted.effect.meanings[0].period:
        # A region's curve goes all the way round a cycle, even where it has no rows.
        for curve in curves:
            curve.empty = curve.effect.counts == 0
    curves[0].is_alone = len(series_of(panel.grid)) == len(held) == 1 and (
        held[0].label is None
    )
    rows = [member.terms[term] for member in wanted.members]
    if plan.collection.kind == "folds":
        rows = rows[:-1]
    # Models may be explained on the same rows, so only the first one's are counted.
    elif plan.collection.kind == "results":
        rows = [plan.members[0].terms[term]] if are_regions else rows[:1]
    feature, deciles = wanted.features[0], plan.deciles(rows[0])
    drawn = panel.add(curves, feature, rows, deciles, options)
    if are_regions and options.legend:
        panel.add_legend(wanted.regions)
    return drawn


def _series_in(panel: PanelPlan, series: list[Series]) -> Series:
    """Return the one of ``series`` that a pair's panel shows."""
    member = panel.members[0]
    return next(s for s in series if s.member is member and s.output == panel.output)


def _draw_slices(
    panel: CurvePanel, wanted: PanelPlan, series: list[Series], plan: FigurePlan
) -> Artists:
    """Draw a pair as lines along its first feature; return the artists."""
    if panel.curves:
        raise ValueError(
            f"Two sets of slices of {wanted.effect.features} cannot share an Axes. "
            "Pass ALEDisplay a dict of results to draw them side by side."
        )
    own, (first, second) = _series_in(wanted, series), wanted.features
    curves, title = slice_curves(wanted.effect, own, second, plan.columns)
    rows = [curves[0].effect]
    drawn = panel.add(curves, first, rows, plan.deciles(rows[0]), plan.options)
    panel.set_title(_pair_title(own, len(series), wanted.effect.n_missing))
    if plan.options.legend:
        panel.add_legend(title)
    return drawn


def _draw_pair(
    panel: SurfacePanel, wanted: PanelPlan, series: list[Series], plan: FigurePlan
) -> Artists:
    """Draw a pair in colours, or as contour lines over an earlier one.

    Return the artists. All panels of one pair have the same colour scale.
    """

    def surface_of(one: PanelPlan) -> Surface:
        own, effect = _series_in(one, series), one.effect
        if plan.options.add_main_effects:
            effect = joint_effect(effect, own.member.computed)
        elif plan.options.keeps_interactions:
            # As probabilities, even features that the model adds up would interact.
            own = replace(own, options=replace(plan.options, units="effect"))
        return Surface(effect, own)

    surface = surface_of(wanted)
    if panel.is_filled:
        return {"contours_": [panel.outline(surface)]}
    peers = [surface_of(other) for other in plan.panels if other.term == wanted.term]
    drawn = panel.fill(surface, peers, wanted.features)
    n_left_out = 0 if "missing_marks_" in drawn else surface.effect.n_missing
    panel.set_title(_pair_title(surface.series, len(series), n_left_out))
    return drawn


def _pair_title(series: Series, n_series: int, n_left_out: int) -> str:
    """Return a pair's title: up to two lines, or "".

    The first is the series' label, if ``n_series`` is over 1. The second counts the
    ``n_left_out`` rows with a missing value, if there are any.
    """
    lines = [series.label if n_series > 1 else None]
    if n_left_out:
        lines.append(f"{n_left_out:,} rows with a missing value left out")
    return "\n".join(filter(None, lines))


def _write_caption(grid: PanelGrid, plan: FigurePlan) -> None:
    """Put the share of the variance first in the caption, then the plan's notes."""
    members = plan.members[:-1] if plan.collection.kind == "folds" else plan.members
    grid.history += [share_of(member, plan.terms, plan.columns) for member in members]
    share = describe_shares(
        notes_of(grid.figure).grids_with(grid), has_regions=bool(plan.regions)
    )
    grid.caption = {"share": ""} | grid.caption | {"share": share} | plan.notes
