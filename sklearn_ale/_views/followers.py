"""Finding the columns that are functions of another column, their lead.

A follower has one value for each value of its lead, and a missing value counts as one
more value. That alone is true of every column where the lead never repeats. So the
function must also be monotone or a low polynomial, or the lead must have levels.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, Literal

import numpy as np
from scipy import sparse
from scipy.special import gammaln, logsumexp

from .._base.quantiles import MAIN_EFFECT_BINS
from .._base.stats import Array
from .._data.column import Column
from .._data.dataset import Dataset
from .related import ROUNDING, is_same

# Many columns at a few rows, or one at all rows, for the search for structure.


# The most that each kind of structure may be found by chance, in a table whose columns
# are independent of each other.
MAX_CHANCE = 1e-3
FEW_ROWS = 64
_GOLDEN_RATIO = (5**0.5 - 1) / 2


class CellReader:
    """Reads plain features as floats, at some ``rows`` alone, or at all of them.

    A level is its code, and a missing value is NaN. Which rows are "a few" depends on
    their order, so they serve only to rule out what all rows would rule out too.
    """

    def __init__(self, data: Dataset, rows: Array | None) -> None:
        self.data, self._counted = data, rows
        self.n_rows = data.n_rows if self._counted is None else len(self._counted)
        self._positions = np.array([f.positions[0] for f in data.schema.features])
        self._is_numbers = data.source.numbers is not None or data.source.is_sparse

    def spread_rows(self, size: int) -> Array:
        """Return about ``size`` rows, of which neighbours lie far apart."""
        if self.n_rows <= size:
            return np.argsort(np.arange(self.n_rows) * _GOLDEN_RATIO % 1)
        return (np.arange(size) * _GOLDEN_RATIO % 1 * self.n_rows).astype(np.intp)

    def at(self, features: Sequence[int] | Array, rows: Array) -> Array:
        """Return some features at some rows: (n_features, n_rows)."""
        positions = self._positions[features]
        if self.data.source.is_sparse:
            return self.stored[:, positions][rows].toarray().T.astype(float)
        rows = rows if self._counted is None else self._counted[rows]
        if (numbers := self.data.source.numbers) is not None:
            return numbers[rows].T[positions].astype(float)
        cells = [_as_floats(self.data.column(f), rows) for f in features]
        return np.array(cells).reshape(len(positions), len(rows))

    def whole(self, feature: int) -> Array:
        """Return one feature at all rows: (n_rows,)."""
        rows = slice(None) if self._counted is None else self._counted
        if (numbers := self.data.source.numbers) is not None:
            return numbers[rows, self._positions[feature]].astype(float)
        return _as_floats(self.data.column(feature), rows)

    def nonzero(self, feature: int) -> tuple[Array, Array]:
        """Return the rows in which a feature is not 0, and its values there."""
        if self.data.source.is_sparse:
            position = self._positions[feature]
            cells = slice(*self.stored.indptr[position : position + 2])
            return self.stored.indices[cells], self.stored.data[cells]
        values = self.whole(feature)
        rows = np.flatnonzero(values != 0)
        return rows, values[rows]

    def has_levels(self, feature: int) -> bool:
        """Tell whether a feature is categorical, by its dtype or as declared."""
        if self._is_numbers:
            return self.data.schema.features[feature].categorical
        return self.data.column(feature).levels is not None

    def n_stored(self, features: Sequence[int] | Array) -> Array:
        """Return how many cells of each of a sparse table's features are not 0."""
        return np.diff(self.stored.indptr)[self._positions[features]]

    @cached_property
    def stored(self) -> Any:
        """A sparse table by columns, without its stored zeros."""
        rows = np.arange(self.n_rows) if self._counted is None else self._counted
        stored = sparse.csc_array(self.data.source.take(rows, {}))
        stored.eliminate_zeros()
        return stored


def _as_floats(column: Column, rows: Array | slice) -> Array:
    """Return a column's numbers or codes at some rows. Levels that are numbers stay."""
    values = column.values[rows]
    if column.levels is not None and column.levels.dtype.kind in "biuf":
        values = column.levels[values] if len(column.levels) else values
    floats = values.astype(float)
    if column.absence is not None:
        floats[column.absence[rows] > 0] = np.nan
    return floats


Relation = Literal["formula", "levels"]

# A curve passes over some values of a longer column of numbers, and so would miss what
# an irregular follower does there.
MAX_NUMERIC_LEVELS = MAIN_EFFECT_BINS + 1
_MAX_DEGREE = 4
_MIN_ROWS_A_LEVEL = 2  # on average
_BLOCK_CELLS = 2**21


def possible_pairs(values: Array, has_levels: Array, is_open: Array) -> Array:
    """Return which features may follow which, by some rows: (n_leads, n_followers).

    ``values`` are (n_features, n_rows), and ``is_open`` are the pairs to look at. Each
    row is compared with the one before. Wherever a follower changes its lead must, and
    for a monotone follower always the same way or always the other way. Products of
    matrices count those changes for all pairs at once.
    """
    is_unknown = ~np.isfinite(values)
    values = np.where(is_unknown, np.nan, values)
    ordered = np.sort(values, axis=1)
    n_values = 1 + np.count_nonzero(ordered[:, 1:] > ordered[:, :-1], axis=1)
    spans = np.fmax.reduce(values, axis=1) - ordered[:, 0]
    steps = values[:, 1:] - values[:, :-1]
    lead_steps = (steps > 0).astype(np.float32) - (steps < 0)
    follower_steps = lead_steps * (np.abs(steps) > ROUNDING * spans[:, None])
    changes, ties = np.abs(follower_steps), (steps == 0).astype(np.float32)
    known = (~np.isnan(steps)).astype(np.float32)
    may_have_levels = has_levels | (n_values <= MAX_NUMERIC_LEVELS)
    size = max(1, _BLOCK_CELLS // len(values))
    found = is_open.copy()
    for leads in (slice(i, i + size) for i in range(0, len(values), size)):
        is_monotone = np.abs(lead_steps[leads] @ follower_steps.T) == (
            known[leads] @ changes.T
        )
        # A polynomial takes a value no more often than its degree.
        is_curved = n_values[leads, None] <= _MAX_DEGREE * n_values
        if values.shape[1] <= FEW_ROWS:  # beyond which it costs more than it saves
            is_curved &= _near_polynomials(values[leads], values)
        is_function = ties[leads] @ changes.T == 0
        found[leads] &= is_function & (
            is_monotone | is_curved | may_have_levels[leads, None]
        )
    return found


def _near_polynomials(leads: Array, followers: Array) -> Array:
    """Return if each follower is close to a polynomial of each lead, in some rows."""
    is_known = ~np.isnan(leads)
    x, y = _standardised(leads), _standardised(followers)
    powers = np.empty((_MAX_DEGREE + 2, *x.shape))
    powers[0], powers[1] = ~is_known, is_known
    for degree in range(2, _MAX_DEGREE + 2):
        powers[degree] = powers[degree - 1] * x
    bases = np.linalg.qr(powers.transpose(1, 2, 0))[0].transpose(2, 0, 1)
    fitted = sum(np.square(basis @ y.T) for basis in bases)
    return fitted >= 0.999 * np.square(y).sum(axis=1)


def _standardised(values: Array) -> Array:
    """Return rows of values from 0 to 1 less their mean, with the least for a NaN."""
    values = values - np.fmin.reduce(values, axis=1)[:, None]
    values[np.isnan(values)] = 0
    values /= np.maximum(values.max(axis=1), np.finfo(float).tiny)[:, None]
    return values - values.mean(axis=1)[:, None]


class Lead:
    """A column's rows, grouped by its values in increasing order, with NaN last."""

    def __init__(self, values: Array, has_levels: bool) -> None:
        self.order, self.has_levels = np.argsort(values), has_levels
        ordered = values[self.order]
        is_new = (ordered[1:] != ordered[:-1]) & ~np.isnan(ordered[:-1])
        self.starts = np.flatnonzero(np.append(True, is_new))
        self.values = ordered[self.starts]
        self.sizes = np.diff(self.starts, append=len(values))

    def may_determine(self, followers: Array) -> Array:
        """Return which of (n_followers, n_rows) hardly vary within any one value."""
        firsts = np.empty_like(self.order)
        firsts[self.order] = np.repeat(self.order[self.starts], self.sizes)
        spans = np.fmax.reduce(followers, axis=1) - np.fmin.reduce(followers, axis=1)
        gaps = np.abs(followers - followers[:, firsts])
        return ~(gaps > ROUNDING * spans[:, None]).any(axis=1)

    def relations(
        self, follower: Array, rounding: float
    ) -> Iterator[tuple[Relation, float]]:
        """Yield each way in which a column follows this one, and the log of its chance.

        The chance bounds that of the same, were the follower's rows shuffled.
        ``rounding`` is the relative precision of the follower's dtype.
        """
        ordered = follower[self.order]
        # The least value stands for those that differ by rounding, in any order.
        values = np.minimum.reduceat(ordered, self.starts)
        if not is_same(ordered, np.repeat(values, self.sizes), rounding).all():
            return
        codes = np.unique(values, return_inverse=True)[1]
        counts = np.bincount(codes, self.sizes)
        if len(counts) < 2:
            return
        n_rows = len(follower)
        log_orders = gammaln(n_rows + 1) - gammaln(counts + 1).sum()
        if not self.has_levels and (
            log_ways := self._log_formulas(values, len(counts))
        ):
            yield "formula", log_ways - log_orders
        if (self.has_levels or len(self.values) <= MAX_NUMERIC_LEVELS) and (
            n_rows >= _MIN_ROWS_A_LEVEL * len(self.values)
        ):
            yield "levels", self._log_level_ways(counts) - log_orders

    def _log_formulas(self, values: Array, n_distinct: int) -> float:
        """Bound the log of the ways to order a follower as it is: 0 if by no formula.

        ``values`` has the follower's value at each of this column's.
        """
        has_lead = ~np.isnan(self.values)
        x, y = self.values[has_lead], values[has_lead]
        # The rows without a lead may hold any one of the follower's values.
        log_ways = 0.0 if has_lead.all() else np.log(n_distinct)
        if _is_monotone(y):
            # In a table sorted by its year, the rows' numbers determine the year.
            if n_distinct < len(x) == len(self.order) and np.median(np.diff(x)) == 1:
                return 0.0
            return float(log_ways + np.log(4 if np.isnan(y).any() else 2))
        if degree := _degree(x, y):
            return float(log_ways + (degree + 1) * np.log(n_distinct))
        return 0.0

    def _log_level_ways(self, counts: Array) -> float:
        """Bound the log of the ways to give whole levels to values of these counts.

        Were each row drawn on its own by the values' shares, every such way would be as
        likely as any other, and all together no likelier than that each level is pure.
        """
        log_shares = np.log(counts / counts.sum())
        sizes, n_levels = np.unique(self.sizes, return_counts=True)
        log_pure = n_levels @ logsumexp(sizes[:, None] * log_shares, axis=1)
        return float(log_pure - counts @ log_shares)


def _is_monotone(values: Array) -> bool:
    """Tell whether values never fall or never rise. One end of them may be missing."""
    is_known = ~np.isnan(values)
    if np.count_nonzero(is_known[1:] != is_known[:-1]) > 1:
        return False
    before, after = values[is_known][:-1], values[is_known][1:]
    return bool((before <= after).all() or (before >= after).all())


def _degree(x: Array, y: Array) -> int:
    """Return the least degree of a polynomial through the points; 0 if none is low."""
    if not (np.isfinite(x).all() and np.isfinite(y).all()):
        return 0
    # An outlier in both columns would fit the others to within a share of the range.
    spread = np.subtract(*np.quantile(np.unique(y), [0.75, 0.25], method="nearest"))
    x, y = 2 * (x - x[0]) / (x[-1] - x[0]) - 1, y - y.mean()
    for degree in range(2, min(_MAX_DEGREE, len(x) - 2) + 1):
        powers = np.polynomial.chebyshev.chebvander(x, degree)
        errors = np.abs(y - powers @ np.linalg.lstsq(powers, y, rcond=None)[0])
        if errors.max() <= ROUNDING * np.ptp(y) and (
            np.median(errors) <= ROUNDING * spread
        ):
            return degree
    return 0
