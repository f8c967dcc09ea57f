"""The pictures of a model report."""

import base64
import io
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from .._plot.effects.display import ALEDisplay
from .._results.effects import Effects
from .._results.tables import Columns

MAX_PANELS = 18


def draw_trade_off(table: Columns, scoring: str, ax: Any) -> Any:
    """Join each model's best single feature to all its main effects, at its score."""
    from matplotlib.lines import Line2D

    from .._plot.common.grid import open_grid
    from .._plot.common.notes import Section
    from .._plot.common.text import PLAIN

    kept = np.flatnonzero([not isinstance(error, str) for error in table["error"]])
    if not len(kept):
        raise ValueError("There is nothing to plot: every model failed. See errors.")
    has_scores = bool(np.isfinite(table["score"][kept]).all())
    with open_grid(ax, ["trade-off"], [(7.5, 3.4)]) as grid:
        ax = grid.used[0]
        heights = table["score"][kept] if has_scores else -np.arange(len(kept))
        for row, y in zip(kept, heights, strict=True):
            color, name = grid.next_color(), table["model"][row]
            one, every = table["explainability"][row], table["r2"][row]
            if np.isnan(every):  # a baseline, with a score but nothing to explain
                ax.plot([0, 1], [y, y], color=color, linestyle="--", linewidth=1)
                name += " (constant)"
            ax.plot([one, every], [y, y], color=color, linewidth=1, alpha=0.5, zorder=1)
            ax.plot([one], [y], "o", color=color, markerfacecolor="white", markersize=7)
            ax.plot([every], [y], "o", color=color, markersize=8)
            grid.entries[Section.SERIES, name] = Line2D(
                [], [], color=color, linewidth=3
            )
        key: dict[str, Any] = {"color": "0.3", "marker": "o", "linestyle": "none"}
        grid.entries[Section.MARKS, "best single feature"] = Line2D(
            [], [], markerfacecolor="white", **key
        )
        grid.entries[Section.MARKS, "all main effects (ALE)"] = Line2D([], [], **key)
        ax.set_xlabel("Explainability: the share of the model's variance that is shown")
        if has_scores:
            ax.set_ylabel(scoring, **PLAIN)
        else:
            ax.set_yticks(heights, table["model"][kept], **PLAIN)
        ax.set_xlim(min(-0.02, ax.get_xlim()[0]), 1.04)
        ax.margins(y=0.15)
        ax.grid(color="0.92")
        grid.finish()
    return grid.figure


def draw_main_effects(effects: Mapping[str, Effects]) -> tuple[Any, int]:
    """Overlay the most important main effects; also count those left out."""
    terms = list(next(iter(effects.values())))
    terms.sort(
        key=lambda t: -sum(np.linalg.norm(e[t].importance) for e in effects.values())
    )
    hidden = tuple(terms[MAX_PANELS:])
    display = ALEDisplay({k: replace(e, _auxiliary=hidden) for k, e in effects.items()})
    return display.plot(order="importance", share_y=False).figure_, len(
        terms[MAX_PANELS:]
    )


def as_data_uri(figure: Any) -> tuple[str, int]:
    """Close a figure, and return it as an inline PNG with its width in CSS pixels."""
    import matplotlib.pyplot as plt

    buffer = io.BytesIO()
    try:
        figure.savefig(buffer, format="png", dpi=130, metadata={"Software": None})
    finally:
        plt.close(figure)
    encoded = base64.b64encode(buffer.getvalue()).decode()
    return f"data:image/png;base64,{encoded}", int(figure.get_figwidth() * 90)
