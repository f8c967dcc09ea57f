"""Displays draw the mean response, which is checked by setting and predicting."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, softmax
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline

import sklearn_ale as sa
from sklearn_ale import ALEDisplay
from sklearn_ale import accumulated_local_effects as ale
from sklearn_ale._ale.mean_response import mean_response, summarise_rests
from sklearn_ale._report import page

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(400, 3)), columns=list("abc"))
X["b"] += 0.5 * X["a"]
SCORE = 2 * X["a"] - 2 * X["b"] + X["c"] + RNG.logistic(size=400)
WEIGHTS = RNG.integers(0, 4, size=400)
# A model, its targets and its link.
MODELS = {
    "logistic": (LogisticRegression, SCORE > 1, "logit"),
    "poisson": (PoissonRegressor, RNG.poisson(np.exp(SCORE / 3)), "log"),
    "multinomial": (LogisticRegression, np.digitize(SCORE, [-2, 0, 3]), "softmax"),
}
each_model = pytest.mark.parametrize("name", MODELS)


def fitted(name, rows=X):
    kind, y, link = MODELS[name]
    imputer = SimpleImputer(strategy="constant", fill_value=1.0)
    return make_pipeline(imputer, kind()).fit(rows, y), link


def set_and_predict(model, rows, weights=None, **values):
    """Return the mean response with some columns set, for each drawn output."""
    predict = getattr(model, "predict_proba", model.predict)
    found = predict(rows.assign(**values)).reshape(len(rows), -1)
    means = np.average(found, axis=0, weights=weights)
    return means[1:] if len(means) == 2 else means


def assert_drawn(lines, model, rows, weights=None, atol=1e-6, **fixed):
    lines = np.ravel(lines)
    expected = [
        set_and_predict(model, rows, weights, a=a, **fixed)
        for a in lines[0].get_xdata()
    ]
    assert_allclose(
        [line.get_ydata() for line in lines], np.transpose(expected), atol=atol
    )


@each_model
@pytest.mark.parametrize("reference", [None, {"a": 0.3}])
def test_a_linear_models_curve_equals_setting_and_predicting(name, reference):
    rows = X.assign(a=X["a"].mask(X.index % 9 == 0))
    model, link = fitted(name, rows)
    options = {"link": link, "reference": reference, "sample_weight": WEIGHTS}
    effects = ale(model, rows, ["a"], n_bins=8, **options)
    display = ALEDisplay(sa.load_json(effects.to_json())).plot()
    assert_drawn(display.lines_, model, rows, WEIGHTS)
    marks = [mark.get_ydata()[0] for mark in display.missing_marks_.flat]
    assert_allclose(marks, set_and_predict(model, rows, WEIGHTS, a=np.nan), atol=1e-6)
    if reference:
        rings = [ring.get_ydata()[0] for ring in display.reference_marks_.flat]
        assert_allclose(rings, set_and_predict(model, rows, WEIGHTS, a=0.3), atol=1e-6)
    drawn = np.concatenate([line.get_ydata() for line in display.lines_.flat])
    assert_allclose(effects.to_frame(units="response")["values"], drawn)
    assert_allclose(effects.to_frame()["values"], effects["a"].values.ravel())
    lines = ALEDisplay(effects).plot(units="effect").lines_.flat
    assert_allclose([line.get_ydata() for line in lines], effects["a"].values)


def test_the_other_class_is_what_is_left():
    model, link = fitted("logistic")
    display = ALEDisplay(ale(model, X, ["a"], link=link))
    first, second = (display.plot(target=t).lines_[0, 0] for t in (False, True))
    assert_allclose(first.get_ydata() + second.get_ydata(), 1)


@each_model
def test_a_groups_curve_is_the_mean_over_its_own_rows(name):
    (model, link), by = fitted(name), X["c"] > 0
    display = ALEDisplay.from_estimator(model, X, ["a"], by=by, n_bins=5, link=link)
    for group, lines in zip(
        display.effects, display.lines_.reshape(2, -1), strict=True
    ):
        assert_drawn(lines, model, X[by == group])


def test_a_regions_curve_is_the_mean_over_its_own_rows():
    class Model:
        def predict(self, X):
            return expit(np.where(X["c"] > 0, 2, -1) * X["a"] + X["b"]).to_numpy()

    rows = X.assign(c=np.sign(X["c"]))
    regions = sa.find_regions(Model().predict, rows, ["a"], link="logit")
    lines = ALEDisplay(regions).plot().lines_.ravel()
    for line, side in zip(lines, (-1, 1), strict=True):
        assert_drawn(line, Model(), rows[rows["c"] == side])


@each_model
def test_the_mean_of_folds_and_of_refits_is_near_that_of_their_models(name):
    (model, link), y = fitted(name), MODELS[name][1]
    folds = cross_validate(
        model, X, y, cv=3, return_estimator=True, return_indices=True
    )
    options = {"link": link, "custom_values": {"a": np.linspace(-1, 1, 5)}}
    lines = ALEDisplay.from_cv_results(folds, X, features=["a"], **options).lines_
    *each, mean = lines.reshape(4, -1)
    for own, fold, rows in zip(
        each, folds["estimator"], folds["indices"]["test"], strict=True
    ):
        assert_drawn(own, fold, X.iloc[rows])
    tolerance = 0.2 if name == "poisson" else 0.04
    assert_drawn(mean, model, X, atol=tolerance)
    refits = sa.refit_effects(model, X, y, ["a"], n_refits=6, **options)
    assert_drawn(ALEDisplay(refits).plot().lines_, model, X, atol=tolerance)


def test_a_band_goes_through_the_same_map():
    def model(X):
        return expit(X["a"] * X["b"] + X["a"] + X["c"])

    effects = ale(model, X, ["a"], link="logit")
    rests = X["a"] * X["b"] + X["a"] + X["c"] - effects.transform(X)[:, 0]
    frame = effects.to_frame(units="response")
    for name, end in zip(("low", "high"), effects["a"].confidence_band(), strict=True):
        expected = expit(rests.to_numpy()[:, None] + end).mean(axis=0)
        assert_allclose(frame[name], expected, atol=1e-6)
    assert_allclose(frame["high"] - frame["low"], 3.92 * frame["std_error"], rtol=0.1)


@each_model
def test_a_pair_with_its_main_effects_equals_setting_both(name):
    (model, link), rows = fitted(name), X.assign(c=np.sign(X["c"]))
    grid = {"a": np.linspace(-2, 2, 5)}
    terms = ["a", "c", ("a", "c")]
    display = ALEDisplay(ale(model, rows, terms, link=link, custom_values=grid))
    last = {"features": terms[2:], "target": 3 if name == "multinomial" else None}
    lines = display.plot(pair_kind="lines", **last).lines_.ravel()
    for line, c in zip(lines, (-1, 1), strict=True):
        means = [set_and_predict(model, rows, a=a, c=c)[-1] for a in line.get_xdata()]
        assert_allclose(line.get_ydata(), means, atol=1e-6)
    joint = display.plot(add_main_effects=True, **last)
    assert joint.colorbars_[0, 0].ax.get_ylabel().startswith("Mean pr")
    assert_allclose(joint.contours_[0, 0].get_array().max(), max(means), rtol=0.2)
    # The model adds its features up, so their bare interaction is nothing.
    bare = display.plot(**last)
    assert display.effects.scale in bare.colorbars_[0, 0].ax.get_ylabel()
    assert_allclose(bare.contours_[0, 0].get_array(), 0, atol=1e-9)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("by", [None, "c"])
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("is_forest", [True, False])
def test_no_mean_probability_leaves_0_to_1(is_forest, n_classes, by):
    # The steps along `a` are taken by different rows, and add up to more than 1.
    rows = X.assign(b=X["a"] + 0.4 * X["b"], c=X["c"] > 0)
    y = np.digitize(rows["a"] * 1.2 - rows["b"], [0, 0.4][: n_classes - 1])
    model = RandomForestClassifier(10, random_state=0)
    link = None if is_forest else "logit" if n_classes == 2 else "softmax"
    model = (model if is_forest else HistGradientBoostingClassifier(max_iter=15)).fit(
        rows, y
    )
    display = ALEDisplay.from_estimator(
        model, rows, ["a", "b"], by=by, link=link, views=None, reference="typical"
    )
    heights = [line.get_ydata() for line in display.lines_.flat]
    heights += [band.get_paths()[0].vertices[:, 1] for band in display.bands_.flat]
    heights += [ax.get_yticks() for ax in display.axes_.flat]
    assert_allclose(np.hstack(heights), np.hstack(heights).clip(0, 1), atol=1e-9)
    assert display.axes_[0, 0].get_ylabel().startswith("Probability")
    assert (
        "cut off at 0 and 1" in " ".join(display.caption_.get_text().split())
    ) == is_forest


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", ["logistic", "multinomial", "forest"])
def test_a_reports_curves_are_mean_probabilities(name, monkeypatch):
    rows, y = X.assign(b=X["a"] + 0.4 * X["b"]), SCORE > 1
    if name == "forest":
        y = rows["a"] * 1.2 > rows["b"]
        model = RandomForestClassifier(10, random_state=0).fit(rows, y)
    else:
        model, y = fitted(name, rows)[0], MODELS[name][1]
    drawn, card = [], page._card
    monkeypatch.setattr(
        page, "_card", lambda ax, *texts: drawn.append(ax) or card(ax, *texts)
    )
    sa.model_report({"model": model}, rows, y, views=None).to_html()
    curves = [ax for ax in drawn if ax.get_ylabel().startswith("Mean probability")]
    assert len(curves) >= 2
    for ax in curves:
        heights = np.hstack([line.get_ydata() for line in ax.lines])
        assert 0 <= heights.min() < heights.max() <= 1
    if name == "logistic":
        own = next(ax for ax in curves if ax.get_xlabel() == "a")
        assert_drawn(own.lines[0], model, rows)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("link", ["logit", "log", "softmax"])
def test_pairs_of_odd_columns_are_drawn_within_0_and_1(link):
    rows = pd.DataFrame(
        {
            "a": X["a"].mask(X.index % 9 == 0),
            "mostly 0": (X["b"] - 1.8).clip(lower=0),
            "when": pd.Timestamp("2020") + pd.to_timedelta(X.index * 7 % 400, "D"),
            "level": np.where(X["c"] > 0, "u", None),
            "same": 1.0,
            "empty": np.nan,
        }
    )

    class Classifier:
        classes_ = np.arange(3)

        def predict_proba(self, X):
            score = 9 * X["a"].fillna(1) * (X["level"] == "u") + X["mostly 0"]
            return softmax(np.outer(score, [-1, 0, 1]), axis=1)

    pairs = [("a", name) for name in rows.columns[1:]] + [("empty", "a")]
    effects = ale(Classifier(), rows, [*rows, *pairs], link=link, n_bins=7, views=None)
    for terms, options in [
        (pairs, {"add_main_effects": True}),
        (pairs[:3], {"pair_kind": "lines"}),
    ]:
        display = ALEDisplay(effects).plot(features=terms, target=2, **options)
        heights = [line.get_ydata() for line in display.lines_.flat if line]
        heights += [bar.ax.get_ylim() for bar in display.colorbars_.flat if bar]
        assert 0 <= np.hstack(heights).min() < np.hstack(heights).max() <= 1


def test_one_class_of_several_is_a_probability_only_if_all_were_computed():
    model, _ = fitted("multinomial")
    line = ALEDisplay.from_estimator(model, X, ["a"], target=2, n_bins=5).lines_[0, 0]
    expected = [set_and_predict(model, X, a=a)[2] for a in line.get_xdata()]
    assert_allclose(line.get_ydata(), expected, atol=1e-9)
    alone = ale(model, X, ["a"], target=2)
    assert "class score" in ALEDisplay(alone).plot().axes_[0, 0].get_ylabel()
    with pytest.raises(ValueError, match="for all classes"):
        alone.to_frame(units="response")


def test_a_regression_without_a_link_is_drawn_as_its_centred_effect():
    display = ALEDisplay.from_estimator(LinearRegression().fit(X, SCORE + 9), X, ["a"])
    assert_allclose(display.lines_[0, 0].get_ydata(), display.effects["a"].values[0])


@pytest.mark.parametrize("size", [1e-3, 1, 10, 1e4])
@pytest.mark.parametrize("link", ["logit", "softmax"])
def test_the_summary_is_small_and_gives_the_mean_over_all_rows(link, size):
    rng = np.random.default_rng(1)
    rests, weights = size * rng.standard_t(3, (3, 5000)), rng.exponential(size=5000)
    points = min(size, 500) * rng.normal(size=(3, 9))
    summary = summarise_rests(rests, 0 * rests, weights, link, points)
    scores = rests[:, None] + points[..., None]
    each = expit(scores) if link == "logit" else softmax(scores, axis=0)
    expected = np.average(each, axis=-1, weights=weights)
    tolerance = 1e-6 if size <= 10 else 1e-3
    assert_allclose(mean_response([summary], link, points, 0), expected, atol=tolerance)
    n_kept = max(array.shape[-1] for array in vars(summary).values())
    assert n_kept < (250 if size <= 1 else 3000)
