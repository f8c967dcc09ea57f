"""Which response a model has, how it is called, and which models it holds."""

import copy
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from operator import is_
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from .._data.devices import call_or_fetch, on_host
from .._libraries import Adapter, adapt, split_pipeline, unwrap
from .._libraries.adapter import RESPONSE_METHODS

# Finding and replacing the models inside pipelines, ensembles and other wrappers.


def replace_members(model: Any, replacement: Callable[[Any], Any]) -> Any:
    """Return the model with ``replacement(member)`` for each model that it holds.

    The model itself counts as a member, and members may lie at any depth. Nothing is
    changed in place: whatever holds a replaced member is copied, and all else is
    shared.
    """
    seen: dict[int, tuple[Any, Any]] = {}  # which keeps each item, and so its id

    def visit(item: Any) -> Any:
        if id(item) not in seen:
            seen[id(item)] = (item, item)  # what a cycle finds
            found = replacement(item) if _is_model(item) else item
            seen[id(item)] = (item, _rebuild(item, visit) if found is item else found)
        return seen[id(item)][1]

    return visit(model)


def _is_model(item: Any) -> bool:
    """Tell whether an item is an object that fits, predicts or can be called."""
    if isinstance(item, type | ModuleType | MethodType | FunctionType):
        return False
    methods = ("fit", *RESPONSE_METHODS)
    acts = callable(item) or any(hasattr(type(item), method) for method in methods)
    return acts and hasattr(item, "__dict__")


def _rebuild(item: Any, visit: Callable[[Any], Any]) -> Any:
    """Return ``item`` itself, or a copy of it if ``visit`` replaces a member."""
    if isinstance(item, MethodType):  # such as `model.predict`
        if (owner := visit(item.__self__)) is not item.__self__:
            return getattr(owner, item.__name__, item)
    elif isinstance(item, partial):
        if (function := visit(item.func)) is not item.func:
            return partial(function, *item.args, **item.keywords)
    elif type(item) in (list, tuple):
        if not all(map(is_, members := list(map(visit, item)), item)):
            return type(item)(members)
    elif type(item) is dict:
        if not all(map(is_, values := list(map(visit, item.values())), item.values())):
            return dict(zip(item, values, strict=True))
    elif _is_model(item) and (state := visit(vars(item))) is not vars(item):
        item = copy.copy(item)
        vars(item).update(state)
    return item


def fresh_clone(estimator: Any) -> Any:
    """Return an unfitted clone, also where a library's own ``clone`` is broken."""

    def mended(member: Any) -> Any:
        is_frozen = isinstance(member, FrozenEstimator)  # its model must stay fitted
        return copy.copy(member) if is_frozen else adapt(member).cloneable()

    try:
        return clone(estimator)
    except RuntimeError:  # a parameter did not come back as the object that was set
        return clone(replace_members(estimator, mended))


def direct_parts(estimator: Any) -> list[Any]:
    """Return the estimators, splitters and bound methods in an estimator's parameters.

    They may lie in lists and dicts, as a pipeline's steps and a search's candidates
    do. A frozen estimator has no parts, since nothing in it is fitted again.
    """
    is_frozen = isinstance(estimator, FrozenEstimator)
    return [] if is_frozen else list(_parts_in(options_of(estimator)))


def options_of(part: Any) -> dict[str, Any]:
    """Return an estimator's own parameters; none for anything else."""
    return part.get_params(deep=False) if hasattr(part, "get_params") else {}


def all_parts(estimator: Any) -> list[Any]:
    """Return the estimator, its ``direct_parts``, theirs, and so on."""
    nested = (item for part in direct_parts(estimator) for item in all_parts(part))
    return [estimator, *nested]


def last_step(estimator: Any) -> Any:
    """Return the last step of a pipeline, however nested; else the estimator itself."""
    is_pipeline = isinstance(estimator, Pipeline)
    return last_step(estimator.steps[-1][1]) if is_pipeline else estimator


def predicts(item: Any) -> bool:
    """Tell whether an object has any method that gives a response."""
    return any(hasattr(item, method) for method in RESPONSE_METHODS)


def _parts_in(value: Any) -> Iterator[Any]:
    """Yield the parts in a parameter's value, looking inside lists and dicts."""
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _parts_in(item)
    elif isinstance(value, MethodType) or any(
        hasattr(type(value), method) for method in ("fit", "get_n_splits")
    ):
        yield value


@contextmanager
def evaluating(model: Any) -> Iterator[None]:
    """Put PyTorch modules in evaluation mode, and afterwards back as they were.

    They are the model, the steps of its pipeline, or the owner of a bound method.
    """
    with ExitStack() as stack:
        if (module := getattr(sys.modules.get("torch.nn"), "Module", None)) is not None:
            steps, final = split_pipeline(model)
            for part in (*steps, getattr(final, "__self__", final)):
                if isinstance(part, module):
                    from .._libraries import torch

                    stack.enter_context(torch.evaluating(part))
        yield


# Choosing a response, and calling the model for it.


def final_adapter(model: Any) -> Adapter:
    """Return the adapter of the model that makes the predictions."""
    return adapt(split_pipeline(model)[1])


def estimator_type(model: Any) -> str | None:
    """Return "classifier", "regressor" or another of scikit-learn's types, or None."""
    return adapt(model).estimator_type()


def check_fitted(model: Any) -> None:
    """Raise unless the model is a fitted instance, or has nothing to fit."""
    if isinstance(model, type):
        raise TypeError(
            f"estimator is the class {model.__name__}. Pass a fitted instance."
        )
    if (inner := unwrap(model)) is not model:
        check_fitted(inner)
    elif isinstance(model, BaseEstimator) and hasattr(model, "fit"):
        check_is_fitted(model)
    elif not adapt(model).is_fitted():
        raise NotFittedError(
            f"This {type(model).__name__} is not fitted yet. Call 'fit'."
        )


def choose_method(model: Any, requested: str) -> str:
    """Return the response method to explain, for the option ``response_method``.

    It raises, with the methods that are available, if the model lacks the one requested
    or if that gives labels.
    """
    final, name = final_adapter(model), type(model).__name__
    available = final.response_methods()
    if requested == "auto" and available[:1] == ["predict"]:
        _refuse_labels(final)
    if requested in available or (requested == "auto" and available):
        return available[0] if requested == "auto" else requested
    is_inferred = final.declared_type() is None  # it only looks like a classifier
    if requested == "predict" and is_inferred and hasattr(final.model, "predict"):
        return requested
    if final.is_function:
        raise ValueError(
            f"A plain function has no {requested}. Available: response_method='auto', "
            "which calls the function."
        )
    if not available and not hasattr(final.model, "predict"):
        hint = " Fit it with novelty=True." if hasattr(final.model, "novelty") else ""
        raise TypeError(
            f"estimator must be a function of X, or have one of {RESPONSE_METHODS}; "
            f"this {name} has none.{hint}"
        )
    cause = f"{name} has no {requested}"
    if requested in ("auto", "predict") and hasattr(final.model, "predict"):
        cause = f"{name}.predict returns labels, which cannot be averaged"
    elif requested == "predict_proba" and hasattr(final.model, requested):
        cause = f"Under its objective, {name}.predict_proba returns no probabilities"
    remedy = ", ".join(map(repr, available)) or (
        "none. Pass a function that returns a number, such as "
        "lambda X: model.predict(X) == label"
    )
    raise ValueError(f"{cause}. Available as response_method: {remedy}.")


def _refuse_labels(final: Adapter) -> None:
    """Raise if a ``predict``, or one passed as a function, belongs to some classes."""
    is_bound = final.is_function and getattr(final.model, "__name__", "") == "predict"
    owner = getattr(final.model, "__self__", None) if is_bound else final.model
    is_regressor = final_adapter(owner).declared_type() == "regressor"
    classes = None if is_regressor else on_host(getattr(owner, "classes_", None))
    labels = [] if classes is None else list(classes)
    # The caller may have asked for the share of class 1, or of each label.
    if not labels or (is_bound and (np.ndim(labels[0]) or labels == [0, 1])):
        return
    raise ValueError(
        f"{type(owner).__name__} has classes_, so its predict returns labels, which "
        "cannot be averaged. Explain a probability, or pass lambda X: model.predict(X) "
        "== label for the share of one class. If it does return amounts, pass "
        "response_method='predict'."
    )


def resolve_link(models: Sequence[Any], link: str | None, method: str) -> str | None:
    """Return ``link`` or, for "auto", the one that all the models declare, else None.

    ``method`` is the response method. Curves on different scales could be neither
    compared nor averaged, so models that disagree are explained by their responses.
    """
    if link != "auto":
        return link
    declared = {_declared_link(model, method) for model in models}
    return declared.pop() if len(declared) == 1 else None


def _declared_link(model: Any, method: str) -> str | None:
    """Return the link under which a model's response is a sum of its parts, or None."""
    final = final_adapter(model)
    if method not in ("predict", "predict_proba") or final.overrides_prediction:
        return None
    if (link := final.link()) != "softmax":
        return link
    # Of two classes only one is explained, and its log-odds say all.
    return "logit" if len(getattr(final.model, "classes_", ())) == 2 else link


def predict(model: Any, method: str, X: Any) -> Any:
    """Return the model's own answer for ``X``, by a method from ``choose_method``."""
    with evaluating(model):
        return call_or_fetch(partial(_predict, model, method), X)


def _predict(model: Any, method: str, X: Any) -> Any:
    """Return a response method's answer for ``X``, as the model's library gives it."""
    steps, final = split_pipeline(model)
    adapter = adapt(final)
    if steps and hasattr(final, method) and hasattr(final, "fit"):
        return getattr(model, method)(X)
    for step in steps:  # a pipeline has only those methods that its last step has
        X = step.transform(X)
    return adapter.predict(method, X)


def predicting_adapters(model: Any) -> list[Adapter]:
    """Return the adapters of the innermost models that make the predictions.

    There are several in a voting or multi-output regressor.
    """
    final = final_adapter(model)
    if (members := final.predictors()) is None:
        return [final]
    return [adapter for member in members for adapter in predicting_adapters(member)]


def _with_offsets(model: Any) -> list[Adapter]:
    """Return those of ``predicting_adapters`` that were fitted with an offset."""
    takers = (a for a in predicting_adapters(model) if a.offset_parameter)
    return [a for a in takers if not a.overrides_prediction and a.has_offset()]


def at_zero_offset(model: Any) -> Any:
    """Return the model or, if it was fitted with an offset, a copy at offset zero."""
    copies = {id(a.model): a.at_zero_offset() for a in _with_offsets(model)}
    return replace_members(model, lambda m: copies.get(id(m), m)) if copies else model


def is_at_zero_offset(model: Any) -> bool:
    """Tell whether ``at_zero_offset`` found an offset in the model that it returned."""
    return bool(_with_offsets(model))
