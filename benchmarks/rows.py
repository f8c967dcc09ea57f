"""Time ``explain_rows`` beside other packages. Times are the process's, on one thread.

    python benchmarks/rows.py [trees] [times] [errors | shap]

``trees`` times the exact parts of all rows against all rows, beside woodelf's and
LightGBM's own ``pred_contrib``. The table has 20 continuous columns, and the models are
fitted to its first 10,000 rows.

The others time sampling on Adult, and shap's ``PermutationExplainer`` at equal error.
The model is a pipeline of a one-hot encoder and gradient boosting. Its probabilities
are explained against all 30,162 complete rows. Errors are measured against 32,768
walks, whose own is a tenth of the default's.
"""

import os
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestRegressor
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

        def counted(model, X):
            start = time.process_time()
            answer = predict(model, X)
            self.seconds += time.process_time() - start
            self.n_rows += len(X)
            return answer

        Pipeline.predict_proba, self.start = counted, time.process_time()
        return self

    def __exit__(self, *_):
        self.total = time.process_time() - self.start
        Pipeline.predict_proba = self.original


def timed(function, *args, **options):
    start = time.process_time()
    return function(*args, **options), time.process_time() - start


def trees():
    from lightgbm import LGBMRegressor
    from woodelf import WoodelfExplainer
    from xgboost import XGBRegressor

    def by_woodelf(model, X):
        return WoodelfExplainer(model, X).shap_values(X, verbose=False)

    rng = np.random.default_rng(0)
    Z = rng.normal(size=(100_000, 20)).astype(np.float32).astype(float)
    y = Z @ np.arange(1, 21) ** -0.5 + Z[:, 0] * Z[:, 1] + np.sin(2 * Z[:, 2]) * Z[:, 3]
    X, y = pd.DataFrame(Z).add_prefix("x"), y + rng.normal(size=len(Z))
    models = {
        "LightGBM, 100 trees of depth 6": LGBMRegressor(
            max_depth=6, num_leaves=64, n_jobs=1, verbose=-1
        ),
        "XGBoost, 100 trees of depth 6": XGBRegressor(max_depth=6, n_jobs=1),
        "A forest, 5 trees of depth 12": RandomForestRegressor(
            5, max_depth=12, random_state=0
        ),
    }
    for model in models.values():
        model.fit(X[:10_000], y[:10_000])
    explain_rows(model, X[:30_000], slice(None))  # which loads numba's code
    for name, model in models.items():
        for n_rows in (10_000, 100_000):
            some = X[:n_rows]
            ours, seconds = timed(explain_rows, model, some, slice(None))
            theirs, peer = timed(by_woodelf, model, some)
            gap = np.abs(ours.values[0] - theirs).max()
            line = (
                f"{name}, {n_rows:,} rows: {seconds:.2f} s by {ours.method!r}, curves "
                f"included; woodelf {peer:.1f} s, {peer / seconds:.1f} times as long, "
                f"and at most {gap:.0e} apart"
            )
            if isinstance(model, LGBMRegressor):
                _, own = timed(model.predict, some, pred_contrib=True)
                line += f"; pred_contrib {own:.1f} s"
            print(line, flush=True)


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
        for name in sys.argv[1:] or ["trees", "times", "shap"]:
            if name == "trees":
                trees()
                continue
            model, X = fit()
            if name == "times":
                times(model, X)
            else:
                errors(model, X, SHAP_SETTINGS if name == "shap" else ())
