"""The options of the display of H statistics."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, cast, get_args

from ..._base.checks import check_choice, check_count
from ..common.figure_options import BaseOptions, Keywords

Kind = Literal["importance", "interaction", "pairs"]
Kinds = Literal["auto"] | Kind | Sequence[Kind]


@dataclass(frozen=True, kw_only=True)
class HPlotOptions(BaseOptions):
    """The checked arguments of ``HStatisticsDisplay.plot``."""

    kind: Kinds
    max_bars: int | None
    bar_kw: Keywords

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count(self.max_bars, "max_bars", also=[None])
        if not (isinstance(self.kind, str) and self.kind == "auto"):
            for kind in self.kinds(has_pairs=True):
                check_choice(kind, "Unless it is 'auto', kind", get_args(Kind))

    def kinds(self, *, has_pairs: bool) -> list[Kind]:
        """Return the kind of each panel; "auto" shows pairs only if there are any."""
        if isinstance(self.kind, list | tuple) and self.kind:
            return list(self.kind)
        if self.kind == "auto":
            return [kind for kind in get_args(Kind) if has_pairs or kind != "pairs"]
        return [cast(Kind, self.kind)]
