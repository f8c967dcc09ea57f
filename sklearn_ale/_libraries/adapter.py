"""The questions that are asked of any model, and how its adapter is found.

``adapt(model)`` wraps a model in the ``Adapter`` of its library, which answers what the
model is made of, which responses it has, how to fit it again and what its trees are.
``split_pipeline`` looks through wrappers to the model that predicts.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pkgutil import resolve_name
from typing import Any

from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import get_tags

from .parsed import ParsedEnsemble, Unreadable, guarded

RESPONSE_METHODS = ("predict", "predict_proba", "decision_function", "score_samples")
# What to explain of the kinds of model whose `predict` gives labels, the best first.
SCORES = {
    "classifier": ("predict_proba", "decision_function"),
    "outlier_detector": ("decision_function", "score_samples"),
    "clusterer": ("predict_proba", "decision_function", "score_samples"),
    "density_estimator": ("score_samples", "predict_proba"),
}

# By top-level package. A file is imported only for a model of its library.
_ADAPTERS = {
    "catboost": "catboost:CatBoost",
    "category_encoders": "others:CategoryEncoders",
    "glum": "others:Glum",
    "imblearn": "others:ImbalancedLearn",
    "lightgbm": "lightgbm:LightGBM",
    "sklearn": "sklearn:ScikitLearn",
    "skrub": "others:Skrub",
    "statsmodels": "others:StatsModels",
    "torch": "torch:Torch",
    "xgboost": "xgboost:XGBoost",
}
_THREAD_OPTIONS = ("n_jobs", "num_threads", "num_thread", "nthread", "nthreads")


class Adapter:
    """The answers about one model. These suit any that follows scikit-learn's rules."""

    # Whether it takes columns by position, and never looks at their names.
    ignores_names = False
    # The argument of `fit` for an offset, if predictions without it are not at zero.
    offset_parameter: str | None = None

    def __init__(self, model: Any) -> None:
        self.model = model

    @property
    def name(self) -> str:
        """What messages call the model: its class's name, or "a plain function"."""
        return "a plain function" if self.is_function else type(self.model).__name__

    @property
    def is_function(self) -> bool:
        """Whether the model is called directly, lacking methods such as ``predict``."""
        has_method = any(hasattr(self.model, m) for m in RESPONSE_METHODS)
        return callable(self.model) and not has_method

    @property
    def is_stock(self) -> bool:
        """Whether its class is a known library's own, rather than a subclass of one."""
        return package_of(type(self.model)) in _ADAPTERS

    @property
    def overrides_prediction(self) -> bool:
        """Whether a subclass, or the instance, has a prediction method of its own.

        If so, what is known of the library's trees and margins may not hold for it.
        """
        kinds, own = type(self.model).__mro__, getattr(self.model, "__dict__", ())
        foreign = [kind for kind in kinds if package_of(kind) not in _ADAPTERS]
        names = [name for kind in foreign for name in vars(kind)]
        # scikit-learn gives every subclass its own `set_predict_request`.
        names = [name for name in names if not name.endswith("_request")]
        names += [method for method in RESPONSE_METHODS if method in own]
        return any("predict" in name or name in RESPONSE_METHODS for name in names)

    def is_a(self, *names: str) -> bool:
        """Tell whether the model is an instance of a class of one of these names."""
        return any(kind.__name__ in names for kind in type(self.model).__mro__)

    # What it is made of

    def inner(self) -> Any | None:
        """Return the model whose scores this one passes on unchanged, or None.

        That is the best estimator of a search, for one.
        """
        return None

    def steps(self) -> list[Any] | None:
        """Return a pipeline's steps that act at prediction, the last too; else None."""
        return None

    def predictors(self) -> list[Any] | None:
        """Return the fitted models whose predictions it averages or maps; else None."""
        return None

    def parts(self) -> list[Any] | None:
        """Return the transformers to which this one only hands columns; else None."""
        return None

    def is_column_wise(self) -> bool:
        """Tell whether each column that a transformer makes depends on just one."""
        return False

    def is_linear(self) -> bool:
        """Tell whether its scores are weighted sums of its input's columns."""
        return False

    def members(self) -> list[tuple[Any, Any]]:
        """Return the fitted parts that get its input side by side, as in a stack.

        Each comes with the names or positions of its columns, or None for all of them.
        """
        return []

    def is_encoder(self) -> bool:
        """Tell whether it is a transformer, fitted or not, that encodes levels."""
        return False

    def categorical_columns(self) -> list[Any]:
        """Return the names or positions of the columns that it takes as levels."""
        return list(range(self.n_columns() or 0)) if self.is_encoder() else []

    def known_levels(self, rows: Callable[[], Any]) -> dict[int, Any]:
        """Return the levels of its fit, by position. ``rows()`` is its input."""
        listed = getattr(self.model, "categories_", ())
        return {position: own.tolist() for position, own in enumerate(listed)}

    def column_names(self) -> list[Any] | None:
        """Return the names of the columns that it was fitted on; None if unknown."""
        names = getattr(self.model, "feature_names_in_", None)
        return None if names is None else list(names)

    def n_columns(self) -> int | None:
        """Return the number of columns that it was fitted on; None if unknown."""
        return getattr(self.model, "n_features_in_", None)

    # Its response

    def is_fitted(self) -> bool:
        """Tell whether a model that is no scikit-learn estimator has been fitted."""
        is_fitted = getattr(self.model, "is_fitted", None)
        return not callable(is_fitted) or is_fitted()

    def declared_type(self) -> str | None:
        """Return the kind of estimator that the model says it is, if it does."""
        with suppress(AttributeError, TypeError, DeprecationWarning):  # it has no tags
            if declared := get_tags(self.model).estimator_type:
                return declared
        # Tags miss the older attribute, and a mixin that follows BaseEstimator.
        mixins = {ClassifierMixin: "classifier", RegressorMixin: "regressor"}
        mixed = (name for kind, name in mixins.items() if isinstance(self.model, kind))
        return getattr(self.model, "_estimator_type", None) or next(mixed, None)

    def estimator_type(self) -> str | None:
        """Return the declared type, or else "classifier" if it looks like one."""
        model = self.model
        if declared := self.declared_type():
            return declared
        has_classes = getattr(model, "classes_", None) is not None
        is_estimator = hasattr(model, "decision_function") or hasattr(model, "fit")
        classifies = hasattr(model, "predict_proba") or (has_classes and is_estimator)
        return "classifier" if classifies else None

    def response_methods(self) -> list[str]:
        """Return the response methods that may be explained, the default first.

        A classifier's ``predict`` is not among them, since it gives labels.
        """
        if self.is_function:
            return ["predict"]
        scores = SCORES.get(self.estimator_type() or "", ())
        preferred = dict.fromkeys([*scores, *RESPONSE_METHODS[bool(scores) :]])
        return [method for method in preferred if hasattr(self.model, method)]

    def gives_probabilities(self, method: str) -> bool:
        """Tell whether a response method returns probabilities."""
        return method == "predict_proba"

    def link(self) -> str | None:
        """Return the link that the model declares by its class or its loss, or None.

        It takes the model's probabilities, or a regressor's predictions, to the scale
        on which it adds up its parts: "logit", "softmax" or "log". Nothing is predicted
        to find it.
        """
        return None

    def response_name(self, method: str) -> str | None:
        """Return a noun for what a method gives, if its usual one would mislead."""
        return None

    def output_names(self) -> list[Any] | None:
        """Return the names of a regressor's outputs, such as quantiles, if known."""
        return None

    def is_multilabel(self) -> bool | None:
        """Tell whether each output is a separate yes or no; None if that is unknown."""
        return None

    def scores_pairs(self) -> bool:
        """Tell whether ``decision_function`` has a column for each pair of classes."""
        return getattr(self.model, "decision_function_shape", "") == "ovo"

    def predict(self, method: str, X: Any) -> Any:
        """Return a response method's answer for ``X``, as the library gives it.

        A booster's margin is its ``decision_function``, with or without such a method.
        """
        return self.model(X) if self.is_function else getattr(self.model, method)(X)

    # Its offset. These are asked only of a model that has an `offset_parameter`.

    def has_offset(self) -> bool:
        """Tell whether it is on record as fitted with an offset."""
        raise NotImplementedError

    def record_offset(self, has_offset: bool) -> None:
        """Put that on record, in the model itself."""
        raise NotImplementedError

    def at_zero_offset(self) -> Any:
        """Return a copy that predicts at an offset of zero, and has one on record."""
        raise NotImplementedError

    # Fitting it again

    def cloneable(self) -> Any:
        """Return the model or, if ``clone`` fails on it, an unfitted equal."""
        return self.model

    def open_seed(self) -> str | None:
        """Return the name of its seed, if none is set."""
        options = self.model.get_params(deep=False)
        seeds = [n for n in ("random_state", "random_seed", "seed") if n in options]
        return seeds[0] if seeds and all(options[n] is None for n in seeds) else None

    def thread_caps(self, n_threads: int) -> dict[str, int]:
        """Return the parameters to set, so that it uses at most ``n_threads``."""
        options = self.model.get_params(deep=False)
        # To scikit-learn an n_jobs of None is one job; to a booster, all cores.
        unset = 1 if package_of(type(self.model)) == "sklearn" else 0
        return {
            name: n_threads
            for name in _THREAD_OPTIONS
            if name in options and not 0 < (options[name] or unset) <= n_threads
        }

    # Predicting with it

    def with_threads(self, n_threads: int) -> Any:
        """Return the model or, if it sets its own thread count, a copy with a cap."""
        return self.model

    def read_trees(self) -> ParsedEnsemble | None:
        """Return a tree model's parsed trees, or None for any other model.

        It raises ``Unreadable`` for a tree model with anything that is not known.
        """
        return None


class Boosting(Adapter):
    """LightGBM or XGBoost: an estimator around a ``Booster``, or a bare one.

    Its objective decides its responses and its link.
    """

    ignores_names = True  # XGBoost checks those of a pandas frame only
    label_objectives: tuple[str, ...] = ()  # under which a bare booster gives labels

    @property
    def is_booster(self) -> bool:
        """Whether the model is a bare ``Booster``, rather than an estimator."""
        return not hasattr(self.model, "fit")

    def objective(self) -> str:
        """Return the objective's name, as the booster saves it."""
        raise NotImplementedError

    def response_methods(self) -> list[str]:
        """Return the methods to explain: the default, and the margin's.

        A classifier whose objective gives no probabilities has only the margin's,
        since its ``predict_proba`` returns raw scores or labels.
        """
        if self.overrides_prediction:
            return super().response_methods()
        gives_labels = self.is_booster and self.objective() in self.label_objectives
        if not gives_labels and self.estimator_type() != "classifier":
            return ["predict", "decision_function"]
        has_probabilities = self.link() in ("logit", "softmax")
        return ["predict_proba"] * has_probabilities + ["decision_function"]

    def gives_probabilities(self, method: str) -> bool:
        if method == "predict" and self.is_booster:
            return self.link() in ("logit", "softmax")
        return super().gives_probabilities(method)


def package_of(kind: type) -> str:
    """Return the name of the top-level package that defines a class."""
    return kind.__module__.partition(".")[0]


def adapt(model: Any) -> Adapter:
    """Return the adapter of the first known library among a model's classes."""
    for package in map(package_of, type(model).__mro__):
        if package in _ADAPTERS:
            return resolve_name(f"{__package__}.{_ADAPTERS[package]}")(model)
    return Adapter(model)


def unwrap(model: Any) -> Any:
    """Return the model inside any frozen estimators, searches and threshold tuners."""
    inner = adapt(model).inner()
    return model if inner is None else unwrap(inner)


def split_pipeline(model: Any) -> tuple[list[Any], Any]:
    """Return the transformers that the rows go through, in order, and the predictor.

    Wrappers are looked through. A model that is no pipeline has no transformers.
    """
    model = unwrap(model)
    if (steps := adapt(model).steps()) is None:
        return [], model
    inner, final = split_pipeline(steps[-1])
    active = [step for step in steps[:-1] if step not in (None, "passthrough")]
    return active + inner, final


def read_trees(model: Any) -> ParsedEnsemble:
    """Return the trees that a model or a pipeline ends in, or raise ``Unreadable``."""
    steps, final = split_pipeline(model)
    adapter = adapt(final)
    if adapter.is_function or (parsed := guarded(adapter.read_trees)) is None:
        raise Unreadable(f"{adapter.name} is not a tree model that can be read")
    if adapter.overrides_prediction:
        raise Unreadable(f"{adapter.name} overrides its prediction")
    if not parsed.trees:
        raise Unreadable("it has no trees")
    return replace(parsed, steps=[*steps, *parsed.steps])
