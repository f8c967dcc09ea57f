"""The bar charts of H statistics."""

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

from ..._results.h_statistics import HPair, HStatistics, HTerm, pair_name
from ..common.bars import BarPanel, Bars, bars_size
from ..common.grid import Artists, PanelGrid, open_grid
from ..common.notes import Section
from ..common.text import percent
from .options import HPlotOptions, Kind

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
    with open_grid(options.ax, kinds, sizes, options.n_cols) as grid:
        colors: dict[str, str] = {}
        drawn = [
            _draw_chart(grid, i, chart, result, options, colors)
            for i, chart in enumerate(charts)
        ]
        grid.caption[f"H statistics {options.name}"] = _caption(
            result, options.name, "pairs" in kinds
        )
        grid.finish(legend=options.legend, caption=options.caption)
    return grid.attributes(["bars_"], drawn)


def _chart(result: HStatistics, kind: Kind, options: HPlotOptions) -> _Chart:
    labels, field = _labels_by_name(result, options.labels), next(iter(_SERIES[kind]))

    def words(names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(str(labels.get(name, name)) for name in names)

    named: list[tuple[str, HTerm | HPair]]
    if kind == "pairs":
        named = [(pair_name(map(words, p.features)), p) for p in result.pairs.values()]
    else:
        named = [(", ".join(words(t.features)), t) for t in result.values()]
    named.sort(key=lambda item: -getattr(item[1], field))
    parts: dict[str, HTerm | HPair] = {}
    for text, part in named[: options.max_bars]:
        while text in parts:  # two columns may have one name
            text += "'"
        parts[text] = part
    return _Chart(kind, parts, len(named) - len(parts))


def _labels_by_name(
    result: HStatistics, labels: Mapping[Any, str] | None
) -> dict[Hashable, str]:
    """Let a label name a column as the terms do, such as by its position."""
    names = {
        key: name
        for term, found in result.items()
        for key, name in zip(
            term if isinstance(term, tuple) else (term,), found.features, strict=True
        )
    }
    return {names.get(key, str(key)): text for key, text in (labels or {}).items()}


def _draw_chart(
    grid: PanelGrid,
    index: int,
    chart: _Chart,
    result: HStatistics,
    options: HPlotOptions,
    colors: dict[str, str],
) -> Artists:
    series = {}
    for field, entry in _SERIES[chart.kind].items():
        if entry not in colors:
            colors[entry] = grid.next_color()
        values = {text: getattr(part, field) for text, part in chart.parts.items()}
        series[entry] = Bars(values, colors[entry], options.bar_kw)
    title, label = {
        "importance": ("Importance", "Share of the variance"),
        "interaction": ("Interaction, H²", "Share of the variance"),
        "pairs": ("Strength of pairs", "Standard deviation"),
    }[chart.kind]
    if chart.n_hidden:
        title += f": top {len(chart.parts)} of {len(chart.parts) + chart.n_hidden}"
    panel = grid.panel(index, BarPanel)
    panel.add(list(series.values()), label)
    panel.set_title(title)
    for entry, bars in series.items():
        text = entry if options.name is None else f"{options.name}, {entry}"
        grid.entries[Section.SERIES, text] = bars.handle()
    return {"bars_": [bars.container for bars in series.values()]}


def _caption(result: HStatistics, name: str | None, shows_pairs: bool) -> str:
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
