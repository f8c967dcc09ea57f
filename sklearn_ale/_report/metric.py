"""A scorer's value, for models that are not scikit-learn's too."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial, wraps
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer
from sklearn.utils import Tags, get_tags

from .._base.stats import Array
from .._data.dataset import Dataset
from .._data.devices import call_or_fetch, on_host
from .._libraries.adapter import RESPONSE_METHODS
from .._model.estimators import estimator_type, evaluating
from .._model.response import call
from .._run.workers import held_device_arrays

Scoring = str | Callable[..., float] | None

_PROBED_ROWS = 16


def check_scoring(scoring: Scoring) -> None:
    """Raise unless ``scoring`` is a scorer's name, a callable or ``None``."""
    if isinstance(scoring, str):
        get_scorer(scoring)
    elif not (scoring is None or callable(scoring)):
        raise ValueError("scoring must be one scorer: a name, a callable or None.")


def check_takes_weights(model: Any, data: Dataset, y: Any, scoring: Scoring) -> None:
    """Raise if there are weights, and the scorer refuses them on a few rows."""
    if data.sample_weight is None or scoring is None:
        return
    rows = np.arange(min(data.n_rows, _PROBED_ROWS))
    try:
        score(model, data.subset(rows), y[rows], scoring)
    except Exception as error:  # any other is met again, on all rows
        if isinstance(error, TypeError) and "sample_weight" in str(error):
            raise ValueError(
                "The report has sample_weight, but its scorer takes none. Pass as "
                "scoring one that does, or leave out the weights."
            ) from error


def score(model: Any, data: Dataset, y: Array, scoring: Scoring) -> float:
    """Return a model's score, whether or not it declares what kind of model it is."""
    X = data.table.take(np.arange(data.n_rows), {})
    _check_classes(model, y)
    weights = {} if data.weights is None else {"sample_weight": data.sample_weight}
    scorer = partial(get_scorer(scoring), **weights)
    with evaluating(model):
        if estimator_type(model):
            is_on_device = any(True for _ in held_device_arrays((X, model)))
            return float(scorer(_OnHost(model) if is_on_device else model, X, y))
        # A booster, a statsmodels result or a function does not say what it predicts. A
        # metric for classes refuses a regressor, and then they may be probabilities.
        with suppress(AttributeError, TypeError, ValueError):
            return float(scorer(model, X, y))
        with suppress(AttributeError, ValueError):
            return float(scorer(_AsRegressor(model), X, y))
        return float(scorer(_AsClassifier(model, np.unique(y)), X, y))


def _check_classes(model: Any, y: Array) -> None:
    """Refuse recoded targets: a ranking metric would guess which class is which."""
    classes = on_host(getattr(model, "classes_", None))
    # CatBoost's regressor has an empty array of classes.
    has_classes = isinstance(classes, np.ndarray) and classes.size and y.ndim == 1
    if has_classes and (found := set(y.tolist())).isdisjoint(classes.tolist()):
        raise ValueError(
            f"y holds {sorted(map(str, found))[:5]}, but the model's classes are "
            f"{classes.tolist()}. Pass y as the model was fitted on it."
        )


@dataclass(eq=False)
class _OnHost:
    """Presents an estimator to a scorer, with its device arrays as NumPy arrays."""

    _model: Any

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._model, name)
        if name not in RESPONSE_METHODS:
            return on_host(found)
        return wraps(found)(lambda X: on_host(call_or_fetch(found, X)))

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self._model)


@dataclass(eq=False)
class _AsRegressor(RegressorMixin, BaseEstimator):
    """Presents any model to a scorer, as a regressor."""

    model: Any

    def predict(self, X: Any) -> Array:
        values = call(self.model, "predict", X, np.shape(X)[0]).values
        return values[0] if len(values) == 1 else values.T


@dataclass(eq=False)
class _AsClassifier(ClassifierMixin, BaseEstimator):
    """Presents a model that predicts probabilities to a scorer, as a classifier."""

    model: Any
    classes_: Array

    def predict_proba(self, X: Any) -> Array:
        """Return the model's predictions as probabilities: (n_rows, n_classes).

        A single column is taken for the second of two classes.
        """
        if (values := _AsRegressor(self.model).predict(X)).ndim == 1:
            values = np.column_stack([1 - values, values])
        # Nothing but their positions ties such a model's columns to labels.
        are_positions = self.classes_.tolist() == list(range(values.shape[1]))
        if values.min() < 0 or values.max() > 1 or not are_positions:
            raise ValueError(
                "a metric for classes needs a model that predicts probabilities, and "
                "a y that holds each of their positions: 0, 1 and so on."
            )
        return values

    def predict(self, X: Any) -> Array:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]
