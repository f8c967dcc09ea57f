"""Coverage of the bands, against a truth that is known in closed form."""

import numpy as np
import pytest
from scipy.stats import norm

from sklearn_ale import accumulated_local_effects

RHO, N_ROWS, N_RUNS = 0.6, 1000, 400


def window_ends(grid, window):
    """Return the first and the last grid point of each interval's window."""
    k = np.arange(len(grid) - 1)
    return grid[np.maximum(k - window, 0)], grid[np.minimum(k + 1 + window, len(k))]


def numeric_case(rng):
    """f = x·z, so a mean local effect is the width times E[z | x in the window]."""
    x = rng.normal(size=N_ROWS)
    X = np.column_stack([x, RHO * x + 0.8 * rng.normal(size=N_ROWS)])

    def true_steps(grid, window):
        low, high = window_ends(grid, window)
        mean = (norm.pdf(low) - norm.pdf(high)) / (norm.cdf(high) - norm.cdf(low))
        return np.diff(grid) * RHO * mean

    return X, true_steps, {}


def categorical_case(rng, n_levels):
    """Equally likely levels, in each of which z has the mean level / n_levels."""
    level = rng.integers(n_levels, size=N_ROWS)
    X = np.column_stack([level, level / n_levels + rng.normal(size=N_ROWS)])
    options = {"categorical_features": [0], "custom_values": {0: np.arange(n_levels)}}
    return X, lambda *grid: np.mean(window_ends(*grid), axis=0) / n_levels, options


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("n_bins", "window"), [(10, "auto"), (50, "auto"), (10, 1), ("auto", 1)]
)
@pytest.mark.parametrize("kind", ["numeric", "categorical"])
@pytest.mark.slow
def test_95_percent_bands_cover_the_truth(kind, n_bins, window, weighted):
    rng, covered = np.random.default_rng(0), []
    for _ in range(N_RUNS):
        X, true_steps, options = (
            numeric_case(rng)
            if kind == "numeric"
            else categorical_case(rng, 10 if n_bins == 10 else 25)  # more are thin
        )
        w = rng.uniform(0.5, 2, N_ROWS) if weighted else None
        effect = accumulated_local_effects(
            lambda X: X[:, 0] * X[:, 1],
            X,
            0,
            n_bins=n_bins,
            window=window,
            sample_weight=w,
            views=None,
            **options,
        )[0]
        grid = effect.grid_values[0]
        truth = np.append(0, np.cumsum(true_steps(grid, effect.window or 0)))
        truth -= np.average(np.interp(X[:, 0], grid, truth), weights=w)
        covered.extend(np.abs(effect.values[0] - truth) <= 1.96 * effect.std_error[0])
    print(f"coverage: {np.mean(covered):.3f}")
    assert 0.92 <= np.mean(covered) <= 0.98
