"""LightGBM's estimators, from the text that a booster saves itself as."""

import re
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from .._core.stats import Array
from .._data.column import object_array
from .._data.matrix import as_floats, declared_categories, is_integer_array
from .parsed import (
    InverseLink,
    MarginMap,
    ParsedEnsemble,
    Tree,
    Unreadable,
    bit_positions,
    classifier_responses,
    responses_of,
    to_float32,
)

_ZERO = float(np.float32(1e-35))  # anything this small is read as zero
_MISSING_NONE, _MISSING_ZERO = 0, 1
_INVERSE_LINKS: dict[str, InverseLink] = {
    "poisson": "exp",
    "gamma": "exp",
    "tweedie": "exp",
    "cross_entropy": "sigmoid",
    "binary": "sigmoid",
    "multiclassova": "sigmoid",
    "multiclass": "softmax",
}


def read(model: Any) -> ParsedEnsemble | None:
    if not hasattr(model, "booster_"):
        return None
    # This stops at the best iteration, as predict does.
    text = model.booster_.model_to_string().partition("end of trees")[0]
    header, *blocks = (_fields(block) for block in re.split(r"\nTree=\d+\n", text))
    objective = header.get("objective", "custom").split()
    if "sqrt" in objective or any(block.get("is_linear") == "1" for block in blocks):
        raise Unreadable(
            "with reg_sqrt or linear_tree, a response is no sum of constants"
        )
    n_outputs = int(header["num_tree_per_iteration"])
    zero_is_missing: set[int] = set()
    trees = [
        _read_tree(block, i % n_outputs, zero_is_missing)
        for i, block in enumerate(blocks)
    ]
    # A random forest's response averages its trees, though its raw score stays a sum.
    share = n_outputs / len(trees) if "average_output" in header else 1.0
    slope = next((float(w[8:]) for w in objective if w.startswith("sigmoid:")), 1.0)
    margin_map = MarginMap(share * slope, _INVERSE_LINKS.get(objective[0], "identity"))
    categories = model.booster_.pandas_categorical or []
    return ParsedEnsemble(
        trees,
        partial(_encode, categories, zero_is_missing),
        np.zeros(n_outputs),
        classifier_responses(margin_map)
        if is_classifier(model)
        else responses_of("predict", margin_map),
        partial(model.predict, raw_score=True),
    )


def _fields(block: str) -> dict[str, str]:
    return {
        key: value for key, _, value in (s.partition("=") for s in block.split("\n"))
    }


def _read_tree(block: dict[str, str], output: int, zero_is_missing: set[int]) -> Tree:
    """Number the splits first and then the leaves, which LightGBM counts apart."""

    def numbers(key: str, dtype: type = np.int64) -> Array:
        return np.array(block[key].split(), dtype=dtype)

    leaves, kind = numbers("leaf_value", float), numbers("decision_type")
    column, threshold = numbers("split_feature"), numbers("threshold", float)
    is_categorical, missing_type = (kind & 1) > 0, (kind >> 2) & 3
    missing_left = np.where(
        missing_type == _MISSING_NONE, threshold >= 0, (kind & 2) > 0
    )
    zero_is_missing.update(
        column[(missing_type == _MISSING_ZERO) & ~is_categorical].tolist()
    )
    subsets = {}
    if is_categorical.any():
        sets = np.split(numbers("cat_threshold"), numbers("cat_boundaries")[1:])
        for node in np.flatnonzero(is_categorical).tolist():
            subsets[node] = (bit_positions(sets[int(threshold[node])]), True)

    def pad(values: Array) -> Array:
        return np.append(values, np.full(len(leaves), -1).astype(values.dtype))

    left, right = (
        pad(np.where(child < 0, len(kind) + ~child, child))
        for child in (numbers("left_child"), numbers("right_child"))
    )
    values = np.append(np.zeros(len(kind)), leaves)[:, None]
    missing_left = pad(missing_left & ~is_categorical)
    return Tree(
        left, right, pad(column), pad(threshold), missing_left, values, subsets, output
    )


def _encode(
    categories: list[list[Any]], zero_is_missing: set[int], X: Any, positions: Array
) -> Array:
    coded = declared_categories(X) if categories else {}
    levels = {
        p: object_array(known) for p, known in zip(coded, categories, strict=False)
    }
    values = as_floats(X, positions, levels)
    if is_integer_array(X):
        values = to_float32(values)
    blank = np.where(np.isin(positions, list(zero_is_missing)), np.nan, 0.0)
    return np.where(np.abs(values) <= _ZERO, blank[:, None], values)
