"""Each row's local effects: the one path from a term's plan to the model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from .._core.main_effect import LocalEffects
from .._model.backend import Backend, EdgePredictions
from .._model.predictor import Predictor
from .._run.start import Run
from .binned import BinnedTerm
from .plan import TermPlan

# The main effects of a sweep share its tables, but are all in memory together.
_SWEEP_BYTES = 2**27
_MIN_SWEEP = 7  # with fewer terms, building those tables is most of the work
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
    from_trees = {} if trees is None else _from_trees(predictor, trees, plans)
    for i, plan in enumerate(plans):
        if i in from_trees:
            yield from_trees.pop(i)
            continue
        binned = BinnedTerm(predictor.data, plan, sample=True)
        if binned.is_empty:
            yield MovedTerm(binned, None)
        else:
            yield MovedTerm(binned, predictor.edge_predictions([binned.moves])[0])


def _from_trees(
    predictor: Predictor, trees: Backend, plans: Sequence[TermPlan]
) -> dict[int, MovedTerm]:
    every = (BinnedTerm(predictor.data, plan, sample=False) for plan in plans)
    binned = {i: term for i, term in enumerate(every) if not term.is_empty}
    answers = trees.edge_predictions([term.moves for term in binned.values()])
    return {
        i: MovedTerm(term, answer)
        for (i, term), answer in zip(binned.items(), answers, strict=True)
        if answer is not None
    }


def group_plans(run: Run, plans: Sequence[TermPlan]) -> list[list[TermPlan]]:
    """Split plans into jobs. Trees move several features, each once, in one sweep."""
    if run.trees is None:
        return [[plan] for plan in plans]
    mains = {plan.term.features: plan for plan in plans if len(plan.grids) == 1}
    alone = [[plan] for plan in plans if mains.get(plan.term.features) is not plan]
    swept, baseline = list(mains.values()), run.predictor.baseline
    term_bytes = 2 * baseline.nbytes + _BINNED_ROW_BYTES * baseline.shape[1]
    size = max(_MIN_SWEEP, _SWEEP_BYTES // term_bytes)
    size = max(1, min(size, -(-len(swept) // run.jobs.workers.count)))
    return [swept[i : i + size] for i in range(0, len(swept), size)] + alone
