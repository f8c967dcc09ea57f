"""The descriptions of the displays' options, written once for all their methods."""

from .._base.docs import documenter

SHOWN_TARGET = """\
target : label, str or int, default=None
    The one class or output to draw, by its name or position. ``None`` draws every
    output, or the ten that vary most."""

_SERIES = """\
name : str, default=None
    The label of this result in the legend."""

_FIGURE = """\
x_scale : {"auto", "linear", "log", "quantile"} or dict, default="auto"
    The scale of numeric features, on both axes of a pair; a dict gives it by
    column. ``"quantile"`` spaces the grid points evenly. ``"log"`` is linear near
    zero for a feature that is not positive. ``"auto"`` keeps the scale of Axes
    that you have set up, and otherwise takes ``"quantile"``, and says so, where a
    tail would squeeze most of the plot into a corner. Artists keep data
    coordinates.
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
    are drawn, and the caption counts the others."""

document = documenter(
    {
        "ax": """\
ax : Axes or array-like of Axes, default=None
    One Axes is divided into panels, and an array is used as given, an Axes a
    panel. Their labels, titles, scales and limits are kept. Pass another
    display's ``axes_`` to overlay it. ``None`` makes a new figure of a fitting
    size.
n_cols : int, default=3
    The most panels in a row, unless ``ax`` is an array.""",
        "shown_target": SHOWN_TARGET,
        "computing_groups": """\
The grid
    ``n_bins``, ``window``, ``custom_values``, ``centering``, ``reference``
Curves to compare with
    ``compare``, ``y``
The rows and columns
    ``sample_weight``, ``feature_names``, ``categorical_features``
The model and the time taken
    ``response_method``, ``method``, ``max_samples_per_bin``, ``n_jobs``,
    ``verbose``, ``random_state``""",
        "drawing_groups": """\
The panels
    ``n_cols``, ``order``, ``max_panels``
The axes
    ``units``, ``share_y``, ``x_scale``, ``percentiles``, ``level_order``
Bands and counts
    ``confidence_level``, ``simultaneous``, ``show_counts``
Pairs
    ``pair_kind``, ``slices``, ``add_main_effects``, ``mask_empty``
Words and looks
    ``name``, ``legend``, ``caption``, ``line_kw``, ``contour_kw``, ``bar_kw``""",
        "ale_plot": f"""\
kind : {{"effect", "importance"}}, default="effect"
    A panel for each term, or one bar chart of their importances.
order : {{"auto", "given", "importance"}}, default="auto"
    The order of the panels. ``"auto"`` puts the strongest first, unless you list
    the terms or give an array of Axes. An overlay follows the display that it
    is drawn on, and bars always come strongest first.
{_SERIES}
units : {{"auto", "effect", "ratio", "response"}}, default="auto"
    ``"effect"`` is the centred effect, after any link. ``"ratio"`` is its
    exponential on a log or log-odds scale, drawn on a log axis. ``"response"`` is
    the :ref:`mean response <mean_response>`, such as a probability; ``"marginal"``
    and ``"observed"`` are then expected and actual. ``"auto"`` is ``"response"``
    under a link and for probabilities, but leaves a pair's bare interaction on the
    effect's scale. Importances are always on that scale.
confidence_level : float or None, default=0.95
    The level of the bands and error bars. They hold the model fixed, unless the
    effects come from :func:`refit_effects`. ``None`` hides them.
simultaneous : bool, default=False
    Draw bands that cover a whole curve or surface at once. It needs a result of
    :func:`refit_effects`.
show_counts : bool, default=True
    Draw bars of the rows' weight under each curve and level.
level_order : {{"auto", "effect", "value", "computed"}}, default="auto"
    The order of levels. ``"auto"`` keeps an order of their own, from the dtype or
    ``custom_values``; else it sorts numeric codes by value, and other levels by
    effect. ``"computed"`` is the order in which the effect was accumulated.
share_y : "auto" or bool, default="auto"
    ``True`` puts all curves on one y scale, and ``False`` each on its own.
    ``"auto"`` shares it too, but magnifies the curves that would take under an
    eighth of it, in tinted panels that say by how much.
pair_kind : {{"surface", "lines"}}, default="surface"
    ``"lines"`` draws the first feature's main effect plus the pair, as one line
    for each of a few values of the second feature.
slices : list or dict, default=None
    Those values, or a dict of them by column. ``None`` takes the 10th, 30th, 50th,
    70th and 90th percentiles, or the six commonest levels.
add_main_effects : bool, default=False
    Draw each pair with both its main effects added: the joint effect.
mask_empty : bool, default=True
    Grey out the parts of a pair that hold no rows.
{_FIGURE}
line_kw, contour_kw, bar_kw : dict, default=None
    Passed to matplotlib for the curves, the surfaces and the importances' bars.""",
        "pd_plot": f"""\
kind : {{"match", "bar", "dependence", "gap", "matrix", "path"}}, default="match"
    ``"match"`` plots the partial dependence against the predictions, and
    ``"bar"`` the scores. ``"dependence"`` draws one feature's curve over the
    predictions, or two features' surface. ``"gap"`` colours the rows, in the
    plane of two features, by partial dependence minus prediction. ``"matrix"``
    shows the scores of pairs, with single features on the diagonal, and
    ``"path"`` those of a growing set.
{_SERIES}
subsample : int or None, default=1000
    The most rows to draw as points. Scores always use every row.
{_FIGURE}
scatter_kw, line_kw, contour_kw, bar_kw : dict, default=None
    Passed to matplotlib for the points, curves, surfaces and bars.""",
    }
)
