"""The numbers that a report holds, and the choices that its sections share."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._ale.effects import Effects
from .._base.stats import Array
from .._base.view_types import View
from .._compare.result import ModelComparison
from .._dependence.explainability_result import Explainabilities
from .._dependence.h_result import HStatistics
from .._results.base import Versioned
from .._results.tables import Columns, stack
from .._subgroups.region_result import RegionalEffects
from .._subgroups.segments import Segments
from .residuals import Fit
from .words import capitalized

DEFAULT_TITLE = "Model report"
MIXED_SCORES = "score"  # the name for each model's own score, where their kinds differ
SEARCH_NOTE = "In the search for interactions: "  # how the notes from there begin
_COLUMNS = (
    "model",
    "score",
    "r2",
    "best_feature",
    "explainability",
    "std_error",
    "scale",
    "error",
)


@dataclass(eq=False, repr=False, kw_only=True)
class ReportContent(Versioned):
    """The attributes of :class:`ModelReport`, which describes them."""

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
    views: list[View] = field(default_factory=list)
    error_segments: dict[str, Segments] = field(default_factory=dict)
    comparisons: dict[tuple[str, str], ModelComparison] = field(default_factory=dict)
    _y_name: str | None = None
    _column_names: dict[Any, str] = field(default_factory=dict)  # by position
    # By model, what only the model or y could tell: the variance of each output that
    # `response_effects` explain, the scale on which it is additive if there is one,
    # and its predictions against y.
    _variances: dict[str, Array] = field(default_factory=dict)
    _additive_in: dict[str, str] = field(default_factory=dict)
    _fits: dict[str, Fit] = field(default_factory=dict)


def summary_table(report: ReportContent) -> Columns:
    """Return the columns of ``ModelReport.summary``, with a row for each model."""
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
            row["scale"] = report.effects[name].scale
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
    """Return the models' names, in groups whose curves measure the same thing.

    The curves of a group can share an axis.
    """
    groups: dict[tuple[str, ...], list[str]] = {}
    for name in varying_models(report):
        found = report.response_effects[name]
        groups.setdefault((found.scale, *map(str, found.output_names)), []).append(name)
    return list(groups.values())


def shown_labels(report: ReportContent) -> dict[Any, str]:
    """Return the text for each column that is not shown by its name.

    The keys are names, but positions for columns that share a name, which the page
    tells apart by number.
    """
    labels: dict[Any, str] = dict(report.labels)
    effects = next(iter(report.effects.values()))
    uses = Counter(effect.name for effect in effects.values())
    for term, effect in effects.items():
        if uses[effect.name] > 1 and isinstance(term, int):
            text = report.labels.get(effect.name, effect.name)
            labels[term] = f"{text} (column {term + 1})"
            labels.pop(effect.name, None)
    return labels


def term_heading(report: ReportContent, term: Hashable) -> str:
    """Return the text for a single feature's term, which says what its axis is."""
    effect, labels = next(iter(report.effects.values()))[term], shown_labels(report)
    if isinstance(term, int) and term in labels:
        labels[effect.name] = labels[term]
    return effect._label(labels)


def term_label(report: ReportContent, term: Hashable) -> str:
    """Return the same for a sentence: in quotes, if a view made a phrase of it."""
    meaning = next(iter(report.effects.values()))[term].meanings[0]
    is_phrase = meaning.kind not in ("column", "cycle")
    return (
        f"“{term_heading(report, term)}”" if is_phrase else term_heading(report, term)
    )


def in_model(report: ReportContent, name: str) -> str:
    """Return " in “name”" where there are several models, else nothing."""
    return f" in “{name}”" if len(report.names) > 1 else ""


def opening(report: ReportContent, name: str, text: str) -> str:
    """Make a sentence of a clause, led by the model's name where there are several."""
    return f"In “{name}”, {text}" if len(report.names) > 1 else capitalized(text)


def model_name(report: ReportContent, name: str) -> str:
    """Return "the model", or its name in quotes where there are several."""
    return f"“{name}”" if len(report.names) > 1 else "the model"
