"""Keeping a model's own threads within its worker's share of the cores."""

import copy
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

from sklearn.pipeline import Pipeline
from threadpoolctl import threadpool_info, threadpool_limits

from .estimators import library_of, unwrap


def limited_pools(n_threads: int, user_api: str | None) -> AbstractContextManager[Any]:
    """Lower the threads of BLAS, OpenMP or (for ``None``) both; never raise them."""
    pools = [p for p in threadpool_info() if user_api in (None, p["user_api"])]
    limits = {p["prefix"]: n_threads for p in pools if p["num_threads"] > n_threads}
    return threadpool_limits(limits) if limits else nullcontext()


def with_threads(model: Any, n_threads: int) -> Any:
    """Return a copy of a booster that picks its own thread count, with a cap.

    Any other model is returned as it is.
    """
    inner = unwrap(model)
    if type(inner) is Pipeline:
        name, last = inner.steps[-1]
        if (capped := with_threads(last, n_threads)) is last:
            return model
        pipeline = copy.copy(inner)
        pipeline.steps = [*inner.steps[:-1], (name, capped)]
        return pipeline
    if library_of(inner) == "catboost":
        return _CappedCatBoost(inner, n_threads)
    is_booster = library_of(inner) in ("lightgbm", "xgboost") and hasattr(
        inner, "n_jobs"
    )
    if is_booster and not 0 < (inner.n_jobs or 0) <= n_threads:
        return copy.deepcopy(inner).set_params(n_jobs=n_threads)
    return model


class _CappedCatBoost:
    """CatBoost takes its thread count with each call."""

    def __init__(self, model: Any, n_threads: int) -> None:
        self.model, self.n_threads = model, n_threads

    def __getattr__(self, name: str) -> Any:
        if name == "model" or name.startswith(("__get", "__set", "__reduce", "__deep")):
            raise AttributeError(name)  # pickling must not reach the model's hooks
        found = getattr(self.model, name)
        is_prediction = name in ("predict", "predict_proba")
        return partial(found, thread_count=self.n_threads) if is_prediction else found
