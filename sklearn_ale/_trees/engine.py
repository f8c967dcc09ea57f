"""What the two engines, the bitsets and the walk, both compute from ranks alone.

Every feature that an engine is given must be one that the trees read.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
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
