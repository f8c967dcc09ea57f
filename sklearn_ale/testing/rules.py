"""Rules that every row must keep across a feature's range, for a test suite.

A *visit* is one row with the feature set to one point. ``sweep_points.py`` chooses the
visits; here they are predicted and compared, and a failure is put in words.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from .._ale.plan import read_planner
from .._ale.view_choice import structure_views
from .._base.checks import check_count
from .._base.docs import documenter
from .._base.numbers import distinct_numbers, number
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
from .._base.stats import Array, mean
from .._base.view_types import OneHot, Related, SinCos
from .._data.dataset import Dataset
from .._data.terms import Term, distinct_columns, resolve_terms
from .._libraries.parsed import Unreadable
from .._model.predictor import Predictor
from .._results.base import OnScale
from .._run.inputs import Inputs, read_inputs
from .._run.planning import Need
from .._run.start import Job, Run, start_run
from .._trees.model import member_tables
from .._trees.ranked_table import RankedTable
from .._trees.tree_backend import TreeBackend, refusal
from .closeness import check_tolerance
from .sweep_points import Sweep, grid_sweep, spare_points, tree_sweep, valid_points

__tracebackhide__ = True  # so that pytest points at the caller's test

Rule = Literal["increasing", "decreasing", "constant"]

_SUMMED = 1e-13  # of a prediction: threads may add up a forest's trees in any order
_ALWAYS = 9  # points that every row visits, whatever the model's build says of it
_TIED_BITS = 26  # in which two breaches agree if only rounding tells them apart
_VERBS = {"increasing": "falls", "decreasing": "rises", "constant": "changes"}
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
    the grid, less what a linear model or a dropped column makes needless. ``"tree"``
    raises where it could not try every threshold. ``"brute"`` takes the whole grid.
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
    common, params = call_with(CommonParams, locals()), call_with(ALEParams, locals())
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
    _assert_rules(inputs, rules, params, tolerance)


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

    Each row gets every level that ``X``, its dtype or the model knows, and a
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
    common, params = call_with(CommonParams, locals()), call_with(ALEParams, locals())
    inputs = _under_valid_views(estimator, X, common, params, features)
    terms = distinct_columns(resolve_terms(features, inputs.data, 1, identifiers=True))
    _assert_rules(inputs, dict.fromkeys(terms, "constant"), params, tolerance)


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


def _assert_rules(
    inputs: Inputs, rules: Mapping[Term, Rule], params: ALEParams, tolerance: float
) -> None:
    """Fail, with a message for each feature whose rule some row breaks."""
    check_tolerance(tolerance)
    check_count(params.n_bins, "n_bins")
    counted = inputs.data.counted_rows
    positions = np.arange(inputs.data.n_rows) if counted is None else counted
    inputs = inputs.on_rows(counted)
    data, n_bins = inputs.data, int(params.n_bins)
    custom = read_planner(data, params, inputs.seed).custom
    with start_run(inputs, list(rules), params.method) as run:
        words = _output_words(run, is_monotonic="constant" not in rules.values())
        trees, reason = _read_trees(run)
        jobs = []
        for term, rule in rules.items():
            (feature,), in_order = term.features, rule != "constant"
            points = valid_points(
                run.predictor, feature, custom.get(feature), in_order=in_order
            )
            if len(points.donors) < 2:
                raise ValueError(
                    f"{data.name(feature)!r} is constant in X, so no row could break "
                    "the rule. Pass rows that span its range, or more custom_values."
                )
            why = reason
            if trees and not data.is_viewed(feature):
                sweep = tree_sweep(trees, points, n_bins + 1 if reason else _ALWAYS)
                why = "the pipeline does not keep its values in order"
            else:
                sweep = grid_sweep(data, points, n_bins)
                if params.method == "auto":
                    sweep = spare_points(sweep, inputs, _ALWAYS, in_order=in_order)
            if data.is_viewed(feature) or data.schema.features[feature].meaning.others:
                why = "a view moves it"
            if params.method == "tree" and not sweep.is_exhaustive:
                raise refusal(f"for {data.name(feature)!r}, {why}")
            check = _Check(sweep, rule, words, tolerance, reason is None, why)
            jobs.append(Job(check.run, [term], data.n_rows * len(sweep.shared)))
        # The trees stay in this process, and the rows are divided between any workers.
        messages = list(run.stream(jobs, positions, "Rules", here=True))
    if any(messages):
        raise AssertionError("\n\n".join(filter(None, messages)))


def _read_trees(run: Run) -> tuple[list[RankedTable], str | None]:
    """Return the trees, and the reason if they do not give the model's response.

    Those of a calibrated model, or of a vote, still say where it can change.
    """
    if isinstance(run.trees, str):
        tables = []
        if run.method != "brute":
            with suppress(Unreadable):
                tables = member_tables(run.inputs.model, run.inputs.data, [])
        return tables, run.trees
    # The check is one pass of all rows, as for a main effect.
    (engine,) = run.plan([Need("", (0,), lambda: 0, n_edges=(1,))], "tree").engines
    if TreeBackend(run.trees, engine, required=run.method == "tree").passes_check():
        return [run.trees.table], None
    return [], run.trees.shared.failure


def _output_words(run: Run, *, is_monotonic: bool) -> list[str]:
    """Return the words for each output. Refuse a direction of an unclear class."""
    result = OnScale(**run.result_fields())  # type: ignore[abstract]
    names, classes = result.output_names, result.classes
    is_unclear = len(names) > 1 or not isinstance(names[0], Real)
    if is_monotonic and classes and is_unclear and run.inputs.target is None:
        raise ValueError(
            "As one class gains another loses, so a direction is about one of "
            f"them. Name it with target; the classes are {classes}."
        )
    if not result._names_outputs:
        return [result.scale]
    return [f"{result.scale} of {'class ' * bool(classes)}{name!r}" for name in names]


@dataclass(frozen=True)
class _Check:
    """One rule about one feature."""

    sweep: Sweep
    rule: Rule
    words: list[str]  # for each output
    tolerance: float
    has_trees: bool
    reason: str | None  # why the sweep is not exhaustive, if it is not

    def run(self, predictor: Predictor, positions: Array) -> str | None:
        """Return the message of a failure, or ``None`` if every row keeps the rule.

        ``positions`` are those of the rows in the caller's table.
        """
        data, points, found = predictor.data, self.sweep.points, []
        fails = np.zeros(data.n_rows, dtype=bool)
        for rows, visits in self.sweep.blocks(data.n_rows, len(predictor.baseline)):
            is_new = np.diff(visits, prepend=-1) > 0  # a row may repeat its last
            own = rows.start + is_new.nonzero()[0]
            response = points.predict(predictor, own, visits[is_new])
            response = response[:, np.cumsum(is_new).reshape(visits.shape) - 1]
            sizes = self._breaches(response)
            sizes[sizes <= self.tolerance + self._rounding(predictor, response)] = 0
            fails[rows] = sizes.any(axis=(0, 2))
            if fails[rows].any():
                badness, row = _worst_row(sizes, data.content_keys[rows])
                at = response[:, row], sizes[:, row], visits[row]
                position = positions[rows][row]
                found.append((badness, self._describe_row(data, position, *at)))
        if not found:
            return None
        _, (title, *worst) = max(found, key=lambda block: block[0])
        share = number(100 * float(mean(1.0 * fails, data.weights)), 3)
        count = (
            f"Rows that fail: {np.count_nonzero(fails):,} / {data.n_rows:,} "
            f"({share}%{' by weight' * (data.weights is not None)})"
        )
        return "\n".join([title, count, *worst, self._coverage(data)])

    def _breaches(self, shown: Array) -> Array:
        """Return by how much each visit breaks the rule, against any earlier one.

        ``shown`` is the response at the visits, and the result has its shape: outputs ×
        rows × visits.

        Comparing neighbours alone would let many small steps pass a tolerance.
        """
        fall = np.maximum.accumulate(shown, axis=-1) - shown
        rise = shown - np.minimum.accumulate(shown, axis=-1)
        if self.rule == "constant":
            return np.maximum(fall, rise)
        return fall if self.rule == "increasing" else rise

    def _rounding(self, predictor: Predictor, response: Array) -> Array:
        """Return the allowance for rounding: outputs × rows × visits.

        ``response`` has that shape: each row at each point that it is moved to. Only
        a visit's own size and the rows' median count, so a huge value excuses no other.
        """

        def alone(values: Array) -> Array:
            if self.has_trees and predictor.response.link is None:
                # The same leaves give the same sum, so even a small step is a real one.
                return np.abs(values) * max(predictor.response.eps, _SUMMED)
            single = predictor.response.rounding(values.reshape(-1, 1))
            return single.reshape(values.shape) / 2

        baseline = predictor.baseline
        usual = alone(baseline)
        if not self.has_trees:  # large terms may cancel inside the model
            usual += 1e-10 * np.abs(baseline - np.median(baseline, 1, keepdims=True))
        return alone(response) + np.median(usual, axis=1)[:, None, None]

    def _describe_row(
        self, data: Dataset, position: int, shown: Array, sizes: Array, visits: Array
    ) -> list[str]:
        """Return a failure's title, and the lines on one row's largest breach.

        ``shown`` and ``sizes`` are its responses and breaches: outputs × visits. The
        breach is told from the last visit that shows all of it.
        """
        output, later = np.unravel_index(sizes.argmax(), sizes.shape)
        own = shown[output, : later + 1]
        gaps = {"increasing": own - own[-1], "decreasing": own[-1] - own}.get(
            self.rule, np.abs(own - own[-1])
        )
        pair = [later - gaps[::-1].argmax(), later]
        points, subject = self.sweep.points, self.words[output]
        label = data.label(points.feature)
        title = f"The {subject} is not {self.rule} in {label!r}"
        if self.rule == "constant":
            title = f"{label!r} has an effect on the {subject}"
        lines = [
            f"{title} (tolerance={self.tolerance:g}).",
            f"Worst row: position {position} in X, where it {_VERBS[self.rule]} by "
            f"{number(gaps.max())}",
        ]
        for i, text in zip(visits[pair], distinct_numbers(own[pair], 6), strict=True):
            lines.append(f"  at {label} = {points.text(data, i)}: {text}")
        return lines

    def _coverage(self, data: Dataset) -> str:
        """Return the sentence that says at which values the rows were checked."""
        sweep, points = self.sweep, self.sweep.points
        n_points = len(points.labels)
        missing = ", and at a missing value" * (len(points.donors) > n_points)
        if data.column(points.feature).levels is not None or not n_points:
            return f"Every row was checked at all {n_points:,} levels{missing}."
        low, high = points.text(data, 0), points.text(data, n_points - 1)
        span = f"from {low} to {high}{missing}"
        if sweep.is_exhaustive:
            return f"Every row was checked at every threshold of the trees, {span}."
        if sweep.own is not None:
            n_points = int(np.count_nonzero(sweep.shared < n_points))
        return (
            f"Every row was checked on a grid of {n_points:,} values, {span}, "
            f"and not between them: {self.reason}."
        )


def _worst_row(sizes: Array, keys: Array) -> tuple[tuple[float, int], int]:
    """Return how bad a block's worst row is, to compare blocks by, and its position.

    ``sizes`` are the breaches: outputs × rows × visits. Of rows that only rounding
    tells apart, the worst has the highest of ``keys``, whatever the rows' order.
    """
    mantissas, exponents = np.frexp(sizes.max(axis=(0, 2)))
    by_row = np.ldexp(np.round(mantissas * 2**_TIED_BITS), exponents - _TIED_BITS)
    row = int(np.lexsort([keys, by_row])[-1])
    return (float(by_row[row]), int(keys[row])), row
