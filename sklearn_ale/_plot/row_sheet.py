"""The waterfall of one row: a panel for each output."""

import datetime as dt
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from .._base.numbers import aligned, capitalise, clock, counted, number, percent
from .._base.stats import Array, invert_link
from .._data.column import is_missing
from .._rows.result import RowExplanations
from .options import ColumnOptions, Options
from .series import Output, choose_outputs, left_out_outputs, quantity
from .sheet import Axis, Ink, Panel, Shade, Sheet, Size, Style
from .text import distinct, names_width, shorten, visible

NAME_CHARACTERS, _VALUE_CHARACTERS, _LINE_CHARACTERS = 40, 24, 36
_BAR_HEIGHT = 0.64  # of the distance between two bars
_BARS_WIDTH, _PITCH, _MAX_HEIGHT = 4.6, 0.32, 14  # inches
_OUTSIDE = " *"


class _Waterfall(NamedTuple):
    """One output's bars from the top. The arrays have a number for each."""

    texts: list[str]  # with the mean prediction's first, and the row's last
    values: Array
    from_curves: Array
    std_error: Array
    base: float
    prediction: float

    def numbers(self, values: Any, sign: str = "") -> list[str]:
        """Return texts with the decimals that give the longest bar three digits."""
        return aligned(values, np.abs(self.values).max() or abs(self.base), sign)


def read_columns(sheet: Sheet, result: Any, options: Options) -> ColumnOptions:
    """Return the labels and scales of the features of some rows' parts.

    It refuses what holds no parts, and Axes that hold a display's plot already.
    """
    if not isinstance(result, RowExplanations):
        raise TypeError(
            f"RowDisplay draws a result of explain_rows; got {type(result).__name__}. "
            "For a model, use from_estimator."
        )
    if any(found.term for found in sheet.found):
        raise ValueError(
            "These Axes hold a plot already, and rows' parts cannot be overlaid. Draw "
            "each plot on Axes of its own."
        )
    return ColumnOptions(options, [*zip(result._keys, result._meanings, strict=True)])


def lay_out_waterfalls(sheet: Sheet, result: RowExplanations, options: Options) -> None:
    """Fill a sheet with the waterfalls of one explained row."""
    columns = read_columns(sheet, result, options)
    if not -len(result) <= options.row < len(result):
        raise ValueError(
            f"row={options.row} is out of range: {len(result)} row(s) were explained. "
            "It counts those from 0, and is no position in X."
        )
    row = options.row % len(result)
    sizes = np.abs(result.values[:, row]).sum(axis=1)
    outputs = choose_outputs(result, options.target, sizes)
    texts = _feature_texts(result, row, columns.labels)
    for output in outputs:
        fall = _waterfall(result, output, texts, options)
        words = quantity(result, [output])
        _add_bars(sheet.add_panel(f"the parts of the {words}"), fall, words, options)
    name = _row_name(result, row) if options.name is None else options.name
    own, base = fall.numbers([fall.prediction, fall.base])
    sentence = f"the {words} is {own}, against {base} on average"
    if len(outputs) > 1:
        sentence = f"from the average {result.scale} to its own"
    sheet.caption += [f"{name}: {sentence}", left_out_outputs(result, outputs)]
    if result.outside[row].any():
        sheet.caption.append("* This value is unlike any in the background rows")


def _row_name(result: RowExplanations, row: int) -> str:
    """Name a row by its label, its position in X, or that among the explained rows."""
    position = row if result.positions is None else result.positions[row]
    if str(result.index[row]) != str(position):
        return f"Row {result.index[row]}"
    if result.positions is not None:
        return f"Row {position:,} of X"
    return "This row" if len(result) == 1 else f"Row {row:,}"


def _feature_texts(
    result: RowExplanations, row: int, labels: dict[str, str]
) -> list[str]:
    """Return a text such as "age = 52" for each feature of one explained row.

    They are in the result's order, and a long one has two lines. A view's text names
    its other columns too. " *" follows a value that ``result.outside`` marks.
    """
    meanings, texts = result._meanings, []
    names = [
        labels.get(m.column, m.column) if m.others else m.label(labels)
        for m in meanings
    ]
    for feature, name in enumerate(shorten([*map(visible, names)], NAME_CHARACTERS)):
        meaning, value = meanings[feature], _value_text(result, feature, row)
        others = ", ".join(visible(labels.get(n, n)) for n in meaning.others)
        others, value = (shorten([t], _VALUE_CHARACTERS)[0] for t in (others, value))
        has_no_curve = bool(result.effects) and result.effects[feature] is None
        if has_no_curve and result.row_values[feature][0] is None:  # a group
            lines = [name]
        elif meaning.kind == "lead":
            lines = [f"{name} = {value},", f"with {others}"]
        elif meaning.usual is not None and value != "missing":
            sign = "×" if meaning.kind == "ratio" else "−" if value[0] == "−" else "+"
            lines = [f"{name} = usual {sign} {value.lstrip(sign)}", f"for its {others}"]
        else:
            lines = [name, f"= {value}"]
        joint = " " if sum(map(len, lines)) < _LINE_CHARACTERS else "\n"
        texts.append(joint.join(lines) + _OUTSIDE * bool(result.outside[row, feature]))
    return texts


def _value_text(result: RowExplanations, feature: int, row: int) -> str:
    """Return a row's own value of a feature, as briefly as it can be read."""
    value, meaning = result._own_values(feature)[row], result._meanings[feature]
    if is_missing(value):
        return "missing"
    if meaning.kind == "hour":
        return clock(value)
    if isinstance(value, dt.datetime):
        return str(value).removesuffix(" 00:00:00").removesuffix(":00")
    if isinstance(value, dt.timedelta):  # Python writes -1 hour as "-1 day, 23:00:00"
        return "−" * (value.days < 0) + str(abs(value)).removesuffix(", 0:00:00")
    if isinstance(value, float | np.floating):
        return number(float(value), 5 if meaning.usual is None else 4, minus="−")
    if isinstance(value, int | np.integer) and abs(int(value)) >= 10_000:  # so no year
        return f"{value:,}"
    # A one-hot column's name repeats its group's.
    return visible(str(value).removeprefix(f"{result.term_names[feature]}_"))


def pool_weakest(sizes: Array, limit: int | None) -> tuple[list[Array], str]:
    """Return the features of each of at most ``limit`` lines, by falling ``sizes``.

    The last line takes all that do not fit. Its name comes second, or else "".
    """
    order = np.argsort(-sizes, kind="stable")
    lines = np.split(order, range(1, min(limit or len(order), len(order))))
    pooled = counted(len(lines[-1]), "other feature" if len(lines) > 1 else "feature")
    return lines, pooled * (len(lines[-1]) > 1)


def _waterfall(
    result: RowExplanations, output: Output, texts: list[str], options: Options
) -> _Waterfall:
    """Return the bars of one row and output, the longest first.

    ``texts`` has the label of each feature, in the result's order. On log-odds or class
    scores, the two ends are also named as probabilities.
    """
    row, parts = options.row, output.change(result.values)[options.row]
    bars, pooled = pool_weakest(np.abs(parts), options.max_bars)
    curves = output.change(result.from_curves)[row]
    each = np.array([parts, curves, result.std_error[output.index, row] ** 2])
    values, curves, variances = np.transpose([each[:, bar].sum(axis=1) for bar in bars])
    names = ["average", *(texts[bar[0]] for bar in bars), "this row"]
    if pooled:
        names[-2] = pooled + _OUTSIDE * bool(result.outside[row, bars[-1]].any())
        # The parts' sum is exact, so these err as the others' sum does.
        variances[-1] = min(variances[-1], variances[:-1].sum())
    ends, shares = np.stack([result.base, result.predictions[:, row]], axis=1), None
    if result.link == "logit":
        shares = invert_link(output.level(ends), "logit")
    elif result.link == "softmax" and len(ends) == len(result.classes or ()):
        shares = invert_link(ends, "softmax")[output.index]
    if shares is not None:
        names[0] += f" {result.scale.split(' of ')[0]}"
        for i, share in zip((0, -1), shares, strict=True):
            decimals = int(not 0.1 <= share <= 0.9)
            names[i] += f"\n(probability {percent(share, decimals)})"
    base, prediction = output.level(ends)
    return _Waterfall(distinct(names), values, curves, variances**0.5, base, prediction)


def _add_bars(panel: Panel, fall: _Waterfall, words: str, options: Options) -> None:
    """Add bars that each begin where the last ended, between two labelled levels.

    From the top: the mean prediction, a bar for each part, and the row's prediction.
    """

    def look(value: float) -> Style:  # the colour that surfaces give its sign
        color = Ink.MEDIUM if panel.is_grey else Shade(0.8 if value >= 0 else 0.2)
        return {"color": color, "hatch": "///" * bool(panel.is_grey and value < 0)}

    ends, last = fall.base + np.cumsum(fall.values), len(fall.values) + 1
    starts, y = ends - fall.values, np.arange(1, last)
    looks = {key: [look(value)[key] for value in fall.values] for key in look(0)}
    panel.add("barh", y, fall.values, _BAR_HEIGHT, starts, attribute="bars_", **looks)
    steps = [fall.base, *ends], range(last), range(1, last + 1)
    panel.add("vlines", *steps, color=Ink.MEDIUM, lw=0.8, zorder=0.9)
    panel.points([fall.base, fall.prediction], [0, last], color=Ink.FULL)
    for text, sign in {"raises it": 1, "lowers it": -1}.items():
        if (sign * fall.values > 0).any():  # a bar of no size, for the legend
            panel.add("barh", 0, 0, 0, fall.base, meaning=text, **look(sign))
    reach, level = [starts, ends], options.confidence_level
    if options.show_curves:  # below the bar's middle, which the error bar takes
        reach.append(starts + fall.from_curves)
        marks = panel.points(reach[-1], y + _BAR_HEIGHT / 2, "d", ms=4.5, mfc=Ink.PAPER)
        marks.style["color"], marks.meaning = Ink.DARK, "its end by the curve alone"
    if level is not None and 0 < fall.std_error.sum() < np.inf:
        half = ndtri(0.5 + level / 2) * fall.std_error
        reach += [ends - half, ends + half]
        errors = panel.add("hlines", y, *reach[-2:], color=Ink.FULL, lw=1.4)
        errors.keep("error_bars_", f"sampling error ({options.level})")

    base, own = fall.numbers([fall.base, fall.prediction])
    numbers = [base, *fall.numbers(fall.values, "+"), own]
    offset = 8 + 5.5 * max(map(len, numbers)), 0
    column: Style = {"ha": "right", "va": "center", "in_layout": True, "shares": "x"}
    for i, text in enumerate(numbers):
        weight = "bold" if i in (0, last) else "normal"
        panel.text(text, (1, i), offset, weight=weight, **column)
    panel.x, panel.y = Axis.around(reach, capitalise(words)), Axis.listing(fall.texts)
    height = min(_MAX_HEIGHT, 0.8 + _PITCH * len(fall.texts))
    panel.size = Size(_BARS_WIDTH, height, 1.4 + names_width(fall.texts))
    panel.grid = "x"
