"""The displays' options: their checks, and their descriptions."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import chain, repeat
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, get_args

from numpy.typing import NDArray

from .._base.checks import check_choice, check_count, check_level
from .._base.docs import documenter
from .._base.numbers import number
from .._base.params import Terms, Units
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
ShownUnits = Literal["auto", Units]
ShareY = bool | Literal["auto"]
LevelOrder = Literal["auto", "effect", "value", "computed"]
PairKind = Literal["surface", "lines"]
Slices = Sequence[Any] | Mapping[Any, Sequence[Any]] | None
KeyedFeatures = list[tuple[Hashable, AxisMeaning]]
_CHOICES = {
    "order": Order,
    "units": ShownUnits,
    "level_order": LevelOrder,
    "pair_kind": PairKind,
}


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
    features: Terms = None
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
        for name, choices in _CHOICES.items():
            check_choice(getattr(self, name), name, get_args(choices))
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


SHOWN_TARGET = """\
target : label, str or int, default=None
    The one class or output to draw, by its name or position. ``None`` draws every
    output, or the ten that vary most."""
_SERIES = """\
name : str, default=None
    The label of this result in the legend."""
_FIGURE = """\
x_scale : {"auto", "linear", "log", "quantile"} or dict, default="auto"
    The scale of numeric features, on both axes of a pair; a dict gives it by
    column. ``"quantile"`` spaces the grid points evenly. ``"log"`` is linear near
    zero for a feature that is not positive. ``"auto"`` keeps the scale of Axes
    that you have set up, and otherwise takes ``"quantile"``, and says so, where a
    tail would squeeze most of the plot into a corner, unless the curve is straight.
    Artists keep data coordinates, but for those in the strip for missing values.
percentiles : tuple of two floats, default=None
    The shares of the rows between which numeric features are shown, such as
    ``(0.01, 0.99)``, to the next percent, or thousandth in the tails. It
    changes the view, and no value.
labels : dict, default=None
    Maps a column to the text to show for it.
legend : bool, default=True
    Whether to draw the legend.
caption : bool, default=True
    Whether to draw the caption.
max_panels : int or None, default=24
    The most terms to draw, as panels or bars, if none were named. The strongest
    are drawn, and the caption counts the others."""
document = documenter(
    {
        "ax": """\
ax : Axes or array-like of Axes, default=None
    One Axes is divided into panels, and an array is used as given, an Axes a
    panel. Their labels, titles, scales and limits are kept. Pass another
    display's ``axes_`` to overlay it. ``None`` makes a new figure of a fitting
    size.
n_cols : int, default=3
    The most panels in a row, unless ``ax`` is an array.""",
        "shown_target": SHOWN_TARGET,
        "computing_groups": """\
The grid
    ``n_bins``, ``window``, ``custom_values``, ``centering``, ``reference``
Curves to compare with
    ``compare``, ``y``
The rows and columns
    ``sample_weight``, ``feature_names``, ``categorical_features``
The model and the time taken
    ``response_method``, ``method``, ``max_samples_per_bin``, ``n_jobs``,
    ``verbose``, ``random_state``""",
        "drawing_groups": """\
The panels
    ``n_cols``, ``order``, ``max_panels``
The axes
    ``units``, ``share_y``, ``x_scale``, ``percentiles``, ``level_order``
Bands and counts
    ``confidence_level``, ``simultaneous``, ``show_counts``
Pairs
    ``pair_kind``, ``slices``, ``add_main_effects``, ``mask_empty``
Words and looks
    ``name``, ``legend``, ``caption``, ``line_kw``, ``contour_kw``, ``bar_kw``""",
        "ale_plot": f"""\
kind : {{"effect", "importance"}}, default="effect"
    A panel for each term, or one bar chart of their importances.
order : {{"auto", "given", "importance"}}, default="auto"
    The order of the panels. ``"auto"`` puts the strongest first, unless you list
    the terms or give an array of Axes. An overlay follows the display that it
    is drawn on, and bars always come strongest first.
{_SERIES}
units : {{"auto", "effect", "ratio", "response"}}, default="auto"
    ``"effect"`` is the centred effect, after any link. ``"ratio"`` is its
    exponential on a log or log-odds scale, drawn on a log axis. ``"response"`` is
    the :ref:`mean response <mean_response>`, such as a probability; ``"marginal"``
    and ``"observed"`` are then expected and actual. ``"auto"`` is ``"response"``
    under a link and for probabilities, but leaves a pair's bare interaction on the
    effect's scale. Importances are always on that scale.
confidence_level : float or None, default=0.95
    The level of the bands and error bars. They hold the model fixed, unless the
    effects come from :func:`refit_effects`. ``None`` hides them.
simultaneous : bool, default=False
    Draw bands that cover a whole curve or surface at once. It needs a result of
    :func:`refit_effects`.
show_counts : bool, default=True
    Draw bars of the rows' weight under each curve and level.
level_order : {{"auto", "effect", "value", "computed"}}, default="auto"
    The order of levels. ``"auto"`` keeps an order of their own, from the dtype or
    ``custom_values``; else it sorts numeric codes by value, and other levels by
    effect. ``"computed"`` is the order in which the effect was accumulated.
share_y : "auto" or bool, default="auto"
    ``True`` puts all curves on one y scale, and ``False`` each on its own.
    ``"auto"`` shares it too, but magnifies the curves that would take under an
    eighth of it, up to ten times, in tinted panels that say by how much. Those
    under an eightieth are left flat.
pair_kind : {{"surface", "lines"}}, default="surface"
    ``"lines"`` draws the first feature's main effect plus the pair, as one line
    for each of a few values of the second feature.
slices : list or dict, default=None
    Those values, or a dict of them by column. ``None`` takes the 10th, 30th, 50th,
    70th and 90th percentiles, or the six commonest levels.
add_main_effects : bool, default=False
    Draw each pair with both its main effects added: the joint effect.
mask_empty : bool, default=True
    Grey out the parts of a pair that hold no rows.
{_FIGURE}
line_kw, contour_kw, bar_kw : dict, default=None
    Passed to matplotlib for the curves, the surfaces and the importances' bars.""",
        "pd_plot": f"""\
kind : {{"match", "bar", "dependence", "gap", "matrix", "path"}}, default="match"
    ``"match"`` plots the partial dependence against the predictions, and
    ``"bar"`` the scores. ``"dependence"`` draws one feature's curve over the
    predictions, or two features' surface. ``"gap"`` colours the rows, in the
    plane of two features, by partial dependence minus prediction. ``"matrix"``
    shows the scores of pairs, with single features on the diagonal, and
    ``"path"`` those of a growing set.
{_SERIES}
subsample : int or None, default=1000
    The most rows to draw as points. Scores always use every row.
{_FIGURE}
scatter_kw, line_kw, contour_kw, bar_kw : dict, default=None
    Passed to matplotlib for the points, curves, surfaces and bars.""",
    }
)
