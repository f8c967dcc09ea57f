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
from itertools import chain
from typing import Any

import numpy as np

from .._base.axis import Axis
from .._base.stats import Array, Weights, invert_link, mean, on_rows
from .._data.table import Edit
from .._libraries.parsed import Unreadable
from .._model.predictor import EdgePredictions, Edits, Moves, Predictor
from .bitset_engine import BitsetEngine
from .check import check_edges, check_rows
from .engine import (
    ByFeature,
    BySet,
    Engine,
    EngineName,
    Features,
    Window,
    Windows,
    in_threads,
)
from .model import TreeModel
from .ranked import row_blocks

_RANKS_A_BLOCK = 2**23  # of the rows that are copied at a time, to be moved
_LINK_ROWS = 8192  # at a time, so that the link's steps work in cache

_Term = tuple[Moves, Windows]  # the windows are on all rows of the table
_Answers = list[EdgePredictions]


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
                check_rows(self.model, self.engine)
        return self.model.shared.failure is None

    def edge_predictions(self, terms: Sequence[Moves]) -> list[EdgePredictions | None]:
        """Return the response at each term's edges, or None where it must be predicted.

        An item's ``edges`` is outputs × edges × rows, with a second axis of edges for a
        pair. The terms are all pairs, or main effects of different features. An item is
        None if its grid cannot be ranked, and all are once a check has failed; a new
        failure of ``required`` trees raises ``ValueError``. Some of the moved rows are
        also predicted, as a check of the whole way here.
        """
        answers: dict[int, EdgePredictions] = {}
        if terms and self.model.shared.failure is None:
            with self._checking():
                ranked = {i: r for i, t in enumerate(terms) if (r := self._ranked(t))}
                compute = _main_edges if len(terms[0].features) == 1 else _pair_edges
                found = compute(self.model, self.engine, list(ranked.values()))
                check_edges(self.model, [terms[i] for i in ranked], found)
                answers = dict(zip(ranked, found, strict=True))
        return [answers.get(i) for i in range(len(terms))]

    def at_points(
        self, moves: Moves, rows: Array, points: Sequence[Array]
    ) -> Array | None:
        """Return the response of rows at grid points of their own: outputs × rows.

        ``rows`` are places in ``moves.rows``, and may repeat. ``points`` has, for each
        feature, each row's position on that feature's grid. Return None if a grid
        cannot be ranked, so that the rows must be predicted.
        """
        if (pools := self._pools(moves)) is None:
            return None
        new = {f: pools[f].take(points[i], axis=1) for i, f in enumerate(pools)}
        rows = rows if moves.rows is None else moves.rows[rows]
        return _at_ranks(self.model, self.engine, rows, new)

    def grid_dependence(self, moves: Moves, weights: Weights) -> Array | None:
        """Return one feature's partial dependence on its grid: outputs × grid points.

        It is the mean response over ``moves.rows``, not centred, and ``weights`` go
        with those rows. Under a link, the means before the link follow as further
        outputs. Return None if the grid cannot be ranked, so that it must be predicted.
        """
        if (pools := self._pools(moves)) is None:
            return None
        if moves.rows is not None:
            own, weights = weights, np.zeros(self.model.data.n_rows)
            weights[moves.rows] = 1.0 if own is None else own
        link = self.model.response.invertible_link
        return self._curves(pools, weights, link)[moves.features[0]]

    def row_dependence(self, sets: Sequence[Features]) -> list[Array]:
        """Return each set's partial dependence at the rows' own values.

        Each is outputs × rows, and not centred. A set that no tree reads gets the mean
        response, in a read-only array. Unless the response is a sum of leaves, each set
        must be one feature.
        """
        return self._at_rows(sets, {})

    def both_dependences(self, sets: Sequence[Features]) -> list[Array]:
        """Return the partial dependence on each set, and on all features outside it.

        Each item is 2 × outputs × rows, as of ``row_dependence``. The second, at a row,
        is its mean response as the set takes the values of all rows in turn.
        """
        model, uses = self.model, self.model.table.uses
        sets = [tuple(filter(uses, features)) for features in sets]
        rest = {features: model.baseline.copy() for features in sets if features}
        if model.is_sum and rest:
            for features, sums in self.engine.complements(list(rest)).items():
                rest[features] += model.respond(sums)
        own = self._at_rows(sets, {} if model.is_sum else rest)
        others = (rest.get(features, model.baseline) for features in sets)
        return list(map(np.stack, zip(own, others, strict=True)))

    def _at_rows(self, sets: Sequence[Features], rest: BySet) -> list[Array]:
        """Return the partial dependence on each set, at the rows: outputs × rows.

        A response that is no sum also adds to ``rest`` each row's mean gain, as a
        feature takes the values of all rows.
        """
        model, table, weights = self.model, self.model.table, self.model.data.weights
        level = mean(model.baseline, weights)[:, None]
        found: BySet = {(): np.broadcast_to(level, model.baseline.shape)}
        sets = [tuple(filter(table.uses, features)) for features in sets]
        used = list(dict.fromkeys(filter(None, sets)))
        if model.is_sum and isinstance(engine := self.engine, BitsetEngine):
            sums = engine.dependence(used)
            found |= {s: level + model.respond(sums.pop(s)) for s in used}
        else:
            pools, codes = {}, {}
            for (f,) in used:
                pools[f], codes[f] = table.distinct(f)
            mass = {f: np.bincount(codes[f], table.shares(weights)) for (f,) in rest}

            def note(f: int, rows: slice, gains: Array) -> None:
                rest[f,][:, rows] += np.einsum("opr,p->or", gains, mass[f])

            curves = self._curves(pools, weights, None, note if rest else None)
            found |= {(f,): curves[f].take(codes[f], axis=1) for f in pools}
        return [found[features] for features in sets]

    def _curves(
        self, pools: ByFeature, weights: Weights, link: str | None, note: Any = None
    ) -> ByFeature:
        """Return the mean response as each feature takes each value: outputs × points.

        The mean is over the table's rows, by ``weights``. Given a ``link``, the means
        before it follow as further outputs. Where the response is computed for each
        row, ``note(feature, rows, gains)`` sees each block's: outputs × points × rows.
        """
        model, shares = self.model, self.model.table.shares(weights)

        def on_scales(values: Array) -> Array:
            return np.vstack([values, invert_link(values, link)]) if link else values

        def mean_gain(feature: int, rows: slice, changes: Array) -> Array:
            gains, before = model.gains(changes, rows), model.baseline[:, None, rows]
            if note is not None:
                note(feature, rows, gains)
            if link:
                gains = on_scales(before + gains) - on_scales(before)
            return np.einsum("opr,r->op", gains, shares[rows])

        read = {feature: pool for feature, pool in pools.items() if len(pool)}
        if read and model.is_sum and not link:
            sums = self.engine.mean_changes(read, weights)
            found = {feature: model.respond(sums[feature]) for feature in read}
        else:
            found = self.engine.sum_changes(read, mean_gain) if read else {}
        level = mean(on_scales(model.baseline), weights)[:, None]
        return {f: level + found.get(f, np.zeros(pools[f].shape[1])) for f in pools}

    def _pools(self, moves: Moves) -> ByFeature | None:
        """Return a term's grids as ranks, by feature; None if a grid has none."""
        edits = zip(moves.features, moves.pools, strict=True)
        pools: Any = {f: self.model.table.pool(f, edit) for f, edit in edits}
        return None if any(pool is None for pool in pools.values()) else pools

    def _ranked(self, moves: Moves) -> _Term | None:
        """Return a term's moves with their windows; None if a grid has no ranks."""
        if (pools := self._pools(moves)) is None:
            return None
        window = partial(_window, rows=moves.rows, n_rows=self.model.data.n_rows)
        axes = zip(pools, moves.axes, strict=True)
        return moves, {feature: window(axis, pools[feature]) for feature, axis in axes}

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
        is_trusted = model.at_rows is not None and not model.shared.failure
        if not (is_trusted and self.data.schema.restored):
            return super().predict(rows, edits)
        real, moved = self.data.real_edits(rows, edits), {}
        for feature in range(len(self.data.schema.features)):
            own = [real.get(p) for p in self.data.schema.owned_positions(feature)]
            if any(own):
                is_whole = all(edit is own[0] for edit in own)
                if not is_whole or (ranks := self._ranks(feature, own[0])) is None:
                    return super().predict(rows, edits)
                moved[feature] = ranks
        return _at_ranks(model, model.engine(), rows, moved)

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
        if (found := table.pool(feature, once)) is None:
            return None
        ranks[:, edit.patched] = found.take(codes, axis=1)
        return ranks


def _at_ranks(model: TreeModel, engine: Engine, rows: Array, new: ByFeature) -> Array:
    """Return the response of rows whose features take ``new`` ranks: outputs × rows."""
    table, response = model.table, model.baseline.take(rows, axis=1)
    # A row that crosses no split keeps its baseline, to the last digit.
    crosses = [(new[f] != table.ranks[table.columns(f)][:, rows]).any(0) for f in new]
    moved = np.flatnonzero(np.any(crosses, axis=0))
    for part in row_blocks(len(moved), 1 + _RANKS_A_BLOCK // (1 + len(table.ranks))):
        places, own = moved[part], rows[moved[part]]
        ranks = table.ranks.take(own, axis=1)
        for feature, values in new.items():
            ranks[table.columns(feature)] = values.take(places, axis=1)
        changes = engine.margins(ranks) - table.margins.take(own, axis=1)
        response[:, places] += model.gains(changes[:, None], own)[:, 0]
    return response


def _main_edges(model: TreeModel, engine: Engine, terms: list[_Term]) -> _Answers:
    """Return an ``EdgePredictions`` for each main effect, in order.

    Its ``edges`` (outputs × edges × the term's rows) is the response with each row
    moved to the grid points around it. That is the row's baseline where it has no such
    edge, or no tree reads the feature. ``when_missing`` (outputs × rows) is the
    response with the feature missing, or None if the term has no ``missing_donor``.

    The terms must be of different features, and share one pass. That also gives the
    rows' own margins, so the trees are checked here, which may raise ``Unreadable``.
    """
    table, absences = model.table, {}
    windows = {feature: own[feature] for _, own in terms for feature in own}
    for moves, own in terms:
        if moves.missing_donor is not None:
            (feature,) = moves.features
            absent = table.ranks[table.columns(feature), moves.missing_donor, None]
            is_moved = (own[feature].first < own[feature].stop).astype(np.int8)
            absences[feature] = Window(absent, 1, 0 * is_moved, is_moved)
    changes, margins = _changes(engine, table.ranks, windows)
    check_rows(model, engine, margins)
    without, _ = _changes(engine, table.ranks, absences)

    def answer(term: _Term) -> EdgePredictions:
        (f,), rows = term[0].features, term[0].rows
        missing = _respond(model, without.pop(f), rows)[:, 0] if f in without else None
        return EdgePredictions(_respond(model, changes.pop(f), rows), missing, "tree")

    return list(in_threads(answer, terms, model.n_threads))


def _pair_edges(model: TreeModel, engine: Engine, terms: list[_Term]) -> _Answers:
    """Return an ``EdgePredictions`` for each pair, in order, or raise ``Unreadable``.

    Its ``edges`` is the response at the corners around each of the term's rows: outputs
    × first feature's edges × second's edges × rows, with the baseline where a corner
    does not exist. ``when_missing`` is None. The trees are checked first.

    An engine moves one feature of a row at a time. So one feature of a pair is *held*
    at each of its edges in turn, and the other is moved from there. Pairs that hold it
    alike share those passes, so each holds the feature that more others can.
    """
    check_rows(model, engine)
    choices = [[(f, window.key) for f, window in own.items()] for _, own in terms]
    counts = Counter(chain.from_iterable(choices))
    chosen = [max(own, key=lambda key: (counts[key], key)) for own in choices]
    found = {}
    for held, key in dict.fromkeys(chosen):
        group = [i for i, own in enumerate(chosen) if own == (held, key)]
        windows = {f: window for i in group for f, window in terms[i][1].items()}
        changes = _hold(model, engine, held, windows)
        rows = terms[group[0]][0].rows
        edges = {f: _respond(model, changes.pop(f), rows) for f in list(changes)}
        for i in group:
            a, b = terms[i][0].features
            found[i] = edges[b] if a == held else edges[a].swapaxes(1, 2)
    return [EdgePredictions(found[i], None, "tree") for i in range(len(terms))]


def _hold(model: TreeModel, engine: Engine, held: int, windows: Windows) -> ByFeature:
    """Return the changes at the corners of the ``held`` feature with each other one.

    Each is margins × the held feature's edges × the other's × rows. A row's change at a
    corner is the change from moving the held feature, plus the change from then moving
    the other. It is 0 where the row has no such corner.
    """
    table, window = model.table, windows.pop(held)
    k, n_rows = table.margins.shape
    shape = k, window.n_edges
    found = {f: np.zeros((*shape, windows[f].n_edges, n_rows)) for f in windows}
    for edge, has_edge in enumerate(window.holds(slice(None))):
        if not len(rows := np.flatnonzero(has_edge)):
            continue
        ranks = table.ranks.take(rows, axis=1)
        new = window.pool.take(window.first[rows] + edge, axis=1)
        crosses = (new != ranks[table.columns(held)]).any(axis=0)
        ranks[table.columns(held)] = new
        others = {feature: other.take(rows) for feature, other in windows.items()}
        changes, margins = _changes(engine, ranks, others)
        shift = engine.margins(ranks) if margins is None else margins
        shift = (shift - table.margins.take(rows, axis=1)) * crosses  # or exactly 0
        for f, other in others.items():
            total = shift[:, None] * other.holds(slice(None)) + changes.pop(f)
            found[f][:, edge][:, :, slice(None) if has_edge.all() else rows] = total
    return found


def _changes(engine: Engine, ranks: Array, windows: Windows) -> tuple[ByFeature, Any]:
    """Return ``engine.window_changes``, also for features that no tree reads."""
    read = {feature: window for feature, window in windows.items() if len(window.pool)}
    changes, margins = engine.window_changes(ranks, read) if read else ({}, None)
    k, n_rows = engine.ensemble.n_margins, ranks.shape[1]
    for f in windows.keys() - read.keys():
        changes[f] = np.zeros((k, windows[f].n_edges, n_rows))
    return changes, margins


def _window(axis: Axis, pool: Array, rows: Array | None, n_rows: int) -> Window:
    """Return the ``Window`` of an axis, whose grid is ``pool``, on ``n_rows``.

    The axis has those at the positions ``rows``, or all. The others do not move.
    """
    n_edges, places = len(axis.offsets), slice(None) if rows is None else rows
    first, stop = np.zeros((2, n_rows), np.min_scalar_type(-axis.size - 2 * n_edges))
    first[places] = axis.index + axis.offsets[0]
    # Only the last edge may be lacking where the grid goes on.
    end = first[places] + (n_edges - 1) + axis.exists(n_edges - 1)
    stop[places] = np.minimum(end, axis.size)
    return Window(pool, n_edges, first, stop)


def _respond(model: TreeModel, changes: Array, rows: Array | None) -> Array:
    """Return the response after changes of the margins: outputs × edges… × rows.

    ``changes`` is margins × edges… × all rows, and may be overwritten. ``rows`` are the
    positions to keep, or None for all. The result is the model's own baseline plus the
    trees' gain, so a row that changes no leaf keeps its prediction exactly.
    """
    flat = on_rows(changes.reshape(len(changes), -1, changes.shape[-1]), rows)
    shape = (len(model.baseline), *flat.shape[1:])
    response = flat if flat.shape == shape else np.empty(shape)
    for part in row_blocks(shape[2], _LINK_ROWS):
        own = part if rows is None else rows[part]
        gains = model.gains(flat[:, :, part], own)
        np.add(gains, model.baseline[:, None, own], out=response[:, :, part])
    return response.reshape(len(response), *changes.shape[1:-1], -1)
