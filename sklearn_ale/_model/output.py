"""Calling the model, and reading whatever it returns."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from .._base.stats import Array
from .._data.containers import column_labels
from .._data.devices import is_device_array, narrow_float_eps, on_host, to_numpy
from .._libraries import unwrap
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
        return replace(
            self,
            names=[self.names[position]],
            columns=[self.columns[position]],
            chosen=(position, len(self.names)),
        )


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
    eps = float(np.finfo(values.dtype if values.dtype.kind == "f" else float).eps)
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
    return RawOutput(
        columns, max(float(eps), float(np.finfo(float).eps)), labels, widths
    )


def join(parts: list[RawOutput]) -> RawOutput:
    """Return the outputs of several batches as one, with their rows end to end."""
    if len(widths := {len(part.values) for part in parts}) > 1:
        raise BadPredictions(
            f"The model's number of outputs varies with the rows: {sorted(widths)}."
        )
    if len(parts) == 1:
        return parts[0]
    return replace(parts[0], values=np.concatenate([p.values for p in parts], axis=1))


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
    if method in ("predict_proba", "decision_function") and _is_flat(classes):
        labels = np.asarray(classes).tolist()
        if (outputs := _name_classes(model, method, raw, labels, positive)) is not None:
            return outputs
    if raw.labels is not None and width > 1:
        return Outputs(raw.labels, list(range(width)))
    if width == 1:
        return Outputs(["prediction"], [0])
    if (names := final.output_names()) is not None and len(names) == width:
        return Outputs(names, list(range(width)))
    return Outputs([f"output {i}" for i in range(width)], list(range(width)))


def _is_flat(classes: Any) -> bool:
    """Tell whether ``classes_`` is one list of labels, rather than one per target."""
    return classes is not None and all(np.ndim(label) == 0 for label in classes)


def _name_classes(
    model: Any, method: str, raw: RawOutput, labels: list[Any], positive: int
) -> Outputs | None:
    """Return the outputs of a classifier with one target; None if multi-label."""
    width, final = len(raw.values), final_adapter(model)
    if len(labels) == 2 and width == 1:
        mirror = None if positive else float(method == "predict_proba")
        return Outputs([labels[positive]], [0], labels, mirror)
    if method == "decision_function" and final.scores_pairs():
        duels = [f"{a} vs {b}" for i, a in enumerate(labels) for b in labels[i + 1 :]]
        return Outputs(duels, list(range(width)))
    is_multilabel = final.is_multilabel()
    if is_multilabel is None:
        is_multilabel = _looks_multilabel(method, raw, labels)
    if width != len(labels) or is_multilabel:
        return None
    if width == 2:
        return Outputs([labels[positive]], [positive], labels)
    return Outputs(labels, list(range(width)), labels)


def _looks_multilabel(method: str, raw: RawOutput, labels: list[Any]) -> bool:
    """Tell from its answer whether a model's columns are separate labels.

    The probabilities of classes sum to 1, and two classes have opposite scores.
    """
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
