"""The pure interaction of two features."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from scipy.spatial import KDTree

from .axis import Axis, grid_counts, span
from .stats import Array, Weights, accumulate, ratio, sums, times, totals

_Parts = Sequence[tuple[Array, Weights]]


def interval_centres(grid: Array, *, categorical: bool) -> Array:
    """Return the centres of a grid's intervals, as fractions of its range."""
    if categorical or len(grid) == 1:
        return np.arange(len(grid) - 1) / max(len(grid) - 1, 1)
    distance = span(grid[:1], grid)
    return (distance[:-1] + distance[1:]) / (2 * distance[-1])


def pair_surface(
    axes: Sequence[Axis], centres: Sequence[Array], edges: Array, weights: Weights
) -> Array:
    """Accumulate the second differences, as outputs × grid × grid."""
    total, mass = cell_sums(axes, edges, weights)
    return accumulate_cells(total[:, 0], mass[0], centres)


def cell_sums(
    axes: Sequence[Axis],
    edges: Array,
    weights: Weights,
    parts: Array | None = None,
    n_parts: int = 1,
) -> tuple[Array, Array]:
    """Sum the second differences and the weights in each cell, for parts of the rows.

    They are outputs × parts × cells × cells, and parts × cells × cells.
    """
    first, second = axes
    shape = (n_parts, first.size + 1, second.size + 1)
    steps = np.diff(np.diff(edges, axis=1), axis=2)
    mass = np.zeros(np.prod(shape))
    total = np.zeros((len(edges), len(mass)))
    for a, i in enumerate(first.memberships()):
        starts = (i if parts is None else parts * shape[1] + i) * shape[2]
        for b, j in enumerate(second.memberships()):
            cells = starts + j
            mass += totals(cells, len(mass), weights)
            total += sums(cells, len(mass), steps[:, a, b], weights)
    inner = (..., slice(1, -1), slice(1, -1))
    return total.reshape(-1, *shape)[inner], mass.reshape(shape)[inner]


def accumulate_cells(total: Array, mass: Array, centres: Sequence[Array]) -> Array:
    """Turn the cells' sums (outputs × cells × cells) into a surface on the grid."""
    means = ratio(total, mass)
    _fill_empty_cells(means, mass == 0, centres)
    return accumulate(accumulate(means, axis=1), axis=2)


def purify(surface: Array, axes: Sequence[Axis], weights: Weights) -> Array:
    """Remove the main effects and the constant that accumulation left in."""
    first, second = axes
    members = [[(index, None) for index in axis.memberships()] for axis in axes]
    places = [
        [(axis.index + offset, share) for offset, share in axis.position()]
        for axis in axes
    ]
    along_first = _cross(members[0], places[1], (first.size + 1, second.size), weights)
    along_second = _cross(members[1], places[0], (second.size + 1, first.size), weights)
    left_first = _main_effect(surface, along_first[1:-1])
    left_second = _main_effect(surface.swapaxes(1, 2), along_second[1:-1])
    surface = surface - left_first[:, :, None] - left_second[:, None, :]
    mass = grid_counts(axes, weights)
    return surface - (surface * mass).sum(axis=(1, 2), keepdims=True) / mass.sum()


def _main_effect(surface: Array, mass: Array) -> Array:
    steps = (np.diff(surface, axis=1) * mass).sum(axis=2)
    return accumulate(ratio(steps, mass.sum(axis=1)))


def _cross(
    first: _Parts, second: _Parts, shape: tuple[int, int], weights: Weights
) -> Array:
    """Return the weighted cross table of two sets of (index, share) parts."""
    table = np.zeros(shape[0] * shape[1])
    for (i, share), (j, other) in product(first, second):
        table += totals(
            i * shape[1] + j, len(table), times(times(share, other), weights)
        )
    return table.reshape(shape)


def _fill_empty_cells(means: Array, empty: Array, centres: Sequence[Array]) -> None:
    """Give each empty cell the mean of its nearest filled cells, in place."""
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
