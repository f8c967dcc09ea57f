"""A pair as curves: one for each of a few values of its second feature."""

from collections.abc import Mapping
from dataclasses import replace

import matplotlib as mpl
import numpy as np

from ..._ale.effect import Effect
from ..._ale.slices import choose_values, slice_pair
from ..common.feature_axis import FeatureAxis
from ..common.figure_options import ColumnOptions
from ..common.style import Style, dashes, is_monochrome, series_style
from .curve import Curve
from .series import Series

_COLOR_RANGE = (0.0, 0.8)  # of the style's colour map, whose end is too pale for lines


def slice_curves(
    pair: Effect, series: Series, second: FeatureAxis, columns: ColumnOptions
) -> tuple[list[Curve], str]:
    """Return a curve for each chosen value of ``second``, and their legend's title.

    ``second`` is the axis of the pair's second feature, whose values the ``slices``
    option chooses. The curves run along the first, and are not yet drawn.
    """
    options = series.options
    given = options.slices
    if isinstance(given, Mapping):
        given = columns.by_name(given).get(second.name)
    values = choose_values(pair, given)
    if second.meaning.period and given is None and len(grid := pair.grid_values[1]) > 1:
        is_weekday = second.meaning.kind == "weekday"
        # A cycle's last point is its first again.
        values = (
            np.arange(grid[0], grid[-1]) if is_weekday else values[values < grid[-1]]
        )
    if second.levels is not None and given is None:
        values = values[np.argsort(second.place(values))]
    # A mean response at a value of the second feature includes what that value does.
    add_second = options.add_main_effects or options.units == "response"
    slices = slice_pair(pair, series.member.computed, values, add_second=add_second)
    curves, styles = [], _styles(len(values), is_ordered=pair.is_ordered[1])
    for one, label, style in zip(slices, second.words(values), styles, strict=True):
        curve = Curve(one.effect, replace(series, label=label, style=style))
        curve.empty = one.is_empty if options.mask_empty else None
        curves.append(curve)
    notes, n_levels = second.units, len(pair.grid_values[1])
    if second.levels is not None and given is None and len(values) < n_levels:
        notes.append(f"the {len(values)} commonest of {n_levels} levels")
    return curves, second.label + f" ({', '.join(notes)})" * bool(notes)


def _styles(n_slices: int, *, is_ordered: bool) -> list[Style]:
    """Return each slice's line keywords: shades of a colour map, if ordered.

    Otherwise they are those of ordinary series, from the style's cycle.
    """
    if not is_ordered:
        return [series_style(i) for i in range(n_slices)]
    colormap = mpl.colormaps.get_cmap(mpl.rcParams["image.cmap"])
    return [
        {"color": colormap(at)} | (dashes(i) if is_monochrome() else {})
        for i, at in enumerate(np.linspace(*_COLOR_RANGE, n_slices))
    ]
