"""How a view's coordinates become real rows again.

A view is fitted once, to a ``FittedView``: its features, each of which can read
itself from the real columns, and a function that goes the other way. ``ViewTable``
wraps the caller's table. When a batch is built from edits of those features, it asks
that function for the edits of the real columns, so the model never sees a coordinate.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, singledispatch
from typing import Any, NamedTuple

import numpy as np

from .._base.stats import Array, Weights
from .._base.view_types import OneHot, View
from .column import Column, read_array
from .features import Feature
from .table import Edit, Table


class Part(NamedTuple):
    """One feature of a view, in a batch that is being built."""

    feature: Feature
    real: Column  # its own real column, at all rows of the table
    column: Column  # the feature itself, likewise
    edit: Edit | None  # ``None`` if it is not moved

    def sources(self, rows: Array) -> Array:
        """Return the row that each value comes from; -1 for one of a custom grid."""
        if self.edit is None:
            return rows
        is_custom = self.edit.values is not None
        return np.full(len(rows), -1) if is_custom else self.edit.sources

    def values(self, rows: Array) -> tuple[Array, Array]:
        """Return the feature's value in each row of the batch, and if it has one."""
        if self.edit is not None and self.edit.values is not None:
            return self.edit.values[self.edit.index], np.ones(len(rows), dtype=bool)
        sources, absence = self.sources(rows), self.column.absence
        known = np.ones(len(rows), bool) if absence is None else absence[sources] == 0
        return self.column.values[sources], known


# (the view's features, the batch's rows) -> edits by the positions of real columns
Restore = Callable[[Sequence[Part], Array], dict[int, Edit]]


@dataclass(frozen=True)
class FittedView:
    """A view's columns and features.

    It has no ``restore`` if a feature is moved by copying its columns from a donor.
    """

    positions: tuple[int, ...]
    features: tuple[Feature, ...]
    restore: Restore | None = None


@dataclass(frozen=True)
class ViewColumns:
    """The columns that a view names, for it to be checked against and fitted to."""

    view: View
    features: list[Feature]  # as they would be without the view
    table: Table
    all_weights: Weights

    @property
    def positions(self) -> tuple[int, ...]:
        return tuple(feature.positions[0] for feature in self.features)

    @cached_property
    def columns(self) -> list[Column]:
        """The columns, at the rows of positive weight."""
        columns = [self.table.read(position) for position in self.positions]
        if self.all_weights is None:
            return columns
        return [column.take(np.flatnonzero(self.all_weights)) for column in columns]

    @property
    def weights(self) -> Weights:
        """The weights of those rows."""
        weights = self.all_weights
        return None if weights is None else weights[weights > 0]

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
            values = column.values[column.has_value]
            if n_infinite := np.count_nonzero(np.isinf(values)):
                raise self.error(
                    f"{feature.name!r} holds {n_infinite} infinite values. Replace "
                    "them with NaN or a finite bound."
                )


@singledispatch
def fit_view(view: Any, named: ViewColumns) -> FittedView:
    """Return the features that a view makes of its columns, fitted to their values.

    This is the fit of ``OneHot``. Each other view registers its own, in ``_views``.
    """
    assert isinstance(view, OneHot)
    names = tuple(feature.name for feature in named.features)
    group = Feature(view.name, view.name, named.positions, True, names)
    return FittedView(named.positions, (group,))


def as_quantity(column: Column, kinds: str, name: str) -> Column:
    """Return a column of new rows as the numbers or times that a view was fitted to.

    ``kinds`` are the kinds of dtype that will do. A column with no value at all, which
    a reader cannot tell the type of, is accepted.
    """
    if not column.has_value.any():
        dtype = {"M": "M8[s]", "m": "m8[s]"}.get(kinds, "f8")
        return Column(np.zeros(len(column.values), dtype), column.absence)
    if column.levels is not None and read_array(column.levels).levels is None:
        values = read_array(column.levels).values[column.values]
        column = replace(column, values=values, levels=None)
    if column.levels is not None or column.values.dtype.kind not in kinds:
        held = {"M": "dates", "m": "durations"}.get(kinds, "numbers")
        raise ValueError(
            f"Column {name!r} held {held} when its view was fitted, but does not now. "
            "Pass it as it was."
        )
    return column


def patch(sources: Array, patched: Array, values: Array) -> Edit:
    """Return the edit that copies ``sources``, but has ``values`` where ``patched``."""
    if not patched.any():
        return Edit(sources)
    return Edit(sources, values, patched=patched)


class ViewTable(Table):
    """The caller's table, which also takes edits of the features that views make.

    Such an edit is filed under the feature's *slot*, a number after the positions of
    the real columns. All else is the wrapped table's.
    """

    def __init__(self, source: Table, views: Sequence[FittedView]) -> None:
        self.source = source
        for name in Table.__annotations__:
            setattr(self, name, getattr(source, name))
        self.numbers = None  # since a coordinate cannot be edited in place
        features = (feature for view in views for feature in view.features)
        self.slots = {f: source.shape[1] + i for i, f in enumerate(features)}
        self._views = {self.slots[f]: view for view in views for f in view.features}
        self._parts: dict[int, Part] = {}

    def read(self, position: int) -> Column:
        return self.source.read(position)

    def pad(self, batch: Any) -> tuple[Any, int]:
        return self.source.pad(batch)

    def take(self, rows: Array, edits: Mapping[int, Edit]) -> Any:
        """Return the edited rows as the model takes them, in a container like ``X``."""
        return self.source.take(rows, self.real_edits(rows, edits))

    def real_edits(self, rows: Array, edits: Mapping[int, Edit]) -> dict[int, Edit]:
        """Return the edits, with those of a view's features as the real columns'."""
        real = {p: edit for p, edit in edits.items() if p < self.shape[1]}
        moved = [self._views[slot] for slot in edits if slot not in real]
        for view in {id(view): view for view in moved}.values():
            parts = [self._part(feature, edits) for feature in view.features]
            assert view.restore is not None
            real |= view.restore(parts, rows)
        return real

    def _part(self, feature: Feature, edits: Mapping[int, Edit]) -> Part:
        if (slot := self.slots[feature]) not in self._parts:
            real = self.source.read(feature.positions[0])
            self._parts[slot] = Part(feature, real, feature.read(self.source), None)
        return self._parts[slot]._replace(edit=edits.get(slot))
