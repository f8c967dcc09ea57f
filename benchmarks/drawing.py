"""Time the drawing of twelve curves against scikit-learn's PartialDependenceDisplay.

    python benchmarks/drawing.py

Both displays draw results that were computed before, on a new figure, and the canvas
is rendered. The time is that of the process's CPU, and the median of eleven rounds.
"""

import gc
import time

import matplotlib.pyplot as plt
import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.inspection import PartialDependenceDisplay

from sklearn_ale import ALEDisplay

N_CURVES, N_ROUNDS, TARGET = 12, 11, 1.5


def seconds_to_draw(display: ALEDisplay | PartialDependenceDisplay) -> float:
    plt.close("all")
    gc.collect()  # so that neither pays for the other's figures
    start = time.process_time()
    display.plot().figure_.canvas.draw()
    return time.process_time() - start


def main() -> None:
    plt.switch_backend("agg")
    X = np.random.default_rng(0).normal(size=(2000, N_CURVES))
    y = X @ np.arange(1, N_CURVES + 1) + np.sin(3 * X[:, 0])
    model = HistGradientBoostingRegressor(max_iter=30).fit(X, y)
    displays = [
        ALEDisplay.from_estimator(model, X, method="brute"),
        PartialDependenceDisplay.from_estimator(model, X, range(N_CURVES)),
    ]
    rounds = [[seconds_to_draw(one) for one in displays] for _ in range(N_ROUNDS)]
    ours, theirs = np.median(rounds, axis=0)
    print(
        f"ALEDisplay {ours:.2f} s, PartialDependenceDisplay {theirs:.2f} s: "
        f"{ours / theirs:.2f} times (target {TARGET})"
    )


if __name__ == "__main__":
    main()
