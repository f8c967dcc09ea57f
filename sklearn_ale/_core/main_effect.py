"""One feature's local effects, their accumulation, and their noise."""

import numpy as np

from .axis import Axis
from .moves import Predict, in_blocks
from .stats import (
    Array,
    Weights,
    accumulate,
    mean,
    ratio,
    sums,
    times,
    variance,
    weigh,
)


class LocalEffects:
    """The rows' local effects on one axis, and their mean in each interval.

    A row on a level has two local effects, so the arrays over *steps* hold the rows
    once for each of the axis's memberships.
    """

    def __init__(self, axis: Axis, edges: Array, weights: Weights) -> None:
        memberships = axis.memberships()
        self.axis, self.n_repeats = axis, len(memberships)
        self.intervals = (
            memberships[0] if self.n_repeats == 1 else np.concatenate(memberships)
        )
        self.weights = None if weights is None else np.tile(weights, self.n_repeats)
        self.steps = np.diff(edges, axis=1).reshape(len(edges), -1)
        self.n_rows = _by_interval(axis, axis.mass(None))
        self.mass = (
            self.n_rows if weights is None else _by_interval(axis, axis.mass(weights))
        )
        self.means = ratio(self._sum(self.steps, self.weights), self.mass)
        self.residuals = self.steps - self.means.take(self.intervals, axis=1)
        self._squares = self._sum(np.square(self.residuals), self.weights)

    def curve(self, shares: Array) -> Array:
        """Return the effect at the grid points, centred under their ``shares``."""
        return centre(accumulate(self.means[:, 1:-1]), shares)

    def std(self) -> Array:
        """Return the standard deviation of the local effects in each interval."""
        return np.sqrt(ratio(self._squares, self.mass))[:, 1:-1]

    def shares_moving(self, rounding: Array) -> tuple[Array, Array]:
        """Return the shares of local effects above and below zero."""
        if self.n_repeats > 1:
            rounding = np.tile(rounding, self.n_repeats)

        def share(moving: Array) -> Array:
            if self.weights is None:
                mass = np.array([np.count_nonzero(row) for row in moving])
            else:
                mass = moving @ self.weights
            return ratio(mass, self.mass[1:-1].sum())

        return share(self.steps > rounding), share(self.steps < -rounding)

    def std_error(self, shares: Array) -> Array:
        """Return the standard error of ``curve(shares)`` at each grid point."""
        variances, covariances = self._mean_covariances()
        # An interval's mean counts `below` at the points under it, `above` over it.
        below = -np.cumsum(shares[::-1])[::-1][1:] / shares.sum()
        above = 1 + below
        total = accumulate(variances * above**2) + _tail_sums(variances * below**2)
        if covariances is not None:
            total[:, 1:] += 2 * accumulate(covariances * above[:-1] * above[1:])
            total[:, :-1] += 2 * _tail_sums(covariances * below[:-1] * below[1:])
            total[:, 1:-1] += 2 * covariances * above[:-1] * below[1:]
        return np.sqrt(np.maximum(total, 0))

    def _mean_covariances(self) -> tuple[Array, Array | None]:
        """Return the variance of each interval's mean, and neighbours' covariance."""
        weights = self.weights
        scale = ratio(np.sqrt(ratio(self.n_rows, self.n_rows - 1)), self.mass)
        squares = self._squares
        if weights is not None:
            squares = self._sum(np.square(self.residuals * weights), None)
        variances = _fill_lone_rows((squares * scale**2)[:, 1:-1], self.n_rows[1:-1])
        if self.n_repeats == 1 or self.axis.size < 3:
            return variances, None
        # The rows of a level enter the means on both sides of it.
        down, up = np.split(weigh(self.residuals, weights), 2, axis=1)
        shared = sums(self.axis.index, self.axis.size, down * up)
        return variances, (shared * scale[:-1] * scale[1:])[:, 1:-1]

    def _sum(self, values: Array, weights: Weights) -> Array:
        return sums(self.intervals, self.axis.size + 1, values, weights)


def _by_interval(axis: Axis, mass: Array) -> Array:
    """Turn the mass of each bin into that of each membership."""
    if axis.fraction is not None:
        return np.pad(mass, 1)
    return np.append(mass, 0) + np.append(0, mass)


def _tail_sums(values: Array) -> Array:
    return accumulate(values[:, ::-1])[:, ::-1]


def _fill_lone_rows(variances: Array, n_rows: Array) -> Array:
    """Give an interval of one row the variance of one row of its neighbours."""
    lone, larger = np.flatnonzero(n_rows == 1), np.flatnonzero(n_rows > 1)
    if not len(larger):
        return np.full_like(variances, np.nan)
    after = np.searchsorted(larger, lone)
    sides = larger[np.clip([after - 1, after], 0, len(larger) - 1)]
    variances[:, lone] = (variances * n_rows)[:, sides].mean(axis=1)
    return variances


def centre(curve: Array, shares: Array) -> Array:
    """Subtract the mean over the rows' positions. Gaps (NaN) take no part."""
    known = np.isfinite(curve)
    level = ratio(np.where(known, curve, 0) @ shares, known @ shares)
    return np.where(known, curve - level[:, None], np.nan)


def missing_effect(
    axis: Axis, edges: Array, curve: Array, when_missing: Array, weights: Weights
) -> tuple[Array, Array]:
    """Return the mean and spread of where the rows put a missing value on the curve.

    A row puts it at its own place on the curve, plus what it gains by losing the
    value. The places average to zero, so they leave the mean alone; they make the
    spread zero for an additive model, however steep the curve.
    """
    level = when_missing.copy()
    for offset, share in axis.position():
        own = edges[:, axis.offsets.index(offset)]
        level += weigh(curve.take(axis.index + offset, axis=1) - own, share)
    return mean(level, weights), np.sqrt(variance(level, weights))


def conditional_mean(axis: Axis, values: Array, weights: Weights) -> Array:
    """Average ``values`` (outputs × rows) at each grid point, by position."""
    numerator = np.stack([axis.spread(times(row, weights)) for row in values])
    return ratio(numerator, axis.spread(weights), np.nan)


def grid_dependence(predict: Predict, axis: Axis, weights: Weights) -> Array:
    """Return the partial dependence at the grid points."""
    rows = np.arange(len(axis.index))

    def at(points: Array) -> Array:
        response = predict(np.tile(rows, len(points)), [np.repeat(points, len(rows))])
        return mean(response.reshape(-1, len(points), len(rows)), weights)

    return in_blocks(at, np.arange(axis.size), len(rows))
