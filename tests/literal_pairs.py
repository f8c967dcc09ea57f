"""The default pair, transcribed as slowly as it is defined.

Like ``literal``, it shares no code with the package, and takes one output. The rows
must be distinct and have positive weight; of equally near ones it takes the earlier.
"""

from fractions import Fraction
from math import ceil

import numpy as np

from .literal import axis, is_categorical, with_values

MISSING = -1  # the last point of an axis


def nearest(distances, n_cells):
    """Return the rows of a cell, given the squared distance of each."""
    wanted = max(10, ceil(2 * len(distances) / n_cells))
    order = sorted(range(len(distances)), key=distances.__getitem__)
    return [i for rank, i in enumerate(order) if rank < wanted or distances[i] == 0]


def gaps(positions, interval):
    """Return each row's squared gap from an interval, as a share of the axis."""
    places = map(Fraction, positions @ np.arange(positions.shape[1]))
    n_intervals = positions.shape[1] - 1
    return np.array(
        [
            (max(0, interval - p, p - interval - 1) / Fraction(n_intervals)) ** 2
            for p in places
        ]
    )


def positions(column, grid):
    """Return rows × (grid points and a missing one); zeros at an unknown level."""
    if is_categorical(column):
        known = [column.to_numpy() == level for level in grid]
    else:
        known = [np.interp(column.fillna(0), grid, unit) for unit in np.eye(len(grid))]
    known = np.transpose(known) * column.notna().to_numpy()[:, None]
    return np.column_stack([known, column.isna()]).astype(float)


def memberships(column, P):
    """Return rows × intervals: where each row counts when main effects are removed."""
    if is_categorical(column):
        return P[:, :-2] + P[:, 1:-1]
    own = np.maximum(np.ceil(P[:, :-1] @ np.arange(P.shape[1] - 1)) - 1, 0)
    return (own[:, None] == np.arange(P.shape[1] - 2)) * (1 - P[:, -1:])


def median_point(P, w):
    points = np.rint(P[:, :-1] @ np.arange(P.shape[1] - 1))
    return next(k for k in range(P.shape[1]) if w[points <= k].sum() >= w.sum() / 2)


def default_pair(f, X, w, names):
    """Return the surface, with a last point on each axis for a missing value."""
    complete = X[list(names)].notna().all(axis=1).to_numpy()
    n_bins = min(20, max(4, int(np.sqrt(complete.sum() / 10))))
    grids = [axis(X[complete], w[complete], n, "auto", n_bins, False)[0] for n in names]
    P = [positions(X[name], grid) for name, grid in zip(names, grids, strict=True)]
    M = [memberships(X[name], p) for name, p in zip(names, P, strict=True)]
    F = np.array(
        [
            [
                with_values(f, X, **{names[0]: u, names[1]: v})
                for v in [*grids[1], np.nan]
            ]
            for u in [*grids[0], np.nan]
        ]
    )

    def difference(F, rows, u0, u1, v0, v1):
        local = F[u1, v1] - F[u0, v1] - F[u1, v0] + F[u0, v0]
        return np.average(local[rows], weights=w[rows])

    A, (K1, K2) = np.zeros(F.shape[:2]), (len(grid) - 1 for grid in grids)
    rows = np.flatnonzero(complete)
    along_second = [gaps(P[1][rows, :-1], j) for j in range(K2)]
    for i in range(K1):
        along_first = gaps(P[0][rows, :-1], i)
        for j in range(K2):
            used = rows[nearest(along_first + along_second[j], K1 * K2)]
            A[i + 1 : -1, j + 1 : -1] += difference(F, used, i, i + 1, j, j + 1)

    lacks = [p[:, MISSING] > 0 for p in P]
    for k, (S, G) in enumerate([(A, F), (A.T, F.swapaxes(0, 1))]):
        rows = np.flatnonzero(lacks[k] & P[1 - k][:, :-1].any(axis=1))
        n_intervals = len(grids[1 - k]) - 1
        for j in range(n_intervals if len(rows) else 0):
            u = median_point(P[k], w * complete * M[1 - k][:, j])
            used = rows[nearest(gaps(P[1 - k][rows, :-1], j), n_intervals)]
            step = S[u, j + 1] - S[u, j] + difference(G, used, u, MISSING, j, j + 1)
            S[MISSING, j + 1 : -1] += step
    if (both := lacks[0] & lacks[1]).any():
        u, v = (median_point(p, w * complete) for p in P)
        A[-1, -1] = A[-1, v] + A[u, -1] - A[u, v]
        A[-1, -1] += difference(F, np.flatnonzero(both), u, MISSING, v, MISSING)

    w = w * P[0].sum(axis=1) * P[1].sum(axis=1)
    mains = []
    for k, S in enumerate([A, A.T]):
        table = M[k].T @ (w[:, None] * P[1 - k])
        steps = (np.diff(S[:-1], axis=0) * table).sum(axis=1) / table.sum(axis=1)
        curve = np.append(0, np.cumsum(steps))
        own = np.einsum("ri,ij,rj->r", P[k], S, P[1 - k])
        levels = P[k][:, :-1] @ curve + P[1 - k] @ S[MISSING] - own
        mains.append(np.append(curve, np.average(levels, weights=w * ~lacks[k])))
    A = A - mains[0][:, None] - mains[1]
    A -= np.average(np.einsum("ri,ij,rj->r", P[0], A, P[1]), weights=w)
    return A, np.einsum("ri,ij,rj->r", P[0], A, P[1])
