"""The response at the edges of main effects and pairs, from trees.

An *edge* is a grid point to which ALE moves a row, counted from the row's own bin.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._base.axis import Axis
from .._base.stats import Array, on_rows
from .._model.predictor import EdgePredictions, Moves
from .engine import Engine, Window, WindowChanges, in_threads, row_blocks
from .model import TreeModel

_LINK_ROWS = 8192  # at a time, so that the link's steps work in cache


class RankedMoves(NamedTuple):
    """A term's moves, with its grids as ranks."""

    moves: Moves
    pools: list[Array]  # each feature's columns × grid points


def main_edges(
    model: TreeModel, engine: Engine, terms: Sequence[RankedMoves]
) -> list[EdgePredictions]:
    """Return an ``EdgePredictions`` for each main effect, in order.

    Its ``edges`` (outputs × edges × the term's rows) is the response with each row
    moved to the grid points around it. That is the row's baseline where it has no such
    edge, or no tree reads the feature. ``when_missing`` (outputs × rows) is the
    response with the feature missing, or None if the term has no ``missing_donor``.

    The terms must be of different features, and share one pass. That also gives the
    rows' own margins, so the trees are checked here, which may raise ``Unreadable``.
    """
    table, windows, absences = model.table, {}, {}
    n_rows = table.data.n_rows
    for moves, (pool,) in terms:
        if not len(pool):
            continue
        (feature,), (axis,) = moves.features, moves.axes
        windows[feature] = _on_all_rows(_window(axis, pool), moves.rows, n_rows)
        if moves.missing_donor is not None:
            absent = table.ranks[table.columns(feature), moves.missing_donor, None]
            zeros = np.zeros(len(axis.index), dtype=np.int8)
            window = Window(absent, 1, zeros, zeros, zeros + 1)
            absences[feature] = _on_all_rows(window, moves.rows, n_rows)
    changes, margins = _window_changes(engine, table.ranks, windows)
    model.check_rows(engine, margins)
    when_missing, _ = _window_changes(engine, table.ranks, absences)

    def answer(term: RankedMoves) -> EdgePredictions:
        (feature,), rows, axes, _, donor = term.moves

        def response(found: dict[int, Array], n_edges: int) -> Array:
            if feature not in found:
                return np.repeat(
                    on_rows(model.baseline, rows)[:, None], n_edges, axis=1
                )
            return _respond(model, on_rows(found.pop(feature), rows), rows)

        edges = response(changes, len(axes[0].offsets))
        missing = None if donor is None else response(when_missing, 1)[:, 0]
        return EdgePredictions(edges, missing, "tree")

    return list(in_threads(answer, terms, model.n_threads))


def pair_edges(
    model: TreeModel, engine: Engine, terms: Sequence[RankedMoves]
) -> list[EdgePredictions]:
    """Return an ``EdgePredictions`` for each pair, in order, or raise ``Unreadable``.

    Its ``edges`` is the response at the corners around each of the term's rows: outputs
    × first feature's edges × second's edges × rows, with the baseline where a corner
    does not exist. ``when_missing`` is None. The trees are checked first.

    An engine moves one feature of a row at a time. So one feature of a pair is *held*
    at each of its edges in turn, and the other is moved from there. All pairs that have
    the held feature share those passes, so the commonest feature is held first.
    """
    model.check_rows(engine)
    found, left = {}, dict(enumerate(terms))
    while left:
        counts = Counter(f for term in left.values() for f in term.moves.features)
        held = counts.most_common(1)[0][0]
        group: dict[int, RankedMoves] = {}
        for i, term in left.items():
            if held in term.moves.features:
                term = term if term.moves.features[0] == held else _swap(term)
                if all(_go_together(term, other) for other in group.values()):
                    group[i] = term
        answers = _hold_first(model, engine, list(group.values()))
        for i, edges in zip(group, answers, strict=True):
            is_swapped = left.pop(i).moves.features[0] != held
            found[i] = edges.swapaxes(1, 2) if is_swapped else edges
    return [EdgePredictions(found[i], None, "tree") for i in range(len(terms))]


def _swap(term: RankedMoves) -> RankedMoves:
    """Return a pair's moves with its two features in the other order."""
    features, rows, axes, pools, _ = term.moves
    moves = Moves(features[::-1], rows, axes[::-1], pools[::-1])
    return RankedMoves(moves, term.pools[::-1])


def _go_together(a: RankedMoves, b: RankedMoves) -> bool:
    """Tell whether two pairs can share passes in which their first feature is held.

    They must move the same rows to the same points of it, and differ in their second
    feature.
    """
    first, second = a.moves.axes[0], b.moves.axes[0]
    return (
        a.moves.features[1] != b.moves.features[1]
        and first.offsets == second.offsets
        and np.array_equal(a.pools[0], b.pools[0])
        and np.array_equal(first.index, second.index)
        and np.array_equal(np.asarray(a.moves.rows), np.asarray(b.moves.rows))
    )


def _hold_first(
    model: TreeModel, engine: Engine, terms: Sequence[RankedMoves]
) -> list[Array]:
    """Return each pair's response at its corners: outputs × edges × edges × rows.

    The pairs must all move the same rows to the same points of the same first feature,
    whose edges come first. A row's change at a corner is the change from moving that
    feature, plus the change from then moving the second. Where a corner does not exist,
    the row keeps its baseline.
    """
    (held, _), rows, (axis, _), *_ = terms[0].moves
    pool, table, n_rows = terms[0].pools[0], model.table, len(axis.index)
    shape = table.ensemble.n_margins, len(axis.offsets)
    partners = [term.moves.axes[1] for term in terms]
    found = [np.zeros((*shape, len(other.offsets), n_rows)) for other in partners]
    for edge, offset in enumerate(axis.offsets):
        if not len(places := np.flatnonzero(axis.exists(edge))):
            continue
        some = None if len(places) == n_rows else places
        own = places if rows is None else rows[places]
        ranks = table.ranks.take(own, axis=1)
        ranks[table.columns(held)] = pool.take(axis.index[places] + offset, axis=1)
        others = [other.take(some) for other in partners]
        windows = {
            term.moves.features[1]: _window(other, term.pools[1])
            for term, other in zip(terms, others, strict=True)
            if len(term.pools[1])
        }
        changes, margins = _window_changes(engine, ranks, windows)
        shift = engine.margins(ranks) if margins is None else margins
        shift -= model.margins.take(own, axis=1)
        shift *= axis.moves(edge)[places] & bool(len(pool))  # not just up to rounding
        for term, other, target in zip(terms, others, found, strict=True):
            exists = np.stack([other.exists(e) for e in range(len(other.offsets))])
            total = shift[:, None] * exists + changes.pop(term.moves.features[1], 0.0)
            target[:, edge][:, :, slice(None) if some is None else some] = total
    return [
        _respond(model, c.reshape(shape[0], -1, n_rows), rows).reshape(-1, *c.shape[1:])
        for c in found
    ]


def _window_changes(
    engine: Engine, ranks: Array, windows: dict[int, Window]
) -> WindowChanges:
    """Return ``engine.window_changes``; for no windows, an empty dict and None."""
    return engine.window_changes(ranks, windows) if windows else WindowChanges({}, None)


def _window(axis: Axis, pool: Array) -> Window:
    """Return the ``Window`` of an axis: the range of the pool that each row visits.

    ``pool`` is the axis's grid, as ranks. A row's ``first`` is the point at its first
    edge, even if that is off the grid. Its ``start`` and ``stop`` enclose the points at
    those of its edges that exist.
    """
    n_edges, first_offset = len(axis.offsets), axis.offsets[0]
    dtype = np.min_scalar_type(-axis.size - 2 * n_edges)
    first = axis.index.astype(dtype) + dtype.type(first_offset)
    start, n_existing = first.copy(), np.zeros_like(first)
    for edge in range(n_edges):
        n_existing += axis.exists(edge)
        start += n_existing == 0
    return Window(pool, n_edges, first, start, start + n_existing)


def _on_all_rows(window: Window, rows: Array | None, n_rows: int) -> Window:
    """Return a window on ``rows`` as one on the whole table, empty for other rows.

    If ``rows`` is None it covers the table already, and comes back as it is.
    """
    if rows is None:
        return window
    bounds = np.zeros((3, n_rows), dtype=window.first.dtype)
    bounds[:, rows] = window.first, window.start, window.stop
    return Window(window.pool, window.n_edges, *bounds)


def _respond(model: TreeModel, changes: Array, rows: Array | None) -> Array:
    """Return the response after changes of the margins: outputs × edges × rows.

    ``changes`` is margins × edges × rows, and may be overwritten. ``rows`` are their
    positions in the table, or None for all. The result is the model's own baseline plus
    the trees' gain, so a row that changes no leaf keeps its prediction exactly.
    """
    shape = (len(model.baseline), *changes.shape[1:])
    response = changes if changes.shape == shape else np.empty(shape)
    for part in row_blocks(shape[2], _LINK_ROWS):
        own = part if rows is None else rows[part]
        gains = model.gains(changes[:, :, part], own)
        np.add(gains, model.baseline[:, None, own], out=response[:, :, part])
    return response
