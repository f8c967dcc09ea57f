"""Each term's partial dependence at the rows: from trees, exactly, or sampled."""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple

from .._core import dependence
from .._core.dependence import Dependence, count_distinct
from .._data.dataset import Dataset
from .._data.terms import Term
from .._model.predictor import Predictor
from .._params import PDParams
from .._run.planning import Method
from .._run.start import Run
from .._trees.tree_backend import TreeBackend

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
