import lzma
import pickle
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from html.parser import HTMLParser
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV

from sklearn_ale import (
    accumulated_local_effects,
    load_json,
    model_report,
    pd_explainability,
)
from sklearn_ale._model import predictor as output
from sklearn_ale._stored import upgrades
from sklearn_ale._trees import model as trees
from tests.helpers import encoded, interacting, mixed_frame, two_outputs
from tests.libraries.common import booster

FRAME = mixed_frame(500, missing=0.1)
Y = interacting(FRAME) > 3
X = FRAME.rename(columns={"a": "<img src=a>"})
TRAIN, TEST = slice(300), slice(300, None)
SCRIPT = "<script>alert(1)</script> $\\bad{$"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.sources += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def models():
    boosting = GridSearchCV(
        encoded(HistGradientBoostingClassifier(max_iter=20), X),
        {},
        cv=2,
        scoring="neg_log_loss",
    )
    return {
        SCRIPT: boosting.fit(X[TRAIN], Y[TRAIN]),
        "broken": LogisticRegression(),
        "linear": encoded(LogisticRegression(), X).fit(X[TRAIN], Y[TRAIN]),
    }


@pytest.fixture(scope="module")
def report(models):
    return model_report(models, X[TEST], Y[TEST])


def test_the_table(models, report):
    summary, best = report.summary().set_index("model"), models[SCRIPT].best_estimator_
    shown = pd_explainability(best, X[TEST], link="logit").summary().iloc[0]
    row = summary.loc[SCRIPT]
    assert list(summary.index) == list(models)
    assert_allclose(
        row["score"], roc_auc_score(Y[TEST], best.predict_proba(X[TEST])[:, 1])
    )
    assert_allclose(
        row["r2"], accumulated_local_effects(best, X[TEST], link="logit").r2
    )
    assert (row["best_feature"], row["explainability"]) == (
        shown["term"],
        shown["score"],
    )
    assert summary.loc["broken", "error"].startswith("NotFittedError")
    assert (len(report.interactions[SCRIPT]), len(report.interactions["linear"])) == (
        3,
        0,
    )
    assert repr(pickle.loads(pickle.dumps(report))) == repr(report)


def test_the_plot(report):
    points = {
        tuple(point)
        for line in report.plot().axes[0].lines
        for point in line.get_xydata()
    }
    assert (report.effects["linear"].r2, report.scores["linear"]) in points


@pytest.mark.slow
def test_the_page_is_self_contained_and_keeps_names_as_text(report, tmp_path):
    html = report.to_html(tmp_path / "report.html")
    page = Page((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert not page.tags & {"script", "link", "iframe"}
    assert len(page.sources) >= 2
    assert "url(" not in html and "@import" not in html
    assert all(source.startswith("data:image/png") for source in page.sources)
    for text in (
        SCRIPT,
        "<img src=a>",
        "broken failed",
        "at most 200 rows",
    ):
        assert text in page.text
    assert report._repr_html_().strip() in html
    assert not plt.get_fignums()


def test_one_model_with_a_scorer_and_weights(models):
    w, model = np.arange(500) % 3, models["linear"]
    report = model_report(
        model, X, Y, scoring="roc_auc", sample_weight=w, features=["b"]
    )
    assert_allclose(
        report.scores["Pipeline"],
        roc_auc_score(Y, model.predict_proba(X)[:, 1], sample_weight=w),
    )
    assert "roc_auc" in report.to_html()


@pytest.mark.slow
def test_without_targets_with_several_outputs_and_with_warnings():
    report = model_report(two_outputs, FRAME[:60].assign(dull=1))
    assert np.isnan(report.summary()["score"][0])
    assert "'dull' is constant" in Page(report.to_html()).text


def test_when_every_model_fails():
    assert "Ridge failed" in Page(model_report(Ridge(), X, Y).to_html()).text


@pytest.mark.parametrize(
    "options",
    [
        {"y": Y[1:]},
        {"scoring": "best"},
        {"features": ["z"]},
        {"link": "id"},
        {"max_pairs": 0},
        {"models": {}},
        {"labels": {"z": "Z"}},
        {"window": -1},
        {"target": "maybe"},
        {"views": "all"},
        {"reference": {"b": 1e9}},
    ],
)
def test_the_callers_mistakes_are_not_the_models_failures(models, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        model_report(**{"models": models, "X": X, "y": Y} | options)


def test_a_constant_baseline_has_a_score_but_no_best_feature():
    report = model_report(DummyClassifier().fit(X, Y), X, Y)
    row = report.summary().iloc[0]
    assert row["score"] == 0.5
    assert row[["r2", "best_feature"]].isna().all()
    assert "nan" not in Page(report.to_html()).text.split()


def test_a_model_that_cannot_be_scored_keeps_its_effects(models):
    report = model_report({"linear": models["linear"]}, X, Y.astype(str), scoring="f1")
    assert (list(report.effects), report.scores, report.errors) == (["linear"], {}, {})
    assert "It has no score" in report.notes["linear"][-1]


@pytest.mark.parametrize("link", ["auto", "logit", None])
def test_the_effects_are_those_of_a_direct_call(models, link):
    model, options = (
        models["linear"],
        {"window": 2, "reference": {"b": X["b"].median()}},
    )
    report = model_report({"m": model}, X, features=["b"], link=link, **options)
    found = report.effects["m"]
    direct = accumulated_local_effects(model, X, ["b"], link=link, **options)
    assert found.scale == direct.scale
    kept = np.isin(direct["b"].grid_values[0], found["b"].grid_values[0])
    assert_allclose(found["b"].values, direct["b"].values[:, kept])
    assert_allclose(report.h_statistics["m"].h2 > 1e-9, link is None)


@pytest.mark.slow
def test_the_title_and_labels_are_text_and_the_sections_are_in_order():
    rows = np.random.default_rng(0).integers(0, 5, size=(400, 2))
    report = model_report(
        lambda X: X[:, 0] * (X[:, 1] > 2),
        rows,
        title=f"</title>{SCRIPT}",
        labels={0: "<b>dose</b>", "x1": SCRIPT},
    )
    page = Page(report.to_html())
    assert not page.tags & {"script", "b"}
    assert page.text.count(f"</title>{SCRIPT}") == 2
    assert f"{SCRIPT} > 2" in page.text and "<b>dose</b>" in page.text
    assert "x0" not in page.text and "x1" not in page.text
    headings = ["What matters", "How much each", "What the leading", "Method"]
    places = [page.text.index(heading) for heading in headings]
    assert places == sorted(places)


@pytest.fixture(scope="module")
def binary():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(200, 2))
    return rows, (rows[:, 0] + rng.normal(size=200) > 0).astype(int)


def fit_booster(rows, y):
    lightgbm = pytest.importorskip("lightgbm")
    options = {"objective": "binary", "verbose": -1}
    return lightgbm.train(options, lightgbm.Dataset(rows, y), 5)


def fit_statsmodels(rows, y):
    return pytest.importorskip("statsmodels.api").Logit(y, rows).fit(disp=False)


@pytest.mark.parametrize("fit", [fit_booster, fit_statsmodels])
@pytest.mark.parametrize(
    ("scoring", "metric"),
    [
        ("roc_auc", roc_auc_score),
        ("accuracy", lambda y, p: np.mean(y == (p > 0.5))),
        ("neg_log_loss", lambda y, p: np.mean(np.log(np.where(y, p, 1 - p)))),
        ("neg_mean_squared_error", lambda y, p: -np.mean((y - p) ** 2)),
    ],
)
def test_models_of_other_libraries_are_scored(binary, fit, scoring, metric):
    (rows, y), model = binary, fit(*binary)
    report = model_report({"m": model}, rows, y, scoring=scoring, features=[0])
    assert_allclose(report.scores["m"], metric(y, model.predict(rows)))


def test_labels_that_a_booster_never_saw_give_no_score(binary):
    rows, y = binary
    words = np.where(y, "bad", "good")  # sorted, they would swap the classes
    report = model_report({"m": fit_booster(rows, y)}, rows, words, scoring="roc_auc")
    assert not report.scores
    assert "0, 1 and so on" in report.notes["m"][-1]


@pytest.mark.slow
def test_a_catboost_regressor_is_scored():
    X = np.random.default_rng(0).normal(size=(60, 1))
    model = booster("catboost", n_estimators=5).fit(X, X[:, 0])
    score = model_report(model, X, X[:, 0]).summary()["score"][0]
    assert_allclose(score, model.score(X, X[:, 0]))


def test_a_classifier_that_gives_raw_scores(binary):
    xgboost, (rows, y) = pytest.importorskip("xgboost"), binary
    model = xgboost.XGBClassifier(objective="binary:logitraw", n_estimators=5)
    report = model_report({"m": model.fit(rows, y)}, rows, y, scoring="roc_auc")
    margin = model.predict(rows, output_margin=True)
    assert_allclose(report.scores["m"], roc_auc_score(y, margin))
    assert_allclose(report.effects["m"].mean_prediction, margin.mean(), 1e-4)
    assert "percentage point" not in Page(report.to_html()).text


def test_a_large_table_is_searched_on_a_sample_and_says_so(monkeypatch):
    monkeypatch.setattr("sklearn_ale._report.examine._SEARCH_ROWS", 100)
    rows = np.random.default_rng(0).integers(0, 3, size=(600, 2))
    weights = 2.0 * (np.arange(600) % 2)
    sampled, whole = (
        model_report(
            {"m": lambda X: X.prod(axis=1)},
            rows,
            sample_weight=weights,
            max_samples_per_bin=cap,
        )
        for cap in ("auto", 500)
    )
    assert (sampled.n_search_rows, whole.n_search_rows) == (100, None)
    weights = [r.interactions["m"].total_weight for r in (sampled, whole)]
    assert weights == [pytest.approx(600, rel=0.2), 600]  # a sample stands for all
    assert sampled.interactions["m"][0, 1].n_samples == 100
    assert sampled.effects["m"].total_weight == 600
    assert "a random sample of 100 rows" in sampled.to_html()


def test_a_report_comes_back_from_json(report):
    text = report.to_json()
    loaded = load_json(text)
    assert loaded.findings == report.findings and repr(loaded) == repr(report)
    assert loaded.summary().equals(report.summary()) and loaded.to_json() == text
    (curve, *_) = (finding for finding in loaded.findings if finding.changes)
    assert curve.changes[0].size == curve.changes[0][2]


def test_recoded_targets_give_no_score_and_weights_are_announced():
    rows = np.random.default_rng(0).normal(size=(60, 1))
    labels = np.where(rows[:, 0] > 0, "bad", "good")
    model = LogisticRegression().fit(rows, labels)
    report = model_report(
        {"m": model}, rows, labels == "bad", scoring="roc_auc", sample_weight=2.0
    )
    assert not report.scores
    assert "the model's classes are ['bad', 'good']" in report.notes["m"][-1]
    assert "Rows count by their weights" in report.to_html()


@pytest.mark.slow
def test_the_page_and_the_printed_form_are_made_from_the_findings(report):
    page, printed = Page(report.to_html()).text, repr(report)
    assert {"importance", "curve", "difference"} <= {f.kind for f in report.findings}
    for finding in report.findings:
        assert finding.text in page and finding.text in printed
    assert pickle.loads(pickle.dumps(report)).findings == report.findings


def test_the_trees_are_read_once_and_all_rows_predicted_once(monkeypatch):
    rows = np.random.default_rng(0).normal(size=(4100, 3))
    y = rows[:, 0] * rows[:, 1] > 0.2
    model = HistGradientBoostingClassifier(max_iter=10).fit(rows, y)
    reads, whole = [], []
    read, call = trees.read_model, output.call

    def spy(model, method, batch, n_rows):
        whole.append(np.array_equal(batch, rows))
        return call(model, method, batch, n_rows)

    monkeypatch.setattr(trees, "read_model", lambda m: reads.append(m) or read(m))
    monkeypatch.setattr(output, "call", spy)
    assert model_report({"m": model}, rows).interactions["m"]
    assert (len(reads), sum(whole)) == (1, 1)


def test_rows_of_zero_weight_may_hold_what_the_model_refuses():
    rows = np.random.default_rng(0).normal(size=(100, 2))
    y, weights = rows @ [2, 1], np.arange(100) % 4
    model = Ridge().fit(rows, y)
    rows[weights == 0, 0] = y[weights == 0] = np.nan
    kept = weights > 0
    whole = model_report(model, rows, y, sample_weight=weights)
    part = model_report(model, rows[kept], y[kept], sample_weight=weights[kept])
    assert not whole.errors and whole.scores == part.scores
    assert whole.findings == part.findings


def test_two_threads_keep_their_own_notes_and_change_no_settings():
    barrier = threading.Barrier(2, timeout=60)

    def work(column):
        def model(X):
            if not hasattr(model, "met"):  # so that both are in a report at once
                model.met = barrier.wait()
            return X["b"].fillna(0)

        report = model_report({"m": model}, FRAME[["b"]][:50].assign(**{column: 1}))
        report.to_html()
        return " ".join(report.notes["m"])

    before = warnings.showwarning, list(warnings.filters), dict(plt.rcParams)
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(work, ["first", "second"])
    assert "'first'" in first and "'second'" not in first
    assert "'second'" in second and "'first'" not in second
    assert (warnings.showwarning, warnings.filters, dict(plt.rcParams)) == before


@pytest.mark.slow
def test_huge_integers_tuples_and_repeated_names_reach_the_page():
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 4, (4, 400))
    cells = pd.Series([("t", int(code)) for code in codes[1]])
    rows = pd.concat(map(pd.Series, [2**60 + codes[0], cells, *codes[2:]]), axis=1)
    rows.columns = ["id", "cell", "twin", "twin"]

    def model(X):
        serial, cell, one, other = (column for _, column in X.items())
        return 3.0 * (serial - 2**60) + cell.str[1] * one + 2 * one * (other > 1)

    y = model(rows) + rng.normal(size=400) + 3 * (codes[0] == 3)
    report = model_report({"m": model, "n": lambda X: model(X) * 2}, rows, y)
    assert not report.errors and "It has no" not in repr(report)
    text = Page(report.to_html()).text
    assert f"from {2**60 + 1:,} to " in text and "“('t', 3)”" in text
    assert "twin (column 3)" in text and "twin (column 4)" in text


@pytest.mark.parametrize("was_read", [True, False])
def test_a_report_of_0_3_says_what_it_kept(was_read, monkeypatch):
    upgrade, said = upgrades.upgrade, []

    def as_stored(kind, state, version):
        if kind.__name__ == "ModelReport":
            said.append(state["_findings"])
            state = state if was_read else state | {"_findings": None}
        return upgrade(kind, state, version)

    monkeypatch.setattr(upgrades, "upgrade", as_stored)
    path = Path(__file__).parents[1] / "released" / "format_3" / "objects.pickle.xz"
    report = pickle.loads(lzma.decompress(path.read_bytes()))["plain report"]
    assert any(report.findings is own for own in said) == was_read
    assert any(finding.changes for finding in report.findings) == was_read
    assert "importance" in {finding.kind for finding in report.findings}
    assert ("It kept no sentences" in report._caveat) != was_read
    assert repr(load_json(report.to_json())) == repr(report)
