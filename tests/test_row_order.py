"""The order of the rows moves no number, even where rows are sampled or halved.

Most rows here have copies that differ in their target, weight or group, which is where
sorting by the features alone would leave the choice to position.
"""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit

import sklearn_ale as sa
from sklearn_ale import testing
from tests.every_function import (
    CALLS,
    Call,
    Learner,
    failure,
    make_setting,
    on_model,
    plain,
)
from tests.test_every_function import DRAW_OR_REPORT, assert_same_frames

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
TERMS = [0, 1, 3, (0, 1), (1, 3)]
SAMPLED = {"method": "sample", "max_evaluations": 1600}


@cache
def setting(weighted, seed=0):
    """Return 300 rows that are copies of about 100, with few targets and weights."""
    rng = np.random.default_rng(seed)
    s = make_setting(seed).take(rng.integers(110, size=300))
    weights = rng.choice([0, 0.3, 1, 2.5], 300) if weighted else None
    X, y = s.X.reset_index(drop=True), s.y + rng.integers(3, size=300)
    return replace(s, X=X, y=y, weights=weights, halves=rng.random(300) < 0.5)


def shuffled(s, seed=0):
    s = s.take(np.random.default_rng(seed).permutation(len(s.X)))
    return replace(s, X=s.X.reset_index(drop=True))


def groups(s):
    return (s.X["hour"] * 2 + s.halves).to_numpy()


class Forest(Learner):
    """Its bootstrap goes by position, and it takes one more value for each row."""

    def fit(self, X, y, sample_weight=None, offset=0):
        forest = RandomForestRegressor(2, max_depth=4, random_state=0)
        self.forest_ = forest.fit(self._basis(X), y - offset, sample_weight)
        return self

    def predict(self, X):
        return self.forest_.predict(self._basis(X))


def refit(s, **options):
    return sa.refit_effects(
        Forest(), s.X, s.y, TERMS, n_refits=2, **options, **s.options
    )


def ice(effects):
    """Return the curves as a set, since they are listed as their rows are in X."""
    curves = [effect.ice[:, 0] for effect in effects.values()]
    assert all(len(some) == 50 for some in curves)
    return [pd.DataFrame(np.sort(some, axis=0)) for some in curves]


def capped(effects):
    assert all(effect.max_samples_per_bin == 3 for effect in effects.values())
    return CALLS["accumulated_local_effects"].read(effects)


def sampled(scores):
    assert all(score.method == "sample" for score in scores.values())
    rows = [np.sort(score.partial_dependence) for score in scores.values()]
    return [scores.summary(), *plain(np.concatenate(rows))]


def sampled_h(statistics):
    assert statistics.method == "sample"
    return CALLS["h_statistics"].read(statistics)


def found(segments):
    assert len(segments)
    return CALLS["find_segments"].read(segments)


def segments(s, **options):
    return sa.find_segments(s.X, s.y - s.model.predict(s.X), **options, **s.options)


def report(s):
    options = {"max_samples_per_bin": 3, "max_evaluations": 1600, **s.options}
    return sa.model_report({"old": s.model, "new": s.other}, s.X, s.y, **options)


def whole_report(report):
    results = [report.effects, report.regions, report.h_statistics, report.interactions]
    texts = pd.DataFrame({"text": [finding.text for finding in report.findings]})
    return [report.summary(), texts, *(r["new"].summary() for r in results)]


def worst_row(s):
    """Return a failure that nearly half of the rows tie in, with the row it names."""
    lines = failure(testing.assert_no_effect, s.model, s.X, [0], **s.options)
    before, _, rest = lines.partition("position ")
    position, _, after = rest.partition(" ")
    return [before, str(s.X.iloc[int(position)].tolist()), after]


def texts(lines):
    return [pd.DataFrame({"text": lines})]


FORCED = {
    "capped effects": Call(
        on_model(sa.accumulated_local_effects, TERMS, max_samples_per_bin=3), capped
    ),
    "ice": Call(on_model(sa.accumulated_local_effects, [0, 1], compare="ice"), ice),
    "capped groups": Call(
        lambda s: sa.effects_by_group(
            s.model, s.X, by=s.halves, max_samples_per_bin=3, **s.options
        )
    ),
    "capped pairs": Call(on_model(sa.rank_interactions, max_samples_per_bin=3)),
    "capped regions": Call(on_model(sa.find_regions, max_samples_per_bin=3)),
    "capped comparison by groups": replace(
        CALLS["compare_models"],
        run=lambda s: sa.compare_models(
            s.model,
            s.other,
            s.X,
            s.y,
            groups=groups(s),
            max_samples_per_bin=3,
            **s.options,
        ),
    ),
    "capped transformer": Call(
        lambda s: (
            sa.ALETransformer(s.model, max_samples_per_bin=3)
            .fit(s.X, s.y, sample_weight=s.weights)
            .effects_
        ),
        capped,
    ),
    "sampled scorer": Call(
        lambda s: sa.make_pd_scorer(0, **SAMPLED)(s.model, s.X, None, s.weights), plain
    ),
    "sampled parts": Call(
        lambda s: sa.explain_rows(
            s.model, s.X, s.two_rows, method="sample", **s.options
        )
    ),
    "sampled scores": Call(on_model(sa.pd_explainability, TERMS, **SAMPLED), sampled),
    "sampled selection": Call(
        on_model(sa.pd_forward_selection, max_features=2, **SAMPLED), sampled
    ),
    "sampled H": Call(on_model(sa.h_statistics, **SAMPLED), sampled_h),
    "segments": Call(segments, found),
    "segments by groups": Call(
        lambda s: segments(s, groups=groups(s), level=0.5), found
    ),
    "forests": Call(refit),
    "capped forests": Call(lambda s: refit(s, max_samples_per_bin=3)),
    "forests by groups": Call(lambda s: refit(s, groups=groups(s))),
    "forests with params": Call(lambda s: refit(s, params={"offset": 5.0 * s.halves})),
    "sampled model_report": Call(report, whole_report),
    "worst row": Call(worst_row, texts),
}


@pytest.mark.parametrize(
    "weighted", [True, pytest.param(False, marks=pytest.mark.slow)]
)
@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.slow] * (name in DRAW_OR_REPORT))
        for name in CALLS | FORCED
    ],
)
def test_shuffled_rows_with_copies_give_the_same_numbers(name, weighted):
    call, s = (CALLS | FORCED)[name], setting(weighted)
    found, expected = call.read(call.run(shuffled(s))), call.read(call.run(s))
    # The shuffled rows are labelled anew, and explained rows carry their labels.
    by_row = name in ("explain_rows", "RowDisplay.from_estimator", "sampled parts")
    assert_same_frames(found, expected, varies="index" if by_row else None)


@pytest.mark.parametrize(("term", "cap"), [("a", 5), (("a", "c"), None)])
def test_copies_that_only_the_model_tells_apart_are_no_matter_of_position(term, cap):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.integers(4, size=200)}, index=rng.integers(1, 4, 200))
    X["c"] = rng.integers(5, size=200)
    X["b"] = pd.Series(rng.choice(np.array(["u", None, np.nan]), 200), X.index, object)

    def model(X):
        return X["a"] * X["c"] * [1 + (cell is None) for cell in X["b"]]

    one, other = (
        sa.accumulated_local_effects(model, rows, [term], max_samples_per_bin=cap)[term]
        for rows in (X, X.sample(frac=1, random_state=0))
    )
    assert_allclose(one.values, other.values, atol=1e-9)


def rows_fitted_on(wrap=clone, **options):
    """Return the row numbers of each table that a learner is given, in its order."""
    seen = []

    class Noting(Ridge):
        def fit(self, X, y, qid=None):
            seen.append(X[:, 0].astype(int))
            return super().fit(X, y)

    X = np.arange(60.0)[:, None]
    sa.refit_effects(wrap(Noting()), X, X[:, 0], n_refits=2, **options)
    return seen


def test_a_learner_that_splits_by_time_gets_the_callers_order():
    def search(learner):
        return GridSearchCV(learner, {"alpha": [1]}, cv=TimeSeriesSplit(2))

    assert all((np.diff(rows) > 0).all() for rows in rows_fitted_on(search))
    assert not any((np.diff(rows) > 0).all() for rows in rows_fitted_on())


@pytest.mark.parametrize("argument", ["groups", "params"])
def test_groups_and_queries_reach_the_learner_sorted(argument):
    queries = np.arange(60) % 12
    value = queries if argument == "groups" else {"qid": queries}
    for rows in rows_fitted_on(**{argument: value}):
        assert_array_equal(queries[rows], np.sort(queries[rows]))
