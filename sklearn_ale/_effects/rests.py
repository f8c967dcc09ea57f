"""What an effect keeps of its rows under a link: see ``_core/mean_response.py``."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from .._core.mean_response import Rests, summarise_rests
from .._core.stats import Array, on_rows, pick
from .._data.terms import Term
from .._model.predictor import Predictor
from .._results.effect import MISSING_PARTS, Effect
from .._results.slices import choose_values, joint_effect, slice_pair


def rests_of(
    effect: Effect,
    at_rows: Array,
    predictor: Predictor,
    rows: Array | None = None,
    lines: Sequence[Array] = (),
) -> tuple[Rests, ...]:
    """Return an effect's ``_rests``: one summary, or none if there is no link to undo.

    ``rows`` are positions in the table, or ``None`` for all. ``at_rows`` is the effect
    at them: (n_outputs, n_rows). ``lines`` are more values of it that may be drawn.
    """
    link, baseline = predictor.response.link, on_rows(predictor.baseline, rows)
    # One class's score does not give its probability.
    if link is None or (link == "softmax" and len(baseline) == 1):
        return ()
    parts = [getattr(effect, name) for name in ("missing_effect", *MISSING_PARTS)]
    parts += [effect.values, *lines, np.zeros(len(baseline))]  # zero is any reference
    points = np.hstack([p.reshape(len(p), -1) for p in parts if p is not None])
    level, weights = effect.row_mean[:, None], pick(predictor.data.weights, rows)
    return (summarise_rests(baseline, at_rows - level, weights, link, points - level),)


def with_joint_rests(
    term: Term,
    effect: Effect,
    entries: Sequence[tuple[Term, Effect]],
    row_effect: Callable[[int, int], Array],
    predictor: Predictor,
) -> Effect:
    """Return a pair with its ``_joint_rests``, if its main effects are in ``entries``.

    Any other effect is returned as it is. ``entries`` are a call's distinct terms, and
    ``row_effect`` takes a position in them and an output to the centred effect at the
    rows.
    """
    if len(term.features) == 1 or not effect._rests:
        return effect
    own = set(term.features)
    parts = [i for i, (other, _) in enumerate(entries) if set(other.features) <= own]
    if len(parts) < 3:
        return effect
    effects = [entries[i][1] for i in parts]
    joint = joint_effect(effect, effects)
    slices = slice_pair(effect, effects, choose_values(effect), add_second=True)
    at_rows = [
        sum(row_effect(i, output) for i in parts) + level
        for output, level in enumerate(joint.row_mean)
    ]
    lines = [one.effect.values for one in slices]
    rests = rests_of(joint, np.array(at_rows), predictor, lines=lines)
    return replace(effect, _joint_rests=rests)
