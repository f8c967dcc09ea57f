"""What 0.1.0 stored must open, and give its numbers, in every later release."""

import json
import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from sklearn_ale import accumulated_local_effects

from . import program

FOLDER = Path(__file__).parent / "format_1"
NUMBERS = json.loads((FOLDER / "numbers.json").read_text())


def load():
    return pickle.loads((FOLDER / "objects.pickle").read_bytes())


def with_points_gathered(found, expected):
    """Return two tables that compare, if the expected one mixes types in a column.

    The found points go back into one column, and cells that are now text are compared
    as text.
    """
    found, expected = dict(found), dict(expected)
    for name in {"grid_0", "grid_1", "grid_2", "own_value"} & set(expected):
        kinds = [kind + name[-2:] for kind in ("level", "time", "duration")]
        if set(kinds) & set(expected):
            continue
        for kind in set(kinds) & set(found):
            found[name] = [
                old if pd.isna(new) or new == "NaT" else new
                for old, new in zip(found[name], found[kind], strict=True)
            ]
        if "duration" + name[-2:] in found:  # pandas and Python print them differently
            for table in (found, expected):
                table[name] = [
                    re.sub("^0 days 0", "", v) if isinstance(v, str) else v
                    for v in table[name]
                ]
        expected[name] = [
            str(old) if isinstance(new, str) else old
            for old, new in zip(expected[name], found[name], strict=True)
        ]
    return found, expected


def assert_holds(found, expected, where):
    """A dict may gain keys, as a table may gain columns; nothing else may change."""
    if isinstance(expected, dict):
        found, expected = with_points_gathered(found, expected)
        assert [key for key in found if key in expected] == list(expected), where
        for key, value in expected.items():
            assert_holds(found[key], value, f"{where}.{key}")
    elif isinstance(expected, list):
        for one, other in zip(found, expected, strict=True):
            assert_holds(one, other, where)
    else:
        assert found == pytest.approx(expected, abs=1e-10, nan_ok=True), where


@pytest.mark.parametrize("name", NUMBERS)
def test_a_stored_object_opens_whole_and_can_be_stored_again(name):
    stored = load()[name]
    for item in (stored, pickle.loads(pickle.dumps(stored))):
        assert_holds(program.numbers(item), NUMBERS[name], name)
        assert repr(item)


def test_a_stored_transformer_refits_to_the_same_values():
    refitted = clone(load()["transformer"]).fit(program.X, program.Y)
    assert_holds(program.numbers(refitted), NUMBERS["transformer"], "transformer")


@pytest.mark.parametrize(
    ("name", "n_panels"),
    [("display", 6), ("group_display", 2), ("fold_display", 1), ("pd_display", 3)],
)
def test_a_stored_display_draws(name, n_panels):
    axes = load()[name].plot().axes_
    assert sum(ax is not None for ax in axes.flat) == n_panels


def test_a_stored_report_renders():
    assert "data:image/" in load()["report"].to_html()


def test_levels_that_were_stored_as_the_repr_of_their_cells_are_found():
    cells = [np.array([1, 2]), "text", [3]]
    X = pd.DataFrame({"cell": pd.Series(cells, dtype=object)})
    as_stored = pd.DataFrame({"cell": list(map(repr, cells))})
    effects = accumulated_local_effects(lambda X: X["cell"].str.len(), as_stored)
    assert effects.predict(X).tolist() == pytest.approx([13, 6, 3])
