"""Growing the tree of regions of one feature.

One half of the rows chooses each split, and fits a curve on either side of it. The
split is kept only if those two curves fit the other half better than their parent's
does.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .axis import Axis, interpolate
from .splits import Candidate, Split, SplitFinder, Steps, first_best
from .stats import Array, Weights, accumulate, mean, pick, totals, variance

_ROUNDING = 1e-12  # a smaller gain counts as zero
# Squared deviations favour a spike in one interval over a slope across all of them,
# though the slope shows more of the model. So the best few columns compete by gain.
_FINALISTS = 4


@dataclass(frozen=True)
class Curves:
    """One feature's local effects, from which any rows' curve is computed."""

    axis: Axis  # of the rows that have the feature
    observed: Array | None  # those rows; ``None`` if it is all of them
    steps: Steps
    missing: Array | None = None  # a mask of the rows that get a missing value's effect
    # How much each observed row's response changes if the feature goes missing.
    to_missing: Steps | None = None

    def at_rows(self, means: Array, fitted_on: Array) -> Array:
        """Return the curve of the steps ``means`` at every row: (n_outputs, n_rows).

        ``means`` is (n_outputs, n_intervals), and the curve starts at 0. Rows that lack
        the feature get the effect of a missing value. That is estimated from the rows
        that the mask ``fitted_on`` marks, or from all if none of those has the feature.
        Any other row without a place on the curve gets its mean.
        """
        known = interpolate(accumulate(means), [self.axis])
        if self.observed is None:
            return known
        # A row whose coordinate is undefined under a view is neither observed nor
        # missing, and stands at the curve's mean.
        values = np.repeat(known.mean(axis=1, keepdims=True), len(fitted_on), axis=1)
        values[:, self.observed] = known
        if self.to_missing is None:
            return values
        moves = self.to_missing.within(fitted_on)
        moves = moves if len(moves.rows) else self.to_missing
        level = mean(values[:, moves.rows] + moves.values, moves.weights)
        values[:, self.missing] = level[:, None]
        return values


class Node(NamedTuple):
    """A region. Unless it is a leaf, ``sides`` holds its first and second part."""

    inside: Array  # a mask over all rows
    split: Split | None = None
    gain: float = 0.0
    sides: tuple["Node", ...] = ()


@dataclass(frozen=True, kw_only=True)
class RegionSearch:
    """The columns, rows and limits that the searches of all features share."""

    candidates: Sequence[Candidate]
    weights: Weights
    held_out: Array  # a mask over all rows
    response_variance: float  # summed over the outputs
    max_depth: int
    min_gain: float
    min_share: float

    def grow(self, curves: Curves, unexplained: Array, own: int | None) -> Node:
        """Return the root of one feature's tree of regions; a leaf if no split is kept.

        A split is kept if its gain on the held-out rows reaches ``min_gain``, and each
        side has ``min_share`` of the whole table's weight. ``unexplained`` (n_outputs,
        n_rows) is the response less all other main effects, which the regions' curves
        are to fit. ``own`` is the feature's position among the candidates, if it is
        one: it may not split its own curve.
        """

        def grow(inside: Array, fallback: Array, depth: int) -> Node:
            if depth == self.max_depth or self._mass(inside) < 2 * min_size:
                return Node(inside)
            steps = curves.steps.within(inside & ~self.held_out)
            finder = SplitFinder(steps.deviations(), inside, self.weights, min_size)
            if not (splits := finder.best(others, _FINALISTS)):
                return Node(inside)
            means = steps.means(fallback)
            parent = curves.at_rows(means, inside & ~self.held_out)
            gains = np.array(
                [
                    self._gains(curves, unexplained, inside, s, means, parent)
                    for s in splits
                ]
            )
            best = first_best(gains[:, 0])
            split, gain = splits[best], float(gains[best, 1])
            if gain < max(self.min_gain, _ROUNDING):
                return Node(inside)
            # The gain is settled, so all rows may now help to place the threshold.
            finder = SplitFinder(
                curves.steps.within(inside).deviations(), inside, self.weights, min_size
            )
            split = finder.sharpen(split, self.candidates[split.candidate], steps)
            sides = (inside & split.first, inside & ~split.first)
            return Node(
                inside, split, gain, tuple(grow(s, means, depth + 1) for s in sides)
            )

        others = [None if i == own else c for i, c in enumerate(self.candidates)]
        everything = np.ones(len(self.held_out), dtype=bool)
        min_size = self.min_share * self._mass(everything)
        return grow(everything, curves.steps.means(), 0)

    def _gains(
        self,
        curves: Curves,
        unexplained: Array,
        inside: Array,
        split: Split,
        means: Array,
        parent: Array,
    ) -> Array:
        """Return a split's gain on the rows that chose it, and on those held out: (2,).

        A gain is the fall in the variance of ``unexplained`` less the curve, when each
        side gets its own curve. It is a share of the response's variance over the whole
        table, so a small region gains little. Variances are taken within each side,
        since a curve is only known up to a constant. Both gains are 0 if a side has no
        rows in one half, or the response is constant.

        ``means`` are the steps of the curve of the region ``inside``, and ``parent`` is
        that curve at every row.
        """
        halves, falls = (~self.held_out, self.held_out), np.zeros(2)
        for side in (inside & split.first, inside & ~split.first):
            fitted_on, judged_on = (side & half for half in halves)
            if not (fitted_on.any() and judged_on.any() and self.response_variance):
                return np.zeros(2)
            own = curves.at_rows(curves.steps.within(fitted_on).means(means), fitted_on)
            for i, marked in enumerate((fitted_on, judged_on)):
                rows = np.flatnonzero(marked)
                target, weights = unexplained[:, rows], pick(self.weights, rows)
                before, after = (
                    variance(target - curve[:, rows], weights).sum()
                    for curve in (parent, own)
                )
                falls[i] += (before - after) * self._mass(marked)
        return falls / list(map(self._mass, halves)) / self.response_variance

    def _mass(self, inside: Array) -> float:
        """Return the total weight of the rows that a mask marks."""
        return float(totals(inside.view(np.uint8), 2, self.weights)[1])
