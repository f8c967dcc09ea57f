"""The scales of one model's report: what its curves show, and where all else is judged.

Sentences and comparisons are in the response's own units. But a probability flattens
near 0 and 1, and a count grows by factors, so on those scales even an additive model
seems to be full of interactions. They are therefore measured under the model's link.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from .._ale.call import ALECall, assemble_effects, compute_effects
from .._ale.effects import Effects
from .._ale.moved import MovedTerm, summarise_terms
from .._ale.term import TermEffect, term_effect
from .._base.checks import collect_warnings
from .._base.stats import Array, invert_link
from .._model.predictor import BatchCaller, Predictor, computing
from .._model.response import BadPredictions, Response
from .._run.inputs import Inputs
from .._run.start import start_run
from .._trees.tree_backend import TreeBackend
from .additivity import is_additive, without_relative_views

_PROBED_ROWS = 200  # which show that a model predicts


class Scales(NamedTuple):
    """One model's inputs on both scales, which may be one and the same."""

    drawn: Inputs
    measured: Inputs


def read_scales(inputs: Inputs, *, is_automatic: bool) -> Scales:
    """Return a model's scales. A link that the caller has named holds for both.

    Class scores are the exception, since a reader can make nothing of their sizes.
    """
    has_two = inputs.link == "softmax" or (is_automatic and inputs.link is not None)
    return Scales(replace(inputs, link=None) if has_two else inputs, inputs)


def check_predicts(inputs: Inputs) -> None:
    """Predict a few rows, so that a model that cannot fails before any work."""
    rows = np.arange(min(inputs.data.n_rows, _PROBED_ROWS))
    with computing("the model's outputs"):
        _predictor(replace(inputs, link=None).on_rows(rows))


def _predictor(inputs: Inputs) -> Predictor:
    return inputs.predictor(BatchCaller(inputs.model, inputs.data))


@computing("whether the model is additive")
def adds_up(inputs: Inputs) -> bool:
    """Tell whether the response is additive; not so if the link cannot take it."""
    if inputs.link == "softmax":  # one class's probability depends on every score
        inputs = replace(inputs, output=None)
    try:
        predictor = _predictor(without_relative_views(inputs))
        # A copy, so that a clipped probe leaves no warning for the real runs.
        predictor.response = response = replace(predictor.response)
        return not response.clipped and is_additive(predictor, inputs.seed)
    except BadPredictions:
        return False


def effects_on_both(
    call: ALECall, scales: Scales
) -> tuple[Effects, Effects, Predictor]:
    """Return the measured effects, the drawn ones, and the predictor of those.

    The rows are moved once, where one scale follows from the other.
    """
    drawn, measured = scales.drawn, scales.measured
    call = replace(call, inputs=measured)
    if measured is drawn or (measured.link == "softmax" and drawn.output is not None):
        effects = compute_effects(replace(call, inputs=drawn))
        with collect_warnings():  # those of the drawn curves are the ones to read
            other = effects if measured is drawn else compute_effects(call)
        return other, effects, _predictor(drawn)
    invert = partial(invert_link, link=measured.link)
    plans = call.plans()
    with start_run(measured, call.terms, call.planner.params.method) as run:
        run.warnings.extend(call.planner.warnings)
        response = replace(
            run.predictor.response, link=None, margin_factor=None, centres_margins=False
        )
        on_both = partial(_on_both, response=response, invert=invert)
        first, second = zip(*summarise_terms(run, plans, on_both, "ALE"), strict=True)
        plain = Predictor(
            run.predictor.caller, response, invert(run.predictor.baseline)
        )
        return (
            assemble_effects(replace(run, warnings=[]), call.terms, first),
            assemble_effects(replace(run, predictor=plain), call.terms, second),
            plain,
        )


def _on_both(
    moved: MovedTerm,
    predictor: Predictor,
    trees: TreeBackend | None,
    *,
    response: Response,
    invert: Callable[[Array], Array],
) -> tuple[TermEffect, TermEffect]:
    """Return a term's effect on the predictor's scale, and on that of ``response``."""
    found = moved.predictions
    if found is not None:
        missing = None if found.when_missing is None else invert(found.when_missing)
        found = found._replace(edges=invert(found.edges), when_missing=missing)
    plain = Predictor(predictor.caller, response, invert(predictor.baseline))
    return (
        term_effect(moved, predictor, trees),
        term_effect(MovedTerm(moved.binned, found), plain, None),
    )
