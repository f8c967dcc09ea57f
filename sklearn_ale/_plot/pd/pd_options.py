"""The options of an explainability figure."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, get_args

from ..._base.checks import check_choice, check_count
from ..common.figure_options import FigureOptions, Keywords

Kind = Literal["match", "bar", "dependence", "gap", "matrix", "path"]

# The numbers of features that a term may have, for the kinds that are limited.
_SIZES = {"dependence": (1, 2), "gap": (2,), "matrix": (1, 2)}


@dataclass(frozen=True, kw_only=True)
class PDPlotOptions(FigureOptions):
    """The checked arguments of ``PDExplainabilityDisplay.plot``."""

    kind: Kind
    subsample: int | None
    scatter_kw: Keywords
    line_kw: Keywords
    contour_kw: Keywords
    bar_kw: Keywords

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice(self.kind, "kind", get_args(Kind))
        check_count(self.subsample, "subsample", also=[None])


def check_terms(kind: Kind, terms: Sequence[tuple[str, ...]]) -> None:
    """Refuse terms that this kind of plot cannot show."""
    sizes = _SIZES.get(kind)
    if sizes and (unfit := [term for term in terms if len(term) not in sizes]):
        wanted = "one feature or two" if 1 in sizes else "pairs of two features"
        raise ValueError(
            f"kind={kind!r} shows {wanted}, which {unfit[0]} is not. Leave it out, or "
            "use kind='match' or 'bar', which show any set."
        )
    if kind == "path" and not all(Counter(a) < Counter(b) for a, b in pairwise(terms)):
        raise ValueError(
            "kind='path' shows growing sets, each holding the one before. Plot the "
            "result of pd_forward_selection, or use kind='bar'."
        )
