"""Models that take only NumPy, with a table that is a tensor in main memory."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sklearn_ale import ALETransformer, model_report, refit_effects
from sklearn_ale import accumulated_local_effects as ale

from ..helpers import assert_same, both_functions

torch = pytest.importorskip("torch", reason="needs PyTorch")

X = np.random.default_rng(0).normal(size=(100, 2))
y = 2 * X[:, 0] + X[:, 1]


@both_functions
def test_a_function_gets_numpy_and_rows_that_it_has_not_written_into(explain):
    def model(X):
        X[:, 0] *= 2
        return torch.from_numpy(X).sum(dim=1)

    assert_same(explain(model, X), explain(model, torch.tensor(X)))


def test_the_first_error_is_raised_if_numpy_fails_too():
    def model(X):
        raise KeyError(type(X).__name__)

    with pytest.raises(KeyError, match="Tensor"):
        ale(model, torch.tensor(X))


def test_it_is_fitted_on_numpy_too():
    step = FunctionTransformer(lambda X: X.astype(float))
    model = make_pipeline(step, LinearRegression())
    tensors = torch.tensor(X), torch.tensor(y)
    assert_same(*(refit_effects(model, *d, n_refits=2) for d in [(X, y), tensors]))
    parts = ALETransformer(model).fit_transform(*tensors)
    assert_allclose(parts.sum(axis=1), y - y.mean(), atol=1e-9)


@pytest.mark.parametrize("scoring", [None, "r2"])
def test_it_is_scored_on_numpy_too(scoring):
    step = FunctionTransformer(lambda X: X.astype(float))
    model = make_pipeline(step, LinearRegression()).fit(X, y)
    report = model_report(model, torch.tensor(X), torch.tensor(y), scoring=scoring)
    assert_allclose(report.summary()["score"], 1)


def test_a_lightgbm_booster_does_not_warn():
    lightgbm = pytest.importorskip("lightgbm", reason="needs LightGBM")
    model = lightgbm.LGBMRegressor(n_estimators=3, verbose=-1, n_jobs=1).fit(X, y)
    assert_same(ale(model, X), ale(model.booster_, torch.tensor(X)))
