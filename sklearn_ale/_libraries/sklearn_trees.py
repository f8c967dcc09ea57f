"""scikit-learn's trees, forests, and both kinds of gradient boosting."""

from functools import partial
from typing import Any

import numpy as np
from sklearn import ensemble, tree
from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor

from .._core.stats import Array
from .._data.matrix import as_floats
from .parsed import (
    MarginMap,
    ParsedEnsemble,
    Responses,
    Tree,
    Unreadable,
    bit_positions,
    classifier_responses,
    responses_of,
    to_float32,
)

_SINGLE = (tree.DecisionTreeRegressor, tree.DecisionTreeClassifier)
_FORESTS = (
    ensemble.RandomForestRegressor,
    ensemble.RandomForestClassifier,
    ensemble.ExtraTreesRegressor,
    ensemble.ExtraTreesClassifier,
)
_BOOSTING = (ensemble.GradientBoostingRegressor, ensemble.GradientBoostingClassifier)
_HISTOGRAM = (
    ensemble.HistGradientBoostingRegressor,
    ensemble.HistGradientBoostingClassifier,
)


def read(model: Any) -> ParsedEnsemble | None:
    if isinstance(model, _SINGLE + _FORESTS):
        return _read_forest(model)
    if isinstance(model, _BOOSTING):
        return _read_boosting(model)
    return _read_histogram(model) if isinstance(model, _HISTOGRAM) else None


def _encode_float32(X: Any, positions: Array) -> Array:
    return to_float32(as_floats(X, positions))


def _read_tree(nodes: Any, values: Array, output: int = 0) -> Tree:
    return Tree(
        nodes.children_left,
        nodes.children_right,
        nodes.feature,
        nodes.threshold,
        nodes.missing_go_to_left,
        values,
        output=output,
    )


def _read_forest(model: Any) -> ParsedEnsemble:
    members = [model] if isinstance(model, _SINGLE) else model.estimators_
    classifies = is_classifier(model)
    trees = []
    for member in members:
        values = member.tree_.value
        if classifies:
            values = values / values.sum(axis=2, keepdims=True)
            targets = enumerate(np.atleast_1d(model.n_classes_))
            values = np.hstack([values[:, target, :width] for target, width in targets])
        trees.append(_read_tree(member.tree_, values.reshape(len(values), -1)))
    method = "predict_proba" if classifies else "predict"
    return ParsedEnsemble(
        trees,
        _encode_float32,
        np.zeros(trees[0].values.shape[1]),
        responses_of(method, MarginMap(1 / len(members))),
    )


def _read_boosting(model: Any) -> ParsedEnsemble:
    if not isinstance(model.init_, str | DummyRegressor | DummyClassifier):
        raise Unreadable("its init estimator may depend on X")
    n_outputs = model.estimators_.shape[1]
    trees = [
        _read_tree(member.tree_, model.learning_rate * member.tree_.value[:, 0], output)
        for stage in model.estimators_
        for output, member in enumerate(stage)
    ]
    intercept = model._raw_predict_init(np.zeros((1, model.n_features_in_)))[0]
    if not is_classifier(model):
        return ParsedEnsemble(
            trees,
            _encode_float32,
            intercept,
            responses_of("predict", MarginMap()),
            model.predict,
        )
    factor = 2.0 if model.loss == "exponential" else 1.0
    return ParsedEnsemble(
        trees,
        _encode_float32,
        intercept,
        _boosted_classes(n_outputs, factor),
        model.decision_function,
    )


def _boosted_classes(n_outputs: int, factor: float = 1.0) -> Responses:
    return classifier_responses(
        MarginMap(factor, "sigmoid" if n_outputs == 1 else "softmax")
    )


def _read_histogram(model: Any) -> ParsedEnsemble:
    n_outputs = model.n_trees_per_iteration_
    trees = [
        _read_predictor(predictor, output)
        for stage in model._predictors
        for output, predictor in enumerate(stage)
    ]
    encode = partial(_encode_histogram, model._preprocessor)
    intercept = model._baseline_prediction.ravel()
    if is_classifier(model):
        responses = _boosted_classes(n_outputs)
    else:
        has_log = model.loss in ("poisson", "gamma")
        responses = responses_of(
            "predict", MarginMap(1.0, "exp" if has_log else "identity")
        )
    return ParsedEnsemble(trees, encode, intercept, responses, model._raw_predict)


def _encode_histogram(preprocessor: Any, X: Any, positions: Array) -> Array:
    # The preprocessor encodes categorical columns, and moves them to the front.
    return as_floats(
        X if preprocessor is None else preprocessor.transform(X), positions
    )


def _read_predictor(predictor: Any, output: int) -> Tree:
    nodes = predictor.nodes
    is_leaf = nodes["is_leaf"].astype(bool)
    subsets = {
        int(i): (
            bit_positions(predictor.raw_left_cat_bitsets[nodes["bitset_idx"][i]]),
            True,
        )
        for i in np.flatnonzero(nodes["is_categorical"].astype(bool) & ~is_leaf)
    }
    return Tree(
        np.where(is_leaf, -1, nodes["left"].astype(np.intp)),
        nodes["right"],
        nodes["feature_idx"],
        nodes["num_threshold"],
        nodes["missing_go_to_left"],
        nodes["value"][:, None],
        subsets,
        output,
    )
