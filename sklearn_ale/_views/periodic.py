"""The views ``Cyclic`` and ``SinCos``: one feature that goes round."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._base.stats import Array
from .._data.column import Column
from .._data.features import AxisMeaning, Coordinate, Feature
from .._data.table import Edit
from .._data.view_table import FittedView, Part, ViewColumns, as_quantity, has_value

CIRCLE_TOLERANCE = 0.02  # of the squares' sum; a sine of two decimals stays within it
# An angle is rounded to this many decimals of its turn. That merges the angles that
# differ by float32's rounding alone, and keeps apart the seconds of a day.
_TURN_DECIMALS = 6


@dataclass(frozen=True)
class Cycle(Coordinate):
    """A column's values, brought into the period that begins at ``start``."""

    name: str
    start: float
    period: float

    def read(self, columns: Sequence[Column]) -> Column:
        """Return each row's number, wrapped into one period from ``start``."""
        column = as_quantity(columns[0], "iuf", self.name)
        numbers = column.numbers()
        with np.errstate(invalid="ignore"):
            turns = np.nan_to_num((numbers - float(self.start)) // self.period)
        turns = np.where(has_value(column), turns, 0).astype(np.intp)
        # A wide dtype, so that a grid's closing point fits in it.
        is_whole = numbers.dtype.kind in "iu" and isinstance(self.period, int)
        numbers = numbers.astype(np.int64 if is_whole else float)
        if not turns.any():
            return replace(column, values=numbers, exact=None)
        # 0 and 360 are one point, but cells that a model can tell apart.
        variant = np.unique(turns, return_inverse=True)[1]
        return Column(numbers - turns * self.period, column.absence, variant=variant)


@dataclass(frozen=True)
class Angle(Coordinate):
    """The angle of a sine and a cosine, from 0 up to ``period``."""

    name: str
    period: float

    def read(self, columns: Sequence[Column]) -> Column:
        """Return each row's angle, from 0 up to ``period``, from its sine and cosine.

        It is missing where either of them is.
        """
        sin, cos = (as_quantity(column, "iuf", self.name) for column in columns)
        known = has_value(sin) & has_value(cos)
        turns = np.arctan2(sin.values, cos.values, dtype=float) / (2 * np.pi)
        angles = np.where(known, turns, 0) * self.period
        # Hours come out as whole numbers, and not as 0.9999999.
        tolerance = self.period * 10.0**-_TURN_DECIMALS
        decimals = 1 + int(np.ceil(-np.log10(tolerance)))
        is_whole = np.abs(angles - np.rint(angles)) < min(tolerance, 0.01)
        angles = np.where(is_whole, np.rint(angles), angles) % self.period
        angles = angles.round(decimals) % self.period + 0.0
        # Cells that differ may have one angle, as the hours 0 and 24 do.
        keys = sin.fingerprints(0) + cos.fingerprints(1)
        cells, variant = np.unique(keys, return_inverse=True)
        has_variants = len(cells) > len(np.unique(angles[known])) + (not known.all())
        return Column(
            angles,
            None if known.all() else (~known).view(np.uint8),
            variant=variant if has_variants else None,
        )


def fit_cyclic(named: ViewColumns, period: float) -> FittedView:
    """Return the view of one column whose values lie within one period."""
    named.check_kinds("iuf", "numbers", "For times, use DateParts.")
    (feature,), (column,) = named.features, named.columns
    known = column.values[has_value(column)]
    low, high = (known.min().item(), known.max().item()) if len(known) else (0, 0)
    # In float32, the angles from -π to π span a little more than 2π.
    rounding = float(np.finfo(known.dtype).eps) if known.dtype.kind == "f" else 0
    if high - low > period + rounding * (abs(low) + abs(high)):
        raise named.error(
            f"{feature.name!r} has values outside one period: they run from {low:g} "
            f"to {high:g}. Give the true period, or take the column modulo {period}."
        )
    feature = replace(
        feature,
        coordinate=Cycle(feature.name, low, period),
        view_meaning=AxisMeaning("cycle", feature.name, period=period),
    )
    return FittedView(named.positions, (feature,), restore_cyclic)


def restore_cyclic(parts: Sequence[Part], rows: Array) -> dict[int, Edit]:
    """Return the edit of a cyclic column. Custom points take its dtype if they can."""
    ((feature, real, _, edit),) = parts
    assert edit is not None
    if edit.values is not None:
        narrow = edit.values.astype(real.values.dtype)
        if narrow.dtype.kind == "f" or (narrow == edit.values).all():
            edit = replace(edit, values=narrow)
    return {feature.positions[0]: edit}


def fit_sin_cos(named: ViewColumns, name: str, period: float) -> FittedView:
    """Return the view of a sine and a cosine as one feature."""
    named.check_kinds("iuf", "numbers", "Name a sine and a cosine.")
    if n_bad := count_off_circle(*named.columns):
        raise named.error(
            f"the squares of its columns do not sum to 1 in {n_bad} rows. Pass a sine "
            "and a cosine before any scaling."
        )
    meaning = AxisMeaning("cycle", name, period=period)
    feature = Feature(
        name,
        name,
        named.positions,
        coordinate=Angle(name, period),
        view_meaning=meaning,
    )
    return FittedView(named.positions, (feature,), restore_sin_cos)


def count_off_circle(sin: Column, cos: Column) -> int:
    """Return the number of rows that have both values, but not on the unit circle."""
    squares = np.square(sin.values, dtype=float) + np.square(cos.values, dtype=float)
    is_off = np.abs(squares - 1) > CIRCLE_TOLERANCE
    return int(np.count_nonzero(is_off & has_value(sin) & has_value(cos)))


def restore_sin_cos(parts: Sequence[Part], rows: Array) -> dict[int, Edit]:
    """Return the edits of a sine and a cosine: copies, or those of custom angles."""
    ((feature, real, _, edit),) = parts
    assert edit is not None
    if edit.values is None:
        return dict.fromkeys(feature.positions, edit)
    assert isinstance(feature.coordinate, Angle)
    radians = 2 * np.pi * edit.values / feature.coordinate.period
    dtype = real.values.dtype if real.values.dtype.kind == "f" else float
    return {
        position: replace(edit, values=function(radians).astype(dtype))
        for position, function in zip(feature.positions, (np.sin, np.cos), strict=True)
    }
