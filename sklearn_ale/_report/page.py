"""The last step of a report: its page, with small pictures so that it can reflow.

Pictures follow the caller's matplotlib style, and change none of its settings, which
all threads share.
"""

import base64
import io
import re
from collections.abc import Hashable, Mapping
from functools import partial
from itertools import cycle, groupby, islice
from textwrap import fill
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from .._ale.effect import Effect
from .._ale.effects import Effects, are_read_as_response
from .._base.numbers import counted, figure, percent
from .._plot.ale_display import ALEDisplay
from .._results.tables import Columns
from .content import ReportContent, kind_of_outputs, shown_terms
from .findings import Words, pair_gains

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MAX_LISTED = 15  # features, beyond which a page is no longer read
_INCHES, _FONT_POINTS = (3.8, 2.7), 9  # a phone's width, at which such text is readable
_MAX_UPRIGHT = 30  # characters in all levels' names, beyond which they are turned
_CHARACTER_INCHES, _MAX_CHARACTERS = 0.05, 22  # the room that turned names then take
_DPI, _CSS_DPI = 150, 100  # sharp on paper and on dense screens
_BARE: dict[str, Any] = {"legend": False, "caption": False}  # the page has its own
_LABEL_WIDTH = 30  # characters to a line, for long names of models and scorers
# Okabe and Ito's colours, which the colour-blind tell apart.
_COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222")


class Card(NamedTuple):
    """A picture as a data URL, with its size in CSS pixels and the text around it."""

    heading: str
    source: str
    width: int
    height: int
    caption: str


def render(report: ReportContent, *, is_whole_page: bool) -> str:
    """Return the report as HTML: a whole page, or the part that a notebook embeds."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    loader = PackageLoader("sklearn_ale", "_report")
    jinja = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    jinja.trim_blocks = jinja.lstrip_blocks = True
    jinja.filters.update(figure=figure, counted=counted, percent=percent)
    # What follows a note's first sentence is advice for the caller.
    jinja.filters["first_sentence"] = lambda note: re.split(r"(?<=\.) [A-Z]", note)[0]
    shown = _figures(Words(report)) if report._measures else {"words": None}
    jinja.globals["sections"] = groupby(report.findings, lambda found: found.section)
    template = jinja.get_template("report.html")
    return template.render(shown, report=report, is_whole_page=is_whole_page)


def _figures(words: Words) -> dict[str, Any]:
    """Return the template's variables for all that follows the findings."""
    report, kind = words.report, kind_of_outputs(words.effects)
    members = {name: report.effects[name] for name in [words.name, *report._measures]}
    members = {name: e for name, e in members.items() if kind_of_outputs(e) == kind}
    scales = {effects.scale for effects in members.values()}
    if len(scales) > 1 and not are_read_as_response(members.values()):
        members = {words.name: words.effects}
    leads = [term for term, e in words.effects.items() if e.meanings[0].kind == "lead"]
    return {
        "words": words,
        "measures": dict(islice(words.measures.items(), _MAX_LISTED)),
        "legend": _legend(list(members)),
        "curves": _curves(words, members),
        "maps": [_map(words, term) for term in pair_gains(report, words.name)],
        "viewed": list(map(words.heading, leads)),
    }


def _legend(names: list[str]) -> list[tuple[str, str, str]]:
    """Return each model's name, colour and SVG dashes, as a display draws them."""
    from .._plot.style import series_style

    patterns = {"-": (1, 0), "--": (3.7, 1.6), ":": (1, 1.65), "-.": (6.4, 1.6, 1, 1.6)}
    legend = []
    for index, name in enumerate(names):
        style = series_style(index, _COLORS, dashed=True)
        line = style.get("linestyle", "-")
        lengths = patterns[line] if isinstance(line, str) else line[1]
        legend.append((name, style["color"], " ".join(f"{2 * x:g}" for x in lengths)))
    return legend


def _curves(words: Words, members: Mapping[str, Effects]) -> list[Card]:
    """Return a card for each leading term's curves, all on one vertical axis."""
    as_response, drawn = are_read_as_response(members.values()), {}
    for term in shown_terms(words.measures):
        output = words.measures[term].output
        ax = drawn[term] = _new_axes(_room_for_levels(words.effects[term]))
        is_plain = as_response or words.effects.link is None
        what = words.response(output) if is_plain else words.effects.scale
        ax.set_ylabel(_plain(f"{'Mean' if as_response else 'Change in'} {what}"))
        display = ALEDisplay(members)
        display._extras = {"colors": list(_COLORS)}
        draw = partial(display.plot, ax=ax, labels=words.labels, **_BARE)
        units: Any = "response" if as_response else "effect"
        draw(features=[term], target=words.effects.output_names[output], units=units)
        if as_response and words.is_probability:
            ax.yaxis.set_major_formatter(lambda p, _: f"{round(100 * p, 9) + 0:.9g}%")
    limits = [limit for ax in drawn.values() for limit in ax.get_ylim()]
    for ax in drawn.values():
        ax.set_ylim(min(limits), max(limits))
    return [_card(ax, words.heading(t), _caption(words, t)) for t, ax in drawn.items()]


def _caption(words: Words, term: Hashable) -> str:
    """Return the text under a curve, which is empty where its step does nothing."""
    if words.effects[term]._values.shape[1] > 1:
        return words.step_sentence(term)
    return f"Too few rows share the values of {words.label(term)} to show its curve."


def _map(words: Words, term: Any) -> Card:
    """Return the card of what a pair does together, in its strongest output."""
    pairs = words.report.interactions[words.name]
    longest = max(len(meaning.label(words.labels)) for meaning in pairs[term].meanings)
    ax = _new_axes(max(_room_for_levels(pairs[term]), 0.6 * (longest > _MAX_UPRIGHT)))
    target = pairs.output_names[int(pairs[term].importance.argmax())]
    units: Any = "ratio" if pairs.link in ("log", "logit") else "effect"
    draw = partial(ALEDisplay(pairs).plot, ax=ax, labels=words.labels, **_BARE)
    draw(features=[term], target=target, units=units)
    return _card(ax, " and ".join(map(words.label, term)), "")


def _room_for_levels(effect: Effect) -> float:
    """Return the inches of height by which long names would squeeze a plot."""
    levels = [x for axis in effect._axes if axis.is_categorical for x in axis.points]
    if sum(lengths := [len(str(level)) for level in levels]) <= _MAX_UPRIGHT:
        return 0.0
    return _CHARACTER_INCHES * min(max(lengths), _MAX_CHARACTERS)


def _new_axes(extra_height: float) -> "Axes":
    """Return axes in a figure that is scaled to the size of the style's text."""
    from matplotlib import rcParams
    from matplotlib.figure import Figure

    zoom = rcParams["font.size"] / _FONT_POINTS
    size = (zoom * _INCHES[0], zoom * (_INCHES[1] + extra_height))
    ax = Figure(size, dpi=_DPI / zoom, layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _card(ax: "Axes", heading: str, caption: str) -> Card:
    """Return the figure of an Axes as a card."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    canvas, buffer = FigureCanvasAgg(cast("Figure", ax.figure)), io.BytesIO()
    # savefig would draw it twice.
    canvas.print_png(buffer, metadata={"Software": None})
    width, height = (pixels * _CSS_DPI / _DPI for pixels in canvas.figure.bbox.size)
    source = f"data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}"
    return Card(heading, source, round(width), round(height), caption)


def draw_trade_off(table: Columns, scoring: str, ax: "Axes | None") -> Any:
    """Draw the summary table, and return the figure.

    Each model is a line at the height of its score, from the share that its best single
    feature shows to the share that all its main effects do.
    """
    import matplotlib.pyplot as plt
    from matplotlib.lines import Line2D

    from .._plot.style import DASHES

    kept = np.flatnonzero([not isinstance(error, str) for error in table["error"]])
    if not len(kept):
        raise ValueError("There is nothing to plot: every model failed. See errors.")
    if ax is None:
        _, ax = plt.subplots(figsize=(7.5, 3.4), layout="constrained")
    has_scores = bool(np.isfinite(table["score"][kept]).all())
    heights = table["score"][kept] if has_scores else -np.arange(len(kept))
    lines, names = list[Line2D](), []
    for row, y, dashes in zip(kept, heights, cycle(DASHES)):
        one, every = table["explainability"][row], table["r2"][row]
        is_constant = np.isnan(every)  # a baseline, with a score but nothing to explain
        lines += ax.plot([0, 1] if is_constant else [one, every], [y, y], ls=dashes)
        ax.plot([one], [y], "o", color=lines[-1].get_color(), markerfacecolor="white")
        ax.plot([every], [y], "o", color=lines[-1].get_color())
        names.append(_plain(table["model"][row] + " (constant)" * int(is_constant)))
    for face in ("white", "0.4"):
        lines.append(Line2D([], [], color="0.4", marker="o", ls="none", mfc=face))
    texts = [*names, "best single feature", "all main effects (ALE)"]
    ax.legend(lines, texts, loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    ax.set_xlabel(ax.get_xlabel() or "Share of the model's variance that is shown")
    if has_scores:
        ax.set_ylabel(ax.get_ylabel() or _plain(scoring))
    else:
        ax.set_yticks(heights, names)
    ax.set_xlim(min(-0.02, ax.get_xlim()[0]), 1.04)
    ax.margins(y=0.15)
    return ax.figure


def _plain(name: str) -> str:
    """Wrap a name, and keep matplotlib from reading it as mathematics."""
    return fill(name, _LABEL_WIDTH).replace("$", r"\$")
