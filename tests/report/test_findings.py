"""The report's sentences, on models whose truth is known."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor
from sklearn.metrics import log_loss, r2_score, roc_auc_score

from sklearn_ale import Cyclic, model_report

X = pd.DataFrame(
    list(product(range(11), [-1, 1], ["red", "green", "blue"])) * 4,
    columns=["dose", "sign", "colour"],
)


def normal(n_rows, columns="ab", seed=0):
    values = np.random.default_rng(seed).normal(size=(n_rows, len(columns)))
    return pd.DataFrame(values, columns=list(columns))


def report_on(models, rows=X, y=None, **options):
    report = model_report(models, rows, y, max_evaluations=20_000, **options)
    assert not report.errors
    assert "It has no" not in repr(report) and len(report.findings) <= 12
    return report


def of_kind(report, kind, feature=None):
    return [
        finding
        for finding in report.findings
        if finding.kind == kind and (feature is None or finding.features[0] == feature)
    ]


def sentence(model, feature="dose", rows=X, **options):
    report = report_on(model, rows, features=[feature], **options)
    return of_kind(report, "curve")[0].text


# One curve


@pytest.mark.parametrize(
    ("curve", "words"),
    [
        (lambda x: 3 * x, "2 to 8 raises the prediction by 18."),
        (lambda x: -x / 8, "2 to 8 lowers the prediction by 0.75."),
        (lambda x: 4 * (x > 8), "8 to 9 raises the prediction by 4."),
        (
            lambda x: -((x - 5.1) ** 2),
            "0 to 5 raises the prediction by 26. Elsewhere its curve goes the other "
            "way.",
        ),
    ],
)
def test_a_step_is_between_the_quartiles_or_where_the_curve_moves(curve, words):
    assert sentence(lambda X: curve(X["dose"])) == f"Changing dose from {words}"


@pytest.mark.parametrize("n_rows", [600, 6000])
def test_a_size_is_the_models_answer_for_the_rows_within_the_step(n_rows):
    rows, weights = normal(n_rows), 1.0 + np.arange(n_rows) % 3
    rows["b"] += rows["a"]

    def model(X):
        return X["a"] * (X["b"] ** 2 + 1)

    report = report_on(model, rows, views=None, sample_weight=weights)
    (finding,) = of_kind(report, "curve", "a")
    start, end, size, uncertainty, _ = finding.changes[0]
    within = rows["a"].between(start, end)
    changes = model(rows.assign(a=end)) - model(rows.assign(a=start))
    expected = np.average(changes[within], weights=weights[within])
    assert size == pytest.approx(expected, abs=uncertainty + 1e-9)
    assert (uncertainty > 0) == (within.sum() > 2000)
    assert finding.numbers["share"] == pytest.approx(
        np.average(within, weights=weights)
    )


def test_the_prediction_is_called_by_the_name_of_y():
    report = report_on(lambda X: X["dose"], y=X["dose"].rename("price"))
    assert "raises the predicted price by 6" in of_kind(report, "curve")[0].text


def test_a_level_of_one_row_is_not_quoted():
    rows = X.assign(colour=X["colour"].where(X.index > 0, "pink"))
    heights = {"red": 1, "green": 5, "blue": 2, "pink": 30}
    assert sentence(lambda X: X["colour"].map(heights), "colour", rows) == (
        "Changing colour from “green” to “red” lowers the prediction by 4."
    )


def test_dummies_are_not_called_by_their_features_name_twice():
    rows = pd.get_dummies(X, columns=["colour"], dtype=float)
    report = report_on(lambda X: 5 * X["colour_red"] - X["colour_blue"], rows)
    text = of_kind(report, "curve")[0].text
    assert "“red”" in text and "“blue”" in text and "colour_" not in text


def test_a_cycle_has_a_step_too():
    text = sentence(lambda X: X["dose"], views=[Cyclic("dose", 11)])
    assert text.startswith("Changing dose from 2 to 8 raises the prediction by 6.")


def test_sizes_ignore_the_link_and_a_missing_value_is_a_step():
    text = sentence(lambda X: 2.0 ** X["dose"] + 1000, link="log")
    start, end = (int(word) for word in text.split()[3:6:2])
    assert text.endswith(f"by {round(2**end - 2**start, -1)}.")
    rows = X.assign(dose=X["dose"].where(X["sign"] > 0))
    assert sentence(lambda X: X["dose"].fillna(-20), rows=rows, views=None) == (
        "Changing dose from 5 to missing lowers the prediction by 25."
    )


class Logistic:
    classes_ = np.array(["no", "yes"])

    def predict_proba(self, X):
        yes = expit(X["dose"] / 2 - 2)
        return np.column_stack([1 - yes, yes])


@pytest.mark.parametrize(
    ("target", "words"),
    [
        (None, "raises the probability of “yes”"),
        ("yes", "raises the probability of “yes”"),
        ("no", "lowers the probability of “no”"),
    ],
)
def test_a_classifier_is_told_of_in_points_of_probability(target, words):
    points = 100 * (expit(2) - expit(-1))
    assert sentence(Logistic(), target=target) == (
        f"Changing dose from 2 to 8 {words} by {points:.0f} percentage points."
    )


def test_a_size_holds_all_else_equal():
    rows = normal(500, ["severity"])
    rows["treated"] = np.where(rows["severity"] > 0, "yes", "no")
    report = report_on(
        lambda X: 2 * X["severity"] - (X["treated"] == "yes"), rows, views=None
    )
    change = of_kind(report, "curve", "treated")[0].changes[0]
    assert change.size == pytest.approx(1 if change.end == "no" else -1)


# What matters most


@pytest.mark.parametrize("n_rows", [3000, 12_000])
def test_a_rare_flag_leads(n_rows):
    rows = normal(n_rows).assign(flag=np.arange(n_rows) % 1000 < 3)
    report = report_on(lambda X: X["a"] + X["b"] + 45 * X["flag"], rows)
    first, curve = report.findings[:2]
    assert first.text.startswith("The model relies most on flag ")
    assert first.numbers["flag"] == pytest.approx(0.75, abs=0.03)
    assert curve.text.endswith("raises the prediction by 45.")


def test_a_column_of_very_many_levels_is_ranked():
    rng = np.random.default_rng(0)
    heights = {f"shop {i}": 3 * rng.normal() for i in range(1300)}
    rows = normal(4000).assign(shop=rng.choice(list(heights), 4000))
    report = report_on(lambda X: X["shop"].map(heights) + X["a"], rows)
    assert report.findings[0].features == ("shop", "a")
    change = of_kind(report, "curve", "shop")[0].changes[0]
    assert change.size == pytest.approx(heights[change.end] - heights[change.start])


def test_features_that_act_only_together_come_first():
    report = report_on(
        lambda X: (X["dose"] - 5) * X["sign"] + (X["colour"] == "red") / 10
    )
    assert set(report.findings[0].features) == {"dose", "sign"}
    assert not of_kind(report, "curve")
    assert of_kind(report, "pair")[0].numbers["gain"] > 0.99


def test_shares_add_up_to_all_where_features_offset_each_other():
    rows = normal(1000)
    rows["b"] = rows["b"].where(rows.index % 10 == 0, rows["a"])
    shares = report_on(lambda X: X["a"] - X["b"], rows, views=None).findings[0].numbers
    assert shares == pytest.approx({"a": 0.5, "b": 0.5}, abs=0.03)


def test_features_that_were_left_out_are_not_taken_for_interactions():
    report = report_on(lambda X: X["dose"] + X["sign"], features=["dose"])
    assert report.findings[0].text.startswith("Of the features in this report")
    assert of_kind(report, "additive")


def test_related_columns_are_read_together_and_the_report_says_so():
    rows = normal(1000, ["planned", "late"])
    rows = rows.assign(left=10 * rows["planned"] + rows["late"])[["planned", "left"]]
    models = {
        "one": lambda X: X["left"] - 10 * X["planned"],
        "two": lambda X: 2 * X["left"] - 20 * X["planned"],
    }
    report = report_on(models, rows, labels={"left": "departure"})
    assert [view.lead for view in report.views] == ["planned"]
    assert all(found.views == tuple(report.views) for found in report.effects.values())
    assert "on departure (less the usual for its planned; " in report.findings[0].text
    assert report_on(models, rows, reference={"left": 0.0}).views[0].lead == "left"


def test_a_column_that_a_view_absorbs_still_finds_its_effect():
    angle = np.arange(240) % 24 * np.pi / 12
    rows = normal(240, "a").assign(hour_sin=np.sin(angle), hour_cos=np.cos(angle))
    effects = report_on({"m": lambda X: X["hour_sin"] + X["a"]}, rows).effects["m"]
    assert len(effects) == 2 and effects["hour_sin"] is effects["hour_cos"]


# Pairs and regions


def test_a_region_is_contrasted_with_another_over_the_same_move():
    report = report_on(lambda X: X["dose"] * np.where(X["colour"] == "red", 3, 1))
    assert of_kind(report, "region", "dose")[0].text.startswith(
        "Where colour is red, changing dose from 2 to 8 raises the prediction by 18. "
        "Where colour is"
    )


def test_regions_that_come_from_a_sample_are_told():
    report = report_on(lambda X: X["a"] * (X["b"] > 0), normal(8100))
    first, second = of_kind(report, "region", "a")[0].changes
    assert report.n_search_rows == 4000
    assert first.size == pytest.approx(first.end - first.start, rel=0.02)
    assert abs(second.size) < 0.05


def test_regions_that_differ_at_a_missing_value_are_not_contrasted_by_their_slopes():
    rows = normal(1000)
    rows.loc[::3, "a"] = np.nan
    report = report_on(
        lambda X: (X["a"] * (1 + (X["b"] > 0) / 20)).fillna(3 * np.sign(X["b"])), rows
    )
    assert report.regions["<lambda>"]["a"].gain > 0.3
    for finding in of_kind(report, "region", "a"):
        assert finding.changes[0].end is None


def test_a_region_is_not_stronger_because_its_rows_spread_more():
    rng = np.random.default_rng(0)
    group = rng.integers(0, 2, 2000)
    dose = rng.random(2000) < np.where(group, 0.1, 0.5)
    report = report_on(
        lambda X: X[:, 0] * (1 + 2 * X[:, 1]), np.column_stack([dose, group])
    )
    (finding,) = of_kind(report, "region")
    other = "x1" if finding.features[0] == "x0" else "x0"
    assert finding.changes[0].rule == f"{other} > 0"


def test_a_table_of_two_categories_is_the_first_pair():
    rng = np.random.default_rng(0)
    table, codes = rng.normal(size=(30, 30)), rng.integers(0, 30, (2, 1000))
    report = report_on(
        lambda X: table[X["g"], X["h"]] + 0.2 * X["a"] * X["b"],
        normal(1000).assign(g=codes[0], h=codes[1]),
        categorical_features=["g", "h"],
    )
    first = of_kind(report, "pair")[0]
    assert first.features == ("g", "h") and 0.6 < first.numbers["gain"] <= 1


def test_missingness_takes_part_in_an_interaction():
    rows = normal(1000)
    rows.loc[::3, "a"] = np.nan
    report = report_on(lambda X: 3 * X["a"].isna() * X["b"], rows)
    assert set(of_kind(report, "pair")[0].features) == {"a", "b"}
    assert "missing" in of_kind(report, "region")[0].text


def test_three_features_together_are_neither_denied_nor_called_a_pair():
    report = report_on(
        lambda X: X["a"] * np.sign(X["b"]) * np.sign(X["c"]) + 0.3 * X["d"],
        normal(2000, "abcd"),
    )
    assert set(report.findings[0].features) == {"a", "b", "c"}
    assert all(pair.numbers["gain"] < 0.05 for pair in of_kind(report, "pair"))
    assert not of_kind(report, "additive")


def test_a_gain_is_never_over_what_was_left():
    rows = normal(300).assign(b=lambda X: X["b"] > 0)
    report = report_on(lambda X: X["a"] * np.where(X["b"], 1, -1), rows)
    gains = [f.numbers["gain"] for f in report.findings if "gain" in f.numbers]
    assert gains and max(gains) <= min(1, 1 - report.effects["<lambda>"].r2)


# Scales


@pytest.fixture(scope="module")
def classes():
    rows = normal(600, ["a", "b", "noise", "more noise"])
    latent = 3 * rows["a"] + 2 * rows["b"] + np.random.default_rng(1).logistic(size=600)
    return rows, latent


@pytest.mark.parametrize(
    ("model", "targets", "words"),
    [
        (LogisticRegression(), lambda z: z > 0, "multiplies the odds by"),
        (
            LogisticRegression(),
            lambda z: np.digitize(z, [-2, 2]),
            "of one class against",
        ),
        (
            PoissonRegressor(),
            lambda z: np.exp(z / 4).round(),
            "multiplies the prediction",
        ),
        (LinearRegression(), lambda z: z, "adds its own amount"),
    ],
)
def test_a_linear_model_is_additive_on_its_own_scale(classes, model, targets, words):
    rows, latent = classes
    report = report_on({"m": model.fit(rows, targets(latent))}, rows)
    assert words in of_kind(report, "additive")[0].text
    assert report.effects["m"].r2 == pytest.approx(1)
    assert not report.interactions["m"]
    assert not of_kind(report, "region")


def test_an_interaction_in_a_few_rows_is_not_called_additive():
    rows = normal(6000).assign(flag=np.arange(6000) < 5)
    assert not of_kind(
        report_on(lambda X: X["a"] + X["b"] * X["flag"], rows), "additive"
    )


@pytest.mark.parametrize(
    "model",
    [
        RandomForestClassifier(20, random_state=0),
        CalibratedClassifierCV(LogisticRegression(), method="isotonic", cv=2),
    ],
)
def test_a_model_without_a_margin_is_measured_in_probabilities(classes, model):
    rows, latent = classes
    report = report_on({"m": model.fit(rows, latent > 0)}, normal(600, rows.columns, 2))
    assert report.effects["m"].scale == "probability"
    assert report.findings[0].features[:2] == ("a", "b")
    assert "clipped" not in repr(report)


def test_boosted_counts_are_measured_in_logarithms(classes):
    rows, latent = classes
    model = HistGradientBoostingRegressor(loss="poisson", max_iter=5)
    report = report_on({"m": model.fit(rows, np.exp(latent / 4))}, rows)
    assert report.effects["m"].link == "log"
    assert of_kind(report, "curve")[0].scale == "prediction"


def test_a_target_picks_one_of_several_classes_or_outputs(classes):
    rows, latent = classes
    labels = np.array(["low", "middle", "high"])[np.digitize(latent, [-2, 2])]
    model = LogisticRegression().fit(rows, labels)
    report = report_on({"m": model}, rows, labels, target="middle")
    assert "probability of “middle”" in of_kind(report, "curve", "a")[0].text
    assert report.effects["m"].mean_prediction == pytest.approx(
        [model.predict_proba(rows)[:, 2].mean()]
    )
    report = report_on(
        lambda X: np.column_stack([X["a"] * X["b"], 10 * X["noise"]]), rows, target=0
    )
    assert of_kind(report, "pair")[0].numbers["gain"] > 0.9


# With targets


def test_all_models_have_one_metric_under_its_true_name(classes):
    rows, latent = classes
    y = np.exp(latent / 4).round()
    models = {
        "glm": PoissonRegressor().fit(rows, y),
        "ols": LinearRegression().fit(rows, y),
    }
    report = report_on(models, rows, y)
    assert report.scoring == "R²"
    assert report.scores["glm"] == pytest.approx(
        r2_score(y, models["glm"].predict(rows))
    )


@pytest.mark.parametrize("edges", [[0], [-2, 2]])
def test_a_classifier_is_scored_beside_a_trivial_one(classes, edges):
    rows, latent = classes
    y, weights = np.digitize(latent, edges), 1.0 + np.arange(600) % 3
    model = LogisticRegression().fit(rows, y)
    found = report_on(model, rows, y, sample_weight=weights).findings[0].numbers
    given, shares = model.predict_proba(rows), np.bincount(y, weights) / weights.sum()
    areas = [
        roc_auc_score(y == k, column, sample_weight=weights)
        for k, column in enumerate(given.T)
    ]
    assert found == pytest.approx(
        {
            "auc": np.mean(areas),
            "log_loss": log_loss(y, given, sample_weight=weights),
            "trivial_log_loss": -shares @ np.log(shares),
        }
    )


def test_a_model_that_is_worse_than_the_mean_is_said_so_first():
    first = report_on(lambda X: -X["dose"], y=X["dose"] - 10).findings[0]
    assert (first.kind, first.numbers["r2"]) == ("score", pytest.approx(-3))
    assert "worse than no model" in first.text


def test_where_a_model_is_wrong():
    rows = normal(3000, "abc")
    noise = np.random.default_rng(1).normal(size=3000)
    y = 3 * rows["a"] + rows["b"] + noise

    def model(X):
        return 3 * X["a"] + X["b"]

    right = report_on({"m": model}, rows, y)
    assert [f.kind for f in right.findings if f.section.startswith("Where")] == [
        "no_miscalibration"
    ]
    wrong = report_on({"m": model}, rows, y + 2 * (rows["a"] > 0.84) * (rows["c"] > 0))
    segment = of_kind(wrong, "error_segment")[0]
    assert set(segment.features) == {"a", "c"}
    assert segment.numbers["gap"] == pytest.approx(2, abs=0.3)
    assert segment.rule == wrong.error_segments["m"][0].rule
    biased = report_on({"m": model}, rows, y + 1)
    assert of_kind(biased, "bias")[0].text.endswith("on average 1 too low.")


# Several models


def test_the_last_model_is_the_subject_and_the_first_the_baseline():
    models = {
        "wrong": lambda X: X["dose"] - 2 * X["sign"],
        "right": lambda X: X["dose"] + 2 * X["sign"],
    }
    report = report_on(models, y=models["right"](X), scoring="r2")
    assert {finding.model for finding in report.findings} == {"right"}
    assert of_kind(report, "difference_effects")[0].features == ("sign",)
    assert of_kind(report, "loss_change")[0].text.startswith("“right” predicts better")
    assert list(report.comparisons) == [("wrong", "right")]


def test_models_that_differ_only_where_a_value_is_missing():
    rows = normal(1000)
    rows.loc[rows.index % 10 < 3, "a"] = np.nan
    models = {
        "old": lambda X: X["a"].fillna(3) + X["b"],
        "new": lambda X: X["a"].fillna(-3) + X["b"],
    }
    report = report_on(models, rows)
    (segment,) = of_kind(report, "difference_segment")
    assert (segment.rule, segment.numbers["gap"]) == ("a is missing", pytest.approx(-6))


@pytest.mark.parametrize(
    ("shift", "text"),
    [
        (0, "“old” and “new” give the same prediction on all 264 rows."),
        (50, "On all 264 rows, the prediction is 50 higher in “new” than in “old”."),
    ],
)
def test_models_that_differ_by_a_constant(shift, text):
    report = report_on({"old": lambda X: X["dose"], "new": lambda X: X["dose"] + shift})
    assert [f.text for f in report.findings if f.section == "What changed"] == [text]


def test_models_on_different_scales_are_not_compared():
    report = report_on({"a": Logistic(), "b": lambda X: X["dose"]})
    assert of_kind(report, "not_comparable") and not report.comparisons


def test_many_models_and_failures_share_twelve_findings():
    rows = normal(2000, "abcde")

    def new(X):
        return X.sum(axis=1) + X["a"] * X["b"] + X["c"] * X["d"]

    models = {"unfitted": LinearRegression(), "flat": lambda X: 0 * X["a"]}
    models |= {"old": lambda X: X["a"], "new": new}
    y = new(rows) + 1 + 3 * (rows["e"] > 1)
    kinds = [f.kind for f in model_report(models, rows, y).findings]
    assert len(kinds) == 12
    assert {"failure", "importance", "curve", "pair", "error_segment"} < set(kinds)
