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
    """Return R² from a mean squared error and a variance; NaN if that is zero."""
    return 1 - ratio(error, spread, np.nan)


def explainability(
    dependence: Dependence, baseline: Array, spread: Array, weights: Weights
) -> tuple[float, Array, float]:
    """Return the R² of a partial dependence: pooled, by output, and its standard error.

    ``baseline`` is the response, outputs × rows, and ``spread`` its variance by output.
    The error is that of the pooled score, and 0 unless the dependence was sampled.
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
    """Return the pooled R², and that of each term with all stronger ones.

    ``importances`` and the second result are terms × outputs, and
    ``row_effect(term, output)`` is a term's effect at the rows, less its mean.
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
