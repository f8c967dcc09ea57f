"""Every kind of model, and every form that its answer takes."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit, logit
from sklearn import config_context
from sklearn.base import is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import (
    IsolationForest,
    RandomForestClassifier,
    StackingRegressor,
    VotingClassifier,
)
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import (
    LinearRegression,
    LogisticRegression,
    Ridge,
    RidgeClassifier,
    SGDClassifier,
)
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier, RegressorChain
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils import all_estimators, get_tags

from sklearn_ale import accumulated_local_effects as ale
from sklearn_ale import pd_explainability
from sklearn_ale._base.params import CommonParams
from sklearn_ale._data.dataset import read_dataset
from sklearn_ale._model.columns import with_declared_levels

from ..helpers import assert_same, both_functions, encoded, interacting, mixed_frame

FRAME = mixed_frame(60)
TARGET = interacting(FRAME)
X = np.random.default_rng(0).uniform(0.5, 2, size=(40, 3))
X[:, 0] = np.arange(40) % 2 + 1
Y = X[:, 0] * X[:, 1] + X[:, 2]
LABELS = np.where(np.median(Y) < Y, "yes", "no")

REGRESSOR, CLASSIFIER = Ridge(), LogisticRegression()
ARGUMENTS = {
    "CCA": {"n_components": 1},
    "PLSCanonical": {"n_components": 1},
    "LocalOutlierFactor": {"novelty": True},
    "RadiusNeighborsClassifier": {"radius": 3},
    "RadiusNeighborsRegressor": {"radius": 3},
    "StackingClassifier": {"estimators": [("a", CLASSIFIER)]},
    "StackingRegressor": {"estimators": [("a", REGRESSOR)]},
    "VotingClassifier": {"estimators": [("a", CLASSIFIER)], "voting": "soft"},
    "VotingRegressor": {"estimators": [("a", REGRESSOR)]},
    "IsolationForest": {"n_estimators": 5},
}
WRAPPERS = {
    "ClassifierChain": CLASSIFIER,
    "FixedThresholdClassifier": CLASSIFIER,
    "MultiOutputClassifier": CLASSIFIER,
    "MultiOutputRegressor": REGRESSOR,
    "OneVsOneClassifier": CLASSIFIER,
    "OneVsRestClassifier": CLASSIFIER,
    "OutputCodeClassifier": CLASSIFIER,
    "RegressorChain": REGRESSOR,
    "SelfTrainingClassifier": CLASSIFIER,
    "TunedThresholdClassifierCV": CLASSIFIER,
}
PREDICTORS = [
    pytest.param(kind, id=name)
    for name, kind in all_estimators()
    if name in (*WRAPPERS, *ARGUMENTS)
    or {"ClassifierMixin", "RegressorMixin", "OutlierMixin"}
    & {base.__name__ for base in kind.__mro__}
]


def fit_quietly(model, X, y):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return model.fit(X, y)


def own_response(model, X):
    """Return what the documentation says is explained, as outputs × rows."""
    names = ["predict_proba", "decision_function", "predict"]
    name = next(name for name in names if hasattr(model, name))
    response = getattr(model, name)(X)
    if isinstance(response, list):
        return np.array([part[:, 1] for part in response])
    is_binary = name == "predict_proba" and np.ndim(model.classes_) == 1
    return np.reshape(response, (len(X), -1)).T[int(is_binary) :]


@pytest.mark.parametrize("kind", PREDICTORS)
@pytest.mark.slow
def test_every_scikit_learn_predictor(kind):
    name = kind.__name__
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        model = (
            kind(WRAPPERS[name])
            if name in WRAPPERS
            else kind(**ARGUMENTS.get(name, {}))
        )
    y = (LABELS == "yes").astype(int) if is_classifier(model) else Y
    if not get_tags(model).target_tags.single_output:
        y = np.column_stack([y, y[::-1]])
    table = X[:, :1] if name == "IsotonicRegression" else X
    fit_quietly(model, table, y)
    if name == "OutputCodeClassifier":  # it has labels only
        with pytest.raises(ValueError, match="returns labels"):
            ale(model, table)
        return
    low, high = (
        own_response(model, np.column_stack([np.full(40, value), table[:, 1:]])).mean(
            axis=1
        )
        for value in (1.0, 2.0)
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The response is constant|An output of")
        effect = ale(model, table, 0, link=None)[0]
        result = pd_explainability(model, table, 0)[0]
        linked = ale(model, table, 0)[0]
        on_workers = ale(model, table, 0, method="brute", n_jobs=2)[0]
    assert_allclose(on_workers.values, linked.values, atol=1e-9)
    assert_allclose(
        effect.values, np.column_stack([low - high, high - low]) / 2, atol=1e-8
    )
    assert_allclose(
        result.partial_dependence[:, :2], np.column_stack([low, high]), atol=1e-8
    )


@both_functions
@pytest.mark.parametrize(
    "model",
    [
        GridSearchCV(encoded(Ridge(), FRAME), {"ridge__alpha": [1, 10]}, cv=2),
        FrozenEstimator(encoded(Ridge(), FRAME).fit(FRAME, TARGET)),
        TransformedTargetRegressor(
            encoded(Ridge(), FRAME), func=np.arcsinh, inverse_func=np.sinh
        ),
        StackingRegressor([("tree", encoded(DecisionTreeRegressor(), FRAME))], cv=2),
        CalibratedClassifierCV(encoded(SVC(), FRAME), cv=2),
        VotingClassifier(
            [("linear", encoded(LogisticRegression(), FRAME))], voting="soft"
        ),
    ],
    ids=lambda model: type(model).__name__,
)
@pytest.mark.slow
def test_meta_estimators_show_the_raw_columns(explain, model):
    model.fit(FRAME, TARGET > 3 if is_classifier(model) else TARGET)
    assert_same(
        explain(lambda X: own_response(model, X).T, FRAME),
        explain(model, FRAME),
        skip=["method"],
    )
    assert_same(explain(model, FRAME, ["a"]), explain(model, FRAME, ["a"], n_jobs=2))


@both_functions
def test_a_pipeline_that_selects_by_name_takes_any_column_order(explain):
    model = encoded(Ridge(), FRAME).fit(FRAME, TARGET)
    assert_same(explain(model, FRAME), explain(model, FRAME.iloc[:, ::-1], list(FRAME)))


@both_functions
@pytest.mark.parametrize("library", ["lightgbm", "xgboost", "catboost"])
@pytest.mark.parametrize("task", ["Regressor", "Classifier"])
@pytest.mark.slow
def test_boosting_libraries_with_native_categories(explain, library, task):
    module = pytest.importorskip(library)
    frame = FRAME.astype({"colour": "category"}).rename(columns={"a": "with space"})
    prefix, options = {
        "lightgbm": ("LGBM", {"verbose": -1, "min_child_samples": 3}),
        "xgboost": ("XGB", {"enable_categorical": True}),
        "catboost": (
            "CatBoost",
            {
                "cat_features": ["colour", "size"],
                "verbose": 0,
                "allow_writing_files": False,
            },
        ),
    }[library]
    model = getattr(module, prefix + task)(n_estimators=5, **options)
    with pytest.raises(ValueError, match=r"not fitted"):
        explain(model, frame)
    model.fit(frame, TARGET if task == "Regressor" else TARGET > 3)
    expected = explain(lambda X: own_response(model, X).T, frame)
    assert_same(expected, explain(model, frame, link=None), skip=("method",), atol=1e-5)
    assert_same(expected, explain(model, frame, link=None, method="brute", n_jobs=2))


class OnlyPredict:
    def predict(self, X):
        return X[:, 0] * X[:, 1]


@both_functions
@pytest.mark.parametrize("form", [lambda p: p[:, None], list, pd.Series, pd.DataFrame])
def test_forms_of_a_single_output(explain, form):
    found = explain(lambda X: form(OnlyPredict().predict(X)), X)
    assert found.output_names == ["prediction"]
    assert_same(explain(OnlyPredict(), X), found)


def test_float32_predictions_are_subtracted_in_float64():
    def model(X):
        return np.where(X[:, 0] == 1, 1, 2**25).astype(np.float32)

    assert np.ptp(ale(model, X, 0)[0].values) == 2**25 - 1


@pytest.mark.filterwarnings("ignore:The curve of .* times the range")  # of a grown tree
@both_functions
def test_named_outputs(explain):
    three = np.array(["x", "y", "z"])[np.arange(40) % 3]
    binary = explain(LogisticRegression().fit(X, LABELS), X, link=None)
    assert binary.output_names == ["yes"]
    assert "probability of class 'yes'" in repr(binary)
    assert explain(LogisticRegression().fit(X, three), X).output_names == [
        "x",
        "y",
        "z",
    ]
    assert explain(Ridge().fit(X, X[:, :2]), X).output_names == ["output 0", "output 1"]
    assert explain(
        lambda X: pd.DataFrame(X, columns=list("uvw")), X
    ).output_names == list("uvw")
    duels = SVC(decision_function_shape="ovo").fit(X, three)
    assert explain(duels, X).output_names == ["x vs y", "x vs z", "y vs z"]
    mixed = DecisionTreeClassifier().fit(X, np.column_stack([LABELS, three]))
    assert explain(mixed, X).output_names == [
        "output 0",
        "output 1: x",
        "output 1: y",
        "output 1: z",
    ]


@pytest.mark.parametrize(
    "model",
    [
        MultiOutputClassifier(CLASSIFIER),
        ClassifierChain(CLASSIFIER),
        OneVsRestClassifier(CLASSIFIER),
        OneVsRestClassifier(SVC()),
        MLPClassifier(max_iter=5),
        RidgeClassifier(),
        RandomForestClassifier(3),
    ],
)
def test_two_labels_are_not_taken_for_two_classes(model):
    fit_quietly(model, X, (X[:, 1:] > 1.2).astype(int))
    results = pd_explainability(model, X)
    response = getattr(model, results.response_method)(X)
    expected = np.array(response)[:, :, 1] if isinstance(response, list) else response.T
    assert (results.output_names, results.classes) == (["output 0", "output 1"], None)
    assert_allclose(results.predictions, expected)


@both_functions
@pytest.mark.parametrize("model", [SVC(), IsolationForest(n_estimators=5)])
def test_the_decision_function_serves_without_probabilities(explain, model):
    found = explain(model.fit(X, LABELS), X)
    assert found.response_method == "decision_function"
    assert_same(explain(model.decision_function, X), found)


@both_functions
def test_links(explain):
    model = LogisticRegression().fit(X, np.arange(40) % 3)
    assert_same(
        explain(lambda X: logit(model.predict_proba(X)), X),
        explain(model, X, link="logit"),
    )
    assert_same(
        explain(lambda X: np.log(X[:, 1]), X), explain(lambda X: X[:, 1], X, link="log")
    )
    assert explain(Ridge().fit(X, Y), X, link="auto").link is None


def test_log_odds_stay_exact_where_probabilities_saturate():
    model = LogisticRegression().fit(X, LABELS)
    model.coef_ *= 100
    assert (model.predict_proba(X) == 1).any()
    effect = ale(model, X, 1, link="logit")[1]
    assert_allclose(
        np.diff(effect.values[0]), model.coef_[0, 1] * np.diff(effect.grid_values[0])
    )


@both_functions
@pytest.mark.parametrize("n_jobs", [None, 2])
def test_certain_probabilities_are_clipped_with_one_warning(explain, n_jobs):
    model = DecisionTreeClassifier().fit(X, LABELS)
    with pytest.warns(UserWarning, match="clipped to 1e-06 and 1 - 1e-06") as caught:
        found = explain(model, X, link="logit", n_jobs=n_jobs)
    assert len(caught) == 1
    assert_same(
        explain(lambda X: logit(model.predict_proba(X)[:, 1].clip(1e-6, 1 - 1e-6)), X),
        found,
        skip=("method",),
        atol=1e-8,
    )


@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame])
def test_editing_in_place_gives_the_same_values(container):
    rng = np.random.default_rng(0)
    numbers = np.column_stack([rng.normal(size=(12_000, 2)), rng.poisson(2, 12_000)])
    table, terms = container(numbers.copy()), [0, 2, (0, 1), (2, 1)]
    for model in (LinearRegression(), DecisionTreeRegressor(max_depth=6)):
        model.fit(table, numbers.prod(axis=1))
        with config_context(working_memory=0.1):
            assert_same(ale(model.predict, table, terms), ale(model, table, terms))
    assert_allclose(table, numbers, rtol=0)


def test_log_odds_stay_exact_and_monotone_where_only_edited_rows_saturate():
    table = np.array([[0.0, 0], [50, 50]])
    model = LogisticRegression().fit(table, [0, 1])
    model.coef_, model.intercept_ = np.array([[1.0, -1]]), np.zeros(1)
    assert_allclose(ale(model, table, 0, link="logit")[0].values, [[-25, 25]])

    def rise(size):
        effects = ale(lambda X: expit(X @ [1, -1]), table / 50 * size, 0, link="logit")
        return np.ptp(effects[0].values)

    with pytest.warns(UserWarning, match="clipped to 1.11e-16"):
        assert rise(50) > rise(30) > 29


def test_a_model_that_reuses_its_output_array():
    buffer = np.empty(40)

    def model(X):
        buffer[: len(X)] = X[:, 0]
        return buffer[: len(X)]

    assert_allclose(ale(model, X, 0, views=None)[0].values, [[-0.5, 0.5]])


def test_lightgbm_is_not_given_reordered_columns():
    lightgbm = pytest.importorskip("lightgbm")
    frame = FRAME[["a", "b"]]
    model = lightgbm.LGBMRegressor(n_estimators=2, verbose=-1).fit(frame, TARGET)
    for wrapped in (model, make_pipeline("passthrough", model), model.booster_):
        with pytest.raises(ValueError, match="order differs"):
            ale(wrapped, frame[["b", "a"]])


def test_stored_zeros_stay_stored_because_xgboost_tells_them_from_absent_ones():
    xgboost = pytest.importorskip("xgboost")
    dense, (rows, columns) = X - [1, 0, 0], np.indices(X.shape)
    table = sparse.csr_matrix((dense.ravel(), (rows.ravel(), columns.ravel())))
    model = xgboost.XGBRegressor(n_estimators=5).fit(table, Y)
    assert_same(ale(model, dense), ale(model, table))
    table.data[::6] = np.where(np.arange(20) % 2, 0, 1e-9)
    table.eliminate_zeros()
    assert_allclose(
        pd_explainability(model, table, [(0, 1, 2)], method="brute")[0, 1, 2].score, 1
    )


def test_a_polars_categorical_that_is_missing_in_a_whole_batch():
    xgboost = pytest.importorskip("xgboost", minversion="3.1")
    # From 3.4, XGBoost takes only an Enum.
    is_new = tuple(map(int, xgboost.__version__.split(".")[:2])) >= (3, 4)
    dtype = pl.Enum(["u", "v", "w"]) if is_new else pl.Categorical
    levels = pl.Series(["u", "v", None, "w"] * 10, dtype=dtype)
    frame = pl.DataFrame({"a": X[:, 1], "g": levels})
    model = xgboost.XGBRegressor(n_estimators=5, enable_categorical=True).fit(
        frame, Y + np.arange(40) % 4
    )
    assert_same(
        ale(model, frame, method="tree"),
        ale(model, frame, method="brute"),
        skip=("method",),
        atol=1e-5,
    )


@pytest.mark.parametrize("loss", ["log_loss", "modified_huber"])
@pytest.mark.filterwarnings("ignore:Probabilities at 0 or 1")
def test_the_log_odds_of_a_large_table(loss):
    """Only under the first loss is the margin the log-odds."""
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(5000, 2))
    model = SGDClassifier(loss=loss, alpha=0.1).fit(
        rows, rows[:, 0] > rng.normal(size=5000)
    )
    expected = logit(model.predict_proba(rows)[:, 1].clip(1e-6, 1 - 1e-6))
    found = pd_explainability(model, rows, 0, link="logit", max_evaluations=1)
    is_clear = np.abs(expected) < 13
    assert_allclose(found.predictions[0, is_clear], expected[is_clear], atol=1e-8)


def test_a_part_whose_input_cannot_be_made_declares_nothing():
    """The second model of a chain gets one more column than the table has."""
    table = np.column_stack([np.arange(40) % 4 * 10, X[:, 1]])
    encoder = make_column_transformer((OneHotEncoder(), [0]), remainder="passthrough")
    chain = RegressorChain(make_pipeline(StandardScaler(), encoder, Ridge()))
    chain.fit(table, X[:, 1:])
    plain = make_pipeline(encoder, Ridge()).fit(table, Y)
    data = read_dataset(table, CommonParams())
    for models in ([plain, chain], [chain, plain], [Ridge(), plain]):
        features = with_declared_levels(models, data).schema.features
        assert [feature.categorical for feature in features] == [True, False]
