"""The upgrade of transformers and scorers, which hold options and not only numbers.

Each is to give what it gave, so the defaults of its release become its options. Where
no option of today selects the old estimator, the nearest one stands in: the manual's
"Tables and stored results" lists those cases.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from .._base.view_types import OneHot, View
from .._model.estimators import choose_method, final_adapter

State = dict[str, Any]


def upgrade_transformer(state: State) -> State:
    """Return the state of a transformer from before 0.4, fitted or not."""
    state = {"window": "auto", "reference": None, "target": None} | state
    state = _with_old_window(_with_old_views(state), state["features"])
    effects = state.get("effects_")
    if effects is None:
        if state["link"] == "auto":
            state["link"] = _old_link(state["estimator"], state["response_method"])
        return state
    if state.pop("left_out_", None):  # features of over 1,000 levels got no column
        state["features"] = list(effects)
    return state | {"link": effects.link}


def upgrade_scorer(state: State) -> State:
    """Return the state of a scorer from before 0.4."""
    function, options = state["function"], _with_old_views(state["options"])
    kind = "pd" if function.__name__ == "pd_explainability" else "ale"
    if kind == "ale":
        options = _with_old_window(options, state["features"])
    if options.setdefault("link", None) == "auto":  # which depends on the scored model
        function = partial(call_with_old_link, function)
    return state | {"kind": kind, "function": function, "options": options}


def call_with_old_link(
    function: Callable[..., Any], estimator: Any, *args: Any, **options: Any
) -> Any:
    """Return a function's result, under the link that ``"auto"`` meant before 0.4."""
    link = _old_link(estimator, options.get("response_method", "auto"))
    return function(estimator, *args, **options | {"link": link})


def _old_link(estimator: Any, response_method: str) -> str | None:
    """Return "logit" for any probabilities, and else None."""
    try:
        method = choose_method(estimator, response_method)
        is_probability = final_adapter(estimator).gives_probabilities(method)
    except (AttributeError, TypeError, ValueError):  # a booster tells only once fitted
        is_asked = response_method in ("auto", "predict_proba")
        is_probability = is_asked and hasattr(estimator, "predict_proba")
    return "logit" if is_probability else None


def _with_old_views(options: State) -> State:
    """Return options with no views unless asked, and ``one_hot_groups`` as views."""
    options = {"views": None} | options
    if groups := options.pop("one_hot_groups", None):
        views = options["views"] or []
        views = [views] if isinstance(views, str | View) else views
        options["views"] = [*(OneHot(*group) for group in groups.items()), *views]
    return options


def _with_old_window(options: State, features: Any) -> State:
    """Return options with ``window=None`` where others implied Apley's rule.

    ``custom_values`` implied it only for the features that it named.
    """
    if options.get("window", "auto") != "auto":
        return options
    custom = list(options.get("custom_values") or ())
    terms = features if isinstance(features, list) else [features]
    is_implied = (
        options.get("n_bins", "auto") != "auto"
        or options.get("centering") == "midpoint"
        or all(isinstance(term, int | str) and term in custom for term in terms)
    )
    return options | {"window": None} if is_implied else options
