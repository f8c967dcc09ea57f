"""Time ``explain_rows`` on Adult, and shap's ``PermutationExplainer`` at equal error.

    python benchmarks/rows.py [times] [errors | shap]

The model is a pipeline of a one-hot encoder and gradient boosting. Its probabilities
are no sum of leaves, so they are sampled, against all 30,162 complete rows. Errors are
measured against 32,768 walks, whose own is a tenth of the default's. Times are the
process's, on one thread.
"""

import os
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder
from threadpoolctl import threadpool_limits

from sklearn_ale import explain_rows

SHARED = Path(
    os.environ.get("SKLEARN_ALE_SHARED", Path(__file__).resolve().parents[2] / "shared")
)
N_ROWS, N_SEEDS, REFERENCE_WALKS = 8, 10, 32_768
# shap's background rows, and its pairs of walks from each of them.
SHAP_SETTINGS = [(100, 1), (100, 17), (300, 4), (1000, 2), (1000, 8)]


class Clock:
    """Adds up the time spent in a pipeline's ``predict_proba``, and its rows."""

    def __init__(self):
        self.seconds, self.n_rows = 0.0, 0

    def __enter__(self):
        self.original = predict = Pipeline.predict_proba

        def timed(model, X):
            start = time.process_time()
            answer = predict(model, X)
            self.seconds += time.process_time() - start
            self.n_rows += len(X)
            return answer

        Pipeline.predict_proba, self.start = timed, time.process_time()
        return self

    def __exit__(self, *_):
        self.total = time.process_time() - self.start
        Pipeline.predict_proba = self.original


def fit():
    X = pd.read_csv(SHARED / "data" / "adult.csv.gz", na_values="?").dropna()
    y = X.pop("income")
    encoder = make_column_transformer(
        (
            OneHotEncoder(handle_unknown="ignore", sparse_output=False),
            make_column_selector(dtype_exclude="number"),
        ),
        remainder="passthrough",
    )
    trees = HistGradientBoostingClassifier(random_state=0)
    return Pipeline([("encoder", encoder), ("trees", trees)]).fit(X, y), X


def times(model, X):
    explain_rows(model, X[:2000], 0)  # which loads numba
    for n_rows in (1, 1, 1000):
        with Clock() as clock:
            explain_rows(model, X, range(n_rows), link=None)
        print(
            f"{n_rows:,} row(s): {clock.total:.2f} s, "
            f"{clock.total / clock.seconds:.2f} times the model's own, "
            f"for {clock.n_rows:,} predictions"
        )


def with_shap(model, X, n_background, n_pairs, seed):
    """Return shap's values. It takes only numbers, so levels go through their codes."""
    import shap

    levels = {name: pd.factorize(X[name]) for name in X.select_dtypes(exclude="number")}
    coded = X.assign(**{name: codes for name, (codes, _) in levels.items()}).to_numpy(
        float
    )

    def predict(numbers):
        frame = pd.DataFrame(numbers, columns=X.columns)
        for name, (_, names) in levels.items():
            frame[name] = names.take(frame[name].astype(int))
        return model.predict_proba(frame)[:, 1]

    drawn = np.random.default_rng(seed).choice(len(X), n_background, replace=False)
    masker = shap.maskers.Independent(coded[drawn], max_samples=n_background)
    explainer = shap.PermutationExplainer(predict, masker, seed=seed)
    n_evaluations = n_pairs * (2 * X.shape[1] + 1)
    rows = coded[seed : seed + 1]
    return explainer(rows, max_evals=n_evaluations, silent=True).values[0]


def errors(model, X, shap_settings=()):
    def rms(values):
        return np.sqrt(np.mean(np.square(values)))

    rows = range(N_ROWS)
    exact = explain_rows(
        model, X, rows, link=None, n_permutations=REFERENCE_WALKS, random_state=N_SEEDS
    ).values[0]
    with Clock() as clock:
        runs = [
            explain_rows(model, X, rows, link=None, random_state=s)
            for s in range(N_SEEDS)
        ]
    gaps = np.array([run.values[0] - exact for run in runs])
    covered = np.abs(gaps) <= 1.96 * np.array([run.std_error[0] for run in runs])
    print(
        f"explain_rows: error {rms(gaps):.4f} in parts of size {rms(exact):.3f}; "
        f"{covered.mean():.1%} within 1.96 standard errors; "
        f"{clock.total / N_SEEDS:.2f} s for {N_ROWS} rows, curves included"
    )
    with Clock() as clock:
        explain_rows(model, X, range(100), link=None)
    print(f"explain_rows: {clock.total / 100:.3f} s a row for 100, curves included")
    for n_background, n_pairs in shap_settings:
        with_shap(model, X, 10, 1, 0)  # which compiles it
        with Clock() as clock:  # each row has a background of its own
            found = [with_shap(model, X, n_background, n_pairs, row) for row in rows]
        print(
            f"shap, {n_background:,} background rows, {n_pairs} pair(s) of walks: "
            f"error {rms(found - exact):.4f}; {clock.total / N_ROWS:.3f} s a row, "
            f"of which {clock.seconds / N_ROWS:.3f} s in the model"
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        model, X = fit()
        for name in sys.argv[1:] or ["times", "shap"]:
            if name == "times":
                times(model, X)
            else:
                errors(model, X, SHAP_SETTINGS if name == "shap" else ())
