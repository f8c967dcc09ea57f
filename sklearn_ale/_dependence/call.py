"""A call that rests on partial dependence: its inputs, and the ways to compute it.

Those are the components of a model that adds up, the trees, all predictions that it
takes ("brute"), and a sample of them.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from .._ale.mean_response import exact_mean_response
from .._ale.view_choice import read_viewed_inputs, with_related_views
from .._base import api
from .._base.params import CommonParams, PDParams
from .._base.stats import mean
from .._data.dataset import Dataset
from .._data.terms import Term, describe, features_of, resolve_terms
from .._model.predictor import Predictor, computing
from .._run.inputs import Inputs
from .._run.planning import Method, Plan
from .._run.start import Run, start_run
from .._trees.tree_backend import TreeBackend
from .dependence import Dependence, Wanted, exact_dependence, sampled_dependence

_SETS_A_PASS = 32  # they share a pass through the trees, and are in memory together


@dataclass(frozen=True)
class PDCall:
    """Checked inputs of a call that rests on partial dependence."""

    inputs: Inputs
    terms: list[Term]
    params: PDParams
    all_features: bool = False  # the caller named no terms

    @contextmanager
    def start(self, moved: list[Term] | None, if_constant: str) -> Iterator[Run]:
        """Yield a run on the rows of positive weight.

        It has the related views that the ``moved`` terms need; None is all columns. It
        warns of each constant feature that the caller named, with ``if_constant``.
        """
        (inputs,) = with_related_views([self.inputs], self.params, moved)
        inputs = inputs.on_rows(inputs.data.counted_rows)
        data = inputs.data
        with start_run(inputs, self.terms, self.params.method) as run:
            yield run
            run.warnings.extend(
                f"{data.label(f)!r} is constant or wholly missing, so {if_constant}."
                for f in features_of(self.terms)
                if not self.all_features and data.is_constant(f)
            )


def prepare_pd(
    estimator: Any, X: Any, features: api.Terms, params: PDParams, common: CommonParams
) -> PDCall:
    """Return the call, checked as far as that can be done without predicting."""
    inputs = read_viewed_inputs(estimator, X, common, features=features)
    terms = resolve_terms(features, inputs.data, max_size=None)
    return PDCall(inputs, terms, params, all_features=features is None)


def term_fields(data: Dataset, term: Term) -> dict[str, Any]:
    """Return the fields of a result that name a term's features."""
    meanings = tuple(data.schema.features[f].meaning for f in term.features)
    return {"features": tuple(map(data.name, term.features)), "_meanings": meanings}


def plan_terms(
    run: Run,
    terms: Sequence[Term],
    count_exact: Callable[[Term], int],
    limit: int,
    n_sampled: int,
    method: str | None = None,
) -> Plan:
    """Return the plan for some terms, under the call's ``method`` or another.

    The counts are of predictions: for a term's exact value, the most that this may
    take, and for a sample in its place.
    """
    sizes = {"max_exact": limit, "n_sampled": n_sampled, "pass_share": 1 / _SETS_A_PASS}
    needs = [run.need(term, partial(count_exact, term), **sizes) for term in terms]
    return run.plan(needs, method)


def by_plan(
    run: Run, terms: Sequence[Term], plan: Plan, wanted: Wanted, label: str
) -> Iterator[tuple[Term, Dependence]]:
    """Yield each term with its dependence. ``label`` heads the progress bar."""
    items = [(t.features, c.method) for t, c in zip(terms, plan.choices, strict=True)]
    for i, found in run.execute(plan, terms, items, _compute, wanted, label):
        yield terms[i], found


def _compute(
    items: list[tuple[tuple[int, ...], Method]],
    trees: TreeBackend | None,
    predictor: Predictor,
    wanted: Wanted,
) -> list[Dependence]:
    """Return the dependence on each set of one pass, or on one set by predictions.

    An item is a set's features, and its method.
    """
    sets, data = [features for features, _ in items], predictor.data
    if trees is not None and wanted.with_rest:
        both = trees.both_dependences(sets)
        return [Dependence("tree", own[None], rest[None]) for own, rest in both]
    if trees is not None:
        return [Dependence("tree", own[None]) for own in trees.row_dependence(sets)]
    ((features, method),) = items
    mix, baseline = partial(predictor.mix, features), predictor.baseline
    if method == "sample" and wanted.n_draws:
        return [sampled_dependence(mix, baseline, data.content_order, wanted)]
    # Hashing the rows again keeps arrays of the table's length out of the job.
    keys = data.fingerprints(features)[wanted.rows]
    rest_keys = data.row_fingerprints[wanted.rows] - keys
    return [exact_dependence(mix, len(baseline), keys, rest_keys, wanted)]


def by_components(inputs: Inputs, term: Term) -> Dependence:
    """Return the partial dependence of a model that has been found to add up.

    It is on the scale of ``inputs``, which is that of the components or the response.
    """
    components, data = inputs.components(), inputs.data
    assert components is not None
    with computing(describe(data, [term])):
        own = components.of(term.features)
    rests, link = components.baseline - own, components.link
    if link is None or link == inputs.link:
        values = own + mean(rests, data.weights)[:, None]
    else:
        weights = data.row_weights
        keys = data.fingerprints(term.features)
        _, first, codes = np.unique(keys, return_index=True, return_inverse=True)
        means = exact_mean_response(rests, weights / weights.sum(), link, own[:, first])
        values = means.take(codes, axis=1)
    outputs = slice(None) if inputs.output is None else [inputs.output]
    return Dependence("additive", values[None, outputs])
