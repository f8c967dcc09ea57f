"""The display of rows' parts."""

from collections.abc import Sequence
from typing import Any, Self

from numpy.typing import ArrayLike

from .._base import api
from .._base.params import call_with
from .._rows.function import explain_rows
from .._rows.request import FeatureGroups, RowMethod
from .._rows.result import RowExplanations
from .ale_display import ALEDisplay
from .display import Display, document_like
from .options import AxesLike, Keywords, Labels, Options, Percentiles, Scales
from .parts_sheet import lay_out_dependence, lay_out_summary
from .row_sheet import lay_out_waterfalls


class RowDisplay(Display):
    """Rows' parts: a waterfall for one row, and dots for many.

    :meth:`plot` draws one row, :meth:`plot_summary` all features of all rows, and
    :meth:`plot_dependence` one feature of all rows.

    Use :meth:`from_estimator` to compute and plot in one step. The constructor only
    stores its argument.

    Read more in the :ref:`User Guide <one_row>`.

    Parameters
    ----------
    explanations : RowExplanations
        A result of :func:`explain_rows`.

    Attributes
    ----------
    figure_ : Figure
        The figure that holds the panels.
    axes_ : ndarray of Axes
        A panel for each output, as rows × columns with ``None`` in unused places, or
        in the shape of the array given as ``ax``.
    bounding_ax_ : Axes or None
        The Axes that was divided into panels, if any.
    bars_ : ndarray of BarContainer
        Each waterfall's bars from the top, in the shape of ``axes_``.
    error_bars_ : ndarray of LineCollection
        Each panel's error bars, or ``None``, likewise.
    scatters_ : ndarray of PathCollection
        Each panel's dots, likewise, with one more axis if they are of several kinds.
    lines_ : ndarray of Line2D
        Each panel's ALE curve in :meth:`plot_dependence`, or ``None``.
    colorbars_ : ndarray of Colorbar
        Each panel's colour bar, or ``None``.
    legend_ : Legend or None
        The one legend.
    caption_ : Text or None
        The statement of what is drawn.

    See Also
    --------
    explain_rows : Compute the parts without plotting them.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from sklearn.ensemble import GradientBoostingRegressor
    >>> from sklearn_ale import RowDisplay
    >>> X, y = make_friedman1(n_features=5, random_state=0)
    >>> model = GradientBoostingRegressor(random_state=0).fit(X, y)
    >>> len(RowDisplay.from_estimator(model, X, [7]).bars_[0, 0])
    5
    """

    _ARTISTS = ("bars_", "error_bars_", "scatters_", "lines_", "colorbars_")

    def __init__(self, explanations: RowExplanations) -> None:
        self.explanations = explanations

    @api.documenter(api.parameters_of(ALEDisplay.plot))
    def plot(
        self,
        row: int = 0,
        *,
        target: api.Target = None,
        ax: AxesLike = None,
        n_cols: int = 2,
        max_bars: int | None = 10,
        confidence_level: float | None = 0.95,
        show_curves: bool = True,
        name: str | None = None,
        bar_kw: Keywords = None,
        labels: Labels = None,
        legend: bool = True,
        caption: bool = True,
    ) -> Self:
        """Draw a waterfall from the mean prediction to one row's, a feature at a time.

        On log-odds or class scores, its two ends are also given as probabilities. That
        of the average log-odds is not the average probability.

        Parameters
        ----------
        row : int, default=0
            Which of the explained rows to draw, counted from 0.
        {target}
        ax : Axes or array-like of Axes, default=None
            One Axes is divided into panels, and an array is used as given, an Axes a
            panel. Their labels, titles and limits are kept. ``None`` makes a new figure
            of a fitting size. These plots cannot be overlaid: draw them side by side.
        n_cols : int, default=2
            The most panels in a row, unless ``ax`` is an array.
        max_bars : int or None, default=10
            The most bars. The last then pools the smallest parts.
        confidence_level : float or None, default=0.95
            The level of the error bars, which show the error of sampling the walks.
            ``None`` hides them, and exact parts have none.
        show_curves : bool, default=True
            Mark where each bar would end by the feature's curve alone.
        name : str, default=None
            What the caption calls the row.
        bar_kw : dict, default=None
            Passed to matplotlib for the bars.
        {labels}
        {legend}
        {caption}

        Returns
        -------
        display : RowDisplay
            This display, with its figure and artists.
        """
        options = call_with(Options, locals())
        return self._draw(lay_out_waterfalls, self.explanations, options)

    @api.documenter(api.parameters_of(plot))
    def plot_summary(
        self,
        ax: AxesLike = None,
        *,
        n_cols: int = 2,
        target: api.Target = None,
        max_features: int | None = 12,
        labels: Labels = None,
        legend: bool = True,
        caption: bool = True,
        scatter_kw: Keywords = None,
    ) -> Self:
        """Draw every row's parts, in a swarm of dots for each feature.

        The features of largest mean absolute part come first. Numbers, times and
        ordered levels are coloured by rank, and missing values are crosses. Of other
        levels, the two that lower and raise the predictions most in all are coloured
        and named. The rest, and groups of features, are grey.

        Where dots would hide each other, a random choice of them is drawn, and the
        caption says so. A swarm's shape still counts every row, each alike.

        Parameters
        ----------
        {ax}
        {n_cols}
        {target}
        max_features : int or None, default=12
            The most lines. The last then sums the weakest features' parts.
        {labels}
        {legend}
        {caption}
        scatter_kw : dict, default=None
            Passed to matplotlib for the dots.

        Returns
        -------
        display : RowDisplay
            This display, with its figure and artists.
        """
        options = call_with(Options, locals())
        return self._draw(lay_out_summary, self.explanations, options)

    @api.documenter(api.parameters_of(plot))
    def plot_dependence(
        self,
        feature: Any,
        ax: AxesLike = None,
        *,
        n_cols: int = 2,
        color_by: Any = None,
        target: api.Target = None,
        show_curve: bool = True,
        x_scale: Scales = "auto",
        percentiles: Percentiles = None,
        labels: Labels = None,
        legend: bool = True,
        caption: bool = True,
        scatter_kw: Keywords = None,
        line_kw: Keywords = None,
    ) -> Self:
        """Draw one feature's parts against its values, over its ALE curve.

        Dots leave the curve where the feature acts together with others. Those of
        levels, or of numbers that often repeat, are moved apart sideways. Missing
        values have a strip at the right.

        Parameters
        ----------
        feature : str or int
            Its name, or its position. A group of features has no values to draw.
        {ax}
        {n_cols}
        color_by : str, int or "auto", default=None
            Another feature, whose values colour the dots. ``"auto"`` takes the one
            that best explains their scatter about the curve.
        {target}
        show_curve : bool, default=True
            Whether to draw the main effect, less its mean over ``X``.
        x_scale : {"auto", "linear", "log", "quantile"}, default="auto"
            The scale of a numeric feature, as in :meth:`ALEDisplay.plot`.
        percentiles : tuple of two floats, default=None
            The shares of the explained rows between which a numeric feature is shown.
        {labels}
        {legend}
        {caption}
        scatter_kw, line_kw : dict, default=None
            Passed to matplotlib for the dots, and for the curve.

        Returns
        -------
        display : RowDisplay
            This display, with its figure and artists.
        """
        options = call_with(Options, locals() | {"show_curves": show_curve})
        return self._draw(lay_out_dependence, self.explanations, options)

    @classmethod
    @document_like(plot, **api.parameters_of(explain_rows))
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        rows: Any = None,
        *,
        method: RowMethod = "auto",
        feature_groups: FeatureGroups = None,
        n_permutations: int = 256,
        n_bins: api.Bins = "auto",
        window: api.Window = "auto",
        max_samples_per_bin: int | None = None,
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
        row: int | None = None,
        ax: AxesLike = None,
        n_cols: int = 2,
        max_bars: int | None = 10,
        confidence_level: float | None = 0.95,
        show_curves: bool = True,
        name: str | None = None,
        bar_kw: Keywords = None,
        labels: Labels = None,
        legend: bool = True,
        caption: bool = True,
    ) -> Self:
        """Explain rows of a fitted model, and draw their parts.

        One row gets a waterfall, and several get :meth:`plot_summary`, with
        ``max_bars`` lines at most.

        Parameters
        ----------
        {estimator}
        {X}
        {rows}
        {method}
        {feature_groups}
        {n_permutations}
        {n_bins}
        {window}
        {max_samples_per_bin}
        {common}
        row : int, default=None
            Draw the waterfall of this explained row, counted from 0, among several.
        {plot_options}

        Returns
        -------
        display : RowDisplay
            The display, with the result in ``explanations``. Its methods draw
            the other plots without computing again.
        """
        # All that `target` leaves is drawn.
        shown = {"target": None, "max_features": max_bars, "row": row or 0}
        options = call_with(Options, locals() | shown)
        result = call_with(explain_rows, locals())
        is_one = row is not None or len(result) == 1
        lay_out = lay_out_waterfalls if is_one else lay_out_summary
        return cls(result)._draw(lay_out, result, options)
