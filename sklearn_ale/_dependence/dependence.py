"""Partial dependence at the rows, by predictions, and the variances that rest on it.

A statistic of a sample gets its standard error from *replicates*: the same rows and
predictions under other weights, which vary as another sample's would. So some arrays
here have a first axis of *weightings*: the true weights, and then any replicates.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._base.stats import Array, block_size, check_draws, in_blocks, sums

# (rows, donors) -> outputs × rows: the rows with the term's values from the donors
Mix = Callable[[Array, Array], Array]

_N_REPLICATES = 32  # which settle a standard error to about an eighth


class Wanted(NamedTuple):
    """The rows at which to compute partial dependence, and over which it averages."""

    rows: Array
    weights: Array  # weightings × rows
    with_rest: bool = False  # whether that on all other features is wanted too
    n_draws: int | None = None  # for each row, if it may be averaged over a sample
    seed: int = 0  # of those draws


class Dependence(NamedTuple):
    """Partial dependence on a set of features, not centred, and any sampling noise."""

    method: str
    values: Array  # weightings × outputs × rows
    on_rest: Array | None = None  # likewise, on all other features
    n_draws: int | None = None  # for each row, if it was sampled
    excess: Array | float = 0.0  # per output: what the draws add to the mean square
    error: float = 0.0  # standard error of the mean square, summed over outputs


def exact_dependence(
    mix: Mix, n_outputs: int, keys: Array, rest_keys: Array, wanted: Wanted
) -> Dependence:
    """Return the partial dependence on a set of features, and perhaps on the rest.

    The two are the row and the column means of one table, which predicts each distinct
    value of the set against each distinct rest of a row. ``keys`` and ``rest_keys``
    tell these apart, with an entry for each of the wanted rows.
    """
    _, donors, value_of = np.unique(keys, return_index=True, return_inverse=True)
    _, rests, rest_of = np.unique(rest_keys, return_index=True, return_inverse=True)
    shares = wanted.weights / wanted.weights.sum(axis=1, keepdims=True)
    value_shares = sums(value_of, len(donors), shares)
    rest_shares = sums(rest_of, len(rests), shares)
    donors, rests = wanted.rows[donors], wanted.rows[rests]
    on_rests = np.zeros((n_outputs, len(shares), len(rests)))

    def on_values(block: Array) -> Array:
        """Return the dependence at some of the set's values, and add to ``on_rests``.

        It is outputs × weightings × values.
        """
        table = mix(np.tile(rests, len(block)), np.repeat(donors[block], len(rests)))
        table = table.reshape(-1, len(block), len(rests))
        if wanted.with_rest:
            on_rests[:] += value_shares[:, block] @ table
        return rest_shares @ table.swapaxes(1, 2)

    on_set = in_blocks(on_values, np.arange(len(donors)), len(rests), n_outputs)
    on_rest = on_rests.swapaxes(0, 1)[..., rest_of] if wanted.with_rest else None
    return Dependence("brute", on_set.swapaxes(0, 1)[..., value_of], on_rest)


def sampled_dependence(
    mix: Mix, baseline: Array, order: Array, wanted: Wanted
) -> Dependence:
    """Return an estimate of the partial dependence at every row, and its noise.

    ``baseline`` is the response: outputs × rows. The noise (``excess`` and ``error``)
    is that of the mean squared gap between the two.

    Each row's values of the set are predicted with the other features of ``n_draws``
    rows, drawn by weight. The draws are fresh for each row, so the rows' errors are
    independent, and what they add to the mean squared error can be taken off. The
    rows draw, and are drawn, in the given ``order`` of their positions.
    """
    (n_outputs, n_rows), (weights,) = baseline.shape, wanted.weights
    n_draws, rng = wanted.n_draws or 1, np.random.default_rng(wanted.seed)
    check_draws(n_draws, n_outputs)
    # Equal weights need no search.
    cumulative = np.cumsum(weights[order]) if np.ptp(weights) else None
    shares = weights / weights.sum()
    values, excess, noise = np.empty_like(baseline), np.zeros(n_outputs), 0.0
    step = block_size(n_draws, n_outputs)
    for start in range(0, n_rows, step):
        block = order[start : start + step]
        uniform = rng.random(len(block) * n_draws)
        if cumulative is None:
            rows = (uniform * n_rows).astype(np.intp)
        else:
            rows = np.searchsorted(cumulative, uniform * cumulative[-1], side="right")
        draws = mix(order[rows], np.repeat(block, n_draws))
        draws = draws.reshape(n_outputs, -1, n_draws)
        values[:, block], variances, noises = _summarise(draws, baseline[:, block])
        excess += variances @ shares[block]
        noise += float(noises @ shares[block] ** 2)
    error = max(noise, 0.0) ** 0.5
    return Dependence("sample", values[None], None, n_draws, excess, error)


def _summarise(draws: Array, baseline: Array) -> tuple[Array, Array, Array]:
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
        by_row = draws.transpose((1, 0, 2) if len(draws) <= m else (1, 2, 0))
        trace = np.square(by_row @ by_row.swapaxes(1, 2) / (m - 1)).sum(axis=(1, 2))
        along_gap = np.square(np.einsum("or,orm->rm", gap, draws)).sum(axis=1) / (m - 1)
    noise = 4 * (along_gap - trace / m) / m + 2 * trace / (m * (m - 1))
    return values, spread / m, noise


def with_replicates(weights: Array, chances: Array, signs: Array) -> Array:
    """Return a sample's weights, then its replicates': (1 + _N_REPLICATES, n_rows).

    ``chances`` are those with which the rows were drawn, and ``signs`` are random
    64-bit integers, one a row. Each replicate multiplies a weight by ``1 ± sqrt(1 -
    chance)``, by one bit of these. The change has the variance that drawing the row or
    not gives its weight in a sum, so a row that was certain to be drawn keeps its
    weight.
    """
    bits = signs >> np.arange(_N_REPLICATES, dtype=np.uint64)[:, None] & np.uint64(1)
    factors = 1 + (2.0 * bits - 1) * np.sqrt(1 - chances)
    return np.vstack([weights, weights * factors])


def variance_by_weighting(values: Array, weights: Array, rounding: Array) -> Array:
    """Return a function's variance over the rows: weightings × (1 + outputs).

    The first of each weighting is pooled, by summing the outputs' variances. ``values``
    is weightings × outputs × rows, where a first axis of length 1 serves for all, and
    ``weights`` is weightings × rows. An output's variance is zero if its root, under
    the true weights, is within ``rounding``. Otherwise the ratio of two rounding errors
    would pass for an interaction.
    """
    shares = weights / weights.sum(axis=1, keepdims=True)
    values = np.broadcast_to(values, (len(shares), *values.shape[1:]))
    centred = values - np.einsum("wor,wr->wo", values, shares)[..., None]
    spread = np.einsum("wor,wor,wr->wo", centred, centred, shares)
    spread *= spread[0] > np.square(rounding)
    return np.column_stack([spread.sum(axis=1), spread])
