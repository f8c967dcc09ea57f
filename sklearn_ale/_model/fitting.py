"""Fitting clones of an estimator on some of the rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from inspect import Parameter, signature
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from .._core.stats import Array
from .._data.containers import take_rows
from .._data.dataset import Dataset

_HELD_FIXED = "For bands that hold the model fixed, use accumulated_local_effects."


def check_refittable(estimator: Any) -> None:
    if isinstance(estimator, type):
        raise TypeError(
            f"estimator is the class {estimator.__name__}. Pass an instance."
        )
    if not hasattr(estimator, "fit"):
        kind = "function" if callable(estimator) else type(estimator).__name__
        raise TypeError(
            f"A {kind} has no fit method, so it cannot be refitted. Pass an estimator "
            f"that scikit-learn can clone. {_HELD_FIXED}"
        )
    if isinstance(_innermost(estimator), FrozenEstimator):
        raise TypeError(
            "A frozen estimator ignores fit, so every refit would be the same model. "
            f"Pass the estimator inside it. {_HELD_FIXED}"
        )
    clone(estimator)  # its error says what is wrong


def _innermost(estimator: Any) -> Any:
    if isinstance(estimator, Pipeline):
        return _innermost(estimator.steps[-1][1])
    return estimator


def weight_parameter(estimator: Any) -> str | None:
    """Name the keyword by which, without routing, ``fit`` takes weights, if any."""
    if isinstance(estimator, Pipeline):
        step, last = estimator.steps[-1]
        inner = weight_parameter(last)
        return inner and f"{step}__{inner}"
    if has_fit_parameter(estimator, "sample_weight"):
        return "sample_weight"
    kinds = [p.kind for p in signature(estimator.fit).parameters.values()]
    if Parameter.VAR_KEYWORD not in kinds:
        return None
    # A search, for one, hands its keywords to the estimator inside it.
    inside = (getattr(estimator, name, None) for name in ("estimator", "regressor"))
    inner = next((item for item in inside if hasattr(item, "fit")), None)
    return "sample_weight" if inner is None else weight_parameter(inner)


def fit_parameters(
    estimator: Any, params: Mapping[str, Any] | None, sample_weight: Array | None
) -> dict[str, Any]:
    """Add the weights to ``params``, under the name that reaches the model."""
    if not isinstance(params, Mapping | None):
        raise TypeError(f"params must be a dict of arguments to fit; got {params!r}.")
    params = dict(params or {})
    if sample_weight is None or any(name.endswith("sample_weight") for name in params):
        return params
    routes = get_config()["enable_metadata_routing"]
    if (name := "sample_weight" if routes else weight_parameter(estimator)) is None:
        raise ValueError(
            f"{type(_innermost(estimator)).__name__}.fit does not take sample_weight, "
            "so its refits could not be weighted. Use a model that does, or leave "
            "the weights out."
        )
    return params | {name: sample_weight}


@dataclass(frozen=True)
class Learner:
    """An estimator, and what it is fitted with beside the table."""

    estimator: Any
    y: Array | None
    params: dict[str, Any]

    def on_rows(self, rows: Array, n_rows: int) -> "Learner":
        """Cut the targets, and each parameter that has a value for every row."""
        params = {
            name: take_rows(value, rows) if _length(value) == n_rows else value
            for name, value in self.params.items()
        }
        return Learner(self.estimator, take_rows(self.y, rows), params)

    def fit(self, data: Dataset, rows: Array, seed: int, n_threads: int | None) -> Any:
        """Fit a clone on some rows, with the seeds that it leaves open drawn here."""
        model, rng = clone(self.estimator), np.random.default_rng(seed)
        changes = {}
        for name, value in sorted(model.get_params().items()):
            own_name = name.rpartition("__")[2]
            if own_name == "random_state" and value is None:
                changes[name] = int(rng.integers(2**31 - 1))
            elif (
                own_name == "n_jobs"
                and n_threads
                and _may_exceed(name, value, model, n_threads)
            ):
                changes[name] = n_threads
        if changes:
            model.set_params(**changes)
        part = self.on_rows(rows, data.n_rows)
        model.fit(data.table.take(rows, {}), part.y, **part.params)
        return model


def _may_exceed(name: str, n_jobs: Any, model: Any, n_threads: int) -> bool:
    """To scikit-learn an ``n_jobs`` of ``None`` is one job; to a booster, all cores."""
    if n_jobs is not None:
        return not 0 < n_jobs <= n_threads
    path = name.rpartition("__")[0]
    owner = model.get_params()[path] if path else model
    return not type(owner).__module__.startswith("sklearn.")


def _length(value: Any) -> int | None:
    if shape := getattr(value, "shape", None):
        return int(shape[0])
    return len(value) if isinstance(value, list | tuple) else None
