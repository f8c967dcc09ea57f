"""scikit-learn's estimators, pipelines and wrappers, and the readers of its trees."""

from collections import UserList
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn import ensemble, impute, linear_model, preprocessing, tree
from sklearn.base import is_classifier
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import BaggingClassifier, StackingClassifier, VotingRegressor
from sklearn.feature_selection import RFE, SelectorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.semi_supervised import SelfTrainingClassifier
from sklearn.svm import LinearSVC, LinearSVR

from .._base.stats import Array
from .._data.containers import as_floats
from .adapter import Adapter, adapt, read_trees, split_pipeline
from .parsed import (
    MarginMap,
    ParsedEnsemble,
    Responses,
    Subset,
    Tree,
    Unreadable,
    bit_positions,
    boosted,
    to_float32,
)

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

_SINGLE = (tree.DecisionTreeRegressor, tree.DecisionTreeClassifier)
_FORESTS = (
    ensemble.RandomForestRegressor,
    ensemble.RandomForestClassifier,
    ensemble.ExtraTreesRegressor,
    ensemble.ExtraTreesClassifier,
)
_BAGGING = (ensemble.BaggingRegressor, ensemble.BaggingClassifier)
_AFFINE = (
    preprocessing.MaxAbsScaler,
    preprocessing.MinMaxScaler,
    preprocessing.RobustScaler,
    preprocessing.StandardScaler,
)
_FAR = 2.0**40  # from zero, so that a slope measured to there keeps its digits
_BITSET, _HASH = 1, 2  # the kinds of categorical split, from scikit-learn 1.10
_BOOSTING = (ensemble.GradientBoostingRegressor, ensemble.GradientBoostingClassifier)
_HISTOGRAM = (
    ensemble.HistGradientBoostingRegressor,
    ensemble.HistGradientBoostingClassifier,
)


class ScikitLearn(Adapter):
    def inner(self) -> Any | None:
        model = self.model
        if type(model) in _WRAPPERS:
            return vars(model).get("estimator_", model.estimator)
        return getattr(model, "best_estimator_", None) if self.is_stock else None

    def steps(self) -> list[Any] | None:
        """Return a ``Pipeline``'s steps, or an ``RFE`` and its model; else None."""
        model = self.model
        if self.is_stock and isinstance(model, Pipeline):
            return [step for _, step in model.steps]
        # An RFE selects columns for a model of its own.
        selects = isinstance(model, RFE) and hasattr(model, "estimator_")
        return [model, model.estimator_] if selects and self.is_stock else None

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
        return dict(zip(self.categorical_columns(), _levels(self.model), strict=True))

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
        model = self.model
        if isinstance(model, _SINGLE + _FORESTS + _BAGGING):
            return _read_forest(model)
        if isinstance(model, TransformedTargetRegressor):
            return _read_transformed_target(model)
        if isinstance(model, _BOOSTING):
            return _read_boosting(model)
        return _read_histogram(model) if isinstance(model, _HISTOGRAM) else None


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


# Its trees, forests, bagged trees and gradient boosting.


def _levels(model: Any) -> list[list[Any]]:
    """Return the levels of each categorical column of a tree model."""
    parts = model._preprocessor.named_transformers_.values()
    encoder = next(part for part in parts if hasattr(part, "categories_"))
    return [levels.tolist() for levels in encoder.categories_]


def _encode_float32(X: Any, positions: Array) -> Array:
    """Return some columns of ``X``, rounded to float32: (n_positions, n_rows)."""
    return to_float32(as_floats(X, positions))


def _encode_categories(model: Any, X: Any, positions: Array) -> Array:
    """Do as ``_encode_float32``, after the model's own encoding of its categories."""
    return _encode_float32(model._preprocess_X(X, reset=False), positions)


def _read_tree(nodes: Any, values: Array, output: int = 0) -> Tree:
    """Return a ``Tree`` from an estimator's ``tree_``, and ``values`` (n_nodes, k)."""
    children = nodes.children_left, nodes.children_right
    test = nodes.feature, nodes.threshold, nodes.missing_go_to_left
    return Tree(*children, *test, values, _subsets(nodes), output)


def _subsets(nodes: Any) -> dict[int, Subset]:
    """Return ``Tree.subsets`` for a ``tree_``: none before scikit-learn 1.10."""
    if not hasattr(nodes, "split_kind") or (nodes._n_categories < 0).all():
        return {}
    kinds, bitsets, subsets = nodes.split_kind, nodes._left_cat_bitset, {}
    n_levels = nodes._n_categories[nodes.feature.clip(0)]
    for node in np.flatnonzero((kinds > 0) & (nodes.children_left >= 0)).tolist():
        if kinds[node] == _BITSET:
            subsets[node] = bit_positions(bitsets[node]), True
        elif kinds[node] == _HASH:
            subsets[node] = _hashed_left(bitsets[node, 0], n_levels[node]), True
        else:
            raise Unreadable("it has a kind of split that is not known")
    return subsets


def _hashed_left(seed: np.uint32, n_levels: int) -> Array:
    """Return the codes that an extra tree sends left: their lowbias32 hash is odd."""
    state = np.arange(n_levels, dtype=np.uint32) ^ seed
    state = (state ^ state >> 16) * np.uint32(0x7FEB352D)
    state = (state ^ state >> 15) * np.uint32(0x846CA68B)
    return np.flatnonzero((state ^ state >> 16) & 1)


def _read_forest(model: Any) -> ParsedEnsemble:
    """Return the parsed trees of a forest, of bagged trees, or of a single tree."""
    if isinstance(model, _BAGGING):
        trees = [_read_bagged(model, *member) for member in adapt(model).members()]
    else:
        trees = list(map(_read_voter, getattr(model, "estimators_", [model])))
    method = "predict_proba" if is_classifier(model) else "predict"
    has_categories = getattr(model, "is_categorical_", None) is not None
    encode = partial(_encode_categories, model) if has_categories else _encode_float32
    intercept = np.zeros(trees[0].values.shape[1])
    return ParsedEnsemble(trees, encode, intercept, {method: MarginMap(1 / len(trees))})


def _read_voter(member: Any) -> Tree:
    """Return a tree with a value for each target or, of each target, for each class."""
    values, sizes = member.tree_.value, enumerate(member.tree_.n_classes)
    return _read_tree(member.tree_, np.hstack([values[:, i, :n] for i, n in sizes]))


def _read_bagged(model: Any, wrapped: Any, columns: Array) -> Tree:
    """Return one tree of a bagging model, on the model's own columns and classes."""
    steps, member = split_pipeline(wrapped)  # imbalanced-learn's have a sampler
    is_plain = isinstance(member, _SINGLE) and not adapt(member).overrides_prediction
    if steps or not is_plain or getattr(member, "is_categorical_", None) is not None:
        raise Unreadable("what it bags are not plain trees on numeric columns")
    found = _read_voter(member)
    if is_classifier(model):  # a member may not have seen every class
        found.values = found.values @ np.eye(model.n_classes_)[member.classes_]
    return replace(found, column=columns[found.column.clip(0)])


def _read_transformed_target(model: Any) -> ParsedEnsemble:
    """Return the inner regressor's trees, with the target's inverse as their map."""
    parsed, transformer = read_trees(model.regressor_), model.transformer_
    inner = parsed.responses["predict"]
    is_function = type(transformer) is preprocessing.FunctionTransformer
    if inner.is_sum and is_function and transformer.inverse_func is np.exp:
        margin_map = MarginMap(inner.factor, "log")
    elif inner.is_sum and type(transformer) in _AFFINE and parsed.n_margins == 1:
        # The response stays a sum.
        zero = transformer.inverse_transform(np.zeros((1, 1))).item()
        far = transformer.inverse_transform(np.full((1, 1), _FAR)).item()
        margin_map = MarginMap(inner.factor * (far - zero) / _FAR)
        parsed = replace(parsed, intercept=parsed.intercept + zero / margin_map.factor)
    else:
        margin_map = MarginMap(then=partial(_untransform, inner, transformer))
    return replace(parsed, responses={"predict": margin_map})


def _untransform(inner: MarginMap, transformer: Any, margins: Array) -> Array:
    """Return the predictions on the scale of ``y``, for margins (n_margins, ...)."""
    targets = inner(margins).reshape(len(margins), -1).T
    return np.asarray(transformer.inverse_transform(targets)).T.reshape(margins.shape)


def _read_boosting(model: Any) -> ParsedEnsemble:
    """Return the parsed trees of a ``GradientBoostingRegressor`` or its classifier."""
    if not isinstance(model.init_, str | DummyRegressor | DummyClassifier):
        raise Unreadable("its init estimator may depend on X")
    if getattr(model.init_, "strategy", None) in ("stratified", "uniform"):
        raise Unreadable("its init estimator is random")
    if getattr(model, "is_categorical_", None) is not None:
        raise Unreadable("how it encodes categories is not known")
    trees = [
        _read_tree(member.tree_, model.learning_rate * member.tree_.value[:, 0], output)
        for stage in model.estimators_
        for output, member in enumerate(stage)
    ]
    intercept = model._raw_predict_init(np.zeros((1, model.n_features_in_)))[0]
    responses = _responses(model, intercept)
    return ParsedEnsemble(trees, _encode_float32, intercept, responses)


def _responses(model: Any, intercept: Array) -> Responses:
    """Return the maps of a boosted model, which has an intercept for each margin."""
    if not is_classifier(model):
        is_log = type(model._loss.link).__name__ == "LogLink"
        return {"predict": MarginMap(1.0, "log" if is_log else None)}
    factor = 2.0 if model.loss == "exponential" else 1.0
    link = "logit" if len(intercept) == 1 else "softmax"
    return boosted(MarginMap(factor, link), ["predict_proba"])


def _read_histogram(model: Any) -> ParsedEnsemble:
    """Return the parsed trees of a histogram gradient boosting model."""

    def encode(X: Any, positions: Array) -> Array:
        # The preprocessor encodes categorical columns, and moves them to the front.
        step = model._preprocessor
        return as_floats(X if step is None else step.transform(X), positions)

    trees = [
        _read_predictor(predictor, output)
        for stage in model._predictors
        for output, predictor in enumerate(stage)
    ]
    intercept = model._baseline_prediction.ravel()
    return ParsedEnsemble(trees, encode, intercept, _responses(model, intercept))


def _read_predictor(predictor: Any, output: int) -> Tree:
    """Return one tree of a histogram model, which adds to the margin ``output``."""
    nodes, bitsets = predictor.nodes, predictor.raw_left_cat_bitsets
    left = np.where(nodes["is_leaf"], -1, nodes["left"].astype(np.intp))
    coded = np.flatnonzero((nodes["is_categorical"] > 0) & (left >= 0)).tolist()
    subsets = {i: (bit_positions(bitsets[nodes["bitset_idx"][i]]), True) for i in coded}
    test = nodes["feature_idx"], nodes["num_threshold"], nodes["missing_go_to_left"]
    return Tree(left, nodes["right"], *test, nodes["value"][:, None], subsets, output)
