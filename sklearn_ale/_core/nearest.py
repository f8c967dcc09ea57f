"""Finding the rows nearest to each cell of a pair's grid.

A row's *place* on an axis is counted in intervals: 2.5 is the middle of the third,
and a level is a whole number. Its distance from a cell is the length of its two gaps
from the cell's sides, each as a share of that axis's intervals. It is zero for a row
in the cell or on its border.

Measuring every row against every cell would cost rows × cells. So the rows are
gathered in small *boxes*, a k-d tree finds the boxes around a cell, and only the rows
in those are measured.
"""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from .axis import Axis
from .stats import Array

_MIN_ROWS = 10
# Beyond this many rows in all cells together, more would cost time and change little.
_MAX_TOTAL_ROWS = 100_000
# A grid of very many cells may take the larger of these numbers of predictions.
_PREDICTIONS_A_ROW, _PREDICTIONS = 40, 5_000_000
_BOXES_AN_INTERVAL = 4
_FIRST_BOXES = 16  # asked for around each cell; four times as many if those are too few
_BOXES_AT_ONCE = 2**18  # cells × boxes


def rows_a_cell(n_rows: int, n_cells: int) -> int:
    """Return the least number of rows that each cell should use: 1 to ``n_rows``.

    The cells share twice the table's rows, up to ``_MAX_TOTAL_ROWS``, and each gets at
    least ``_MIN_ROWS``. It is fewer if so many cells would take too many predictions.
    """
    wanted = max(_MIN_ROWS, -(-min(2 * n_rows, _MAX_TOTAL_ROWS) // n_cells))
    affordable = max(_PREDICTIONS_A_ROW * n_rows, _PREDICTIONS) // (4 * n_cells)
    return max(1, min(wanted, affordable, n_rows))


def places(axis: Axis) -> Array:
    """Return each row's interval plus its fraction of it, or its level: (n_rows,)."""
    return axis.index + (0.0 if axis.fraction is None else axis.fraction)


def nearest_rows(
    axes: Sequence[Axis], cells: Array, n_wanted: int
) -> tuple[Array, Array]:
    """Return two flat arrays that list each cell's rows: the cells, and the rows.

    They have an entry for each pair of a cell and one of its rows, and are not sorted.
    A row may serve several cells. There are one or two ``axes``, and ``cells`` are
    positions in their flattened table of intervals.

    A cell gets all rows in it or on its border and, if those are fewer than
    ``n_wanted``, the nearest others up to that number. Of rows that are equally near,
    the earlier ones are taken, so the caller settles ties by the rows' order.
    """
    search = _Search(axes, min(n_wanted, len(axes[0].index)))
    found, n_boxes = [], _FIRST_BOXES
    while len(cells):
        n_boxes = min(n_boxes, len(search.counts))
        unsettled, step = [], max(1, _BOXES_AT_ONCE // n_boxes)
        for part in np.split(cells, range(step, len(cells), step)):
            settled, chosen = search.among_boxes(part, n_boxes)
            found.append(chosen)
            unsettled.append(part[~settled])
        cells, n_boxes = np.concatenate(unsettled), 4 * n_boxes
    in_cells, rows = map(np.concatenate, zip(*found, strict=True))
    return in_cells, rows


class _Search:
    """The rows of a grid, sorted into boxes.

    On each axis a box is either one exact place or an open quarter of an interval.
    Arrays of places have the axes first.
    """

    def __init__(self, axes: Sequence[Axis], n_wanted: int) -> None:
        self.n_wanted, self.is_cyclic = n_wanted, [axis.cyclic for axis in axes]
        self.shape = np.array([axis.size - 1 for axis in axes])
        # Whole numbers in place of 1 / shape, so that ties between levels are exact.
        self.scales = self.shape.prod() // self.shape
        self.places = np.array([places(axis) for axis in axes])
        self.places[self.shape == 1] = 0.5  # every row is in the only interval

        fine = self.places * _BOXES_AN_INTERVAL
        lower, upper = np.floor(fine), np.ceil(fine)
        codes = np.ravel_multi_index(
            tuple((lower + upper).astype(np.intp)),
            tuple(2 * _BOXES_AN_INTERVAL * self.shape + 1),
        )
        # In the narrowest type, since numpy sorts small integers by radix.
        self.order = np.argsort(
            codes.astype(np.min_scalar_type(codes.max())), kind="stable"
        )
        self.starts = np.flatnonzero(np.diff(codes[self.order], prepend=-1))
        self.counts = np.diff(self.starts, append=len(codes))
        lower, upper = (ends[:, self.order[self.starts]] for ends in (lower, upper))
        self.centres = (lower + upper) / (2 * _BOXES_AN_INTERVAL)
        self.halves = (upper - lower) / (2 * _BOXES_AN_INTERVAL)

        # The tree's space is a torus, too wide to wrap along a straight axis.
        periods = self.shape * self.scales * np.where(self.is_cyclic, 1, 3)
        self.tree = KDTree(self.centres.T * self.scales % periods, boxsize=periods)
        # How much nearer to a cell a row can be than its box's centre is to the cell's.
        reach = (self.shape > 1) * 0.5 + self.halves.max(axis=1)
        self.slack = np.linalg.norm(reach * self.scales) * (1 + 1e-9)

    def among_boxes(
        self, cells: Array, n_boxes: int
    ) -> tuple[Array, tuple[Array, Array]]:
        """Return ``(settled, (cells, rows))``, from each cell's ``n_boxes`` nearest.

        ``settled`` is a mask over ``cells``: those for which so many boxes are sure to
        be enough. The pair lists the rows of these cells alone, as ``nearest_rows``
        does.
        """
        middles = np.array(np.unravel_index(cells, tuple(self.shape))) + 0.5
        apart, boxes = self.tree.query(
            middles.T * self.scales, k=np.arange(1, n_boxes + 1)
        )
        centres, halves = self.centres[:, boxes], self.halves[:, boxes]
        least = self._squared_distance(middles[..., None], centres, -halves)
        most = self._squared_distance(middles[..., None], centres, halves)

        # Within `radius` lie enough whole boxes, so no row beyond it is needed.
        by_distance = np.argsort(most, axis=1)
        held = self.counts[np.take_along_axis(boxes, by_distance, 1)].cumsum(axis=1)
        is_enough = held >= self.n_wanted
        last = np.take_along_axis(by_distance, is_enough.argmax(axis=1)[:, None], 1)
        radius = np.take_along_axis(most, last, 1)
        settled = is_enough[:, -1] & (np.sqrt(radius[:, 0]) < apart[:, -1] - self.slack)
        settled |= n_boxes == len(self.counts)

        cell, rank = np.nonzero((least <= radius) & settled[:, None])
        box = boxes[cell, rank]
        # The rows of a box at one exact place all tie, so its first few will do.
        ties = (least[cell, rank] > 0) & ~self.halves[:, box].any(axis=0)
        counts = self.counts[box]
        counts = np.where(ties, np.minimum(counts, self.n_wanted), counts)
        rows = self.order[np.repeat(self.starts[box], counts) + _ranks(counts)]
        cell = np.repeat(cell, counts)

        distance = self._squared_distance(middles[:, cell], self.places[:, rows])
        kept = _least_distant(cell, distance, rows, self.n_wanted)
        return settled, (cells[cell[kept]], rows[kept])

    def _squared_distance(
        self, middles: Array, points: Array, extra: Array | None = None
    ) -> Array:
        """Return the squared distance from cells, given by their middles, to points.

        ``points`` is (n_axes, ...), and the result has the shape of ``points[0]``. A
        distance is from the cell's sides, so 0 inside it, with each axis multiplied by
        its entry of ``scales``. ``extra`` is added to each axis's gap, to reach a box's
        near or far side.
        """
        total = np.zeros(points.shape[1:])
        for i, scale in enumerate(self.scales):
            gap = np.abs(points[i] - middles[i])
            if self.is_cyclic[i]:
                gap = np.minimum(gap, self.shape[i] - gap)
            gap -= 0.5 if extra is None else 0.5 - extra[i]
            total += np.square(np.maximum(gap, 0) * scale)
        return total


def _least_distant(cells: Array, distance: Array, rows: Array, n_wanted: int) -> Array:
    """Return the mask of candidates at distance zero, or among their cell's nearest.

    The three arrays are over the candidates, with ``cells`` in increasing order. Each
    cell that appears has at least ``n_wanted``, and keeps that many, or all at distance
    zero if those are more. Ties go to the lower of ``rows``.
    """
    # Sorting on three keys is slow. So one integer, of the cell and a rounded distance,
    # finds each cell's limit, and only the candidates at the limit are sorted in full.
    coarse = cells << 32 | distance.astype(np.float32).view(np.int32)
    sizes = np.bincount(cells)
    limit = np.sort(coarse)[(np.cumsum(sizes) - sizes + n_wanted - 1)[cells]]
    kept = (coarse < limit) | (distance == 0)
    tied = np.flatnonzero((coarse == limit) & ~kept)
    tied = tied[np.lexsort([rows[tied], distance[tied], cells[tied]])]
    room = n_wanted - np.bincount(cells[kept], minlength=len(sizes))
    kept[tied] = _ranks(np.bincount(cells[tied])) < room[cells[tied]]
    return kept


def _ranks(counts: Array) -> Array:
    """Return 0, 1, … within each of consecutive runs of these lengths."""
    return np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
