"""Features of over 1,000 levels: the rule, and every call that meets one."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder
from sklearn.tree import DecisionTreeRegressor

from sklearn_ale import (
    ALETransformer,
    accumulated_local_effects,
    effects_by_group,
    find_regions,
    h_statistics,
    pd_explainability,
    rank_interactions,
)
from tests.helpers import Recorder, assert_same
from tests.views.common import as_pandas, assert_curve, convert

NAMES = [f"shop {i}" for i in range(3000)]
WORTH = pd.Series(np.random.default_rng(0).normal(size=3000), NAMES)


def shops(n_rows=6000):
    rng = np.random.default_rng(1)
    shop = rng.permutation([*NAMES, *rng.choice(NAMES[:200], n_rows - 3000)])
    z = 0.5 * WORTH[shop].to_numpy() + rng.normal(size=n_rows)
    return pd.DataFrame({"shop": shop, "z": z, "w": rng.normal(size=n_rows)})


def additive(X):
    X = as_pandas(X)
    return 3 * X["shop"].map(WORTH).astype(float).fillna(10) + X["z"]


def interacting(X):
    return additive(X) * (2 + np.tanh(X["z"])) + X["z"] * X["w"]


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_an_additive_model_is_exact_and_the_feature_is_ranked(library):
    frame = shops()
    frame.loc[frame["shop"].duplicated() & (frame.index % 9 == 0), "shop"] = None
    X = convert(frame, library)
    effects = accumulated_local_effects(additive, X)
    shop = effects["shop"]
    assert len(shop.grid_values[0]) == 3000 and shop.n_lone_rows == 2800
    assert_curve(shop, lambda levels: 3 * WORTH[levels].to_numpy())
    assert_allclose(effects.predict(X), additive(X), atol=1e-9)
    title, _, first, *_ = repr(effects).splitlines()
    assert "8 reference levels with 2,800 rows alone" in title and "shop" in first


def test_the_rule_literally_and_its_cost():
    X, model = shops(), Recorder(interacting)
    weights = np.random.default_rng(2).integers(1, 4, len(X))
    effect = accumulated_local_effects(model, X, "shop", sample_weight=weights)["shop"]
    assert model.n_rows <= 9 * len(X) + 64
    at_references = [interacting(X.assign(shop=r)) for r in effect.reference_levels]
    contrast = interacting(X) - np.mean(at_references, axis=0)
    parts = pd.DataFrame({"sum": contrast * weights, "mass": weights}).groupby(
        X["shop"]
    )
    means = parts["sum"].sum() / parts["mass"].sum()
    expected = means[effect.grid_values[0]] - np.average(contrast, weights=weights)
    assert_allclose(effect.values[0], expected, atol=1e-9)
    repeated = X.loc[X.index.repeat(weights)].sample(frac=1, random_state=0)
    again = accumulated_local_effects(interacting, repeated, "shop")["shop"]
    assert_allclose(again.values, effect.values, atol=1e-9)


def test_trees_give_the_response_at_the_references():
    X = shops()
    y = interacting(X)
    X.loc[::50, "shop"] = None
    encoder = make_column_transformer(
        (OrdinalEncoder(), ["shop"]), ("passthrough", ["z"])
    )
    model = make_pipeline(encoder, DecisionTreeRegressor(max_depth=8)).fit(X, y)
    fast, slow = (
        accumulated_local_effects(model, X, "shop", method=method)
        for method in ("tree", "brute")
    )
    assert fast["shop"].method == "tree" and fast["shop"].reference_levels is not None
    assert_same(slow, fast, skip=("method",), atol=1e-9)


def test_an_unused_identifier_is_zero_and_options_hold():
    X = shops()
    assert not accumulated_local_effects(lambda X: X["z"] / 3, X)["shop"].values.any()
    with pytest.warns(UserWarning, match="'shop' has no partial dependence"):
        effect = accumulated_local_effects(
            additive,
            X,
            "shop",
            reference={"shop": "shop 7"},
            compare=["pd", "marginal"],
        )["shop"]
    assert list(effect.comparisons) == ["marginal"]
    assert_allclose(
        effect.values[0],
        3 * (WORTH - WORTH["shop 7"])[effect.grid_values[0]],
        atol=1e-9,
    )
    assert_same(*(accumulated_local_effects(interacting, X, n_jobs=n) for n in (1, 2)))


def test_small_groups_follow_the_rule_of_the_whole_table():
    X = shops()
    groups = effects_by_group(additive, X, "shop", by=np.arange(len(X)) % 8)
    for effects in groups.values():
        assert len(effects["shop"].grid_values[0]) < 1000
        assert effects["shop"].reference_levels is not None
        assert_curve(effects["shop"], lambda levels: 3 * WORTH[levels].to_numpy())


def test_explainability_and_h_statistics_take_it():
    X = shops()
    assert pd_explainability(additive, X, max_evaluations=40_000)["shop"].score > 0.8
    assert (
        h_statistics(additive, X, max_evaluations=2500)["shop"].total_importance > 0.5
    )


def test_calls_that_cannot_take_it_say_so():
    X = shops()
    with pytest.raises(
        ValueError, match="3,000 levels, and in a pair the limit is 1,000"
    ):
        accumulated_local_effects(additive, X, [("z", "shop")])
    pairs = rank_interactions(interacting, X)
    assert list(pairs) == [("z", "w")] and "3,000 levels" in pairs.left_out["shop", "z"]
    regions = find_regions(interacting, X)
    assert "not searched, for thin levels: shop" in repr(regions)
    assert regions["shop"].rules == ["all rows"] and regions["w"].gain > 0


def test_the_transformer_has_a_column_for_it():
    X = shops()[["shop"]].assign(kind=lambda X: X.index % 2 == 0)
    model = make_pipeline(OneHotEncoder(), Ridge()).fit(X, WORTH[X["shop"]])
    step = ALETransformer(FrozenEstimator(model)).fit(X)
    assert step.get_feature_names_out().tolist() == ["shop", "kind"]
    predictions = model.predict(X)  # which are a sum of the two effects
    assert_allclose(
        step.transform(X).sum(axis=1), predictions - predictions.mean(), atol=1e-9
    )
