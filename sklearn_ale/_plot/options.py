"""The displays' options, and their checks."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import chain, repeat
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, get_args

from numpy.typing import NDArray

from .._base import api
from .._base.checks import check_choice, check_count, check_level
from .._base.numbers import number
from .._data.features import AxisMeaning, WithAxes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

AxesLike: TypeAlias = "Axes | Sequence[Axes] | NDArray[Any] | None"
Keywords = dict[str, Any] | None  # the caller's, for matplotlib
Scale = Literal["auto", "linear", "log", "quantile"]
Scales = Scale | Mapping[Any, Scale]
Labels = Mapping[Any, str] | None
Percentiles = tuple[float, float] | None
Kind = Literal["effect", "importance"]
Order = Literal["auto", "given", "importance"]
ShownUnits = Literal["auto", api.Units]
ShareY = bool | Literal["auto"]
LevelOrder = Literal["auto", "effect", "value", "computed"]
PairKind = Literal["surface", "lines"]
Slices = Sequence[Any] | Mapping[Any, Sequence[Any]] | None
KeyedFeatures = list[tuple[Hashable, AxisMeaning]]


@dataclass(frozen=True, kw_only=True)
class Options:
    """The checked arguments of a display's method, which mean the same in all.

    The defaults here are only for the displays that lack an option.
    """

    # Where to draw, and what to write around it
    ax: AxesLike = None
    n_cols: int = 1
    name: str | None = None
    labels: Labels = None
    legend: bool = False
    caption: bool = False
    # What to draw
    kind: Any = None  # each display checks its own kinds
    target: Any = None
    features: api.Terms = None
    order: Order = "auto"
    max_panels: int | None = None
    max_bars: int | None = None
    max_features: int | None = None
    subsample: int | None = None
    confidence_level: float | None = None
    # The axes
    x_scale: Scales = "auto"
    percentiles: Percentiles = None
    level_order: LevelOrder = "auto"
    units: Any = "auto"  # one of `ShownUnits`; a layout settles "auto"
    share_y: ShareY = "auto"
    # Effects
    simultaneous: bool = False
    show_counts: bool = True
    pair_kind: PairKind = "surface"
    slices: Slices = None
    add_main_effects: bool = False
    mask_empty: bool = True
    # Rows' parts
    row: int = 0
    feature: Any = None
    color_by: Any = None
    show_curves: bool = True
    # For matplotlib
    line_kw: Keywords = None
    scatter_kw: Keywords = None
    contour_kw: Keywords = None
    bar_kw: Keywords = None
    colors: Sequence[str] | None = None  # of the series; None for the style's

    def __post_init__(self) -> None:
        check_count(self.n_cols, "n_cols")
        for name in ("max_panels", "max_bars", "max_features", "subsample"):
            check_count(getattr(self, name), name, also=[None])
        check_choice(self.order, "order", get_args(Order))
        check_choice(self.units, "units", get_args(ShownUnits))
        check_choice(self.level_order, "level_order", get_args(LevelOrder))
        check_choice(self.pair_kind, "pair_kind", get_args(PairKind))
        check_level(self.confidence_level, "confidence_level", or_none=True)
        scales = self.x_scale
        for scale in scales.values() if isinstance(scales, Mapping) else [scales]:
            check_choice(scale, "x_scale", get_args(Scale))
        if not isinstance(self.labels, Mapping | None):
            raise TypeError(
                f"labels must be a dict of {{column: text}}; got {self.labels!r}."
            )
        if self.percentiles is not None and not _are_shares(self.percentiles):
            raise ValueError(
                "percentiles must be two increasing shares from 0 to 1, such as "
                f"(0.01, 0.99); got {self.percentiles!r}."
            )
        if isinstance(self.share_y, str) and self.share_y != "auto":
            raise ValueError(
                f"share_y must be 'auto', True or False; got {self.share_y!r}."
            )
        if self.slices is not None and self.pair_kind != "lines":
            raise ValueError("slices are drawn only with pair_kind='lines'.")
        if isinstance(self.row, bool) or not isinstance(self.row, Integral):
            raise TypeError(
                "row must be an integer, which counts the explained rows from 0; got "
                f"{self.row!r}."
            )

    @property
    def level(self) -> str:
        """The ``confidence_level`` in words, such as "95%"."""
        return f"{number(100 * (self.confidence_level or 0), 6)}%"

    @property
    def colors_dots(self) -> bool:
        """Whether ``scatter_kw`` gives the dots a colour of their own."""
        names = {"c", "color", "facecolor", "facecolors"}
        return not names.isdisjoint(self.scatter_kw or ())


def _are_shares(pair: Any) -> bool:
    """Tell whether ``pair`` is two increasing numbers from 0 to 1."""
    if not isinstance(pair, Collection) or len(pair) != 2:
        return False
    low, high = pair
    return all(isinstance(end, Real) for end in pair) and 0 <= low < high <= 1


def keyed_features(*results: Mapping[Any, WithAxes]) -> KeyedFeatures:
    """Return the features of all terms, each after the key that asked for it."""
    features: KeyedFeatures = []
    for term, part in (item for result in results for item in result.items()):
        keys = term if isinstance(term, tuple) else (term,)
        features += zip(chain(keys, repeat(None)), part.meanings, strict=False)
    return features


class ColumnOptions:
    """The options that map a column to something, by the column's name.

    One mapping may serve many plots, so it may name columns that are not drawn.
    """

    def __init__(self, options: Options, features: KeyedFeatures) -> None:
        self._meanings = {meaning.name: meaning for _, meaning in features}
        self._names = {key: m.name for key, m in features if isinstance(key, Integral)}
        labels = self.by_name(options.labels or {})
        self.labels = {name: str(text) for name, text in labels.items()}
        scales = options.x_scale
        if not isinstance(scales, Mapping):
            scales = dict.fromkeys(self._meanings, scales)
        self.scales: dict[str, Scale] = self.by_name(scales)
        if self.scales and self._meanings.keys().isdisjoint(self.scales):  # a typo
            first = next(iter(self.scales))
            raise ValueError(
                f"x_scale names {first!r}, and no column of these terms. The nearest "
                f"names are {get_close_matches(first, self._meanings, cutoff=0)}."
            )

    def by_name(self, mapping: Mapping[Any, Any]) -> dict[str, Any]:
        """Return the caller's mapping with features' names in place of positions.

        Every other key becomes its ``str``.
        """
        return {self._names.get(key, str(key)): item for key, item in mapping.items()}

    def meaning(self, name: str) -> AxisMeaning:
        """Return what the feature of this name is: a plain column, unless of a view."""
        return self._meanings.get(name) or AxisMeaning("column", name)

    def label(self, name: str) -> str:
        """Return a feature's text, such as "distance, with air_time", renamed."""
        return self.meaning(name).label(self.labels)
