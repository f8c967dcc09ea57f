"""Exact interventional Shapley values of a sum of leaves, against all rows of a table.

A *player* is a feature, or a group of them. The path to a node has a condition on some
players, each of which gets a *slot*. A row's *pattern* there has a bit for each slot,
set if the row misses that condition.

Take a leaf of value ``v``, an explained row that misses ``q`` of its conditions, and a
background row that misses ``p``. If both miss the same one, no mixture of the two rows
reaches the leaf. Otherwise each of the ``p`` players gains ``v (p - 1)! q! / (p + q)!``
and each of the ``q`` loses ``v p! (q - 1)! / (p + q)!``. So rows count only by their
patterns, and the cost grows with the sum of the two numbers of rows, not their product.

``_add_by_numpy`` does just that, leaf by leaf. ``_add_by_twigs`` and the functions
after it are compiled by numba, when a job is first large enough to gain by it.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import beta, roots_sh_legendre

from .._base.stats import Array
from .._data.dataset import Dataset
from .._libraries.parsed import Unreadable, guarded
from .engine import in_threads, row_blocks
from .model import NumbaLoader, TreeModel
from .node_conditions import Conditions, in_generations
from .ranked import RankedEnsemble
from .ranked_table import RankedTable

_MAX_SLOTS = 62  # and one bit for a split, in a signed 64-bit integer
_N_BATCHES = 8  # of trees, whatever the threads, or the sums would round otherwise
_PAIRS = 2**20  # of patterns, that numpy holds at once
# In seconds, as ``_seconds`` guesses them. Small work is over before numba is loaded.
_SMALL_WORK, _LONG_WORK = 0.5, 60
# Compiling takes ten times as long as loading, but only once after installing. So work
# of less than that waits for it too, or repeated calls would stay slow for good.
_COMPILING = 4
_SECONDS_A_SPLIT = 4e-9  # of a row, in a prediction
_MAX_TWIG = 15  # splits
_FEW_EXPLAINED = 256  # with more, few background rows can be dropped on the way down
_N_POINTS = 8  # of Gauss's rule, which is then exact for twice as many slots

# The fields of a row of `nodes`. The first five describe its split: a row goes left if
# its rank is at most CUT or is MISSING, or, where CUT is negative, if `levels` is true
# at its rank plus MISSING. SLOT and PLAYER are those of the split's condition, WIDTH is
# the number of slots above the node, and SIZE the number of splits from it down.
LEFT, RIGHT, COLUMN, CUT, MISSING, SLOT, PLAYER, PARENT, WIDTH, SIZE = range(10)

_U: Any = np.uint64
_I: Any = np.int64
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # spreads keys over a hash table
# The top six bits of this number times 2**i differ for each i, and so tell i.
_DE_BRUIJN = np.uint64(0x03F79D71B4CB0A89)
_EXPONENTS = np.argsort((_DE_BRUIJN << np.arange(64, dtype=_U)) >> _U(58)).astype(_U)

_COUNTS = np.arange(_MAX_SLOTS + 1)[:, None]
# At [q, p], (p - 1)! q! / (p + q)!, and 0 where p is 0.
_GAINS = np.pad(beta(_COUNTS[1:].T, _COUNTS + 1), ((0, 0), (1, 0)))
# The points t of Gauss's rule from 0 to 1: at [p], t ** (p - 1), or 0 where p is 0; and
# at [q], (1 - t) ** q times the points' weights.
_T, _T_WEIGHTS = roots_sh_legendre(_N_POINTS)
_RISING = _T ** (_COUNTS - 1) * (_COUNTS > 0)
_FALLING = (1 - _T) ** _COUNTS * _T_WEIGHTS


class _Job(NamedTuple):
    """The trees and the rows. The explained rows come first, and may have no share."""

    nodes: Array  # nodes × the fields above
    levels: Array
    values: Array  # nodes × k
    ranks: Array  # columns × rows
    shares: Array  # of each row in the background's weight


def exact_parts(
    trees: TreeModel,
    explained: Array | Dataset,
    players: Sequence[Sequence[int]],
    has_numba: bool,
    n_sampled: float = np.inf,
) -> Array | str:
    """Return the parts, outputs × rows × players, or why the trees cannot give them.

    ``explained`` has positions in the trees' table. Or it is a table whose first row is
    one of those, and whose other rows are explained. ``players`` lists the features of
    each, and no two may read one column. The background is the trees' table, with its
    weights. Work of over a minute is declined if it takes far longer than
    ``n_sampled`` predictions.
    """
    if not trees.is_sum:
        method, link = trees.response.method, trees.response.link
        return f"its {method} with link={link!r} is not a sum over leaves"
    try:
        if trees.shared.failure is None:
            engines = trees.shared.engines
            known = [name for table, name in engines if table is trees.table]
            trees.check_rows(trees.engine(known[0] if known else "bitsets"))
    except Unreadable as reason:
        trees.shared.failure = str(reason)
    if trees.shared.failure is not None:
        return trees.shared.failure
    try:
        job, n_rows = _prepare(trees.table, explained, players)
    except Unreadable as reason:
        return str(reason)

    ensemble = trees.table.ensemble
    by_numpy, by_numba = _seconds(job, n_rows, len(ensemble.outputs))
    sampling = n_sampled * trees.sizes.n_trees * trees.sizes.depth * _SECONDS_A_SPLIT
    if (by_numba if has_numba else by_numpy) > max(_LONG_WORK, 2 * sampling):
        return "its trees would take too long"
    add = _add_by_numpy
    if has_numba and by_numpy > _SMALL_WORK:
        is_loaded = _compiled.cache_info().currsize > 0
        is_worth_compiling = by_numpy > _COMPILING * _SMALL_WORK
        if is_loaded or is_worth_compiling or not NumbaLoader().must_compile("parts"):
            add = _compiled(job.ranks.dtype) or add
    roots, width = ensemble.starts[:-1], ensemble.values.shape[1]

    def of_batch(batch: slice) -> Array:
        parts = np.zeros((ensemble.n_margins, len(players) + 1, n_rows))
        for root, output in zip(roots[batch], ensemble.outputs[batch], strict=True):
            add(job, int(root), parts[output : output + width])
        return parts

    batches = row_blocks(len(roots), -(-len(roots) // _N_BATCHES))
    found = iter(in_threads(of_batch, batches, trees.n_threads))
    total = next(found)
    for parts in found:
        total += parts
    return np.ascontiguousarray(trees.from_sums(total[:, :-1]).swapaxes(1, 2))


def _prepare(
    table: RankedTable, explained: Array | Dataset, players: Sequence[Sequence[int]]
) -> tuple[_Job, int]:
    """Return the job and its number of explained rows, or raise ``Unreadable``."""
    owners, shares = table.conditions.owners, table.shares(table.data.weights)
    if isinstance(explained, Dataset):
        # A new row may differ in a column that is constant in the background, whose
        # owner only this table can tell.
        new = guarded(RankedTable, explained, table.parsed, table.ensemble)
        ranks, owners = new.ranks[:, 1:], np.maximum(owners, new.conditions.owners)
    else:
        ranks = table.ranks.take(explained, axis=1)
    n_rows = ranks.shape[1]
    if not np.array_equal(ranks, table.ranks):
        ranks = np.hstack([ranks, table.ranks])
        shares = np.append(np.zeros(n_rows), shares)
    # The columns of no feature, at index -1, are one more player, which gets nothing.
    player_of = np.full(len(table.data.schema.features) + 1, len(players))
    for player, features in enumerate(players):
        player_of[list(features)] = player
    nodes, levels = _lay_out(table.ensemble, player_of[owners])
    if nodes[:, WIDTH].max() > _MAX_SLOTS:
        raise Unreadable(f"a path in its trees reads over {_MAX_SLOTS} features")
    # One type for nearly all models, so that numba compiles once.
    ranks = np.ascontiguousarray(ranks, np.promote_types(ranks.dtype, np.uint16))
    return _Job(nodes, levels, table.ensemble.values, ranks, shares), n_rows


def _lay_out(ensemble: RankedEnsemble, owners: Array) -> tuple[Array, Array]:
    """Return a job's ``nodes`` and ``levels``. ``owners`` has each column's player."""
    conditions = Conditions(ensemble, owners)
    nodes = np.zeros((len(ensemble.left), SIZE + 1), dtype=np.int32)
    nodes[:, LEFT] = np.where(ensemble.is_leaf, -1, ensemble.left)
    nodes[:, RIGHT], nodes[:, COLUMN] = ensemble.right, ensemble.column
    nodes[:, CUT], nodes[:, PARENT] = ensemble.cut, conditions.parents
    nodes[:, SIZE] = ~ensemble.is_leaf
    levels, n_levels = [np.zeros(0, dtype=bool)], 0
    for column, splits in enumerate(ensemble.splits):
        nodes[splits, PLAYER] = owners[column]
        if (table := ensemble.level_tables.get(column)) is None:
            missing = ensemble.missing_rank[column]
            nodes[splits, MISSING] = np.where(ensemble.missing_left[splits], missing, 0)
        else:
            nodes[splits, MISSING] = n_levels + table.shape[1] * ensemble.cut[splits]
            nodes[splits, CUT] = -1
            levels.append(table.ravel())
            n_levels += table.size
    generations = in_generations(conditions.parents)
    for children, parents in generations:
        previous, width = conditions.previous[children], nodes[parents, WIDTH]
        old_slots = nodes[conditions.parents[previous], SLOT]
        nodes[parents, SLOT] = np.where(previous < 0, width, old_slots)
        nodes[children, WIDTH] = width + (previous < 0)
    for children, parents in reversed(generations):
        np.add.at(nodes[:, SIZE], parents, nodes[children, SIZE])
    return nodes, np.concatenate(levels)


def _seconds(job: _Job, n_rows: int, n_trees: int) -> tuple[float, float]:
    """Return the time of a job by numpy and by numba, guessed from its sizes alone."""
    widths, n_all = job.nodes[job.nodes[:, LEFT] < 0, WIDTH], len(job.shares)
    n_pairs = np.minimum(n_rows, 2.0**widths) @ np.minimum(n_all, 2.0**widths)
    by_numpy = len(widths) * (5e-5 + 1e-8 * n_all) + 3e-9 * n_pairs
    by_numba = 1e-9 * n_all * np.clip(2 ** (widths / 2 - 3), 1, 50).sum()
    if n_rows <= _FEW_EXPLAINED:
        # Two rows' mixtures reach about the square root of a tree's leaves.
        by_numba = min(by_numba, 1e-8 * n_all * n_rows * np.sqrt(n_trees * len(widths)))
    return by_numpy, by_numba


def _add_by_numpy(job: _Job, root: int, parts: Array) -> None:
    """Add one tree's parts to ``parts``: k × players × explained rows."""
    n_rows = parts.shape[2]
    stack: list[Any] = [(root, np.zeros(len(job.shares), dtype=np.int64), [])]
    while stack:
        node, patterns, players = stack.pop()
        left, right, column, cut, missing, slot, player, *_ = job.nodes[node].tolist()
        if left >= 0:
            ranks = job.ranks[column]
            if cut < 0:
                goes_left = job.levels[missing:].take(ranks)
            else:
                goes_left = (ranks <= cut) | (ranks == missing)
            players = players if slot < len(players) else [*players, player]
            bit = _I(1 << slot)
            stack.append((left, patterns | ~goes_left * bit, players))
            stack.append((right, patterns | goes_left * bit, players))
            continue
        if 1 << len(players) <= len(patterns):
            occurs = np.bincount(patterns) > 0
            distinct, index = occurs.nonzero()[0], (occurs.cumsum() - 1).take(patterns)
        else:
            distinct, index = np.unique(patterns, return_inverse=True)
        mass, wanted = np.bincount(index, job.shares), np.bincount(index[:n_rows])
        misses = distinct >> np.arange(len(players))[:, None] & 1  # slots × patterns
        counts, wanted = misses.sum(axis=0), wanted.nonzero()[0]
        table = np.zeros(misses.shape)
        for block in row_blocks(len(wanted), 1 + _PAIRS // len(distinct)):
            own = wanted[block]
            pairs = (distinct[own, None] & distinct == 0) * mass
            gains = pairs * _GAINS[counts[own]].take(counts, axis=1)
            losses = pairs * _GAINS.T[counts[own]].take(counts, axis=1)
            table[:, own] = misses @ gains.T - misses[:, own] * losses.sum(axis=1)
        at_rows = table.take(index[:n_rows], axis=1)
        parts[:, players] += job.values[node, :, None, None] * at_rows


@cache
def _compiled(rank_type: Any) -> Any:
    """Return ``_add_by_twigs`` compiled for such ranks; None if numba does not work."""
    try:
        import numba
        from numba.extending import register_jitable

        options = {"no_cfunc_wrapper": True, "error_model": "numpy"}
        steps = _mark, _descend, _tally, _add_twig, _by_subsets, _by_pairs, _lowest
        for function in steps:
            register_jitable(**options)(function)
        jit = partial(numba.njit, nogil=True, **options)
        kinds = (2, np.int32), (1, bool), (2, float), (2, rank_type), (1, float)
        job = _Job(*(np.zeros((1,) * n_axes, dtype) for n_axes, dtype in kinds))
        types = numba.typeof(job), numba.int64, numba.float64[:, :, ::1]
        try:
            return jit(types, cache=True)(_add_by_twigs)
        except Exception:  # a cache that is damaged, or cannot be written
            with suppress(RuntimeError, OSError):
                jit(cache=True)(_add_by_twigs).recompile()  # which empties it
            return jit(types)(_add_by_twigs)
    except Exception:  # a broken installation can raise anything
        return None


def _add_by_twigs(job: _Job, root: int, parts: Array) -> None:
    """Add one tree's parts to ``parts``: k × players × explained rows.

    The rows go down as far as each *twig*: a subtree of so few splits that many rows
    agree in their pattern and in all of those splits, and are handled as one.

    Each *level* of the stack has some rows, their patterns, and their partners (see
    ``_descend``). The smaller child takes a new level, and then the larger one takes
    its parent's. So the levels are no more than the logarithm of the leaves.
    """
    nodes, n_all = job.nodes, len(job.shares)
    n_levels, n_bits = 2, 4
    while 1 << (n_levels - 2) <= nodes[root, SIZE]:
        n_levels += 1
    while 1 << n_bits < 2 * n_all:
        n_bits += 1
    rows = np.empty((n_levels, n_all), np.uint32)
    patterns = np.empty((n_levels, n_all), np.int64)
    partners = np.empty((n_levels, n_all), np.int64)
    stack = np.empty((n_levels, 3), np.int64)  # a node, its rows, its children done
    seen, keys = np.empty(1 << n_bits, np.uint32), np.empty(n_all, np.int64)
    for i in range(len(seen)):
        seen[i] = 0
    for i in range(n_all):
        rows[0, i], patterns[0, i], partners[0, i] = i, 0, -1
    stack[0, 0], stack[0, 1], stack[0, 2], level = root, n_all, 0, 0
    while level >= 0:
        node, n, is_half_done = stack[level, 0], stack[level, 1], stack[level, 2]
        size, own = nodes[node, SIZE], patterns[level]
        if size <= max(1, min(_MAX_TWIG, n_bits - nodes[node, WIDTH])):
            _add_twig(job, node, rows[level, :n], own, seen, parts)
            level -= 1
            continue
        left, right = nodes[node, LEFT], nodes[node, RIGHT]
        is_left = (nodes[left, SIZE] <= nodes[right, SIZE]) != (is_half_done > 0)
        for i in range(n):
            keys[i] = own[i]
        _mark(job, node, is_left, _I(nodes[node, SLOT]), rows[level, :n], keys)
        below, bit = level + 1 - is_half_done, 1 << nodes[node, SLOT]
        n = _descend(rows, patterns, partners, level, below, keys[:n], bit, parts)
        stack[level, 2] = 1
        stack[below, 0] = left if is_left else right
        stack[below, 1], stack[below, 2], level = n, 0, below


def _mark(
    job: _Job, node: int, is_left: bool, place: int, rows: Array, keys: Array
) -> None:
    """Set one bit in the ``keys`` of the rows that do not take this side of a split."""
    ranks, bit = job.ranks[job.nodes[node, COLUMN]], 1 << place
    cut, missing = job.nodes[node, CUT], job.nodes[node, MISSING]
    if cut < 0:
        for i in range(len(rows)):
            keys[i] |= bit * (job.levels[_U(missing + ranks[rows[i]])] != is_left)
    elif len(rows) < len(ranks):
        for i in range(len(rows)):
            rank = ranks[rows[i]]
            keys[i] |= bit * (((rank <= cut) | (rank == missing)) != is_left)
    else:  # the same without indices, which the processor does for many rows at once
        for i in range(len(ranks)):
            keys[i] |= bit * (((ranks[i] <= cut) | (ranks[i] == missing)) != is_left)


def _descend(
    rows: Array,
    patterns: Array,
    partners: Array,
    level: int,
    below: int,
    keys: Array,
    bit: int,
    parts: Array,
) -> int:
    """Fill the level ``below`` with the rows that still count, and return their number.

    ``keys`` are the new patterns, in which ``bit`` may have changed. A background row's
    *partners* are the explained rows with which it misses no condition in common, as
    bits that every 64th row shares. A row that has none left is dropped.
    """
    n_rows, old, new, own = parts.shape[2], rows[level], rows[below], patterns[below]
    if n_rows > _FEW_EXPLAINED:
        for i in range(len(keys)):
            new[i], own[i] = i, keys[i]
        return len(keys)
    meeting, n = 0, _U(n_rows)
    for i in range(n_rows):
        new[i], own[i] = i, keys[i]
        meeting |= (keys[i] & bit == 0) << (i & 63)
    before, after = partners[level], partners[below]
    for i in range(_U(n_rows), _U(len(keys))):
        kept = before[i] & (meeting if keys[i] & bit else -1)
        new[n], own[n], after[n] = old[i], keys[i], kept
        n += _U(kept != 0)
    return _I(n)


def _tally(
    keys: Array, n_bits: int, mass: Array, n_wanted: int, seen: Array
) -> tuple[Array, Array, int, Array]:
    """Return the distinct keys, their mass, how many are wanted, and each key's index.

    The first ``n_wanted`` keys are wanted, and so their distinct ones come first. Keys
    have ``n_bits``. ``seen`` is a hash table, which is all zeros before and after.
    """
    distinct, places = np.empty(len(keys), np.int64), np.empty(len(keys), np.uint32)
    totals, index = np.empty(len(keys), np.float64), np.empty(len(keys), np.uint32)
    last, n = _U(len(seen) - 1), 0
    is_direct = n_bits < 32 and 1 << n_bits <= len(seen)
    for i in range(len(keys)):
        key = keys[i]
        place = _U(key)
        if not is_direct:
            place = (place * _GOLDEN >> _U(32)) & last
            while seen[place] and distinct[seen[place] - _U(1)] != key:
                place = (place + _U(1)) & last
        if not seen[place]:
            distinct[n], places[n], totals[n] = key, place, 0.0
            n += 1
            seen[place] = n
        index[i] = found = seen[place] - _U(1)
        totals[found] += mass[i]
    for i in range(n):
        seen[places[i]] = 0
    n_first = 0
    for i in range(n_wanted):
        n_first = max(n_first, index[i] + 1)
    return distinct[:n], totals[:n], n_first, index


def _add_twig(
    job: _Job, top: int, rows: Array, keys: Array, seen: Array, parts: Array
) -> None:
    """Add the parts from the leaves under ``top``, where ``keys`` are the patterns.

    A row's key gains a bit for each split of the twig, and the rows of one key are a
    *class*. The leaves' parts are summed by class, and only then given to the rows.
    """
    nodes, (k, n_players, n_rows) = job.nodes, parts.shape
    width, size = _I(nodes[top, WIDTH]), nodes[top, SIZE]
    # The twig's nodes. The children of its i-th split are at 2 i + 1 and 2 i + 2.
    twig, above = np.empty(2 * size + 1, np.int64), np.empty(size, np.int64)
    twig[0], n_splits = top, 0
    for i in range(len(twig)):
        node = twig[i]
        if nodes[node, LEFT] >= 0:
            _mark(job, node, node >= 0, width + n_splits, rows, keys)
            twig[2 * n_splits + 1] = nodes[node, LEFT]
            twig[2 * n_splits + 2], above[n_splits] = nodes[node, RIGHT], i
            n_splits += 1
    shares = job.shares
    if len(rows) < len(shares):
        shares = np.empty(len(rows), np.float64)
        for i in range(len(rows)):
            shares[i] = job.shares[rows[i]]
    classes, mass, n_wanted, class_of = _tally(
        keys[: len(rows)], width + size, shares, n_rows, seen
    )

    # Each player on the twig's paths gets a line of `sums` when it is first met.
    sums = np.empty((min(n_players, width + size), k, n_wanted), np.float64)
    players, n_lines = np.empty(len(sums), np.int64), 0
    slot_players = np.empty(width + size, np.int64)
    for leaf in range(len(twig)):
        node, n_slots = twig[leaf], _I(nodes[twig[leaf], WIDTH])
        if nodes[node, LEFT] >= 0:
            continue
        for i in range(len(classes)):
            keys[i] = classes[i] & ((1 << width) - 1)
        step = leaf
        while step:
            split, is_right = (step - 1) >> 1, (step - 1) & 1
            step = above[split]
            slot = nodes[twig[step], SLOT]
            for i in range(len(classes)):
                keys[i] |= ((classes[i] >> (width + split) & 1) ^ is_right) << slot
        distinct, totals, n_own, pattern_of = _tally(
            keys[: len(classes)], n_slots, mass, n_wanted, seen
        )
        table = np.empty((n_slots, n_own), np.float64)
        is_small = n_slots <= 2 * _N_POINTS
        if is_small and 2 * 2.86**n_slots < n_own * len(distinct):
            _by_subsets(distinct, totals, table)
        else:
            _by_pairs(distinct, totals, table)
        split = _I(nodes[node, PARENT])
        while split >= 0:
            slot_players[nodes[split, SLOT]] = nodes[split, PLAYER]
            split = nodes[split, PARENT]
        for slot in range(n_slots):
            line = 0
            while line < n_lines and players[line] != slot_players[slot]:
                line += 1
            is_new = line == n_lines
            players[line], n_lines = slot_players[slot], n_lines + is_new
            for j in range(k):
                target, source, value = sums[line, j], table[slot], job.values[node, j]
                for i in range(n_wanted * is_new):
                    target[i] = 0.0
                for i in range(n_wanted):
                    target[i] += value * source[pattern_of[i]]
    for line in range(n_lines):
        for j in range(k):
            target, source = parts[j, players[line]], sums[line, j]
            for i in range(n_rows):
                target[i] += source[class_of[i]]


def _by_pairs(patterns: Array, mass: Array, table: Array) -> None:
    """Fill ``table``, slots × the first patterns, with their parts of a leaf of 1.

    Each slot has a bitset of the background's patterns that meet it. Those of the slots
    that an explained pattern misses, taken together, leave the pairs that count.
    """
    (n_slots, n_own), n_words = table.shape, (len(patterns) + 63) >> 6
    meeting = np.empty((n_slots + 2, n_words), np.int64)
    weighted, left = meeting[n_slots], meeting[n_slots + 1]
    counts, own = np.empty(len(patterns), np.uint32), np.empty(n_slots, np.float64)
    for word in range(n_words):
        some = patterns[64 * word : 64 * word + 64]
        weighted[word] = 0
        for i in range(len(some)):
            counts[64 * word + i] = 0
            weighted[word] |= (mass[64 * word + i] > 0) << i
        for slot in range(n_slots):
            bits = 0
            for i in range(len(some)):
                bits |= (some[i] >> slot & 1) << i
                counts[_U(64 * word + i)] += some[i] >> slot & 1
            meeting[slot, word] = ~bits
    for i in range(n_own):
        for word in range(n_words):
            left[word] = weighted[word]
        for slot in range(n_slots):
            own[slot] = 0.0
            for word in range(n_words * (patterns[i] >> slot & 1)):
                left[word] &= meeting[slot, word]
        q, loss = counts[i], 0.0
        for word in range(n_words):
            bits = left[word]
            while bits:
                other, bits = _U(64 * word) + _lowest(bits), bits & (bits - 1)
                loss += mass[other] * _GAINS[counts[other], q]
                gain, slots = mass[other] * _GAINS[q, counts[other]], patterns[other]
                while slots:
                    own[_lowest(slots)] += gain
                    slots &= slots - 1
        for slot in range(n_slots):
            table[slot, i] = -loss if patterns[i] >> slot & 1 else own[slot]


def _by_subsets(patterns: Array, mass: Array, table: Array) -> None:
    """Fill ``table`` as ``_by_pairs`` does, for patterns so many that sums are quicker.

    ``(p - 1)! q! / (p + q)!`` is the integral of ``t ** (p - 1) * (1 - t) ** q`` from 0
    to 1. So at each point ``t`` of a rule that is exact for it, the background's terms
    are summed over the subsets of every set of slots. A slot gains the sum over the
    slots that the explained pattern meets, less the sum over those without itself.
    """
    n_slots, n_own = table.shape
    n_sets, nothing_missed = 1 << n_slots, 0.0
    sums, counts = np.empty(n_sets * _N_POINTS, np.float64), np.empty(n_sets, np.uint32)
    counts[0] = 0
    for i in range(1, n_sets):
        counts[_U(i)] = counts[_U(i >> 1)] + (i & 1)
    for i in range(len(sums)):
        sums[i] = 0.0
    for i in range(len(patterns)):
        pattern, weight = patterns[i], mass[i]
        nothing_missed += weight * (pattern == 0)
        p = counts[_U(pattern)]
        for t in range(_N_POINTS):
            sums[_U(pattern * _N_POINTS + t)] = weight * _RISING[p, t]
    for slot in range(n_slots):
        half = _N_POINTS << slot
        for first in range(0, len(sums), 2 * half):
            for i in range(half):
                sums[_U(first + half + i)] += sums[_U(first + i)]
    # Each set's integral, for the pattern that meets it, and for one that meets a slot
    # more. They take the place of the sums.
    for i in range(n_sets):
        q, own, other = n_slots - counts[i], 0.0, 0.0
        for t in range(_N_POINTS):
            own += sums[_U(i * _N_POINTS + t)] * _FALLING[_U(q), t]
            other += sums[_U(i * _N_POINTS + t)] * _FALLING[_U(max(q - 1, 0)), t]
        sums[_U(2 * i)], sums[_U(2 * i + 1)] = own, other
    for i in range(n_own):
        met, q = n_sets - 1 - patterns[i], counts[_U(patterns[i])]
        own = sums[_U(2 * met)]
        # For a slot that is missed, the same difference is the loss, but for the rows
        # that miss nothing.
        lost = nothing_missed / max(q, 1)
        for slot in range(n_slots):
            without = sums[_U(2 * (met & ~(1 << slot)) + 1)]
            table[slot, i] = own - without - lost * (patterns[i] >> slot & 1)


def _lowest(bits: int) -> Any:
    """Return the place of the lowest set bit."""
    return _EXPONENTS[_U(bits & -bits) * _DE_BRUIJN >> _U(58)]
