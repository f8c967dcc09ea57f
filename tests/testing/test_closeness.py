"""What ``assert_effects_close`` allows for rounding."""

import numpy as np
import pytest

from sklearn_ale import accumulated_local_effects
from sklearn_ale.testing import assert_effects_close


@pytest.mark.parametrize(
    ("dtype", "huge"), [(np.float64, 1e12), (np.float64, 1e30), (np.float32, 1e9)]
)
def test_one_huge_prediction_excuses_no_other_change(dtype, huge):
    X = np.random.default_rng(0).normal(size=(500, 2))
    X[0, 0] = huge

    def effects(slope, rows=X):
        return accumulated_local_effects(
            lambda X: (X @ [1, slope]).astype(dtype), rows, views=None
        )

    assert_effects_close(effects(1, X[::-1]), effects(1), tolerance=0)
    with pytest.raises(AssertionError, match="'x1' differs by"):
        assert_effects_close(effects(1.01), effects(1), tolerance=0)
