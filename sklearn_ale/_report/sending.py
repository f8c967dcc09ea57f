"""Making a report fit to be sent: it keeps figures about groups, and no row.

Its results are computed on all rows, and then changed in place.
"""

import re
from dataclasses import replace
from traceback import walk_tb

import numpy as np
from scipy.sparse import csr_array

from .._ale.coarser import (
    Regrid,
    parts_of,
    pooling,
    regrid,
    sums,
    without_needless_levels,
)
from .._ale.collection import EffectsCollection
from .._ale.effect import Effect, EffectAxis, is_unused
from .._ale.effects import Effects
from .._base.axis import interpolate, numeric_axis
from .._base.stats import Array
from .._data.column import Column, as_numbers, match_levels, object_array
from .._data.dataset import Dataset
from .._data.table import Table
from .._subgroups.conditions import Levels
from .._subgroups.region_result import RegionalEffect
from .._views.related import Relative
from .content import MIN_ROWS, ReportContent

RARE = "(rare levels)"
_MAX_CUT = 0.03  # of the rows, that may lie beyond the end of an axis
# The plain words at the start of a text, and a rest that begins with anything else.
_NOT_PLAIN = re.compile(r"\A((?:[^\W\d]+(?:[-'][^\W\d]+)*[.,:;]*(?:\s+|$))*+).+", re.S)


def error_text(error: Exception, table: Table) -> str:
    """Return an error's type and message, up to any word of a table's rare level.

    One that a model raised may quote a row in other ways too, so it also ends at the
    first number, quote, bracket or other word that is not plain.
    """
    *_, (frame, _) = walk_tb(error.__traceback__)
    text, module = str(error), frame.f_globals.get("__name__", "")
    if not module.startswith("sklearn_ale.") or error.__cause__ is not None:
        text = _NOT_PLAIN.sub(r"\1…", text)
    words: set[str] = set()
    for column in map(table.read, range(table.shape[1])):
        if column.levels is not None:
            rare = column.levels[_are_rare(column.levels, column)]
            words.update(re.findall(r"\w+", " ".join(map(str, rare))))
    cuts = (text[: m.start()] + "…" for m in re.finditer(r"\w+", text) if m[0] in words)
    return f"{type(error).__name__}: {next(cuts, text)}"


def make_fit_to_send(report: ReportContent, data: Dataset) -> None:
    """Take from a report its arrays by row, and each value that too few rows have."""
    _drop_rows(report)
    without_needless_levels(report, of_all_terms=True)
    index = {feature: i for i, feature in enumerate(data.schema.features)}
    results = parts_of(report, Effects)
    features = {e: one._features[key] for one in results for key, e in one.items()}
    for effect, own in features.items():
        for axis, feature in enumerate(own):
            if effect.n_samples and not is_unused(effect):
                _pool_axis(effect, axis, data.column(index[feature]))
    for condition in parts_of(report, Levels):
        if condition.feature.meaning.kind != "weekday":
            _pool_condition(condition, data.column(index[condition.feature]))
    for regional in parts_of(report, RegionalEffect):
        _rename_regions(regional, data)
    for collection in parts_of(report, EffectsCollection):
        collection.level_orders = collection._merge_level_orders()
        if data.n_rows < 10 * MIN_ROWS:
            collection.deciles = {}
    for relative in parts_of(report, Relative):
        _without_extremes(relative)


def _drop_rows(report: ReportContent) -> None:
    """Empty the arrays that have an entry for each row."""
    for found in report.explainabilities.values():
        nothing = np.zeros((len(found.output_names), 0))
        vars(found).update(predictions=nothing, sample_weight=None, rows=None)
        for term in map(vars, found.values()):
            term.update(feature_values=(np.zeros(0),), levels=(None,))
            term.update(partial_dependence=nothing)
    for statistics in report.h_statistics.values():
        for sample in (statistics, statistics.pairs):
            for name in ("sampled_rows", "sampled_weights"):
                if (values := getattr(sample, name, None)) is not None:
                    vars(sample)[name] = values[:0].copy()
    for comparison in report.comparisons.values():
        vars(comparison)["flipped"] = None


def _are_rare(levels: Array, column: Column) -> Array:
    """Return a mask of those of some levels that too few of a column's rows have."""
    assert column.levels is not None
    counts = np.bincount(column.known, minlength=len(column.levels) + 1)
    return counts[match_levels(levels, column.levels)] < MIN_ROWS


def _pool_axis(effect: Effect, position: int, column: Column) -> None:
    """Leave an axis only the levels or points that stand for enough rows."""
    axis = effect._axes[position]
    if not axis.is_categorical:
        if axis.period is None and len(axis.points) > 1:
            known = np.sort(column.known)
            regrid(effect, position, _inner_axis(axis, known))
    elif (is_rare := _are_rare(axis.points, column)).any():
        levels = object_array([*axis.points[~is_rare], RARE])
        groups = np.where(is_rare, len(levels) - 1, np.cumsum(~is_rare) - 1)
        regrid(effect, position, pooling(effect, position, groups, levels))
        if (references := effect.reference_levels) is not None:
            vars(effect)["reference_levels"] = _hide_rare(references, column)


def _hide_rare(levels: Array, column: Column) -> Array:
    """Return some levels as objects, with ``RARE`` in place of each that is."""
    return np.where(_are_rare(levels, column), RARE, object_array(levels))


def _inner_axis(axis: EffectAxis, known: Array) -> Regrid:
    """Return an axis with enough of the sorted rows in each bin, and at each end.

    It has points of the old grid. Where the outermost of those would leave too many
    rows beyond it, as on a coarse grid, the outer bin is cut short instead of dropped.
    """
    grid = axis.points
    nth = min(MIN_ROWS, (len(known) + 1) // 2) - 1
    ends = known[[nth, max(nth, len(known) - MIN_ROWS)]].clip(grid[0], grid[-1])
    inner = grid[(grid >= ends[0]) & (grid <= ends[1])]
    if len(inner):
        beyond = [(known < inner[0]).sum(), (known > inner[-1]).sum()]
        ends = ends[np.greater(beyond, max(2 * MIN_ROWS, _MAX_CUT * len(known)))]
    candidates, kept, passed = np.union1d(inner, ends), [], -MIN_ROWS
    for i, up_to in enumerate(np.searchsorted(known, candidates, "right")):
        if up_to - passed >= MIN_ROWS:
            kept.append(i)
            passed = up_to
    points = candidates[kept]
    # The rows beyond the ends count in the outer bins.
    bins = np.searchsorted(points[1:-1], grid[1:])
    # Any other quantile would be one more row's value.
    deciles = axis.deciles.clip(points[0], points[-1])
    if len(known) < 10 * MIN_ROWS:
        deciles = points[np.searchsorted(points[:-1], deciles)]
    percentiles = points[np.searchsorted(points[:-1], axis.percentiles)]
    return Regrid(
        replace(axis, points=points, deciles=deciles, percentiles=percentiles),
        _interpolation(grid, points),
        csr_array(_interpolation(points, grid.clip(points[0], points[-1])).T),
        sums(bins, max(len(points) - 1, 1)),
    )


def _interpolation(grid: Array, points: Array) -> csr_array:
    """Return the matrix that reads values on a grid at some points within it."""
    axis = numeric_axis(as_numbers(grid), as_numbers(points))
    return csr_array(interpolate(np.eye(len(grid)), [axis]).T)


def _pool_condition(condition: Levels, column: Column) -> None:
    """Replace a condition's rare levels by one entry for each side that has any."""
    is_rare = _are_rare(condition.levels, column)
    if sides := np.unique(condition.taken[is_rare]).tolist():
        pools = [RARE, "(other rare levels)"][: len(sides)]
        vars(condition)["levels"] = object_array([*condition.levels[~is_rare], *pools])
        vars(condition)["taken"] = np.append(condition.taken[~is_rare], sides)


def _rename_regions(regional: RegionalEffect, data: Dataset) -> None:
    """Write the rules and splits of regions again, from their pooled conditions."""
    members = list(regional.effects.values())
    regional.effects.clear()
    for i, rule in enumerate(regional.describe()):
        name = f"{rule} ({i + 1})" if rule in regional.effects else rule
        regional.effects[name] = members[i]
    index = {feature.name: i for i, feature in enumerate(data.schema.features)}
    for i, (name, at) in enumerate(regional.splits):
        if isinstance(at, tuple):
            levels = _hide_rare(object_array(at), data.column(index[name]))
            regional.splits[i] = name, tuple(dict.fromkeys(levels))


def _without_extremes(relative: Relative) -> None:
    """Take a follower's range, and the least values, from a fitted view.

    Reading rows needs no bounds, and may measure from the middle knot.
    """
    fields = vars(relative)
    fields["bounds"] = (-np.inf, np.inf)
    for ruler, knots in (("ruler", "knots"), ("lead_ruler", "lead_knots")):
        if origin := fields[ruler].origin:
            shift = 2 * int(np.median(fields[knots]) / 2)  # even, so halves round alike
            fields[ruler] = replace(fields[ruler], origin=origin + shift)
            fields[knots] = tuple(knot - shift for knot in fields[knots])
