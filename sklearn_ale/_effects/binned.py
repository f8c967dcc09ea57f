"""One term's rows in the bins of its grids."""

from functools import cached_property

import numpy as np

from .._core.axis import Axis
from .._core.moves import sample_bins
from .._core.pair import interval_centres
from .._core.stats import Array, pick
from .._data.dataset import Dataset
from .._data.grids import Grid
from .._model.backend import Moves
from .plan import TermPlan


class BinnedTerm:
    """The *observed* rows have the term's features; the *used* ones get moved.

    They differ if ``sample`` is set and ``max_samples_per_bin`` leaves rows out.
    Either is ``None`` where it is all rows.
    """

    def __init__(self, data: Dataset, plan: TermPlan, *, sample: bool) -> None:
        self.data, self.plan = data, plan
        self.observed = data.observed_rows(plan.term.features)
        self.weights = pick(data.weights, self.observed)
        self.is_empty = self.observed is not None and not len(self.observed)
        self.axes = tuple(map(self._axis, plan.grids))
        drawn, self.used_weights = None, self.weights
        if sample and plan.params.max_samples_per_bin and not self.is_empty:
            drawn, self.used_weights = sample_bins(
                self.axes, self.weights, plan.params.max_samples_per_bin, plan.seed
            )
        self.is_sampled = drawn is not None
        self.used = drawn if self.observed is None else pick(self.observed, drawn)
        self.used_axes = tuple(axis.take(drawn) for axis in self.axes)

    def _axis(self, grid: Grid) -> Axis:
        if self.is_empty:
            return Axis(1, np.zeros(0, dtype=np.intp))
        midpoint = self.plan.params.centering == "midpoint"
        column = self.data.column(grid.feature)
        return grid.axis(column, self.observed, midpoint=midpoint)

    @cached_property
    def moves(self) -> Moves:
        features = self.plan.term.features
        pools = tuple(
            grid.pool(axis, self.observed)
            for grid, axis in zip(self.plan.grids, self.axes, strict=True)
        )
        donor = self.data.missing_donor(features[0]) if len(features) == 1 else None
        return Moves(features, self.used, self.used_axes, pools, donor)

    def at_used(self, values: Array) -> Array:
        return values if self.used is None else values[:, self.used]

    def at_observed(self, values: Array) -> Array:
        return values if self.observed is None else values[:, self.observed]

    def centres(self) -> list[Array]:
        return [
            interval_centres(grid.points, categorical=axis.fraction is None)
            for grid, axis in zip(self.plan.grids, self.axes, strict=True)
        ]
