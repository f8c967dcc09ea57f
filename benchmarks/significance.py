"""How often each test of significance finds something in noise, at the 5% level.

Usage: python benchmarks/significance.py [names from CASES]
"""

import sys
import warnings
from functools import partial

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin

import sklearn_ale as ale

CHEAP = {"views": None, "n_bins": 4}


def noise(rng, n_rows, copies=1, n_groups=None, n_columns=3):
    """Return columns, values that have nothing to do with them, and any groups.

    Groups differ in size, and half of the variance of everything lies between them.
    """
    table, groups = rng.normal(size=(n_rows, n_columns + 1)), None
    if n_groups:
        groups = rng.choice(n_groups, n_rows, p=rng.dirichlet([4] * n_groups))
        groups[:n_groups] = range(n_groups)
        table += rng.normal(size=(n_groups, n_columns + 1))[groups]
    table = np.repeat(table, copies, axis=0)
    return table[:, 1:], table[:, 0], groups


def segments(rng, **design):
    X, values, groups = noise(rng, 200, **design)
    found = ale.find_segments(X, values, groups=groups, views=None)
    return {"a segment": bool(found)}


def verdict(rng, **design):
    """Two models are wrong by as much, each by a column that is not in y."""
    X, y, groups = noise(rng, 100, **design)
    old, new = (lambda X: X[:, 0]), (lambda X: X[:, 1])
    found = ale.compare_models(old, new, X, y, features=[0], groups=groups, **CHEAP)
    # The difference depends on the first two columns, so only the third is false.
    return {
        "a verdict": "within chance" not in repr(found),
        "a segment of an idle column": any("x2" in s.features for s in found.segments),
    }


class Cubic(RegressorMixin, BaseEstimator):
    """Least squares on the powers of the first column, without costly checks."""

    def fit(self, X, y):
        self.coef_ = np.polyfit(X[:, 0], y, 3)
        return self

    def predict(self, X):
        return np.polyval(self.coef_, X[:, 0])


class Line(Cubic):
    def fit(self, X, y):
        self.coef_ = np.polyfit(X[:, 0], y, 1)
        return self


def refits(rng, learner=Line, **design):
    X, y, groups = noise(rng, 100, n_columns=1, **design)
    found = ale.refit_effects(learner(), X, y, [0], groups=groups, n_refits=15, **CHEAP)
    low, high = found[0].confidence_band()
    return {
        "p_value": found[0].p_value[0] <= 0.05,
        "a point outside the band": np.mean((low > 0) | (high < 0)),
    }


def regions(rng, **design):
    """The slope of the first column depends on the second, which is no candidate."""
    X, _, _ = noise(rng, 200, n_columns=5, **design)
    found = ale.find_regions(
        lambda X: X[:, 0] * X[:, 1], X, [0], candidates=[2, 3, 4], views=None
    )
    return {"a split": bool(found[0].splits)}


def report(rng, **design):
    """Both models are right, as far as anything in y can tell."""
    X, y, _ = noise(rng, 200, n_columns=2, **design)
    models = {"old": lambda X: 1e-3 * X[:, 0], "new": lambda X: 1e-3 * X[:, 1]}
    findings = ale.model_report(models, X, y, **CHEAP).findings
    kinds = {finding.kind for finding in findings if finding.model == "new"}
    (change,) = (finding for finding in findings if finding.kind == "loss_change")
    return {
        "an error": bool(kinds & {"bias", "error_segment"}),
        "a verdict": "within chance" not in change.text,
    }


COPIES = [{}, {"copies": 10}]
CASES = {  # the trial, its designs, and the number of runs of each
    "segments": (segments, [*COPIES, {"n_groups": 8}, {"n_groups": 20}], 200),
    "verdict": (verdict, [*COPIES, {"n_groups": 2}, {"n_groups": 5}], 200),
    "refits": (refits, [*COPIES, {"n_groups": 4}, {"n_groups": 10}], 200),
    "curves": (partial(refits, learner=Cubic), [{"n_groups": 4}], 200),
    "regions": (regions, COPIES, 200),
    "report": (report, COPIES, 60),
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for name in sys.argv[1:] or CASES:
        trial, designs, n_runs = CASES[name]
        for design in designs:
            runs = [trial(np.random.default_rng(i), **design) for i in range(n_runs)]
            rates = (f"{k} {np.mean([r[k] for r in runs]):.1%}" for k in runs[0])
            print(f"{name} {design}, {n_runs} runs: {', '.join(rates)}", flush=True)
