"""Forcing one engine, whatever the cost."""

from importlib.util import find_spec
from math import inf
from unittest.mock import patch

INSTALLED = ["bitsets", "walk"] if find_spec("numba") else ["bitsets"]


def forced(engine):
    """Return a context in which the engine does all that it can."""
    return patch(
        "sklearn_ale._trees.costs.prefers_walk",
        lambda estimate: engine == "walk" and estimate.walk < inf,
    )
