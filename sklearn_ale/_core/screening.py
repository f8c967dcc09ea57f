"""Finding the pairs worth computing, and telling their signal from their noise."""

from collections.abc import Sequence

import numpy as np

from .axis import Axis, interpolate
from .levels import Profile
from .main_effect import LocalEffects
from .pair import accumulate_cells, cell_sums, purify
from .stats import Array, Weights, ratio, sums, totals, variance, weigh

N_STRATA = 8  # of a feature: coarse enough for each cell to hold many rows
_MAX_LEVEL_STRATA = 32
_N_SPLITS = 8  # ways of halving the rows, to average a pair's noise over
_MAX_TABLE = 2**17  # cells of all parts and outputs, which then stay in the cache
# Accumulated noise has few degrees of freedom, and so is often well above its mean.
NOISE_MARGIN = 3


def heterogeneity(local: LocalEffects, rounding: Array) -> float:
    """Return the local effects' spread over the whole axis; 0 if it is rounding."""
    if not (np.abs(local.residuals) > _step_rounding(local, rounding)).any():
        return 0.0
    return float(np.linalg.norm(local.std().sum(axis=1)))


def _step_rounding(local: LocalEffects, rounding: Array) -> Array:
    """Bound the rounding in a residual: the row's own, and its interval mean's."""
    own = local.repeat(rounding)
    pooled = ratio(
        sums(local.intervals, len(local.mass), own, local.weights), local.mass
    )
    return own + pooled.take(local.intervals, axis=1)


def partner_strengths(local: LocalEffects, strata: Array) -> Array:
    """Return how far the local effects move with each other feature.

    ``strata`` (features × rows) holds a coarse code for every feature. The measure
    is the spread of the mean residual over coarse cells, less what chance gives.
    """
    width = int(strata.max(initial=0)) + 1
    stretch = local.intervals * N_STRATA // (local.axis.size + 1) * width
    size, weights = N_STRATA * width, local.weights
    weighted = weigh(local.residuals, weights)
    # A row's steps are alike, and mostly fall in one cell.
    chance = np.square(weighted).sum(axis=0) * (2 * (local.axis.window or 0) + 1)
    strengths = np.zeros(len(strata))
    for partner, codes in enumerate(strata):
        cells = stretch + local.repeat(codes)
        between = np.square(sums(cells, size, weighted)).sum(axis=0)
        between -= totals(cells, size, chance)
        strengths[partner] = ratio(between, totals(cells, size, weights)).sum()
    return np.sqrt(np.maximum(strengths, 0) / local.mass.sum()) * (local.axis.size - 1)


def shortlist(spreads: Array, strengths: Array, limit: int) -> list[tuple[int, int]]:
    """Return the most promising pairs among features whose local effects vary.

    A true partner shows from both sides, whereas a feature that is only correlated
    with it shows from one: hence the product.
    """
    first, second = np.triu_indices(len(spreads), k=1)
    bound = np.minimum(spreads[first], spreads[second])
    promise = strengths[first, second] * strengths[second, first]
    order = np.lexsort([-bound, -promise])
    return [(int(first[i]), int(second[i])) for i in order[bound[order] > 0][:limit]]


def noise_variance(
    axes: Sequence[Axis],
    centres: Sequence[Array],
    edges: Array,
    weights: Weights,
    keys: Array,
) -> float:
    """Estimate how much of a pair's variance is owed to the luck of its rows.

    The rows are halved several times, each time by one bit of their ``keys``. Noise
    from a sparse cell comes from a row that only one half holds, so it shows in the
    difference of the halves' surfaces, whereas a real interaction cancels.
    """
    n_cells = (axes[0].size + 1) * (axes[1].size + 1) * len(edges)
    # One pass over the rows serves several bits, as long as its table stays small.
    n_bits = next((n for n in (4, 2) if n_cells << n <= _MAX_TABLE), 1)
    gaps, codes = [], np.arange(2**n_bits)
    for shift in range(0, _N_SPLITS, n_bits):
        parts = (keys >> np.uint64(shift)).astype(np.intp) & codes[-1]
        total, mass = cell_sums(axes, edges, weights, parts, len(codes))
        for bit in range(n_bits):
            is_set = codes >> bit & 1 == 1
            one, other = (
                accumulate_cells(total[:, half].sum(1), mass[half].sum(0), centres)
                for half in (is_set, ~is_set)
            )
            gaps.append(one - other)
    noise = purify(np.concatenate(gaps) / 2, axes, weights)
    variances = (
        variance(interpolate(p, axes), weights) for p in np.split(noise, _N_SPLITS)
    )
    return float(np.sum(list(variances)) / _N_SPLITS)


def is_rounding(edges: Array, rounding: Array, axes: Sequence[Axis]) -> bool:
    """Tell whether a pair's second differences are all within rounding of zero."""
    steps = np.abs(np.diff(np.diff(edges, axis=1), axis=2))
    on_grid = [
        np.stack([(i > 0) & (i < axis.size) for i in axis.memberships()])
        for axis in axes
    ]
    steps *= on_grid[0][:, None] & on_grid[1][None]
    return bool((steps <= 2 * rounding[:, None, None]).all())


def drop_noisy(importances: Array, noise: Array, limit: int) -> Array:
    """Choose up to ``limit`` pairs, and order them by importance.

    A noisy pair is left out where it would outrank a pair with more signal.
    """
    signal = importances**2 - NOISE_MARGIN * noise
    kept: list[int] = []
    for pair in np.lexsort([-importances, -signal]):
        noisy = signal[pair] < importances[pair] ** 2 / 2
        if not (noisy and kept and importances[pair] > importances[kept].min()):
            kept.append(int(pair))
    chosen = np.array(kept[:limit], dtype=np.intp)
    return chosen[np.argsort(-importances[chosen], kind="stable")]


def coarsen(profile: Profile, weights: Weights) -> Array:
    """Code a feature in at most 32 strata: eighths of its weight, or its levels."""
    mass = totals(profile.codes, profile.size, weights)
    if profile.numeric:
        stratum = (np.cumsum(mass) - mass / 2) * N_STRATA // mass.sum()
    else:  # the rarest levels share a stratum
        stratum = np.minimum(
            np.argsort(np.argsort(-mass, kind="stable")), _MAX_LEVEL_STRATA - 1
        )
    return stratum.astype(np.uint8)[profile.codes]
