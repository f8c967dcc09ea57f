"""The views that a table's columns invite. Only a model can tell which of them help."""

import re
from collections.abc import Collection, Iterator, Sequence

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from .._core.dependence import weighted_rows
from .._core.stats import Array, Weights, pick, ratio, totals
from .._view_types import DateParts, OneHot, Related, SinCos, View
from .column import Column
from .dataset import Dataset
from .date_parts import split_times
from .features import Feature
from .periodic import CIRCLE_TOLERANCE, Angle, count_off_circle
from .view_table import has_value

# Views of the same columns, of which at most one alternative can be used.
Alternatives = list[tuple[View, ...]]

_MIN_VALUES = 11  # of a column that may be related; one with fewer is more like levels
_MIN_CORRELATION = 0.8
_MIN_COMMON_ROWS = 20  # with both columns, below which a correlation may be chance
_MIN_ANGLES = 4
_MIN_SPAN = np.timedelta64(8, "W")
_TIE = 1e-9
_SEPARATOR = r"[_=.:\s-]"


def propose_views(
    data: Dataset, sample: Array | None, kept_out: Collection[int]
) -> list[Alternatives]:
    """Return the alternatives for each set of columns that belong together.

    Correlations come from the rows in ``sample``. Whatever a view requires is checked
    on all rows, so that each can be fitted to them. The features in ``kept_out``, and
    those that already have a view, are left alone.
    """
    taken = {p for view in data.schema.fitted_views for p in view.positions}
    free = [
        i
        for i, feature in enumerate(data.schema.features)
        if i not in kept_out and feature.positions[0] not in taken
    ]
    names = {*data.schema.names, *(feature.name for feature in data.schema.features)}
    flags, circular, ordered, dated = _sort_columns(data, free, sample)
    proposals: list[Alternatives] = []
    used: set[int] = set()
    for features, view in (
        *_sines_and_cosines(data, circular, names),
        *_one_hots(data, flags, names),
    ):
        if used.isdisjoint(features):
            proposals.append([(view,)])
            used.update(features)
    parts = {
        f: DateParts(data.schema.features[f].key)
        for f in dated
        if names.isdisjoint(f"{data.name(f)}: {part}" for part in ("weekday", "hour"))
    }
    for group, is_monotone in _clusters(
        data, [f for f in ordered if f not in used], sample
    ):
        alternatives = _related(data, group, is_monotone)
        if as_dates := tuple(parts.pop(f) for f in group if f in parts):
            alternatives.append(as_dates)
        proposals.append(alternatives)
    return proposals + [[(view,)] for view in parts.values()]


def _sort_columns(
    data: Dataset, features: Sequence[int], sample: Array | None
) -> tuple[list[int], list[int], list[int], list[int]]:
    """Return the features that could be one-hot, a sine, related, and in date parts."""
    circular: list[int] = []
    flags, ordered, dated = [], [], []
    for feature in features:
        column, known = data.column(feature), data.known_numbers(feature)
        if not len(known):
            continue
        if column.levels is not None:
            if (
                column.levels.dtype.kind in "biuf"
                and np.isin(column.levels, (0, 1)).all()
            ):
                flags.append(feature)
            continue
        if data.n_infinite(feature):
            continue
        if known.dtype.kind in "iuf" and -1.01 <= known.min() <= known.max() <= 1.01:
            is_flag = np.isin(known, (0, 1)).all()
            (flags if is_flag else circular).append(feature)
        if len(np.unique(_at_sample(column, sample)[0])) >= _MIN_VALUES:
            ordered.append(feature)
        if known.dtype.kind == "M" and _has_date_parts(known, column.time_zone):
            dated.append(feature)
    return flags, circular, ordered, dated


def _at_sample(column: Column, sample: Array | None) -> tuple[Array, Array]:
    """Return a column's observed numbers in a sample, and the mask of those rows."""
    known = has_value(column) if sample is None else has_value(column)[sample]
    return column.numbers(sample)[known], known


def _has_date_parts(times: Array, zone: str | None) -> bool:
    if times.max() - times.min() < _MIN_SPAN:
        return False
    parts = split_times(times, zone)
    return bool(np.ptp(parts["weekday"]) or np.ptp(parts["hour"]))


def _new_name(wanted: str, kind: str, names: set[str]) -> str:
    """Return a name for a view that is not in ``names``, and add it to them."""
    name = wanted
    while name in names:
        name += f" ({kind})"
    names.add(name)
    return name


def _sines_and_cosines(
    data: Dataset, features: list[int], names: set[str]
) -> Iterator[tuple[Sequence[int], View]]:
    """Yield each two features whose squares sum to 1, with their view."""
    if len(features) < 2:
        return
    # A few rows rule out nearly all of the pairs, which may be a million.
    counted = weighted_rows(data.n_rows, data.weights)
    some = counted[:: max(1, data.n_rows // 16)]
    values = np.array([data.column(f).take(some).labels() for f in features], float)
    is_off = np.tri(len(features), dtype=bool)
    for squares in values.T**2:
        is_off |= np.abs(squares[:, None] + squares - 1) > CIRCLE_TOLERANCE
    for i, j in zip(*np.nonzero(~is_off), strict=True):
        pair = sorted((features[i], features[j]), key=lambda f: _cosine(data.name(f)))
        columns = [data.column(f).take(counted) for f in pair]
        if count_off_circle(*columns):
            continue
        angle = Angle("", 1).read(columns)
        turns = np.unique(angle.values[has_value(angle)].round(3) % 1)
        if len(turns) >= _MIN_ANGLES:
            sin, cos = (data.schema.features[f] for f in pair)
            name = _new_name(_angle_name(sin, cos), "cycle", names)
            period = _period(np.unique(angle.values[has_value(angle)]))
            yield pair, SinCos(name, sin.key, cos.key, period=period)


def _cosine(name: str) -> int:
    """Return 1 if a name says that it is a cosine, -1 if a sine, and 0 if neither."""
    name = name.lower()
    return name.count("cos") - name.replace("cosine", "").count("sin")


def _angle_name(sin: Feature, cos: Feature) -> str:
    """Return what two names share beside "sin" and "cos", such as "hour"."""
    rests = (
        {
            (name[: found.start()] + name[found.end() :]).strip("_.:()- ")
            for found in re.finditer(f"{word}{_SEPARATOR}?", name, flags=re.IGNORECASE)
        }
        for name, word in ((sin.name, "sine?"), (cos.name, "cos(ine)?"))
    )
    shared = set.intersection(*rests) - {""}
    return min(shared, default=f"angle of {sin.name} and {cos.name}")


def _period(turns: Array) -> int:
    """Return the number of angles if they are evenly spaced, and else 360."""
    gaps = np.diff(turns, append=turns[0] + 1)
    return len(turns) if np.allclose(gaps * len(turns), 1, atol=0.1) else 360


def _one_hots(
    data: Dataset, features: list[int], names: set[str]
) -> Iterator[tuple[Sequence[int], View]]:
    """Yield the flags that share a prefix and are never set together, with their view.

    Short prefixes come first, so that "job_part_time" stays with "job_none".
    """
    by_prefix: dict[str, list[int]] = {}
    for feature in features:
        name = data.name(feature)
        for found in re.finditer(f"(?<=[^\\W_]){_SEPARATOR}", name):
            by_prefix.setdefault(name[: found.start()], []).append(feature)
    used: set[int] = set()
    for prefix in sorted(by_prefix, key=len):
        group = by_prefix[prefix]
        if len(group) < 2 or not used.isdisjoint(group):
            continue
        n_set = np.zeros(data.n_rows, dtype=np.intp)
        for feature in group:
            n_set += data.column(feature).labels() == 1
        if n_set.max() == 1:
            used.update(group)
            wanted = max((p for p in by_prefix if by_prefix[p] == group), key=len)
            keys = [data.schema.features[feature].key for feature in group]
            yield group, OneHot(_new_name(wanted, "one-hot", names), keys)


def _clusters(
    data: Dataset, features: list[int], sample: Array | None
) -> Iterator[tuple[list[int], bool]]:
    """Yield each group that moves together, lead first, and if all its ranks agree."""
    if len(features) < 2:
        return
    strength = np.abs(_rank_correlations(data, features, sample)).clip(max=1)
    np.fill_diagonal(strength, 1)
    tree = linkage(squareform(1 - strength, checks=False), "average")
    labels = fcluster(tree, 1 - _MIN_CORRELATION + _TIE, "distance")
    for label in dict.fromkeys(labels):
        if len(members := np.flatnonzero(labels == label)) > 1:
            within = strength[np.ix_(members, members)]
            sums = within.sum(axis=1)
            lead = int(np.argmax(sums >= sums.max() - _TIE))
            order = [members[lead], *np.delete(members, lead)]
            yield [features[i] for i in order], bool(within.min() > 1 - _TIE)


def _rank_correlations(
    data: Dataset, features: list[int], sample: Array | None
) -> Array:
    """Return Spearman's correlations, over the rows that have both: (n, n)."""
    weights = pick(data.weights, sample)
    n_rows = data.n_rows if sample is None else len(sample)
    ranks, known = np.zeros((2, len(features), n_rows))
    for i, feature in enumerate(features):
        numbers, mask = _at_sample(data.column(feature), sample)
        ranks[i, mask], known[i] = _centred_ranks(numbers, pick(weights, mask)), mask
    weighted = ranks if weights is None else ranks * weights
    products = weighted @ ranks.T
    if known.all():
        return ratio(products, np.sqrt(np.outer(*[products.diagonal()] * 2)))
    mass = (known if weights is None else known * weights) @ known.T
    sums = weighted @ known.T
    squares = ((weighted * ranks) @ known.T - ratio(sums**2, mass)).clip(0)
    found = ratio(products - ratio(sums * sums.T, mass), np.sqrt(squares * squares.T))
    return np.where(known @ known.T >= _MIN_COMMON_ROWS, found, 0)


def _centred_ranks(numbers: Array, weights: Weights) -> Array:
    """Return the share of the weight below each number, ties by half, less one half."""
    distinct, places = np.unique(numbers, return_inverse=True)
    mass = totals(places, len(distinct), weights)
    return ((np.cumsum(mass) - mass / 2) / mass.sum() - 0.5)[places]


def _related(data: Dataset, group: list[int], is_monotone: bool) -> Alternatives:
    """Return a group's views, one for each scale that its values allow."""
    lead, *followers = (data.schema.features[feature].key for feature in group)
    alternatives: Alternatives = [(Related(lead, followers),)]
    values = map(data.known_numbers, group)
    if all(known.dtype.kind in "iuf" and known.min() > 0 for known in values):
        alternatives.append((Related(lead, followers, scale="ratio"),))
    if is_monotone:
        alternatives.append((Related(lead, followers, scale="exact"),))
    return alternatives
