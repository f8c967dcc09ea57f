"""
Income in the Adult census data
===============================

What does a boosted model make of age, education and working hours? The data are the
training part of Adult (Becker and Kohavi, UCI Machine Learning Repository, CC BY 4.0).
Download ``adult.data`` from https://archive.ics.uci.edu/dataset/2/adult, and set the
environment variable ``SKLEARN_ALE_ADULT`` to its path. This page shows its pictures if
the file was there when it was built.
"""

import os

import numpy as np
import pandas as pd
from scipy.interpolate import RegularGridInterpolator
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from sklearn_ale import ALEDisplay

columns = [
    *("age", "workclass", "fnlwgt", "education", "education_num", "marital_status"),
    *("occupation", "relationship", "race", "sex", "capital_gain", "capital_loss"),
    *("hours_per_week", "native_country", "income"),
]
path = os.environ["SKLEARN_ALE_ADULT"]
has_header = pd.read_csv(path, nrows=0).columns[0] == "age"
adult = pd.read_csv(
    path, names=columns, skiprows=int(has_header), na_values="?", skipinitialspace=True
).dropna()
X, y = adult.drop(columns=["income", "fnlwgt", "education"]), adult["income"]

# The interaction below needs many small trees, as in the source.
encoder = OneHotEncoder(sparse_output=False)
model = make_pipeline(
    make_column_transformer(
        (encoder, make_column_selector(dtype_exclude="number")), remainder="passthrough"
    ),
    HistGradientBoostingClassifier(
        max_iter=1200, max_leaf_nodes=4, min_samples_leaf=10, early_stopping=False
    ),
).fit(X, y)

mains = ALEDisplay.from_estimator(
    model, X, units="effect", n_bins=500, window=None, method="tree", share_y=False
)

# %%
# Age and hours together. Grey cells hold no rows.

term = ("age", "hours_per_week")
pair = ALEDisplay.from_estimator(model, X, [term], n_bins=50, window=None)

effect = pair.effects[term]
surface = RegularGridInterpolator(effect.grid_values, effect.values[0])
change = {age: np.diff(surface([(age, 35), (age, 80)]))[0] for age in (25, 75)}
for age, value in change.items():
    print(f"From 35 to 80 hours at age {age}, the interaction changes by {value:+.2f}")

# %%
# As in the third example of the ALEPlot vignette, the log-odds of a high income peak
# near the age of 50, rise with education overall, and level off after 50 hours a week.
# Long hours add more at 25 than at 75: in the source, the two changes printed above are
# +0.3 and −0.5. The source used R's ``gbm``. Each panel here has its own y scale,
# because that of capital gains would flatten the others.
