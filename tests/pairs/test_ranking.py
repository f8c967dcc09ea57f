import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from sklearn.linear_model import LogisticRegression, Ridge

from sklearn_ale import accumulated_local_effects, load_json, rank_interactions
from tests.helpers import (
    Recorder,
    additive,
    assert_same,
    encoded,
    interacting,
    mixed_frame,
    mixed_parts,
    two_outputs,
)

PLANTED = {(3, 17), (8, 41), (22, 23)}


def wide_table(n_rows=3000):
    rng = np.random.default_rng(0)
    correlation = 0.6 ** np.abs(np.subtract.outer(np.arange(50), np.arange(50)))
    return rng.normal(size=(n_rows, 50)) @ np.linalg.cholesky(correlation).T


def planted(X):
    joint = 2 * X[:, 3] * X[:, 17] + 1.5 * np.tanh(2 * X[:, 8]) * X[:, 41]
    return np.sin(X).sum(axis=1) / 3 + joint + 1.5 * X[:, 22] * X[:, 23]


@pytest.mark.parametrize("fitted", [False, True])
@pytest.mark.slow
def test_planted_pairs_rank_first_at_a_fraction_of_the_cost(fitted):
    X, function = wide_table(), planted
    if fitted:
        function = (
            HistGradientBoostingRegressor(random_state=0).fit(X, planted(X)).predict
        )
    model = Recorder(function)
    pairs = rank_interactions(model, X)
    share = model.n_rows / (4 * len(X) * 50 * 49 / 2)
    print(f"share of all pairs' predictions: {share:.3f}")
    assert set(list(pairs)[:3]) == PLANTED
    assert share < 1 / 5
    assert fitted or len(pairs) == 3


def test_many_disjoint_pairs_are_all_found():
    truth = [(i, 49 - i) for i in range(0, 20, 2)]
    pairs = rank_interactions(
        lambda X: sum(X[:, i] * X[:, j] for i, j in truth), wide_table()
    )
    assert set(pairs) == set(truth)


def test_the_pairs_are_ordinary_effects_by_their_measured_gain():
    X = mixed_frame(600, missing=0.05)
    pairs = rank_interactions(interacting, X, max_pairs=3)
    assert_same(pairs, accumulated_local_effects(interacting, X, list(pairs)))

    def r2(*terms):
        return accumulated_local_effects(interacting, X, [*X, *terms]).r2

    chosen, others = list(pairs), list(pairs.left_out)
    assert_allclose(pairs.main_effects_r2, r2())
    path = [r2(*chosen[:k]) for k in range(4)]
    assert_allclose(pairs.summary()["r2_gain"], np.diff(path))
    assert all(r2(other) <= path[1] for other in [*chosen[1:], *others[:2]])
    assert "max_pairs was reached" in pairs.left_out[others[0]]
    assert pairs.left_out["a", "flag"] == "the two features do not interact"
    assert len(chosen) + len(others) == 15
    assert list(rank_interactions(interacting, X, candidates=["b", "a"])) == [
        ("b", "a")
    ]


def test_the_ranking_prints_its_gains_and_is_stored():
    pairs = rank_interactions(two_outputs, mixed_frame(200), max_pairs=2)
    text = repr(pairs)
    assert f"{next(iter(pairs.r2_gain.values())):.4g}" in text
    assert "cumulative_r2" not in text
    assert f"{pairs.r2:.3f}" not in text
    assert text.endswith("Left out 13 pairs: see left_out.")
    assert len(pairs.summary()) == 4
    for copy in (pickle.loads(pickle.dumps(pairs)), load_json(pairs.to_json())):
        assert (repr(copy), copy.left_out) == (text, pairs.left_out)


def test_a_sparse_table_of_levels_ranks_first():
    rng = np.random.default_rng(0)
    table, shares = rng.normal(size=(30, 30)), 1 / np.arange(1, 31)
    levels = rng.choice(30, size=(1000, 2), p=shares / shares.sum())
    X = np.column_stack([levels, rng.normal(size=(1000, 2))])

    def model(X):
        return table[X[:, 0].astype(int), X[:, 1].astype(int)] + 0.2 * X[:, 2] * X[:, 3]

    pairs = rank_interactions(model, X, categorical_features=[0, 1])
    assert list(pairs) == [(0, 1), (2, 3)]
    assert pairs.r2_gain[0, 1] > 0.5


@pytest.mark.parametrize("seed", range(3))
def test_an_interaction_of_three_claims_no_gain_that_it_lacks(seed):
    X = np.random.default_rng(seed).normal(size=(1000, 4))

    def model(X):
        return X[:, 0] * np.sign(X[:, 1] * X[:, 2]) + 0.3 * X[:, 3]

    pairs = rank_interactions(model, X)
    assert {*pairs, *pairs.left_out} == {(0, 1), (0, 2), (1, 2)}
    total = accumulated_local_effects(model, X, [0, 1, 2, 3, *pairs]).r2
    assert_allclose(pairs.main_effects_r2 + sum(pairs.r2_gain.values()), total)
    assert all(gain > 0 for gain in pairs.r2_gain.values())
    assert set(pairs.doubtful) <= set(pairs.left_out)


def test_a_feature_of_too_many_levels_is_named():
    rng = np.random.default_rng(0)
    X = np.column_stack([np.arange(2400) % 1200, rng.normal(size=(2400, 3))])
    pairs = rank_interactions(
        lambda X: np.sin(X[:, 0]) * X[:, 1] + X[:, 1] * X[:, 2] + X[:, 3],
        X,
        categorical_features=[0],
    )
    assert list(pairs) == [(1, 2)]
    assert list(pairs.left_out) == [(0, 1), (0, 2), (0, 3)]
    assert pairs.doubtful == ((0, 1), (0, 2))
    assert "'x0' has 1,200 levels" in repr(pairs)


def test_pairs_beyond_the_shortlist_are_named():
    X = np.random.default_rng(0).normal(size=(100, 9))
    pairs = rank_interactions(lambda X: X.sum(axis=1) ** 2, X, max_pairs=1)
    assert len(pairs) + len(pairs.left_out) == 36
    assert sum("not computed" in why for why in pairs.left_out.values()) == 6


@pytest.mark.filterwarnings("ignore:.*may be mostly noise")
@pytest.mark.parametrize("seed", range(5))
def test_noise_in_sparse_cells_does_not_outrank_a_real_interaction(seed):
    X = np.random.default_rng(seed).normal(size=(2000, 4))
    X[:, 1] = X[:, 0] + 0.3 * X[:, 1]

    def model(X):
        # Patternless, and loudest where the first two features part and rows are few.
        noise = np.sin(1e4 * X[:, :3].prod(axis=1)) * np.abs(X[:, 0] - X[:, 1])
        return 2 * noise + 0.3 * X[:, 2] * X[:, 3]

    terms = [(2, 3), (0, 1), (0, 2), (1, 2)]
    plain = accumulated_local_effects(model, X, terms, window=None)
    assert plain.summary()["term"][0] != "x2 × x3"
    assert next(iter(rank_interactions(model, X))) == (2, 3)


@pytest.mark.parametrize(
    "classifier",
    [
        LogisticRegression(max_iter=1000),
        HistGradientBoostingClassifier(max_depth=1),
    ],
)
def test_an_additive_classifier_shows_none(classifier):
    X = mixed_frame(400)
    model = encoded(classifier, X).fit(X, additive(X) > 3)
    pairs = rank_interactions(model, X)
    assert (len(pairs), pairs.link) == (0, "logit")
    assert len(pairs.summary()) == len(pairs.to_frame()) == 0
    assert len(rank_interactions(model, X, link=None)) > 0


def test_being_missing_is_found_to_interact():
    def model(X):
        parts = mixed_parts(X)
        return X["b"].isna() * parts["a"] + parts["b"]

    X = mixed_frame(300, missing=0.2)
    pairs = rank_interactions(model, X)
    assert list(pairs) == [("a", "b")]
    assert pairs.main_effects_r2 + pairs.r2_gain["a", "b"] > 0.99
    both = rank_interactions(lambda X: 1.0 * X["b"].isna() * X["colour"].isna(), X)
    assert list(both) == [("b", "colour")]
    effect = accumulated_local_effects(model, X, "b")["b"]
    assert_allclose(effect.missing_std, X["a"][X["b"].notna()].std(ddof=0))


def test_float32_rounding_is_no_interaction():
    X = (
        np.random.default_rng(0)
        .normal([2000, 37, -120], [9, 1, 1], (500, 3))
        .astype("f4")
    )
    y = X @ np.array([0.5, 1, 1], dtype="f4")
    assert not rank_interactions(Ridge().fit(X, y - y.mean()), X)


def many_levels(scale):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(200, size=(5000, 2)), rng.normal(size=(5000, 2))])
    g = rng.normal(size=200)

    def model(X):
        nominal = g[X[:, 0].astype(int)] * g[X[:, 1].astype(int)]
        return scale * nominal + (scale < 1) * X[:, 2] * X[:, 3]

    return model, X


def test_mostly_empty_cells_are_warned_of_under_apleys_rule():
    with pytest.warns(
        UserWarning, match="'x1'.*88% of its cells are empty.*window='auto'"
    ):
        accumulated_local_effects(
            *many_levels(1), [(0, 1)], categorical_features=[0, 1], window=None
        )


def test_such_a_pair_does_not_outrank_a_real_one_and_is_named():
    pairs = rank_interactions(
        *many_levels(0.1), categorical_features=[0, 1], window=None
    )
    assert list(pairs) == [(2, 3)]
    assert pairs.doubtful == ((0, 1),)
    assert "Left out (0, 1): adding its surface would lower r2 by" in repr(pairs)
