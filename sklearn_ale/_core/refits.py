"""Bands and tests from the spread of an effect over refits of its model."""

import numpy as np

from .stats import Array, ratio

_N_DRAWS = 10_000  # so that a 95% band's width is settled to about 1%
_DRAWS_AT_ONCE = 2**22  # numbers


def std_error(refits: Array) -> Array:
    """Return the standard error of the mean of some refits, in the shape of one refit.

    ``refits`` is (n_refits, ...), and the result their standard deviation times
    ``sqrt(1 + 1 / n_refits)``. Each is fitted on half of the rows. Half-samples vary
    around the full sample as that varies around the population, so their spread is not
    divided by their number. The factor adds the error of a mean of finitely many.
    """
    return refits.std(axis=0, ddof=1) * np.sqrt(1 + 1 / len(refits))


def degrees_of_freedom(n_refits: int, n_units: int | None) -> int:
    """Return those of the refits' spread: no number of halves adds to few units."""
    return min(n_refits, n_units or n_refits) - 1


def largest_deviations(refits: Array, n_units: int | None) -> Array:
    """Return draws of a curve's largest absolute error, in standard errors.

    They are (_N_DRAWS,), unsorted, and from a fixed seed. ``refits`` is refits ×
    points. Random Gaussian combinations of the refits' deviations from their mean have
    the same correlations between points as the error does. Each draw is divided by a
    random factor, as in Student's t, since the spread is itself estimated.
    """
    n_refits, rng = len(refits), np.random.default_rng(0)
    deviations = refits - refits.mean(axis=0)
    deviations = ratio(deviations, np.linalg.norm(deviations, axis=0))
    weights = rng.normal(size=(_N_DRAWS, n_refits))
    largest, step = np.zeros(_N_DRAWS), _DRAWS_AT_ONCE // _N_DRAWS
    for start in range(0, deviations.shape[1], step):
        draws = np.abs(weights @ deviations[:, start : start + step])
        largest = np.maximum(largest, draws.max(axis=1))
    degrees = degrees_of_freedom(n_refits, n_units)
    return largest / np.sqrt(rng.chisquare(degrees, _N_DRAWS) / degrees)


def p_value(refits: Array, rounding: float, n_units: int) -> float:
    """Return the p-value for an effect being zero at every point.

    ``refits`` is refits × points. The statistic is the largest absolute mean over
    refits, in standard errors. The p-value is the share of the draws of
    ``largest_deviations`` that reach it, with the data as one more draw. Means within
    ``rounding`` of zero do not count; if all are, the p-value is 1.
    """
    means = np.abs(refits.mean(axis=0))
    scores = ratio(means, std_error(refits), np.inf)[means > rounding]
    if not len(scores):
        return 1.0
    # Counting the data as one more draw keeps a p-value from being exactly zero.
    n_beyond = np.count_nonzero(largest_deviations(refits, n_units) >= scores.max())
    return (n_beyond + 1) / (_N_DRAWS + 1)
