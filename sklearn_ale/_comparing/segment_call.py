"""A whole call for segments: search one half of the rows, and confirm on the other."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._checks import check_count, check_level, check_share
from .._core.contrasts import Contrast, Sample, holm
from .._core.segment_search import Rule, SegmentSearch, beyond_rules
from .._core.stats import Array, pick
from .._data.conditions import Condition, add_condition
from .._data.containers import read_vector, take_rows
from .._data.dataset import Dataset
from .._data.row_sample import number_copies, number_inputs, random_half
from .._effects.rules import read_candidate, read_split
from .._results.segments import Segment, Segments

_MIN_UNITS = 8  # two on each side of a rule, in each half
_MIN_SHARE = 0.02  # by default, of a rule that is more than a list of levels


@dataclass(frozen=True, kw_only=True)
class SegmentParams:
    """Which rules to look for, and how sure to be of them."""

    max_depth: int = 3
    min_share: float | None = None
    max_segments: int = 5
    level: float = 0.05
    by_size: bool = False  # as in ``SegmentSearch``

    def __post_init__(self) -> None:
        check_count(self.max_depth, "max_depth")
        if self.min_share is not None:
            check_share(self.min_share, "min_share", "rows", 0.5)
        check_count(self.max_segments, "max_segments")
        check_level(self.level, "level")


def read_values(values: Any, data: Dataset) -> Array:
    """Return a finite float for each row, and 0 for a row that weighs nothing."""
    if np.shape(values)[1:] == (1,):
        values = take_rows(values, np.arange(np.shape(values)[0]))[:, 0]
    column = read_vector(values, "values", data.n_rows)
    is_flag = column.levels is not None and column.levels.dtype == bool
    if not is_flag and (column.levels is not None or column.values.dtype.kind in "mM"):
        raise ValueError(
            "values must hold numbers or booleans, such as each row's residual, its "
            "loss, or whether its predicted class is wrong."
        )
    numbers = column.labels().astype(float)
    if data.weights is not None:
        numbers[data.weights == 0] = 0
    if n_bad := np.count_nonzero(~np.isfinite(numbers)):
        raise ValueError(
            f"{n_bad} of the values are not finite (missing or infinite). Give such a "
            "row the sample_weight 0 to leave it out."
        )
    return numbers


def compute_segments(
    data: Dataset,
    values: Array,
    seed: int,
    *,
    units: Array | None = None,
    features: Sequence[int] | None = None,
    params: SegmentParams | None = None,
    is_response: bool = False,
) -> Segments:
    """Return the confirmed segments of ``values``, which has a float for each row.

    ``units`` holds the number of each row's group, and ``features`` are those that a
    rule may name; ``None`` is all of them. ``is_response`` says that the columns
    determine the values. Nothing is predicted, and nothing warns.
    """
    params = params or SegmentParams()
    if (rows := data.counted_rows) is not None:
        data, values, units = data.subset(rows), values[rows], pick(units, rows)
    if has_groups := units is not None:
        units = np.unique(units, return_inverse=True)[1]
    else:
        units = number_inputs(data) if is_response else number_copies(data, values)
    if features is None:
        features = range(len(data.schema.features))
    features = [
        f for f in features if not (data.is_constant(f) or data.is_identifier(f))
    ]
    weights = np.ones(data.n_rows) if data.weights is None else data.weights
    # A power of two rounds nothing, and keeps the values' squares in range.
    scale = 2.0 ** (int(np.frexp(np.abs(values).max())[1]) - 1)
    candidates = [read_candidate(data, feature) for feature in features]
    search = SegmentSearch(
        candidates=candidates,
        values=values / scale,
        weights=weights,
        units=units,
        searched=random_half(data, seed, units, beside=[values]),
        max_depth=params.max_depth,
        min_share=_MIN_SHARE if params.min_share is None else params.min_share,
        min_list_share=params.min_share or 0.0,
        by_size=params.by_size,
    )
    n_units = data.n_rows if units is None else int(units.max()) + 1
    rules = search.rules(params.max_segments) if n_units >= _MIN_UNITS else []
    contrasts, p_values = _confirm(search, rules)
    segments = [
        Segment(
            share=search.share(rule.inside),
            mean=contrast.mean * scale,
            mean_elsewhere=contrast.mean_elsewhere * scale,
            std_error=float(contrast.std_error * scale),
            p_value=float(p_value),
            n_samples=int(np.count_nonzero(rule.inside & ~search.searched)),
            _conditions=_read_rule(rule, data, features),
            _layout=data.schema.layout,
        )
        for rule, contrast, p_value in sorted(
            zip(rules, contrasts, p_values, strict=True), key=lambda r: -abs(r[1].z)
        )
        if p_value <= params.level
    ]
    return Segments(
        _segments=tuple(segments),
        n_tested=len(rules),
        n_samples=int(np.count_nonzero(~search.searched)),
        n_groups=n_units - n_units // 2 if has_groups else None,
        level=float(params.level),
        views=data.schema.views,
        identifiers=data.identifiers,
        _library=data.table.library,
    )


def _confirm(
    search: SegmentSearch, rules: Sequence[Rule]
) -> tuple[list[Contrast], Array]:
    """Return each rule's contrast on the unsearched rows, and its corrected p-value.

    A rule must differ there in the direction that the search found, both as it stands
    and beyond the rules before it, with which it may merely overlap.
    """
    rows = np.flatnonzero(~search.searched)
    values, weights = search.values[rows], search.weights[rows]
    units, masks = pick(search.units, rows), [rule.inside[rows] for rule in rules]
    contrasts, p_values = [], []
    for i, rule in enumerate(rules):
        both = [
            Sample(shown, weights, units).contrast(masks[i])
            for shown in (values, beyond_rules(values, weights, masks[:i]))
        ]
        agrees = all((contrast.difference > 0) == rule.is_higher for contrast in both)
        # The gap between the two means is no error of either.
        within = Sample(beyond_rules(values, weights, [masks[i]]), weights, units)
        error = within.contrast(masks[i]).std_error
        contrasts.append(both[0]._replace(std_error=error))
        p_values.append(max(contrast.p_value for contrast in both) if agrees else 1.0)
    return contrasts, holm(np.array(p_values))


def _read_rule(
    rule: Rule, data: Dataset, features: Sequence[int]
) -> tuple[Condition, ...]:
    """Return a rule's cuts as conditions: one for each feature, in their order."""
    conditions: tuple[Condition, ...] = ()
    everyone = np.ones(data.n_rows, dtype=bool)
    for split, is_first, _ in sorted(rule.cuts, key=lambda cut: cut.split.candidate):
        sides = read_split(split, everyone, data, features[split.candidate]).sides
        conditions = add_condition(conditions, sides[is_first])
    # Regions must place every new row somewhere. A segment need not.
    return tuple(condition.as_written() for condition in conditions)
