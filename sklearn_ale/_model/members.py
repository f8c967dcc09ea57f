"""Finding and replacing the models inside pipelines, ensembles and other wrappers."""

import copy
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from operator import is_
from types import FunctionType, MethodType, ModuleType
from typing import Any

from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from .._libraries import adapt, split_pipeline
from .._libraries.adapter import RESPONSE_METHODS


def replace_members(model: Any, replacement: Callable[[Any], Any]) -> Any:
    """Return the model with ``replacement(member)`` for each model that it holds.

    The model itself counts as a member, and members may lie at any depth. Nothing is
    changed in place: whatever holds a replaced member is copied, and all else is
    shared.
    """
    seen: dict[int, tuple[Any, Any]] = {}  # which keeps each item, and so its id

    def visit(item: Any) -> Any:
        if id(item) not in seen:
            seen[id(item)] = (item, item)  # what a cycle finds
            found = replacement(item) if _is_model(item) else item
            seen[id(item)] = (item, _rebuild(item, visit) if found is item else found)
        return seen[id(item)][1]

    return visit(model)


def _is_model(item: Any) -> bool:
    """Tell whether an item is an object that fits, predicts or can be called."""
    is_instance = hasattr(item, "__dict__") and not isinstance(
        item, type | ModuleType | MethodType
    )
    return is_instance and (
        callable(item)
        or any(hasattr(type(item), m) for m in ("fit", *RESPONSE_METHODS))
    )


def _rebuild(item: Any, visit: Callable[[Any], Any]) -> Any:
    """Return ``item`` itself, or a copy of it if ``visit`` replaces a member."""
    if isinstance(item, MethodType):  # such as `model.predict`
        owner, name = visit(item.__self__), item.__name__
        return item if owner is item.__self__ else getattr(owner, name, item)
    if isinstance(item, partial):
        function = visit(item.func)
        return (
            item
            if function is item.func
            else partial(function, *item.args, **item.keywords)
        )
    if type(item) in (list, tuple):
        members = [visit(member) for member in item]
        return item if all(map(is_, members, item)) else type(item)(members)
    if type(item) is dict:
        values = [visit(value) for value in item.values()]
        return (
            item
            if all(map(is_, values, item.values()))
            else dict(zip(item, values, strict=True))
        )
    if (
        not _is_model(item)
        or isinstance(item, FunctionType)
        or (state := visit(vars(item))) is vars(item)
    ):
        return item
    twin = copy.copy(item)
    vars(twin).update(state)
    return twin


def fresh_clone(estimator: Any) -> Any:
    """Return an unfitted clone, also where a library's own ``clone`` is broken."""

    def mended(member: Any) -> Any:
        is_frozen = isinstance(member, FrozenEstimator)  # its model must stay fitted
        return copy.copy(member) if is_frozen else adapt(member).cloneable()

    try:
        return clone(estimator)
    except RuntimeError:  # a parameter did not come back as the object that was set
        return clone(replace_members(estimator, mended))


def direct_parts(estimator: Any) -> list[Any]:
    """Return the estimators, splitters and bound methods in an estimator's parameters.

    They may lie in lists and dicts, as a pipeline's steps and a search's candidates
    do. A frozen estimator has no parts, since nothing in it is fitted again.
    """
    if isinstance(estimator, FrozenEstimator) or not hasattr(estimator, "get_params"):
        return []
    return list(_parts_in(estimator.get_params(deep=False)))


def all_parts(estimator: Any) -> list[Any]:
    """Return the estimator, its ``direct_parts``, theirs, and so on."""
    nested = (item for part in direct_parts(estimator) for item in all_parts(part))
    return [estimator, *nested]


def last_step(estimator: Any) -> Any:
    """Return the last step of a pipeline, however nested; else the estimator itself."""
    is_pipeline = isinstance(estimator, Pipeline)
    return last_step(estimator.steps[-1][1]) if is_pipeline else estimator


def predicts(item: Any) -> bool:
    """Tell whether an object has any method that gives a response."""
    return any(hasattr(item, method) for method in RESPONSE_METHODS)


def _parts_in(value: Any) -> Iterator[Any]:
    """Yield the parts in a parameter's value, looking inside lists and dicts."""
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _parts_in(item)
    elif isinstance(value, MethodType) or any(
        hasattr(type(value), method) for method in ("fit", "get_n_splits")
    ):
        yield value


# Keeping a model's networks in evaluation mode, whoever calls them.


@contextmanager
def evaluating(model: Any) -> Iterator[None]:
    """Put PyTorch modules in evaluation mode, and afterwards back as they were.

    They are the model, the steps of its pipeline, or the owner of a bound method.
    """
    with ExitStack() as stack:
        if (module := getattr(sys.modules.get("torch.nn"), "Module", None)) is not None:
            steps, final = split_pipeline(model)
            for part in (*steps, getattr(final, "__self__", final)):
                if isinstance(part, module):
                    from .._libraries import torch

                    stack.enter_context(torch.evaluating(part))
        yield
