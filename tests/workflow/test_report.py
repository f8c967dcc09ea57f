import pickle
from html.parser import HTMLParser

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV

from sklearn_ale import accumulated_local_effects, model_report, pd_explainability

from ..helpers import encoded, interacting, mixed_frame, two_outputs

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
    assert_allclose(row["score"], best.score(X[TEST], Y[TEST]))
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


def test_the_page_is_self_contained_and_keeps_names_as_text(report, tmp_path):
    html = report.to_html(tmp_path / "report.html")
    page = Page((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert not page.tags & {"script", "link", "iframe"}
    assert len(page.sources) == 3
    assert all(source.startswith("data:image/png") for source in page.sources)
    for text in (
        SCRIPT,
        "<img src=a>",
        "broken failed",
        "200,000 evaluations",
        "at most 200 rows",
    ):
        assert text in page.text
    assert report._repr_html_() in html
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
    ],
)
def test_the_callers_mistakes_are_not_the_models_failures(models, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        model_report(**{"models": models, "X": X, "y": Y} | options)


def test_a_constant_baseline_has_a_score_but_no_best_feature():
    report = model_report(DummyClassifier().fit(X, Y), X, Y)
    row = report.summary().iloc[0]
    assert row["score"] == max(Y.mean(), 1 - Y.mean())
    assert row[["r2", "best_feature"]].isna().all()
    assert "nan" not in Page(report.to_html()).text.split()


def test_a_model_that_cannot_be_scored_keeps_its_effects(models):
    report = model_report({"linear": models["linear"]}, X, Y.astype(str), scoring="f1")
    assert (list(report.effects), report.scores, report.errors) == (["linear"], {}, {})
    assert "It has no score" in report.notes["linear"][-1]
