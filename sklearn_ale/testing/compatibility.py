"""Checks that an estimator can be inspected."""

import pickle
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import get_tags

from .._ale.call import accumulated_local_effects
from .._base.checks import collect_warnings
from .._base.numbers import counted, number
from .._base.stats import Array
from .._data.containers import as_table
from .._dependence.explainability import pd_explainability
from .._model import estimators
from .._model.response import RawOutput, call
from .._plot.ale_display import ALEDisplay
from .._plot.pd_display import PDExplainabilityDisplay

_MAX_ROWS = 200


def check_compatibility(estimator: Any, X: Any = None, y: Any = None) -> None:
    """Check that ALE and explainability can be trusted on an estimator.

    Its predictions must have the right shape, leave their input alone, repeat,
    depend on no other row and not on the batch size, and survive pickling. Both
    methods and both displays must run.

    Read more in the :ref:`User Guide <compatibility>`.

    Parameters
    ----------
    estimator : estimator
        It is never changed. One that is fitted is checked as it is if ``X`` is given
        without ``y``; otherwise a clone is fitted.
    X : {array-like, dataframe, sparse matrix}, default=None
        Rows that the estimator takes, of which the checks use the first 200.
        ``None`` makes a small table of positive numbers.
    y : array-like, default=None
        The targets to fit to, if ``X`` is given.

    Raises
    ------
    AssertionError
        At the first failure, saying what is wrong and why it matters.

    See Also
    --------
    parametrize_with_compatibility_checks : The same checks, as pytest tests.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn_ale.testing import check_compatibility
    >>> check_compatibility(LogisticRegression())
    """
    _run(_CHECKS, estimator, X, y)


def parametrize_with_compatibility_checks(estimators: Iterable[Any]) -> Any:
    """Make a pytest decorator that runs each check on each estimator.

    Parameters
    ----------
    estimators : iterable of estimators
        Instances, which need not be fitted.

    Returns
    -------
    decorator : pytest.MarkDecorator
        It gives the test ``estimator`` and ``check``. Call ``check(estimator)``, or
        ``check(estimator, X, y)`` to use your own rows.

    See Also
    --------
    check_compatibility : Run the same checks without pytest.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> from sklearn_ale.testing import parametrize_with_compatibility_checks
    >>> @parametrize_with_compatibility_checks([Ridge()])
    ... def test_can_be_inspected(estimator, check):
    ...     check(estimator)
    """
    import pytest

    cases = []
    for estimator, name in product(estimators, _CHECKS):
        label = f"{type(estimator).__name__}-{name}"
        cases.append(pytest.param(estimator, partial(_run, [name]), id=label))
    return pytest.mark.parametrize("estimator, check", cases)


def _run(checks: list[str], estimator: Any, X: Any = None, y: Any = None) -> None:
    """Run some checks, by name, on one fit of an estimator."""
    subject = _Subject(estimator, X, y)
    for name in checks:
        getattr(subject, name)()


class _Subject:
    """A fitted estimator, rows to try it on, and the checks in their order."""

    def __init__(self, estimator: Any, X: Any, y: Any) -> None:
        if isinstance(estimator, type):
            raise TypeError(f"Pass an instance of {estimator.__name__}, not the class.")
        self.name, self.model = type(estimator).__name__, estimator
        if X is None:
            X, y = _make_data(estimator)
        self.table = as_table(X)
        n_rows, n_columns = self.table.shape
        self.rows = np.arange(min(n_rows, _MAX_ROWS))
        self.dtypes = [self.table.read(i).values.dtype for i in range(n_columns)]
        needs_fit = hasattr(estimator, "fit")
        with suppress(NotFittedError):
            estimators.check_fitted(estimator)
            needs_fit &= y is not None
        if needs_fit:
            with self._must("be cloned and fitted", "Pass X and y that suit it."):
                self.model = clone(estimator, safe=False)
                self.model.fit(self.table.take(np.arange(n_rows), {}), y)
        with self._must("give a numeric response", "Effects are averages of one."):
            self.method = estimators.choose_method(self.model, "auto")

    def check_shape(self) -> None:
        """Fail unless each row gets a finite prediction."""
        if not np.isfinite(self._predict(self.rows).values).all():
            why = "One such value would spread through every average."
            raise AssertionError(f"{self.name}'s predictions are not finite. {why}")

    def check_input_unchanged(self) -> None:
        """Fail if predicting writes into the rows."""
        given, spare = (self.table.take(self.rows, {}) for _ in range(2))
        with self._must("predict", "Nothing can be explained otherwise."):
            call(self.model, self.method, given, len(self.rows))
        if _contents(given) != _contents(spare):
            raise AssertionError(
                f"{self.name} changes its input when it predicts. Whoever uses those "
                "rows next, such as a scorer, gets other data than they think. Copy "
                "before writing."
            )

    def check_repeatable(self) -> None:
        """Fail if two calls on the same rows differ."""
        self._require_same(
            self.rows,
            "do not repeat: two calls on the same rows differ",
            "A local effect is the difference of two predictions, so that noise would "
            "pass for an effect. Switch off randomness and state at prediction time.",
        )

    def check_rows_independent(self) -> None:
        """Fail if a row's prediction changes as the rows are resampled or shuffled."""
        fault = "depend on the other rows of the batch, or on their order"
        why = "Edited rows are predicted in other company, so effects would be wrong."
        rng, n_rows = np.random.default_rng(0), len(self.rows)
        resampled = rng.integers(max(1, n_rows // 4), size=n_rows)
        for rows in (resampled, rng.permutation(n_rows)):
            self._require_same(rows, fault, f"{why} Learn any statistics in fit.")

    def check_batch_size(self) -> None:
        """Fail if a row's prediction changes in a much smaller or larger batch."""
        why = "Batches vary with the term, memory and n_jobs, and so would the effects."
        for rows in (*(self.rows[:n] for n in (1, 2, 7)), np.tile(self.rows, 8)):
            fault = f"depend on the batch size: they change in a batch of {len(rows)}"
            self._require_same(rows, fault, why)

    def check_pickling(self) -> None:
        """Fail unless a pickled copy predicts the same."""
        why = "Parallel workers get the model by pickling, so n_jobs would fail or "
        why += "change the result."
        with self._must("survive pickling", why):
            restored = pickle.loads(pickle.dumps(self.model))
            X = self.table.take(self.rows, {})
            found = call(restored, self.method, X, len(self.rows))
        self._require_same(self.rows, "change after pickling", why, found)

    def check_ale(self) -> None:
        """Fail unless main effects and a pair can be computed and drawn."""
        with self._drawing("accumulated_local_effects and ALEDisplay") as (X, ax):
            terms: list[Any] = list(accumulated_local_effects(self.model, X, n_bins=4))
            terms[2:] = [tuple(terms[:2])]
            ALEDisplay.from_estimator(self.model, X, terms, n_bins=4, ax=ax)

    def check_explainability(self) -> None:
        """Fail unless explainability can be computed and drawn."""
        with self._drawing("pd_explainability and PDExplainabilityDisplay") as (X, ax):
            results = pd_explainability(self.model, X, max_evaluations=10_000)
            PDExplainabilityDisplay(results).plot(kind="bar", ax=ax)

    def _predict(self, rows: Array) -> RawOutput:
        """Return the output at the rows of some positions."""
        what = f"predict in the right shape for a batch of {counted(len(rows), 'row')}"
        why = "Edited rows are sent in batches of any size, and matched to predictions"
        with self._must(what, f"{why} by position."):
            return call(self.model, self.method, self.table.take(rows, {}), len(rows))

    def _require_same(
        self, rows: Array, fault: str, why: str, other: RawOutput | None = None
    ) -> None:
        """Fail unless some rows get, to rounding, what they get among all the rows.

        They are predicted as one batch, unless an ``other`` output is given for them.
        """
        whole, fault = self._predict(self.rows), f"{self.name}'s predictions {fault}"
        expected, found = whole.values[:, rows], (other or self._predict(rows)).values
        if found.shape != expected.shape:
            raise AssertionError(f"{fault}, in shape. {why}")
        # A model may compute in the precision of its input, whatever it returns.
        eps = max([whole.eps, *(np.finfo(d).eps for d in self.dtypes if d.kind == "f")])
        # Half the digits: terms that cancel round differently from batch to batch.
        tolerance = np.sqrt(eps) * np.nanmax(np.abs(expected))
        if not np.allclose(found, expected, rtol=0, atol=tolerance, equal_nan=True):
            gap = number(np.abs(found - expected).max(), 3)
            hint = " If this is rounding, predict in float64." if eps > 1e-9 else ""
            raise AssertionError(f"{fault} (by up to {gap}). {why}{hint}")

    @contextmanager
    def _must(self, what: str, why: str) -> Iterator[None]:
        """Turn any error inside into an ``AssertionError`` that says what and why."""
        try:
            yield
        except Exception as error:
            failure = f"but failed with {type(error).__name__}: {error}\n{why}"
            raise AssertionError(f"{self.name} must {what}, {failure}") from error

    @contextmanager
    def _drawing(self, tools: str) -> Iterator[tuple[Any, Any]]:
        """Yield the rows and an Axes, and then draw it. Fail on any error."""
        from matplotlib.figure import Figure

        why = "It must accept rows whose values are recombined from several rows."
        with self._must(f"work with {tools}", why), collect_warnings():
            yield self.table.take(self.rows, {}), (figure := Figure()).add_subplot()
            figure.draw_without_rendering()


_CHECKS = [name for name in vars(_Subject) if name.startswith("check_")]


def _contents(X: Any) -> tuple[Any, ...]:
    """Return a table's shape, names and cells, in a form that compares by value."""
    table = as_table(X)
    columns = (table.read(i).labels() for i in range(table.shape[1]))
    return table.shape, table.labels, [c.astype(str).tolist() for c in columns]


def _make_data(estimator: Any) -> tuple[Array, Array]:
    """Return a small ``X`` of positive numbers, and a ``y`` that suits an estimator."""
    n_columns = getattr(estimator, "n_features_in_", None) or 4
    X = np.random.default_rng(0).uniform(0.5, 2.0, size=(80, n_columns))
    y = X[:, 0] * X[:, -1] + X.sum(axis=1)
    if estimators.estimator_type(estimator) == "classifier":
        y = (y > np.median(y)).astype(int)
    has_tags = isinstance(estimator, BaseEstimator)
    if has_tags and not get_tags(estimator).target_tags.single_output:
        y = np.column_stack([y, y[::-1]])
    return X, y
