"""Arrays of other libraries than NumPy, which may live on a GPU: "device arrays".

They are told by the array API standard, and cross to NumPy by DLPack. No library is
imported: each array leads to its own. PyTorch and CuPy declare no namespace, but
their modules have the few functions that are used here.

``np.asarray`` must never be called on such an array. It works on the CPU, and so
passes most tests, but raises on a GPU. Use ``to_numpy``.
"""

import re
import sys
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Any

import numpy as np

from .._base.stats import Array
from .column import Column, read_array
from .table import Edit, Table

_DLPACK_CPU = 1


def _namespace(array: Any) -> Any:
    """Return the module that holds an array's functions; ``None`` if there is none."""
    if hasattr(array, "__array_namespace__"):
        return array.__array_namespace__()
    # The class that defines the protocol, since a subclass may be anybody's.
    owners = [kind for kind in type(array).__mro__ if "__dlpack__" in vars(kind)]
    module = sys.modules.get(owners[-1].__module__.partition(".")[0])
    return module if hasattr(module, "asarray") else None


def is_device_array(item: Any) -> bool:
    """Tell whether an object is an array of the standard, other than NumPy's."""
    return (
        hasattr(type(item), "__dlpack__")
        and not isinstance(item, np.ndarray)
        and hasattr(item, "device")
        and _namespace(item) is not None
    )


def is_on_cpu(array: Any) -> bool:
    """Tell whether a device array lies in main memory, going by its device's name."""
    return "cpu" in str(array.device).lower()


def is_out_of_memory(error: BaseException) -> bool:
    """Tell whether an error says that a device's memory, or the host's, ran out."""
    # Most libraries raise a RuntimeError, which only its words tell from others.
    text = f"{type(error).__name__} {error}".lower()
    signs = ("outofmemory", "out of memory", "can't allocate memory", "alloc_failed")
    return isinstance(error, MemoryError) or any(sign in text for sign in signs)


def narrow_float_eps(array: Any) -> float | None:
    """Return the precision of a float type that NumPy lacks, such as bfloat16.

    It is ``None`` for any other type.
    """
    if "bfloat" not in str(array.dtype) and "float8" not in str(array.dtype):
        return None
    return float(_namespace(array).finfo(array.dtype).eps)


def to_numpy(values: Any) -> Array:
    """Return anything as a NumPy array, which may share its memory.

    A device array is fetched. If NumPy lacks its float type, it becomes float32,
    which rounds nothing.
    """
    if not is_device_array(values):
        return np.asarray(values)
    is_narrow = narrow_float_eps(values) is not None
    # DLPack refuses a tensor with a gradient, or on another GPU than the current one.
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        return (values.float() if is_narrow else values).numpy()
    with _current_device(values):
        if is_narrow:
            values = _cast(values, _namespace(values).float32)
        try:
            if values.__dlpack_device__()[0] == _DLPACK_CPU:
                return np.from_dlpack(values)
            return np.from_dlpack(values, device="cpu")
        except (BufferError, TypeError):
            # DLPack cannot export an array that is spread over devices, and before
            # NumPy 2.1 cannot copy from one. That leaves the library's own way.
            return values.get() if hasattr(values, "get") else np.asarray(values)


def on_host(values: Any) -> Any:
    """Return a device array as a NumPy array, and anything else as it is."""
    return to_numpy(values) if is_device_array(values) else values


def call_or_fetch(function: Callable[..., Any], X: Any, /, *y: Any, **more: Any) -> Any:
    """Return ``function(X, ...)``; if it fails on CPU arrays, its answer for NumPy's.

    Much code takes only NumPy, and nothing declares it. An array on a GPU is never
    fetched unasked. If both calls fail, the first error is raised.
    """
    arrays = list(filter(is_device_array, [X, *y, *more.values()]))
    if not arrays or not all(map(is_on_cpu, arrays)):
        return function(X, *y, **more)
    # The function may write into its rows before it fails.
    copy = take_on_device(X, np.arange(X.shape[0])) if arrays[0] is X else X
    try:
        return function(copy, *y, **more)
    except Exception as error:
        if not is_out_of_memory(error):
            with suppress(Exception):
                fetched = {name: on_host(value) for name, value in more.items()}
                return function(*map(on_host, [X, *y]), **fetched)
        raise


def to_device(values: Array, like: Any) -> Any:
    """Return a copy of a NumPy array in the library, and on the device, of ``like``.

    A 64-bit type is narrowed where the device has none, as Apple's GPUs have not.
    """
    xp, values = _namespace(like), np.array(values, order="C")
    place = {} if hasattr(like.device, "__enter__") else {"device": like.device}
    with _current_device(like):
        try:
            return xp.asarray(values, **place)
        except (TypeError, ValueError):
            if values.itemsize < 8:
                raise
            return xp.asarray(values.astype(f"{values.dtype.kind}4"), **place)


def take_on_device(array: Any, rows: Array) -> Any:
    """Return a copy of some rows of a device array, on its device."""
    narrow = rows.astype(np.int32 if array.shape[0] < 2**31 else np.int64)  # to send
    with _current_device(array):
        # The standard has no `array[index]`, and PyTorch's `take` has no axis.
        if hasattr(array, "__array_namespace__"):
            return _namespace(array).take(array, to_device(narrow, array), axis=0)
        return array[to_device(narrow, array)]


def stack_on_device(top: Any, bottom: Array) -> Any:
    """Return the rows of a device array and then of a NumPy array, on the device.

    They have the first one's dtype, if that is a float type or they have it already.
    """
    added = to_device(bottom, top)
    dtype = top.dtype if "float" in str(top.dtype) else added.dtype
    with _current_device(top):
        return _concatenate([_cast(top, dtype), _cast(added, dtype)], axis=0)


def _concatenate(parts: list[Any], axis: int) -> Any:
    xp = _namespace(parts[0])
    return (xp.concat if hasattr(xp, "concat") else xp.concatenate)(parts, axis=axis)


def _current_device(array: Any) -> AbstractContextManager[Any]:
    """Return a context in which new arrays go to an array's device.

    CuPy has no other way to say so, and computes only on its current device.
    """
    device = array.device
    return device if hasattr(device, "__enter__") else nullcontext()


def _cast(array: Any, dtype: Any) -> Any:
    """Return an array in a dtype, on its own device; itself if it has that dtype."""
    if array.dtype == dtype:
        return array
    xp = _namespace(array)
    if hasattr(xp, "astype"):
        return xp.astype(array, dtype)
    return xp.asarray(array, dtype=dtype)


class DeviceTable(Table):
    """A 2-D device array. It stays where it is, and edited rows are built there.

    Only row numbers go to the device, and only the columns that are read come back.
    """

    is_on_device = True

    def __init__(self, X: Any) -> None:
        if "sparse" in str(getattr(X, "layout", "")):
            raise TypeError(
                "X is a sparse tensor. Pass X.to_dense(), or a scipy sparse matrix "
                "with a function that converts it for the model."
            )
        # Or each batch would carry a graph that leads back to X.
        self.X = X.detach() if getattr(X, "requires_grad", False) else X
        self.shape = (int(X.shape[0]), int(X.shape[1]))
        self.is_float = "float" in str(X.dtype)
        n_bits = re.search(r"\d+", str(X.dtype))  # as in "int32", but not in "bool"
        self.row_bytes = self.shape[1] * (int(n_bits[0]) // 8 if n_bits else 1)

    def read(self, position: int) -> Column:
        with _current_device(self.X):
            return read_array(to_numpy(self.X[:, position]))

    def take(self, rows: Array, edits: Mapping[int, Edit]) -> Any:
        """Return the edited rows as a new array of ``X``'s library, on its device."""
        if not edits:
            return take_on_device(self.X, rows)
        with _current_device(self.X):
            columns = {i: self._edited_column(i, edit) for i, edit in edits.items()}
            is_whole = len(edits) == self.shape[1]
            batch = None if is_whole else take_on_device(self.X, rows)
            # Joined from pieces, since some libraries' arrays cannot be written into.
            pieces, start = [], 0
            for position in [*sorted(edits), self.shape[1]]:
                if batch is not None and start < position:
                    pieces.append(batch[:, start:position])
                if position in columns:
                    pieces.append(columns[position][:, None])
                start = position + 1
            widened = (c.dtype for c in columns.values() if c.dtype != self.X.dtype)
            dtype = next(widened, self.X.dtype)
            return _concatenate([_cast(piece, dtype) for piece in pieces], axis=1)

    def _edited_column(self, position: int, edit: Edit) -> Any:
        """Return a column's new cells, as floats if fractions enter whole numbers."""
        column = self.X[:, position]
        if edit.values is None:
            return take_on_device(column, edit.sources)
        # Each cell takes the new value of its rank among the patched, or any other.
        index = edit.index if edit.patched is None else edit.patched.cumsum() - 1
        cells = to_device(edit.values[index], column)
        if self.is_float or edit.values.dtype.kind != "f":
            cells = _cast(cells, column.dtype)
        if edit.patched is None:
            return cells
        copied = _cast(take_on_device(column, edit.sources), cells.dtype)
        return _namespace(column).where(to_device(edit.patched, column), cells, copied)
