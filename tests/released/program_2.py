"""A program written against 0.2.0. Never edit it.

``format_2/`` holds what it made under commit b86b2d6, with the oldest supported
versions of the other packages: ``python -m tests.released.program_2 FOLDER``.
"""

import json
import pickle
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin

import sklearn_ale as sa

from . import program
from .program import Classifier, Regressor, truth

TABLE = pd.read_csv(Path(__file__).parents[1] / "reference" / "mixed.csv", nrows=240)
X = TABLE[["a", "b", "visits", "region"]].astype({"region": object})
X.loc[::9, "b"] = np.nan
WEIGHTS = 1 + np.arange(len(X)) % 3
Y = truth(X) + np.cos(np.arange(len(X)))
# Columns of other kinds: zoned times, durations, odd levels, dummies, mostly zeros.
STEPS = np.arange(300)
ODD = pd.DataFrame(
    {
        "when": pd.date_range("2021-03-20", periods=300, freq="h", tz="Europe/Oslo"),
        "wait": pd.to_timedelta(STEPS * 7 % 11, unit="min"),
        "level": pd.Series(["", "<b>$", 3, True, None] * 60, dtype=object),
        "red": (STEPS % 3 == 0).astype(int),
        "blue": (STEPS % 3 == 1).astype(int),
        "rare": (STEPS % 50 == 0) * STEPS / 10,
    }
)
COLOURS = {"colour": ["red", "blue"]}


def odd_model(X):
    days = (X["when"] - ODD["when"][0]) / pd.Timedelta("1D")
    minutes = X["wait"] / pd.Timedelta("1min")
    level = X["level"].map(lambda level: len(str(level)))
    first = days * X["red"] + minutes**2 / 10 + level - X["blue"] + X["rare"]
    return np.column_stack([first, days - minutes * (days > 6)])


class Learner(RegressorMixin, BaseEstimator):
    """Least squares, whose fit differs from one half of the rows to another."""

    def fit(self, X, y, sample_weight=None):
        root = np.ones(len(y)) if sample_weight is None else np.sqrt(sample_weight)
        self.coef_ = np.linalg.lstsq((self._basis(X).T * root).T, y * root)[0]
        return self

    def predict(self, X):
        return self._basis(X) @ self.coef_

    def _basis(self, X):
        a, b = X["a"], X["b"].fillna(-1)
        parts = [a**0, a, b, a * X["visits"], X["region"] == "centre", truth(X) ** 2]
        return np.column_stack(parts).astype(float)


def objects():
    """Return what explicit arguments ask for: every release must compute the same."""
    model, classifier = Regressor().fit(X, Y), Classifier().fit(X, Y)
    grid = {"n_bins": 5, "method": "brute"}
    windows = {"n_bins": 5, "window": 1, "method": "brute"}
    references = {"a": 0.5, "region": "west"}
    halves = [np.arange(0, len(X), 2), np.arange(1, len(X), 2)]
    folds = {
        "estimator": [Learner().fit(X.iloc[rows], Y[rows]) for rows in halves],
        "indices": {"train": halves, "test": halves[::-1]},
    }
    effects = sa.accumulated_local_effects(
        model,
        X,
        compare=("pd", "marginal", "observed"),
        y=Y,
        reference=references,
        sample_weight=WEIGHTS,
        **windows,
    )
    odds = sa.accumulated_local_effects(
        classifier, X, ["a", "b"], compare=["ice"], link="logit", **windows
    )
    terms = ["a", "b", "region", ("a", "visits")]
    refits = sa.refit_effects(Learner(), X, Y, terms, n_refits=4, **grid)
    regions = sa.find_regions(model, X, ["a", "region"], max_depth=2, **windows)
    h = sa.h_statistics(model, X[:60], pairs=[("a", "region")], method="brute")
    groups = sa.effects_by_group(model, X, ["a", "region"], by="b", **windows)
    by_fold = sa.effects_by_fold(folds, X, features=["a", "b", "region"], **windows)
    odd = {"views": [sa.OneHot(*item) for item in COLOURS.items()], "method": "brute"}
    odd_terms = ["when", "wait", "level", "colour", ("when", "colour")]
    return {
        "effects": effects,
        "effect": effects["b"],
        "odds": odds,
        "apley": sa.accumulated_local_effects(
            model, X, ["a", ("a", "visits")], window=None, method="brute"
        ),
        "odd": sa.accumulated_local_effects(odd_model, ODD, odd_terms, n_bins=4, **odd),
        "odd_scores": sa.pd_explainability(odd_model, ODD, ["rare", "colour"], **odd),
        "odd_regions": sa.find_regions(
            odd_model, ODD, ["wait", "colour"], max_depth=1, n_bins=4, **odd
        ),
        "refits": refits,
        "grouped_refits": sa.refit_effects(
            Learner(),
            X,
            Y,
            ["a"],
            n_refits=3,
            groups=np.arange(len(X)) // 10,
            sample_weight=WEIGHTS,
            reference={"a": 0.5},
            **windows,
        ),
        "regions": regions,
        "regional": regions["a"],
        "region_collection": regions["a"].effects,
        "h": h,
        "h_term": h["a"],
        "h_pairs": h.pairs,
        "h_pair": h.pairs["a", "region"],
        "h_of_sets": sa.h_statistics(
            classifier, X[:40], [("a", "b"), "region"], method="brute", link="logit"
        ),
        "groups": groups,
        "folds": by_fold,
        "fold_mean": {
            term: (mean.grid_values, mean.values, mean.counts, mean.importance)
            for term, mean in by_fold.mean().items()
        },
        "models": sa.EffectsCollection(
            {
                "old": sa.accumulated_local_effects(model, X, **windows),
                "new": sa.accumulated_local_effects(
                    folds["estimator"][0], X, **windows
                ),
            },
            name="model",
        ),
        "transformer": sa.ALETransformer(
            Regressor(), reference=references, **windows
        ).fit(X, Y),
        "ale_scorer": sa.make_ale_scorer(["a", "region"], **windows),
        "pd_scorer": sa.make_pd_scorer("visits", method="brute", link=None),
        "display": sa.ALEDisplay(effects),
        "refit_display": sa.ALEDisplay(refits),
        "region_display": sa.ALEDisplay(regions),
        "group_display": sa.ALEDisplay(groups),
        "fold_display": sa.ALEDisplay(by_fold),
        "h_display": sa.HStatisticsDisplay(h),
        "pd_display": sa.PDExplainabilityDisplay(
            sa.pd_explainability(model, X[:40], ["a", ("a", "b")], method="brute")
        ),
    }


def defaults():
    """Return what ``"auto"`` chose. Later releases may differ, but must open these."""
    model, classifier = Regressor().fit(X, Y), Classifier().fit(X, Y)
    models = {"model": model, "learner": Learner().fit(X, Y), "unfitted": Learner()}
    with warnings.catch_warnings(action="ignore"):
        return {
            "default_effects": sa.accumulated_local_effects(
                model, X, [*X, ("a", "visits"), ("b", "region")], sample_weight=WEIGHTS
            ),
            "ranking": sa.rank_interactions(model, X, max_pairs=2),
            "sampled_h": sa.h_statistics(
                model, X, method="sample", max_evaluations=900, sample_weight=WEIGHTS
            ),
            "report": sa.model_report(
                models, X, Y, labels={"a": "A"}, max_pairs=1, max_evaluations=5000
            ),
            "classifier_report": sa.model_report(
                classifier,
                X[:90],
                np.where(Y[:90] > 2, "yes", "no"),
                title="Risk",
                reference={"region": "west"},
                max_evaluations=2000,
                sample_weight=WEIGHTS[:90],
            ),
        }


def numbers(item):
    """Return what a user can read from an object, as nested lists and dicts."""
    if isinstance(item, dict) and not isinstance(item, sa.EffectsCollection):
        return {str(key): numbers(value) for key, value in item.items()}
    if isinstance(item, tuple | list):
        return [numbers(part) for part in item]
    if isinstance(item, np.ndarray | np.generic):
        if item.dtype.kind in "mM":
            return item.astype(f"{item.dtype.kind}8[s]").astype(np.int64).tolist()
        return numbers(item.tolist()) if item.dtype == object else item.tolist()
    for kind, names in ATTRIBUTES.items():
        if isinstance(item, kind):
            found = {name: numbers(getattr(item, name)) for name in names.split()}
            return found | _computed(item)
    if isinstance(item, sa.ALETransformer) or callable(item):
        return program.numbers(item)
    if pd.isna(item):
        return None
    return item if isinstance(item, str | int | float) else str(item)


SCALE = "output_names classes response_method link scale"
SAMPLE = "method n_samples n_rows sampled_rows"
ATTRIBUTES = {
    sa.Effect: """name features grid_values is_categorical is_ordered time_zones
        deciles values counts grid_shares grid_counts n_samples n_missing missing_count
        importance row_mean std_error window reference local_std share_rising
        share_falling missing_effect missing_std comparisons uncentred ice refit_values
        refit_missing_effects importance_std p_value""",
    sa.Effects: f"{SCALE} mean_prediction r2 cumulative_r2 n_refits refit_errors",
    sa.EffectsCollection: "kind name note level_orders deciles sizes",
    sa.Explainability: "name levels score output_scores std_error method",
    sa.Explainabilities: SCALE,
    sa.HTerm: "name features h2 main_importance total_importance",
    sa.HPair: "name features strength h2",
    sa.HPairs: SAMPLE,
    sa.HStatistics: f"{SCALE} {SAMPLE} h2 pairs",
    sa.RegionalEffect: "name rules splits split_gains gain shares effects",
    sa.RegionalEffects: f"{SCALE} main_effects",
    sa.ModelReport: """names title labels scores effects interactions response_effects
        explainabilities h_statistics regions errors notes scoring n_samples
        n_search_rows max_evaluations max_samples_per_bin""",
    sa.ALEDisplay: "",
    sa.HStatisticsDisplay: "statistics",
    sa.PDExplainabilityDisplay: "explainabilities",
}


def _computed(item):
    """Return what an object's methods give."""
    found = {}
    if hasattr(item, "items"):
        found["members"] = numbers(dict(item))
    if hasattr(item, "summary"):
        found["summary"] = _table(item.summary())
    if hasattr(item, "to_frame"):
        found["frame"] = _table(item.to_frame())
    if isinstance(item, sa.Effects):
        rows = (X if len(item.output_names) == 1 else ODD)[:10]
        found |= {"predict": item.predict(rows), "transform": item.transform(rows)}
        if item.link is None:
            # 0.2 gave the partial dependence a wrong height in these units.
            frame = item.to_frame(units="response").drop(columns="pd", errors="ignore")
            found["response"] = _table(frame)
        else:
            found["ratio"] = _table(item.to_frame(units="ratio"))
    if isinstance(item, sa.Effect) and item.refit_values is not None:
        found["band"] = item.confidence_band(0.9)
    if isinstance(item, sa.Explainability):
        found["rows"] = [values[:3] for values in item.feature_values]
        found["dependence"] = item.partial_dependence[:, :3]
    if isinstance(item, sa.RegionalEffect):
        found["assign"] = item.assign((X if item.name in X else ODD)[::12])
    if isinstance(item, sa.ALEDisplay):
        found["effects"] = _table(item.effects.summary())
    return numbers(found)


def _table(frame):
    return {"n_rows": len(frame), "columns": frame[:8].to_dict("list")}


def store(folder):
    found = objects() | defaults()
    (folder / "objects.pickle").write_bytes(pickle.dumps(found, protocol=4))
    (folder / "numbers.json").write_text(json.dumps(numbers(found)) + "\n")


if __name__ == "__main__":
    from tests.released import program_2  # so that the pickles name this module

    program_2.store(Path(sys.argv[1]))
