"""The response: a model's chosen outputs, on the chosen scale.

``call`` reads whatever a model returns, ``name_outputs`` says which of its columns are
explained, and a ``Response`` takes those onto the scale of the link.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from .._base.stats import Array, apply_link, invert_link, less_class_mean
from .._data.containers import column_labels
from .._data.devices import is_device_array, narrow_float_eps, on_host, to_numpy
from .._libraries import Adapter, unwrap
from .estimators import final_adapter, predict


class BadPredictions(ValueError):
    """The model answered, but with something that cannot be used."""


@dataclass(frozen=True)
class RawOutput:
    """A model's answer for some rows, and the form that it came in.

    ``values`` is float64 of shape (n_columns, n_rows). ``eps`` is the precision of the
    type that the model answered in, and ``labels`` are the columns' if that was a
    frame.
    """

    values: Array
    eps: float
    labels: list[Any] | None = None
    widths: list[int] | None = None  # if it was a list of arrays, one for each target

    def on_rows(self, rows: Array) -> "RawOutput":
        """Return the answer for some of these rows."""
        return replace(self, values=self.values.take(rows, axis=1))


@dataclass(frozen=True)
class Outputs:
    """The outputs that are explained: their names, and their rows in ``RawOutput``."""

    names: list[Any]
    columns: list[int]
    classes: list[Any] | None = None  # of an ordinary classifier
    # Set if the one column is of the other of two classes: it is taken from this.
    mirror: float | None = None
    chosen: tuple[int, int] | None = None  # which one of how many, if a target chose it

    def pick(self, values: Array) -> Array:
        """Return the outputs' values, (n_outputs, n_rows), from a ``RawOutput``'s."""
        if len(self.columns) < len(values):
            values = values[self.columns]
        return values if self.mirror is None else self.mirror - values

    def only(self, position: int) -> "Outputs":
        """Return the output at a position, as the only one."""
        names, columns = [self.names[position]], [self.columns[position]]
        chosen = position, len(self.names)
        return replace(self, names=names, columns=columns, chosen=chosen)


def call(model: Any, method: str, batch: Any, n_rows: int) -> RawOutput:
    """Return a model's answer to a batch of ``n_rows``, checked, and on the host."""
    answer = predict(model, method, batch)
    labels, widths = column_labels(answer), None
    first = answer[0] if isinstance(answer, list | tuple) and answer else answer
    is_tuple = isinstance(answer, tuple) and len(answer) != n_rows
    if (is_tuple and is_device_array(first)) or isinstance(answer, Mapping):
        raise BadPredictions(
            f"The model returned a {type(answer).__name__} of several things. Pass a "
            "function, or a module, that returns only the one to explain."
        )
    if first is not answer and is_device_array(first):
        answer = list(map(to_numpy, answer))
    if isinstance(answer, list) and getattr(first, "ndim", 0) == 2:
        widths = [part.shape[1] for part in answer]
        answer = np.hstack(answer)
    values = answer.toarray() if sparse.issparse(answer) else to_numpy(answer)
    eps = float(np.finfo(values.dtype if values.dtype in ("f2", "f4") else float).eps)
    if is_device_array(first):
        eps = narrow_float_eps(first) or eps
    if n_rows == 1 and values.ndim < 2:  # some models squeeze a lone row
        values = values.reshape(1, -1)
    if values.ndim not in (1, 2) or len(values) != n_rows or not values.size:
        raise BadPredictions(
            "The model returned predictions of the wrong length or shape, "
            f"{values.shape} for {n_rows} rows. It must return ({n_rows},) or "
            f"({n_rows}, n_outputs)."
        )
    columns = _as_floats(values, method).reshape(n_rows, -1).T
    return RawOutput(columns, eps, labels, widths)


def join(parts: list[RawOutput]) -> RawOutput:
    """Return the outputs of several batches as one, with their rows end to end."""
    if len(widths := {len(part.values) for part in parts}) > 1:
        raise BadPredictions(
            f"The model's number of outputs varies with the rows: {sorted(widths)}."
        )
    if len(parts) == 1:
        return parts[0]
    return replace(parts[0], values=np.hstack([part.values for part in parts]))


def _as_floats(values: Array, method: str) -> Array:
    """Return a float64 copy of predictions, or raise if they are not numbers."""
    if values.dtype.kind == "O" and callable(values.flat[0]):
        raise BadPredictions(
            "The model returns a function for each row, not numbers. Evaluate them "
            "at times of your choice, such as: lambda X: "
            "np.array([f(times) for f in model.predict_survival_function(X)])"
        )
    is_text = values.dtype.kind == "O" and any(isinstance(v, str) for v in values.flat)
    if is_text or values.dtype.kind not in "biufO":
        raise BadPredictions(
            f"The model's {method} returns labels such as {values.flat[0]!r}, not "
            "numbers. Explain a score instead: predict_proba or decision_function, "
            "or a function that returns one."
        )
    return values.astype(float)  # a copy, since a model may reuse its array


def name_outputs(model: Any, method: str, raw: RawOutput, positive: int = 1) -> Outputs:
    """Return which columns of a model's answer are explained, and their names.

    Of two classes, only ``classes_[positive]`` is explained.
    """
    width, final = len(raw.values), final_adapter(model)
    has_classes = not final.is_function and (method != "predict" or raw.widths)
    classes = on_host(getattr(unwrap(model), "classes_", None)) if has_classes else None
    if raw.widths is not None:
        return _name_targets(raw.widths, classes)
    columns = list(range(width))
    has_one_target = classes is not None and not any(map(np.ndim, classes))
    if method in ("predict_proba", MARGIN) and has_one_target:
        labels = np.asarray(classes).tolist()
        if len(labels) == 2 and width == 1:
            mirror = None if positive else float(method == "predict_proba")
            return Outputs([labels[positive]], [0], labels, mirror)
        if method == MARGIN and final.scores_pairs():
            return Outputs([f"{a} vs {b}" for a, b in combinations(labels, 2)], columns)
        if width == len(labels) and not _is_multilabel(final, method, raw, labels):
            columns = [positive] if width == 2 else columns
            return Outputs([labels[i] for i in columns], columns, labels)
    if width == 1:
        return Outputs(["prediction"], columns)
    names = raw.labels or final.output_names()
    if names is None or len(names) != width:
        names = [f"output {i}" for i in columns]
    return Outputs(names, columns)


def _is_multilabel(final: Adapter, method: str, raw: RawOutput, labels: Any) -> bool:
    """Tell whether a model's columns are separate labels, as it declares or answers.

    The probabilities of classes sum to 1, and two classes have opposite scores.
    """
    if (declared := final.is_multilabel()) is not None:
        return declared
    if method == "predict_proba":
        sums_to_one = (np.abs(raw.values.sum(axis=0) - 1) <= 1e-4).all()
        return labels == list(range(len(labels))) and not sums_to_one
    return len(raw.values) == 2 and not np.allclose(raw.values[0], -raw.values[1])


def _name_targets(widths: list[int], classes: Any) -> Outputs:
    """Return the outputs of a classifier that answers with an array for each target.

    ``widths`` are the targets' numbers of classes. A binary target has one output.
    """
    names, columns = [], []
    starts = np.cumsum([0, *widths]).tolist()
    for target, width in enumerate(widths):
        if width <= 2:
            names.append(f"output {target}")
            columns.append(starts[target + 1] - 1)
            continue
        labels = range(width) if classes is None else on_host(classes[target])
        names += [f"output {target}: {label}" for label in labels]
        columns += range(starts[target], starts[target + 1])
    return Outputs(names, columns)


MARGIN = "decision_function"  # which stays exact where probabilities saturate
OF_PROBABILITIES = ("logit", "softmax")  # the links that margins may undo
_PROBABILITY_SLACK = 1e-5  # for the rounding of a mean in float32
_COARSE = -float(logit(1e-6))
_SINGLE_EPS = float(np.finfo(np.float32).eps)
_CANCELLATION = 1e3  # how much larger than a response the terms inside it may be


@dataclass
class Response:
    """The way from a model's raw output to the values that are explained.

    It picks the outputs and applies the link. ``width`` is the number of columns that
    the model returns, and ``eps`` their precision. It is small, and holds no model.
    """

    method: str
    link: str | None
    outputs: Outputs
    width: int
    eps: float
    limits: tuple[float, float] = (-_COARSE, _COARSE)  # of the log-odds
    margin_factor: float | None = None  # set if the response is read off the margins
    centres_margins: bool = False  # whether those are a softmax's, one for each class
    clipped: bool = False

    @property
    def called_method(self) -> str:
        """The method to call: ``method``, or the margin if that is the response."""
        return self.method if self.margin_factor is None else MARGIN

    @property
    def invertible_link(self) -> str | None:
        """The link, or None for one class's score, which gives no probability alone."""
        is_lone = self.link == "softmax" and len(self.outputs.columns) == 1
        return None if is_lone else self.link

    @property
    def is_half(self) -> bool:
        """Whether the model answers in floats of 16 bits or fewer."""
        return self.eps > _SINGLE_EPS

    @property
    def cancellation(self) -> float:
        """The share of the response's deviation that opposed terms may round off.

        Half floats are summed in float32. By their own precision it would be all of it.
        """
        return _CANCELLATION * min(self.eps, _SINGLE_EPS)

    def __call__(self, raw: RawOutput) -> Array:
        """Return the response from ``called_method``'s output: (n_outputs, n_rows)."""
        values = raw.values
        if self.margin_factor is None and len(values) != self.width:
            raise BadPredictions(
                f"The model returned {len(values)} outputs for some rows and "
                f"{self.width} for others. Their number must not depend on the rows."
            )
        if self.centres_margins or self.link == "softmax":  # which need every class
            return self._explained(self._on_scale(values))
        # The margins' factor has the sign of a mirror image.
        pick = self.outputs.pick if self.margin_factor is None else self._explained
        return self._on_scale(pick(values))

    def _on_scale(self, values: Array) -> Array:
        """Return outputs or margins on the link's scale, if they are all finite."""
        if not np.isfinite(values).all():
            n_bad = np.count_nonzero(~np.isfinite(values).all(axis=0))
            raise BadPredictions(
                f"{n_bad} of {values.shape[1]} predictions are not finite (NaN or "
                "infinity). The model must give a number for every row, including rows "
                "whose values are recombined."
            )
        if self.margin_factor is None:
            return self.apply_link(values)
        margins = less_class_mean(values) if self.centres_margins else values
        return self.margin_factor * margins

    def _explained(self, values: Array) -> Array:
        """Return those of the model's outputs that are explained."""
        columns = self.outputs.columns
        return values[columns] if len(columns) < len(values) else values

    def apply_link(self, values: Array) -> Array:
        """Return predictions or probabilities on the scale of the link.

        The softmax needs the probabilities of all classes. Log-odds are kept within
        ``limits``, and ``clipped`` notes whether that changed any.
        """
        if self.link is None:
            return values
        if self.link == "log":
            if n_bad := np.count_nonzero(values <= 0):
                raise BadPredictions(
                    f"link='log' needs positive predictions, but {n_bad} of "
                    f"{values.size} are not positive. Use link=None."
                )
            return np.log(values)
        slack = 4 * self.eps  # an average of probabilities can round past 1
        if n_bad := np.count_nonzero((values < -slack) | (values > 1 + slack)):
            raise BadPredictions(
                f"link={self.link!r} needs probabilities, but {n_bad} values of "
                f"{self.method} lie outside [0, 1]. Use link=None."
            )
        values, (low, high) = np.clip(values, 0, 1), self.limits
        if self.link == "softmax":
            # The limit is a rounded probability.
            self.clipped |= bool(values.min() < expit(low) * (1 - 1e-9))
            return less_class_mean(np.log(np.maximum(values, expit(low))))
        odds = logit(values)
        self.clipped |= bool(odds.min() < low or odds.max() > high)
        return np.clip(odds, low, high)

    def check(self, raw: RawOutput) -> None:
        """Raise if ``method``'s output should be probabilities, and is not."""
        values = raw.values
        if self.link == "softmax":
            is_partial = len(self.outputs.columns) < max(self.width, 2)
            if is_partial or (np.abs(values.sum(axis=0) - 1) > 0.01).any():
                raise BadPredictions(
                    "link='softmax' needs the probabilities of three or more classes, "
                    "which add up to 1. For two classes or separate labels, use "
                    "link='logit'."
                )
        elif self.method == "predict_proba" and self.link != "logit":
            low, high = values.min(), values.max()
            if low < -_PROBABILITY_SLACK or high > 1 + _PROBABILITY_SLACK:
                raise ValueError(
                    f"predict_proba returns values from {low:.3g} to {high:.3g}, which "
                    "are no probabilities. Explain the model's decision_function, or "
                    "pass a function of X."
                )

    def take_margins(self, raw: RawOutput, margin: RawOutput) -> bool:
        """Take the margins as the response if a factor makes them that; tell if so.

        ``raw`` holds the probabilities of the same rows. The factor is 1 for most
        models, 2 under an exponential loss, and negative for the first of two classes.
        """
        link, columns, margins = self.link, self.outputs.columns, margin.values
        assert link is not None
        # Two classes may have a margin each too. The log-odds are their difference.
        is_each = len(margins) == self.width
        if is_centred := is_each and (link == "softmax" or len(columns) < self.width):
            margins = less_class_mean(margins)[columns]
        if margins.shape != (probabilities := self.outputs.pick(raw.values)).shape:
            return False
        is_clear = (probabilities > 1e-6) & (probabilities < 1 - 1e-6)
        linked = apply_link(np.where(is_clear, probabilities, 0.0), link)
        usable = np.isfinite(linked) & (np.abs(margins) > 1e-3)
        fitted = [np.median(linked[usable] / margins[usable])] if usable.any() else []
        for factor in (1.0, -1.0, 2.0, -2.0, *fitted):
            expected = invert_link(factor * margins, link)
            if np.allclose(expected, probabilities, 1e3 * raw.eps, 4 * raw.eps):
                self.margin_factor, self.centres_margins = float(factor), is_centred
                return True
        return False

    def calibrate(self, raw: RawOutput) -> None:
        """Set ``limits``, at which the log-odds are clipped, from some probabilities.

        Votes, such as a forest's, are either certain or far from it, and keep a mild
        bound. Other probabilities are clipped only where their digits run out.
        """
        values = self.outputs.pick(raw.values)
        odds = logit(values[(values > 0) & (values < 1)])
        if odds.size == values.size or (np.abs(odds) > _COARSE).any():
            finest = -float(logit(self.eps / 2))
            self.limits = (float(odds.min(initial=-finest)), finest)

    def rounding(self, values: Array) -> Array:
        """Return a bound on the rounding in a difference of responses near ``values``.

        Both have shape (n_outputs, n_rows).
        """
        size = np.abs(values)
        size += size.mean(axis=1, keepdims=True)
        if self.link is not None and self.margin_factor is None:
            # A probability near 1 has few digits left for its log-odds.
            size += 1 + (np.exp(np.minimum(values, 40)) if self.link == "logit" else 0)
        elif self.centres_margins:  # the other classes' margins are rounded too
            size += 1
        # Half floats are summed in float32, so their errors pile up less. And 16 steps
        # of bfloat16 would hide a quarter of the response.
        n_steps = 2 if self.is_half else 16
        # The second term allows for large terms that cancel inside the model.
        return n_steps * self.eps * size + 1e-10 * values.std(axis=1, keepdims=True)

    def clipping_note(self) -> str:
        """Return the warning that probabilities were clipped, with the bounds."""
        low, high = self.limits
        return (
            "Probabilities at 0 or 1 have no log-odds, and were clipped to "
            f"{expit(low):.3g} and 1 - {expit(-high):.3g}. Effects near them depend on "
            "that bound; link=None avoids it."
        )
