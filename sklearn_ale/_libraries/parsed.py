"""The one representation of trees that every library's reader produces.

A row's *margin* is an intercept plus the value of the leaf that it reaches in each
tree. A model has one margin, or one for each class or target. A ``MarginMap`` turns the
margins into a response, such as probabilities.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from scipy.special import expit, softmax

from .._base.stats import Array

InverseLink = Literal["identity", "sigmoid", "softmax", "exp"]
# The link that undoes each.
LINKS: dict[InverseLink | None, str] = {
    "sigmoid": "logit",
    "softmax": "softmax",
    "exp": "log",
}


class Unreadable(Exception):
    """The tree method does not apply; the message says why."""


def guarded(function: Callable[..., Any], *arguments: Any) -> Any:
    """Return ``function(*arguments)``, raising ``Unreadable`` for its errors.

    It is for code that leans on a library's inside, which a new version may change.
    """
    try:
        return function(*arguments)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise Unreadable(
            f"reading it failed ({type(error).__name__}: {error})"
        ) from error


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
    # node -> (codes, whether those go left); every other code goes the other way
    subsets: dict[int, tuple[Array, bool]] = field(default_factory=dict)
    output: int = 0


@dataclass(frozen=True)
class MarginMap:
    """From margins to a response: ``then(inverse_link(factor * margins))``."""

    factor: float = 1.0
    inverse_link: InverseLink = "identity"
    then: Callable[[Array], Array] | None = None

    @property
    def is_sum(self) -> bool:
        """Whether the response is a multiple of the margin, and so a sum of leaves."""
        return self.inverse_link == "identity" and self.then is None

    def __call__(self, margins: Array) -> Array:
        """Return the response for margins of shape (n_margins, ...), in that shape."""
        values = self.factor * margins
        if self.inverse_link == "sigmoid":
            values = expit(values, out=values)
        elif self.inverse_link == "softmax":
            values = softmax(values, axis=0)
        elif self.inverse_link == "exp":
            values = np.exp(values, out=values)
        return values if self.then is None else self.then(values)


Responses = Mapping[tuple[str, str | None], MarginMap]  # by (response_method, link)


@dataclass
class ParsedEnsemble:
    """A model's trees, with all that it takes to predict as the model does."""

    trees: list[Tree]
    # (the model's input, positions) -> those columns × rows, as the trees see them
    encode: Callable[[Any, Array], Array]
    intercept: Array  # one for each margin
    responses: Responses
    steps: list[Any] = field(default_factory=list)  # what makes that input of X
    # The time of its own predictions for each split passed, beside scikit-learn's.
    predict_cost: float = 1.0

    @property
    def n_margins(self) -> int:
        return len(self.intercept)


def responses_of(method: str, margin_map: MarginMap) -> Responses:
    """Return the maps for one response method, by (method, link).

    There is one for no link. Where a link undoes the inverse link, as "logit" does a
    sigmoid, there is another for it, which is a sum of leaves.
    """
    responses: dict[tuple[str, str | None], MarginMap] = {(method, None): margin_map}
    link = LINKS.get(margin_map.inverse_link)
    if link is not None and margin_map.then is None:
        responses[method, link] = MarginMap(margin_map.factor)
    return responses


def boosted_responses(
    margin_map: MarginMap | None, methods: Iterable[str] = ("predict_proba",)
) -> Responses:
    """Return a booster's maps by (method, link), for its margin and ``methods``.

    Each of ``methods`` applies ``margin_map``. If that is None, there is only the
    margin.
    """
    responses: dict[tuple[str, str | None], MarginMap] = {
        ("decision_function", None): MarginMap()
    }
    for method in methods:
        responses |= {} if margin_map is None else responses_of(method, margin_map)
    return responses


def to_float32(values: Array) -> Array:
    """Return values rounded to float32, as a library compares them, but as float64."""
    with np.errstate(over="ignore"):
        return values.astype(np.float32).astype(float)


def bit_positions(words: Array) -> Array:
    """Return the positions of the set bits in an array of 32-bit words, ascending."""
    octets = np.ascontiguousarray(words, dtype="<u4").view(np.uint8)
    return np.unpackbits(octets, bitorder="little").nonzero()[0]
