"""Bad input gets a clear error, before any costly work."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import LocalOutlierFactor
from sklearn.svm import SVC

from sklearn_ale import (
    ALEDisplay,
    OneHot,
    PDExplainabilityDisplay,
    pd_explainability,
    pd_forward_selection,
    rank_interactions,
)
from sklearn_ale import accumulated_local_effects as ale

from .helpers import Recorder, both_functions, encoded, interacting, mixed_frame

X = mixed_frame()
NUMBERS = X[["a", "b"]]
ONES = np.ones(len(X))
both_displays = pytest.mark.parametrize(
    "display", [ALEDisplay, PDExplainabilityDisplay]
)


def assert_refused(function, match, table=X, **options):
    model = Recorder(interacting)
    with pytest.raises((ValueError, TypeError), match=match):
        function(model, table, **options)
    assert not model.batches
    assert not plt.get_fignums()


@pytest.mark.parametrize(
    "function",
    [
        ale,
        pd_explainability,
        ALEDisplay.from_estimator,
        PDExplainabilityDisplay.from_estimator,
    ],
)
@pytest.mark.parametrize(
    ("options", "match"),
    [
        ({"features": ["color"]}, "'color'.*nearest names are 'colour'"),
        ({"features": [6]}, "6 in features is out of range.*'flag'"),
        ({"features": [-1]}, "out of range"),
        ({"features": [1.0]}, "not a column"),
        ({"features": [True]}, "not a column"),
        (
            {"features": "a", "table": X.rename(columns={"b": "a"})},
            r"'a'.*positions \[0, 1\]",
        ),
        ({"features": [("a", 0)]}, "one column twice.*Write features as"),
        ({"features": ("a", "b")}, r"\['a', 'b'\].*\[\('a', 'b'\)\]"),
        ({"features": X["flag"].astype(int)}, "as y would"),
        ({"features": []}, "no terms.*Write features as"),
        ({"features": [()]}, "empty term"),
        ({"table": X[:0]}, "no rows"),
        ({"table": []}, "no rows"),
        ({"table": X[[]]}, "no columns"),
        ({"table": X["a"]}, "Expected a 2-D X"),
        ({"table": [[1, 2], [3]]}, "Expected a 2-D X"),
        ({"table": pl.LazyFrame({"a": [1]})}, "collect"),
        ({"table": np.ma.masked_equal([[1, 2]], 1)}, "masked"),
        ({"table": np.ones((3, 2), dtype=complex)}, "complex128 is not supported"),
        ({"table": X.assign(b=[np.inf, -np.inf] + [0] * 118)}, "'b' holds 2 infinite"),
        ({"sample_weight": -ONES}, "120 negative"),
        ({"sample_weight": ONES * np.nan}, "not finite"),
        ({"sample_weight": 0 * ONES}, "all zero"),
        ({"sample_weight": ONES[1:]}, "wrong length"),
        ({"method": "fast"}, "method must be one of.*'brute'"),
        ({"method": "tree"}, "plain function is not a tree model"),
        ({"link": "probit"}, "link must be one of.*'logit'"),
        ({"response_method": "proba"}, "response_method must be one of"),
        ({"response_method": "predict_proba"}, "plain function has no"),
        ({"n_jobs": 0}, "n_jobs must be"),
        ({"verbose": "yes"}, "verbose must be"),
        ({"random_state": "seed"}, "random_state must be"),
        ({"feature_names": ["a"]}, "each of the 6 columns"),
        ({"categorical_features": [True]}, "mask of length 1"),
        ({"categorical_features": ["cont"]}, "in categorical_features.*'count'"),
        ({"views": [OneHot("g", ["a", "flag"])]}, "other than 0 and 1"),
        ({"views": [OneHot("g", ["flag"]), OneHot("h", ["flag"])]}, "repeats a column"),
        ({"views": [OneHot("a", ["flag"])]}, "name of another column"),
        (
            {"views": [OneHot("g", ["flag", "a"])], "table": X.assign(a=1)},
            "not one-hot",
        ),
    ],
)
def test_shared_arguments(function, options, match):
    assert_refused(function, match, **options)


@pytest.mark.parametrize(
    ("function", "options", "match"),
    [
        (ale, {"features": [("a", "b", "count")]}, "one column or a pair"),
        (ale, {"n_bins": 0}, "n_bins must be an integer of at least 1 or 'auto'"),
        (ale, {"n_bins": 2.5}, "n_bins must be"),
        (ale, {"centering": True}, "centering must be one of"),
        (ale, {"max_samples_per_bin": 0}, "max_samples_per_bin must be"),
        (ale, {"custom_values": [0, 1]}, "must be a dict"),
        (ale, {"custom_values": {"a": [1, 0]}}, r"custom_values\['a'\] must be sorted"),
        (ale, {"custom_values": {"a": [0, np.inf]}}, "finite numbers"),
        (ale, {"custom_values": {"a": ["x", "y"]}}, "finite numbers"),
        (
            ale,
            {"custom_values": {"colour": ["red", "blue"]}},
            "misses.*'amber', 'green'",
        ),
        (ale, {"compare": ["shap"]}, "compare must be one of 'pd'"),
        (ale, {"compare": ["observed"]}, "Pass them as y"),
        (ale, {"compare": ["observed"], "y": [1]}, "length must match"),
        (
            ale,
            {
                "table": np.random.default_rng(0).random((1500, 2)),
                "features": [(0, 1)],
                "n_bins": 1500,
            },
            "limit is 2,000,000. Lower n_bins",
        ),
        (pd_explainability, {"max_evaluations": 0}, "max_evaluations must be"),
        (pd_forward_selection, {"max_features": 0}, "max_features must be"),
        (pd_forward_selection, {"min_score": 90}, "min_score must be"),
        (pd_forward_selection, {"candidates": [("a", "b")]}, "single columns"),
        (rank_interactions, {"max_pairs": 0}, "max_pairs must be"),
        (rank_interactions, {"candidates": ["a"]}, "at least two"),
        (ALEDisplay.from_estimator, {"kind": "pie"}, "kind must be one of"),
        (ALEDisplay.from_estimator, {"order": "best"}, "order must be one of"),
        (ALEDisplay.from_estimator, {"n_cols": 0}, "n_cols must be"),
        (ALEDisplay.from_estimator, {"confidence_level": 95}, "between 0 and 1"),
        (ALEDisplay.from_estimator, {"by": [0, 1]}, "by has shape.*120 rows"),
        (PDExplainabilityDisplay.from_estimator, {"subsample": 0}, "subsample must be"),
        (
            PDExplainabilityDisplay.from_estimator,
            {"kind": "gap", "features": "a"},
            "pairs of two",
        ),
        (
            PDExplainabilityDisplay.from_estimator,
            {"kind": "dependence", "features": [(0, 1, 2)]},
            "one feature or two",
        ),
        (
            PDExplainabilityDisplay.from_estimator,
            {"kind": "path", "features": [0, (1, 2)]},
            "growing sets",
        ),
    ],
)
def test_own_arguments(function, options, match):
    assert_refused(function, match, **options)


@both_functions
def test_unfitted_models(explain):
    for model in (Ridge(), encoded(Ridge(), X)):
        with pytest.raises(NotFittedError):
            explain(model, X)
    with pytest.raises(TypeError, match="fitted instance"):
        explain(Ridge, X)
    with pytest.raises(TypeError, match="novelty=True"):
        explain(LocalOutlierFactor().fit(NUMBERS), NUMBERS)


@both_functions
@pytest.mark.parametrize(
    ("table", "match"),
    [
        (X[["b", "a"]], r"order differs.*\['a', 'b'\]"),
        (X[["a", "count"]], r"lacks \['b'\] and adds \['count'\]"),
        (np.ones((4, 3)), "expecting 2 features"),
    ],
)
def test_columns_that_differ_from_the_fit(explain, table, match):
    with pytest.raises(ValueError, match=match):
        explain(Ridge().fit(NUMBERS, X["count"]), table)


@both_functions
def test_responses_that_the_model_lacks(explain):
    model = SVC().fit(NUMBERS, X["flag"])
    with pytest.raises(ValueError, match=r"no predict_proba.*'decision_function'"):
        explain(model, NUMBERS, response_method="predict_proba")
    with pytest.raises(ValueError, match=r"returns labels.*'decision_function'"):
        explain(model, NUMBERS, response_method="predict")
    with pytest.raises(ValueError, match=r"returns labels such as.*predict_proba"):
        explain(lambda X: X["colour"], X)
    with pytest.raises(ValueError, match="needs probabilities"):
        explain(model, NUMBERS, link="logit")


@both_displays
def test_an_unknown_target(display):
    model = LogisticRegression().fit(NUMBERS, X["colour"])
    with pytest.raises(
        ValueError, match=r"'pink'.*\['amber', 'blue', 'green', 'red'\]"
    ):
        display.from_estimator(model, NUMBERS, target="pink")
    with pytest.raises(ValueError, match="position, from 0 to 0"):
        display.from_estimator(interacting, X, target=1)


@both_functions
@pytest.mark.parametrize(
    ("model", "link", "match"),
    [
        (
            lambda X: np.where(X[:, 0] == X[:, 1], 1, np.nan),
            None,
            r"term 'x0': \d+ of \d+ predictions are not finite",
        ),
        (lambda X: X[1:, 0], None, r"'x0'.*wrong length.*\(4,\) for 5 rows"),
        (lambda X: X[:, 0] - 1, "log", "'x0'.*2 of 5 are not positive"),
        (
            lambda X: X if len(X) == 5 and (X[:, 0] == X[:, 1]).all() else X[:, 0],
            None,
            "1 outputs for some rows and 2",
        ),
    ],
)
def test_unusable_predictions(explain, model, link, match):
    with pytest.raises(ValueError, match=match):
        explain(model, np.repeat(np.arange(5.0)[:, None], 2, axis=1), 0, link=link)


@both_displays
@pytest.mark.parametrize("failure", [ZeroDivisionError("mine"), KeyboardInterrupt()])
def test_the_models_own_exception_arrives_as_it_is(display, failure):
    table, calls = X.copy(), []

    def model(batch):
        calls.append(interacting(batch))
        batch["a"] = 0.0
        if len(calls) == 5:  # after the baseline, two repeats and a term
            raise failure
        return calls[-1]

    with pytest.raises(type(failure)) as caught:
        display.from_estimator(model, table, ["a", "count"], views=None)
    assert caught.value is failure
    assert isinstance(failure, KeyboardInterrupt) or "'count'" in failure.__notes__[-1]
    pd.testing.assert_frame_equal(table, X)
    assert not plt.get_fignums()


def test_an_error_while_drawing_leaves_no_figure():
    with pytest.raises(AttributeError):
        ALEDisplay.from_estimator(interacting, X, "a", line_kw={"no_such_property": 1})
    assert not plt.get_fignums()


def test_a_warning_points_at_the_callers_line():
    with pytest.warns(UserWarning, match="is constant") as caught:
        ale(lambda X: X[:, 0], np.c_[np.arange(5), np.ones(5)], [0, 1])
    assert [warning.filename for warning in caught] == [__file__]
