import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from sklearn.linear_model import LogisticRegression, Ridge

from sklearn_ale import accumulated_local_effects, rank_interactions

from .helpers import (
    Recorder,
    additive,
    assert_same,
    encoded,
    interacting,
    mixed_frame,
    mixed_parts,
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


def test_the_pairs_are_ordinary_effects_by_falling_importance():
    X = mixed_frame(600, missing=0.05)
    pairs = rank_interactions(interacting, X, max_pairs=4)
    importances = [effect.importance[0] for effect in pairs.values()]
    assert len(pairs) == 4
    assert importances == sorted(importances, reverse=True)
    assert_same(pairs, accumulated_local_effects(interacting, X, list(pairs)))
    assert list(rank_interactions(interacting, X, candidates=["b", "a"])) == [
        ("b", "a")
    ]


@pytest.mark.filterwarnings("ignore:.*may be mostly noise")
@pytest.mark.parametrize("seed", range(5))
def test_noise_in_sparse_cells_does_not_outrank_a_real_interaction(seed):
    X = np.random.default_rng(seed).normal(size=(2000, 4))
    X[:, 1] = X[:, 0] + 0.3 * X[:, 1]

    def model(X):
        # Patternless, and loudest where the first two features part and rows are few.
        noise = np.sin(1e4 * X[:, :3].prod(axis=1)) * np.abs(X[:, 0] - X[:, 1])
        return 2 * noise + 0.3 * X[:, 2] * X[:, 3]

    plain = accumulated_local_effects(model, X, [(2, 3), (0, 1), (0, 2), (1, 2)])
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


def test_missing_std_reveals_that_being_missing_interacts():
    def model(X):
        parts = mixed_parts(X)
        return X["b"].isna() * parts["a"] + parts["b"]

    X = mixed_frame(300, missing=0.2)
    assert ("a", "b") not in rank_interactions(model, X)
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


def test_a_pair_of_mostly_empty_cells_is_warned_of():
    with pytest.warns(
        UserWarning, match="'x1'.*88% of its cells are empty.*Group rare"
    ):
        accumulated_local_effects(
            *many_levels(1), [(0, 1)], categorical_features=[0, 1]
        )


@pytest.mark.parametrize("scale", [0.1, 0.01])
def test_such_a_pair_does_not_outrank_a_real_one(scale):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*may be mostly noise")
        pairs = rank_interactions(*many_levels(scale), categorical_features=[0, 1])
    assert next(iter(pairs)) == (2, 3)
