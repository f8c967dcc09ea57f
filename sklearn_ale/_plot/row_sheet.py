"""The waterfall of one row: a panel for each output."""

import datetime as dt
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from .._base.checks import check_count, check_level
from .._base.numbers import percent
from .._base.stats import Array, invert_link
from .._data.column import is_missing
from .._results.tables import format_cell
from .._rows.result import RowExplanations
from .bars import named_rows
from .options import BaseOptions, ColumnOptions, Keywords
from .series import (
    ShownOutput,
    choose_outputs,
    left_out_outputs,
    quantity,
    strongest_outputs,
)
from .sheet import (
    DARK,
    FULL,
    MEDIUM,
    PAPER,
    Axis,
    Canvas,
    Mark,
    Panel,
    Section,
    Shade,
    Sheet,
    Size,
    Style,
    text_mark,
)
from .text import aligned, capitalise, distinct, names_width, shorten, visible

_NAME_CHARACTERS, _VALUE_CHARACTERS, _LINE_CHARACTERS = 40, 24, 36
_BAR_HEIGHT = 0.64  # of the distance between two bars
_BARS_WIDTH, _PITCH, _MAX_HEIGHT = 4.6, 0.32, 14  # inches
_OUTSIDE = " *"


@dataclass(frozen=True, kw_only=True)
class RowPlotOptions(BaseOptions):
    """The checked arguments of ``RowDisplay.plot``."""

    row: int
    target: Any
    max_bars: int | None
    confidence_level: float | None
    show_curves: bool
    bar_kw: Keywords

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.row, bool) or not isinstance(self.row, Integral):
            raise TypeError(
                "row must be an integer, which counts the explained rows from 0; got "
                f"{self.row!r}."
            )
        check_count(self.max_bars, "max_bars", also=[None])
        check_level(self.confidence_level, "confidence_level", or_none=True)

    def check_row(self, n_rows: int) -> None:
        if not -n_rows <= self.row < n_rows:
            raise ValueError(
                f"row={self.row} is out of range: {n_rows} row(s) were explained. It "
                "counts those from 0, and is no position in X."
            )


class _Waterfall(NamedTuple):
    """One output's bars from the top. The arrays have a number for each."""

    texts: list[str]
    values: Array
    from_curves: Array
    std_error: Array
    base: float
    prediction: float
    probabilities: list[str]  # of those two, if they are log-odds or class scores

    @property
    def ends(self) -> Array:
        """Where each bar ends, which is where the next begins."""
        return self.base + np.cumsum(self.values)


def row_sheet(
    result: RowExplanations, options: RowPlotOptions, canvas: Canvas
) -> Sheet:
    """Lay out the waterfalls of one explained row."""
    check_drawable(result, canvas)
    options.check_row(len(result))
    row, outputs = options.row % len(result), choose_outputs(result, options.target)
    outputs = strongest_outputs(outputs, np.abs(result.values[:, row]).sum(axis=1))
    texts = _feature_texts(result, row, options)
    falls = [_waterfall(result, row, output, texts, options) for output in outputs]
    panels = [
        _panel(fall, quantity(result, [output]), options, canvas.is_grey)
        for fall, output in zip(falls, outputs, strict=True)
    ]
    outside = "* This value is unlike any in the background rows" * bool(
        result.outside[row].any()
    )
    sentence = _caption(result, row, outputs, falls[0], options.name)
    return Sheet(panels, [sentence, left_out_outputs(result, outputs), outside])


def check_drawable(result: Any, canvas: Canvas) -> None:
    """Refuse what holds no parts, and Axes that hold a display's plot already."""
    if not isinstance(result, RowExplanations):
        raise TypeError(
            f"RowDisplay draws a result of explain_rows; got {type(result).__name__}. "
            "For a model, use from_estimator."
        )
    if any(found.term for found in canvas.found):
        raise ValueError(
            "These Axes hold a plot already, and rows' parts cannot be overlaid. Draw "
            "each plot on Axes of its own."
        )


def padded(values: Any) -> tuple[float, float]:
    """Return the limits of an axis that reaches a little beyond some numbers."""
    low, high = np.nanmin(values), np.nanmax(values)
    pad = 0.05 * (high - low or abs(high) or 1)
    return low - pad, high + pad


def _feature_texts(
    result: RowExplanations, row: int, options: RowPlotOptions
) -> list[str]:
    """Return a text such as "age = 52" for each feature of one explained row.

    They are in the result's order, and a long one has two lines. A view's text names
    its other columns too. " *" follows a value that ``result.outside`` marks.
    """
    terms = zip(result._keys, zip(result.term_names, strict=True), strict=True)
    given = ColumnOptions(options, list(terms)).by_name(options.labels or {})
    names = [
        given.get(m.column, m.column) if m.others else m.label(given)
        for m in result._meanings
    ]
    short = shorten([visible(str(name)) for name in names], _NAME_CHARACTERS)
    texts = []
    for feature, meaning in enumerate(result._meanings):
        name, value = short[feature], _value_text(result, feature, row)
        others = ", ".join(visible(str(given.get(n, n))) for n in meaning.others)
        others, value = (shorten([t], _VALUE_CHARACTERS)[0] for t in (others, value))
        if _is_group(result, feature):
            lines = name, ""
        elif meaning.kind == "lead":
            lines = f"{name} = {value},", f"with {others}"
        elif meaning.kind == "difference" and value != "missing":
            sign = "−" if value.startswith("−") else "+"
            lines = f"{name} = usual {sign} {value.lstrip('−')}", f"for its {others}"
        elif meaning.kind == "ratio" and value != "missing":
            lines = f"{name} = usual × {value}", f"for its {others}"
        else:
            lines = name, f"= {value}"
        joint = " " if sum(map(len, lines)) < _LINE_CHARACTERS else "\n"
        texts.append(
            joint.join(filter(None, lines))
            + _OUTSIDE * bool(result.outside[row, feature])
        )
    return texts


def _is_group(result: RowExplanations, feature: int) -> bool:
    """Tell whether a feature stands for several, and so has no value or curve."""
    has_no_curve = bool(result.effects) and result.effects[feature] is None
    return has_no_curve and result.row_values[feature][0] is None


def _value_text(result: RowExplanations, feature: int, row: int) -> str:
    """Return a row's own value of a feature, as briefly as it can be read."""
    value = result._own_values(feature)[row]
    if is_missing(value):
        return "missing"
    if result._meanings[feature].kind == "hour":
        return "{}:{:02}".format(*divmod(int(60 * value + 1e-6), 60))
    if isinstance(value, dt.datetime):
        return str(value).removesuffix(" 00:00:00").removesuffix(":00")
    if isinstance(value, dt.timedelta):  # Python writes -1 hour as "-1 day, 23:00:00"
        return "−" * (value.days < 0) + str(abs(value)).removesuffix(", 0:00:00")
    if isinstance(value, float | np.floating):
        is_relative = result._meanings[feature].usual is not None
        return format_cell(value, ".4g" if is_relative else ".5g").replace("-", "−")
    if isinstance(value, int | np.integer) and abs(int(value)) >= 10_000:  # so no year
        return f"{value:,}"
    # A one-hot column's name repeats its group's.
    return visible(str(value).removeprefix(f"{result.term_names[feature]}_"))


def _waterfall(
    result: RowExplanations,
    row: int,
    output: ShownOutput,
    texts: list[str],
    options: RowPlotOptions,
) -> _Waterfall:
    """Return the bars of one row and output: their texts, values and standard errors.

    The features with the largest absolute values come first. Those that do not fit in
    ``max_bars`` are summed in the last bar. The base value and the prediction come with
    them. ``texts`` has the label of each feature, in the result's order.
    """
    values, curves = (
        output.change(a)[row] for a in (result.values, result.from_curves)
    )
    variances = result.std_error[output.index, row] ** 2
    order = np.argsort(-np.abs(values), kind="stable")
    n_bars = min(options.max_bars or len(order), len(order))
    shown = [texts[feature] for feature in order[:n_bars]]
    if len(pooled := order[n_bars - 1 :]) > 1:
        mark = _OUTSIDE * bool(result.outside[row, pooled].any())
        shown[-1] = f"{len(pooled):,} {'other ' * (n_bars > 1)}features{mark}"
    values, curves, variances = (
        np.add.reduceat(array[order], np.arange(n_bars))
        for array in (values, curves, variances)
    )
    if len(pooled) > 1:  # the parts' sum is exact, so these err as the others' sum does
        variances[-1] = min(variances[-1], variances[:-1].sum())
    base, prediction = output.level(result.base), output.level(result.predictions)[row]
    ends = np.stack([result.base, result.predictions[:, row]], axis=1)
    shares = []
    if result.link == "logit":
        shares = list(invert_link(output.level(ends), "logit"))
    elif result.link == "softmax" and len(ends) == len(result.classes or ()):
        shares = list(invert_link(ends, "softmax")[output.index])
    texts = [percent(share, int(not 0.1 <= share <= 0.9)) for share in shares]
    return _Waterfall(
        shown, values, curves, np.sqrt(variances), float(base), prediction, texts
    )


def _caption(
    result: RowExplanations,
    row: int,
    outputs: list[ShownOutput],
    first: _Waterfall,
    name: str | None,
) -> str:
    """Return the sentence that names the row and, for one output, its prediction.

    ``first`` is the waterfall of ``outputs[0]``. If ``name`` is ``None``, the row is
    called by its label, or its position in X, or else among the explained rows.
    """
    position = row if result.positions is None else result.positions[row]
    if name is None and str(result.index[row]) != str(position):
        name = f"Row {result.index[row]}"
    elif name is None and result.positions is not None:
        name = f"Row {position:,} of X"
    elif name is None:
        name = "This row" if len(result) == 1 else f"Row {row:,}"
    if len(outputs) > 1:
        return f"{name}: from the average {result.scale} to its own"
    own, base = _numbers([first.prediction, first.base], first)
    return (
        f"{name}: the {quantity(result, outputs)} is {own}, against {base} on average"
    )


def _numbers(values: list[float], fall: _Waterfall, sign: str = "") -> list[str]:
    """Return ``values`` with the decimals that give the longest bar three digits."""
    return aligned(values, np.abs(fall.values).max() or abs(fall.base), sign)


def _number_column(numbers: list[str], bold: list[int]) -> list[Mark]:
    """Return a column of texts at the right of a panel, one for each of its lines."""
    offset = 8 + 5.5 * max(map(len, numbers)), 0
    style: Style = {"ha": "right", "va": "center", "in_layout": True}
    weights = ["bold" if i in bold else "normal" for i in range(len(numbers))]
    return [
        text_mark(number, (1, i), offset, "x", weight=weights[i], **style)
        for i, number in enumerate(numbers)
    ]


def _panel(
    fall: _Waterfall, words: str, options: RowPlotOptions, is_grey: bool
) -> Panel:
    """Return bars that each begin where the last ended, between two labelled levels.

    From the top: the mean prediction, a bar for each part, and the row's prediction.
    """
    ends, n_bars = fall.ends, len(fall.values)
    starts, y = ends - fall.values, np.arange(1, n_bars + 1)

    def look(value: float) -> Style:  # the colour that surfaces give its sign
        color = MEDIUM if is_grey else Shade(0.8 if value >= 0 else 0.2)
        return {"color": color, "hatch": "///" * bool(is_grey and value < 0)}

    style: Style = {key: [look(value)[key] for value in fall.values] for key in look(0)}
    style |= {"left": starts, "height": _BAR_HEIGHT}
    steps, dots = np.arange(n_bars + 1), {"ls": "none", "marker": "o", "color": FULL}
    marks = [
        Mark("barh", (y, fall.values), style, "bars_", given=options.bar_kw),
        Mark(
            "vlines",
            ([fall.base, *ends], steps, steps + 1),
            {"color": MEDIUM, "lw": 0.8, "zorder": 0.9},
        ),
        Mark("plot", ([fall.base, fall.prediction], [0, n_bars + 1]), dots),
    ]
    for text, sign in {"raises it": 1, "lowers it": -1}.items():
        if (sign * fall.values > 0).any():  # a bar of no size, for the legend
            style = look(sign) | {"left": fall.base, "height": 0}
            marks.append(
                Mark(
                    "barh",
                    ([0], [0]),
                    style,
                    "",
                    (Section.MARKS, text),
                    given=options.bar_kw,
                )
            )
    reach, level = [starts, ends], options.confidence_level
    if level is not None and 0 < fall.std_error.sum() < np.inf:
        half = ndtri(0.5 + level / 2) * fall.std_error
        reach += [ends - half, ends + half]
        entry = Section.UNCERTAINTY, f"sampling error ({100 * level:g}%)"
        marks.append(
            Mark(
                "hlines",
                (y, *reach[2:]),
                {"color": FULL, "lw": 1.4},
                "error_bars_",
                entry,
            )
        )
    if options.show_curves:  # below the bar's middle, which the error bar takes
        reach.append(starts + fall.from_curves)
        style = {"marker": "d", "ms": 4.5, "ls": "none", "color": DARK, "mfc": PAPER}
        marks.append(
            Mark(
                "plot",
                (reach[-1], y + _BAR_HEIGHT / 2),
                style,
                "",
                (Section.MARKS, "its end by the curve alone"),
            )
        )

    base, own = _numbers([fall.base, fall.prediction], fall)
    numbers = [base, *_numbers(fall.values.tolist(), fall, "+"), own]
    marks += _number_column(numbers, bold=[0, n_bars + 1])
    x = Axis(capitalise(words), padded(reach))
    first, last = "average", "this row"
    if fall.probabilities:
        first += f" {words.split(' of ')[0]}\n(probability {fall.probabilities[0]})"
        last += f"\n(probability {fall.probabilities[1]})"
    names = distinct([first, *fall.texts, last])
    size = Size(
        _BARS_WIDTH,
        min(_MAX_HEIGHT, 0.8 + _PITCH * len(names)),
        1.4 + names_width(names),
    )
    return Panel(
        f"the parts of the {words}",
        x=x,
        y=named_rows(names),
        marks=marks,
        size=size,
        grid="x",
    )
