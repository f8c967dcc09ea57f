"""Partial dependence at the rows, by predictions: exact, or sampled."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._base.stats import (
    Array,
    Weights,
    block_size,
    check_draws,
    in_blocks,
    mean,
    mean_square,
    r2,
    ratio,
    sums,
    totals,
)

# (rows, donors) -> outputs × rows: the rows with the term's values from the donors
Mix = Callable[[Array, Array], Array]


class Dependence(NamedTuple):
    """Partial dependence at the rows (outputs × rows), and any sampling noise."""

    values: Array
    excess: Array | None = None  # per output: what the draws add to the mean square
    error: float = 0.0  # standard error of the mean square, summed over outputs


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


# Friedman and Popescu's H statistics, from partial dependence at the rows.
#
# A statistic of a sample gets its standard error from *replicates*: the same rows and
# predictions under other weights, which vary as another sample's would. So arrays here
# have a first axis of *weightings*: the true weights, and then any replicates.


_N_REPLICATES = 32  # which settle a standard error to about an eighth


def with_replicates(weights: Array, chances: Array, signs: Array) -> Array:
    """Return a sample's weights, then its replicates': (1 + _N_REPLICATES, n_rows).

    ``chances`` are those with which the rows were drawn, and ``signs`` are random
    64-bit integers, one a row. Each replicate multiplies a weight by ``1 ± sqrt(1 -
    chance)``, by one bit of these. The change has the variance that drawing the row or
    not gives its weight in a sum, so a row that was certain to be drawn keeps its
    weight.
    """
    bits = signs >> np.arange(_N_REPLICATES, dtype=np.uint64)[:, None] & np.uint64(1)
    return weights * np.vstack(
        [np.ones(len(weights)), 1 + (2.0 * bits - 1) * np.sqrt(1 - chances)]
    )


def both_dependences(
    mix: Mix,
    rows: Array,
    keys: Array,
    rest_keys: Array,
    weights: Array,
    n_outputs: int,
) -> tuple[Array, Array]:
    """Return the partial dependence on a set of features, and on all the others.

    Both are weightings × outputs × ``rows``, and not centred. ``rows`` are positions in
    the table, and are also the rows averaged over, by ``weights`` of weightings × rows.
    ``mix(rows, donors)`` is the response with the set's values from the donors.

    The results are the row and the column means of one table, which predicts each
    distinct value of the set against each distinct rest of a row. ``keys`` and
    ``rest_keys`` tell these apart, with an entry for each of ``rows``.
    """
    _, donors, value_of = np.unique(keys, return_index=True, return_inverse=True)
    _, rests, rest_of = np.unique(rest_keys, return_index=True, return_inverse=True)
    shares = weights / weights.sum(axis=1, keepdims=True)
    value_shares = sums(value_of, len(donors), shares)
    rest_shares = sums(rest_of, len(rests), shares)
    on_rest = np.zeros((n_outputs, len(weights), len(rests)))

    def on_values(block: Array) -> Array:
        """Return the dependence at some of the set's values, and add to ``on_rest``.

        It is outputs × weightings × values.
        """
        table = mix(
            np.tile(rows[rests], len(block)), np.repeat(rows[donors[block]], len(rests))
        ).reshape(-1, len(block), len(rests))
        on_rest[:] += value_shares[:, block] @ table
        return rest_shares @ table.swapaxes(1, 2)

    on_set = in_blocks(on_values, np.arange(len(donors)), len(rests), n_outputs)
    return on_set.swapaxes(0, 1)[..., value_of], on_rest.swapaxes(0, 1)[..., rest_of]


class Variances:
    """Measures functions of the rows against the ``response``, outputs × rows.

    A function is weightings × outputs × rows, where a first axis of length 1 serves for
    all weightings. What is returned for it is weightings × (1 + outputs): first pooled,
    by summing the outputs' variances, and then for each output. An output's variance is
    zero if its root, under the true weights, is within ``rounding``. Otherwise the
    ratio of two rounding errors would pass for an interaction.
    """

    def __init__(self, response: Array, weights: Array, rounding: Array) -> None:
        self.shares = weights / weights.sum(axis=1, keepdims=True)
        self.floor = np.square(rounding)
        self.total = self.of(response[None])

    def of(self, values: Array) -> Array:
        """Return a function's variance over the rows: weightings × (1 + outputs)."""
        values = np.broadcast_to(values, (len(self.shares), *values.shape[1:]))
        centred = values - np.einsum("wor,wr->wo", values, self.shares)[..., None]
        spread = np.einsum("wor,wor,wr->wo", centred, centred, self.shares)
        spread *= spread[0] > self.floor
        return np.column_stack([spread.sum(axis=1), spread])

    def share(self, values: Array) -> Array:
        """Return a function's variance over the response's: weightings × (1 + outputs).

        It is 0 where the response is constant.
        """
        return ratio(self.of(values), self.total)

    def pair(self, joint: Array, first: Array, second: Array) -> tuple[Array, Array]:
        """Return a pair's ``h2`` and ``strength``: weightings × (1 + outputs) each.

        The interaction is the partial dependence on both features, ``joint``, less
        those on the ``first`` and the ``second``. ``h2`` is its variance over that of
        ``joint``, or 0 if that is constant. ``strength`` is its standard deviation.
        """
        interaction = self.of(joint - first - second)
        return ratio(interaction, self.of(joint)), np.sqrt(interaction)


def std_error(statistic: Array) -> Array:
    """Return a statistic's standard deviation over its replicates; zeros without any.

    ``statistic`` is weightings × …, and the result has the shape of ``statistic[0]``,
    which is under the true weights and takes no part.
    """
    if len(statistic) == 1:
        return np.zeros_like(statistic[0])
    return statistic[1:].std(axis=0, ddof=1)


# How much of the response's variance an approximation shows.


def explainability(
    dependence: Dependence, baseline: Array, spread: Array, weights: Weights
) -> tuple[float, Array, float]:
    """Return a partial dependence's pooled R², R² by output, and standard error.

    ``baseline`` is the response, outputs × rows, and ``spread`` its variance by output.
    Pooling sums the outputs' squared errors and variances. What sampling adds to the
    squared error is taken off first. An R² is NaN for a constant response. The standard
    error is that of the pooled score, and 0 unless the dependence was sampled.
    """
    error = mean_square(baseline - dependence.values, weights)
    if dependence.excess is not None:
        error = error - dependence.excess
    std_error = dependence.error / spread.sum() if spread.any() else 0.0
    return float(r2(error.sum(), spread.sum())), r2(error, spread), float(std_error)
