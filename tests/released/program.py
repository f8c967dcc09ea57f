"""A program written against 0.1.0, with explicit arguments. Never edit it.

``format_1/`` holds what it made under commit bdb875a. To store a later format, run
``python -m tests.released.program FOLDER`` with that release installed.
"""

import json
import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

import sklearn_ale as sa
from sklearn_ale.testing import check_compatibility

TABLE = pd.read_csv(Path(__file__).parents[1] / "reference" / "mixed.csv", nrows=80)
X = TABLE[["a", "b", "visits", "region"]].astype({"region": object})
X.loc[::9, "b"] = np.nan
WEIGHTS = 1 + np.arange(len(X)) % 3
REGIONS = {"north": 0, "east": 1.5, "south": -1, "west": 0.5, "centre": 2.5}


def truth(X):
    r, b = X["region"].map(REGIONS).astype(float), X["b"].fillna(-1)
    smooth = np.sin(3 * X["a"]) + b**2 + 0.3 * X["visits"] * X["a"]
    return (smooth + r * (1 + X["a"] ** 2)).to_numpy()


Y = truth(X) + np.cos(np.arange(len(X)))


class Regressor(RegressorMixin, BaseEstimator):
    """Stands in for another library's model, whose pickles would age."""

    def fit(self, X, y):
        self.scale_ = float(np.std(y) / np.std(truth(X)))
        return self

    def predict(self, X):
        return self.scale_ * truth(X)


class Classifier(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_ = np.array(["no", "yes"])
        return self

    def predict_proba(self, X):
        p = expit(truth(X) / 2 - 1)
        return np.column_stack([1 - p, p])


def objects():
    """Return one of everything that a user may have stored."""
    model, classifier = Regressor().fit(X, Y), Classifier().fit(X, Y)
    check_compatibility(model, X)
    grid = {"n_bins": 6, "method": "brute"}
    terms = [*X, ("a", "visits"), ("region", "a")]
    effects = sa.accumulated_local_effects(
        model,
        X,
        terms,
        compare=("pd", "marginal", "observed"),
        y=Y,
        sample_weight=WEIGHTS,
        **grid,
    )
    scores = sa.pd_explainability(model, X, ["a", ("a", "region")], method="brute")
    halves = [np.arange(0, len(X), 2), np.arange(1, len(X), 2)]
    folds = {
        "estimator": [Regressor().fit(X.iloc[rows], Y[rows]) for rows in halves],
        "indices": {"train": halves, "test": halves[::-1]},
    }
    found = {
        "effects": effects,
        "effect": effects["b"],
        "midpoint": sa.accumulated_local_effects(
            model, X, ["a", "region"], centering="midpoint", method="brute"
        ),
        "custom": sa.accumulated_local_effects(
            classifier,
            X,
            ["a"],
            custom_values={"a": [0.2, 0.5, 0.8]},
            link="logit",
            max_samples_per_bin=9,
            random_state=3,
            method="brute",
        ),
        "interactions": sa.rank_interactions(model, X, max_pairs=2, n_bins=3),
        "explainabilities": scores,
        "explainability": scores["a"],
        "sampled": sa.pd_explainability(
            classifier, X, ["b"], method="sample", max_evaluations=800, random_state=1
        ),
        "selection": sa.pd_forward_selection(model, X, max_features=2, method="brute"),
        "transformer": sa.ALETransformer(Regressor(), terms, **grid).fit(X, Y),
        "ale_scorer": sa.make_ale_scorer(["a", "region"], **grid),
        "pd_scorer": sa.make_pd_scorer(("a", "b"), method="brute"),
        "report": sa.model_report(
            {"model": model}, X, Y, n_bins=5, max_pairs=1, max_evaluations=10_000
        ),
        "display": sa.ALEDisplay(effects),
        "group_display": sa.ALEDisplay.from_estimator(
            model, X, ["a", "region"], by=X["visits"] > 1, **grid
        ),
        "fold_display": sa.ALEDisplay.from_cv_results(
            folds, X, features=[("a", "region")], add_main_effects=True, **grid
        ),
        "pd_display": sa.PDExplainabilityDisplay.from_estimator(
            model, X, ["a", "b"], method="brute", kind="matrix"
        ),
    }
    for name in ("group_display", "fold_display", "pd_display"):
        for attribute in [key for key in vars(found[name]) if key.endswith("_")]:
            delattr(found[name], attribute)  # matplotlib's pickles age
    return found


def numbers(item):
    """Return what a user can read from an object, as nested lists and dicts."""
    if isinstance(item, sa.Effect):
        names = "features grid_values deciles values counts n_samples n_missing "
        names += "missing_count importance row_mean std_error local_std share_rising "
        names += "share_falling missing_effect missing_std comparisons"
    elif isinstance(item, sa.Explainability):
        names = "features score output_scores std_error partial_dependence n_draws"
    elif isinstance(item, sa.ModelReport):
        names = "names scores effects interactions explainabilities errors n_samples"
    elif isinstance(item, sa.ALEDisplay | sa.PDExplainabilityDisplay):
        names = "effects" if isinstance(item, sa.ALEDisplay) else "explainabilities"
    else:
        return _computed(item)
    return {name: numbers(getattr(item, name)) for name in names.split()}


def _computed(item):
    if isinstance(item, sa.Effects | sa.Explainabilities):
        found = {"terms": numbers(dict(item)), "outputs": item.output_names}
        tables = {"summary": item.summary(), "frame": item.to_frame()[:20]}
        for name, table in tables.items():
            found[name] = {c: numbers(table[c].tolist()) for c in table}
        if isinstance(item, sa.Effects):
            found |= {"r2": item.r2, "predict": item.predict(X[:10]).tolist()}
        return found
    if isinstance(item, sa.ALETransformer):
        names = item.get_feature_names_out().tolist()
        return {"names": names, "transform": item.transform(X[:10]).tolist()}
    if callable(item):
        return item(Regressor().fit(X, Y), X, Y, sample_weight=WEIGHTS)
    if isinstance(item, dict):
        return {str(key): numbers(value) for key, value in item.items()}
    if isinstance(item, tuple | list):
        return [numbers(part) for part in item]
    if isinstance(item, np.ndarray | np.generic):
        return item.tolist()
    return None if pd.isna(item) else item


def store(folder):
    found = objects()
    (folder / "objects.pickle").write_bytes(pickle.dumps(found, protocol=4))
    (folder / "numbers.json").write_text(json.dumps(numbers(found)) + "\n")


if __name__ == "__main__":
    from . import program  # so that the pickles name this module

    program.store(Path(sys.argv[1]))
