"""What each view did to the columns, in plain words."""

from collections.abc import Iterator

from .._base.numbers import listed
from .._base.view_types import Cyclic, DateParts, Related, SinCos, View, columns_of
from .claims import Finding, Section
from .content import ReportContent
from .words import number

_NAMED_COLUMNS = 6  # of a view, in its sentence


def view_findings(report: ReportContent, name: str) -> Iterator[Finding]:
    """Yield a finding for each view. All models share them; ``name`` is the leader."""
    for view in report.views:
        columns = [report._column_names.get(c, str(c)) for c in columns_of(view)]
        texts = [report.labels.get(column, column) for column in columns]
        if len(texts) > _NAMED_COLUMNS:
            texts[_NAMED_COLUMNS - 1 :] = [f"{len(texts) - _NAMED_COLUMNS + 1} more"]
        yield Finding(
            kind="view",
            features=tuple(columns),
            text=_explain(view, texts),
            section=Section.VIEWS,
            model=name,
        )


def _explain(view: View, columns: list[str]) -> str:
    """Return the sentences on one view, whose ``columns`` are as the page has them."""
    if isinstance(view, Related):
        return _explain_related(view, *columns)
    if isinstance(view, DateParts):
        cycles = [f"the {p}" + " of the month" * (p == "day") for p in view.parts]
        return (
            f"The time in {columns[0]} is split into {listed(['its trend', *cycles])}. "
            "Each part that varies has its own curve."
        )
    if isinstance(view, Cyclic):
        return (
            f"The values of {columns[0]} go round: they repeat every "
            f"{number(view.period, 4)}, so its curve ends where it began."
        )
    if isinstance(view, SinCos):
        return (
            f"The columns {listed(columns)} give one position in a cycle. So they have "
            f"one curve, {view.name}, from 0 round to {number(view.period, 4)}."
        )
    return (
        f"The columns {listed(columns)} are the choices of one feature, so they are "
        f"shown as one, {view.name}."
    )


def _explain_related(view: Related, lead: str, *others: str) -> str:
    """Return the sentences that say how to read the curves of related columns."""
    followers = listed(others)
    if view.scale == "exact":
        return (
            f"The value of {lead} fixes {followers}, so one curve shows what they do "
            "together."
        )
    own = followers if len(others) == 1 else "each of those"
    unusual = f"above or below what is usual for the row's {lead}; 0 is usual"
    if view.scale == "ratio":
        unusual = (
            f"a multiple of what is usual for the row's {lead}; 1 is usual, and 1.1 is "
            "a tenth more"
        )
    return (
        f"The columns {listed([lead, *others])} move together, so changing one alone "
        f"would describe rows that hardly occur. The curve of {lead} therefore carries "
        f"{followers} along. The curve of {own} shows the effect of being {unusual}."
    )
