"""The arguments that several public functions share: their types and descriptions."""

import inspect
import re
import textwrap
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from .view_types import View

_T = TypeVar("_T")

Target = Hashable | None  # an output's name or position
ResponseMethod = Literal[
    "auto", "predict", "predict_proba", "decision_function", "score_samples"
]
Link = Literal["auto", "logit", "softmax", "log"] | None
RandomState = int | np.random.RandomState | np.random.Generator | None
Bins = int | Literal["auto"]
Window = int | Literal["auto"] | None
Reference = Mapping[Any, Any] | Literal["typical"] | None
Units = Literal["effect", "ratio", "response"]
Centering = Literal["exact", "midpoint"]
Comparison = Literal["pd", "marginal", "observed", "ice"]
ALEMethod = Literal["brute", "tree", "auto"]
PDMethod = Literal["auto", "tree", "brute", "sample"]

ColumnKey = int | str
Columns = ColumnKey | Iterable[ColumnKey] | None
Terms = ColumnKey | Iterable[ColumnKey | Sequence[ColumnKey]] | None
Views = Sequence[View | Literal["auto"]] | View | Literal["auto"] | None
CustomValues = Mapping[Any, ArrayLike] | None

_PARAMETERS = {
    "estimator": """\
estimator : estimator or callable
    A fitted estimator or pipeline, or a plain function of ``X``. It is given
    rows in the container, and with the dtypes, of ``X``. A
    :ref:`PyTorch module <networks>` is given tensors.""",
    "X": """\
X : {array-like, dataframe, sparse matrix} of shape (n_samples, n_features)
    The rows to explain the model on. It is never changed, and an array on a
    GPU stays there.""",
    "ale_features": """\
features : list of {int, str, tuple}, default=None
    The terms: columns for main effects, and pairs of columns for interactions.
    An integer is a position and a string a name. A lone column stands for a
    list of one, and ``None`` for every column.""",
    "pd_features": """\
features : list of {int, str, tuple}, default=None
    The terms: columns, or tuples of any number of columns. An integer is a
    position and a string a name. A lone column stands for a list of one, and
    ``None`` for every column.""",
    "candidates": """\
candidates : list of {int, str}, default=None
    The columns to choose from. ``None`` means every column.""",
    "by": """\
by : int, str or array-like of shape (n_samples,)
    A column, or a value for each row, that splits the rows into groups. Beyond
    ten groups, numbers are binned at their quartiles and the rarest levels are
    pooled; the result's ``note`` and its labels say so.""",
    "folds": """\
cv_results : dict
    From :func:`~sklearn.model_selection.cross_validate`, called with
    ``return_estimator=True`` and ``return_indices=True``.
X : {array-like, dataframe, sparse matrix} of shape (n_samples, n_features)
    The rows that were cross-validated.""",
    "n_bins": """\
n_bins : int or "auto", default="auto"
    The number of quantile intervals on each numeric axis. ``"auto"`` is 40 for
    a main effect, and 4 to 20 for a pair, by the number of rows. A main effect gets
    a few more in long tails. The grid uses all values of a column that has few,
    and looks past heavy ties.""",
    "window": """\
window : int, "auto" or None, default="auto"
    How many intervals, on each side of its own, a row also crosses in a main
    effect. That keeps a model's spikes from adding up, and takes at most
    ``2 * window + 2`` predictions a row. ``"auto"`` is 0 under ten intervals, 1 on
    the default grid, and up to 12 on a finer one. A pair's cells use the nearest rows
    instead. ``None`` is Apley's rule, for main effects and pairs, under which an
    integer ``n_bins`` gives the bare quantiles. See :ref:`windows`.""",
    "custom_grid": """\
custom_values : dict, default=None
    Maps a column to its grid: sorted edges, which are extended to cover the
    data, or all its levels in order.
centering : {"exact", "midpoint"}, default="exact"
    ``"exact"`` makes the effect average to zero over the rows. ``"midpoint"``
    counts each row at the middle of its interval, as R's ALEPlot does.""",
    "reference": """\
reference : dict, "typical" or None, default=None
    Maps a column to the value or level at which its curve is zero, in place of
    its mean. ``"typical"`` takes each column's median or commonest level.""",
    "compare": """\
compare : collection of {"pd", "marginal", "observed", "ice"}, default=()
    Curves to compute on each main effect's grid: the partial dependence (one
    more prediction for each row and grid point), the mean prediction (the M
    plot), the mean of ``y``, and the curves of 50 single rows.""",
    "y": """\
y : array-like of shape (n_samples,) or (n_samples, n_outputs), default=None
    The targets, used only by ``compare="observed"``.""",
    "ale_method": """\
method : {"auto", "brute", "tree"}, default="auto"
    ``"brute"`` calls the model. ``"tree"`` reads the same effects from a tree
    model's structure, and raises where it cannot. ``"auto"`` takes the one that
    should be quicker.""",
    "max_samples_per_bin": """\
max_samples_per_bin : int, default=None
    Predict at most this many rows, drawn at random, in each interval, level or
    cell. The grid, the centring and ``r2`` still use all rows.
    ``method="auto"`` then always predicts the sample, and ``"tree"`` ignores it.""",
    "pd_method": """\
method : {"auto", "tree", "brute", "sample"}, default="auto"
    ``"tree"`` is exact, from a tree model's structure. ``"brute"`` is exact,
    and takes up to ``n_samples ** 2`` predictions a term. ``"sample"`` gives an
    unbiased estimate with a standard error. ``"auto"`` is exact where that stays
    within ``max_evaluations``, or where trees give it for at most about twice the
    cost of sampling. Where the response is no sum of leaves, as a boosted
    classifier's probabilities are not, trees serve single features only. A model
    that adds up on its link's scale, as a linear one does, is exact from its
    components, at one prediction for each distinct value.
max_evaluations : int, default=2_000_000
    The predictions that ``"auto"`` and ``"sample"`` may spend on each term.
    Sampling takes at least four for each row.""",
    "sample_weight": """\
sample_weight : array-like of shape (n_samples,), default=None
    Weights for every mean and quantile. Integers act as repeated rows, but for
    what depends on the number of rows: standard errors, samples, and the size of
    an automatic grid.""",
    "columns": """\
feature_names : list of str, default=None
    Names for an array's columns.
categorical_features : list of {int, str} or of bool, default=None
    Names, positions or a mask of columns to treat as categorical, beside those
    whose dtype is categorical, string or boolean, and those that any model
    declares or encodes as levels.""",
    "views": """\
views : "auto", list of views or None, default="auto"
    The features by which the model is explained; it still gets its own columns.
    ``"auto"`` takes those of :func:`suggest_views`, and ``None`` single columns. A
    list of :class:`Related`, :class:`Cyclic`, :class:`SinCos`, :class:`DateParts`
    and :class:`OneHot` is used as it stands, and may hold ``"auto"`` for the other
    columns. See :ref:`views`.""",
    "target": """\
target : label, str or int, default=None
    The one class or output to explain, by its name or position. ``None`` is the
    second of two classes, and else every output. Where the names are whole
    numbers, an integer is a name.""",
    "response_method": """\
response_method : str, default="auto"
    ``"predict"``, ``"predict_proba"``, ``"decision_function"`` or
    ``"score_samples"``. ``"auto"`` takes a classifier's probabilities, else its
    decision function; an outlier detector's decision function, else its score;
    and otherwise ``predict``.""",
    "link": """\
link : {"auto", "logit", "softmax", "log"} or None, default="auto"
    The scale on which the response is split into a sum. ``"auto"`` is the link that
    the model declares, such as the log-odds of a logistic regression or a boosted
    classifier. Forests and functions declare none. See :ref:`links`.""",
    "no_link": """\
link : {"auto", "logit", "softmax", "log"} or None, default=None
    Applied to the response, which ``None`` judges as it is. ``"auto"`` is the link
    that the model declares. See :ref:`links`.""",
    "running": """\
n_jobs : int, default=None
    The number of joblib workers. It changes no value.
verbose : int, default=0
    If positive, show progress and the time left.
random_state : int, RandomState, Generator or None, default=0
    Used only where rows are sampled.""",
}
_COMMON = ("sample_weight", "columns", "views", "target", "response_method")
_COMPOUNDS = {
    "common": (*_COMMON, "link", "running"),
    "common_no_link": (*_COMMON, "no_link", "running"),
    "curve_grid": ("n_bins", "window", "custom_grid", "reference"),
}
_PARAMETERS |= {
    key: "\n".join(_PARAMETERS[part] for part in parts)
    for key, parts in _COMPOUNDS.items()
}


def documenter(extra: Mapping[str, str]) -> Callable[[_T], _T]:
    """Return a ``document`` that also knows some parameters of one's own."""

    def fill(target: _T) -> _T:
        if target.__doc__:  # absent under `python -OO`
            texts = {**_PARAMETERS, **extra}
            target.__doc__ = re.sub(
                r"^( *)\{(\w+)\}$",
                lambda found: textwrap.indent(texts[found[2]], found[1]),
                target.__doc__,
                flags=re.MULTILINE,
            )
        return target

    return fill


def document(target: _T) -> _T:
    """Replace each line ``{key}`` of a docstring with those parameters' text."""
    return documenter({})(target)


def parameters_of(function: Callable[..., object]) -> dict[str, str]:
    """Return the text of each parameter in a function's docstring, by its name."""
    text = (inspect.getdoc(function) or "").partition("Returns\n---")[0]
    return {
        found[1]: found[0] for found in re.finditer(r"(?m)^(\w+) : .*(\n .*)*", text)
    }
