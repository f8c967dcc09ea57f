"""LightGBM's estimators and its ``Booster``, whose trees are read from saved text."""

import copy
import re
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from .._base.stats import Array
from .._data.column import object_array
from .._data.containers import as_floats, declared_categories
from .._data.devices import on_host
from .adapter import Boosting
from .parsed import (
    InverseLink,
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
_INVERSE_LINKS: dict[str, InverseLink] = {
    **dict.fromkeys(("gamma", "poisson", "tweedie"), "exp"),
    **dict.fromkeys(("binary", "cross_entropy", "multiclassova"), "sigmoid"),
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
        text = self.booster.model_to_string(num_iteration=1)
        infos = re.findall(r"^feature_infos=(.*)", text, re.MULTILINE)[0].split()
        return [i for i, info in enumerate(infos) if info[0] not in "[n"]

    def known_levels(self, rows: Callable[[], Any]) -> dict[int, Any]:
        known = self.booster.pandas_categorical
        return (
            dict(zip(declared_categories(rows()), known, strict=False)) if known else {}
        )

    def inverse_link(self) -> InverseLink:
        return _INVERSE_LINKS.get(self.objective(), "identity")

    def objective(self) -> str:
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
        trees, zero_is_missing = _read_trees(blocks, n_outputs)
        # A random forest's response averages its trees, but its raw score is a sum.
        share = n_outputs / len(trees) if "average_output" in header else 1.0
        slope = next((float(w[8:]) for w in options if w.startswith("sigmoid:")), 1.0)
        inverse_link = _INVERSE_LINKS.get(objective, "identity")
        responses = boosted(MarginMap(share * slope, inverse_link))
        encode = partial(self._encode, zero_is_missing)
        return ParsedEnsemble(trees, encode, np.zeros(n_outputs), responses, 1.5)

    def _encode(self, zero_is_missing: Array, X: Any, positions: Array) -> Array:
        """Return some columns of ``X`` as the trees see them: (n_positions, n_rows).

        A categorical column is coded by its categories in the fit. Zeros become NaN in
        the columns that ``zero_is_missing`` lists.
        """
        categories = self.booster.pandas_categorical or []
        coded = declared_categories(X) if categories else {}
        levels = dict(zip(coded, map(object_array, categories), strict=False))
        values = as_floats(X, positions, levels)
        # LightGBM rounds any array that is not of float64, but no frame. An estimator
        # has turned objects into float64 before.
        X = np.array(X) if isinstance(X, list | tuple) else X
        kept = [np.float64] if self.is_booster else [np.float64, object]
        if (isinstance(X, np.ndarray) or sparse.issparse(X)) and X.dtype not in kept:
            values = to_float32(values)
        blank = np.where(np.isin(positions, zero_is_missing), np.nan, 0.0)
        return np.where(np.abs(values) <= _ZERO, blank[:, None], values)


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

    kind, column = numbers("decision_type"), numbers("split_feature")
    threshold, leaf_values = numbers("threshold", float), numbers("leaf_value", float)
    is_categorical, missing = (kind & 1) > 0, kind >> 2
    if missing.max(initial=0) > _MISSING_NAN:
        raise Unreadable("it has a kind of split that is not known")
    missing_left = np.where(missing == _MISSING_NONE, threshold >= 0, (kind & 2) > 0)
    zero_is_missing = np.unique(column[(missing == _MISSING_ZERO) & ~is_categorical])
    if np.isin(column[missing == _MISSING_NAN], zero_is_missing).any():
        raise Unreadable("only some of its trees take zero for a missing value")
    n_splits = numbers("num_leaves") - 1
    counts = np.column_stack([n_splits, n_splits + 1]).ravel()
    is_split = np.repeat(np.tile([True, False], len(blocks)), counts)

    def spread(values: Array, where: Array = is_split, blank: int = 0) -> list[Array]:
        """Return each tree's array of nodes: ``values`` at ``where``, else blank."""
        nodes = np.full(len(where), blank, dtype=values.dtype)
        nodes[where] = values
        return np.split(nodes, np.cumsum(2 * n_splits + 1))[:-1]

    children = np.array([numbers("left_child"), numbers("right_child")])
    children = np.where(children < 0, n_splits.repeat(n_splits) + ~children, children)
    left, right = (spread(side, blank=-1) for side in children)
    tests = map(spread, (column, threshold, missing_left & ~is_categorical))
    values = (leaves[:, None] for leaves in spread(leaf_values, ~is_split))
    trees = list(map(Tree, left, right, *tests, values))
    for i, flags in enumerate(spread(is_categorical)):
        trees[i].subsets = _subsets(blocks[i], flags, trees[i].threshold)
        trees[i].output = i % n_outputs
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
