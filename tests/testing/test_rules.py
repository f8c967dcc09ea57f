"""The rules of sklearn_ale.testing, against models whose faults are planted."""

import re
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import config_context
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    KBinsDiscretizer,
    OneHotEncoder,
    OrdinalEncoder,
    QuantileTransformer,
    StandardScaler,
)
from sklearn.tree import DecisionTreeRegressor

from sklearn_ale import DateParts, OneHot, Related, accumulated_local_effects
from sklearn_ale.testing import (
    assert_effects_close,
    assert_monotonic,
    assert_no_effect,
)
from tests.helpers import Recorder, additive, interacting, mixed_frame, two_outputs

UP = {0: "increasing"}


def failure(check, *arguments, **options):
    with pytest.raises(AssertionError) as caught:
        check(*arguments, **options)
    return str(caught.value)


def worst_case(message):
    """Return the failing rows, the worst row, and its two values and responses."""
    n_rows = int(re.search(r"fail: ([\d,]+) /", message)[1].replace(",", ""))
    row = int(re.search(r"position (\d+)", message)[1])
    values, responses = np.array(re.findall(r" = (\S+): (\S+)", message), float).T
    return n_rows, row, values, responses


@pytest.fixture(scope="module")
def numbers():
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 10, size=(400, 3))
    return X, X[:, 0] * (1 + X[:, 1]) + 5 * rng.normal(size=400)


def boosters(constraint):
    yield HistGradientBoostingRegressor(max_iter=8, monotonic_cst=constraint)
    yield RandomForestRegressor(4, monotonic_cst=constraint, max_depth=6, n_jobs=2)
    yield pytest.importorskip("lightgbm").LGBMRegressor(
        n_estimators=8, monotone_constraints=constraint, verbose=-1, n_jobs=1
    )
    yield pytest.importorskip("xgboost").XGBRegressor(
        n_estimators=8, monotone_constraints=tuple(constraint), n_jobs=1
    )


def test_constrained_trees_pass_and_others_fail(numbers):
    X, y = numbers
    for model in boosters([1, 0, 0]):
        assert_monotonic(model.fit(X, y), X[:60], UP, method="tree")
        message = failure(assert_monotonic, model, X[:60], {0: -1})
        assert "Rows that fail: 60 / 60 (100%)" in message


def test_the_verdict_on_trees_is_that_of_brute_force(numbers):
    X, y = numbers[0].round(1), numbers[1]
    rows = np.vstack([X[:40], [[0, 5, 5], [10, 5, 5]]])
    fine = np.repeat(rows, 401, axis=0)  # thresholds are at multiples of 0.05
    fine[:, 0] = np.tile(np.clip(np.arange(401) / 40 + 0.01, 0, 10), len(rows))
    for model in boosters([0, 0, 0]):
        curves = (
            model.fit(X, y + 9 * np.sin(3 * X[:, 0])).predict(fine).reshape(-1, 401)
        )
        falls = (np.maximum.accumulate(curves, axis=1) - curves).max(axis=1)
        tolerance = float(np.mean(np.quantile(falls, [0.3, 0.5, 0.9])))
        message = failure(assert_monotonic, model, rows, UP, tolerance=tolerance)
        n_rows, row, values, responses = worst_case(message)
        assert n_rows == np.count_nonzero(falls > tolerance)
        moved = np.column_stack([values, np.tile(rows[row, 1:], (2, 1))])
        assert_allclose(model.predict(moved), responses, rtol=1e-5)
        assert_allclose(responses[0] - responses[1], falls.max(), rtol=1e-4)
        assert_monotonic(model, rows, UP, tolerance=falls.max() * 1.0001)


@pytest.mark.parametrize(
    "step, container",
    [
        ("passthrough", sparse.csr_array),
        (StandardScaler(), pd.DataFrame),
        (QuantileTransformer(n_quantiles=20), np.array),
        (FunctionTransformer(np.negative), np.array),
    ],
)
def test_a_narrow_dip_between_the_rows_is_found(step, container):
    x = np.concatenate([np.arange(11.0), 4.3217 + np.arange(3) * 1e-4])
    X = np.column_stack([np.tile(x, 2), np.repeat([0.0, 1.0], len(x))])
    y = X[:, 0] - 0.5 * ((X[:, 0] == x[-2]) & (X[:, 1] == 1))
    model = make_pipeline(step, DecisionTreeRegressor()).fit(X, y)
    rows = container([[0.0, 0], [10, 1], [5, 0]])
    message = failure(assert_monotonic, model, rows, UP)
    assert worst_case(message)[:2] == (1, 1)
    assert message.endswith("at every threshold of the trees, from 0.0 to 10.0.")
    assert_monotonic(model, rows, UP, method="brute")  # which the grid misses


def test_bins_and_encoded_numbers():
    X = np.arange(0, 60, 2)[:, None]
    y = np.where(X[:, 0] == 30, 0, X[:, 0])
    steps = [KBinsDiscretizer(30, strategy="uniform", encode="onehot-dense")]
    binned = make_pipeline(*steps, DecisionTreeRegressor()).fit(X, y)
    assert "falls by 28" in failure(assert_monotonic, binned, X[[0, -1]], UP)
    steps = [OneHotEncoder(), DecisionTreeRegressor()]
    levels = make_pipeline(*steps).fit(X, y)
    assert "all 30 levels" in failure(assert_monotonic, levels, X, UP, method="tree")
    encoded = make_pipeline(FunctionTransformer(np.negative), *steps).fit(X, y)
    message = failure(assert_monotonic, encoded, X, UP)
    assert "falls by 28" in message
    assert "every threshold" not in message
    with pytest.raises(ValueError, match="method='tree' does not apply"):
        assert_monotonic(encoded, X, UP, method="tree")


def test_a_split_beyond_the_rows_is_tried_on_request():
    model = DecisionTreeRegressor().fit([[0.0], [1], [20]], [0, 1, -1])
    assert_monotonic(model, [[0.0], [1]], UP)
    assert_no_effect(model, [[1.0], [2]], [0])
    for rows in ([[0.0], [1]], [[1.0], [2]], [[1.0]]):
        message = failure(assert_monotonic, model, rows, UP, custom_values={0: [30]})
        assert "falls by 2" in message


def test_a_rising_mean_curve_does_not_hide_a_falling_row(numbers):
    X = numbers[0]
    slopes = np.where(X[:, 1] > 9, -X[:, 2], 5)

    def model(X):
        return X[:, 0] * np.where(X[:, 1] > 9, -X[:, 2], 5)

    assert (np.diff(accumulated_local_effects(model, X, [0])[0].values) > 0).all()
    weights = np.arange(400) % 4
    message = failure(assert_monotonic, model, X, UP, sample_weight=weights)
    n_rows, row, values, _ = worst_case(message)
    assert n_rows == np.count_nonzero(slopes * weights < 0)
    assert row == np.argmin(slopes * (weights > 0))
    assert_allclose(values, [X[weights > 0, 0].min(), X[weights > 0, 0].max()])
    assert (
        f"({100 * np.average(slopes < 0, weights=weights):.3g}% by weight)" in message
    )
    assert "on a grid of" in message


def test_small_steps_add_up(numbers):
    X = numbers[0]
    assert "falls by 9.9" in failure(
        assert_monotonic, lambda X: -X[:, 0], X, UP, tolerance=9
    )
    assert_monotonic(lambda X: -X[:, 0], X, UP, tolerance=10)


def test_rounding_is_no_effect(numbers):
    X = numbers[0]
    assert_no_effect(lambda X: X[:, 0] + X[:, 1] - X[:, 0], X, [0])
    failure(assert_no_effect, lambda X: X[:, 1] + 1e-8 * X[:, 0], X, [0])


def test_a_row_is_also_tried_at_its_own_value(numbers):
    X = numbers[0]
    for rare in X[:3, 0]:
        failure(assert_no_effect, lambda X, r=rare: X[:, 0] == r, X, [0], n_bins=2)


def test_classes(numbers):
    X, y = numbers
    two = LogisticRegression().fit(X, np.where(y > 30, "high", "low"))
    for options in ({}, {"link": "logit"}, {"link": "log"}):
        assert_monotonic(two, X, {0: -1, 1: "decreasing"}, target="low", **options)
        assert_monotonic(two, X, UP, target="high", **options)
    message = failure(assert_monotonic, two, X, {0: -1, 1: -1}, target="high")
    assert message.count("The probability of class 'high' is not decreasing") == 2
    _, row, values, responses = worst_case(message.split("\n\n")[0])
    moved = np.column_stack([values, np.tile(X[row, 1:], (2, 1))])
    assert_allclose(two.predict_proba(moved)[:, 0], responses, atol=1e-5)
    three = LogisticRegression(max_iter=500).fit(X, np.digitize(y, [15, 40]))
    assert_monotonic(three, X, UP, target=2)
    assert "class 1" in failure(assert_monotonic, three, X, UP, target=1)
    with pytest.raises(ValueError, match="Name it with target"):
        assert_monotonic(three, X, UP)


@pytest.mark.parametrize("convert", [lambda X: X, pl.from_pandas])
def test_levels_and_missing_values(convert):
    X = convert(mixed_frame(missing=0.2))
    order = {
        "colour": ["green", "red", "amber", "blue"],
        "size": ["small", "medium", "large"],
    }
    directions = {"colour": 1, "size": 1, "flag": -1, "count": 1}
    assert_monotonic(additive, X, directions, custom_values=order)
    with pytest.raises(ValueError, match="have no order"):
        assert_monotonic(additive, X, {"colour": 1})
    message = failure(assert_no_effect, two_outputs, X, "colour", target=1)
    assert "'colour' has an effect on the prediction of 'output 1'" in message
    assert message.endswith("at all 4 levels, and at a missing value.")


def test_missingness_alone_is_an_effect():
    X = mixed_frame(missing=0.2)[["a", "b", "colour"]]
    encoder = make_column_transformer(
        (OneHotEncoder(), ["colour"]), remainder="passthrough"
    )
    for name in ("b", "colour"):
        tree = make_pipeline(encoder, DecisionTreeRegressor()).fit(X, X[name].isna())
        for model in (tree, lambda X, name=name: X[name].isna()):
            message = failure(assert_no_effect, model, X, ["a", name])
            assert message.startswith(f"{name!r} has an effect")
            assert f"at {name} = missing: 1\n" in message
            assert_no_effect(model, X.dropna(), [name])
    assert_monotonic(lambda X: X.b.fillna(-99), X, {"b": 1})


def test_dates_groups_and_views():
    when = pd.date_range("2024-01-01", periods=300, freq="D", tz="Europe/Paris")
    X = pd.DataFrame({"when": when, "a": np.arange(300.0), "m": [0, 1] * 150})
    X = X.assign(b=2 * X.a + X.m, f=1 - X.m)
    X[["a", "b"]] = X[["a", "b"]].sample(frac=1, random_state=0).to_numpy()
    X["b"] += 3 * np.sin(X.a)  # so that no column is a function of another
    message = failure(assert_monotonic, lambda X: X.when.dt.day, X, {"when": 1})
    assert re.search(r"at when = 2024-\d\d-\d\dT2\d:00 UTC: 31", message)
    groups = [OneHot("sex", ["m", "f"])]
    assert_no_effect(lambda X: X.m + X.f, X, ["sex"], views=groups)
    failure(assert_monotonic, lambda X: X.b - X.a, X, {"a": 1})
    options = {"views": [Related("a", ["b"])], "tolerance": 1}
    failure(assert_monotonic, lambda X: X.b - X.a, X, {"a": 1}, **options)


def test_batches_are_bounded_and_change_nothing(numbers):
    X, model = numbers[0][:50], Recorder(lambda X: np.sin(X[:, 0] * X[:, 1]))
    with config_context(working_memory=0.01):
        message = failure(assert_monotonic, model, X, UP)
    assert max(map(len, model.batches)) * 24 <= 0.01 * 2**20
    assert message == failure(assert_monotonic, model.function, X, UP)


@pytest.mark.parametrize(
    "directions, options, message",
    [
        ({0: "up"}, {}, "'increasing' or 'decreasing'"),
        ([0], {}, "must be a dict"),
        ({}, {}, "must be a dict"),
        ({9: 1}, {}, "out of range"),
        ({1: 1}, {}, "no row could break the rule"),
        (UP, {"tolerance": -1}, "tolerance must be"),
        (UP, {"tolerance": np.nan}, "tolerance must be"),
        (UP, {"method": "tree"}, "does not apply"),
        (UP, {"target": 3}, "Unknown target"),
    ],
)
def test_bad_input(directions, options, message):
    with pytest.raises(ValueError, match=message):
        assert_monotonic(
            lambda X: X[:, 0], np.array([[0, 1], [1, 1]]), directions, **options
        )


def test_effects_are_compared_in_level_curves_and_missing_values(tmp_path):
    X = mixed_frame(300, missing=0.2)
    terms = [*X, ("a", "b")]

    def effects(change, X=X, terms=terms):
        return accumulated_local_effects(lambda X: interacting(X) + change(X), X, terms)

    stored = effects(lambda X: 0)
    stored.to_json(path := tmp_path / "effects.json")
    assert_effects_close(effects(lambda X: 0), path, tolerance=0)
    gone = X.b.isna().mean()
    for change, size, words in [
        (lambda X: 50, 50, "The mean response differs by 50"),
        (
            lambda X: 2 * (X.b.isna() - gone),
            2,
            "at a missing value (1 / ",
        ),
        (
            lambda X: X["count"] - 2,
            X["count"].max() - X["count"].mean(),
            "'count' differs",
        ),
        (lambda X: X.a * (X.b.isna() - gone), None, ", a missing value ("),
    ]:
        changed = effects(change)
        tolerance = 0.99 * (size or 1)
        assert words in failure(
            assert_effects_close, changed, stored, tolerance=tolerance
        )
        assert_effects_close(changed, stored, tolerance=1.01 * (size or 9))
    for other, words in [
        (effects(lambda X: 0, terms=terms[1:]), "'a' is in only one"),
        (
            effects(lambda X: 0, X.dropna()),
            "'b' has missing values of b in only",
        ),
        (effects(lambda X: 0, X[X.colour != "red"]), "in only one of the two: 'red'"),
        (effects(lambda X: 0, X.assign(a=X.a + 99)), "'a' has no values in common"),
        (accumulated_local_effects(two_outputs, X), "They are of the prediction of"),
    ]:
        assert words in failure(assert_effects_close, other, stored, tolerance=1e9)
    with pytest.raises(TypeError, match="must be a result of"):
        assert_effects_close(stored["a"], stored, tolerance=1)


def test_effects_on_other_grids_are_compared_where_both_have_rows():
    X = np.linspace(-1, 1, 201)[:, None]
    wide, narrow = (
        accumulated_local_effects(lambda X: 3 * X, rows, n_bins=n_bins)
        for rows, n_bins in ((2 * X, 7), (X, 11))
    )
    assert_effects_close(wide, narrow, tolerance=1e-9)


@pytest.mark.slow
def test_the_rules_need_no_pytest():
    code = (
        "import sys; sys.modules['pytest'] = None\n"
        "from sklearn_ale.testing import assert_no_effect\n"
        "assert_no_effect(lambda X: [a for a, in X], [[0], [1]], [0])"
    )
    done = subprocess.run(
        [sys.executable, "-O", "-c", code], capture_output=True, text=True
    )
    assert "AssertionError: 'x0' has an effect" in done.stderr


def test_every_one_of_many_levels_is_tried():
    X = pd.DataFrame(
        {"shop": pd.Categorical(np.arange(1100)), "a": np.arange(1100) % 7}
    )
    y = (X.shop == 777) & (X.a == 0)
    encoder = make_column_transformer(
        (OrdinalEncoder(), ["shop"]), remainder="passthrough"
    )
    tree = make_pipeline(encoder, DecisionTreeRegressor()).fit(X, y)
    for model in (tree, lambda X: (X.shop == 777) & (X.a == 0)):
        message = failure(assert_no_effect, model, X, ["shop"])
        assert f"fail: {(X.a == 0).sum()} / 1,100" in message


def test_trees_on_a_one_hot_group():
    X = np.column_stack([np.eye(3)[np.arange(30) % 3], np.arange(30) // 3])
    options = {"views": [OneHot("plan", [0, 1, 2])], "method": "tree"}
    tree = DecisionTreeRegressor().fit(X, X[:, 3])
    assert_no_effect(tree, X, "plan", **options)
    tree.fit(X, X[:, 1] * (X[:, 3] > 7))
    assert "fail: 6 / 30" in failure(assert_no_effect, tree, X, "plan", **options)


def test_a_date_has_no_effect_only_if_none_of_its_parts_has():
    X = pd.DataFrame({"when": pd.date_range("2020", periods=200, freq="13h")})
    model, views = lambda X: X.when.dt.hour, [DateParts("when")]
    assert "'when' has an" in failure(assert_no_effect, model, X, "when", views=views)


def test_a_listed_level_is_tried():
    X, levels = pd.DataFrame({"sex": ["F", "M"]}), {"sex": ["F", "M", "X"]}
    message = failure(
        assert_no_effect, lambda X: 1.0 * (X.sex == "X"), X, "sex", custom_values=levels
    )
    assert "at sex = 'X': 1" in message
