"""Cells are one value if they are equal, or have the same contents."""

import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from sklearn_ale import OneHot, pd_explainability
from sklearn_ale import accumulated_local_effects as ale

N_ROWS = 30
WHICH = np.random.default_rng(0).permutation(np.arange(N_ROWS) % 5 // 2)  # 12, 12, 6
DOSE = np.random.default_rng(1).integers(1, 5, N_ROWS).astype(float)
WORTH = np.array([1.0, 5.0, -2.0])


class Token:
    """It is equal only to itself, and all tokens read the same."""

    def __repr__(self):
        return "token"


def bits(position):
    return (np.arange(1024) == position).astype(np.uint8)


# Three cells each, which equality, repr or float64 would confuse.
LEVELS = {
    "long arrays": [bits(400), bits(500), bits(600)],
    "close arrays": [np.array([1 + k * 1e-12]) for k in range(3)],
    "array dtypes": [np.zeros(2, dtype) for dtype in ("i8", "f8", "u8")],
    "nested arrays": [{"bits": [bits(k)]} for k in (400, 500, 600)],
    "series": [pd.Series(bits(k)) for k in (400, 500, 600)],
    "sparse rows": [sparse.csr_array(bits(k)[None]) for k in (400, 500, 600)],
    "bytes": [b"a", "a", b"a\0"],
    "lists": [[1], "1", (1,)],
    "a list and its text": [[1], "[1]", "a"],
    "sets": [{1}, {True}, frozenset({1})],
    "dicts": [{"a": 1}, {"a": 1.0}, {"a": "1"}],
    "tokens": [Token(), Token(), Token()],
    "decimals": [Decimal(f"10000000000000000000{k}") for k in (1, 2, 3)],
    "big integers": [2**70 + k for k in range(3)],
    "huge integers": [10**400 + k for k in range(3)],
}


def object_frame(cells):
    column = np.fromiter((cells[k] for k in WHICH), dtype=object)
    return pd.DataFrame({"cell": pd.Series(column, dtype=object), "dose": DOSE})


def by_identity(cells):
    worth = dict(zip(map(id, cells), WORTH, strict=True))
    return lambda X: (
        [worth[id(cell)] for cell in X["cell"].to_numpy()] * X["dose"].array
    )


def assert_dependence_is_right(model, X):
    """The model is worth × dose, so each partial dependence is a closed form."""
    results = pd_explainability(model, X, method="brute")
    worth = WORTH[WHICH]
    assert_allclose(results["cell"].partial_dependence[0], worth * DOSE.mean())
    assert_allclose(results["dose"].partial_dependence[0], DOSE * worth.mean())


@pytest.mark.parametrize("name", LEVELS)
def test_explainability_keeps_objects_apart(name):
    cells = LEVELS[name]
    assert_dependence_is_right(by_identity(cells), object_frame(cells))


@pytest.mark.parametrize("name", LEVELS)
def test_each_different_object_is_a_level_with_its_own_effect(name):
    cells = LEVELS[name]
    X, product = object_frame(cells), by_identity(cells)

    def model(X):
        return product(X.assign(dose=1.0))

    effects = ale(model, X, "cell")
    assert_allclose(np.sort(effects["cell"].values[0]), np.sort(WORTH) - 2)
    assert_allclose(effects.predict(X), WORTH[WHICH])
    assert_allclose(effects.predict(X[WHICH == 1]), WORTH[1])


@pytest.mark.parametrize("name", ["long arrays", "nested arrays", "series", "sets"])
def test_copies_of_a_cell_are_one_level(name):
    X = object_frame(LEVELS[name])
    X["cell"] = X["cell"].map(lambda cell: pickle.loads(pickle.dumps(cell)))
    assert len(pd_explainability(lambda X: X["dose"], X, "cell")["cell"].levels[0]) == 3


def test_equal_cells_are_one_level_in_any_order():
    X = object_frame([1, True, "a"])
    for rows in (X, X[::-1]):
        result = pd_explainability(lambda X: X["dose"], rows, "cell")["cell"]
        assert list(map(repr, result.levels[0])) == ["1", "'a'"]


LISTS = [[2**60, None], [2**60 + 1, None], [2**60, 0]]
DECIMALS = LEVELS["decimals"]
TYPED = {
    "lists": pa.array(LISTS),
    "long lists": pa.array([cell.tolist() for cell in LEVELS["long arrays"]]),
    "null and NaN": pa.array([[None], [np.nan], [0.0]]),
    "structs": pa.array([{"a": cell} for cell in LISTS]),
    "decimals": pa.array(DECIMALS),
    "binary": pa.array([b"a", b"a\0", b""]),
    "times of day": pa.array([1000, 2000, 3000], pa.time64("ns")),
    "nanoseconds": pa.array([1, 2, 3], pa.timestamp("ns", "UTC")),
    "listed nanoseconds": pa.array(
        [[1000], [2000], [3000]], pa.list_(pa.timestamp("ns"))
    ),
}


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
@pytest.mark.parametrize("name", TYPED)
def test_explainability_keeps_typed_cells_apart(name, library):
    X = pa.table({"cell": TYPED[name].take(WHICH), "dose": DOSE})
    if library == "pandas":
        X = X.to_pandas(types_mapper=pd.ArrowDtype)
    X = pl.from_arrow(X) if library == "polars" else X

    def texts(column):
        if pa.types.is_temporal(column.type):
            column = column.cast(pa.int64())
        elif name == "listed nanoseconds":
            column = column.cast(pa.list_(pa.int64()))
        return list(map(repr, column.to_pylist()))

    worth = dict(zip(texts(TYPED[name]), WORTH, strict=True))

    def model(X):
        X = X.to_arrow() if library == "polars" else pa.table(X)
        return [worth[text] for text in texts(X["cell"])] * X["dose"].to_numpy()

    assert_dependence_is_right(model, X)


def test_levels_may_differ_by_nanoseconds():
    X = pd.DataFrame({"cell": WHICH.astype("M8[ns]")})
    effects = ale(
        lambda X: WORTH[X["cell"].astype("int64")], X, categorical_features=["cell"]
    )
    assert_allclose(effects.predict(X), WORTH[WHICH])


def test_whole_numbers_beyond_64_bits_are_levels():
    codes = [2**70 + 2**40 * k for k in range(20)] + [2**70 + 1]
    X = np.array(codes, dtype=object)[:, None]

    def model(X):
        return [float(codes.index(code)) for code in X[:, 0]]

    assert ale(model, X)[0].is_categorical == (True,)
    assert_allclose(pd_explainability(model, X)[0].partial_dependence[0], range(21))
    effects = ale(model, X.repeat(2, axis=0), categorical_features=[0])
    assert_allclose(effects.predict(X), range(21))


@pytest.mark.parametrize("categorical", [None, [0]])
@pytest.mark.parametrize(("weight", "at_zero"), [(1, -1), (3, 1)])
def test_a_grid_point_is_the_commonest_cell_of_its_value(weight, at_zero, categorical):
    X = np.array([[np.nan], [np.nan], [0.0], [2.0], [2.0]])
    weights = np.array([1, 1, weight, 1, 1])
    for rows in (slice(None), slice(None, None, -1)):
        effect = ale(
            lambda X: 2 * np.diff(X.indptr) - 1 + X.toarray()[:, 0],
            stored(X[rows]),
            sample_weight=weights[rows],
            categorical_features=categorical,
        )[0]
        assert_allclose(np.diff(effect.values[0]), 3 - at_zero)


def stored(values):
    """Return a matrix that stores all but the NaNs."""
    rows, columns = np.nonzero(~np.isnan(values))
    return sparse.csr_matrix((values[rows, columns], (rows, columns)), values.shape)


@pytest.mark.parametrize("window", [None, 0])
@pytest.mark.parametrize("custom", [None, {0: [0, 1, 2]}])
@pytest.mark.parametrize(("shares", "usual"), [((4, 1), np.nan), ((1, 4), 0.0)])
def test_zero_is_the_commoner_of_absent_and_stored(shares, usual, custom, window):
    xgboost = pytest.importorskip("xgboost")
    rng = np.random.default_rng(0)
    first = np.repeat([np.nan, 0, 1, 2], 15 * np.array([*shares, 2, 2]))
    dense = np.column_stack([first, rng.integers(1, 4, len(first))])
    y = np.nan_to_num(first, nan=7) * dense[:, 1]
    model = xgboost.XGBRegressor(n_estimators=10, max_depth=3).fit(stored(dense), y)

    def at(value, rows):
        return model.predict(
            np.column_stack([np.full(rows.sum(), value), dense[rows, 1]])
        )

    low, high = first != 2, first == 2 if window is None else first >= 1
    steps = [np.mean(at(1, low) - at(usual, low)), np.mean(at(2, high) - at(1, high))]
    for method in ("brute", "tree"):
        for X in (stored(dense), stored(dense[::-1]), stored(rng.permutation(dense))):
            effect = ale(
                model, X, 0, method=method, custom_values=custom, window=window
            )[0]
            assert_allclose(np.diff(effect.values[0]), steps, rtol=1e-5)


def test_rows_of_one_hot_columns_differ_in_what_they_store_or_lack():
    flags = np.array([[1, 0], [1, np.nan], [np.nan, 1]])[WHICH]
    lacking = np.array([[np.nan, 0], [0, np.nan], [1, 0]])[WHICH]

    def from_entries(X):
        kind = np.where(X[:, 1].toarray()[:, 0], 2, 3 - np.diff(X.indptr))
        return WORTH[kind] * X[:, 2].toarray()[:, 0]

    def from_gaps(X):
        return WORTH[np.isnan(X[:, [0, 1, 2]] * [1, 1, np.nan]).argmax(1)] * X[:, 2]

    for model, X in [
        (from_entries, stored(np.column_stack([flags, DOSE]))),
        (from_gaps, np.column_stack([lacking, DOSE])),
    ]:
        results = pd_explainability(model, X, views=[OneHot("cell", [0, 1])])
        assert_allclose(
            results["cell"].partial_dependence[0], WORTH[WHICH] * DOSE.mean()
        )
