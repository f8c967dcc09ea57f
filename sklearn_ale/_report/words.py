"""Numbers, grid points and curves as a reader would say them."""

from collections.abc import Iterable

import numpy as np

from .._results.effect import Effect
from .._results.effects import Effects
from .shapes import RARE_LEVEL, Shape, find_shape

_MISSING_SHARE = 0.25  # of a feature's variance, from which missing values are told of


def listed(items: Iterable[str]) -> str:
    *most, last = items
    return f"{', '.join(most)} and {last}" if most else last


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'s' * (n != 1)}"


def number(value: float, digits: int = 2) -> str:
    """Round to significant digits, but keep whole units, and years without a comma."""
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
    if 1e-9 < share < 0.005:
        return "under 1%"
    return "over 99%" if 0.995 <= share < 1 - 1e-9 else f"{max(share, 0):.0%}"


def is_probability(effects: Effects) -> bool:
    return effects.scale == "probability"


def subject(effects: Effects, output: int) -> str:
    """Say what a curve moves, such as "the probability of “good”"."""
    scale = effects.scale.removeprefix("log ")  # its changes are told as factors
    if effects.classes is None and len(effects.output_names) == 1:
        return f"the {scale}"
    name = effects.output_names[output]
    is_bare = effects.classes is not None and not isinstance(name, str)
    return f"the {scale} of " + (f"class {name}" if is_bare else f"“{name}”")


def amount(effects: Effects, change: float) -> str:
    """Put the size of a change into the response's units."""
    if is_probability(effects):
        points = number(100 * abs(change))
        return f"{points} percentage point{'s' * (points != '1')}"
    if effects.link == "log":
        return f"a factor of {number(np.exp(abs(change)), 3)}"
    return number(float(f"{abs(change):.3g}"))  # more digits would be chance


def grid_point(effect: Effect, position: int) -> str:
    grid = effect.grid_values[0]
    point = grid[position]
    if grid.dtype.kind == "M":
        text = np.datetime_as_string(point, unit="auto").replace("T", " ")
        return text + " UTC" * (effect.time_zones[0] is not None)
    if grid.dtype.kind == "m":
        return str(point.astype("m8[us]").item())
    if effect.is_categorical[0] or grid.dtype.kind not in "iuf":
        return f"“{point}”"
    # Three digits, and more where the column varies little beside its size.
    hidden = np.log10(max(abs(float(point)) / np.ptp(grid.astype(float)), 1))
    return number(float(point), 3 + int(hidden))


def strongest_output(effect: Effect) -> int:
    return int(effect.importance.argmax())


def curve_sentence(effects: Effects, effect: Effect, label: str, output: int) -> str:
    """Say what one feature does on its own, with the values that it holds for."""
    shape, what = find_shape(effect, output), subject(effects, output)
    if shape.kind == "unclear":
        text = f"The value of {label} has no clear effect of its own on {what}."
    elif shape.kind == "levels":
        text = _levels_sentence(effects, effect, label, output, shape)
    else:
        start, end = grid_point(effect, shape.start), grid_point(effect, shape.end)
        course = _course(effects, effect, output, shape)
        text = f"As {label} goes from {start} to {end}, {what} {course}."
    if shape.kind == "levels":
        rarest = effect.grid_shares[[shape.lowest, shape.highest]].min()
        text += " That rests on few rows." if rarest < RARE_LEVEL else ""
    return text + _missing_sentence(effects, effect, output)


def _gap(effects: Effects, effect: Effect, output: int, a: int, b: int) -> str:
    return amount(effects, effect.values[output, a] - effect.values[output, b])


def _levels_sentence(
    effects: Effects, effect: Effect, label: str, output: int, shape: Shape
) -> str:
    what = subject(effects, output)
    high, low = grid_point(effect, shape.highest), grid_point(effect, shape.lowest)
    gap = _gap(effects, effect, output, shape.highest, shape.lowest)
    if len(effect.grid_values[0]) == 2:
        return (
            f"T{what[1:]} is higher by {gap} where {label} is {high} rather than {low}."
        )
    rare = f" (leaving aside values with under {RARE_LEVEL:.0%} of the rows)"
    return (
        f"T{what[1:]} is highest where {label} is {high}, and lower by {gap} where it "
        f"is {low}, its lowest{rare * shape.omits_rare}."
    )


def _course(effects: Effects, effect: Effect, output: int, shape: Shape) -> str:
    def gap(a: int, b: int) -> str:
        return _gap(effects, effect, output, a, b)

    start, end, lowest, highest = shape.start, shape.end, shape.lowest, shape.highest
    high, low = grid_point(effect, highest), grid_point(effect, lowest)
    if shape.kind == "peak":
        return (
            f"rises by {gap(start, highest)} to a peak at {high}, then falls by "
            f"{gap(highest, end)}"
        )
    if shape.kind == "dip":
        return (
            f"falls by {gap(start, lowest)} to a low at {low}, then rises by "
            f"{gap(lowest, end)}"
        )
    if shape.kind == "uneven":
        net, height = (
            effect.values[output, [end, highest]]
            - effect.values[output, [start, lowest]]
        )
        if abs(net) >= height / 2:
            side = "higher" if net > 0 else "lower"
            return f"goes up and down, and ends {side} by {gap(start, end)}"
        return (
            f"goes up and down: it is highest at {high}, and lower by "
            f"{gap(highest, lowest)} at {low}"
        )
    return (
        f"{shape.kind}{' on the whole,' * (not shape.is_steady)} by {gap(start, end)}"
    )


def _missing_sentence(effects: Effects, effect: Effect, output: int) -> str:
    if effect.missing_effect is None or not effect.n_samples:
        return ""
    change = effect.missing_effect[output] - effect.values[output] @ effect.grid_shares
    share = effect.missing_count / (effect.missing_count + effect.counts.sum())
    variance = share * (1 - share) * change**2
    if (
        abs(change) <= effect.rounding[output]
        or variance < _MISSING_SHARE * effect.importance[output] ** 2
    ):
        return ""
    verb = "raises" if change > 0 else "lowers"
    return (
        f" A missing value {verb} it by {amount(effects, change)}, against the average."
    )
