"""Where the grid points of a numeric feature go."""

import numpy as np

from .stats import Array, Weights, totals

MAIN_EFFECT_BINS = 40
_DECILES = np.arange(1, 10) / 10


def pair_bins(n_rows: int) -> int:
    """Return the automatic number of bins on each axis of a pair."""
    return int(np.clip(np.floor(np.sqrt(n_rows / 10)), 4, 20))


class Distribution:
    """The distinct values of a column, in order, and the weight of each."""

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
        return self.quantiles(_DECILES)

    def grid(self, n_bins: int, *, automatic: bool) -> Array:
        """Return the quantile grid. An automatic one looks past heavy ties."""
        cumulative = self.cumulative
        if automatic:
            if len(self.values) <= n_bins + 1:
                return self.values
            mass, cap = np.diff(cumulative, prepend=0), cumulative[-1] / n_bins
            if mass.max() > cap:
                cumulative = np.cumsum(np.minimum(mass, cap))
        inner = self._reach(cumulative, np.arange(1, n_bins) / n_bins)
        return np.unique(np.concatenate([self.values[[0, -1]], inner]))

    def fit_edges(self, edges: Array) -> tuple[Array, int]:
        """Stretch edges over the data; also count the empty intervals removed."""
        low, high = self.values[:1], self.values[-1:]
        edges = np.concatenate([low[low < edges[0]], edges, high[high > edges[-1]]])
        if len(edges) == 1:
            return edges, 0
        filled = np.unique(np.searchsorted(edges[1:-1], self.values))
        kept = edges[np.append(filled[0], filled + 1)]
        return kept, len(edges) - len(kept)

    def _reach(self, cumulative: Array, shares: Array) -> Array:
        # The slack keeps rounding in a sum of weights from moving an edge.
        slack = 1 - self.n_rows * np.finfo(float).eps
        targets = shares * cumulative[-1] * slack
        if cumulative.dtype.kind == "i":  # or searchsorted would convert every count
            targets = np.ceil(targets).astype(cumulative.dtype)
        return self.values[np.searchsorted(cumulative, targets)]


def _count(ordered: Array) -> tuple[Array, Array]:
    last = np.append(ordered[1:] != ordered[:-1], True)
    if last.all():
        return ordered, np.arange(1, len(ordered) + 1)
    ends = np.flatnonzero(last)
    return ordered[ends], ends + 1
