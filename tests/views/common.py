"""Tables and checks that the tests of views share."""

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

LIBRARIES = ["pandas", "nullable", "arrow-backed", "polars", "pyarrow"]


def convert(frame, library):
    if library == "nullable":
        return frame.convert_dtypes(convert_integer=False)
    if library == "pandas":
        return frame
    table = pytest.importorskip("pyarrow").Table.from_pandas(
        frame, preserve_index=False
    )
    if library == "arrow-backed":
        return table.to_pandas(types_mapper=pd.ArrowDtype)
    return (
        table
        if library == "pyarrow"
        else pytest.importorskip("polars").from_arrow(table)
    )


def as_pandas(X):
    return X if isinstance(X, pd.DataFrame) else X.to_pandas()


def numbers(X, name):
    return as_pandas(X)[name].astype("float64").to_numpy(na_value=np.nan)


def keeping_schema(function, X):
    """Return a model that fails unless it gets the container and dtypes of ``X``."""

    def schema(table):
        if isinstance(table, pd.DataFrame):
            return list(table.dtypes.items())
        return type(table), nw.from_native(table).schema

    def model(batch):
        assert schema(batch) == schema(X)
        return function(batch)

    return model


def trips(n_rows=600, seed=0):
    """Return a lead, a follower near twice it, and an unrelated column."""
    rng = np.random.default_rng(seed)
    distance = rng.uniform(10, 100, n_rows)
    time = 2 * distance + rng.uniform(-4, 4, n_rows)
    return pd.DataFrame(
        {"distance": distance, "time": time, "load": rng.normal(size=n_rows)}
    )


def assert_curve(effect, expected, atol=1e-9):
    """Compare a curve with a function of its grid, less a constant."""
    gap = effect.values[0] - expected(effect.grid_values[0])
    assert_allclose(gap, gap[0], atol=atol)
