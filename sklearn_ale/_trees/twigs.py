"""One tree's exact Shapley values, as ``parts`` defines them, compiled by numba.

The rows go down as far as each *twig*: a subtree of so few splits that many rows agree
in their pattern and in all of those splits, and are handled as one.

Indices are unsigned where it matters, so that numba adds no test for negative ones.
"""

from typing import Any

import numpy as np
from numba import b1, f8, i4, i8, types
from numba.extending import register_jitable
from scipy.special import roots_sh_legendre

from .._base.stats import Array
from .engine import compiled
from .parts import FEW_EXPLAINED, GAINS, PLAYER, SIZE, SLOT, WIDTH, Job
from .ranked import COLUMN, CUT, LEFT, RIGHT, SHIFT

_MAX_TWIG = 15  # splits
_N_POINTS = 8  # of Gauss's rule, which is then exact for twice as many slots

_U: Any = np.uint64
_U32: Any = np.uint32
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # spreads keys over a hash table

# The points t of Gauss's rule from 0 to 1: at [p], t ** (p - 1), or 0 where p is 0; and
# at [q], (1 - t) ** q times the points' weights.
_T, _T_WEIGHTS = roots_sh_legendre(_N_POINTS)
_COUNTS = np.arange(2 * _N_POINTS + 1)[:, None]
_RISING = _T ** (_COUNTS - 1) * (_COUNTS > 0)
_FALLING = (1 - _T) ** _COUNTS * _T_WEIGHTS


def _add_tree(job: Job, root: int, parts: Array) -> None:
    """Add one tree's parts to ``parts``: k × players × explained rows.

    Each item of the stack has a node, the rows that count there, their patterns, and
    their partners (see ``_prune``). The smaller child is taken first, so that the items
    are no more than the logarithm of the leaves.
    """
    nodes, n_all, n_bits = job.nodes, len(job.shares), 4
    while 1 << n_bits < 2 * n_all:
        n_bits += 1
    seen, players = np.zeros(1 << n_bits, np.uint32), np.zeros(64, np.int64)  # by slot
    zeros = np.zeros(n_all, np.int64)
    stack = [(root, np.arange(n_all, dtype=np.uint32), zeros, np.full(n_all, -1))]
    while stack:
        node, rows, patterns, partners = stack.pop()
        players[nodes[node, SLOT]] = nodes[node, PLAYER]
        if nodes[node, SIZE] <= max(1, min(_MAX_TWIG, n_bits - nodes[node, WIDTH])):
            _add_twig(job, node, rows, patterns, players, seen, parts)
            continue
        left, right = nodes[node, LEFT], nodes[node, RIGHT]
        is_smaller = nodes[left, SIZE] <= nodes[right, SIZE]
        for child in (right, left) if is_smaller else (left, right):
            keys, bit = patterns.copy(), nodes[child, SLOT]
            _mark(job, node, child == left, bit, rows, keys)
            stack.append((child, *_prune(rows, keys, partners, bit, parts.shape[2])))


@register_jitable
def _mark(
    job: Job, node: int, is_left: bool, bit: int, rows: Array, keys: Array
) -> None:
    """Set a bit in the ``keys`` of the rows that do not take this side of a split."""
    ranks, levels = job.ranks[job.nodes[node, COLUMN]], job.levels
    shift, cut = job.nodes[node, SHIFT], job.nodes[node, CUT]
    if cut >= 0 and len(rows) == len(ranks):  # the processor does many of these at once
        for i in range(len(ranks)):
            keys[i] |= ((_U32(ranks[i] + shift) <= _U32(cut)) != is_left) << bit
        return
    for i in range(len(rows)):
        place = _U32(ranks[rows[i]] + shift)
        goes_left = place <= _U32(cut) if cut >= 0 else levels[place]
        keys[i] |= (goes_left != is_left) << bit


@register_jitable
def _prune(
    rows: Array, keys: Array, partners: Array, bit: int, n_explained: int
) -> Any:
    """Return the rows that still count, their ``keys`` and their partners.

    ``keys`` are the new patterns, in which ``bit`` may have changed. A background row's
    *partners* are the explained rows with which it misses no condition in common, as
    bits that every 64th row shares. A row that has none left is dropped.
    """
    if n_explained > FEW_EXPLAINED:
        return rows, keys, partners
    kept, left, meeting, n = np.empty_like(rows), np.empty_like(keys), 0, _U(0)
    for i in range(n_explained):
        meeting |= (keys[i] >> bit & 1 == 0) << (i & 63)
    for i in range(len(rows)):
        own = partners[i] & (meeting if keys[i] >> bit & 1 else -1)
        kept[n], keys[n], left[n] = rows[i], keys[i], own
        n += _U((own != 0) | (i < n_explained))
    return kept[:n], keys[:n], left[:n]


@register_jitable
def _tally(keys: Array, n_bits: int, mass: Array, n_wanted: int, seen: Array) -> Any:
    """Return the distinct keys, their mass, how many are wanted, and each key's index.

    The first ``n_wanted`` keys are wanted, and so their distinct ones come first. Keys
    have ``n_bits``. ``seen`` is a hash table, which is all zeros before and after.
    """
    distinct, places = np.empty(len(keys), np.int64), np.empty(len(keys), np.uint32)
    totals, index = np.empty(len(keys), np.float64), np.empty(len(keys), np.uint32)
    last, n, n_first = _U(len(seen) - 1), 0, 0
    is_direct = n_bits < 32 and 1 << n_bits <= len(seen)
    for i in range(len(keys)):
        key, place = keys[i], _U(keys[i])
        if not is_direct:
            place = (place * _GOLDEN >> _U(32)) & last
            while seen[place] and distinct[seen[place] - _U(1)] != key:
                place = (place + _U(1)) & last
        if not seen[place]:
            distinct[n], places[n], totals[n] = key, place, 0.0
            seen[place] = n = n + 1
            n_first += i < n_wanted
        index[i] = found = seen[place] - _U(1)
        totals[found] += mass[i]
    for i in range(n):
        seen[places[i]] = 0
    return distinct[:n], totals[:n], n_first, index


@register_jitable
def _add_twig(
    job: Job,
    top: int,
    rows: Array,
    keys: Array,
    players: Array,
    seen: Array,
    parts: Array,
) -> None:
    """Add the parts from the leaves under ``top``, where ``keys`` are the patterns.

    A row's key gains a bit for each split of the twig, and the rows of one key are a
    *class*. The leaves' parts are summed by class, and only then given to the rows.
    ``players`` has the player in each slot of the path.
    """
    nodes, (k, n_players, n_rows) = job.nodes, parts.shape
    width, size, splits = nodes[top, WIDTH], nodes[top, SIZE], [top]
    for i in range(size):
        _mark(job, splits[i], top >= 0, width + i, rows, keys)
        for child in (nodes[splits[i], LEFT], nodes[splits[i], RIGHT]):
            if nodes[child, LEFT] >= 0:
                splits.append(child)
    shares = job.shares if len(rows) == len(job.shares) else job.shares[rows]
    classes, mass, n_wanted, class_of = _tally(keys, width + size, shares, n_rows, seen)

    # Each player on the twig's paths gets a line of `sums` when it is first met.
    sums, lines = np.zeros((min(n_players, width + size), k, n_wanted)), splits[:0]
    stack = [(top, classes & ((1 << width) - 1))]
    while stack:
        node, patterns = stack.pop()
        players[nodes[node, SLOT]], n_slots = nodes[node, PLAYER], nodes[node, WIDTH]
        if nodes[node, LEFT] >= 0:
            place, slot = width + splits.index(node), nodes[nodes[node, LEFT], SLOT]
            for side in (LEFT, RIGHT):
                misses = (classes >> place & 1) ^ side
                stack.append((nodes[node, side], patterns | misses << slot))
            continue
        distinct, totals, n_own, own = _tally(patterns, n_slots, mass, n_wanted, seen)
        table = np.zeros((n_slots, n_own))
        if n_slots <= 2 * _N_POINTS and 2 * 2.86**n_slots < n_own * len(distinct):
            _by_subsets(distinct, totals, table)
        else:
            _by_pairs(distinct, totals, table)
        for slot in range(n_slots):
            if players[slot] not in lines:
                lines.append(players[slot])
            line = lines.index(players[slot])
            for j in range(k):
                _add_at(sums[line, j], job.values[node, j], table[slot], own)
    for line, player in enumerate(lines):
        for j in range(k):
            _add_at(parts[j, player], 1.0, sums[line, j], class_of)


@register_jitable
def _add_at(target: Array, factor: float, source: Array, index: Array) -> None:
    """Add ``factor * source[index]`` to ``target``, as far as that reaches."""
    for i in range(len(target)):
        target[i] += factor * source[index[i]]


@register_jitable
def _by_pairs(patterns: Array, mass: Array, table: Array) -> None:
    """Fill ``table``, slots × the first patterns, with their parts of a leaf of 1.

    Few pairs of patterns miss no slot in common. So those are first found as bits, 64
    at a time and without a branch.
    """
    n_slots, n_own = table.shape
    for i in range(n_own):
        own, loss, q = patterns[i], 0.0, _count(patterns[i])
        for first in range(0, len(patterns), 64):
            some, bits = patterns[first : first + 64], 0
            for j in range(len(some)):
                bits |= (own & some[j] == 0) << j
            while bits:
                other, bits = _U(first) + _lowest(bits), bits & (bits - 1)
                slots, p = patterns[other], _count(patterns[other])
                gain, loss = mass[other] * GAINS[q, p], loss + mass[other] * GAINS[p, q]
                while slots:
                    table[_lowest(slots), i] += gain
                    slots &= slots - 1
        for slot in range(n_slots):
            table[slot, i] -= loss * (own >> slot & 1)


@register_jitable
def _by_subsets(patterns: Array, mass: Array, table: Array) -> None:
    """Fill ``table`` as ``_by_pairs`` does, for patterns so many that sums are quicker.

    ``(p - 1)! q! / (p + q)!`` is the integral of ``t ** (p - 1) * (1 - t) ** q`` from 0
    to 1. So at each point ``t`` of a rule that is exact for it, the background's terms
    are summed over the subsets of every set of slots. A slot gains the sum over the
    slots that the explained pattern meets, less the sum over those without itself.
    """
    (n_slots, n_own), nothing_missed = table.shape, 0.0
    sums = np.zeros(_N_POINTS << n_slots)  # sets × points
    for i in range(len(patterns)):
        pattern, weight = patterns[i], mass[i]
        nothing_missed += weight * (pattern == 0)
        for t in range(_N_POINTS):
            sums[_U(pattern * _N_POINTS + t)] = weight * _RISING[_count(pattern), t]
    for slot in range(n_slots):
        half = _N_POINTS << slot
        for first in range(0, len(sums), 2 * half):
            for i in range(half):
                sums[_U(first + half + i)] += sums[_U(first + i)]
    # Each set's integral, for the pattern that meets it, and for one that meets a slot
    # more. They take the place of the sums.
    for i in range(1 << n_slots):
        q, own, other = n_slots - np.int64(_count(i)), 0.0, 0.0
        for t in range(_N_POINTS):
            own += sums[_U(i * _N_POINTS + t)] * _FALLING[_U(q), t]
            other += sums[_U(i * _N_POINTS + t)] * _FALLING[_U(max(q - 1, 0)), t]
        sums[_U(2 * i)], sums[_U(2 * i + 1)] = own, other
    for i in range(n_own):
        met = (1 << n_slots) - 1 - patterns[i]
        # For a slot that is missed, the same difference is the loss, but for the rows
        # that miss nothing.
        own, lost = sums[_U(2 * met)], nothing_missed / max(_count(patterns[i]), _U(1))
        for slot in range(n_slots):
            without = sums[_U(2 * (met & ~(1 << slot)) + 1)]
            table[slot, i] = own - without - lost * (patterns[i] >> slot & 1)


@register_jitable
def _count(bits: int) -> Any:
    """Return the number of set bits. The compiler makes one instruction of this."""
    n = _U(0)
    while bits:
        bits, n = bits & (bits - 1), n + _U(1)
    return n


@register_jitable
def _lowest(bits: int) -> Any:
    """Return the place of the lowest set bit."""
    return _count((bits & -bits) - 1)


_JOB = types.NamedTuple([i8[:, ::1], b1[::1], f8[:, ::1], i4[:, ::1], f8[::1]], Job)
add = compiled(_add_tree, (_JOB, i8, f8[:, :, ::1]))
