"""Each term's grids, and all else that is settled before anything is predicted.

First comes a feature's grid, then the ``reference`` argument, and last the planner,
which puts those together for a term.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from math import prod
from typing import Any, NamedTuple

import numpy as np

from .._base import api
from .._base.axis import (
    DECILES,
    MAIN_EFFECT_BINS,
    PERCENTILES,
    Axis,
    Distribution,
    automatic_window,
    cyclic_axis,
    numeric_axis,
    pair_bins,
)
from .._base.params import ALEParams
from .._base.stats import Array, pick, totals
from .._data.column import (
    MAX_LEVELS,
    Column,
    as_numbers,
    match_levels,
    object_array,
    read_array,
)
from .._data.dataset import Dataset
from .._data.devices import is_device_array, on_host, to_numpy
from .._data.features import Feature
from .._data.table import Edit
from .._data.terms import Term, features_of
from .effect import EffectAxis, kind_of


@dataclass(frozen=True)
class Grid:
    """The grid of one feature in one term."""

    feature: int
    shown: EffectAxis  # what the result keeps
    points: Array  # its points as 64-bit numbers, or as the column's codes
    custom: bool = False  # they need not occur in the column
    note: str | None = None  # what the caller should be warned of
    # Only where cells of one value differ, as a stored zero does from an absent one:
    donors: Array | None = None  # the row whose cell each point is, or -1
    stores_zero: bool = True  # for a custom point at 0 in a sparse matrix

    @property
    def cyclic(self) -> bool:
        """Whether the last point is the first, one period on."""
        return self.shown.period is not None

    def axis(
        self, column: Column, rows: Array | None, *, midpoint: bool = False
    ) -> Axis:
        """Return the places on this grid of some rows, which all have the feature."""
        if column.levels is None:
            locate = cyclic_axis if self.cyclic else numeric_axis
            axis = locate(self.points, column.numbers(rows), midpoint=midpoint)
        else:
            place = np.zeros(len(column.levels), dtype=np.intp)
            place[self.points] = np.arange(len(self.points))
            axis = Axis(len(self.points), place[column.numbers(rows)])
        if self.donors is None or (variants := column.variant) is None:
            return axis
        (standing, points), unlike = axis.own_points(), np.zeros(len(axis.index), bool)
        own = variants[standing if rows is None else rows[standing]]
        # A custom point is a new cell, which may be like none of the rows'.
        unlike[standing] = self.custom | (own != variants[self.donors[points]])
        return replace(axis, unlike=unlike) if unlike.any() else axis

    def pool(self, axis: Axis, rows: Array | None) -> Edit:
        """Return an edit with one cell for each grid point, in order.

        A row is moved to a point by taking that cell. Unless the grid is custom, it is
        copied from one of ``rows`` that stands there, so its dtype stays intact.
        """
        points = np.arange(axis.size)
        if self.custom:
            labels = self.shown.points
            values = _closed(labels[:-1]) if self.cyclic else labels
            return Edit(points, values, stores_zero=self.stores_zero)
        if self.donors is not None:
            return Edit(points, donors=self.donors)
        donors = np.zeros(axis.size, dtype=np.intp)
        if axis.off_grid is None:
            donors[axis.index] = np.arange(len(axis.index))
        else:
            on_upper = np.flatnonzero(~axis.off_grid[1])
            donors[axis.index[on_upper] + 1] = on_upper
            donors[0] = donors[-1] if self.cyclic else np.argmin(axis.off_grid[0])
        return Edit(points, donors=donors if rows is None else rows[donors])


def numeric_grid(
    data: Dataset,
    feature: int,
    rows: Array | None,
    n_bins: int,
    *,
    past_ties: bool = True,
    tails: bool = False,
) -> Grid:
    """Return the grid at a numeric feature's quantiles over some rows.

    ``past_ties`` and ``tails`` are as for ``Distribution.grid``.
    """
    column, period = data.column(feature), data.period(feature)
    distribution = Distribution(column.numbers(rows), pick(data.weights, rows))
    points = distribution.grid(n_bins, past_ties=past_ties, tails=tails and not period)
    donors = data.usual_rows(feature, rows, points)
    if period is not None and len(points) > 1:
        points = np.append(points, points[0] + period)
        donors = None if donors is None else _closed(donors)
    shown = _effect_axis(data, feature, points.astype(column.values.dtype))
    shown = with_quantiles(shown, distribution, column)
    return Grid(feature, shown, points, donors=donors)


def _effect_axis(data: Dataset, feature: int, points: Array, **more: Any) -> EffectAxis:
    """Return the axis of a feature with these grid points, and any ``more`` fields."""
    own = data.schema.features[feature]
    return EffectAxis(
        meaning=own.meaning,
        points=points,
        position=own.positions[0],
        time_zone=data.column(feature).time_zone,
        **more,
    )


def with_quantiles(axis: EffectAxis, rows: Distribution, column: Column) -> EffectAxis:
    """Return a numeric axis with the deciles and percentiles of a column's rows."""
    deciles, percentiles = (
        rows.quantiles(shares).astype(column.values.dtype)
        for shares in (DECILES, PERCENTILES)
    )
    return replace(axis, deciles=deciles, percentiles=percentiles)


def _closed(values: Array) -> Array:
    """Return values on a cycle's points, with the first repeated at the end."""
    return np.append(values, values[:1])


def custom_grid(data: Dataset, feature: int, rows: Array | None, edges: Array) -> Grid:
    """Return the grid at the caller's edges, which ``read_edges`` has checked."""
    column = data.column(feature)
    distribution = Distribution(column.numbers(rows), pick(data.weights, rows))
    if (period := data.period(feature)) is None:
        points, n_empty = distribution.fit_edges(as_numbers(edges))
    else:
        points, n_empty = distribution.fit_cyclic_edges(as_numbers(edges), period)
    note = (
        f"custom_values leaves {n_empty} empty interval(s) in {data.name(feature)!r}; "
        "each was merged with a neighbour."
    )
    labels = _narrow(points, column.values.dtype)
    points = as_numbers(labels)
    return Grid(
        feature,
        with_quantiles(_effect_axis(data, feature, labels), distribution, column),
        points,
        custom=True,
        note=note if n_empty else None,
        donors=data.usual_rows(feature, rows, points),
        stores_zero=not data.table.is_sparse or _stores_zero(data, feature, rows),
    )


def _stores_zero(data: Dataset, feature: int, rows: Array | None) -> bool:
    """Tell whether a sparse column's zeros, if it has any, are mostly stored."""
    column = data.column(feature)
    usual = data.usual_rows(feature, rows, np.zeros(1))
    if usual is None or column.variant is None:
        return bool(column.numbers(rows).all())
    return bool(usual[0] < 0 or column.variant[usual[0]])


def _narrow(numbers: Array, dtype: np.dtype) -> Array:
    """Return numbers in a column's dtype, or in float64 if it cannot hold them."""
    if dtype.kind not in "iu":
        return numbers.astype(dtype)
    limits = np.iinfo(dtype)
    in_range = limits.min <= numbers.min() and numbers.max() <= limits.max
    return numbers.astype(dtype if in_range and not (numbers % 1).any() else float)


def read_edges(values: Any, column: Column, argument: str) -> Array:
    """Return the caller's points on a numeric feature, checked, in its dtype."""
    dtype = column.values.dtype
    given = read_array(_as_list(values, argument))
    if dtype.kind == "M" and given.levels is not None:
        given = read_array(np.array(given.labels(), dtype="datetime64"))
    wanted = kind_of(column.values).replace("numbers", "finite numbers")
    fits = given.values.dtype.kind in (dtype.kind if dtype.kind in "mM" else "iuf")
    is_plain = fits and given.levels is None and given.absence is None
    if not is_plain or np.isinf(given.values).any():
        raise ValueError(f"{argument} must hold {wanted}; got {values!r}.")
    if column.time_zone and given.time_zone is None:
        raise ValueError(
            f"{argument} needs a time zone, as the column is in {column.time_zone}."
        )
    edges = _narrow(given.values, dtype)
    if not (edges[1:] > edges[:-1]).all():
        raise ValueError(
            f"{argument} must be sorted in strictly increasing order, at the column's "
            f"precision ({dtype}); got {values!r}."
        )
    return edges


def check_view_edges(edges: Array, feature: Feature, argument: str) -> None:
    """Refuse custom points that a view could not turn into real rows."""
    meaning, cause = feature.meaning, None
    if meaning.kind == "lead" and len(feature.positions) > 1:
        raise ValueError(
            f"{argument} cannot be used with scale='exact': the followers are copied "
            "from rows, and are unknown at other values. Set n_bins instead, or pass "
            "views=None to move the column alone."
        )
    if meaning.kind == "week" and not np.is_busday(edges, weekmask="Mon").all():
        cause = "Mondays, since a week is named by its Monday"
    elif meaning.kind == "month" and (edges != edges.astype("M8[M]")).any():
        cause = "the first days of months"
    elif meaning.kind == "day" and not np.isin(edges, np.arange(1, 32)).all():
        cause = "whole numbers from 1 to 31"
    elif meaning.kind == "weekday" and (edges % 1).any():
        cause = "whole numbers, from 0 for Monday"
    elif meaning.kind in ("weekday", "hour") and (
        edges[0] < 0 or edges[-1] > meaning.period
    ):
        cause = f"values from 0 to {meaning.period}"
    elif meaning.period is not None and edges[-1] - edges[0] > meaning.period:
        cause = f"values within one period, {meaning.period}"
    if cause:
        raise ValueError(f"{argument} must hold {cause}; got {edges.tolist()}.")


def read_level_order(
    values: Any, data: Dataset, feature: int
) -> tuple[Array, str | None]:
    """Return the caller's order of levels, checked, and any warning of unused ones."""
    argument = f"custom_values[{data.name(feature)!r}]"
    order, levels = _as_list(values, argument), data.column(feature).levels
    assert levels is not None
    observed = levels[np.unique(data.known_numbers(feature))]
    if len(set(match_levels(order, order))) < len(order):
        raise ValueError(f"{argument} repeats a level. List each level once.")
    if len(lacking := observed[match_levels(observed, order) < 0]):
        raise ValueError(
            f"{argument} misses the observed levels {lacking[:10].tolist()}. It must "
            "list every level, in the order wanted."
        )
    unused = order[match_levels(order, observed) < 0].tolist()
    note = f"{argument} lists levels that no row has, which are left out: {unused}."
    return order, note if unused else None


def _as_list(values: Any, argument: str) -> Array:
    """Return one entry of ``custom_values`` as a 1-D array that is not empty."""
    values = on_host(values)
    if isinstance(values, str) or np.ndim(values) != 1 or not len(values):
        raise ValueError(
            f"{argument} must be a list of edges or levels; got {values!r}."
        )
    return values if isinstance(values, np.ndarray) else object_array(list(values))


def level_grid(
    data: Dataset, feature: int, rows: Array | None, order: Array | None
) -> Grid:
    """Return the grid of the levels that some rows have.

    They are in the ``order`` given, or else the dtype's, or else that of their names,
    as for weekdays, or else by similarity.
    """
    column = data.column(feature)
    assert column.levels is not None
    codes = column.numbers(rows)
    is_present = np.bincount(codes, minlength=len(column.levels)) > 0
    points = np.flatnonzero(is_present)
    is_ordered = column.ordered or column.order_is_inferred
    if order is not None:
        points = points[np.argsort(match_levels(column.levels[points], order))]
        if column.order_is_inferred:
            is_ordered = bool((np.diff(points) > 0).all())
    elif not is_ordered and 2 < len(points) <= MAX_LEVELS:
        points = points[data.similar_order(feature, rows)]
    shown = _effect_axis(
        data, feature, column.levels[points], is_categorical=True, is_ordered=is_ordered
    )
    return Grid(feature, shown, points, donors=data.usual_rows(feature, rows, points))


# The ``reference`` argument: the value or level at which each curve is zero.


_SHOWN_LEVELS = 20


class Origin(NamedTuple):
    """The value or level at which a curve is zero, and where it lies on the grid."""

    value: Array  # of one item, as the caller knows it
    position: Array  # its share on each grid point


def read_references(
    reference: api.Reference, data: Dataset, features: Iterable[int]
) -> dict[int, Array]:
    """Return each feature's reference as an array of one item, by feature index.

    The caller's values are checked against all rows. ``"typical"`` gives one for each
    of ``features`` that has any value.
    """
    if reference is None:
        return {}
    if isinstance(reference, str):
        return {f: _typical(data, f) for f in features if len(data.known_numbers(f))}
    given = {data.schema.find(c, "reference"): v for c, v in reference.items()}
    return {feature: _checked(data, feature, v) for feature, v in given.items()}


def _typical(data: Dataset, feature: int) -> Array:
    """Return a feature's median, or its commonest level, as an array of one item."""
    column, rows = data.column(feature), data.observed_rows([feature])
    numbers, weights = column.numbers(rows), pick(data.weights, rows)
    if column.levels is not None:
        return column.levels[[np.argmax(totals(numbers, len(column.levels), weights))]]
    median = Distribution(numbers, weights).quantiles(np.array([0.5]))
    return median.astype(column.values.dtype)


def _checked(data: Dataset, feature: int, value: Any) -> Array:
    """Return the caller's reference as an array of one item, if rows reach it."""
    value = to_numpy(value)[()] if is_device_array(value) else value
    column, known = data.column(feature), data.known_numbers(feature)
    argument = f"reference[{data.name(feature)!r}]"
    if not len(known):
        raise ValueError(f"{argument} cannot be placed: no row has that feature.")
    if np.ndim(value):
        raise ValueError(f"{argument} must be one value or level; got {value!r}.")
    if column.levels is not None:
        levels = column.levels[np.unique(known)]
        if (found := match_levels(object_array([value]), levels)[0]) < 0:
            more = " …" * (len(levels) > _SHOWN_LEVELS)
            raise ValueError(
                f"{argument} is {value!r}, a level that no row has. Choose one of "
                f"{levels[:_SHOWN_LEVELS].tolist()}{more}."
            )
        return levels[[found]]
    point = read_edges([value], column, argument)
    if data.period(feature) is None and not known.min() <= point[0] <= known.max():
        raise ValueError(
            f"{argument} is {value!r}, which lies outside the data. Choose a value "
            f"from {known.min()} to {known.max()}."
        )
    return point


def find_origin(value: Array, axis: EffectAxis) -> Origin | None:
    """Return a reference with its place on a grid; ``None`` if it is off the grid.

    That happens where the grid is of a group of rows that does not reach the reference.
    A cycle reaches every value.
    """
    point = value
    if axis.period:
        start, end = axis.points[[0, -1]].astype(float)
        point = start + (value - start) % (end - start)
    elif not (axis.is_categorical or axis.points[0] <= value[0] <= axis.points[-1]):
        return None
    place, has_place = axis.place(axis.as_column(point))
    return Origin(value, place.spread(None)) if has_place[0] else None


# A term's plan.


MAX_CELLS = 2_000_000


@dataclass(frozen=True)
class TermPlan:
    """One term's grids, and the rule by which its rows are to be moved."""

    term: Term
    grids: tuple[Grid, ...]
    params: ALEParams
    seed: int
    warnings: list[str]
    window: int | None = None  # as resolved; 0 for a pair from the nearest rows
    origin: Origin | None = None  # where the curve is zero, if not on average
    held_out: Array | None = None  # flags the rows to move, where not all are
    has_many_levels: bool = False  # so its rows go to reference levels, not neighbours


@dataclass(frozen=True)
class Planner:
    """An ALE call's options, with the columns that they name found in the table."""

    params: ALEParams
    seed: int
    custom: dict[int, Array]  # feature -> the caller's edges, or levels in order
    references: dict[int, Array]  # feature -> an array of its one reference value
    warnings: tuple[str, ...]  # on `custom_values`; a run raises each once
    level_orders: dict[int, Array] = field(default_factory=dict)  # from more rows

    def plan(self, data: Dataset, term: Term, *, is_named: bool = False) -> TermPlan:
        """Return a term's grids on some data, with its window and reference.

        A term that has no effect to show is warned of only if the caller named it.
        """
        rows = data.observed_rows(term.features)
        names = [data.label(feature) for feature in term.features]
        if rows is not None and not len(rows):
            which = " and ".join(map(repr, names))
            warning = f"No row has a value for {which}, so the effect is zero."
            empty = tuple(
                Grid(f, _effect_axis(data, f, np.array([np.nan])), np.zeros(1, np.intp))
                for f in term.features
            )
            return TermPlan(term, empty, self.params, self.seed, [warning] * is_named)
        built = tuple(self._grid(data, f, rows, len(names)) for f in term.features)
        warnings = [*self.warnings, *(grid.note for grid in built if grid.note)]
        where = "" if rows is None else " where it is observed"
        warnings += [
            f"{name!r} is constant{where}, so its effect is zero."
            for name, grid in zip(names, built, strict=True)
            if is_named and len(grid.points) == 1
        ]
        plan = TermPlan(term, built, self.params, self.seed, warnings)
        if len(built) == 2:
            return self._for_pair(plan, data)
        (grid,) = built
        if (value := self.references.get(grid.feature)) is not None:
            plan = replace(plan, origin=find_origin(value, grid.shown))
            if plan.origin is None:
                warnings.append(
                    f"These rows do not reach {value[0]}, the reference of "
                    f"{data.name(grid.feature)!r}, so its curve is centred on its mean."
                )
        if data.is_thin(grid.feature):
            return self._for_many_levels(plan, names[0])
        if (window := self.params.window) != "auto":
            return replace(plan, window=None if window is None else int(window))
        window = automatic_window(len(grid.points))
        # Levels are no finer cut of one range, so more of them call for no more reach.
        window = min(window, 1) if grid.shown.is_categorical else window
        return replace(plan, window=window)

    def _for_pair(self, plan: TermPlan, data: Dataset) -> TermPlan:
        """Return a pair's plan with its rule, unless it has too many cells."""
        n_cells = prod(len(g.points) - (not g.shown.is_categorical) for g in plan.grids)
        if n_cells > MAX_CELLS:
            names = tuple(map(data.name, plan.term.features))
            raise ValueError(
                f"The pair {names} has {n_cells:,} cells, and the limit is "
                f"{MAX_CELLS:,}. Lower n_bins, or give a coarser grid in custom_values."
            )
        return replace(plan, window=None if self.params.window is None else 0)

    def _for_many_levels(self, plan: TermPlan, name: str) -> TermPlan:
        """Return a term's plan under the rule for thin levels."""
        compare = list(self.params.compare)
        if "pd" in compare and len(plan.grids[0].points) > MAX_LEVELS:
            compare.remove("pd")
            plan.warnings.append(
                f"{name!r} has no partial dependence in compare, which would take a "
                f"prediction for each row at each of its over {MAX_LEVELS:,} levels."
            )
        params = replace(self.params, compare=compare)
        return replace(plan, params=params, has_many_levels=True)

    def _grid(
        self, data: Dataset, feature: int, rows: Array | None, n_axes: int
    ) -> Grid:
        """Return a feature's grid over ``rows``, for a term of ``n_axes`` features."""
        custom, n_bins = self.custom.get(feature), self.params.n_bins
        if data.column(feature).levels is not None:
            order = self.level_orders.get(feature, custom)
            grid = level_grid(data, feature, rows, order)
            shown = replace(grid.shown, has_given_order=custom is not None)
            return replace(grid, shown=shown)
        if custom is not None:
            return custom_grid(data, feature, rows, custom)
        if n_bins == "auto":
            n_rows = data.n_rows if rows is None else len(rows)
            n_bins = MAIN_EFFECT_BINS if n_axes == 1 else pair_bins(n_rows)
        elif self.params.window is None:  # Apley's rule has his grid: bare quantiles
            return numeric_grid(data, feature, rows, int(n_bins), past_ties=False)
        # A weekday that was left out would be read as half way between its neighbours.
        least = 7 if data.schema.features[feature].meaning.kind == "weekday" else 1
        n_bins, tails = max(int(n_bins), least), n_axes == 1
        return numeric_grid(data, feature, rows, n_bins, tails=tails)


def read_planner(
    data: Dataset, params: ALEParams, seed: int, terms: Sequence[Term] = ()
) -> Planner:
    """Return a call's planner, with ``custom_values`` and ``reference`` checked."""
    custom, warnings = {}, []
    for column, values in (params.custom_values or {}).items():
        feature = data.schema.find(column, "custom_values")
        if data.column(feature).levels is None:
            argument = f"custom_values[{data.name(feature)!r}]"
            custom[feature] = read_edges(values, data.column(feature), argument)
            check_view_edges(custom[feature], data.schema.features[feature], argument)
        else:
            custom[feature], unused = read_level_order(values, data, feature)
            warnings += [unused] if unused else []
    references = read_references(params.reference, data, features_of(terms))
    return Planner(params, seed, custom, references, tuple(warnings))
