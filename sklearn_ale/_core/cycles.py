"""Closing a curve on a circle, whose steps must sum to zero."""

from collections.abc import Mapping

import numpy as np

from .stats import Array, accumulate, ratio


def closed_curve(steps: Array, variances: Array) -> Array:
    """Return the curve that ends where it began: (n_outputs, n_intervals + 1).

    Both arguments are (n_outputs, n_intervals). The steps come from different rows,
    so their sum misses zero. The least certain of them give up the most of it.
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
    with the one ``lag`` further round. The curve is closed by ``variances``, and
    centred under the weights ``origin``, which is all linear in the steps.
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
    """Return each interval's share of the variances; equal ones if there are none."""
    total = variances.sum(axis=1, keepdims=True)
    return ratio(variances, total, empty=1 / variances.shape[1])
