"""Tables, models and comparisons that several test files use."""

import dataclasses
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

from sklearn_ale import accumulated_local_effects, pd_explainability
from sklearn_ale._model.predictor import repeated_batches

REFERENCE = Path(__file__).parent / "reference"
SHARED = Path(
    os.environ.get("SKLEARN_ALE_SHARED", Path(__file__).parents[2] / "shared")
)

both_functions = pytest.mark.parametrize(
    "explain", [accumulated_local_effects, pd_explainability]
)


def shared_file(name):
    if not (SHARED / name).exists():
        pytest.skip(f"needs {name}, which is not part of the repository")
    return SHARED / name


def mixed_frame(n_rows=120, seed=0, missing=0.0):
    """Return correlated numeric, count, nominal, ordered and boolean columns."""
    rng = np.random.default_rng(seed)
    a = rng.normal(size=n_rows)
    colours = np.array(["red", "blue", "green", "amber"], dtype=object)
    sizes = ["small", "medium", "large"]
    frame = pd.DataFrame(
        {
            "a": a,
            "b": np.round(0.7 * a + rng.normal(size=n_rows), 1),
            "count": rng.poisson(2, n_rows),
            "colour": colours[np.digitize(a + rng.normal(size=n_rows), [-1, 0, 1])],
            "size": pd.Categorical(rng.choice(sizes, n_rows), sizes, ordered=True),
            "flag": rng.random(n_rows) < 0.4,
        }
    )
    for name in ("b", "colour") if missing else ():
        frame.loc[rng.random(n_rows) < missing, name] = np.nan
    return frame


def mixed_parts(X):
    """Return each column of a mixed frame, from any library, as numbers."""
    codes = {
        "colour": {"red": 0.0, "blue": 1.5, "green": -1.0, "amber": 0.4},
        "size": {"small": -1.0, "medium": 0.2, "large": 2.0},
    }
    parts = {}
    for name in ("a", "b", "count", "colour", "size", "flag"):
        column = X[name]
        items = column.to_pylist() if hasattr(column, "to_pylist") else column.to_list()
        if name in codes:
            items = [codes[name].get(item, 3.0) for item in items]
        parts[name] = np.nan_to_num(np.array(items, dtype=float), nan=-2.5)
    return parts


def additive(X):
    p = mixed_parts(X)
    return (
        np.sin(p["a"])
        + p["b"] ** 2
        + 0.5 * p["count"]
        + p["colour"]
        + p["size"]
        - p["flag"]
    )


def interacting(X):
    p = mixed_parts(X)
    joint = p["a"] * p["b"] + p["colour"] * (p["a"] ** 2 + p["size"])
    return additive(X) + joint + p["flag"] * p["count"] * np.cos(p["b"] + p["size"])


def two_outputs(X):
    return np.column_stack([interacting(X), np.tanh(additive(X))])


def encoded(model, X, one_hot=True):
    """Put a model behind the encoding that a raw frame needs."""
    text = [name for name in X if not pd.api.types.is_numeric_dtype(X[name])]
    if one_hot:
        encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
        rest = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    else:
        encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
        rest = "passthrough"
    return make_pipeline(
        make_column_transformer((encoder, text), remainder=rest), model
    )


class Recorder:
    """A function that keeps the batches that it is given.

    It leaves out the few rows that every call predicts again to see if they repeat.
    """

    def __init__(self, function):
        self.function, self.batches, self.repeated = function, [], None

    def __call__(self, X):
        answer = self.function(X)
        values = np.array(answer).reshape(len(answer), -1)[:, 0]
        if self.repeated is None:
            self.repeated = [values[rows] for rows in repeated_batches(values)]
        elif self.repeated and np.array_equal(values, self.repeated[0]):
            del self.repeated[0]
            return answer
        self.batches.append(X)
        return answer

    @property
    def n_rows(self):
        return sum(np.shape(batch)[0] for batch in self.batches)


def assert_same(first, second, skip=(), atol=1e-9):
    """Compare two results of either kind, term by term and field by field."""
    assert len(first) == len(second)
    for one, other in zip(first.values(), second.values(), strict=True):
        for field in dataclasses.fields(one):
            if field.name not in (*skip, "rounding") and field.name[0] != "_":
                _assert_same(
                    getattr(one, field.name),
                    getattr(other, field.name),
                    field.name,
                    atol,
                )
    if hasattr(first, "r2"):
        assert_allclose(first.r2, second.r2, atol=atol)
        assert_allclose(first.mean_prediction, second.mean_prediction, atol=atol)


def _assert_same(one, other, name, atol):
    if isinstance(one, dict):
        one, other = tuple(one.values()), tuple(other.values())
    if isinstance(one, tuple):
        for x, y in zip(one, other, strict=True):
            _assert_same(x, y, name, atol)
    elif np.asarray(one).dtype.kind in "iuf":
        assert_allclose(
            one, np.asarray(other, dtype=float), atol=atol, rtol=1e-9, err_msg=name
        )
    else:
        assert np.asarray(one).tolist() == np.asarray(other).tolist(), name
