"""The one question that ALE asks of a model: its response at moved rows.

``Predictor`` answers by calling the model, and ``TreeBackend`` from its trees.
"""

from typing import Literal, NamedTuple

from .._core.axis import Axis
from .._core.stats import Array
from .._data.table import Edit


class Moves(NamedTuple):
    """The rows of one term, and the grid points to which they are to be moved."""

    features: tuple[int, ...]
    rows: Array | None  # of the dataset; ``None`` for all of them
    axes: tuple[Axis, ...]  # where those rows stand, and the edges that they visit
    pools: tuple[Edit, ...]  # each feature's grid points, in order
    missing_donor: int | None = None  # a row that lacks the one feature, if any does


class EdgePredictions(NamedTuple):
    """The response of a term's rows at the edges of their own intervals or cells."""

    # outputs × edges [× edges] × rows; the baseline where an edge does not exist
    edges: Array
    when_missing: Array | None  # outputs × rows, if there is a ``missing_donor``
    method: Literal["brute", "tree"]
