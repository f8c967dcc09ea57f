"""Fitting a clone of an estimator on some rows, as ``cross_validate`` would."""

from dataclasses import dataclass, replace
from types import MethodType
from typing import Any

import numpy as np
from sklearn import config_context, get_config
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import PredefinedSplit, TimeSeriesSplit
from sklearn.utils import get_tags

from .._base.stats import Array
from .._data.containers import take_like
from .._data.devices import call_or_fetch
from .._libraries import adapt
from .estimators import predicting_adapters
from .fit_arguments import FitArguments, keyword_for, needs_groups, requests_of
from .members import all_parts, fresh_clone, last_step, predicts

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


def check_splittable(arguments: FitArguments, n_rows: int) -> None:
    """Refuse arguments that could not be cut to some rows, or that lack groups."""
    for name, value in arguments.params.items():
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
    names = [name.rpartition("__")[2] for name in arguments.params]
    splitters = list(filter(needs_groups, all_parts(arguments.estimator)))
    is_aliased = get_config()["enable_metadata_routing"]  # they may have any name
    if splitters and "groups" not in names and not is_aliased:
        raise ValueError(
            f"The {type(splitters[0]).__name__} in this model needs each row's group. "
            "Pass them as groups."
        )


def reads_time_order(estimator: Any) -> bool:
    """Tell whether a learner declares that it takes the rows' order for time's."""
    return any(
        isinstance(part, TimeSeriesSplit)
        or (hasattr(part, "get_params") and part.get_params(deep=False).get("has_time"))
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
    options = part.get_params(deep=False) if hasattr(part, "get_params") else {}
    for name, value in options.items():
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


@dataclass(frozen=True)
class Learner:
    """An estimator, and what it is fitted with beside the table."""

    arguments: FitArguments
    y: Any  # in the caller's container, like the parameters

    def row_params(self, n_rows: int) -> dict[str, Any]:
        """Return the parameters that have an item for each of ``n_rows`` rows."""
        params = self.arguments.params
        return {name: v for name, v in params.items() if n_items(v) == n_rows}

    def on_rows(self, rows: Array, n_rows: int) -> "Learner":
        """Return a learner with the targets and per-row parameters of ``rows``."""
        taken = {n: take_like(v, rows) for n, v in self.row_params(n_rows).items()}
        arguments = self.arguments._replace(params=self.arguments.params | taken)
        return Learner(arguments, take_like(self.y, rows))

    def without_index(self) -> "Learner":
        """Return a learner in which each pandas object's rows are numbered from 0."""

        def reset(value: Any) -> Any:
            return value.reset_index(drop=True) if hasattr(value, "iloc") else value

        params = {name: reset(v) for name, v in self.arguments.params.items()}
        arguments = self.arguments._replace(params=params)
        return replace(self, arguments=arguments, y=reset(self.y))

    def fit(self, X: Any, seed: int, n_threads: int | None) -> Any:
        """Return a fitted clone, whose open seeds are drawn from ``seed``."""
        model = fresh_clone(self.arguments.estimator)
        _draw_seeds(model, np.random.default_rng(seed))
        if n_threads:
            _cap_threads(model, n_threads)
        with config_context(enable_metadata_routing=self.arguments.is_routed):
            return fit_clone(model, X, self.y, self.arguments.params)


def fit_clone(model: Any, X: Any, y: Any, params: dict[str, Any]) -> Any:
    """Fit a clone in place, record whether it was given an offset, and return it."""
    call_or_fetch(model.fit, X, y, **params)
    if any(_frozen_predictor(part) is not None for part in all_parts(model)):
        return model  # whose predictor may be the caller's own, fitted elsewhere
    for adapter in predicting_adapters(model):
        if (name := adapter.offset_parameter) is None:
            continue
        request = requests_of(adapter.model).get(name)
        keywords = [keyword_for(model, name), name, str(request)]  # or its alias
        if request is not False and any(params.get(k) is not None for k in keywords):
            adapter.record_offset(True)
        elif adapter.is_stock:  # a subclass may add an offset in its own fit
            adapter.record_offset(False)
    return model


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


def _cap_threads(model: Any, n_threads: int) -> None:
    """Let no part of a clone fit on more than ``n_threads``."""
    for part in all_parts(model):
        if hasattr(part, "get_params") and (caps := adapt(part).thread_caps(n_threads)):
            part.set_params(**caps)


def n_items(value: Any) -> int | None:
    """Return the length of an array, frame, matrix or list; None for anything else."""
    if shape := getattr(value, "shape", None):
        return int(shape[0])
    is_sized = hasattr(value, "__len__") and not hasattr(value, "shape")
    return len(value) if is_sized and not isinstance(value, str | dict | set) else None
