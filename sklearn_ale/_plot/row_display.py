"""The display of one row's parts."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Self

from numpy.typing import ArrayLike

from .._ale.call import prepare_ale
from .._base.docs import documenter
from .._base.params import (
    ALEMethod,
    ALEParams,
    Bins,
    Columns,
    CommonParams,
    Link,
    RandomState,
    ResponseMethod,
    Target,
    Views,
    Window,
    call_with,
)
from .._rows.function import ROW_PARAMETERS, compute_rows
from .._rows.result import RowExplanations
from .options import SHOWN_TARGET, AxesLike, Keywords, Labels
from .row_sheet import RowPlotOptions, row_sheet

document = documenter(
    ROW_PARAMETERS
    | {
        "row": """\
row : int, default=0
    Which of the explained rows to draw, counted from 0.""",
        "shown_target": SHOWN_TARGET,
        "row_plot": """\
ax : Axes or array-like of Axes, default=None
    One Axes is divided into panels, and an array is used as given, an Axes a
    panel. Their labels, titles and limits are kept. ``None`` makes a new figure
    of a fitting size. Waterfalls cannot be overlaid: draw them side by side.
n_cols : int, default=2
    The most panels in a row, unless ``ax`` is an array.
max_bars : int or None, default=10
    The most bars. The last then pools the smallest parts.
confidence_level : float or None, default=0.95
    The level of the error bars, which show the error of sampling the walks.
    ``None`` hides them.
show_curves : bool, default=True
    Mark where each bar would end by the feature's curve alone.
name : str, default=None
    What the caption calls the row.
labels : dict, default=None
    Maps a column to the text to show for it.
legend, caption : bool, default=True
    Whether to draw them.
bar_kw : dict, default=None
    Passed to matplotlib for the bars.""",
    }
)


class RowDisplay:
    """A waterfall from the mean prediction to one row's, a feature at a time.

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
        Each panel's bars from the top, in the shape of ``axes_``.
    error_bars_ : ndarray of LineCollection
        Each panel's error bars, or ``None``, likewise.
    legend_ : Legend or None
        The one legend.
    caption_ : Text or None
        The statement of the row's prediction.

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

    def __init__(self, explanations: RowExplanations) -> None:
        self.explanations = explanations

    @document
    def plot(
        self,
        row: int = 0,
        *,
        target: Target = None,
        ax: AxesLike = None,
        n_cols: int = 2,
        max_bars: int | None = 10,
        confidence_level: float | None = 0.95,
        show_curves: bool = True,
        name: str | None = None,
        labels: Labels = None,
        legend: bool = True,
        caption: bool = True,
        bar_kw: Keywords = None,
    ) -> Self:
        """Draw one of the stored rows.

        Parameters
        ----------
        {row}
        {shown_target}
        {row_plot}

        Returns
        -------
        display : RowDisplay
            This display, with its figure and artists.
        """
        return self._draw(call_with(RowPlotOptions, locals()))

    def _draw(self, options: RowPlotOptions) -> Self:
        """Draw one row, store the figure, Axes and artists, and return self."""
        from .draw import draw  # which imports matplotlib

        lay_out = partial(row_sheet, self.explanations, options)
        vars(self).update(draw(lay_out, options, ["bars_", "error_bars_"]))
        return self

    @classmethod
    @document
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        rows: Any,
        *,
        n_permutations: int = 256,
        n_bins: Bins = "auto",
        window: Window = "auto",
        method: ALEMethod = "auto",
        max_samples_per_bin: int | None = None,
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
        row: int = 0,
        ax: AxesLike = None,
        n_cols: int = 2,
        max_bars: int | None = 10,
        confidence_level: float | None = 0.95,
        show_curves: bool = True,
        name: str | None = None,
        labels: Labels = None,
        legend: bool = True,
        caption: bool = True,
        bar_kw: Keywords = None,
    ) -> Self:
        """Explain some rows of a fitted model, and draw one of them.

        Parameters
        ----------
        {estimator}
        {row_options}
        {common}
        {row}
        {row_plot}

        Returns
        -------
        display : RowDisplay
            The display, with the result in ``explanations``. Its :meth:`plot` draws
            the other rows.
        """
        # All that `target` leaves is drawn.
        options = call_with(RowPlotOptions, locals() | {"target": None})
        params, common = (
            call_with(ALEParams, locals()),
            call_with(CommonParams, locals()),
        )
        call = prepare_ale(estimator, X, None, params, common)
        return cls(compute_rows(call, rows, n_permutations))._draw(options)
