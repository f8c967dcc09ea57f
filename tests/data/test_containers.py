"""Every container and dtype gives the same values, and reaches the model intact."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from sklearn_ale import accumulated_local_effects as ale
from sklearn_ale import pd_explainability

from ..helpers import Recorder, assert_same, both_functions, interacting, mixed_frame

BASE = np.random.default_rng(0).integers(0, 120, size=(40, 3))
BASE[::3, 1] = 0


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


def pandas_frame(X):
    return pd.DataFrame(X, columns=list("abc"))


CONTAINERS = {
    "C": np.ascontiguousarray,
    "F": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "read-only": read_only,
    "object": lambda X: X.astype(object),
    "list": lambda X: X.tolist(),
    "pandas": pandas_frame,
    "pandas mixed": lambda X: pandas_frame(X).astype({"c": "int16"}),
    "pandas nullable": lambda X: pandas_frame(X).convert_dtypes(
        convert_integer=X.dtype.kind != "f"
    ),
    "pandas arrow": lambda X: pandas_frame(X).astype(
        pd.ArrowDtype(pa.from_numpy_dtype(X.dtype))
    ),
    "polars": lambda X: pl.DataFrame(X, schema=list("abc"), orient="row"),
    "pyarrow": lambda X: pa.table(dict(zip("abc", X.T.copy(), strict=True))),
    "csr matrix": sparse.csr_matrix,
    "csc array": sparse.csc_array,
    "coo matrix": sparse.coo_matrix,
}


def product(X):
    if isinstance(X, pa.Table):
        X = X.to_pandas()
    X = np.array(X.toarray() if sparse.issparse(X) else X, dtype=float)
    return X[:, 0] * X[:, 1] + np.sqrt(X[:, 2])


def kind_of(X):
    if isinstance(X, list):
        return list, type(X[0][0])
    if isinstance(X, pd.DataFrame):
        return type(X), list(X.dtypes.items())
    return type(X), getattr(X, "schema", None) or X.dtype


@both_functions
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("dtype", ["int8", "uint8", "int64", "float32", "float64"])
@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.slow
def test_containers_dtypes_and_weights(explain, container, dtype, weighted):
    X, model = CONTAINERS[container](BASE.astype(dtype)), Recorder(product)
    w, terms = np.arange(40) % 3 if weighted else None, [0, 1, (2, 1)]
    expected = explain(product, BASE.astype(float), terms, sample_weight=w)
    assert_same(expected, explain(model, X, terms, sample_weight=w), skip=("features",))
    assert all(kind_of(batch) == kind_of(X) for batch in model.batches)
    assert_array_equal(product(X), product(BASE))


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("edges", [[0, 60, 127], [-0.5, 60.5, 300]])
def test_custom_edges_keep_or_widen_an_integer_column(container, edges):
    X, model = CONTAINERS[container](BASE.astype("int8")), Recorder(product)
    effect = ale(model, X, 0, custom_values={0: edges})[0]
    expected = ale(product, BASE.astype(float), 0, custom_values={0: edges})[0]
    assert_allclose(effect.values, expected.values)
    assert (kind_of(model.batches[-1]) == kind_of(X)) == (
        edges[0] == 0
    ) or container == "object"


@pytest.mark.parametrize(
    "values",
    [
        np.array([-128, -100, 100, 127], dtype="int8"),
        np.array([0, 2**62, 2**63, 2**64 - 1], dtype="uint64"),
        np.array([-(2**63), -5, 7, 2**63 - 1]),
        2**60 + np.array([0, 1, 3, 6]),
    ],
)
def test_integers_neither_overflow_nor_round(values):
    def model(X):
        return [float(int(value) - int(values[0])) for value in X[:, 0]]

    effects = ale(model, values[:, None], n_bins=2)
    assert_array_equal(effects[0].grid_values[0], values[[0, 1, 3]], strict=True)
    assert_allclose(effects.r2, 1)


@both_functions
@pytest.mark.parametrize(
    "index",
    [
        np.arange(120)[::-1],
        np.zeros(120),
        pd.MultiIndex.from_product([range(40), list("xyz")]),
    ],
)
def test_the_index_is_ignored(explain, index):
    X, w = mixed_frame(missing=0.1), np.arange(120) % 4
    indexed = explain(interacting, X.set_axis(index), sample_weight=pd.Series(w, index))
    assert_same(explain(interacting, X, sample_weight=w), indexed)


def test_y_goes_by_position():
    X = mixed_frame().set_axis(np.arange(120)[::-1])
    y = pd.Series(interacting(X))
    curves = ale(interacting, X, "a", compare=["marginal", "observed"], y=y)[
        "a"
    ].comparisons
    assert_allclose(curves["observed"], curves["marginal"])


@both_functions
def test_integer_labels_that_could_be_positions_are_keyed_as_text(explain):
    X = pd.DataFrame(BASE, columns=[2, 0, 1])
    results = explain(lambda X: X[2], X)
    assert list(results) == ["2", "0", "1"]
    assert results["2"].features == ("2",)
    assert results.summary()["term"][0] == "2"


@both_functions
def test_repeated_names_are_keyed_by_position(explain):
    results = explain(product, pd.DataFrame(BASE, columns=list("aab")))
    assert list(results) == [0, 1, "b"]
    assert_same(explain(product, BASE), results, skip=("features",))


DAYS = [0, 1, 3, 7, 20, None]
START = dt.datetime(2024, 3, 25)
PARIS = "Europe/Paris"
TIMES = [None if d is None else START + dt.timedelta(days=d) for d in DAYS]
DATES = [t and t.date() for t in TIMES]
WAITS = [t and t - START for t in TIMES]
DECIMALS = [None if d is None else Decimal(d) for d in DAYS]
COLUMNS = {
    "pandas datetime": pd.Series(TIMES),
    "pandas nanoseconds": pd.Series(TIMES, dtype="M8[ns]"),
    "pandas zoned": pd.Series(TIMES).dt.tz_localize("UTC").dt.tz_convert(PARIS),
    "pandas date": pd.Series(DATES),
    "pandas duration": pd.Series(WAITS),
    "pandas decimal": pd.Series(DECIMALS),
    "pandas Int64": pd.Series(DAYS, dtype="Int64"),
    "pandas Float64": pd.Series(DAYS, dtype="Float64"),
    "pandas float32": pd.Series(DAYS, dtype="float32"),
    "pandas object": pd.Series(DAYS, dtype=object),
    "pandas arrow time": pd.Series(TIMES, dtype="timestamp[us][pyarrow]"),
    "polars date": pl.Series(DATES),
    "polars zoned": pl.Series(TIMES)
    .dt.replace_time_zone("UTC")
    .dt.convert_time_zone(PARIS),
    "polars duration": pl.Series(WAITS),
    "polars decimal": pl.Series(DECIMALS),
    "polars int8": pl.Series(DAYS, dtype=pl.Int8),
    "pyarrow date": pa.array(DATES),
    "pyarrow zoned": pa.array(TIMES, pa.timestamp("ms", PARIS)),
    "pyarrow duration": pa.array(WAITS),
    "pyarrow decimal": pa.array(DECIMALS),
    "pyarrow float": pa.array(DAYS, pa.float32()),
}


def one_column(values):
    if isinstance(values, pa.Array):
        return pa.table({"x": values})
    return values.to_frame("x")


def items_of(X):
    return X["x"].to_pylist() if isinstance(X, pa.Table) else X["x"].to_list()


def in_days(value):
    if pd.isna(value):
        return 100.0
    if isinstance(value, dt.date):
        value = pd.Timestamp(value)
        value = (value.tz_convert(None) if value.tz else value) - START
    return (
        value / dt.timedelta(days=1)
        if isinstance(value, dt.timedelta)
        else float(value)
    )


@pytest.mark.parametrize("name", COLUMNS)
def test_dates_durations_decimals_and_their_missing_values(name):
    X, days = one_column(COLUMNS[name]), np.array(DAYS[:-1])
    model = Recorder(lambda X: [in_days(value) for value in items_of(X)])
    effects = ale(model, X, n_bins=2)
    effect = effects["x"]
    assert effect.is_categorical == (False,)
    assert_allclose(effect.values[0], np.array([0, 3, 20]) - days.mean())
    assert_allclose(effect.missing_effect, 100 - days.mean())
    assert (effect.n_samples, effect.missing_count) == (5, 1)
    assert_allclose(effects.predict(X), [*days, 100], atol=1e-12)
    is_time = any(
        word in name for word in ("date", "time", "zoned", "nano", "duration")
    )
    assert (effect.grid_values[0].dtype.kind in "mM") == is_time
    assert effect.time_zones == (PARIS if "zoned" in name else None,)
    edges = [items_of(X)[i] for i in (0, 3, 4)]
    custom = ale(model, X, custom_values={"x": edges})["x"]
    assert_allclose(custom.values[0], np.array([0, 7, 20]) - days.mean())
    assert_allclose(
        pd_explainability(model, X)["x"].partial_dependence[0], [*days, 100]
    )
    assert all(kind_of(batch) == kind_of(X) for batch in model.batches)


LEVELS = ["mid", "low", "top", "low", None, "mid"]
ORDER = ["low", "unused", "mid", "top"]
VALUES = {"low": 1.0, "mid": 4.0, "top": 2.0}


@pytest.mark.parametrize(
    ("values", "ordered"),
    [
        (pd.Series(LEVELS, dtype=object), False),
        (pd.Series(LEVELS), False),
        (pd.Series(LEVELS, dtype="string"), False),
        (pd.Series(LEVELS, dtype=pd.ArrowDtype(pa.string())), False),
        (pd.Series(pd.Categorical(LEVELS, ORDER[::-1])), False),
        (pd.Series(pd.Categorical(LEVELS, ORDER[::-1], ordered=True)), True),
        (pl.Series(LEVELS), False),
        (pl.Series(LEVELS, dtype=pl.Categorical), False),
        (pl.Series(LEVELS, dtype=pl.Enum(ORDER[::-1])), True),
        (pa.array(LEVELS), False),
        (pa.array(LEVELS).dictionary_encode(), False),
        (pa.array(pd.Categorical(LEVELS, ORDER[::-1], ordered=True)), True),
    ],
)
def test_categorical_dtypes(values, ordered):
    X = one_column(values)
    model = Recorder(lambda X: [VALUES.get(value, 9.0) for value in items_of(X)])
    effect = ale(model, X)["x"]
    levels = ["top", "mid", "low"] if ordered else ["low", "mid", "top"]
    assert effect.grid_values[0].tolist() == levels
    assert (effect.is_categorical, effect.is_ordered) == ((True,), (ordered,))
    assert_allclose(effect.values[0], [VALUES[level] - 2.4 for level in levels])
    assert_allclose(effect.missing_effect, 9 - 2.4)
    result = pd_explainability(model, X)["x"]
    assert result.feature_values[0].tolist() == LEVELS
    assert_allclose(result.score, 1)
    assert all(kind_of(batch) == kind_of(X) for batch in model.batches)


@pytest.mark.parametrize(
    "values",
    [pd.Series([True, False, None, True], dtype=t) for t in ("boolean", object)]
    + [pl.Series([True, False, None, True]), pa.array([True, False, None, True])],
)
def test_booleans_with_missing_values(values):
    effect = ale(
        lambda X: [5 if pd.isna(v) else 3 * v for v in items_of(X)], one_column(values)
    )["x"]
    assert effect.grid_values[0].tolist() == [False, True]
    assert_allclose([*effect.values[0], *effect.missing_effect], [-2, 1, 3])


def test_none_and_nan_stay_apart():
    X = np.array([["a"], [None], [np.nan], [None]], dtype=object)

    def model(X):
        return [1 if v is None else 0 if v == "a" else 2 for v in X[:, 0]]

    assert_allclose(pd_explainability(model, X)[0].partial_dependence, [[0, 1, 2, 1]])
    assert ale(model, X)[0].missing_effect == 1


@both_functions
@pytest.mark.parametrize(
    "container", ["C", "F", "list", "pandas", "pandas mixed", "csr matrix"]
)
def test_a_model_that_writes_into_its_input(explain, container):
    def model(X):
        response = product(X)
        if isinstance(X, pd.DataFrame):
            X.iloc[:, :] = 0
        elif isinstance(X, list):
            X[0][0] = 0
        else:
            (X.data if sparse.issparse(X) else X)[:] = 0
        return response

    X = CONTAINERS[container](BASE.astype(float))
    assert_same(explain(product, BASE), explain(model, X), skip=("features",))
    assert_array_equal(product(X), product(BASE))


@both_functions
def test_a_model_that_returns_a_view_of_its_input(explain):
    assert_same(
        explain(lambda X: X[:, 0] + 0, BASE * 1.0),
        explain(lambda X: X[:, 0], BASE * 1.0),
    )
