"""A column is taken for what it is: levels, an identifier, or a quantity."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import (
    FunctionTransformer,
    KBinsDiscretizer,
    OneHotEncoder,
    OrdinalEncoder,
    StandardScaler,
    TargetEncoder,
)

import sklearn_ale as sa
from sklearn_ale import testing
from tests.every_function import CALLS, Learner, make_setting


def shops(n_shops=12, n_rows=300):
    rng = np.random.default_rng(0)
    shop, own = rng.permutation(n_rows) % n_shops, rng.normal(size=n_shops)
    X = pd.DataFrame({"a": rng.normal(size=n_rows), "shop": 2 * shop})
    return X.assign(count=rng.integers(0, 6, n_rows)), X["a"] + own[shop], own


def one_hot():
    return OneHotEncoder(handle_unknown="ignore", sparse_output=False)


def encoded(encoder=None, key=("shop",)):
    key = list(key) if isinstance(key, tuple) else key
    columns = make_column_transformer(
        (encoder or one_hot(), key), remainder="passthrough"
    )
    return make_pipeline(columns, LinearRegression())


def as_text(X):
    return X.astype({"shop": str})


def library(name):
    return pytest.importorskip(name)


def boosted(**options):
    return ensemble.HistGradientBoostingRegressor(max_iter=3, **options)


DECLARING = {
    "one-hot": encoded,
    "ordinal": lambda: encoded(OrdinalEncoder()),
    "target": lambda: encoded(TargetEncoder()),
    "position": lambda: encoded(key=[-2]),
    "mask": lambda: encoded(key=[False, True, False]),
    "slice": lambda: encoded(key=slice("shop", "shop")),
    "callable": lambda: encoded(key=lambda X: ["shop"]),
    "imputed": lambda: encoded(make_pipeline(SimpleImputer(), one_hot())),
    "cast": lambda: make_pipeline(FunctionTransformer(as_text), encoded()),
    "reordered": lambda: make_pipeline(
        make_column_transformer(("passthrough", ["shop"]), remainder=StandardScaler()),
        boosted(categorical_features=[0]),
    ),
    "union": lambda: make_pipeline(make_union(encoded()[0]), Ridge()),
    "search": lambda: GridSearchCV(encoded(), {}, cv=2),
    "stack": lambda: ensemble.StackingRegressor([("m", encoded())], cv=2),
    "vote": lambda: ensemble.VotingRegressor([("r", Ridge()), ("m", encoded())]),
    "bagging": lambda: ensemble.BaggingRegressor(encoded(key=[1]), n_estimators=2),
    "targets": lambda: TransformedTargetRegressor(encoded()),
    "frozen": lambda: FrozenEstimator(encoded().fit(*shops()[:2])),
    "histogram": lambda: boosted(categorical_features=["shop"]),
    "category_encoders": lambda: make_pipeline(
        library("category_encoders").TargetEncoder(cols=["shop"]), Ridge()
    ),
    "skrub": lambda: make_pipeline(
        library("skrub").TableVectorizer(specific_transformers=[(one_hot(), ["shop"])]),
        Ridge(),
    ),
    "xgboost": lambda: library("xgboost").XGBRegressor(
        n_estimators=2, feature_types=["q", "c", "q"], enable_categorical=True, n_jobs=1
    ),
    "catboost": lambda: library("catboost").CatBoostRegressor(
        2, cat_features=["shop"], verbose=0, allow_writing_files=False, thread_count=1
    ),
}


def levels_of(effects):
    return [key for key, effect in effects.items() if effect.is_categorical[0]]


@pytest.mark.parametrize("name", DECLARING)
def test_numbers_are_levels_where_the_model_says_so(name):
    X, y, _ = shops()
    X = X.to_numpy() if name == "xgboost" else X
    effects = sa.accumulated_local_effects(DECLARING[name]().fit(X, y), X)
    assert levels_of(effects) == [1 if name == "xgboost" else "shop"]


def test_one_hot_encoded_shop_numbers_are_explained_whole():
    X, y, own = shops(150, 1000)
    effects = sa.accumulated_local_effects(encoded().fit(X, y), X)
    shop = effects["shop"]
    assert effects.r2 == pytest.approx(1)
    assert np.ptp(shop.values - own[shop.grid_values[0] // 2]) < 1e-9


def test_a_quantity_that_is_binned_and_then_encoded_stays_one():
    X, y, _ = shops()
    bins = KBinsDiscretizer(3, encode="ordinal", strategy="uniform")
    model = encoded(make_pipeline(bins, one_hot())).fit(X, y)
    assert levels_of(sa.accumulated_local_effects(model, X)) == []


def test_a_view_outranks_the_encoder():
    X, y, _ = shops()
    views = [sa.Cyclic("shop", 24)]
    model = encoded().fit(X, y)
    assert levels_of(sa.accumulated_local_effects(model, X, views=views)) == []


def test_a_rule_tries_only_the_codes_that_lightgbm_was_given():
    X, _, _ = shops()
    model = library("lightgbm").LGBMRegressor(
        n_estimators=5, min_data_per_group=5, cat_smooth=0, verbose=-1, n_jobs=1
    )
    model.fit(X, X["shop"], categorical_feature=["shop"])
    assert levels_of(sa.accumulated_local_effects(model, X)) == ["shop"]
    with pytest.raises(AssertionError) as raised:
        testing.assert_no_effect(model, X, ["shop"])
    given = {"categorical_features": ["shop"]}
    with pytest.raises(AssertionError) as expected:
        testing.assert_no_effect(model, X, ["shop"], **given)
    assert str(raised.value) == str(expected.value)


def test_refits_folds_comparisons_and_reports_ask_their_models():
    X, y, _ = shops()
    old, new = Ridge().fit(X, y), encoded().fit(X, y)
    folds = cross_validate(new, X, y, cv=2, return_estimator=True, return_indices=True)
    found = [
        sa.refit_effects(encoded(), X, y, n_refits=2),
        *sa.effects_by_fold(folds, X).values(),
        *sa.compare_models(new, old, X).curves.values(),
        sa.model_report({"new": new}, X).effects["new"],
        sa.ALETransformer(encoded()).fit(X, y).effects_,
    ]
    assert all(levels_of(effects) == ["shop"] for effects in found)


@pytest.mark.parametrize("views", ["auto", None])
@pytest.mark.parametrize("dtype", [int, float])
def test_every_code_of_a_lookup_is_a_grid_point(dtype, views):
    X, _, own = shops(150, 1000)

    def lookup(X):
        return X["a"] + own[X["shop"].to_numpy().astype(int) // 2]

    effects = sa.accumulated_local_effects(
        lookup, X.astype({"shop": dtype}), views=views
    )
    assert len(effects["shop"].grid_values[0]) == 150
    assert effects.r2 == pytest.approx(1)


@pytest.mark.parametrize("trees", [1, 20])
def test_whole_quantities_stay_numbers_for_a_forest_that_overfits(trees):
    rng = np.random.default_rng(0)
    X = rng.integers(0, [50, 100, 10**5], (300, 3))
    y = np.sin(X[:, 0] / 4) + rng.normal(size=300)
    model = ensemble.RandomForestRegressor(trees, random_state=0).fit(X, y)
    assert levels_of(sa.accumulated_local_effects(model, X)) == []


def test_ages_that_trees_learn_by_heart_stay_numbers():
    rng = np.random.default_rng(0)
    X = rng.integers(18, 90, (300, 1))
    model = ensemble.ExtraTreesRegressor(2, random_state=0).fit(X, rng.normal(size=300))
    assert levels_of(sa.accumulated_local_effects(model, X)) == []


@pytest.mark.parametrize("as_id", [str, int])
def test_an_identifier_absorbs_no_interaction(as_id):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(1000, 2)), columns=["a", "b"])
    X["id"], own = list(map(as_id, rng.permutation(1000))), rng.normal(size=1000)

    def model(X):
        return own[X["id"].astype(int)] * X["a"] * X["b"]

    X = X.astype({"id": "category"}) if as_id is str else X
    effects = sa.accumulated_local_effects(model, X)
    assert list(effects) == ["a", "b"] and effects.r2 < 0.1
    assert sa.load_json(effects.to_json()).identifiers == ("id",)
    assert "Identifiers, with no effect computed: 'id'" in repr(effects)
    with pytest.raises(ValueError, match="'id' is an identifier"):
        sa.accumulated_local_effects(model, X, ["a", "id"])
    with pytest.raises(AssertionError, match="id"):
        testing.assert_no_effect(model, X, ["id"])
    parts = sa.explain_rows(model, X, [0], n_permutations=4)
    assert parts.values.sum() == pytest.approx(model(X)[0] - model(X).mean())


class ReadsAddresses(Learner):
    def _basis(self, X):
        lengths = [len(address) for address in X["email"]]
        return np.column_stack([super()._basis(X.iloc[:, :5]), lengths])


# These hold the rows that were asked for.
BY_ROW = {"explain_rows", "RowDisplay.from_estimator"}


@pytest.mark.parametrize("name", sorted(set(CALLS) - BY_ROW))
def test_no_result_holds_an_identifier(name):
    s = make_setting()
    X = s.X.assign(email=[f"user{i}@marked" for i in range(len(s.X))])
    model, other = (ReadsAddresses(ridge).fit(X, s.y) for ridge in (0, 30))
    result = CALLS[name].run(replace(s, X=X, model=model, other=other))
    assert b"@marked" not in pickle.dumps(result)
    if hasattr(result, "identifiers") and name not in (
        "effects_by_group",
        "effects_by_fold",
        "compare_models",
    ):
        assert result.identifiers == ("email",)


@pytest.mark.parametrize("n_levels", [100, 900])
def test_thin_levels_do_not_drift(n_levels):
    """Each level's true effect is 0, and three rows measure it with an error of 0.6."""
    X, _, own = shops(n_levels, 3 * n_levels)
    X = X.assign(shop="s" + (X["shop"] // 2).astype(str))[["a", "shop"]]
    slopes = pd.Series(own, [f"s{i}" for i in range(n_levels)])

    def model(X):
        return X["shop"].map(slopes).astype(float) * X["a"]

    shop = sa.accumulated_local_effects(model, X, compare=["pd"])["shop"]
    assert shop.reference_levels is not None and shop.importance[0] < 0.8
    assert "pd" in shop.comparisons
