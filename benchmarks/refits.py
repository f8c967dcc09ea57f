"""How often the bands of refit_effects cover, and how often its p-values reject.

    python benchmarks/refits.py [lines] [trees] [tests] [cost]

Every run draws 500 rows afresh and takes the default 30 refits. All of it takes about
twenty minutes on one core.
"""

import argparse
import time

import lightgbm
import numpy as np
from sklearn.base import clone
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression

from sklearn_ale import refit_effects

N_ROWS, N_SITES = 500, 50
SITES = np.arange(N_ROWS) % N_SITES
LEARNERS = {
    "least squares": LinearRegression(),
    "forest": RandomForestRegressor(25, min_samples_leaf=5),
    "boosting": lightgbm.LGBMRegressor(n_estimators=50, verbose=-1, n_jobs=1),
}


def verdict(is_met):
    return "" if is_met else "  MISSED"


def covers(effect, truth, simultaneous):
    low, high = effect.confidence_band(simultaneous=simultaneous)
    inside = (low[0] <= truth) & (truth <= high[0])
    return inside.all() if simultaneous else inside.mean()


def lines(n_runs=150):
    """Least squares against the true lines. Target: 92% to 98%."""
    slopes = np.array([1, -0.5, 0.0])
    for clustered in (False, True):
        rng, found = np.random.default_rng(0), []
        for run in range(n_runs):
            X = rng.normal(size=(N_ROWS, 3)) + rng.normal(size=(N_ROWS, 1))
            noise = rng.normal(size=N_ROWS)
            if clustered:
                X += rng.normal(size=(N_SITES, 3))[SITES]
                noise += rng.normal(size=N_SITES)[SITES]
            effects = refit_effects(
                LinearRegression(),
                X,
                X @ slopes + noise,
                groups=SITES if clustered else None,
                random_state=run,
            )
            for x, slope, effect in zip(X.T, slopes, effects.values(), strict=True):
                truth = slope * (effect.grid_values[0] - x.mean())
                found.append([covers(effect, truth, whole) for whole in (False, True)])
        pointwise, whole = np.mean(found, axis=0)
        print(
            f"  {'clustered' if clustered else 'independent'} rows: pointwise "
            f"{pointwise:.1%}, whole {whole:.1%}"
            + verdict(0.92 <= min(pointwise, whole) <= max(pointwise, whole) <= 0.98)
        )


def trees(n_runs=50):
    """Trees against the learner's mean curve. Target: 93%, and 1.5 times as wide."""
    grid = np.linspace(0, 1, 21)
    options = {"custom_values": dict.fromkeys(range(3), grid), "window": 1}
    for name in ("forest", "boosting"):
        rng, runs = np.random.default_rng(0), []
        for run in range(n_runs):
            X = rng.random((N_ROWS, 3))
            y = (
                np.sin(5 * X[:, 0])
                + X[:, 1] * (1 + X[:, 0])
                + 0.5 * rng.normal(size=N_ROWS)
            )
            runs.append(
                refit_effects(LEARNERS[name], X, y, random_state=run, **options)
            )
        found, ratios = [], []
        for term in range(3):
            effects = [run[term] for run in runs]
            values = np.array([effect.values[0] for effect in effects])
            # Each run is judged against the mean of the others.
            truths = (values.sum(axis=0) - values) / (n_runs - 1)
            for effect, truth in zip(effects, truths, strict=True):
                found.append([covers(effect, truth, whole) for whole in (False, True)])
            width = np.mean([np.subtract(*e.confidence_band()[::-1]) for e in effects])
            ratios.append(width / (2 * 1.96 * values.std(axis=0, ddof=1).mean()))
        pointwise, whole = np.mean(found, axis=0)
        print(
            f"  {name}: pointwise {pointwise:.1%}, whole {whole:.1%}; "
            f"{min(ratios):.2f} to {max(ratios):.2f} times as wide as needed"
            + verdict(min(pointwise, whole) >= 0.93 and max(ratios) <= 1.5)
        )


def tests(n_runs=100):
    """Rejections at 5%, with rows in 50 sites. Target: at most 8% for the first two."""
    kinds = ["noise", "noise by site", "noise correlated 0.8", "slope 0.2", "slope 1"]
    for name, learner in LEARNERS.items():
        rng, rejected = np.random.default_rng(0), []
        for run in range(n_runs * (2 if name == "least squares" else 1)):
            X = rng.normal(size=(N_ROWS, 5))
            X[:, 1] = rng.normal(size=N_SITES)[SITES]
            X[:, 2] = 0.8 * X[:, 4] + 0.6 * X[:, 2]
            noise = rng.normal(size=N_ROWS) + 0.5 * rng.normal(size=N_SITES)[SITES]
            y = 0.2 * X[:, 3] + X[:, 4] + noise
            effects = refit_effects(learner, X, y, groups=SITES, random_state=run)
            rejected.append([effect.p_value[0] < 0.05 for effect in effects.values()])
        rates = np.mean(rejected, axis=0)
        listed = ", ".join(f"{k} {r:.1%}" for k, r in zip(kinds, rates, strict=True))
        print(f"  {name}: {listed}" + verdict(rates[:2].max() <= 0.08))


def cost():
    """The share of the time that is fitting: 200 boosted trees, 20,000 x 20."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20_000, 20))
    y = np.sin(X).sum(axis=1) + X[:, 0] * X[:, 1] + rng.normal(size=len(X))
    learner = lightgbm.LGBMRegressor(n_estimators=200, verbose=-1, n_jobs=1)
    refit_effects(learner, X, y, n_refits=2)  # so that nothing is left to compile
    start = time.process_time()
    refit_effects(learner, X, y, n_refits=5)
    middle = time.process_time()
    for _ in range(5):
        clone(learner).fit(X[::2], y[::2])
    fitting, total = time.process_time() - middle, middle - start
    print(f"  {fitting / total:.0%}: {fitting / 5:.2f} s of {total / 5:.2f} s a refit")


def main():
    cases = {case.__name__: case for case in (lines, trees, tests, cost)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help=f"any of: {', '.join(cases)}")
    for name in parser.parse_args().names or cases:
        print(f"{name}: {cases[name].__doc__}", flush=True)
        cases[name]()


if __name__ == "__main__":
    main()
