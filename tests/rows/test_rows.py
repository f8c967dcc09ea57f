"""The parts of single rows, against Shapley values by enumeration."""

import pickle
from functools import partial
from itertools import combinations
from math import comb

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression

from sklearn_ale import (
    Cyclic,
    DateParts,
    OneHot,
    Related,
    SinCos,
    accumulated_local_effects,
    explain_rows,
    load_json,
)
from sklearn_ale._rows import shapley, ways
from tests.helpers import encoded, interacting, mixed_frame

sampled = partial(explain_rows, method="sample")


def normal(n_rows=200, n_columns=4, seed=0):
    return np.random.default_rng(seed).normal(size=(n_rows, n_columns))


def tangled(X):
    a, b, c, d = np.asarray(X, dtype=float).T[:4]
    return np.sin(2 * a) + a * b + np.tanh(b * c * d) + np.maximum(c, d)


def enumerated(model, X, row, weights=None):
    """Return a row's Shapley values by their definition, over all sets of columns."""
    n = X.shape[1]

    def worth(columns):
        mixed = X.copy()
        for column in columns:
            if isinstance(X, pd.DataFrame):
                mixed[X.columns[column]] = row.iloc[[0] * len(X), column].array
            else:
                mixed[:, column] = row[column]
        return np.average(model(mixed), weights=weights)

    worths = {s: worth(s) for k in range(n + 1) for s in combinations(range(n), k)}
    return np.array(
        [
            sum(
                (worths[tuple(sorted((*s, j)))] - value) / (n * comb(n - 1, len(s)))
                for s, value in worths.items()
                if j not in s
            )
            for j in range(n)
        ]
    )


def assert_adds_up(parts, predictions=None):
    total = parts.base[:, None] + parts.values.sum(axis=2)
    assert_allclose(total, parts.predictions, atol=1e-12)
    if predictions is not None:
        assert_allclose(parts.predictions, np.atleast_2d(predictions), atol=1e-12)


def assert_alike(first, second):
    for name in ("values", "from_curves", "std_error", "base", "predictions"):
        assert_allclose(getattr(first, name), getattr(second, name), atol=1e-10)


@pytest.mark.parametrize("weighted", [False, True])
def test_parts_are_the_shapley_values(weighted):
    X = normal(60)
    weights = np.random.default_rng(1).exponential(size=60) if weighted else None
    parts = sampled(tangled, X, [3, 8], n_permutations=24_000, sample_weight=weights)
    exact = np.array([enumerated(tangled, X, X[i], weights) for i in (3, 8)])
    assert (np.abs(parts.values[0] - exact) < 4 * parts.std_error[0]).all()
    assert parts.std_error.max() < 0.01 < np.abs(exact).mean() / 10
    assert_allclose(parts.base, np.average(tangled(X), weights=weights))
    assert_adds_up(parts, tangled(X[[3, 8]]))


def test_parts_of_a_frame_with_levels_and_missing_values():
    X = mixed_frame(40, missing=0.15)
    parts = sampled(interacting, X, [5], n_permutations=4000)
    exact = enumerated(interacting, X, X.iloc[[5]])
    assert (np.abs(parts.values[0, 0] - exact) < 4 * parts.std_error[0, 0] + 1e-9).all()


def test_steps_are_those_of_literal_walks(monkeypatch):
    monkeypatch.setattr(shapley, "_MAX_CELLS", 30)
    X = np.random.default_rng(0).integers(0, 2, (12, 4)).astype(float)  # many ties
    walks = shapley.draw_walks(np.arange(12), None, np.ones(12), X.T[:, None], 9, 0)
    rows, table = np.arange(12), np.vstack([X[walks.starts], X])
    game = shapley.Game(
        lambda _, donors: tangled(table[donors.T, np.arange(4)])[None],
        tangled(table)[None],
        table,
        9 + rows,
    )
    steps = shapley.mean_steps(walks.orders, game)
    literal = np.zeros((12, 4, 9))
    for row in rows:
        for walk, order in enumerate(walks.orders):
            here = X[[walks.starts[walk // 2]]]
            for feature in order:
                before = tangled(here)[0]
                here[0, feature] = X[row, feature]
                literal[row, feature, walk // 2] += (tangled(here)[0] - before) / 2
    assert_allclose(steps[0], literal, atol=1e-12)


@pytest.mark.parametrize("n_permutations", [1, 4, 256])
def test_a_linear_model_is_exact(n_permutations):
    X, slopes = normal(), np.array([3.0, -2.0, 0.5, 0.0])
    X[:, 1] -= X[:, 0]
    model = LinearRegression().fit(X, X @ slopes + 7)
    parts = sampled(model, X, range(5), n_permutations=n_permutations)
    assert_allclose(parts.values[0], slopes * (X[:5] - X.mean(axis=0)), atol=1e-10)
    assert_allclose(parts.with_others, 0, atol=1e-10)
    if n_permutations == 1:
        assert np.isnan(parts.std_error).all()
    else:
        assert parts.std_error.max() < 1e-10


def test_standard_errors_cover():
    X = normal(150)
    exact = np.array([enumerated(tangled, X, row) for row in X[:12]])
    runs = [sampled(tangled, X, range(12), random_state=s) for s in range(40)]
    z = np.array([(r.values[0] - exact) / r.std_error[0] for r in runs])
    assert 0.92 < (np.abs(z) < 1.96).mean() < 0.98
    errors = np.array([run.values[0] - exact for run in runs])
    assert np.abs(errors.mean(axis=0) / errors.std(axis=0)).max() < 4 / np.sqrt(40)


def test_a_single_rare_row_is_within_the_error():
    X = np.column_stack([normal(3000, 1), np.zeros((3000, 2))])
    X[0, 1:] = 1

    def model(X):
        return X[:, 0] + 900 * X[:, 1] * X[:, 2]

    parts = sampled(model, X, [1])
    gaps = np.abs(parts.values[0, 0] - enumerated(model, X, X[1]))
    assert (gaps <= 2 * parts.std_error[0, 0] + 1e-9).all()
    assert_adds_up(parts)


def test_an_unread_feature_gets_nothing():
    parts = sampled(tangled, normal(n_columns=5), range(20))
    assert not parts.values[..., 4].any()
    assert not parts.std_error[..., 4].any()


def test_a_lone_feature_gets_all_and_a_constant_model_nothing():
    X = normal(n_columns=1)
    parts = explain_rows(lambda X: np.exp(X[:, 0]), X, [0, 1])
    assert_allclose(parts.values[0], np.exp(X[:2]) - np.exp(X).mean())
    assert_allclose(parts.std_error, 0, atol=1e-12)
    assert not explain_rows(lambda X: np.ones(len(X)), normal(), 0).values.any()


def test_from_curves_is_what_the_plots_show():
    X = mixed_frame()
    parts = explain_rows(interacting, X, range(10))
    effects = accumulated_local_effects(interacting, X)
    assert parts.term_names == list(X.columns)
    assert_allclose(parts.from_curves[0], effects.transform(X[:10]), atol=1e-12)
    assert_allclose(parts.from_curves + parts.with_others, parts.values)


def test_a_row_does_not_depend_on_the_others_asked_for(monkeypatch):
    X = mixed_frame(missing=0.1)
    alone = sampled(interacting, X, 7)
    assert_alike(alone, sampled(interacting, X, X.iloc[[7]]))
    monkeypatch.setattr(ways, "_MAX_STEPS", 5000)  # three rows at once
    together = sampled(interacting, X, slice(None, 20))
    for name in ("values", "from_curves", "std_error"):
        assert_allclose(
            getattr(together, name)[:, [7]], getattr(alone, name), atol=1e-12
        )


def test_weights_are_repeated_rows_in_any_order():
    X, rng = normal(80).round(1), np.random.default_rng(0)
    weights = rng.integers(0, 4, 80)
    rows, options = X[weights > 0][:3], {"n_bins": 8, "window": None}
    weighted = sampled(tangled, X, rows, sample_weight=weights, **options)
    repeated = rng.permutation(X.repeat(weights, axis=0))
    assert_alike(weighted, sampled(tangled, repeated, rows, **options))


def test_a_row_of_no_weight_can_be_explained():
    X = normal()
    X[0] = 0
    parts = explain_rows(tangled, X, [0], sample_weight=np.arange(200) > 0)
    assert_alike(parts, explain_rows(tangled, X[1:], X[:1]))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_pipeline_of_trees_is_explained_in_probabilities(n_classes):
    X = mixed_frame(300)
    y = pd.qcut(interacting(X), n_classes, labels=False).astype(str)
    model = encoded(HistGradientBoostingClassifier(max_iter=8), X).fit(X, y)
    parts = explain_rows(model, X, [1, 2], n_permutations=16, link=None)
    assert parts.scale == "probability"
    assert parts.output_names == (["1"] if n_classes == 2 else ["0", "1", "2"])
    assert_adds_up(parts, model.predict_proba(X[1:3]).T[n_classes == 2 :])
    if n_classes == 3:
        assert_allclose(parts.base, model.predict_proba(X).mean(axis=0))


def test_a_logistic_regression_is_exact_in_log_odds():
    X = normal()
    model = LogisticRegression().fit(X, tangled(X) > 0.5)
    parts = explain_rows(model, X, [4], link="logit")
    assert_allclose(parts.values[0], model.coef_ * (X[4] - X.mean(axis=0)), atol=1e-9)


def test_each_output_is_explained_as_if_alone():
    X = normal()
    both = explain_rows(lambda X: np.c_[X[:, 0] * X[:, 1], tangled(X)], X, [0, 1])
    alone = explain_rows(tangled, X, [0, 1])
    assert_allclose(both.values[1:], alone.values, atol=1e-12)
    assert_allclose(both.std_error[1:], alone.std_error, atol=1e-12)


@pytest.mark.parametrize(
    "backend", ["threading", pytest.param("loky", marks=pytest.mark.slow)]
)
@pytest.mark.parametrize("rows", [[3], range(9)])
def test_workers_change_no_value(backend, rows):
    X = mixed_frame()
    with parallel_config(backend):
        parts = sampled(interacting, X, rows, n_jobs=2)
    assert_alike(parts, sampled(interacting, X, rows))


def test_many_rows_show_progress_and_go_in_bounded_batches(capsys, monkeypatch):
    monkeypatch.setattr(ways, "_MAX_STEPS", 2**14)
    sizes = []
    sampled(
        lambda X: sizes.append(len(X)) or tangled(X), normal(), range(200), verbose=1
    )
    assert max(sizes) <= 2**14 < sum(sizes) / 8
    assert "Rows: 100%" in capsys.readouterr().err


def test_a_feature_of_many_levels():
    rng = np.random.default_rng(0)
    levels = rng.normal(size=1500)
    X = pd.DataFrame(
        {"shop": rng.integers(1500, size=4000), "a": rng.normal(size=4000)}
    )
    X["shop"] = X["shop"].astype("category")

    def model(X):
        return levels[X["shop"].astype(int)] + 2 * X["a"]

    parts, shops = explain_rows(model, X, range(5)), levels[X["shop"].astype(int)]
    assert_allclose(parts.values[0, :, 0], shops[:5] - shops.mean(), atol=1e-10)
    assert_allclose(parts.with_others, 0, atol=1e-10)


def test_standard_errors_cover_a_long_tail():
    rng = np.random.default_rng(0)
    X = np.c_[normal(400, 2), (rng.random(400) < 0.02) * rng.uniform(1, 3, 400)]

    def model(X):
        return np.tanh(X[:, 0] + X[:, 0] * X[:, 1] + 2 * X[:, 2])

    exact = np.array([enumerated(model, X, row) for row in X[:8]])
    runs = [sampled(model, X, range(8), random_state=s) for s in range(40)]
    z = np.array([(r.values[0] - exact) / r.std_error[0] for r in runs])
    assert (np.abs(z) < 1.96).mean(axis=(0, 1)).min() > 0.9


def test_an_additive_feature_is_exact_beside_an_interaction():
    X = normal(n_columns=5)
    parts = sampled(lambda X: tangled(X) + 2 * X[:, 4], X, [0, 1])
    assert_allclose(parts.values[0, :, 4], 2 * (X[:2, 4] - X[:, 4].mean()), atol=1e-12)
    assert parts.std_error[..., 4].max() < 1e-12 < parts.std_error[..., :4].min()


def test_related_columns_are_explained_in_the_view_fitted_to_X():
    rng = np.random.default_rng(0)
    planned = rng.uniform(0, 1000, 2000)
    X = pd.DataFrame({"planned": planned, "actual": planned + rng.normal(0, 5, 2000)})
    rows = pd.DataFrame({"planned": [200.0, 800.0], "actual": [210.0, 800.0]})

    def delay(X):
        return X["actual"] - X["planned"]

    views = [Related("planned", ["actual"])]
    parts = explain_rows(delay, X, rows, views=views)
    assert_allclose(parts.values[0], [[0, 10], [0, 0]], atol=4)  # not ±300
    assert parts.term_labels[1] == "actual, less the usual for its planned"
    assert_adds_up(parts, delay(rows))
    effects = accumulated_local_effects(delay, X, views=views)
    assert_allclose(parts.from_curves[0], effects.transform(rows), atol=1e-9)
    alone = explain_rows(delay, X, rows[1:], views=views)
    assert_allclose(alone.values[0, 0], parts.values[0, 1], atol=1e-9)


def test_cyclic_dated_and_one_hot_views():
    rng = np.random.default_rng(0)
    angle, colour = rng.integers(8, size=400) * np.pi / 4, rng.integers(3, size=400)
    hours = pd.to_timedelta(rng.integers(24 * 200, size=400), unit="h")
    X = pd.DataFrame(
        {
            "when": pd.Timestamp("2021-01-04", tz="Europe/Paris") + hours,
            "sin": np.sin(angle),
            "cos": np.cos(angle),
            "month": rng.integers(12, size=400),
            **{f"is_{i}": colour == i for i in range(3)},
        }
    )

    def terms(X):
        assert_allclose(X["sin"] ** 2 + X["cos"] ** 2, 1)
        assert (X.filter(like="is_").sum(axis=1) == 1).all()
        return {
            "when: weekday": X["when"].dt.dayofweek == 5,
            "wind": X["sin"] * X["cos"],
            "month": X["month"] % 3,
            "colour": 4 * X["is_1"],
        }

    views = [
        DateParts("when"),
        SinCos("wind", "sin", "cos"),
        Cyclic("month", 12),
        OneHot("colour", ["is_0", "is_1", "is_2"]),
    ]
    parts = explain_rows(lambda X: sum(terms(X).values()), X, X[:6], views=views)
    for name, part in zip(parts.term_names, parts.values[0].T, strict=True):
        term = np.asarray(terms(X).get(name, np.zeros(400)), dtype=float)
        assert_allclose(part, term[:6] - term.mean(), atol=1e-9, err_msg=name)
    table = parts.to_frame()
    weekdays = table["own_value"][table["term"] == "when: weekday"]
    assert list(weekdays) == list(X["when"][:6].dt.day_name())


def test_reasons():
    X = pd.DataFrame({"debt": [0, 10, 2], "age": [30, 20, 70], "job": list("aba")})

    def risk(X):
        return X["debt"] - X["age"] / 10 + 6 * (X["job"] == "b")

    parts = explain_rows(risk, X, [2, 1])
    assert parts.reasons()["term"].tolist() == [
        "age",
        "debt",
        "job",
        "debt",
        "job",
        "age",
    ]
    table = parts.reasons(2, direction="either")
    assert table["row"].tolist() == [0, 0, 1, 1]
    assert table["position"].tolist() == [2, 2, 1, 1]
    assert table["rank"].tolist() == [1, 2, 1, 2]
    assert table["term"].tolist()[::2] == ["age", "debt"]
    assert table["own_value"].tolist()[2:] == ["10", "b"]
    assert_allclose(table["values"], [-3, -2, 6, 4])
    assert parts.reasons(5, direction="up")["term"].tolist() == ["debt", "job", "age"]
    assert parts.reasons(1, direction="down")["term"].tolist() == ["age"]
    with pytest.raises(ValueError, match="direction must be one of"):
        parts.reasons(1, direction="left")


def test_reasons_for_either_class():
    X = normal()
    model = LogisticRegression().fit(X, np.where(X[:, 0] > X[:, 1], "yes", "no"))
    parts = explain_rows(model, X, range(3))
    against = parts.reasons(2, direction="down")
    mirrored = parts.reasons(2, direction="up", target="no")
    assert_array_equal(mirrored["term"], against["term"])
    assert_allclose(mirrored["values"], -against["values"])
    assert set(mirrored["output"]) == {"no"}
    with pytest.raises(ValueError, match="Unknown target"):
        parts.reasons(target="maybe")


def test_it_prints_tabulates_and_is_stored():
    X = mixed_frame(missing=0.1)
    parts = explain_rows(interacting, X, [0, 4])
    table = parts.to_frame()
    assert_array_equal(table["values"], parts.values.ravel())
    assert table["term"].tolist() == 2 * list(X.columns)
    strongest = parts.summary().iloc[0]
    assert strongest["mean_abs_value"] == np.abs(parts.values[0]).mean(axis=0).max()
    assert repr(parts).startswith("Parts of the prediction for 2 rows")
    assert "own_value" in explain_rows(interacting, X, 0)._repr_html_()
    for copy in (pickle.loads(pickle.dumps(parts)), load_json(parts.to_json())):
        assert repr(copy) == repr(parts)
        pd.testing.assert_frame_equal(copy.to_frame(), table)


def test_n_permutations_is_checked():
    with pytest.raises(ValueError, match="n_permutations must be an integer"):
        explain_rows(tangled, normal(), 0, n_permutations=0)


def test_an_unread_feature_with_missing_values_gets_exactly_zero():
    X = normal()
    X[::5, 1] = np.nan
    found = sampled(lambda X: np.sin(X[:, 0]) * X[:, 2], X, [0, 1])
    assert not found.values[..., 1].any()
    assert not found.from_curves[..., 1].any()


def test_a_new_row_is_checked_against_all_of_the_background():
    X = pd.DataFrame({"code": pd.Series([*[1, 2] * 200, "n/a"], dtype=object)})
    options = {"n_permutations": 4, "categorical_features": ["code"]}
    found = explain_rows(lambda X: 1.0 * (X.code == "n/a"), X, X[-1:], **options)
    assert_allclose(found.values, 400 / 401)
    with pytest.raises(TypeError, match="dict of columns"):
        explain_rows(lambda X: 1.0 * (X.code == 1), X, {"code": [1, 2]})
