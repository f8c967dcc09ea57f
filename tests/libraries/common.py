"""Small models of every library, and the comparisons that they must pass."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sklearn_ale import accumulated_local_effects as ale
from sklearn_ale import pd_explainability
from sklearn_ale._libraries import read_trees

from ..helpers import assert_same

_RNG = np.random.default_rng(0)
X = _RNG.integers(0, 6, size=(90, 3)) / 2
Y = X[:, 0] * X[:, 1] + X[:, 2] + _RNG.random(90)
BINARY, CLASSES = (Y > 4).astype(int), np.digitize(Y, [2.5, 5])

_QUIET = {
    "lightgbm": ("LGBM", {"verbose": -1, "min_child_samples": 3, "n_jobs": 1}),
    "xgboost": ("XGB", {"max_depth": 3, "n_jobs": 1, "verbosity": 0}),
    "catboost": (
        "CatBoost",
        {"verbose": 0, "allow_writing_files": False, "depth": 3, "thread_count": 1},
    ),
}


def booster(library, task="Regressor", **settings):
    prefix, defaults = _QUIET[library]
    kind = getattr(pytest.importorskip(library), prefix + task)
    return kind(**{"n_estimators": 4} | defaults | settings)


def native(library, y, **settings):
    """Train a bare Booster on ``X``; return it and a function of its predictions."""
    module = pytest.importorskip(library)
    if library == "xgboost":
        model = module.train({"nthread": 1} | settings, module.DMatrix(X, y), 4)
        return model, lambda X: model.predict(module.DMatrix(X))
    options = {"verbose": -1, "min_data_in_leaf": 3, "num_threads": 1} | settings
    model = module.train(options, module.Dataset(X, y), 4)
    return model, model.predict


def fit_quietly(model, *data, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return model.fit(*data, **options)


def assert_read(model, X, function=None, atol=1e-9, **options):
    """The trees give what a function of the model's own predictions gives."""
    if function is not None:  # which declares no link
        options = {"link": None} | options
    fast = ale(model, X, method="tree", **options)
    slow = (
        ale(model, X, method="brute", **options)
        if function is None
        else ale(function, X)
    )
    assert {effect.method for effect in fast.values()} == {"tree"}
    assert_same(slow, fast, skip=("method",), atol=atol)
    return fast


def assert_refused(model, X, reason):
    with pytest.raises(ValueError, match=f"does not apply.*{reason}"):
        ale(model, X, method="tree")
    assert_same(ale(model, X, method="brute"), ale(model, X))


def assert_all_features_score_one(model, X, **options):
    everything = tuple(range(np.shape(X)[1]))
    (result,) = pd_explainability(model, X, [everything], **options).values()
    assert_allclose(result.score, 1, atol=1e-5)


def literal_response(model, X, method):
    """Walk each row down each tree as it was read, with no engine and no self-check."""
    parsed = read_trees(model)
    for step in parsed.steps:
        X = step.transform(X)
    used = np.unique(np.concatenate([t.column[t.left >= 0] for t in parsed.trees]))
    margins = []
    for values in parsed.encode(X, used).T:
        row, total = (
            dict(zip(used, values, strict=True)),
            parsed.intercept.astype(float),
        )
        for tree in parsed.trees:
            leaf = tree.values[_leaf_of(tree, row)]
            total[tree.output : tree.output + len(leaf)] += leaf
        margins.append(total)
    return parsed.responses[method](np.transpose(margins)).T


def _leaf_of(tree, row):
    node = 0
    while tree.left[node] >= 0:
        value = row[tree.column[node]]
        if np.isnan(value):
            goes_left = tree.missing_left[node]
        elif node in tree.subsets:
            codes, listed_go_left = tree.subsets[node]
            goes_left = (int(value) in codes) == listed_go_left
        else:
            goes_left = value <= tree.threshold[node]
        node = (tree.left if goes_left else tree.right)[node]
    return node
