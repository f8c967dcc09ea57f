"""The one representation of trees that every reader produces."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._core.stats import Array


class Unreadable(Exception):
    """The tree method does not apply; the message says why."""


def guarded(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call code that leans on a library's inside, which a new version may change."""
    try:
        return function(*arguments)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise Unreadable(
            f"reading it failed ({type(error).__name__}: {error})"
        ) from error


@dataclass
class Tree:
    """Arrays over nodes, the root first. A leaf has a negative ``left``."""

    left: Array
    right: Array
    column: Array
    threshold: Array  # a number goes left if it is at most this
    missing_left: Array
    values: Array  # nodes × outputs
    # node -> (codes, whether those go left); every other code goes the other way
    subsets: dict[int, tuple[Array, bool]] = field(default_factory=dict)


@dataclass
class ParsedEnsemble:
    """What a reader makes of a model."""

    trees: list[Tree]
    # (the model's input, positions) -> those columns × rows, as the trees see them
    encode: Callable[[Any, Array], Array]
    # (response_method, link) -> the factor from the sum of leaves to that response
    sums: Mapping[tuple[str, str | None], float]


def margin_sums(
    n_outputs: int, factor: float = 1.0
) -> dict[tuple[str, str | None], float]:
    """Return the responses of a boosted classifier that are sums of leaves."""
    sums: dict[tuple[str, str | None], float] = {("decision_function", None): 1.0}
    return sums | {("predict_proba", "logit"): factor} if n_outputs == 1 else sums


def in_output(values: Array, output: int, n_outputs: int) -> Array:
    """Widen the values of a tree that serves one output."""
    wide = np.zeros((len(values), n_outputs))
    wide[:, output] = values
    return wide


def to_float32(values: Array) -> Array:
    with np.errstate(over="ignore"):
        return values.astype(np.float32).astype(float)


def bit_positions(words: Array) -> Array:
    """Return the codes in a bitset of 32-bit words."""
    return np.flatnonzero(
        np.unpackbits(words.astype("<u4").view(np.uint8), bitorder="little")
    )
