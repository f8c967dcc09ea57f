"""Rules about a model, for a test suite. ``sklearn_ale.testing`` exports them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from os import PathLike
from typing import Any

from numpy.typing import ArrayLike

from .._ale.effects import Effects
from .._ale.view_choice import structure_views
from .._base.checks import check_count
from .._base.docs import documenter
from .._base.params import (
    ALEMethod,
    ALEParams,
    Columns,
    CommonParams,
    CustomValues,
    Link,
    ResponseMethod,
    Target,
    Views,
    call_with,
)
from .._base.view_types import OneHot, Related, SinCos
from .._data.terms import Term, distinct_columns, resolve_terms
from .._run.inputs import Inputs, read_inputs
from .._stored.json_format import load_json
from .closeness import describe_gaps
from .row_rules import Rule, check_rules

__tracebackhide__ = True  # so that pytest points at the caller's test

# The numbers are those of scikit-learn's `monotonic_cst`.
_DIRECTIONS: dict[Any, Rule] = {
    "increasing": "increasing",
    "decreasing": "decreasing",
    1: "increasing",
    -1: "decreasing",
}

document = documenter(
    {
        "rows": """\
X : {array-like, dataframe, sparse matrix} of shape (n_samples, n_features)
    The rows to check, which also give each feature's range. It is never changed.""",
        "sweep": """\
n_bins : int, default=100
    The number of quantile intervals in the grid of a model that is not read as
    trees. A quarter as many points are spread evenly, and each row adds its own.
    All are values that ``X`` holds, so where it has none, use ``custom_values``.
    Whole numbers are all tried, up to ``20 * n_bins`` of them.
custom_values : dict, default=None
    Maps a numeric column to more values to try, which may widen its range, or a
    categorical one to all of its levels in order.
method : {"auto", "brute", "tree"}, default="auto"
    ``"auto"`` tries every threshold if the model's trees can be read, and else
    the grid. ``"tree"`` raises where it could not try every threshold.
    ``"brute"`` takes the grid.
sample_weight : array-like of shape (n_samples,), default=None
    Weights for the grid and the share that fails. Rows of weight 0 are left out.""",
        "workers": """\
n_jobs : int, default=None
    The number of joblib workers. It changes no verdict.
verbose : int, default=0
    If positive, show progress.""",
    }
)


@document
def assert_monotonic(
    estimator: Any,
    X: Any,
    directions: Mapping[Any, str | int],
    *,
    tolerance: float = 0,
    n_bins: int = 100,
    custom_values: CustomValues = None,
    method: ALEMethod = "auto",
    sample_weight: ArrayLike | None = None,
    feature_names: Sequence[str] | None = None,
    categorical_features: Columns = None,
    views: Views = "auto",
    target: Target = None,
    response_method: ResponseMethod = "auto",
    link: Link = None,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> None:
    """Check that no row's response goes the wrong way as a feature grows.

    Each row is moved across the feature's whole range in ``X``, with its other values
    held. A tree model, in a pipeline too, is asked between every two of its
    thresholds. Any other is asked on a grid, and is not checked between its points.
    A missing value has no place in the order, and is not tried. Nor is an imputer's
    number for one, or a level such as "?" among numbers or weekdays.

    Read more in the :ref:`User Guide <rules>`.

    Parameters
    ----------
    {estimator}
    {rows}
    directions : dict of column to {"increasing", "decreasing"}
        The response must never fall, or never rise, as each column grows. It may stay
        level. 1 and -1 mean the same.
    tolerance : float, default=0
        How far a row may go the wrong way between any two values, in the response's
        units, beyond rounding.
    {sweep}
    {columns}
    {views}
    target : label, str or int, default=None
        The class or output that the directions are about, by its name or position.
        ``None`` is the second of two numbered classes, or every output. Other classes
        need one.
    {response_method}
    {no_link}
    {workers}

    Raises
    ------
    AssertionError
        With the share of rows that fail, and the worst row's two values and responses.

    See Also
    --------
    assert_no_effect : Check that a feature changes no row's response.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeRegressor
    >>> from sklearn_ale.testing import assert_monotonic
    >>> model = DecisionTreeRegressor().fit([[1], [2], [3], [4]], [10, 30, 25, 40])
    >>> assert_monotonic(model, [[1], [4]], {0: "increasing"})
    Traceback (most recent call last):
    AssertionError: The prediction is not increasing in 'x0' (tolerance=0).
    Rows that fail: 2 / 2 (100%)
    Worst row: position 0 in X, where it falls by 5
      at x0 = 2: 30
      at x0 = 3: 25
    Every row was checked at every threshold of the trees, from 1 to 4.
    """
    common = call_with(CommonParams, locals())
    params = _sweep_params(tolerance, n_bins, custom_values, method)
    known = list(_DIRECTIONS)
    if not (
        isinstance(directions, Mapping)
        and directions
        and all(direction in known for direction in directions.values())
    ):
        raise ValueError(
            "directions must be a dict that maps each column to 'increasing' or "
            f"'decreasing'; got {directions!r}."
        )
    inputs = _under_valid_views(estimator, X, common, params, directions)
    rules: dict[Term, Rule] = {
        _ordered_term(column, inputs): _DIRECTIONS[direction]
        for column, direction in directions.items()
    }
    if messages := check_rules(inputs, rules, params, tolerance):
        raise AssertionError("\n\n".join(messages))


@document
def assert_no_effect(
    estimator: Any,
    X: Any,
    features: Columns,
    *,
    tolerance: float = 0,
    n_bins: int = 100,
    custom_values: CustomValues = None,
    method: ALEMethod = "auto",
    sample_weight: ArrayLike | None = None,
    feature_names: Sequence[str] | None = None,
    categorical_features: Columns = None,
    views: Views = "auto",
    target: Target = None,
    response_method: ResponseMethod = "auto",
    link: Link = None,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> None:
    """Check that no row's response changes with a feature.

    Each row gets every level that ``X``, its dtype or the model's encoder knows, and a
    missing value if ``X`` has one, with its other values held. For numbers, a tree
    model is asked between every two of its thresholds, and any other on a grid. A dummy
    moves with its group, and an exact follower with its lead. A model that passes may
    still infer the feature from others.

    Read more in the :ref:`User Guide <rules>`.

    Parameters
    ----------
    {estimator}
    {rows}
    features : list of {int, str}
        The columns, which are moved one at a time. A lone column stands for a list
        of one.
    tolerance : float, default=0
        How far apart a row's highest and lowest response may be, beyond rounding.
    {sweep}
    {columns}
    {views}
    {target}
    {response_method}
    {no_link}
    {workers}

    Raises
    ------
    AssertionError
        With the share of rows that fail, and the worst row's two values and responses.

    See Also
    --------
    assert_monotonic : Check that a feature moves every row's response one way.

    Examples
    --------
    The mean effect of the first column is zero, but no row's is:

    >>> import numpy as np
    >>> from sklearn_ale.testing import assert_no_effect
    >>> X = np.array([[0, -1, 5], [1, -1, 6], [0, 1, 7], [1, 1, 8]])
    >>> assert_no_effect(lambda X: X[:, 0] * X[:, 1], X, [2])
    >>> assert_no_effect(lambda X: X[:, 0] * X[:, 1], X, [0])
    Traceback (most recent call last):
    AssertionError: 'x0' has an effect on the prediction (tolerance=0).
    Rows that fail: 4 / 4 (100%)
    ...
    """
    common = call_with(CommonParams, locals())
    params = _sweep_params(tolerance, n_bins, custom_values, method)
    inputs = _under_valid_views(estimator, X, common, params, features)
    terms = distinct_columns(resolve_terms(features, inputs.data, 1, identifiers=True))
    rules: dict[Term, Rule] = dict.fromkeys(terms, "constant")
    if messages := check_rules(inputs, rules, params, tolerance):
        raise AssertionError("\n\n".join(messages))


def assert_effects_close(
    effects: Effects, baseline: Effects | str | PathLike[str], *, tolerance: float
) -> None:
    """Check that effects are close to stored ones: in level, curves and missing values.

    The two need the same scale, outputs, terms and levels, and missing values in the
    same columns. Curves are compared at the points of both grids, over the range that
    both cover. Compute both on the same rows, or the rows' differences count too.

    Read more in the :ref:`User Guide <rules>`.

    Parameters
    ----------
    effects : Effects
        The effects of the model under test.
    baseline : Effects, str or path-like
        The accepted effects, or what their ``to_json`` wrote.
    tolerance : float
        The largest difference allowed in the mean response, at any point of an
        effect, and in the effect of a missing value. At 0, rounding is allowed.

    Raises
    ------
    AssertionError
        With the largest gap of each term that fails.

    See Also
    --------
    sklearn_ale.compare_models : Find out what changed, and for whom.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_ale import accumulated_local_effects
    >>> from sklearn_ale.testing import assert_effects_close
    >>> X = np.arange(5.0)[:, None]
    >>> stored = accumulated_local_effects(lambda X: 2 * X, X).to_json()
    >>> effects = accumulated_local_effects(lambda X: 2 * X + 50, X)
    >>> assert_effects_close(effects, stored, tolerance=0.1)
    Traceback (most recent call last):
    AssertionError: The effects are not close to the baseline (tolerance=0.1).
    Terms that fail: 0 / 1
      The mean response differs by 50: 54, against 4 stored
    """
    _check_tolerance(tolerance)
    stored = load_json(baseline) if isinstance(baseline, str | PathLike) else baseline
    for name, result in (("effects", effects), ("baseline", stored)):
        if not isinstance(result, Effects):
            raise TypeError(
                f"{name} must be a result of accumulated_local_effects; got "
                f"{type(result).__name__}."
            )
    if message := describe_gaps(effects, stored, tolerance):
        raise AssertionError(message)


def _under_valid_views(
    estimator: Any, X: Any, common: CommonParams, params: ALEParams, columns: Any
) -> Inputs:
    """Return the inputs under those views alone that keep a moved row valid.

    Any other would turn a rule about some ``columns`` into a weaker one about the
    view's features.
    """
    valid = [
        view
        for view in common.given_views
        if isinstance(view, OneHot | SinCos)
        or (isinstance(view, Related) and view.scale == "exact")
    ]
    inputs = read_inputs(estimator, X, replace(common, views=valid))
    found = structure_views(inputs.data, params, columns) if common.finds_views else []
    return inputs.with_data(inputs.data.with_views(found)) if found else inputs


def _ordered_term(column: Any, inputs: Inputs) -> Term:
    """Return the term of a column, unless it can move only with another."""
    (term,) = resolve_terms([column], inputs.data, 1, "directions", identifiers=True)
    schema = inputs.data.schema
    feature = schema.features[term.features[0]]
    name = column if isinstance(column, str) else schema.names[column]
    if name != feature.name:
        raise ValueError(
            f"{name!r} cannot move without {feature.name!r}, which sets it. State "
            f"the direction of {feature.name!r}, or pass views=None to move it alone."
        )
    return term


def _sweep_params(
    tolerance: Any, n_bins: Any, custom_values: CustomValues, method: ALEMethod
) -> ALEParams:
    """Return the checked options that say at which values rows are tried."""
    _check_tolerance(tolerance)
    check_count(n_bins, "n_bins")
    return ALEParams(n_bins=n_bins, custom_values=custom_values, method=method)


def _check_tolerance(tolerance: Any) -> None:
    if not (isinstance(tolerance, Real) and float(tolerance) >= 0):
        raise ValueError(f"tolerance must be a number from 0; got {tolerance!r}.")
