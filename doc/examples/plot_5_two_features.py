"""
Explainability of two linear features
=====================================

A forest is fitted to ``y = 5 x1 + 3 x2`` plus noise. How much of it does each feature's
partial dependence show?
"""

import numpy as np
from sklearn.ensemble import RandomForestRegressor

from sklearn_ale import PDExplainabilityDisplay, pd_explainability

rng = np.random.default_rng(0)
X = rng.normal(size=(1000, 2))
y = X @ [5, 3] + rng.normal(size=1000)
model = RandomForestRegressor(random_state=0).fit(X, y)

results = pd_explainability(
    model, X, ["x1", "x2", ("x1", "x2")], feature_names=["x1", "x2"]
)
print(results)

# %%
# The partial dependence over the predictions that it averages.

display = PDExplainabilityDisplay(results).plot(kind="dependence")

# %%
# The match plot: the nearer the rows lie to the diagonal, the more is shown.

display = PDExplainabilityDisplay(results).plot(kind="match")

# %%
# As in Szepannek's first example, the steeper feature shows more, and both together
# show everything. For the true function, the two scores would be 25/34 = 0.74 and 9/34
# = 0.26. The slopes and the sample here are our own.
