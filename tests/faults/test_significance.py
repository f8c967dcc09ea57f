"""No test of significance claims too much. benchmarks/significance.py has the rates."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.compose import make_column_transformer
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, TargetEncoder

import sklearn_ale as ale

CHEAP = {"views": None, "n_bins": 4}


def noise(seed, n_rows=200, copies=1, n_columns=3):
    table = np.random.default_rng(seed).normal(size=(n_rows, n_columns + 1))
    table = np.repeat(table, copies, axis=0)
    return table[:, 1:], table[:, 0]


def first(X):
    return X[:, 0]


def second(X):
    return X[:, 1]


@pytest.mark.parametrize("kind", ["numbers", "flags", "levels", "resampled"])
def test_copies_confirm_no_segment(kind):
    n_found = 0
    for seed in range(10):
        X, values = noise(seed, copies=10)
        if kind == "resampled":
            rows = np.random.default_rng(seed).integers(len(X), size=len(X))
            X, values = X[rows], values[rows]
        X = X.round() if kind == "levels" else X
        values = values > 0 if kind == "flags" else values
        n_found += bool(ale.find_segments(X, values, views=None))
    assert n_found <= 1


@pytest.mark.parametrize("write", [int, "r{}".format])
def test_copies_that_have_a_number_each_confirm_no_segment(write):
    n_found = 0
    for seed in range(5):
        X, values = noise(seed, copies=10)
        numbers = np.random.default_rng(seed).permutation(len(X))
        X = pd.DataFrame(X).assign(row=list(map(write, numbers)))
        n_found += bool(ale.find_segments(X, values, views=None))
    assert n_found <= 1


@pytest.mark.parametrize("seed", range(3))
def test_no_range_is_added_to_missing_values_to_reach_a_share(seed):
    X, values = noise(seed, 10_000)
    X[:50, 1], values[:50] = np.nan, values[:50] + 5
    assert [s.rule for s in ale.find_segments(X, values)] == ["x1 is missing"]


def test_copies_add_no_evidence_and_hide_no_segment():
    X, values = noise(0, 400)
    values += 2 * (X[:, 0] > 0.5)
    once = ale.find_segments(X, values)[0]
    often = ale.find_segments(np.repeat(X, 10, axis=0), np.repeat(values, 10))[0]
    assert once.features == often.features == ("x0",)
    assert_allclose(often.std_error, once.std_error, rtol=0.3)


@pytest.mark.parametrize("is_residual", [False, True])
def test_the_rows_of_a_coarse_table_are_separate_draws(is_residual):
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(4000, 3))
    is_wrong = rng.random(4000) < 0.2 + 0.3 * X[:, 0] * X[:, 1]
    values = is_wrong - is_residual * (X @ [0.001, 0.002, 0.004])
    (segment,) = ale.find_segments(X, values)
    assert segment.features == ("x0", "x1")
    assert abs(segment.mean - 0.5) < 3 * segment.std_error < 0.1
    found = ale.compare_models(first, lambda X: X[:, 0] + X[:, 1] * X[:, 2], X)
    assert found.segments[0].features == ("x1", "x2")


@pytest.mark.parametrize("seed", range(3))
def test_no_level_is_added_to_reach_a_share(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"shop": [f"s{i}" for i in rng.integers(200, size=20_000)]})
    X["x"] = rng.normal(size=len(X))
    values = rng.normal(size=len(X)) + 5 * (X.shop == "s7")
    assert [s.rule for s in ale.find_segments(X, values)] == ["shop is s7"]
    assert not ale.find_segments(X, values, min_share=0.02)


@pytest.mark.parametrize("n_groups", [2, 4])
def test_few_groups_give_few_verdicts(n_groups):
    n_verdicts, groups = 0, np.repeat(np.arange(n_groups), 10)
    for seed in range(30):
        X, y = noise(seed, n_groups, copies=10)
        X += 0.1 * noise(seed + 100, len(X))[0]
        found = ale.compare_models(
            first, second, X, y, features=[0], groups=groups, **CHEAP
        )
        changes = ((X[:, 1] - y) ** 2 - (X[:, 0] - y) ** 2).reshape(n_groups, -1)
        student = stats.ttest_1samp(changes.mean(axis=1), 0).pvalue
        assert found.loss_p_value >= student * (1 - 1e-9)
        n_verdicts += "within chance" not in repr(found)
    assert n_verdicts <= 3


def test_copies_add_nothing_to_a_verdict():
    once, often = (
        ale.compare_models(first, second, *noise(0, copies=n)) for n in (1, 10)
    )
    assert_allclose(often.loss_change_std, once.loss_change_std)
    assert_allclose(often.loss_p_value, once.loss_p_value)


@pytest.mark.parametrize("z, is_better", [(1.7, False), (2.3, True)])
def test_a_report_and_its_comparison_give_one_verdict(z, is_better):
    X, _ = noise(0, 400, n_columns=2)
    gains = z / 20 + stats.zscore(X[:, 0])
    X[:, 0] = np.sqrt(10 - gains)
    X[:, 1] = np.sqrt(10) + 1e-4 * X[:, 1]
    y = 1e-6 * noise(1, 400)[1]
    report = ale.model_report({"old": second, "new": first}, X, y, **CHEAP)
    (text,) = (f.text for f in report.findings if f.kind == "loss_change")
    assert ("predicts better than" in text) == is_better
    assert ("predicts better" in repr(report.comparisons["old", "new"])) == is_better


@pytest.mark.parametrize("seed", range(3))
def test_copies_show_a_report_no_error(seed):
    X, y = noise(seed, copies=10, n_columns=2)
    report = ale.model_report(lambda X: 1e-3 * X[:, 0], X, y, **CHEAP)
    kinds = {finding.kind for finding in report.findings}
    assert "no_miscalibration" in kinds
    assert not kinds & {"bias", "miscalibration", "error_segment"}


@pytest.mark.parametrize("copies", [1, 10])
def test_idle_columns_split_no_regions(copies):
    def splits(seed, candidates):
        X, _ = noise(seed, copies=copies, n_columns=5)
        return ale.find_regions(
            lambda X: X[:, 0] * X[:, 1], X, [0], candidates=candidates, views=None
        )[0].splits

    assert sum(bool(splits(seed, [2, 3, 4])) for seed in range(15)) <= 1
    assert splits(0, [1, 2, 3, 4])


def test_copies_do_not_narrow_the_bands_of_refits():
    X, y = noise(1, copies=10)
    effect = ale.refit_effects(LinearRegression(), X, y, [0], **CHEAP)[0]
    of_slope = effect.std_error[0, 0] / (X[:, 0].mean() - effect.grid_values[0][0])
    assert_allclose(of_slope, stats.linregress(X[::10, 0], y[::10]).stderr, rtol=0.4)


def test_refits_of_four_groups_have_three_degrees_of_freedom():
    groups = np.arange(200) % 4
    found = ale.refit_effects(LinearRegression(), *noise(0), [0], groups=groups)
    for effect in (found[0], ale.load_json(found.to_json())[0]):
        half = effect.confidence_band()[1] - effect.values
        assert_allclose(half, stats.t.ppf(0.975, 3) * effect.std_error)
        t = abs(effect.values[0, 0]) / effect.std_error[0, 0]
        assert_allclose(effect.p_value, 2 * stats.t.sf(t, 3), atol=0.02)


@pytest.mark.parametrize(
    "freeze",
    [
        lambda X, y: FrozenEstimator(TargetEncoder().fit(X, y)),
        lambda X, y: FrozenEstimator(SelectKBest(f_regression, k=1).fit(X, y)),
        lambda X, y: FunctionTransformer(TargetEncoder().fit(X, y).transform),
        lambda X, y: FrozenEstimator(
            make_column_transformer((TargetEncoder(), [0])).fit(X, y)
        ),
    ],
)
def test_nothing_that_learnt_from_y_may_be_frozen(freeze):
    X, y = noise(0)
    with pytest.raises(TypeError, match="Pass it unfrozen"):
        ale.refit_effects(make_pipeline(freeze(X, y), LinearRegression()), X, y)


def test_a_booster_may_not_go_on_from_a_trained_one():
    lightgbm = pytest.importorskip("lightgbm")
    X, y = noise(0)
    model = lightgbm.LGBMRegressor(n_estimators=2, verbose=-1).fit(X, y)
    with pytest.raises(ValueError, match="Every refit would start from"):
        ale.refit_effects(model, X, y, params={"init_model": model.booster_})


def test_a_net_is_refitted_from_fresh_weights_or_refused():
    skorch, torch = pytest.importorskip("skorch"), pytest.importorskip("torch")
    X, y = (part.astype(np.float32) for part in noise(0))
    options = {"max_epochs": 1, "train_split": None, "verbose": 0}
    net = skorch.NeuralNetRegressor(torch.nn.Linear(3, 1), **options)
    for model in (net.fit(X, y[:, None]), make_pipeline(net)):
        with pytest.raises(TypeError, match="Pass its class"):
            ale.refit_effects(model, X, y[:, None])
    for module in (
        {"module": lambda: torch.nn.Linear(3, 1)},
        {
            "module": torch.nn.Linear,
            "module__in_features": 3,
            "module__out_features": 1,
        },
    ):
        net = skorch.NeuralNetRegressor(**module, **options).fit(X, y[:, None])
        assert ale.refit_effects(net, X, y[:, None], [0], n_refits=2).n_refits == 2
