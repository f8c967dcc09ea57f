"""What ``explain_rows`` is asked: which rows, and which features share a part.

A *group* is the features that share one part; most hold a single one. The model is
asked about rows that are built from donor rows, as any others are. So the explained
rows are stacked under the background rows that a way needs, in one table, beneath any
views, which stay as they were fitted to ``X``.
"""

from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from .._ale.call import ALECall
from .._ale.effect import Effect, effect_on
from .._base.stats import Array
from .._data.column import Column, match_levels
from .._data.dataset import Dataset
from .._data.features import AxisMeaning
from .._data.terms import Term
from .stacking import read_labels, read_positions, stack_rows

RowMethod = Literal["auto", "tree", "brute", "sample"]
FeatureGroups = Mapping[str, Sequence[str | int]] | None


class Group(NamedTuple):
    """The features that share one part, and what a result calls it."""

    features: tuple[int, ...]
    name: str
    key: Hashable
    meaning: AxisMeaning


class Request:
    """The rows that a call explains, their groups, and its options.

    ``call`` and ``data`` are on the background, which is the rows of positive weight.
    ``known`` has the explained rows' positions there, if it is sure to hold them.
    ``stack`` is its first row, and then the explained ones.
    """

    def __init__(
        self, call: ALECall, rows: Any, groups: FeatureGroups, method: str, n_walks: int
    ) -> None:
        self.call, self.method = call.on_counted_rows(), method
        self.n_pairs = -(-n_walks // 2)
        rows = slice(None) if rows is None else rows
        self.data, whole = self.call.inputs.data, call.inputs.data
        self._rows, self._X = rows, whole.table
        self.positions = read_positions(rows, self._X, whole.schema.labels)
        self.labels = read_labels(rows, self._X, self.positions)
        self.known = self.positions if self.data is whole else None
        self.groups = _read_groups(groups, self.data)
        self.stack = self.under(np.zeros(1, dtype=np.intp))
        self.n_rows = self.stack.n_rows - 1

    def under(self, first: Array) -> Dataset:
        """Return the background rows ``first``, and then the explained rows."""
        schema = self.data.schema
        if self.positions is None:
            table = stack_rows(self.data.table, first, self._rows, schema.labels)
            return Dataset(table, schema, None)
        rows = np.append(self.call.inputs.in_X(first), self.positions)
        return Dataset(self._X, schema, None).subset(rows)

    def has_own_columns(self) -> bool:
        """Tell whether no two groups read one column, so each moves by copying."""
        features, groups = self.data.schema.features, self.groups
        read = [{p for f in g.features for p in features[f].positions} for g in groups]
        return sum(map(len, read)) == len(set().union(*read))

    def curves(self, effects: Mapping[int, Effect], data: Dataset) -> Iterator[Array]:
        """Yield each group's centred main effects on a table: outputs × rows."""
        n_outputs = len(next(iter(effects.values())).values)
        for group in self.groups:
            curve = np.zeros((n_outputs, data.n_rows))
            for f in effects.keys() & group.features:
                curve += effect_on(data, Term(f, (f,)), effects[f])
                curve -= effects[f].row_mean[:, None]
            yield curve

    def outside(self, group: Group) -> Array:
        """Return the mask of the explained rows that lie outside the data in a group.

        A view's coordinate is judged by its real columns, since the model reads those.
        """
        data, stack = self.data, self.stack
        outside = np.zeros(stack.n_rows, dtype=bool)
        for feature in group.features:
            if data.schema.features[feature].coordinate is None:
                outside |= _is_unlike(data.column(feature), stack.column(feature))
                continue
            for real in data.schema.owned_positions(feature):
                outside |= _is_unlike(data.table.read(real), stack.table.read(real))
        return outside[1:]


def _read_groups(given: FeatureGroups, data: Dataset) -> list[Group]:
    """Return the caller's groups, and one for each other feature, in X's order."""
    if not isinstance(given, Mapping | None):
        raise TypeError(
            "feature_groups must be a dict of {name: list of columns}, such as "
            f"{{'income': ['salary', 'bonus']}}; got {given!r}."
        )
    groups = [_read_group(str(name), own, data) for name, own in (given or {}).items()]
    owners: dict[int, str] = {}
    for i, name in ((i, group.name) for group in groups for i in group.features):
        if owners.setdefault(i, name) != name:
            raise ValueError(
                f"{data.name(i)!r} is in the groups {owners[i]!r} and {name!r} of "
                "feature_groups. A feature can be in only one."
            )
    left = ((i, f) for i, f in enumerate(data.schema.features) if i not in owners)
    others = [Group((i,), f.name, f.key, f.meaning) for i, f in left]
    if clashes := {group.name for group in others} & set(owners.values()):
        raise ValueError(
            f"The group {min(clashes)!r} in feature_groups has the name of a feature "
            "that is not in it. Rename the group."
        )
    return sorted(groups + others, key=lambda group: group.features)


def _read_group(name: str, columns: Any, data: Dataset) -> Group:
    """Return one of the caller's groups.

    A column stands for every feature that is made of it, such as the parts of a date.
    """
    if isinstance(columns, str) or not isinstance(columns, Collection):
        columns = [columns]
    features, members = data.schema.features, set()
    for column in data.schema.from_labels(columns):
        found = features[data.schema.find(column, "feature_groups")]
        if column == found.name and found.name != found.meaning.column:  # one part
            members.add(features.index(found))
        else:
            own = found.positions[0]
            members |= {i for i, f in enumerate(features) if f.positions[0] == own}
    if not members:
        raise ValueError(f"The group {name!r} in feature_groups lists no column.")
    meaning = features[min(members)].meaning
    if len(members) > 1 or meaning.kind == "column":
        meaning = AxisMeaning("column", name)
    return Group(tuple(sorted(members)), name, name, meaning)


def _is_unlike(old: Column, new: Column) -> Array:
    """Return the mask of new rows whose value is unlike any that the data have.

    That is one beyond their range, a new level, or missing where none of theirs is.
    """
    known = old.known
    if old.levels is not None:
        new = new.as_categorical()
        assert new.levels is not None
        places = match_levels(new.levels, old.levels[np.unique(known)])
        outside = np.append(places < 0, False)[new.values]
    elif not len(known):
        outside = np.ones(len(new.values), dtype=bool)
    elif new.levels is None:
        outside = (new.values < known.min()) | (new.values > known.max())
    else:
        outside = np.zeros(len(new.values), dtype=bool)
    if new.absence is None:
        return outside
    return np.where(new.absence > 0, old.absence is None, outside)
