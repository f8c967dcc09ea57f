"""The values to which a rule moves one feature, and which of them each row visits.

A tree model is constant between its thresholds, so one value between each two shows all
that it can do. The trees only choose those values: the model itself is then asked.
Any other model is tried on a grid, and may do anything between its points. Points
are left out only where the model's build shows that they can add nothing.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import joblib
import numpy as np
from scipy import sparse

from .._base.axis import Distribution
from .._base.numbers import exact_value
from .._base.stats import Array, pick
from .._data.column import as_numbers, match_levels, object_array
from .._data.dataset import Dataset
from .._data.level_order import ranked_levels
from .._data.table import Edit
from .._libraries import split_pipeline
from .._libraries.parsed import Unreadable, guarded
from .._model.columns import declared_values
from .._model.predictor import Predictor
from .._run.inputs import Inputs
from .._trees.model import check_column_wise
from .._trees.ranked_table import RankedTable

ALWAYS = 9  # points that every row visits, whatever the model's build says of it
_BLOCK_CELLS = 2**19  # outputs × rows × points that are held at once
_PATHS = 2**16  # of a row in a tree, that are followed at once
_PROBES = 256  # evenly spaced, to notice a pipeline's step that is not monotonic
_HALVINGS = 128  # of a gap between two values: more than 64-bit numbers need, but at 0
_CODES_A_BIN = 20  # whole numbers may be codes, so all are tried up to so many a bin


@dataclass(frozen=True)
class Points:
    """Values of one feature, in order. Any markers of a missing value come last."""

    data: Dataset
    feature: int
    labels: Array  # of the points that are not missing, as the caller knows them
    donors: Array  # for each point, a row that holds it, or -1
    sentinels: Sequence[Any] = ()  # numbers that the model takes as missing

    @property
    def everything(self) -> Array:
        """The positions of all the points."""
        return np.arange(len(self.donors))

    @property
    def is_in_view(self) -> bool:
        """Whether other columns move with the feature, to values that rows hold."""
        followers = self.data.schema.features[self.feature].meaning.others
        return self.data.is_viewed(self.feature) or bool(followers)

    def take(self, points: Array) -> "Points":
        """Return the points at some sorted positions."""
        known = points[points < len(self.labels)]
        return replace(self, labels=self.labels[known], donors=self.donors[points])

    def text(self, point: int) -> str:
        """Return the point at a position, as a failure names it."""
        if point >= len(self.labels):
            return "missing"
        return exact_value(self.labels[point], self.data.column(self.feature).time_zone)

    def with_values(self, values: Array) -> "Points":
        """Return these points of a numeric feature, and more that no row need hold."""
        if self.sentinels:
            is_float = values.dtype.kind == "f"
            after = np.nextafter(values, np.inf) if is_float else values + 1
            values = np.where(np.isin(values, self.sentinels), after, values)
        known, missing = np.split(self.donors, [len(self.labels)])
        labels, first = np.unique(np.append(self.labels, values), return_index=True)
        donors = np.append(known, np.full(len(values), -1))[first]
        return replace(self, labels=labels, donors=np.append(donors, missing))

    def edits(self, points: Array) -> Iterator[tuple[Array, dict[int, Edit]]]:
        """Yield positions in ``points``, with the edits that set the feature to those.

        A value that a row holds is copied from it, which keeps any dtype.
        """
        data, feature, donors = self.data, self.feature, self.donors[points]
        if len(places := np.flatnonzero(donors >= 0)):
            yield places, data.edits([(feature, Edit(donors[places]))])
        if len(places := np.flatnonzero(donors < 0)):
            used, index = np.unique(points[places], return_inverse=True)
            edits = data.edits([(feature, Edit(index, self.labels[used]))])
            own = data.schema.features[feature]
            for name, position in zip(own.members, own.positions, strict=False):
                dtype = data.table.read(position).labels().dtype  # of a dummy
                flags = (self.labels[used] == name).astype(dtype)
                edits[position] = Edit(index, flags, stores_zero=False)
            yield places, edits

    def predict(self, predictor: Predictor, rows: Array, points: Array) -> Array:
        """Return the response of each row at its point: (n_outputs, len(rows))."""
        response = np.empty((len(predictor.baseline), len(rows)))
        for places, edits in self.edits(points):
            response[:, places] = predictor.predict(rows[places], edits)
        return response

    def rank(self, table: RankedTable) -> Array:
        """Return the ranks of one row at each point: the trees' columns × points."""
        ranks = np.empty((len(table.ranks), len(self.donors)), dtype=np.int32)
        for places, edits in self.edits(self.everything):
            ranks[:, places] = table.rank(np.zeros_like(places), edits)
        return ranks


def valid_points(
    predictor: Predictor, feature: int, custom: Array | None, in_order: bool
) -> Points:
    """Return the values that a feature can take, or ``in_order`` those with a place.

    ``custom`` holds more values of a numeric feature, or else all levels in order.
    """
    data, column = predictor.data, predictor.data.column(feature)
    known = np.flatnonzero(column.has_value)
    values, first = np.unique(column.values[known], return_index=True)
    labels = values if column.levels is None else column.levels[values]
    markers, encoded = declared_values(predictor.caller.model, data, feature)
    is_value, donors = match_levels(labels, np.array(markers)) < 0, known[first]
    points = Points(data, feature, labels[is_value], donors[is_value], markers)
    if column.levels is not None:
        levels = _declared_levels(points, custom, encoded, in_order)
        points = _with_levels(predictor, points, levels)
    elif custom is not None:
        points = points.with_values(custom)
    missing = donors[~is_value]
    if column.absence is not None and column.missing is not None:
        rows = np.flatnonzero(column.missing)  # an encoder may tell None from NaN
        first = np.unique(column.absence[rows], return_index=True)[1]
        missing = np.append(missing, rows[first])
    if not in_order:
        points = replace(points, donors=np.append(points.donors, missing))
    if len(points.donors) < 2:
        raise ValueError(
            f"{data.name(feature)!r} is constant in X, so no row could break the rule. "
            "Pass rows that span its range, or more custom_values."
        )
    return points


def _declared_levels(
    held: Points, custom: Array | None, encoded: list[Any], in_order: bool
) -> Array:
    """Return the levels of ``custom``, or else of the column and its encoder."""
    column = held.data.column(held.feature)
    own = held.data.schema.features[held.feature]
    assert column.levels is not None
    levels, is_closed = column.levels, own.members or column.declared is not None
    if custom is not None:
        if is_closed and len(more := custom[match_levels(custom, levels) < 0]):
            raise ValueError(
                f"custom_values lists {more.tolist()}, which {own.name!r} cannot hold. "
                "Add them to its categories, or drop them."
            )
        return custom.astype(levels.dtype)
    if in_order:
        if own.members or (order := ranked_levels(column)) is None:
            raise ValueError(
                f"The levels of {own.name!r} have no order for a direction. List them "
                f"from the lowest, in custom_values={{{own.name!r}: [...]}}."
            )
        return levels[order]
    is_own = not (own.members or held.is_in_view)
    more = object_array(dict.fromkeys(encoded if is_own else ()))
    if len(more := more[match_levels(more, levels) < 0]) and is_closed:
        raise ValueError(
            f"The model knows the levels {more[:10].tolist()} of {own.name!r}, which "
            "its dtype cannot hold, so they cannot be checked. Give the column the "
            "categories of the fit, or list the levels to check in custom_values."
        )
    return np.append(levels, more.astype(levels.dtype))


def _with_levels(predictor: Predictor, held: Points, levels: Array) -> Points:
    """Return those of ``levels`` that rows hold, or that the model answers for."""
    own, rows = held.data.schema.features[held.feature], np.zeros(2, np.intp)
    levels = levels[match_levels(levels, np.array(held.sentinels)) < 0]
    donors = np.append(held.donors, -1)[match_levels(levels, held.labels)]
    points, is_valid = replace(held, labels=levels, donors=donors), donors >= 0
    for point in np.flatnonzero(donors < 0):
        if own.meaning.others:
            raise ValueError(
                f"No row has the level {levels[point]!r} of {own.name!r}, so what it "
                f"sets {list(own.meaning.others)} to is unknown. Add such a row, drop "
                "the category, or pass views=None to move the column alone."
            )
        if not own.members or levels[point] in own.members:
            ((_, edits),) = points.edits(rows + point)
            held.data.table.take(rows, edits)  # whose errors are not the model's
            # A level that the model refuses, as an encoder may, is in no valid row.
            with suppress(Exception):
                predictor.predict(rows, edits)
                is_valid[point] = True
    return points.take(np.flatnonzero(is_valid))


@dataclass(frozen=True)
class Sweep:
    """The points of one feature, and those of them that each row visits."""

    points: Points
    shared: Array  # the sorted positions of those that every row visits; 0 is one
    is_exhaustive: bool  # the model does nothing in the range that these do not show
    own: Array | None = None  # each row's point, which it visits with its neighbours
    # With trees, a row also visits each point at which it reaches another leaf. Each
    # ensemble comes with the points at which its nodes' conditions on the feature
    # begin to hold: nodes × points.
    trees: Sequence[tuple[RankedTable, sparse.csr_array]] = ()

    def blocks(self, n_outputs: int) -> list[Array]:
        """Return the positions of all rows, in blocks whose visits fit in memory."""
        rows = np.arange(self.points.data.n_rows)
        width = n_outputs * self.visits(rows[_spread(len(rows), ALWAYS)]).shape[1]
        if self.trees:  # a flag for each point, which is far less than a visit
            width += len(self.points.donors) // 32
        return np.split(rows, rows[:: 1 + _BLOCK_CELLS // width][1:])

    def visits(self, rows: Array) -> Array:
        """Return each row's sorted points, which may repeat: (len(rows), n_visits)."""
        n_points = len(self.points.donors)
        found = [np.tile(self.shared, (len(rows), 1))]
        if self.own is not None:
            found.append(np.clip(self.own[rows, None] + [-1, 0, 1], 0, n_points - 1))
        if self.trees:
            is_step = np.zeros((len(rows), n_points), bool)
            for table, entries in self.trees:
                for places, nodes in _forks(table, self.points.feature, entries, rows):
                    which, points = entries[nodes].nonzero()
                    is_step[places[which], points] = True
            places, points = np.divmod(np.flatnonzero(is_step), n_points)
            counts = np.bincount(places, minlength=len(rows))
            found.append(np.zeros((len(rows), counts.max()), np.intp))
            found[-1][np.arange(counts.max()) < counts[:, None]] = points
        return np.sort(np.hstack(found)) if len(found) > 1 else found[0]


def _forks(
    table: RankedTable, feature: int, entries: sparse.csr_array, rows: Array
) -> Iterator[tuple[Array, Array]]:
    """Yield places in ``rows``, each with a node that it can enter as a feature moves.

    ``entries`` are as in ``Sweep.trees``. Each row goes down each tree, and at a split
    on the feature both ways, as far as some point leads there. So the work grows with
    the leaves that a row can reach, and not with all of them.
    """
    ensemble, is_entered = table.ensemble, np.diff(entries.indptr) > 0
    is_fork = table.conditions.features == feature
    goes_on = ~ensemble.is_leaf & (is_entered | ~is_fork)
    places, roots = np.meshgrid(np.arange(len(rows)), ensemble.starts[:-1])
    waiting = [(places.ravel(), roots.ravel())]
    while waiting:
        places, nodes = paths = waiting.pop()
        if len(places) > _PATHS:
            waiting += zip(*(np.array_split(part, 2) for part in paths), strict=True)
        elif len(going := np.flatnonzero(goes_on[nodes])):
            places, nodes = places[going], nodes[going]
            left, right = ensemble.left[nodes], ensemble.right[nodes]
            ranks = table.ranks[ensemble.column[nodes], rows[places]]
            nodes = np.where(ensemble.goes_left(nodes, ranks), left, right)
            forks = np.flatnonzero(is_fork[left])
            nodes[forks] = left[forks]
            places = np.append(places, places[forks])
            nodes = np.append(nodes, right[forks])
            entered = np.flatnonzero(is_entered[nodes])
            yield places[entered], nodes[entered]
            waiting.append((places, nodes))


def grid_sweep(points: Points, n_bins: int) -> Sweep:
    """Return the sweep of any model: all levels, or quantiles and each row's value."""
    data, labels, everything = points.data, points.labels, points.everything
    column, known = data.column(points.feature), data.observed_rows([points.feature])
    if column.levels is not None or not len(labels):
        return Sweep(points, everything, is_exhaustive=True)
    is_whole = labels.dtype.kind in "iuf" and not (labels % 1).any()
    if is_whole and len(labels) <= _CODES_A_BIN * n_bins:
        return Sweep(points, everything, is_exhaustive=False)
    distribution = Distribution(column.numbers(known), pick(data.weights, known))
    grid = distribution.grid(n_bins, past_ties=True, tails=True)
    # Quantiles leave wide gaps where rows are few, so some points are spread evenly.
    wanted = np.append(grid.astype(column.values.dtype), _evenly(labels, n_bins // 4))
    on_grid, own = (np.searchsorted(labels[:-1], x) for x in (wanted, column.values))
    others = everything[(points.donors < 0) | (everything >= len(labels))]
    return Sweep(points, np.union1d(on_grid, others), is_exhaustive=False, own=own)


def spare_points(sweep: Sweep, inputs: Inputs, in_order: bool) -> Sweep:
    """Return a grid's sweep, less the points that a model's build shows to add nothing.

    A pipeline may drop the feature. And in a linear model every row's response rises
    and falls where one row's score does, so its largest breach of a direction lies
    between two points at which that turns. Without ``in_order``, the two extremes do.
    """
    points, shared = sweep.points, _spread(len(sweep.points.donors), ALWAYS)
    if len(sweep.shared) <= ALWAYS or points.is_in_view:
        return sweep
    if not all(_is_dropped(inputs, *part) for part in points.edits(points.everything)):
        components = inputs.components(0)
        # One class's probability need not follow its score.
        if not components or (components.link, inputs.link) == ("softmax", None):
            return sweep
        rows = np.full(len(points.donors), components.origin)
        scores = points.predict(components.predictor, rows, points.everything)
        turns = 1 + np.diff(np.sign(np.diff(scores))).any(axis=0).nonzero()[0]
        extremes = np.append(scores.argmin(axis=1), scores.argmax(axis=1))
        shared = np.union1d(shared, turns if in_order else extremes)
    is_fewer = len(shared) < len(sweep.shared)
    return replace(sweep, shared=shared, own=None) if is_fewer else sweep


def _is_dropped(inputs: Inputs, places: Array, edits: dict[int, Edit]) -> bool:
    """Tell whether a pipeline's step gives the same with some edits as without.

    One row shows that for all, as long as the steps keep the columns apart.
    """
    tables = [inputs.data.table.take(0 * places, own) for own in (edits, {})]
    with suppress(Unreadable):
        for step in split_pipeline(inputs.model)[0]:
            check_column_wise(step)
            tables = [guarded(step.transform, table) for table in tables]
            if joblib.hash(tables[0]) == joblib.hash(tables[1]):
                return True
    return False


def tree_sweep(tables: Sequence[RankedTable], points: Points, n_always: int) -> Sweep:
    """Return the sweep of tree models: a point in each gap between their thresholds."""
    feature, is_exhaustive = points.feature, True
    is_numeric = points.data.column(feature).levels is None and len(points.labels) > 1
    if is_numeric:
        # A lead's followers are known only at the values that rows hold.
        points, is_exhaustive = _thin(tables, points, n_always), not points.is_in_view
        try:
            for table in tables if is_exhaustive else ():
                points = guarded(_fill_gaps, table, points)
        except Unreadable:  # an encoder refuses values that it was not fitted on
            is_exhaustive = False
    shared, stepping = _spread(len(points.donors), n_always), []
    for table in tables:
        ranks, columns = points.rank(table), table.columns(feature)
        # Where a pipeline's step goes up and down, a gap could hide a way out and back.
        steps = np.diff(ranks[:, : len(points.labels)])
        if is_numeric and ((steps > 0).any(axis=1) & (steps < 0).any(axis=1)).any():
            is_exhaustive = False
        varying = np.flatnonzero(np.ptp(ranks, axis=1))
        if not np.isin(varying, columns).all():  # a split that no row reaches
            shared = points.everything
        elif len(varying):
            runs = table.conditions.intervals(feature, ranks[columns])
            cells = np.ones(len(runs.which), bool), (runs.nodes[runs.which], runs.start)
            shape = len(table.ensemble.left), runs.n_points
            stepping.append((table, sparse.csr_array(cells, shape)))
    return Sweep(points, shared, is_exhaustive, trees=stepping)


def _thin(tables: Sequence[RankedTable], points: Points, n_always: int) -> Points:
    """Return a number's points, less most of those that the trees cannot tell apart."""
    held = [t.ranks[np.ix_(t.columns(points.feature), points.donors)] for t in tables]
    differs = np.diff(np.vstack(held)).any(axis=0)
    is_kept = np.append(True, differs) | np.append(differs, True) | (points.donors < 0)
    is_kept[_spread(len(is_kept), n_always)] = True
    is_kept[len(points.labels) - 1 :] = True
    return points.take(np.flatnonzero(is_kept))


def _spread(n_points: int, n_wanted: int) -> Array:
    """Return some evenly spaced positions among points, both ends included."""
    return np.unique(np.linspace(0, n_points - 1, n_wanted).round().astype(np.intp))


def _fill_gaps(table: RankedTable, points: Points) -> Points:
    """Return points with at most one threshold between neighbours.

    Thresholds are on the scale of the pipeline's output, which has no inverse. So a gap
    that holds several is halved, until its ends are neighbours in the column's dtype.
    """
    low, high = points.labels[[0, -1]]
    more = _evenly(points.labels, _PROBES)
    if points.labels.dtype.kind in "if" and low < 0 < high:
        more = np.append(more, np.zeros_like(low))  # which some trees set apart
    for _ in range(_HALVINGS):
        points = points.with_values(more)
        ranks = points.rank(table)[:, : len(points.labels)]
        gaps = np.flatnonzero(np.abs(np.diff(ranks)).sum(axis=0) > 1)
        low, high = points.labels[gaps], points.labels[gaps + 1]
        more = _between(low, high, np.full(len(gaps), 0.5))
        if not len(more := more[(low < more) & (more < high)]):
            break
    return points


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
