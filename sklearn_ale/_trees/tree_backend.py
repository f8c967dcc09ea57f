"""The questions that a call may ask of a model's trees, answered by one engine.

For ALE, an *edge* is a grid point to which a row is moved, counted from its own bin.
For partial dependence, a sum of leaves can be averaged leaf by leaf. Any other response
must be computed for each row at each value first, which is affordable for one feature
at a time.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._base.axis import Axis
from .._base.stats import Array, Weights, invert_link, mean, on_rows
from .._data.table import Edit
from .._libraries.parsed import Unreadable, guarded
from .._model.predictor import EdgePredictions, Edits, Moves, Predictor
from .engine import (
    Engine,
    EngineName,
    Features,
    Pools,
    Reduce,
    Window,
    WindowChanges,
    Windows,
    in_threads,
    row_blocks,
)
from .model import TreeModel

_RANKS_A_BLOCK = 2**23  # of the rows that `at_points` copies at a time
_LINK_ROWS = 8192  # at a time, so that the link's steps work in cache


class RankedMoves(NamedTuple):
    """A term's moves, with its grids as ranks."""

    moves: Moves
    pools: list[Array]  # each feature's columns × grid points


_Terms = Sequence[RankedMoves]


def refusal(reason: object) -> ValueError:
    """Return the error for ``method="tree"``, where the trees cannot be used."""
    return ValueError(
        f"method='tree' does not apply to this model: {reason}. method='auto' falls "
        "back on predictions."
    )


class TreeBackend:
    """Reads the response off the trees, by one engine, in the caller's process.

    ``passes_check`` and ``edge_predictions`` rank and check the trees if that is still
    due, and one of them must succeed before any other method is called. If a check
    fails and the trees are ``required``, that is a ``ValueError``. Otherwise those two
    methods decline from then on.
    """

    def __init__(self, model: TreeModel, engine: EngineName, *, required: bool) -> None:
        self.model, self.engine_name, self.required = model, engine, required

    @property
    def engine(self) -> Engine:
        return self.model.engine(self.engine_name)

    def passes_check(self) -> bool:
        """Tell whether the trees agree with the model, on real and recombined rows.

        The check runs once, and a failure is remembered. If the trees are ``required``,
        a new failure raises ``ValueError`` instead.
        """
        if self.model.shared.failure is None:
            with self._checking():
                self.model.check_rows(self.engine)
        return self.model.shared.failure is None

    def edge_predictions(self, terms: Sequence[Moves]) -> list[EdgePredictions | None]:
        """Return the response at each term's edges, or None where it must be predicted.

        An item's ``edges`` is outputs × edges × rows, with a second axis of edges for a
        pair. The terms are all pairs, or main effects of different features. An item is
        None if its grid cannot be ranked, and all are once a check has failed; a new
        failure of ``required`` trees raises ``ValueError``. Some of the moved rows are
        also predicted, as a check of the whole way here.
        """
        model, answers = self.model, dict[int, EdgePredictions]()
        if terms and model.shared.failure is None:
            with self._checking():
                ranked = {i: r for i, t in enumerate(terms) if (r := self._ranked(t))}
                compute = main_edges if len(terms[0].features) == 1 else pair_edges
                found = compute(model, self.engine, list(ranked.values()))
                model.check.edges([terms[i] for i in ranked], found)
                answers.update(zip(ranked, found, strict=True))
        return [answers.get(i) for i in range(len(terms))]

    def at_points(
        self, moves: Moves, rows: Array, points: Sequence[Array]
    ) -> Array | None:
        """Return the response of rows at grid points of their own: outputs × rows.

        ``rows`` are places in ``moves.rows``, and may repeat. ``points`` has, for each
        feature, each row's position on that feature's grid. Return None if a grid
        cannot be ranked, so that the rows must be predicted.
        """
        if (ranked := self._ranked(moves)) is None:
            return None
        model, table = self.model, self.model.table
        rows = rows if moves.rows is None else moves.rows[rows]
        response = model.baseline.take(rows, axis=1)
        for part in row_blocks(len(rows), 1 + _RANKS_A_BLOCK // (1 + len(table.ranks))):
            new = {
                feature: ranked.pools[i].take(points[i][part], axis=1)
                for i, feature in enumerate(moves.features)
            }
            _add_gains(model, self.engine, rows[part], new, response[:, part])
        return response

    def grid_dependence(self, moves: Moves, weights: Weights) -> Array | None:
        """Return one feature's partial dependence on its grid: outputs × grid points.

        It is the mean response over ``moves.rows``, not centred, and ``weights`` go
        with those rows. Under a link, the means before the link follow as further
        outputs. Return None if the grid cannot be ranked, so that it must be predicted.
        """
        if (ranked := self._ranked(moves)) is None:
            return None
        if moves.rows is not None:
            own, weights = weights, np.zeros(self.model.data.n_rows)
            weights[moves.rows] = 1.0 if own is None else own
        (feature,), (pool,) = moves.features, ranked.pools
        model, link = self.model, self.model.response.invertible_link

        def on_scales(values: Array) -> Array:
            return np.vstack([values, invert_link(values, link)]) if link else values

        def gains(_: int, rows: slice, changes: Array) -> Array:
            before = model.baseline[:, None, rows]
            return on_scales(before + model.gains(changes, rows)) - on_scales(before)

        level = mean(on_scales(model.baseline), weights)[:, None]
        if not len(pool):  # no tree reads the feature
            return np.repeat(level, pool.shape[1], axis=1)
        if model.is_sum and not link:
            return level + self.engine.mean_changes({feature: pool}, weights)[feature]
        return level + self._mean_gains({feature: pool}, weights, gains)[feature]

    def row_dependence(self, sets: Sequence[Features]) -> list[Array]:
        """Return each set's partial dependence at the rows' own values.

        Each is outputs × rows, and not centred. A set that no tree reads gets the mean
        response, in a read-only array.
        """
        return [both[0] for both in self._at_rows(sets, with_rest=False)]

    def both_dependences(self, sets: Sequence[Features]) -> list[Array]:
        """Return the partial dependence on each set, and on all features outside it.

        Each item is 2 × outputs × rows, at the rows' own values and not centred. A set
        that no tree reads gets the mean response, and then the baseline.
        """
        return list(map(np.stack, self._at_rows(sets, with_rest=True)))

    def _at_rows(self, sets: Sequence[Features], with_rest: bool) -> list[list[Array]]:
        """Return the partial dependence on each set, and on the rest: outputs × rows.

        The second, at a row, is its mean response as the set takes the values of all
        rows in turn. Without ``with_rest`` it is left at the baseline. Unless the
        response is a sum of leaves, each set must be one feature.
        """
        model, table, weights = self.model, self.model.table, self.model.data.weights
        assert model.is_checked
        sets = [tuple(filter(table.uses, features)) for features in sets]
        used = list(dict.fromkeys(filter(None, sets)))
        level, baseline = mean(model.baseline, weights)[:, None], model.baseline
        own: dict[Features, Array] = {(): np.broadcast_to(level, baseline.shape)}
        rest = {s: baseline.copy() for s in used if with_rest}
        if used and model.is_sum:
            for i, sums in enumerate(self.engine.complements(used) if rest else ()):
                rest[used[i]] += model.from_sums(sums)
            for i, sums in enumerate(self.engine.dependence(used)):
                own[used[i]] = model.from_sums(sums)
                own[used[i]] += level
        elif used:
            distinct = {feature: table.distinct(feature) for (feature,) in used}
            pools = {f: values.pool for f, values in distinct.items()}
            shares = table.shares(weights)
            mass = {f: np.bincount(distinct[f].codes, shares) for (f,) in rest}

            def gains(f: int, rows: slice, changes: Array) -> Array:
                found = model.gains(changes, rows)
                if with_rest:
                    rest[f,][:, rows] += np.einsum("opr,p->or", found, mass[f])
                return found

            for f, curve in self._mean_gains(pools, weights, gains).items():
                own[f,] = (level + curve).take(distinct[f].codes, axis=1)
        return [[own[s], rest.get(s, baseline)] for s in sets]

    def _mean_gains(self, pools: Pools, weights: Weights, gain: Reduce[Array]) -> Pools:
        """Return, by feature, the response's mean rise at each point: outputs × points.

        Every row is moved to every value in the feature's pool, and the mean is by
        ``weights``. ``gain`` takes the changes of a block's margins (margins × points
        × rows) to the rises of its response (outputs × points × rows).
        """
        ranks, shares = self.model.table.ranks, self.model.table.shares(weights)

        def weigh(feature: int, rows: slice, changes: Array) -> Array:
            return np.einsum("opr,r->op", gain(feature, rows, changes), shares[rows])

        found: dict[int, Any] = dict.fromkeys(pools, 0.0)
        for feature, part in self.engine.reduce_changes(ranks, pools, weigh):
            found[feature] += part
        return found

    def _ranked(self, moves: Moves) -> RankedMoves | None:
        """Return the moves with their grids as ranks, or None if a grid has none.

        That is when one of its values changes a column that is not known to be its
        feature's. A pipeline that fails on a grid raises ``Unreadable``.
        """
        rank = partial(guarded, self.model.table.pool)
        pools = list(map(rank, moves.features, moves.pools))
        return None if any(p is None for p in pools) else RankedMoves(moves, pools)

    @contextmanager
    def _checking(self) -> Iterator[None]:
        """Catch ``Unreadable`` from the block, and store it as the trees' failure.

        If the trees are ``required``, a ``ValueError`` is then raised in its place.
        """
        try:
            yield
        except Unreadable as reason:
            self.model.shared.failure = str(reason)
            if self.required:
                raise refusal(reason) from None


class ViewPredictor(Predictor):
    """A predictor that spares a pipeline most of the rows that a view moves.

    The steps keep the columns apart, so they need see only each distinct new value
    once. The trees then route the rows, if they have passed their check by then.
    """

    def __init__(self, model: TreeModel) -> None:
        super().__init__(model.predictor.caller, model.response, model.baseline)
        self.model = model

    def predict(self, rows: Array, edits: Edits) -> Array:
        model = self.model
        is_trusted = model.is_checked and not model.shared.failure
        if not (is_trusted and self.data.schema.restored):
            return super().predict(rows, edits)
        table, real = model.table, self.data.real_edits(rows, edits)
        moved = {}
        for feature in range(len(self.data.schema.features)):
            own = [real.get(p) for p in self.data.schema.owned_positions(feature)]
            if any(own):
                is_whole = all(edit is own[0] for edit in own)
                if not is_whole or (ranks := self._ranks(feature, own[0])) is None:
                    return super().predict(rows, edits)
                moved[feature] = ranks
        engine = next(e for (t, _), e in model.shared.engines.items() if t is table)
        response = self.baseline.take(rows, axis=1)
        for part in row_blocks(len(rows), 1 + _RANKS_A_BLOCK // (1 + len(table.ranks))):
            new = {feature: pool[:, part] for feature, pool in moved.items()}
            _add_gains(model, engine, rows[part], new, response[:, part])
        return response

    def _ranks(self, feature: int, edit: Any) -> Array | None:
        """Return an edit of a feature's own columns as ranks; None if it has none."""
        table = self.model.table
        if edit.values is not None and edit.patched is None:
            return None
        ranks = table.pool(feature, Edit(edit.sources))
        if ranks is None or edit.values is None:
            return ranks
        values, codes = np.unique(edit.values, return_inverse=True)
        once = Edit(np.arange(len(values)), values, stores_zero=edit.stores_zero)
        rows = np.zeros(len(values), dtype=np.intp)
        try:
            found = guarded(table.rank, rows, self.data.column_edits([(feature, once)]))
        except Unreadable:  # the model itself may yet take them, or say why not
            return None
        columns = table.columns(feature)
        if np.delete(found != table.ranks[:, :1], columns, axis=0).any():
            return None
        ranks[:, edit.patched] = found[columns].take(codes, axis=1)
        return ranks


def _add_gains(
    model: TreeModel, engine: Engine, rows: Array, new: Pools, response: Array
) -> None:
    """Add to ``response`` (outputs × rows) what ``new`` ranks of some features gain."""
    before = model.table.ranks.take(rows, axis=1)
    after = before.copy()
    for feature, ranks in new.items():
        after[model.table.columns(feature)] = ranks
    # A row that crosses no split keeps its baseline, to the last digit.
    if len(moved := np.flatnonzero((after != before).any(axis=0))):
        changes = engine.margins(after.take(moved, axis=1))
        changes -= model.margins.take(rows[moved], axis=1)
        response[:, moved] += model.gains(changes[:, None], rows[moved])[:, 0]


def main_edges(
    model: TreeModel, engine: Engine, terms: _Terms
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
    changes, margins = _changes(engine, table.ranks, windows)
    model.check_rows(engine, margins)
    when_missing, _ = _changes(engine, table.ranks, absences)

    def answer(term: RankedMoves) -> EdgePredictions:
        (feature,), rows, axes, _, donor = term.moves

        def response(found: dict[int, Array], n_edges: int) -> Array:
            if feature not in found:
                return on_rows(model.baseline, rows)[:, None].repeat(n_edges, axis=1)
            return _respond(model, on_rows(found.pop(feature), rows), rows)

        edges = response(changes, len(axes[0].offsets))
        missing = None if donor is None else response(when_missing, 1)[:, 0]
        return EdgePredictions(edges, missing, "tree")

    return list(in_threads(answer, terms, model.n_threads))


def pair_edges(
    model: TreeModel, engine: Engine, terms: _Terms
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


def _hold_first(model: TreeModel, engine: Engine, terms: _Terms) -> list[Array]:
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
        changes, margins = _changes(engine, ranks, windows)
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


def _changes(engine: Engine, ranks: Array, windows: Windows) -> WindowChanges:
    """Return ``engine.window_changes``; for no windows, an empty dict and None."""
    return engine.window_changes(ranks, windows) if windows else ({}, None)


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
