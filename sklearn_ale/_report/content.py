"""What a report holds: its results, its table of numbers and its findings."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from .._ale.effects import Effects
from .._base.view_types import View
from .._compare.result import ModelComparison
from .._dependence.explainability_result import Explainabilities
from .._dependence.h_result import HStatistics
from .._results.base import Stored, Versioned
from .._subgroups.region_result import RegionalEffects
from .._subgroups.segments import Segments

DEFAULT_TITLE = "Model report"
MIN_ROWS = 5  # that a level, a bin or the end of an axis stands for in a report
MIN_GAIN = 0.01  # of the variance, below which an interaction is not told
_MIN_SHARE = 0.005  # of a feature, below which its curve would show only noise
_N_SHOWN = 6  # curves, which fill two rows of a page


class Change(NamedTuple):
    """A claim that, all else equal, moving a feature changes the response by so much.

    :class:`Finding` describes the fields.
    """

    start: Any
    end: Any
    size: float
    uncertainty: float
    rule: str | None = None


@dataclass(frozen=True, kw_only=True)
class Finding(Versioned):
    """One statement of a :class:`ModelReport`, and the numbers that it claims.

    Attributes
    ----------
    kind : str
        What it states, such as ``"importance"``, ``"curve"`` or ``"pair"``. The
        :ref:`User Guide <report>` lists the kinds.
    features : tuple of str
        The names of the features that it is about, the most important first.
    text : str
        The statement.
    section : str
        The heading under which it stands.
    model : str
        The name of the model that it is about.
    compared_with : str or None
        In a comparison, the model that is subtracted from it.
    output : scalar or None
        The class or output that it is about; ``None`` for all of them together.
    scale : str or None
        What its numbers measure, such as ``"probability"`` or ``"log-odds"``.
    numbers : dict of str to float
        The figures that it states, by name and not rounded.
    changes : tuple of named tuples
        Each says that moving the first feature from ``start`` to ``end`` changes the
        response by ``size``, on average over the rows that lie in that step and meet
        ``rule``, if there is one. An ``end`` of ``None`` is a missing value.
        ``uncertainty`` is two standard errors, or 0 if all those rows were moved.
    rule : str or None
        The rows that ``numbers`` describe; ``None`` for all rows.

    See Also
    --------
    model_report : Its result holds them, as ``findings``.

    Examples
    --------
    >>> from sklearn_ale import model_report
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]] * 5
    >>> report = model_report(lambda X: [2 * a + b for a, b in X], X)
    >>> finding = report.findings[1]
    >>> finding.kind, finding.features, finding.changes[0].size
    ('curve', ('x0',), 2.0)
    >>> print(finding)
    Changing x0 from 0 to 1 raises the prediction by 2.
    """

    kind: str
    features: tuple[str, ...] = ()
    text: str
    section: str
    model: str
    compared_with: str | None = None
    output: Any = None
    scale: str | None = None
    numbers: dict[str, float] = field(default_factory=dict, hash=False)
    changes: tuple[Change, ...] = ()
    rule: str | None = None

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Measure(Versioned):
    """One feature's row in a model's table of numbers."""

    output: int  # the one that it moves most
    typical: float  # how far its curve moves a row's response: a standard deviation
    share: float  # of all that the features do, alone and together
    joint: float  # the part of that share that it has together with others
    step: Change | None = None  # a move that rows take, and the model's answer to it
    step_share: float = 0.0  # of the rows, that lie within it
    turns: bool = False  # whether the curve goes the other way elsewhere
    # The same move in the two regions that differ most, by their positions.
    regional_steps: dict[int, Change] = field(default_factory=dict)


@dataclass(frozen=True)
class Quality(Versioned):
    """A model's predictions against the targets."""

    scores: dict[str, float]  # the numbers of the finding "score"
    output: int  # the one that varies most, which the rest is about
    deviation: float  # of the targets
    actual: float
    expected: float
    std_error: float  # of the difference of those two means


@dataclass(eq=False, repr=False, kw_only=True)
class ReportContent(Stored):
    """The attributes of :class:`ModelReport`, which describes them."""

    names: list[str]
    scoring: str
    n_samples: int
    n_search_rows: int | None = None
    max_evaluations: int
    max_samples_per_bin: int | None
    title: str = DEFAULT_TITLE
    labels: dict[str, str] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    scores: dict[str, float] = field(default_factory=dict)
    effects: dict[str, Effects] = field(default_factory=dict)
    interactions: dict[str, Effects] = field(default_factory=dict)
    explainabilities: dict[str, Explainabilities] = field(default_factory=dict)
    h_statistics: dict[str, HStatistics] = field(default_factory=dict)
    regions: dict[str, RegionalEffects] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)
    notes: dict[str, list[str]] = field(default_factory=dict)
    views: list[View] = field(default_factory=list)
    error_segments: dict[str, Segments] = field(default_factory=dict)
    comparisons: dict[tuple[str, str], ModelComparison] = field(default_factory=dict)
    _library: str
    _is_weighted: bool = False
    _n_left_out: int = 0  # features that the caller did not ask about
    _y_name: str | None = None
    _caveat: str | None = None  # on what the page cannot show or promise
    # By model. Only one that varies has measures, the greatest share first.
    _measures: dict[str, dict[Hashable, Measure]] = field(default_factory=dict)
    _qualities: dict[str, Quality] = field(default_factory=dict)
    _additive_in: dict[str, str] = field(default_factory=dict)


def shown_terms(measures: dict[Hashable, Measure]) -> list[Any]:
    """Return the leading terms, whose curves are drawn and whose steps are tried."""
    return [term for term in measures if measures[term].share >= _MIN_SHARE][:_N_SHOWN]


def kind_of_outputs(effects: Effects) -> tuple[str, ...]:
    """Return the scale with no link, and the outputs: what models share to compare."""
    return replace(effects, link=None).scale, *map(str, effects.output_names)


def unexplained(report: ReportContent, name: str) -> float:
    """Return the share, from 0 to 1, that the curves of all columns leave."""
    effects, regions = report.effects[name], report.regions.get(name)
    if regions is not None and len(regions.main_effects) > len(effects):
        effects = regions.main_effects  # the report covers only some of the columns
    return float(np.clip(1 - effects.r2, 0, 1))
