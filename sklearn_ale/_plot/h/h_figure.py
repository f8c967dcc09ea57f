"""The bar charts of H statistics."""

from typing import Any, NamedTuple

from matplotlib.lines import Line2D

from ..._dependence.h_result import HPair, HStatistics, HTerm
from ..common.bars import Z_95, BarPanel, Bars, bars_size
from ..common.figure_options import ColumnOptions
from ..common.panel_grid import Artists, PanelGrid, Section
from ..common.style import ink
from ..common.subplots import open_grid
from ..common.text import distinct, percent
from .h_options import HPlotOptions, Kind

_WIDTH_IN_A_ROW = 3.5  # inches, of a panel that stands beside others
_INTERVAL = "95% interval (over samples of rows)"

# Each panel's series: the field that it shows, and its entry in the legend.
_SERIES = {
    "importance": {
        "total_importance": "total: with its interactions",
        "main_importance": "main effect alone",
    },
    "interaction": {"h2": "interaction"},
    "pairs": {"strength": "interaction"},
}


class _Chart(NamedTuple):
    """What one panel shows, and how many more terms or pairs ``max_bars`` left out."""

    kind: Kind
    parts: dict[str, HTerm | HPair]  # by the text to show, strongest first
    n_hidden: int


def draw(result: HStatistics, options: HPlotOptions) -> dict[str, Any]:
    """Draw the panels, and return the display's fitted attributes."""
    kinds = options.kinds(has_pairs=bool(result.pairs))
    if "pairs" in kinds and not result.pairs:
        raise ValueError(
            "kind='pairs' has nothing to draw: either no two terms interact, or no "
            "pairs were computed. Pass pairs='all' to h_statistics, or another kind."
        )
    charts = [_chart(result, kind, options) for kind in kinds]
    sizes = [bars_size(len(c.parts), len(_SERIES[c.kind]), c.parts) for c in charts]
    if min(len(charts), options.n_cols) > 1:
        sizes = [size._replace(width=_WIDTH_IN_A_ROW) for size in sizes]
    with open_grid(options.ax, kinds, sizes, options.n_cols, **options.notes) as grid:
        colors: dict[str, str] = {}
        drawn = [
            _draw_chart(grid, i, chart, result, options, colors)
            for i, chart in enumerate(charts)
        ]
        grid.caption[f"H statistics {options.name}"] = _caption(
            result, options.name, "pairs" in kinds
        )
    return grid.attributes(["bars_"], drawn)


def _chart(result: HStatistics, kind: Kind, options: HPlotOptions) -> _Chart:
    """Return one panel's strongest terms or pairs by label, and the number left out."""
    labels = ColumnOptions.of(options, result.items()).labels
    field = next(iter(_SERIES[kind]))
    every: list[HTerm | HPair] = [
        *(result.pairs if kind == "pairs" else result).values()
    ]
    shown = sorted(every, key=lambda part: -getattr(part, field))[: options.max_bars]
    texts = distinct([part._label(labels) for part in shown])
    return _Chart(kind, dict(zip(texts, shown, strict=True)), len(every) - len(shown))


def _draw_chart(
    grid: PanelGrid,
    index: int,
    chart: _Chart,
    result: HStatistics,
    options: HPlotOptions,
    colors: dict[str, str],
) -> Artists:
    """Draw a chart in the grid's panel ``index``, and return its bars.

    ``colors`` maps each legend entry to its colour. New entries are added to it, so
    that later panels use the same. The bars are a ``BarContainer`` for each series, in
    a list under "bars_".
    """
    series = {}
    for field, entry in _SERIES[chart.kind].items():
        if entry not in colors:
            colors[entry] = grid.next_style()["color"]
        values = {text: getattr(part, field) for text, part in chart.parts.items()}
        series[entry] = Bars(values, colors[entry], options.bar_kw)
        for text, part in chart.parts.items():
            if (half := Z_95 * getattr(part, f"{field}_std")) > 0:
                value = values[text]
                series[entry].intervals[text] = max(0, value - half), value + half
                grid.entries[Section.UNCERTAINTY, _INTERVAL] = Line2D([], [], c=ink(1))
    title, label = {
        "importance": ("Importance", "Share of the variance"),
        "interaction": ("Interaction, H²", "Share of the variance"),
        "pairs": ("Strength of pairs", "Standard deviation"),
    }[chart.kind]
    if chart.n_hidden:
        title += f": top {len(chart.parts)} of {len(chart.parts) + chart.n_hidden}"
    panel = BarPanel.at(grid, index)
    panel.add(list(series.values()), label)
    panel.set_title(title)
    for entry, bars in series.items():
        text = entry if options.name is None else f"{options.name}, {entry}"
        grid.entries[Section.SERIES, text] = bars.handle()
    return {"bars_": [bars.container for bars in series.values()]}


def _caption(result: HStatistics, name: str | None, shows_pairs: bool) -> str:
    """Return the sentence on the overall H², and on the sample that it comes from.

    It starts with ``name``, if there is one. With ``shows_pairs``, a second sentence
    gives the pairs' sample, if that differs.
    """
    half = Z_95 * result.h2_std
    error = f" (± {half:.0%})" if half >= 0.005 else ""
    text = (
        f"Interactions are {percent(result.h2)}{error} of the variance of the "
        f"{result._subject}"
    )
    if (n_outputs := len(result.output_names)) > 1:
        text += f", pooled over {n_outputs} outputs"
    text += result._sample
    if shows_pairs and result.pairs._sample != result._sample:
        text += f". The pairs are{result.pairs._sample.lstrip(',')}"
    return text if name is None else f"{name}: {text}"
