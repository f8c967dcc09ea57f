"""Weighted summaries of arrays. Weights of ``None`` stand for ones, and save a pass."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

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


def accumulate(steps: Array, axis: int = -1) -> Array:
    """Return the running sum along an axis, with a zero in front: one item longer."""
    shape = list(steps.shape)
    shape[axis] = 1
    return np.concatenate([np.zeros(shape), np.cumsum(steps, axis=axis)], axis=axis)


def scramble(keys: Array) -> Array:
    """Return a hash of each unsigned 64-bit integer; different ones never share one.

    This is the last step of the SplitMix64 generator. Zero stays zero.
    """
    keys = (keys ^ (keys >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ (keys >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return keys ^ (keys >> np.uint64(31))
