"""A call under way: it has a baseline, makes plans, runs them, and warns as it ends."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

from joblib import cpu_count, effective_n_jobs

from .._base.checks import warn
from .._base.stats import Array
from .._data.dataset import Dataset
from .._data.terms import Term, describe
from .._model.estimators import final_adapter, is_at_zero_offset
from .._model.predictor import (
    BatchCaller,
    InPlaceCaller,
    Predictor,
    check_row_wise,
    computing,
)
from .._model.response import Response
from .._trees.model import TreeModel
from .._trees.tree_backend import TreeBackend, ViewPredictor, refusal
from .components import ComponentPredictor
from .inputs import Inputs
from .planning import Need, Plan, make_plan
from .workers import ParallelCaller, Workers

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


class Job(NamedTuple):
    """A small piece of a call, which must pickle if it is to run on a worker."""

    run: Callable[[Predictor, Any], Any]  # of the predictor, and what all jobs share
    terms: Sequence[Term]  # what it computes, for an error to name
    cost: int = 1  # for the progress bar: the rows that it predicts, if it does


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


Item = TypeVar("Item")
Shared = TypeVar("Shared")
Result = TypeVar("Result")

# (some terms' items, the trees or None, the predictor, what is shared) -> their results
Compute = Callable[
    [list[Item], TreeBackend | None, Predictor, Shared], Sequence[Result]
]


@dataclass
class Run:
    """What a call works with, from ``start_run`` to the end of its block."""

    inputs: Inputs
    method: str  # the caller's option
    predictor: Predictor
    trees: TreeModel | str  # or the reason that there are none to use
    workers: Workers | None  # if there are several
    # Gathered, so that each is raised once, in the caller's process.
    warnings: list[str] = field(default_factory=list)

    @property
    def has_trees(self) -> bool:
        """Whether the model's trees were read, and have failed no check."""
        return isinstance(self.trees, TreeModel) and not self.trees.shared.failure

    def need(self, term: Term, count_exact: Callable[[], int], **sizes: Any) -> Need:
        """Return a term's ``Need``, with its name and any reason against the trees.

        ``sizes`` are further fields of the ``Need``. The model's trees cannot serve a
        feature that has a view, nor partial dependence on several features unless the
        response is a sum of leaves. Under ``method="tree"`` the second raises
        ``ValueError``.
        """
        data, is_set = self.predictor.data, len(term.features) > 1
        names = ", ".join(map(data.name, term.features))
        name = f"({names})" if is_set else names
        need = Need(name, term.features, count_exact, **sizes)
        if isinstance(self.trees, str):
            return need
        if any(map(data.is_viewed, term.features)):
            return need._replace(no_trees="a view moves several columns at once")
        if is_set and not need.n_edges and (reason := self.trees.why_not_sets()):
            if self.method == "tree":
                raise refusal(reason)
            return need._replace(no_trees=reason)
        return need

    def plan(self, needs: Sequence[Need], method: str | None = None) -> Plan:
        """Return the plan for some terms, under the call's ``method`` or another.

        A plan counts on numba and on the trees before either has been tried. If one
        then fails, the plan is made without it, and numba's failure adds a warning. But
        if the call's method is "tree", trees that cannot be used raise ``ValueError``.
        """
        trees, numba = self.trees, self.inputs.numba
        sizes = trees if isinstance(trees, str) else trees.shared.failure or trees.sizes
        if self.method == "tree" and isinstance(sizes, str):
            raise refusal(sizes)
        has_numba = not isinstance(sizes, str) and numba.is_available
        planned = partial(make_plan, needs, sizes, method or self.method, has_numba)
        plan = planned()
        if "walk" in plan.engines and numba.must_compile():
            plan = planned(must_compile=True)
        if "walk" in plan.engines and (message := numba.load()):
            self.warnings.append(message)
            return self.plan(needs, method)
        # ALE checks the trees on its way, since its first pass gives their margins.
        must_check = plan.engines and not needs[0].n_edges
        if must_check and not self._backend(plan, 0).passes_check():
            return self.plan(needs, method)
        return plan

    def execute(
        self,
        plan: Plan,
        terms: Sequence[Term],
        items: Sequence[Item],
        compute: Compute[Item, Shared, Result],
        shared: Shared,
        label: str,
    ) -> Iterator[tuple[int, Result]]:
        """Yield each term's position and result, the trees' passes first.

        ``terms`` and ``items`` go with the plan's choices. ``compute(items, trees,
        predictor, shared)`` returns a result for each item. It gets those of one pass
        with the trees, or of one term with None. In the second case it may run on a
        worker: so it and the items must pickle, and whatever is as long as the table
        belongs in ``shared``, which is sent once. If the call is verbose, ``label``
        heads the printed plan and the progress bar.
        """
        if self.inputs.verbose and plan.choices and sys.stderr is not None:
            print(f"{label}, by this plan:\n{plan}", file=sys.stderr)

        def job(positions: list[int], trees: TreeBackend | None) -> Job:
            cost = sum(plan.choices[i].n_predictions or 1 for i in positions)
            function = partial(compute, [items[i] for i in positions], trees)
            return Job(function, [terms[i] for i in positions], cost)

        rest = [[i] for i, choice in enumerate(plan.choices) if choice.method != "tree"]
        for batches, by_trees in ((plan.passes, True), (rest, False)):
            jobs = [
                job(positions, self._backend(plan, k) if by_trees else None)
                for k, positions in enumerate(batches)
            ]
            # The trees stay in this process, where they use threads.
            results = self.stream(jobs, shared, label, here=by_trees)
            for positions, found in zip(batches, results, strict=True):
                yield from zip(positions, found, strict=True)

    @property
    def n_workers(self) -> int:
        return 1 if self.workers is None else self.workers.count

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
        predictor, caller = self.predictor, self.predictor.caller
        outcomes: Iterator[Any] = (_run_job(job, predictor, shared) for job in jobs)
        stay = here or len(jobs) < self.n_workers
        if isinstance(caller, ParallelCaller) and not stay:
            baseline, sent = map(caller.workers.share, (predictor.baseline, shared))
            common = caller.for_workers, predictor.response, baseline, sent
            outcomes = caller.workers.map(_run_on_worker, ((j, *common) for j in jobs))
        with Progress(label, [job.cost for job in jobs], self.inputs.verbose) as bar:
            bar.callback(setattr, caller, "on_batch", None)
            caller.on_batch = bar.advance
            for result, clipped in outcomes:
                predictor.response.clipped |= clipped
                yield result
                bar.finish_job()

    def on_other_rows(self, data: Dataset, baseline: Array) -> "Run":
        """Return a run that streams jobs on other rows, with this model and workers.

        ``baseline`` is the response at them: outputs × rows.
        """
        caller = _make_caller(self.inputs.model, data, self.workers)
        predictor = Predictor(caller, self.predictor.response, baseline)
        return replace(self, predictor=predictor, trees="they know other rows")

    def _backend(self, plan: Plan, number: int) -> TreeBackend:
        """Return a new ``TreeBackend`` with the engine of a plan's pass ``number``.

        Under ``method="tree"`` it raises if the trees fail a check.
        """
        engine = plan.choices[plan.passes[number][0]].engine
        assert isinstance(self.trees, TreeModel) and engine is not None
        return TreeBackend(self.trees, engine, required=self.method == "tree")

    def take_warnings(self) -> list[str]:
        """Return the texts of the warnings so far, each once, and forget them.

        They include one on clipped probabilities if there were any, whose flag is
        reset.
        """
        response = self.predictor.response
        if response.clipped:
            self.warnings.append(response.clipping_note())
        messages, response.clipped = list(dict.fromkeys(self.warnings)), False
        self.warnings.clear()
        return messages

    def result_fields(self) -> dict[str, Any]:
        """Return the fields that every kind of result has, as keyword arguments.

        They describe the table (its library, views and absorbed columns) and the
        response (outputs, classes, method, link, name, and whether it is at zero
        offset).
        """
        response, model = self.predictor.response, self.inputs.model
        return {
            "_library": self.predictor.data.table.library,
            "views": self.predictor.data.schema.views,
            "identifiers": self.predictor.data.identifiers,
            "_absorbed": self.predictor.data.schema.absorbed(),
            "output_names": response.outputs.names,
            "classes": response.outputs.classes,
            "response_method": response.method,
            "link": response.link,
            "_response_name": final_adapter(model).response_name(response.method),
            "_at_zero_offset": is_at_zero_offset(model),
        }


def check_method(inputs: Inputs, method: str) -> None:
    """Refuse ``method="tree"``, before any prediction, for a model without trees."""
    trees = inputs.known.trees
    if method == "tree" and (reason := trees.why_not(inputs.response_method)):
        raise refusal(reason)


@contextmanager
def start_run(inputs: Inputs, terms: Sequence[Term], method: str) -> Iterator[Run]:
    """Yield a run with its baseline and, if ``method`` allows, the model's trees.

    The trees are read under "tree" and "auto", and "tree" raises ``ValueError`` at once
    if the model has none that give its response method. A run without trees is checked
    by ``check_row_wise``. ``terms`` are only for an error to name. What ``inputs``
    already knows is not computed again, and under "auto" known components stand in for
    the model. As the block ends, the workers are freed and, unless it failed, the run's
    warnings are raised.
    """
    known = inputs.known
    check_method(inputs, method)
    workers = None
    if effective_n_jobs(inputs.n_jobs) > 1:
        workers = Workers(inputs.n_jobs, (inputs.data.table, inputs.model))
    with workers or nullcontext():
        caller = _make_caller(inputs.model, inputs.data, workers)
        with computing(f"the baseline predictions for {describe(inputs.data, terms)}"):
            predictor = inputs.predictor(caller)
        run = Run(inputs, method, predictor, "predictions were asked for", workers)
        if method in ("tree", "auto"):
            run.trees = known.trees.read(predictor, min(run.n_workers, cpu_count()))
        # A model of trees is a function of a row.
        if isinstance(run.trees, str) and not known.is_row_wise:
            check_row_wise(predictor)
            known.is_row_wise = True
        is_auto = method == "auto"
        if is_auto and isinstance(run.trees, TreeModel) and run.trees.parsed.steps:
            run.predictor = ViewPredictor(run.trees)
        components = known.components and known.components.get(inputs.components_key)
        if is_auto and components:
            outputs = slice(None) if inputs.output is None else [inputs.output]
            run.predictor = ComponentPredictor(predictor, components, outputs)
        yield run
    prefix = "" if inputs.rows_label is None else f"In {inputs.rows_label}: "
    for message in run.take_warnings():
        warn(prefix + message)


def _make_caller(model: Any, data: Dataset, workers: Workers | None) -> BatchCaller:
    """Return the quickest way to call this model on this table, with any workers."""
    if workers is not None:
        return ParallelCaller(model, data, workers)
    kind = InPlaceCaller if InPlaceCaller.suits(model, data.table) else BatchCaller
    return kind(model, data)
