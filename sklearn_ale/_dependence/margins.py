"""Partial dependence on sets of features, and on all the others, at the same rows."""

from collections.abc import Iterator, Sequence
from functools import partial
from math import isqrt
from typing import Literal, NamedTuple

import numpy as np

from .._core.dependence import count_distinct
from .._core.h_statistics import both_dependences, draw_rows
from .._core.stats import Array, Weights
from .._data.terms import Term
from .._model.predictor import Predictor
from .._params import PDParams
from .._run.planning import Need
from .._run.start import Run
from .._trees.tree_backend import TreeBackend
from .methods import SETS_A_PASS


class ChosenRows(NamedTuple):
    """The rows on which everything is computed, and how."""

    positions: Array
    weights: Weights
    method: Literal["tree", "brute", "sample"]


class Margins(NamedTuple):
    """Both are outputs × rows."""

    on_set: Array
    on_rest: Array | None  # the trees give it only if asked


def choose_rows(
    run: Run, terms: Sequence[Term], params: PDParams, seed: int
) -> ChosenRows:
    """Take all rows if the trees serve all terms or ``params`` allow, else a sample."""
    data, size = run.predictor.data, isqrt(params.max_evaluations)
    needs = _needs(run, terms, data.n_rows**2, params.max_evaluations)
    if run.has_trees or params.method == "tree":
        methods = {step.method for step in run.plan(needs).steps}
    else:
        methods = {"brute"}
    if methods <= {"tree"}:
        return ChosenRows(np.arange(data.n_rows), data.weights, "tree")
    if (
        params.method == "brute"
        or data.n_rows <= size
        or (params.method == "auto" and count_distinct(data.row_fingerprints) <= size)
    ):
        return ChosenRows(np.arange(data.n_rows), data.weights, "brute")
    return ChosenRows(*draw_rows(data.n_rows, data.weights, size, seed), "sample")


def margins(
    run: Run, rows: ChosenRows, terms: Sequence[Term], label: str, *, rest: bool
) -> Iterator[Margins]:
    """Yield each term's partial dependences at the chosen rows, in order.

    With ``rest``, the dependence on all other features is sure to be there too.
    """
    n_predictions = len(rows.positions) ** 2
    plan = run.plan(_needs(run, terms, n_predictions, n_predictions), rows.method)
    sets = [term.features for term in terms]
    for _, found in run.execute(plan, terms, sets, _compute, (rows, rest), label):
        yield found


def _needs(run: Run, terms: Sequence[Term], n_exact: int, limit: int) -> list[Need]:
    """Return the terms' needs: ``n_exact`` predictions each, or ``limit`` sampled."""
    sizes = {"n_sampled": limit, "max_exact": limit, "pass_share": 1 / SETS_A_PASS}
    return [run.need(term, lambda: n_exact, **sizes) for term in terms]


def _compute(
    sets: list[tuple[int, ...]],
    trees: TreeBackend | None,
    predictor: Predictor,
    shared: tuple[ChosenRows, bool],
) -> list[Margins]:
    (positions, weights, _), wants_rest = shared
    if trees is not None:
        on_sets = trees.row_dependence(sets)
        if not wants_rest:
            return [Margins(on_set, None) for on_set in on_sets]
        return list(map(Margins, on_sets, trees.complement_dependence(sets)))
    data, (features,) = predictor.data, sets
    keys = data.fingerprints(features)[positions]
    rest = data.row_fingerprints[positions] - keys
    mix, n_outputs = partial(predictor.mix, features), len(predictor.baseline)
    return [Margins(*both_dependences(mix, positions, keys, rest, weights, n_outputs))]
