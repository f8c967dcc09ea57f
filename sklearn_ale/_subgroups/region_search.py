"""Growing the tree of regions of one feature.

One half of the rows chooses each split, and fits a curve on either side of it. The
split is kept only if those two curves fit the other half better than their parent's
does, by more than chance.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._base.axis import Axis, interpolate
from .._base.stats import Array, Weights, accumulate, mean, pick, totals
from .contrasts import Sample
from .splits import Candidate, Split, SplitFinder, Steps, first_best

_ROUNDING = 1e-12  # a smaller gain counts as zero
# Squared deviations favour a spike in one interval over a slope across all of them,
# though the slope shows more of the model. So the best few columns compete by gain.
_FINALISTS = 4
_LEVEL = 0.1  # two-sided, and only a gain counts: 5% of useless splits pass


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
    units: Array | None  # a number for each row, which its copies share
    held_out: Array  # a mask over all rows
    response_variance: float  # summed over the outputs
    max_depth: int
    min_gain: float
    min_share: float

    def grow(self, curves: Curves, unexplained: Array, own: int | None) -> Node:
        """Return the root of one feature's tree of regions; a leaf if no split is kept.

        A split is kept if its gain on the held-out rows reaches ``min_gain``, is
        significant, and each side has ``min_share`` of the whole table's weight.
        ``unexplained`` (n_outputs, n_rows) is the response less all other main effects,
        which the regions' curves are to fit. ``own`` is the feature's position among
        the candidates, if it is one: it may not split its own curve.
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
            falls = [
                self._falls(curves, unexplained, inside, s, means, parent)
                for s in splits
            ]
            best = first_best(np.array([self._gain(f, ~self.held_out) for f in falls]))
            split, gain = splits[best], self._gain(falls[best], self.held_out)
            if gain < max(self.min_gain, _ROUNDING) or self._is_chance(
                falls[best], inside
            ):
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

    def _falls(
        self,
        curves: Curves,
        unexplained: Array,
        inside: Array,
        split: Split,
        means: Array,
        parent: Array,
    ) -> Array:
        """Return how a split lowers each row's squared error: (n_rows,).

        The error is ``unexplained`` less the curve, of which each side gets its own. It
        is centred within each side and half, since a curve is only known up to a
        constant. A fall is a share of the response's variance. All are 0 if a side has
        no rows in one half, or the response is constant.

        ``means`` are the steps of the curve of the region ``inside``, and ``parent`` is
        that curve at every row.
        """
        halves, falls = (~self.held_out, self.held_out), np.zeros(len(inside))
        for side in (inside & split.first, inside & ~split.first):
            fitted_on, judged_on = (side & half for half in halves)
            if not (fitted_on.any() and judged_on.any() and self.response_variance):
                return np.zeros(len(inside))
            own = curves.at_rows(curves.steps.within(fitted_on).means(means), fitted_on)
            for marked in (fitted_on, judged_on):
                rows = np.flatnonzero(marked)
                target, weights = unexplained[:, rows], pick(self.weights, rows)
                errors = (target - curve[:, rows] for curve in (parent, own))
                before, after = ((e - mean(e, weights)[:, None]) ** 2 for e in errors)
                falls[rows] = (before - after).sum(axis=0)
        return falls / self.response_variance

    def _gain(self, falls: Array, half: Array) -> float:
        """Return the mean fall over a whole half: a small region gains little."""
        rows = np.flatnonzero(half)
        return float(mean(falls[rows], pick(self.weights, rows)))

    def _is_chance(self, falls: Array, inside: Array) -> bool:
        """Tell whether the mean fall of a region's held-out rows may well be zero."""
        rows = np.flatnonzero(inside & self.held_out)
        weights = np.ones(len(rows)) if self.weights is None else self.weights[rows]
        _, p_value = Sample(falls[rows], weights, pick(self.units, rows)).against_zero()
        return not p_value <= _LEVEL  # which is NaN for one unit

    def _mass(self, inside: Array) -> float:
        """Return the total weight of the rows that a mask marks."""
        return float(totals(inside.view(np.uint8), 2, self.weights)[1])
