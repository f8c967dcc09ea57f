"""The report's sentences, on models whose truth is known."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from sklearn_ale import accumulated_local_effects, model_report
from sklearn_ale._report.findings import find, region_sentence, strongest_regions
from sklearn_ale._report.shapes import find_shape
from sklearn_ale._report.words import curve_sentence, number, rounded_share

X = pd.DataFrame(
    list(product(range(11), [-1, 1], ["red", "green", "blue"])) * 4,
    columns=["dose", "sign", "colour"],
)


def sentence(model, feature="dose", rows=X, **options):
    effects = accumulated_local_effects(model, rows, [feature], **options)
    return curve_sentence(effects, effects[feature], feature, 0)


def findings(models, y=None, **options):
    report = model_report(models, X, y, **options)
    assert not report.errors
    return {f.heading: " ".join([f.text, *f.details]) for f in find(report)}


@pytest.mark.parametrize(
    ("curve", "words"),
    [
        (lambda x: 3 * x, "rises by 30."),
        (lambda x: -x / 8, "falls by 1.2."),
        (lambda x: x - 2 * (x == 5), "rises on the whole, by 10."),
        (lambda x: -((x - 6) ** 2), "rises by 36 to a peak at 6, then falls by 16."),
        (lambda x: x - 5 * (x == 6), "goes up and down, and ends higher by 10."),
        (lambda x: abs(x - 3), "falls by 3 to a low at 3, then rises by 7."),
        (
            lambda x: x % 4 + (x == 7) - (x == 4),
            "goes up and down: it is highest at 7, and lower by 5 at 4.",
        ),
    ],
)
def test_a_numeric_curve(curve, words):
    found = sentence(lambda X: curve(X["dose"]))
    assert found == f"As dose goes from 0 to 10, the prediction {words}"


@pytest.mark.parametrize("seed", range(20))
def test_a_direction_is_claimed_only_where_the_curve_has_one(seed):
    rng = np.random.default_rng(seed)
    walk = np.cumsum(rng.normal(rng.normal(), size=11))
    effect = accumulated_local_effects(lambda X: walk[X["dose"]], X, "dose")["dose"]
    steps = [b - a for i, a in enumerate(walk) for b in walk[i + 1 :]]
    kind = find_shape(effect, 0).kind
    assert (kind == "rises") == (min(steps) >= -np.ptp(walk) / 5)
    assert (kind == "falls") == (max(steps) <= np.ptp(walk) / 5)


def test_a_curve_of_noise_or_rounding_has_no_direction():
    rows = X.assign(sign=np.random.default_rng(0).normal(size=len(X)))
    assert "no clear effect" in sentence(lambda X: X["dose"] * X["sign"], rows=rows)
    assert "no clear effect" in sentence(lambda X: X["dose"] * 0.1 - X["dose"] / 10 + 1)


def test_a_few_extreme_rows_speak_only_if_they_hold_the_effect():
    rows = X.assign(dose=np.where(X.index == 0, 50, X["dose"]))
    found = sentence(lambda X: X["dose"] % 50, rows=rows)
    assert found == "As dose goes from 0 to 10, the prediction rises by 10."
    found = sentence(lambda X: X["dose"] > 20, rows=rows)
    assert found == "As dose goes from 0 to 50, the prediction rises by 1."


def test_levels_and_a_rare_one():
    heights = {"red": 1, "green": 5, "blue": 2, "pink": 7}
    rows = X.assign(colour=X["colour"].where(X.index > 0, "pink"))
    assert sentence(lambda X: X["colour"].map(heights), "colour", rows) == (
        "The prediction is highest where colour is “green”, and lower by 4 where it is "
        "“red”, its lowest (leaving aside values with under 1% of the rows)."
    )


def test_units_and_missing_values():
    assert "by a factor of 2.72." in sentence(
        lambda X: np.exp(X["dose"] / 10), link="log"
    )
    rows = X.assign(dose=X["dose"].where(X["sign"] > 0))
    assert "A missing value lowers it by 25," in sentence(
        lambda X: X["dose"].fillna(-20), rows=rows
    )


class Logistic:
    classes_ = np.array(["no", "yes"])

    def predict_proba(self, X):
        yes = expit(X["dose"] / 2 - 2)
        return np.column_stack([1 - yes, yes])


def test_a_classifier_is_told_of_in_points_of_probability():
    points = 100 * (expit(3) - expit(-2))
    assert findings(Logistic())["What matters most"] == (
        "The most important feature is dose. As dose goes from 0 to 10, the "
        f"probability of “yes” rises by {points:.0f} percentage points."
    )


def test_features_that_act_only_together_come_first():
    found = findings(
        lambda X: (X["dose"] - 5) * X["sign"] + (X["colour"] == "red") / 10
    )
    assert found["What matters most"].count("It acts mostly together") == 2
    assert "colour" not in found["What matters most"]
    assert "reproduce under 1%" in found["How much the curves show"]
    assert (
        "dose raises the prediction where sign > 0, and lowers it where sign <= 0."
        in found["What acts differently for whom"]
    )


def test_a_region_with_a_stronger_effect():
    found = findings(lambda X: X["dose"] * np.where(X["colour"] == "red", 3, 1))
    assert (
        "dose is 3 times as strong where colour is red as elsewhere"
        in found["What acts differently for whom"]
    )


def test_the_best_model_is_quoted_and_a_contrary_one_named():
    models = {
        "wrong": lambda X: X["dose"] - 2 * X["sign"],
        "right": lambda X: X["dose"] + 2 * X["sign"],
    }
    found = findings(models, models["right"](X), scoring="r2")
    assert found["What matters most"].startswith("In “right”")
    assert found["What matters most"].endswith(
        "rises by 4. In “wrong” it goes the other way."
    )
    assert found["What matters most"].count("other way") == 1
    assert "most on sign" in found["Where the models disagree"]
    assert found["Where the models disagree"].endswith("by 2.")
    assert "No large group" in found["What acts differently for whom"]
    assert "100%" in found["How much the curves show"]


def test_models_on_different_scales_are_not_compared():
    found = findings({"a": Logistic(), "b": lambda X: X["dose"]})
    assert "do not compare" in found["Where the models disagree"]


def test_rounding():
    values = [0, 0.012345, -2.54, 99.6, 1987, 123456.7, 2.5e-7]
    assert [*map(number, values)] == [
        "0",
        "0.012",
        "−2.5",
        "100",
        "1987",
        "123,457",
        "2.5e-07",
    ]
    shares = [-0.2, 0.001, 0.254, 0.999, 1 - 1e-12]
    assert [*map(rounded_share, shares)] == [
        "0%",
        "under 1%",
        "25%",
        "over 99%",
        "100%",
    ]


def test_levels_that_swap_places_and_one_interaction_told_once():
    report = model_report(
        {"m": lambda X: (X["colour"] == "red") * (X["sign"] + 0.5)}, X
    )
    found = region_sentence(report, "m", "colour")
    assert found.startswith(
        "Where sign > 0, the prediction is higher if colour is “red”"
    )
    assert "where sign <= 0, it is lower." in found
    assert len(strongest_regions(report)) == 2
    assert len(find(report)[2].details) == 1


def test_features_that_were_left_out_are_not_taken_for_interactions():
    found = findings(lambda X: X["dose"] + X["sign"], features=["dose"])
    assert found["How much the curves show"].endswith("1 of the data's 3 features.")
    assert "91%" in found["How much the curves show"]  # variances of 10 and 1


def test_a_region_is_not_stronger_because_its_rows_spread_more():
    rng = np.random.default_rng(0)
    group = rng.integers(0, 2, 2000)
    dose = rng.random(2000) < np.where(group, 0.03, 0.5)
    rows = np.column_stack([dose, group])
    report = model_report({"m": lambda X: X[:, 0] * (1 + X[:, 1])}, rows)
    assert "2 times as strong where x1 > 0" in region_sentence(report, "m", 0)


def test_a_rare_level_that_holds_the_effect_is_quoted_with_a_caution():
    rows = X.assign(colour=X["colour"].where(X.index > 0, "pink"))
    found = sentence(lambda X: X["colour"] == "pink", "colour", rows)
    assert "is “pink”" in found and found.endswith("That rests on few rows.")
