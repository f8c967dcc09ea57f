"""H statistics against their definitions, read literally, and closed forms."""

import pickle
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestRegressor,
)
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression, LogisticRegression

from sklearn_ale import OneHot, h_statistics
from tests.helpers import (
    Recorder,
    additive,
    encoded,
    interacting,
    mixed_frame,
    two_outputs,
)


def literal(predict, X, terms, weights=None):
    """Return every statistic by its definition, from full tables of mixed rows."""
    n = len(X)

    def centred(values):
        return values - np.average(values, axis=0, weights=weights)

    def dependence(columns):
        mixed = X.iloc[np.tile(np.arange(n), n)].reset_index(drop=True)
        for column in columns:
            mixed[column] = X[column].repeat(n).reset_index(drop=True)
        table = np.reshape(predict(mixed), (n, n, -1))
        return centred(np.average(table, axis=1, weights=weights))

    def square(values):
        return np.average(values**2, axis=0, weights=weights).sum()

    columns = {t: list(t) if isinstance(t, tuple) else [t] for t in terms}
    F = centred(np.reshape(predict(X), (n, -1)))
    own = {term: dependence(columns[term]) for term in terms}
    found = {"h2": square(F - sum(dependence([c]) for c in X)) / square(F)}
    for term in terms:
        rest = dependence([c for c in X if c not in columns[term]])
        found[term, "h2"] = square(F - own[term] - rest) / square(F)
        found[term, "total_importance"] = square(F - rest) / square(F)
        found[term, "main_importance"] = square(own[term]) / square(F)
    for a, b in combinations(terms, 2):
        joint = dependence(columns[a] + columns[b])
        found[a, b, "strength"] = np.sqrt(square(joint - own[a] - own[b]))
        found[a, b, "h2"] = square(joint - own[a] - own[b]) / square(joint)
    return found


def flatten(result):
    found = {"h2": result.h2}
    for term, statistics in result.items():
        for name in ("h2", "total_importance", "main_importance"):
            found[term, name] = getattr(statistics, name)
    for pair, statistics in result.pairs.items():
        for name in ("h2", "strength"):
            found[*pair, name] = getattr(statistics, name)
    return found


def assert_equals(result, expected):
    assert flatten(result) == pytest.approx(expected, abs=1e-10, rel=0)


TERMS = ["a", ("b", "count"), "colour", "flag"]


@pytest.fixture(scope="module")
def frame():
    return mixed_frame(40, missing=0.15)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("function", [interacting, two_outputs])
def test_predictions_equal_the_definitions(frame, function, weighted):
    weights = np.random.default_rng(0).integers(0, 4, 40) * 0.3 if weighted else None
    result = h_statistics(function, frame, TERMS, pairs="all", sample_weight=weights)
    assert result.method == "brute"
    assert_equals(result, literal(function, frame, TERMS, weights))


@pytest.mark.parametrize(
    "learner, target, one_hot",
    [
        (
            HistGradientBoostingRegressor(max_iter=15, min_samples_leaf=3),
            interacting,
            0,
        ),
        (RandomForestRegressor(4, random_state=0), two_outputs, 1),
        (GradientBoostingClassifier(n_estimators=15), lambda X: interacting(X) > 3, 1),
    ],
)
def test_trees_equal_the_definitions_through_a_pipeline(
    frame, learner, target, one_hot
):
    train = mixed_frame(200, seed=1, missing=0.15)
    model = encoded(learner, train, one_hot).fit(train, target(train))
    weights = np.random.default_rng(0).integers(0, 4, 40) * 0.3
    predict = getattr(model, "decision_function", model.predict)
    expected = literal(predict, frame, TERMS, weights)
    for method in ("tree", "brute"):
        result = h_statistics(
            model, frame, TERMS, pairs="all", method=method, sample_weight=weights
        )
        assert result.method == method
        assert_equals(result, expected)


def test_trees_use_every_row_by_default_and_take_all_columns_as_a_term():
    X = np.random.default_rng(0).normal(size=(900, 2))
    model = HistGradientBoostingRegressor(max_iter=5).fit(X, X[:, 0] * X[:, 1])
    result = h_statistics(model, X, [0, (0, 1)])
    assert (result.method, result.n_samples, result.sampled_rows) == ("tree", 900, None)
    assert result[0, 1].h2 == 0
    assert result[0, 1].total_importance == pytest.approx(1)


def test_probabilities_of_trees_use_every_row_for_terms_and_a_sample_for_pairs():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)), columns=[*"abc"])
    model = GradientBoostingClassifier(n_estimators=8).fit(X, X["a"] * X["b"] > X["c"])
    result = h_statistics(model, X, link=None, pairs="all", max_evaluations=400)
    assert (result.method, result.n_samples) == ("tree", 60)
    assert (result.pairs.method, result.pairs.n_samples) == ("sample", 20)
    assert repr(result).count("on a sample of 20 of 60 rows") == 1
    whole, part = (
        literal(lambda X: model.predict_proba(X)[:, 1], rows, [*"abc"], weights)
        for rows, weights in [
            (X, None),
            (X.iloc[result.pairs.sampled_rows], result.pairs.sampled_weights),
        ]
    )
    assert_equals(result, whole | {key: part[key] for key in part if len(key) == 3})


def test_a_product_has_its_closed_form():
    a, b, c = np.array([0.0, 1, 5]), np.array([-1.0, 2, 3, 4]), np.array([0.0, 10])
    X = np.array(list(product(a, b, c)))
    result = h_statistics(lambda X: X[:, 0] * X[:, 1] + 0.1 * X[:, 2], X)
    joint = a.var() * b.var()
    mains = [a.var() * b.mean() ** 2, b.var() * a.mean() ** 2, 0.01 * c.var()]
    total = joint + sum(mains)
    expected = {
        "h2": joint / total,
        (0, 1, "strength"): joint**0.5,
        (0, 1, "h2"): joint / (total - mains[2]),
    }
    for term, shared in enumerate([joint, joint, 0]):
        expected[term, "h2"] = shared / total
        expected[term, "main_importance"] = mains[term] / total
        expected[term, "total_importance"] = (mains[term] + shared) / total
    assert_equals(result, expected)


@pytest.mark.parametrize("scale", [1e-12, 1, 1e15])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_an_additive_model_has_exact_zeros(frame, scale, dtype):
    def model(X):
        return (scale * (additive(X) + 100)).astype(dtype)

    result = h_statistics(model, frame, pairs="all")
    assert result.h2 == 0
    assert {term.h2 for term in result.values()} == {0}
    assert {(pair.h2, pair.strength) for pair in result.pairs.values()} == {(0, 0)}
    assert all(term.total_importance > 0 for term in result.values())
    assert not h_statistics(model, frame).pairs


def test_an_additive_classifier_interacts_only_on_its_probabilities():
    X = np.random.default_rng(0).normal(size=(60, 3))
    model = LogisticRegression().fit(X, X.sum(axis=1) > 0)
    assert h_statistics(model, X).h2 == 0
    assert h_statistics(model, X, link=None).h2 > 0.01


def test_zero_over_zero_is_zero():
    X = np.random.default_rng(0).normal(size=(30, 3))
    assert h_statistics(lambda X: X[:, 0], X, pairs=[(1, 2)]).pairs[1, 2].h2 == 0
    with pytest.warns(UserWarning, match="response is constant"):
        result = h_statistics(lambda X: np.full(len(X), 0.1), X, pairs="all")
    assert set(flatten(result).values()) == {0}
    X[:, 2] = np.nan
    assert h_statistics(lambda X: X[:, 0], X)[2].total_importance == 0


def test_copies_of_a_column_are_judged_as_one():
    X = np.random.default_rng(0).normal(size=(50, 2))[:, [0, 0, 1]]
    result = h_statistics(
        lambda X: X[:, 0] * X[:, 1] + X[:, 2], X, [0, (0, 1), 2], views=None
    )
    assert result[0].h2 > 0.1
    assert result[0, 1].h2 == 0


def test_a_sample_is_stated_seeded_and_exact():
    X, model = mixed_frame(300), Recorder(interacting)
    weights = np.arange(300) >= 100
    options = {"pairs": "all", "max_evaluations": 950, "sample_weight": weights}
    result = h_statistics(model, X, TERMS, **options)
    assert (result.method, result.n_samples, result.n_rows) == ("sample", 30, 200)
    assert "a sample of 30 of 200 rows" in repr(result)
    assert result.sampled_rows.min() >= 100
    sample = X.iloc[result.sampled_rows]
    assert_equals(result, literal(interacting, sample, TERMS, result.sampled_weights))
    assert model.n_rows <= 200 + 900 * (4 + 3 + 6)  # terms, other columns, pairs
    assert h_statistics(interacting, X, "a", **options).h2 == pytest.approx(result.h2)
    assert h_statistics(interacting, X, "a", random_state=1, **options).h2 != result.h2


def test_a_sample_follows_skewed_weights():
    X = np.random.default_rng(0).normal(size=(5000, 2))
    weights = np.where(np.arange(5000) < 20, 1, 1e-7)
    model = lambda X: X[:, 0] * X[:, 1] + X[:, 0]  # noqa: E731
    sampled = h_statistics(model, X, sample_weight=weights, max_evaluations=2500)
    assert sampled.h2 == pytest.approx(h_statistics(model, X[:20]).h2, abs=1e-3)


def test_a_sample_finds_a_rare_flag_in_every_seed():
    X = np.random.default_rng(0).normal(size=(3000, 3))
    X[:, 2] = np.arange(3000) % 350 == 0
    share = np.var(45 * X[:, 2]) / np.var(X @ [1, 1, 45])
    for seed in range(40):
        options = {"method": "sample", "max_evaluations": 10_000, "random_state": seed}
        flag = h_statistics(lambda X: X @ [1, 1, 45], X, 2, **options)[2]
        assert 0 < flag.total_importance_std < 0.05
        assert abs(flag.total_importance - share) < 4 * flag.total_importance_std


def test_standard_errors_cover_the_figures_of_all_rows():
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(700, 3)), rng.exponential(size=700)
    X[:, 1] += 0.5 * X[:, 0]

    def table(**options):
        return h_statistics(
            lambda X: X[:, 0] * X[:, 1] + X[:, 0] + np.abs(X[:, 2]) * (X[:, 1] > 0),
            X,
            pairs=[(0, 1), (1, 2)],
            sample_weight=weights,
            **options,
        ).to_frame()

    exact = table(method="brute")
    assert "std_error" not in exact
    samples = [table(max_evaluations=22_500, random_state=seed) for seed in range(40)]
    scores = np.array([(s["value"] - exact["value"]) / s["std_error"] for s in samples])
    assert 0.88 < np.mean(np.abs(scores) < 1.96) < 0.99
    assert 0.75 < scores.std() < 1.25


def test_the_order_of_the_rows_does_not_change_a_sample():
    X, options = mixed_frame(200), {"max_evaluations": 900}
    one = h_statistics(interacting, X, TERMS, **options)
    other = h_statistics(interacting, X[::-1], TERMS, **options)
    assert_equals(other, flatten(one))
    assert other.h2_std == pytest.approx(one.h2_std)


def test_each_output_has_its_own_figures():
    X = np.array(list(product([-1, 0, 1], repeat=2)))

    def model(X):
        return np.column_stack([X[:, 0] * X[:, 1], 10 * X.sum(axis=1)])

    result = h_statistics(model, X)
    assert result.h2 == pytest.approx(1 / 301)
    assert_allclose(result.by_output["h2"], [1, 0])
    assert_allclose(result.summary(by_output=True)["main_importance"], [0, 0.5] * 2)
    assert_allclose(result.pairs.summary(by_output=True)["strength"], [2 / 3, 0])
    overall = result.to_frame().query("kind == 'overall'")
    values = overall[["value", "value: output 0", "value: output 1"]]
    assert_allclose(values, [[1 / 301, 1, 0]])


def test_target_picks_an_output_or_a_class(frame):
    both = h_statistics(two_outputs, frame, TERMS, pairs="all")
    second = h_statistics(two_outputs, frame, TERMS, pairs="all", target=1)
    assert second.output_names == both.output_names[1:]
    assert_equals(second, literal(lambda X: two_outputs(X)[:, 1], frame, TERMS))
    with pytest.raises(ValueError, match="Unknown target 2"):
        h_statistics(two_outputs, frame, target=2)

    X = np.random.default_rng(0).normal(size=(60, 2))
    labels = np.array([*"xyz"])[np.digitize(X[:, 0] * X[:, 1], [-0.2, 0.2])]
    model = GradientBoostingClassifier(n_estimators=4).fit(X, labels)
    last = h_statistics(model, X, target="z")
    assert last.output_names == ["z"]
    assert last.h2 == pytest.approx(h_statistics(model, X).by_output["h2"][2])
    model.fit(X, labels == "z")
    assert h_statistics(model, X, target=False).output_names == [False]


def test_few_distinct_rows_need_no_sample():
    X = np.random.default_rng(0).integers(0, 3, size=(2000, 2))
    result = h_statistics(lambda X: X[:, 0] * X[:, 1], X)
    assert (result.method, result.n_samples) == ("brute", 2000)


def test_automatic_pairs_are_all_that_interact_or_those_of_five():
    X = np.random.default_rng(0).normal(size=(40, 9))

    def model(X):
        return X[:, 2:7].sum(axis=1) ** 2 + 0.01 * X[:, 0] * X[:, 1] + X[:, 7]

    every = h_statistics(model, X).pairs
    assert set(every) == set(combinations(range(7), 2))
    strengths = [pair.strength for pair in every.values()]
    assert strengths == sorted(strengths, reverse=True)
    few = h_statistics(model, X, max_evaluations=1600).pairs
    assert set(few) == set(combinations(range(2, 7), 2))
    given = h_statistics(model, X, 7, pairs=[(1, 0), (0, 1)]).pairs
    assert list(given) == [(1, 0)]
    assert given[0, 1].strength == pytest.approx(every[0, 1].strength)


@pytest.mark.parametrize("library", ["polars", "pyarrow"])
def test_frames_of_other_libraries(frame, library):
    module = pytest.importorskip(library)
    columns = {c: frame[c].astype(object).where(frame[c].notna(), None) for c in frame}
    build = module.DataFrame if library == "polars" else module.table
    other = build({name: values.tolist() for name, values in columns.items()})
    result = h_statistics(interacting, other, TERMS)
    assert_equals(result, flatten(h_statistics(interacting, frame, TERMS)))
    assert type(result.to_frame()) is type(result.pairs.summary()) is type(other)


@pytest.mark.slow
def test_sparse_rows_one_hot_columns_and_workers():
    rng = np.random.default_rng(0)
    codes, x = rng.integers(0, 3, 40), rng.normal(size=40)
    coded = h_statistics(lambda X: X[:, 0] * X[:, 1], np.column_stack([codes, x]))
    result = h_statistics(
        lambda X: (X @ [0, 1, 2, 0]) * (X @ [0, 0, 0, 1]),
        sparse.csr_array(np.column_stack([np.eye(3)[codes], x])),
        views=[OneHot("g", [0, 1, 2])],
        n_jobs=2,
    )
    assert_allclose(list(flatten(result).values()), list(flatten(coded).values()))


def test_the_result_prints_tabulates_and_pickles(frame):
    result = h_statistics(two_outputs, frame, TERMS, pairs="all")
    copy = pickle.loads(pickle.dumps(result))
    assert flatten(copy) == flatten(result)
    assert "a × (b, count)" in repr(copy)
    assert copy._repr_html_().count("<table>") == 3
    assert result.summary()["total_importance"].is_monotonic_decreasing
    assert result.pairs.summary()["strength"].is_monotonic_decreasing
    assert sorted(result.to_frame()["value"]) == sorted(flatten(result).values())
    none = h_statistics(interacting, frame, pairs=None).pairs
    assert none.summary().shape == none.to_frame().shape == (0, 4)


@pytest.mark.parametrize(
    "options, message",
    [
        ({"pairs": "best"}, "pairs must be 'auto'"),
        ({"pairs": 5}, "pairs must be 'auto'"),
        ({"pairs": ("a", "b")}, "a list of pairs"),
        ({"pairs": [("a", "b", "flag")]}, "a list of pairs"),
        ({"pairs": [("a", ("a", "b"))]}, "share a column"),
        ({"pairs": [("a", "color")]}, "'color' in pairs.*'colour'"),
        ({"method": "fast"}, "method must be one of"),
        ({"method": "tree"}, "does not apply"),
        ({"max_evaluations": 3}, "at least 4"),
        ({"features": ("a", "b")}, "bare tuple"),
    ],
)
def test_bad_options_are_refused_before_any_prediction(frame, options, message):
    model = Recorder(interacting)
    with pytest.raises(ValueError, match=message):
        h_statistics(model, frame, **options)
    assert not model.batches


def test_an_unfitted_model_is_refused():
    with pytest.raises(NotFittedError):
        h_statistics(LinearRegression(), pd.DataFrame({"a": [1, 2]}))
