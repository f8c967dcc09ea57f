"""Exact interventional Shapley values of a sum of leaves, against all rows of a table.

A *player* is a feature, or a group of them. The path to a node has a condition on some
players, each of which gets a *slot*. A row's *pattern* there has a bit for each slot,
set if the row misses that condition.

Take a leaf of value ``v``, an explained row that misses ``q`` of its conditions, and a
background row that misses ``p``. If both miss the same one, no mixture of the two rows
reaches the leaf. Otherwise each of the ``p`` players gains ``v (p - 1)! q! / (p + q)!``
and each of the ``q`` loses ``v p! (q - 1)! / (p + q)!``. So rows count only by their
patterns, and the cost grows with the sum of the two numbers of rows, not their product.

``_add_by_numpy`` does just that, leaf by leaf. ``twigs`` does it with numba, when a
job is first large enough to gain by it.
"""

from collections.abc import Sequence
from functools import reduce
from operator import iadd
from pkgutil import resolve_name
from typing import Any, NamedTuple

import numpy as np
from scipy.special import beta

from .._base.stats import Array
from .._data.dataset import Dataset
from .._libraries.parsed import Unreadable, guarded
from .engine import NumbaLoader, in_threads
from .model import TreeModel
from .ranked import CUT, LEFT, Conditions, row_blocks
from .ranked_table import RankedTable
from .tree_backend import TreeBackend

_MAX_SLOTS = 62  # and one bit for a split, in a signed 64-bit integer
_N_BATCHES = 8  # of trees, whatever the threads, or the sums would round otherwise
_PAIRS = 2**20  # of patterns, that numpy holds at once
# In seconds, as ``_seconds`` guesses them. Small work is over before numba is loaded.
_SMALL_WORK, _LONG_WORK = 0.5, 60
# Compiling takes ten times as long as loading, but only once after installing. So work
# of less than that waits for it too, or repeated calls would stay slow for good.
_WORTH_COMPILING = 2
_SECONDS_A_SPLIT = 4e-9  # of a row, in a prediction
FEW_EXPLAINED = 256  # with more, few background rows can be dropped on the way down

# The fields of a row of `nodes`, after those of `RankedEnsemble`: the SLOT and PLAYER
# of the node's condition, the WIDTH of its path, and the SIZE of its subtree in splits.
SLOT, PLAYER, WIDTH, SIZE = range(CUT + 1, CUT + 5)

_COUNTS = np.arange(_MAX_SLOTS + 1)[:, None]
# At [q, p], (p - 1)! q! / (p + q)!, and 0 where p is 0.
GAINS = np.pad(beta(_COUNTS[1:].T, _COUNTS + 1), ((0, 0), (1, 0)))


class Job(NamedTuple):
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
    numba: NumbaLoader,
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
    if not TreeBackend(trees, trees.shared.last_engine, required=False).passes_check():
        return str(trees.shared.failure)
    try:
        job, n_rows = _prepare(trees.table, explained, players)
    except Unreadable as reason:
        return str(reason)

    ensemble = trees.table.ensemble
    by_numpy, by_numba = _seconds(job, n_rows, len(ensemble.outputs))
    sampling = n_sampled * trees.sizes.n_trees * trees.sizes.depth * _SECONDS_A_SPLIT
    if (by_numba if numba.is_available else by_numpy) > max(_LONG_WORK, 2 * sampling):
        return "its trees would take too long"
    add, is_large = _add_by_numpy, numba.is_available and by_numpy > _SMALL_WORK
    if is_large and (by_numpy > _WORTH_COMPILING or not numba.must_compile("twigs")):
        add = add if numba.load("twigs") else resolve_name(f"{__package__}.twigs:add")
    roots, width = ensemble.starts[:-1], ensemble.values.shape[1]

    def of_batch(batch: slice) -> Array:
        parts = np.zeros((ensemble.n_margins, len(players) + 1, n_rows))
        for root, output in zip(roots[batch], ensemble.outputs[batch], strict=True):
            add(job, int(root), parts[output : output + width])
        return parts

    batches = row_blocks(len(roots), -(-len(roots) // _N_BATCHES))
    total = reduce(iadd, in_threads(of_batch, batches, trees.n_threads))
    return np.ascontiguousarray(trees.respond(total[:, :-1]).swapaxes(1, 2))


def _prepare(
    table: RankedTable, explained: Array | Dataset, players: Sequence[Sequence[int]]
) -> tuple[Job, int]:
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
    ensemble, sizes = table.ensemble, np.zeros_like(table.ensemble.left)
    conditions = Conditions(ensemble, player_of[owners])
    slots, widths = conditions.slots
    if widths.max() > _MAX_SLOTS:
        raise Unreadable(f"a path in its trees reads over {_MAX_SLOTS} features")
    for splits in reversed(ensemble.generations):
        sizes[splits] = 1 + sizes[ensemble.left[splits]] + sizes[ensemble.right[splits]]
    nodes = np.column_stack([ensemble.nodes, slots, conditions.features, widths, sizes])
    ranks = np.ascontiguousarray(ranks, dtype=np.int32)
    return Job(nodes, ensemble.levels, ensemble.values, ranks, shares), n_rows


def _seconds(job: Job, n_rows: int, n_trees: int) -> tuple[float, float]:
    """Return the time of a job by numpy and by numba, guessed from its sizes alone."""
    widths, n_all = job.nodes[job.nodes[:, LEFT] < 0, WIDTH], len(job.shares)
    n_pairs = np.minimum(n_rows, 2.0**widths) @ np.minimum(n_all, 2.0**widths)
    by_numpy = len(widths) * (5e-5 + 1e-8 * n_all) + 3e-9 * n_pairs
    by_numba = 1e-9 * n_all * np.clip(2 ** (widths / 2 - 3), 1, 50).sum()
    if n_rows <= FEW_EXPLAINED:
        # Two rows' mixtures reach about the square root of a tree's leaves.
        by_numba = min(by_numba, 1e-8 * n_all * n_rows * np.sqrt(n_trees * len(widths)))
    return by_numpy, by_numba


def _add_by_numpy(job: Job, root: int, parts: Array) -> None:
    """Add one tree's parts to ``parts``: k × players × explained rows."""
    n_rows = parts.shape[2]
    stack: list[Any] = [(root, np.zeros(len(job.shares), dtype=np.int64), [])]
    while stack:
        node, patterns, players = stack.pop()
        left, right, column, shift, cut, *_ = job.nodes[node].tolist()
        if left >= 0:
            places = (job.ranks[column] + shift).view(np.uint32)
            goes_left = places <= cut if cut >= 0 else job.levels.take(places)
            slot, player = job.nodes[left, [SLOT, PLAYER]]
            players = players if slot < len(players) else [*players, player]
            stack.append((left, patterns | ~goes_left * (1 << slot), players))
            stack.append((right, patterns | goes_left * (1 << slot), players))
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
            gains = pairs * GAINS[counts[own]].take(counts, axis=1)
            losses = pairs * GAINS.T[counts[own]].take(counts, axis=1)
            table[:, own] = misses @ gains.T - misses[:, own] * losses.sum(axis=1)
        at_rows = table.take(index[:n_rows], axis=1)
        parts[:, players] += job.values[node, :, None, None] * at_rows
