"""
Where partial dependence breaks
===============================

Two features are nearly equal, and ``y = x1 + x2²`` plus noise. A network fits the
narrow band of data well, and does anything it likes away from it. Partial dependence
asks it about those empty places; ALE does not. The experiment is repeated 30 times.
"""

import warnings

import matplotlib.pyplot as plt
import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor

from sklearn_ale import ALEDisplay, accumulated_local_effects

truth = {"x1": lambda x: x, "x2": np.square}
runs = []
for seed in range(30):
    rng = np.random.default_rng(seed)
    X = rng.random((200, 1)) + rng.normal(0, 0.05, (200, 2))
    y = X[:, 0] + X[:, 1] ** 2 + rng.normal(0, 0.1, 200)
    model = MLPRegressor(
        hidden_layer_sizes=10,
        activation="tanh",
        solver="lbfgs",
        alpha=1e-4,
        tol=1e-9,
        max_iter=1000,
        random_state=seed,
    )
    with warnings.catch_warnings():  # it stops at max_iter, as the source's does
        warnings.simplefilter("ignore", ConvergenceWarning)
        model.fit(X, y)
    runs.append(
        accumulated_local_effects(
            model, X, compare=("pd", "marginal"), feature_names=list(truth)
        )
    )

# %%
# One run, as ``compare`` draws it.

display = ALEDisplay(runs[0]).plot()

# %%
# All runs, with the truth in black.

titles = {"ale": "ALE", "pd": "Partial dependence", "marginal": "M plot"}
_, axes = plt.subplots(2, 3, figsize=(10, 6), sharey=True, layout="constrained")
errors = {kind: [] for kind in titles}
for row, (name, g) in zip(axes, truth.items(), strict=True):
    for ax, kind in zip(row, titles, strict=True):
        for effects in runs:
            effect = effects[name]
            grid, curve = (
                effect.grid_values[0],
                effect.comparisons.get(kind, effect.values)[0],
            )
            ax.plot(grid, curve, color="C0", alpha=0.3, linewidth=0.8)
            errors[kind].append(np.std(curve - g(grid)))
        ax.plot(grid, g(grid) - g(grid).mean(), color="black")
        ax.set(xlabel=name, title=titles[kind], ylim=(-1.5, 1.5))
    row[0].set_ylabel("Effect on the prediction")

for kind, title in titles.items():
    print(f"{title}: mean distance from the truth {np.mean(errors[kind]):.3f}")

# %%
# As in the fourth example of the ALEPlot vignette, the ALE curves stay near the truth,
# the partial dependence curves scatter widely, and the M plot is steadily wrong: it
# credits each feature with the effects of both. The source's units are logistic; with
# those, scikit-learn's small initial weights make the partial dependence scatter less.
