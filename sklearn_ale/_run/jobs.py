"""Running a call's jobs, in this process or on its workers."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, Protocol, TypeVar

from .._core.stats import Array
from .._data.dataset import Dataset
from .._data.terms import Term, describe
from .._model import output
from .._model.batches import cut, even_slices
from .._model.predictor import BatchCaller, Edits, Predictor, computing
from .._model.response import Response
from .._model.threads import with_threads
from .progress import Progress
from .workers import Workers

Shared = TypeVar("Shared", contravariant=True)
Result = TypeVar("Result", covariant=True)

_MIN_ROWS_A_WORKER = 16  # fewer are not worth sending


class Job(Protocol[Shared, Result]):
    """A small, picklable piece of a call. What is large comes to it as ``shared``."""

    @property
    def terms(self) -> Sequence[Term]:
        """What it computes, for an error to name."""

    @property
    def cost(self) -> int:
        """Roughly, in predictions, for the progress bar."""

    def run(self, predictor: Predictor, shared: Shared) -> Result: ...


class ParallelCaller(BatchCaller):
    """Splits the rows of each call between the workers."""

    def __init__(self, model: Any, data: Dataset, workers: Workers) -> None:
        super().__init__(model, data)
        self.workers = workers

    @cached_property
    def for_workers(self) -> Any:
        """The caller to send: it holds the table, and the model with capped threads."""
        model = with_threads(self.model, self.workers.n_threads)
        return self.workers.share(BatchCaller(model, self.data))

    def __call__(self, method: str, rows: Array, edits: Edits) -> output.RawOutput:
        if len(rows) < _MIN_ROWS_A_WORKER * self.workers.count:
            return super().__call__(method, rows, edits)
        tasks = (
            (self.for_workers, method, rows[part], cut(edits, part))
            for part in even_slices(len(rows), self.workers.count)
        )
        raw = output.join(list(self.workers.map(BatchCaller.__call__, tasks)))
        self.on_batch(len(rows))
        return raw


class JobRunner:
    def __init__(self, predictor: Predictor, workers: Workers, verbose: int) -> None:
        self.predictor, self.workers, self.verbose = predictor, workers, verbose

    def run(
        self, jobs: Sequence[Job[Shared, Result]], shared: Shared, label: str
    ) -> list[Result]:
        """Return each job's result, in order.

        With fewer jobs than workers they run here, and their rows fan out instead.
        """
        run = self._run_there if 1 < self.workers.count <= len(jobs) else self._run_here
        results = []
        with (
            Progress(label, [job.cost for job in jobs], self.verbose) as progress,
            self.predictor.caller.reporting(progress.advance),
        ):
            for result in run(jobs, shared):
                results.append(result)
                progress.finish_job()
        return results

    def _run_here(
        self, jobs: Sequence[Job[Shared, Result]], shared: Shared
    ) -> Iterator[Result]:
        for job in jobs:
            yield _run_job(job, self.predictor, shared)

    def _run_there(
        self, jobs: Sequence[Job[Shared, Result]], shared: Shared
    ) -> Iterator[Result]:
        caller, response = self.predictor.caller, self.predictor.response
        assert isinstance(caller, ParallelCaller)
        baseline, resident = map(self.workers.share, (self.predictor.baseline, shared))
        tasks = ((j, caller.for_workers, response, baseline, resident) for j in jobs)
        for result, clipped in self.workers.map(_run_on_worker, tasks):
            response.clipped |= clipped
            yield result


def _run_job(job: Job[Shared, Result], predictor: Predictor, shared: Shared) -> Result:
    with computing(describe(predictor.data, job.terms)):
        return job.run(predictor, shared)


def _run_on_worker(
    job: Job[Shared, Result],
    caller: BatchCaller,
    response: Response,
    baseline: Array,
    shared: Shared,
) -> tuple[Result, bool]:
    """Also tell whether probabilities were clipped, which the caller warns of."""
    result = _run_job(job, Predictor(caller, response, baseline), shared)
    return result, response.clipped
