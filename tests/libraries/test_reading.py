"""Models that are read as trees, and those that a reader must refuse."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import logit
from sklearn import ensemble, preprocessing, tree
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.feature_selection import RFE
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline

from sklearn_ale import accumulated_local_effects as ale
from sklearn_ale import pd_explainability
from sklearn_ale._libraries import xgboost as ubjson
from sklearn_ale.testing import assert_no_effect
from tests.helpers import assert_same

from .common import (
    BINARY,
    CLASSES,
    X,
    Y,
    assert_all_features_score_one,
    assert_read,
    assert_refused,
    booster,
    fit_quietly,
    literal_response,
    native,
)

pytestmark = pytest.mark.filterwarnings(
    "ignore:X does not have valid feature names", "ignore:.*gblinear. is deprecated"
)
FOREST = ensemble.RandomForestRegressor(3, max_depth=4, random_state=0)
VOTES = ensemble.RandomForestClassifier(3, max_depth=4, random_state=0)
FRAME = pd.DataFrame(
    {
        "a": X[:, 0],
        "g": np.array(list("zyxwvu"))[(2 * X[:, 1]).astype(int)],
        "h": np.where(X[:, 2] > 1, "p", "q"),
    }
)
both_boosters = pytest.mark.parametrize("library", ["lightgbm", "xgboost"])


@pytest.mark.parametrize("container", [np.ndarray.tolist, np.asarray, pd.DataFrame])
def test_lightgbm_rounds_big_integers_except_in_a_frame(container):
    table = np.column_stack([np.arange(500) % 7, np.arange(500) % 3])
    table[:10, 0] = np.repeat([2**24, 2**24 + 1], 5)
    y = table[:, 1] + 50.0 * (table[:, 0] == 2**24 + 1)
    model = booster("lightgbm", min_data_in_bin=1).fit(table.astype(float), y)
    table = container(table)
    expected = model.predict(table)
    assert (expected[5:10].min() > expected[:5].max()) == (container is pd.DataFrame)
    assert_allclose(literal_response(model, table, "predict")[:, 0], expected)
    assert_all_features_score_one(model, table, method="tree")


@pytest.mark.parametrize(
    "kind",
    [
        tree.DecisionTreeRegressor,
        tree.ExtraTreeRegressor,
        ensemble.RandomForestRegressor,
        ensemble.ExtraTreesRegressor,
    ],
)
@pytest.mark.parametrize("named", [["g"], "from_dtype"])
@pytest.mark.slow
def test_a_category_that_matters_in_one_corner(kind, named):
    if "categorical_features" not in kind().get_params():
        pytest.skip("needs the categorical splits of scikit-learn 1.10")
    frame = FRAME[["a", "g"]].astype({"g": "category"})
    y = 5 * frame["a"] + (frame["a"] == 2.5) * frame["g"].isin(["z", "w"])
    size = {"n_estimators": 3} if "n_estimators" in kind().get_params() else {}
    model = kind(categorical_features=named, random_state=0, **size).fit(frame, y)
    unseen = frame.assign(g=frame["g"].cat.rename_categories({"u": "new"}).mask(Y > 7))
    for table in (frame, unseen):
        assert assert_read(model, table, model.predict)["g"].importance > 0.01


@pytest.mark.parametrize(
    "kind", [tree.DecisionTreeRegressor, ensemble.HistGradientBoostingRegressor]
)
def test_a_rule_tries_a_level_that_only_the_fit_had(kind):
    if "categorical_features" not in kind().get_params():
        pytest.skip("needs the categorical splits of scikit-learn 1.10")
    frame = FRAME[["a", "h"]]
    model = kind(categorical_features=["h"]).fit(frame, frame["h"] == "p")
    with pytest.raises(AssertionError, match="'h'"):
        assert_no_effect(model, frame[frame["h"] == "q"], "h")


def test_several_quantiles_that_cross():
    options = {"objective": "reg:quantileerror", "quantile_alpha": [0.45, 0.5, 0.55]}
    model = booster("xgboost", n_estimators=10, **options).fit(X, Y)
    assert (np.diff(model.predict(X, output_margin=True)) < 0).any()
    assert_read(model, X, model.predict, atol=1e-5)
    fast, slow = (pd_explainability(model, X, method=m) for m in ("tree", "brute"))
    assert_same(slow, fast, skip=("method",), atol=1e-5)


@pytest.mark.parametrize(
    ("library", "task", "settings", "reason"),
    [
        ("lightgbm", "Classifier", {"pred_early_stop": True}, "pred_early_stop"),
        ("lightgbm", "Regressor", {"objective": "xentlambda"}, "objective.*not known"),
        ("xgboost", "Regressor", {"booster": "gblinear", "max_depth": None}, "linear"),
        ("catboost", "Regressor", {"loss_function": "RMSEWithUncertainty"}, "links"),
    ],
)
def test_options_that_no_reader_knows(library, task, settings, reason):
    assert_refused(booster(library, task, **settings).fit(X, BINARY), X, reason)


def test_lightgbm_continued_with_another_rule_for_zero():
    table = np.where(X == 2, np.nan, X)
    first = booster("lightgbm").fit(table, Y)
    model = booster("lightgbm", zero_as_missing=True).fit(table, Y, init_model=first)
    assert_refused(model, table, "only some of its trees")


def test_xgboost_tests_for_missing_before_it_recodes():
    pytest.importorskip("xgboost", minversion="3.1")
    frame = FRAME[["a", "g"]].astype({"g": "category"})
    model = booster("xgboost", enable_categorical=True, missing=1).fit(frame, Y)
    table = frame.assign(g=frame["g"].cat.reorder_categories(list("wzuxvy")))
    assert_allclose(
        literal_response(model, table, "predict")[:, 0], model.predict(table), rtol=1e-5
    )


def test_categories_that_an_older_xgboost_confuses():
    version = pytest.importorskip("xgboost", minversion="3.1").__version__
    levels = dict(zip("zyxwvu", "éèàñüß", strict=True))
    frame = FRAME[["a", "g"]].replace(levels).astype({"g": "category"})
    model = booster("xgboost", enable_categorical=True).fit(frame, Y)
    if version.startswith(("3.1.", "3.2.")):
        assert_refused(model, frame, "beyond ASCII")
    elif not version.startswith("3.3."):
        assert_read(model, frame, model.predict, atol=1e-5)


def test_binary_json_equals_text():
    saved = native("xgboost", Y)[0]

    def assert_equal(found, expected):
        if isinstance(expected, dict):
            assert list(found) == list(expected)
            found, expected = list(found.values()), list(expected.values())
        if isinstance(found, list):
            for pair in zip(found, expected, strict=True):
                assert_equal(*pair)
        else:
            assert np.array_equal(found, np.array(expected, np.asarray(found).dtype))

    assert_equal(
        ubjson.loads(saved.save_raw("ubj")), json.loads(saved.save_raw("json"))
    )


def test_a_subclass_that_adds_nothing_is_read():
    kind = type(booster("xgboost"))

    class Renamed(kind):
        pass

    class Doubled(kind):
        def predict(self, X):
            return 2 * super().predict(X)

    assert_read(Renamed(n_estimators=3).fit(X, Y), X, atol=1e-5)
    assert_refused(Doubled(n_estimators=3).fit(X, Y), X, "overrides its prediction")


@pytest.mark.parametrize(
    ("library", "y", "settings"),
    [
        ("lightgbm", Y, {"objective": "poisson"}),
        ("lightgbm", BINARY, {"objective": "binary"}),
        ("lightgbm", CLASSES, {"objective": "multiclass", "num_class": 3}),
        ("xgboost", Y, {"objective": "reg:gamma"}),
        ("xgboost", BINARY, {"objective": "binary:logistic"}),
        ("xgboost", CLASSES, {"objective": "multi:softprob", "num_class": 3}),
    ],
)
def test_a_bare_booster(library, y, settings):
    model, predict = native(library, y, **settings)
    assert_read(model, X, predict, atol=1e-5)
    assert_read(FrozenEstimator(model), X, predict, atol=1e-5)


@both_boosters
def test_a_binary_booster_has_log_odds(library):
    objective = {"lightgbm": "binary", "xgboost": "binary:logistic"}[library]
    model, predict = native(library, BINARY, objective=objective)
    for link in ("auto", "logit"):
        found = assert_read(model, X, lambda X: logit(predict(X)), 1e-5, link=link)
        assert found.link == "logit"


def test_an_xgboost_booster_predicts_with_every_tree():
    model = booster("xgboost", early_stopping_rounds=2).fit(
        X, Y, eval_set=[(X, -Y)], verbose=False
    )
    bare = model.get_booster()
    assert not np.allclose(model.predict(X), bare.inplace_predict(X))
    assert_read(bare, X, bare.inplace_predict, atol=1e-5)


def test_an_xgboost_booster_of_labels_gives_probabilities():
    labels = native("xgboost", CLASSES, objective="multi:softmax", num_class=3)[0]
    predict = native("xgboost", CLASSES, objective="multi:softprob", num_class=3)[1]
    assert assert_read(labels, X, predict, atol=1e-5).scale == "probability"


def test_a_linear_xgboost_booster():
    model, predict = native("xgboost", Y, booster="gblinear")
    assert_same(ale(predict, X), ale(model, X))


def test_catboost_finds_numeric_columns_by_name():
    frame = pd.DataFrame(X, columns=list("abc"))
    model = booster("catboost").fit(frame, Y)
    assert_read(model, frame.iloc[:, ::-1], lambda X: model.predict(X[list("abc")]))


def test_catboost_with_counters():
    options = {"cat_features": ["g", "h"], "n_estimators": 20}
    model = booster("catboost", max_ctr_complexity=1, **options).fit(FRAME, Y)
    assert_read(model, FRAME.replace({"u": "new"}), model.predict)
    options |= {"max_ctr_complexity": 2, "one_hot_max_size": 1}
    assert_refused(booster("catboost", **options).fit(FRAME, Y), FRAME, "combines")


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (ensemble.BaggingRegressor(n_estimators=4, max_features=2, random_state=0), Y),
        # So few rows that some trees miss a class.
        (
            ensemble.BaggingClassifier(n_estimators=9, max_samples=10, random_state=0),
            np.digitize(Y, [1, 5]),
        ),
        (FixedThresholdClassifier(VOTES, threshold=0.2), BINARY),
        (TunedThresholdClassifierCV(VOTES, cv=2, thresholds=3), BINARY),
        (RFE(FOREST, n_features_to_select=2), Y),
    ],
    ids=lambda value: type(value).__name__,
)
def test_wrappers_of_scikit_learn(model, y):
    model = clone(model).fit(X, y)
    predict = getattr(model, "predict_proba", model.predict)
    assert_read(model, X, lambda X: predict(X)[:, 1] if y is BINARY else predict(X))


@pytest.mark.parametrize(
    ("settings", "y"),
    [
        ({"func": np.log, "inverse_func": np.exp}, Y),
        ({"func": np.log1p, "inverse_func": np.expm1}, Y),
        ({"transformer": preprocessing.StandardScaler()}, Y),
        ({"transformer": preprocessing.MinMaxScaler()}, np.column_stack([Y, -(Y**2)])),
        ({"transformer": preprocessing.QuantileTransformer(n_quantiles=9)}, Y),
    ],
)
def test_a_transformed_target(settings, y):
    inner = make_pipeline(preprocessing.StandardScaler(), FOREST)
    model = make_pipeline(
        preprocessing.MinMaxScaler(), TransformedTargetRegressor(inner, **settings)
    ).fit(X, y)
    assert_read(model, X, model.predict)
    if y is Y:
        assert_read(model, X, lambda X: np.log(model.predict(X)), link="log")


@pytest.mark.parametrize("name", ["pipeline", "forest", "bagging"])
def test_imbalanced_learn(name):
    pytest.importorskip("imblearn")
    from imblearn import ensemble, pipeline, under_sampling

    model = {
        "pipeline": pipeline.make_pipeline(
            preprocessing.StandardScaler(),
            under_sampling.RandomUnderSampler(random_state=0),
            clone(VOTES),
        ),
        "forest": ensemble.BalancedRandomForestClassifier(3, random_state=0),
        "bagging": ensemble.BalancedBaggingClassifier(n_estimators=3, random_state=0),
    }[name]
    fit_quietly(model, X, BINARY)
    assert_read(model, X, lambda X: model.predict_proba(X)[:, 1])


@pytest.mark.slow
@pytest.mark.parametrize(
    "estimator",
    [ensemble.HistGradientBoostingRegressor(max_iter=4, min_samples_leaf=3), FOREST],
)
def test_skrubs_pipeline(estimator):
    skrub = pytest.importorskip("skrub")
    frame = FRAME.assign(
        day=pd.Timestamp("2020-01-01") + pd.to_timedelta(X[:, 2] * 90, "D"),
        text=[f"item {round(y)}" for y in Y],
    ).drop(columns="h")
    # The text is encoded as text, yet has few enough levels to be read off the trees.
    model = skrub.tabular_pipeline(clone(estimator))
    model.set_params(tablevectorizer__cardinality_threshold=5)
    fit_quietly(model, frame, Y)
    assert_read(model, frame, model.predict)


@pytest.mark.parametrize("name", ["TargetEncoder", "BinaryEncoder", "CountEncoder"])
def test_category_encoders(name):
    encoder = getattr(pytest.importorskip("category_encoders"), name)(cols=["g", "h"])
    model = make_pipeline(encoder, clone(FOREST)).fit(FRAME, Y)
    assert_read(model, FRAME, model.predict)


def test_an_encoder_that_hashes_columns_together():
    encoder = pytest.importorskip("category_encoders").HashingEncoder(
        cols=["g", "h"], max_process=1
    )
    with pytest.raises(ValueError, match="HashingEncoder may mix columns"):
        ale(make_pipeline(encoder, clone(FOREST)).fit(FRAME, Y), FRAME, method="tree")
