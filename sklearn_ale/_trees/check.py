"""The self-check: what the trees give must be what the model predicts.

The readers lean on the inside of other libraries, which may change. So the trees are
compared with the model on every row of the table, on the made-up rows of ``probes``,
and on a seeded sample of the rows that each ALE pass has moved.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._core.stats import Array
from .._data.table import Edit
from .._libraries.parsed import Unreadable
from .._model.moved_rows import EdgePredictions, Moves
from .._model.predictor import BatchCaller, Predictor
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

    def predict(self, moved: Sequence[tuple[Array, dict[int, Edit]]]) -> Array:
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

    def _predict_together(
        self, moved: Sequence[tuple[Array, dict[int, Edit]]]
    ) -> list[Array]:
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
    places = np.append(
        of_bins, rng.integers(len(first.index), size=size - len(of_bins))
    )
    edges = []
    for axis in (axis.take(places) for axis in moves.axes):
        every = range(len(axis.offsets))
        exists = np.array([axis.exists(edge) for edge in every])
        edges.append(np.argmax(exists + rng.random(exists.shape), axis=0))
    return places, edges
