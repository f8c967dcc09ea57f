"""A classifier's own log-odds, which stay exact where its probabilities saturate."""

from typing import Any

import numpy as np
from scipy.special import expit, logit

from .._core.stats import Array
from .estimators import overrides_prediction, split_pipeline

MARGIN = "margin"  # stands where the name of a response method would


def has_margin(model: Any) -> bool:
    """Tell whether a model has a raw score, and predicts as its library does."""
    final = split_pipeline(model)[1]
    has_score = any(
        hasattr(final, n) for n in ("get_booster", "booster_", "decision_function")
    )
    return has_score and not overrides_prediction(final)


def predict_margin(model: Any, X: Any) -> Any:
    steps, final = split_pipeline(model)
    for step in steps:
        X = step.transform(X)
    if hasattr(final, "get_booster"):  # XGBoost
        return final.predict(X, output_margin=True)
    if hasattr(final, "booster_"):  # LightGBM
        return final.predict(X, raw_score=True)
    return final.decision_function(X)


def log_odds_factor(margin: Array, probabilities: Array, eps: float) -> float | None:
    """Return the factor that turns the margin into the log-odds, if there is one."""
    if margin.shape != probabilities.shape:
        return None
    clear = (np.abs(probabilities - 0.5) < 0.49) & (np.abs(margin) > 1e-3)
    fitted = (
        [np.median(logit(probabilities[clear]) / margin[clear])] if clear.any() else []
    )
    for factor in (1.0, 2.0, *fitted):
        if np.allclose(
            expit(factor * margin), probabilities, rtol=1e3 * eps, atol=4 * eps
        ):
            return float(factor)
    return None
