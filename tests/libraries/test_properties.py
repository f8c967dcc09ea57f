"""Random options, containers, dtypes and rare rows, for every library of trees."""

import inspect

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import ensemble, tree

from sklearn_ale import accumulated_local_effects as ale
from sklearn_ale import pd_explainability

from ..helpers import assert_same
from .common import (
    assert_all_features_score_one,
    booster,
    fit_quietly,
    literal_response,
)

N_ROWS = 120
HAS_CATEGORIES = (
    "categorical_features" in inspect.signature(tree.ExtraTreeRegressor).parameters
)
pytestmark = pytest.mark.filterwarnings(
    "ignore:X does not have valid feature names", "ignore:Converting data to scipy"
)


class Case:
    """One seed's table and target. Three of its rows are rare, and matter."""

    def __init__(self, seed, containers):
        self.rng = rng = np.random.default_rng(seed)
        self.container = self.pick(*containers)
        self.dtype = self.pick("float64", "float64", "float32", "int64", "int16")
        self.task = self.pick("number", "number", "positive", "binary", "classes")
        whole = rng.integers(-3, 4, size=(N_ROWS, 4))
        whole[:, 3] = rng.integers(7, size=N_ROWS)
        y = whole[:, 0] * whole[:, 1] / 3 + whole[:, 2] + whole[:, 3] * 5 % 7
        self.values = whole.astype(self.dtype)
        if self.dtype.startswith("float"):
            self.values[:, :3] /= 10
            rare = self.pick([1e-40, -1e-36, 1e-30], [1e30] * 3, [0.1 + 1e-9] * 3)
        else:
            rare = [2**24 + 1, 2**24, 2**24 + 3] if self.dtype == "int64" else [999] * 3
        self.values[:3, 0], y[:3] = rare, [25, -20, 15]
        y += rng.normal(size=N_ROWS)
        self.y = {
            "number": y,
            "positive": np.abs(y) + 0.1,
            "binary": (y > 3).astype(int),
            "classes": np.digitize(y, [2, 5]),
        }[self.task]
        self.classifies = self.task in ("binary", "classes")
        self.role = "Classifier" if self.classifies else "Regressor"

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def table(self, has_missing=True):
        values = self.values.copy()
        if has_missing and self.dtype.startswith("float"):
            values[self.rng.random(N_ROWS) < self.pick(0, 0.02, 0.2), 1] = np.nan
        frame = pd.DataFrame(values, columns=list("abcg"))
        if self.container == "categories":
            levels = np.array(
                self.pick(
                    list("utsrqpo"),
                    ["é", "ña", "bü", "cé", "d", "e", "xß"],
                    range(70, 0, -10),
                )
            )
            column = pd.Categorical(levels[values[:, 3].astype(int)], levels)
            return frame.assign(g=column)
        return {
            "array": lambda: values,
            "list": values.tolist,
            "pandas": lambda: frame,
            "polars": lambda: pl.from_pandas(frame, nan_to_null=self.pick(True, False)),
            "arrow": lambda: pa.Table.from_pandas(frame),
            "sparse": lambda: sparse.csr_matrix(np.nan_to_num(values), dtype=float),
        }[self.container]()


def scikit_learn(seed):
    case = Case(
        seed,
        [
            "array",
            "list",
            "pandas",
            "polars",
            "sparse",
            *["categories"] * 3 * HAS_CATEGORIES,
        ],
    )
    names = ["DecisionTree", "ExtraTree", "RandomForest", "ExtraTrees"]
    name = case.pick(
        *names, *["GradientBoosting", "Bagging"] * (case.container != "categories")
    )
    options = {"random_state": 0} | (
        {} if name.endswith("Tree") else {"n_estimators": 3}
    )
    if case.container == "categories":
        options["categorical_features"] = "from_dtype"
        if case.task == "classes" and not name.startswith("Extra"):  # not supported
            case.y = case.y > 0
    if name == "Bagging":
        options |= {"max_features": 3, "bootstrap_features": case.pick(True, False)}
    else:
        options["max_depth"] = case.pick(3, None)
    kind = getattr(tree if name.endswith("Tree") else ensemble, name + case.role)
    return case, kind(**options), case.table(name in ("DecisionTree", "RandomForest"))


def histogram(seed):
    case = Case(seed, ["array", "list", "pandas", "polars", "categories"])
    options = {"max_iter": 3, "min_samples_leaf": case.pick(1, 5), "max_leaf_nodes": 9}
    if not case.classifies:
        losses = (
            ("poisson", "gamma")
            if case.task == "positive"
            else ("squared_error", "absolute_error")
        )
        options["loss"] = case.pick(*losses)
    return (
        case,
        getattr(ensemble, "HistGradientBoosting" + case.role)(**options),
        case.table(),
    )


def lightgbm(seed):
    case = Case(seed, ["array", "list", "pandas", "sparse", "categories", "polars"])
    objectives = {
        "number": ("regression", "l1", "huber", "quantile", "fair", "mape"),
        "positive": ("poisson", "gamma", "tweedie"),
        "binary": ("binary", "cross_entropy"),
        "classes": ("multiclass", "multiclassova"),
    }
    options = case.pick(
        {},
        {"zero_as_missing": True},
        {"use_missing": False},
        {"boosting_type": "dart", "drop_rate": 0.5},
        {"boosting_type": "rf", "subsample": 0.7, "subsample_freq": 1},
        {"sigmoid": 0.6, "extra_trees": True},
    )
    options |= {"objective": case.pick(*objectives[case.task]), "num_leaves": 8}
    options |= {"min_data_in_bin": 1, "min_data_per_group": 2, "min_child_samples": 1}
    return case, booster("lightgbm", case.role, **options), case.table()


def xgboost(seed):
    case = Case(
        seed,
        [
            "array",
            "list",
            "pandas",
            "polars",
            "arrow",
            "sparse",
            "categories",
            "categories",
        ],
    )
    objectives = {
        "number": ("reg:squarederror", "reg:absoluteerror"),
        "positive": ("count:poisson", "reg:gamma", "reg:tweedie", "survival:cox"),
        "binary": ("binary:logistic", "binary:logitraw"),
        "classes": ("multi:softprob", "multi:softmax"),
    }
    options = case.pick(
        {"max_cat_to_onehot": 9},
        {"missing": 0},
        {"num_parallel_tree": 2, "subsample": 0.7},
        {"booster": "dart", "rate_drop": 0.5},
        {"grow_policy": "lossguide", "max_leaves": 6, "max_depth": 0},
        {} if case.container == "categories" else {"tree_method": "exact", "gamma": 1},
    )
    options |= {
        "objective": case.pick(*objectives[case.task]),
        "enable_categorical": case.container == "categories",
    }
    return case, booster("xgboost", case.role, **options), case.table()


def catboost(seed):
    case = Case(seed, ["array", "list", "pandas", "sparse", "categories", "categories"])
    losses = {
        "number": ("RMSE", "MAE", "MultiQuantile:alpha=0.3,0.7"),
        "positive": ("Poisson", "Tweedie:variance_power=1.5"),
        "binary": ("Logloss", "CrossEntropy"),
        "classes": ("MultiClass", "MultiClassOneVsAll"),
    }
    options = {
        "loss_function": case.pick(*losses[case.task]),
        "nan_mode": case.pick("Min", "Max"),
        "learning_rate": 0.1,
    }
    if case.container == "categories":
        options |= {
            "cat_features": ["g"],
            "max_ctr_complexity": 1,
            "one_hot_max_size": case.pick(2, 9),
        }
    elif "Quantile" not in options["loss_function"]:
        options["grow_policy"] = case.pick("SymmetricTree", "Depthwise", "Lossguide")
    return case, booster("catboost", case.role, **options), case.table()


each_library = pytest.mark.parametrize(
    "draw", [scikit_learn, histogram, lightgbm, xgboost, catboost]
)


@each_library
@pytest.mark.parametrize("seed", range(16))
@pytest.mark.slow
def test_the_trees_as_read_give_the_models_predictions(draw, seed):
    case, model, X = draw(seed)
    fit_quietly(model, X, case.y)
    method = "predict_proba" if case.classifies else "predict"
    if getattr(model, "objective", None) == "binary:logitraw":
        method, expected = "decision_function", model.predict(X, output_margin=True)
    else:
        expected = getattr(model, method)(X)
    found = literal_response(model, X, method)
    expected = expected.reshape(N_ROWS, -1)[:, -found.shape[1] :]
    tolerance = 1e-5 if draw is xgboost else 1e-10
    assert_allclose(found, expected, rtol=tolerance, atol=tolerance)


@pytest.mark.slow
@each_library
@pytest.mark.parametrize("seed", range(100, 104))
@pytest.mark.filterwarnings("ignore:The response is constant|An output of")
def test_every_method_equals_brute_force(draw, seed):
    case, model, X = draw(seed)
    fit_quietly(model, X, case.y)
    atol = 1e-4 if draw is xgboost else 1e-9
    for explain in (ale, pd_explainability):
        slow = explain(model, X, method="brute")
        for method in ("auto", "tree"):
            assert_same(slow, explain(model, X, method=method), ("method",), atol)
    assert_all_features_score_one(model, X)
