"""One statement of a report, with the numbers that it claims."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .._results.base import Versioned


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
        The statement, with any caution that changes how it reads.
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
        Each says that, all else equal, moving the first feature from ``start`` to
        ``end`` changes the response by ``size``, give or take ``uncertainty``, on the
        rows of ``rule`` (``None`` for all rows). If both ends are ``None``, the move is
        from the average known value to a missing one.
    rule : str or None
        The rows that ``numbers`` describe; ``None`` for all rows.
    bounds : tuple or None
        In place of a rule, the lowest and highest value of the feature in those rows.
        Both are ``None`` for the rows that lack it. For a curve, they are the values
        between which most of its first change lies, if that is a short stretch.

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
    All else equal, the prediction is higher by 2 where x0 is 1 rather than 0.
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
    bounds: tuple[Any, Any] | None = None
    # The key of the term whose figure it stands under. Names may repeat; keys do not.
    _term: Hashable = field(default=None, repr=False)

    def __str__(self) -> str:
        return self.text


class Section:
    """The findings' headings, in the order in which they are read."""

    FIRST = "Read this first"
    LEADING = "What matters most"
    VIEWS = "How the columns were read"
    WARNINGS = "Warnings"
    SHOWN = "How much the curves show"
    TOGETHER = "What acts together"
    SCORES = "How good the predictions are"
    ERRORS = "Where the model is wrong"
    CHANGES = "What changes"
    # The page has these only under their figures, and not in its opening list.
    OTHER_CURVES = "The other features"
    OTHER_JOINT = "Weaker interactions"


SECTIONS = [text for key, text in vars(Section).items() if key.isupper()]
