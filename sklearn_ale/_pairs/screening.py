"""Finding the pairs that are worth computing, and choosing among them."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from .._ale.main_effect import LocalEffects
from .._base.axis import Profile
from .._base.stats import Array, Weights, mean, ratio, sums, totals, variance, weigh

_N_STRATA = 8  # of a feature: coarse enough for each cell to hold many rows
_MAX_LEVEL_STRATA = 32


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


def local_variation(local: LocalEffects, rounding: Array, strata: Array) -> Array:
    """Return how a feature's local effects vary about their intervals' means.

    That is their *variation*, (1 + n_features,), in the response's units. First comes
    the *spread*, which is their ``heterogeneity``; if that is 0, so is all the rest.
    Then comes a *strength* for each row of ``strata`` (features × rows), which has
    every feature's ``coarsen``: the standard deviation of the mean residual over a
    coarse table of this feature by that one, beyond chance, times the number of
    intervals.
    """
    if not (spread := heterogeneity(local, rounding)):
        return np.zeros(1 + len(strata))
    width = int(strata.max(initial=0)) + 1
    stretch = local.intervals * _N_STRATA // (local.axis.size + 1) * width
    tables = (stretch + local.repeat(codes) for codes in strata)
    # A row's steps are alike, and mostly fall in one cell.
    n_alike = 2 * (local.axis.window or 0) + 1
    between = _between_cells(tables, local.residuals, local.weights, n_alike)
    return np.append(spread, between * (local.axis.size - 1))


def missing_variation(
    levels: Array, weights: Weights, rounding: Array, strata: Array
) -> Array:
    """Return the variation of the effect of a missing value: (1 + n_features,).

    ``levels`` (outputs × rows) is each row's estimate of that effect. The spread is
    their standard deviation, and a strength the part of it that lies between one
    feature's ``strata``, beyond chance. All are 0 if the estimates differ only within
    ``rounding``. Those two arguments are as for ``local_variation``.
    """
    residuals = levels - mean(levels, weights)[:, None]
    if not (np.abs(residuals) > rounding + mean(rounding, weights)[:, None]).any():
        return np.zeros(1 + len(strata))
    spread = np.sqrt(variance(levels, weights).sum())
    return np.append(spread, _between_cells(strata, residuals, weights, 1))


def _between_cells(
    tables: Iterable[Array], residuals: Array, weights: Weights, n_alike: int
) -> Array:
    """Return the residuals' standard deviation between each table's cells: (n_tables,).

    A table holds each item's cell, and ``residuals`` is outputs × items. The variance
    is summed over the outputs, and less what it would be if the cells meant nothing
    and the items came in runs of ``n_alike``.
    """
    weighted, between = weigh(residuals, weights), []
    chance = np.square(weighted).sum(axis=0) * n_alike
    for cells in tables:
        size = int(cells.max()) + 1
        squares = np.square(sums(cells, size, weighted)).sum(axis=0)
        squares -= totals(cells, size, chance)
        mass = totals(cells, size, weights)
        between.append(ratio(squares, mass).sum() / mass.sum())
    return np.sqrt(np.maximum(between, 0))


def promising_pairs(variations: Array) -> list[tuple[int, int]]:
    """Return all pairs of the features whose effects vary, the most promising first.

    A pair is two positions, the lower first. ``variations`` has a row for each feature:
    its spread, then its strengths. Pairs are ranked by the product of their two
    strengths, and then by their lesser spread. A true partner shows from both sides,
    whereas a feature that is only correlated with it shows from one: hence the product.
    """
    spreads, strengths = variations[:, 0], variations[:, 1:]
    varying = np.flatnonzero(spreads)
    first, second = varying[np.array(np.triu_indices(len(varying), k=1))]
    bound = np.minimum(spreads[first], spreads[second])
    promise = strengths[first, second] * strengths[second, first]
    order = np.lexsort([-bound, -promise])
    return list(zip(first[order].tolist(), second[order].tolist(), strict=True))


def choose_greedily(
    residual: Array, terms: Sequence[Callable[[], Array]], limit: int, weights: Weights
) -> tuple[list[int], Array]:
    """Return the terms that shrink a residual most, in order, and each term's gain.

    ``residual``, and what each of ``terms`` returns, are outputs × rows. Each step
    takes the term whose subtraction lowers the residual's variance most, summed over
    the outputs, until ``limit`` are taken or none lowers it. The gain, (n_terms,), is
    that fall: for a term that was not taken, the one that it would give after all that
    were.
    """
    chosen: list[int] = []
    gains, left = np.zeros(len(terms)), list(range(len(terms)))
    while left:
        before = variance(residual, weights).sum()
        for term in left:
            gains[term] = before - variance(residual - terms[term](), weights).sum()
        best = left[int(np.argmax(gains[left]))]
        if gains[best] <= 0 or len(chosen) == limit:
            break
        residual = residual - terms[best]()
        chosen.append(best)
        left.remove(best)
    return chosen, gains
