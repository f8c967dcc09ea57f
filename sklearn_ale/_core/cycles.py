"""Closing a curve on a circle, whose steps must sum to zero."""

from collections.abc import Mapping

import numpy as np

from .stats import Array, accumulate, ratio


def closed_curve(steps: Array, variances: Array) -> Array:
    """Return the running sum of steps, made to end at 0: (n_outputs, n_intervals + 1).

    It also starts at 0. Both arguments are (n_outputs, n_intervals). The steps come
    from different rows, so their sum misses zero. Each gives up a part of that sum, in
    proportion to its variance.
    """
    excess = steps.sum(axis=1, keepdims=True)
    curve = accumulate(steps - excess * _shares(variances))
    curve[:, -1] = 0
    return curve


def closed_std_error(
    covariances: Mapping[int, Array], variances: Array, origin: Array
) -> Array:
    """Return the standard error of a closed curve: (n_outputs, n_intervals + 1).

    ``covariances[lag]`` is (n_outputs, n_intervals): that of each interval's mean step
    with the one ``lag`` further round. The curve is that of ``closed_curve`` with these
    ``variances``, less its mean under the grid points' weights ``origin``. All of that
    is linear in the steps.
    """
    n_intervals = len(origin) - 1
    sums = np.tri(n_intervals + 1, n_intervals, -1)  # points × the steps below them
    sums -= origin @ sums / origin.sum()
    squares = np.zeros((len(variances), n_intervals + 1))
    for output, shares in enumerate(_shares(variances)):
        factors = sums - (sums @ shares)[:, None]
        for lag, by_output in covariances.items():
            products = factors * np.roll(factors, -lag, axis=1)
            squares[output] += (2 if lag else 1) * products @ by_output[output]
    return np.sqrt(np.maximum(squares, 0))


def _shares(variances: Array) -> Array:
    """Return each interval's share of its output's variances, in the same shape.

    ``variances`` is (n_outputs, n_intervals). Where all are 0, the shares are equal.
    """
    total = variances.sum(axis=1, keepdims=True)
    return ratio(variances, total, empty=1 / variances.shape[1])
