"""Measure find_segments against its targets.

    python benchmarks/segments.py [runs of each kind of noise, 200 by default]

Adult is read from ``data/adult.csv.gz`` in ``../shared``, or in the folder in
``SKLEARN_ALE_SHARED``. Times are this process's CPU time. Exits with an error if a
target is missed.
"""

import os
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import ttest_ind

from sklearn_ale import find_segments
from sklearn_ale._subgroups.contrasts import Sample  # noqa: PLC2701

SHARED = Path(
    os.environ.get("SKLEARN_ALE_SHARED", Path(__file__).parents[2] / "shared")
)
MISSED = []


def target(label, figures, *, met):
    print(f"  {label}: {figures}{'' if met else '  MISSED'}", flush=True)
    if not met:
        MISSED.append(label)


def table(rng, n_rows):
    return pd.DataFrame(
        {
            "a": rng.normal(size=n_rows),
            "b": np.where(rng.random(n_rows) < 0.1, np.nan, rng.lognormal(size=n_rows)),
            "count": rng.poisson(2, n_rows),
            "flag": rng.random(n_rows) < 0.2,
            "region": rng.choice(list("abcdefgh"), n_rows),
            "shop": pd.Categorical(rng.integers(100, size=n_rows)),
        }
    )


def clustered(rng, X, n_groups, draw):
    """Give each group, of very unequal sizes, one value and one row of most columns."""
    sizes = rng.lognormal(size=n_groups)
    groups = rng.choice(n_groups, len(X), p=sizes / sizes.sum())
    X = X.iloc[groups].reset_index(drop=True).assign(a=X["a"])
    values = draw(size=n_groups)[groups] + 0.3 * rng.normal(size=len(X))
    return X, values, {"groups": groups}


def calibrated(rng, X):
    """Residuals of a right model of rare claims: mean 0, but unequal skewed spread."""
    rate = 0.02 * np.exp(X["a"].to_numpy() + 2 * X["flag"].to_numpy())
    return X, rng.poisson(rate) * rng.lognormal(-0.5, 1, len(X)) - rate, {}


NOISE = {
    "normal": lambda rng, X: (X, rng.normal(size=len(X)), {}),
    "squared normal": lambda rng, X: (X, rng.normal(size=len(X)) ** 2, {}),
    "log-normal, sigma 2": lambda rng, X: (X, rng.lognormal(0, 2, len(X)), {}),
    "Pareto, shape 1.2": lambda rng, X: (X, rng.pareto(1.2, len(X)), {}),
    "1% ones": lambda rng, X: (X, rng.random(len(X)) < 0.01, {}),
    "skewed values and weights": lambda rng, X: (
        X,
        rng.lognormal(0, 1.5, len(X)),
        {"sample_weight": rng.lognormal(0, 1.5, len(X))},
    ),
    "20 groups": lambda rng, X: clustered(rng, X, 20, rng.normal),
    "100 groups": lambda rng, X: clustered(rng, X, 100, rng.normal),
    "100 skewed groups": lambda rng, X: clustered(rng, X, 100, rng.lognormal),
    "residuals of rare claims": calibrated,
}


def false_alarms(n_runs):
    """Runs that report a segment, of 2,000 rows whose mean is the same everywhere."""
    for name, draw in NOISE.items():
        n_found = 0
        for seed in range(n_runs):
            rng = np.random.default_rng(seed)
            X, values, options = draw(rng, table(rng, 2000))
            n_found += bool(find_segments(X, values, random_state=seed, **options))
        target(
            f"{name}, at most 5%", f"{n_found} of {n_runs}", met=n_found <= n_runs / 20
        )


def one_test(n_runs):
    """Tests at 5% that reject, of 50 rows against 950 of the same distribution."""
    inside = np.arange(1000) < 50
    for name in list(NOISE)[:5]:
        rng, n_ours, n_welch = np.random.default_rng(0), 0, 0
        for _ in range(10 * n_runs):
            values = NOISE[name](rng, inside)[1].astype(float)
            sample = Sample(values, np.ones(1000), None)
            n_ours += sample.contrast(inside).p_value <= 0.05
            n_welch += ttest_ind(values[:50], values[50:], equal_var=False)[1] <= 0.05
        ours, welch = n_ours / (10 * n_runs), n_welch / (10 * n_runs)
        target(name, f"{ours:.1%}; by Welch's t alone {welch:.1%}", met=ours <= 0.06)


def adult(n_runs):
    """Women over 50 in Adult's first 8,000 complete rows, shifted by one deviation."""
    data = pd.read_csv(SHARED / "data" / "adult.csv.gz", na_values="?")
    X = data.dropna().head(8000).drop(columns="income")
    truth = ((X["sex"] == "Female") & (X["age"] > 50)).to_numpy()
    overlaps, n_others = [], 0
    for seed in range(n_runs // 4):
        values = np.random.default_rng(seed).normal(size=len(X)) + truth
        found = find_segments(X, values)
        first = found[0].mask(X) if found else ~truth
        overlaps.append((first & truth).sum() / (first | truth).sum())
        n_others += len(found) > 1
    overlaps = np.array(overlaps)
    target(
        "the first segment's overlap with them (intersection over union)",
        f"exact in {(overlaps == 1).sum()} of {len(overlaps)} runs, least "
        f"{overlaps.min():.2f}; a second segment in {n_others}",
        met=np.mean(overlaps > 0.8) >= 0.9,
    )


def speed(_):
    """100,000 rows by 20 columns, five of them of levels, with five segments."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(100_000, 15))).add_prefix("x")
    for i, n_levels in enumerate((2, 5, 12, 50, 3000)):
        X[f"c{i}"] = rng.integers(n_levels, size=len(X)).astype(str)
    values = rng.normal(size=len(X))
    for i in range(0, 15, 3):
        values += (X[f"x{i}"] > 1) & (X[f"x{i + 1}"] < 0) & (X[f"x{i + 2}"] > -0.5)
    for groups in (None, np.arange(len(X)) // 4):
        start = time.process_time()
        found = find_segments(X, values, groups=groups)
        seconds = time.process_time() - start
        label = "at most 5 s" + ", with groups" * (groups is not None)
        target(label, f"{seconds:.1f} s, {len(found)} found", met=seconds <= 5)


if __name__ == "__main__":
    for part in (speed, adult, one_test, false_alarms):
        print(part.__doc__)
        part(int(sys.argv[1]) if len(sys.argv) > 1 else 200)
    sys.exit(f"Missed: {MISSED}" if MISSED else 0)
