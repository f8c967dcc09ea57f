"""The standard table, its models, and the ways of measuring."""

import operator
import time
import tracemalloc
from functools import cache

import numpy as np
import pandas as pd
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestRegressor,
)

N_ROWS, N_BINS = 100_000, 40
MISSED = []  # what `report` has found short of its target
_TESTS = {">=": operator.ge, ">": operator.gt, "<=": operator.le}


def table(n_rows=N_ROWS):
    """Return 10 continuous (correlated), 5 count and 5 binary columns, and a target."""
    rng = np.random.default_rng(0)
    continuous = rng.normal(size=(n_rows, 10)) + 0.5 * rng.normal(size=(n_rows, 1))
    counts, flags = rng.poisson(3, (n_rows, 5)), rng.random((n_rows, 5)) < 0.4
    X = np.column_stack([continuous, counts, flags])
    y = np.sin(X).sum(axis=1) + X[:, 0] * X[:, 1] + X[:, 2] * X[:, 15]
    return X, y + rng.normal(size=n_rows)


def as_frame(X):
    return pd.DataFrame(X, columns=[f"x{i}" for i in range(X.shape[1])])


def boosting():
    return HistGradientBoostingRegressor(
        max_iter=200, early_stopping=False, random_state=0
    )


@cache
def boosted_trees():
    return boosting().fit(*table())


@cache
def boosted_classifier():
    X, y = table()
    model = HistGradientBoostingClassifier(
        max_iter=200, early_stopping=False, random_state=0
    )
    return model.fit(X, y > np.median(y))


@cache
def grown_forest(n_trees, n_rows):
    return RandomForestRegressor(n_trees, random_state=0).fit(*table(n_rows))


class Timed:
    """A model that adds up the time spent inside its ``predict``."""

    def __init__(self, model):
        self.model, self.seconds = model, 0.0

    def predict(self, X):
        start = time.perf_counter()
        response = self.model.predict(X)
        self.seconds += time.perf_counter() - start
        return response


def best_of(n_runs, function):
    """Return the shortest time, and the result."""
    times = []
    for _ in range(n_runs):
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return min(times), result


def extra_memory(function):
    """Return the peak bytes that a call allocates, less those that its result keeps."""
    tracemalloc.start()
    result = function()
    kept, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    del result
    return peak - kept


def report(label, numerator, denominator, target=None, unit="s"):
    """Print a ratio, and note if it misses a target such as ``">= 5"``."""
    ratio = numerator / denominator
    figures = f"{numerator:.3g} {unit} / {denominator:.3g} {unit}"
    if target is not None:
        sign, bound = target.split()
        figures += f"; target {target}"
        if not _TESTS[sign](ratio, float(bound)):
            MISSED.append(f"{label}: {ratio:.2f}, not {target}")
            figures += ", MISSED"
    print(f"  {label:<56}{ratio:8.2f}x  ({figures})", flush=True)


def agree(label, ours, theirs, tolerance=1e-9):
    gap = np.abs(np.asarray(ours) - np.asarray(theirs)).max()
    if not gap <= tolerance:
        raise SystemExit(f"{label}: the answers differ by {gap:.3g}")
    print(f"  agrees with {label} within {gap:.1e}", flush=True)
