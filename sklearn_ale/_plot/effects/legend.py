"""The legend of an ALE figure: its series, and every kind of mark that it has."""

from collections.abc import Iterator, Sequence

from matplotlib.artist import Artist
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from ..common.panel_grid import PanelGrid, Section
from ..common.style import DARK, MEDIUM, diverging_colormap, ink, styled
from .curve import (
    BAND_ALPHA,
    COMPARISONS,
    EMPTY_INK,
    GAP_ALPHA,
    GAP_COLOR,
    Curve,
    comparison_style,
    reference_style,
)
from .series import FOLD_STYLE, Series, legend_label, series_of

Entry = tuple[Section, str, Artist]


def fill_legend(grid: PanelGrid, curves: Sequence[Curve], *, is_overlay: bool) -> None:
    """Put in ``grid.entries`` the series, and what each kind of mark means.

    ``curves`` are all of the grid's. ``is_overlay`` says that it holds only surfaces,
    with one series outlined over another.
    """
    grid.entries = {k: h for k, h in grid.entries.items() if k[0] != Section.SERIES}
    entries = [
        *_series_entries(series_of(grid), curves, is_overlay=is_overlay),
        *_mark_entries(curves),
        *_band_entries(curves),
    ]
    grid.entries |= {(section, label): handle for section, label, handle in entries}


def series_handle(*curves: Curve) -> Line2D:
    """Return the legend's line for one series, given its curves in all panels.

    It looks like the first curve that is drawn as a line, or else the first. It gets
    the marker of levels if no curve is a line, or if the series has its own marker.
    """
    handle = Line2D([], [])
    marked = [curve for curve in curves if curve.has_levels]
    plain = [curve for curve in curves if curve.line.get_linestyle() != "None"]
    handle.update_from((plain or curves)[0].line)
    if marked and (not plain or "marker" in curves[0].series.style):
        handle.set(marker=marked[0].line.get_marker(), markersize=5)
    handle.set(clip_box=None, clip_path=None)
    return handle


def _series_entries(
    every: list[Series], curves: Sequence[Curve], *, is_overlay: bool
) -> Iterator[Entry]:
    """Yield (section, label, handle) for each named series or fold with a curve.

    Folds all have the label "each fold", so the legend shows one entry for them. An
    unnamed series is called "ALE" if compared or ICE curves are drawn. With
    ``is_overlay`` (surfaces drawn over one another), named series need no curve: the
    first gets a patch, marked "(filled)", and the others get lines.
    """
    is_compared = any(curve.compared or curve.ice for curve in curves)
    for series in every:
        own = [curve for curve in curves if curve.series is series]
        label = legend_label(series, every) or ("ALE" if is_compared else None)
        if series.member.is_fold:
            if own:
                line = Line2D([], [], color=ink(DARK), **FOLD_STYLE)
                yield Section.MARKS, "each fold", line
        elif label is None or not (own or is_overlay):
            continue
        elif own:
            yield Section.SERIES, label, series_handle(*own)
        elif series is every[0]:
            patch = Patch(color=diverging_colormap()(0.75))
            yield Section.SERIES, f"{label} (filled)", patch
        else:
            style = styled(series.style | {"marker": "none"}, None, Line2D)
            yield Section.SERIES, label, Line2D([], [], **style)


def _mark_entries(curves: Sequence[Curve]) -> Iterator[Entry]:
    """Yield (section, label, handle) for each kind of mark that a curve has.

    Those are its comparisons, the gap between observed and predicted, ICE curves, the
    reference, and the pale part without rows. A label may come more than once.
    """
    for curve in curves:
        color = None if curve.is_alone else ink(DARK)
        for name in curve.numbers.comparisons:
            line = Line2D([], [], **comparison_style(name, color))
            yield Section.MARKS, COMPARISONS[name].label, line
        if curve.gap is not None:
            patch = Patch(color=color or GAP_COLOR, alpha=GAP_ALPHA, linewidth=0)
            yield Section.MARKS, "gap between observed and predicted", patch
        if curve.ice is not None:
            line = Line2D([], [], color=ink(MEDIUM), linewidth=0.6)
            yield Section.MARKS, "single rows, drawn at random (ICE)", line
        if curve.reference_mark is not None:
            yield Section.MARKS, "reference", Line2D([], [], **reference_style())
        if curve.mask is not None:
            line = Line2D([], [], color=ink(EMPTY_INK))
            yield Section.DATA, "pale: no rows there", line


def _band_entries(curves: Sequence[Curve]) -> Iterator[Entry]:
    """Yield (section, label, handle) for each band or interval that can be seen.

    A label may come more than once.
    """
    colors = {str(curve.line.get_color()) for curve in curves}
    for curve in curves:
        options = curve.series.options
        level = f"{100 * (options.confidence_level or 0):g}%"
        if curve.has_visible_band:
            color = curve.line.get_color() if len(colors) == 1 else ink(DARK)
            patch = Patch(color=color, alpha=BAND_ALPHA, linewidth=0)
            yield Section.UNCERTAINTY, f"{level} {_band_name(curve)}", patch
        if curve.observed_band is not None:
            bar = Line2D([], [], color=ink(MEDIUM), marker="|", ms=10, linestyle="none")
            yield Section.UNCERTAINTY, f"{level} interval of the observed mean", bar


def _band_name(curve: Curve) -> str:
    """Return the legend's words for a band, which say what it varies over."""
    if curve.effect.refit_values is None:
        return "band (over rows; the model is not refitted)"
    whole = " for the whole curve" * curve.series.options.simultaneous
    return f"band{whole} (over {len(curve.effect.refit_values)} refits)"
