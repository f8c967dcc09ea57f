"""The numbers that a report holds, and what follows from them."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .._results.effect import Effect, pooled_importance
from .._results.effects import Effects
from .._results.explainabilities import Explainabilities
from .._results.h_statistics import HStatistics
from .._results.regions import RegionalEffects
from .._results.tables import Columns, stack
from .._results.versions import Versioned

DEFAULT_TITLE = "Model report"
MIXED_SCORES = "score"  # the name for each model's own score, where their kinds differ
_COLUMNS = (
    "model",
    "score",
    "r2",
    "best_feature",
    "explainability",
    "std_error",
    "error",
)


@dataclass(eq=False, repr=False, kw_only=True)
class ReportContent(Versioned):
    """The attributes of :class:`ModelReport`, which describes them."""

    _format_version = 2

    names: list[str]
    scoring: str
    n_samples: int
    n_search_rows: int | None = None
    max_evaluations: int
    max_samples_per_bin: int | None
    _library: str
    _has_reference: bool = False
    _is_weighted: bool = False
    title: str = DEFAULT_TITLE
    labels: dict[str, str] = field(default_factory=dict)
    scores: dict[str, float] = field(default_factory=dict)
    effects: dict[str, Effects] = field(default_factory=dict)
    response_effects: dict[str, Effects] = field(default_factory=dict)
    interactions: dict[str, Effects] = field(default_factory=dict)
    explainabilities: dict[str, Explainabilities] = field(default_factory=dict)
    h_statistics: dict[str, HStatistics] = field(default_factory=dict)
    regions: dict[str, RegionalEffects] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)
    notes: dict[str, list[str]] = field(default_factory=dict)

    def _upgrade(self, state: dict[str, Any], version: int) -> dict[str, Any]:
        added: dict[str, Any] = {"labels": {}, "h_statistics": {}, "regions": {}}
        return state | added | {"response_effects": state["effects"]}


class Importance(NamedTuple):
    """The shares of a model's variance that one feature accounts for."""

    main: float
    total: float | None  # with its interactions, if the report has H statistics

    @property
    def overall(self) -> float:
        return self.main if self.total is None else self.total


def summary_table(report: ReportContent) -> Columns:
    rows = []
    for name in report.names:
        row: dict[str, Any] = {
            "model": name,
            "score": report.scores.get(name),
            "error": report.errors.get(name),
        }
        if name in varying_models(report):
            best = max(report.explainabilities[name].values(), key=lambda r: r.score)
            row |= {"r2": report.effects[name].r2, "best_feature": best.name}
            row |= {"explainability": best.score, "std_error": best.std_error}
        rows.append(row)
    return stack(rows, _COLUMNS)


def varying_models(report: ReportContent) -> list[str]:
    """Name the models that have something to explain, as a constant one has not."""
    return [name for name, found in report.effects.items() if not np.isnan(found.r2)]


def has_comparable_scores(report: ReportContent) -> bool:
    scores = report.scores.values()
    return report.scoring != MIXED_SCORES and all(map(np.isfinite, scores))


def leading_model(report: ReportContent) -> str:
    """Name the model whose figures are quoted: the best, or else the first."""
    names = varying_models(report)
    if not has_comparable_scores(report):
        return names[0]
    return max(names, key=lambda name: report.scores.get(name, -np.inf))


def models_by_scale(report: ReportContent) -> list[list[str]]:
    """Group the models whose curves measure the same thing, and can share an axis."""
    groups: dict[tuple[str, ...], list[str]] = {}
    for name in varying_models(report):
        found = report.response_effects[name]
        groups.setdefault((found.scale, *map(str, found.output_names)), []).append(name)
    return list(groups.values())


def importances(report: ReportContent, name: str) -> dict[Hashable, Importance]:
    """Return each feature's importance in one model, the greatest first."""
    if (found := report.h_statistics.get(name)) is not None:
        shares = {
            term: Importance(result.main_importance, result.total_importance)
            for term, result in found.items()
        }
    else:
        variance = _response_variance(report, name)
        shares = {
            term: Importance(pooled_importance(effect) ** 2 / variance, None)
            for term, effect in report.effects[name].items()
        }
    return dict(sorted(shares.items(), key=lambda item: -item[1].overall))


def pair_share(report: ReportContent, name: str, pair: Effect) -> float:
    """Return a pair's variance as a share of the response's."""
    return pooled_importance(pair) ** 2 / _response_variance(report, name)


def _response_variance(report: ReportContent, name: str) -> float:
    """Return the variance of a model's response, on the scale of its ``effects``."""
    found = report.explainabilities[name]
    centre = np.average(found.predictions, axis=1, weights=found.sample_weight)
    squares = ((found.predictions - centre[:, None]) ** 2).sum(axis=0)
    return float(np.average(squares, weights=found.sample_weight))


def feature_label(report: ReportContent, *features: str) -> str:
    return " × ".join(report.labels.get(feature, feature) for feature in features)
