"""The options of an ALE figure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

from ..._base.checks import check_choice, check_level
from ..._base.params import Terms, Units
from ..common.figure_options import FigureOptions, Keywords

Kind = Literal["effect", "importance"]
Order = Literal["auto", "given", "importance"]
ShownUnits = Literal["auto", Units]
ShareY = bool | Literal["auto"]
LevelOrder = Literal["auto", "effect", "value", "computed"]
PairKind = Literal["surface", "lines"]
Slices = Sequence[Any] | Mapping[Any, Sequence[Any]] | None


@dataclass(frozen=True, kw_only=True)
class ALEPlotOptions(FigureOptions):
    """The checked arguments of ``ALEDisplay.plot``."""

    features: Terms = None
    kind: Kind
    order: Order
    units: Any  # one of `ShownUnits`; a figure's plan has settled "auto"
    confidence_level: float | None
    simultaneous: bool
    show_counts: bool
    level_order: LevelOrder
    share_y: ShareY
    pair_kind: PairKind
    slices: Slices
    add_main_effects: bool
    mask_empty: bool
    line_kw: Keywords
    contour_kw: Keywords
    bar_kw: Keywords
    colors: Sequence[str] | None = None  # of the series; None for the style's
    keeps_interactions: bool = False  # on the effect's scale, whatever the `units`

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice(self.kind, "kind", get_args(Kind))
        check_choice(self.order, "order", get_args(Order))
        check_choice(self.units, "units", get_args(ShownUnits))
        check_choice(self.level_order, "level_order", get_args(LevelOrder))
        check_choice(self.pair_kind, "pair_kind", get_args(PairKind))
        if isinstance(self.share_y, str) and self.share_y != "auto":
            raise ValueError(
                f"share_y must be 'auto', True or False; got {self.share_y!r}."
            )
        check_level(self.confidence_level, "confidence_level", or_none=True)
        if self.slices is not None and self.pair_kind != "lines":
            raise ValueError("slices are drawn only with pair_kind='lines'.")

    @property
    def needs_main_effects(self) -> bool:
        """Whether pairs are drawn with their features' main effects added."""
        return self.add_main_effects or self.pair_kind == "lines"
