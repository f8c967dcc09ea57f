"""The display of H statistics, and its layout."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any, Literal, Self, get_args

from numpy.typing import ArrayLike

from .._base import api
from .._base.checks import check_choice
from .._base.numbers import percent
from .._base.params import call_with
from .._dependence.h_result import HStatistics
from .._dependence.h_statistics import Pairs, h_statistics
from .bars import Bars, add_bars
from .display import Display, document_like
from .options import AxesLike, ColumnOptions, Keywords, Labels, Options, keyed_features
from .sheet import Z_95, Look, Sheet
from .text import distinct

_WIDTH_IN_A_ROW = 3.5  # inches, of a panel that stands beside others
_INTERVAL = "95% interval (over samples of rows)"

# Each panel's series: the field that it shows, and its entry in the legend.
_SERIES = {
    "importance": {
        "total_importance": "total: with its interactions",
        "main_importance": "main effect alone",
    },
    "interaction": {"h2": "interaction"},
    "pairs": {"strength": "interaction"},
}
_WORDS = {  # each panel's title and label
    "importance": ("Importance", "Share of the variance"),
    "interaction": ("Interaction, H²", "Share of the variance"),
    "pairs": ("Strength of pairs", "Standard deviation"),
}


Kind = Literal["importance", "interaction", "pairs"]
Kinds = Literal["auto"] | Kind | Sequence[Kind]


class HStatisticsDisplay(Display):
    """Bar charts of how much of a model is interaction, and whose.

    Use :meth:`from_estimator` to compute and plot in one step. The constructor only
    stores its argument.

    Read more in the :ref:`User Guide <h_statistics>`.

    Parameters
    ----------
    statistics : HStatistics
        A result of :func:`h_statistics`.

    Attributes
    ----------
    figure_ : Figure
        The figure that holds the panels.
    axes_ : ndarray of Axes
        The panels, as rows × columns with ``None`` in unused places, or in the shape
        of the array given as ``ax``.
    bounding_ax_ : Axes or None
        The Axes that was divided into panels, if any.
    bars_ : ndarray of BarContainer
        The bars, in the shape of ``axes_``. With a panel of importance there is one
        more axis, for total and main, and ``None`` where a panel has one series.
    legend_ : Legend or None
        The one legend.
    caption_ : Text or None
        The statement of the overall ``h2``.

    See Also
    --------
    h_statistics : Compute the statistics without plotting them.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from sklearn.ensemble import GradientBoostingRegressor
    >>> from sklearn_ale import HStatisticsDisplay
    >>> X, y = make_friedman1(n_features=5, random_state=0)
    >>> model = GradientBoostingRegressor(random_state=0).fit(X, y)
    >>> HStatisticsDisplay.from_estimator(model, X).axes_.shape
    (1, 3)
    """

    _ARTISTS = ("bars_",)

    def __init__(self, statistics: HStatistics) -> None:
        self.statistics = statistics

    def plot(
        self,
        *,
        ax: AxesLike = None,
        n_cols: int = 3,
        kind: Kinds = "auto",
        max_bars: int | None = 12,
        name: str | None = None,
        labels: Labels = None,
        legend: bool = True,
        caption: bool = True,
        bar_kw: Keywords = None,
    ) -> Self:
        """Draw the stored statistics.

        Parameters
        ----------
        ax : Axes or array-like of Axes, default=None
            One Axes is divided into panels, and an array is used as given, an Axes a
            panel. Pass another display's ``axes_`` to overlay it. ``None`` makes a new
            figure of a fitting size.
        n_cols : int, default=3
            The most panels in a row, unless ``ax`` is an array.
        kind : {"auto", "importance", "interaction", "pairs"} or list, default="auto"
            The panels: each term's total and main importance, each term's ``h2``, and
            the pairs' ``strength``. ``"auto"`` is all three, or two if there are no
            pairs.
        max_bars : int or None, default=12
            The most terms or pairs in a panel. Its title says if there are more.
        name : str, default=None
            The label of this result in the legend and the caption.
        labels : dict, default=None
            Maps a column to the text to show for it.
        legend, caption : bool, default=True
            Whether to draw them. The caption gives the overall ``h2``, and any sample.
        bar_kw : dict, default=None
            Passed to matplotlib for the bars.

        Returns
        -------
        display : HStatisticsDisplay
            This display, with its figure and artists.
        """
        return self._draw(_lay_out, self.statistics, call_with(Options, locals()))

    @classmethod
    @document_like(plot, **api.parameters_of(h_statistics))
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        features: api.Terms = None,
        *,
        pairs: Pairs = "auto",
        method: api.PDMethod = "auto",
        max_evaluations: int = 250_000,
        sample_weight: ArrayLike | None = None,
        feature_names: Sequence[str] | None = None,
        categorical_features: api.Columns = None,
        views: api.Views = "auto",
        target: api.Target = None,
        response_method: api.ResponseMethod = "auto",
        link: api.Link = "auto",
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: api.RandomState = 0,
        ax: AxesLike = None,
        n_cols: int = 3,
        kind: Kinds = "auto",
        max_bars: int | None = 12,
        name: str | None = None,
        labels: Labels = None,
        legend: bool = True,
        caption: bool = True,
        bar_kw: Keywords = None,
    ) -> Self:
        """Compute and plot the H statistics of a fitted model.

        Parameters
        ----------
        {estimator}
        {X}
        {features}
        {pairs}
        {method}
        {max_evaluations}
        {sample_weight}
        {columns}
        {views}
        {target}
        {response_method}
        {link}
        {running}
        {plot_options}

        Returns
        -------
        display : HStatisticsDisplay
            The display, with the result in ``statistics``.
        """
        options = call_with(Options, locals())
        _read_kinds(kind, has_pairs=True)  # to refuse it before any costly work
        statistics = call_with(h_statistics, locals())
        return cls(statistics)._draw(_lay_out, statistics, options)


def _read_kinds(kind: Any, *, has_pairs: bool) -> list[Kind]:
    """Return the kind of each panel; "auto" shows pairs only if there are any."""
    if isinstance(kind, str) and kind == "auto":
        return [one for one in get_args(Kind) if has_pairs or one != "pairs"]
    kinds = list(kind) if isinstance(kind, list | tuple) and kind else [kind]
    for one in kinds:
        check_choice(one, "Unless it is 'auto', kind", get_args(Kind))
    return kinds


def _lay_out(sheet: Sheet, result: HStatistics, options: Options) -> None:
    """Add a panel of bars for each kind, with its strongest terms or pairs."""
    if not isinstance(result, HStatistics):
        raise TypeError(
            "HStatisticsDisplay draws a result of h_statistics; got "
            f"{type(result).__name__}. For a model, use from_estimator."
        )
    kinds = _read_kinds(options.kind, has_pairs=bool(result.pairs))
    if "pairs" in kinds and not result.pairs:
        raise ValueError(
            "kind='pairs' has nothing to draw: either no two terms interact, or no "
            "pairs were computed. Pass pairs='all' to h_statistics, or another kind."
        )
    labels = ColumnOptions(options, keyed_features(result)).labels
    entries = list(dict.fromkeys(e for kind in kinds for e in _SERIES[kind].values()))
    for kind in kinds:
        every: list[Any] = [*(result.pairs if kind == "pairs" else result).values()]
        every.sort(key=attrgetter(next(iter(_SERIES[kind]))), reverse=True)
        parts, series = every[: options.max_bars], []
        texts = distinct([part._label(labels) for part in parts])
        for field, entry in _SERIES[kind].items():
            name = entry if options.name is None else f"{options.name}, {entry}"
            bars = Bars(Look(sheet.n_series + entries.index(entry)), name, _INTERVAL)
            for text, part in zip(texts, parts, strict=True):
                value, error = getattr(part, field), getattr(part, f"{field}_std")
                bars.add(text, value, Z_95 * error)
            series.append(bars)
        panel, (title, label) = sheet.add_panel(kind), _WORDS[kind]
        add_bars(panel, series, label)
        panel.title = title + f": top {len(parts)} of {len(every)}" * (parts != every)
        if min(len(kinds), options.n_cols) > 1:
            panel.size.width = _WIDTH_IN_A_ROW
    sheet.caption.append(_caption(result, options.name, "pairs" in kinds))


def _caption(result: HStatistics, name: str | None, shows_pairs: bool) -> str:
    """Return the sentence on the overall H², and on the sample that it comes from.

    It starts with ``name``, if there is one. With ``shows_pairs``, a second sentence
    gives the pairs' sample, if that differs.
    """
    half = Z_95 * result.h2_std
    error = f" (± {percent(half)})" if half >= 0.005 else ""
    share = f"{percent(result.h2)}{error}"
    text = f"Interactions are {share} of the variance of the {result._subject}"
    if (n_outputs := len(result.output_names)) > 1:
        text += f", pooled over {n_outputs} outputs"
    text += result._sample
    if shows_pairs and result.pairs._sample != result._sample:
        text += f". The pairs are{result.pairs._sample.lstrip(',')}"
    return text if name is None else f"{name}: {text}"
