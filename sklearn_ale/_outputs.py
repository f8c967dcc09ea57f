"""Finding the class or output that a ``target`` names."""

import re
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np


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
    takes_positions = not _has_whole_number(labels)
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


def _has_whole_number(names: Sequence[Any]) -> bool:
    """Tell whether any name is a whole number, or the text of one."""
    return any(re.fullmatch(r"-?\d+(\.0*)?", str(name)) for name in names)
