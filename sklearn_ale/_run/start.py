"""Starting a call: its workers, its baseline and its trees. Ending it warns."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from joblib import cpu_count

from .._data.terms import Term, describe
from .._model.noise import noise_notes
from .._model.predictor import (
    BatchCaller,
    InPlaceCaller,
    Predictor,
    computing,
    make_predictor,
)
from .._model.scratch import Scratch
from .._options import warn
from .._trees.backend import TreeBackend, unless_unreadable
from .._trees.reading import read_model
from .inputs import Inputs
from .jobs import JobRunner, ParallelCaller
from .workers import Workers


@dataclass(frozen=True)
class Run:
    """A call under way."""

    predictor: Predictor
    trees: TreeBackend | None
    jobs: JobRunner
    tree_jobs: JobRunner  # in this process, since the trees use threads
    # Gathered, so that each is raised once, in the caller's process.
    warnings: list[str] = field(default_factory=list)

    def take_warnings(self) -> list[str]:
        """Return the warnings so far, each once, and forget them."""
        response = self.predictor.response
        if response.clipped:
            self.warnings.append(response.clipping_note())
        messages, response.clipped = list(dict.fromkeys(self.warnings)), False
        self.warnings.clear()
        return messages

    def result_fields(self) -> dict[str, Any]:
        """Return the fields that every kind of result has."""
        response = self.predictor.response
        return {
            "_library": self.predictor.data.table.library,
            "output_names": response.outputs.names,
            "classes": response.outputs.classes,
            "response_method": response.method,
            "link": response.link,
        }


@contextmanager
def start_run(inputs: Inputs, terms: Sequence[Term], method: str) -> Iterator[Run]:
    """Predict the baseline and, if ``method`` allows, read the trees."""
    with Workers(inputs.n_jobs) as workers:
        parsed, trees, required = None, None, method == "tree"
        if method in ("tree", "auto"):  # first, so that a refusal comes at once
            with unless_unreadable(required=required):
                parsed = read_model(inputs.model, inputs.response_method)
        with computing(f"the baseline predictions for {describe(inputs.data, terms)}"):
            predictor = make_predictor(
                _make_caller(inputs, workers),
                inputs.response_method,
                inputs.link,
                inputs.positive_class,
            )
        if parsed is not None:
            n_threads = min(workers.count, cpu_count())
            with unless_unreadable(required=required):
                trees = TreeBackend(
                    parsed, predictor, required=required, n_threads=n_threads
                )
        jobs, tree_jobs = (
            JobRunner(predictor, where, inputs.verbose)
            for where in (workers, Workers(1))
        )
        run = Run(predictor, trees, jobs, tree_jobs)
        yield run
        if trees is None:  # a model of trees is not random
            run.warnings.extend(noise_notes(predictor))
    prefix = "" if inputs.rows_label is None else f"In {inputs.rows_label}: "
    for message in run.take_warnings():
        warn(prefix + message)


def _make_caller(inputs: Inputs, workers: Workers) -> BatchCaller:
    if workers.count > 1:
        return ParallelCaller(inputs.model, inputs.data, workers)
    if Scratch.suits(inputs.model, inputs.data.table):
        return InPlaceCaller(inputs.model, inputs.data)
    return BatchCaller(inputs.model, inputs.data)
