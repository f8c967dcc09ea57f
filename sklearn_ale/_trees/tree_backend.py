"""The questions that a call may ask of a model's trees, answered by one engine.

For ALE, an *edge* is a grid point to which a row is moved, counted from its own bin.
For partial dependence, a sum of leaves can be averaged leaf by leaf. Any other response
must be computed for each row at each value first, which is affordable for one feature
at a time.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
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
from .engine import ByFeature, BySet, Engine, EngineName, Features, Window, in_threads
from .model import TreeModel
from .ranked import row_blocks

_RANKS_A_BLOCK = 2**23  # of the rows that are copied at a time, to be moved
_LINK_ROWS = 8192  # at a time, so that the link's steps work in cache

_Term = tuple[Moves, ByFeature]  # with each feature's grid, as ranks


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
        model, answers = self.model, dict[int, EdgePredictions]()
        if terms and model.shared.failure is None:
            with self._checking():
                pools = {i: p for i, t in enumerate(terms) if (p := self._pools(t))}
                compute = _main_edges if len(terms[0].features) == 1 else _pair_edges
                found = compute(
                    model, self.engine, [(terms[i], pools[i]) for i in pools]
                )
                check_edges(model, [terms[i] for i in pools], found)
                answers.update(zip(pools, found, strict=True))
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
        return self._at_rows([self._read(features) for features in sets], {})

    def both_dependences(self, sets: Sequence[Features]) -> list[Array]:
        """Return the partial dependence on each set, and on all features outside it.

        Each item is 2 × outputs × rows, as of ``row_dependence``. The second, at a row,
        is its mean response as the set takes the values of all rows in turn.
        """
        model, sets = self.model, [self._read(features) for features in sets]
        rest = {features: model.baseline.copy() for features in sets if features}
        if model.is_sum and rest:
            for features, sums in self.engine.complements(list(rest)).items():
                rest[features] += model.respond(sums)
        found = zip(
            sets, self._at_rows(sets, {} if model.is_sum else rest), strict=True
        )
        return [np.stack([own, rest.get(s, model.baseline)]) for s, own in found]

    def _read(self, features: Features) -> Features:
        """Return those of some features that the trees read."""
        return tuple(filter(self.model.table.uses, features))

    def _at_rows(self, sets: list[Features], rest: BySet) -> list[Array]:
        """Return the partial dependence on sets that the trees read: outputs × rows.

        A response that is no sum also adds to ``rest`` each row's mean gain, as a
        feature takes the values of all rows.
        """
        model, table, weights = self.model, self.model.table, self.model.data.weights
        level = mean(model.baseline, weights)[:, None]
        found: BySet = {(): np.broadcast_to(level, model.baseline.shape)}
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
        if not read:
            found = {}
        elif model.is_sum and not link:
            sums = self.engine.mean_changes(read, weights)
            found = {feature: model.respond(sums[feature]) for feature in read}
        else:
            found = self.engine.sum_changes(read, mean_gain)
        level = mean(on_scales(model.baseline), weights)[:, None]
        return {f: level + found.get(f, np.zeros(pools[f].shape[1])) for f in pools}

    def _pools(self, moves: Moves) -> ByFeature | None:
        """Return a term's grids as ranks, by feature; None if a grid has none."""
        edits = zip(moves.features, moves.pools, strict=True)
        pools: Any = {f: self.model.table.pool(f, edit) for f, edit in edits}
        return None if any(pool is None for pool in pools.values()) else pools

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


def _main_edges(
    model: TreeModel, engine: Engine, terms: list[_Term]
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
    for ((feature,), rows, (axis,), _, donor), pools in terms:
        if not table.uses(feature):
            continue
        window = windows[feature] = _window(
            axis, pools[feature], rows, model.data.n_rows
        )
        if donor is not None:
            absent = table.ranks[table.columns(feature), donor, None]
            is_moved = (window.first < window.stop).astype(np.int8)
            absences[feature] = Window(absent, 1, 0 * is_moved, is_moved)
    changes, margins = engine.window_changes(table.ranks, windows)
    check_rows(model, engine, margins)
    when_missing = engine.window_changes(table.ranks, absences)[0] if absences else {}

    def answer(term: _Term) -> EdgePredictions:
        (feature,), rows, (axis,), _, donor = term[0]

        def response(found: ByFeature, n_edges: int) -> Array:
            if feature not in found:
                return on_rows(model.baseline, rows)[:, None].repeat(n_edges, axis=1)
            return _respond(model, on_rows(found.pop(feature), rows), rows)

        missing = None if donor is None else response(when_missing, 1)[:, 0]
        return EdgePredictions(response(changes, len(axis.offsets)), missing, "tree")

    return list(in_threads(answer, terms, model.n_threads))


def _pair_edges(
    model: TreeModel, engine: Engine, terms: list[_Term]
) -> list[EdgePredictions]:
    """Return an ``EdgePredictions`` for each pair, in order, or raise ``Unreadable``.

    Its ``edges`` is the response at the corners around each of the term's rows: outputs
    × first feature's edges × second's edges × rows, with the baseline where a corner
    does not exist. ``when_missing`` is None. The trees are checked first.

    An engine moves one feature of a row at a time. So one feature of a pair is *held*
    at each of its edges in turn, and the other is moved from there. Pairs that hold it
    alike share those passes, so each holds the feature that more others can.
    """
    check_rows(model, engine)
    choices = [[_holding(term, side) for side in (0, 1)] for term in terms]
    counts = Counter(chain.from_iterable(choices))
    groups: dict[Any, dict[int, _Term]] = defaultdict(dict)
    for i, term in enumerate(terms):
        groups[max(choices[i], key=lambda key: (counts[key], key))][i] = term
    found: dict[int, Array] = {}
    for (held, *_), group in groups.items():
        edges = _hold(model, engine, held, list(group.values()))
        found.update(zip(group, edges, strict=True))
    return [EdgePredictions(found[i], None, "tree") for i in range(len(terms))]


def _holding(term: _Term, side: int) -> tuple[int, ...]:
    """Return one feature of a pair, and hashes of which rows it moves to which points.

    Pairs for which these are equal can share the passes that hold that feature.
    """
    (features, rows, axes, *_), pools = term
    arrays = pools[features[side]], axes[side].index, axes[side].offsets, rows
    return features[side], *(hash(np.array(a, float).tobytes()) for a in arrays)


def _hold(
    model: TreeModel, engine: Engine, held: int, terms: list[_Term]
) -> list[Array]:
    """Return each pair's response at its corners: outputs × edges × edges × rows.

    The pairs must all move the same rows to the same points of the ``held`` feature. A
    row's change at a corner is the change from moving that feature, plus the change
    from then moving the other. Where a corner does not exist, the row keeps its
    baseline.
    """
    table, rows = model.table, terms[0][0].rows
    axes = {f: a for t, _ in terms for f, a in zip(t.features, t.axes, strict=True)}
    pools = {feature: pool for _, own in terms for feature, pool in own.items()}
    axis, k = axes.pop(held), table.ensemble.n_margins
    shape = len(axis.offsets), len(axis.index)
    found = {f: np.zeros((k, len(other.offsets), *shape)) for f, other in axes.items()}
    for edge, offset in enumerate(axis.offsets):
        if not len(places := np.flatnonzero(axis.exists(edge))):
            continue
        own = places if rows is None else rows[places]
        some: Any = slice(None) if len(places) == len(axis.index) else places
        ranks = table.ranks.take(own, axis=1)
        new = pools[held].take(axis.index[places] + offset, axis=1)
        crosses = (new != ranks[table.columns(held)]).any(axis=0)
        ranks[table.columns(held)] = new
        windows = {
            f: _window(axes[f].take(some), pools[f], None, len(own)) for f in axes
        }
        read = {f: window for f, window in windows.items() if table.uses(f)}
        changes, margins = engine.window_changes(ranks, read)
        shift = engine.margins(ranks) if margins is None else margins
        shift = (shift - table.margins.take(own, axis=1)) * crosses  # or exactly 0
        for f, window in windows.items():
            total = shift[:, None] * window.holds(slice(None)) + changes.pop(f, 0.0)
            found[f][:, :, edge][:, :, some] = total
    for f, corners in found.items():
        flat = _respond(model, corners.reshape(k, -1, shape[1]), rows)
        found[f] = flat.reshape(-1, *corners.shape[1:])
    pairs = (moves.features for moves, _ in terms)
    return [found[b].swapaxes(1, 2) if a == held else found[a] for a, b in pairs]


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
