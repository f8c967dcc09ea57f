"""A large table is predicted in more calls, which changes no value."""

import numpy as np
import pytest

from sklearn_ale import accumulated_local_effects as ale
from tests.helpers import assert_same


@pytest.mark.parametrize("n_rows_a_call", [1, 700])
def test_sweeps_in_several_calls(n_rows_a_call, monkeypatch):
    X = np.random.default_rng(0).normal(size=(300, 2)).round(1)
    lengths = []

    def model(X):
        lengths.append(len(X))
        return np.sin(X[:, 0]) * X[:, 1]

    together, longest = ale(model, X, window=2), max(lengths)
    lengths.clear()
    monkeypatch.setattr("sklearn_ale._base.axis._ROWS_A_CALL", n_rows_a_call)
    assert_same(together, ale(model, X, window=2))
    assert max(lengths) < longest
