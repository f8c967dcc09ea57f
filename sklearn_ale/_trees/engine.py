"""The two engines, the bitsets and the walk: what both compute, and loading the walk.

They work from ranks alone. Every feature that an engine is given must be one that the
trees read.
"""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property, partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from .._base.stats import Array, Weights
from .ranked_table import RankedTable

EngineName = Literal["bitsets", "walk"]
Features = tuple[int, ...]
ByFeature = dict[int, Array]
BySet = dict[Features, Array]
# (a feature, a block of rows, their changes as margins × points × rows) -> a summary
Summarise = Callable[[int, slice, Array], Array]


class Window(NamedTuple):
    """For one feature, the consecutive points of a pool to which each row is moved.

    At its edge ``e``, a row goes to the point ``first + e``, if that is from 0 to below
    its ``stop``. Both have an item for each row.
    """

    pool: Array  # the feature's columns × points, as ranks
    n_edges: int
    first: Array
    stop: Array

    @property
    def key(self) -> int:
        """A hash, which is equal for windows that move the same rows alike."""
        return hash(tuple(np.asarray(field).tobytes() for field in self))

    def holds(self, rows: slice) -> Array:
        """Return whether some rows have each edge: edges × rows."""
        points = self.first[rows] + np.arange(self.n_edges, dtype=np.int32)[:, None]
        return (points >= 0) & (points < self.stop[rows])

    def take(self, rows: Array) -> "Window":
        """Return the window of some of the rows."""
        return self._replace(first=self.first[rows], stop=self.stop[rows])


Windows = dict[int, Window]  # by feature


class Engine(ABC):
    """Computes margins and their changes for one ``RankedTable``.

    ``ranks`` are columns × rows, of any rows. Methods without that argument use the
    table's. ``reached`` says of each node whether it is a leaf of some row whose
    margins were computed.
    """

    def __init__(self, table: RankedTable, n_threads: int) -> None:
        self.table, self.n_threads = table, n_threads
        self.ensemble, self.conditions = table.ensemble, table.conditions
        self.reached = np.zeros_like(self.ensemble.is_leaf)

    @abstractmethod
    def margins(self, ranks: Array) -> Array:
        """Return the raw scores of some rows, intercept included: margins × rows."""

    @abstractmethod
    def window_changes(self, ranks: Array, windows: Windows) -> tuple[ByFeature, Any]:
        """Return what each row's margins gain at the edges of each feature's window.

        One feature moves at a time. The first item maps each feature to margins × edges
        × rows, with 0 outside a row's window. The second is the rows' own margins, or
        None if the engine does not find them on the way.
        """

    @abstractmethod
    def sum_changes(self, pools: ByFeature, summarise: Summarise) -> ByFeature:
        """Return the sum of ``summarise(feature, rows, changes)`` over blocks of rows.

        ``changes`` (margins × points × rows) is what their margins gain when that
        feature alone takes each value in its pool. All blocks together would not fit in
        memory, hence ``summarise``, which may run on several threads at once.
        """

    @abstractmethod
    def mean_changes(self, pools: ByFeature, weights: Weights) -> ByFeature:
        """Return the mean gain in margin as each feature takes each value in its pool.

        Each is margins × points. The mean is over the table's rows, by ``weights``.
        """

    @abstractmethod
    def complements(self, sets: Sequence[Features]) -> BySet:
        """Return each row's mean change as a set takes the values of all rows.

        Each is margins × rows: the partial dependence on all other features, less the
        row's own margin. Means use the table's weights.
        """

    def sum_blocks(self, function: Callable[..., Any], blocks: list[slice]) -> Any:
        """Return the sums, key by key, of the dicts that the blocks of rows give."""
        total: dict[Any, Any] = {}
        for found in in_threads(function, blocks, self.n_threads):
            for key, part in found.items():
                total[key] = total.get(key, 0.0) + part
        return total


def in_threads(
    function: Callable[[Any], Any], items: Sequence[Any], n_threads: int
) -> Iterable[Any]:
    """Yield ``function(item)`` for each item, in order, on up to ``n_threads``."""
    if n_threads == 1 or len(items) < 2:
        yield from map(function, items)
    else:
        with ThreadPoolExecutor(n_threads) as pool:  # an error cancels the other items
            yield from pool.map(function, items)


# Loading the code that numba compiles, which is ``walk`` and ``twigs``.
#
# Importing either imports numba, and compiles the code or reads it from numba's cache.


class NumbaLoader:
    """Loads compiled code when a call first wants it, and notes if that fails."""

    @cached_property
    def is_available(self) -> bool:
        """Whether numba can be found. Importing it takes longer than a small call."""
        return bool(sys.modules.get("numba") or find_spec("numba"))

    def must_compile(self, module: str = "walk") -> bool:
        """Tell whether a module of this folder needs the compiler.

        It does unless numba's cache has an index for it, made by this version of Python
        since the source was written. A wrong answer costs only time.
        """
        if f"{__package__}.{module}" in sys.modules:
            return False
        try:
            # A folder's functions share one cache, and this one is never compiled.
            lazy = import_module("numba").njit(cache=True)(compiled)
            written = Path(__file__).with_stem(module).stat().st_mtime
            pattern = "{}.*.py{}{}*.nbi".format(module, *sys.version_info)
            indices = Path(lazy.stats.cache_path).glob(pattern)
            return not any(index.stat().st_mtime >= written for index in indices)
        except Exception as error:  # `load` reports a broken installation
            return isinstance(error, RuntimeError)  # no cache can be written

    def load(self, module: str = "walk") -> str | None:
        """Import a module of this folder. Return None, or a warning's text on failure.

        A failure also sets ``is_available`` to False.
        """
        try:
            import_module(f".{module}", __package__)
        except Exception as error:  # a broken installation can raise anything
            self.is_available = False
            return (
                f"numba is installed but does not work ({type(error).__name__}: "
                f"{error}), so this call ran without it. Tree models may take longer, "
                "and a score may be sampled that would have been exact. Reinstall or "
                "remove numba."
            )
        return None


def compiled(function: Callable[..., Any], types: tuple[Any, ...]) -> Any:
    """Return a function compiled for the numba types of its arguments.

    The code is cached on disk where that is possible, and a damaged cache is rebuilt.
    """
    njit = partial(import_module("numba").njit, nogil=True, error_model="numpy")
    with suppress(Exception):  # unpickling a damaged file can raise anything
        return njit(types, cache=True)(function)
    with suppress(RuntimeError, OSError):  # the cache cannot be written anywhere
        njit(cache=True)(function).recompile()  # which empties it
        return njit(types, cache=True)(function)
    return njit(types)(function)
