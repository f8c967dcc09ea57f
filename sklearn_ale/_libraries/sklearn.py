"""scikit-learn's estimators, pipelines and wrappers."""

from collections import UserList
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn import ensemble, impute, linear_model, preprocessing
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import BaggingClassifier, StackingClassifier, VotingRegressor
from sklearn.feature_selection import RFE, SelectorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.semi_supervised import SelfTrainingClassifier
from sklearn.svm import LinearSVC, LinearSVR

from . import sklearn_trees
from .adapter import Adapter, adapt, split_pipeline
from .parsed import ParsedEnsemble

_WRAPPERS = (FrozenEstimator, FixedThresholdClassifier, TunedThresholdClassifierCV)
# Their probabilities are the softmax of sums, one for each class.
_MULTINOMIAL = (
    ensemble.AdaBoostClassifier,
    ensemble.GradientBoostingClassifier,
    ensemble.HistGradientBoostingClassifier,
    linear_model.LogisticRegression,
    linear_model.LogisticRegressionCV,
    LinearDiscriminantAnalysis,
)
_LINEAR = (LinearDiscriminantAnalysis, LinearSVC, LinearSVR)
_SCORING_BY_MEMBER = (BaggingClassifier, StackingClassifier, SelfTrainingClassifier)
_LOG_LINEAR = (linear_model.PoissonRegressor, linear_model.GammaRegressor)
_ENCODERS = (
    preprocessing.OneHotEncoder,
    preprocessing.OrdinalEncoder,
    preprocessing.TargetEncoder,
)
_COLUMN_WISE = (
    *_ENCODERS,
    impute.MissingIndicator,
    impute.SimpleImputer,
    preprocessing.Binarizer,
    preprocessing.KBinsDiscretizer,
    preprocessing.MaxAbsScaler,
    preprocessing.MinMaxScaler,
    preprocessing.PowerTransformer,
    preprocessing.QuantileTransformer,
    preprocessing.RobustScaler,
    preprocessing.SplineTransformer,
    preprocessing.StandardScaler,
)


class ScikitLearn(Adapter):
    def inner(self) -> Any | None:
        model = self.model
        if type(model) in _WRAPPERS:
            return vars(model).get("estimator_", model.estimator)
        return getattr(model, "best_estimator_", None) if self.is_stock else None

    def steps(self) -> list[Any] | None:
        """Return a ``Pipeline``'s steps, or an ``RFE`` and its model; else None."""
        if self.is_stock and isinstance(self.model, Pipeline):
            return [step for _, step in self.model.steps]
        # An RFE selects columns for a model of its own.
        selects = isinstance(self.model, RFE) and hasattr(self.model, "estimator_")
        return (
            [self.model, self.model.estimator_] if selects and self.is_stock else None
        )

    def predictors(self) -> list[Any] | None:
        if type(self.model) is TransformedTargetRegressor:
            return [self.model.regressor_]
        is_mean = type(self.model) in (VotingRegressor, MultiOutputRegressor)
        return list(self.model.estimators_) if is_mean else None

    def parts(self) -> list[Any] | None:
        if type(self.model) in (FeatureUnion, ColumnTransformer):
            return [part for part, _ in self.members()]
        return self.steps() if isinstance(self.model, Pipeline) else None

    def members(self) -> list[tuple[Any, Any]]:
        model, state = self.model, vars(self.model)
        if isinstance(model, ColumnTransformer):
            return [(p, self._selected(key)) for _, p, key in model.transformers_]
        if isinstance(model, FeatureUnion):
            return [(part, None) for _, part in model.transformer_list]
        if "estimators_features_" in state:  # bagging
            return list(zip(model.estimators_, model.estimators_features_, strict=True))
        held = [c.estimator for c in state.get("calibrated_classifiers_", ())]
        held += [state[name] for name in ("regressor_", "estimator_") if name in state]
        # Beside `estimators_`, an `estimator_` is only their unfitted template.
        members = state.get("estimators_", held)
        return [(m, None) for m in members] if isinstance(members, list | tuple) else []

    def _selected(self, key: Any) -> list[Any]:
        """Return the columns that a ``ColumnTransformer`` selects by a key."""
        columns = self.column_names() or list(range(self.model.n_features_in_))

        def position(end: Any, past: int = 0) -> Any:
            return columns.index(end) + past if isinstance(end, str) else end

        if isinstance(key, slice):  # one of names includes its end
            return columns[position(key.start) : position(key.stop, 1) : key.step]
        if isinstance(key, UserList):  # scikit-learn 1.6 warns whoever iterates over it
            key = key.data
        keys = [position(item) for item in np.atleast_1d(key)]
        return [columns[i] for i in np.arange(len(columns))[keys]]

    def is_encoder(self) -> bool:
        return isinstance(self.model, _ENCODERS)

    def categorical_columns(self) -> list[Any]:
        if (flags := getattr(self.model, "is_categorical_", None)) is None:
            return super().categorical_columns()
        return np.flatnonzero(flags).tolist()

    def known_levels(self, rows: Callable[[], Any]) -> dict[int, Any]:
        if getattr(self.model, "is_categorical_", None) is None:
            return super().known_levels(rows)
        levels = sklearn_trees.histogram_levels(self.model)
        return dict(zip(self.categorical_columns(), levels, strict=True))

    def is_column_wise(self) -> bool:
        step = self.model
        if type(step) is preprocessing.FunctionTransformer:
            return step.func is None or isinstance(step.func, np.ufunc)
        is_selector = isinstance(step, SelectorMixin) and self.is_stock
        return is_selector or type(step) in _COLUMN_WISE

    def is_linear(self) -> bool:
        kind = type(self.model)
        is_own = kind.__module__.startswith("sklearn.linear_model.")
        return (is_own or kind in _LINEAR) and hasattr(self.model, "coef_")

    def declared_type(self) -> str | None:
        """Return the kind that the model or the one it wraps declares, or None."""
        if (declared := super().declared_type()) or not self.is_stock:
            return declared
        # A pipeline or a search copies its model's tags, which may not hold its type.
        if isinstance(self.model, Pipeline):
            return adapt(self.model.steps[-1][1]).declared_type()
        inner = vars(self.model).get("estimator")
        is_wrapper = inner is not None and hasattr(self.model, "predict")
        return adapt(inner).declared_type() if is_wrapper else None

    def link(self) -> str | None:
        model = self.model
        if _is_one_against_rest(model):
            # Three or more are rescaled to a sum of 1, which no link undoes.
            return "logit" if len(model.classes_) == 2 else None
        if isinstance(model, _MULTINOMIAL):
            return "softmax" if len(model.classes_) > 1 else None
        return "log" if _has_log_link(model) else None

    def output_names(self) -> list[Any] | None:
        if type(self.model) is not TransformedTargetRegressor:
            return None
        return adapt(split_pipeline(self.model.regressor_)[1]).output_names()

    def is_multilabel(self) -> bool | None:
        return getattr(self.model, "multilabel_", None)

    def scores_pairs(self) -> bool:
        """Tell whether ``decision_function`` has a column for each pair of classes.

        For bagging, stacking and self-training, that depends on the model inside.
        """
        if not isinstance(self.model, _SCORING_BY_MEMBER):
            return super().scores_pairs()
        scorer = getattr(self.model, "final_estimator_", self.members()[0][0])
        return adapt(split_pipeline(scorer)[1]).scores_pairs()

    def read_trees(self) -> ParsedEnsemble | None:
        return sklearn_trees.read(self.model)


def _is_one_against_rest(model: Any) -> bool:
    """Tell whether a model fits a logistic regression for each class on its own."""
    if isinstance(model, linear_model.SGDClassifier):
        return model.loss == "log_loss"
    if not isinstance(model, linear_model.LogisticRegression):
        return False
    return model.solver == "liblinear" or getattr(model, "multi_class", "") == "ovr"


def _has_log_link(model: Any) -> bool:
    """Tell whether a regressor predicts the exponential of a sum."""
    if isinstance(model, linear_model.TweedieRegressor):
        return model.link == "log" or (model.link == "auto" and model.power > 0)
    if isinstance(model, ensemble.HistGradientBoostingRegressor):
        return model.loss in ("poisson", "gamma")
    if isinstance(model, TransformedTargetRegressor):
        return getattr(model.transformer_, "inverse_func", None) is np.exp
    return isinstance(model, _LOG_LINEAR)
