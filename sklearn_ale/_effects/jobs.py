"""The job that every use of local effects runs: move the rows, then summarise."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from .._data.terms import Term
from .._model.backend import Backend
from .._model.predictor import Predictor
from .._run.jobs import JobRunner
from .._run.start import Run
from .local import MovedTerm, move_rows, plans_for_trees
from .plan import TermPlan

Summary = TypeVar("Summary")

# It may run on a worker, so it must pickle, and should return something small.
Summarise = Callable[[MovedTerm, Predictor, Backend | None], Summary]


class _Shared(NamedTuple, Generic[Summary]):
    trees: Backend | None
    summarise: Summarise[Summary]  # which may carry arrays as long as the table


@dataclass(frozen=True)
class _TermsJob(Generic[Summary]):
    plans: list[TermPlan]
    cost: int

    @property
    def terms(self) -> list[Term]:
        return [plan.term for plan in self.plans]

    def run(self, predictor: Predictor, shared: _Shared[Summary]) -> list[Summary]:
        return [
            shared.summarise(moved, predictor, shared.trees)
            for moved in move_rows(predictor, shared.trees, self.plans)
        ]


def summarise_terms(
    run: Run, plans: Sequence[TermPlan], summarise: Summarise[Summary], label: str
) -> list[Summary]:
    """Return ``summarise(moved rows, predictor, trees)`` for each plan, in order."""
    run.warnings.extend(message for plan in plans for message in plan.warnings)
    passes = plans_for_trees(run, plans)
    found = _run_jobs(run.tree_jobs, passes, _Shared(run.trees, summarise), label)
    rest = [[plan] for plan in plans if plan.term.key not in found]
    found |= _run_jobs(run.jobs, rest, _Shared(None, summarise), label)
    return [found[plan.term.key] for plan in plans]


def _run_jobs(
    runner: JobRunner,
    groups: list[list[TermPlan]],
    shared: _Shared[Summary],
    label: str,
) -> dict[Hashable, Summary]:
    if not groups:
        return {}
    n_rows = runner.predictor.data.n_rows
    jobs: list[_TermsJob[Summary]] = [
        _TermsJob(group, n_rows * sum(plan.cost for plan in group)) for group in groups
    ]
    return {
        plan.term.key: summary
        for group, summaries in zip(
            groups, runner.run(jobs, shared, label), strict=True
        )
        for plan, summary in zip(group, summaries, strict=True)
    }
