"""scikit-learn's trees, forests, bagged trees and gradient boosting."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn import ensemble, preprocessing, tree
from sklearn.base import is_classifier
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyClassifier, DummyRegressor

from .._base.stats import Array
from .._data.containers import as_floats
from .adapter import adapt, read_trees, split_pipeline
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


def read(model: Any) -> ParsedEnsemble | None:
    """Return a model's parsed trees, or None if it is not of a kind that has them."""
    if isinstance(model, _SINGLE + _FORESTS + _BAGGING):
        return _read_forest(model)
    if isinstance(model, TransformedTargetRegressor):
        return _read_transformed_target(model)
    if isinstance(model, _BOOSTING):
        return _read_boosting(model)
    return _read_histogram(model) if isinstance(model, _HISTOGRAM) else None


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


def histogram_levels(model: Any) -> list[list[Any]]:
    """Return the levels of each categorical column of a histogram booster."""
    encoder = model._preprocessor.named_transformers_["encoder"]
    return [levels.tolist() for levels in encoder.categories_]


def _read_predictor(predictor: Any, output: int) -> Tree:
    """Return one tree of a histogram model, which adds to the margin ``output``."""
    nodes, bitsets = predictor.nodes, predictor.raw_left_cat_bitsets
    left = np.where(nodes["is_leaf"], -1, nodes["left"].astype(np.intp))
    coded = np.flatnonzero((nodes["is_categorical"] > 0) & (left >= 0)).tolist()
    subsets = {i: (bit_positions(bitsets[nodes["bitset_idx"][i]]), True) for i in coded}
    test = nodes["feature_idx"], nodes["num_threshold"], nodes["missing_go_to_left"]
    return Tree(left, nodes["right"], *test, nodes["value"][:, None], subsets, output)
