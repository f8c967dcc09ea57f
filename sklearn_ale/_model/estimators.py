"""Which response a model has, and how it is called."""

from typing import Any

from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from .._libraries import Adapter, adapt, split_pipeline, unwrap
from .._libraries.base import RESPONSE_METHODS
from .members import replace_members


def final_adapter(model: Any) -> Adapter:
    """Return the adapter of the model that makes the predictions."""
    return adapt(split_pipeline(model)[1])


def estimator_type(model: Any) -> str | None:
    return adapt(model).estimator_type()


def check_fitted(model: Any) -> None:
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
    """Resolve ``response_method`` to one that the model has, and that gives numbers."""
    final, name = final_adapter(model), type(model).__name__
    available = final.response_methods()
    if requested in available or (requested == "auto" and available):
        return available[0] if requested == "auto" else requested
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


def resolve_link(model: Any, link: str | None, method: str) -> str | None:
    if link == "auto":
        return "logit" if final_adapter(model).gives_probabilities(method) else None
    return link


def predict(model: Any, method: str, X: Any) -> Any:
    """Call one of the response methods that ``choose_method`` offers."""
    steps, final = split_pipeline(model)
    adapter = adapt(final)
    if steps and hasattr(final, method) and hasattr(final, "fit"):
        return getattr(model, method)(X)
    for step in steps:  # a pipeline has only those methods that its last step has
        X = step.transform(X)
    return adapter.predict(method, X)


def at_zero_offset(model: Any) -> Any:
    """Return the model, or a copy that predicts at an offset of zero."""
    final = final_adapter(model)
    if final.overrides_prediction or (changed := final.at_zero_offset()) is final.model:
        return model
    return replace_members(model, lambda item: changed if item is final.model else item)
