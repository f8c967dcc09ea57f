"""What each view must supply, and how its coordinates become real rows again.

A view registers two functions. ``fit_view`` makes its features, each of which can read
itself from the real columns. ``restore`` goes the other way: it turns edits of those
features into edits of the real columns, so the model never sees a coordinate.
"""

from functools import singledispatch
from typing import Any, NamedTuple

import numpy as np

from .._base.stats import Array, Weights
from .._base.view_types import View
from .column import Column
from .features import Feature
from .table import Edit


class ViewColumns(NamedTuple):
    """The columns that a view names, for it to be checked against and fitted to."""

    view: View
    features: list[Feature]  # as they would be without the view
    columns: list[Column]  # at the rows of positive weight
    weights: Weights  # of those rows

    def error(self, cause: str) -> ValueError:
        return ValueError(f"{self.view!r} does not fit X: {cause}")

    def check_kinds(self, kinds: str, wanted: str, remedy: str) -> None:
        """Refuse levels, infinite values, and dtypes whose kind is not in ``kinds``."""
        for feature, column in zip(self.features, self.columns, strict=True):
            if feature.categorical:
                raise self.error(
                    f"{feature.name!r} is in categorical_features, but the view needs "
                    f"{wanted}. Take it out of one of them."
                )
            if column.levels is not None or column.values.dtype.kind not in kinds:
                raise self.error(f"{feature.name!r} does not hold {wanted}. {remedy}")
            if n_infinite := np.count_nonzero(np.isinf(column.known)):
                raise self.error(
                    f"{feature.name!r} holds {n_infinite} infinite values. Replace "
                    "them with NaN or a finite bound."
                )


class Part(NamedTuple):
    """One feature of a view, in a batch that is being built."""

    feature: Feature
    real: Column  # its own real column, at all rows of the table
    column: Column  # the feature itself, likewise
    edit: Edit | None  # ``None`` if it is not moved

    def in_batch(self, rows: Array) -> tuple[Array, Column]:
        """Return the row that each of a batch's values comes from, and those values.

        The row is -1 for a point of a custom grid.
        """
        if self.edit is not None and self.edit.values is not None:
            return np.full(len(rows), -1), Column(self.edit.values[self.edit.index])
        sources = rows if self.edit is None else self.edit.sources
        return sources, self.column.take(sources)


@singledispatch
def fit_view(view: Any, named: ViewColumns) -> list[Feature]:
    """Return the features that a view makes of its columns, fitted to their values."""
    raise NotImplementedError


@singledispatch
def restore(view: Any, parts: list[Part], rows: Array) -> dict[int, Edit]:
    """Return the edits of the real columns, for a batch in which some parts move."""
    raise NotImplementedError


def as_quantity(column: Column, kinds: str, name: str) -> Column:
    """Return a column of new rows as the numbers or times that a view was fitted to.

    ``kinds`` are the kinds of dtype that will do. A column with no value at all, which
    a reader cannot tell the type of, is accepted.
    """
    if not column.has_value.any():
        dtype = {"M": "M8[s]", "m": "m8[s]"}.get(kinds, "f8")
        return Column(np.zeros(len(column.values), dtype), column.absence)
    column = column.as_quantities()
    if column.levels is not None or column.values.dtype.kind not in kinds:
        words = {"M": "dates", "m": "durations"}.get(kinds, "numbers")
        raise ValueError(
            f"Column {name!r} held {words} when its view was fitted, but does not now. "
            "Pass it as it was."
        )
    return column


def patch(sources: Array, patched: Array, values: Array) -> Edit:
    """Return the edit that copies ``sources``, but has ``values`` where ``patched``."""
    return Edit(sources, values, patched=patched) if patched.any() else Edit(sources)
