"""How weights, groups and the caller's ``params`` reach an estimator's ``fit``.

There are three ways, and whatever would be lost on the way is refused:

1. The caller has enabled metadata routing. Their requests decide, as they do in
   ``cross_validate``.
2. Keywords are enough: ``sample_weight``, or ``ridge__sample_weight`` for a pipeline.
3. Keywords would lose something. A search over a pipeline, for one, fits with
   ``ridge__sample_weight`` but scores its candidates without. Then the requests are
   set here, on a clone, and that clone is fitted with routing enabled.

Unless the caller routes them, weights go to whatever predicts or scores, and not to the
earlier steps of a pipeline.
"""

from collections.abc import Mapping
from inspect import Parameter, signature
from typing import Any, NamedTuple

import sklearn
from sklearn import config_context, get_config
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import BaggingClassifier, BaggingRegressor
from sklearn.metrics import check_scoring, get_scorer, get_scorer_names
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRequest, MetadataRouter
from sklearn.utils.validation import has_fit_parameter

from .._libraries import adapt
from .members import all_parts, direct_parts, fresh_clone, predicts

WEIGHTS = "sample_weight"
_UNWEIGHTED = (
    "refit_effects fits without the weights if given params={'sample_weight': None}."
)
# Wrappers that give sample_weight, under that name, to each of their models.
_HAND_ON = {
    "StackingClassifier",
    "StackingRegressor",
    "VotingClassifier",
    "VotingRegressor",
}
if tuple(map(int, sklearn.__version__.split(".")[:2])) >= (1, 7):
    _HAND_ON |= {"BaseSearchCV"}  # which until then scored its candidates without


class FitArguments(NamedTuple):
    """An estimator, and the keywords with which a clone of it is to be fitted."""

    estimator: Any
    params: dict[str, Any]
    is_routed: bool  # whether metadata routing must be enabled during the fit


def fit_arguments(
    estimator: Any, params: Mapping[str, Any] | None, weights: Any, groups: Any = None
) -> FitArguments:
    """Return ``params`` with the weights, and any groups that a splitter needs."""
    if not isinstance(params, Mapping | None):
        raise TypeError(f"params must be a dict of arguments to fit; got {params!r}.")
    params = dict(params or {})
    if WEIGHTS in params:
        weights = params.pop(WEIGHTS)
    splitters = list(filter(needs_groups, all_parts(estimator)))
    has_groups = any(name.rpartition("__")[2] == "groups" for name in params)
    if splitters and groups is not None and not has_groups:
        params["groups"] = groups
    if get_config()["enable_metadata_routing"]:
        return FitArguments(estimator, _as_requested(estimator, params, weights), True)

    if keyword_for(estimator, WEIGHTS) in params:  # the caller's own, for the last step
        weights = None
    keeps_groups = "groups" not in params or _takes_groups(estimator, splitters)
    if keeps_groups and weights is None:
        return FitArguments(estimator, params, False)
    if keeps_groups and _keeps_weights(estimator):
        name = keyword_for(estimator, WEIGHTS)
        return FitArguments(estimator, params | {name: weights}, False)
    return _route(fresh_clone(estimator), params, weights)


def keyword_for(estimator: Any, name: str) -> str:
    """Return the keyword that, without routing, reaches the predictor's ``name``.

    That is ``name`` after the names of any pipelines' last steps.
    """
    if isinstance(estimator, Pipeline):
        step, last = estimator.steps[-1]
        return f"{step}__{keyword_for(last, name)}"
    # A search, for one, hands its keywords to the estimator inside it.
    inside = (getattr(estimator, key, None) for key in ("estimator", "regressor"))
    inner = next((item for item in inside if hasattr(item, "fit")), None)
    if inner is None or has_fit_parameter(estimator, name):
        return name
    return keyword_for(inner, name) if _takes_any_keyword(estimator) else name


def fit_requests(estimator: Any) -> dict[str, Any]:
    """Return what the ``fit`` of an estimator that is no router asks to be routed.

    Each of its parameters maps to True, False, None if unset, or an alias.
    """
    if not hasattr(estimator, "set_fit_request") or _predictors_in(estimator):
        return {}
    routing = estimator.get_metadata_routing()
    return routing.fit.requests if isinstance(routing, MetadataRequest) else {}


def _predictors_in(estimator: Any) -> list[Any]:
    """Return the models that a wrapper fits to predict with, the main one first."""
    if isinstance(estimator, Pipeline):
        return [estimator.steps[-1][1]]
    found = [p for p in direct_parts(estimator) if predicts(p) and hasattr(p, "fit")]
    main = getattr(estimator, "estimator", None)
    return sorted(found, key=lambda part: part is not main)


def _takes_any_keyword(estimator: Any) -> bool:
    kinds = [p.kind for p in signature(estimator.fit).parameters.values()]
    return Parameter.VAR_KEYWORD in kinds


def _class_names(estimator: Any) -> set[str]:
    return {kind.__name__ for kind in type(estimator).__mro__}


def needs_groups(part: Any) -> bool:
    """Tell whether a part is a splitter such as ``GroupKFold``."""
    is_splitter = hasattr(part, "get_n_splits") and hasattr(
        part, "get_metadata_routing"
    )
    return is_splitter and bool(
        part.get_metadata_routing().consumes("split", ["groups"])
    )


def _takes_groups(estimator: Any, splitters: list[Any]) -> bool:
    """Tell whether the keyword ``groups`` reaches all these splitters unrouted."""
    has_keyword = "BaseSearchCV" in _class_names(estimator) or has_fit_parameter(
        estimator, "groups"
    )
    own = direct_parts(estimator)
    return not splitters or (has_keyword and all(s in own for s in splitters))


def _keeps_weights(estimator: Any) -> bool:
    """Tell whether weights, passed by keyword, reach all that predicts or scores."""
    inner, is_named = _predictors_in(estimator), has_fit_parameter(estimator, WEIGHTS)
    if inner and isinstance(estimator, Pipeline | TransformedTargetRegressor):
        return _keeps_weights(inner[0])
    names, is_stock = _class_names(estimator), adapt(estimator).is_stock
    if not inner:
        # A library's own **params are for routing; another's are taken on trust.
        is_open = isinstance(estimator, TransformedTargetRegressor) or not is_stock
        return is_named or (is_open and _takes_any_keyword(estimator))
    if is_named and (not is_stock or _resamples(estimator)):
        return True
    if not (is_named or names & _HAND_ON or _takes_any_keyword(estimator)):
        return False
    is_scored = hasattr(estimator, "scoring")
    if not is_scored and (not is_stock or type(estimator).__name__ == "RFE"):
        return _keeps_weights(inner[0])  # it hands on any keyword, as a pipeline's
    return (
        bool(is_named or names & _HAND_ON or not is_stock)
        and all(_keeps_weights(p) and keyword_for(p, WEIGHTS) == WEIGHTS for p in inner)
        and (not is_scored or _can_weigh(estimator.scoring))
    )


def _resamples(estimator: Any) -> bool:
    """Tell whether a wrapper draws rows by weight, for models that take no weights."""
    is_boosted = type(estimator).__name__ == "AdaBoostRegressor"
    return is_boosted or isinstance(estimator, BaggingClassifier | BaggingRegressor)


def _can_weigh(scoring: Any) -> bool:
    if isinstance(scoring, Mapping):
        return all(map(_can_weigh, scoring.values()))
    return not callable(scoring) or WEIGHTS in signature(scoring).parameters


def _as_requested(
    estimator: Any, params: dict[str, Any], weights: Any
) -> dict[str, Any]:
    """Return the keywords for an estimator whose requests the caller has set."""
    aliases = (fit_requests(part).get(WEIGHTS) for part in all_parts(estimator))
    has_own = any(isinstance(alias, str) and alias in params for alias in aliases)
    # No router stands above this estimator, so its aliases are resolved here.
    requests = fit_requests(estimator)
    real = {alias: name for name, alias in requests.items() if isinstance(alias, str)}
    params = {real.get(name, name): value for name, value in params.items()}
    if weights is None:
        return params
    if has_fit_parameter(estimator, WEIGHTS):
        is_wanted = requests.get(WEIGHTS) is not False
    elif hasattr(estimator, "get_metadata_routing"):
        is_wanted = bool(estimator.get_metadata_routing().consumes("fit", [WEIGHTS]))
    else:
        is_wanted = _takes_any_keyword(estimator)
    if not is_wanted and not has_own:
        raise ValueError(
            f"Nothing in this {type(estimator).__name__} requests sample_weight, so "
            "its fits would not be weighted. Call set_fit_request(sample_weight=True) "
            f"on the model that is to get them. {_UNWEIGHTED}"
        )
    return {WEIGHTS: weights} | params if is_wanted else params


def _route(estimator: Any, params: dict[str, Any], weights: Any) -> FitArguments:
    """Set the requests of a clone, so that routing delivers every argument."""
    with config_context(enable_metadata_routing=True):
        if weights is not None:
            _request_weights(estimator, is_wanted=True)
        for keyword in params:
            if keyword != "groups":
                _request(estimator, keyword, alias=keyword)
        if "groups" in params and not (
            hasattr(estimator, "get_metadata_routing")
            and estimator.get_metadata_routing().consumes("fit", ["groups"])
        ):
            raise ValueError(
                f"This {type(estimator).__name__} holds a splitter that needs groups, "
                "but scikit-learn cannot hand them to it, even with metadata routing. "
                "Give it a splitter that needs none, such as KFold."
            )
    weighted = {} if weights is None else {WEIGHTS: weights}
    return FitArguments(estimator, params | weighted, True)


def _request_weights(part: Any, is_wanted: bool) -> None:
    """Let a part, and those in it, request the weights or decline them."""
    inner = _predictors_in(part)
    is_named = hasattr(part, "fit") and has_fit_parameter(part, WEIGHTS)
    if is_wanted and not inner and not is_named:
        raise ValueError(
            f"{type(part).__name__}.fit does not take sample_weight, so it could not "
            f"be weighted. Use a model that does. {_UNWEIGHTED}"
        )
    if is_named and (is_wanted or hasattr(part, "set_fit_request")):
        _set_request(part, WEIGHTS, is_wanted)
    if hasattr(part, "scoring") and isinstance(
        getattr(part, "get_metadata_routing", dict)(), MetadataRouter
    ):
        part.scoring = _requesting_scorer(part, is_wanted)
    hands_on = is_wanted and not _resamples(part)
    for member in direct_parts(part):
        _request_weights(member, hands_on and any(member is item for item in inner))


def _request(part: Any, keyword: str, alias: str) -> None:
    """Let the part that ``keyword`` reaches without routing request it as ``alias``."""
    step, _, rest = keyword.partition("__")
    if isinstance(part, Pipeline) and step in part.named_steps:
        _request(part.named_steps[step], rest, alias)
    elif has_fit_parameter(part, keyword) or not (inner := _predictors_in(part)):
        _set_request(part, keyword.rpartition("__")[2], alias)
    else:
        for member in inner:
            _request(member, keyword, alias)


def _set_request(part: Any, name: str, request: bool | str) -> None:
    if not (hasattr(part, "set_fit_request") and has_fit_parameter(part, name)):
        raise ValueError(
            f"The weights or groups need metadata routing to reach every part of this "
            f"model, but {name} cannot be routed to {type(part).__name__}. Make the "
            "pipeline the outermost estimator, with any search or calibration as its "
            f"last step. {_UNWEIGHTED}"
        )
    part.set_fit_request(**{name: request})


def _requesting_scorer(part: Any, is_wanted: bool) -> Any:
    """Return a part's ``scoring`` as a scorer that requests weights, or declines."""
    scoring = part.scoring
    if is_wanted and not _can_weigh(scoring):
        raise ValueError(
            f"The scoring of this {type(part).__name__} takes no sample_weight, so its "
            "candidates would be chosen without the weights. Give it that parameter. "
            + _UNWEIGHTED
        )
    if isinstance(scoring, str) and scoring in get_scorer_names():
        scoring = get_scorer(scoring)
    if hasattr(scoring, "set_score_request"):
        return scoring.set_score_request(sample_weight=is_wanted)
    return _RequestingScorer(scoring, is_wanted) if direct_parts(part) else scoring


class _RequestingScorer:
    """Any other ``scoring``, such as None or a dict, as one scorer with a request."""

    def __init__(self, scoring: Any, is_wanted: bool) -> None:
        self.scoring, self.is_wanted = scoring, is_wanted

    def __call__(self, estimator: Any, X: Any, y: Any = None, **weights: Any) -> Any:
        # Without routing, `score` takes weights whether or not it requested them.
        with config_context(enable_metadata_routing=False):
            return check_scoring(estimator, self.scoring)(estimator, X, y, **weights)

    def get_metadata_routing(self) -> MetadataRequest:
        request = MetadataRequest(owner=type(self).__name__)
        request.score.add_request(param=WEIGHTS, alias=self.is_wanted)
        return request
