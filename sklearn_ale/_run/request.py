"""The model of one call, and the checked options that say how to call it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._data.dataset import Dataset, read_dataset
from .._model import estimators
from .._model.response import LINKS, resolve_link
from .._options import Given, check_choice


@dataclass
class Request:
    model: Any
    method: str
    link: str | None
    n_jobs: int | None
    verbose: int
    context: str = ""  # begins each warning, to say which rows it is about
    positive: int = 1  # which of two classes is explained


def check_common(given: Given) -> None:
    """Check the shared arguments that depend on neither the model nor the table."""
    methods = ("auto", *estimators.RESPONSE_METHODS)
    check_choice(given["response_method"], "response_method", methods)
    check_choice(given["link"], "link", LINKS)
    verbose, n_jobs = given["verbose"], given["n_jobs"]
    if not isinstance(verbose, int | np.integer) or verbose < 0:
        raise ValueError(
            f"verbose must be a boolean or an integer from 0; got {verbose!r}."
        )
    if n_jobs is not None and (not isinstance(n_jobs, int | np.integer) or n_jobs == 0):
        raise ValueError(f"n_jobs must be None or a non-zero integer; got {n_jobs!r}.")


def read_inputs(model: Any, X: Any, given: Given) -> tuple[Dataset, Request]:
    """Check the model, the table, and the arguments that all functions share."""
    check_common(given)
    estimators.check_fitted(model)
    method = estimators.choose_method(model, given["response_method"])
    data = read_dataset(X, given)
    estimators.check_columns(model, data.table)
    link = resolve_link(given["link"], method)
    return data, Request(model, method, link, given["n_jobs"], given["verbose"])
