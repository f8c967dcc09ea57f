"""Rules that every row must keep across a feature's range, for a test suite.

A *visit* is one row with the feature set to one point. ``sweep_points.py`` chooses the
visits; here they are predicted and compared, and a failure is put in words.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import reduce
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._ale.plan import read_planner
from .._ale.view_choice import structure_views
from .._base import api
from .._base.checks import check_count
from .._base.numbers import distinct_numbers, number
from .._base.params import ALEParams, CommonParams, call_with
from .._base.stats import Array, mean
from .._base.view_types import OneHot, SinCos, View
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
from .sweep_points import (
    ALWAYS,
    Sweep,
    grid_sweep,
    spare_points,
    tree_sweep,
    valid_points,
)

__tracebackhide__ = True  # so that pytest points at the caller's test

_SUMMED = 1e-13  # of a prediction: threads may add up a forest's trees in any order
_TIED = 1e-8  # of a breach, within which only rounding tells another from it


class _Rule(NamedTuple):
    """What a row's response must be along a feature."""

    name: str
    breach: str  # what a row does that breaks it
    signs: tuple[int, ...]  # times each of which the response must never fall


_INCREASING = _Rule("increasing", "falls", (1,))
_DECREASING = _Rule("decreasing", "rises", (-1,))
_CONSTANT = _Rule("constant", "changes", (1, -1))


@api.document
def assert_monotonic(
    estimator: Any,
    X: Any,
    directions: Mapping[Any, str | int],
    *,
    tolerance: float = 0,
    n_bins: int = 100,
    custom_values: api.CustomValues = None,
    method: api.ALEMethod = "auto",
    sample_weight: ArrayLike | None = None,
    feature_names: Sequence[str] | None = None,
    categorical_features: api.Columns = None,
    views: api.Views = "auto",
    target: api.Target = None,
    response_method: api.ResponseMethod = "auto",
    link: api.Link = None,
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
    X : {array-like, dataframe, sparse matrix} of shape (n_samples, n_features)
        The rows to check, which also give each feature's range. It is never changed.
    directions : dict of column to {"increasing", "decreasing"}
        The response must never fall, or never rise, as each column grows. It may stay
        level. 1 and -1 mean the same.
    tolerance : float, default=0
        How far a row may go the wrong way between any two values, in the response's
        units, beyond rounding.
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
        the grid, less what a linear model or a dropped column makes needless.
        ``"tree"`` raises where it could not try every threshold. ``"brute"`` takes the
        whole grid.
    sample_weight : array-like of shape (n_samples,), default=None
        Weights for the grid and the share that fails. Rows of weight 0 are left out.
    {columns}
    {views}
    target : label, str or int, default=None
        The class or output that the directions are about, by its name or position.
        ``None`` is the second of two numbered classes, or every output. Other classes
        need one.
    {response_method}
    {no_link}
    n_jobs : int, default=None
        The number of joblib workers. It changes no verdict.
    verbose : int, default=0
        If positive, show progress.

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
    given = list(directions.values()) if isinstance(directions, Mapping) else []
    # The numbers are those of scikit-learn's `monotonic_cst`.
    if not given or any(d not in ("increasing", "decreasing", 1, -1) for d in given):
        raise ValueError(
            "directions must be a dict that maps each column to 'increasing' or "
            f"'decreasing'; got {directions!r}."
        )
    inputs = _under_valid_views(estimator, X, common, params, directions)
    rules, data = {}, inputs.data
    for column, direction in directions.items():
        (term,) = resolve_terms([column], data, 1, "directions", identifiers=True)
        name = column if isinstance(column, str) else data.schema.names[column]
        if name != (lead := data.name(*term.features)):
            raise ValueError(
                f"{name!r} cannot move without {lead!r}, which sets it. State the "
                f"direction of {lead!r}, or pass views=None to move it alone."
            )
        rules[term] = _INCREASING if direction in ("increasing", 1) else _DECREASING
    _assert_rules(inputs, rules, params, tolerance)


@api.documenter(api.parameters_of(assert_monotonic))
def assert_no_effect(
    estimator: Any,
    X: Any,
    features: api.Columns,
    *,
    tolerance: float = 0,
    n_bins: int = 100,
    custom_values: api.CustomValues = None,
    method: api.ALEMethod = "auto",
    sample_weight: ArrayLike | None = None,
    feature_names: Sequence[str] | None = None,
    categorical_features: api.Columns = None,
    views: api.Views = "auto",
    target: api.Target = None,
    response_method: api.ResponseMethod = "auto",
    link: api.Link = None,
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
    {X}
    features : list of {int, str}
        The columns, which are moved one at a time. A lone column stands for a list
        of one.
    tolerance : float, default=0
        How far apart a row's highest and lowest response may be, beyond rounding.
    {n_bins}
    {custom_values}
    {method}
    {sample_weight}
    {columns}
    {views}
    target : label, str or int, default=None
        The one class or output to check, by its name or position. ``None`` is the
        second of two classes, and else every output.
    {response_method}
    {no_link}
    {n_jobs}
    {verbose}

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
    _assert_rules(inputs, dict.fromkeys(terms, _CONSTANT), params, tolerance)


def _under_valid_views(
    estimator: Any, X: Any, common: CommonParams, params: ALEParams, columns: Any
) -> Inputs:
    """Return the inputs under those views alone that keep a moved row valid.

    Any other would turn a rule about some ``columns`` into a weaker one about the
    view's features.
    """
    valid = list(filter(_keeps_rows_valid, common.given_views))
    inputs = read_inputs(estimator, X, replace(common, views=valid))
    found = structure_views(inputs.data, params, columns) if common.finds_views else []
    return inputs.with_data(inputs.data.with_views(found)) if found else inputs


def _keeps_rows_valid(view: View) -> bool:
    return isinstance(view, OneHot | SinCos) or getattr(view, "scale", None) == "exact"


def _assert_rules(
    inputs: Inputs, rules: Mapping[Term, _Rule], params: ALEParams, tolerance: float
) -> None:
    """Fail, with a message for each feature whose rule some row breaks."""
    check_tolerance(tolerance)
    check_count(params.n_bins, "n_bins")
    inputs = inputs.on_rows(inputs.data.counted_rows)
    in_order = _CONSTANT not in rules.values()
    data, n_bins, jobs = inputs.data, int(params.n_bins), []
    custom = read_planner(data, params, inputs.seed).custom
    with start_run(inputs, list(rules), params.method) as run:
        words, (trees, reason) = _output_words(run, in_order), _read_trees(run)
        for term, rule in rules.items():
            (feature,), why = term.features, reason
            points = valid_points(run.predictor, feature, custom.get(feature), in_order)
            if trees and not data.is_viewed(feature):
                sweep = tree_sweep(trees, points, n_bins + 1 if reason else ALWAYS)
                why = "the pipeline does not keep its values in order"
            else:
                sweep = grid_sweep(points, n_bins)
                if params.method == "auto":
                    sweep = spare_points(sweep, inputs, in_order)
            why = "a view moves it" if points.is_in_view else why
            if params.method == "tree" and not sweep.is_exhaustive:
                raise refusal(f"for {data.name(feature)!r}, {why}")
            check = _Check(sweep, rule, words, tolerance, reason is None, why)
            jobs.append(Job(check.run, [term], data.n_rows * len(sweep.shared)))
        # The trees stay in this process, and the rows are divided between any workers.
        messages = list(filter(None, run.stream(jobs, inputs, "Rules", here=True)))
    if messages:
        raise AssertionError("\n\n".join(messages))


def _read_trees(run: Run) -> tuple[list[RankedTable], str | None]:
    """Return the trees, and the reason if they do not give the model's response.

    Those of a calibrated model, or of a vote, still say where it can change.
    """
    if isinstance(run.trees, str):
        with suppress(Unreadable):
            if run.method != "brute":
                return member_tables(run.inputs.model, run.inputs.data, []), run.trees
        return [], run.trees
    # The check is one pass of all rows, as for a main effect.
    (engine,) = run.plan([Need("", (0,), lambda: 0, n_edges=(1,))], "tree").engines
    if TreeBackend(run.trees, engine, required=run.method == "tree").passes_check():
        return [run.trees.table], None
    return [], run.trees.shared.failure


def _output_words(run: Run, is_monotonic: bool) -> list[str]:
    """Return the words for each output. Refuse a direction of an unclear class."""
    result = OnScale(**run.result_fields())  # type: ignore[abstract]
    names, classes = result.output_names, result.classes
    is_unclear = len(names) > 1 or not isinstance(names[0], Real)
    if is_monotonic and classes and is_unclear and run.inputs.target is None:
        raise ValueError(
            "As one class gains another loses, so a direction is about one of "
            f"them. Name it with target; the classes are {classes}."
        )
    return [replace(result, output_names=[name])._subject for name in names]


@dataclass(frozen=True)
class _Check:
    """One rule about one feature."""

    sweep: Sweep
    rule: _Rule
    words: list[str]  # for each output
    tolerance: float
    has_trees: bool
    reason: str | None  # why the sweep is not exhaustive, if it is not

    def run(self, predictor: Predictor, inputs: Inputs) -> str | None:
        """Return the message of a failure, or ``None`` if every row keeps the rule."""
        data, baseline = predictor.data, predictor.baseline
        usual = self._rounding(predictor, baseline)
        if not self.has_trees:  # large terms may cancel inside the model
            usual += 1e-10 * np.abs(baseline - np.median(baseline, 1, keepdims=True))
        # Only this median and a visit's own size count: a huge value excuses no other.
        slack = self.tolerance + np.median(usual, axis=1)[:, None, None]
        worst = np.zeros(data.n_rows)
        for rows in self.sweep.blocks(len(baseline)):
            worst[rows] = self._visit(predictor, rows, slack)[2].max(axis=(0, 2))
        if not worst.any():
            return None
        # Of rows that are equally bad, the one shown must not depend on their order.
        tied = np.flatnonzero(worst >= (1 - _TIED) * worst.max())
        row = tied[[data.content_keys[tied].argmax()]]
        title, breach = self._describe(*self._visit(predictor, row, slack))
        share = number(100 * float(mean(1.0 * (worst > 0), data.weights)), 3)
        return (
            f"{title} (tolerance={self.tolerance:g}).\n"
            f"Rows that fail: {np.count_nonzero(worst):,} / {data.n_rows:,} "
            f"({share}%{' by weight' * (data.weights is not None)})\n"
            f"Worst row: position {inputs.in_X(row)[0]} in X, where it {breach}\n"
            f"Every row was checked {self._coverage()}."
        )

    def _visit(
        self, predictor: Predictor, rows: Array, slack: Array
    ) -> tuple[Array, Array, Array]:
        """Return some rows' visits, their responses, and their breaches of the rule.

        The first is rows × visits, and the others have the outputs in front. A breach
        is against any earlier visit, lest small steps pass. Within ``slack`` it is 0.
        """
        visits = self.sweep.visits(rows)
        is_new = np.diff(visits, prepend=-1) > 0
        moved = rows[is_new.nonzero()[0]]
        response = self.sweep.points.predict(predictor, moved, visits[is_new])
        response = response[:, np.cumsum(is_new).reshape(visits.shape) - 1]
        signed = [sign * response for sign in self.rule.signs]
        sizes = reduce(np.maximum, [np.maximum.accumulate(x, -1) - x for x in signed])
        sizes[sizes <= slack + self._rounding(predictor, response)] = 0
        return visits, response, sizes

    def _rounding(self, predictor: Predictor, values: Array) -> Array:
        """Return the allowance for the rounding of each response by itself."""
        response = predictor.response
        if self.has_trees and response.link is None:
            # The same leaves give the same sum, so even a small step is a real one.
            return np.abs(values) * max(response.eps, _SUMMED)
        return response.rounding(values.reshape(-1, 1)).reshape(values.shape) / 2

    def _describe(
        self, visits: Array, response: Array, sizes: Array
    ) -> tuple[str, str]:
        """Return a failure's title, and the largest breach of one row, from ``_visit``.

        The breach is told from the last visit that shows all of it.
        """
        output, _, later = np.unravel_index(sizes.argmax(), sizes.shape)
        own = response[output, 0, : later + 1]
        gaps = np.outer(self.rule.signs, own - own[-1]).max(axis=0)
        pair = [later - gaps[::-1].argmax(), later]
        points, subject = self.sweep.points, self.words[output]
        label = points.data.label(points.feature)
        title = f"The {subject} is not {self.rule.name} in {label!r}"
        if self.rule is _CONSTANT:
            title = f"{label!r} has an effect on the {subject}"
        breach = f"{self.rule.breach} by {number(gaps.max())}"
        for i, text in zip(pair, distinct_numbers(own[pair], 6), strict=True):
            breach += f"\n  at {label} = {points.text(visits[0, i])}: {text}"
        return title, breach

    def _coverage(self) -> str:
        """Return the words for the values at which the rows were checked."""
        sweep, points = self.sweep, self.sweep.points
        n_points = len(points.labels)
        missing = ", and at a missing value" * (len(points.donors) > n_points)
        if points.data.column(points.feature).levels is not None or not n_points:
            return f"at all {n_points:,} levels{missing}"
        span = f"from {points.text(0)} to {points.text(n_points - 1)}{missing}"
        if sweep.is_exhaustive:
            return f"at every threshold of the trees, {span}"
        if sweep.own is not None:
            n_points = int(np.count_nonzero(sweep.shared < n_points))
        grid = f"a grid of {n_points:,} values"
        return f"on {grid}, {span}, and not between them: {self.reason}"
