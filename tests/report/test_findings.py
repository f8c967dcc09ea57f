"""The report's sentences, on models whose truth is known."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor
from sklearn.metrics import r2_score

from sklearn_ale import Cyclic, model_report
from sklearn_ale._report.words import number, rounded_share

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
    assert "It has no" not in repr(report)
    return report


def of_kind(report, kind, feature=None):
    return [
        finding
        for finding in report.findings
        if finding.kind == kind and (feature is None or finding.features[0] == feature)
    ]


def sentence(model, feature="dose", rows=X, **options):
    report = report_on(model, rows, features=[feature], **options)
    return of_kind(report, "curve")[0].text.removeprefix("All else equal, ")


# One curve


@pytest.mark.parametrize(
    ("curve", "words"),
    [
        (lambda x: 3 * x, "rises by 30."),
        (lambda x: -x / 8, "falls by 1.2."),
        (lambda x: x - 2 * (x == 5), "rises, on the whole, by 10."),
        (lambda x: -((x - 6) ** 2), "rises by 36 to a peak near 6, then falls by 16."),
        (lambda x: 4 * (x > 6), "rises by 4. Most of that comes between 6 and 7."),
        (lambda x: abs(x - 3), "falls by 3 to a low near 3, then rises by 7."),
    ],
)
def test_a_numeric_curve(curve, words):
    found = sentence(lambda X: curve(X["dose"]))
    assert found == f"as dose goes from 0 to 10, the prediction {words}"


def test_the_prediction_is_called_by_the_name_of_y():
    report = report_on(lambda X: X["dose"], y=X["dose"].rename("price"))
    assert "the prediction of price rises by 10" in of_kind(report, "curve")[0].text


def test_a_curve_that_goes_up_and_down():
    assert sentence(lambda X: X["dose"] % 4 + (X["dose"] == 7) - (X["dose"] == 4)) == (
        "the prediction is higher by 5 where dose is 7 rather than 4. Over its range, "
        "the curve goes up and down."
    )


@pytest.mark.parametrize("seed", range(8))
def test_a_direction_is_claimed_only_where_the_curve_has_one(seed):
    rng = np.random.default_rng(seed)
    walk = np.cumsum(rng.normal(rng.normal(), size=11))
    steps = [b - a for i, a in enumerate(walk) for b in walk[i + 1 :]]
    text = sentence(lambda X: walk[X["dose"]])
    has_one_way = "then" not in text
    assert (has_one_way and "rises" in text) == (min(steps) >= -np.ptp(walk) / 5)
    assert (has_one_way and "falls" in text) == (max(steps) <= np.ptp(walk) / 5)


@pytest.mark.parametrize("seed", range(10))
def test_a_flat_curve_gets_no_shape_from_its_noise(seed):
    text = sentence(
        lambda X: np.sign(X["b"]) * X["a"] ** 2, "a", normal(600, seed=seed)
    )
    assert text.startswith("On its own, a has no clear effect")


def test_a_long_tail_is_told_apart_from_the_bulk():
    rows = np.exp(normal(2000))
    report = report_on(lambda X: 2 * X["a"] + X["b"] / 9, rows)
    (finding,) = of_kind(report, "curve", "a")
    bulk, tail = finding.changes
    assert 0.02 <= (rows["a"] >= bulk.end).mean() < 0.05
    assert tail.start == bulk.end and 5 <= (rows["a"] >= tail.end).sum() < 20
    assert tail.size == pytest.approx(2 * (tail.end - tail.start))
    assert "of the rows lie above" in finding.text


def test_levels_and_rare_ones():
    rows = X.assign(colour=X["colour"].where(X.index > 0, "pink"))

    def with_pink_at(height):
        heights = {"red": 1, "green": 5, "blue": 2, "pink": height}
        return sentence(lambda X: X["colour"].map(heights), "colour", rows)

    assert with_pink_at(6) == (
        "the prediction is higher by 4 where colour is “green” rather than “red”. "
        "Other common values lie between."
    )
    assert with_pink_at(30).endswith("It is “(rare levels)” in only 0.4% of the rows.")


def test_a_cycle_has_extremes_and_no_direction():
    text = sentence(lambda X: X["dose"], views=[Cyclic("dose", 11)])
    assert text == (
        "the prediction is higher by 10 where dose is 10 rather than 0. Other values "
        "lie between."
    )


def test_units_and_missing_values():
    assert "by a factor of 2.7." in sentence(
        lambda X: np.exp(X["dose"] / 10), link="log"
    )
    rows = X.assign(dose=X["dose"].where(X["sign"] > 0))
    assert "missing (50% of the rows), the prediction is lower by 25 than" in sentence(
        lambda X: X["dose"].fillna(-20), rows=rows
    )


class Logistic:
    classes_ = np.array(["no", "yes"])

    def predict_proba(self, X):
        yes = expit(X["dose"] / 2 - 2)
        return np.column_stack([1 - yes, yes])


@pytest.mark.parametrize(
    ("target", "words"),
    [(None, "“yes” rises"), ("yes", "“yes” rises"), ("no", "“no” falls")],
)
def test_a_classifier_is_told_of_in_points_of_probability(target, words):
    points = 100 * (expit(3) - expit(-2))
    assert sentence(Logistic(), target=target) == (
        f"as dose goes from 0 to 10, the probability of {words} by {points:.0f} "
        "percentage points."
    )


def test_an_effect_is_said_to_hold_all_else_equal():
    rows = normal(500, ["severity"])
    rows["treated"] = np.where(rows["severity"] > 0, "yes", "no")
    report = report_on(
        lambda X: 2 * X["severity"] - (X["treated"] == "yes"), rows, views=None
    )
    assert of_kind(report, "curve", "treated")[0].text == (
        "All else equal, the prediction is higher by 1 where treated is “no” rather "
        "than “yes”."
    )


# What matters most


@pytest.mark.parametrize("n_rows", [3000, 12_000])
def test_a_rare_flag_leads(n_rows):
    rows = normal(n_rows).assign(flag=np.arange(n_rows) % 1000 < 3)
    report = report_on(lambda X: X["a"] + X["b"] + 45 * X["flag"], rows)
    first, curve = report.findings[:2]
    assert first.text.startswith("The most important feature is flag, ")
    assert first.numbers["flag"] == pytest.approx(0.75, abs=0.03)
    assert "higher by 45" in curve.text and "only 0.3% of the rows" in curve.text


def test_a_column_of_very_many_levels_is_ranked():
    rng = np.random.default_rng(0)
    heights = {f"shop {i}": 3 * rng.normal() for i in range(1300)}
    rows = normal(4000).assign(shop=rng.choice(list(heights), 4000))
    report = report_on(lambda X: X["shop"].map(heights) + X["a"], rows)
    assert report.findings[0].features == ("shop", "a")
    change = of_kind(report, "curve", "shop")[0].changes[0]
    is_rare = rows["shop"].map(rows["shop"].value_counts()) < 5
    heights["(rare levels)"] = rows["shop"][is_rare].map(heights).mean()
    assert change.size == pytest.approx(heights[change.end] - heights[change.start])


def test_features_that_act_only_together_come_first():
    report = report_on(
        lambda X: (X["dose"] - 5) * X["sign"] + (X["colour"] == "red") / 10
    )
    assert set(report.findings[0].features) == {"dose", "sign"}
    assert repr(report).count("It acts mostly together") == 2
    (shown,) = of_kind(report, "shown")
    assert abs(shown.numbers["r2"]) < 0.01  # on either side of 0, by the sample
    assert "reproduce under 1%" in shown.text or "reproduce none" in shown.text
    assert of_kind(report, "pair")[0].numbers["gain"] > 0.99


def test_a_product_that_its_curves_show_does_not_act_mostly_together():
    rows = normal(2000)
    rows = np.exp(rows.assign(b=0.7 * rows["a"] + 0.714 * rows["b"]) / 2)
    report = report_on(lambda X: X["a"] * X["b"] - 1, rows)
    assert report.effects["<lambda>"].r2 > 0.85
    assert "mostly together" not in repr(report)


def test_a_share_over_all_comes_with_what_offsets_it():
    rows = normal(1000)
    rows["b"] = rows["b"].where(rows.index % 10 == 0, rows["a"])
    report = report_on(lambda X: X["a"] - X["b"], rows, views=None)
    (finding,) = of_kind(report, "curve", "a")
    assert finding.features == ("a", "b") and finding.numbers["own_share"] > 3
    assert "because that of b offsets it" in finding.text


def test_features_that_were_left_out_are_not_taken_for_interactions():
    report = report_on(lambda X: X["dose"] + X["sign"], features=["dose"])
    text = of_kind(report, "shown")[0].text
    assert text.endswith("1 of the data's 3 features.")
    assert "91%" in text  # variances of 10 and 1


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
    assert (
        "feature is “departure, less the usual for its planned”"
        in report.findings[0].text
    )
    assert "planned and departure move together" in of_kind(report, "view")[0].text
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
        "All else equal, as dose goes from 0 to 10, the prediction rises by 30 where "
        "colour is red, but only by 10 where colour is"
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
    assert not of_kind(report, "region", "a")


def test_a_region_is_not_stronger_because_its_rows_spread_more():
    rng = np.random.default_rng(0)
    group = rng.integers(0, 2, 2000)
    dose = rng.random(2000) < np.where(group, 0.1, 0.5)
    report = report_on(
        lambda X: X[:, 0] * (1 + X[:, 1]), np.column_stack([dose, group])
    )
    changes = of_kind(report, "region", "x0")[0].changes
    assert [(c.size, c.rule) for c in changes] == [(2, "x1 > 0"), (1, "x1 <= 0")]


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
    assert "mostly through whether a is missing" in of_kind(report, "pair")[0].text
    assert "where a is missing" in of_kind(report, "region", "b")[0].text


def test_three_features_together_are_neither_denied_nor_called_a_pair():
    report = report_on(
        lambda X: X["a"] * np.sign(X["b"]) * np.sign(X["c"]) + 0.3 * X["d"],
        normal(2000, "abcd"),
    )
    assert set(report.findings[0].features) == {"a", "b", "c"}
    assert all(pair.numbers["gain"] < 0.05 for pair in of_kind(report, "pair"))
    assert "hardly act together" not in repr(report)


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
        (LogisticRegression(), lambda z: z > 0, "additive in log-odds"),
        (LogisticRegression(), lambda z: np.digitize(z, [-2, 2]), "in class scores"),
        (PoissonRegressor(), lambda z: np.exp(z / 4).round(), "additive in logarithms"),
        (LinearRegression(), lambda z: z, "is additive: each feature adds"),
    ],
)
def test_a_linear_model_is_additive_on_its_own_scale(classes, model, targets, words):
    rows, latent = classes
    report = report_on({"m": model.fit(rows, targets(latent))}, rows)
    assert words in of_kind(report, "additive")[0].text
    assert report.effects["m"].r2 == pytest.approx(1)
    assert report.response_effects["m"].link is None
    assert not report.interactions["m"]
    assert not of_kind(report, "region") and "The rest is what" not in repr(report)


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
    assert "mostly together" not in of_kind(report, "curve", "a")[0].text
    assert "clipped" not in repr(report)


def test_boosted_counts_are_measured_in_logarithms(classes):
    rows, latent = classes
    model = HistGradientBoostingRegressor(loss="poisson", max_iter=5)
    report = report_on({"m": model.fit(rows, np.exp(latent / 4))}, rows)
    assert (report.effects["m"].link, report.response_effects["m"].link) == (
        "log",
        None,
    )


def test_a_target_picks_one_of_several_classes_or_outputs(classes):
    rows, latent = classes
    labels = np.array(["low", "middle", "high"])[np.digitize(latent, [-2, 2])]
    model = LogisticRegression().fit(rows, labels)
    report = report_on({"m": model}, rows, labels, target="middle")
    assert "probability of “middle” rises" in of_kind(report, "curve", "a")[0].text
    assert report.response_effects["m"].mean_prediction == pytest.approx(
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
    assert report.scoring == "R² on y"
    assert report.scores["glm"] == r2_score(y, models["glm"].predict(rows))
    alone = report_on({"glm": models["glm"]}, rows, y)
    assert alone.scoring.startswith("D²")
    assert alone.scores["glm"] == models["glm"].score(rows, y)


def test_a_model_that_is_worse_than_the_mean_is_said_so_first():
    first = report_on(lambda X: -X["dose"], y=X["dose"] - 10).findings[0]
    assert (first.kind, first.numbers["r2"]) == ("worse_than_mean", pytest.approx(-3))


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
    (along,) = of_kind(wrong, "miscalibration")
    assert along.bounds[1] == rows["a"].nlargest(5).min()
    assert along.numbers["gap"] == pytest.approx(1, abs=0.2)


# Several models


def test_the_best_model_is_quoted_and_a_contrary_one_named():
    models = {
        "wrong": lambda X: X["dose"] - 2 * X["sign"],
        "right": lambda X: X["dose"] + 2 * X["sign"],
    }
    report = report_on(models, y=models["right"](X), scoring="r2")
    assert of_kind(report, "importance")[0].text.startswith("In “right”")
    assert (
        "it goes the other way in “wrong”" in of_kind(report, "curve", "sign")[0].text
    )
    assert repr(report).count("other way") == 1
    assert of_kind(report, "difference_curve")[0].changes[0].size == pytest.approx(8)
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
    assert of_kind(report, "difference_curve")[0].text.startswith(
        "All else equal, where a is missing (30% of the rows), the difference (“new” "
        "less “old”) is lower by 6"
    )
    assert "same predictions" not in repr(report)


@pytest.mark.parametrize(
    ("shift", "text"),
    [
        (0, "“old” and “new” make the same predictions on these rows."),
        (50, "On every row, the prediction is higher by 50 in “new” than in “old”."),
    ],
)
def test_models_that_differ_by_a_constant(shift, text):
    report = report_on({"old": lambda X: X["dose"], "new": lambda X: X["dose"] + shift})
    assert [f.text for f in report.findings if f.section == "What changes"] == [text]


def test_models_on_different_scales_are_not_compared():
    report = report_on({"a": Logistic(), "b": lambda X: X["dose"]})
    assert of_kind(report, "not_comparable") and not report.comparisons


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
