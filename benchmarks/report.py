"""Time a model report on twelve columns, 30,000 rows and three boosted classifiers.

    pip install ".[fast]" lightgbm pandas xgboost
    python benchmarks/report.py [page.html]

The time is that of the process's CPU, so set OMP_NUM_THREADS=1. It includes the HTML.
"""

import sys
import time

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier
from xgboost import XGBClassifier

from sklearn_ale import model_report

N_ROWS, TARGET_SECONDS = 30_000, 20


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


def main() -> None:
    training, (X, y) = make_table(0), make_table(1)
    models = {
        "scikit-learn": HistGradientBoostingClassifier(early_stopping=False),
        "LightGBM": LGBMClassifier(verbose=-1),
        "XGBoost": XGBClassifier(enable_categorical=True),
    }
    for model in models.values():
        model.fit(*training)
    start = time.process_time()
    report = model_report(models, X, y)
    computed = time.process_time()
    page = report.to_html(*sys.argv[1:2])
    total = time.process_time() - start
    print(report)
    print(
        f"{total:.1f} s, of which {total - computed + start:.1f} s for the "
        f"{len(page) / 1e6:.1f} MB page; the target is {TARGET_SECONDS} s"
    )
    if report.errors or total > TARGET_SECONDS:
        sys.exit("A model failed." if report.errors else "The target was missed.")


if __name__ == "__main__":
    main()
