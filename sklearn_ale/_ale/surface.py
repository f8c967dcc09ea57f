"""The pure interaction of two features, from the second differences in its cells.

A *cell* is an interval of one axis by an interval of the other. A row's second
difference there is ``f(high, high) - f(low, high) - f(high, low) + f(low, low)``, with
its two features moved to the cell's corners. The cells' mean differences are summed up
to a *surface* on the grid, from which the main effects are then removed.
"""

from collections.abc import Sequence
from itertools import chain, product

import numpy as np
from scipy.spatial import KDTree

from .._base.axis import Axis, Parts, cross, span
from .._base.stats import Array, Weights, accumulate, ranks_in_runs, ratio, sums


def cell_sums(
    axes: Sequence[Axis], edges: Array, weights: Weights
) -> tuple[Array, Array]:
    """Return the weighted sum of second differences in each cell, and the weight.

    They are outputs × intervals × intervals, and intervals × intervals. ``edges`` is
    the response as ``predict_edges`` returns it. A row counts in full in every cell
    that its edges span, which is several for levels or with a window.
    """
    shape = (axes[0].size + 1, axes[1].size + 1)
    steps = np.diff(np.diff(edges, axis=1), axis=2)
    total = np.zeros((len(edges), shape[0] * shape[1]))
    for (a, i), (b, j) in product(*(enumerate(_crossed(axis)) for axis in axes)):
        total += sums(i * shape[1] + j, total.shape[1], steps[:, a, b], weights)
    return total.reshape(-1, *shape)[:, 1:-1, 1:-1], cell_mass(axes, weights)


def cell_mass(axes: Sequence[Axis], weights: Weights) -> Array:
    """Return the weight of the rows that belong to each cell: intervals × intervals.

    As in ``cell_sums``, a row may belong to several.
    """
    first, second = ([(i, None) for i in _crossed(axis)] for axis in axes)
    return cross(first, second, [axis.size + 1 for axis in axes], weights)[1:-1, 1:-1]


def _crossed(axis: Axis) -> list[Array]:
    """Return ``axis.memberships()``, with 0 for the rows that do not take a step."""
    steps = zip(axis.memberships(), axis.members(), strict=True)
    return [
        intervals if rows is None else intervals * axis.exists(step + 1)
        for step, (intervals, rows) in enumerate(steps)
    ]


def interval_centres(axis: Axis, grid: Array) -> Array:
    """Return the centres of a grid's intervals, as fractions of its range.

    The shape is (len(grid) - 1,). Between levels the intervals are of equal width,
    and each is given by its lower end, which leaves their distances the same.
    """
    if axis.fraction is None:
        return np.arange(len(grid) - 1) / max(len(grid) - 1, 1)
    distance = span(grid[:1], grid)
    return (distance[:-1] + distance[1:]) / (2 * distance[-1])


def fill_empty_cells(means: Array, empty: Array, centres: Sequence[Array]) -> None:
    """Give each empty cell the value of its nearest filled cell, in place.

    This is Apley's rule. Cells that are equally near are averaged. ``means`` is outputs
    × intervals × intervals, ``empty`` a mask of its cells, and ``centres`` has each
    axis's ``interval_centres``. If all cells are empty, nothing changes.
    """
    if not empty.any() or empty.all():
        return
    filled = np.nonzero(~empty)
    known = means[:, filled[0], filled[1]]
    tree = KDTree(np.column_stack([centres[0][filled[0]], centres[1][filled[1]]]))
    i, j = np.nonzero(empty)
    n_near = 4
    while len(i):  # ask for more neighbours while the farthest is still tied
        n_near = min(n_near, tree.n)
        points = np.column_stack([centres[0][i], centres[1][j]])
        distance, near = tree.query(points, range(1, n_near + 1))
        tied = distance <= distance[:, :1] * (1 + 1e-9)
        means[:, i, j] = (known[:, near] * tied).sum(axis=2) / tied.sum(axis=1)
        unsettled = tied[:, -1] & (n_near < tree.n)
        i, j, n_near = i[unsettled], j[unsettled], 4 * n_near


def accumulate_cells(means: Array, axes: Sequence[Axis]) -> Array:
    """Return the surface that has these second differences: outputs × grid × grid.

    ``means`` is outputs × intervals × intervals. The surface is 0 at the first point of
    either axis. Along a cyclic axis it is closed, as in ``accumulate_along``.
    """
    along_second = accumulate_along(means, axes[1])
    return accumulate_along(along_second.swapaxes(1, 2), axes[0]).swapaxes(1, 2)


def accumulate_along(steps: Array, axis: Axis) -> Array:
    """Return the running sums of steps along an axis, from zero: (..., size).

    ``steps`` is (..., size - 1). On a cycle each step first gives up an equal share of
    their sum, so that the result ends where it began.
    """
    if not axis.cyclic:
        return accumulate(steps)
    closed = accumulate(steps - steps.mean(axis=-1, keepdims=True))
    closed[..., -1] = 0
    return closed


def purify(
    surface: Array,
    axes: Sequence[Axis],
    weights: Weights,
    missing: Sequence[Array | None] = (None, None),
) -> Array:
    """Return a surface less the main effects and the constant that are left in it.

    Both are outputs × points × points, and the result averages 0 over the rows.
    ``missing`` has, for each axis, a mask of the rows that lack its feature, or
    ``None``. An axis with a mask has one more point in ``surface``, its last, where
    those rows stand. The main effects are those that ALE would find in the surface
    without a window, the effect of a missing value included.
    """
    axes = [axis.with_window(None) for axis in axes]
    places = list(map(_places, axes, missing))
    mass = cross(places[0], places[1], surface.shape[1:], weights)
    first = _main_effect(surface, axes[0], missing[0], places[1], mass, weights)
    turned = surface.swapaxes(1, 2)
    second = _main_effect(turned, axes[1], missing[1], places[0], mass.T, weights)
    surface = surface - first[:, :, None] - second[:, None, :]
    return surface - (surface * mass).sum(axis=(1, 2), keepdims=True) / mass.sum()


def _places(axis: Axis, missing: Array | None) -> Parts:
    """Return a list of (each row's grid point, its share there), for one axis.

    There are two entries for a number, and one for levels, whose shares are ``None``
    for all 1. Rows in the mask ``missing`` stand at an extra point, ``axis.size``.
    """
    if missing is None:
        return axis.parts()
    return [(np.where(missing, axis.size, at), share) for at, share in axis.parts()]


def _main_effect(
    surface: Array,
    axis: Axis,
    missing: Array | None,
    others: Parts,
    mass: Array,
    weights: Weights,
) -> Array:
    """Return a surface's main effect along its first feature: outputs × points.

    It is 0 at the first point, and not centred. ``axis`` is that feature's. If there is
    a mask of the rows in which it is ``missing``, a last point holds the effect of a
    missing value. ``others`` is the other feature's ``_places``, and ``mass`` the rows'
    weight at each point of the surface.
    """
    known = surface[:, : axis.size]
    has_value = None if missing is None else 1.0 * ~missing
    members = [(intervals, has_value) for intervals in axis.memberships()]
    shape = (axis.size + 1, surface.shape[2])
    in_intervals = cross(members, others, shape, weights)[1:-1]
    steps = (np.diff(known, axis=1) * in_intervals).sum(axis=2)
    curve = accumulate_along(ratio(steps, in_intervals.sum(axis=1)), axis)
    if missing is None:
        return curve
    # Where the rows that have a value put a missing one on that curve.
    levels = surface[:, -1:] - known + curve[:, :, None]
    observed = mass[:-1]
    return np.column_stack([curve, (levels * observed).sum((1, 2)) / observed.sum()])


# Finding the rows nearest to each cell of a pair's grid.
#
# A row's *place* on an axis is counted in intervals: 2.5 is the middle of the third,
# and a level is a whole number. Its distance from a cell is the length of its two gaps
# from the cell's sides, each as a share of that axis's intervals. It is zero for a row
# in the cell or on its border.
#
# Measuring every row against every cell would cost rows × cells. So the rows are
# gathered in small *boxes*, a k-d tree finds the boxes around a cell, and only the rows
# in those are measured.


_MIN_ROWS = 10
# Beyond this many rows in all cells together, more would cost time and change little.
_MAX_TOTAL_ROWS = 100_000
# A grid of very many cells may take the larger of these numbers of predictions.
_PREDICTIONS_A_ROW, _PREDICTIONS = 40, 5_000_000
_BOXES_AN_INTERVAL = 4
_CELLS_AT_ONCE = 2048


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
    parts = np.split(cells, range(_CELLS_AT_ONCE, len(cells), _CELLS_AT_ONCE))
    found = map(search.rows_of, parts)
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
        narrow = codes.astype(np.min_scalar_type(codes.max()))
        self.order = np.argsort(narrow, kind="stable")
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

    def rows_of(self, cells: Array) -> tuple[Array, Array]:
        """Return what ``nearest_rows`` does, for a few cells."""
        middles = np.array(np.unravel_index(cells, tuple(self.shape))) + 0.5
        in_tree, n_boxes = middles.T * self.scales, min(self.n_wanted, len(self.counts))
        _, boxes = self.tree.query(in_tree, range(1, n_boxes + 1))
        # Within `radius` lie enough whole boxes, so no row beyond it is needed.
        centres, halves = self.centres[:, boxes], self.halves[:, boxes]
        most = self._squared_distance(middles[..., None], centres, halves)
        n_before = self.counts[boxes].cumsum(axis=1) - self.counts[boxes]
        radius = np.where(n_before < self.n_wanted, most, 0).max(axis=1)

        reach = np.sqrt(radius) + self.slack
        around = self.tree.query_ball_point(in_tree, reach, return_sorted=False)
        cell = np.repeat(np.arange(len(cells)), list(map(len, around)))
        box = np.fromiter(chain.from_iterable(around), np.intp, len(cell))
        centres, halves = self.centres[:, box], self.halves[:, box]
        least = self._squared_distance(middles[:, cell], centres, -halves)
        counts = np.where(least <= radius[cell], self.counts[box], 0)
        # The rows of a box at one exact place all tie, so its first few will do.
        ties = (least > 0) & ~halves.any(axis=0)
        counts = np.where(ties, np.minimum(counts, self.n_wanted), counts)
        rows = self.order[np.repeat(self.starts[box], counts) + ranks_in_runs(counts)]
        cell = np.repeat(cell, counts)

        distance = self._squared_distance(middles[:, cell], self.places[:, rows])
        kept = _least_distant(cell, distance, rows, self.n_wanted)
        return cells[cell[kept]], rows[kept]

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
    kept[tied] = ranks_in_runs(np.bincount(cells[tied])) < room[cells[tied]]
    return kept
