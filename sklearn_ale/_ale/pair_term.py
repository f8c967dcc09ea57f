"""From a pair's moved rows to its surface.

Under Apley's rule a cell has its own rows only, and an empty one borrows the means of
its neighbours. By default the model is asked in every cell instead, about the rows
that are nearest to it, and a missing value is one more point on each axis. Those
questions come on top of the rows' own edges, so this part can call the model.
"""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from .._base.axis import Axis, cross, cyclic_axis, sample_bins
from .._base.stats import (
    Array,
    Weights,
    block_size,
    count_distinct,
    pick,
    ratio,
    sums,
    totals,
)
from .._data.dataset import content_keys
from .._data.row_sample import shuffle_among
from .._data.table import Edit
from .effect import Fields
from .moved import MovedTerm
from .surface import (
    accumulate_along,
    accumulate_cells,
    cell_mass,
    cell_sums,
    fill_empty_cells,
    interval_centres,
    nearest_rows,
    places,
    purify,
    rows_a_cell,
)

_Ends = tuple[Array, Array]  # the lower and the upper grid point of each cell


class _Rows(NamedTuple):
    """Distinct rows in an order that follows their contents, which settles ties."""

    among: Array  # their places among the rows that they were picked from
    positions: Array  # in the dataset
    weights: Array  # of each, with its copies


def pair_fields(moved: MovedTerm) -> Fields:
    """Return a pair's surface and what goes with it, by their names in ``Effect``.

    ``_values`` is the pure interaction. Unless Apley's rule is used there is also
    ``nearest_rows``, and ``counts_with_missing`` if a feature can be missing.
    """
    assert moved.predictions is not None
    edges = moved.predictions.edges
    total, mass = cell_sums(moved.used_axes, edges, moved.used_weights)
    means = ratio(total, mass)
    if moved.plan.window is None:
        grids = [grid.points for grid in moved.plan.grids]
        centres = list(map(interval_centres, moved.axes, grids))
        fill_empty_cells(means, mass == 0, centres)
        surface = accumulate_cells(means, moved.axes)
        return {"_values": purify(surface, moved.axes, moved.weights)}

    asker = _Asker(moved, edges)
    fields: Fields = {"nearest_rows": _fill_thin_cells(means, moved, asker)}
    surface = accumulate_cells(means, moved.axes)
    if all(donor is None for donor in asker.missing_donors):
        return fields | {"_values": purify(surface, moved.axes, moved.weights)}
    return fields | _with_missing_points(surface, moved, asker)


class _Asker:
    """Asks the model for second differences, and for no corner of a row twice.

    On each axis, the point after the grid's last stands for a missing value.
    """

    def __init__(self, moved: MovedTerm, edges: Array) -> None:
        self.axes, self.edges = moved.used_axes, edges
        self.at_points = moved.at_points
        self.moves = moved.moves._replace(rows=None)
        self.missing_donors = list(map(moved.data.missing_donor, self.moves.features))
        # Corners from `edges` and new ones add up the trees' leaves in other orders.
        # Ignoring that much keeps the pair of an unused feature at exactly zero.
        in_float64 = np.finfo(float).eps / moved.predictor.response.eps
        self.rounding = moved.predictor.rounding * in_float64
        # Each row's place in `edges`, or -1.
        self.in_edges = np.full(moved.data.n_rows, -1)
        used = slice(None) if moved.used is None else moved.used
        self.in_edges[used] = np.arange(edges.shape[-1])

    def cell_means(
        self, rows: _Rows, members: Array, cells: Array, ends: Sequence[_Ends]
    ) -> Array:
        """Return the mean second difference in each of some cells: outputs × cells.

        ``members`` (places in ``rows``) and ``cells`` list which row is in which cell,
        and ``ends`` has the cells' corners on each axis.
        """
        n_cells, n_outputs = len(ends[0][0]), len(self.edges)
        total, order = np.zeros((n_outputs, n_cells)), np.argsort(members)
        step = block_size(4, n_outputs)
        for part in np.split(order, range(step, len(order), step)):
            cell, member = cells[part], members[part]
            positions = rows.positions[member]
            corners = list(product(*ends))
            points = [np.concatenate([c[i][cell] for c in corners]) for i in (0, 1)]
            low_low, low_high, high_low, high_high = np.split(
                self._respond(np.tile(positions, 4), points), 4, axis=1
            )
            steps = (high_high - low_high) - (high_low - low_low)
            steps[np.abs(steps) <= self.rounding[:, positions]] = 0
            total += sums(cell, n_cells, steps, rows.weights[member])
        return total / totals(cells, n_cells, rows.weights[members])

    def _respond(self, rows: Array, points: Sequence[Array]) -> Array:
        """Return the response of rows at grid points: outputs × rows."""
        response = np.empty((len(self.edges), len(rows)))
        own = self.in_edges[rows]
        is_known, edges = own >= 0, []
        for axis, point in zip(self.axes, points, strict=True):
            edge = point - axis.index[own] - axis.offsets[0]
            n_edges = 3 if axis.off_grid is None else 3 - axis.off_grid[1][own]
            is_known &= (edge >= 0) & (edge < n_edges) & (point < axis.size)
            edges.append(edge)
        known, new = np.flatnonzero(is_known), np.flatnonzero(~is_known)
        response[:, known] = self.edges[:, edges[0][known], edges[1][known], own[known]]

        shape = (len(self.in_edges), self.axes[0].size + 1, self.axes[1].size + 1)
        codes = np.ravel_multi_index((rows[new], points[0][new], points[1][new]), shape)
        distinct, which = np.unique(codes, return_inverse=True)
        response[:, new] = self._predict(*np.unravel_index(distinct, shape))[:, which]
        return response

    def _predict(self, rows: Array, *points: Array) -> Array:
        """Return the response of some rows at a grid point each: (n_outputs, n_rows).

        ``points`` has an array (n_rows,) for each axis, in which the axis's ``size``
        means missing. The trees or the model are asked once for each combination of
        missing features.
        """
        response = np.empty((len(self.edges), len(rows)))
        is_missing = [p == axis.size for p, axis in zip(points, self.axes, strict=True)]
        for lacks in product((False, True), repeat=2):
            some = (is_missing[0] == lacks[0]) & (is_missing[1] == lacks[1])
            if not some.any():
                continue
            pools, indices = list(self.moves.pools), [p[some] for p in points]
            for i in np.flatnonzero(lacks):
                donors = np.array([self.missing_donors[i]])
                pools[i] = Edit(np.zeros(1, dtype=np.intp), donors=donors)
                indices[i] = np.zeros_like(indices[i])
            moves = self.moves._replace(pools=tuple(pools))
            response[:, some] = self.at_points(moves, rows[some], indices)
        return response


def _distinct_rows(moved: MovedTerm, positions: Array) -> _Rows:
    """Return some rows with their copies merged, so that a weight acts as copies do."""
    data, features = moved.data, moved.plan.term.features
    columns = [p for f in features for p in data.schema.features[f].positions]
    keys = content_keys(data.table, columns)[positions]
    # The other columns are read only if the pair's own do not tell the rows apart.
    if count_distinct(keys) < len(keys):
        whole = data.content_keys[positions]
        # Of the keys that tell most rows apart, those that take in least.
        keys = max(keys, whole, whole + data.copy_keys[positions], key=count_distinct)
    _, among, copies = np.unique(keys, return_index=True, return_inverse=True)
    weights = totals(copies, len(among), pick(data.weights, positions))
    return _Rows(among, positions[among], weights)


def _n_wanted(moved: MovedTerm, n_rows: int, n_cells: int) -> int:
    """Return the least rows of a cell, within any cap that has left rows out."""
    n_wanted, cap = rows_a_cell(n_rows, n_cells), moved.plan.params.max_samples_per_bin
    return min(n_wanted, cap) if cap and moved.is_sampled else n_wanted


def _fill_thin_cells(means: Array, moved: MovedTerm, asker: _Asker) -> int:
    """Compute the cells of too few rows from their nearest, in place in ``means``.

    Returns the number of rows that each cell then has, at least.
    """
    data, shape = moved.data, means.shape[1:]
    used = np.arange(data.n_rows) if moved.used is None else moved.used
    rows = _distinct_rows(moved, used)
    n_wanted = _n_wanted(moved, len(rows.among), max(means[0].size, 1))
    axes = [axis.take(rows.among) for axis in moved.used_axes]
    thin = np.flatnonzero(cell_mass(axes, None) < n_wanted)
    if len(thin):
        cells, members = nearest_rows(axes, thin, n_wanted)
        i, j = np.unravel_index(thin, shape)
        ends = [(i, i + 1), (j, j + 1)]
        cells = np.searchsorted(thin, cells)
        means[:, i, j] = asker.cell_means(rows, members, cells, ends)
    return n_wanted


def _with_missing_points(surface: Array, moved: MovedTerm, asker: _Asker) -> Fields:
    """Return the fields of a pair that some rows lack a feature of.

    ``surface`` is the accumulated one of the complete rows. It gains a point on each
    axis that has missing values, and is purified on all rows that have a place.
    """
    data, sizes = moved.data, surface.shape[1:]
    missing = [data.column(feature).missing for feature in moved.plan.term.features]
    axes, has_place = [], np.ones(data.n_rows, dtype=bool)
    # The grids span the complete rows only, so another row's level may have no place.
    for grid, is_missing in zip(moved.plan.grids, missing, strict=True):
        axis, is_known = grid.shown.place(data.column(grid.feature))
        if grid.cyclic:  # whose first point is counted as its last
            axis = cyclic_axis(np.arange(axis.size), places(axis))
        axes.append(axis)
        has_place &= is_known if is_missing is None else is_known | is_missing
    padded = np.pad(surface, [(0, 0), *((0, int(m is not None)) for m in missing)])
    lacks = [has_place & (False if m is None else m) for m in missing]
    for i, view in enumerate((padded, padded.swapaxes(1, 2))):
        if len(rows := np.flatnonzero(lacks[i] & ~lacks[1 - i])) and sizes[1 - i] > 1:
            strip = _strip(view, i, rows, axes[1 - i], moved, asker)
            view[:, -1, : sizes[1 - i]] = strip
        elif missing[i] is not None:  # nothing tells it from a typical value
            view[:, -1] = view[:, _middle_point(moved.axes[i], moved.weights)]
    if all(m is not None for m in missing):
        padded[:, -1, -1] = _corner(padded, lacks, moved, asker)

    placed = np.flatnonzero(has_place)
    axes, weights = [axis.take(placed) for axis in axes], pick(data.weights, placed)
    missing = [pick(m, placed) for m in missing]
    first, second = (
        [(axis.index if m is None else np.where(m, axis.n_bins, axis.index), None)]
        for axis, m in zip(axes, missing, strict=True)
    )
    counts = cross(first, second, [axis.n_bins + 1 for axis in axes], weights)
    return {
        "_values": purify(padded, axes, weights, missing),
        "counts_with_missing": counts * data.weight_unit,
    }


def _strip(
    surface: Array, i: int, rows: Array, along: Axis, moved: MovedTerm, asker: _Asker
) -> Array:
    """Return the surface where feature ``i`` is missing: outputs × the other's grid.

    ``surface`` has that feature's axis first, ``rows`` lack it, and ``along`` is the
    other axis over all rows. In each interval of that, a cell joins the missing point
    to the middle one of the complete rows there, and uses the nearest of ``rows``.
    """
    own, other = moved.axes[i], moved.axes[1 - i].with_window(None)
    intervals = np.arange(along.size - 1)
    crossed = [(index, None) for index in other.memberships()]
    shape = (other.size + 1, own.size)
    mass = cross(crossed, [(_points(own), None)], shape, moved.weights)
    anchors = _medians(mass[1:-1])

    distinct = _rows_to_move(moved, rows, along)
    n_wanted = _n_wanted(moved, len(distinct.among), len(intervals))
    cells, members = nearest_rows([along.take(distinct.positions)], intervals, n_wanted)
    ends = [(anchors, np.full_like(anchors, own.size)), (intervals, intervals + 1)]
    steps = asker.cell_means(distinct, members, cells, ends[::-1] if i else ends)
    steps += surface[:, anchors, intervals + 1] - surface[:, anchors, intervals]
    return accumulate_along(steps, along)


def _corner(
    surface: Array, lacks: Sequence[Array], moved: MovedTerm, asker: _Asker
) -> Array:
    """Return the surface where both features are missing: (n_outputs,).

    One cell joins that point to the middle of the grid. It uses the rows that lack
    both features or, if there are none, those that lack either.
    """
    both, either = lacks[0] & lacks[1], lacks[0] | lacks[1]
    u, v = (_middle_point(axis, moved.weights) for axis in moved.axes)
    level = surface[:, -1, v] + surface[:, u, -1] - surface[:, u, v]
    if not either.any():
        return level
    one_bin = Axis(1, np.zeros(len(both), dtype=np.intp))
    rows = np.flatnonzero(both if both.any() else either)
    distinct = _rows_to_move(moved, rows, one_bin)
    members = np.arange(len(distinct.among))
    ends = [
        (np.array([point]), np.array([axis.size]))
        for point, axis in zip((u, v), moved.axes, strict=True)
    ]
    return level + asker.cell_means(distinct, members, 0 * members, ends)[:, 0]


def _rows_to_move(moved: MovedTerm, rows: Array, axis: Axis) -> _Rows:
    """Return those of some incomplete rows that are held out and within the cap."""
    plan = moved.plan
    if plan.held_out is not None and plan.held_out[rows].any():
        rows = rows[plan.held_out[rows]]
    if (cap := plan.params.max_samples_per_bin) and moved.is_sampled:
        shuffled = shuffle_among(moved.data, rows, plan.seed)
        kept, _ = sample_bins([axis.take(rows)], None, cap, shuffled)
        rows = rows if kept is None else rows[kept]
    return _distinct_rows(moved, rows)


def _points(axis: Axis) -> Array:
    """Return the grid point that is nearest to each row."""
    return np.rint(places(axis)).astype(np.intp)


def _middle_point(axis: Axis, weights: Weights) -> int:
    """Return the median of the rows' nearest grid points."""
    return int(_medians(totals(_points(axis), axis.size, weights)[None])[0])


def _medians(mass: Array) -> Array:
    """Return, for each row of a table of weights, the column that reaches half."""
    cumulative = mass.cumsum(axis=1)
    # The slack keeps rounding in the sums from settling an exact half.
    return (cumulative >= cumulative[:, -1:] * (0.5 - 1e-9)).argmax(axis=1)
