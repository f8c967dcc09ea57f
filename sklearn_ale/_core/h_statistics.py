"""Friedman and Popescu's H statistics, from partial dependence at the rows."""

import numpy as np

from .blocks import in_blocks
from .dependence import Mix
from .stats import Array, Weights, mean, totals, variance


def draw_rows(
    n_rows: int, weights: Weights, size: int, seed: int
) -> tuple[Array, Weights]:
    """Draw ``size`` of more rows, and return the weights with which they stand for all.

    This is priority sampling: a heavy row is sure to be drawn and keeps its weight,
    and the light ones that are drawn share the rest evenly.
    """
    uniform = 1 - np.random.default_rng(seed).random(n_rows)
    priority = (1 if weights is None else weights) / uniform
    order = np.argpartition(-priority, size)
    rows = np.sort(order[:size])
    if weights is None:
        return rows, None
    return rows, np.maximum(weights[rows], priority[order[size]])


def both_dependences(
    mix: Mix,
    rows: Array,
    keys: Array,
    rest_keys: Array,
    weights: Weights,
    n_outputs: int,
) -> tuple[Array, Array]:
    """Return the partial dependence on a set, and on all else, as outputs × ``rows``.

    They are the two margins of one table, which predicts each distinct value of the
    set (``keys``) against each distinct rest of a row (``rest_keys``).
    """
    _, donors, value_of = np.unique(keys, return_index=True, return_inverse=True)
    _, rests, rest_of = np.unique(rest_keys, return_index=True, return_inverse=True)
    value_mass = totals(value_of, len(donors), weights)
    rest_mass = totals(rest_of, len(rests), weights)
    on_rest = np.zeros(1)

    def on_values(block: Array) -> Array:
        nonlocal on_rest
        table = mix(
            np.tile(rows[rests], len(block)), np.repeat(rows[donors[block]], len(rests))
        ).reshape(-1, len(block), len(rests))
        on_rest = on_rest + np.einsum("ovr,v->or", table, value_mass[block])
        return mean(table, rest_mass)

    on_set = in_blocks(on_values, np.arange(len(donors)), len(rests), n_outputs)
    return on_set[:, value_of], on_rest[:, rest_of] / value_mass.sum()


class Variances:
    """Measures functions of the rows (outputs × rows) against the response.

    Variances are summed over the outputs. One that is within ``rounding`` is zero,
    or the ratio of two rounding errors would pass for an interaction.
    """

    def __init__(self, response: Array, weights: Weights, rounding: Array) -> None:
        self.weights, self.floor = weights, np.square(rounding)
        self.total = self.of(response)

    def of(self, values: Array) -> float:
        spread = variance(values, self.weights)
        return float(spread[spread > self.floor].sum())

    def share(self, values: Array) -> float:
        """Return the variance as a share of the response's."""
        return self.of(values) / self.total if self.total else 0.0

    def pair(self, joint: Array, first: Array, second: Array) -> tuple[float, float]:
        """Return a pair's ``h2`` and ``strength``, from three partial dependences."""
        interaction, whole = self.of(joint - first - second), self.of(joint)
        return interaction / whole if whole else 0.0, interaction**0.5
