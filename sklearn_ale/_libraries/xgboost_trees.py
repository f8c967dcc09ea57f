"""XGBoost's trees, from the document that a booster saves itself as."""

import struct
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import logit

from .._base.stats import Array
from .._data.column import match_levels, object_array
from .._data.containers import as_floats, as_table, declared_categories
from .parsed import (
    InverseLink,
    MarginMap,
    ParsedEnsemble,
    Responses,
    Tree,
    Unreadable,
    boosted_responses,
    to_float32,
)

# Universal Binary JSON, as far as XGBoost writes it.
#
# Its arrays of numbers need no parsing, which makes it quicker to read than JSON.


_FORMATS = {"i": ">b", "U": ">B", "I": ">h", "l": ">i", "L": ">q", "d": ">f", "D": ">d"}
_NUMBERS = {ord(mark): struct.Struct(form) for mark, form in _FORMATS.items()}
_DTYPES = {ord(mark): np.dtype(form) for mark, form in _FORMATS.items()}
_CONSTANTS = {ord("T"): True, ord("F"): False, ord("Z"): None}
_TEXT, _ARRAY, _OBJECT, _END, _TYPED, _COUNTED = b"S[{}$#"


def loads(data: bytes | bytearray) -> Any:
    """Return a decoded document. Its typed arrays are big-endian views of ``data``."""
    return _value(data, 0)[0]


def _value(data: bytes | bytearray, at: int) -> tuple[Any, int]:
    """Return the value that starts at an offset, and the offset after it."""
    mark = data[at]
    if mark == _ARRAY:
        return _array(data, at + 1)
    if mark == _TEXT:
        return _text(data, at + 1)
    if mark == _OBJECT:
        members, at = {}, at + 1
        while data[at] != _END:
            key, at = _text(data, at)
            members[key], at = _value(data, at)
        return members, at + 1
    if mark in _CONSTANTS:
        return _CONSTANTS[mark], at + 1
    return _number(data, at)


def _number(data: bytes | bytearray, at: int) -> tuple[Any, int]:
    """Return the number whose type mark is at an offset, and the offset after it."""
    form = _NUMBERS[data[at]]
    return form.unpack_from(data, at + 1)[0], at + 1 + form.size


def _text(data: bytes | bytearray, at: int) -> tuple[str, int]:
    """Return the string whose length starts at an offset, and the offset after it."""
    length, at = _number(data, at)
    return data[at : at + length].decode(), at + length


def _array(data: bytes | bytearray, at: int) -> tuple[Any, int]:
    """Return the array whose "[" ends at an offset, and the offset after it."""
    if data[at] == _TYPED:
        dtype = _DTYPES[data[at + 1]]
        length, at = _number(data, at + 3)
        return np.frombuffer(data, dtype, length, at), at + length * dtype.itemsize
    if data[at] != _COUNTED:
        raise ValueError("an array does not state its length")
    length, at = _number(data, at + 1)
    items = []
    for _ in range(length):
        item, at = _value(data, at)
        items.append(item)
    return items, at


INVERSE_LINKS: dict[str, InverseLink] = {
    "binary:logistic": "sigmoid",
    "binary:logitraw": "identity",
    "count:poisson": "exp",
    "multi:softmax": "softmax",
    "multi:softprob": "softmax",
    "rank:map": "identity",
    "rank:ndcg": "identity",
    "rank:pairwise": "identity",
    "reg:absoluteerror": "identity",
    "reg:expectileerror": "identity",
    "reg:gamma": "exp",
    "reg:logistic": "sigmoid",
    "reg:pseudohubererror": "identity",
    "reg:quantileerror": "identity",
    "reg:squarederror": "identity",
    "reg:squaredlogerror": "identity",
    "reg:tweedie": "exp",
    "survival:aft": "exp",
    "survival:cox": "exp",
}


def read(booster: Any, missing: float, stops_at_best: bool) -> ParsedEnsemble:
    """Return a booster's parsed trees, up to its best iteration if ``stops_at_best``.

    ``missing`` is the number that stands for a missing value, beside NaN.
    """
    saved = loads(booster.save_raw("ubj"))
    learner = saved["learner"]
    kind, shape = learner["gradient_booster"], learner["learner_model_param"]
    if kind["name"] == "gblinear":
        raise Unreadable("its booster is linear")
    forest = forest_of(learner)
    n_trees, best = len(forest["trees"]), learner["attributes"].get("best_iteration")
    if stops_at_best and best is not None:
        n_trees = forest["iteration_indptr"][int(best) + 1]
    n_outputs = max(int(shape["num_class"]), int(shape["num_target"]))
    weights = kind.get("weight_drop", forest.get("weight_drop", []))
    weights = weights if len(weights) else [1.0] * n_trees
    trees = [
        _read_tree(forest["trees"][i], forest["tree_info"][i], n_outputs, weights[i])
        for i in range(n_trees)
    ]
    objective = learner["objective"]["name"]
    responses = _responses(objective, n_outputs, list(saved["version"]))
    stored = forest.get("cats", {}).get("enc", [])  # from version 3.1
    coded = list({int(tree.column[node]) for tree in trees for node in tree.subsets})
    return ParsedEnsemble(
        trees,
        partial(_encode, stored, coded, missing, int(shape["num_feature"])),
        _intercept(shape["base_score"], objective, n_outputs),
        responses,
        predict_cost=0.35,
    )


def forest_of(learner: dict[str, Any]) -> dict[str, Any]:
    """Return the part of a saved learner that holds its trees, with or without DART."""
    kind = learner["gradient_booster"]
    return kind.get("gbtree", kind)["model"]


def _responses(objective: str, n_outputs: int, version: list[int]) -> Responses:
    """Return an objective's maps from margins to responses, by (method, link)."""
    if objective == "binary:hinge":  # it predicts labels
        return boosted_responses(None)
    if objective not in INVERSE_LINKS:
        raise Unreadable(f"its objective {objective!r} is not known")
    margin_map = MarginMap(1.0, INVERSE_LINKS[objective])
    if n_outputs > 1 and objective == "reg:expectileerror":
        raise Unreadable("each of its expectiles builds on the one before")
    if n_outputs > 1 and objective == "reg:quantileerror" and version[:2] > [3, 2]:
        if version[:2] == [3, 3]:
            raise Unreadable("it is not known whether XGBoost 3.3 sorts quantiles")
        margin_map = MarginMap(then=partial(np.sort, axis=0))
    methods = ("predict_proba",) + ("predict",) * (objective != "multi:softmax")
    return boosted_responses(margin_map, methods)


def _intercept(base_score: str, objective: str, n_outputs: int) -> Array:
    """Return the margins before any tree: (n_outputs,).

    ``base_score`` holds them as text, and on the scale of the response.
    """
    score = to_float32(np.array(base_score.strip("[]").split(","), dtype=float))
    inverse_link = INVERSE_LINKS.get(objective)
    if inverse_link in ("sigmoid", "exp"):
        score = logit(score) if inverse_link == "sigmoid" else np.log(score)
    return np.zeros(n_outputs) + score


def _read_tree(
    tree: dict[str, Any], output: int, n_outputs: int, weight: float
) -> Tree:
    """Return one saved tree, with its leaves multiplied by DART's ``weight``.

    It adds to the margin ``output``, or to all margins if its leaves are vectors.
    """
    left, right = (
        tree[f"{side}_children"].astype(np.intp) for side in ("left", "right")
    )
    conditions = tree["split_conditions"].astype(float)
    if int(tree["tree_param"]["size_leaf_vector"]) <= 1:
        values = conditions[:, None]  # a leaf's is its value
    elif "leaf_weights" in tree:
        values = np.zeros((len(left), n_outputs))
        values[left < 0] = tree["leaf_weights"].reshape(-1, n_outputs)[right[left < 0]]
    else:
        values = tree["base_weights"].reshape(-1, n_outputs).astype(float)
    if tree["split_type"].max() > 1:
        raise Unreadable("it has a kind of split that is not known")
    listed = (
        tree[f"categories_{key}"].tolist() for key in ("nodes", "segments", "sizes")
    )
    subsets = {
        node: (tree["categories"][start : start + size].astype(np.intp), False)
        for node, start, size in zip(*listed, strict=True)
    }
    return Tree(
        left,
        right,
        tree["split_indices"].astype(np.intp),
        np.nextafter(conditions, -np.inf),  # XGBoost goes left if strictly below
        tree["default_left"].astype(bool),
        float(weight) * values,
        subsets,
        int(output),
    )


def _training_levels(stored: dict[str, Any], own: Array) -> Array:
    """Return a column's levels in the order of the codes that the trees were fitted on.

    ``stored`` is the booster's record of them. ``own`` are the levels of the column at
    hand, which serve where there is no record.
    """
    values = stored["values"]
    if not len(values):
        return own
    if "offsets" not in stored:
        return object_array(np.asarray(values).tolist())
    text, offsets = np.asarray(values).astype(np.uint8).tobytes(), stored["offsets"]
    pieces = [text[a:b] for a, b in pairwise(offsets)]
    # Before 3.4 offsets count characters, so that levels beyond ASCII are stored and
    # compared in the wrong pieces. That is harmless if these still tell them apart.
    is_own = np.diff(offsets).tolist() == [len(level) for level in own]
    if is_own and "".join(own).encode().startswith(text):
        if len(set(pieces)) < len(pieces):
            raise Unreadable("XGBoost before 3.4 confuses categories beyond ASCII")
        return own
    return object_array([piece.decode() for piece in pieces])


def _encode(
    stored: list[dict[str, Any]],
    coded: list[int],
    missing: float,
    n_columns: int,
    X: Any,
    positions: Array,
) -> Array:
    """Return some columns of ``X`` as XGBoost's trees see them: (n_positions, n_rows).

    ``stored`` has the booster's record of each column's levels, and ``coded`` lists the
    columns that have categorical splits.
    """
    if as_table(X).shape[1] != n_columns:
        raise Unreadable("it does not split on the columns that it is given")
    own = declared_categories(X)
    values = to_float32(as_floats(X, positions, own, absent=np.nan))
    values[values == np.float32(missing)] = np.nan  # before any level is re-coded
    for row, position in zip(values, positions.tolist(), strict=True):
        if stored and position in own:
            known = _training_levels(stored[position], own[position])
            codes = match_levels(own[position], known)
            if (codes < 0).any():
                raise Unreadable("a column has categories that it was not fitted on")
            is_present = ~np.isnan(row)
            row[is_present] = codes[row[is_present].astype(np.intp)]
    # In the columns of category codes, XGBoost takes any negative number for no level,
    # even one such as -0.5 that truncates to level 0.
    values[np.isin(positions, coded)[:, None] & (values < 0)] = -1
    return values
