"""The last step of a report: its page, with small pictures so that it can reflow.

Pictures follow the caller's matplotlib style, and change none of its settings, which
all threads share.
"""

import base64
import io
import re
from collections.abc import Hashable, Mapping
from functools import cache
from itertools import groupby
from textwrap import fill
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from .._ale.effect import Effect
from .._ale.effects import Effects, are_read_as_response
from .._base.numbers import counted, listed, percent
from .._plot.ale_display import ALEDisplay
from .._results.tables import Columns
from .content import MIN_SHARE, N_SHOWN, ReportContent, shown_labels
from .findings import Words, figure, pair_gains, subject_and_baseline

if TYPE_CHECKING:
    from jinja2 import Template
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MAX_LISTED = 15  # features, beyond which a page is no longer read
_INCHES, _FONT_POINTS = (3.8, 2.7), 9  # a phone's width, at which such text is readable
_MAX_UPRIGHT = 30  # characters in all levels' names, beyond which they are turned
_CHARACTER_INCHES, _MAX_CHARACTERS = 0.05, 22  # the room that turned names then take
_DPI, _CSS_DPI = 150, 100  # sharp on paper and on dense screens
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
    sections = groupby(report.findings, lambda finding: finding.section)
    # What follows a note's first sentence is advice for the caller.
    notes = {
        name: [re.split(r"(?<=\.) (?=[A-Z])", note)[0] for note in own]
        for name, own in report.notes.items()
    }
    return _template().render(
        report=report,
        is_whole_page=is_whole_page,
        sections=[(heading, list(findings)) for heading, findings in sections],
        notes=notes,
        **(_figures(report) if report._measures else {"words": None}),
    )


@cache
def _template() -> "Template":
    """Return the page's Jinja template, which escapes all that is filled in."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("sklearn_ale", "_report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        figure=figure, counted=counted, percent=percent, listed=listed
    )
    return environment.get_template("report.html")


def _figures(report: ReportContent) -> dict[str, Any]:
    """Return the template's variables for all that follows the findings."""
    name, _ = subject_and_baseline(report)
    words, measures = Words(report, name), report._measures[name]
    members = {
        other: report.effects[other]
        for other in [name, *report._measures]
        if Words(report, other).outputs == words.outputs
    }
    scales = {effects.scale for effects in members.values()}
    if len(scales) > 1 and not are_read_as_response(members.values()):
        members = {name: report.effects[name]}
    terms = [term for term in measures if measures[term].share >= MIN_SHARE]
    return {
        "words": words,
        "measures": dict(list(measures.items())[:_MAX_LISTED]),
        "n_hidden": max(len(measures) - _MAX_LISTED, 0),
        "legend": _legend(list(members)),
        "curves": _curves(words, members, terms[:N_SHOWN]),
        "maps": [_map(words, term) for term in pair_gains(report, name)],
        "viewed": [
            words.heading(term)
            for term, effect in words.effects.items()
            if effect.meanings[0].kind == "lead"
        ],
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


def _curves(
    words: Words, members: Mapping[str, Effects], terms: list[Any]
) -> list[Card]:
    """Return a card for each term's curves, all on one vertical axis."""
    as_response = are_read_as_response(members.values())
    measures, drawn = words.report._measures[words.name], {}
    for term in terms:
        output = measures[term].output
        ax = drawn[term] = _new_axes(_room_for_levels(words.effects[term]))
        is_plain = as_response or words.effects.link is None
        what = words.response(output) if is_plain else words.effects.scale
        what = f"{'Mean' if as_response else 'Change in'} {what}"
        ax.set_ylabel(_plain(what))
        display = ALEDisplay(members)
        display._extras = {"colors": list(_COLORS)}
        display.plot(
            features=[term],
            ax=ax,
            target=words.effects.output_names[output],
            units="response" if as_response else "effect",
            labels=shown_labels(words.report),
            legend=False,
            caption=False,
        )
        if as_response and words.is_probability:
            ax.yaxis.set_major_formatter(lambda p, _: f"{round(100 * p, 9) + 0:.9g}%")
    limits = [limit for ax in drawn.values() for limit in ax.get_ylim()]
    for ax in drawn.values():
        ax.set_ylim(min(limits), max(limits))
    return [_card(drawn[t], words.heading(t), _caption(words, t)) for t in terms]


def _caption(words: Words, term: Hashable) -> str:
    """Return the text under a curve, which is empty where its step does nothing."""
    effect = words.effects[term]
    if len(effect.grid_values[0]) == 1 and effect.missing_effect is None:
        return (
            f"Too few rows share the values of {words.label(term)} to show its curve."
        )
    return words.step_sentence(term) or ""


def _map(words: Words, term: Any) -> Card:
    """Return the card of what a pair does together, in its strongest output."""
    pairs, labels = words.report.interactions[words.name], shown_labels(words.report)
    longest = max(len(meaning.label(labels)) for meaning in pairs[term].meanings)
    ax = _new_axes(max(_room_for_levels(pairs[term]), 0.6 * (longest > _MAX_UPRIGHT)))
    ALEDisplay(pairs).plot(
        features=[term],
        ax=ax,
        target=pairs.output_names[int(pairs[term].importance.argmax())],
        units="ratio" if pairs.link in ("log", "logit") else "effect",
        labels=labels,
        legend=False,
        caption=False,
    )
    return _card(ax, " and ".join(map(words.label, term)), "")


def _room_for_levels(effect: Effect) -> float:
    """Return the inches of height by which long names would squeeze a plot."""
    lengths = [
        len(str(level))
        for levels, is_categorical in zip(
            effect.grid_values, effect.is_categorical, strict=True
        )
        if is_categorical
        for level in levels
    ]
    if sum(lengths) <= _MAX_UPRIGHT:
        return 0.0
    return _CHARACTER_INCHES * min(max(lengths), _MAX_CHARACTERS)


def _new_axes(extra_height: float) -> "Axes":
    """Return axes in a figure that is scaled to the size of the style's text."""
    import matplotlib as mpl
    from matplotlib.figure import Figure

    zoom = mpl.rcParams["font.size"] / _FONT_POINTS
    size = (zoom * _INCHES[0], zoom * (_INCHES[1] + extra_height))
    ax = Figure(figsize=size, dpi=_DPI / zoom, layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _card(ax: "Axes", heading: str, caption: str) -> Card:
    """Return the figure of an Axes as a card."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    canvas, buffer = FigureCanvasAgg(cast("Figure", ax.figure)), io.BytesIO()
    # savefig would draw it twice.
    canvas.print_png(buffer, metadata={"Software": None})
    width, height = (pixels * _CSS_DPI / _DPI for pixels in canvas.figure.bbox.size)
    encoded = base64.b64encode(buffer.getvalue()).decode()
    source = f"data:image/png;base64,{encoded}"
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
    handles, names = list[Line2D](), []
    for row, y in zip(kept, heights, strict=True):
        one, every = table["explainability"][row], table["r2"][row]
        is_constant = np.isnan(every)  # a baseline, with a score but nothing to explain
        ends = [0, 1] if is_constant else [one, every]
        (line,) = ax.plot(ends, [y, y], linestyle=DASHES[len(handles) % len(DASHES)])
        ax.plot([one], [y], "o", color=line.get_color(), markerfacecolor="white")
        ax.plot([every], [y], "o", color=line.get_color())
        handles.append(line)
        names.append(_plain(table["model"][row] + " (constant)" * int(is_constant)))
    key: dict[str, Any] = {"color": "0.4", "marker": "o", "linestyle": "none"}
    ax.legend(
        [
            *handles,
            Line2D([], [], markerfacecolor="white", **key),
            Line2D([], [], **key),
        ],
        [*names, "best single feature", "all main effects (ALE)"],
        loc="center left",
        bbox_to_anchor=(1, 0.5),
        frameon=False,
    )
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
