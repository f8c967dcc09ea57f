"""
ALE of an additive function
===========================

Four independent features, of which three act, each on its own. A small network is
fitted to noisy values, and its effects are compared with the truth.
"""

import numpy as np
from scipy.special import expit
from sklearn.neural_network import MLPRegressor

from sklearn_ale import ALEDisplay

truth = {
    "x1": lambda x: 4 * x,
    "x2": lambda x: 3.87 * x**2,
    "x3": lambda x: 2.97 * expit(10 * x - 5),
    "x4": lambda x: 0 * x,
}
names = list(truth)
rng = np.random.default_rng(0)
X = rng.random((5000, 4))
y = sum(g(x) for g, x in zip(truth.values(), X.T, strict=True)) + rng.normal(size=5000)
model = MLPRegressor(
    hidden_layer_sizes=8,
    activation="logistic",
    solver="lbfgs",
    alpha=0.1,
    max_iter=3000,
    random_state=0,
).fit(X, y)

# %%
# The main effects, with the true functions, centred, as dashed lines.

mains = ALEDisplay.from_estimator(
    model,
    X,
    feature_names=names,
    n_bins=100,
    window=None,
    n_cols=2,
    name="ALE (dashed: truth)",
)
grid = np.linspace(0, 1)
for ax, g, x in zip(mains.axes_.flat, truth.values(), X.T, strict=True):
    ax.plot(grid, g(grid) - g(x).mean(), "k--", linewidth=1)

# %%
# Two pairs, on a colour scale as wide as the main effects' range. On its own scale even
# a faint pair would look like a pattern.

pairs = ALEDisplay.from_estimator(
    model,
    X,
    [("x1", "x2"), ("x1", "x3")],
    feature_names=names,
    contour_kw={"levels": np.linspace(-2.1, 2.1, 22)},
)

# %%
# The effects are a line, a parabola, a sigmoid and zero, and the pairs are near zero,
# as in the first example of the ALEPlot vignette. The network here is scikit-learn's
# rather than R's ``nnet``, and the pairs use the automatic grid of 20 × 20 cells.
