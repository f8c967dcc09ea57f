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

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._base.stats import Array
from .._data.table import Edit
from .._libraries.parsed import Unreadable
from .._model.predictor import BatchCaller, EdgePredictions, Moves, Predictor
from .._model.response import Response
from .engine import Engine
from .model import MarginResponse, TreeModel
from .ranked import row_blocks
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


class _Sample(NamedTuple):
    """Some moved rows, and the response that the trees give them."""

    rows: Array  # positions in the table
    edits: dict[int, Edit]  # by feature
    found: Array  # outputs × rows


def check_rows(model: TreeModel, engine: Engine, margins: Array | None = None) -> None:
    """Raise ``Unreadable`` unless the trees agree with the model; else set ``at_rows``.

    They are compared on every row and, once for all responses that share the table, on
    the probes. After a success, further calls do nothing. Pass the ``margins`` of all
    rows if the engine has just computed them.
    """
    if model.at_rows is not None:
        return
    table, response = model.table, model.response
    if table.margins is None:
        table.margins = engine.margins(table.ranks) if margins is None else margins
    at_rows, respond, own = model.respond(table.margins), model.respond, model.baseline
    check = _Check(model, response, own)
    check.compare(at_rows, own, "the rows")
    if not table.is_probed:
        if respond.link is not None:
            # The call may never ask for such rows, so their having no logarithm must
            # not stop it. They are compared before the link.
            plain = replace(response, link=None)
            respond = MarginResponse(model.parsed, plain)
            check = _Check(model, plain, respond(table.margins))
        donors, margins = _draw_probes(table, engine)
        edits = model.data.column_edits(enumerate(map(Edit, donors)))
        expected = check.predictor.predict(donors[0], edits)
        check.compare(respond(margins), expected, "recombined rows")
    model.at_rows, table.is_probed = at_rows, True


def check_edges(
    model: TreeModel, terms: Sequence[Moves], answers: Sequence[EdgePredictions]
) -> None:
    """Raise ``Unreadable`` unless the model confirms a sample of the terms' answers."""
    # The probes have tested the features that no tree reads, which may be thousands.
    used = [i for i, t in enumerate(terms) if any(map(model.table.uses, t.features))]
    n_rows = _MOVED_ROWS + _MOVED_SHARE * model.data.n_rows
    size = int(np.clip(n_rows / max(len(used), 1), *_MOVED_A_TERM))
    rng, copied = np.random.default_rng(0), []
    check = _Check(model, model.response, model.baseline)
    for sample in (s for i in used for s in _draw(terms[i], answers[i], size, rng)):
        if all(edit.values is None for edit in sample.edits.values()):
            copied.append(sample)
        else:  # a caller's own grid cannot share an edit with the rows' values
            check.confirm(sample)
    for some in row_blocks(len(copied), _TERMS_A_CALL):
        check.confirm(_join(copied[some]))


class _Check:
    """Compares the trees with one response of the model, within its rounding."""

    def __init__(self, model: TreeModel, response: Response, baseline: Array) -> None:
        # A few rows are not worth the workers, and must raise no warning of clipping.
        caller = BatchCaller(model.predictor.caller.model, model.data)
        self.predictor = Predictor(caller, replace(response), baseline)
        # Each tree adds a rounding error, and an error in a margin is relative to the
        # response once it has passed through exp.
        margin_size = 0.0 if model.is_sum else np.abs(model.table.margins).max()
        n_trees = len(model.parsed.trees)
        self.allowance = (1 + np.sqrt(n_trees) / 4) * (1 + margin_size / 4)

    def compare(self, found: Array, expected: Array, rows: str) -> None:
        """Raise ``Unreadable`` unless two responses (outputs × rows) agree.

        ``found`` is from the trees, and ``expected`` from the model. Each error must be
        within the model's rounding, and the errors' range must be small beside the
        response's spread. ``rows`` names the rows, for the message.
        """
        response, baseline = self.predictor.response, self.predictor.baseline
        errors, size = found - expected, np.abs(baseline).mean(axis=1, keepdims=True)
        rounding = response.rounding(expected) + 16 * response.eps * size
        if not (np.abs(errors) <= self.allowance * rounding).all():
            raise Unreadable(
                f"its trees, as read, differ from its predictions of {rows} by up to "
                f"{np.abs(errors).max():.3g}"
            )
        # An error that all rows share is in no effect.
        uneven = np.ptp(errors, axis=1) / 2
        spread = np.maximum(baseline.std(axis=1), expected.std(axis=1))
        if ((uneven > _MATERIAL * spread) & (spread > _FLOAT_NOISE * size.T)).any():
            raise Unreadable(
                f"it rounds its predictions by up to {uneven.max():.3g}, which is not "
                "small beside their spread"
            )

    def confirm(self, sample: _Sample) -> None:
        """Raise ``Unreadable`` unless the model predicts what the trees have found."""
        edits = self.predictor.data.edits(sample.edits.items())
        expected = self.predictor.predict(sample.rows, edits)
        self.compare(sample.found, expected, "moved rows")


def _draw(
    moves: Moves, answer: EdgePredictions, size: int, rng: np.random.Generator
) -> Iterator[_Sample]:
    """Yield ``size`` random rows of a term at random edges, and then without a value.

    The second is only for an answer that has ``when_missing``. Up to half of the rows
    are taken one from each bin of the first axis, so that rare levels are met too.
    """
    index = moves.axes[0].index
    of_bins = np.full(moves.axes[0].n_bins, -1)
    of_bins[index] = np.arange(len(index))
    of_bins = rng.permutation(of_bins[of_bins >= 0])[: size // 2]
    places = np.append(of_bins, rng.integers(len(index), size=size - len(of_bins)))
    rows, edges, edits = places if moves.rows is None else moves.rows[places], [], {}
    for i, axis in enumerate(axis.take(places) for axis in moves.axes):
        exists = np.array([axis.exists(edge) for edge in range(len(axis.offsets))])
        edges.append(np.argmax(exists + rng.random(exists.shape), axis=0))
        points = axis.index + np.take(axis.offsets, edges[i])
        edits[moves.features[i]] = replace(moves.pools[i], index=points)
    yield _Sample(rows, edits, np.stack([own[*edges, places] for own in answer.edges]))
    if answer.when_missing is not None:
        absent = {moves.features[0]: Edit(np.full(size, moves.missing_donor))}
        yield _Sample(rows, absent, answer.when_missing[:, places])


def _join(samples: list[_Sample]) -> _Sample:
    """Return samples as one. All their edits must copy values from rows.

    A row is its own donor for the features that only other samples edit.
    """
    rows, start = np.concatenate([sample.rows for sample in samples]), 0
    edits: dict[int, Edit] = defaultdict(lambda: Edit(rows.copy()))
    for sample in samples:
        for feature, edit in sample.edits.items():
            edits[feature].index[start : start + len(sample.rows)] = edit.sources
        start += len(sample.rows)
    return _Sample(rows, edits, np.hstack([sample.found for sample in samples]))


def _draw_probes(table: RankedTable, engine: Engine) -> tuple[Array, Array]:
    """Return the probes' donors (features × probes) and margins (margins × probes).

    A probe is a made-up row, and its donors are the rows of the table that give it each
    feature's value. 256 probes are random. The others aim at leaves that ``engine`` has
    not reached, so it must have routed the table's rows already. The draw is seeded.

    A probe for a leaf of one tree also reaches a leaf of every other tree, so they are
    drawn in rounds, each for the leaves that are still not reached. About 2,048 probes
    at most are aimed, and two more for each row of the table. A deep forest on few rows
    may have leaves left over.
    """
    conditions, n_features = table.conditions, len(table.data.schema.features)
    size = min(2048 + 2 * table.data.n_rows, _MAX_DONORS // n_features) // _ROUNDS + 1
    is_missed = table.ensemble.is_leaf & (conditions.parents >= 0) & ~engine.reached
    rng = np.random.default_rng(0)
    donor_of = _find_donors(table, rng) if is_missed.any() else conditions.parents
    leaves = rng.permutation(np.flatnonzero(is_missed & (donor_of >= 0)))
    found: list[tuple[Array, Array]] = []
    while len(found) < _ROUNDS and (len(leaves) or not found):
        aimed, leaves = leaves[:size], leaves[size:]
        n_probes = len(aimed) + _RANDOM_PROBES * (not found)
        # The last row stands for NO_FEATURE, and is dropped.
        donors = rng.integers(table.data.n_rows, size=(n_features + 1, n_probes))
        if len(aimed):
            paths = conditions.paths(aimed)
            donors[conditions.features[paths], np.arange(len(aimed))] = donor_of[paths]
        ranks = np.take_along_axis(table.ranks, donors[conditions.owners], axis=1)
        found.append((donors[:-1], engine.margins(ranks)))
        leaves = leaves[~engine.reached[leaves]]
    return np.hstack([d for d, _ in found]), np.hstack([m for _, m in found])


def _find_donors(table: RankedTable, rng: np.random.Generator) -> Array:
    """Return, for each node, a random row that meets its condition: (nodes,).

    It is -1 if there is none for this node or one above it, and 0 for a node with no
    feature, such as a root.
    """
    ensemble, donors = table.ensemble, np.zeros_like(table.ensemble.left)
    for feature in filter(table.uses, range(len(table.data.schema.features))):
        pool, codes = table.distinct(feature)
        row_of_point = np.empty(pool.shape[1], dtype=np.intp)
        row_of_point[codes] = np.arange(len(codes))
        nodes, which, start, stop, _ = table.conditions.intervals(feature, pool)
        donors[nodes] = -1
        donors[nodes[which]] = row_of_point[rng.integers(start, stop)]
    for splits in ensemble.generations:
        closed = splits[donors[splits] < 0]
        donors[ensemble.left[closed]] = donors[ensemble.right[closed]] = -1
    return donors
