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
from .._trees.engine import row_blocks
from .._trees.model import check_column_wise
from .._trees.ranked_table import RankedTable

_BLOCK_CELLS = 2**19  # outputs × rows × points that are held at once
_PATHS = 2**16  # of a row in a tree, that are followed at once
_PROBES = 256  # evenly spaced, to notice a pipeline's step that is not monotonic
_HALVINGS = 128  # of a gap between two values: more than 64-bit numbers need, but at 0
_CODES_A_BIN = 20  # whole numbers may be codes, so all are tried up to so many a bin


@dataclass(frozen=True)
class Points:
    """Values of one feature, in order. Any markers of a missing value come last."""

    feature: int
    labels: Array  # of the points that are not missing, as the caller knows them
    donors: Array  # for each point, a row that holds it, or -1
    sentinels: Sequence[Any] = ()  # numbers that the model takes as missing

    def take(self, points: Array) -> "Points":
        """Return the points at some sorted positions."""
        known = points[points < len(self.labels)]
        return replace(self, labels=self.labels[known], donors=self.donors[points])

    def text(self, data: Dataset, point: int) -> str:
        """Return the point at a position, as a failure names it."""
        if point >= len(self.labels):
            return "missing"
        return exact_value(self.labels[point], data.column(self.feature).time_zone)

    def with_values(self, values: Array) -> "Points":
        """Return these points of a numeric feature, and more that no row need hold."""
        n_known = len(self.labels)
        if self.sentinels:
            after = (
                np.nextafter(values, np.inf) if values.dtype.kind == "f" else values + 1
            )
            values = np.where(np.isin(values, self.sentinels), after, values)
        labels, first = np.unique(np.append(self.labels, values), return_index=True)
        donors = np.append(self.donors[:n_known], np.full(len(values), -1))[first]
        donors = np.append(donors, self.donors[n_known:])
        return replace(self, labels=labels, donors=donors)

    def edits(
        self, data: Dataset, points: Array
    ) -> Iterator[tuple[Array, dict[int, Edit]]]:
        """Yield positions in ``points``, with the edits that set the feature to those.

        A value that a row holds is copied from it, which keeps any dtype.
        """
        is_held, own = self.donors[points] >= 0, data.schema.features[self.feature]
        if len(places := np.flatnonzero(is_held)):
            edit = Edit(self.donors[points[places]])
            yield places, data.edits([(self.feature, edit)])
        if len(places := np.flatnonzero(~is_held)):
            used, index = np.unique(points[places], return_inverse=True)
            edits = data.edits([(self.feature, Edit(index, self.labels[used]))])
            for name, position in zip(own.members, own.positions, strict=False):
                dummy = data.table.read(position)
                dtype = (dummy.values if dummy.levels is None else dummy.levels).dtype
                flags = (self.labels[used] == name).astype(dtype)
                edits[position] = Edit(index, flags, stores_zero=False)
            yield places, edits

    def predict(self, predictor: Predictor, rows: Array, points: Array) -> Array:
        """Return the response of each row at its point: (n_outputs, len(rows))."""
        response = np.empty((len(predictor.baseline), len(rows)))
        for places, edits in self.edits(predictor.data, points):
            response[:, places] = predictor.predict(rows[places], edits)
        return response


def valid_points(
    predictor: Predictor, feature: int, custom: Array | None, *, in_order: bool
) -> Points:
    """Return the values that a feature can take, or ``in_order`` those with a place.

    ``custom`` holds more values of a numeric feature, or else all levels in order.
    """
    data = predictor.data
    column = data.column(feature)
    known = data.observed_rows([feature])
    known = np.arange(data.n_rows) if known is None else known
    values, first = np.unique(column.values[known], return_index=True)
    labels = values if column.levels is None else column.levels[values]
    markers, encoded = declared_values(predictor.caller.model, data, feature)
    is_marker = match_levels(labels, np.array(markers)) >= 0
    points = Points(feature, labels[~is_marker], known[first[~is_marker]], markers)
    if column.levels is not None:
        levels = _declared_levels(data, feature, custom, encoded, in_order)
        points = _with_levels(predictor, points, levels)
    elif custom is not None:
        points = points.with_values(custom)
    if in_order:
        return points
    missing = known[first[is_marker]]
    if column.absence is not None and column.missing is not None:
        rows = np.flatnonzero(column.missing)  # an encoder may tell None from NaN
        first = np.unique(column.absence[rows], return_index=True)[1]
        missing = np.append(missing, rows[first])
    return replace(points, donors=np.append(points.donors, missing))


def _declared_levels(
    data: Dataset,
    feature: int,
    custom: Array | None,
    encoded: list[Any],
    in_order: bool,
) -> Array:
    """Return the levels of ``custom``, or else of the column and its encoder."""
    column, own = data.column(feature), data.schema.features[feature]
    assert column.levels is not None
    levels, is_closed = column.levels, own.members or column.declared is not None
    if custom is not None:
        places = match_levels(custom, levels)
        if (places < 0).any() and is_closed:
            raise ValueError(
                f"custom_values lists {custom[places < 0].tolist()}, which "
                f"{own.name!r} cannot hold. Add them to its categories, or drop them."
            )
        return custom.astype(levels.dtype)
    if in_order:
        if own.members or (order := ranked_levels(column)) is None:
            raise ValueError(
                f"The levels of {own.name!r} have no order for a direction. List them "
                f"from the lowest, in custom_values={{{own.name!r}: [...]}}."
            )
        return levels[order]
    if own.members or own.meaning.others:
        return levels
    more = object_array(list(dict.fromkeys(encoded)))
    more = more[match_levels(more, levels) < 0]
    if is_closed and len(more):
        raise ValueError(
            f"The model knows the levels {more[:10].tolist()} of {own.name!r}, which "
            "its dtype cannot hold, so they cannot be checked. Give the column the "
            "categories of the fit, or list the levels to check in custom_values."
        )
    return np.append(levels, more.astype(levels.dtype)) if len(more) else levels


def _with_levels(predictor: Predictor, held: Points, levels: Array) -> Points:
    """Return those of ``levels`` that rows hold, or that the model answers for."""
    data, feature = predictor.data, held.feature
    own, rows = data.schema.features[feature], np.zeros(2, np.intp)
    levels = levels[match_levels(levels, np.array(held.sentinels)) < 0]
    donors = np.append(held.donors, -1)[match_levels(levels, held.labels)]
    points, is_valid = Points(feature, levels, donors), donors >= 0
    for point in np.flatnonzero(donors < 0):
        if own.meaning.others:
            raise ValueError(
                f"No row has the level {levels[point]!r} of {own.name!r}, so what it "
                f"sets {list(own.meaning.others)} to is unknown. Add such a row, drop "
                "the category, or pass views=None to move the column alone."
            )
        if not own.members or levels[point] in own.members:
            ((_, edits),) = points.edits(data, rows + point)
            data.table.take(rows, edits)  # whose errors are not the model's
            # A level that the model refuses, as an encoder may, is in no valid row.
            with suppress(Exception):
                predictor.predict(rows, edits)
                is_valid[point] = True
    return points.take(np.flatnonzero(is_valid))


@dataclass(frozen=True)
class Sweep:
    """The points of one feature, and those of them that every row visits."""

    points: Points
    shared: Array  # sorted positions among the points
    is_exhaustive: bool  # the model does nothing in the range that these do not show
    # Each row's own point, which it visits, and its neighbours.
    own: Array | None = None
    # With trees, a row also visits each point at which it reaches another leaf. Each
    # ensemble comes with the points at which its conditions on the feature begin to
    # hold: conditions × points.
    trees: Sequence[tuple[RankedTable, sparse.csr_array]] = ()

    def blocks(self, n_rows: int, n_outputs: int) -> Iterator[tuple[slice, Array]]:
        """Yield the rows in blocks, with their sorted points: (n_block_rows, n_visits).

        A row with fewer points than others repeats its last.
        """
        n_points = len(self.points.donors)
        width = n_points // 32 if self.trees else 0  # a flag is far less than a visit
        size = 1 + _BLOCK_CELLS // (n_outputs * (len(self.shared) + 3) + width)
        for rows in row_blocks(n_rows, size):
            visits = np.tile(self.shared, (rows.stop - rows.start, 1))
            if self.own is not None:
                near = np.clip(self.own[rows, None] + [-1, 0, 1], 0, n_points - 1)
                visits = np.sort(np.column_stack([visits, near]))
            yield from self._with_steps(rows) if self.trees else [(rows, visits)]

    def _with_steps(self, rows: slice) -> Iterator[tuple[slice, Array]]:
        """Yield some rows in blocks, with the shared points and their own steps."""
        n_points, feature = len(self.points.donors), self.points.feature
        is_visited = np.zeros((rows.stop - rows.start, n_points), bool)
        is_visited[:, self.shared] = True
        for table, entries in self.trees:
            for own, conditions in _within_reach(table, feature, entries, rows):
                which, points = entries[conditions].nonzero()
                is_visited[own[which] - rows.start, points] = True
        counts = np.array([[np.count_nonzero(row)] for row in is_visited])
        for some in row_blocks(len(counts), 1 + _BLOCK_CELLS // counts.max()):
            starts = np.cumsum(counts[some])[:, None] - counts[some]
            places = starts + np.minimum(np.arange(counts.max()), counts[some] - 1)
            block = slice(rows.start + some.start, rows.start + some.stop)
            yield block, np.flatnonzero(is_visited[some])[places] % n_points


def _within_reach(
    table: RankedTable, feature: int, entries: sparse.csr_array, rows: slice
) -> Iterator[tuple[Array, Array]]:
    """Yield the leaves that rows can enter as a feature moves, in parts.

    A part has a row, and the leaf's condition on the feature, for each such meeting.
    The conditions are positions in ``entries``, as of ``Sweep.trees``. Each row goes
    down each tree, and both ways at a split on the feature, so the work grows with the
    leaves that it can reach and not with all of them.
    """
    ensemble, conditions = table.ensemble, table.conditions
    is_met = np.diff(entries.indptr) > 0
    own, roots = np.meshgrid(np.arange(rows.start, rows.stop), ensemble.starts[:-1])
    waiting = [(own.ravel(), roots.ravel(), np.full(own.size, -1))]
    while waiting:
        own, nodes, last = paths = waiting.pop()
        if len(own) > _PATHS:
            waiting += zip(*(np.array_split(part, 2) for part in paths), strict=True)
            continue
        is_leaf = ensemble.is_leaf[nodes]
        if len(ended := np.flatnonzero(is_leaf & (last >= 0))):
            yield own[ended], last[ended]
        if not len(going := np.flatnonzero(~is_leaf)):
            continue
        own, nodes, last = own[going], nodes[going], last[going]
        left, right = ensemble.left[nodes], ensemble.right[nodes]
        forks = np.flatnonzero(conditions.features[left] == feature)
        goes_left = _goes_left(table, own, nodes)
        goes_left[forks] = True
        nodes = np.append(np.where(goes_left, left, right), right[forks])
        own, last = np.append(own, own[forks]), np.append(last, last[forks])
        forked = np.append(forks, np.arange(len(left), len(nodes)))
        last[forked] = conditions.places[nodes[forked]]
        kept = np.flatnonzero((last < 0) | is_met[last])
        waiting.append((own[kept], nodes[kept], last[kept]))


def _goes_left(table: RankedTable, rows: Array, splits: Array) -> Array:
    """Return whether each of some rows goes left at a split of its own."""
    ensemble = table.ensemble
    columns, cuts = ensemble.column[splits], ensemble.cut[splits]
    ranks = table.ranks[columns, rows]
    is_missing = ranks == ensemble.missing_rank[columns]
    goes_left = np.where(is_missing, ensemble.missing_left[splits], ranks <= cuts)
    for column, levels in ensemble.level_tables.items():
        places = np.flatnonzero(columns == column)
        goes_left[places] = levels[cuts[places], ranks[places]]
    return goes_left


def grid_sweep(data: Dataset, points: Points, n_bins: int) -> Sweep:
    """Return the sweep of any model: all levels, or quantiles and each row's value."""
    column, everything = data.column(points.feature), np.arange(len(points.donors))
    if column.levels is not None or not len(points.labels):
        return Sweep(points, everything, is_exhaustive=True)
    n_known, known = len(points.labels), data.observed_rows([points.feature])
    is_whole = points.labels.dtype.kind in "iuf" and not (points.labels % 1).any()
    if is_whole and n_known <= _CODES_A_BIN * n_bins:
        return Sweep(points, everything, is_exhaustive=False)
    distribution = Distribution(column.numbers(known), pick(data.weights, known))
    grid = distribution.grid(n_bins, past_ties=True, tails=True)
    # Quantiles leave wide gaps where rows are few, so some points are spread evenly.
    even = np.searchsorted(points.labels, _evenly(points.labels, n_bins // 4))
    on_grid = np.searchsorted(points.labels[:-1], grid.astype(column.values.dtype))
    others = everything[(points.donors < 0) | (everything >= n_known)]
    shared = np.unique(np.concatenate([on_grid, np.minimum(even, n_known - 1), others]))
    own = np.minimum(np.searchsorted(points.labels, column.values), n_known - 1)
    return Sweep(points, shared, is_exhaustive=False, own=own)


def spare_points(
    sweep: Sweep, inputs: Inputs, n_always: int, *, in_order: bool
) -> Sweep:
    """Return a grid's sweep, less the points that a model's build shows to add nothing.

    A pipeline may drop the feature. And in a linear model every row's response rises
    and falls where one row's score does, so its largest breach of a direction lies
    between two points at which that turns. Without ``in_order``, the two extremes do.
    """
    points, data = sweep.points, inputs.data
    everything = np.arange(len(points.donors))
    shared = _spread(len(everything), n_always)
    has_others = data.schema.features[points.feature].meaning.others
    if len(sweep.shared) <= n_always or has_others or data.is_viewed(points.feature):
        return sweep
    if not _is_dropped(inputs.model, data, points):
        components = inputs.components(0)
        # One class's probability need not follow its score.
        if not components or (components.link, inputs.link) == ("softmax", None):
            return sweep
        rows = np.full(len(everything), components.origin)
        scores = points.predict(components.predictor, rows, everything)
        turns = 1 + np.diff(np.sign(np.diff(scores))).any(axis=0).nonzero()[0]
        extremes = np.append(scores.argmin(axis=1), scores.argmax(axis=1))
        shared = np.union1d(shared, turns if in_order else extremes)
    is_fewer = len(shared) < len(sweep.shared)
    return replace(sweep, shared=shared, own=None) if is_fewer else sweep


def _is_dropped(model: Any, data: Dataset, points: Points) -> bool:
    """Tell whether a pipeline's step gives the same at all points, for every row.

    One row shows that, as long as the steps keep the columns apart.
    """
    steps = split_pipeline(model)[0]
    for places, edits in points.edits(data, np.arange(len(points.donors))):
        rows = np.zeros_like(places)
        tables = [data.table.take(rows, own) for own in (edits, {})] if steps else []
        for step in steps:
            try:
                check_column_wise(step)
                tables = [guarded(step.transform, table) for table in tables]
            except Unreadable:
                return False
            if joblib.hash(tables[0]) == joblib.hash(tables[1]):
                break
        else:
            return False
    return True


def tree_sweep(tables: Sequence[RankedTable], points: Points, n_always: int) -> Sweep:
    """Return the sweep of tree models: a point in each gap between their thresholds."""
    data, feature = tables[0].data, points.feature
    is_numeric = data.column(feature).levels is None and len(points.labels) > 1
    # A lead's followers are known only at the values that rows hold.
    has_gaps = is_numeric and not data.schema.features[feature].meaning.others
    is_exhaustive = has_gaps or not is_numeric
    if is_numeric:
        points = _thin(tables, points, n_always)
    try:
        for table in tables if has_gaps else ():
            points = guarded(_fill_gaps, table, points)
    except Unreadable:  # an encoder refuses values that it was not fitted on
        is_exhaustive = False
    shared, stepping = _spread(len(points.donors), n_always), []
    for table in tables:
        ranks, columns = _rank(table, points), table.columns(feature)
        # Where a pipeline's step goes up and down, a gap could hide a way out and back.
        steps = np.diff(ranks[:, : len(points.labels)].astype(np.int32))
        if is_numeric and ((steps > 0).any(axis=1) & (steps < 0).any(axis=1)).any():
            is_exhaustive = False
        varying = np.flatnonzero((ranks != ranks[:, :1]).any(axis=1))
        if not np.isin(varying, columns).all():  # a split that no row reaches
            shared = np.arange(len(points.donors))
        elif len(varying):
            runs = table.conditions.intervals(feature, ranks[columns])
            cells = np.ones(len(runs.which), bool), (runs.which, runs.start)
            shape = len(runs.nodes), runs.n_points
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


def _rank(table: RankedTable, points: Points) -> Array:
    """Return the ranks of one row at each point: all the trees' columns × points."""
    ranks = np.empty((len(table.ranks), len(points.donors)), dtype=table.ranks.dtype)
    for places, edits in points.edits(table.data, np.arange(len(points.donors))):
        ranks[:, places] = table.rank(np.zeros_like(places), edits)
    return ranks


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
        ranks = _rank(table, points)
        known = ranks[(ranks != ranks[:, :1]).any(axis=1), : len(points.labels)]
        gaps = np.flatnonzero(np.abs(np.diff(known.astype(np.int32))).sum(axis=0) > 1)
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
