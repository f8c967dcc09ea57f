"""What each row's response gains when one of its features is moved, from boxes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._core.stats import Array
from .bitsets import SplitBitsets, add_to_sparse_members
from .boxes import compact, intersect
from .engine import Engine


class RankMove(NamedTuple):
    pool: Array  # the feature's columns × new values, as ranks
    choice: Array  # of each row, from the pool
    target: Array  # outputs × rows, to which the gains are added


# A condition reads one feature, so one set of tables can move several at once.
RankMoves = dict[int, RankMove]


class _Leaves(NamedTuple):
    """The leaves of one run that bound a feature."""

    own: Array
    others: Array
    values: Array


def add_changes(engine: Engine, rounds: Sequence[RankMoves]) -> None:
    features = {feature for moves in rounds for feature in moves}
    bounding = [_bounding(engine, run, features) for run in range(len(engine.runs))]
    for rows in engine.blocks(engine.ranks.shape[1]):
        sides = SplitBitsets(engine.ensemble, engine.ranks[:, rows])
        moved = [
            SplitBitsets(engine.ensemble, _move(engine, rows, moves))
            for moves in rounds
        ]
        for boxes, leaves_of in zip(engine.runs, bounding, strict=True):
            before = boxes.conditions(sides)
            after = [boxes.conditions(other) for other in moved]
            for feature, leaves in leaves_of.items():
                outcomes = [
                    (conditions, moves[feature].target[:, rows])
                    for moves, conditions in zip(rounds, after, strict=True)
                    if feature in moves
                ]
                _add_differences(leaves, before, outcomes)


def _bounding(engine: Engine, run: int, features: set[int]) -> dict[int, _Leaves]:
    boxes, found = engine.runs[run], {}
    for feature in features:
        marked = engine.path_owners[run] == feature
        if len(leaves := np.flatnonzero(marked.any(axis=0))):
            paths, marked = boxes.paths[:, leaves], marked[:, leaves]
            own = (paths * marked).max(axis=0)
            found[feature] = _Leaves(
                own, compact(paths * ~marked), boxes.values[leaves]
            )
    return found


def _move(engine: Engine, rows: slice, moves: RankMoves) -> Array:
    ranks = engine.ranks[:, rows].copy()
    for feature, move in moves.items():
        ranks[engine.owners == feature] = move.pool.take(move.choice[rows], axis=1)
    return ranks


def _add_differences(
    leaves: _Leaves, before: Array, outcomes: list[tuple[Array, Array]]
) -> None:
    """Add each leaf's values to the rows that join it, and take them from leavers."""
    others, was = intersect(before, leaves.others), before.take(leaves.own, axis=0)
    for after, target in outcomes:
        changed = after.take(leaves.own, axis=0)
        changed ^= was
        changed &= others
        left = changed & was
        changed ^= left
        add_to_sparse_members(changed, leaves.values, target)
        add_to_sparse_members(left, -leaves.values, target)
