"""Each term's partial dependence at the rows: from trees, exactly, or sampled."""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from math import isqrt
from typing import Literal, NamedTuple

import numpy as np

from .._base.params import PDParams
from .._base.stats import Array, count_distinct
from .._data.dataset import Dataset
from .._data.row_sample import random_keys, sample_rows
from .._data.terms import Term
from .._model.predictor import Predictor
from .._run.planning import Method, Need
from .._run.start import Run
from .._trees.tree_backend import TreeBackend
from . import dependence
from .dependence import Dependence, both_dependences, with_replicates

SETS_A_PASS = 32  # they share a pass through the trees, and are in memory together
_MIN_DRAWS = 4  # with fewer, a row's draws say too little of their own variance


class TermDependence(NamedTuple):
    """A term's partial dependence, and how it was computed."""

    dependence: Dependence
    method: Method
    n_draws: int | None = None  # for each row, if it was sampled


def row_dependence(
    run: Run, terms: Sequence[Term], params: PDParams, label: str
) -> Iterator[tuple[int, TermDependence]]:
    """Yield each term's position in ``terms`` and its dependence, in no fixed order."""
    data = run.predictor.data
    n_draws = max(_MIN_DRAWS, params.max_evaluations // data.n_rows)
    needs = [
        run.need(
            term,
            cache(partial(_count_exact, data, term)),
            n_sampled=n_draws * data.n_rows,
            max_exact=params.max_evaluations,
            pass_share=1 / SETS_A_PASS,
        )
        for term in terms
    ]
    plan = run.plan(needs)
    items = [
        (term.features, n_draws if choice.method == "sample" else None)
        for term, choice in zip(terms, plan.choices, strict=True)
    ]
    return run.execute(plan, terms, items, _compute, run.inputs.seed, label)


def _count_exact(data: Dataset, term: Term) -> int:
    """Return the number of predictions that a term's exact dependence takes.

    Each distinct value of the term is put into each distinct rest of a row.
    """
    keys = data.fingerprints(term.features)
    return count_distinct(keys) * count_distinct(data.row_fingerprints - keys)


def _compute(
    items: list[tuple[tuple[int, ...], int | None]],
    trees: TreeBackend | None,
    predictor: Predictor,
    seed: int,
) -> list[TermDependence]:
    """Return each item's partial dependence, outputs × rows, with its method.

    An item is a term's features, and its number of draws for each row, or None if it is
    not sampled. Without ``trees`` there must be only one.
    """
    if trees is not None:
        found = trees.row_dependence([features for features, _ in items])
        return [TermDependence(Dependence(values), "tree") for values in found]
    ((features, n_draws),) = items
    data, baseline = predictor.data, predictor.baseline
    mix = partial(predictor.mix, features)
    if n_draws is not None:
        drawn = dependence.sampled_dependence(
            mix, baseline, data.content_order, data.weights, n_draws, seed
        )
        return [TermDependence(drawn, "sample", n_draws)]
    # Hashing the rows again keeps arrays of the table's length out of the job.
    keys = data.fingerprints(features)
    rest = data.row_fingerprints - keys
    exact = dependence.exact_dependence(mix, keys, rest, data.weights, len(baseline))
    return [TermDependence(exact, "brute")]


# The rows that H statistics are computed on, and partial dependence at those rows.


class ChosenRows(NamedTuple):
    """The rows on which everything is computed, and how."""

    positions: Array
    weights: Array  # weightings × rows: the true ones, then a sample's replicates
    method: Literal["tree", "brute", "sample"]


class Dependences(NamedTuple):
    """Partial dependence at the chosen rows: each weightings × outputs × rows."""

    on_set: Array  # of features
    on_rest: Array | None  # on all other features; the trees give it only if asked


def choose_rows(
    run: Run, terms: Sequence[Term], params: PDParams, seed: int
) -> ChosenRows:
    """Return all rows if trees serve the terms or ``params`` allow; else a sample."""
    data, size = run.predictor.data, isqrt(params.max_evaluations)
    needs = _needs(run, terms, data.n_rows**2, params.max_evaluations)
    if run.has_trees or params.method == "tree":
        methods = {choice.method for choice in run.plan(needs).choices}
    else:
        methods = {"brute"}
    weights = np.ones(data.n_rows) if data.weights is None else data.weights
    if methods <= {"tree"}:
        return ChosenRows(np.arange(data.n_rows), weights[None], "tree")
    if (
        params.method == "brute"
        or data.n_rows <= size
        or (params.method == "auto" and count_distinct(data.row_fingerprints) <= size)
    ):
        return ChosenRows(np.arange(data.n_rows), weights[None], "brute")
    rows, weights, chances = sample_rows(data, run.predictor.baseline, size, seed)
    signs = random_keys(data, seed, "signs")[rows]
    weightings = with_replicates(weights / data.weight_unit, chances, signs)
    return ChosenRows(rows, weightings, "sample")


def dependences(
    run: Run, rows: ChosenRows, terms: Sequence[Term], label: str, *, rest: bool
) -> Iterator[Dependences]:
    """Yield each term's partial dependences at the chosen rows, in order.

    With ``rest``, the dependence on all other features is sure to be there too.
    """
    n_predictions = len(rows.positions) ** 2
    plan = run.plan(_needs(run, terms, n_predictions, n_predictions), rows.method)
    sets = [term.features for term in terms]
    for _, found in run.execute(
        plan, terms, sets, _compute_at_rows, (rows, rest), label
    ):
        yield found


def _needs(run: Run, terms: Sequence[Term], n_exact: int, limit: int) -> list[Need]:
    """Return the terms' needs: ``n_exact`` predictions each, or ``limit`` sampled."""
    sizes = {"n_sampled": limit, "max_exact": limit, "pass_share": 1 / SETS_A_PASS}
    return [run.need(term, lambda: n_exact, **sizes) for term in terms]


def _compute_at_rows(
    sets: list[tuple[int, ...]],
    trees: TreeBackend | None,
    predictor: Predictor,
    shared: tuple[ChosenRows, bool],
) -> list[Dependences]:
    """Return the dependences of the sets of one pass, or of one set by predictions."""
    (positions, weights, _), wants_rest = shared
    if trees is not None and wants_rest:
        return [Dependences(*both[:, None]) for both in trees.both_dependences(sets)]
    if trees is not None:
        return [Dependences(own[None], None) for own in trees.row_dependence(sets)]
    data, (features,) = predictor.data, sets
    keys = data.fingerprints(features)[positions]
    rest = data.row_fingerprints[positions] - keys
    mix, n_outputs = partial(predictor.mix, features), len(predictor.baseline)
    found = both_dependences(mix, positions, keys, rest, weights, n_outputs)
    return [Dependences(*found)]
