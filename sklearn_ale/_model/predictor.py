"""The response of edited rows, from the model's own predictions.

A ``BatchCaller`` sends edited rows to the model, and a ``Predictor`` puts its answers
on the scale that is explained. Every method moves rows and puts them in new batches,
numbered from 0. So a prediction that is random, or follows the other rows or the index,
would pass for effects, and such a model is refused.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from itertools import pairwise, starmap
from typing import Any, Literal, NamedTuple

import numpy as np
from sklearn import config_context, get_config
from sklearn.base import MetaEstimatorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.preprocessing import FunctionTransformer

from .._base.axis import Axis, predict_edges
from .._base.stats import Array, weighted_rows
from .._data.dataset import Dataset
from .._data.devices import is_out_of_memory
from .._data.table import Edit, Table
from .._libraries import adapt
from .estimators import all_parts, final_adapter
from .response import (
    MARGIN,
    OF_PROBABILITIES,
    BadPredictions,
    RawOutput,
    Response,
    call,
    join,
    name_outputs,
)

Edits = Mapping[int, Edit]  # as from `Dataset.edits`

# Larger batches are no faster: they leave the cache, and the allocator maps fresh
# pages for each. Pipelines also multiply a batch's size when they encode it.
_BATCH_MIB = 16
_HUGE = 1000  # times the size that nine in ten responses stay within
# A GPU idles on fewer rows than this, however wide they are.
_DEVICE_ROWS = 2**16


def batch_rows(table: Table) -> int:
    """Return the most rows that a batch of this table may have."""
    wanted = _BATCH_MIB * 2**20
    if table.is_on_device:
        wanted = max(wanted, _DEVICE_ROWS * table.row_bytes)
    limit = min(wanted, get_config()["working_memory"] * 2**20)
    return max(1, int(limit // table.row_bytes))


@contextmanager
def advising_on_memory() -> Iterator[None]:
    """Add to an error for lack of memory how to make the batches smaller."""
    try:
        yield
    except Exception as error:
        # A worker may have added the advice already.
        is_told = "working_memory" in str(getattr(error, "__notes__", ""))
        if is_out_of_memory(error) and not is_told:
            setting = get_config()["working_memory"]
            lower = min(setting, _BATCH_MIB) / 4
            error.add_note(
                "Memory ran out. Batches are bounded by scikit-learn's working_memory, "
                f"which is {setting:g} MiB. Lower n_jobs, or that setting, as in `with "
                f"sklearn.config_context(working_memory={lower:g})`."
            )
        raise


def even_slices(n_rows: int, n_parts: int) -> list[slice]:
    """Return up to ``n_parts`` slices that cover the rows, of nearly equal lengths."""
    n_parts = max(1, min(n_parts, n_rows))
    ends = [i * n_rows // n_parts for i in range(n_parts + 1)]
    return list(starmap(slice, pairwise(ends)))


def _batch_slices(table: Table, n_rows: int) -> list[slice]:
    return even_slices(n_rows, -(-n_rows // batch_rows(table)))


def cut(edits: Edits, part: slice) -> dict[int, Edit]:
    """Return the edits for one slice of the edited rows."""
    return {position: edit.part(part) for position, edit in edits.items()}


def batches(table: Table, rows: Array, edits: Edits) -> Iterator[tuple[Any, int]]:
    """Yield the edited rows as tables of even size, each with its length."""
    for part in _batch_slices(table, len(rows)):
        yield table.take(rows[part], cut(edits, part)), part.stop - part.start


# Models that cost less than a copy of their input does, and that only read it.
_READERS = ("sklearn.linear_model.", "sklearn.neural_network.", "sklearn.tree.")
_MIN_ROWS = 10_000
# A sweep predicts every row, so it pays only where nearly all of them are wanted.
_MIN_SHARE = 0.9


class BatchCaller:
    """Calls a model on edited rows of a table, in fresh batches."""

    def __init__(self, model: Any, data: Dataset) -> None:
        self.model, self.data = model, data
        self.on_batch: Callable[[int], None] | None = None  # is told each one's length

    def __call__(self, method: str, rows: Array, edits: Edits) -> RawOutput:
        """Return the model's raw output for ``rows`` of the table, after ``edits``."""
        parts = []
        with advising_on_memory():
            for raw in self._outputs(method, rows, edits):
                parts.append(raw)
                if self.on_batch is not None:
                    self.on_batch(raw.values.shape[1])
        return join(parts)

    def _outputs(self, method: str, rows: Array, edits: Edits) -> Iterator[RawOutput]:
        """Yield the output for the edited rows, a batch at a time."""
        table = self.data.table
        for part in _batch_slices(table, len(rows)):
            n_rows, moved = len(rows[part]), cut(edits, part)
            batch = table.take(rows[part], self.data.real_edits(rows[part], moved))
            batch, n_spare = table.pad(batch)
            raw = call(self.model, method, batch, n_rows + n_spare)
            del batch  # or two would be alive while the next is built
            yield replace(raw, values=raw.values[:, :n_rows])


class InPlaceCaller(BatchCaller):
    """A caller that edits one working copy of a table of numbers, and undoes it after.

    Only a model that neither writes into its input nor keeps it may see that copy, and
    only an exact class of scikit-learn's is known not to.
    """

    @staticmethod
    def suits(model: Any, table: Table) -> bool:
        """Tell whether the model may safely see a working copy, and would gain."""
        return (
            table.numbers is not None
            and table.shape[0] >= _MIN_ROWS
            and type(model).__module__.startswith(_READERS)
            and not isinstance(model, MetaEstimatorMixin)
            and not any(map(callable, vars(model).values()))
        )

    @cached_property
    def blocks(self) -> list[tuple[slice, Array]]:
        """The working copy: each batch's rows, and their numbers."""
        table = self.data.table
        assert table.numbers is not None
        parts = _batch_slices(table, self.data.n_rows)
        return [(part, table.numbers[part].copy(order="F")) for part in parts]

    def _outputs(self, method: str, rows: Array, edits: Edits) -> Iterator[RawOutput]:
        """Yield the outputs from the working copy, if the rows are made of sweeps.

        A *sweep* is a run of ascending rows that holds nearly all of the table.
        """
        starts = 1 + np.flatnonzero(rows[1:] <= rows[:-1])
        is_swept = len(rows) >= _MIN_SHARE * self.data.n_rows * (len(starts) + 1)
        if not is_swept or any(p < 0 or e.values is not None for p, e in edits.items()):
            yield from super()._outputs(method, rows, edits)
            return
        for sweep in starmap(slice, pairwise([0, *starts, len(rows)])):
            yield from self._sweep(method, rows[sweep], cut(edits, sweep))

    def _sweep(self, method: str, rows: Array, edits: Edits) -> Iterator[RawOutput]:
        """Yield the output for the edited rows of one sweep, a batch at a time."""
        table = self.data.table
        assert table.numbers is not None
        for part, block in self.blocks:
            within = slice(*np.searchsorted(rows, [part.start, part.stop]))
            is_whole = within.stop - within.start == len(block)
            wanted: Any = slice(None) if is_whole else rows[within] - part.start
            saved = {position: block[:, position].copy() for position in edits}
            try:
                for position, edit in cut(edits, within).items():
                    source = table.numbers[:, position]
                    block[:, position][wanted] = edit.copy_from(source)
                # Edits only move values that the baseline has had checked.
                with config_context(assume_finite=True if edits else None):
                    raw = call(self.model, method, table.wrap(block), len(block))
            finally:
                for position, column in saved.items():
                    block[:, position] = column
            yield raw if is_whole else raw.on_rows(wanted)


# The one question that ALE asks of a model: its response at moved rows.
#
# ``Predictor`` answers by calling the model, and ``TreeBackend`` from its trees.


class Moves(NamedTuple):
    """The rows of one term, and the grid points to which they are to be moved."""

    features: tuple[int, ...]
    rows: Array | None  # of the dataset; ``None`` for all of them
    axes: tuple[Axis, ...]  # where those rows stand, and the edges that they visit
    pools: tuple[Edit, ...]  # each feature's grid points, in order
    missing_donor: int | None = None  # a row that lacks the one feature, if any does


class EdgePredictions(NamedTuple):
    """The response of a term's rows at the edges of their own intervals or cells."""

    # outputs × edges [× edges] × rows; the baseline where an edge does not exist
    edges: Array
    when_missing: Array | None  # outputs × rows, if there is a ``missing_donor``
    method: Literal["brute", "tree"]


_PROBED_ROWS = 500  # on which a margin must give the probabilities, digit for digit


class Predictor:
    """The response of a model at edited rows of a table, by calling the model.

    ``baseline`` is the response at the rows as they are: (n_outputs, n_rows).
    """

    def __init__(
        self, caller: BatchCaller, response: Response, baseline: Array
    ) -> None:
        self.caller, self.data = caller, caller.data
        self.response, self.baseline = response, baseline

    @cached_property
    def rounding(self) -> Array:
        """The possible rounding error of a row's local effect: (n_outputs, n_rows)."""
        return self.response.rounding(self.baseline)

    @cached_property
    def typical_rounding(self) -> Array:
        """The median of ``rounding`` over the rows: (n_outputs,).

        That bound grows with the mean and the spread of all rows. So a few huge
        responses are first cut down, lest they make a real effect pass for rounding.
        """
        size = np.abs(self.baseline)
        usual = np.quantile(size, 0.9, axis=1, keepdims=True, method="lower")
        limit = np.where(usual > 0, _HUGE * usual, np.inf)
        if (size <= limit).all():
            return np.median(self.rounding, axis=1)
        return np.median(self.response.rounding(self.baseline.clip(-limit, limit)), 1)

    def predict(self, rows: Array, edits: Edits) -> Array:
        """Return the response at the edited rows: (n_outputs, len(rows))."""
        return self.response(self.caller(self.response.called_method, rows, edits))

    def mix(self, features: Sequence[int], rows: Array, donors: Array) -> Array:
        """Return the response of rows that take ``features`` from their ``donors``.

        There is one donor for each row, and the shape is (n_outputs, len(rows)).
        """
        return self.predict(rows, self.data.edits((f, Edit(donors)) for f in features))

    def edge_predictions(self, moves: Moves) -> EdgePredictions:
        """Return the response of one term's rows at their edges, and when missing."""
        baseline = self.baseline if moves.rows is None else self.baseline[:, moves.rows]
        edges = predict_edges(partial(self.at_points, moves), moves.axes, baseline)
        when_missing = None
        if moves.missing_donor is not None:
            rows = np.arange(self.data.n_rows) if moves.rows is None else moves.rows
            donors = np.full(len(rows), moves.missing_donor)
            when_missing = self.mix(moves.features, rows, donors)
        return EdgePredictions(edges, when_missing, "brute")

    def at_points(self, moves: Moves, rows: Array, points: Sequence[Array]) -> Array:
        """Return the response of rows at given grid points: (n_outputs, len(rows)).

        ``rows`` are places in ``moves.rows``. ``points`` has an array for each of the
        term's features, which holds each row's position on that grid.
        """
        pools = (replace(pool, index=points[i]) for i, pool in enumerate(moves.pools))
        edits = self.data.edits(zip(moves.features, pools, strict=True))
        return self.predict(rows if moves.rows is None else moves.rows[rows], edits)


def learn_response(
    model: Any,
    unedited: Callable[[str, Array], RawOutput],
    n_rows: int,
    method: str,
    link: str | None,
    positive_class: int,
) -> tuple[Response, Array]:
    """Return the response, and its baseline: (n_outputs, n_rows).

    ``unedited(method, rows)`` is the model's output for rows as they are. The response
    is read off the model's margins if they are a multiple of its log-odds or class
    scores. If a part of the rows shows that, the others need no probabilities.
    """
    final, everyone = final_adapter(model), np.arange(n_rows)
    has_margin = (
        link in OF_PROBABILITIES
        and method != MARGIN
        and MARGIN in final.response_methods()
        and not final.overrides_prediction
    )
    is_probed = has_margin and n_rows > 2 * _PROBED_ROWS
    probes = [everyone[:: n_rows // _PROBED_ROWS]] if is_probed else []
    for rows in (*probes, everyone):
        raw = unedited(method, rows)
        outputs = name_outputs(model, method, raw, positive_class)
        response = Response(method, link, outputs, len(raw.values), raw.eps)
        response.check(raw)
        if has_margin and response.take_margins(raw, unedited(MARGIN, rows)):
            raw = unedited(MARGIN, everyone)
            break
    else:
        if link in OF_PROBABILITIES:
            response.calibrate(raw)
    return response, np.ascontiguousarray(response(raw))


@contextmanager
def computing(label: str) -> Iterator[None]:
    """Add to any error in this context that ``label`` was being computed."""
    try:
        yield
    except BadPredictions as error:
        raise ValueError(f"While computing {label}: {error}") from None
    except Exception as error:
        error.add_note(f"Raised while sklearn_ale was computing {label}.")
        raise


# Refusing a model whose prediction for a row depends on more than that row's cells.

_REPEATED_ROWS = 64
_LABELLED_ROWS = 1000
# A share of the response's deviation. It holds under a thousandth of the variance, and
# may be the rounding of a model that computes in fewer digits than it answers in.
_HARMLESS = 0.02
_HALF_BITS = (8, 11)  # significant ones, of bfloat16 and float16
_REFUSAL = (
    "The model's predictions do not repeat: the same rows give other values in another "
    "order, batch or index. A prediction must depend on the cells of its row alone. If "
    "the model takes a lag or a batch's mean, or reads the index, make that a column "
    "of X beforehand, as X.assign(lag=X['a'].shift()) and X.reset_index() do. If it "
    "aligns on the index, let it go by position. If it is random, switch that off, "
    "such as dropout."
)


def repeated_batches(response: Array) -> list[Array]:
    """Return two batches of rows: of low responses falling, and of high ones rising.

    Neither has the table's mean, range or order. The choice ignores positions.
    """
    rows = np.argsort(response)[:: -(-len(response) // _REPEATED_ROWS)]
    low, high = np.array_split(rows, 2)
    return [batch for batch in (low[::-1], high) if len(batch)]


def check_row_wise(predictor: Predictor) -> None:
    """Raise unless a few rows, in other batches, get their baseline again."""
    baseline = predictor.baseline
    repeated = repeated_batches(baseline[np.ptp(baseline, axis=1).argmax()])
    with computing("a few predictions again, to see whether they repeat"):
        again = np.hstack([predictor.predict(rows, {}) for rows in repeated])
    first = baseline[:, np.hstack(repeated)]
    _check_agreement(first, again, predictor.response.rounding(again))


def check_ignores_index(model: Any, method: str, data: Dataset) -> None:
    """Raise unless some rows of a frame are predicted alike without their labels.

    Only the caller's own code can read an index, so other models are not asked.
    """
    if data.table.index is None or all(map(_is_stock, all_parts(model))):
        return
    counted = weighted_rows(data.n_rows, data.weights)
    rows = counted[:: -len(counted) // _LABELLED_ROWS]  # backwards, so none is in place
    with computing("some predictions under the labels of the index of X"):
        own = call(model, method, data.table.take_labelled(rows), len(rows))
    try:
        fresh = call(model, method, data.table.take(rows, {}), len(rows))
    except Exception as error:  # of the caller's code, so of any kind
        raise ValueError(_REFUSAL) from error
    first, again = (np.nan_to_num(r.values, posinf=0, neginf=0) for r in (own, fresh))
    _check_agreement(first, again, 2 * own.eps * np.abs(first))


def _is_stock(part: Any) -> bool:
    """Tell whether a part of a model runs only a known library's code."""
    if isinstance(part, FrozenEstimator):
        return all(map(_is_stock, all_parts(part.estimator)))
    return adapt(part).is_stock and not isinstance(part, FunctionTransformer)


def _check_agreement(first: Array, again: Array, rounding: Array) -> None:
    """Raise unless two sets of responses (outputs × rows) differ only by rounding."""
    mantissas = np.frexp(first)[0]
    for bits in _HALF_BITS:  # half floats that were widened still move in long steps
        if not (mantissas * 2**bits % 1).any():
            rounding = np.maximum(rounding, 2.0 ** (1 - bits) * np.abs(first))
    gap = np.maximum(np.abs(again - first) - rounding, 0)
    if not (np.sqrt(np.mean(gap**2, 1)) <= _HARMLESS * first.std(axis=1)).all():
        raise ValueError(_REFUSAL)
