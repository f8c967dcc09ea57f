"""How much of the response's variance an approximation shows."""

from collections.abc import Callable

import numpy as np

from .dependence import Dependence
from .stats import Array, Weights, mean, mean_square, ratio, variance


def response_variance(baseline: Array, weights: Weights) -> Array:
    """Return the variance of ``baseline`` (outputs × rows) by output: (n_outputs,).

    It is exactly 0 for an output that varies by rounding alone.
    """
    spread = variance(baseline, weights)
    floor = (4 * np.finfo(float).eps * mean(np.abs(baseline), weights)) ** 2
    counted = baseline if weights is None else baseline[:, weights > 0]
    return np.where((spread > floor) & (np.ptp(counted, axis=1) > 0), spread, 0.0)


def r2(error: Array, spread: Array) -> Array:
    """Return ``1 - error / spread``, the R² of a mean squared error and a variance.

    It is taken entry by entry, and is NaN where the variance is zero.
    """
    return 1 - ratio(error, spread, np.nan)


def explainability(
    dependence: Dependence, baseline: Array, spread: Array, weights: Weights
) -> tuple[float, Array, float]:
    """Return a partial dependence's pooled R², R² by output, and standard error.

    ``baseline`` is the response, outputs × rows, and ``spread`` its variance by output.
    Pooling sums the outputs' squared errors and variances. What sampling adds to the
    squared error is taken off first. An R² is NaN for a constant response. The standard
    error is that of the pooled score, and 0 unless the dependence was sampled.
    """
    error = mean_square(baseline - dependence.values, weights)
    if dependence.excess is not None:
        error = error - dependence.excess
    std_error = dependence.error / spread.sum() if spread.any() else 0.0
    return float(r2(error.sum(), spread.sum())), r2(error, spread), float(std_error)


def surrogate_r2(
    baseline: Array,
    weights: Weights,
    importances: Array,
    row_effect: Callable[[int, int], Array],
) -> tuple[float, Array]:
    """Return the R² of the sum of all terms, and of each term with the stronger ones.

    The first is pooled over the outputs. The second is terms × outputs, like
    ``importances``, which rank the terms for each output. Either is NaN for a constant
    response. ``baseline`` is the response, outputs × rows, and ``row_effect(term,
    output)`` a term's effect at the rows, less its mean.
    """
    spread = response_variance(baseline, weights)
    residuals = baseline - mean(baseline, weights)[:, None]
    errors = np.empty_like(importances)
    for output, residual in enumerate(residuals):
        for term in np.argsort(-importances[:, output], kind="stable"):
            residual -= row_effect(int(term), output)
            errors[term, output] = mean_square(residual, weights)
    pooled = r2(mean_square(residuals, weights).sum(), spread.sum())
    return float(pooled), r2(errors, spread)
