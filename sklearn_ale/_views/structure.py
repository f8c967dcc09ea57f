"""Structure: columns that cannot move alone, or the model gets rows that cannot exist.

It is found from the table alone, in three steps:

1. *Dummies* are flags of which no row sets two, as ``dummies.py`` groups them.
2. A *sine and its cosine* have squares that sum to 1.
3. A *follower* has one value for each value of its lead, a missing one included. That
   is true of every column where the lead never repeats. So the function must also be
   monotone or a low polynomial, or the lead must have levels.

Most tables have none, so a few rows first rule out nearly all pairs of columns at once,
and only what is left is checked on all rows.
"""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import gammaln, logsumexp
from sklearn.utils import gen_batches

from .._base.axis import MAIN_EFFECT_BINS
from .._base.stats import Array
from .._base.view_types import OneHot, Related, SinCos, View, columns_of
from .._data.column import Column
from .._data.dataset import Dataset
from .dummies import group_flags, group_name
from .periodic import CIRCLE_TOLERANCE, Angle
from .related import ROUNDING, is_same, rounding_of

Relation = Literal["formula", "levels"]
Relations = dict[int, dict[int, Relation]]  # lead -> follower -> how it follows

# The most that each kind of structure may be found by chance, in a table whose columns
# are independent of each other.
_MAX_CHANCE = 1e-3
_FEW_ROWS, _MORE_ROWS = 64, 2048
_RARE_ROWS = 8  # that are added to those for a column that hardly varies in them
_GOLDEN_RATIO = (5**0.5 - 1) / 2
_MAX_DENSE = 500  # flags, or columns of a sparse table, whose pairs are all screened
_BLOCK_CELLS = 2**21
_MIN_COPIED = 0.25  # of the distinct rows; in a bootstrap sample it is 0.42
_MIN_ANGLES = 4
_MIN_SINE_RANGE = 0.5  # a column of signs is on the circle with any column near 0
# A curve passes over some values of a longer column of numbers, and so would miss what
# an irregular follower does there.
_MAX_NUMERIC_LEVELS = MAIN_EFFECT_BINS + 1
_MAX_DEGREE = 4
_MIN_ROWS_A_LEVEL = 2  # on average
_FEW_LEVELS = 31  # a lead of more is a key


class Group(NamedTuple):
    """Dummies, or a sine and a cosine: columns that stand for one feature."""

    view: View
    features: list[int]
    values: Array  # (n_rows,): the position of the level from 1, or the angle


class Cells:
    """A table's cells as floats: a level is its code, and a missing value NaN.

    Its *items* are the plain features, and then the groups that have been found. Which
    rows are "a few" depends on their order, so they only rule out what all would.
    """

    def __init__(self, data: Dataset) -> None:
        self.data, self.features, self.n_rows = data, data.schema.features, data.n_rows
        self.positions = np.array([feature.positions[0] for feature in self.features])
        self.groups: dict[int, Group] = {}
        self.names = {*data.schema.names, *(feature.name for feature in self.features)}
        # The log of the chance to allow one pair, of all that the table has.
        self.log_chance = np.log(_MAX_CHANCE / math.perm(len(self.features), 2))
        self.stored: Any = None  # a sparse table by columns, without its stored zeros
        if data.table.is_sparse:
            taken = data.table.take(np.arange(data.n_rows), {})
            self.stored = sparse.csc_array(taken)[:, self.positions]
            self.stored.eliminate_zeros()

    def spread_rows(self, size: int) -> Array:
        """Return about ``size`` rows, of which neighbours lie far apart."""
        shares = np.arange(min(size, self.n_rows)) * _GOLDEN_RATIO % 1
        is_all = self.n_rows <= size
        return np.argsort(shares) if is_all else (shares * self.n_rows).astype(np.intp)

    def at(self, items: Array, rows: Array) -> Array:
        """Return some items, in increasing order, at some rows: (n_items, n_rows)."""
        features = items[items < len(self.features)]
        if self.stored is not None:
            plain = self.stored[:, features][rows].toarray().T
        elif (numbers := self.data.table.numbers) is not None:
            plain = numbers[rows].T[self.positions[features]]
        else:
            plain = [_as_floats(self.data.column(f).take(rows)) for f in features]
        grouped = [self.groups[item].values[rows] for item in items[len(features) :]]
        return np.array([*plain, *grouped], dtype=float).reshape(len(items), len(rows))

    def whole(self, item: int) -> Array:
        """Return one item at all rows: (n_rows,)."""
        group = self.groups.get(item)
        return group.values if group else _as_floats(self.data.column(item))

    def nonzero(self, feature: int) -> tuple[Array, Array]:
        """Return the rows in which a feature is not 0, and its values there."""
        if self.stored is not None:
            cells = slice(*self.stored.indptr[feature : feature + 2])
            return self.stored.indices[cells], self.stored.data[cells]
        values = self.whole(feature)
        rows = np.flatnonzero(values != 0)
        return rows, values[rows]

    def has_levels(self, item: int) -> bool:
        """Tell whether an item is a categorical feature, by dtype or as declared."""
        if item in self.groups:
            return False
        if self.stored is not None or self.data.table.numbers is not None:
            return self.features[item].categorical
        return self.data.column(item).levels is not None

    def members(self, item: int) -> list[int]:
        return self.groups[item].features if item in self.groups else [item]

    def split_off_rare(self, features: Array) -> tuple[Array, Array]:
        """Return the features to read densely, and the rest of a wide sparse table."""
        if self.stored is None:
            return features, features[:0]
        n_stored = np.diff(self.stored.indptr)[features]
        fullest = features[np.argsort(-n_stored, kind="stable")]
        return np.sort(fullest[:_MAX_DENSE]), np.sort(fullest[_MAX_DENSE:])

    def add(self, group: Group, kind: str) -> None:
        """Make a group an item, under a name that nothing else has."""
        view: Any = group.view
        while view.name in self.names:
            view = replace(view, name=f"{view.name} ({kind})")
        self.names.add(view.name)
        self.groups[len(self.features) + len(self.groups)] = group._replace(view=view)

    def loose(self, features: Array) -> Array:
        """Return those of some features that are in no group."""
        grouped = [f for group in self.groups.values() for f in group.features]
        return features[~np.isin(features, grouped)]


def _as_floats(column: Column) -> Array:
    """Return a column's numbers or codes as floats. Levels that are numbers stay."""
    values, levels = column.values, column.levels
    if levels is not None and len(levels) and levels.dtype.kind in "biuf":
        values = levels[values]
    floats = values.astype(float)
    if column.absence is not None:
        floats[column.absence > 0] = np.nan
    return floats


def find_structure(data: Dataset, named: Sequence[int] = ()) -> list[View]:
    """Return views of the dummies, the sines with cosines, and the exact followers.

    Features that have a view are left alone. Of features that determine each other, the
    first in ``named`` leads, else the first in the table. Rows of zero weight and the
    order of the rows change nothing.
    """
    features, taken = data.schema.features, data.schema.taken
    free = np.flatnonzero([feature.positions[0] not in taken for feature in features])
    if len(free) < 2:
        return []
    cells = Cells(data if data.counted_rows is None else data.subset(data.counted_rows))
    views = _find(cells, free, named, data)
    if views and (rows := _without_copies(cells, free, views)) is not None:
        return _find(Cells(cells.data.subset(rows)), free, named, data)
    return views


def _find(cells: Cells, free: Array, named: Sequence[int], data: Dataset) -> list[View]:
    """Return views of the ``free`` features that ``cells`` show and ``data`` fits."""
    if cells.n_rows < 2:
        return []
    dense, rare = cells.split_off_rare(free)
    few = cells.at(dense, cells.spread_rows(_FEW_ROWS))
    with np.errstate(all="ignore"):  # of infinite and huge values
        is_flag = ((few == 0) | (few == 1) | np.isnan(few)).all(axis=1)
        _add_dummies(cells, np.union1d(dense[is_flag], rare))
        is_small = ~(np.abs(few) > 1 + CIRCLE_TOLERANCE).any(axis=1)
        _add_circles(cells, cells.loose(dense[is_small]))
        items = np.array([*cells.loose(dense), *cells.groups], dtype=np.intp)
        families = _families(cells, items, named)
        for alike in _stored_alike(cells, cells.loose(rare)):
            families |= _families(cells, alike, named)
    exact, absorbed = [], set()
    for lead, followers in sorted(families.items()):
        keys = [cells.features[follower].key for follower in followers]
        view = Related(cells.features[lead].key, keys, scale="exact")
        # Fitting sees digits that the search does not, such as nanoseconds.
        with suppress(ValueError):
            data.schema.with_views([view], data)
            exact.append(view)
            absorbed.update(followers)
    groups = cells.groups.values()
    return [group.view for group in groups if group.features[0] not in absorbed] + exact


def _without_copies(cells: Cells, features: Array, views: list[View]) -> Array | None:
    """Return one row of each kind if some are copies of others; else ``None``.

    Copies, as in a bootstrap sample, are no further evidence. Rows of levels repeat of
    themselves. So equal rows count as copies only if many rows have one, and a column
    of fractions, which ``views`` derive from no other, tells apart all that differ.
    """
    features = cells.split_off_rare(features)[0]
    few = cells.at(features, cells.spread_rows(_MORE_ROWS))
    derived = {c for v in views for c in columns_of(v)[isinstance(v, Related) :]}
    n_values = 0
    for feature in features[(np.abs(np.modf(few)[0]) > 0).any(axis=1)].tolist():
        if n_values < cells.n_rows and cells.features[feature].key not in derived:
            n_values = max(n_values, len(np.unique(cells.whole(feature))))
    if n_values in (0, cells.n_rows):
        return None
    keys = cells.data.fingerprints(features.tolist())
    _, firsts, counts = np.unique(keys, return_index=True, return_counts=True)
    are_copies = len(firsts) == n_values and np.mean(counts > 1) >= _MIN_COPIED
    return firsts if are_copies else None


# Dummies


def _add_dummies(cells: Cells, features: Array) -> None:
    """Add each group of dummies among ``features`` to the items."""
    if len(flags := _read_flags(cells, features)) < 2:
        return
    names = {feature: cells.data.name(feature) for feature in flags}
    # Every run of adjacent columns, or every pair of columns, is one more try.
    log_chance = np.log(2 * _MAX_CHANCE / len(cells.features) ** 2)
    for group in group_flags(flags, names, cells.n_rows, log_chance):
        levels = np.zeros(cells.n_rows)
        for level, feature in enumerate(group, 1):
            rows, values = cells.nonzero(feature)
            levels[rows] += level * values
        keys = [cells.features[feature].key for feature in group]
        view = OneHot(group_name([names[feature] for feature in group]), keys)
        cells.add(Group(view, group, levels), "one-hot")


def _read_flags(cells: Cells, features: Array) -> dict[int, Array]:
    """Return the rows that set each flag among features; none if every two meet."""
    if 1 < len(features) <= _MAX_DENSE:
        is_set = 1.0 * (cells.at(features, cells.spread_rows(_MORE_ROWS)) == 1)
        if (is_set @ is_set.T).all():
            return {}
    flags = {}
    for feature in features.tolist():
        rows, values = cells.nonzero(feature)
        is_flag = ((values == 1) | np.isnan(values)).all()
        if is_flag and (cells.stored is not None or _holds_numbers(cells, feature)):
            flags[feature] = rows[values == 1]
    return flags


def _holds_numbers(cells: Cells, feature: int) -> bool:
    """Tell whether a feature's 0 and 1 are its values, and not codes or times."""
    column = cells.data.column(feature)
    values = column.values if column.levels is None else column.levels
    return values.dtype.kind in "biuf"


# Sines and cosines


def _add_circles(cells: Cells, features: Array) -> None:
    """Add each two of ``features`` whose squares sum to 1 to the items."""
    if len(features) < 2:
        return
    few = cells.at(features, cells.spread_rows(_FEW_ROWS))
    # The sum over the rows that have both of (a² + b² - 1)², for all pairs.
    known, halves = 1.0 * ~np.isnan(few), np.nan_to_num(few**2 - 0.5)
    errors = halves**2 @ known.T + halves @ halves.T
    is_near = errors + errors.T <= few.shape[1] * CIRCLE_TOLERANCE**2
    used = set[int]()
    for pair in features[np.argwhere(np.triu(is_near, 1))].tolist():
        pair.sort(key=lambda feature: _cosine(cells.data.name(feature)))
        if used.isdisjoint(pair) and (turns := _turns(cells, *pair)) is not None:
            sin, cos = (cells.features[feature] for feature in pair)
            name = _angle_name(sin.name, cos.name)
            view = SinCos(name, sin.key, cos.key, period=_period(turns))
            cells.add(Group(view, pair, turns), "cycle")
            used.update(pair)


def _turns(cells: Cells, sin: int, cos: int) -> Array | None:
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
    bounds = [squares - CIRCLE_TOLERANCE, squares + CIRCLE_TOLERANCE]
    low, high = np.searchsorted(np.sort(rests), bounds)
    log_chance = np.log(np.maximum(high - low, 1) / len(rests)).sum()
    return turns if log_chance < cells.log_chance else None


def _cosine(name: str) -> int:
    """Return 1 if a name says that it is a cosine, -1 if a sine, and 0 if neither."""
    name = name.lower()
    return name.count("cos") - name.replace("cosine", "").count("sin")


def _angle_name(sin: str, cos: str) -> str:
    """Return what two names share beside "sin" and "cos", such as "hour"."""
    shared = (_without(sin, "sine?") & _without(cos, "cos(ine)?")) - {""}
    return min(shared, default=f"angle of {sin} and {cos}")


def _without(name: str, word: str) -> set[str]:
    """Return what is left of a name, for each place at which a pattern stands in it."""
    matches = re.finditer(rf"{word}[_=.:\s-]?", name, flags=re.IGNORECASE)
    return {(name[: m.start()] + name[m.end() :]).strip("_.:()- ") for m in matches}


def _period(turns: Array) -> int:
    """Return the number of angles if they are evenly spaced, and else 360."""
    turns = np.unique(turns[~np.isnan(turns)])
    gaps = np.diff(turns, append=turns[0] + 1)
    return len(turns) if np.allclose(gaps * len(turns), 1, atol=0.1) else 360


# Followers. A group can only follow, and does so as a whole.


def _stored_alike(cells: Cells, features: Array) -> list[Array]:
    """Return the sets of sparse features that are not 0 in just the same rows."""
    by_rows: dict[bytes, list[int]] = {}
    for feature in features.tolist():
        rows = cells.nonzero(feature)[0]
        if len(rows) > 2:  # fewer agree by chance
            by_rows.setdefault(rows.tobytes(), []).append(feature)
    return [np.array(alike) for alike in by_rows.values() if len(alike) > 1]


def _families(cells: Cells, items: Array, named: Sequence[int]) -> dict[int, list[int]]:
    """Return each lead among ``items`` with its followers, and theirs, as features."""
    relations = _relations(cells, items)
    direct = {
        lead: set(ways) - _key_attributes(cells, lead, relations, len(items))
        for lead, ways in relations.items()
    }
    reach = {lead: _reachable(lead, direct) for lead in direct}
    rank = {feature: i for i, feature in enumerate(dict.fromkeys(named))}
    families, used = {}, set[int]()
    for lead in sorted(reach, key=lambda f: (-len(reach[f]), rank.get(f, np.inf), f)):
        if lead not in used and (others := reach[lead] - used - {lead}):
            used |= reach[lead]
            families[lead] = sorted(f for i in others for f in cells.members(i))
    return families


def _reachable(lead: int, followers: dict[int, set[int]]) -> set[int]:
    """Return a lead with its followers, and theirs in turn."""
    found, new = {lead}, {lead}
    while new:
        new = set().union(*(followers.get(item, ()) for item in new)) - found
        found |= new
    return found


def _key_attributes(
    cells: Cells, lead: int, relations: Relations, n_items: int
) -> set[int]:
    """Return the followers that keep their own curves, since their lead is a key.

    A key, such as a shop, has many levels or determines the whole table. The shop's
    size and its age are features of their own, whose curves a reader wants. So a key
    leads by its levels only a hierarchy of labels, such as town and region.
    """
    items = [item for item, way in relations[lead].items() if way == "levels"]
    leads_all = len(relations[lead]) == n_items - 1 > 2
    if not (items and (leads_all or len(np.unique(cells.whole(lead))) > _FEW_LEVELS)):
        return set()
    values = {item: np.unique(cells.whole(item)) for item in items}
    items.sort(key=lambda item: -len(values[item]))
    are_labels = all(
        cells.has_levels(item)
        or item in cells.groups
        or (len(values[item]) <= _FEW_LEVELS and not (values[item] % 1 > 0).any())
        for item in items
    )
    is_chain = all(b in relations.get(a, ()) for a, b in pairwise(items))
    return set() if are_labels and is_chain else set(items)


def _relations(cells: Cells, items: Array) -> Relations:
    """Return each item that leads, with how each of its followers does follow."""
    relations: Relations = {}
    for item, candidates in _candidates(cells, items):
        lead = Lead(cells.whole(item), cells.has_levels(item), cells.log_chance)
        found: dict[int, Relation] = {}
        for other in candidates:
            if other in found:
                continue
            rounding = rounding_of(cells.data.column(cells.members(other)[0]))
            if way := lead.relation(cells.whole(other), rounding):
                found[other] = way
            # A formula of a formula needs no check, which spares a large family.
            if way == "formula":
                further = relations.get(other, {}).items()
                found |= {f: w for f, w in further if w == way and f != item}
        if found:
            relations[item] = found
    return relations


def _candidates(cells: Cells, items: Array) -> Iterator[tuple[int, list[int]]]:
    """Yield each item that may lead, with those that some rows allow to follow."""
    is_open = ~np.eye(len(items), dtype=bool) & (items < len(cells.features))[:, None]
    if not is_open.any():
        return
    has_levels = np.array([cells.has_levels(item) for item in items.tolist()])
    few = cells.at(items, cells.spread_rows(_FEW_ROWS))
    is_open &= _possible_pairs(few, has_levels)
    if not (kept := is_open.any(axis=0) | is_open.any(axis=1)).any():
        return
    values = _more_rows(cells, items := items[kept])
    varies = (values != values[:, :1]).any(axis=1) & ~np.isnan(values).all(axis=1)
    is_open = is_open[np.ix_(kept, kept)] & varies & varies[:, None]
    is_open &= _possible_pairs(values, has_levels[kept])
    spans = np.fmax.reduce(values, axis=1) - np.fmin.reduce(values, axis=1)
    for i in np.flatnonzero(is_open.any(axis=1)):
        # A follower hardly varies within any one value, wherever its rows stand.
        _, first, same = np.unique(values[i], return_index=True, return_inverse=True)
        others = np.flatnonzero(is_open[i])
        gaps = np.abs(values[others] - values[others].take(first[same], axis=1))
        if len(others := others[~(gaps > ROUNDING * spans[others, None]).any(axis=1)]):
            yield int(items[i]), items[others].tolist()


def _more_rows(cells: Cells, items: Array) -> Array:
    """Return items at rows in which each varies if it can: (n_items, n_rows)."""
    values = cells.at(items, rows := cells.spread_rows(_MORE_ROWS))
    if len(rows) == cells.n_rows:
        return values
    marked = np.nan_to_num(values, nan=np.inf)
    n_changes = np.count_nonzero(marked[:, 1:] != marked[:, :-1], axis=1)
    added = [rows[:0]]
    for i in np.flatnonzero(n_changes < 2 * _RARE_ROWS):
        whole = np.nan_to_num(cells.whole(items[i]), nan=np.inf)
        usual = np.sort(marked[i])[len(rows) // 2]
        added.append(np.flatnonzero(whole != usual)[:_RARE_ROWS])
    rare = np.unique(np.concatenate(added))
    # In turn with ordinary rows, since each row is compared with the one before.
    in_turn = np.column_stack([rare, np.resize(rows, len(rare))]).ravel()
    return np.hstack([values, cells.at(items, in_turn)]) if len(rare) else values


def _possible_pairs(values: Array, has_levels: Array) -> Array:
    """Return which features may follow which, by some rows: (n_leads, n_followers).

    ``values`` are (n_features, n_rows). Each row is compared with the one before.
    Wherever a follower changes its lead must, and for a monotone follower always the
    same way or always the other way. Products of matrices count those changes for all
    pairs at once.
    """
    values = np.where(np.isfinite(values), values, np.nan)
    ordered = np.sort(values, axis=1)
    n_values = 1 + np.count_nonzero(ordered[:, 1:] > ordered[:, :-1], axis=1)
    spans = np.fmax.reduce(values, axis=1) - ordered[:, 0]
    steps = values[:, 1:] - values[:, :-1]
    lead_steps = (steps > 0).astype(np.float32) - (steps < 0)
    follower_steps = lead_steps * (np.abs(steps) > ROUNDING * spans[:, None])
    changes, ties = np.abs(follower_steps), (steps == 0).astype(np.float32)
    known = (~np.isnan(steps)).astype(np.float32)
    may_have_levels = has_levels | (n_values <= _MAX_NUMERIC_LEVELS)
    size = max(1, _BLOCK_CELLS // len(values))
    blocks = []
    for leads in gen_batches(len(values), size):
        agreement = np.abs(lead_steps[leads] @ follower_steps.T)
        is_monotone = agreement == known[leads] @ changes.T
        # A polynomial takes a value no more often than its degree.
        is_curved = n_values[leads, None] <= _MAX_DEGREE * n_values
        if values.shape[1] <= _FEW_ROWS:  # beyond which it costs more than it saves
            is_curved &= _near_polynomials(values[leads], values)
        may_follow = is_monotone | is_curved | may_have_levels[leads, None]
        blocks.append(may_follow & (ties[leads] @ changes.T == 0))
    return np.vstack(blocks)


def _near_polynomials(leads: Array, followers: Array) -> Array:
    """Return if each follower is close to a polynomial of each lead, in some rows."""
    is_known = ~np.isnan(leads)[..., None]
    x, y = _standardised(leads), _standardised(followers)
    powers = np.polynomial.polynomial.polyvander(x, _MAX_DEGREE) * is_known
    bases = np.linalg.qr(np.dstack([~is_known, powers]))[0].transpose(2, 0, 1)
    fitted = sum(np.square(basis @ y.T) for basis in bases)
    return fitted >= 0.999 * np.square(y).sum(axis=1)


def _standardised(values: Array) -> Array:
    """Return rows of values from 0 to 1 less their mean, with the least for a NaN."""
    values = values - np.fmin.reduce(values, axis=1)[:, None]
    values[np.isnan(values)] = 0
    values /= np.maximum(values.max(axis=1), np.finfo(float).tiny)[:, None]
    return values - values.mean(axis=1)[:, None]


class Lead:
    """A column's rows, grouped by its values in increasing order, with NaN last."""

    def __init__(self, values: Array, has_levels: bool, log_chance: float) -> None:
        self.has_levels, self.log_chance = has_levels, log_chance
        self.order = np.argsort(values)
        ordered = values[self.order]
        is_new = (ordered[1:] != ordered[:-1]) & ~np.isnan(ordered[:-1])
        self.starts = np.flatnonzero(np.append(True, is_new))
        self.values = ordered[self.starts]
        self.sizes = np.diff(self.starts, append=len(values))

    def relation(self, follower: Array, rounding: float) -> Relation | None:
        """Return how a column follows this one, if it does so beyond chance.

        That chance bounds the one of the same, were the follower's rows shuffled.
        ``rounding`` is the relative precision of the follower's dtype.
        """
        ordered = follower[self.order]
        # The least value stands for those that differ by rounding, in any order.
        values = np.minimum.reduceat(ordered, self.starts)
        if not is_same(ordered, np.repeat(values, self.sizes), rounding).all():
            return None
        counts = np.bincount(np.unique(values, return_inverse=True)[1], self.sizes)
        if len(counts) < 2:
            return None
        # The log of the most ways to follow, of all the follower's orders.
        limit = self.log_chance + gammaln(len(follower) + 1) - gammaln(counts + 1).sum()
        if not self.has_levels and self._log_formulas(values, len(counts)) < limit:
            return "formula"
        has_few = self.has_levels or len(self.values) <= _MAX_NUMERIC_LEVELS
        repeats = len(follower) >= _MIN_ROWS_A_LEVEL * len(self.values)
        by_levels = has_few and repeats and self._log_level_ways(counts) < limit
        return "levels" if by_levels else None

    def _log_formulas(self, values: Array, n_distinct: int) -> float:
        """Bound the log of the ways to follow by such a formula; infinite if by none.

        ``values`` has the follower's value at each of this column's.
        """
        has_lead = ~np.isnan(self.values)
        x, y = self.values[has_lead], values[has_lead]
        # The rows without a lead may hold any one of the follower's values.
        log_ways = 0.0 if has_lead.all() else np.log(n_distinct)
        if _is_monotone(y):
            # In a table sorted by its year, the rows' numbers determine the year.
            if n_distinct < len(x) == len(self.order) and np.median(np.diff(x)) == 1:
                return np.inf
            return float(log_ways + np.log(4 if np.isnan(y).any() else 2))
        return float(log_ways + (_degree(x, y) + 1) * np.log(n_distinct))

    def _log_level_ways(self, counts: Array) -> float:
        """Bound the log of the ways to give whole levels to values of these counts.

        Were each row drawn on its own by the values' shares, every such way would be as
        likely as any other, and all together no likelier than that each level is pure.
        """
        log_shares = np.log(counts / counts.sum())
        sizes, n_levels = np.unique(self.sizes, return_counts=True)
        log_pure = n_levels @ logsumexp(sizes[:, None] * log_shares, axis=1)
        return float(log_pure - counts @ log_shares)


def _is_monotone(values: Array) -> bool:
    """Tell whether values never fall or never rise. One end of them may be missing."""
    is_known = ~np.isnan(values)
    if np.count_nonzero(is_known[1:] != is_known[:-1]) > 1:
        return False
    before, after = values[is_known][:-1], values[is_known][1:]
    return bool((before <= after).all() or (before >= after).all())


def _degree(x: Array, y: Array) -> float:
    """Return the least degree of a polynomial through the points; infinite if high."""
    if not (np.isfinite(x).all() and np.isfinite(y).all()):
        return np.inf
    # An outlier in both columns would fit the others to within a share of the range.
    spread = np.subtract(*np.quantile(np.unique(y), [0.75, 0.25], method="nearest"))
    x, y = 2 * (x - x[0]) / (x[-1] - x[0]) - 1, y - y.mean()
    for degree in range(2, min(_MAX_DEGREE, len(x) - 2) + 1):
        powers = np.polynomial.chebyshev.chebvander(x, degree)
        errors = np.abs(y - powers @ np.linalg.lstsq(powers, y, rcond=None)[0])
        if max(errors.max() / np.ptp(y), np.median(errors) / spread) <= ROUNDING:
            return degree
    return np.inf
