"""Running a call's jobs, in this process or on its workers."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import Any, NamedTuple

from .._base.stats import Array
from .._data.dataset import Dataset
from .._data.terms import Term, describe
from .._model import output
from .._model.batches import cut, even_slices
from .._model.estimators import with_threads
from .._model.predictor import BatchCaller, Edits, Predictor, computing
from .._model.response import Response
from .workers import Workers

# Progress on standard error, with the time left.


_LAYOUT = "{desc}: {percentage:3.0f}%|{bar}| {elapsed} gone, {remaining} left"


class Progress(ExitStack):
    """A bar over jobs of known cost. Leaving the context closes it."""

    def __init__(self, label: str, costs: list[int], verbose: int) -> None:
        super().__init__()
        self.costs, self.job, self.partial = costs, 0, 0
        self.bar: Any = None
        # Even a disabled bar would start tqdm's monitor thread. A program without a
        # console, as under pythonw, has no standard error.
        if verbose and sys.stderr is not None:
            from tqdm import tqdm

            total = max(1, sum(costs))
            bar = tqdm(desc=label, total=total, bar_format=_LAYOUT, smoothing=0)
            self.bar = self.enter_context(bar)

    def advance(self, cost: int) -> None:
        """Move the bar by part of the current job, but never past its estimate."""
        cost = min(cost, self.costs[self.job] - self.partial)
        self.partial += cost
        if self.bar is not None:
            self.bar.update(cost)

    def finish_job(self) -> None:
        """Move the bar to the end of the current job."""
        self.advance(self.costs[self.job])
        self.job, self.partial = self.job + 1, 0


_MIN_ROWS_A_WORKER = 16  # fewer are not worth sending


class Job(NamedTuple):
    """A small piece of a call, which must pickle if it is to run on a worker."""

    run: Callable[[Predictor, Any], Any]  # of the predictor, and what all jobs share
    terms: Sequence[Term]  # what it computes, for an error to name
    cost: int = 1  # for the progress bar: the rows that it predicts, if it does


class ParallelCaller(BatchCaller):
    """Calls the model on the workers, with a share of the rows for each."""

    def __init__(self, model: Any, data: Dataset, workers: Workers) -> None:
        super().__init__(model, data)
        self.workers = workers

    @cached_property
    def for_workers(self) -> Any:
        """A plain caller to send: the table, and the model with capped threads.

        On a Dask cluster it is a handle for that caller, which the workers already
        hold.
        """
        model = with_threads(self.model, self.workers.n_threads)
        return self.workers.share(BatchCaller(model, self.data))

    def __call__(self, method: str, rows: Array, edits: Edits) -> output.RawOutput:
        """Return the raw output of the model's ``method`` at edited rows, in order.

        The rows are divided evenly between the workers, unless they are too few to be
        worth sending.
        """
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
    """Runs jobs with one predictor, and shows their progress."""

    def __init__(self, predictor: Predictor, workers: Workers, verbose: int) -> None:
        self.predictor, self.workers, self.verbose = predictor, workers, verbose

    def on_other_rows(self, data: Dataset, baseline: Array) -> "JobRunner":
        """Return a runner with the same model and workers, for other rows.

        ``baseline`` is the response at them: outputs × rows.
        """
        model = self.predictor.caller.model
        caller = BatchCaller(model, data)
        if self.workers.count > 1:
            caller = ParallelCaller(model, data, self.workers)
        predictor = Predictor(caller, self.predictor.response, baseline)
        return JobRunner(predictor, self.workers, self.verbose)

    def run(self, jobs: Sequence[Any], shared: Any, label: str) -> list[Any]:
        """Return the list of each ``job.run(predictor, shared)``, in order.

        ``label`` is the progress bar's.
        """
        return list(self.stream(jobs, shared, label))

    def stream(
        self, jobs: Sequence[Job], shared: Any, label: str, *, here: bool = False
    ) -> Iterator[Any]:
        """Yield each ``job.run(predictor, shared)``, in order.

        ``shared`` holds what is large, and ``label`` is the progress bar's. The jobs
        run in this process if ``here`` is set, if there is one worker, or if they are
        fewer than the workers. The rows that they predict are then divided between any
        workers instead.
        """
        if not jobs:
            return
        caller, response = self.predictor.caller, self.predictor.response
        if here or not 1 < self.workers.count <= len(jobs):
            outcomes: Iterator[tuple[Any, bool]] = (
                _run_job(job, self.predictor, shared) for job in jobs
            )
        else:
            assert isinstance(caller, ParallelCaller)
            baseline, sent = map(self.workers.share, (self.predictor.baseline, shared))
            tasks = ((j, caller.for_workers, response, baseline, sent) for j in jobs)
            outcomes = self.workers.map(_run_on_worker, tasks)
        with (
            Progress(label, [job.cost for job in jobs], self.verbose) as progress,
            caller.reporting(progress.advance),
        ):
            for result, clipped in outcomes:
                response.clipped |= clipped
                yield result
                progress.finish_job()


def _run_job(job: Job, predictor: Predictor, shared: Any) -> tuple[Any, bool]:
    """Return a job's result, and whether probabilities have been clipped.

    A worker has its own copy of the response, so the flag must be sent back.
    """
    with computing(describe(predictor.data, job.terms)):
        return job.run(predictor, shared), predictor.response.clipped


def _run_on_worker(
    job: Job, caller: BatchCaller, response: Response, baseline: Array, shared: Any
) -> tuple[Any, bool]:
    """Return a job's result, and whether probabilities have been clipped.

    The job's predictor is made from the caller, response and baseline that were sent.
    """
    return _run_job(job, Predictor(caller, response, baseline), shared)
