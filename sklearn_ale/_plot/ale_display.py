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
from .._base import api
from .._base.checks import check_choice
from .._base.params import call_with
from .._results.base import Versioned
from .._subgroups.region_result import RegionalEffects
from .ale_sheet import lay_out_effects
from .display import Display, document_like, paragraph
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

    def plot(
        self,
        *,
        features: api.Terms = None,
        target: api.Target = None,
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

        The panels
            ``n_cols``, ``order``, ``max_panels``
        The axes
            ``units``, ``share_y``, ``x_scale``, ``percentiles``, ``level_order``
        Bands and counts
            ``confidence_level``, ``simultaneous``, ``show_counts``
        Pairs
            ``pair_kind``, ``slices``, ``add_main_effects``, ``mask_empty``
        Words and looks
            ``name``, ``legend``, ``caption``, ``line_kw``, ``contour_kw``, ``bar_kw``

        Parameters
        ----------
        features : list of {int, str, tuple}, default=None
            The terms to draw, as they were computed or by name. ``None`` means all.
        target : label, str or int, default=None
            The one class or output to draw, by its name or position. ``None`` draws
            every output, or the ten that vary most.
        ax : Axes or array-like of Axes, default=None
            One Axes is divided into panels, and an array is used as given, an Axes a
            panel. Their labels, titles, scales and limits are kept. Pass another
            display's ``axes_`` to overlay it. ``None`` makes a new figure of a fitting
            size.
        n_cols : int, default=3
            The most panels in a row, unless ``ax`` is an array.
        kind : {"effect", "importance"}, default="effect"
            A panel for each term, or one bar chart of their importances.
        order : {"auto", "given", "importance"}, default="auto"
            The order of the panels. ``"auto"`` puts the strongest first, unless you
            list the terms or give an array of Axes. An overlay follows the display that
            it is drawn on, and bars always come strongest first.
        name : str, default=None
            The label of this result in the legend.
        units : {"auto", "effect", "ratio", "response"}, default="auto"
            ``"effect"`` is the centred effect, after any link. ``"ratio"`` is its
            exponential on a log or log-odds scale, drawn on a log axis. ``"response"``
            is the :ref:`mean response <mean_response>`, such as a probability;
            ``"marginal"`` and ``"observed"`` are then expected and actual. ``"auto"``
            is ``"response"`` under a link and for probabilities, but leaves a pair's
            bare interaction on the effect's scale. Importances are always on that
            scale.
        confidence_level : float or None, default=0.95
            The level of the bands and error bars. They hold the model fixed, unless the
            effects come from :func:`refit_effects`. ``None`` hides them.
        simultaneous : bool, default=False
            Draw bands that cover a whole curve or surface at once. It needs a result of
            :func:`refit_effects`.
        show_counts : bool, default=True
            Draw bars of the rows' weight under each curve and level.
        level_order : {"auto", "effect", "value", "computed"}, default="auto"
            The order of levels. ``"auto"`` keeps an order of their own, from the dtype
            or ``custom_values``; else it sorts numeric codes by value, and other levels
            by effect. ``"computed"`` is the order in which the effect was accumulated.
        share_y : "auto" or bool, default="auto"
            ``True`` puts all curves on one y scale, and ``False`` each on its own.
            ``"auto"`` shares it too, but magnifies the curves that would take under an
            eighth of it, up to ten times, in tinted panels that say by how much. Those
            under an eightieth are left flat.
        pair_kind : {"surface", "lines"}, default="surface"
            ``"lines"`` draws the first feature's main effect plus the pair, as one line
            for each of a few values of the second feature.
        slices : list or dict, default=None
            Those values, or a dict of them by column. ``None`` takes the 10th, 30th,
            50th, 70th and 90th percentiles, or the six commonest levels.
        add_main_effects : bool, default=False
            Draw each pair with both its main effects added: the joint effect.
        mask_empty : bool, default=True
            Grey out the parts of a pair that hold no rows.
        x_scale : {"auto", "linear", "log", "quantile"} or dict, default="auto"
            The scale of numeric features, on both axes of a pair; a dict gives it by
            column. ``"quantile"`` spaces the grid points evenly. ``"log"`` is linear
            near zero for a feature that is not positive. ``"auto"`` keeps the scale of
            Axes that you have set up, and otherwise takes ``"quantile"``, and says so,
            where a tail would squeeze most of the plot into a corner, unless the curve
            is straight. Artists keep data coordinates, but for those in the strip for
            missing values.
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
            are drawn, and the caption counts the others.
        line_kw, contour_kw, bar_kw : dict, default=None
            Passed to matplotlib for the curves, the surfaces and the importances' bars.

        Returns
        -------
        display : ALEDisplay
            This display, with its figure and artists.
        """
        options = call_with(Options, locals() | dict(self._extras))
        return self._draw(lay_out_effects, self.effects, options)

    @classmethod
    @document_like(plot, drawing_groups=paragraph(plot, "The panels"))
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        features: api.Terms = None,
        *,
        by: Any = None,
        n_bins: api.Bins = "auto",
        window: api.Window = "auto",
        custom_values: api.CustomValues = None,
        centering: api.Centering = "exact",
        reference: api.Reference = None,
        compare: Collection[api.Comparison] = (),
        y: Any = None,
        method: api.ALEMethod = "auto",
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

        The grid
            ``n_bins``, ``window``, ``custom_values``, ``centering``, ``reference``
        Curves to compare with
            ``compare``, ``y``
        The rows and columns
            ``sample_weight``, ``feature_names``, ``categorical_features``
        The model and the time taken
            ``response_method``, ``method``, ``max_samples_per_bin``, ``n_jobs``,
            ``verbose``, ``random_state``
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
        {plot_options}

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
    @document_like(plot)
    def from_cv_results(
        cls,
        cv_results: Mapping[str, Any],
        X: Any,
        y: Any = None,
        *,
        features: api.Terms = None,
        n_bins: api.Bins = "auto",
        window: api.Window = "auto",
        custom_values: api.CustomValues = None,
        centering: api.Centering = "exact",
        reference: api.Reference = None,
        compare: Collection[api.Comparison] = (),
        method: api.ALEMethod = "auto",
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
        {plot_options}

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
    call = prepare_ale(model, arguments)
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
