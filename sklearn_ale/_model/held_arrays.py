"""Finding the device arrays that a model holds, and that pickling it would copy."""

import gc
from collections import deque
from collections.abc import Iterable, Iterator
from functools import partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from .._data.devices import is_device_array
from .._libraries.adapter import package_of

_MAX_VISITED = 50_000  # weights lie near the top; a vocabulary can be endless
_LEAVES = (str, bytes, int, float, type, ModuleType)


def held_device_arrays(model: Any) -> Iterator[Any]:
    """Yield the device arrays in a model's attributes, the nearest first.

    A function holds its defaults, its closure, and the globals that it names.
    """
    waiting, seen = deque([model]), {id(model): model}  # which keeps each id in use
    while waiting and len(seen) < _MAX_VISITED:
        if is_device_array(item := waiting.popleft()):
            yield item
            continue
        for member in _members(item):
            if not isinstance(member, _LEAVES) and id(member) not in seen:
                seen[id(member)] = member
                waiting.append(member)


def _members(item: Any) -> Iterable[Any]:
    """Return the objects that an object holds directly.

    They are a container's first items, what a function refers to, or else the
    attributes.
    """
    if isinstance(item, dict):
        return list(item.values())[:_MAX_VISITED]
    if isinstance(item, list | tuple):
        return item[:_MAX_VISITED]
    if isinstance(item, MethodType):
        return [item.__self__]
    if isinstance(item, partial):
        return [item.func, item.args, item.keywords]
    if isinstance(item, FunctionType):
        named = [item.__globals__.get(name) for name in _names(item.__code__)]
        closure = gc.get_referents(*item.__closure__ or ())  # which skips empty cells
        return [*named, *closure, item.__defaults__, item.__kwdefaults__]
    if package_of(type(item)) == "torch" and hasattr(item, "state_dict"):
        # TorchScript keeps its weights out of its attributes, and cannot be pickled.
        return [*item.state_dict().values(), *vars(item).values()]
    return list(getattr(item, "__dict__", {}).values())


def _names(code: CodeType) -> list[str]:
    """Return the global and attribute names in code, and in the code nested in it."""
    nested = (const for const in code.co_consts if isinstance(const, CodeType))
    return [*code.co_names, *(name for inner in nested for name in _names(inner))]
