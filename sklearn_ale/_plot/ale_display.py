"""The display of accumulated local effects."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self, get_args

from numpy.typing import ArrayLike

from .._ale.call import ALECall, compute_effects, prepare_ale, with_main_effects
from .._ale.coarser import without_needless_levels
from .._ale.effects import Effects
from .._ale.groups import compute_by_fold, compute_by_group, read_folds
from .._ale.units import check_units
from .._base.checks import check_choice
from .._base.params import (
    ALEMethod,
    ALEParams,
    Bins,
    Centering,
    Columns,
    CommonParams,
    Comparison,
    CustomValues,
    Link,
    RandomState,
    Reference,
    ResponseMethod,
    Target,
    Terms,
    Views,
    Window,
    call_with,
)
from .._results.base import Versioned
from .._subgroups.region_result import RegionalEffects
from .ale_sheet import lay_out_effects
from .display import Display
from .options import (
    AxesLike,
    Keywords,
    Kind,
    Labels,
    LevelOrder,
    Options,
    Order,
    PairKind,
    Percentiles,
    Scales,
    ShareY,
    ShownUnits,
    Slices,
    document,
)


class ALEDisplay(Display, Versioned):
    """Plots of accumulated local effects.

    Use :meth:`from_estimator` or :meth:`from_cv_results` to compute and plot in one
    step. The constructor only stores its argument.

    Read more in the :ref:`User Guide <reading_effects>`.

    Parameters
    ----------
    effects : Effects, EffectsCollection, dict of label to Effects or RegionalEffects
        A result of :func:`accumulated_local_effects` or :func:`refit_effects`, or
        several to overlay: their main effects share a panel, and their pairs stand
        side by side. A result of :func:`find_regions` has a curve for each region.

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
        The parts of curves. Each array of artists has the shape of ``axes_``, with
        one more axis if a panel holds several, and ``None`` where it has none. A
        pair's ``missing_marks_`` are the coloured cells of its strips.
    count_bars_, reference_marks_, ice_lines_, gaps_ : ndarray of artists
        The bars of the rows' weight, the rings at ``reference``, the curves of single
        rows, and the shade between the observed and the predicted means.
    contours_, masks_, colorbars_ : ndarray of artists
        The surfaces of pairs, the grey over their empty cells, and the colour bars.
    hatches_ : ndarray of artists
        After refits, the dots on a pair's cells that cannot be told from no effect.
    deciles_vlines_, deciles_hlines_ : ndarray of artists
        The decile marks on the x and y axes.
    bars_ : ndarray of BarContainer
        The bars of ``kind="importance"``.
    legend_ : Legend or None
        The figure's legend. Regions and slices are named in their panels'.
    caption_ : Text or None
        The statement of how much of the model the terms show, and what is left out.

    See Also
    --------
    accumulated_local_effects : Compute the effects without a figure.
    PDExplainabilityDisplay : Plots of how much of a model partial dependence shows.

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

    _ARTISTS = (
        *("lines_", "bands_", "missing_marks_", "comparison_lines_"),
        *("count_bars_", "reference_marks_", "ice_lines_", "gaps_"),
        *("contours_", "masks_", "colorbars_", "hatches_"),
        *("deciles_vlines_", "deciles_hlines_", "bars_"),
    )
    _extras: Mapping[str, Any] = {}  # options that only the report sets

    def __init__(
        self, effects: Effects | Mapping[Any, Effects] | RegionalEffects
    ) -> None:
        self.effects = effects

    @document
    def plot(
        self,
        *,
        features: Terms = None,
        target: Target = None,
        ax: AxesLike = None,
        n_cols: int = 3,
        kind: Kind = "effect",
        order: Order = "auto",
        name: str | None = None,
        units: ShownUnits = "auto",
        confidence_level: float | None = 0.95,
        simultaneous: bool = False,
        show_counts: bool = True,
        level_order: LevelOrder = "auto",
        share_y: ShareY = "auto",
        pair_kind: PairKind = "surface",
        slices: Slices = None,
        add_main_effects: bool = False,
        mask_empty: bool = True,
        x_scale: Scales = "auto",
        percentiles: Percentiles = None,
        labels: Labels = None,
        legend: bool = True,
        caption: bool = True,
        max_panels: int | None = 24,
        line_kw: Keywords = None,
        contour_kw: Keywords = None,
        bar_kw: Keywords = None,
    ) -> Self:
        """Draw the stored effects.

        Most calls need no more than ``features``, ``target``, ``kind``, ``labels``
        and ``ax``. The others, :ref:`by subject <figure_options>`:

        {drawing_groups}

        Parameters
        ----------
        features : list of {int, str, tuple}, default=None
            The terms to draw, as they were computed or by name. ``None`` means all.
        {shown_target}
        {ax}
        {ale_plot}

        Returns
        -------
        display : ALEDisplay
            This display, with its figure and artists.
        """
        options = call_with(Options, locals() | dict(self._extras))
        return self._draw(lay_out_effects, self.effects, options)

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
        window: Window = "auto",
        custom_values: CustomValues = None,
        centering: Centering = "exact",
        reference: Reference = None,
        compare: Collection[Comparison] = (),
        y: Any = None,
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
        ax: AxesLike = None,
        n_cols: int = 3,
        kind: Kind = "effect",
        order: Order = "auto",
        name: str | None = None,
        units: ShownUnits = "auto",
        confidence_level: float | None = 0.95,
        simultaneous: bool = False,
        show_counts: bool = True,
        level_order: LevelOrder = "auto",
        share_y: ShareY = "auto",
        pair_kind: PairKind = "surface",
        slices: Slices = None,
        add_main_effects: bool = False,
        mask_empty: bool = True,
        x_scale: Scales = "auto",
        percentiles: Percentiles = None,
        labels: Labels = None,
        legend: bool = True,
        caption: bool = True,
        max_panels: int | None = 24,
        line_kw: Keywords = None,
        contour_kw: Keywords = None,
        bar_kw: Keywords = None,
    ) -> Self:
        """Compute and plot the accumulated local effects of a fitted model.

        Most calls need only ``estimator`` and ``X``, and perhaps:

        - ``features``: the columns and pairs to draw
        - ``target`` and ``link``: the class or output, and its scale
        - ``by``: a curve for each group of rows
        - ``views``: for columns that move together, cycles and dates
        - ``kind``: curves, or bars of importance
        - ``labels`` and ``ax``: your own words and Axes

        The others, :ref:`by subject <figure_options>`:

        {computing_groups}
        {drawing_groups}

        With ``add_main_effects`` or ``pair_kind="lines"``, the main effects that the
        pairs need are computed too, and stored, but get no panel unless they are in
        ``features``.

        Parameters
        ----------
        {estimator}
        {X}
        {ale_features}
        {by}
        {curve_grid}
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
        call, options = _prepare(estimator, locals())
        effects = compute_effects(call) if by is None else compute_by_group(call, by)
        without_needless_levels(effects)
        return cls(effects)._draw(lay_out_effects, effects, options)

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
        window: Window = "auto",
        custom_values: CustomValues = None,
        centering: Centering = "exact",
        reference: Reference = None,
        compare: Collection[Comparison] = (),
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
        ax: AxesLike = None,
        n_cols: int = 3,
        kind: Kind = "effect",
        order: Order = "auto",
        name: str | None = None,
        units: ShownUnits = "auto",
        confidence_level: float | None = 0.95,
        simultaneous: bool = False,
        show_counts: bool = True,
        level_order: LevelOrder = "auto",
        share_y: ShareY = "auto",
        pair_kind: PairKind = "surface",
        slices: Slices = None,
        add_main_effects: bool = False,
        mask_empty: bool = True,
        x_scale: Scales = "auto",
        percentiles: Percentiles = None,
        labels: Labels = None,
        legend: bool = True,
        caption: bool = True,
        max_panels: int | None = 24,
        line_kw: Keywords = None,
        contour_kw: Keywords = None,
        bar_kw: Keywords = None,
    ) -> Self:
        """Plot each fold's model on its held-out rows, and the mean of the folds.

        Their spread shows the uncertainty of refitting, which bands do not cover, and
        takes the bands' place. A pair shows only the mean. ``kind="importance"``
        shows each fold's importance around the mean. The options are those of
        :meth:`from_estimator`, which lists them by subject.

        Parameters
        ----------
        {folds}
        {y}
        {ale_features}
        {curve_grid}
        {compare}
        {ale_method}
        {max_samples_per_bin}
        {common}
        {ax}
        {ale_plot}

        Returns
        -------
        display : ALEDisplay
            The display, whose ``effects`` is an :class:`EffectsCollection` by fold.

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
        call, options = _prepare(read_folds(cv_results)[0][-1], locals())
        effects = without_needless_levels(compute_by_fold(call, cv_results))
        return cls(effects)._draw(lay_out_effects, effects, options)


def _prepare(model: Any, arguments: Mapping[str, Any]) -> tuple[ALECall, Options]:
    """Return what to compute and how to draw it, from a class method's arguments.

    What cannot be drawn is refused here, before any costly work.
    """
    # Here, `features` and `target` say what to compute, and all of that is drawn.
    options = call_with(Options, {**arguments, "features": None, "target": None})
    check_choice(options.kind, "kind", get_args(Kind))
    params, common = call_with(ALEParams, arguments), call_with(CommonParams, arguments)
    X, features, y = arguments["X"], arguments["features"], arguments["y"]
    call = prepare_ale(model, X, features, params, common, y)
    if options.units != "auto":
        check_units(options.units, call.inputs.link)
    if options.simultaneous:
        raise ValueError(
            "simultaneous=True needs refits of the model. Plot the result of "
            "refit_effects: ALEDisplay(effects).plot(simultaneous=True)."
        )
    if call.inputs.link == "softmax":
        # One class's probability takes every class's score, so only the figure picks.
        options = replace(options, target=call.inputs.target)
        call = replace(call, inputs=replace(call.inputs, target=None, output=None))
    needs_main_effects = options.add_main_effects or options.pair_kind == "lines"
    return with_main_effects(call) if needs_main_effects else call, options
