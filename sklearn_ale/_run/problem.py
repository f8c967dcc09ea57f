"""One call under way: its baseline, its trees, and its jobs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from .._core.stats import Array
from .._data.dataset import Dataset
from .._data.table import Edit
from .._data.terms import Term, describe
from .._model import output
from .._model.batches import cut, even_slices
from .._model.margin import MARGIN, has_margin, log_odds_factor
from .._model.response import Response
from .._model.scratch import Scratch
from .._model.threads import with_threads
from .._model.trees.ensemble import Reading, Unreadable
from .._model.trees.reading import TreeModel, read_model
from .._options import warn
from .predictor import Predictor, Source, call_in_batches, computing
from .progress import Progress
from .request import Request
from .workers import Workers


class Job(NamedTuple):
    label: str  # what is being computed, for an error's note
    cost: int  # roughly, in predictions
    arguments: tuple[Any, ...]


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
        model, method = self.request.model, self.request.method
        rows = np.arange(self.data.n_rows)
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
        self.trees = TreeModel(steps, reading, self.data, self.response, self.predict)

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
        progress = Progress(label, [job.cost for job in jobs], self.request.verbose)
        run = self._run_there if 1 < self.workers.count <= len(jobs) else self._run_here
        results, self.on_batch = [], progress.advance
        try:
            for result in run(function, jobs, shared):
                results.append(result)
                progress.finish_job()
        finally:
            self.on_batch = lambda n_rows: None
            progress.close()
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
        raw = output.join(list(self.workers.map(call_in_batches, tasks)))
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
