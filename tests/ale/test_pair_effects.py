"""The default pair: cells from their nearest rows, and missing values as a point."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import cross_validate

import sklearn_ale as sa
from sklearn_ale import accumulated_local_effects as ale
from sklearn_ale._ale.surface import nearest_rows, places, rows_a_cell
from sklearn_ale._base.axis import Axis, cyclic_axis, numeric_axis
from sklearn_ale._data.containers import as_table
from sklearn_ale._data.dataset import content_keys
from tests.helpers import (
    Recorder,
    additive,
    assert_same,
    encoded,
    interacting,
    mixed_frame,
    mixed_parts,
)
from tests.literal_pairs import default_pair

PAIRS = [("a", "b"), ("colour", "count"), ("b", "colour"), ("size", "flag")]


def with_missing_points(pair):
    """Return a pair's values, with a last point on each axis that can be missing."""
    values = pair.values
    if (row := pair.first_missing) is not None:
        values = np.concatenate([values, row[:, None]], axis=1)
    if (column := pair.second_missing) is not None:
        if pair.both_missing is not None:
            column = np.column_stack([column, pair.both_missing])
        values = np.concatenate([values, column[:, :, None]], axis=2)
    return values


def three_way(X):
    return np.sin(sum(mixed_parts(X).values()))


@pytest.mark.parametrize("missing", [pytest.param(0, marks=pytest.mark.slow), 0.25])
@pytest.mark.parametrize("pair", PAIRS)
def test_a_pair_equals_its_definition(pair, missing):
    X = mixed_frame(150, missing=missing)
    columns = list(map(X.columns.get_loc, pair))
    # The definition takes the earlier of tied rows, so put them in the package's order.
    told_apart = not X.dropna(subset=pair).duplicated(pair).any()
    X = X.iloc[np.argsort(content_keys(as_table(X), columns if told_apart else None))]
    weights = np.random.default_rng(0).uniform(0.2, 3, len(X))
    expected, at_rows = default_pair(three_way, X, weights, pair)

    effects = ale(three_way, X, [pair], sample_weight=weights)
    found = with_missing_points(effects[pair])[0]
    assert found.shape == tuple(
        size - X[name].notna().all()
        for size, name in zip(expected.shape, pair, strict=True)
    )
    assert_allclose(found, expected[: len(found), : found.shape[1]], atol=1e-9)
    assert_allclose(effects.transform(X)[:, 0], at_rows, atol=1e-9)
    deviation = np.sqrt(np.cov(at_rows, aweights=weights, ddof=0))
    assert_allclose(effects[pair].importance, deviation)
    assert deviation > 0.01


@pytest.mark.parametrize("seed", range(12))
def test_the_search_finds_what_measuring_every_row_does(seed):
    rng = np.random.default_rng(seed)
    shared, axes = rng.random(400) ** 2, []
    for kind in rng.choice(["levels", "numbers", "tied", "cycle"], 2):
        size = int(rng.choice([2, 3, 9, 25]))
        x = np.clip(shared + rng.normal(0, 0.05, 400), 0, 0.999) * (size - 1)
        x = x.round(1).clip(0, size - 1.1) if kind == "tied" else x
        locate = cyclic_axis if kind == "cycle" else numeric_axis
        axes.append(
            Axis(size, np.rint(x).astype(int))
            if kind == "levels"
            else locate(np.arange(size, dtype=float), x)
        )
    shape = [axis.size - 1 for axis in axes]
    cells, rows = nearest_rows(axes, np.arange(np.prod(shape)), 12)
    for cell, intervals in enumerate(np.ndindex(*shape)):
        distance = 0
        for axis, i, own, other in zip(
            axes, intervals, shape, shape[::-1], strict=True
        ):
            turns = np.array([[-own], [0], [own]]) * axis.cyclic
            gap = np.abs(places(axis) + turns - i - 0.5).min(axis=0) - 0.5
            distance = distance + (np.maximum(gap, 0) * other) ** 2
        n_used = max(12, np.count_nonzero(distance == 0))
        assert_allclose(
            np.sort(distance[rows[cells == cell]]), np.sort(distance)[:n_used]
        )


def test_very_many_cells_or_rows_take_fewer_rows_a_cell():
    assert rows_a_cell(1000, 100) == 20
    assert rows_a_cell(1000, 10_000) == 10
    assert rows_a_cell(1000, 250_000) == 5
    assert rows_a_cell(1000, 2_000_000) == 1
    assert rows_a_cell(10**6, 400) == 250


def test_weights_copies_and_the_order_of_rows():
    X = mixed_frame(140, missing=0.15)  # few enough for four bins, however repeated
    weights = np.random.default_rng(0).choice([0, 1, 2, 3], 140, p=[0.2, 0.5, 0.2, 0.1])
    weighted = ale(three_way, X, PAIRS, sample_weight=weights)
    repeated = X.iloc[np.repeat(np.arange(140), weights)].sample(frac=1, random_state=0)
    assert_same(
        weighted, ale(three_way, repeated, PAIRS), skip=("n_samples", "n_missing")
    )
    kept = weights > 0
    assert_same(weighted, ale(three_way, X[kept], PAIRS, sample_weight=weights[kept]))
    for pair in PAIRS:
        swapped = ale(three_way, X, [pair[::-1]], sample_weight=weights)[pair[::-1]]
        assert_allclose(
            with_missing_points(swapped).swapaxes(1, 2),
            with_missing_points(weighted[pair]),
            atol=1e-9,
        )


def test_trees_agree_with_predictions():
    X = mixed_frame(300, missing=0.15)
    learner = HistGradientBoostingRegressor(max_iter=15, min_samples_leaf=3)
    model = encoded(learner, X, one_hot=False).fit(X, interacting(X))
    by_trees = ale(model, X, PAIRS, method="tree")
    assert {effect.method for effect in by_trees.values()} == {"tree"}
    assert_same(by_trees, ale(model, X, PAIRS, method="brute"), skip=("method",))


def test_an_additive_model_and_an_unused_feature_give_zero():
    X = mixed_frame(200, missing=0.15)
    for effect in ale(additive, X, PAIRS).values():
        assert_allclose(with_missing_points(effect), 0, atol=1e-12)
    unused = ale(lambda X: X["a"] * X["count"], X, [("a", "b")])["a", "b"]
    assert not with_missing_points(unused).any()


def test_a_cliff_beside_the_data_leaves_no_trace():
    a, noise = np.random.default_rng(0).uniform(size=(2, 2000))
    X = np.column_stack([a, a + 0.05 * noise])
    effects = ale(lambda X: X[:, 0] + 100 * (X[:, 0] - X[:, 1] > 0.4), X, [(0, 1)])
    assert effects[0, 1].importance < 1e-9


def test_a_sparse_table_of_levels_is_recovered():
    rng = np.random.default_rng(0)
    table, shares = rng.normal(size=(30, 30)), 1 / np.arange(1, 31)
    X = rng.choice(30, size=(1000, 2), p=shares / shares.sum())
    options = {"features": [0, 1, (0, 1)], "categorical_features": [0, 1]}
    assert ale(lambda X: table[X[:, 0], X[:, 1]], X, **options).r2 > 0.8
    with pytest.warns(UserWarning, match="cells are empty"):
        assert ale(lambda X: table[X[:, 0], X[:, 1]], X, window=None, **options).r2 < 0


def gated(X):
    return 3 * np.isnan(X[:, 0]) * X[:, 1]


@pytest.fixture(scope="module")
def holes():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 2))
    X[:, 1] = rng.integers(4, size=600)
    X[rng.random(600) < 0.3, 0] = np.nan
    return X


def test_being_missing_interacts(holes):
    effects = ale(gated, holes, [0, 1, (0, 1)])
    pair, is_missing = effects[0, 1], np.isnan(holes[:, 0])
    assert_allclose(np.diff(pair.first_missing - pair.values[:, 0]), 3)
    assert (pair.second_missing, pair.both_missing) == (None, None)
    assert effects.r2 > 0.995
    assert_allclose(
        1 - np.var(gated(holes) - effects.predict(holes)) / np.var(gated(holes)),
        effects.r2,
    )
    assert_array_equal(pair.counts_with_missing[:-1, :-1], pair.counts)
    assert pair.counts_with_missing[-1].sum() == is_missing.sum() == pair.n_missing

    frame = effects.to_frame().query("term == 'x0 × x1'")
    assert "second_missing" not in frame
    assert_allclose(
        frame["first_missing"], pair.first_missing[0, frame["grid_1"].astype(int)]
    )
    assert_allclose(
        sa.load_json(effects.to_json()).predict(holes), effects.predict(holes)
    )


def test_a_feature_that_is_only_present_or_missing_interacts(holes):
    X = np.column_stack([holes[:, 0] * 0 + 1, holes[:, 1]])
    with pytest.warns(UserWarning, match="constant where it is observed"):
        assert ale(gated, X, [0, 1, (0, 1)]).r2 > 0.995


@pytest.mark.parametrize(
    "options", [{"n_bins": 5}, {"window": 2}, {"centering": "midpoint"}]
)
def test_only_no_window_gives_apleys_pair(holes, options):
    assert ale(gated, holes, [(0, 1)], **options)[0, 1].importance > 0
    effects = ale(gated, holes, [(0, 1)], **options | {"window": None})
    assert (effects[0, 1].nearest_rows, effects[0, 1].first_missing) == (None, None)
    assert effects[0, 1].importance == 0
    assert "Apley" in repr(effects)
    assert "Apley" not in repr(ale(gated, holes, [(0, 1)], **options))


def test_groups_folds_and_refits_keep_the_missing_point(holes):
    def gap(effect):  # the slope along x1 where x0 is missing, less where it is not
        return np.diff(effect.first_missing - effect.values[:, 1])

    groups = sa.effects_by_group(gated, holes, [(0, 1)], by=np.arange(600) % 2)
    assert_allclose(gap(groups.mean()[0, 1]), 3)
    assert_allclose(groups.mean()[0, 1].counts_with_missing.sum(), 600)

    learner = HistGradientBoostingRegressor(max_iter=8, learning_rate=0.6)
    fits = cross_validate(
        learner, holes, gated(holes), cv=2, return_estimator=True, return_indices=True
    )
    folds = sa.effects_by_fold(fits, holes, features=[(0, 1)])
    assert_allclose(gap(folds.mean()[0, 1]), 3, atol=0.3)
    refits = sa.refit_effects(learner, holes, gated(holes), [(0, 1)], n_refits=3)
    assert_allclose(gap(refits[0, 1]), 3, atol=0.5)


def test_a_cap_bounds_the_predictions():
    X = np.random.default_rng(0).normal(size=(3000, 2))
    X[::3, 0] = np.nan
    model = Recorder(lambda X: np.nan_to_num(X[:, 0], nan=2) * X[:, 1])
    capped = ale(model, X, [(0, 1)], max_samples_per_bin=2)[0, 1]
    assert capped.nearest_rows == 2
    assert model.n_rows < 3000 + 4 * 3 * capped.counts_with_missing.size
    whole = ale(model.function, X, [(0, 1)])[0, 1]
    assert_allclose(with_missing_points(capped), with_missing_points(whole), atol=1e-9)


@pytest.mark.parametrize("options", [{}, {"n_bins": 6}])
def test_a_pair_closes_round_a_cycle(options):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(900, 2)), columns=["x", "z"])
    X["hour"] = rng.integers(24, size=900)
    X.loc[::5, "x"] = np.nan

    def model(X):
        wave = np.cos(2 * np.pi * X["hour"] / 24)
        return wave * X["x"].fillna(2) * (1 + 0.2 * X["z"])

    terms = ["hour", "x", ("hour", "x"), ("x", "hour")]
    effects = ale(model, X, terms, views=[sa.Cyclic("hour", 24)], **options)
    surface = with_missing_points(effects["hour", "x"])
    assert_allclose(surface[:, 0], surface[:, -1], atol=1e-12)
    assert_allclose(
        with_missing_points(effects["x", "hour"]).swapaxes(1, 2), surface, atol=1e-9
    )
    assert options or effects.r2 > 0.92
