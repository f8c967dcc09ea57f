"""Which outputs a plot shows, and what to call them."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from .._core.stats import Array
from .._data.dataset import Dataset
from .._model.output import call, name_outputs
from .._results.base import Results
from .._run.predictor import computing
from .._run.request import Request


@dataclass(frozen=True)
class View:
    """One output, or the mirror image that a binary classifier's other class is."""

    index: int
    label: str
    sign: float = 1.0
    shift: float = 0.0

    def change(self, values: Array) -> Array:
        return self.sign * values[self.index]

    def level(self, values: Array) -> Array:
        return self.shift + self.change(values)


def choose_views(result: Results[Any], target: Any) -> list[View]:
    names = result.output_names
    if target is None:
        return [View(i, _label(result, name)) for i, name in enumerate(names)]
    _check_target(target, names, result.classes)
    if result.classes is None:
        return [View(int(target), str(names[target]))]
    if target in names:
        return [View(names.index(target), _label(result, target))]
    if result.link == "log":
        raise ValueError(
            f"The log probability of {target!r} does not follow from that of "
            f"{names[0]!r}. Pass target={target!r} to from_estimator."
        )
    is_probability = result.response_method == "predict_proba" and result.link is None
    return [View(0, _label(result, target), -1.0, float(is_probability))]


def _label(result: Results[Any], name: Any) -> str:
    is_bare = result.classes is not None and not isinstance(name, str)
    return f"class {name}" if is_bare else str(name)


def _check_target(target: Any, names: list[Any], classes: list[Any] | None) -> None:
    if classes is not None:
        if np.ndim(target) or target not in classes:
            raise ValueError(f"Unknown target {target!r}. The classes are {classes}.")
    elif not isinstance(target, Integral) or not 0 <= int(target) < len(names):
        raise ValueError(
            f"Unknown target {target!r}. It must be an output's position, from 0 to "
            f"{len(names) - 1}; the outputs are {names}."
        )


def aim_at(request: Request, data: Dataset, target: Any) -> None:
    """Check ``target`` on a few rows, and compute it directly if no mirror can."""
    if target is None:
        return
    rows = (
        np.arange(min(data.n_rows, 16))
        if data.counted_rows is None
        else data.counted_rows[:16]
    )
    with computing("the model's outputs"):
        raw = call(request.model, request.method, data.table.take(rows, {}), len(rows))
    outputs = name_outputs(request.model, request.method, raw)
    _check_target(target, outputs.names, outputs.classes)
    if request.link == "log" and outputs.classes and target not in outputs.names:
        request.positive = 0


def quantity(result: Results[Any], views: list[View]) -> str:
    """Say what is shown, such as "log-odds of >50K"."""
    is_named = result.classes is not None or len(result.output_names) > 1
    return (
        f"{result.scale} of {views[0].label}"
        if is_named and len(views) == 1
        else result.scale
    )
