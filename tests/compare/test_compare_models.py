"""Comparisons of two models, against their plain predictions."""

import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.multioutput import MultiOutputClassifier

from sklearn_ale import (
    Cyclic,
    EffectsCollection,
    Related,
    accumulated_local_effects,
    compare_models,
    load_json,
)
from tests.helpers import additive, interacting, mixed_frame, shared_file, two_outputs


@pytest.fixture(scope="module")
def X():
    return mixed_frame(600, missing=0.3)


@pytest.fixture(scope="module")
def numbers():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(500, 3)), columns=list("abc"))
    return X, X.a + X.b + rng.normal(size=500)


def fitted(model, X, y):
    """Fit a model to few rows, and again to all."""
    return [type(model)(**model.get_params()).fit(X[:n], y[:n]) for n in (40, 500)]


def test_a_constant_difference(X):
    found = compare_models(interacting, lambda X: interacting(X) + 50, X)
    assert_allclose([found.shift, found.distance], 50)
    assert repr(found) == (
        "On all 600 rows, the prediction is 50 higher in the new model than in the old "
        "model."
    )
    assert not found.segments
    assert not any(effect.values.any() for effect in found.effects.values())
    assert found.flipped is found.loss_change is None
    table = found.curves.summary()
    assert_allclose(table["shift"], 50)
    assert_allclose(table["disagreement"], 0, atol=1e-12)
    assert "whose means differ by 50\n" in repr(found.curves)
    assert found.plot().segments_ax_ is None


def test_the_same_model(X):
    found = compare_models(interacting, interacting, X, additive(X))
    assert found.shift == found.distance == found.loss_change == 0
    assert repr(found) == (
        "The old model and the new model give the same prediction on all 600 rows."
    )


def test_a_difference_in_missing_values(X):
    found = compare_models(lambda X: X.b.fillna(-3), lambda X: X.b.fillna(3), X)
    effect = found.effects["b"]
    assert_allclose(effect.missing_effect, 6)
    assert not effect.values.any()
    with pytest.raises(ValueError, match="has no standard error"):
        effect.confidence_band()
    assert_allclose([found.shift, found.effects.r2], [6 * X.b.isna().mean(), 1])
    assert "Where b is missing" in repr(found)
    assert "mostly where it is missing" in repr(found)
    assert_allclose(found.summary()["missing_difference"][0], 6)
    table = found.curves.summary().set_index("term")
    assert_allclose(table["missing_disagreement"]["b"], 3)
    assert np.isnan(table["missing_disagreement"]["a"])
    assert "missing_disagreement" in repr(found.curves)


def test_new_columns_do_not_displace_members_of_their_names(X):
    members = {
        name: accumulated_local_effects(lambda X, c=c: X.a + c, X, ["a"])
        for name, c in [("shift", 1), ("low", -4), ("high", 0)]
    }
    table = EffectsCollection(members).summary()
    assert_allclose(table[["shift", "shift_"]], [[X.a.std(ddof=0), -5]])


@pytest.mark.parametrize(
    "options",
    [
        {"features": ["a", "b", "colour", ("b", "size"), ("size", "b"), ("a", "b")]},
        {"views": [Related("a", ["b"])]},
        {"sample_weight": np.arange(600) % 3, "n_bins": 5, "max_samples_per_bin": 20},
    ],
)
@pytest.mark.filterwarnings("ignore:The pair")
def test_effects_are_those_of_the_difference(X, options):
    def old(X):
        return np.column_stack([additive(X), X.a])

    found = compare_models(old, two_outputs, X, **options).effects
    expected = accumulated_local_effects(
        lambda X: two_outputs(X) - old(X), X, **options
    )
    for term, effect in expected.items():
        for name in ("values", "importance", "row_mean"):
            assert_allclose(
                getattr(found[term], name), getattr(effect, name), atol=1e-9
            )
        assert_allclose(found.cumulative_r2[term], expected.cumulative_r2[term])
    assert_allclose(found.r2, expected.r2)
    assert_allclose(found.predict(X), expected.predict(X), atol=1e-9)
    assert found.scale == "change in prediction"


def test_a_cycle():
    X = pd.DataFrame({"hour": np.arange(480) % 24, "a": np.arange(480.0)})
    found = compare_models(
        lambda X: X.a, lambda X: X.a + (X.hour > 19), X, views=[Cyclic("hour", 24)]
    )
    assert found.segments[0].rule == "hour > 19"
    assert_allclose(found.effects.predict(X), X.hour > 19, atol=1e-9)


def test_regressors_with_weights(numbers):
    X, y = numbers
    old, new = fitted(LinearRegression(), X, y)
    weights = np.arange(500) % 3
    found = compare_models(old, new, X, y, sample_weight=weights)
    gap = new.predict(X) - old.predict(X)
    assert_allclose(found.shift, np.average(gap, weights=weights))
    assert_allclose(found.distance**2, np.average(gap**2, weights=weights))
    losses = [
        mean_squared_error(y, m.predict(X), sample_weight=weights) for m in (old, new)
    ]
    assert_allclose([found.old_loss, found.new_loss], losses)
    assert_allclose(found.loss_change, losses[1] - losses[0])
    assert found.flipped is None


def test_the_loss_is_paired_and_counts_a_group_once(numbers):
    X, y = numbers
    old, new = fitted(LinearRegression(), X, y)
    change = (new.predict(X) - y) ** 2 - (old.predict(X) - y) ** 2
    assert_allclose(compare_models(old, new, X, y).loss_change_std, stats.sem(change))
    rows = np.repeat(np.arange(500), 2)
    found = compare_models(old, new, X.iloc[rows], y[rows], groups=rows)
    assert_allclose(found.loss_change_std, stats.sem(change))


@pytest.mark.parametrize("link", [None, "logit"])
def test_two_classes(numbers, link):
    X, y = numbers[0], np.where(numbers[1] > 0.5, "yes", "no")
    old, new = fitted(LogisticRegression(), X, y)
    weights = np.arange(500) % 5 > 0
    found = compare_models(
        old, new, X, y, threshold=0.3, link=link, sample_weight=weights
    )
    before, after = (m.predict_proba(X)[:, 1] for m in (old, new))
    is_flipped = ((before > 0.3) != (after > 0.3)) & weights
    assert_array_equal(found.flipped, np.flatnonzero(is_flipped))
    n_up = (is_flipped & (after > 0.3)).sum()
    assert f"{n_up} to 'yes', and {is_flipped.sum() - n_up} to 'no'." in repr(found)
    losses = [log_loss(y, p, sample_weight=weights) for p in (before, after)]
    assert_allclose(found.loss_change, losses[1] - losses[0])
    gap = (
        new.decision_function(X) - old.decision_function(X) if link else after - before
    )
    assert_allclose(found.shift, gap[weights].mean())
    # A difference of log-odds is not to be turned into a probability.
    table = found.to_frame(units="response")
    assert_allclose(table["values"], found.to_frame()["values"] + found.shift)


@pytest.mark.parametrize("model", [LogisticRegression(), RidgeClassifier()])
@pytest.mark.parametrize("cuts", [[0], [-1, 1]])
def test_decisions_are_those_of_predict(numbers, model, cuts):
    X, y = numbers[0], np.digitize(numbers[1], cuts)
    old, new = fitted(model, X, y)
    found = compare_models(old, new, X, y)
    assert_array_equal(found.flipped, np.flatnonzero(old.predict(X) != new.predict(X)))
    if hasattr(model, "predict_proba"):
        assert_allclose(found.new_loss, log_loss(y, new.predict_proba(X)))
    else:
        assert_allclose(found.new_loss, 1 - new.score(X, y))
    assert f"for {len(found.flipped)} rows" in repr(found)


def test_several_labels(numbers):
    X, y = numbers[0], np.column_stack([numbers[1] > 0, numbers[0].c > 0]).astype(int)
    old, new = (
        MultiOutputClassifier(LogisticRegression()).fit(X[:n], y[:n]) for n in (40, 500)
    )
    found = compare_models(old, new, X, y)
    differs = (old.predict(X) != new.predict(X)).any(axis=1)
    assert_array_equal(found.flipped, np.flatnonzero(differs))
    assert found.loss == "log loss"


def test_a_function_takes_the_classes_of_the_other_model(numbers):
    X, y = numbers[0], np.where(numbers[1] > 0, "yes", "no")
    old, new = fitted(LogisticRegression(), X, y)
    found = compare_models(old, lambda X: new.predict_proba(X)[:, 1], X, y)
    assert repr(found) == repr(compare_models(old, new, X, y))


@pytest.mark.slow
def test_corrupted_labels_are_traced_to_women_over_50():
    X = pd.read_csv(shared_file("data/adult.csv.gz"), na_values="?").dropna().head(8000)
    y = X.pop("income") == ">50K"
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    truth = ((X["sex"] == "Female") & (X["age"] > 50)).to_numpy()
    old, new = (
        HistGradientBoostingClassifier(max_iter=40).fit(X, t) for t in (y, y ^ truth)
    )
    found = compare_models(old, new, X, y)
    assert found.segments[0].rule == "age > 50 and sex is Female"
    assert truth[found.flipped].mean() > 0.5  # of 6% of the rows
    assert found.describe()[-1].startswith("The new model predicts worse than the old")


def test_it_is_stored_and_drawn(X):
    def new(X):
        return additive(X) + 3 * (X["count"].to_numpy() > 3)

    X = X.dropna()
    found = compare_models(additive, new, pl.from_pandas(X.astype({"size": str})))
    assert isinstance(found.summary(), pl.DataFrame)
    for loaded in (pickle.loads(pickle.dumps(found)), load_json(found.to_json())):
        assert repr(loaded) == repr(found)
        display = loaded.plot(labels={"count": "visits"})
        display.figure_.canvas.draw()
        assert display.axes_.shape == (1, 1)
        assert display.axes_[0, 0].get_xlabel() == "visits"
        (rule,) = display.segments_ax_.get_yticklabels()
        assert rule.get_text().startswith("visits > 3")
        assert_allclose(display.segments_ax_.patches[0].get_width(), 3)
    assert "count &gt; 3" in found._repr_html_()
    n_figures = len(plt.get_fignums())
    with pytest.raises(ValueError, match="units"):
        found.plot(units="metres")
    assert len(plt.get_fignums()) == n_figures


def test_a_warning_is_given_once(X):
    with pytest.warns(UserWarning, match="^'?.*constant") as caught:
        compare_models(additive, interacting, X.assign(same=1), features=["same"])
    assert len(caught) == 1


def test_models_that_cannot_be_compared(numbers):
    X, y = numbers
    two = LogisticRegression().fit(X, y > 0)
    line = LinearRegression().fit(X, y)
    for old, new, options, message in [
        (two, LogisticRegression().fit(X, np.digitize(y, [0, 1])), {}, "classes"),
        (two, LogisticRegression().fit(X, np.where(y > 0, "a", "b")), {}, "classes"),
        (two, line, {}, "'classifier' in the old one, and 'regressor' in the new"),
        (two, RidgeClassifier().fit(X, y > 0), {}, "different scales"),
        (line, LinearRegression().fit(X, X), {}, "different outputs"),
        (lambda X: X, lambda X: X[["b", "a", "c"]], {}, "different outputs"),
        (line, line, {"threshold": 0.3}, "threshold applies"),
        (two, two, {"threshold": 30}, "must be a probability"),
        (two, two, {"y": y}, "only the model's classes"),
        (line, line, {"y": ["a"]}, "fourth argument"),
    ]:
        with pytest.raises(ValueError, match=message):
            compare_models(old, new, X, **options)
    with pytest.raises(NotFittedError):
        compare_models(LinearRegression(), line, X)


def test_a_feature_of_many_levels():
    shop = np.random.default_rng(0).integers(1200, size=5000)
    X = pd.DataFrame({"shop": pd.Categorical(shop), "a": np.arange(5000) % 7})
    found = compare_models(lambda X: X.a, lambda X: X.a + (X.shop.astype(int) < 300), X)
    assert_allclose(found.effects.predict(X), shop < 300, atol=1e-9)
    assert "is that of shop" in repr(found)
    assert found.plot(max_terms=1).axes_.shape == (1, 1)


def test_functions_of_probabilities_have_decisions(numbers):
    X, y = numbers
    old, new = fitted(LogisticRegression(), X, y > 0)
    functions = [lambda X, m=m: m.predict_proba(X)[:, 1] for m in (old, new)]
    for threshold in (0.3, 0.5):
        assert_array_equal(
            compare_models(*functions, X, threshold=threshold).flipped,
            compare_models(old, new, X, threshold=threshold).flipped,
        )
    assert compare_models(functions[0], lambda X: X.a, X).flipped is None


def test_the_plot_of_a_constant_difference_states_it(numbers):
    display = compare_models(lambda X: X.a, lambda X: X.a + 50, numbers[0]).plot()
    display.figure_.canvas.draw()
    assert "50 higher" in display.caption_.get_text()


def test_an_error_names_the_model_that_takes_other_columns(numbers):
    X, y = numbers
    old, new = LinearRegression().fit(X[["a"]], y), LinearRegression().fit(X, y)
    with pytest.raises(ValueError, match="X adds") as caught:
        compare_models(old, new, X)
    assert "the old model" in caught.value.__notes__[0]
