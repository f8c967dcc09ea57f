"""Finding the pairs that are worth computing, and choosing among them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._ale.main_effect import LocalEffects
from .._base.quantiles import Profile
from .._base.stats import Array, Weights, mean, ratio, sums, totals, variance, weigh

_N_STRATA = 8  # of a feature: coarse enough for each cell to hold many rows
_MAX_LEVEL_STRATA = 32


class Variation(NamedTuple):
    """How far one feature's effect differs from row to row, in the response's units."""

    spread: float  # 0 if the feature interacts with nothing
    strengths: Array  # (n_features,): how far it differs by each feature


def coarsen(profile: Profile, weights: Weights) -> Array:
    """Return each row's *stratum*, (n_rows,): its eighth of a feature, or its level.

    Eighths are by weight, and numbered 0 to 7, with 8 for a missing number. Levels are
    numbered from the heaviest, and all from the 32nd on share the number 31.
    """
    mass = totals(profile.codes, profile.size, weights)
    if profile.numeric:
        stratum = (np.cumsum(mass) - mass / 2) * _N_STRATA // mass.sum()
        stratum[-1] = _N_STRATA
    else:
        stratum = np.minimum(
            np.argsort(np.argsort(-mass, kind="stable")), _MAX_LEVEL_STRATA - 1
        )
    return stratum.astype(np.uint8)[profile.codes]


def heterogeneity(local: LocalEffects, rounding: Array) -> float:
    """Return the standard deviation of local effects, summed over the intervals.

    Several outputs' sums are joined by their Euclidean norm. It is 0 if the local
    effects differ from their intervals' means only within ``rounding``, which is
    outputs × rows.
    """
    # A residual holds the row's own rounding, and that of its interval's mean.
    own, size = local.repeat(rounding), len(local.mass)
    pooled = ratio(sums(local.intervals, size, own, local.weights), local.mass)
    if not (np.abs(local.residuals) > own + pooled.take(local.intervals, 1)).any():
        return 0.0
    return float(np.linalg.norm(local.std().sum(axis=1)))


def local_variation(local: LocalEffects, rounding: Array, strata: Array) -> Variation:
    """Return how a feature's local effects vary about their intervals' means.

    The ``spread`` is their ``heterogeneity``; if that is 0, so are all ``strengths``.
    ``strata`` (features × rows) has every feature's ``coarsen``. A strength is the
    standard deviation of the mean residual over a coarse table of this feature by that
    one, less what chance would give, times the number of intervals.
    """
    if not (spread := heterogeneity(local, rounding)):
        return Variation(0.0, np.zeros(len(strata)))
    weights = local.weights
    width = int(strata.max(initial=0)) + 1
    stretch = local.intervals * _N_STRATA // (local.axis.size + 1) * width
    weighted = weigh(local.residuals, weights)
    # A row's steps are alike, and mostly fall in one cell.
    chance = np.square(weighted).sum(axis=0) * (2 * (local.axis.window or 0) + 1)
    between = [
        _between_cells(stretch + local.repeat(codes), weighted, chance, weights)
        for codes in strata
    ]
    n_intervals = local.axis.size - 1
    return Variation(
        spread, np.sqrt(np.divide(between, local.mass.sum())) * n_intervals
    )


def missing_variation(
    levels: Array, weights: Weights, rounding: Array, strata: Array
) -> Variation:
    """Return how the effect of a missing value varies over the rows.

    ``levels`` (outputs × rows) is each row's estimate of that effect. The ``spread`` is
    their standard deviation, and a strength the part of it that lies between one
    feature's ``strata``, beyond chance. All are 0 if the estimates differ only within
    ``rounding``. Those two arguments are as for ``local_variation``.
    """
    residuals = levels - mean(levels, weights)[:, None]
    if not (np.abs(residuals) > rounding + mean(rounding, weights)[:, None]).any():
        return Variation(0.0, np.zeros(len(strata)))
    weighted = weigh(residuals, weights)
    chance = np.square(weighted).sum(axis=0)
    between = [_between_cells(codes, weighted, chance, weights) for codes in strata]
    total = levels.shape[1] if weights is None else weights.sum()
    return Variation(
        float(np.sqrt(variance(levels, weights).sum())),
        np.sqrt(np.divide(between, total)),
    )


def _between_cells(
    cells: Array, weighted: Array, chance: Array, weights: Weights
) -> float:
    """Return the sum of squares of residuals that lies between cells, beyond chance.

    It is summed over the outputs, and at least 0. ``cells`` is each item's cell, and
    ``weighted`` the residuals times their ``weights``, outputs × items. ``chance`` is
    what each item would add to its cell's squared sum if the cells meant nothing.
    """
    size = int(cells.max()) + 1
    squares = np.square(sums(cells, size, weighted)).sum(axis=0)
    squares -= totals(cells, size, chance)
    return max(float(ratio(squares, totals(cells, size, weights)).sum()), 0.0)


def promising_pairs(spreads: Array, strengths: Array) -> list[tuple[int, int]]:
    """Return all pairs of the features whose effects vary, the most promising first.

    A pair is two positions, the lower first. ``spreads`` (n_features,) and
    ``strengths`` (n_features, n_features) stack the features' ``Variation``. Pairs are
    ranked by the product of their two strengths, and then by their lesser spread. A
    true partner shows from both sides, whereas a feature that is only correlated with
    it shows from one: hence the product.
    """
    varying = np.flatnonzero(spreads)
    first, second = varying[np.array(np.triu_indices(len(varying), k=1))]
    bound = np.minimum(spreads[first], spreads[second])
    promise = strengths[first, second] * strengths[second, first]
    order = np.lexsort([-bound, -promise])
    return list(zip(first[order].tolist(), second[order].tolist(), strict=True))


def choose_greedily(
    residual: Array,
    at_rows: Callable[[int], Array],
    n_terms: int,
    limit: int,
    weights: Weights,
) -> tuple[list[int], Array]:
    """Return the terms that shrink a residual most, in order, and each term's gain.

    ``residual`` and ``at_rows(term)`` are outputs × rows. Each step takes the term
    whose subtraction lowers the residual's variance most, summed over the outputs,
    until ``limit`` are taken or none lowers it. The gain, (n_terms,), is that fall:
    for a term that was not taken, the one that it would give after all that were.
    """
    chosen: list[int] = []
    gains, left = np.zeros(n_terms), list(range(n_terms))
    while left:
        before = variance(residual, weights).sum()
        for term in left:
            gains[term] = before - variance(residual - at_rows(term), weights).sum()
        best = left[int(np.argmax(gains[left]))]
        if gains[best] <= 0 or len(chosen) == limit:
            break
        residual = residual - at_rows(best)
        chosen.append(best)
        left.remove(best)
    return chosen, gains
