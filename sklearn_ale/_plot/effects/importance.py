"""The bar chart of the terms' importances."""

from collections.abc import Hashable

from matplotlib.lines import Line2D

from ..._ale.effect import band_factors
from ..common.bars import BarPanel, Bars
from ..common.figure_options import ColumnOptions
from ..common.panel_grid import Artists, PanelGrid, Section
from ..common.style import DARK, ink
from ..common.text import distinct
from .series import Series, legend_label, series_of, shown_quantity
from .shown_members import Member


def bar_names(
    members: list[Member], terms: list[Hashable], columns: ColumnOptions
) -> dict[Hashable, str]:
    """Return the text beside each term's bar, different for each, by term."""
    effects = {t: effect for member in members for t, effect in member.terms.items()}
    labels = [effects[term]._label(columns.labels) for term in terms]
    return dict(zip(terms, distinct(labels), strict=True))


def draw_importance(
    grid: PanelGrid, series: list[Series], names: dict[Hashable, str]
) -> Artists:
    """Draw a bar for each named term and series, fill the legend; return the bars.

    Folds get no bars: they are dots on the bar of their mean. ``names`` maps each term
    to the text beside its bar. The result has a ``BarContainer`` for each other series,
    in a list under "bars_".
    """
    folds = [one for one in series if one.member.is_fold]
    shown = [one for one in series if not one.member.is_fold]
    drawn = [_bars(one, folds, names) for one in shown]
    every, panel = series_of(grid), BarPanel.at(grid, 0)
    label = f"Importance: standard deviation of the ALE\n({shown_quantity(every)})"
    panel.add(drawn, label)
    grid.entries = {k: h for k, h in grid.entries.items() if k[0] != Section.SERIES}
    named = [one for one in every if not one.member.is_fold]
    for one, bars in zip(named[::-1], panel.series[::-1], strict=False):
        if (name := legend_label(one, every)) is not None:
            grid.entries = {(Section.SERIES, name): bars.handle()} | grid.entries
        if bars.intervals:
            level, effects = one.options.confidence_level or 0, one.member.effects
            name = f"{100 * level:g}% interval (over {effects.n_refits} refits)"
            grid.entries[Section.UNCERTAINTY, name] = Line2D([], [], color=ink(1))
    if folds:
        dot = Line2D([], [], color=ink(DARK), marker=".", linestyle="none")
        grid.entries[Section.MARKS, "each fold"] = dot
    return {"bars_": [bars.container for bars in drawn]}


def _bars(series: Series, folds: list[Series], names: dict[Hashable, str]) -> Bars:
    """Return one series' importances, with its refits' intervals or its folds' values.

    ``names`` maps each term to the text beside its bar.
    """
    bars = Bars({}, series.style["color"], series.options.bar_kw)
    i, level = series.output.index, series.options.confidence_level
    own = [fold.member for fold in folds if fold.output == series.output]
    for term, name in names.items():
        if (effect := series.member.terms.get(term)) is None:
            continue
        bars.values[name] = value = effect.importance[i]
        if own:
            bars.points[name] = [fold.terms[term].importance[i] for fold in own]
        if effect.importance_std is not None and level is not None:
            half = (band_factors(effect, level, False) * effect.importance_std)[i]
            bars.intervals[name] = max(0, value - half), value + half
    return bars
