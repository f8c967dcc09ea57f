"""The waterfall of one row: a panel for each output."""

import datetime as dt
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Rectangle
from scipy.special import ndtri

from ..._base.stats import Array
from ..._data.column import is_missing
from ..._results.tables import format_cell
from ..._rows.result import RowExplanations
from ..common.figure_options import ColumnOptions
from ..common.panel import Panel
from ..common.panel_grid import Artists, Section
from ..common.shown_outputs import (
    ShownOutput,
    choose_outputs,
    left_out_outputs,
    quantity,
    strongest_outputs,
)
from ..common.sizes import Size
from ..common.style import (
    DARK,
    MEDIUM,
    Style,
    diverging_colormap,
    ink,
    is_monochrome,
    light_grid,
    styled,
)
from ..common.subplots import open_grid
from ..common.text import (
    LINE_HEIGHT,
    PLAIN,
    POINTS_PER_INCH,
    axes_points,
    capitalise,
    font_points,
    shorten,
    text_width,
    visible,
)
from ..common.ticks import group_digits
from .row_options import RowPlotOptions

_NAME_CHARACTERS, _VALUE_CHARACTERS, _LINE_CHARACTERS = 40, 24, 36
_BAR_HEIGHT = 0.64  # of the distance between two bars
_BARS_WIDTH, _PITCH, _MAX_HEIGHT = 4.6, 0.32, 14  # inches
_GAP = 6  # points, between the panel and its column of numbers
_OUTSIDE = " *"


class _Waterfall(NamedTuple):
    """One output's bars from the top. The arrays have a number for each."""

    texts: list[str]
    values: Array
    from_curves: Array
    std_error: Array
    base: float
    prediction: float

    @property
    def ends(self) -> Array:
        """Where each bar ends, which is where the next begins."""
        return self.base + np.cumsum(self.values)


def draw(result: RowExplanations, options: RowPlotOptions) -> dict[str, Any]:
    """Draw the panels, and return the display's fitted attributes."""
    row = options.row % len(result)
    outputs = choose_outputs(result, options.target)
    outputs = strongest_outputs(outputs, np.abs(result.values[:, row]).sum(axis=1))
    texts = _feature_texts(result, row, options)
    falls = [_waterfall(result, row, output, texts, options) for output in outputs]
    keys = [f"the parts of {output.label}" for output in outputs]
    sizes = list(map(_size, falls))
    with open_grid(options.ax, keys, sizes, options.n_cols, **options.notes) as grid:
        panels = [WaterfallPanel.at(grid, i) for i in range(len(falls))]
        if any(panel.decorations for panel in panels):
            raise ValueError(
                "These Axes hold a waterfall already, and two cannot be overlaid. Draw "
                "each on Axes of its own."
            )
        drawn = []
        for panel, fall, output in zip(panels, falls, outputs, strict=True):
            drawn.append(panel.draw(fall, options))
            panel.set_label("x", capitalise(quantity(result, [output])))
        # A key of its own, since a figure may hold the waterfalls of several rows.
        sentence = _caption(result, row, outputs, falls[0], options.name)
        grid.caption[sentence] = sentence
        grid.caption["outputs"] = left_out_outputs(result, outputs)
        if result.outside[row].any():
            grid.caption["outside"] = (
                "* This value is unlike any in the background rows"
            )
    return grid.attributes(["bars_", "error_bars_"], drawn)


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
        if meaning.kind == "lead":
            lines = f"{name} = {value},", f"with {others}"
        elif meaning.kind == "difference" and value != "missing":
            sign = "−" if value.startswith("−") else "+"
            lines = f"{name} = usual {sign} {value.lstrip('−')}", f"for its {others}"
        elif meaning.kind == "ratio" and value != "missing":
            lines = f"{name} = usual × {value}", f"for its {others}"
        else:
            lines = name, f"= {value}"
        joint = " " if sum(map(len, lines)) < _LINE_CHARACTERS else "\n"
        texts.append(joint.join(lines) + _OUTSIDE * bool(result.outside[row, feature]))
    return texts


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
    return _Waterfall(
        shown, values, curves, np.sqrt(variances), float(base), prediction
    )


def _size(fall: _Waterfall) -> Size:
    """Return the size of a panel that fits a waterfall's bars and their texts."""
    names = max(text_width(text, "small") for text in fall.texts)
    height = min(_MAX_HEIGHT, 0.8 + _PITCH * (len(fall.texts) + 2))
    return Size(_BARS_WIDTH, height, beside=max(names, 60) / POINTS_PER_INCH + 0.6)


def _caption(
    result: RowExplanations,
    row: int,
    outputs: list[ShownOutput],
    first: _Waterfall,
    name: str | None,
) -> str:
    """Return the sentence that names the row and, for one output, its prediction.

    ``first`` is the waterfall of ``outputs[0]``. If ``name`` is ``None``, the row is
    called by its position in X, or else among the explained rows.
    """
    if name is None and result.positions is not None:
        name = f"Row {result.positions[row]:,} of X"
    elif name is None:
        name = "This row" if len(result) == 1 else f"Row {row:,}"
    if len(outputs) > 1:
        return f"{name}: from the average {result.scale} to its own"
    own, base = _numbers([first.prediction, first.base], first)
    return (
        f"{name}: the {quantity(result, outputs)} is {own}, against {base} on average"
    )


def _numbers(values: list[float], fall: _Waterfall, sign: str = "") -> list[str]:
    """Return ``values`` as texts, with the decimals that give the longest bar 3 digits.

    Where the bars are tiny or huge, each value gets three significant digits instead. A
    ``sign`` of "+" writes one before positive values.
    """
    largest = np.abs(fall.values).max() or abs(fall.base) or 1.0
    digits = max(0, 2 - int(np.floor(np.log10(largest))))
    if digits > 6 or largest >= 1e12:
        texts = [f"{value:{sign}.3g}" for value in values]
    else:
        texts = [f"{round(value, digits) + 0:{sign},.{digits}f}" for value in values]
    return [text.replace("-", "−") for text in texts]


class WaterfallPanel(Panel):
    """Bars that each begin where the last ended, between two labelled levels.

    The mean prediction is at height -1, bar ``i`` at ``i``, and the row's prediction
    after the last. The y axis points down.
    """

    def draw(self, fall: _Waterfall, options: RowPlotOptions) -> Artists:
        """Draw the waterfall, add to the grid's legend, and return its artists.

        They are lists under "bars_" and "error_bars_", with one item or none.
        """
        ax, ends, y = self.ax, fall.ends, np.arange(len(fall.values))
        starts, levels = ends - fall.values, [fall.base, *ends]
        looks = [_bar_style(value >= 0) for value in fall.values]
        style: Style = {key: [look[key] for look in looks] for key in looks[0]}
        style = styled(style | {"height": _BAR_HEIGHT}, options.bar_kw, Rectangle)
        bars = ax.barh(y, fall.values, left=starts, **style)
        for bar in bars:  # or the x axis would end flush with one
            bar.sticky_edges.x.clear()
        for words, chosen in {
            "raises it": fall.values > 0,
            "lowers it": fall.values < 0,
        }.items():
            if chosen.any():
                self.grid.entries[Section.MARKS, words] = handle = Patch()
                handle.update_from(bars[int(np.argmax(chosen))])

        tops = np.arange(-1, len(y))
        ends_y, ends_x = [-1, len(y)], [fall.base, fall.prediction]
        self.decorations += [
            bars,
            ax.vlines(levels, tops, tops + 1, ink(MEDIUM), linewidth=0.8, zorder=0.9),
            *ax.plot(ends_x, ends_y, "o", color=ink(1), markersize=6),
        ]
        errors = self._draw_errors(fall, options.confidence_level)
        if options.show_curves:
            self._draw_curve_marks(starts + fall.from_curves)
        self._write_labels(fall)
        self.set_limits("y", len(y) + 0.6, -1.6)
        group_digits(ax.xaxis, np.array(levels))
        ax.locator_params(axis="x", nbins=5)
        light_grid(ax, "x")
        return {"bars_": [bars], "error_bars_": errors}

    def _draw_errors(self, fall: _Waterfall, level: float | None) -> list[Artist]:
        """Draw each part's interval around its bar's end, and name it in the legend.

        Return a list of the one collection of lines. It is empty, and nothing is drawn,
        if the confidence ``level`` is ``None`` or any standard error is unknown.
        """
        if level is None or not np.isfinite(fall.std_error).all():
            return []
        half, y = ndtri(0.5 + level / 2) * fall.std_error, np.arange(len(fall.values))
        look: Style = {"color": ink(1), "linewidth": 1.4}
        lines = self.ax.hlines(y, fall.ends - half, fall.ends + half, **look)
        self.decorations.append(lines)
        words = f"sampling error ({100 * level:g}%)"
        self.grid.entries[Section.UNCERTAINTY, words] = Line2D([], [], **look)
        return [lines]

    def _draw_curve_marks(self, x: Array) -> None:
        """Mark where each bar would end by its feature's curve alone: at ``x``."""
        look: Style = {"marker": "d", "markersize": 4.5, "linestyle": "none"}
        look |= {"color": ink(DARK), "markerfacecolor": ink(0), "markeredgewidth": 0.8}
        # Below the bar's middle, which the error bar takes.
        self.decorations += self.ax.plot(x, np.arange(len(x)) + _BAR_HEIGHT / 2, **look)
        words = "its end by the curve alone"
        self.grid.entries[Section.MARKS, words] = Line2D([], [], **look)

    def _write_labels(self, fall: _Waterfall) -> None:
        """Write the features at the left, and the numbers in a column at the right."""
        ax, n_bars = self.ax, len(fall.values)
        pitch = axes_points(ax)[1] / (n_bars + 2)
        size = min(font_points("small") * 1.08, pitch)
        has_two_lines = pitch > 1.6 * LINE_HEIGHT * size
        texts = [t if has_two_lines else t.replace("\n", " ") for t in fall.texts]
        heights = range(-1, n_bars + 1)
        ax.set_yticks(heights, ["average", *texts, "this row"], fontsize=size, **PLAIN)
        ax.tick_params(axis="y", length=0)
        base, own = _numbers([fall.base, fall.prediction], fall)
        numbers = [base, *_numbers(fall.values.tolist(), fall, "+"), own]
        width = max(text_width(text, size) for text in numbers)
        column = [
            ax.annotate(
                text,
                (1, y),
                (_GAP + 1.1 * width, 0),
                xycoords=("axes fraction", "data"),
                textcoords="offset points",
                ha="right",
                va="center",
                fontsize=size,
            )
            for y, text in zip(heights, numbers, strict=True)
        ]
        self.decorations += column
        for texts_down in (ax.get_yticklabels(), column):
            for text in (texts_down[0], texts_down[-1]):
                text.set_fontweight("bold")


def _bar_style(is_rising: bool) -> Style:
    """Return a bar's keywords: the colour that surfaces give its sign.

    In a style of greys, all bars have one colour, and falling ones are hatched.
    """
    if is_monochrome():
        return {"color": ink(MEDIUM), "hatch": "" if is_rising else "///"}
    return {"color": diverging_colormap()(0.8 if is_rising else 0.2)}
