"""CatBoost's estimators, whose trees are read from the JSON that they are saved as.

CatBoost splits on a category through a hash of it and, mostly, through a *counter*: a
statistic of the target for that level, which it compares with borders. Neither is
computed here. Instead one row of each level goes through the model, and the leaves
that it reaches show which borders it passes. Each counter then becomes a column of
its own, whose value is the number of borders passed.
"""

import json
import re
from functools import partial, wraps
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from .._base.stats import Array
from .._data.containers import as_floats, as_table
from .adapter import Adapter
from .parsed import MarginMap, ParsedEnsemble, Tree, Unreadable, boosted, to_float32

_MULTILABEL = ("MultiLogloss", "MultiCrossEntropy")
# Under every other loss, the prediction is the raw score.
_LINKS = {
    **dict.fromkeys(("CrossEntropy", "Logloss", *_MULTILABEL), "logit"),
    **dict.fromkeys(("Poisson", "Tweedie"), "log"),
    "MultiClass": "softmax",
    "MultiClassOneVsAll": "logit",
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
        """Return the loss with its options, such as "Quantile:alpha=0.1"."""
        return str(self.model.get_all_params().get("loss_function"))

    def _applied_loss(self) -> str:
        """Return the name of the loss whose inverse link the predictions go through.

        It is empty for the plain CatBoost class and the ranker, which predict raw
        scores under any loss.
        """
        is_applied = self.is_a("CatBoostRegressor", "CatBoostClassifier")
        return self._loss().partition(":")[0] if is_applied else ""

    def link(self) -> str | None:
        return _LINKS.get(self._applied_loss())

    def output_names(self) -> list[Any] | None:
        found = re.match(r"MultiQuantile:(?:.*;)?alpha=([^;]+)", self._loss())
        return [float(alpha) for alpha in found[1].split(",")] if found else None

    def is_multilabel(self) -> bool | None:
        return self._loss().startswith(_MULTILABEL)

    def predict(self, method: str, X: Any) -> Any:
        if method != "decision_function" or hasattr(self.model, method):
            return super().predict(method, X)
        if self.is_a("CatBoostRanker"):  # whose prediction is its raw score
            return self.model.predict(X)
        return self.model.predict(X, prediction_type="RawFormulaVal")

    def cloneable(self) -> Any:
        """Return an unfitted equal, which is cloned by this method too.

        CatBoost's ``get_params`` returns deep copies, so ``clone`` concludes that the
        constructor has changed a parameter such as ``cat_features``, and refuses.
        """
        kind, options = type(self.model), self.model.get_params()
        equal = kind(options) if kind.__name__ == "CatBoost" else kind(**options)
        equal.__sklearn_clone__ = CatBoost(equal).cloneable
        return equal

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
        model = self.model
        return model if self.overrides_prediction else _capped(model, n_threads)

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
        symmetric = saved.get("oblivious_trees", [])
        columns, tests = _read_columns(saved["features_info"], symmetric)
        shapes = [*map(_oblivious_shape, symmetric)]
        shapes += map(_nested_shape, saved.get("trees", []))
        scale, bias = saved["scale_and_bias"]
        trees = []
        for left, splits, leaves in shapes:
            values = np.zeros((len(left), leaves.shape[1]))
            values[left < 0] = scale * leaves
            column, threshold, missing_left = tests[splits].T
            test = column.astype(np.intp), threshold, missing_left > 0
            trees.append(Tree(left, left + 1, *test, values))
        intercept = np.zeros(values.shape[1]) + (bias or 0.0)
        encode = partial(self._encode, columns)
        responses = boosted(MarginMap(1.0, self.link()))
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


def _read_columns(features: Any, symmetric: list[Any]) -> tuple[list[Any], Array]:
    """Return the columns that trees may test, and the test of each split.

    A column is a number, a one-hot level or a counter, as ``_encode`` takes it.
    CatBoost numbers the splits of all of them in one sequence. The tests are (splits +
    1) × 3: a column, a threshold and whether NaN goes left. The last is for a leaf.
    """
    columns: list[tuple[int, Any]] = []
    tests, positions, coded = [], {}, []
    for number in features.get("float_features", []):
        missing_left = number["nan_value_treatment"] != "AsTrue"
        tests += [(len(columns), b, missing_left) for b in number.get("borders") or []]
        columns.append((number["flat_feature_index"], None))
    for category in features.get("categorical_features", []):
        position = positions[category["feature_index"]] = category["flat_feature_index"]
        coded += [(position, 1) for _ in category.get("values", [])]
    for counter in features.get("ctrs", []):
        first, *others = counter["elements"]
        if others:
            remedy = "which max_ctr_complexity=1 prevents"
            raise Unreadable(f"one of its counters combines columns, {remedy}")
        coded.append((positions[first["cat_feature_index"]], len(counter["borders"])))
    if coded and not symmetric:
        raise Unreadable("it has categories in trees that are not symmetric")
    places = {
        split["split_index"]: (i, bit)
        for i, tree in enumerate(symmetric)
        for bit, split in enumerate(tree["splits"] or [])
    }
    for position, n_splits in coded:
        watched: list[Any] = []  # only the splits that some tree takes can be
        for split in range(len(tests), len(tests) + n_splits):
            tests.append((len(columns), len(watched), True))
            watched += [places[split]] if split in places else []
        columns.append((position, watched))
    return columns, np.array([*tests, (0, 0, False)], dtype=float)


def _oblivious_shape(tree: dict[str, Any]) -> tuple[Array, Array, Array]:
    """Return a symmetric tree's left children, splits and leaves.

    The first two have shape (n_nodes,) and hold -1 at leaves. A right child follows the
    left one. The leaves are (n_leaves, n_margins). The nodes of a level share a split.
    """
    # The first split is the lowest bit of a leaf's number, and so is taken last.
    splits = [split["split_index"] for split in reversed(tree["splits"] or [])]
    at_nodes = np.repeat([*splits, -1], 2 ** np.arange(len(splits) + 1))
    left = np.where(at_nodes < 0, -1, np.arange(1, 2 * len(at_nodes), 2))
    return left, at_nodes, np.reshape(tree["leaf_values"], (2 ** len(splits), -1))


def _nested_shape(root: dict[str, Any]) -> tuple[Array, Array, Array]:
    """Return what ``_oblivious_shape`` does, for a tree saved as nested dicts."""
    nodes, left = [root], []
    for node in nodes:  # which grows as it is read
        left.append(len(nodes) if "split" in node else -1)
        nodes += [node["left"], node["right"]] if "split" in node else []
    splits = np.array([n.get("split", {}).get("split_index", -1) for n in nodes])
    leaves = np.array([np.ravel(n["value"]) for n in nodes if "split" not in n])
    return np.array(left), splits, leaves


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
