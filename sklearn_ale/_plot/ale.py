"""The display of accumulated local effects."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

from numpy.typing import ArrayLike

from .._docs import document
from .._effects import groups
from .._effects.call import Call, prepare
from .._results.effects import Effects
from .ale_figure import draw
from .ale_sources import Origin, PlotOptions
from .outputs import aim_at

_ARTISTS = (
    "lines_",
    "bands_",
    "missing_marks_",
    "comparison_lines_",
    "contours_",
    "masks_",
    "colorbars_",
    "deciles_vlines_",
    "deciles_hlines_",
    "bars_",
)


class ALEDisplay:
    """Plots of accumulated local effects.

    Use :meth:`from_estimator` or :meth:`from_cv_results` to compute and plot in one
    step. The constructor only stores its argument.

    Read more in the :ref:`User Guide <reading_effects>`.

    Parameters
    ----------
    effects : Effects or dict of label to Effects
        A result of :func:`accumulated_local_effects`, or several to overlay. Their
        main effects share a panel, and their pairs stand side by side.

    Attributes
    ----------
    figure_ : Figure
        The figure that holds the panels.
    axes_ : ndarray of Axes
        The panels, as rows × columns with ``None`` in unused places, or in the shape
        of the array given as ``ax``.
    bounding_ax_ : Axes or None
        The Axes that was divided into panels, if any.
    lines_, bands_, missing_marks_, comparison_lines_ : ndarray of artists
        The parts of main effects. Each array of artists has the shape of ``axes_``,
        with one more axis if a panel holds several, and ``None`` where it has none.
    contours_, masks_, colorbars_ : ndarray of artists
        The surfaces of pairs, the grey over their empty cells, and the colour bars.
    deciles_vlines_, deciles_hlines_ : ndarray of artists
        The decile marks on the x and y axes.
    bars_ : ndarray of BarContainer
        The bars of ``kind="importance"``.
    legend_ : Legend or None
        The one legend.
    caption_ : Text
        The statement of how much of the model the terms show.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from sklearn.ensemble import GradientBoostingRegressor
    >>> from sklearn_ale import ALEDisplay
    >>> X, y = make_friedman1(random_state=0)
    >>> model = GradientBoostingRegressor(random_state=0).fit(X, y)
    >>> ALEDisplay.from_estimator(model, X, [0, (0, 1)]).axes_.shape
    (1, 2)
    """

    def __init__(self, effects: Effects | Mapping[Any, Effects]) -> None:
        self.effects = effects
        self._origin = Origin()

    @document
    def plot(
        self,
        *,
        ax: Any = None,
        n_cols: int = 3,
        kind: str = "effect",
        order: str = "given",
        target: Any = None,
        name: str | None = None,
        confidence_level: float | None = 0.95,
        add_main_effects: bool = False,
        share_y: bool = True,
        mask_empty: bool = True,
        line_kw: dict[str, Any] | None = None,
        contour_kw: dict[str, Any] | None = None,
        bar_kw: dict[str, Any] | None = None,
    ) -> Self:
        """Draw the stored effects.

        Parameters
        ----------
        {ax}
        {ale_plot}

        Returns
        -------
        display : ALEDisplay
            This display, with its figure and artists.
        """
        return self._draw(PlotOptions.pick(locals()))

    def _draw(self, options: PlotOptions) -> Self:
        board, per_panel = draw(self.effects, self._origin, options)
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
        by: Any = None,
        n_bins: int | str = "auto",
        custom_values: Mapping[Any, Any] | None = None,
        centering: str = "exact",
        compare: Collection[str] = (),
        y: Any = None,
        method: str = "brute",
        max_samples_per_bin: int | None = None,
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
        kind: str = "effect",
        order: str = "given",
        target: Any = None,
        name: str | None = None,
        confidence_level: float | None = 0.95,
        add_main_effects: bool = False,
        share_y: bool = True,
        mask_empty: bool = True,
        line_kw: dict[str, Any] | None = None,
        contour_kw: dict[str, Any] | None = None,
        bar_kw: dict[str, Any] | None = None,
    ) -> Self:
        """Compute and plot the accumulated local effects of a fitted model.

        With ``add_main_effects``, the main effects that the pairs need are computed
        too, and stored, but get no panel unless they are in ``features``.

        Parameters
        ----------
        {estimator}
        {X}
        {ale_features}
        by : int, str or array-like of shape (n_samples,), default=None
            A column, or a value for each row, that splits the rows into at most ten
            groups. Each group gets its own curves, centred on its own rows, and
            ``effects`` becomes a dict by group.
        {grid}
        {compare}
        {y}
        {ale_method}
        {max_samples_per_bin}
        {common}
        {ax}
        {ale_plot}

        Returns
        -------
        display : ALEDisplay
            The display, with the results in ``effects``.
        """
        given = locals()
        options = PlotOptions.pick(given)
        call, origin = _get_ready(prepare(estimator, X, features, given), options)
        if by is None:
            display = cls(call.run())
        else:
            call, group_name, rows = groups.split_rows(
                call, by, all_features=features is None
            )
            call = groups.share_level_orders(call)
            display = cls(groups.effects_by_group(call, rows))
            origin = _with_all_rows(replace(origin, group_name=group_name), call)
        display._origin = origin
        return display._draw(options)

    @classmethod
    @document
    def from_cv_results(
        cls,
        cv_results: Mapping[str, Any],
        X: Any,
        y: Any = None,
        *,
        features: Any = None,
        n_bins: int | str = "auto",
        custom_values: Mapping[Any, Any] | None = None,
        centering: str = "exact",
        compare: Collection[str] = (),
        method: str = "brute",
        max_samples_per_bin: int | None = None,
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
        kind: str = "effect",
        order: str = "given",
        target: Any = None,
        name: str | None = None,
        confidence_level: float | None = 0.95,
        add_main_effects: bool = False,
        share_y: bool = True,
        mask_empty: bool = True,
        line_kw: dict[str, Any] | None = None,
        contour_kw: dict[str, Any] | None = None,
        bar_kw: dict[str, Any] | None = None,
    ) -> Self:
        """Plot each fold's model on its held-out rows, and the mean of the folds.

        Their spread shows the uncertainty of refitting, which bands do not cover, and
        takes the bands' place. A pair shows only the mean. ``kind="importance"``
        shows each fold's importance around the mean.

        Parameters
        ----------
        cv_results : dict
            From :func:`~sklearn.model_selection.cross_validate`, called with
            ``return_estimator=True`` and ``return_indices=True``.
        X : {array-like, dataframe, sparse matrix} of shape (n_samples, n_features)
            The rows that were cross-validated.
        {y}
        {ale_features}
        {grid}
        {compare}
        {ale_method}
        {max_samples_per_bin}
        {common}
        {ax}
        {ale_plot}

        Returns
        -------
        display : ALEDisplay
            The display, whose ``effects`` is a dict by fold.

        Examples
        --------
        >>> from sklearn.datasets import make_friedman1
        >>> from sklearn.linear_model import Ridge
        >>> from sklearn.model_selection import cross_validate
        >>> from sklearn_ale import ALEDisplay
        >>> X, y = make_friedman1(random_state=0)
        >>> cv_results = cross_validate(
        ...     Ridge(), X, y, cv=3, return_estimator=True, return_indices=True
        ... )
        >>> list(ALEDisplay.from_cv_results(cv_results, X, features=[3]).effects)
        ['fold 0', 'fold 1', 'fold 2']
        """
        given = locals()
        options = PlotOptions.pick(given)
        first_model = groups.read_folds(cv_results)[0][0]
        call, origin = _get_ready(prepare(first_model, X, features, given), options)
        call = groups.share_level_orders(call)
        display = cls(groups.effects_by_fold(call, cv_results))
        display._origin = _with_all_rows(replace(origin, are_folds=True), call)
        return display._draw(options)


def _get_ready(call: Call, options: PlotOptions) -> tuple[Call, Origin]:
    aim_at(call.request, call.data, options.target)
    if not options.add_main_effects:
        return call, Origin()
    call, hidden = groups.with_main_effects(call)
    return call, Origin(hidden=hidden)


def _with_all_rows(origin: Origin, call: Call) -> Origin:
    """Add what no subset's result can tell: the whole table's levels and deciles."""
    orders, deciles = groups.level_orders(call), groups.overall_deciles(call)
    return replace(origin, level_orders=orders, deciles=deciles)
