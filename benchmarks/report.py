"""Time the model report, page included, and how that grows with the job.

    pip install ".[fast]" lightgbm pandas
    OMP_NUM_THREADS=1 python benchmarks/report.py [cost] [classes] [columns]

``cost`` is that of 100 LightGBM trees on 30,000 × 12, in calls of ``predict``. The
others compare a job with one of ten times the classes or columns. Times are the CPU's.
"""

import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from scipy.special import expit

from sklearn_ale import model_report

N_ROWS, MAX_CALLS, MAX_GROWTH = 30_000, 25, 15


def make_table(seed: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Mimic a census: five numbers, some long-tailed, and seven categories."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": rng.integers(17, 90, N_ROWS),
            "schooling": rng.binomial(16, 0.6, N_ROWS),
            "hours": rng.normal(40, 12, N_ROWS).round(),
            "gain": rng.lognormal(8, 1, N_ROWS) * (rng.random(N_ROWS) < 0.1),
            "wealth": rng.lognormal(10, 1, N_ROWS),
        }
    )
    odds = X["hours"] / 20 - ((X["age"] - 50) / 25) ** 2 + np.log1p(X["gain"]) / 6 - 3
    for n_levels in (2, 5, 6, 7, 8, 14, 40):
        shares = 1 / np.arange(1, n_levels + 1)
        codes = rng.choice(n_levels, N_ROWS, p=shares / shares.sum())
        X[f"kind_{n_levels}"] = pd.Categorical(codes.astype(str))
        odds += np.sin(codes * n_levels) / 2
    odds += (X["schooling"] - 9) * np.where(X["kind_2"] == "0", 0.6, 0.1)
    return X, (rng.random(N_ROWS) < expit(odds)).to_numpy(dtype=int)


def seconds(work: Callable[[], Any], repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def write_report(model: Any, X: Any, y: Any) -> None:
    report = model_report(model, X, y)
    if report.errors:
        sys.exit(f"The model failed: {report.errors}")
    report.to_html()


def cost() -> bool:
    model, (X, y) = LGBMClassifier(verbose=-1).fit(*make_table(0)), make_table(1)
    write_report(model, X, y)  # which loads matplotlib, and numba's code
    call = seconds(lambda: model.predict(X), 5)
    without, full = (
        seconds(lambda targets=targets: write_report(model, X, targets), 2) / call
        for targets in (None, y)
    )
    print(
        f"The report takes {full:.1f} calls of {call:.2f} s, or {without:.1f} without "
        f"y; the target is {MAX_CALLS}."
    )
    return full <= MAX_CALLS


def growth(what: str, *sizes: tuple[int, int]) -> bool:
    """Time two jobs of 5,000 rows, each of so many classes and columns."""
    times = []
    for n_classes, n_columns in (sizes[0], *sizes):  # the first warms up
        rng = np.random.default_rng(0)
        X = rng.normal(size=(5000, n_columns))
        latent = X.sum(axis=1) + 2 * X[:, 0] * X[:, 1] + rng.normal(size=5000)
        y = latent.argsort().argsort() * n_classes // 5000
        model = LGBMClassifier(n_estimators=30, verbose=-1).fit(X, y)
        job = seconds(lambda job=(model, X, y): write_report(*job))
        times.append([job, seconds(lambda m=model, X=X: m.predict(X), 3)])
    report, own = np.divide(times[2], times[1])
    print(
        f"At ten times the {what}, the report takes {report:.1f} times as long "
        f"({times[2][0]:.0f} s) and predict {own:.1f}; the target is {MAX_GROWTH}."
    )
    return bool(report <= MAX_GROWTH)


CASES = {
    "cost": cost,
    "classes": lambda: growth("classes", (4, 8), (40, 8)),
    "columns": lambda: growth("columns", (2, 8), (2, 80)),
}

if __name__ == "__main__":
    are_met = [CASES[name]() for name in sys.argv[1:] or CASES]
    if not all(are_met):
        sys.exit("A target was missed.")
