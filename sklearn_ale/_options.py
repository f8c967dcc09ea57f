"""Checks of the options that the public functions and displays share."""

import inspect
import warnings
from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state

# A public function's arguments by name. Each spells out some twenty, for its readers'
# sake, and hands them on as `locals()` so that none can be forgotten on the way.
Given = Mapping[str, Any]


@dataclass(frozen=True)
class Picked:
    """Options that take their fields from a public function's arguments."""

    @classmethod
    def pick(cls, given: Given) -> Self:
        return cls(**{field.name: given[field.name] for field in fields(cls)})


def check_choice(value: Any, name: str, allowed: Collection[Any]) -> None:
    if not (value is None or isinstance(value, str)) or value not in allowed:
        choices = ", ".join(map(repr, allowed))
        raise ValueError(f"{name} must be one of {choices}; got {value!r}.")


def check_count(value: Any, name: str, *, also: Collection[Any] = ()) -> None:
    """Require an integer of at least 1, or one of the values in ``also``."""
    if (value is None or isinstance(value, str)) and value in also:
        return
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        others = "".join(f" or {other!r}" for other in also)
        raise ValueError(
            f"{name} must be an integer of at least 1{others}; got {value!r}."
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


def warn(message: str) -> None:
    """Warn, pointing at the caller's own line however deep the call."""
    frame: Any = inspect.currentframe()
    level = 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(
        "sklearn_ale."
    ):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, UserWarning, stacklevel=level)
