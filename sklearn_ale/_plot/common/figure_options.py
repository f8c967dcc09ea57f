"""The options that every display takes. Nothing here imports matplotlib."""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias, get_args

from numpy.typing import NDArray

from ..._base.checks import check_choice, check_count
from ..._data.features import AxisMeaning, WithAxes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

AxesLike: TypeAlias = "Axes | Sequence[Axes] | NDArray[Any] | None"
Keywords = dict[str, Any] | None  # the caller's, for matplotlib
Scale = Literal["auto", "linear", "log", "quantile"]
Scales = Scale | Mapping[Any, Scale]
Labels = Mapping[Any, str] | None
Percentiles = tuple[float, float] | None


@dataclass(frozen=True, kw_only=True)
class BaseOptions:
    """The options of every display: where to draw, and what to write around it."""

    ax: AxesLike
    labels: Labels
    legend: bool
    caption: bool
    n_cols: int = 1
    name: str | None = None

    def __post_init__(self) -> None:
        check_count(self.n_cols, "n_cols")
        if not isinstance(self.labels, Mapping | None):
            raise TypeError(
                f"labels must be a dict of {{column: text}}; got {self.labels!r}."
            )

    @property
    def notes(self) -> dict[str, bool]:
        """The keywords that tell ``open_grid`` whether to draw legend and caption."""
        return {"legend": self.legend, "caption": self.caption}


@dataclass(frozen=True, kw_only=True)
class FigureOptions(BaseOptions):
    """The options of the displays that draw outputs along features' axes."""

    target: Any
    x_scale: Scales
    percentiles: Percentiles
    max_panels: int | None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count(self.max_panels, "max_panels", also=[None])
        scales = self.x_scale
        for scale in scales.values() if isinstance(scales, Mapping) else [scales]:
            check_choice(scale, "x_scale", get_args(Scale))
        if self.percentiles is not None and not _are_shares(self.percentiles):
            raise ValueError(
                "percentiles must be two increasing shares from 0 to 1, such as "
                f"(0.01, 0.99); got {self.percentiles!r}."
            )


def _are_shares(pair: Any) -> bool:
    """Tell whether ``pair`` is two increasing numbers from 0 to 1."""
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
        options: BaseOptions,
        terms: Collection[tuple[Hashable, tuple[str, ...]]],
        meanings: Iterable[AxisMeaning] = (),
    ) -> None:
        """Take each term as the caller wrote it, with its features' names.

        ``meanings`` say what those features are, where views made them.
        """
        self._meanings = {meaning.name: meaning for meaning in meanings}
        self._names = {
            key: name
            for term, names in terms
            for key, name in zip(
                term if isinstance(term, tuple) else (term,), names, strict=False
            )
            if isinstance(key, Integral)
        }
        labels = self.by_name(options.labels or {})
        self.labels = {name: str(text) for name, text in labels.items()}
        scales: Scales = options.x_scale if isinstance(options, FigureOptions) else {}
        self._scales = self.by_name(scales) if isinstance(scales, Mapping) else {}
        self._other_scale: Scale = "auto" if isinstance(scales, Mapping) else scales
        _check_known(self._scales, {name for _, names in terms for name in names})

    @classmethod
    def of(
        cls, options: BaseOptions, terms: Collection[tuple[Hashable, WithAxes]]
    ) -> Self:
        """Return the options for ``terms``: pairs of a term and its result."""
        meanings = (meaning for _, result in terms for meaning in result.meanings)
        return cls(options, [(t, result.features) for t, result in terms], meanings)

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

    def term_label(self, names: Sequence[str]) -> str:
        """Return the labels of a set of features as one text: "hour, distance".

        Among several, a feature that has other columns with it is put in brackets:
        "hour, (distance, with air_time)".
        """
        # A label with a comma of its own would run into the next.
        return ", ".join(
            f"({self.label(name)})"
            if len(names) > 1 and self.meaning(name).others
            else self.label(name)
            for name in names
        )

    def scale(self, name: str) -> Scale:
        """Return the scale that ``x_scale`` gives the feature of this name."""
        scale: Scale = self._scales.get(name, self._other_scale)
        return scale


def _check_known(scales: Collection[str], names: Collection[str]) -> None:
    """Refuse an ``x_scale`` dict that names none of the features: a likely typo."""
    if scales and not any(name in names for name in scales):
        first = next(iter(scales))
        nearest = get_close_matches(first, list(names), cutoff=0)
        raise ValueError(
            f"x_scale names {first!r}, and no column of these terms. The nearest "
            f"names are {nearest}."
        )
