import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from sklearn_ale._base.params import CommonParams
from sklearn_ale._data.containers import as_table
from sklearn_ale._data.dataset import content_keys, read_dataset
from sklearn_ale._data.row_sample import sample_rows


def flagged(effect):
    X = np.random.default_rng(0).normal(size=(3000, 3))
    X[:, 2] = np.arange(3000) < 9
    return X, (X @ [1, 1, effect])[None]


def dataset(X, weights=None):
    return read_dataset(X, CommonParams(sample_weight=weights))


@pytest.mark.parametrize("effect", [45, 1])
def test_rare_rows_are_always_drawn(effect):
    X, response = flagged(effect)
    for seed in range(10):
        rows, weights, _ = sample_rows(dataset(X), response, 400, seed)
        assert len(rows) == 400
        assert_array_equal(rows[:9], np.arange(9))
        assert_array_equal(weights[:9], 1)


def test_weighted_sums_are_unbiased_and_rows_of_no_weight_are_never_drawn():
    X, response = flagged(45)
    given = np.random.default_rng(1).poisson(2, len(X)) * 10.0
    data, values = dataset(X, given), np.abs(X[:, 0]) + X[:, 2]
    sums = []
    for seed in range(100):
        rows, weights, _ = sample_rows(data, response, 300, seed)
        assert given[rows].all()
        sums.append(weights @ values[rows])
    assert_allclose(np.mean(sums), given @ values, atol=0.35 * np.std(sums))


def test_the_order_of_the_rows_changes_nothing():
    X, response = flagged(45)
    X = X.round(1)
    order = np.random.default_rng(2).permutation(len(X))
    response = X[:, :1].T
    one = sample_rows(dataset(X), response, 200, 0).rows
    other = sample_rows(dataset(X[order]), response[:, order], 200, 0).rows
    assert sorted(X[one].tolist()) == sorted(X[order][other].tolist())


def test_keys_tell_rows_apart_however_they_are_stored():
    X = np.random.default_rng(0).integers(3, size=(300, 4))
    keys = content_keys(as_table(X))
    assert len(set(keys)) == len(np.unique(X, axis=0))
    for same in (X.astype("f4"), sparse.csc_array(X), pl.DataFrame(X)):
        assert_array_equal(content_keys(as_table(same)), keys)

    columns = {"a": [1.0, None, 2.0], "b": ["y", "z", None]}
    unused = pd.DataFrame(columns).astype({"b": pd.CategoricalDtype(["x", "y", "z"])})
    assert_array_equal(
        content_keys(as_table(unused)), content_keys(as_table(pl.DataFrame(columns)))
    )
