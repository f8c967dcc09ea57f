"""The response of edited rows, from the model's own predictions."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Literal, NamedTuple

import numpy as np

from .._base.axis import Axis
from .._base.moves import predict_edges
from .._base.stats import Array, less_class_mean
from .._data.dataset import Dataset
from .._data.table import Edit
from . import output
from .batches import Scratch, advising_on_memory, batches
from .estimators import final_adapter
from .response import MARGIN, Response, margin_factor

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
