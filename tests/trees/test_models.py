"""The tree method must equal brute force, field by field, or stand aside."""

import importlib
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import ensemble, tree
from sklearn.base import clone, is_classifier
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    Binarizer,
    FunctionTransformer,
    OneHotEncoder,
    SplineTransformer,
)
from sklearn.svm import SVR

from sklearn_ale import OneHot, pd_explainability
from sklearn_ale import accumulated_local_effects as ale
from sklearn_ale._libraries import sklearn as readers
from tests.helpers import assert_same, both_functions, encoded, interacting, mixed_frame

from .engines import INSTALLED, forced

FRAME = mixed_frame(150, missing=0.1)
Y = interacting(FRAME)
NATIVE = FRAME.astype({"colour": "category"})
NUMBERS = FRAME[["a", "b", "count", "flag"]].to_numpy(float)
COMPLETE = np.nan_to_num(NUMBERS)
TARGETS = {
    "number": Y,
    "positive": np.abs(Y) + 0.1,
    "numbers": np.column_stack([Y, np.sin(Y)]),
    "binary": (Y > 3).astype(int),
    "classes": np.digitize(Y, [1, 4]),
    "labels": np.column_stack([Y > 3, FRAME["a"] > 0]).astype(int),
}
MARGIN, LOGIT, LOG = (
    {"response_method": "decision_function"},
    {"link": "logit"},
    {"link": "log"},
)
FOREST = ensemble.RandomForestRegressor(5, random_state=0)


def assert_tree_equals_brute(model, X, atol=1e-9, **options):
    n_rows = X.shape[0]
    for w in (None, np.arange(n_rows) % 4 / 3):
        for explain, terms in (
            (ale, None),
            (pd_explainability, [0, 1, 3, (3, 1), (0, 1, 2)]),
        ):
            run = partial(explain, model, X, terms, sample_weight=w, **options)
            slow = run(method="brute")
            for engine in INSTALLED:
                with forced(engine):
                    fast = run(method="tree")
                assert {result.method for result in fast.values()} == {"tree"}
                assert_same(slow, fast, skip=("method",), atol=atol)


@pytest.mark.parametrize(
    ("model", "X", "target", "options"),
    [
        (tree.DecisionTreeRegressor(), NUMBERS, "number", {}),
        (tree.ExtraTreeClassifier(), COMPLETE, "classes", {}),
        (FOREST, NUMBERS, "numbers", {}),
        (ensemble.RandomForestClassifier(5), NUMBERS, "binary", {}),
        (ensemble.RandomForestClassifier(5), NUMBERS, "labels", {}),
        (ensemble.ExtraTreesRegressor(5), NUMBERS, "number", {}),
        (ensemble.ExtraTreesClassifier(5), sparse.csr_array(COMPLETE), "classes", {}),
        (
            ensemble.GradientBoostingRegressor(n_estimators=9, loss="huber"),
            COMPLETE,
            "number",
            {},
        ),
        (
            ensemble.GradientBoostingClassifier(n_estimators=9),
            COMPLETE,
            "classes",
            MARGIN,
        ),
        (
            ensemble.GradientBoostingClassifier(n_estimators=9, loss="exponential"),
            COMPLETE,
            "binary",
            LOGIT,
        ),
        (
            ensemble.HistGradientBoostingRegressor(max_iter=9, min_samples_leaf=3),
            NATIVE,
            "number",
            {},
        ),
        (
            ensemble.HistGradientBoostingRegressor(max_iter=9, loss="poisson"),
            NUMBERS,
            "positive",
            LOG,
        ),
        (ensemble.HistGradientBoostingClassifier(max_iter=9), NATIVE, "binary", LOGIT),
        (
            ensemble.HistGradientBoostingClassifier(max_iter=4),
            NATIVE,
            "classes",
            MARGIN,
        ),
        (encoded(FOREST, FRAME), FRAME, "number", {}),
        (encoded(FOREST, FRAME, one_hot=False), FRAME, "number", {}),
        (GridSearchCV(encoded(FOREST, FRAME), {}, cv=2), FRAME, "number", {}),
        (FrozenEstimator(clone(FOREST).fit(NUMBERS, Y)), NUMBERS, "number", {}),
        (
            make_pipeline(
                FunctionTransformer(np.sin),
                SplineTransformer(),
                SelectKBest(f_regression),
                FOREST,
            ),
            COMPLETE,
            "number",
            {},
        ),
        (FOREST, COMPLETE, "number", {"categorical_features": [2]}),
    ],
)
@pytest.mark.slow
def test_scikit_learn(model, X, target, options):
    model = clone(model)
    if "random_state" in model.get_params(deep=False):
        model.set_params(random_state=0)
    assert_tree_equals_brute(model.fit(X, TARGETS[target]), X, **options)


def booster(library, target, **settings):
    pytest.importorskip(library)
    task = "Classifier" if target in ("binary", "classes", "labels") else "Regressor"
    prefix, defaults = {
        "lightgbm": (
            "LGBM",
            {
                "verbose": -1,
                "min_child_samples": 3,
                "min_data_per_group": 3,
                "cat_smooth": 1,
            },
        ),
        "xgboost": (
            "XGB",
            {"enable_categorical": True, "max_depth": 4, "max_cat_to_onehot": 1},
        ),
    }[library]
    kind = getattr(importlib.import_module(library), prefix + task)
    return kind(n_estimators=8, n_jobs=1, **defaults | settings)


@pytest.mark.parametrize(
    ("library", "settings", "X", "target", "options"),
    [
        ("lightgbm", {}, NATIVE, "number", {}),
        ("lightgbm", {}, NATIVE, "binary", LOGIT),
        ("lightgbm", {"sigmoid": 0.7}, NUMBERS, "binary", LOGIT),
        ("lightgbm", {"zero_as_missing": True}, NUMBERS, "number", {}),
        ("lightgbm", {"use_missing": False}, NUMBERS, "number", {}),
        ("lightgbm", {"objective": "poisson"}, NUMBERS, "positive", LOG),
        ("lightgbm", {"boosting_type": "dart"}, NUMBERS, "number", {}),
        (
            "lightgbm",
            {"boosting_type": "rf", "subsample": 0.7, "subsample_freq": 1},
            NUMBERS,
            "number",
            {},
        ),
        ("lightgbm", {}, sparse.csr_matrix(COMPLETE), "number", {}),
        ("xgboost", {}, NATIVE, "number", {}),
        ("xgboost", {}, NATIVE, "binary", LOGIT),
        ("xgboost", {}, NUMBERS, "labels", LOGIT),
        ("xgboost", {}, NUMBERS, "numbers", {}),
        ("xgboost", {"multi_strategy": "multi_output_tree"}, NUMBERS, "numbers", {}),
        pytest.param(
            "xgboost",
            {"booster": "dart", "rate_drop": 0.5},
            NUMBERS,
            "number",
            {},
            marks=pytest.mark.filterwarnings("ignore:.*booster=dart. is deprecated"),
        ),
        ("xgboost", {"objective": "count:poisson"}, NUMBERS, "positive", LOG),
        ("xgboost", {"missing": 0.0}, COMPLETE, "number", {}),
        ("xgboost", {"num_parallel_tree": 2, "subsample": 0.7}, NUMBERS, "number", {}),
        ("xgboost", {}, sparse.csr_matrix(COMPLETE), "number", {}),
    ],
)
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.slow
def test_boosting_libraries(library, settings, X, target, options):
    model = booster(library, target, **settings).fit(X, TARGETS[target])
    assert_tree_equals_brute(
        model, X, 1e-9 if library == "lightgbm" else 2e-5, **options
    )


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_categories_are_recoded_by_the_training_ones(library):
    model = booster(library, "number").fit(NATIVE, Y)
    reordered = NATIVE.assign(
        colour=NATIVE["colour"].cat.reorder_categories(
            ["red", "amber", "green", "blue"]
        )
    )
    assert_tree_equals_brute(model, reordered, 2e-5)


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_lightgbm_with_integer_categories_and_several_classes():
    model = booster("lightgbm", "classes").fit(
        NUMBERS, TARGETS["classes"], categorical_feature=[2]
    )
    if not hasattr(model, "decision_function"):
        pytest.skip("this LightGBM has no decision_function")
    assert_tree_equals_brute(model, NUMBERS * [1, 1, 2, 1] - [0, 0, 1, 0], **MARGIN)


def test_xgboost_stops_at_the_best_iteration():
    model = booster("xgboost", "number", early_stopping_rounds=3)
    model.fit(NUMBERS, Y, eval_set=[(NUMBERS, -Y)], verbose=False)
    assert model.best_iteration + 1 < model.get_booster().num_boosted_rounds()
    assert_tree_equals_brute(model, NUMBERS, 2e-5)


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("name", ["forest", "histogram", "lightgbm", "xgboost"])
def test_values_exactly_on_a_threshold_and_unseen_missing_ones(name):
    rng = np.random.default_rng(0)
    train = rng.integers(-3, 4, size=(300, 4)) / 10
    known = {
        "forest": FOREST,
        "histogram": ensemble.HistGradientBoostingRegressor(max_iter=9),
    }
    model = clone(known[name]) if name in known else booster(name, "number")
    model.fit(train, train[:, 0] * train[:, 1] + np.sin(9 * train).sum(axis=1))
    # Thresholds are training values or their midpoints, in single or double precision.
    values = np.arange(-3, 4) / 10
    single = values.astype(np.float32).astype(float)
    marks = np.concatenate(
        [[v[:-1], (v[:-1] + v[1:]) / 2] for v in (values, single)]
    ).ravel()
    near = [marks, np.nextafter(marks, 1), np.nextafter(marks, -1), [np.nan] * 5]
    X = rng.choice(np.concatenate(near), size=(120, 4))
    assert_tree_equals_brute(model, X, 2e-5 if name == "xgboost" else 1e-9)


@pytest.mark.slow
def test_many_blocks_of_rows_and_runs_of_trees(monkeypatch):
    monkeypatch.setattr("sklearn_ale._trees.bitset_engine._block_size", lambda *_: 64)
    monkeypatch.setattr("sklearn_ale._trees.bitset_engine._GROUP_BYTES", 2000)
    assert_tree_equals_brute(encoded(clone(FOREST), FRAME).fit(FRAME, Y), FRAME)


@pytest.mark.slow
def test_one_hot_columns_and_a_sparse_encoder():
    wide = pd.get_dummies(FRAME.drop(columns="size"), dtype=float)
    groups = [OneHot("colour", [name for name in wide if name.startswith("colour")])]
    assert_tree_equals_brute(clone(FOREST).fit(wide, Y), wide, views=groups)
    steps = make_column_transformer(
        (OneHotEncoder(), ["colour", "size"]),
        remainder=SimpleImputer(),
        sparse_threshold=1,
    )
    assert_tree_equals_brute(
        make_pipeline(steps, booster("xgboost", "number")).fit(FRAME, Y), FRAME, 2e-5
    )


@pytest.mark.filterwarnings("ignore:The response is constant")
def test_trees_of_one_leaf():
    assert_tree_equals_brute(clone(FOREST).fit(NUMBERS, np.ones(150)), NUMBERS)


def test_a_custom_grid_that_reaches_splits_beyond_the_rows(engine):
    model = make_pipeline(Binarizer(), clone(FOREST)).fit(COMPLETE, Y)
    X, grids = np.abs(COMPLETE) + np.eye(4)[0], {0: [-1, 2], 1: [0, 0.5, 9]}
    options = {"custom_values": grids, "features": [0, 1, (0, 1)]}
    fast = ale(model, X, method="tree", **options)
    assert [effect.method for effect in fast.values()] == ["brute", "tree", "brute"]
    assert fast[0].importance > 0
    assert_same(ale(model, X, **options), fast, skip=("method",))


class Shifted(tree.DecisionTreeRegressor):
    def predict(self, X):
        return super().predict(X) + (X[:, 0] > 100)


@both_functions
@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (SVR(), "SVR is not a tree model"),
        (Shifted(), "overrides its prediction"),
        (make_pipeline(PCA(), FOREST), "PCA may mix columns"),
        (
            ensemble.GradientBoostingRegressor(n_estimators=2, init=Ridge()),
            "init estimator",
        ),
        (("lightgbm", {"reg_sqrt": True}), "reg_sqrt"),
        (("lightgbm", {"linear_tree": True}), "linear_tree"),
    ],
)
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_auto_falls_back_and_tree_says_why(explain, model, reason):
    model = (
        booster(model[0], "number", **model[1])
        if isinstance(model, tuple)
        else clone(model)
    )
    model.fit(COMPLETE, TARGETS["binary" if is_classifier(model) else "positive"])
    assert_same(
        explain(model, COMPLETE, 2, method="brute"),
        explain(model, COMPLETE, 2, method="auto"),
    )
    with pytest.raises(ValueError, match=f"method='tree' does not apply.*{reason}"):
        explain(model, COMPLETE, method="tree")


@both_functions
@pytest.mark.parametrize(
    ("fault", "reason"),
    [("threshold", "differ from its predictions"), ("gone", "reading it failed")],
)
def test_the_self_check_catches_a_reader_that_has_gone_wrong(
    explain, fault, reason, monkeypatch
):
    read = readers._read_tree

    def misread(*arguments):
        found = read(*arguments)
        found.threshold = getattr(found, fault) + 0.01
        return found

    monkeypatch.setattr(readers, "_read_tree", misread)
    model = clone(FOREST).fit(COMPLETE, Y)
    assert explain(model, COMPLETE, 2, method="auto")[2].method == "brute"
    with pytest.raises(ValueError, match=reason):
        explain(model, COMPLETE, method="tree")


@pytest.mark.parametrize("name", ["xgboost", "exponential"])
def test_log_odds_whose_probabilities_saturate(name):
    model = ensemble.GradientBoostingClassifier(
        loss="exponential", learning_rate=2, n_estimators=30, random_state=0
    )
    if name == "xgboost":
        model = booster(
            name,
            "binary",
            learning_rate=4,
            reg_lambda=0,
            min_child_weight=0,
            max_delta_step=1,
        )
    model.fit(COMPLETE, COMPLETE[:, 0] > 0)
    assert (model.predict_proba(COMPLETE) == 1).any()
    assert_tree_equals_brute(model, COMPLETE, 1e-4, **LOGIT)
