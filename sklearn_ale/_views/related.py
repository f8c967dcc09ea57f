"""The view ``Related``: followers as departures from what is usual for their lead."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._base.axis import Distribution
from .._base.stats import Array, Weights, pick, totals
from .._base.view_types import Related
from .._data.column import UNDEFINED, Column, as_numbers
from .._data.features import AxisMeaning, Coordinate, Feature
from .._data.table import Edit
from .._data.view_fit import Part, ViewColumns, as_quantity, fit_view, patch, restore

_ROWS_A_BIN, _MIN_BINS, _MAX_BINS = 100, 3, 20
_CORRECTIONS = 4  # each removes over half of what is left of a knot's error
_SLACK = 1e-9  # of a bin's weight, so that rounding in its sum does not move a median
_EXACTLY = "If the followers are functions of the lead, pass scale='exact'."
# The most by which an exact follower may vary within one value of its lead: in units
# of its last digit, and as a share of its range.
_ULPS, ROUNDING = 64, 1e-4


def median_line(lead: Array, follower: Array, weights: Weights) -> tuple[Array, Array]:
    """Return the knots of a line through the median ``follower`` at each ``lead``.

    The arguments are two columns, (n_rows,). The results are the knots' lead values,
    which increase, and their follower values: (n_bins,) each, for up to 20 quantile
    bins of the lead. They are the weighted medians in each bin, with the follower's
    then moved until about half of a bin lies above the line.
    """
    distribution = Distribution(lead, weights)
    n_bins = int(np.clip(distribution.n_rows // _ROWS_A_BIN, _MIN_BINS, _MAX_BINS))
    cuts = np.unique(distribution.quantiles(np.arange(1, n_bins) / n_bins))
    if len(cuts) == 1 and cuts[0] == distribution.values[-1]:
        # Most rows tie at the top. One bin would give a flat line, so set them apart.
        cuts = distribution.values[-2:-1]
    bins = np.unique(np.searchsorted(cuts, lead), return_inverse=True)[1]
    lead_knots, knots = (_medians(column, bins, weights) for column in (lead, follower))
    # Where the follower keeps very close to the lead, as an end does to its start, both
    # medians come from one row, whose own departure would pass for the usual.
    for _ in range(_CORRECTIONS):
        departures = follower - follow_line(lead_knots, knots, lead)
        knots += _medians(departures, bins, weights)
    return lead_knots, knots


def _medians(values: Array, bins: Array, weights: Weights) -> Array:
    """Return the weighted median in each bin, none of which is empty: (n_bins,).

    ``bins`` is each value's bin, from 0. Where half the weight falls between two values
    the median is their mean, so that rising and falling lines are treated alike.
    """
    order = np.argsort(values)
    order = order[np.argsort(bins[order].astype(np.uint8), kind="stable")]
    mass = totals(bins, 0, weights)
    running = np.cumsum(np.ones(len(order)) if weights is None else weights[order])
    halves, slack = np.cumsum(mass) - mass / 2, _SLACK * mass
    lower, upper = (np.searchsorted(running, halves + s) for s in (-slack, slack))
    return values[order[lower]] / 2 + values[order[upper.clip(max=len(order) - 1)]] / 2


def follow_line(lead_knots: Array, knots: Array, points: Array) -> Array:
    """Return the heights of a piecewise linear curve at some points: (n_points,).

    The curve passes through x = ``lead_knots``, y = ``knots``. Its first and last
    pieces continue straight beyond them. With one knot it is flat.
    """
    if len(knots) == 1:
        return np.full(len(points), knots[0])
    piece = np.searchsorted(lead_knots[1:-1], points)
    slopes = np.diff(knots) / np.diff(lead_knots)
    return knots[piece] + slopes[piece] * (points - lead_knots[piece])


@dataclass(frozen=True)
class Ruler:
    """Measures a column's values as floats, on which a line can be fitted.

    Times and integers count from ``origin``, in the unit of ``dtype``, so that a float
    holds all the digits that differ.
    """

    name: str
    dtype: str
    origin: int = 0
    log: bool = False

    @property
    def kinds(self) -> str:
        """The kinds of dtype that it can measure."""
        kind = np.dtype(self.dtype).kind
        return kind if kind in "mM" else "iuf"

    def measure(self, values: Array) -> Array:
        """Return floats of the shape of ``values``; NaN where there is no logarithm."""
        if self.kinds in "mM":
            unit = np.array(1, f"m8[{np.datetime_data(self.dtype)[0]}]")
            return (values - np.array(self.origin, self.dtype)) / unit
        if self.log:
            return np.log(np.where(values > 0, values.astype(float), np.nan))
        if values.dtype.kind in "iu":
            return (values.astype(np.int64) - self._signed_origin).astype(float)
        return values.astype(float) - self.origin

    def values(self, numbers: Array) -> Array:
        """Return values in the column's dtype, from numbers that are not logarithms."""
        if np.dtype(self.dtype).kind == "f" or self.log:
            return numbers.astype(self.dtype)
        return (numbers.astype(np.int64) + self._signed_origin).astype(self.dtype)

    @property
    def _signed_origin(self) -> Array:
        """The origin in int64, where it wraps round as the largest of uint64 do."""
        return np.array(self.origin).astype(np.int64)


@dataclass(frozen=True)
class Relative(Coordinate):
    """A follower less, or over, its usual value at the lead.

    The usual value is the line through ``lead_knots`` and ``knots``, which are as the
    rulers measure them. A ratio's rulers measure logarithms.
    """

    ruler: Ruler
    lead_ruler: Ruler
    lead_knots: tuple[float, ...]
    knots: tuple[float, ...]
    bounds: tuple[float, float]  # the follower's range: measured, but not in logarithms
    is_whole: bool  # it holds whole numbers

    def read(self, columns: Sequence[Column]) -> Column:
        """Return each row's follower less its usual value at that row's lead.

        ``columns`` are the follower and the lead. On a log scale it is their ratio. It
        is missing where either column is.
        """
        follower = as_quantity(columns[0], self.ruler.kinds, self.ruler.name)
        lead = as_quantity(columns[1], self.lead_ruler.kinds, self.lead_ruler.name)
        own = replace(self.ruler, log=False).measure(follower.values)
        with np.errstate(all="ignore"):
            usual = self._usual(lead.values)
            values = own / usual if self.ruler.log else own - usual
        is_undefined = ~lead.has_value | np.isnan(values)
        absence = (UNDEFINED * is_undefined).astype(np.uint8)
        if follower.absence is not None:
            absence = np.where(follower.absence > 0, follower.absence, absence)
        values = np.where(absence > 0, 0, values)
        if self.ruler.kinds in "mM":
            unit = np.datetime_data(self.ruler.dtype)[0]
            values = np.rint(values).astype(np.int64).view(f"m8[{unit}]")
        return Column(values, absence if absence.any() else None)

    def follower(self, relative: Array, lead: Array) -> Array:
        """Return the follower's real values, from its relative ones and the lead's."""
        usual, relative = self._usual(lead), relative.astype(float)
        numbers = usual * relative if self.ruler.log else usual + relative
        numbers = np.clip(np.nan_to_num(numbers), *self.bounds)
        return self.ruler.values(np.rint(numbers) if self.is_whole else numbers)

    def _usual(self, lead: Array) -> Array:
        """Return the usual follower at values of the lead, not in logarithms."""
        points = self.lead_ruler.measure(lead)
        usual = follow_line(np.array(self.lead_knots), np.array(self.knots), points)
        if self.ruler.log:
            return np.exp(usual)
        # The relative values are then whole too, so no move is lost to rounding, as
        # all those under a half would be on a fine grid.
        return np.rint(usual) if self.is_whole else usual


@dataclass(frozen=True)
class ExactLead(Coordinate):
    """A lead whose followers are functions of it, and are copied with it."""

    def read(self, columns: Sequence[Column]) -> Column:
        """Return the lead, which is the first of the ``columns``."""
        lead, *followers = columns
        if lead.absence is None:
            return lead
        # Rows without a lead may differ in their followers, as cells of one value can.
        keys = sum(column.fingerprints(i) for i, column in enumerate(followers))
        kinds = np.unique(np.where(lead.absence, keys, 0), return_inverse=True)[1]
        variant = kinds if lead.variant is None else kinds + lead.variant
        return replace(lead, variant=variant)


@fit_view.register
def fit_related(view: Related, named: ViewColumns) -> list[Feature]:
    """Return a lead, which is the first column, and its followers unless exact."""
    lead, *followers = named.features
    names = (*lead.meaning.others, *(follower.name for follower in followers))
    lead = replace(lead, view_meaning=AxisMeaning("lead", lead.name, names))
    if view.scale == "exact":
        _check_functions(named)
        positions = tuple(feature.positions[0] for feature in named.features)
        return [replace(lead, positions=positions, coordinate=ExactLead())]
    if view.scale == "ratio":
        named.check_kinds("iuf", "numbers", "For times, pass scale='difference'.")
        _check_positive(named)
    else:
        named.check_kinds("iufmM", "numbers or times", _EXACTLY)
    features = [lead]
    for i, follower in enumerate(followers, 1):
        coordinate = _fit_relative(named, i, log=view.scale == "ratio")
        meaning = AxisMeaning(view.scale, follower.name, (lead.name,))
        follower = replace(follower, positions=follower.positions + lead.positions[:1])
        features.append(replace(follower, coordinate=coordinate, view_meaning=meaning))
    return features


def _ruler(named: ViewColumns, place: int, log: bool) -> Ruler:
    known = named.columns[place].known
    origin = 0 if known.dtype.kind == "f" or log else int(as_numbers(known).min())
    return Ruler(named.features[place].name, known.dtype.str, origin, log)


def _fit_relative(named: ViewColumns, place: int, *, log: bool) -> Relative:
    """Return the coordinate of the follower at a place among a view's columns."""
    lead, follower = named.columns[0], named.columns[place]
    if not len(rows := np.flatnonzero(lead.has_value & follower.has_value)):
        raise named.error(
            f"no row has both {named.features[0].name!r} and "
            f"{named.features[place].name!r}. Leave the follower out of the view."
        )
    lead_ruler, ruler = _ruler(named, 0, log), _ruler(named, place, log)
    x, y = lead_ruler.measure(lead.values[rows]), ruler.measure(follower.values[rows])
    line = median_line(x, y, pick(named.weights, rows))
    lead_knots, knots = (tuple(values.tolist()) for values in line)
    known = replace(ruler, log=False).measure(follower.known)
    bounds, is_whole = (float(known.min()), float(known.max())), not (known % 1).any()
    return Relative(ruler, lead_ruler, lead_knots, knots, bounds, is_whole)


@restore.register
def restore_related(view: Related, parts: list[Part], rows: Array) -> dict[int, Edit]:
    """Return the edits of the real columns for a batch with a moved lead or follower.

    A follower is computed from its relative value and the lead's value. Where those
    are both one row's, that row's cell is copied instead, so a row that is not moved
    stays untouched. Where either is lacking, the follower keeps its value.
    """
    lead, *followers = parts
    edits = dict.fromkeys(lead.feature.positions, lead.edit) if lead.edit else {}
    lead_sources, leads = lead.in_batch(rows)
    for part in (part for part in followers if lead.edit or part.edit):
        sources, relative = part.in_batch(rows)
        has_both = leads.has_value & relative.has_value
        is_copied = (sources >= 0) & (
            (sources == lead_sources)
            | ~part.real.has_value[sources]
            | has_both & (lead.real.values[sources] == leads.values)
        )
        is_new, coordinate = has_both & ~is_copied, part.feature.coordinate
        assert isinstance(coordinate, Relative)
        values = coordinate.follower(relative.values[is_new], leads.values[is_new])
        copied = np.where(is_copied, sources, rows)
        edits[part.feature.positions[0]] = patch(copied, is_new, values)
    return edits


def _check_positive(named: ViewColumns) -> None:
    for feature, column in zip(named.features, named.columns, strict=True):
        if n_bad := np.count_nonzero(column.known <= 0):
            raise named.error(
                f"a ratio needs positive values, but {n_bad} of {feature.name!r} are "
                "not positive. Pass scale='difference'."
            )


def _check_functions(named: ViewColumns) -> None:
    """Refuse an exact follower that differs within one value of its lead."""
    rows = np.flatnonzero(named.columns[0].has_value)
    lead, *followers = (column.take(rows) for column in named.columns)
    _, first, same = np.unique(lead.numbers(), return_index=True, return_inverse=True)
    for feature, column in zip(named.features[1:], followers, strict=True):
        values, known, other = column.values, column.has_value, first[same]
        differs = values != values[other]
        if values.dtype.kind == "f":
            values = np.where(known, values, np.nan)
            least = np.full(len(first), np.inf)
            np.fmin.at(least, same, values)
            differs = ~is_same(values, least[same], rounding_of(column))
            # The error names the first row of a value, and one that differs from it.
            differs = np.isin(same, same[differs & known]) & (values != values[other])
        differs = (known != known[other]) | known & differs
        if differs.any():
            row, labels = int(np.argmax(differs)), column.labels()
            raise named.error(
                f"{feature.name!r} differs within one value of "
                f"{named.features[0].name!r}, so it is no function of it. At "
                f"{lead.labels()[row]} it is both {labels[other[row]]} and "
                f"{labels[row]}. For numbers, pass scale='difference' or 'ratio'."
            )


def rounding_of(column: Column) -> float:
    """Return the relative precision of a column's values; 0 if they are exact.

    A formula may lose some digits of float64, as the sine of a large angle does.
    """
    dtype = column.values.dtype
    return max(float(np.finfo(dtype).eps), 1e-11) if dtype.kind == "f" else 0.0


def is_same(values: Array, others: Array, rounding: float) -> Array:
    """Return where two arrays of floats are equal but for rounding, or both NaN.

    One formula can round differently in two rows, and so can a lead before it is
    stored. Near 0 that error is of the size of the other values.
    """
    is_equal = (values == others) | (np.isnan(values) & np.isnan(others))
    if is_equal.all() or not len(finite := values[np.isfinite(values)]):
        return is_equal
    with np.errstate(all="ignore"):
        sizes = np.abs(values) + np.median(np.abs(finite))
        tolerance = np.minimum(_ULPS * rounding * sizes, ROUNDING * np.ptp(finite))
        return is_equal | (np.abs(values - others) <= tolerance)
