"""A result that was written as JSON and loaded is the result."""

import datetime as dt
import enum
import json
import pickle
import sys
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import sklearn_ale as sa
from sklearn_ale import accumulated_local_effects as ale
from sklearn_ale import load_json
from sklearn_ale._data.column import object_array
from tests.helpers import interacting, mixed_frame
from tests.released import program_2, test_format_1, test_format_2

X = mixed_frame(missing=0.1)


def refuse(constant):
    raise AssertionError(f"{constant} is not JSON")


def reloaded(result):
    text = result.to_json()
    json.loads(text, parse_constant=refuse)
    loaded = load_json(text)
    assert type(loaded) is type(result)
    assert repr(loaded) == repr(result)
    assert loaded.to_json() == text
    return loaded


@pytest.fixture(scope="module")
def released():
    return test_format_2.load()


RESULTS = [
    name
    for name, numbers in test_format_2.NUMBERS.items()
    if isinstance(numbers, dict) and ("frame" in numbers or "name" in numbers)
]


@pytest.mark.parametrize("name", [n for n in RESULTS if n not in ("h_term", "h_pair")])
def test_each_kind_of_result_gives_the_same_numbers(released, name):
    found = program_2.numbers(reloaded(released[name]))
    test_format_1.assert_holds(found, test_format_2.NUMBERS[name], name)


def picture(display):
    canvas = display.plot().figure_.canvas
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "display"),
    [
        ("odd", sa.ALEDisplay),
        ("odd_regions", sa.ALEDisplay),
        ("h", sa.HStatisticsDisplay),
        ("odd_scores", sa.PDExplainabilityDisplay),
    ],
)
def test_a_loaded_result_draws_the_same_picture(released, name, display):
    result = released[name]
    assert_array_equal(picture(display(reloaded(result))), picture(display(result)))


class Colour(enum.Enum):
    RED, BLUE = 1, 2


class Size(enum.StrEnum):
    SMALL, LARGE = "s", "l"


OSLO = ZoneInfo("Europe/Oslo")
LEVELS = [
    ["", " ", "nan", 'é\n"', "\ud800", "text"],
    [1, False, "1", 1.5, float("inf"), 2**70, np.float32(0.1), np.str_("a")],
    [(1, "a"), (1, (2.0, None)), (), frozenset("abc"), b"\xff", 1j],
    [Decimal("1.10"), Fraction(1, 3), UUID(int=5), "text"],
    [
        dt.date(2020, 1, 1),
        dt.time(3),
        dt.timedelta(-1, 5),
        np.datetime64("2021-05"),
        "a",
    ],
    [dt.datetime(2020, 6, 1, tzinfo=OSLO), dt.datetime(2020, 6, 2), "a"],
    [pd.Timestamp(1, tz=OSLO), pd.Timedelta(1), pd.Period("2020Q1"), "a"],
    [
        pd.Interval(0, 1.5),
        pd.Interval(1, 2, "left"),
        pd.Interval(*pd.to_datetime([0, 9])),
    ],
    list(Colour),
    [[1, 2], {"a": 1}, np.arange(3)],
]


@pytest.mark.filterwarnings("ignore:.*looks like")
@pytest.mark.parametrize("levels", LEVELS, ids=lambda levels: type(levels[0]).__name__)
def test_odd_levels_are_found_in_new_rows(levels):
    table = object_array([*levels, None] * 2)[:, None]
    numbers = {repr(level): 3.0**i for i, level in enumerate([None, *levels])}
    effects = ale(lambda X: [numbers[repr(cell)] for cell in X[:, 0]], table)
    loaded = reloaded(effects)
    assert loaded.predict(table) == pytest.approx([numbers[repr(c)] for (c,) in table])
    before, after = effects[0].grid_values[0], loaded[0].grid_values[0]
    assert list(map(str, after)) == list(map(str, before))
    assert list(after) == list(before)
    assert_array_equal(
        pickle.loads(pickle.dumps(loaded)).predict(table), loaded.predict(table)
    )


def test_an_enum_of_strings_is_matched_as_its_strings():
    table = object_array(list(Size) * 2)[:, None]
    loaded = reloaded(ale(lambda X: 2.0 * (X[:, 0] == "s"), table))
    assert loaded.predict(table).tolist() == [2, 0, 2, 0]


def test_a_level_of_the_callers_own_class_is_refused_before_the_file_is_touched(
    tmp_path,
):
    @dataclass(frozen=True)
    class Shop:
        number: int

    table = object_array([Shop(1), Shop(2)])[:, None]
    effects = ale(lambda X: [shop.number for shop in X[:, 0]], table)
    with pytest.raises(TypeError, match=r"class Shop.* into text"):
        effects.to_json(tmp_path / "effects.json")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "values",
    [
        np.array([0.1, 0.2, 7], dtype=np.float32),
        np.array([1, 2, 3], dtype=np.longdouble) / 3,
        np.array([0, 1, 5], dtype=np.uint64) + np.uint64(2**63),
        np.array([-128, 0, 127], dtype=np.int8),
        np.array([1, 2, 10**18], dtype="M8[ns]"),
        np.array([1, 2, 9, "NaT"], dtype="m8[D]"),
        np.array([True, False]),
    ],
    ids=lambda values: str(values.dtype),
)
def test_grids_keep_their_dtype_and_every_digit(values):
    def model(X):
        return np.searchsorted(np.sort(values), X[:, 0])

    effects, scores = (
        ale(model, values[:, None]),
        sa.pd_explainability(model, values[:, None]),
    )
    for before, after in [
        (effects[0].grid_values, reloaded(effects)[0].grid_values),
        (scores[0].feature_values, reloaded(scores)[0].feature_values),
    ]:
        assert_array_equal(after[0], before[0], strict=True)


@pytest.mark.filterwarnings("ignore:.*is constant")
def test_views_read_new_raw_rows():
    rng = np.random.default_rng(0)
    size, angle = rng.lognormal(size=400), rng.uniform(0, 6.28, 400)
    table = pd.DataFrame(
        {
            "size": size,
            "weight": size * rng.lognormal(0, 0.1, 400),
            "sin": np.sin(angle),
            "cos": np.cos(angle),
            "month": np.arange(400) % 12,
            "when": pd.date_range("2021", periods=400, freq="11h", tz="Europe/Oslo"),
            "on": np.arange(400) % 3 == 0,
            "off": np.arange(400) % 3 == 1,
            "x": np.arange(400) % 7,
            "x2": (np.arange(400) % 7) ** 2,
        }
    )
    views = [
        sa.Related("size", ["weight"], scale="ratio"),
        sa.Related("x", ["x2"], scale="exact"),
        sa.SinCos("angle", "sin", "cos"),
        sa.Cyclic("month", 12),
        sa.DateParts("when"),
        sa.OneHot("state", ["on", "off"]),
    ]
    effects = ale(
        lambda X: X.drop(columns="when").astype(float).sum(axis=1) + X["when"].dt.hour,
        table[:300],
        views=views,
    )
    loaded = reloaded(effects)
    assert loaded.views == effects.views
    assert loaded["sin"].label == effects["sin"].label
    assert_array_equal(loaded.transform(table[300:]), effects.transform(table[300:]))


def test_frames_keep_their_library_and_terms_their_keys():
    effects = ale(interacting, pl.from_pandas(X), [0, "b", ("a", 3)])
    loaded = reloaded(effects)
    assert list(loaded) == [0, "b", ("a", 3)]
    assert loaded.summary().equals(effects.summary())


@pytest.fixture(scope="module")
def text():
    return ale(interacting, X, ["a", "b"]).to_json()


def test_the_text_is_stable_and_a_changed_curve_changes_few_lines(text, tmp_path):
    assert ale(interacting, X, ["a", "b"]).to_json(tmp_path / "a.json") == text
    assert (tmp_path / "a.json").read_text(encoding="utf-8") == text
    for source in (tmp_path / "a.json", str(tmp_path / "a.json")):
        assert load_json(source).to_json() == text
    # A formatter may sort the keys.
    assert load_json(json.dumps(json.loads(text), sort_keys=True)).to_json() == text
    changed = load_json(text)
    changed["b"].values[:] += 1
    lines = zip(text.splitlines(), changed.to_json().splitlines(), strict=True)
    assert sum(before != after for before, after in lines) == 1


def test_a_truncated_text_is_refused_wherever_it_was_cut(text, tmp_path):
    for end in range(0, len(text) - 2, 397):
        with pytest.raises(ValueError, match="The text is truncated"):
            load_json(text[:end])
    (tmp_path / "cut.json").write_bytes('{"a": "é'.encode()[:-1])
    with pytest.raises(ValueError, match=r"cut\.json' is truncated"):
        load_json(tmp_path / "cut.json")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"sklearn_ale_format": 2', '"sklearn_ale_format": 3', "newer.* format 3"),
        ('"ice": null', '"ice": null, "predict": 1', "newer.* unknown key 'predict'"),
        ('"type": "Layout"', '"type": "this.s"', "newer.* 'this.s'"),
        ('"library": "pandas"', '"library": "this.s"', "damaged.* no library"),
        ('"sklearn_ale_format"', '"format"', "has no number 'sklearn_ale_format'"),
        ('"rounding"', '"ice"', "damaged: it lacks 'rounding'"),
        ('"shape": [1]', '"shape": [2]', "damaged.* do not fill"),
        ('"dtype": "float64"', '"dtype": "V9"', "damaged.* dtype"),
    ],
)
def test_other_texts_get_a_clear_error_and_import_nothing(text, old, new, message):
    assert old in text
    with pytest.raises(ValueError, match=message):
        load_json(text.replace(old, new))
    assert "this" not in sys.modules


def test_other_arguments_get_a_clear_error(tmp_path):
    with pytest.raises(FileNotFoundError):
        load_json(str(tmp_path / "absent.json"))
    with pytest.raises(TypeError, match="a path, or JSON"):
        load_json({"result": 1})
    with pytest.raises(ValueError, match="holds no result"):
        load_json('{"sklearn_ale_format": 1, "result": [1]}')
