"""Working through many predictions a block at a time, within ``working_memory``."""

from collections.abc import Callable

import numpy as np
from sklearn import get_config

from .stats import Array

_MAX_MIB = 64  # larger blocks are no faster
_MIN_REFUSED_MIB = 1024  # the default working_memory; a lower one refuses nothing more
# Numbers of 8 bytes that one prediction needs at once: the positions of its row and
# donor, and for each output the model's own copies, ours, and their deviations.
_NUMBERS, _NUMBERS_AN_OUTPUT = 4, 6


def block_size(cost: int, n_outputs: int) -> int:
    """Return how many items to compute at once: at least 1.

    Each item takes ``cost`` predictions, of ``n_outputs`` numbers each. A block fits in
    scikit-learn's ``working_memory``, or in ``_MAX_MIB`` if that is less.
    """
    budget = min(_MAX_MIB, get_config()["working_memory"]) * 2**20
    item_bytes = 8 * cost * (_NUMBERS + _NUMBERS_AN_OUTPUT * n_outputs)
    return max(1, int(budget // item_bytes))


def check_draws(n_draws: int, n_outputs: int) -> None:
    """Raise ``ValueError`` if one row's sampled predictions would not fit in memory.

    The limit is ``working_memory``, but no lower than ``_MIN_REFUSED_MIB``. Blocks are
    made of whole rows, so one row's draws cannot be split further.
    """
    limit = max(_MIN_REFUSED_MIB, get_config()["working_memory"])
    if (needed := 8 * n_draws * n_outputs / 2**20) > limit:
        raise ValueError(
            f"One row's {n_draws:,} draws of {n_outputs:,} outputs take {needed:,.0f} "
            f"MiB, and the limit is {limit:,.0f}. Lower max_evaluations, use "
            "method='brute' on so few rows, or raise scikit-learn's working_memory."
        )


def in_blocks(
    compute: Callable[[Array], Array], items: Array, cost: int, n_outputs: int
) -> Array:
    """Return ``compute(items)``, computed for a few items at a time.

    ``compute`` returns an array whose last axis is over its items, and the blocks are
    joined along that. Each item takes ``cost`` predictions of ``n_outputs`` numbers,
    which sets the size of a block. There must be at least one item.
    """
    step = block_size(cost, n_outputs)
    blocks = [compute(items[i : i + step]) for i in range(0, len(items), step)]
    return np.concatenate(blocks, axis=-1)
