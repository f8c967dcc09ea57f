"""Which way gives a row's parts, groups of features, labels and reasons."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.linear_model import LinearRegression, LogisticRegression

from sklearn_ale import DateParts, Related, SinCos, explain_rows, load_json
from sklearn_ale._rows import function, shapley, ways
from tests.helpers import encoded, interacting, mixed_frame
from tests.rows.test_rows import assert_adds_up, enumerated, normal, tangled


def forest(X, y):
    return RandomForestRegressor(5, max_depth=5, random_state=0).fit(X, y)


def assert_exact(parts, method, expected):
    assert parts.method == method
    assert parts.n_permutations == 0
    assert not parts.std_error.any()
    assert_allclose(parts.values[-1], expected, atol=1e-9)
    assert_adds_up(parts)


@pytest.mark.parametrize("is_new", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("method", ["tree", "additive", "brute"])
def test_each_exact_way_gives_the_definition(method, weighted, is_new, monkeypatch):
    monkeypatch.setattr(shapley, "_MAX_CELLS", 1000)
    X = normal(60)
    X[50:] = X[:10]
    weights = np.arange(60) % 4 if weighted else None
    trees = forest(X, tangled(X))
    model = {"tree": trees, "brute": tangled}.get(method, lambda X: np.sin(X).sum(1))
    rows = 2 * normal(3, seed=1) if is_new else X[[0, 3, 8]]
    parts = explain_rows(model, X, rows if is_new else [0, 3, 8], sample_weight=weights)
    predict = getattr(model, "predict", model)
    assert_exact(parts, method, [enumerated(predict, X, r, weights) for r in rows])


def test_trees_in_a_pipeline_with_levels_and_missing_values():
    X = mixed_frame(120, missing=0.1)
    trees = HistGradientBoostingRegressor(max_iter=6, min_samples_leaf=3)
    model = encoded(trees, X).fit(X, interacting(X))
    expected = [enumerated(model.predict, X, X.iloc[[i]]) for i in (2, 5)]
    for rows in ([2, 5], X.iloc[[2, 5]]):
        assert_exact(explain_rows(model, X, rows), "tree", expected)


@pytest.mark.parametrize("target", [None, 1])
@pytest.mark.parametrize(
    ("model", "method"),
    [
        (RandomForestClassifier(4, max_depth=4, random_state=0), "tree"),
        (GradientBoostingClassifier(n_estimators=4, random_state=0), "tree"),
        (LogisticRegression(), "additive"),
    ],
)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_classifiers_are_exact_on_their_own_scale(n_classes, model, method, target):
    X, rows = normal(60), normal(2, seed=1)
    model.fit(X, pd.qcut(tangled(X), n_classes, labels=False))
    parts = explain_rows(model, X, rows, target=target)
    brute = explain_rows(model, X, rows, target=target, method="brute")
    assert (parts.method, brute.method) == (method, "brute")
    assert_allclose(parts.values, brute.values, atol=1e-7)


def test_a_boosters_probabilities_are_no_sum_of_leaves():
    X = normal(60)
    model = GradientBoostingClassifier(n_estimators=4).fit(X, tangled(X) > 0.5)
    expected = enumerated(lambda X: model.predict_proba(X)[:, 1], X, X[0])
    assert_exact(explain_rows(model, X, 0, link=None), "brute", [expected])
    with pytest.raises(ValueError, match=r"method='tree' does not apply.*not a sum"):
        explain_rows(model, X, 0, link=None, method="tree")


def test_parts_from_trees_that_do_not_add_up_are_not_returned(monkeypatch):
    X, real = normal(60), ways.exact_parts
    model = forest(X, tangled(X))
    monkeypatch.setattr(ways, "exact_parts", lambda *args: 1.001 * real(*args))
    assert_exact(
        explain_rows(model, X, 0), "brute", [enumerated(model.predict, X, X[0])]
    )
    with pytest.raises(ValueError, match="do not add up"):
        explain_rows(model, X, 0, method="tree")


def test_a_model_that_adds_up_only_within_the_data():
    def model(X):
        return X.sum(axis=1) + (X[:, 0] > 10) * X[:, 1]

    X, row = normal(60), np.array([20.0, 3, 0, 0])
    assert explain_rows(model, X, 0).method == "additive"
    assert_exact(explain_rows(model, X, [row]), "brute", [enumerated(model, X, row)])


def test_curves_beside_trees_come_from_a_sample_that_keeps_rare_rows(monkeypatch):
    X = np.c_[normal(3000, 2), np.arange(3000) < 5]
    model = forest(X, np.sign(X[:, 0]) + np.sign(X[:, 1]) + 9 * X[:, 2])
    whole = explain_rows(model, X)
    monkeypatch.setattr(function, "_CURVE_ROWS", 800)
    parts = explain_rows(model, X)
    assert [effect.n_samples for effect in parts.effects] == [800] * 3
    assert_array_equal(parts.values, whole.values)
    assert np.abs(parts.from_curves - whole.from_curves).mean() < 0.05
    assert_allclose(parts.from_curves[0, :5, 2], whole.from_curves[0, :5, 2], rtol=0.2)


def test_trees_under_views():
    rng = np.random.default_rng(0)
    a, angle = rng.normal(size=80), rng.integers(8, size=80) * np.pi / 4
    X = pd.DataFrame({"a": a, "b": a + rng.normal(0, 0.05, 80)})
    X = X.assign(sin=np.sin(angle), cos=np.cos(angle))
    model = forest(X, tangled(X))
    wind, related = SinCos("wind", "sin", "cos"), Related("a", ["b"])
    groups = {"ab": ["a", "b"], "wind": ["sin", "cos"]}
    brute = explain_rows(model, X, 0, views=None, feature_groups=groups, method="brute")
    parts = explain_rows(
        model, X, 0, views=[wind, related], feature_groups={"ab": ["a", "b"]}
    )
    assert_exact(parts, "tree", brute.values[0])
    assert explain_rows(model, X, 0).method == "tree"
    assert explain_rows(model, X, 0, views=[related]).method == "brute"
    with pytest.raises(ValueError, match="cannot move singly"):
        explain_rows(model, X, 0, views=[related], method="tree")


@pytest.mark.parametrize("method", ["auto", "sample"])
@pytest.mark.parametrize("seed", range(3))
def test_rare_flags_give_both_parts_their_sign(method, seed):
    rng = np.random.default_rng(seed)
    X = np.c_[rng.normal(size=5000), np.arange(5000) < 15]
    X[20, 0], X[0, 0] = 3, 1

    def model(X):
        return 1000 * X[:, 0] * X[:, 1] - X[:, 0]

    parts = explain_rows(model, X, [20, 0], method=method, random_state=seed)
    exact = np.array([enumerated(model, X, X[i]) for i in (20, 0)])
    assert parts.method == {"auto": "brute"}.get(method, method)
    assert_array_equal(np.sign(parts.values[0]), np.sign(exact))
    assert (np.abs(parts.values[0] - exact) <= 4 * parts.std_error[0] + 1e-9).all()
    assert (parts.std_error[0] < np.abs(exact) / 3).all()


def test_enumeration_is_left_where_it_is_dear():
    X = normal(1000, 21)
    assert explain_rows(tangled, X[:, :4]).method == "sample"
    assert explain_rows(tangled, np.sign(X[:, :4])).method == "brute"
    with pytest.raises(ValueError, match="at most 20 features"):
        explain_rows(tangled, X, 0, method="brute")
    with pytest.raises(ValueError, match="method must be one of"):
        explain_rows(tangled, X, 0, method="exact")


@pytest.mark.parametrize("method", ["tree", "brute", "sample"])
def test_a_group_moves_as_one_feature(method):
    X = normal(60)
    model = forest(X, tangled(X))

    def of_donors(donors):  # each of three columns has the row that a group comes from
        return model.predict(X[donors[:, [0, 1, 0, 2]], np.arange(4)])

    exact = enumerated(of_donors, np.arange(60).repeat(3).reshape(60, 3), [7, 7, 7])
    parts = explain_rows(model, X, 7, method=method, feature_groups={"g": ["x2", 0]})
    assert parts.term_names == ["g", "x1", "x3"]
    assert (np.abs(parts.values[0] - exact) <= 4 * parts.std_error[0] + 1e-9).all()
    curves = explain_rows(model, X, 7).from_curves[0, 0]
    assert_allclose(parts.from_curves[0, 0], [curves[0] + curves[2], *curves[1::2]])
    assert [effect is None for effect in parts.effects] == [True, False, False]
    assert parts.to_frame()["own_value"].isna().tolist() == [True, False, False]
    assert repr(load_json(parts.to_json())) == repr(parts)


def test_a_date_in_a_group_brings_all_its_parts():
    X = pd.DataFrame({"when": pd.date_range("2021-01-01", periods=90, freq="37h")})
    X["a"] = normal(90, 1)

    def model(X):
        return X["when"].dt.dayofweek + X["a"]

    options = {"views": [DateParts("when")], "feature_groups": {"time": ["when"]}}
    terms = np.c_[X["when"].dt.dayofweek, X["a"]]
    parts = explain_rows(model, X, **options)
    assert_exact(parts, "additive", terms - terms.mean(axis=0))


@pytest.mark.parametrize(
    ("groups", "error", "message"),
    [
        ([[0, 1]], TypeError, "must be a dict"),
        ({"g": []}, ValueError, "lists no column"),
        ({"g": ["x9"]}, ValueError, "Unknown column 'x9' in feature_groups"),
        ({"g": [0, 1], "h": [1]}, ValueError, "only one"),
        ({"x3": [0, 1]}, ValueError, "Rename the group"),
    ],
)
def test_bad_groups_are_refused_before_any_prediction(groups, error, message):
    with pytest.raises(error, match=message):
        explain_rows(lambda X: 1 / 0, normal(), 0, feature_groups=groups)


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(list("uvwxyz")),
        pd.RangeIndex(10, 16),
        pd.date_range("2021", periods=6, tz="UTC"),
        pd.MultiIndex.from_product([["p", "q"], [1, 2, 3]]),
    ],
)
def test_rows_keep_their_own_labels(index):
    X = pd.DataFrame(normal(6, 2), index=index, columns=["a", "b"])
    model = LinearRegression().fit(X, X["a"] - X["b"])
    assert explain_rows(model, X).index.tolist() == list(index)
    assert explain_rows(model, X, X.iloc[4]).index.tolist() == [index[4]]
    for rows in ([4, 1], X.iloc[[4, 1]]):
        parts = explain_rows(model, X, rows)
        for copy in (pickle.loads(pickle.dumps(parts)), load_json(parts.to_json())):
            assert copy.index.tolist() == [index[4], index[1]]
        for table in (parts.reasons(1), parts.to_frame()[::2]):
            assert list(map(str, table["index"])) == [
                str(list(index)[i]) for i in (4, 1)
            ]


def test_rows_without_labels_are_numbered():
    assert explain_rows(tangled, normal(), [5, 2]).index.tolist() == [5, 2]
    assert explain_rows(tangled, normal(), normal(2)).index.tolist() == [0, 1]


def test_a_reason_has_the_rows_direction_and_is_clear_of_its_error():
    values = np.array([[[5.0, -4, 3, 1], [-5, 4, -1, 0]]])
    errors = np.array([[[1, 0, 2, 0.1], [0, 0, 0, 0]]])
    parts = explain_rows(tangled, normal(), [0, 1])
    parts = replace(parts, values=values, std_error=errors)
    assert parts.reasons(2)["values"].tolist() == [5, 1, -5, -1]
    assert parts.reasons(2)["rank"].tolist() == [1, 2, 1, 2]
    assert parts.reasons(direction="either")["values"].tolist() == [5, -4, 1, -5, 4, -1]
    assert not len(replace(parts, values=0 * values).reasons())
