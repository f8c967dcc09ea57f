"""Friedman and Popescu's H statistics, from partial dependence at the rows.

A statistic of a sample gets its standard error from *replicates*: the same rows and
predictions under other weights, which vary as another sample's would. So arrays here
have a first axis of *weightings*: the true weights, and then any replicates.
"""

import numpy as np

from .blocks import in_blocks
from .dependence import Mix
from .stats import Array, ratio, sums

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
