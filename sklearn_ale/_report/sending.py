"""Making a report fit to be sent: it keeps figures about groups, and no row.

Its results are computed on all rows, and then changed in place.
"""

import re
from dataclasses import replace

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
from .._data.features import Feature
from .._dependence.h_result import HStatistics
from .._subgroups.conditions import Levels
from .._subgroups.region_result import RegionalEffect
from .._views.related import Relative
from .content import MIN_ROWS, ReportContent

RARE = "(rare levels)"
BECAUSE = ", because of "  # what comes before an error's text in a note
_MAX_CUT = 0.03  # of the rows, that may lie beyond the end of an axis
_PLAIN_WORDS = re.compile(r"(?:[^\W\d]+(?:[-'][^\W\d]+)*[.,:;]*(?:\s+|$))*")


def error_text(error: Exception) -> str:
    """Return an error's type and message.

    One that a model raised may quote a row, so it ends at the first number, quote,
    bracket or other word that is not plain.
    """
    text, trace = str(error), error.__traceback__
    while trace is not None and trace.tb_next is not None:
        trace = trace.tb_next
    module = "" if trace is None else trace.tb_frame.f_globals.get("__name__", "")
    if not module.startswith("sklearn_ale.") or error.__cause__ is not None:
        plain = _PLAIN_WORDS.match(text)
        assert plain is not None
        text = plain[0] + "…" * (plain[0] != text)
    return f"{type(error).__name__}: {text}"


def pool_rare_values(report: ReportContent, data: Dataset) -> None:
    """Take from a report's results and errors each value that too few rows have."""
    _cut_quotes(report, data)
    columns = {feature: i for i, feature in enumerate(data.schema.features)}
    without_needless_levels(report, of_all_terms=True)
    features = {
        id(effect): (effect, effects._features[term])
        for effects in parts_of(report, Effects)
        for term, effect in effects.items()
    }
    for effect, own in features.values():
        for axis, feature in enumerate(own):
            if effect.n_samples and not is_unused(effect):
                _pool_axis(effect, axis, data.column(columns[feature]))
    for condition in parts_of(report, Levels):
        if condition.feature.meaning.kind != "weekday":
            _pool_condition(condition, data.column(columns[condition.feature]))
    for regional in parts_of(report, RegionalEffect):
        _rename_regions(regional, columns, data)
    for collection in parts_of(report, EffectsCollection):
        collection.level_orders = {}
        collection.level_orders = collection._merge_level_orders()
        if data.n_rows < 10 * MIN_ROWS:
            collection.deciles = {}
    for relative in parts_of(report, Relative):
        _without_extremes(relative)


def drop_rows(report: ReportContent) -> None:
    """Empty the arrays that have an entry for each row."""
    for found in report.explainabilities.values():
        nothing = np.zeros((len(found.output_names), 0))
        vars(found).update(predictions=nothing, sample_weight=None, rows=None)
        for term in found.values():
            vars(term).update(
                feature_values=(np.zeros(0),),
                levels=(None,),
                partial_dependence=nothing,
            )
    for statistics in parts_of(report, HStatistics):
        for sample in (statistics, statistics.pairs):
            for name in ("sampled_rows", "sampled_weights"):
                if getattr(sample, name, None) is not None:
                    vars(sample)[name] = np.zeros(0, getattr(sample, name).dtype)
    for comparison in report.comparisons.values():
        vars(comparison)["flipped"] = None


def _rows_with(levels: Array, column: Column) -> Array:
    """Return how many of a column's rows have each of some levels."""
    assert column.levels is not None
    codes = column.values if column.observed is None else column.values[column.observed]
    counts = np.bincount(codes, minlength=len(column.levels) + 1)
    return counts[match_levels(levels, column.levels)]


def _cut_quotes(report: ReportContent, data: Dataset) -> None:
    """End each error's text at the first word of a rare level of the table."""
    notes = [note for own in report.notes.values() for note in own if BECAUSE in note]
    if not (report.errors or notes):
        return
    words: set[str] = set()
    for column in map(data.source.read, range(data.source.shape[1])):
        if column.levels is not None:
            rare = column.levels[_rows_with(column.levels, column) < MIN_ROWS]
            words.update(re.findall(r"\w+", " ".join(map(str, rare))))

    def cut(text: str, start: int = 0) -> str:
        found = re.compile(r"\w+").finditer(text, start)
        return next((text[: m.start()] + "…" for m in found if m[0] in words), text)

    report.errors = {name: cut(text) for name, text in report.errors.items()}
    for own in report.notes.values():
        own[:] = [cut(n, n.index(BECAUSE)) if BECAUSE in n else n for n in own]


def _pool_axis(effect: Effect, axis: int, column: Column) -> None:
    """Leave an axis only the levels or points that stand for enough rows."""
    grid, fields = effect.grid_values[axis], vars(effect)
    if effect.is_categorical[axis]:
        if (is_kept := _rows_with(grid, column) >= MIN_ROWS).all():
            return
        levels = object_array([*grid[is_kept], RARE])
        groups = np.where(is_kept, np.cumsum(is_kept) - 1, len(levels) - 1)
        regrid(effect, axis, pooling(effect, axis, groups, levels))
        if (references := effect.reference_levels) is not None:
            is_rare = _rows_with(references, column) < MIN_ROWS
            fields["reference_levels"] = np.where(
                is_rare, RARE, object_array(references)
            )
    elif effect.meanings[axis].period is None and len(grid) > 1:
        known = np.sort(
            column.values if column.observed is None else column.values[column.observed]
        )
        regrid(effect, axis, _inner_axis(effect._axes[axis], known))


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
    if len(grid) == 1:
        return csr_array(np.ones((len(points), 1)))
    axis = numeric_axis(as_numbers(grid), as_numbers(points))
    return csr_array(interpolate(np.eye(len(grid)), [axis]).T)


def _pool_condition(condition: Levels, column: Column) -> None:
    """Replace a condition's rare levels by one entry for each side that has any."""
    is_kept = _rows_with(condition.levels, column) >= MIN_ROWS
    if sides := np.unique(condition.taken[~is_kept]).tolist():
        pools = [RARE, "(other rare levels)"][: len(sides)]
        vars(condition).update(
            levels=object_array([*condition.levels[is_kept], *pools]),
            taken=np.append(condition.taken[is_kept], sides),
        )


def _rename_regions(
    regional: RegionalEffect, columns: dict[Feature, int], data: Dataset
) -> None:
    """Write the rules and splits of regions again, from their pooled conditions."""
    members = list(regional.effects.values())
    regional.effects.clear()
    for i, rule in enumerate(regional.describe()):
        name = f"{rule} ({i + 1})" if rule in regional.effects else rule
        regional.effects[name] = members[i]
    by_name = {feature.name: i for feature, i in columns.items()}
    splits = []
    for name, at in regional.splits:
        if isinstance(at, tuple):
            counts = _rows_with(object_array(at), data.column(by_name[name]))
            words = (
                x if n >= MIN_ROWS else RARE for x, n in zip(at, counts, strict=True)
            )
            at = tuple(dict.fromkeys(words))
        splits.append((name, at))
    vars(regional)["splits"] = type(regional.splits)(splits)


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
