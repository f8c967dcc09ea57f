"""Which columns move together, by the ranks of their values."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import rankdata

from .._core.stats import Array, ratio
from .dataset import Dataset
from .view_table import has_value


def rank_correlations(
    data: Dataset, first: Sequence[int], second: Sequence[int], rows: Array
) -> Array:
    """Return how closely numeric features move together, from 0 to 1: first × second.

    That is the size of their rank correlation over ``rows``. It is also taken of the
    distances from the middle rank, which show a follower that falls and then rises.
    A missing value stands at the middle.
    """
    features = list(dict.fromkeys([*first, *second]))
    numbers = np.empty((len(features), len(rows)))
    for i, column in enumerate(map(data.column, features)):
        numbers[i] = np.where(has_value(column)[rows], column.numbers(rows), np.nan)
    ranks = rankdata(numbers, axis=1, nan_policy="omit")
    ranks = np.nan_to_num(ranks - (np.isfinite(ranks).sum(axis=1)[:, None] + 1) / 2)

    scores = np.stack([ranks, np.abs(ranks)], axis=1)  # features × 2 × rows
    scores -= scores.mean(axis=2, keepdims=True)
    scores = ratio(scores, np.linalg.norm(scores, axis=2, keepdims=True))
    place = {feature: i for i, feature in enumerate(features)}
    left, right = (
        scores[[place[feature] for feature in some]].reshape(-1, len(rows))
        for some in (first, second)
    )
    products = np.abs(left @ right.T).reshape(len(first), 2, len(second), 2)
    return products.max(axis=(1, 3))
