"""A rule fails where a valid row breaks it, and only there."""

import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor, VotingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from sklearn_ale import DateParts, OneHot, Related, accumulated_local_effects
from sklearn_ale.testing import (
    assert_effects_close,
    assert_monotonic,
    assert_no_effect,
)

DAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]


def failure(check, *arguments, **options):
    with pytest.raises(AssertionError) as caught:
        check(*arguments, **options)
    return str(caught.value)


def people(n_rows=300, seed=0):
    rng = np.random.default_rng(seed)
    age = rng.integers(18, 90, n_rows)
    return pd.DataFrame({"age": age, "a": rng.normal(size=n_rows)})


def test_a_lead_carries_its_followers():
    X = people().assign(square=lambda X: X.age**2)
    message = failure(assert_monotonic, lambda X: X.age - X.square / 100, X, {"age": 1})
    assert "= 50: 25\n" in message
    assert_monotonic(lambda X: X.age - X.square / 100, X[X.age <= 50], {"age": 1})


def test_columns_that_determine_each_other():
    X = people().assign(born=lambda X: 2024 - X.age)
    failure(assert_monotonic, lambda X: X.age, X, {"born": 1})
    failure(assert_no_effect, lambda X: X.age, X, "born")
    assert_monotonic(lambda X: X.age, X, {"born": -1})
    assert_no_effect(lambda X: X.age + X.born, X, ["age", "born"])
    with pytest.raises(ValueError, match="'born' cannot move without 'age'"):
        assert_monotonic(lambda X: X.age, X, {"age": 1, "born": 1})
    view = Related("age", ["born"], scale="exact")
    with pytest.raises(ValueError, match="'born' cannot move without 'age'"):
        assert_monotonic(lambda X: X.age, X, {"born": 1}, views=[view])


def test_trees_get_no_lead_without_its_followers():
    X = people().assign(age=lambda X: X.age * 3, born=lambda X: 2024 - X.age)
    for seed in range(3):
        tree = DecisionTreeRegressor(random_state=seed).fit(X, X.age)
        assert_monotonic(tree, X, {"age": 1})
    with pytest.raises(ValueError, match="a view moves it"):
        assert_monotonic(tree, X, {"age": 1}, method="tree")


@pytest.mark.parametrize("library", ["pandas", "polars", "bool", "int8", "sparse"])
def test_a_declared_level_that_no_row_has(library):
    sex = pd.Categorical(["F", "M"] * 20, categories=["F", "M", "X"])
    X, options = people(40).assign(sex=sex), {}
    if library == "polars":
        X = pl.DataFrame({"sex": list(sex)}, schema={"sex": pl.Enum(["F", "M", "X"])})
    elif library != "pandas":
        X = pd.get_dummies(X, dtype=float if library == "sparse" else library)
    dtypes = getattr(X, "dtypes", None)
    if library == "sparse":
        X, options = sparse.csr_array(X), {"feature_names": list(X)}

    def model(X):
        if library == "sparse":
            X = pd.DataFrame(X.toarray(), columns=options["feature_names"])
        else:
            assert list(X.dtypes) == list(dtypes)
        if library in ("pandas", "polars"):
            return np.asarray(X["sex"] == "X", dtype=float)
        assert (X[["sex_F", "sex_M", "sex_X"]].sum(axis=1) == 1).all()
        return 1.0 * X.sex_X

    assert "X': 1" in failure(assert_no_effect, model, X, "sex", **options)


@pytest.mark.parametrize("ordered", [False, True])
def test_a_level_that_only_an_arrow_dictionary_has(ordered):
    pa = pytest.importorskip("pyarrow")
    sex = pa.DictionaryArray.from_arrays([0, 1] * 5, ["M", "F", "X"], ordered=ordered)

    def model(X):
        return [float(level == "X") for level in X["sex"].to_pylist()]

    assert "'X': 1" in failure(assert_no_effect, model, pa.table({"sex": sex}), "sex")


def test_a_level_that_the_model_refuses_is_in_no_row():
    X = pd.DataFrame({"sex": pd.Categorical(["F", "M"] * 5, ["F", "M", "X"])})
    model = make_pipeline(OneHotEncoder(), DecisionTreeRegressor()).fit(X, np.ones(10))
    assert_no_effect(model, X, "sex")
    with pytest.raises(ValueError, match="cannot hold"):
        assert_no_effect(model, X, "sex", custom_values={"sex": ["F", "M", "Y"]})


@pytest.mark.parametrize("levels", [["F", "M", "X"], [10, 30, 20]])
@pytest.mark.parametrize("convert", [pd.DataFrame, pl.DataFrame])
def test_a_level_that_only_the_encoder_knows(levels, convert):
    columns = {"a": [1, 2] * 6, "v": levels * 4}
    encoder = make_column_transformer((OneHotEncoder(), [0, 1]))
    for last in (LinearRegression(), DecisionTreeRegressor()):
        model = make_pipeline(encoder, last).fit(convert(columns), [0, 0, 1] * 4)
        rows = convert({"a": [1, 2, 2, 1], "v": levels[:2] * 2})
        assert f"v = {levels[2]!r}: 1" in failure(assert_no_effect, model, rows, "v")
        assert_no_effect(model, rows, "a", tolerance=1e-9)


@pytest.mark.parametrize(
    "kind", ["encoder", "histogram", "lightgbm", "xgboost", "other encoder"]
)
def test_a_level_of_the_fit_is_checked_or_asked_for(kind):
    X = pd.DataFrame(
        {"a": np.arange(90) % 2, "v": pd.Categorical(["f", "m", "x"] * 30)}
    )
    if kind == "histogram":
        model = HistGradientBoostingRegressor(max_iter=2)
    elif kind == "lightgbm":
        model = pytest.importorskip("lightgbm").LGBMRegressor(
            n_estimators=2, verbose=-1
        )
    elif kind == "xgboost":
        xgboost = pytest.importorskip("xgboost", minversion="3.1")
        model = xgboost.XGBRegressor(n_estimators=2, enable_categorical=True)
    elif kind == "encoder":
        model = make_pipeline(OneHotEncoder(), DecisionTreeRegressor())
    else:
        encoder = pytest.importorskip("category_encoders").OneHotEncoder()
        model = make_pipeline(encoder, DecisionTreeRegressor())
    model.fit(X, 1.0 * (X.v == "x"))
    text = X[X.v != "x"].astype({"v": str})
    narrow = text.astype({"v": "category"})
    with pytest.raises(ValueError, match=r"knows the levels \['x'\] of 'v'"):
        assert_no_effect(model, narrow, "v")
    assert_no_effect(model, narrow, "v", custom_values={"v": ["f", "m"]})
    if kind not in ("lightgbm", "xgboost"):  # which take no text
        assert "v = 'x'" in failure(assert_no_effect, model, text, "v")


def test_what_an_imputer_fills_in_is_not_asked_for():
    X = pd.DataFrame({"v": pd.Categorical(["f", "m", None] * 10)})
    imputer = SimpleImputer(strategy="constant", fill_value="none")
    model = make_pipeline(imputer, OneHotEncoder(), DecisionTreeRegressor())
    assert_no_effect(model.fit(X, np.ones(30)), X, "v")
    failure(assert_no_effect, model.fit(X, X.v.isna()), X, "v")


def test_an_unused_level_of_a_lead_is_refused():
    sex = pd.Categorical(["F", "M"] * 50, ["F", "M", "X"])
    X = people(100).assign(sex=sex, code=sex.codes)
    with pytest.raises(ValueError, match="No row has the level 'X'"):
        assert_no_effect(lambda X: 1.0 * (X.sex == "X"), X, "sex")


def test_text_classes_need_a_target():
    X = people()
    model = LogisticRegression().fit(X, np.where(X.a > 0, "paid", "default"))
    with pytest.raises(ValueError, match="Name it with target"):
        assert_monotonic(model, X, {"a": 1})
    assert_monotonic(model, X, {"a": -1}, target="default")
    assert_monotonic(model.fit(X, X.a > 0), X, {"a": 1})


@pytest.mark.parametrize("levels", [DAYS, ["2", "9", "10"], ["<5", "5", "10+"]])
@pytest.mark.parametrize("unknown", [[], ["?"]])
def test_text_is_checked_in_its_own_order_without_placeholders(levels, unknown):
    X = pd.DataFrame({"v": (levels + unknown)[::-1] * 3})
    places = {level: i for i, level in enumerate(levels)} | {"?": 0.5}
    assert_monotonic(lambda X: X.v.map(places), X, {"v": 1})
    message = failure(assert_monotonic, lambda X: X.v.map(places), X, {"v": -1})
    assert f"v = {levels[0]!r}" in message and f"v = {levels[-1]!r}" in message
    if unknown:
        failure(assert_no_effect, lambda X: X.v == "?", X, "v")


@pytest.mark.parametrize("as_tree", [False, True])
def test_a_huge_value_excuses_no_other(as_tree):
    X = np.column_stack([np.arange(100.0), np.arange(100) % 2]).astype(np.float32)

    def function(X):
        return np.where(X[:, 0] == 99, 1e15, -X[:, 0]).astype(np.float32)

    model = function
    if as_tree:
        model = pytest.importorskip("xgboost").XGBRegressor(
            n_estimators=1, learning_rate=1, reg_lambda=0, base_score=0, n_jobs=1
        )
        model.fit(X, np.where(X[:, 0] == 99, 1e12, -1e3 * (X[:, 0] > 50)))
    assert "fail: 100 / 100" in failure(assert_monotonic, model, X, {0: 1})


def test_a_huge_value_does_not_bring_effects_close():
    X = people().to_numpy()
    X[0, 0] = 1000

    def effects(slope):
        def model(X):
            return np.where(X[:, 0] > 999, 1e12, slope * X[:, 1]).astype(np.float32)

        return accumulated_local_effects(model, X, [1])

    failure(assert_effects_close, effects(1), effects(-1), tolerance=0.1)


def test_a_narrow_dip_of_calibrated_or_voting_trees():
    x = np.concatenate([np.arange(11.0), 7.3217 + np.arange(3) * 1e-4])
    X, y = np.tile(x, 6)[:, None], np.tile((x > 4) & (x != x[-2]), 6)
    rows = np.array([[0.0], [5], [10]])
    tree = make_pipeline(StandardScaler(), DecisionTreeClassifier()).fit(X, y)
    for model in (
        CalibratedClassifierCV(tree, cv=3),
        CalibratedClassifierCV(FrozenEstimator(tree), method="isotonic"),
        make_pipeline(StandardScaler(), CalibratedClassifierCV(tree[-1], cv=2)),
        VotingRegressor(
            [("a", DecisionTreeRegressor()), ("b", DecisionTreeRegressor())]
        ),
    ):
        assert "x0 = 7.32" in failure(assert_monotonic, model.fit(X, y), rows, {0: 1})
        assert_monotonic(model, rows, {0: 1}, method="brute")


def test_one_postcode_of_many():
    X = pd.DataFrame({"postcode": 10_000 + 7 * np.arange(900), "a": np.arange(900) % 9})
    rare = X.postcode[778]  # whose own row has another `a`

    def model(X):
        return X.postcode / 1e6 - ((X.postcode == rare) & (X.a == 0))

    assert "fail: 100 / 900" in failure(assert_monotonic, model, X, {"postcode": 1})


def test_a_dip_at_one_value_is_not_hidden_by_the_slope():
    X = np.arange(1000.0)[:, None] + 0.5
    failure(assert_monotonic, lambda X: X - 1.5 * (X == 777.5), X, {0: 1}, n_bins=4)


def test_other_views_do_not_weaken_a_rule():
    X = pd.DataFrame({"when": pd.date_range("2020", periods=200, freq="13h")})
    X["a"] = people(200).a
    X["b"] = X.a + 0.1 * people(200, 1).a
    for views in ("auto", [DateParts("when"), Related("a", ["b"])]):
        model = lambda X: X.when.dt.hour + X.b - X.a  # noqa: E731
        for name in ("when", "a"):
            failure(assert_monotonic, model, X, {name: 1}, views=views)
            failure(assert_no_effect, model, X, name, views=views)


@pytest.mark.parametrize("sentinel", [-999, 0, 999])
@pytest.mark.parametrize("last", [LinearRegression(), DecisionTreeRegressor()])
def test_an_imputers_sentinel_is_a_missing_value(sentinel, last):
    x = np.append(np.arange(-9.0, 40, 2), [sentinel] * 4)
    X = pd.DataFrame({"x": x, "other": np.arange(len(x)) % 3 * 999.0 - 999})
    imputer = SimpleImputer(missing_values=sentinel, add_indicator=True)
    steps = make_column_transformer((imputer, ["x"]), remainder="passthrough")
    model = make_pipeline(steps, last).fit(X, np.where(x == sentinel, 15, x))
    assert_monotonic(model, X, {"x": 1}, tolerance=1e-9)
    assert "from -9.0 to 39.0" in failure(assert_monotonic, model, X, {"x": -1})
    model.fit(X, x == sentinel)
    assert "x = missing: 1" in failure(assert_no_effect, model, X, "x")
    model.fit(X, X.other == sentinel)
    assert "missing" not in failure(assert_no_effect, model, X, "other")


def test_codes_that_a_booster_declares():
    lightgbm = pytest.importorskip("lightgbm")
    X = people(600).assign(code=np.arange(600) % 8 * 2)[["code", "a"]]
    model = lightgbm.LGBMRegressor(
        n_estimators=30, min_data_per_group=1, cat_smooth=0, verbose=-1, n_jobs=1
    ).fit(X, X.code, categorical_feature=["code"])
    seven, six = model.predict(pd.DataFrame({"code": [7, 6], "a": 0.0}))
    assert seven < six or seven > model.predict(X[X.code == 8])[0]
    assert_monotonic(model, X, {"code": 1})
    assert "at all 8 levels" in failure(assert_monotonic, model, X, {"code": -1})


def encoded(age, colour, gap, a):
    """Return the valid rows that four independent quantities make."""
    columns = {"age": age, "square": (age - 9.0) ** 2, "senior": 1.0 * (age > 12)}
    dummies = {f"colour_{i}": 1.0 * (colour == i) for i in range(3)}
    return pd.DataFrame(columns | dummies | {"gap": gap, "a": a})


@pytest.mark.parametrize("seed", range(12))
def test_verdicts_are_those_of_brute_force(seed):
    rng = np.random.default_rng(seed)
    values = {
        "age": np.arange(2.0, 20, 2),
        "colour": np.arange(3),
        "gap": np.array([0, 1, 2, 3, np.nan]),
        "a": np.arange(4.0),
    }
    base = {name: rng.choice(some, 120) for name, some in values.items()}
    X = encoded(**base)
    y = X.fillna(2.5) @ (rng.normal(size=8) * (rng.random(8) < 0.4) / X.std())
    model = DecisionTreeRegressor(max_leaf_nodes=6, random_state=0).fit(X, y)
    options = {"method": ["auto", "brute"][seed % 2]}
    if seed % 3 == 0:
        options["views"] = [OneHot("colour", list(X)[3:6]), "auto"]

    def n_failing(check, rule):
        try:
            check(model, X, rule, **options)
        except AssertionError as error:
            return int(re.search(r"fail: (\d+)", str(error))[1])
        return 0

    for name, some in values.items():
        moved = (encoded(**base | {name: np.full(120, value)}) for value in some)
        curves = np.array(list(map(model.predict, moved)))
        named = {"age": ["age", "square", "senior"], "colour": ["colour", "colour_1"]}
        for column in named.get(name, [name]):
            expected = np.count_nonzero(np.ptp(curves, axis=0) > 1e-9)
            assert n_failing(assert_no_effect, [column]) == expected
        steps = np.diff(curves[~np.isnan(some)], axis=0)
        for sign in (1, -1) if name != "colour" else ():
            expected = np.count_nonzero((sign * steps < -1e-9).any(axis=0))
            assert n_failing(assert_monotonic, {name: sign}) == expected
    for column in ("square", "senior", "colour_1"):
        with pytest.raises(ValueError, match="cannot move without"):
            assert_monotonic(model, X, {column: 1}, **options)
