"""What a model really does, measured slowly and literally with NumPy and pandas.

Nothing here comes from sklearn_ale. Curves follow Apley's rule on a plain quantile
grid, levels and missing values follow partial dependence, and interactions follow
second differences between random rows.
"""

from functools import cache, cached_property

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

INVERSE_LINKS = {
    "log-odds": expit,
    "class score": lambda scores: softmax(scores, axis=1),
    "log prediction": np.exp,
}


def average(values, weights):
    return np.average(values, axis=0, weights=weights)


def variance(values, weights):
    """Return the variance over the rows, summed over any outputs."""
    return np.sum(average((values - average(values, weights)) ** 2, weights))


def quantiles(values, weights, shares):
    order = np.argsort(values)
    reached = np.cumsum(weights[order]) / weights.sum()
    return values[order][np.searchsorted(reached, shares).clip(max=len(values) - 1)]


def respond(model, X, scale):
    """Return a model's response as rows × outputs, with a column for every class."""
    if scale in ("prediction", "log prediction"):
        values = np.asarray(model.predict(X), dtype=float)[:, None]
        return values if scale == "prediction" else np.log(values)
    probabilities = model.predict_proba(X)
    if scale == "probability":
        return probabilities
    logs = np.log(probabilities.clip(1e-300))
    if scale == "class score":
        return logs - logs.mean(axis=1, keepdims=True)
    assert scale == "log-odds" and logs.shape[1] == 2, scale
    return logs - logs[:, ::-1]


class Follower:
    """A column that is read less the usual value for its lead, or over it."""

    def __init__(self, name, lead, scale, X, weights):
        self.name, self.lead, self.is_ratio = name, lead, scale == "ratio"
        self.limits = X[name].min(), X[name].max()
        t, x = (self.warp(X[column].to_numpy()) for column in (lead, name))
        n_bins = np.clip(len(X) // 100, 3, 20)
        bins = np.searchsorted(quantiles(t, weights, np.arange(1, n_bins) / n_bins), t)
        self.knots = np.array(
            [
                [
                    quantiles(v[bins == k], weights[bins == k], 0.5)
                    for k in range(n_bins)
                ]
                for v in (t, x)
            ]
        )

    def warp(self, values):
        return np.log(values) if self.is_ratio else values

    def usual(self, X):
        (ts, xs), t = self.knots, self.warp(X[self.lead].to_numpy())
        k = (np.searchsorted(ts, t) - 1).clip(0, len(ts) - 2)
        return xs[k] + (t - ts[k]) * (xs[k + 1] - xs[k]) / (ts[k + 1] - ts[k])

    def read(self, X):
        relative = self.warp(X[self.name]) - self.usual(X)
        return X.assign(**{self.name: np.exp(relative) if self.is_ratio else relative})

    def undo(self, X):
        real = self.warp(X[self.name]) + self.usual(X)
        real = np.exp(real) if self.is_ratio else real
        return X.assign(**{self.name: real.clip(*self.limits)})


class Truth:
    """One model on one scale, at some rows. ``X`` has them as any views read them."""

    def __init__(self, model, scale, raw, weights, followers, columns):
        """Shares of the variance are of the ``columns`` that the report explains."""
        self.model, self.scale, self.followers = model, scale, followers
        self.X, self.weights, self.columns = raw, weights, columns
        for follower in followers:
            self.X = follower.read(self.X)
        self.response = respond(model, raw, scale)
        self.variance = self.spread(self.response)
        self.curve, self.joint_share = cache(self._curve), cache(self._joint_share)

    def spread(self, values):
        return variance(values[:, self.columns], self.weights)

    def each(self, frames):
        """Return the response at several frames of one length, from one call."""
        X = pd.concat(frames, ignore_index=True)
        for follower in self.followers:
            X = follower.undo(X)
        return np.split(respond(self.model, X, self.scale), len(frames))

    def at(self, rows, feature, *values):
        """Return some rows' response, with a feature set to each value in turn."""
        X = self.X.iloc[rows].reset_index(drop=True)
        dtype = X[feature].dtype if self.has_levels(feature) else float
        columns = [pd.Series(value, index=X.index, dtype=dtype) for value in values]
        return self.each([X.assign(**{feature: column}) for column in columns])

    def has_levels(self, feature):
        return isinstance(self.X[feature].dtype, pd.CategoricalDtype)

    def moved_rows(self, feature, start, end):
        """Return which rows lie within a step. An ``end`` of None is "missing"."""
        column = self.X[feature]
        if end is None:
            return column.isna().to_numpy()
        if self.has_levels(feature):
            return column.isin([start, end]).to_numpy()
        return column.between(*sorted([start, end])).to_numpy()

    def change(self, rows, feature, start, end):
        """Return each output's mean change when some rows go from start to end."""
        steps = np.subtract(*self.at(rows, feature, end, start))
        return average(steps, self.weights[rows])

    def _curve(self, feature):
        """Return a feature's centred main effect, as rows × outputs."""
        column, known = self.X[feature], self.X[feature].notna().to_numpy()
        if self.has_levels(feature):
            parts = self.at(known, feature, *column.cat.categories)
            curve = np.array([average(part, self.weights) for part in parts])
            curve = curve[column.cat.codes]
        else:
            values, weights = column.to_numpy(float), self.weights[known]
            distinct = np.unique(values[known])
            edges = distinct[np.linspace(0, len(distinct) - 1, 31).astype(int)]
            edges = np.unique([*edges, *distinct[:3], *distinct[-3:]])
            heights = np.cumsum([0 * self.response[0], *self._steps(feature, edges)], 0)
            curve = np.column_stack([np.interp(values, edges, h) for h in heights.T])
            if not known.all():
                gap = self.change(known, feature, values[known], None)
                curve[~known] = average(curve[known], weights) + gap
        return curve - average(curve, self.weights)

    def _steps(self, feature, edges):
        """Return the mean change over each interval, of the rows in or nearest it."""
        if len(edges) == 1:
            return []
        values = self.X[feature].to_numpy(float)[:, None]
        distances = np.maximum(edges[:-1] - values, values - edges[1:]).clip(0)
        rows, interval = np.nonzero(distances <= np.sort(distances, axis=0)[30])
        steps = np.subtract(
            *self.at(rows, feature, edges[interval + 1], edges[interval])
        )
        return [
            average(steps[interval == k], self.weights[rows[interval == k]])
            for k in range(len(edges) - 1)
        ]

    def own_share(self, feature):
        """Return the share of the response's variance that goes with one curve."""
        undo = INVERSE_LINKS.get(self.scale, lambda values: values)
        whole, rest = undo(self.response), undo(self.response - self.curve(feature))
        return self.spread(whole - rest) / self.spread(whole)

    @cached_property
    def left(self):
        """The share of the variance that the curves of all columns leave."""
        residual = self.response - sum(map(self.curve, self.X))
        return min(self.spread(residual) / self.variance, 1)

    @cached_property
    def _draws(self):
        """Two sets of the rows, drawn by weight, and the response at each."""
        rng, weights = np.random.default_rng(0), self.weights
        drawn = rng.choice(len(weights), (2, 2000), p=weights / weights.sum())
        rows = [self.X.iloc[some].reset_index(drop=True) for some in drawn]
        return *rows, *self.response[drawn]

    def _joint_share(self, feature):
        """Return the share that is interaction of a feature with all the others."""
        one, other, *own = self._draws
        crossed = [one.assign(**other[[feature]]), other.assign(**one[[feature]])]
        return self._share(sum(own) - sum(self.each(crossed)))

    def pair_share(self, first, second):
        """Return the share that is interaction of two features, with any others."""
        one, other, own, _ = self._draws
        moved = [one.assign(**other[c]) for c in ([first, second], [first], [second])]
        both, *singly = self.each(moved)
        return self._share(own + both - sum(singly))

    def pure_pair_share(self, first, second):
        """Return the part of ``pair_share`` that no third feature takes part in.

        It is what the same second difference has in common on two unrelated rows.
        """
        one, other, _, _ = self._draws
        differences = []
        for shift in (1, 2):
            rest = one.iloc[np.roll(np.arange(len(one)), shift)].reset_index(drop=True)
            corners = self.each(
                [
                    rest.assign(**a[[first]], **b[[second]])
                    for a, b in ((one, one), (other, other), (one, other), (other, one))
                ]
            )
            differences.append(sum(corners[:2]) - sum(corners[2:]))
        common = np.multiply(*differences).mean(axis=0)
        return common[self.columns].sum() / 4 / self.variance

    def _share(self, second_differences):
        """Each holds four values of an interaction, so has four times its variance."""
        squares = np.mean(second_differences**2, axis=0)
        return squares[self.columns].sum() / 4 / self.variance
