"""What is no function of a row's cells is refused, and mere rounding is not."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sklearn_ale import accumulated_local_effects as ale
from sklearn_ale import explain_rows, model_report, suggest_views

from ..every_function import CALLS, Learner, make_setting
from ..helpers import both_functions

X = pd.DataFrame(np.random.default_rng(0).normal(size=(1000, 2)), columns=["a", "b"])
MODELS = {
    "lag": lambda X: X["a"] + X["a"].shift(1, fill_value=0),
    "centred": lambda X: X["a"] - X["a"].mean(),
    "less the least": lambda X: X["a"] - X["a"].min(),
    "less the most": lambda X: X["a"] - X["a"].max(),
    "record": lambda X: X["a"].cummax(),
    "rank": lambda X: X["a"].rank(pct=True),
    "group mean": lambda X: X["a"].groupby(X["b"] > 0).transform("mean"),
    "batch size": lambda X: X["a"] / len(X),
    "late rows": lambda X: X["a"] + (X.index >= 900),
    "second output": lambda X: np.c_[X["a"], X["b"].cumsum()],
}


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("table", [X, X.sort_values("a", ignore_index=True), X[::-1]])
def test_other_rows_and_the_index_are_refused(name, table):
    with pytest.raises(ValueError, match="make that a column"):
        explain_rows(MODELS[name], table, [0])


@pytest.mark.parametrize("n_rows", [3, 40, 64, 80])
@pytest.mark.parametrize("name", ["lag", "centred"])
def test_a_pipeline_is_refused_at_any_size(name, n_rows):
    step = FunctionTransformer(lambda X: X.assign(a=MODELS[name]))
    model = make_pipeline(step, LinearRegression()).fit(X, X["a"])
    with pytest.raises(ValueError, match="do not repeat"):
        ale(model, X[:n_rows])


def test_the_refusal_comes_first_and_its_remedy_works():
    sizes = []
    with pytest.raises(ValueError, match="do not repeat"):
        ale(lambda X: sizes.append(len(X)) or MODELS["lag"](X), X)
    assert sizes == [1000, 32, 31]
    lagged = X.assign(lag=X["a"].shift(fill_value=0))
    effect = ale(lambda X: X["a"] + X["lag"], lagged, ["a"])["a"]
    assert_allclose(np.diff(effect.values[0]), np.diff(effect.grid_values[0]))


# The first keeps a model's error, and the second suggests from the table alone here.
OTHERWISE = ("model_report", "suggest_views")


@pytest.mark.parametrize(
    "column", [np.arange(1000) % 150, pd.date_range("2020", periods=1000)]
)
def test_suggestions_refuse_before_they_ask_about_codes_or_dates(column):
    with pytest.raises(ValueError, match="do not repeat"):
        suggest_views(MODELS["centred"], X.assign(c=column))


def test_a_report_names_the_model_as_failed():
    report = model_report({"lag": MODELS["lag"], "plain": lambda X: X["a"]}, X[:100])
    assert list(report.errors) == ["lag"] and "do not repeat" in report.errors["lag"]


class Centring(Learner):
    def predict(self, X):
        return super().predict(X) - super().predict(X).mean()


@pytest.mark.parametrize(
    "name", [n for n in CALLS if CALLS[n].takes_model and n not in OTHERWISE]
)
def test_every_function_refuses(name):
    s = make_setting()
    model = Centring().fit(s.X, s.y)
    with pytest.raises(ValueError, match="do not repeat"):
        CALLS[name].run(replace(s, model=model, other=model))


@both_functions
@pytest.mark.parametrize("offset", [0, 100])
@pytest.mark.parametrize(
    ("inner", "outer"),
    [("f8", "f8"), ("f4", "f4"), ("f4", "f8"), ("f2", "f2"), ("f2", "f8")],
)
def test_sums_in_any_order_are_no_cause(explain, inner, outer, offset):
    rng = np.random.default_rng(0)

    def model(X):
        terms = [X["a"], X["b"], X["a"] / 3, X["a"] * 0 + offset]
        return sum(rng.permutation(np.array(terms, inner))).astype(outer)

    assert len(explain(model, X, ["a"])) == 1


class Labels:
    classes_ = np.arange(3)

    def predict(self, X):
        return np.digitize(X["a"], [-1, 1])


@both_functions
def test_labels_are_averaged_only_on_request(explain):
    classifier = LogisticRegression().fit(X, Labels().predict(X))
    for model in (Labels(), classifier.predict):
        with pytest.raises(ValueError, match=r"labels.*response_method='predict'"):
            explain(model, X, ["a"])
        explain(model, X, ["a"], response_method="predict")
    explain(LogisticRegression().fit(X, X["a"] > 0).predict, X, ["a"])  # True's share
