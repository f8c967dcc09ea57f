"""The accumulated local effect of one term, as arrays and names."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.special import ndtri, stdtrit

from .._base.axis import Axis, interpolate, numeric_axis
from .._base.checks import check_level
from .._base.stats import Array, ratio
from .._data.column import (
    Column,
    as_numbers,
    match_levels,
    object_array,
    read_array,
    read_codes,
)
from .._data.dataset import Dataset
from .._data.features import AxisMeaning, WithAxes
from .._data.terms import Term
from .._results.base import Stored
from .mean_response import Rests

UNUSED = "(unused)"  # the one level that is kept of a column that a model ignores
Fields = dict[str, Any]  # some of an ``Effect``'s attributes, by name

APLEYS_RULE = "Apley's rule, with no window"


@dataclass(frozen=True, eq=False, kw_only=True)
class EffectAxis:
    """One feature of an effect: what its values are, and the points of its grid."""

    meaning: AxisMeaning
    points: Array  # numbers, times or levels
    position: int | None = None  # of its column in X, as names may repeat
    is_categorical: bool = False
    is_ordered: bool = True
    has_given_order: bool = False  # custom_values ordered the levels
    time_zone: str | None = None
    deciles: Array = field(default_factory=lambda: np.zeros(0))
    # The rows' quantiles at `PERCENTILES`. Levels have none, nor has a mean of effects.
    percentiles: Array = field(default_factory=lambda: np.zeros(0))

    @property
    def period(self) -> float | None:
        """The period of a grid that closes on itself; ``None`` for any other."""
        closes = len(self.points) > 1 and not self.is_categorical
        return self.meaning.period if closes else None

    def as_column(self, points: Array) -> Column:
        """Return values of this feature as a column, at which to read an effect."""
        if not self.is_categorical:
            return read_array(points)
        codes = match_levels(points, points)  # a level may repeat
        first, codes = np.unique(codes, return_inverse=True)
        return read_codes(codes, points[first], ordered=True)

    def place(self, column: Column) -> tuple[Axis, Array]:
        """Return the places of any rows on this grid, and a mask of those with one.

        The mask is (n_rows,), and false for a missing value or an unseen level. A
        number beyond the grid is placed at its end.
        """
        points, values, known = self.points, column.values, column.has_value
        if not known.any() or (len(points) == 1 and not self.is_categorical):
            return Axis(len(points), np.zeros(len(values), dtype=np.intp)), known
        if self.is_categorical:
            column = column.as_categorical()
            assert column.levels is not None
            places = match_levels(column.levels, points)
            if column.contents is not None and (places < 0).any():
                # Results stored by 0.1 name such a column's cells by their `repr`.
                texts = object_array(list(map(repr, column.contents)))
                places = np.where(places < 0, match_levels(texts, points), places)
            index = places[column.values]
            return Axis(len(points), np.maximum(index, 0)), known & (index >= 0)
        column = column.as_quantities()
        values = column.values
        if column.levels is not None or kind_of(values) != kind_of(points):
            raise ValueError(
                f"Column {self.meaning.name!r} held {kind_of(points)} when the effects "
                "were computed, but does not now. Pass it as it was."
            )
        dtype = np.result_type(values, points)
        grid = as_numbers(points.astype(dtype))
        numbers = np.where(known, as_numbers(values.astype(dtype)), grid[0])
        if self.period:  # a grid of some rows may begin after the period does
            numbers = numbers + (numbers < grid[0]) * (grid[-1] - grid[0])
        return numeric_axis(grid, np.clip(numbers, grid[0], grid[-1])), known


def kind_of(values: Array) -> str:
    """Return what some values are, in a word."""
    return {"M": "dates", "m": "durations"}.get(values.dtype.kind, "numbers")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Effect(WithAxes, Stored):
    """The accumulated local effect of one feature, or the interaction of two.

    Outputs are the first axis of every array of effects. The attributes from
    ``std_error`` on are ``None`` (or empty) for a pair, and those from
    ``refit_values`` on unless the effect comes from :func:`refit_effects`, which
    also gives a pair its ``std_error``.

    Attributes
    ----------
    features : tuple of str
        The name of each axis.
    label : str
        What the axes are, in words. Without views it is their names; with one, it is
        such as ``"distance, with air_time"``.
    grid_values : tuple of ndarray
        Each axis's grid points or levels. Times with a zone are in UTC. A cycle
        ends with its first point again, one period on, where no rows are counted.
    is_categorical : tuple of bool
        Whether each axis holds levels.
    is_ordered : tuple of bool
        Whether each axis has an order of its own, as nominal levels do not.
    time_zones : tuple of (str or None)
        Each axis's time zone.
    deciles : tuple of ndarray
        The nine deciles of each numeric axis; empty for levels.
    values : ndarray of shape (n_outputs, n_grid) or (n_outputs, n_grid, n_grid)
        The effect at the grid points.
    counts : ndarray
        The weight of the rows in each interval or level, or cell of those.
    grid_shares : ndarray of shape (n_grid,) or (n_grid, n_grid)
        The share of that weight at each grid point, by the rows' positions.
    n_samples : int
        The number of rows whose local effects were averaged.
    n_missing : int
        The number of rows left out of ``counts``, as they lack a feature of the term.
    missing_count : float
        The weight of those rows.
    max_samples_per_bin : int or None
        The cap on the rows in a bin, if it left any out.
    importance : ndarray of shape (n_outputs,)
        The standard deviation of the effect over the rows.
    row_mean : ndarray of shape (n_outputs,)
        The mean of the effect over the rows, those with missing values included.
    rounding : ndarray of shape (n_outputs,)
        The size below which a value may be mere rounding in the predictions.
    method : {"brute", "tree"}
        How the effect was computed.
    reference_levels : ndarray or None
        For a feature of :ref:`thin levels <many_levels>`, the eight with which
        each row is compared. It takes no steps, so ``window``, ``local_std`` and the
        shares of rows are ``None``.
    n_lone_rows : int or None
        For such a feature, the rows that are alone in their level.
    nearest_rows : int or None
        For a default pair, the least number of rows that a cell uses: its own, and
        then the nearest. ``None`` for a pair by Apley's rule, and for a main effect.
    first_missing, second_missing : ndarray of shape (n_outputs, n_grid) or None
        A default pair's effect where its first feature is missing, along the grid of
        the second; and the other way round. ``None`` if no row lacks that feature.
    both_missing : ndarray of shape (n_outputs,) or None
        Its effect where both are missing.
    counts_with_missing : ndarray or None
        If it has any of those, ``counts`` with one more row and column, the last,
        for the rows that lack the first feature and the second.
    std_error : ndarray of shape (n_outputs, n_grid)
        The standard error of ``values``: over the rows, with the model held fixed,
        or over refits.
    window : int or None
        The intervals that each row reached beyond its own; ``None`` for Apley's rule.
    reference : scalar or None
        The value or level at which the curve is zero; ``None`` if its mean is.
    local_std : ndarray of shape (n_outputs, n_grid - 1)
        The standard deviation of the local effects in each interval.
    share_rising, share_falling : ndarray of shape (n_outputs,)
        The shares of rows whose local effect is above and below zero.
    missing_effect, missing_std : ndarray of shape (n_outputs,) or None
        The effect of a missing value, and its standard deviation over the rows.
        ``None`` if nothing is missing.
    comparisons : dict of str to ndarray of shape (n_outputs, n_grid)
        The curves asked for with ``compare``, centred as ``values`` is.
    uncentred : dict of str to ndarray of shape (n_outputs, n_grid)
        The same curves as means of the response, before any link. ``"marginal"`` and
        ``"observed"`` are then expected and actual.
    ice : ndarray of shape (n_rows, n_outputs, n_grid) or None
        With ``compare="ice"``, the curves of up to 50 rows, drawn at random by
        weight and centred as ``values`` is.
    ice_rows : ndarray of shape (n_rows,) or None
        The positions in ``X`` of those rows.
    refit_values : ndarray of shape (n_refits, n_outputs, n_grid[, n_grid])
        Each refit's ``values``.
    refit_missing_effects : ndarray of shape (n_refits, n_outputs) or None
        Each refit's ``missing_effect``.
    importance_std : ndarray of shape (n_outputs,)
        The standard error of ``importance``.
    p_value : ndarray of shape (n_outputs,)
        The chance of so consistent an effect, if this learner made no use of the
        term. It is no evidence of a cause.

    See Also
    --------
    accumulated_local_effects : Compute effects.
    Effects : The mapping that holds them.

    Examples
    --------
    >>> from sklearn_ale import accumulated_local_effects
    >>> effect = accumulated_local_effects(lambda X: [2 * a for a, in X], [[0], [1]])[0]
    >>> effect.grid_values, effect.values, effect.grid_counts
    ((array([0, 1]),), array([[-1.,  1.]]), array([1., 1.]))
    """

    _axes: tuple[EffectAxis, ...]
    # `values`, with one more position, the last, on each axis along which a missing
    # value has an effect. Sums, means and changes of units then need no case for it.
    _values: Array
    counts: Array
    grid_shares: Array
    n_samples: int
    n_missing: int
    missing_count: float
    max_samples_per_bin: int | None
    importance: Array
    row_mean: Array
    rounding: Array
    method: str
    std_error: Array | None = None
    local_std: Array | None = None
    share_rising: Array | None = None
    share_falling: Array | None = None
    missing_std: Array | None = None
    comparisons: dict[str, Array] = field(default_factory=dict)
    window: int | None = None
    reference: Any = None
    uncentred: dict[str, Array] = field(default_factory=dict)
    ice: Array | None = None
    ice_rows: Array | None = None
    refit_values: Array | None = None
    refit_missing_effects: Array | None = None
    importance_std: Array | None = None
    p_value: Array | None = None
    reference_levels: Array | None = None
    n_lone_rows: int | None = None
    nearest_rows: int | None = None
    counts_with_missing: Array | None = None
    _n_units: int | None = None  # the rows or groups that refits halved
    # The observed means' standard errors, and the effective rows at each grid point.
    _observed_error: tuple[Array, Array] | None = None
    _ice_heights: Array | None = None  # (n_rows, n_outputs): what centring took off
    # Under a link, what turns the effect into the mean response: a summary of the rows,
    # or one for each fold or refit. A pair has another for its sum with its main
    # effects, if those were computed with it.
    _rests: tuple[Rests, ...] = ()
    _joint_rests: tuple[Rests, ...] = ()

    @property
    def meanings(self) -> tuple[AxisMeaning, ...]:
        """What the values of each feature are."""
        return tuple(axis.meaning for axis in self._axes)

    @property
    def features(self) -> tuple[str, ...]:  # type: ignore[override]
        """The name of each axis."""
        return tuple(axis.meaning.name for axis in self._axes)

    @property
    def grid_values(self) -> tuple[Array, ...]:
        """Each axis's grid points or levels."""
        return tuple(axis.points for axis in self._axes)

    @property
    def is_categorical(self) -> tuple[bool, ...]:
        """Whether each axis holds levels."""
        return tuple(axis.is_categorical for axis in self._axes)

    @property
    def is_ordered(self) -> tuple[bool, ...]:
        """Whether each axis has an order of its own."""
        return tuple(axis.is_ordered for axis in self._axes)

    @property
    def time_zones(self) -> tuple[str | None, ...]:
        """Each axis's time zone."""
        return tuple(axis.time_zone for axis in self._axes)

    @property
    def deciles(self) -> tuple[Array, ...]:
        """The nine deciles of each numeric axis."""
        return tuple(axis.deciles for axis in self._axes)

    @property
    def values(self) -> Array:
        """The effect at the grid points."""
        return on_grid(self._values, self._axes)

    @property
    def missing_effect(self) -> Array | None:
        """The effect of a missing value."""
        return where_missing(self._values, self._axes, (True,))

    @property
    def first_missing(self) -> Array | None:
        """A pair's effect where its first feature is missing."""
        return where_missing(self._values, self._axes, (True, False))

    @property
    def second_missing(self) -> Array | None:
        """A pair's effect where its second feature is missing."""
        return where_missing(self._values, self._axes, (False, True))

    @property
    def both_missing(self) -> Array | None:
        """A pair's effect where both of its features are missing."""
        return where_missing(self._values, self._axes, (True, True))

    @property
    def name(self) -> str:
        """The term in words, such as ``"age × hours"``."""
        return " × ".join(self.features)

    @property
    def grid_counts(self) -> Array:
        """The weight of the rows at each grid point."""
        return self.grid_shares * self.counts.sum()

    def confidence_band(
        self, level: float = 0.95, simultaneous: bool = False
    ) -> tuple[Array, Array]:
        """Return the ends of a band around ``values``.

        Unless the effect comes from :func:`refit_effects`, the band holds the model
        fixed, and says only how the curve would change with other rows.

        Parameters
        ----------
        level : float, default=0.95
            The chance with which the band should cover.
        simultaneous : bool, default=False
            Cover each output's whole curve at once, not point by point. It needs
            refits.

        Returns
        -------
        low, high : ndarray
            Of the shape of ``values``.
        """
        factors = band_factors(self, level, simultaneous)
        assert self.std_error is not None
        half = (self.std_error.T * factors).T
        return self.values - half, self.values + half

    def __repr__(self) -> str:
        grid = " × ".join(str(len(points)) for points in self.grid_values)
        importance = ", ".join(f"{value:.4g}" for value in self.importance)
        rule = f", by {APLEYS_RULE}" * is_by_apleys_rule(self)
        return (
            f"Effect({self.label!r}: {grid} grid points, {self.n_samples} rows, "
            f"importance {importance}{rule})"
        )


def is_by_apleys_rule(effect: Effect) -> bool:
    """Tell whether a pair's rows, or a numeric curve's, kept to their own bins."""
    if len(effect.features) == 2:
        return effect.n_samples > 0 and effect.nearest_rows is None
    is_curve = effect.is_categorical == (False,) and effect.n_samples > 0
    return is_curve and effect.window is None


def is_unused(effect: Effect) -> bool:
    """Tell whether an effect is that of an ignored column, less its levels."""
    levels = effect.grid_values[0]
    return len(levels) == 1 and isinstance(levels[0], str) and levels[0] == UNUSED


def without_comparisons(effect: Effect) -> Effect:
    """Return a copy without the curves of ``compare``, which suit no derived effect."""
    return replace(
        effect,
        comparisons={},
        uncentred={},
        ice=None,
        ice_rows=None,
        _ice_heights=None,
        _observed_error=None,
    )


# Reading an effect. ``values`` are like ``Effect._values``: outputs first, and then
# each axis's grid points and perhaps a last position for a missing value.


def on_grid(values: Array, axes: Sequence[EffectAxis]) -> Array:
    """Return values without the positions for a missing value."""
    index: Any = (..., *(slice(len(axis.points)) for axis in axes))
    return values[index]


def where_missing(
    values: Array, axes: Sequence[EffectAxis], lacks: Sequence[bool]
) -> Array | None:
    """Return the values where the features flagged in ``lacks`` are missing, or None.

    They run along the grid of any other feature.
    """
    if len(lacks) != len(axes):
        return None
    index: list[int | slice] = []
    for axis, size, is_missing in zip(axes, values.shape[1:], lacks, strict=True):
        if is_missing and size == len(axis.points):
            return None
        index.append(-1 if is_missing else slice(len(axis.points)))
    return values[:, *index]


def values_at(
    values: Array, axes: Sequence[EffectAxis], columns: Sequence[Column]
) -> Array:
    """Return values at any rows: (n_outputs, n_rows).

    ``columns`` holds the rows' values of each feature. An unseen level gives 0, and so
    does a missing value that has no effect of its own.
    """
    # After the grid come a position for a missing value, and an interval of zeros.
    padded = np.zeros((len(values), *(len(axis.points) + 3 for axis in axes)))
    padded[*map(slice, values.shape)] = values
    places = []
    for axis, column in zip(axes, columns, strict=True):
        rows, has_place = axis.place(column)
        rows.index[~has_place] = rows.size + 1
        if (missing := column.missing) is not None:
            rows.index[missing] = rows.size  # at the lower end of that interval
        places.append(replace(rows, size=rows.size + 3))
    return interpolate(padded, places)


def effect_at(
    effect: Effect, columns: Sequence[Column], outputs: slice = slice(None)
) -> Array:
    """Return an effect at rows with these values of its features: outputs × rows."""
    return values_at(effect._values[outputs], effect._axes, columns)


def effect_on(
    data: Dataset, term: Term, effect: Effect, outputs: slice = slice(None)
) -> Array:
    """Return a term's effect at the rows of a table: (n_outputs, n_rows)."""
    return effect_at(effect, list(map(data.column, term.features)), outputs)


def mesh(axes: Sequence[EffectAxis], shape: Sequence[int]) -> list[Column]:
    """Return a column for each axis, with a row for each position of a table.

    Where its ``shape`` is longer than a grid, the last position is a missing value.
    """
    columns = []
    for axis, index in zip(axes, np.indices(shape).reshape(len(axes), -1), strict=True):
        is_missing = index == len(axis.points)
        column = axis.as_column(axis.points).take(index - is_missing)
        columns.append(replace(column, absence=is_missing.astype(np.uint8)))
    return columns


def pooled_importance(effect: Effect) -> float:
    """Return the root of the summed squares of the outputs' importances."""
    return float(np.linalg.norm(effect.importance))


# Bands and tests from the spread of an effect over refits of its model.


_N_DRAWS = 10_000  # so that a 95% band's width is settled to about 1%
_DRAWS_AT_ONCE = 2**22  # numbers


def std_error(refits: Array) -> Array:
    """Return the standard error of the mean of some refits, in the shape of one refit.

    ``refits`` is (n_refits, ...), and the result their standard deviation times
    ``sqrt(1 + 1 / n_refits)``. Each is fitted on half of the rows. Half-samples vary
    around the full sample as that varies around the population, so their spread is not
    divided by their number. The factor adds the error of a mean of finitely many.
    """
    return refits.std(axis=0, ddof=1) * np.sqrt(1 + 1 / len(refits))


def degrees_of_freedom(n_refits: int, n_units: int | None) -> int:
    """Return those of the refits' spread: no number of halves adds to few units."""
    return min(n_refits, n_units or n_refits) - 1


def largest_deviations(refits: Array, n_units: int | None) -> Array:
    """Return draws of a curve's largest absolute error, in standard errors.

    They are (_N_DRAWS,), unsorted, and from a fixed seed. ``refits`` is refits ×
    points. Random Gaussian combinations of the refits' deviations from their mean have
    the same correlations between points as the error does. Each draw is divided by a
    random factor, as in Student's t, since the spread is itself estimated.
    """
    n_refits, rng = len(refits), np.random.default_rng(0)
    deviations = refits - refits.mean(axis=0)
    deviations = ratio(deviations, np.linalg.norm(deviations, axis=0))
    weights = rng.normal(size=(_N_DRAWS, n_refits))
    largest, step = np.zeros(_N_DRAWS), _DRAWS_AT_ONCE // _N_DRAWS
    for start in range(0, deviations.shape[1], step):
        draws = np.abs(weights @ deviations[:, start : start + step])
        largest = np.maximum(largest, draws.max(axis=1))
    degrees = degrees_of_freedom(n_refits, n_units)
    return largest / np.sqrt(rng.chisquare(degrees, _N_DRAWS) / degrees)


def p_value(refits: Array, rounding: float, n_units: int) -> float:
    """Return the p-value for an effect being zero at every point.

    ``refits`` is refits × points. The statistic is the largest absolute mean over
    refits, in standard errors. The p-value is the share of the draws of
    ``largest_deviations`` that reach it, with the data as one more draw. Means within
    ``rounding`` of zero do not count; if all are, the p-value is 1.
    """
    means = np.abs(refits.mean(axis=0))
    scores = ratio(means, std_error(refits), np.inf)[means > rounding]
    if not len(scores):
        return 1.0
    # Counting the data as one more draw keeps a p-value from being exactly zero.
    n_beyond = np.count_nonzero(largest_deviations(refits, n_units) >= scores.max())
    return (n_beyond + 1) / (_N_DRAWS + 1)


def band_factors(effect: Effect, level: float, simultaneous: bool) -> Array:
    """Return the half width of a band, in standard errors: (n_outputs,).

    It is a normal quantile for a model held fixed, and Student's over refits. For a
    whole curve it is the quantile of the largest deviation at any of its points.
    """
    check_level(level, "level")
    n_outputs, share = len(effect.values), 0.5 + level / 2
    if effect.refit_values is None:
        if effect.std_error is None and len(effect.features) == 1:
            raise ValueError(
                "This curve is a mean or a difference of several, and has no standard "
                "error. Ask for the bands of the curves that it is made of."
            )
        if simultaneous or effect.std_error is None:
            what = "A simultaneous band" if simultaneous else "A band for a pair"
            raise ValueError(
                f"{what} needs refits of the model. Compute the effects with "
                "refit_effects."
            )
        return np.full(n_outputs, ndtri(share))
    degrees = degrees_of_freedom(len(effect.refit_values), effect._n_units)
    pointwise = np.full(n_outputs, stdtrit(degrees, share))
    if not simultaneous:
        return pointwise
    curves = (tested_points(effect, output) for output in range(n_outputs))
    draws = (largest_deviations(curve, effect._n_units) for curve in curves)
    return np.maximum(pointwise, [np.quantile(draw, level) for draw in draws])


def tested_points(effect: Effect, output: int) -> Array:
    """Return the refits' values that a whole-curve band covers: (n_refits, n_points).

    The points are those of one output that have rows and a standard error, and then
    the missing value, if it has an effect.
    """
    assert effect.refit_values is not None
    assert effect.std_error is not None
    is_tested = np.isfinite(effect.std_error[output]) & (effect.grid_shares > 0)
    points = effect.refit_values[:, output][:, is_tested]
    if effect.refit_missing_effects is None:
        return points
    return np.column_stack([points, effect.refit_missing_effects[:, output]])
