"""Finding the split of a column that best separates rows with different local effects.

Each column is first put in at most 255 bins. For one column, the deviations of the
local effects from their interval's mean are then summed by bin, and cumulative sums
over the bins score every cut at once, as in a histogram-based regression tree. A cut's
score is how much it lowers the sum of squared deviations, over all intervals and
outputs. Only the chosen split gets an exact threshold.

The search for segments uses the same code, with one interval and another score.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import ROUND_CEILING, Decimal
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from .._base.stats import Array, Weights, pick, ratio, sums, totals, weigh

_TIME_UNITS = ("Y", "M", "D", "h", "m", "s", "ms", "us")
MAX_BINS = 255  # of a numeric column, so that a bin's number fits in one byte
# Scores this close, relatively, are tied. If rounding chose between them, the same
# model would get other splits in other units, or by another method.
_TIE = 1e-9
_REACH = 2  # the bins on each side of a cut in which its threshold is placed
# A cut is as good as the best if its score is within this many residual variances of
# it, which is two standard errors.
_SLACK = 4
_POWER_STEPS = 8  # the direction only orders levels, so it need not be exact


def roundest_threshold(low: Any, high: Any) -> Any:
    """Return the roundest number or time with ``low <= value < high``.

    The two are numpy scalars: values of a column, between which any threshold will do.
    For 41.7 and 43.2 it is 42. It is 0 if that fits, and else the middle one of the
    multiples that fit of the largest power of ten, or ``low`` itself.

    A number is returned as Python's ``int`` or ``float``, which numpy compares at the
    precision of the column, as a reader who pastes the rule into code would. A date or
    duration is returned as numpy's, rounded to the coarsest unit that fits.
    """
    if low.dtype.kind in "mM":
        units = _TIME_UNITS if low.dtype.kind == "M" else _TIME_UNITS[2:]
        # Round the last instant before `high` down: to a year, a month, and so on.
        last = (high.astype(np.int64) - 1).astype(high.dtype)
        floors = (last.astype(f"{low.dtype.kind}8[{unit}]") for unit in units)
        time = next((time for time in floors if low <= time < high), low)
        return time.astype(np.promote_types(time.dtype, f"{low.dtype.kind}8[D]"))
    kind = float if low.dtype.kind == "f" else int
    if low <= 0 < high:
        return kind(0)
    if np.isinf(low):  # any finite end on that side will do
        low = 2 * high - 1
    elif np.isinf(high):
        high = 2 * low
    start, end = Decimal(str(low)), Decimal(str(high))
    # Try multiples of ever smaller powers of ten, and take the middle one that fits.
    coarsest = max(abs(start), abs(end)).adjusted()
    for exponent in range(coarsest, int(start.as_tuple().exponent) - 1, -1):
        step = Decimal(1).scaleb(exponent)
        first = (start / step).to_integral_value(ROUND_CEILING)
        last = (end / step).to_integral_value(ROUND_CEILING) - 1
        if first <= last and low <= (value := kind((first + last) // 2 * step)) < high:
            return value
    return low.item()


@dataclass(frozen=True)
class Steps:
    """One feature's local effects: an entry for each row and interval it crosses."""

    rows: Array  # (n_entries,): the row of each
    intervals: Array  # (n_entries,): the interval of each, from 0
    n_intervals: int
    values: Array  # outputs × entries
    weights: Weights  # (n_entries,)

    def within(self, inside: Array) -> "Steps":
        """Return the entries of the rows that a mask over all rows marks."""
        return self.take(np.flatnonzero(inside.take(self.rows)))

    def take(self, kept: Array) -> "Steps":
        """Return the entries at some positions."""
        rows, intervals = self.rows.take(kept), self.intervals.take(kept)
        values, weights = self.values.take(kept, axis=1), pick(self.weights, kept)
        return Steps(rows, intervals, self.n_intervals, values, weights)

    def means(self, fallback: Array | float = 0.0) -> Array:
        """Return the weighted mean in each interval: (n_outputs, n_intervals).

        An interval with no entry gets ``fallback``: a number, or an array of that
        shape.
        """
        mass = totals(self.intervals, self.n_intervals, self.weights)
        total = sums(self.intervals, self.n_intervals, self.values, self.weights)
        return np.where(mass > 0, ratio(total, mass), fallback)

    def deviations(self) -> "Steps":
        """Return the entries, each less its interval's mean and times its weight."""
        values = self.values - self.means().take(self.intervals, axis=1)
        return replace(self, values=weigh(values, self.weights))


class Candidate(NamedTuple):
    """A column to split on, as each row's bin. Missing values are in bin ``size``."""

    codes: Array  # (n_rows,): each row's bin
    size: int  # the number of bins that hold values
    values: Array | None = None  # in the column's dtype; ``None`` for levels


class Split(NamedTuple):
    """A division of the rows in two. Lower numbers are on the first side."""

    feature: int  # its key among the search's candidates
    first_bins: Array  # a flag for each of the candidate's bins, the missing one last
    first: Array  # the same for each row
    threshold: Any = None  # once it has been placed exactly


class Histogram(NamedTuple):
    """The sums by a candidate's bin, from which all of its cuts are scored."""

    mass: Array  # bins × intervals: the weight of the entries that choose the split
    deviation: Array  # bins × outputs × intervals: the sum of weighted deviations
    size: Array  # bins: the weight of all of the region's rows


class SplitFinder:
    """Finds the best splits of one region's rows.

    ``steps`` are the weighted deviations of the rows that may choose the split.
    ``inside`` is a mask of all of the region's rows, and ``weights`` are those of the
    whole table. Each side of a split must keep a weight of ``min_size``, out of all of
    the region's rows.
    """

    def __init__(
        self, steps: Steps, inside: Array, weights: Weights, min_size: float
    ) -> None:
        self.steps, self.rows = steps, np.flatnonzero(inside)
        self.weights, self.min_size = pick(weights, self.rows), min_size * (1 - _TIE)

    def best(self, candidates: Mapping[int, Candidate], limit: int) -> list[Split]:
        """Return the best split of each of up to ``limit`` best-scoring candidates.

        The list is in the order of ``candidates``, not of the scores, and may be empty.
        A candidate that has no cut with a positive score is passed over. The splits lie
        at the edges of bins, and have no ``threshold`` yet.
        """
        scores, cuts = np.zeros(len(candidates)), []
        for i, (feature, candidate) in enumerate(candidates.items()):
            cut = self._cut_levels if candidate.values is None else self._cut_bins
            scores[i], first_bins = cut(self._histogram(candidate))
            cuts.append((feature, first_bins))
        is_chosen = np.zeros(len(cuts), dtype=bool)
        for _ in range(min(limit, int(np.count_nonzero(scores)))):
            is_chosen[first_best(scores * ~is_chosen)] = True
        chosen = compress(cuts, is_chosen)
        return [Split(f, bins, bins.take(candidates[f].codes)) for f, bins in chosen]

    def sharpen(self, split: Split, candidate: Candidate, chosen_by: Steps) -> Split:
        """Return the split with a round threshold, among the values near its cut.

        Among the region's rows, its mask ``first`` then marks the values up to the
        threshold, with missing ones on their old side; ``first_bins`` is not updated.
        ``chosen_by`` are the entries that chose the cut: bins that hold none of them
        say nothing of where it lies. A split of levels, or of the missing values from
        the rest, is returned as it is.
        """
        codes, size, values = candidate
        filled = np.flatnonzero(np.bincount(codes.take(chosen_by.rows))[:size])
        n_first = np.count_nonzero(split.first_bins[filled])
        if values is None or n_first == len(filled):
            return split
        low, high = filled[max(n_first - _REACH, 0) : n_first + _REACH][[0, -1]]
        own = codes.take(self.rows)
        # Each distinct value near the cut becomes a bin, and the two outermost also
        # take all the rows beyond them.
        near = np.unique(values[self.rows[(low <= own) & (own <= high)]])
        ranks = np.minimum(np.searchsorted(near, values), len(near) - 1)
        ranks[codes == size] = 0 if split.first_bins[-1] else len(near) - 1
        histogram = self._histogram(Candidate(ranks, len(near)))
        first, last = self._as_good(self._scores(histogram, np.arange(len(near))))
        threshold = roundest_threshold(near[first], near[last + 1])
        is_first = ranks < np.count_nonzero(near <= threshold)
        return split._replace(first=is_first, threshold=threshold)

    def _as_good(self, scores: Array) -> tuple[int, int]:
        """Return the first and last position of the run of near-best ``scores``.

        The run is unbroken, holds the best cut, and stays within two standard errors of
        it. Any threshold in that run will do. So a sharp change keeps its exact
        threshold, and a gradual one gets a threshold of few digits.
        """
        steps, best = self.steps, first_best(scores)
        squares = np.square(steps.values).sum(axis=0)
        total = (squares if steps.weights is None else squares / steps.weights).sum()
        slack = _SLACK * (total - scores[best]) / len(self.rows)
        slack = max(slack, _TIE * scores[best])
        worse = np.flatnonzero(scores < max(scores[best] - slack, 0))
        first = worse[worse < best].max(initial=-1) + 1
        return int(first), int(worse[worse > best].min(initial=len(scores))) - 1

    def _histogram(self, candidate: Candidate) -> Histogram:
        """Return the region's weights and deviations, summed by a candidate's bins.

        There are ``candidate.size + 1`` bins, with the missing values in the last.
        """
        steps, n_bins = self.steps, candidate.size + 1
        # One count over (bin, interval) cells is much quicker than one for each bin.
        cells = candidate.codes.take(steps.rows).astype(np.intp)
        cells *= steps.n_intervals
        cells += steps.intervals
        shape = (n_bins, steps.n_intervals)
        mass = totals(cells, n_bins * steps.n_intervals, steps.weights)
        deviation = sums(cells, len(mass), steps.values).reshape(-1, *shape)
        size = totals(candidate.codes.take(self.rows), n_bins, self.weights)
        return Histogram(mass.reshape(shape), deviation.swapaxes(0, 1), size)

    def _scores(self, histogram: Histogram, order: Array) -> Array:
        """Return the score of the cut after each bin of ``order`` but the last.

        ``order`` lists all bins that hold rows. The score is the fall in the sum of
        squared deviations, or -1 where a side would be too small.
        """
        mass, deviation, size = (part[order].cumsum(axis=0) for part in histogram)
        # The deviations sum to zero, so the second side's are minus the first's.
        squares = np.einsum("boi,boi->bi", deviation, deviation)
        balance = mass * (mass[-1] - mass)
        balance[balance <= _TIE * mass[-1] ** 2] = np.inf
        scores = (squares / balance) @ mass[-1]
        scores[np.minimum(size, size[-1] - size) < self.min_size] = -1
        return scores[:-1]

    def _cut_bins(self, histogram: Histogram) -> tuple[float, Array]:
        """Return a numeric column's best score, and the mask of the first side's bins.

        The score is 0 if no cut gains anything. The last bin holds the missing values,
        which are tried below each threshold, above it, and on a side alone. If there
        are none, that bin joins the larger side.
        """
        order, scores = np.flatnonzero(histogram.size), self._scores
        if not histogram.size[-1]:  # no row is missing: a new one joins the larger side
            score, first = best_cut(histogram, [order], scores)
            first[-1] = 2 * histogram.size[first].sum() >= histogram.size.sum()
            return score, first
        score, first = best_cut(histogram, [order, np.roll(order, 1)], scores)
        sides = first[:-1][histogram.mass[:-1].any(axis=1)]
        if sides.all() or not sides.any():  # no local effect asks for a threshold
            first[:-1], first[-1] = True, False
            score *= histogram.size[-1] >= self.min_size
        return score, first

    def _cut_levels(self, histogram: Histogram) -> tuple[float, Array]:
        """Return the best score of a split of levels, and the mask of its first side.

        The mask is over bins, and missing values count as a level. A level with no row
        in the region is on the second side. The score is 0 if no cut gains anything.

        Subsets are too many to try, so the levels are sorted and the order is cut. One
        order is by mean deviation. But a level that steepens a U-shaped curve has a
        mean deviation of zero, so a second is by the deviation along
        ``_main_direction``.
        """
        present = np.flatnonzero(histogram.size)
        orders = [present]
        if len(present) > 2:
            mass, deviation = histogram.mass[present], histogram.deviation[present]
            orders = [
                present[np.argsort(_project(mass, deviation, d), kind="stable")]
                for d in (np.ones_like(deviation[0]), _main_direction(mass, deviation))
            ]
        return best_cut(histogram, orders, self._scores)


def best_cut(
    histogram: Histogram, orders: Sequence[Array], score: Callable[..., Array]
) -> tuple[float, Array]:
    """Return the best score over several orders of the bins, and its first side.

    ``score(histogram, order)`` scores the cut after each bin. The side is a mask of the
    bins that come before the cut in its order. If no cut gains anything, the score is 0
    and the mask all false.
    """
    best, first_bins = 0.0, np.zeros(len(histogram.size), dtype=bool)
    for order in orders:
        scores = score(histogram, order)
        if len(scores) and scores.max() > best * (1 + _TIE):
            best, first_bins[:] = float(scores.max()), False
            first_bins[order[: first_best(scores) + 1]] = True
    return best, first_bins


def first_best(scores: Array) -> int:
    """Return the position of the first score within rounding of the largest."""
    best = scores.max()
    return int(np.argmax(scores >= best - _TIE * abs(best)))


def _project(mass: Array, deviation: Array, direction: Array) -> Array:
    """Return each level's least-squares slope on a pattern of deviations: (n_levels,).

    ``mass`` is levels × intervals, ``deviation`` is levels × outputs × intervals, and
    the pattern, ``direction``, is outputs × intervals.
    """
    along = np.einsum("loi,oi->l", deviation, direction)
    return ratio(along, mass @ np.square(direction).sum(axis=0))


def _main_direction(mass: Array, deviation: Array) -> Array:
    """Return the pattern in which the levels differ most: outputs × intervals.

    It is their first weighted principal component, found by fitting the levels' factors
    and the pattern in turn. The arguments are as for ``_project``.
    """
    explained = ratio(np.square(deviation).sum(axis=1), mass).sum(axis=1)
    factors = (np.arange(len(mass)) == explained.argmax()).astype(float)
    for _ in range(_POWER_STEPS):
        along = np.einsum("loi,l->oi", deviation, factors)
        direction = ratio(along, np.square(factors) @ mass)
        factors = _project(mass, deviation, direction)
    return direction
