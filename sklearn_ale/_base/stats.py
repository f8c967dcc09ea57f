"""Plain arithmetic on arrays: weighted summaries, blocks that fit in memory, and links.

Weights of ``None`` stand for ones, and save a pass.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit, softmax
from sklearn import get_config

Array = NDArray[Any]
Weights = Array | None


def pick(weights: Weights, rows: Array | None) -> Weights:
    """Return the weights, or other values, of the rows at some positions or in a mask.

    It is ``None`` if the weights are, and all of them if ``rows`` is ``None``.
    """
    return weights if weights is None or rows is None else weights[rows]


def on_rows(values: Array, rows: Array | None) -> Array:
    """Return the entries at positions ``rows`` of the last axis; all for ``None``."""
    return values if rows is None else values.take(rows, axis=-1)


def weigh(values: Array, weights: Weights) -> Array:
    """Return the values times the weights, which run along their last axis."""
    return values if weights is None else values * weights


def times(first: Weights, second: Weights) -> Weights:
    """Return the product of two sets of weights, or the other if one is ``None``."""
    return second if first is None else weigh(first, second)


def totals(groups: Array, size: int, weights: Weights) -> Array:
    """Return the weight in each group, as floats: (size,).

    ``groups`` holds each row's group, from 0. The result is longer if a group needs it,
    so a ``size`` of 0 means as many as there are.
    """
    return np.bincount(groups, weights, minlength=size).astype(float, copy=False)


def sums(groups: Array, size: int, values: Array, weights: Weights = None) -> Array:
    """Return the weighted sums of outputs × rows by group: outputs × size."""
    return np.stack([totals(groups, size, times(row, weights)) for row in values])


def ratio(numerator: Array, denominator: Array, empty: float = 0.0) -> Array:
    """Return the quotient, with ``empty`` wherever the denominator is not positive."""
    out = np.full(np.broadcast(numerator, denominator).shape, empty)
    return np.divide(numerator, denominator, out=out, where=denominator > 0)


def mean(values: Array, weights: Weights) -> Array:
    """Return the weighted mean over the last axis."""
    if weights is None:
        return values.mean(axis=-1)
    return np.einsum("...i,i->...", values, weights) / weights.sum()


def mean_square(values: Array, weights: Weights) -> Array:
    """Return the weighted mean of the squares over the last axis."""
    # einsum, because a threaded BLAS costs more than it saves on one vector.
    if weights is None:
        return np.einsum("...i,...i->...", values, values) / values.shape[-1]
    return np.einsum("...i,...i,i->...", values, values, weights) / weights.sum()


def variance(values: Array, weights: Weights) -> Array:
    """Return the weighted variance over the last axis, divided by the whole weight."""
    return mean_square(values - mean(values, weights)[..., None], weights)


def accumulate(steps: Array) -> Array:
    """Return the running sum over the last axis, after a zero: one item longer."""
    zero = np.zeros((*steps.shape[:-1], 1))
    return np.concatenate([zero, np.cumsum(steps, axis=-1)], axis=-1)


def ranks_in_runs(counts: Array) -> Array:
    """Return 0, 1, … within each of consecutive runs of these lengths."""
    return np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)


def scramble(keys: Array) -> Array:
    """Return a hash of each unsigned 64-bit integer; different ones never share one.

    This is the last step of the SplitMix64 generator. Zero stays zero.
    """
    keys = (keys ^ (keys >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ (keys >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return keys ^ (keys >> np.uint64(31))


def weighted_rows(n_rows: int, weights: Weights) -> Array:
    """Return the positions of the rows of positive weight; all, without weights."""
    return np.arange(n_rows) if weights is None else np.flatnonzero(weights)


def response_variance(baseline: Array, weights: Weights) -> Array:
    """Return the variance of ``baseline`` (outputs × rows) by output: (n_outputs,).

    It is exactly 0 for an output that varies by rounding alone.
    """
    spread = variance(baseline, weights)
    floor = (4 * np.finfo(float).eps * mean(np.abs(baseline), weights)) ** 2
    counted = baseline if weights is None else baseline[:, weights > 0]
    return np.where((spread > floor) & (np.ptp(counted, axis=1) > 0), spread, 0.0)


def r2(error: Array, spread: Array) -> Array:
    """Return ``1 - error / spread``, the R² of a mean squared error and a variance.

    It is taken entry by entry, and is NaN where the variance is zero.
    """
    return 1 - ratio(error, spread, np.nan)


def count_distinct(keys: Array) -> int:
    """Return the number of different values in a non-empty array of keys."""
    ordered = np.sort(keys)
    return 1 + int(np.count_nonzero(ordered[1:] != ordered[:-1]))


# Working through many predictions a block at a time, within ``working_memory``.


_MAX_MIB = 64  # larger blocks are no faster
_MIN_REFUSED_MIB = 1024  # the default working_memory; a lower one refuses nothing more
# Numbers of 8 bytes that one prediction needs at once: the positions of its row and
# donor, and for each output the model's own copies, ours, and their deviations.
_NUMBERS, _NUMBERS_AN_OUTPUT = 4, 6


def block_size(cost: int, n_outputs: int) -> int:
    """Return how many items to compute at once: at least 1.

    Each item takes ``cost`` predictions, of ``n_outputs`` numbers each. A block fits in
    scikit-learn's ``working_memory``, or in ``_MAX_MIB`` if that is less.
    """
    budget = min(_MAX_MIB, get_config()["working_memory"]) * 2**20
    item_bytes = 8 * cost * (_NUMBERS + _NUMBERS_AN_OUTPUT * n_outputs)
    return max(1, int(budget // item_bytes))


def check_draws(n_draws: int, n_outputs: int) -> None:
    """Raise ``ValueError`` if one row's sampled predictions would not fit in memory.

    The limit is ``working_memory``, but no lower than ``_MIN_REFUSED_MIB``. Blocks are
    made of whole rows, so one row's draws cannot be split further.
    """
    limit = max(_MIN_REFUSED_MIB, get_config()["working_memory"])
    if (needed := 8 * n_draws * n_outputs / 2**20) > limit:
        raise ValueError(
            f"One row's {n_draws:,} draws of {n_outputs:,} outputs take {needed:,.0f} "
            f"MiB, and the limit is {limit:,.0f}. Lower max_evaluations, use "
            "method='brute' on so few rows, or raise scikit-learn's working_memory."
        )


def in_blocks(
    compute: Callable[[Array], Array], items: Array, cost: int, n_outputs: int
) -> Array:
    """Return ``compute(items)``, computed for a few items at a time.

    ``compute`` returns an array whose last axis is over its items, and the blocks are
    joined along that. Each item takes ``cost`` predictions of ``n_outputs`` numbers,
    which sets the size of a block. There must be at least one item.
    """
    step = block_size(cost, n_outputs)
    blocks = [compute(items[i : i + step]) for i in range(0, len(items), step)]
    return np.concatenate(blocks, axis=-1)


# The links, for means and curves: ``"logit"``, ``"log"`` and ``"softmax"``.
#
# The first two act on each number alone. The third is for three or more classes, and
# acts on a row's probabilities together: a *class score* is the logarithm of a
# probability, less the mean of those logarithms over the classes. Probabilities of
# (1/7, 2/7, 4/7) have the scores (-log 2, 0, log 2). So its arrays hold every class, on
# their first axis.
#
# A model's own output goes through ``_model/response.py``, which has stricter checks.


_CERTAIN = 1 - 1e-12  # a weighted mean of ones may round below 1


def apply_link(means: Array, link: str | None) -> Array:
    """Return means on a link's scale; themselves for a link of ``None``.

    A mean that the link cannot take gives NaN: 0 or less and, for the logit, 1 or more.
    Under the softmax it does so for every class.
    """
    if link is None:
        return means
    valid = (means > 0) & ((means < _CERTAIN) | (link != "logit"))
    safe = np.where(valid, means, 0.5)
    values = np.where(valid, logit(safe) if link == "logit" else np.log(safe), np.nan)
    return less_class_mean(values) if link == "softmax" else values


def invert_link(values: Array, link: str | None) -> Array:
    """Return values on the link's scale as probabilities or predictions again.

    A link of ``None`` leaves them as they are.
    """
    if link is None:
        return values
    if link == "softmax":
        if len(values) < 2:
            raise ValueError("One class's score alone does not give its probability.")
        return softmax(values, axis=0)
    return expit(values) if link == "logit" else np.exp(values)


def less_class_mean(scores: Array) -> Array:
    """Return scores, (n_classes, ...), less their mean over the classes.

    A softmax ignores what all classes share, so only this part of them has an effect.
    """
    return scores - scores.mean(axis=0)
