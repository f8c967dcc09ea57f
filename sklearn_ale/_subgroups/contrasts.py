"""Testing whether the mean of some rows differs from that of the others.

Welch's t alone is not enough. Where values are skewed, rows that happen to miss the
rare large ones have both a low mean and a small variance, and look far more unusual
than they are. So a difference must pass three tests, and gets the largest p-value:

- Welch's, which allows the two sides their own variances;
- the same, corrected for the skewness that the rows show (P. Hall, "On the removal of
  skewness by transformation", 1992);
- one that gives both sides the variance of all rows, large values included.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, stdtr

from .._base.stats import Array, Weights, pick, ratio, totals

_ALONE = 1 - 1e-9  # a unit with this share of a side's weight is all of it
_ROUNDING = 1e-12  # of the values' size: a smaller spread is none


class Contrast(NamedTuple):
    """The mean of some rows against that of the others, and its uncertainty."""

    mean: float
    mean_elsewhere: float
    std_error: float = np.inf  # of ``mean``
    own_variance: float = np.inf  # of the difference, from each side's own spread
    pooled_variance: float = np.inf  # the same, from the spread of all rows
    skewness: float = 0.0  # of the difference
    degrees_of_freedom: float = 1.0

    @property
    def difference(self) -> float:
        return self.mean - self.mean_elsewhere

    @property
    def z(self) -> float:
        """The difference over the larger of its two standard errors; 0 if both are."""
        variance = max(self.own_variance, self.pooled_variance)
        return self.difference / variance**0.5 if variance else 0.0

    @property
    def p_value(self) -> float:
        """The largest two-sided p-value of the three tests that this module describes.

        If each side is constant, only the test with the pooled variance applies.
        """
        pooled = ndtr(-abs(self.z))
        if not self.own_variance:  # each side is constant
            return float(2 * pooled)
        t, g = self.difference / self.own_variance**0.5, self.skewness
        corrected = t + g * t**2 / 3 + g**2 * t**3 / 27 + g / 6
        smaller = max(min(abs(t), corrected * np.sign(t)), 0)
        return float(2 * max(pooled, stdtr(self.degrees_of_freedom, -smaller)))


class _Side(NamedTuple):
    """One side of a contrast. Its arrays have an entry for each unit."""

    mean: float
    shares: Array  # of the side's weight
    errors: Array  # what each unit adds to the error of the mean
    row_crowding: float  # the sum of the rows' squared shares


class Sample:
    """Rows' values, ready for many contrasts. All arrays are of shape (n_rows,).

    ``units`` numbers the independent units from 0, where rows come in groups; ``None``
    makes each row a unit. A weight says how much a row counts in a mean, and never
    makes several independent rows of it.
    """

    def __init__(self, values: Array, weights: Weights, units: Array | None) -> None:
        weights = np.ones(len(values)) if weights is None else weights
        self.values, self.weights, self.units = values, weights, units
        weighted = weights * values
        deviations = weighted - weights * (weighted.sum() / weights.sum())
        squares, mass = _dot(deviations, deviations), _dot(weights, weights)
        self.variance = squares / mass
        self.covariance = 0.0  # of two rows of one unit
        if units is not None:
            sums, sizes = self._by_unit(deviations), self._by_unit(weights)
            if (pairs := _dot(sizes, sizes) - mass) > 1e-9 * mass:
                products = _dot(sums, sums) - squares
                self.covariance = min(max(products / pairs, 0), self.variance)

    def take(self, rows: Array) -> "Sample":
        """Return the sample of some of the rows."""
        return Sample(self.values[rows], self.weights[rows], pick(self.units, rows))

    def beyond(self, masks: Sequence[Array]) -> "Sample":
        """Return the values less the mean of the rows that are in the same masks.

        Without masks that is the mean of all rows. If only rounding is left, all are 0.
        """
        rest, weights = self.values, self.weights
        cells = np.zeros(len(rest), dtype=np.intp)
        for mask in masks:
            cells = np.unique(2 * cells + mask, return_inverse=True)[1]
        for _ in range(2):  # the second pass takes off the first one's rounding
            means = ratio(totals(cells, 0, weights * rest), totals(cells, 0, weights))
            rest = rest - means[cells]
        is_left = np.abs(rest).max() > _ROUNDING * np.abs(self.values).max()
        return Sample(rest * is_left, weights, self.units)

    def contrast(self, inside: Array) -> Contrast:
        """Return the weighted means inside a mask and outside it, with their errors.

        The variances are infinite unless each side has at least two units. If a side
        has no rows, both means are also 0.
        """
        has_sides = inside.any() and not inside.all()
        return self._compare(inside) if has_sides else Contrast(0.0, 0.0)

    def against_zero(self) -> tuple[float, float]:
        """Return the standard error of all rows' mean, and the p-value of its being 0.

        Both are NaN for one unit. Student's t counts the units by their shares.
        """
        found = self._compare(np.ones(len(self.values), dtype=bool))
        if np.isinf(found.own_variance):
            return np.nan, np.nan
        if not found.pooled_variance:  # every row has the same value
            return 0.0, float(not found.mean)
        return found.own_variance**0.5, found.p_value

    def _compare(self, inside: Array) -> Contrast:
        """Return ``contrast``. A side without rows has the mean 0, beyond doubt."""
        own, rest = self._side(inside), self._side(~inside)
        if max(own.shares.max(), rest.shares.max()) > _ALONE:
            return Contrast(own.mean, rest.mean)
        errors = own.errors - rest.errors
        variance = _dot(errors, errors)
        # Welch and Satterthwaite, with 1 / crowding for a side's number of units.
        parts = np.array([_dot(side.errors, side.errors) for side in (own, rest)])
        crowding = np.array([_dot(side.shares, side.shares) for side in (own, rest)])
        spread = (parts**2 * crowding / (1 - crowding)).sum()
        # If all rows varied alike, each would have the whole sample's variance, and two
        # rows of one unit its covariance.
        alone, gaps = self.variance - self.covariance, own.shares - rest.shares
        pooled_own = alone * own.row_crowding + self.covariance * crowding[0]
        pooled = alone * (own.row_crowding + rest.row_crowding)
        return Contrast(
            own.mean,
            rest.mean,
            std_error=max(parts[0], pooled_own) ** 0.5,
            own_variance=variance if spread else 0.0,
            pooled_variance=pooled + self.covariance * _dot(gaps, gaps),
            skewness=_dot(errors**2, errors) / (variance**1.5 or 1),
            degrees_of_freedom=parts.sum() ** 2 / spread if spread else 1.0,
        )

    def _side(self, inside: Array) -> _Side:
        """Return the weighted mean of a mask's rows, and each unit's part in it."""
        shares = self.weights * inside
        shares /= shares.sum() or 1
        mean = _dot(shares, self.values)
        errors = self._by_unit(shares * (self.values - mean))
        of_units = self._by_unit(shares)
        # A unit pulls the mean toward itself, which hides part of its error. For equal
        # rows, undoing that is dividing by n - 1 in place of n.
        errors /= np.sqrt(1 - np.minimum(of_units, _ALONE))
        return _Side(mean, of_units, errors, _dot(shares, shares))

    def _by_unit(self, values: Array) -> Array:
        """Return the sum of the rows' values in each unit; themselves without units."""
        return values if self.units is None else totals(self.units, 0, values)


def holm(p_values: Array) -> Array:
    """Return p-values corrected for their number by Holm's method, in their order."""
    order = np.argsort(p_values)
    stepped = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(stepped, 1)[np.argsort(order)]


def _dot(first: Array, second: Array) -> float:
    # einsum, because a threaded BLAS costs more than it saves on one vector.
    return float(np.einsum("i,i->", first, second))
