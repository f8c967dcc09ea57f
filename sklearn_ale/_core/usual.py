"""The usual value of one column at each value of another: a line through medians."""

import numpy as np

from .grid import Distribution
from .stats import Array, Weights, totals

_ROWS_A_BIN, _MIN_BINS, _MAX_BINS = 100, 3, 20
_CORRECTIONS = 4  # each removes over half of what is left of a knot's error
_SLACK = 1e-9  # of a bin's weight, so that rounding in its sum does not move a median


def median_line(lead: Array, follower: Array, weights: Weights) -> tuple[Array, Array]:
    """Return the knots of a line through the median ``follower`` at each ``lead``.

    The arguments are two columns, (n_rows,). The results are the knots' lead values,
    which increase, and their follower values: (n_bins,) each, for up to 20 quantile
    bins of the lead. They are the weighted medians in each bin, with the follower's
    then moved until about half of a bin lies above the line.
    """
    distribution = Distribution(lead, weights)
    n_bins = int(np.clip(distribution.n_rows // _ROWS_A_BIN, _MIN_BINS, _MAX_BINS))
    cuts = np.unique(distribution.quantiles(np.arange(1, n_bins) / n_bins))
    if len(cuts) == 1 and cuts[0] == distribution.values[-1]:
        # Most rows tie at the top. One bin would give a flat line, so set them apart.
        cuts = distribution.values[-2:-1]
    bins = np.unique(np.searchsorted(cuts, lead), return_inverse=True)[1]
    lead_knots, knots = (_medians(column, bins, weights) for column in (lead, follower))
    # Where the follower keeps very close to the lead, as an end does to its start, both
    # medians come from one row, whose own departure would pass for the usual.
    for _ in range(_CORRECTIONS):
        knots += _medians(
            follower - follow_line(lead_knots, knots, lead), bins, weights
        )
    return lead_knots, knots


def _medians(values: Array, bins: Array, weights: Weights) -> Array:
    """Return the weighted median in each bin, none of which is empty: (n_bins,).

    ``bins`` is each value's bin, from 0. Where half the weight falls between two values
    the median is their mean, so that rising and falling lines are treated alike.
    """
    order = np.argsort(values)
    order = order[np.argsort(bins[order].astype(np.uint8), kind="stable")]
    mass = totals(bins, 0, weights)
    running = np.cumsum(np.ones(len(order)) if weights is None else weights[order])
    halves, slack = np.cumsum(mass) - mass / 2, _SLACK * mass
    lower, upper = (np.searchsorted(running, halves + s) for s in (-slack, slack))
    return values[order[lower]] / 2 + values[order[upper.clip(max=len(order) - 1)]] / 2


def follow_line(lead_knots: Array, knots: Array, points: Array) -> Array:
    """Return the heights of a piecewise linear curve at some points: (n_points,).

    The curve passes through x = ``lead_knots``, y = ``knots``. Its first and last
    pieces continue straight beyond them. With one knot it is flat.
    """
    if len(knots) == 1:
        return np.full(len(points), knots[0])
    piece = np.searchsorted(lead_knots[1:-1], points)
    slopes = np.diff(knots) / np.diff(lead_knots)
    return knots[piece] + slopes[piece] * (points - lead_knots[piece])
