"""Replacing the models inside pipelines, ensembles and other wrappers."""

import copy
from collections.abc import Callable
from functools import partial
from operator import is_
from types import FunctionType, MethodType, ModuleType
from typing import Any

from .._libraries.base import RESPONSE_METHODS


def replace_members(model: Any, replacement: Callable[[Any], Any]) -> Any:
    """Replace the models that a model holds, however deep, changing none of them.

    Whatever holds a replaced model is copied, and all else is shared.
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
