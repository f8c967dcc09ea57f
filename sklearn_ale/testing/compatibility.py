"""Checks that an estimator can be inspected."""

import pickle
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import product
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import get_tags

from .._ale.call import accumulated_local_effects
from .._base.numbers import number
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
    subject = _Subject(estimator, X, y)
    for check in _CHECKS:
        check(subject)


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
    for estimator, check in product(estimators, _CHECKS):
        name = f"{type(estimator).__name__}-{check.__name__[1:]}"
        cases.append(pytest.param(estimator, _alone(check), id=name))
    return pytest.mark.parametrize("estimator, check", cases)


def _alone(check: Callable[["_Subject"], None]) -> Callable[..., None]:
    """Return a check as a function of the estimator and any rows, for pytest."""

    def run(estimator: Any, X: Any = None, y: Any = None) -> None:
        check(_Subject(estimator, X, y))

    run.__name__ = check.__name__[1:]
    return run


class _Subject:
    """A fitted estimator, and rows to try it on."""

    def __init__(self, estimator: Any, X: Any, y: Any) -> None:
        if isinstance(estimator, type):
            raise TypeError(f"Pass an instance of {estimator.__name__}, not the class.")
        self.name, self.model = type(estimator).__name__, estimator
        if X is None:
            X, y = _make_data(estimator)
        self.table = as_table(X)
        # A model may compute in the precision of its input, whatever it returns.
        dtypes = [self.table.read(i).values.dtype for i in range(self.table.shape[1])]
        self.input_eps = max(
            (float(np.finfo(d).eps) for d in dtypes if d.kind == "f"), default=0.0
        )
        self.rows = np.arange(min(self.table.shape[0], _MAX_ROWS))
        if hasattr(estimator, "fit") and (y is not None or not _is_fitted(estimator)):
            with self.must("be cloned and fitted", "Pass X and y that suit it."):
                fresh = self.table.take(np.arange(self.table.shape[0]), {})
                self.model = clone(estimator, safe=False)
                self.model.fit(fresh, y)
        with self.must("give a numeric response", "Effects are averages of one."):
            self.method = estimators.choose_method(self.model, "auto")

    def X(self) -> Any:
        """Return a new copy of the rows, in the caller's container."""
        return self.table.take(self.rows, {})

    def predict(self, rows: Array) -> RawOutput:
        """Return the output at the rows of some positions."""
        what = (
            f"return predictions of the right shape for a batch of {len(rows)} row(s)"
        )
        why = (
            "Edited rows are sent in batches of any size, and matched to predictions "
            "by position."
        )
        with self.must(what, why):
            return call(self.model, self.method, self.table.take(rows, {}), len(rows))

    @contextmanager
    def must(self, what: str, why: str) -> Iterator[None]:
        """Turn any error inside into an ``AssertionError`` that says what and why."""
        try:
            yield
        except Exception as error:
            raise AssertionError(
                f"{self.name} must {what}, but failed with {type(error).__name__}: "
                f"{error}\n{why}"
            ) from error

    def require_same(
        self, rows: Array, fault: str, why: str, other: RawOutput | None = None
    ) -> None:
        """Fail unless some rows get, to rounding, what they get among all the rows.

        They are predicted as one batch, unless an ``other`` output is given for them.
        """
        whole = self.predict(self.rows)
        expected, found = whole.values[:, rows], (other or self.predict(rows)).values
        if found.shape != expected.shape:
            raise AssertionError(f"{self.name}'s predictions {fault}, in shape. {why}")
        # Half the digits: terms that cancel round differently from batch to batch.
        eps = max(whole.eps, self.input_eps)
        tolerance = np.sqrt(eps) * np.nanmax(np.abs(expected))
        if not np.allclose(found, expected, rtol=0, atol=tolerance, equal_nan=True):
            gap = number(np.abs(found - expected).max(), 3)
            hint = " If this is rounding, predict in float64." * (eps > 1e-9)
            raise AssertionError(
                f"{self.name}'s predictions {fault} (by up to {gap}). {why}{hint}"
            )


def _is_fitted(estimator: Any) -> bool:
    try:
        estimators.check_fitted(estimator)
    except NotFittedError:
        return False
    return True


def _make_data(estimator: Any) -> tuple[Array, Array]:
    """Return a small ``X`` of positive numbers, and a ``y`` that suits an estimator."""
    n_columns = getattr(estimator, "n_features_in_", None) or 4
    X = np.random.default_rng(0).uniform(0.5, 2.0, size=(80, n_columns))
    y = X[:, 0] * X[:, -1] + X.sum(axis=1)
    if estimators.estimator_type(estimator) == "classifier":
        y = (y > np.median(y)).astype(int)
    has_tags = hasattr(estimator, "__sklearn_tags__") and hasattr(
        estimator, "get_params"
    )
    if has_tags and not get_tags(estimator).target_tags.single_output:
        y = np.column_stack([y, y[::-1]])
    return X, y


def _check_shape(subject: _Subject) -> None:
    """Fail unless each row gets a finite prediction."""
    if not np.isfinite(subject.predict(subject.rows).values).all():
        raise AssertionError(
            f"{subject.name}'s predictions are not finite. One such value would spread "
            "through every average."
        )


def _check_input_unchanged(subject: _Subject) -> None:
    """Fail if predicting writes into the rows."""

    def contents(X: Any) -> tuple[Any, ...]:
        table = as_table(X)
        columns = (table.read(i).labels() for i in range(table.shape[1]))
        return table.shape, table.labels, [c.astype(str).tolist() for c in columns]

    X = subject.X()
    before = contents(X)
    with subject.must("predict", "Nothing can be explained otherwise."):
        call(subject.model, subject.method, X, len(subject.rows))
    if contents(X) != before:
        raise AssertionError(
            f"{subject.name} changes its input when it predicts. Whoever uses those "
            "rows next, such as a scorer, gets other data than they think. Copy "
            "before writing."
        )


def _check_repeatable(subject: _Subject) -> None:
    """Fail if two calls on the same rows differ."""
    subject.require_same(
        subject.rows,
        "do not repeat: two calls on the same rows differ",
        "A local effect is the difference of two predictions, so that noise would pass "
        "for an effect. Switch off randomness and state at prediction time.",
    )


def _check_rows_independent(subject: _Subject) -> None:
    """Fail if a row's prediction changes when the rows are shuffled or resampled."""
    rng, n_rows = np.random.default_rng(0), len(subject.rows)
    resampled = rng.integers(max(1, n_rows // 4), size=n_rows)
    for rows in (rng.permutation(n_rows), resampled):
        subject.require_same(
            rows,
            "depend on the other rows of the batch, or on their order",
            "Edited rows are predicted in other company, so effects would be wrong. "
            "Learn any statistics in fit.",
        )


def _check_batch_size(subject: _Subject) -> None:
    """Fail if a row's prediction changes in a much smaller or larger batch."""
    own = subject.rows
    for rows in (own[:1], own[:2], own[:7], np.tile(own, 8)):
        subject.require_same(
            rows,
            f"depend on the batch size: they change in a batch of {len(rows)}",
            "Batches vary with the term, memory and n_jobs, and so would the effects.",
        )


def _check_pickling(subject: _Subject) -> None:
    """Fail unless a pickled copy predicts the same."""
    why = (
        "Parallel workers get the model by pickling, so n_jobs would fail or change "
        "the result."
    )
    with subject.must("survive pickling", why):
        restored = pickle.loads(pickle.dumps(subject.model))
        found = call(restored, subject.method, subject.X(), len(subject.rows))
    subject.require_same(subject.rows, "change after pickling", why, found)


def _check_ale(subject: _Subject) -> None:
    """Fail unless main effects and a pair can be computed and drawn."""
    with _drawing(subject, "accumulated_local_effects and ALEDisplay"):
        effects = accumulated_local_effects(subject.model, subject.X(), n_bins=4)
        terms: list[Any] = list(effects)[:2]
        ALEDisplay.from_estimator(
            subject.model, subject.X(), [*terms, tuple(terms)], n_bins=4
        ).figure_.canvas.draw()


def _check_explainability(subject: _Subject) -> None:
    """Fail unless explainability can be computed and drawn."""
    with _drawing(subject, "pd_explainability and PDExplainabilityDisplay"):
        results = pd_explainability(subject.model, subject.X(), max_evaluations=10_000)
        PDExplainabilityDisplay(results).plot(kind="bar").figure_.canvas.draw()


@contextmanager
def _drawing(subject: _Subject, tools: str) -> Iterator[None]:
    """Fail on any error inside, close its figures, and keep quiet about the table."""
    import matplotlib.pyplot as plt

    why = "It must accept rows whose values are recombined from several rows."
    before = set(plt.get_fignums())
    try:
        with subject.must(f"work with {tools}", why), warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*(is constant|No row has|Left out)")
            yield
    finally:
        for figure in set(plt.get_fignums()) - before:
            plt.close(figure)


_CHECKS = (
    _check_shape,
    _check_input_unchanged,
    _check_repeatable,
    _check_rows_independent,
    _check_batch_size,
    _check_pickling,
    _check_ale,
    _check_explainability,
)
