"""The display of H statistics."""

from collections.abc import Sequence
from typing import Any, Self

from numpy.typing import ArrayLike

from ..._base.docs import documenter
from ..._base.params import (
    Columns,
    Link,
    PDMethod,
    RandomState,
    ResponseMethod,
    Target,
    Terms,
    Views,
    call_with,
)
from ..._dependence.h_result import HStatistics
from ..._dependence.h_statistics import H_PARAMETERS, Pairs, h_statistics
from ..common.figure_options import AxesLike, Keywords, Labels
from .h_options import HPlotOptions, Kinds

document = documenter(
    H_PARAMETERS
    | {
        "h_plot": """\
ax : Axes or array-like of Axes, default=None
    One Axes is divided into panels, and an array is used as given, an Axes a
    panel. Pass another display's ``axes_`` to overlay it. ``None`` makes a new
    figure of a fitting size.
n_cols : int, default=3
    The most panels in a row, unless ``ax`` is an array.
kind : {"auto", "importance", "interaction", "pairs"} or list, default="auto"
    The panels: each term's total and main importance, each term's ``h2``, and
    the pairs' ``strength``. ``"auto"`` is all three, or two if there are no pairs.
max_bars : int or None, default=12
    The most terms or pairs in a panel. Its title says if there are more.
name : str, default=None
    The label of this result in the legend and the caption.
labels : dict, default=None
    Maps a column to the text to show for it.
legend, caption : bool, default=True
    Whether to draw them. The caption gives the overall ``h2``, and any sample.
bar_kw : dict, default=None
    Passed to matplotlib for the bars."""
    }
)


class HStatisticsDisplay:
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

    def __init__(self, statistics: HStatistics) -> None:
        self.statistics = statistics

    @document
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
        {h_plot}

        Returns
        -------
        display : HStatisticsDisplay
            This display, with its figure and artists.
        """
        return self._draw(call_with(HPlotOptions, locals()))

    def _draw(self, options: HPlotOptions) -> Self:
        """Draw the statistics, store the figure, Axes and artists, and return self."""
        from .h_figure import draw  # which imports matplotlib

        if not isinstance(self.statistics, HStatistics):
            raise TypeError(
                "HStatisticsDisplay draws a result of h_statistics; got "
                f"{type(self.statistics).__name__}. For a model, use from_estimator."
            )
        vars(self).update(draw(self.statistics, options))
        return self

    @classmethod
    @document
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        features: Terms = None,
        *,
        pairs: Pairs = "auto",
        method: PDMethod = "auto",
        max_evaluations: int = 250_000,
        sample_weight: ArrayLike | None = None,
        feature_names: Sequence[str] | None = None,
        categorical_features: Columns = None,
        views: Views = "auto",
        target: Target = None,
        response_method: ResponseMethod = "auto",
        link: Link = "auto",
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: RandomState = 0,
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
        {h_options}
        {sample_weight}
        {columns}
        {views}
        {target}
        {response_method}
        {link}
        {running}
        {h_plot}

        Returns
        -------
        display : HStatisticsDisplay
            The display, with the result in ``statistics``.
        """
        options = call_with(HPlotOptions, locals())
        return cls(call_with(h_statistics, locals()))._draw(options)
