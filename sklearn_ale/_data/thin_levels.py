"""Whether a column's levels have enough rows to be accumulated along."""

import numpy as np

from .._core.stats import Array
from .column import MAX_LEVELS, Column

_FEW_LEVELS = 20  # whose steps add up to little error, however small the table


def are_thin(column: Column, counts: Array) -> bool:
    """Tell whether levels outnumber the rows of a typical one, given their counts.

    Each step has the error of a mean over a level's rows, and a curve adds up one step
    for each level. So it would then drift by more than one row's own noise. Levels with
    an order are exempt, as numbers are, unless that is just the order of their digits.
    Beyond ``MAX_LEVELS``, no order is sought.
    """
    assert column.levels is not None
    if len(counts) > MAX_LEVELS:
        return True
    if len(counts) <= max(_FEW_LEVELS, np.median(counts) if len(counts) else 0):
        return False
    are_digits = all(isinstance(v, str) and v.isdigit() for v in column.levels)
    return not column.ordered or (column.order_is_inferred and are_digits)


def identify_rows(counts: Array) -> bool:
    """Tell whether most rows are alone in their level, given each level's count."""
    return bool(2 * np.count_nonzero(counts == 1) > counts.sum())
