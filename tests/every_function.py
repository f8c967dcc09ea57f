"""One call of each public function, for the checks that must hold for them all."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, RegressorMixin

import sklearn_ale as sa
from sklearn_ale import testing


class Learner(RegressorMixin, BaseEstimator):
    """Least squares on columns by position, so that any names and levels will do."""

    def __init__(self, ridge=0.0):
        self.ridge = ridge

    def fit(self, X, y, sample_weight=None):
        basis = self._basis(X)
        weighted = basis.T * (1 if sample_weight is None else np.asarray(sample_weight))
        penalty = (self.ridge + 1e-12) * np.eye(len(weighted))
        self.coef_ = np.linalg.solve(
            weighted @ basis + penalty, weighted @ np.asarray(y)
        )
        return self

    def predict(self, X):
        return self._basis(X) @ self.coef_

    def _basis(self, X):
        a, b, hour, level, flag = (column.to_numpy() for _, column in X.items())
        codes, levels = pd.factorize(level)
        level = np.array([len(str(name)) % 5 for name in levels] + [-1])[codes]
        b, wave = np.nan_to_num(b, nan=-2), np.sin(hour % 8 * np.pi / 4)
        return np.column_stack([a**0, a, b**2, wave, level, a * flag, b * wave])


@dataclass(frozen=True)
class Setting:
    """Two fitted models, their rows, and the options that every function takes."""

    model: Any
    other: Any
    X: pd.DataFrame
    y: np.ndarray
    weights: np.ndarray | None
    halves: np.ndarray  # a flag for each row, to make groups and folds
    views: Any = None
    target: Any = None

    def take(self, rows):
        weights = None if self.weights is None else self.weights[rows]
        parts = {"X": self.X.iloc[rows], "y": self.y[rows], "halves": self.halves[rows]}
        return replace(self, weights=weights, **parts)

    @property
    def options(self):
        return {"sample_weight": self.weights, "views": self.views, **self.chosen}

    @property
    def chosen(self):
        """The ``target``, if any, which only calls that take a model have."""
        return {} if self.target is None else {"target": self.target}

    @property
    def two_rows(self):
        """Two rows that count, chosen by their values."""
        X = self.X if self.weights is None else self.X[self.weights > 0]
        return X.iloc[[X.iloc[:, 0].argmin(), X.iloc[:, 0].argmax()]]

    @property
    def folds(self):
        parts = [np.flatnonzero(self.halves), np.flatnonzero(~self.halves)]
        indices = {"train": parts[::-1], "test": parts}
        return {"estimator": [self.model, self.other], "indices": indices}


def make_setting(seed=0, n_rows=110, views=None):
    rng = np.random.default_rng(seed)
    a = rng.normal(size=n_rows)
    X = pd.DataFrame(
        {
            "a": a,
            "b": np.where(
                rng.random(n_rows) < 0.1, np.nan, a + rng.normal(size=n_rows)
            ),
            "hour": rng.integers(0, 8, n_rows),
            "level": rng.choice(["x", "yy", "zzzz"], n_rows).astype(object),
            "flag": rng.random(n_rows) < 0.5,
        }
    )
    exact = Learner()._basis(X) @ [1, 1, 0.3, 1, 0.5, 3, 1]
    y = exact + rng.normal(0, 0.3, n_rows) + 6 * (X["hour"] > 4).to_numpy()
    model, other = Learner().fit(X, exact), Learner(ridge=30).fit(X, y)
    weights = rng.integers(1, 4, n_rows).astype(float)
    return Setting(model, other, X, y, weights, rng.random(n_rows) < 0.5, views)


def tables(result):
    """Return a result's summary and long form."""
    return [result.summary(), result.to_frame()]


def summary(result):
    return [result.summary()]


def plain(values):
    return [pd.DataFrame(np.atleast_2d(values))]


@dataclass(frozen=True)
class Call:
    """How to call a function, read its result as frames, and draw it.

    A function that halves the rows may part the copies of a row, but not its weight.
    It has ``whole``, which returns the arrays that come from all rows.
    """

    run: Callable[[Setting], Any]
    read: Callable[[Any], list] = tables
    draw: Callable[[Any], Any] | None = None
    whole: Callable[[Any], list] | None = None
    takes_model: bool = True
    needs_unique_names: bool = False


def curves(effects):
    return [effect.values for effect in effects.values()]


def draw_effects(result):
    return sa.ALEDisplay(result).plot().figure_


def draw_scores(result):
    return sa.PDExplainabilityDisplay(result).plot(kind="dependence").figure_


def figure(display):
    return display.figure_


def on_model(function, *more, **options):
    return lambda s: function(s.model, s.X, *more, **options, **s.options)


def on_folds(function, features=None):
    return lambda s: function(s.folds, s.X, features=features, **s.options)


def transformer(s):
    fitted = sa.ALETransformer(s.model, views=s.views, **s.chosen)
    return fitted.fit(s.X, s.y, sample_weight=s.weights).effects_


def scorer(make, terms):
    return lambda s: make(terms, views=s.views, **s.chosen)(
        s.model, s.X, s.y, sample_weight=s.weights
    )


def on_two_rows(function):
    return lambda s: function(s.model, s.X, s.two_rows, n_permutations=16, **s.options)


def failure(rule, *arguments, **options):
    """Return the message with which a rule fails."""
    with pytest.raises(AssertionError) as raised:
        rule(*arguments, **options)
    return str(raised.value)


def broken_rule(rule, features):
    return lambda s: failure(rule, s.model, s.X, features, **s.options)


def changed_effects(s):
    new, old = (
        sa.accumulated_local_effects(model, s.X, [0, 1, 3], **s.options)
        for model in (s.other, s.model)
    )
    return failure(testing.assert_effects_close, new, old.to_json(), tolerance=0)


def decimals(message):
    """Return a message's shares and gaps."""
    figures = re.findall(r"-?\d+\.\d+", message)
    assert figures
    return plain(np.array(figures, dtype=float))


def suggested(s):
    """Suggest views for a table whose second column follows its first."""
    X = s.X.copy()
    X.iloc[:, 1] = X.iloc[:, 0] ** 3
    given = s.views and s.views[1:]
    return sa.suggest_views(
        s.model, X, sample_weight=s.weights, views=given, **s.chosen
    )


def kinds_of_views(views):
    assert any(isinstance(view, sa.Related) for view in views)
    return [pd.DataFrame({"view": list(map(repr, views))})]


TERMS = [0, 1, 2, 3, 4, (0, 4), (1, 3)]
CALLS = {
    "accumulated_local_effects": Call(
        lambda s: sa.accumulated_local_effects(
            s.model,
            s.X,
            TERMS,
            compare=("pd", "marginal", "observed"),
            y=s.y,
            **s.options,
        ),
        draw=draw_effects,
    ),
    "effects_by_group": Call(
        lambda s: sa.effects_by_group(s.model, s.X, by=s.halves, **s.options),
        draw=draw_effects,
    ),
    "effects_by_fold": Call(on_folds(sa.effects_by_fold), draw=draw_effects),
    "refit_effects": Call(
        lambda s: sa.refit_effects(s.model, s.X, s.y, n_refits=3, **s.options),
        whole=lambda effects: [effect.grid_counts for effect in effects.values()],
        draw=draw_effects,
    ),
    "rank_interactions": Call(on_model(sa.rank_interactions), draw=draw_effects),
    "find_regions": Call(
        on_model(sa.find_regions),
        draw=draw_effects,
        whole=lambda regions: curves(regions.main_effects),
    ),
    "h_statistics": Call(
        on_model(sa.h_statistics),
        draw=lambda h: sa.HStatisticsDisplay(h).plot().figure_,
    ),
    "pd_explainability": Call(
        on_model(sa.pd_explainability, [0, 1, 2, 3, (0, 3)]), summary, draw_scores
    ),
    "pd_forward_selection": Call(
        on_model(sa.pd_forward_selection, max_features=2), summary, draw_scores
    ),
    "find_segments": Call(
        lambda s: sa.find_segments(s.X, s.y - s.model.predict(s.X), **s.options),
        whole=lambda segments: [segments[0].share],
        takes_model=False,
    ),
    "model_report": Call(
        lambda s: sa.model_report(
            {"old": s.model, "new": s.other}, s.X, s.y, **s.options
        ),
        lambda report: [report.summary(), *tables(report.effects["new"])],
        lambda report: report.to_html() and report.plot(),
        # Its curves end short of the last five rows, whatever those weigh.
        whole=lambda report: [e.importance for e in report.effects["new"].values()],
    ),
    "suggest_views": Call(suggested, kinds_of_views),
    "compare_models": Call(
        lambda s: sa.compare_models(s.model, s.other, s.X, s.y, **s.options),
        lambda c: [*tables(c), *plain([c.shift, c.distance, c.loss_change])],
        lambda comparison: comparison.plot().figure_,
    ),
    "explain_rows": Call(
        on_two_rows(sa.explain_rows),
        draw=lambda parts: sa.RowDisplay(parts).plot().figure_,
    ),
    "RowDisplay.from_estimator": Call(
        on_two_rows(sa.RowDisplay.from_estimator),
        lambda display: tables(display.explanations),
        figure,
    ),
    "assert_monotonic": Call(
        broken_rule(testing.assert_monotonic, {1: "increasing"}), decimals
    ),
    "assert_no_effect": Call(broken_rule(testing.assert_no_effect, [1, 3]), decimals),
    "assert_effects_close": Call(changed_effects, decimals),
    "ALETransformer": Call(transformer, needs_unique_names=True),
    "make_ale_scorer": Call(scorer(sa.make_ale_scorer, None), plain),
    "make_pd_scorer": Call(scorer(sa.make_pd_scorer, (0, 3)), plain),
    "ALEDisplay.from_estimator": Call(
        on_model(sa.ALEDisplay.from_estimator, [1, (0, 3)]),
        lambda display: tables(display.effects),
        figure,
    ),
    "ALEDisplay.from_cv_results": Call(
        on_folds(sa.ALEDisplay.from_cv_results, [1, 3]),
        lambda display: tables(display.effects),
        figure,
    ),
    "HStatisticsDisplay.from_estimator": Call(
        on_model(sa.HStatisticsDisplay.from_estimator, [0, 3, 4]),
        lambda display: tables(display.statistics),
        figure,
    ),
    "PDExplainabilityDisplay.from_estimator": Call(
        on_model(sa.PDExplainabilityDisplay.from_estimator, [0, 3]),
        lambda display: summary(display.explainabilities),
        figure,
    ),
}
# These take no weighted rows and give no figures. `load_json` is tried on every result.
WITHOUT_ROWS = [
    "check_compatibility",
    "load_json",
    "parametrize_with_compatibility_checks",
]
