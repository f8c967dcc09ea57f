"""The scales of one model's report: what its curves show, and where all else is judged.

Curves are drawn in the response's own units. But a probability flattens near 0 and 1,
and a count grows by factors, so on those scales even an additive model seems to be
full of interactions. They are therefore measured on the scale on which the model adds
up its parts, if it has one: log-odds, class scores or logarithms.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import logit, softmax

from .._checks import collect_warnings
from .._core.links import invert_link
from .._core.stats import Array
from .._effects.call import ALECall, assemble_effects, compute_effects
from .._effects.local import MovedTerm, summarise_terms
from .._effects.term import TermEffect, term_effect
from .._model.estimators import final_adapter
from .._model.output import BadPredictions, Outputs
from .._model.predictor import BatchCaller, Predictor, computing
from .._model.response import MARGIN, Response
from .._results.effects import Effects
from .._run.inputs import Inputs
from .._run.start import start_run
from .._trees.tree_backend import TreeBackend
from .additivity import is_additive, without_relative_views

_PROBED_ROWS = 200  # which name the outputs, and show what class scores mean
CENTRED_SCORES = "centred scores"


class Scales(NamedTuple):
    """One model's inputs on both scales, which may be one and the same."""

    drawn: Inputs
    measured: Inputs
    is_additive: bool  # on the measured scale, or with `is_centred` in centred scores
    is_centred: bool = False


@computing("the scale on which the model is additive")
def choose_scales(inputs: Inputs, outputs: Outputs, *, is_automatic: bool) -> Scales:
    """Return a model's scales. Unless the link ``is_automatic``, it holds for both.

    An automatic link has been resolved: it is "logit" for probabilities, else None.
    """
    if not is_automatic:
        return Scales(inputs, inputs, _is_additive(inputs))
    drawn = replace(inputs, link=None)
    if inputs.link is None:
        return _for_predictions(drawn)
    if outputs.classes is not None and len(outputs.classes) > 2:
        return _for_classes(drawn)
    odds = replace(drawn, link="logit")
    if _is_additive(odds):
        return Scales(drawn, odds, True)
    predictor = _predictor(odds)
    is_certain = np.abs(predictor.baseline).max() > -logit(predictor.response.eps / 2)
    if predictor.response.margin_factor is not None and not is_certain:
        return Scales(drawn, odds, False)
    # The log-odds of votes or steps are mostly the bound at which they are clipped.
    return Scales(drawn, drawn, _is_additive(drawn))


def _for_predictions(drawn: Inputs) -> Scales:
    """Return the scales of a response that is not declared to be a probability."""
    if _is_additive(drawn):
        return Scales(drawn, drawn, True)
    baseline = _predictor(drawn).baseline
    if baseline.min() > 0:
        links = ("log", "logit") if baseline.max() < 1 else ("log",)
        for link in links:
            if _is_additive(linked := replace(drawn, link=link)):
                return Scales(drawn, linked, True)
        if (drawn.response_method, "log") in drawn.known.trees.sums():
            return Scales(drawn, replace(drawn, link="log"), False)
    return Scales(drawn, drawn, False)


def _for_classes(drawn: Inputs) -> Scales:
    """Return the scales of the probabilities of three or more classes."""
    own = replace(drawn, output=None)
    scores = replace(own, response_method=MARGIN)
    has_scores = _scores_give_probabilities(own)
    additive = _is_additive(
        scores if has_scores else replace(own, link="log"), centred=True
    )
    # One class's probability depends on every score. So its own score tells its
    # interactions only if there are none.
    if has_scores and (additive or drawn.output is None):
        return Scales(drawn, replace(scores, output=drawn.output), additive, additive)
    return Scales(drawn, drawn, additive or _is_additive(drawn), additive)


def probe_outputs(inputs: Inputs) -> Outputs:
    """Return a model's outputs from a few rows, which also shows that it predicts."""
    rows = np.arange(min(inputs.data.n_rows, _PROBED_ROWS))
    with computing("the model's outputs"):
        return _predictor(replace(inputs, link=None).on_rows(rows)).response.outputs


def _predictor(inputs: Inputs) -> Predictor:
    return inputs.predictor(BatchCaller(inputs.model, inputs.data))


def _is_additive(inputs: Inputs, *, centred: bool = False) -> bool:
    """Tell whether the response is additive; not so if the link cannot take it."""
    try:
        predictor = _predictor(without_relative_views(inputs))
        # A copy, so that a clipped probe leaves no warning for the real runs.
        predictor.response = response = replace(predictor.response)
        if response.clipped:
            return False
        return is_additive(predictor, inputs.seed, centred=centred)
    except BadPredictions:
        return False


def _scores_give_probabilities(inputs: Inputs) -> bool:
    """Tell whether the probabilities are the softmax of the decision function."""
    if MARGIN not in final_adapter(inputs.model).response_methods():
        return False
    rows = np.arange(min(inputs.data.n_rows, _PROBED_ROWS))
    predictor = _predictor(inputs.on_rows(rows))
    scores = predictor.caller(MARGIN, rows, {})
    expected = predictor.baseline
    return scores.values.shape == expected.shape and np.allclose(
        softmax(scores.values, axis=0),
        expected,
        rtol=1e3 * scores.eps,
        atol=4 * scores.eps,
    )


def effects_on_both(
    call: ALECall, scales: Scales
) -> tuple[Effects, Effects, Predictor]:
    """Return the measured effects, the drawn ones, and the predictor of those.

    The rows are moved once, where one scale follows from the other.
    """
    drawn, measured = scales.drawn, scales.measured
    call = replace(call, inputs=measured)
    is_scores = measured.response_method != drawn.response_method
    if measured is drawn or (is_scores and drawn.output is not None):
        effects = compute_effects(replace(call, inputs=drawn))
        with collect_warnings():  # those of the drawn curves are the ones to read
            other = effects if measured is drawn else compute_effects(call)
        return other, effects, _predictor(drawn)
    invert = (
        partial(softmax, axis=0)
        if is_scores
        else partial(invert_link, link=measured.link)
    )
    plans = call.plans()
    with start_run(measured, call.terms, call.planner.params.method) as run:
        run.warnings.extend(call.planner.warnings)
        response = replace(
            run.predictor.response,
            method=drawn.response_method,
            link=None,
            margin_factor=None,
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
