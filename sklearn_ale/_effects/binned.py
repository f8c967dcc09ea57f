"""One term's rows in the bins of its grids."""

from functools import cached_property

import numpy as np

from .._core.axis import Axis, bins_of, cyclic_axis, grid_counts
from .._core.moves import sample_bins
from .._core.nearest import places
from .._core.pair import interval_centres
from .._core.stats import Array, pick
from .._data.dataset import Dataset
from .._data.grids import Grid, place
from .._data.row_sample import shuffle_among
from .._model.moved_rows import Moves
from .plan import TermPlan


class BinnedTerm:
    """Where a term's rows stand on its grids, and which of them are to be moved.

    ``observed`` are the positions of the rows that have all the term's features, and
    ``axes`` and ``weights`` are over those. ``used`` are the positions of the rows that
    get moved, with ``used_axes`` and ``used_weights``. They are fewer if the plan holds
    rows out, or if ``sample`` is set and ``max_samples_per_bin`` leaves some out.
    Positions are ``None`` where they would be all rows.
    """

    def __init__(self, data: Dataset, plan: TermPlan, *, sample: bool) -> None:
        self.data, self.plan = data, plan
        self.observed = data.observed_rows(plan.term.features)
        self.weights = pick(data.weights, self.observed)
        self.is_empty = self.observed is not None and not len(self.observed)
        self.axes = tuple(map(self._axis, plan.grids))
        drawn = self._held_out()
        self.used = drawn if self.observed is None else pick(self.observed, drawn)
        self.used_weights, self.is_sampled = pick(self.weights, drawn), False
        if sample and (cap := plan.params.max_samples_per_bin) and not self.is_empty:
            axes = [axis.take(drawn) for axis in self.axes]
            kept, self.used_weights = sample_bins(
                axes, self.used_weights, cap, shuffle_among(data, self.used, plan.seed)
            )
            self.is_sampled = kept is not None
            drawn = kept if drawn is None else pick(drawn, kept)
            self.used = kept if self.used is None else pick(self.used, kept)
        self.used_axes = tuple(axis.take(drawn) for axis in self.axes)

    def _axis(self, grid: Grid) -> Axis:
        """Return the observed rows' places on one grid, with the plan's window."""
        if self.is_empty:
            return Axis(1, np.zeros(0, dtype=np.intp))
        midpoint = self.plan.params.centering == "midpoint"
        column = self.data.column(grid.feature)
        axis = grid.axis(column, self.observed, midpoint=midpoint)
        return axis.with_window(self.plan.window)

    def _held_out(self) -> Array | None:
        """Return the places, among the observed rows, of those that a refit moves.

        They are the held-out rows, and all rows of a bin that has none of those. It is
        ``None`` outside a refit.
        """
        flags = pick(self.plan.held_out, self.observed)
        if flags is None or self.is_empty:
            return None
        if len(self.axes) == 2 and self.plan.window is not None and flags.any():
            return np.flatnonzero(flags)  # a cell without any takes the nearest ones
        bins, _ = bins_of(self.axes)
        return np.flatnonzero(flags | (np.bincount(bins, flags) == 0)[bins])

    @cached_property
    def grid_weights(self) -> Array:
        """The observed rows' weight at each point of the grid [× grid]."""
        return grid_counts(self.axes, self.weights)

    @property
    def origin(self) -> Array:
        """The weights on a main effect's grid under which its curves average zero."""
        if self.plan.origin is not None:
            return self.plan.origin.position
        return self.grid_weights

    @cached_property
    def moves(self) -> Moves:
        """What to ask of the model: the used rows, and the points that they go to."""
        features = self.plan.term.features
        pools = tuple(
            grid.pool(axis, self.observed)
            for grid, axis in zip(self.plan.grids, self.axes, strict=True)
        )
        donor = self.data.missing_donor(features[0]) if len(features) == 1 else None
        return Moves(features, self.used, self.used_axes, pools, donor)

    @cached_property
    def placed(self) -> list[tuple[Axis, Array]]:
        """For each feature, its axis over all rows and a mask of those placed on it.

        Incomplete rows are included. The grids span the observed rows only. So another
        row's number may be moved to the grid's end, and its level may have no place.
        """
        placed = []
        for grid in self.plan.grids:
            column = self.data.column(grid.feature)
            axis, has_place = place(
                column,
                grid.labels,
                categorical=column.levels is not None,
                name=self.data.name(grid.feature),
                cyclic=grid.cyclic,
            )
            if grid.cyclic:  # whose first point is counted as its last
                axis = cyclic_axis(np.arange(axis.size), places(axis))
            placed.append((axis, has_place))
        return placed

    def at_used(self, values: Array) -> Array:
        """Return the used rows' columns of an array of anything × all rows."""
        return values if self.used is None else values[:, self.used]

    def at_observed(self, values: Array) -> Array:
        """Return the observed rows' columns of an array of anything × all rows."""
        return values if self.observed is None else values[:, self.observed]

    def centres(self) -> list[Array]:
        """Return the centres of each grid's intervals, as fractions of its range."""
        return [
            interval_centres(grid.points, categorical=axis.fraction is None)
            for grid, axis in zip(self.plan.grids, self.axes, strict=True)
        ]
