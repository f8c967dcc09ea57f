"""A whole ALE call: its inputs, its jobs, and the surrogate of its terms."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._core.scores import surrogate_r2
from .._core.stats import Array, mean
from .._data.containers import take_rows
from .._data.dataset import Dataset
from .._data.terms import Term, describe, resolve_terms
from .._options import Given
from .._results.effects import Effects, effect_at
from .._run.problem import Job, Problem, open_problem
from .._run.request import Request, read_inputs
from .observed import as_outputs, check_targets
from .plan import Options, Plan, plan_term, read_options
from .term import Computed, Shared, compute

_KEPT_BYTES = 2**26


@dataclass
class Call:
    """Checked inputs, from which effects can be computed on all rows or some."""

    request: Request
    data: Dataset
    terms: list[Term]
    options: Options
    y: Array | None

    def on_rows(self, rows: Array | None) -> "Call":
        if rows is None:
            return self
        return replace(self, data=self.data.subset(rows), y=take_rows(self.y, rows))

    def about(self, rows: Array, name: str, **changes: Any) -> "Call":
        """Return the call on some rows, with warnings that say which."""
        request = replace(self.request, context=f"In {name}: ", **changes)
        return replace(self.on_rows(rows), request=request)

    def run(self) -> Effects:
        call = self.on_rows(self.data.counted_rows)
        data, options = call.data, call.options
        plans = [plan_term(data, term, options) for term in call.terms]
        with open_problem(call.request, data, call.terms, options.method) as problem:
            problem.notes += [
                *options.notes,
                *(note for plan in plans for note in plan.notes),
            ]
            targets = None if call.y is None else as_outputs(call.y, problem.response)
            shared = Shared(
                options, _has_room(problem, len(plans)), targets, problem.trees
            )
            return assemble(problem, call.terms, _compute_all(problem, shared, plans))


def prepare(
    estimator: Any, X: Any, features: Any, given: Given, argument: str = "features"
) -> Call:
    """Check everything that can be checked without predicting."""
    data, request = read_inputs(estimator, X, given)
    options = read_options(data, given)
    terms = resolve_terms(features, data, 2 if argument == "features" else 1, argument)
    if "observed" not in options.compare:
        return Call(request, data, terms, options, None)
    check_targets(given["y"], data.n_rows, request.method)
    return Call(
        request, data, terms, options, take_rows(given["y"], np.arange(data.n_rows))
    )


def _has_room(problem: Problem, n_terms: int) -> bool:
    """Tell whether to keep the effects at the rows, or interpolate them again."""
    data = problem.data
    room = (
        _KEPT_BYTES
        if problem.trees
        else max(_KEPT_BYTES, data.n_rows * data.table.row_bytes)
    )
    return n_terms * problem.baseline.nbytes <= room


def _compute_all(problem: Problem, shared: Shared, plans: list[Plan]) -> list[Computed]:
    groups = _sweeps(problem, plans) if shared.trees else [[plan] for plan in plans]
    jobs = [term_job(problem.data, group) for group in groups]
    results = problem.run(compute, jobs, "ALE", shared)
    found = {
        plan.term.key: computed
        for group, result in zip(groups, results, strict=True)
        for plan, computed in zip(group, result, strict=True)
    }
    return [found[plan.term.key] for plan in plans]


def _sweeps(problem: Problem, plans: list[Plan]) -> list[list[Plan]]:
    """Group main effects, each of a different feature; pairs stay alone."""
    mains = {plan.term.features: plan for plan in plans if len(plan.grids) == 1}
    alone = [[plan] for plan in plans if mains.get(plan.term.features) is not plan]
    rest = list(mains.values())
    # The terms of a sweep share its tables, but are all in memory together.
    term_bytes = 2 * problem.baseline.nbytes + 20 * problem.data.n_rows
    size = max(7, 2 * _KEPT_BYTES // term_bytes)
    size = max(1, min(size, -(-len(rest) // problem.workers.count)))
    return [rest[i : i + size] for i in range(0, len(rest), size)] + alone


def term_job(data: Dataset, plans: Sequence[Plan]) -> Job:
    cost = sum(2 ** len(plan.grids) for plan in plans) * data.n_rows
    return Job(describe(data, [plan.term for plan in plans]), cost, (plans,))


def assemble(
    problem: Problem, terms: Sequence[Term], computed: Sequence[Computed]
) -> Effects:
    data, baseline = problem.data, problem.baseline
    # One term under two spellings counts once.
    distinct = {
        frozenset(t.features): (t, c) for t, c in zip(terms, computed, strict=True)
    }
    entries = list(distinct.values())

    def row_effect(entry: int, output: int) -> Array:
        term, (effect, at_rows) = entries[entry]
        if at_rows is None:
            columns = [data.column(feature) for feature in term.features]
            return (
                effect_at(effect, columns, slice(output, output + 1))[0]
                - effect.row_mean[output]
            )
        return at_rows[output] - effect.row_mean[output]

    importances = np.reshape(
        [c.effect.importance for _, c in entries], (-1, len(baseline))
    )
    r2, cumulative = surrogate_r2(baseline, data.weights, importances, row_effect)
    cumulative_of = dict(zip(distinct, cumulative, strict=True))
    return Effects(
        _terms={term.key: c.effect for term, c in zip(terms, computed, strict=True)},
        _layout=data.schema.layout,
        _features={
            t.key: tuple(data.schema.features[f] for f in t.features) for t in terms
        },
        mean_prediction=mean(baseline, data.weights),
        r2=r2,
        cumulative_r2={
            term.key: cumulative_of[frozenset(term.features)] for term in terms
        },
        **problem.result_fields(),
    )
