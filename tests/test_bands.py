"""Coverage of the bands, against a truth that is known in closed form."""

import numpy as np
import pytest
from scipy.stats import norm

from sklearn_ale import accumulated_local_effects

RHO, N_ROWS, N_RUNS = 0.6, 1000, 400


def numeric_case(rng):
    """f = x·z, so an interval's mean local effect is its width times E[z | x in it]."""
    x = rng.normal(size=N_ROWS)
    X = np.column_stack([x, RHO * x + 0.8 * rng.normal(size=N_ROWS)])

    def true_steps(grid):
        return np.diff(grid) * RHO * -np.diff(norm.pdf(grid)) / np.diff(norm.cdf(grid))

    return X, true_steps, {}


def categorical_case(rng, n_levels):
    """Equally likely levels, in each of which z has the mean level / n_levels."""
    level = rng.integers(n_levels, size=N_ROWS)
    X = np.column_stack([level, level / n_levels + rng.normal(size=N_ROWS)])
    options = {"categorical_features": [0], "custom_values": {0: np.arange(n_levels)}}
    return X, lambda grid: (grid[:-1] + 0.5) / n_levels, options


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("n_bins", [10, 50])
@pytest.mark.parametrize("kind", ["numeric", "categorical"])
def test_95_percent_bands_cover_the_truth(kind, n_bins, weighted):
    rng, covered = np.random.default_rng(0), []
    for _ in range(N_RUNS):
        X, true_steps, options = (
            numeric_case(rng) if kind == "numeric" else categorical_case(rng, n_bins)
        )
        w = rng.uniform(0.5, 2, N_ROWS) if weighted else None
        effect = accumulated_local_effects(
            lambda X: X[:, 0] * X[:, 1], X, 0, n_bins=n_bins, sample_weight=w, **options
        )[0]
        grid = effect.grid_values[0]
        truth = np.append(0, np.cumsum(true_steps(grid)))
        truth -= np.average(np.interp(X[:, 0], grid, truth), weights=w)
        covered.append(np.abs(effect.values[0] - truth) <= 1.96 * effect.std_error[0])
    print(f"coverage: {np.mean(covered):.3f}")
    assert 0.92 <= np.mean(covered) <= 0.98
