"""Two models on one table: how their responses, decisions and effects differ."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from .._ale.call import surrogate_fields
from .._ale.collection import EffectsCollection
from .._ale.comparisons import as_outputs
from .._ale.effect import Effect, effect_on, without_comparisons
from .._ale.effects import Effects
from .._base.stats import Array, mean, mean_square, variance
from .._data.dataset import argument_keys
from .._data.devices import call_or_fetch, to_numpy
from .._data.row_sample import number_copies
from .._data.terms import Term
from .._model.estimators import estimator_type, evaluating, final_adapter
from .._model.predictor import Predictor, batches, computing
from .._model.response import Outputs
from .._run.inputs import Inputs
from .._subgroups.contrasts import Sample
from .._subgroups.segment_search import SegmentParams
from .._subgroups.segments import compute_segments
from .result import ModelComparison

# What rests on each row's own local effects, and so does not follow from two means.
_BY_ROW = ("std_error", "local_std", "share_rising", "share_falling", "missing_std")
_UNNAMED = re.compile(r"prediction|output \d+")  # what a function's outputs are called
_EVEN = 0.5  # the threshold of a model that makes no decisions of its own
_SLACK = 1e-5  # for the rounding of a mean of probabilities in float32
_SINGLE_EPS = float(np.finfo(np.float32).eps)


class ModelPair:
    """Two models that measure the same thing, on the same rows of positive weight.

    ``y`` holds those rows' targets, and ``units`` numbers their groups. All is checked
    here, before any row is moved.
    """

    def __init__(
        self, models: Sequence[Inputs], y: Any, threshold: Any, units: Array | None
    ) -> None:
        _check_kinds(*models)
        self.models, self.data, self.units = models, models[0].data, units
        before, after = (inputs.predictor() for inputs in models)
        self.outputs = _common_outputs(before.response.outputs, after.response.outputs)
        self.difference = _difference(before, after)
        # Decisions and losses are about the responses with no link.
        self.plain = [replace(m, link=None).predictor() for m in models]
        self.values = np.stack([predictor.baseline for predictor in self.plain])
        self.kind = _kind_of_values(models)
        self.is_multiclass = bool(self.outputs.classes) and len(self.difference) > 1
        self.fields = self._flips(threshold) | ({} if y is None else self._loss(y))

    def compare(self, terms: list[Term], old: Effects, new: Effects) -> ModelComparison:
        """Return the comparison, given the models' effects of ``terms`` on one grid."""
        data, difference = self.data, self.difference
        # A plain function takes the other model's words for what both predict.
        typed = new if estimator_type(self.models[1].model) else old
        names: dict[str, Any] = {
            "output_names": self.outputs.names,
            "classes": self.outputs.classes,
            "response_method": typed.response_method,
            "_response_name": typed._response_name,
        }
        old, new = replace(old, **names), replace(new, **names)
        squares, by_row = mean_square(difference, data.weights), difference[0]
        if len(difference) > 1:  # a row's changes in several outputs could cancel
            by_row = np.sqrt(np.mean(difference**2, axis=0))
        seed, params = self.models[1].seed, SegmentParams(by_size=True)
        return ModelComparison(
            shift=float(mean(difference, data.weights).mean()),
            distance=float(np.sqrt(squares.mean())),
            distances=np.sqrt(squares),
            effects=self._subtract(terms, old, new),
            curves=EffectsCollection({"old": old, "new": new}),
            segments=compute_segments(
                data, by_row, seed, self.units, params=params, is_response=True
            ),
            n_samples=data.n_rows,
            _is_constant=not np.ptp(difference, axis=1).any(),
            **self.fields,
        )

    def _flips(self, threshold: Any) -> dict[str, Any]:
        """Return a comparison's fields of flipped decisions; none if there are none.

        Functions, and other models that do not say what they give, are taken to give a
        probability if they have one output, which lies from 0 to 1 on every row.
        """
        is_valid = isinstance(threshold, Real) and 0 <= float(threshold) <= 1
        if threshold is not None and not is_valid:
            raise ValueError(f"threshold must be a probability; got {threshold!r}.")
        has_threshold = self.kind == "probability" and not self.is_multiclass
        is_untyped = not any(estimator_type(inputs.model) for inputs in self.models)
        if is_untyped and self.kind == "number":
            is_share = np.abs(self.values - 0.5).max() <= 0.5
            has_threshold = is_share and len(self.difference) == 1
        if threshold is not None and not has_threshold:
            raise ValueError(
                "threshold applies to the probabilities of two classes, or of several "
                "labels, which these models are not known to give. Leave it out."
            )
        if not has_threshold and self.outputs.classes is None:
            return {}
        # Without a threshold, a classifier decides by its own `predict`.
        own = [_own_decisions(m) if threshold is None else None for m in self.models]
        cut = _EVEN if threshold is None else float(threshold)
        old, new = self.decisions = [
            self._cut(inputs, cut) if found is None else found
            for inputs, found in zip(self.models, own, strict=True)
        ]
        is_flipped = (old != new).any(axis=0)
        is_cut = has_threshold and all(found is None for found in own)
        return {
            "flipped": self.models[1].in_X(np.flatnonzero(is_flipped)),
            "flipped_share": float(mean(1.0 * is_flipped, self.data.weights)),
            "threshold": cut if is_cut else None,
            "_n_gained": np.count_nonzero(new & ~old, axis=1),
        }

    def _cut(self, inputs: Inputs, threshold: float) -> Array:
        """Return whether a model's response chooses each output: outputs × rows."""
        values = replace(inputs, link=None, output=None).predictor().baseline
        chosen = values > (0 if self.kind == "score" else threshold)
        if self.is_multiclass or (self.kind == "score" and len(values) > 1):
            chosen = values.argmax(axis=0) == np.arange(len(values))[:, None]
        return chosen if inputs.output is None else chosen[[inputs.output]]

    def _loss(self, y: Array) -> dict[str, Any]:
        """Return a comparison's fields of the loss, which is paired row by row."""
        data, units, (name, (old, new)) = self.data, self.units, self._row_losses(y)
        if units is None:
            units = number_copies(data, argument_keys(y))
        error, p_value = Sample(new - old, data.weights, units).against_zero()
        losses = {"old_loss": old, "new_loss": new, "loss_change": new - old}
        means = {key: float(mean(rows, data.weights)) for key, rows in losses.items()}
        return dict(means, loss=name, loss_change_std=error, loss_p_value=p_value)

    def _row_losses(self, y: Array) -> tuple[str, Array]:
        """Return the name of the loss that suits both, and its values: 2 × rows."""
        if self.kind == "score" and self.outputs.classes is None:
            raise ValueError(
                "These models give scores that estimate no target, so they have no "
                "loss. Leave y out."
            )
        targets = as_outputs(y, replace(self.plain[1].response, outputs=self.outputs))
        if self.kind == "number":
            return "mean squared error", np.mean((self.values - targets) ** 2, axis=1)
        if self.kind == "score":
            return "error rate", 1.0 * (targets != self.decisions).any(axis=1)
        if np.abs(self.values - 0.5).max() > 0.5 + _SLACK:
            raise ValueError(
                "One model gives probabilities, but some values lie outside 0 to 1, "
                "and so have no log loss. Pass a function that returns probabilities."
            )
        # Clipped where digits run out, as in scikit-learn, but alike for both models.
        least = min(max(plain.response.eps for plain in self.plain), _SINGLE_EPS)
        return "log loss", log_losses(targets, self.values, self.is_multiclass, least)

    def _subtract(self, terms: list[Term], old: Effects, new: Effects) -> Effects:
        """Return the effects of ``new`` less ``old``.

        An effect is linear in the predictions. So on one grid the effect of a
        difference is the difference of the effects, and each model may get its own in
        the quickest way.
        """
        data, response, features, changes = self.data, self.difference, dict(terms), {}
        for term in terms:
            effect = _less(new[term.key], old[term.key])
            spread = variance(effect_on(data, term, effect), data.weights)
            changes[term.key] = replace(effect, importance=np.sqrt(spread))

        def at_rows(key: Hashable, output: int) -> Array:
            term, own = Term(key, features[key]), slice(output, output + 1)
            values = effect_on(data, term, changes[key], own)[0]
            return values - changes[key].row_mean[output]

        fields = surrogate_fields(changes, features, response, data.weights, at_rows)
        fields["_response_name"] = f"change in {new._bare_scale}"
        # A difference is no probability, and has no link to undo. The other class's is
        # its negative, except in logarithms.
        if new.link == "log" and len(response) == 1:
            fields["classes"] = None
        return replace(new, **fields, response_method="predict", link=None)


def log_losses(
    targets: Array, probabilities: Array, are_exclusive: bool, least: float
) -> Array:
    """Return each row's log loss, from arrays that end in outputs × rows.

    The outputs are classes of which a row has one, or else labels, which are averaged.
    No probability counts as less than ``least``.
    """
    taken, left = (-np.log(p.clip(least)) for p in (probabilities, 1 - probabilities))
    if are_exclusive:
        return (targets * taken).sum(axis=-2)
    return (targets * taken + (1 - targets) * left).mean(axis=-2)


def _check_kinds(old: Inputs, new: Inputs) -> None:
    """Refuse models whose responses are of different kinds, before any prediction."""
    kinds = estimator_type(old.model), estimator_type(new.model)
    if None not in kinds:
        remedy = "If they measure the same thing, pass either as a function of X."
        _require_same("kinds", *kinds, remedy)
        remedy = "Name a response_method that both have, or calibrate the other."
        _require_same("scales", old.response_method, new.response_method, remedy)
    if (old.output, old.positive_class) != (new.output, new.positive_class):
        remedy = "Pass functions of X that return the output to compare."
        _require_same("outputs as target", old.target, new.target, remedy)


def _require_same(what: str, old: Any, new: Any, remedy: str) -> None:
    if old != new:
        found = f"{old!r} in the old one, and {new!r} in the new"
        raise ValueError(f"The models have different {what}: {found}. {remedy}")


def _common_outputs(old: Outputs, new: Outputs) -> Outputs:
    """Return the outputs that two models share, or raise if they have others."""
    if old.classes and new.classes:
        remedy = "Fit both to the same labels, or pass functions of X that return the "
        remedy += "probabilities of the classes that they share."
        _require_same("classes", old.classes, new.classes, remedy)
    named = [one for one in (new, old) if not _UNNAMED.fullmatch(str(one.names[0]))]
    if len(named) == 2 or len(old.names) != len(new.names):
        remedy = "Pass functions of X that return those that they share, in one order."
        _require_same("outputs", old.names, new.names, remedy)
    return max(named or [new], key=lambda outputs: outputs.classes is not None)


def _kind_of_values(models: Sequence[Inputs]) -> str:
    """Return what the models give with no link: "probability", "score" or "number"."""
    methods = [(final_adapter(m.model), m.response_method) for m in models]
    if any(final.gives_probabilities(name) for final, name in methods):
        return "probability"
    return "number" if all(name == "predict" for _, name in methods) else "score"


def _difference(old: Predictor, new: Predictor) -> Array:
    """Return the new response less the old, constant if only rounding is not.

    Rounding follows the size of a prediction, so it would pass for segments. That of
    half floats, though, is a change that a user would notice.
    """
    difference = new.baseline - old.baseline
    is_fine = not (old.response.is_half or new.response.is_half)
    rounding = (old.rounding + new.rounding) * is_fine
    for values, slack in zip(difference, rounding, strict=True):
        for constant in (0.0, np.median(values)):
            if (np.abs(values - constant) <= slack).all():
                values[:] = constant
                break
    return difference


def _own_decisions(inputs: Inputs) -> Array | None:
    """Return what a classifier's ``predict`` chooses, outputs × rows; else None."""
    model, data = inputs.model, inputs.data
    if estimator_type(model) != "classifier" or not hasattr(model, "predict"):
        return None
    with computing("the model's decisions"), evaluating(model):
        parts = batches(data.table, np.arange(data.n_rows), {})
        labels = [to_numpy(call_or_fetch(model.predict, rows)) for rows, _ in parts]
    try:
        decisions = as_outputs(np.concatenate(labels), inputs.predictor().response)
    except ValueError:  # its predict gives something else than its classes
        return None
    return decisions == 1 if np.isin(decisions, (0, 1)).all() else None


def _less(new: Effect, old: Effect) -> Effect:
    """Return ``new`` less ``old``, but still with the importance of ``new``."""
    rounding = old.rounding + new.rounding
    fields: dict[str, Any] = dict.fromkeys(_BY_ROW)
    for name in ("_values", "row_mean"):
        values = getattr(new, name) - getattr(old, name)
        # Two models that agree must not show a curve of their rounding.
        size = np.abs(values).reshape(len(values), -1).max(axis=1)
        fields[name] = (values.T * (size > rounding)).T + 0.0
    fields["method"] = new.method if new.method == old.method else "brute"
    bare = without_comparisons(new)
    return replace(bare, **fields, rounding=rounding, _rests=(), _joint_rests=())
