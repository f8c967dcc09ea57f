"""PyTorch's modules, which are given tensors on their own device.

This file is imported only for a model whose class comes from PyTorch.
"""

import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import chain
from numbers import Real
from typing import Any

import numpy as np
import torch
from scipy import sparse
from sklearn import get_config

from .._data.containers import as_floats, as_table
from .._data.devices import is_device_array, is_out_of_memory, on_host, to_numpy
from .adapter import Adapter

_LARGE = 2**16  # from which on float32 keeps under three decimals
# A layer's input, its output, and what an activation and a residual make of that.
_LIVE_LAYERS = 4
# On a CPU, larger layers leave the cache, and are mapped afresh for each step.
_CPU_MIB = 64
# Threads that share a module must not put its mode back while another runs it.
_SWITCHING = threading.RLock()


class Torch(Adapter):
    @property
    def name(self) -> str:
        return type(self.model).__name__

    def response_name(self, method: str) -> str | None:
        # Nothing tells whether a module's outputs are logits, probabilities or amounts.
        return "score" if self.is_function else None

    def predict(self, method: str, X: Any) -> Any:
        """Return a module's answer, computed in evaluation mode without gradients.

        Nothing declares what a module takes. So it is tried on a tensor of each type
        that it may want, and on the rows as they are, in case it converts them itself.
        A wrong input fails in the first layer, and so costs next to nothing.
        """
        module = self.model
        if not isinstance(module, torch.nn.Module):
            return super().predict(method, X)
        function = module if self.is_function else getattr(module, method)
        tensors = _on_tensors(function, module, X)
        with evaluating(module), torch.no_grad():
            if self.is_function:
                return self._try(chain(tensors, [lambda: module(on_host(X))]))
            # It follows scikit-learn, and so expects the rows as they are.
            return self._try(chain([partial(function, X)], tensors))

    def _try(self, attempts: Iterator[Callable[[], Any]]) -> Any:
        """Return the first answer that an attempt gives, or raise the first error."""
        errors: list[Exception] = []
        for attempt in attempts:
            try:
                answer = attempt()
                errors.clear()  # which lead back to this frame, and so to the answer
                return answer
            except Exception as error:
                if is_out_of_memory(error):
                    raise
                # Its frames hold tensors, which would wait for the collector.
                traceback.clear_frames(error.__traceback__)
                errors.append(error)
        first, *others = errors
        if not others:
            first.add_note(
                f"{self.name} is a torch.nn.Module. It was not given a tensor, because "
                "X is sparse, or holds text or times. Encode X as dense numbers, or "
                "pass a function that does so and then calls the module."
            )
        for other in others:
            if str(other) != str(first):
                first.add_note(f"Given the rows in another form, it raised {other!r}.")
        raise first


@contextmanager
def evaluating(module: torch.nn.Module) -> Iterator[None]:
    """Put a module in evaluation mode, and then each submodule back in its own."""
    with ExitStack() as stack:
        stack.enter_context(_SWITCHING)
        # A frozen TorchScript module has no mode.
        modes = [(m, m.training) for m in module.modules() if hasattr(m, "training")]
        if any(is_training for _, is_training in modes):
            stack.callback(_restore, modes)
            with suppress(NotImplementedError):  # an exported module's mode is built in
                module.eval()
        else:
            stack.close()  # nothing will be put back, so threads may run it at once
        yield


def _restore(modes: list[tuple[torch.nn.Module, bool]]) -> None:
    """Set the modes of modules that are listed parents first."""
    # By `train`, which a module may override to undo what its `eval` did.
    for module, is_training in modes:
        if module.training != is_training:
            module.train(is_training)
    for module, is_training in modes:  # a shared child follows its last parent
        module.training = is_training


def _on_tensors(
    function: Callable[[Any], Any], module: torch.nn.Module, X: Any
) -> Iterator[Callable[[], Any]]:
    """Yield a call of ``function`` for each type of tensor to try, the likeliest first.

    That is the type of the module's weights. Whole numbers may be meant as indices,
    though, and a module with an embedding gets ``X``'s own type first, since a short
    float would round them. Likewise float64 comes first if the module holds any, or the
    numbers are large: it may centre them before it narrows them.
    """
    if (rows := _as_tensor(X)) is None:
        return
    stored = [*module.parameters(), *module.buffers()]
    device = stored[0].device if stored else rows.device
    own = rows.dtype if rows.is_floating_point() else torch.int64
    floats = [t.dtype for t in [*stored, rows] if t.is_floating_point()]
    # A quantised module shows no weights, and takes the default type.
    dtypes = [*floats[:1], own] if stored else [*floats, torch.get_default_dtype(), own]
    if rows.dtype in (torch.float64, torch.int64) and (
        any(t.dtype == torch.float64 for t in stored)
        or (rows.device.type == "cpu" and (rows.abs() > _LARGE).any())
    ):
        dtypes.insert(0, torch.float64)
    if any(map(_is_embedding, module.modules())):
        dtypes.insert(0, own)
    n_parts = -(-len(rows) // _rows_at_once(module, rows.shape[1], device))
    for dtype in dict.fromkeys(dtypes):
        yield partial(_in_parts, function, rows.tensor_split(n_parts), device, dtype)


def _is_embedding(layer: torch.nn.Module) -> bool:
    """Tell whether a layer is an embedding, of which TorchScript keeps the name."""
    names = "Embedding", "EmbeddingBag"
    return getattr(layer, "original_name", "") in names or Adapter(layer).is_a(*names)


def _as_tensor(X: Any) -> torch.Tensor | None:
    """Return rows as a tensor that may share their memory; ``None`` if not numbers."""
    if isinstance(X, torch.Tensor):
        return X
    if sparse.issparse(X):
        return None
    if is_device_array(X):
        with suppress(BufferError, RuntimeError, TypeError):
            return torch.from_dlpack(X)  # which leaves it on its GPU
    values = to_numpy(X)
    if values.dtype == object:  # mixed or nullable columns
        table = as_table(X)
        positions = np.arange(table.shape[1])
        labels = (table.read(position).labels() for position in positions.tolist())
        if not all(map(_are_numbers, labels)):
            return None
        values = as_floats(X, positions).T
    if values.dtype.kind not in "biuf":
        return None
    # PyTorch refuses read-only, reversed and byte-swapped arrays, and long doubles.
    dtype = np.dtype(f"{values.dtype.kind}{min(values.itemsize, 8)}")
    return torch.from_numpy(np.require(values, dtype, ["C", "W"]))


def _are_numbers(labels: np.ndarray) -> bool:
    if labels.dtype != object:
        return labels.dtype.kind in "biuf"
    return all(isinstance(label, Real | np.bool_ | None) for label in labels.tolist())


def _rows_at_once(module: torch.nn.Module, n_columns: int, device: torch.device) -> int:
    """Return how many rows pass the module's widest layer within ``working_memory``."""
    widths = [
        len(weights) * weights.element_size()
        for layer in module.modules()
        if not _is_embedding(layer)
        for weights in layer.parameters(recurse=False)
        if not torch.nn.parameter.is_lazy(weights) and weights.ndim == 2
    ]
    limit = get_config()["working_memory"]
    if device.type == "cpu":
        limit = min(limit, _CPU_MIB)
    row_bytes = _LIVE_LAYERS * max([4 * n_columns, *widths])
    return max(4, int(limit * 2**20 // row_bytes))  # a lone row may come back squeezed


def _in_parts(
    function: Callable[[Any], Any],
    parts: tuple[torch.Tensor, ...],
    device: torch.device,
    dtype: torch.dtype,
) -> Any:
    """Return the joined answers to the parts. A GPU is not waited for between them."""
    answers = []
    for part in parts:
        # A copy, since the module may write into it and then fail.
        tensor = part.to(device, dtype, copy=True)
        # A module that reads its rows by NumPy gets them unrounded, as on a GPU.
        vars(tensor)["__array__"] = _refuse_numpy
        answer = function(tensor)
        # A compiled module may reuse its output.
        answers.append(answer.clone() if isinstance(answer, torch.Tensor) else answer)
    return _join(answers)


def _refuse_numpy(*args: Any, **kwargs: Any) -> Any:
    raise TypeError("The module converts its input to a NumPy array.")


def _join(answers: list[Any]) -> Any:
    """Return a model's answers for consecutive blocks of rows as one, of their kind."""
    first = answers[0]
    if len(answers) == 1 or isinstance(first, dict | tuple):  # which are refused later
        return first
    if isinstance(first, torch.Tensor):
        return torch.cat(answers)
    if isinstance(first, list) and getattr(first[0], "ndim", 0) == 2:  # one a target
        return [_join(list(target)) for target in zip(*answers, strict=True)]
    return np.concatenate(answers)
