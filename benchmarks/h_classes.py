"""How the time of h_statistics grows with the classes of a default LightGBM.

    python benchmarks/h_classes.py

Times are this process's CPU time. It takes about a minute.
"""

import time

import lightgbm
import numpy as np

from sklearn_ale import h_statistics


def seconds(n_classes):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 8))
    scores = X @ rng.normal(size=(8, n_classes)) + rng.gumbel(size=(5000, n_classes))
    model = lightgbm.LGBMClassifier(verbose=-1, n_jobs=1).fit(X, scores.argmax(axis=1))
    start = time.process_time()
    method = h_statistics(model, X, pairs=None).method
    elapsed = time.process_time() - start
    print(f"{n_classes} classes: {elapsed:.1f} s, by {method}", flush=True)
    return elapsed


if __name__ == "__main__":
    seconds(4)  # which loads the compiled code
    few, many = seconds(4), seconds(40)
    print(f"Ten times the classes take {many / few:.1f} times as long (target: 15).")
