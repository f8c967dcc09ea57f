"""Finding the pairs that are worth computing, and choosing among them."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .._ale.main_effect import LocalEffects
from .._base.axis import Profile, numeric_axis
from .._base.stats import Array, Weights, ratio, sums, totals, variance, weigh

AtRows = Callable[[], Array]  # returns a term's effect: outputs × rows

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
    weighted, between = weigh(local.residuals, local.weights), []
    # What the cells would show if they meant nothing. A row's steps are alike, and
    # mostly fall in one cell.
    chance = np.square(weighted).sum(axis=0) * (2 * (local.axis.window or 0) + 1)
    for codes in strata:
        cells = stretch + local.repeat(codes)
        mass = totals(cells, 0, local.weights)
        squares = np.square(sums(cells, 0, weighted)).sum(axis=0)
        between.append(
            ratio(squares - totals(cells, 0, chance), mass).sum() / mass.sum()
        )
    return np.append(spread, np.sqrt(np.maximum(between, 0)) * (local.axis.size - 1))


def as_one_step(changes: Array, weights: Weights) -> LocalEffects:
    """Return changes of the response (outputs × rows) as those across one interval."""
    axis = numeric_axis(np.arange(2), np.zeros(changes.shape[1]))
    return LocalEffects(axis, np.stack([0 * changes, changes], axis=1), weights)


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
    residual: Array, terms: Mapping[Any, AtRows], limit: int, weights: Weights
) -> tuple[list[Any], dict[Any, float]]:
    """Return the terms that shrink a residual most, in order, and each term's fall.

    ``residual`` is outputs × rows. Each step takes the term whose subtraction lowers
    its variance most, summed over the outputs, until ``limit`` are taken or none lowers
    it. A term that was not taken has the fall that it would give after all that were.
    """
    chosen, falls = list[Any](), dict[Any, float]()
    while left := [term for term in terms if term not in chosen]:
        before = variance(residual, weights).sum()
        for term in left:
            falls[term] = before - variance(residual - terms[term](), weights).sum()
        best = max(left, key=falls.__getitem__)
        if falls[best] <= 0 or len(chosen) == limit:
            break
        residual = residual - terms[best]()
        chosen.append(best)
    return chosen, falls
