"""Rows made up to reach the leaves that no row of the table reaches.

Comparing the trees with the model on the table's rows says nothing of such a leaf, yet
a moved row may land in it. Random moved rows seldom meet any one of them. So each gets
a *probe*: a row that takes every feature on the leaf's path from a *donor*, a row of
the table whose value meets the leaf's condition on that feature. A leaf for which some
condition has no donor is out of reach of all rows made from the table's values.
"""

from collections.abc import Iterator

import numpy as np

from .._core.stats import Array
from .engine import Engine
from .ranked_table import RankedTable

_RANDOM_PROBES = 256  # which test thresholds and pipelines more than leaves
_ROUNDS = 4
_MAX_DONORS = 2**23  # features × probes


def draw_probes(table: RankedTable, engine: Engine) -> tuple[Array, Array]:
    """Return the probes' donors (features × probes) and margins (margins × probes).

    A probe is a made-up row, and its donors are the rows of the table that give it each
    feature's value. 256 probes are random. The others aim at leaves that ``engine`` has
    not reached, so it must have routed the table's rows already. The draw is seeded.

    A probe for a leaf of one tree also reaches a leaf of every other tree, so they are
    drawn in rounds, each for the leaves that are still not reached. About 2,048 probes
    at most are aimed, and two more for each row of the table. A deep forest on few rows
    may have leaves left over.
    """
    ensemble, parents = table.ensemble, table.conditions.parents
    rng, n_features = np.random.default_rng(0), len(table.data.schema.features)
    size = min(2048 + 2 * table.data.n_rows, _MAX_DONORS // n_features) // _ROUNDS + 1
    leaves = np.flatnonzero(ensemble.is_leaf & (parents >= 0) & ~engine.reached)
    donor_of = _find_donors(table, rng) if len(leaves) else parents
    for nodes in _climb(parents, leaves):
        leaves = np.where(donor_of[nodes] < 0, -1, leaves)
    leaves = rng.permutation(leaves[leaves >= 0])

    found: list[tuple[Array, Array]] = []
    while len(found) < _ROUNDS and (len(leaves) or not found):
        aimed, leaves = leaves[:size], leaves[size:]
        n_probes = len(aimed) + _RANDOM_PROBES * (not found)
        # The last row stands for NO_FEATURE, and is dropped.
        donors = rng.integers(table.data.n_rows, size=(n_features + 1, n_probes))
        # From the root down, since a feature's last condition includes its earlier
        # ones.
        for nodes in reversed([*_climb(parents, aimed)]):
            donors[table.conditions.features[nodes], range(len(aimed))] = donor_of[
                nodes
            ]
        owners = table.conditions.owners
        ranks = np.take_along_axis(table.ranks, donors[owners], axis=1)
        found.append((donors[:-1], engine.margins(ranks)))
        leaves = leaves[~engine.reached[leaves]]
    return np.hstack([d for d, _ in found]), np.hstack([m for _, m in found])


def _find_donors(table: RankedTable, rng: np.random.Generator) -> Array:
    """Return, for each node, a random row that meets its condition: (nodes,).

    A condition is what the path to the node demands of the feature that its parent
    splits on. The row is -1 if none meets it, and 0 for a node with no feature, such as
    a root.
    """
    donors = np.zeros(len(table.conditions.parents), dtype=np.intp)
    for feature in filter(table.uses, range(len(table.data.schema.features))):
        pool, codes = table.distinct(feature)
        row_of_point = np.empty(pool.shape[1], dtype=np.intp)
        row_of_point[codes] = np.arange(len(codes))
        nodes, which, start, stop, _ = table.conditions.intervals(feature, pool)
        donors[nodes] = -1
        donors[nodes[which]] = row_of_point[rng.integers(start, stop)]
    return donors


def _climb(parents: Array, leaves: Array) -> Iterator[Array]:
    """Yield the leaves, then their parents, and so on: arrays shaped as ``leaves``.

    A path that has come to its root stays there. The step at which all are at their
    roots is not yielded, so no leaves give nothing.
    """
    nodes = leaves
    while ((above := parents[nodes]) >= 0).any():
        yield nodes
        nodes = np.where(above < 0, nodes, above)
