"""Where the grid points of a numeric feature go."""

from typing import NamedTuple

import numpy as np

from .axis import span
from .stats import Array, Weights, totals

MAIN_EFFECT_BINS = 40
# On a shorter axis a window of 1 spans most of the rows, and flattens true curves.
_MIN_WINDOWED_INTERVALS = 10
MAX_WINDOW = 12  # automatic, which takes 26 predictions a row
_TAIL_HALVINGS = 6  # of the outer bins, at most
_MIN_TAIL_ROWS = 5  # beyond a tail point
_LONG_TAIL = 0.1  # of the range: a stretch that one straight piece should not cover
_LONG_BINS = 4  # and in bins of the mean width
_MANY_BINS = 10**6  # beyond which the shares are not worth listing
_DECILES = np.arange(1, 10) / 10
# The shares at which a plot can end its axis exactly: finer in the tails.
_LOW_THOUSANDTHS = np.r_[0:10, 10:50:5, 50:500:10]
PERCENTILES = np.r_[_LOW_THOUSANDTHS, 500, 1000 - _LOW_THOUSANDTHS[::-1]] / 1000


def pair_bins(n_rows: int) -> int:
    """Return the automatic number of bins on each axis of a pair: from 4 to 20.

    Between those limits, it is the most that leave a cell ten rows on average.
    """
    return int(np.clip(np.floor(np.sqrt(n_rows / 10)), 4, 20))


def automatic_window(n_points: int) -> int:
    """Return the window for a grid of so many points: 0 under ten intervals.

    Otherwise it is from 1 to ``MAX_WINDOW``, and spans the share of the intervals that
    a window of 1 does on the default grid, 3 of 40. So neighbouring steps share as many
    rows on a finer grid, and a spike still cancels.
    """
    if (n_intervals := n_points - 1) < _MIN_WINDOWED_INTERVALS:
        return 0
    n_crossed = 3 * n_intervals / MAIN_EFFECT_BINS
    return int(np.clip(round((n_crossed - 1) / 2), 1, MAX_WINDOW))


class Distribution:
    """The distinct ``values`` of a column, sorted, and their ``cumulative`` weight."""

    def __init__(self, numbers: Array, weights: Weights) -> None:
        self.n_rows = len(numbers)
        if weights is None:
            self.values, self.cumulative = _count(np.sort(numbers))
        else:
            self.values, groups = np.unique(numbers, return_inverse=True)
            self.cumulative = np.cumsum(totals(groups, len(self.values), weights))

    def quantiles(self, shares: Array) -> Array:
        """Return the smallest values at which the weight reaches each share."""
        return self._reach(self.cumulative, shares)

    def deciles(self) -> Array:
        """Return the nine quantiles at 0.1, …, 0.9, which may repeat."""
        return self.quantiles(_DECILES)

    def grid(self, n_bins: int, *, past_ties: bool, tails: bool = False) -> Array:
        """Return sorted, distinct values of the column that cut it in ``n_bins`` bins.

        They are its two ends and the ``n_bins - 1`` quantiles between, so ties give
        fewer. With ``past_ties`` it is every value if there are at most ``n_bins + 1``.
        Otherwise that caps each value's weight at one bin's, so that heavy ties leave
        points for the other values. ``tails`` adds points in long tails.
        """
        cumulative = self.cumulative
        if past_ties:
            if len(self.values) <= n_bins + 1:
                return self.values
            mass, cap = np.diff(cumulative, prepend=0), cumulative[-1] / n_bins
            if mass.max() > cap:
                cumulative = np.cumsum(np.minimum(mass, cap))
        if n_bins > _MANY_BINS:  # ask of each value whether a share falls on it
            n_passed = (
                cumulative
                / (cumulative[-1] * self._slack)
                * float(min(n_bins, 2**1000))
            )
            inner = self.values[np.diff(np.floor(n_passed), prepend=0) > 0]
        else:
            inner = self._reach(cumulative, np.arange(1, n_bins) / n_bins)
        outer = self._tail_points(cumulative, n_bins) if tails else inner[:0]
        return np.unique(np.concatenate([self.values[[0, -1]], inner, outer]))

    def _tail_points(self, cumulative: Array, n_bins: int) -> Array:
        """Return further grid points for the tails: an empty array unless one is long.

        Each outer bin of ``n_bins`` is halved, by the ``cumulative`` weight, for as
        long as it is long and enough rows lie beyond the new point. The points are
        values of the column, unsorted, and may repeat.
        """
        shares = 1 / (n_bins * 2.0 ** np.arange(1, _TAIL_HALVINGS + 1))
        shares = shares[shares * self.n_rows >= _MIN_TAIL_ROWS]
        low, high = self.values[:1], self.values[-1:]
        # On a coarse grid every bin is wide, which makes no tail long.
        limit = max(_LONG_TAIL, _LONG_BINS / n_bins) * span(low, high)
        lower = span(low, self._reach(cumulative, 2 * shares)) > limit
        upper = span(self._reach(cumulative, 1 - 2 * shares), high) > limit
        return self._reach(cumulative, np.append(shares[lower], 1 - shares[upper]))

    def fit_edges(self, edges: Array) -> tuple[Array, int]:
        """Return the caller's edges as a grid, and the number of intervals dropped.

        The column's least and greatest value are added if they lie beyond the edges. An
        interval with no rows is dropped: cut off if it is at an end, and else merged
        with the next one.
        """
        low, high = self.values[:1], self.values[-1:]
        edges = np.concatenate([low[low < edges[0]], edges, high[high > edges[-1]]])
        if len(edges) == 1:
            return edges, 0
        filled = np.unique(np.searchsorted(edges[1:-1], self.values))
        kept = edges[np.append(filled[0], filled + 1)]
        return kept, len(edges) - len(kept)

    def fit_cyclic_edges(self, edges: Array, period: float) -> tuple[Array, int]:
        """Return the caller's edges as a cyclic grid, and how many intervals it lost.

        The grid starts at the first edge, or at the least value if that is lower, and
        ends one ``period`` later. If it would end short of the data, it starts at a
        later edge. An interval with no rows is merged with a neighbour.
        """
        start = min(edges[0], self.values[0])
        end = start + period
        if self.values[-1] > end:  # the edges begin long before the data
            return self.fit_cyclic_edges(np.append(edges[1:], end), period)
        inner = edges[(edges > start) & (edges < end)]
        values = np.where(self.values == start, end, self.values)
        filled = np.unique(np.searchsorted(inner, values))
        kept = np.concatenate([[start], inner[filled[:-1]], [end]])
        return kept, len(inner) + 2 - len(kept)

    @property
    def _slack(self) -> float:
        """A factor just below 1, so that rounding in summed weights moves no edge."""
        return 1 - self.n_rows * float(np.finfo(float).eps)

    def _reach(self, cumulative: Array, shares: Array) -> Array:
        """Return the smallest value whose ``cumulative`` weight reaches each share."""
        targets = shares * cumulative[-1] * self._slack
        if cumulative.dtype.kind == "i":  # or searchsorted would convert every count
            targets = np.ceil(targets).astype(cumulative.dtype)
        return self.values[np.searchsorted(cumulative, targets)]


def _count(ordered: Array) -> tuple[Array, Array]:
    """Return the distinct values of a sorted array, and how many are at most each."""
    last = np.append(ordered[1:] != ordered[:-1], True)
    if last.all():
        return ordered, np.arange(1, len(ordered) + 1)
    ends = np.flatnonzero(last)
    return ordered[ends], ends + 1


class Profile(NamedTuple):
    """Another column as small integer ``codes``, (n_rows,), by which levels compare.

    The codes are below ``size``, and have an order if the column is ``numeric``.
    """

    codes: Array
    size: int
    numeric: bool
