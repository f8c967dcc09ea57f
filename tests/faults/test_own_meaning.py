"""A model's threshold, mode and precision are its own, and y must suit it."""

import copy

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss, make_scorer
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sklearn_ale as sa
from sklearn_ale import accumulated_local_effects as ale

RNG = np.random.default_rng(0)
X = RNG.normal(size=(300, 2))
Y = X[:, 0] + RNG.normal(size=300)
LINE, LOGISTIC = LinearRegression().fit(X, Y), LogisticRegression().fit(X, Y > 0)


@pytest.mark.parametrize("wrap", [lambda model: model, make_pipeline, FrozenEstimator])
def test_each_model_decides_at_its_own_threshold(wrap):
    old, new = (
        wrap(FixedThresholdClassifier(LogisticRegression(), threshold=t).fit(X, Y > 0))
        for t in (0.5, 0.3)
    )
    p = LOGISTIC.predict_proba(X)[:, 1]
    found = sa.compare_models(old, new, X)
    assert_array_equal(found.flipped, np.flatnonzero((p > 0.3) & (p < 0.5)))
    assert found.threshold is None and "The decision flips" in str(found)
    assert not len(sa.compare_models(old, new, X, threshold=0.5).flipped)


@pytest.mark.parametrize(
    "scoring", [lambda model, X, y: 1.0, make_scorer(lambda y, predicted: 1.0)]
)
@pytest.mark.parametrize("model", [LINE, LINE.predict])
def test_a_scorer_must_take_the_weights(model, scoring):
    with pytest.raises(ValueError, match="scorer takes none"):
        sa.model_report(model, X, Y, scoring=scoring, sample_weight=np.ones(300))


DAYS = pd.Series(pd.date_range("2020", periods=300))


@pytest.mark.parametrize(
    "y", [DAYS, DAYS.dt.tz_localize("UTC"), list(DAYS.dt.date), DAYS - DAYS[0]]
)
@pytest.mark.parametrize(
    "call",
    [
        lambda y: sa.model_report(LINE, X, y),
        lambda y: sa.compare_models(LINE, LINE, X, y),
        lambda y: sa.refit_effects(LINE, X, y),
        lambda y: ale(LINE, X, compare="observed", y=y),
    ],
)
def test_dates_are_no_targets(call, y):
    with pytest.raises(ValueError, match="dates or durations"):
        call(y)


def test_scores_have_no_log_loss():
    with pytest.raises(ValueError, match="no log loss"):
        sa.compare_models(LOGISTIC, LOGISTIC.decision_function, X, Y > 0)


def test_log_loss_is_clipped_where_float32_ends_for_both_models():
    sure = copy.deepcopy(LOGISTIC)
    sure.coef_ *= 30

    def single(X):
        return sure.predict_proba(X)[:, 1].astype(np.float32)

    found = sa.compare_models(sure, single, X, Y > 0)
    assert_allclose([found.old_loss, found.new_loss], log_loss(Y > 0, single(X)), 1e-3)


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def network(torch):
    nn = torch.nn
    return nn.Sequential(nn.BatchNorm1d(2), nn.Dropout(), nn.Linear(2, 1))


def slopes(effects):
    return np.diff(effects[0].values[0]) / np.diff(effects[0].grid_values[0])


def test_a_scorer_calls_a_module_in_evaluation_mode(torch):
    def scorer(model, X, y):
        return model(torch.tensor(X).float()).std().item()

    module = network(torch)
    (score,) = sa.model_report(module, X, Y, scoring=scorer).scores.values()
    assert module.training and module[0].num_batches_tracked == 0
    assert score == scorer(module.eval(), X, Y)


def test_a_module_that_ends_a_pipeline_is_in_evaluation_mode(torch):
    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = network(torch)

        def fit(self, X, y):
            return self

        def predict(self, X):
            return self.layers(torch.tensor(X).float()).detach().numpy()

        def __sklearn_is_fitted__(self):
            return True

        def __sklearn_tags__(self):
            return LINE.__sklearn_tags__()

    net = Net()
    effects = ale(make_pipeline(StandardScaler(with_std=False).fit(X), net), X, [0])
    assert_allclose(slopes(effects), net.layers[2].weight[0, 0].item(), atol=1e-3)
    assert net.training and net.layers[0].num_batches_tracked == 0


def test_torchscript_gets_codes_unrounded_and_runs_on_several_workers(torch):
    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.embedding = torch.nn.Embedding(3000, 1, dtype=torch.bfloat16)

        def forward(self, x):
            return self.embedding(x[:, 0].long())

    net, codes = Net(), 2040 + np.arange(600).reshape(-1, 2) % 7
    options = {"categorical_features": [0, 1], "views": None}
    expected = ale(net, codes, **options)[0].values
    for n_jobs in (1, 2):
        found = ale(torch.jit.script(net), codes, n_jobs=n_jobs, **options)
        assert_allclose(found[0].values, expected)


@pytest.mark.parametrize("is_stored", [True, False])
def test_a_module_centres_in_float64(torch, is_stored):
    offset = 5e4 if is_stored else 1e9

    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.linear = torch.nn.Linear(2, 1)
            if is_stored:
                self.register_buffer("mean", torch.tensor([offset] * 2).double())
            else:
                self.mean = offset

        def forward(self, x):
            return self.linear((x - self.mean).float())

    net = Net()
    found = slopes(ale(net, X + offset, [0]))
    assert_allclose(found, net.linear.weight[0, 0].item(), atol=1e-4)
