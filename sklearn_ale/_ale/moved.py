"""Each term's rows in the bins of its grids, and the response where they move to."""

from collections.abc import Callable, Sequence
from functools import cached_property
from math import prod
from typing import TypeVar

import numpy as np

from .._base.axis import Axis, bins_of, grid_counts, sample_bins
from .._base.stats import Array, pick
from .._data.row_sample import shuffle_among
from .._model.predictor import EdgePredictions, Moves, Predictor
from .._run.planning import Need
from .._run.start import Run
from .._trees.tree_backend import TreeBackend
from .main_effect import N_REFERENCES, LocalEffects
from .plan import Grid, TermPlan


class MovedTerm:
    """Where a term's rows stand on its grids, and the response where they move to.

    ``observed`` are the positions of the rows that have all the term's features, and
    ``axes`` and ``weights`` are over those. ``used`` are the positions of the rows that
    get moved, with ``used_axes`` and ``used_weights``. They are fewer if the plan holds
    rows out, or if ``sample`` is set and ``max_samples_per_bin`` leaves some out.
    Positions are ``None`` where they would be all rows.
    """

    # None if no row has a value for the term, or if it has too many levels to move rows
    # along them.
    predictions: EdgePredictions | None = None
    trees: TreeBackend | None = None  # if they give the response

    def __init__(self, plan: TermPlan, predictor: Predictor, *, sample: bool) -> None:
        self.plan, self.predictor = plan, predictor
        data = self.data = predictor.data
        self.observed = data.observed_rows(plan.term.features)
        self.weights = pick(data.weights, self.observed)
        self.is_empty = self.observed is not None and not len(self.observed)
        self.has_edges = not (self.is_empty or plan.has_many_levels)
        self.axes = tuple(map(self._axis, plan.grids))
        drawn = self._held_out()
        self.used = drawn if self.observed is None else pick(self.observed, drawn)
        self.used_weights, self.is_sampled = pick(self.weights, drawn), False
        if sample and (cap := plan.params.max_samples_per_bin) and not self.is_empty:
            axes = [axis.take(drawn) for axis in self.axes]
            kept, self.used_weights = sample_bins(
                axes, self.used_weights, cap, shuffle_among(data, self.used, plan.seed)
            )
            self.is_sampled = kept is not None
            drawn = kept if drawn is None else pick(drawn, kept)
            self.used = kept if self.used is None else pick(self.used, kept)
        self.used_axes = tuple(axis.take(drawn) for axis in self.axes)

    def _axis(self, grid: Grid) -> Axis:
        """Return the observed rows' places on one grid, with the plan's window."""
        if self.is_empty:
            return Axis(1, np.zeros(0, dtype=np.intp))
        midpoint = self.plan.params.centering == "midpoint"
        column = self.data.column(grid.feature)
        axis = grid.axis(column, self.observed, midpoint=midpoint)
        return axis.with_window(self.plan.window)

    def _held_out(self) -> Array | None:
        """Return the places, among the observed rows, of those that a refit moves.

        They are the held-out rows, and all rows of a bin that has none of those. It is
        ``None`` outside a refit.
        """
        flags = pick(self.plan.held_out, self.observed)
        if flags is None or self.is_empty:
            return None
        if len(self.axes) == 2 and self.plan.window is not None and flags.any():
            return np.flatnonzero(flags)  # a cell without any takes the nearest ones
        bins = bins_of(self.axes)
        return np.flatnonzero(flags | (np.bincount(bins, flags) == 0)[bins])

    @cached_property
    def grid_weights(self) -> Array:
        """The observed rows' weight at each point of the grid [× grid]."""
        return grid_counts(self.axes, self.weights)

    @property
    def origin(self) -> Array:
        """The weights on a main effect's grid under which its curves average zero."""
        if self.plan.origin is not None:
            return self.plan.origin.position
        return self.grid_weights

    @cached_property
    def moves(self) -> Moves:
        """What to ask of the model: the used rows, and the points that they go to."""
        features = self.plan.term.features
        pools = tuple(
            grid.pool(axis, self.observed)
            for grid, axis in zip(self.plan.grids, self.axes, strict=True)
        )
        donor = self.data.missing_donor(features[0]) if len(features) == 1 else None
        return Moves(features, self.used, self.used_axes, pools, donor)

    def at_used(self, values: Array) -> Array:
        """Return the used rows' columns of an array of anything × all rows."""
        return values if self.used is None else values[:, self.used]

    def at_points(self, moves: Moves, rows: Array, points: Sequence[Array]) -> Array:
        """Return ``Predictor.at_points``, from the trees if they give the response."""
        question = moves, rows, points
        found = None if self.trees is None else self.trees.at_points(*question)
        return self.predictor.at_points(*question) if found is None else found

    def local_effects(self) -> LocalEffects:
        """Return each row's differences of the response along a main effect's axis."""
        assert self.predictions is not None
        (axis,) = self.used_axes
        return LocalEffects(axis, self.predictions.edges, self.used_weights)


# The response at each term's moved rows: ALE's one path to the model.


Summary = TypeVar("Summary")

# The terms of one pass through the trees share its work, but are in memory together.
_PASS_BYTES = 2**27
_PASS_TABLES = 1.5  # or so many sizes of the table, which leaves one for the statistics
_BINNED_ROW_BYTES = 20  # a row's interval, fraction and flags


# It may run on a worker, so it must pickle, and should return something small.
Summarise = Callable[[MovedTerm], Summary]


def summarise_terms(
    run: Run, plans: Sequence[TermPlan], summarise: Summarise[Summary], label: str
) -> list[Summary]:
    """Return ``summarise(moved rows)`` for each term, in order.

    The response at a term's moved rows is several times as large as the baseline, so it
    is summarised where it is computed, and then dropped. ``label`` heads the progress
    bar.
    """
    run.warnings.extend(message for plan in plans for message in plan.warnings)
    chosen = run.plan([_need(run, plan) for plan in plans])
    terms = [plan.term for plan in plans]
    found = dict(run.execute(chosen, terms, plans, _move_rows, summarise, label))
    return [found[i] for i in range(len(plans))]


def _need(run: Run, plan: TermPlan) -> Need:
    """Return the sizes of what a term asks of the model, for the run to plan by."""
    data, params = run.predictor.data, plan.params
    # Which rows a sample leaves out must not depend on which way is quicker.
    is_sampled = params.max_samples_per_bin and run.method != "tree"
    no_trees = "max_samples_per_bin asks for a sample" if is_sampled else None
    if plan.has_many_levels:  # each row goes to each reference, and to no edge
        n = N_REFERENCES * data.n_rows
        need = run.need(plan.term, lambda: n, n_edges=(1,), no_trees=no_trees)
        return need._replace(n_single=n)
    is_pair, sizes = len(plan.grids) == 2, [len(grid.points) for grid in plan.grids]
    if is_pair:  # a number goes to both ends of its interval, a level to its neighbours
        n_edges = [min(2 + g.shown.is_categorical, len(g.points)) for g in plan.grids]
    else:
        n_edges = [max(1, min(2 + 2 * (plan.window or 0), sizes[0] - 1))]
    n_points = sizes[0] if "pd" in params.compare and not is_pair else 0
    # A default pair also moves the rows nearest to each cell to that cell's corners.
    n_single = 3 * data.n_rows if is_pair and plan.window == 0 else 0
    n_bytes = prod(max(n + 1, 3) for n in n_edges) * run.predictor.baseline.nbytes
    n_bytes += len(plan.grids) * _BINNED_ROW_BYTES * data.n_rows
    budget = max(_PASS_BYTES, _PASS_TABLES * data.n_rows * data.table.row_bytes)
    return run.need(
        plan.term,
        lambda: data.n_rows * (prod(n_edges) + n_points) + n_single,
        n_edges=tuple(n_edges),
        n_points=n_points,
        n_single=n_single,
        pass_share=n_bytes / budget,
        no_trees=no_trees,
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
    kept: dict[int, MovedTerm] = {}
    answers: dict[int, EdgePredictions | None] = {}
    if trees is not None:
        kept = dict(enumerate(MovedTerm(p, predictor, sample=False) for p in plans))
        moves = {i: term.moves for i, term in kept.items() if term.has_edges}
        answers.update(
            zip(moves, trees.edge_predictions([*moves.values()]), strict=True)
        )
        del moves
        if len(kept) * _BINNED_ROW_BYTES * data.n_rows > _PASS_BYTES / 2:
            kept = {}  # binning the rows again leaves room for the statistics
    for i, plan in enumerate(plans):
        moved, found = kept.pop(i, None), answers.pop(i, None)
        if moved is None or found is None:
            moved = MovedTerm(plan, predictor, sample=found is None)
        if found is not None:
            moved.predictions, moved.trees = found, trees
        elif moved.has_edges:
            moved.predictions = predictor.edge_predictions(moved.moves)
        elif plan.has_many_levels and trees is not None and trees.passes_check():
            moved.trees = trees
        summaries.append(summarise(moved))
    return summaries
