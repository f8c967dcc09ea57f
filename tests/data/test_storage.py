"""Blocks and packed arrays save memory, and change no value."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.tree import DecisionTreeRegressor

from sklearn_ale import pd_explainability
from sklearn_ale._dependence.explainability_result import Packed, pack_repeats
from tests.helpers import Recorder, assert_same


@pytest.mark.parametrize("method", ["brute", "sample"])
def test_the_predictions_held_at_once_shrink_with_the_outputs(method):
    rng = np.random.default_rng(0)
    X, slopes = rng.normal(size=(60, 2)), rng.normal(size=100)
    model = Recorder(lambda X: np.outer(X[:, 0] * X[:, 1], slopes))
    options = {"method": method, "max_evaluations": 3600, "sample_weight": X[:, 0] > -1}
    whole = pd_explainability(model.function, X, 0, **options)
    with config_context(working_memory=1):
        assert_same(whole, pd_explainability(model, X, 0, **options))
    assert max(map(len, model.batches)) * slopes.nbytes < 2**20 / 4
    if method == "brute":
        counted = X[X[:, 0] > -1]
        expected = np.outer(slopes, counted[:, 0]) * counted[:, 1].mean()
        assert_allclose(whole[0].partial_dependence, expected)


@pytest.mark.parametrize("method", ["tree", "brute"])
def test_scores_of_a_sparse_matrix_are_stored_small(method):
    rng = np.random.default_rng(0)
    dense = (rng.random((2000, 40)) < 0.005) * 2.0
    X = sparse.csr_array(dense)
    model = DecisionTreeRegressor().fit(X, dense[:, 3])
    stored = pickle.dumps(pd_explainability(model, X, method=method))
    assert len(stored) < dense.nbytes / 10
    results = pickle.loads(stored)
    for j, result in results.items():
        assert_array_equal(result.feature_values[0], dense[:, j], strict=True)
        expected = dense[:, 3] if j == 3 else np.full(2000, dense[:, 3].mean())
        assert_allclose(result.partial_dependence, [expected], atol=1e-12)
    assert_array_equal(results.to_frame()["grid_0"], dense.T.ravel())


@pytest.mark.parametrize("usual", [0.0, np.nan, 3.0])
def test_packing_keeps_every_bit(usual):
    values = np.full((2, 300), usual)
    values[0, 0], values[1, 299], values[1, 7] = -0.0, np.inf, np.nan
    packed = pack_repeats(values)
    assert isinstance(packed, Packed)
    assert packed.unpack().tobytes() == values.tobytes()


def test_draws_that_cannot_fit_are_refused_before_any_is_predicted():
    model = Recorder(lambda X: np.outer(X[:, 0], np.arange(1, 401)))
    with pytest.raises(ValueError, match="500,000 draws of 400 outputs"):
        pd_explainability(model, np.eye(4), 0, method="sample")
    assert model.n_rows < 100
