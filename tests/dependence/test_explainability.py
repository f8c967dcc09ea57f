import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import RandomForestRegressor

from sklearn_ale import pd_explainability, pd_forward_selection
from tests import literal
from tests.helpers import Recorder, assert_same, interacting, mixed_frame, two_outputs

TERMS = ["a", "b", "colour", ("size", "b"), ("a", "colour", "flag")]


@pytest.mark.parametrize("seed", range(3))
def test_brute_matches_the_definition(seed):
    X = mixed_frame(40, seed, missing=0.15)
    w = np.random.default_rng(seed).integers(0, 4, len(X)) if seed else np.ones(len(X))
    results = pd_explainability(
        interacting, X, TERMS, sample_weight=w if seed else None
    )
    assert_allclose(results.predictions[0], interacting(X[w > 0]))
    for result in results.values():
        dependence, score = literal.explainability(interacting, X, w, result.features)
        assert_allclose(result.partial_dependence[0], dependence[w > 0], atol=1e-12)
        assert_allclose(result.score, score)
        assert (result.method, result.std_error) == ("brute", 0)


def test_closed_forms():
    X = np.array([(u, v) for u in range(4) for v in range(4)], dtype=float)
    results = pd_explainability(lambda X: X @ [3, 1], X, [0, 1, (0, 1)])
    assert_allclose([r.score for r in results.values()], [0.9, 0.1, 1])
    # On the diagonal, f is x, and the partial dependence on the first feature is 3x.
    X = np.repeat(np.arange(5.0)[:, None], 2, axis=1)
    assert_allclose(
        pd_explainability(lambda X: X @ [3, -2], X, 0, views=None)[0].score, -3
    )


def test_weights_equal_repeated_rows():
    X = mixed_frame(50, missing=0.1)
    counts = np.random.default_rng(0).integers(0, 4, len(X))
    rows = np.repeat(np.arange(len(X)), counts)
    weighted = pd_explainability(two_outputs, X, TERMS, sample_weight=counts)
    for term, result in pd_explainability(two_outputs, X.iloc[rows], TERMS).items():
        assert_allclose(weighted[term].output_scores, result.output_scores)
        repeated = weighted[term].partial_dependence.repeat(counts[counts > 0], axis=1)
        assert_allclose(repeated, result.partial_dependence)


def test_several_outputs_pool_numerator_and_denominator():
    X = mixed_frame(60)
    result = pd_explainability(two_outputs, X, "a")["a"]
    assert_allclose(
        result.score, np.average(result.output_scores, weights=two_outputs(X).var(0))
    )


def test_brute_predicts_each_distinct_value_against_each_distinct_rest_once():
    X = np.random.default_rng(0).integers(0, [5, 3, 2], size=(400, 3))
    model = Recorder(lambda X: X.prod(axis=1))
    pd_explainability(model, X, 0)
    assert model.n_rows == 400 + 5 * 6


def test_auto_samples_only_beyond_the_budget():
    X, model = mixed_frame(200), Recorder(interacting)
    results = pd_explainability(
        model, X, ["flag", "a"], max_evaluations=2000, views=None
    )
    assert [(r.method, r.n_draws) for r in results.values()] == [
        ("brute", None),
        ("sample", 10),
    ]
    assert model.n_rows == 200 + 400 + 2000
    assert pd_explainability(model, X, "a", max_evaluations=1)["a"].n_draws == 4


@pytest.mark.parametrize("n_outputs", [1, 2, 6])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.slow
def test_the_sampled_score_is_unbiased_and_its_error_honest(n_outputs, weighted):
    rng = np.random.default_rng(0)
    X, mixing = rng.normal(size=(300, 3)), rng.normal(size=(3, n_outputs))
    w = rng.uniform(0.5, 2, len(X)) if weighted else None

    def model(X):
        return (
            np.column_stack([2 * X[:, 0], X[:, 0] * X[:, 1], np.sin(X[:, 2])]) @ mixing
        )

    def explain(**options):
        return pd_explainability(model, X, 0, sample_weight=w, **options)[0]

    exact = explain(method="brute").score
    runs = [
        explain(method="sample", max_evaluations=1500, random_state=s)
        for s in range(300)
    ]
    errors, stated = np.array([(run.score - exact, run.std_error) for run in runs]).T
    assert abs(errors.mean()) < 3 * errors.std() / np.sqrt(len(runs))
    assert np.mean(np.abs(errors) < 3 * stated) > 0.98
    assert 0.85 < errors.std() / stated.mean() < 1.15


def test_a_row_of_zero_weight_changes_no_sampled_score():
    X, w = mixed_frame(60), np.arange(60) % 3
    options = {"method": "sample", "max_evaluations": 400}
    kept = pd_explainability(
        interacting, X[w > 0], "a", sample_weight=w[w > 0], **options
    )["a"]
    result = pd_explainability(interacting, X, "a", sample_weight=w, **options)["a"]
    assert np.array_equal(result.partial_dependence, kept.partial_dependence)
    assert_allclose([result.score, result.std_error], [kept.score, kept.std_error])


def test_a_constant_response_scores_nan():
    with pytest.warns(UserWarning, match="constant on X"):
        result = pd_explainability(lambda X: np.full(len(X), 0.1), mixed_frame(), "a")
    assert np.isnan(result["a"].score)


@pytest.mark.parametrize("method", ["tree", "brute", "sample"])
def test_forward_selection_adds_the_best_feature_each_time(method):
    X = np.random.default_rng(0).normal(size=(80, 4))
    model = RandomForestRegressor(10, random_state=0).fit(X, X @ [0, 2, 0.7, 4])
    options = {"method": method, "max_evaluations": 8000}
    path = pd_forward_selection(model, X, **options)
    assert list(path) == [(3,), (3, 1), (3, 1, 2), (3, 1, 2, 0)]
    assert_same(path, pd_explainability(model, X, list(path), **options))
    assert_allclose(path[3, 1, 2, 0].score, 1)
    assert list(pd_forward_selection(model, X, min_score=0.97, **options))[-1] == (3, 1)
    assert list(
        pd_forward_selection(model, X, candidates=[0, 1], max_features=1, **options)
    ) == [(1,)]
