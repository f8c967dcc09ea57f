"""How much each feature matters to one model, reconciled between the results."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from .._ale.derived import as_column
from .._ale.effect import effect_at, pooled_importance
from .._base.stats import Array, mean, mean_square
from .content import ReportContent

OVER_ALL = 1.005  # a share that would be written as over 100%
_N_LEADING = 3  # as many features as a reader keeps in mind
_MAX_SHOWN = 18  # beyond which a page is no longer read
_MINOR = 0.02  # of the first feature's share, below which another does not lead
_ROUNDING = 1e-7  # of the variance; a smaller share may be a float32 model's noise
_OFFSETS = 0.25  # of a share's excess over 1, that another curve must cancel


class Share(NamedTuple):
    """One feature's part in a model, as shares of the response's variance."""

    own: float  # its curve's, over all rows and in the response's own units
    joint: float  # its interactions', on the scale that invents none; 0 if unknown
    joint_error: float = 0.0
    offset_by: Hashable | None = None  # the term that cancels it, if `own` is over 1

    @property
    def overall(self) -> float:
        return self.own + self.joint


def feature_shares(report: ReportContent, name: str) -> dict[Hashable, Share]:
    """Return each feature's share of one model, the greatest first.

    The curves are known on all rows, so they give ``own``. H statistics may come from
    a sample, and from mixed rows that are unlike the real ones, so no ``joint`` may
    exceed what the curves leave.
    """
    total, left = report._variances[name].sum(), unexplained(report, name)
    statistics = report.h_statistics.get(name)
    shares = {}
    for term, effect in report.response_effects[name].items():
        share = Share(float(pooled_importance(effect) ** 2 / total), 0.0)
        if statistics is not None and name not in report._additive_in:
            found = statistics[term]
            error = float(np.nan_to_num(found.h2_std))  # not known before format 3
            share = share._replace(joint=min(found.h2, left), joint_error=error)
        if share.own > OVER_ALL:
            excess = (share.own - 1) * total
            share = share._replace(offset_by=_offsetting(report, name, term, excess))
        shares[term] = share
    return dict(sorted(shares.items(), key=lambda item: -item[1].overall))


def unexplained(report: ReportContent, name: str) -> float:
    """Return the share, from 0 to 1, that the curves of all columns leave."""
    effects, regions = report.effects[name], report.regions.get(name)
    if regions is not None and len(regions.main_effects) > len(effects):
        effects = regions.main_effects  # the report covers only some of the columns
    return float(np.clip(1 - effects.r2, 0, 1))


def _offsetting(
    report: ReportContent, name: str, term: Hashable, excess: float
) -> Hashable | None:
    """Return the term whose curve best cancels this one's over the rows, if any.

    ``excess`` is by how much this curve's variance exceeds the response's.
    """
    effects, rows = report.response_effects[name], report.explainabilities[name]
    if not rows.predictions.size:  # the findings, which alone tell of it, are made
        return None

    def at_rows(key: Hashable) -> Array:
        effect = effects[key]
        column = as_column(rows[key].feature_values[0], effect.is_categorical[0])
        return effect_at(effect, [column]) - effect.row_mean[:, None]

    own, left = at_rows(term), {}
    for other in effects:
        values = at_rows(other)
        if -2 * mean(own * values, rows.sample_weight).sum() > _OFFSETS * excess:
            left[other] = mean_square(own + values, rows.sample_weight).sum()
    return min(left, key=left.__getitem__, default=None)


def leading_terms(shares: dict[Hashable, Share]) -> list[Hashable]:
    """Return the few terms that matter most, without any that is minor beside them."""
    floor = max(_MINOR * next(iter(shares.values())).overall, _ROUNDING)
    return [term for term in shares if shares[term].overall > floor][:_N_LEADING]


def shown_terms(
    shares: dict[str, dict[Hashable, Share]], leader: str
) -> list[Hashable]:
    """Return the terms that matter most to any model, in the order of the leader."""
    terms = list(shares[leader])
    greatest = sorted(
        terms, key=lambda term: -max(own[term].overall for own in shares.values())
    )
    kept = {*greatest[:_MAX_SHOWN], *leading_terms(shares[leader])}
    return [term for term in terms if term in kept]
