"""LightGBM's estimators and its ``Booster``."""

import copy
import re
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from .._base.stats import Array
from .._data.column import object_array
from .._data.containers import as_floats, declared_categories
from .._data.devices import on_host
from .adapter import Adapter
from .parsed import (
    LINKS,
    InverseLink,
    MarginMap,
    ParsedEnsemble,
    Tree,
    Unreadable,
    bit_positions,
    boosted_responses,
    to_float32,
)

# LightGBM's trees, from the text that a booster saves itself as.


_ZERO = float(np.float32(1e-35))  # anything this small is read as zero
_MISSING_NONE, _MISSING_ZERO, _MISSING_NAN = 0, 1, 2
_IDENTITY = (
    "custom",
    "fair",
    "huber",
    "lambdarank",
    "mape",
    "quantile",
    "rank_xendcg",
    "regression",
    "regression_l1",
)
INVERSE_LINKS: dict[str, InverseLink] = {
    **dict.fromkeys(_IDENTITY, "identity"),
    **dict.fromkeys(("gamma", "poisson", "tweedie"), "exp"),
    **dict.fromkeys(("binary", "cross_entropy", "multiclassova"), "sigmoid"),
    "multiclass": "softmax",
}


def read(booster: Any, is_wrapped: bool) -> ParsedEnsemble:
    """Return a booster's parsed trees. ``is_wrapped`` says if an estimator holds it."""
    # This stops at the best iteration, as predict does.
    text = booster.model_to_string().partition("end of trees")[0]
    header, *blocks = map(_fields, text.split("\nTree="))
    objective, *options = header.get("objective", "custom").split()
    if "sqrt" in options or any(block.get("is_linear") == "1" for block in blocks):
        raise Unreadable(
            "with reg_sqrt or linear_tree, a response is no sum of constants"
        )
    if objective not in INVERSE_LINKS:
        raise Unreadable(f"its objective {objective!r} is not known")
    n_outputs = int(header["num_tree_per_iteration"])
    trees, zero_is_missing = _read_trees(blocks, n_outputs)
    # A random forest's response averages its trees, though its raw score stays a sum.
    share = n_outputs / len(trees) if "average_output" in header else 1.0
    slope = next((float(w[8:]) for w in options if w.startswith("sigmoid:")), 1.0)
    margin_map = MarginMap(share * slope, INVERSE_LINKS[objective])
    categories = booster.pandas_categorical or []
    return ParsedEnsemble(
        trees,
        partial(_encode, categories, zero_is_missing, is_wrapped),
        np.zeros(n_outputs),
        boosted_responses(margin_map, ("predict", "predict_proba")),
        predict_cost=1.5,
    )


def _fields(block: str) -> dict[str, str]:
    """Return the ``key=value`` lines of one block of the saved text, as a dict."""
    return {
        key: value for key, _, value in (s.partition("=") for s in block.split("\n"))
    }


def _read_trees(
    blocks: list[dict[str, str]], n_outputs: int
) -> tuple[list[Tree], Array]:
    """Return the trees, and the positions of the columns in which zero means missing.

    ``blocks`` holds the fields of each tree. All trees are parsed at once, for speed.
    LightGBM numbers a tree's splits and its leaves apart; here its splits come first.
    """

    def numbers(key: str, dtype: type = np.intp) -> Array:
        """Return one field's numbers for all trees, end to end."""
        return _numbers(" ".join(block[key] for block in blocks), dtype)

    n_splits = np.array(
        [int(block["num_leaves"]) - 1 for block in blocks], dtype=np.intp
    )
    is_split = np.repeat(
        np.tile([True, False], len(blocks)),
        np.column_stack([n_splits, n_splits + 1]).ravel(),
    )

    def spread(values: Array, where: Array = is_split, blank: int = 0) -> list[Array]:
        """Return each tree's array of nodes: ``values`` at ``where``, else blank."""
        nodes = np.full(len(where), blank, dtype=values.dtype)
        nodes[where] = values
        return np.split(nodes, np.cumsum(2 * n_splits + 1))[:-1]

    kind, column = numbers("decision_type"), numbers("split_feature")
    threshold = numbers("threshold", float)
    is_categorical, missing_type = (kind & 1) > 0, kind >> 2
    if missing_type.max(initial=0) > _MISSING_NAN:
        raise Unreadable("it has a kind of split that is not known")
    missing_left = np.where(
        missing_type == _MISSING_NONE, threshold >= 0, (kind & 2) > 0
    )
    zero_is_missing = np.unique(
        column[(missing_type == _MISSING_ZERO) & ~is_categorical]
    )
    if np.isin(column[missing_type == _MISSING_NAN], zero_is_missing).any():
        raise Unreadable("only some of its trees take zero for a missing value")
    left, right = (
        spread(
            np.where(child < 0, np.repeat(n_splits, n_splits) + ~child, child), blank=-1
        )
        for child in (numbers("left_child"), numbers("right_child"))
    )
    parts = zip(
        left,
        right,
        spread(column),
        spread(threshold),
        spread(missing_left & ~is_categorical),
        strict=True,
    )
    leaves, are_categorical = (
        spread(numbers("leaf_value", float), ~is_split),
        spread(is_categorical),
    )
    trees = [
        Tree(
            *part,
            leaves[i][:, None],
            _subsets(blocks[i], are_categorical[i], part[3]),
            i % n_outputs,
        )
        for i, part in enumerate(parts)
    ]
    return trees, zero_is_missing


def _numbers(text: str, dtype: type = np.int64) -> Array:
    return np.fromstring(text.strip(), dtype=dtype, sep=" ")


def _subsets(
    block: dict[str, str], is_categorical: Array, threshold: Array
) -> dict[int, tuple[Array, bool]]:
    """Return ``Tree.subsets`` for one tree: the codes that go left at each such split.

    The "threshold" of a categorical split is the number of its bitset.
    """
    if "cat_threshold" not in block:
        return {}
    words, bounds = _numbers(block["cat_threshold"]), _numbers(block["cat_boundaries"])
    sets = [bit_positions(words[a:b]) for a, b in pairwise(bounds.tolist())]
    nodes = np.flatnonzero(is_categorical).tolist()
    return {node: (sets[int(threshold[node])], True) for node in nodes}


def _is_cast_to_float32(X: Any, is_wrapped: bool) -> bool:
    """Tell whether LightGBM would round ``X`` to float32 before it predicts.

    It does so to any array that is not of float64. A frame loses no digits.
    """
    if isinstance(X, list | tuple):
        X = np.array(X)
    if not (isinstance(X, np.ndarray) or sparse.issparse(X)):
        return False
    # An estimator has turned objects into float64 before.
    return X.dtype != np.float64 and not (is_wrapped and X.dtype == object)


def _encode(
    categories: list[list[Any]],
    zero_is_missing: Array,
    is_wrapped: bool,
    X: Any,
    positions: Array,
) -> Array:
    """Return some columns of ``X`` as LightGBM's trees see them: (n_positions, n_rows).

    A categorical column is coded by its ``categories`` in the fit. Zeros become NaN in
    the columns that ``zero_is_missing`` lists.
    """
    coded = declared_categories(X) if categories else {}
    levels = {
        p: object_array(known) for p, known in zip(coded, categories, strict=False)
    }
    values = as_floats(X, positions, levels)
    if _is_cast_to_float32(X, is_wrapped):
        values = to_float32(values)
    blank = np.where(np.isin(positions, zero_is_missing), np.nan, 0.0)
    return np.where(np.abs(values) <= _ZERO, blank[:, None], values)


_PROBABILITIES = ("binary", "cross_entropy", "multiclass", "multiclassova")


class LightGBM(Adapter):
    ignores_names = True

    @property
    def is_booster(self) -> bool:
        """Whether the model is a bare ``Booster``, rather than an estimator."""
        return hasattr(self.model, "model_to_string")

    @property
    def booster(self) -> Any:
        return self.model if self.is_booster else self.model.booster_

    def column_names(self) -> list[Any] | None:
        names = self.booster.feature_name()
        is_array = all(re.fullmatch(r"Column_\d+", name) for name in names)
        return None if is_array else names

    def n_columns(self) -> int | None:
        return self.booster.num_feature()

    def categorical_columns(self) -> list[Any]:
        # A numeric column is saved as "[low:high]", and an unused one as "none".
        text = self.booster.model_to_string(num_iteration=1)
        infos = re.findall(r"^feature_infos=(.*)", text, re.MULTILINE)[0].split()
        return [i for i, info in enumerate(infos) if info[0] not in "[n"]

    def response_methods(self) -> list[str]:
        """Return the methods to explain: the default, and the margin's.

        A classifier whose objective gives no probabilities has only the margin's.
        """
        if self.overrides_prediction:
            return super().response_methods()
        if self.estimator_type() != "classifier":
            return ["predict", "decision_function"]
        # Under any other objective, predict_proba returns raw scores.
        has_probabilities = self._objective() in _PROBABILITIES
        return ["predict_proba"] * has_probabilities + ["decision_function"]

    def gives_probabilities(self, method: str) -> bool:
        if method == "predict" and self.is_booster:
            return self._objective() in _PROBABILITIES
        return super().gives_probabilities(method)

    def link(self) -> str | None:
        return LINKS.get(INVERSE_LINKS.get(self._objective()))

    def _objective(self) -> str:
        """Return the objective's name as the booster saves it, or "custom"."""
        text = self.booster.model_to_string(num_iteration=1)
        found = re.search(r"^objective=(\w+)", text, re.MULTILINE)
        return found[1] if found else "custom"

    def is_multilabel(self) -> bool | None:
        return False

    def predict(self, method: str, X: Any) -> Any:
        X = on_host(X)  # or a Booster would turn a tensor into a sparse matrix
        if method == "decision_function" and not hasattr(self.model, method):
            return self.model.predict(X, raw_score=True)
        return super().predict(method, X)

    def with_threads(self, n_threads: int) -> Any:
        """Return the model or, if it asks for more threads, a copy with a cap."""
        if not hasattr(self.model, "_Booster"):  # a Booster keeps to OpenMP's limit
            return self.model
        if not (caps := self.thread_caps(n_threads)):
            return self.model
        # The booster is shared, since a deep copy of it forgets its best iteration.
        shared = {id(self.model._Booster): self.model._Booster}
        return copy.deepcopy(self.model, shared).set_params(**caps)

    def read_trees(self) -> ParsedEnsemble | None:
        options = {} if self.is_booster else self.model.get_params()
        if options.get("pred_early_stop"):  # the constructor's options reach predict
            raise Unreadable("with pred_early_stop, each row has its own last tree")
        return read(self.booster, is_wrapped=not self.is_booster)


ADAPTER = LightGBM
