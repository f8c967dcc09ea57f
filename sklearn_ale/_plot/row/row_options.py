"""The options of the display of one row."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

from ..._base.checks import check_count, check_level
from ..common.figure_options import BaseOptions, Keywords


@dataclass(frozen=True, kw_only=True)
class RowPlotOptions(BaseOptions):
    """The checked arguments of ``RowDisplay.plot``."""

    row: int
    target: Any
    max_bars: int | None
    confidence_level: float | None
    show_curves: bool
    bar_kw: Keywords

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.row, bool) or not isinstance(self.row, Integral):
            raise TypeError(
                "row must be an integer, which counts the explained rows from 0; got "
                f"{self.row!r}."
            )
        check_count(self.max_bars, "max_bars", also=[None])
        check_level(self.confidence_level, "confidence_level", or_none=True)

    def check_row(self, n_rows: int) -> None:
        if not -n_rows <= self.row < n_rows:
            raise ValueError(
                f"row={self.row} is out of range: {n_rows} row(s) were explained. It "
                "counts those from 0, and is no position in X."
            )
