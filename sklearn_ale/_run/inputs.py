"""The model and the table of one call, checked against each other."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._core.stats import Array
from .._data.dataset import Dataset, read_dataset
from .._model import estimators, output
from .._model.columns import check_columns
from .._model.predictor import BatchCaller, computing
from .._options import check_target, draw_seed
from .._params import CommonParams

_PROBED_ROWS = 16  # enough to learn the names of the outputs


@dataclass(frozen=True, kw_only=True)
class Inputs:
    model: Any
    data: Dataset
    response_method: str  # never "auto", and nor is the link
    link: str | None
    n_jobs: int | None
    verbose: int
    seed: int
    rows_label: str | None = None  # such as "fold 2", for the warnings to name
    positive_class: int = 1  # which of two classes is explained

    def on_rows(self, rows: Array | None) -> "Inputs":
        return self if rows is None else replace(self, data=self.data.subset(rows))


def read_inputs(model: Any, X: Any, common: CommonParams) -> Inputs:
    """Check the model and the table, before any costly work."""
    estimators.check_fitted(model)  # first, as in scikit-learn
    return bind_model(model, read_dataset(X, common), common)


def bind_model(model: Any, data: Dataset, common: CommonParams) -> Inputs:
    """Check a fitted model against a table that has been read."""
    response_method = estimators.choose_method(model, common.response_method)
    check_columns(model, response_method, data.table)
    return Inputs(
        model=estimators.at_zero_offset(model),
        data=data,
        response_method=response_method,
        link=estimators.resolve_link(model, common.link, response_method),
        n_jobs=common.n_jobs,
        verbose=common.verbose,
        seed=draw_seed(common.random_state),
    )


def resolve_target(inputs: Inputs, target: Any) -> Inputs:
    """Check a plot's ``target`` on a few rows, before any costly work.

    A plot mirrors a binary classifier's effects to show its other class. A log
    probability has no mirror image, so then that class is the one to compute.
    """
    if target is None:
        return inputs
    data, model, method = inputs.data, inputs.model, inputs.response_method
    rows = np.arange(data.n_rows) if data.counted_rows is None else data.counted_rows
    with computing("the model's outputs"):
        raw = BatchCaller(model, data)(method, rows[:_PROBED_ROWS], {})
    outputs = output.name_outputs(model, method, raw)
    check_target(target, outputs.names, outputs.classes)
    if inputs.link == "log" and outputs.classes and target not in outputs.names:
        return replace(inputs, positive_class=0)
    return inputs
