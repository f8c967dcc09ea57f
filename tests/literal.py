"""The method, transcribed as slowly as it is defined: whole matrices, and loops.

It shares no code with the package. It takes pandas frames and one output.
"""

from fractions import Fraction
from itertools import product

import numpy as np
import pandas as pd


def is_categorical(column):
    return column.dtype == bool or not pd.api.types.is_numeric_dtype(column)


def quantile(x, w, share):
    total = sum(map(Fraction, w))
    return next(
        v for v in sorted(set(x)) if sum(map(Fraction, w[x <= v])) >= share * total
    )


def numeric_grid(x, w, n_bins, automatic, tails=False):
    n_rows = len(x)
    if automatic:
        values = np.unique(x)
        if len(values) <= n_bins + 1:
            return values
        cap = Fraction(w.sum()) / n_bins
        x, w = values, np.array([min(Fraction(w[x == v].sum()), cap) for v in values])
    shares = [Fraction(k, n_bins) for k in range(1, n_bins + 1)]
    long = np.ptp(x) * max(1 / 10, 4 / n_bins)
    for h in range(1, 7) if tails else ():
        if (s := Fraction(1, n_bins * 2**h)) * n_rows < 5:
            break
        if quantile(x, w, 2 * s) - x.min() > long:
            shares.append(s)
        if x.max() - quantile(x, w, 1 - 2 * s) > long:
            shares.append(1 - s)
    return np.unique([x.min(), *(quantile(x, w, share) for share in shares)])


def level_order(X, w, name):
    if X[name].dtype == bool or getattr(X[name].dtype, "ordered", False):
        return list(X[name].drop_duplicates().sort_values())
    levels = sorted(set(X[name]))
    shares = np.array([w * (X[name] == level).to_numpy() for level in levels])
    shares = shares / shares.sum(axis=1, keepdims=True)
    distance = np.zeros((len(levels), len(levels)))
    for other in X.columns.drop(name):
        if is_categorical(X[other]):
            table = shares @ pd.get_dummies(X[other], dummy_na=True).to_numpy(float)
            distance += np.abs(table[:, None] - table).sum(axis=2) / 2
        else:
            x = X[other].to_numpy(float)
            known = ~np.isnan(x)
            cuts = [quantile(x[known], w[known], Fraction(k, 99)) for k in range(100)]
            table = shares @ (x[:, None] <= cuts)
            distance += np.abs(table[:, None] - table).max(axis=2)
    centring = np.eye(len(levels)) - 1 / len(levels)
    coordinate = np.linalg.eigh(-centring @ distance**2 @ centring / 2)[1][:, -1]
    coordinate *= np.sign(coordinate @ np.arange(len(levels)))
    return [levels[i] for i in np.argsort(coordinate)]


def axis(X, w, name, n_bins, default, midpoint, windowed=False):
    """Return the grid, the membership, the position, and the true position."""
    if is_categorical(X[name]):
        grid = level_order(X, w, name)
        N = np.array([[float(value == level) for level in grid] for value in X[name]])
        return grid, N[:, :-1] + N[:, 1:], N, N
    x = X[name].to_numpy()
    automatic = windowed or n_bins == "auto"  # Apley's rule takes bare quantiles
    tails = automatic and default == 40 and not midpoint
    grid = numeric_grid(x, w, default if n_bins == "auto" else n_bins, automatic, tails)
    M = np.zeros((len(x), len(grid) - 1))
    N, true = np.zeros((2, len(x), len(grid)))
    for i, value in enumerate(x):
        k = next(k for k in range(len(grid) - 1) if value <= grid[k + 1])
        t = (value - grid[k]) / (grid[k + 1] - grid[k])
        M[i, k], true[i, k : k + 2] = 1, (1 - t, t)
        N[i, k : k + 2] = 0.5 if midpoint else (1 - t, t)
    return grid, M, N, true


def with_values(f, X, **values):
    return np.asarray(f(X.assign(**values)))


def in_window(true, window):
    """Return the membership, from each row's place on the axis in intervals."""
    places, k = true @ np.arange(true.shape[1]), np.arange(true.shape[1] - 1)
    return (np.abs(places[:, None] - (k + 0.5)) <= window + 0.5).astype(float)


def main_effect(
    f,
    everyone,
    weights,
    name,
    n_bins="auto",
    midpoint=False,
    window="auto",
    reference=None,
):
    observed = everyone[name].notna().to_numpy()
    X, w = everyone[observed], weights[observed]
    grid, M, N, true = axis(
        X, w, name, n_bins, 40, midpoint, windowed=window not in (None, "auto")
    )
    if window == "auto":
        window = None if n_bins != "auto" or midpoint else int(len(grid) > 10)
    near = (M if window is None else in_window(true, 0)) * w[:, None]
    M = M if window is None else in_window(true, window)
    F = np.column_stack([with_values(f, X, **{name: z}) for z in grid])
    local, Mw, shares = np.diff(F, axis=1), M * w[:, None], w @ N / w.sum()
    means = (Mw * local).sum(axis=0) / Mw.sum(axis=0)
    curve = np.append(0, np.cumsum(means))
    near_means = (near * local).sum(axis=0) / near.sum(axis=0)
    if reference is not None and is_categorical(X[name]):
        shares = np.array([float(level == reference) for level in grid])
    elif reference is not None:
        shares = np.array([np.interp(reference, grid, e) for e in np.eye(len(grid))])
    result = {
        "grid": list(grid),
        "values": curve - shares @ curve,
        "local_std": np.sqrt((near * (local - near_means) ** 2).sum(0) / near.sum(0)),
        "share_rising": near[local > 1e-9].sum() / near.sum(),
        "share_falling": near[local < -1e-9].sum() / near.sum(),
        "std_error": _std_error(M, Mw * (local - means) / Mw.sum(axis=0), shares),
        "pd": w @ F / w.sum(),
        "marginal": (w * f(X)) @ N / (w @ N),
    }
    for curve in ("pd", "marginal"):
        result[curve] -= shares @ result[curve]
    at_rows = np.zeros(len(everyone))
    at_rows[observed] = true @ result["values"]
    if not observed.all():
        gain = with_values(f, X, **{name: np.nan}) - (N * F).sum(axis=1)
        gain += N @ result["values"]
        at_rows[~observed] = result["missing_effect"] = np.average(gain, weights=w)
        result["missing_std"] = _std(gain, w)
    return result | {"at_rows": at_rows, "importance": _std(at_rows, weights)}


def _std(values, w):
    return np.sqrt(np.cov(values, aweights=w, ddof=0))


def _std_error(M, influence, shares):
    n = M.sum(axis=0)
    influence = influence * np.sqrt(n / np.maximum(n - 1, 1))
    row_variance, lone = (influence**2).sum(axis=0) * n, np.zeros(len(n))
    for k in np.flatnonzero(n == 1):
        sides = [*row_variance[:k][n[:k] > 1][-1:], *row_variance[k:][n[k:] > 1][:1]]
        lone[k] = np.mean(sides) if sides else np.nan
    errors = []
    for m in range(len(shares)):
        a = np.array([(k <= m) - shares[k:].sum() for k in range(1, len(shares))])
        errors.append(np.sqrt(((influence @ a) ** 2).sum() + a**2 @ lone))
    return np.array(errors)


def pair(f, everyone, weights, names, n_bins="auto", midpoint=False):
    observed = everyone[list(names)].notna().all(axis=1).to_numpy()
    X, w = everyone[observed], weights[observed]
    default = min(20, max(4, int(np.sqrt(len(X) / 10))))
    (g1, M1, N1, T1), (g2, M2, N2, T2) = (
        axis(X, w, name, n_bins, default, midpoint) for name in names
    )
    F = np.array(
        [[with_values(f, X, **{names[0]: u, names[1]: v}) for v in g2] for u in g1]
    )
    local = np.diff(np.diff(F, axis=0), axis=1)
    cells = list(product(range(len(g1) - 1), range(len(g2) - 1)))
    means = {
        (i, j): np.average(local[i, j], weights=mass)
        for i, j in cells
        if (mass := w * M1[:, i] * M2[:, j]).any()
    }
    c1, c2 = _centres(g1, X[names[0]]), _centres(g2, X[names[1]])
    A = np.zeros((len(g1), len(g2)))
    for i, j in cells:
        far = np.array([np.hypot(c1[i] - c1[k], c2[j] - c2[m]) for k, m in means])
        nearest = np.array(list(means.values()))[far <= far.min() * (1 + 1e-9)]
        A[i + 1 :, j + 1 :] += nearest.mean()
    W1, W2 = M1.T @ (w[:, None] * N2), N1.T @ (w[:, None] * M2)
    first = np.append(0, np.cumsum((np.diff(A, axis=0) * W1).sum(1) / W1.sum(1)))
    second = np.append(0, np.cumsum((np.diff(A, axis=1) * W2).sum(0) / W2.sum(0)))
    A = A - first[:, None] - second
    A -= np.average(A, weights=N1.T @ (w[:, None] * N2))
    at_rows = np.zeros(len(everyone))
    at_rows[observed] = np.einsum("ri,ij,rj->r", T1, A, T2)
    return {"values": A, "at_rows": at_rows, "importance": _std(at_rows, weights)}


def _centres(grid, column):
    if is_categorical(column):
        return np.arange(len(grid) - 1) / (len(grid) - 1)
    return (grid[:-1] + grid[1:]) / 2 / (grid[-1] - grid[0])


def explainability(f, X, w, names):
    """Return the partial dependence at each row, and the score."""
    rows = (X.iloc[i] for i in range(len(X)))
    dependence = np.array(
        [
            np.average(with_values(f, X, **{n: row[n] for n in names}), weights=w)
            for row in rows
        ]
    )
    return dependence, 1 - np.average((f(X) - dependence) ** 2, weights=w) / _std(
        f(X), w
    ) ** 2
