"""The self-check: what the trees give must be what the model predicts.

The readers lean on the inside of other libraries, which may change. So the trees are
compared with the model on every row of the table, on made-up rows called *probes*,
and on a seeded sample of the rows that each ALE pass has moved.

The table's rows say nothing of a leaf that none of them reaches, yet a moved row may
land in it. Random moved rows seldom meet any one of them. So each gets a *probe*: a row
that takes every feature on the leaf's path from a *donor*, a row of the table whose
value meets the leaf's condition on that feature. A leaf for which some condition has no
donor is out of reach of all rows made from the table's values.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from .._base.stats import Array
from .._data.table import Edit
from .._libraries.parsed import Unreadable
from .._model.predictor import BatchCaller, EdgePredictions, Moves, Predictor
from .engine import Engine
from .ranked_table import RankedTable

# An error must be one that the model's rounding explains. But rounding grows with the
# response's size, and effects are of the size of its spread: float32 leaves that add
# 0.2 to a million are mostly lost. Such a model is not the sum of its leaves, and it is
# the model that is to be explained. So an error must also be below this share of the
# spread, which no plot shows, and which moves a score by about as much at most.
_MATERIAL = 1e-3
_FLOAT_NOISE = 64 * np.finfo(float).eps  # a spread below this share of the size is none

# The moved rows of one check: a small share of the baseline's cost, and some for each
# of its terms, within these bounds.
_MOVED_SHARE, _MOVED_ROWS, _MOVED_A_TERM = 1 / 16, 1024, (16, 256)
_TERMS_A_CALL = 32  # each call of a model has a fixed cost, and each edit its memory

_RANDOM_PROBES = 256  # which test thresholds and pipelines more than leaves
_ROUNDS = 4
_MAX_DONORS = 2**23  # features × probes

_Batches = Sequence[tuple[Array, dict[int, Edit]]]


class SelfCheck:
    """Compares the trees with one response of the model, within its rounding.

    ``margins`` are the rows' margins if a link lies after them, else None.
    """

    def __init__(
        self, predictor: Predictor, table: RankedTable, margins: Array | None
    ) -> None:
        self.table, self.data, self.baseline = table, predictor.data, predictor.baseline
        # A few rows are not worth the workers, and must raise no warning of clipping.
        self.predictor = Predictor(
            BatchCaller(predictor.caller.model, self.data),
            replace(predictor.response),
            self.baseline,
        )
        # Each tree adds a rounding error, and an error in a margin is relative to the
        # response once it has passed through exp.
        n_trees = len(table.ensemble.outputs)
        margin_size = 0.0 if margins is None else np.abs(margins).max()
        self.allowance = (1 + np.sqrt(n_trees) / 4) * (1 + margin_size / 4)
        self.spread = self.baseline.std(axis=1)

    def compare(self, found: Array, expected: Array, rows: str) -> None:
        """Raise ``Unreadable`` unless two responses (outputs × rows) agree.

        ``found`` is from the trees, and ``expected`` from the model. Each error must be
        within the model's rounding, and the errors' range must be small beside the
        response's spread. ``rows`` names the rows, for the message.
        """
        errors = found - expected
        size = np.abs(self.baseline).mean(axis=1, keepdims=True)
        rounding = self.predictor.response.rounding(expected)
        rounding += 16 * self.predictor.response.eps * size
        if not (np.abs(errors) <= self.allowance * rounding).all():
            raise Unreadable(
                f"its trees, as read, differ from its predictions of {rows} by up to "
                f"{np.abs(errors).max():.3g}"
            )
        # An error that all rows share is in no effect.
        uneven = np.ptp(errors, axis=1) / 2
        spread = np.maximum(self.spread, expected.std(axis=1))
        is_material = (uneven > _MATERIAL * spread) & (spread > _FLOAT_NOISE * size.T)
        if is_material.any():
            raise Unreadable(
                f"it rounds its predictions by up to {uneven.max():.3g}, which is not "
                "small beside their spread"
            )

    def edges(self, terms: Sequence[Moves], answers: Sequence[EdgePredictions]) -> None:
        """Raise ``Unreadable`` unless the model confirms a sample of ``answers``.

        ``answers`` has the trees' response at each term's moved rows. A seeded sample
        of those rows is predicted, also with the feature missing where an answer has
        that. Terms of which no tree reads any feature are skipped.
        """
        # The probes have tested the features that no tree reads, which may be
        # thousands.
        used = [
            (moves, answer)
            for moves, answer in zip(terms, answers, strict=True)
            if any(map(self.table.uses, moves.features))
        ]
        if not used:
            return
        n_rows = _MOVED_ROWS + _MOVED_SHARE * self.data.n_rows
        size = int(np.clip(n_rows / len(used), *_MOVED_A_TERM))
        rng, found, moved = np.random.default_rng(0), [], []
        for moves, answer in used:
            places, edges = _draw_edges(moves, size, rng)
            found.append(np.stack([e[(*edges, places)] for e in answer.edges]))
            edits = {
                feature: replace(pool, index=a.index[places] + np.take(a.offsets, e))
                for feature, pool, a, e in zip(
                    moves.features, moves.pools, moves.axes, edges, strict=True
                )
            }
            rows = places if moves.rows is None else moves.rows[places]
            moved.append((rows, edits))
            if answer.when_missing is not None:
                found.append(answer.when_missing[:, places])
                absent = Edit(np.full(len(rows), moves.missing_donor))
                moved.append((rows, {moves.features[0]: absent}))
        self.compare(np.hstack(found), self.predict(moved), "moved rows")

    def predict(self, moved: _Batches) -> Array:
        """Return the model's response at batches of edited rows: outputs × all rows.

        Each batch is its rows' positions in the table, and its edits by feature. The
        batches stand side by side in their order, and share calls where they can.
        """
        found: dict[int, Array] = {}
        copied = []
        for i, (rows, edits) in enumerate(moved):
            if all(edit.values is None for edit in edits.values()):
                copied.append(i)
            else:  # a caller's own grid cannot share an edit with the rows' values
                found[i] = self.predictor.predict(rows, self.data.edits(edits.items()))
        for first in range(0, len(copied), _TERMS_A_CALL):
            some = copied[first : first + _TERMS_A_CALL]
            parts = self._predict_together([moved[i] for i in some])
            found.update(zip(some, parts, strict=True))
        return np.hstack([found[i] for i in range(len(moved))])

    def _predict_together(self, moved: _Batches) -> list[Array]:
        """Return the response at each batch, from one call: outputs × rows each.

        All the edits must copy values from rows. A row is its own donor for the
        features that only other batches edit.
        """
        rows = np.concatenate([part for part, _ in moved])
        ends = np.cumsum([len(part) for part, _ in moved])
        donors: dict[int, Array] = {}
        for (part, edits), end in zip(moved, ends, strict=True):
            for feature, edit in edits.items():
                if feature not in donors:
                    donors[feature] = rows.copy()
                donors[feature][end - len(part) : end] = edit.sources
        changes = self.data.edits((f, Edit(index)) for f, index in donors.items())
        return np.split(self.predictor.predict(rows, changes), ends[:-1], axis=1)


def _draw_edges(
    moves: Moves, size: int, rng: np.random.Generator
) -> tuple[Array, list[Array]]:
    """Return ``size`` random rows of a term, and on each axis an edge for each.

    The rows are positions in ``moves.rows``, and may repeat. The edges are a list with
    an array for each axis: positions in its ``offsets``, drawn from those that the row
    has. All arrays are (size,). Up to half of the rows are taken one from each bin of
    the first axis, so that rare levels are met too.
    """
    first = moves.axes[0]
    of_bins = np.full(first.n_bins, -1)
    of_bins[first.index] = np.arange(len(first.index))
    of_bins = rng.permutation(of_bins[of_bins >= 0])[: size // 2]
    random = rng.integers(len(first.index), size=size - len(of_bins))
    places = np.append(of_bins, random)
    edges = []
    for axis in (axis.take(places) for axis in moves.axes):
        every = range(len(axis.offsets))
        exists = np.array([axis.exists(edge) for edge in every])
        edges.append(np.argmax(exists + rng.random(exists.shape), axis=0))
    return places, edges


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
    parents, features = table.conditions.parents, table.conditions.features
    rng, n_features = np.random.default_rng(0), len(table.data.schema.features)
    size = min(2048 + 2 * table.data.n_rows, _MAX_DONORS // n_features) // _ROUNDS + 1
    leaves = np.flatnonzero(table.ensemble.is_leaf & (parents >= 0) & ~engine.reached)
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
        # From the root down, as a feature's last condition includes its earlier ones.
        for nodes in reversed([*_climb(parents, aimed)]):
            donors[features[nodes], range(len(aimed))] = donor_of[nodes]
        ranks = np.take_along_axis(table.ranks, donors[table.conditions.owners], axis=1)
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
