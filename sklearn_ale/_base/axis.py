"""An axis: a feature's grid, how the rows stand on it, and moving them along it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from .stats import Array, Weights, pick, ranks_in_runs, ratio, times, totals, weigh

_BUCKETS = 4096
# Rows spread over a table: each row's index, and its share there (None for all 1).
Parts = Sequence[tuple[Array, Weights]]


@dataclass(frozen=True)
class Axis:
    """Rows on a grid of ``size`` points.

    A row is predicted at a few neighbouring grid points, its *edges*: the two ends
    of its interval, or its own level and the one on either side. The differences
    between consecutive edges are its local effects.

    With a ``window``, a row that stands on a grid point belongs to the intervals on
    both sides of it, and every row to ``window`` more on each side.

    An axis of one point is treated as one of levels, whatever its feature.

    On a ``cyclic`` axis the last point is the first again, one period on, and windows
    wrap round. A row on the first point stands on the upper end of the last interval.
    """

    size: int
    index: Array  # each row's interval, or its level
    fraction: Array | None = None  # how far along the interval; None for levels
    off_grid: Array | None = None  # ends × rows: the row does not stand on that end
    midpoint: bool = False
    window: int | None = None  # None for Apley's rule
    # The row stands on a grid point, but holds another cell of that value than it.
    unlike: Array | None = None
    cyclic: bool = False

    @property
    def offsets(self) -> tuple[int, ...]:
        """The grid point of each edge, relative to ``index``, in increasing order.

        For a number they are (0, 1) without a window, and else run from ``-window`` to
        ``window + 2``. For levels they run from ``-window - 1`` to ``window + 1``, with
        ``None`` counting as 0.
        """
        reach = self.window or 0
        if self.fraction is None:
            return tuple(range(-reach - 1, reach + 2))
        return (0, 1) if self.window is None else tuple(range(-reach, reach + 3))

    @property
    def n_bins(self) -> int:
        """The number of levels, or of intervals: the values that ``index`` can take."""
        return self.size if self.fraction is None else self.size - 1

    def exists(self, edge: int) -> Array:
        """Return the mask of rows that have an edge: on the grid, and in their window.

        ``edge`` is a position in ``offsets``. The mask is (n_rows,).
        """
        offset, index = self.offsets[edge], self.index
        on_grid = index >= -offset if offset < 0 else index < self.size - offset
        on_grid |= self.cyclic
        if self._is_extra(edge):
            assert self.off_grid is not None
            on_grid &= ~self.off_grid[1]
        return on_grid

    def _is_extra(self, edge: int) -> bool:
        """Return whether only the rows on their interval's upper end reach an edge.

        That is so for the last edge of a numeric axis with a window, 0 included. There
        such a row belongs to one more interval than a row between points. ``edge`` is a
        position in ``offsets``.
        """
        is_windowed = self.fraction is not None and self.window is not None
        return is_windowed and edge == len(self.offsets) - 1

    def moves(self, edge: int) -> Array:
        """Return the mask of rows that need a prediction at an edge: (n_rows,).

        ``edge`` is a position in ``offsets``. The other rows already hold that grid
        point's value, so their own response serves; ``unlike`` rows always need one.
        Whether a row has the edge at all is left to ``exists``.
        """
        offset = self.offsets[edge]
        if self.off_grid is not None and offset in (0, 1):
            moves = self.off_grid[offset]
        else:
            moves = np.full(len(self.index), offset != 0)
        return moves if self.unlike is None else moves | self.unlike

    def own_points(self) -> tuple[Array, Array]:
        """Return the rows that stand exactly on a grid point, and the point of each.

        Both are arrays of positions, of the same length. For levels it is every row.
        """
        if self.off_grid is None:
            return np.arange(len(self.index)), self.index
        rows = np.flatnonzero(~(self.off_grid[0] & self.off_grid[1]))
        return rows, self.index[rows] + self.off_grid[0, rows]

    def memberships(self) -> list[Array]:
        """Return the interval that each row crosses at each step between two edges.

        The list has an array of (n_rows,) for each step, which includes any rows that
        do not take that step (see ``members``). Intervals are counted from 1. The
        numbers 0 and ``size`` collect the steps that would leave the grid, so that no
        caller needs a mask: it drops the first and last of its sums.
        """
        shifted = [self.index + o if o else self.index for o in self.offsets[1:]]
        if self.window is None:
            return shifted
        return [self.within_grid(intervals) for intervals in shifted]

    def within_grid(self, intervals: Array) -> Array:
        """Return interval numbers, counted from 1, with those off the grid replaced.

        On a cyclic axis they wrap round to 1 … ``size - 1``. On any other, those below
        the grid become 0 and those above it ``size``.
        """
        if self.cyclic:
            return (intervals - 1) % (self.size - 1) + 1
        return np.clip(intervals, 0, self.size)

    def wrapped(self, points: Array) -> Array:
        """Return grid points, with any beyond the ends of a cycle taken round it."""
        return points % (self.size - 1) if self.cyclic else points

    def members(self) -> list[Array | None]:
        """Return a list of the rows that take each step between two edges.

        An entry is ``None``, for all rows, even if the step leaves the grid. Only the
        last step of a numeric axis with a window has an array: the positions of the
        rows that stand on their interval's upper end, and stay on the grid.
        """
        return [
            np.flatnonzero(self.exists(edge)) if self._is_extra(edge) else None
            for edge in range(1, len(self.offsets))
        ]

    def with_window(self, window: int | None) -> "Axis":
        """Return a copy of the axis with this window; ``None`` means Apley's rule.

        The window is cut to one that spans the grid or, on a circle, to the widest that
        takes no row through an interval twice.
        """
        widest = max((self.size - 3) // 2 if self.cyclic else self.size - 2, 0)
        return replace(self, window=None if window is None else min(window, widest))

    def position(self, *, true: bool = False) -> list[tuple[int, Weights]]:
        """Return the one or two grid points around each row, and its share of each.

        Each entry is (an offset from ``index``, shares of (n_rows,)): for a number
        ``[(0, 1 - fraction), (1, fraction)]``, and for levels ``[(0, None)]``, where
        ``None`` is all 1. Under ``midpoint`` both shares are 0.5, unless ``true``.
        """
        if self.fraction is None:
            return [(0, None)]
        upper = self.fraction
        if self.midpoint and not true:
            upper = np.full(len(upper), 0.5)
        return [(0, 1 - upper), (1, upper)]

    def parts(self) -> Parts:
        """Return what ``position`` does, with each row's grid point for an offset."""
        return [(self.index + offset, share) for offset, share in self.position()]

    def spread(self, weights: Weights) -> Array:
        """Return the rows' weight at each grid point: (size,).

        A row between two points is shared out to them, with more for the nearer, or
        equally under ``midpoint``. On a cyclic axis the last point's weight goes to the
        first, which leaves it 0.
        """
        mass = self.mass(weights)
        if self.fraction is None:
            return mass
        upper = mass / 2 if self.midpoint else self.mass(weigh(self.fraction, weights))
        if self.cyclic:  # the closing point's rows are counted at the first
            return np.append(mass - upper + np.roll(upper, 1), 0)
        return np.append(mass - upper, 0) + np.append(0, upper)

    def mass(self, weights: Weights) -> Array:
        """Return the rows' weight in each interval or level: (n_bins,)."""
        if weights is None:
            return self._n_rows
        return totals(self.index, self.n_bins, weights)

    @cached_property
    def _n_rows(self) -> Array:
        return totals(self.index, self.n_bins, None)

    def take(self, rows: Array | None) -> "Axis":
        """Return the axis of the rows at some positions; itself if given ``None``."""
        if rows is None:
            return self
        return replace(
            self,
            index=self.index[rows],
            fraction=pick(self.fraction, rows),
            off_grid=None if self.off_grid is None else self.off_grid[:, rows],
            unlike=pick(self.unlike, rows),
        )


def numeric_axis(grid: Array, numbers: Array, *, midpoint: bool = False) -> Axis:
    """Return the ``Axis`` of some numbers: each one's interval, and its place in it.

    The numbers must lie within the grid. One on a grid point belongs to the interval
    below, except on the first point. A grid of one point gives an axis of one level.
    With ``midpoint``, rows' weights count at the middles of their intervals.
    """
    if len(grid) == 1:
        return Axis(1, np.zeros(len(numbers), dtype=np.intp))
    index = find_intervals(grid, numbers)
    lower, upper = grid.take(index), grid[1:].take(index)
    off_grid = np.stack([numbers != lower, numbers != upper])
    fraction = span(lower, numbers)
    fraction /= span(lower, upper)
    return Axis(len(grid), index, fraction, off_grid, midpoint)


def cyclic_axis(grid: Array, numbers: Array, *, midpoint: bool = False) -> Axis:
    """Return the cyclic ``Axis`` of numbers on a grid that spans exactly one period.

    It is as from ``numeric_axis``, except that a number on the first point is placed on
    the last. A grid of one point gives an axis that is not cyclic.
    """
    numbers = np.where(numbers == grid[0], grid[-1], numbers)
    return replace(numeric_axis(grid, numbers, midpoint=midpoint), cyclic=len(grid) > 1)


def span(lower: Array, upper: Array) -> Array:
    """Return ``upper - lower`` as floats, with no overflow or loss for integers."""
    if lower.dtype.kind in "iu" and upper.dtype.kind in "iu":
        return (upper.view(np.uint64) - lower.view(np.uint64)).astype(float)
    return upper - lower


def find_intervals(grid: Array, numbers: Array) -> Array:
    """Return each number's interval, as ``searchsorted(grid[1:-1], numbers)`` would.

    A binary search of unsorted numbers mispredicts most branches, and would cost as
    much as a linear model's predictions. So a table of equal-width buckets is used. The
    map to buckets is monotone, so one comparison settles every bucket that holds at
    most one edge.
    """
    inner, width = grid[1:-1], float(grid[-1]) - float(grid[0])
    if len(numbers) < _BUCKETS or not 1e-300 < width < np.inf:
        return np.searchsorted(inner, numbers)

    def bucket(values: Array) -> Array:
        scaled = values - float(grid[0])
        scaled *= _BUCKETS / width
        return scaled.astype(np.intp)

    edges_in = np.bincount(bucket(inner), minlength=_BUCKETS + 1)
    buckets = bucket(numbers)
    index = (np.cumsum(edges_in) - edges_in).take(buckets)
    index += numbers > grid[1:].take(index)
    if edges_in.max() > 1:
        crowded = np.flatnonzero((edges_in > 1).take(buckets))
        index[crowded] = np.searchsorted(inner, numbers[crowded])
    return index


def bins_of(axes: Sequence[Axis]) -> Array:
    """Return each row's place in the flattened bins of one axis or two: (n_rows,)."""
    first = axes[0].index
    return first if len(axes) == 1 else first * axes[1].n_bins + axes[1].index


def counts(axes: Sequence[Axis], weights: Weights) -> Array:
    """Return the rows' weight in each interval, level or cell of one or two axes.

    The array has a dimension of ``n_bins`` for each axis.
    """
    if len(axes) == 1:
        return axes[0].mass(weights)
    shape = [axis.n_bins for axis in axes]
    return totals(bins_of(axes), shape[0] * shape[1], weights).reshape(shape)


def cross(first: Parts, second: Parts, shape: Sequence[int], weights: Weights) -> Array:
    """Return the rows' total weight at each pair of indices, in ``shape``.

    ``first`` and ``second`` spread the rows along the table's two axes. A row adds its
    weight times both its shares.
    """
    table = np.zeros(shape[0] * shape[1])
    for (i, share), (j, other) in product(first, second):
        mass = times(times(share, other), weights)
        table += totals(i * shape[1] + j, len(table), mass)
    return table.reshape(shape)


def grid_counts(axes: Sequence[Axis], weights: Weights) -> Array:
    """Return the rows' weight at each grid point: (size,), or (size, size) for a pair.

    A row between points is shared out to them as in ``Axis.spread``, so the last point
    of a cyclic axis has none.
    """
    if len(axes) == 1:
        return axes[0].spread(weights)
    first, second = axes
    table = cross(first.parts(), second.parts(), (first.size, second.size), weights)
    for axis, along in zip(axes, (table, table.T), strict=True):
        if axis.cyclic:  # the closing point's rows are counted at the first
            along[0], along[-1] = along[0] + along[-1], 0
    return table


def interpolate(values: Array, axes: Sequence[Axis]) -> Array:
    """Return an effect at each row of the axes: (n_outputs, n_rows).

    ``values`` is the effect at the grid points: (n_outputs, size), or (n_outputs, size,
    size). It is interpolated linearly along each numeric axis, at the row's true place
    even under ``midpoint``.
    """
    if len(axes) == 1:
        (axis,) = axes
        result = values.take(axis.index, axis=1)
        if axis.fraction is not None:
            rise = np.diff(values).take(axis.index, axis=1)
            rise *= axis.fraction
            result += rise
        return result
    first, second = axes
    flat, corner = values.reshape(len(values), -1), first.index * second.size
    corner += second.index
    result = np.zeros((len(values), len(corner)))
    for (i, share), (j, other) in product(*(a.position(true=True) for a in axes)):
        at_corner = flat[:, i * second.size + j :].take(corner, 1)
        result += weigh(at_corner, times(share, other))
    return result


# Moving rows to their grid points, with as few predictions as that takes.


# (rows, one array of grid points for each axis) -> outputs × rows
Predict = Callable[[Array, Sequence[Array]], Array]
# A call takes no further sweep once it has so many rows, each with several indices.
_ROWS_A_CALL = 2**19


def predict_edges(predict: Predict, axes: Sequence[Axis], baseline: Array) -> Array:
    """Return the response at each row's edges: (n_outputs, n_edges, n_rows).

    A row's edges are the grid points that it is moved to, in the order of
    ``Axis.offsets``. With two axes there is a dimension of edges for each.
    ``predict(rows, points)`` is the response, outputs × rows, with the rows moved to a
    grid point of each axis.

    An edge on which the row stands, or which is off the grid or beyond its window,
    needs no prediction, and holds the row's own response: the ``baseline``, (n_outputs,
    n_rows). Rows that an axis marks ``unlike`` are predicted even where they stand.
    """
    if len(axes) == 2:
        return _predict_corners(predict, axes, baseline)
    (axis,) = axes
    is_plain = axis.window is None and axis.off_grid is not None
    sweep = _predict_ends if is_plain else _predict_sweeps
    return sweep(predict, axis, _at_own_points(predict, axis, baseline))


def _predict_corners(predict: Predict, axes: Sequence[Axis], baseline: Array) -> Array:
    """Return the response at a pair's edges: (n_outputs, n_edges, n_edges, n_rows).

    A row is predicted at a corner if it has the edge on both axes, and must be moved to
    it on at least one. One call of ``predict`` holds all corners.
    """
    first, second = axes
    shape = len(first.offsets), len(second.offsets)
    result = np.tile(baseline[:, None, None], (1, *shape, 1))
    is_needed = [
        first.exists(i) & second.exists(j) & (first.moves(i) | second.moves(j))
        for i, j in np.ndindex(shape)
    ]
    places = np.flatnonzero(is_needed)
    if len(places):
        *edges, rows = np.unravel_index(places, result.shape[1:])
        points = [
            axis.wrapped(axis.index.take(rows) + axis.offsets[0] + edge)
            for axis, edge in zip(axes, edges, strict=True)
        ]
        for target, response in zip(result, predict(rows, points), strict=True):
            target.put(places, response)
    return result


def _at_own_points(predict: Predict, axis: Axis, baseline: Array) -> Array:
    """Return the baseline, or a copy with the axis's ``unlike`` rows predicted anew.

    It is (n_outputs, n_rows). Such a row stands on a grid point, but its cell in the
    table is not the one that stands for that point. It is predicted with the latter.
    """
    if axis.unlike is None:
        return baseline
    rows, points = axis.own_points()
    is_unlike, baseline = axis.unlike[rows], baseline.copy()
    if is_unlike.any():
        baseline[:, rows[is_unlike]] = predict(rows[is_unlike], [points[is_unlike]])
    return baseline


def _predict_ends(predict: Predict, axis: Axis, baseline: Array) -> Array:
    """Return the response at both ends of each row's interval: (n_outputs, 2, n_rows).

    Every row is off one end at least. A first sweep through the rows takes each there,
    and a second takes those between the ends to the upper one. For a linear model, the
    bookkeeping of ``_predict_sweeps`` would cost more than these predictions.
    """
    assert axis.off_grid is not None
    index, n_rows, on_lower = axis.index, len(axis.index), ~axis.off_grid[0]
    between = np.flatnonzero(axis.off_grid[0] & axis.off_grid[1])
    points = np.concatenate([index + on_lower, index.take(between) + 1])
    response = predict(np.append(np.arange(n_rows), between), [axis.wrapped(points)])
    result = np.stack([response[:, :n_rows], baseline], axis=1)
    swapped = np.flatnonzero(on_lower)
    for (lower, upper), moved, own in zip(result, response, baseline, strict=True):
        lower[swapped], upper[swapped] = own.take(swapped), moved.take(swapped)
        upper[between] = moved[n_rows:]
    return result


def _predict_sweeps(predict: Predict, axis: Axis, baseline: Array) -> Array:
    """Return the response at one axis's edges: (n_outputs, n_edges, n_rows).

    An edge on which a row stands, or which it lacks, holds its ``baseline``. One call
    of ``predict`` holds whole sweeps through the rows. Sweep k moves each row to the
    kth edge that it needs, so nearly every sweep holds nearly every row, in order. That
    lets a working copy of the table be edited in place.
    """
    n_rows, offsets = len(axis.index), axis.offsets
    result = np.repeat(baseline[:, None], len(offsets), axis=1)
    if axis.off_grid is None:
        stands, own, top = np.True_, axis.index, axis.index + offsets[-1]
    else:
        on_upper = ~axis.off_grid[1]
        stands, own = on_upper | ~axis.off_grid[0], axis.index + on_upper
        top = own + offsets[-2]
    point = axis.index + offsets[0]
    if not axis.cyclic:
        point, top = np.maximum(point, 0), np.minimum(top, axis.size - 1)
    n_sweeps, n_together = len(offsets) - 1, -(-_ROWS_A_CALL // max(n_rows, 1))
    for first in range(0, n_sweeps, n_together):
        sweeps = []
        for _ in range(min(n_together, n_sweeps - first)):
            point += stands & (point == own)
            rows = np.flatnonzero(point <= top)
            sweeps.append((rows, point.take(rows)))
            point += 1
        rows, points = map(np.concatenate, zip(*sweeps, strict=True))
        if len(rows):
            places = (points - axis.index.take(rows) - offsets[0]) * n_rows + rows
            responses = predict(rows, [axis.wrapped(points)])
            for target, response in zip(result, responses, strict=True):
                target.put(places, response)
    return result


def sample_bins(
    axes: Sequence[Axis], weights: Weights, limit: int, shuffled: Array
) -> tuple[Array | None, Weights]:
    """Return the sorted positions of up to ``limit`` random rows a bin, and weights.

    They are each bin's first in ``shuffled``, a random order of the rows. A bin is an
    interval, a level, or a cell of two axes. If none has more rows than the limit, the
    result is ``(None, weights)``. Otherwise the weights are the drawn rows', scaled up
    to their bin's whole weight, so that a level keeps its share of the intervals on
    either side of it.
    """
    bins = bins_of(axes)
    sizes = np.bincount(bins)
    if sizes.max() <= limit:
        return None, weights
    order = shuffled[np.argsort(bins[shuffled], kind="stable")]
    rows = np.sort(order[ranks_in_runs(sizes) < limit])
    drawn = np.ones(len(rows)) if weights is None else weights[rows]
    scale = ratio(totals(bins, 0, weights), totals(bins[rows], 0, drawn))
    return rows, drawn * scale[bins[rows]]


# Where the grid points of a numeric feature go.


MAIN_EFFECT_BINS = 40
# On a shorter axis a window of 1 spans most of the rows, and flattens true curves.
_MIN_WINDOWED_INTERVALS = 10
MAX_WINDOW = 12  # automatic, which takes 26 predictions a row
_TAIL_HALVINGS = 6  # of the outer bins, at most
_MIN_TAIL_ROWS = 5  # beyond a tail point
_LONG_TAIL = 0.1  # of the range: a stretch that one straight piece should not cover
_LONG_BINS = 4  # and in bins of the mean width
_MANY_BINS = 10**6  # beyond which the shares are not worth listing
DECILES = np.arange(1, 10) / 10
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

    def grid(self, n_bins: int, *, past_ties: bool, tails: bool = False) -> Array:
        """Return sorted, distinct values of the column that cut it in ``n_bins`` bins.

        They are its two ends and the ``n_bins - 1`` quantiles between, so ties give
        fewer. With ``past_ties`` it is every value if there are at most ``n_bins + 1``.
        Otherwise that caps each value's weight at one bin's, so that heavy ties leave
        points for the other values. ``tails`` adds points in long tails.
        """
        if len(self.values) <= n_bins + 1 and (past_ties or n_bins > _MANY_BINS):
            return self.values
        cumulative = self.cumulative
        if past_ties:
            mass, cap = np.diff(cumulative, prepend=0), cumulative[-1] / n_bins
            if mass.max() > cap:
                cumulative = np.cumsum(np.minimum(mass, cap))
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

    def _reach(self, cumulative: Array, shares: Array) -> Array:
        """Return the smallest value whose ``cumulative`` weight reaches each share."""
        # Just below each share, so that rounding in summed weights moves no edge.
        targets = shares * cumulative[-1] * (1 - self.n_rows * np.finfo(float).eps)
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
