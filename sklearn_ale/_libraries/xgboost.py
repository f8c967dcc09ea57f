"""XGBoost's estimators, from the JSON that a booster saves itself as."""

import json
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import logit
from sklearn.base import is_classifier

from .._core.stats import Array
from .._data.column import object_array
from .._data.matrix import as_floats, declared_categories
from .parsed import (
    InverseLink,
    MarginMap,
    ParsedEnsemble,
    Tree,
    Unreadable,
    responses_of,
    to_float32,
)

_INVERSE_LINKS: dict[str, InverseLink] = {
    "multi:softprob": "softmax",
    "multi:softmax": "softmax",
    "binary:logistic": "sigmoid",
    "reg:logistic": "sigmoid",
    "count:poisson": "exp",
    "reg:gamma": "exp",
    "reg:tweedie": "exp",
    "survival:aft": "exp",
    "survival:cox": "exp",
}


def read(model: Any) -> ParsedEnsemble | None:
    if not hasattr(model, "get_booster"):
        return None
    learner = json.loads(model.get_booster().save_raw("json"))["learner"]
    booster, shape = learner["gradient_booster"], learner["learner_model_param"]
    if booster["name"] == "gblinear":
        raise Unreadable("its booster is linear")
    forest = booster.get("gbtree", booster)["model"]
    n_trees = len(forest["trees"])
    if (best := learner["attributes"].get("best_iteration")) is not None:
        n_trees = forest["iteration_indptr"][int(best) + 1]
    n_outputs = max(int(shape["num_class"]), int(shape["num_target"]))
    weights = booster.get("weight_drop") or forest.get("weight_drop") or [1.0] * n_trees
    trees = [
        _read_tree(forest["trees"][i], forest["tree_info"][i], n_outputs, weights[i])
        for i in range(n_trees)
    ]
    objective = learner["objective"]["name"]
    method = "predict_proba" if is_classifier(model) else "predict"
    inverse_link = _INVERSE_LINKS.get(objective, "identity")
    return ParsedEnsemble(
        trees,
        partial(_encode, _read_categories(forest), model.missing),
        _intercept(shape["base_score"], inverse_link, n_outputs),
        responses_of(method, MarginMap(1.0, inverse_link)),
        partial(model.predict, output_margin=True),
    )


def _intercept(base_score: str, inverse_link: InverseLink, n_outputs: int) -> Array:
    """Return the margins' start, which is stored on the scale of the response."""
    score = to_float32(np.array(base_score.strip("[]").split(","), dtype=float))
    if inverse_link in ("sigmoid", "exp"):
        score = logit(score) if inverse_link == "sigmoid" else np.log(score)
    return np.zeros(n_outputs) + score


def _read_tree(
    tree: dict[str, Any], output: int, n_outputs: int, weight: float
) -> Tree:
    left, right = np.array(tree["left_children"]), np.array(tree["right_children"])
    conditions = to_float32(np.array(tree["split_conditions"], dtype=float))
    if int(tree["tree_param"]["size_leaf_vector"]) <= 1:
        values = conditions[:, None]  # a leaf's is its value
    elif "leaf_weights" in tree:
        values = np.zeros((len(left), n_outputs))
        values[left < 0] = np.reshape(tree["leaf_weights"], (-1, n_outputs))[
            right[left < 0]
        ]
    else:
        values = np.reshape(tree["base_weights"], (-1, n_outputs))
    listed = zip(tree["categories_segments"], tree["categories_sizes"], strict=True)
    subsets = {
        node: (np.array(tree["categories"][start : start + size]), False)
        for node, (start, size) in zip(tree["categories_nodes"], listed, strict=True)
    }
    return Tree(
        left,
        right,
        np.array(tree["split_indices"]),
        np.nextafter(conditions, -np.inf),  # XGBoost goes left if strictly below
        np.array(tree["default_left"]),
        weight * to_float32(values),
        subsets,
        output,
    )


def _read_categories(forest: dict[str, Any]) -> dict[int, Array]:
    """Return the training categories, which XGBoost stores from version 3.1."""
    categories = {}
    for position, stored in enumerate(forest.get("cats", {}).get("enc", [])):
        levels = stored["values"]
        if levels and "offsets" in stored:
            if min(levels) < 0 or max(levels) > 127:
                continue  # stored cut short; the frame's own order must serve
            levels = [
                bytes(levels[a:b]).decode() for a, b in pairwise(stored["offsets"])
            ]
        if levels:
            categories[position] = object_array(levels)
    return categories


def _encode(
    categories: dict[int, Array], missing: float, X: Any, positions: Array
) -> Array:
    levels = {p: categories.get(p, own) for p, own in declared_categories(X).items()}
    values = to_float32(as_floats(X, positions, levels, absent=np.nan))
    return np.where(values == np.float32(missing), np.nan, values)
