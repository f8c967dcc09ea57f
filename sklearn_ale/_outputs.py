"""Finding the output that a ``target`` names."""

from numbers import Integral, Real
from typing import Any

import numpy as np


def output_position(target: Any, names: list[Any]) -> int:
    """Return the position of ``target`` among outputs that are not classes.

    An integer is a position wherever there is one. Anything else is an output's name,
    such as the quantile 0.9, that name as text, or "output 2" for the third.
    """
    if isinstance(target, Integral) and 0 <= int(target) < len(names):
        return int(target)
    if isinstance(target, Real | str | tuple):
        spellings = (names, map(str, names), (f"output {i}" for i in range(len(names))))
        for spelling in spellings:
            for position, name in enumerate(spelling):
                if _is_same(name, target):
                    return position
    raise ValueError(
        f"Unknown target {target!r}. It must be an output's name or position, "
        f"from 0 to {len(names) - 1}; the outputs are {names}."
    )


def _is_same(name: Any, target: Any) -> bool:
    if isinstance(name, float) and isinstance(target, float | np.floating):
        # Quantiles are often computed, as by linspace, or held in float32.
        return bool(np.float32(name) == np.float32(target))
    return isinstance(name, tuple) == isinstance(target, tuple) and bool(name == target)
