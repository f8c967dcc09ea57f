"""From the predictions at one term's moved rows to its ``Effect``.

``term_effect`` gathers the attributes. After it come those of a curve, those of a pair,
what is kept of the rows under a link, and the curves that ``compare`` asks for.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from datetime import date, timedelta
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from .._base.axis import Axis, counts, interpolate, sample_bins
from .._base.stats import (
    Array,
    Weights,
    apply_link,
    block_size,
    count_distinct,
    invert_link,
    mean,
    on_rows,
    pick,
    ratio,
    sums,
    totals,
    variance,
)
from .._data.column import match_levels, object_array, read_array
from .._data.dataset import content_keys
from .._data.devices import to_numpy
from .._data.row_sample import draw_by_weight, shuffle_among
from .._data.table import Edit
from .._model.estimators import estimator_type
from .._model.predictor import EdgePredictions, Predictor
from .._model.response import Response
from .._trees.tree_backend import TreeBackend
from .effect import MISSING_PARTS, Effect, fill_missing_parts
from .main_effect import (
    LocalEffects,
    centre,
    conditional_error,
    conditional_mean,
    draw_references,
    grid_dependence,
    level_means,
    missing_levels,
)
from .mean_response import Rests, summarise_rests
from .moved import BinnedTerm, MovedTerm
from .slices import choose_values, joint_effect, slice_pair
from .surface import (
    accumulate_along,
    accumulate_cells,
    cell_counts,
    cell_sums,
    fill_empty_cells,
    interval_centres,
    nearest_rows,
    places,
    purify,
    rows_a_cell,
)

Fields = dict[str, Any]  # some of an ``Effect``'s attributes, by name


class TermEffect(NamedTuple):
    """An effect, and its value at each row: (n_outputs, n_rows), if that was kept."""

    effect: Effect
    at_rows: Array | None


def term_effect(
    moved: MovedTerm,
    predictor: Predictor,
    trees: TreeBackend | None,
    *,
    targets: Array | None = None,
    keep_rows: bool = False,
) -> TermEffect:
    """Return the main effect or the pair that a term's moved rows accumulate to.

    ``targets`` is ``y`` as (n_outputs, n_rows), for ``compare="observed"``.
    """
    binned, predictions = moved.binned, moved.predictions
    if binned.is_empty:
        fields = _zero_effect_fields(binned, len(predictor.baseline))
    elif len(binned.axes) == 2:
        assert predictions is not None
        fields = pair_fields(binned, predictions, predictor, trees)
    else:
        origin = binned.plan.origin
        if binned.data.is_thin(*binned.plan.term.features):
            fields = many_level_fields(binned, predictor)
        else:
            fields = curve_fields(moved, predictor, binned.origin)
        fields["reference"] = None if origin is None else origin.value[0]
        if binned.plan.params.compare:
            fields |= comparison_fields(moved, predictor, trees, targets)
    at_rows = values_at_rows(binned, fields)
    cap = binned.plan.params.max_samples_per_bin
    effect = Effect(
        **fields,
        **_grid_fields(binned),
        **row_fields(binned, at_rows),
        n_samples=len(binned.used_axes[0].index),
        max_samples_per_bin=cap if binned.is_sampled else None,
        rounding=predictor.typical_rounding,
        method="brute" if predictions is None else predictions.method,
    )
    effect = replace(effect, _rests=rests_of(effect, at_rows, predictor))
    return TermEffect(effect, at_rows if keep_rows else None)


def curve_fields(
    moved: MovedTerm,
    predictor: Predictor,
    origin: Array,
    rows: Array | None = None,
    fallback: Array | None = None,
) -> Fields:
    """Return a main effect's curve and its spread, by their names in ``Effect``.

    ``values`` and ``std_error`` are (n_outputs, n_grid). ``local_std``,
    ``share_rising`` and ``share_falling`` are (n_outputs, n_intervals). There is also
    ``window`` and, if the feature can be missing, ``missing_effect`` and
    ``missing_std``: (n_outputs,).

    The curve averages zero under the weights ``origin``, (n_grid,). ``rows`` are the
    positions, among the moved rows, of those to use; ``None`` is all. An interval that
    none of them reaches takes its step from the curve ``fallback``.
    """
    binned, predictions = moved.binned, moved.predictions
    assert predictions is not None
    axis, weights = binned.used_axes[0].take(rows), pick(binned.used_weights, rows)
    edges = on_rows(predictions.edges, rows)
    local = LocalEffects(axis, edges, weights)
    if fallback is not None:
        steps, unreached = local.means[:, 1:-1], local.mass[1:-1] == 0
        steps[:, unreached] = np.diff(fallback)[:, unreached]
        if axis.cyclic and unreached.any():  # close it without bending the rows' part
            widths = np.diff(binned.plan.grids[0].points) * unreached
            steps -= steps.sum(axis=1, keepdims=True) * widths / widths.sum()
    # Spreads are those of the intervals nearest each row, which no window smooths.
    curve, nearest = local.curve(origin), local.narrowed()
    rounding = on_rows(binned.at_used(predictor.rounding), rows)
    fields = {
        "values": curve,
        "window": binned.plan.window,
        "std_error": local.std_error(origin),
        "local_std": nearest.std(),
    }
    fields["share_rising"], fields["share_falling"] = nearest.shares_moving(rounding)
    if predictions.when_missing is not None:
        when_missing = on_rows(predictions.when_missing, rows)
        levels = missing_levels(axis, edges, curve, when_missing)
        fields["missing_effect"] = mean(levels, weights)
        fields["missing_std"] = np.sqrt(variance(levels, weights))
    return fields


def many_level_fields(binned: BinnedTerm, predictor: Predictor) -> Fields:
    """Return the curve of a feature of many levels, by the names in ``Effect``.

    ``values`` and ``std_error`` are (n_outputs, n_levels). With them come
    ``reference_levels``, ``n_lone_rows`` and, if the feature can be missing,
    ``missing_effect`` and ``missing_std``: (n_outputs,).
    """
    data, (grid,), (axis,) = binned.data, binned.plan.grids, binned.axes
    references = draw_references(binned.grid_weights, binned.plan.seed)
    donors = grid.pool(axis, binned.observed).sources[references]

    def contrasts(rows: Array) -> Array:
        """Return the rows' response less its mean at the references."""
        at_references = sum(
            predictor.mix([grid.feature], rows, np.full(len(rows), donor))
            for donor in donors
        )
        found = predictor.baseline[:, rows] - at_references / len(donors)
        # So that a column which the model never reads gets exactly zero.
        return np.where(np.abs(found) > predictor.rounding[:, rows], found, 0)

    used = np.arange(data.n_rows) if binned.used is None else binned.used
    levels = binned.used_axes[0].index
    means, variances = level_means(
        contrasts(used), levels, axis.size, binned.used_weights
    )
    origin = binned.origin / binned.origin.sum()
    # Each mean is also a part of the level that is subtracted from it.
    variances = variances * (1 - 2 * origin) + (variances @ origin**2)[:, None]
    fields = {
        "values": centre(means, origin),
        "std_error": np.sqrt(variances.clip(0)),
        "reference_levels": grid.labels[references],
        "n_lone_rows": int(np.count_nonzero(axis.mass(None) == 1)),
    }
    if (missing := data.column(grid.feature).missing) is not None:
        rows = np.flatnonzero(missing)
        found, weights = contrasts(rows), pick(data.weights, rows)
        fields["missing_effect"] = mean(found, weights) - means @ origin
        fields["missing_std"] = np.sqrt(variance(found, weights))
    return fields


def _zero_effect_fields(binned: BinnedTerm, n_outputs: int) -> Fields:
    """Return the arrays of a term that no row has: zeros, on a grid of one point."""
    if len(binned.axes) == 2:
        return {"values": np.zeros((n_outputs, 1, 1))}
    names = ("share_rising", "share_falling", "missing_effect", "missing_std")
    return {name: np.zeros(n_outputs) for name in names} | {
        "values": np.zeros((n_outputs, 1)),
        "std_error": np.zeros((n_outputs, 1)),
        "local_std": np.zeros((n_outputs, 0)),
        "comparisons": {
            name: np.zeros((n_outputs, 1))
            for name in binned.plan.params.compare
            if name != "ice"
        },
    }


def values_at_rows(binned: BinnedTerm, fields: Fields) -> Array:
    """Return an effect at every row of the table: (n_outputs, n_rows).

    ``fields`` hold its ``values`` on the whole grid, and any for missing values.
    """
    at_observed = interpolate(fields["values"], binned.axes)
    if binned.observed is None:
        return at_observed
    at_rows = np.zeros((len(at_observed), binned.data.n_rows))
    columns = list(map(binned.data.column, binned.plan.term.features))
    if (missing_effect := fields.get("missing_effect")) is not None:
        if columns[0].missing is not None:
            at_rows[:, columns[0].missing] = missing_effect[:, None]
    elif fields.get("counts_with_missing") is not None:
        parts = [fields[name] for name in MISSING_PARTS]
        fill_missing_parts(at_rows, parts, columns, binned.placed)
    at_rows[:, binned.observed] = at_observed
    return at_rows


def row_fields(binned: BinnedTerm, at_rows: Array, rows: Array | None = None) -> Fields:
    """Return an effect's summaries over some rows, by their names in ``Effect``.

    ``row_mean`` and ``importance`` are its mean and standard deviation: (n_outputs,).
    ``n_missing`` and ``missing_count`` are the number and the weight of the rows that
    lack the term.

    ``rows`` are positions in the table, or ``None`` for all. ``at_rows`` is the effect
    at them: (n_outputs, n_rows).
    """
    data, weights = binned.data, pick(binned.data.weights, rows)
    lacks_term = np.full(data.n_rows, binned.observed is not None)
    if binned.observed is not None:
        lacks_term[binned.observed] = False
    lacks_term = on_rows(lacks_term, rows)
    given_weights = pick(data.sample_weight, rows)
    left_out = lacks_term if given_weights is None else given_weights[lacks_term]
    return {
        "importance": np.sqrt(variance(at_rows, weights)),
        "row_mean": mean(at_rows, weights),
        "n_missing": int(np.count_nonzero(lacks_term)),
        "missing_count": float(left_out.sum()),
    }


def _grid_fields(binned: BinnedTerm) -> Fields:
    """Return what each axis is, its grid, and the rows' weight on that grid."""
    data, grids = binned.data, binned.plan.grids
    columns = [data.column(grid.feature) for grid in grids]
    features = [data.schema.features[grid.feature] for grid in grids]
    return {
        "features": tuple(data.name(grid.feature) for grid in grids),
        "_meanings": tuple(feature.meaning for feature in features),
        "_columns": tuple(feature.positions[0] for feature in features),
        "grid_values": tuple(grid.labels for grid in grids),
        "is_categorical": tuple(
            column.levels is not None and not binned.is_empty for column in columns
        ),
        "is_ordered": tuple(grid.ordered for grid in grids),
        "_has_given_order": binned.plan.given_orders,
        "time_zones": tuple(column.time_zone for column in columns),
        "deciles": tuple(grid.deciles for grid in grids),
        "_percentiles": tuple(grid.percentiles for grid in grids),
        "counts": counts(binned.axes, binned.weights) * data.weight_unit,
        "grid_shares": ratio(binned.grid_weights, binned.grid_weights.sum()),
    }


# From a pair's moved rows to its surface.
#
# Under Apley's rule a cell has its own rows only, and an empty one borrows the means of
# its neighbours. By default the model is asked in every cell instead, about the rows
# that are nearest to it, and a missing value is one more point on each axis. Those
# questions come on top of the rows' own edges, so this part can call the model.


_Ends = tuple[Array, Array]  # the lower and the upper grid point of each cell


class _Rows(NamedTuple):
    """Distinct rows in an order that follows their contents, which settles ties."""

    among: Array  # their places among the rows that they were picked from
    positions: Array  # in the dataset
    weights: Array  # of each, with its copies


def pair_fields(
    binned: BinnedTerm,
    predictions: EdgePredictions,
    predictor: Predictor,
    trees: TreeBackend | None,
) -> Fields:
    """Return a pair's surface and what goes with it, by their names in ``Effect``.

    ``values`` is the pure interaction: (n_outputs, n_grid_0, n_grid_1). Unless Apley's
    rule is used there is also ``nearest_rows``, and the fields of
    ``_with_missing_points`` if a feature can be missing.
    """
    edges = predictions.edges
    total, mass = cell_sums(binned.used_axes, edges, binned.used_weights)
    means = ratio(total, mass)
    if binned.plan.window is None:
        centres = [
            interval_centres(grid.points, categorical=axis.fraction is None)
            for grid, axis in zip(binned.plan.grids, binned.axes, strict=True)
        ]
        fill_empty_cells(means, mass == 0, centres)
        surface = accumulate_cells(means, binned.axes)
        return {"values": purify(surface, binned.axes, binned.weights)}

    asker = _Asker(binned, edges, predictor, trees)
    fields: Fields = {"nearest_rows": _fill_thin_cells(means, binned, asker)}
    surface = accumulate_cells(means, binned.axes)
    if all(donor is None for donor in asker.missing_donors):
        return fields | {"values": purify(surface, binned.axes, binned.weights)}
    return fields | _with_missing_points(surface, binned, asker)


class _Asker:
    """Asks the model for second differences, and for no corner of a row twice.

    On each axis, the point after the grid's last stands for a missing value.
    """

    def __init__(
        self,
        binned: BinnedTerm,
        edges: Array,
        predictor: Predictor,
        trees: TreeBackend | None,
    ) -> None:
        self.axes, self.edges = binned.used_axes, edges
        self.predictor, self.trees = predictor, trees
        self.moves = binned.moves._replace(rows=None)
        self.missing_donors = list(map(binned.data.missing_donor, self.moves.features))
        # Corners from `edges` and new ones add up the trees' leaves in other orders.
        # Ignoring that much keeps the pair of an unused feature at exactly zero.
        in_float64 = np.finfo(float).eps / predictor.response.eps
        self.rounding = predictor.rounding * in_float64
        # Each row's place in `edges`, or -1.
        self.in_edges = np.full(binned.data.n_rows, -1)
        used = slice(None) if binned.used is None else binned.used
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
            question = (self.moves._replace(pools=tuple(pools)), rows[some], indices)
            found = None if self.trees is None else self.trees.at_points(*question)
            if found is None:
                found = self.predictor.at_points(*question)
            response[:, some] = found
        return response


def _distinct_rows(binned: BinnedTerm, positions: Array) -> _Rows:
    """Return some rows with their copies merged, so that a weight acts as copies do."""
    data, features = binned.data, binned.plan.term.features
    columns = [p for f in features for p in data.schema.features[f].positions]
    keys = content_keys(data.source, columns)[positions]
    # The other columns are read only if the pair's own do not tell the rows apart.
    if count_distinct(keys) < len(keys):
        whole = data.content_keys[positions]
        # Of the keys that tell most rows apart, those that take in least.
        keys = max(keys, whole, whole + data.copy_keys[positions], key=count_distinct)
    _, among, copies = np.unique(keys, return_index=True, return_inverse=True)
    weights = totals(copies, len(among), pick(data.weights, positions))
    return _Rows(among, positions[among], weights)


def _n_wanted(binned: BinnedTerm, n_rows: int, n_cells: int) -> int:
    """Return the least rows of a cell, within any cap that has left rows out."""
    n_wanted, cap = rows_a_cell(n_rows, n_cells), binned.plan.params.max_samples_per_bin
    return min(n_wanted, cap) if cap and binned.is_sampled else n_wanted


def _fill_thin_cells(means: Array, binned: BinnedTerm, asker: _Asker) -> int:
    """Compute the cells of too few rows from their nearest, in place in ``means``.

    Returns the number of rows that each cell then has, at least.
    """
    data, shape = binned.data, means.shape[1:]
    used = np.arange(data.n_rows) if binned.used is None else binned.used
    rows = _distinct_rows(binned, used)
    n_wanted = _n_wanted(binned, len(rows.among), max(means[0].size, 1))
    axes = [axis.take(rows.among) for axis in binned.used_axes]
    thin = np.flatnonzero(cell_counts(axes) < n_wanted)
    if len(thin):
        cells, members = nearest_rows(axes, thin, n_wanted)
        i, j = np.unravel_index(thin, shape)
        ends = [(i, i + 1), (j, j + 1)]
        cells = np.searchsorted(thin, cells)
        means[:, i, j] = asker.cell_means(rows, members, cells, ends)
    return n_wanted


def _with_missing_points(surface: Array, binned: BinnedTerm, asker: _Asker) -> Fields:
    """Return the fields of a pair that some rows lack a feature of.

    ``surface`` is the accumulated one of the complete rows. It gains a point on each
    axis that has missing values, and is purified on all rows that have a place.
    """
    data, sizes = binned.data, surface.shape[1:]
    missing = [data.column(feature).missing for feature in binned.plan.term.features]
    axes, has_place = [], np.ones(data.n_rows, dtype=bool)
    for (axis, is_known), is_missing in zip(binned.placed, missing, strict=True):
        axes.append(axis)
        has_place &= is_known if is_missing is None else is_known | is_missing
    padded = np.pad(surface, [(0, 0), *((0, int(m is not None)) for m in missing)])
    lacks = [has_place & (False if m is None else m) for m in missing]
    for i, view in enumerate((padded, padded.swapaxes(1, 2))):
        if len(rows := np.flatnonzero(lacks[i] & ~lacks[1 - i])) and sizes[1 - i] > 1:
            strip = _strip(view, i, rows, axes[1 - i], binned, asker)
            view[:, -1, : sizes[1 - i]] = strip
        elif missing[i] is not None:  # nothing tells it from a typical value
            view[:, -1] = view[:, _middle_point(binned.axes[i], binned.weights)]
    if all(m is not None for m in missing):
        padded[:, -1, -1] = _corner(padded, lacks, binned, asker)

    placed = np.flatnonzero(has_place)
    axes, weights = [axis.take(placed) for axis in axes], pick(data.weights, placed)
    missing = [pick(m, placed) for m in missing]
    padded = purify(padded, axes, weights, missing)
    first, second = (
        axis.index if m is None else np.where(m, axis.n_bins, axis.index)
        for axis, m in zip(axes, missing, strict=True)
    )
    shape = (axes[0].n_bins + 1, axes[1].n_bins + 1)
    counts = totals(first * shape[1] + second, shape[0] * shape[1], weights)
    lacks_first, lacks_second = (m is not None for m in missing)
    return {
        "values": padded[:, : sizes[0], : sizes[1]].copy(),
        "first_missing": padded[:, -1, : sizes[1]].copy() if lacks_first else None,
        "second_missing": padded[:, : sizes[0], -1].copy() if lacks_second else None,
        "both_missing": padded[:, -1, -1] if lacks_first and lacks_second else None,
        "counts_with_missing": counts.reshape(shape) * data.weight_unit,
    }


def _strip(
    surface: Array, i: int, rows: Array, along: Axis, binned: BinnedTerm, asker: _Asker
) -> Array:
    """Return the surface where feature ``i`` is missing: outputs × the other's grid.

    ``surface`` has that feature's axis first, ``rows`` lack it, and ``along`` is the
    other axis over all rows. In each interval of that, a cell joins the missing point
    to the middle one of the complete rows there, and uses the nearest of ``rows``.
    """
    own, other = binned.axes[i], binned.axes[1 - i].with_window(None)
    intervals = np.arange(along.size - 1)
    mass = sum(
        totals(m * own.size + _points(own), (other.size + 1) * own.size, binned.weights)
        for m in other.memberships()
    )
    anchors = _medians(np.reshape(mass, (-1, own.size))[1:-1])

    distinct = _rows_to_move(binned, rows, along)
    n_wanted = _n_wanted(binned, len(distinct.among), len(intervals))
    cells, members = nearest_rows([along.take(distinct.positions)], intervals, n_wanted)
    ends = [(anchors, np.full_like(anchors, own.size)), (intervals, intervals + 1)]
    steps = asker.cell_means(distinct, members, cells, ends[::-1] if i else ends)
    steps += surface[:, anchors, intervals + 1] - surface[:, anchors, intervals]
    return accumulate_along(steps, along)


def _corner(
    surface: Array, lacks: Sequence[Array], binned: BinnedTerm, asker: _Asker
) -> Array:
    """Return the surface where both features are missing: (n_outputs,).

    One cell joins that point to the middle of the grid. It uses the rows that lack
    both features or, if there are none, those that lack either.
    """
    both, either = lacks[0] & lacks[1], lacks[0] | lacks[1]
    u, v = (_middle_point(axis, binned.weights) for axis in binned.axes)
    level = surface[:, -1, v] + surface[:, u, -1] - surface[:, u, v]
    if not either.any():
        return level
    one_bin = Axis(1, np.zeros(len(both), dtype=np.intp))
    rows = np.flatnonzero(both if both.any() else either)
    distinct = _rows_to_move(binned, rows, one_bin)
    members = np.arange(len(distinct.among))
    ends = [
        (np.array([point]), np.array([axis.size]))
        for point, axis in zip((u, v), binned.axes, strict=True)
    ]
    return level + asker.cell_means(distinct, members, 0 * members, ends)[:, 0]


def _rows_to_move(binned: BinnedTerm, rows: Array, axis: Axis) -> _Rows:
    """Return those of some incomplete rows that are held out and within the cap."""
    plan = binned.plan
    if plan.held_out is not None and plan.held_out[rows].any():
        rows = rows[plan.held_out[rows]]
    if (cap := plan.params.max_samples_per_bin) and binned.is_sampled:
        shuffled = shuffle_among(binned.data, rows, plan.seed)
        kept, _ = sample_bins([axis.take(rows)], None, cap, shuffled)
        rows = rows if kept is None else rows[kept]
    return _distinct_rows(binned, rows)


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


# What an effect keeps of its rows under a link: see ``mean_response.py``.


def rests_of(
    effect: Effect,
    at_rows: Array,
    predictor: Predictor,
    rows: Array | None = None,
    lines: Sequence[Array] = (),
) -> tuple[Rests, ...]:
    """Return an effect's ``_rests``: one summary, or none if there is no link to undo.

    ``rows`` are positions in the table, or ``None`` for all. ``at_rows`` is the effect
    at them: (n_outputs, n_rows). ``lines`` are more values of it that may be drawn.
    """
    link, baseline = predictor.response.link, on_rows(predictor.baseline, rows)
    # One class's score does not give its probability.
    if link is None or (link == "softmax" and len(baseline) == 1):
        return ()
    parts = [getattr(effect, name) for name in ("missing_effect", *MISSING_PARTS)]
    parts += [effect.values, *lines, np.zeros(len(baseline))]  # zero is any reference
    points = np.hstack([p.reshape(len(p), -1) for p in parts if p is not None])
    level, weights = effect.row_mean[:, None], pick(predictor.data.weights, rows)
    return (summarise_rests(baseline, at_rows - level, weights, link, points - level),)


def with_joint_rests(
    pair: Effect,
    parts: Mapping[Hashable, Effect],
    row_effect: Callable[[Hashable, int], Array],
    predictor: Predictor,
) -> Effect:
    """Return a pair with its ``_joint_rests``, if both main effects were computed.

    ``parts`` holds the pair and any of those, and ``row_effect(key, output)`` is one's
    effect at the rows, less its mean.
    """
    if len(parts) < 3:
        return pair
    joint = joint_effect(pair, parts.values())
    slices = slice_pair(pair, parts.values(), choose_values(pair), add_second=True)
    at_rows = [
        sum(row_effect(key, output) for key in parts) + level
        for output, level in enumerate(joint.row_mean)
    ]
    lines = [one.effect.values for one in slices]
    rests = rests_of(joint, np.array(at_rows), predictor, lines=lines)
    return replace(pair, _joint_rests=rests)


# The other curves that ``compare`` asks for, on a main effect's grid.


_ICE_ROWS = 50  # more would hide each other


def comparison_fields(
    moved: MovedTerm,
    predictor: Predictor,
    trees: TreeBackend | None,
    targets: Array | None,
) -> Fields:
    """Return the attributes of an ``Effect`` that hold the curves in ``compare``.

    Each curve is kept twice: after the link and centred as the effect is, in
    ``comparisons``, and as a plain mean of the response, in ``uncentred``.
    ``targets`` is ``y`` as (n_outputs, n_rows).
    """
    binned, link = moved.binned, predictor.response.invertible_link
    has_means = link == predictor.response.link
    if not has_means and "observed" in binned.plan.params.compare:
        raise ValueError(
            "compare='observed' needs the scores of all classes. Leave target out, or "
            "pass link='logit' for this class against the rest."
        )

    def mean_by_point(values: Array) -> Array:
        return conditional_mean(axis, binned.at_observed(values), binned.weights)

    (axis,), unlinked = binned.axes, invert_link(predictor.baseline, link)
    curves, uncentred, fields = dict[str, Array](), dict[str, Array](), dict[str, Any]()
    for name in binned.plan.params.compare:
        if name == "ice":
            fields |= _ice_fields(binned, predictor)
        elif name == "pd":
            curves[name], uncentred[name] = _dependence(binned, predictor, trees)
        elif name == "marginal":
            curves[name] = mean_by_point(predictor.baseline)
            # Only a mean that is taken before the link compares with the observed one.
            uncentred[name] = mean_by_point(unlinked)
        else:
            assert targets is not None
            means = uncentred[name] = mean_by_point(targets)
            curves[name] = apply_link(means, link)
            # What the model explains of the rows at a point is no error of their mean.
            residuals = binned.at_observed(targets - unlinked)
            fields["_observed_error"] = conditional_error(
                axis, residuals, binned.weights
            )
    centred = {name: centre(curve, binned.origin) for name, curve in curves.items()}
    return fields | {
        "comparisons": centred,
        "uncentred": uncentred if has_means else {},
    }


def _dependence(
    binned: BinnedTerm, predictor: Predictor, trees: TreeBackend | None
) -> tuple[Array, Array]:
    """Return the partial dependence after the link and before it: (n_outputs, n_grid).

    The mean of the rows' probabilities is not the probability of their mean log-odds,
    so under a link both means are taken, from the same predictions.
    """
    moves, weights = binned.moves, binned.used_weights
    link = predictor.response.invertible_link

    def on_both_scales(rows: Array, points: Sequence[Array]) -> Array:
        linked = predictor.at_points(moves, rows, points)
        return np.concatenate([linked, invert_link(linked, link)]) if link else linked

    n_outputs = len(predictor.baseline)
    curves = None if trees is None else trees.grid_dependence(moves, weights)
    if curves is None:
        n_means = n_outputs * (2 if link else 1)
        curves = grid_dependence(on_both_scales, moves.axes[0], weights, n_means)
    return curves[:n_outputs], curves[-n_outputs:]


def _ice_fields(binned: BinnedTerm, predictor: Predictor) -> dict[str, Array]:
    """Return the centred curves of a sample of rows, the rows, and the curves' heights.

    The curves are (n_rows, n_outputs, n_grid). Adding the heights, (n_rows, n_outputs),
    gives back each row's own predictions.
    """
    (axis,) = binned.axes
    rows = draw_by_weight(binned.data, binned.observed, _ICE_ROWS, binned.plan.seed)
    response = predictor.at_points(
        binned.moves._replace(rows=binned.observed),
        np.repeat(rows, axis.size),
        [np.tile(np.arange(axis.size), len(rows))],
    )
    curves = response.reshape(-1, len(rows), axis.size).swapaxes(0, 1)
    centred = centre(curves, binned.origin)
    return {
        "ice": centred,
        "ice_rows": rows if binned.observed is None else binned.observed[rows],
        "_ice_heights": (curves - centred)[..., 0],
    }


# The observed targets, as values that the response estimates.


_TIMES = (date, timedelta, np.datetime64, np.timedelta64)


def check_targets(y: Any, n_rows: int, method: str) -> None:
    """Raise unless ``y`` has a target for each row, on the scale of ``method``."""
    if y is None:
        raise ValueError("compare='observed' needs the targets. Pass them as y.")
    if np.shape(y)[:1] != (n_rows,) or np.ndim(y) > 2:
        raise ValueError(
            f"y has shape {np.shape(y)}, but X has {n_rows} rows. Its length must "
            "match."
        )
    if method not in ("predict", "predict_proba"):
        raise ValueError(
            f"compare='observed' needs a response on the scale of y, which {method} is "
            "not. Use predict or predict_proba, or leave 'observed' out."
        )


def refuse_dates(y: Any, model: Any = None) -> None:
    """Raise if ``y`` holds dates or durations, but for a classifier's labels."""
    cells = to_numpy(y).ravel()
    if model is not None and estimator_type(model) == "classifier":
        return
    if cells.dtype.kind in "mM" or (
        cells.dtype == object and any(isinstance(cell, _TIMES) for cell in cells)
    ):
        raise ValueError(
            "y holds dates or durations, but predictions are numbers, of an unknown "
            "unit. Pass y as numbers in the model's unit, such as (y - start).dt.days."
        )


def as_outputs(y: Array, response: Response) -> Array:
    """Return what the response estimates at each row: (n_outputs, n_rows).

    That is ``y`` itself or, for a classifier, 1 where a row has an output's class.
    """
    outputs, y = response.outputs, y.reshape(len(y), -1)
    if outputs.classes is not None and y.shape[1] == 1:
        column = read_array(y[:, 0]).as_categorical()
        assert column.levels is not None
        found = match_levels(column.levels, object_array(outputs.classes))
        if column.absence is not None or (found < 0).any():
            raise ValueError(
                f"y must hold only the model's classes, {outputs.classes}."
            )
        shown = [[outputs.classes.index(name)] for name in outputs.names]
        return (found[column.values] == shown).astype(float)
    refuse_dates(y)
    if outputs.chosen is not None and y.shape[1] == outputs.chosen[1]:
        y = y[:, [outputs.chosen[0]]]
    columns = [read_array(column) for column in y.T]
    if len(columns) != len(outputs.names) or not all(
        c.absence is None
        and np.isfinite(c.values).all()
        and (c.levels is None or c.levels.dtype == bool)
        for c in columns
    ):
        raise ValueError(
            f"y must hold a finite number for each row and each of the model's "
            f"{len(outputs.names)} output(s)."
        )
    return np.array([column.values for column in columns], dtype=float)
