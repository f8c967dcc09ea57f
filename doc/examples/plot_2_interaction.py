"""
ALE of an interaction
=====================

The additive function of the previous example, plus ``13.86 (x1 - 0.5)(x2 - 0.5)``.
"""

import numpy as np
from scipy.special import expit
from sklearn.neural_network import MLPRegressor

from sklearn_ale import ALEDisplay

names = ["x1", "x2", "x3", "x4"]
rng = np.random.default_rng(0)
X = rng.random((5000, 4))
x1, x2, x3, _ = X.T
y = 4 * x1 + 3.87 * x2**2 + 2.97 * expit(10 * x3 - 5) + 13.86 * (x1 - 0.5) * (x2 - 0.5)
y += rng.normal(size=5000)
model = MLPRegressor(
    hidden_layer_sizes=6,
    activation="logistic",
    solver="lbfgs",
    alpha=0.1,
    max_iter=3000,
    random_state=0,
).fit(X, y)

mains = ALEDisplay.from_estimator(
    model, X, feature_names=names, n_bins=500, window=None, n_cols=2
)

# %%
# The source has 100 bins on each axis of a pair. That leaves most of the 10,000 cells
# without a row, so their mask is hidden here: the features are independent, and an
# empty cell is no less typical than its neighbours.

fine = {"feature_names": names, "n_bins": 100, "window": None, "mask_empty": False}
pairs = ALEDisplay.from_estimator(
    model,
    X,
    [("x1", "x2"), ("x1", "x4")],
    contour_kw={"levels": np.linspace(-3.75, 3.75, 16)},
    **fine,
)

# %%
# With both main effects added, the surface is the two features' joint effect.

joint = ALEDisplay.from_estimator(
    model, X, [("x1", "x2")], add_main_effects=True, **fine
)

# %%
# Slices are the way that Apley reads it: the effect of x2 at two values of x1. The true
# ones are ``3.87 x2² ∓ 4.16 x2``, up to a constant.

slices = ALEDisplay.from_estimator(
    model, X, [("x2", "x1")], feature_names=names, pair_kind="lines", slices=[0.2, 0.8]
)

# %%
# As in the second example of the ALEPlot vignette, the main effects are those of the
# additive function, the pair (x1, x2) is the saddle, and (x1, x4) is near zero. The
# saddle's red corner at (0, 0) does not mean a high prediction there: the joint effect
# shows a response that is about average where both features are low, and high only
# where both are high. The slices say it most plainly: x2 lowers the response at first
# where x1 is low, and raises it steeply where x1 is high.
