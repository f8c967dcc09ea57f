"""Terms, levels, one-hot groups, and columns with little in them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from sklearn_ale import OneHot, pd_explainability
from sklearn_ale import accumulated_local_effects as ale

from ..helpers import Recorder, assert_same, both_functions, interacting, mixed_frame

X = mixed_frame()


@both_functions
def test_results_are_keyed_as_the_terms_were_written(explain):
    assert list(explain(interacting, X, [3, "a", ("b", 0), ["a", "b"]])) == [
        3,
        "a",
        ("b", 0),
        ("a", "b"),
    ]
    assert list(explain(interacting, X, X.columns[:2])) == ["a", "b"]
    assert list(explain(interacting, X, np.int64(1))) == [1]
    assert list(explain(interacting, X)) == list(X)
    assert list(explain(lambda X: X[:, 0], np.eye(2))) == [0, 1]
    assert list(explain(lambda X: X[:, 0], np.eye(2), feature_names=["u", "v"])) == [
        "u",
        "v",
    ]


def test_categories_that_are_numbers_keep_their_labels():
    frame = pd.DataFrame(
        {"x": pd.Categorical([30, 10, 20, 10], categories=[30, 99, 20, 10])}
    )
    effect = ale(lambda X: X["x"].astype(float) ** 2, frame)["x"]
    assert_array_equal(effect.grid_values[0], [10, 20, 30])
    assert_allclose(effect.values[0], np.array([100, 400, 900]) - 375)
    assert_array_equal(effect.counts, [2, 1, 1])


def test_levels_in_custom_values_set_the_order():
    order = ["green", "red", "amber", "blue"]
    with pytest.warns(UserWarning, match="left out.*'pink'"):
        effects = ale(
            interacting, X, "colour", custom_values={"colour": ["pink", *order]}
        )
    ordered = X.assign(colour=pd.Categorical(X["colour"], order, ordered=True))
    assert_same(
        ale(interacting, ordered, "colour"), effects, skip=("is_ordered", "window")
    )


@pytest.mark.parametrize("declared", [["count"], [2], np.arange(6) == 2, "count"])
def test_integer_codes_become_levels_when_declared(declared):
    effects = ale(interacting, X, "count", categorical_features=declared)
    assert effects["count"].is_categorical == (True,)
    assert_same(ale(interacting, X.astype({"count": "category"}), "count"), effects)


@both_functions
def test_an_empty_list_of_categorical_features(explain):
    assert_same(
        explain(interacting, X), explain(interacting, X, categorical_features=[])
    )


@both_functions
@pytest.mark.parametrize("drop_first", [False, True])
@pytest.mark.parametrize("container", [pd.DataFrame, np.asarray, sparse.csr_array])
def test_one_hot_columns_act_as_one_feature(explain, drop_first, container):
    raw, values = X[["a", "colour"]], {"amber": 0, "blue": 2, "green": -1, "red": 5}
    wide = pd.get_dummies(raw, drop_first=drop_first, dtype=float)
    weights = list(values.values())[drop_first:]

    def model(X):
        X = X.toarray() if sparse.issparse(X) else np.asarray(X)
        assert set(X[:, 1:].sum(axis=1)) <= {1, 1 - drop_first}
        return (1 + X[:, 0]) * (X[:, 1:] @ weights)

    options = {
        "feature_names": list(wide),
        "views": [OneHot("colour", list(wide)[1:])],
    }
    terms = ["a", "colour", ("colour", "a")]
    expected = explain(
        lambda X: (1 + X["a"]) * X["colour"].map(values).astype(float), raw, terms
    )
    found = explain(model, container(wide), terms, **options)
    assert_same(expected, found, skip=("grid_values", "feature_values", "levels"))
    assert list(explain(model, container(wide), **options)) == ["a", "colour"]
    if explain is ale:
        assert_allclose(found.predict(container(wide)), expected.predict(raw))


def test_missing_values_elsewhere_reach_the_model_and_count():
    frame, model = mixed_frame(missing=0.2), Recorder(interacting)
    effects = ale(model, frame, ["a", ("a", "b")])
    n_missing = frame["b"].isna().sum()
    assert (effects["a"].n_samples, effects["a"].counts.sum()) == (120, 120)
    assert model.batches[1]["b"].isna().any()
    assert (effects["a", "b"].n_samples, effects["a", "b"].n_missing) == (
        120 - n_missing,
        n_missing,
    )


@pytest.mark.parametrize("value", [1.5, "x", np.nan, None, pd.NaT])
def test_a_constant_or_wholly_missing_column(value):
    frame, terms = (
        X.assign(dull=value),
        ["dull", ("dull", "a"), ("colour", "dull"), "colour"],
    )
    with pytest.warns(UserWarning, match="'dull'"):
        effects = ale(interacting, frame, terms)
    for term in terms[:3]:
        assert effects[term].values.size
        assert not effects[term].values.any()
        assert effects[term].importance == 0
    alone = ale(interacting, X, "colour")
    assert_allclose(effects["colour"].values, alone["colour"].values)
    assert_allclose(effects.predict(frame), alone.predict(X))
    with pytest.warns(UserWarning, match="'dull'"):
        assert abs(pd_explainability(interacting, frame, "dull")["dull"].score) < 1e-12


@pytest.mark.parametrize("n_bins", ["auto", 1, 40])
@pytest.mark.parametrize(
    "x",
    [
        np.tile([3.0, 8.0], 10),
        np.append(np.zeros(297), [1, 2, 3]),
        np.random.default_rng(0).random(5000) * 1e-12,
        np.random.default_rng(0).random(5000) * 1e15,
        1e15 + np.arange(100),
        np.arange(7.0),
        np.array([1.0, 2.0]),
    ],
)
def test_awkward_columns_get_a_valid_grid(x, n_bins):
    def model(X):
        return (X[:, 0] - x.min()) / np.ptp(x)

    effect = ale(model, x[:, None], n_bins=n_bins)[0]
    grid = effect.grid_values[0]
    assert (np.diff(grid) > 0).all()
    assert (effect.counts > 0).all()
    assert_allclose(
        effect.values[0], model(grid[:, None]) - model(x[:, None]).mean(), atol=1e-12
    )
    assert_allclose(pd_explainability(model, x[:, None])[0].score, 1)


@both_functions
def test_an_identifier_is_left_out_and_named(explain):
    frame = mixed_frame(1001)[["flag", "size"]].assign(
        id=[f"row {i}" for i in range(1001)]
    )
    result = explain(lambda X: X["flag"], frame)
    assert list(result) == ["flag", "size"] and result.identifiers == ("id",)
