"""Structure: columns that cannot move alone, or the model gets rows that cannot exist.

It is found from the table alone. Most tables have none, so a few rows first rule out
nearly all pairs of columns at once, and only what is left is checked on all rows.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .._base.stats import Array
from .._base.view_types import OneHot, Related, SinCos, View, columns_of
from .._data.column import Column
from .._data.dataset import Dataset
from .dummies import find_dummies
from .followers import FEW_ROWS, MAX_CHANCE, CellReader, Lead, Relation, possible_pairs
from .periodic import CIRCLE_TOLERANCE, Angle
from .related import rounding_of

_MIN_ANGLES = 4
_MIN_SINE_RANGE = 0.5  # a column of signs is on the circle with any column near 0
_MORE_ROWS = 2048
_RARE_ROWS = 8  # that are added to those for a column that hardly varies in them
_MAX_SPARSE = 500  # the fullest columns of a sparse table, which are read densely
_FEW_LEVELS = 31  # a lead of more is a key
_MIN_COPIED = 0.25  # of the distinct rows; in a bootstrap sample it is 0.42


class Group(NamedTuple):
    """Dummies, or a sine and a cosine: columns that stand for one feature."""

    view: View
    features: list[int]
    values: Array  # (n_rows,): the position of the level from 1, or the angle


def find_structure(
    data: Dataset, kept_out: Collection[int] = (), named: Sequence[int] = ()
) -> list[View]:
    """Return views of the dummies, the sines with cosines, and the exact followers.

    The features in ``kept_out``, and those that have a view, are left alone. Of
    features that determine each other, the first in ``named`` leads, else the first in
    the table. Rows of zero weight and the order of the rows change nothing.
    """
    features = data.schema.features
    taken = {p for view in data.schema.fitted_views for p in view.positions}
    free = np.flatnonzero(
        [
            i not in kept_out and f.positions[0] not in taken
            for i, f in enumerate(features)
        ]
    )
    views = _find(CellReader(data, data.counted_rows), free, named)
    if views and (rows := _without_copies(data, free, views)) is not None:
        return _find(CellReader(data, rows), free, named)
    return views


def _without_copies(data: Dataset, features: Array, views: list[View]) -> Array | None:
    """Return one row of each kind if some are copies of others; else ``None``.

    Copies, as in a bootstrap sample, are no further evidence. Rows of levels repeat of
    themselves. So equal rows count as copies only if many rows have one, and a column
    of fractions, which ``views`` derive from no other, tells apart all that differ.
    """
    cells = CellReader(data, data.counted_rows)
    features = _split_off_rare(cells, features)[0]
    few = cells.at(features, cells.spread_rows(_MORE_ROWS))
    derived = {c for v in views for c in columns_of(v)[isinstance(v, Related) :]}
    fractions = [
        feature
        for feature in features[(np.abs(np.modf(few)[0]) > 0).any(axis=1)].tolist()
        if data.schema.features[feature].key not in derived
    ]
    rows = np.arange(data.n_rows) if data.counted_rows is None else data.counted_rows
    n_values = 0
    for feature in fractions:
        n_values = max(n_values, len(np.unique(cells.whole(feature))))
        if n_values == len(rows):
            return None
    if not fractions:
        return None
    keys = data.fingerprints(features.tolist())[rows]
    _, firsts, counts = np.unique(keys, return_index=True, return_counts=True)
    are_copies = len(firsts) == n_values and np.mean(counts > 1) >= _MIN_COPIED
    return rows[firsts] if are_copies else None


def _find(cells: CellReader, free: Array, named: Sequence[int]) -> list[View]:
    """Return the structure of the ``free`` features, in the rows that are read."""
    if len(free) < 2 or cells.n_rows < 2:
        return []
    data, features = cells.data, cells.data.schema.features
    names = {*data.schema.names, *(feature.name for feature in features)}
    dense, rare = _split_off_rare(cells, free)
    few = cells.at(dense, cells.spread_rows(FEW_ROWS))
    with np.errstate(all="ignore"):  # of infinite and huge values
        is_flag = ((few == 0) | (few == 1) | np.isnan(few)).all(axis=1)
        groups = _dummy_groups(cells, np.union1d(dense[is_flag], rare), names)
        is_small = ~(np.abs(few) > 1 + CIRCLE_TOLERANCE).any(axis=1) & _ungrouped(
            dense, groups
        )
        groups += _circles(cells, dense[is_small], few[is_small], names)
        is_plain = _ungrouped(dense, groups)
        searches = [_Search(cells, dense[is_plain], groups, few[is_plain])]
        for alike in _stored_alike(cells, rare[_ungrouped(rare, groups)]):
            searches.append(_Search(cells, alike, [], None))
        families = [family for s in searches for family in s.families(named)]
    exact, absorbed = [], set()
    for lead, followers in sorted(families):
        keys = [features[follower].key for follower in followers]
        view = Related(features[lead].key, keys, scale="exact")
        # Fitting sees digits that the search does not, such as nanoseconds.
        with suppress(ValueError):
            data.with_views([view])
            exact.append(view)
            absorbed.update(followers)
    return [group.view for group in groups if group.features[0] not in absorbed] + exact


def _ungrouped(features: Array, groups: list[Group]) -> Array:
    """Return the mask of the features that are in none of the groups."""
    grouped = {feature for group in groups for feature in group.features}
    return np.array([f not in grouped for f in features.tolist()], dtype=bool)


def _split_off_rare(cells: CellReader, features: Array) -> tuple[Array, Array]:
    """Return the features to read densely, and the rest of a wide sparse table."""
    if not cells.data.source.is_sparse:
        return features, features[:0]
    fullest = features[np.argsort(-cells.n_stored(features), kind="stable")]
    return np.sort(fullest[:_MAX_SPARSE]), np.sort(fullest[_MAX_SPARSE:])


def _stored_alike(cells: CellReader, features: Array) -> list[Array]:
    """Return the sets of sparse features that are not 0 in just the same rows."""
    by_rows: dict[bytes, list[int]] = {}
    for feature in features.tolist():
        rows = cells.nonzero(feature)[0]
        if len(rows) > 2:  # fewer agree by chance
            by_rows.setdefault(rows.tobytes(), []).append(feature)
    return [np.array(alike) for alike in by_rows.values() if len(alike) > 1]


def _new_name(wanted: str, kind: str, names: set[str]) -> str:
    """Return a name for a view that is not in ``names``, and add it to them."""
    name = wanted
    while name in names:
        name += f" ({kind})"
    names.add(name)
    return name


def _dummy_groups(cells: CellReader, flags: Array, names: set[str]) -> list[Group]:
    groups = []
    for name, features in find_dummies(cells, flags):
        levels = np.zeros(cells.n_rows)
        for level, feature in enumerate(features, 1):
            rows, values = cells.nonzero(feature)
            levels[rows] += level * values
        keys = [cells.data.schema.features[feature].key for feature in features]
        view = OneHot(_new_name(name, "one-hot", names), keys)
        groups.append(Group(view, features, levels))
    return groups


def _circles(
    cells: CellReader, features: Array, few: Array, names: set[str]
) -> list[Group]:
    """Return each two features whose squares sum to 1. ``few`` are some of the rows."""
    if len(features) < 2:
        return []
    # The sum over the rows that have both of (a² + b² - 1)², for all pairs.
    known, halves = 1.0 * ~np.isnan(few), np.nan_to_num(few**2 - 0.5)
    errors = halves**2 @ known.T + halves @ halves.T
    is_near = errors + errors.T <= few.shape[1] * CIRCLE_TOLERANCE**2
    data, groups, used = cells.data, [], set[int]()
    for pair in features[np.argwhere(np.triu(is_near, 1))].tolist():
        pair.sort(key=lambda feature: _cosine(data.name(feature)))
        if used.isdisjoint(pair) and (turns := _turns(cells, *pair)) is not None:
            sin, cos = (data.schema.features[feature] for feature in pair)
            name = _new_name(_angle_name(sin.name, cos.name), "cycle", names)
            view = SinCos(name, sin.key, cos.key, period=_period(turns))
            groups.append(Group(view, pair, turns))
            used.update(pair)
    return groups


def _turns(cells: CellReader, sin: int, cos: int) -> Array | None:
    """Return each row's angle from 0 to 1; ``None`` if they are no sine and cosine."""
    if cells.has_levels(sin) or cells.has_levels(cos):
        return None
    sines, cosines = cells.whole(sin), cells.whole(cos)
    is_known = ~np.isnan(sines)
    if (is_known == np.isnan(cosines)).any() or not is_known.any():
        return None
    squares, rests = sines[is_known] ** 2, 1 - cosines[is_known] ** 2
    if not (np.abs(squares - rests) <= CIRCLE_TOLERANCE).all():
        return None
    if min(np.ptp(sines[is_known]), np.ptp(cosines[is_known])) < _MIN_SINE_RANGE:
        return None
    columns = [Column(np.nan_to_num(values)) for values in (sines, cosines)]
    turns = np.where(is_known, Angle("", 1).read(columns).values, np.nan)
    if len(np.unique(turns[is_known].round(3) % 1)) < _MIN_ANGLES:
        return None
    if _cosine(cells.data.name(sin)) < 0 < _cosine(cells.data.name(cos)):
        return turns
    # The chance that each sine would suit the cosine of a row drawn at random.
    low, high = np.searchsorted(
        np.sort(rests), [squares - CIRCLE_TOLERANCE, squares + CIRCLE_TOLERANCE]
    )
    log_chance = np.log(np.maximum(high - low, 1) / len(rests)).sum()
    return turns if log_chance < _log_max_chance(cells) else None


def _log_max_chance(cells: CellReader) -> float:
    """Return the log of the chance to allow one pair, of all that the table has."""
    n_features = len(cells.data.schema.features)
    return float(np.log(MAX_CHANCE / (n_features * (n_features - 1))))


def _cosine(name: str) -> int:
    """Return 1 if a name says that it is a cosine, -1 if a sine, and 0 if neither."""
    name = name.lower()
    return name.count("cos") - name.replace("cosine", "").count("sin")


def _angle_name(sin: str, cos: str) -> str:
    """Return what two names share beside "sin" and "cos", such as "hour"."""
    rests = (
        {
            (name[: found.start()] + name[found.end() :]).strip("_.:()- ")
            for found in re.finditer(rf"{word}[_=.:\s-]?", name, flags=re.IGNORECASE)
        }
        for name, word in ((sin, "sine?"), (cos, "cos(ine)?"))
    )
    shared = set.intersection(*rests) - {""}
    return min(shared, default=f"angle of {sin} and {cos}")


def _period(turns: Array) -> int:
    """Return the number of angles if they are evenly spaced, and else 360."""
    turns = np.unique(turns[~np.isnan(turns)])
    gaps = np.diff(turns, append=turns[0] + 1)
    return len(turns) if np.allclose(gaps * len(turns), 1, atol=0.1) else 360


class _Search:
    """The search for exact followers among some features and groups.

    Those are its *items*, the features first. A group can only follow, and does so as a
    whole, as dummies follow the column that they encode.
    """

    def __init__(
        self, cells: CellReader, features: Array, groups: list[Group], few: Array | None
    ) -> None:
        self.cells, self.features, self.groups, self._few = cells, features, groups, few
        self.members = [[f] for f in features.tolist()] + [g.features for g in groups]
        self.has_levels = np.zeros(len(self.members), dtype=bool)
        self.has_levels[: len(features)] = list(
            map(cells.has_levels, features.tolist())
        )

    def families(self, named: Sequence[int]) -> list[tuple[int, list[int]]]:
        """Return each lead with its followers, and theirs, as features."""
        direct = self._without_keys(self._relations())
        reach = {lead: _reachable(lead, direct) for lead in direct}
        rank = {feature: i for i, feature in enumerate(dict.fromkeys(named))}

        def precedence(lead: int) -> tuple[int, int, int]:
            return -len(reach[lead]), rank.get(self.members[lead][0], len(rank)), lead

        families, used = [], set[int]()
        for lead in sorted(reach, key=precedence):
            if lead not in used and (others := reach[lead] - used - {lead}):
                used |= reach[lead]
                followers = sorted(f for item in others for f in self.members[item])
                families.append((self.members[lead][0], followers))
        return families

    def _relations(self) -> dict[int, dict[int, Relation]]:
        """Return each item that leads, with how each of its followers does follow."""
        allowed = _log_max_chance(self.cells)
        relations: dict[int, dict[int, Relation]] = {}
        for item, candidates in self._candidates():
            lead = Lead(self._whole(item), self.has_levels[item])
            found: dict[int, Relation] = {}
            for other in candidates:
                if other in found:
                    continue
                column = self.cells.data.column(self.members[other][0])
                ways = lead.relations(self._whole(other), rounding_of(column))
                if way := next((w for w, chance in ways if chance < allowed), None):
                    found[other] = way
                # A formula of a formula needs no check, which spares a large family.
                if way == "formula":
                    further = relations.get(other, {}).items()
                    found |= {f: w for f, w in further if w == way and f != item}
            if found:
                relations[item] = found
        return relations

    def _candidates(self) -> Iterator[tuple[int, list[int]]]:
        """Yield each item that may lead, with those that some rows allow to follow."""
        n_items, n_features = len(self.members), len(self.features)
        if n_items < 2 or not n_features:
            return
        is_open = ~np.eye(n_items, dtype=bool)
        is_open[n_features:] = False
        if self._few is not None:
            rows = self.cells.spread_rows(FEW_ROWS)
            few = np.vstack([self._few, *(g.values[rows] for g in self.groups)])
            is_open = possible_pairs(few, self.has_levels, is_open)
        if not is_open.any():
            return
        items = np.flatnonzero(is_open.any(axis=0) | is_open.any(axis=1))
        values = self._more_rows(items)
        is_open = is_open[np.ix_(items, items)]
        is_open = possible_pairs(values, self.has_levels[items], is_open)
        is_open &= ~_is_constant(values) & ~_is_constant(values)[:, None]
        for i in np.flatnonzero(is_open.any(axis=1)):
            others = np.flatnonzero(is_open[i])
            lead = Lead(values[i], self.has_levels[items[i]])
            if len(others := others[lead.may_determine(values[others])]):
                yield int(items[i]), items[others].tolist()

    def _more_rows(self, items: Array) -> Array:
        """Return items at rows in which each varies if it can: (n_items, n_rows)."""
        rows = self.cells.spread_rows(_MORE_ROWS)
        values = self._at(items, rows)
        if len(rows) == self.cells.n_rows:
            return values
        marked = np.nan_to_num(values, nan=np.inf)
        n_changes = np.count_nonzero(marked[:, 1:] != marked[:, :-1], axis=1)
        added = [rows[:0]]
        for i in np.flatnonzero(n_changes < 2 * _RARE_ROWS):
            whole = np.nan_to_num(self._whole(items[i]), nan=np.inf)
            usual = np.sort(marked[i])[len(rows) // 2]
            added.append(np.flatnonzero(whole != usual)[:_RARE_ROWS])
        rare = np.unique(np.concatenate(added))
        # In turn with ordinary rows, since each row is compared with the one before.
        in_turn = np.column_stack([rare, np.resize(rows, len(rare))]).ravel()
        return np.hstack([values, self._at(items, in_turn)]) if len(rare) else values

    def _at(self, items: Array, rows: Array) -> Array:
        """Return some items, in increasing order, at some rows: (n_items, n_rows)."""
        n_features = len(self.features)
        grouped = [self._whole(item)[rows] for item in items[items >= n_features]]
        plain = self.cells.at(self.features[items[items < n_features]], rows)
        return np.vstack([plain, *grouped])

    def _whole(self, item: int) -> Array:
        if item < len(self.features):
            return self.cells.whole(self.features[item])
        return self.groups[item - len(self.features)].values

    def _without_keys(
        self, relations: dict[int, dict[int, Relation]]
    ) -> dict[int, set[int]]:
        """Return each lead's followers, less the attributes of a key.

        A key, such as a shop, has many levels or determines the whole table. The shop's
        size and its age are features of their own, whose curves a reader wants. So a
        key leads by its levels only a hierarchy of labels, such as town and region.
        """
        direct = {}
        for lead, ways in relations.items():
            direct[lead] = set(ways)
            attributes = [item for item, way in ways.items() if way == "levels"]
            if not attributes:
                continue
            is_key = self._n_values(lead) > _FEW_LEVELS or (
                len(ways) == len(self.members) - 1 > 2
            )
            if is_key and not self._is_hierarchy(attributes, relations):
                direct[lead] -= set(attributes)
        return direct

    def _is_hierarchy(
        self, items: list[int], relations: dict[int, dict[int, Relation]]
    ) -> bool:
        """Tell whether items are labels, of which each determines the next."""
        sizes = {item: self._n_values(item) for item in items}
        items = sorted(items, key=lambda item: -sizes[item])
        return all(
            self.has_levels[item]
            or item >= len(self.features)
            or (sizes[item] <= _FEW_LEVELS and not (self._whole(item) % 1 > 0).any())
            for item in items
        ) and all(coarse in relations.get(fine, ()) for fine, coarse in pairwise(items))

    def _n_values(self, item: int) -> int:
        return len(np.unique(self._whole(item)))


def _is_constant(values: Array) -> Array:
    """Return which of (n_items, n_rows) hold one value, or none, in all the rows."""
    return (values == values[:, :1]).all(axis=1) | np.isnan(values).all(axis=1)


def _reachable(lead: int, followers: dict[int, set[int]]) -> set[int]:
    """Return a lead with its followers, and theirs in turn."""
    found, new = {lead}, {lead}
    while new:
        new = set().union(*(followers.get(item, ()) for item in new)) - found
        found |= new
    return found
