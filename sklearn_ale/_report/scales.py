"""Main effects on the log-odds and on the probability, from one set of predictions."""

from dataclasses import replace

from scipy.special import expit

from .._effects.call import ALECall, assemble_effects, compute_effects
from .._effects.local import MovedTerm, summarise_terms
from .._effects.term import TermEffect, term_effect
from .._model.backend import Backend
from .._model.predictor import Predictor
from .._results.effects import Effects
from .._run.start import start_run


def with_and_without_link(call: ALECall) -> tuple[Effects, Effects]:
    """Compute a call whose link is "logit" or none, and the same without it."""
    if call.inputs.link is None:
        return (effects := compute_effects(call)), effects
    call = call.on_counted_rows()
    plans = call.plans()
    with start_run(call.inputs, call.terms, call.planner.params.method) as run:
        run.warnings.extend(call.planner.warnings)
        odds, plain = zip(*summarise_terms(run, plans, _on_both, "ALE"), strict=True)
        plain_run = replace(run, predictor=_without_link(run.predictor))
        return (
            assemble_effects(run, call.terms, odds),
            assemble_effects(plain_run, call.terms, plain),
        )


def _without_link(predictor: Predictor) -> Predictor:
    response = replace(predictor.response, link=None, margin_factor=None)
    return Predictor(predictor.caller, response, expit(predictor.baseline))


def _on_both(
    moved: MovedTerm, predictor: Predictor, trees: Backend | None
) -> tuple[TermEffect, TermEffect]:
    found = moved.predictions
    if found is not None:
        missing = None if found.when_missing is None else expit(found.when_missing)
        found = found._replace(edges=expit(found.edges), when_missing=missing)
    return (
        term_effect(moved, predictor, trees),
        term_effect(MovedTerm(moved.binned, found), _without_link(predictor), None),
    )
