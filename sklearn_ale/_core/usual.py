"""The usual value of one column at each value of another: a line through medians."""

import numpy as np

from .grid import Distribution
from .stats import Array, Weights, pick

_ROWS_A_BIN, _MIN_BINS, _MAX_BINS = 100, 3, 20


def median_line(lead: Array, follower: Array, weights: Weights) -> tuple[Array, Array]:
    """Return the medians of both columns in each quantile bin of the lead.

    Both are (n_bins,), and the first increases.
    """
    distribution = Distribution(lead, weights)
    n_bins = int(np.clip(distribution.n_rows // _ROWS_A_BIN, _MIN_BINS, _MAX_BINS))
    cuts = np.unique(distribution.quantiles(np.arange(1, n_bins) / n_bins))
    if len(cuts) == 1 and cuts[0] == distribution.values[-1]:
        # Most rows tie at the top. One bin would give a flat line, so set them apart.
        cuts = distribution.values[-2:-1]
    bins = np.searchsorted(cuts, lead)
    members = [np.flatnonzero(bins == i) for i in np.flatnonzero(np.bincount(bins))]
    lead_knots, knots = (
        np.array([_median(column[rows], pick(weights, rows)) for rows in members])
        for column in (lead, follower)
    )
    return lead_knots, knots


def _median(values: Array, weights: Weights) -> float:
    """Return the mean of the lower and upper median, so that a falling line is kept."""
    half = np.array([0.5])
    lower, upper = (
        Distribution(v, weights).quantiles(half)[0] for v in (values, -values)
    )
    return float(lower / 2 - upper / 2)


def follow_line(lead_knots: Array, knots: Array, points: Array) -> Array:
    """Return the line through the knots at some points, continued straight beyond."""
    if len(knots) == 1:
        return np.full(len(points), knots[0])
    piece = np.searchsorted(lead_knots[1:-1], points)
    slopes = np.diff(knots) / np.diff(lead_knots)
    return knots[piece] + slopes[piece] * (points - lead_knots[piece])
