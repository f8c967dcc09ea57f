"""Dummies: groups of flags, columns of 0 and 1, of which no row sets two.

Rare flags may never meet by chance. So a group needs names that say that it is one, or
too many rows set for chance to have kept them apart.
"""

import re
from os.path import commonprefix

import numpy as np
from scipy.special import gammaln

from .._base.stats import Array

Flags = dict[int, Array]  # a flag's feature -> the rows that set it

_SEPARATOR = re.compile(r"(?<=[^\W_])[\W_]+(?=.)")
# Prefixes that flags share without being one feature. A step of a ColumnTransformer,
# which ends in two underscores, is another.
_GENERIC_PREFIX = re.compile(
    r".*__|(.*[\W_])?(is|has|had|was|can|no|flag|word|token|feature|feat|col|column|"
    r"var|[fvwx])[\W_]+",
    flags=re.IGNORECASE,
)
_FEW_ROWS = 64  # in which most flags that meet at all do
_MIN_SEED_SHARE = 0.05  # of the rows, for a flag to gather others from afar


def group_flags(
    flags: Flags, names: dict[int, str], n_rows: int, log_chance: float
) -> list[list[int]]:
    """Return the groups of dummies among some flags, in the order of their features.

    One that its ``names`` do not show must have a chance whose log is below that given.
    """
    named = _groups_by_name(flags, names, 0)
    taken = {feature for group in named for feature in group}
    rest = {feature: rows for feature, rows in flags.items() if feature not in taken}
    runs = _adjacent_runs(rest, n_rows, -log_chance)
    groups = sorted(map(sorted, named + _gather(runs, flags, n_rows, -log_chance)))
    return [g for g in groups if len(g) > 1 and any(len(flags[f]) for f in g)]


def _never_meet(flags: Flags, group: list[int]) -> bool:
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
    rows = [np.concatenate([flags[feature] for feature in p]) for p in pieces]
    free = dict.fromkeys(sorted(range(len(pieces)), key=lambda i: -len(rows[i])))
    groups = []
    while free:
        del free[seed := next(iter(free))]
        groups.append(pieces[seed])
        if (n_set := len(rows[seed])) < _MIN_SEED_SHARE * n_rows:
            continue
        is_set = np.bincount(rows[seed], minlength=n_rows) > 0
        for other in list(free):
            if is_set[rows[other][:_FEW_ROWS]].any() or is_set[rows[other]].any():
                continue
            sizes = np.array([n_set, len(rows[other]), n_set + len(rows[other])])
            if _log_placings(sizes, n_rows) @ [1, 1, -1] <= needed:
                break
            groups[-1] += pieces[other]
            is_set[rows[other]], n_set = True, sizes[2]
            del free[other]
    return groups


def group_name(names: list[str]) -> str:
    """Return the words that all names begin with, else the first and the last name."""
    shared = commonprefix(names)  # noqa: RUF071 (of names, not of paths)
    ends = [found.start() for found in _SEPARATOR.finditer(shared + " ")]
    if ends and not _GENERIC_PREFIX.fullmatch(shared):
        name = shared[: ends[-1]].removesuffix("[T").removesuffix(")[T")
        return name + ")" * (name.count("(") - name.count(")"))
    if len(shared) > 2 and shared.isalpha() and names[0][len(shared) :][:1].isupper():
        return shared  # as in "colourRed"
    return f"{names[0]} {'or' if len(names) == 2 else 'to'} {names[-1]}"
