"""The values to which a rule moves one feature, and which of them each row visits.

A tree model is constant between its thresholds, so one value between each two shows all
that it can do. The trees only choose those values: the model itself is then asked.
Any other model is tried on a grid, and may do anything between its points.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from .._core.grid import Distribution
from .._core.stats import Array
from .._data.column import as_numbers, match_levels
from .._data.dataset import Dataset
from .._data.table import Edit
from .._libraries.parsed import Unreadable, guarded
from .._model.predictor import Predictor
from .._trees.engine import row_blocks
from .._trees.tree_backend import TreeBackend

_BLOCK_CELLS = 2**19  # outputs × rows × points that are held at once
_PROBES = 256  # evenly spaced, to notice a pipeline's step that is not monotonic
_HALVINGS = 128  # of a gap between two values: more than 64-bit numbers need, but at 0
_ALWAYS = 9  # points that every row visits, whatever the trees say of it


@dataclass(frozen=True)
class Points:
    """Values of one feature, in order. Any markers of a missing value come last."""

    feature: int
    labels: Array  # of the points that are not missing, as the caller knows them
    donors: Array  # for each point, a row that holds it, or -1

    def take(self, points: Array) -> "Points":
        """Return the points at some sorted positions."""
        known = points[points < len(self.labels)]
        return Points(self.feature, self.labels[known], self.donors[points])

    def with_values(self, values: Array) -> "Points":
        """Return these points of a numeric feature, and more that no row need hold."""
        n_known = len(self.labels)
        labels, first = np.unique(np.append(self.labels, values), return_index=True)
        donors = np.append(self.donors[:n_known], np.full(len(values), -1))[first]
        return Points(self.feature, labels, np.append(donors, self.donors[n_known:]))

    def edits(self, points: Array) -> Iterator[tuple[Array, Edit]]:
        """Yield positions in ``points``, with the edit that sets the feature to those.

        A value that a row holds is copied from it, which keeps any dtype.
        """
        is_held = self.donors[points] >= 0
        if len(places := np.flatnonzero(is_held)):
            yield places, Edit(self.donors[points[places]])
        if len(places := np.flatnonzero(~is_held)):
            used, index = np.unique(points[places], return_inverse=True)
            yield places, Edit(index, self.labels[used])

    def predict(self, predictor: Predictor, rows: Array, points: Array) -> Array:
        """Return the response of each row at its point: (n_outputs, len(rows))."""
        response = np.empty((len(predictor.baseline), len(rows)))
        for places, edit in self.edits(points):
            edits = predictor.data.edits([(self.feature, edit)])
            response[:, places] = predictor.predict(rows[places], edits)
        return response


def observed_points(
    data: Dataset, feature: int, custom: Array | None, *, with_missing: bool
) -> Points:
    """Return all values that a feature has, and with ``with_missing`` its markers.

    ``custom`` holds more values of a numeric feature, or else the order of the levels.
    """
    column = data.column(feature)
    known = data.observed_rows([feature])
    known = np.arange(data.n_rows) if known is None else known
    labels, first = np.unique(column.values[known], return_index=True)
    donors = known[first]
    if column.levels is not None:
        labels = column.levels[labels]
        if custom is not None:
            order = np.argsort(match_levels(labels, custom))
            labels, donors = labels[order], donors[order]
    if with_missing and column.absence is not None and column.missing is not None:
        rows = np.flatnonzero(column.missing)  # an encoder may tell None from NaN
        first = np.unique(column.absence[rows], return_index=True)[1]
        donors = np.append(donors, rows[first])
    points = Points(feature, labels, donors)
    is_extended = column.levels is None and custom is not None
    return points.with_values(np.asarray(custom)) if is_extended else points


@dataclass(frozen=True)
class Sweep:
    """The points of one feature, and those of them that every row visits."""

    points: Points
    shared: Array  # sorted positions among the points
    is_exhaustive: bool  # the model does nothing in the range that these do not show
    own: Array | None = None  # each row's own point, which it visits too
    # With trees, a row also visits each point at which it reaches another leaf.
    trees: TreeBackend | None = None
    pool: Array | None = None  # the points as ranks: the feature's columns × points

    def blocks(self, n_rows: int, n_outputs: int) -> Iterator[tuple[slice, Array]]:
        """Yield the rows in blocks, with their sorted points: (n_block_rows, n_visits).

        A row with fewer points than others repeats its last.
        """
        if self.trees is None or self.pool is None:
            size = 1 + _BLOCK_CELLS // (n_outputs * (len(self.shared) + 1))
            for rows in row_blocks(n_rows, size):
                visits = np.tile(self.shared, (rows.stop - rows.start, 1))
                if self.own is not None:
                    visits = np.sort(np.column_stack([visits, self.own[rows]]))
                yield rows, visits
            return
        ranks, pools = self.trees.model.table.ranks, {self.points.feature: self.pool}
        for _, block in self.trees.engine.reduce_changes(ranks, pools, self._steps):
            yield block

    def _steps(self, feature: int, rows: slice, changes: Array) -> tuple[slice, Array]:
        """Return a block's visits, from its changes: margins × points × rows."""
        is_visited = np.zeros(changes.shape[:0:-1], dtype=bool)
        is_visited[:, 1:] = (changes[:, 1:] != changes[:, :-1]).any(axis=0).T
        is_visited[:, self.shared] = True
        counts = is_visited.sum(axis=1, keepdims=True)
        starts = np.cumsum(counts)[:, None] - counts
        places = starts + np.minimum(np.arange(counts.max()), counts - 1)
        return rows, is_visited.nonzero()[1][places]


def grid_sweep(data: Dataset, points: Points, n_bins: int) -> Sweep:
    """Return the sweep of any model: all levels, or quantiles and each row's value."""
    column, everything = data.column(points.feature), np.arange(len(points.donors))
    if column.levels is not None or not len(points.labels):
        return Sweep(points, everything, is_exhaustive=True)
    n_known, known = len(points.labels), data.observed_rows([points.feature])
    weights = (
        data.weights if known is None or data.weights is None else data.weights[known]
    )
    distribution = Distribution(column.numbers(known), weights)
    grid = distribution.grid(n_bins, past_ties=True, tails=True)
    # Quantiles leave wide gaps where rows are few, so some points are spread evenly.
    even = np.searchsorted(points.labels, _evenly(points.labels, n_bins // 4))
    on_grid = np.searchsorted(points.labels, grid.astype(column.values.dtype))
    others = everything[(points.donors < 0) | (everything >= n_known)]
    shared = np.unique(np.concatenate([on_grid, np.minimum(even, n_known - 1), others]))
    own = np.minimum(np.searchsorted(points.labels, column.values), n_known - 1)
    return Sweep(points, shared, is_exhaustive=False, own=own)


def tree_sweep(trees: TreeBackend, points: Points) -> Sweep:
    """Return the sweep of a tree model: a point in each gap between its thresholds."""
    table, feature = trees.model.table, points.feature
    is_numeric = table.data.column(feature).levels is None and len(points.labels) > 1
    points = _thin(trees, points) if is_numeric else points
    ranks, is_exhaustive = _rank(trees, points), True
    if is_numeric:
        try:
            points, ranks = guarded(_fill_gaps, trees, points)
        except Unreadable:  # an encoder refuses values that it was not fitted on
            is_exhaustive = False
        # Where a pipeline's step goes up and down, a gap could hide a way out and back.
        steps = np.diff(ranks[:, : len(points.labels)].astype(np.int32))
        is_exhaustive &= not ((steps > 0).any(axis=1) & (steps < 0).any(axis=1)).any()
    everything, columns = np.arange(len(points.donors)), table.columns(feature)
    varying = np.flatnonzero((ranks != ranks[:, :1]).any(axis=1))
    sweep = Sweep(points, _spread(len(everything)), is_exhaustive)
    if not len(varying):
        return sweep
    if not np.isin(varying, columns).all():  # a split that no row of the table reaches
        return replace(sweep, shared=everything)
    return replace(sweep, trees=trees, pool=ranks[columns])


def _thin(trees: TreeBackend, points: Points) -> Points:
    """Return a number's points, less most of those that the trees cannot tell apart."""
    table = trees.model.table
    held = table.ranks[np.ix_(table.columns(points.feature), points.donors)]
    differs = (held[:, 1:] != held[:, :-1]).any(axis=0)
    is_kept = np.append(True, differs) | np.append(differs, True) | (points.donors < 0)
    is_kept[_spread(len(is_kept))] = True
    is_kept[len(points.labels) - 1 :] = True
    return points.take(np.flatnonzero(is_kept))


def _spread(n_points: int) -> Array:
    """Return a few evenly spaced positions among points, both ends included."""
    return np.unique(np.linspace(0, n_points - 1, _ALWAYS).round().astype(np.intp))


def _rank(trees: TreeBackend, points: Points) -> Array:
    """Return the ranks of one row at each point: all the trees' columns × points."""
    table = trees.model.table
    ranks = np.empty((len(table.ranks), len(points.donors)), dtype=table.ranks.dtype)
    for places, edit in points.edits(np.arange(len(points.donors))):
        edits = table.data.edits([(points.feature, edit)])
        ranks[:, places] = table.rank(np.zeros_like(places), edits)
    return ranks


def _fill_gaps(trees: TreeBackend, points: Points) -> tuple[Points, Array]:
    """Return points with at most one threshold between neighbours, and their ranks.

    Thresholds are on the scale of the pipeline's output, which has no inverse. So a gap
    that holds several is halved, until its ends are neighbours in the column's dtype.
    """
    low, high = points.labels[[0, -1]]
    more = _evenly(points.labels, _PROBES)
    if points.labels.dtype.kind in "if" and low < 0 < high:
        more = np.append(more, np.zeros_like(low))  # which some trees set apart
    for _ in range(_HALVINGS):
        points = points.with_values(more)
        ranks = _rank(trees, points)
        known = ranks[(ranks != ranks[:, :1]).any(axis=1), : len(points.labels)]
        gaps = np.flatnonzero(np.abs(np.diff(known.astype(np.int32))).sum(axis=0) > 1)
        low, high = points.labels[gaps], points.labels[gaps + 1]
        more = _between(low, high, np.full(len(gaps), 0.5))
        if not len(more := more[(low < more) & (more < high)]):
            break
    return points, ranks


def _evenly(labels: Array, n_gaps: int) -> Array:
    """Return values that cut the range of sorted ``labels`` into so many equal gaps."""
    low, high = np.repeat(labels[[0, -1], None], max(n_gaps - 1, 0), axis=1)
    return _between(low, high, np.arange(1, n_gaps) / n_gaps, 1 / max(n_gaps, 1))


def _between(low: Array, high: Array, shares: Array, slack: float = 0.5) -> Array:
    """Return values at about these shares of the way from low to high, in their dtype.

    A float is rounded, by well under ``slack`` of the way, so that it reads well.
    """
    start, end = as_numbers(low), as_numbers(high)
    if low.dtype.kind != "f":  # unsigned, so that no length overflows
        length = end.view(np.uint64) - start.view(np.uint64)
        steps = np.minimum((length * shares).astype(np.uint64), length)
        return (start.view(np.uint64) + steps).view(start.dtype).astype(low.dtype)
    values = start * (1 - shares) + end * shares
    with np.errstate(all="ignore"):
        factor = 10.0 ** np.ceil(-np.log10((end - start) * slack / 2))
        rounded = np.rint(values * factor) / factor
    is_inside = (start < rounded) & (rounded < end)
    return np.clip(np.where(is_inside, rounded, values).astype(low.dtype), low, high)
