"""A weighted sample of a table's rows that takes in the rare ones that matter."""

from typing import NamedTuple

import numpy as np

from .._core.scores import response_variance
from .._core.stats import Array, mean, scramble, totals
from .dataset import Dataset

_MANY_CODES = 50  # of a numeric profile, which then describes a continuous column


class RowSample(NamedTuple):
    """Some rows, with the weights by which they stand for the whole table."""

    rows: Array  # positions, in increasing order
    weights: Array  # in the units of ``sample_weight``; they add up to about its sum
    chances: Array  # with which each of these rows was drawn; 1 for a certain one


def sample_rows(data: Dataset, response: Array, size: int, seed: int) -> RowSample:
    """Return ``size`` rows of positive weight, or all if there are no more.

    ``response`` is outputs × rows; stack several models' responses to serve them all.
    Means over the sample must use its weights, even if the table has none.

    A plain sample misses the nine flagged rows in 3,000 that hold most of a model's
    variance. So a row's chance grows with its weight, and with how far it stands
    out: by its response, or by a rare value in some column. This is priority
    sampling (Duffield, Lund and Thorup, 2007), under which weighted sums are
    unbiased. The draws follow the rows' contents, so their order changes nothing.
    """
    weights = np.ones(data.n_rows) if data.weights is None else data.weights
    rows = np.flatnonzero(weights)
    weights = weights[rows]
    unit = data.weight_unit
    if len(rows) <= size:
        return RowSample(rows, weights * unit, np.ones(len(rows)))
    if len(rows) < data.n_rows:
        data, response = data.subset(rows), response[:, rows]

    prominence = np.maximum(_squared_deviation(response, weights), _rarity(data))
    claims = weights * np.maximum(prominence, 1)
    keys = random_keys(data.content_keys, weights, seed)
    priority = claims * 2.0**53 / ((keys >> np.uint64(11)) + np.uint64(1))
    order = np.argpartition(-priority, size)
    drawn, threshold = np.sort(order[:size]), priority[order[size]]
    chances = np.minimum(claims[drawn] / threshold, 1)
    return RowSample(rows[drawn], weights[drawn] * unit / chances, chances)


def _squared_deviation(response: Array, weights: Array) -> Array:
    """Return each row's squared z-score, as a mean over the outputs that vary."""
    spread = response_variance(response, weights)
    if not (varies := spread > 0).any():
        return np.zeros(len(weights))
    deviations = response[varies] - mean(response[varies], weights)[:, None]
    return (np.square(deviations) / spread[varies, None]).mean(axis=0)


def _rarity(data: Dataset) -> Array:
    """Return how rare each row's rarest value is, scaled to a mean of 1.

    A value's rarity is the share that it would have if the column's values were
    equally common, over the share that it has. A missing value is one more value.
    """
    rarity = np.zeros(data.n_rows)
    for feature in range(len(data.schema.features)):
        codes, size, is_numeric = data.profile(feature, None)
        if is_numeric and size > _MANY_CODES:  # the minimum has a code to itself
            codes = np.maximum(codes, 1)
        mass = totals(codes, size, data.weights)
        np.maximum(rarity, mass[mass > 0].mean() / mass[codes], out=rarity)
    return rarity / mean(rarity, data.weights)


def random_keys(keys: Array, weights: Array, seed: int) -> Array:
    """Return a random 64-bit integer for each row, from its contents and the seed."""
    # Copies of one row are numbered, so that each is drawn on its own.
    order = np.lexsort([weights, keys])
    copy = np.empty(len(keys), dtype=np.uint64)
    copy[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    stream = np.random.default_rng(seed).integers(2**63, dtype=np.uint64)
    return scramble(scramble(keys ^ stream) + copy)
