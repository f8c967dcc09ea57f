"""Checks of the options that the public functions and displays share."""

import inspect
import re
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

# Set only within `collect_warnings`, and apart for each thread.
_COLLECTED: ContextVar[list[str] | None] = ContextVar("collected", default=None)


def check_choice(value: Any, name: str, allowed: Collection[Any]) -> None:
    if not (value is None or isinstance(value, str)) or value not in allowed:
        choices = ", ".join(map(repr, allowed))
        raise ValueError(f"{name} must be one of {choices}; got {value!r}.")


def check_count(
    value: Any, name: str, *, least: int = 1, also: Collection[Any] = ()
) -> None:
    """Require an integer of at least ``least``, or one of the values in ``also``."""
    if (value is None or isinstance(value, str)) and value in also:
        return
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        others = "".join(f" or {other!r}" for other in also)
        raise ValueError(
            f"{name} must be an integer of at least {least}{others}; got {value!r}."
        )


def check_level(level: Any, name: str, *, or_none: bool = False) -> None:
    if not (
        (or_none and level is None)
        or (isinstance(level, Real) and 0 < float(level) < 1)
    ):
        raise ValueError(
            f"{name} must lie strictly between 0 and 1{', or be None' * or_none}; got "
            f"{level!r}."
        )


def check_share(value: Any, name: str, whole: str, limit: float) -> None:
    """Require a number from 0 to ``limit``: a share of what ``whole`` names."""
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not (is_number and 0 <= value <= limit):
        raise ValueError(
            f"{name} must be a share of the {whole}, from 0 to {limit}; got {value!r}."
        )


def draw_seed(random_state: Any) -> int:
    """Return one seed for a whole call, so that no term's draws follow another's."""
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    try:
        return int(check_random_state(random_state).randint(2**31 - 1))
    except ValueError:
        raise ValueError(
            "random_state must be None, a non-negative integer, a RandomState or a "
            f"Generator; got {random_state!r}."
        ) from None


@contextmanager
def collect_warnings() -> Iterator[list[str]]:
    """Yield a list that receives this package's warnings, in place of the user.

    Unlike ``warnings.catch_warnings``, it touches nothing that other threads see.
    """
    messages: list[str] = []
    token = _COLLECTED.set(messages)
    try:
        yield messages
    finally:
        _COLLECTED.reset(token)


def warn(message: str) -> None:
    """Warn, pointing at the caller's own line however deep the call."""
    if (collected := _COLLECTED.get()) is not None:
        collected.append(message)
        return
    frame: Any = inspect.currentframe()
    level = 1
    # A warning that ends a `with` block passes through contextlib.
    inner = ("sklearn_ale.", "contextlib")
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(inner):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, UserWarning, stacklevel=level)


# Finding the class or output that a ``target`` names.


def target_position(target: Any, names: list[Any], classes: list[Any] | None) -> int:
    """Return the position of ``target`` in ``classes`` or, without any, in ``names``.

    A name may be given as text, such as "0.9" for the quantile 0.9. An integer is a
    position, unless some name is a whole number: among the classes 1, 2 and 3, a 1
    that meant the second and a 0 that meant the first would both pass unnoticed.
    """
    labels = names if classes is None else classes
    if isinstance(target, tuple) or np.ndim(target) == 0:
        for is_same in (_is_same, lambda name, target: str(name) == str(target)):
            for position, name in enumerate(labels):
                if is_same(name, target):
                    return position
    takes_positions = not any(re.fullmatch(r"-?\d+(\.0*)?", str(n)) for n in labels)
    is_integer = isinstance(target, Integral) and not isinstance(target, bool)
    if takes_positions and is_integer and 0 <= target < len(labels):
        return int(target)
    ways = f" or position, from 0 to {len(labels) - 1}" * takes_positions
    kinds = ("an output's", "outputs") if classes is None else ("a class's", "classes")
    raise ValueError(
        f"Unknown target {target!r}. It must be {kinds[0]} name{ways}; the {kinds[1]} "
        f"are {labels}."
    )


def _is_same(name: Any, target: Any) -> bool:
    if isinstance(name, float) and isinstance(target, float | np.floating):
        if name.is_integer():  # a class's label, which may have more digits
            return bool(name == target)
        # Quantiles are often computed, as by linspace, or held in float32.
        return bool(np.float32(name) == np.float32(target))
    return isinstance(name, tuple) == isinstance(target, tuple) and bool(name == target)
