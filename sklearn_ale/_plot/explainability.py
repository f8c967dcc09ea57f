"""The display of explainability."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any, Self

from numpy.typing import ArrayLike

from .._data.terms import Term
from .._dependence import Call, prepare
from .._docs import document
from .._explainability import select_forward
from .._results.explainabilities import Explainabilities
from .outputs import aim_at
from .pd_figure import PlotOptions, check_terms, draw

_ARTISTS = ("scatters_", "lines_", "contours_", "colorbars_", "bars_", "images_")


class PDExplainabilityDisplay:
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
        The statement of how many rows are drawn, if not all.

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

    def __init__(self, explainabilities: Explainabilities) -> None:
        self.explainabilities = explainabilities

    @document
    def plot(
        self,
        *,
        ax: Any = None,
        n_cols: int = 3,
        kind: str = "match",
        target: Any = None,
        name: str | None = None,
        subsample: int | None = 1000,
        scatter_kw: dict[str, Any] | None = None,
        line_kw: dict[str, Any] | None = None,
        contour_kw: dict[str, Any] | None = None,
        bar_kw: dict[str, Any] | None = None,
    ) -> Self:
        """Draw the stored results.

        Parameters
        ----------
        {ax}
        {pd_plot}

        Returns
        -------
        display : PDExplainabilityDisplay
            This display, with its figure and artists.
        """
        return self._draw(PlotOptions.pick(locals()))

    def _draw(self, options: PlotOptions) -> Self:
        board, per_panel = draw(self.explainabilities, options)
        self.figure_, self.axes_ = board.figure, board.axes
        self.bounding_ax_ = board.bounding_ax
        self.legend_, self.caption_ = board.legend, board.caption
        vars(self).update(board.artists(_ARTISTS, per_panel))
        return self

    @classmethod
    @document
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        features: Any = None,
        *,
        method: str = "auto",
        max_evaluations: int = 2_000_000,
        sample_weight: ArrayLike | None = None,
        feature_names: Sequence[str] | None = None,
        categorical_features: Any = None,
        one_hot_groups: Mapping[str, Sequence[Any]] | None = None,
        response_method: str = "auto",
        link: str | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Any = 0,
        ax: Any = None,
        n_cols: int = 3,
        kind: str = "match",
        target: Any = None,
        name: str | None = None,
        subsample: int | None = 1000,
        scatter_kw: dict[str, Any] | None = None,
        line_kw: dict[str, Any] | None = None,
        contour_kw: dict[str, Any] | None = None,
        bar_kw: dict[str, Any] | None = None,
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
        {common}
        {ax}
        {pd_plot}

        Returns
        -------
        display : PDExplainabilityDisplay
            The display, with the results in ``explainabilities``.
        """
        given = locals()
        options, call = PlotOptions.pick(given), prepare(estimator, X, features, given)
        aim_at(call.request, call.data, target)
        if kind == "path" and all(len(term.features) == 1 for term in call.terms):
            return cls(select_forward(call, None, None))._draw(options)
        check_terms(kind, [tuple(map(call.data.name, t.features)) for t in call.terms])
        return cls((_fill_matrix(call) if kind == "matrix" else call).run())._draw(
            options
        )


def _fill_matrix(call: Call) -> Call:
    terms = {frozenset(term.features): term for term in call.terms}
    if all(len(features) == 1 for features in terms):
        for a, b in combinations([term.single() for term in terms.values()], 2):
            terms[frozenset(a.features + b.features)] = Term(
                (a.key, b.key), a.features + b.features
            )
    for term in call.terms:
        keys = term.key if isinstance(term.key, tuple) else (term.key,)
        for key, feature in zip(keys, term.features, strict=True):
            terms.setdefault(frozenset([feature]), Term(key, (feature,)))
    return replace(call, terms=list(terms.values()))
