"""The one representation of trees that every library's reader produces.

A row's *margin* is an intercept plus the value of the leaf that it reaches in each
tree. A model has one margin, or one for each class or target. A ``MarginMap`` turns the
margins into a response, such as probabilities.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._base.stats import Array, invert_link

# Some codes, and whether they go left. Every other code goes the other way.
Subset = tuple[Array, bool]
_BOTH = ("predict", "predict_proba")


class Unreadable(Exception):
    """The tree method does not apply; the message says why."""


def guarded(function: Callable[..., Any], *arguments: Any) -> Any:
    """Return ``function(*arguments)``, raising ``Unreadable`` for its errors.

    It is for code that leans on a library's inside, which a new version may change.
    """
    try:
        return function(*arguments)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        reason = f"reading it failed ({type(error).__name__}: {error})"
        raise Unreadable(reason) from error


@dataclass
class Tree:
    """One tree, as arrays of shape (n_nodes,) with the root first.

    ``left`` and ``right`` are a node's children, and ``left`` is negative at a leaf.
    ``column`` is the column that it splits on, as ``ParsedEnsemble.encode`` gives it.
    """

    left: Array
    right: Array
    column: Array
    threshold: Array  # a number goes left if it is at most this
    missing_left: Array
    values: Array  # nodes × k; they add to the k margins from ``output`` on
    subsets: dict[int, Subset] = field(default_factory=dict)  # by categorical split
    output: int = 0


@dataclass(frozen=True)
class MarginMap:
    """From margins to a response: ``then(inverse of link(factor * margins))``."""

    factor: float = 1.0
    link: str | None = None  # "logit", "softmax" or "log"
    then: Callable[[Array], Array] | None = None  # only without a link

    @property
    def is_sum(self) -> bool:
        """Whether the response is a multiple of the margin, and so a sum of leaves."""
        return self.link is None and self.then is None

    def __call__(self, margins: Array) -> Array:
        """Return the response for margins of shape (n_margins, ...), in that shape."""
        values = invert_link(self.factor * margins, self.link)
        return values if self.then is None else self.then(values)


# (the model's input, positions) -> those columns × rows, as the trees see them
Encode = Callable[[Any, Array], Array]
Responses = dict[str, MarginMap]  # by response method


@dataclass
class ParsedEnsemble:
    """A model's trees, with all that it takes to predict as the model does."""

    trees: list[Tree]
    encode: Encode
    intercept: Array  # one for each margin
    responses: Responses
    # The time of its own predictions for each split passed, beside scikit-learn's.
    predict_cost: float = 1.0
    steps: list[Any] = field(default_factory=list)  # what makes its input of X

    @property
    def n_margins(self) -> int:
        return len(self.intercept)


def boosted(margin_map: MarginMap, methods: Iterable[str] = _BOTH) -> Responses:
    """Return the maps of a booster, whose ``decision_function`` is its margin."""
    return {"decision_function": MarginMap()} | dict.fromkeys(methods, margin_map)


def to_float32(values: Array) -> Array:
    """Return values rounded to float32, as a library compares them, but as float64."""
    with np.errstate(over="ignore"):
        return values.astype(np.float32).astype(float)


def bit_positions(words: Array) -> Array:
    """Return the positions of the set bits in an array of 32-bit words, ascending."""
    octets = np.ascontiguousarray(words, dtype="<u4").view(np.uint8)
    return np.unpackbits(octets, bitorder="little").nonzero()[0]
