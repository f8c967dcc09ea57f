"""An order for nominal levels, in which neighbours hold similar rows."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial.distance import pdist, squareform

from .grid import Distribution
from .stats import Array, Weights, pick, totals

_TIE = 1e-9
_SHARES = np.linspace(0, 1, 100)


class Profile(NamedTuple):
    """Another column, reduced to the codes by which levels are compared."""

    codes: Array
    size: int
    numeric: bool


def numeric_profile(
    numbers: Array, observed: Array | None, weights: Weights
) -> Profile:
    """Code numbers by the quantiles that they exceed; a missing one exceeds all."""
    known = numbers if observed is None else numbers[observed]
    if not len(known):
        return Profile(np.zeros(len(numbers), dtype=np.uint8), 1, True)
    cuts = np.unique(Distribution(known, pick(weights, observed)).quantiles(_SHARES))
    codes = np.searchsorted(cuts, numbers).astype(np.uint8)
    if observed is not None:
        codes[~observed] = len(cuts)
    return Profile(codes, len(cuts) + 1, True)


def order_levels(
    levels: Array, n_levels: int, others: Iterable[Profile], weights: Weights
) -> Array:
    """Order the levels ``0 … n_levels - 1``, which are numbered by value."""
    mass = totals(levels, n_levels, weights)
    shares = (1.0 if weights is None else weights) / mass[levels]
    distance = np.zeros(n_levels * (n_levels - 1) // 2)
    for other in others:
        measure = _numeric_distance if other.numeric else _categorical_distance
        distance += measure(levels, n_levels, other, shares)
    if distance.max() < _TIE:
        return np.arange(n_levels)
    return _sort_with_ties(_first_coordinate(squareform(distance)))


def _numeric_distance(
    levels: Array, n_levels: int, other: Profile, shares: Array
) -> Array:
    table = totals(levels * other.size + other.codes, n_levels * other.size, shares)
    return pdist(np.cumsum(table.reshape(n_levels, -1), axis=1), "chebyshev")


def _categorical_distance(
    levels: Array, n_levels: int, other: Profile, shares: Array
) -> Array:
    table = sparse.csc_array((shares, (levels, other.codes)), (n_levels, other.size))
    # A value met in one level only adds its share to all that level's distances.
    # Setting those apart keeps a column of identifiers from filling the memory.
    is_shared = np.diff(table.indptr) > 1
    alone = table @ (~is_shared).astype(float)
    distance = squareform(alone[:, None] + alone, checks=False)
    shared = np.flatnonzero(is_shared)
    for start in range(0, len(shared), 2048):
        distance += pdist(table[:, shared[start : start + 2048]].toarray(), "cityblock")
    return distance / 2


def _first_coordinate(distance: Array) -> Array:
    """Return the first coordinate of classical multidimensional scaling."""
    inner = -(distance**2) / 2
    inner -= inner.mean(axis=0)
    inner -= inner.mean(axis=1, keepdims=True)
    eigenvalues, vectors = np.linalg.eigh(inner)
    leading = vectors[:, eigenvalues >= eigenvalues[-1] * (1 - _TIE)]
    # The sign is arbitrary, and so is the direction if eigenvalues tie. Take the
    # one nearest to the order by value or, failing that, to the earliest level.
    guides = np.column_stack([np.linspace(-1, 1, len(inner)), -np.eye(len(inner))])
    loadings = leading.T @ guides
    guide = np.argmax(np.linalg.norm(loadings, axis=0) > 1e-6)
    return leading @ loadings[:, guide]


def _sort_with_ties(coordinate: Array) -> Array:
    order = np.argsort(coordinate)
    is_gap = np.diff(coordinate[order]) > _TIE * np.ptp(coordinate)
    return order[np.lexsort([order, np.append(0, np.cumsum(is_gap))])]
