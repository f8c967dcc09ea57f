"""Numbers, shares, a feature's values and lists, as a reader sees them."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from .stats import Array

_ROUNDING = 1e-9  # of a share, within which it is all or nothing


def rounded(value: float, digits: int) -> float:
    """Return a number rounded to so many significant digits."""
    return float(f"{value:.{digits}g}")


def number(value: float, digits: int = 4, *, minus: str = "-") -> str:
    """Return a number with so many significant digits, or with all its whole units.

    With two digits: "0.012", "3.1", "2024" and "31,416". Commas start at 10,000, so
    that years have none. Only the very small and the very large get an exponent.
    """
    size = abs(float(value))
    comma, is_whole = "," * (size >= 1e4), 10 ** (digits - 1) <= size < 1e15
    text = f"{size:{comma}.0f}" if is_whole else f"{size:{comma}.{digits}g}"
    return minus + text if value < 0 else text


def figure(value: float, digits: int = 2) -> str:
    """Return a measured size for a sentence: its whole units have only three digits."""
    value = rounded(value, max(digits, 3)) if abs(value) >= 1000 else value
    return number(value, digits, minus="−")


def fixed(value: float, decimals: int, sign: str = "") -> str:
    """Return a number with so many decimals. A ``sign`` of "+" is written too."""
    return f"{value:{sign}z,.{decimals}f}".replace("-", "−")


def aligned(values: Iterable[float], largest: float, sign: str = "") -> list[str]:
    """Return numbers with the decimals that give ``largest`` three digits.

    If that is tiny or huge, each gets three significant digits instead.
    """
    decimals = max(0, 2 - int(np.floor(np.log10(largest or 1.0))))
    if decimals > 6 or largest >= 1e12:
        return [f"{value:{sign}.3g}".replace("-", "−") for value in values]
    return [fixed(value, decimals, sign) for value in values]


def brief(weight: float) -> str:
    """Return a weight in at most four characters, such as "87", "1.2k" or "35M"."""
    for size, letter in ((1e9, "G"), (1e6, "M"), (1e3, "k"), (1, "")):
        if weight / size >= 0.9995:
            return number(weight / size, 2) + letter
    return number(weight, 1)


def clock(hours: float) -> str:
    """Return a time of day as "14:30"."""
    return "{}:{:02}".format(*divmod(int(60 * hours + 1e-6), 60))


def distinct_numbers(values: Iterable[float], digits: int = 3) -> list[str]:
    """Return numbers with ``digits`` digits, or as many more as tell them apart."""
    numbers = [float(value) + 0.0 for value in values]  # which turns -0 into 0
    while digits < 17 and len({rounded(x, digits) for x in numbers}) < len({*numbers}):
        digits += 1
    return [repr(rounded(x, digits)).removesuffix(".0") for x in numbers]


def percent(share: float, decimals: int = 0) -> str:
    """Return a share as "42%", but never as all or nothing unless it is so.

    What would round to those is "under 1%" or "over 99%", to the same ``decimals``.
    """
    step = 10.0 ** -(decimals + 2)
    if _ROUNDING < share < step / 2:
        return f"under {step:.{decimals}%}"
    if 1 - step / 2 <= share < 1 - _ROUNDING:
        return f"over {1 - step:.{decimals}%}"
    return f"{share:z.{decimals}%}"


def fine_percent(share: float) -> str:
    """Return a share as ``percent`` does, with a decimal below ten: "42%" or "4.2%"."""
    return percent(share, int(share < 0.095))


def in_points(text: str) -> str:
    """Return a written number with its unit: "1 percentage point"."""
    return f"{text} percentage point{'s' * (text != '1')}"


def exact_value(value: Any, time_zone: str | None = None) -> str:
    """Return a feature's value with all that it takes to reproduce it.

    Text is in quotes. A time of a column with a ``time_zone`` is held, and so written,
    in UTC.
    """
    if isinstance(value, np.datetime64):
        return str(np.datetime_as_string(value, unit="auto")) + " UTC" * bool(time_zone)
    return repr(str(value)) if isinstance(value, str) else str(value)


def distinct_values(values: Array) -> list[str]:
    """Return a feature's values or times as the shortest texts that tell them apart."""
    if values.dtype.kind == "M":
        return np.datetime_as_string(values, unit="auto").tolist()
    if values.dtype.kind == "f":
        return distinct_numbers(values)
    if values.dtype.kind == "m":
        spans = values.astype("m8[us]").tolist()
        if len(set(spans)) == len(set(values)):
            return [str(span).removesuffix(", 0:00:00") for span in spans]
    return list(map(str, values))


def counted(n: int, noun: str) -> str:
    """Return a count with its noun: "1 row", or "1,200 rows"."""
    return f"{n:,} {noun}{'s' * (n != 1)}"


def capitalise(text: str) -> str:
    """Return the text with a capital first letter, and the rest as it is."""
    return text[:1].upper() + text[1:]


def listed(
    items: Iterable[str], conjunction: str = "and", *, most: int | None = None
) -> str:
    """Return items as "a, b and c" or, beyond the ``most``, as "a, b and 5 more"."""
    texts = list(items)
    if most is not None and len(texts) > most:
        texts[most:] = [f"{len(texts) - most:,} more"]
    *first, last = texts
    return f"{', '.join(first)} {conjunction} {last}" if first else last
