import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

from sklearn_ale import accumulated_local_effects as ale
from sklearn_ale import pd_explainability

from ..helpers import (
    additive,
    assert_same,
    both_functions,
    interacting,
    mixed_frame,
    two_outputs,
)

X = mixed_frame(missing=0.1)
TERMS = ["count", "colour", "b", ("a", "size")]


@both_functions
def test_a_read_only_mapping_that_pickles_without_the_model(explain):
    results = explain(lambda X: interacting(X), X, TERMS)
    assert_same(results, pickle.loads(pickle.dumps(results)))
    with pytest.raises(TypeError):
        results["a"] = None
    with pytest.raises(AttributeError):
        results["b"].method = "guess"
    with pytest.raises(KeyError, match="'count', 'colour'"):
        results["a"]
    with pytest.raises(ValueError, match="newer sklearn_ale"):
        results.__setstate__({"format_version": 99})


@both_functions
def test_printing_shows_names_as_text(explain):
    results = explain(lambda X: X[:, 0], np.eye(2), feature_names=["<b>", "$x\n_y$"])
    assert len(repr(results).splitlines()) == 4
    assert "$x _y$" in repr(results)
    assert "&lt;b&gt;" in results._repr_html_()
    assert "<b>" not in results._repr_html_()
    assert "'<b>'" in repr(results["<b>"])


def test_only_the_required_libraries_are_imported():
    program = """
import sys
for name in "pandas polars pyarrow pytest tqdm distributed matplotlib".split():
    sys.modules[name] = None
import sklearn_ale.testing
effects = sklearn_ale.accumulated_local_effects(lambda X: [a for a, in X], [[0], [2]])
print(effects)
effects.summary()
"""
    run = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True
    )
    assert "r2 = 1.000" in run.stdout
    assert "This table needs pandas" in run.stderr


def test_the_summary_is_strongest_first_with_each_prefixs_r2():
    effects = ale(interacting, X)
    summary = effects.summary()
    assert list(summary)[:6] == [
        "term",
        "output",
        "importance",
        "cumulative_r2",
        "share_rising",
        "share_falling",
    ]
    assert summary["importance"].is_monotonic_decreasing
    terms = list(summary["term"])
    assert_allclose(
        summary["cumulative_r2"],
        [ale(interacting, X, terms[: i + 1]).r2 for i in range(6)],
    )
    assert_allclose(
        summary["share_falling"], [effects[t].share_falling[0] for t in terms]
    )
    assert summary["missing_effect"].notna().tolist() == [
        t in ("b", "colour") for t in terms
    ]
    assert pd_explainability(interacting, X).summary()["score"].is_monotonic_decreasing


def test_the_long_form_holds_every_value_at_its_point():
    effects = ale(two_outputs, X, TERMS, compare="marginal")
    frame = effects.to_frame()
    assert len(frame) == sum(effect.values.size for effect in effects.values())
    pair = frame[(frame["term"] == "a × size") & (frame["output"] == "output 1")]
    assert_allclose(
        pair.loc[pair["level_1"] == "large", "values"],
        effects["a", "size"].values[1, :, 2],
    )
    assert_allclose(
        frame.loc[frame["term"] == "b", "marginal"],
        effects["b"].comparisons["marginal"].ravel(),
    )
    results = pd_explainability(interacting, X, [("a", "size", "flag")])
    frame = results.to_frame()
    assert frame["level_2"].tolist() == list(map(str, X["flag"]))
    assert_allclose(frame["predictions"], interacting(X))


@both_functions
@pytest.mark.parametrize(
    "convert", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas]
)
@pytest.mark.parametrize(
    "terms", [["when"], ["when", "flag", "colour", "b", ("a", "colour")]]
)
def test_tables_come_in_the_inputs_library(explain, convert, terms):
    table = convert(X.assign(when=pd.date_range("2020", periods=len(X), unit="ns")))
    results = explain(two_outputs, table, terms)
    assert type(results.summary()) is type(results.to_frame()) is type(table)
    assert len(results.summary()) == 2 * len(terms)
    assert str(results.to_frame()["time_0"][0]).startswith("2020-01-01")


def test_the_surrogate_on_new_rows():
    train = mixed_frame()
    effects = ale(additive, train, ["count", "colour", ("count", "colour")])
    new = train[:4].assign(
        count=[1.5, 999, -5, np.nan], colour=["red", "pink", None, "red"]
    )
    at_rows, curve = effects.transform(new), effects["count"].values[0]
    assert_allclose(
        at_rows[:, 0], [0.5 * (1.5 - train["count"].mean()), curve[-1], curve[0], 0]
    )
    assert at_rows[1, 1] == at_rows[2, 1] == 0 != at_rows[0, 1]
    assert_allclose(effects.predict(new), additive(train).mean() + at_rows.sum(axis=1))
    assert_allclose(effects.transform(new[["colour", "count"]]), at_rows)
    assert_allclose(effects.transform(new.to_numpy()), at_rows)
    with pytest.raises(ValueError, match="exactly one column 'count'"):
        effects.transform(new[["colour"]])
    with pytest.raises(ValueError, match="computed on 6"):
        effects.transform(np.eye(2))
    with pytest.raises(ValueError, match="'count' held numbers"):
        effects.transform(new.assign(count="many"))


def test_the_surrogate_is_shaped_as_the_response_and_counts_a_term_once():
    effects = ale(two_outputs, X, ["a", ("a", "b")])
    twice = ale(two_outputs, X, ["a", 0, ("a", "b"), ("b", "a")])
    assert (effects.predict(X).shape, twice.transform(X).shape) == ((120, 2), (120, 8))
    assert_allclose(twice.predict(X), effects.predict(X))
    assert_allclose(twice.r2, effects.r2)
