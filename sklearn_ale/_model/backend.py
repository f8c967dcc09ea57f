"""The one question that ALE asks of a model: its response at moved rows.

``Predictor`` answers by calling the model, and ``_trees`` from its structure.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple, Protocol

from .._core.axis import Axis
from .._core.stats import Array, Weights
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


class Backend(Protocol):
    """A source of the response. It answers ``None`` to what it cannot do exactly."""

    def edge_predictions(
        self, terms: Sequence[Moves]
    ) -> Sequence[EdgePredictions | None]:
        """Return each term's response at its rows' edges, or None where it cannot.

        The terms may share the work. They are all pairs, or all main effects of
        different features.
        """

    def at_points(
        self, moves: Moves, rows: Array, points: Sequence[Array]
    ) -> Array | None:
        """Return the response of rows at points of their own: outputs × rows."""

    def grid_dependence(self, moves: Moves, weights: Weights) -> Array | None:
        """Return the rows' mean response at each grid point: (n_outputs, n_points)."""
