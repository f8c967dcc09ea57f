"""Numbers, grid points and responses as a reader would say them."""

from typing import Any

import numpy as np

from .._ale.effect import Effect
from .._ale.effects import Effects
from .._base.numbers import percent, rounded
from .._data.column import in_microseconds
from .claims import Change

_LOOSE = 0.15  # an uncertainty over this share of its change is stated with it
_WEEKDAYS = [
    "Monday",
    "Tuesday",
    "Wednesday",
    "Thursday",
    "Friday",
    "Saturday",
    "Sunday",
]
_HUGE_FACTOR = 1e6  # beyond which the digits of a ratio mean nothing


def capitalized(text: str) -> str:
    """Start a sentence, and leave the case of the names in it alone."""
    return text[0].upper() + text[1:]


def number(value: float, digits: int = 2) -> str:
    """Return a number as text, rounded to significant digits.

    Whole units are kept, and years have no comma.
    """
    size = abs(value)
    if 0 < size < 1e-4 or size >= 1e15:
        text = f"{value:.{digits}g}"
    elif size >= 10 ** (digits - 1):
        text = f"{value:,.0f}" if size >= 1e4 else f"{value:.0f}"
    else:
        text = np.format_float_positional(value, digits, fractional=False, trim="-")
    return "−" + text[1:] if value < 0 else text.removeprefix("-")


def rounded_share(share: float) -> str:
    """Round a share, but never to all or nothing unless it is so."""
    return percent(max(share, 0))


def large_share(share: float) -> str:
    """Write a share of over 1, to go before a noun: "250% of", or "40 times"."""
    return f"{share:.0%} of" if share < 10 else f"{number(rounded(share, 2))} times"


def of_the_rows(share: float) -> str:
    """Write a share of the rows, with a digit that counts however small it is."""
    text = f"{number(100 * share, 1)}%" if share < 0.01 else rounded_share(share)
    return f"{text} of the rows"


def is_probability(effects: Effects) -> bool:
    return effects._bare_scale == "probability"


def scale_name(effects: Effects) -> str:
    """Name what the values measure: ``scale``, but "score" for a class's own score."""
    is_score = effects.scale == "decision function" and effects.classes is not None
    return "score" if is_score else effects.scale


def output_name(effects: Effects, output: int) -> str | None:
    """Return a class's or output's name in a sentence; None for a plain prediction."""
    name = effects.output_names[output]
    if effects.classes is None and name == "prediction":
        return None
    is_bare = effects.classes is not None and not isinstance(name, str)
    return f"class {name}" if is_bare else f"“{name}”"


def subject(effects: Effects, output: int, y_name: str | None) -> str:
    """Return the words for what a curve moves, such as "the odds of “good”".

    Changes of a logarithm are told as factors, so its subject is the quantity itself.
    """
    scale = scale_name(effects).removeprefix("log ").removeprefix("log-")
    name = output_name(effects, output)
    if y_name and name is None and scale.startswith("prediction"):
        scale = scale.replace("prediction", f"prediction of {y_name}")
    return f"the {scale}" + (f" of {name}" if name else "")


def verb(effects: Effects, singular: str) -> str:
    """Return a verb in the number of the response's ``subject``: odds are plural."""
    if effects.link != "logit":
        return singular
    return {"is": "are", "goes": "go"}.get(singular, singular.removesuffix("s"))


def amount(effects: Effects, change: float) -> str:
    """Return the size of a change as text in the response's units, without its sign."""
    if is_probability(effects):
        points = number(100 * abs(change))
        return f"{points} percentage point{'s' * (points != '1')}"
    if effects.link in (None, "softmax"):
        size = abs(change)  # whose digits beyond the third would be chance
        return number(rounded(size, 3) if size >= 1000 else size)
    if abs(change) > np.log(_HUGE_FACTOR):
        return "a factor of over a million"
    factor = np.exp(abs(change))
    digits = 3 if factor < 2 else 2
    return f"a factor of {number(rounded(factor, digits), digits)}"


def stated(effects: Effects, change: Change) -> str:
    """Return the size of a change as text, with its uncertainty where that is wide."""
    text = amount(effects, change.size)
    if change.uncertainty <= _LOOSE * abs(change.size):
        return text
    uncertainty = amount(effects, change.uncertainty).split(" percentage")[0]
    return f"{text} (give or take {uncertainty})"


def level(effects: Effects, value: float, resolution: float) -> str:
    """Return a mean response as text, in which ``resolution`` shows two digits.

    A probability is written as a percentage.
    """
    is_share = effects.response_method == "predict_proba"
    value, resolution = (100 * x if is_share else x for x in (value, resolution))
    decimals = 1 - int(np.floor(np.log10(abs(resolution))))
    if decimals > 6:
        return number(value, 4) + "%" * is_share
    text = f"{round(value, decimals) + 0.0:,.{max(decimals, 0)}f}"
    return text.replace("-", "−") + "%" * is_share


def grid_point(effect: Effect, point: Any) -> str:
    """Return a value of a main effect's feature as text, in the digits it needs."""
    grid = effect.grid_values[0]
    if effect.meanings[0].kind == "weekday":
        return _WEEKDAYS[int(point) % 7]
    if effect.meanings[0].kind == "hour":
        return "{}:{:02}".format(*divmod(round(60 * float(point)), 60))
    if grid.dtype.kind == "M":
        span = np.ptp(in_microseconds(grid))  # nanoseconds overflow in 292 years
        if not effect.is_categorical[0] and span > np.timedelta64(90, "D"):
            return str(np.datetime_as_string(point, unit="D"))
        text = str(np.datetime_as_string(point, unit="auto")).replace("T", " ")
        return text + " UTC" * (effect.time_zones[0] is not None)
    if grid.dtype.kind == "m":
        size = abs(point)
        size = size.astype("m8[s]" if size >= np.timedelta64(1, "m") else "m8[us]")
        return "−" * int(point.astype(np.int64) < 0) + str(size.item())
    if effect.is_categorical[0] or grid.dtype.kind not in "iuf":
        return f"“{point}”"
    if grid.dtype.kind in "iu":
        return (f"{point:,}" if abs(int(point)) >= 1e4 else str(point)).replace(
            "-", "−"
        )
    # Three digits, and more where they would not tell the nearest grid points apart.
    gap = np.sort(np.append(np.abs(grid - point), [np.inf] * 2))[1]
    digits = 1 + int(np.ceil(np.log10(max(abs(float(point)) / gap, 1))))
    return number(float(point), min(max(digits, 3), 17))


def strongest_output(effect: Effect) -> int:
    return int(effect.importance.argmax())
