"""The options that every display takes. Nothing here imports matplotlib."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, get_args

from numpy.typing import NDArray

from ..._options import check_choice, check_count

if TYPE_CHECKING:
    from matplotlib.axes import Axes

AxesLike: TypeAlias = "Axes | Sequence[Axes] | NDArray[Any] | None"
Keywords = dict[str, Any] | None  # the caller's, for matplotlib
Scale = Literal["auto", "linear", "log", "quantile"]
Scales = Scale | Mapping[Any, Scale]
Labels = Mapping[Any, str] | None
Percentiles = tuple[float, float] | None


@dataclass(frozen=True, kw_only=True)
class FigureOptions:
    """Where to draw, which outputs, and what to call things."""

    ax: AxesLike
    n_cols: int
    target: Any
    name: str | None
    x_scale: Scales
    percentiles: Percentiles
    labels: Labels
    legend: bool
    caption: bool
    max_panels: int | None

    def __post_init__(self) -> None:
        check_count(self.n_cols, "n_cols")
        check_count(self.max_panels, "max_panels", also=[None])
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


def _are_shares(pair: Any) -> bool:
    if not isinstance(pair, Collection) or len(pair) != 2:
        return False
    low, high = pair
    return all(isinstance(end, Real) for end in pair) and 0 <= low < high <= 1


class ColumnOptions:
    """The options that map a column to something, by the column's name.

    One mapping may serve many plots, so it may name columns that are not drawn.
    """

    def __init__(
        self,
        options: FigureOptions,
        terms: Collection[tuple[Hashable, tuple[str, ...]]],
    ) -> None:
        """Take each term as the caller wrote it, with its features' names."""
        self._names = {
            key: name
            for term, names in terms
            for key, name in zip(
                term if isinstance(term, tuple) else (term,), names, strict=False
            )
            if isinstance(key, Integral)
        }
        self._labels = self.by_name(options.labels or {})
        scales = options.x_scale
        self._scales = self.by_name(scales) if isinstance(scales, Mapping) else {}
        self._other_scale: Scale = "auto" if isinstance(scales, Mapping) else scales
        _check_known(self._scales, {name for _, names in terms for name in names})

    def by_name(self, mapping: Mapping[Any, Any]) -> dict[str, Any]:
        return {self._names.get(key, str(key)): item for key, item in mapping.items()}

    def label(self, name: str) -> str:
        return str(self._labels.get(name, name))

    def term_label(self, names: Sequence[str], joint: str) -> str:
        return joint.join(map(self.label, names))

    def scale(self, name: str) -> Scale:
        scale: Scale = self._scales.get(name, self._other_scale)
        return scale


def _check_known(scales: Collection[str], names: Collection[str]) -> None:
    if scales and not any(name in names for name in scales):
        first = next(iter(scales))
        nearest = get_close_matches(first, list(names), cutoff=0)
        raise ValueError(
            f"x_scale names {first!r}, and no column of these terms. The nearest "
            f"names are {nearest}."
        )
