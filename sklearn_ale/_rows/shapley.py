"""A row's Shapley values from predictions: by enumeration, or by sampled walks.

A *walk* starts at a background row, and gives it the explained row's values one
feature at a time, in a random order. The change of the response at a feature's turn is
that feature's *step*, and its mean step is its Shapley value. With features a, b, c::

    order b, a, c    f(a₀ b₀ c₀) → f(a₀ b c₀) → f(a b c₀) → f(a b c)
    steps                        b            a           c

Walks come in *pairs*: one background row, and an order and its reverse. Pairs are
independent, so their spread gives the standard errors.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from scipy.special import comb

from .._base.stats import Array, Weights, mean, ratio, variance, weigh

# Cells of the rows that are predicted at once, each of which takes a donor's number.
_MAX_CELLS = 2**22
# A curve's slope is drawn toward 1 as if by so many pairs, lest one rare row set it.
_PRIOR_PAIRS = 4
# A gap of more standard errors than this comes from rows that no pair started at.
_PLAUSIBLE_GAP = 3
_ROUNDING = 1e-12  # a ratio of squares, below which the smaller is taken for 0
# Prominence that is overlooked, since unequal chances among ordinary rows add noise.
_ORDINARY = 5
_LAST_DIGITS = 1e-14  # of a mean, which depend on the order of its terms


class Game(NamedTuple):
    """Some rows to explain, in a table that begins with the background rows."""

    # (background rows, the donors of their features: features × n) -> outputs × n
    predict: Callable[[Array, Array], Array]
    responses: Array  # outputs × the table's rows
    keys: Array  # the table's rows × features, equal only where the cells are
    rows: Array  # the positions of those to explain


class Walks(NamedTuple):
    """The walks that every explained row shares. Walks 2k and 2k + 1 are pair k.

    In a ``Game``, pair k starts at row k.
    """

    starts: Array  # (n_pairs,): each pair's row in the whole background
    orders: Array  # (2 n_pairs, n_features): the features, in the order of their turns
    weights: Array  # (n_pairs,): what each pair counts for; their mean is 1
    curves: Array  # outputs × 1 × features × pairs: the main effects at the starts
    curve_variances: Array  # outputs × 1 × features, over the whole background


def draw_walks(
    by_content: Array,
    weights: Weights,
    prominence: Array,
    curves: Iterable[Array],
    n_pairs: int,
    seed: int,
) -> Walks:
    """Return ``n_pairs`` pairs of walks: a start, and a random order and its reverse.

    Starts are drawn with replacement, by weight times ``prominence``, so that rare rows
    are met; each then counts that much less. ``by_content`` lists the rows in an order
    that depends only on what they hold. So shuffling the table, or repeating a row in
    place of a weight, changes no draw. ``curves`` has each feature's main effect at
    the rows, less its mean: outputs × rows.
    """
    rng = np.random.default_rng(seed)
    prominence = np.maximum(prominence - _ORDINARY, 1)
    mass = np.cumsum(weigh(prominence, weights)[by_content])
    starts = by_content[np.searchsorted(mass / mass[-1], rng.random(n_pairs), "right")]
    summaries = [(curve[:, starts], variance(curve, weights)) for curve in curves]
    at_starts = np.stack([values for values, _ in summaries], axis=1)[:, None]
    variances = np.stack([spread for _, spread in summaries], axis=1)[:, None]
    forward = rng.permuted(np.tile(np.arange(len(summaries)), (n_pairs, 1)), axis=1)
    orders = np.stack([forward, forward[:, ::-1]], axis=1).reshape(2 * n_pairs, -1)
    counts = 1 / prominence[starts]
    return Walks(starts, orders, counts / counts.mean(), at_starts, variances)


def enumerate_parts(weights: Array, game: Game) -> tuple[Array, Array]:
    """Return the exact Shapley values, and errors of 0: outputs × rows × features.

    The background rows have the ``weights``, which sum to 1. A *coalition* is a set of
    features, as the bits of a number. Its *worth* is the mean response of the
    background rows when they take those features from the explained row.
    """
    rows, starts, n_features = game.rows, np.arange(len(weights)), game.keys.shape[1]
    at_starts, at_rows = game.responses[:, starts], game.responses[:, rows]
    coalitions = np.arange(2**n_features)
    members = (coalitions >> np.arange(n_features)[:, None] & 1).astype(bool)
    worths = np.empty((*at_rows.shape, len(coalitions)))
    worths[..., 0], worths[..., -1] = (at_starts @ weights)[:, None], at_rows

    row, coalition = np.indices((len(rows), len(coalitions)))[..., 1:-1].reshape(2, -1)
    size = max(1, _MAX_CELLS // (n_features * len(starts)))
    for first in range(0, len(row), size):
        some, own = row[first : first + size], coalition[first : first + size]
        donors = np.where(members[:, own, None], rows[some, None], starts)
        donors = donors.reshape(n_features, -1)
        answers = game.predict(np.tile(starts, len(some)), donors)
        worths[:, some, own] = answers.reshape(-1, len(some), len(starts)) @ weights

    parts = np.empty((*at_rows.shape, n_features))
    # The chance that a given coalition is all that comes before a feature's turn.
    chances = 1 / (n_features * comb(n_features - 1, np.arange(n_features)))
    sizes = members.sum(axis=0)
    for feature, holds in enumerate(members):
        steps = worths[..., holds] - worths[..., ~holds]
        parts[..., feature] = steps @ chances[sizes[~holds]]
    parts[np.abs(parts) < _LAST_DIGITS * np.abs(worths).max(axis=2, keepdims=True)] = 0
    return parts, np.zeros(parts.shape)


def mean_steps(orders: Array, game: Game) -> Array:
    """Return each feature's mean step in each pair: outputs × rows × features × pairs.

    ``orders`` are those of ``Walks``. Where a row's value is its start's, the step is
    0, and nothing is predicted. Nor is a walk's last change, which arrives at the row
    itself.
    """
    (n_walks, n_features), rows, responses = orders.shape, game.rows, game.responses
    pairs, turns = np.arange(n_walks) // 2, np.argsort(orders, axis=1)
    differs = game.keys[rows, None] != game.keys[: n_walks // 2]
    changes = differs[:, pairs[:, None], orders]  # rows × walks × turns, like the next
    n_changed = np.cumsum(changes, axis=2)
    is_asked = changes & (n_changed < n_changed[..., -1:])

    row, walk, turn = np.nonzero(is_asked)
    answers = np.empty((len(responses), len(row)))
    size = max(1, _MAX_CELLS // n_features)
    turns_by_feature = np.ascontiguousarray(turns.T, np.min_scalar_type(n_features))
    for first in range(0, len(row), size):
        part = slice(first, first + size)
        has_turned = turns_by_feature.take(walk[part], axis=1) <= turn[part]
        donors = np.where(has_turned, rows[row[part]], walk[part] // 2)
        answers[:, part] = game.predict(walk[part] // 2, donors)

    # The response after each turn: the start's, the latest answer, or the row's own.
    latest = np.cumsum(is_asked).reshape(is_asked.shape)
    after = np.insert(answers, 0, 0, axis=1).take(latest, axis=1)
    start, end = responses[:, None, pairs, None], responses[:, rows, None, None]
    np.copyto(after, end, where=n_changed == n_changed[..., -1:])
    np.copyto(after, start, where=n_changed == 0)
    steps = np.diff(after, axis=3, prepend=np.broadcast_to(start, after[..., :1].shape))
    by_feature = steps[:, :, np.arange(n_walks), turns.T]
    return (by_feature[..., ::2] + by_feature[..., 1::2]) / 2


def estimate_parts(walks: Walks, base: Array, game: Game) -> tuple[Array, Array]:
    """Return the Shapley values and their standard errors: outputs × rows × features.

    With a single pair the errors are NaN. Two things that are known take the noise out
    of the steps' means:

    - The main effects have mean 0 over all background rows. Adding them cancels what a
      step owes to its start's own value.
    - The values must sum to the response less ``base``, its mean: (n_outputs,). The gap
      is spread over the features by their covariance with the sum.
    """
    steps, weights = mean_steps(walks.orders, game), walks.weights
    totals, n_pairs = game.responses[:, game.rows] - base[:, None], len(weights)
    draws = steps + _slopes(steps, walks) * walks.curves
    means = mean(draws, weights)
    draws = weights * (draws - means[..., None])  # what each pair adds to the error
    sums = draws.sum(axis=2, keepdims=True)
    gap = totals[..., None] - means.sum(axis=2, keepdims=True)
    covariances, sum_variance = (draws * sums).mean(axis=-1), (sums**2).mean(axis=-1)

    # What the sum's spread cannot account for may be any feature's that is read at all.
    unexplained = np.maximum(gap**2 - _PLAUSIBLE_GAP**2 * sum_variance / n_pairs, 0)
    sizes = means**2 + (draws**2).mean(axis=-1) + walks.curve_variances
    is_read = sizes >= _ROUNDING * sizes.max(axis=2, keepdims=True)
    equal_shares = is_read / is_read.sum(axis=2, keepdims=True)
    shares = ratio(covariances + unexplained * equal_shares, sum_variance + unexplained)
    parts = means + shares * gap
    if n_pairs == 1:
        return parts, np.full(parts.shape, np.nan)

    variances = _variances(draws - shares[..., None] * sums, walks)
    # The shares are a regression on the sum, whose error grows away from its mean.
    variances *= 1 + ratio(gap**2, sum_variance + gap**2)
    return parts, np.sqrt(variances + unexplained * is_read * (1 - equal_shares))


def _variances(residuals: Array, walks: Walks) -> Array:
    """Return the sampling variances of the Shapley values: outputs × rows × features.

    ``residuals`` (outputs × rows × features × pairs) are the pairs' deviations from
    those values.

    Where a feature has a long tail, a sample that misses it is both far off and sure of
    itself, and the plain formula covers 87% in place of 95%. Two terms allow for that.
    """
    n_pairs, squares = residuals.shape[-1], residuals**2
    drawn, whole = variance(walks.curves, walks.weights), walks.curve_variances
    spreads = squares.sum(axis=-1) / max(n_pairs - 2, 1)
    # From 1 / n_pairs, up to 1 where a single pair makes the whole spread.
    concentration = (ratio(squares, squares.sum(axis=-1)[..., None]) ** 2).sum(axis=-1)
    # What was not drawn of a curve, or only once, is taken to leave residuals at the
    # rate of all the row's features, unless this curve has been seen to be exact.
    rate = np.minimum(ratio(spreads.sum(axis=-1), drawn.sum(axis=-1)), 1)[..., None]
    unseen = np.maximum(whole - drawn, 0) + concentration * drawn
    is_exact = (drawn > _ROUNDING * whole) & (spreads <= _ROUNDING * drawn)
    # A spread that rests on few pairs is itself unsure, as in Student's t.
    widened = spreads * (1 + concentration)
    return (widened + np.where(is_exact, 0, unseen * rate)) / n_pairs


def _slopes(steps: Array, walks: Walks) -> Array:
    """Return the multiple of the curve to add to each step, in the shape of ``steps``.

    It is the slope at which the steps fall with the curve: 1 for an additive model, and
    less for a row whose probability is near 0 or 1. It is drawn toward 1, and is 1 with
    a single pair.

    Each pair's slope is fitted on the other pairs, so that the estimate stays unbiased.
    """
    weights, n_pairs = walks.weights, len(walks.starts)
    if n_pairs == 1:
        return np.ones(steps.shape)
    curves, steps = (a - mean(a, weights)[..., None] for a in (walks.curves, steps))
    # The prior is worth as many pairs like those that make the curve vary.
    squares = weights * curves**2
    typical = ratio(squares @ weights, squares.sum(axis=-1), empty=1.0)
    prior = (_PRIOR_PAIRS * typical * walks.curve_variances)[..., None]

    def of_the_others(products: Array) -> Array:
        """Return, for each pair, the sum of centred products with it left out."""
        products *= weights**2
        return products.sum(axis=-1, keepdims=True) - products * n_pairs / (n_pairs - 1)

    covariances, variances = of_the_others(steps * curves), of_the_others(curves**2)
    return ratio(prior - covariances, prior + variances)
