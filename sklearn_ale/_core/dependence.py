"""Partial dependence at the rows, by predictions: exact, or sampled."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .blocks import block_size, check_draws, in_blocks
from .stats import Array, Weights, mean, totals

# (rows, donors) -> outputs × rows: the rows with the term's values from the donors
Mix = Callable[[Array, Array], Array]


class Dependence(NamedTuple):
    """Partial dependence at the rows (outputs × rows), and any sampling noise."""

    values: Array
    excess: Array | None = None  # per output: what the draws add to the mean square
    error: float = 0.0  # standard error of the mean square, summed over outputs


def count_distinct(keys: Array) -> int:
    """Return the number of different values in a non-empty array of keys."""
    ordered = np.sort(keys)
    return 1 + int(np.count_nonzero(ordered[1:] != ordered[:-1]))


def weighted_rows(n_rows: int, weights: Weights) -> Array:
    """Return the positions of the rows of positive weight; all, without weights."""
    return np.arange(n_rows) if weights is None else np.flatnonzero(weights)


def exact_dependence(
    mix: Mix, keys: Array, rest_keys: Array, weights: Weights, n_outputs: int
) -> Dependence:
    """Return the partial dependence on a set of features at every row, by predictions.

    Its ``values`` are (n_outputs, n_rows), not centred, and have no sampling noise.
    ``mix(rows, donors)`` is the response at ``rows`` with the set's values taken from
    ``donors``.

    Rows with equal ``keys`` have the same values of the set, and those with equal
    ``rest_keys`` the same values of all other features. Each distinct value of the set
    is predicted once with each distinct rest, and averaged by the rests' weights.
    """
    _, donors, donor_of_row = np.unique(keys, return_index=True, return_inverse=True)
    _, rests, rest = np.unique(rest_keys, return_index=True, return_inverse=True)
    mass = totals(rest, len(rests), weights)

    def at(block: Array) -> Array:
        response = mix(np.tile(rests, len(block)), np.repeat(block, len(rests)))
        return mean(response.reshape(-1, len(block), len(rests)), mass)

    return Dependence(in_blocks(at, donors, len(rests), n_outputs)[:, donor_of_row])


def sampled_dependence(
    mix: Mix, baseline: Array, order: Array, weights: Weights, n_draws: int, seed: int
) -> Dependence:
    """Return an estimate of the partial dependence at every row, and its noise.

    ``baseline`` is the response, (n_outputs, n_rows), which is also the shape of the
    ``values``. The noise (``excess`` and ``error``) is that of the mean squared gap
    between the two. ``mix`` is as for ``exact_dependence``.

    Each row's values of the set are predicted with the other features of ``n_draws``
    rows, drawn by weight. The draws are fresh for each row, so the rows' errors are
    independent, and what they add to the mean squared error can be taken off. The
    rows draw, and are drawn, in the given ``order`` of their positions.
    """
    n_outputs, n_rows = baseline.shape
    check_draws(n_draws, n_outputs)
    rng = np.random.default_rng(seed)
    cumulative = None if weights is None else np.cumsum(weights[order])

    def at(donors: Array) -> tuple[Array, Array, Array]:
        uniform = rng.random(len(donors) * n_draws)
        if cumulative is None:
            rows = (uniform * n_rows).astype(np.intp)
        else:
            rows = np.searchsorted(cumulative, uniform * cumulative[-1], side="right")
        draws = mix(order[rows], np.repeat(donors, n_draws))
        draws = draws.reshape(n_outputs, -1, n_draws)
        return _summarise_draws(draws, baseline[:, donors])

    shares = np.full(n_rows, 1 / n_rows) if weights is None else weights / weights.sum()
    values, excess, noise = np.empty_like(baseline), np.zeros(n_outputs), 0.0
    step = block_size(n_draws, n_outputs)
    for start in range(0, n_rows, step):
        block = order[start : start + step]
        values[:, block], variances, noises = at(block)
        excess += variances @ shares[block]
        noise += float(noises @ shares[block] ** 2)
    return Dependence(values, excess, float(np.sqrt(max(noise, 0.0))))


def _summarise_draws(draws: Array, baseline: Array) -> tuple[Array, Array, Array]:
    """Return the mean of each row's draws, and two variances that sampling gives it.

    ``draws`` is outputs × rows × draws, and ``baseline`` outputs × rows. The mean and
    its variance are outputs × rows. The last, (n_rows,), is the variance of the squared
    gap between the mean and the baseline, summed over the outputs.
    """
    m = draws.shape[2]
    values = np.einsum("orm->or", draws) / m
    draws = draws - values[:, :, None]
    gap = baseline - values
    spread = np.einsum("orm,orm->or", draws, draws) / (m - 1)
    if len(draws) == 1:
        trace, along_gap = spread[0] ** 2, gap[0] ** 2 * spread[0]
    else:
        # tr(C²) is the same from the covariance of the outputs or of the draws.
        by_row = (
            draws.transpose(1, 0, 2) if len(draws) <= m else draws.transpose(1, 2, 0)
        )
        trace = np.square(by_row @ by_row.swapaxes(1, 2) / (m - 1)).sum(axis=(1, 2))
        along_gap = np.square(np.einsum("or,orm->rm", gap, draws)).sum(axis=1) / (m - 1)
    noise = 4 * (along_gap - trace / m) / m + 2 * trace / (m * (m - 1))
    return values, spread / m, noise
