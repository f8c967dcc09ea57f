"""Finding the flags, columns of 0 and 1, that are the dummies of one feature.

No row sets two dummies of a feature. Rare flags may never meet by chance, though, so a
group needs names that say so, or too many rows set for chance to keep them apart.
"""

import re
from collections.abc import Sequence
from os.path import commonprefix

import numpy as np
from scipy import sparse
from scipy.special import gammaln

from .._base.stats import Array
from .followers import MAX_CHANCE, CellReader

# A flag's feature -> the rows that set it
Flags = dict[int, Array]

_SEPARATOR = re.compile(r"(?<=[^\W_])[\W_]+(?=.)")
# Prefixes that flags share without being one feature. A step of a ColumnTransformer,
# which ends in two underscores, is another.
_GENERIC_PREFIX = re.compile(
    r".*__|(.*[\W_])?(is|has|had|was|can|no|flag|word|token|feature|feat|col|column|"
    r"var|[fvwx])[\W_]+",
    flags=re.IGNORECASE,
)
_MORE_ROWS = 2048
_MAX_SCREENED = 500  # flags; more are read whole, which costs less than their pairs
_MIN_SEED_SHARE = 0.05  # of the rows, for a flag to gather others from afar


def find_dummies(cells: CellReader, features: Array) -> list[tuple[str, list[int]]]:
    """Return the name and the features of each group of dummies among ``features``."""
    flags = _read_flags(cells, features)
    if len(flags) < 2:
        return []
    names = {feature: cells.data.name(feature) for feature in flags}
    # Every run of adjacent columns, or every pair of columns, is one more try.
    needed = np.log(len(cells.data.schema.features) ** 2 / 2 / MAX_CHANCE)
    named = _groups_by_name(flags, names, 0)
    taken = {feature for group in named for feature in group}
    rest = {feature: rows for feature, rows in flags.items() if feature not in taken}
    runs = _adjacent_runs(rest, cells.n_rows, needed)
    groups = named + _gather(runs, flags, cells.n_rows, needed)
    return [
        (_group_name([names[f] for f in sorted(group)]), sorted(group))
        for group in sorted(groups, key=min)
        if sum(len(flags[feature]) > 0 for feature in group) > 1
    ]


def _read_flags(cells: CellReader, features: Array) -> Flags:
    """Return the flags among some features, or none if every two of them meet."""
    if 1 < len(features) <= _MAX_SCREENED:
        is_set = cells.at(features, cells.spread_rows(_MORE_ROWS)) == 1
        counts = is_set.astype(np.float32)
        never_meet = counts @ counts.T == 0
        if not np.triu(never_meet, 1).any():
            return {}
    flags = {}
    for feature in features.tolist():
        rows, values = cells.nonzero(feature)
        is_set = values == 1
        if (is_set | np.isnan(values)).all() and _holds_numbers(cells, feature):
            flags[feature] = rows[is_set]
    return flags


def _holds_numbers(cells: CellReader, feature: int) -> bool:
    """Tell whether a feature's 0 and 1 are its values, and not codes or times."""
    if cells.data.source.is_sparse:
        return True
    column = cells.data.column(feature)
    return (column.values if column.levels is None else column.levels).dtype.kind in (
        "biuf"
    )


def _never_meet(flags: Flags, group: Sequence[int]) -> bool:
    rows = np.concatenate([flags[feature] for feature in group])
    return bool(np.bincount(rows).max(initial=0) <= 1)


def _groups_by_name(flags: Flags, names: dict[int, str], start: int) -> list[list[int]]:
    """Return the groups of flags that share a prefix and never meet.

    All ``names`` share their first ``start`` characters. If some of them meet, as those
    of ``home_`` do where ``home_type_`` is among them, longer prefixes are tried. The
    flags that are left are a group too, with any of the others that they never meet.
    """
    prefix = next(iter(names.values()))[:start]
    is_telling = start > 0 and not _GENERIC_PREFIX.fullmatch(prefix)
    if is_telling and _never_meet(flags, list(names)):
        return [list(names)]
    by_prefix: dict[str, dict[int, str]] = {}
    for feature, name in names.items():
        if found := _SEPARATOR.search(name, start):
            by_prefix.setdefault(name[: found.end()], {})[feature] = name
    groups = [
        group
        for longer, some in by_prefix.items()
        if len(some) > 1
        for group in _groups_by_name(flags, some, len(longer))
    ]
    taken = {feature for group in groups for feature in group}
    left = [feature for feature in names if feature not in taken]
    if not (is_telling and left and _never_meet(flags, left)):
        return groups
    others = []
    for group in groups:
        if _never_meet(flags, left + group):
            left += group
        else:
            others.append(group)
    return [*others, left] if len(left) > 1 else others


def _log_placings(counts: Array, n_rows: int) -> Array:
    """Return the log of the ways to put so many things in different rows."""
    return gammaln(n_rows + 1) - gammaln(n_rows - counts + 1)


def _adjacent_runs(flags: Flags, n_rows: int, needed: float) -> list[list[int]]:
    """Return all flags in pieces: runs of adjacent ones that never meet, or lone ones.

    A run's evidence is minus the log of the chance that its flags, each shuffled on its
    own, would never meet. It must be over ``needed``. Of the ways to cut the flags into
    runs, the one with the most evidence is taken, which tells adjacent groups apart.
    """
    features = list(flags)
    counts = np.array([len(rows) for rows in flags.values()], dtype=np.intp)
    n_set = np.append(0, np.cumsum(counts))
    apart = np.append(0, np.cumsum(_log_placings(counts, n_rows)))
    # The best cut of the first i flags: its evidence, and where its last piece begins.
    best, begins = np.zeros(len(features) + 1), np.arange(-1, len(features))
    last_setter, first = np.full(n_rows, -1), 0

    def evidence(begin: Array | int, end: int) -> Array:
        together = _log_placings(n_set[end] - n_set[begin], n_rows)
        return apart[end] - apart[begin] - together

    for i, (feature, rows) in enumerate(flags.items()):
        if features[i - 1] != feature - 1:
            first = i
        first = max(first, last_setter[rows].max(initial=-1) + 1)
        last_setter[rows] = i
        best[i + 1] = best[i]
        if first < i and evidence(first, i + 1) > needed:
            totals = best[first:i] + evidence(np.arange(first, i), i + 1) - needed
            if totals.max() > best[i]:
                best[i + 1], begins[i + 1] = totals.max(), first + totals.argmax()
    pieces, end = [], len(features)
    while end:
        pieces.append(features[begins[end] : end])
        end = begins[end]
    return pieces[::-1]


def _gather(
    pieces: list[list[int]], flags: Flags, n_rows: int, needed: float
) -> list[list[int]]:
    """Return the pieces, with those joined that chance could not have kept apart.

    This finds dummies that are not adjacent. The commonest pieces choose first.
    """
    if len(pieces) < 2:
        return pieces
    rows = [np.concatenate([flags[feature] for feature in p]) for p in pieces]
    counts = np.array([len(some) for some in rows])
    is_set = sparse.csr_array(
        (
            np.ones(counts.sum(), bool),
            np.concatenate(rows),
            np.append(0, counts.cumsum()),
        ),
        shape=(len(pieces), n_rows),
    ).T.tocsr()
    is_free, groups = np.ones(len(pieces), dtype=bool), []
    for seed in np.argsort(-counts, kind="stable"):
        if not is_free[seed]:
            continue
        group, n_set, joining = [], 0, seed
        is_apart = is_free.copy()
        while True:
            group += pieces[joining]
            n_set += counts[joining]
            is_free[joining] = is_apart[joining] = False
            if n_set < _MIN_SEED_SHARE * n_rows:
                break
            is_apart[is_set[rows[joining]].indices] = False
            if not is_apart.any():
                break
            joining = np.argmax(counts * is_apart)
            sizes = np.array([n_set, counts[joining], n_set + counts[joining]])
            if not is_apart[joining] or (
                _log_placings(sizes, n_rows) @ [1, 1, -1] <= needed
            ):
                break
        groups.append(group)
    return groups


def _group_name(names: list[str]) -> str:
    """Return the words that all names begin with, else the first and the last name."""
    shared = commonprefix(names)  # noqa: RUF071 (of names, not of paths)
    ends = [found.start() for found in _SEPARATOR.finditer(shared + " ")]
    if ends and not _GENERIC_PREFIX.fullmatch(shared):
        name = shared[: ends[-1]].removesuffix("[T").removesuffix(")[T")
        return name + ")" * (name.count("(") - name.count(")"))
    if len(shared) > 2 and shared.isalpha() and names[0][len(shared) :][:1].isupper():
        return shared  # as in "colourRed"
    return f"{names[0]} {'or' if len(names) == 2 else 'to'} {names[-1]}"
