"""``target`` names one class or output, in the same way everywhere."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression

import sklearn_ale as sa
from sklearn_ale import accumulated_local_effects as ale
from sklearn_ale._base.checks import target_position

RNG = np.random.default_rng(0)
X = RNG.normal(size=(150, 2))
SCORE = X @ [1.0, 0.5] + RNG.normal(0, 0.7, 150)
TWO = np.where(SCORE > 0, "yes", "no")
THREE = np.digitize(SCORE, [-0.5, 0.5]) + 1  # the classes 1, 2 and 3
QUANTILES = [0.1, 0.5, 0.9]


@pytest.mark.parametrize(
    ("labels", "target", "position"),
    [
        *[(QUANTILES, target, 2) for target in (0.9, np.float32(0.9), "0.9", 2)],
        (["no", "yes"], 0, 0),
        ([2, 1, 0], 2, 0),
        ([1.0, 2.0, 3.0], 1, 0),
        (["1", "2", "3"], 1, 0),
        ([False, True], 1, 1),
        ([2.0**24, 2.0**24 + 1], 2.0**24 + 1, 1),
        (["output 0", "output 1"], "output 1", 1),
        ([("a", 1), ("b", 1)], ("b", 1), 1),
        *[(QUANTILES, target, None) for target in (0.8, 3, -1, [0.9], "output 2")],
        ([1, 2, 3], 0, None),
        (["3", "5", "7"], 1, None),
        (["no", "yes"], True, None),
    ],
)
def test_a_name_wins_and_a_position_is_never_mistaken_for_one(labels, target, position):
    for names, classes in [(labels, None), (labels[-1:], labels)]:
        if position is None:
            with pytest.raises(ValueError, match="Unknown target"):
                target_position(target, names, classes)
        else:
            assert target_position(target, names, classes) == position


class OneColumn(ClassifierMixin, BaseEstimator):
    """Gives only the second class's probability, as some networks do."""

    def fit(self, X, y):
        self.model_ = LogisticRegression().fit(X, y)
        self.classes_ = self.model_.classes_
        return self

    def predict_proba(self, X):
        return self.model_.predict_proba(X)[:, 1]


BOOSTER = GradientBoostingClassifier(n_estimators=5, random_state=0)


@pytest.mark.parametrize("link", [None, "logit", "log"])
@pytest.mark.parametrize("model", [LogisticRegression(), OneColumn(), BOOSTER])
def test_the_probability_of_the_first_of_two_classes(model, link):
    model.fit(X, TWO)
    found = ale(model, X, target="no", link=link)

    def first(X):
        return 1 - model.predict_proba(X).reshape(len(X), -1)[:, -1]

    expected = ale(first, X, link=link)
    assert found.output_names == ["no"]
    assert_allclose(found.mean_prediction, expected.mean_prediction)
    assert_allclose(found[0].values, expected[0].values, atol=1e-9)


@pytest.mark.parametrize("method", ["brute", "tree"])
def test_the_score_of_the_first_of_two_classes_is_the_negative(method):
    model = BOOSTER.fit(X, TWO)
    options = {"response_method": "decision_function", "method": method}
    first, second = (ale(model, X, target=name, **options) for name in ("no", "yes"))
    assert_allclose(first.mean_prediction, -model.decision_function(X).mean())
    assert_allclose(first[0].values, -second[0].values, atol=1e-12)


def test_a_result_for_one_class_of_three_gives_no_other():
    model = RandomForestClassifier(5, max_depth=3, random_state=0).fit(X, THREE)
    parts = sa.explain_rows(model, X, [0], target=1)
    assert parts.output_names == [1]
    assert_allclose(ale(model, X, target=1)[0].values, ale(model, X)[0].values[:1])
    with pytest.raises(ValueError, match="again, with target=2"):
        parts.reasons(target=2)


def test_each_fold_finds_the_class_among_its_own():
    models = [LogisticRegression().fit(X, THREE + shift) for shift in (0, 1)]
    rows = [np.arange(75), np.arange(75, 150)]
    folds = {"estimator": models, "indices": {"test": rows}}
    found = sa.effects_by_fold(folds, X, target=2, link=None)["fold 1"]
    assert_allclose(found.mean_prediction, models[1].predict_proba(X[75:])[:, 0].mean())


def test_the_observed_means_are_of_the_chosen_output():
    y = np.column_stack([SCORE, X[:, 1] ** 2])
    model = LinearRegression().fit(X, y)
    one, both = (ale(model, X, compare="observed", y=y, target=t) for t in (1, None))
    assert_allclose(one[0].comparisons["observed"], both[0].comparisons["observed"][1:])
    assert "prediction of 'output 1'" in repr(one)


def test_one_class_of_three_is_chosen_where_its_score_is_highest():
    old, new = (LogisticRegression().fit(X[:n], THREE[:n]) for n in (30, 150))
    options = {"target": 2, "response_method": "decision_function"}
    comparison = sa.compare_models(old, new, X, THREE, **options)
    was, now = old.predict(X) == 2, new.predict(X) == 2
    assert_array_equal(comparison.flipped, np.flatnonzero(was != now))
    assert comparison.new_loss == pytest.approx(np.mean(now != (THREE == 2)))


def test_two_models_must_mean_the_same_by_a_target():
    model = LogisticRegression().fit(X, THREE)
    with pytest.raises(ValueError, match="'output 1' in the old one, and 1 in"):
        sa.compare_models(lambda X: model.predict_proba(X), model, X, target=1)

    def named(order):
        return lambda X: pd.DataFrame(X, columns=["a", "b"])[order]

    same = sa.compare_models(named(["a", "b"]), named(["b", "a"]), X, target="a")
    assert same.distance == 0
