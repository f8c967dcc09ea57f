"""The response of edited rows, from the model's own predictions."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, Literal, NamedTuple

import numpy as np
from sklearn import config_context, get_config
from sklearn.base import MetaEstimatorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.preprocessing import FunctionTransformer

from .._base.axis import Axis
from .._base.moves import predict_edges
from .._base.stats import Array, less_class_mean, weighted_rows
from .._data.dataset import Dataset
from .._data.devices import is_out_of_memory
from .._data.table import Edit, Table
from .._libraries import adapt
from . import response as output
from .estimators import all_parts, final_adapter
from .response import MARGIN, RawOutput, Response, call, join, margin_factor

# Sending edited rows to the model, a batch at a time.


# Larger batches are no faster: they leave the cache, and the allocator maps fresh
# pages for each. Pipelines also multiply a batch's size when they encode it.
_BATCH_MIB = 16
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
        if not is_out_of_memory(error):
            raise
        setting = get_config()["working_memory"]
        advice = (
            "Memory ran out. Batches are bounded by scikit-learn's working_memory, "
            f"which is {setting:g} MiB. Lower it, as in `with sklearn.config_context("
            f"working_memory={min(setting, _BATCH_MIB) / 4:g})`, or lower n_jobs."
        )
        # It keeps its class, by which callers catch it.
        if error.args == (str(error),):
            error.args = (f"{error}\n{advice}",)
        else:
            error.add_note(advice)
        raise


def even_slices(n_rows: int, n_parts: int) -> list[slice]:
    """Return up to ``n_parts`` slices that cover the rows, of nearly equal lengths."""
    n_parts = max(1, min(n_parts, n_rows))
    return [
        slice(i * n_rows // n_parts, (i + 1) * n_rows // n_parts)
        for i in range(n_parts)
    ]


def cut(edits: Mapping[int, Edit], part: slice) -> dict[int, Edit]:
    """Return the edits for one slice of the edited rows."""
    return {position: edit.part(part) for position, edit in edits.items()}


def batches(
    table: Table, rows: Array, edits: Mapping[int, Edit]
) -> Iterator[tuple[Any, int]]:
    """Yield the edited rows as tables of even size, each with its length."""
    for part in even_slices(len(rows), -(-len(rows) // batch_rows(table))):
        yield table.take(rows[part], cut(edits, part)), part.stop - part.start


# Editing one working copy in place, for models that cost less than a copy does.


_READERS = ("sklearn.linear_model.", "sklearn.neural_network.", "sklearn.tree.")
_MIN_ROWS = 10_000
# A sweep predicts every row, so it pays only where nearly all of them are wanted.
_MIN_SHARE = 0.9


class Scratch:
    """A copy of a table of numbers, in batches, whose edits are undone after use.

    Only a model that neither writes into its input nor keeps it may see this, and
    only an exact class of scikit-learn's is known not to.
    """

    def __init__(self, table: Table) -> None:
        self.table, n_rows = table, table.shape[0]
        self.parts = even_slices(n_rows, -(-n_rows // batch_rows(table)))
        self.blocks: dict[int, Array] = {}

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

    def predict(
        self,
        call: Callable[[Any, int], RawOutput],
        rows: Array,
        edits: Mapping[int, Edit],
    ) -> RawOutput | None:
        """Return the output for edited rows, or None unless they are made of sweeps.

        A *sweep* is a run of ascending rows that holds nearly all of the table.
        ``call(batch, n_rows)`` calls the model.
        """
        n_rows = self.table.shape[0]
        starts = 1 + np.flatnonzero(rows[1:] <= rows[:-1])
        if len(rows) < _MIN_SHARE * n_rows * (len(starts) + 1) or any(
            e.values is not None for e in edits.values()
        ):
            return None
        sweeps = (slice(a, b) for a, b in pairwise([0, *starts, len(rows)]))
        return join(
            [raw for s in sweeps for raw in self._sweep(call, rows[s], cut(edits, s))]
        )

    def _sweep(
        self,
        call: Callable[[Any, int], RawOutput],
        rows: Array,
        edits: Mapping[int, Edit],
    ) -> list[RawOutput]:
        """Return the output for the edited rows of one sweep, a batch at a time."""
        numbers, results = self.table.numbers, []
        assert numbers is not None
        for part in self.parts:
            if part.start not in self.blocks:
                self.blocks[part.start] = numbers[part].copy(order="F")
            block = self.blocks[part.start]
            within = slice(*np.searchsorted(rows, [part.start, part.stop]))
            is_whole = within.stop - within.start == len(block)
            wanted: Any = slice(None) if is_whole else rows[within] - part.start
            saved = {position: block[:, position].copy() for position in edits}
            try:
                for position, edit in cut(edits, within).items():
                    block[:, position][wanted] = edit.copy_from(numbers[:, position])
                # Edits only move values that the baseline has had checked.
                with config_context(assume_finite=True if edits else None):
                    raw = call(self.table.wrap(block), len(block))
            finally:
                for position, column in saved.items():
                    block[:, position] = column
            results.append(
                raw
                if is_whole
                else replace(raw, values=raw.values.take(wanted, axis=1))
            )
        return results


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


Edits = Mapping[int, Edit]  # by the position of a column in the table
_PROBED_ROWS = 500  # on which a margin must give the probabilities, digit for digit
_OF_PROBABILITIES = ("logit", "softmax")  # the links that margins may undo
_PROBABILITY_SLACK = 1e-5  # for the rounding of a mean in float32


def _ignore(n_rows: int) -> None:
    pass


class BatchCaller:
    """Calls a model on edited rows of a table, in fresh batches."""

    def __init__(self, model: Any, data: Dataset) -> None:
        self.model, self.data = model, data
        self.on_batch: Callable[[int], None] = _ignore

    def __call__(self, method: str, rows: Array, edits: Edits) -> output.RawOutput:
        """Return the model's raw output for ``rows`` of the table, after ``edits``."""
        parts, table = [], self.data.table
        with advising_on_memory():
            for batch, n_rows in batches(table, rows, edits):
                batch, n_spare = table.pad(batch)
                raw = output.call(self.model, method, batch, n_rows + n_spare)
                parts.append(replace(raw, values=raw.values[:, :n_rows]))
                del batch  # or two would be alive while the next is built
                self.on_batch(n_rows)
        return output.join(parts)

    @contextmanager
    def reporting(self, on_batch: Callable[[int], None]) -> Iterator[None]:
        """Tell ``on_batch`` how many rows each batch had, within this context."""
        self.on_batch = on_batch
        try:
            yield
        finally:
            self.on_batch = _ignore


class InPlaceCaller(BatchCaller):
    """A caller that edits one working copy, where nearly all rows are wanted."""

    def __init__(self, model: Any, data: Dataset) -> None:
        super().__init__(model, data)
        self.scratch = Scratch(data.table)

    def __call__(self, method: str, rows: Array, edits: Edits) -> output.RawOutput:
        call = partial(output.call, self.model, method)
        if (raw := self.scratch.predict(call, rows, edits)) is None:
            return super().__call__(method, rows, edits)
        self.on_batch(len(rows))
        return raw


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
        """The median of ``rounding`` over the rows: (n_outputs,)."""
        return np.median(self.rounding, axis=1)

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
        if moves.missing_donor is None:
            return EdgePredictions(edges, None, "brute")
        places = np.arange(baseline.shape[1])
        absent = Edit(np.full(len(places), moves.missing_donor))
        return EdgePredictions(
            edges, self._predict_moved(moves, places, [absent]), "brute"
        )

    def at_points(self, moves: Moves, rows: Array, points: Sequence[Array]) -> Array:
        """Return the response of rows at given grid points: (n_outputs, len(rows)).

        ``rows`` are places in ``moves.rows``. ``points`` has an array for each of the
        term's features, which holds each row's position on that grid.
        """
        edits = [
            replace(pool, index=index)
            for pool, index in zip(moves.pools, points, strict=True)
        ]
        return self._predict_moved(moves, rows, edits)

    def _predict_moved(self, moves: Moves, rows: Array, edits: list[Edit]) -> Array:
        """Return the response at places in ``moves.rows``, after the ``edits``."""
        changes = self.data.edits(zip(moves.features, edits, strict=True))
        return self.predict(rows if moves.rows is None else moves.rows[rows], changes)


def make_predictor(
    caller: BatchCaller, method: str, link: str | None, positive_class: int
) -> Predictor:
    """Return a predictor, whose outputs are learnt from the unedited rows."""
    n_rows = caller.data.n_rows
    rows = np.arange(n_rows)
    may_use_margin = link in _OF_PROBABILITIES and _has_margin(caller, method)
    if may_use_margin and n_rows > 2 * _PROBED_ROWS:
        # If a part of the rows shows the margin to be the response, it alone is needed.
        response, _ = _respond(
            caller, method, link, positive_class, rows[:: n_rows // _PROBED_ROWS]
        )
        if response.margin_factor is not None:
            return _with_baseline(caller, response, caller(MARGIN, rows, {}))
    return _with_baseline(caller, *_respond(caller, method, link, positive_class, rows))


def _with_baseline(
    caller: BatchCaller, response: Response, raw: output.RawOutput
) -> Predictor:
    """Return a predictor, given the model's raw output for all of the unedited rows."""
    return Predictor(caller, response, np.ascontiguousarray(response(raw)))


def _respond(
    caller: BatchCaller, method: str, link: str | None, positive_class: int, rows: Array
) -> tuple[Response, output.RawOutput]:
    """Return the ``Response`` that some rows show, and their raw output for it.

    That output is the margin's if the response is to be read off the margin.
    """
    raw = caller(method, rows, {})
    outputs = output.name_outputs(caller.model, method, raw, positive_class)
    response = Response(method, link, outputs, len(raw.values), raw.eps)
    if link == "softmax":
        _check_classes(response, raw)
    if link in _OF_PROBABILITIES:
        return response, _prepare_link(caller, response, raw, rows)
    if method == "predict_proba":  # those links refuse such values themselves
        _check_probabilities(raw)
    return response, raw


def _has_margin(caller: BatchCaller, method: str) -> bool:
    """Tell whether the model has a raw score beside ``method``, to try as log-odds."""
    final = final_adapter(caller.model)
    has_score = MARGIN in final.response_methods() and not final.overrides_prediction
    return has_score and method != MARGIN


def _check_probabilities(raw: output.RawOutput) -> None:
    """Raise if ``predict_proba`` has returned values outside 0 to 1."""
    low, high = raw.values.min(), raw.values.max()
    if low < -_PROBABILITY_SLACK or high > 1 + _PROBABILITY_SLACK:
        raise ValueError(
            f"predict_proba returns values from {low:.3g} to {high:.3g}, which are no "
            "probabilities. Explain the model's decision_function, or pass a "
            "function of X."
        )


def _check_classes(response: Response, raw: output.RawOutput) -> None:
    """Raise unless every output is explained, and they are one row's probabilities."""
    n_explained, totals = len(response.outputs.columns), raw.values.sum(axis=0)
    if n_explained < max(response.width, 2) or (np.abs(totals - 1) > 0.01).any():
        raise output.BadPredictions(
            "link='softmax' needs the probabilities of three or more classes, which "
            "add up to 1. For two classes or separate labels, use link='logit'."
        )


def _prepare_link(
    caller: BatchCaller, response: Response, raw: output.RawOutput, rows: Array
) -> output.RawOutput:
    """Set how ``response`` gets onto its scale; return the raw output that it takes.

    It takes the model's margins if they are a multiple of the log-odds or the class
    scores. Otherwise it takes the probabilities ``raw``, and its bounds for clipping
    are set from them.
    """
    link, columns = response.link, response.outputs.columns
    assert link is not None
    if _has_margin(caller, response.method):
        margin = caller(MARGIN, rows, {})
        # Two classes may have a margin each too. The log-odds are their difference.
        is_each = len(margin.values) == response.width
        is_centred = is_each and (link == "softmax" or len(columns) < response.width)
        scores = margin.values
        if is_centred:
            scores = less_class_mean(scores)[columns]
        factor = margin_factor(scores, response.outputs.pick(raw.values), link, raw.eps)
        if factor is not None:
            response.margin_factor, response.centres_margins = factor, is_centred
            return margin
    response.calibrate(raw)
    return raw


@contextmanager
def computing(label: str) -> Iterator[None]:
    """Add to any error in this context that ``label`` was being computed."""
    try:
        yield
    except output.BadPredictions as error:
        raise ValueError(f"While computing {label}: {error}") from None
    except Exception as error:
        error.add_note(f"Raised while sklearn_ale was computing {label}.")
        raise


# Refusing a model whose prediction for a row depends on more than that row's cells.
#
# Every method moves rows and puts them in new batches, numbered from 0. So a prediction
# that is random, or follows the other rows or the index, would pass for effects.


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
    "of X beforehand, as X.assign(lag=X['a'].shift()) and X.reset_index() do. If it is "
    "random, switch that off, such as dropout."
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
    batches = repeated_batches(baseline[np.ptp(baseline, axis=1).argmax()])
    with computing("a few predictions again, to see whether they repeat"):
        again = np.hstack([predictor.predict(rows, {}) for rows in batches])
    first, rounding = (
        baseline[:, np.hstack(batches)],
        predictor.response.rounding(again),
    )
    if not _agree(first, again, rounding):
        raise ValueError(_REFUSAL)


def check_ignores_index(model: Any, method: str, data: Dataset) -> None:
    """Raise if a model reads the labels of a frame's index.

    pandas' default labels are the rows' places, which ``check_row_wise`` changes.
    """
    index = data.source.index
    is_default = type(index).__name__ == "RangeIndex" and (index.start, index.step) == (
        0,
        1,
    )
    if (
        not is_default
        and may_see_index(model, data)
        and reads_index(model, method, data)
    ):
        raise ValueError(_REFUSAL)


def may_see_index(model: Any, data: Dataset) -> bool:
    """Tell whether the table has an index, and the model has code that may use it."""
    return data.source.index is not None and _has_own_code(model)


def reads_index(model: Any, method: str, data: Dataset) -> bool:
    """Tell whether some rows' predictions change, or fail, without their labels."""
    counted = weighted_rows(data.n_rows, data.weights)
    rows = counted[:: -len(counted) // _LABELLED_ROWS]  # backwards, so none is in place
    try:
        own = call(model, method, data.table.take_labelled(rows), len(rows))
    except Exception:  # it aligns on the index, or its error will come again
        return False
    try:
        fresh = call(model, method, data.table.take(rows, {}), len(rows))
    except Exception:  # of the caller's code, so of any kind
        return True
    first, again = (
        np.nan_to_num(raw.values, posinf=0, neginf=0) for raw in (own, fresh)
    )
    return not _agree(first, again, 2 * own.eps * np.abs(first))


def _agree(first: Array, again: Array, rounding: Array) -> bool:
    """Tell whether two sets of responses (outputs × rows) differ only by rounding."""
    mantissas = np.frexp(first)[0]
    for bits in _HALF_BITS:  # half floats that were widened still move in long steps
        if not (mantissas * 2**bits % 1).any():
            rounding = np.maximum(rounding, 2.0 ** (1 - bits) * np.abs(first))
    gap = np.maximum(np.abs(again - first) - rounding, 0)
    return bool((np.sqrt(np.mean(gap**2, 1)) <= _HARMLESS * first.std(axis=1)).all())


def _has_own_code(model: Any) -> bool:
    """Tell whether a model runs any code that is not a known library's."""
    for part in all_parts(model):
        if isinstance(part, FrozenEstimator):
            if _has_own_code(part.estimator):
                return True
        elif isinstance(part, FunctionTransformer):
            if not adapt(part).is_column_wise():
                return True
        elif not adapt(part).is_stock:
            return True
    return False
