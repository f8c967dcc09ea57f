"""A pair as curves: one for each of a few values of its second feature."""

from collections.abc import Mapping
from dataclasses import replace

import matplotlib as mpl
import numpy as np

from ..._core.stats import Array
from ..._results.effect import Effect
from ..._results.slices import choose_values, slice_pair
from ..common.feature_axis import FeatureAxis, level_labels
from ..common.figure_options import ColumnOptions
from ..common.style import Style, dashes, is_monochrome, series_style
from ..common.ticks import PlainFormatter
from .curve import Curve
from .series import Series

_COLOR_RANGE = (0.0, 0.8)  # of the style's colour map, whose end is too pale for lines


def slice_curves(
    pair: Effect, series: Series, second: FeatureAxis, columns: ColumnOptions
) -> tuple[list[Curve], str]:
    """Return a curve for each chosen value of ``second``, and their legend's title."""
    options = series.options
    given = options.slices
    if isinstance(given, Mapping):
        given = columns.by_name(given).get(second.name)
    values = choose_values(pair, given)
    if second.levels is not None and given is None:
        values = values[np.argsort(second.place(values))]
    slices = slice_pair(
        pair, series.member.computed, values, add_second=options.add_main_effects
    )
    curves, styles = [], _styles(len(values), is_ordered=pair.is_ordered[1])
    for one, label, style in zip(slices, _labels(second, values), styles, strict=True):
        curve = Curve(one.effect, replace(series, label=label, style=style))
        curve.empty = one.is_empty if options.mask_empty else None
        curves.append(curve)
    notes, n_levels = second.units, len(pair.grid_values[1])
    if second.levels is not None and given is None and len(values) < n_levels:
        notes.append(f"the {len(values)} commonest of {n_levels} levels")
    return curves, second.label + f" ({', '.join(notes)})" * bool(notes)


def _styles(n_slices: int, *, is_ordered: bool) -> list[Style]:
    """Return each slice's line keywords: shades of a colour map, if ordered."""
    if not is_ordered:
        return [series_style(i) for i in range(n_slices)]
    colormap = mpl.colormaps.get_cmap(mpl.rcParams["image.cmap"])
    return [
        {"color": colormap(at)} | (dashes(i) if is_monochrome() else {})
        for i, at in enumerate(np.linspace(*_COLOR_RANGE, n_slices))
    ]


def _labels(feature: FeatureAxis, values: Array) -> list[str]:
    """Return the legend's text for each of a feature's ``values``."""
    if feature.levels is not None or feature.kind == "M":
        if feature.levels is None and feature.zone is not None:
            return [f"{v}" for v in np.datetime_as_string(values, "m", feature.zone)]  # type: ignore[call-overload, unused-ignore]
        return level_labels(feature.name, values)
    at = feature.place(values)
    return [PlainFormatter()(float(f"{x:.6g}") if x % 1 else x) for x in at]
