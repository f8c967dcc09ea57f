"""Each fold has its own rows and its own model, and a bad one is named."""

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import FitFailedWarning, NotFittedError
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, cross_validate

from sklearn_ale import effects_by_fold
from tests.helpers import assert_same

X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), columns=["a", "b"])
Y, ROWS = X["a"] * (1 + X["b"]), np.arange(60)
KEEP = {"return_estimator": True, "return_indices": True}
CV = cross_validate(Ridge(), X, Y, cv=3, **KEEP)


@pytest.mark.parametrize(
    "form",
    [
        lambda rows: np.isin(ROWS, rows),
        lambda rows: pd.Series(np.isin(ROWS, rows)),
        lambda rows: np.isin(ROWS, rows).tolist(),
        lambda rows: (rows - 60).tolist(),
    ],
)
def test_masks_and_negative_positions(form):
    splits = [(form(train), form(test)) for train, test in KFold(3).split(X)]
    cv = cross_validate(Ridge(), X, Y, cv=splits, **KEEP)
    found = effects_by_fold(cv, X)
    for label, expected in effects_by_fold(CV, X).items():
        assert_same(expected, found[label])
    with pytest.raises(ValueError, match="but X has 50 rows"):
        effects_by_fold(cv, X[:50])


@pytest.mark.parametrize("fold", [0, 2])
def test_a_fold_whose_fit_failed_is_named(fold):
    y = (fold == ROWS // 20) & (ROWS % 2 == 0)  # without it, there is one class
    with pytest.warns(FitFailedWarning):
        cv = cross_validate(LogisticRegression(), X, y, cv=KFold(3), **KEEP)
    with pytest.raises(NotFittedError, match=f"fit of fold {fold} failed"):
        effects_by_fold(cv, X)


def test_a_fold_that_weighs_nothing_is_named():
    with pytest.raises(ValueError, match="fold 1 weigh nothing"):
        effects_by_fold(CV, X, sample_weight=ROWS // 20 != 1)


def test_every_folds_model_is_checked():
    models = [Ridge().fit(X[["b", "a"]], Y), *CV["estimator"][1:]]
    with pytest.raises(ValueError, match="order differs") as caught:
        effects_by_fold(CV | {"estimator": models}, X)
    assert "fold 0" in caught.value.__notes__[-1]


@pytest.mark.parametrize("features", [["a"], "a", [("a", "b"), "a"], 0])
def test_features_are_not_taken_for_y(features):
    with pytest.raises(ValueError, match="pass them as features="):
        effects_by_fold(CV, X, features)
