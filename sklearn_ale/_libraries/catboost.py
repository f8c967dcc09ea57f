"""CatBoost's estimators, whose trees are read from the JSON that they are saved as.

CatBoost splits on a category through a hash of it and, mostly, through a *counter*: a
statistic of the target for that level, which it compares with borders. Neither is
computed here. Instead one row of each level goes through the model, and the leaves
that it reaches show which borders it passes. Each counter then becomes a column of
its own, whose value is the number of borders passed.
"""

import json
import re
from collections.abc import Iterator
from functools import cache, partial, wraps
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from .._base.stats import Array
from .._data.containers import as_floats, as_table
from .adapter import Adapter
from .parsed import (
    LINKS,
    InverseLink,
    MarginMap,
    ParsedEnsemble,
    Tree,
    Unreadable,
    boosted,
    to_float32,
)

# Under every other loss, the prediction is the raw score.
_INVERSE_LINKS: dict[str | None, InverseLink] = {
    "CrossEntropy": "sigmoid",
    "Logloss": "sigmoid",
    "MultiClass": "softmax",
    "MultiClassOneVsAll": "sigmoid",
    "MultiCrossEntropy": "sigmoid",
    "MultiLogloss": "sigmoid",
    "Poisson": "exp",
    "Tweedie": "exp",
}


class CatBoost(Adapter):
    def column_names(self) -> list[Any] | None:
        names = self.model.feature_names_
        return None if names == [str(i) for i in range(len(names))] else names

    def categorical_columns(self) -> list[Any]:
        positions, names = self.model.get_cat_feature_indices(), self.column_names()
        return [names[i] for i in positions] if names else positions

    def declared_type(self) -> str | None:
        # Only CatBoostClassifier predicts labels. Older versions have no tags.
        return "classifier" if hasattr(self.model, "predict_proba") else "regressor"

    def response_methods(self) -> list[str]:
        methods = super().response_methods()
        return methods if self.overrides_prediction else [*methods, "decision_function"]

    def _loss(self) -> str:
        """Return the name of the loss without its options, such as "Quantile"."""
        return str(self.model.get_all_params().get("loss_function")).partition(":")[0]

    def _applied_loss(self) -> str | None:
        """Return the loss whose inverse link the model's predictions go through.

        It is None for the plain CatBoost class and the ranker, which predict raw scores
        under any loss.
        """
        is_applied = self._is_a("CatBoostRegressor") or self._is_a("CatBoostClassifier")
        return self._loss() if is_applied else None

    def _inverse_link(self) -> InverseLink:
        return _INVERSE_LINKS.get(self._applied_loss(), "identity")

    def link(self) -> str | None:
        return LINKS.get(self._inverse_link())

    def output_names(self) -> list[Any] | None:
        loss = str(self.model.get_all_params().get("loss_function"))
        if found := re.match(r"MultiQuantile:(?:.*;)?alpha=([^;]+)", loss):
            return [float(alpha) for alpha in found[1].split(",")]
        return None

    def is_multilabel(self) -> bool | None:
        return self._loss() in ("MultiLogloss", "MultiCrossEntropy")

    def predict(self, method: str, X: Any) -> Any:
        if method != "decision_function" or hasattr(self.model, method):
            return super().predict(method, X)
        if self._is_a("CatBoostRanker"):  # whose prediction is its raw score
            return self.model.predict(X)
        return self.model.predict(X, prediction_type="RawFormulaVal")

    def _is_a(self, name: str) -> bool:
        """Tell whether the model is an instance of the CatBoost class of that name."""
        return any(kind.__name__ == name for kind in type(self.model).__mro__)

    def cloneable(self) -> Any:
        options = {n: _uncopied(v) for n, v in self.model.get_params().items()}
        kind = type(self.model)
        return kind(options) if kind.__name__ == "CatBoost" else kind(**options)

    def open_seed(self) -> str | None:
        options = self.model.get_params()  # which holds only those that were set
        seeds = options.get("random_seed"), options.get("random_state")
        return "random_seed" if seeds == (None, None) else None

    def thread_caps(self, n_threads: int) -> dict[str, int]:
        own = self.model.get_params().get("thread_count") or 0
        caps = {} if 0 < own <= n_threads else {"thread_count": n_threads}
        # Workers would race to make one folder of logs, and then write over them.
        return caps | {"allow_writing_files": False}

    def with_threads(self, n_threads: int) -> Any:
        return (
            self.model if self.overrides_prediction else _capped(self.model, n_threads)
        )

    def read_trees(self) -> ParsedEnsemble | None:
        model = self.model
        if model.get_text_feature_indices() or model.get_embedding_feature_indices():
            raise Unreadable("it has text or embedding features")
        if self._applied_loss() == "RMSEWithUncertainty":
            raise Unreadable("its mean and its variance have different links")
        with TemporaryDirectory() as folder:
            path = Path(folder, "model.json")
            model.save_model(str(path), format="json")
            saved = json.loads(path.read_bytes())
        sources = list(_sources(saved["features_info"]))
        symmetric = saved.get("oblivious_trees", [])
        if not symmetric and any(n and borders is None for _, n, borders, _ in sources):
            raise Unreadable("it has categories in trees that are not symmetric")
        places = {
            split["split_index"]: (i, bit)
            for i, tree in enumerate(symmetric)
            for bit, split in enumerate(tree["splits"] or [])
        }
        # By CatBoost's number of a split. A leaf's is -1, hence the spare entry.
        ends = np.cumsum([0, *(n_splits for _, n_splits, _, _ in sources)]).tolist()
        column, threshold = np.zeros(ends[-1] + 1, np.intp), np.zeros(ends[-1] + 1)
        missing_left = np.zeros(len(column), dtype=bool)
        columns: list[tuple[int, Any]] = []
        for i, (position, _, borders, is_left) in enumerate(sources):
            splits, watched = list(range(ends[i], ends[i + 1])), None
            if borders is None:  # only the splits that some tree takes can be watched
                splits = [split for split in splits if split in places]
                borders, watched = range(len(splits)), [places[s] for s in splits]
            column[splits], threshold[splits] = i, borders
            missing_left[splits] = is_left
            columns.append((position, watched))
        shapes = [*map(_oblivious_shape, symmetric)]
        shapes += map(_nested_shape, saved.get("trees", []))
        scale, bias = saved["scale_and_bias"]
        trees = [
            Tree(left, right, column[at], threshold[at], missing_left[at], scale * v)
            for left, right, at, v in shapes
        ]
        responses = boosted(MarginMap(1.0, self._inverse_link()))
        encode = partial(self._encode, columns)
        intercept = np.zeros(trees[0].values.shape[1]) + (bias or 0.0)
        return ParsedEnsemble(trees, encode, intercept, responses, predict_cost=0.04)

    def _encode(self, columns: list[tuple[int, Any]], X: Any, chosen: Array) -> Array:
        """Return the values of the ``chosen`` columns at the rows: (n_chosen, n_rows).

        Each of ``columns`` has its position among the model's own. A category's also
        has where each of its splits can be watched: a tree, and a bit of its leaf.
        """
        table, names = as_table(X), self.model.feature_names_
        labels = [str(label) for label in table.labels or []]
        order = labels if set(names) <= set(labels) else names
        positions = np.array([order.index(names[columns[c][0]]) for c in chosen], int)
        is_number = np.array([columns[c][1] is None for c in chosen], dtype=bool)
        values = np.empty((len(chosen), table.shape[0]))
        values[is_number] = to_float32(as_floats(X, positions[is_number]))
        for position in np.unique(positions[~is_number]).tolist():
            codes = table.read(position).as_categorical().values
            _, rows, level = np.unique(codes, return_index=True, return_inverse=True)
            leaves = self.model.calc_leaf_indexes(table.take(rows, {}), thread_count=1)
            for i in np.flatnonzero(positions == position):
                trees, bits = np.transpose(columns[chosen[i]][1])
                values[i] = (leaves[:, trees] >> bits & 1).sum(axis=1)[level]
        return values


def _sources(features: dict[str, Any]) -> Iterator[tuple[int, int, Any, bool]]:
    """Yield each column that trees may test: a number, a one-hot level or a counter.

    An item has its position among the model's own columns, its number of splits, a
    number's borders, and whether NaN goes left. CatBoost numbers all of its splits in
    one sequence, and the columns come in that order. ``features`` is a saved model's
    ``features_info``.
    """
    for number in features.get("float_features", []):
        borders = number.get("borders") or []
        missing_left = number["nan_value_treatment"] != "AsTrue"
        yield number["flat_feature_index"], len(borders), borders, missing_left
    positions = {}
    for category in features.get("categorical_features", []):
        positions[category["feature_index"]] = category["flat_feature_index"]
        for _ in category.get("values", []):
            yield category["flat_feature_index"], 1, None, True
    for counter in features.get("ctrs", []):
        first, *others = counter["elements"]
        if others:
            raise Unreadable(
                "one of its counters combines columns, which max_ctr_complexity=1 "
                "prevents"
            )
        yield positions[first["cat_feature_index"]], len(counter["borders"]), None, True


@cache
def _full_tree(depth: int) -> tuple[Array, Array, Array]:
    """Return the left child, right child and level of each node of a complete tree.

    Each has shape (2 ** (depth + 1) - 1,), and nodes are numbered level by level.
    """
    level = np.repeat(np.arange(depth + 1), 2 ** np.arange(depth + 1))
    left = np.where(level < depth, 2 * np.arange(len(level)) + 1, -1)
    return left, np.where(level < depth, left + 1, -1), level


def _oblivious_shape(tree: dict[str, Any]) -> tuple[Array, Array, Array, Array]:
    """Return a symmetric tree's left children, right children, splits and values.

    The first three have shape (n_nodes,) and hold -1 at leaves. The values have shape
    (n_nodes, n_margins). All nodes of one level of such a tree share a split.
    """
    # The first split is the lowest bit of a leaf's number, and so is taken last.
    splits = [split["split_index"] for split in reversed(tree["splits"] or [])]
    left, right, level = _full_tree(len(splits))
    leaves = np.reshape(tree["leaf_values"], (2 ** len(splits), -1))
    values = np.zeros((len(left), leaves.shape[1]))
    values[-len(leaves) :] = leaves
    return left, right, np.array([*splits, -1])[level], values


def _nested_shape(root: dict[str, Any]) -> tuple[Array, Array, Array, Array]:
    """Return what ``_oblivious_shape`` does, for a tree saved as nested dicts."""
    nodes, left = [root], []
    for node in nodes:  # which grows as it is read
        left.append(len(nodes) if "split" in node else -1)
        nodes += [node["left"], node["right"]] if "split" in node else []
    splits = np.array([n.get("split", {}).get("split_index", -1) for n in nodes])
    leaves = np.array([np.ravel(n["value"]) for n in nodes if "split" not in n])
    values = np.zeros((len(nodes), leaves.shape[1]))
    values[splits < 0] = leaves
    return np.array(left), np.array(left) + (splits >= 0), splits, values


class _Uncopied:
    """A list or dict that is its own deep copy, and pickles as a plain one.

    CatBoost's ``get_params`` returns deep copies, so ``clone`` concludes that the
    constructor has changed a parameter such as ``cat_features``, and refuses.
    """

    def __deepcopy__(self, memo: Any) -> Any:
        return self

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        plain = type(self).__bases__[-1]
        return plain, (plain(self),)


class _UncopiedList(_Uncopied, list[Any]):
    pass


class _UncopiedDict(_Uncopied, dict[Any, Any]):
    pass


def _uncopied(value: Any) -> Any:
    """Return a list, array or dict as an ``_Uncopied`` one; anything else as it is."""
    value = value.tolist() if isinstance(value, np.ndarray) else value
    if isinstance(value, list | dict):
        return _UncopiedList(value) if isinstance(value, list) else _UncopiedDict(value)
    return value


def _capped(model: Any, n_threads: int) -> Any:
    """Return a stand-in for the model that predicts on ``n_threads``.

    CatBoost takes a thread count only with each call. The stand-in's class is a
    subclass that adds it, so that a pipeline or any other wrapper takes it for the
    model itself.
    """

    def limit(method: Any) -> Any:
        @wraps(method)
        def limited(self: Any, X: Any, **options: Any) -> Any:
            return method(self, X, **options | {"thread_count": n_threads})

        return limited

    kind = type(model)
    names = [name for name in ("predict", "predict_proba") if hasattr(kind, name)]
    members = {name: limit(getattr(kind, name)) for name in names} | {
        "__module__": "catboost",
        "__reduce_ex__": lambda self, protocol: (_capped, (model, n_threads)),
    }
    twin: Any = object.__new__(type(kind.__name__, (kind,), members))
    vars(twin).update(vars(model))
    return twin
