"""What a model really does, measured slowly and literally with NumPy and pandas.

Nothing here comes from sklearn_ale. Curves follow Apley's rule on a plain quantile
grid, levels and missing values follow partial dependence, and interactions follow
second differences between random rows.
"""

from functools import cache, cached_property
from itertools import pairwise

import numpy as np
import pandas as pd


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
    if scale == "decision function":
        return model.decision_function(X)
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


class Rows:
    """The rows of positive weight of some samples, in the report's coordinates."""

    def __init__(self, samples, followers, having=None):
        raw = pd.concat([sample.X for sample in samples], ignore_index=True)
        weights = np.concatenate(
            [np.ones(len(s.X)) if s.weights is None else s.weights for s in samples]
        )
        kept = (weights > 0) & (having is None or raw[having].notna().to_numpy())
        self.raw, self.weights = raw[kept].reset_index(drop=True), weights[kept]
        self.y, self.X = np.concatenate([s.y for s in samples])[kept], self.raw
        for follower in followers:
            self.X = follower.read(self.X)


class Truth:
    """One model on one scale. ``outputs`` are the columns that the report explains."""

    def __init__(self, model, scale, outputs, seen, many, followers):
        """Shares are of the ``seen`` rows; curves come from the ``many``."""
        self.model, self.scale, self.outputs = model, scale, outputs
        self.seen, self.many, self.followers = seen, many, followers
        self.response = respond(model, seen.raw, scale)[:, outputs]
        self.variance = variance(self.response, seen.weights)
        self.curve, self.joint_share = cache(self._curve), cache(self._joint_share)
        self.pair_share = cache(self._pair_share)

    def __call__(self, X):
        for follower in self.followers:
            X = follower.undo(X)
        return respond(self.model, X, self.scale)[:, self.outputs]

    def at(self, X, feature, *values):
        """Return the response with the feature set to each of some values in turn."""
        is_levels = isinstance(X[feature].dtype, pd.CategoricalDtype)
        dtype = X[feature].dtype if is_levels else float
        columns = [pd.Series(value, index=X.index, dtype=dtype) for value in values]
        return self.each([X.assign(**{feature: column}) for column in columns])

    def change(self, feature, start, end, inside=None):
        """Return each output's change, all else equal, from one value to another."""
        X, weights = self.many.X, self.many.weights
        kept = X[feature].notna().to_numpy() & (True if inside is None else inside)
        X, weights = X[kept], weights[kept]
        is_levels = isinstance(X[feature].dtype, pd.CategoricalDtype)
        if start is None or is_levels or X[feature].nunique() < 3:
            X, weights = X[:3000], weights[:3000]
            ends = (np.nan, X[feature]) if start is None else (end, start)
            return average(np.subtract(*self.at(X, feature, *ends)), weights)
        low, high = sorted([start, end])
        values = X[feature].to_numpy()
        between = (low <= values) & (values <= high)
        inner = []
        if between.sum() >= 240:
            inner = quantiles(values[between], weights[between], np.arange(1, 12) / 12)
        edges = np.unique([low, *inner, high])
        return self._steps(feature, X, weights, edges).sum(axis=0) * (
            1 if start < end else -1
        )

    def _steps(self, feature, X, weights, edges):
        """Return the mean change over each interval, from the rows in or nearest it."""
        values, members = X[feature].to_numpy(), []
        for low, high in pairwise(edges):
            distance = np.maximum(low - values, values - high).clip(0)
            members.append(
                np.flatnonzero(distance <= np.sort(distance)[:20].max())[:400]
            )
        rows = np.concatenate(members)
        interval = np.repeat(np.arange(len(members)), list(map(len, members)))
        moved = X.iloc[rows].reset_index(drop=True)
        steps = np.subtract(
            *self.at(moved, feature, edges[interval + 1], edges[interval])
        )
        return np.array(
            [
                average(steps[interval == k], weights[own])
                for k, own in enumerate(members)
            ]
        )

    def _curve(self, feature):
        """Return a feature's main effect at the seen rows, as rows × outputs."""
        column, X, weights = self.seen.X[feature], self.many.X, self.many.weights
        if isinstance(column.dtype, pd.CategoricalDtype):
            X, weights, levels = X[:800], weights[:800], column.cat.categories
            means = [average(part, weights) for part in self.at(X, feature, *levels)]
            return np.array(means)[column.cat.codes]
        known, values = X[feature].notna().to_numpy(), column.to_numpy(float)
        distinct = np.unique(X[feature][known])
        shares = [0, 0.002, 0.01, *np.arange(1, 30) / 30, 0.99, 0.998, 1]
        edges = np.unique(quantiles(distinct, np.ones(len(distinct)), shares))
        steps = self._steps(feature, X[known], weights[known], edges)
        heights = np.vstack([0 * steps[:1], steps.cumsum(axis=0)])
        curve = np.column_stack([np.interp(values, edges, h) for h in heights.T])
        if (is_missing := np.isnan(values)).any():
            usual = average(curve[~is_missing], self.seen.weights[~is_missing])
            curve[is_missing] = usual + self.change(feature, None, None)
        return curve

    def own_share(self, feature):
        return variance(self.curve(feature), self.seen.weights) / self.variance

    @cached_property
    def left(self):
        """The share of the variance that the curves of all columns leave."""
        residual = self.response - sum(map(self.curve, self.seen.X))
        return min(variance(residual, self.seen.weights) / self.variance, 1)

    @cached_property
    def _draws(self):
        """Two sets of the seen rows, drawn by weight, and the response at each."""
        rng, weights = np.random.default_rng(0), self.seen.weights
        drawn = rng.choice(len(weights), (2, 2000), p=weights / weights.sum())
        rows = [self.seen.X.iloc[some].reset_index(drop=True) for some in drawn]
        return *rows, *self.response[drawn]

    def each(self, frames):
        """Return the response at several frames of one length, from one call."""
        return np.split(self(pd.concat(frames, ignore_index=True)), len(frames))

    def _joint_share(self, feature):
        """Return the share that is interaction of a feature with all the others."""
        one, other, *own = self._draws
        crossed = [one.assign(**other[[feature]]), other.assign(**one[[feature]])]
        return self._share(sum(own) - sum(self.each(crossed)))

    def _pair_share(self, first, second):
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
        return np.mean(np.multiply(*differences), axis=0).sum() / 4 / self.variance

    def _share(self, second_differences):
        """Each holds four values of an interaction, so has four times its variance."""
        return np.mean(second_differences**2, axis=0).sum() / 4 / self.variance
