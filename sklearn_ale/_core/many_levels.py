"""The effect of a feature whose levels are too many, for their rows, to step along.

Each row's response is compared with its own mean at a few *reference levels*, which
are the same for every row. What the other features add cancels in that contrast, so
its mean over a level's rows is the level's effect, exactly so in an additive model.
"""

import numpy as np

from .stats import Array, Weights, ratio, sums, totals, weigh

N_REFERENCES = 8


def draw_references(mass: Array, seed: int) -> Array:
    """Return the sorted positions of ``N_REFERENCES`` different levels.

    They are drawn by ``mass``, the levels' weights. If fewer have any, it is all those.
    """
    rng = np.random.default_rng(seed)
    size = min(N_REFERENCES, int(np.count_nonzero(mass)))
    return np.sort(rng.choice(len(mass), size, replace=False, p=mass / mass.sum()))


def level_means(
    contrasts: Array, levels: Array, n_levels: int, weights: Weights
) -> tuple[Array, Array]:
    """Return each level's weighted mean of ``contrasts``, and that mean's variance.

    ``contrasts`` is (n_outputs, n_rows), ``levels`` each row's level, and both results
    (n_outputs, n_levels). A level of one row shows no spread, so it takes that of a row
    within the other levels, or NaN if every row stands alone. A level with no rows has
    0 for both.
    """
    mass, n_rows = totals(levels, n_levels, weights), totals(levels, n_levels, None)
    means = ratio(sums(levels, n_levels, contrasts, weights), mass)
    residuals = contrasts - means[:, levels]
    squares = sums(levels, n_levels, weigh(residuals, weights) ** 2)
    variances = ratio(squares * n_rows, mass**2 * (n_rows - 1))
    freedom = (n_rows - 1).clip(0)
    of_one_row = ratio((variances * n_rows) @ freedom, freedom.sum(), np.nan)
    variances[:, n_rows == 1] = of_one_row[:, None]
    return means, variances
