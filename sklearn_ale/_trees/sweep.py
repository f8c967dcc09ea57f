"""One pass of the bitsets: each block of rows against each group of trees."""

from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise

import numpy as np

from .._core.stats import Array
from .bitsets import SplitBitsets
from .boxes import Boxes
from .engine import Result, in_threads, row_blocks
from .node_conditions import Conditions
from .ranked import RankedEnsemble

_GROUP_BYTES = 2**22  # the conditions of one group of trees
_TABLE_BYTES = 2**25  # the sides of all splits


class Sweep:
    """Cuts the trees into groups and the rows into blocks, to keep bitsets in cache.

    Each group is a ``Boxes``, and ``block`` is the number of rows in a block.
    """

    def __init__(self, conditions: Conditions, n_rows: int, n_threads: int) -> None:
        self.ensemble, self.n_threads = conditions.ensemble, n_threads
        self.block = _block_size(self.ensemble, n_rows)
        batch = self.ensemble.starts[:-1] * self.block // (8 * _GROUP_BYTES)
        differs = (np.diff(batch) > 0) | (np.diff(self.ensemble.outputs) > 0)
        ends = [0, *(np.flatnonzero(differs) + 1), len(batch)]
        self.groups = [Boxes(conditions, slice(a, b)) for a, b in pairwise(ends)]

    def map(
        self, function: Callable[[slice], Result], n_rows: int, block: int | None = None
    ) -> Iterable[Result]:
        """Yield ``function(rows)`` for each block's slice of rows, in order.

        A block has ``block`` rows, by default the sweep's own number. The calls may run
        on several threads at once.
        """
        blocks = row_blocks(n_rows, block or self.block)
        return in_threads(function, blocks, self.n_threads)

    def conditions(self, ranks: Array) -> Iterator[Array]:
        """Yield, by group of trees, the rows that meet each node's condition.

        Each item is bitsets: the group's nodes × words. ``ranks`` are those of one
        block: columns × rows.
        """
        splits = SplitBitsets(self.ensemble, ranks)
        return (boxes.conditions(splits) for boxes in self.groups)


def _block_size(ensemble: RankedEnsemble, n_rows: int) -> int:
    """Return the number of rows in a block: a multiple of 64.

    It is the largest power of two from 256 to 8192 whose bitsets fit in
    ``_TABLE_BYTES`` (256 if none does), but at most ``n_rows`` rounded up to a multiple
    of 64.
    """
    largest = int(np.diff(ensemble.starts).max())
    n_subsets = sum(len(table) for table in ensemble.level_tables.values())
    for block in (8192, 4096, 2048, 1024, 512, 256):
        n_sets = 2 * (np.minimum(ensemble.missing_rank, block).sum() + n_subsets)
        if max(n_sets, 2 * largest) * block // 8 <= _TABLE_BYTES:
            break
    return min(block, -(-n_rows // 64) * 64)
