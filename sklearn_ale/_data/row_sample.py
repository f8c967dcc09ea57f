"""Every random choice among a table's rows: shuffles, halves and samples.

Random numbers are dealt to the rows in the order of their contents, never by position.
So the same rows in another order give the same choice.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._base.stats import Array, mean, on_rows, response_variance, totals
from .column import Column
from .dataset import Dataset, content_keys

_MANY_CODES = 50  # of a numeric profile, which then describes a continuous column


def _generator(seed: int, use: str) -> np.random.Generator:
    """Return the random numbers for one use of a call's seed.

    With the same numbers, a cap on a bin's rows would keep those of one half alone.
    """
    return np.random.default_rng([*use.encode(), seed])


def random_keys(data: Dataset, seed: int, use: str) -> Array:
    """Return a random 64-bit integer for each row, others for each ``use``."""
    keys, rng = np.empty(data.n_rows, dtype=np.uint64), _generator(seed, use)
    keys[data.content_order] = rng.integers(2**64, size=data.n_rows, dtype=np.uint64)
    return keys


def shuffle_rows(
    data: Dataset, seed: int, use: str, beside: Sequence[Array] = ()
) -> Array:
    """Return the positions of all rows in a random order, another for each ``use``.

    ``beside`` is what else the rows hold, as in ``Dataset.order_by_content``.
    """
    order = data.order_by_content(beside) if beside else data.content_order
    return _generator(seed, use).permutation(order)


def shuffle_among(data: Dataset, rows: Array | None, seed: int) -> Array:
    """Return a random order of some distinct rows, as places in ``rows``.

    ``None`` stands for all rows.
    """
    order = data.content_order
    if rows is not None:  # first, so that it is no matter which copies are among them
        places = np.full(data.n_rows, -1)
        places[rows] = np.arange(len(rows))
        order = places[order]
        order = order[order >= 0]
    return _generator(seed, "among").permutation(order)


def number_copies(data: Dataset, values: Array) -> Array | None:
    """Return a number from 0 for each row, which its copies share; None if none do.

    Copies have equal ``_draw_keys`` and ``values``, and count as one draw. But
    with few levels and a yes or no, separate draws are equal too. That is taken to be
    so if most rows share their columns with a row of another value, and the values
    are few: they recur with other columns, or are two, as residuals of a class are.
    """
    cells = np.unique(_draw_keys(data), return_inverse=True)[1]
    kinds = np.unique(values, return_inverse=True)[1]
    pairs = cells * data.n_rows + kinds
    _, first, units = np.unique(pairs, return_index=True, return_inverse=True)
    n_values, n_cells = (np.bincount(codes[first])[codes] for codes in (cells, kinds))
    is_coarse = np.mean((n_values == 2) | (n_values > 2) & (n_cells > 1)) > 0.5
    return None if is_coarse or len(first) == data.n_rows else units


def _draw_keys(data: Dataset) -> Array:
    """Return a key for each row's cells, less those that only name or number the rows.

    A join or an oversampler gives each copy a number of its own. But where the other
    columns make only a few kinds of row, that number is all that tells draws apart.
    """
    if data.table.is_sparse:
        return data.content_keys
    features = data.schema.features
    names = {f.positions[0] for f in features if f.key in data.schema.identifiers}
    columns = enumerate(map(data.table.read, range(data.table.shape[1])))
    kept = [p for p, column in columns if p not in names and not _numbers_rows(column)]
    if len(kept) == data.table.shape[1]:
        return data.content_keys
    keys = content_keys(data.table, kept)
    return keys if len(np.unique(keys)) > _MANY_CODES else data.content_keys


def _numbers_rows(column: Column) -> bool:
    """Tell whether a column holds consecutive integers, one a row, in any order."""
    values = column.values
    if column.levels is not None or values.dtype.kind not in "iuf":
        return False
    is_span = float(values.max()) - float(values.min()) == len(values) - 1
    return is_span and bool((np.diff(np.sort(values)) == 1).all())


def number_inputs(data: Dataset) -> Array | None:
    """Return ``number_copies`` for a model's response, which the columns determine.

    It is None if the rows have over half of all combinations of the columns' values.
    They then show the model almost whole, and are no small sample of its inputs.
    """
    if (units := number_copies(data, np.zeros(data.n_rows))) is None:
        return None
    n_combinations = 1
    for feature in range(len(data.schema.features)):
        n_combinations *= len(np.unique(data.fingerprints([feature])))
        if n_combinations >= 2 * (int(units.max()) + 1):
            return units
    return None


def random_half(
    data: Dataset, seed: int, units: Array | None = None, beside: Sequence[Array] = ()
) -> Array:
    """Return a mask of a random half of the rows: (n_rows,).

    With ``units``, each row's group as a number from 0, it is half of the groups.
    ``beside`` is as in ``shuffle_rows``.
    """
    if units is not None:
        n_units = int(units.max()) + 1
        return _generator(seed, "half").permutation(n_units)[units] < n_units // 2
    mask = np.zeros(data.n_rows, dtype=bool)
    mask[shuffle_rows(data, seed, "half", beside)[: data.n_rows // 2]] = True
    return mask


def draw_by_weight(data: Dataset, rows: Array | None, size: int, seed: int) -> Array:
    """Return the sorted places in ``rows`` of ``size`` different ones, or of all.

    Each is drawn by weight from those that are left. ``None`` stands for all rows.
    """
    n_rows = data.n_rows if rows is None else len(rows)
    if n_rows <= size:
        return np.arange(n_rows)
    # The first to ring of alarm clocks whose rates are the weights.
    times = -np.log(_uniform(data, seed, "by weight")) / data.row_weights
    return np.sort(np.argpartition(on_rows(times, rows), size)[:size])


def _uniform(data: Dataset, seed: int, use: str) -> Array:
    """Return a random number above 0 and up to 1 for each row: (n_rows,)."""
    return ((random_keys(data, seed, use) >> np.uint64(11)) + np.uint64(1)) / 2.0**53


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
    unbiased.
    """
    rows = np.flatnonzero(data.row_weights)
    weights, unit = data.row_weights[rows], data.weight_unit
    if len(rows) <= size:
        return RowSample(rows, weights * unit, np.ones(len(rows)))
    if len(rows) < data.n_rows:
        data, response = data.subset(rows), response[:, rows]

    claims = weights * prominence(data, response)
    priority = claims / _uniform(data, seed, "priority")
    order = np.argpartition(-priority, size)
    drawn, threshold = np.sort(order[:size]), priority[order[size]]
    chances = np.minimum(claims[drawn] / threshold, 1)
    return RowSample(rows[drawn], weights[drawn] * unit / chances, chances)


def prominence(data: Dataset, response: Array) -> Array:
    """Return how far each row stands out, from 1 up: (n_rows,).

    That is by its ``response`` (outputs × rows), or by a rare value in some column.
    """
    weights, rarity = data.row_weights, _rarity(data)
    spread = response_variance(response, weights)
    if not (varies := spread > 0).any():
        return rarity.clip(1)
    deviations = response[varies] - mean(response[varies], weights)[:, None]
    squared_z_scores = np.square(deviations) / spread[varies, None]
    return np.maximum(squared_z_scores.mean(axis=0), rarity).clip(1)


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
