"""XGBoost's estimators and its ``Booster``."""

import copy
import io
import json
import re
import struct
from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import logit, softmax

from .._base.stats import Array
from .._data.column import match_levels, object_array
from .._data.containers import as_floats, as_table, declared_categories
from .adapter import Boosting
from .parsed import (
    MarginMap,
    ParsedEnsemble,
    Responses,
    Tree,
    Unreadable,
    boosted,
    to_float32,
)

# The type marks of Universal Binary JSON.
_FORMATS = {"i": ">b", "U": ">B", "I": ">h", "l": ">i", "L": ">q", "d": ">f", "D": ">d"}
_NUMBERS = {mark.encode(): struct.Struct(form) for mark, form in _FORMATS.items()}
_CONSTANTS = {b"T": True, b"F": False, b"Z": None}

# Under any other objective the response is the margin, which the self-check confirms.
_LINKS = {
    **dict.fromkeys(("binary:logistic", "reg:logistic"), "logit"),
    **dict.fromkeys(("multi:softmax", "multi:softprob"), "softmax"),
    **dict.fromkeys(("count:poisson", "reg:gamma", "reg:tweedie"), "log"),
    **dict.fromkeys(("survival:aft", "survival:cox"), "log"),
}

_OFFSET_RECORD = "fitted_with_base_margin"  # a booster's attribute: "yes" or "no"
# The longest first step that is put down to a subsample: a factor of about 2 in the
# mean, as heavy tails give by chance.
_CHANCE_STEPS = {"count:poisson": 0.5, "reg:gamma": 0.6, "reg:tweedie": 0.6}
_CHANCE_GAIN = 4.5  # about three standard errors


class XGBoost(Boosting):
    label_objectives = ("multi:softmax", "binary:hinge")
    offset_parameter = "base_margin"

    @property
    def booster(self) -> Any:
        return self.model if self.is_booster else self.model.get_booster()

    def column_names(self) -> list[Any] | None:
        return self.booster.feature_names

    def n_columns(self) -> int | None:
        return self.booster.num_features()

    def categorical_columns(self) -> list[Any]:
        kinds = self.booster.feature_types or ()
        return [i for i, kind in enumerate(kinds) if kind == "c"]

    def known_levels(self, rows: Callable[[], Any]) -> dict[int, Any]:
        # XGBoost keeps them from 3.1 on, and hands them out only through pyarrow.
        if not (hasattr(self.booster, "get_categories") and find_spec("pyarrow")):
            return {}
        stored = self.booster.get_categories(export_to_arrow=True)
        listed = enumerate(() if stored.empty() else stored.to_arrow())
        return {i: own.to_pylist() for i, (_, own) in listed if own is not None}

    def _config(self) -> dict[str, Any]:
        """Return the booster's options as nested dicts, whose values are all text."""
        return json.loads(self.booster.save_config())["learner"]

    def objective(self) -> str:
        return self._config()["objective"]["name"]

    def link(self) -> str | None:
        return _LINKS.get(self.objective())

    def output_names(self) -> list[Any] | None:
        """Return the levels of a quantile or expectile objective; else None."""
        options = json.dumps(self._config()["objective"])
        if not (found := re.search(r'(?:quantile|expectile)_alpha": "(.*?)"', options)):
            return None
        alphas = np.array(found[1].strip("[]()").split(","), dtype=np.float32)
        return [float(str(alpha)) for alpha in alphas]  # 0.1, not 0.10000000149

    def predict(self, method: str, X: Any) -> Any:
        """Return a response method's answer for ``X``, as XGBoost gives it.

        ``decision_function`` gives the margin, whether or not the model has that
        method.
        """
        if not self.is_booster or self.overrides_prediction:
            if method == "decision_function" and not hasattr(self.model, method):
                return self.model.predict(X, output_margin=True)
            return super().predict(method, X)
        X = sparse.csr_matrix(X) if sparse.issparse(X) else X
        kind = "value" if method == "predict" else "margin"
        if self._config()["gradient_booster"]["name"] == "gblinear":
            matrix = import_module("xgboost").DMatrix(X)
            answer = self.model.predict(matrix, output_margin=kind == "margin")
        else:
            answer = self.model.inplace_predict(X, predict_type=kind)
        return softmax(answer, axis=1) if method == "predict_proba" else answer

    def has_offset(self) -> bool:
        """Tell whether an offset is on record; raise if one is likely and is not."""
        if (record := self.booster.attr(_OFFSET_RECORD)) is None and self._starts_off():
            raise ValueError(
                f"This {self.name} may have been fitted with base_margin, which is not "
                "recorded. If so, its own predict is off by a constant factor. "
                f"Say which: booster.set_attr({_OFFSET_RECORD}='yes') explains it at "
                "an offset of zero, and 'no' as it predicts. An estimator's booster is "
                "model.get_booster()."
            )
        return record == "yes"

    def record_offset(self, has_offset: bool) -> None:
        self.booster.set_attr(**{_OFFSET_RECORD: "yes" if has_offset else "no"})

    def _starts_off(self) -> bool:
        """Tell whether the first tree's rows did not start at the mean of ``y``.

        From XGBoost 3.0 they do, unless given ``base_margin``, so the root takes no
        step. This only decides whom to ask: to ask of every model would turn away all
        that have no offset, and to ask of none would show rates many times too small.
        """
        config = self._config()
        start, trainer = config["learner_model_param"], config["gradient_booster"]
        chance = _CHANCE_STEPS.get(config["objective"]["name"])
        # An intercept of 0.5 is the default, and so was not fitted.
        is_fitted = start.get("boost_from_average") == "1" and _scores(start)[0] != 0.5
        has_trees = trainer["name"] != "gblinear" and self.booster.num_boosted_rounds()
        if not (chance and is_fitted and has_trees):
            return False
        if damping := config["objective"].get("poisson_regression_param"):
            chance /= np.exp(float(damping["max_delta_step"]))
        if float(trainer.get("gbtree", trainer)["tree_train_param"]["subsample"]) == 1:
            chance /= 10
        saved = loads(self.booster[:1].save_raw("ubj"))
        kind = saved["learner"]["gradient_booster"]
        tree = kind.get("gbtree", kind)["model"]["trees"][0]
        step = abs(tree["base_weights"][0])
        gain = step**2 * tree["sum_hessian"][0]
        return bool(saved["version"][0] >= 3 and step > chance and gain > _CHANCE_GAIN)

    def at_zero_offset(self) -> Any:
        """Return a copy that predicts at an offset of zero, and has one on record."""
        # base_score is on the scale of the response, and stands in for base_margin.
        start = {"log": 1, "logit": 0.5}.get(self.link() or "", 0)
        changed = self._copy_with({"base_score": start})
        XGBoost(changed).record_offset(True)
        return changed

    def with_threads(self, n_threads: int) -> Any:
        """Return the model or, if it may use more threads, a copy with a cap."""
        if not (self.is_booster or hasattr(self.model, "_Booster")):
            return self.model  # a wrapper's unfitted template
        if 0 < int(self._config()["generic_param"]["nthread"]) <= n_threads:
            return self.model
        capped = self._copy_with({"nthread": n_threads})
        if not self.is_booster:
            capped.n_jobs = n_threads
        return capped

    def _copy_with(self, options: dict[str, Any]) -> Any:
        """Return a copy of the model, in whose booster ``options`` are set.

        The estimator's ``set_params`` would not do: it pushes all of its options into
        the booster.
        """
        booster = self.booster.copy()
        booster.set_param(options)
        if self.is_booster:
            return booster
        model = copy.copy(self.model)
        model._Booster = booster
        return model

    def read_trees(self) -> ParsedEnsemble | None:
        saved = loads(self.booster.save_raw("ubj"))
        learner = saved["learner"]
        kind, shape = learner["gradient_booster"], learner["learner_model_param"]
        if kind["name"] == "gblinear":
            raise Unreadable("its booster is linear")
        forest = kind.get("gbtree", kind)["model"]  # DART keeps it one level down
        n_trees, best = len(forest["trees"]), self.booster.attr("best_iteration")
        if best is not None and not self.is_booster:  # which predicts with every tree
            n_trees = forest["iteration_indptr"][int(best) + 1]
        n_outputs = max(int(shape["num_class"]), int(shape["num_target"]))
        weights = kind.get("weight_drop", forest.get("weight_drop", []))
        weights = weights if len(weights) else [1.0] * n_trees
        read = partial(_read_tree, n_outputs)
        trees = list(map(read, forest["trees"][:n_trees], forest["tree_info"], weights))
        link = {"logit": logit, "log": np.log}.get(self.link() or "", np.asarray)
        intercept = np.zeros(n_outputs) + link(_scores(shape))
        stored = forest.get("cats", {}).get("enc", [])  # from version 3.1
        coded = list({int(t.column[node]) for t in trees for node in t.subsets})
        encode = partial(self._encode, stored, coded)
        responses = self._responses(n_outputs, list(saved["version"])[:2])
        return ParsedEnsemble(trees, encode, intercept, responses, 0.35)

    def _responses(self, n_outputs: int, version: list[int]) -> Responses:
        """Return the objective's maps from margins to responses, by method."""
        objective, margin_map = self.objective(), MarginMap(1.0, self.link())
        if n_outputs > 1 and objective == "reg:expectileerror":
            raise Unreadable("each of its expectiles builds on the one before")
        if n_outputs > 1 and objective == "reg:quantileerror" and version > [3, 2]:
            if version == [3, 3]:
                raise Unreadable("it is not known whether XGBoost 3.3 sorts quantiles")
            margin_map = MarginMap(then=partial(np.sort, axis=0))
        if objective in self.label_objectives:
            return boosted(margin_map, ["predict_proba"] if self.link() else [])
        return boosted(margin_map)

    def _encode(self, stored: Any, coded: Any, X: Any, positions: Array) -> Array:
        """Return some columns of ``X`` as the trees see them: (n_positions, n_rows).

        ``stored`` has the booster's record of each column's levels, and ``coded`` lists
        the columns that have categorical splits.
        """
        if as_table(X).shape[1] != self.n_columns():
            raise Unreadable("it does not split on the columns that it is given")
        own = declared_categories(X)
        values = to_float32(as_floats(X, positions, own, absent=np.nan))
        missing = np.nan if self.is_booster else self.model.missing
        values[values == np.float32(missing)] = np.nan  # before levels are re-coded
        for row, position in zip(values, positions.tolist(), strict=True):
            if stored and position in own:
                known = _training_levels(stored[position], own[position])
                codes, is_present = match_levels(own[position], known), ~np.isnan(row)
                if (codes < 0).any():
                    raise Unreadable("it was not fitted on some of the categories")
                row[is_present] = codes[row[is_present].astype(np.intp)]
        # In the columns of category codes, XGBoost takes any negative number for no
        # level, even one such as -0.5 that truncates to level 0.
        values[np.isin(positions, coded)[:, None] & (values < 0)] = -1
        return values


def _scores(options: dict[str, str]) -> Array:
    """Return the intercepts, which are saved as text and on the response's scale."""
    return to_float32(np.array(options["base_score"].strip("[]").split(","), float))


def _read_tree(n_outputs: int, tree: Any, output: int, weight: float) -> Tree:
    """Return one saved tree, with its leaves multiplied by DART's ``weight``.

    It adds to the margin ``output``, or to all margins if its leaves are vectors.
    """
    left, right = tree["left_children"], tree["right_children"]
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
    listed = [tree[f"categories_{k}"].tolist() for k in ("nodes", "segments", "sizes")]
    subsets = {
        node: (tree["categories"][start : start + size].astype(np.intp), False)
        for node, start, size in zip(*listed, strict=True)
    }
    threshold = np.nextafter(conditions, -np.inf)  # XGBoost goes left if strictly below
    test = tree["split_indices"], threshold, tree["default_left"]
    return Tree(left, right, *test, float(weight) * values, subsets, int(output))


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


def loads(data: bytes | bytearray) -> Any:
    """Return a decoded document of Universal Binary JSON, as far as XGBoost writes it.

    Its typed arrays need no parsing, which makes it four times as quick as JSON.
    """
    read = io.BytesIO(data).read

    def value(mark: bytes) -> Any:
        """Return the value that comes next, which has this type mark."""
        if form := _NUMBERS.get(mark):
            return form.unpack(read(form.size))[0]
        if mark == b"S":
            return read(value(read(1))).decode()
        if mark == b"{":  # a key is text with no mark: its length, and its bytes
            marks = iter(partial(read, 1), b"}")
            return {read(value(mark)).decode(): value(read(1)) for mark in marks}
        if mark != b"[":
            return _CONSTANTS[mark]
        if read(1) == b"#":  # a length; else "$", the items' type, "#" and a length
            return [value(read(1)) for _ in range(value(read(1)))]
        form = _NUMBERS[read(2)[:1]]
        return np.frombuffer(read(value(read(1)) * form.size), form.format)

    return value(read(1))
