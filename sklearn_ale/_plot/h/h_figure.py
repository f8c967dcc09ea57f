"""The bar charts of H statistics."""

from typing import Any, NamedTuple

from ..._results.h_statistics import HPair, HStatistics, HTerm, pair_name
from ..common.bars import BarPanel, Bars, bars_size
from ..common.figure_options import ColumnOptions
from ..common.panel_grid import Artists, PanelGrid, Section
from ..common.subplots import open_grid
from ..common.text import distinct, percent
from .h_options import HPlotOptions, Kind

# Where panels stand side by side, in inches: the bars, and a character of a name.
_BARS_WIDTH, _CHARACTER_WIDTH = 2.6, 0.065
_LONG_NAME = 30  # characters, beyond which a name is broken or cut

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
    sizes = [bars_size(len(c.parts), len(_SERIES[c.kind])) for c in charts]
    if min(len(charts), options.n_cols) > 1:
        # One width for all, since the layout shares out only what the names leave.
        lengths = [min(max(map(len, chart.parts)), _LONG_NAME) for chart in charts]
        width = _BARS_WIDTH + _CHARACTER_WIDTH * sum(lengths) / len(lengths)
        sizes = [size._replace(width=width) for size in sizes]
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
    """Return the strongest terms or pairs for one kind of panel, with their labels."""
    columns = ColumnOptions(options, [(t, one.features) for t, one in result.items()])
    field = next(iter(_SERIES[kind]))

    def words(names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(map(columns.label, names))

    named: list[tuple[str, HTerm | HPair]]
    if kind == "pairs":
        named = [(pair_name(map(words, p.features)), p) for p in result.pairs.values()]
    else:
        named = [(", ".join(words(t.features)), t) for t in result.values()]
    named.sort(key=lambda item: -getattr(item[1], field))
    shown = named[: options.max_bars]
    texts = distinct([text for text, _ in shown])
    parts = {text: part for text, (_, part) in zip(texts, shown, strict=True)}
    return _Chart(kind, parts, len(named) - len(parts))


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
    that later panels use the same.
    """
    series = {}
    for field, entry in _SERIES[chart.kind].items():
        if entry not in colors:
            colors[entry] = grid.next_style()["color"]
        values = {text: getattr(part, field) for text, part in chart.parts.items()}
        series[entry] = Bars(values, colors[entry], options.bar_kw)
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
    """Return the sentence on the overall H², and on the sample that it comes from."""
    text = (
        f"Interactions are {percent(result.h2)} of the variance of the "
        f"{result._subject}"
    )
    if (n_outputs := len(result.output_names)) > 1:
        text += f", pooled over {n_outputs} outputs"
    text += result._sample
    if shows_pairs and result.pairs._sample != result._sample:
        text += f". The pairs are{result.pairs._sample.lstrip(',')}"
    return text if name is None else f"{name}: {text}"
