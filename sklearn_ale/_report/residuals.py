"""A model's predictions against the targets: in all, and along a feature."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._base.stats import Array, Weights, mean, pick, variance
from .._data.column import Column
from .._results.base import Versioned

MIN_ROWS = 5  # that a level, a bin or the end of an axis stands for in a report
_MANY_ROWS = 5000  # from which a numeric feature is cut in ten parts, not five
_MAX_LEVELS = 8  # the fullest, which a table can list


class Group(NamedTuple):
    """Some rows' mean target and mean prediction.

    The rows are those from ``low`` to ``high``, both included, of a feature: one level
    if the two are the same. Both are ``None`` for missing values, and for all rows.
    """

    low: Any
    high: Any
    share: float
    actual: float
    expected: float
    std_error: float  # of their difference
    n_rows: float  # as many rows of equal weight would be as precise

    @property
    def gap(self) -> float:
        return self.actual - self.expected


@dataclass(frozen=True)
class Fit(Versioned):
    """How one output of a model compares with the targets."""

    output: int
    r2: float  # of all outputs, against always predicting the targets' mean
    deviation: float  # of this output's targets
    overall: Group
    along: dict[Hashable, list[Group]]  # by term


class Residuals:
    """The targets and the predictions of the output that varies most."""

    def __init__(
        self,
        targets: Array,
        predictions: Array,
        weights: Weights,
        *,
        are_flags: bool,
        units: Array | None,
    ) -> None:
        """Take both as outputs × rows. ``are_flags`` says that targets are 0 or 1.

        ``units`` gives the copies of a row one number, if there are any.
        """
        self.units = np.arange(targets.shape[1]) if units is None else units
        self.output = int(variance(predictions, weights).argmax())
        self.actual, self.expected = targets[self.output], predictions[self.output]
        self.values = self.actual - self.expected
        self.weights, self.are_flags = weights, are_flags
        spread = variance(targets, weights).sum()
        error = mean((targets - predictions) ** 2, weights).sum()
        self.r2 = float(1 - error / spread) if spread else np.nan

    def fit(self, columns: dict[Hashable, Column]) -> Fit:
        """Return actual and expected means: of all rows, and along some columns."""
        along = {term: self._groups(column) for term, column in columns.items()}
        return Fit(
            self.output,
            self.r2,
            float(np.sqrt(variance(self.actual, self.weights))),
            self._group(np.arange(len(self.values)), None, None),
            {term: groups for term, groups in along.items() if groups},
        )

    def _groups(self, column: Column) -> list[Group]:
        """Return a group for each quantile range or full level, then missing values.

        None has too few rows, or ends at a value that too few rows reach.
        """
        is_known = np.ones(len(self.values), bool)
        is_known = is_known if column.observed is None else column.observed
        known = np.flatnonzero(is_known)
        if column.levels is None and len(known) >= MIN_ROWS:
            own = column.values[known]
            low, high = np.sort(own)[[MIN_ROWS - 1, -MIN_ROWS]]
            known = known[(low <= own) & (own <= high)]
        values, codes = np.unique(column.values[known], return_inverse=True)
        mass = np.bincount(codes, pick(self.weights, known))
        if column.levels is not None:
            values = column.levels[values]
            fullest = np.sort(np.argsort(-mass, kind="stable")[:_MAX_LEVELS])
            spans = [(code, code) for code in fullest]
        else:
            # A value goes to the part that holds the middle of its weight, so that a
            # heavy tie gets a part of its own.
            n_parts = 10 if is_known.sum() >= _MANY_ROWS else 5
            parts = np.floor(n_parts * (np.cumsum(mass) - mass / 2) / mass.sum())
            if len(values) <= n_parts:
                parts = np.arange(len(values))
            starts = np.unique(parts, return_index=True)[1]
            spans = list(
                zip(starts, [*(starts[1:] - 1), len(values) - 1], strict=False)
            )
        groups = [
            (known[(codes >= a) & (codes <= b)], values[a], values[b]) for a, b in spans
        ]
        groups.append((np.flatnonzero(~is_known), None, None))
        return [self._group(*group) for group in groups if len(group[0]) >= MIN_ROWS]

    def _group(self, rows: Array, low: Any, high: Any) -> Group:
        """Return some rows' mean target and prediction, and the error of their gap.

        ``low`` and ``high`` are the feature's bounds there, and are only stored.
        """
        every = np.ones(len(self.values)) if self.weights is None else self.weights
        weights, expected = every[rows] / every[rows].sum(), self.expected[rows]
        # Copies err together, so each bears the weight of them all.
        together = weights * np.bincount(self.units[rows], weights)[self.units[rows]]
        squares = (self.values[rows] - self.values[rows] @ weights) ** 2
        # Rows that happen to hold no event, or no large target, look falsely precise.
        # So their variance is at least what the model, or the whole table, implies.
        floor = (
            expected * (1 - expected)
            if self.are_flags
            else variance(self.values, self.weights)
        )
        error = max((together * squares).sum(), (together * floor).sum())
        return Group(
            low,
            high,
            float(every[rows].sum() / every.sum()),
            float(self.actual[rows] @ weights),
            float(expected @ weights),
            float(np.sqrt(error)),
            float(1 / together.sum()),
        )
