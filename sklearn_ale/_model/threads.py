"""Keeping a model's own threads within its worker's share of the cores."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

from threadpoolctl import threadpool_info, threadpool_limits

from .._libraries import adapt
from .members import replace_members


def limited_pools(n_threads: int, user_api: str | None) -> AbstractContextManager[Any]:
    """Return a context in which thread pools have at most ``n_threads``.

    ``user_api`` is "blas", "openmp" or None for both. A smaller pool is left as it is.
    """
    pools = [p for p in threadpool_info() if user_api in (None, p["user_api"])]
    limits = {p["prefix"]: n_threads for p in pools if p["num_threads"] > n_threads}
    return threadpool_limits(limits) if limits else nullcontext()


def with_threads(model: Any, n_threads: int) -> Any:
    """Return the model, or a copy in which no booster uses more than ``n_threads``."""
    return replace_members(model, lambda member: adapt(member).with_threads(n_threads))
