"""Fitting a clone of an estimator on some rows, as ``cross_validate`` would.

Weights, groups and the caller's ``params`` reach its ``fit`` by scikit-learn's metadata
routing. If the caller has enabled that, their requests decide. Otherwise the requests
are set here, on a clone: weights go to whatever predicts or scores, and not to the
earlier steps of a pipeline. Plain keywords are used where they lose nothing, since not
every model can be routed to. Whatever would be lost on the way is refused.
"""

from collections.abc import Mapping
from inspect import Parameter, signature
from types import MethodType
from typing import Any, NamedTuple

import numpy as np
import sklearn
from sklearn import config_context, get_config
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import check_scoring, get_scorer, get_scorer_names
from sklearn.model_selection import PredefinedSplit, TimeSeriesSplit
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import (
    MetadataRequest,
    MetadataRouter,
    get_routing_for_object,
)
from sklearn.utils.validation import has_fit_parameter

from .._base.stats import Array
from .._data.containers import n_items, take_like
from .._data.devices import call_or_fetch
from .._libraries import adapt
from .estimators import (
    all_parts,
    direct_parts,
    fresh_clone,
    last_step,
    options_of,
    predicting_adapters,
    predicts,
)

WEIGHTS = "sample_weight"
# These weigh their members themselves, or draw rows by weight.
_RESAMPLERS = ("AdaBoost", "Bagging")
_UNWEIGHTED = (
    "refit_effects fits without the weights if given params={'sample_weight': None}."
)
# These give sample_weight, under that name, to each of their models.
_HAND_ON = ("Stacking", "Voting", "TransformedTarget")
# A search scored its candidates without weights until scikit-learn 1.7.
_SEARCH_WEIGHS = tuple(map(int, sklearn.__version__.split(".")[:2])) >= (1, 7)


class Learner(NamedTuple):
    """An estimator, and what a clone of it is fitted with beside the table."""

    estimator: Any
    y: Any  # in the caller's container, like the parameters
    params: dict[str, Any]
    is_routed: bool  # whether metadata routing must be enabled during the fit

    def row_params(self, n_rows: int) -> dict[str, Any]:
        """Return the parameters that have an item for each of ``n_rows`` rows."""
        return {name: v for name, v in self.params.items() if n_items(v) == n_rows}

    def on_rows(self, rows: Array, n_rows: int) -> "Learner":
        """Return a learner with the targets and per-row parameters of ``rows``."""
        taken = {n: take_like(v, rows) for n, v in self.row_params(n_rows).items()}
        return self._replace(y=take_like(self.y, rows), params=self.params | taken)

    def fit(self, X: Any, seed: int | None = None, n_threads: int | None = None) -> Any:
        """Return a fitted clone, of which no part has used more than ``n_threads``.

        Its open seeds are drawn from ``seed``, if there is one.
        """
        model = fresh_clone(self.estimator)
        if seed is not None:
            _draw_seeds(model, np.random.default_rng(seed))
        for part in all_parts(model):
            can_set = hasattr(part, "get_params")
            if n_threads and can_set and (caps := adapt(part).thread_caps(n_threads)):
                part.set_params(**caps)
        with config_context(enable_metadata_routing=self.is_routed):
            call_or_fetch(model.fit, X, self.y, **self.params)
            # A frozen predictor may be the caller's own, fitted elsewhere.
            if all(_frozen_predictor(part) is None for part in all_parts(model)):
                self._record_offsets(model)
        return model

    def _record_offsets(self, model: Any) -> None:
        """Let each predictor in a fitted clone know whether it was given an offset."""
        for adapter in predicting_adapters(model):
            if (name := adapter.offset_parameter) is None:
                continue
            request = requests_of(adapter.model).get(name)
            keywords = [keyword_for(model, name), name, str(request)]  # or its alias
            is_passed = any(self.params.get(k) is not None for k in keywords)
            is_given = is_passed and request is not False
            if is_given or adapter.is_stock:  # a subclass may add an offset in its fit
                adapter.record_offset(is_given)


def make_learner(
    estimator: Any, y: Any, params: Any, weights: Any, groups: Any = None
) -> Learner:
    """Return a learner with ``params``, the weights, and any groups that it needs."""
    if not isinstance(params, Mapping | None):
        raise TypeError(f"params must be a dict of arguments to fit; got {params!r}.")
    params = dict(params or {})
    weights = params.pop(WEIGHTS, weights)
    has_groups = any(name.rpartition("__")[2] == "groups" for name in params)
    is_split = any(map(needs_groups, all_parts(estimator)))
    if is_split and groups is not None and not has_groups:
        params["groups"] = groups
    if get_config()["enable_metadata_routing"]:
        return Learner(estimator, y, _as_requested(estimator, params, weights), True)

    if (keyword := keyword_for(estimator, WEIGHTS)) in params:
        weights = None  # the caller has given the predictor weights of its own
    keywords = _keywords_for_groups(estimator) if "groups" in params else []
    is_routed = keywords is None or not (weights is None or _keeps_weights(estimator))
    if is_routed:
        estimator, keyword = _requesting_clone(estimator, params, weights), WEIGHTS
    elif keywords:
        params |= dict.fromkeys(keywords, params.pop("groups"))
    weighted = {} if weights is None else {keyword: weights}
    return Learner(estimator, y, params | weighted, is_routed)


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


def _takes_any_keyword(estimator: Any) -> bool:
    kinds = [p.kind for p in signature(estimator.fit).parameters.values()]
    return Parameter.VAR_KEYWORD in kinds


def _is_a(estimator: Any, *families: str) -> bool:
    """Tell whether an estimator's class, or a base of it, is named as a family is."""
    return any(kind.__name__.startswith(families) for kind in type(estimator).__mro__)


def requests_of(estimator: Any, method: str = "fit") -> dict[str, Any]:
    """Return what one method of an estimator asks to be routed; nothing for a router.

    Each of its parameters maps to True, False, None if unset, or an alias.
    """
    if not hasattr(estimator, f"set_{method}_request") or _predictors_in(estimator):
        return {}
    try:
        routing = estimator.get_metadata_routing()
    except NotImplementedError:  # as for AdaBoost
        return {}
    is_router = isinstance(routing, MetadataRouter)
    return {} if is_router else getattr(routing, method).requests


def _predictors_in(estimator: Any) -> list[Any]:
    """Return the models that a wrapper fits to predict with, the main one first."""
    if isinstance(estimator, Pipeline):
        return [estimator.steps[-1][1]]
    main = getattr(estimator, "estimator", None)  # whose last step a search may fill
    found = [p for p in direct_parts(estimator) if predicts(p) or p is main]
    return sorted((p for p in found if hasattr(p, "fit")), key=lambda p: p is not main)


def needs_groups(part: Any) -> bool:
    """Tell whether a part is a splitter such as ``GroupKFold``."""
    routing = get_routing_for_object(part) if hasattr(part, "get_n_splits") else None
    return routing is not None and bool(routing.consumes("split", ["groups"]))


def _keywords_for_groups(estimator: Any) -> list[str] | None:
    """Return the keywords that reach every splitter that needs groups, unrouted.

    It is None if there is a splitter that no keyword reaches.
    """
    if isinstance(estimator, Pipeline):
        steps = {name: _keywords_for_groups(step) for name, step in estimator.steps}
        found = [f"{name}__{word}" for name in steps for word in steps[name] or ()]
        return None if None in steps.values() else found
    if not (splitters := list(filter(needs_groups, all_parts(estimator)))):
        return []
    is_search = _is_a(estimator, "BaseSearchCV", "RFECV")
    has_keyword = is_search or has_fit_parameter(estimator, "groups")
    is_own = splitters == [getattr(estimator, "cv", None)]
    return ["groups"] if has_keyword and is_own else None


def _keeps_weights(estimator: Any) -> bool:
    """Tell whether weights, passed by keyword, reach all that predicts or scores."""
    last = last_step(estimator)
    if isinstance(last, FrozenEstimator):
        return True  # it has nothing to fit
    if not hasattr(last, "fit"):
        return False
    inner, is_stock = _predictors_in(last), adapt(last).is_stock
    is_named = has_fit_parameter(last, WEIGHTS)
    if not inner:  # another library's **params are taken on trust
        return is_named or (not is_stock and _takes_any_keyword(last))
    if is_named and (not is_stock or _is_a(last, *_RESAMPLERS)):
        return True
    # Other wrappers know weights only as "sample_weight", which a pipeline refuses.
    hands_on = is_named or _is_a(last, *_HAND_ON)
    if _is_a(last, "BaseSearchCV"):
        hands_on = _SEARCH_WEIGHS and _scores_with_weights(last)
    return hands_on and all(
        _keeps_weights(p) and keyword_for(p, WEIGHTS) == WEIGHTS for p in inner
    )


def _scores_with_weights(part: Any) -> bool:
    """Tell whether a search's ``scoring``, or its model's ``score``, takes them."""
    scoring = part.scoring
    scorers = list(scoring.values()) if isinstance(scoring, Mapping) else [scoring]
    if scoring is None:
        scorers = [getattr(last_step(p), "score", None) for p in _predictors_in(part)]
    return all(WEIGHTS in signature(s).parameters for s in scorers if callable(s))


def _as_requested(
    estimator: Any, params: dict[str, Any], weights: Any
) -> dict[str, Any]:
    """Return the keywords for an estimator whose requests the caller has set."""
    aliases = (requests_of(part).get(WEIGHTS) for part in all_parts(estimator))
    has_own = any(isinstance(alias, str) and alias in params for alias in aliases)
    # No router stands above this estimator, so its aliases are resolved here.
    requests = requests_of(estimator)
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


def _requesting_clone(estimator: Any, params: dict[str, Any], weights: Any) -> Any:
    """Return a clone whose requests make metadata routing deliver every argument."""
    estimator = fresh_clone(estimator)
    with config_context(enable_metadata_routing=True):
        try:
            if weights is not None:
                _request_weights(estimator, is_wanted=True)
            for keyword in params.keys() - {"groups"}:
                _request(estimator, keyword, alias=keyword)
            routing = get_routing_for_object(estimator)
        except NotImplementedError as error:  # as for AdaBoost
            raise ValueError(
                "The weights or groups need metadata routing to reach every part of "
                f"this model, but {error} Make the pipeline the outermost estimator, "
                f"with any search or calibration as its last step. {_UNWEIGHTED}"
            ) from None
        if "groups" in params and not routing.consumes("fit", ["groups"]):
            raise ValueError(
                f"This {type(estimator).__name__} holds a splitter that needs groups, "
                "but scikit-learn cannot hand them to it, even with metadata routing. "
                "Give it a splitter that needs none, such as KFold."
            )
    return estimator


def _request_weights(part: Any, is_wanted: bool) -> None:
    """Let a part, and those in it, request the weights or decline them."""
    if isinstance(part, FrozenEstimator):
        return  # which a clone shares with the caller
    inner = _predictors_in(part)
    if is_wanted and not all(hasattr(member, "fit") for member in inner):
        raise ValueError(
            "This model searches a pipeline whose last step is left empty, so "
            "scikit-learn cannot hand the weights to both the candidates and their "
            f"scores. Put one of the candidates in that step. {_UNWEIGHTED}"
        )
    is_named = hasattr(part, "fit") and has_fit_parameter(part, WEIGHTS)
    if is_wanted and not inner and not is_named:
        raise ValueError(
            f"{type(part).__name__}.fit does not take sample_weight, so it could not "
            f"be weighted. Use a model that does. {_UNWEIGHTED}"
        )
    if is_named and (is_wanted or hasattr(part, "set_fit_request")):
        _set_request(part, WEIGHTS, is_wanted)
    if not inner and WEIGHTS in requests_of(part, "score"):
        part.set_score_request(sample_weight=is_wanted)
    if hasattr(part, "scoring") and (inner or hasattr(part, "cv")):
        part.scoring = _requesting_scorer(part, is_wanted)
    for member in direct_parts(part):
        _request_weights(member, is_wanted and any(member is item for item in inner))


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
        raise NotImplementedError(f"{type(part).__name__} cannot request {name}.")
    part.set_fit_request(**{name: request})


def _requesting_scorer(part: Any, is_wanted: bool) -> Any:
    """Return a part's ``scoring`` as a scorer that requests weights, or declines."""
    scoring = part.scoring
    if is_wanted and not _scores_with_weights(part):
        raise ValueError(
            f"The scoring of this {type(part).__name__} takes no sample_weight, so its "
            "candidates would be chosen without the weights. Name a scoring that does, "
            f"such as 'r2' or 'neg_log_loss'. {_UNWEIGHTED}"
        )
    if isinstance(part, LogisticRegressionCV) and scoring in (None, "warn"):
        scoring = "accuracy"  # its default, which has no request to set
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


_HELD_FIXED = "For bands that hold the model fixed, use accumulated_local_effects."
_MAX_SEED = 2**31 - 1
_TRAINED_STARTS = ("init_model", "xgb_model")  # which the boosters' fits go on from


def check_refittable(estimator: Any) -> None:
    """Refuse an estimator unless all of it would be fitted anew on any rows."""
    if isinstance(estimator, type):
        raise TypeError(
            f"estimator is the class {estimator.__name__}. Pass an instance."
        )
    if not hasattr(estimator, "fit"):
        kind = "function" if callable(estimator) else type(estimator).__name__
        raise TypeError(
            f"A {kind} has no fit method, so it cannot be refitted. Pass an estimator "
            f"that scikit-learn can clone. {_HELD_FIXED}"
        )
    last = last_step(estimator)
    for part in all_parts(estimator):
        if (frozen := _frozen_predictor(part, is_last=part is last)) is not None:
            raise TypeError(
                f"A frozen estimator ignores fit, so the {type(frozen).__name__} in "
                "this model would be the same in every refit, and the bands and "
                "p-values would leave out its uncertainty. Pass it unfrozen, to be "
                f"fitted with the rest. {_HELD_FIXED}"
            )
        if (name := _trained_start(part)) is not None:
            raise TypeError(
                f"The {name} of this {type(part).__name__} holds weights, from which "
                "every refit would start, with all that they have learnt. Pass its "
                f"class, or a function that builds it. {_HELD_FIXED}"
            )
        if isinstance(getattr(part, "cv", None), list | tuple | PredefinedSplit):
            raise ValueError(
                f"The cv of this {type(part).__name__} lists rows of the whole table, "
                "which mean other rows in a half of it. Give it a splitter, such as "
                "KFold or GroupKFold."
            )
    fresh_clone(estimator)  # its error says what is wrong


def check_splittable(learner: Learner, n_rows: int) -> None:
    """Refuse arguments that could not be cut to some rows, or that lack groups."""
    for name, value in learner.params.items():
        if name.rpartition("__")[2] in _TRAINED_STARTS and value is not None:
            raise ValueError(
                f"Every refit would start from params[{name!r}], with all that it has "
                f"learnt. Leave it out. {_HELD_FIXED}"
            )
        if name.rpartition("__")[2] == "group" and n_items(value) not in (None, n_rows):
            raise ValueError(
                f"params[{name!r}] holds the sizes of queries, which do not fit a half "
                "of the rows. Use a fit that takes each row's query, as XGBoost's qid "
                "and CatBoost's group_id do, and pass the queries as groups too."
            )
    names = [name.rpartition("__")[2] for name in learner.params]
    splitters = list(filter(needs_groups, all_parts(learner.estimator)))
    is_aliased = get_config()["enable_metadata_routing"]  # they may have any name
    if splitters and "groups" not in names and not is_aliased:
        raise ValueError(
            f"The {type(splitters[0]).__name__} in this model needs each row's group. "
            "Pass them as groups."
        )


def reads_time_order(estimator: Any) -> bool:
    """Tell whether a learner declares that it takes the rows' order for time's."""
    return any(
        isinstance(part, TimeSeriesSplit) or options_of(part).get("has_time")
        for part in all_parts(estimator)
    )


def _frozen_predictor(part: Any, is_last: bool = False) -> Any | None:
    """Return what a part never refits, if that predicts or learnt from targets."""
    if isinstance(part, MethodType):  # such as FunctionTransformer(forest.predict)
        owner = part.__self__
        return owner if predicts(owner) or _learns_from_y(owner) else None
    if isinstance(part, FrozenEstimator):
        inner = part.estimator
        # A frozen KMeans or PCA is a fixed way to make features.
        is_step = hasattr(inner, "transform") and not is_last
        is_predictor = (predicts(inner) or callable(inner)) and not is_step
        return inner if is_predictor or _learns_from_y(inner) else None
    options = getattr(part, "__dict__", {})
    is_prefit = str(options.get("cv")) == "prefit" or options.get("prefit") is True
    return part if is_prefit and adapt(part).is_stock else None


def _trained_start(part: Any) -> str | None:
    """Return the name of a parameter that is a network with weights to train, if any.

    A clone copies those, and nothing tells whether they have been trained already.
    """
    for name, value in options_of(part).items():
        is_network = hasattr(type(value), "named_parameters")
        if is_network and any(p.requires_grad for p in value.parameters()):
            return name
    return None


def _learns_from_y(estimator: Any) -> bool:
    """Tell whether an estimator, or any part of it, needs a target to be fitted."""
    return any(
        hasattr(part, "score_func")  # of a selector, whose tags leave the target open
        or (hasattr(part, "__sklearn_tags__") and get_tags(part).target_tags.required)
        for part in all_parts(estimator)
        if hasattr(part, "fit")
    )


def _draw_seeds(model: Any, rng: np.random.Generator) -> None:
    """Set every seed in a clone that is None."""
    seeds = {
        name: int(rng.integers(_MAX_SEED))
        for name, value in sorted(model.get_params().items())
        if name.rpartition("__")[2] == "random_state" and value is None
    }
    if seeds:
        model.set_params(**seeds)
    # `get_params` does not reach splitters, or a search's candidates.
    for part in all_parts(model):
        if hasattr(part, "get_params"):
            if (name := adapt(part).open_seed()) is not None:
                part.set_params(**{name: int(rng.integers(_MAX_SEED))})
        elif getattr(part, "random_state", 0) is None:
            part.random_state = int(rng.integers(_MAX_SEED))
