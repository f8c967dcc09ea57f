"""Seeded models whose truth is known, and the rows that they are reported on.

A seed draws a population (columns, their correlation, missing values, weights), a
formula with one leading feature and perhaps an interaction, a kind of target, and a
learner to fit to it. A second model, or a flaw in the targets, may be planted too.
"""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit, softmax
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

SHAPES = {
    "line": lambda x: x,
    "bowl": lambda x: x**2,
    "step": lambda x: 1.0 * (x > 0.4),
    "wave": lambda x: np.sin(2.5 * x),
    "plateau": lambda x: np.tanh(2 * x),
}
# Each interaction, and the pair that it plants: three features together plant none.
INTERACTIONS = {
    "product": ("a", "b"),
    "hidden bowl": ("a", "b"),
    "by group": ("a", "group"),
    "missing": ("gaps", "b"),
    "table": ("group", "shop"),
    "three": None,
}
TASKS = {"regression": 0.5, "binary": 0.28, "classes": 0.12, "counts": 0.1}
LEARNERS = {"formula": 0.35, "linear": 0.15, "boosting": 0.25, "forest": 0.13}
LEARNERS |= {"network": 0.06, "calibrated": 0.06}
FLAW = 8  # by which the targets of the weak segment are higher; their noise is 5
CLASSES = np.array(["high", "low", "middle"])


def choose(rng, chances):
    return list(chances)[rng.choice(len(chances), p=list(chances.values()))]


def weak_segment(X):
    return ((X["b"] > 0.5) & (X["group"] == "p")).to_numpy()


def changed_segment(X):
    return ((X["a"] > 0) & (X["group"] == "q")).to_numpy()


class World:
    """A population of rows, and the formula behind their targets."""

    def __init__(self, rng):
        self.task = choose(rng, TASKS)
        self.correlation = rng.choice([0, 0, 0.5, 0.7, 0.93])
        self.odd = rng.choice(["skewed", "tied", "mostly zero", "uniform"])
        self.flag_share = rng.choice([0.004, 0.01, 0.3])
        self.weighting = rng.choice(["none", "none", "random", "by a", "zeros"])
        self.interaction = None if rng.random() < 0.35 else rng.choice([*INTERACTIONS])
        self.columns = ["a", "b", "odd", "group", "flag", "noise"]
        self.columns += ["gaps"] * int(
            self.interaction == "missing" or rng.random() < 0.3
        )
        self.columns += ["shop"] * int(self.interaction == "table")
        self.shapes = {c: rng.choice([*SHAPES]) for c in ("a", "b", "gaps")}
        self.heights = rng.normal(size=5)
        self.table = rng.normal(size=(5, 8))
        self.fill = rng.choice([-2.0, 2.0])
        used = [c for c in self.columns if c not in ("noise", "shop")]
        self.leader = str(rng.choice(used))
        sizes = {c: rng.choice([0, 0.15, 0.3, 0.5]) for c in used} | {self.leader: 1.2}
        if self.interaction == "hidden bowl" and self.leader != "a":
            sizes["a"] = 0  # so that the true curve of a is flat
        sizes["together"] = rng.uniform(0.6, 1.1) * (self.interaction is not None)
        parts = self.parts(self.rows(rng, 20_000))
        self.factors = {
            part: size * rng.choice([-1, 1]) / (parts[part].std() or 1)
            for part, size in sizes.items()
        }
        self.centre = sum(self.factors[p] * parts[p].mean() for p in self.factors)
        # A shift of the targets in one segment, which no model has seen.
        self.flaw = self.task == "regression" and rng.random() < 0.6

    def rows(self, rng, n):
        a, other, odd = rng.normal(size=(3, n))
        frame = {
            "a": a,
            "b": self.correlation * a + np.sqrt(1 - self.correlation**2) * other,
            "odd": {
                "skewed": np.exp(odd),
                "tied": rng.poisson(1.5, n),
                "mostly zero": np.exp(odd / 2) * (rng.random(n) < 0.1),
                "uniform": rng.uniform(100, 200, n),
            }[self.odd],
            "group": rng.choice(list("pqrst"), n, p=[0.4, 0.25, 0.2, 0.1, 0.05]),
            "flag": (rng.random(n) < self.flag_share).astype(int),
            "noise": rng.normal(size=n),
            "gaps": np.where(rng.random(n) < 0.3, np.nan, rng.normal(size=n)),
            "shop": rng.choice(list("ABCDEFGH"), n),
        }
        levels = {"group": list("pqrst"), "shop": list("ABCDEFGH")}
        frame |= {c: pd.Categorical(frame[c], levels[c]) for c in levels}
        return pd.DataFrame({column: frame[column] for column in self.columns})

    def parts(self, X):
        """Return the formula's terms at the rows, before their factors."""
        a, b, group = X["a"].to_numpy(), X["b"].to_numpy(), X["group"].cat.codes
        found = {
            "a": SHAPES[self.shapes["a"]](a),
            "b": SHAPES[self.shapes["b"]](b),
            "odd": X["odd"].to_numpy(float),
            "group": self.heights[group],
            "flag": X["flag"].to_numpy(float),
        }
        if "gaps" in X:
            gaps = X["gaps"].to_numpy()
            shape = SHAPES[self.shapes["gaps"]](np.nan_to_num(gaps))
            found["gaps"] = np.where(np.isnan(gaps), self.fill, shape)
        together = {
            None: lambda: 0 * a,
            "product": lambda: a * b,
            "hidden bowl": lambda: np.sign(b) * a**2,
            "by group": lambda: a * np.where(group == 0, 1, -0.5),
            "missing": lambda: np.isnan(X["gaps"].to_numpy()) * b,
            "table": lambda: self.table[group, X["shop"].cat.codes],
            "three": lambda: np.sign(a) * np.sign(b) * np.where(group < 2, 0.35, -0.65),
        }
        return found | {"together": together[self.interaction]()}

    def formula(self, X):
        parts = self.parts(X)
        return sum(self.factors[p] * parts[p] for p in self.factors) - self.centre

    def mean(self, X):
        """Return the targets' expectation: for classes, their probabilities."""
        value = self.formula(X)
        if self.task == "binary":
            return np.column_stack([expit(-value), expit(value)])
        if self.task == "classes":
            scores = [value, -0.5 * value, 0.4 * X["b"].to_numpy()]
            return softmax(np.column_stack(scores), axis=1)
        if self.task == "counts":  # bounded, or one rare row would hold all variance
            return np.exp(1 + 2 * np.tanh(value / 6))
        return 50 + 10 * value

    def targets(self, rng, X, *, flawed):
        mean = self.mean(X)
        if self.task == "counts":
            return rng.poisson(mean)
        if self.task == "regression":
            flaw = FLAW * weak_segment(X) * (flawed and self.flaw)
            return mean + rng.normal(0, 5, len(X)) + flaw
        drawn = (rng.random((len(X), 1)) > mean.cumsum(axis=1)[:, :-1]).sum(axis=1)
        return CLASSES[drawn]

    def weights(self, rng, X):
        return {
            "none": None,
            "random": rng.lognormal(0, 0.7, len(X)),
            "by a": np.where(X["a"] > 0.5, 5.0, 1.0),
            "zeros": rng.integers(0, 3, len(X)).astype(float),
        }[self.weighting]


class Formula:
    """The world's own formula as a regressor."""

    def __init__(self, world):
        self.predict = world.mean


class Changed:
    """A regressor with a planted change."""

    def __init__(self, model, change):
        self.model, self.change = model, change

    def predict(self, X):
        extra = {
            "shift": 7,
            "slope": 4 * X["noise"].to_numpy(),
            "segment": 9 * changed_segment(X),
        }
        return self.model.predict(X) + extra[self.change]


class FormulaClassifier:
    """The world's own probabilities."""

    def __init__(self, world):
        self.world = world
        self.classes_ = CLASSES[: 2 if world.task == "binary" else 3]

    def predict_proba(self, X):
        return self.world.mean(X)

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


def fit(learner, world, rng):
    """Return a model of the world, fitted on rows of its own."""
    is_classifier = world.task in ("binary", "classes")
    if learner == "formula":
        return FormulaClassifier(world) if is_classifier else Formula(world)
    X = world.rows(rng, 1000)
    y = world.targets(rng, X, flawed=False)
    if learner == "boosting":
        options = {"max_iter": 25, "learning_rate": 0.2, "max_leaf_nodes": 10}
        if is_classifier:
            return HistGradientBoostingClassifier(**options).fit(X, y)
        loss = "poisson" if world.task == "counts" else "squared_error"
        return HistGradientBoostingRegressor(loss=loss, **options).fit(X, y)
    network = {"hidden_layer_sizes": 12, "solver": "lbfgs", "max_iter": 60, "alpha": 1}
    if learner == "forest":
        kind = RandomForestClassifier if is_classifier else RandomForestRegressor
        final = kind(12, min_samples_leaf=int(rng.choice([1, 5])), random_state=0)
    elif learner == "network":
        final = (MLPClassifier if is_classifier else MLPRegressor)(
            **network, random_state=0
        )
    elif not is_classifier:
        final = PoissonRegressor(alpha=0.01) if world.task == "counts" else Ridge()
    elif learner == "calibrated":
        final = CalibratedClassifierCV(LogisticRegression(), method="isotonic", cv=2)
    else:
        final = LogisticRegression()
    encode = make_column_transformer(
        (OneHotEncoder(), make_column_selector(dtype_include="category")),
        remainder=make_pipeline(SimpleImputer(add_indicator=True), StandardScaler()),
        sparse_threshold=0,
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return make_pipeline(encode, final).fit(X, y)


@dataclass
class Sample:
    X: pd.DataFrame
    y: np.ndarray
    weights: np.ndarray | None


@dataclass
class Case:
    """The arguments of one report, and fresh rows of the same population."""

    world: World
    models: dict
    seen: Sample
    fresh: Sample
    change: str | None
    options: dict

    def __str__(self):
        world = self.world
        return (
            f"{world.task}, {' and '.join(self.models)}, {len(self.seen.X)} rows, led "
            f"by {world.leader}, with {world.interaction}, correlation "
            f"{world.correlation}, weights {world.weighting}, {world.odd}"
        )


def make_case(seed):
    rng = np.random.default_rng([21, seed])
    world, learner = World(rng), choose(rng, LEARNERS)
    models = {learner: fit(learner, world, rng)}
    change = None
    if world.task == "regression" and rng.random() < (0.2 if world.flaw else 0.8):
        change = str(rng.choice(["shift", "slope", "segment"]))
        models[f"with a {change}"] = Changed(models[learner], change)
    elif rng.random() < 0.15:
        other = "boosting" if learner == "linear" else "linear"
        models[other] = fit(other, world, rng)
    sizes = [400, 600, 1000] + [5000] * (learner == "formula")

    def sample(n):
        X = world.rows(rng, n)
        return Sample(X, world.targets(rng, X, flawed=True), world.weights(rng, X))

    seen, fresh = sample(rng.choice(sizes)), sample(4000)
    options = {
        "sample_weight": seen.weights,
        "y": seen.y if rng.random() < 0.85 else None,
    }
    if world.task in ("binary", "classes") and rng.random() < 0.3:
        options["target"] = "high"
    return Case(world, models, seen, fresh, change, options)
