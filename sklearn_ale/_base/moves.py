"""Moving rows to their grid points, with as few predictions as that takes."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from .axis import Axis, bins_of
from .stats import Array, Weights, ratio, totals

# (rows, one array of grid points for each axis) -> outputs × rows
Predict = Callable[[Array, Sequence[Array]], Array]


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
    if any(axis.cyclic for axis in axes):
        return _predict_unrolled(predict, axes, baseline)
    if len(axes) == 1 and axes[0].unlike is not None:
        baseline = _at_own_points(predict, axes[0], baseline)
        axes = [replace(axes[0], unlike=None)]
    if len(axes) == 1 and axes[0].window is not None:
        return _predict_window(predict, axes[0], baseline)
    if len(axes) == 1 and axes[0].off_grid is not None:
        return _predict_ends(predict, axes[0].index, axes[0].off_grid, baseline)
    shape = [len(axis.offsets) for axis in axes]
    result = np.empty((len(baseline), *shape, baseline.shape[1]))
    result[:] = np.expand_dims(baseline, tuple(range(1, 1 + len(axes))))
    edges = list(product(*map(range, shape)))
    needed = [_rows_to_predict(axes, edge) for edge in edges]
    rows = np.concatenate(needed)
    if not len(rows):
        return result
    ends = np.cumsum([len(part) for part in needed])
    points = [axis.index.take(rows) for axis in axes]
    parts = [
        slice(end - len(part), end) for part, end in zip(needed, ends, strict=True)
    ]
    for edge, part in zip(edges, parts, strict=True):
        for axis, axis_points, axis_edge in zip(axes, points, edge, strict=True):
            axis_points[part] += axis.offsets[axis_edge]
    for target, response in zip(result, predict(rows, points), strict=True):
        for edge, part in zip(edges, parts, strict=True):
            target[edge][rows[part]] = response[part]
    return result


def _predict_unrolled(predict: Predict, axes: Sequence[Axis], baseline: Array) -> Array:
    """Return the rows' response at their edges, as ``predict_edges`` does.

    Cyclic axes are first laid out straight, so that a window may cross their ends.
    """
    unrolled = [a.unrolled() if a.cyclic else (a, np.arange(a.size)) for a in axes]

    def at_true_points(rows: Array, points: Sequence[Array]) -> Array:
        pairs = zip(unrolled, points, strict=True)
        return predict(rows, [true[some] for (_, true), some in pairs])

    return predict_edges(at_true_points, [axis for axis, _ in unrolled], baseline)


def _at_own_points(predict: Predict, axis: Axis, baseline: Array) -> Array:
    """Return a copy of the baseline, with the axis's ``unlike`` rows predicted anew.

    It is (n_outputs, n_rows). Such a row stands on a grid point, but its cell in the
    table is not the one that stands for that point. It is predicted with the latter.
    """
    assert axis.unlike is not None
    rows, points = axis.own_points()
    is_unlike, baseline = axis.unlike[rows], baseline.copy()
    if is_unlike.any():
        baseline[:, rows[is_unlike]] = predict(rows[is_unlike], [points[is_unlike]])
    return baseline


def _predict_ends(
    predict: Predict, index: Array, off_grid: Array, baseline: Array
) -> Array:
    """Return the response at both ends of each row's interval: (n_outputs, 2, n_rows).

    The lower end is first. ``index`` is each row's interval, and ``off_grid`` (2,
    n_rows) is false at an end on which the row stands, where its ``baseline`` serves.

    Every row is off one end at least. A first sweep through the rows takes each there,
    and a second takes those between the ends to the upper one. Sweeps keep the rows in
    order, which lets a working copy of the table be edited in place.
    """
    n_rows, on_lower = len(index), ~off_grid[0]
    between = np.flatnonzero(off_grid[0] & off_grid[1])
    rows = np.concatenate([np.arange(n_rows), between])
    response = predict(
        rows, [np.concatenate([index + on_lower, index.take(between) + 1])]
    )
    result = np.stack([response[:, :n_rows], baseline], axis=1)
    swapped = np.flatnonzero(on_lower)
    for (lower, upper), moved, own in zip(result, response, baseline, strict=True):
        lower[swapped], upper[swapped] = own.take(swapped), moved.take(swapped)
        upper[between] = moved[n_rows:]
    return result


def _predict_window(predict: Predict, axis: Axis, baseline: Array) -> Array:
    """Return the response at a window's edges: (n_outputs, n_edges, n_rows).

    An edge on which a row stands, or which it lacks, holds its ``baseline``. One call
    of ``predict`` holds several sweeps through the rows. Sweep k moves each row to the
    kth edge that it needs, so nearly every sweep holds nearly every row, in order.
    """
    n_rows, offsets = len(axis.index), axis.offsets
    result = np.repeat(baseline[:, None], len(offsets), axis=1)
    if axis.off_grid is None:
        stands, own, top = np.True_, axis.index, axis.index + offsets[-1]
    else:
        on_upper = ~axis.off_grid[1]
        stands, own = on_upper | ~axis.off_grid[0], axis.index + on_upper
        top = own + offsets[-2]
    point, top = np.maximum(axis.index + offsets[0], 0), np.minimum(top, axis.size - 1)
    sweeps = []
    for _ in offsets[1:]:
        point += stands & (point == own)
        rows = np.flatnonzero(point <= top)
        sweeps.append((rows, point.take(rows)))
        point += 1
    rows, points = map(np.concatenate, zip(*sweeps, strict=True))
    if len(rows):
        places = (points - axis.index.take(rows) - offsets[0]) * n_rows + rows
        for target, response in zip(result, predict(rows, [points]), strict=True):
            target.put(places, response)
    return result


def _rows_to_predict(axes: Sequence[Axis], edges: tuple[int, ...]) -> Array:
    """Return the positions of the rows that need a prediction at an edge or corner.

    ``edges`` has a position in ``offsets`` for each of one or two axes. The rows have
    that edge on every axis, and must be moved to it on at least one.
    """
    exists, moves = axes[0].exists(edges[0]), axes[0].moves(edges[0])
    if len(axes) == 2:
        exists, moves = (
            exists & axes[1].exists(edges[1]),
            moves | axes[1].moves(edges[1]),
        )
    return np.flatnonzero(exists & moves)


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
    bins, _ = bins_of(axes)
    sizes = np.bincount(bins)
    if sizes.max() <= limit:
        return None, weights
    order = shuffled[np.argsort(bins[shuffled], kind="stable")]
    rank = np.arange(len(bins)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    rows = np.sort(order[rank < limit])
    drawn = np.ones(len(rows)) if weights is None else weights[rows]
    scale = ratio(
        totals(bins, len(sizes), weights), totals(bins[rows], len(sizes), drawn)
    )
    return rows, drawn * scale[bins[rows]]
