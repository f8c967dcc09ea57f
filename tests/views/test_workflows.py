"""Refits, folds, groups, the transformer and the scorers share one fit of the views."""

import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from sklearn_ale import (
    ALEDisplay,
    ALETransformer,
    DateParts,
    Related,
    effects_by_fold,
    effects_by_group,
    make_ale_scorer,
    refit_effects,
)
from sklearn_ale import accumulated_local_effects as ale

RNG = np.random.default_rng(0)
PLANNED = RNG.uniform(0, 10, 400)
X = pd.DataFrame({"planned": PLANNED, "actual": PLANNED + RNG.normal(0, 0.2, 400)})
Y = X["actual"] - X["planned"]
MODEL = LinearRegression().fit(X, Y)
VIEW = Related("planned", ["actual"])
KEEP = {"cv": 2, "return_estimator": True, "return_indices": True}


@pytest.mark.parametrize("views", [[VIEW], "auto"])
def test_all_share_the_views_of_the_whole_table(views):
    whole = ale(MODEL, X, views=views)
    results = [
        refit_effects(MODEL, X, Y, n_refits=2, views=views),
        *effects_by_fold(cross_validate(MODEL, X, Y, **KEEP), X, views=views).values(),
        *effects_by_group(MODEL, X, by=np.arange(400) % 2, views=views).values(),
        ALETransformer(MODEL, views=views).fit(X, Y).effects_,
    ]
    assert [type(view) for view in whole.views] == [Related]
    for effects in results:
        assert effects.views == whole.views
        # Each subset's grid is made of its rows' values in the shared coordinates.
        grid = effects["actual"].grid_values[0]
        everyone = ale(MODEL, X, ["actual"], views=whole.views, n_bins=400)
        assert np.isin(grid, everyone["actual"].grid_values[0]).all()
        assert effects["planned"].importance < 0.1
    assert_allclose(make_ale_scorer(views=views)(MODEL, X), whole.r2)


def test_by_a_follower_groups_its_own_values():
    expected = effects_by_group(MODEL, X, by=X["actual"], views=[VIEW])
    assert effects_by_group(MODEL, X, by="actual", views=[VIEW]).sizes == expected.sizes
    table, exact = (
        X.assign(late=PLANNED > 5),
        Related("planned", ["late"], scale="exact"),
    )
    groups = effects_by_group(lambda X: X["actual"], table, by="late", views=[exact])
    assert (list(groups), groups.name) == ([False, True], "late")


def test_refits_and_folds_take_a_feature_of_many_levels():
    shop, worth = np.arange(4400) % 1100, RNG.normal(size=1100)
    table = pd.DataFrame({"shop": [f"s{i:04}" for i in shop]})
    encoder = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["shop"])
    )
    model = make_pipeline(encoder, Ridge(1e-6))
    folds = effects_by_fold(cross_validate(model, table, worth[shop], **KEEP), table)
    for effects in folds.values():
        assert_allclose(effects.predict(table), worth[shop], atol=0.01)
    y = worth[shop] + 1e-9 * np.arange(4400)  # or a shop's rows are copies of one draw
    refits = refit_effects(model, table, y, n_refits=4)
    assert refits["shop"].reference_levels is not None
    assert np.corrcoef(refits.predict(table), worth[shop])[0, 1] > 0.95
    assert np.isfinite(refits["shop"].std_error).all()


def test_auto_asks_the_model_of_every_fold():
    # Only the second model is lost in the view, which mixes the columns' own waves.
    def waves(X):
        return np.sin(6 * X["planned"]) + np.sin(6 * X["actual"])

    halves = {"test": [np.arange(200), np.arange(200, 400)]}
    for second, n_views in ((MODEL, 1), (waves, 0)):
        folds = {"estimator": [MODEL, second], "indices": halves}
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            found = effects_by_fold(folds, X, views="auto")
            drawn = ALEDisplay.from_cv_results(folds, X, views="auto")
        plt.close(drawn.figure_)
        assert len(found["fold 0"].views) == n_views
        assert drawn.effects["fold 1"].views == found["fold 0"].views


def test_refits_name_the_curves_that_cancel():
    single = refit_effects(MODEL, X, Y, n_refits=2, views=None)
    assert "larger than the response" in repr(single)


def test_groups_by_weekday_are_named():
    table = X.assign(when=pd.date_range("2024-01-01", periods=400, freq="D"))
    table.loc[7:, "when"] = table["when"].where(table["when"].dt.day_of_week > 0)
    groups = effects_by_group(
        lambda X: X["actual"],
        table[7:],
        ["actual"],
        by="when: weekday",
        views=[DateParts("when")],
    )
    assert list(groups)[::5] == ["Tuesday", "Sunday"]
    assert groups.sizes["missing value"] == 57
