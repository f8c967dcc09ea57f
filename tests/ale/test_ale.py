import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.linear_model import LinearRegression, LogisticRegression

from sklearn_ale import accumulated_local_effects as ale
from tests import literal
from tests.helpers import (
    REFERENCE,
    Recorder,
    additive,
    assert_same,
    interacting,
    mixed_frame,
    two_outputs,
)

PAIRS = [
    ("a", "b"),
    ("colour", "a"),
    ("b", "size"),
    ("colour", "size"),
    ("flag", "count"),
]


def reference_model(X):
    r = X.region.map({"north": 0, "east": 1.5, "south": -1, "west": 0.5, "centre": 2.5})
    a, b, c, r = X.a, X.b, X.c, r.astype(float)
    smooth = np.sin(3 * a) + b**2 + 2 * a * b * c + 0.3 * X.visits * a
    return (
        smooth + np.sqrt(X.claims) * c + r * (1 + c**2) + (X.plan == "gold") * (b + r)
    )


@pytest.mark.parametrize("index", range(11))
def test_matches_the_reference_values(index):
    case = json.loads((REFERENCE / "aleplot.json").read_text())[index]
    X, term = pd.read_csv(REFERENCE / "mixed.csv"), tuple(case["features"])
    options = {"window": None, "centering": "midpoint", "views": None}
    effect = ale(reference_model, X, [term], n_bins=case["n_bins"], **options)[term]
    grids, values = [grid.tolist() for grid in effect.grid_values], effect.values[0]
    if effect.is_categorical[0] and grids[0] != case["grid_values"][0]:
        grids[0], values = grids[0][::-1], values[::-1]
    assert grids == case["grid_values"]
    assert_allclose(values, case["values"], rtol=0, atol=1e-10)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.slow
def test_matches_the_literal_implementation(seed):
    X = mixed_frame(70, seed, missing=0.1 * (seed % 2))
    weights = (
        np.random.default_rng(seed).integers(1, 9, len(X)) / 4 if seed & 2 else None
    )
    w = np.ones(len(X)) if weights is None else weights
    n_bins, midpoint = ("auto", 7, 5)[seed % 3], seed >= 6
    options = {"n_bins": n_bins, "centering": "midpoint" if midpoint else "exact"}
    is_default = n_bins == "auto" and not midpoint
    effects = ale(
        interacting,
        X,
        # The default pair has its own rule, and its own literal test.
        [*X] if is_default else [*X, *PAIRS],
        window="auto" if is_default else None,
        sample_weight=weights,
        compare=("pd", "marginal"),
        **options,
    )
    surrogate = np.average(interacting(X), weights=w)
    for term, effect in effects.items():
        slow = literal.pair if isinstance(term, tuple) else literal.main_effect
        expected = slow(interacting, X, w, term, n_bins, midpoint)
        at_rows = expected.pop("at_rows")
        surrogate = surrogate + at_rows - np.average(at_rows, weights=w)
        if "grid" in expected:
            assert effect.grid_values[0].tolist() == expected.pop("grid")
        for name, values in expected.items():
            found = effect.comparisons.get(name, getattr(effect, name, None))
            assert_allclose(found[0], values, atol=1e-10, err_msg=f"{term} {name}")
    assert_allclose(effects.predict(X), surrogate, atol=1e-10)
    error = np.average((interacting(X) - surrogate) ** 2, weights=w)
    assert_allclose(effects.r2, 1 - error / np.cov(interacting(X), aweights=w, ddof=0))


def test_an_additive_model_is_recovered_exactly():
    X = mixed_frame(300, missing=0.1)
    effects = ale(additive, X, [*X, *PAIRS])
    for name, g in {"a": np.sin, "b": np.square, "count": lambda x: x / 2}.items():
        offsets = effects[name].values[0] - g(effects[name].grid_values[0])
        assert np.ptp(offsets) < 1e-12
        assert effects[name].std_error.max() < 1e-12
        assert effects[name].local_std.max() < 1e-12
    b = effects["b"]
    assert_allclose(
        b.missing_effect - b.values[0, 0], 2.5**2 - b.grid_values[0][0] ** 2
    )
    assert b.missing_std < 1e-12
    assert effects["a"].missing_effect is None
    assert max(np.abs(effects[term].values).max() for term in PAIRS) < 1e-12


def test_a_product_gives_its_saddle_and_its_r2():
    levels = np.array([0.0, 1, 2, 4, 8])
    X = np.array([(u, v) for u in levels for v in levels + 1])
    effects = ale(lambda X: X[:, 0] * X[:, 1], X, [0, 1, (0, 1)], n_bins=5)
    # The pair's own main effects come from the rows of each interval, all alike here.
    assert_allclose(
        effects[0, 1].values[0], np.outer(levels - 3, levels - 3), atol=1e-12
    )
    assert_allclose(effects.r2, 1)
    variance = levels.var()
    main = (3**2 + 4**2) * variance
    assert_allclose(ale(lambda X: X[:, 0] * X[:, 1], X).r2, main / (main + variance**2))


def test_a_linear_model_has_r2_one_and_importance_slope_times_std():
    rng = np.random.default_rng(0)
    X, slopes = (
        rng.lognormal(size=(500, 3)) @ rng.random((3, 3)),
        np.array([2, -3, 0.5]),
    )
    effects = ale(LinearRegression().fit(X, X @ slopes), X)
    assert_allclose(effects.r2, 1)
    assert_allclose([e.importance[0] for e in effects.values()], abs(slopes) * X.std(0))
    assert [e.share_rising[0] for e in effects.values()] == [1, 0, 1]


def test_weights_equal_repeated_rows():
    X = mixed_frame(missing=0.1)
    counts = np.random.default_rng(0).integers(0, 4, len(X))
    y, rows = np.arange(len(X)) % 7, np.repeat(np.arange(len(X)), counts)
    options = {"n_bins": 6, "compare": ("pd", "marginal", "observed")}
    weighted = ale(interacting, X, [*X, *PAIRS], sample_weight=counts, y=y, **options)
    repeated = ale(interacting, X.iloc[rows], [*X, *PAIRS], y=y[rows], **options)
    assert_same(weighted, repeated, skip=("std_error", "n_samples", "n_missing"))


@pytest.mark.parametrize("weight", [0.1, 1e-200, 1e200])
def test_equal_weights_move_no_edge(weight):
    X = mixed_frame(200)
    weighted = ale(interacting, X, sample_weight=np.full(200, weight))
    assert_same(weighted, ale(interacting, X), skip=("counts",))
    assert_allclose(weighted["a"].counts.sum(), 200 * weight)


def test_a_column_of_mostly_zeros_still_resolves_its_other_values():
    X = np.append(np.zeros(950), np.arange(1.0, 51))[:, None]
    assert len(ale(lambda X: X[:, 0], X, n_bins=40, window=None)[0].grid_values[0]) == 3
    assert len(ale(lambda X: X[:, 0], X)[0].grid_values[0]) > 25


def test_exact_centring_treats_a_flag_like_two_levels():
    X = mixed_frame()
    numeric = ale(interacting, X.astype({"flag": int}), "flag")["flag"]
    assert_allclose(numeric.values, ale(interacting, X, "flag")["flag"].values)


@pytest.mark.parametrize("n_bins", [3, 200])
@pytest.mark.parametrize(
    ("term", "per_row"), [("a", 2), ("colour", 2), ("flag", 1), (("a", "b"), 4)]
)
def test_cost_in_predictions_and_calls(term, per_row, n_bins):
    X, model = mixed_frame(1000), Recorder(interacting)
    ale(model, X, [term], n_bins=n_bins, window=None, views=None)
    assert model.n_rows <= (1 + per_row) * len(X)
    assert len(model.batches) == 2


def test_rows_on_a_grid_point_reuse_the_baseline():
    X, model = mixed_frame(1000), Recorder(interacting)
    ale(model, X.astype({"flag": float}), ["count", "flag"], window=None)
    assert model.n_rows == 3 * len(X)


@pytest.mark.parametrize(("working_memory", "limit"), [(1024, 64), (0.5, 0.5)])
def test_batches_respect_the_memory_limit(working_memory, limit):
    X, sizes = np.random.default_rng(0).random((50_000, 100)), []

    def model(X):
        sizes.append(X.nbytes / 2**20)
        return X[:, 0]

    with config_context(working_memory=working_memory):
        ale(model, X, 0)
    assert limit / 8 < max(sizes) <= limit


def test_custom_edges_are_extended_and_empty_intervals_merged():
    X = np.array([[0.0], [1], [2], [7], [8]])
    effect = ale(lambda X: X[:, 0] ** 2, X, custom_values={0: [1.5, 7.5]})[0]
    assert_array_equal(effect.grid_values[0], [0, 1.5, 7.5, 8])
    assert_allclose(np.diff(effect.values[0]), np.diff(effect.grid_values[0] ** 2))
    with pytest.warns(UserWarning, match="2 empty interval.*'x0'"):
        effect = ale(lambda X: X[:, 0], X, custom_values={0: [0, 3, 4, 9, 12]})[0]
    assert_array_equal(effect.grid_values[0], [0, 3, 9])
    assert_array_equal(effect.counts, [3, 2])


def test_max_samples_per_bin_is_seeded_visible_and_close():
    X, model = mixed_frame(4000), Recorder(interacting)
    terms, options = (
        ["a", "colour", ("a", "colour")],
        {"n_bins": 5, "max_samples_per_bin": 100, "views": None},
    )
    sampled, full = (
        ale(model, X, terms, **options),
        ale(interacting, X, terms, n_bins=5),
    )
    assert [sampled[t].n_samples for t in terms[:2]] == [500, 400]
    assert model.n_rows < len(X) + 2 * 900 + 6 * sampled[terms[2]].n_samples
    assert (sampled["a"].max_samples_per_bin, full["a"].max_samples_per_bin) == (
        100,
        None,
    )
    assert "at most 100 rows a bin" in repr(sampled)
    for term in terms[:2]:
        assert (
            abs(sampled[term].values - full[term].values) < 4 * sampled[term].std_error
        ).all()
        assert_allclose(sampled[term].counts, full[term].counts)
    assert_array_equal(
        ale(interacting, X, "a", **options)["a"].values, sampled["a"].values
    )
    other = ale(interacting, X, "a", random_state=1, **options)
    assert not np.allclose(other["a"].values, sampled["a"].values)


def test_a_monotone_curve_does_not_hide_rows_that_fall():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.random(1000), np.arange(1000) < 120])
    effect = ale(lambda X: X[:, 0] * (1 - 2 * X[:, 1]), X, 0, n_bins=10, window=None)[0]
    assert (np.diff(effect.values) > 0).all()
    assert_allclose([effect.share_rising, effect.share_falling], [[0.88], [0.12]])


def test_observed_means_follow_the_class_and_the_link():
    X = np.repeat([[0.0], [1.0]], 10, axis=0)
    y = np.array(["no"] * 8 + ["yes"] * 2 + ["no"] * 5 + ["yes"] * 5)
    model = LogisticRegression().fit(X, y)
    for link, rise in {None: 0.3, "logit": np.log(4)}.items():
        curve = ale(model, X, compare="observed", y=y, link=link)[0].comparisons[
            "observed"
        ]
        assert_allclose(curve, [[-rise / 2, rise / 2]])
    with pytest.raises(ValueError, match="only the model's classes"):
        ale(model, X, compare="observed", y=np.arange(20))


def test_outputs_are_computed_apart_and_pooled_in_r2():
    X = mixed_frame(missing=0.1)
    both = ale(two_outputs, X, [*X, ("a", "colour")])
    alone = [ale(lambda X, i=i: two_outputs(X)[:, i], X, list(both)) for i in range(2)]
    for term, effect in both.items():
        assert_allclose(
            effect.values, [one[term].values[0] for one in alone], atol=1e-12
        )
    variances = two_outputs(X).var(axis=0)
    assert_allclose(both.r2, np.average([one.r2 for one in alone], weights=variances))


def test_r2_is_the_same_when_the_rows_effects_are_not_kept(monkeypatch):
    X = mixed_frame(missing=0.1)
    kept = ale(two_outputs, X, [*X, *PAIRS])
    monkeypatch.setattr("sklearn_ale._ale.call._KEPT_BYTES", 0)
    again = ale(two_outputs, X, [*X, *PAIRS])
    assert_allclose(
        list(again.cumulative_r2.values()), list(kept.cumulative_r2.values())
    )
