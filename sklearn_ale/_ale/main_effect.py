"""One feature's local effects, their accumulation, and their noise."""

from functools import cached_property
from itertools import combinations

import numpy as np

from .._base.axis import Axis
from .._base.stats import (
    Array,
    Weights,
    accumulate,
    on_rows,
    pick,
    ratio,
    sums,
    times,
    totals,
    weigh,
)


class LocalEffects:
    """The rows' local effects on one axis, and their mean in each interval.

    ``edges`` is the response at each row's edges, (n_outputs, n_edges, n_rows), as from
    ``predict_edges``. A row has a local effect, or *step*, in each interval to which it
    belongs: the difference between two consecutive edges.

    ``steps`` is outputs × steps, and ``intervals`` and ``weights`` are over steps.
    ``means``, ``mass`` and ``n_rows`` are over intervals, counted from 1: their first
    and last entries gather the steps that would leave the grid, which are zero.
    """

    def __init__(self, axis: Axis, edges: Array, weights: Weights) -> None:
        self.axis, self._edges, self._row_weights = axis, edges, weights
        self._members = axis.members()
        parts = zip(axis.memberships(), self._members, strict=True)
        self.intervals = _join([on_rows(intervals, rows) for intervals, rows in parts])
        self.weights = None if weights is None else self.repeat(weights)
        self.steps = _join(
            [
                on_rows(edges[:, i + 1], rows) - on_rows(edges[:, i], rows)
                for i, rows in enumerate(self._members)
            ]
        )
        if axis.window:
            self.steps *= (self.intervals > 0) & (self.intervals < axis.size)
        self.n_rows = self._count(None)
        self.mass = self.n_rows if weights is None else self._count(weights)
        self.means = ratio(self._sum(self.steps, self.weights), self.mass)

    @cached_property
    def residuals(self) -> Array:
        """Each step less its interval's mean: outputs × steps."""
        return self.steps - self.means.take(self.intervals, axis=1)

    def repeat(self, values: Array) -> Array:
        """Return values of the rows as values of their steps: (..., n_steps).

        The last axis of ``values`` is over rows. A row appears once for each step
        between two edges that it takes.
        """
        return _join([on_rows(values, rows) for rows in self._members])

    def narrowed(self) -> "LocalEffects":
        """Return the local effects of a window of 0, which stay closest to the rows.

        They need no new predictions. With that window already, or none, it is ``self``.
        """
        if not (window := self.axis.window):
            return self
        edges = self._edges[:, window : window + 3]
        return LocalEffects(self.axis.with_window(0), edges, self._row_weights)

    def curve(self, origin: Array) -> Array:
        """Return the effect at the grid points: (n_outputs, size).

        It is the running sum of the intervals' means, shifted to average 0 under the
        weights ``origin``, which are (size,). On a cyclic axis the means are first
        adjusted so that the curve ends where it began.
        """
        steps = self.means[:, 1:-1]
        if not self.axis.cyclic:
            return centre(accumulate(steps), origin)
        excess = steps.sum(axis=1, keepdims=True)
        closed = accumulate(steps - excess * self._closing_shares())
        closed[:, -1] = 0
        return centre(closed, origin)

    def std(self) -> Array:
        """Return the local effects' weighted standard deviation in each interval.

        The shape is (n_outputs, size - 1). It is 0 for an interval of one row, or none.
        """
        return np.sqrt(ratio(self._squares, self.mass))[:, 1:-1]

    def shares_moving(self, rounding: Array) -> tuple[Array, Array]:
        """Return the shares of local effects above zero, and below: (n_outputs,) each.

        They are shares of the weight of all steps on the grid. ``rounding`` is
        (n_outputs, n_rows): a local effect within it counts as zero, and so in neither.
        """
        rounding = self.repeat(rounding)

        def share(moving: Array) -> Array:
            if self.weights is None:
                mass = np.array([np.count_nonzero(row) for row in moving])
            else:
                mass = moving @ self.weights
            return ratio(mass, self.mass[1:-1].sum())

        return share(self.steps > rounding), share(self.steps < -rounding)

    def std_error(self, origin: Array) -> Array:
        """Return the standard error of ``curve(origin)``: (n_outputs, size).

        It is the noise from the sample of rows, for a fixed model, and NaN if no
        interval has two rows. The curve is a weighted sum of the intervals' means, so
        its variance is a quadratic form in their covariances. Only intervals that share
        rows covary, and the weights take two values, so running sums give every point
        at once.
        """
        if self.axis.cyclic:
            return self._closed_std_error(origin)
        # An interval's mean counts `below` at the points under it, `above` over it.
        below = -np.cumsum(origin[::-1])[::-1][1:] / origin.sum()
        above, size = 1 + below, self.axis.size
        total, points = np.zeros((len(self.steps), size)), np.arange(size)
        for lag, covariances in self._mean_covariances().items():
            first, second = slice(size - 1 - lag), slice(lag, None)
            # How many of the pairs of intervals lie under each point, wholly or partly.
            wholly, partly = (np.clip(points - d, 0, size - 1 - lag) for d in (lag, 0))
            part = accumulate(covariances * above[first] * above[second])[:, wholly]
            part += _tail_sums(covariances * below[first] * below[second])[:, partly]
            if lag:
                across = accumulate(covariances * above[first] * below[second])
                part = 2 * (part + across[:, partly] - across[:, wholly])
            total += part
        return np.sqrt(np.maximum(total, 0))

    def _closed_std_error(self, origin: Array) -> Array:
        """Return the standard error of a cyclic curve: (n_outputs, size).

        Closing and centring are linear in the intervals' means too, so each point has a
        factor for each interval.
        """
        size, covariances = self.axis.size, self._mean_covariances()
        below = np.tri(size, size - 1, -1)  # points × the intervals below them
        below -= origin @ below / origin.sum()
        squares = np.zeros((len(self.steps), size))
        for output, shares in enumerate(self._closing_shares()):
            factors = below - (below @ shares)[:, None]
            for lag, by_output in covariances.items():
                products = factors * np.roll(factors, -lag, axis=1)
                squares[output] += (2 if lag else 1) * products @ by_output[output]
        return np.sqrt(np.maximum(squares, 0))

    def _closing_shares(self) -> Array:
        """Return the share that each interval gives up to close a cyclic curve.

        It is (n_outputs, n_intervals). The steps come from different rows, so their sum
        misses zero. Each gives up a part of that sum in proportion to its variance, or
        all alike if none varies. Unlike in ``_variances``, a weight counts as repeated
        rows, as it must wherever it changes the curve's values.
        """
        variances = ratio(self._squares, self.mass**2)[:, 1:-1]
        total = variances.sum(axis=1, keepdims=True)
        return ratio(variances, total, empty=1 / variances.shape[1])

    def _variances(self) -> Array:
        """Return the variance of each interval's mean: (n_outputs, n_intervals).

        A row is one observation, whatever its weight. One row shows no spread, so its
        interval takes the variance of a single row, averaged over the nearest larger
        interval on each side. All are NaN if no interval has two rows.
        """
        squares = self._squares
        if self.weights is not None:
            squares = self._sum(weigh(self.residuals, self.weights) ** 2)
        variances, n_rows = squares[:, 1:-1] * self._scale**2, self.n_rows[1:-1]
        lone, larger = np.flatnonzero(n_rows == 1), np.flatnonzero(n_rows > 1)
        if not len(larger):
            return np.full_like(variances, np.nan)
        after = np.searchsorted(larger, lone)
        sides = larger[np.clip([after - 1, after], 0, len(larger) - 1)]
        variances[:, lone] = (variances * n_rows)[:, sides].mean(axis=1)
        return variances

    @cached_property
    def _scale(self) -> Array:
        """What turns an interval's summed residuals into its mean's error.

        It is (n_intervals,): ``sqrt(n / (n - 1))`` over the weight of its ``n`` rows,
        or 0 for fewer than two.
        """
        n_rows = self.n_rows[1:-1]
        return ratio(np.sqrt(ratio(n_rows, n_rows - 1)), self.mass[1:-1])

    def _mean_covariances(self) -> dict[int, Array]:
        """Return, by lag, the covariance of each interval's mean with a later one's.

        The keys are 0, for the variances, and the lags at which intervals can share
        rows. Each value is (n_outputs, n_intervals - lag). On a cyclic axis the later
        interval may lie round the circle, so each is (n_outputs, n_intervals).
        """
        size, scale = self.axis.size, self._scale
        weighted = weigh(self.residuals, self.weights)
        found = {0: self._variances()}
        ends = len(self.axis.index) * np.arange(1, len(self._members))
        residuals = np.split(weighted, ends, axis=1)
        intervals = np.split(self.intervals, ends)
        for i, j in combinations(range(len(self._members)), 2):
            if (lag := j - i) < size - 1:
                rows = self._members[j]  # only the last step can lack any rows
                products = on_rows(residuals[i], rows) * residuals[j]
                shared = sums(on_rows(intervals[i], rows), size + 1, products)
                shared = shared[:, 1:-1] * scale * np.roll(scale, -lag)
                shared = shared if self.axis.cyclic else shared[:, :-lag]
                found[lag] = found.get(lag, 0) + shared
        return found

    @cached_property
    def _squares(self) -> Array:
        """Each interval's weighted sum of squared residuals: (n_outputs, size + 1)."""
        return self._sum(np.square(self.residuals), self.weights)

    def _sum(self, values: Array, weights: Weights = None) -> Array:
        """Return each interval's sum of its steps' values: (n_outputs, size + 1).

        ``values`` is outputs × steps. The sum is unweighted unless given the steps'
        ``weights``.
        """
        return sums(self.intervals, self.axis.size + 1, values, weights)

    def _count(self, weights: Weights) -> Array:
        """Return the weight of the rows that belong to each interval: (size + 1,).

        ``weights`` are the rows', and ``None`` counts them. The first and last entries
        are for steps off the grid.
        """
        axis, mass = self.axis, np.zeros(self.axis.size + 1)
        in_bins, bins = axis.mass(weights), np.arange(axis.n_bins)
        for offset, rows in zip(axis.offsets[1:], self._members, strict=True):
            if rows is not None:
                in_bins = totals(axis.index[rows], axis.n_bins, pick(weights, rows))
            mass += totals(axis.within_grid(bins + offset), len(mass), in_bins)
        return mass


def _join(parts: list[Array]) -> Array:
    """Return arrays joined along their last axis; a single one is not copied."""
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)


def _tail_sums(values: Array) -> Array:
    """Return the sums from each column to the last, and then a column of zeros.

    ``values`` is (n_outputs, n), and the result (n_outputs, n + 1).
    """
    return accumulate(values[:, ::-1])[:, ::-1]


def centre(curve: Array, origin: Array) -> Array:
    """Return curves (…, size) less their mean under the weights ``origin`` (size,).

    ``origin`` is the rows' weight at each grid point, or has weight only at or around a
    reference value, which then gets 0. Gaps (NaN) take no part, and stay. A curve with
    gaps wherever ``origin`` has weight becomes all NaN.
    """
    known = np.isfinite(curve)
    level = ratio(np.where(known, curve, 0) @ origin, known @ origin, np.nan)
    return np.where(known, curve - level[..., None], np.nan)


def missing_levels(
    axis: Axis, edges: Array, curve: Array, when_missing: Array
) -> Array:
    """Return each row's estimate of the effect of a missing value: (n_outputs, n_rows).

    The rows are those of ``axis``, which have a value. ``edges`` is the response at
    each row's edges, and ``when_missing`` with the feature missing. The estimate is the
    height of the ``curve`` (n_outputs, size) at the row, plus what its response gains
    by losing the value. The heights average to zero, so they leave the mean alone; they
    make all estimates equal for an additive model, however steep the curve.
    """
    levels = np.zeros(when_missing.shape)
    for offset, share in axis.position():
        # Subtracted first, so that an unread feature gets exactly zero.
        gain = when_missing - edges[:, axis.offsets.index(offset)]
        levels += weigh(curve.take(axis.index + offset, axis=1) + gain, share)
    return levels


def conditional_mean(axis: Axis, values: Array, weights: Weights) -> Array:
    """Return the weighted mean of ``values`` (n_outputs, n_rows) near each grid point.

    It is (n_outputs, size), and NaN at a point with no rows. Each row counts at the
    points on either side of it, as in ``Axis.spread``. A cycle's last point repeats its
    first.
    """
    numerator = np.stack([axis.spread(times(row, weights)) for row in values])
    return _repeat_first(ratio(numerator, axis.spread(weights), np.nan), axis)


def _repeat_first(values: Array, axis: Axis) -> Array:
    """Return ``values`` (…, size), with a cycle's last point set to its first.

    They are changed in place, and not at all unless the axis is cyclic.
    """
    if axis.cyclic:
        values[..., -1] = values[..., 0]
    return values


def conditional_error(
    axis: Axis, values: Array, weights: Weights
) -> tuple[Array, Array]:
    """Return the standard errors of ``conditional_mean``, and the rows behind each.

    They are (n_outputs, size) and (size,). The second is the effective number of rows,
    which unequal weights lower. An error is NaN at a point with one row or none.
    """
    means = conditional_mean(axis, values, weights)
    squares, squared_mass = np.zeros_like(means), np.zeros(axis.size)
    for offset, share in axis.position():
        points, mass = axis.wrapped(axis.index + offset), times(share, weights)
        mass = None if mass is None else mass**2
        residuals = values - np.nan_to_num(means).take(points, axis=1)
        squares += sums(points, axis.size, residuals**2, mass)
        squared_mass += totals(points, axis.size, mass)
    total = axis.spread(weights) ** 2
    errors = np.sqrt(ratio(squares, total - squared_mass, np.nan))
    return _repeat_first(errors, axis), _repeat_first(ratio(total, squared_mass), axis)


# The effect of a feature whose levels are too many, for their rows, to step along.
#
# Each row's response is compared with its own mean at a few *reference levels*, which
# are the same for every row. What the other features add cancels in that contrast, so
# its mean over a level's rows is the level's effect, exactly so in an additive model.


N_REFERENCES = 8


def draw_references(mass: Array, seed: int) -> Array:
    """Return the sorted positions of ``N_REFERENCES`` different levels.

    They are drawn by ``mass``, the levels' weights. If fewer have any, it is all those.
    """
    rng = np.random.default_rng(seed)
    size = min(N_REFERENCES, int(np.count_nonzero(mass)))
    return np.sort(rng.choice(len(mass), size, replace=False, p=mass / mass.sum()))


def level_means(
    contrasts: Array, levels: Array, n_levels: int, weights: Weights
) -> tuple[Array, Array]:
    """Return each level's weighted mean of ``contrasts``, and that mean's variance.

    ``contrasts`` is (n_outputs, n_rows), ``levels`` each row's level, and both results
    (n_outputs, n_levels). A level of one row shows no spread, so it takes that of a row
    within the other levels, or NaN if every row stands alone. A level with no rows has
    0 for both.
    """
    mass, n_rows = totals(levels, n_levels, weights), totals(levels, n_levels, None)
    means = ratio(sums(levels, n_levels, contrasts, weights), mass)
    residuals = contrasts - means[:, levels]
    squares = sums(levels, n_levels, weigh(residuals, weights) ** 2)
    variances = ratio(squares * n_rows, mass**2 * (n_rows - 1))
    freedom = (n_rows - 1).clip(0)
    of_one_row = ratio((variances * n_rows) @ freedom, freedom.sum(), np.nan)
    variances[:, n_rows == 1] = of_one_row[:, None]
    return means, variances
