"""What the two engines, the bitsets and the walk, both compute from ranks alone.

Every feature that an engine is given must be one that the trees read.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Literal, NamedTuple, Protocol, TypeVar

from .._base.stats import Array, Weights

Item = TypeVar("Item")
Result = TypeVar("Result")

EngineName = Literal["bitsets", "walk"]
# By feature, margins × edges × rows; and the rows' own margins, or None.
WindowChanges = tuple[dict[int, Array], Array | None]
Pools = dict[int, Array]  # by feature
Features = tuple[int, ...]
# (a feature, a block of rows, their changes as margins × points × rows) -> anything
Reduce = Callable[[int, slice, Array], Result]

CURVE_BYTES = 2**23  # of the changes of one block of rows at every point: in cache


class Window(NamedTuple):
    """For one feature, the consecutive points of a pool to which each row is moved.

    At its edge ``e``, a row goes to the point ``first + e``. ``first``, ``start`` and
    ``stop`` have an item for each row.
    """

    pool: Array  # the feature's columns × points, as ranks
    n_edges: int
    first: Array  # each row's point at its first edge, which may be off the pool
    start: Array  # the changes are 0 outside ``start <= point < stop``
    stop: Array


Windows = Mapping[int, Window]  # by feature


class Engine(Protocol):
    """Computes margins and their changes for one ``RankedTable``.

    ``ranks`` are columns × rows, of any rows. Methods without that argument use the
    table's.
    """

    # For each node, whether it is a leaf of some row whose margins were computed.
    reached: Array

    def margins(self, ranks: Array) -> Array:
        """Return the raw scores of rows given as ``ranks``: margins × rows.

        The intercept is included. The leaves that the rows fall in are marked in
        ``reached``.
        """

    def window_changes(self, ranks: Array, windows: Windows) -> WindowChanges:
        """Return what each row's margins gain at the edges of each feature's window.

        A window's edges are the consecutive values to which a row is moved, one feature
        at a time. The first item maps each feature to margins × edges × rows, with 0
        outside a row's window. The second is the rows' own margins, or None if the
        engine does not find them on the way. ``windows`` must not be empty.
        """

    def reduce_changes(
        self, ranks: Array, pools: Mapping[int, Array], reduce: Reduce[Result]
    ) -> Iterable[tuple[int, Result]]:
        """Yield ``(feature, reduce(feature, rows, changes))`` by block and feature.

        ``rows`` is the slice of one block. ``changes`` (margins × points × rows) is
        what their margins gain when that feature alone takes each value in its pool
        (its columns × points, as ranks). All blocks together would not fit in memory,
        hence ``reduce``, which may run on several threads at once.
        """

    def mean_changes(self, pools: Pools, weights: Weights) -> Pools:
        """Return the mean gain in margin as each feature takes each of some values.

        Each result is margins × points, and the values are the feature's pool: its
        columns × points, as ranks. The mean is over the table's rows, by ``weights``
        (None for equal ones).
        """

    def dependence(self, sets: Sequence[Features]) -> list[Array]:
        """Return each set's partial dependence less the mean margin.

        Each is margins × rows, at every row's own values of the set's features. Means
        use the table's weights.
        """

    def complements(self, sets: Sequence[Features]) -> list[Array]:
        """Return each row's mean change as a set takes the values of all rows.

        There is an array of margins × rows for each set: the partial dependence on all
        other features, less the row's own margin. Means use the table's weights.
        """


def row_blocks(n_rows: int, size: int) -> list[slice]:
    """Return slices that cut the rows into blocks of ``size``, and a remainder."""
    return [slice(i, min(i + size, n_rows)) for i in range(0, n_rows, size)]


def in_threads(
    function: Callable[[Item], Result], items: Sequence[Item], n_threads: int
) -> Iterable[Result]:
    """Yield ``function(item)`` for each item, in order, on up to ``n_threads``."""
    if n_threads == 1 or len(items) < 2:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(n_threads)
    try:
        yield from pool.map(function, items)
    finally:
        pool.shutdown(cancel_futures=True)
