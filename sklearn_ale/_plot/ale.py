"""The display of accumulated local effects."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, Self

from numpy.typing import ArrayLike

from .._docs import document
from .._effects.call import compute_effects, for_plot, prepare_ale
from .._effects.groups import compute_by_fold, compute_by_group, read_folds
from .._params import (
    ALEMethod,
    ALEParams,
    Bins,
    Centering,
    Columns,
    CommonParams,
    Comparison,
    CustomValues,
    Link,
    OneHotGroups,
    RandomState,
    ResponseMethod,
    Terms,
)
from .._results.effects import Effects
from .._results.versions import Versioned
from .ale_figure import draw
from .ale_sources import ALEPlotOptions, move_origin_to_effects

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


class ALEDisplay(Versioned):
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

    _format_version = 2

    def __init__(self, effects: Effects | Mapping[Any, Effects]) -> None:
        self.effects = effects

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
        options = ALEPlotOptions(
            ax=ax,
            n_cols=n_cols,
            kind=kind,
            order=order,
            target=target,
            name=name,
            confidence_level=confidence_level,
            add_main_effects=add_main_effects,
            share_y=share_y,
            mask_empty=mask_empty,
            line_kw=line_kw,
            contour_kw=contour_kw,
            bar_kw=bar_kw,
        )
        return self._draw(options)

    def _draw(self, options: ALEPlotOptions) -> Self:
        board, per_panel = draw(self.effects, options)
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
        features: Terms = None,
        *,
        by: Any = None,
        n_bins: Bins = "auto",
        custom_values: CustomValues = None,
        centering: Centering = "exact",
        compare: Collection[Comparison] = (),
        y: Any = None,
        method: ALEMethod = "brute",
        max_samples_per_bin: int | None = None,
        sample_weight: ArrayLike | None = None,
        feature_names: Sequence[str] | None = None,
        categorical_features: Columns = None,
        one_hot_groups: OneHotGroups = None,
        response_method: ResponseMethod = "auto",
        link: Link = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: RandomState = 0,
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
        {by}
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
        options = ALEPlotOptions(
            ax=ax,
            n_cols=n_cols,
            kind=kind,
            order=order,
            target=target,
            name=name,
            confidence_level=confidence_level,
            add_main_effects=add_main_effects,
            share_y=share_y,
            mask_empty=mask_empty,
            line_kw=line_kw,
            contour_kw=contour_kw,
            bar_kw=bar_kw,
        )
        params = ALEParams(
            n_bins=n_bins,
            custom_values=custom_values,
            centering=centering,
            compare=compare,
            method=method,
            max_samples_per_bin=max_samples_per_bin,
        )
        common = CommonParams(
            sample_weight=sample_weight,
            feature_names=feature_names,
            categorical_features=categorical_features,
            one_hot_groups=one_hot_groups,
            response_method=response_method,
            link=link,
            n_jobs=n_jobs,
            verbose=verbose,
            random_state=random_state,
        )
        call = prepare_ale(estimator, X, features, params, common, y)
        call = for_plot(call, target, needs_main_effects=add_main_effects)
        effects = compute_effects(call) if by is None else compute_by_group(call, by)
        return cls(effects)._draw(options)

    @classmethod
    @document
    def from_cv_results(
        cls,
        cv_results: Mapping[str, Any],
        X: Any,
        y: Any = None,
        *,
        features: Terms = None,
        n_bins: Bins = "auto",
        custom_values: CustomValues = None,
        centering: Centering = "exact",
        compare: Collection[Comparison] = (),
        method: ALEMethod = "brute",
        max_samples_per_bin: int | None = None,
        sample_weight: ArrayLike | None = None,
        feature_names: Sequence[str] | None = None,
        categorical_features: Columns = None,
        one_hot_groups: OneHotGroups = None,
        response_method: ResponseMethod = "auto",
        link: Link = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: RandomState = 0,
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
        {folds}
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
        options = ALEPlotOptions(
            ax=ax,
            n_cols=n_cols,
            kind=kind,
            order=order,
            target=target,
            name=name,
            confidence_level=confidence_level,
            add_main_effects=add_main_effects,
            share_y=share_y,
            mask_empty=mask_empty,
            line_kw=line_kw,
            contour_kw=contour_kw,
            bar_kw=bar_kw,
        )
        params = ALEParams(
            n_bins=n_bins,
            custom_values=custom_values,
            centering=centering,
            compare=compare,
            method=method,
            max_samples_per_bin=max_samples_per_bin,
        )
        common = CommonParams(
            sample_weight=sample_weight,
            feature_names=feature_names,
            categorical_features=categorical_features,
            one_hot_groups=one_hot_groups,
            response_method=response_method,
            link=link,
            n_jobs=n_jobs,
            verbose=verbose,
            random_state=random_state,
        )
        first_model = read_folds(cv_results)[0][0]
        call = prepare_ale(first_model, X, features, params, common, y)
        call = for_plot(call, target, needs_main_effects=add_main_effects)
        return cls(compute_by_fold(call, cv_results))._draw(options)

    def _upgrade(self, state: dict[str, Any], version: int) -> dict[str, Any]:
        return move_origin_to_effects(state)
