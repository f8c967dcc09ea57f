"""The rows to explain: positions, and new rows in every container."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from sklearn_ale import explain_rows

COLOURS = {"red": 1.0, "green": -2.0, "blue": 0.5, "pink": 10.0}
ORDER = ["red", "green", "blue"]
OLD = {"n": [1, 2, 3, 4, 5, 9], "colour": ORDER * 2}

FRAMES = {
    "pandas": pd.DataFrame,
    "pandas object": lambda d: pd.DataFrame(d, dtype=object),
    "pandas category": lambda d: pd.DataFrame(d).astype({"colour": "category"}),
    "pandas nullable": lambda d: pd.DataFrame(d).convert_dtypes(),
    "pandas arrow": lambda d: pd.DataFrame(d).convert_dtypes(dtype_backend="pyarrow"),
    "polars": pl.DataFrame,
    "polars categorical": lambda d: pl.DataFrame(d).cast({"colour": pl.Categorical}),
    "polars enum": lambda d: pl.DataFrame(d).cast(
        {"colour": pl.Enum(list(dict.fromkeys(filter(None, d["colour"]))))}
    ),
    "arrow": pa.table,
    "arrow dictionary": lambda d: pa.table(
        d | {"colour": pa.array(d["colour"]).dictionary_encode()}
    ),
}
TABLES = FRAMES | {
    "list": lambda d: [list(row) for row in zip(*d.values(), strict=True)],
    "object array": lambda d: np.array(list(d.values()), dtype=object).T,
}


def cells(X, position):
    if isinstance(X, pd.DataFrame):
        return [None if pd.isna(cell) else cell for cell in X.iloc[:, position]]
    if isinstance(X, pl.DataFrame | pa.Table):
        return pa.array(
            X[:, position] if hasattr(X, "row") else X[position]
        ).to_pylist()
    return [row[position] for row in X]


def terms(X):
    numbers = [-7 if n is None or n != n else 2 * n for n in cells(X, 0)]
    return np.c_[numbers, [COLOURS.get(c, 3.0) for c in cells(X, 1)]]


def types(X):
    if isinstance(X, pd.DataFrame):
        categories = getattr(X["colour"].dtype, "categories", [])
        return list(X.columns), list(X.dtypes), list(categories)
    return getattr(X, "schema", getattr(X, "dtype", None))


@pytest.mark.parametrize("given", ["same", "pandas", "polars", "list"])
@pytest.mark.parametrize("kind", TABLES)
def test_new_values_and_levels(kind, given):
    X, new = (
        TABLES[kind](OLD),
        {"n": [2.5, 20.0, None], "colour": ["pink", "red", None]},
    )
    rows = TABLES[kind if given == "same" else given](new)

    def model(batch):
        assert type(batch) is type(X)
        return terms(batch).sum(axis=1)

    parts = explain_rows(model, X, rows, n_permutations=8)
    assert_allclose(parts.values[0], terms(rows) - terms(X).mean(axis=0), atol=1e-12)
    assert_array_equal(parts.outside, [[False, True], [True, False], [True, True]])


@pytest.mark.parametrize("given", ["same", "pandas", "polars categorical", "list"])
@pytest.mark.parametrize("kind", TABLES)
def test_the_model_gets_the_dtypes_of_X_where_they_hold_the_rows(kind, given):
    X = TABLES[kind](OLD)
    rows = TABLES[kind if given == "same" else given]({"n": [3.0], "colour": ["green"]})

    def model(batch):
        assert types(batch) == types(X)
        return terms(batch).sum(axis=1)

    parts = explain_rows(model, X, rows, n_permutations=8)
    assert_allclose(parts.values[0], terms(rows) - terms(X).mean(axis=0), atol=1e-12)


def test_a_new_level_leaves_the_codes_of_the_others():
    X = pd.DataFrame(OLD).astype({"colour": pd.CategoricalDtype(ORDER, ordered=True)})
    rows = pd.DataFrame({"n": [1, 1], "colour": pd.Categorical(["amber", "blue"])})
    parts = explain_rows(lambda X: X["colour"].cat.codes, X, rows)
    assert_array_equal(parts.predictions, [[3, 2]])


def test_categories_in_another_order_are_matched_by_value():
    X = pd.DataFrame(OLD).astype({"colour": pd.CategoricalDtype(ORDER)})
    rows = pd.DataFrame(OLD).astype({"colour": pd.CategoricalDtype(ORDER[::-1])})
    parts = explain_rows(lambda X: X["colour"].cat.codes, X, rows[:3])
    assert_array_equal(parts.predictions, [[0, 1, 2]])


@pytest.mark.parametrize("kind", FRAMES)
def test_columns_are_matched_by_name(kind):
    X, model = FRAMES[kind](OLD), lambda X: terms(X).prod(axis=1)
    expected = explain_rows(model, X, [4]).values
    swapped = {"colour": ["green"], "n": [5]}
    record = {"colour": "green", "n": 5}
    for rows in (FRAMES[kind](swapped), record, pd.Series(record)):
        assert_allclose(explain_rows(model, X, rows).values, expected)
    with pytest.raises(ValueError, match=r"rows lacks \['n'\] and adds \['m'\]"):
        explain_rows(model, X, FRAMES[kind]({"m": [5], "colour": ["green"]}))


NUMBERS = {
    "float32": lambda X: X.astype(np.float32),
    "int8": lambda X: X.astype(np.int8),
    "frame": pd.DataFrame,
    "csr": sparse.csr_array,
    "csc": sparse.csc_matrix,
    "coo": sparse.coo_array,
}


@pytest.mark.parametrize("given", ["float32", "frame", "csr"])
@pytest.mark.parametrize("kind", NUMBERS)
def test_tables_of_numbers(kind, given):
    old, new = np.array([[0, 1], [2, 0], [4, 5]]), np.array([[0.5, 300], [0, 1]])
    X, slopes = NUMBERS[kind](old), np.array([2.0, 1.0])

    def model(batch):
        assert type(batch) is type(X)
        return batch @ slopes

    parts = explain_rows(model, X, NUMBERS[given](new))
    assert_allclose(parts.values[0], slopes * (new - old.mean(axis=0)), atol=1e-12)


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table])
def test_times_flags_and_decimals(library):
    start, tokyo = (
        dt.datetime(2020, 1, 1, tzinfo=dt.UTC),
        dt.timezone(dt.timedelta(hours=9)),
    )
    old = {
        "when": [start + dt.timedelta(days=i) for i in range(4)],
        "flag": [True, False, True, True],
        "price": [Decimal("1.50"), Decimal("2.00"), Decimal("2.50"), Decimal("4.00")],
    }
    later = (start + dt.timedelta(days=10)).astimezone(tokyo)

    def model(X):
        days = [(when - start) / dt.timedelta(days=1) for when in cells(X, 0)]
        flags = [5 if flag is None else flag for flag in cells(X, 1)]
        return np.array(days) + flags + np.array(cells(X, 2), dtype=float)

    row = {"when": later, "flag": None, "price": Decimal("2.125")}
    parts = explain_rows(model, library(old), row)
    assert_allclose(parts.values[0, 0], [8.5, 4.25, -0.375], atol=1e-9)
    with pytest.raises(ValueError, match="dates with a time zone in X, but dates in"):
        explain_rows(model, library(old), row | {"when": dt.datetime(2020, 1, 2)})


def test_positions_in_every_spelling():
    X = pd.DataFrame(OLD, index=[5, 4, 3, 2, 1, 0])
    spellings = [[4, 5], (4, -1), slice(4, None), np.array([4, 5]), X["n"] > 4]
    for rows in [*spellings, pl.Series([4, 5]), pd.Series([4, 5])]:
        parts = explain_rows(lambda X: X["n"], X, rows, n_permutations=2)
        assert_array_equal(parts.positions, [4, 5])
        assert_array_equal(parts.predictions, [[5, 9]])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([], "rows names no row"),
        ([6], "Position 6 in rows is out of range"),
        ([0.5, 1.0], r"neither integers nor a flag .* X\[\[i\]\]"),
        ([True, False], "neither integers nor a flag for each of the 6 rows"),
        ([[1, "red", 2]], "rows has 3 columns, but X has 2"),
        (pd.DataFrame(OLD)[:0], "rows cannot be read .* no rows"),
        ({"n": 1}, r"rows lacks \['colour'\]"),
        ({"n": "one", "colour": "red"}, "'n' holds numbers in X, but text in rows"),
    ],
)
def test_bad_rows_are_refused_before_any_prediction(rows, message):
    with pytest.raises((TypeError, ValueError), match=message):
        explain_rows(lambda X: 1 / 0, pd.DataFrame(OLD), rows)
