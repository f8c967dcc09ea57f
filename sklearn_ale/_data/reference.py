"""The ``reference`` argument: the value or level at which each curve is zero."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from .._core.grid import Distribution
from .._core.stats import Array, pick, totals
from .._params import Reference
from .column import match_levels, object_array, read_array, read_codes
from .dataset import Dataset
from .devices import is_device_array, to_numpy
from .grids import Grid, place, read_edges

_SHOWN_LEVELS = 20


class Origin(NamedTuple):
    """The value or level at which a curve is zero, and where it lies on the grid."""

    value: Array  # of one item, as the caller knows it
    position: Array  # its share on each grid point


def read_references(
    reference: Reference, data: Dataset, features: Iterable[int]
) -> dict[int, Array]:
    """Return each feature's reference as an array of one item, by feature index.

    The caller's values are checked against all rows. ``"typical"`` gives one for each
    of ``features`` that has any value.
    """
    if reference is None:
        return {}
    if isinstance(reference, str):
        return {f: _typical(data, f) for f in features if len(data.known_numbers(f))}
    found = {}
    for column, value in reference.items():
        feature = data.schema.find(column, "reference")
        value = to_numpy(value)[()] if is_device_array(value) else value
        found[feature] = _checked(data, feature, value)
    return found


def _typical(data: Dataset, feature: int) -> Array:
    """Return a feature's median, or its commonest level, as an array of one item."""
    column, rows = data.column(feature), data.observed_rows([feature])
    numbers, weights = column.numbers(rows), pick(data.weights, rows)
    if column.levels is not None:
        return column.levels[[np.argmax(totals(numbers, len(column.levels), weights))]]
    median = Distribution(numbers, weights).quantiles(np.array([0.5]))
    return median.astype(column.values.dtype)


def _checked(data: Dataset, feature: int, value: object) -> Array:
    """Return the caller's reference as an array of one item, if rows reach it."""
    column, known = data.column(feature), data.known_numbers(feature)
    argument = f"reference[{data.name(feature)!r}]"
    if not len(known):
        raise ValueError(f"{argument} cannot be placed: no row has that feature.")
    if np.ndim(value):  # type: ignore[arg-type]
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


def find_origin(value: Array, grid: Grid, *, categorical: bool) -> Origin | None:
    """Return a reference with its place on a grid; ``None`` if it is off the grid.

    That happens where the grid is of a group of rows that does not reach the reference.
    A cycle reaches every value.
    """
    if categorical:
        column = read_codes(np.zeros(1, dtype=np.intp), value, ordered=True)
    elif grid.cyclic:
        start, end = grid.labels[[0, -1]].astype(float)
        column = read_array(start + (value - start) % (end - start))
    elif grid.labels[0] <= value[0] <= grid.labels[-1]:
        column = read_array(value)
    else:
        return None
    axis, known = place(column, grid.labels, categorical=categorical, name="")
    return Origin(value, axis.spread(None)) if known[0] else None
