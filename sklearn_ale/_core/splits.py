"""The split of another column that best parts one feature's local effects."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .grid import Distribution
from .stats import Array, Weights, pick, ratio, sums, totals, weigh
from .thresholds import roundest_threshold

MAX_BINS = 255
_TIE = 1e-9  # rounding must not settle a tie, or scales and methods would disagree
_REACH = 2  # the bins on each side of a cut in which its threshold is placed
_SLACK = 4  # in rows' shares of the squared deviations: two standard errors
_POWER_STEPS = 8  # the direction only orders levels, so it need not be exact


@dataclass(frozen=True)
class Steps:
    """Local effects: an entry for each row and each interval that it belongs to."""

    rows: Array
    intervals: Array
    n_intervals: int
    values: Array  # outputs × entries
    weights: Weights

    def within(self, inside: Array) -> "Steps":
        """Keep the entries of the rows that a mask over all rows marks."""
        kept = np.flatnonzero(inside.take(self.rows))
        return Steps(
            self.rows.take(kept),
            self.intervals.take(kept),
            self.n_intervals,
            self.values.take(kept, axis=1),
            pick(self.weights, kept),
        )

    def means(self, fallback: Array | float = 0.0) -> Array:
        """Average in each interval, as outputs × intervals, or take ``fallback``."""
        mass = totals(self.intervals, self.n_intervals, self.weights)
        total = sums(self.intervals, self.n_intervals, self.values, self.weights)
        return np.where(mass > 0, ratio(total, mass), fallback)

    def deviations(self) -> "Steps":
        """Return the weighted deviations from each interval's mean."""
        values = self.values - self.means().take(self.intervals, axis=1)
        return replace(self, values=weigh(values, self.weights))


class Candidate(NamedTuple):
    """A column to split on, in bins. The bin ``size`` holds its missing values."""

    codes: Array
    size: int
    values: Array | None = None  # in the column's dtype; ``None`` for levels


def bin_numbers(
    values: Array, numbers: Array, observed: Array | None, weights: Weights
) -> Candidate:
    """Bin a column that has a value in some row. ``numbers`` are it in 64 bits."""
    known = numbers if observed is None else numbers[observed]
    distribution = Distribution(known, pick(weights, observed))
    grid = distribution.grid(MAX_BINS - 1, automatic=True)
    codes = np.searchsorted(grid, numbers)
    return bin_levels(codes, len(grid), observed)._replace(values=values)


def bin_levels(codes: Array, size: int, observed: Array | None) -> Candidate:
    codes = codes if observed is None else np.where(observed, codes, size)
    return Candidate(codes.astype(np.min_scalar_type(size)), size)


class Split(NamedTuple):
    """Two sides of some rows. A number's first side is its lower one."""

    candidate: int
    first_bins: Array  # a flag for each of the candidate's bins, the missing one last
    first: Array  # the same for each row
    threshold: Any = None  # once it has been placed exactly


class Histogram(NamedTuple):
    mass: Array  # bins × intervals
    deviation: Array  # bins × outputs × intervals: the sum of weighted deviations
    size: Array  # bins: the weight of all of the region's rows


class SplitFinder:
    """Searches one region. Each side must keep ``min_size`` of its rows' weight.

    ``steps`` are the local effects that may choose the split, and ``inside`` marks
    all of the region's rows.
    """

    def __init__(
        self, steps: Steps, inside: Array, weights: Weights, min_size: float
    ) -> None:
        self.steps, self.rows = steps, np.flatnonzero(inside)
        self.weights, self.min_size = pick(weights, self.rows), min_size * (1 - _TIE)

    def best(self, candidates: Sequence[Candidate | None], limit: int) -> list[Split]:
        """Return the best split of each of up to ``limit`` candidates, in their order.

        They are those that lower the squared deviations most.
        """
        scores, cuts = np.zeros(len(candidates)), {}
        for i, candidate in enumerate(candidates):
            if candidate is not None:
                cut = self._cut_levels if candidate.values is None else self._cut_bins
                scores[i], cuts[i] = cut(self._histogram(candidate))
        chosen: list[int] = []
        while len(chosen) < limit and scores.any():
            chosen.append(first_best(scores))
            scores[chosen[-1]] = 0
        return [
            Split(i, cuts[i], cuts[i].take(candidate.codes))
            for i, candidate in enumerate(candidates)
            if i in chosen and candidate is not None
        ]

    def sharpen(self, split: Split, candidate: Candidate, chosen_by: Steps) -> Split:
        """Place a threshold exactly, among the values in the bins on either side."""
        codes, size, values = candidate
        filled = np.flatnonzero(np.bincount(codes.take(chosen_by.rows))[:size])
        n_first = np.count_nonzero(split.first_bins[filled])
        if values is None or n_first == len(filled):
            return split
        low, high = filled[max(n_first - _REACH, 0) : n_first + _REACH][[0, -1]]
        own = codes.take(self.rows)
        near = np.unique(values[self.rows[(low <= own) & (own <= high)]])
        ranks = np.minimum(np.searchsorted(near, values), len(near) - 1)
        ranks[codes == size] = 0 if split.first_bins[-1] else len(near) - 1
        histogram = self._histogram(Candidate(ranks, len(near)))
        first, last = self._as_good(self._scores(histogram, np.arange(len(near))))
        threshold = roundest_threshold(near[first], near[last + 1])
        is_first = ranks < np.count_nonzero(near <= threshold)
        return split._replace(first=is_first, threshold=threshold)

    def _as_good(self, scores: Array) -> tuple[int, int]:
        """Return the run of cuts that are within chance of the best.

        A sharp threshold thus stays exact, and a vague one gets few digits.
        """
        steps, best = self.steps, first_best(scores)
        squares = np.square(steps.values).sum(axis=0)
        total = (squares if steps.weights is None else squares / steps.weights).sum()
        slack = max(
            _SLACK * (total - scores[best]) / len(self.rows), _TIE * scores[best]
        )
        worse = np.flatnonzero(scores < max(scores[best] - slack, 0))
        first = worse[worse < best].max(initial=-1) + 1
        return int(first), int(worse[worse > best].min(initial=len(scores))) - 1

    def _histogram(self, candidate: Candidate) -> Histogram:
        steps, n_bins = self.steps, candidate.size + 1
        cells = candidate.codes.take(steps.rows).astype(np.intp)
        cells *= steps.n_intervals
        cells += steps.intervals
        shape = (n_bins, steps.n_intervals)
        mass = totals(cells, n_bins * steps.n_intervals, steps.weights)
        deviation = sums(cells, len(mass), steps.values).reshape(-1, *shape)
        size = totals(candidate.codes.take(self.rows), n_bins, self.weights)
        return Histogram(mass.reshape(shape), deviation.swapaxes(0, 1), size)

    def _scores(self, histogram: Histogram, order: Array) -> Array:
        """Score each cut after one of the bins in ``order``, which hold all rows."""
        mass, deviation, size = (part[order].cumsum(axis=0) for part in histogram)
        # The deviations sum to zero, so the second side's are minus the first's.
        squares = np.einsum("boi,boi->bi", deviation, deviation)
        balance = mass * (mass[-1] - mass)
        balance[balance <= _TIE * mass[-1] ** 2] = np.inf
        scores = (squares / balance) @ mass[-1]
        scores[np.minimum(size, size[-1] - size) < self.min_size] = -1
        return scores[:-1]

    def _best_cut(
        self, histogram: Histogram, orders: Sequence[Array]
    ) -> tuple[float, Array]:
        """Return the best score in any of the orders, and its first side's bins."""
        best, first_bins = 0.0, np.zeros(len(histogram.size), dtype=bool)
        for order in orders:
            scores = self._scores(histogram, order)
            if len(scores) and scores.max() > best * (1 + _TIE):
                best, first_bins[:] = float(scores.max()), False
                first_bins[order[: first_best(scores) + 1]] = True
        return best, first_bins

    def _cut_bins(self, histogram: Histogram) -> tuple[float, Array]:
        """Try each threshold, with the missing values on either side or alone."""
        order = np.flatnonzero(histogram.size)
        if not histogram.size[-1]:
            score, first = self._best_cut(histogram, [order])
            first[-1] = 2 * histogram.size[first].sum() >= histogram.size.sum()
            return score, first
        score, first = self._best_cut(histogram, [order, np.roll(order, 1)])
        sides = first[:-1][histogram.mass[:-1].any(axis=1)]
        if sides.all() or not sides.any():  # no local effect asks for a threshold
            first[:-1], first[-1] = True, False
            score *= histogram.size[-1] >= self.min_size
        return score, first

    def _cut_levels(self, histogram: Histogram) -> tuple[float, Array]:
        """Order the levels by their mean deviation, and cut that order.

        A level that steepens a U-shaped curve has a mean deviation of zero, so the
        deviation along the levels' main direction gives a second order.
        """
        present = np.flatnonzero(histogram.size)
        orders = [present]
        if len(present) > 2:
            mass, deviation = histogram.mass[present], histogram.deviation[present]
            orders = [
                present[np.argsort(_project(mass, deviation, d), kind="stable")]
                for d in (np.ones_like(deviation[0]), _main_direction(mass, deviation))
            ]
        return self._best_cut(histogram, orders)


def first_best(scores: Array) -> int:
    """Return the place of the largest score, or of the first that ties with it."""
    best = scores.max()
    return int(np.argmax(scores >= best - _TIE * abs(best)))


def _project(mass: Array, deviation: Array, direction: Array) -> Array:
    """Regress each level's deviations on a direction (outputs × intervals)."""
    along = np.einsum("loi,oi->l", deviation, direction)
    return ratio(along, mass @ np.square(direction).sum(axis=0))


def _main_direction(mass: Array, deviation: Array) -> Array:
    """Fit ``level's factor × direction`` to the deviations, by alternating steps."""
    explained = ratio(np.square(deviation).sum(axis=1), mass).sum(axis=1)
    factors = (np.arange(len(mass)) == explained.argmax()).astype(float)
    for _ in range(_POWER_STEPS):
        along = np.einsum("loi,l->oi", deviation, factors)
        direction = ratio(along, np.square(factors) @ mass)
        factors = _project(mass, deviation, direction)
    return direction
