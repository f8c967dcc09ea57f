"""Dtypes that numpy or Python cannot hold, and labels that a dict would merge."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from numpy.testing import assert_allclose

from sklearn_ale import accumulated_local_effects as ale
from sklearn_ale import effects_by_group

K, B = np.arange(24) % 4, np.linspace(0, 1, 24)
TEXT = ["uvwx"[k] for k in K]
UNTAKEN = {
    "string_view": pa.array(TEXT, pa.string_view()),
    "binary_view": pa.array([t.encode() for t in TEXT], pa.binary_view()),
    "listed views": pa.array([[t] for t in TEXT], pa.list_(pa.string_view())),
    "struct": pa.array([{"x": t} for t in TEXT], pa.struct({"x": pa.string_view()})),
    "runs": pc.run_end_encode(pa.array(K)),
}
ARROW = {"time": pa.array(1000 * K, pa.time64("ns"))}
POLARS = {
    "Int128": pl.Series(K).cast(pl.Int128),
    "beyond 64 bits": pl.Series([2**100 + int(k) for k in K], dtype=pl.Int128),
    "Time": pl.Series(1000 * K).cast(pl.Time),
    "listed times": pl.Series((1000 * K)[:, None].tolist()).cast(
        pl.List(pl.Datetime("ns"))
    ),
}
TABLES = {
    **{f"polars {n}": pl.DataFrame({"a": a, "b": B}) for n, a in POLARS.items()},
    **{f"pyarrow {n}": pa.table({"a": a, "b": B}) for n, a in ARROW.items()},
    **{
        f"pandas {n}": pd.DataFrame({"a": pd.arrays.ArrowExtensionArray(a), "b": B})
        for n, a in ARROW.items()
    },
}


def typed_cells(column):
    if isinstance(column, pl.Series):
        return [(column.dtype, str(cell)) for cell in column.to_physical().to_list()]
    column = column.array.__arrow_array__() if hasattr(column, "iloc") else column
    exact = column.cast("int64") if pa.types.is_time(column.type) else column
    return [(column.type, str(cell)) for cell in exact.to_pylist()]


@pytest.mark.parametrize("name", TABLES)
def test_each_value_has_its_effect_and_the_model_gets_its_dtype(name):
    X = TABLES[name]
    worth = dict(zip(typed_cells(X["a"]), K, strict=True))

    def model(rows):
        return np.asarray(rows["b"]) + [worth[c] for c in typed_cells(rows["a"])]

    effects = ale(model, X)
    assert_allclose(np.sort(effects["a"].values[0]), np.arange(4) - 1.5)
    assert_allclose(effects.predict(X), K + B, atol=1e-12)
    assert len(effects.to_frame()) > 4
    assert list(effects_by_group(model, X, "b", by=X["a"]).sizes.values()) == [6] * 4


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        (["missing value", None], ["missing value", "(missing value)"]),
    ],
)
def test_groups_whose_labels_are_equal_are_both_kept(values, labels):
    by = values * (24 // len(values))
    groups = effects_by_group(lambda X: X[:, 0], B[:, None], by=by)
    assert groups.sizes == dict.fromkeys(labels, 24 / len(values))


@pytest.mark.parametrize("name", UNTAKEN)
def test_arrow_types_that_give_no_rows_are_refused(name):
    table = pa.table({"a": UNTAKEN[name], "b": B})
    frame = pd.DataFrame({"a": pd.arrays.ArrowExtensionArray(UNTAKEN[name]), "b": B})
    for X in (table, frame):
        with pytest.raises(TypeError, match=r"column 'a'.*Cast it"):
            ale(lambda rows: np.asarray(rows["b"]), X)
