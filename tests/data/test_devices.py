"""Device arrays: they stay on their device, and nothing converts them implicitly.

An array on array-api-strict's second device raises wherever one on a GPU would.
"""

import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold

import sklearn_ale as ale
from sklearn_ale import OneHot, testing
from sklearn_ale._data import devices
from sklearn_ale._run.workers import held_device_arrays
from tests.helpers import assert_same

xp = pytest.importorskip("array_api_strict")

RNG = np.random.default_rng(0)
X = RNG.normal(size=(240, 4))
X[:, 1] = 0.5 * X[:, 0] + 0.2 * X[:, 1]
X[:, 3] = RNG.integers(0, 4, 240)
WEIGHTS, GROUPS = RNG.integers(0, 3, 240).astype(float), np.arange(240) // 8


def formula(X):
    return X[:, 0] * X[:, 2] + X[:, 1] ** 2 + 2 * X[:, 3]


Y = formula(X) + RNG.normal(size=240) + 3 * (X[:, 0] > 0.5)


def strict(values, device="device1"):
    return xp.asarray(values, device=xp.Device(device))


def on_torch(device):
    def put(values):
        torch = pytest.importorskip("torch")
        if device == "cuda" and not torch.cuda.is_available():
            pytest.skip("needs a CUDA device")

        class Guarded(torch.Tensor):
            def __array__(self, *args, **kwargs):
                raise TypeError("can't convert this tensor to numpy")

        tensor = torch.asarray(values, device=device, copy=True)
        return tensor.as_subclass(Guarded) if device == "cpu" else tensor

    return put


def on_cupy(values):
    return pytest.importorskip("cupy", reason="needs CuPy and a GPU").asarray(values)


everywhere = pytest.mark.parametrize(
    "put",
    [strict, on_torch("cpu"), on_torch("cuda"), on_cupy],
    ids=["strict", "torch", "cuda", "cupy"],
)


class Model(RegressorMixin, BaseEstimator):
    """Insists on arrays like ``like``, a tuple of their type's name and device."""

    def __init__(self, like=None, shift=0.0):
        self.like, self.shift = like, shift

    def check(self, *arrays):
        for array in arrays:
            assert (type(array).__name__, str(array.device)) == self.like

    def fit(self, X, y, sample_weight=None):
        self.check(X, y, *([] if sample_weight is None else [sample_weight]))
        self.slope_ = 1 + float(y[0]) / 10
        return self

    def predict(self, X):
        self.check(X)
        return self.slope_ * formula(X) + self.shift * X[:, 0]

    score = None


def fitted(put, **params):
    like = (type(put(X)).__name__, str(put(X).device))
    return Model(like, **params).fit(put(X), put(Y))


def frame(result):
    return result.to_frame().select_dtypes("number").to_numpy(dtype=float)


def folds(model, put):
    train, test = zip(*KFold(2).split(X), strict=True)
    indices = {"train": list(map(put, train)), "test": list(map(put, test))}
    return frame(
        ale.effects_by_fold({"estimator": [model] * 2, "indices": indices}, put(X))
    )


def report(model, put):
    found = ale.model_report(
        model,
        put(X),
        put(Y),
        scoring="r2",
        sample_weight=put(WEIGHTS),
        max_evaluations=5000,
    )
    assert not found.errors
    assert not any("Error" in note for notes in found.notes.values() for note in notes)
    return [*found.scores.values(), *(e.r2 for e in found.effects.values())]


def rules(model, put):
    testing.assert_monotonic(model, put(X), {3: "increasing"})
    with pytest.raises(AssertionError) as caught:
        testing.assert_no_effect(model, put(X), [3], sample_weight=put(WEIGHTS))
    return len(str(caught.value))


def segments(model, put):
    found = ale.find_segments(put(X), put(Y - formula(X)), groups=put(GROUPS))
    return [found[0].mean, found[0].mask(put(X)).sum()]


def comparison(model, put):
    found = ale.compare_models(model, fitted(put, shift=1.0), put(X), put(Y))
    return [found.distance, found.loss_change, found.effects.r2]


VIEWS = [ale.Related(0, [1]), ale.Cyclic(3, 4)]
# Each takes a model and a function that puts an array on the device, and gives numbers.
CALLS = {
    "effects": lambda m, put: frame(
        ale.accumulated_local_effects(
            m,
            put(X),
            [0, 3, (0, 2)],
            compare=["pd", "observed", "ice"],
            y=put(Y),
            custom_values={0: put(np.array([-1.0, 0.1, 1.0]))},
            categorical_features=[3],
            reference={3: put(X)[0, 3]},
            sample_weight=put(WEIGHTS),
        )
    ),
    "surrogate": lambda m, put: ale.accumulated_local_effects(m, put(X)).predict(
        put(X)
    ),
    "views": lambda m, put: frame(
        ale.accumulated_local_effects(m, put(X), views=VIEWS)
    ),
    "suggested views": lambda m, put: frame(
        ale.accumulated_local_effects(m, put(X), views="auto")
    ),
    "groups": lambda m, put: frame(ale.effects_by_group(m, put(X), by=put(GROUPS % 2))),
    "folds": folds,
    "refits": lambda m, put: frame(
        ale.refit_effects(
            m,
            put(X),
            put(Y),
            n_refits=4,
            groups=put(GROUPS),
            sample_weight=put(WEIGHTS),
            n_jobs=1 if put is np.array else 2,
        )
    ),
    "interactions": lambda m, put: frame(ale.rank_interactions(m, put(X))),
    "explainability": lambda m, put: frame(
        ale.pd_explainability(m, put(X), [0, (0, 2)])
    ),
    "selection": lambda m, put: frame(ale.pd_forward_selection(m, put(X[:50]))),
    "h": lambda m, put: frame(ale.h_statistics(m, put(X[:50]))),
    "regions": lambda m, put: ale.find_regions(m, put(X), [0])[0].assign(put(X)),
    "rows": lambda m, put: frame(ale.explain_rows(m, put(X), put(X[:3]), views=VIEWS)),
    "positions": lambda m, put: frame(ale.explain_rows(m, put(X), put(np.arange(3)))),
    "rows on the host": lambda m, put: frame(
        ale.explain_rows(m, put(X), X[:2].tolist())
    ),
    "transformer": lambda m, put: ale.ALETransformer(m).fit_transform(
        put(X), put(Y), sample_weight=put(WEIGHTS)
    ),
    "frozen transformer": lambda m, put: ale.ALETransformer(
        FrozenEstimator(m)
    ).fit_transform(put(X)),
    "scorers": lambda m, put: [
        scorer(m, put(X), put(Y), sample_weight=put(WEIGHTS))
        for scorer in (ale.make_ale_scorer(), ale.make_pd_scorer(0))
    ],
    "report": report,
    "rules": rules,
    "segments": segments,
    "comparison": comparison,
}


@everywhere
@pytest.mark.parametrize("name", CALLS)
def test_every_function_gives_what_it_does_for_numpy(name, put):
    found = CALLS[name](fitted(put), put)
    expected = CALLS[name](fitted(np.array), np.array)
    assert not devices.is_device_array(found)
    if np.asarray(expected).dtype.kind in "OU":
        assert list(found) == list(expected)
    else:
        assert_allclose(found, expected, rtol=1e-7, atol=1e-9)


@everywhere
def test_any_model_may_return_a_device_array(put):
    def targets(X):
        return [np.c_[-formula(X), formula(X)], np.c_[X[:, 0], X[:, 1]]]

    assert_same(
        ale.accumulated_local_effects(lambda X: put(formula(X)), X),
        ale.accumulated_local_effects(formula, X),
    )
    assert_same(
        ale.accumulated_local_effects(lambda X: list(map(put, targets(X))), X),
        ale.accumulated_local_effects(targets, X),
    )


@everywhere
def test_each_column_comes_back_once(put, monkeypatch):
    wide, fetched, to_numpy = put(np.tile(X, 5)), [], devices.to_numpy
    monkeypatch.setattr(
        devices, "to_numpy", lambda a: fetched.append(tuple(a.shape)) or to_numpy(a)
    )
    ale.accumulated_local_effects(formula, wide, [0, 2], views=None)
    assert fetched == [(240,)] * wide.shape[1]


@everywhere
def test_a_model_that_writes_into_its_input_leaves_X_alone(put):
    def model(X):
        answer = formula(X)
        X[...] = 0.0
        return answer

    table = put(X)
    assert_same(
        ale.accumulated_local_effects(model, table),
        ale.accumulated_local_effects(formula, X),
    )
    assert_allclose(devices.to_numpy(table), X)


@pytest.mark.parametrize("device", ["device1", "no_float64", "no_x64"])
def test_fractions_turn_whole_numbers_into_the_widest_floats(device):
    seen = set()

    def model(X):
        seen.add(X.dtype)
        return 2 * X[:, 0]

    whole = strict(np.arange(20, dtype=np.int32).reshape(10, 2), device)
    effects = ale.accumulated_local_effects(
        model, whole, [0], custom_values={0: [0, 4.5, 18]}, views=None
    )
    assert_allclose(np.diff(effects[0].values), [[9, 27]])
    assert seen == {xp.int32, xp.float64 if device == "device1" else xp.float32}


@everywhere
def test_missing_values_flags_and_one_hot_columns(put):
    table = np.c_[np.where(X[:, 2] > 1, np.nan, X[:, 0]), X[:, 3:] == [0, 1, 2]]

    def model(X):
        X = devices.to_numpy(X)
        return np.nan_to_num(X[:, 0], nan=5) * (1 + X[:, 1]) - X[:, 2]

    for rows, options in [
        (table, {"views": [OneHot("g", [1, 2, 3])]}),
        (table > 0, {}),
    ]:
        assert_same(
            ale.accumulated_local_effects(model, put(rows), **options),
            ale.accumulated_local_effects(model, rows, **options),
        )


def test_batches_fill_a_device_within_working_memory():
    wide, sizes = strict(RNG.normal(size=(6000, 400))), []  # 18 MiB

    def model(X):
        sizes.append(X.shape[0])
        return X[:, 0]

    ale.accumulated_local_effects(model, wide, [0])
    assert sizes[0] == 6000
    sizes.clear()
    with config_context(working_memory=1):
        ale.accumulated_local_effects(model, wide, [0])
    assert 2**19 < max(sizes) * 400 * 8 <= 2**20


@pytest.mark.parametrize(
    "error",
    [RuntimeError("CUDA out of memory. Tried to allocate 2 GiB"), MemoryError()],
    ids=["a device", "the host"],
)
def test_running_out_of_memory_names_the_setting(error):
    def model(X):
        raise error

    with pytest.raises(type(error), match=r"config_context\(working_memory=4\)"):
        ale.accumulated_local_effects(model, strict(X))


@pytest.mark.parametrize("holder", ["table", "model"])
def test_workers_are_threads_of_this_process(holder):
    slopes, processes = strict(np.arange(4.0)), set()

    def on_table(X):
        processes.add(os.getpid())
        return X[:, 1] + 2 * X[:, 2] + 3 * X[:, 3]

    def with_weights(X):
        processes.add(os.getpid())
        return strict(X) @ slopes

    model, table = (on_table, strict(X)) if holder == "table" else (with_weights, X)
    effects = ale.accumulated_local_effects(model, table, n_jobs=2)
    assert_same(effects, ale.accumulated_local_effects(lambda X: X @ np.arange(4), X))
    assert processes == {os.getpid()}


WEIGHTS_ON_DEVICE = strict(np.ones(4))


def test_the_arrays_that_a_model_holds_are_found():
    holder = Model()
    holder.layers = {"first": [WEIGHTS_ON_DEVICE]}
    for model in (
        holder,
        holder.predict,
        lambda X: holder.predict(X),
        lambda X: [row @ WEIGHTS_ON_DEVICE for row in X],
    ):
        assert next(held_device_arrays(model)) is WEIGHTS_ON_DEVICE
    assert not list(held_device_arrays((Ridge().fit(X, Y), formula, X)))


@everywhere
def test_ridge_through_the_array_api(put, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    pytest.importorskip("scipy", minversion="1.14")
    pytest.importorskip("sklearn", minversion="1.7")
    plain = Ridge(solver="svd")
    expected = [
        ale.accumulated_local_effects(plain.fit(X, Y), X),
        ale.refit_effects(plain, X, Y, n_refits=4),
    ]
    with config_context(array_api_dispatch=True):
        table, y = (getattr(a, "data", a) for a in (put(X), put(Y)))
        model = Ridge(solver="svd").fit(table, y)
        assert_same(ale.accumulated_local_effects(model, table, n_jobs=2), expected[0])
        assert_same(ale.refit_effects(model, table, y, n_refits=4), expected[1])
        assert not ale.model_report(model, table, y, max_evaluations=5000).errors


@everywhere
@pytest.mark.parametrize("scoring", [None, "roc_auc"])
def test_a_classifier_whose_classes_are_on_the_device(put, scoring):
    class Classifier(ClassifierMixin, BaseEstimator):
        def fit(self, put):
            self.classes_, self.put_ = put(np.array([3, 7])), put
            return self

        def predict_proba(self, X):
            high = expit(formula(devices.to_numpy(X)) / 4 - 1)
            return self.put_(np.c_[1 - high, high])

        def predict(self, X):
            return self.put_(np.where(formula(devices.to_numpy(X)) > 4, 7, 3))

    y, options = np.where(Y > 4, 7, 3), {"scoring": scoring, "max_evaluations": 5000}
    found, expected = (
        ale.model_report(Classifier().fit(f), f(X), f(y), features=[0], **options)
        for f in (put, np.array)
    )
    assert found.scores == expected.scores != {}
    assert found.effects["Classifier"].classes == [3, 7]


@pytest.mark.parametrize(
    ("values", "message"),
    [(X[:, 0], "Expected a 2-D X"), (X[:0], "no rows"), (X + 1j, "real numbers")],
)
def test_bad_tables_are_refused(values, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ale.accumulated_local_effects(formula, strict(values))


@pytest.mark.slow
def test_no_device_library_is_imported():
    code = """
import sys, numpy as np, sklearn_ale as ale
X = np.random.default_rng(0).normal(size=(50, 2))
ale.explain_rows(lambda X: X[:, 0], X, [0])
assert not {"torch", "cupy", "array_api_strict", "array_api_compat"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
