"""The response at each term's moved rows: ALE's one path to the model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import prod
from typing import TypeVar

from .._core.main_effect import LocalEffects
from .._core.many_levels import N_REFERENCES
from .._model.moved_rows import EdgePredictions
from .._model.predictor import Predictor
from .._run.planning import Need
from .._run.start import Run
from .._trees.tree_backend import TreeBackend
from .binned import BinnedTerm
from .plan import TermPlan

Summary = TypeVar("Summary")

# The terms of one pass through the trees share its work, but are in memory together.
_PASS_BYTES = 2**27
_PASS_TABLES = 1.9  # or so many sizes of the table, which leaves one for the statistics
_BINNED_ROW_BYTES = 20  # a row's interval, fraction and flags


@dataclass(frozen=True)
class MovedTerm:
    """A term's rows in their bins, and the response at their edges.

    ``predictions`` is None if no row has a value for the term, or if it has too many
    levels to move rows along them.
    """

    binned: BinnedTerm
    predictions: EdgePredictions | None

    def local_effects(self) -> LocalEffects:
        """Return each row's differences of the response along a main effect's axis."""
        assert self.predictions is not None
        axis, weights = self.binned.used_axes[0], self.binned.used_weights
        return LocalEffects(axis, self.predictions.edges, weights)


# It may run on a worker, so it must pickle, and should return something small.
Summarise = Callable[[MovedTerm, Predictor, TreeBackend | None], Summary]


def summarise_terms(
    run: Run, plans: Sequence[TermPlan], summarise: Summarise[Summary], label: str
) -> list[Summary]:
    """Return ``summarise(moved rows, predictor, trees)`` for each term, in order.

    The response at a term's moved rows is several times as large as the baseline, so it
    is summarised where it is computed, and then dropped. ``trees`` is None for a term
    that goes by predictions. ``label`` heads the progress bar.
    """
    run.warnings.extend(message for plan in plans for message in plan.warnings)
    chosen = run.plan([_need(run, plan) for plan in plans])
    terms = [plan.term for plan in plans]
    found = dict(run.execute(chosen, terms, plans, _move_rows, summarise, label))
    return [found[i] for i in range(len(plans))]


def _need(run: Run, plan: TermPlan) -> Need:
    """Return the sizes of what a term asks of the model, for the run to plan by."""
    data, params = run.predictor.data, plan.params
    if plan.has_many_levels:
        return run.need(
            plan.term,
            lambda: N_REFERENCES * data.n_rows,
            n_edges=(N_REFERENCES,),
            no_trees="its many levels are compared with a few of them",
        )
    if len(plan.grids) == 1:
        n_points = len(plan.grids[0].points)
        n_edges = [max(1, min(plan.cost, n_points - 1))]
    else:  # a number goes to both ends of its interval, a level also to its neighbours
        n_points = 0
        n_edges = [
            min(2 if data.column(grid.feature).levels is None else 3, len(grid.points))
            for grid in plan.grids
        ]
    n_points *= "pd" in params.compare
    # A default pair also moves the rows nearest to each cell to that cell's corners.
    n_single = 3 * data.n_rows if len(plan.grids) == 2 and plan.window == 0 else 0
    n_bytes = prod(max(n + 1, 3) for n in n_edges) * run.predictor.baseline.nbytes
    n_bytes += len(plan.grids) * _BINNED_ROW_BYTES * data.n_rows
    budget = max(_PASS_BYTES, _PASS_TABLES * data.n_rows * data.table.row_bytes)
    # Which rows a sample leaves out must not depend on which way is quicker.
    is_sampled = params.max_samples_per_bin and run.method != "tree"
    return run.need(
        plan.term,
        lambda: data.n_rows * (prod(n_edges) + n_points) + n_single,
        n_edges=tuple(n_edges),
        n_points=n_points,
        n_single=n_single,
        pass_share=n_bytes / budget,
        no_trees="max_samples_per_bin asks for a sample" if is_sampled else None,
    )


def _move_rows(
    plans: list[TermPlan],
    trees: TreeBackend | None,
    predictor: Predictor,
    summarise: Summarise[Summary],
) -> list[Summary]:
    """Return each term's summary, of the response at its rows' edges.

    With ``trees``, all the terms share one pass. A term that the trees decline, as when
    they fail their self-check, is predicted instead.
    """
    data, summaries = predictor.data, []
    kept: dict[int, BinnedTerm] = {}
    answers: dict[int, EdgePredictions | None] = {}
    if trees is not None:
        kept = dict(enumerate(BinnedTerm(data, plan, sample=False) for plan in plans))
        moves = {i: term.moves for i, term in kept.items() if not term.is_empty}
        answers.update(
            zip(moves, trees.edge_predictions([*moves.values()]), strict=True)
        )
        del moves
        if len(kept) * _BINNED_ROW_BYTES * data.n_rows > _PASS_BYTES / 2:
            kept = {}  # binning the rows again leaves room for the statistics
    for i, plan in enumerate(plans):
        binned, found = kept.pop(i, None), answers.pop(i, None)
        source = None if found is None else trees
        if binned is None or found is None:
            binned = BinnedTerm(data, plan, sample=found is None)
        if found is None and not (binned.is_empty or plan.has_many_levels):
            found = predictor.edge_predictions(binned.moves)
        summaries.append(summarise(MovedTerm(binned, found), predictor, source))
    return summaries
