"""Each row's local effects: the one path from a term's plan to the model."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import prod
from statistics import fmean

from .._core.main_effect import LocalEffects
from .._model.backend import Backend, EdgePredictions
from .._model.predictor import Predictor
from .._run.start import Run
from .binned import BinnedTerm
from .plan import TermPlan

# The terms of one pass through the trees share its work, but are in memory together.
_PASS_BYTES = 2**27
_PASS_TABLES = 1.9  # or so many sizes of the table, which leaves one for the statistics
_BINNED_ROW_BYTES = 20  # a row's interval, fraction and flags


@dataclass(frozen=True)
class MovedTerm:
    """A term's rows, and the response as they move; ``None`` if it has no rows."""

    binned: BinnedTerm
    predictions: EdgePredictions | None

    def local_effects(self) -> LocalEffects:
        """Return the differences along a main effect's axis."""
        assert self.predictions is not None
        axis, weights = self.binned.used_axes[0], self.binned.used_weights
        return LocalEffects(axis, self.predictions.edges, weights)


def move_rows(
    predictor: Predictor, trees: Backend | None, plans: Sequence[TermPlan]
) -> Iterator[MovedTerm]:
    """Yield each term's moved rows: from the trees if they can, else by predictions."""
    answers, binned_terms = _from_trees(predictor, trees, plans) if trees else ({}, {})
    for i, plan in enumerate(plans):
        binned = binned_terms.pop(i, None)
        if i in answers:
            binned = binned or BinnedTerm(predictor.data, plan, sample=False)
            yield MovedTerm(binned, answers.pop(i))
            continue
        binned = BinnedTerm(predictor.data, plan, sample=True)
        if binned.is_empty:
            yield MovedTerm(binned, None)
        else:
            yield MovedTerm(binned, predictor.edge_predictions([binned.moves])[0])


def _from_trees(
    predictor: Predictor, trees: Backend, plans: Sequence[TermPlan]
) -> tuple[dict[int, EdgePredictions], dict[int, BinnedTerm]]:
    """Also return the rows' bins, unless they are too large to keep."""
    every = (BinnedTerm(predictor.data, plan, sample=False) for plan in plans)
    binned = {i: term for i, term in enumerate(every) if not term.is_empty}
    found = trees.edge_predictions([term.moves for term in binned.values()])
    answers = {i: a for i, a in zip(binned, found, strict=True) if a is not None}
    size = len(binned) * _BINNED_ROW_BYTES * predictor.data.n_rows
    return answers, binned if size <= _PASS_BYTES / 2 else {}


def plans_for_trees(run: Run, plans: Sequence[TermPlan]) -> list[list[TermPlan]]:
    """Return the plans that the trees are to move, a list for each pass."""
    if (trees := run.trees) is None:
        return []
    # Which rows a sample leaves out must not depend on which way is quicker.
    plans = [p for p in plans if trees.required or not p.params.max_samples_per_bin]
    mains = [plan for plan in plans if len(plan.grids) == 1]
    pairs = [plan for plan in plans if len(plan.grids) == 2]
    # Pairs that have a feature in common share a pass, so they go next to each other.
    counts = Counter(feature for plan in pairs for feature in plan.term.features)
    pairs.sort(key=lambda plan: max((counts[f], f) for f in plan.term.features))
    passes = []
    for kind in filter(None, (mains, pairs)):
        terms = [plan.term.features for plan in kind]
        n_edges = fmean(n for plan in kind for n in _n_edges(run.predictor, plan))
        if trees.prefers_edges(terms, n_edges, fmean(map(_n_compared, kind))):
            passes += _fill_passes(run.predictor, kind)
    return passes


def _n_edges(predictor: Predictor, plan: TermPlan) -> list[int]:
    """Estimate to how many points of each grid a row is moved."""
    if len(plan.grids) == 1:
        return [max(1, min(plan.cost, len(plan.grids[0].points) - 1))]
    columns = [predictor.data.column(grid.feature) for grid in plan.grids]
    return [
        min(2 if column.levels is None else 3, len(grid.points))
        for grid, column in zip(plan.grids, columns, strict=True)
    ]


def _n_compared(plan: TermPlan) -> int:
    """Count the points at which the partial dependence is asked for."""
    is_asked = len(plan.grids) == 1 and "pd" in plan.params.compare
    return len(plan.grids[0].points) if is_asked else 0


def _fill_passes(predictor: Predictor, plans: list[TermPlan]) -> list[list[TermPlan]]:
    """Cut plans into passes that fit in memory, and that have no term twice."""
    data, passes = predictor.data, list[dict[tuple[int, ...], TermPlan]]()
    budget = max(_PASS_BYTES, _PASS_TABLES * data.n_rows * data.table.row_bytes)
    room = 0.0
    for plan in plans:
        n_edges = prod(max(n + 1, 3) for n in _n_edges(predictor, plan))
        size = n_edges * predictor.baseline.nbytes
        size += len(plan.grids) * _BINNED_ROW_BYTES * data.n_rows
        if size > room or plan.term.features in passes[-1]:
            passes.append({})
            room = budget
        passes[-1][plan.term.features] = plan
        room -= size
    return [list(plans.values()) for plans in passes]
