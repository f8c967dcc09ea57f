"""What must hold for every public function, with views and without."""

import inspect
import io
import pickle
import re
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from threading import Barrier

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import sklearn_ale as sa
from sklearn_ale import testing
from sklearn_ale._data.column import object_array
from tests.every_function import CALLS, WITHOUT_ROWS, Learner, make_setting

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
VIEWS = {"plain": None, "views": [sa.Related(0, [1]), sa.Cyclic(2, 8)]}
DRAW_OR_REPORT = [name for name in CALLS if "Display" in name or "report" in name]
every_function = pytest.mark.parametrize(
    "name",
    [pytest.param(n, marks=[pytest.mark.slow] * (n in DRAW_OR_REPORT)) for n in CALLS],
)
both_ways = pytest.mark.parametrize(
    "views", ["plain", pytest.param("views", marks=pytest.mark.slow)]
)
# Standard errors, and counts of rows, depend on the number of rows by their nature.
BY_ROW_COUNT = "n_samples|std_error|(observed_)?(low|high)|.*_std$|p_value"


@cache
def setting(views, seed=0):
    return make_setting(seed, views=VIEWS[views])


@cache
def result(name, views, seed=0):
    return CALLS[name].run(setting(views, seed))


def assert_same(name, found, expected, **options):
    assert_same_frames(CALLS[name].read(found), CALLS[name].read(expected), **options)


def assert_same_frames(found, expected, *, varies=None, words=True):
    """Compare two results' frames, but for the columns that ``varies`` matches."""
    for one, other in zip(found, expected, strict=True):
        assert one.shape == other.shape
        for (column, values), (_, wanted) in zip(
            one.items(), other.items(), strict=True
        ):
            if varies and re.fullmatch(varies, str(column)):
                continue
            if values.dtype.kind in "iuf":
                assert_allclose(values, wanted, atol=1e-7, err_msg=str(column))
            elif words:
                assert values.equals(wanted), column


def assert_unchanged_by(change, name, views, *, moves_halves=False, **options):
    call, changed = CALLS[name], change(setting(views))
    found, expected = call.run(changed), result(name, views)
    if not (moves_halves and call.whole):
        assert_same(name, found, expected, **options)
    else:  # other rows fall in each half, so only what comes from all rows must hold
        for one, other in zip(call.whole(found), call.whole(expected), strict=True):
            assert_allclose(one, other, atol=1e-7)


def test_the_table_has_every_public_function():
    public = {n: getattr(m, n) for m in (sa, testing) for n in m.__all__}
    names = {name for name, item in public.items() if inspect.isfunction(item)}
    names |= {name for name, item in public.items() if hasattr(item, "fit")}
    names |= {
        f"{name}.{method}"
        for name, item in public.items()
        for method in vars(item)
        if method.startswith("from_") and isinstance(vars(item)[method], classmethod)
    }
    assert names == {*CALLS, *WITHOUT_ROWS}, "add it to tests/every_function.py"


@both_ways
@every_function
def test_rows_of_zero_weight_are_as_if_dropped(name, views):
    def add_wild_rows(s):
        s = s.take(np.r_[:20, : len(s.X)])
        X, y, weights = s.X.copy(), s.y.copy(), s.weights.copy()
        X.iloc[:20, 0], X.iloc[:5, 3], X.iloc[5:9, 1] = 1e3 * np.r_[:20], "rare", np.nan
        y[:20], weights[:20] = 99, 0
        # The transformer hands these rows to the model's own `fit`.
        if views == "plain" and name != "ALETransformer":
            X.iloc[10, 0], y[11] = np.nan, np.nan  # for which the model predicts NaN
        return replace(s, X=X, y=y, weights=weights)

    assert_unchanged_by(add_wild_rows, name, views)


@both_ways
@every_function
def test_integer_weights_are_as_repeated_rows(name, views):
    def repeat(s):
        rows = np.repeat(np.arange(len(s.X)), s.weights.astype(int))
        return replace(s.take(rows), weights=None)

    assert_unchanged_by(repeat, name, views, moves_halves=True, varies=BY_ROW_COUNT)


@both_ways
@every_function
def test_the_order_of_the_rows_changes_nothing(name, views):
    order = np.random.default_rng(0).permutation(len(setting(views).X))
    assert_unchanged_by(lambda s: s.take(order), name, views)


class TwoOutputs(Learner):
    """Learns ``y`` as its second output, and something else as its first."""

    def predict(self, X):
        other = 9 * X.iloc[:, 2] * X.iloc[:, 4]
        return pd.DataFrame({"other": other, "own": super().predict(X)})


@every_function
def test_a_target_is_as_if_the_model_had_that_output_alone(name):
    if not CALLS[name].takes_model:
        pytest.skip("it takes no model")
    s = setting("plain")
    model, other = TwoOutputs(), TwoOutputs(s.other.ridge)
    model.coef_, other.coef_ = s.model.coef_, s.other.coef_
    s = replace(s, model=model, other=other)
    target = "own" if len(name) % 2 else 1
    found = CALLS[name].run(replace(s, target=target))
    varies = "score" if name == "model_report" else None  # that of the whole model
    assert_same(name, found, result(name, "plain"), varies=varies, words=False)
    with pytest.raises(ValueError, match=r"Unknown target 'output 1'.*'other', 'own'"):
        CALLS[name].run(replace(s, target="output 1"))


@every_function
def test_the_names_of_the_columns_change_no_number(name):
    def rename(s):
        return replace(s, X=s.X.set_axis(["z", "y y", "$x_$", "<b>", "a"], axis=1))

    assert_unchanged_by(rename, name, "plain", words=False)


@pytest.mark.slow
@every_function
def test_odd_levels_and_duplicate_names_print_draw_and_are_stored(name, tmp_path):
    s, call = setting("plain"), CALLS[name]
    odd = {"x": "", "yy": (1, "$a_{$"), "zzzz": 2**60}
    X = s.X.assign(level=object_array([odd[level] for level in s.X["level"]]))
    X["hour"] += 2**60
    if not call.needs_unique_names:
        X.columns = ["same", "same", "$\\bad{", "<b>\n", "same"]
    found = call.run(replace(s, X=X))
    assert repr(found)
    for frame in call.read(found):
        if "grid_0" in frame:
            frame.to_parquet(tmp_path / "table.parquet")
    if hasattr(found, "to_json"):
        assert repr(sa.load_json(found.to_json())) == repr(found)
    if call.draw is not None:
        call.draw(found).savefig(io.BytesIO(), dpi=20)


@every_function
def test_a_result_under_views_is_stored_whole(name):
    found = result(name, "views")
    assert_same(name, pickle.loads(pickle.dumps(found)), found)
    if hasattr(found, "to_json"):
        assert_same(name, sa.load_json(found.to_json()), found)


@pytest.mark.slow
@every_function
def test_two_threads_do_not_mix(name):
    barrier, hooks = Barrier(2), (warnings.showwarning, list(warnings.filters))

    def run(seed):
        barrier.wait()
        return CALLS[name].run(setting("plain", seed))

    with ThreadPoolExecutor(2) as pool:
        for seed, found in enumerate(list(pool.map(run, [0, 1]))):
            assert_same(name, found, result(name, "plain", seed))
    assert hooks == (warnings.showwarning, warnings.filters)


class Scribbler(Learner):
    """Writes over its input, once it has read it."""

    def predict(self, X):
        predictions = super().predict(X)
        X.iloc[:, 0] = 0.0
        return predictions


@every_function
def test_the_callers_data_and_models_are_unchanged(name):
    s = make_setting(views=list(VIEWS["views"]))
    if CALLS[name].takes_model:
        s = replace(s, model=Scribbler().fit(s.X, s.y))
    X, rest = s.X.copy(deep=True), pickle.dumps(replace(s, X=None))
    CALLS[name].run(s)
    pd.testing.assert_frame_equal(s.X, X)
    assert pickle.dumps(replace(s, X=None)) == rest


def test_explainability_names_its_rows_if_some_have_no_weight():
    X = np.array([[1.0], [3], [2], [4]])
    for function in (sa.pd_explainability, sa.pd_forward_selection):
        found = function(lambda X: X, X, sample_weight=[1, 0, 1, 2])
        frame = found.to_frame()
        assert frame["row"].tolist() == found.rows.tolist() == [0, 2, 3]
        assert_allclose(frame["partial_dependence"], [1, 2, 4])
        assert found.sample_weight.tolist() == [1, 1, 2]


class Wary(Learner):
    """Fails the test, whatever catches errors, if it is asked about a marked row."""

    def predict(self, X):
        if (X.iloc[:, 0] == 1e3).any():
            pytest.fail("The model was asked about a row of zero weight.")
        return super().predict(X)


@every_function
def test_no_model_is_asked_about_a_row_of_zero_weight(name):
    s = setting("plain")
    if CALLS[name].takes_model:
        models = {"model": Wary().fit(s.X, s.y), "other": Wary(30).fit(s.X, s.y)}
        s = replace(s, **models)
    X, weights = s.X.copy(), s.weights.copy()
    X.iloc[::5, 0], weights[::5] = 1e3, 0
    CALLS[name].run(replace(s, X=X, weights=weights))
