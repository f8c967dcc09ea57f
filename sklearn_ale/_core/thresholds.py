"""Thresholds that a person can read."""

from decimal import ROUND_CEILING, Decimal
from typing import Any

import numpy as np

_TIME_UNITS = ("Y", "M", "D", "h", "m", "s", "ms", "us")


def roundest_threshold(low: Any, high: Any) -> Any:
    """Return the roundest number or time with ``low <= value < high``.

    The two are numpy scalars: values of a column, between which any threshold will do.
    For 41.7 and 43.2 it is 42. It is 0 if that fits, and else the middle one of the
    multiples that fit of the largest power of ten, or ``low`` itself.

    A number is returned as Python's ``int`` or ``float``, which numpy compares at the
    precision of the column, as a reader who pastes the rule into code would. A date or
    duration is returned as numpy's, rounded to the coarsest unit that fits.
    """
    if low.dtype.kind in "mM":
        units = _TIME_UNITS if low.dtype.kind == "M" else _TIME_UNITS[2:]
        # Round the last instant before `high` down: to a year, a month, and so on.
        last = (high.astype(np.int64) - 1).astype(high.dtype)
        floors = (last.astype(f"{low.dtype.kind}8[{unit}]") for unit in units)
        time = next((time for time in floors if low <= time < high), low)
        return time.astype(np.promote_types(time.dtype, f"{low.dtype.kind}8[D]"))
    kind = float if low.dtype.kind == "f" else int
    if low <= 0 < high:
        return kind(0)
    if np.isinf(low):  # any finite end on that side will do
        low = 2 * high - 1
    elif np.isinf(high):
        high = 2 * low
    start, end = Decimal(str(low)), Decimal(str(high))
    # Try multiples of ever smaller powers of ten, and take the middle one that fits.
    coarsest = max(abs(start), abs(end)).adjusted()
    for exponent in range(coarsest, int(start.as_tuple().exponent) - 1, -1):
        step = Decimal(1).scaleb(exponent)
        first = (start / step).to_integral_value(ROUND_CEILING)
        last = (end / step).to_integral_value(ROUND_CEILING) - 1
        if first <= last and low <= (value := kind((first + last) // 2 * step)) < high:
            return value
    return low.item()
