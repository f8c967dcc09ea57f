"""The pure interaction of two features, from the second differences in its cells.

A *cell* is an interval of one axis by an interval of the other. A row's second
difference there is ``f(high, high) - f(low, high) - f(high, low) + f(low, low)``, with
its two features moved to the cell's corners. The cells' mean differences are summed up
to a *surface* on the grid, from which the main effects are then removed.
"""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
from scipy.spatial import KDTree

from .axis import Axis, span
from .stats import Array, Weights, accumulate, ratio, sums, times, totals

_Parts = Sequence[tuple[Array, Weights]]  # (each row's index, its share there)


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
    mass = np.zeros(np.prod(shape))
    total = np.zeros((len(edges), len(mass)))
    for a, b, cells in _own_cells(axes):
        mass += totals(cells, len(mass), weights)
        total += sums(cells, len(mass), steps[:, a, b], weights)
    return total.reshape(-1, *shape)[:, 1:-1, 1:-1], mass.reshape(shape)[1:-1, 1:-1]


def cell_counts(axes: Sequence[Axis]) -> Array:
    """Return the number of rows that belong to each cell: intervals × intervals.

    As in ``cell_sums``, a row may belong to several.
    """
    shape = (axes[0].size + 1, axes[1].size + 1)
    counts = np.zeros(np.prod(shape))
    for _, _, cells in _own_cells(axes):
        counts += totals(cells, len(counts), None)
    return counts.reshape(shape)[1:-1, 1:-1]


def _own_cells(axes: Sequence[Axis]) -> Iterator[tuple[int, int, Array]]:
    """Yield ``(a, b, cells)`` for step ``a`` of the first axis and ``b`` of the second.

    A step is from one of a row's edges to the next. ``cells`` is (n_rows,): the cell
    that each row crosses in those two steps, as a position in a flattened table of
    (size + 1, size + 1). The table's border collects the rows that lack a step.
    """
    first, second = (
        [
            intervals if rows is None else intervals * axis.exists(step + 1)
            for step, (intervals, rows) in enumerate(
                zip(axis.memberships(), axis.members(), strict=True)
            )
        ]
        for axis in axes
    )
    for (a, i), (b, j) in product(enumerate(first), enumerate(second)):
        yield a, b, i * (axes[1].size + 1) + j


def interval_centres(grid: Array, *, categorical: bool) -> Array:
    """Return the centres of a grid's intervals, as fractions of its range.

    The shape is (len(grid) - 1,). If ``categorical``, the intervals are of equal width
    and each is given by its lower end, which leaves their distances the same.
    """
    if categorical or len(grid) == 1:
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
        distance, near = tree.query(points, k=np.arange(1, n_near + 1))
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
    mass = _cross(places[0], places[1], surface.shape[1:], weights)
    first = _main_effect(surface, axes[0], missing[0], places[1], mass, weights)
    second = _main_effect(
        surface.swapaxes(1, 2), axes[1], missing[1], places[0], mass.T, weights
    )
    surface = surface - first[:, :, None] - second[:, None, :]
    return surface - (surface * mass).sum(axis=(1, 2), keepdims=True) / mass.sum()


def _places(axis: Axis, missing: Array | None) -> _Parts:
    """Return a list of (each row's grid point, its share there), for one axis.

    There are two entries for a number, and one for levels, whose shares are ``None``
    for all 1. Rows in the mask ``missing`` stand at an extra point, ``axis.size``.
    """
    parts = [(axis.index + offset, share) for offset, share in axis.position()]
    if missing is None:
        return parts
    return [(np.where(missing, axis.size, points), share) for points, share in parts]


def _main_effect(
    surface: Array,
    axis: Axis,
    missing: Array | None,
    other_places: _Parts,
    mass: Array,
    weights: Weights,
) -> Array:
    """Return a surface's main effect along its first feature: outputs × points.

    It is 0 at the first point, and not centred. ``axis`` is that feature's. If there is
    a mask of the rows in which it is ``missing``, a last point holds the effect of a
    missing value. ``other_places`` is the other feature's ``_places``, and ``mass`` the
    rows' weight at each point of the surface.
    """
    known = surface[:, : axis.size]
    has_value = None if missing is None else 1.0 * ~missing
    members = [(intervals, has_value) for intervals in axis.memberships()]
    shape = (axis.size + 1, surface.shape[2])
    in_intervals = _cross(members, other_places, shape, weights)[1:-1]
    steps = (np.diff(known, axis=1) * in_intervals).sum(axis=2)
    curve = accumulate_along(ratio(steps, in_intervals.sum(axis=1)), axis)
    if missing is None:
        return curve
    # Where the rows that have a value put a missing one on that curve.
    levels = surface[:, -1:] - known + curve[:, :, None]
    return np.column_stack([curve, (levels * mass[:-1]).sum((1, 2)) / mass[:-1].sum()])


def _cross(
    first: _Parts, second: _Parts, shape: tuple[int, ...], weights: Weights
) -> Array:
    """Return the rows' total weight at each pair of indices, in ``shape``.

    ``first`` and ``second`` spread the rows along the table's two axes, as *parts*:
    (each row's index, its share there). A row adds its weight times both its shares.
    """
    table = np.zeros(shape[0] * shape[1])
    for (i, share), (j, other) in product(first, second):
        table += totals(
            i * shape[1] + j, len(table), times(times(share, other), weights)
        )
    return table.reshape(shape)
