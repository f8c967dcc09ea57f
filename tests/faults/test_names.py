"""Names are not read as positions, and values do not change on the way."""

import datetime as dt
import enum
import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import LinearRegression

import sklearn_ale as sa
from sklearn_ale import accumulated_local_effects as ale
from sklearn_ale import explain_rows, load_json

from ..every_function import CALLS, Learner, make_setting

pl = pytest.importorskip("polars")
pa = pytest.importorskip("pyarrow")

pytestmark = pytest.mark.filterwarnings("ignore:.*outside the range")

NUMBERS = np.random.default_rng(0).normal(size=(300, 3))
NAMES = ["a", "b", "c"]
SLOPES = np.array([1.0, 2.0, 4.0])
SHUFFLED = pd.DataFrame(NUMBERS, columns=NAMES)[["c", "a", "b"]]
FRAMES = {"pandas": pd.DataFrame, "polars": pl.DataFrame, "pyarrow": pa.table}


def linear(X):
    return (X if sparse.issparse(X) else np.asarray(X, dtype=float)) @ SLOPES


def first_column(X):
    return np.asarray(X, dtype=float)[:, 0]


def test_results_of_a_named_array_read_frames_by_name():
    effects = ale(linear, NUMBERS, feature_names=np.array(NAMES))
    for result in (effects, load_json(effects.to_json())):
        assert_allclose(result.predict(SHUFFLED), linear(NUMBERS))
        assert_allclose(result.predict(NUMBERS), linear(NUMBERS))
    with pytest.raises(ValueError, match="exactly one column 'a'"):
        effects.predict(SHUFFLED.rename(columns={"a": "z"}))
    segment = sa.find_segments(NUMBERS, 5.0 * (NUMBERS[:, 0] > 1), feature_names=NAMES)[
        0
    ]
    assert segment.mask(NUMBERS).any()
    assert_array_equal(segment.mask(SHUFFLED), segment.mask(NUMBERS))


@pytest.mark.parametrize("container", [np.array, np.ndarray.tolist, sparse.csr_array])
def test_rows_for_a_named_array_are_read_by_name(container):
    record = {"c": 1, "a": 0, "b": -1}
    for rows in (record, pd.Series(record), pd.DataFrame([record])):
        parts = explain_rows(linear, container(NUMBERS), rows, feature_names=NAMES)
        assert_allclose(parts.predictions, [[2]])


def test_named_rows_for_an_array_without_names_are_refused():
    record = {"c": 1, "a": 0, "b": 2}
    for rows in (record, pd.Series(record)):
        with pytest.raises(ValueError, match="named by feature_names"):
            explain_rows(linear, NUMBERS, rows)
    parts = explain_rows(linear, NUMBERS, {2: 1, 0: 0, 1: -1})
    assert_allclose(parts.predictions, [[2]])


def test_a_series_with_integer_labels_in_another_order_is_a_row():
    row = pd.Series({2: 1, 0: 0, 1: -1})
    assert_allclose(explain_rows(linear, pd.DataFrame(NUMBERS), row).predictions, [[2]])


def test_feature_names_in_another_order_than_the_fit_are_refused():
    model = LinearRegression().fit(SHUFFLED, linear(NUMBERS))
    with pytest.raises(ValueError, match=r"feature_names has .* another order"):
        ale(model, NUMBERS, feature_names=NAMES)


@pytest.mark.parametrize("labels", [[2, 0, 1], [1, 2, 3], [10, 20, 30], [0, 1, 2]])
def test_an_index_holds_labels(labels):
    X = pd.DataFrame(NUMBERS.round(), columns=labels)
    options = {"features": X.columns[:1], "categorical_features": X.columns[:1]}
    (effect,) = ale(first_column, X, **options).values()
    assert (effect.name, effect.is_categorical) == (str(labels[0]), (True,))
    assert_allclose(effect.importance, X.iloc[:, 0].std(ddof=0))


def test_an_integer_that_is_another_columns_label_is_refused():
    X = pd.DataFrame(NUMBERS, columns=[2, 0, 1])
    for options in (
        {"features": [2]},
        {"features": [("2", 1)]},
        {"categorical_features": [0]},
        {"custom_values": {1: [0, 1]}},
        {"views": [sa.Related(0, [1])]},
    ):
        with pytest.raises(ValueError, match="but the label of another"):
            ale(linear, X, **options)
    with pytest.raises(KeyError):
        ale(linear, X)[0]


@pytest.mark.parametrize("name", CALLS)
def test_no_function_mistakes_a_label_for_a_position(name):
    setting, call = make_setting(), CALLS[name]
    X = setting.X.set_axis([4, 0, 1, 2, 3], axis=1)
    try:
        found = call.read(call.run(replace(setting, X=X)))
    except ValueError as error:  # the call names a column by an integer
        assert "but the label of another" in str(error)
        assert name in NAMING_COLUMNS
        return
    assert name not in NAMING_COLUMNS
    assert_same_figures(found, call.read(call.run(setting)))


NAMING_COLUMNS = {
    "accumulated_local_effects",
    "pd_explainability",
    "make_pd_scorer",
    *(name for name in CALLS if name.startswith("assert_")),
    *(name for name in CALLS if "Display" in name and "Row" not in name),
}


def assert_same_figures(found, expected):
    for one, other in zip(found, expected, strict=True):
        figures = (frame.select_dtypes(float).to_numpy() for frame in (one, other))
        assert_allclose(*figures, rtol=1e-6, atol=1e-8)


def types_seen(X, rows):
    seen = set()

    def model(batch):
        kinds = batch.schema.types if isinstance(batch, pa.Table) else None
        seen.add(str(kinds or getattr(batch, "dtype", None) or list(batch.dtypes)))
        return np.zeros(batch.shape[0])

    explain_rows(model, X, rows, n_permutations=2)
    return seen


@pytest.mark.filterwarnings("ignore:.*constant")
@pytest.mark.parametrize("kind", [*FRAMES, "array", "sparse"])
def test_a_new_row_does_not_widen_float32(kind):
    values = NUMBERS[:, :1].astype(np.float32)
    X = FRAMES[kind]({"a": values[:, 0]}) if kind in FRAMES else values
    X = sparse.csr_array(X) if kind == "sparse" else X
    assert len(types_seen(X, [[0.1]])) == 1
    assert len(types_seen(X, sparse.csr_array([[0.1]]))) == 1


@pytest.mark.parametrize("kind", ["polars", "pyarrow"])
def test_x_is_never_cast_to_the_type_of_a_new_row(kind):
    X, row = ({"a": a} for a in (np.arange(200, dtype="u1"), np.array([-1], "i1")))
    parts = explain_rows(first_column, FRAMES[kind](X), FRAMES[kind](row))
    assert_allclose(parts.values, [[[-100.5]]])
    for cells, new in [(["01", "02"], 1), ([True, False], 2)]:
        with pytest.raises(ValueError, match=r"Column 'a' is .* in X, which cannot"):
            explain_rows(first_column, FRAMES[kind]({"a": cells * 10}), {"a": new})


def test_outside_is_asked_of_the_real_columns():
    a = NUMBERS[:, 0]
    X = pd.DataFrame({"a": a, "b": a**2, "hour": np.arange(300) % 12})
    rows = [[0, 0.5, 3], [0, 50, 3], [1, 1, 20]]
    views = [sa.Related("a", ["b"], scale="exact"), sa.Cyclic("hour", 24)]
    outside = explain_rows(linear, X, rows, views=views).outside
    assert outside.tolist() == [[False, False], [True, False], [False, True]]
    X["b"] = a + NUMBERS[:, 1] / 10
    rows, views = [[1, -1, 3], [9, 9, 3]], [sa.Related("a", ["b"])]
    outside = explain_rows(linear, X, rows, views=views).outside
    assert outside.tolist() == [[False, False, False], [True, True, False]]


TIMES = pd.date_range("2020", periods=200, freq="7h")
HOURS = [sa.DateParts("t", parts=["hour"])]


def at_three(X):
    return np.array([time.hour == 3 for time in X["t"]], dtype=float)


@pytest.mark.parametrize("dtype", [None, object])
@pytest.mark.parametrize("seconds", [19800, -3600, 3615])
def test_a_fixed_offset_keeps_its_clock(seconds, dtype):
    zone = dt.timezone(dt.timedelta(seconds=seconds), "CET")
    X = pd.DataFrame({"t": pd.Series(TIMES.tz_localize(zone), dtype=dtype)})
    effects = ale(at_three, X, views=HOURS)
    assert_allclose(effects.predict(X), at_three(X), atol=1e-9)


def test_several_offsets_are_not_split_on_the_clock_of_utc():
    zones = [dt.timezone(dt.timedelta(hours=hours)) for hours in (1, 2)]
    times = [time.tz_localize(zones[i % 2]) for i, time in enumerate(TIMES)]
    X = pd.DataFrame({"t": pd.Series(times, dtype=object)})
    with pytest.raises(ValueError, match="Convert the column to one zone"):
        ale(at_three, X, views=HOURS)


WEST = dt.timezone(dt.timedelta(hours=-5))
LAST = dt.datetime(9999, 12, 31)
PLACEHOLDERS = {
    "9999": pd.Series([*TIMES.to_pydatetime(), *[LAST] * 40], dtype="M8[us]"),
    "max": pd.Series([*TIMES, *[pd.Timestamp.max, pd.Timestamp.min] * 20]),
    "two units": pd.Series([*TIMES.as_unit("ns"), *[LAST] * 40], dtype=object),
    "zoned": pd.Series(
        [
            t.replace(tzinfo=WEST)
            for t in [*TIMES.to_pydatetime(), *[dt.datetime.max] * 40]
        ],
        dtype=object,
    ),
}


@pytest.mark.parametrize("name", PLACEHOLDERS)
def test_dates_at_the_end_of_their_type(name):
    X = pd.DataFrame({"t": PLACEHOLDERS[name]})

    def is_open(X):
        return np.array([time.year > 2100 for time in X["t"]], dtype=float)

    effects = load_json(ale(is_open, X).to_json())
    assert effects["t"].grid_values[0][-1].astype("M8[Y]") > np.datetime64("2261")
    assert_allclose(effects.predict(X), is_open(X), atol=1e-3)
    assert re.search("<svg|<img", sa.model_report(is_open, X).to_html())
    year = str(X["t"].iloc[-1].year)
    assert year in repr(explain_rows(is_open, X, [len(X) - 1]))
    with pytest.raises(ValueError, match="Make such placeholders missing"):
        ale(is_open, X, views=HOURS)


@pytest.mark.parametrize("kind", ["pandas", "pyarrow"])
def test_an_ordered_arrow_dictionary_keeps_its_order(kind):
    levels = ["low", "mid", "high"]
    cells = pa.DictionaryArray.from_arrays([2, 0, 1] * 10, levels, ordered=True)
    cells = pd.arrays.ArrowExtensionArray(cells) if kind == "pandas" else cells

    def length(X):
        return [len(str(cell)) for cell in X["a"]]

    effect = ale(length, FRAMES[kind]({"a": cells}))["a"]
    assert (effect.grid_values[0].tolist(), effect.is_ordered) == (levels, (True,))


class Size(str, enum.Enum):  # noqa: UP042 (which prints its name, unlike a StrEnum)
    SMALL, LARGE = "s", "l"


CET = dt.timezone(dt.timedelta(hours=1), "CET")
LEVELS = {
    "NaN in a tuple": lambda: [(1, float("nan")), (2, 3.0)],
    "a named offset": lambda: [dt.datetime(2020, 7, 1, tzinfo=CET), "never"],
    "a string Enum": lambda: list(Size),
}


@pytest.mark.parametrize("name", LEVELS)
def test_levels_come_back_from_json(name):
    cells = [cell for _ in range(10) for cell in LEVELS[name]()]
    X = pd.DataFrame({"a": pd.Series(cells, dtype=object)})

    def model(X):
        return [float(str(cell) == str(cells[0])) for cell in X["a"]]

    effects = ale(model, X)
    loaded = load_json(effects.to_json())
    assert len(effects["a"].grid_values[0]) == 2
    assert_allclose(loaded.predict(X), model(X), atol=1e-12)
    assert loaded.to_frame().equals(effects.to_frame())
    assert loaded.to_json() == effects.to_json()


@pytest.fixture(scope="module")
def text():
    return ale(linear, NUMBERS[:20], ["a"], feature_names=NAMES, n_bins=2).to_json()


def test_a_byte_order_mark_is_skipped(text, tmp_path):
    path = tmp_path / "effects.json"
    path.write_text(text, encoding="utf-8-sig")
    assert load_json(path).to_json() == load_json("\ufeff" + text).to_json() == text
    path.write_text(text, encoding="utf-16")
    for source in (path, "?" + text):
        with pytest.raises(ValueError, match="is not JSON in UTF-8"):
            load_json(source)


def test_foreign_json_is_refused_unparsed(tmp_path, monkeypatch):
    (path := tmp_path / "other.json").write_text(json.dumps([{"a": 1}] * 999))
    monkeypatch.delattr(json, "loads")
    for source in (path, path.read_text()):
        with pytest.raises(ValueError, match="foreign"):
            load_json(source)


@pytest.mark.parametrize(
    "damage",
    ["5", "null", "[]", "{}", '"f8,,"', '"(2,"', '"tuple"', '"Effect"', '"dict"'],
)
def test_a_damaged_type_gets_a_clear_error(text, damage):
    places = list(re.finditer(r'"d?type": ("\w+")', text))
    assert len(places) > 20
    for place in places:
        if place[1] == damage:
            continue
        try:
            loaded = load_json(text[: place.start(1)] + damage + text[place.end(1) :])
        except ValueError as error:
            assert re.match("The text (is damaged|was written by a newer)", str(error))
        else:  # as when an empty tuple becomes an empty dict
            assert_allclose(loaded.predict(NUMBERS), load_json(text).predict(NUMBERS))


class OnDummies(Learner):
    def _basis(self, X):
        a, b, *dummies = np.nan_to_num(X.to_numpy(dtype=float)).T
        return np.column_stack([a, b**2, *dummies, a * dummies[2]])


@pytest.mark.parametrize("name", CALLS)
def test_rows_of_no_weight_need_not_be_one_hot(name):
    setting, call = make_setting(views=["auto"]), CALLS[name]
    X = pd.get_dummies(setting.X[["a", "b", "level"]], dtype=float)
    model, other = (OnDummies(ridge).fit(X, setting.y) for ridge in (1, 30))
    X.iloc[:3, 2:], setting.weights[:3] = [[1, 1, 1], [7, 0, 0], [0, 0, 0]], 0
    setting = replace(setting, X=X, model=model, other=other)
    without = setting.take(np.arange(3, len(X)))
    assert_same_figures(call.read(call.run(setting)), call.read(call.run(without)))
