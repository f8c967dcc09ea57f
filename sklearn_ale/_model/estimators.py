"""What kind of model this is, and whether it suits the table."""

import re
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from .._data.table import Table

RESPONSE_METHODS = ("predict", "predict_proba", "decision_function", "score_samples")
_SCORES = {
    "classifier": ("predict_proba", "decision_function"),
    "outlier_detector": ("decision_function", "score_samples"),
    "clusterer": ("predict_proba", "decision_function", "score_samples"),
    "density_estimator": ("score_samples", "predict_proba"),
}


def library_of(model: Any) -> str:
    return type(model).__module__.partition(".")[0]


def unwrap(model: Any) -> Any:
    """Look through frozen estimators and scikit-learn's fitted searches."""
    if type(model) is FrozenEstimator:
        return unwrap(model.estimator)
    if library_of(model) == "sklearn" and hasattr(model, "best_estimator_"):
        return unwrap(model.best_estimator_)
    return model


def split_pipeline(model: Any) -> tuple[list[Any], Any]:
    """Return the transformers that the rows go through, and the predictor."""
    model = unwrap(model)
    if type(model) is not Pipeline:
        return [], model
    steps = [step for _, step in model.steps[:-1] if step not in (None, "passthrough")]
    inner, final = split_pipeline(model.steps[-1][1])
    return steps + inner, final


def overrides_prediction(model: Any) -> bool:
    """Tell whether any of a model's prediction is code of no library that we know."""
    return any(
        "predict" in name or name == "decision_function"
        for kind in type(model).__mro__
        if kind.__module__.partition(".")[0] not in ("sklearn", "lightgbm", "xgboost")
        for name in vars(kind)
    )


def is_function(model: Any) -> bool:
    return callable(model) and not any(hasattr(model, m) for m in RESPONSE_METHODS)


def estimator_type(model: Any) -> str | None:
    try:
        declared = get_tags(model).estimator_type
    except (
        AttributeError,
        TypeError,
        DeprecationWarning,
    ):  # not of scikit-learn's kind
        declared = getattr(model, "_estimator_type", None)
    if declared is None and (
        hasattr(model, "classes_") or hasattr(model, "predict_proba")
    ):
        has_scores = any(hasattr(model, m) for m in _SCORES["classifier"])
        return "classifier" if has_scores or hasattr(model, "fit") else None
    return declared


def check_fitted(model: Any) -> None:
    if isinstance(model, type):
        raise TypeError(
            f"estimator is the class {model.__name__}. Pass a fitted instance."
        )
    if library_of(model) == "xgboost" and hasattr(model, "inplace_predict"):
        raise TypeError(
            "A bare XGBoost Booster predicts on a DMatrix only. Pass its "
            "inplace_predict."
        )
    if isinstance(model, BaseEstimator) and hasattr(model, "fit"):
        check_is_fitted(model)
    elif callable(getattr(model, "is_fitted", None)) and not model.is_fitted():
        raise NotFittedError(
            f"This {type(model).__name__} is not fitted yet. Call 'fit'."
        )


def choose_method(model: Any, requested: str) -> str:
    """Resolve ``response_method`` to one that the model has, and that gives numbers."""
    name = type(model).__name__
    if is_function(model):
        if requested in ("auto", "predict"):
            return "predict"
        raise ValueError(
            f"A plain function has no {requested}. Available: response_method='auto', "
            "which calls the function."
        )
    scores = _SCORES.get(estimator_type(model) or "")
    preferred = dict.fromkeys([*(scores or ()), *RESPONSE_METHODS[bool(scores) :]])
    available = [method for method in preferred if hasattr(model, method)]
    if requested in available or (requested == "auto" and available):
        return available[0] if requested == "auto" else requested
    if not available and not hasattr(model, "predict"):
        hint = " Fit it with novelty=True." if hasattr(model, "novelty") else ""
        raise TypeError(
            f"estimator must be a function of X, or have one of {RESPONSE_METHODS}; "
            f"this {name} has none.{hint}"
        )
    cause = f"{name} has no {requested}"
    if scores and requested in ("auto", "predict"):
        cause = f"{name}.predict returns labels, which cannot be averaged"
    remedy = ", ".join(map(repr, available)) or (
        "none. Pass a function that returns a number, such as "
        "lambda X: model.predict(X) == label"
    )
    raise ValueError(f"{cause}. Available as response_method: {remedy}.")


def check_columns(model: Any, table: Table) -> None:
    """Refuse columns that differ from the fit's, which some models read silently."""
    fitted = _fitted_names(model)
    labels = table.labels or []
    if (
        fitted is not None
        and labels
        and all(isinstance(label, str) for label in labels)
    ):
        steps, final = split_pipeline(model)
        # LightGBM stores names with underscores for spaces.
        seen, given = (
            [re.sub(r"\s", "_", n) for n in names] for names in (fitted, labels)
        )
        by_name = steps and isinstance(steps[0], ColumnTransformer)
        if seen != given and not (by_name and sorted(seen) == sorted(given)):
            raise ValueError(
                f"The columns of X differ from those that {type(final).__name__} was "
                f"fitted on: {_difference(seen, given)}. Expected these feature "
                f"names, in this order: {fitted[:30]}{' …' * (len(fitted) > 30)}."
            )
    expected = getattr(model, "n_features_in_", None)
    if expected and expected != table.shape[1]:
        raise ValueError(
            f"X has {table.shape[1]} features, but {type(model).__name__} is expecting "
            f"{expected} features as input. Pass the columns that it was fitted on."
        )


def _fitted_names(model: Any) -> list[str] | None:
    steps, final = split_pipeline(model)
    names = getattr([*steps, final][0], "feature_names_in_", None)
    if library_of(final) == "lightgbm" and hasattr(final, "feature_name") and not steps:
        names = final.feature_name()  # a bare Booster
    if names is None or all(re.fullmatch(r"Column_\d+", str(name)) for name in names):
        return None  # the second case is LightGBM's names for an array
    return [str(name) for name in names]


def _difference(seen: list[str], given: list[str]) -> str:
    parts = {"X lacks": set(seen) - set(given), "X adds": set(given) - set(seen)}
    found = [f"{verb} {sorted(names)[:10]}" for verb, names in parts.items() if names]
    return " and ".join(found) or "their order differs"
