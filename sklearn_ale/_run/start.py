"""Starting a call: its workers, its baseline and its trees. Ending it warns."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from .._data.terms import Term, describe
from .._libraries.parsed import Unreadable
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
from .._trees.backend import TreeBackend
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
    # Gathered, so that each is raised once, in the caller's process.
    warnings: list[str] = field(default_factory=list)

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
    """Predict the baseline and, if ``method`` allows, read and check the trees."""
    with Workers(inputs.n_jobs) as workers:
        parsed, trees = None, None
        if method in ("tree", "auto"):  # first, so that a refusal comes at once
            with _unless_unreadable(method):
                parsed = read_model(inputs.model, inputs.response_method, inputs.link)
        with computing(f"the baseline predictions for {describe(inputs.data, terms)}"):
            predictor = make_predictor(
                _make_caller(inputs, workers),
                inputs.response_method,
                inputs.link,
                inputs.positive_class,
            )
        if parsed is not None:
            with _unless_unreadable(method):
                trees = TreeBackend(*parsed, predictor)
        del parsed  # the back end holds all that is still needed
        run = Run(predictor, trees, JobRunner(predictor, workers, inputs.verbose))
        yield run
        if trees is None:  # which have been compared with the model already
            run.warnings.extend(noise_notes(predictor))
    if predictor.response.clipped:
        run.warnings.append(predictor.response.clipping_note())
    prefix = "" if inputs.rows_label is None else f"In {inputs.rows_label}: "
    for message in dict.fromkeys(run.warnings):
        warn(prefix + message)


def _make_caller(inputs: Inputs, workers: Workers) -> BatchCaller:
    if workers.count > 1:
        return ParallelCaller(inputs.model, inputs.data, workers)
    if Scratch.suits(inputs.model, inputs.data.table):
        return InPlaceCaller(inputs.model, inputs.data)
    return BatchCaller(inputs.model, inputs.data)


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
