"""The search for rules under which the mean of a per-row number is unusual.

A rule is a few cuts, each one side of a split. Rules grow a cut at a time, and the best
few of each length are grown further (a beam search). A rule's score is its squared
difference from the other rows, in standard errors, less what each of its cuts would
gain by chance. Once the best rule is chosen its mean is taken off the values, and the
search starts again, so that the next rule has something else to say. Only the values of
the ``searched`` rows are read, which leaves the others to test on.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import betaln

from .._base.checks import check_count, check_level, check_share
from .._base.stats import Array, ratio, totals
from .contrasts import Sample
from .splits import Candidate, Histogram, Split, SplitFinder, Steps, best_cut

_BEAM = 6  # the rules of each length that are grown further
_COLUMNS = 6  # whose best cuts are scored exactly, for each of those rules
_FINALISTS = 3  # the rules whose cuts are placed again, each given the others
_KEPT = 0.9  # of a score with each cut, so that one that adds under a tenth is left out
_THRESHOLDS = 20  # neighbouring thresholds are so alike that all count as this many
_MIN_UNITS = 3  # among the searched rows, for a level to be listed in a rule
_MAX_SHARE = 0.55  # beyond which it is the other rows that are unusual
_MIN_OWN = 1 / 3  # of a rule's difference, which the earlier rules must leave to it
_MIN_LEFT_OUT = 0.25  # of a rule's excess size, for rows beside it to belong to it
_PAST_DOUBT = 2  # times what chance gains
_MIN_SHARE = 0.02  # by default, of a rule that is more than a list of levels


@dataclass(frozen=True, kw_only=True)
class SegmentParams:
    """Which rules to look for, and how sure to be of them."""

    max_depth: int = 3
    min_share: float | None = None
    max_segments: int = 5
    level: float = 0.05
    # Whether a rule takes in neighbouring rows whose values are large, of either sign.
    by_size: bool = False

    def __post_init__(self) -> None:
        check_count(self.max_depth, "max_depth")
        if self.min_share is not None:
            check_share(self.min_share, "min_share", "rows", 0.5)
        check_count(self.max_segments, "max_segments")
        check_level(self.level, "level")


class Cut(NamedTuple):
    """One side of a split."""

    split: Split
    is_first: bool
    cost: float  # about the most that a useless cut adds to a score by chance
    is_list: bool  # of levels, or it parts only the missing values


class Rule(NamedTuple):
    """The rows that are inside all of some cuts."""

    cuts: tuple[Cut, ...]
    inside: Array  # a mask over all rows
    score: float = -np.inf
    is_higher: bool = False  # than the other rows


class SegmentSearch:
    """One search, of the ``searched`` rows (a mask) of a sample of positive weights.

    ``sample`` has their values, and ``rest`` what the rules ``found`` leave of those.
    """

    def __init__(
        self,
        candidates: Mapping[int, Candidate],
        whole: Sample,
        searched: Array,
        params: SegmentParams,
    ) -> None:
        self.weights, self.params = whole.weights, params
        self.rows, self.sample = np.flatnonzero(searched), whole.take(searched)
        self.rest = self.sample.beyond([])
        self.columns = {feature: self._pool(c) for feature, c in candidates.items()}
        self.min_share = _MIN_SHARE if params.min_share is None else params.min_share
        self.is_positive = (self.sample.values * self.sample.weights).sum() >= 0
        self.found: list[Rule] = []

    def rules(self) -> list[Rule]:
        """Return up to ``max_segments`` rules that beat chance, in the order found."""
        while len(self.found) < self.params.max_segments and (rule := self._best()):
            self.found.append(rule)
            self.rest = self.sample.beyond([r.inside[self.rows] for r in self.found])
        return self.found

    def _share(self, inside: Array) -> float:
        """Return a mask's share of the weight of all rows, searched or not."""
        return float((self.weights * inside).sum() / self.weights.sum())

    def _pool(self, candidate: Candidate) -> Candidate:
        """Return the candidate with its rare levels merged into one bin, the first.

        A level is rare if fewer than ``_MIN_UNITS`` of the searched units have it. Bin
        0 is there even if none is. The others follow in their order, and missing values
        last.
        """
        if candidate.values is not None:
            return candidate
        # The level of one row or group, as of an identifier, would fit any values and
        # say nothing of the other half.
        codes, n_bins = candidate.codes[self.rows], candidate.size + 1
        if self.sample.units is not None:
            codes = np.unique(self.sample.units * n_bins + codes) % n_bins
        is_kept = np.bincount(codes, minlength=n_bins) >= _MIN_UNITS
        is_kept[-1] = True  # the missing values keep the last bin
        bins = np.cumsum(is_kept) * is_kept
        return Candidate(bins[candidate.codes], int(bins[-1]))

    def _best(self) -> Rule | None:
        """Return the best rule that ``_is_new`` and scores above zero, else ``None``.

        The beam search's few best rules are refined and given exact thresholds.
        """
        if not self.rest.variance:
            return None
        beam, grown = [self._rule(())], list[Rule]()
        for _ in range(self.params.max_depth):
            longer = {
                np.packbits(rule.inside).tobytes(): rule  # each set of rows once
                for parent in beam
                for rule in self._narrow(parent.cuts, self.columns)
                if rule.score > parent.score
            }
            ranked = sorted(longer.values(), key=self._rank)
            beam, grown = ranked[:_BEAM], grown + ranked
        finalists: list[Rule] = []
        for rule in sorted(grown, key=self._rank):
            if self._is_new(rule) and self._is_new(rule := self._polish(rule)):
                finalists.append(rule)
            if len(finalists) == _FINALISTS or rule.score <= 0:
                break
        ranked = sorted(finalists, key=self._rank)
        exact = (self._sharpen(self._widen(rule)) for rule in ranked)
        return next((r for r in exact if r.score > 0 and self._is_new(r)), None)

    def _rank(self, rule: Rule) -> tuple[float, bool]:
        """Return a sort key that puts the highest score first.

        It is (minus the score, a flag). Of tied rules, the flag puts first the one that
        differs from the other rows in the direction of the overall mean's sign.
        """
        # The two sides of a lone split tie, but for rounding.
        is_outer = rule.is_higher == self.is_positive
        return -float(np.float32(rule.score)), not is_outer

    def _rule(self, cuts: tuple[Cut, ...]) -> Rule:
        """Return the rule that some cuts make: its mask over all rows, and its score.

        The score is the squared difference between its searched rows and the others, in
        standard errors, of what the earlier rules leave. That is multiplied by
        ``_KEPT`` for each cut after the first, and the cuts' costs are subtracted.
        Without cuts the rule holds every row, and scores minus infinity.
        """
        inside = self._inside(cuts)
        if not cuts:
            return Rule(cuts, inside)
        contrast = self.rest.contrast(inside[self.rows])
        square, cost = contrast.z**2, sum(cut.cost for cut in cuts)
        # A rule's own spread guards against one that rests on a few outliers. Past
        # doubt it would only favour the most uniform part of a segment over the whole.
        if square > _PAST_DOUBT * cost and contrast.pooled_variance:
            square = contrast.difference**2 / contrast.pooled_variance
        score = square * _KEPT ** (len(cuts) - 1) - cost
        return Rule(cuts, inside, score, contrast.difference > 0)

    def _inside(self, cuts: Sequence[Cut]) -> Array:
        """Return the mask of the rows inside every cut: all rows, if there is none."""
        inside = np.ones(len(self.weights), dtype=bool)
        for cut in cuts:
            inside &= cut.split.first == cut.is_first
        return inside

    def _narrow(
        self, cuts: tuple[Cut, ...], columns: Mapping[int, Candidate]
    ) -> Iterator[Rule]:
        """Yield the rules of ``cuts`` and one more: each side of the best splits.

        There is a split for each of up to ``_COLUMNS`` of the ``columns``. A rule that
        is not large enough is left out.
        """
        for split in _SideFinder(self, self._inside(cuts)).best(columns, _COLUMNS):
            column = columns[split.feature]
            # The largest of m squared standard normal draws is about 2 log m.
            cost = 2 * np.log(len(self.columns))
            if column.values is None:
                cost += _listing_cost(column.size, split.first_bins.sum())
            else:
                cost += 2 * np.log(min(column.size, _THRESHOLDS))
            is_list = column.values is None or bool(split.first_bins[:-1].all())
            for is_first in (True, False):
                longer = (*cuts, Cut(split, is_first, cost, is_list))
                if self._is_large_enough(Rule(longer, self._inside(longer))):
                    yield self._rule(longer)

    def _is_large_enough(self, rule: Rule) -> bool:
        """Tell whether a rule holds its least share.

        By default, a lone list of levels has none, and nor has "is missing".
        """
        if self.params.min_share is None and [c.is_list for c in rule.cuts] == [True]:
            return True
        return self._share(rule.inside) >= self.min_share * (1 - 1e-9)

    def _polish(self, rule: Rule) -> Rule:
        """Return the rule with each cut in turn kept, dropped or placed again.

        Whichever scores best is taken, of those that hold at most ``_MAX_SHARE`` of the
        weight. A cut is placed again on its own column, given the others: the first
        cuts were chosen before the later ones had narrowed the rows.
        """
        for cut in rule.cuts:
            others = tuple(other for other in rule.cuts if other is not cut)
            own = {cut.split.feature: self.columns[cut.split.feature]}
            options = [rule, self._rule(others), *self._narrow(others, own)]
            # The other side of a lone cut scores the same, but may be a majority.
            few = (r for r in options if self._share(r.inside) <= _MAX_SHARE)
            rule = min(few, key=self._rank)
        return rule

    def _widen(self, rule: Rule) -> Rule:
        """Return the rule without those cuts that leave out large values.

        Large means far from the median, either way. A cut is dropped only if the wider
        rule keeps over half the score, and ``_is_new``. The rule is unchanged unless
        the search is ``by_size``.

        Where two models differ in one group, some part of it often moves less, or both
        ways. Leaving that out raises the mean, but the difference lies there too.
        """
        if not self.params.by_size:
            return rule
        own, rows, least = self.rest, self.rows, rule.score / 2
        sizes = np.abs(own.values - np.median(own.values))
        for cut in rule.cuts:
            wider = self._rule(tuple(other for other in rule.cuts if other is not cut))
            # 0 for the rows outside both rules, 1 for those left out, 2 for the rest.
            parts = wider.inside[rows].astype(np.intp) + rule.inside[rows]
            mass = totals(parts, 3, own.weights)
            means = ratio(totals(parts, 3, own.weights * sizes), mass)
            _, left_out, kept = means - means[0]
            is_large = kept > 0 and left_out > _MIN_LEFT_OUT * kept
            if is_large and wider.score > least and self._is_new(wider):
                rule = wider
        return rule

    def _sharpen(self, rule: Rule) -> Rule:
        """Return the rule with exact, round thresholds in place of the bins' edges.

        Its rows and score are computed anew, and may change a little.
        """
        cuts = list(rule.cuts)
        for i, cut in enumerate(rule.cuts):
            column = self.columns[cut.split.feature]
            inside = self._inside(cuts[:i] + cuts[i + 1 :])
            known = self.rows[(inside & (column.codes < column.size))[self.rows]]
            if len(np.unique(cut.split.first[known])) < 2:
                inside = self._inside(())  # the other cuts leave no value on one side
            finder = _SideFinder(self, inside)
            split = finder.sharpen(cut.split, column, finder.steps)
            cuts[i] = cut._replace(split=split)
        return self._rule(tuple(cuts))

    def _is_new(self, rule: Rule) -> bool:
        """Return whether a rule marks a minority that no earlier rule stands for.

        It must be large enough, and hold at most ``_MAX_SHARE``. It may not lie
        mostly within an earlier rule and also cover over a quarter of that. And with
        the earlier rules' means taken off, its difference from the other rows must keep
        its sign, and ``_MIN_OWN`` of its size.
        """
        share, inside = self._share(rule.inside), rule.inside[self.rows]
        if share > _MAX_SHARE or not self._is_large_enough(rule):
            return False
        for other in self.found:
            # A small part of an earlier segment may stand out further, and is news.
            shared = self._share(rule.inside & other.inside)
            if shared > share / 2 and shared > self._share(other.inside) / 4:
                return False
        plain, own = (s.contrast(inside).difference for s in (self.sample, self.rest))
        return plain * own > 0 and abs(own) >= _MIN_OWN * abs(plain)


class _SideFinder(SplitFinder):
    """Finds the split of a rule's rows of which one side differs most from all others.

    Its ``steps`` hold weighted deviations from the mean of all searched rows. A score
    over ``noise`` is a squared difference in pooled standard errors.
    """

    def __init__(self, search: SegmentSearch, inside: Array) -> None:
        sample, kept = search.rest, np.flatnonzero(inside[search.rows])
        rows, weights = search.rows[kept], sample.weights[kept]
        steps = Steps(rows, 0 * rows, 1, weights * sample.values[None, kept], weights)
        self.total_size, self.total_mass = search.weights.sum(), sample.weights.sum()
        min_size = search.min_share * self.total_size
        super().__init__(steps, inside, search.weights, min_size)
        self.few_rows = _MIN_UNITS * sample.weights.mean()  # as a weight
        self.noise = sample.variance * np.square(sample.weights).sum() / self.total_mass

    def _scores(
        self, histogram: Histogram, order: Array, *, any_size: bool = False
    ) -> Array:
        """Return the score of the cut after each bin of ``order`` but the last.

        A side scores the sum of squares that lies between it and all other searched
        rows, and a cut as its better side. Unless ``any_size`` will do, a side counts
        as -1 if it, or the rest of the table, weighs less than ``min_size``. So does a
        cut with no searched row on one side.
        """
        below = [part[order].reshape(len(order)).cumsum() for part in histogram]
        mass, deviation, size = (np.stack([part, part[-1] - part]) for part in below)
        balance = mass * (1 - mass / self.total_mass)
        scores = ratio(deviation**2, balance * (balance > 1e-9 * self.total_mass))
        if not any_size:
            scores[np.minimum(size, self.total_size - size) < self.min_size] = -1
        scores[:, (mass <= 0).any(axis=0)] = -1  # no searched row asks for this cut
        return scores.max(axis=0)[:-1]

    def _cut_bins(self, histogram: Histogram) -> tuple[float, Array]:
        """Return a numeric column's best score, and the mask of the first side's bins.

        The score is 0 if no cut gains anything. The last bin holds the missing values,
        which are cut off alone, on the second side, unless a threshold does clearly
        better.
        """
        score, first = super()._cut_bins(histogram)
        if histogram.size[-1] and histogram.size[:-1].any():
            # Beside the missing values, some threshold adds a few rows by chance, or
            # to reach the least size. Like a level, they need not have that.
            order = np.flatnonzero(histogram.size)
            any_size = histogram.mass[-1].sum() >= self.few_rows
            alone = self._scores(histogram, order, any_size=any_size)[-1]
            if alone > max(score - 2 * np.log(_THRESHOLDS) * self.noise, 0):
                return alone, np.arange(len(first)) < len(first) - 1
        # A cut outlives the rows that chose it, so the empty bins need their side too.
        first[: np.flatnonzero(first[:-1]).max(initial=0)] = True
        return score, first

    def _cut_levels(self, histogram: Histogram) -> tuple[float, Array]:
        """Return the best score of a list of levels, and the mask of its bins.

        Among many levels some list always fits well, so a list pays for its length, and
        holds at most about half of the levels that searched rows have. Bin 0, of the
        rare levels, is never listed. If no list gains anything, the score is 0 and the
        mask all false.
        """
        mass, deviation = histogram.mass.ravel(), histogram.deviation.ravel()
        seen = np.flatnonzero(mass[1:]) + 1  # bin 0 holds the rare levels
        if not len(seen):
            return 0.0, np.zeros(len(mass), dtype=bool)
        others = np.setdiff1d(np.arange(len(mass)), seen)
        lengths = np.arange(1, (len(seen) + 3) // 2)
        costs = self.noise * _listing_cost(len(mass) - 1, lengths)
        means = deviation[seen] / mass[seen] - deviation.sum() / mass.sum()
        # By their means alone, small levels would crowd both ends by chance.
        keys = (means, -means, *(s * means * mass[seen] ** 0.5 for s in (1, -1)))
        orders = [np.append(seen[np.argsort(k, kind="stable")], others) for k in keys]

        def scores(histogram: Histogram, order: Array) -> Array:
            # A least size would be reached by listing levels that are not unusual.
            return self._scores(histogram, order, any_size=True)[: len(lengths)] - costs

        return best_cut(histogram, orders, scores)


def _listing_cost(n_levels: int, n_listed: Array) -> Array:
    """Return ``2 log C(n_levels, n_listed)``, for each of ``n_listed``.

    That is about what the best of all lists of so many levels gains by chance.
    """
    return -2 * (betaln(n_levels - n_listed + 1, n_listed + 1) + np.log(n_levels + 1))
