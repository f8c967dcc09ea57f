"""
A large table with trees
========================

By its definition, exact explainability on 100,000 rows takes ten billion predictions a
feature. For a tree model it takes none: the trees are read instead.
"""

import time

from sklearn.datasets import make_friedman1
from sklearn.ensemble import HistGradientBoostingRegressor

from sklearn_ale import ALEDisplay, PDExplainabilityDisplay, pd_explainability

# y = 10 sin(pi x0 x1) + 20 (x2 - 0.5)² + 10 x3 + 5 x4, and 15 features that do nothing
X, y = make_friedman1(100_000, 20, noise=1, random_state=0)
model = HistGradientBoostingRegressor(random_state=0).fit(X, y)

start = time.perf_counter()
results = pd_explainability(model, X)
print(f"All 20 features, by {results[0].method}: {time.perf_counter() - start:.1f} s")

matrix = PDExplainabilityDisplay.from_estimator(model, X, range(6), kind="matrix")

# %%
# Main effects can be read from the trees too.

display = ALEDisplay.from_estimator(model, X, [0, 2, (0, 1)], method="tree")

# %%
# Where does the partial dependence on two features mislead? For x0 and x3, the gap is
# narrowest where x0 is near zero, since there the hidden x1 has no effect.

gap = PDExplainabilityDisplay.from_estimator(
    model, X, [(0, 3)], kind="gap", subsample=3000
)

# %%
# In the matrix, a pair scores the sum of its two features, except for (x0, x1), which
# scores more: that is the interaction, whose shape the ALE surface shows. The feature
# x5 adds nothing to any other.
