"""Checks of the options that the public functions and displays share."""

import inspect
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
