"""
Quick start
===========

What does each feature do to a boosted model of diabetes progression, and how much of
the model does that show? The data come with scikit-learn.
"""

from sklearn.datasets import load_diabetes
from sklearn.ensemble import GradientBoostingRegressor

from sklearn_ale import ALEDisplay, accumulated_local_effects, pd_explainability

data = load_diabetes(scaled=False)
X, names = data.data, data.feature_names
model = GradientBoostingRegressor(random_state=0, min_samples_leaf=20).fit(
    X, data.target
)

print(accumulated_local_effects(model, X, feature_names=names), end="\n\n")
print(pd_explainability(model, X, ["bmi", "s5", ("bmi", "s5")], feature_names=names))

display = ALEDisplay.from_estimator(
    model, X, ["bmi", "s5", ("bmi", "bp")], feature_names=names
)
display.figure_.savefig("effects.png", dpi=100)
print("\nSaved effects.png")

# %%
# The prediction rises with body mass index and with serum triglycerides (``s5``). The
# third panel holds only what body mass and blood pressure do *together*, beyond their
# main effects: on its own colour scale, it is much the smaller part.
