"""PyTorch's modules as models."""

import copy
import gc
import os
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn import config_context

from sklearn_ale import (
    ALETransformer,
    compare_models,
    explain_rows,
    model_report,
    rank_interactions,
)
from sklearn_ale import accumulated_local_effects as ale
from sklearn_ale._data.containers import as_table
from sklearn_ale._data.table import Edit
from sklearn_ale.testing import assert_monotonic
from tests.helpers import assert_same

torch = pytest.importorskip("torch", reason="needs PyTorch")
nn = torch.nn

X = np.random.default_rng(0).normal(size=(200, 3)).astype(np.float32).astype(float)
SLOPES = np.array([2.0, -1.0, 0.5])
DEVICES = [
    "cpu",
    *(
        pytest.param(name, marks=pytest.mark.skipif(not found, reason=f"needs {name}"))
        for name, found in {
            "cuda": torch.cuda.is_available(),
            "cuda:1": torch.cuda.device_count() > 1,
            "mps": torch.backends.mps.is_available(),
        }.items()
    ),
]


def network(n_outputs=1):
    """Return a module in training mode, in which its answers would be wrong."""
    torch.manual_seed(0)
    layers = nn.Linear(3, 8), nn.BatchNorm1d(8), nn.Dropout(), nn.Tanh()
    return nn.Sequential(*layers, nn.Linear(8, n_outputs))


def linear():
    layer = nn.Linear(3, 1, bias=False)
    layer.weight.data = torch.tensor(SLOPES[None], dtype=torch.float32)
    return layer


def by_hand(module):
    module = copy.deepcopy(module).cpu().double().eval()
    return lambda X: module(torch.tensor(np.asarray(X, dtype=float))).detach().numpy()


class Wrapped(nn.Module):
    """Calls ``function(layer, X)``."""

    def __init__(self, function, layer=None):
        super().__init__()
        self.function, self.layer = function, linear() if layer is None else layer

    def forward(self, X):
        return self.function(self.layer, X)


def assert_slopes(effects, slopes=SLOPES, atol=1e-5):
    for effect, slope in zip(effects.values(), slopes, strict=True):
        grid = effect.grid_values[0].astype(float)
        rise = effect.values[0] - effect.values[0, 0]
        assert_allclose(rise, slope * (grid - grid[0]), atol=atol)


def assert_curves(first, second, atol=1e-5):
    for one, other in zip(first.values(), second.values(), strict=True):
        assert_allclose(one.values, other.values, atol=atol)


TABLES = {
    "array": lambda device: X,
    "reversed": lambda device: X[::-1],
    "list": lambda device: X.tolist(),
    "pandas": lambda device: pd.DataFrame(X).astype({0: "float32", 1: "Float64"}),
    "polars": lambda device: pl.DataFrame(X),
    "tensor": lambda device: torch.tensor(X, dtype=torch.float32, device=device),
    "tensor elsewhere": lambda device: torch.tensor(X, requires_grad=True),
    "strict": lambda device: pytest.importorskip("array_api_strict").asarray(X),
}


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("kind", TABLES)
def test_a_module_is_a_model(kind, device):
    module = network(2).to(device)
    effects = ale(module, TABLES[kind](device))
    assert_curves(effects, ale(by_hand(module), X))
    assert effects.scale == "score"
    assert effects.output_names == ["output 0", "output 1"]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", [torch.float64, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("as_tensor", [False, True])
def test_any_float_type(dtype, as_tensor, device):
    if device == "mps" and dtype == torch.float64:
        pytest.skip("Apple's GPUs have no float64")
    table = torch.tensor(X).to(device, dtype) if as_tensor else X
    effects, eps = ale(linear().to(device, dtype), table), torch.finfo(dtype).eps
    assert_slopes(effects, atol=50 * eps)
    assert effects[0].rounding > eps


def test_the_rows_go_to_the_device_of_the_weights():
    def forward(layer, X):
        assert (X.device.type, X.dtype) == ("meta", torch.float16)
        return torch.zeros(layer(X).shape)

    assert not ale(Wrapped(forward).half().to("meta"), X)[0].values.any()


def test_moved_rows_are_built_without_reading_the_table():
    table = as_table(torch.empty(10, 3, device="meta"))  # which holds no data to read
    rows, mask = np.arange(4), np.array([True, False, False, True])
    edits = {0: Edit(rows[::-1]), 2: Edit(rows, np.ones(2), patched=mask)}
    batch = table.take(rows, edits)
    assert (batch.device.type, batch.dtype, batch.shape) == (
        "meta",
        torch.float32,
        (4, 3),
    )


def test_a_failed_attempt_keeps_no_tensor_alive():
    given = []

    def forward(layer, X):
        if isinstance(X, torch.Tensor):
            given.append(weakref.ref(X))
        return layer(torch.from_numpy(X).float())

    gc.disable()
    try:
        ale(Wrapped(forward), X, [0])
        assert given and not any(reference() is not None for reference in given)
    finally:
        gc.enable()


@pytest.mark.parametrize("fails", [False, True])
def test_it_runs_in_evaluation_mode_and_is_put_back(fails):
    calls = []

    def forward(layer, X):
        calls.append(
            torch.is_grad_enabled() or any(m.training for m in layer.modules())
        )
        if fails and len(calls) > 1:
            raise KeyboardInterrupt
        return layer(X)

    module = Wrapped(forward, network())
    module.layer[2].eval()
    modes, state = (
        [m.training for m in module.modules()],
        copy.deepcopy(module.state_dict()),
    )
    if fails:
        with pytest.raises(KeyboardInterrupt):
            ale(module, X)
    else:
        ale(module, X)
    assert calls and not any(calls)
    assert [m.training for m in module.modules()] == modes
    assert all(torch.equal(state[k], v) for k, v in module.state_dict().items())
    assert torch.is_grad_enabled()


def test_what_an_overridden_eval_does_is_undone():
    class Merging(Wrapped):
        def train(self, mode=True):
            self.is_merged = not mode
            return super().train(mode)

    inner = Merging(lambda layer, X: layer(X) * inner.is_merged).train()
    outer = nn.Sequential(inner)
    outer.training = False
    assert_slopes(ale(outer, X))
    assert (inner.is_merged, inner.training, outer.training) == (False, True, False)


def test_threads_that_share_a_module_never_see_it_train():
    def forward(layer, X):
        threading.Event().wait(0.002)  # for another thread to come in
        assert not layer.training
        return layer(X)

    module = Wrapped(forward)
    with ThreadPoolExecutor(3) as pool:
        for effects in pool.map(lambda _: ale(module, X), range(6)):
            assert_slopes(effects)
    assert module.training and module.layer.training


def test_workers_never_copy_a_module():
    processes = set()
    module = Wrapped(lambda layer, X: processes.add(os.getpid()) or layer(X), network())
    module.lock = threading.Lock()  # which cannot be pickled
    assert_curves(ale(module, X, n_jobs=2), ale(module, X))
    explain_rows(
        lambda X: module.eval()(torch.tensor(X).float()), X, range(4), n_jobs=2
    )
    assert processes == {os.getpid()}


CONVERSIONS = {
    "from_numpy": lambda X: torch.from_numpy(X.to_numpy(copy=True)).float(),
    "values": lambda X: torch.tensor(X.values, dtype=torch.float32),
    "by name": lambda X: torch.tensor(X[["a", "b", "c"]].to_numpy()).float(),
    # Rounding the rows to float32 first would leave nothing of their differences.
    "asarray": lambda X: torch.tensor(np.asarray(X) - 1e9).float(),
}


@pytest.mark.parametrize("name", CONVERSIONS)
def test_a_module_may_convert_its_own_input(name):
    frame = pd.DataFrame(X + 1e9 * (name == "asarray"), columns=list("abc"))
    module = Wrapped(lambda layer, X: layer(CONVERSIONS[name](X)))
    assert_slopes(ale(module, frame))


def test_text_needs_a_module_that_encodes_it():
    frame = pd.DataFrame(X, columns=list("abc")).assign(
        c=np.where(X[:, 2] > 0, "1", "0")
    )
    module = Wrapped(lambda layer, X: layer(torch.tensor(X.to_numpy(dtype="float32"))))
    assert_allclose(np.diff(ale(module, frame)["c"].values), 0.5, atol=1e-6)
    with pytest.raises(TypeError, match="X is sparse, or holds text"):
        ale(linear(), frame)


def test_whole_numbers_are_amounts_or_indices():
    whole = np.random.default_rng(0).integers(300, 304, (100, 3))
    assert_slopes(ale(linear(), whole), atol=1e-3)
    embedding = nn.Embedding(304, 1).bfloat16()  # in which 301 would be 300
    effects = ale(
        Wrapped(lambda layer, X: layer(X[:, 0].long()), embedding), whole, [0]
    )
    expected = np.diff(embedding.weight.detach().float().numpy()[300:, 0])
    assert_allclose(np.diff(effects[0].values[0]), expected, atol=1e-6)


def test_a_module_without_weights():
    module = Wrapped(lambda _, X: X.max(1)[0], nn.Identity())
    assert_same(ale(module, X), ale(lambda X: X.max(1), X))


def test_a_module_with_a_predict_method():
    class Network(Wrapped):
        def predict(self, X):
            return 2 * self.layer(X)

    assert_slopes(ale(Network(None), X), 2 * SLOPES)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_scripted_and_exported_modules():
    module, example = network().eval(), torch.zeros(5, 3)
    rows = {0: torch.export.Dim.DYNAMIC}
    for other in (
        torch.jit.freeze(torch.jit.trace(module, example)),
        torch.export.export(module, (example,), dynamic_shapes=(rows,)).module(),
    ):
        assert_curves(ale(other, X), ale(module, X))


def test_a_wide_layer_gets_as_many_rows_as_working_memory_holds():
    sizes, wide = [], nn.Sequential(nn.Linear(3, 2048), nn.Linear(2048, 1))
    module = Wrapped(lambda layer, X: sizes.append(len(X)) or layer(X), wide)
    with config_context(working_memory=1):
        effects = ale(module, X)
    assert 16 <= max(sizes) <= 2**20 // (2048 * 4)
    assert_curves(effects, ale(by_hand(wide), X))


def test_running_out_of_memory_names_the_setting_at_once():
    calls = []

    def forward(layer, X):
        calls.append(X)
        raise torch.OutOfMemoryError("Tried to allocate 20.00 GiB")

    with pytest.raises(torch.OutOfMemoryError) as caught:
        ale(Wrapped(forward), X)
    assert "working_memory" in caught.value.__notes__[0]
    assert len(calls) == 1


def test_the_error_of_a_module_is_its_own():
    with pytest.raises(RuntimeError, match="shapes cannot be multiplied"):
        ale(nn.Linear(5, 1), X)


@pytest.mark.parametrize("pack", [lambda y: (y, y), lambda y: {"logits": y}])
def test_several_answers_are_refused(pack):
    with pytest.raises(ValueError, match="returns only the one to explain"):
        ale(Wrapped(lambda layer, X: pack(layer(X))), X)


def test_a_sparse_tensor_is_refused():
    with pytest.raises(TypeError, match=r"X.to_dense\(\)"):
        ale(linear(), torch.tensor(X).to_sparse())


def test_rows_and_the_report():
    module, table = linear(), torch.tensor(X, dtype=torch.float32)
    parts = explain_rows(module, table, table[:2])
    assert_allclose(parts.values[0], SLOPES * (X[:2] - X.mean(axis=0)), atol=1e-5)
    y = torch.tensor(X @ SLOPES)
    report = model_report(module, table, y, scoring="r2", max_evaluations=5000)
    assert_allclose(list(report.scores.values()), 1, atol=1e-9)


class Formula(nn.Module):
    """A formula of three columns, computed in a float type."""

    def __init__(self, formula, dtype):
        super().__init__()
        self.formula, self.one = formula, nn.Parameter(torch.ones(1, dtype=dtype))

    def forward(self, X):
        return self.formula(*X.T)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_rounding_in_half_floats_hides_no_large_change(dtype):
    falling = Formula(lambda a, b, c: 10 - (a > 0) * torch.ones_like(a), dtype)
    with pytest.raises(AssertionError, match=r"(?s)falls by 1.*Formula is not a tree"):
        assert_monotonic(falling, X, {0: "increasing"})
    level = Formula(lambda a, b, c: 10 + 0 * a, dtype)
    assert_allclose(compare_models(level, falling, X).shift, -np.mean(X[:, 0] > 0))
    assert list(rank_interactions(Formula(lambda a, b, c: a * b + c, dtype), X)) == [
        (0, 1)
    ]
    assert not rank_interactions(Formula(lambda a, b, c: a + b * b + c, dtype), X)


def test_the_transformer_says_how_to_pass_a_module():
    with pytest.raises(TypeError, match="FrozenEstimator"):
        ALETransformer(linear()).fit(X)
