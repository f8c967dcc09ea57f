"""From an effect on a link's scale to the mean response, without the rows.

Row ``i`` has the value ``eta[i]`` on that scale, of which a term's centred effect ``g``
makes up ``g(x[i])``. The remainder is the row's *rest*. The mean response at ``t`` is::

    mean over i of inverse_link(rest[i] + g(t))

Two rows with rests of -4 and 2 log-odds have, where ``g`` is 1, the probabilities 0.047
and 0.953, and so a mean of 0.5. Where it is -1, the mean is 0.369. A row of the mean
rest would give 0.5 and 0.119: the spread of the rests matters.

A result holds no rows, so it keeps a small summary of the rests that gives this mean.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import expit, logit, logsumexp, softmax

from .._base.stats import Array, invert_link, mean, ratio

_BIN_WIDTH = 0.25  # in log-odds, at which the mean probability is right to 1e-6
_NARROW = 1 / 32  # at which it is right to 1e-10
_WIDE = 32  # log-odds beyond which bins widen, so that there are never very many
_MAX_ANCHORS, _N_NEAREST = 2048, 4
_BLOCK = 2**18  # numbers at a time
_STEEP = 300  # the widest gap between scores whose exponential can still be squared
_TINY = 1e-16


@dataclass(frozen=True, eq=False)
class Nodes:
    """A few weighted values that stand for all rests, output by output.

    Under the log link one node is exact.
    """

    overall: Array  # the mean response of the rows as they are: (n_outputs,)
    rests: Array  # (n_outputs, n_nodes)
    weights: Array  # likewise; an output's add up to 1

    def response(self, effects: Array, shifts: Array, link: str) -> Array:
        """Return the mean response at ``effects + shifts``: (n_outputs, n_points)."""
        at_nodes = (effects + shifts)[..., None] + self.rests[:, None]
        return np.einsum("opn,on->op", invert_link(at_nodes, link), self.weights)


class MeanRow(Nodes):
    """One node at the mean rest, which is all that a result knows without a summary.

    It gives the response of such a row, and not the mean over the rows.
    """


@dataclass(frozen=True, eq=False)
class Anchors:
    """The mean probabilities under a softmax, at the points that an effect takes.

    A rest has a number for each class, and no few nodes could stand for so many
    dimensions. So the mean is exact at these points, and follows its slope near them.
    All arrays but the first are (n_classes, n_anchors).
    """

    overall: Array  # the mean probabilities of the rows as they are: (n_classes,)
    effects: Array
    means: Array
    # Of the mean's log-odds, as a class's score rises and the others fall evenly.
    slopes: Array

    def response(self, effects: Array, shifts: Array, link: str) -> Array:
        """Return the mean probabilities at ``effects``: (n_classes, n_points).

        Each class is then moved by its ``shifts``, on its own.
        """
        distances = cdist(effects.T, self.effects.T)
        near = np.argsort(distances, axis=1)[:, :_N_NEAREST]  # (n_points, n_nearest)
        means, gaps = self.means[:, near], effects[..., None] - self.effects[:, near]
        # A class gains by what it gains on its rivals, each as likely as it is.
        pulls, n_classes = means * gaps, len(means)
        rivals = ratio(pulls.sum(axis=0) - pulls, means.sum(axis=0) - means)
        gaps = (gaps - rivals) * (n_classes - 1) / n_classes
        steps = self.slopes[:, near] * (gaps + shifts[..., None])
        guesses = expit(logit(means.clip(0, 1)) + steps)
        # The nearest anchors share a point, so that a curve has no jumps between them.
        closeness = (np.take_along_axis(distances, near, axis=1) + _TINY) ** -4
        return (guesses * closeness).sum(axis=-1) / closeness.sum(axis=-1)


Rests = Nodes | Anchors


def summarise_rests(
    baseline: Array, at_rows: Array, weights: Array | None, link: str, points: Array
) -> Rests:
    """Return the summary of the rows' rests, for an effect and a link.

    ``baseline`` is the response after the link, and ``at_rows`` the centred effect:
    (n_outputs, n_rows). ``points`` holds the centred effect at its grid points, and
    wherever else it is drawn: (n_outputs, n_points).
    """
    rests, overall = baseline - at_rows, mean(invert_link(baseline, link), weights)
    shares = np.ones(rests.shape[1]) if weights is None else weights
    shares = shares / shares.sum()
    if link == "log":
        node = logsumexp(rests, axis=1, b=shares, keepdims=True)
        return Nodes(overall, node, np.ones_like(node))
    if link == "softmax":
        points = points[:, :: -(-points.shape[1] // _MAX_ANCHORS)]
        return Anchors(overall, points, *_softmax_means(rests, shares, points))
    found = [_logit_nodes(own, shares) for own in rests]
    n_nodes = max(nodes.shape[1] for nodes in found)
    padded = [np.pad(nodes, [(0, 0), (0, n_nodes - nodes.shape[1])]) for nodes in found]
    return Nodes(overall, *np.stack(padded, axis=1))


def mean_response(
    summaries: Sequence[Rests], link: str, effects: Array, shifts: Array | float
) -> Array:
    """Return the mean response at centred ``effects``, which are (n_outputs, ...).

    ``shifts`` moves each output on its own, as to the end of a band. There are several
    ``summaries`` for a mean of folds or refits, and each counts alike.
    """
    flat = effects.reshape(len(effects), -1)
    moves = np.broadcast_to(shifts, effects.shape).reshape(flat.shape)
    each = [summary.response(flat, moves, link) for summary in summaries]
    return np.mean(each, axis=0).reshape(effects.shape)


def exact_mean_response(rests: Array, shares: Array, link: str, points: Array) -> Array:
    """Return the mean response at each of many ``points``: (n_outputs, n_points).

    ``rests`` is (n_outputs, n_rows), and the rows' ``shares`` add up to 1. Under the
    logit, narrow bins of rests make the cost a sum of rows and points, not a product.
    """
    if link == "log":
        return np.exp(points + logsumexp(rests, axis=1, b=shares, keepdims=True))
    found, step = np.empty_like(points), _MAX_ANCHORS // 8
    nodes = [_logit_nodes(own, shares, _NARROW) for own in rests if link == "logit"]
    for start in range(0, points.shape[1], step):
        part = slice(start, start + step)
        if link == "softmax":
            found[:, part] = _softmax_means(rests, shares, points[:, part])[0]
        for k, (at, weights) in enumerate(nodes):
            found[k, part] = expit(points[k, part, None] + at) @ weights
    return found


def _logit_nodes(rests: Array, shares: Array, width: float = _BIN_WIDTH) -> Array:
    """Return the nodes and the weights that stand for one output's rests: (2, n_nodes).

    The rests are binned. Each bin gets the two nodes that have its weight, mean,
    variance and skewness (Gauss's rule), so the error is of the fourth order.
    """
    # The offset keeps the edges off round numbers, where rounding would pick the bin.
    bins = np.floor(np.arcsinh(rests / _WIDE) * (_WIDE / width) + 1 / np.e)
    bins = (bins - bins.min()).astype(np.intp)
    mass = np.bincount(bins, shares)
    middle = ratio(np.bincount(bins, shares * rests), mass)
    gaps = rests - middle[bins]
    squares = shares * gaps**2
    spread = np.sqrt(ratio(np.bincount(bins, squares), mass))
    half_skew = ratio(np.bincount(bins, squares * gaps), mass) / (2 * spread**3 + _TINY)
    sides, reach = np.array([[-1], [1]]), np.hypot(1, half_skew)
    nodes = middle + spread * (half_skew + sides * reach)
    weights = mass * (1 - sides * half_skew / reach) / 2
    return np.stack([nodes[:, mass > 0].ravel(), weights[:, mass > 0].ravel()])


def _softmax_means(rests: Array, shares: Array, points: Array) -> tuple[Array, Array]:
    """Return the ``means`` and ``slopes`` of ``Anchors``: (n_classes, n_points)."""
    moments = np.empty((2, *points.shape))
    is_steep = np.ptp(points, axis=0) > _STEEP
    moments[:, :, ~is_steep] = _softmax_moments(rests, shares, points[:, ~is_steep])
    for i in np.flatnonzero(is_steep):
        point = points[:, [i]]
        moments[:, :, [i]] = _softmax_moments(rests + point, shares, 0 * point)
    means, squares = moments
    # Rows that are already sure move less than one row of the mean probability would.
    damping = ratio(means - squares, means * (1 - means), 1.0).clip(0, 1)
    return means, damping * len(rests) / (len(rests) - 1)


def _softmax_moments(rests: Array, shares: Array, points: Array) -> Array:
    """Return the mean probabilities, then their mean squares: (2, n_classes, n_points).

    The exponential of a sum is a product, so rows and points meet only in products of
    matrices, and no exponential is taken for each pair of them.
    """
    by_row, by_point = softmax(rests, axis=0), softmax(points, axis=0)
    sums, step = np.zeros((2, *points.shape)), _BLOCK // max(1, points.shape[1])
    for start in range(0, len(shares), step):
        rows, weights = by_row[:, start : start + step], shares[start : start + step]
        scales = 1 / (rows.T @ by_point)
        sums[0] += (weights * rows) @ scales
        sums[1] += (weights * rows**2) @ scales**2
    return sums * [by_point, by_point**2]
