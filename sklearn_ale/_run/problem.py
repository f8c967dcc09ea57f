"""One call's model and rows: validated once, then asked for predictions."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from .._core.stats import Array
from .._data.dataset import Dataset, read_dataset
from .._data.table import Edit
from .._data.terms import Term, describe
from .._model import estimators, output
from .._model.batches import batches, cut, even_slices
from .._model.margin import MARGIN, has_margin, log_odds_factor
from .._model.response import LINKS, Response, resolve_link
from .._model.scratch import Scratch
from .._model.threads import with_threads
from .._model.trees.ensemble import Reading, Unreadable
from .._model.trees.reading import TreeModel, read_model
from .._options import Given, check_choice, warn
from .progress import Progress
from .workers import Workers


class Source(NamedTuple):
    """What is large, and goes to each worker once."""

    model: Any
    data: Dataset


class Job(NamedTuple):
    label: str  # what is being computed, for an error's note
    cost: int  # roughly, in predictions
    arguments: tuple[Any, ...]


@dataclass
class Request:
    """A model, and the checked options that say how to call it."""

    model: Any
    method: str
    link: str | None
    n_jobs: int | None
    verbose: int
    context: str = ""  # begins each warning, to say which rows it is about
    positive: int = 1  # which of two classes is explained


def check_common(given: Given) -> None:
    """Check the shared arguments that depend on neither the model nor the table."""
    methods = ("auto", *estimators.RESPONSE_METHODS)
    check_choice(given["response_method"], "response_method", methods)
    check_choice(given["link"], "link", LINKS)
    verbose, n_jobs = given["verbose"], given["n_jobs"]
    if not isinstance(verbose, int | np.integer) or verbose < 0:
        raise ValueError(
            f"verbose must be a boolean or an integer from 0; got {verbose!r}."
        )
    if n_jobs is not None and (not isinstance(n_jobs, int | np.integer) or n_jobs == 0):
        raise ValueError(f"n_jobs must be None or a non-zero integer; got {n_jobs!r}.")


def read_inputs(model: Any, X: Any, given: Given) -> tuple[Dataset, Request]:
    """Check the model, the table, and the arguments that all functions share."""
    check_common(given)
    estimators.check_fitted(model)
    method = estimators.choose_method(model, given["response_method"])
    data = read_dataset(X, given)
    estimators.check_columns(model, data.table)
    link = resolve_link(given["link"], method)
    return data, Request(model, method, link, given["n_jobs"], given["verbose"])


class Predictor:
    """The response of edited rows. A job is handed one, here or on a worker."""

    def __init__(self, source: Source, response: Response, baseline: Array) -> None:
        self.source, self.data = source, source.data
        self.response, self.baseline = response, baseline
        self.on_batch: Callable[[int], None] = lambda n_rows: None

    @cached_property
    def rounding(self) -> Array:
        return self.response.rounding(self.baseline)

    @cached_property
    def typical_rounding(self) -> Array:
        return np.median(self.rounding, axis=1)

    def predict(self, rows: Array, edits: Mapping[int, Edit]) -> Array:
        """Return the response at the edited rows, as outputs × rows."""
        return self.response(self._call(self.response.called_method, rows, edits))

    def _call(
        self, method: str, rows: Array, edits: Mapping[int, Edit]
    ) -> output.RawOutput:
        return _call_in_batches(self.source, method, rows, edits, self.on_batch)


class Problem(Predictor):
    """The predictor of the calling process, which also hands out the jobs."""

    def __init__(self, request: Request, data: Dataset, workers: Workers) -> None:
        self.request, self.workers = request, workers
        self.source, self.data = Source(request.model, data), data
        self.on_batch = lambda n_rows: None
        self.trees: TreeModel | None = None
        self.notes: list[str] = []
        edits_in_place = workers.count == 1 and Scratch.suits(request.model, data.table)
        self.scratch = Scratch(data.table) if edits_in_place else None

    def start(self, context: str) -> None:
        """Predict the rows as they are, and learn the model's outputs from that."""
        model, method, rows = (
            self.request.model,
            self.request.method,
            np.arange(self.data.n_rows),
        )
        with computing(f"the baseline predictions for {context}"):
            raw = self._call(method, rows, {})
            outputs = output.name_outputs(model, method, raw, self.request.positive)
            self.response = Response(
                method, self.request.link, outputs, len(raw.values), raw.eps
            )
            if self.response.link == "logit":
                raw = self._prepare_log_odds(raw, rows)
            self.baseline = np.ascontiguousarray(self.response(raw))

    def _prepare_log_odds(self, raw: output.RawOutput, rows: Array) -> output.RawOutput:
        """Switch to the model's margin if that is its log-odds; else set the bounds."""
        response, outputs = self.response, self.response.outputs
        is_multiclass = outputs.classes is not None and len(outputs.classes) > 2
        if not is_multiclass and has_margin(self.request.model):
            margin = self._call(MARGIN, rows, {})
            response.margin_factor = log_odds_factor(
                margin.values, raw.values[outputs.columns], raw.eps
            )
            if response.margin_factor is not None:
                return margin
        response.calibrate(raw)
        return raw

    def result_fields(self) -> dict[str, Any]:
        """Return the fields that every kind of result has."""
        return {
            "_library": self.data.table.library,
            "output_names": self.response.outputs.names,
            "classes": self.response.outputs.classes,
            "response_method": self.response.method,
            "link": self.response.link,
        }

    def bind_trees(self, steps: list[Any], reading: Reading) -> None:
        if self.response.link == "logit" and self.response.margin_factor is None:
            raise Unreadable("its log-odds cannot be had without clipping")
        # The check's rows are no part of the result, so their clipping is not either.
        checker = Predictor(self.source, replace(self.response), self.baseline)
        self.trees = TreeModel(
            steps, reading, self.data, self.response, checker.predict
        )

    def run(
        self,
        function: Callable[..., Any],
        jobs: Sequence[Job],
        label: str,
        *shared: Any,
    ) -> list[Any]:
        """Return ``function(predictor, *shared, *job.arguments)`` for each job.

        With fewer jobs than workers they run here, and their rows fan out instead.
        """
        results = []
        with closing(
            Progress(label, [job.cost for job in jobs], self.request.verbose)
        ) as progress:
            fans_out = 1 < self.workers.count <= len(jobs)
            self.on_batch = progress.advance
            try:
                for result in (self._run_there if fans_out else self._run_here)(
                    function, jobs, shared
                ):
                    results.append(result)
                    progress.finish_job()
            finally:
                self.on_batch = lambda n_rows: None
        return results

    def _run_here(
        self, function: Callable[..., Any], jobs: Sequence[Job], shared: tuple[Any, ...]
    ) -> Iterator[Any]:
        for job in jobs:
            with computing(job.label):
                result = function(self, *shared, *job.arguments)
            yield result

    def _run_there(
        self, function: Callable[..., Any], jobs: Sequence[Job], shared: tuple[Any, ...]
    ) -> Iterator[Any]:
        large = [
            self.workers.share(item)
            for item in (self._worker_source, self.baseline, *shared)
        ]
        tasks = ((function, job, self.response, *large) for job in jobs)
        for result, clipped in self.workers.map(_run_job, tasks):
            self.response.clipped |= clipped
            yield result

    @cached_property
    def _worker_source(self) -> Source:
        return Source(
            with_threads(self.request.model, self.workers.n_threads), self.data
        )

    def _call(
        self, method: str, rows: Array, edits: Mapping[int, Edit]
    ) -> output.RawOutput:
        if self.scratch is not None:
            call = partial(output.call, self.request.model, method)
            if (raw := self.scratch.predict(call, rows, edits)) is not None:
                self.on_batch(len(rows))
                return raw
        if self.workers.count == 1 or len(rows) < 16 * self.workers.count:
            return super()._call(method, rows, edits)
        source = self.workers.share(self._worker_source)
        parts = even_slices(len(rows), self.workers.count)
        tasks = ((source, method, rows[part], cut(edits, part)) for part in parts)
        raw = output.join(list(self.workers.map(_call_in_batches, tasks)))
        self.on_batch(len(rows))
        return raw


def _run_job(
    function: Callable[..., Any],
    job: Job,
    response: Response,
    source: Source,
    baseline: Array,
    *shared: Any,
) -> tuple[Any, bool]:
    with computing(job.label):
        result = function(
            Predictor(source, response, baseline), *shared, *job.arguments
        )
    return result, response.clipped


def _call_in_batches(
    source: Source,
    method: str,
    rows: Array,
    edits: Mapping[int, Edit],
    on_batch: Callable[[int], None] | None = None,
) -> output.RawOutput:
    parts = []
    for batch, n_rows in batches(source.data.table, rows, edits):
        batch, n_spare = source.data.table.pad(batch)
        raw = output.call(source.model, method, batch, n_rows + n_spare)
        parts.append(replace(raw, values=raw.values[:, :n_rows]))
        del batch  # or two would be alive while the next is built
        if on_batch is not None:
            on_batch(n_rows)
    return output.join(parts)


@contextmanager
def computing(label: str) -> Iterator[None]:
    """Tell the reader of any error what was being computed."""
    try:
        yield
    except output.BadPredictions as error:
        raise ValueError(f"While computing {label}: {error}") from None
    except Exception as error:
        error.add_note(f"Raised while sklearn_ale was computing {label}.")
        raise


@contextmanager
def open_problem(
    request: Request, data: Dataset, terms: Sequence[Term], method: str
) -> Iterator[Problem]:
    """Start a problem, with its trees if ``method`` allows; warn when it is done."""
    with Workers(request.n_jobs) as workers:
        problem, trees = Problem(request, data, workers), None
        if method in ("tree", "auto"):
            with _unless_unreadable(method):
                trees = read_model(request.model, request.method, request.link)
        problem.start(describe(data, terms))
        if trees is not None:
            with _unless_unreadable(method):
                problem.bind_trees(*trees)
        del trees  # the engine holds all that is still needed
        yield problem
    if problem.response.clipped:
        problem.notes.append(problem.response.clipping_note())
    for note in dict.fromkeys(problem.notes):
        warn(request.context + note)


@contextmanager
def _unless_unreadable(method: str) -> Iterator[None]:
    try:
        yield
    except Unreadable as reason:
        if method == "tree":
            raise ValueError(
                f"method='tree' does not apply to this model: {reason}. method='auto' "
                "falls back on predictions."
            ) from None
