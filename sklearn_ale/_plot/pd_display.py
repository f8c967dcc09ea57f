"""The display of explainability."""

from collections.abc import Sequence
from typing import Any, Self

from numpy.typing import ArrayLike

from .._ale.coarser import without_needless_levels
from .._base import api
from .._base.params import CommonParams, PDParams, call_with
from .._dependence.call import prepare_pd
from .._dependence.explainability import (
    compute_explainability,
    select_forward,
    with_matrix_terms,
)
from .._dependence.explainability_result import Explainabilities
from .ale_display import ALEDisplay
from .display import Display, document_like
from .options import AxesLike, Keywords, Labels, Options, Percentiles, Scales
from .pd_sheet import Kind, check_terms, lay_out_scores


class PDExplainabilityDisplay(Display):
    """Plots of how much of a model its partial dependence functions show.

    Use :meth:`from_estimator` to compute and plot in one step. The constructor only
    stores its argument.

    Read more in the :ref:`User Guide <explainability>`.

    Parameters
    ----------
    explainabilities : Explainabilities
        A result of :func:`pd_explainability` or :func:`pd_forward_selection`.

    Attributes
    ----------
    figure_ : Figure
        The figure that holds the panels.
    axes_ : ndarray of Axes
        The panels, as rows × columns with ``None`` in unused places, or in the shape
        of the array given as ``ax``.
    bounding_ax_ : Axes or None
        The Axes that was divided into panels, if any.
    scatters_, lines_, contours_, colorbars_, bars_, images_ : ndarray of artists
        The rows, the curves (or the diagonal), the surfaces, their colour bars, the
        bars and the matrix. Each has the shape of ``axes_``, with one more axis if a
        panel holds several, and ``None`` where it has none.
    legend_ : Legend or None
        The one legend.
    caption_ : Text or None
        The statement of what is sampled or left out, if anything.

    See Also
    --------
    pd_explainability : Compute the scores without a figure.
    ALEDisplay : Plots of accumulated local effects.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from sklearn.ensemble import GradientBoostingRegressor
    >>> from sklearn_ale import PDExplainabilityDisplay
    >>> X, y = make_friedman1(random_state=0)
    >>> model = GradientBoostingRegressor(random_state=0).fit(X, y)
    >>> PDExplainabilityDisplay.from_estimator(model, X, [3, (0, 1)]).axes_.shape
    (1, 2)
    """

    _ARTISTS = ("scatters_", "lines_", "contours_", "colorbars_", "bars_", "images_")

    def __init__(self, explainabilities: Explainabilities) -> None:
        self.explainabilities = explainabilities

    @api.documenter(api.parameters_of(ALEDisplay.plot))
    def plot(
        self,
        *,
        target: api.Target = None,
        ax: AxesLike = None,
        n_cols: int = 3,
        kind: Kind = "match",
        name: str | None = None,
        subsample: int | None = 1000,
        x_scale: Scales = "auto",
        percentiles: Percentiles = None,
        labels: Labels = None,
        legend: bool = True,
        caption: bool = True,
        max_panels: int | None = 24,
        scatter_kw: Keywords = None,
        line_kw: Keywords = None,
        contour_kw: Keywords = None,
        bar_kw: Keywords = None,
    ) -> Self:
        """Draw the stored results.

        Parameters
        ----------
        {target}
        {ax}
        {n_cols}
        kind : {"match", "bar", "dependence", "gap", "matrix", "path"}, default="match"
            ``"match"`` plots the partial dependence against the predictions, and
            ``"bar"`` the scores. ``"dependence"`` draws one feature's curve over the
            predictions, or two features' surface. ``"gap"`` colours the rows, in the
            plane of two features, by partial dependence minus prediction. ``"matrix"``
            shows the scores of pairs, with single features on the diagonal, and
            ``"path"`` those of a growing set.
        {name}
        subsample : int or None, default=1000
            The most rows to draw as points. Scores always use every row.
        {x_scale}
        {percentiles}
        {labels}
        {legend}
        {caption}
        {max_panels}
        scatter_kw, line_kw, contour_kw, bar_kw : dict, default=None
            Passed to matplotlib for the points, curves, surfaces and bars.

        Returns
        -------
        display : PDExplainabilityDisplay
            This display, with its figure and artists.
        """
        options = call_with(Options, locals())
        return self._draw(lay_out_scores, self.explainabilities, options)

    @classmethod
    @document_like(plot)
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        features: api.Terms = None,
        *,
        method: api.PDMethod = "auto",
        max_evaluations: int = 2_000_000,
        sample_weight: ArrayLike | None = None,
        feature_names: Sequence[str] | None = None,
        categorical_features: api.Columns = None,
        views: api.Views = "auto",
        target: api.Target = None,
        response_method: api.ResponseMethod = "auto",
        link: api.Link = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: api.RandomState = 0,
        ax: AxesLike = None,
        n_cols: int = 3,
        kind: Kind = "match",
        name: str | None = None,
        subsample: int | None = 1000,
        x_scale: Scales = "auto",
        percentiles: Percentiles = None,
        labels: Labels = None,
        legend: bool = True,
        caption: bool = True,
        max_panels: int | None = 24,
        scatter_kw: Keywords = None,
        line_kw: Keywords = None,
        contour_kw: Keywords = None,
        bar_kw: Keywords = None,
    ) -> Self:
        """Compute and plot the explainability of a fitted model.

        If ``features`` holds only single columns, ``kind="matrix"`` also computes all
        their pairs, and ``kind="path"`` runs :func:`pd_forward_selection` on them.
        ``kind="matrix"`` always adds the single features that its diagonal needs.

        Parameters
        ----------
        {estimator}
        {X}
        {pd_features}
        {pd_method}
        {common_no_link}
        {plot_options}

        Returns
        -------
        display : PDExplainabilityDisplay
            The display, with the results in ``explainabilities``.
        """
        # All that `target` leaves is drawn.
        options = call_with(Options, locals() | {"target": None})
        params = call_with(PDParams, locals())
        common = call_with(CommonParams, locals())
        call = prepare_pd(estimator, X, features, params, common)
        if kind == "path" and all(len(term.features) == 1 for term in call.terms):
            results = select_forward(call)
        else:
            name_of = call.inputs.data.name
            check_terms(kind, [tuple(map(name_of, t.features)) for t in call.terms])
            call = with_matrix_terms(call) if kind == "matrix" else call
            results = without_needless_levels(compute_explainability(call))
        return cls(results)._draw(lay_out_scores, results, options)
