"""Each compatibility check fails on an estimator broken in just that way."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.datasets import load_diabetes
from sklearn.ensemble import IsolationForest, RandomForestClassifier
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import MultiTaskLasso, Ridge

from sklearn_ale.testing import (
    check_compatibility,
    parametrize_with_compatibility_checks,
)
from tests.helpers import encoded, interacting, mixed_frame


@parametrize_with_compatibility_checks(
    [
        Ridge(),
        RandomForestClassifier(3),
        IsolationForest(n_estimators=3),
        MultiTaskLasso(0.01),
    ]
)
def test_sound_estimators_pass(estimator, check):
    check(estimator)


def test_a_pipeline_on_a_mixed_frame_is_checked_but_not_changed():
    X = mixed_frame(missing=0.1)
    model = encoded(Ridge(), X)
    check_compatibility(model, X, interacting(X))
    assert not hasattr(model[-1], "coef_")
    check_compatibility(model.fit(X, interacting(X)), X)
    assert not plt.get_fignums()


class Sound(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        self.rows_, self.factor_ = {tuple(row) for row in X}, 2.0
        return self

    def predict(self, X):
        return self.factor_ * X[:, 0]


class Random(Sound):
    def predict(self, X):
        return super().predict(X) + np.random.default_rng().normal(size=len(X))


class Centring(Sound):
    def predict(self, X):
        return X[:, 0] - X[:, 0].mean()


class SizeDependent(Sound):
    def predict(self, X):
        return super().predict(X) + (len(X) > 100)


class Transposed(Sound):
    def predict(self, X):
        return super().predict(X)[None]


class NotFinite(Sound):
    def predict(self, X):
        return np.where(X[:, 0] > 1, np.nan, 0)


class Writing(Sound):
    def predict(self, X):
        X *= 2
        return X[:, 0]


class Asserting(Sound):
    def predict(self, X):
        assert len(X) > 1
        return super().predict(X)


class Unpicklable(Sound):
    def fit(self, X, y):
        self.hook_ = lambda: None
        return super().fit(X, y)


class Forgetful(Sound):
    def __getstate__(self):
        return vars(self) | {"factor_": 1.0}


class KnownRowsOnly(Sound):
    def predict(self, X):
        if not self.rows_.issuperset(map(tuple, X)):
            raise KeyError("unknown row")
        return super().predict(X)


CHECKS = {
    case.id.removeprefix("Sound-"): case.values[1]
    for case in parametrize_with_compatibility_checks([Sound()]).args[1]
}


@pytest.mark.parametrize(
    ("broken", "check", "message"),
    [
        (Transposed, "check_shape", "right shape"),
        (NotFinite, "check_shape", "not finite"),
        (Writing, "check_input_unchanged", "changes its input"),
        (Random, "check_repeatable", "do not repeat.*noise would pass"),
        (Centring, "check_rows_independent", "other rows"),
        (SizeDependent, "check_batch_size", "batch size"),
        (Asserting, "check_batch_size", "a batch of 1 row"),
        (Unpicklable, "check_pickling", "survive pickling"),
        (Forgetful, "check_pickling", "change after pickling"),
        (KnownRowsOnly, "check_ale", "work with accumulated_local_effects"),
        (KnownRowsOnly, "check_explainability", "work with pd_explainability"),
    ],
)
def test_each_check_catches_its_fault(broken, check, message):
    CHECKS[check](Sound())
    with pytest.raises(AssertionError, match=message):
        CHECKS[check](broken())
    if check != "check_explainability":  # the check before it fails on the same fault
        with pytest.raises(AssertionError, match=message):
            check_compatibility(broken())


@pytest.mark.filterwarnings("ignore::scipy.linalg.LinAlgWarning")
def test_float32_rounding_is_no_fault():
    X, y = load_diabetes(return_X_y=True, scaled=False)
    check_compatibility(KernelRidge(alpha=1e3), X.astype("f4"), y)
