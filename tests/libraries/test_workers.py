"""Workers get the same model, with its threads capped."""

import json
import pickle
from functools import partial

import numpy as np
import pytest
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import HistGradientBoostingRegressor, VotingRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

from sklearn_ale import accumulated_local_effects as ale
from sklearn_ale._run.workers import with_threads
from tests.helpers import assert_same, interacting, mixed_frame

from .common import BINARY, CLASSES, X, Y, booster, fit_quietly, native

pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")
MANY = 64  # threads: more than a worker's share, so that the model is copied


def greedy(library, task="Regressor", **settings):
    """Return a booster that asks for many threads, though it is fitted with one."""
    model = booster(library, task, **settings).fit(
        X, Y if task == "Regressor" else BINARY
    )
    if library == "xgboost":
        model.get_booster().set_param("nthread", MANY)
    elif library == "lightgbm":
        model.set_params(num_threads=MANY)
    return model


def given_a_booster():
    model = booster("xgboost", objective="reg:squarederror")
    model._Booster = native("xgboost", Y, objective="count:poisson", nthread=0)[0]
    return model


def stopped_early():
    stop = pytest.importorskip("lightgbm").early_stopping(2, verbose=False)
    model = booster("lightgbm")
    return fit_quietly(model, X, Y, eval_set=[(X, -Y)], callbacks=[stop]).set_params(
        n_jobs=-1
    )


MODELS = {
    "two metrics": lambda: greedy(
        "xgboost", "Classifier", eval_metric=["logloss", "auc"]
    ),
    "given a booster": given_a_booster,
    "stopped early": stopped_early,
    "lightgbm": lambda: greedy("lightgbm", "Classifier"),
    "lightgbm booster": lambda: native("lightgbm", BINARY, objective="binary")[0],
    "xgboost booster": lambda: native("xgboost", Y, nthread=0)[0],
    "xgboost method": lambda: greedy("xgboost").predict,
    "raw score": lambda: greedy("xgboost", "Classifier", objective="binary:logitraw"),
    "catboost pipeline": lambda: make_pipeline(
        StandardScaler(), booster("catboost", "Classifier")
    ).fit(X, BINARY),
    "catboost classes": lambda: booster("catboost", "Classifier").fit(X, CLASSES),
    "calibrated catboost": lambda: CalibratedClassifierCV(
        booster("catboost", "Classifier"), cv=2
    ).fit(X, BINARY),
    "search": lambda: GridSearchCV(booster("lightgbm", n_jobs=None), {}, cv=2).fit(
        X, Y
    ),
    "transformed target": lambda: TransformedTargetRegressor(
        booster("catboost"), func=np.log, inverse_func=np.exp
    ).fit(X, Y),
    "votes": lambda: VotingRegressor(
        [(name, booster(name)) for name in ("lightgbm", "xgboost", "catboost")]
    ).fit(X, Y),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_two_workers_give_the_serial_values(name):
    model = MODELS[name]()
    for options in ({"method": "brute", "link": "auto"}, {"method": "auto"}):
        assert_same(ale(model, X, **options), ale(model, X, n_jobs=2, **options))


def of_another_library(name):
    module, frame = (
        pytest.importorskip(name),
        mixed_frame().astype({"colour": "category"}),
    )
    y, numbers = interacting(frame), frame[["a", "b"]]
    tree = DecisionTreeRegressor(max_depth=3)
    if name == "skrub":
        return module.tabular_pipeline(HistGradientBoostingRegressor(max_iter=3)).fit(
            frame, y
        ), frame
    if name == "category_encoders":
        return make_pipeline(module.TargetEncoder(), tree).fit(frame, y), frame
    if name == "imblearn.ensemble":
        return module.BalancedBaggingClassifier().fit(numbers, y > 5), numbers
    if name == "glum":
        frame = frame[["a", "colour"]]
        return module.GeneralizedLinearRegressor(alpha=0.1).fit(frame, y), frame
    return module.OLS(y, numbers).fit(), numbers


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    ["skrub", "category_encoders", "imblearn.ensemble", "glum", "statsmodels.api"],
)
def test_so_they_do_for_other_libraries(name):
    model, frame = of_another_library(name)
    assert_same(
        ale(model, frame, method="brute"), ale(model, frame, method="brute", n_jobs=2)
    )


def threads_of(model):
    if hasattr(model, "get_booster"):
        config = json.loads(model.get_booster().save_config())
        return int(config["learner"]["generic_param"]["nthread"])
    return model.get_params()["num_threads"]


class Holder:
    def __init__(self, model):
        self.members = {"models": [model], "self": self}

    def predict(self, X):
        return self.members["models"][0].predict(X)


def multi_output(model):
    wrapper = MultiOutputRegressor(clone(model))
    wrapper.estimators_ = [model]
    return wrapper


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
@pytest.mark.parametrize(
    ("wrap", "find"),
    [
        (lambda m: m, lambda m: m),
        (lambda m: make_pipeline(multi_output(m)), lambda m: m[0].estimators_[0]),
        (lambda m: partial(m.predict), lambda m: m.func.__self__),
        (Holder, lambda m: m.members["models"][0]),
    ],
)
def test_threads_are_capped_on_a_copy_at_any_depth(library, wrap, find):
    model = wrap(greedy(library))
    assert (threads_of(find(with_threads(model, 2))), threads_of(find(model))) == (
        2,
        MANY,
    )


def test_catboost_is_told_its_threads_with_each_call(monkeypatch):
    model, counts = make_pipeline(greedy("catboost", "Classifier")), []
    kind = type(model[0])
    original = kind.predict_proba

    def predict_proba(self, X, thread_count=-1):
        counts.append(thread_count)
        return original(self, X, thread_count=1)

    monkeypatch.setattr(kind, "predict_proba", predict_proba)
    sent = pickle.loads(pickle.dumps(with_threads(model, 3)))
    assert is_classifier(sent)
    assert (sent.predict_proba(X) == model.predict_proba(X)).all()
    assert counts == [3, -1]
