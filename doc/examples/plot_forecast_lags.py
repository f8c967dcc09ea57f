"""
A forecast with lags and a daily cycle
======================================

A booster forecasts a building's hourly load from its last three hours, the outside
temperature and the hour, encoded as a sine and a cosine. The data are simulated, so the
truth is known: the load follows its recent level and trend, peaks in the morning and
the evening, and rises in the cold.
"""

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor

from sklearn_ale import ALEDisplay, Related, accumulated_local_effects

rng = np.random.default_rng(0)
hours = np.arange(24 * 200)
temperature = 10 + 6 * np.sin(hours / 40) + rng.normal(0, 3, len(hours))
push = 2 * np.cos(2 * np.pi * (hours - 7) / 12) + 0.2 * np.maximum(12 - temperature, 0)
load = np.full(len(hours), 100.0)
for t in hours[2:]:
    level, trend = load[t - 1], load[t - 1] - load[t - 2]
    load[t] = 100 + 0.97 * (level - 100) + 0.6 * trend + push[t] + rng.normal(0, 2)

y = pd.Series(load)
X = pd.DataFrame({f"lag_{lag}": y.shift(lag) for lag in (1, 2, 3)}).assign(
    temperature=temperature,
    hour_sin=np.sin(2 * np.pi * hours / 24),
    hour_cos=np.cos(2 * np.pi * hours / 24),
)
X, y = X[3:], y[3:]
model = HistGradientBoostingRegressor(random_state=0).fit(X, y)

# %%
# One column at a time, the last hour's load seems to move the forecast by more than
# the forecast ever moves, because the earlier lags take much of it back. The sine and
# the cosine are moved off their circle, and neither shows the two peaks.

single = accumulated_local_effects(model, X, views=None)
print(single)
display = ALEDisplay(single).plot()

# %%
# By default the sine and the cosine are turned back into the hour. The lags stay
# single, since their curves do add up to the model. They are easier to read if one
# leads the others, so name that view, and leave the rest to ``"auto"``.

views = [Related("lag_2", ["lag_1", "lag_3"]), "auto"]
effects = accumulated_local_effects(model, X, views=views)
print(effects.views)
print(effects)
display = ALEDisplay(effects).plot(share_y=False)

# %%
# The leading lag's curve is now the recent level, with a slope near 1. A last hour
# above what is usual for that level is a rising trend, and raises the forecast. The
# hour's curve has both peaks, and ends where it began.
