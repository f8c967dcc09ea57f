"""LightGBM's estimators and its ``Booster``, whose trees are read from saved text."""

import copy
import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from .._base.stats import Array
from .._data.column import object_array
from .._data.containers import as_floats, declared_categories
from .._data.devices import on_host
from .adapter import Boosting
from .parsed import (
    MarginMap,
    ParsedEnsemble,
    Tree,
    Unreadable,
    bit_positions,
    boosted,
    to_float32,
)

_ZERO = float(np.float32(1e-35))  # anything this small is read as zero
_MISSING_NONE, _MISSING_ZERO, _MISSING_NAN = 0, 1, 2
# Under any other objective the response is the margin, which the self-check confirms.
_LINKS = {
    **dict.fromkeys(("gamma", "poisson", "tweedie"), "log"),
    **dict.fromkeys(("binary", "cross_entropy", "multiclassova"), "logit"),
    "multiclass": "softmax",
}


class LightGBM(Boosting):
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
        infos = enumerate(self._header("feature_infos"))
        return [i for i, info in infos if info[0] not in "[n"]

    def known_levels(self, rows: Callable[[], Any]) -> dict[int, Any]:
        known = self.booster.pandas_categorical or []
        coded = declared_categories(rows()) if known else {}
        return dict(zip(coded, map(object_array, known), strict=False))

    def objective(self) -> str:
        return (self._header("objective") or ["custom"])[0]

    def link(self) -> str | None:
        return _LINKS.get(self.objective())

    def _header(self, key: str) -> list[str]:
        """Return the words of one field in the saved model's head, if it is there."""
        text = self.booster.model_to_string(num_iteration=1)
        return " ".join(re.findall(rf"^{key}=(.*)", text, re.MULTILINE)).split()

    def is_multilabel(self) -> bool | None:
        return False

    def predict(self, method: str, X: Any) -> Any:
        X = on_host(X)  # or a Booster would turn a tensor into a sparse matrix
        if method == "decision_function" and not hasattr(self.model, method):
            return self.model.predict(X, raw_score=True)
        return super().predict(method, X)

    def with_threads(self, n_threads: int) -> Any:
        """Return the model or, if it asks for more threads, a copy with a cap."""
        # A bare Booster keeps to OpenMP's limit.
        is_estimator = hasattr(self.model, "_Booster")
        if not (is_estimator and (caps := self.thread_caps(n_threads))):
            return self.model
        # The booster is shared, since a deep copy of it forgets its best iteration.
        shared = {id(self.model._Booster): self.model._Booster}
        return copy.deepcopy(self.model, shared).set_params(**caps)

    def read_trees(self) -> ParsedEnsemble | None:
        # The constructor's options reach predict.
        if not self.is_booster and self.model.get_params().get("pred_early_stop"):
            raise Unreadable("with pred_early_stop, each row has its own last tree")
        # This stops at the best iteration, as predict does.
        text = self.booster.model_to_string().partition("end of trees")[0]
        header, *blocks = (
            dict(line.partition("=")[::2] for line in block.split("\n"))
            for block in text.split("\nTree=")
        )
        objective, *options = header.get("objective", "custom").split()
        if "sqrt" in options or any(block.get("is_linear") == "1" for block in blocks):
            raise Unreadable("with reg_sqrt or linear_tree, it is no sum of constants")
        if objective == "cross_entropy_lambda":
            raise Unreadable(f"its objective {objective!r} is not known")
        n_outputs = int(header["num_tree_per_iteration"])
        trees = [_read_tree(block, i % n_outputs) for i, block in enumerate(blocks)]
        # A random forest's response averages its trees, but its raw score is a sum.
        share = n_outputs / len(trees) if "average_output" in header else 1.0
        slope = next((float(w[8:]) for w in options if w.startswith("sigmoid:")), 1.0)
        responses = boosted(MarginMap(share * slope, _LINKS.get(objective)))
        encode = partial(self._encode, _where_zero_is_missing(blocks))
        return ParsedEnsemble(trees, encode, np.zeros(n_outputs), responses, 1.5)

    def _encode(self, zero_is_missing: Array, X: Any, positions: Array) -> Array:
        """Return some columns of ``X`` as the trees see them: (n_positions, n_rows).

        A categorical column is coded by its categories in the fit. Zeros become NaN in
        the columns that ``zero_is_missing`` lists.
        """
        values = as_floats(X, positions, self.known_levels(lambda: X))
        # LightGBM rounds any array that is not of float64, but no frame. An estimator
        # has turned objects into float64 before.
        X = np.array(X) if isinstance(X, list | tuple) else X
        kept = [np.float64] if self.is_booster else [np.float64, object]
        if (isinstance(X, np.ndarray) or sparse.issparse(X)) and X.dtype not in kept:
            values = to_float32(values)
        blank = np.where(np.isin(positions, zero_is_missing), np.nan, 0.0)
        return np.where(np.abs(values) <= _ZERO, blank[:, None], values)


def _numbers(text: str, dtype: type = np.int64) -> Array:
    return np.fromstring(text.strip(), dtype=dtype, sep=" ")


def _where_zero_is_missing(blocks: list[dict[str, str]]) -> Array:
    """Return the positions of the columns in which the trees take zero for missing."""
    kind = _numbers(" ".join(block["decision_type"] for block in blocks))
    column = _numbers(" ".join(block["split_feature"] for block in blocks))
    if kind.max(initial=0) >> 2 > _MISSING_NAN:
        raise Unreadable("it has a kind of split that is not known")
    found = np.unique(column[(kind >> 2 == _MISSING_ZERO) & (kind & 1 == 0)])
    if np.isin(column[kind >> 2 == _MISSING_NAN], found).any():
        raise Unreadable("only some of its trees take zero for a missing value")
    return found


def _read_tree(block: dict[str, str], output: int) -> Tree:
    """Return a tree from its saved fields.

    LightGBM numbers a tree's splits and its leaves apart; here its splits come first.
    The bits of a split's kind say whether it is categorical, whether missing values go
    left, and what is missing. A categorical split's "threshold" numbers its bitset.
    """
    kind, column = _numbers(block["decision_type"]), _numbers(block["split_feature"])
    left, right = _numbers(block["left_child"]), _numbers(block["right_child"])
    threshold, is_coded = _numbers(block["threshold"], float), kind & 1 > 0
    missing_left = np.where(kind >> 2 == _MISSING_NONE, threshold >= 0, kind & 2 > 0)
    children = (np.where(side < 0, len(kind) + ~side, side) for side in (left, right))
    fields = *children, column, threshold, missing_left & ~is_coded
    at_leaves = np.full(len(kind) + 1, -1)
    left, right, column, cut, side = (np.append(own, at_leaves) for own in fields)
    values = np.append(np.zeros(len(kind)), _numbers(block["leaf_value"], float))
    words, ends = block.get("cat_threshold", ""), block.get("cat_boundaries", "")
    sets = np.split(_numbers(words), _numbers(ends)[1:])
    coded = np.flatnonzero(is_coded).tolist()
    subsets = {node: (bit_positions(sets[int(cut[node])]), True) for node in coded}
    return Tree(left, right, column, cut, side > 0, values[:, None], subsets, output)
